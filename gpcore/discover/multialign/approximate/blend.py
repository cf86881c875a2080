"""A blend: expressions with their least-squares coefficients, and the fitting of its constants.

Two expressions are aligned when a weighted sum of them cancels their errors. Any number are, when
the target lies in their span, and least squares finds the weights. Every vector here is scaled by
the square roots of the rows' weights, so that a plain dot product is a weighted mean.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpcore.discover.multialign.approximate.least_squares import (
    damped_step,
    least_squares,
    products_from_kernel,
)
from gpcore.discover.multialign.approximate.tuning import TUNING
from gpcore.engine.compiled import Codes, Floats, Ints, kernel
from gpcore.engine.evaluator import evaluate, evaluated
from gpcore.engine.forest import Forest
from gpcore.engine.operators import OWN
from gpcore.engine.reductions import dot
from gpcore.search.training_set import TrainingSet

TERM_NODES = 3  # a term's coefficient, product and sum
_NUDGE = 1e-7  # of a constant, for its finite difference: about the root of the rounding error
_REDUNDANT = 1e-10  # a constant with less of its effect to itself only repeats a coefficient
_DAMPING = 1e-4  # keeps a step finite where two constants do the same
_MOST_STEPS = 24  # of one fit. It usually takes none or one


class FittedBlend(NamedTuple):
    """The fields after `outputs` are what `least_squares` returns."""

    terms: Forest  # no two nodes share a constant
    size: int  # stored, since the search asks for it many times a step
    outputs: Floats
    basis: Floats
    inverse: Floats
    coefficients: Floats  # the intercept first
    residual: Floats
    mse: float
    loo_mse: float  # with each row left out of the coefficients' fit in turn


class Regression(NamedTuple):
    """The rows that blends are fitted to."""

    columns: Floats
    root_weights: Floats  # the weights sum to 1
    target: Floats

    @classmethod
    def on(cls, rows: TrainingSet) -> "Regression":
        """The target is counted in `rows.unit`."""
        return cls(rows.columns, np.sqrt(rows.weights), rows.target / rows.unit)

    def fit_coefficients(self, terms: Forest) -> FittedBlend:
        outputs = evaluate(terms, self.columns)
        fit = least_squares(outputs, self.root_weights, self.target, TUNING.least_novelty)
        return FittedBlend(terms, len(terms.codes) + TERM_NODES * terms.n_trees + 1, outputs, *fit)

    def fit(self, terms: Forest) -> FittedBlend:
        """Fit the constants inside the terms too, for as long as a step gains enough."""
        blend, rows = self.fit_coefficients(terms), (self.columns, self.root_weights)
        for _ in range(_MOST_STEPS if len(terms.constants) and blend.mse < np.inf else 0):
            fit = blend.outputs, blend.basis, blend.coefficients, blend.residual
            constants, expected_gain = _gauss_newton_step(*blend.terms, OWN.bodies, *rows, *fit)
            enough = TUNING.fitting_gain * blend.mse
            if not expected_gain > enough:
                break
            trial = self.fit_coefficients(terms._replace(constants=constants))
            if not trial.mse < blend.mse - enough:
                return trial if trial.mse < blend.mse else blend
            blend = trial
        return blend


@kernel
def _gauss_newton_step(
    codes: Codes,
    offsets: Ints,
    constants: Floats,
    bodies: Codes,
    columns: Floats,
    root_weights: Floats,
    outputs: Floats,
    basis: Floats,
    coefficients: Floats,
    residual: Floats,
) -> tuple[Floats, float]:
    """New constants for a blend, and the fall in its error that they should bring.

    This is variable projection: whatever the coefficients can do is taken out of the Jacobian.
    The step is counted in nudges, the small relative changes that give the finite differences.
    """
    count = len(constants)
    moved, jacobian = np.empty(count), np.zeros((count, len(residual)))
    for p in range(count):
        moved[p] = constants[p]
    for term in range(len(outputs)):
        alone = Forest(codes, offsets[term : term + 2], moved)
        for node in range(offsets[term], offsets[term + 1]):
            if codes[node] < 0:
                p = -1 - codes[node]
                moved[p] *= 1 + _NUDGE
                nudged = evaluated(alone, bodies, columns)
                moved[p], coefficient = constants[p], coefficients[term + 1]
                for i in range(len(residual)):
                    change = nudged[0, i] - outputs[term, i]
                    jacobian[p, i] = change * coefficient * root_weights[i]
    gram, in_basis = products_from_kernel(jacobian, jacobian), products_from_kernel(jacobian, basis)
    gradient = np.empty(count)
    for p in range(count):
        gradient[p], whole = dot(jacobian[p], residual), gram[p, p]
        for q in range(p + 1):
            gram[p, q] = gram[q, p] = gram[p, q] - dot(in_basis[p], in_basis[q])
        if not gram[p, p] > _REDUNDANT * whole:
            gram[p, p] = np.inf  # so that it stays as it is
    step = damped_step(gram, gradient, _DAMPING)
    for p in range(count):
        moved[p] *= 1 + _NUDGE * step[p]
    return moved, dot(step, gradient)


def with_own_constants(source: Forest, chosen: Sequence[int] | Ints) -> Forest:
    """These trees of `source`, each constant node with a place of its own in a new pool."""
    codes, offsets, pool = source.take(chosen)
    is_constant = codes < 0
    constants = pool[-1 - codes[is_constant]]
    codes[is_constant] = np.arange(-1, -1 - len(constants), -1)
    return Forest(codes, offsets, constants)
