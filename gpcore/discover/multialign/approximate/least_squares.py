"""The compiled linear algebra of stage 2. LAPACK's last digits would follow the processor.

Normal equations are solved by one routine, the sweep operator. A blend is fitted by Gram-Schmidt
instead, because the search scores its mutants against the orthonormal basis that this leaves.
"""

import numpy as np

from gpcore.engine.compiled import Flags, Floats, Ints, helper, kernel, non_allocating
from gpcore.engine.numba_internals.calls import without_copying
from gpcore.engine.numba_internals.vectors import LANES, in_every_lane, lanes_at, sum_of_lanes
from gpcore.engine.reductions import dot

ROUNDING = 1e-18  # outputs whose variance is this share of their square are really constant
TINY = 1e-290  # a squared length below this cannot be divided by
_LEAST_FREEDOM = 1e-6  # of 1 − leverage. A row that fixes a weight alone would divide by 0


@non_allocating
def subtract(vector: Floats, amount: float, direction: Floats) -> None:
    """vector -= amount * direction"""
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
            subtract(axis, along, basis[earlier])
            subtract(inverse[j], along, inverse[earlier])
            if earlier == 0:  # only the mean has been taken out so far
                variance = dot(axis, axis)
        own = dot(axis, axis)
        if not (own > least_novelty * variance and own > ROUNDING * square and own > TINY):
            return basis, inverse, coefficients, residual, np.inf, np.inf
        scale = 1.0 / np.sqrt(own)
        for i in range(n):
            axis[i] *= scale
            freedom[i] -= axis[i] * axis[i]
        for i in range(count):
            inverse[j, i] *= scale
        along = dot(residual, axis)
        subtract(residual, along, axis)
        subtract(coefficients, -along, inverse[j])
    left_out = freedom  # a row's residual if it is left out is its residual over its freedom
    for i in range(n):
        left_out[i] = residual[i] / max(freedom[i], _LEAST_FREEDOM)
    return basis, inverse, coefficients, residual, dot(residual, residual), dot(left_out, left_out)


@non_allocating
def _sweep(matrix: Floats, pivot: int, sign: float) -> None:
    """Take a column into the regression, or with a sign of −1 out again."""
    row, inverse = matrix[pivot], 1.0 / matrix[pivot, pivot]
    for p in range(len(matrix)):
        if p != pivot:
            factor = row[p] * inverse
            subtract(matrix[p], factor, row)
            matrix[p, pivot] = sign * factor
    for p in range(len(matrix)):
        row[p] *= sign * inverse
    row[pivot] = -inverse


@kernel
def solve_ridge(covariance: Floats, penalties: Floats) -> Floats:
    """The covariances of the columns and, last, of the target, swept on every column.

    The result holds minus the inverse of the penalised matrix, the coefficients in its last row,
    and the penalised squared error in its corner.
    """
    swept = np.empty(covariance.shape)
    for p in range(len(swept)):
        for q in range(len(swept)):
            swept[p, q] = covariance[p, q]
    for p in range(len(penalties)):
        swept[p, p] += penalties[p]
        _sweep(swept, p, 1.0)
    return swept


_solve_ridge = without_copying(solve_ridge)


@helper
def damped_step(gram: Floats, gradient: Floats, damping: float) -> Floats:
    """Levenberg-Marquardt's step: the x of (gram + damping × its diagonal) x = gradient."""
    count = len(gradient)
    system, penalties = np.zeros((count + 1, count + 1)), np.empty(count)
    for p in range(count):
        for q in range(count):
            system[p, q] = gram[p, q]
        system[p, count] = system[count, p] = gradient[p]
        penalties[p] = damping * gram[p, p] + TINY
    return _solve_ridge(system, penalties)[count, :count]


@kernel
def eliminate(
    swept: Floats, is_level: Flags, terms: Ints, overheads: Ints
) -> tuple[Floats, Floats]:
    """Backward elimination: drop the column that explains least for its nodes, until none is left.

    A level takes one node. Column p belongs to term `terms[p]`, whose overhead is saved when its
    last column goes. Returns the coefficients after each step, and a row for each step of its
    error, its nodes and its number of terms.
    """
    count = len(terms)
    coefficients, figures = np.zeros((count + 1, count)), np.zeros((count + 1, 3))
    n_left = np.zeros(len(overheads), np.int64)
    for term in terms:
        n_left[term] += 1
    for step in range(count + 1):
        figures[step, 0], figures[step, 1] = swept[count, count], 1  # the intercept is a node
        worst, least = -1, np.inf
        for term in range(len(overheads)):
            if n_left[term]:
                figures[step, 1] += overheads[term]
                figures[step, 2] += 1
        for p in range(count):
            if swept[p, p] < 0:  # only a column that is in has a negative diagonal
                coefficients[step, p] = swept[count, p]
                figures[step, 1] += is_level[p]
                saved = is_level[p] + (overheads[terms[p]] if n_left[terms[p]] == 1 else 0)
                rise = swept[count, p] * (swept[count, p] / -swept[p, p]) / saved
                if worst < 0 or rise < least:
                    worst, least = p, rise
        if worst >= 0:
            _sweep(swept, worst, -1.0)
            swept[worst, worst] = 0.0
            n_left[terms[worst]] -= 1
    return coefficients, figures


@kernel
def dot_products(left: Floats, right: Floats) -> Floats:
    """`left @ right.T`, added up in the order of `dot`. This is most of a search's arithmetic.

    Memory sets its speed, so each row of `right` is read once for three rows of `left`.
    """
    products, n, last = np.empty((len(left), len(right))), left.shape[1], len(left) - 1
    whole = n // LANES * LANES
    for a in range(0, len(left), 3):
        b, c = min(a + 1, last), min(a + 2, last)
        for j in range(len(right)):
            of_a = of_b = of_c = in_every_lane(0.0)
            for at in range(0, whole, LANES):
                values = lanes_at(right, (j, at))
                of_a = of_a + values * lanes_at(left, (a, at))
                of_b = of_b + values * lanes_at(left, (b, at))
                of_c = of_c + values * lanes_at(left, (c, at))
            sum_a, sum_b, sum_c = sum_of_lanes(of_a), sum_of_lanes(of_b), sum_of_lanes(of_c)
            for i in range(whole, n):
                sum_a += right[j, i] * left[a, i]
                sum_b += right[j, i] * left[b, i]
                sum_c += right[j, i] * left[c, i]
            products[a, j], products[b, j], products[c, j] = sum_a, sum_b, sum_c
    return products


products_from_kernel = without_copying(dot_products)


def centred_moments(rows: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The weighted means of the rows, and their covariances. The weights sum to 1."""
    means = dot_products(rows, weights[None])
    scaled = rows - means
    scaled *= np.sqrt(weights)
    return means[:, 0], dot_products(scaled, scaled)


@kernel
def combine(coefficients: Floats, rows: Floats) -> Floats:
    """`coefficients @ rows`, added up in the same order on every processor."""
    total = np.zeros(rows.shape[1])
    for p in range(len(coefficients)):
        if coefficients[p] != 0.0:
            subtract(total, -coefficients[p], rows[p])
    return total
