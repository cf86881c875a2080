"""CellDE (Durillo and others, 2008): differential evolution on a grid, with an archive."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from gpcore.engine.compiled import Ints, kernel
from gpcore.engine.rng import Rng, permutation, randint
from gpcore.pareto.optimisers.common.directions import squared_distances
from gpcore.pareto.optimisers.common.populations import copied, joined, put, take, without
from gpcore.pareto.optimisers.common.ranking import (
    binary_tournament,
    rank_and_crowding,
    update_archive,
)
from gpcore.pareto.optimisers.common.variation import de_trial
from gpcore.pareto.optimisers.problem import Evaluate, Population, Problem, Rates, Settings, State
from gpcore.search.dominance import DOMINATED, DOMINATES, compare_dominance, non_dominated


def cellde(problem: Problem, settings: Settings, rng: Rng, state: State) -> Iterator[State]:
    cells, archive, _ = state
    archive = archive or take(cells, non_dominated(cells.values))
    neighbourhoods, rates = _neighbourhoods(settings.population_size), settings._rates()
    while True:
        yield State(cells, archive)
        cells, archive = problem.run(_generation, rng, cells, archive, neighbourhoods, rates)


def _neighbourhoods(size: int) -> Ints:
    """Each cell's eight neighbours and then the cell, on the squarest wrap-around grid."""
    height = max(h for h in range(1, math.isqrt(size) + 1) if size % h == 0)
    grid = np.arange(size).reshape(height, -1)
    shifts = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]
    return np.column_stack([np.roll(grid, shift, (0, 1)).ravel() for shift in [*shifts, (0, 0)]])


@kernel
def _generation(
    evaluate: Evaluate,
    task: Any,
    rng: Rng,
    cells: Population,
    archive: Population,
    neighbourhoods: Ints,
    rates: Rates,
) -> tuple[Population, Population]:
    cells, size = copied(cells), len(neighbourhoods)
    no_crowding = np.zeros(size)  # tournaments here go by dominance alone
    for i in range(size):
        plus = binary_tournament(
            rng,
            cells.values,
            no_crowding,
            neighbourhoods[i, randint(rng, 8)],
            neighbourhoods[i, randint(rng, 8)],
        )
        minus = binary_tournament(
            rng,
            cells.values,
            no_crowding,
            neighbourhoods[i, randint(rng, 8)],
            neighbourhoods[i, randint(rng, 8)],
        )
        genes = de_trial(rng, cells.genes, i, i, plus, minus, rates.crossover)
        child = Population(genes, evaluate(task, genes))
        found = compare_dominance(child.values, 0, cells.values, i)
        if found != DOMINATED:
            if found == DOMINATES or _outranks_cell(child, take(cells, neighbourhoods[i])):
                put(cells, i, child, 0)
            archive = _archived(archive, child, size)
    for member in permutation(rng, len(archive.genes))[: max(size // 5, 1)]:
        put(cells, randint(rng, size), archive, member)
    return cells, archive


@kernel
def _outranks_cell(child: Population, neighbourhood: Population) -> bool:
    keys = rank_and_crowding(joined(neighbourhood, child).values)
    return keys[-1] < keys[-2]


@kernel
def _archived(archive: Population, child: Population, size: int) -> Population:
    """Past its size, the archive loses the member with the nearest neighbours, as in SPEA2."""
    archive = update_archive(archive, child)[0]
    if len(archive.values) <= size:
        return archive
    densest, least = 0, (np.inf, np.inf)
    for i in range(size + 1):
        gaps, nearest = squared_distances(archive.values, archive.values[i]), (np.inf, np.inf)
        for k in range(size + 1):
            if k != i and gaps[k] < nearest[1]:
                nearest = (min(nearest[0], gaps[k]), max(nearest[0], gaps[k]))
        if nearest < least:
            densest, least = i, nearest
    return without(archive, densest)
