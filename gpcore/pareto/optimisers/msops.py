"""MSOPS (Hughes, 2003): rank on many single-objective scores, and keep who does best on any."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpcore.engine.compiled import Floats, Ints, kernel
from gpcore.engine.elementary import exp, log
from gpcore.engine.reductions import argsort
from gpcore.engine.rng import Rng
from gpcore.pareto.optimisers.common.directions import (
    chebyshev,
    ideal_point,
    spread_weights,
    squared_distances,
)
from gpcore.pareto.optimisers.common.populations import assign, joined, take
from gpcore.pareto.optimisers.common.variation import de_trial, distinct_mates
from gpcore.pareto.optimisers.problem import Evaluate, Population, Problem, Rates, Settings, State


def msops(problem: Problem, settings: Settings, rng: Rng, state: State) -> Iterator[State]:
    population, _, memory = state
    size, n_objectives = population.values.shape
    # Both scores need positive objectives, so the origin moves down to any that is negative.
    origin = ideal_point(np.zeros(n_objectives), population.values)
    weights, origin = memory or (
        spread_weights(rng, n_objectives, max(size // 2, n_objectives)),
        origin,
    )
    targets, rates = weights / np.sqrt(sum((weights * weights).T))[:, None], settings._rates()
    while True:
        yield State(population, None, (weights, origin))
        population, origin = problem.run(_generation, rng, population, origin, targets, rates)


@kernel
def _generation(
    evaluate: Evaluate,
    task: Any,
    rng: Rng,
    parents: Population,
    origin: Floats,
    targets: Floats,
    rates: Rates,
) -> tuple[Population, Floats]:
    genes, size = parents.genes, len(parents.genes)
    orders, children = _orders(parents.values, origin, targets), np.empty(genes.shape)
    best_score = _ranked(orders)[1]
    for i in range(size):
        base, plus, minus = distinct_mates(rng, orders[best_score[i]][: max(size // 2, 4)], i, 3)
        assign(children[i], de_trial(rng, genes, i, base, plus, minus, rates.crossover)[0])
    merged = joined(parents, Population(children, evaluate(task, children)))
    origin = ideal_point(origin, merged.values)
    ranks = _ranked(_orders(merged.values, origin, targets))[0]
    return take(merged, _lexicographic(ranks)[:size]), origin


@kernel
def _orders(values: Floats, origin: Floats, targets: Floats) -> Ints:
    """The members from best to worst, twice per target: by min-max, and by length over angle."""
    orders, scores = np.empty((2 * len(targets), len(values)), np.int64), np.empty(len(values))
    lengths = squared_distances(values, origin)
    for score in range(len(orders)):
        target = targets[score // 2]
        for i in range(len(values)):
            if score % 2 == 0:
                scores[i] = chebyshev(values, i, origin, target)
                continue
            along, length = 0.0, np.sqrt(lengths[i]) + 1e-300
            for j in range(len(origin)):
                along += (values[i, j] - origin[j]) * target[j]
            scores[i] = length / (exp(100.0 * log(max(along / length, 1e-9))) + 0.01)
        order = argsort(scores)
        for place in range(len(order)):
            orders[score, place] = order[place]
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
    earlier = np.zeros(len(ranks))
    for i in range(len(ranks)):
        for k in range(i):
            for j in range(ranks.shape[1]):
                if ranks[i, j] != ranks[k, j]:
                    earlier[i if ranks[k, j] < ranks[i, j] else k] += 1.0
                    break
    return argsort(earlier)
