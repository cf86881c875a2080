"""Selecting members: non-dominated sorting, crowding distance, tournaments and archives."""

import numpy as np

from gpcore.engine.compiled import Floats, Ints, kernel
from gpcore.engine.reductions import argsort, flatnonzero
from gpcore.engine.rng import Rng, uniform
from gpcore.pareto.optimisers.problem import Population
from gpcore.search.dominance import (
    DOMINATED,
    DOMINATES,
    EQUAL,
    INCOMPARABLE,
    compare_dominance,
    non_dominated,
)


@kernel
def put_rows(target: Floats, start: int, rows: Floats) -> None:
    """Copy `rows` into `target` from row `start` on, as far as there is room."""
    for i in range(min(len(rows), len(target) - start)):
        for j in range(rows.shape[1]):
            target[start + i, j] = rows[i, j]


@kernel
def put(target: Population, place: int, source: Population, member: int) -> None:
    """Copy a member of `source` over the one at this place in `target`."""
    for j in range(source.genes.shape[1]):
        target.genes[place, j] = source.genes[member, j]
    for j in range(source.values.shape[1]):
        target.values[place, j] = source.values[member, j]


@kernel
def _blank(like: Population, size: int) -> Population:
    return Population(np.empty((size, like.genes.shape[1])), np.empty((size, like.values.shape[1])))


@kernel
def take(population: Population, members: Ints) -> Population:
    taken = _blank(population, len(members))
    for place in range(len(members)):
        put(taken, place, population, members[place])
    return taken


@kernel
def joined(first: Population, second: Population) -> Population:
    both = _blank(first, len(first.genes) + len(second.genes))
    for i in range(len(first.genes)):
        put(both, i, first, i)
    for i in range(len(second.genes)):
        put(both, len(first.genes) + i, second, i)
    return both


@kernel
def copied(population: Population) -> Population:
    return joined(population, _blank(population, 0))


@kernel
def without(population: Population, member: int) -> Population:
    kept = np.empty(len(population.genes), np.bool_)
    for i in range(len(kept)):
        kept[i] = i != member
    return take(population, flatnonzero(kept))


@kernel
def non_dominated_sort(values: Floats) -> Ints:
    """Each row's front, from 0 (Deb's fast non-dominated sort)."""
    size = len(values)
    dominates, n_dominators = np.empty((size, size), np.bool_), np.zeros(size, np.int64)
    for i in range(size):
        for k in range(i + 1):
            found = compare_dominance(values, i, values, k)
            dominates[i, k], dominates[k, i] = found == DOMINATES, found == DOMINATED
            n_dominators[k] += dominates[i, k]
            n_dominators[i] += dominates[k, i]
    # A row joins the queue when the last of those that dominate it has been taken from there.
    ranks, queue, queued = np.zeros(size, np.int64), np.empty(size, np.int64), 0
    for i in range(size):
        if not n_dominators[i]:
            queue[queued], queued = i, queued + 1
    for place in range(size):
        i = queue[place]
        for k in range(size):
            n_dominators[k] -= dominates[i, k]
            if dominates[i, k] & (n_dominators[k] == 0):
                ranks[k], queue[queued], queued = ranks[i] + 1, k, queued + 1
    return ranks


@kernel
def crowding_distance(values: Floats, ranks: Ints) -> Floats:
    """For each row, the sum over the objectives of the gap between its neighbours in its front.

    A gap is a share of that front's range, and is infinite at either end. A copy of an earlier row
    is nobody's neighbour and gets 0, as does a row of rank -1.
    """
    size = len(values)
    distances, keys, is_counted = np.zeros(size), np.empty(size), np.empty(size, np.bool_)
    for i in range(size):
        is_counted[i] = ranks[i] >= 0
        for k in range(i):
            if (values[k, 0] == values[i, 0]) & (ranks[k] == ranks[i]):
                is_counted[i] &= compare_dominance(values, i, values, k) != EQUAL
    below, above = np.empty(size, np.int64), np.empty(size, np.int64)  # each row's neighbours
    lowest, highest = np.empty(size, np.int64), np.empty(size, np.int64)  # each front's ends
    for j in range(values.shape[1]):
        for i in range(size):
            keys[i], lowest[i] = values[i, j], -1
        for i in argsort(keys):
            if is_counted[i]:
                front = ranks[i]
                if lowest[front] < 0:
                    lowest[front] = highest[front] = i
                below[i], above[highest[front]], highest[front] = highest[front], i, i
        for i in range(size):
            if is_counted[i]:
                low, high = lowest[ranks[i]], highest[ranks[i]]
                if i == low or i == high:  # noqa: SIM109
                    distances[i] = np.inf
                elif keys[high] > keys[low]:
                    distances[i] += (keys[above[i]] - keys[below[i]]) / (keys[high] - keys[low])
    return distances


@kernel
def rank_and_crowding(values: Floats) -> Floats:
    """A key per row that is lower for an earlier front and, within a front, for less crowding."""
    ranks = non_dominated_sort(values)
    keys = crowding_distance(values, ranks)
    for i in range(len(keys)):
        keys[i] = ranks[i] + 1.0 / (2.0 + keys[i])
    return keys


@kernel
def prune_by_crowding(values: Floats, size: int) -> Ints:
    """Which `size` rows remain if the last front's most crowded row is removed, one at a time."""
    ranks, kept = non_dominated_sort(values), np.empty(len(values), np.bool_)
    for _ in range(len(values) - size):
        worst, distances = 0, crowding_distance(values, ranks)
        for i in range(len(values)):
            if (ranks[i], -distances[i]) >= (ranks[worst], -distances[worst]):
                worst = i
        ranks[worst] = -1  # removed
    for i in range(len(values)):
        kept[i] = ranks[i] >= 0
    return flatnonzero(kept)


@kernel
def pareto_front(population: Population) -> Population:
    """The non-dominated members, with only the first of any whose objectives are equal."""
    return take(population, non_dominated(population.values))


@kernel
def pruned_front(archive: Population, offspring: Population, size: int) -> Population:
    """The non-dominated members of both, pruned by crowding to at most `size`."""
    front = pareto_front(joined(archive, offspring))
    return take(front, prune_by_crowding(front.values, size))


@kernel
def update_archive(archive: Population, child: Population) -> tuple[Population, bool]:
    """The non-dominated archive after one child, and whether it got in. If so, it comes last."""
    kept = np.empty(len(archive.values), np.bool_)
    for i in range(len(kept)):
        found = compare_dominance(child.values, 0, archive.values, i)
        if found == DOMINATED or found == EQUAL:  # noqa: SIM109
            return archive, False
        kept[i] = found == INCOMPARABLE
    return joined(take(archive, flatnonzero(kept)), child), True


@kernel
def binary_tournament(rng: Rng, values: Floats, distances: Floats, first: int, second: int) -> int:
    """The winner by dominance, then the larger crowding distance, then chance."""
    found = compare_dominance(values, first, values, second)
    if found == DOMINATES or found == DOMINATED:  # noqa: SIM109
        return first if found == DOMINATES else second
    if distances[first] != distances[second]:
        return first if distances[first] > distances[second] else second
    return first if uniform(rng) < 0.5 else second
