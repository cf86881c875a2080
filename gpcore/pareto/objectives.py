"""A formula's three objectives: inaccuracy, size and energy, all minimised."""

from typing import NamedTuple

import numpy as np

from gpcore.energy.costs import Costs
from gpcore.engine.compiled import Codes, Floats, addressable
from gpcore.engine.evaluator import compile_from_kernel, run_from_kernel
from gpcore.engine.operators import FIRST_VARIABLE, OWN
from gpcore.pareto.accuracy import Target, loss, target
from gpcore.pareto.genome import Genome, decode
from gpcore.search.training_set import TrainingSet

# A formula that breaks a limit has this, plus its excess, as every objective. So it loses to any
# feasible one and to any with less excess, and no optimiser needs to know about constraints.
INFEASIBLE = 1e6


class Task(NamedTuple):
    genome: Genome
    columns: Floats
    target: Target
    costs: Floats
    max_size: int
    units: Floats  # each objective is divided by its own, since some optimisers compare them
    bodies: Codes  # of the operators of one's own


def task(rows: TrainingSet, genome: Genome, metric: str, costs: Costs, max_size: int) -> Task:
    """Units are about the worst values on a front: the best column's loss, the largest formula."""
    goal, node_costs = target(rows, metric), costs.by_code
    best_column = np.fmin.reduce([1.0, *(loss(goal, column) for column in rows.columns)])
    typical_node = (node_costs[genome.operators].mean() + node_costs[FIRST_VARIABLE]) / 2
    units = np.array([max(best_column, 0.01), max_size, max_size * typical_node])
    return Task(genome, rows.columns, goal, node_costs, int(max_size), units, OWN.bodies)


@addressable
def objectives(task: Task, genes: Floats) -> Floats:
    """A formula at a time, so that it costs the same whether children come singly or together."""
    columns, n_rows, no_scoring = task.columns, task.columns.shape[1], task.columns[:0]
    values, outputs = np.empty((len(genes), 3)), np.empty((1, n_rows))
    ends = np.zeros(2, np.int64)
    for i in range(len(genes)):
        codes, constants = decode(task.genome, genes[i])
        excess, error, energy = max(len(codes) - task.max_size, 0), np.nan, 0.0
        if not excess:
            ends[1] = len(codes)
            steps, n_registers, _, _ = compile_from_kernel(codes, ends, task.bodies)
            run_from_kernel(steps, n_registers, constants, columns, 0, n_rows, outputs, no_scoring)
            error = loss(task.target, outputs[0])
        for code in codes:
            energy += task.costs[min(max(code, -1), FIRST_VARIABLE)]
        for j, value in enumerate((error, float(len(codes)), energy)):
            values[i, j] = value / task.units[j] if error == error else INFEASIBLE + excess
    return values
