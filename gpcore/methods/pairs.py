"""The geometry of a pair of expressions in the error space."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from gpcore.compiled import Flags, Floats, Ints, kernel
from gpcore.expression.evaluator import evaluate_rows
from gpcore.expression.forest import Forest, join
from gpcore.expression.model import Model
from gpcore.expression.program import program
from gpcore.expression.reductions import dot, median
from gpcore.methods.rows import Rows
from gpcore.methods.settings import TreeSettings

K, DIVERSITY, COSINE, ERROR_A, ERROR_B, ERROR = range(6)  # the columns of `Pairs.traits`
_HELD_OUTPUTS = 2**17  # numbers evaluated at once, or else `_FEWEST_PAIRS` pairs' outputs
_FEWEST_PAIRS = 8


@dataclass(kw_only=True, eq=False, repr=False)
class GeometrySettings(TreeSettings):
    k_estimate: Literal["median", "least_squares"] = "median"
    fold_angle: bool = False


class Pairs(NamedTuple):
    """Pair i is trees 2i and 2i + 1, and row i of `traits`."""

    trees: Forest
    traits: Floats

    def take(self, chosen: Ints) -> "Pairs":
        return Pairs(self.trees.take(members(chosen)), self.traits.take(chosen, axis=0))

    def weights(self) -> Floats:
        """Equation 1's weights. A pair with no usable k stands as its better expression."""
        k, usable = self.traits[:, K], ~np.isnan(self.traits[:, K]) & (self.traits[:, K] != 1)
        alone = self.traits[:, ERROR_A] <= self.traits[:, ERROR_B]
        with np.errstate(all="ignore"):
            return np.where(usable, [1 / (1 - k), -k / (1 - k)], [alone, ~alone]).T

    def model(self, rows: Rows, index: int) -> Model:
        pair = self.take(np.array([index]))
        weights = pair.weights()[0]
        return rows.model(pair.trees.take(np.flatnonzero(weights)), weights[weights != 0])

    def mean_size(self) -> float:
        """Equation 1 adds two weights, two products and a sum to a pair's own nodes."""
        return len(self.trees.codes) / len(self.traits) + 5


@kernel
def members(pairs: Ints) -> Ints:
    """The indices of the trees that make up these pairs."""
    trees = np.empty(2 * len(pairs), np.int64)
    for i in range(len(trees)):
        trees[i] = 2 * pairs[i // 2] + i % 2
    return trees


def together(*groups: Pairs) -> Pairs:
    return Pairs(join(*(g.trees for g in groups)), np.concatenate([g.traits for g in groups]))


def accepted(pairs: Pairs) -> Flags:
    return ~np.isnan(pairs.traits[:, K])


def degrees(cosine: float) -> float:
    return math.degrees(math.acos(min(1.0, max(-1.0, cosine))))


def measure(
    rows: Rows,
    trees: Forest,
    settings: GeometrySettings,
    delta_k: float = -1.0,
    diversity: str | None = None,
) -> Pairs:
    """Each pair's traits. k is NaN if it is within `delta_k` of 0 or 1, or is not finite."""
    count = trees.n_trees // 2
    step = max(_FEWEST_PAIRS, _HELD_OUTPUTS // (2 * len(rows)))
    options = settings.k_estimate == "median", settings.fold_angle, float(delta_k)
    spread = [None, "between", "within"].index(diversity)

    def traits(first: int) -> Floats:
        last = min(first + step, count)
        some = trees if count <= step else trees.take(np.arange(2 * first, 2 * last))
        data = rows.target, rows.gain, rows.shares, rows.counts, rows.unit
        outputs = evaluate_rows(program(some), rows.columns, 0, len(rows))
        return _traits(outputs, *data, *options, spread)

    return Pairs(trees, np.concatenate(rows.map(traits, range(0, count, step))))


@kernel
def estimate_k(
    a: Floats, b: Floats, counts: Ints, by_median: bool, delta_k: float, scratch: Floats
) -> float:
    """The k of `a = k * b` for two finite error vectors, or NaN if the rejection rule bars it."""
    if by_median:
        total = under_zero = past_zero = under_one = past_one = 0
        for i in range(len(a)):
            ratio = scratch[i] = 0.0 if b[i] == 0.0 else a[i] / b[i]
            total += counts[i]
            under_zero += counts[i] * (ratio < -delta_k)
            past_zero += counts[i] * (ratio > delta_k)
            under_one += counts[i] * (ratio < 1.0 - delta_k)
            past_one += counts[i] * (ratio > 1.0 + delta_k)
        # Most rejections show in these counts, which cost far less than the median.
        if 2 * min(max(under_zero, past_zero), max(under_one, past_one)) < total:
            return np.nan
        k = median(scratch, counts, total)
    else:
        for i in range(len(a)):
            scratch[i] = a[i] - b[i]
        k = dot(a, scratch) / dot(b, scratch)
    return k if delta_k < abs(k) < np.inf and abs(k - 1.0) > delta_k else np.nan


@kernel
def _traits(
    outputs: Floats,
    target: Floats,
    gain: Floats,
    shares: Floats,
    counts: Ints,
    unit: float,
    by_median: bool,
    fold_angle: bool,
    delta_k: float,
    spread: int,
) -> Floats:
    n = len(target)
    traits = np.zeros((len(outputs) // 2, 6))
    a, b, scratch = np.empty(n), np.empty(n), np.empty(n)
    for pair in range(len(traits)):
        first, second, trait = outputs[2 * pair], outputs[2 * pair + 1], traits[pair]
        for i in range(n):
            a[i] = (first[i] - target[i]) * gain[i]
        for i in range(n):
            b[i] = (second[i] - target[i]) * gain[i]
        length_a, length_b = np.sqrt(dot(a, a)), np.sqrt(dot(b, b))
        trait[ERROR_A] = length_a * unit if length_a < 1e150 else np.inf
        trait[ERROR_B] = length_b * unit if length_b < 1e150 else np.inf
        trait[K], trait[COSINE], trait[ERROR] = np.nan, -1.0, min(trait[ERROR_A], trait[ERROR_B])
        if not (length_a < 1e150 and length_b < 1e150):
            continue
        cosine = dot(a, b) / (length_a * length_b) if length_a * length_b else 1.0
        trait[COSINE] = min(1.0, abs(cosine) if fold_angle else cosine)
        k = trait[K] = estimate_k(a, b, counts, by_median, delta_k, scratch)
        if k == k and k != 1.0:
            # The same arithmetic as the model's own, so that the error is the model's too.
            weight_a, weight_b = 1.0 / (1.0 - k), -k / (1.0 - k)
            for i in range(n):
                scratch[i] = (weight_a * first[i] + weight_b * second[i] - target[i]) * gain[i]
            error = np.sqrt(dot(scratch, scratch)) * unit
            trait[ERROR] = error if error < np.inf else np.inf
        if spread == 1:  # two numbers' standard deviation is half their distance
            for i in range(n):
                scratch[i] = abs(first[i] - second[i])
            trait[DIVERSITY] = dot(scratch, shares) / 2
        elif spread == 2:
            trait[DIVERSITY] = min(_deviation(first, shares, a), _deviation(second, shares, b))
    return traits


@kernel
def _deviation(values: Floats, shares: Floats, scratch: Floats) -> float:
    mean = dot(values, shares)
    for i in range(len(values)):
        scratch[i] = (values[i] - mean) ** 2
    return np.sqrt(dot(scratch, shares))
