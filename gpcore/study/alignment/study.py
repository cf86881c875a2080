"""The alignment study's parameters and runs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gpcore.estimators import registry
from gpcore.estimators.base import Evolver
from gpcore.methods.align import NestedSettings
from gpcore.methods.esagp import EsagpSettings
from gpcore.study.parameters import Names
from gpcore.study.regression import Comparison, ComparisonParameters, ComparisonStudy
from gpcore.study.task import Task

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


class Alignment(ComparisonStudy[AlignmentParameters]):
    name = "alignment"
    parameter_type = AlignmentParameters

    def tasks(self) -> list[Task]:
        return [*self._comparison_tasks(), *self._patched_tasks()]

    def _patched_tasks(self) -> list[Task]:
        given = self.parameters
        patched = {
            name: given.estimator("pogp").set_params(barred_k=k) for name, k in PATCHES.items()
        }
        return self._tasks_for(patched) if "pogp" in given.methods else []

    @cached_property
    def patched(self) -> Comparison:
        """POGP as it is, and with one failure after another barred."""
        return Comparison(self.results(self._patched_tasks()))

    def without(self, *left_out: str) -> list[str]:
        """The study's methods, less these."""
        return [name for name in self.comparison.methods if name not in left_out]
