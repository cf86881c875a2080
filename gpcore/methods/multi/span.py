"""Least squares on a few expressions, and what swapping one of them would gain."""

import numpy as np

from gpcore.compiled import Floats, Ints, inlined, kernel
from gpcore.expression.reductions import dot

_NOISE = 1e-18  # outputs whose variance is this share of their square are constant but for rounding


@inlined
def _subtract(vector: Floats, amount: float, direction: Floats) -> None:
    for i in range(len(vector)):
        vector[i] -= amount * direction[i]


@kernel
def least_squares(
    outputs: Floats, root_shares: Floats, target: Floats, least_novelty: float
) -> tuple[Floats, Floats, Floats, Floats, float, float]:
    """Blend a constant and the rows of `outputs`, by Gram-Schmidt.

    Returns the orthonormal basis, its inverse triangle, the weights (the intercept first), the
    residual, and the mean squared error on the rows and with each row left out in turn. The errors
    are infinite if less than `least_novelty` of some expression's variance is its own.
    """
    count, n = len(outputs) + 1, len(target)
    basis, inverse = np.empty((count, n)), np.zeros((count, count))
    weights, residual, slack = np.zeros(count), np.empty(n), np.empty(n)
    for i in range(n):
        residual[i], slack[i] = target[i] * root_shares[i], 1.0
    for j in range(count):
        axis = basis[j]
        for i in range(n):
            axis[i] = root_shares[i] * (outputs[j - 1, i] if j else 1.0)
        inverse[j, j], variance, square = 1.0, 0.0, dot(axis, axis)
        for earlier in range(j):
            along = dot(axis, basis[earlier])
            _subtract(axis, along, basis[earlier])
            _subtract(inverse[j], along, inverse[earlier])
            variance = variance if earlier else dot(axis, axis)
        own = dot(axis, axis)
        if not (own > least_novelty * variance and own > _NOISE * square and own > 1e-290):
            return basis, inverse, weights, residual, np.inf, np.inf
        scale = 1.0 / np.sqrt(own)
        for i in range(n):
            axis[i] *= scale
            slack[i] -= axis[i] * axis[i]
        for i in range(count):
            inverse[j, i] *= scale
        along = dot(residual, axis)
        _subtract(residual, along, axis)
        _subtract(weights, -along, inverse[j])
    for i in range(n):
        slack[i] = residual[i] / max(slack[i], 1e-6)
    return basis, inverse, weights, residual, dot(residual, residual), dot(slack, slack)


@kernel
def newton_step(
    nudged: Floats,
    outputs: Floats,
    owners: Ints,
    weights: Floats,
    root_shares: Floats,
    basis: Floats,
    residual: Floats,
) -> tuple[Floats, Floats]:
    """Gauss-Newton's normal equations for the constants, in nudges, with the weights projected out.

    Row p of `nudged` is expression `owners[p]` with constant p nudged. It is overwritten.
    """
    count = len(nudged)
    gram, pull = np.empty((count, count)), np.empty(count)
    for p in range(count):
        slope, plain, weight = nudged[p], outputs[owners[p]], weights[owners[p] + 1]
        for i in range(len(slope)):
            slope[i] = (slope[i] - plain[i]) * weight * root_shares[i]
        whole = dot(slope, slope)
        for axis in range(len(basis)):
            _subtract(slope, dot(slope, basis[axis]), basis[axis])
        if not 1e-12 * whole < dot(slope, slope) < np.inf:  # a weight already does this one's job
            for i in range(len(slope)):
                slope[i] = 0.0
        pull[p] = dot(slope, residual)
        for q in range(p + 1):
            gram[p, q] = gram[q, p] = dot(slope, nudged[q])
    return gram, pull


@kernel
def solve_damped(gram: Floats, pull: Floats, damping: float) -> Floats:
    """Solve (gram + damping × its diagonal) x = pull. LAPACK would follow the processor."""
    count = len(pull)
    system, solution = np.empty((count, count + 1)), np.zeros(count)
    for p in range(count):
        for q in range(count):
            system[p, q] = gram[p, q]
        system[p, p], system[p, count] = gram[p, p] * (1.0 + damping) + 1e-300, pull[p]
    for p in range(count):
        for q in range(count):
            if q != p:
                _subtract(system[q], system[q, p] / system[p, p], system[p])
    for p in range(count):
        solution[p] = system[p, count] / system[p, p]
    return solution


@kernel
def swap_errors(
    candidates: Floats,
    root_shares: Floats,
    basis: Floats,
    inverse: Floats,
    weights: Floats,
    residual: Floats,
    least_novelty: float,
    most_spike: float,
) -> Floats:
    """The blend's squared error with candidate c in place of expression j, at [c, j].

    The last column is for adding the candidate, and the last row for only removing j. A candidate
    whose variance comes from about 1 / `most_spike` rows or fewer is refused.
    """
    count, n = len(basis), len(residual)
    errors, error = np.empty((len(candidates) + 1, count)), dot(residual, residual)
    # `duals[j]` is the direction in the span that only expression j reaches.
    duals, held = np.empty((count, count)), np.zeros(count)
    for j in range(1, count):
        for i in range(count):
            duals[j, i] = inverse[i, j]
        scale = 1.0 / np.sqrt(dot(duals[j], duals[j]))
        for i in range(count):
            duals[j, i] *= scale
        held[j] = weights[j] * scale
        errors[-1, j - 1] = error + held[j] ** 2
    errors[-1, -1] = np.inf
    along, vector, squares = np.zeros(count), np.empty(n), np.empty(n)
    for c in range(len(candidates)):
        for j in range(count):
            errors[c, j] = np.inf
        for i in range(n):
            vector[i] = candidates[c, i] * root_shares[i]
        mean = dot(vector, root_shares)
        for i in range(n):
            vector[i] -= mean * root_shares[i]
            squares[i] = vector[i] * vector[i]
        variance = dot(vector, vector)
        if not max(_NOISE * mean * mean, 1e-290) < variance < 1e290:
            continue
        if 1e-140 < variance < 1e140 and dot(squares, squares) > most_spike * variance * variance:
            continue
        novel, reach = variance, dot(vector, residual)
        for j in range(1, count):
            along[j] = dot(vector, basis[j])
            novel -= along[j] ** 2
        if novel <= least_novelty * variance:
            novel = reach = 0.0
        else:
            errors[c, -1] = error - reach * (reach / novel)
        for j in range(1, count):
            shared = 0.0
            for i in range(j, count):
                shared += duals[j, i] * along[i]
            own, gained = novel + shared * shared, reach + shared * held[j]
            if own > least_novelty * variance:
                errors[c, j - 1] = error + held[j] ** 2 - gained * (gained / own)
    return errors
