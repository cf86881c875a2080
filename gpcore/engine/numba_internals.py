"""Every use of numba's internals, each with the reason why its public interface will not do.

If a new numba breaks gpcore, look here first.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from traceback import walk_stack
from types import FrameType
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, event
from numba.extending import intrinsic, typeof_impl

from gpcore.files import cache_folder

# numba counts references to every array that a function is given. For a small helper that is given
# a dozen, that is most of its code and of its compiling, and only a private option leaves it out.
NO_REFERENCE_COUNTS = {"_nrt": False}
LANES = 16
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


@contextmanager
def caching_in(name: str) -> Iterator[None]:
    """Functions that are decorated in this block are cached in a folder of this name.

    numba has one cache folder for the whole process, and no option to set it for one function.
    """
    config: Any = numba.config
    shared = config.CACHE_DIR
    config.CACHE_DIR = str((Path(shared) if shared else cache_folder()) / "kernels" / name)
    try:
        yield
    finally:
        config.CACHE_DIR = shared


class _CompileNotice(event.Listener):
    """Explains the pause, once. Only numba's events tell compiling from loading the cache."""

    said = False

    def on_start(self, started: event.Event) -> None:
        ours = str(started.data["dispatcher"].py_func.__module__).startswith("gpcore.")
        if ours and not self.said and not os.environ.get("GPCORE_BATCH"):
            self.said = True
            print("gpcore: compiling the engine; later runs will reuse it.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())


def is_returning_from_kernel(frame: FrameType | None) -> bool:
    """Whether numba is turning a kernel's result into Python objects in this frame.

    An exception that is raised there becomes a SystemError, so Ctrl-C has to wait.
    """
    modules = (caller.f_globals.get("__name__") for caller, _ in walk_stack(frame))
    return "numba.core.serialize" in modules


def python_source_of(compiled: Any) -> tuple[Any, ...] | None:
    """The Python function behind a kernel or an intrinsic, and the options that it is built with.

    The run store hashes these. An intrinsic has no public attribute for its function.
    """
    if numba.extending.is_jitted(compiled):
        return compiled.py_func, compiled.targetoptions
    return (compiled._defn,) if isinstance(compiled, type(sum_of_products)) else None


class FunctionPointer(numba.types.CompileResultWAP):
    """A kernel, as an argument of another kernel.

    Passed in the usual way, a kernel is part of its caller's type, and numba cannot cache the
    caller. Passed by address it can. The type is kept, since numba asks for it at every call.
    """

    def __init__(self, function: Any, *example_arguments: Any):
        types = tuple(map(numba.typeof, example_arguments))
        function.compile(types)
        super().__init__(function.overloads[types])
        self.type = numba.types.FunctionType(function.overloads[types].signature)


@typeof_impl.register(FunctionPointer)
def _type_of_pointer(pointer: FunctionPointer, _: Any) -> Any:
    return pointer.type


def _vector_sum(term: Callable[..., Any], carried: bool = False) -> Any:
    """A sum in `LANES` running totals, written in LLVM's own instructions.

    LLVM vectorises a sum only under fastmath, which makes the result depend on the processor.
    These sums are vectorised, and add in the same order everywhere.

    The result takes a count of groups of `LANES` numbers, and the addresses of the vectors to
    read. `term` emits the terms of one group. A `carried` sum goes on from the running totals at
    its last address, and updates them.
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
        return numba.types.float64(numba.types.int64, addresses), emit

    return intrinsic(typed)


def _squared_error(builder: Any, output: Any, target: Any, scale: Any) -> Any:
    error = builder.fmul(builder.fsub(output, target), scale)
    return builder.fmul(error, error)


sum_of_products = _vector_sum(ir.IRBuilder.fmul)
sum_of_squared_errors = _vector_sum(_squared_error, carried=True)
