"""ESAGP-1 and ESAGP-2, reconstructed from the abstract of Ruberto et al. (2014).

Single trees evolve towards a fixed line or plane of the error space, the attractor. An archive is
searched for two aligned trees, or three coplanar ones, and those give the model.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from gpcore.engine.compiled import Floats, Ints, inlined, kernel
from gpcore.engine.evaluator import evaluate
from gpcore.engine.forest import Forest, join
from gpcore.engine.reductions import dot
from gpcore.engine.rng import Rng
from gpcore.engine.variation import ramped
from gpcore.methods.pairs import ERROR, LONGEST_ERROR, GeometrySettings, estimate_k, evaluate_pairs
from gpcore.methods.standard import StandardSettings, breed
from gpcore.methods.tree_gp import TreeGP
from gpcore.pickling import stored
from gpcore.search.evolver import built_in
from gpcore.search.generation import Checkpoint, Generation, generation_numbers
from gpcore.search.selection import tournament
from gpcore.search.training_set import TrainingSet

GEOMETRY_ROWS = 4096  # angles are taken on a sample, or the archive would outgrow the memory
PAIRS_TRIED = 5  # the best-aligned pairs of a generation, whose models are rebuilt and scored
_DISTINCT = 1e-12  # error vectors a and b are duplicates if |a − b|² ≤ this × (|a|² + |b|²)
_LARGEST_SQUARE = 1e300  # of an error vector's length. Past it, products would overflow


@dataclass(kw_only=True, eq=False, repr=False)
class EsagpSettings(StandardSettings, GeometrySettings):
    """The attractor and the archive.

    Parameters
    ----------
    dimension : {1, 2}, default=1
        1 seeks two aligned trees (ESAGP-1), and 2 seeks three coplanar ones (ESAGP-2).
    archive_size : int, default=100
        How many of the newest trees with distinct error vectors are kept.
    """

    dimension: Annotated[int, Field(ge=1, le=2)] = 1
    archive_size: Annotated[int, Field(ge=2, le=10**4)] = 100


@stored("esagp blend")
class Blend(NamedTuple):
    trees: Forest
    weights: Floats


@stored("esagp state")
class State(NamedTuple):
    population: Forest
    initial_population: Forest  # it fixes the attractor
    archive: Forest
    best: Blend


class ESAGP(TreeGP, EsagpSettings):
    """A reconstruction of error-space alignment GP: pairs at `dimension=1`, triples at 2.

    Examples
    --------
    >>> import gpcore
    >>> X, y = gpcore.datasets.load("energy")
    >>> search = gpcore.ESAGP(dimension=2, generations=20, random_state=0).fit(X, y)
    >>> len(search.model_.terms)
    3
    """

    @built_in
    def search(
        self, rows: TrainingSet, rng: Rng, resume: Checkpoint | None
    ) -> Iterator[Generation]:
        primitives, sample = self._primitives(rows), rows.sample(GEOMETRY_ROWS)
        if resume:
            population, initial, archive, best = resume.state
        else:
            population = initial = ramped(rng, primitives, self.population_size, self.initial_depth)
            archive, best = population.take([]), None
        # The best single tree stands in at first, or if a warm start has lowered `dimension`.
        if best is None or best.trees.n_trees > self.dimension + 1:
            best = Blend(population.take([int(rows.errors(population).argmin())]), np.ones(1))
        attractor = _attractor(_error_vectors(sample, initial), self.dimension)
        archived_vectors, best_error = _error_vectors(sample, archive), _rmse(rows, best)
        cross, mutate = self._subtree_crossover(rng), self._subtree_mutation(rng, rows)
        rules = self.k_estimate == "median", self.fold_angle, float(self.delta_k)
        for number in generation_numbers(resume, self.generations):
            error_vectors = _error_vectors(sample, population)
            if not (resume and number == resume.number):  # a checkpoint is archived already
                trees = join(archive, population)
                vectors = np.concatenate([archived_vectors, error_vectors])
                distinct, pairs = _aligned_pairs(
                    vectors, archive.n_trees, sample.integer_weights, *rules
                )
                for blend in _blends(rows, trees, vectors, distinct, pairs, self):
                    if (error := _rmse(rows, blend)) < best_error:
                        best, best_error = blend, error
                newest = distinct[-self.archive_size :]
                archive, archived_vectors = trees.take(newest), vectors[newest]
            state, model = State(population, initial, archive, best), partial(rows.model, *best)
            yield Generation(number, best_error, population.mean_size, model, state)

            fitness = _misalignment(error_vectors, attractor, self.fold_angle)
            select = partial(tournament, rng, fitness, size=self.tournament_size)
            population = breed(rng, population, fitness, select, cross, mutate, self)


def _error_vectors(rows: TrainingSet, trees: Forest) -> Floats:
    vectors = evaluate(trees, rows.columns)
    with np.errstate(all="ignore"):
        vectors -= rows.target
        vectors *= rows.error_scale
    return vectors


def _rmse(rows: TrainingSet, blend: Blend) -> float:
    return rows.errors(rows.model(blend.trees, blend.weights / rows.target_scale).tree)[0]


def _attractor(vectors: Floats, dimension: int) -> Floats:
    """Orthonormal axes. Each sums the vectors' unit components orthogonal to the earlier axes."""
    axes = np.zeros((dimension, vectors.shape[1]))
    vectors = vectors[[dot(vector, vector) < _LARGEST_SQUARE for vector in vectors]]
    for axis in axes:
        for vector in vectors:
            axis += vector / (np.sqrt(dot(vector, vector)) or 1.0)
        axis /= np.sqrt(dot(axis, axis)) or 1.0
        vectors = vectors - np.outer([dot(vector, axis) for vector in vectors], axis)
    return axes


@kernel
def _misalignment(vectors: Floats, axes: Floats, fold_angle: bool) -> Floats:
    """Minus the cosine of each vector's angle to the attractor, so that lower is better."""
    fitness = np.empty(len(vectors))
    for i in range(len(vectors)):
        length, along = np.sqrt(dot(vectors[i], vectors[i])), dot(vectors[i], axes[0])
        if len(axes) > 1:
            along = np.sqrt(along**2 + dot(vectors[i], axes[1]) ** 2)
        cosine = (abs(along) if fold_angle else along) / length if length else 1.0
        fitness[i] = -cosine if length < LONGEST_ERROR else np.inf
    return fitness


def _blends(
    rows: TrainingSet,
    trees: Forest,
    vectors: Floats,
    distinct: Ints,
    pairs: Ints,
    settings: EsagpSettings,
) -> Iterator[Blend]:
    """This generation's candidate models: its best pair and, for ESAGP-2, its best triple."""
    if not len(pairs):
        return
    scored = evaluate_pairs(rows, trees.take(pairs.ravel()), settings, settings.delta_k)
    best = np.where(scored.accepted, scored.traits[:, ERROR], np.inf).argmin(0, keepdims=True)
    pair = scored.take(best)
    if pair.accepted[0]:
        yield Blend(pair.trees, pair.weights()[0])
    if settings.dimension == 2:
        triple, weights = best_triple(vectors, distinct, pairs)
        if triple[0] >= 0:
            yield Blend(trees.take(triple), weights)


@kernel
def _aligned_pairs(
    vectors: Floats,
    n_archived: int,
    row_weights: Ints,
    by_median: bool,
    fold_angle: bool,
    delta_k: float,
) -> tuple[Ints, Ints]:
    """The distinct error vectors, and the `PAIRS_TRIED` best-aligned pairs among them.

    The first `n_archived` vectors are the archive's. Each later one is a newcomer: unless it
    duplicates an earlier vector, it is paired with the best-aligned one that gives an allowed k.
    """
    count, scratch = len(vectors), np.empty(vectors.shape[1])
    squares, lengths, misalignments = np.empty(count), np.empty(count), np.empty(count)
    distinct, n_distinct = np.empty(count, np.int64), 0
    # The best pairs so far, in order, with a spare row for the one that drops out.
    pairs, pair_misalignments = np.zeros((PAIRS_TRIED + 1, 2), np.int64), np.empty(PAIRS_TRIED + 1)
    n_pairs = 0
    for new in range(count):
        a, earlier = vectors[new], distinct[:n_distinct]
        squares[new] = dot(a, a)
        if not squares[new] < _LARGEST_SQUARE:
            continue
        lengths[new] = np.sqrt(squares[new])
        if new >= n_archived:
            if _is_duplicate(vectors, squares, lengths, new, earlier, fold_angle, misalignments):
                continue
            # k costs a median, so it is estimated only for partners that could enter the list.
            to_beat = pair_misalignments[n_pairs - 1] if n_pairs == PAIRS_TRIED else np.inf
            partner = -1
            for i in range(n_distinct):
                if misalignments[i] < to_beat:
                    b = vectors[earlier[i]]
                    if by_median and _mostly_agree(a, b, row_weights, delta_k):
                        continue
                    if not np.isnan(estimate_k(a, b, row_weights, by_median, delta_k, scratch)):
                        partner, to_beat = earlier[i], misalignments[i]
            if partner >= 0:
                _insert(pairs, pair_misalignments, n_pairs, new, partner, to_beat)
                n_pairs = min(n_pairs + 1, PAIRS_TRIED)
        distinct[n_distinct], n_distinct = new, n_distinct + 1
    return distinct[:n_distinct], pairs[:n_pairs]


@inlined
def _is_duplicate(
    vectors: Floats,
    squares: Floats,
    lengths: Floats,
    new: int,
    earlier: Ints,
    fold: bool,
    misalignments: Floats,
) -> bool:
    """Whether vector `new` repeats an earlier one. If not, `misalignments` is filled in."""
    for i in range(len(earlier) - 1, -1, -1):  # a duplicate is most likely among the newest
        old = earlier[i]
        product, both = dot(vectors[new], vectors[old]), squares[new] + squares[old]
        if both - 2 * product <= _DISTINCT * both:
            return True
        cosine = product / (lengths[new] * lengths[old])
        misalignments[i] = 1.0 if np.isnan(cosine) else -(abs(cosine) if fold else cosine)
    return False


@inlined
def _mostly_agree(a: Floats, b: Floats, row_weights: Ints, delta_k: float) -> bool:
    """Whether a / b is clearly within `delta_k` of 1 on most rows, so that k will be barred.

    Most well-aligned partners are near copies. This finds them without a division.
    """
    within = 0.999 * delta_k - 1e-15  # narrower, so that rounding never bars an allowed k
    votes = 0
    for i in range(len(a)):
        votes += row_weights[i] if abs(a[i] - b[i]) < within * abs(b[i]) else -row_weights[i]
    return votes > 0


@inlined
def _insert(pairs: Ints, keys: Floats, count: int, first: int, second: int, key: float) -> None:
    """A step of insertion sort, into the first `count` pairs."""
    at = count
    while at and key < keys[at - 1]:
        pairs[at, 0], pairs[at, 1], keys[at] = pairs[at - 1, 0], pairs[at - 1, 1], keys[at - 1]
        at -= 1
    pairs[at, 0], pairs[at, 1], keys[at] = first, second, key


@kernel
def best_triple(vectors: Floats, thirds: Ints, pairs: Ints) -> tuple[Ints, Floats]:
    """The pair and third vector whose plane passes nearest the origin, and the weights there.

    The weights sum to 1, so the same blend of the trees has that nearest point as its error. With
    a the first vector, and u and v the steps from it to the other two, the nearest point
    a + along_u × u + along_v × v solves a 2 × 2 system of normal equations.
    """
    triple, weights, least = np.zeros(3, np.int64), np.zeros(3), np.inf
    triple[0] = -1
    u, v = np.empty(vectors.shape[1]), np.empty(vectors.shape[1])
    for pair in range(len(pairs)):
        first, second = pairs[pair, 0], pairs[pair, 1]
        a = vectors[first]
        for i in range(len(a)):
            u[i] = vectors[second, i] - a[i]
        aa, au, uu = dot(a, a), dot(a, u), dot(u, u)
        for third in thirds:
            for i in range(len(a)):
                v[i] = vectors[third, i] - a[i]
            av, uv, vv = dot(a, v), dot(u, v), dot(v, v)
            determinant = uu * vv - uv * uv
            if determinant > 1e-9 * uu * vv:
                along_u = (av * uv - au * vv) / determinant
                along_v = (au * uv - av * uu) / determinant
                # The squared distance, plus a bound on its rounding error. Without that, an
                # ill-conditioned triple could win by cancellation alone.
                distance = (
                    abs(aa + along_u * au + along_v * av) + 1e-15 * aa * uu * vv / determinant
                )
                if distance < least:
                    least, triple[0], triple[1], triple[2] = distance, first, second, third
                    weights[0], weights[1], weights[2] = 1 - along_u - along_v, along_u, along_v
    return triple, weights
