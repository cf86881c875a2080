"""Keeping users' text as text in LaTeX and in spreadsheets."""

import csv
import io
import re
from typing import Any

import pandas as pd

_LATEX_ESCAPES = {character: "\\" + character for character in "#$%&_{}"}  # work in any mode
_LATEX_SYMBOLS = {
    "<": "{<}",
    ">": "{>}",
    "|": "{|}",
    "\\": r"{\backslash}",
    "^": r"{\wedge}",
    "~": r"{\sim}",
}
_LATEX_SPECIAL = re.compile(f"([{re.escape(''.join(_LATEX_ESCAPES | _LATEX_SYMBOLS))}])")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")


def latex_text(text: str) -> str:
    """LaTeX that typesets `text` as it is, outside mathematics."""
    # After the \\ that ends a table's row, a bare [ or * would be read as its option.
    return re.sub(r"[][*]", r"{\g<0>}", _escaped(text, plain="{}", symbol="${}$"))


def latex_text_in_math(text: str) -> str:
    """The same inside mathematics. MathJax runs no command within a text, so symbols go between."""
    return "{" + _escaped(text, plain=r"\text{{{}}}", symbol="{}") + "}"


def _escaped(text: str, plain: str, symbol: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text)
    return "".join(
        symbol.format(_LATEX_SYMBOLS[part])
        if part in _LATEX_SYMBOLS
        else _LATEX_ESCAPES.get(part) or plain.format(part)
        for part in _LATEX_SPECIAL.split(printable)
        if part
    )


def csv_bytes(table: pd.DataFrame) -> bytes:
    """UTF-8 CSV, without the index. Text that a spreadsheet would run gets a leading apostrophe."""
    output = io.StringIO()
    for row in (table.columns, *table.itertuples(index=False, name=None)):
        line = io.StringIO()
        # With CRLF as its line end, the writer quotes a cell that holds either character.
        csv.writer(line, lineterminator="\r\n").writerow(map(_cell, row))
        output.write(line.getvalue()[:-2] + "\n")
    return output.getvalue().encode(errors="backslashreplace")


def _cell(value: Any) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    text = str(value)
    inert = pd.api.types.is_number(value) or _NUMBER.fullmatch(text) or not _FORMULA.match(text)
    return text if inert else "'" + text
