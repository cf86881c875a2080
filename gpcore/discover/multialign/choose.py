"""Stage 4: the choice between the best form and the approximation. It changes nothing."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpcore.discover.multialign.approximate.clipping import CLIP_NODES, bounded
from gpcore.discover.multialign.approximate.objective import Loss
from gpcore.discover.multialign.approximate.stage import Approximation, Candidate
from gpcore.discover.multialign.laws.rounding import rounded
from gpcore.discover.multialign.laws.scoring import ScoredForm
from gpcore.discover.multialign.laws.stage import Forms, approximation_leads
from gpcore.discover.multialign.levels import outputs_of
from gpcore.discover.multialign.prepare import PREPARE, PreparedRows
from gpcore.engine.forest import Forest
from gpcore.engine.operators import MAX
from gpcore.engine.reductions import dot
from gpcore.model.model import Model


class ChoiceSettings(NamedTuple):
    """The numbers of this stage."""

    # The approximation's error is a minimum over many sizes, so it is biased low on few rows. To
    # replace a law it must lead by 1 + 60 / n standard errors, and under 30 rows it cannot.
    bias_rows: int = 60
    lead_under_another_loss: float = 0.5  # standard errors. A form was not fitted to that loss
    least_lead: float = 0.01  # of the loss, for the approximation to count as better
    nats_per_number: float = 5.0  # of a form's length, which overfit about as one number does


CHOICE = ChoiceSettings()


class Request(NamedTuple):
    """What the user gave, and asked of the model."""

    rows: PreparedRows  # without the gross outliers
    loss: Loss | None
    clips_approximations: bool
    clips_laws: bool
    max_size: int


class Pick(NamedTuple):
    """The model to return, and the form that it came from, if any."""

    model: Model
    validation_share: float
    scored: ScoredForm | None = None
    is_law: bool = False


def choose(forms: Forms, approximation: Approximation, request: Request) -> Pick:
    """A form that fits, or else one that predicts as well as the approximation, or else that."""
    best, is_least_squares = forms.best, request.loss in (None, "squared")
    if best and forms.verdict.fits:
        n_rows = _n_independent(approximation.rows)
        lead = 1 + CHOICE.bias_rows / n_rows if 2 * n_rows >= CHOICE.bias_rows else np.inf
        if request.loss == "absolute":
            lead = CHOICE.lead_under_another_loss
        # Under proportional noise, plain squares would let the few largest rows decide.
        relative = best.noise.proportional and request.loss is None
        # The law has paid for its numbers in its weight, so its errors are taken as they are.
        factor = 1 / (1 + CHOICE.least_lead)
        if best.is_exact or not approximation_leads(approximation, best, factor, lead, relative):
            is_law = forms.verdict.is_law
            return Pick(*candidate(best, request, is_law), best, is_law)
    approximate = Pick(*approximation.chosen)
    if not (best and best.columns_read and is_least_squares):
        return approximate
    # The linear model is left only on held-out evidence, and a form has only its training errors.
    if approximation.recipe.kind == "linear":
        return approximate
    n_numbers = max(best.n_free, best.form_length / CHOICE.nats_per_number)
    size = len(best.nodes) + (CLIP_NODES if request.clips_approximations else 0)
    is_simpler = size <= approximate.model.size and n_numbers < _n_independent(best.scorer.rows)
    factor = _optimism(best, n_numbers) / (1 + CHOICE.least_lead)
    if is_simpler and not approximation_leads(approximation, best, factor, 0.0, measured=False):
        return Pick(*candidate(best, request, is_law=False), best, is_law=False)
    return approximate


def candidate(scored: ScoredForm, request: Request, is_law: bool) -> Candidate:
    """The form as a model, and the share of the variance that it should leave on new rows."""
    model = rounded(scored)[1]
    some = request.rows.sample(len(scored.scorer.rows))
    if (request.clips_laws if is_law else request.clips_approximations) and model.size > 1:
        model = bounded(model, outputs_of(model, some.columns), some.target)
    elif request.loss == "poisson" and model.size > 1:
        floored = Forest.from_postfix([[*model.tree.nodes(), 0.0, MAX]])
        model = replace(model, forest=floored, weights=np.ones(1), intercept=0.0)
    rows = scored.scorer.rows.take(scored.data.seen.places)
    predictions = outputs_of(model, rows.columns[: len(rows.schema.variables)])
    errors = (predictions - rows.target) / (request.rows.target_deviation or 1.0)
    with np.errstate(over="ignore"):
        share = dot(errors**2, rows.weights) * _optimism(scored, scored.n_free)
    return Candidate(model, share if len(rows) >= PREPARE.folds else np.nan)


def _optimism(scored: ScoredForm, n_numbers: float) -> float:
    """How much larger a squared error is on new rows: Akaike's final prediction error."""
    n_rows = _n_independent(scored.scorer.rows)
    return (n_rows + n_numbers) / max(1.0, n_rows - n_numbers)


def _n_independent(rows: PreparedRows) -> int:
    return rows.folds.n_groups or len(rows)
