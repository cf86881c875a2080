"""Sums, medians and sorting in a fixed order, so that results do not follow the vector width."""

import numpy as np

from gpcore.compiled import Floats, Ints, inlined, kernel
from gpcore.expression.lanes import LANES, sum_of_products, sum_of_squared_errors

Offset = np.uint64


@kernel
def dot(left: Floats, right: Floats) -> float:
    """The dot product of two contiguous vectors."""
    groups = len(left) // LANES
    total = sum_of_products(groups, (left.ctypes.data, right.ctypes.data))
    for i in range(np.uint64(groups * LANES), np.uint64(len(left))):
        total += left[i] * right[i]
    return total


@inlined
def squared_error(
    values: Floats, at: Offset, aim: Floats, row: Offset, count: Offset, totals: Floats, of: Offset
) -> None:
    """Add `count` squared errors to row `of` of `totals`: `LANES` running totals, then their sum.

    An error is (value − target) × gain, from `values[at]` and the pair `aim[:, row]` on. If every
    stretch but the last is of whole groups, the sum is exactly the `dot` of all the errors.
    """
    groups, size = count // np.uint64(LANES), np.uint64(values.itemsize)
    target = aim.ctypes.data + row * size
    addresses = (
        values.ctypes.data + at * size,
        target,
        target + np.uint64(aim.strides[0]),
        totals.ctypes.data + of * np.uint64(totals.strides[0]),
    )
    total = sum_of_squared_errors(groups, addresses)
    for i in range(groups * np.uint64(LANES), count):
        error = (values[at + i] - aim[0, row + i]) * aim[1, row + i]
        total += error * error
    totals[of, LANES] = total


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
                under += counts[i] * (values[i] <= pivot)
            if 2 * under > total:
                high = pivot
            else:
                low, under_low = pivot, under
    if under_low < 0:  # minus infinity is the one value that is never tried
        under_low = 0
        for i in range(len(values)):
            under_low += counts[i] * (values[i] == low)
    if 2 * under_low == total:
        return 0.5 * low + 0.5 * high
    return high if 2 * under_low < total else low


@kernel
def ascending(keys: Floats) -> Ints:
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
