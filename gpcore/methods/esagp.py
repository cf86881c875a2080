"""ESAGP-1 and ESAGP-2, reconstructed from the abstract of Ruberto et al. (2014).

Single trees evolve towards a fixed line or plane of the error space. An archive is searched for
two aligned trees, or three coplanar ones, and those give the model.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from gpcore.compiled import Floats, Ints, kernel
from gpcore.expression.chance import Rng
from gpcore.expression.evaluator import evaluate
from gpcore.expression.forest import Forest, join
from gpcore.expression.reductions import ascending, dot
from gpcore.expression.variation import ramped
from gpcore.methods.generation import Checkpoint, Generation, numbers
from gpcore.methods.pairs import ERROR, GeometrySettings, accepted, estimate_k, measure
from gpcore.methods.rows import Rows
from gpcore.methods.settings import DeltaK
from gpcore.methods.standard import StandardSettings, breed

GEOMETRY_ROWS = 4096  # angles are taken on a sample, or the archive would outgrow the memory
PAIRS_TRIED = 5
_DISTINCT = 1e-12  # the least squared distance between two error vectors, over their lengths


@dataclass(kw_only=True, eq=False, repr=False)
class EsagpSettings(StandardSettings, GeometrySettings):
    dimension: Annotated[int, Field(ge=1, le=2)] = 1
    archive_size: Annotated[int, Field(ge=2, le=10**4)] = 100
    delta_k: DeltaK = 0.02


class Blend(NamedTuple):
    trees: Forest
    weights: Floats


class State(NamedTuple):
    trees: Forest
    founders: Forest  # the initial population, which fixes the attractor
    archive: Forest
    best: Blend


def esagp(
    rows: Rows, settings: EsagpSettings, rng: Rng, resume: Checkpoint | None
) -> Iterator[Generation]:
    parts, sample = settings._primitives(rows), rows.sample(GEOMETRY_ROWS)
    if resume:
        trees, founders, archive, best = resume.state
    else:
        trees = founders = ramped(rng, parts, settings.population_size, settings.initial_depth)
        archive = trees.take([])
        best = Blend(trees.take([int(rows.errors(trees).argmin())]), np.ones(1))
    attractor = _attractor(_error_vectors(sample, founders), settings.dimension)
    stored, best_error = _error_vectors(sample, archive), _rmse(rows, best)
    for number in numbers(resume, settings.generations):
        vectors = _error_vectors(sample, trees)
        if not (resume and number == resume.number):
            pool, known = join(archive, trees), np.concatenate([stored, vectors])
            distinct, pairs = _survey(known, len(stored), sample.counts, *_rules(settings))
            for blend in _blends(rows, pool, known, distinct, pairs, settings):
                if (error := _rmse(rows, blend)) < best_error:
                    best, best_error = blend, error
            newest = distinct[-settings.archive_size :]
            archive, stored = pool.take(newest), known[newest]
        state, model = State(trees, founders, archive, best), partial(rows.model, *best)
        yield Generation(number, best_error, len(trees.codes) / trees.n_trees, model, state)
        remoteness = _remoteness(vectors, attractor, settings.fold_angle)
        trees = breed(rng, parts, trees, remoteness, settings)


def _rules(settings: EsagpSettings) -> tuple[bool, bool, float]:
    return settings.k_estimate == "median", settings.fold_angle, float(settings.delta_k)


def _error_vectors(rows: Rows, trees: Forest) -> Floats:
    with np.errstate(all="ignore"):
        return (evaluate(trees, rows.columns) - rows.target) * rows.gain


def _rmse(rows: Rows, blend: Blend) -> float:
    return rows.errors(rows.model(blend.trees, blend.weights / rows.target_scale).tree)[0]


def _attractor(vectors: Floats, dimension: int) -> Floats:
    """Orthonormal axes. Each is the sum of the unit vectors of what the earlier axes leave."""
    axes = np.zeros((dimension, vectors.shape[1]))
    vectors = vectors[[dot(vector, vector) < 1e300 for vector in vectors]]
    for axis in axes:
        for vector in vectors:
            axis += vector / (np.sqrt(dot(vector, vector)) or 1.0)
        axis /= np.sqrt(dot(axis, axis)) or 1.0
        vectors = vectors - np.outer([dot(vector, axis) for vector in vectors], axis)
    return axes


@kernel
def _remoteness(vectors: Floats, axes: Floats, fold_angle: bool) -> Floats:
    """Minus the cosine of each vector's angle to the attractor."""
    fitness = np.empty(len(vectors))
    for i in range(len(vectors)):
        length, along = np.sqrt(dot(vectors[i], vectors[i])), dot(vectors[i], axes[0])
        if len(axes) > 1:
            along = np.sqrt(along**2 + dot(vectors[i], axes[1]) ** 2)
        cosine = (abs(along) if fold_angle else along) / length if length else 1.0
        fitness[i] = -cosine if length < 1e150 else np.inf
    return fitness


def _blends(
    rows: Rows, pool: Forest, vectors: Floats, distinct: Ints, pairs: Ints, settings: EsagpSettings
) -> Iterator[Blend]:
    """This generation's offers: its best pair and, for ESAGP-2, its best triple."""
    if not len(pairs):
        return
    measured = measure(rows, pool.take(pairs.ravel()), settings, settings.delta_k)
    best = np.where(accepted(measured), measured.traits[:, ERROR], np.inf).argmin(0, keepdims=True)
    if accepted(pair := measured.take(best))[0]:
        yield Blend(pair.trees, pair.weights()[0])
    if settings.dimension == 2:
        triple, weights = best_triple(vectors, distinct, pairs)
        if triple[0] >= 0:
            yield Blend(pool.take(triple), weights)


@kernel
def _survey(
    vectors: Floats, n_stored: int, counts: Ints, by_median: bool, fold_angle: bool, delta_k: float
) -> tuple[Ints, Ints]:
    """The distinct vectors, and the best-aligned usable pairs that their newcomers make."""
    count, scratch = len(vectors), np.empty(vectors.shape[1])
    squares, slants = np.empty(count), np.empty(count)
    distinct, rivals, n_distinct = np.empty(count, np.int64), np.empty(count, np.int64), 0
    pairs, pair_slants = np.zeros((PAIRS_TRIED + 1, 2), np.int64), np.empty(PAIRS_TRIED + 1)
    n_pairs = 0
    for new in range(count):
        squares[new] = dot(vectors[new], vectors[new])
        fresh = squares[new] < 1e300
        for i in range(n_distinct - 1 if new >= n_stored and fresh else -1, -1, -1):
            old = distinct[i]
            product, both = dot(vectors[new], vectors[old]), squares[new] + squares[old]
            if both - 2 * product <= _DISTINCT * both:
                fresh = False
                break
            cosine = product / (np.sqrt(squares[new]) * np.sqrt(squares[old]))
            slants[i] = -(abs(cosine) if fold_angle else cosine) if cosine == cosine else 1.0
        if not fresh:
            continue
        if new >= n_stored:
            bar, n_rivals = pair_slants[n_pairs - 1] if n_pairs == PAIRS_TRIED else np.inf, 0
            for i in range(n_distinct):
                slants[n_rivals], rivals[n_rivals] = slants[i], distinct[i]
                n_rivals += slants[n_rivals] < bar
            for i in ascending(slants[:n_rivals]):
                k = estimate_k(
                    vectors[new], vectors[rivals[i]], counts, by_median, delta_k, scratch
                )
                if k == k:
                    at = n_pairs
                    while at and slants[i] < pair_slants[at - 1]:
                        pairs[at, 0], pairs[at, 1] = pairs[at - 1, 0], pairs[at - 1, 1]
                        pair_slants[at], at = pair_slants[at - 1], at - 1
                    pairs[at, 0], pairs[at, 1], pair_slants[at] = new, rivals[i], slants[i]
                    n_pairs = min(n_pairs + 1, PAIRS_TRIED)
                    break
        distinct[n_distinct], n_distinct = new, n_distinct + 1
    return distinct[:n_distinct], pairs[:n_pairs]


@kernel
def best_triple(vectors: Floats, thirds: Ints, pairs: Ints) -> tuple[Ints, Floats]:
    """The pair and third vector whose plane passes nearest the origin, and the weights there.

    The weights sum to 1, so the same blend of the trees has that nearest point as its error.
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
                # The last term is the rounding error, which must not pass for a small distance.
                distance = (
                    abs(aa + along_u * au + along_v * av) + 1e-15 * aa * uu * vv / determinant
                )
                if distance < least:
                    least, triple[0], triple[1], triple[2] = distance, first, second, third
                    weights[0], weights[1], weights[2] = 1 - along_u - along_v, along_u, along_v
    return triple, weights
