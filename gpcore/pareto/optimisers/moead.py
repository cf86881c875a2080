"""MOEA/D (Zhang and Li, 2007), with differential evolution: a weighted subproblem per member."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpcore.engine.compiled import Floats, Ints, kernel
from gpcore.engine.reductions import argsort
from gpcore.engine.rng import Rng, permutation, uniform
from gpcore.pareto.optimisers.common.directions import (
    chebyshev,
    ideal_point,
    spread_weights,
    squared_distances,
)
from gpcore.pareto.optimisers.common.populations import copied, put
from gpcore.pareto.optimisers.common.variation import de_trial, distinct_mates, polynomial_mutation
from gpcore.pareto.optimisers.problem import Evaluate, Population, Problem, Rates, Settings, State

NEIGHBOURHOOD_PROBABILITY = 0.9
MAX_REPLACEMENTS = 2


def moead(problem: Problem, settings: Settings, rng: Rng, state: State) -> Iterator[State]:
    population, _, memory = state
    size, n_objectives = population.values.shape
    weights, ideal = memory or (
        spread_weights(rng, n_objectives, size),
        population.values.min(axis=0),
    )
    nearest = [argsort(squared_distances(weights, weight)) for weight in weights]
    neighbours, rates = np.array([row[: max(size // 5, 3)] for row in nearest]), settings._rates()
    while True:
        yield State(population, None, (weights, ideal))
        population, ideal = problem.run(
            _generation, rng, population, ideal, weights, neighbours, rates
        )


@kernel
def _generation(
    evaluate: Evaluate,
    task: Any,
    rng: Rng,
    population: Population,
    ideal: Floats,
    weights: Floats,
    neighbours: Ints,
    rates: Rates,
) -> tuple[Population, Floats]:
    population, everyone = copied(population), permutation(rng, len(weights))
    for i in everyone:
        pool = neighbours[i] if uniform(rng) < NEIGHBOURHOOD_PROBABILITY else everyone
        plus, minus = distinct_mates(rng, pool, i, 2)
        genes = de_trial(rng, population.genes, i, i, plus, minus, rates.crossover)
        polynomial_mutation(rng, genes[0], rates.mutation)
        child = Population(genes, evaluate(task, genes))
        ideal = ideal_point(ideal, child.values)
        _replace(rng, population, child, pool, ideal, weights)
    return population, ideal


@kernel
def _replace(
    rng: Rng, population: Population, child: Population, pool: Ints, ideal: Floats, weights: Floats
) -> None:
    replaced = 0
    for place in permutation(rng, len(pool)):
        k = pool[place]
        incumbent = chebyshev(population.values, k, ideal, weights[k])
        if (
            replaced < MAX_REPLACEMENTS
            and chebyshev(child.values, 0, ideal, weights[k]) < incumbent
        ):
            put(population, k, child, 0)
            replaced += 1
