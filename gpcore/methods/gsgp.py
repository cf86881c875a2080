"""Geometric semantic GP (Moraglio, Krawiec and Johnson, 2012).

A child is its parent plus step × (σ(R1) − σ(R2)), for two random trees. So only those trees are
evaluated, and every individual is a weighted sum of terms that the population shares.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from gpcore.engine.compiled import Codes, Floats, Ints, kernel
from gpcore.engine.evaluator import evaluate_rows
from gpcore.engine.forest import Forest, copy_codes
from gpcore.engine.operators import LOGISTIC, SUB
from gpcore.engine.program import Program, program
from gpcore.engine.reductions import dot
from gpcore.engine.rng import Rng, uniforms
from gpcore.engine.variation import grow, ramped
from gpcore.methods.sums import Offspring, Sums
from gpcore.methods.tree_gp import TreeGP, TreeSettings
from gpcore.search.evolver import built_in
from gpcore.search.generation import Checkpoint, Generation, generation_numbers
from gpcore.search.selection import elite, tournament
from gpcore.search.settings import Positive, Probability
from gpcore.search.training_set import TrainingSet


@dataclass(kw_only=True, eq=False, repr=False)
class SemanticSettings(TreeSettings):
    """The geometric semantic operators.

    Parameters
    ----------
    step : float, default=1.0
        The mutation step.
    step_rule : {"fixed", "uniform", "least_squares"}, default="fixed"
        Use `step` itself, or a random share of it, or the step that gives the least error.
    blend_rate : float, default=0.0
        The share of the offspring that come from crossover, which blends two parents with a random
        weight. The rest are mutants.
    """

    step: Positive = 1.0
    step_rule: Literal["fixed", "uniform", "least_squares"] = "fixed"
    blend_rate: Probability = 0.0


class GSGP(TreeGP, SemanticSettings):
    """Geometric semantic GP. Each generation adds a term to the model.

    Examples
    --------
    >>> import gpcore
    >>> X, y = gpcore.datasets.load("energy")
    >>> search = gpcore.GSGP(generations=20, random_state=0).fit(X, y)
    >>> 1 < len(search.model_.terms) <= 21
    True
    """

    @built_in
    def search(
        self, rows: TrainingSet, rng: Rng, resume: Checkpoint | None
    ) -> Iterator[Generation]:
        return gsgp(rows, self, rng, resume)


def gsgp(
    rows: TrainingSet, settings: SemanticSettings, rng: Rng, resume: Checkpoint | None
) -> Iterator[Generation]:
    """The loop, which Nested_Align_β also runs after its switch."""
    primitives, size = settings._primitives(rows), settings.population_size
    if resume:
        population = resume.state
    else:
        trees = ramped(rng, primitives, size, settings.initial_depth)
        population = Sums.of(trees, np.ones((size, 1)))
    semantics = _Semantics(rows)
    errors = semantics.start(population)
    for number in generation_numbers(resume, settings.generations):
        best = int(errors.argmin())
        model = partial(population.model, rows, best)
        yield Generation(number, errors[best], population.mean_size, model, population)

        trees = grow(rng, primitives, 2 * size, settings.mutation_depth)
        terms = Forest(*_differences(trees.codes, trees.offsets), trees.constants)
        offspring = _breed(rng, errors, terms, settings)
        if settings.step_rule == "least_squares":
            offspring = offspring._replace(steps=offspring.steps * semantics.best_steps(offspring))
        population, errors = population.after(offspring), semantics.advance(offspring)


def _breed(rng: Rng, errors: Floats, terms: Forest, settings: SemanticSettings) -> Offspring:
    """Choose each child's parents and step. A child is blended or mutated; the elite is neither."""
    size = terms.n_trees
    mothers = fathers = tournament(rng, errors, size, settings.tournament_size)
    blend, steps = np.ones(size), np.ones(size)
    if settings.step_rule == "fixed":
        steps *= settings.step
    elif settings.step_rule == "uniform":
        steps *= settings.step * uniforms(rng, size)
    if settings.blend_rate:
        blended = uniforms(rng, size) < settings.blend_rate
        fathers = tournament(rng, errors, size, settings.tournament_size)
        blend[blended], steps[blended] = uniforms(rng, size)[blended], 0.0
    for best in elite(errors, settings.elitism):
        mothers[0], blend[0], steps[0] = best, 1.0, 0.0
    return Offspring(mothers, fathers, blend, steps, terms)


class _Semantics:
    """The population's outputs. Children replace parents chunk by chunk, to halve the memory."""

    def __init__(self, rows: TrainingSet) -> None:
        self.rows = rows
        self.outputs_by_chunk: dict[int, Floats] = {}

    def _terms(self, compiled: Program, chunk: slice) -> Floats:
        return evaluate_rows(compiled, self.rows.columns, chunk.start, chunk.stop)

    def start(self, population: Sums) -> Floats:
        """Compute the outputs from the terms, and return each individual's RMSE."""
        common, own = program(population.common), program(population.terms)

        def outputs(chunk: slice) -> Floats:
            sums = population.outputs(self._terms(common, chunk), self._terms(own, chunk))
            self.outputs_by_chunk[chunk.start] = sums
            return sums

        return self.rows.errors_of_outputs(outputs)

    def advance(self, offspring: Offspring) -> Floats:
        """Compute the children's outputs from their parents', and return each one's RMSE."""
        compiled = program(offspring.terms)

        def outputs(chunk: slice) -> Floats:
            children = self._terms(compiled, chunk)
            _add_parents(children, self.outputs_by_chunk[chunk.start], *offspring[:4])
            self.outputs_by_chunk[chunk.start] = children
            return children

        return self.rows.errors_of_outputs(outputs)

    def best_steps(self, offspring: Offspring) -> Floats:
        """The step along each term that brings its mother nearest to the target."""
        compiled, rows = program(offspring.terms), self.rows

        def moments(chunk: slice) -> Floats:
            terms = self._terms(compiled, chunk)
            residuals = rows.target[chunk] - self.outputs_by_chunk[chunk.start][offspring.mothers]
            weighted = terms * rows.weights[chunk]
            return np.array([_row_dots(weighted, residuals), _row_dots(weighted, terms)])

        with np.errstate(all="ignore"):
            first, *others = rows.map(moments, rows.chunks)
            term_dot_residual, term_dot_term = sum(others, first)
            steps = term_dot_residual / term_dot_term
        return np.where(np.isfinite(steps), steps, 0.0)


@kernel
def _row_dots(left: Floats, right: Floats) -> Floats:
    products = np.empty(len(left))
    for i in range(len(left)):
        products[i] = dot(left[i], right[i])
    return products


@kernel
def _differences(codes: Codes, offsets: Ints) -> tuple[Codes, Ints]:
    """σ(tree 2i) − σ(tree 2i + 1), for each i."""
    count = (len(offsets) - 1) // 2
    terms, ends = np.empty(len(codes) + 3 * count, np.int32), np.zeros(count + 1, np.int64)
    end = 0
    for tree in range(2 * count):
        end = copy_codes(codes, offsets[tree], offsets[tree + 1], terms, end)
        terms[end], end = LOGISTIC, end + 1
        if tree % 2:
            terms[end], end = SUB, end + 1
            ends[tree // 2 + 1] = end
    return terms, ends


@kernel
def _add_parents(
    terms: Floats, parents: Floats, mothers: Ints, fathers: Ints, blend: Floats, steps: Floats
) -> None:
    """Turn the outputs of each child's term into the child's own."""
    for child in range(len(terms)):
        own, mother, father = terms[child], parents[mothers[child]], parents[fathers[child]]
        share, step = blend[child], steps[child]
        if step:  # a mutant
            for i in range(len(own)):
                own[i] = mother[i] + step * own[i]
        else:
            for i in range(len(own)):
                own[i] = mother[i] if share == 1.0 else share * mother[i] + (1 - share) * father[i]
