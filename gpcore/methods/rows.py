"""The training rows, laid out for the evaluator."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpcore.compiled import Flags, Floats, Ints, kernel
from gpcore.expression.chance import scramble
from gpcore.expression.evaluator import score_rows
from gpcore.expression.forest import Forest
from gpcore.expression.lanes import LANES
from gpcore.expression.model import Model
from gpcore.expression.program import program
from gpcore.expression.reductions import Offset, dot, squared_error
from gpcore.expression.schema import Schema

SLAB = 1024  # rows whose outputs are held at once; sums are grouped by slab, never by thread
Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Rows:
    """Distinct training rows with their weights, in an order that looks random.

    The order comes from the rows' contents. So a fit does not depend on how a table was sorted,
    a weight of 2 is exactly a repeated row, and any stretch of rows is a fair sample.
    """

    columns: Floats  # a row per variable
    target: Floats
    weights: Floats
    schema: Schema
    threads: int = 1
    target_scale: float = 1.0  # the user's target is this many times `target`

    @classmethod
    def gather(
        cls, columns: Floats, target: Floats, weights: Floats, schema: Schema, threads: int = 1
    ) -> "Rows":
        hashes = hash_rows(columns, target)
        order = np.argsort(hashes)
        order = order[weights[order] > 0]
        firsts = np.flatnonzero(_differs_from_last(columns, target, hashes, order))
        kept, merged = order[firsts], np.add.reduceat(weights[order], firsts)
        return cls(_take_rows(columns, kept), target[kept], merged, schema, threads)

    def __len__(self) -> int:
        return len(self.target)

    def take(self, chosen: Ints | Flags | slice) -> "Rows":
        columns = np.ascontiguousarray(self.columns[:, chosen])
        target, weights = self.target[chosen].copy(), self.weights[chosen].copy()
        return replace(self, columns=columns, target=target, weights=weights)

    def sample(self, limit: int) -> "Rows":
        return self if len(self) <= limit else self.take(slice(limit))

    @cached_property
    def shares(self) -> Floats:
        """The weights, scaled to sum to 1."""
        return self.weights / dot(self.weights, np.ones(len(self)))

    @cached_property
    def unit(self) -> float:
        """A power of two near the target's size. Errors counted in it square without overflow."""
        return math.ldexp(1.0, max(math.frexp(np.abs(self.target).max())[1] - 1, -1000))

    @cached_property
    def gain(self) -> Floats:
        """Times this, an error vector's length is its weighted RMSE in `unit`s."""
        return np.sqrt(self.shares) / self.unit

    @cached_property
    def counts(self) -> Ints:
        """The weights as whole numbers, whose sums are exact in any order."""
        return np.ldexp(self.weights, 32 - math.frexp(self.weights.max())[1]).astype(np.int64)

    @cached_property
    def slabs(self) -> list[slice]:
        return [slice(start, min(start + SLAB, len(self))) for start in range(0, len(self), SLAB)]

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """`work` for each item, shared among the threads."""
        if self.threads == 1 or len(items) < 2:
            return [work(item) for item in items]
        step = -(-len(items) // (8 * self.threads))
        batches = [items[first : first + step] for first in range(0, len(items), step)]
        pool = ThreadPoolExecutor(self.threads)
        try:
            done = pool.map(lambda batch: [work(item) for item in batch], batches)
            return [result for batch in done for result in batch]
        finally:
            pool.shutdown(cancel_futures=True)

    def rmse(self, outputs_on: Callable[[slice], Floats]) -> Floats:
        """The RMSE of each row of outputs, which `outputs_on` supplies a slab at a time."""

        return self._root(lambda slab: _squared_errors(outputs_on(slab), self._aim, slab.start))

    def errors(self, trees: Forest) -> Floats:
        """Each tree's RMSE, which is infinite if any of its outputs is not finite."""
        compiled, columns, aim = program(trees), self.columns, self._aim
        return self._root(lambda slab: score_rows(compiled, columns, slab.start, slab.stop, aim))

    @cached_property
    def _aim(self) -> Floats:
        return np.array([self.target, self.gain])

    def _root(self, squares_on: Callable[[slice], Floats]) -> Floats:
        return _roots(np.array(self.map(squares_on, self.slabs)), self.unit)

    def model(self, trees: Forest, weights: Any = 1.0, intercept: float = 0.0) -> Model:
        """The weighted sum of `trees`, as a model of the user's target."""
        scaled = np.full(trees.n_trees, self.target_scale) * weights
        return Model(trees, scaled, self.schema, float(intercept * self.target_scale))


@kernel
def _squared_errors(outputs: Floats, aim: Floats, start: int) -> Floats:
    totals, count = np.zeros((len(outputs), LANES + 1)), Offset(outputs.shape[1])
    for tree in range(len(outputs)):
        squared_error(outputs[tree], Offset(0), aim, Offset(start), count, totals, Offset(tree))
    return totals[:, LANES]


@kernel
def _roots(squares: Floats, unit: float) -> Floats:
    """RMSEs, from a row of squared errors per slab."""
    roots = np.zeros(squares.shape[1])
    for slab in range(len(squares)):
        for i in range(len(roots)):
            roots[i] += squares[slab, i] if squares[slab, i] < 1e300 else np.inf
    for i in range(len(roots)):
        roots[i] = np.sqrt(roots[i]) * unit
    return roots


@kernel
def hash_rows(columns: Floats, target: Floats) -> NDArray[np.uint64]:
    hashes = np.empty(len(target), np.uint64)
    for i in range(len(target)):
        mixed = np.uint64(0)
        for j in range(len(columns) + 1):
            value = (columns[j, i] if j < len(columns) else target[i]) + 0.0  # turns -0.0 into 0.0
            mixed = scramble(mixed + np.float64(value).view(np.uint64) + np.uint64(1))
        hashes[i] = mixed
    return hashes


@kernel
def _take_rows(columns: Floats, chosen: Ints) -> Floats:
    """In one pass and as the evaluator needs them, whichever way `columns` lies in memory."""
    taken = np.empty((len(columns), len(chosen)))
    for i in range(len(chosen)):
        for j in range(len(columns)):
            taken[j, i] = columns[j, np.uint64(chosen[i])]
    return taken


@kernel
def _differs_from_last(
    columns: Floats, target: Floats, hashes: NDArray[np.uint64], order: Ints
) -> Flags:
    differs = np.empty(len(order), np.bool_)
    for i in range(len(order)):
        this, last = order[i], order[i - 1]
        differs[i] = i == 0 or hashes[this] != hashes[last] or target[this] != target[last]
        for j in range(0 if differs[i] else len(columns)):
            differs[i] |= columns[j, this] != columns[j, last]
    return differs
