"""Snapping a fit's numbers to simple values, such as 0, 2 or π, where that shortens it."""

import numpy as np

from gpcore.discover.multialign.laws import form as prior
from gpcore.discover.multialign.laws import kernels
from gpcore.discover.multialign.laws.algebra import factored, in_one_bracket, is_bracket, tidied
from gpcore.discover.multialign.laws.fitting import Fitting, FormFit, Sample
from gpcore.discover.multialign.laws.form import Form, all_terms, skeleton
from gpcore.engine.compiled import Floats

_MOST_ROUNDS = 6  # exponents come first, then coefficients, then what those have made possible
# The values that a number may be snapped to, and their costs. 0 drops a factor or a term.
# The last places are for the number's own short decimals.
_EXPONENTS, _COEFFICIENTS = (
    np.array([[0.0, *table, *prior.DECIMALS], [0.0, *table.values(), *prior.DECIMALS]])
    for table in (prior.EXPONENTS, prior.COEFFICIENTS)
)
_N_DECIMALS = len(prior.DECIMALS)
_N_VALUES = max(_EXPONENTS.shape[1], _COEFFICIENTS.shape[1])
_LEAST_DECIMAL = 0.1  # a smaller exponent is no short decimal, but nearly 0
_TOLERATED = 0.5  # nats that a rewriting may lose, since it may open the way to a snap


def snap_constants(
    fitting: Fitting, fit: FormFit, thorough: bool = False, variance_inflation: float = 1.0
) -> FormFit:
    """Drop terms and factors, and snap numbers to simple values, while that shortens the fit.

    `fit` is what `fitting` has just given. If `thorough`, a common factor is sought as well.
    The exponents' variances are multiplied by `variance_inflation`. That suits a form which is
    still wrong: its errors are not noise, so its exponents are less sure than they seem.
    """
    data = fitting.data
    for _ in range(_MOST_ROUNDS):
        # If all the snaps together fail, the likeliest is tried alone.
        for form in _snapped(fitting, fit, variance_inflation, thorough):
            trial = Fitting(_tidiest(form, data), data)
            if better := trial.fit():
                lost = (better.error_length - fit.error_length) / variance_inflation
                if lost < fit.form_length - better.form_length + _TOLERATED:
                    fitting, fit = trial, better
                    break
        else:
            break
    if thorough and len(fit.form) > 1:
        common = Fitting(in_one_bracket(fit.form, data.positive, data.n_variables), data)
        if len(common.form) == 1 and (other := common.fit()):
            return min(fit, snap_constants(common, other), key=lambda each: each.length)
    return fit


def _tidiest(form: Form, data: Sample) -> Form:
    form = tidied(form)
    if any(is_bracket(base) for _, term in all_terms(form) for base, _ in term.factors):
        return factored(form, data.positive, data.n_variables)
    return form


def _simple_values(fitting: Fitting, current: Floats, is_wrong: bool) -> tuple[Floats, Floats]:
    """A row for each free number: what it may be snapped to, and the prior length that each saves.

    The exponents of a form that is still wrong are not snapped to decimals.
    """
    shape, n_variables = (len(current), _N_VALUES), fitting.data.n_variables
    values, savings = np.zeros(shape), np.full(shape, -np.inf)
    for p, (term, factor) in enumerate(fitting.owners):
        simple, costs = _EXPONENTS if factor else _COEFFICIENTS
        listed, decimals = slice(len(simple)), slice(len(simple) - _N_DECIMALS, len(simple))
        values[p, listed] = simple if factor else np.copysign(simple, current[p])
        values[p, decimals] = prior.decimals(current[p])
        if factor:
            savings[p, listed] = prior.FREE_EXPONENT - costs
            savings[p, 0] += prior.base_length(factor.base, n_variables)
            if is_wrong or abs(current[p]) < _LEAST_DECIMAL:
                savings[p, decimals] = -np.inf
            continue
        # A coefficient's value means little while an exponent in its term can still change.
        if not any(exponent.free for _, exponent in term.factors):
            savings[p, listed] = prior.FREE_COEFFICIENT - costs
        savings[p, 0] = -np.inf if fitting.form == (term,) else prior.term_length(term, n_variables)
    return values, savings


def _snapped(
    fitting: Fitting, fit: FormFit, variance_inflation: float, thorough: bool
) -> list[Form]:
    """The form with every snap that seems to pay, and if `thorough`, with only the first."""
    count, current = len(fitting.owners), fitting.best[fitting.parameters[:, 0]]
    values, savings = _simple_values(fitting, current, is_wrong=variance_inflation > 1)
    is_exponent = fitting.parameters[:, 2:] >= 0
    inflations = np.where(is_exponent[:, 0], variance_inflation, 1.0)
    with np.errstate(all="ignore"):
        distances = np.where(is_exponent, values - current[:, None], values / current[:, None] - 1)
    covariance, forms = kernels.posterior(fitting.gram, fitting.widths, count)[1], []
    for most in (count, 1) if thorough else (count,):
        choices, step = kernels.choose_snaps(
            covariance.copy(), fitting.widths, distances, savings, most, inflations
        )
        snapped = np.flatnonzero(choices >= 0)
        constants = fitting.best.copy()
        kernels.stepped(fitting.parameters, fitting.best, step, constants)
        constants[fitting.parameters[snapped, 0]] = values[snapped, choices[snapped]]
        if len(snapped) and (form := fitting.with_values(constants, frozenset(snapped.tolist()))):
            forms.append(form)
        if len(snapped) < 2:
            break
    is_tidy = forms or skeleton(_tidiest(fit.form, fitting.data)) == skeleton(fitting.form)
    return forms if is_tidy else [fit.form]
