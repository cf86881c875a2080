"""A scored form as the user gets it: with short numbers, as a model and as named parameters."""

from dataclasses import replace

import numpy as np

from gpcore.discover.multialign.laws.fitting import Fitting
from gpcore.discover.multialign.laws.form import (
    BRACKET,
    MINUS_ONE,
    ONE,
    Call,
    Form,
    Number,
    Power,
    Term,
    each_term,
    with_factor,
)
from gpcore.discover.multialign.laws.named_forms import (
    NamedFitting,
    NamedForm,
    with_names,
)
from gpcore.discover.multialign.laws.scoring import ScoredForm, Scorer
from gpcore.discover.multialign.laws.settings import LAW
from gpcore.discover.multialign.laws.trees import plain, positive_first
from gpcore.discover.multialign.ordinary import with_ordinary_signs
from gpcore.engine.compiled import Floats
from gpcore.engine.forest import Forest, Node
from gpcore.model.model import Model, model_of

_NEGLIGIBLE = 1 / 20  # of a standard error, which keeps the digits that an error bar would show
_DIGITS_OF_SIMPLE = 6  # a third or a multiple of π has no error to round it by


def rounded(scored: ScoredForm) -> tuple[NamedForm, Model]:
    """Each free number with the fewest digits that leave the fit as it is."""
    scorer, schema = scored.scorer, scored.scorer.rows.schema
    if isinstance(scored.source, NamedForm):
        named = _rounded_named(scored, scored.source)
        nodes, schema = named.named.with_lookups(named.named.ordered(named.values), schema)
        return named, model_of(nodes, schema)
    form = _rounded_form(scored, scored.source)
    if scored.is_exact:
        return with_names(form, scorer.builder, schema, scored.data), _as_model(scorer, form)
    # An outermost coefficient is a measurement, so it gets a name and an error bar even if it is 1.
    spelt_out = tuple(t.scaled(1.0, free=abs(t.coefficient.value) == 1) for t in form)
    named = with_names(spelt_out, scorer.builder, schema, scored.data)
    ones = [name for name, value in named.values.items() if abs(value) == 1]
    return replace(named, snapped=[*named.snapped, *ones]), _as_model(scorer, form)


def _tolerances(scored: ScoredForm, gram: Floats) -> list[float]:
    """For each parameter, a step that would not show. `gram` is in units of the noise."""
    deviation = np.sqrt(scored.data.variance(scored.squared_error, scored.n_free))
    allowed = max(_NEGLIGIBLE, LAW.exact * np.sqrt(len(scored.data)) / deviation)
    with np.errstate(divide="ignore"):
        return (allowed / np.sqrt(np.diag(gram))).tolist()


def _rounded_named(scored: ScoredForm, form: NamedForm) -> NamedForm:
    fitting = NamedFitting(form, scored.data)
    _, values, gram = fitting.fit(form.values)
    for j, share in zip(fitting.free, _tolerances(scored, gram), strict=True):
        value = values[name := fitting.names[j]]
        values[name] = _shortest(value, share * abs(value - fitting.origins[j]))
    return replace(form, values=values)


def _rounded_form(scored: ScoredForm, form: Form) -> Form:
    fitting = Fitting(each_term(form, _with_constant_anchor), scored.data)
    if not fitting.fit():
        return form
    # Exponents come first, so that the coefficients can take up the change.
    constants, relative = fitting.best.copy(), []
    tolerances = _tolerances(scored, fitting.gram)
    for (place, _, kind), tolerance in zip(fitting.parameters, tolerances, strict=True):
        if kind >= 0:
            constants[place] = _shortest(constants[place], tolerance)
        else:
            relative.append(tolerance)
    shares = iter(relative)

    def simple(value: float) -> float:
        return value if scored.is_exact else float(f"{value:.{_DIGITS_OF_SIMPLE}g}")

    def change(term: Term) -> Term:
        value, free = term.coefficient
        value = _shortest(value, abs(value) * next(shares)) if free else simple(value)
        factors = (Power(b, p if p.free else Number(simple(p.value))) for b, p in term.factors)
        return Term(Number(value, free), tuple(factors))

    return each_term(fitting.with_values(constants) or form, change)


def _with_constant_anchor(term: Term) -> Term:
    """a / (1 / x + b) becomes (a / b) / ((1 / b) / x + 1), which is written with x / (x + c)."""
    for place, (base, exponent) in enumerate(term.factors if term.coefficient.free else ()):
        if isinstance(base, Call) and base.code == BRACKET and exponent == MINUS_ONE:
            first, *rest = base.operands[0]
            is_inverse = first.coefficient == ONE and [p for _, p in first.factors] == [MINUS_ONE]
            if is_inverse and len(rest) == 1 and not rest[0].factors and rest[0].coefficient.free:
                scale = 1 / rest[0].coefficient.value
                bracket = Call(BRACKET, ((first.scaled(scale, free=True), Term(ONE)),))
                return with_factor(term, place, Power(bracket, exponent)).scaled(scale)
    return term


def _shortest(value: float, tolerance: float) -> float:
    shorter = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    return next(each for each in shorter if abs(each - value) <= tolerance or each == value)


def _as_model(scorer: Scorer, form: Form) -> Model:
    """The outermost coefficients are the model's weights, but for a number over a denominator."""
    trees, weights, intercept = list[list[Node]](), [], 0.0
    for term in positive_first(form):
        value = term.coefficient.value
        if not term.factors:
            intercept = value
            continue
        is_quotient = all(exponent.value < 0 for _, exponent in term.factors)
        weight = (1.0 if value > 0 or not trees else -1.0) if is_quotient else value
        inner = Number(value / weight) if is_quotient else ONE
        nodes = plain(scorer.builder.term(Term(inner, term.factors)))
        trees.append(with_ordinary_signs(nodes, scorer.rows.columns))
        weights.append(weight)
    return scorer.rows.model(Forest.from_postfix(trees), weights, intercept)
