"""Reading a model's formula: its columns, its classes and its own operators. Nothing is run."""

import re
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

from gpcore.engine.definitions import Definition
from gpcore.engine.forest import Node
from gpcore.engine.operators import CODES, FIRST_VARIABLE, define
from gpcore.errors import InputError, unknown
from gpcore.model.grammar import ExpressionParser, check_text, tokens
from gpcore.model.own_operators import read_definitions
from gpcore.model.schema import Schema, column_names
from gpcore.model.variable import CALENDAR_LEVELS, DATE_PARTS, Label, Lookup, Variable, unquoted


def read_formula(formula: str, columns: Iterable[Any] | None) -> tuple[list[Node], Schema]:
    """A formula in postfix, and the inputs that it reads: `columns`, or else those it names."""
    parser = _parser_for(formula, columns)
    return parser.nodes(), parser.schema()


def names_classes(formula: Any) -> bool:
    """Whether this is a classifier's formula: `softmax("a": ..., "b": ...)`."""
    return isinstance(formula, str) and bool(re.match(r"\s*softmax\s*\(", formula))


def read_classes(
    formula: str, columns: Iterable[Any] | None
) -> tuple[dict[Label, list[Node]], Schema]:
    """Each class's score in postfix, and the inputs that they read."""
    parser = _parser_for(formula, columns)
    return parser.classes(), parser.schema()


def _parser_for(formula: str, columns: Iterable[Any] | None) -> "_FormulaParser":
    if isinstance(columns, str):
        raise InputError(f"columns must be a list of names, not the text {columns!r}.")
    names = None if columns is None else column_names(columns)
    if names and len(set(names)) < len(names):
        raise InputError("columns names a column twice.")
    return _FormulaParser(formula, {Variable(name): j for j, name in enumerate(names or ())}, names)


def read_nodes(
    formula: str,
    variables: dict[Variable, int],
    columns: Iterable[str] | None = None,
    own: Mapping[str, Definition] | None = None,
) -> list[Node]:
    """A formula in postfix. A variable that is not yet in `variables` is added to it.

    It may use the operators in `own`, by name, without defining them.
    """
    return _FormulaParser(formula, variables, columns, own).nodes()


def _split_off_definitions(formula: str) -> tuple[str, list[Definition]]:
    """The two sides of `gauss(a) where gauss(x) = exp(-x^2); ...`."""
    if "where" in formula and "=" in formula:
        # A column may be called `where`, but then no other word comes straight after it.
        for (_, token, at), (kind, following, start) in pairwise(tokens(formula)):
            if token == "where" != following and kind == "word":
                texts = [text.strip() for text in formula[start:].split(";")]
                return formula[:at], read_definitions(texts)
    return formula, []


class _FormulaParser(ExpressionParser):
    def __init__(
        self,
        formula: str,
        variables: dict[Variable, int],
        columns: Iterable[str] | None,
        own: Mapping[str, Definition] | None = None,
    ) -> None:
        check_text(formula)
        formula, definitions = _split_off_definitions(formula)
        own = {**(own or {}), **{definition.name: definition for definition in definitions}}
        self.variables = variables
        self.columns = None if columns is None else dict.fromkeys(columns)
        super().__init__(formula, own, self.columns or ())

    def schema(self) -> Schema:
        """Of what has been read. Columns x0, x1... are an array's, even if some are not named."""
        variables = tuple(self.variables)
        if self.columns is not None:
            return Schema(tuple(self.columns), variables)
        names = tuple(dict.fromkeys(variable.column for variable in variables))
        if all(re.fullmatch(r"x(0|[1-9][0-9]{0,4})", name) for name in names):
            count = max((int(name[1:]) + 1 for name in names), default=0)
            return Schema(column_names(range(count)), variables, "leading")
        return Schema(names, variables, "exact" if len(names) == 1 else "unknown")

    def nodes(self, ends: tuple[str, ...] = ()) -> list[Node]:
        """What `read` gives, with codes for names."""
        items = self.read(ends)
        used = [item for item in dict.fromkeys(items) if isinstance(item, str) and item in self.own]
        codes = CODES | {name: define(self.own[name]) for name in used}
        return [codes[item] if isinstance(item, str) else item for item in items]

    def classes(self) -> dict[Label, list[Node]]:
        self.opens("softmax")
        scores: dict[Label, list[Node]] = {}
        while not scores or (self.token == "," and self.advance()):
            if (label := self.label()) in scores:
                raise InputError(f"The formula lists the class {label!r:.60} twice.")
            self.expect(":")
            scores[label] = self.nodes(ends=(",", ")"))
        self.expect(")")
        if self.kind != "end":
            self.fail("nothing after the classes")
        return scores

    def label(self) -> Label:
        if self.kind == "text":
            return unquoted(self.advance())
        if self.token in ("true", "false"):
            return self.advance() == "true"
        sign = -1 if self.token == "-" and self.advance() else 1
        if self.kind != "number":
            self.fail("a class: a value in quotes, a number, true or false")
        digits, value = self.token, self.number()
        return sign * (int(digits.lstrip("0") or "0") if digits.isdigit() else value)

    def variable(self) -> int:
        return FIRST_VARIABLE + self.variables.setdefault(self.input(), len(self.variables))

    def input(self) -> Variable:
        """Read `x`, `days(x)`, either inside `fill(..., 1)`, `is(x, "a")` or `lookup(x, ...)`."""
        if self.opens("lookup"):
            return self.lookup()
        if self.opens("is"):
            column = self.column()
            self.expect(",")
            if self.kind != "text":
                self.fail("a value in quotes")
            variable = Variable(column, "text", unquoted(self.advance()))
            self.expect(")")
            return variable
        filled, variable = self.opens("fill"), self.source()
        if filled:
            self.expect(",")
            variable = variable._replace(fill=self.signed_number(), gaps=True)
            self.expect(")")
        return variable

    def source(self) -> Variable:
        """Read a column, or a part of its dates."""
        for part in DATE_PARTS:
            if self.opens(part):
                variable = Variable(self.column(), "date", part=part)
                self.expect(")")
                return variable
        return Variable(self.column())

    def lookup(self) -> Variable:
        """Read the rest of `lookup(x, "a": 1, else: 0)` or `lookup(month(x), 7: 1, else: 0)`."""
        variable, entries = self.source(), dict[str, float]()
        if variable.kind == "date" and variable.part not in CALENDAR_LEVELS:
            raise InputError(f"A lookup reads text, a weekday, a month or an hour: not {variable}.")
        self.expect(",")
        while self.token != "else":
            if (level := self.level(variable)) in entries:
                raise InputError(f"The lookup of {variable} lists {level[:60]!r} twice.")
            self.expect(":")
            entries[level] = self.signed_number()
            self.expect(",")
        self.advance()
        self.expect(":")
        lookup = Lookup(tuple(entries), tuple(entries.values()), self.signed_number())
        self.expect(")")
        return variable._replace(kind="date" if variable.kind == "date" else "text", lookup=lookup)

    def level(self, variable: Variable) -> str:
        if variable.kind != "date":
            if self.kind != "text":
                self.fail("a value in quotes, or else")
            return unquoted(self.advance())
        known = CALENDAR_LEVELS[variable.part]
        if self.token not in map(str, known):
            self.fail(f"a number from {known[0]} to {known[-1]}, or else")
        return self.advance()

    def signed_number(self) -> float:
        sign = -1.0 if self.token == "-" and self.advance() else 1.0
        if self.kind != "number":
            self.fail("a number")
        return sign * self.number()

    def column(self) -> str:
        if self.kind not in ("word", "name"):
            self.fail("a column")
        name = unquoted(self.token) if self.kind == "name" else self.token
        if self.columns is not None and name not in self.columns:
            raise unknown("column", name[:60], self.columns)
        self.advance()
        return name

    def hint(self) -> str:
        return " A name with spaces or symbols goes in `backticks`." if self.kind == "word" else ""
