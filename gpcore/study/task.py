"""A run as a pure function of its code, its data and its arguments."""

import json
import platform
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import ThreadpoolController

from gpcore import datasets
from gpcore.errors import DataWarning, InputError, SearchWarning, unknown
from gpcore.files import bundled
from gpcore.search.interrupts import interruptible
from gpcore.study.code_digest import as_json, hashed

Result = dict[str, Any]  # anything that JSON can hold
_EXAMPLE = "your_table.csv"  # simulated, and found from any folder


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
        return hashed(layout + b"".join(cells))


def load_data(source: str, target: str | None = None) -> Data:
    """A bundled set by name, or a table by path, whose `target` is by default its last column."""
    if source in datasets.names():
        return _bundled_data(source)
    if source == _EXAMPLE and not Path(source).exists():
        source = str(bundled("params", _EXAMPLE))
    if not Path(source).is_file():
        if Path(source).suffix or Path(source).name != source:
            raise InputError(f"The data set {source!r} is not a file.")
        raise unknown("data set", source, datasets.names())
    from gpcore.discover.read.reader import read_xy

    name = Path(source).stem
    return Data(Path(source).name if name in datasets.names() else name, *read_xy(source, target))


@cache
def _bundled_data(name: str) -> Data:
    """Read and hashed once, however many cells of a design use it."""
    return Data(name, *datasets.load(name))


@dataclass(frozen=True, eq=False)
class Task:
    """The call `function(**arguments)`. Arguments are JSON values, `Data` or estimators."""

    function: Callable[..., Result]
    arguments: Mapping[str, Any]
    labels: Mapping[str, Any] = field(default_factory=dict)  # name the run, and do not affect it

    @property
    def key(self) -> str:
        """The name under which its result is stored."""
        return key_of(descriptions([self])[0])


def key_of(description: str) -> str:
    return hashed(description.encode())


def descriptions(tasks: Sequence[Task]) -> list[str]:
    """For each task, everything that its result depends on at this moment, as JSON."""
    # Tasks share their functions and most arguments, so each object is described only once.
    values = {id(v): v for task in tasks for v in (task.function, *task.arguments.values())}
    found = {i: v.digest if isinstance(v, Data) else as_json(v) for i, v in values.items()}
    return [
        json.dumps(
            {
                "function": found[id(task.function)],
                "arguments": {name: found[id(v)] for name, v in sorted(task.arguments.items())},
                "versions": versions(),
            }
        )
        for task in tasks
    ]


@cache
def versions() -> dict[str, str]:
    """Of Python, and of the libraries that can change any run's result."""
    libraries = "numba", "numpy", "pandas", "scikit-learn", "scipy"
    python = ".".join(platform.python_version_tuple()[:2])
    return {"Python": python} | {name: version(name) for name in libraries}


def perform(function: Callable[..., Result], arguments: Mapping[str, Any]) -> Result:
    """One whole run, on one thread: BLAS sums in another order on several."""
    with (
        interruptible() as check,
        _thread_pools().limit(limits=1),
        warnings.catch_warnings(),
    ):
        for category in (DataWarning, SearchWarning):  # every worker would repeat them
            warnings.simplefilter("ignore", category)
        try:
            return function(**arguments)
        finally:
            check()  # `fit` answers Ctrl-C with its best model so far, which must not be stored


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
