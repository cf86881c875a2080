"""Local search over blends, which keeps the best one found at each size."""

from bisect import bisect_right
from collections.abc import Iterable

import numpy as np

from gpcore.compiled import Floats, Ints, kernel
from gpcore.expression.chance import Rng, below, uniform
from gpcore.expression.elementary import exp, log
from gpcore.expression.evaluator import evaluate
from gpcore.expression.forest import Forest, join
from gpcore.methods.multi.blend import TERM_NODES, Blend, Problem, rearranged
from gpcore.methods.multi.proposals import Vocabulary, propose
from gpcore.methods.multi.span import swap_errors

BATCH = 128  # candidates a step
WALK = 12  # steps an episode
_RESOLUTION = 1e-13
EXACT = 1e-22  # a share of the target's variance that is only rounding


class Explorer:
    """`front` lists blends by size, each better than the last. All begin with the `fixed` terms."""

    def __init__(self, problem: Problem, words: Vocabulary, fixed: Forest, most_terms: int) -> None:
        self.problem, self.words, self.n_fixed = problem, words, fixed.n_trees
        self.most_terms = fixed.n_trees + min(most_terms, max(1, len(problem.target) // 3))
        self.price: float | None = None  # of a node, in log error; by default it follows the front
        self.front = [problem.blend(fixed)]
        self.variance = problem.blend(fixed.take([])).error + 1e-280

    def unexplained(self) -> float:
        """The share of the target's variance that the best blend leaves."""
        return self.front[-1].held_out / self.variance

    def within(self, size: float) -> Blend:
        """The best blend of at most this size."""
        return self.front[max(0, bisect_right(self.front, size, key=lambda blend: blend.size) - 1)]

    def offer(self, blend: Blend) -> None:
        size, loss = blend.size, self._loss(blend)
        if loss < self._loss(self.within(size)) * (1 - 1e-9):
            kept = [old for old in self.front if old.size < size or self._loss(old) < loss]
            self.front = sorted([*kept, blend], key=lambda blend: blend.size)

    def adopt(self, found: Iterable[Forest]) -> None:
        """Refit blends that were found on other rows."""
        for terms in found:
            if terms.n_trees <= self.most_terms:
                self.offer(self.problem.tuned(terms))

    def episode(self, rng: Rng, limit: int, donor: Forest, restart: float = 0.1) -> None:
        """Knock terms out of the best blend within `limit` nodes, and climb again from there."""
        current = self.within(limit)
        price = self.price or self._price(rng, current)
        roll, spare = uniform(rng), current.terms.n_trees - self.n_fixed
        if roll < restart and spare <= 4:
            current = self.front[0]
        elif roll < 0.6 and spare:
            lost = [self.n_fixed + below(rng, spare) for _ in range(1 + (roll < 0.25))]
            kept = [i for i in range(current.terms.n_trees) if i not in lost]
            current = self.problem.blend(rearranged(current.terms, np.array(kept, int)))
        for _ in range(WALK):
            current = self._step(rng, current, donor, limit, price)

    def _loss(self, blend: Blend) -> float:
        return max(blend.held_out, EXACT * self.variance)

    def _price(self, rng: Rng, blend: Blend) -> float:
        """What a node must gain, in log error: a part of what the nodes before it gained."""
        smaller = self.within(0.6 * blend.size)
        slope = ln(self._loss(smaller) / self._loss(blend)) / max(1, blend.size - smaller.size)
        least = 1.0 / len(self.problem.target)
        return log_uniform(rng, least, max(least, min(0.5 * slope, 0.1)))

    def _step(self, rng: Rng, current: Blend, donor: Forest, limit: int, price: float) -> Blend:
        """Make the best swap, addition or removal that a batch of candidates offers, if it pays."""
        problem, count = self.problem, current.terms.n_trees
        if not current.error < np.inf:
            return self.front[0]
        pool = propose(rng, self.words, join(current.terms, donor), self.n_fixed, count, BATCH)
        outputs = evaluate(
            Forest(pool.codes, pool.offsets[count:], pool.constants), problem.columns
        )
        fit = current.basis, current.inverse, current.weights, current.residual
        errors = swap_errors(
            outputs, problem.root_shares, *fit, problem.least_novelty, problem.most_spike
        )
        room, may_add = limit - current.size, count < self.most_terms
        # Foreseen errors are differences of sums, so below a floor they are all alike.
        floor = _RESOLUTION * self.variance
        ratios = np.maximum(errors, floor) / max(current.error, floor)
        chosen = _best_move(ratios, pool.offsets, self.n_fixed, may_add, room, price)
        if chosen[0] < 0:
            return current
        trial = problem.tuned(rearranged(pool, chosen[1:]))
        self.offer(trial)
        cost = ln(self._loss(trial) / self._loss(current)) + price * (trial.size - current.size)
        return trial if cost < 2 * price * uniform(rng) else current


@kernel
def ln(x: float) -> float:
    return log(x)


@kernel
def log_uniform(rng: Rng, low: float, high: float) -> float:
    return low * exp(uniform(rng) * log(high / low))


@kernel
def _best_move(
    ratios: Floats, offsets: Ints, n_fixed: int, may_add: bool, room: int, price: float
) -> Ints:
    """The move of least log error plus `price` a node: its slot or -1, then the trees kept."""
    n_candidates, count = ratios.shape[0] - 1, ratios.shape[1] - 1
    least, best, slot = np.inf, -1, -1
    for c in range(n_candidates + 1):
        gained = offsets[count + c + 1] - offsets[count + c] + TERM_NODES if c < n_candidates else 0
        for j in range(n_fixed, count + may_add):
            growth = gained - (offsets[j + 1] - offsets[j] + TERM_NODES if j < count else 0)
            ratio = ratios[c, j]
            # An unchanged error with no saving is the same expression in other words.
            possible = growth <= room and ratio < np.inf and (growth < 0 or abs(ratio - 1) > 1e-7)
            if possible and 1.0 - 1.0 / ratio + price * growth < least:  # a bound spares most logs
                cost = log(ratio) + price * growth
                if cost < least:
                    least, best, slot = cost, c, j
    chosen, end = np.empty(count + 2, np.int64), 1
    chosen[0] = slot
    for j in range(count + 1):
        if j == slot and best < n_candidates:
            chosen[end], end = count + best, end + 1
        elif j != slot and j < count:
            chosen[end], end = j, end + 1
    return chosen[:end]
