"""NSGA-II (Deb, Pratap, Agarwal and Meyarivan, 2002): survival by front, then by crowding."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpcore.compiled import kernel
from gpcore.expression.chance import Rng, below
from gpcore.expression.reductions import ascending
from gpcore.pareto.optimisers.common.dominance import crowding, duel, fronts, standing
from gpcore.pareto.optimisers.common.populations import assign, joined, take
from gpcore.pareto.optimisers.common.variation import sbx
from gpcore.pareto.optimisers.problem import Evaluate, Population, Problem, Rates, Settings, State


def nsga2(problem: Problem, settings: Settings, rng: Rng, state: State) -> Iterator[State]:
    return problem.repeat(_generation, rng, state, settings._rates())


@kernel
def _generation(
    evaluate: Evaluate, task: Any, rng: Rng, parents: Population, rates: Rates
) -> Population:
    genes, values = parents
    size, room = len(genes), crowding(values, fronts(values))
    children = np.empty(genes.shape)
    for i in range(0, size, 2):
        first = duel(rng, values, room, below(rng, size), below(rng, size))
        second = duel(rng, values, room, below(rng, size), below(rng, size))
        twins = sbx(rng, genes[first], genes[second], rates, 15.0)
        for twin in range(min(2, size - i)):
            assign(children[i + twin], twins[twin])
    merged = joined(parents, Population(children, evaluate(task, children)))
    return take(merged, ascending(standing(merged.values))[:size])
