"""Numbers and dates as people write them, respelt as Python does. Nothing ambiguous is guessed."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

import gpcore.lazy_pandas as pd
from gpcore.errors import unknown
from gpcore.model.columns import GAPS, clock_days, refuse

SAMPLE = 200  # rows from which the layout is worked out
# Only between these is 1.234 taken for a decimal unless the file shows otherwise. A spreadsheet
# that groups thousands with points writes semicolons or tabs.
POINT_DELIMITERS = (",", " ", "|")

_PLAIN = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_CURRENCIES = "$€£¥₹₩₽₺₪"
# A number among signs, accountants' parentheses, a currency or a percent sign.
_DECORATED = re.compile(
    rf"(?P<open>\()?(?P<sign>[+−–-]?)[{_CURRENCIES}]?\s?(?P<late>[−-]?)"
    r"(?P<digits>[0-9.,][0-9.,'’\s]*?)(?P<power>[eE][+-]?[0-9]{1,3})?"
    rf"(?P<last>-?)\s?(?P<unit>[{_CURRENCIES}%]?)(?(open)\))"
)
# By decimal mark, the digits of a number. They may be grouped in threes or, as in India, in twos.
_DIGITS = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:(?:[{other}][0-9]{{2}})*[{other}'’\s][0-9]{{3}})+)"
        rf"(?:[{mark}][0-9]*)?(?<![^0-9][{mark}])(?<!^[{mark}])"  # a lone mark is no number
    )
    for mark, other in (".,", ",.")
}
_DATE = re.compile(
    r"(?P<day>[0-9]{1,4}([/.-])[0-9]{1,2}\2[0-9]{1,4}"
    r"|[0-9]{1,2}[ -][A-Za-z]{3,9}[ -][0-9]{2,4}|[A-Za-z]{3,9} [0-9]{1,2},? [0-9]{4})"
    r"(?:(?:,? +|T)(?P<time>[0-9]{1,2}:[0-9:.]+(?:\s?[AaPp]\.?[Mm]\.?)?)"
    r" ?(?P<zone>Z|[+-][0-9:]+|[A-Z]{3,5})?)?"
)
_ISO_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ T][0-9:.]+ ?(?:Z|[+-][0-9:]+)?)?"  # as pandas reads it
_ORDERS = {"day-first": "%d/%m/%Y", "month-first": "%m/%d/%Y"}
_UNAMBIGUOUS_ORDERS = ("%d/%b/%Y", "%d/%B/%Y", "%b/%d/%Y", "%B/%d/%Y", "%Y/%m/%d")


class StoredNumber(str):
    """A number that a workbook holds as a number, so that its point is certainly a decimal one."""

    __slots__ = ()


class Uncomputed(str):
    """A workbook's formula that has no stored value."""

    __slots__ = ()


def is_value(cell: str) -> bool:
    """Whether a cell is a number, a date or a time, in any spelling."""
    return len(cell) < 100 and bool(_marks(cell) or is_date(cell) or is_time(cell))


def is_gap(cell: str) -> bool:
    return cell.lower() in GAPS


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most of these cells need, if any does."""
    needs = [_marks(cell) for cell in cells if not isinstance(cell, StoredNumber)]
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


def symbols_in(cells: Iterable[str], mark: str) -> str:
    """What these numbers hold besides digits, a decimal point, an exponent and a plain sign."""
    numbers = "".join(cell for cell in cells if not isinstance(cell, StoredNumber) and _marks(cell))
    plain = "0123456789eE+-." if mark == "." else "0123456789eE+-"
    return "".join(sorted(set(numbers).difference(plain)))


def mark_is_unlikely(cells: Sequence[str], mark: str) -> bool:
    """Whether a column's decimal marks more likely separate thousands, as in 3.780 above 920.

    Every marked cell must be readable both ways, and the other cells be in the hundreds.
    """
    marked = [cell for cell in cells if mark in cell]
    if not marked or not all(map(_is_ambiguous, marked)):
        return False
    unmarked = [cell for cell in cells if mark not in cell and _marks(cell)]
    return 100 <= max((abs(float(_number(cell, mark))) for cell in unmarked), default=0) < 1000


def refuse_doubtful_marks(cells: pd.Series, mark: str | None, delimiter: str | None) -> None:
    """Refuse 3,780 or 3.780 where it may be either 3.78 or 3780.

    `mark` is the one that the file's other cells show, if any do.
    """
    doubtful = "" if mark else "," if delimiter in POINT_DELIMITERS else ",."
    if mark_is_unlikely(cells.tolist(), mark or "."):
        doubtful += mark or "."
    for each in doubtful:
        is_doubtful = np.array([each in cell and _is_ambiguous(cell) for cell in cells.tolist()])
        reason = f"could have a decimal {'comma' if each == ',' else 'point'}"
        refuse(cells, is_doubtful, f"{reason} or a thousands separator. Say which with --decimal")


def refuse_units(cells: pd.Series) -> None:
    """Refuse a column of measurements such as 12.5 kg or R$ 1,50, which would be useless as text.

    A few values that repeat, such as 36 months and 60 months, do well as labels. Nor is A17 meant.
    """
    filled = [cell for cell in cells.iloc[:SAMPLE].tolist() if not is_gap(cell)]
    units = {re.sub(r"\s*-?[0-9][0-9.,]*\s*", "#", cell, count=1) for cell in filled}
    if len(units) == 1 and len(set(filled)) > max(len(filled) / 2, 5):
        has_decimals = any(re.search("[0-9][.,][0-9]", cell) for cell in filled)
        if re.fullmatch(r"#\D+|\D+#" if has_decimals else r"#\D+", units.pop()):
            reason = "has a unit. Move that to the header, or name the column with --text"
            refuse(cells, (cells == filled[0]).to_numpy(), reason)


def respell_numbers(cells: pd.Series, mark: str | None, notes: list[str]) -> pd.Series:
    """Each number with a decimal point and no grouping. Other cells stay as they are."""
    _refuse_mixed_units(cells)
    texts = [_number(cell, mark or ".") for cell in cells.tolist()]
    respelt = pd.Series(texts, cells.index, object, cells.name)
    if mark == ",":
        stray = [not isinstance(cell, StoredNumber) and _marks(cell) == "." for cell in cells]
        refuse(cells, np.array(stray), "has a decimal point among decimal commas")
    if (changed := respelt != cells).any():
        before, after = cells[changed].iloc[0], respelt[changed].iloc[0]
        if before.replace(",", ".") != after:
            notes.append(f"In column {cells.name!r}, {before!r} is read as {float(after):.15g}.")
    if time := next(filter(is_time, texts), None):
        notes.append(
            f"Column {cells.name!r} holds times, which count in days: "
            f"{time!r} is {clock_days(time):.6g}."
        )
    return respelt


def respell_dates(
    cells: pd.Series, order: str | None, usual: str | None, notes: list[str]
) -> tuple[pd.Series, str | None]:
    """Each date in ISO form, and what 01/02/2024 means in this column, if anything showed that.

    `order` is the user's option. `usual` is the training file's order, which counts only if the
    cells fit both.
    """
    if order is not None and order not in _ORDERS:
        raise unknown("order of dates", order, _ORDERS)
    others = cells[~cells.astype("string").str.fullmatch(_ISO_DATE).to_numpy(bool)]
    local = others[np.array(list(map(is_date, others)), bool)]
    if local.empty:
        return cells, None
    parts = local.str.extract(_DATE).fillna("")
    days, order = _days(local, parts["day"], order, usual)
    times = parts["time"].map({time: clock_days(time or "0:00") for time in set(parts["time"])})
    refuse(local, ~(times < 1).to_numpy(), "has no valid time of day")
    zones = parts["zone"].mask(parts["zone"].isin(["UTC", "GMT"]), "")
    reason = "names a time zone. Write its offset instead, such as -05:00"
    refuse(local, zones.str.fullmatch("[A-Z]{3,}").to_numpy(bool), reason)
    moments = days + pd.to_timedelta((times * 86_400e6).round().astype("int64"), unit="us")
    written = pd.Series(np.datetime_as_string(moments.to_numpy("datetime64[us]")), local.index)
    if not local.iloc[0].startswith(day := written.iloc[0][:10]):
        notes.append(f"In column {cells.name!r}, {local.iloc[0]!r} is read as {day}.")
    return cells.mask(cells.index.isin(local.index), written + zones), order


def is_date(cell: str) -> bool:
    return bool(_DATE.fullmatch(cell))


def is_time(cell: str) -> bool:
    return ":" in cell and not np.isnan(clock_days(cell))


def _is_ambiguous(cell: str) -> bool:
    """Whether it has a point or comma that could be a decimal mark or separate thousands."""
    has_a_mark = "." in cell or "," in cell
    return has_a_mark and not isinstance(cell, StoredNumber) and _marks(cell) == ".,"


def _refuse_mixed_units(cells: pd.Series) -> None:
    """$12 and €15 cannot be compared. Nor can 12% and a bare 15, which may have lost its sign."""
    units = np.array([re.sub(f"[^{_CURRENCIES}%]", "", c) if _marks(c) else "" for c in cells])
    if not len(marked := units[units != ""]):
        return
    usual = Counter(marked.tolist()).most_common(1)[0][0]
    wrong = (units != "") & (units != usual)
    if usual == "%" and 2 * len(marked) > len(units):
        wrong |= [bool(_PLAIN.fullmatch(cell)) and abs(float(cell)) > 1 for cell in cells]
    refuse(cells, wrong, f"is not in {usual}, as others in its column are. Convert it")


def _days(
    cells: pd.Series, days: pd.Series, order: str | None, usual: str | None
) -> tuple[pd.Series, str | None]:
    """The day of each cell, and the order that had to be settled to read them."""
    if order is None and days.str.match(r"\d{1,2}\.").all():
        order = "day-first"  # nobody writes the month first with dots
    uniform = _with_centuries(cells, days.str.replace(r"[ ,./-]+", "/", regex=True))
    # The order that reads the most cells wins.
    readings = {o: _in_order(uniform, _ORDERS[o]) for o in ([order] if order else _ORDERS)}
    best, *rest = sorted(readings, key=lambda o: (-readings[o].count(), o != usual))
    found = readings[best]
    is_tie = bool(rest) and readings[rest[0]].count() == found.count()
    if is_tie and best != usual:
        reason = "could have the day or the month first. Say which with --dates"
        refuse(cells, (found.notna() & (found != readings[rest[0]])).to_numpy(), reason)
    if order is None:
        _refuse_year_first(cells, days, found)
    refuse(cells, found.isna().to_numpy(), "is not a date like the others in its column")
    return found, None if is_tie else best


def _refuse_year_first(cells: pd.Series, days: pd.Series, found: pd.Series) -> None:
    """24-01-15 fits the day first too, but one year's days would then be strewn over decades."""
    uniform = days.str.replace(r"\W", "/", regex=True)
    other = pd.to_datetime(uniform, format="%y/%m/%d", errors="coerce")
    if other.notna().all() and 3 * (other.max() - other.min()) < found.max() - found.min():
        reason = "may have its year first. Write the year in full, or give the order with --dates"
        refuse(cells, found.notna().to_numpy(), reason)


def _with_centuries(cells: pd.Series, days: pd.Series) -> pd.Series:
    """Days such as 15/06/55, with their years in full. As in Excel, they run from 1930 to 2029."""
    start = r"^(\w{1,2}/\w+/)"  # the day and the month
    if days.str.match(start + "29$").any():
        reason = "could be a century before the other dates. Write its year in full"
        refuse(cells, days.str.match(start + "30$").to_numpy(bool), reason)
    days = days.str.replace(start + "([0-2][0-9])$", r"\g<1>20\2", regex=True)
    return days.str.replace(start + "([3-9][0-9])$", r"\g<1>19\2", regex=True)


def _in_order(texts: pd.Series, order: str) -> pd.Series:
    """The days, with NaT for each that fits neither this order nor one that is never in doubt."""
    days = pd.Series(pd.NaT, texts.index, "datetime64[us]")
    for form in (order, *_UNAMBIGUOUS_ORDERS):
        days = days.fillna(pd.to_datetime(texts[days.isna()], format=form, errors="coerce"))
    return days


def _marks(cell: str) -> str:
    """The decimal marks with which this cell is a number: "." for 0.5, ".," for 1.234 or 7."""
    parts = len(cell) < 100 and _DECORATED.fullmatch(cell)
    return "".join(m for m in ".," if _DIGITS[m].fullmatch(parts["digits"])) if parts else ""


def _number(cell: str, mark: str) -> str:
    """The cell as Python writes it, if it is a number with this decimal mark."""
    parts = _DECORATED.fullmatch(cell) if mark in _marks(cell) else None
    if parts is None or isinstance(cell, StoredNumber) or (mark == "." and _PLAIN.fullmatch(cell)):
        return cell
    digits = re.sub(rf"[^0-9{mark}]", "", parts["digits"]).replace(",", ".")
    negative = parts["open"] or parts["sign"].strip("+") or parts["late"] or parts["last"]
    power = int((parts["power"] or "e0")[1:])
    if parts["unit"] == "%":
        power -= 2
    return ("-" if negative else "") + digits + (f"e{power}" if power else "")
