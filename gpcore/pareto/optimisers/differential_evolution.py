"""GDE3 and CellDE: differential evolution, with survivors chosen by dominance."""

import math
from collections.abc import Iterator

import numpy as np

from gpcore.engine.compiled import Floats, Ints, kernel
from gpcore.engine.reductions import flatnonzero
from gpcore.engine.rng import Rng, permutation, randint
from gpcore.pareto.optimisers.directions import normalised, squared_distances
from gpcore.pareto.optimisers.problem import Population, Problem, Rates, Settings, State
from gpcore.pareto.optimisers.selection import (
    binary_tournament,
    copied,
    joined,
    pareto_front,
    prune_by_crowding,
    put,
    put_rows,
    rank_and_crowding,
    take,
    update_archive,
    without,
)
from gpcore.pareto.optimisers.variation import de_trial, distinct_mates
from gpcore.search.dominance import DOMINATED, DOMINATES, compare_dominance


def gde3(problem: Problem, settings: Settings, rng: Rng, state: State) -> Iterator[State]:
    """Kukkonen and Lampinen (2005): trials compete with their parents, then by crowding."""
    return problem.repeat(_gde3_generation, rng, state, settings._rates())


@kernel
def _gde3_generation(problem: Problem, rng: Rng, parents: Population, rates: Rates) -> Population:
    genes, size = parents.genes, len(parents.genes)
    trials, everyone = np.empty(genes.shape), permutation(rng, size)
    for i in range(size):
        base, plus, minus = distinct_mates(rng, everyone, i, 3)
        put_rows(trials, i, de_trial(rng, genes, i, base, plus, minus, rates.crossover))
    merged = joined(parents, Population(trials, problem.evaluate(trials)))
    kept = np.empty(2 * size, np.bool_)
    for i in range(size):
        found = compare_dominance(merged.values, size + i, merged.values, i)
        kept[i], kept[size + i] = found != DOMINATES, found != DOMINATED
    merged = take(merged, flatnonzero(kept))
    return take(merged, prune_by_crowding(merged.values, size))


def cellde(problem: Problem, settings: Settings, rng: Rng, state: State) -> Iterator[State]:
    """Durillo and others (2008): mates are neighbours on a grid, and an archive is the answer."""
    cells, archive, _ = state
    archive = archive or pareto_front(cells)
    neighbourhoods, rates = _neighbourhoods(settings.population_size), settings._rates()
    while True:
        yield State(cells, archive)
        scale = problem.normalisation(archive.values)[1]
        cells, archive = problem.run(
            _cellde_generation, rng, cells, archive, scale, neighbourhoods, rates
        )


def _neighbourhoods(size: int) -> Ints:
    """Each cell's eight neighbours and then the cell, on the squarest wrap-around grid."""
    height = max(h for h in range(1, math.isqrt(size) + 1) if size % h == 0)
    grid = np.arange(size).reshape(height, -1)
    shifts = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]
    return np.column_stack([np.roll(grid, shift, (0, 1)).ravel() for shift in [*shifts, (0, 0)]])


@kernel
def _cellde_generation(
    problem: Problem,
    rng: Rng,
    cells: Population,
    archive: Population,
    scale: Floats,
    neighbourhoods: Ints,
    rates: Rates,
) -> tuple[Population, Population]:
    cells, size = copied(cells), len(neighbourhoods)
    for i in range(size):
        plus = _neighbour_tournament(rng, cells.values, neighbourhoods[i])
        minus = _neighbour_tournament(rng, cells.values, neighbourhoods[i])
        genes = de_trial(rng, cells.genes, i, i, plus, minus, rates.crossover)
        child = Population(genes, problem.evaluate(genes))
        found = compare_dominance(child.values, 0, cells.values, i)
        if found != DOMINATED:
            if found == DOMINATES or _outranks_cell(child, take(cells, neighbourhoods[i])):
                put(cells, i, child, 0)
            archive = _spea2_archive(archive, child, scale, size)
    # Feedback: some members of the archive replace random cells.
    for member in permutation(rng, len(archive.genes))[: max(size // 5, 1)]:
        put(cells, randint(rng, size), archive, member)
    return cells, archive


@kernel
def _neighbour_tournament(rng: Rng, values: Floats, neighbours: Ints) -> int:
    """The better of two random neighbours, by dominance alone."""
    first, second = neighbours[randint(rng, 8)], neighbours[randint(rng, 8)]
    return binary_tournament(rng, values, np.zeros(len(values)), first, second)


@kernel
def _outranks_cell(child: Population, neighbourhood: Population) -> bool:
    """Whether the child ranks above the cell, which is the last of its neighbourhood."""
    keys = rank_and_crowding(joined(neighbourhood, child).values)
    return keys[-1] < keys[-2]


@kernel
def _spea2_archive(archive: Population, child: Population, scale: Floats, size: int) -> Population:
    """Past its size, the archive loses the member with the nearest neighbours, as in SPEA2."""
    archive = update_archive(archive, child)[0]
    if len(archive.values) <= size:
        return archive
    values = normalised(archive.values, np.zeros(len(scale)), scale)
    densest, least = 0, (np.inf, np.inf)  # the distances to the nearest and the second nearest
    for i in range(size + 1):
        gaps, nearest = squared_distances(values, values[i]), (np.inf, np.inf)
        for k in range(size + 1):
            if k != i and gaps[k] < nearest[1]:
                nearest = (min(nearest[0], gaps[k]), max(nearest[0], gaps[k]))
        if nearest < least:
            densest, least = i, nearest
    return without(archive, densest)
