"""DBEA (Asafuddoula, Ray and Sarker, 2015): a member per direction; nearness to it comes first."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpcore.engine.compiled import Floats, kernel
from gpcore.engine.rng import Rng, permutation
from gpcore.pareto.optimisers.common.directions import (
    distances_to_direction,
    ideal_point,
    intercepts,
    lattice_weights,
)
from gpcore.pareto.optimisers.common.populations import copied, joined, put, take
from gpcore.pareto.optimisers.common.variation import distinct_mates, sbx
from gpcore.pareto.optimisers.problem import Evaluate, Population, Problem, Rates, Settings, State
from gpcore.search.dominance import non_dominated


def dbea(problem: Problem, settings: Settings, rng: Rng, state: State) -> Iterator[State]:
    population, size, rates = state.population, settings.population_size, settings._rates()
    directions = lattice_weights(population.values.shape[1], size)
    corners, ideal, turn = state.memory or (_corners(population), population.values.min(axis=0), 0)
    population = take(population, np.arange(len(directions)))
    while True:
        yield State(population, joined(population, corners), (corners, ideal, turn))
        population, corners, ideal = problem.run(
            _generation, rng, population, corners, ideal, directions, turn, size, rates
        )
        turn += size  # there may be fewer directions than children, so parents take turns


@kernel
def _generation(
    evaluate: Evaluate,
    task: Any,
    rng: Rng,
    population: Population,
    corners: Population,
    ideal: Floats,
    directions: Floats,
    turn: int,
    n_children: int,
    rates: Rates,
) -> tuple[Population, Population, Floats]:
    population, everyone = copied(population), permutation(rng, len(directions))
    for number in range(turn, turn + n_children):
        i = number % len(directions)
        mate = population.genes[distinct_mates(rng, everyone, i, 1)[0]]
        genes = sbx(rng, population.genes[i], mate, rates, 15.0)[:1]
        child = Population(genes, evaluate(task, genes))
        if not (_strictly_dominated(child, population) or _strictly_dominated(child, corners)):
            corners, ideal = _corners(joined(corners, child)), ideal_point(ideal, child.values)
            scale = _scale(joined(population, corners).values, ideal)
            _replace(rng, population, child, scale, ideal, directions)
    return population, corners, ideal


@kernel
def _strictly_dominated(child: Population, others: Population) -> bool:
    """Whether one of the others is strictly better in every objective."""
    for i in range(len(others.values)):
        better = True
        for j in range(others.values.shape[1]):
            better &= others.values[i, j] < child.values[0, j]
        if better:
            return True
    return False


@kernel
def _corners(population: Population) -> Population:
    """For each objective, the member best in it, and the member best in all of the others."""
    values, n_objectives = population.values, population.values.shape[1]
    chosen = np.zeros(2 * n_objectives, np.int64)
    for axis in range(n_objectives):
        best_in_it = best_in_others = (np.inf, np.inf)
        for i in range(len(values)):
            others = 0.0
            for j in range(n_objectives):
                others += values[i, j] * values[i, j] if j != axis else 0.0
            if (values[i, axis], others) < best_in_it:
                best_in_it, chosen[2 * axis] = (values[i, axis], others), i
            if (others, values[i, axis]) < best_in_others:
                best_in_others, chosen[2 * axis + 1] = (others, values[i, axis]), i
    return take(population, chosen)


@kernel
def _scale(values: Floats, ideal: Floats) -> Floats:
    among, worst = non_dominated(values), np.empty(len(ideal), np.int64)
    for j in range(len(ideal)):
        worst[j] = among[0]
        for i in among:
            if values[i, j] > values[worst[j], j]:
                worst[j] = i
    return intercepts(values, worst, among, ideal)


@kernel
def _replace(
    rng: Rng,
    population: Population,
    child: Population,
    scale: Floats,
    ideal: Floats,
    directions: Floats,
) -> None:
    for k in permutation(rng, len(directions)):
        incumbent = distances_to_direction(population.values, k, ideal, scale, directions, k)
        if distances_to_direction(child.values, 0, ideal, scale, directions, k) < incumbent:
            put(population, k, child, 0)
            return
