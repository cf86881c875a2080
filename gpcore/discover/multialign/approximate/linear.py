"""The regularised linear model that every other candidate has to beat, and the choice of link."""

import numpy as np

from gpcore.discover.multialign.approximate.blend import TERM_NODES
from gpcore.discover.multialign.approximate.design import (
    Column,
    DesignMatrix,
    Expression,
    Score,
    Table,
)
from gpcore.discover.multialign.approximate.least_squares import dot_products
from gpcore.discover.multialign.approximate.objective import GlmObjective, Link, Loss, total_of
from gpcore.discover.multialign.approximate.tuning import TUNING
from gpcore.discover.multialign.levels import is_days, is_searched
from gpcore.discover.multialign.prepare import Limits
from gpcore.engine import operators as op
from gpcore.engine.compiled import Floats
from gpcore.engine.reductions import dot


def best_constant(table: Table, objective: GlmObjective) -> Score:
    start = objective.score_of(dot(table.target, table.weights))
    shift = objective.best_shift(table.target, np.full(len(table.rows), start), table.weights)
    return Score.constant(start + shift)


def linear_model(table: Table, objective: GlmObjective, limits: Limits, domain: Floats) -> Score:
    """Ridge regression, or its GLM, on the numbers, levels and dates, pruned to the size limit.

    Under the log link, a column that is positive throughout `domain` may enter as a power too.
    """
    has_powers = objective.link == "log" and {op.LOG, op.POW} <= set(limits.operators)
    design, _ = _ridge(table, objective, limits, domain, has_powers)
    design.eliminate_from([design.places(design.columns)], limits.max_terms)
    return design.score(design.best_submodel(limits.max_size, TUNING.linear_node_price))


def choose_link(table: Table, loss: Loss, limits: Limits, everything: Table) -> Link:
    """The log link if a positive target's effects clearly multiply, since a sum is easier to read.

    Both links are tried on the columns and their logarithms, so that curvature favours neither.
    """
    if loss in ("log_loss", "poisson"):
        return "logit" if loss == "log_loss" else "log"
    if everything.target.min() <= 0 or not {op.EXP, op.POW} <= set(limits.operators):
        return "identity"
    losses, domain = [], everything.rows.columns
    for objective in (GlmObjective(loss, "identity"), GlmObjective(loss, "log")):
        design, score = _ridge(table, objective, limits, domain, has_logarithms=True)
        predicted = objective.mean(table.scores(score)[0])
        losses.append(np.where(design.row_weights, objective.losses(table.target, predicted), 0))
    as_sum, as_product = losses
    weights = table.weights
    is_worth_it = dot(as_product, weights) < TUNING.worth_a_product * dot(as_sum, weights)
    is_clear = lead(as_product, as_sum, weights) > 2 * TUNING.evidence
    return "log" if is_worth_it and is_clear else "identity"


def lead(ours: Floats, theirs: Floats, weights: Floats) -> float:
    """By how many standard errors our losses are below theirs, paired by row."""
    weights = weights / total_of(weights)
    mean = dot(theirs - ours, weights)
    deviations = (theirs - ours - mean) * weights
    return mean / (dot(deviations, deviations) ** 0.5 or 1e-300)


def table_columns(table: Table, limits: Limits) -> list[Column]:
    """The columns that come from the table's layout, and need no search: levels and trends."""
    errors = table.target - dot(table.target, table.weights)

    def explained_per_level(factor: int) -> float:
        codes = table.codes[factor] + 1
        shares = np.bincount(codes, table.weights)
        gains = np.bincount(codes, table.weights * errors)[shares > 0] ** 2 / shares[shares > 0]
        return total_of(gains) / len(gains)

    columns: list[Column] = []
    for factor in sorted(range(len(table.factors)), key=explained_per_level, reverse=True):
        if len(columns) < TUNING.most_levels:
            columns += table.lookup(factor)
    return columns + [Column(Expression.of(nodes)) for nodes in _trends(table, limits)]


def _trends(table: Table, limits: Limits) -> list[list[int | float]]:
    """A date's days enter as a line that may bend, and its place in the year as yearly waves.

    A search that was free to use them would fit single days, and go astray in the future.
    """
    trees: list[list[int | float]] = []
    waves = [code for code in (op.SIN, op.COS) if code in limits.operators]
    for j, variable in enumerate(table.rows.schema.variables):
        code = op.FIRST_VARIABLE + j
        if is_days(variable):
            trees.append([code])
            if op.MAX in limits.operators:
                shares = np.arange(1, TUNING.trend_pieces) / TUNING.trend_pieces
                knots = np.round(np.quantile(table.rows.columns[j], shares)).tolist()
                trees += [[code, knot, op.MAX] for knot in knots]
        elif variable.part == "year_part":
            for harmonic in range(1, TUNING.harmonics + 1):
                trees += [[2 * np.pi * harmonic, code, op.MUL, wave] for wave in waves]
    return trees


def _ridge(
    table: Table, objective: GlmObjective, limits: Limits, domain: Floats, has_logarithms: bool
) -> tuple[DesignMatrix, Score]:
    numbers = [j for j, each in enumerate(table.rows.schema.variables) if is_searched(each)]
    trees = [[op.FIRST_VARIABLE + j] for j in numbers]
    if has_logarithms:
        trees += [[op.FIRST_VARIABLE + j, op.LOG] for j in numbers if domain[j].min() > 0]
    lines = _most_correlated(table, trees, limits.max_size // (1 + TERM_NODES))
    design = DesignMatrix(table, objective, table_columns(table, limits) + lines, is_ridge=True)
    zeros = np.zeros(len(design.columns))
    return design, design.fit(
        Score(design.columns, zeros, best_constant(table, objective).intercept)
    )


def _most_correlated(table: Table, trees: list[list[int]], count: int) -> list[Column]:
    """A wide table has more columns than a formula can hold."""
    columns = [Column(Expression.of(nodes)) for nodes in trees]
    if len(columns) <= count:
        return columns
    weights, values = table.weights[None], table.outputs(columns)
    with np.errstate(all="ignore"):
        values -= dot_products(values, weights)
        covariances = dot_products(values, weights * (table.target - dot(table.target, weights[0])))
        explained = covariances**2 / dot_products(values**2, weights)
    return [columns[p] for p in np.argsort(-explained[:, 0], kind="stable")[:count]]
