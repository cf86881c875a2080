"""Small changes to expressions. New constants are drawn from the values that they will meet.

That is what lets the search work on raw columns of any scale.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gpcore.compiled import Codes, Flags, Floats, Ints, inlined, kernel
from gpcore.expression import operators as op
from gpcore.expression.chance import Rng, below, uniform
from gpcore.expression.elementary import exp
from gpcore.expression.evaluator import evaluate
from gpcore.expression.forest import Forest, arity, copy_codes, subtree_start

_PROBES = 16  # rows on which each subtree's values are sampled
# How often an operator is drawn, where that is not once.
_FREQUENCY = {op.MUL: 8, op.DIV: 5, op.ADD: 3, op.SUB: 4, op.MAX: 2, op.MIN: 2, op.SQUARE: 2}


class Vocabulary(NamedTuple):
    functions: Codes  # with repeats, to weight the draw
    allowed: Flags
    variables: Codes
    probes: Floats  # a few rows of the data
    longest: int  # nodes in one expression


def vocabulary(operators: Iterable[int], columns: Floats, longest: int) -> Vocabulary:
    codes = list(operators)
    # A power costs as much as fifty products, so it is drawn only when little else is allowed.
    drawn = [code for code in codes if code != op.POW or len(codes) < 8]
    functions = np.repeat(drawn, [_FREQUENCY.get(code, 1) for code in drawn]).astype(np.int32)
    varying = np.flatnonzero(columns.max(axis=1) > columns.min(axis=1))
    variables = (op.FIRST_VARIABLE + (varying if len(varying) else np.zeros(1))).astype(np.int32)
    allowed = np.isin(np.arange(op.FIRST_VARIABLE), codes)
    return Vocabulary(functions, allowed, variables, columns[:, :_PROBES].copy(), longest)


def propose(
    rng: Rng, words: Vocabulary, stock: Forest, first: int, stop: int, count: int
) -> Forest:
    """`stock`, then `count` new expressions, mostly mutants of its trees `first` to `stop`."""
    starts, codes, offsets = _subtrees(stock.codes)
    values = evaluate(Forest(codes, offsets, stock.constants), words.probes)
    return Forest(*_mutants(rng, stock, starts, values, first, stop, count, words))


@kernel
def _subtrees(codes: Codes) -> tuple[Ints, Codes, Ints]:
    """Where each node's subtree starts, and the forest of those subtrees."""
    starts, ends = np.empty(len(codes), np.int64), np.zeros(len(codes) + 1, np.int64)
    for node in range(len(codes)):
        starts[node] = subtree_start(codes, node)
        ends[node + 1] = ends[node] + node + 1 - starts[node]
    subtrees = np.empty(ends[-1], np.int32)
    for node in range(len(codes)):
        copy_codes(codes, starts[node], node + 1, subtrees, ends[node])
    return starts, subtrees, ends


@inlined
def _put(out: Codes, end: int, code: int) -> int:
    out[end] = code
    return end + 1


@inlined
def _put_constant(out: Codes, end: int, pool: Floats, base: int, value: float) -> int:
    """A new constant's place in the pool follows from its place in `out`."""
    pool[base + end] = value
    return _put(out, end, -1 - base - end)


@kernel
def _spread(values: Floats) -> float:
    low = high = values[0]
    for value in values:
        low, high = min(low, value), max(high, value)
    return high - low if high > low else abs(high) + (high == 0.0)


@kernel
def _put_operand(
    rng: Rng, out: Codes, end: int, variable: int, functions: Codes, variables: Codes
) -> int:
    """A variable, now and then under one operator."""
    end = _put(out, end, variable)
    if uniform(rng) < 0.3:
        function = functions[below(rng, len(functions))]
        if arity(function) == 2:
            end = _put(out, end, variables[below(rng, len(variables))])
        end = _put(out, end, function)
    return end


@kernel
def _put_wrapping(
    rng: Rng,
    out: Codes,
    end: int,
    pool: Floats,
    base: int,
    function: int,
    values: Floats,
    allowed: Flags,
) -> int:
    """Apply `function`, with any constants, to the subtree just written, which takes `values`."""
    typical = values[below(rng, len(values))]
    typical += (values[below(rng, len(values))] - typical) * uniform(rng)
    roll = uniform(rng)
    if function == op.MUL or function == op.DIV:  # times 1, 2 or so, as in x · (1 + 2 y)
        return _put(out, _put_constant(out, end, pool, base, exp(3 * roll - 1.5)), function)
    if arity(function) == 2:
        shift = function == op.ADD or function == op.SUB
        value = 1.0 if shift and roll < 0.4 else 2.0 * roll if function == op.POW else typical
        return _put(out, _put_constant(out, end, pool, base, value), function)
    if function in (op.SIN, op.COS, op.EXP, op.LOGISTIC):
        if roll < 0.7 and allowed[op.MUL]:
            rate = exp(uniform(rng) * (2.0 if function == op.EXP else 3.5) - 0.5) / _spread(values)
            rate = -rate if function == op.EXP and roll < 0.45 else rate
            end = _put(out, _put_constant(out, end, pool, base, rate), op.MUL)
    elif roll < 0.35 and allowed[op.SUB]:
        end = _put(out, _put_constant(out, end, pool, base, 1.0 if roll < 0.1 else typical), op.SUB)
    return _put(out, end, function)


@kernel
def _mutants(
    rng: Rng,
    stock: Forest,
    starts: Ints,
    values: Floats,
    first: int,
    stop: int,
    count: int,
    words: Vocabulary,
) -> tuple[Codes, Ints, Floats]:
    (codes, offsets, constants), (functions, allowed, variables, probes, longest) = stock, words
    n_stock, base = len(offsets) - 1, len(constants)
    out = np.empty(3 * len(codes) + count * longest + 32, np.int32)
    ends, pool = np.empty(n_stock + count + 1, np.int64), np.zeros(base + len(out))
    for i in range(base):
        pool[i] = constants[i]
    for i in range(n_stock + 1):
        ends[i] = offsets[i]
    copy_codes(codes, 0, len(codes), out, 0)
    made = n_stock
    while made < n_stock + count:
        end, roll = ends[made], uniform(rng)
        function = functions[below(rng, len(functions))]
        variable = variables[below(rng, len(variables))]
        seen = probes[variable - op.FIRST_VARIABLE]
        if stop == first or roll < 0.15:  # a new expression
            if uniform(rng) < 0.3:
                end = _put(out, end, variable)
            elif arity(function) == 1 or uniform(rng) < 0.3:
                end = _put_wrapping(
                    rng, out, _put(out, end, variable), pool, base, function, seen, allowed
                )
            else:
                other = variables[below(rng, len(variables))]
                end = _put_operand(rng, out, end, variable, functions, variables)
                end = _put(out, _put_operand(rng, out, end, other, functions, variables), function)
        else:
            parent = first + below(rng, (stop if uniform(rng) < 0.9 else n_stock) - first)
            head, tail = offsets[parent], offsets[parent + 1]
            node = tail - 1 if uniform(rng) < 0.2 else head + below(rng, tail - head)
            donor = below(rng, len(codes))
            if roll < 0.2:  # the subtree alone
                head, tail = starts[node], node + 1
            end = copy_codes(codes, head, starts[node], out, end)
            if roll < 0.2:
                end = copy_codes(codes, starts[node], node + 1, out, end)
            elif roll < 0.3 and arity(codes[node]):  # one of its operands instead
                child = (
                    starts[node - 1] - 1 if arity(codes[node]) == 2 and roll < 0.25 else node - 1
                )
                end = copy_codes(codes, starts[child], child + 1, out, end)
            elif roll < 0.38 and arity(codes[node]) == arity(function):  # another operator
                end = _put(out, copy_codes(codes, starts[node], node, out, end), function)
            elif codes[node] < 0 and roll < 0.8:  # another value
                value = constants[-1 - codes[node]] * exp((uniform(rng) - 0.5) * 2 * uniform(rng))
                end = _put_constant(out, end, pool, base, value)
            elif roll < 0.44:
                end = _put_operand(rng, out, end, variable, functions, variables)
            elif roll < 0.48:
                end = copy_codes(codes, starts[donor], donor + 1, out, end)
            elif arity(function) == 1 or roll < 0.58:
                end = copy_codes(codes, starts[node], node + 1, out, end)
                end = _put_wrapping(rng, out, end, pool, base, function, values[node], allowed)
            else:  # combined with a variable or another subtree, on either side
                for side in range(2):
                    if side == (roll > 0.9):
                        end = copy_codes(codes, starts[node], node + 1, out, end)
                    elif uniform(rng) < 0.25:
                        end = copy_codes(codes, starts[donor], donor + 1, out, end)
                    elif uniform(rng) < 0.65 or not allowed[op.MUL]:
                        end = _put_operand(rng, out, end, variable, functions, variables)
                    elif function == op.MUL or function == op.DIV:
                        inner = functions[below(rng, len(functions))]
                        end = _put_wrapping(
                            rng, out, _put(out, end, variable), pool, base, inner, seen, allowed
                        )
                    else:  # brought to the subtree's scale first
                        scale = exp(3 * uniform(rng) - 2.5) * _spread(values[node]) / _spread(seen)
                        end = _put(
                            out,
                            _put(out, _put_constant(out, end, pool, base, scale), variable),
                            op.MUL,
                        )
                end = _put(out, end, function)
            end = copy_codes(codes, node + 1, tail, out, end)
        if end - ends[made] <= longest:
            made += 1
            ends[made] = end
    return out[: ends[made]], ends, pool
