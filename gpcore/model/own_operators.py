"""Operators of one's own, such as `gauss(x) = exp(-x^2)`: reading and writing their definitions."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, count

from gpcore.engine.definitions import MAX_BODY, Definition, Item
from gpcore.engine.forest import Node, is_own
from gpcore.engine.operators import CODES, OPERATORS, OWN, define, operator_body
from gpcore.errors import InputError, unknown
from gpcore.model.grammar import (
    ARITY_OF,
    BARE,
    CONSTANTS,
    INPUT_WORDS,
    ExpressionParser,
    check_text,
)
from gpcore.model.text import to_text

# erf is left free, since model files exist that define an erf of their own.
_RESERVED = {*CODES, *CONSTANTS, *INPUT_WORDS, "ln", "softmax", "where"} - {"erf"}
_HEAD = re.compile(rf"\s*([A-Za-z][A-Za-z0-9_]*)\s*\(\s*({BARE}(?:\s*,\s*{BARE})*)\s*\)\s*=")
_SEARCHABLE = {o.name: o.code for o in OPERATORS.values() if o.arity <= 2}
_SYMBOLS = {o.symbol: o.name for o in OPERATORS.values() if o.symbol}


def operator_codes(names: Iterable[str]) -> list[int]:
    """The codes of operators that a search may use, given by name, symbol or definition."""
    names = [_SYMBOLS.get(name, name) for name in names]
    texts = list(filter(is_definition, names))
    for name in names:
        if name not in _SEARCHABLE and name not in texts:
            raise unknown("operator", name, _SEARCHABLE)
    own = dict(zip(texts, map(define, read_definitions(texts)), strict=True))
    return list(dict.fromkeys(map((_SEARCHABLE | own).__getitem__, names)))


def is_definition(entry: object) -> bool:
    """Whether this entry of `operators` is meant as a definition, rather than as a name."""
    return isinstance(entry, str) and ("=" in entry or "(" in entry)


def read_definitions(texts: Iterable[str]) -> list[Definition]:
    """A definition for each text. One may use those before it."""
    texts = list(texts)
    names = {head[1] for head in map(_HEAD.match, texts) if head}
    earlier: dict[str, Definition] = {}
    definitions = []
    for text in texts:
        try:
            definition = _read(text, earlier, names)
            if earlier.setdefault(definition.name, definition).key != definition.key:
                raise InputError(f"{definition.name} already has another definition.")
        except InputError as error:
            raise InputError(f"The operator {text[:80]!r} cannot be defined. {error}") from None
        definitions.append(definition)
    return definitions


def _read(text: str, earlier: Mapping[str, Definition], names: Collection[str]) -> Definition:
    check_text(text)
    if not (head := _HEAD.match(text)):
        raise InputError('Write its name, its arguments and a formula: "gauss(x) = exp(-x^2)".')
    name, arguments = head[1], tuple(re.findall(BARE, head[2]))
    for word in (name, *arguments):
        if word in _RESERVED:
            raise InputError(f"The name {word!r} is built in. Choose another.")
    if len(arguments) > 2 or len(set(arguments)) < len(arguments):
        raise InputError("It must take one argument, or two with different names.")
    # Blanks in place of the head keep the positions in a message true.
    parser = _BodyParser(" " * head.end() + text[head.end() :], earlier, arguments)
    parser.own_name, parser.listed = name, names
    body = _with_squares(_written_out(parser.read(), earlier))
    read = {item for item in body if isinstance(item, int)}
    if unread := [argument for i, argument in enumerate(arguments) if i not in read]:
        raise InputError(f"It never uses its argument {unread[0]!r:.60}.")
    if any(isinstance(item, float) and not math.isfinite(item) for item in body):
        raise InputError("It cannot hold inf or nan.")
    return Definition(name, arguments, tuple(body))


class _BodyParser(ExpressionParser):
    own_name: str
    listed: Collection[str]  # the names of all the operators that are being defined

    def operand(self) -> bool:
        if self.token in self.listed and self.token not in self.arities and self.calls():
            used = "itself" if self.token == self.own_name else f"{self.token}, which comes later"
            raise InputError(
                f"It uses {used}. It may use only earlier operators, so there is no recursion."
            )
        return super().operand()

    def variable(self) -> int:
        if self.token not in self.names or self.calls():
            raise InputError(
                f"It reads {self.token[:60]!r}, which is not one of its arguments. "
                "An operator cannot read a column."
            )
        return list(self.names).index(self.advance())


def _written_out(items: list[Item], earlier: Mapping[str, Definition]) -> list[Item]:
    """The same expression, with each earlier operator replaced by its body."""
    stack: list[list[Item]] = []
    for item in items:
        if not isinstance(item, str):
            stack.append([item + 0])  # this turns -0.0 into 0.0, as printing would
            continue
        used = earlier.get(item)
        first = len(stack) - (len(used.arguments) if used else ARITY_OF[item])
        operands = stack[first:]
        parts: list[list[Item]] = [*operands, [item]]
        if used:
            parts = [operands[part] if isinstance(part, int) else [part] for part in used.body]
        if sum(map(len, parts)) > MAX_BODY:
            raise InputError(
                f"Written out in built-in operators, it is over the limit of {MAX_BODY} nodes."
            )
        stack[first:] = [[each for part in parts for each in part]]
    return stack[0]


def _with_squares(items: list[Item]) -> list[Item]:
    """`a^2` as `square(a)`, since a product vectorises and a general power does not."""
    rewritten: list[Item] = []
    for item in items:
        if item == "pow" and rewritten[-1] == 2.0:
            rewritten[-1] = "square"
        else:
            rewritten.append(item)
    return rewritten


class OwnOperators:
    """Those in some trees, each under a name that no other of them has.

    Trees from two fits may mean different things by `gauss`. The second is then written `gauss_2`.
    """

    def __init__(self, trees: Iterable[Sequence[Node]]) -> None:
        found = {int(node): OWN.definitions[int(node)] for node in chain(*trees) if is_own(node)}
        in_use = {definition.name for definition in found.values()}
        self._codes: dict[int, int] = {}
        given = set(CODES)
        for code, definition in found.items():
            name = definition.name
            if name in given:
                numbered = (f"{definition.name}_{number}" for number in count(2))
                name = next(each for each in numbered if each not in in_use | given)
            given.add(name)
            self._codes[code] = define(definition._replace(name=name))

    @property
    def codes(self) -> list[int]:
        """In the order of first use, after any renaming."""
        return list(self._codes.values())

    def renamed(self, nodes: Sequence[Node]) -> list[Node]:
        return [self._codes[int(node)] if is_own(node) else node for node in nodes]

    @property
    def definitions(self) -> list[str]:
        """Each as `operators` takes it."""
        return list(map(_definition_text, self.codes))

    @property
    def where(self) -> str:
        """What follows a formula, so that `parse` can read it alone. It is empty without any."""
        return f" where {'; '.join(self.definitions)}" if self._codes else ""


def with_definitions(
    trees: Sequence[Sequence[Node]], names: Sequence[str]
) -> tuple[list[str], str]:
    """Each tree as text, and what must follow them to define any operators of one's own."""
    own = OwnOperators(trees)
    return [to_text(own.renamed(nodes), names) for nodes in trees], own.where


def _definition_text(code: int) -> str:
    """Such as `gauss(x) = exp(-x^2)`."""
    name, arguments, _ = OWN.definitions[code]
    body = to_text(operator_body(code), arguments, carets=True)
    return f"{name}({', '.join(arguments)}) = {body}"
