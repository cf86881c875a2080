"""The compiled evaluator. Every search and every prediction goes through `run`.

It executes a `Program` on a block of rows at a time. A register holds one value for each row of
the block, so each instruction is a plain loop that the compiler turns into vector instructions.
"""

from typing import Any

import numpy as np

from gpcore.engine import elementary
from gpcore.engine.compiled import Codes, Floats, helper, inlined, kernel, switch
from gpcore.engine.forest import Forest
from gpcore.engine.numba_internals.calls import without_copying
from gpcore.engine.numba_internals.vectors import LANES, elementwise
from gpcore.engine.operators import FIRST_VARIABLE, OPERATORS
from gpcore.engine.program import CODE, RESULT, STORE, A, B, C, Program, compile_trees, program
from gpcore.engine.reductions import add_squared_errors, error_sums, no_errors_yet
from gpcore.engine.registry import LITERAL

BLOCK = 256  # rows at a time, so that the registers in use stay in the L1 cache
NO_SCORING = np.empty((0, 0))  # makes `run` keep the outputs, rather than score them
_CACHE_LINE = 8  # numbers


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
    _checked_run(compiled, columns, start, stop, outputs, NO_SCORING)
    return outputs


def score_rows(
    compiled: Program, columns: Floats, start: int, stop: int, scoring: Floats
) -> Floats:
    """Each tree's sum of squared errors. `scoring` is the target, and each row's error scale."""
    totals = no_errors_yet(compiled.n_trees)
    _checked_run(compiled, columns, start, stop, totals, scoring)
    return error_sums(totals)


def _checked_run(
    compiled: Program, columns: Floats, start: int, stop: int, outputs: Floats, scoring: Floats
) -> None:
    if compiled.n_variables > len(columns):  # a kernel checks no bounds
        raise ValueError(f"The trees read more variables than the {len(columns)} given.")
    run(*compiled[:3], columns, start, stop, outputs, scoring)


def _exception_source(condition: str, instead: str) -> str:
    """Loops that mend an operator's rare results. The first one can be vectorised."""
    loop = "for i in range(width):\n    a = registers[a_at + i]\n"
    return (
        f"exceptions = 0\n{loop}    exceptions += {condition}\n"
        f"if not exceptions:\n    return\n"
        f"{loop}    if {condition}:\n        registers[result_at + i] = {instead}"
    )


_apply = elementwise(
    switch(
        "a, b, c",
        {code: f"return {operator.scalar}" for code, operator in OPERATORS.items()},
        vars(elementary),
        otherwise="return np.nan",
    ),
    max(OPERATORS) + 1,
)
_mend_exceptions = switch(
    "registers, a_at, result_at, width",
    {code: _exception_source(*o.exception) for code, o in OPERATORS.items() if o.exception},
    vars(elementary),
)


@inlined
def _literal(steps: Codes, step: Any) -> Any:
    """A constant in the body of an operator of one's own. It is in no pool, so no fit moves it."""
    low, high = np.int64(steps[step, A]) & 0xFFFFFFFF, np.int64(steps[step, B])
    return np.int64((high << 32) | low).view(np.float64)


@kernel
def run(
    steps: Codes,
    n_registers: int,
    constants: Floats,
    columns: Floats,
    start: int,
    stop: int,
    outputs: Floats,
    scoring: Floats,
) -> None:
    """Execute the steps on rows `start` to `stop`.

    With `NO_SCORING`, `outputs` gets a row of outputs per tree. Otherwise no output is kept, and
    `outputs` holds each tree's running totals of squared errors.
    """
    n_rows = stop - start
    n_blocks = max(1, (n_rows + BLOCK // 2) // BLOCK)
    block = -(-n_rows // (n_blocks * LANES)) * LANES  # whole vectors, and blocks of equal length
    memory = np.empty(n_registers * block + _CACHE_LINE)
    registers = memory[(-np.int64(memory.ctypes.data) // 8) % _CACHE_LINE :]
    for first in range(0, n_rows, max(block, 1)):
        # Unsigned indices spare the loops numba's test for negative ones.
        count, width = np.uint64(min(block, n_rows - first)), np.uint64(block)
        row, output_row = np.uint64(start + first), np.uint64(first)
        for step in range(np.uint64(1), np.uint64(len(steps))):
            code, result = steps[step, CODE], np.uint64(steps[step, RESULT])
            a_at, result_at = np.uint64(steps[step, A]) * width, result * width
            if np.uint32(code) < FIRST_VARIABLE:
                b_at, c_at = np.uint64(steps[step, B]) * width, np.uint64(steps[step, C]) * width
                _apply(code, registers, (a_at, b_at, c_at, result_at), block // LANES)
                _mend_exceptions(code, registers, a_at, result_at, width)
            elif code == STORE and len(scoring):
                add_squared_errors(registers, a_at, scoring, row, count, outputs, result)
            elif code == STORE:
                for i in range(count):
                    outputs[result, output_row + i] = registers[a_at + i]
            elif code >= FIRST_VARIABLE:
                variable = np.uint64(code - FIRST_VARIABLE)
                for i in range(count):
                    registers[result_at + i] = columns[variable, row + i]
                for i in range(count, width):  # the last block's padding
                    registers[result_at + i] = 1.0
            else:
                value = _literal(steps, step) if code == LITERAL else constants[-1 - code]
                for i in range(width):
                    registers[result_at + i] = value


run_from_kernel, compile_from_kernel = without_copying(run), without_copying(compile_trees)


@helper
def evaluated(forest: Forest, bodies: Codes, columns: Floats) -> Floats:
    """`evaluate`, for a kernel. `bodies` is `OWN.bodies`."""
    steps, n_registers, _, _ = compile_from_kernel(forest.codes, forest.offsets, bodies)
    n_rows = columns.shape[1]
    outputs, no_scoring = np.empty((len(forest.offsets) - 1, n_rows)), np.empty((0, 0))
    run_from_kernel(steps, n_registers, forest.constants, columns, 0, n_rows, outputs, no_scoring)
    return outputs
