"""NSGA-III (Deb and Jain, 2014): survival by front, then by the least used reference direction."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpcore.compiled import Floats, Ints, kernel
from gpcore.expression.chance import Rng, below, uniform, uniforms
from gpcore.expression.reductions import ascending
from gpcore.pareto.optimisers.common.directions import intercepts, lattice, lowest, offsets
from gpcore.pareto.optimisers.common.dominance import fronts
from gpcore.pareto.optimisers.common.populations import assign, joined, take, where
from gpcore.pareto.optimisers.common.variation import sbx
from gpcore.pareto.optimisers.problem import Evaluate, Population, Problem, Rates, Settings, State


def nsga3(problem: Problem, settings: Settings, rng: Rng, state: State) -> Iterator[State]:
    population, _, ideal = state
    ideal = population.values.min(axis=0) if ideal is None else ideal
    directions, rates = lattice(len(ideal), settings.population_size), settings._rates()
    while True:
        yield State(population, None, ideal)
        population, ideal = problem.run(_generation, rng, population, ideal, directions, rates)


@kernel
def _generation(
    evaluate: Evaluate,
    task: Any,
    rng: Rng,
    parents: Population,
    ideal: Floats,
    directions: Floats,
    rates: Rates,
) -> tuple[Population, Floats]:
    genes, size = parents.genes, len(parents.genes)
    children = np.empty(genes.shape)
    for i in range(0, size, 2):
        twins = sbx(rng, genes[below(rng, size)], genes[below(rng, size)], rates, 30.0)
        for twin in range(min(2, size - i)):
            assign(children[i + twin], twins[twin])
    merged = joined(parents, Population(children, evaluate(task, children)))
    ideal = lowest(ideal, merged.values)
    return take(merged, _survivors(rng, merged.values, size, ideal, directions)), ideal


@kernel
def _survivors(rng: Rng, values: Floats, size: int, ideal: Floats, directions: Floats) -> Ints:
    ranks, keys = fronts(values), np.empty(len(values))
    for i in range(len(values)):
        keys[i] = ranks[i]
    split = ranks[ascending(keys)[size - 1]]
    kept, running = np.empty(len(values), np.bool_), np.empty(len(values), np.bool_)
    for i in range(len(values)):
        kept[i], running[i] = ranks[i] < split, ranks[i] <= split
    among = where(running)
    scale = intercepts(values, _extremes(values, among, ideal), among, ideal)
    niche, gap = np.empty(len(values), np.int64), np.empty(len(values))
    used = np.zeros(len(directions), np.int64)
    for i in among:
        niche[i], gap[i] = 0, np.inf
        for k in range(len(directions)):
            away = offsets(values, i, ideal, scale, directions, k)[0]
            if away < gap[i]:
                niche[i], gap[i] = k, away
        used[niche[i]] += kept[i]
    for _ in range(size - len(where(kept))):
        # The least used direction, ties by lot; its nearest row if it has none yet, else any.
        lots, best, chosen = uniforms(rng, len(directions)), (np.inf, np.inf), 0
        for i in among:
            if not kept[i]:
                key = (used[niche[i]] + lots[niche[i]], uniform(rng) if used[niche[i]] else gap[i])
                if key < best:
                    best, chosen = key, i
        kept[chosen] = True
        used[niche[chosen]] += 1
    return where(kept)


@kernel
def _extremes(values: Floats, among: Ints, ideal: Floats) -> Ints:
    """For each axis, the row that lies nearest to it."""
    extremes = np.empty(len(ideal), np.int64)
    for axis in range(len(ideal)):
        extremes[axis], least = among[0], np.inf
        for i in among:
            score = 0.0
            for j in range(len(ideal)):
                score = max(score, (values[i, j] - ideal[j]) * (1.0 if j == axis else 1e6))
            if score < least:
                extremes[axis], least = i, score
    return extremes
