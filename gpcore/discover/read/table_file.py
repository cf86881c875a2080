"""An open table: its columns by name, each read as numbers, dates or text when it is asked for."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any, Literal, TypedDict

import numpy as np

import gpcore.lazy_pandas as pd
from gpcore.discover.read.layout import Layout, loosely
from gpcore.discover.read.spelling import (
    SAMPLE,
    StoredNumber,
    Uncomputed,
    decimal_mark,
    is_date,
    is_gap,
    is_value,
    mark_is_unlikely,
    plain_numbers,
    refuse_doubtful_marks,
    refuse_units,
    respell_dates,
    respell_numbers,
    symbols_in,
)
from gpcore.engine.compiled import Floats, Ints
from gpcore.errors import InputError, unknown
from gpcore.model.columns import (
    NA,
    Origin,
    dates,
    kind_of,
    labels,
    numbers,
    refuse,
    respelling_notes,
    usual_spellings,
)
from gpcore.model.schema import listed
from gpcore.model.variable import Kind

# Names for a column that only identifies the rows. The second kind may also name a quantity.
_ID_NAME = re.compile(r"(?i:(?<![a-z])id)$|[a-z]I[Dd]$")
_COUNTER_NAME = re.compile(
    r"(?i)(?<![a-z])(no|nr|index|idx|row|row ?names|case|record|obs|serial|key|#|unnamed: 0)\.?$"
)
_NINES = re.compile(r"(-99|999)9*\.(0|9+)")  # a code for a gap, as Python writes that number


class Options(TypedDict, total=False):
    """What to assume where a file is ambiguous. Each is worked out from the file if left out."""

    sheet: str | None
    header: bool | None
    encoding: str | None
    decimal: str | None  # "." or ","
    dates: str | None  # "day-first" or "month-first"
    text: Sequence[str] | None  # columns that are labels, even if they look like numbers
    number: Sequence[str] | None  # columns that are quantities, even if they look like codes


class TableFile:
    """Reading a column adds to `notes`, and to what `origin` says of the file."""

    def __init__(self, layout: Layout, options: Options, notes: list[str]) -> None:
        self.layout, self.options, self.notes = layout, options, notes
        self.names = list(filter(None, layout.header))
        self._spellings: dict[str, str] = {}
        self._written_na: list[str] = []
        self._symbols: dict[str, str] = {}
        self._gap_codes: dict[str, float] = {}

    @property
    def origin(self) -> Origin:
        header = self.layout.header
        return Origin(self._spellings, self._written_na, header, self._symbols, self._gap_codes)

    def matches(self, name: str) -> list[str]:
        """The columns of this name or, failing that, of this name in another case or spacing."""
        exact = [other for other in self.names if other == name]
        return exact or [other for other in self.names if loosely(other) == loosely(name)]

    def find(self, name: str) -> str:
        if not (found := self.matches(name)):
            raise unknown("column", name, self.names)
        if len(found) > 1:
            raise InputError(f"More than one column is named {name!r}: {listed(found)}.")
        return found[0]

    def named_by(self, option: Literal["text", "number"]) -> set[str]:
        return set(map(self.find, self.options.get(option) or ()))

    def columns(self, names: Sequence[str], quantities: Collection[str] = ()) -> pd.DataFrame:
        """The columns for training, each of the kind that the options or its cells show.

        In the `quantities`, such as the target, a leading zero is no sign of a code.
        """
        texts, plain = self.named_by("text"), self.named_by("number")
        table = {}
        for name in names:
            kind: Kind | None = "text" if name in texts else "number" if name in plain else None
            if kind is None and name not in quantities and self._holds_codes(name):
                kind = "text"
            column = self.column(name, kind)
            if isinstance(column.dtype, pd.CategoricalDtype):
                column = self._in_usual_spellings(column)
            elif kind is None and column.dtype == float:
                column = self._without_gap_code(column)
            table[name] = column
        return pd.DataFrame(table)

    def column(self, name: str, kind: Kind | None, usual: str | None = None) -> pd.Series:
        """`usual` is the training file's decimal mark or order of dates, for ambiguous cells."""
        cells = self.cells_of(name)
        if cells.dtype != object:
            return _typed_column(cells, kind)
        if kind in (None, "number") and (values := self._plain_numbers(name)) is not None:
            return pd.Series(values, cells.index, name=name)
        if kind is None and (kind := _kind(cells)) == "text":
            refuse_units(cells)
        if kind == "text":
            return self._text(cells)
        if kind == "date":
            return self._dates(cells, usual)
        return pd.Series(self._numbers(cells, usual), cells.index, name=name)

    def plain_column(self, name: str, kind: Kind) -> np.ndarray | None:
        """The column as an array, if it can be read without pandas. Otherwise None."""
        if self.layout.delimiter is None or kind == "date":
            return None
        if kind == "number":
            return self._plain_numbers(name)
        cells = self._array(name)
        return cells if {"", NA}.isdisjoint(cells) else None

    def cells_of(self, name: str) -> pd.Series:
        array = self._array(name)
        cells = pd.Series(array, self._index, array.dtype, name)
        if self.layout.is_workbook:
            refuse(
                cells,
                np.array([isinstance(cell, Uncomputed) for cell in cells.tolist()]),
                "is a formula with no stored value. The workbook must be opened and saved by a "
                "spreadsheet first",
            )
        return cells

    def _text(self, cells: pd.Series) -> pd.Series:
        column = cells.astype("category")
        levels = column.cat.categories
        if NA in levels and not ("" in levels or are_codes(levels)):  # as R writes every gap
            self._written_na.append(str(cells.name))
            self.notes.append(f"In column {cells.name!r}, {NA!r} is read as a missing cell.")
            return column.cat.remove_categories(NA)
        return column.cat.remove_categories("") if "" in levels else column

    def _dates(self, cells: pd.Series, usual: str | None) -> pd.Series:
        places, distinct = self._distinct(cells)
        respelt, order = respell_dates(distinct, self.options.get("dates"), usual, self.notes)
        if order:
            self._spellings[str(cells.name)] = order
        return dates(respelt).iloc[places].set_axis(cells.index)

    def _plain_numbers(self, name: str) -> Floats | None:
        """The usual column, quickly, if no point in it can be a thousands separator."""
        texts = self._array(name).tolist()
        if (values := plain_numbers(texts)) is None or mark_is_unlikely(texts, "."):
            return None
        if self._mark != "." and any("." in t and not isinstance(t, StoredNumber) for t in texts):
            return None
        self._remember_mark(name, self._mark)
        return values

    def _numbers(self, cells: pd.Series, usual: str | None) -> Floats:
        places, distinct = self._distinct(cells)
        name, texts, given = str(cells.name), distinct.tolist(), self.options.get("decimal")
        remembered = usual if usual in (".", ",") else None
        mark = given or decimal_mark(texts) or self._mark or remembered
        if mark is None or mark not in (given, remembered):
            refuse_doubtful_marks(distinct, mark, self.layout.delimiter)
        if symbols := symbols_in(texts, mark or "."):
            self._symbols[name] = symbols
        self._remember_mark(name, mark)
        return numbers(respell_numbers(distinct, mark, self.notes))[places]

    def _remember_mark(self, name: str, mark: str | None) -> None:
        """A point is recorded only where the next file of this kind could leave it in doubt."""
        in_doubt = self.options.get("decimal") or self.layout.delimiter in (";", "\t")
        if mark and (mark == "," or in_doubt or "," in self._symbols.get(name, "")):
            self._spellings[name] = mark

    def _holds_codes(self, name: str) -> bool:
        """Whether it has whole numbers that repeat, some with a leading zero, as postcodes do."""
        if (cells := self._array(name)).dtype != object:
            return False
        if not (padded := re.search(r"\n(0[0-9]{2,})\n", "\n".join(["", *cells, ""]))):
            return False
        filled = [cell for cell in cells if not is_gap(cell)]
        if not all(map(str.isdecimal, filled)):
            return False
        repeats = 2 * len(set(filled)) <= len(filled)
        kind, option = ("label", "--number") if repeats else ("number", "--text")
        self._note(f"In column {name!r}, {padded[1]!r} is read as a {kind}.", option, name)
        return repeats

    def _in_usual_spellings(self, column: pd.Series) -> pd.Series:
        usual = usual_spellings(column.value_counts().to_dict())
        self.notes += respelling_notes(str(column.name), usual)
        if all(label == spelling for label, spelling in usual.items()):
            return column
        return column.astype(object).map(usual).astype("category")

    def _without_gap_code(self, column: pd.Series) -> pd.Series:
        if (code := _gap_code(column.dropna().to_numpy())) is None:
            return column
        name, count = str(column.name), (column == code).sum()
        self._gap_codes[name] = code
        found = f"In column {name!r}, {code:g} is likely a code for a gap"
        self._note(f"{found}, and its {count:,} cell(s) are read as missing.", "--number", name)
        return column.mask(column == code)

    def id_columns(self, features: pd.DataFrame) -> list[str]:
        """The columns that only number the rows, which are to be left out.

        An id follows whatever the rows were sorted by, and so can seem to predict it. Only its
        name tells it from a real count, such as a year.
        """
        ids, plain = [], self.named_by("number")
        for name, column in features.select_dtypes(float).items():
            values = column.to_numpy()
            is_whole = len(values) >= 10 and (values == np.round(values)).all()
            if name in plain or not is_whole or not column.is_unique:
                continue
            is_a_run = np.ptp(values) == len(values) - 1
            if _ID_NAME.search(name) or (is_a_run and _COUNTER_NAME.search(name)):
                ids.append(name)
                self._note(f"Column {name!r} numbers the rows, and is left out.", "--number", name)
            elif is_a_run:
                self._note(f"Column {name!r} counts up by one, and is an input.", "--ignore", name)
        return ids

    def _note(self, assumption: str, option: str, column: str) -> None:
        argument = column if re.fullmatch(r"[\w.]+", column) else f'"{column}"'
        self.notes.append(f"{assumption} If that is wrong, add {option} {argument}.")

    def _distinct(self, cells: pd.Series) -> tuple[Ints, pd.Series]:
        """Each cell's place among the distinct cells, which keep the number of their first row."""
        if self.layout.is_workbook:  # its number 1.234 and its text "1.234" are equal as strings
            return np.arange(len(cells)), cells
        return pd.factorize(cells)[0], cells.drop_duplicates()

    def _array(self, name: str) -> Any:
        if (place := self._places[name]) is None:
            raise InputError(f"More than one column is named {name!r}. Rename them.")
        return self.layout.columns[place]

    @cached_property
    def _places(self) -> dict[str, int | None]:
        counts = Counter(self.names)
        return {name: j if counts[name] == 1 else None for j, name in enumerate(self.names)}

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.layout.rows)

    @cached_property
    def _mark(self) -> str | None:
        """The file's decimal mark, for a column whose own cells could have either."""
        starts = (cells[: 1 + SAMPLE**2 // len(self.names)] for cells in self.layout.columns)
        texts = (cell for start in starts if start.dtype == object for cell in start)
        return self.options.get("decimal") or decimal_mark(texts)


def _typed_column(cells: pd.Series, kind: Kind | None) -> pd.Series:
    """A Parquet file's column that is not plain text, and so has no spelling."""
    kind = kind or kind_of(cells)
    if kind == "text":
        return labels(cells).where(lambda text: text != "").astype("category")
    if kind == "date":
        return dates(cells)
    return pd.Series(numbers(cells), cells.index, name=cells.name)


def _kind(cells: pd.Series) -> Kind:
    """As `kind_of`, but in any spelling, and from a sample of a long column."""
    counts = Counter(cells.iloc[:: 1 + len(cells) // SAMPLE**2].tolist())
    filled = {cell: count for cell, count in counts.items() if not is_gap(cell)}
    half = sum(filled.values()) / 2
    if filled and sum(count for cell, count in filled.items() if is_date(cell)) >= half:
        return "date"
    if filled and sum(count for cell, count in filled.items() if is_value(cell)) >= half:
        return "number"
    return kind_of(cells)


def are_codes(levels: Collection[str]) -> bool:
    """Whether NA is one label among its like: North America beside EMEA, or Namibia beside ZA."""
    return "YES" not in levels and all(re.fullmatch("[A-Z]{2,5}", label) for label in levels)


def _gap_code(values: Floats) -> float | None:
    """The least or greatest value, if it is all nines, as -999 is, and cannot be a measurement."""
    for code in (float(values.min()), float(values.max())) if len(values) else ():
        if not _NINES.fullmatch(repr(code)) or len(np.unique(rest := values[values != code])) < 2:
            continue
        is_far = abs(rest - code).min() > 10 * np.ptp(rest)
        repeats = len(values) - len(rest) > 1
        # A lone 9999 may be a slip of the finger. A minus sign is a second piece of evidence.
        if (is_far and (repeats or code < 0)) or (repeats and code < 0 <= rest.min()):
            return code
    return None
