"""How well outputs follow a target, whatever their scale. A weight counts as repeated rows."""

from typing import NamedTuple

import numpy as np

from gpcore.compiled import Floats, kernel
from gpcore.expression.reductions import ascending, dot
from gpcore.methods.rows import Rows

METRICS = ("pearson", "spearman", "rmse")
SPEARMAN, RMSE = METRICS.index("spearman"), METRICS.index("rmse")
USELESS = 1.0  # the loss of the target's mean, and of any uncorrelated formula
ROUNDING = 1e-11  # differences below this share of the largest output may be rounding alone


class Target(NamedTuple):
    metric: int  # its place in METRICS
    shares: Floats
    roots: Floats  # of the shares
    direction: Floats  # the target, or its ranks, as `standardised` gives it
    deviation: float


def target(rows: Rows, metric: str) -> Target:
    roots = np.sqrt(rows.shares)
    values = ranks(rows.target, rows.shares)[0] if metric == "spearman" else rows.target
    direction, _, deviation = standardised(values, rows.shares, roots)
    return Target(METRICS.index(metric), rows.shares, roots, direction, deviation)


@kernel
def loss(target: Target, outputs: Floats) -> float:
    """1 - r, or the RMSE after a linear fit over the target's deviation. NaN if undefined."""
    direction, _, deviation = standardised(outputs, target.shares, target.roots)
    if not deviation or not target.deviation:
        return np.nan
    if target.metric == SPEARMAN:
        ranked, doubtful = ranks(outputs, target.shares)
        # A search would learn to break ties by rounding error, which rescaling then undoes.
        if 1000 * doubtful > len(outputs):
            return np.nan
        direction = standardised(ranked, target.shares, target.roots)[0]
    r = dot(direction, target.direction)
    error = max(1.0 - r, 0.0)
    if target.metric == RMSE:
        for i in range(len(direction)):  # √(1 - r²) would lose half of the digits of a close fit
            direction[i] = target.direction[i] - r * direction[i]
        error = np.sqrt(dot(direction, direction))
    return np.rint(error * 1e12) / 1e12  # or a larger formula could win by rounding error alone


@kernel
def standardised(values: Floats, shares: Floats, roots: Floats) -> tuple[Floats, float, float]:
    """A unit vector whose dot product with another is their correlation; the mean; the deviation.

    The deviation is 0 if the values are constant but for rounding, or not all finite.
    """
    direction, largest, mean = np.empty(len(values)), 1e-300, dot(values, shares)
    for i in range(len(values)):
        largest = max(largest, abs(values[i]))
    shrink = 1.0 / largest  # so that no square overflows
    for i in range(len(values)):
        direction[i] = (values[i] - mean) * shrink * roots[i]
    length = np.sqrt(dot(direction, direction))
    stretch = 1.0 / length if length > ROUNDING else 0.0
    for i in range(len(values)):
        direction[i] *= stretch
    return direction, mean, length * largest if stretch else 0.0


@kernel
def ranks(values: Floats, shares: Floats) -> tuple[Floats, int]:
    """Average ranks, and how many neighbours differ by what may be rounding alone."""
    order, ranked = ascending(values), np.empty(len(values))
    noise = ROUNDING * max(abs(values[order[0]]), abs(values[order[-1]]))
    first, doubtful, under, tied = 0, 0, 0.0, 0.0
    for place in range(len(order)):
        tied += shares[order[place]]
        last = place + 1 == len(order)
        gap = np.inf if last else values[order[place + 1]] - values[order[place]]
        if gap != 0.0:
            for member in range(first, place + 1):
                ranked[order[member]] = under + 0.5 * tied
            first, doubtful, under, tied = place + 1, doubtful + (gap < noise), under + tied, 0.0
    return ranked, doubtful


def line(rows: Rows, outputs: Floats, metric: str) -> tuple[float, float]:
    """The least-squares slope and intercept from outputs to the target."""
    roots = np.sqrt(rows.shares)
    ours, our_mean, our_deviation = standardised(outputs, rows.shares, roots)
    theirs, mean, deviation = standardised(rows.target, rows.shares, roots)
    r = dot(ours, theirs)
    # An outlier can turn the line against the ranks. Matching the deviations keeps their order.
    slope = (1.0 if metric == "spearman" and r < 0.01 else r) * deviation / our_deviation
    return slope, mean - slope * our_mean
