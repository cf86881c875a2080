"""Recognising a law: a short blend that leaves no more error than rounding would.

A law is not clipped, so it extrapolates. Its numbers are cut to the digits that matter.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpcore.engine import operators as op
from gpcore.engine.compiled import Floats
from gpcore.engine.elementary import exact_log
from gpcore.engine.forest import Forest, is_operator
from gpcore.model.model import Model
from gpcore.multialign.blend import Blend
from gpcore.multialign.local_search import LocalSearch
from gpcore.search.training_set import TrainingSet

_ROUNDING = 1e-9  # the share of the variance left by a table saved to five or six digits
_LONGEST = 60  # nodes. A longer blend can fit any smooth function that closely
_NODES_PER_E_FOLD = 3  # a longer law must cut the squared error by e for every so many nodes

_DIGITS = 0, 1, 2, 3, 4, 6, 9  # tried for each number, the fewest first. None at all makes it 0
_ROUNDING_ROWS = 512  # on which a rounded number is tried
_TOLERATED_FACTOR = 1.05  # on the RMSE, for the sake of short numbers
_TOLERATED_ERROR = 1e-12  # of the target's deviation, since an exact fit has no error to scale


class Law(NamedTuple):
    model: Model
    validation_share: float  # of the variance, with each row left out of the coefficients' fit


def find_law(
    rows: TrainingSet, search: LocalSearch, refit: Callable[[Blend], Blend], max_size: int
) -> Law | None:
    """The best law on the search's front within `max_size`. `refit` fits a blend to `rows`."""
    exact = [
        blend
        for blend in search.front
        if blend.loo_mse <= _ROUNDING * search.variance
        and blend.size <= _LONGEST
        and blend.spare_rows >= 0
    ]
    exact.sort(key=lambda blend: exact_log(search.loss(blend)) + blend.size / _NODES_PER_E_FOLD)
    for blend in map(refit, exact):
        if blend.loo_mse > _ROUNDING * search.variance:
            return None  # it holds on the search's sample, but not on the other rows
        if (model := _tidied(rows, blend)).size <= max_size:
            return Law(model, blend.loo_mse / search.variance)
    return None


def _tidied(rows: TrainingSet, blend: Blend) -> Model:
    """The blend as a model, with each number as short as the error allows."""
    count, sample = len(blend.coefficients), rows.sample(_ROUNDING_ROWS)

    def model(numbers: Floats) -> Model:
        kept = np.flatnonzero(numbers[1:count])
        terms = blend.terms._replace(constants=numbers[count:]).take(kept)
        return rows.model(terms, numbers[1 + kept], numbers[0])

    def error(numbers: Floats) -> float:
        return sample.errors(model(numbers).tree)[0]

    numbers = np.r_[blend.coefficients * rows.unit, blend.terms.constants]
    tolerated = _TOLERATED_FACTOR * error(numbers) + _TOLERATED_ERROR * rows.target_deviation
    for digits in _DIGITS:
        for i in range(len(numbers)):
            trial = numbers.copy()
            trial[i] = float(f"{numbers[i]:.{digits}g}") if digits else 0.0
            if trial[i] != numbers[i] and error(trial) <= tolerated:
                numbers = trial
    return _weights_in_numerators(model(numbers)).simplify()


def _weights_in_numerators(model: Model) -> Model:
    """w · (c / x) becomes wc / x."""
    trees, weights = list(model.forest.trees()), model.weights.copy()
    for i, tree in enumerate(trees):
        is_quotient = is_operator(tree[-1]) and tree[-1] == op.DIV
        if is_quotient and isinstance(tree[0], float) and _is_one_tree(tree[1:-1]):
            sign = 1.0 if weights[i] > 0 or i == 0 else -1.0
            trees[i], weights[i] = [float(tree[0] * weights[i] * sign), *tree[1:]], sign
    return replace(model, forest=Forest.from_postfix(trees), weights=weights)


def _is_one_tree(nodes: list[int | float]) -> bool:
    heights = np.cumsum([1 - op.ARITIES[int(node)] if is_operator(node) else 1 for node in nodes])
    return bool(heights.min() == heights[-1] == 1)
