"""Pair Optimization GP: the angle is the only fitness, and nothing is rejected.

It is here to show the three failures of the alignment paper's section 2.2.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from pydantic import FiniteFloat

from gpcore.compiled import Ints
from gpcore.expression.chance import Rng, uniforms
from gpcore.expression.forest import Forest, join, plant
from gpcore.expression.variation import Primitives, mutate, ramped
from gpcore.methods.generation import Checkpoint, Generation, numbers
from gpcore.methods.pairs import (
    COSINE,
    ERROR,
    ERROR_A,
    ERROR_B,
    GeometrySettings,
    K,
    degrees,
    measure,
    members,
)
from gpcore.methods.rows import Rows
from gpcore.methods.selection import elite, tournament
from gpcore.methods.settings import Chance, DeltaK, TreeSettings


@dataclass(kw_only=True, eq=False, repr=False)
class PairSettings(GeometrySettings):
    expression_mutation_rate: Chance = 1.0


@dataclass(kw_only=True, eq=False, repr=False)
class PogpSettings(PairSettings):
    """Pairs within `delta_k` of a `barred_k` rank last: the patch that section 2.2 doubts."""

    barred_k: Sequence[FiniteFloat] = ()
    delta_k: DeltaK = 0.02


def pogp(
    rows: Rows, settings: PogpSettings, rng: Rng, resume: Checkpoint | None
) -> Iterator[Generation]:
    parts = settings._primitives(rows)
    trees = resume.state.trees if resume else random_pairs(rng, parts, settings)
    target_size = float(rows.errors(plant([[0.0]]))[0]) or 1.0
    for number in numbers(resume, settings.generations):
        pairs = measure(rows, trees, settings)
        fitness = -pairs.traits[:, COSINE]
        for k in settings.barred_k:
            fitness[~(abs(pairs.traits[:, K] - k) > settings.delta_k)] = np.inf
        best = int(fitness.argmin())
        trait = pairs.traits[best]
        notes = {"k": trait[K], "angle": degrees(trait[COSINE])}
        notes["relative_error"] = float(max(trait[ERROR_A], trait[ERROR_B])) / target_size
        model = partial(pairs.model, rows, best)
        yield Generation(number, trait[ERROR], pairs.mean_size(), model, pairs, notes)
        parents = tournament(rng, fitness, settings._n_children(), settings.tournament_size)
        mutants = mutate_pairs(rng, parts, trees, members(parents), settings)
        trees = join(trees.take(members(elite(fitness, settings.elitism))), mutants)


def random_pairs(rng: Rng, parts: Primitives, settings: TreeSettings) -> Forest:
    """Pair i takes tree i from each of two ramped populations."""
    count = settings.population_size
    both = join(*(ramped(rng, parts, count, settings.initial_depth) for _ in range(2)))
    return both.take(np.arange(2 * count).reshape(2, count).T.ravel())


def mutate_pairs(
    rng: Rng, parts: Primitives, trees: Forest, parents: Ints, settings: PairSettings
) -> Forest:
    """The parents' expressions, each mutated or not, independently of its partner."""
    mutants = mutate(rng, parts, trees, parents, settings.mutation_depth, settings.max_depth)
    if settings.expression_mutation_rate == 1:
        return mutants
    mutated = uniforms(rng, len(parents)) < settings.expression_mutation_rate
    return join(trees, mutants).take(
        np.where(mutated, trees.n_trees + np.arange(len(parents)), parents)
    )
