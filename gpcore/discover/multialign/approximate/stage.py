"""The loop of stage 2, and what it hands to the later stages."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from gpcore.discover.multialign.approximate.clipping import CLIP_NODES, bounded, widened
from gpcore.discover.multialign.approximate.design import (
    PLAIN,
    Column,
    DesignMatrix,
    Expression,
    Score,
    Table,
)
from gpcore.discover.multialign.approximate.learner import Learner, Recipe
from gpcore.discover.multialign.approximate.linear import best_constant, choose_link
from gpcore.discover.multialign.approximate.local_search import SMALLEST_BLEND
from gpcore.discover.multialign.approximate.objective import GlmObjective, Loss, weighted_mean
from gpcore.discover.multialign.approximate.tuning import TUNING
from gpcore.discover.multialign.approximate.validation import CONSTANT, Fold, Validation
from gpcore.discover.multialign.approximate.writing import ScoreWriter, mean_of
from gpcore.discover.multialign.levels import outputs_of
from gpcore.discover.multialign.prepare import Limits, PreparedRows, gross_outliers
from gpcore.engine.compiled import Floats
from gpcore.engine.forest import Forest, Node
from gpcore.engine.reductions import dot
from gpcore.engine.rng import Rng, spawn
from gpcore.model.model import Model


class Candidate(NamedTuple):
    model: Model
    validation_share: float  # of the variance, that it is expected to leave on new rows


class Seed(NamedTuple):
    """An unclipped blend of the numeric columns, to be tried as a law."""

    nodes: list[Node]
    error: float  # the share of its target's variance that it leaves


class Approximator:
    """The folds' learners choose a recipe, and the main learner follows it on all the rows.

    With no `loss` named, models are judged by squared errors. `state` is an earlier fit's
    `saved()`, or None.
    """

    def __init__(self, rows: PreparedRows, loss: Loss | None, limits: Limits, state: Any) -> None:
        is_binary = loss == "log_loss"
        rows = (rows if is_binary else rows.without_outliers()).as_observations(TUNING.refit_rows)
        self.rows = rows.sample(TUNING.validated_samples * limits.search_rows)
        fitted = _with_soft_labels(rows) if is_binary else rows
        unit, sample = 1.0 if is_binary else rows.unit, fitted.sample(len(self.rows))
        self.table = Table(sample, unit, limits.search_rows)
        self.everything = Table(fitted.sample(TUNING.refit_rows), unit, limits.search_rows)
        link = choose_link(self.table, loss or "squared", limits, self.everything)
        self.objective = fitting = GlmObjective(loss or "squared", link)
        # Where effects multiply, noise grows with the target, and squares would heed the largest
        # rows alone. Poisson's loss estimates the same mean from all, which helps if they are few.
        if loss is None and link == "log" and len(rows) == len(sample):
            fitting = GlmObjective("poisson", "log")
        self.constant = best_constant(self.everything, self.objective)
        self.limits, self.is_bounded = limits, limits.clips and not is_binary
        largest = limits.max_size - (CLIP_NODES if self.is_bounded else 0)
        self.sizes = _candidate_sizes(largest - 1 if link == "log" else largest)
        limits, domain = limits._replace(max_size=self.sizes[-1]), self.everything.rows.columns
        self.main, self.folds = Learner(self.table, fitting, limits, domain), list[Fold]()
        for split in rows.folds.take(slice(len(sample))).splits(len(sample)):
            n_searched = max(1, int(split.train[: limits.search_rows].sum()))
            table = Table(sample.take(split.train), unit, n_searched)
            self.folds.append(Fold(Learner(table, fitting, limits, domain), split))
        self._size, self._price = self.sizes[-1], max(TUNING.node_prices)  # the folds' choices
        self._n_idle, self._n_to_skip, self._least_share = 0, 0, np.inf
        self._latest: Approximation | None = None
        if state:
            self.main.search.adopt(state["front"])
            # On other rows, a fold could be validated on rows that its blends were fitted to.
            if state.get("rows") == self.rows.digest:
                for fold, front in zip(self.folds, state["folds"], strict=False):
                    fold.learner.search.adopt(front)

    def advance(self, rng: Rng) -> "Approximation":
        """A generation. The longer the held-out loss has stood still, the more are skipped."""
        if self._latest and self._n_to_skip:
            self._n_to_skip -= 1
            return self._latest
        validation, recipe = self._search_folds(rng) if self.folds else (None, self.recipes[-1])
        self._search_all_rows(rng, recipe)
        self._latest = Approximation(self, validation, recipe)
        if self._latest.share >= (1 - TUNING.progress) * self._least_share:
            self._n_idle += 1
        else:
            self._least_share, self._n_idle = self._latest.share, 0
        self._n_to_skip = min(self._n_idle, TUNING.longest_pause)
        return self._latest

    @property
    def recipes(self) -> list[Recipe]:
        """A blend of each size, and last the linear model."""
        blends = [Recipe("blend", size, self._price) for size in self.sizes]
        return [*blends, Recipe("linear", self.sizes[-1])]

    def saved(self) -> dict[str, Any]:
        learners = [self.main, *(fold.learner for fold in self.folds)]
        own, *others = ([blend.terms for blend in each.search.front] for each in learners)
        return {"front": own, "folds": others, "rows": self.rows.digest}

    def fitted(self, recipe: Recipe) -> Score:
        """With coefficients from all the rows, and not yet shrunk."""
        if recipe.kind == "constant":
            return self.constant
        if recipe.kind == "average":
            return mean_of([fold.learner.score(recipe) for fold in self.folds])
        start = self.main.score(recipe)
        return _refitted(start, self.everything, self.main.objective, recipe.kind == "linear")

    def _search_folds(self, rng: Rng) -> tuple[Validation, Recipe]:
        """Around the present size, and far enough above it to see whether growing pays."""
        reach = min(self.sizes[-1], 2 * self._size + TUNING.reach)
        episodes = TUNING.fold_episodes if self._latest else TUNING.first_fold_episodes

        def search(job: tuple[Learner, Rng]) -> None:
            learner, own_rng = job
            learner.run(own_rng, episodes, 1 / 2, reach)
            learner.refit(self.sizes, reach)

        self.rows.map(search, [(fold.learner, spawn(rng)) for fold in self.folds])
        validated = partial(Validation, self.table, self.objective, self.folds)
        prunings = [Recipe("blend", reach, price) for price in TUNING.node_prices]
        self._price = validated(prunings).highest_price()
        validation = validated(self.recipes)
        # Folds of the user's own may differ in size or in time, and then their mean is no model.
        may_average = not self.limits.max_terms and self.rows.folds.roles is None
        searched = validation.best_searched(may_average)
        self._size = searched.size
        return validation, validation.choice(self.recipes[-1], searched)

    def _search_all_rows(self, rng: Rng, recipe: Recipe) -> None:
        """Start from the folds' blends, which are also donors of subtrees."""
        main, size = self.main, self._size
        searches = [fold.learner.search for fold in self.folds]
        main.search.adopt([fold.learner.blend_for(size).terms for fold in self.folds])
        main.run(rng, 1, 0.0, size)  # keeps up the smaller blends, for the front and as seeds
        if recipe.kind == "blend":  # any other model owes nothing to this search
            donors = [each.best_within(s) for each in searches for s in self.sizes if 2 * s > size]
            main.run(rng, TUNING.episodes, TUNING.size_ratio, size, donors + main.search.front)
        main.refit(self.sizes, size)


class Approximation:
    """Candidates by size, with their held-out losses. It holds until the next generation."""

    def __init__(self, search: Approximator, validation: Validation | None, recipe: Recipe) -> None:
        self._search, self._validation, self.recipe = search, validation, recipe
        self.rows, self.table = search.rows, search.everything  # to validate on, and to refit to
        self.recipes = [CONSTANT, *search.recipes]
        self._fitted: dict[Recipe, Score] = {}
        self._models: dict[Recipe, Model] = {}

    @cached_property
    def chosen(self) -> Candidate:
        return self._candidate(self.recipe)

    def front(self) -> list[Candidate]:
        """Each is judged by the smallest recipe that gives it. A larger one would flatter it."""
        main = self._search.main
        distinct = {
            main.score(recipe).columns if recipe.kind == "blend" else recipe: recipe
            for recipe in reversed(self.recipes)
        }
        return [self._candidate(recipe) for recipe in sorted(distinct.values())]

    @property
    def share(self) -> float:
        """The least held-out loss, over a constant's. NaN without folds."""
        if not self._validation:
            return np.nan
        estimates = self._validation.estimates
        return min(estimates[recipe].share for recipe in self.recipes)

    @property
    def training_share(self) -> float:
        """The least share of the variance that a blend leaves on the training rows."""
        return self._search.main.search.unexplained()

    @property
    def mean_size(self) -> float:
        front = self._search.main.search.front
        return sum(blend.size for blend in front) / len(front)

    def seeds(self, longest: float) -> list[Seed]:
        """Those of at most so many nodes, the shortest first. Each is better than the last."""
        main, found = self._search.main, []
        writer = ScoreWriter(main.table, main.objective)
        for blend in main.search.front[1:]:
            if blend.size <= longest:
                numbers = blend.coefficients * main.search.unit
                columns = tuple(Column(Expression.of(nodes)) for nodes in blend.terms.trees())
                model = writer.as_found(Score(columns, numbers[1:], float(numbers[0])))
                found.append(Seed(model.tree.nodes(), blend.loo_mse / main.search.variance))
        return found

    @cached_property
    def held_out_losses(self) -> Floats | None:
        """The chosen recipe's loss on each of `rows` while it was held out, or else NaN."""
        return self._by_row(self._validation.losses(self.recipe)) if self._validation else None

    def losses(self, outputs: Floats) -> Floats:
        """Of any model's outputs on `rows`, in the unit of `held_out_losses`."""
        table = self._search.table
        return self._search.objective.losses(table.target, outputs / table.unit)

    @property
    def held_out_predictions(self) -> Floats:
        """The chosen recipe's prediction for each of `rows` while it was held out, or else NaN."""
        scores, search = self.held_out_scores(self.recipe), self._search
        return np.where(np.isnan(scores), np.nan, search.objective.mean(scores) * search.table.unit)

    def held_out_scores(self, recipe: Recipe, shrinks: bool = True) -> Floats:
        if not self._validation:
            return np.full(len(self.rows), np.nan)
        return self._by_row(self._validation.scores(recipe, shrinks))

    def score(self, recipe: Recipe, shrinks: bool = True) -> Score:
        """Fitted to all the rows, and shrunk toward a constant as far as the folds advise."""
        table, objective, constant = self.table, self._search.objective, self._search.constant
        if recipe not in self._fitted:
            self._fitted[recipe] = self._search.fitted(recipe)
        score = self._fitted[recipe]
        shrinkage = self._validation.estimates[recipe].shrinkage if self._validation else 1.0
        if not (score.columns and shrinkage):
            return constant
        if not shrinks or shrinkage > TUNING.no_shrinkage:
            if recipe.kind != "average":
                return score
            shrinkage = 1.0
        score = score.scaled(shrinkage, (1 - shrinkage) * constant.intercept)
        scores = np.nan_to_num(table.scores(score)[0])
        seen = scores[: table.n_searched]
        scores = scores.clip(*widened(seen.min(), seen.max()))
        return score.scaled(1.0, objective.best_shift(table.target, scores, table.weights))

    def usable(self, recipe: Recipe) -> Recipe:
        """This recipe, or else the largest smaller one whose model is usable."""
        while recipe != CONSTANT and not self._is_usable(self._model(recipe)):
            smaller = [each for each in self.recipes if each.size < recipe.size] or [CONSTANT]
            is_average = recipe.kind == "average" and smaller[-1] != CONSTANT
            recipe = smaller[-1]._replace(kind="average") if is_average else smaller[-1]
        return recipe

    def _is_usable(self, model: Model) -> bool:
        """Within the size limit, absolute values included, and better than a constant."""
        table, objective = self.table, self._search.objective
        predicted = outputs_of(model, table.rows.columns) / table.unit
        if objective.link == "logit":
            predicted = objective.mean(predicted)
        loss = dot(objective.losses(table.target, predicted), table.weights)
        flat = np.full(len(predicted), self._search.constant.intercept)
        is_better = loss < objective.total(table.target, flat, table.weights)
        return is_better and model.size <= self._search.limits.max_size

    def _model(self, recipe: Recipe) -> Model:
        if recipe not in self._models:
            rows = self.table.rows
            model = ScoreWriter(self.table, self._search.objective).model(self.score(recipe))
            if self._search.is_bounded and model.size > 1:
                model = bounded(model, outputs_of(model, rows.columns), rows.target)
            self._models[recipe] = model
        return self._models[recipe]

    def _candidate(self, recipe: Recipe) -> Candidate:
        recipe = self.usable(recipe)
        return Candidate(self._model(recipe), self._squared_share(recipe))

    def _squared_share(self, recipe: Recipe) -> float:
        if not (validation := self._validation):
            return np.nan
        table, squared = self._search.table, self._search.objective._replace(loss="squared")
        error = weighted_mean(validation.losses(recipe, squared), validation.weights)
        variance = (table.rows.target_deviation / table.unit) ** 2
        return error / variance if variance else np.nan

    def _by_row(self, values: Floats) -> Floats:
        assert self._validation
        by_row = np.full(len(self.rows), np.nan)
        by_row[self._validation.places] = values
        return by_row


def state_of_old_pickle(front: list[Forest]) -> dict[str, Any]:
    """Its folds are dropped, since they were stored with a hash of every training row."""
    return {"front": front}


def _candidate_sizes(largest: int) -> list[int]:
    sizes = [max(1, largest)]
    while sizes[0] > SMALLEST_BLEND + 1:
        sizes.insert(0, int(sizes[0] * TUNING.size_ratio))
    return sizes


def _with_soft_labels(rows: PreparedRows) -> PreparedRows:
    """Platt's targets in place of 0 and 1. They keep the odds finite when the classes separate."""
    n_in, n_out = (dot(each, rows.sample_weight) for each in (rows.target, 1 - rows.target))
    soft = np.where(rows.target == 1, (n_in + 1) / (n_in + 2), 1 / (n_out + 2))
    return replace(rows, target=soft)


def _refitted(start: Score, table: Table, objective: GlmObjective, is_ridge: bool) -> Score:
    """The same columns, fitted to all the rows but those whose errors are gross outliers."""
    # The levels that were kept are the extreme ones. Judged alone, they would hardly be shrunk.
    lookups = dict.fromkeys(column.term for column in start.columns if column.factor != PLAIN)
    levels = [each for expression, factor in lookups for each in table.lookup(factor, expression)]
    design = DesignMatrix(table, objective, [*start.columns, *levels], is_ridge)
    if objective.link != "logit":
        errors = table.target - objective.mean(table.scores(start)[0])
        errors = np.where(design.row_weights, np.nan_to_num(errors), 0.0)
        design.row_weights = design.row_weights.copy()
        design.row_weights[list(gross_outliers(errors, table.rows))] = 0.0
    return design.fit(start)
