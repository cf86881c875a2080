"""Least squares on a few expressions, and what swapping one of them would gain.

Every vector here is scaled by the square roots of the rows' weights, so that a plain dot product
is a weighted mean.
"""

import numpy as np

from gpcore.engine.compiled import Floats, Ints, inlined, kernel
from gpcore.engine.linear import gauss_jordan
from gpcore.engine.reductions import dot

_ROUNDING = 1e-18  # outputs whose variance is this share of their square are really constant
_TINY, _HUGE = 1e-290, 1e290  # a squared length beyond these cannot be divided by, or added to
_LEAST_FREEDOM = 1e-6  # of 1 − leverage. A row that fixes a weight alone would divide by 0
_REDUNDANT = 1e-12  # a constant with less of its effect to itself only repeats a weight


@inlined
def _subtract(vector: Floats, amount: float, direction: Floats) -> None:
    for i in range(len(vector)):
        vector[i] -= amount * direction[i]


@kernel
def least_squares(
    outputs: Floats, root_weights: Floats, target: Floats, least_novelty: float
) -> tuple[Floats, Floats, Floats, Floats, float, float]:
    """Fit a constant and the rows of `outputs` to the target, by a Gram-Schmidt QR factorisation.

    Returns Q and the inverse of R (both transposed), the coefficients with the intercept first, the
    residual, the mean squared error, and the leave-one-out mean squared error. Both errors are
    infinite if less than `least_novelty` of some expression's variance is its own.
    """
    count, n = len(outputs) + 1, len(target)
    basis, inverse = np.empty((count, n)), np.zeros((count, count))
    coefficients, residual = np.zeros(count), np.empty(n)
    freedom = np.empty(n)  # 1 − each row's leverage
    for i in range(n):
        residual[i], freedom[i] = target[i] * root_weights[i], 1.0
    for j in range(count):
        axis = basis[j]
        for i in range(n):
            axis[i] = root_weights[i] * (outputs[j - 1, i] if j else 1.0)
        inverse[j, j], variance, square = 1.0, 0.0, dot(axis, axis)
        for earlier in range(j):
            along = dot(axis, basis[earlier])
            _subtract(axis, along, basis[earlier])
            _subtract(inverse[j], along, inverse[earlier])
            if earlier == 0:  # only the mean has been taken out so far
                variance = dot(axis, axis)
        own = dot(axis, axis)
        if not (own > least_novelty * variance and own > _ROUNDING * square and own > _TINY):
            return basis, inverse, coefficients, residual, np.inf, np.inf
        scale = 1.0 / np.sqrt(own)
        for i in range(n):
            axis[i] *= scale
            freedom[i] -= axis[i] * axis[i]
        for i in range(count):
            inverse[j, i] *= scale
        along = dot(residual, axis)
        _subtract(residual, along, axis)
        _subtract(coefficients, -along, inverse[j])
    left_out = freedom  # a row's residual if it is left out is its residual over its freedom
    for i in range(n):
        left_out[i] = residual[i] / max(freedom[i], _LEAST_FREEDOM)
    return basis, inverse, coefficients, residual, dot(residual, residual), dot(left_out, left_out)


@kernel
def normal_equations(
    nudged: Floats,
    outputs: Floats,
    owners: Ints,
    coefficients: Floats,
    root_weights: Floats,
    basis: Floats,
    residual: Floats,
) -> tuple[Floats, Floats]:
    """Gauss-Newton's JᵀJ and Jᵀr for the constants, with the linear coefficients projected out.

    Row p of `nudged` is expression `owners[p]` with constant p nudged, so a step is counted in
    nudges. It is overwritten by the Jacobian J.
    """
    count = len(nudged)
    gram, gradient = np.empty((count, count)), np.empty(count)
    for p in range(count):
        slope, plain, coefficient = nudged[p], outputs[owners[p]], coefficients[owners[p] + 1]
        for i in range(len(slope)):
            slope[i] = (slope[i] - plain[i]) * coefficient * root_weights[i]
        whole = dot(slope, slope)
        for axis in range(len(basis)):
            _subtract(slope, dot(slope, basis[axis]), basis[axis])
        if not _REDUNDANT * whole < dot(slope, slope) < np.inf:
            for i in range(len(slope)):
                slope[i] = 0.0
        gradient[p] = dot(slope, residual)
        for q in range(p + 1):
            gram[p, q] = gram[q, p] = dot(slope, nudged[q])
    return gram, gradient


@kernel
def damped_step(gram: Floats, gradient: Floats, damping: float) -> Floats:
    """Levenberg-Marquardt's step: the x of (gram + damping × its diagonal) x = gradient."""
    count = len(gradient)
    system, step = np.empty((count, count + 1)), np.empty(count)
    for p in range(count):
        for q in range(count):
            system[p, q] = gram[p, q]
        system[p, p], system[p, count] = gram[p, p] * (1.0 + damping) + _TINY, gradient[p]
    gauss_jordan(system)
    for p in range(count):
        step[p] = system[p, count] / system[p, p]
    return step


@kernel
def errors_after_swaps(
    candidates: Floats,
    root_weights: Floats,
    basis: Floats,
    inverse: Floats,
    coefficients: Floats,
    residual: Floats,
    least_novelty: float,
    most_concentration: float,
) -> Floats:
    """The blend's mean squared error with candidate c in place of expression j, at [c, j].

    The last column is for adding the candidate, and the last row for only removing j. Nothing is
    refitted: these are the updates of stepwise regression.

    Adding a candidate lowers the error by (residual · v)² / (v · v), where v is its part outside
    the blend's span. Removing expression j takes one direction out of the span, and the target's
    part along it returns to the residual. A swap does both, and v gains its part along it too.
    """
    count, n = len(basis), len(residual)
    errors, error = np.empty((len(candidates) + 1, count)), dot(residual, residual)
    # In the basis, `only[j]` is the unit vector that the span loses without expression j.
    only, target_along = np.empty((count, count)), np.zeros(count)
    for j in range(1, count):
        for i in range(count):
            only[j, i] = inverse[i, j]
        scale = 1.0 / np.sqrt(dot(only[j], only[j]))
        for i in range(count):
            only[j, i] *= scale
        target_along[j] = coefficients[j] * scale
        errors[-1, j - 1] = error + target_along[j] ** 2
    errors[-1, -1] = np.inf
    in_basis, centred, squares = np.zeros(count), np.empty(n), np.empty(n)
    for c in range(len(candidates)):
        for j in range(count):
            errors[c, j] = np.inf
        for i in range(n):
            centred[i] = candidates[c, i] * root_weights[i]
        mean = dot(centred, root_weights)
        for i in range(n):
            centred[i] -= mean * root_weights[i]
            squares[i] = centred[i] * centred[i]
        variance = dot(centred, centred)
        if not max(_ROUNDING * mean * mean, _TINY) < variance < _HUGE:
            continue
        # The ratio is 1 / m if the variance comes from m rows alike.
        square = variance * variance
        if _TINY < square < _HUGE and dot(squares, squares) > most_concentration * square:
            continue
        outside, overlap = variance, dot(centred, residual)  # v · v, and residual · v
        for j in range(1, count):
            in_basis[j] = dot(centred, basis[j])
            outside -= in_basis[j] ** 2
        if outside <= least_novelty * variance:
            outside = overlap = 0.0
        else:
            errors[c, -1] = error - overlap * (overlap / outside)
        for j in range(1, count):
            along = 0.0
            for i in range(j, count):
                along += only[j, i] * in_basis[i]
            new_outside, new_overlap = outside + along * along, overlap + along * target_along[j]
            if new_outside > least_novelty * variance:
                errors[c, j - 1] = errors[-1, j - 1] - new_overlap * (new_overlap / new_outside)
    return errors
