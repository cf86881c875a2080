"""MOEA/D, MSOPS and DBEA, which split a problem into one scalar subproblem per weight vector."""

from collections.abc import Iterator

import numpy as np

from gpcore.engine.compiled import Floats, Ints, kernel
from gpcore.engine.elementary import exp, log
from gpcore.engine.reductions import argsort
from gpcore.engine.rng import Rng, permutation, uniform
from gpcore.pareto.optimisers.directions import (
    chebyshev,
    distances_to_direction,
    ideal_point,
    intercepts,
    lattice_weights,
    normalised,
    spread_weights,
    squared_distances,
)
from gpcore.pareto.optimisers.problem import Population, Problem, Rates, Settings, State
from gpcore.pareto.optimisers.selection import copied, joined, put, put_rows, take
from gpcore.pareto.optimisers.variation import (
    SBX_INDEX,
    de_trial,
    distinct_mates,
    polynomial_mutation,
    sbx,
)
from gpcore.search.dominance import non_dominated

NEIGHBOURHOOD_PROBABILITY = 0.9  # that MOEA/D mates within a neighbourhood
MAX_REPLACEMENTS = 2  # members that one child of MOEA/D may replace


def moead(problem: Problem, settings: Settings, rng: Rng, state: State) -> Iterator[State]:
    """Zhang and Li (2007), with differential evolution: a Chebyshev subproblem per member."""
    population, _, memory = state
    size, n_objectives = population.values.shape
    ideal = population.values.min(axis=0)
    weights, ideal = memory or (spread_weights(rng, n_objectives, size), ideal)
    nearest = [argsort(squared_distances(weights, weight)) for weight in weights]
    neighbours, rates = np.array([row[: max(size // 5, 3)] for row in nearest]), settings._rates()
    while True:
        yield State(population, None, (weights, ideal))
        scale = problem.normalisation(population.values)[1]
        population, ideal = problem.run(
            _moead_generation, rng, population, ideal, scale, weights, neighbours, rates
        )


@kernel
def _moead_generation(
    problem: Problem,
    rng: Rng,
    population: Population,
    ideal: Floats,
    scale: Floats,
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
        child = Population(genes, problem.evaluate(genes))
        ideal = ideal_point(ideal, child.values)
        replaced = 0
        for place in permutation(rng, len(pool)):
            k = pool[place]
            incumbent = chebyshev(population.values, k, ideal, scale, weights[k])
            if chebyshev(child.values, 0, ideal, scale, weights[k]) < incumbent:
                put(population, k, child, 0)
                replaced += 1
                if replaced == MAX_REPLACEMENTS:
                    break
    return population, ideal


def msops(problem: Problem, settings: Settings, rng: Rng, state: State) -> Iterator[State]:
    """Hughes (2003): rank on many scalar scores, and keep the members that do best on any."""
    population, _, memory = state
    size, n_objectives = population.values.shape
    # Both scores need positive objectives, so the origin stays below every value seen.
    origin = ideal_point(problem.normalisation(population.values)[0], population.values)
    n_targets = max(size // 2, n_objectives)
    weights, origin = memory or (spread_weights(rng, n_objectives, n_targets), origin)
    targets, rates = weights / np.sqrt(sum((weights * weights).T))[:, None], settings._rates()
    while True:
        yield State(population, None, (weights, origin))
        scale = problem.normalisation(population.values)[1]
        population, origin = problem.run(
            _msops_generation, rng, population, origin, scale, targets, rates
        )


@kernel
def _msops_generation(
    problem: Problem,
    rng: Rng,
    parents: Population,
    origin: Floats,
    scale: Floats,
    targets: Floats,
    rates: Rates,
) -> tuple[Population, Floats]:
    genes, size = parents.genes, len(parents.genes)
    orders = _orders(normalised(parents.values, origin, scale), targets)
    best_score, children = _ranked(orders)[1], np.empty(genes.shape)
    for i in range(size):
        better_half = orders[best_score[i]][: max(size // 2, 4)]  # on the score that suits it best
        base, plus, minus = distinct_mates(rng, better_half, i, 3)
        put_rows(children, i, de_trial(rng, genes, i, base, plus, minus, rates.crossover))
    merged = joined(parents, Population(children, problem.evaluate(children)))
    origin = ideal_point(origin, merged.values)
    ranks = _ranked(_orders(normalised(merged.values, origin, scale), targets))[0]
    return take(merged, _lexicographic(ranks)[:size]), origin


@kernel
def _orders(values: Floats, targets: Floats) -> Ints:
    """The members from best to worst, twice per target vector.

    The first score is the Chebyshev distance. The second is vector angle distance scaling (VADS):
    a member's length, over the cosine of its angle with the target to the power of 100.
    """
    orders = np.empty((2 * len(targets), len(values)), np.int64)
    distances, scaled = np.empty(len(values)), np.empty(len(values))
    origin, scale = np.zeros(values.shape[1]), np.ones(values.shape[1])
    lengths = squared_distances(values, origin)
    for k in range(len(targets)):
        for i in range(len(values)):
            distances[i] = chebyshev(values, i, origin, scale, targets[k])
            along, length = 0.0, np.sqrt(lengths[i]) + 1e-300
            for j in range(len(origin)):
                along += values[i, j] * targets[k, j]
            scaled[i] = length / (exp(100.0 * log(max(along / length, 1e-9))) + 0.01)
        by_distance, by_angle = argsort(distances), argsort(scaled)
        for place in range(len(values)):
            orders[2 * k, place], orders[2 * k + 1, place] = by_distance[place], by_angle[place]
    return orders


@kernel
def _ranked(orders: Ints) -> tuple[Floats, Ints]:
    """Each member's ranks from best to worst, and the score on which it has its best."""
    n_scores, size = orders.shape
    ranks, filled = np.empty((size, n_scores)), np.zeros(size, np.int64)
    best_score = np.empty(size, np.int64)
    for place in range(size):
        for score in range(n_scores):
            i = orders[score, place]
            if not filled[i]:
                best_score[i] = score
            ranks[i, filled[i]] = place
            filled[i] += 1
    return ranks, best_score


@kernel
def _lexicographic(ranks: Floats) -> Ints:
    """The rows in lexicographic order."""
    earlier = np.zeros(len(ranks))  # how many rows come before each
    for i in range(len(ranks)):
        for k in range(i):
            for j in range(ranks.shape[1]):
                if ranks[i, j] != ranks[k, j]:
                    earlier[i if ranks[k, j] < ranks[i, j] else k] += 1.0
                    break
    return argsort(earlier)


def dbea(problem: Problem, settings: Settings, rng: Rng, state: State) -> Iterator[State]:
    """Asafuddoula, Ray and Sarker (2015): each direction keeps the member nearest to it."""
    population, size, rates = state.population, settings.population_size, settings._rates()
    directions = lattice_weights(population.values.shape[1], size)
    corners = _corners(population, *problem.normalisation(population.values))
    corners, ideal, turn = state.memory or (corners, population.values.min(axis=0), 0)
    population = take(population, np.arange(len(directions)))
    while True:
        yield State(population, joined(population, corners), (corners, ideal, turn))
        origin, scale = problem.normalisation(np.vstack([population.values, corners.values]))
        population, corners, ideal = problem.run(
            _dbea_generation,
            rng,
            population,
            corners,
            ideal,
            origin,
            scale,
            directions,
            turn,
            size,
            rates,
        )
        turn += size  # there may be fewer directions than children, so parents take turns


@kernel
def _dbea_generation(
    problem: Problem,
    rng: Rng,
    population: Population,
    corners: Population,
    ideal: Floats,
    origin: Floats,
    scale: Floats,
    directions: Floats,
    turn: int,
    n_children: int,
    rates: Rates,
) -> tuple[Population, Population, Floats]:
    population, everyone = copied(population), permutation(rng, len(directions))
    for number in range(turn, turn + n_children):
        i = number % len(directions)
        mate = population.genes[distinct_mates(rng, everyone, i, 1)[0]]
        genes = sbx(rng, population.genes[i], mate, rates, SBX_INDEX)[:1]
        child = Population(genes, problem.evaluate(genes))
        if _strictly_dominated(child, population) or _strictly_dominated(child, corners):
            continue
        corners = _corners(joined(corners, child), origin, scale)
        ideal = ideal_point(ideal, child.values)
        cuts = _intercepts_of_worst(joined(population, corners).values, ideal, scale)
        # The child replaces the first member, in random order, that it beats on its own direction.
        for k in permutation(rng, len(directions)):
            incumbent = distances_to_direction(population.values, k, ideal, cuts, directions, k)
            if distances_to_direction(child.values, 0, ideal, cuts, directions, k) < incumbent:
                put(population, k, child, 0)
                break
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
def _corners(population: Population, origin: Floats, scale: Floats) -> Population:
    """For each objective, the member best in it, and the member best in all of the others."""
    values, n_objectives = normalised(population.values, origin, scale), len(scale)
    chosen = np.zeros(2 * n_objectives, np.int64)
    for axis in range(n_objectives):
        best_in_it = best_in_others = (np.inf, np.inf)
        for i in range(len(values)):
            others = 0.0
            for j in range(n_objectives):
                if j != axis:
                    others += values[i, j] * values[i, j]
            if (values[i, axis], others) < best_in_it:
                best_in_it, chosen[2 * axis] = (values[i, axis], others), i
            if (others, values[i, axis]) < best_in_others:
                best_in_others, chosen[2 * axis + 1] = (others, values[i, axis]), i
    return take(population, chosen)


@kernel
def _intercepts_of_worst(values: Floats, ideal: Floats, scale: Floats) -> Floats:
    """The intercepts of the plane through the worst non-dominated row in each objective."""
    among, worst = non_dominated(values), np.empty(len(ideal), np.int64)
    for j in range(len(ideal)):
        worst[j] = among[0]
        for i in among:
            if values[i, j] > values[worst[j], j]:
                worst[j] = i
    return intercepts(values, worst, among, ideal, scale)
