"""A run as a pure function of its code, its data and its arguments."""

import hashlib
import inspect
import json
import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cloudpickle
import pandas as pd
from threadpoolctl import ThreadpoolController

from gpcore.errors import SearchWarning
from gpcore.fingerprint import fingerprint
from gpcore.interrupts import interruptible

Result = dict[str, Any]  # anything that JSON can hold


@dataclass(frozen=True, eq=False)
class Data:
    """A named table, which many tasks share."""

    name: str
    X: pd.DataFrame
    y: pd.Series

    @cached_property
    def digest(self) -> str:
        layout = repr([list(self.X.columns), list(map(str, self.X.dtypes))]).encode()
        cells = (pd.util.hash_pandas_object(part).to_numpy().tobytes() for part in (self.X, self.y))
        return hashlib.sha256(layout + b"".join(cells)).hexdigest()


@dataclass(frozen=True, eq=False)
class Task:
    """The call `function(**arguments)`. Arguments are JSON values, `Data` or estimators."""

    function: Callable[..., Result]
    arguments: Mapping[str, Any]
    labels: Mapping[str, Any] = field(default_factory=dict)  # name the run, and do not affect it

    @cached_property
    def description(self) -> str:
        """Everything that the result depends on."""
        facts = {"function": self.function, "arguments": dict(self.arguments), "with": libraries()}
        return json.dumps(facts, default=_describe, sort_keys=True)

    @property
    def key(self) -> str:
        return hashlib.sha256(self.description.encode()).hexdigest()


@cache
def libraries() -> dict[str, str]:
    """The versions of the libraries that can change a run's result."""
    return {name: version(name) for name in ("numba", "numpy", "scikit-learn")}


def _describe(value: Any) -> Any:
    if isinstance(value, Data):
        return value.digest
    if inspect.isclass(value) or inspect.isfunction(value):
        return [value.__module__, value.__qualname__, _code_hash(value)]
    if hasattr(value, "get_params"):
        return [type(value), value.get_params(deep=False)]
    return hashlib.sha256(cloudpickle.dumps(value)).hexdigest()


def _code_hash(code: Any) -> str:
    """A hash of a function's or class's code, and of what that code builds on."""
    digest = hashlib.sha256()
    for part in getattr(code, "__mro__", [code]):
        package = part.__module__.partition(".")[0]
        if package == "gpcore":
            digest.update(fingerprint(part.__module__).encode())
        elif package not in {"sklearn", *sys.stdlib_module_names}:
            digest.update(_own_code(part) + fingerprint("gpcore.blocks").encode())
    return digest.hexdigest()[:20]


def _own_code(code: Any) -> bytes:
    """A user's code: the Python files in its folder, or what a notebook defined."""
    home = getattr(sys.modules.get(code.__module__), "__file__", None)
    if home is None or code.__module__ == "__main__" or "<locals>" in code.__qualname__:
        return cloudpickle.dumps(code)
    return b"\0".join(path.read_bytes() for path in sorted(Path(home).parent.glob("*.py")))


def perform(function: Callable[..., Result], arguments: Mapping[str, Any]) -> Result:
    """One whole run, on one thread: BLAS sums in another order on several."""
    with (
        interruptible() as check,
        _thread_pools().limit(limits=1),
        warnings.catch_warnings(action="ignore", category=SearchWarning),  # or it breaks the bar
    ):
        try:
            return function(**arguments)
        finally:
            check()  # `fit` answers Ctrl-C with its best model so far, which must not be stored


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
