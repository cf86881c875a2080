"""One tree as a Python object, for writing mutations and crossovers.

A search keeps its trees in a `Forest`, as integers. `unpack` and `pack` go between the two.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Literal

from gpcore.engine.compiled import Floats
from gpcore.engine.evaluator import evaluate
from gpcore.engine.forest import Forest, reduce_tree
from gpcore.engine.operators import FIRST_VARIABLE, OPERATORS
from gpcore.errors import InputError, unknown
from gpcore.model.model import Model, parse
from gpcore.model.own_operators import with_definitions
from gpcore.model.parser import read_formula
from gpcore.search.training_set import TrainingSet

# An operator's code, a variable's name or a constant's value; and then its arity.
Symbol = tuple[Any, int]


@dataclass(frozen=True)
class Node:
    """A place in a `Tree`.

    Attributes
    ----------
    index : int
        Its number in prefix order. The root is 0.
    label : str or float
        An operator's name, such as "add", or a variable's name, or a constant's value.
    kind : {"operator", "variable", "constant"}
        Which of those it is.
    arity : int
        How many children it has.
    depth : int
        How many operators stand above it.
    """

    index: int
    label: Any
    kind: Literal["operator", "variable", "constant"]
    arity: int
    depth: int


class Tree:
    """An expression tree. It never changes: `replace` returns a new one.

    Parameters
    ----------
    formula : str, float or Model
        Such as "x0 * (x1 + 2)". docs/exports.md describes the language.
    **named : Tree or float
        What names in the formula stand for. Any other name is a variable.

    Examples
    --------
    >>> from gpcore.blocks import Tree
    >>> tree = Tree("x * (y + 2)")
    >>> [node.label for node in tree.nodes], tree.depth
    (['mul', 'x', 'add', 'y', 2.0], 2)
    >>> print(tree.replace(2, Tree("a / c", a=tree.subtree(2), c=0.5)))
    x * ((y + 2) / 0.5)
    """

    _symbols: tuple[Symbol, ...]  # in prefix order

    def __init__(self, formula: "str | float | Model | Tree", /, **named: "Tree | float") -> None:
        if isinstance(formula, Real):
            self._symbols = ((float(formula), 0),)
            return
        text = str(formula) if isinstance(formula, Model | Tree) else formula
        nodes, schema = read_formula(text, None)  # type: ignore[arg-type]
        filled = {name: as_tree(value, name)._symbols for name, value in named.items()}
        self._symbols = _prefix(nodes, [filled.get(name, ((name, 0),)) for name in schema.names])

    @classmethod
    def _of(cls, symbols: Iterable[Symbol]) -> "Tree":
        tree = cls.__new__(cls)
        tree._symbols = tuple(symbols)
        return tree

    @property
    def size(self) -> int:
        """The number of nodes."""
        return len(self._symbols)

    @property
    def depth(self) -> int:
        """The most operators between the root and a leaf. A lone leaf has depth 0."""
        return max(self._depths)

    @property
    def nodes(self) -> list[Node]:
        """Every node in prefix order: the root, then the nodes of each child in turn."""
        return [
            _node(index, value, arity, self._depths[index])
            for index, (value, arity) in enumerate(self._symbols)
        ]

    @property
    def children(self) -> list["Tree"]:
        """The root's operands, from left to right. A leaf has none."""
        return [self.subtree(index) for index, depth in enumerate(self._depths) if depth == 1]

    def subtree(self, index: int | Node) -> "Tree":
        """The tree whose root is this node."""
        start, stop = self._span(index)
        return Tree._of(self._symbols[start:stop])

    def replace(self, index: int | Node, new: "Tree | float") -> "Tree":
        """A copy in which `new` takes the place of this node and all below it."""
        start, stop = self._span(index)
        symbols = as_tree(new, "A subtree's replacement")._symbols
        return Tree._of(self._symbols[:start] + symbols + self._symbols[stop:])

    def outputs(self, data: Any) -> Floats:
        """Its value on each row of a search's `rows`, or of a table."""
        if isinstance(data, TrainingSet):
            return evaluate(pack([self], data), data.columns)[0]
        return self.to_model().predict(data)

    def to_model(self) -> Model:
        """The same formula as a `Model`, which draws, exports and saves."""
        return parse(str(self))

    def __str__(self) -> str:
        names = list(dict.fromkeys(value for value, _ in self._symbols if isinstance(value, str)))
        nodes = self._postfix({name: j for j, name in enumerate(names)})
        (formula,), definitions = with_definitions([nodes], names)
        return formula + definitions

    def __repr__(self) -> str:
        return f"Tree({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tree) and self._symbols == other._symbols

    def __hash__(self) -> int:
        return hash(self._symbols)

    @cached_property
    def _depths(self) -> list[int]:
        depths, open_places = [], [0]
        for _, arity in self._symbols:
            depths.append(open_places.pop())
            open_places += [depths[-1] + 1] * arity
        return depths

    def _span(self, index: int | Node) -> tuple[int, int]:
        """In prefix order, a subtree is the stretch from its root until no operand is missing."""
        start = index.index if isinstance(index, Node) else index
        if not (isinstance(start, Integral) and 0 <= start < self.size):
            raise InputError(
                f"This tree's nodes are numbered from 0 to {self.size - 1}, so {start!r:.60} is "
                "not one of them."
            )
        stop, missing = int(start), 1
        while missing:
            missing += self._symbols[stop][1] - 1
            stop += 1
        return int(start), stop

    def _postfix(self, places: dict[str, int]) -> list[int | float]:
        """The engine's nodes, given each variable's number."""
        postfix: list[int | float] = []
        waiting: list[list[int]] = []  # operators, each with the operands that it still lacks
        for value, arity in self._symbols:
            if arity:
                waiting.append([value, arity])
                continue
            if isinstance(value, str) and value not in places:
                raise unknown("variable", value, places)
            postfix.append(FIRST_VARIABLE + places[value] if isinstance(value, str) else value)
            while waiting and waiting[-1][1] == 1:
                postfix.append(waiting.pop()[0])
            if waiting:
                waiting[-1][1] -= 1
        return postfix


def unpack(forest: Forest, rows: TrainingSet) -> list[Tree]:
    """A forest's trees as `Tree` objects.

    Parameters
    ----------
    forest : Forest
        The trees, as `ramped`, `mutate` and the like return them.
    rows : TrainingSet
        The training data, which names the variables.
    """
    variables = [((name, 0),) for name in rows.schema.names]
    return [Tree._of(_prefix(nodes, variables)) for nodes in forest.trees()]


def pack(trees: Iterable[Tree], rows: TrainingSet) -> Forest:
    """`Tree` objects as a forest, for `rows.errors`, `rows.model`, `mutate` and the like.

    Parameters
    ----------
    trees : iterable of Tree
        They may read only the variables of `rows`.
    rows : TrainingSet
        The training data.
    """
    places = {name: j for j, name in enumerate(rows.schema.names)}
    listed = [trees] if isinstance(trees, Tree) else trees
    return Forest.from_postfix(_searchable(tree)._postfix(places) for tree in listed)


def _searchable(tree: Any) -> Tree:
    """The tree, if the engine's crossover and mutation can take it."""
    if not isinstance(tree, Tree):
        raise InputError(f"A forest is packed from Tree objects, not from {tree!r:.60}.")
    for value, arity in tree._symbols:
        if arity > 2:
            name = OPERATORS[value].name
            raise InputError(f"A search cannot use {name}, which takes more than two operands.")
        if isinstance(value, float) and not math.isfinite(value):
            raise InputError(f"A tree's constants must be finite, and one is {value}.")
    return tree


def _prefix(
    postfix: Sequence[int | float], variables: Sequence[Sequence[Symbol]]
) -> tuple[Symbol, ...]:
    """The engine's nodes as symbols. Variable j becomes `variables[j]`."""

    def leaf(node: int | float) -> Sequence[Symbol]:
        return [(node, 0)] if isinstance(node, float) else variables[node - FIRST_VARIABLE]

    def branch(code: int, operands: list[Sequence[Symbol]]) -> Sequence[Symbol]:
        symbols: list[Symbol] = [(code, len(operands))]
        for operand in operands:
            symbols += operand
        return symbols

    return tuple(reduce_tree(postfix, leaf, branch))


def _node(index: int, value: Any, arity: int, depth: int) -> Node:
    if arity:
        return Node(index, OPERATORS[value].name, "operator", arity, depth)
    return Node(index, value, "constant" if isinstance(value, float) else "variable", 0, depth)


def as_tree(value: Any, role: str) -> Tree:
    """`value`, if it is a tree or a number. `role` names it in the error otherwise."""
    if isinstance(value, Tree):
        return value
    if isinstance(value, Real):
        return Tree(float(value))
    hint = " Tree(text) reads a formula." if isinstance(value, str) else ""
    hint += " tree.subtree(node) gives a node's tree." if isinstance(value, Node) else ""
    raise InputError(f"{role} must be a Tree or a number, not {value!r:.60}.{hint}")
