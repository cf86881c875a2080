"""Making offspring in the unit cube: SBX, polynomial mutation and differential evolution.

SBX and mutation first draw their random numbers, and then raise all their powers in one loop. That
loop vectorises, and the powers are most of their cost.
"""

import numpy as np

from gpcore.engine.compiled import Floats, Ints, inlined, kernel
from gpcore.engine.elementary import exp, log
from gpcore.engine.rng import Rng, randint, uniform
from gpcore.pareto.optimisers.problem import Rates

# Distribution indices. The larger one is, the nearer a child stays to its parent.
SBX_INDEX, MUTATION_INDEX = 15.0, 20.0
DIFFERENCE_WEIGHT = 0.5  # differential evolution's F


@inlined
def clipped(gene: float) -> float:
    return min(max(gene, 0.0), 1.0)


@kernel
def _exponentiate(bases: Floats, count: int, exponent: float) -> None:
    """Raise the first `count` bases to this power, in place."""
    for i in range(count):
        power = exp(exponent * log(bases[i]))
        bases[i] = power if bases[i] > 0.0 else 0.0


@kernel
def sbx(rng: Rng, first: Floats, second: Floats, rates: Rates, index: float) -> Floats:
    """Two children, by simulated binary crossover and then polynomial mutation."""
    children = np.empty((2, len(first)))
    for j in range(len(first)):
        children[0, j], children[1, j] = first[j], second[j]
    if uniform(rng) < rates.crossover:
        _cross(rng, children, index)
    for child in range(2):
        polynomial_mutation(rng, children[child], rates.mutation)
    return children


@inlined
def _cross(rng: Rng, pair: Floats, index: float) -> None:
    """Bounded SBX, in place. Each gene takes part with probability 1/2."""
    n_genes, count = pair.shape[1], 0
    crossed, lower_goes_to = np.empty(n_genes, np.int64), np.empty(n_genes, np.int64)
    draws = np.empty(n_genes)
    spreads = np.empty(2 * n_genes)  # two for each crossed gene: below the parents' mean, and above
    for j in range(n_genes):
        low, high = min(pair[0, j], pair[1, j]), max(pair[0, j], pair[1, j])
        if uniform(rng) < 0.5 and high - low > 1e-14:
            crossed[count], draws[count] = j, uniform(rng)
            lower_goes_to[count] = randint(rng, 2)
            spreads[2 * count] = 1.0 + 2.0 * low / (high - low)  # the most that stays in [0, 1]
            spreads[2 * count + 1] = 1.0 + 2.0 * (1.0 - high) / (high - low)
            count += 1
    _exponentiate(spreads, 2 * count, -index - 1.0)
    for i in range(2 * count):
        quantile = draws[i // 2] * (2.0 - spreads[i])
        spreads[i] = quantile if quantile <= 1.0 else 1.0 / (2.0 - quantile)
    _exponentiate(spreads, 2 * count, 1.0 / (index + 1.0))
    for i in range(count):
        j, child = crossed[i], lower_goes_to[i]
        mean, gap = 0.5 * (pair[0, j] + pair[1, j]), abs(pair[0, j] - pair[1, j])
        pair[child, j] = clipped(mean - 0.5 * spreads[2 * i] * gap)
        pair[1 - child, j] = clipped(mean + 0.5 * spreads[2 * i + 1] * gap)


@kernel
def polynomial_mutation(rng: Rng, genes: Floats, rate: float) -> None:
    """Bounded polynomial mutation, in place. A draw below 1 lowers the gene."""
    mutated, count = np.empty(len(genes), np.int64), 0
    draws, powers = np.empty(len(genes)), np.empty(len(genes))
    for j in range(len(genes)):
        if uniform(rng) < rate:
            mutated[count], draws[count] = j, 2.0 * uniform(rng)
            powers[count] = 1.0 - genes[j] if draws[count] < 1.0 else genes[j]
            count += 1
    _exponentiate(powers, count, MUTATION_INDEX + 1.0)
    for i in range(count):
        quantile = min(draws[i], 2.0 - draws[i])
        powers[i] = quantile + (1.0 - quantile) * powers[i]
    _exponentiate(powers, count, 1.0 / (MUTATION_INDEX + 1.0))
    for i in range(count):
        step = powers[i] - 1.0 if draws[i] < 1.0 else 1.0 - powers[i]
        genes[mutated[i]] = clipped(genes[mutated[i]] + step)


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
        is_new = chosen[size] != member
        for i in range(size):
            is_new &= chosen[i] != chosen[size]
        if is_new:
            size += 1
    return chosen
