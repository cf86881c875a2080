"""How a point in the unit cube becomes a formula.

A gene per place in a full binary tree, picks that place's symbol. The children of place i are
2i + 1 and 2i + 2. Genes under a terminal, or to the right under a unary operator, are not
expressed. The last genes are the constants.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpcore.engine.compiled import Codes, Floats, Ints, inlined, kernel, non_allocating
from gpcore.engine.forest import Forest, arity
from gpcore.engine.operators import FIRST_VARIABLE
from gpcore.model.own_operators import operator_codes

CONSTANT_LIMIT = 2.0
UNEXPRESSED = np.iinfo(np.int32).min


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


@non_allocating
def express(genome: Genome, genes: Floats, symbols: Codes) -> int:
    """Fill `symbols` with the symbol at each place, and return the tree's size.

    A symbol is a node's code: an operator's, a variable's, or -1, -2, ... for the constants.
    """
    operators, n_variables, n_constants, _ = genome
    n_terminals, size = n_variables + n_constants, 0
    last = 0  # no place after this one can be expressed
    for place in range(len(symbols)):
        symbols[place] = UNEXPRESSED
    for place in range(len(symbols)):
        if place > last:
            break
        parent, is_left = (place - 1) // 2, place % 2 == 1
        if place > 0 and arity(symbols[parent]) < (1 if is_left else 2):
            continue
        gene, is_inner = genes[place], place < len(symbols) // 2
        size += 1
        # Operators get half of the range however many columns there are. With the paper's seven
        # operators, four measures and three constants, every symbol is then equally likely.
        if is_inner and gene < 0.5:
            symbols[place] = operators[int(2.0 * gene * len(operators))]
            last = 2 * place + 2
        else:
            share = 2.0 * gene - 1.0 if is_inner else gene
            pick = min(int(share * n_terminals), n_terminals - 1)
            symbols[place] = FIRST_VARIABLE + pick if pick < n_variables else n_variables - 1 - pick
    return size


@inlined
def constant(genome: Genome, genes: Floats, number: int) -> float:
    """A constant's value. It has three decimals, so that a formula prints short and exact."""
    value = CONSTANT_LIMIT * (2.0 * genes[len(genome.postfix) + number] - 1.0)
    return np.floor(1000.0 * value + 0.5) / 1000.0


@kernel
def decode(genome: Genome, genes: Floats) -> tuple[Codes, Floats]:
    """A tree's postfix codes and its constants."""
    symbols, end = np.empty(len(genome.postfix), np.int32), 0
    codes = np.empty(express(genome, genes, symbols), np.int32)
    for place in genome.postfix:
        if symbols[place] != UNEXPRESSED:
            codes[end] = symbols[place]
            end += 1
    constants = np.empty(genome.n_constants)
    for number in range(genome.n_constants):
        constants[number] = constant(genome, genes, number)
    return codes, constants


@kernel
def mean_size(genome: Genome, genes: Floats) -> float:
    """The mean number of nodes in the trees that these rows of genes spell."""
    symbols, total = np.empty(len(genome.postfix), np.int32), 0
    for i in range(len(genes)):
        total += express(genome, genes[i], symbols)
    return total / len(genes)
