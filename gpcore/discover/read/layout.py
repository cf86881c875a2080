"""Finding the table among a file's cells: its header, and the rows and columns that hold data."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import islice, takewhile, zip_longest
from statistics import median_high
from typing import Any, NamedTuple

import numpy as np

import gpcore.lazy_pandas as pd
from gpcore.discover.read.cells import Grid, Rows
from gpcore.discover.read.spelling import SAMPLE, is_gap, is_time, is_value
from gpcore.engine.compiled import Flags, Floats, Ints
from gpcore.errors import InputError
from gpcore.model.columns import as_frame, labels
from gpcore.model.schema import column_names, listed

_COMMENT = re.compile(r"#(?![Nn]/[Aa]$|[A-Z/0]+[!?]$)")  # but not a spreadsheet's #N/A or #REF!
_SUM_WORDS = r"(?:sub-?|grand )?(?:totals?|totale|totaal|sum|suma|summe|somme|gesamt\w*)"
_NAMES_A_SUM = re.compile(rf"\b{_SUM_WORDS}\b", re.IGNORECASE)
_IS_A_SUM_WORD = re.compile(rf"^{_SUM_WORDS}\s*:?$", re.IGNORECASE)
# The label of a row that sums up the others, and the method of a DataFrame that gives its numbers.
_STATISTICS = {
    "mean|average|avg|mittelwert|moyenne": "mean",
    r"s\.?d|std|st(?:d|andard)?\.? ?dev\w*": "std",
    r"sem?|st(?:d|andard)\.? ?err\w*": "sem",
    "var(?:iance)?": "var",
    "median": "median",
    "min(?:imum)?": "min",
    "max(?:imum)?": "max",
    "n|count": "count",
}
_ROUNDING = 2e-3  # how far, relatively, a total may be from the sum of the cells as they are shown
_TWO_DIGITS = 0.03  # the same for a statistic, which is often given to only two digits


class Layout(NamedTuple):
    """A file's table."""

    header: list[str]  # the file's columns in order, with "" for one that is left out
    columns: list[Any]  # an array for each that is kept: of text, unless the file has types
    rows: Ints  # their numbers in the file
    named: bool  # the file named the columns
    skipped: list[int]  # the blank rows and comments between its header and its last row
    delimiter: str | None = None
    is_workbook: bool = False


def find_table(
    grid: Grid, header: bool | None, notes: list[str], labelled: Collection[str] = ()
) -> Layout:
    """The data among the cells. In the `labelled` columns, a leading # is part of the label."""
    if not (rows := grid.rows):
        raise InputError("It is empty.")
    start = dict(islice(rows.items(), SAMPLE))
    for number in takewhile(lambda number: not any(map(is_value, rows[number])), start):
        cells = rows[number]
        if cells[0] == "#" and len(cells) == len(rows[max(start)]) + 1:  # as NumPy marks a header
            start[number] = rows[number] = cells[1:]
    first, named = _first_row(start, header, notes)
    if titles := list(takewhile(lambda number: number < first, rows)):
        notes.append(f"The {len(titles)} row(s) of text above row {first} are skipped.")
    top = first + 1 if named else first
    body = {number: cells for number, cells in rows.items() if number >= top}
    keeps_marks = loosely(rows[first][0] if named else "x0") in map(loosely, labelled)
    comments = _comments(body, len(rows[first]), keeps_marks) if grid.delimiter else []
    if comments:
        notes.append(
            f"{len(comments):,} row(s) that begin with # are left out as comments, starting with "
            f"row {comments[0]}. If they are data, name the first column with --text."
        )
    for number in comments:
        del body[number]
    if not body:
        raise InputError("It has a header, but no rows of data.")
    if has_row_names := named and _has_row_names(body, rows[first], grid):
        notes.append("Its header is one name short, so its first column is left out as row names.")
        body = {number: cells[1:] for number, cells in body.items()}
    _refuse_ragged(body, first, rows[first])
    names, columns = _named_columns(body, first, rows[first], named, notes)
    if has_row_names:
        names.insert(0, "")
    numbers = np.array(list(body))
    skipped = [number for number in (*grid.blank, *comments) if first < number < numbers[-1]]
    is_workbook = grid.delimiter is None
    return Layout(names, columns, numbers, named, sorted(skipped), grid.delimiter, is_workbook)


def typed_table(table: pd.DataFrame) -> Layout:
    """A Parquet file's table, with its rows numbered from 1."""
    blank, numbers = table.isna().all(axis=1).to_numpy(), np.arange(1, len(table) + 1)
    if blank.all():
        raise InputError("It has no rows of data.")
    names = [name or f"x{j}" for j, name in enumerate(column_names(table.columns))]
    columns = [_typed_cells(column) for _, column in as_frame(table[~blank]).items()]
    return Layout(names, columns, numbers[~blank], True, numbers[blank].tolist())


def _typed_cells(column: pd.Series) -> Any:
    """Plain text is read as a CSV's would be. Any other column keeps its type."""
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
        return column.array
    is_decimal = pd.api.types.infer_dtype(column) == "decimal"
    return column.to_numpy(float, na_value=np.nan) if is_decimal else labels(column).to_numpy()


def loosely(name: str) -> str:
    """A column's name, whatever its case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _comments(body: Rows, width: int, keeps_marks: bool) -> list[int]:
    """The rows that start with #, but for those in which it is part of a label, as in #10 screw."""
    marked = [n for n, cells in body.items() if cells[0][:1] == "#" and _COMMENT.match(cells[0])]
    if not marked:
        return []
    firsts = Counter(body[number][0] for number in body.keys() - marked)
    is_numeric = 2 * sum(n for cell, n in firsts.items() if is_value(cell)) > firsts.total()

    def is_comment(cells: Sequence[str]) -> bool:
        if len(cells) != width:
            return True
        if keeps_marks:
            return False
        is_commented_out = is_numeric or cells[0].lstrip("# ") in firsts
        is_prose = cells[0][1:2] in ("", " ") or (width > 1 and not any(cells[1:]))
        return is_commented_out or (is_prose and not any(map(is_value, cells[1:])))

    return [number for number in marked if is_comment(body[number])]


def _has_row_names(body: Rows, header: Sequence[str], grid: Grid) -> bool:
    """Whether each row starts with a name that has no heading, as R's `write.table` has it."""
    # Between bare commas, a cell too many is more likely the end of a number such as 2,5.
    if not (grid.starts_quoted or grid.delimiter in (" ", "\t")):
        return False
    rows = body.values()
    if not all(len(cells) == len(header) + 1 for cells in rows):
        return False
    return any(cells[-1] for cells in rows) and len({cells[0] for cells in rows}) == len(rows)


def _named_columns(
    body: Rows, first: int, first_cells: Sequence[str], named: bool, notes: list[str]
) -> tuple[list[str], list[np.ndarray]]:
    """The header, with "" for each column that is left out, and the cells of the others."""
    width = len(first_cells)  # any cell beyond it is empty, or the row would have been refused
    even = [row if len(row) == width else (row + ("",) * width)[:width] for row in body.values()]
    columns = np.array(even, object).T
    given = first_cells if named else [""] * width
    kept = [j for j in range(width) if given[j] or any(columns[j])]
    if named and len(kept) > 1 and not given[kept[0]] and _counts_rows(columns[kept[0]]):
        notes.append("Its unnamed first column only counts the rows, and is left out.")
        del kept[0]
    defaults = column_names(range(len(kept)))
    names = {j: given[j] or default for j, default in zip(kept, defaults, strict=True)}
    if not named:
        notes.append(f"It has no header, so its columns are named {listed(defaults, 3)}.")
    elif unnamed := [names[j] for j in kept if not given[j]]:
        notes.append(f"Columns with no name in row {first} are named {listed(unnamed)}.")
    return [names.get(j, "") for j in range(width)], [columns[j] for j in kept]


def _first_row(rows: Rows, header: bool | None, notes: list[str]) -> tuple[int, bool]:
    """The number of the table's first row, and whether that is a header.

    The lower half of the rows shows the table's shape. The header is the fullest of the rows
    above the data that have text where the data has numbers.
    """
    with_values = [number for number in rows if any(map(is_value, rows[number]))] or list(rows)
    lower = [rows[number] for number in with_values[len(with_values) // 2 :]]
    width, usual = max(map(len, lower)), median_high(map(_n_filled, lower))
    is_data = _test_for_data(lower)
    filled = {number: _n_filled(cells) for number, cells in rows.items()}
    if usual == 2:  # pandas writes a Series under a header whose first cell is empty
        filled |= {n: 2 for n in rows if filled[n] == 1 and len(rows[n]) == width and rows[n][-1]}
    full = [number for number in rows if 2 * filled[number] > usual]
    of_text = list(takewhile(lambda n: not is_data(rows[n]), full)) if is_data else full[:1]
    if header is False or not of_text:  # the table starts at its first row of data
        data = (n for n in rows if len(rows[n]) == width and is_data and is_data(rows[n]))
        first = next(data, full[0])
        if header is None and first - 1 not in with_values and filled.get(first - 1, 0) > 1:
            _refuse_ragged({first: rows[first]}, first - 1, rows[first - 1])  # a header too short
        return first, _is_numbered(rows, first) if header is None else header
    # A title does not fit the columns, or is emptier than the header, or has a blank row below.
    fitting = [number for number in of_text if filled[number] <= width] or of_text
    most = max(filled[number] for number in fitting)
    fullest = [number for number in fitting if filled[number] == most]
    first = next((number for number in fullest if number + 1 in rows), fullest[0])
    if first + 1 in fullest and not any(is_value(c) or is_gap(c) for c in rows[first + 1] if c):
        raise InputError(
            f"Rows {first} and {first + 1} could each be the header. Remove the one that is a "
            "title or holds units."
        )
    if header is None and (numbers := list(filter(is_value, rows[first]))):
        notes.append(
            f"Row {first} is taken for the header, although it holds {listed(numbers, 3)}."
        )
    return first, True


def _n_filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def _test_for_data(sample: list[tuple[str, ...]]) -> Callable[[Sequence[str]], bool] | None:
    """A test that a row has values where these rows mostly do. None if they are all text."""
    columns = list(zip_longest(*(row[:SAMPLE] for row in sample), fillvalue=""))
    numeric = [
        j
        for j, cells in enumerate(columns)
        if 2 * sum(map(is_value, cells)) > sum(not is_gap(cell) for cell in cells)
    ]
    timed = {j for j in numeric if any(map(is_time, columns[j]))}

    def is_data(row: Sequence[str]) -> bool:
        cells = {j: row[j] for j in numeric if j < len(row) and not is_gap(row[j])}
        # Above a column of plain numbers, 08:00 is a heading.
        fit = (is_value(cell) and (j in timed or not is_time(cell)) for j, cell in cells.items())
        return bool(cells) and all(fit)

    return is_data if numeric else None


def _is_numbered(rows: Rows, first: int) -> bool:
    """Whether a row is the header 0, 1, 2, ... that pandas writes, above data of another kind."""
    cells = list(filter(None, rows[first]))
    below = (cell for number in rows if number > first for cell in rows[number])
    counted = len(rows[first]) > 1 and cells == list(map(str, range(len(cells))))
    return counted and any("." in cell for cell in below)


def _refuse_ragged(body: Rows, first: int, model: Sequence[str]) -> None:
    """A row with a cell too few or too many has probably slipped sideways."""
    if set(map(len, body.values())) == {len(model)}:
        return
    needed = max(j for j, cell in enumerate(model) if cell) + 1
    for number, cells in body.items():
        if len(cells) < needed or any(cells[len(model) :]):
            raise InputError(
                f"Row {number} has {len(cells)} cell(s), but row {first} has {needed}. "
                f"It starts with {cells[0][:40]!r}. Correct the row, or remove it."
            )


def _counts_rows(cells: np.ndarray) -> bool:
    """Whether these are the row numbers from 0 or from 1, in any order."""
    found = set(cells)
    return any(found == set(map(str, range(k, k + len(cells)))) for k in (0, 1))


def total_rows(table: pd.DataFrame) -> Flags:
    """Which rows are totals, subtotals, or statistics such as the mean.

    A label is seldom enough, since Total is also a brand and Average a grade. So the numbers have
    to add up. A first or last row that adds up is a total in any language.
    """
    found = np.zeros(len(table), bool)
    values = table.select_dtypes(float).to_numpy()
    if len(table) < 3 or not values.size:
        return found
    with np.errstate(all="ignore"):
        _mark_named_sums(values, _labelled(table, _NAMES_A_SUM), found)
        lone_sums = _labelled(table, _IS_A_SUM_WORD, only_once=True)
        statistics = {
            method: _labelled(table, re.compile(rf"(?i)^(?:{words})[.:\s]*$"), only_once=True)
            for words, method in _STATISTICS.items()
        }
        data = pd.DataFrame(values[~np.any([found, lone_sums, *statistics.values()], axis=0)])
        for method, rows in statistics.items():
            for row in np.flatnonzero(rows).tolist():
                expected = data.agg(method).to_numpy()
                found[row] |= _share_equal(values[row], expected, _TWO_DIGITS) > 0.5
            if not found.any():  # with no mean or total beside them, Max and SD are names
                break
        last = int(np.flatnonzero(~found)[-1])
        found[last] |= lone_sums[last]
        for row in (last, 0):
            found[row] |= _sums_the_rest(values, row, found, named=lone_sums[row])
    return found


def _labelled(table: pd.DataFrame, words: re.Pattern[str], only_once: bool = False) -> Flags:
    """The rows that have such a label, or such a label that no other row has."""
    rows = np.zeros(len(table), bool)
    for _, column in table.select_dtypes("category").items():
        labels = list(filter(words.search, column.cat.categories.tolist()))
        if labels:
            rows |= (column.isin(labels) & ~(only_once & column.duplicated(False))).to_numpy()
    return rows


def _mark_named_sums(values: Floats, named: Flags, found: Flags) -> None:
    """A subtotal sums the rows since the last one, and a grand total all the rows of data above."""
    block, above = np.zeros((2, values.shape[1]))
    start = summed = 0  # the first row since the last subtotal, and the first not yet added
    for row in np.flatnonzero(named).tolist():
        added = np.nansum(values[summed:row], axis=0)
        block, above, summed = block + added, above + added, row
        if row == start + 1:  # the subtotal of a single row
            found[row] = _share_equal(values[row], block) == 1
        if not found[row] and row > 1:
            # A cell that repeats the one above it, such as a year, says which group is summed.
            cells = np.where(values[row] == values[row - 1], np.nan, values[row])
            found[row] = max(_share_equal(cells, block), _share_equal(cells, above)) >= 0.5
        if found[row]:
            block, start, summed = np.zeros_like(block), row + 1, row + 1


def _sums_the_rest(values: Floats, row: int, found: Flags, named: bool) -> bool:
    """Whether this row is the sum of all other rows of data. Without a label, it takes more."""
    rest = np.nan_to_num(values[~found & (np.arange(len(values)) != row)])
    if len(rest) < (2 if named else 4):
        return False
    sums = rest.sum(axis=0)
    if named:
        return _share_equal(values[row], sums) >= 0.5
    # In a series that doubles, the last value is also the sum of the rest.
    sums[abs(sums) <= 2.5 * abs(rest).max(axis=0)] = np.nan
    return _share_equal(values[row], sums) > 0.5


def _share_equal(cells: Floats, expected: Floats, tolerance: float = _ROUNDING) -> float:
    """Of the cells that hold a number other than 0, the share that are as expected."""
    nonzero = abs(cells) > 0
    equal = abs(cells - expected) <= tolerance * abs(cells)
    return float(equal[nonzero].mean()) if nonzero.any() else 0.0
