"""Cross-validation: the kind and size of model to return, and how far to prune and shrink it.

The whole search is repeated on each fold. Refitting only the coefficients would not do, since most
of the overfitting lies in choosing the expressions.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpcore.discover.multialign.approximate.clipping import widened
from gpcore.discover.multialign.approximate.design import Table
from gpcore.discover.multialign.approximate.learner import Learner, Recipe
from gpcore.discover.multialign.approximate.linear import lead
from gpcore.discover.multialign.approximate.objective import GlmObjective
from gpcore.discover.multialign.approximate.tuning import TUNING
from gpcore.discover.multialign.prepare import FoldRows
from gpcore.engine.compiled import Floats
from gpcore.engine.reductions import dot, plain_sum

_ROUNDING = 1e-9  # of a constant's loss: models whose losses differ by less are all exact


class Expectation(NamedTuple):
    """What to expect of a recipe on new rows."""

    share: float  # its loss, over a constant's
    shrinkage: float  # the factor on its coefficients that gives that loss


CONSTANT = Recipe("constant", 1)


class Fold(NamedTuple):
    learner: Learner  # on the rows that train
    split: FoldRows


class Validation:
    """The folds' models of these recipes, scored on the rows that they have not seen.

    Its arrays have a value for each of `places`: the held-out rows of one fold after another.
    """

    def __init__(
        self, table: Table, objective: GlmObjective, folds: Sequence[Fold], recipes: list[Recipe]
    ) -> None:
        self.objective, self._n_folds = objective, len(folds)
        self._blends = [recipe for recipe in recipes if recipe.kind == "blend"]
        held_out = [np.flatnonzero(fold.split.held_out) for fold in folds]
        self.places = np.concatenate(held_out)
        self.target, self.weights = table.target[self.places], table.weights[self.places]
        self._fold_of_place = np.repeat(np.arange(len(folds)), [len(each) for each in held_out])
        constants = np.array([fold.learner.constant.intercept for fold in folds])
        self._constants = constants[self._fold_of_place]
        # By recipe, fold and place: a score, less that of the fold's constant.
        effects = np.array([_scores(table, fold, recipes)[:, self.places] for fold in folds])
        effects = (effects - constants[:, None, None]).transpose(1, 0, 2)
        self._constant_loss = objective.total(self.target, self._constants, self.weights)
        self._effects = {CONSTANT: np.zeros(len(self.places))}
        self.estimates = {CONSTANT: Expectation(1.0, 0.0)}
        for recipe, by_fold in zip(recipes, effects, strict=True):
            self._effects[recipe] = by_fold[self._fold_of_place, np.arange(len(self.places))]
            self.estimates[recipe], averaged = self._estimates(self._effects[recipe], by_fold)
            if recipe.kind == "blend":
                self.estimates[recipe._replace(kind="average")] = averaged

    def scores(self, recipe: Recipe, shrinks: bool = True) -> Floats:
        """An average has seen every row, so the folds' own blends stand in for it."""
        recipe = recipe._replace(kind="blend") if recipe.kind == "average" else recipe
        shrinkage = self.estimates[recipe].shrinkage if shrinks else 1.0
        return self._constants + shrinkage * self._effects[recipe]

    def losses(self, recipe: Recipe, objective: GlmObjective | None = None) -> Floats:
        """An average's are those of the folds' blends, less what averaging is expected to gain."""
        objective = objective or self.objective
        losses = objective.losses(self.target, objective.mean(self.scores(recipe)))
        if recipe.kind == "average":
            of_blends = self.estimates[recipe._replace(kind="blend")].share
            losses *= self.estimates[recipe].share / (of_blends or 1)
        return losses

    def highest_price(self) -> float:
        """The one-standard-error rule: the hardest pruning whose loss is that near the least."""
        best = self.losses(min(self._blends, key=self.estimates.__getitem__))
        leads = {each.price: lead(best, self.losses(each), self.weights) for each in self._blends}
        return max(price for price in leads if not leads[price] > TUNING.evidence)

    def best_searched(self, may_average: bool) -> Recipe:
        """The smallest blend that is nearly as good as the best, unless averaging is far better."""
        blends = self._blends
        least = min(self.estimates[recipe].share for recipe in blends)
        # An average holds a blend from every fold, and all of them must fit within the limit.
        averages = [
            recipe._replace(kind="average")
            for recipe in blends
            if may_average and self._n_folds * (recipe.size - 1) < blends[-1].size
        ]
        to_beat = least - TUNING.worth_averaging * (1 - least)
        is_better = any(self.estimates[recipe].share < to_beat for recipe in averages)
        shares = {each: self.estimates[each].share for each in (averages if is_better else blends)}
        enough = (1 + TUNING.worth_growing) * min(shares.values()) + _ROUNDING
        return next(recipe for recipe, share in shares.items() if share <= enough)

    def choice(self, linear: Recipe, searched: Recipe) -> Recipe:
        """The linear model, unless the held-out rows show that the searched one is better.

        A constant takes the linear model's place if that explains no more than chance does: 1 / n.
        """
        explains = (1 - self.estimates[linear].share) * len(self.places) > 1
        simple = linear if explains else CONSTANT
        ahead = lead(self.losses(searched), self.losses(simple), self.weights)
        return searched if ahead > TUNING.evidence else simple

    @np.errstate(all="ignore")
    def _estimates(self, effects: Floats, by_fold: Floats) -> tuple[Expectation, Expectation]:
        """For the folds' own models, and for their mean.

        Near these scores, the loss at a shrinkage f is a constant − 2 f covariance + f² square. The
        folds' mean has seen every row, so it cannot be scored directly. But it has the same
        covariance with the target as they have, and a smaller square, as far as they disagree.
        """
        working, weights = self.objective.working(self.target, self._constants + effects)
        wanted, weights = working - self._constants, weights * self.weights
        covariance, square = dot(effects * weights, wanted), dot(effects * weights, effects)
        if not (0 < covariance < np.inf and 0 < square < np.inf and self._constant_loss > 0):
            return Expectation(1.0, 0.0), Expectation(1.0, 0.0)
        shrinkage = min(1.0, covariance / square)
        scores = self._constants + shrinkage * effects
        share = self.objective.total(self.target, scores, self.weights) / self._constant_loss
        mean = sum(by_fold[1:], by_fold[0]) / len(by_fold)
        squares = plain_sum(dot(each * weights, each) for each in by_fold) / len(by_fold)
        mean_square = square * dot(mean * weights, mean) / squares
        mean_shrinkage = min(1.0, covariance / mean_square) if mean_square else 0.0
        gain = mean_shrinkage * (2 * covariance - mean_shrinkage * mean_square)
        gain -= shrinkage * (2 * covariance - shrinkage * square)
        error = dot((working - scores) * weights, working - scores)
        # At best the folds' errors are independent, and the mean of k has 1 / k of their square.
        kept = max(1 / len(by_fold), 1 - gain / error) if error else 1.0
        return Expectation(share, shrinkage), Expectation(share * kept, mean_shrinkage)


def _scores(table: Table, fold: Fold, recipes: list[Recipe]) -> Floats:
    """Of its models, on every row, clipped as a model's predictions are."""
    learner = fold.learner
    scores = np.nan_to_num(table.scores(*map(learner.score, recipes)))
    own = scores[:, fold.split.train][:, : learner.table.n_searched]
    return scores.clip(*widened(own.min(axis=1)[:, None], own.max(axis=1)[:, None]))
