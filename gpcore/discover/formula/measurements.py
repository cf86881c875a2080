"""The rows that were given to `fit`, each as one measurement.

A search merges repeated rows. Error bars must count them, and messages must name them.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpcore.engine.compiled import Flags, Ints
from gpcore.errors import InputError
from gpcore.model.columns import as_frame
from gpcore.model.schema import Schema, column_names
from gpcore.search.estimator import as_table, as_target, as_weights
from gpcore.search.training_set import TrainingSet, hash_rows

_LISTED_ROWS = 8  # in a message
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio: its multiples spread evenly


class Measurements(NamedTuple):
    """The rows of positive weight, in an order that looks random but comes from their contents."""

    rows: TrainingSet
    positions: Ints  # of each row in `table`
    table: pd.DataFrame  # X as it was given, with the labels that name its rows
    target_name: str
    groups: Ints | None = None
    known_errors: bool = False  # whether each weight is 1 / σ² itself, and not only in proportion

    @classmethod
    def of(
        cls, estimator: Any, X: Any, y: Any, sample_weight: Any, schema: Schema, groups: Any = None
    ) -> "Measurements":
        """From the arguments of `fit`."""
        with warnings.catch_warnings(action="ignore"):  # the first reading gave the warnings
            given = as_table(estimator, X, fitting=False)
            columns, target = schema.read(given), as_target(estimator, y, len(given))
        weights, hashes = as_weights(sample_weight, len(target)), hash_rows(columns, target)
        # Repeats of a row are spread out, so that the first rows are a fair sample.
        repeat = pd.Series(hashes).groupby(hashes).cumcount().to_numpy(np.uint64)
        order = np.argsort(hashes + repeat * _GOLDEN)
        order = order[weights[order] > 0]
        rows = TrainingSet(columns, target, weights, schema).take(order)
        name = getattr(y, "name", None)
        numbers = None if groups is None else group_numbers(groups, len(target), order)
        return cls(rows, order, labelled(given, y), "y" if name is None else str(name), numbers)

    def labels_of(self, places: Sequence[int] | Ints) -> list[Any]:
        """In the table's order."""
        return self.table.index[np.sort(self.positions[np.array(places, int)])].tolist()

    def incomplete(self) -> Ints:
        """The places of the rows in which a missing number or date was filled in."""
        schema = self.rows.schema
        if not any(variable.gaps for variable in schema.variables):
            return np.empty(0, int)
        unfilled = tuple(v._replace(fill=np.nan) if v.gaps else v for v in schema.variables)
        columns = replace(schema, variables=unfilled).read(self.table)
        return np.flatnonzero(np.isnan(columns[:, self.positions]).any(axis=0))

    def matching(self, merged: TrainingSet, places: Sequence[int]) -> tuple[int, ...]:
        """The places here of every repeat of these rows of a search's training set."""
        found = is_among(self.rows, merged.take(np.array(places, int)))
        return tuple(np.flatnonzero(found).tolist())

    def without(self, places: Sequence[int] | Ints) -> "Measurements":
        kept = np.delete(np.arange(len(self.rows)), np.array(places, int))
        groups = None if self.groups is None else self.groups[kept]
        rows, positions = self.rows.take(kept), self.positions[kept]
        return self._replace(rows=rows, positions=positions, groups=groups)


def is_among(rows: TrainingSet, others: TrainingSet) -> Flags:
    """Which of the rows equal one of the others."""
    return np.isin(hash_rows(rows.columns, rows.target), hash_rows(others.columns, others.target))


def labelled(table: Any, y: Any) -> pd.DataFrame:
    """The table with its columns named as a formula names them. An array takes y's row labels."""
    frame = as_frame(table)
    frame = frame.set_axis(list(column_names(frame.columns)), axis=1)
    if isinstance(y, pd.Series) and len(y) == len(frame) and not isinstance(table, pd.DataFrame):
        return frame.set_axis(y.index)
    return frame


def rows_named(labels: Sequence[Any]) -> str:
    """Such as "rows 3, 8", for a message."""
    text = ", ".join(map(str, labels[:_LISTED_ROWS]))
    if len(labels) > _LISTED_ROWS:
        text += f" and {len(labels) - _LISTED_ROWS:,} more"
    return f"rows {text}" if len(labels) > 1 else f"row {text}"


def group_numbers(groups: Any, n_rows: int, kept: Ints | None = None) -> Ints:
    """The number of each row's group, for these rows or all."""
    values, kept = np.asarray(groups), np.arange(n_rows) if kept is None else kept
    if values.shape != (n_rows,):
        raise InputError(f"groups has shape {values.shape}, but X has {n_rows} rows.")
    numbers = pd.factorize(values[kept], sort=True)[0]
    if numbers.min() < 0:
        raise InputError(f"groups has a gap, first at position {kept[numbers < 0].min()}.")
    if numbers.max() == 0:
        raise InputError("groups puts every row in one group, but it takes two or more.")
    return numbers
