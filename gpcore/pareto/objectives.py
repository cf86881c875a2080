"""A formula's three objectives: inaccuracy, size and energy, all minimised.

Accuracy ignores the scale of a formula's outputs, and a row's weight counts as repeated rows.
"""

from typing import NamedTuple

import numpy as np

from gpcore.energy.costs import FEMTO, Costs
from gpcore.engine.compiled import Codes, Floats, Ints, kernel, non_allocating
from gpcore.engine.correlation import ranks, standardised
from gpcore.engine.evaluator import evaluated
from gpcore.engine.forest import Forest
from gpcore.engine.operators import ADD, DIV, FIRST_VARIABLE, MUL, OWN, SUB
from gpcore.engine.reductions import dot
from gpcore.pareto.genome import Genome, decode
from gpcore.search.linear_scaling import unexplained_share
from gpcore.search.training_set import TrainingSet

METRICS = ("pearson", "spearman", "rmse")
SPEARMAN, RMSE = METRICS.index("spearman"), METRICS.index("rmse")
BASELINE_LOSS = 1.0  # the loss of the target's mean, and of any uncorrelated formula

# A formula that breaks a limit has this, plus its excess, as every objective. So it loses to any
# feasible one and to any with less excess, and no optimiser needs to know about constraints.
INFEASIBLE = 1e6


class Target(NamedTuple):
    metric: int  # its place in METRICS
    weights: Floats
    root_weights: Floats
    direction: Floats  # the target, or its ranks, as `standardised` gives it
    deviation: float


def target(rows: TrainingSet, metric: str) -> Target:
    root_weights = np.sqrt(rows.weights)
    values = ranks(rows.target, rows.weights)[0] if metric == "spearman" else rows.target
    direction, _, deviation = standardised(values, rows.weights, root_weights)
    return Target(METRICS.index(metric), rows.weights, root_weights, direction, deviation)


@kernel
def loss(target: Target, outputs: Floats) -> float:
    """1 - r, or the RMSE after a linear fit over the target's deviation. NaN if undefined."""
    direction, _, deviation = standardised(outputs, target.weights, target.root_weights)
    if not deviation or not target.deviation:
        return np.nan
    if target.metric == SPEARMAN:
        ranked, near_ties = ranks(outputs, target.weights)
        # Ranks that only rounding tells apart do not count. A search would learn to break ties by
        # them, and the gain is lost as soon as the formula gets its slope and intercept.
        if near_ties > len(outputs) / 1000:
            return np.nan
        direction = standardised(ranked, target.weights, target.root_weights)[0]
    if target.metric == RMSE:
        error = unexplained_share(direction, target.direction)
    else:
        error = max(1.0 - dot(direction, target.direction), 0.0)
    return np.rint(error * 1e12) / 1e12  # so that no larger formula wins by rounding error


@kernel
def losses_of(target: Target, outputs: Floats) -> Floats:
    """The `loss` of each row of outputs."""
    found = np.empty(len(outputs))
    for i in range(len(outputs)):
        found[i] = loss(target, outputs[i])
    return found


def slope_and_intercept(rows: TrainingSet, outputs: Floats, metric: str) -> tuple[float, float]:
    """The least-squares slope and intercept from outputs to the target."""
    root_weights = np.sqrt(rows.weights)
    ours, our_mean, our_deviation = standardised(outputs, rows.weights, root_weights)
    theirs, mean, deviation = standardised(rows.target, rows.weights, root_weights)
    r = dot(ours, theirs)
    # One outlier can make r negative although the ranks agree. The slope then only matches the
    # standard deviations, so that the model keeps the order for which it was chosen.
    slope = (1.0 if metric == "spearman" and r < 0.01 else r) * deviation / our_deviation
    return slope, mean - slope * our_mean


class Prices(NamedTuple):
    """A cost table as a kernel reads it, in whole femtojoules."""

    nodes: Floats  # by code
    columns: Floats  # of the columns that the table prices
    column_of: Ints  # for each variable, its column's place in `columns`, or -1


def prices(costs: Costs, genome: Genome, sources: list[str]) -> Prices:
    """`sources` names each variable's column."""
    leaves = [FIRST_VARIABLE, -1] if genome.n_constants else [FIRST_VARIABLE]
    costs.check_nodes([*genome.operators, *leaves])
    costs.check_columns(sources)
    priced = costs.of_columns(sources)
    places = {column: place for place, column in enumerate(priced)}
    column_of = np.array([places.get(column, -1) for column in sources], np.int64)
    return Prices(costs.by_code, np.rint(FEMTO * np.array([*priced.values()], float)), column_of)


@non_allocating
def _energy(prices: Prices, codes: Codes) -> float:
    """Every node is paid for, and so is each priced column that is read, once."""
    total = 0.0
    for code in codes:
        total += prices.nodes[min(max(code, -1), FIRST_VARIABLE)]
    for column in range(len(prices.columns)):
        for code in codes:
            if code >= FIRST_VARIABLE and prices.column_of[code - FIRST_VARIABLE] == column:
                total += prices.columns[column]
                break
    return total


class Evaluation(NamedTuple):
    """All that a kernel needs to turn genes into objectives."""

    genome: Genome
    columns: Floats
    target: Target
    prices: Prices
    max_size: int
    units: Floats  # each objective is divided by its own, since some optimisers compare them
    bodies: Codes  # of user-defined operators


def evaluation(
    rows: TrainingSet, genome: Genome, metric: str, costs: Costs, max_size: int
) -> Evaluation:
    """Each objective's unit is about its worst value on a front.

    That is the loss of the best single column, and the size and energy of the largest formula.
    """
    goal, table = target(rows, metric), prices(costs, genome, rows.schema.sources)
    best_column = np.fmin.reduce([BASELINE_LOSS, *losses_of(goal, rows.columns)])
    typical_node = (table.nodes[genome.operators].mean() + table.nodes[FIRST_VARIABLE]) / 2
    most_energy = max_size * typical_node + table.columns.sum()
    units = np.array([max(best_column, 0.01), max_size, most_energy])
    return Evaluation(genome, rows.columns, goal, table, int(max_size), units, OWN.bodies)


@kernel
def objectives(given: Evaluation, genes: Floats) -> Floats:
    """The objectives of each row of genes.

    Formulas are run one at a time, so an optimiser that makes its children singly loses no speed.
    """
    values, ends = np.empty((len(genes), 3)), np.zeros(2, np.int64)
    for i in range(len(genes)):
        codes, constants = decode(given.genome, genes[i])
        excess, error = max(len(codes) - given.max_size, 0), np.nan
        if excess == 0:
            ends[1] = len(codes)
            outputs = evaluated(Forest(codes, ends, constants), given.bodies, given.columns)
            error = loss(given.target, outputs[0])
        for j, value in enumerate((error, float(len(codes)), _energy(given.prices, codes))):
            values[i, j] = INFEASIBLE + excess if np.isnan(error) else value / given.units[j]
    return values


@kernel
def is_rounding_error(given: Evaluation, codes: Codes, constants: Floats) -> bool:
    """Whether a formula's accuracy rests on rounding error, as that of a + b - a - b does.

    On few rows such noise can fit the target. So each sum, difference, product and quotient is
    given an error in its twelfth digit. The loss of noise then changes, and so do most of its
    outputs. A few outputs may change in any formula, where it divides by an exact zero.
    Spearman's loss has a test of its own, since these errors would break its true ties.
    """
    if given.target.metric == SPEARMAN:
        return False
    # In the copy, each such result is multiplied by one more constant, which is 1 + 1e-12.
    both, end = np.empty(4 * len(codes), np.int32), len(codes)  # the tree, and a perturbed copy
    for i in range(len(codes)):
        both[i] = both[end] = codes[i]
        end += 1
        if codes[i] in (ADD, SUB, MUL, DIV):
            both[end], both[end + 1] = -1 - len(constants), MUL
            end += 2
    extended = np.empty(len(constants) + 1)
    for i in range(len(extended)):
        extended[i] = constants[i] if i < len(constants) else 1.0 + 1e-12
    trees = Forest(both[:end], np.array([0, len(codes), end]), extended)
    outputs, n_changed = evaluated(trees, given.bodies, given.columns), 0
    for i in range(outputs.shape[1]):
        if abs(outputs[0, i] - outputs[1, i]) > 1e-3 * abs(outputs[0, i]):
            n_changed += 1
    exact, perturbed = losses_of(given.target, outputs)
    return 2 * n_changed > outputs.shape[1] and not abs(exact - perturbed) < 1e-3
