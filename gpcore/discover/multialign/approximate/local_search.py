"""Iterated local search over blends, which keeps the best one found at each size.

An episode takes a good blend, perturbs it by dropping terms, and climbs again. Each step of the
climb scores a batch of mutants in every place, and makes the best move if it pays for its nodes.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence

import numpy as np

from gpcore.discover.multialign.approximate.blend import FittedBlend, Regression, with_own_constants
from gpcore.discover.multialign.approximate.mutations import parts_for, with_mutants
from gpcore.discover.multialign.approximate.neighbour import best_move, errors_after_swaps
from gpcore.discover.multialign.approximate.objective import total_of
from gpcore.discover.multialign.approximate.tuning import TUNING
from gpcore.discover.multialign.ordinary import is_defined
from gpcore.engine.compiled import Floats
from gpcore.engine.elementary import exact_log
from gpcore.engine.evaluator import evaluate
from gpcore.engine.forest import Forest, join
from gpcore.engine.reductions import dot
from gpcore.engine.rng import Rng, log_uniform, randint
from gpcore.search.training_set import TrainingSet

SMALLEST_BLEND = 5  # nodes: a · x + b
_NO_TERMS = Forest.from_postfix([])
_MOST_REFUSALS = 4  # in one step, of mutants that divide by 0 or the like

# Rounding, as shares of the target's variance or of an error.
_EXACT = 1e-22  # the error of a perfect fit
_RESOLUTION = 1e-13  # predicted errors are differences of sums, so below this they are all alike
_IMPROVEMENT = 1e-9  # the least that earns a place on the front
_LEAST_VARIANCE = 1e-280  # so that a constant target can be divided by


class LocalSearch:
    """`front` lists blends by size, each better than the last.

    No term may need a protected operator on the columns of `domain`, if there are any.
    """

    def __init__(
        self,
        rows: TrainingSet,
        operators: Sequence[int],
        most_terms: int,
        domain: Floats | None = None,
    ) -> None:
        self.domain = domain
        self.parts = parts_for(operators, rows.columns)
        self.most_terms = min(most_terms, max(1, len(rows) // TUNING.rows_per_term))
        self.price: float | None = None  # of a node, in log error; by default it follows the front
        self.front: list[FittedBlend] = []
        self.retarget(rows)

    def retarget(self, rows: TrainingSet) -> None:
        """Go on with another target or other weights, and with the front's expressions."""
        self.unit, self.regression = rows.unit, Regression.on(rows)
        self.most_concentration = _most_concentration(self.regression)
        found, self.front = self.front[1:], [self.regression.fit_coefficients(_NO_TERMS)]
        self.variance = self.front[0].mse + _LEAST_VARIANCE
        for blend in found:
            self.offer(self.regression.fit_coefficients(blend.terms))

    def unexplained(self) -> float:
        """The share of the target's variance that the best blend leaves."""
        return self.front[-1].loo_mse / self.variance

    def best_within(self, size: float) -> FittedBlend:
        return self.front[max(0, bisect_right(self.front, size, key=lambda blend: blend.size) - 1)]

    def loss(self, blend: FittedBlend) -> float:
        return max(blend.loo_mse, _EXACT * self.variance)

    def offer(self, blend: FittedBlend) -> None:
        """Put a blend on the front, if no blend that is as small is as good."""
        size, loss = blend.size, self.loss(blend)
        if loss < self.loss(self.best_within(size)) * (1 - _IMPROVEMENT):
            kept = [old for old in self.front if old.size < size or self.loss(old) < loss]
            self.front = sorted([*kept, blend], key=lambda blend: blend.size)

    def adopt(self, found: Iterable[Forest]) -> None:
        """Refit and offer blends that were found on other rows."""
        for terms in found:
            if terms.n_trees <= self.most_terms:
                self.offer(self.regression.fit(terms))

    def run(
        self,
        rng: Rng,
        episodes: int,
        smallest: float,
        largest: float,
        donors: Sequence[FittedBlend] = (),
    ) -> None:
        """Episodes at limits between these sizes. Subtrees come from `donors`, or the front."""
        for _ in range(episodes):
            blends = donors or self.front
            limit = min(largest, log_uniform(rng, float(smallest), TUNING.overshoot * largest))
            self._episode(rng, int(limit), blends[randint(rng, len(blends))].terms)

    def _episode(self, rng: Rng, limit: int, donor: Forest) -> None:
        """Drop up to two terms from the best blend within `limit` nodes, and climb from there."""
        current = self.best_within(limit)
        price, count = self.price or self._draw_price(rng, current), current.terms.n_trees
        if dropped := {randint(rng, count) for _ in range(randint(rng, 3) if count else 0)}:
            kept = [j for j in range(count) if j not in dropped]
            current = self.regression.fit_coefficients(with_own_constants(current.terms, kept))
        for _ in range(TUNING.steps):
            if terms := self._neighbour(rng, current, donor, limit, price):
                self.offer(trial := self.regression.fit(terms))
                growth = trial.size - current.size
                if exact_log(self.loss(trial) / self.loss(current)) + price * growth < 0:
                    current = trial

    def _draw_price(self, rng: Rng, blend: FittedBlend) -> float:
        """Between what a node gains on pure noise, and half of what this blend's last ones did."""
        smaller = self.best_within(TUNING.size_ratio**2 * blend.size)
        gain = exact_log(self.loss(smaller) / self.loss(blend)) / max(1, blend.size - smaller.size)
        least = 1.0 / len(self.regression.target)
        return log_uniform(rng, least, max(least, min(gain / 2, TUNING.highest_price)))

    def _neighbour(
        self, rng: Rng, blend: FittedBlend, donor: Forest, limit: int, price: float
    ) -> Forest | None:
        """Its terms after the best swap, addition or removal on offer, if any promises to pay."""
        (columns, root_weights, _), count = self.regression, blend.terms.n_trees
        trees = with_mutants(rng, self.parts, join(blend.terms, donor), count, TUNING.mutants)
        outputs = evaluate(trees._replace(offsets=trees.offsets[count:]), columns)
        fit = blend.basis, blend.inverse, blend.coefficients, blend.residual
        errors = errors_after_swaps(outputs, root_weights, *fit, self.most_concentration)
        if count >= self.most_terms:
            errors[:, -1] = np.inf
        floor, room = _RESOLUTION * self.variance, limit - blend.size
        for _ in range(_MOST_REFUSALS):
            best, place = best_move(errors, trees.offsets, blend.mse, floor, room, price)
            if best < 0:
                break
            chosen, new = list(range(count)), [count + best] if best < len(outputs) else []
            if self.domain is None or is_defined(trees.take(new), self.domain):
                chosen[place : place + 1] = new
                return with_own_constants(trees, chosen)
            errors[best] = np.inf
        return None


def _most_concentration(regression: Regression) -> float:
    """A limit on a term's Σ d⁴ / (Σ d²)², which is 1 / m if its variance comes from m rows alike.

    A term may be twice as concentrated as a long-tailed target is. And in a small table normal
    values must pass, whose concentration is about 3 / n.
    """
    weights = regression.root_weights**2
    squares = (regression.target - dot(regression.target, weights)) ** 2 * weights
    of_target = dot(squares, squares) / (total_of(squares) ** 2 or 1.0)
    return max(1 / TUNING.fewest_rows, 2 * of_target, 4 / len(weights))
