"""Keeping users' text as text in LaTeX and in spreadsheets."""

import csv
import io
import re
from typing import Any

import pandas as pd

_LATEX = {
    **{character: "\\" + character for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # after \\ they would be its options
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")


def latex_text(text: str) -> str:
    """LaTeX that typesets `text` as it is, outside mathematics."""
    return "".join(_LATEX.get(c, c) if c.isprintable() else " " for c in text)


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
