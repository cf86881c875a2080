"""Who beats whom: dominance, fronts and crowding."""

import numpy as np

from gpcore.compiled import Floats, Ints, kernel
from gpcore.expression.chance import Rng, uniform
from gpcore.expression.reductions import ascending
from gpcore.pareto.optimisers.common.populations import joined, take, where
from gpcore.pareto.optimisers.problem import Population

DOMINATES, DOMINATED, EQUAL, INCOMPARABLE = 1, 2, 0, 3


@kernel
def relation(first: Floats, i: int, second: Floats, k: int) -> int:
    """How row i of `first` stands to row k of `second`."""
    found = EQUAL
    for j in range(first.shape[1]):
        found |= DOMINATES * (first[i, j] < second[k, j]) | DOMINATED * (first[i, j] > second[k, j])
    return found


@kernel
def fronts(values: Floats) -> Ints:
    """Each row's front, from 0 (Deb's fast non-dominated sort)."""
    size = len(values)
    beats, beaten = np.empty((size, size), np.bool_), np.empty(size, np.int64)
    ranks, queue, queued = np.empty(size, np.int64), np.empty(size, np.int64), 0
    for i in range(size):
        ranks[i] = beaten[i] = 0
        for k in range(size):
            beats[k, i] = relation(values, k, values, i) == DOMINATES
            beaten[i] += beats[k, i]
        if not beaten[i]:
            queue[queued], queued = i, queued + 1
    for place in range(size):
        i = queue[place]
        for k in range(size):
            beaten[k] -= beats[i, k]
            if beats[i, k] and not beaten[k]:
                ranks[k], queue[queued], queued = ranks[i] + 1, k, queued + 1
    return ranks


@kernel
def non_dominated(values: Floats) -> Ints:
    """The rows that nothing dominates, with only the first of any that are equal."""
    kept = np.empty(len(values), np.bool_)
    for i in range(len(values)):
        kept[i] = True
        for k in range(len(values)):
            found = relation(values, k, values, i)
            if found == DOMINATES or (found == EQUAL and k < i):
                kept[i] = False
                break
    return where(kept)


@kernel
def crowding(values: Floats, ranks: Ints) -> Floats:
    """Each row's crowding distance in its front. A repeat has none, nor has a row ranked -1."""
    size = len(values)
    distances, keys, counted = np.empty(size), np.empty(size), np.empty(size, np.bool_)
    line, n_fronts = np.empty(size, np.int64), 0
    for i in range(size):
        distances[i], counted[i], n_fronts = 0.0, ranks[i] >= 0, max(n_fronts, ranks[i] + 1)
        for k in range(i):
            if counted[k] and ranks[k] == ranks[i] and relation(values, i, values, k) == EQUAL:
                counted[i] = False
    for j in range(values.shape[1]):
        for i in range(size):
            keys[i] = values[i, j]
        order = ascending(keys)
        for front in range(n_fronts):
            length = 0
            for i in order:
                line[length] = i
                length += counted[i] and ranks[i] == front
            for place in range(length):
                if place == 0 or place == length - 1:
                    distances[line[place]] = np.inf
                elif keys[line[length - 1]] > keys[line[0]]:
                    span = keys[line[length - 1]] - keys[line[0]]
                    distances[line[place]] += (keys[line[place + 1]] - keys[line[place - 1]]) / span
    return distances


@kernel
def standing(values: Floats) -> Floats:
    """A key per row that is lower for an earlier front and, within a front, for more room."""
    ranks = fronts(values)
    keys = crowding(values, ranks)
    for i in range(len(keys)):
        keys[i] = ranks[i] + 1.0 / (2.0 + keys[i])
    return keys


@kernel
def pruned(values: Floats, size: int) -> Ints:
    """`size` rows: the last front loses its most crowded row, again and again."""
    ranks, kept = fronts(values), np.empty(len(values), np.bool_)
    for _ in range(len(values) - size):
        worst, distances = 0, crowding(values, ranks)
        for i in range(len(values)):
            if (ranks[i], -distances[i]) >= (ranks[worst], -distances[worst]):
                worst = i
        ranks[worst] = -1
    for i in range(len(values)):
        kept[i] = ranks[i] >= 0
    return where(kept)


@kernel
def offered(archive: Population, child: Population) -> tuple[Population, bool]:
    """The non-dominated archive after one child, and whether it got in. If so, it comes last."""
    kept = np.empty(len(archive.values), np.bool_)
    for i in range(len(kept)):
        found = relation(child.values, 0, archive.values, i)
        if found == DOMINATED or found == EQUAL:  # noqa: SIM109
            return archive, False
        kept[i] = found == INCOMPARABLE
    return joined(take(archive, where(kept)), child), True


@kernel
def duel(rng: Rng, values: Floats, room: Floats, first: int, second: int) -> int:
    """A binary tournament: dominance, then the larger crowding distance, then chance."""
    found = relation(values, first, values, second)
    if found == DOMINATES or found == DOMINATED:  # noqa: SIM109
        return first if found == DOMINATES else second
    if room[first] != room[second]:
        return first if room[first] > room[second] else second
    return first if uniform(rng) < 0.5 else second
