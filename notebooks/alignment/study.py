"""The alignment study's parameters and runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from gpcore.engine.variation import GrowRule
from gpcore.methods.align import PairGP
from gpcore.methods.esagp import EsagpSettings
from gpcore.methods.gsgp import GSGP
from gpcore.methods.nested_align import NestedSettings
from gpcore.methods.standard import StandardGP
from gpcore.search.evolver import Evolver
from gpcore.study import registry
from gpcore.study.adapters import LIBRARIES
from gpcore.study.parameters import Names
from gpcore.study.regression import Comparison, ComparisonParameters, ComparisonStudy
from gpcore.study.task import Task

NEW = ("align", "nested_align", "nested_align_50")
OLD = ("stgp", "gsgp")
ESAGP = ("esagp1", "esagp2")
MILESTONES = (0, 20, 40, 50, 60)  # the generations, besides the last, that some claim is about
RUN = ["dataset", "method", "seed"]
PATCHES = {"pogp": (), "k near 1 barred": (1.0,), "k near 0 and 1 barred": (0.0, 1.0)}


def with_numerator_division(operators: Sequence[str]) -> tuple[str, ...]:
    """The same operators, but a division by zero gives the numerator."""
    return tuple(dict.fromkeys("div_or_numerator" if name == "div" else name for name in operators))


def claims_view(*parts: Comparison) -> pd.DataFrame:
    """What the claims read: a row per run, indexed by `RUN`.

    Beside the final errors and size, it has the errors at the milestones, as in `test_rmse_50`, the
    population's mean size halfway and at the end, and POGP's last `k` and `relative_error`.
    """
    runs = pd.concat([part.runs[[*RUN, "train_rmse", "test_rmse", "size"]] for part in parts])
    history = pd.concat([part.history for part in parts]).set_index(RUN)
    runs, generation = runs.set_index(RUN).astype(float), history["generation"]
    for number in set(MILESTONES) & set(generation):
        errors = history.loc[generation == number, ["train_rmse", "test_rmse"]]
        runs = runs.join(errors.add_suffix(f"_{number}"))
    runs["mean_size_halfway"] = history.loc[generation == generation.max() // 2, "mean_size"]
    last = history[generation == generation.max()]
    return runs.join(last.filter(["mean_size", "k", "relative_error"])).sort_index()


@dataclass(kw_only=True, eq=False, repr=False)
class AlignmentParameters(NestedSettings, EsagpSettings, ComparisonParameters):
    """The methods' settings, and which extra runs are made.

    Parameters
    ----------
    early_code : bool, default=True
        Run the methods a second time, as the second author's early code has them.
    controls : bool, default=True
        Run Nested_Align_0 and standard GP with linear scaling as well.
    """

    methods: Names = (*OLD, *ESAGP, "pogp", *NEW)
    grow: GrowRule = "koza"  # the paper cites Koza for its initialisation and its mutation
    early_code: bool = True
    controls: bool = True

    _not_parameters = ("dimension", "switch_at", "reading")  # the study sets these itself

    def estimator(self, name: str) -> Any:
        """The named method. One of the paper's takes the study's settings; so does one's own."""
        if name in LIBRARIES:
            return super().estimator(name)
        estimator = registry.estimator(name)
        if not isinstance(estimator, Evolver) or name in ("pareto", "multi_align", "ensemble"):
            return estimator
        shared = {
            name: value for name, value in self.as_dict().items() if name in estimator.get_params()
        }
        return estimator.set_params(**shared)

    def in_early_code(self, name: str) -> Any:
        """The method as the second author's early code has it. One that it lacks stays as it is."""
        estimator = self.contestant(name)
        if isinstance(estimator, PairGP):
            estimator.set_params(reading="early_code")
        elif type(estimator) not in (StandardGP, GSGP):
            return estimator
        operators = with_numerator_division(estimator.operators)
        return estimator.set_params(grow="half", operators=operators)

    def control_methods(self) -> dict[str, Any]:
        """A control is run only beside the method whose idea it takes away."""
        controls = {}
        if self.controls and "nested_align_50" in self.methods:
            controls["nested_align_0"] = self.estimator("nested_align_0")
        if self.controls and "align" in self.methods:
            controls["stgp_scaled"] = self.estimator("stgp_scaled")
        return {name: method for name, method in controls.items() if name not in self.methods}


class Alignment(ComparisonStudy[AlignmentParameters]):
    is_replication = True
    parameter_type = AlignmentParameters

    def tasks(self) -> list[Task]:
        extras = [*self._patched_tasks(), *self._early_code_tasks(), *self._control_tasks()]
        return [*self._comparison_tasks(), *extras]

    def _early_code_tasks(self) -> list[Task]:
        given = self.parameters
        names = given.methods if given.early_code else ()
        return self._tasks_for({name: given.in_early_code(name) for name in names})

    def _control_tasks(self) -> list[Task]:
        return self._tasks_for(self.parameters.control_methods())

    def _patched_tasks(self) -> list[Task]:
        given = self.parameters
        if "pogp" not in given.methods:
            return []
        patched = {
            name: given.contestant("pogp").set_params(barred_k=k) for name, k in PATCHES.items()
        }
        return self._tasks_for(patched)

    @cached_property
    def patched(self) -> Comparison:
        """POGP as it is, and with one failure after another barred."""
        return self.compared(self._patched_tasks())

    @cached_property
    def early_code(self) -> Comparison:
        """The methods as the second author's early code has them. Empty if that is switched off."""
        return self.compared(self._early_code_tasks())

    @cached_property
    def controls(self) -> Comparison:
        """Nested_Align_0, and standard GP with linear scaling. Empty if they are switched off."""
        return self.compared(self._control_tasks())

    def without(self, *left_out: str) -> list[str]:
        """The study's methods, less these."""
        return [name for name in self.comparison.methods if name not in left_out]
