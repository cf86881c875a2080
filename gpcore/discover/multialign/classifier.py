"""MultiAlign for classes: a formula for each class's log odds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from gpcore.discover.formula.noise import exponentials, logarithms
from gpcore.discover.multialign.approximate.design import Score, Table
from gpcore.discover.multialign.approximate.learner import Recipe
from gpcore.discover.multialign.approximate.objective import GlmObjective, weighted_mean
from gpcore.discover.multialign.approximate.stage import (
    Approximation,
    Approximator,
    state_of_old_pickle,
)
from gpcore.discover.multialign.approximate.writing import ScoreWriter
from gpcore.discover.multialign.levels import outputs_of
from gpcore.discover.multialign.prepare import PreparedRows, ValidatedSearch
from gpcore.energy.costs import model_energy
from gpcore.engine.compiled import Floats
from gpcore.engine.reductions import dot, plain_sum
from gpcore.engine.rng import Rng
from gpcore.errors import InputError
from gpcore.model.classifier import ClassifierModel
from gpcore.model.variable import Label
from gpcore.search.estimator import as_table
from gpcore.search.front import front_table
from gpcore.search.generation import Checkpoint, Generation, generation_numbers
from gpcore.search.training_set import TrainingSet

MOST_CLASSES = 50  # each has a search of its own
_TEMPERINGS = 1.0, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 1.15  # factors on all the classes' scores
_BALANCING_STEPS = 30


class _Candidate(NamedTuple):
    model: ClassifierModel
    validation_log_loss: float


@dataclass(eq=False, kw_only=True)
class _ClassGeneration(Generation):
    approximations: list[Approximation]
    pick: _Candidate


class MultiAlignClassifier(ClassifierMixin, ValidatedSearch):
    """Calibrated probabilities of two or more classes, from short formulas.

    With two classes there is one formula, for the log odds of the second. With more, each class has
    one, they share `max_size` evenly, and their softmax gives the probabilities. Sizes are chosen
    by the held-out log loss, which also says how far the odds can be trusted.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted, in the order of `predict_proba`'s columns.
    model_ : ClassifierModel
        The formulas. It prints, predicts, exports and saves.
    front_ : DataFrame
        The models that trade training log loss against size and energy. `validation_log_loss` is
        what each is expected to reach on new rows, and `chosen` marks `model_`.
    history_ : DataFrame
        A row per generation. Its `train_rmse` is that of the probabilities.

    Examples
    --------
    >>> import gpcore
    >>> X, labels = [[x] for x in range(20)], ["low"] * 10 + ["high"] * 10
    >>> search = gpcore.MultiAlignClassifier(generations=1, random_state=0).fit(X, labels)
    >>> search.predict([[2], [17]]).tolist()
    ['low', 'high']
    """

    def _search(
        self, rows: PreparedRows, rng: Rng, resume: Checkpoint | None
    ) -> Iterator[Generation]:
        n_classes = len(self.classes_)
        scored = [1] if n_classes == 2 else range(n_classes)
        limits = self._limits(clips=True)._replace(max_size=self.max_size // len(scored))
        states = resume.state if resume else [None] * len(scored)
        approximators = [
            Approximator(_against_the_rest(rows, k), "log_loss", limits, state)
            for k, state in zip(scored, states, strict=True)
        ]
        for number in generation_numbers(resume, self.generations):
            approximations = [approximator.advance(rng) for approximator in approximators]
            pick = self._candidate(approximations, [each.recipe for each in approximations])
            log_loss, rmse = _training_losses(pick.model, rows)
            yield _ClassGeneration(
                number,
                rmse,
                sum(each.mean_size for each in approximations),
                partial(replace, pick.model),  # type: ignore[arg-type]
                [approximator.saved() for approximator in approximators],
                {"train_log_loss": log_loss, "validation_log_loss": pick.validation_log_loss},
                approximations=approximations,
                pick=pick,
            )

    def predict_proba(self, X: Any) -> Floats:
        """A row of probabilities per row of X, in the order of `classes_`."""
        check_is_fitted(self)
        model: Any = self.model_
        return model.predict_proba(as_table(self, X, fitting=False))

    def predict(self, X: Any) -> Any:
        """The likeliest class of each row. A DataFrame's columns are matched by name."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _training_set(
        self, X: Any, y: Any, sample_weight: Any, resuming: bool, groups: Any = None
    ) -> PreparedRows:
        if y is None:
            raise InputError(
                "MultiAlignClassifier requires y to be passed, but the target y is None."
            )
        classes, numbers = _classes_in(y)
        if resuming and classes.tolist() != self.classes_.tolist():
            raise InputError("A warm start needs the same classes as the last fit had.")
        rows = super()._training_set(X, numbers, sample_weight, resuming, groups)
        self.classes_: Any = classes
        return rows

    def _candidate(self, approximations: list[Approximation], recipes: list[Recipe]) -> _Candidate:
        """Two classes are shrunk as any approximation is. More share one factor, a temperature."""
        first, is_binary = approximations[0], len(approximations) == 1
        pairs = [(a, a.usable(r)) for a, r in zip(approximations, recipes, strict=True)]
        held_out = np.array([each.held_out_scores(recipe, is_binary) for each, recipe in pairs])
        scores = [each.score(recipe, is_binary) for each, recipe in pairs]
        is_member = np.array([each.rows.target == 1 for each in approximations])
        if is_binary:  # the first class has a score of 0
            held_out = np.vstack([np.zeros_like(held_out), held_out])
            is_member = np.vstack([~is_member, is_member])
            scores.insert(0, Score.constant(0.0))
        is_tested = ~np.isnan(held_out[-1])

        def loss(factor: float) -> float:
            if not is_tested.any():
                return np.nan
            chances = _softmax(held_out[:, is_tested] * factor)
            return _log_loss(chances, is_member[:, is_tested], first.rows.weights[is_tested])

        factor = 1.0 if is_binary else min(_TEMPERINGS, key=loss)
        if not is_binary:
            scores = _balanced([each.table for each in approximations], scores, factor)
        writer = ScoreWriter(first.table, GlmObjective("log_loss", "logit"))
        models = [writer.model(score) for score in scores]
        written = tuple(replace(model, schema=writer.schema) for model in models)
        return _Candidate(ClassifierModel(tuple(map(_label, self.classes_)), written), loss(factor))

    def _finish(self, generation: Generation, rows: TrainingSet) -> None:
        assert isinstance(generation, _ClassGeneration)
        approximations, self.model_ = generation.approximations, generation.model
        by_size = zip(*(each.recipes for each in approximations), strict=True)
        others = (self._candidate(approximations, list(recipes)) for recipes in by_size)
        models, expected = zip(generation.pick._replace(model=self.model_), *others, strict=True)  # type: ignore[arg-type]
        scores = np.array([_training_losses(model, rows)[0] for model in models])
        sizes = np.array([model.size for model in models])
        # A model that beats the pick on the training rows at no greater size was judged to overfit.
        kept = np.r_[0, np.flatnonzero((scores > scores[0]) | (sizes > sizes[0]))]
        energies = [[model_energy(score) for score in models[i].scores] for i in kept]
        self.front_ = front_table(
            [models[i] for i in kept],
            scores[kept],
            sizes[kept],
            "log_loss",
            [(plain_sum(joules for joules, _ in each), each[0][1]) for each in energies],
            validation_log_loss=[expected[i] for i in kept],
            chosen=kept == 0,
        )

    def _upgrade(self) -> None:
        super()._upgrade()
        if paused := getattr(self, "_pause", None):
            state = [state_of_old_pickle(front) for _, front, _ in paused.checkpoint.state]
            self._pause = paused._replace(checkpoint=paused.checkpoint._replace(state=state))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags = None  # the loop that it inherits is written for regressors
        return tags


def _classes_in(y: Any) -> tuple[Any, Any]:
    """The sorted labels, and each row's place among them."""
    labels = column_or_1d(y, warn=not isinstance(y, pd.DataFrame))
    if len(gaps := np.flatnonzero(pd.isna(labels))):
        raise InputError(f"The target y contains NaN or another gap, first at position {gaps[0]}.")
    if labels.dtype.kind in "fc":
        assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
    numbers, classes = pd.factorize(labels, sort=True)
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise InputError(
            f"The target y has {len(classes):,} class(es), and a classifier takes from 2 to "
            f"{MOST_CLASSES}: not one class, and not a name for each row."
        )
    return np.asarray(classes, labels.dtype), numbers


def _label(value: Any) -> Label:
    """As a model file can hold it. A date or the like becomes its text."""
    is_number = isinstance(value, np.number | np.bool_)
    plain = value.item() if is_number else value
    return plain if type(plain) in (bool, int, float) else str(plain)


def _softmax(scores: Floats) -> Floats:
    """A row per class."""
    powers = exponentials((scores - scores.max(axis=0)).ravel()).reshape(scores.shape)
    return powers / sum(powers[1:], powers[0])


def _log_loss(chances: Floats, is_member: Any, weights: Floats) -> float:
    of_truth = (chances * is_member).max(axis=0)
    return -weighted_mean(logarithms(of_truth + 1e-300), weights)


def _balanced(tables: list[Table], scores: list[Score], factor: float) -> list[Score]:
    """Times the factor, and shifted so that each class is predicted as often as it occurs."""
    values = factor * tables[0].scores(*scores)
    weights, shifts = tables[0].weights, np.zeros(len(scores))
    shares = np.array([dot(table.target, weights) for table in tables])
    for _ in range(_BALANCING_STEPS):
        predicted = np.array([dot(row, weights) for row in _softmax(values + shifts[:, None])])
        shifts += logarithms(shares / predicted)
    return [score.scaled(factor, float(by)) for score, by in zip(scores, shifts, strict=True)]


def _against_the_rest(rows: PreparedRows, number: int) -> PreparedRows:
    return replace(rows, target=(rows.target == number).astype(float))


def _training_losses(model: ClassifierModel, rows: TrainingSet) -> tuple[float, float]:
    """The log loss, and the RMSE of the probabilities."""
    chances = _softmax(np.array([outputs_of(score, rows.columns) for score in model.scores]))
    is_member = rows.target == np.arange(len(chances))[:, None]
    squares = [dot(errors * errors, rows.weights) for errors in chances - is_member]
    return _log_loss(chances, is_member, rows.weights), (plain_sum(squares) / len(squares)) ** 0.5
