"""Choosing how large a blend should be, and how far to trust it, from held-out training rows."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gpcore.compiled import Flags, Floats
from gpcore.expression.chance import Rng, below
from gpcore.expression.evaluator import evaluate
from gpcore.expression.forest import plant
from gpcore.expression.reductions import dot
from gpcore.methods.multi.blend import Blend, Problem
from gpcore.methods.multi.explorer import Explorer, log_uniform
from gpcore.methods.multi.guards import Guard
from gpcore.methods.multi.proposals import vocabulary
from gpcore.methods.rows import Rows

_LONGEST_TERM = 24
_LEAST_NOVELTY = 1e-5  # terms nearer to dependent than this need huge weights that cancel
_FEWEST_ROWS = 10  # over which a term's variance must be spread


def explorer_of(
    rows: Rows, operators: Sequence[int], most_terms: int, longest: int = _LONGEST_TERM
) -> Explorer:
    """A search of these rows that refuses expressions which hang on a few of them."""
    target = rows.target / rows.unit
    squares = (target - dot(target, rows.shares)) ** 2 * rows.shares
    own_spike = dot(squares, squares) / (dot(squares, np.ones(len(rows))) ** 2 or 1.0)
    spike = max(1 / _FEWEST_ROWS, 4 / len(rows), 2 * own_spike)
    problem = Problem(rows.columns, target, rows.shares, _LEAST_NOVELTY, spike)
    return Explorer(problem, vocabulary(operators, rows.columns, longest), plant([]), most_terms)


def explore(
    rng: Rng,
    explorer: Explorer,
    episodes: int,
    sizes: tuple[float, float],
    donors: Sequence[Blend] = (),
) -> None:
    """Spread episodes over these sizes, with more at the largest."""
    for _ in range(episodes):
        stock = donors or explorer.front
        limit = min(sizes[1], log_uniform(rng, sizes[0], 1.3 * sizes[1]))
        explorer.episode(rng, int(limit), stock[below(rng, len(stock))].terms)


class Fold:
    """A whole search on some rows, judged on the others.

    Refitting only the weights would not do: most of the overfitting is in choosing the expressions.
    """

    def __init__(self, rows: Rows, held: Flags, explorer_for: Callable[[Rows], Explorer]) -> None:
        self.rows, self.held, self.training = rows, held, rows.take(~held)
        self.explorer = explorer_for(self.training)
        self.guard = Guard(self.training)
        self._departures: dict[int, tuple[Blend, Floats]] = {}

    def departures(self, size: int) -> Floats:
        """On every row, how far the best blend within `size` departs from the mean, in `unit`s."""
        blend = self.explorer.within(size)
        if self._departures.get(size, (None,))[0] is not blend:
            model = self.guard.model(self.guard.terms(blend))
            departures = evaluate(model.tree, self.rows.columns)[0] - self.guard.mean
            self._departures[size] = blend, np.nan_to_num(departures / self.rows.unit)
        return self._departures[size][1]


class Estimate(NamedTuple):
    """What to expect on new rows from blends of one size, as shares of the target's variance."""

    error: float
    shrink: float
    averaged_error: float  # from the mean of the folds' blends
    averaged_shrink: float


def estimate(folds: Sequence[Fold], size: int) -> Estimate:
    rows = folds[0].rows
    spread = variance = agreement = 0.0
    for fold in folds:
        said, true = fold.departures(size), (rows.target - fold.guard.mean) / rows.unit
        shares = rows.shares * fold.held
        spread += dot(said * shares, said)
        agreement += dot(said * shares, true)
        variance += dot(true * shares, true)
    if not (agreement > 0 and spread > 0):
        return Estimate(1.0, 0.0, 1.0, 0.0)
    # Averaging keeps the agreement with the target, and cancels part of the spread.
    each = [fold.departures(size) for fold in folds]
    mean = sum(each[1:], each[0]) / len(each)
    kept = dot(mean * rows.shares, mean) * len(each) / sum(dot(d * rows.shares, d) for d in each)
    outcomes = []
    for remaining in (spread, spread * kept):
        shrink = min(1.0, agreement / remaining)
        outcomes += [max(0.0, 1 - (2 * agreement - shrink * remaining) * shrink / variance), shrink]
    return Estimate(*outcomes)
