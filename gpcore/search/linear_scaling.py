"""Linear scaling: a tree stands for intercept + slope × tree, with both fitted by least squares."""

import numpy as np

from gpcore.engine.compiled import Floats, kernel
from gpcore.engine.correlation import standardised
from gpcore.engine.evaluator import evaluate
from gpcore.engine.forest import Forest
from gpcore.engine.reductions import dot
from gpcore.model.model import Model
from gpcore.search.training_set import TrainingSet

_HELD_OUTPUTS = 2**20  # numbers evaluated at once


def linearly_scaled_errors(rows: TrainingSet, trees: Forest) -> Floats:
    """Each tree's RMSE after scaling, which is infinite if any of its outputs is not finite."""
    root_weights = np.sqrt(rows.weights)
    direction, _, deviation = standardised(rows.target, rows.weights, root_weights)
    step = max(1, _HELD_OUTPUTS // len(rows))

    def errors_from(first: int) -> Floats:
        some = trees.take(np.arange(first, min(first + step, trees.n_trees)))
        return _unexplained(evaluate(some, rows.columns), direction, rows.weights, root_weights)

    shares = np.concatenate(rows.map(errors_from, range(0, trees.n_trees, step)))
    return np.multiply(shares, deviation, out=shares, where=shares < np.inf)


def linearly_scaled_model(rows: TrainingSet, tree: Forest) -> Model:
    """One tree with its slope and intercept. If its outputs do not vary, that is the mean."""
    root_weights = np.sqrt(rows.weights)
    outputs = evaluate(tree, rows.columns)[0]
    own_direction, own_mean, own_deviation = standardised(outputs, rows.weights, root_weights)
    direction, mean, deviation = standardised(rows.target, rows.weights, root_weights)
    if not (own_deviation and deviation):
        return rows.model(tree.take([]), intercept=mean)
    slope = dot(own_direction, direction) * deviation / own_deviation
    return rows.model(tree, slope, mean - slope * own_mean)


@kernel
def unexplained_share(direction: Floats, target_direction: Floats) -> float:
    """The RMSE after scaling, over the target's deviation. `direction` is overwritten.

    It equals √(1 − r²), but that form would lose half of the digits of a close fit.
    """
    r = dot(direction, target_direction)
    for i in range(len(direction)):
        direction[i] = target_direction[i] - r * direction[i]
    return np.sqrt(dot(direction, direction))


@kernel
def _unexplained(outputs: Floats, target: Floats, weights: Floats, root_weights: Floats) -> Floats:
    shares = np.empty(len(outputs))
    for tree in range(len(outputs)):
        share = unexplained_share(standardised(outputs[tree], weights, root_weights)[0], target)
        shares[tree] = share if share < np.inf else np.inf
    return shares
