"""From candidates' lengths to their weights, and to the verdict: one law, a short list, or none.

A weight is a posterior probability, exp(−length) over the sum of them all. Beside the forms stands
the hypothesis that there is no law: a constant, a line or the best form, plus a flexible curve.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import logsumexp

from gpcore.discover.formula.noise import logarithms
from gpcore.discover.multialign.laws.form import (
    Form,
    Number,
    Power,
    Term,
    all_terms,
    each_term,
    replaced,
    skeleton,
    with_factor,
)
from gpcore.discover.multialign.laws.lack_of_fit import FlexibleCurves
from gpcore.discover.multialign.laws.named_forms import NamedForm
from gpcore.discover.multialign.laws.scoring import ScoredForm, Scorer
from gpcore.discover.multialign.laws.settings import LAW
from gpcore.discover.multialign.laws.trees import outputs
from gpcore.engine.compiled import Floats
from gpcore.engine.reductions import dot
from gpcore.engine.rng import seeded, uniforms

# By how much a free number must shorten the errors for a simple value to lie outside its interval:
# half of χ² with one degree of freedom, at 95% and at 99%.
_OUTSIDE_95, _OUTSIDE_99 = 1.92, 3.32
_ARITHMETIC = 1e-9  # of the target's size. Two spellings of an exact law differ by less


class WeightedForm(NamedTuple):
    """One law, however it is spelt and under whichever noise model."""

    scored: ScoredForm  # the spelling that is reported
    title: str  # such as "logistic", if it has one
    weight: float
    spellings: list[tuple[float, ScoredForm]]  # each with its part of the weight


class LawVerdict(NamedTuple):
    forms: list[WeightedForm]  # the best and its rivals. Their weights sum to 1
    fits: bool = False  # whether they are more probable than a flexible curve
    is_law: bool = False  # whether, besides, what they leave is known to be measurement error
    has_misfit: bool = False  # whether the best form's errors are more than noise


class Weigher:
    """It keeps what is dear to compute, since most candidates last for many generations."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.flexible = scorer, FlexibleCurves(scorer)
        self.probes = _probes(scorer)
        self._constant = cache(lambda noise: scorer.scored(scorer.constant, noise, snap=False))
        self._unsnapped = cache(lambda scored: list(_with_one_number_free(scored)))

    def verdict(self, candidates: Iterable[ScoredForm]) -> LawVerdict:
        if not (found := list(candidates)):
            return LawVerdict([])
        inflation = _design_effect(min(found, key=lambda each: each.length))

        def length(scored: ScoredForm) -> float:
            return scored.prior_length + (scored.length - scored.prior_length) / inflation

        found.sort(key=length)
        near = [each for each in found if length(each) < length(found[0]) + 2 * LAW.rival]
        near = near[: 4 * LAW.most_forms]
        forms = self._merged(near, length)
        best = forms[0].scored

        def with_flexible_curve(scored: ScoredForm) -> float:
            # With a constant the curve stands alone. Its prior is about that of all the forms.
            prior = LAW.flexible if scored.columns_read else -scored.prior_length
            return length(scored) + prior - self.flexible.log_bayes_factor(scored) / inflation

        simple: list[ScoredForm | None] = []
        if len(self.scorer.rows) <= LAW.tested_rows:  # or the Bayes factor would be of too few rows
            simple += map(self._constant, dict.fromkeys(each.noise for each in found))
            simple += [each for each in found if _is_line(each)]
        lawless = [with_flexible_curve(each) for each in dict.fromkeys([found[0], *simple]) if each]
        log_odds = logsumexp([-length(each) for each in near]) - logsumexp(np.negative(lawless))
        fits = bool(log_odds > LAW.least_log_odds and _explains_enough(best))
        is_law = fits and _leaves_only_measurement_error(best)
        return LawVerdict(forms, fits, is_law, has_misfit=lawless[0] < length(found[0]))

    def differences(self, scored: ScoredForm, reference: ScoredForm) -> Floats:
        """Between their curves at the probes, in deviations of the reference's noise."""
        own, other = (outputs(each.nodes, self.probes) for each in (scored, reference))
        variance = reference.data.variance(reference.squared_error, reference.n_free)
        with np.errstate(all="ignore"):
            if reference.noise.proportional:
                gaps = logarithms(own) - logarithms(other)
            else:
                gaps = (own - other) / self.scorer.rows.unit
            return np.nan_to_num(gaps / max(np.sqrt(variance), _ARITHMETIC), posinf=0, neginf=0)

    def _merged(
        self, near: list[ScoredForm], length: Callable[[ScoredForm], float]
    ) -> list[WeightedForm]:
        """Candidates are one law if they have one shape, or give the same curve."""
        shapes = [_shape(each) for each in near]
        curves = np.array([self.differences(each, near[0]) for each in near])
        with np.errstate(all="ignore"):
            gaps = np.median(abs(curves[:, None] - curves), axis=2)
        is_same = gaps < LAW.same_curve / np.sqrt(len(near[0].data))
        is_same |= np.array([[one == other for other in shapes] for one in shapes])
        labels = connected_components(is_same, directed=False)[1]
        weights = np.exp([length(near[0]) - length(each) for each in near])
        totals = np.bincount(labels, weights)
        listed = np.argsort(-totals, kind="stable")[: LAW.most_forms]
        listed = listed[totals[listed] > totals.max() * np.exp(-LAW.rival)]
        weights /= totals[listed].sum()
        forms = []
        for label in listed:
            members = np.flatnonzero(labels == label)
            alike = [near[i] for i in members if shapes[i] == shapes[members[0]]]
            reported = self._least_snapped(alike[0], alike)
            titles = [each.source.title for each in alike if isinstance(each.source, NamedForm)]
            spellings = [
                (float(weights[i]), reported if near[i] is alike[0] else near[i]) for i in members
            ]
            title = min(titles, key=lambda title: title in ("", "guess"), default="")
            forms.append(WeightedForm(reported, title, float(weights[members].sum()), spellings))
        return forms

    def _least_snapped(self, scored: ScoredForm, alike: list[ScoredForm]) -> ScoredForm:
        """A snap stands only where the data single the simple value out.

        That takes clear odds over the free number, and a place within its interval.
        """
        for freer in sorted([*alike, *self._unsnapped(scored)], key=lambda each: each.length):
            if freer.noise != scored.noise or freer.n_free != scored.n_free + 1:
                continue
            # A product's leading number is usually the measurement itself.
            leading = [each.form[0].coefficient.free for each in (scored, freer)]
            is_leading = len(scored.form) == 1 and leading == [False, True]
            outside = _OUTSIDE_95 if is_leading else _OUTSIDE_99
            is_outside = scored.error_length - freer.error_length > outside
            if is_outside or freer.length < scored.length + LAW.singled_out:
                return self._least_snapped(freer, alike)
        return scored


def _with_one_number_free(scored: ScoredForm) -> Iterator[ScoredForm]:
    """Whole exponents, square roots and inner coefficients of 1 count as part of the form."""
    if isinstance(scored.source, NamedForm) or scored.is_exact:
        return
    form, freer = scored.source, list[Form]()
    for path, term in all_terms(form):
        value, free = term.coefficient
        if not free and (abs(value) != 1 or len(path) == 1):
            freer.append(replaced(form, path, (term.scaled(1.0, free=True),)))
        for place, (base, (value, free)) in enumerate(term.factors):
            if not free and value % 1 and abs(value) != 0.5:
                changed = with_factor(term, place, Power(base, Number(value, free=True)))
                freer.append(replaced(form, path, (changed,)))
    yield from filter(None, (scored.scorer.scored(each, scored.noise, False) for each in freer))


def _shape(scored: ScoredForm) -> Any:
    """What fits of one formula share, whichever of its numbers they have snapped."""

    def unsnapped(term: Term) -> Term:
        free = Number(0.0, free=True)
        factors = (Power(b, p if abs(p.value) == 1 else free) for b, p in term.factors)
        return Term(free, tuple(factors))

    by = sorted(scored.source.by.items()) if isinstance(scored.source, NamedForm) else []
    return skeleton(each_term(scored.form, unsnapped)), by


def _is_line(scored: ScoredForm) -> bool:
    source = scored.source
    return isinstance(source, NamedForm) and source.title == "line" and not source.by


def _explains_enough(scored: ScoredForm) -> bool:
    """The more columns a form ignores, the likelier it is that they caused what it leaves."""
    schema, columns = scored.scorer.rows.schema, scored.scorer.rows.columns
    varying = {
        name for name, values in zip(schema.sources, columns, strict=False) if np.ptp(values)
    }
    share = len({schema.sources[j] for j in scored.columns_read}) / max(len(varying), 1)
    return scored.unexplained <= max(LAW.most_unexplained * share, LAW.measurement_error)


def _leaves_only_measurement_error(scored: ScoredForm) -> bool:
    """A wide scatter can hide a wrong form, or come from causes that the table does not hold.

    So it passes for noise only among many rows, or in a replicated experiment: one in which every
    setting of the inputs was measured more than once, and all about equally often.
    """
    rows = scored.scorer.rows
    if scored.unexplained <= LAW.measurement_error or len(rows) >= LAW.many_rows:
        return True
    counts = np.unique(rows.columns, axis=1, return_counts=True)[1]
    return bool(counts.min() > 1 and counts.max() <= 2 * counts.min())


def _design_effect(scored: ScoredForm) -> float:
    """Moulton's factor: how many rows are worth one independent row.

    A group's errors are alike. That matters to the extent that its predictions are alike too.
    """
    if (groups := scored.scorer.rows.folds.groups) is None or scored.is_exact:
        return 1.0
    seen = scored.data.seen
    groups, predictions = groups[seen.places], outputs(scored.nodes, seen.columns)
    errors, centred = seen.errors(predictions), predictions / scored.scorer.rows.unit
    centred -= centred.mean()
    sums, sizes = np.bincount(groups, errors).astype(float), np.bincount(groups).clip(1)
    between = (np.bincount(groups, centred) ** 2 / sizes).sum()
    share_between = between / dot(centred, centred) if np.ptp(centred) else 1.0
    return 1 + max(dot(sums, sums) / dot(errors, errors) - 1, 0.0) * share_between


def _probes(scorer: Scorer) -> Floats:
    """Rows at which forms are compared: spread over each column's range, and some way beyond it."""
    columns, rng = scorer.rows.columns, seeded(0)
    probes = columns[:, np.arange(LAW.few_rows) % columns.shape[1]]
    origins = dict(scorer.builder.shifts.values())
    for j in scorer.quantities:
        low, high = columns[j].min(), columns[j].max()
        reach = LAW.reach * (high - low)
        # A column with no negative value, such as a mass, is not probed below its origin.
        floor = (low + origins.get(j, 0.0)) / 2 if low >= 0 else -np.inf
        low, high = max(low - reach, floor), high + reach
        probes[j] = low + (high - low) * np.r_[0.0, 1.0, uniforms(rng, LAW.few_rows - 2)]
    return np.ascontiguousarray(probes)
