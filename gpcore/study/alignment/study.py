"""The alignment study's parameters and runs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gpcore.estimators import registry
from gpcore.estimators.base import Evolver
from gpcore.methods.align import NestedSettings
from gpcore.methods.esagp import EsagpSettings
from gpcore.study.base import Study
from gpcore.study.parameters import Names
from gpcore.study.regression import (
    Comparison,
    ComparisonParameters,
    holdout_tasks,
    load_all,
    named_baselines,
)
from gpcore.study.task import Data, Task

NEW = ("align", "nested_align", "nested_align_50")
OLD = ("stgp", "gsgp")
ESAGP = ("esagp1", "esagp2")
PATCHES = {"pogp": (), "k near 1 barred": (1.0,), "k near 0 and 1 barred": (0.0, 1.0)}


@dataclass(kw_only=True, eq=False, repr=False)
class AlignmentParameters(NestedSettings, EsagpSettings, ComparisonParameters):
    methods: Names = (*OLD, *ESAGP, "pogp", *NEW)

    _not_parameters = ("dimension", "switch_at")  # a method's name sets these

    def estimator(self, name: str) -> Any:
        """The named method. One of the paper's takes the study's settings; so does one's own."""
        estimator = registry.estimator(name)
        if not isinstance(estimator, Evolver) or name in ("pareto", "multi_align", "ensemble"):
            return estimator
        shared = {
            name: value for name, value in self.as_dict().items() if name in estimator.get_params()
        }
        return estimator.set_params(**shared)


class Alignment(Study[AlignmentParameters]):
    name = "alignment"
    parameter_type = AlignmentParameters

    @cached_property
    def tables(self) -> list[Data]:
        return load_all(self.parameters.datasets, self.parameters.target, self.parameters.test_size)

    def tasks(self) -> list[Task]:
        return [*self._main_tasks(), *self._patched_tasks()]

    def _patched_tasks(self) -> list[Task]:
        given = self.parameters
        patched = {
            name: given.estimator("pogp").set_params(barred_k=k) for name, k in PATCHES.items()
        }
        return (
            holdout_tasks(patched, self.tables, range(given.runs), given.test_size)
            if "pogp" in given.methods
            else []
        )

    def _main_tasks(self) -> list[Task]:
        given = self.parameters
        methods = {name: given.estimator(name) for name in given.methods} | named_baselines(
            given.baselines
        )
        return holdout_tasks(methods, self.tables, range(given.runs), given.test_size)

    @cached_property
    def comparison(self) -> Comparison:
        return Comparison(self.results(self._main_tasks()))

    @cached_property
    def patched(self) -> Comparison:
        """POGP as it is, and with one failure after another barred."""
        return Comparison(self.results(self._patched_tasks()))

    def without(self, *left_out: str) -> list[str]:
        """The study's methods, less these."""
        return [name for name in self.comparison.methods if name not in left_out]
