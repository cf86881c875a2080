"""What keeps programs, notebooks and pickles of the first release working.

Importing gpcore makes the old import paths below resolve. The other files here are the helpers
that only released notebooks call. Nothing current imports any of this.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def _moved(old: str, new: str, names: str) -> dict[str, str]:
    return {f"{old}.{name}": f"{new}.{name}" for name in names.split()}


# An old module, and the modules that now hold its names. All are under `gpcore`.
MODULES = {
    "compiled": "engine.compiled",
    "interrupts": "search.interrupts",
    "expression": "",
    "expression.chance": "engine.rng",
    "expression.parser": "model.parser model.model",
    "expression.model_file": "model.model_file model.model",
    **_moved("expression", "engine", "elementary evaluator forest operators program"),
    **_moved("expression", "engine", "reductions variation"),
    **_moved("expression", "model", "columns drawing latex model names outline python_source"),
    **_moved("expression", "model", "assembly schema simplification symbolic text"),
    "estimators": "",
    "estimators.alignment": "methods.standard methods.gsgp methods.esagp methods.pogp "
    "methods.align methods.nested_align",
    "estimators.base": "search.evolver",
    "estimators.ensemble": "multialign.ensemble.estimator",
    "estimators.multi_align": "multialign.estimator",
    "estimators.pareto": "pareto.pareto_gp",
    "estimators.registry": "study.registry",
    "methods.ensemble": "",
    "methods.ensemble.members": "multialign.ensemble.members",
    "methods.rows": "search.training_set",
    **_moved("methods", "search", "generation selection settings"),
    "pareto.front": "search.front",
    "pareto.search": "pareto.pareto_gp",
    **_moved("study", "compat", "claims overview"),
    "study.alignment": "studies.alignment.study",
    "study.alignment.study": "studies.alignment.study",
    **_moved("study.alignment", "compat.alignment", "claims degeneration figures"),
    **_moved("study.alignment", "compat.alignment", "significance tables"),
    "study.similarity": "studies.similarity.study",
    **_moved("study.similarity", "studies.similarity", "paper runs study"),
    **_moved("study.similarity", "compat.similarity", "analysis claims costing figures"),
    **_moved("study.similarity", "compat.similarity", "fronts tables"),
    "study.beyond": "studies.beyond.study",
    **_moved("study.beyond", "studies.beyond", "laws study"),
    **_moved("study.beyond", "compat.beyond", "claims figures tables words"),
}

# A name in an old module, and what now stands for it.
RENAMED = {
    "estimators.base._Pause": "search.warm_start.Pause",
    "expression.forest.Forest": "compat.pickles.Forest",
    "expression.reductions.ascending": "engine.reductions.argsort",
    "expression.chance.below": "engine.rng.randint",
    "expression.chance.shuffled": "engine.rng.permutation",
    "methods.rows.Rows": "search.training_set.TrainingSet",
}


class _OldModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        old = self.__name__.removeprefix("gpcore.")
        if renamed := RENAMED.get(f"{old}.{name}"):
            home, _, name = renamed.rpartition(".")
            return getattr(import_module(f"gpcore.{home}"), name)
        for home in () if name.startswith("__") else MODULES[old].split():
            if hasattr(module := import_module(f"gpcore.{home}"), name):
                return getattr(module, name)
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")


class _OldPaths:
    """Python's last resort for an import, which answers for the modules in `MODULES`."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> Any:
        is_old = name.startswith("gpcore.") and name.removeprefix("gpcore.") in MODULES
        return ModuleSpec(name, self, is_package=True) if is_old else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _OldModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


sys.meta_path.append(_OldPaths())
