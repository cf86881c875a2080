"""The `srbench` study's parameters and runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import Field, FiniteFloat

from gpcore.discover.multialign.estimator import MultiAlign
from gpcore.discover.multialign.laws.settings import Parts
from gpcore.errors import unknown
from gpcore.files import cache_folder
from gpcore.search.settings import Count, CountOrZero
from gpcore.study.base import Study
from gpcore.study.parameters import Listed, Names, Parameters
from gpcore.study.task import Data, Task, load_data

from .feynman import LAWS, law_run
from .pmlb import available_tables, table_run
from .published import TABLES
from .random_laws import FIRST_REPORTED_SEED, random_law
from .small_tables import small_table_run

WHOLE = "nothing"  # what is left out of MultiAlign as it ships


class _WithoutMoves(MultiAlign):
    _parts = Parts(moves=False)


class _WithoutSuggestions(MultiAlign):
    _parts = Parts(suggestions=False)


class _WithoutSnapping(MultiAlign):
    _parts = Parts(snapping=False)


# By the part that is left out: MultiAlign without it.
WITHOUT: dict[str, Callable[..., MultiAlign]] = {
    "moves": _WithoutMoves,
    "suggestions": _WithoutSuggestions,
    "snapping": _WithoutSnapping,
    "blending": partial(MultiAlign, max_terms=1),
    "later generations": partial(MultiAlign, generations=1),
}
_SMALL_TABLE, _SPLITS = 250, 3
_ABLATED_LAWS = tuple(LAWS)[::12]  # an even step stays in the half that was not used in design

NoiseLevels = Annotated[Sequence[Annotated[FiniteFloat, Field(ge=0)]], *Listed]
Rows = Annotated[int, Field(ge=10, le=10**6)]


@dataclass(kw_only=True, eq=False, repr=False)
class SRBenchParameters(Parameters):
    """The `srbench` study's parameters.

    Parameters
    ----------
    runs : int
        Seeds for each problem. A real table of up to 250 rows gets three times as many.
    multi_generations : int
        MultiAlign's effort.
    feynman_laws : list of str or None
        Names from feynman.csv, such as I.12.1. None means all 116.
    feynman_noise : list of float
        As shares of the target's root mean square.
    feynman_rows : int
        Training rows.
    pmlb_tables : list of str or None
        Names from black_box.csv, such as 228_elusage. None means all 59.
    pmlb_folder : str or None
        Where the tables are kept, as NAME/NAME.tsv.gz. None means `pmlb` in gpcore's cache.
    pmlb_download : bool
        Fetch the missing tables. Without any table, their claims are not tested.
    ablated_parts : list of str
        Those to leave out in turn, from `WITHOUT`.
    ablation_laws : list of str
        The ablation's Feynman laws.
    ablation_noise : list of float
        Their noise.
    ablation_rows : int
        Their training rows.
    ablation_datasets : list of str
        The ablation's tables.
    small_tables : int
        How many to generate.
    random_laws : int
        How many to generate.
    random_law_noise : list of float
        Their noise.
    random_law_rows : int
        Their training rows.
    """

    runs: Count = 1
    multi_generations: CountOrZero = 25
    feynman_laws: Names | None = None
    feynman_noise: NoiseLevels = (0.0, 0.001, 0.01, 0.1)
    feynman_rows: Rows = 10_000
    pmlb_tables: Names | None = None
    pmlb_folder: str | None = None
    pmlb_download: bool = True
    ablated_parts: Names = tuple(WITHOUT)
    ablation_laws: Names = _ABLATED_LAWS
    ablation_noise: NoiseLevels = (0.0, 0.01)
    ablation_rows: Rows = 300
    ablation_datasets: Names = ("concrete", "diabetes", "slump")
    small_tables: Count = 400
    random_laws: Count = 60
    random_law_noise: NoiseLevels = (0.0, 0.01)
    random_law_rows: Rows = 1000

    def _check(self) -> None:
        for kind, names, known in (
            ("law", [*(self.feynman_laws or ()), *self.ablation_laws], LAWS),
            ("table", self.pmlb_tables or (), TABLES),
            ("part", self.ablated_parts, WITHOUT),
        ):
            for name in names:
                if name not in known:
                    raise unknown(kind, name, known)

    def estimator(self, without: str = WHOLE) -> MultiAlign:
        """MultiAlign at the study's effort, unless the effort is the part that is left out."""
        build = WITHOUT.get(without, MultiAlign)
        return build(**{"generations": self.multi_generations, **getattr(build, "keywords", {})})


class SRBench(Study[SRBenchParameters]):
    name = "srbench"
    parameter_type = SRBenchParameters

    def tasks(self) -> list[Task]:
        ablation = [*self._ablated_law_tasks(), *self._ablated_table_tasks()]
        generated = [*self._small_table_tasks(), *self._random_law_tasks()]
        return [*generated, *self._feynman_tasks(), *self._black_box_tasks(), *ablation]

    def scores(self) -> pd.DataFrame:
        """Each level of noise counts as a data set of laws, and the black-box tables as another."""
        laws = self.laws.assign(dataset=self.laws["noise"].map("laws, noise {:g}".format))
        runs = pd.concat([laws, self.black_box.assign(dataset="black-box tables")])
        runs = runs.assign(method="multi_align", test_r2=runs["r2"].astype(float))
        return runs[["dataset", "method", "seed", "test_r2", "size"]]

    @cached_property
    def laws(self) -> pd.DataFrame:
        return pd.DataFrame(self.results(self._feynman_tasks()))

    @cached_property
    def black_box(self) -> pd.DataFrame:
        """It has no rows if no table could be had."""
        columns = ["table", "seed", "r2", "mean_r2", "ridge_r2", "size", "seconds", "formula"]
        return pd.DataFrame(self.results(self._black_box_tasks()), columns=columns)

    @cached_property
    def ablated_laws(self) -> pd.DataFrame:
        return pd.DataFrame(self.results(self._ablated_law_tasks()))

    @cached_property
    def ablated_tables(self) -> pd.DataFrame:
        return pd.DataFrame(self.results(self._ablated_table_tasks()))

    @cached_property
    def small_tables(self) -> pd.DataFrame:
        return pd.DataFrame(self.results(self._small_table_tasks()))

    @cached_property
    def random_laws(self) -> pd.DataFrame:
        return pd.DataFrame(self.results(self._random_law_tasks()))

    @cached_property
    def _pmlb(self) -> list[Data]:
        given = self.parameters
        folder = Path(given.pmlb_folder or cache_folder() / "pmlb").expanduser()
        return available_tables(given.pmlb_tables or TABLES, folder, given.pmlb_download)

    def _feynman_tasks(self) -> list[Task]:
        given = self.parameters
        laws = given.feynman_laws or list(LAWS)
        return self._law_tasks(WHOLE, laws, given.feynman_noise, given.feynman_rows)

    def _black_box_tasks(self) -> list[Task]:
        return self._table_tasks(WHOLE, self._pmlb)

    def _small_table_tasks(self) -> list[Task]:
        estimator = self.parameters.estimator()
        return [
            Task(small_table_run, {"estimator": estimator, "seed": seed}, {"seed": seed})
            for seed in _reported_seeds(self.parameters.small_tables)
        ]

    def _random_law_tasks(self) -> list[Task]:
        given, tasks = self.parameters, []
        for seed in _reported_seeds(given.random_laws):
            family, formula, ranges = random_law(seed)
            shared = {"formula": formula, "ranges": ranges, "rows": given.random_law_rows}
            tasks += [
                Task(
                    law_run,
                    {"estimator": given.estimator(), **shared, "noise": noise, "seed": seed},
                    {"family": family, "law": formula, "noise": noise, "seed": seed},
                )
                for noise in given.random_law_noise
            ]
        return tasks

    def _ablated_law_tasks(self) -> list[Task]:
        given = self.parameters
        cases = given.ablation_laws, given.ablation_noise, given.ablation_rows
        return [t for part in (WHOLE, *given.ablated_parts) for t in self._law_tasks(part, *cases)]

    def _ablated_table_tasks(self) -> list[Task]:
        given = self.parameters
        tables = [load_data(name) for name in given.ablation_datasets]
        parts = (WHOLE, *given.ablated_parts)
        return [task for part in parts for task in self._table_tasks(part, tables)]

    def _law_tasks(
        self, without: str, laws: Sequence[str], levels: Sequence[float], rows: int
    ) -> list[Task]:
        tasks, estimator = [], self.parameters.estimator(without)
        for law in laws:
            formula, ranges, half = LAWS[law]
            shared: dict[str, Any] = {"formula": formula, "ranges": ranges, "rows": rows}
            tasks += [
                Task(
                    law_run,
                    {"estimator": estimator, **shared, "noise": noise, "seed": seed},
                    {"without": without, "law": law, "half": half, "noise": noise, "seed": seed},
                )
                for noise in levels
                for seed in range(self.parameters.runs)
            ]
        return tasks

    def _table_tasks(self, without: str, tables: Sequence[Data]) -> list[Task]:
        given = self.parameters
        return [
            Task(
                table_run,
                {"estimator": given.estimator(without), "data": table, "seed": seed},
                {"without": without, "table": table.name, "seed": seed},
            )
            for table in tables
            for seed in range(given.runs * _n_splits(table))
        ]


def _n_splits(table: Data) -> int:
    """On a small real table, a collapse may show on only one split of several."""
    return _SPLITS if len(table.y) <= _SMALL_TABLE and "_fri_" not in table.name else 1


def _reported_seeds(count: int) -> range:
    return range(FIRST_REPORTED_SEED, FIRST_REPORTED_SEED + count)
