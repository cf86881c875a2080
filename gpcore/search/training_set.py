"""The training set, laid out for the evaluator."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpcore.engine.compiled import Flags, Floats, Ints, kernel
from gpcore.engine.evaluator import score_rows
from gpcore.engine.forest import Forest
from gpcore.engine.program import program
from gpcore.engine.reductions import (
    add_squared_errors,
    dot,
    error_sums,
    no_errors_yet,
    power_of_two_near,
    scoring_of,
)
from gpcore.engine.rng import mix_bits
from gpcore.model.model import Model
from gpcore.model.schema import Schema

CHUNK = 1024  # rows whose outputs are held at once; sums are grouped by chunk, never by thread
Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The training rows with their weights. Rows of weight 0 are left out.

    gpcore's methods `gather` them: repeated rows are merged, and put in an order that looks random
    but comes from their contents. So a fit does not depend on how a table was sorted, a weight of
    2 is exactly a repeated row, and any stretch of rows is a fair sample. Users' code gets them
    `as_given`, so that a plain mean over the rows is the mean over the table.
    """

    columns: Floats  # a row per variable
    target: Floats
    sample_weight: Floats  # as the user gave it, summed over a row's repeats
    schema: Schema
    threads: int = 1
    target_scale: float = 1.0  # the user's target is this many times `target`
    shuffled: bool = True
    unscaled_target: Floats | None = None  # the user's, if `target_scale` is not 1

    @classmethod
    def gather(
        cls, columns: Floats, target: Floats, weights: Floats, schema: Schema, threads: int = 1
    ) -> "TrainingSet":
        hashes = hash_rows(columns, target)
        order = np.argsort(hashes)
        order = order[weights[order] > 0]
        firsts = np.flatnonzero(_differs_from_last(columns, target, hashes, order))
        kept, merged = order[firsts], np.add.reduceat(weights[order], firsts)
        return cls(columns.take(kept, axis=1), target[kept], merged, schema, threads)

    @classmethod
    def as_given(
        cls, columns: Floats, target: Floats, weights: Floats, schema: Schema, threads: int = 1
    ) -> "TrainingSet":
        kept = np.flatnonzero(weights > 0)
        columns = columns.take(kept, axis=1)
        return cls(columns, target[kept], weights[kept], schema, threads, shuffled=False)

    def in_units_of(self, scale: float) -> "TrainingSet":
        """The same rows with the target divided by `scale`, by which `model` multiplies again."""
        target = self.given_target
        return replace(self, target=target / scale, target_scale=scale, unscaled_target=target)

    @property
    def given_target(self) -> Floats:
        """The target in the user's units."""
        return self.target if self.unscaled_target is None else self.unscaled_target

    def __len__(self) -> int:
        return len(self.target)

    def take(self, chosen: Ints | Flags | slice) -> "TrainingSet":
        columns = np.ascontiguousarray(self.columns[:, chosen])
        target, weights = self.target[chosen].copy(), self.sample_weight[chosen].copy()
        unscaled = None if self.unscaled_target is None else self.unscaled_target[chosen]
        return replace(
            self, columns=columns, target=target, sample_weight=weights, unscaled_target=unscaled
        )

    def sample(self, limit: int) -> "TrainingSet":
        if len(self) <= limit:
            return self
        return self.take(slice(limit) if self.shuffled else np.arange(limit) * len(self) // limit)

    @cached_property
    def weights(self) -> Floats:
        """The rows' weights, scaled to sum to 1."""
        return self.sample_weight / dot(self.sample_weight, np.ones(len(self)))

    @cached_property
    def integer_weights(self) -> Ints:
        """The weights as whole numbers, whose sums are exact in any order."""
        exponent = 32 - math.frexp(self.sample_weight.max())[1]
        return np.ldexp(self.sample_weight, exponent).astype(np.int64)

    @cached_property
    def target_mean(self) -> float:
        return dot(self.target, self.weights)

    @cached_property
    def target_deviation(self) -> float:
        """The RMSE of always predicting the mean."""
        return self.errors(Forest.from_postfix([[self.target_mean]]))[0]

    @cached_property
    def unit(self) -> float:
        """A power of two near the target's size. Errors counted in it square without overflow."""
        return power_of_two_near(self.target)

    @cached_property
    def error_scale(self) -> Floats:
        """Times this, an error vector's length is its weighted RMSE in `unit`s."""
        return np.sqrt(self.weights) / self.unit

    @cached_property
    def chunks(self) -> list[slice]:
        return [slice(start, min(start + CHUNK, len(self))) for start in range(0, len(self), CHUNK)]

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

    def errors(self, trees: Forest) -> Floats:
        """Each tree's RMSE, which is infinite if any of its outputs is not finite."""
        compiled, columns, scoring = program(trees), self.columns, self._scoring
        return self._rmse(
            lambda rows: score_rows(compiled, columns, rows.start, rows.stop, scoring)
        )

    def errors_of_outputs(self, outputs_on: Callable[[slice], Floats]) -> Floats:
        """The RMSE of each row of outputs, which `outputs_on` supplies a chunk at a time."""

        def squared_errors(chunk: slice) -> Floats:
            totals = no_errors_yet(len(outputs := outputs_on(chunk)))
            _score_outputs(outputs, self._scoring, chunk.start, totals)
            return error_sums(totals)

        return self._rmse(squared_errors)

    @cached_property
    def _scoring(self) -> Floats:
        return scoring_of(self.target, self.error_scale)

    def _rmse(self, squared_errors_on: Callable[[slice], Floats]) -> Floats:
        total = reduce(np.add, self.map(squared_errors_on, self.chunks))
        with np.errstate(over="ignore"):
            return np.sqrt(total) * self.unit

    def model(self, trees: Forest, weights: Any = 1.0, intercept: float = 0.0) -> Model:
        """The weighted sum of `trees`, as a model of the user's target."""
        scaled = np.full(trees.n_trees, self.target_scale) * weights
        return Model(trees, scaled, self.schema, float(intercept * self.target_scale))


@kernel
def _score_outputs(outputs: Floats, scoring: Floats, start: int, totals: Floats) -> None:
    for tree in range(len(outputs)):
        add_squared_errors(outputs[tree], 0, scoring, start, outputs.shape[1], totals, tree)


def hash_rows(columns: Floats, target: Floats) -> NDArray[np.uint64]:
    hashes = np.zeros(len(target), np.uint64)
    for part in (columns, target[None]):
        bits = np.add(part, 0.0, order="C").view(np.uint64)  # adding 0 turns -0.0 into 0.0
        _mix_into(hashes, bits)
    return hashes


@kernel
def _mix_into(hashes: NDArray[np.uint64], bits: NDArray[np.uint64]) -> None:
    for j in range(len(bits)):
        for i in range(len(hashes)):
            hashes[i] = mix_bits(hashes[i] + bits[j, i] + np.uint64(1))


def _differs_from_last(
    columns: Floats, target: Floats, hashes: NDArray[np.uint64], order: Ints
) -> Flags:
    """For each row in `order`. Rows are compared in full only where their hashes are equal."""
    differs, in_order = np.ones(len(order), bool), hashes[order]
    places = 1 + np.flatnonzero(in_order[1:] == in_order[:-1])
    these, last = order[places], order[places - 1]
    differs[places] = (columns[:, these] != columns[:, last]).any(0) | (
        target[these] != target[last]
    )
    return differs
