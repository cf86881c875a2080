"""MultiAlign's mutations. `MUTATIONS`, near the end, says how often each is used.

A mutation is given one node of a parent, and writes in postfix what replaces that node's subtree.
New constants are drawn from the values that they will meet, so columns may be of any scale.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from gpcore.discover.multialign.approximate.tuning import TUNING
from gpcore.engine import operators as op
from gpcore.engine.compiled import (
    Codes,
    Flags,
    Floats,
    Ints,
    kernel,
    non_allocating,
    switch,
)
from gpcore.engine.evaluator import evaluated
from gpcore.engine.forest import Forest, arity, copy_codes, subtree_start
from gpcore.engine.numba_internals.calls import without_copying
from gpcore.engine.numba_internals.vectors import copy_numbers
from gpcore.engine.rng import Rng, log_uniform, randint, uniform
from gpcore.search.selection import spin

# How often an operator is drawn, where that is not once. Formulas are mostly arithmetic.
_FREQUENCY = {op.MUL: 8, op.DIV: 5, op.ADD: 3, op.SUB: 4, op.MAX: 2, op.MIN: 2, op.SQUARE: 2}
# A power costs as much as fifty products, and the inverse functions seldom help a blend. So they
# are drawn only from a short list of operators. The search for a law uses them in any case.
_LEFT_TO_LAWS, _FEW_OPERATORS = (op.POW, op.ASIN, op.ACOS, op.ATAN), 8
_SAMPLE_ROWS = 16  # on which each subtree's values are looked at
# The kinds of code that are drawn. They share an array, as each one more slows the compiler.
OPERATOR, UNARY, BINARY, VARIABLE = range(4)


class MutantParts(NamedTuple):
    """What mutants are made of."""

    choices: Codes  # a row for each kind: its length, then its codes, repeated for weight
    allowed: Flags  # by code
    sample: Floats  # a few rows of the data
    wheels: Floats  # running sums of the mutations' weights at an operator, variable and constant
    bodies: Codes  # of the operators of one's own


class _Workspace(NamedTuple):
    """What a mutation reads, and where it writes. The first few are as in `MutantParts`."""

    choices: Codes
    allowed: Flags
    sample: Floats
    rng: Rng
    starts: Ints  # where the subtree of each node of the parents and donors starts
    values: Floats  # that subtree's outputs on the sample
    codes: Codes  # the parents and donors, and then the mutants
    constants: Floats  # the same
    ends: Ints  # how many codes, and how many constants, have been written


@non_allocating
def _put(w: _Workspace, code: int) -> None:
    w.codes[w.ends[0]] = code
    w.ends[0] += 1


@non_allocating
def _put_constant(w: _Workspace, value: float) -> None:
    w.constants[w.ends[1]] = value
    _put(w, -1 - w.ends[1])
    w.ends[1] += 1


@non_allocating
def _copy(w: _Workspace, start: int, stop: int) -> None:
    w.ends[0] = copy_codes(w.codes, start, stop, w.codes, w.ends[0])


@non_allocating
def _copy_subtree(w: _Workspace, node: int) -> None:
    _copy(w, w.starts[node], node + 1)


@non_allocating
def _one_of(w: _Workspace, kind: int) -> int:
    return w.choices[kind, 1 + randint(w.rng, w.choices[kind, 0])]


@non_allocating
def _now_and_then(w: _Workspace) -> bool:
    return uniform(w.rng) < TUNING.variant


@non_allocating
def _factor(w: _Workspace, most: float) -> float:
    return log_uniform(w.rng, 1 / TUNING.factor, most)


@non_allocating
def _spread(values: Floats) -> float:
    low = high = values[0]
    for value in values:
        low, high = min(low, value), max(high, value)
    if high > low:
        return high - low
    return abs(high) if high else 1.0


@non_allocating
def _put_operand(w: _Workspace) -> None:
    """A variable, now and then under one operator."""
    _put(w, _one_of(w, VARIABLE))
    if _now_and_then(w):
        operator = _one_of(w, OPERATOR)
        if arity(operator) == 2:
            _put(w, _one_of(w, VARIABLE))
        _put(w, operator)


@non_allocating
def _apply(w: _Workspace, operator: int, values: Floats) -> None:
    """Apply an operator, with any constants, to the subtree just written, which takes `values`."""
    rng, allowed = w.rng, w.allowed
    constant = values[randint(rng, len(values))]  # by default, a point between two of the values
    constant += (values[randint(rng, len(values))] - constant) * uniform(rng)
    if arity(operator) == 2:
        if operator in (op.MUL, op.DIV):
            constant = _factor(w, TUNING.factor)
        elif operator == op.POW:
            constant = 2 * uniform(rng)
        elif operator in (op.ADD, op.SUB) and _now_and_then(w):  # laws are full of 1 ± x
            constant = 1.0
        _put_constant(w, constant)
    elif operator in (op.SIN, op.COS, op.EXP, op.LOGISTIC, op.TANH):
        # These are flat, or mere noise, unless their argument has the right scale.
        if allowed[op.MUL] and not _now_and_then(w):
            rate = _factor(w, TUNING.factor if operator == op.EXP else TUNING.radians)
            is_decay = operator == op.EXP and not _now_and_then(w)
            _put_constant(w, (-rate if is_decay else rate) / _spread(values))
            _put(w, op.MUL)
    elif allowed[op.SUB] and _now_and_then(w):  # this moves a kink or a pole into the data
        _put_constant(w, 1.0 if _now_and_then(w) else constant)
        _put(w, op.SUB)
    _put(w, operator)


@non_allocating
def _put_function_of_variable(w: _Workspace, operator: int) -> None:
    variable = _one_of(w, VARIABLE)
    _put(w, variable)
    _apply(w, operator, w.sample[variable - op.FIRST_VARIABLE])


@non_allocating
def _combine(w: _Workspace, node: int, operator: int, other_start: int) -> None:
    """Join the node's subtree and the operand written from `other_start` on, in either order."""
    other_stop = w.ends[0]
    _copy_subtree(w, node)
    if not _now_and_then(w):  # the other operand has to move behind the subtree
        _copy(w, other_start, other_stop)
        stop, w.ends[0] = w.ends[0], other_start
        _copy(w, other_stop, stop)
    _put(w, operator)


@non_allocating
def new_expression(w: _Workspace, node: int) -> None:
    """a becomes x, sin(2.1 x) or x · y."""
    operator = _one_of(w, OPERATOR)
    if _now_and_then(w):
        _put(w, _one_of(w, VARIABLE))
    elif arity(operator) == 1 or _now_and_then(w):
        _put_function_of_variable(w, operator)
    else:
        for _ in range(2):
            _put_operand(w)
        _put(w, operator)


@non_allocating
def delete_operator(w: _Workspace, node: int) -> None:
    """a · b becomes a or b, and sin(a) becomes a."""
    takes_left = arity(w.codes[node]) == 2 and randint(w.rng, 2) == 0
    _copy_subtree(w, w.starts[node - 1] - 1 if takes_left else node - 1)


@non_allocating
def change_operator(w: _Workspace, node: int) -> None:
    """a · b becomes a / b."""
    _copy(w, w.starts[node], node)
    _put(w, _one_of(w, BINARY if arity(w.codes[node]) == 2 else UNARY))


@non_allocating
def replace_by_variable(w: _Workspace, node: int) -> None:
    """a becomes x, or now and then x · y."""
    _put_operand(w)


@non_allocating
def crossover(w: _Workspace, node: int) -> None:
    """a becomes any subtree of the parents or the donors."""
    _copy_subtree(w, randint(w.rng, len(w.starts)))


@non_allocating
def apply_function(w: _Workspace, node: int) -> None:
    """a becomes sqrt(a), log(a − 3.2) or sin(2.1 a)."""
    _copy_subtree(w, node)
    _apply(w, _one_of(w, UNARY), w.values[node])


@non_allocating
def combine_with_constant(w: _Workspace, node: int) -> None:
    """a becomes a + 1 or max(a, 3.2)."""
    _copy_subtree(w, node)
    _apply(w, _one_of(w, BINARY), w.values[node])


@non_allocating
def combine_with_variable(w: _Workspace, node: int) -> None:
    """a becomes a · x."""
    start = w.ends[0]
    _put_operand(w)
    _combine(w, node, _one_of(w, BINARY), start)


@non_allocating
def combine_with_scaled_variable(w: _Workspace, node: int) -> None:
    """a becomes a + 0.3 x, with x brought to a's scale, or a · (x + 1), where scale is no issue."""
    start, operator = w.ends[0], _one_of(w, BINARY)
    if operator in (op.MUL, op.DIV) or not w.allowed[op.MUL]:
        _put_function_of_variable(w, _one_of(w, OPERATOR))
    else:
        variable = _one_of(w, VARIABLE)
        ratio = _spread(w.values[node]) / _spread(w.sample[variable - op.FIRST_VARIABLE])
        _put_constant(w, ratio * _factor(w, 1.0))
        _put(w, variable)
        _put(w, op.MUL)
    _combine(w, node, operator, start)


class Mutation(NamedTuple):
    """The weights are relative, and depend on the kind of node that was picked."""

    write: Callable[[_Workspace, int], None]
    at_operator: float
    at_variable: float
    at_constant: float
    needs_arity: int = 0  # it is left out unless an operator of this arity is allowed


# fmt: off
MUTATIONS = (
    #                                   operator  variable  constant
    Mutation(new_expression,                  30,       15,        0),
    Mutation(delete_operator,                 10,        0,        0),
    Mutation(change_operator,                  6,        0,        0),
    Mutation(replace_by_variable,              8,       24,        0),
    Mutation(crossover,                        4,        4,        0),
    Mutation(apply_function,                  12,       12,        5, needs_arity=1),
    Mutation(combine_with_constant,            8,        8,        0, needs_arity=2),
    Mutation(combine_with_variable,           16,       16,        8, needs_arity=2),
    Mutation(combine_with_scaled_variable,     8,        8,        4, needs_arity=2),
)
# fmt: on
_NEW_EXPRESSION = [mutation.write for mutation in MUTATIONS].index(new_expression)
_MOST_NEW_NODES = 32  # that one mutation may write, beside copies of subtrees
_MOST_COPIES = 4  # of subtrees or of a parent's other nodes, that one mutant may need on the way
_write = switch(
    "w, node",
    {row: f"write_{row}(w, node)" for row in range(len(MUTATIONS))},
    {f"write_{row}": mutation.write for row, mutation in enumerate(MUTATIONS)},
    non_allocating,
)


def parts_for(operators: Iterable[int], columns: Floats) -> MutantParts:
    codes = list(operators)
    drawn = [code for code in codes if code not in _LEFT_TO_LAWS or len(codes) < _FEW_OPERATORS]
    unary, binary = (
        # They stay if there is no other of their arity.
        [c for c in drawn if op.ARITIES[c] == n] or [c for c in codes if op.ARITIES[c] == n]
        for n in (1, 2)
    )
    usable = {0: True, 1: bool(unary), 2: bool(binary)}
    weights = [
        mutation[1:4] if usable[mutation.needs_arity] else (0, 0, 0) for mutation in MUTATIONS
    ]
    varying = np.flatnonzero(columns.max(axis=1) > columns.min(axis=1))
    variables = [op.FIRST_VARIABLE + j for j in varying.tolist() or [0]]
    kinds = [*map(_by_frequency, (unary + binary, unary, binary)), variables]
    choices = np.zeros((len(kinds), 1 + max(map(len, kinds))), np.int32)
    for row, listed in zip(choices, kinds, strict=True):
        row[: 1 + len(listed)] = len(listed), *listed
    return MutantParts(
        choices,
        allowed=np.isin(np.arange(op.FIRST_VARIABLE), codes),
        sample=columns[:, :_SAMPLE_ROWS].copy(),
        wheels=np.cumsum(weights, axis=0, dtype=float).T.copy(),
        bodies=op.OWN.bodies,
    )


def _by_frequency(codes: list[int]) -> list[int]:
    return [code for code in codes for _ in range(_FREQUENCY.get(code, 1))]


def with_mutants(rng: Rng, parts: MutantParts, trees: Forest, n_parents: int, count: int) -> Forest:
    """The trees, and then `count` mutants of the first `n_parents`. The rest only give subtrees."""
    return Forest(*_with_mutants(rng, *parts, *trees, n_parents, count))


@kernel
def _with_mutants(
    rng: Rng,
    choices: Codes,
    allowed: Flags,
    sample: Floats,
    wheels: Floats,
    bodies: Codes,
    given_codes: Codes,
    given_offsets: Ints,
    given_constants: Floats,
    n_parents: int,
    count: int,
) -> tuple[Codes, Ints, Floats]:
    n_codes, n_constants, made = len(given_codes), len(given_constants), len(given_offsets) - 1
    capacity = count * TUNING.longest_term + _MOST_COPIES * (n_codes + _MOST_NEW_NODES)
    codes, constants = np.empty(n_codes + capacity, np.int32), np.empty(n_constants + capacity)
    offsets, ends = np.empty(made + count + 1, np.int64), np.empty(2, np.int64)
    ends[0], ends[1] = copy_codes(given_codes, 0, n_codes, codes, 0), n_constants
    copy_numbers(given_constants, 0, constants, 0, n_constants)
    copy_numbers(given_offsets, 0, offsets, 0, made + 1)
    starts, subtrees, bounds = _subtrees_from_kernel(given_codes)
    values = evaluated(Forest(subtrees, bounds, constants), bodies, sample)
    w = _Workspace(choices, allowed, sample, rng, starts, values, codes, constants, ends)
    while made < len(offsets) - 1:
        mutation, node, stop, n_constants = _NEW_EXPRESSION, -1, 0, ends[1]
        if n_parents:  # an empty blend has none, and then a mutant is all new
            parent = randint(rng, n_parents)
            start, stop = offsets[parent], offsets[parent + 1]
            # The root is favoured, since changing a whole term gains most.
            node = stop - 1 if _now_and_then(w) else start + randint(rng, stop - start)
            mutation = spin(rng, wheels[0 if arity(codes[node]) else 1 if codes[node] >= 0 else 2])
            _copy(w, start, starts[node])
        _write(mutation, w, node)
        _copy(w, node + 1, stop)
        if ends[0] - offsets[made] <= TUNING.longest_term:
            made += 1
            offsets[made] = ends[0]
        else:  # too long, so it is taken back
            ends[0], ends[1] = offsets[made], n_constants
    return codes[: ends[0]], offsets, constants[: ends[1]]


def all_subtrees(trees: Forest) -> tuple[Ints, Forest]:
    """Where each node's subtree starts, and the forest of those subtrees."""
    starts, codes, offsets = _subtrees(trees.codes)
    return starts, Forest(codes, offsets, trees.constants)


@kernel
def _subtrees(codes: Codes) -> tuple[Ints, Codes, Ints]:
    starts, ends = np.empty(len(codes), np.int64), np.zeros(len(codes) + 1, np.int64)
    for node in range(len(codes)):
        starts[node] = subtree_start(codes, node)
        ends[node + 1] = ends[node] + node + 1 - starts[node]
    subtrees = np.empty(ends[-1], np.int32)
    for node in range(len(codes)):
        copy_codes(codes, starts[node], node + 1, subtrees, ends[node])
    return starts, subtrees, ends


_subtrees_from_kernel = without_copying(_subtrees)
