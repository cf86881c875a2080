"""Two multi-objective forms of CMA-ES: the one that the paper ran, and the one that it cites.

A Cholesky factor serves as the covariance's square root, so that no result depends on LAPACK.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpcore.engine.compiled import Floats, Ints, kernel
from gpcore.engine.elementary import exp, log
from gpcore.engine.reductions import argsort, dot
from gpcore.engine.rng import Rng, normal, randint, uniforms
from gpcore.pareto.optimisers.problem import Population, Problem, Settings, State
from gpcore.pareto.optimisers.selection import joined, pruned_front, rank_and_crowding, take
from gpcore.pareto.optimisers.variation import clipped
from gpcore.pickling import stored
from gpcore.search.dominance import non_dominated

EPSILON = 0.01  # the width of an archive's box
# Restarts, on a problem that forbids duplicates. Wider or rarer ones did no better than random
# search on MC30's formulas (seeds 1000 to 1023, which no study reports).
PATIENCE = 5  # generations in which the archive stays as it is
RESTART_SIGMA = 0.1

# Igel's step size control: the success rate to aim for, and the one above which the path stalls.
TARGET_SUCCESS = 1 / 5.5
HIGH_SUCCESS = 0.44


@stored("cmaes distribution")
class Gaussian(NamedTuple):
    mean: Floats
    sigma: float
    covariance: Floats  # only the lower triangle is kept up
    sigma_path: Floats
    covariance_path: Floats
    fading: float  # (1 - cs) to the power of twice the generation
    stalled: int = 0  # generations since the archive last changed, where restarts are made


def cmaes(problem: Problem, settings: Settings, rng: Rng, state: State) -> Iterator[State]:
    """CMA-ES as in MOEA Framework: one Gaussian, moved towards the samples that rank best.

    The answer is an archive of the samples. Its ε-boxes need objectives on a known scale, so on
    other problems the archive is pruned by crowding.
    """
    samples, archive, model = state
    updated = _epsilon_archive if problem.is_normalised else _crowding_archive
    if archive is None:
        archive = updated(Population(samples.genes[:0], samples.values[:0]), samples)
        model = _isotropic(uniforms(rng, samples.genes.shape[1]), 0.5)
    weights = _weights(settings.population_size // 2)
    while True:
        yield State(samples, archive, model)
        samples, model = problem.run(_cmaes_generation, rng, len(samples.genes), model, weights)
        before, archive = archive, updated(archive, samples)
        if not problem.allows_duplicates:
            # CMA-ES is not elitist: it stays near a good point only by sampling it again. Here it
            # may not, and would drift away from all that it has found. So it restarts at one.
            stalled = model.stalled + 1 if np.array_equal(archive.values, before.values) else 0
            model = model._replace(stalled=stalled)
            if stalled >= PATIENCE:
                model = _isotropic(archive.genes[randint(rng, len(archive.genes))], RESTART_SIGMA)


def _isotropic(mean: Floats, sigma: float) -> Gaussian:
    n = len(mean)
    return Gaussian(mean.copy(), sigma, np.eye(n), np.zeros(n), np.zeros(n), 1.0)


@kernel
def _weights(parents: int) -> Floats:
    """The recombination weights, which fall with the logarithm of a sample's rank."""
    weights, total = np.empty(parents), 0.0
    for i in range(parents):
        weights[i] = log((parents + 1.0) / (i + 1.0))
        total += weights[i]
    for i in range(parents):
        weights[i] /= total
    return weights


@kernel
def _cmaes_generation(
    problem: Problem, rng: Rng, size: int, model: Gaussian, weights: Floats
) -> tuple[Population, Gaussian]:
    genes, root = np.empty((size, len(model.mean))), cholesky(model.covariance)
    for i in range(size):
        sample_gaussian(rng, model.mean, model.sigma, root, genes[i])
    samples = Population(genes, problem.evaluate(genes))
    best = take(samples, argsort(rank_and_crowding(samples.values))[: len(weights)])
    return samples, _adapted(model, root, best.genes, weights)


@kernel
def _adapted(old: Gaussian, root: Floats, best: Floats, weights: Floats) -> Gaussian:
    """The update of Hansen and Kern (2004), in their symbols, from the best samples' genes."""
    # The learning rates of the paths (cs, cc) and the covariance (c). `chi` is E‖N(0, I)‖.
    n, mu = len(old.mean), 1.0 / dot(weights, weights)
    cs, cc = (mu + 2.0) / (n + mu + 3.0), 4.0 / (n + 4.0)
    damping = 1.0 + cs + 2.0 * max(0.0, np.sqrt((mu - 1.0) / (n + 1.0)) - 1.0)
    rank_mu = min(1.0, (2.0 * mu - 1.0) / (mu + (n + 2.0) * (n + 2.0)))
    c = 2.0 / (mu * (n + 1.41) * (n + 1.41)) + (1.0 - 1.0 / mu) * rank_mu
    chi = np.sqrt(n) * (1.0 - 1.0 / (4.0 * n) + 1.0 / (21.0 * n * n))

    # The new mean, and the step size's path `ps`, which adds up the mean's whitened shifts.
    y, mean, shift, whitened = np.empty(best.shape), np.zeros(n), np.empty(n), np.empty(n)
    ps, pc, covariance = np.empty(n), np.empty(n), np.zeros((n, n))
    for j in range(n):
        for i in range(len(best)):
            y[i, j] = (best[i, j] - old.mean[j]) / old.sigma
            mean[j] += weights[i] * best[i, j]
        shift[j] = np.sqrt(mu) * (mean[j] - old.mean[j]) / old.sigma
        whitened[j] = (shift[j] - dot(root[j][:j], whitened)) / root[j, j]
        ps[j] = (1.0 - cs) * old.sigma_path[j] + np.sqrt(cs * (2.0 - cs)) * whitened[j]
    length, fading = np.sqrt(dot(ps, ps)) / chi, old.fading * (1.0 - cs) * (1.0 - cs)

    # The covariance: a rank-one update from its path `pc`, and a rank-μ update from the samples.
    h_sigma = 1.0 if length / np.sqrt(1.0 - fading) < 1.4 + 2.0 / (n + 1.0) else 0.0
    kept = 1.0 - c + c / mu * (1.0 - h_sigma) * cc * (2.0 - cc)
    for j in range(n):
        pc[j] = (1.0 - cc) * old.covariance_path[j] + h_sigma * np.sqrt(cc * (2.0 - cc)) * shift[j]
        for k in range(j + 1):
            scatter = 0.0
            for i in range(len(best)):
                scatter += weights[i] * y[i, j] * y[i, k]
            update = pc[j] * pc[k] / mu + (1.0 - 1.0 / mu) * scatter
            covariance[j, k] = kept * old.covariance[j, k] + c * update
    sigma = min(max(old.sigma * exp(cs / damping * (length - 1.0)), 1e-12), 1e12)
    return Gaussian(mean, sigma, covariance, ps, pc, fading, old.stalled)


def _crowding_archive(archive: Population, samples: Population) -> Population:
    """It holds as many members as there are ε-boxes along one objective."""
    return pruned_front(archive, samples, round(1 / EPSILON))


@kernel
def _epsilon_archive(archive: Population, samples: Population) -> Population:
    """One member for each box that no other box dominates: the nearest to its best corner."""
    merged = joined(archive, samples)
    boxes, gaps = np.empty(merged.values.shape), np.zeros(len(merged.values))
    for i in range(len(boxes)):
        for j in range(merged.values.shape[1]):
            boxes[i, j] = np.floor(merged.values[i, j] / EPSILON)
            rest = merged.values[i, j] / EPSILON - boxes[i, j]
            gaps[i] += rest * rest
    order = argsort(gaps)
    return take(take(merged, order), non_dominated(take(Population(boxes, boxes), order).values))


@stored("cmaes strategies")
class Strategies(NamedTuple):
    """The state of each member's (1+1)-CMA-ES."""

    sigmas: Floats
    successes: Floats
    paths: Floats
    covariances: Floats  # only the lower triangles are kept up


def cmaes_igel(problem: Problem, settings: Settings, rng: Rng, state: State) -> Iterator[State]:
    """MO-CMA-ES (Igel, Hansen and Roth, 2007): a (1+1)-CMA-ES for each member."""
    population, _, strategies = state
    size, n = population.genes.shape
    strategies = strategies or Strategies(
        np.full(size, 0.5),
        np.full(size, TARGET_SUCCESS),
        np.zeros((size, n)),
        np.tile(np.eye(n), (size, 1, 1)),
    )
    while True:
        yield State(population, None, strategies)
        population, strategies = problem.run(_igel_generation, rng, population, strategies)


@kernel
def _igel_generation(
    problem: Problem, rng: Rng, parents: Population, old: Strategies
) -> tuple[Population, Strategies]:
    children = np.empty(parents.genes.shape)
    for i in range(len(children)):
        root = cholesky(old.covariances[i])
        sample_gaussian(rng, parents.genes[i], old.sigmas[i], root, children[i])
    merged = joined(parents, Population(children, problem.evaluate(children)))
    keys = rank_and_crowding(merged.values)
    survivors = argsort(keys)[: len(children)]
    return take(merged, survivors), _adapted_strategies(old, merged.genes, keys, survivors)


@kernel
def _adapted_strategies(
    old: Strategies, genes: Floats, keys: Floats, survivors: Ints
) -> Strategies:
    """Parent and child share the new step size. Only the child learns from the step it took."""
    size, n = old.paths.shape
    # The learning rates are those of the success rate (cp), the path (cc) and the covariance (c).
    damping, cp = 1.0 + n / 2.0, TARGET_SUCCESS / (2.0 + TARGET_SUCCESS)
    cc, c = 2.0 / (n + 2.0), 2.0 / (n * n + 6.0)
    new = Strategies(np.empty(size), np.empty(size), np.empty((size, n)), np.zeros((size, n, n)))
    for i in range(size):
        parent, is_child = survivors[i] % size, survivors[i] >= size
        success = (1.0 - cp) * old.successes[parent]
        if keys[size + parent] < keys[parent]:
            success += cp
        growth = exp((success - TARGET_SUCCESS) / (damping * (1.0 - TARGET_SUCCESS)))
        new.successes[i] = success
        new.sigmas[i] = min(max(old.sigmas[parent] * growth, 1e-12), 1e12)
        gain = np.sqrt(cc * (2.0 - cc)) if success < HIGH_SUCCESS else 0.0
        kept = 1.0 - c + (0.0 if gain else c * cc * (2.0 - cc))
        for j in range(n):
            step = (genes[size + parent, j] - genes[parent, j]) / old.sigmas[parent]
            path = old.paths[parent, j]
            new.paths[i, j] = (1.0 - cc) * path + gain * step if is_child else path
            for k in range(j + 1):
                before = old.covariances[parent, j, k]
                updated = kept * before + c * new.paths[i, j] * new.paths[i, k]
                new.covariances[i, j, k] = updated if is_child else before
    return new


@kernel
def cholesky(matrix: Floats) -> Floats:
    """The lower triangular root of a covariance matrix, whose lower triangle is read."""
    root = np.zeros(matrix.shape)
    for i in range(len(matrix)):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= root[i, k] * root[j, k]
            # The floor keeps a matrix that has collapsed along some direction usable.
            floor = 1e-12 * matrix[i, i] + 1e-200
            root[i, j] = rest / root[j, j] if j < i else np.sqrt(max(rest, floor))
    return root


@kernel
def sample_gaussian(rng: Rng, mean: Floats, sigma: float, root: Floats, sample: Floats) -> None:
    """Fill `sample` from the normal distribution with this covariance root, clipped to the cube."""
    noise = np.empty(len(mean))
    for i in range(len(mean)):
        noise[i], step = normal(rng), 0.0
        for k in range(i + 1):
            step += root[i, k] * noise[k]
        sample[i] = clipped(mean[i] + sigma * step)
