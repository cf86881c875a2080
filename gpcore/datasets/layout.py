"""Finding the table among a file's cells: its header, and the rows and columns that hold data."""

from collections import Counter
from itertools import islice, takewhile, zip_longest

import pandas as pd

from gpcore.datasets.cells import SAMPLE, Rows
from gpcore.datasets.spelling import is_gap, is_value
from gpcore.errors import InputError
from gpcore.model.schema import column_names, listed


def find_table(rows: Rows, header: bool | None, notes: list[str]) -> tuple[pd.DataFrame, bool]:
    """The data cells as text, indexed by row number, and whether the file named the columns."""
    if not rows:
        raise InputError("It is empty.")
    start = dict(islice(rows.items(), SAMPLE))
    for cells in start.values():
        if cells[0] == "#" and len(cells) == len(rows[max(start)]) + 1:  # as NumPy marks a header
            del cells[0]
    first, named = _first_row(start, header, notes)
    if titles := list(takewhile(lambda number: number < first, rows)):
        notes.append(f"The {len(titles)} row(s) of text above row {first} are skipped.")
    body = {number: cells for number, cells in rows.items() if number >= first + named}
    if not body:
        raise InputError("It has a header, but no rows of data.")
    _refuse_ragged(body, first, rows[first])
    given = rows[first] if named else []
    columns = zip_longest(given, zip_longest(*body.values(), fillvalue=""))
    kept = [(name or "", cells or ("",) * len(body)) for name, cells in columns]
    kept = [(name, cells) for name, cells in kept if name or any(cells)]
    if named and len(kept) > 1 and _counts_rows(*kept[0]):
        notes.append("Its unnamed first column only counts the rows, and is left out.")
        del kept[0]
    if len(kept) == 1 and (n_blank := max(body) - min(body) + 1 - len(body)):
        notes.append(f"Its {n_blank:,} blank row(s) are skipped, and not read as missing cells.")
    defaults = column_names(range(len(kept)))
    names = [name or default for (name, _), default in zip(kept, defaults, strict=True)]
    if not named:
        notes.append(f"It has no header, so its columns are named {listed(names, 3)}.")
    elif unnamed := [new for new, (name, _) in zip(names, kept, strict=True) if not name]:
        notes.append(f"Columns with no name in row {first} are named {listed(unnamed)}.")
    table = pd.DataFrame(dict(enumerate(cells for _, cells in kept)), list(body), dtype=object)
    return table.set_axis(names, axis=1), named


def _first_row(rows: Rows, header: bool | None, notes: list[str]) -> tuple[int, bool]:
    """The number of the table's first row, and whether that is a header."""
    filled = {number: sum(map(bool, cells)) for number, cells in rows.items()}
    valued = [number for number in rows if any(map(is_value, rows[number]))] or list(rows)
    lower = valued[len(valued) // 2 :]  # surely below any title and header
    usual = sorted(filled[number] for number in lower)[len(lower) // 2]
    width = max(len(rows[number]) for number in lower)
    full = [number for number in rows if 2 * filled[number] > usual]
    columns = zip_longest(*(rows[number][:SAMPLE] for number in lower), fillvalue="")
    numeric = [
        j
        for j, cells in enumerate(columns)
        if 2 * sum(map(is_value, cells)) > sum(not is_gap(cell) for cell in cells)
    ]

    def is_data(number: int) -> bool:
        cells = [cell for j in numeric for cell in rows[number][j : j + 1] if not is_gap(cell)]
        return bool(cells) and all(map(is_value, cells))

    wordy = list(takewhile(lambda number: not is_data(number), full)) if numeric else full[:1]
    if header is False or not wordy:
        first = next((n for n in rows if len(rows[n]) == width and is_data(n)), full[0])
        if header is None and first - 1 not in valued and filled.get(first - 1, 0) > 1:
            _refuse_ragged({first: rows[first]}, first - 1, rows[first - 1])  # a header too short
        return first, _is_numbered(rows, first) if header is None else header
    # A title does not fit the columns, or is emptier than the header, or has a blank row below.
    wordy = [number for number in wordy if filled[number] <= width] or wordy
    fullest = [number for number in wordy if filled[number] == max(map(filled.__getitem__, wordy))]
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


def _is_numbered(rows: Rows, first: int) -> bool:
    """Whether a row is the header 0, 1, 2, ... that pandas writes, above data of another kind."""
    cells = list(filter(None, rows[first]))
    below = (cell for number in rows if number > first for cell in rows[number])
    counted = len(cells) > 1 and cells == list(map(str, range(len(cells))))
    return counted and any("." in cell for cell in below)


def _refuse_ragged(body: Rows, first: int, model: list[str]) -> None:
    """A row with a cell too few or too many has probably slipped sideways."""
    widths = Counter(map(len, body.values()))
    if set(widths) == {len(model)}:
        return
    needed = max(j for j, cell in enumerate(model) if cell) + 1
    for number, cells in body.items():
        if len(cells) < needed or any(cells[len(model) :]):
            raise InputError(
                f"Row {number} has {len(cells)} cell(s), but row {first} has {needed}. "
                f"It starts with {cells[0][:40]!r}. Correct the row, or remove it."
            )


def _counts_rows(name: str, cells: tuple[str, ...]) -> bool:
    return not name and all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)
