"""The best change to a blend that a batch of mutants offers: a swap, an addition or a removal.

A mutant is judged by the angle between the residual and the part of its outputs that the blend's
other expressions cannot make. Vectors are scaled as in `blend.py`.
"""

import numpy as np

from gpcore.discover.multialign.approximate.blend import TERM_NODES
from gpcore.discover.multialign.approximate.least_squares import (
    ROUNDING,
    TINY,
    products_from_kernel,
    subtract,
)
from gpcore.discover.multialign.approximate.tuning import TUNING
from gpcore.engine.compiled import Floats, Ints, kernel, non_allocating
from gpcore.engine.elementary import log
from gpcore.engine.numba_internals.vectors import LANES, in_every_lane, lanes_at, sum_of_lanes
from gpcore.engine.reductions import dot

_SAME_ERROR = 1e-7  # a move that gains less is the same expression, spelt another way
_HUGE = 1e290  # a squared length beyond this cannot be added to


@kernel
def errors_after_swaps(
    candidates: Floats,
    root_weights: Floats,
    basis: Floats,
    inverse: Floats,
    coefficients: Floats,
    residual: Floats,
    most_concentration: float,
) -> Floats:
    """The blend's mean squared error with candidate c in place of expression j, at [c, j].

    The last column is for adding the candidate, and the last row for only removing j. Nothing is
    refitted: these are the updates of stepwise regression.

    Adding a candidate lowers the error by (residual · v)² / (v · v), where v is its part outside
    the blend's span. Removing expression j takes one direction out of the span, and the target's
    part along it returns to the residual. A swap does both, and v gains its part along it too.
    """
    count, error = len(basis), dot(residual, residual)
    errors = np.empty((len(candidates) + 1, count))
    # In the basis, `only[j]` is the direction that the span loses without expression j.
    only, scales = np.empty((count, count)), np.empty(count)
    for j in range(1, count):
        for i in range(count):
            only[j, i] = inverse[i, j]
        scales[j] = 1.0 / dot(only[j], only[j])
        errors[-1, j - 1] = error + coefficients[j] * coefficients[j] * scales[j]
    errors[-1, -1] = np.inf
    # The basis and then the residual, scaled once more, so that the candidates need not be.
    axes = np.empty((count + 1, len(residual)))
    for j in range(count + 1):
        axis = basis[j] if j < count else residual
        for i in range(len(axis)):
            axes[j, i] = axis[i] * root_weights[i]
        if j:  # takes out what rounding left of its mean, which a large candidate would magnify
            subtract(axes[j], dot(axis, root_weights), axes[0])
    for first in range(0, len(candidates), 3):  # so few stay in the cache between two passes
        products = products_from_kernel(candidates[first : first + 3], axes)
        for c in range(first, first + len(products)):
            along_axes = products[c - first]
            variance = _variance(candidates[c], along_axes[0], axes[0], most_concentration)
            outside, overlap = variance, along_axes[count]  # v · v, and residual · v
            for j in range(1, count):
                outside -= along_axes[j] * along_axes[j]
            least, errors[c, -1] = TUNING.least_novelty * variance, np.inf
            if outside > least:
                errors[c, -1] = error - overlap * (overlap / outside)
            else:
                outside = overlap = 0.0
            for j in range(1, count):
                along = 0.0
                for i in range(j, count):
                    along += only[j, i] * along_axes[i]
                new_outside = outside + along * (along * scales[j])
                new_overlap = overlap + coefficients[j] * (along * scales[j])
                gain = new_overlap * (new_overlap / new_outside)
                errors[c, j - 1] = errors[-1, j - 1] - gain if new_outside > least else np.inf
    return errors


@non_allocating
def _variance(values: Floats, mean: float, weights: Floats, most_concentration: float) -> float:
    """NaN if the values are unfit to be a term: constant, huge, or varying on too few rows."""
    whole, means = len(values) // LANES * LANES, in_every_lane(mean)
    squares = fourths = in_every_lane(0.0)
    for at in range(0, whole, LANES):
        deviations = lanes_at(values, at) - means
        squared = deviations * deviations * lanes_at(weights, at)
        squares, fourths = squares + squared, fourths + squared * squared
    variance, fourth = sum_of_lanes(squares), sum_of_lanes(fourths)
    for i in range(whole, len(values)):
        square = (values[i] - mean) * (values[i] - mean) * weights[i]
        variance, fourth = variance + square, fourth + square * square
    square = variance * variance
    is_concentrated = TINY < square < _HUGE and fourth > most_concentration * square
    varies = max(ROUNDING * mean * mean, TINY) < variance < _HUGE
    return variance if varies and not is_concentrated else np.nan


@kernel
def best_move(
    errors: Floats, offsets: Ints, present: float, floor: float, room: int, price: float
) -> tuple[int, int]:
    """The row and column in `errors` with the least log error plus `price` for each node.

    Both are -1 if no move improves on the `present` error. The blend may grow by `room` nodes, and
    no error counts as below `floor`. Its own trees come before the candidates in `offsets`.
    """
    n_candidates, count = errors.shape[0] - 1, errors.shape[1] - 1
    least, best, place, scale = -_SAME_ERROR, -1, -1, 1.0 / max(present, floor)
    for c in range(n_candidates + 1):
        added = offsets[count + c + 1] - offsets[count + c] + TERM_NODES if c < n_candidates else 0
        for j in range(count + 1):
            growth = added - (offsets[j + 1] - offsets[j] + TERM_NODES if j < count else 0)
            ratio = scale * (floor if errors[c, j] < floor else errors[c, j])
            # log(r) ≥ 1 − 1 / r, which spares most of the logarithms.
            if growth <= room and ratio * (1.0 + price * growth - least) < 1.0:
                cost = log(ratio) + price * growth
                if cost < least:
                    least, best, place = cost, c, j
    return best, place
