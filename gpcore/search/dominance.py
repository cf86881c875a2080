"""Pareto dominance between rows of objectives, all of which are minimised."""

import numpy as np

from gpcore.engine.compiled import Floats, Ints, kernel
from gpcore.engine.reductions import flatnonzero

# One bit says that the first row is better in some objective, and another that it is worse in some.
EQUAL, DOMINATES, DOMINATED, INCOMPARABLE = 0b00, 0b01, 0b10, 0b11


@kernel
def compare_dominance(first: Floats, i: int, second: Floats, k: int) -> int:
    """How row i of `first` stands to row k of `second`."""
    found = EQUAL
    for j in range(first.shape[1]):
        found |= DOMINATES if first[i, j] < second[k, j] else EQUAL
        found |= DOMINATED if first[i, j] > second[k, j] else EQUAL
    return found


@kernel
def non_dominated(values: Floats) -> Ints:
    """The rows that nothing dominates, with only the first of any that are equal."""
    kept = np.empty(len(values), np.bool_)
    for i in range(len(values)):
        kept[i] = True
        for k in range(len(values)):
            found = compare_dominance(values, k, values, i)
            if found == DOMINATES or (found == EQUAL and k < i):
                kept[i] = False
                break
    return flatnonzero(kept)
