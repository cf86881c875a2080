"""The robustness study's design and runs. docs/alignment.md states the design in words."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from gpcore.engine.operators import ARITHMETIC
from gpcore.errors import unknown
from gpcore.methods.nested_align import CRITERIA
from gpcore.search.settings import Count
from gpcore.study.base import Study
from gpcore.study.design import Design
from gpcore.study.parameters import Names, Parameters
from gpcore.study.regression import PAPER_SETS
from gpcore.study.task import Data, Task, load_data

from ..alignment.study import (
    ESAGP,
    MILESTONES,
    NEW,
    OLD,
    RUN,
    AlignmentParameters,
    with_numerator_division,
)
from .ideas import bounded_diversity, bounded_k
from .runs import summarised_runs

Settings = Mapping[str, Any]  # changes to the alignment study's parameters

# The first reading gives the verdicts. The others show what depends on it.
READINGS: dict[str, Settings] = {
    "Koza": {},
    "Field Guide": {"grow": "uniform"},
    "early code": {"reading": "early_code"},
}
# Each factor's first level is that of the first reading.
FACTORS: dict[str, Any] = {
    "grow": ["koza", "uniform", "half"],
    "GSGP's step": {"1": {"step_rule": "fixed"}, "least squares": {"step_rule": "least_squares"}},
    "mutation rate": {"1": {}, "one half": {"expression_mutation_rate": 0.5}},
    "elitism": {"on": {}, "off": {"elitism": False}},
    "diversity": ["between", "within"],
}
# The remaining open choices, and the two parameters of the paper's own, changed one at a time.
SINGLE_CHOICES: dict[str, Settings] = {
    "least-squares k": {"k_estimate": "least_squares"},
    "90% inner crossover points": {"inner_point_chance": 0.9},
    "angle folded at 90°": {"fold_angle": True},
    "random GSGP step": {"step_rule": "uniform"},
    "division gives the numerator": {"operators": with_numerator_division(ARITHMETIC)},
    "cooling load": {"energy": "energy_cooling"},
    **{f"β = {beta}": {"switch_at": beta} for beta in (0, 25, 100)},
    **{f"δk = {delta}": {"delta_k": delta} for delta in (0, 0.1, 0.2)},
}
LAYERS: dict[str, Sequence[Any]] = {
    "all five": CRITERIA,
    **{f"without {gone}": [name for name in CRITERIA if name != gone] for gone in CRITERIA},
    "without both": CRITERIA[2:],
    "bounded": [bounded_diversity, bounded_k, *CRITERIA[2:]],
}
CONTROLS = ("nested_align_0", "stgp_scaled")
ESAGP_SETS = ("bioavailability", "toxicity")  # the paper has ESAGP's results on no others
ESAGP_PUBLISHED_GENERATIONS = 50
BLOCK = 10  # seeds in a stored task. A file for each run would take longer to read than to judge


@dataclass(kw_only=True, eq=False, repr=False)
class RobustnessParameters(Parameters):
    """How much of the design is run. The lists name entries of the tables above.

    Parameters
    ----------
    runs : int, default=300
        Seeds for each of `readings`.
    first_seed : int, default=10000
        The seeds count up from this, far from those that any choice was made on.
    readings : list of str, default=all of `READINGS`
        The first gives the verdicts.
    crossed : list of str, default=all of `FACTORS`
        The factors of the factorial.
    choices : list of str, default=all of `SINGLE_CHOICES`
        The choices that are changed one at a time.
    choice_runs : int, default=20
        Seeds for each combination of the factors in `crossed`, and for each of `choices`.
    stall_runs : int, default=30
        Seeds for each variant of Nested_Align's layers, and for each idea.
    resamples : int, default=1000
        Simulated studies of 30 runs, from which the chance of the paper's findings is estimated.
    population_size : int, default=100
        Of every method.
    generations : int, default=200
        Of every method. The claims need at least 60.
    """

    runs: Annotated[int, Field(ge=2, le=100_000)] = 300
    first_seed: Annotated[int, Field(ge=0, le=10**9)] = 10_000
    readings: Names = tuple(READINGS)
    crossed: Names = tuple(FACTORS)
    choices: Sequence[str] = tuple(SINGLE_CHOICES)
    choice_runs: Count = 20
    stall_runs: Count = 30
    resamples: Annotated[int, Field(ge=1, le=100_000)] = 1000
    population_size: Annotated[int, Field(ge=2, le=10**6)] = 100
    generations: Annotated[int, Field(ge=max(MILESTONES), le=10**6)] = 200

    def _check(self) -> None:
        for kind, names, known in (
            ("reading", self.readings, READINGS),
            ("factor", self.crossed, FACTORS),
            ("choice", self.choices, SINGLE_CHOICES),
        ):
            for name in names:
                if name not in known:
                    raise unknown(kind, name, known)

    def seeds(self, count: int) -> range:
        return range(self.first_seed, self.first_seed + count)

    def estimator(self, method: str, settings: Settings) -> Any:
        """The method under these settings, less those that cannot change its runs.

        Equal estimators share their stored runs, which more than halves the factorial's cost.
        """
        ignored = {"align": ["fold_angle"], "nested_align": ["step_rule", "switch_at"]}
        scale = {"population_size": self.population_size, "generations": self.generations}
        study = AlignmentParameters.resolve(scale)
        if settings.get("reading") == "early_code":
            return study.in_early_code(method)
        estimator = study.estimator(method)
        reaching = settings.keys() & estimator.get_params().keys() - set(ignored.get(method, ()))
        return estimator.set_params(**{name: settings[name] for name in reaching})


class Robustness(Study[RobustnessParameters]):
    parameter_type = RobustnessParameters

    def tasks(self) -> list[Task]:
        given = self.parameters
        groups = [self._reading_tasks(name) for name in given.readings]
        groups += [self._choice_tasks(self.factorial.settings(cell)) for cell in self.factorial]
        groups += [self._choice_tasks(SINGLE_CHOICES[name]) for name in given.choices]
        groups += [self._choice_tasks({}), self._control_tasks(), self._stall_tasks()]
        return [task for group in groups for task in group]

    @cached_property
    def factorial(self) -> Design:
        return Design({name: FACTORS[name] for name in self.parameters.crossed})

    def reading(self, name: str) -> pd.DataFrame:
        """A row per run of one of the main readings, as the claims read them."""
        return self._table(self._reading_tasks(name))

    def under(self, settings: Settings) -> pd.DataFrame:
        """The same for the five methods that the paper ran, with some choices made otherwise."""
        return self._table(self._choice_tasks(settings))

    def controls(self) -> pd.DataFrame:
        return self._table(self._control_tasks())

    def stall(self) -> pd.DataFrame:
        """A "method" for each of `LAYERS`, and the two pair methods with and without crossover."""
        return self._table(self._stall_tasks())

    def scores(self) -> pd.DataFrame:
        runs = self.reading(self.parameters.readings[0])
        return runs[["test_rmse", "train_rmse", "size"]].dropna().reset_index()

    def scored_tasks(self) -> list[Task]:
        return self._reading_tasks(self.parameters.readings[0])

    @cached_property
    def _data(self) -> dict[str, Data]:
        return {name: load_data(name) for name in (*PAPER_SETS, "energy_cooling")}

    def _tasks(
        self, methods: Mapping[str, Any], tables: Iterable[Data], seeds: Sequence[int], **more: Any
    ) -> list[Task]:
        blocks = [list(seeds[first : first + BLOCK]) for first in range(0, len(seeds), BLOCK)]
        shared = {"test_size": AlignmentParameters.test_size, **more}
        return [
            Task(
                summarised_runs,
                {"estimator": methods[method], "data": data, "seeds": block, **shared},
                {"dataset": data.name, "method": method},
            )
            for data, method, block in product(tables, methods, blocks)
        ]

    def _tables(self, settings: Settings) -> list[Data]:
        energy = self._data[settings.get("energy", "energy")]
        if energy.name != "energy":
            energy = replace(energy, name="energy")
        return [energy if name == "energy" else self._data[name] for name in PAPER_SETS]

    def _paper_tasks(self, settings: Settings, seeds: range) -> list[Task]:
        methods = {name: self.parameters.estimator(name, settings) for name in (*OLD, *NEW)}
        return self._tasks(methods, self._tables(settings), seeds)

    def _choice_tasks(self, settings: Settings) -> list[Task]:
        return self._paper_tasks(settings, self.parameters.seeds(self.parameters.choice_runs))

    def _reading_tasks(self, name: str) -> list[Task]:
        seeds = self.parameters.seeds(self.parameters.runs)
        return [*self._paper_tasks(READINGS[name], seeds), *self._quoted_tasks]

    @cached_property
    def _quoted_tasks(self) -> list[Task]:
        """ESAGP and POGP, which the paper quotes from earlier work. Every reading shares them.

        They are the slowest methods. POGP runs on every third seed. On the other seeds ESAGP stops
        at generation 50, as its published results do.
        """
        given, tables = self.parameters, [self._data[name] for name in ESAGP_SETS]
        seeds, short = given.seeds(given.runs), {"generations": ESAGP_PUBLISHED_GENERATIONS}
        others = [seed for seed in seeds if seed not in seeds[::3]]
        stopped = self._tasks({m: given.estimator(m, short) for m in ESAGP}, tables, others)
        return [
            *self._tasks({"pogp": given.estimator("pogp", {})}, self._tables({}), seeds[::3]),
            *self._tasks({m: given.estimator(m, {}) for m in ESAGP}, tables, seeds[::3]),
            *(replace(task, labels={**task.labels, "stopped": True}) for task in stopped),
        ]

    def _control_tasks(self) -> list[Task]:
        given = self.parameters
        methods = {name: given.estimator(name, {}) for name in CONTROLS}
        return self._tasks(methods, self._tables({}), given.seeds(given.runs)[::3])

    def _stall_tasks(self) -> list[Task]:
        given, tables = self.parameters, self._tables({})
        seeds = given.seeds(given.stall_runs)
        layers = {n: given.estimator("nested_align", {"criteria": c}) for n, c in LAYERS.items()}
        methods = {}
        for name in ("align", "nested_align"):
            methods[name] = given.estimator(name, {})
            methods[f"{name}, crossover"] = given.estimator(name, {"crossover": "subtree"})
        return [
            *self._tasks(layers, tables, seeds, traced=True),
            *self._tasks(methods, tables, seeds),
        ]

    def _table(self, tasks: Sequence[Task]) -> pd.DataFrame:
        rows = []
        for task, result in zip(tasks, self.results(tasks), strict=True):
            # A run that was stopped early has no final values to set beside the others'.
            final = ["train_rmse", "test_rmse", "size"] if "stopped" in task.labels else []
            labels = {name: task.labels[name] for name in ("dataset", "method")}
            rows += [labels | run | dict.fromkeys(final, np.nan) for run in result["runs"]]
        return pd.DataFrame(rows).set_index(RUN).sort_index()
