"""Stage 1: a table becomes training rows, with their folds and their gross outliers.

`ValidatedSearch` holds the settings and the reading that MultiAlign and its classifier share.
"""

import hashlib
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray
from pydantic import Field
from sklearn.model_selection import GroupKFold, check_cv

from gpcore.discover.formula.diagnostics import outlying
from gpcore.discover.formula.measurements import group_numbers
from gpcore.discover.multialign.levels import with_calendar
from gpcore.engine.compiled import Flags, Floats, Ints
from gpcore.engine.operators import REPERTOIRE
from gpcore.engine.reductions import dot
from gpcore.engine.rng import Rng, permutation, seeded
from gpcore.errors import InputError
from gpcore.model.own_operators import operator_codes
from gpcore.model.schema import MAX_LEVELS, Schema
from gpcore.search.estimator import as_table, as_target, as_weights
from gpcore.search.evolver import Evolver, built_in
from gpcore.search.generation import Checkpoint, Generation
from gpcore.search.settings import Count, CountOrZero, Operators
from gpcore.search.training_set import TrainingSet, hash_rows


class PrepareTuning(NamedTuple):
    """The numbers of this stage."""

    folds: int = 5
    most_folds: int = 30  # each one repeats the whole search
    outlier_gap: float = 10.0  # a gross outlier is this many times further out than any other row
    cluster_chance: float = 0.01  # extreme rows lie together if chance would do that so seldom
    distinct_inputs: float = 0.9  # the most, as a share of the distinct rows, if inputs repeat


PREPARE = PrepareTuning()
_TRAINS, _VALIDATES = 1, 2  # a row's role in a fold. It may have none, as when it comes later
# The settings that say how a fit is run, and not what it is to find. `cv` counts by its folds.
_HOW_IT_RUNS = {
    "generations",
    "cv",
    "random_state",
    "n_jobs",
    "time_limit",
    "verbose",
    "warm_start",
}


class Limits(NamedTuple):
    """What the settings allow a model to be."""

    operators: Sequence[int]
    max_size: int
    max_terms: int | None
    search_rows: int
    clips: bool


class FoldRows(NamedTuple):
    train: Flags
    held_out: Flags


class Folds(NamedTuple):
    """Which rows train and which validate. Without `roles`, the rows are dealt out in turn."""

    n_folds: int = PREPARE.folds
    roles: NDArray[np.int8] | None = None  # a row for each fold, and a column for each training row
    groups: Ints | None = None  # each training row's group, by number

    @property
    def n_groups(self) -> int | None:
        return None if self.groups is None else len(np.unique(self.groups))

    def take(self, chosen: Ints | Flags | slice) -> "Folds":
        roles = None if self.roles is None else self.roles[:, chosen]
        return Folds(self.n_folds, roles, None if self.groups is None else self.groups[chosen])

    def splits(self, n_rows: int) -> list[FoldRows]:
        """There are none if the rows are too few."""
        if self.roles is not None:
            splits = [FoldRows(each == _TRAINS, each == _VALIDATES) for each in self.roles]
            return [split for split in splits if split.train.any() and split.held_out.any()]
        if n_rows < self.n_folds:
            return []
        fold_of_row = np.arange(n_rows) % self.n_folds  # the rows are already in a random order
        return [FoldRows(fold_of_row != k, fold_of_row == k) for k in range(self.n_folds)]


@dataclass(frozen=True, eq=False)
class PreparedRows(TrainingSet):
    """Training rows that know their folds."""

    folds: Folds = field(default_factory=Folds)

    def take(self, chosen: Ints | Flags | slice) -> Self:
        return replace(super().take(chosen), folds=self.folds.take(chosen))  # type: ignore[call-arg, return-value]

    def sample(self, limit: int) -> Self:
        return self if len(self) <= limit else self.take(slice(limit))

    @cached_property
    def digest(self) -> str:
        """Tells whether a warm start has the same rows and folds, without keeping any of them."""
        parts = hash_rows(self.columns, self.target), self.sample_weight, *self.folds
        content = (np.asarray(part).tobytes() for part in parts if part is not None)
        return hashlib.sha256(b"".join(content)).hexdigest()

    @cached_property
    def outliers(self) -> tuple[int, ...]:
        """The places of the targets that are so far out that they would decide any fit."""
        target = self.target / self.unit
        return gross_outliers(target - np.median(target), self)

    def without_outliers(self) -> Self:
        return self.take(np.delete(np.arange(len(self)), self.outliers)) if self.outliers else self

    def as_observations(self, most: int) -> Self:
        """The rows with weights that count observations, so that they say how much is known.

        Repeats that are separate observations become separate rows again, in a random order and up
        to about `most` in all. Other weights only say how much a row matters, and average 1.
        """
        weights = self.sample_weight
        if weights.max() == 1 or (weights % 1).any() or not self._repeats_by_chance():
            return replace(self, sample_weight=self.weights * len(self))
        per_copy = max(1.0, 2 * dot(weights, np.ones(len(self))) / most)
        copies = np.ceil(weights / per_copy).astype(int)
        places = np.repeat(np.arange(len(self)), copies)
        places = places[permutation(seeded(0), len(places))]
        return replace(self.take(places), sample_weight=(weights / copies)[places])

    def _repeats_by_chance(self) -> bool:
        """Whether equal rows are to be expected. If not they are copies, and no new evidence.

        They are if the inputs are all levels and flags. They are too if the target has few values,
        and the same inputs often come with more than one of them.
        """
        low, high = self.columns.min(axis=1)[:, None], self.columns.max(axis=1)[:, None]
        if ((self.columns == low) | (self.columns == high)).all():
            return True
        n_inputs = len(np.unique(hash_rows(self.columns, np.zeros(len(self)))))
        has_few_targets = 2 * len(np.unique(self.target)) <= len(self)
        return has_few_targets and n_inputs <= PREPARE.distinct_inputs * len(self)


def gross_outliers(errors: Floats, rows: TrainingSet) -> tuple[int, ...]:
    """The places of a few errors that stand far apart from all the others.

    Rare large values that repeat, or share a region of the inputs, are an effect and no mistake.
    """
    if not np.median(abs(errors)):  # as when most counts are 0. The others are not outliers
        return ()
    if not (suspects := list(outlying(errors, 1, PREPARE.outlier_gap))):
        return ()
    is_repeated = rows.sample_weight[suspects].min() > np.median(rows.sample_weight)
    return () if is_repeated or _lie_together(rows.columns, suspects) else tuple(suspects)


def _lie_together(columns: Floats, rows: list[int]) -> bool:
    """Whether in some column these rows span a narrower range than random rows would."""
    theirs, count = columns[:, rows], len(rows)
    is_inside = (columns >= theirs.min(axis=1)[:, None]) & (columns <= theirs.max(axis=1)[:, None])
    share = is_inside.mean(axis=1).min()
    chance = count * share ** (count - 1)  # an upper bound, for one column
    return bool(chance * len(columns) < PREPARE.cluster_chance)


def prepare(table: TrainingSet, cv: Any, groups: Any) -> PreparedRows:
    """Merge and shuffle the rows of a table that is still as the user gave it, and add folds."""
    columns, target = table.columns, table.target
    count = PREPARE.folds if cv is None else cv if isinstance(cv, int | np.integer) else None
    if count is not None and not 2 <= count <= PREPARE.most_folds:
        raise InputError(
            f"cv cannot be {cv}: give from 2 to {PREPARE.most_folds} folds, or a splitter."
        )
    others = target, table.sample_weight, table.schema, table.threads
    if count and groups is None:
        return replace(PreparedRows.gather(columns, *others), folds=Folds(int(count)))  # type: ignore[call-arg, return-value]
    numbers = None if groups is None else group_numbers(groups, len(target))
    if count and numbers is not None:
        cv = GroupKFold(min(int(count), numbers.max() + 1))
    roles = _roles(cv, columns, target, numbers)
    labels = roles if numbers is None else np.vstack([roles, numbers])
    patterns, pattern_of_row = np.unique(labels, return_inverse=True, axis=1)
    # With its pattern as one more column, a row merges only with repeats in its folds and group.
    rows = PreparedRows.gather(np.vstack([columns, pattern_of_row.ravel()]), *others)
    labels = patterns[:, rows.columns[-1].astype(int)]
    folds = Folds(
        len(roles), labels[: len(roles)].astype(np.int8), None if numbers is None else labels[-1]
    )
    return replace(rows, columns=rows.columns[:-1], folds=folds)  # type: ignore[call-arg, return-value]


def _roles(cv: Any, columns: Floats, target: Floats, groups: Ints | None) -> NDArray[np.int8]:
    roles = []
    try:
        for train, held_out in check_cv(cv).split(columns.T, target, groups):
            roles.append(role := np.zeros(len(target), np.int8))
            role[held_out], role[train] = _VALIDATES, _TRAINS
            if len(roles) > PREPARE.most_folds:
                raise ValueError(
                    f"it makes more than {PREPARE.most_folds} folds, and each is a search"
                )
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(f"cv cannot split these rows: {error}") from None
    if not roles:
        raise InputError("cv gives no folds.")
    return np.array(roles)


class ValidatedSearch(Evolver):
    """A search that chooses its formula's size by cross-validation.

    Parameters
    ----------
    generations : int, default=25
        The search's effort. It ends sooner on a law.
    max_size : int, default=150
        The most nodes that the printed model may have, from 8 to 2,000.
    max_terms : int or None, default=None
        The most expressions in the sum.
    operators : sequence of str, default=arithmetic and the usual functions
        The function set: add, sub, mul, div, max, min, exp, log, sqrt, square, pow, sin, cos, tanh,
        asin, acos and atan. docs/exports.md lists the others, and how to define your own. With
        eight or more, pow and the inverse functions are left to laws, as they seldom help a blend.
    search_rows : int, default=2000
        Expressions are sought on a sample of this many rows. A model's coefficients are then
        refitted on up to 50,000.
    cv : int, scikit-learn splitter or None, default=None
        The search's own folds: five, or up to 30, which keep each of `fit`'s `groups` together. For
        rows in order of time, give `TimeSeriesSplit()`.
    """

    generations: CountOrZero = 25
    max_size: Annotated[int, Field(ge=8, le=2000)] = 150
    max_terms: Count | None = None
    operators: Operators = (*REPERTOIRE, "tanh", "asin", "acos", "atan")
    search_rows: Annotated[int, Field(ge=20)] = 2000
    cv: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Run the search. Ctrl-C ends it early and keeps the best model so far.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_features)
            A DataFrame may hold text, dates and gaps: docs/own-data.md gives the rules.
        y : array of shape (n_rows,)
            The target.
        sample_weight : array of shape (n_rows,) or None, default=None
            A weight of 2 is exactly a repeated row.
        groups : array of shape (n_rows,) or None, default=None
            Rows with the same value, such as one patient's, stay together in the search's folds.
        """
        return self._run(self.evolve(X, y, sample_weight, groups))

    def evolve(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Generator[Generation]:
        """`fit`, step by step: it takes the same arguments, and yields each `Generation`.

        Wherever the loop is left, the estimator is fitted up to there.
        """
        return self._evolve(X, y, sample_weight, groups=groups)

    @built_in
    def search(
        self, rows: TrainingSet, rng: Rng, resume: Checkpoint | None
    ) -> Iterator[Generation]:
        """A warm start with the same rows and settings as a completed fit has nothing to do."""
        assert isinstance(rows, PreparedRows)
        settings = {k: v for k, v in self.get_params(deep=False).items() if k not in _HOW_IT_RUNS}
        task, completed = (rows.digest, repr(settings)), getattr(self, "_completed", None)
        if resume and completed and completed[0] == task and self.generations <= completed[1]:
            return
        self._completed = None
        yield from self._search(rows, rng, resume)
        self._completed = task, self.generations

    def _search(
        self, rows: PreparedRows, rng: Rng, resume: Checkpoint | None
    ) -> Iterator[Generation]:
        raise NotImplementedError

    def _limits(self, clips: bool) -> Limits:
        operators = operator_codes(self.operators)
        return Limits(operators, self.max_size, self.max_terms, self.search_rows, clips)

    def _training_set(
        self, X: Any, y: Any, sample_weight: Any, resuming: bool, groups: Any = None
    ) -> PreparedRows:
        table = as_table(self, X, fitting=not resuming)
        target, weights = as_target(self, y, len(table)), as_weights(sample_weight, len(table))
        if not resuming:  # it is kept apart from the model's schema, which also lists its lookups
            most_levels = max(MAX_LEVELS, self.max_size)  # a lookup takes a node for each
            self._schema = with_calendar(Schema.learn(table, most_levels), table)
        columns, threads = self._schema.read(table), effective_n_jobs(self.n_jobs)
        return prepare(
            TrainingSet(columns, target, weights, self._schema, threads), self.cv, groups
        )

    def _upgrade(self) -> None:
        super()._upgrade()
        if hasattr(self, "model_") and not hasattr(self, "_schema"):
            self._schema = self.model_.schema
