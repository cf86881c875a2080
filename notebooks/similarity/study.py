"""The similarity study's parameters and runs."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property
from itertools import product
from operator import itemgetter
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import is_string_dtype
from pydantic import Field

from gpcore.datasets import load
from gpcore.energy.costs import Costs, load_costs
from gpcore.engine.operators import OPERATORS
from gpcore.errors import DataWarning, InputError, NotTested, unknown
from gpcore.model.own_operators import operator_codes
from gpcore.model.schema import Schema
from gpcore.pareto.optimisers import OPTIMISERS
from gpcore.pareto.pareto_gp import ParetoGP, ParetoSettings
from gpcore.study.base import Study
from gpcore.study.parameters import Listed, Names, Parameters
from gpcore.study.task import Data, Task, load_data
from gpcore.words.benchmarks import TOP_SCORES, without_mc30
from gpcore.words.measures import PAPER_MEASURES, measures

from .runs import control_run, exact_run, folded_run, front_run, split_run, train_and_test
from .tree_gp import TreeControl

FIVE = ("cellde", "cmaes", "gde3", "moead", "nsga2")
TEN = (*FIVE, "dbea", "msops", "nsga3", "paes", "smpso")
CONTROLS = ("random_search", "tree_gp")
Protocol = Literal["in_sample", "transfer", "cross_validation", "split"]
SPLITS_PER_RUN = 5  # a score on nine pairs varies so much that its distribution needs many splits
GRID: dict[str, Sequence[float]] = {  # the ranges of the paper's section 4.1.3
    "max_size": (5, 10, 22, 50),
    "max_constants": (0, 1, 2, 3, 4, 5),
    "max_depth": (2, 3, 4, 5),
    "population_size": (10, 25, 50, 100),
    "mutation_rate": (0.0, 0.05, 0.15, 0.3, 0.5),
    "crossover_rate": (0.3, 0.5, 0.7, 0.95),
}
_ENUMERABLE = 2e8  # the most formulas times rows that the exact front may take
# Made by `gpcore calibrate --measures jcn lch lin res`. Only its entries for those four are used.
MEASURE_COSTS = Path(__file__).with_name("measure_costs.json")


@dataclass(kw_only=True, eq=False, repr=False)
class SimilarityParameters(ParetoSettings, Parameters):
    """ParetoGP's settings, and these.

    Parameters
    ----------
    datasets : sequence of str, default=MC30 and the four larger benchmarks
        Names or files. The first is the benchmark, and the others are compared with it.
    target : str or None, default=None
        The target column of a file, by default its last.
    optimisers : sequence of str, default=the paper's ten
        The optimisers to run.
    metrics : sequence of str, default=("pearson", "spearman")
        The correlations to search for.
    protocols : sequence of str, default=("in_sample", "transfer", "cross_validation", "split")
        Which rows train and which test. "in_sample" is required.
    folds : int, default=5
        Folds of cross-validation.
    pooling : {"standardised", "fitted"}, default="standardised"
        How the folds' outputs get one scale: as z-scores or ranks, or by each fold's slope and
        intercept, which biases the score downwards.
    side_runs : int, default=10
        Seeds, at most `runs`, for the larger benchmarks, the parameter search and the comparison
        with the exact front.
    exact_size : int, default=7
        Nodes up to which every formula without constants is tried. A large table lowers it.
    """

    datasets: Names = ("mc30", "rg65", "wordsim353_sim", "wordsim353", "simlex")
    target: str | None = None
    optimisers: Names = TEN
    metrics: Annotated[Sequence[Literal["pearson", "spearman"]], *Listed] = ("pearson", "spearman")
    protocols: Annotated[Sequence[Protocol], *Listed] = (
        "in_sample",
        "transfer",
        "cross_validation",
        "split",
    )
    folds: Annotated[int, Field(ge=2, le=1000)] = 5
    pooling: Literal["standardised", "fitted"] = "standardised"
    side_runs: Annotated[int, Field(ge=0, le=100_000)] = 10
    exact_size: Annotated[int, Field(ge=1, le=7)] = 7
    costs: str | None = None

    _not_parameters = ("optimiser", "metric")

    def _check(self) -> None:
        for name in set(self.optimisers) - set(OPTIMISERS):
            raise unknown("optimiser", name, OPTIMISERS)
        if "in_sample" not in self.protocols:
            raise InputError("protocols must include in_sample, whose runs give the fronts.")


class Similarity(Study[SimilarityParameters]):
    is_replication = True
    parameter_type = SimilarityParameters

    @cached_property
    def tables(self) -> list[Data]:
        """The benchmark, and then the larger ones."""
        given = self.parameters
        tables = [_with_measures(load_data(source, given.target)) for source in given.datasets]
        for table in tables:
            if [other.name for other in tables].count(table.name) > 1:
                raise InputError(f"Two data sets would both be called {table.name!r}.")
            if len(table.y) < max(given.folds, 10):
                raise InputError(f"{table.name} has only {len(table.y)} rows, too few to split.")
            if table.y.nunique() < 2:
                raise InputError(
                    f"The target of {table.name} is constant: nothing correlates with it."
                )
        return tables

    def cautions(self) -> list[str]:
        """How each table's text, dates and gaps become numbers. The runs do not repeat it."""
        with warnings.catch_warnings(record=True, action="always", category=DataWarning) as notes:
            for table in self.tables:
                Schema.learn(table.X)
        return [str(note.message) for note in notes] + [
            f"In {table.name}, the text of {' and '.join(map(repr, table.X.index.names))} only "
            "labels the rows. The measures are the other columns."
            for table in self.tables
            if table.X.index.names[0] and tuple(table.X) != PAPER_MEASURES
        ]

    @property
    def benchmark(self) -> Data:
        return self.tables[0]

    @property
    def is_mc30(self) -> bool:
        """Whether the benchmark is the paper's, so that its figures can be compared with ours."""
        return self.benchmark.name == "mc30" and self.benchmark.X.equals(load("mc30")[0])

    @cached_property
    def transfer(self) -> tuple[Data, Data]:
        """Training and test rows. A table other than MC30 is split 70/30."""
        if self.is_mc30:
            return Data("rg65 without mc30", *without_mc30("rg65")), self.benchmark
        return train_and_test(self.benchmark, 0)

    def rows(self, protocol: str, jcn_distance: bool = False) -> tuple[Data, Data]:
        """A protocol's training and test rows. On MC30, `jcn_distance` can stand in for `jcn`."""
        if jcn_distance:
            return self._with_distance[0 if protocol == "transfer" else 1], self._with_distance[1]
        return self.transfer if protocol == "transfer" else (self.benchmark, self.benchmark)

    @cached_property
    def _with_distance(self) -> list[Data]:
        columns = ["jcn_distance", *PAPER_MEASURES[1:]]
        tables = without_mc30("rg65", all_measures=True), load("mc30", all_measures=True)
        return [
            Data(f"{data.name}, jcn as a distance", X[columns], y)
            for data, (X, y) in zip(self.transfer, tables, strict=True)
        ]

    def measures(self, *tables: Data) -> list[pd.DataFrame]:
        """The tables' columns as numbers, less any that are constant in the first.

        Pairs from the shipped benchmarks also get `jcn_distance`, which the main runs never see.
        """
        schema, found = _schema(tables[0]), []
        for table in tables:
            columns = pd.DataFrame(schema.encode(table.X).T, table.X.index, list(schema.names))
            if tuple(columns) == PAPER_MEASURES and set(table.X.index) <= _distances().keys():
                columns["jcn_distance"] = [_distances()[pair] for pair in table.X.index]
            found.append(columns)
        return [columns.loc[:, found[0].nunique() > 1] for columns in found]

    @property
    def featured(self) -> list[str]:
        """Those of the paper's five that are run, or else whichever are."""
        chosen = self.parameters.optimisers
        return [name for name in FIVE if name in chosen] or list(chosen)

    @property
    def champion(self) -> str:
        """The optimiser of the side studies: the paper's best, if it is run."""
        return self.featured[-1]

    @cached_property
    def exact_size(self) -> int:
        """The largest size, up to the one asked for, at which every formula can be tried."""
        given, X = self.parameters, self.benchmark.X
        leaves = len(_schema(self.benchmark).names)
        growth = 3 * leaves * len(given.operators)  # in the number of formulas, per two nodes
        size = min(given.exact_size, given.max_size)
        while size > 1 and len(X) * leaves * growth ** (size // 2) > _ENUMERABLE:
            size -= 1
        return size

    @cached_property
    def priced_costs(self) -> Costs | None:
        """The cost table with a price for each measure, or None if there are none to price."""
        costs, columns = load_costs(self.parameters.costs), list(self.benchmark.X)
        prices = load_costs(MEASURE_COSTS).of_columns(columns) | costs.of_columns(columns)
        return replace(costs, joules=costs.joules | prices) if prices else None

    def estimator(self, **changes: Any) -> ParetoGP | TreeControl:
        given = self.parameters
        settings = {field.name: getattr(given, field.name) for field in fields(ParetoSettings)}
        settings["costs"] = load_costs(given.costs)  # a run depends on it, not its path
        settings |= changes
        return (TreeControl if settings["optimiser"] == "tree_gp" else ParetoGP)(**settings)

    def _protocol(
        self, protocol: str, data: Data, jcn_distance: bool
    ) -> tuple[Any, dict[str, Any]]:
        """The function that makes one run of a protocol, and its arguments about the rows."""
        given = self.parameters
        if protocol == "cross_validation":
            return folded_run, {"data": data, "folds": given.folds, "pooling": given.pooling}
        if protocol == "split":
            return split_run, {"data": data}
        train, test = self.rows(protocol, jcn_distance) if data is self.benchmark else (data, data)
        return front_run, {"train": train, "test": test}

    def _repeated(
        self,
        part: str,
        data: Data,
        protocol: str,
        optimiser: str,
        metric: str,
        labels: Any = (),
        **changes: Any,
    ) -> list[Task]:
        """A task for each seed of one configuration."""
        given = self.parameters
        function, arguments = self._protocol(protocol, data, jcn_distance=part == "distance")
        arguments["estimator"] = self.estimator(optimiser=optimiser, metric=metric, **changes)
        if optimiser == "tree_gp":
            function = control_run
        named = dict(
            labels,
            part=part,
            dataset=data.name,
            optimiser=optimiser,
            metric=metric,
            protocol=protocol,
        )
        seeds = range(given.runs)
        if part == "split":
            seeds = range(SPLITS_PER_RUN * given.runs)
        elif part in ("small", "larger", "grid"):
            # Each setting of the grid has seeds of its own. Otherwise one sample of runs at the
            # default values would be compared with every other value.
            first = 10**6 * (1 + list(GRID).index(named["setting"])) if part == "grid" else 0
            seeds = range(first, first + min(given.runs, given.side_runs))
        return [Task(function, arguments | {"seed": s}, named | {"seed": s}) for s in seeds]

    @property
    def main_protocols(self) -> list[str]:
        """Those that give a score on all of the benchmark's rows, as the paper's tables do."""
        return [name for name in self.parameters.protocols if name != "split"]

    @cached_property
    def _tasks(self) -> list[Task]:
        protocol: str
        given, data, tasks = self.parameters, self.benchmark, []
        for optimiser, metric, protocol in product(
            given.optimisers, given.metrics, self.main_protocols
        ):
            if protocol != "cross_validation" or optimiser in self.featured:
                tasks += self._repeated("main", data, protocol, optimiser, metric)
        small: dict[str, Any] = {"max_size": self.exact_size, "max_constants": 0, "energy": "table"}
        for metric in given.metrics:
            exact = {"estimator": self.estimator(metric=metric, **small), "data": data}
            tasks.append(Task(exact_run, exact, {"part": "exact", "metric": metric}))
            for optimiser in dict.fromkeys([*given.optimisers, "random_search"]):
                tasks += self._repeated("small", data, "in_sample", optimiser, metric, **small)
            for table in self.tables:
                for protocol in ("in_sample", "cross_validation"):
                    tasks += self._repeated("larger", table, protocol, self.champion, metric)
            if "split" in given.protocols:
                tasks += self._repeated("split", data, "split", self.champion, metric)
        if costs := self.priced_costs:
            metric = given.metrics[0]
            tasks += self._repeated("priced", data, "in_sample", self.champion, metric, costs=costs)
        single_fits = [name for name in self.main_protocols if name != "cross_validation"]
        for metric, protocol in product(given.metrics, single_fits):
            for control in CONTROLS:
                tasks += self._repeated("control", data, protocol, control, metric)
            if self.is_mc30:
                tasks += self._repeated("distance", data, protocol, self.champion, metric)
        for optimiser in dict.fromkeys([*self.featured, "random_search"]):
            tasks += self._repeated(
                "textbook", data, "in_sample", optimiser, given.metrics[0], duplicates="keep"
            )
        for setting, protocol in product(GRID, ("in_sample", "transfer")):
            for value in sorted({*GRID[setting], getattr(given, setting)}):
                labels, change = {"setting": setting, "value": value}, {setting: value}
                tasks += self._repeated(
                    "grid", data, protocol, self.champion, given.metrics[0], labels, **change
                )
        return tasks

    def tasks(self) -> list[Task]:
        return self._tasks

    def scores(self) -> pd.DataFrame:
        """The main runs. Each metric and protocol counts as a data set."""
        runs = self.runs()
        runs = runs.assign(
            dataset=runs["metric"] + ", " + runs["protocol"], method=runs["optimiser"]
        )
        return runs[["dataset", "method", "seed", "test_score", "train_score", "size"]]

    @cached_property
    def all_runs(self) -> pd.DataFrame:
        """A row per run. docs/similarity.md lists the values of `part`.

        A cross-validated run shows the formula of the same search on all the rows.
        """
        runs = self.results(self.tasks())
        search = itemgetter("part", "dataset", "optimiser", "metric", "seed")
        whole = {search(run): run for run in runs if run.get("protocol") == "in_sample"}
        table = pd.DataFrame(
            whole[search(run)] | run if run.get("protocol") == "cross_validation" else run
            for run in runs
            if (run["part"], run.get("protocol")) != ("larger", "in_sample")
        )
        return table.astype({"seed": "Int64", "size": "Int64"})  # an exact front has neither

    @cached_property
    def fronts(self) -> pd.DataFrame:
        """A row for each formula on the front of an in-sample run, or on an exact front."""
        runs = self.all_runs.query("part == 'exact' or protocol == 'in_sample'")
        labels = ["part", "optimiser", "seed"]
        return pd.DataFrame(
            {label: run[label] for label in [*labels, "metric"]} | point
            for run in runs.dropna(subset="front").to_dict("records")
            for point in run["front"]
        ).astype({"seed": "Int64"})

    @cached_property
    def times(self) -> pd.DataFrame:
        """Each optimiser's CPU time for a run in sample, the fastest first."""
        seconds = self.runs(protocol="in_sample").groupby("optimiser")["seconds"]
        times = 1000 * seconds.agg(mean_ms="mean", deviation_ms="std")
        return times.fillna(0).sort_values("mean_ms")

    @cached_property
    def node_costs(self) -> pd.DataFrame:
        """The cost of each kind of node that the searches can use, the cheapest first."""
        table, codes = load_costs(self.parameters.costs), operator_codes(self.parameters.operators)
        joules = {OPERATORS[code].name: table.of_nodes(np.array([code])) for code in codes}
        joules |= {n: table.nodes[n] for n in ("variable", "constant") if n in table.nodes}
        nodes = pd.DataFrame(joules.items(), columns=["node", "joules"])
        nodes = nodes.assign(spread=nodes["node"].map(table.spread).fillna(0))
        return nodes.assign(energy_source=table.source).sort_values("joules", kind="stable")

    def runs(self, part: str = "main", **labels: Any) -> pd.DataFrame:
        """The runs with these labels, of which there must be some."""
        found, wanted = self.all_runs, {"part": part, **labels}
        for label, value in wanted.items():
            found = found[found[label] == value]
        if found.empty:
            listed = ", ".join(f"{label} {value}" for label, value in wanted.items())
            raise NotTested(f"It needs runs with {listed}.")
        return found if part == "exact" else found.astype({"seed": int, "size": int})

    def points(self, part: str = "main", **labels: Any) -> pd.DataFrame:
        """A row for each formula on the fronts of these runs, by default the in-sample ones."""
        runs = self.runs(part, **({} if part == "exact" else {"protocol": "in_sample"}) | labels)
        return pd.DataFrame(
            {"optimiser": run.optimiser, "metric": run.metric, "seed": run.seed, **point}
            for run in runs.itertuples()
            for point in run.front
        )


@cache
def _distances() -> dict[tuple[str, str], float]:
    tables = [load(name, all_measures=True)[0] for name in TOP_SCORES]
    return pd.concat(tables)["jcn_distance"].to_dict()


def _schema(data: Data) -> Schema:
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # `cautions` has them
        return Schema.learn(data.X)


def _with_measures(data: Data) -> Data:
    """A user's table, with the texts that are compared as its index.

    Text that mostly differs from row to row is no input. If the table has nothing but two columns
    of words, it gets the paper's four measures.
    """
    texts = [name for name in data.X if is_string_dtype(data.X[name].dropna())]
    if len(texts) == data.X.shape[1] == 2:
        try:
            X = pd.DataFrame(measures(str(a), str(b)) for a, b in data.X.to_numpy())
        except InputError as error:
            raise InputError(
                f"{data.name} has no columns of measures, and {error} gpcore computes measures "
                "for pairs of nouns. For other text, add your own measures as columns of numbers."
            ) from None
    else:
        texts = [name for name in texts if 2 * data.X[name].nunique() > len(data.y)]
        X = data.X.drop(columns=texts)
    if not texts:
        return data
    index = pd.MultiIndex.from_frame(data.X[texts])
    return Data(data.name, X.set_axis(index), data.y.set_axis(index))
