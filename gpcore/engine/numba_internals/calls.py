"""Calls between kernels, and from Python to a kernel."""

import copy
import hashlib
import importlib
from functools import cache
from traceback import walk_stack
from types import FrameType
from typing import Any, NamedTuple

import numba
from llvmlite import binding, ir
from numba.core import cgutils, serialize
from numba.extending import intrinsic, overload_method


class Callee(NamedTuple):
    """A kernel, and the types that it is called with."""

    module: str
    name: str
    types: tuple[Any, ...]

    @property
    def symbol(self) -> str:
        """Its name in machine code. numba's own name for it differs from process to process."""
        return "gpcore_" + hashlib.sha256(str(self).encode()).hexdigest()[:20]


@cache
def _linked() -> dict[Callee, Any]:
    """What this process has linked. As a global, its contents would enter the store's keys."""
    return {}


def without_copying(kernel: Any) -> Any:
    """How one kernel calls a large one: by its name, as C calls a function of a library.

    numba would copy the callee into each caller, and optimise it again there, which takes seconds.
    """

    def typed(_: Any, *arguments: Any) -> Any:
        types = tuple(map(numba.types.unliteral, arguments))
        callee = Callee(kernel.py_func.__module__, kernel.py_func.__name__, types)
        compiled = link(callee)
        renamed = copy.copy(compiled.fndesc)
        renamed.mangled_name = callee.symbol

        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            unpacked = cgutils.unpack_tuple(builder, values[0])
            return context.call_internal(builder, renamed, compiled.signature, unpacked)

        return compiled.signature.return_type(numba.types.StarArgTuple.from_types(types)), emit

    return intrinsic(typed)


def as_method(name: str, kernel: Any) -> None:
    """Let kernels write `record.name(argument)` for `kernel(record, argument)`."""
    call = without_copying(kernel)

    def method(record: Any, argument: Any) -> Any:
        return call(record, argument)

    @overload_method(numba.types.NamedTuple, name)
    def _(record: Any, argument: Any) -> Any:
        return method


def link(callee: Callee) -> Any:
    """Compile it or load it, and tell the linker where it is. No caller can be loaded before."""
    if callee not in _linked():
        kernel = getattr(importlib.import_module(callee.module), callee.name)
        kernel.compile(callee.types)
        compiled = kernel.overloads[callee.types]
        address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
        binding.add_symbol(callee.symbol, address)
        _linked()[callee] = compiled
    return _linked()[callee]


def linked_from(machine_code: bytes) -> list[Callee]:
    return [callee for callee in _linked() if callee.symbol.encode() in machine_code]


def is_returning_from_kernel(frame: FrameType | None) -> bool:
    """Whether numba is turning a kernel's result into Python objects in this frame.

    An exception that is raised there becomes a SystemError, so Ctrl-C has to wait.
    """
    return any(caller.f_globals is vars(serialize) for caller, _ in walk_stack(frame))


def python_source_of(compiled: Any) -> tuple[Any, ...] | None:
    """The Python function behind a kernel or an intrinsic, and the options that it is built with.

    The run store hashes these. An intrinsic has no public attribute for its function. A type is
    known by its name, since it also holds counters and caches that differ between processes.
    """
    if isinstance(compiled, numba.types.Type | ir.Type):
        return (str(compiled),)
    if numba.extending.is_jitted(compiled):
        return compiled.py_func, compiled.targetoptions
    return (compiled._defn,) if isinstance(compiled, numba.core.extending._Intrinsic) else None
