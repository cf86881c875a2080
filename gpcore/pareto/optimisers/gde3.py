"""GDE3 (Kukkonen and Lampinen, 2005): differential evolution, cut back by front and crowding."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpcore.engine.compiled import kernel
from gpcore.engine.reductions import flatnonzero
from gpcore.engine.rng import Rng, permutation
from gpcore.pareto.optimisers.common.populations import assign, joined, take
from gpcore.pareto.optimisers.common.ranking import prune_by_crowding
from gpcore.pareto.optimisers.common.variation import de_trial, distinct_mates
from gpcore.pareto.optimisers.problem import Evaluate, Population, Problem, Rates, Settings, State
from gpcore.search.dominance import DOMINATED, DOMINATES, compare_dominance


def gde3(problem: Problem, settings: Settings, rng: Rng, state: State) -> Iterator[State]:
    return problem.repeat(_generation, rng, state, settings._rates())


@kernel
def _generation(
    evaluate: Evaluate, task: Any, rng: Rng, parents: Population, rates: Rates
) -> Population:
    genes, size = parents.genes, len(parents.genes)
    trials, everyone = np.empty(genes.shape), permutation(rng, size)
    for i in range(size):
        base, plus, minus = distinct_mates(rng, everyone, i, 3)
        assign(trials[i], de_trial(rng, genes, i, base, plus, minus, rates.crossover)[0])
    merged = joined(parents, Population(trials, evaluate(task, trials)))
    kept = np.empty(2 * size, np.bool_)
    for i in range(size):
        found = compare_dominance(merged.values, size + i, merged.values, i)
        kept[i], kept[size + i] = found != DOMINATES, found != DOMINATED
    merged = take(merged, flatnonzero(kept))
    return take(merged, prune_by_crowding(merged.values, size))
