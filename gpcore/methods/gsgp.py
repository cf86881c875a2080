"""Geometric semantic GP (Moraglio, Krawiec and Johnson, 2012).

A child is its parent plus step × (σ(R1) − σ(R2)), for two random trees. So only those trees are
evaluated, and every individual is a weighted sum of terms that the population shares.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from gpcore.compiled import Codes, Floats, Ints, kernel
from gpcore.expression.chance import Rng, uniforms
from gpcore.expression.evaluator import evaluate_rows
from gpcore.expression.forest import Forest, copy_codes
from gpcore.expression.operators import LOGISTIC, SUB
from gpcore.expression.program import Program, program
from gpcore.expression.reductions import dot
from gpcore.expression.variation import grow, ramped
from gpcore.methods.generation import Checkpoint, Generation, numbers
from gpcore.methods.rows import Rows
from gpcore.methods.selection import elite, tournament
from gpcore.methods.settings import Chance, Positive, TreeSettings
from gpcore.methods.sums import Births, Sums


@dataclass(kw_only=True, eq=False, repr=False)
class SemanticSettings(TreeSettings):
    step: Positive = 1.0
    step_rule: Literal["fixed", "uniform", "least_squares"] = "fixed"
    blend_rate: Chance = 0.0


def gsgp(
    rows: Rows, settings: SemanticSettings, rng: Rng, resume: Checkpoint | None
) -> Iterator[Generation]:
    parts, size = settings._primitives(rows), settings.population_size
    if resume:
        sums = resume.state
    else:
        sums = Sums.of(ramped(rng, parts, size, settings.initial_depth), np.ones((size, 1)))
    semantics = _Semantics(rows)
    errors = semantics.start(sums)
    for number in numbers(resume, settings.generations):
        best = int(errors.argmin())
        model = partial(sums.model, rows, best)
        yield Generation(number, errors[best], sums.mean_size(), model, sums)
        randoms = grow(rng, parts, 2 * size, settings.mutation_depth)
        births = _plan(rng, errors, Forest(*_differences(*randoms[:2]), parts.constants), settings)
        if settings.step_rule == "least_squares":
            births = births._replace(steps=births.steps * semantics.best_steps(births))
        sums, errors = sums.after(births), semantics.advance(births)


def _plan(rng: Rng, errors: Floats, terms: Forest, settings: SemanticSettings) -> Births:
    """Choose each child's parents and step. A child is blended or mutated; the elite is neither."""
    size = terms.n_trees
    mothers = fathers = tournament(rng, errors, size, settings.tournament_size)
    blend, steps = np.ones(size), np.ones(size)
    if settings.step_rule != "least_squares":
        steps *= settings.step * (uniforms(rng, size) if settings.step_rule == "uniform" else 1)
    if settings.blend_rate:
        blended = uniforms(rng, size) < settings.blend_rate
        fathers = tournament(rng, errors, size, settings.tournament_size)
        blend[blended], steps[blended] = uniforms(rng, size)[blended], 0.0
    for best in elite(errors, settings.elitism):
        mothers[0], blend[0], steps[0] = best, 1.0, 0.0
    return Births(mothers, fathers, blend, steps, terms)


class _Semantics:
    """The population's outputs. Children replace parents slab by slab, to halve the memory."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.slabs: dict[int, Floats] = {}

    def _terms(self, compiled: Program, slab: slice) -> Floats:
        return evaluate_rows(compiled, self.rows.columns, slab.start, slab.stop)

    def start(self, sums: Sums) -> Floats:
        both = program(sums.common), program(sums.terms)

        def outputs(slab: slice) -> Floats:
            self.slabs[slab.start] = sums.outputs(*(self._terms(part, slab) for part in both))
            return self.slabs[slab.start]

        return self.rows.rmse(outputs)

    def advance(self, births: Births) -> Floats:
        compiled = program(births.terms)

        def outputs(slab: slice) -> Floats:
            children = self._terms(compiled, slab)
            _add_parents(children, self.slabs[slab.start], *births[:4])
            self.slabs[slab.start] = children
            return children

        return self.rows.rmse(outputs)

    def best_steps(self, births: Births) -> Floats:
        """The step along each term that brings its mother nearest to the target."""
        compiled, rows = program(births.terms), self.rows

        def moments(slab: slice) -> Floats:
            terms = self._terms(compiled, slab)
            residuals = rows.target[slab] - self.slabs[slab.start][births.mothers]
            weighted = terms * rows.shares[slab]
            return np.array([list(map(dot, weighted, other)) for other in (residuals, terms)])

        with np.errstate(all="ignore"):
            first, *others = rows.map(moments, rows.slabs)
            steps = np.divide(*sum(others, first))
        return np.where(np.isfinite(steps), steps, 0.0)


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
        for i in range(len(own)):
            inherited = mother[i] if share == 1.0 else share * mother[i] + (1 - share) * father[i]
            own[i] = inherited + step * own[i] if step else inherited
