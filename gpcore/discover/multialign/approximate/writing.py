"""A fitted score as a formula: a sum of terms or, under the log link, a product of factors."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from gpcore.discover.multialign.approximate.design import (
    ONE,
    PLAIN,
    Column,
    Expression,
    Score,
    Table,
)
from gpcore.discover.multialign.approximate.least_squares import combine
from gpcore.discover.multialign.approximate.objective import GlmObjective
from gpcore.discover.multialign.ordinary import with_ordinary_signs
from gpcore.engine import operators as op
from gpcore.engine.elementary import EXP_LIMIT, exact_log
from gpcore.engine.evaluator import evaluate
from gpcore.engine.forest import Forest, Node, is_operator
from gpcore.engine.reductions import dot, plain_sum
from gpcore.model.model import Model
from gpcore.model.schema import Schema
from gpcore.model.variable import Lookup

_DIGITS = 6  # of a lookup's constants


class _Summand(NamedTuple):
    tree: Sequence[Node]  # empty for a lookup that multiplies nothing
    weight: float  # or the default of its lookup
    factor: int = PLAIN
    levels: tuple[tuple[int, float], ...] = ()  # each with its constant

    @property
    def constants(self) -> np.ndarray:
        """Of its lookup, with the default last."""
        return np.array([*(value for _, value in self.levels), self.weight])


def mean_of(scores: Sequence[Score]) -> Score:
    """Equal expressions become one term, with the widest of their limits."""
    ends: dict[str, list[float]] = {}
    for score in scores:
        for column in score.columns:
            ends.setdefault(column.expression.text, []).extend(column.expression.limits)
    totals: dict[Column, float] = {}
    for score in scores:
        for column, coefficient in zip(score.columns, score.coefficients.tolist(), strict=True):
            own = ends[column.expression.text]
            widest = column.expression._replace(limits=(min(own), max(own)) if own else ())
            merged = column._replace(expression=widest)
            totals[merged] = totals.get(merged, 0.0) + coefficient / len(scores)
    intercept = plain_sum(score.intercept for score in scores) / len(scores)
    return Score(tuple(totals), np.array(list(totals.values())), intercept)


class ScoreWriter:
    """Writes scores of one table as models. `schema` gains the lookups that they need.

    A model is of the prediction, or under the logit link of the log odds.
    """

    def __init__(self, table: Table, objective: GlmObjective) -> None:
        self.table, self.objective = table, objective
        self._variables = {variable: j for j, variable in enumerate(table.rows.schema.variables)}

    @property
    def schema(self) -> Schema:
        given = self.table.rows.schema
        if len(self._variables) == len(given.variables):
            return given
        return replace(given, variables=tuple(self._variables))

    def model(self, score: Score) -> Model:
        """With the largest effect first, and in ordinary mathematics."""
        return self._written(self._summands(score), score.intercept)

    def as_found(self, score: Score) -> Model:
        """Quickly, for a score without levels."""
        pairs = zip(score.columns, score.coefficients.tolist(), strict=True)
        return self._written([_Summand(c.expression.tree, b) for c, b in pairs], score.intercept)

    def _written(self, summands: list[_Summand], intercept: float) -> Model:
        write = self._product if self.objective.link == "log" else self._sum
        return write(summands, intercept, self.table.unit)

    def _sum(self, summands: list[_Summand], intercept: float, unit: float) -> Model:
        trees, weights = [], []
        for summand in summands:
            if summand.factor == PLAIN:
                trees.append(summand.tree)
            else:
                lookup = self._lookup(summand, summand.constants * unit)
                trees.append([lookup, *summand.tree, op.MUL] if summand.tree else [lookup])
            weights.append(summand.weight * unit if summand.factor == PLAIN else 1.0)
        forest = Forest.from_postfix(trees)
        return Model(forest, np.array(weights, float), self.schema, intercept * unit)

    def _product(self, summands: list[_Summand], intercept: float, unit: float) -> Model:
        """A level's constant becomes a factor, and b · log(x) the power x^b."""
        factors: list[list[Node]] = []
        rest, spare = [], EXP_LIMIT / 2
        for summand in summands:
            if summand.factor != PLAIN:
                factors.append([self._lookup(summand, self.objective.mean(summand.constants))])
            elif (size := self._size_of_power(summand)) <= spare:
                factors.append([*summand.tree[:-1], summand.weight, op.POW])
                spare -= size
            else:
                rest.append(summand)
        if not rest:
            scale = unit * float(self.objective.mean(np.array([intercept]))[0])
        elif abs(exact_log(unit)) < spare / 2:  # the unit saves its nodes by joining the intercept
            scale, intercept = 1.0, intercept + exact_log(unit)
        else:
            scale = unit
        if rest:
            factors.append([*self._sum(rest, intercept, 1.0).tree.nodes(), op.EXP])
        if not factors:
            return Model(Forest.from_postfix([]), np.empty(0), self.schema, scale)
        product = reduce(lambda left, right: [*left, *right, op.MUL], factors)
        return Model(Forest.from_postfix([product]), np.array([scale]), self.schema)

    def _size_of_power(self, summand: _Summand) -> float:
        """The greatest |b · log(x)| on any row, or infinity if the summand is no logarithm.

        A huge power would have to be undone by an exp beyond the range that the engine allows it.
        """
        if not (is_operator(summand.tree[-1]) and summand.tree[-1] == op.LOG):
            return np.inf
        values = evaluate(Forest.from_postfix([summand.tree]), self.table.rows.columns)
        return float(abs(summand.weight) * abs(values).max())

    def _lookup(self, summand: _Summand, constants: np.ndarray) -> int:
        """The code of a variable that gives each level its constant."""
        factor = self.table.factors[summand.factor]
        *listed, default = (float(f"{value:.{_DIGITS}g}") for value in constants)
        levels = tuple(factor.levels[level] for level, _ in summand.levels)
        variable = factor.source._replace(lookup=Lookup(levels, tuple(listed), default))
        return op.FIRST_VARIABLE + self._variables.setdefault(variable, len(self._variables))

    @np.errstate(all="ignore")
    def _summands(self, score: Score) -> list[_Summand]:
        """A slope that all levels share goes into their lookup."""
        table, places_of = self.table, dict[tuple[Expression, int], list[int]]()
        for place, column in enumerate(score.columns):
            places_of.setdefault(column.term, []).append(place)
        for expression, factor in list(places_of):
            if factor != PLAIN:
                places_of[expression, factor] += places_of.pop((expression, PLAIN), [])
        values, summands, variances = table.values(score.columns), [], []
        for (expression, factor), places in places_of.items():
            pairs = [(score.columns[p], float(score.coefficients[p])) for p in places]
            common = float(plain_sum(value for column, value in pairs if column.factor == PLAIN))
            levels = sorted((c.level, common + value) for c, value in pairs if c.factor != PLAIN)
            nodes = with_ordinary_signs(expression.nodes, table.rows.columns)
            tree = () if expression == ONE else expression._replace(nodes=tuple(nodes)).tree
            summands.append(_Summand(tree, common, factor, tuple(levels)))
            effect = combine(score.coefficients[places], values[places])
            variances.append(dot((effect - dot(effect, table.weights)) ** 2, table.weights))
        return [summands[i] for i in np.argsort(np.negative(variances), kind="stable")]
