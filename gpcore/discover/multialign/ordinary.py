"""Ordinary mathematics: formulas that need no protected operator on the training rows.

The engine takes roots and logarithms of absolute values, and gives a number even for log(0) or a
division by 0. A reader who copies the printed formula into another program gets none of that.
"""

from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any

from gpcore.discover.multialign.approximate.mutations import all_subtrees
from gpcore.engine import operators as op
from gpcore.engine.compiled import Floats
from gpcore.engine.elementary import EXP_LIMIT
from gpcore.engine.evaluator import evaluate
from gpcore.engine.forest import Forest, Node, is_operator

# The rows on which an operator needs protection, from its first and its last operand.
_UNDEFINED: dict[int, Callable[[Floats, Floats], Any]] = {
    op.DIV: lambda _, divisor: divisor == 0,
    op.CODES["div_or_numerator"]: lambda _, divisor: divisor == 0,
    op.LOG: lambda x, _: x == 0,
    op.POW: lambda base, exponent: (base == 0) & (exponent < 0),
    op.EXP: lambda x, _: x > EXP_LIMIT,
    op.ASIN: lambda x, _: abs(x) > 1,
    op.ACOS: lambda x, _: abs(x) > 1,
}
_NEED_POSITIVE = op.SQRT, op.LOG, op.POW


def is_defined(trees: Forest, columns: Floats) -> bool:
    """Whether they are, on these rows, once `with_ordinary_signs` has been at them."""
    found = _operands(trees, columns, _UNDEFINED)
    return not any(_UNDEFINED[code](first, last).any() for code, _, first, last in found)


def with_ordinary_signs(nodes: Sequence[Node], columns: Floats) -> list[Node]:
    """The same outputs, with nothing negative under a root, a logarithm or a fractional power."""
    mended = list(nodes)
    for code, span, first, last in _operands(Forest.from_postfix([nodes]), columns, _NEED_POSITIVE):
        if first.min() < 0 and (code != op.POW or (last % 1).all()):
            mended[span] = _negated(mended[span]) if first.max() <= 0 else [*mended[span], op.ABS]
            return with_ordinary_signs(mended, columns)  # the places have moved
    return mended


def count_poles(tree: Forest, columns: Floats) -> int:
    """How many denominators pass through 0 between the rows."""
    return sum(bool(d.min() < 0 < d.max()) for *_, d in _operands(tree, columns, [op.DIV]))


def _operands(
    trees: Forest, columns: Floats, operators: Container[int]
) -> Iterator[tuple[int, slice, Floats, Floats]]:
    """For each of these operators: its code, its first operand's nodes, and its operands' values.

    An operator with one operand has it as both its first and its last.
    """
    codes = trees.codes.tolist()
    if not (roots := [place for place, code in enumerate(codes) if code in operators]):
        return
    starts, subtrees = all_subtrees(trees)
    lasts = [root - 1 for root in roots]
    firsts = [end if starts[end] == starts[end + 1] else starts[end] - 1 for end in lasts]
    values = evaluate(subtrees.take(firsts + lasts), columns)
    for i, (root, end) in enumerate(zip(roots, firsts, strict=True)):
        yield codes[root], slice(starts[end], end + 1), values[i], values[len(roots) + i]


def _negated(tree: list[Node]) -> list[Node]:
    """For a tree that is never positive: b − a for a − b, and otherwise its absolute value."""
    if not (is_operator(tree[-1]) and tree[-1] == op.SUB):
        return [*tree, op.ABS]
    second = all_subtrees(Forest.from_postfix([tree]))[0][-2]
    return [*tree[second:-1], *tree[:second], op.SUB]
