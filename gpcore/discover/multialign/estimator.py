"""MultiAlign's settings, and the loop over its five stages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from gpcore.discover.formula.estimate import check_interval
from gpcore.discover.formula.findings import Findings
from gpcore.discover.formula.measurements import Measurements
from gpcore.discover.formula.noise import may_be_proportional
from gpcore.discover.multialign import present
from gpcore.discover.multialign.approximate.stage import (
    Approximation,
    Approximator,
    state_of_old_pickle,
)
from gpcore.discover.multialign.choose import Pick, Request, candidate, choose
from gpcore.discover.multialign.laws.settings import Parts
from gpcore.discover.multialign.laws.stage import Forms, LawFinder
from gpcore.discover.multialign.prepare import PreparedRows, ValidatedSearch
from gpcore.engine.compiled import Floats
from gpcore.engine.operators import CLIP
from gpcore.engine.rng import Rng
from gpcore.errors import InputError
from gpcore.model.model import warn_if_clipped
from gpcore.model.own_operators import is_definition
from gpcore.search.generation import Checkpoint, Generation, generation_numbers
from gpcore.search.training_set import TrainingSet


@dataclass(eq=False, kw_only=True)
class _MultiGeneration(Generation):
    """The front is built from these, and only after the last generation."""

    pick: Pick
    forms: Forms
    approximation: Approximation
    request: Request


class MultiAlign(Findings, ValidatedSearch):
    """A law if the data hold one, and otherwise a least-squares blend of short expressions.

    Standard curves, guesses and the forms that a search finds are weighed by their posterior
    probability, against a flexible curve. The result is one law, a short list that the data cannot
    tell apart, or no law. An approximation's size is chosen by cross-validation.

    Parameters
    ----------
    loss : {"auto", "squared", "absolute", "relative", "poisson"}, default="auto"
        The error to make small. "relative" is the mean of abs(error / target), and "poisson" the
        deviance of counts. "auto" is the squared error, but lets a law's noise be proportional.
    clip : "auto" or bool, default="auto"
        Whether predictions are held to about the range of the training predictions. With "auto" an
        approximation is, and a law is not, so that it extrapolates.
    guesses : sequence of str, default=()
        Formulas to start from, such as "a * x^b". A name that is neither a column nor `pi` is a
        parameter. A guess competes with the standard curves, and has the prior of the likeliest.
    noise : {"auto", "additive", "proportional"}, default="auto"
        Whether a law's errors have one size, or grow with the target.

    Attributes
    ----------
    is_law_ : bool
        True for one law, and for a short list. False if the model is only an approximation.
    forms_ : DataFrame
        The law and its rivals: the `name` of a standard curve, the `formula`, and a `weight`, which
        is its probability among them. It has no rows if there is no law.
    formula_ : str
        The model for a reader. A law's numbers have names, such as Km or c1.
    parameters_ : DataFrame
        By name: `value`, `std_error`, and the 95% interval from `low` to `high`. They assume that
        the form is right. If a number was snapped, the errors are those of the fit with it free.
        A blend has none.
    covariance_ : DataFrame
        Of those parameters.
    rivals_ : list of Model
        The models of the other rows of `forms_`.
    noise_ : str
        "additive", "proportional" or "poisson".
    outliers_, incomplete_ : list
        The labels of the rows that were left out: as far from all the others, and for a missing
        cell. Only a law or a form leaves those out. An approximation fills in the median.
    front_ : DataFrame
        The models that trade training RMSE against size and energy. `validation_rmse` is what
        each is expected to reach on new rows, and `chosen` marks `model_`.

    Examples
    --------
    >>> import gpcore
    >>> X = [[a, b] for a in range(1, 7) for b in range(1, 7)]
    >>> search = gpcore.MultiAlign(random_state=0).fit(X, [3 * a / b for a, b in X])
    >>> print(search.model_)
    3 * (x0 / x1)
    """

    loss: Literal["auto", "squared", "absolute", "relative", "poisson"] = "auto"
    clip: Literal["auto"] | bool = "auto"
    guesses: Sequence[str] = ()
    noise: Literal["auto", "additive", "proportional"] = "auto"

    _parts = Parts()
    _is_trend = False  # whether the model is a form that fits, and yet is no law

    def _search(
        self, rows: PreparedRows, rng: Rng, resume: Checkpoint | None
    ) -> Iterator[Generation]:
        loss, limits = None if self.loss == "auto" else self.loss, self._limits(bool(self.clip))
        clips_laws = self.clip != "auto" and bool(self.clip)
        request = Request(rows.without_outliers(), loss, limits.clips, clips_laws, limits.max_size)
        state = resume.state if resume else {"approximation": None, "forms": []}
        approximator = Approximator(rows, loss, limits, state["approximation"])
        kinds = self._noise_kinds(rows)
        finder = LawFinder(rows, self._measurements, limits, kinds, clips_laws, self._parts)
        finder.start(rng, self._guesses(), state["forms"])
        approximation, is_exact = None, False
        for number in generation_numbers(resume, self.generations):
            if not (approximation and is_exact):  # nothing can improve on an exact law's errors
                approximation = approximator.advance(rng)
            forms = finder.find_law(rng, approximation, number)
            pick = choose(forms, approximation, request)
            is_exact = bool(pick.is_law and pick.scored and pick.scored.is_exact)
            yield _MultiGeneration(
                number,
                present.training_rmse(pick.model, rows),
                approximation.mean_size,
                partial(replace, pick.model),
                {"approximation": approximator.saved(), "forms": finder.saved()},
                {"terms": len(pick.model.weights), "validation_share": pick.validation_share},
                pick=pick,
                forms=forms,
                approximation=approximation,
                request=request,
            )
            if pick.scored and forms.verdict.fits and finder.is_settled():
                return

    def predict(self, X: Any) -> Floats:
        """A prediction per row, with a warning if any was clipped. Columns are matched by name."""
        predictions = super().predict(X)
        warn_if_clipped(self.model_, predictions)
        return predictions

    def predict_interval(
        self, X: Any, coverage: float = 0.95, of: Literal["measurement", "curve"] = "measurement"
    ) -> tuple[Floats, Floats]:
        """The low and high ends of a band that holds a new measurement, or the curve itself.

        A law's band mixes its rivals by weight, so it widens where they part. An approximation's
        comes from its errors on held-out rows, and holds only for rows like those. Such errors do
        not tell the curve's from the noise, so then both values of `of` give the same band.
        """
        check_is_fitted(self)
        if self.is_law_ or self._held_out is None:
            return super().predict_interval(X, coverage, of)
        check_interval(coverage, of)
        predictions = ValidatedSearch.predict(self, X)
        reach = self._held_out.reach(predictions, coverage)
        least = 0.0 if self.noise_ == "poisson" else -np.inf
        return np.maximum(predictions - reach, least), predictions + reach

    def _heading(self) -> list[str]:
        if not self.is_law_:
            lines = ["No law was found: the formula is an approximation."]
            if (self.model_.tree.codes == CLIP).any():
                lines[0] += " It is clipped, and does not extrapolate."
            if self._is_trend:
                lines.append("It follows the trend, but the scatter is too wide to call it a law.")
            return [*lines, f"Form: {self.formula_}"] if len(self.parameters_) else lines
        name = self.forms_["name"].iloc[0]
        law = f"{self.formula_}  ({name})" if name else self.formula_
        if len(self.forms_) == 1:
            return [f"Law: {law}"]
        return [f"Law: one of {len(self.forms_)} forms. The likeliest is {law}"]

    def _closing(self) -> list[str]:
        lines = [
            f"{name} was snapped to {self.parameters_['value'][name]:.6g}, from {free:.6g}."
            for name, free in self._snapped.items()
        ]
        if lines:
            lines.append("The error bars are those of the fit in which no number is snapped.")
        if len(self.forms_) > 1:
            lines.append("The data cannot tell these apart. Their weights:")
            models = [self.model_, *self.rivals_]
            for form, model in zip(self.forms_.itertuples(), models, strict=True):
                name = f"  ({form.name})" if form.name else ""
                has_lookups = any(model.schema.variables[j].lookup for j in model.used)
                text = form.formula if has_lookups else present.shown(model)
                lines.append(f"  {form.weight:4.0%}  {text}{name}")
        if self._next_measurement:
            place = ", ".join(f"{name} = {x}" for name, x in self._next_measurement.items())
            lines.append(f"Measure next at {place}, where they differ most.")
        return lines

    def _guesses(self) -> list[str]:
        """Each with the definitions of the user's own operators, which it may call."""
        definitions = "; ".join(filter(is_definition, self.operators))
        return [f"{guess} where {definitions}" if definitions else guess for guess in self.guesses]

    def _noise_kinds(self, rows: TrainingSet) -> list[str]:
        """Those that a law is tried under."""
        if self.noise == "proportional" and not may_be_proportional(rows):
            raise InputError('With noise="proportional" the target cannot be 0 on any row.')
        if self.noise != "auto":
            return [self.noise]
        implied = {"squared": "additive", "relative": "proportional", "poisson": "poisson"}
        if self.loss in implied:
            return [implied[self.loss]]
        return ["additive", "proportional"] if may_be_proportional(rows) else ["additive"]

    def _training_set(
        self, X: Any, y: Any, sample_weight: Any, resuming: bool, groups: Any = None
    ) -> PreparedRows:
        rows = super()._training_set(X, y, sample_weight, resuming, groups)
        if self.loss == "relative" and not rows.target.all():
            raise InputError('With loss="relative" the target cannot be 0 on any row.')
        if self.loss == "poisson" and (rows.target.min() < 0 or not rows.target.any()):
            raise InputError(
                'With loss="poisson" the target cannot be negative, or 0 on every row.'
            )
        self._measurements = Measurements.of(self, X, y, sample_weight, rows.schema, groups)
        return rows

    def _finish(self, generation: Generation, rows: TrainingSet) -> None:
        assert isinstance(generation, _MultiGeneration) and isinstance(rows, PreparedRows)
        data = self.__dict__.pop("_measurements")
        forms, request = generation.forms, generation.request
        pick = generation.pick._replace(model=generation.model)
        self.model_, self.is_law_ = pick.model, pick.is_law
        self._is_trend = bool(pick.scored and forms.verdict.fits and not pick.is_law)
        self.formula_ = (
            present.named_text(pick.scored) if pick.scored else present.shown(pick.model)
        )
        self.forms_ = present.forms_table(pick, forms)
        rivals = forms.verdict.forms[1:] if pick.is_law else []
        self.rivals_ = [candidate(form.scored, request, is_law=True).model for form in rivals]
        self._next_measurement = present.next_measurement(pick, forms)
        self._held_out = None if pick.is_law else present.HeldOutErrors.of(generation.approximation)

        kinds = self._noise_kinds(rows)
        self.incomplete_ = []
        if pick.scored:
            kind, outliers = pick.scored.noise
            self.incomplete_ = data.labels_of(forms.incomplete)
            rows, data = forms.rows, data.without(forms.incomplete)
        else:
            fans_out = self._held_out and self._held_out.is_relative and "proportional" in kinds
            kind, outliers = "proportional" if fans_out else kinds[0], rows.outliers
        counts = "poisson" if kinds == ["poisson"] else None
        fitted = rows.take(np.delete(np.arange(len(rows)), outliers)) if outliers else rows
        self.front_ = present.front(pick, forms, generation.approximation, request, fitted)
        estimates = present.estimates(pick, forms, rows, data, counts)
        self._record_fit(data, counts or kind, data.matching(rows, outliers), estimates)
        self.parameters_, self._snapped = present.with_snapped_values(pick, self.parameters_)

    def _upgrade(self) -> None:
        super()._upgrade()
        if hasattr(self, "is_law_"):  # formats 1 and 2 had no weights, and nothing for a band
            laws = [self.formula_, *map(present.shown, self.rivals_)] if self.is_law_ else []
            self.forms_ = pd.DataFrame({"name": "", "formula": laws, "weight": np.nan})
            self._snapped, self._next_measurement, self._held_out = {}, {}, None
        if paused := getattr(self, "_pause", None):
            # Format 1 kept a list of fronts, and format 2 (front, folds, forms, table).
            old = paused.checkpoint.state
            forms = old[2] if isinstance(old, tuple) else []
            state = {"approximation": state_of_old_pickle(old[0]), "forms": forms}
            self._pause = paused._replace(checkpoint=paused.checkpoint._replace(state=state))
