"""NSGA-III (Deb and Jain, 2014): survival by front, then by the least used reference direction."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpcore.engine.compiled import Floats, Ints, kernel
from gpcore.engine.reductions import argsort, flatnonzero
from gpcore.engine.rng import Rng, randint, uniform, uniforms
from gpcore.pareto.optimisers.common.directions import (
    distances_to_direction,
    ideal_point,
    intercepts,
    lattice_weights,
)
from gpcore.pareto.optimisers.common.populations import assign, joined, take
from gpcore.pareto.optimisers.common.ranking import non_dominated_sort
from gpcore.pareto.optimisers.common.variation import sbx
from gpcore.pareto.optimisers.problem import Evaluate, Population, Problem, Rates, Settings, State


def nsga3(problem: Problem, settings: Settings, rng: Rng, state: State) -> Iterator[State]:
    population, _, ideal = state
    ideal = population.values.min(axis=0) if ideal is None else ideal
    directions, rates = lattice_weights(len(ideal), settings.population_size), settings._rates()
    while True:
        yield State(population, None, ideal)
        population, ideal = problem.run(_generation, rng, population, ideal, directions, rates)


@kernel
def _generation(
    evaluate: Evaluate,
    task: Any,
    rng: Rng,
    parents: Population,
    ideal: Floats,
    directions: Floats,
    rates: Rates,
) -> tuple[Population, Floats]:
    genes, size = parents.genes, len(parents.genes)
    children = np.empty(genes.shape)
    for i in range(0, size, 2):
        twins = sbx(rng, genes[randint(rng, size)], genes[randint(rng, size)], rates, 30.0)
        for twin in range(min(2, size - i)):
            assign(children[i + twin], twins[twin])
    merged = joined(parents, Population(children, evaluate(task, children)))
    ideal = ideal_point(ideal, merged.values)
    return take(merged, _survivors(rng, merged.values, size, ideal, directions)), ideal


@kernel
def _survivors(rng: Rng, values: Floats, size: int, ideal: Floats, directions: Floats) -> Ints:
    ranks, keys = non_dominated_sort(values), np.empty(len(values))
    for i in range(len(values)):
        keys[i] = ranks[i]
    last_front = ranks[argsort(keys)[size - 1]]
    kept, candidates = np.empty(len(values), np.bool_), np.empty(len(values), np.bool_)
    for i in range(len(values)):
        kept[i], candidates[i] = ranks[i] < last_front, ranks[i] <= last_front
    among = flatnonzero(candidates)
    scale = intercepts(values, _extremes(values, among, ideal), among, ideal)
    niche, distance = np.empty(len(values), np.int64), np.empty(len(values))
    niche_counts = np.zeros(len(directions), np.int64)
    for i in among:
        niche[i], distance[i] = 0, np.inf
        for k in range(len(directions)):
            away = distances_to_direction(values, i, ideal, scale, directions, k)[0]
            if away < distance[i]:
                niche[i], distance[i] = k, away
        niche_counts[niche[i]] += kept[i]
    for _ in range(size - len(flatnonzero(kept))):
        # The least used direction, ties at random; its nearest row if it has none yet, else any.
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
def _extremes(values: Floats, among: Ints, ideal: Floats) -> Ints:
    """For each axis, the row that lies nearest to it."""
    extremes = np.empty(len(ideal), np.int64)
    for axis in range(len(ideal)):
        extremes[axis], least = among[0], np.inf
        for i in among:
            score = 0.0
            for j in range(len(ideal)):
                score = max(score, (values[i, j] - ideal[j]) * (1.0 if j == axis else 1e6))
            if score < least:
                extremes[axis], least = i, score
    return extremes
