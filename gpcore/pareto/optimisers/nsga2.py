"""NSGA-II (Deb, Pratap, Agarwal and Meyarivan, 2002): survival by front, then by crowding."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpcore.engine.compiled import kernel
from gpcore.engine.reductions import argsort
from gpcore.engine.rng import Rng, randint
from gpcore.pareto.optimisers.common.populations import assign, joined, take
from gpcore.pareto.optimisers.common.ranking import (
    binary_tournament,
    crowding_distance,
    non_dominated_sort,
    rank_and_crowding,
)
from gpcore.pareto.optimisers.common.variation import sbx
from gpcore.pareto.optimisers.problem import Evaluate, Population, Problem, Rates, Settings, State


def nsga2(problem: Problem, settings: Settings, rng: Rng, state: State) -> Iterator[State]:
    return problem.repeat(_generation, rng, state, settings._rates())


@kernel
def _generation(
    evaluate: Evaluate, task: Any, rng: Rng, parents: Population, rates: Rates
) -> Population:
    genes, values = parents
    size, distances = len(genes), crowding_distance(values, non_dominated_sort(values))
    children = np.empty(genes.shape)
    for i in range(0, size, 2):
        first = binary_tournament(rng, values, distances, randint(rng, size), randint(rng, size))
        second = binary_tournament(rng, values, distances, randint(rng, size), randint(rng, size))
        pair = sbx(rng, genes[first], genes[second], rates, 15.0)
        for child in range(min(2, size - i)):
            assign(children[i + child], pair[child])
    merged = joined(parents, Population(children, evaluate(task, children)))
    return take(merged, argsort(rank_and_crowding(merged.values))[:size])
