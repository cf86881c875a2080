"""How well outputs follow a target, whatever their scale. A weight counts as repeated rows."""

from typing import NamedTuple

import numpy as np

from gpcore.engine.compiled import Floats, kernel
from gpcore.engine.correlation import ranks, standardised
from gpcore.engine.reductions import dot
from gpcore.search.linear_scaling import unexplained_share
from gpcore.search.training_set import TrainingSet

METRICS = ("pearson", "spearman", "rmse")
SPEARMAN, RMSE = METRICS.index("spearman"), METRICS.index("rmse")
USELESS = 1.0  # the loss of the target's mean, and of any uncorrelated formula


class Target(NamedTuple):
    metric: int  # its place in METRICS
    weights: Floats
    root_weights: Floats
    direction: Floats  # the target, or its ranks, as `standardised` gives it
    deviation: float


def target(rows: TrainingSet, metric: str) -> Target:
    root_weights = np.sqrt(rows.weights)
    values = ranks(rows.target, rows.weights)[0] if metric == "spearman" else rows.target
    direction, _, deviation = standardised(values, rows.weights, root_weights)
    return Target(METRICS.index(metric), rows.weights, root_weights, direction, deviation)


@kernel
def loss(target: Target, outputs: Floats) -> float:
    """1 - r, or the RMSE after a linear fit over the target's deviation. NaN if undefined."""
    direction, _, deviation = standardised(outputs, target.weights, target.root_weights)
    if not deviation or not target.deviation:
        return np.nan
    if target.metric == SPEARMAN:
        ranked, doubtful = ranks(outputs, target.weights)
        # A search would learn to break ties by rounding error, which rescaling then undoes.
        if 1000 * doubtful > len(outputs):
            return np.nan
        direction = standardised(ranked, target.weights, target.root_weights)[0]
    if target.metric == RMSE:
        error = unexplained_share(direction, target.direction)
    else:
        error = max(1.0 - dot(direction, target.direction), 0.0)
    return np.rint(error * 1e12) / 1e12  # or a larger formula could win by rounding error alone


@kernel
def losses_of(target: Target, outputs: Floats) -> Floats:
    """The `loss` of each row of outputs."""
    found = np.empty(len(outputs))
    for i in range(len(outputs)):
        found[i] = loss(target, outputs[i])
    return found


def slope_and_intercept(rows: TrainingSet, outputs: Floats, metric: str) -> tuple[float, float]:
    """The least-squares slope and intercept from outputs to the target."""
    root_weights = np.sqrt(rows.weights)
    ours, our_mean, our_deviation = standardised(outputs, rows.weights, root_weights)
    theirs, mean, deviation = standardised(rows.target, rows.weights, root_weights)
    r = dot(ours, theirs)
    # An outlier can turn the line against the ranks. Matching the deviations keeps their order.
    slope = (1.0 if metric == "spearman" and r < 0.01 else r) * deviation / our_deviation
    return slope, mean - slope * our_mean
