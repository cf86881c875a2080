"""SMPSO (Nebro and others, 2009): a particle swarm with a speed limit and an archive of leaders."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpcore.compiled import Floats, kernel
from gpcore.expression.chance import Rng, below, uniform
from gpcore.pareto.optimisers.common.dominance import (
    DOMINATES,
    crowding,
    duel,
    fronts,
    non_dominated,
    pruned,
    relation,
)
from gpcore.pareto.optimisers.common.populations import copied, joined, put, take
from gpcore.pareto.optimisers.common.variation import clipped, mutate
from gpcore.pareto.optimisers.problem import Evaluate, Population, Problem, Rates, Settings, State

INERTIA = 0.1
SPEED_LIMIT = 0.5
MUTATED_EVERY = 6


def smpso(problem: Problem, settings: Settings, rng: Rng, state: State) -> Iterator[State]:
    swarm, leaders, memory = state
    leaders = leaders or take(swarm, non_dominated(swarm.values))
    bests, velocities = memory or (swarm, np.zeros(swarm.genes.shape))
    while True:
        yield State(swarm, leaders, (bests, velocities))
        swarm, leaders, bests, velocities = problem.run(
            _flight, rng, swarm, leaders, bests, velocities, settings._rates()
        )


@kernel
def _flight(
    evaluate: Evaluate,
    task: Any,
    rng: Rng,
    swarm: Population,
    leaders: Population,
    bests: Population,
    velocities: Floats,
    rates: Rates,
) -> tuple[Population, Population, Population, Floats]:
    genes, velocities = _moved(rng, swarm.genes, velocities, bests.genes, leaders)
    for i in range(0, len(genes), MUTATED_EVERY):
        mutate(rng, genes[i], rates.mutation)
    swarm, bests = Population(genes, evaluate(task, genes)), copied(bests)
    for i in range(len(genes)):
        if relation(bests.values, i, swarm.values, i) != DOMINATES:
            put(bests, i, swarm, i)
    leaders = joined(leaders, swarm)
    leaders = take(leaders, non_dominated(leaders.values))
    return swarm, take(leaders, pruned(leaders.values, len(genes))), bests, velocities


@kernel
def _moved(
    rng: Rng, genes: Floats, velocities: Floats, bests: Floats, leaders: Population
) -> tuple[Floats, Floats]:
    moved, speeds = np.empty(genes.shape), np.empty(genes.shape)
    values, room = leaders.values, crowding(leaders.values, fronts(leaders.values))
    for i in range(len(genes)):
        leader = duel(rng, values, room, below(rng, len(room)), below(rng, len(room)))
        own, social = 1.5 + uniform(rng), 1.5 + uniform(rng)
        pull = own + social
        # The published constriction factor is negative past 4. That is not a slip of ours.
        factor = 1.0 if pull <= 4.0 else 2.0 / (2.0 - pull - np.sqrt(pull * pull - 4.0 * pull))
        own, social = own * uniform(rng), social * uniform(rng)
        for j in range(genes.shape[1]):
            speed = INERTIA * velocities[i, j] + own * (bests[i, j] - genes[i, j])
            speed = factor * (speed + social * (leaders.genes[leader, j] - genes[i, j]))
            speed = min(max(speed, -SPEED_LIMIT), SPEED_LIMIT)
            moved[i, j] = clipped(genes[i, j] + speed)
            speeds[i, j] = speed if moved[i, j] == genes[i, j] + speed else -speed
    return moved, speeds
