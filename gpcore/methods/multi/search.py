"""MultiAlign's loop: folds choose the size, the main search fills it, and a hunt seeks a law."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from gpcore.expression.chance import Rng, spawn
from gpcore.expression.model import Model
from gpcore.expression.operators import REPERTOIRE, operator_codes
from gpcore.methods.generation import Checkpoint, Generation, numbers
from gpcore.methods.multi.blend import Blend
from gpcore.methods.multi.dimension import Estimate, Fold, estimate, explore, explorer_of
from gpcore.methods.multi.explorer import EXACT, ln
from gpcore.methods.multi.guards import Guard
from gpcore.methods.multi.laws import Hunt, exact_model
from gpcore.methods.rows import Rows
from gpcore.methods.settings import Count, CountOrZero, Operators

FOLDS = 5
REFIT_ROWS = 50_000  # for the weights and constants of the blends that are returned
_BOUNDS_NODES = 3
_EPISODES = {"fold": 2, "main": 8, "hunt": 3}  # in a generation
_LAWLIKE = 0.02  # the hunt goes on while no more of the variance than this is unexplained
_NATS_A_NODE = 3  # about what it takes to say which node it is
_WORTH_AVERAGING = 0.03  # of the explained variance
_WORTH_GROWING = 0.01  # of the squared error


@dataclass(kw_only=True, eq=False, repr=False)
class MultiSettings:
    generations: CountOrZero = 25
    max_size: Annotated[int, Field(ge=8, le=2000)] = 150
    max_terms: Count | None = None
    operators: Operators = REPERTOIRE
    search_rows: Annotated[int, Field(ge=20)] = 2000


class Option(NamedTuple):
    model: Model
    validation: float  # the share of the variance that the folds expect it to leave


@dataclass(eq=False, kw_only=True)
class MultiGeneration(Generation):
    alternatives: Callable[[], list[Option]]  # the rest of the front, built only if wanted


class MultiSearch:
    def __init__(self, rows: Rows, settings: MultiSettings) -> None:
        sample, self.settings = rows.sample(settings.search_rows), settings
        explorer_for = partial(
            explorer_of,
            operators=operator_codes(settings.operators),
            most_terms=settings.max_terms or settings.max_size,
        )
        self.main, self.guard = explorer_for(sample), Guard(rows.sample(REFIT_ROWS))
        self.refit = explorer_for(self.guard.rows).problem if len(rows) > len(sample) else None
        places = np.arange(len(sample)) % FOLDS
        self.folds = [
            Fold(sample, places == k, explorer_for) for k in range(FOLDS * (len(sample) >= FOLDS))
        ]
        self.hunt = Hunt(self.main.problem, self.main.words)
        self.law: Model | None = None
        self.largest = settings.max_size - _BOUNDS_NODES
        self.sizes = [self.largest]
        while self.sizes[0] > 6:
            self.sizes.insert(0, int(self.sizes[0] * 0.8))
        self.size, self.averaged = self.largest, False
        self.estimates = dict.fromkeys(self.sizes, Estimate(1.0, 1.0, 1.0, 1.0))

    def advance(self, rng: Rng, hunting: bool) -> None:
        if self.law:
            explore(rng, self.main, _EPISODES["main"], (self.law.size, self.law.size + 10))
        else:
            reach = min(self.largest, 2 * self.size + 20)
            onward = partial(explore, episodes=_EPISODES["fold"], sizes=(max(5, reach / 6), reach))
            self.guard.rows.map(
                lambda job: onward(*job), [(spawn(rng), fold.explorer) for fold in self.folds]
            )
            if self.folds:
                self._choose_size()
            donors = [blend for fold in self.folds for blend in fold.explorer.front[-8:]]
            self.main.adopt(fold.explorer.within(self.size).terms for fold in self.folds)
            explore(rng, self.main, 2, (5, self.size))
            near, stock = (0.8 * self.size, self.size), donors + self.main.front
            explore(rng, self.main, _EPISODES["main"] - 2, near, stock)
        left = min(self.hunt.unexplained(), self.main.unexplained())
        if hunting or left < _LAWLIKE:
            self._seek_law(rng, _EPISODES["hunt"] * (3 if left < _LAWLIKE**2 else 1))
        self.law = exact_model(self.guard.rows, self.main, self._refitted)

    def _seek_law(self, rng: Rng, episodes: int) -> None:
        for terms in self.hunt.advance(rng, episodes):
            blend = self.main.problem.tuned(terms)
            fits = terms.n_trees <= self.main.most_terms and blend.size <= self.largest
            if fits and blend.spare_rows > 0:
                # The folds may have a find only if it is far too good to be luck with their rows.
                gain = self.main.within(blend.size).held_out / max(blend.held_out, 1e-300)
                if gain > 2 and blend.spare_rows / 2 * ln(gain) > _NATS_A_NODE * blend.size:
                    for fold in self.folds:
                        fold.explorer.adopt([blend.terms])
                self.main.offer(blend)

    def _choose_size(self) -> None:
        raw = np.array([estimate(self.folds, size) for size in self.sizes])
        padded = np.vstack([raw[:1], raw, raw[-1:]])
        # Noise is smoothed over neighbouring sizes, unless they differ by far more than noise.
        smooth = (padded[:-2] + 2 * raw + padded[2:]) / 4
        smooth = np.where((smooth[:, :1] > 1.1 * raw[:, :1]), raw, smooth)
        self.estimates = {
            size: Estimate(*row) for size, row in zip(self.sizes, smooth.tolist(), strict=True)
        }
        least = smooth[:, 0].min()
        margin = _WORTH_GROWING * least * min(1.0, 5 * (1 - least))
        self.size = next(
            size for size, found in self.estimates.items() if found.error <= least + margin
        )
        mean_size = min(
            (size for size in self.sizes if FOLDS * (size - 1) < self.largest),
            key=lambda size: self.estimates[size].averaged_error,
            default=0,
        )
        if mean_size and not self.settings.max_terms:
            pooled = self.estimates[mean_size].averaged_error
            self.averaged = pooled < least - _WORTH_AVERAGING * (1 - least)
            self.size, least = (mean_size, pooled) if self.averaged else (self.size, least)
        if (1 - least) * len(self.main.problem.target) < 1:  # within a standard error of nothing
            self.size, self.averaged = self.sizes[0], False

    def _refitted(self, blend: Blend) -> Blend:
        """A blend of the main search, fitted again if there are more rows than it saw."""
        if not self.refit:
            return blend
        refitted = self.refit.tuned(blend.terms)
        return refitted if refitted.error < np.inf else self.refit.blend(blend.terms.take([]))

    def _single(self, blend: Blend) -> Option:
        size = next(size for size in self.sizes if size >= min(blend.size, self.largest))
        expected = self.estimates[size]
        # Near 1, a shrink factor says more about clipping in the folds than about overfitting.
        shrink = expected.shrink if expected.shrink < 0.97 else 1.0
        terms = self.guard.terms(self._refitted(blend))
        return Option(self.guard.model(terms, shrink), expected.error)

    def _mean_of_folds(self, size: int) -> Option:
        expected = self.estimates[size]
        terms = [
            term for fold in self.folds for term in fold.guard.terms(fold.explorer.within(size))
        ]
        model = self.guard.model(terms, expected.averaged_shrink / FOLDS)
        return Option(model, expected.averaged_error)

    def pick(self) -> Option:
        """The model to return: a law, the folds' mean, or the main search's blend."""
        if self.law:
            return Option(self.law, 0.0)
        options: Iterator[Option]
        if self.averaged:
            options = map(
                self._mean_of_folds, reversed(self.sizes[: self.sizes.index(self.size) + 1])
            )
        else:
            options = map(self._single, _worth_their_nodes(self.main.front, self.size))
        fitting = (option for option in options if option.model.size <= self.settings.max_size)
        return next(fitting, None) or self._single(self.main.front[0])

    def alternatives(self) -> list[Option]:
        """Each is judged at its own size: the next size up in `sizes` would flatter it."""
        options = (
            Option(self._single(b).model, estimate(self.folds, b.size).error if self.folds else 1.0)
            for b in self.main.front
        )
        return [option for option in options if option.model.size <= self.settings.max_size]


def _worth_their_nodes(front: Sequence[Blend], size: int) -> list[Blend]:
    """The blends within `size`, by description length: half a nat a node, and their errors."""
    within = [blend for blend in front if blend.size <= size]
    return sorted(within, key=lambda b: len(b.residual) * ln(max(b.held_out, 1e-300)) + b.size)


def multi_align(
    rows: Rows, settings: MultiSettings, rng: Rng, resume: Checkpoint | None
) -> Iterator[Generation]:
    search, polished = MultiSearch(rows, settings), 0
    explorers = [search.main, *(fold.explorer for fold in search.folds)]
    for explorer, front in zip(explorers, resume.state if resume else [], strict=False):
        explorer.adopt(front)
    for number in numbers(resume, settings.generations):
        search.advance(rng, hunting=number < 2)
        pick = search.pick()
        state = [[blend.terms for blend in explorer.front] for explorer in explorers]
        sizes = [blend.size for blend in search.main.front]
        notes = {"terms": len(pick.model.weights), "validation_share": pick.validation}
        error = rows.errors(pick.model.tree)[0]
        model = partial(replace, pick.model)
        step = number, error, sum(sizes) / len(sizes), model, state, notes
        yield MultiGeneration(*step, alternatives=search.alternatives)
        polished += search.law is not None and search.main.unexplained() <= EXACT
        if polished > 3:  # time enough to find the law's shortest form
            return
