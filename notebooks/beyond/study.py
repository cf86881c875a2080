"""The `beyond` study's parameters and runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field, FiniteFloat

from gpcore.engine.reductions import rmse
from gpcore.errors import unknown
from gpcore.search.settings import Count, CountOrZero
from gpcore.study import registry
from gpcore.study.parameters import Listed, Names
from gpcore.study.regression import PAPER_SETS, Comparison, ComparisonParameters, ComparisonStudy
from gpcore.study.task import Result, Task

from ..alignment.study import NEW, OLD, AlignmentParameters
from .laws import LAWS, law_run
from .words import Words

MODERN = ("stgp_scaled", "lexicase", "lexicase_scaled", "slim")
RULES = ("none", "random", "correlation", "entropy")  # of pruning an ensemble
LEVELS = (0.5, 0.8, 0.9, 0.95)  # of its intervals
_NoiseLevel = Annotated[FiniteFloat, Field(ge=0)]


@dataclass(kw_only=True, eq=False, repr=False)
class BeyondParameters(ComparisonParameters):
    """A comparison's parameters, and these.

    Parameters
    ----------
    multi_generations : int, default=25
        MultiAlign's generations.
    n_members : int, default=200
        The ensemble's members. PrunedEnsemble's own default of 200 takes four times as long.
    population_size, generations : int, default=100 and 200
        Those of the alignment paper's methods, whose other settings are the alignment study's.
    laws : sequence of str, default=all 24
        The laws to recover, by their names in laws.py.
    noise_levels : sequence of float, default=(0.0, 0.01, 0.1)
        The noise on each law, as a share of the target's standard deviation.
    law_rows, law_runs : int, default=300 and 2
        The training rows and the seeds, for each law and level of noise.
    budgets : sequence of int, default=(1000, 7500, 25000, 100000)
        The numbers of evaluations at which the longer searches on MC30 are scored.
    """

    runs: Annotated[int, Field(ge=1, le=100_000)] = 10
    datasets: Names = (*PAPER_SETS, "concrete", "airfoil", "diabetes", "bikes", "slump")
    methods: Names = (
        "multi_align",
        "ensemble",
        "stgp",
        "gsgp",
        "esagp2",
        "align",
        "nested_align",
        "nested_align_50",
    )
    multi_generations: CountOrZero = 25
    n_members: Count = 200
    population_size: Annotated[int, Field(ge=2, le=10**6)] = 100
    generations: CountOrZero = 200
    laws: Names = tuple(LAWS)
    noise_levels: Annotated[Sequence[_NoiseLevel], *Listed] = (0.0, 0.01, 0.1)
    law_rows: Annotated[int, Field(ge=10, le=10**6)] = 300
    law_runs: Count = 2
    budgets: Annotated[Sequence[Count], *Listed] = (1000, 7500, 25_000, 100_000)

    def _check(self) -> None:
        for name in self.laws:
            if name not in LAWS:
                raise unknown("law", name, LAWS)

    def estimator(self, name: str) -> Any:
        own: dict[str, dict[str, Any]] = {
            "multi_align": {"generations": self.multi_generations},
            "ensemble": {"n_members": self.n_members},
            "pareto": {"metric": "rmse"},
        }
        if name in own:
            return registry.estimator(name).set_params(**own[name])
        study = AlignmentParameters(
            population_size=self.population_size, generations=self.generations
        )
        return study.estimator(name)


class Beyond(ComparisonStudy[BeyondParameters]):
    name = "beyond"
    parameter_type = BeyondParameters

    def tasks(self) -> list[Task]:
        regression = [*self._comparison_tasks(), *self._law_tasks()]
        return [*regression, *self._modern_tasks(), *self.words.tasks()]

    @cached_property
    def words(self) -> Words:
        return Words(self)

    @cached_property
    def laws(self) -> pd.DataFrame:
        return pd.DataFrame(self.results(self._law_tasks()))

    @cached_property
    def modern(self) -> Comparison:
        """The paper's methods beside today's baselines. Empty without an alignment method."""
        return self.compared(self._modern_tasks())

    def _comparison_tasks(self) -> list[Task]:
        tasks = []
        for name, estimator in self.parameters.contestants().items():
            more = {"examine": examine_ensemble} if name == "ensemble" else {}
            tasks += self._tasks_for({name: estimator}, **more)
        return tasks

    def _modern_tasks(self) -> list[Task]:
        """Today's baselines are run only if there is an alignment method to compare them with."""
        main = self.parameters.contestants()
        if not set(NEW) & set(main):
            return []
        shared = {name: main[name] for name in (*NEW, *OLD, "mean", "ridge") if name in main}
        return self._tasks_for(shared | {name: self.parameters.estimator(name) for name in MODERN})

    def _law_tasks(self) -> list[Task]:
        given = self.parameters
        cases = [
            {"law": law, "noise": noise, "seed": seed}
            for law in given.laws
            for noise in given.noise_levels
            for seed in range(given.law_runs)
        ]
        return [
            Task(
                law_run,
                {"estimator": given.estimator(method), "rows": given.law_rows, **case},
                {"method": method, **case},
            )
            for method in ("multi_align", "stgp")
            for case in cases
        ]


def examine_ensemble(ensemble: Any, parts: list[Any]) -> Result:
    """Its intervals' coverage, its use of each column, and the same members under each rule."""
    X_train, X_test, y_train, y_test = parts
    intervals = [ensemble.predict_interval(X_test, level) for level in LEVELS]
    found = {
        "coverage": [np.mean((low <= y_test) & (y_test <= high)) for low, high in intervals],
        "usage": ensemble.feature_usage_[lambda shares: shares > 0].to_dict(),
        "kinds": ensemble.members_.groupby("kind")["weight"].sum().to_dict(),
    }
    for rule in RULES:  # a warm start that asks for no more members only prunes again
        ensemble.set_params(warm_start=True, pruning=rule).fit(X_train, y_train)
        found[f"{rule}_rmse"] = rmse(ensemble.predict(X_test), y_test)
        found[f"{rule}_size"] = ensemble.model_.size
    return found
