"""Tournaments, plain and nested. Lower fitness is better."""

import numpy as np

from gpcore.compiled import Floats, Ints, kernel
from gpcore.expression.chance import Rng, below, uniform
from gpcore.expression.reductions import ascending


@kernel
def tournament(rng: Rng, fitness: Floats, count: int, size: int) -> Ints:
    """`count` winners, each the fittest of `size` individuals drawn with replacement."""
    winners = np.empty(count, np.int64)
    for i in range(count):
        winner = below(rng, len(fitness))
        for _ in range(size - 1):
            rival = below(rng, len(fitness))
            winner = rival if fitness[rival] < fitness[winner] else winner
        winners[i] = winner
    return winners


@kernel
def nested_chances(criteria: Floats, size: int) -> Floats:
    """Each individual's chance to win a nested tournament, given a row of fitness per layer.

    A layer's entrants are independent winners of the layer before. Its winner is of some rank
    or worse exactly when all `size` entrants are, so no tournament has to be played.
    """
    count = criteria.shape[1]
    chances = np.empty(count)
    for i in range(count):
        chances[i] = 1.0 / count
    for layer in range(len(criteria)):
        fitness = criteria[layer]
        order = ascending(fitness)
        worse, stop = 0.0, count
        while stop:
            start, tied = stop - 1, chances[order[stop - 1]]
            while start and fitness[order[start - 1]] == fitness[order[start]]:
                start -= 1
                tied += chances[order[start]]
            won = (worse + tied) ** size - worse**size
            for i in range(start, stop):
                chances[order[i]] = won * (chances[order[i]] / tied) if tied else 0.0
            worse, stop = worse + tied, start
        for i in range(count):  # each layer would multiply the total's rounding error by `size`
            chances[i] /= worse**size
    return chances


@kernel
def draw(rng: Rng, chances: Floats, count: int) -> Ints:
    """`count` indices, each drawn in proportion to `chances`."""
    reach, total = np.empty(len(chances)), 0.0
    for i in range(len(chances)):
        total += chances[i]
        reach[i] = total
    drawn = np.empty(count, np.int64)
    for i in range(count):
        mark, low, high = uniform(rng) * total, 0, len(reach) - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if mark < reach[middle] else (middle + 1, high)
        drawn[i] = low
    return drawn


def elite(fitness: Floats, elitism: bool) -> Ints:
    """The index of the fittest individual, or none."""
    return np.array([fitness.argmin()] if elitism else [], np.int64)
