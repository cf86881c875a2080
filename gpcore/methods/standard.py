"""Standard GP: tournaments, subtree crossover and subtree mutation (Koza, 1992)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from gpcore.engine.compiled import Floats
from gpcore.engine.forest import Forest, join
from gpcore.engine.rng import Rng, uniforms
from gpcore.engine.variation import ANY_NODE, Primitives, crossover, mutate, ramped
from gpcore.errors import InputError
from gpcore.methods.tree_gp import TreeGP, TreeSettings
from gpcore.search.generation import Checkpoint, Generation, generation_numbers
from gpcore.search.linear_scaling import linearly_scaled_errors, linearly_scaled_model
from gpcore.search.selection import elite, tournament
from gpcore.search.settings import Probability
from gpcore.search.training_set import TrainingSet


@dataclass(kw_only=True, eq=False, repr=False)
class StandardSettings(TreeSettings):
    """How standard GP breeds. ESAGP breeds in the same way.

    Parameters
    ----------
    crossover_rate : float, default=0.9
        The share of the offspring that come from subtree crossover.
    mutation_rate : float, default=0.1
        The share that come from subtree mutation. The rest are copies.
    inner_point_chance : float or None, default=None
        The probability that a crossover point is an operator, such as Koza's 0.9. With None,
        every node is as likely.
    """

    crossover_rate: Probability = 0.9
    mutation_rate: Probability = 0.1
    inner_point_chance: Probability | None = None

    def _check(self) -> None:
        super()._check()
        if self.crossover_rate + self.mutation_rate > 1 + 1e-9:
            raise InputError(
                f"crossover_rate ({self.crossover_rate}) and mutation_rate ({self.mutation_rate}) "
                "are shares of the same offspring, so they cannot add up to more than 1."
            )


class StandardGP(TreeGP, StandardSettings):
    """Standard genetic programming: tournaments, subtree crossover and subtree mutation.

    Parameters
    ----------
    linear_scaling : bool, default=False
        Judge each tree by its error after a least-squares slope and intercept, which the model
        then includes.

    Examples
    --------
    >>> import gpcore
    >>> X, y = gpcore.datasets.load("energy")
    >>> search = gpcore.StandardGP(generations=50, random_state=0).fit(X, y)
    >>> search.score(X, y) > 0.8
    True
    """

    linear_scaling: bool = False

    def search(
        self, rows: TrainingSet, rng: Rng, resume: Checkpoint | None
    ) -> Iterator[Generation]:
        primitives = self._primitives(rows)
        if resume:
            population = resume.state
        else:
            population = ramped(rng, primitives, self.population_size, self.initial_depth)
        errors_of = partial(linearly_scaled_errors, rows) if self.linear_scaling else rows.errors
        model_of = partial(linearly_scaled_model, rows) if self.linear_scaling else rows.model
        for number in generation_numbers(resume, self.generations):
            errors = errors_of(population)
            best = int(errors.argmin())
            model = partial(model_of, population.take([best]))
            yield Generation(number, errors[best], population.mean_size, model, population)
            population = breed(rng, primitives, population, errors, self)


def breed(
    rng: Rng,
    primitives: Primitives,
    population: Forest,
    fitness: Floats,
    settings: StandardSettings,
) -> Forest:
    """The next population: each offspring comes from crossover, or mutation, or else is a copy."""
    draws = uniforms(rng, settings._n_offspring())
    n_crossed = int(np.count_nonzero(draws < settings.crossover_rate))
    n_varied = np.count_nonzero(draws < settings.crossover_rate + settings.mutation_rate)
    parents = tournament(rng, fitness, len(draws), settings.tournament_size)
    mates = tournament(rng, fitness, n_crossed, settings.tournament_size)
    crossed, mutated, copied = parents[:n_crossed], parents[n_crossed:n_varied], parents[n_varied:]
    inner = ANY_NODE if settings.inner_point_chance is None else float(settings.inner_point_chance)
    return join(
        population.take(np.concatenate([elite(fitness, settings.elitism), copied])),
        crossover(rng, population, crossed, mates, settings.max_depth, inner),
        mutate(rng, primitives, population, mutated, settings.mutation_depth, settings.max_depth),
    )
