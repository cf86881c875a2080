"""Two genetic-programming papers, rerun and checked, on a compiled engine."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that `gpcore --help` need not wait for numba and scikit-learn.
_HOMES = {
    "Align": "estimators.alignment",
    "ESAGP": "estimators.alignment",
    "GSGP": "estimators.alignment",
    "NestedAlign": "estimators.alignment",
    "POGP": "estimators.alignment",
    "StandardGP": "estimators.alignment",
    "ParetoGP": "estimators.pareto",
    "MultiAlign": "estimators.multi_align",
    "PrunedEnsemble": "estimators.ensemble",
    "Evolver": "estimators.base",
    "Model": "expression.model",
    "load": "expression.model_file",
    "parse": "expression.parser",
    "read_table": "datasets.reader",
    "choose": "pareto.front",
    "compare": "study.regression",
    "InputError": "errors",
    "DataWarning": "errors",
    "SearchWarning": "errors",
}
_MODULES = ["blocks", "datasets", "words"]
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"gpcore.{name}")
    if name in _HOMES:
        return getattr(import_module(f"gpcore.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'gpcore' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
