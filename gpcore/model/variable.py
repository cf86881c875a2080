"""One input of a formula, and how inputs, names and labels are written in its text."""

import re
from typing import Literal, NamedTuple

from gpcore.engine.operators import CODES
from gpcore.model.grammar import BARE, CONSTANTS
from gpcore.pickling import stored

Kind = Literal["number", "date", "text"]
# What a formula may read of a date. Monday and January are 1, and the hour runs from 0 to 23.
# `year_part` is the share of its year that has passed, from 0 up to 1.
DatePart = Literal["days", "weekday", "month", "hour", "year_part"]
DATE_PARTS: tuple[DatePart, ...] = ("days", "weekday", "month", "hour", "year_part")
CALENDAR_LEVELS = {"weekday": range(1, 8), "month": range(1, 13), "hour": range(24)}
Label = str | bool | int | float  # of a class
_PLACEHOLDER = " unread level "
_RESERVED = {*CODES, *CONSTANTS, "ln", "is", "days", "fill"}  # a column of this name is quoted


@stored("lookup")
class Lookup(NamedTuple):
    """A constant for each level. Any other level, and a gap, gets the default."""

    levels: tuple[str, ...]  # of a date's part: whole numbers, written out
    values: tuple[float, ...]
    default: float


@stored("variable")
class Variable(NamedTuple):
    """A column's numbers, a part of its dates, whether it is `level`, or a constant per level."""

    column: str
    kind: Kind = "number"
    level: str = ""
    fill: float | None = None  # stands in for a missing number or date
    gaps: bool = False  # the training column had some, so the formula shows `fill`
    part: DatePart = "days"
    lookup: Lookup | None = None

    @property
    def source(self) -> str:
        """What is read of the table, as a formula writes it: `area` or `weekday(sold)`."""
        name = written(self.column)
        return f"{self.part}({name})" if self.kind == "date" else name

    @property
    def brief(self) -> str:
        """As a formula writes it, but without a lookup's constants."""
        return f"lookup({self.source}, …)" if self.lookup else str(self)

    @property
    def as_printed(self) -> "Variable":
        """What the parser reads back from its text, which shows a fill only if there were gaps."""
        if self.lookup:
            return self._replace(level="", fill=None, gaps=False)
        return self if self.gaps else self._replace(fill=None)

    @property
    def needs_a_value(self) -> bool:
        """Whether it is a number or a date with no fill, so that a gap leaves no prediction."""
        return self.kind != "text" and not self.lookup and self.fill is None

    @property
    def levels(self) -> tuple[str, ...]:
        """The labels of a text column that it tests for."""
        if self.kind != "text":
            return ()
        return self.lookup.levels if self.lookup else (self.level,)

    def __str__(self) -> str:
        if self.lookup:
            levels, values, default = self.lookup
            keys = [quoted(level, '"') if self.kind == "text" else level for level in levels]
            entries = "".join(
                f"{key}: {float(value)!r}, " for key, value in zip(keys, values, strict=True)
            )
            return f"lookup({self.source}, {entries}else: {float(default)!r})"
        if self.kind == "text":
            return "is({}, {})".format(self.source, quoted(self.level, '"'))
        if self.gaps and self.fill is not None:
            return f"fill({self.source}, {float(self.fill)!r})"
        return self.source


def placeholder(number: int) -> str:
    """Stands for a level whose name is withheld. No label equals it: none starts with a space."""
    return f"{_PLACEHOLDER}{number:07}"


def is_placeholder(level: str) -> bool:
    return level.startswith(_PLACEHOLDER)


def written(column: str) -> str:
    """A column's name in a formula: in backticks, unless it is a plain word with no other use."""
    plain = re.fullmatch(BARE, column) and column not in _RESERVED
    return column if plain else quoted(column, "`")


def written_label(label: Label) -> str:
    """A class, as a classifier's formula writes it."""
    if isinstance(label, str):
        return quoted(label, '"')
    return repr(label).lower()


def quoted(text: str, mark: str) -> str:
    """`text` between two marks, on one line and with no control character."""
    text = text.replace("\\", "\\\\").replace(mark, "\\" + mark)
    return mark + "".join(c if c.isprintable() else f"\\u{{{ord(c):x}}}" for c in text) + mark


def unquoted(text: str) -> str:
    """The inverse of `quoted`."""
    escape = r"""\\(?:([\\`"'])|u\{((?:10|[0-9a-f])?[0-9a-f]{1,4})\})"""
    return re.sub(escape, lambda found: found[1] or chr(int(found[2], 16)), text[1:-1])
