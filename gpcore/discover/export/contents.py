"""What the exports need to know of a model, whether it predicts a number or a class."""

import re
import string
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from gpcore.discover.export.expression import Snippet
from gpcore.discover.export.spellings import Spelling, spelling_of
from gpcore.engine.forest import Node, is_operator, reduce_tree
from gpcore.engine.operators import ADD, EXP, FIRST_VARIABLE, NEG, OPERATORS, SUB
from gpcore.errors import InputError
from gpcore.model.columns import label_key
from gpcore.model.schema import Schema, listed
from gpcore.model.variable import Label, Lookup, Variable

HEADING = "A model exported by gpcore."  # a comment in each export whose language has comments
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_TRUTH_WORDS = dict.fromkeys(["true", "t", "yes"], "true")
_TRUTH_WORDS |= dict.fromkeys(["false", "f", "no"], "false")
_SYMBOL_MEANINGS = {"(": "-", "−": "-", "–": "-", "%": "e-2"}  # any other symbol is dropped


class Exportable(Protocol):
    """A `Model` or a `ClassifierModel`. They import the exports, so they cannot be named here."""

    def expanded(self) -> Any: ...


class Contents(NamedTuple):
    """A model's trees in built-in operators: one, or else a score for each of `classes`."""

    trees: list[list[Node]]
    schema: Schema
    classes: tuple[Label, ...]

    @classmethod
    def of(cls, model: Exportable) -> "Contents":
        plain = model.expanded()
        trees = [score.tree.nodes() for score in getattr(plain, "scores", [plain])]
        return cls(trees, plain.schema, getattr(plain, "classes", ()))

    @property
    def variables(self) -> list[Variable]:
        """Those that the trees read, in the order of the table's columns."""
        codes = {node for tree in self.trees for node in tree if isinstance(node, int)}
        read = [
            self.schema.variables[c - FIRST_VARIABLE] for c in sorted(codes) if c >= FIRST_VARIABLE
        ]
        places = {column: j for j, column in enumerate(self.schema.columns)}
        return sorted(dict.fromkeys(read), key=lambda variable: places[variable.column])

    @property
    def columns(self) -> list[str]:
        """The columns that the trees read."""
        return list(dict.fromkeys(variable.column for variable in self.variables))

    @property
    def unfilled(self) -> list[Variable]:
        """The numbers and dates that have no fill. A gap in one leaves no prediction."""
        return [variable for variable in self.variables if variable.needs_a_value]

    @property
    def can_hide_a_gap(self) -> bool:
        """Whether a NaN or NULL may come out as an answer, as it does from `clip`."""
        operators = {int(node) for tree in self.trees for node in tree if is_operator(node)}
        return bool(self.classes) or any(OPERATORS[code].protected for code in operators)

    @property
    def typed_classes(self) -> tuple[Label, ...]:
        """The classes for a language in which they must share a type: as text, if they do not."""
        are_truths = all(isinstance(label, bool) for label in self.classes)
        are_numbers = all(
            isinstance(label, float) or (type(label) is int and abs(label) <= 2**53)
            for label in self.classes
        )
        return self.classes if are_truths or are_numbers else tuple(map(str, self.classes))

    def odds_against(self, label: Label) -> "Contents":
        """The one tree whose value r makes this class's probability 1 / (1 + r).

        It is the sum of exp(score - own score) over the other classes, which cannot overflow.
        """
        if not self.classes:
            raise InputError("Only a classifier has probabilities. This model predicts a number.")
        if label not in self.classes:
            known = listed([str(one) for one in self.classes])
            raise InputError(f"The model has no class {label!r:.60}. Its classes are {known}.")
        others = list(self.trees)
        own = others.pop(self.classes.index(label))
        odds: list[Node] = []
        for other in others:
            if own == [0.0]:  # one class's score is usually 0, which need not be written
                difference = other
            else:
                difference = [*own, NEG] if other == [0.0] else [*other, *own, SUB]
            odds += [*difference, EXP, ADD] if odds else [*difference, EXP]
        return self._replace(trees=[odds])

    def text_constants(self, variable: Variable) -> tuple[dict[str, float], float]:
        """A text input's value for each spelling that a cell may have, and for any other.

        The cell is taken to have lost its outer spaces, and to have no no-break space. Where case
        does not matter it is in lower case, but C and SQLite can lower only ASCII letters.
        """
        any_case = self.schema.reading(variable.column).any_case
        levels, values, default = as_lookup(variable)
        constants: dict[str, float] = {}
        for level, value in zip(levels, values, strict=True):
            if level != level.strip():  # no cell can match it
                continue
            # Other letters are matched by listing the level in each usual case, with its accents
            # composed and decomposed.
            cases = [level.lower(), level, level.title(), level.upper()] if any_case else [level]
            for form in (unicodedata.normalize(f, c) for f in ("NFC", "NFD") for c in cases):
                if label_key(form, any_case) == label_key(level, any_case):
                    text = form.replace("\N{NO-BREAK SPACE}", " ")
                    constants.setdefault(text.translate(_ASCII_LOWER) if any_case else text, value)
        return constants, default

    def typed_constants(self, variable: Variable) -> dict[str, float]:
        """A text input's values for cells that a CSV reader made into truth values or numbers.

        The keys are such cells as text: "true" for the level Yes, and "7" for 07. Of two levels
        that would become alike, the shorter is taken to be meant.
        """
        levels, values, _ = as_lookup(variable)
        mine = dict(zip(levels, values, strict=True))
        meant: dict[str, str] = {}
        for level in sorted(sorted(self.schema.levels(variable.column)), key=len):
            if (value := _as_typed(level)) is not None:
                meant.setdefault(value, level)
        return {value: mine[level] for value, level in meant.items() if level in mine}

    def number_replacements(self, column: str) -> dict[str, str]:
        """What to replace, in order, to make plain numbers of text like the training file's."""
        symbols = self.schema.reading(column).symbols
        has_decimal_commas = dict(self.schema.spellings).get(column) == ","
        if not (symbols or has_decimal_commas):
            return {}
        marks = {".": "", ",": "."} if has_decimal_commas else {",": ""}
        others = {symbol: _SYMBOL_MEANINGS.get(symbol, "") for symbol in symbols if symbol != ","}
        if " " in others:
            others["\N{NO-BREAK SPACE}"] = ""
        return marks | others

    def translate(
        self,
        number: Callable[[float], Snippet],
        variable: Callable[[Variable], Snippet],
        operation: Callable[[Spelling, Sequence[Snippet]], Snippet],
    ) -> list[Snippet]:
        """An expression for each tree. Equal subtrees become one object, to be written once."""
        inputs = {one: variable(one) for one in self.variables}
        numbers: dict[str, Snippet] = {}
        constants: dict[Snippet, float] = {}
        operations: dict[tuple[Any, ...], Snippet] = {}

        def leaf(node: Node) -> Snippet:
            if not isinstance(node, float):
                return inputs[self.schema.variables[node - FIRST_VARIABLE]]
            written = numbers.setdefault(repr(node), number(node))
            constants[written] = node
            return written

        def branch(code: int, operands: list[Snippet]) -> Snippet:
            if (key := (code, *operands)) not in operations:
                values = [constants.get(operand) for operand in operands]
                operations[key] = operation(spelling_of(OPERATORS[code].name, values), operands)
            return operations[key]

        return [reduce_tree(tree, leaf, branch) for tree in self.trees]


def as_lookup(variable: Variable) -> Lookup:
    """An indicator is a lookup of 1 for its level, and 0 for any other."""
    return variable.lookup or Lookup((variable.level,), (1.0,), 0.0)


def _as_typed(level: str) -> str | None:
    if re.fullmatch(r"[+-]?[0-9]{1,15}(\.[0-9]+)?", level):
        return repr(float(level)).removesuffix(".0")
    return _TRUTH_WORDS.get(level.lower())


def calendar_constants(lookup: Lookup) -> dict[int, float]:
    """The constant for each weekday, month or hour that a lookup lists."""
    return dict(zip(map(int, lookup.levels), lookup.values, strict=True))
