"""Reading a user's table. docs/own-data.md states the rules."""

from __future__ import annotations

import os
import re
import warnings
from argparse import Namespace
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple, Unpack, cast

import numpy as np

import gpcore.lazy_pandas as pd
from gpcore.discover.read.cells import STANDARD_INPUT, Grid, read_file
from gpcore.discover.read.layout import find_table, total_rows, typed_table
from gpcore.discover.read.spelling import is_value
from gpcore.discover.read.table_file import Options, TableFile, are_codes
from gpcore.engine.compiled import Flags, Ints
from gpcore.errors import DataWarning, InputError, unknown
from gpcore.model.columns import NA, Origin, labels
from gpcore.model.schema import FEW_ROWS, Schema, joined_notes, listed

FilePath = str | os.PathLike[str]
# Headers of two columns of words, such as "word1,word2", "worda,wordb" or "left,right".
_PAIR_HEADINGS = re.compile(r"(\w*)1,(\1)2|(word|term|)a,(\3)b|first\w*,second\w*|left,right")


class Inputs(NamedTuple):
    """What a model reads of a file."""

    X: pd.DataFrame | dict[str, np.ndarray]  # bare arrays, if the table is small and plain
    rows: Ints  # their numbers in the file
    skipped: list[int]  # the numbers of the blank rows and comments among them


def options_in(arguments: Namespace) -> Options:
    """The options that a command line gave."""
    return cast(Options, {k: v for k, v in vars(arguments).items() if k in Options.__annotations__})


def read_table(path: FilePath, **options: Unpack[Options]) -> pd.DataFrame:
    """A text table, workbook or Parquet file as columns of numbers, dates and text.

    Parameters
    ----------
    path : str or path
        The file, or "-" for standard input. docs/own-data.md says which forms are read.
    sheet : str, optional
        Needed when several sheets of a workbook hold a table.
    header : bool, optional
        Whether a row names the columns. Needed when every name is a number.
    encoding : str, optional
        Such as "cp1251" or "shift_jis". Needed unless the text is Unicode or cp1252.
    decimal : {".", ","}, optional
        Needed when nothing in the file shows what 1,234 or 1.234 means.
    dates : {"day-first", "month-first"}, optional
        Needed when nothing in a column shows what 01/02/2024 means.
    text : list of str, optional
        Columns that are labels, although they hold numbers.
    number : list of str, optional
        Columns that are plain quantities, although they look like codes (01234), like an id, or
        as if -999 marked their gaps.

    Examples
    --------
    >>> import pathlib, gpcore
    >>> _ = pathlib.Path("rooms.csv").write_text("width;area\\n2,5;10\\n3;9\\n")
    >>> gpcore.read_table("rooms.csv")["width"].tolist()
    [2.5, 3.0]
    """
    with opened(path, options) as file:
        table = _rows_of_data(file, file.names)
        return file.origin.attach(table.reset_index(drop=True))


def read_xy(
    path: FilePath, target: str | None = None, **options: Unpack[Options]
) -> tuple[pd.DataFrame, pd.Series]:
    """A file's features and its target of numbers, by default the last column."""
    with opened(path, options) as file:
        X, y = features_and_target(file, target)
    return X.reset_index(drop=True), y.reset_index(drop=True)


def features_and_target(
    file: TableFile,
    target: str | None,
    *,
    ignored: Collection[str] = (),
    aside: Collection[str] = (),
    classes: bool = False,
    keep_ids: bool = False,
) -> tuple[pd.DataFrame, pd.Series]:
    """The rows that have a target, under their numbers in the file.

    The `ignored` columns are not read, and so may hold anything. Those set `aside`, such as the
    weights, come with the features, but are never taken for the target, an id or a code.
    With `classes`, the target may be text.
    """
    names = [name for name in file.names if name not in ignored]
    if not (free := [name for name in names if name not in aside]):
        raise InputError("It has no column left to predict.")
    name = free[-1] if target is None else file.find(str(target))
    if name in ignored:
        raise InputError(f"The target, {name!r}, cannot be ignored.")
    if len(names) < 2:
        raise InputError(f"It has only the column {name[:60]!r}, and so nothing to predict from.")
    table = _rows_of_data(file, names, quantities={name, *aside})
    features = [other for other in free if other != name]
    if len(features) > 1 and not keep_ids:
        table = table.drop(columns=file.id_columns(table[features]))
    table = _only(table, _has_target(file, table[name], classes))
    return file.origin.attach(table.drop(columns=name)), table[name]


def read_inputs(
    path: FilePath, schema: Schema, used: Sequence[int], **options: Unpack[Options]
) -> Inputs:
    """The columns behind the `used` variables, read as in training. The rest may be anything."""
    kinds = {schema.variables[j].column: schema.variables[j].kind for j in used}
    texts = {variable.column for variable in schema.variables if variable.kind == "text"}
    marked = [name for name in texts if any(level[:1] == "#" for level in schema.levels(name))]
    with opened(path, options, marked) as file:
        rows, named, skipped = file.layout.rows, file.layout.named, file.layout.skipped
        if not named and schema.order != "unknown" and len(file.names) == len(schema.columns):
            file.notes.append("They are taken to be the model's columns, in order.")
            file.names = list(schema.columns)
        if missing := [name for name in kinds if not file.matches(name)]:
            raise InputError(
                f"The model reads {listed(missing)}, but its columns are {listed(file.names)}."
            )
        found, usual = {name: file.find(name) for name in kinds}, dict(schema.spellings)
        if kinds and len(rows) <= FEW_ROWS:
            arrays = {name: file.plain_column(found[name], kinds[name]) for name in kinds}
            if all(array is not None for array in arrays.values()):
                return Inputs(arrays, rows, skipped)
        columns = {name: file.column(found[name], kinds[name], usual.get(name)) for name in kinds}
        written_na = [name for name in kinds if found[name] in file.origin.written_na]
        table = Origin(written_na=written_na).attach(pd.DataFrame(columns, rows))
        return Inputs(table, rows, skipped)


def shown(path: FilePath) -> str:
    """What a message calls a table."""
    return "standard input" if str(path) == STANDARD_INPUT else str(path)


@contextmanager
def opened(path: FilePath, options: Options, labelled: Sequence[str] = ()) -> Iterator[TableFile]:
    """The file's table. In the `labelled` columns, a leading # is no sign of a comment."""
    for name in options.keys() - Options.__annotations__:
        raise unknown("option", name, Options.__annotations__)
    if options.get("decimal") not in (None, ".", ","):
        raise unknown("decimal mark", options["decimal"], ["'.'", "','"])
    with _notes_on(path) as notes:
        cells = read_file(Path(path), options.get("sheet"), notes, options.get("encoding"))
        if isinstance(cells, Grid):
            labelled = [*labelled, *(options.get("text") or ())]
            layout = find_table(cells, options.get("header"), notes, labelled)
        else:
            layout = typed_table(cells)
        del cells  # its rows take more memory than the columns made from them
        yield TableFile(layout, options, notes)


@contextmanager
def _notes_on(path: FilePath) -> Iterator[list[str]]:
    """A list whose notes become one warning. That, or an error in the block, names the file."""
    notes: list[str] = []
    try:
        yield notes
    except InputError as error:
        raise InputError(f"{shown(path)}: {error}") from None
    if notes:
        warnings.warn(f"{shown(path)}: {joined_notes(notes)}", DataWarning, stacklevel=6)


def _rows_of_data(
    file: TableFile, names: list[str], quantities: Collection[str] = ()
) -> pd.DataFrame:
    """These columns, without the rows that sum up others."""
    if len(file.names) == 1 and (n_blank := len(file.layout.skipped)):
        file.notes.append(f"Its {n_blank:,} blank row(s) are skipped, and not read as missing.")
    table = file.columns(names, quantities)
    # The word Total may stand in a column that is ignored.
    words = [
        pd.Series(cells, table.index, "category")
        for name, cells in zip(file.names, file.layout.columns, strict=True)
        if name not in table and cells.dtype == object
    ]
    totals = total_rows(pd.concat([table, *words], axis=1, ignore_index=True))
    if not totals.any():
        return table
    left_out = f"{totals.sum():,} row(s) only sum up others and are left out"
    file.notes.insert(0, f"{left_out}, starting with row {table.index[totals][0]}.")
    return _only(table, ~totals)


def _has_target(file: TableFile, y: pd.Series, classes: bool) -> pd.Series:
    known = y.notna()
    is_text = isinstance(y.dtype, pd.CategoricalDtype)
    if is_text and not are_codes(y.cat.categories):
        known &= y != NA
    if not known.any():
        raise InputError(f"The target, {y.name!r}, is empty. Name another with --target.")
    if y.dtype != float and not (classes and is_text):
        row = known.idxmax()
        allowed = "numbers or labels" if classes else "numbers"
        raise InputError(
            f"The target, column {y.name!r}, must hold {allowed}, but row "
            f"{row} has {str(file.cells_of(str(y.name))[row])[:60]!r}. "
            "Name another with --target."
        )
    if not known.all():
        file.notes.append(
            f"{(~known).sum():,} row(s) have no {y.name!r} and are left out, "
            f"starting with row {known.idxmin()}."
        )
    return known


def _only(table: pd.DataFrame, rows: Flags | pd.Series) -> pd.DataFrame:
    """These rows, without the levels that only the others have."""
    table = table[rows].copy(deep=False)
    for name, column in table.select_dtypes("category").items():
        table[name] = column.cat.remove_unused_categories()
    return table


def read_pairs(
    path: str, header: bool | None = None, sheet: str | None = None, encoding: str | None = None
) -> list[tuple[str, str]]:
    """The columns word1 and word2, or else the first two that hold words."""
    with _notes_on(path) as notes:
        found = read_file(Path(path), sheet, notes, encoding)
        if isinstance(found, Grid):
            columns = list(filter(any, zip_longest(*found.rows.values(), fillvalue="")))
        else:
            columns = [(name, *labels(column)) for name, column in found.items()]
        wordy = [cells for cells in columns if not _is_numeric(cells[1:] or cells)]
        if len(wordy) < 2:
            raise InputError(f"It needs two columns of words, and has {len(wordy)}.")
        named = [cells for cells in wordy if _plain(cells[0]) in ("word1", "word2")]
        first, second = sorted(named, key=lambda c: _plain(c[0])) if len(named) == 2 else wordy[:2]
        if header is None:
            # A header is told from a pair by its names, or by a word above a column of numbers.
            titled = any(c[0] and not is_value(c[0]) and _is_numeric(c[1:]) for c in columns)
            names = f"{_plain(first[0])},{_plain(second[0])}"
            if (header := titled or bool(_PAIR_HEADINGS.fullmatch(names))) and not named:
                notes.append("Its first row is taken for a header. If it is none, add --no-header.")
        return list(zip(first, second, strict=True))[1 if header else 0 :]


def _is_numeric(cells: tuple[str, ...]) -> bool:
    return 2 * sum(map(is_value, cells)) > sum(map(bool, cells))


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
