"""SMPSO (Nebro and others, 2009): a particle swarm with a speed limit and an archive of leaders."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpcore.engine.compiled import Floats, kernel
from gpcore.engine.rng import Rng, randint, uniform
from gpcore.pareto.optimisers.common.populations import copied, joined, put, take
from gpcore.pareto.optimisers.common.ranking import (
    binary_tournament,
    crowding_distance,
    non_dominated_sort,
    prune_by_crowding,
)
from gpcore.pareto.optimisers.common.variation import clipped, polynomial_mutation
from gpcore.pareto.optimisers.problem import Evaluate, Population, Problem, Rates, Settings, State
from gpcore.search.dominance import DOMINATES, compare_dominance, non_dominated

INERTIA = 0.1
SPEED_LIMIT = 0.5
MUTATED_EVERY = 6


def smpso(problem: Problem, settings: Settings, rng: Rng, state: State) -> Iterator[State]:
    swarm, leaders, memory = state
    leaders = leaders or take(swarm, non_dominated(swarm.values))
    personal_bests, velocities = memory or (swarm, np.zeros(swarm.genes.shape))
    while True:
        yield State(swarm, leaders, (personal_bests, velocities))
        swarm, leaders, personal_bests, velocities = problem.run(
            _generation, rng, swarm, leaders, personal_bests, velocities, settings._rates()
        )


@kernel
def _generation(
    evaluate: Evaluate,
    task: Any,
    rng: Rng,
    swarm: Population,
    leaders: Population,
    personal_bests: Population,
    velocities: Floats,
    rates: Rates,
) -> tuple[Population, Population, Population, Floats]:
    genes, velocities = _moved(rng, swarm.genes, velocities, personal_bests.genes, leaders)
    for i in range(0, len(genes), MUTATED_EVERY):
        polynomial_mutation(rng, genes[i], rates.mutation)
    swarm, personal_bests = Population(genes, evaluate(task, genes)), copied(personal_bests)
    for i in range(len(genes)):
        if compare_dominance(personal_bests.values, i, swarm.values, i) != DOMINATES:
            put(personal_bests, i, swarm, i)
    leaders = joined(leaders, swarm)
    leaders = take(leaders, non_dominated(leaders.values))
    return (
        swarm,
        take(leaders, prune_by_crowding(leaders.values, len(genes))),
        personal_bests,
        velocities,
    )


@kernel
def _moved(
    rng: Rng, genes: Floats, velocities: Floats, personal_bests: Floats, leaders: Population
) -> tuple[Floats, Floats]:
    moved, speeds = np.empty(genes.shape), np.empty(genes.shape)
    values, distances = (
        leaders.values,
        crowding_distance(leaders.values, non_dominated_sort(leaders.values)),
    )
    for i in range(len(genes)):
        leader = binary_tournament(
            rng, values, distances, randint(rng, len(distances)), randint(rng, len(distances))
        )
        cognitive, social = 1.5 + uniform(rng), 1.5 + uniform(rng)
        phi = cognitive + social
        # The published constriction factor is negative past 4. That is not a slip of ours.
        constriction = 1.0 if phi <= 4.0 else 2.0 / (2.0 - phi - np.sqrt(phi * phi - 4.0 * phi))
        cognitive, social = cognitive * uniform(rng), social * uniform(rng)
        for j in range(genes.shape[1]):
            speed = INERTIA * velocities[i, j] + cognitive * (personal_bests[i, j] - genes[i, j])
            speed = constriction * (speed + social * (leaders.genes[leader, j] - genes[i, j]))
            speed = min(max(speed, -SPEED_LIMIT), SPEED_LIMIT)
            moved[i, j] = clipped(genes[i, j] + speed)
            speeds[i, j] = speed if moved[i, j] == genes[i, j] + speed else -speed
    return moved, speeds
