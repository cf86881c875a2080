"""A file's cells as rows of text, whatever its encoding, delimiter or container."""

from __future__ import annotations

import csv
import gzip
import io
import re
import sys
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

import gpcore.lazy_pandas as pd
from gpcore.discover.read.spelling import SAMPLE, StoredNumber, Uncomputed, is_time, is_value
from gpcore.encoding import decoded
from gpcore.errors import InputError, unknown
from gpcore.model.columns import normalised

MAX_BYTES = 500 * 2**20  # also once unpacked
MAX_CELLS = 30_000_000
MAX_COLUMNS = 50_000
STANDARD_INPUT = "-"

# The cells by row number, counted as an editor or a spreadsheet does. A row is a tuple because
# Python's garbage collector skips tuples of text, but would keep scanning a million lists.
Rows = dict[int, tuple[str, ...]]

_DELIMITERS = ("\t", ";", "|", ",", " ")  # in a tie, the rarer in running text wins
_SAVE_AGAIN = "Save it as CSV or xlsx."
_ZIP, _XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # how these files start
_CELL_WITH_A_VALUE = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)([0-9]+)"[^>]*(?<!/)>')


class Grid(NamedTuple):
    """The cells of a text file or a sheet, with no spaces around them."""

    rows: Rows  # those that are not blank
    blank: list[int]  # the numbers of the others
    delimiter: str | None = None  # a sheet has none
    starts_quoted: bool = False  # its last row starts with a quote, as R's rows do


def read_file(
    path: Path, sheet: str | None, notes: list[str], encoding: str | None
) -> Grid | pd.DataFrame:
    """A file's cells. A Parquet file has names and types of its own, and so gives a DataFrame."""
    content = _content(path.expanduser())
    if content.startswith((_ZIP, _XLS)):
        return _workbook(content, sheet, notes)
    if sheet is not None:
        raise InputError("It is not a workbook, so it has no sheets.")
    if content.startswith(b"PAR1") and b"\0" in content:  # PAR1 could also be a column's name
        return _parquet(content)
    text = normalised(decoded(content, notes, encoding))
    if "\0" in text:
        row = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"Row {row} holds a NUL byte, so it is not a text table. {_SAVE_AGAIN}")
    declared = re.match(r'"?sep=(.)"?[\r\n]', text)  # Excel's own convention
    delimiter = declared[1] if declared else _delimiter(text)
    rows = islice(_split(text, delimiter), 1 if declared else 0, None)
    last_line = "".join(text[-(2**20) :].rstrip().splitlines()[-1:])
    return Grid(*_filled_and_blank(rows), delimiter, last_line.startswith('"'))


def _content(path: Path) -> bytes:
    try:
        if str(path) == STANDARD_INPUT:
            content = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with path.open("rb") as file:
                _limit(path.stat().st_size)
                content = file.read(MAX_BYTES + 1)
        if content.startswith(b"\x1f\x8b"):
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"It cannot be read: {getattr(error, 'strerror', 0) or error}.") from None
    _limit(len(content))
    return content


def _limit(n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise InputError(f"It holds more than the limit of {MAX_BYTES >> 20} MB.")


def _limit_cells(n_cells: int, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS or n_cells > MAX_CELLS:
        raise InputError(f"It is past the limit of {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells.")


def _filled_and_blank(numbered: Iterable[tuple[int, Sequence[str]]]) -> tuple[Rows, list[int]]:
    rows, blank, n_cells = {}, [], 0
    for number, cells in numbered:
        n_cells += len(cells) or 1
        _limit_cells(n_cells, len(cells))
        if any(cells):
            rows[number] = tuple(cells)
        else:
            blank.append(number)
    return rows, blank


def _split(text: str, delimiter: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Each row's number and cells. Unless `strict`, a fault ends the rows without an error."""
    lines: Iterable[str] = io.StringIO(text, newline="")
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    elif '" ' in text:  # spaces after a closing quote would be an error
        lines = (re.sub(rf'" +(?={re.escape(delimiter)}|\r?$)', '"', line) for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    number = 1
    try:
        for cells in reader:
            if strict and reader.line_num > number and _swallows_rows(cells, delimiter):
                raise InputError(
                    f"Rows {number} and {reader.line_num} each have a stray quote, such as a ditto "
                    "mark, which would join them into one row. Write out what it stands for."
                )
            yield number, list(map(str.strip, cells))
            number = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise InputError(f"Row {number} has a stray quote or a huge cell: {error}.") from None


def _swallows_rows(cells: list[str], delimiter: str) -> bool:
    """Whether a quoted cell of several lines is really several rows, between two stray quotes."""
    for j, cell in enumerate(cells):
        if len(lines := re.split(r"\r\n?|\n", cell)) == 1:
            continue
        # The first and the last row, as they would be if the quotes were ordinary characters.
        top = cells[:j] + lines[0].split(delimiter)
        bottom = lines[-1].split(delimiter) + cells[j + 1 :]
        if len(top) == len(bottom) == len(cells) > 1:
            pairs = zip(top, bottom, strict=True)
            share_values = any(is_value(a.strip()) and is_value(b.strip()) for a, b in pairs)
            if share_values or not (top[j] + bottom[j]).strip():
                return True
    return False


def _delimiter(text: str) -> str:
    """The one that gives the most even rows and the most values. NUL means a single column."""
    lines = list(islice(filter(str.strip, io.StringIO(text, newline="")), SAMPLE))
    start = "".join(line[: 2**14].rstrip("\r\n") + "\n" for line in lines)
    scores = {"\0": 0.0}
    for delimiter in _DELIMITERS:
        rows = [cells for _, cells in _split(start, delimiter, strict=False)]
        data = [row for row in rows if any(map(_is_number_or_date, row))] or rows[-3:]
        widths = Counter(map(len, data))
        width = max(widths, key=lambda width: (widths[width], width), default=0)
        # A lone name above "1,5" heads a column of numbers. It is no title above two columns.
        if width > 1 and not (len(rows[0]) == 1 and all(is_value(x.strip()) for x in lines[1:])):
            cells = [cell for row in rows for cell in row[:50] if cell]
            values = sum(map(_is_number_or_date, cells)) / max(len(cells), 1)
            scores[delimiter] = sum(len(row) == width for row in rows) / len(rows) + values
    return max(scores, key=scores.__getitem__)


def _is_number_or_date(cell: str) -> bool:
    """A time does not count, since splitting at spaces would cut one out of every timestamp."""
    return is_value(cell) and not is_time(cell)


def _parquet(content: bytes) -> pd.DataFrame:
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
        about = file.metadata
        _limit(sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups)))
        _limit_cells(about.num_rows * about.num_columns, about.num_columns)
        table = file.read().to_pandas(date_as_object=False)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"It is not a readable Parquet file ({error}).") from None
    # pandas stores its index too. One that has a name is a column like any other.
    named = [name for name in table.index.names if name is not None and name not in table]
    return table.reset_index(named) if named else table


def _workbook(content: bytes, sheet: str | None, notes: list[str]) -> Grid:
    """The sheet that is named, or else the one that has a table."""
    try:
        parts = _xml_parts(content)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        name = _chosen_sheet(book, notes) if sheet is None else sheet
        if name is None:
            return Grid({}, [])
        if name not in book.sheet_names:
            raise unknown("sheet", name, book.sheet_names)
        rows = _sheet_rows(book, name)
        formulas = _uncomputed_formulas(parts, name)
    except (CalamineError, zipfile.BadZipFile, zlib.error, ElementTree.ParseError) as error:
        raise InputError(
            f"It is not a text table, and not a readable xlsx, xls or ods workbook ({error}). "
            f"{_SAVE_AGAIN}"
        ) from None
    # calamine ends a sheet at its last value, so formulas that have none may lie beyond it.
    height = max([len(rows), *(row + 1 for row, _ in formulas)])
    width = max([0, *map(len, rows[:1]), *(column + 1 for _, column in formulas)])
    rows = [row + [""] * (width - len(row)) for row in rows + [[]] * (height - len(rows))]
    for (row, column), formula in formulas.items():
        rows[row][column] = Uncomputed(formula)
    return Grid(*_filled_and_blank(enumerate(rows, 1)))


def _xml_parts(content: bytes) -> dict[str, bytes]:
    """The workbook and the sheets of an xlsx file, each checked against the limits."""
    if not content.startswith(_ZIP):
        return {}
    archive = zipfile.ZipFile(io.BytesIO(content))
    _limit(sum(part.file_size for part in archive.infolist()))
    names = [name for name in archive.namelist() if re.match("xl/(_rels/)?work", name)]
    parts = {name: archive.read(name) for name in names}
    # calamine allocates the whole rectangle of a sheet, however few cells it has.
    for part in parts.values():
        if cells := _CELL_WITH_A_VALUE.findall(part):
            letters, numbers = map(set, zip(*cells, strict=True))
            width = max(column_number(each.decode()) for each in letters)
            _limit_cells(max(map(int, numbers)) * width, width)
    return parts


def column_number(letters: str) -> int:
    """1 for a sheet's column A, and 27 for AA."""
    return sum(26**i * (ord(c) - ord("A") + 1) for i, c in enumerate(reversed(letters)))


def _chosen_sheet(book: CalamineWorkbook, notes: list[str]) -> str | None:
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if len(visible) == 1:
        return visible[0]
    starts = {name: list(filter(any, _sheet_rows(book, name, SAMPLE))) for name in visible}
    filled = [name for name, rows in starts.items() if rows]
    tables = [name for name in filled if sum(any(map(is_value, row)) for row in starts[name]) > 1]
    if len(tables) > 1:
        names = ", ".join(map(repr, tables))
        raise InputError(f"The sheets {names} each hold a table. Choose one with --sheet.")
    if len(filled) > 1:
        notes.append(f"Of its sheets, {(tables or filled)[0]!r} is read.")
    return next(iter(tables or filled), None)


def _sheet_rows(book: CalamineWorkbook, name: str, limit: int | None = None) -> list[list[str]]:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # in ods
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    values = sheet.to_python(skip_empty_area=False, nrows=limit, preserve_errors=True)
    rows = [list(map(_cell_text, row)) for row in values]
    # A cell that is merged down several rows, as a dose over its replicates, holds for them all.
    for (top, column), (bottom, _) in merged:
        for row in filter(any, rows[top + 1 : bottom + 1]):
            row[column : column + 1] = rows[top][column : column + 1]
    return rows


def _cell_text(value: Any) -> str:
    if isinstance(value, float):
        return StoredNumber(repr(value).removesuffix(".0"))
    if isinstance(value, date):
        return value.isoformat()
    # A time of day becomes "12:30:00" and a duration "1 day, 2:00:00", which are both read as such.
    return value.value if isinstance(value, CellError) else normalised(str(value)).strip()


def _uncomputed_formulas(parts: dict[str, bytes], name: str) -> dict[tuple[int, int], str]:
    """By row and column from 0, the formulas of a sheet that no spreadsheet has computed.

    calamine gives only values. For such a formula openpyxl stores none. XlsxWriter stores 0, and
    marks the workbook as still to be calculated.
    """
    if not re.search(rb"<(\w+:)?f[ >]", sheet := _sheet_part(parts, name)):
        return {}
    formulas, values = {}, {}
    for _, cell in ElementTree.iterparse(io.BytesIO(sheet)):
        if cell.tag.endswith("}row"):
            cell.clear()  # to save memory
        address = re.fullmatch("([A-Z]+)([0-9]+)", cell.get("r", ""))
        # A formula that gave "" has no value either, but has the type of text.
        if address and cell.find("{*}f") is not None and cell.get("t", "n") == "n":
            place = int(address[2]) - 1, column_number(address[1]) - 1
            formulas[place], values[place] = f"={cell.findtext('{*}f')}", cell.findtext("{*}v")
    if b'fullCalcOnLoad="1"' in parts["xl/workbook.xml"] and set(values.values()) == {"0"}:
        return formulas
    return {place: formula for place, formula in formulas.items() if not values[place]}


def _sheet_part(parts: dict[str, bytes], name: str) -> bytes:
    """The XML of an xlsx file's sheet. Other kinds of workbook have none."""
    book, links = parts.get("xl/workbook.xml"), parts.get("xl/_rels/workbook.xml.rels")
    if not (book and links):
        return b""
    targets = {link.get("Id"): link.get("Target", "") for link in ElementTree.fromstring(links)}
    for sheet in ElementTree.fromstring(book).iterfind(".//{*}sheet"):
        for attribute, link in sheet.items():
            if attribute.endswith("}id") and sheet.get("name") == name:
                return parts.get("xl/" + targets.get(link, "").removeprefix("/xl/"), b"")
    return b""
