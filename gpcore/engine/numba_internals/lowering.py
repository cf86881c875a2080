"""Shorter LLVM code for a kernel's commonest statements: loops, indexing and reference counts.

Writing, parsing and optimising that code is most of compiling, and costs in proportion to its
length. What is left out here, LLVM would have removed.
"""

from typing import Any

from numba import types
from numba.core import cgutils, lowering
from numba.core.compiler_machinery import register_pass
from numba.core.typed_passes import NativeLowering
from numba.np import arrayobj

_PAIR = ("pair_first", "pair_second")  # a loop's next item, and whether there is one


class _BriefLower(lowering.Lower):
    def delvar(self, name: str) -> None:
        """numba clears every variable after its last use. Only one that owns memory needs that."""
        owns_memory = self.context.data_model_manager[self.typeof(name)].contains_nrt_meminfo()
        if owns_memory and self.context.enable_nrt:
            super().delvar(name)

    def lower_expr(self, resty: Any, expr: Any) -> Any:
        """The steps of `for i in range(...)`. numba's own also refuse a step of 0."""
        builder = self.builder
        if expr.op in _PAIR and isinstance(resty, types.Number | types.Boolean):
            return builder.extract_value(self.loadvar(expr.value.name), _PAIR.index(expr.op))
        if expr.op == "getiter" and isinstance(resty, types.RangeIteratorType):
            start, stop, step = cgutils.unpack_tuple(builder, self.loadvar(expr.value.name), 3)
            counter = cgutils.alloca_once_value(builder, start)
            # The last field is numba's count of the turns that are left, which is not needed here.
            return cgutils.make_anonymous_struct(builder, [counter, stop, step, counter])
        if expr.op == "iternext" and isinstance(
            self.typeof(expr.value.name), types.RangeIteratorType
        ):
            counter, stop, step = cgutils.unpack_tuple(builder, self.loadvar(expr.value.name), 3)
            at = builder.load(counter)
            builder.store(builder.add(at, step, flags=["nsw"]), counter)
            rises = builder.icmp_signed(">", step, step.type(0))
            below, above = (builder.icmp_signed(sign, at, stop) for sign in "<>")
            return cgutils.make_anonymous_struct(builder, [at, builder.select(rises, below, above)])
        return super().lower_expr(resty, expr)

    def lower_getitem(self, resty: Any, expr: Any, array: Any, index: Any, signature: Any) -> Any:
        if (place := self._element(array, index)) is None:
            return super().lower_getitem(resty, expr, array, index, signature)
        kind = self.typeof(array.name)
        value = arrayobj.load_item(self.context, self.builder, kind, place)
        return self.context.cast(self.builder, value, kind.dtype, resty)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        if (place := self._element(array, index)) is None:
            return super().lower_setitem(array, index, value, signature)
        kind = self.typeof(array.name)
        stored = self._cast_var(value, kind.dtype)
        return arrayobj.store_item(self.context, self.builder, kind, stored, place)

    def _element(self, array: Any, index: Any) -> Any:
        """The address of `array[index]`, if that is one number. numba copies the array's header."""
        context, builder = self.context, self.builder
        kind, index_kind = self.typeof(array.name), self.typeof(index.name)
        is_tuple = isinstance(index_kind, types.BaseTuple)
        kinds = list(index_kind) if is_tuple else [index_kind]
        if not (
            isinstance(kind, types.Array)
            and isinstance(kind.dtype, types.Number | types.Boolean)
            and [isinstance(each, types.Integer) for each in kinds] == [True] * kind.ndim
            and not context.enable_boundscheck
        ):
            return None
        model, header = context.data_model_manager[kind], self.loadvar(array.name)
        data, shape, strides = (model.get(builder, header, f) for f in ("data", "shape", "strides"))
        given = self.loadvar(index.name)
        places = cgutils.unpack_tuple(builder, given, kind.ndim) if is_tuple else [given]
        lengths, strides = (cgutils.unpack_tuple(builder, each) for each in (shape, strides))
        for axis, each in enumerate(kinds):
            at = places[axis] = context.cast(builder, places[axis], each, types.intp)
            if each.signed:  # a negative index counts from the end
                is_negative = builder.icmp_signed("<", at, at.type(0))
                places[axis] = builder.select(is_negative, builder.add(at, lengths[axis]), at)
        return cgutils.get_item_pointer2(
            context, builder, data, lengths, strides, kind.layout, places
        )


@register_pass(mutates_CFG=True, analysis_only=False)
class BriefLowering(NativeLowering):
    _name = "gpcore_lowering"
    lowering_class = _BriefLower


def owned_memory(runtime: Any, builder: Any, kind: Any, value: Any) -> list[Any]:
    """The reference counts in a value. numba's `get_meminfos` unpacks all its other fields too."""
    models = runtime._context.data_model_manager
    if models[kind].has_nrt_meminfo():
        return [(kind, models[kind].get_nrt_meminfo(builder, value))]
    return [
        count
        for field, read in models[kind].traverse(builder)
        if models[field].contains_nrt_meminfo()
        for count in owned_memory(runtime, builder, field, read(value))
    ]
