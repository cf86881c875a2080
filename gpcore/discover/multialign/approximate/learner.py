"""The search on one set of rows. It takes turns between inventing expressions and fitting levels.

The local search sees only the numeric columns, and what the levels leave of the working target.
Its best blends are then fitted together with the levels, and pruned to each size. A table without
levels or dates is the case in which they leave everything.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np

from gpcore.discover.multialign.approximate.blend import FittedBlend
from gpcore.discover.multialign.approximate.clipping import TermLimits
from gpcore.discover.multialign.approximate.design import (
    ONE,
    PLAIN,
    Column,
    DesignMatrix,
    Expression,
    Score,
    Table,
)
from gpcore.discover.multialign.approximate.linear import (
    best_constant,
    linear_model,
    table_columns,
)
from gpcore.discover.multialign.approximate.local_search import (
    SMALLEST_BLEND,
    LocalSearch,
)
from gpcore.discover.multialign.approximate.objective import GlmObjective, total_of
from gpcore.discover.multialign.approximate.tuning import TUNING
from gpcore.discover.multialign.levels import is_searched, only
from gpcore.discover.multialign.ordinary import with_ordinary_signs
from gpcore.discover.multialign.prepare import Limits
from gpcore.engine.compiled import Floats, Ints
from gpcore.engine.operators import FIRST_VARIABLE
from gpcore.engine.reductions import dot
from gpcore.engine.rng import Rng

_LEAST_STEP = 0.25  # of the way to a smaller model's scores, although it fits worse than the last
_OFF_CENTRE = 10  # deviations from 0, beyond which a slope for each level repeats their constants


class Recipe(NamedTuple):
    """How a model is made. An "average" is the mean of the folds' own blends of that recipe."""

    kind: Literal["constant", "linear", "blend", "average"]
    size: int  # the most nodes
    price: float = 0.0  # in χ², that each node must explain to survive pruning


class Learner:
    """`run` seeks expressions, `refit` joins them with the levels, and `score` gives a model.

    `domain` holds the columns on which no expression may need a protected operator.
    """

    def __init__(
        self, table: Table, objective: GlmObjective, limits: Limits, domain: Floats
    ) -> None:
        self.table, self.objective, self.limits = table, objective, limits
        self.constant = best_constant(table, objective)
        self.linear = linear_model(table, objective, limits, domain)
        sample, variables = table.rows.sample(table.n_searched), table.rows.schema.variables
        self._sample = replace(sample, columns=only(sample.columns, [*map(is_searched, variables)]))
        self._numbers = np.flatnonzero(np.ptp(self._sample.columns, axis=1)).tolist()
        most_terms = limits.max_terms or limits.max_size
        self.search = LocalSearch(self._sample, limits.operators, most_terms, domain)
        self._term_limits = TermLimits(self._sample.columns)
        self._printed: dict[Expression, Column] = {}
        self._table_columns, self._slopes = table_columns(table, limits), list[Column]()
        self._scores = table.scores(self.linear)[0]  # at which the loss is linearised
        self._added_nodes = 0  # by clips and absolute values, to the largest blend
        self._aim(self.linear)

    def blend_for(self, size: int) -> FittedBlend:
        return self.search.best_within(self._room(size))

    def score(self, recipe: Recipe) -> Score:
        """The linear model, or a pruned blend with its levels as of the last `refit`."""
        if recipe.kind == "linear":
            return self.linear
        return self._design.score(self._design.best_submodel(recipe.size, recipe.price))

    def run(
        self, rng: Rng, episodes: int, share: float, size: int, donors: Sequence[FittedBlend] = ()
    ) -> None:
        """Seek blends for models from `share` of this size up to it."""
        if self._numbers:
            room = self._room(size)
            self.search.run(rng, episodes, max(SMALLEST_BLEND, share * room), room, donors)

    def refit(self, sizes: Sequence[int], reach: int) -> None:
        """Fit the best blend of each size with the levels, and aim the search anew."""
        largest = self.blend_for(reach)
        written = sum(len(column.expression.tree) for column in self._columns_of(largest))
        self._added_nodes = written - len(largest.terms.codes)
        shared, rooms = self._table_columns + self._slopes, [*sizes, self._room(reach)]
        blends = {blend.size: blend for blend in map(self.search.best_within, rooms)}
        starts = [shared + self._columns_of(blends[size]) for size in sorted(blends)]
        design = DesignMatrix(self.table, self.objective, chain(*starts))
        design.reweight(self._scores)
        design.estimate_penalties(design.places(starts[-1]))
        design.eliminate_from(map(design.places, starts), self.limits.max_terms)
        self._design = design  # only once it is complete, since Ctrl-C may come at any point
        if shared or not self.objective.is_least_squares:
            self._follow(design, design.best_submodel(reach, min(TUNING.node_prices)))

    def _room(self, size: int) -> int:
        """The nodes that levels and clips leave to a blend, but at least a third of them all."""
        return max(size - self._level_nodes - self._added_nodes, size // 3, SMALLEST_BLEND)

    def _follow(self, design: DesignMatrix, coefficients: Floats) -> None:
        """Take Newton's step toward this model, and search next for what its levels leave."""
        proposed, score = design.scores(coefficients), design.score(coefficients)
        length = design.step_length(self._scores, proposed) or _LEAST_STEP
        self._scores = self._scores + length * (proposed - self._scores)
        self._aim(score)
        # Under the log link, the levels are factors of the whole formula already.
        if self.table.factors and self.objective.link != "log":
            self._slopes = self._next_slopes(
                design, score.columns, design.working_target - proposed
            )

    def _aim(self, score: Score) -> None:
        shared = {*self._table_columns, *self._slopes}
        places = [p for p, column in enumerate(score.columns) if column in shared]
        levels = score.part(places)._replace(intercept=0.0)
        self._level_nodes, count = len(places), len(self._sample)
        target, weights = self.objective.working(self.table.target, self._scores)
        rest = (target - self.table.scores(levels)[0])[:count]
        weights = weights[:count] * self._sample.sample_weight
        self.search.retarget(replace(self._sample, target=rest, sample_weight=weights))

    def _columns_of(self, blend: FittedBlend) -> list[Column]:
        """Its terms as they would be printed."""
        found = [Expression.of(nodes) for nodes in blend.terms.trees()]
        if new := [place for place, each in enumerate(found) if each not in self._printed]:
            for place, ends in zip(new, self._term_limits.of(blend.terms.take(new)), strict=True):
                nodes = with_ordinary_signs(found[place].nodes, self._sample.columns)
                printed = Expression.of(nodes, ends if self.limits.clips else ())
                self._printed[found[place]] = Column(printed)
        return [self._printed[each] for each in found]

    def _next_slopes(
        self, design: DesignMatrix, kept: Sequence[Column], errors: Floats
    ) -> list[Column]:
        """The lookups of slopes that survived pruning, and the most promising new one."""
        table, weights = self.table, design.weights
        terms = dict.fromkeys(c.term for c in kept if c.factor != PLAIN and c.expression != ONE)
        noise = design.noise(dot(errors * errors, weights))
        multipliers, gains = self._multipliers(kept), {}
        for multiplier, values in zip(multipliers, table.outputs(multipliers), strict=True):
            for factor, codes in enumerate(table.codes):
                if (multiplier.expression, factor) not in terms:
                    nodes = len(table.factors[factor].levels) + multiplier.overhead
                    gain = _gain_of_slopes(codes + 1, values, errors, weights)
                    gains[multiplier.expression, factor] = gain - TUNING.slope_price * nodes * noise
        promising = sorted((term for term in gains if gains[term] > 0), key=gains.__getitem__)
        return [
            column
            for expression, factor in [*terms, *promising[-1:]]
            for column in (Column(expression), *table.lookup(factor, expression))
        ]

    def _multipliers(self, kept: Sequence[Column]) -> list[Column]:
        """The model's own expressions, numbers, the weekend, and small factors' indicators."""
        table = self.table
        variables = self._numbers[: self.limits.max_size]
        variables += [j for j, each in enumerate(table.rows.schema.variables) if each.lookup]
        for factor in table.factors:
            if factor.source.kind == "text" and len(factor.levels) <= TUNING.most_indicators:
                variables += factor.variables
        own = [c for c in kept if c.factor == PLAIN and c not in self._table_columns]
        bare = [Column(Expression.of([FIRST_VARIABLE + j])) for j in variables]
        return list(dict.fromkeys(own + bare))


@np.errstate(all="ignore")
def _gain_of_slopes(codes: Ints, values: Floats, errors: Floats, weights: Floats) -> float:
    """The mean squared error that a slope of its own in each level would remove."""
    weighted = weights * values
    mean, square = total_of(weighted), dot(weighted, values)
    if not mean * mean < _OFF_CENTRE**2 * (square - mean * mean):
        return 0.0
    shares, sums = np.bincount(codes, weights), np.bincount(codes, weighted)
    squares = np.bincount(codes, weighted * values)
    spreads = squares - sums * sums / shares
    overlaps = np.bincount(codes, weighted * errors)
    overlaps -= sums * np.bincount(codes, weights * errors) / shares
    varies = spreads > 1e-9 * squares  # or else the multiplier is constant in this level
    return total_of(overlaps[varies] ** 2 / spreads[varies])
