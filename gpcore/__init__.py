"""Two genetic-programming papers, rerun and checked, on a compiled engine."""

import time
from importlib import import_module
from typing import Any

import_module("gpcore.old_pickles")  # so that plain `pickle.load` opens them

__version__ = "0.1.0"
_IMPORTED_AT = time.time()  # by which the run store knows that a source file was edited since

# Names load on first use, so that `gpcore --help` need not wait for numba and scikit-learn.
_HOMES = {
    "StandardGP": "methods.standard",
    "GSGP": "methods.gsgp",
    "SLIM": "methods.slim",
    "ESAGP": "methods.esagp",
    "POGP": "methods.pogp",
    "Align": "methods.align",
    "NestedAlign": "methods.nested_align",
    "ParetoGP": "pareto.pareto_gp",
    "MultiAlign": "discover.multialign.estimator",
    "MultiAlignClassifier": "discover.multialign.classifier",
    "Formula": "discover.formula.estimator",
    "PrunedEnsemble": "discover.multialign.ensemble",
    "Evolver": "search.evolver",
    "Model": "model.model",
    "ClassifierModel": "model.classifier",
    "load": "model.loading",
    "parse": "model.loading",
    "read_table": "discover.read.reader",
    "choose": "search.front",
    "assess": "discover.report.assessment",
    "compare": "study.regression",
    "InputError": "errors",
    "DataWarning": "errors",
    "SearchWarning": "errors",
    "ClippingWarning": "errors",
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
