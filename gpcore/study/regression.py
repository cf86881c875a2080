"""Comparing regression methods over many splits of several tables."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

import numpy as np
import pandas as pd
from pydantic import Field

from gpcore.errors import InputError, SearchWarning, unknown
from gpcore.methods.standard import StandardGP
from gpcore.search.settings import Positive
from gpcore.study import registry
from gpcore.study.adapters import adapter_for
from gpcore.study.base import Study
from gpcore.study.comparison import Comparison as Comparison
from gpcore.study.holdout import Budget, holdout_run, split_rows
from gpcore.study.parameters import Names, Parameters
from gpcore.study.registry import (
    BASELINES,
    NUMBERED,
    Definitions,
    check_method,
    described,
    named_baselines,
    read_methods,
    takes,
    with_settings,
)
from gpcore.study.runner import run
from gpcore.study.task import Data, Task, load_data
from gpcore.study.workspace import Workspace

PAPER_SETS = ("bioavailability", "toxicity", "ppb", "energy")


@dataclass(kw_only=True, eq=False, repr=False)
class ComparisonParameters(Parameters):
    """A field that a subclass adds is passed to each method that has a setting of that name.

    `datasets`, `target`, `test_size`, `baselines`, `first_seed`, `group_by`, `order_by`,
    `max_evaluations` and `max_seconds` are those of `gpcore.compare`.

    Parameters
    ----------
    methods : list of names, or mapping of labels to definitions
        A definition has the name under `method`, and settings that override the study's. The
        parameter `LABEL.SETTING` changes one of them.
    """

    datasets: Names = PAPER_SETS
    target: str | None = None
    test_size: Annotated[float, Field(gt=0, lt=1)] = 0.3
    methods: Names = ("stgp",)  # their labels
    baselines: Sequence[str] = tuple(BASELINES)
    first_seed: Annotated[int, Field(ge=0, le=10**9)] = 0
    group_by: str | None = None
    order_by: str | None = None
    max_evaluations: Annotated[int, Field(ge=1, le=10**9)] | None = None
    max_seconds: Positive | None = None
    _definitions: Definitions = field(default_factory=dict)

    _optional = (
        *Parameters._optional,
        "first_seed",
        "group_by",
        "order_by",
        "max_evaluations",
        "max_seconds",
    )

    @classmethod
    def accepts(cls, name: str) -> bool:
        """`LABEL.SETTING` is a setting of one method."""
        return "." in name or super().accepts(name)

    @classmethod
    def hint(cls, name: str, value: Any) -> str | None:
        opening = f"{name} is not a parameter of the study."
        if prefix := NUMBERED.get(name.lower()):
            return f"{opening} It is part of a method's name, as in -p methods {prefix}{value}."
        for method in cls.methods:
            if name in registry.estimator(method).get_params():
                return f"{opening} Set it for one method, as in -p {method}.{name} {value}."
        return None

    @classmethod
    def overridden(cls, given: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
        """A plain list of methods chooses among those already defined."""
        merged = {**given, **changes}
        if "methods" in given and "methods" in changes:
            _, known = read_methods(given["methods"])
            labels, own = read_methods(changes["methods"])
            if known and own is None and labels:
                merged["methods"] = [{name: known.get(str(name))} for name in labels]
        return merged

    @classmethod
    def resolve(cls, given: Mapping[str, Any]) -> Self:
        plain, definitions = {k: v for k, v in given.items() if "." not in k}, None
        if "methods" in plain:
            plain["methods"], definitions = read_methods(plain["methods"])
        parameters = super().resolve(plain)
        parameters._definitions = definitions or {}
        for name in (name for name in given if name not in plain):
            label, _, setting = name.rpartition(".")
            if label not in parameters.methods:
                raise unknown("method", label, parameters.methods)
            parameters._definitions[label] = parameters._definition(label) | {setting: given[name]}
        return parameters

    def as_dict(self, everything: bool = False) -> dict[str, Any]:
        values = super().as_dict(everything)
        if self._definitions:
            values["methods"] = {label: self._definition(label) for label in self.methods}
        return values

    @property
    def seeds(self) -> range:
        return range(self.first_seed, self.first_seed + self.runs)

    @property
    def budget(self) -> Budget:
        return Budget(self.max_evaluations, self.max_seconds)

    def estimator(self, name: str) -> Any:
        """The named method, with those of the study's settings that it has."""
        estimator = registry.estimator(name)
        for setting, value in self._shared().items():
            estimator.set_params(**adapter_for(estimator).counterparts(setting, value))
        return estimator

    def contestant(self, label: str) -> Any:
        """One of `methods`, with the study's settings and then its own."""
        settings = self._definition(label)
        name = str(settings.pop("method"))
        try:
            estimator = self.estimator(name)
        except InputError as error:
            is_unnamed = settings and name == label
            hint = " Its definition may lack a line such as `method: stgp`." if is_unnamed else ""
            raise InputError(f"{error}{hint}") from None
        try:
            return with_settings(estimator, settings)
        except InputError as error:
            raise InputError(f"{label}: {error}") from None

    def contestants(self) -> dict[str, Any]:
        """The methods and then the baselines, by label."""
        for label in self._definitions.keys() & set(self.baselines):
            raise InputError(f"{label!r} is a baseline. Give the method another label.")
        methods = {label: self.contestant(label) for label in self.methods}
        return methods | named_baselines(self.baselines)

    def unreached(self) -> list[str]:
        """A sentence for each method that a setting of the study, or its budget, does not reach."""
        methods, usual = {label: self.contestant(label) for label in self.methods}, type(self)
        general = StandardGP().get_params()
        special = {n for name in usual.methods for n in registry.estimator(name).get_params()}
        missed = defaultdict(list)
        for name, value in self._shared().items():
            is_changed = described(value) != described(getattr(usual, name, None))
            lacking = [label for label in methods if not takes(methods[label], name, value)]
            # Standard GP's settings are meant for every method. A special one, such as `delta_k`,
            # is missed only if it was changed and reaches none.
            if name in general or (name in special and is_changed and lacking == list(methods)):
                for label in lacking:
                    own = self._definition(label)
                    spellings = {name, *adapter_for(methods[label]).counterparts(name, value)}
                    # The study's usual methods are known to differ, so only a change is news.
                    is_news = is_changed or own["method"] not in usual.methods
                    if is_news and spellings.isdisjoint(own):
                        missed[label].append(name)
        notes = [f"The study's {', '.join(missed[m])} will not reach {m}." for m in missed]
        return notes + self.budget.shortfalls(methods)

    def _definition(self, label: str) -> dict[str, Any]:
        return dict(self._definitions.get(label, {"method": label}))

    def _shared(self) -> dict[str, Any]:
        """The fields that a subclass adds."""
        added = [name for name in self.names() if name not in ComparisonParameters.names()]
        return {name: getattr(self, name) for name in added}


P = TypeVar("P", bound=ComparisonParameters)


def _load_all(sources: Sequence[Any], given: ComparisonParameters) -> list[Data]:
    tables = [s if isinstance(s, Data) else load_data(str(s), given.target) for s in sources]
    for table in tables:
        if [other.name for other in tables].count(table.name) > 1:
            raise InputError(f"Two data sets would both be called {table.name!r}. Rename one file.")
        try:
            split_rows(table, 0, given.test_size, given.group_by, given.order_by)
        except InputError as error:
            raise InputError(f"{table.name}: {error}") from None
    return tables


def _holdout_tasks(
    given: ComparisonParameters, methods: Mapping[str, Any], tables: Sequence[Data], **more: Any
) -> list[Task]:
    """A task per table, method and seed. `more` goes to `holdout_run`.

    What is not set is left out, so that the same run has the same key wherever it is asked for.
    """
    budget, shared = given.budget, {}
    more |= {"test_size": given.test_size, "group_by": given.group_by, "order_by": given.order_by}
    for label, estimator in methods.items():
        check_method(label, estimator)
        shared[label] = {"estimator": budget.applied(label, estimator)}
        shared[label] |= {name: value for name, value in more.items() if value is not None}
        shared[label] |= {"budget": budget} if budget.reaches(estimator) else {}
    return [
        Task(
            holdout_run,
            {**shared[label], "data": data, "seed": seed},
            {"dataset": data.name, "method": label, "seed": seed},
        )
        for data in tables
        for label in methods
        for seed in given.seeds
    ]


class ComparisonStudy(Study[P]):
    """A study whose main part compares its methods and baselines on its data sets."""

    @cached_property
    def tables(self) -> list[Data]:
        return _load_all(self.parameters.datasets, self.parameters)

    @cached_property
    def comparison(self) -> Comparison:
        return self.compared(self._comparison_tasks())

    def compared(self, tasks: Sequence[Task]) -> Comparison:
        return Comparison(self.results(tasks), tasks)

    def tasks(self) -> list[Task]:
        return self._comparison_tasks()

    def scored_tasks(self) -> list[Task]:
        return self._comparison_tasks()

    def cautions(self) -> list[str]:
        return self.parameters.unreached()

    def scores(self) -> pd.DataFrame:
        columns = ["dataset", "method", "seed", "test_rmse", "train_rmse", "test_r2", "size"]
        return self.comparison.measurements[columns]

    def methods_used(self) -> dict[str, Any]:
        tasks = self._comparison_tasks()
        used = {task.labels["method"]: task.arguments["estimator"] for task in tasks}
        return {label: described(estimator) for label, estimator in used.items()}

    def _comparison_tasks(self) -> list[Task]:
        return self._tasks_for(self.parameters.contestants())

    def _tasks_for(self, methods: Mapping[str, Any], **more: Any) -> list[Task]:
        return _holdout_tasks(self.parameters, methods, self.tables, **more)

    def write_runs(self) -> None:
        """The baselines stay out of runs.csv, since their last digits follow the processor."""
        runs = self.comparison.runs.drop(columns="seconds")
        ours = runs["method"].isin(self.comparison.methods)
        self.report.numbers("runs", runs[ours])
        self.report.numbers("baselines", runs[~ours].drop(columns=["size", "formula"]))


def compare(
    methods: Sequence[Any] | Mapping[str, Any],
    datasets: Sequence[Any] | Mapping[str, tuple[Any, Any]] = PAPER_SETS,
    *,
    runs: int = 30,
    first_seed: int = 0,
    target: str | None = None,
    test_size: float = 0.3,
    group_by: str | None = None,
    order_by: str | None = None,
    max_evaluations: int | None = None,
    max_seconds: float | None = None,
    baselines: Sequence[str] = tuple(BASELINES),
    out: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Comparison:
    """Run methods on the same `runs` splits of each data set, beside the baselines.

    Finished runs are stored under `out`, so a second call computes only those that are new.

    Parameters
    ----------
    methods : list of methods, or mapping of labels to methods
        A method is a name, such as "stgp" or "pyoperon", or any scikit-learn regressor.
    datasets : list of str or paths, or mapping of labels to (X, y), optional
        Bundled data sets by name, and tables by path. By default, the alignment paper's four.
    runs : int, default=30
        Runs of each method on each data set. A run's seed fixes its split and its search.
    first_seed : int, default=0
        The seeds count up from this. Tune on other seeds than those that you report.
    target : str or None, default=None
        The column to predict in a table that is given by path. By default, its last.
    test_size : float, default=0.3
        The share of the rows that each split holds out, as nearly as whole groups or days allow.
    group_by : str or None, default=None
        A column whose groups stay whole. It is not an input. A method's `fit` gets `groups` if it
        takes them, and otherwise its `cv` setting gets folds of whole groups.
    order_by : str or None, default=None
        A column of numbers or dates, which stays an input. The latest rows are held out, with equal
        times on one side, and a method's `cv` setting becomes a `TimeSeriesSplit`.
    max_evaluations : int or None, default=None
        The fitness evaluations that each search may spend, in place of its own generations.
    max_seconds : float or None, default=None
        The same, in CPU seconds. Such runs depend on the machine.
    baselines : list of str, default=("mean", "ridge", "forest")
        Which to run as well: the training mean; ridge regression on standardised columns, with its
        α from 0.001 to 1,000,000 by leave-one-out; and a random forest of 100 trees.
    out : str, path or None, default=None
        The results folder. By default, GPCORE_OUT or else "results".
    jobs : int or None, default=None
        Processes. By default, GPCORE_JOBS or else one per core.
    scheduler : str or None, default=None
        The address of a Dask scheduler that is to compute the runs. By default, GPCORE_SCHEDULER.

    Returns
    -------
    Comparison
        The runs, with their medians, curves, models, significance tests and ranks.

    Examples
    --------
    >>> import gpcore
    >>> methods = {"short": gpcore.Align(generations=1), "long": gpcore.Align(generations=30)}
    >>> result = gpcore.compare(methods, ["slump"], runs=3, baselines=["mean"])
    >>> len(result.runs)
    9
    >>> result.median("slump", "long", "train_rmse") < result.median("slump", "short", "train_rmse")
    True
    """
    given = ComparisonParameters.resolve(
        {
            "runs": runs,
            "first_seed": first_seed,
            "test_size": test_size,
            "max_evaluations": max_evaluations,
            "max_seconds": max_seconds,
        }
    )
    given.target, given.group_by, given.order_by = target, group_by, order_by
    estimators = _labelled(methods)
    if isinstance(datasets, Mapping):
        datasets = [_given_table(name, *table) for name, table in datasets.items()]
    tables = _load_all([datasets] if isinstance(datasets, str | Path) else datasets, given)
    levels = named_baselines([baselines] if isinstance(baselines, str) else baselines)
    tasks = _holdout_tasks(given, levels | estimators, tables)
    for note in given.budget.shortfalls(estimators):
        warnings.warn(note, SearchWarning, stacklevel=2)
    return Comparison(run(tasks, Workspace.of(out, jobs, scheduler)), tasks)


def _labelled(methods: Any) -> dict[str, Any]:
    """An estimator that comes without a label is called by its class."""
    if not isinstance(methods, Mapping):
        listed = [methods] if isinstance(methods, str) or hasattr(methods, "fit") else list(methods)
        labels = [m if isinstance(m, str) else type(m).__name__ for m in listed]
        for label, method in zip(labels, listed, strict=True):
            if labels.count(label) > 1 and not isinstance(method, str):
                raise InputError(f"Two methods are both a {label}. Give a mapping of labels.")
        methods = dict(zip(labels, listed, strict=True))
    return {n: registry.estimator(m) if isinstance(m, str) else m for n, m in methods.items()}


def _given_table(name: str, X: Any, y: Any) -> Data:
    data = Data(name, pd.DataFrame(X), pd.Series(np.ravel(y)))
    if len(data.X) != len(data.y):
        raise InputError(f"{name}: X has {len(data.X):,} rows, but y has {len(data.y):,} values.")
    return data
