"""Numbers and dates as people write them, respelt as Python does. Nothing ambiguous is guessed."""

import re
from collections.abc import Iterable
from itertools import product

import numpy as np
import pandas as pd

from gpcore.errors import unknown
from gpcore.model.columns import GAPS, refuse

_PLAIN = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_DECORATED = re.compile(
    r"(?P<open>\()?(?P<sign>[+−–-]?)[$€£¥]?\s?(?P<late>[−-]?)(?P<digits>[0-9.,][0-9.,'’\s]*?)"
    r"(?P<power>[eE][+-]?[0-9]{1,3})?(?P<last>-?)\s?(?P<unit>[$€£¥%]?)(?(open)\))"
)
_DIGITS = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:(?:[{other}][0-9]{{2}})*[{other}'’\s][0-9]{{3}})+)"
        rf"(?:[{mark}][0-9]*)?(?<![^0-9][{mark}])(?<!^[{mark}])"
    )
    for mark, other in (".,", ",.")
}
_DATE = re.compile(
    r"(?:[0-9]{1,4}([/.-])[0-9]{1,2}\1[0-9]{1,4}"
    r"|[0-9]{1,2}[ -][A-Za-z]{3,9}[ -][0-9]{2,4}|[A-Za-z]{3,9} [0-9]{1,2},? [0-9]{4})"
    r"(?:[ T][0-9]{1,2}:[0-9:.]+(?: ?[AP]M|Z|[+-][0-9:]+)?)?"
)
_ORDERS = {"day-first": "%d/%m/", "month-first": "%m/%d/"}
_NAMED = ("%d/%b/", "%d/%B/", "%b/%d/", "%B/%d/")
_TIMES = ("", "/%H:%M", "/%H:%M:%S", "/%I:%M/%p", "/%I:%M:%S/%p")


class Stored(str):
    """A number that a workbook holds as a number, so that its point is certainly a decimal one."""

    __slots__ = ()


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a date, in any spelling."""
    return len(cell) < 100 and bool(_marks(cell) or _DATE.fullmatch(cell))


def is_gap(cell: str) -> bool:
    return cell.lower() in GAPS


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most of these cells need, if any does."""
    needs = [_marks(cell) for cell in cells if not isinstance(cell, Stored)]
    return max(".,", key=needs.count) if "." in needs or "," in needs else None


def plain_numbers(cells: list[str]) -> np.ndarray | None:
    """The usual column, quickly: every cell is a finite number as Python writes it."""
    if re.search(r"[^0-9.eE+-]", "".join(cells)):
        return None
    try:
        values = np.array(cells, float)
    except ValueError:
        return None
    return values if np.isfinite(values).all() else None


def respell_numbers(cells: pd.Series, mark: str | None, notes: list[str]) -> pd.Series:
    """Each number with a decimal point and no grouping. Other cells stay as they are."""
    if mark is None:
        doubtful = np.array(["," in cell and _marks(cell) == ".," for cell in cells])
        reason = "could have a decimal comma or a thousands separator. Say which with --decimal"
        refuse(cells, doubtful, reason)
    respelt = cells.map(lambda cell: _number(cell, mark or "."))
    if mark == ",":
        stray = [not isinstance(cell, Stored) and _marks(cell) == "." for cell in cells]
        refuse(cells, np.array(stray), "has a decimal point among decimal commas")
    if (changed := respelt != cells).any():
        before, after = cells[changed].iloc[0], respelt[changed].iloc[0]
        if before.replace(",", ".") != after:
            notes.append(f"In column {cells.name!r}, {before!r} is read as {float(after):.15g}.")
    return respelt


def respell_dates(cells: pd.Series, order: str | None, notes: list[str]) -> pd.Series:
    """Each date in ISO form. `order` says what 01/02/2024 means."""
    if order is not None and order not in _ORDERS:
        raise unknown("order of dates", order, _ORDERS)
    local = cells[[bool(_DATE.fullmatch(c)) and not re.match(r"\d{4}-\d\d-\d\d", c) for c in cells]]
    if local.empty:
        return cells
    dotted = local.str.match(r"\d+\.").all()  # nobody writes the month first with dots
    orders = [order] if order else ["day-first"] if dotted else list(_ORDERS)
    uniform = local.str.replace(r"[ ,./-]+", "/", regex=True)
    readings = sorted((_times(uniform, _ORDERS[o]) for o in orders), key=lambda r: -r.count())
    best, other = readings[0], readings[-1]
    if best.count() == other.count():
        reason = "could have the day or the month first. Say which with --dates"
        refuse(local, (best.notna() & (best != other)).to_numpy(), reason)
    refuse(local, best.isna().to_numpy(), "is not a date like the others in its column")
    notes.append(f"In column {cells.name!r}, {local.iloc[0]!r} is read as {best.iloc[0]:%Y-%m-%d}.")
    return cells.mask(cells.index.isin(local.index), best.map(pd.Timestamp.isoformat))


def is_date(cell: str) -> bool:
    return bool(_DATE.fullmatch(cell))


def _times(cells: pd.Series, order: str) -> pd.Series:
    times = pd.Series(pd.NaT, cells.index, "datetime64[us]")
    forms = ["".join(parts) for parts in product((order, *_NAMED), ("%y", "%Y"))]
    for form, time in product([*forms, "%Y/%m/%d"], _TIMES):
        if (left := cells[times.isna()]).empty:
            break
        times = times.fillna(pd.to_datetime(left, format=form + time, errors="coerce"))
    return times


def _marks(cell: str) -> str:
    """The decimal marks with which this cell is a number."""
    parts = len(cell) < 100 and _DECORATED.fullmatch(cell)
    return "".join(m for m in ".," if _DIGITS[m].fullmatch(parts["digits"])) if parts else ""


def _number(cell: str, mark: str) -> str:
    parts = _DECORATED.fullmatch(cell) if mark in _marks(cell) else None
    if parts is None or isinstance(cell, Stored) or (mark == "." and _PLAIN.fullmatch(cell)):
        return cell
    digits = re.sub(rf"[^0-9{mark}]", "", parts["digits"]).replace(",", ".")
    negative = parts["open"] or parts["sign"].strip("+") or parts["late"] or parts["last"]
    power = int((parts["power"] or "e0")[1:]) - 2 * (parts["unit"] == "%")
    return "-" * bool(negative) + digits + (f"e{power}" if power else "")
