"""NSGA-II and NSGA-III: genetic algorithms whose survivors are chosen by non-dominated sorting."""

from collections.abc import Iterator

import numpy as np

from gpcore.engine.compiled import Floats, Ints, kernel
from gpcore.engine.reductions import argsort, flatnonzero
from gpcore.engine.rng import Rng, randint, uniform, uniforms
from gpcore.pareto.optimisers.directions import (
    distances_to_direction,
    ideal_point,
    intercepts,
    lattice_weights,
)
from gpcore.pareto.optimisers.problem import Population, Problem, Rates, Settings, State
from gpcore.pareto.optimisers.selection import (
    binary_tournament,
    crowding_distance,
    joined,
    non_dominated_sort,
    put_rows,
    rank_and_crowding,
    take,
)
from gpcore.pareto.optimisers.variation import SBX_INDEX, sbx

NSGA3_SBX_INDEX = 30.0


def nsga2(problem: Problem, settings: Settings, rng: Rng, state: State) -> Iterator[State]:
    """Deb, Pratap, Agarwal and Meyarivan (2002): survival by front, then by crowding."""
    return problem.repeat(_nsga2_generation, rng, state, settings._rates())


@kernel
def _nsga2_generation(problem: Problem, rng: Rng, parents: Population, rates: Rates) -> Population:
    genes, values = parents
    size, distances = len(genes), crowding_distance(values, non_dominated_sort(values))
    children = np.empty(genes.shape)
    for i in range(0, size, 2):
        first = binary_tournament(rng, values, distances, randint(rng, size), randint(rng, size))
        second = binary_tournament(rng, values, distances, randint(rng, size), randint(rng, size))
        put_rows(children, i, sbx(rng, genes[first], genes[second], rates, SBX_INDEX))
    merged = joined(parents, Population(children, problem.evaluate(children)))
    return take(merged, argsort(rank_and_crowding(merged.values))[:size])


def nsga3(problem: Problem, settings: Settings, rng: Rng, state: State) -> Iterator[State]:
    """Deb and Jain (2014): survival by front, then by the least used reference direction."""
    population, _, ideal = state
    ideal = population.values.min(axis=0) if ideal is None else ideal
    directions, rates = lattice_weights(len(ideal), settings.population_size), settings._rates()
    while True:
        yield State(population, None, ideal)
        scale = problem.normalisation(population.values)[1]
        population, ideal = problem.run(
            _nsga3_generation, rng, population, ideal, scale, directions, rates
        )


@kernel
def _nsga3_generation(
    problem: Problem,
    rng: Rng,
    parents: Population,
    ideal: Floats,
    scale: Floats,
    directions: Floats,
    rates: Rates,
) -> tuple[Population, Floats]:
    genes, size = parents.genes, len(parents.genes)
    children = np.empty(genes.shape)
    for i in range(0, size, 2):
        first, second = randint(rng, size), randint(rng, size)
        put_rows(children, i, sbx(rng, genes[first], genes[second], rates, NSGA3_SBX_INDEX))
    merged = joined(parents, Population(children, problem.evaluate(children)))
    ideal = ideal_point(ideal, merged.values)
    return take(merged, _survivors(rng, merged.values, size, ideal, scale, directions)), ideal


@kernel
def _survivors(
    rng: Rng, values: Floats, size: int, ideal: Floats, scale: Floats, directions: Floats
) -> Ints:
    """Whole fronts while they fit, and then members of the next front by niching."""
    ranks, front_sizes = non_dominated_sort(values), np.zeros(len(values), np.int64)
    for rank in ranks:
        front_sizes[rank] += 1
    last_front, room = 0, size
    while front_sizes[last_front] < room:
        last_front, room = last_front + 1, room - front_sizes[last_front]
    kept, candidates = np.empty(len(values), np.bool_), np.empty(len(values), np.bool_)
    for i in range(len(values)):
        kept[i], candidates[i] = ranks[i] < last_front, ranks[i] <= last_front
    among = flatnonzero(candidates)
    cuts = intercepts(values, _extremes(values, among, ideal, scale), among, ideal, scale)
    # A row's niche is its nearest direction, once the objectives are divided by the intercepts.
    niche, distance = np.empty(len(values), np.int64), np.empty(len(values))
    niche_counts = np.zeros(len(directions), np.int64)
    for i in among:
        niche[i], distance[i] = 0, np.inf
        for k in range(len(directions)):
            away = distances_to_direction(values, i, ideal, cuts, directions, k)[0]
            if away < distance[i]:
                niche[i], distance[i] = k, away
        if kept[i]:
            niche_counts[niche[i]] += 1
    for _ in range(room):
        # Take the least used direction, with ties broken at random. If it has no member yet it
        # gets its nearest candidate, and otherwise a random one.
        tie_breaks, best, chosen = uniforms(rng, len(directions)), (np.inf, np.inf), 0
        for i in among:
            if not kept[i]:
                key = (
                    niche_counts[niche[i]] + tie_breaks[niche[i]],
                    uniform(rng) if niche_counts[niche[i]] else distance[i],
                )
                if key < best:
                    best, chosen = key, i
        kept[chosen] = True
        niche_counts[niche[chosen]] += 1
    return flatnonzero(kept)


@kernel
def _extremes(values: Floats, among: Ints, ideal: Floats, scale: Floats) -> Ints:
    """For each axis, the row that lies nearest to it, by the achievement scalarising function."""
    extremes = np.empty(len(ideal), np.int64)
    for axis in range(len(ideal)):
        extremes[axis], least = among[0], np.inf
        for i in among:
            score = 0.0
            for j in range(len(ideal)):
                weight = 1.0 if j == axis else 1e6
                score = max(score, (values[i, j] - ideal[j]) / scale[j] * weight)
            if score < least:
                extremes[axis], least = i, score
    return extremes
