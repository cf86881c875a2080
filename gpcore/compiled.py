"""The one way in which gpcore compiles a function."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numpy.typing import NDArray

from gpcore.files import cache_folder
from gpcore.fingerprint import fingerprint

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Codes = NDArray[np.int32]
Flags = NDArray[np.bool_]
Function = TypeVar("Function", bound=Callable[..., Any])


@contextmanager
def _cache_for(module: str) -> Iterator[None]:
    # numba watches only a kernel's own file, not those of the kernels that it calls.
    config: Any = numba.config
    shared = config.CACHE_DIR
    root = Path(shared) if shared else cache_folder()
    config.CACHE_DIR = str(root / "kernels" / fingerprint(module))
    try:
        yield
    finally:
        config.CACHE_DIR = shared


def kernel(function: Function) -> Function:
    """Compile on first call and cache on disk. No fastmath: results must not follow the CPU."""
    return _cached(function, no_cfunc_wrapper=True)


def addressable(function: Function) -> Function:
    """A kernel that can also be called through its address, which takes longer to compile."""
    return _cached(function, no_cfunc_wrapper=False)


def _cached(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        with _cache_for(function.__module__):
            return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # nowhere to write a cache
        return cast(Function, numba.njit(**options)(function))


def inlined(function: Function) -> Function:
    """A small helper for kernels, which the compiler must merge into its caller's loop."""
    options: dict[str, Any] = {"error_model": "numpy", "forceinline": True}
    return cast(Function, numba.njit(**options)(function))


class _CompileNotice(event.Listener):
    """Explains the pause, once."""

    said = False

    def on_start(self, started: event.Event) -> None:
        ours = str(started.data["dispatcher"].py_func.__module__).startswith("gpcore.")
        if ours and not self.said and not os.environ.get("GPCORE_BATCH"):
            self.said = True
            print("gpcore: compiling the engine; later runs will reuse it.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
