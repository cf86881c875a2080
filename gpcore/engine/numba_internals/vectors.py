"""Vector instructions, written in LLVM's own terms.

LLVM vectorises a sum only under fastmath, which makes the result depend on the processor. A kernel
that keeps `LANES` running totals in one vector is as fast, and adds in the same order everywhere.
"""

import operator
from collections.abc import Iterable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

# numba's annotation has an intrinsic's callers pass its first argument, which only numba does.
intrinsic: Any = numba.extending.intrinsic

LANES = 16
_WIDEST = 8  # numbers in the widest vectors that processors have
_DOUBLE, _INT32, _INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(_DOUBLE, LANES)


class _Lanes(numba.types.Type):
    """`LANES` numbers, which a kernel can add, subtract and multiply all at once."""


_LANES = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _define(function: Any, instruction: Any) -> None:
    def typer(left: Any, right: Any) -> Any:
        return _LANES if left == right == _LANES else None

    type_callable(function)(lambda _: typer)
    lower_builtin(function, _Lanes, _Lanes)(
        lambda _, builder, __, pair: instruction(builder, *pair)
    )


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)


def _place(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The address of `array[index]`, which are the first two arguments, as that of a vector."""
    kind, index_kind = signature.args[:2]
    array = context.make_array(kind)(context, builder, arguments[0])
    is_tuple = isinstance(index_kind, numba.types.BaseTuple)
    index = cgutils.unpack_tuple(builder, arguments[1]) if is_tuple else [arguments[1]]
    start = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(start, _VECTOR.as_pointer())


@intrinsic
def lanes_at(_: Any, array: Any, index: Any) -> Any:
    """The `LANES` numbers from `array[index]` on. They must lie side by side in memory."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_place(context, builder, signature, arguments), align=8)

    return _LANES(array, index), emit


@intrinsic
def put_lanes(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _place(context, builder, signature, arguments), align=8)

    return numba.types.none(array, index, lanes), emit


def _shuffled(builder: Any, vector: Any, places: Iterable[int]) -> Any:
    chosen = list(places)
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, len(chosen))(chosen))


@intrinsic
def in_every_lane(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], _INT32(0))
        return _shuffled(builder, first, [0] * LANES)

    return _LANES(numba.types.float64), emit


@intrinsic
def sum_of_lanes(_: Any, lanes: Any) -> Any:
    """The upper half is added to the lower, until one number is left."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left = arguments[0]
        while half := left.type.count // 2:
            lower, upper = (_shuffled(builder, left, range(at, at + half)) for at in (0, half))
            left = builder.fadd(lower, upper)
        return builder.extract_element(left, _INT32(0))

    return numba.types.float64(lanes), emit


def elementwise(scalar: Any, n_cases: int) -> Any:
    """`scalar(case, a, b, c)`, applied to stretches of one array, with a vector loop for each case.

    The result takes the case, the array, where the three operands and the result start in it, and
    a number of groups of `LANES`, at least one. The result must not overlap an operand.

    From a plain loop LLVM makes one that tests for overlaps and ends with single numbers. On some
    processors it also uses only half of the vectors' width.
    """

    def typed(typing: Any, case: Any, array: Any, starts: Any, groups: Any) -> Any:
        kind, number = numba.typeof(scalar), numba.types.float64
        of_scalar = typing.resolve_function_type(kind, (case, number, number, number), {})

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            data = context.make_array(array)(context, builder, arguments[1]).data
            places = [builder.gep(data, [at]) for at in cgutils.unpack_tuple(builder, arguments[2])]
            module, cases = builder.module, map(arguments[0].type, range(n_cases))
            loops = [_vector_loop(context, module, kind, of_scalar, each) for each in cases]
            table = cgutils.global_constant(
                module, module.get_unique_name("loops"), ir.Constant.literal_array(loops)
            )
            loop = builder.load(builder.gep(table, [_INT32(0), arguments[0]]))
            builder.call(loop, [*places, arguments[3]])

        return numba.types.none(case, array, starts, groups), emit

    return intrinsic(typed)


def _vector_loop(context: Any, module: Any, kind: Any, of_scalar: Any, case: Any) -> Any:
    """One case's loop. It is a function, since only of an argument can LLVM be told `noalias`."""
    shape = ir.FunctionType(ir.VoidType(), [*[_DOUBLE.as_pointer()] * 4, _INT64])
    function = ir.Function(module, shape, module.get_unique_name("elementwise"))
    function.linkage = "internal"
    *operands, result, groups = function.args
    result.add_attribute("noalias")
    entry, body, end = (function.append_basic_block() for _ in range(3))
    builder = ir.IRBuilder(entry)
    count = builder.mul(groups, _INT64(LANES))
    builder.branch(body)

    builder.position_at_end(body)
    i = builder.phi(_INT64)
    values = [builder.load(builder.gep(operand, [i])) for operand in operands]
    compiled = kind.dispatcher.overloads[of_scalar.args]
    context.add_linking_libs([compiled.library])
    call = context.call_internal_no_propagate(builder, compiled.fndesc, of_scalar, [case, *values])
    builder.store(call[1], builder.gep(result, [i]))
    following = builder.add(i, _INT64(1), flags=["nuw"])
    i.add_incoming(_INT64(0), entry)
    i.add_incoming(following, builder.block)
    again = builder.cbranch(builder.icmp_unsigned("!=", following, count), body, end)
    hints = {"vectorize.width": _WIDEST, "interleave.count": LANES // _WIDEST}
    nodes = [module.add_metadata([f"llvm.loop.{k}", _INT32(v)]) for k, v in hints.items()]
    loop = module.add_metadata([function.name])
    loop.operands = (loop, *nodes)  # LLVM knows a loop's hints by their naming themselves first
    again.set_metadata("llvm.loop", loop)

    builder.position_at_end(end)
    builder.ret_void()
    return function
