"""How a point in the unit cube becomes a formula.

A gene per place in a full binary tree, in heap order, picks that place's symbol. Genes under a
terminal, or to the right under a unary operator, are unused. The last genes are the constants.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpcore.compiled import Codes, Floats, Ints, kernel
from gpcore.expression.forest import Forest, arity
from gpcore.expression.operators import FIRST_VARIABLE, operator_codes

CONSTANT_LIMIT = 2.0
_UNUSED = np.iinfo(np.int32).min


class Genome(NamedTuple):
    operators: Codes
    n_variables: int
    n_constants: int
    postfix: Ints  # the places, children before parents

    @property
    def n_genes(self) -> int:
        return len(self.postfix) + self.n_constants

    def tree(self, genes: Floats) -> Forest:
        codes, constants = decode(self, genes)
        return Forest(codes, np.array([0, len(codes)]), constants)


def genome(operators: Sequence[str], n_variables: int, n_constants: int, depth: int) -> Genome:
    def places(root: int, below: int) -> list[int]:
        children = (2 * root + 1, 2 * root + 2) if below else ()
        return [*(place for child in children for place in places(child, below - 1)), root]

    codes = np.array(operator_codes(operators), np.int32)
    return Genome(codes, int(n_variables), int(n_constants), np.array(places(0, depth)))


@kernel
def decode(genome: Genome, genes: Floats) -> tuple[Codes, Floats]:
    """A tree's postfix codes and its constants."""
    operators, n_variables, n_constants, postfix = genome
    n_places, n_terminals = len(postfix), n_variables + n_constants
    symbols, codes = np.empty(n_places, np.int32), np.empty(n_places, np.int32)
    for place in range(n_places):
        gene, inner = genes[place], place < n_places // 2
        if place and arity(symbols[(place - 1) // 2]) < 2 - place % 2:
            symbols[place] = _UNUSED
        # Operators get half of the range however many columns there are. With the paper's seven
        # operators, four measures and three constants, every symbol is then equally likely.
        elif inner and gene < 0.5:
            symbols[place] = operators[int(2.0 * gene * len(operators))]
        else:
            pick = min(int((2.0 * gene - 1.0 if inner else gene) * n_terminals), n_terminals - 1)
            symbols[place] = FIRST_VARIABLE + pick if pick < n_variables else n_variables - 1 - pick
    size = 0
    for place in postfix:
        if symbols[place] != _UNUSED:
            codes[size], size = symbols[place], size + 1
    constants = np.empty(n_constants)
    for j in range(n_constants):  # three decimals, so that a formula prints short and exact
        value = CONSTANT_LIMIT * (2.0 * genes[n_places + j] - 1.0)
        constants[j] = np.floor(1000.0 * value + 0.5) / 1000.0
    return codes[:size], constants
