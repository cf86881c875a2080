"""GDE3 (Kukkonen and Lampinen, 2005): differential evolution, cut back by front and crowding."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpcore.compiled import kernel
from gpcore.expression.chance import Rng, shuffled
from gpcore.pareto.optimisers.common.dominance import DOMINATED, DOMINATES, pruned, relation
from gpcore.pareto.optimisers.common.populations import assign, joined, take, where
from gpcore.pareto.optimisers.common.variation import differential, mates
from gpcore.pareto.optimisers.problem import Evaluate, Population, Problem, Rates, Settings, State


def gde3(problem: Problem, settings: Settings, rng: Rng, state: State) -> Iterator[State]:
    return problem.repeat(_generation, rng, state, settings._rates())


@kernel
def _generation(
    evaluate: Evaluate, task: Any, rng: Rng, parents: Population, rates: Rates
) -> Population:
    genes, size = parents.genes, len(parents.genes)
    trials, everyone = np.empty(genes.shape), shuffled(rng, size)
    for i in range(size):
        base, plus, minus = mates(rng, everyone, i, 3)
        assign(trials[i], differential(rng, genes, i, base, plus, minus, rates.crossover)[0])
    merged = joined(parents, Population(trials, evaluate(task, trials)))
    kept = np.empty(2 * size, np.bool_)
    for i in range(size):
        found = relation(merged.values, size + i, merged.values, i)
        kept[i], kept[size + i] = found != DOMINATES, found != DOMINATED
    merged = take(merged, where(kept))
    return take(merged, pruned(merged.values, size))
