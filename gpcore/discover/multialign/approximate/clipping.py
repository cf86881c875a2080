"""Limits that keep an approximation from exploding on rows unlike the training rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpcore.discover.multialign.approximate.tuning import TUNING
from gpcore.engine.compiled import Floats
from gpcore.engine.evaluator import evaluate
from gpcore.engine.forest import Forest
from gpcore.model.model import Model

CLIP_NODES = 3  # the operator and its two limits
_PROBE_SHARE = 0.3  # of the way to another row: off centre, so that probes miss a grid's points


class TermLimits:
    """Finds the terms that have a long tail or a pole, and so are clipped to their range."""

    def __init__(self, columns: Floats) -> None:
        # Points between training rows find the poles that the rows themselves straddle.
        others = (np.roll(columns, shift, axis=1) for shift in (1, 2))
        probes = [columns * (1 - _PROBE_SHARE) + other * _PROBE_SHARE for other in others]
        self._points, self._n_rows = np.hstack([columns, *probes]), columns.shape[1]

    def of(self, terms: Forest) -> list[tuple[float, ...]]:
        """For each term, its least and greatest value on the rows, or () if it needs no limits."""
        values, tail = evaluate(terms, self._points), self._n_rows // 20
        ordered = np.sort(values[:, : self._n_rows], axis=1)
        with np.errstate(all="ignore"):
            middle = ordered[:, -1 - tail] - ordered[:, tail]
            is_tame = np.ptp(values, axis=1) <= TUNING.long_tail * middle
        ends = ordered[:, [0, -1]].tolist()
        return [() if tame else tuple(pair) for tame, pair in zip(is_tame, ends, strict=True)]


def bounded(model: Model, fitted: Floats, target: Floats, keeps_sign: bool = True) -> Model:
    """Clipped to about its training predictions, and perhaps to the target's side of 0."""
    fitted, lowest, highest = np.nan_to_num(fitted), target.min(), target.max()
    low, high = widened(*np.clip([fitted.min(), fitted.max()], lowest, highest))
    low = max(low, lowest / 2) if keeps_sign and lowest >= 0 else low
    high = min(high, highest / 2) if keeps_sign and highest <= 0 else high
    return replace(model, bounds=(float(low), float(high)))


def widened(least: Any, most: Any) -> tuple[Any, Any]:
    """New rows reach a little further than the training rows do."""
    margin = TUNING.margin * (most - least)
    return least - margin, most + margin
