"""Standard GP: tournaments, subtree crossover and subtree mutation (Koza, 1992)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from gpcore.compiled import Floats
from gpcore.errors import InputError
from gpcore.expression.chance import Rng, uniforms
from gpcore.expression.forest import Forest, join
from gpcore.expression.variation import Primitives, crossover, mutate, ramped
from gpcore.methods.generation import Checkpoint, Generation, numbers
from gpcore.methods.rows import Rows
from gpcore.methods.selection import elite, tournament
from gpcore.methods.settings import Chance, TreeSettings


@dataclass(kw_only=True, eq=False, repr=False)
class StandardSettings(TreeSettings):
    crossover_rate: Chance = 0.9
    mutation_rate: Chance = 0.1
    inner_point_chance: Chance | None = None

    def _check(self) -> None:
        super()._check()
        if self.crossover_rate + self.mutation_rate > 1 + 1e-9:
            raise InputError(
                f"crossover_rate ({self.crossover_rate}) and mutation_rate ({self.mutation_rate}) "
                "are shares of the same children, so they cannot add up to more than 1."
            )


def standard_gp(
    rows: Rows, settings: StandardSettings, rng: Rng, resume: Checkpoint | None
) -> Iterator[Generation]:
    parts = settings._primitives(rows)
    if resume:
        trees = resume.state
    else:
        trees = ramped(rng, parts, settings.population_size, settings.initial_depth)
    for number in numbers(resume, settings.generations):
        errors = rows.errors(trees)
        best = int(errors.argmin())
        model = partial(rows.model, trees.take([best]))
        yield Generation(number, errors[best], len(trees.codes) / trees.n_trees, model, trees)
        trees = breed(rng, parts, trees, errors, settings)


def breed(
    rng: Rng, parts: Primitives, trees: Forest, fitness: Floats, settings: StandardSettings
) -> Forest:
    """The next population: each child comes from crossover, or mutation, or else is a copy."""
    count, size = settings._n_children(), settings.tournament_size
    fates = uniforms(rng, count)
    crossed = int(np.count_nonzero(fates < settings.crossover_rate))
    varied = np.count_nonzero(fates < settings.crossover_rate + settings.mutation_rate)
    parents, mates = tournament(rng, fitness, count, size), tournament(rng, fitness, crossed, size)
    inner = -1.0 if settings.inner_point_chance is None else float(settings.inner_point_chance)
    deepest = settings.max_depth
    return join(
        trees.take(np.concatenate([elite(fitness, settings.elitism), parents[varied:]])),
        crossover(rng, trees, parents[:crossed], mates, deepest, inner),
        mutate(rng, parts, trees, parents[crossed:varied], settings.mutation_depth, deepest),
    )
