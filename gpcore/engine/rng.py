"""A run's own random numbers: SplitMix64 (Steele, Lea and Flood, 2014) in a one-element array.

Kernels take it at no cost, and its stream does not change with NumPy's version.
"""

import numpy as np
from numpy.typing import NDArray

from gpcore.engine.compiled import Floats, Ints, inlined, kernel
from gpcore.engine.elementary import exp, log, sin

Rng = NDArray[np.uint64]


def seeded(seed: int) -> Rng:
    return np.random.SeedSequence(seed).generate_state(1, np.uint64).astype(np.uint64)


def spawn(rng: Rng) -> Rng:
    """A generator of its own for work that may run on another thread."""
    return np.array([uniform(rng) * 2.0**53], np.uint64)


@inlined
def mix_bits(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def uniform(rng: Rng) -> float:
    """A number in [0, 1)."""
    rng[0] += np.uint64(0x9E3779B97F4A7C15)
    return int(np.int64(mix_bits(rng[0]) >> np.uint64(11))) * 2.0**-53


@kernel
def randint(rng: Rng, limit: int) -> int:
    """A whole number from 0 to `limit` - 1."""
    return int(uniform(rng) * limit)


@kernel
def normal(rng: Rng) -> float:
    return np.sqrt(-2.0 * log(1.0 - uniform(rng))) * sin(2.0 * np.pi * uniform(rng))


@kernel
def log_uniform(rng: Rng, low: float, high: float) -> float:
    return low * exp(uniform(rng) * log(high / low))


@kernel
def uniforms(rng: Rng, count: int) -> Floats:
    drawn = np.empty(count)
    for i in range(count):
        drawn[i] = uniform(rng)
    return drawn


@kernel
def permutation(rng: Rng, count: int) -> Ints:
    order = np.empty(count, np.int64)
    for i in range(count):
        j = randint(rng, i + 1)
        order[i] = order[j]
        order[j] = i
    return order
