"""The geometry of objective space: weight vectors, the ideal point, and distances from them."""

import math
from itertools import combinations, count

import numpy as np

from gpcore.engine.compiled import Floats, Ints, kernel
from gpcore.engine.reductions import gauss_jordan
from gpcore.engine.rng import Rng, uniforms


def lattice_weights(n_objectives: int, limit: int) -> Floats:
    """The finest lattice of weights that sum to 1 with at most `limit` points (Das and Dennis)."""
    bars = n_objectives - 1  # "stars and bars": they cut a row of `parts` into one run per weight
    parts = next(h for h in count(1) if math.comb(h + 1 + bars, bars) > limit)
    cuts = np.array([(-1, *cut, parts + bars) for cut in combinations(range(parts + bars), bars)])
    return (np.diff(cuts)[:limit] - 1) / parts


def spread_weights(rng: Rng, n_objectives: int, size: int) -> Floats:
    """`size` weights: the axes, then each time the random candidate farthest from those chosen."""
    drawn = uniforms(rng, 50 * size * n_objectives).reshape(n_objectives, -1)
    candidates = np.vstack([np.eye(n_objectives), (drawn / sum(drawn)).T])
    chosen, gaps = list(range(min(n_objectives, size))), np.full(len(candidates), np.inf)
    for place in range(size):
        if place == len(chosen):
            chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, squared_distances(candidates, candidates[chosen[place]]))
    return candidates[chosen]


@kernel
def ideal_point(point: Floats, values: Floats) -> Floats:
    """The least of each objective, over `point` and the rows of `values`."""
    least = np.empty(len(point))
    for j in range(len(point)):
        least[j] = point[j]
        for i in range(len(values)):
            least[j] = min(least[j], values[i, j])
    return least


@kernel
def normalised(values: Floats, origin: Floats, scale: Floats) -> Floats:
    result = np.empty(values.shape)
    for i in range(len(values)):
        for j in range(len(scale)):
            result[i, j] = (values[i, j] - origin[j]) / scale[j]
    return result


@kernel
def squared_distances(points: Floats, point: Floats) -> Floats:
    squares = np.zeros(len(points))
    for i in range(len(points)):
        for j in range(len(point)):
            squares[i] += (points[i, j] - point[j]) * (points[i, j] - point[j])
    return squares


@kernel
def chebyshev(values: Floats, i: int, ideal: Floats, scale: Floats, weights: Floats) -> float:
    """Row i's largest weighted distance from the ideal point in any objective."""
    largest = 0.0
    for j in range(len(ideal)):
        largest = max(largest, max(weights[j], 1e-4) * abs(values[i, j] - ideal[j]) / scale[j])
    return largest


@kernel
def intercepts(values: Floats, extremes: Ints, among: Ints, ideal: Floats, scale: Floats) -> Floats:
    """How far from the ideal point the plane through the rows `extremes` cuts each axis.

    If that plane is degenerate, judged in units of `scale`, the result is the worst value of each
    objective over the rows `among`.
    """
    size = len(ideal)
    system, cuts = np.empty((size, size + 1)), np.empty(size)
    for i in range(size):
        for j in range(size + 1):
            system[i, j] = (values[extremes[i], j] - ideal[j]) / scale[j] if j < size else 1.0
    is_regular = gauss_jordan(system) > 1e-10
    for j in range(size):
        cuts[j] = system[j, j] / system[j, size]
        is_regular &= 0.001 <= cuts[j] < np.inf
        cuts[j] *= scale[j]
    if is_regular:
        return cuts
    for j in range(size):
        cuts[j] = 1e-10 * scale[j]
        for i in among:
            cuts[j] = max(cuts[j], values[i, j] - ideal[j])
    return cuts


@kernel
def distances_to_direction(
    values: Floats, i: int, ideal: Floats, scale: Floats, directions: Floats, k: int
) -> tuple[float, float]:
    """Row i, once normalised: its squared distance from direction k, and its length along it."""
    along = length = away = 0.0
    for j in range(len(ideal)):
        along += (values[i, j] - ideal[j]) / scale[j] * directions[k, j]
        length += directions[k, j] * directions[k, j]
    for j in range(len(ideal)):
        gap = (values[i, j] - ideal[j]) / scale[j] - along / length * directions[k, j]
        away += gap * gap
    return away, along / np.sqrt(length)
