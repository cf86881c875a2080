"""The one kind of result that every method gives."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpcore.compiled import Codes, Floats, Ints, kernel
from gpcore.expression.evaluator import evaluate
from gpcore.expression.forest import Forest, copy_codes
from gpcore.expression.operators import ADD, CLIP, FIRST_VARIABLE, MUL, SUB
from gpcore.expression.schema import Schema


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A weighted sum of expressions plus an intercept, clipped to `bounds` if it has any.

    Predictions, the size and every export come from the same `tree`, so they cannot disagree.
    """

    forest: Forest
    weights: Floats
    schema: Schema
    intercept: float = 0.0
    bounds: tuple[float, float] | None = None
    members: tuple["Model", ...] = ()  # an ensemble's; term i is member i's whole tree

    @cached_property
    def tree(self) -> Forest:
        """The whole formula as one tree."""
        numbers = np.array([self.intercept, *(self.bounds or ())], float)
        codes, constants = _assemble(*self.forest, np.ascontiguousarray(self.weights), numbers)
        return Forest(codes, np.array([0, len(codes)]), constants)

    @property
    def size(self) -> int:
        """The number of nodes in the formula as it is printed."""
        return len(self.tree.codes)

    @property
    def terms(self) -> list[tuple[float, "Model"]]:
        """Each weight, with the expression that it multiplies."""
        return [
            (float(weight), Model(self.forest.take([i]), np.ones(1), self.schema))
            for i, weight in enumerate(self.weights)
        ]

    @cached_property
    def used(self) -> Ints:
        """The indices of the schema's variables that the formula reads."""
        codes = self.forest.codes
        return np.unique(codes[codes >= FIRST_VARIABLE]).astype(np.int64) - FIRST_VARIABLE

    def predict(self, X: Any) -> Floats:
        """A prediction per row. A DataFrame's columns are matched by name, an array's by order."""
        return evaluate(self.tree, self.schema.encode(X, self.used))[0]


@kernel
def _assemble(
    codes: Codes, offsets: Ints, constants: Floats, weights: Floats, numbers: Floats
) -> tuple[Codes, Floats]:
    """Postfix for `clip(w0 * t0 ± w1 * t1 ... ± numbers[0], numbers[1], numbers[2])`.

    A weight of 1 and an intercept of 0 are left out.
    """
    n_terms, n_constants = len(weights), len(constants)
    tree = np.empty(len(codes) + 3 * n_terms + 5, np.int32)
    pool = np.empty(n_constants + n_terms + len(numbers))
    for i in range(n_constants):
        pool[i] = constants[i]
    end = 0
    for i in range(n_terms + len(numbers)):
        value = weights[i] if i < n_terms else numbers[i - n_terms]
        summed = 0 < i <= n_terms
        pool[n_constants + i] = abs(value) if summed else value
        if i == n_terms and summed and value == 0.0:
            continue
        weighted = i >= n_terms or pool[n_constants + i] != 1.0
        if weighted:
            tree[end], end = -1 - n_constants - i, end + 1
        if i < n_terms:
            end = copy_codes(codes, offsets[i], offsets[i + 1], tree, end)
            if weighted:
                tree[end], end = MUL, end + 1
        if summed:
            tree[end], end = SUB if value < 0.0 else ADD, end + 1
    if len(numbers) > 1:
        tree[end], end = CLIP, end + 1
    return tree[:end], pool
