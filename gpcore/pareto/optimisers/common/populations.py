"""Copying and selecting members. These are loops, since numba compiles array expressions slowly."""

import numpy as np

from gpcore.engine.compiled import Floats, Ints, kernel
from gpcore.engine.reductions import flatnonzero
from gpcore.pareto.optimisers.problem import Population


@kernel
def assign(target: Floats, source: Floats) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@kernel
def put(target: Population, place: int, source: Population, member: int) -> None:
    assign(target.genes[place], source.genes[member])
    assign(target.values[place], source.values[member])


@kernel
def _blank(like: Population, size: int) -> Population:
    return Population(np.empty((size, like.genes.shape[1])), np.empty((size, like.values.shape[1])))


@kernel
def take(population: Population, members: Ints) -> Population:
    taken = _blank(population, len(members))
    for place in range(len(members)):
        put(taken, place, population, members[place])
    return taken


@kernel
def joined(first: Population, second: Population) -> Population:
    size = len(first.genes)
    both = _blank(first, size + len(second.genes))
    for i in range(len(both.genes)):
        put(both, i, first if i < size else second, i if i < size else i - size)
    return both


@kernel
def copied(population: Population) -> Population:
    return joined(population, _blank(population, 0))


@kernel
def without(population: Population, member: int) -> Population:
    kept = np.empty(len(population.genes), np.bool_)
    for i in range(len(kept)):
        kept[i] = i != member
    return take(population, flatnonzero(kept))
