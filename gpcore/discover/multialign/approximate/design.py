"""A score as a weighted sum of columns, and the fitting and pruning of its coefficients.

A column is an expression on every row, or on the rows of one level. The constants of one lookup are
shrunk toward their common value by ridge regression. How far is estimated from their own spread
(empirical Bayes), so a rare level moves little from the default.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gpcore.discover.multialign.approximate.blend import TERM_NODES
from gpcore.discover.multialign.approximate.least_squares import (
    ROUNDING,
    centred_moments,
    combine,
    eliminate,
    solve_ridge,
)
from gpcore.discover.multialign.approximate.objective import GlmObjective, total_of
from gpcore.discover.multialign.levels import factors_of
from gpcore.engine.compiled import Floats, Ints
from gpcore.engine.evaluator import evaluate
from gpcore.engine.forest import Forest, Node
from gpcore.engine.operators import CLIP
from gpcore.engine.reductions import dot
from gpcore.search.training_set import TrainingSet

PLAIN = -1  # in place of a factor's number
_LOOKUP_NODES = 2  # its default, and the sum or product that it enters
# A ridge penalty, over the columns' variance. The least lets dependent columns be solved for.
_LEAST_PENALTY, _MOST_PENALTY = 1e-10, 1e6
_SAFE_VARIANCES = 1e-200, 1e200  # outside these, the sweep could overflow
_PENALTY_ROUNDS = 5
_HALVINGS, _CONVERGED = 6, 1e-5  # of a step that raises the loss, and a relative gain too small


class Expression(NamedTuple):
    """A tree that can be a dictionary's key: its text tells the constant 2.0 from operator 2."""

    text: str
    nodes: tuple[Node, ...]
    limits: tuple[float, ...] = ()  # the two between which it is clipped, if it is

    @classmethod
    def of(cls, nodes: Iterable[Node], limits: tuple[float, ...] = ()) -> "Expression":
        nodes = tuple(nodes)
        return cls(repr(nodes), nodes, limits)

    @property
    def tree(self) -> tuple[Node, ...]:
        return (*self.nodes, *self.limits, CLIP) if self.limits else self.nodes


ONE = Expression.of([1.0])


class Column(NamedTuple):
    expression: Expression
    factor: int = PLAIN
    level: int = 0

    @property
    def term(self) -> tuple[Expression, int]:
        """What the columns of one lookup share."""
        return self.expression, self.factor

    @property
    def overhead(self) -> int:
        """The nodes of its term, but for one for each level that a lookup lists."""
        size = len(self.expression.tree)
        if self.factor == PLAIN:
            return size + TERM_NODES
        return _LOOKUP_NODES if self.expression == ONE else _LOOKUP_NODES + size + 1


class Score(NamedTuple):
    columns: tuple[Column, ...]
    coefficients: Floats
    intercept: float

    @classmethod
    def constant(cls, value: float) -> "Score":
        return cls((), np.empty(0), value)

    def scaled(self, factor: float, shift: float) -> "Score":
        return Score(self.columns, factor * self.coefficients, factor * self.intercept + shift)

    def part(self, places: list[int]) -> "Score":
        columns = tuple(self.columns[place] for place in places)
        return Score(columns, self.coefficients[places], self.intercept)


class Table:
    """Rows with their levels. The weights count observations, and the target is in `unit`s.

    The search for expressions sees only the first `n_searched` rows.
    """

    def __init__(self, rows: TrainingSet, unit: float, n_searched: int) -> None:
        self.rows, self.unit, self.n_searched = rows, unit, n_searched
        self.target, self.weights = rows.target / unit, rows.weights
        self.factors = factors_of(rows.schema)
        self.codes = [factor.codes(rows.columns) for factor in self.factors]
        self.n_observations = total_of(rows.sample_weight)

    def lookup(self, factor: int, expression: Expression = ONE) -> list[Column]:
        """A column for each level that these rows have."""
        counts = np.bincount(self.codes[factor] + 1)[1:]
        return [Column(expression, factor, level) for level in np.flatnonzero(counts).tolist()]

    def outputs(self, columns: Sequence[Column]) -> Floats:
        """A row for each column, as if every row had its level."""
        return evaluate(Forest.from_postfix(c.expression.tree for c in columns), self.rows.columns)

    def within_levels(self, columns: Sequence[Column], outputs: Floats) -> Floats:
        """Set the outputs to 0 on the rows of other levels."""
        for place, column in enumerate(columns):
            if column.factor != PLAIN:
                outputs[place, self.codes[column.factor] != column.level] = 0.0
        return outputs

    def values(self, columns: Sequence[Column]) -> Floats:
        return self.within_levels(columns, self.outputs(columns))

    def scores(self, *scores: Score) -> Floats:
        """A row for each score. A column that several have is evaluated once."""
        place: dict[Column, int] = {}
        places = [[place.setdefault(c, len(place)) for c in score.columns] for score in scores]
        values, found = self.values(list(place)), np.empty((len(scores), len(self.rows)))
        for row, score, own in zip(found, scores, places, strict=True):
            coefficients = np.zeros(len(place))
            coefficients[own] = score.coefficients
            row[:] = combine(coefficients, values) + score.intercept
        return found


class DesignMatrix:
    """Some columns on some rows, as a weighted least squares problem that `reweight` sets up.

    With `is_ridge` the plain columns are shrunk too, by one penalty on their standardised values.
    """

    def __init__(
        self,
        table: Table,
        objective: GlmObjective,
        columns: Iterable[Column],
        is_ridge: bool = False,
    ) -> None:
        self.table, self.objective, self.columns = table, objective, tuple(dict.fromkeys(columns))
        self._place = {column: p for p, column in enumerate(self.columns)}
        outputs, self.row_weights = table.outputs(self.columns), table.weights
        if len(table.rows) > table.n_searched and self.columns:
            self._leave_out_distant_rows(outputs)
        self.values = table.within_levels(self.columns, outputs)
        first_of_term = {column.term: column for column in self.columns}
        numbers = {term: number for number, term in enumerate(first_of_term)}
        self._terms = np.array([numbers[column.term] for column in self.columns], np.int64)
        self._overheads = np.array([c.overhead for c in first_of_term.values()], np.int64)
        self._is_level = np.array([column.factor != PLAIN for column in self.columns], bool)
        self._is_shrunk = self._is_level | is_ridge

    def _leave_out_distant_rows(self, outputs: Floats) -> None:
        """A mistyped cell that the search never saw could give its row the most leverage of all."""
        seen = outputs[:, : self.table.n_searched]
        low, high = seen.min(axis=1, keepdims=True), seen.max(axis=1, keepdims=True)
        with np.errstate(all="ignore"):
            is_near = (abs(outputs - (low + high) / 2) <= high - low) | (low == high)
        is_near = is_near.all(axis=0)
        is_near[: self.table.n_searched] = True
        outputs[:, ~is_near] = low
        self.row_weights = self.row_weights * is_near

    def places(self, columns: Iterable[Column]) -> Ints:
        """Of those that vary on these rows."""
        chosen = np.array(sorted({self._place[column] for column in columns}), np.int64)
        return chosen[self._varies[chosen]]

    @np.errstate(all="ignore")
    def reweight(self, scores: Floats, smoothing: float = 1.0) -> None:
        """Set up Newton's step from these scores."""
        table = self.table
        self.working_target, weights = self.objective.working(table.target, scores, smoothing)
        information = dot(weights, self.row_weights)
        self.weights = weights * self.row_weights / information
        # However well classes are told apart, each label remains one toss of a coin.
        is_binary = self.objective.link == "logit"
        self._least_noise = 1 / (information * table.n_observations) if is_binary else 0.0
        both = np.vstack([self.values, self.working_target])
        self._means, self._covariance = centred_moments(both, self.weights)
        self._variances = variances = np.diag(self._covariance)[:-1]
        least = np.maximum(ROUNDING * self._means[:-1] ** 2, _SAFE_VARIANCES[0])
        self._varies = (variances > least) & (variances < _SAFE_VARIANCES[1])
        self._penalties = _LEAST_PENALTY * variances

    def noise(self, error: float, n_numbers: float = 0.0) -> float:
        """One unit of χ², as a mean squared error, in a model that leaves `error`."""
        n_spare = max(1.0, self.table.n_observations - 1 - n_numbers)
        return max(error / n_spare, self._least_noise)

    @np.errstate(all="ignore")
    def estimate_penalties(self, chosen: Ints) -> None:
        """By MacKay's updates, which raise the marginal likelihood of these columns' model."""
        if not (is_shrunk := self._is_shrunk[chosen]).any():
            return
        is_level, variances = self._is_level[chosen], self._variances[chosen]
        groups = np.where(is_level, self._terms[chosen] + 1, 0)
        # A lookup's levels share one penalty. A plain column's is in proportion to its variance.
        scales = np.where(is_level, np.bincount(groups, variances)[groups], variances)
        strengths = np.where(is_shrunk, 1 / self.table.n_observations, _LEAST_PENALTY)
        covariance = self._among(chosen)
        for _ in range(_PENALTY_ROUNDS):
            penalties = strengths * scales
            swept = solve_ridge(covariance, penalties)
            squares, freedoms = swept[-1, :-1] ** 2, 1 + penalties * np.diag(swept)[:-1]
            noise = self.noise(max(swept[-1, -1] - dot(penalties, squares), 0), total_of(freedoms))
            best = noise * np.bincount(groups, freedoms) / np.bincount(groups, squares * scales)
            best = np.nan_to_num(best[groups], nan=np.inf).clip(_LEAST_PENALTY, _MOST_PENALTY)
            strengths = np.where(is_shrunk, best, strengths)
        self._penalties[chosen] = strengths * scales

    def eliminate_from(self, starts: Iterable[Ints], most_terms: int | None) -> None:
        """Backward elimination, from each of these sets of columns down to none."""
        figures, coefficients = [], []
        for chosen in starts:
            swept = solve_ridge(self._among(chosen), self._penalties[chosen])
            terms = self._terms[chosen]
            found, told = eliminate(swept, self._is_level[chosen], terms, self._overheads)
            figures.append(told)
            coefficients.append(np.zeros((len(found), len(self.columns))))
            coefficients[-1][:, chosen] = found
        errors, self._sizes, n_terms = np.vstack(figures).T
        is_allowed = (n_terms <= (most_terms or np.inf)) & ~np.isnan(errors)
        self._errors = np.where(is_allowed, errors, np.inf)
        self._submodels = np.vstack(coefficients)

    def best_submodel(self, size: int, price: float) -> Floats:
        """The coefficients with the least Mallows' Cp within the size. A node costs `price` χ²."""
        errors = np.where(self._sizes <= size, self._errors, np.inf)
        noise = self.noise(max(errors.min(), _LEAST_PENALTY * self._covariance[-1, -1]))
        return self._submodels[(errors + price * noise * self._sizes).argmin()]

    def score(self, coefficients: Floats) -> Score:
        """With the intercept that is best for the working target."""
        used = np.flatnonzero(coefficients)
        intercept = float(self._means[-1] - dot(coefficients[used], self._means[used]))
        return Score(self.columns, coefficients, intercept).part(used.tolist())

    def scores(self, coefficients: Floats) -> Floats:
        return combine(coefficients, self.values) + self.score(coefficients).intercept

    def step_length(self, scores: Floats, proposed: Floats) -> float:
        """The share of the way to the proposed scores that lowers the loss, or else 0."""
        if self.objective.is_least_squares:
            return 1.0
        target, weights = self.table.target, self.row_weights
        to_beat = self.objective.total(target, scores, weights) * (1 - _CONVERGED)
        for halvings in range(_HALVINGS):
            trial = scores + 0.5**halvings * (proposed - scores)
            if self.objective.total(target, trial, weights) < to_beat:
                return 0.5**halvings
        return 0.0

    def fit(self, start: Score) -> Score:
        """The coefficients of `start`'s columns, by Newton's method.

        The design's other columns only help to estimate how far levels are to be shrunk.
        """
        coefficients, intercept = np.zeros(len(self.columns)), start.intercept
        own = [self._place[column] for column in start.columns]
        coefficients[own] = start.coefficients
        for smoothing in self.objective.smoothings:
            scores = np.nan_to_num(combine(coefficients, self.values) + intercept)
            self.reweight(scores, smoothing)
            self.estimate_penalties(self.places(self.columns))
            chosen, solution = self.places(start.columns), np.zeros(len(self.columns))
            solution[chosen] = solve_ridge(self._among(chosen), self._penalties[chosen])[-1, :-1]
            length = self.step_length(scores, self.scores(solution))
            coefficients = (1 - length) * coefficients + length * solution
            intercept = (1 - length) * intercept + length * self.score(solution).intercept
            if not length and smoothing == self.objective.smoothings[-1]:
                break
        return self.score(coefficients)._replace(intercept=intercept)

    def _among(self, chosen: Ints) -> Floats:
        """The covariances of these columns and the working target."""
        places = np.append(chosen, len(self.columns))
        return self._covariance[places[:, None], places]
