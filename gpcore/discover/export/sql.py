"""A model as one SQL expression that both SQLite and DuckDB compute.

It reads a CSV file as either engine loads it: SQLite keeps every cell as text, and DuckDB guesses
each column's type.
"""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from gpcore.discover.export.contents import HEADING, Contents, Exportable, calendar_constants
from gpcore.discover.export.expression import (
    Identifiers,
    NamedPart,
    Snippet,
    compose,
    input_title,
    name_parts,
    separated,
    spell,
    title_of,
    verbatim,
    written,
)
from gpcore.discover.export.spellings import Spelling
from gpcore.errors import InputError
from gpcore.escaping import sql_name, sql_string
from gpcore.model.schema import listed
from gpcore.model.variable import Label, Variable

_MAX_PLAIN_LENGTH = 20_000  # characters, beyond which repeated parts get names
_MAX_REPEATED = 30  # characters of a repeated part that needs no name
# Before 3.46, SQLite's parser has a stack of 100, and the user's own query needs some of it.
_MAX_STACK, _MAX_PART_NESTING = 84, 6
# Both engines stop at a height of 1,000, and again the user's own query counts.
_MAX_PART_HEIGHT, _MAX_HEIGHT, _MAX_LENGTH = 100, 400, 1_000_000
_MAX_NAMES, _MAX_STEPS = 1900, 300  # a SELECT of SQLite has at most 2,000 columns
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|\w+\(?|\|\||\S""")

_HAS_A_DIGIT = "CAST({a} AS TEXT) GLOB '*[0-9]*'"
# Text that has a digit but is no number, such as 12 kg. SQLite would cast it to 12, or to 0.
_IS_NO_NUMBER = (
    "{a} GLOB '*[0-9]*' AND ({a} GLOB '*.*.*'\n"
    "OR LTRIM(LTRIM({a}, '+-'), '0123456789.') || 'e' NOT LIKE 'e%')"
)
_IS_TEXT = "LOWER(TYPEOF({a})) IN ('text', 'varchar')"
_IS_TYPED = "LOWER(TYPEOF({a})) IN ('boolean', 'integer', 'bigint', 'real', 'double', 'float')"
_TYPED_AS_TEXT = "TRIM(REPLACE(CAST({a} AS TEXT) || ' ', '.0 ', ''))"  # 7.0 as 7

# The engines share no function for dates, so these compute from ISO text.
_WITHOUT_UTC = (
    "RTRIM(REPLACE(REPLACE(REPLACE({a}, '+00:00', ''), '+0000', ''), '+00', ''), 'Z UTC GMT')"
)
_IS_UNREADABLE_DATE = (  # in another format or time zone. It must not pass for a gap
    "{a} GLOB '*[0-9]*' AND {b} IS NULL\n"
    "OR {c} LIKE '%:%+%' OR {c} LIKE '%:%-%' OR {c} GLOB '*:*[A-Za-z]*'"
)
_NEW_YEAR = (  # days from 1970 to the start of the year a
    "365 * ({a} - 1970) + FLOOR(({a} - 1969) / 4)\n"
    "- FLOOR(({a} - 1901) / 100) + FLOOR(({a} - 1601) / 400)"
)
# Days from the nearest New Year after February to the start of the month a. From March on, every
# five months have 153 days, and the year has 306 days left.
_MONTH_START = "CASE WHEN {a} > 2 THEN FLOOR((153 * {a} - 457) / 5) - 306 ELSE 31 * {a} - 31 END"
_HOUR = "CAST('0' || SUBSTR({a}, 12, 2) AS DOUBLE)"
_SHARE_OF_DAY = (
    f"({_HOUR} * 3600\n+ CAST('0' || SUBSTR({{a}}, 15, 2) AS DOUBLE) * 60\n"
    "+ CAST('0' || SUBSTR({a}, 18) AS DOUBLE)) / 86400"
)


def to_sql(
    model: Exportable,
    *,
    table: str | None = None,
    subquery: bool | None = None,
    probability: Label | None = None,
) -> str:
    """An expression over the table's columns: a number, a class, or one class's probability.

    It is plain arithmetic unless that would be too long or too deep. It then names its parts in a
    subquery, inside a window function. `subquery` asks for either form without the window.
    """
    contents = Contents.of(model)
    if probability is not None:
        contents = contents.odds_against(probability)
    _refuse_names_that_sql_confuses(contents.columns)
    cells = _Cells(contents, table)
    results = contents.translate(_number, cells.input, _operation)
    if probability is not None:
        result = spell("1 / (1 + {a})", *results)
    elif contents.classes:
        result = _most_probable(results, contents.typed_classes)
    else:
        (result,) = results
    if conditions := cells.reasons_for_null():
        cases = [spell("WHEN {a} THEN NULL", condition) for condition in conditions]
        result = compose("CASE\n", *separated("\n", cases), "\nELSE ", result, "\nEND")
    return f"/* {HEADING} */\n{_in_a_form_that_fits(result, subquery, contents.columns)}"


def _in_a_form_that_fits(result: Snippet, subquery: bool | None, columns: list[str]) -> str:
    if subquery is False:
        if result.length > _MAX_LENGTH or result.height > _MAX_HEIGHT:
            raise InputError("This model is too large for SQL with no subquery. Allow one.")
        return written(result, 0)
    is_small = result.length <= _MAX_PLAIN_LENGTH and result.height <= _MAX_HEIGHT
    if subquery is None and is_small and _parser_stack(written(result)) <= _MAX_STACK:
        return written(result, 0)
    names = Identifiers(columns)
    parts, (last,) = name_parts([result], _deserves_a_name, names.new)
    if not parts:
        return written(result, 0)
    in_steps = _in_steps(parts, last, names)
    # DuckDB computes a subquery by a parallel join, which returns the rows in any order. A window
    # makes it take them in the table's order.
    return in_steps if subquery else f"LAG({in_steps}, 0) OVER ()"


def _parser_stack(sql: str) -> int:
    """At least as many entries as SQLite's parser needs on its stack for this expression."""
    # For each open bracket: the entries that it takes, and those of the operators that wait in it.
    brackets, waiting, deepest = [0], [0], 0
    for token in _TOKEN.findall(sql):
        if token == "CASE" or token.endswith("("):
            brackets.append({"(": 1, "CASE": 6}.get(token, 3))
            waiting.append(0)
            deepest = max(deepest, sum(brackets) + sum(waiting))
        elif token in (")", "END"):
            del brackets[-1], waiting[-1]
        elif token in ("WHEN", "THEN", "ELSE"):
            waiting[-1] = 0
        elif token in (",", "+", "-", "*", "/", "||", "<", ">", "=", "AND", "OR"):
            waiting[-1] = min(waiting[-1] + 2, 6)  # two each, at no more than three precedences
    return deepest


def _refuse_names_that_sql_confuses(columns: list[str]) -> None:
    if "" in columns:
        raise InputError("The model reads a column that has no name, which SQL cannot refer to.")
    folded = [column.encode(errors="replace").lower() for column in columns]  # ASCII letters only
    if alike := [one for one, key in zip(columns, folded, strict=True) if folded.count(key) > 1]:
        raise InputError(
            f"SQL ignores case, so it cannot tell the columns {listed(alike)} apart. "
            "Rename one, and fit or parse the model again."
        )


def _deserves_a_name(part: Snippet, mentions: int) -> bool:
    is_repeated = mentions > 1 and part.length > _MAX_REPEATED
    return is_repeated or part.nesting >= _MAX_PART_NESTING or part.height >= _MAX_PART_HEIGHT


def _in_steps(parts: list[NamedPart], result: Snippet, names: Identifiers) -> str:
    """A subquery, each step of which adds the parts that need only the steps before it.

    Without MATERIALIZED, SQLite would put each part back in place of its name, every time.
    """
    steps: dict[int, list[str]] = defaultdict(list)
    for name, part in parts:
        steps[part.stage].append(f"{written(part, 8)} AS {name}")
    if len(parts) > _MAX_NAMES or len(steps) > _MAX_STEPS:
        raise InputError(
            f"This model is too large for SQL: it needs {len(parts):,} named values in "
            f"{len(steps):,} steps, and the limits are {_MAX_NAMES:,} and {_MAX_STEPS}. "
            "Choose a smaller model, or export it to C or Python."
        )
    selects, earlier, source = [], "", ""
    for k in range(len(steps)):
        step, values = names.new(f"step{k + 1}"), ",\n        ".join(steps[k])
        selects.append(f"{step} AS MATERIALIZED (SELECT{earlier}\n        {values}{source})")
        earlier, source = " *,", f"\n    FROM {step}"
    with_steps = ",\n    ".join(selects)
    return f"(WITH\n    {with_steps}\nSELECT {written(result, 0)}{source})"


def _operation(spelling: Spelling, operands: Sequence[Snippet]) -> Snippet:
    return spell(spelling.sql, *operands)


def _number(value: float) -> Snippet:
    """With an exponent, since 2 would be an integer, and 0.5 a DECIMAL in DuckDB."""
    if math.isnan(value):
        return verbatim("CAST(NULL AS DOUBLE)")
    text = repr(float(value)).removesuffix(".0").replace("inf", "1e999")
    return verbatim(text if "e" in text else f"{text}e0")


def _label(label: Label) -> Snippet:
    if isinstance(label, str):
        return verbatim(sql_string(label))
    return _number(label) if isinstance(label, float) else verbatim(str(label).upper())


def _most_probable(scores: list[Snippet], classes: Sequence[Label]) -> Snippet:
    """The last class that beats all before it, so that a tie goes to the first."""
    scores = [s.titled(f"score_{k + 1}") if s.operands else s for k, s in enumerate(scores)]
    cases: list[str | Snippet] = []
    for k in reversed(range(1, len(scores))):
        wins = [spell("{a} > {b}", scores[k], earlier) for earlier in scores[:k]]
        cases += ["\nWHEN ", *separated(" AND ", wins), " THEN ", _label(classes[k])]
    return compose("CASE", *cases, "\nELSE ", _label(classes[0]), "\nEND")


class _Cells:
    """How the table's cells become doubles. What is read twice is the same object both times."""

    def __init__(self, contents: Contents, table: str | None) -> None:
        self.contents, self.table = contents, table
        self.unreadable: list[Snippet] = []  # conditions, added as the inputs are made
        self.input, self.date = cache(self._input), cache(self._date)

    def cell(self, column: str) -> Snippet:
        prefix = "" if self.table is None else f"{sql_name(self.table)}."
        return verbatim(prefix + sql_name(column))

    def text(self, column: str) -> Snippet:
        return spell("TRIM(CAST({a} AS TEXT))", self.cell(column))

    def reasons_for_null(self) -> list[Snippet]:
        """The conditions under which a row has no prediction."""
        unfilled = self.contents.unfilled if self.contents.can_hide_a_gap else []
        gaps = [spell("{a} IS NULL", self.input(variable)) for variable in unfilled]
        return [*self.missing_column(), *self.unreadable, *gaps]

    def missing_column(self) -> list[Snippet]:
        """A condition that stops SQLite if the table lacks a column.

        SQLite takes an unknown "size" for the text 'size', unless a table's name qualifies it. So
        it differs from "SIZE" only if there is no such column. A bad JSON path is SQLite's one way
        to raise an error with a message of our choice.
        """
        cases = []
        for name in self.contents.columns if self.table is None else ():
            other_case = "".join(c.swapcase() if c.isascii() else c for c in name)
            if other_case != name:
                is_missing = spell("{a} <> {b}", self.cell(name), self.cell(other_case))
            elif name in self.contents.schema.levels(name):
                continue
            else:
                is_missing = spell("CAST({a} AS TEXT) = {b}", self.cell(name), _label(name))
            cases.append(spell("WHEN {a} THEN {b}", is_missing, _label(f"no such column: {name}")))
        if not cases:
            return []
        path = compose("CASE\n", *separated("\n", cases), "\nELSE '$'\nEND")
        return [spell("/* fails if a column is missing */ JSON_EXTRACT('0', {a}) IS NULL", path)]

    def _input(self, variable: Variable) -> Snippet:
        read = {"number": self.from_number, "text": self.from_text, "date": self.from_date}
        return read[variable.kind](variable).titled(input_title(variable))

    def from_number(self, variable: Variable) -> Snippet:
        """A cell with no digit is true, false or a gap."""
        column = variable.column
        cell = source = self.cell(column)
        if replacements := self.contents.number_replacements(column):
            source = self.plain_number(column, replacements)
        lowered = spell("LOWER(TRIM(CAST({a} AS TEXT)))", source)
        self.unreadable.append(spell(_IS_NO_NUMBER, lowered))
        value = spell("CAST({a} AS DOUBLE)", source)
        fill = verbatim("NULL") if variable.fill is None else _number(variable.fill)
        if (code := self.contents.schema.reading(column).gap_code) is not None:
            value = spell("COALESCE(NULLIF({a}, {b}), {c})", value, _number(code), fill)
        word = spell(
            "CASE {a} WHEN 'true' THEN 1e0 WHEN 'false' THEN 0e0 ELSE {b} END", lowered, fill
        )
        return spell(f"CASE WHEN {_HAS_A_DIGIT} THEN {{b}}\nELSE {{c}}\nEND", cell, value, word)

    def plain_number(self, column: str, replacements: dict[str, str]) -> Snippet:
        """Text such as $1,234.50 as 1234.50. A cell that is already a number stays as it is."""
        cell, text = self.cell(column), self.text(column)
        # A thousands separator without three digits after it is a decimal mark.
        separator = "." if replacements[","] == "." else ","
        is_stray = (
            f"{{b}} GLOB '*[0-9]{separator}*' AND NOT {{b}} GLOB '*{separator}[0-9][0-9][0-9]*'"
        )
        self.unreadable.append(spell(f"{_IS_TEXT} AND {is_stray}", cell, text))
        if self.contents.schema.reading(column).symbols == ".":
            # Training had whole numbers such as 3.780, which DuckDB loads as 3.78 unless told.
            self.unreadable.append(spell(f"NOT {_IS_TEXT} AND {{b}} GLOB '*.*[1-9]*'", cell, text))
        template = f"CASE WHEN {_IS_TEXT}\nTHEN {{b}}\nELSE {{c}}\nEND"
        plain = spell(template, cell, _replaced(text, replacements), text)
        return plain.titled(title_of(column, "plain"))

    def from_text(self, variable: Variable) -> Snippet:
        cell = self.cell(variable.column)
        constants, default = self.contents.text_constants(variable)
        text = _replaced(spell("CAST({a} AS TEXT)", cell), {"\N{NO-BREAK SPACE}": " "})
        text = spell("TRIM({a})", text)
        if self.contents.schema.reading(variable.column).any_case:
            text = spell("LOWER({a})", text)
        if "" in constants:
            text = spell("COALESCE({a}, '')", text)
        value = _case(text, constants, default)
        if not (typed := self.contents.typed_constants(variable)):
            return value
        # SQLite stores a truth value as 1 or 0.
        digits = {"true": "1", "false": "0"}
        typed = {digits[word]: typed[word] for word in digits if word in typed} | typed
        if_typed = _case(spell(_TYPED_AS_TEXT, cell), typed, default)
        template = f"CASE WHEN {_IS_TYPED} AND {{a}} IS NOT NULL\nTHEN {{b}}\nELSE {{c}}\nEND"
        return spell(template, cell, if_typed, value)

    def from_date(self, variable: Variable) -> Snippet:
        value = self.date(variable.column)[variable.part]
        if lookup := variable.lookup:
            return _case(value, calendar_constants(lookup), lookup.default)
        if variable.fill is None:
            return value
        return spell("COALESCE({a}, {b})", value, _number(variable.fill))

    def _date(self, column: str) -> dict[str, Snippet]:
        """Each part of a date, which is NULL for a gap."""

        def named(what: str, template: str, *operands: Snippet) -> Snippet:
            return spell(template, *operands).titled(title_of(column, what))

        text = self.text(column)
        if order := dict(self.contents.schema.spellings).get(column):
            text = _as_iso(text, day_first=order == "day-first")
        iso = named("iso", "CASE WHEN {a} LIKE '____-__-__%' THEN {a} END", text)
        utc = named("utc", _WITHOUT_UTC, iso)
        self.unreadable.append(spell(_IS_UNREADABLE_DATE, text, iso, utc))
        year = named("year", "CAST(SUBSTR({a}, 1, 4) AS DOUBLE)", iso)
        month = named("month", "CAST(SUBSTR({a}, 6, 2) AS DOUBLE)", iso)
        nearest_year = spell("{a} + CASE WHEN {b} > 2 THEN 1 ELSE 0 END", year, month)
        starts = spell(_NEW_YEAR, nearest_year), spell(_MONTH_START, month)
        day = named("day", "{a}\n+ {b}\n+ CAST(SUBSTR({c}, 9, 2) AS DOUBLE) - 1", *starts, iso)
        days = spell("{a}\n+ {b}", day, spell(_SHARE_OF_DAY, utc))
        start, end = spell(_NEW_YEAR, year), spell(_NEW_YEAR, spell("{a} + 1", year))
        return {
            "days": days,
            # Day 0 was a Thursday. Adding a million weeks keeps the remainder positive.
            "weekday": spell("({a} + 7000003) % 7 + 1", day),
            "month": month,
            "hour": spell(_HOUR, utc),
            "year_part": spell("({a} - {b})\n/ ({c} - {b})", days, start, end),
        }


def _as_iso(text: Snippet, day_first: bool) -> Snippet:
    """Text such as 1/2/2024 or 01.02.2024 10:30 in ISO form. Any other stays as it is."""
    local = _replaced(text, {".": "/", "-": "/"})
    local = spell("CASE WHEN {a} LIKE '_/%' THEN '0' ELSE '' END || {a}", local)
    padded = (
        "SUBSTR({a}, 1, 3) || CASE WHEN {a} LIKE '__/_/%' THEN '0' ELSE '' END || SUBSTR({a}, 4)"
    )
    day, month = (1, 4) if day_first else (4, 1)
    template = (
        "CASE WHEN {a} GLOB '??/??/????' OR {a} GLOB '??/??/???? ??:??'\n"
        "OR {a} GLOB '??/??/???? ??:??:??'\n"
        f"THEN SUBSTR({{a}}, 7, 4) || '-' || SUBSTR({{a}}, {month}, 2) || '-'\n"
        f"|| SUBSTR({{a}}, {day}, 2) || SUBSTR({{a}}, 11)\nELSE {{b}}\nEND"
    )
    return spell(template, spell(padded, local), text)


def _replaced(text: Snippet, replacements: dict[str, str]) -> Snippet:
    for old, new in replacements.items():
        text = spell("REPLACE({a}, {b}, {c})", text, _label(old), _label(new))
    return text


def _case(key: Snippet, constants: dict[str, float] | dict[int, float], default: float) -> Snippet:
    if not constants:
        return _number(default)
    cases: list[str | Snippet] = []
    for level, constant in constants.items():
        cases += ["\nWHEN ", _label(level), " THEN ", _number(constant)]
    return compose("CASE ", key, *cases, "\nELSE ", _number(default), "\nEND")
