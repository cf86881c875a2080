"""Sums, medians, sorting and elimination in a fixed order, which no processor changes."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from gpcore.engine.compiled import Flags, Floats, Ints, inlined, kernel, non_allocating
from gpcore.engine.numba_internals.vectors import (
    LANES,
    in_every_lane,
    lanes_at,
    put_lanes,
    sum_of_lanes,
)

_Index = np.uint64  # an unsigned index spares numba's test for a negative one
CACHE_LINE = 8  # numbers
_LARGEST_SUM = 1e300  # of squared errors. A larger one, or NaN, counts as infinite


def plain_sum(numbers: Iterable[float]) -> float:
    """Adds from left to right. Python's own `sum` rounds floats in another way from 3.12 on."""
    total = 0.0
    for number in numbers:
        total += number
    return total


@kernel
def dot(left: Floats, right: Floats) -> float:
    """The dot product of two contiguous vectors."""
    whole, totals = len(left) // LANES * LANES, in_every_lane(0.0)
    for at in range(0, whole, LANES):
        totals = totals + lanes_at(left, at) * lanes_at(right, at)
    total = sum_of_lanes(totals)
    for i in range(np.uint64(whole), np.uint64(len(left))):
        total += left[i] * right[i]
    return total


def scoring_of(target: Floats, error_scale: Floats) -> Floats:
    """The two as rows that start on cache lines. A load across two lines takes twice as long."""
    length = -(-len(target) // CACHE_LINE) * CACHE_LINE
    memory = np.zeros(2 * length + CACHE_LINE)
    scoring = memory[-memory.ctypes.data // 8 % CACHE_LINE :][: 2 * length].reshape(2, length)
    scoring[:, : len(target)] = target, error_scale
    return scoring


def no_errors_yet(n_trees: int) -> Floats:
    """Totals for `add_squared_errors`: for each tree, `LANES` running totals and then their sum."""
    return np.zeros((n_trees, LANES + 1))


def error_sums(totals: Floats) -> Floats:
    return totals[:, LANES]


@inlined
def add_squared_errors(
    outputs: Floats, at: Any, scoring: Floats, row: Any, count: Any, totals: Floats, tree: Any
) -> None:
    """Add `count` squared errors to a tree's totals, from `outputs[at]` and data row `row` on.

    `scoring` is the target and the error scale, and an error is (output − target) × scale. If every
    stretch but the last is of whole groups of `LANES`, the sum is exactly the `dot` of all errors.
    """
    at, row, count, tree = _Index(at), _Index(row), _Index(count), _Index(tree)
    whole, running = count - count % _Index(LANES), lanes_at(totals, (tree, 0))
    for i in range(_Index(0), whole, _Index(LANES)):
        target, scale = lanes_at(scoring, (0, row + i)), lanes_at(scoring, (1, row + i))
        errors = (lanes_at(outputs, at + i) - target) * scale
        running = running + errors * errors
    put_lanes(totals, (tree, 0), running)
    total = sum_of_lanes(running)
    for i in range(whole, count):
        error = (outputs[at + i] - scoring[0, row + i]) * scoring[1, row + i]
        total += error * error
    totals[tree, LANES] = total if total < _LARGEST_SUM else np.inf


def power_of_two_near(values: Floats) -> float:
    """A unit in which these values can be squared without overflow. Dividing by it is exact."""
    return math.ldexp(1.0, max(math.frexp(np.abs(values).max())[1] - 1, -1000))


def rmse(predicted: Any, target: Any) -> float:
    """Summed exactly, so that the order of the rows is of no account. NaN counts as infinite."""
    with np.errstate(all="ignore"):
        errors = np.asarray(predicted, float) - np.asarray(target, float)
    if not np.isfinite(errors).all():
        return math.inf
    unit = power_of_two_near(errors)
    return math.sqrt(math.fsum(np.square(errors / unit).tolist()) / len(errors)) * unit


@kernel
def median(values: Floats, counts: Ints, total: int) -> float:
    """The median of `values`, each repeated `counts` times, `total` in all. No value may be NaN.

    Each value that could still be the median is tried by counting those below it. In random
    order that takes about 2 ln n passes, which vectorise where a partition would not.
    """
    low, high, under_low = -np.inf, np.inf, -1
    for pivot in values:
        if (pivot > low) & (pivot < high):
            under = 0
            for i in range(len(values)):
                under += counts[i] if values[i] <= pivot else 0
            if 2 * under > total:
                high = pivot
            else:
                low, under_low = pivot, under
    if under_low < 0:  # minus infinity is the one value that is never tried
        under_low = 0
        for i in range(len(values)):
            under_low += counts[i] if values[i] == low else 0
    if 2 * under_low == total:
        return 0.5 * low + 0.5 * high
    return high if 2 * under_low < total else low


@kernel
def argsort(keys: Floats | Ints) -> Ints:
    """A stable argsort, which compiles in a fraction of the time of numba's own."""
    count = len(keys)
    order, merged = np.empty(count, np.int64), np.empty(count, np.int64)
    for i in range(count):
        order[i] = i
    width = 1
    while width < count:
        for start in range(0, count, 2 * width):
            middle, stop = min(start + width, count), min(start + 2 * width, count)
            left, right = start, middle
            for i in range(start, stop):
                if right == stop or (left < middle and keys[order[left]] <= keys[order[right]]):
                    merged[i], left = order[left], left + 1
                else:
                    merged[i], right = order[right], right + 1
        order, merged, width = merged, order, 2 * width
    return order


@kernel
def flatnonzero(flags: Flags) -> Ints:
    """As NumPy's, which numba takes far longer to compile."""
    found, size = np.empty(len(flags), np.int64), 0
    for i in range(len(flags)):
        found[size] = i
        size += 1 if flags[i] else 0
    return found[:size]


@non_allocating
def gauss_jordan(system: Floats) -> float:
    """Reduce the augmented matrix [A | b] to diagonal form, in place, with partial pivoting.

    Afterwards x[j] is `system[j, -1] / system[j, j]`. Returns the smallest pivot's size, which is
    near 0 if A is singular. LAPACK would be quicker, but its last digits follow the processor.
    """
    size, smallest = len(system), np.inf
    for j in range(size):
        for i in range(j + 1, size):
            if abs(system[i, j]) > abs(system[j, j]):
                for k in range(size + 1):
                    system[i, k], system[j, k] = system[j, k], system[i, k]
        smallest = min(smallest, abs(system[j, j]))
        for i in range(size):
            if i != j:
                factor = system[i, j] / system[j, j]
                for k in range(size + 1):
                    system[i, k] -= factor * system[j, k]
    return smallest
