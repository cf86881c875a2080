"""A file's cells as rows of text, whatever its encoding, delimiter or container."""

import csv
import gzip
import io
import re
import unicodedata
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

from gpcore.datasets.encoding import decoded
from gpcore.datasets.spelling import Stored, is_value
from gpcore.errors import InputError, unknown

MAX_BYTES = 500 * 2**20  # also once unpacked
MAX_CELLS = 30_000_000
MAX_COLUMNS = 50_000
SAMPLE = 200  # rows from which the layout is worked out

Rows = dict[int, list[str]]  # by row number, counted as an editor or a spreadsheet does

_DELIMITERS = ("\t", ";", "|", ",", " ")  # in a tie, the rarer in running text wins
_SAVE_AGAIN = "Save it as CSV or xlsx."


def read_cells(path: Path, sheet: str | None, notes: list[str]) -> Rows:
    """The rows that are not blank, with no spaces around a cell."""
    content = _content(path)
    if content.startswith(b"PK\x03\x04"):
        return _workbook(content, sheet, notes)
    if sheet is not None:
        raise InputError("It is not an xlsx workbook, so it has no sheets.")
    text = _table_text(content, notes)
    if declared := re.match(r'"?sep=(.)"?[\r\n]', text):  # Excel's own convention
        return _gathered(islice(_split(text, declared[1]), 1, None))
    return _gathered(_split(text, _delimiter(text)))


def _content(path: Path) -> bytes:
    try:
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


def _gathered(numbered: Iterable[tuple[int, list[str]]]) -> Rows:
    rows, n_cells = {}, 0
    for number, cells in numbered:
        n_cells += len(cells) or 1
        if len(cells) > MAX_COLUMNS or n_cells > MAX_CELLS:
            raise InputError(
                f"By row {number} it is past the limit of {MAX_COLUMNS:,} columns "
                f"or {MAX_CELLS:,} cells."
            )
        if any(cells):
            rows[number] = cells
    return rows


def _table_text(content: bytes, notes: list[str]) -> str:
    text = decoded(content, notes)
    if "\0" in text:
        row = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"Row {row} holds a NUL byte, so it is not a text table. {_SAVE_AGAIN}")
    return _as_typed(text)


def _as_typed(text: str) -> str:
    """Text that looks the same made the same: one form of accents, and one of spaces."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def _split(text: str, delimiter: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    lines: Iterable[str] = io.StringIO(text, newline="")
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    elif '" ' in text:  # spaces after a closing quote would be an error
        lines = (re.sub(rf'" +(?={re.escape(delimiter)}|\r?$)', '"', line) for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    number = 1
    try:
        for cells in reader:
            yield number, list(map(str.strip, cells))
            number = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise InputError(f"Row {number} has a stray quote or a huge cell: {error}.") from None


def _delimiter(text: str) -> str:
    """The one that gives the most even rows and the most values. NUL means a single column."""
    lines = list(islice(filter(str.strip, io.StringIO(text, newline="")), SAMPLE))
    start = "".join(line[: 2**14].rstrip("\r\n") + "\n" for line in lines)
    scores = {"\0": 0.0}
    for delimiter in _DELIMITERS:
        rows = [cells for _, cells in _split(start, delimiter, strict=False)]
        widths = Counter(map(len, [row for row in rows if any(map(is_value, row))] or rows[-3:]))
        width = max(widths, key=lambda width: (widths[width], width), default=0)
        # A lone name above "1,5" heads a column of numbers; it is no title above two columns.
        if width > 1 and not (len(rows[0]) == 1 and all(is_value(x.strip()) for x in lines[1:])):
            cells = [cell for row in rows for cell in row[:50] if cell]
            values = sum(map(is_value, cells)) / max(len(cells), 1)
            scores[delimiter] = sum(len(row) == width for row in rows) / len(rows) + values
    return max(scores, key=scores.__getitem__)


def _workbook(content: bytes, sheet: str | None, notes: list[str]) -> Rows:
    import openpyxl

    try:
        _limit(sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist()))
        with warnings.catch_warnings(action="ignore"):  # about styles, which do not matter here
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            return _chosen_sheet({page.title: page for page in book.worksheets}, sheet, notes)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its XML and zip readers raise
        raise InputError(f"It is not a readable xlsx workbook ({error}). {_SAVE_AGAIN}") from None


def _chosen_sheet(pages: dict[str, Any], sheet: str | None, notes: list[str]) -> Rows:
    if sheet is not None:
        if sheet not in pages:
            raise unknown("sheet", sheet, pages)
        return _gathered(_sheet_rows(pages[sheet]))
    starts = {
        name: [cells for _, cells in islice(_sheet_rows(page), SAMPLE) if any(cells)]
        for name, page in pages.items()
        if page.sheet_state == "visible"
    }
    filled = [name for name, rows in starts.items() if rows]
    tables = [name for name in filled if sum(any(map(is_value, row)) for row in starts[name]) > 1]
    if len(tables) > 1:
        names = ", ".join(map(repr, tables))
        raise InputError(f"The sheets {names} each hold a table. Choose one with --sheet.")
    if len(filled) > 1:
        notes.append(f"Of its sheets, {(tables or filled)[0]!r} is read.")
    return _gathered(_sheet_rows(pages[(tables or filled)[0]])) if filled else {}


def _sheet_rows(page: Any) -> Iterator[tuple[int, list[str]]]:
    page.reset_dimensions()  # some programs state them wrongly
    width = 0
    for number, values in enumerate(page.iter_rows(values_only=True), 1):
        cells = list(map(_cell_text, values))
        width = max(width, len(cells))
        yield number, cells + [""] * (width - len(cells)) if any(cells) else []


def _cell_text(value: Any) -> str:
    if isinstance(value, float):
        return Stored(repr(value).removesuffix(".0"))
    if isinstance(value, datetime):
        return value.isoformat()
    return "" if value is None else _as_typed(str(value)).strip()
