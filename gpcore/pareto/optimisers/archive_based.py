"""PAES, SMPSO and random search. Their points move on, and an archive keeps the best found."""

from collections.abc import Iterator

import numpy as np

from gpcore.engine.compiled import Floats, Ints, kernel
from gpcore.engine.rng import Rng, randint, uniform, uniforms
from gpcore.pareto.optimisers.problem import Population, Problem, Rates, Settings, State
from gpcore.pareto.optimisers.selection import (
    binary_tournament,
    copied,
    crowding_distance,
    joined,
    non_dominated_sort,
    pareto_front,
    pruned_front,
    put,
    take,
    update_archive,
    without,
)
from gpcore.pareto.optimisers.variation import clipped, polynomial_mutation
from gpcore.search.dominance import DOMINATED, DOMINATES, compare_dominance

DIVISIONS = 2**8  # of each objective, in PAES's grid
INERTIA = 0.1  # of SMPSO's particles
SPEED_LIMIT = 0.5
MUTATED_EVERY = 6  # particles


def paes(problem: Problem, settings: Settings, rng: Rng, state: State) -> Iterator[State]:
    """Knowles and Corne (2000): one point mutates, and a grid over the archive settles ties."""
    current, archive, _ = state
    size, rates = settings.population_size, settings._rates()
    if archive is None:
        archive = pareto_front(current)
        current = take(archive, np.arange(1))
    while True:
        yield State(current, archive)
        current, archive = problem.run(_paes_steps, rng, current, archive, size, rates)


@kernel
def _paes_steps(
    problem: Problem, rng: Rng, current: Population, archive: Population, size: int, rates: Rates
) -> tuple[Population, Population]:
    """As many mutations as other optimisers make children in a generation."""
    for _ in range(size):
        genes = copied(current).genes
        polynomial_mutation(rng, genes[0], rates.mutation)
        mutant = Population(genes, problem.evaluate(genes))
        found = compare_dominance(mutant.values, 0, current.values, 0)
        if found != DOMINATED:
            archive, accepted = _grid_archive(archive, mutant, size)
            if found == DOMINATES or (accepted and _less_crowded(archive, mutant, current)):
                current = mutant
    return current, archive


@kernel
def _grid_archive(archive: Population, mutant: Population, size: int) -> tuple[Population, bool]:
    """Past its size, the archive loses a member of its densest cell: the mutant, if that ties."""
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
    """Whether the mutant's cell holds fewer than the parent's, or the parent is off the grid."""
    counts = _cell_counts(archive.values, joined(mutant, parent).values)
    return counts[1] < 0 or counts[0] < counts[1]


@kernel
def _cell_counts(members: Floats, points: Floats) -> Ints:
    """How many members share each point's cell, or -1 off the grid. Empty cells are not stored."""
    shared = np.zeros((len(points), len(members)), np.int64)  # coordinates in common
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
        for k in range(len(members)):
            if counts[i] >= 0 and shared[i, k] == members.shape[1]:
                counts[i] += 1
    return counts


def smpso(problem: Problem, settings: Settings, rng: Rng, state: State) -> Iterator[State]:
    """Nebro and others (2009): a particle swarm with a speed limit and an archive of leaders."""
    swarm, leaders, memory = state
    leaders = leaders or pareto_front(swarm)
    personal_bests, velocities = memory or (swarm, np.zeros(swarm.genes.shape))
    while True:
        yield State(swarm, leaders, (personal_bests, velocities))
        swarm, leaders, personal_bests, velocities = problem.run(
            _smpso_generation, rng, swarm, leaders, personal_bests, velocities, settings._rates()
        )


@kernel
def _smpso_generation(
    problem: Problem,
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
    swarm, personal_bests = Population(genes, problem.evaluate(genes)), copied(personal_bests)
    for i in range(len(genes)):
        if compare_dominance(personal_bests.values, i, swarm.values, i) != DOMINATES:
            put(personal_bests, i, swarm, i)
    return swarm, pruned_front(leaders, swarm, len(genes)), personal_bests, velocities


@kernel
def _moved(
    rng: Rng, genes: Floats, velocities: Floats, personal_bests: Floats, leaders: Population
) -> tuple[Floats, Floats]:
    """New positions and velocities. A particle is drawn to its own best, and to a leader."""
    moved, speeds = np.empty(genes.shape), np.empty(genes.shape)
    values = leaders.values
    distances = crowding_distance(values, non_dominated_sort(values))
    for i in range(len(genes)):
        leader = binary_tournament(
            rng, values, distances, randint(rng, len(distances)), randint(rng, len(distances))
        )
        cognitive, social = 1.5 + uniform(rng), 1.5 + uniform(rng)
        phi = cognitive + social
        # As published, the constriction factor is negative for phi > 4.
        constriction = 1.0 if phi <= 4.0 else 2.0 / (2.0 - phi - np.sqrt(phi * phi - 4.0 * phi))
        cognitive, social = cognitive * uniform(rng), social * uniform(rng)
        for j in range(genes.shape[1]):
            speed = INERTIA * velocities[i, j] + cognitive * (personal_bests[i, j] - genes[i, j])
            speed = constriction * (speed + social * (leaders.genes[leader, j] - genes[i, j]))
            speed = min(max(speed, -SPEED_LIMIT), SPEED_LIMIT)
            moved[i, j] = clipped(genes[i, j] + speed)
            speeds[i, j] = speed if moved[i, j] == genes[i, j] + speed else -speed  # it bounces
    return moved, speeds


def random_search(problem: Problem, settings: Settings, rng: Rng, state: State) -> Iterator[State]:
    """The control: every point is drawn afresh."""
    samples, archive, _ = state
    archive = archive or pareto_front(samples)
    while True:
        yield State(samples, archive)
        genes = uniforms(rng, samples.genes.size).reshape(samples.genes.shape)
        samples = Population(genes, problem.evaluate(genes))
        archive = pruned_front(archive, samples, len(genes))
