"""Turning blends into a model that cannot explode on rows unlike the training rows."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpcore.expression.evaluator import evaluate
from gpcore.expression.forest import Node, plant
from gpcore.expression.model import Model
from gpcore.expression.operators import CLIP
from gpcore.expression.reductions import dot
from gpcore.methods.multi.blend import Blend
from gpcore.methods.rows import Rows

_MARGIN = 0.1  # of the training predictions' range, allowed beyond it
_WILD = 2.5  # times the range of its middle 90% of values, past which a term is clipped
_PROBES = 512


class Term(NamedTuple):
    weight: float
    nodes: list[Node]
    limits: tuple[float, float] | None


class Guard:
    """Clips a model to about its training predictions, and each wild term to its training range."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.mean = rows, dot(rows.target, rows.shares)
        # Points between training rows find the poles that the rows themselves straddle.
        some = rows.columns[:, :_PROBES]
        self.probes = np.hstack([some * 0.7 + np.roll(some, by, axis=1) * 0.3 for by in (1, 2)])

    def terms(self, blend: Blend) -> list[Term]:
        """The terms of a blend that was fitted to these rows."""
        ordered = np.sort(evaluate(blend.terms, self.rows.columns), axis=1)
        between, tail = evaluate(blend.terms, self.probes), len(self.rows) // 20
        low, high = ordered[:, 0], ordered[:, -1]
        with np.errstate(all="ignore"):
            reach = np.maximum(between.max(axis=1), high) - np.minimum(between.min(axis=1), low)
            tame = (reach <= _WILD * (ordered[:, -1 - tail] - ordered[:, tail])).tolist()
        return [
            Term(
                blend.weights[1 + i] * self.rows.unit,
                nodes,
                None if tame[i] else (float(low[i]), float(high[i])),
            )
            for i, nodes in enumerate(blend.terms.trees())
        ]

    def model(self, terms: Iterable[Term], factor: float = 1.0) -> Model:
        """The sum of `terms` times `factor`, centred on the target's mean."""
        rows, merged = self.rows, _merged(terms)
        if not merged or not factor:
            return rows.model(plant([]), intercept=self.mean)
        trees = plant([*t.nodes, *t.limits, CLIP] if t.limits else t.nodes for t in merged)
        model = rows.model(trees, [term.weight * factor for term in merged])
        fitted = np.nan_to_num(evaluate(model.tree, rows.columns)[0])
        intercept = self.mean - dot(fitted, rows.shares)
        least = max(fitted.min() + intercept, rows.target.min())
        most = min(fitted.max() + intercept, rows.target.max())
        margin = _MARGIN * (most - least)
        return replace(
            model, intercept=intercept, bounds=(float(least - margin), float(most + margin))
        )


def _merged(terms: Iterable[Term]) -> list[Term]:
    """Equal expressions become one term, with the widest of their limits."""
    merged: dict[str, Term] = {}
    for term in terms:
        if twin := merged.get(key := repr(term.nodes)):
            ends = [*(twin.limits or ()), *(term.limits or ())]
            term = Term(
                twin.weight + term.weight, term.nodes, (min(ends), max(ends)) if ends else None
            )
        merged[key] = term
    return list(merged.values())
