"""Making new points in the unit cube: crossover, mutation, differences and Gaussian samples."""

import numpy as np

from gpcore.engine.compiled import Floats, Ints, inlined, kernel
from gpcore.engine.elementary import exp, log
from gpcore.engine.rng import Rng, normal, randint, uniform
from gpcore.pareto.optimisers.problem import Rates

MUTATION_INDEX = 20.0
DIFFERENCE_WEIGHT = 0.5


@inlined
def clipped(gene: float) -> float:
    return min(max(gene, 0.0), 1.0)


@kernel
def _power(base: float, exponent: float) -> float:
    return exp(exponent * log(base)) if base > 0.0 else 0.0


@kernel
def sbx(rng: Rng, first: Floats, second: Floats, rates: Rates, index: float) -> Floats:
    """Two children, by simulated binary crossover and then polynomial mutation."""
    children, crossing = np.empty((2, len(first))), uniform(rng) < rates.crossover
    for j in range(len(first)):
        children[0, j], children[1, j] = first[j], second[j]
        low, high = min(first[j], second[j]), max(first[j], second[j])
        if crossing and uniform(rng) < 0.5 and high - low > 1e-14:
            draw = uniform(rng)
            flip = randint(rng, 2)
            for side in range(2):
                beta = 1.0 + 2.0 * (1.0 - high if side else low) / (high - low)
                quantile = draw * (2.0 - _power(beta, -index - 1.0))
                spread = _power(
                    quantile if quantile <= 1.0 else 1.0 / (2.0 - quantile), 1.0 / (index + 1.0)
                )
                gene = 0.5 * (low + high) + (side - 0.5) * spread * (high - low)
                children[side ^ flip, j] = clipped(gene)
    for side in range(2):
        polynomial_mutation(rng, children[side], rates.mutation)
    return children


@kernel
def polynomial_mutation(rng: Rng, genes: Floats, rate: float) -> None:
    """Polynomial mutation, in place."""
    for j in range(len(genes)):
        if uniform(rng) < rate:
            draw = 2.0 * uniform(rng)
            sign, quantile, far = (
                (-1.0, draw, 1 - genes[j]) if draw < 1 else (1.0, 2 - draw, genes[j])
            )
            quantile += (1.0 - quantile) * _power(far, MUTATION_INDEX + 1.0)
            genes[j] = clipped(
                genes[j] + sign * (1.0 - _power(quantile, 1.0 / (MUTATION_INDEX + 1.0)))
            )


@kernel
def de_trial(
    rng: Rng, genes: Floats, target: int, base: int, plus: int, minus: int, rate: float
) -> Floats:
    """Differential evolution's trial, as one row: some of the target's genes become base + step."""
    trial, forced = np.empty((1, genes.shape[1])), randint(rng, genes.shape[1])
    for j in range(genes.shape[1]):
        moved = clipped(genes[base, j] + DIFFERENCE_WEIGHT * (genes[plus, j] - genes[minus, j]))
        trial[0, j] = moved if uniform(rng) < rate or j == forced else genes[target, j]
    return trial


@kernel
def distinct_mates(rng: Rng, pool: Ints, member: int, count: int) -> Ints:
    """`count` different members of the pool, none of which is `member`."""
    chosen, size = np.empty(count, np.int64), 0
    while size < count:
        chosen[size] = pool[randint(rng, len(pool))]
        fresh = chosen[size] != member
        for i in range(size):
            fresh &= chosen[i] != chosen[size]
        size += fresh
    return chosen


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
