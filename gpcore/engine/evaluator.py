"""The compiled evaluator. Every search and every prediction goes through `run`.

It executes a `Program` on a block of rows at a time. A register holds one value for each row of
the block, so each step is a short loop of vector instructions.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from gpcore.engine.compiled import Codes, Floats, helper, kernel, non_allocating
from gpcore.engine.definitions import CODE, FIRST_OWN, LITERAL, RESULT, A
from gpcore.engine.forest import Forest
from gpcore.engine.numba_internals.calls import without_copying
from gpcore.engine.numba_internals.vectors import (
    LANES,
    apply_loop,
    copy_numbers,
    float_at,
    in_every_lane,
    loop_table,
    put_lanes,
)
from gpcore.engine.operators import DIV, FIRST_VARIABLE, OPERATORS
from gpcore.engine.program import LOOPS, STORE, Link, Program, compile_trees, inline_bodies, program
from gpcore.engine.reductions import CACHE_LINE, add_squared_errors, error_sums, no_errors_yet

BLOCK = 256  # rows at a time, so that the registers in use stay in the L1 cache
NO_SCORING = np.empty((0, 0))  # makes `run` keep the outputs, rather than score them

# glibc returns a generation's freed arrays to the system, and fetching them again can take a third
# of a run. Once it has seen a block of 16 MB freed, it keeps that much memory at hand.
np.empty(2**21)


def evaluate(forest: Forest, columns: Floats) -> Floats:
    """Every tree's outputs, a row per tree.

    Parameters
    ----------
    forest : Forest
        The trees.
    columns : ndarray
        A row per variable, such as `rows.columns`.
    """
    return evaluate_rows(program(forest), columns, 0, columns.shape[1])


def evaluate_rows(compiled: Program, columns: Floats, start: int, stop: int) -> Floats:
    outputs = np.empty((compiled.n_trees, stop - start))
    run(compiled, columns, start, stop, outputs, NO_SCORING)
    return outputs


def score_rows(
    compiled: Program, columns: Floats, start: int, stop: int, scoring: Floats
) -> Floats:
    """Each tree's sum of squared errors. `scoring` comes from `scoring_of`."""
    totals = no_errors_yet(compiled.n_trees)
    run(compiled, columns, start, stop, totals, scoring)
    return error_sums(totals)


def run(
    compiled: Program, columns: Floats, start: int, stop: int, outputs: Floats, scoring: Floats
) -> None:
    """Execute the steps on rows `start` to `stop`.

    With `NO_SCORING`, `outputs` gets a row of outputs per tree. Otherwise no output is kept, and
    `outputs` holds each tree's running totals of squared errors.
    """
    if compiled.n_variables > len(columns):  # a kernel checks no bounds
        raise ValueError(f"The trees read more variables than the {len(columns)} given.")
    columns = np.ascontiguousarray(columns, float)
    functions = 0 if compiled.is_arithmetic else function_loops()
    execute(*compiled[:3], columns, start, stop, outputs, scoring, functions)


def _chained(links: Sequence[Link], operands: Iterator[Any]) -> Any:
    """What one of the `LOOPS` computes."""
    first = OPERATORS[links[0].code]
    result = first.compute(*islice(operands, first.arity))
    for code, swapped in links[1:]:
        pair = (next(operands), result) if swapped else (result, next(operands))
        result = OPERATORS[code].compute(*pair)
    return result


def _formulas(arithmetic: bool) -> dict[int, Any]:
    wanted = [number for number in LOOPS if (LOOPS[number][0].code <= DIV) == arithmetic]
    return {number: partial(_chained, LOOPS[number]) for number in wanted}


_arithmetic_table = loop_table("arithmetic_loops", _formulas(arithmetic=True))
_function_table = loop_table("function_loops", _formulas(arithmetic=False))


@kernel
def function_loops() -> int:
    """The loops of exp, sin and the like. A search with + - * / never compiles this kernel."""
    return _function_table()


@kernel
def execute(
    steps: Codes,
    n_registers: int,
    constants: Floats,
    columns: Floats,
    start: int,
    stop: int,
    outputs: Floats,
    scoring: Floats,
    functions: int,
) -> None:
    """What `run` does. `functions` is `function_loops()`, unless there is only arithmetic."""
    n_rows = stop - start
    n_blocks = max(1, (n_rows + BLOCK // 2) // BLOCK)
    # The blocks are of equal length, rounded up to whole vectors.
    width = -(-n_rows // (n_blocks * LANES)) * LANES
    memory = np.empty(n_registers * width + CACHE_LINE)
    # The registers start on a cache line, since a load across two lines takes twice as long.
    registers = memory[(-np.int64(memory.ctypes.data) // 8) % CACHE_LINE :]
    for first in range(0, n_rows, max(width, 1)):
        row, count = start + first, min(width, n_rows - first)
        for step in range(np.uint64(1), np.uint64(len(steps))):
            code = steps[step, CODE]
            if np.uint32(code) < FIRST_VARIABLE:
                table = _arithmetic_table() if code <= DIV else functions
                apply_loop(steps, step, table, registers, width)
                continue
            a, result = steps[step, A] * width, steps[step, RESULT]
            if code == STORE and len(scoring):
                add_squared_errors(registers, a, scoring, row, count, outputs, result)
            elif code == STORE:
                copy_numbers(registers, a, outputs, (int(result), first), count)
            elif code >= FIRST_VARIABLE:
                # The last block ends in padding, which must not be a number that is slow to use.
                at = result * width
                _fill(registers, at + count // LANES * LANES, at + width, 1.0)
                copy_numbers(columns, (code - FIRST_VARIABLE, row), registers, at, count)
            else:
                value = float_at(steps, (step, A)) if code == LITERAL else constants[-1 - code]
                _fill(registers, result * width, (result + 1) * width, value)


@non_allocating
def _fill(registers: Floats, start: int, stop: int, value: float) -> None:
    for at in range(start, stop, LANES):
        put_lanes(registers, at, in_every_lane(value))


_execute, _function_loops = without_copying(execute), without_copying(function_loops)
_compile_trees, _inline_bodies = without_copying(compile_trees), without_copying(inline_bodies)


@non_allocating
def run_from_kernel(
    steps: Codes,
    n_registers: int,
    constants: Floats,
    columns: Floats,
    start: int,
    stop: int,
    outputs: Floats,
    scoring: Floats,
) -> None:
    """`run`, for a kernel. `columns` and `outputs` must be contiguous."""
    functions = _function_loops()
    _execute(steps, n_registers, constants, columns, start, stop, outputs, scoring, functions)


@helper
def evaluated(forest: Forest, bodies: Codes, columns: Floats) -> Floats:
    """`evaluate`, for a kernel. `bodies` is `OWN.bodies`."""
    steps, n_registers, _, _, last_operator = _compile_trees(forest.codes, forest.offsets)
    if last_operator >= FIRST_OWN:
        steps, n_registers = _inline_bodies(steps, n_registers, bodies)
    n_rows = columns.shape[1]
    outputs, no_scoring = np.empty((len(forest.offsets) - 1, n_rows)), np.empty((0, 0))
    run_from_kernel(steps, n_registers, forest.constants, columns, 0, n_rows, outputs, no_scoring)
    return outputs
