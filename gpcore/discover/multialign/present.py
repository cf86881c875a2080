"""Stage 5: the pick as the user gets it, with its rivals, its error bars and the front."""

import re
from math import isclose
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from gpcore.discover.formula.curves import CURVES
from gpcore.discover.formula.estimate import Estimate
from gpcore.discover.formula.measurements import Measurements
from gpcore.discover.formula.uncertainty import infer
from gpcore.discover.multialign.approximate.stage import Approximation, Candidate
from gpcore.discover.multialign.choose import Pick, Request, candidate
from gpcore.discover.multialign.laws.named_forms import plain_names
from gpcore.discover.multialign.laws.rounding import rounded
from gpcore.discover.multialign.laws.scoring import ScoredForm
from gpcore.discover.multialign.laws.settings import LAW
from gpcore.discover.multialign.laws.stage import Forms
from gpcore.discover.multialign.levels import outputs_of
from gpcore.engine.compiled import Floats
from gpcore.model.model import Model
from gpcore.model.own_operators import OwnOperators
from gpcore.model.text import to_text
from gpcore.model.variable import written
from gpcore.pickling import stored
from gpcore.search.front import front_table
from gpcore.search.training_set import TrainingSet


class PresentSettings(NamedTuple):
    """The numbers of this stage."""

    digits: int = 4  # of the numbers in an approximation's text, and a rival's
    least_weight: float = 0.01  # of a spelling that is mixed into a band
    quantiles: int = 200  # of the held-out errors, that are kept for an approximation's band


PRESENT = PresentSettings()


def shown(model: Model) -> str:
    """The model's text, with its numbers rounded."""
    tree = model.tree.nodes()
    return to_text(tree, model.schema.names, PRESENT.digits, True) + OwnOperators([tree]).where


def named_text(scored: ScoredForm) -> str:
    """With a name for each number. One that follows a text column reads c[column]."""
    form = rounded(scored)[0]
    names = [
        f"{written(name)}[{form.by[name]}]" if name in form.by else written(name)
        for name in form.pooled.names
    ]
    if form.title in CURVES:
        text, words = CURVES[form.title].formula, {"x": form.x}
        words |= {
            name.removesuffix("_"): shown
            for name, shown in zip(form.pooled.names, names, strict=True)
        }
        return re.sub(r"\w+", lambda word: words.get(word[0], word[0]), text)
    text = to_text(form.pooled.tree, [*plain_names(scored.scorer.rows.schema), *names], carets=True)
    return text + OwnOperators([form.pooled.tree]).where


def forms_table(pick: Pick, forms: Forms) -> pd.DataFrame:
    """The law and its rivals. It has no rows if there is no law."""
    listed = forms.verdict.forms if pick.is_law else []
    rows = [(form.title, named_text(form.scored), form.weight) for form in listed]
    return pd.DataFrame(rows, columns=["name", "formula", "weight"])


def estimates(
    pick: Pick, forms: Forms, rows: TrainingSet, data: Measurements, noise_kind: str | None
) -> list[tuple[float, Estimate]]:
    """The free fit of each spelling that has some weight, starting with the pick's.

    `noise_kind` overrides each form's own.
    """
    if not pick.scored:
        return []
    spellings = [each for form in forms.verdict.forms for each in form.spellings]
    others = [each for each in spellings[1:] if pick.is_law and each[0] >= PRESENT.least_weight]
    found: list[tuple[float, Estimate]] = []
    for weight, scored in [(spellings[0][0], pick.scored), *others]:
        form, kept = rounded(scored)[0], data.without(data.matching(rows, scored.noise.outliers))
        kept = kept.without(range(LAW.refit_rows, len(kept.rows)))
        # Among many rows the likelihood is quadratic, and its profile would only cost time.
        profile = not found and len(kept.rows) <= LAW.tested_rows
        kind = noise_kind or scored.noise.kind
        found.append((weight, infer(form.named, form.values, kept, kind, profile)))
    return found


def with_snapped_values(
    pick: Pick, parameters: pd.DataFrame
) -> tuple[pd.DataFrame, dict[str, float]]:
    """The free fit's table with the model's own values, and each snapped number's free value."""
    form = rounded(pick.scored)[0] if pick.scored else None
    if not (form and form.snapped):
        return parameters, {}
    free = parameters["value"].to_dict()
    moved = [name for name in form.snapped if not isclose(free[name], form.values[name])]
    return parameters.assign(value=pd.Series(form.values)), {name: free[name] for name in moved}


def next_measurement(pick: Pick, forms: Forms) -> dict[str, str]:
    """The inputs at which the listed forms disagree most, relative to the noise."""
    listed, weigher = forms.verdict.forms, forms.weigher
    if not pick.is_law or len(listed) < 2:
        return {}
    weights = [form.weight for form in listed]
    curves = np.array([weigher.differences(form.scored, listed[0].scored) for form in listed])
    with np.errstate(all="ignore"):
        spread = np.average((curves - np.average(curves, 0, weights)) ** 2, 0, weights)
    probe, rows = weigher.probes[:, np.argmax(spread)], weigher.scorer.rows
    read = {j for form in listed for j in form.scored.columns_read}
    place = {}
    for j in (j for j in weigher.scorer.quantities if j in read):
        variable, value = rows.schema.variables[j], probe[j]
        if variable.kind == "date":
            place[variable.column] = f"{pd.Timestamp(value, unit='D'):%Y-%m-%d %H:%M}"
        else:
            place[variable.column] = _to_a_hundredth(value, np.ptp(rows.columns[j]))
    return place


def _to_a_hundredth(value: float, span: float) -> str:
    """Of the span or so, and to at least two digits."""
    digits = 2 + int(np.log10(max(abs(value) / span, 1.0)) + 0.5)
    return f"{float(f'{value:.{digits}g}'):.15g}"


@stored("held-out errors")
class HeldOutErrors(NamedTuple):
    """The sizes of an approximation's errors on rows that it was not fitted to."""

    quantiles: Floats  # evenly spaced, from the least to the greatest
    n_rows: int
    is_relative: bool  # whether they are shares of the prediction

    @classmethod
    def of(cls, approximation: Approximation) -> "HeldOutErrors":
        """They are relative if that makes them likelier."""
        if approximation.held_out_losses is None:
            return cls(np.array([np.inf]), 0, False)
        predicted, rows = approximation.held_out_predictions, approximation.rows
        tested = np.isfinite(predicted)
        predicted, weights = predicted[tested], rows.weights[tested]
        sizes, is_relative = abs(rows.target[tested] - predicted), False
        if predicted.min() > 0 or predicted.max() < 0:
            shares = sizes / abs(predicted)
            typical = np.exp(np.average(np.log(abs(predicted)), weights=weights))
            is_relative = bool(typical * (shares @ weights) < sizes @ weights)
            sizes = shares if is_relative else sizes
        levels = np.linspace(0, 1, PRESENT.quantiles + 1)
        quantiles = np.quantile(sizes, levels, weights=weights, method="inverted_cdf")
        return cls(quantiles, len(sizes), is_relative)

    def reach(self, predictions: Floats, coverage: float) -> Floats:
        """How far a band extends to each side, as in conformal prediction.

        Where the errors are too few to have such a quantile, they are taken to be normal.
        """
        if not self.n_rows:
            return np.full(len(predictions), np.inf)
        if (level := coverage * (self.n_rows + 1) / self.n_rows) <= 1:
            size = self.quantiles[int(np.ceil(level * (len(self.quantiles) - 1)))]
        else:
            deviation = np.hypot.reduce(self.quantiles) / np.sqrt(len(self.quantiles))
            size = deviation * special.stdtrit(self.n_rows, (1 + coverage) / 2)
        return size * (abs(predictions) if self.is_relative else np.ones(len(predictions)))


def training_rmse(model: Model, rows: TrainingSet) -> float:
    if model.schema is rows.schema:
        return rows.errors(model.tree)[0]
    outputs = outputs_of(model, rows.columns)[None]
    return rows.errors_of_outputs(lambda chunk: outputs[:, chunk].copy())[0]


def front(
    pick: Pick, forms: Forms, approximation: Approximation, request: Request, rows: TrainingSet
) -> Any:
    """The pick, the approximations, and the forms that are plausible or the best of their size."""
    found = sorted(forms.candidates, key=lambda each: each.length)
    kept = [
        each
        for place, each in enumerate(found)
        if each.length < found[0].length + 2 * LAW.rival
        or all(len(better.nodes) > len(each.nodes) for better in found[:place])
    ]
    others = [candidate(each, request, pick.is_law) for each in kept if each is not pick.scored]
    others = [each for each in others if each.model.size <= request.max_size]
    chosen = Candidate(pick.model, pick.validation_share)
    models, shares = zip(chosen, *others, *approximation.front(), strict=True)
    scores = np.array([training_rmse(model, rows) for model in models])
    sizes = np.array([model.size for model in models])
    # A model that beats the pick on the training rows at no greater size was judged to overfit.
    listed = np.r_[0, np.flatnonzero((scores > scores[0]) | (sizes > sizes[0]))]
    return front_table(
        [models[i] for i in listed],
        scores[listed],
        sizes[listed],
        "rmse",
        terms=[len(models[i].weights) for i in listed],
        validation_rmse=[request.rows.target_deviation * shares[i] ** 0.5 for i in listed],
        chosen=listed == 0,
    )
