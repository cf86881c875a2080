"""Sums, medians and sorting in a fixed order, so that results do not follow the vector width."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gpcore.compiled import Floats, Ints, kernel

_LANES = 16


def _emit_lane_products(_: Any, left: Any, right: Any, steps: Any) -> Any:
    """The dot product of `steps` ≥ 1 groups of 16 numbers, given their addresses.

    Without fastmath LLVM will not vectorise a sum, so the 16 running sums are spelt out for it.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.DoubleType(), _LANES)
        starts = [builder.inttoptr(address, vector.as_pointer()) for address in arguments[:2]]
        entry, loop, done = (
            builder.block,
            builder.append_basic_block(),
            builder.append_basic_block(),
        )
        builder.branch(loop)
        builder.position_at_end(loop)
        step, sums = builder.phi(arguments[2].type), builder.phi(vector)
        factors = [builder.load(builder.gep(start, [step]), align=8) for start in starts]
        added, following = (
            builder.fadd(sums, builder.fmul(*factors)),
            builder.add(step, step.type(1)),
        )
        for value, first, later in ((step, step.type(0), following), (sums, vector(None), added)):
            value.add_incoming(first, entry)
            value.add_incoming(later, loop)
        builder.cbranch(builder.icmp_signed("<", following, arguments[2]), loop, done)
        builder.position_at_end(done)
        lanes = [builder.extract_element(added, ir.IntType(32)(lane)) for lane in range(_LANES)]
        while (half := len(lanes) // 2) > 0:
            lanes = [builder.fadd(lanes[i], lanes[i + half]) for i in range(half)]
        return lanes[0]

    return types.float64(types.uintp, types.uintp, types.int64), emit


_lane_products: Any = intrinsic(_emit_lane_products)


@kernel
def dot(left: Floats, right: Floats) -> float:
    """The dot product of two contiguous vectors."""
    steps = len(left) // _LANES
    total = _lane_products(left.ctypes.data, right.ctypes.data, steps) if steps else 0.0
    for i in range(np.uint64(steps * _LANES), np.uint64(len(left))):
        total += left[i] * right[i]
    return total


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
