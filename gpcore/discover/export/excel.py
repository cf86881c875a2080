"""A model as the formula of a cell, in functions that Excel 2013 and LibreOffice both have."""

import math
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import count
from typing import Any

from gpcore.discover.export.contents import Contents, Exportable, calendar_constants
from gpcore.discover.export.expression import (
    Snippet,
    compose,
    name_parts,
    separated,
    spell,
    verbatim,
    written,
)
from gpcore.discover.export.spellings import Spelling
from gpcore.discover.read.cells import column_number
from gpcore.errors import InputError
from gpcore.escaping import excel_string
from gpcore.model.schema import column_names, listed
from gpcore.model.variable import CALENDAR_LEVELS, DatePart, Label, Variable

# Excel's limits.
MAX_LENGTH, MAX_NESTING = 8192, 64
_MAX_ARGUMENTS, _LAST_COLUMN, _LAST_ROW = 254, 16_384, 1_048_576
_LARGEST = "9.99999999999999E+307"

_MAX_REPEATED = 100  # characters of an operand that a protection may write twice in one cell
_PART_LENGTH, _PART_NESTING, _PART_REPEATED = 600, 16, 30  # beyond these, a part gets its own cell
_LIST_LENGTH = 2000  # characters of a lookup's levels and constants in one pair of arrays

_DATE_PARTS: dict[DatePart, str] = {
    "days": "{a}-DATE(1970,1,1)",
    "weekday": "WEEKDAY({a},2)",
    "month": "MONTH({a})",
    "hour": "HOUR({a})",
    "year_part": "({a}-DATE(YEAR({a}),1,1))/(DATE(YEAR({a})+1,1,1)-DATE(YEAR({a}),1,1))",
}
# The value b of the cell a, or c for a gap. An empty cell would count as 0, so it is made an error,
# as text such as NA is already.
_FILLED = 'IFERROR(IF({a}="",NA(),{b}),{c})'
_FILLED_OR_CODED = 'IFERROR(IF(OR({a}="",{a}={d}),NA(),{b}),{c})'
# A cell that has a digit but no value, such as 12 kg, must not pass for a gap.
_IS_UNREADABLE = "ISERROR({b})*COUNT(FIND({0,1,2,3,4,5,6,7,8,9},{a}))"


class TooLongForACell(InputError):
    """The formula fits only in several cells. `free_column` is the first after the table's."""

    free_column: str


def to_excel(
    model: Exportable,
    *,
    columns: Iterable[Any] | None = None,
    row: int = 2,
    split_at: str | None = None,
    probability: Label | None = None,
) -> str:
    """The formula for `row` of a sheet whose headers, from column A on, are `columns`.

    With `split_at`, formulas for the cells from that column on, with tabs between them.
    """
    if isinstance(row, bool) or not isinstance(row, int) or not 1 <= row <= _LAST_ROW:
        raise InputError(f"row must be a whole number from 1 to {_LAST_ROW:,}, not {row!r:.60}.")
    contents = Contents.of(model)
    headers = _headers(contents, columns)
    cells = {name: verbatim(f"{at}{row}") for name, at in _layout(contents, headers).items()}
    result = _CellFormula(contents, cells, in_one_cell=split_at is None).result(probability)
    if split_at is None:
        if not _fits(result):
            raise _too_long(result, _letters(len(headers) + 1))
        return "=" + written(result)

    free = (f"{_letters(place)}{row}" for place in count(_first_free(split_at, len(headers))))
    # The result gets the last cell, so it must not also be named as a part.
    parts, (result,) = name_parts([result.titled("")], _deserves_a_cell, lambda _: next(free))
    next(free)  # the result needs a column too
    formulas = [*(part.expression for part in parts), result]
    if not all(map(_fits, formulas)):
        raise InputError("One step of this model is too long for a cell. Export it to C or Python.")
    return "\t".join("=" + written(formula) for formula in formulas)


def excel_instructions(
    model: Exportable, columns: Iterable[Any] | None, split_at: str | None
) -> str:
    """Where to paste what `to_excel` gives, and in which columns it expects its inputs."""
    contents = Contents.of(model)
    layout = _layout(contents, _headers(contents, columns))
    places = ", ".join(f"{name!r} in {letters}" for name, letters in layout.items())
    paste = "Paste it into a free cell of row 2, and fill down."
    if split_at:
        paste = f"Paste it into {split_at.upper()}2, and fill down. The last cell is the result."
    return f"{paste} It reads {places}." if places else paste


def _headers(contents: Contents, columns: Iterable[Any] | None) -> tuple[str, ...]:
    if isinstance(columns, str):
        raise InputError(f"columns must be a list of names, not the text {columns!r:.60}.")
    if columns is None:
        return contents.schema.header or contents.schema.columns
    return column_names(columns)


def _layout(contents: Contents, headers: Sequence[str]) -> dict[str, str]:
    needed = contents.columns
    if missing := [name for name in needed if name not in headers]:
        raise InputError(
            f"The model reads {listed(missing)}, which the sheet lacks. "
            f"Its columns are {listed(headers)}."
        )
    if repeated := [name for name in needed if headers.count(name) > 1]:
        raise InputError(f"More than one column is named {listed(repeated)}. Rename them.")
    return {name: _letters(headers.index(name) + 1) for name in needed}


def _letters(place: int) -> str:
    """A for 1, and AA for 27."""
    if place > _LAST_COLUMN:
        raise InputError(f"This needs more than the {_LAST_COLUMN:,} columns that a sheet has.")
    letters = ""
    while place:
        place, digit = divmod(place - 1, 26)
        letters = chr(ord("A") + digit) + letters
    return letters


def _first_free(letters: str, n_headers: int) -> int:
    if not (isinstance(letters, str) and re.fullmatch("[A-Za-z]{1,3}", letters)):
        raise InputError(f"Split at a column's letters, such as 'H', not at {letters!r:.60}.")
    place = column_number(letters.upper())
    if place <= n_headers:
        raise InputError(
            f"Column {letters} holds the table. Split at {_letters(n_headers + 1)} or after it."
        )
    return place


def _fits(formula: Snippet) -> bool:
    if formula.length >= MAX_LENGTH or formula.nesting >= MAX_NESTING:
        return False
    return len(written(formula).encode("utf-16-le")) // 2 < MAX_LENGTH  # an emoji counts as two


def _too_long(formula: Snippet, free_column: str) -> TooLongForACell:
    if formula.nesting >= MAX_NESTING:
        cause = f"nests deeper than the {MAX_NESTING} levels that Excel allows"
    else:
        cause = f"is longer than the {MAX_LENGTH:,} characters that Excel allows"
    error = TooLongForACell(
        f"The formula {cause} in a cell. Spread it over several cells, from the sheet's first free "
        f"column on: to_excel(split_at={free_column!r}), or gpcore export with --split-at "
        f"{free_column}. Or choose a smaller model."
    )
    error.free_column = free_column
    return error


def _deserves_a_cell(part: Snippet, mentions: int) -> bool:
    is_repeated = mentions > 1 and part.length > _PART_REPEATED
    return is_repeated or part.length > _PART_LENGTH or part.nesting > _PART_NESTING


def _number(value: float) -> Snippet:
    """Excel has no infinity, and refuses a formula with a number outside its range."""
    if math.isnan(value):
        return verbatim("NA()")
    if abs(value) > float(_LARGEST):
        return verbatim(_LARGEST if value > 0 else f"-{_LARGEST}")
    if abs(value) < sys.float_info.min:
        return verbatim("0")
    return verbatim(repr(float(value)).removesuffix(".0").upper())


def _label(label: Label) -> Snippet:
    if isinstance(label, bool):
        return verbatim(str(label).upper())
    if isinstance(label, str) or (isinstance(label, int) and abs(label) >= 10**15):
        return verbatim(excel_string(str(label)))  # a cell keeps 15 digits of a number
    return _number(label)


def _array(items: Iterable[str]) -> Snippet:
    return verbatim("{" + ",".join(items) + "}")


class _CellFormula:
    """A model in terms of one row's cells."""

    def __init__(self, contents: Contents, cells: dict[str, Snippet], in_one_cell: bool) -> None:
        self.contents, self.cells, self.in_one_cell = contents, cells, in_one_cell
        self.may_fail: set[Snippet] = set()  # the parts whose errors no IFERROR may swallow
        self.bare_cells: dict[Snippet, Snippet] = {}  # A2+0, and its A2
        self.unreadable: dict[Snippet, Snippet] = {}  # by cell, the test for that
        self.text = cache(self._text)

    def result(self, probability: Label | None) -> Snippet:
        contents = self.contents if probability is None else self.contents.odds_against(probability)
        *others, last = contents.translate(_number, self.input, self.operation)
        if tests := separated("+", self.unreadable.values()):
            last = compose("IF(", *tests, ",NA(),", last, ")")
        if probability is not None:
            return self.guarded(spell("1/(1+{a})", last))
        if contents.classes:
            return self.guarded(_most_probable([*others, last], contents.classes))
        return self.guarded(last)

    def guarded(self, result: Snippet) -> Snippet:
        """#N/A if a number with no fill is missing, or is not a number."""
        needed = [self.cells[c] for c in dict.fromkeys(v.column for v in self.contents.unfilled)]
        for start in range(0, len(needed), _MAX_ARGUMENTS):
            cells = needed[start : start + _MAX_ARGUMENTS]
            empty = separated(",", [spell('{a}=""', cell) for cell in cells])
            total = separated("+", cells) if len(cells) > 1 else [cells[0], "+0"]
            result = compose("IF(OR(", *empty, ",ISERROR(", *total, ")),NA(),", result, ")")
        return result

    def if_readable(self, cell: Snippet, number: Snippet, filled: Snippet) -> Snippet:
        """In one cell the test is left to `result`, where no protection can catch its error."""
        if self.contents.schema.order == "unknown":  # a formula that was typed stays short
            return filled.titled("filled")
        test = spell(_IS_UNREADABLE, cell, number)
        if not self.in_one_cell:
            return spell("IF({a},NA(),{b})", test, filled).titled("filled")
        self.unreadable[cell] = test
        return filled

    def operation(self, spelling: Spelling, operands: Sequence[Snippet]) -> Snippet:
        template = spelling.excel
        operand_may_fail = not self.may_fail.isdisjoint(operands)
        repeats_much = any(
            template.count(slot) > 1 and operand.length > _MAX_REPEATED
            for slot, operand in zip(("{a}", "{b}", "{c}"), operands, strict=False)
        )
        if self.in_one_cell and repeats_much and not operand_may_fail:
            template = spelling.excel_catching or template
        # A2+0 makes a number of TRUE or "12". Only MAX, MIN and = need that, so others read A2.
        if not re.search("M(AX|IN)|=", template):
            operands = [self.bare_cells.get(operand, operand) for operand in operands]
        result = spell(template, *operands)
        if operand_may_fail or spelling.excel_may_fail:
            self.may_fail.add(result)
        return result

    def input(self, variable: Variable) -> Snippet:
        if variable.kind == "text":
            return self.from_text(variable)
        if variable.kind == "date":
            return self.from_date(variable)
        cell = self.cells[variable.column]
        value = spell("{a}+0", cell)
        if replacements := self.contents.number_replacements(variable.column):
            text = _substituted(cell, replacements)
            value = spell('IF(ISTEXT({a}),NUMBERVALUE({b},".",","),{c})', cell, text, value)
        else:
            self.bare_cells[value] = cell
        if variable.fill is None:
            return value
        operands = cell, value, _number(variable.fill)
        if (code := self.contents.schema.reading(variable.column).gap_code) is None:
            return self.if_readable(cell, value, spell(_FILLED, *operands))
        return self.if_readable(cell, value, spell(_FILLED_OR_CODED, *operands, _number(code)))

    def from_date(self, variable: Variable) -> Snippet:
        cell = self.cells[variable.column]
        value, fill = spell(_DATE_PARTS[variable.part], cell), variable.fill
        if lookup := variable.lookup:
            levels, constants = CALENDAR_LEVELS[variable.part], calendar_constants(lookup)
            choices = [_number(constants.get(level, lookup.default)) for level in levels]
            place = spell("{a}+1", value) if levels[0] == 0 else value
            value = compose("CHOOSE(", *separated(",", [place, *choices]), ")")
            fill = lookup.default
        if fill is None:
            return value
        filled = spell(_FILLED, cell, value, _number(fill))
        return self.if_readable(cell, spell("{a}+0", cell), filled)

    def from_text(self, variable: Variable) -> Snippet:
        """Levels are compared by EXACT, since = ignores case, and MATCH reads * as a wildcard."""
        any_case = self.contents.schema.reading(variable.column).any_case
        constants, default = self.contents.text_constants(variable)
        # On opening a CSV file, a spreadsheet turns True into TRUE, and 07 into 7.
        for typed, value in self.contents.typed_constants(variable).items():
            if typed not in ("true", "false") or typed in map(str.lower, variable.levels):
                constants.setdefault(typed if any_case else typed.upper(), value)
        text = self.text(variable.column, any_case, any(" " in level for level in constants))
        result, listable = _number(default), []
        for level, value in constants.items():
            if any_case and level != level.lower():  # Excel's LOWER leaves no capital, even É
                continue
            literal = excel_string(level)
            # An array holds only plain literals, not those that are joined from pieces.
            if variable.lookup and literal == '"{}"'.format(level.replace('"', '""')):
                listable.append((literal, written(_number(value))))
            else:
                operands = text, verbatim(literal), _number(value), result
                result = spell("IF(EXACT({a},{b}),{c},{d})", *operands)
        for entries in _in_lists(listable):
            levels, values = zip(*entries, strict=True)
            # 1/EXACT is an error for every level but the cell's, and LOOKUP passes over errors.
            template = "IFERROR(LOOKUP(2,1/EXACT({a},{b}),{c}),{d})"
            result = spell(template, text, _array(levels), _array(values), result)
        return result.titled("lookup") if variable.lookup else result

    def _text(self, column: str, any_case: bool, has_spaces: bool) -> Snippet:
        """A cell as `Contents.text_constants` expects it, in as few steps as its levels need."""
        cell = self.cells[column]
        if any_case or has_spaces:
            cell = _substituted(cell, {"\N{NO-BREAK SPACE}": " "})
        text = spell("TRIM({a})", cell)
        if has_spaces:
            # TRIM also closes up inner runs of spaces. A cell that has one is compared as it is.
            text = spell("IF(ISNUMBER(FIND({b},{a})),{b},{a})", cell, text)
        return spell("LOWER({a})", text) if any_case else text


def _substituted(text: Snippet, replacements: dict[str, str]) -> Snippet:
    for old, new in replacements.items():
        text = spell("SUBSTITUTE({a},{b},{c})", text, _label(old), _label(new))
    return text


def _in_lists(entries: list[tuple[str, str]]) -> Iterator[list[tuple[str, str]]]:
    """The entries in runs that each fit in a cell, with room to spare."""
    run: list[tuple[str, str]] = []
    length = 0
    for level, value in entries:
        run.append((level, value))
        length += len(level) + len(value) + 2
        if length > _LIST_LENGTH:
            yield run
            run, length = [], 0
    if run:
        yield run


def _most_probable(scores: list[Snippet], classes: Sequence[Label]) -> Snippet:
    labels = list(map(_label, classes))
    if len(classes) == 2:
        return spell("IF({a}>{b},{c},{d})", scores[1], scores[0], labels[1], labels[0])
    if len(classes) > _MAX_ARGUMENTS:
        raise InputError(f"Excel chooses among {_MAX_ARGUMENTS} classes at most. Use C or Python.")
    places = _array(map(str, range(1, len(classes) + 1)))
    greatest = compose("MAX(", *separated(",", scores), ")")
    as_array = compose("CHOOSE(", *separated(",", [places, *scores]), ")")
    best = spell("MATCH({a},{b},0)", greatest, as_array)
    return compose("CHOOSE(", *separated(",", [best, *labels]), ")")
