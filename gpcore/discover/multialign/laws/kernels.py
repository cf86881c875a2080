"""The compiled arithmetic of fitting a form: Levenberg-Marquardt, and linear forecasts near a fit.

It gives the same bits on every processor. `fitting.py` prepares what it needs.
"""

from typing import NamedTuple

import numpy as np

from gpcore.discover.multialign.approximate.least_squares import damped_step
from gpcore.engine.compiled import Codes, Floats, Ints, inlined, kernel
from gpcore.engine.elementary import exp, log
from gpcore.engine.evaluator import run_from_kernel
from gpcore.engine.numba_internals.calls import without_copying
from gpcore.engine.reductions import dot, gauss_jordan

NUDGE = 1e-7  # of a coefficient, for its finite difference: about the root of the rounding error
# How a step s changes a parameter: a coefficient by the factor 1 + s, and one that must keep its
# sign by exp(s). An exponent has s added, and its kind is the number of the tree of log(base).
COEFFICIENT, KEEPS_SIGN = -1, -2

_MOST_STEPS = 60
_FIRST_DAMPING, _MOST_DAMPING = 1e-6, 1e3
_EASING, _STIFFENING, _RETRY_DAMPING = 5, 20, 1e-4  # after a good step, and a bad one
_PATIENCE = 4  # steps, before a fit may be dropped for closing in too slowly on the error to beat
_STEPS_TO_CLOSE = 8  # at its present pace
_DEPENDENT = 1e-10  # of a vector's square: with less outside a span, the rest is rounding error


class CompiledFit(NamedTuple):
    """Tree 0 is the form. Tree 1 + t is the form with term t's coefficient nudged."""

    steps: Codes
    n_registers: int
    n_trees: int
    parameters: Ints  # a row each: its place among the constants, its term's tree, and what it is
    columns: Floats
    target: Floats
    error_scale: Floats
    sign: float  # of the predictions if their logarithms are fitted, and otherwise 0


@kernel
def minimise(
    problem: CompiledFit, start: Floats, least_gain: float, floor: float, to_beat: float
) -> tuple[Floats, float, Floats]:
    """The best constants found, their sum of squared errors, and the Gauss-Newton matrix JᵀJ.

    It stops when a step lowers the logarithm of that sum by less than `least_gain`.
    """
    count, n = len(problem.parameters), len(problem.target)
    outputs, errors = np.empty((problem.n_trees, n)), np.empty(n)
    jacobian, gram, gradient = np.empty((count, n)), np.zeros((count, count)), np.zeros(count)
    best, trial, least, damping = start.copy(), start.copy(), np.inf, _FIRST_DAMPING * _EASING
    for step in range(_MOST_STEPS):
        total = _sensitivities(problem, trial, outputs, errors)
        if total < least:
            gain = log(least / total) if total else np.inf
            best, trial, least, damping = trial, best, total, damping / _EASING
            for p in range(count):
                _, tree, kind = problem.parameters[p]
                for i in range(n):
                    jacobian[p, i] = outputs[tree, i] * (outputs[kind, i] if kind >= 0 else 1.0)
                gradient[p] = dot(jacobian[p], errors)
                for q in range(p + 1):
                    gram[p, q] = gram[q, p] = dot(jacobian[p], jacobian[q])
            lagging = step >= _PATIENCE and _STEPS_TO_CLOSE * gain < log(total / to_beat)
            if not count or gain < least_gain or total <= floor or lagging:
                break
        else:
            damping = max(_STIFFENING * damping, _RETRY_DAMPING)
            if not step or damping > _MOST_DAMPING or total < least * (1.0 + least_gain):
                break
        stepped(problem.parameters, best, damped_step(gram, gradient, damping), trial)
    return best, least, gram


@kernel
def stepped(parameters: Ints, constants: Floats, step: Floats, result: Floats) -> None:
    for p in range(len(parameters)):
        place, _, kind = parameters[p]
        if kind >= 0:
            result[place] = constants[place] + step[p]
        else:
            result[place] = constants[place] * (
                1.0 + step[p] if kind == COEFFICIENT else exp(step[p])
            )


@kernel
def sensitivities(
    problem: CompiledFit, constants: Floats, outputs: Floats, errors: Floats
) -> float:
    """Fill in `errors`, and return their sum of squares.

    Each term's row of `outputs` becomes the change of the scaled predictions for a relative change
    of its coefficient. Row 0 becomes their change for a constant that is added to the form.
    """
    n, n_constants = len(errors), len(constants)
    pool = np.empty(2 * n_constants)
    for i in range(n_constants):
        pool[i], pool[n_constants + i] = constants[i], constants[i] * (1.0 + NUDGE)
    steps, n_registers, columns = problem.steps, problem.n_registers, problem.columns
    run_from_kernel(steps, n_registers, pool, columns, 0, n, outputs, np.empty((0, 0)))
    predicted, slope, wrong_signs = outputs[0], problem.error_scale.copy(), 0
    if problem.sign:
        for i in range(n):
            errors[i] = (problem.target[i] - log(predicted[i])) * slope[i]
            slope[i] /= predicted[i]
            wrong_signs += not predicted[i] * problem.sign > 0.0
    else:
        for i in range(n):
            errors[i] = (problem.target[i] - predicted[i]) * slope[i]
    for tree in range(1, 1 + _n_nudged(problem)):
        for i in range(n):
            outputs[tree, i] = (outputs[tree, i] - predicted[i]) * slope[i] * (1 / NUDGE)
    for i in range(n):
        predicted[i] = slope[i]
    total = dot(errors, errors)
    return total if total < np.inf and not wrong_signs else np.inf


_sensitivities = without_copying(sensitivities)


@inlined
def _n_nudged(problem: CompiledFit) -> int:
    """The logarithms of bases come after the nudged trees."""
    first_logarithm = problem.n_trees
    for p in range(len(problem.parameters)):
        if problem.parameters[p, 2] >= 0:
            first_logarithm = min(first_logarithm, problem.parameters[p, 2])
    return first_logarithm - 1


@kernel
def exact_exp(x: float) -> float:
    return exp(x)


@kernel
def posterior(gram: Floats, widths: Floats, n_columns: int) -> tuple[float, Floats]:
    """The nats that the free numbers take, and the first `n_columns` of their covariance.

    `gram` is in units of the noise, and `widths` are the deviations of the numbers' priors. The
    nats are Occam's factor: the logarithm of how many times the data shrink the priors' volume.
    """
    count = len(widths)
    system, covariance, nats = np.empty((count, count + 1)), np.empty((n_columns, count)), 0.0
    for column in range(max(1, n_columns)):
        for p in range(count):
            for q in range(count):
                system[p, q] = gram[p, q] * widths[p] * widths[q]
            # The share of the diagonal keeps rounding from making the system singular.
            system[p, p], system[p, count] = system[p, p] * (1.0 + 1e-13) + 1.0, p == column
        gauss_jordan(system)
        for p in range(count):
            if column == 0:
                nats += 0.5 * log(system[p, p])
            if n_columns:
                covariance[column, p] = system[p, count] / system[p, p] * widths[p] * widths[column]
    return nats, covariance


@kernel
def choose_snaps(
    covariance: Floats,
    widths: Floats,
    distances: Floats,
    savings: Floats,
    most: int,
    inflations: Floats,
) -> tuple[Ints, Floats]:
    """For each parameter, the number of the value to snap it to or −1, and the step to take.

    The best snap is made first. The other parameters then move as their covariance with it says,
    and become more certain, which often brings the next snap within reach. The errors that a snap
    adds are divided by its parameter's variance `inflations`.
    """
    count = len(widths)
    choices, step, effect = np.empty(count, np.int64), np.zeros(count), np.empty(count)
    for p in range(count):
        choices[p] = -1
    for _ in range(most):
        best, parameter, choice = 0.0, -1, -1
        for p in range(count):
            variance = covariance[p, p]
            if choices[p] < 0 and variance > 0.0:
                digits = 0.5 * log(widths[p] * widths[p] / variance)
                for v in range(distances.shape[1]):
                    lost = (distances[p, v] - step[p]) ** 2 / (2 * variance)
                    saving = savings[p, v] + digits - lost / inflations[p]
                    if saving > best:
                        best, parameter, choice = saving, p, v
        if parameter < 0:
            break
        choices[parameter], variance = choice, covariance[parameter, parameter]
        move = distances[parameter, choice] - step[parameter]
        for p in range(count):
            effect[p] = covariance[p, parameter]
        for p in range(count):
            step[p] += effect[p] / variance * move
            for q in range(count):
                covariance[p, q] -= effect[p] * effect[q] / variance
    return choices, step


@kernel
def screened(
    blocks: Floats, sensitivity: Floats, directions: Floats, errors: Floats
) -> tuple[Floats, Floats]:
    """The share of the squared error that a little of each block would leave, and its best amount.

    A block changes the predictions by its values times `sensitivity`. The form's present numbers
    can already change them along `directions`, which are overwritten, so only the rest counts.
    This is the score test, which needs no fit.
    """
    n, n_axes, residual = len(errors), 0, errors.copy()
    for d in range(len(directions)):
        axis, whole = directions[d], dot(directions[d], directions[d])
        for earlier in range(n_axes):
            along = dot(axis, directions[earlier])
            for i in range(n):
                axis[i] -= along * directions[earlier, i]
        own = dot(axis, axis)
        if _DEPENDENT * whole < own < np.inf:
            along, scale = dot(axis, residual) / own, 1.0 / np.sqrt(own)
            for i in range(n):
                residual[i] -= along * axis[i]
                directions[n_axes, i] = axis[i] * scale
            n_axes += 1
    shares, amounts, change = np.empty(len(blocks)), np.zeros(len(blocks)), np.empty(n)
    total = dot(residual, residual)
    for b in range(len(blocks)):
        for i in range(n):
            change[i] = blocks[b, i] * sensitivity[i]
        whole = own = dot(change, change)
        shares[b] = 1.0
        for earlier in range(n_axes):
            along = dot(change, directions[earlier])
            own -= along * along
        if _DEPENDENT * whole < own < np.inf and total > 0.0:
            overlap = dot(change, residual)
            amounts[b] = overlap / own
            shares[b] = max(1.0 - overlap * amounts[b] / total, _DEPENDENT)
    return shares, amounts
