"""Comparing regression methods over many splits of several tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
import pandas as pd
from pydantic import Field
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gpcore.errors import InputError, NotTested, unknown
from gpcore.study import registry, regression_plots, statistics
from gpcore.study.base import Study
from gpcore.study.holdout import holdout_run
from gpcore.study.parameters import Names, Parameters
from gpcore.study.plots import label
from gpcore.study.report import picture
from gpcore.study.runner import run
from gpcore.study.sources import load_data
from gpcore.study.task import Data, Result, Task
from gpcore.study.workspace import Workspace

BASELINES = {
    "mean": DummyRegressor(),
    "ridge": make_pipeline(
        StandardScaler(), RidgeCV(alphas=[float(f"{10 ** (n / 4):.3g}") for n in range(-12, 25)])
    ),
    "forest": RandomForestRegressor(),
}
PAPER_SETS = ("bioavailability", "toxicity", "ppb", "energy")
RUN_COLUMNS = ("dataset", "method", "seed", "train_rmse", "test_rmse", "size")
HISTORY_COLUMNS = (*RUN_COLUMNS[3:], "mean_size", "k", "angle", "top_share", "relative_error")


@dataclass(kw_only=True, eq=False, repr=False)
class ComparisonParameters(Parameters):
    datasets: Names = PAPER_SETS
    target: str | None = None
    test_size: Annotated[float, Field(gt=0, lt=1)] = 0.3
    methods: Names = ("stgp",)
    baselines: Sequence[str] = tuple(BASELINES)

    def estimator(self, name: str) -> Any:
        """The named method, with the study's settings."""
        raise NotImplementedError

    def contestants(self) -> dict[str, Any]:
        """The methods and then the baselines, by name."""
        methods = {name: self.estimator(name) for name in self.methods}
        return methods | _named_baselines(self.baselines)


P = TypeVar("P", bound=ComparisonParameters)


def _load_all(sources: Sequence[Any], target: str | None, test_size: float) -> list[Data]:
    tables = [item if isinstance(item, Data) else load_data(str(item), target) for item in sources]
    for table in tables:
        if [other.name for other in tables].count(table.name) > 1:
            raise InputError(f"Two data sets would both be called {table.name!r}. Rename one file.")
        if len(table.y) - np.ceil(test_size * len(table.y)) < 2:
            raise InputError(f"test_size {test_size} leaves {table.name} under two training rows.")
    return tables


def _named_baselines(names: Sequence[str]) -> dict[str, Any]:
    for name in names:
        if name not in BASELINES:
            raise unknown("baseline", name, BASELINES)
    return {name: BASELINES[name] for name in names}


def holdout_tasks(
    methods: Mapping[str, Any], tables: Sequence[Data], seeds: range, test_size: float, **more: Any
) -> list[Task]:
    """A task per table, method and seed. `more` goes to `holdout_run`."""
    return [
        Task(
            holdout_run,
            {"estimator": estimator, "data": data, "seed": seed, "test_size": test_size, **more},
            {"dataset": data.name, "method": name, "seed": seed},
        )
        for data in tables
        for name, estimator in methods.items()
        for seed in seeds
    ]


class Comparison:
    """The runs of some methods on some data sets, as `gpcore.compare` returns them.

    A `column` is "train_rmse", "test_rmse" or "size" or, except in a curve, "seconds".

    Parameters
    ----------
    results : sequence of dict
        Each run's labels and result, from the runner.

    Attributes
    ----------
    datasets : list of str
        The data sets' labels, in the order in which they were given.
    methods : list of str
        The methods' labels, without the baselines'.
    baselines : list of str
        The baselines' labels.

    Examples
    --------
    >>> import gpcore
    >>> result = gpcore.compare({"gp": gpcore.StandardGP(generations=5)}, ["slump"], runs=2,
    ...                         baselines=[])
    >>> result.curves("slump", "gp").shape  # a row per run, a column per generation
    (2, 6)
    """

    def __init__(self, results: Sequence[Result]) -> None:
        self._results = results
        self.datasets = list(dict.fromkeys(result["dataset"] for result in results))
        self.names = list(dict.fromkeys(result["method"] for result in results))
        self.methods = [name for name in self.names if name not in BASELINES]
        self.baselines = [name for name in self.names if name in BASELINES]

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row per run, with its labels, errors, size, CPU seconds and (if short) formula."""
        columns = [*RUN_COLUMNS, "seconds", "formula"]
        return pd.DataFrame(self._results, columns=columns).astype({"size": "Int64"})

    @cached_property
    def history(self) -> pd.DataFrame:
        """A row per run and generation. What a method does not record is NaN."""
        parts = []
        for dataset, method in product(self.datasets, self.methods):
            records = self.records(dataset, method)
            kept = [name for name in HISTORY_COLUMNS if name in records[0].get("curves", {})]
            curves = {name: self.curves(dataset, method, name) for name in kept}
            if curves:
                run_index, generation = np.indices(curves[kept[0]].shape).reshape(2, -1)
                seed = np.array([record["seed"] for record in records])[run_index]
                keys = {"dataset": dataset, "method": method, "seed": seed}
                values = {name: curve.ravel() for name, curve in curves.items()}
                parts.append(pd.DataFrame({**keys, "generation": generation, **values}))
        table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
        return table.reindex(columns=[*RUN_COLUMNS[:3], "generation", *HISTORY_COLUMNS])

    def records(self, dataset: str, method: str) -> list[Result]:
        """All that was stored of each run, by seed."""
        found = [r for r in self._results if r["dataset"] == dataset and r["method"] == method]
        if not found:
            raise NotTested(f"It needs runs of {method} on {dataset}.")
        return found

    def values(self, dataset: str, method: str, column: str = "test_rmse") -> Any:
        """A value per seed."""
        return np.array([result[column] for result in self.records(dataset, method)], float)

    def median(self, dataset: str, method: str, column: str = "test_rmse") -> float:
        """The median over the seeds."""
        return float(np.median(self.values(dataset, method, column)))

    def curves(self, dataset: str, method: str, column: str = "test_rmse") -> Any:
        """A row per seed and a column per generation. A short run keeps its last value."""
        curves = [result.get("curves", {}).get(column) for result in self.records(dataset, method)]
        if None in curves:
            raise NotTested(f"{method} keeps no history of {column}.")
        length = max(map(len, curves))
        return np.array([curve + curve[-1:] * (length - len(curve)) for curve in curves], float)

    def summary(self, column: str = "test_rmse") -> pd.DataFrame:
        """Medians, a row per method and a column per data set."""
        medians = {d: [self.median(d, m, column) for m in self.names] for d in self.datasets}
        table = pd.DataFrame(medians)
        table.insert(0, "method", [label(name) for name in self.names], allow_duplicates=True)
        return table.dropna()

    def tests(self, methods: Sequence[str] | None = None, paired: bool = False) -> pd.DataFrame:
        """Wilcoxon's test of every pair of methods, on each data set's test errors.

        It is the rank-sum test or, if `paired`, the signed-rank test. Bonferroni's correction is
        applied within a data set. `a12` is the probability that `first` has the lower error.
        """
        tables = [
            statistics.pairwise({m: self.values(d, m) for m in methods or self.names}, paired)
            for d in self.datasets
        ]
        return (
            pd.concat(tables, keys=self.datasets, names=["dataset"])
            .reset_index(0)
            .reset_index(drop=True)
        )

    def warnings(self) -> pd.DataFrame:
        """What the runs warned of, and how many did."""
        rows = [(r["dataset"], r["method"], text) for r in self._results for text in r["warnings"]]
        table = pd.DataFrame(rows, columns=["dataset", "method", "warning"])
        return table.value_counts(sort=False).rename("runs").reset_index()

    def plot(self, column: str = "test_rmse") -> Any:
        """Each method's median and quartiles over the generations, as an image."""
        return picture(regression_plots.curves(self, column, self.methods)[0])


class ComparisonStudy(Study[P]):
    """A study whose main part compares its methods and baselines on its data sets."""

    @property
    def at_defaults(self) -> bool:
        """Whether this is the study that the notebooks' prose describes, so that they check it."""
        return bool(self.parameters.as_dict() == self.parameter_type().as_dict())

    @cached_property
    def tables(self) -> list[Data]:
        given = self.parameters
        return _load_all(given.datasets, given.target, given.test_size)

    @cached_property
    def comparison(self) -> Comparison:
        return Comparison(self.results(self._comparison_tasks()))

    def _comparison_tasks(self) -> list[Task]:
        return self._tasks_for(self.parameters.contestants())

    def _tasks_for(self, methods: Mapping[str, Any], **more: Any) -> list[Task]:
        given = self.parameters
        return holdout_tasks(methods, self.tables, range(given.runs), given.test_size, **more)

    def write_runs(self) -> None:
        """The baselines stay out of runs.csv, since their last digits follow the processor."""
        runs = self.comparison.runs.drop(columns="seconds")
        ours = runs["method"].isin(self.comparison.methods)
        self.report.numbers("runs", runs[ours])
        self.report.numbers("baselines", runs[~ours].drop(columns=["size", "formula"]))


def compare(
    methods: Sequence[str] | Mapping[str, Any],
    datasets: Sequence[Any] | Mapping[str, tuple[Any, Any]] = PAPER_SETS,
    *,
    runs: int = 30,
    target: str | None = None,
    test_size: float = 0.3,
    baselines: Sequence[str] = tuple(BASELINES),
    out: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Comparison:
    """Run methods on the same `runs` splits of each data set, beside the baselines.

    Finished runs are stored under `out`, so a second call computes only those that are new.

    Parameters
    ----------
    methods : list of str, or mapping of labels to methods
        A method is a name, such as "stgp" or "multi_align", or any scikit-learn regressor.
    datasets : list of str or paths, or mapping of labels to (X, y), optional
        Bundled data sets by name, and tables by path. By default, the alignment paper's four.
    runs : int, default=30
        Runs of each method on each data set. Run i has seed i, for its split and its search.
    target : str or None, default=None
        The column to predict in a table that is given by path. By default, its last.
    test_size : float, default=0.3
        The share of the rows that each split holds out.
    baselines : list of str, default=("mean", "ridge", "forest")
        Which of the training mean, ridge regression and a random forest to run as well.
    out : str, path or None, default=None
        The results folder. By default, GPCORE_OUT or else "results".
    jobs : int or None, default=None
        Processes. By default, GPCORE_JOBS or else one per core.
    scheduler : str or None, default=None
        The address of a Dask scheduler that is to compute the runs. By default, GPCORE_SCHEDULER.

    Returns
    -------
    Comparison
        The runs, with their medians, curves and significance tests.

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
    ComparisonParameters.resolve({"runs": runs, "test_size": test_size})
    if not isinstance(methods, Mapping):
        methods = {name: name for name in ([methods] if isinstance(methods, str) else methods)}
    estimators = {n: registry.estimator(m) if isinstance(m, str) else m for n, m in methods.items()}
    if isinstance(datasets, Mapping):
        datasets = [
            Data(n, pd.DataFrame(X), pd.Series(np.ravel(y))) for n, (X, y) in datasets.items()
        ]
    tables = _load_all(
        [datasets] if isinstance(datasets, str | Path) else datasets, target, test_size
    )
    tasks = holdout_tasks(_named_baselines(baselines) | estimators, tables, range(runs), test_size)
    return Comparison(run(tasks, Workspace.of(out, jobs, scheduler)))
