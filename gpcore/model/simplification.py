"""Making a formula smaller without changing what it predicts.

Protected division jumps at 0, so below the outermost sum only rewrites that are exact in floating
point are safe. Like terms are collected in that sum alone, where a rounding error stays one.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from gpcore.engine.evaluator import evaluate
from gpcore.engine.forest import Forest, Node, reduce_tree
from gpcore.engine.operators import ABS, ADD, DIV, MAX, MIN, MUL, NEG, POW, SQUARE, SUB

Sum = tuple[list[list[Node]], list[float], float]  # terms, their weights, and an intercept


def simpler_forms(nodes: Sequence[Node]) -> list[Sum]:
    """The tree after exact rewrites and, unless that overflows, with like terms collected too."""
    graph = _Graph()
    root = reduce_tree(nodes, graph.add, graph.rewrite)
    weights, intercept = graph.collect(root)
    forms: list[Sum] = [([graph.nodes(root)], [1.0], 0.0)]
    if all(map(math.isfinite, [intercept, *weights.values()])):
        forms.append(([graph.nodes(term) for term in weights], list(weights.values()), intercept))
    return forms


class _Graph:
    """Subtrees by number. Equal subtrees get the same number, so comparing them costs nothing."""

    def __init__(self) -> None:
        self.entries: list[tuple[Node, tuple[int, ...]]] = []
        self.numbers: dict[tuple[str, tuple[int, ...]], int] = {}

    def add(self, node: Node, *operands: int) -> int:
        number = self.numbers.setdefault((repr(node), operands), len(self.entries))
        if number == len(self.entries):
            self.entries.append((node, operands))
        return number

    def value(self, number: int) -> float | None:
        node = self.entries[number][0]
        return node if isinstance(node, float) else None

    def rewrite(self, code: int, operands: list[int]) -> int:
        a, b = operands[0], operands[-1]
        values = [value for value in map(self.value, operands) if value is not None]
        if len(values) == len(operands):
            folded = float(evaluate(Forest.from_postfix([[*values, code]]), np.zeros((0, 1)))[0, 0])
            if math.isfinite(folded):
                return self.add(folded)
        left, right, (inner, below) = self.value(a), self.value(b), self.entries[a]
        if (code == SUB and a == b) or (code == MUL and 0.0 in (left, right)):
            return self.add(0.0)
        if (code == DIV and a == b) or (code in (DIV, POW) and right == 0.0):
            return self.add(1.0)
        if (code, left) in ((ADD, 0.0), (MUL, 1.0)) or (code in (MAX, MIN) and a == b):
            return b
        if (code, right) in ((ADD, 0.0), (SUB, 0.0), (MUL, 1.0), (DIV, 1.0), (POW, 1.0)):
            return a
        if below and (code, inner) in ((ABS, ABS), (ABS, SQUARE), (NEG, NEG)):
            return a if code == ABS else below[0]
        return self.add(
            code, *(sorted(operands) if code in (ADD, MUL) and not values else operands)
        )

    def collect(self, root: int) -> tuple[dict[int, float], float]:
        """The weight of each distinct term in the sum at `root`, and the sum's constant."""
        shares: dict[int, list[float]] = defaultdict(list)
        intercept, waiting = 0.0, [(root, 1.0)]
        while waiting:
            number, weight = waiting.pop()
            node, operands = self.entries[number]
            left, right = map(self.value, operands) if len(operands) == 2 else (None, None)
            if isinstance(node, float):
                intercept += weight * node
            elif node in (ADD, SUB):
                waiting += [
                    (operands[1], -weight if node == SUB else weight),
                    (operands[0], weight),
                ]
            elif node == NEG:
                waiting.append((operands[0], -weight))
            elif node == MUL and left and _ordinary(weight * left):
                waiting.append((operands[1], weight * left))
            elif node in (MUL, DIV) and right and _ordinary(weight * right, weight / right):
                waiting.append((operands[0], weight * right if node == MUL else weight / right))
            else:
                shares[number].append(weight)
        weights = {number: math.fsum(parts) for number, parts in shares.items()}
        return {number: weight for number, weight in weights.items() if weight}, intercept

    def nodes(self, root: int) -> list[Node]:
        backwards, waiting = [], [root]
        while waiting:
            node, operands = self.entries[waiting.pop()]
            backwards.append(node)
            waiting += operands
        return backwards[::-1]


def _ordinary(*weights: float) -> bool:
    """Whether these are far from overflow and underflow."""
    return all(1e-150 < abs(weight) < 1e150 for weight in weights)
