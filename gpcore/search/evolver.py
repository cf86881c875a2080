"""The scikit-learn interface over a search's generation-by-generation loop."""

import math
import secrets
import sys
import time
import warnings
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self, TypeVar, dataclass_transform

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from gpcore.docstrings import hide_annotations, inherit_documentation
from gpcore.engine.compiled import Floats
from gpcore.engine.rng import Rng, seeded
from gpcore.errors import InputError, SearchWarning
from gpcore.model.model import Model
from gpcore.model.schema import Schema
from gpcore.model.unread_levels import with_levels_of
from gpcore.search.estimator import Estimator, as_table, as_target, as_weights, unchanged_on_error
from gpcore.search.generation import (
    Checkpoint,
    Generation,
    Pause,
    limits_in,
    refuse_forbidden_trees,
)
from gpcore.search.interrupts import interruptible
from gpcore.search.settings import Positive
from gpcore.search.streams import RandomStream
from gpcore.search.training_set import TrainingSet
from gpcore.validation import checked

Search = TypeVar("Search", bound=Callable[..., Iterator[Generation]])


def built_in(search: Search) -> Search:
    """Mark a `search` of gpcore's own, which is written for speed.

    It gets its rows merged and in a fixed order, and as `rng` the bare state that kernels take.
    """
    search.is_built_in = True  # type: ignore[attr-defined]
    return search


@dataclass_transform(kw_only_default=True, eq_default=False)
@dataclass(kw_only=True, eq=False, repr=False)
class Evolver(RegressorMixin, Estimator):
    """The base of every estimator. A subclass annotates its settings and writes `search`.

    Parameters
    ----------
    random_state : int, RandomState, Generator or None, default=None
        The same integer gives the same model, for any `n_jobs`. The order of the rows is of no
        account either, except to lexicase selection and to code of your own.
    n_jobs : int or None, default=None
        Threads that share a large table's rows. -1 uses every core.
    time_limit : float or None, default=None
        Seconds, counted from the end of the first generation and checked after each.
    verbose : bool, default=False
        Show a progress bar.
    warm_start : bool, default=False
        Carry on from the last fit, on the same rows or new ones, up to the total that the settings
        now ask for. Settings that forbid the trees found so far are refused.

    Attributes
    ----------
    model_ : Model
        The formula. It prints, predicts, exports and saves.
    history_ : DataFrame
        A row per generation: `generation`, `train_rmse`, `mean_size`, and the method's own notes.
    stopped_ : str or None
        "time_limit" or "interrupt", if the search ended early.

    Examples
    --------
    >>> import gpcore
    >>> from gpcore.blocks import Generation, primitives, ramped
    >>> class BestOfRandom(gpcore.Evolver):
    ...     n_trees: int = 100
    ...     def search(self, rows, rng, resume):
    ...         parts = primitives(["add", "mul"], len(rows.columns), [1.0])
    ...         trees = ramped(rng, parts, self.n_trees, depth=3)
    ...         errors = rows.errors(trees)
    ...         best = trees.take([errors.argmin()])
    ...         yield Generation(0, errors.min(), trees.sizes.mean(), lambda: rows.model(best))
    >>> BestOfRandom(random_state=0).fit([[1], [2], [3]], [1, 4, 9]).predict([[5]])
    array([25.])
    """

    random_state: Any = None
    n_jobs: int | None = None
    time_limit: Positive | None = None
    verbose: bool | int = False
    warm_start: bool = False

    # Whether a subclass's own `search` gets its rows merged and shuffled, as gpcore's methods do.
    merge_repeated_rows: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        dataclass(kw_only=True, eq=False, repr=False)(cls)
        hide_annotations(cls, last=tuple(Evolver.__annotations__))
        inherit_documentation(cls)

    def search(
        self, rows: TrainingSet, rng: Rng, resume: Checkpoint | None
    ) -> Iterator[Generation]:
        """The method's loop, as a generator that yields a `Generation` at a time.

        Parameters
        ----------
        rows : TrainingSet
            The training data: `columns` (a row per variable), `target`, `errors(trees)` and
            `model(trees, weights, intercept)`. The rows are as they were given to `fit`.
        rng : RandomStream
            The run's generator. It has the methods of NumPy's, such as `integers` and `choice`,
            and the functions of `gpcore.blocks` take it.
        resume : Checkpoint or None
            At a warm start, the last generation's `number` and `state`. Yield it again first.
        """
        raise NotImplementedError(f"{type(self).__name__} must define search(rows, rng, resume).")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Run the search. Ctrl-C ends it early and keeps the best model so far.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_features)
            A DataFrame may hold text, dates and gaps: docs/own-data.md gives the rules.
        y : array of shape (n_rows,)
            The target.
        sample_weight : array of shape (n_rows,) or None, default=None
            Each row's precision. A weight of 2 moves the fit as a repeated row would, but in error
            bars the row is still one measurement. Only the ratios matter.
        """
        return self._run(self.evolve(X, y, sample_weight))

    def _run(self, steps: Generator[Generation]) -> Self:
        """Take `evolve` to its end, or to Ctrl-C."""
        reached, bar = False, None
        try:
            with interruptible() as check:
                for generation in steps:
                    reached = True
                    check()
                    if self.verbose:
                        bar = self._show_progress(bar, generation)
        except KeyboardInterrupt:
            if not reached:
                raise
            steps.close()
            self.stopped_: str | None = "interrupt"
            warnings.warn("Interrupted: keeping the best model so far.", SearchWarning, 2)
        finally:
            if bar is not None:
                bar.close()
        return self

    def evolve(self, X: Any, y: Any, sample_weight: Any = None) -> Generator[Generation]:
        """`fit`, step by step: it takes the same arguments, and yields each `Generation`.

        Wherever the loop is left, the estimator is fitted up to there.
        """
        return self._evolve(X, y, sample_weight)

    def _evolve(self, X: Any, y: Any, sample_weight: Any, **more: Any) -> Generator[Generation]:
        """`more` holds a subclass's further arguments of `fit`, for its `_training_set`."""
        with unchanged_on_error(self):
            yield from self._generations(X, y, sample_weight, **more)

    def _generations(
        self, X: Any, y: Any, sample_weight: Any, **more: Any
    ) -> Generator[Generation]:
        self._validate()
        if self.warm_start:  # the estimator may come from a pickle
            self.__dict__.update(with_levels_of(X, self.__dict__))
        paused: Pause | None = getattr(self, "_pause", None) if self.warm_start else None
        if paused:
            refuse_forbidden_trees(paused, self.get_params(deep=False))
        limits = limits_in(self.get_params(deep=False))
        rows = self._training_set(X, y, sample_weight, resuming=paused is not None, **more)
        rng = paused.rng.copy() if paused else seeded(_seed(self.random_state))
        records = paused.records[:-1] if paused else []  # the last generation is yielded again
        deadline, last, stopped = None, None, None
        best: _Best | None = None
        if paused and paused.best is not None and self._may_lose_its_best():
            best = _Best(self._fitness_on(rows, paused.best), paused.best)
        stream = rng.view(RandomStream) if self._has_own_search() else rng
        try:
            for generation in self.search(rows, stream, paused.checkpoint if paused else None):
                generation.train_rmse = float(generation.train_rmse * rows.target_scale)
                records.append(_record(generation))
                if self._may_lose_its_best():
                    best = _better(best, self._fitness_of(generation), generation)
                last = generation, rng.copy(), len(records)
                yield generation
                # The clock starts after the first generation, which may have had to compile.
                deadline = deadline or time.monotonic() + (self.time_limit or np.inf)
                if time.monotonic() > deadline:
                    stopped = "time_limit"
                    break
        finally:
            if last and not sys.is_finalizing():  # a loop left unfinished may end only at exit
                generation, rng, n_records = last
                checkpoint = Checkpoint(generation.number, generation.state)
                best_model = best.model if best else None
                self._pause = Pause(checkpoint, rng, records[:n_records], limits, best_model)
                self.history_ = pd.DataFrame(self._pause.records)
                self.stopped_ = stopped
                self._finish(generation, rows)
                if best_model is not None:
                    self.model_ = best_model

    def predict(self, X: Any) -> Floats:
        """A prediction per row. A DataFrame's columns are matched by name."""
        check_is_fitted(self)
        return self.model_.predict(as_table(self, X, fitting=False))

    def _validate(self) -> None:
        checked(type(self), self.get_params(deep=False))
        if self.n_jobs == 0:
            raise InputError("n_jobs cannot be 0: give a number of threads, or -1 for all cores.")
        getattr(self, "_check", lambda: None)()

    def _training_set(self, X: Any, y: Any, sample_weight: Any, resuming: bool) -> TrainingSet:
        table = as_table(self, X, fitting=not resuming)
        target = as_target(self, y, len(table))
        weights = as_weights(sample_weight, len(table))
        schema = self.model_.schema if resuming else Schema.learn(table)
        threads = effective_n_jobs(self.n_jobs)
        arrange = TrainingSet.as_given if self._needs_rows_as_given() else TrainingSet.gather
        return arrange(schema.read(table), target, weights, schema, threads)

    def _has_own_search(self) -> bool:
        return not getattr(self.search, "is_built_in", False)

    def _needs_rows_as_given(self) -> bool:
        return self._has_own_search() and not self.merge_repeated_rows

    def _may_lose_its_best(self) -> bool:
        """Whether it lacks elitism, so that `model_` must be the best of all the generations'."""
        return False

    def _fitness_of(self, generation: Generation) -> float:
        return generation.train_rmse

    def _fitness_on(self, rows: TrainingSet, model: Model) -> float:
        """`_fitness_of` for an earlier fit's model, on rows that may be new."""
        return float(replace(rows, target=rows.given_target).errors(model.tree)[0])

    def _finish(self, generation: Generation, rows: TrainingSet) -> None:
        """Set the fitted attributes from the last generation."""
        self.model_ = generation.model

    def _show_progress(self, bar: Any, generation: Generation) -> Any:
        if bar is None:
            from tqdm.auto import tqdm

            bar = tqdm(total=self._n_generations(), desc=type(self).__name__, unit="gen")
        bar.set_postfix_str(f"training RMSE {generation.train_rmse:.4g}", refresh=False)
        bar.update(generation.number - bar.n)
        return bar

    def _n_generations(self) -> int | None:
        return getattr(self, "generations", None)

    def _upgrade(self) -> None:
        paused = getattr(self, "_pause", None)
        if paused and paused.settings is None:  # format 1 did not keep them
            self._pause = paused._replace(settings=limits_in(self.get_params(deep=False)))


hide_annotations(Evolver)


class _Best(NamedTuple):
    fitness: float
    model: Model


def _better(best: _Best | None, fitness: float, generation: Generation) -> _Best:
    """The fitter of the two. A gain within rounding does not count.

    A warm start scores its inherited model anew, and must choose as one longer fit would.
    """
    if best and (not fitness < best.fitness or math.isclose(fitness, best.fitness, rel_tol=1e-12)):
        return best
    return _Best(fitness, generation.model)


def _record(generation: Generation) -> dict[str, float]:
    return {
        "generation": generation.number,
        "train_rmse": generation.train_rmse,
        "mean_size": generation.mean_size,
        **generation.notes,
    }


def _seed(random_state: Any) -> int:
    if random_state is None:
        return secrets.randbits(64)
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(8), "little")
    if isinstance(random_state, int | np.integer) and random_state >= 0:
        return int(random_state)
    raise InputError(
        f"random_state cannot be {random_state!r}: give None, a whole number from 0 up, "
        "or a NumPy generator."
    )
