"""Making numba compile less. A user's first fit waits for all of it."""

import gc
import os
import sys
from typing import Any

import numba
from numba.core import codegen, compiler, event, targetconfig

# numba counts references to every array that a function is given. For a small helper that is given
# a dozen, that is most of its code and of its compiling, and only a private option leaves it out.
NO_REFERENCE_COUNTS = {"_nrt": False}


def without_literals(compiled: Any) -> Any:
    """A jitted function that is compiled once for f(0), f(1) and f(n), and not for each in turn."""
    if usual := getattr(compiled, "get_call_template", None):  # or numba is switched off
        compiled.get_call_template = lambda given, named: usual(
            tuple(map(numba.types.unliteral, given)), named
        )
    return compiled


class _HelperLibrary(codegen.JITCodeLibrary):
    """A helper's code is copied into each kernel that calls it, and is optimised there.

    numba would also optimise it by itself, and make machine code of it that nothing ever runs.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        """numba asks for this only to call `set_env`, which writes into the machine code."""
        return self

    def set_env(self, *_: Any) -> None:
        pass


class KernelCompiler(compiler.Compiler):
    def define_pipelines(self) -> Any:
        # numba compiles its `np.empty` or `min` anew for callers with other options. So a callee
        # is always shown the same ones. The function's own are in `self.state`, and stay.
        shown = targetconfig.ConfigStack().top()
        shown.nrt = shown.no_cpython_wrapper = shown.no_cfunc_wrapper = True
        shown.forceinline = shown.release_gil = False
        return super().define_pipelines()


class HelperCompiler(KernelCompiler):
    def define_pipelines(self) -> Any:
        self.state.library = _HelperLibrary(self.state.targetctx.codegen(), "helper")
        return super().define_pipelines()


class _WhileCompiling(event.Listener):
    """Explains the pause, once. Only numba's events tell compiling from loading the cache.

    Compiling makes millions of objects, and Python would search them for garbage again and again.
    """

    said, depth, resumes_collecting = False, 0, False

    def on_start(self, started: event.Event) -> None:
        self.depth += 1
        if not str(started.data["dispatcher"].py_func.__module__).startswith("gpcore."):
            return
        if not self.said and not os.environ.get("GPCORE_BATCH"):
            self.said = True
            print("gpcore: compiling the engine; later runs will reuse it.", file=sys.stderr)
        self.resumes_collecting |= gc.isenabled()
        gc.disable()

    def on_end(self, ended: event.Event) -> None:
        self.depth -= 1
        if self.resumes_collecting and not self.depth:
            self.resumes_collecting = False
            gc.enable()


event.register("numba:compile", _WhileCompiling())
