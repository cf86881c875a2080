"""PAES (Knowles and Corne, 2000): one point mutates, and an archive on a grid settles ties."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpcore.engine.compiled import Floats, Ints, kernel
from gpcore.engine.rng import Rng
from gpcore.pareto.optimisers.common.populations import copied, joined, take, without
from gpcore.pareto.optimisers.common.ranking import update_archive
from gpcore.pareto.optimisers.common.variation import polynomial_mutation
from gpcore.pareto.optimisers.problem import Evaluate, Population, Problem, Rates, Settings, State
from gpcore.search.dominance import DOMINATED, DOMINATES, compare_dominance, non_dominated

DIVISIONS = 2**8


def paes(problem: Problem, settings: Settings, rng: Rng, state: State) -> Iterator[State]:
    current, archive, _ = state
    size, rates = settings.population_size, settings._rates()
    if archive is None:
        archive = take(current, non_dominated(current.values))
        current = take(archive, np.arange(1))
    while True:
        yield State(current, archive)
        current, archive = problem.run(_steps, rng, current, archive, size, rates)


@kernel
def _steps(
    evaluate: Evaluate,
    task: Any,
    rng: Rng,
    current: Population,
    archive: Population,
    size: int,
    rates: Rates,
) -> tuple[Population, Population]:
    """As many mutations as other optimisers make children in a generation."""
    for _ in range(size):
        genes = copied(current).genes
        polynomial_mutation(rng, genes[0], rates.mutation)
        mutant = Population(genes, evaluate(task, genes))
        found = compare_dominance(mutant.values, 0, current.values, 0)
        if found != DOMINATED:
            archive, accepted = _archived(archive, mutant, size)
            if found == DOMINATES or (accepted and _less_crowded(archive, mutant, current)):
                current = mutant
    return current, archive


@kernel
def _archived(archive: Population, mutant: Population, size: int) -> tuple[Population, bool]:
    archive, accepted = update_archive(archive, mutant)
    if len(archive.values) <= size:
        return archive, accepted
    counts, densest = _cell_counts(archive.values, archive.values), size
    for i in range(size):
        if counts[i] > counts[densest]:
            densest = i
    return without(archive, densest), densest != size


@kernel
def _less_crowded(archive: Population, mutant: Population, parent: Population) -> bool:
    counts = _cell_counts(archive.values, joined(mutant, parent).values)
    return counts[1] < 0 or counts[0] < counts[1]


@kernel
def _cell_counts(members: Floats, points: Floats) -> Ints:
    """How many members share each point's cell, or -1 off the grid. Empty cells are not stored."""
    shared = np.zeros((len(points), len(members)), np.int64)
    counts = np.zeros(len(points), np.int64)
    for j in range(members.shape[1]):
        low, high = np.inf, -np.inf
        for k in range(len(members)):
            low, high = min(low, members[k, j]), max(high, members[k, j])
        scale = (DIVISIONS - 1e-9) / (high - low) if high > low else 0.0
        for i in range(len(points)):
            if not low <= points[i, j] <= high:
                counts[i] = -1
            cell = np.floor((points[i, j] - low) * scale)
            for k in range(len(members)):
                shared[i, k] += cell == np.floor((members[k, j] - low) * scale)
    for i in range(len(points)):
        for k in range(len(members) if counts[i] == 0 else 0):
            counts[i] += shared[i, k] == members.shape[1]
    return counts
