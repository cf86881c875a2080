"""MultiAlign's loop. The folds choose a size, the main search fills it, and a law may be found."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from gpcore.engine.elementary import exact_log
from gpcore.engine.forest import Forest
from gpcore.engine.operators import REPERTOIRE, operator_codes
from gpcore.engine.rng import Rng
from gpcore.model.model import Model
from gpcore.multialign.blend import Blend
from gpcore.multialign.guards import CLIP_NODES, Guard
from gpcore.multialign.laws import Law, find_law
from gpcore.multialign.local_search import EXACT, LocalSearch, regression_on
from gpcore.multialign.size import FOLDS, SMALLEST_BLEND, CrossValidation, Saved
from gpcore.multialign.transformed_target import TransformedTargetSearch
from gpcore.search.evolver import Evolver
from gpcore.search.front import front_table
from gpcore.search.generation import Checkpoint, Generation, generation_numbers
from gpcore.search.settings import Count, CountOrZero, Operators
from gpcore.search.training_set import TrainingSet, hash_rows

REFIT_ROWS = 50_000  # for the numbers in the models returned. More rows hardly move them

# The main search's episodes in a generation.
_FRONT_EPISODES = 2  # at any size up to the chosen one, which fills the front
_CHOSEN_EPISODES, _NEAR_CHOSEN = 6, 0.8  # from this share of the chosen size up to it
_DONORS_PER_FOLD = 8  # its largest blends, which hold most of what the smaller ones do
_NO_SHRINKAGE = 0.97  # a factor nearer to 1 says more about the folds' clipping than overfitting

# The search for a law always gets its first generations, and goes on while one seems near.
_LAW_GENERATIONS, _LAW_EPISODES = 2, 3
_LAWLIKE = 0.02  # of the variance unexplained. With more, the data are taken to be noisy
_NEARLY_THERE, _FINAL_EFFORT = _LAWLIKE**2, 3  # below this share, so many times the episodes
_POLISH_GENERATIONS = 4  # with an exact law, time enough to find its shortest form
_POLISH_NODES = 10  # past the law's size, since the way to a shorter form can lead through longer
_LEAST_SHARED_GAIN = 2  # a factor on the squared error
_NATS_PER_NODE = 3  # about what it takes to say which of twenty symbols a node is


class Candidate(NamedTuple):
    model: Model
    validation_share: float  # of the variance, that it is expected to leave on new rows


class State(NamedTuple):
    front: list[Forest]
    folds: Saved


@dataclass(eq=False, kw_only=True)
class _MultiGeneration(Generation):
    alternatives: Callable[[], list[Candidate]]  # the rest of the front, built only if wanted


class MultiAlign(Evolver):
    """A least-squares blend of short expressions, whose size is chosen by cross-validation.

    Parameters
    ----------
    generations : int, default=25
        The search's effort, to which its time is proportional. It ends sooner on an exact law.
    max_size : int, default=150
        The most nodes that the printed model may have, from 8 to 2,000.
    max_terms : int or None, default=None
        The most expressions in the blend.
    operators : sequence of str, default=arithmetic, max, min, exp, log, sqrt, sin, cos, square, pow
        The function set. `pow` mainly writes a law's exponents. docs/own-data.md lists them all.
    search_rows : int, default=2000
        Expressions are sought on a sample of this many rows. Their numbers are then refitted on up
        to 50,000.

    Attributes
    ----------
    front_ : DataFrame
        The models that trade training RMSE against size and energy. `validation_rmse` is what
        cross-validation expects of each on new rows, and `chosen` marks `model_`.

    Examples
    --------
    >>> import gpcore
    >>> X = [[a, b] for a in range(1, 7) for b in range(1, 7)]
    >>> search = gpcore.MultiAlign(random_state=0).fit(X, [3 * a / b for a, b in X])
    >>> print(search.model_)
    3 * (x0 / x1)
    """

    generations: CountOrZero = 25
    max_size: Annotated[int, Field(ge=8, le=2000)] = 150
    max_terms: Count | None = None
    operators: Operators = REPERTOIRE
    search_rows: Annotated[int, Field(ge=20)] = 2000

    def search(
        self, rows: TrainingSet, rng: Rng, resume: Checkpoint | None
    ) -> Iterator[Generation]:
        run, n_polished = _Run(rows, self, resume.state if resume else None), 0
        for number in generation_numbers(resume, self.generations):
            run.advance(rng, seek_law=number < _LAW_GENERATIONS)
            model, validation_share = run.chosen()
            sizes = [blend.size for blend in run.main.front]
            yield _MultiGeneration(
                number,
                rows.errors(model.tree)[0],
                sum(sizes) / len(sizes),
                partial(replace, model),
                State([blend.terms for blend in run.main.front], run.validation.saved()),
                {"terms": len(model.weights), "validation_share": validation_share},
                alternatives=run.alternatives,
            )
            n_polished += run.law is not None and run.main.unexplained() <= EXACT
            if n_polished == _POLISH_GENERATIONS:
                return

    def _finish(self, generation: Generation, rows: TrainingSet) -> None:
        assert isinstance(generation, _MultiGeneration)
        self.model_ = generation.model
        chosen = Candidate(self.model_, generation.notes["validation_share"])
        models, shares = zip(chosen, *generation.alternatives(), strict=True)
        scores = np.array([rows.errors(model.tree)[0] for model in models])
        sizes = np.array([model.size for model in models])
        # A model that beats the pick on the training rows at no greater size was judged to overfit.
        kept = np.r_[0, np.flatnonzero((scores > scores[0]) | (sizes > sizes[0]))]
        self.front_ = front_table(
            [models[i] for i in kept],
            scores[kept],
            sizes[kept],
            "rmse",
            terms=[len(models[i].weights) for i in kept],
            validation_rmse=[rows.target_deviation * shares[i] ** 0.5 for i in kept],
            chosen=kept == 0,
        )


class _Run:
    """The searches of one fit, and the models that they lead to."""

    def __init__(self, rows: TrainingSet, settings: MultiAlign, state: Any) -> None:
        sample, self.max_size = rows.sample(settings.search_rows), settings.max_size
        search_of = partial(
            LocalSearch.of,
            operators=operator_codes(settings.operators),
            most_terms=settings.max_terms or settings.max_size,
        )
        front, folds = _inherited(state, rows)
        self.largest = settings.max_size - CLIP_NODES
        self.main, self.guard = search_of(sample), Guard(rows.sample(REFIT_ROWS))
        self.main.adopt(front)
        self.more_rows = regression_on(self.guard.rows) if len(rows) > len(sample) else None
        may_average = not settings.max_terms
        self.validation = CrossValidation(sample, search_of, self.largest, may_average, folds)
        self.transformed = TransformedTargetSearch(self.main.regression, self.main.primitives)
        self.law: Law | None = None

    def advance(self, rng: Rng, seek_law: bool) -> None:
        if self.law:
            size = self.law.model.size
            self.main.run(rng, _FRONT_EPISODES + _CHOSEN_EPISODES, size, size + _POLISH_NODES)
        else:
            self.validation.advance(rng)
            size, searches = self.validation.choice.size, [f.search for f in self.validation.folds]
            self.main.adopt(search.best_within(size).terms for search in searches)
            self.main.run(rng, _FRONT_EPISODES, SMALLEST_BLEND, size)
            donors = [blend for search in searches for blend in search.front[-_DONORS_PER_FOLD:]]
            self.main.run(
                rng, _CHOSEN_EPISODES, _NEAR_CHOSEN * size, size, donors + self.main.front
            )
        unexplained = min(self.transformed.unexplained(), self.main.unexplained())
        if seek_law or unexplained < _LAWLIKE:
            effort = _FINAL_EFFORT if unexplained < _NEARLY_THERE else 1
            for terms in self.transformed.advance(rng, effort * _LAW_EPISODES):
                self._consider(self.main.regression.fit(terms))
        self.law = find_law(self.guard.rows, self.main, self._refitted, self.max_size)

    def _consider(self, blend: Blend) -> None:
        """Take in a blend that was found on a transformed target."""
        small_enough = blend.terms.n_trees <= self.main.most_terms and blend.size <= self.largest
        if not (small_enough and blend.spare_rows > 0):
            return
        # This formula has seen the validation rows. Share it with the folds only if its gain is too
        # large to come from that: more nats than it takes to write the formula down.
        gain = self.main.loss(self.main.best_within(blend.size)) / self.main.loss(blend)
        nats = blend.spare_rows / 2 * exact_log(gain)
        if gain > _LEAST_SHARED_GAIN and nats > _NATS_PER_NODE * blend.size:
            for fold in self.validation.folds:
                fold.search.adopt([blend.terms])
        self.main.offer(blend)

    def chosen(self) -> Candidate:
        """The model to return: a law, the mean of the folds' blends, or the main search's blend."""
        if self.law:
            return Candidate(*self.law)
        size, averaged = self.validation.choice
        if averaged:
            sizes = [other for other in reversed(self.validation.sizes) if other <= size]
            candidates = (self._mean_of_folds(other) for other in sizes)
        else:
            blends = [blend for blend in self.main.front if blend.size <= size]
            candidates = (self._guarded(blend) for blend in sorted(blends, key=self._cost))
        # Clipping adds nodes, so the first choice may turn out to be too large.
        fitting = (found for found in candidates if found.model.size <= self.max_size)
        return next(fitting, None) or self._guarded(self.main.front[0])

    def alternatives(self) -> list[Candidate]:
        """Each is judged at its own size: the next candidate size up would flatter it."""
        return [
            Candidate(model, self.validation.estimate(blend.size).error)
            for blend in self.main.front
            if (model := self._guarded(blend).model).size <= self.max_size
        ]

    def _cost(self, blend: Blend) -> float:
        """Twice a description length, in which a node costs half a nat."""
        return len(blend.residual) * exact_log(self.main.loss(blend)) + blend.size

    def _refitted(self, blend: Blend) -> Blend:
        """A blend of the main search, fitted again if there are more rows than it saw."""
        if not self.more_rows:
            return blend
        refitted = self.more_rows.fit(blend.terms)
        if refitted.mse < np.inf:
            return refitted
        return self.more_rows.fit_coefficients(blend.terms.take([]))

    def _guarded(self, blend: Blend) -> Candidate:
        size = next(s for s in self.validation.sizes if s >= min(blend.size, self.largest))
        expected = self.validation.estimates[size]
        shrinkage = expected.shrinkage if expected.shrinkage < _NO_SHRINKAGE else 1.0
        terms = self.guard.terms(self._refitted(blend))
        return Candidate(self.guard.model(terms, shrinkage), expected.error)

    def _mean_of_folds(self, size: int) -> Candidate:
        expected, folds = self.validation.estimates[size], self.validation.folds
        terms = [term for fold in folds for term in fold.guard.terms(fold.search.best_within(size))]
        model = self.guard.model(terms, expected.averaged_shrinkage / FOLDS)
        return Candidate(model, expected.averaged_error)


def _inherited(state: Any, rows: TrainingSet) -> tuple[list[Forest], Saved | None]:
    """The main front and the folds of the last fit. Folds that cannot be trusted start afresh."""
    if not isinstance(state, State):  # a cold start, or the first release's list of fronts
        return state[0] if state else [], None
    # A row that has gone may only have been edited, and come back to validate what it trained.
    all_present = state.folds.fold_of_row.keys() <= set(
        hash_rows(rows.columns, rows.target).tolist()
    )
    return state.front, state.folds if all_present else None
