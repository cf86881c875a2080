"""MOEA/D (Zhang and Li, 2007), with differential evolution: a weighted subproblem per member."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpcore.compiled import Floats, Ints, kernel
from gpcore.expression.chance import Rng, shuffled, uniform
from gpcore.expression.reductions import ascending
from gpcore.pareto.optimisers.common.directions import chebyshev, lowest, spread, squared_distances
from gpcore.pareto.optimisers.common.populations import copied, put
from gpcore.pareto.optimisers.common.variation import differential, mates, mutate
from gpcore.pareto.optimisers.problem import Evaluate, Population, Problem, Rates, Settings, State

LOCAL_CHANCE = 0.9
MOST_REPLACED = 2


def moead(problem: Problem, settings: Settings, rng: Rng, state: State) -> Iterator[State]:
    population, _, memory = state
    size, n_objectives = population.values.shape
    weights, ideal = memory or (spread(rng, n_objectives, size), population.values.min(axis=0))
    nearest = [ascending(squared_distances(weights, weight)) for weight in weights]
    neighbours, rates = np.array([row[: max(size // 5, 3)] for row in nearest]), settings._rates()
    while True:
        yield State(population, None, (weights, ideal))
        population, ideal = problem.run(_sweep, rng, population, ideal, weights, neighbours, rates)


@kernel
def _sweep(
    evaluate: Evaluate,
    task: Any,
    rng: Rng,
    population: Population,
    ideal: Floats,
    weights: Floats,
    neighbours: Ints,
    rates: Rates,
) -> tuple[Population, Floats]:
    population, everyone = copied(population), shuffled(rng, len(weights))
    for i in everyone:
        pool = neighbours[i] if uniform(rng) < LOCAL_CHANCE else everyone
        plus, minus = mates(rng, pool, i, 2)
        genes = differential(rng, population.genes, i, i, plus, minus, rates.crossover)
        mutate(rng, genes[0], rates.mutation)
        child = Population(genes, evaluate(task, genes))
        ideal = lowest(ideal, child.values)
        _replace(rng, population, child, pool, ideal, weights)
    return population, ideal


@kernel
def _replace(
    rng: Rng, population: Population, child: Population, pool: Ints, ideal: Floats, weights: Floats
) -> None:
    replaced = 0
    for place in shuffled(rng, len(pool)):
        k = pool[place]
        held = chebyshev(population.values, k, ideal, weights[k])
        if replaced < MOST_REPLACED and chebyshev(child.values, 0, ideal, weights[k]) < held:
            put(population, k, child, 0)
            replaced += 1
