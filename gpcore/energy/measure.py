"""Measuring whole formulas, and single operators, on the engine that predicts with them."""

import statistics
from collections.abc import Mapping

import numpy as np

from gpcore.energy.costs import NODES, Costs
from gpcore.energy.meters import Meter, Reading, Work
from gpcore.engine.compiled import Floats
from gpcore.engine.definitions import plain_step
from gpcore.engine.evaluator import BLOCK, NO_SCORING, run
from gpcore.engine.forest import Forest
from gpcore.engine.operators import FIRST_VARIABLE
from gpcore.engine.program import Program, program

ROWS = 64 * BLOCK  # so many that the cost of a call from Python is negligible
REPEATS = 64  # of one node in a calibration program


def measure_formula(tree: Forest, columns: Floats, meter: Meter, rounds: int = 5) -> Reading:
    """Joules per row, on `columns` (a row per variable) repeated or cut to ROWS rows."""
    # Only the columns that the tree reads are copied, so its variables are numbered afresh.
    is_variable = tree.codes >= FIRST_VARIABLE
    used = np.unique(tree.codes[is_variable])
    codes = np.where(is_variable, FIRST_VARIABLE + used.searchsorted(tree.codes), tree.codes)
    rows = columns[used - FIRST_VARIABLE].take(np.arange(ROWS), axis=1, mode="wrap")
    return _per_row(program(tree._replace(codes=codes.astype(np.int32))), rows, meter, rounds)


def calibrate(
    meter: Meter, inputs: Mapping[str, tuple[Work, int]] | None = None, rounds: int = 25
) -> Costs:
    """Each node's cost: what REPEATS of it add to a program that only loads three variables.

    `inputs` has, for each column to price, the work that computes it and the rows that this makes.
    """
    from cpuinfo import get_cpu_info

    columns = np.random.default_rng(0).uniform(0.05, 1.0, (3, ROWS))
    loads = [plain_step(FIRST_VARIABLE + j, (), j) for j in (0, 0, 1, 2)]  # step 0 is never run

    def cost(steps: list[tuple[int, ...]]) -> float:
        compiled = Program(np.array([*loads, *steps], np.int32), 4, np.ones(1), 1, 3)
        return _per_row(compiled, columns, meter, 1).joules

    # Every round visits every node, so that a drifting clock speed favours none of them.
    found: dict[str, list[float]] = {name: [] for name in [*NODES, *(inputs or {})]}
    for _ in range(rounds):
        base = cost([])
        for name, code in NODES.items():
            found[name].append((cost([plain_step(code, (0, 1, 2), 3)] * REPEATS) - base) / REPEATS)
        for name, (work, n_rows) in (inputs or {}).items():
            found[name].append(meter.measure(work, 1).joules / n_rows)
    processor = get_cpu_info().get("brand_raw", "an unnamed processor")
    return Costs(
        _merge_close_costs({name: statistics.median(joules) for name, joules in found.items()}),
        {name: _rounded(np.ptp(np.percentile(joules, [25, 75]))) for name, joules in found.items()},
        meter.source,
        f"{meter.description}; {processor}; median and interquartile range of {rounds} rounds",
    )


def _per_row(compiled: Program, columns: Floats, meter: Meter, rounds: int) -> Reading:
    outputs = np.empty((1, ROWS))
    arguments = (compiled, columns, 0, ROWS, outputs, NO_SCORING)
    joules, spread, source = meter.measure(lambda: run(*arguments), rounds)
    return Reading(joules / ROWS, spread / ROWS, source)


def _merge_close_costs(costs: dict[str, float]) -> dict[str, float]:
    """Make costs within 5% of each other equal, so that noise puts no formula on a front."""
    groups: list[list[str]] = []
    for name in sorted(costs, key=costs.__getitem__):
        if not groups or costs[name] > 1.05 * costs[groups[-1][0]]:
            groups.append([])
        groups[-1].append(name)
    levels = {
        name: statistics.median(costs[n] for n in group) for group in groups for name in group
    }
    return {name: _rounded(levels[name]) for name in costs}


def _rounded(joules: float) -> float:
    return max(float(f"{joules:.3g}"), 1e-15)
