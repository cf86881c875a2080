"""A set of expressions with its least-squares weights, and the fitting of its constants."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpcore.compiled import Codes, Floats, Ints, kernel
from gpcore.expression.evaluator import evaluate, evaluate_rows
from gpcore.expression.forest import Forest
from gpcore.expression.program import program
from gpcore.methods.multi.span import least_squares, newton_step, solve_damped

TERM_NODES = 3  # a term's weight, product and sum
_NUDGE = 1e-7  # of a constant's size, for its finite difference
_MOST_STEPS = 25


class Blend(NamedTuple):
    terms: Forest  # no two nodes share a constant
    basis: Floats
    inverse: Floats
    weights: Floats  # the intercept first
    residual: Floats
    error: float  # mean squared
    held_out: float  # the same, with each row left out of the weights' fit in turn

    @property
    def size(self) -> int:
        return len(self.terms.codes) + TERM_NODES * self.terms.n_trees + 1

    @property
    def spare_rows(self) -> int:
        """Rows beyond two for each fitted number. With none, a close fit proves nothing."""
        return len(self.residual) - 2 * (len(self.weights) + len(self.terms.constants))


@dataclass(frozen=True, eq=False)
class Problem:
    """Rows to fit, and what makes an expression unfit for them."""

    columns: Floats
    target: Floats
    shares: Floats
    least_novelty: float
    most_spike: float = np.inf

    @cached_property
    def root_shares(self) -> Floats:
        return np.sqrt(self.shares)

    def blend(self, terms: Forest, outputs: Floats | None = None) -> Blend:
        outputs = evaluate(terms, self.columns) if outputs is None else outputs
        return Blend(
            terms, *least_squares(outputs, self.root_shares, self.target, self.least_novelty)
        )

    @np.errstate(all="ignore")
    def tuned(self, terms: Forest, patience: float = 0.02) -> Blend:
        """The blend after Levenberg-Marquardt steps, until one gains less than `patience`."""
        count, constants = terms.n_trees, terms.constants
        if not len(constants):
            return self.blend(terms)
        codes, offsets, owners = _with_nudged_copies(terms.codes, terms.offsets, len(constants))
        compiled, best, damping = program(Forest(codes, offsets, constants)), None, 1e-3
        for _ in range(_MOST_STEPS):
            nudges = _NUDGE * abs(constants) + 1e-100
            pool = compiled._replace(constants=np.concatenate([constants, constants + nudges]))
            outputs = evaluate_rows(pool, self.columns, 0, len(self.target))
            trial = self.blend(terms._replace(constants=constants), outputs[:count])
            if best is None or trial.error < best.error:
                slowing = best is not None and trial.error > (1 - patience) * best.error
                best, damping, units = trial, damping / 10, nudges
                if slowing or not 0 < best.error < np.inf:
                    break
                fit = best.weights, self.root_shares, best.basis, best.residual
                gram, pull = newton_step(outputs[count:], outputs, owners, *fit)
            elif (damping := max(100 * damping, 0.03)) > 5:
                break
            constants = best.terms.constants + units * solve_damped(gram, pull, damping)
        assert best is not None
        return best


def rearranged(source: Forest, chosen: Ints) -> Forest:
    """These trees of `source`, each constant node with a place of its own in a new pool."""
    taken = source.take(chosen)
    return Forest(taken.codes, taken.offsets, _renumber(taken.codes, taken.constants))


@kernel
def _renumber(codes: Codes, constants: Floats) -> Floats:
    pool, count = np.empty(len(codes)), 0
    for i in range(len(codes)):
        if codes[i] < 0:
            pool[count], codes[i], count = constants[-1 - codes[i]], -1 - count, count + 1
    return pool[:count]


@kernel
def _with_nudged_copies(codes: Codes, offsets: Ints, n_constants: int) -> tuple[Codes, Ints, Ints]:
    """The trees, then for each constant its tree reading `n_constants` places further on there."""
    n_trees = len(offsets) - 1
    copies = np.empty(len(codes) * (n_constants + 1), np.int32)
    ends, owners = np.zeros(n_trees + n_constants + 1, np.int64), np.zeros(n_constants, np.int64)
    for tree in range(n_trees):
        ends[tree + 1] = offsets[tree + 1]
        for i in range(offsets[tree], offsets[tree + 1]):
            copies[i] = codes[i]
            if codes[i] < 0:
                owners[-1 - codes[i]] = tree
    end = len(codes)
    for p in range(n_constants):
        for i in range(offsets[owners[p]], offsets[owners[p] + 1]):
            copies[end], end = codes[i] - n_constants * (codes[i] == -1 - p), end + 1
        ends[n_trees + p + 1] = end
    return copies[:end], ends, owners
