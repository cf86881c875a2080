"""The similarity paper's method: an optimiser, run on a genome and three objectives."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field, InstanceOf

from gpcore.compiled import Floats, kernel
from gpcore.energy.costs import FEMTO, Costs, load_costs
from gpcore.energy.measure import measure_formula
from gpcore.energy.meters import best_meter
from gpcore.errors import InputError
from gpcore.expression.chance import Rng
from gpcore.expression.evaluator import evaluate
from gpcore.expression.forest import Forest, plant
from gpcore.expression.model import Model
from gpcore.expression.reductions import dot
from gpcore.methods.generation import Checkpoint, Generation, numbers
from gpcore.methods.rows import Rows
from gpcore.methods.settings import Operators
from gpcore.pareto.accuracy import USELESS, line
from gpcore.pareto.front import front_table
from gpcore.pareto.genome import Genome, decode, genome
from gpcore.pareto.objectives import INFEASIBLE, objectives, task
from gpcore.pareto.optimisers import answer, generations, start
from gpcore.pareto.optimisers.problem import CompiledProblem, Problem, Settings, State

MANY_ROWS = 4096  # past this, formulas are shared among threads, and Ctrl-C is heard between them


@dataclass(kw_only=True, eq=False, repr=False)
class ParetoSettings(Settings):
    metric: Literal["pearson", "spearman", "rmse"] = "pearson"
    operators: Operators = ("add", "sub", "mul", "exp", "div", "max", "min")
    max_size: Annotated[int, Field(ge=1, le=511)] = 22
    max_depth: Annotated[int, Field(ge=0, le=8)] = 4
    max_constants: Annotated[int, Field(ge=0, le=100)] = 3
    energy: Literal["table", "measured"] = "table"
    costs: str | InstanceOf[os.PathLike] | InstanceOf[Costs] | None = None


class Formulas:
    """The formulas that the settings allow on these rows, and what each of them is worth."""

    def __init__(self, rows: Rows, settings: ParetoSettings):
        self.rows, self.metric, self.costs = rows, settings.metric, load_costs(settings.costs)
        self.genome = genome(
            settings.operators, len(rows.columns), settings.max_constants, settings.max_depth
        )
        self.task = task(rows, self.genome, self.metric, self.costs, settings.max_size)
        self._meter = best_meter() if settings.energy == "measured" else None
        self._measured: dict[bytes, float] = {}

    def problem(self) -> Problem:
        n_genes = self.genome.n_genes
        if self._meter or len(self.rows) > MANY_ROWS:
            return Problem(self._one_by_one, np.zeros(n_genes), np.ones(n_genes))
        return CompiledProblem(objectives, self.task, n_genes)

    def _one_by_one(self, genes: Floats) -> Floats:
        singles = np.split(genes, len(genes))
        values = np.vstack(self.rows.map(partial(objectives, self.task), singles))
        for i in np.flatnonzero(values[:, 0] < INFEASIBLE) if self._meter else ():
            values[i, 2] = self.energy(self.genome.tree(genes[i]))[0] * FEMTO / self.task.units[2]
        return values

    def energy(self, tree: Forest) -> tuple[float, str]:
        if self._meter is None:
            return self.costs.of(tree.codes), self.costs.source
        shape = np.maximum(tree.codes, -1).tobytes()  # a constant costs the same at any value
        if shape not in self._measured:
            self._measured[shape] = measure_formula(tree, self.rows.columns, self._meter, 1).joules
        return self._measured[shape], self._meter.source

    def losses(self, values: Floats) -> Floats:
        """The losses behind these objectives. None counts as worse than the target's mean."""
        return np.minimum(np.round(values[..., 0] * self.task.units[0], 12), USELESS)

    def score(self, loss: float) -> float:
        return loss * self.task.target.deviation if self.metric == "rmse" else round(1 - loss, 12)

    def model(self, tree: Forest | None) -> Model:
        """The tree scaled to the target or, without one, the target's mean."""
        if tree is None:
            return self.rows.model(plant([[dot(self.rows.target, self.rows.shares)]]))
        slope, intercept = line(self.rows, evaluate(tree, self.rows.columns)[0], self.metric)
        return self.rows.model(tree, slope, intercept)

    def front(self, trees: list[Forest], losses: Any) -> pd.DataFrame:
        """Size, energy, score and `formula` are those of the tree, without slope and intercept."""
        models = [self.model(tree) for tree in trees] or [self.model(None)]
        bare = [model.terms[0][1] for model in models]
        return front_table(
            models,
            [self.score(loss) for loss in losses] or [self.score(USELESS)],
            [formula.size for formula in bare],
            self.metric,
            [self.energy(formula.forest) for formula in bare],
            formula=list(map(str, bare)),
        )

    def found(self, state: State) -> pd.DataFrame:
        genes, values = answer(state)
        useful = (losses := self.losses(values)) < USELESS
        return self.front([self.genome.tree(row) for row in genes[useful]], losses[useful])


class Progress(NamedTuple):
    """An optimiser's state, and the settings without which it cannot be read."""

    state: State
    genome: tuple[Any, ...]
    optimiser: tuple[str, int]


def pareto_gp(
    formulas: Formulas, settings: ParetoSettings, rng: Rng, resume: Checkpoint | None
) -> Iterator[Generation]:
    problem, rows = formulas.problem(), formulas.rows
    layout = (formulas.genome.operators.tolist(), settings.max_depth, settings.max_constants)
    optimiser, state = (settings.optimiser, settings.population_size), None
    if resume:
        state = resume.state.state
        if resume.state.genome != layout:
            raise InputError("A warm start cannot change operators, max_depth or max_constants.")
        genes, values = answer(state)
        same_optimiser = resume.state.optimiser == optimiser
        if not (same_optimiser and np.array_equal(problem.evaluate(genes), values)):
            state = start(problem, settings, rng, genes[values[:, 0].argsort(kind="stable")])
    leader, states = b"", generations(problem, settings, rng, state)
    for number, state in zip(numbers(resume, settings._last_generation()), states, strict=False):
        genes, values = state.archive or state.population
        best = np.lexsort(values.T[::-1])[0]
        if values[best].tobytes() != leader:  # the most accurate formula seldom changes
            leader, loss = values[best].tobytes(), float(formulas.losses(values[best]))
            model = formulas.model(formulas.genome.tree(genes[best]) if loss < USELESS else None)
            error, score = rows.errors(model.tree)[0], formulas.score(loss)
        notes = {"evaluations": (number + 1) * settings.population_size, "score": score}
        mean_size = _mean_size(formulas.genome, state.population.genes)
        progress = Progress(state, layout, optimiser)
        yield Generation(number, error, mean_size, partial(_same, model), progress, notes)


def _same(model: Model) -> Model:
    return model


@kernel
def _mean_size(genome: Genome, genes: Floats) -> float:
    total = 0
    for i in range(len(genes)):
        total += len(decode(genome, genes[i])[0])
    return total / len(genes)
