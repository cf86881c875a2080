"""Sums spelt out as 16 running totals. Without fastmath, LLVM will not vectorise a sum itself.

Each takes a count of groups of 16 numbers, then the addresses of the vectors that it reads.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


def _sum_of(term: Callable[..., Any], carried: bool = False) -> Any:
    """`term` emits one group's terms, given a builder and a group from each vector.

    A `carried` sum goes on from the running totals at its last address, and updates them.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        groups, addresses = arguments[0], cgutils.unpack_tuple(builder, arguments[1])
        starts = [builder.inttoptr(address, _VECTOR.as_pointer()) for address in addresses]
        carry = starts.pop() if carried else None
        first = builder.load(carry, align=8) if carried else _VECTOR(None)
        totals = cgutils.alloca_once_value(builder, first)
        with cgutils.for_range(builder, groups) as loop:
            read = [builder.load(builder.gep(start, [loop.index]), align=8) for start in starts]
            builder.store(builder.fadd(builder.load(totals), term(builder, *read)), totals)
        last = builder.load(totals)
        if carried:
            builder.store(last, carry, align=8)
        lanes = [builder.extract_element(last, ir.IntType(32)(lane)) for lane in range(LANES)]
        while (half := len(lanes) // 2) > 0:
            lanes = [builder.fadd(lanes[i], lanes[i + half]) for i in range(half)]
        return lanes[0]

    def typed(_: Any, groups: Any, addresses: Any) -> Any:
        return types.float64(types.int64, addresses), emit

    return intrinsic(typed)


def _squared_error(builder: Any, output: Any, target: Any, gain: Any) -> Any:
    error = builder.fmul(builder.fsub(output, target), gain)
    return builder.fmul(error, error)


sum_of_products = _sum_of(ir.IRBuilder.fmul)
sum_of_squared_errors = _sum_of(_squared_error, carried=True)
