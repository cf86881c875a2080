"""Any table as a DataFrame, and the rules by which a column is read as numbers, dates or text."""

from __future__ import annotations

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

import gpcore.lazy_pandas as pd
from gpcore.engine.compiled import Flags, Floats, Ints
from gpcore.errors import InputError
from gpcore.model.variable import DatePart, Kind

# What people write for a missing number or date, in lower case.
GAPS = ("", *"- -- – — . ? na n/a n.a. #n/a <na> nan nat null none missing".split())  # noqa: SIM905
NA = "NA"  # R writes it for missing text too. A file's reader decides if it is a gap or a label
_TRUTHS = {"true": "1", "false": "0"}
_ISO_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ T].*)?"
_CLOCK = re.compile(
    r"(?:(?P<days>-?[0-9]{1,6}) days?,? \+?|(?P<minus>-))?"
    r"(?P<hours>[0-9]{1,6}):(?P<minutes>[0-5][0-9])(?::(?P<seconds>[0-5][0-9](?:[.,][0-9]+)?))?"
    r"(?:\s?(?P<half>[ap])\.?m\.?)?(?:\s?(?:UTC|GMT|Z))?",
    re.IGNORECASE,
)
_MICROSECONDS_A_DAY = 86_400 * 10**6
_SHORT_ANSWERS = ("y", "n", "no")  # as short as codes, but their case means nothing
_ORIGIN_KEY = "gpcore"


def kind_of(column: pd.Series) -> Kind:
    """Number, date or text, by its dtype or else by what at least half of its filled cells are."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "text"
    if column.dtype.kind not in "OU":
        return "date" if column.dtype.kind == "M" else "number"
    codes, cells = distinct_labels(column)
    counts = np.where(_gaps(cells), 0, np.bincount(codes, minlength=len(cells)))
    if 2 * counts[~np.isnan(_floats(cells))].sum() >= counts.sum():
        return "number"
    is_date = cells.str.fullmatch(_ISO_DATE).to_numpy(bool)
    return "date" if 2 * counts[is_date].sum() >= counts.sum() else "text"


def distinct_labels(column: pd.Series) -> tuple[Ints, pd.Series]:
    """Each cell's place among the column's distinct labels, and those labels.

    A long column usually has few distinct values, so the slow work is done only on those.
    """
    if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
        # Hashing would take True for 1, and would fail on a list.
        column = column.map(_label, na_action="ignore")
    codes, values = pd.factorize(column)  # a missing cell's code is -1
    texts = list(map(_label, values.tolist()))
    if (codes < 0).any():
        texts.append("")
    merged, cells = pd.factorize(np.array(texts, object))
    return merged[codes], pd.Series(cells, dtype=object)


def labels(column: pd.Series) -> pd.Series:
    """The cells as text without outer spaces. A missing cell is empty, and 1.0 reads as 1."""
    codes, cells = distinct_labels(column)
    return pd.Series(cells.to_numpy()[codes], column.index, object, column.name)


def normalised(text: str) -> str:
    """The text with composed accents and ordinary spaces, which look the same as the others."""
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")


def label_key(label: str, any_case: bool) -> str:
    """Two labels with the same key are the same level."""
    return normalised(label).lower() if any_case else normalised(label)


def case_matters(counts: Mapping[str, int]) -> bool:
    """Whether letter case tells a column's labels apart, given how often each occurs.

    In a word it does not: PARIS is Paris. In a code of one or two different letters it may, as in
    the genotypes AA and Aa or the units mW and MW. It is taken to if both spellings repeat.
    """
    spellings = {normalised(label) for label, count in counts.items() if count > 1}
    repeated = Counter(map(str.lower, spellings))
    return any(
        n_spellings > 1 and len(set(filter(str.isalpha, key))) <= 2 and key not in _SHORT_ANSWERS
        for key, n_spellings in repeated.items()
    )


def usual_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """For each label, the commonest spelling of its level."""
    any_case = not case_matters(counts)
    by_key: dict[str, str] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        by_key.setdefault(label_key(label, any_case), normalised(label))
    return {label: by_key[label_key(label, any_case)] for label in counts}


def respelling_notes(column: str, usual: Mapping[str, str]) -> list[str]:
    """A note on the labels that `usual_spellings` changed visibly, if there are any."""
    changed = sorted(label for label in usual if normalised(label) != usual[label])
    if not changed:
        return []
    return [
        f"In column {column!r}, {len(changed):,} label(s) differ from another only in case, and "
        f"count as that one: {changed[0][:60]!r} is {usual[changed[0]][:60]!r}."
    ]


def numbers(column: pd.Series) -> Floats:
    """The cells as floats, with NaN for a gap. A time of day or a duration counts in days."""
    if column.dtype.kind in "Mc":
        raise InputError(f"Column {column.name!r} holds {column.dtype}: turn it into real numbers.")
    if column.dtype.kind == "m":
        return (column / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan)
    if column.dtype.kind in "OU":
        codes, cells = distinct_labels(column)
        values = _floats(cells)
        unread = np.isnan(values)
        unread[unread] = ~_gaps(cells[unread])
        refuse(column, unread[codes], "is not a number. Correct the cell, or leave it empty")
        values = values[codes]
    else:
        values = column.to_numpy(float, na_value=np.nan)
    refuse(column, np.isinf(values), "is infinite. Correct the cell, or leave it empty")
    return values


def clock_days(cell: str) -> float:
    """A time of day or a duration in days, as a spreadsheet counts it. Anything else is NaN.

    Examples
    --------
    >>> clock_days("12:00"), clock_days("6:00 pm"), clock_days("36:00:00")
    (0.5, 0.75, 1.5)
    """
    if not (parts := _CLOCK.fullmatch(cell)):
        return np.nan
    hours = int(parts["hours"])
    if parts["half"]:
        if hours > 12:
            return np.nan
        hours = hours % 12 + 12 * (parts["half"].lower() == "p")
    minutes = (int(parts["days"] or 0) * 24 + hours) * 60 + int(parts["minutes"])
    seconds = float((parts["seconds"] or "0").replace(",", "."))
    microseconds = minutes * 60 * 10**6 + round(seconds * 10**6)
    return (-microseconds if parts["minus"] else microseconds) / _MICROSECONDS_A_DAY


def dates(column: pd.Series) -> pd.Series:
    """The cells as times in UTC, with NaT for a gap."""
    if column.dtype.kind == "M":
        return pd.to_datetime(column, utc=True).dt.tz_localize(None)
    codes, cells = distinct_labels(column)
    written = cells.where(cells.str.fullmatch(_ISO_DATE))
    written = written.str.removesuffix(" UTC").str.removesuffix(" GMT")
    times = pd.to_datetime(written, format="ISO8601", utc=True, errors="coerce")
    unread = times.isna().to_numpy() & ~_gaps(cells)
    refuse(column, unread[codes], "is not a date such as 2024-12-31")
    return pd.Series(times.dt.tz_localize(None).to_numpy()[codes], column.index, name=column.name)


def days(column: pd.Series) -> Floats:
    """Days since the start of 1970, with NaN for a gap."""
    times = dates(column).to_numpy("datetime64[us]")
    return (times - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def date_part(column: pd.Series, part: DatePart) -> Floats:
    """That part of each date, with NaN for a gap."""
    return part_of_days(days(column), part)


def part_of_days(values: Floats, part: DatePart) -> Floats:
    """That part of each date, given as days since the start of 1970."""
    if part == "days":
        return values
    # To the nearest second, so that a time on the hour is not taken for just before it.
    times = pd.Series(np.round(values * 86_400).astype("datetime64[s]")).dt
    if part == "year_part":
        passed = (
            times.day_of_year - 1 + (times.hour * 3600 + times.minute * 60 + times.second) / 86_400
        )
        return (passed / (365 + times.is_leap_year)).to_numpy(float)
    return (times.day_of_week + 1 if part == "weekday" else getattr(times, part)).to_numpy(float)


def refuse(column: pd.Series, wrong: Flags, reason: str) -> None:
    """Raise an error that names the first wrong cell, if there is one."""
    if np.any(wrong):
        at = int(np.argmax(wrong))
        cell = str(column.iloc[at])[:60]
        raise InputError(f"In row {column.index[at]}, column {column.name!r}, {cell!r} {reason}.")


def _label(cell: Any) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()


def _gaps(cells: pd.Series) -> Flags:
    return cells.str.lower().isin(GAPS).to_numpy()


def _floats(cells: pd.Series) -> Floats:
    # pandas' own conversion can be off in the last digit.
    return np.array([as_number(cell) for cell in cells.tolist()], float)


def as_number(cell: str) -> float:
    """NaN if the text is no number, time or truth value."""
    try:
        return np.nan if "_" in cell else float(cell)  # Python would read the code 1_2 as 12
    except ValueError:
        return clock_days(cell) if ":" in cell else float(_TRUTHS.get(cell.lower(), "nan"))


class Origin(NamedTuple):
    """How a file wrote its columns. It travels in `DataFrame.attrs`, so it survives slicing."""

    spellings: Mapping[str, str] = {}  # by column, the decimal mark or the order of a date
    written_na: Sequence[str] = ()  # the text columns whose missing cells held NA
    header: Sequence[str] = ()  # all the file's columns in order, with "" for one that is no data
    symbols: Mapping[str, str] = {}  # by column, those that its numbers had, such as "$,"
    gap_codes: Mapping[str, float] = {}  # by column, a number such as -999 that marked its gaps

    @classmethod
    def of(cls, table: pd.DataFrame) -> Origin:
        return cls(*json.loads(table.attrs.get(_ORIGIN_KEY, "[]")))

    def attach(self, table: pd.DataFrame) -> pd.DataFrame:
        # As one string, since pandas makes a deep copy of `attrs` for every column that is taken.
        if any(self):
            table.attrs[_ORIGIN_KEY] = json.dumps(self)
        return table


def is_dict(X: Any) -> bool:
    return isinstance(X, Mapping) and not hasattr(X, "shape")  # SciPy's dok_matrix is a dict


def has_names(X: Any) -> bool:
    """Whether X is a table with named columns, and not a bare array."""
    is_record_array = isinstance(X, np.ndarray) and X.dtype.names is not None
    return hasattr(X, "columns") or is_dict(X) or is_record_array


def as_frame(X: Any) -> pd.DataFrame:
    """A DataFrame, array, dict of columns, or pyarrow or Polars table. A masked cell is missing."""
    if isinstance(X, pd.DataFrame):
        return _without_arrow_types(X)
    if hasattr(X, "column_names"):  # pyarrow
        return X.to_pandas(date_as_object=False)
    if hasattr(X, "columns"):  # Polars and the like
        return pd.DataFrame({name: np.asarray(X[name]) for name in X.columns})
    if has_names(X):
        columns = {name: unmasked(X[name]) for name in (X if is_dict(X) else X.dtype.names)}
        try:
            return _without_arrow_types(pd.DataFrame(columns))
        except (TypeError, ValueError) as error:
            raise InputError(f"X must map names to columns of equal length: {error}.") from None
    array = X if isinstance(X, np.ndarray) else np.array(X, object)
    if array.ndim != 2:
        raise InputError(f"X must be a table of rows and columns, but its shape is {array.shape}.")
    return pd.DataFrame(unmasked(array), copy=False)


def unmasked(values: Any) -> Any:
    """A masked array with NaN where it hides a value. Anything else is left as it is."""
    if not np.ma.isMaskedArray(values):
        return values
    if values.dtype.kind in "mM":
        return values.filled(values.dtype.type("NaT"))
    return np.ma.filled(values.astype(float if values.dtype.kind in "fiub" else object), np.nan)


def _without_arrow_types(table: pd.DataFrame) -> pd.DataFrame:
    """The table in pandas' own types, so that `dtype_backend="pyarrow"` changes nothing."""
    places = [j for j, kind in enumerate(table.dtypes.tolist()) if isinstance(kind, pd.ArrowDtype)]
    if not places:
        return table
    import pyarrow

    table = table.copy(deep=False)
    for j in places:
        column = pyarrow.array(table.iloc[:, j].array).to_pandas(date_as_object=False)
        table.isetitem(j, column.array)
    return table
