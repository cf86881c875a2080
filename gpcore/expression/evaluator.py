"""The compiled evaluator. Every search and every prediction goes through `run`."""

import math

import numpy as np

from gpcore.compiled import Codes, Floats, inlined, kernel
from gpcore.expression import operators as op
from gpcore.expression.elementary import SINE_LIMIT, exp, log, sine
from gpcore.expression.forest import Forest
from gpcore.expression.lanes import LANES
from gpcore.expression.program import STORE, Program, program
from gpcore.expression.reductions import Offset, squared_error

BLOCK = 256  # rows at a time, so that the slots in use stay in the L1 cache
_ALIGN = 8  # numbers in a cache line


def evaluate(forest: Forest, columns: Floats) -> Floats:
    """Every tree's outputs, a row per tree. `columns` holds a row per variable."""
    if len(forest.codes) and forest.codes.max() - op.FIRST_VARIABLE >= len(columns):
        raise ValueError(f"The trees read more variables than the {len(columns)} given.")
    return evaluate_rows(program(forest), columns, 0, columns.shape[1])


def evaluate_rows(compiled: Program, columns: Floats, start: int, stop: int) -> Floats:
    outputs = np.empty((compiled.n_trees, stop - start))
    run(*compiled[:3], columns, start, stop, outputs, columns[:0])
    return outputs


def score_rows(compiled: Program, columns: Floats, start: int, stop: int, aim: Floats) -> Floats:
    """Each tree's `squared_error`, where `aim` is the target and the gain. No output is kept."""
    totals = np.zeros((compiled.n_trees, LANES + 1))
    run(*compiled[:3], columns, start, stop, totals, aim)
    return totals[:, LANES]


@inlined
def _greater(a: float, b: float) -> float:
    return a if (a > b) | (a != a) else b


@inlined
def _lesser(a: float, b: float) -> float:
    return a if (a < b) | (a != a) else b


@kernel
def run(
    steps: Codes,
    n_slots: int,
    constants: Floats,
    columns: Floats,
    start: int,
    stop: int,
    outputs: Floats,
    aim: Floats,
) -> None:
    """Fill `outputs` as `evaluate_rows` needs or, unless `aim` is empty, as `score_rows` does."""
    n_rows = stop - start
    n_blocks = max(1, (n_rows + BLOCK // 2) // BLOCK)
    width = -(-n_rows // (n_blocks * LANES)) * LANES
    memory = np.empty(n_slots * width + _ALIGN)
    s = memory[(-np.int64(memory.ctypes.data) // 8) % _ALIGN :]
    for first in range(0, n_rows, max(width, 1)):
        # Unsigned indices spare the loops numba's test for negative ones.
        n, size = np.uint64(min(width, n_rows - first)), np.uint64(width)
        source, target = np.uint64(start + first), np.uint64(first)
        for step in range(np.uint64(1), np.uint64(len(steps))):
            code, r = steps[step, 0], np.uint64(steps[step, 4]) * size
            a, b = np.uint64(steps[step, 1]) * size, np.uint64(steps[step, 2]) * size
            if code == op.ADD:
                for i in range(size):
                    s[r + i] = s[a + i] + s[b + i]
            elif code == op.SUB:
                for i in range(size):
                    s[r + i] = s[a + i] - s[b + i]
            elif code == op.MUL:
                for i in range(size):
                    s[r + i] = s[a + i] * s[b + i]
            elif code == op.DIV:
                for i in range(size):
                    quotient = s[a + i] / s[b + i]
                    s[r + i] = 1.0 if s[b + i] == 0.0 else quotient
            elif code == STORE and len(aim):
                squared_error(s, a, aim, source, n, outputs, np.uint64(steps[step, 4]))
            elif code == STORE:
                tree = np.uint64(steps[step, 4])
                for i in range(n):
                    outputs[tree, target + i] = s[a + i]
            elif code >= op.FIRST_VARIABLE:
                variable = np.uint64(code - op.FIRST_VARIABLE)
                for i in range(n):
                    s[r + i] = columns[variable, source + i]
                for i in range(n, size):
                    s[r + i] = 1.0
            elif code < 0:
                value = constants[-1 - code]
                for i in range(size):
                    s[r + i] = value
            else:
                _apply(code, s, a, b, np.uint64(steps[step, 3]) * size, r, size)


@inlined
def _apply(code: int, s: Floats, a: Offset, b: Offset, c: Offset, r: Offset, size: Offset) -> None:
    """The operators beyond arithmetic: slot r from slots a, b and c of the scratch memory s."""
    if code == op.MAX:
        for i in range(size):
            s[r + i] = _greater(s[a + i], s[b + i])
    elif code == op.MIN:
        for i in range(size):
            s[r + i] = _lesser(s[a + i], s[b + i])
    elif code == op.EXP:
        for i in range(size):
            s[r + i] = exp(s[a + i])
    elif code == op.LOG:
        for i in range(size):
            s[r + i] = log(s[a + i])
    elif code == op.SQRT:
        for i in range(size):
            s[r + i] = np.sqrt(abs(s[a + i]))
    elif code == op.ABS:
        for i in range(size):
            s[r + i] = abs(s[a + i])
    elif code == op.SIN or code == op.COS:
        huge = 0
        for i in range(size):
            huge += abs(s[a + i]) > SINE_LIMIT
            s[r + i] = sine(s[a + i], code - op.SIN)
        if huge:
            for i in range(size):
                if abs(s[a + i]) > SINE_LIMIT:
                    s[r + i] = math.sin(s[a + i]) if code == op.SIN else math.cos(s[a + i])
    elif code == op.SQUARE:
        for i in range(size):
            s[r + i] = s[a + i] * s[a + i]
    elif code == op.AQ:
        for i in range(size):
            s[r + i] = s[a + i] / np.sqrt(1.0 + s[b + i] * s[b + i])
    elif code == op.POW:
        for i in range(size):
            base, power = s[a + i], s[b + i]
            base = base if power - np.floor(power) == 0.0 else abs(base)
            s[r + i] = 1.0 if base == 0.0 and power < 0.0 else base**power
    elif code == op.LOGISTIC:
        for i in range(size):
            s[r + i] = 1.0 / (1.0 + exp(-s[a + i]))
    elif code == op.NEG:
        for i in range(size):
            s[r + i] = -s[a + i]
    else:
        for i in range(size):  # NaN from an overflow becomes the lower limit
            s[r + i] = _lesser(s[a + i] if s[a + i] > s[b + i] else s[b + i], s[c + i])
