"""The one way in which gpcore compiles a function."""

from collections.abc import Callable, Mapping
from textwrap import indent
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from gpcore.engine.numba_internals.cache import cached
from gpcore.engine.numba_internals.compiler import (
    NO_REFERENCE_COUNTS,
    HelperCompiler,
    KernelCompiler,
    without_literals,
)

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Codes = NDArray[np.int32]
Flags = NDArray[np.bool_]
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first call and cache on disk. No fastmath: results must not follow the CPU."""
    options: dict[str, Any] = {"nogil": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    compiled = numba.njit(pipeline_class=KernelCompiler, **options)(function)
    return cast(Function, cached(without_literals(compiled)))


def helper(function: Function, **options: Any) -> Function:
    """A function that only kernels call. It compiles in a fraction of a kernel's time."""
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    compiled = numba.njit(pipeline_class=HelperCompiler, **options)(function)
    return cast(Function, without_literals(compiled))


def inlined(function: Function) -> Function:
    """A small helper that only kernels call. The compiler merges it into its caller's loop."""
    return helper(function, forceinline=True)


def non_allocating(function: Function) -> Function:
    """A helper that only kernels call, and that neither makes nor returns an array."""
    return helper(function, **NO_REFERENCE_COUNTS)


def switch(
    parameters: str,
    cases: Mapping[int, str],
    names: Mapping[str, Any],
    compiled: Any = inlined,
    otherwise: str = "",
) -> Any:
    """A compiled function of `(case, *parameters)` that runs the source text of that case.

    This lets a table drive a kernel. numba cannot index a list of functions without losing the
    inlining and the cache, so the chain of `if`s is written out here. `names` are what the
    cases may call. The text always comes from gpcore's own tables, never from a user's file.
    """
    branches = [f"if case == {case}:\n{indent(body, '    ')}\n" for case, body in cases.items()]
    namespace = {**names, "__name__": __name__}
    body = indent("el".join(branches) + otherwise, "    ")
    exec(f"def run_case(case, {parameters}):\n{body}", namespace)
    return compiled(namespace["run_case"])
