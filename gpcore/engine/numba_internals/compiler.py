"""Making numba compile less. A user's first fit waits for all of it."""

import gc
import math
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType
from typing import Any, ClassVar

import numba
from llvmlite import binding
from numba.core import codegen, compiler, targetconfig
from numba.core.runtime import rtsys
from numba.core.runtime.context import NRTContext

from gpcore.engine.numba_internals.lowering import BriefLowering, owned_memory
from gpcore.engine.numba_internals.shortcuts import with_shortcuts

# numba counts references to every array that a function is given. For a small helper that is given
# a dozen, that is most of its code and of its compiling, and only a private option leaves it out.
NO_REFERENCE_COUNTS = {"_nrt": False}
# These passes only speed up constructs that kernels avoid, such as arithmetic on whole arrays.
_NEEDLESS_PASSES = ("NopythonRewrites", "LiteralPropagationSubPipelinePass")
_NEW_PAUSE = 10.0  # seconds without compiling, after which a wait is explained again


def without_literals(compiled: Any) -> Any:
    """A jitted function that is compiled once for f(0), f(1) and f(n), and not for each in turn."""
    usual = compiled.get_call_template
    compiled.get_call_template = lambda given, named: usual(
        tuple(map(numba.types.unliteral, given)), named
    )
    return compiled


class _KernelLibrary(codegen.JITCodeLibrary):
    """A kernel's code, which LLVM optimises once. numba would have it optimised three times."""

    optimised: tuple[Any, ...] = ()

    def add_optimised(self, module: Any) -> None:
        """Code that is written in vector instructions already, and needs no optimising."""
        self.optimised += (binding.parse_assembly(str(module)),)

    def add_linking_library(self, library: Any) -> None:
        if library is not rtsys.library:  # the memory allocator is loaded already
            super().add_linking_library(library)
        if isinstance(library, _HelperLibrary):
            self._linking_libraries += library.callees

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.name.startswith("_ZN7cpython"):  # it only converts Python's arguments
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        options = binding.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization, options.loop_unrolling = True, False
        builder = binding.create_pass_builder(self._codegen._tm, options)
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()
        passes.run(self._final_module, builder)
        for module in self.optimised:
            self._final_module.link_in(module)


class _HelperLibrary(_KernelLibrary):
    """A helper's code is copied into each kernel that calls it, and is optimised there.

    numba would also optimise it by itself, and make machine code of it that nothing ever runs.
    """

    def finalize(self) -> None:
        """Its callees are left for the kernel to link, so that each is copied only once."""
        self.callees = list(dict.fromkeys(self._linking_libraries))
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
    """numba's compiler, with the savings of this folder. It leaves other numba code as it is."""

    library_class: ClassVar[Any] = _KernelLibrary
    last_active = -math.inf

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library_class(self.state.targetctx.codegen(), function.__name__)
        self.state.library.enable_object_caching()
        with (
            _pause(),
            _replaced(numba.types.Function, "get_call_type", _remembered_call_type),
            _replaced(NRTContext, "get_meminfos", owned_memory),
        ):
            return super().compile_extra(with_shortcuts(function))

    def define_pipelines(self) -> Any:
        # numba compiles its own functions anew for callers with other options. So a callee is
        # always shown the same ones. The function's own are in `self.state`, and stay.
        shown = targetconfig.ConfigStack().top()
        shown.nrt = shown.no_cpython_wrapper = shown.no_cfunc_wrapper = True
        shown.forceinline = shown.release_gil = False
        (pipeline,) = super().define_pipelines()
        needless = list(_NEEDLESS_PASSES)
        if not any(isinstance(each, CodeType) for each in self.state.func_id.code.co_consts):
            needless.append("InlineClosureLikes")
        pipeline.passes = [
            (BriefLowering if each.__name__ == "NativeLowering" else each, description)
            for each, description in pipeline.passes
            if each.__name__ not in needless
        ]
        pipeline.finalize()
        return [pipeline]


class HelperCompiler(KernelCompiler):
    library_class = _HelperLibrary


@contextmanager
def _pause() -> Iterator[None]:
    """Tell the user why they wait, and hold back the garbage collector meanwhile.

    Compiling makes millions of objects, which Python would search for garbage again and again.
    """
    is_new = time.monotonic() - KernelCompiler.last_active > _NEW_PAUSE
    if is_new and not os.environ.get("GPCORE_BATCH"):
        print("gpcore: compiling the engine; later runs will reuse it.", file=sys.stderr)
    KernelCompiler.last_active, was_collecting = time.monotonic(), gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        KernelCompiler.last_active = time.monotonic()
        if was_collecting:
            if not gc.get_freeze_count():  # this pair moves them to the oldest generation at once
                gc.freeze()
                gc.unfreeze()
            gc.enable()


_CALL_TYPE = numba.types.Function.get_call_type
_CALL_TYPES: dict[Any, Any] = {}


def _remembered_call_type(function: Any, context: Any, given: Any, named: Any) -> Any:
    """For each `a + b` or `a[i]`, numba tries dozens of rules, three times over. Once is enough."""
    key = (function, tuple(given), tuple(dict(named).items()))
    if key not in _CALL_TYPES:
        _CALL_TYPES[key] = _CALL_TYPE(function, context, given, named)
    return _CALL_TYPES[key]


@contextmanager
def _replaced(owner: type, method: str, replacement: Any) -> Iterator[None]:
    original = getattr(owner, method)
    setattr(owner, method, replacement)
    try:
        yield
    finally:
        setattr(owner, method, original)
