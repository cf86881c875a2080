"""The similarity paper's method: an optimiser, run on a genome and three objectives."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field, InstanceOf

from gpcore.energy.costs import FEMTO, Costs, load_costs, model_energy
from gpcore.energy.measure import measure_formula
from gpcore.energy.meters import best_meter
from gpcore.engine.compiled import Floats
from gpcore.engine.evaluator import evaluate
from gpcore.engine.forest import Forest
from gpcore.engine.rng import Rng
from gpcore.errors import InputError
from gpcore.model.model import Model
from gpcore.model.own_operators import operator_codes
from gpcore.pareto.duplicates import (
    SLOTS,
    Hashes,
    distinct_objectives,
    mutate_repeats,
    record,
    tabu_list,
    updated_archive,
)
from gpcore.pareto.genome import genome, mean_size
from gpcore.pareto.objectives import (
    BASELINE_LOSS,
    INFEASIBLE,
    evaluation,
    objectives,
    slope_and_intercept,
)
from gpcore.pareto.optimisers import answer, generations, start
from gpcore.pareto.optimisers.problem import Population, Problem, Settings, State
from gpcore.pickling import stored
from gpcore.search.evolver import Evolver, built_in
from gpcore.search.front import choose, front_table
from gpcore.search.generation import Checkpoint, Generation, generation_numbers
from gpcore.search.settings import Operators
from gpcore.search.training_set import TrainingSet

MANY_ROWS = 4096  # past this, formulas are shared among threads, and Ctrl-C is heard between them


@dataclass(kw_only=True, eq=False, repr=False)
class ParetoSettings(Settings):
    """Defaults are those of the similarity paper's section 4.1.3.

    Parameters
    ----------
    metric : {"pearson", "spearman", "rmse"}, default="pearson"
        The accuracy objective. The RMSE is taken after a least-squares slope and intercept.
    operators : sequence of str, default=("add", "sub", "mul", "exp", "div", "max", "min")
        The function set. docs/exports.md lists the operators.
    max_size : int, default=22
        The most nodes in a formula, without its slope and intercept.
    max_depth : int, default=4
        The greatest depth, at most 8. The root has depth 0.
    max_constants : int, default=3
        The most distinct constants.
    energy : {"table", "measured"}, default="table"
        Add up each node's cost from a table, or put every candidate under the meter.
    costs : str, path, Costs or None, default=None
        A cost table, from `gpcore calibrate` or written by hand. It may also price the columns.
        With None, the shipped one.
    duplicates : {"mutate", "keep"}, default="mutate"
        Mutate an offspring that repeats a formula until it is new, rank last one that repeats
        another's objectives, and return the front of all that were tried. With "keep" the
        optimisers are the textbook's, and copies of one small formula can fill the population.
    """

    metric: Literal["pearson", "spearman", "rmse"] = "pearson"
    operators: Operators = ("add", "sub", "mul", "exp", "div", "max", "min")
    max_size: Annotated[int, Field(ge=1, le=511)] = 22
    max_depth: Annotated[int, Field(ge=0, le=8)] = 4
    max_constants: Annotated[int, Field(ge=0, le=100)] = 3
    energy: Literal["table", "measured"] = "table"
    costs: str | InstanceOf[os.PathLike] | InstanceOf[Costs] | None = None
    duplicates: Literal["mutate", "keep"] = "mutate"


class Formulas:
    """The formulas that the settings allow on these rows, and their objectives."""

    def __init__(self, rows: TrainingSet, settings: ParetoSettings):
        self.rows, self.metric, self.costs = rows, settings.metric, load_costs(settings.costs)
        self.genome = genome(
            settings.operators, len(rows.columns), settings.max_constants, settings.max_depth
        )
        self.evaluation = evaluation(rows, self.genome, self.metric, self.costs, settings.max_size)
        self.meter = best_meter() if settings.energy == "measured" else None
        self._measured: dict[bytes, float] = {}

    def objectives(self, genes: Floats) -> Floats:
        """A formula at a time, on the rows' threads, and under the meter if there is one."""
        singles = np.split(genes, len(genes))
        values = np.vstack(self.rows.map(partial(objectives, self.evaluation), singles))
        if self.meter:
            for i in np.flatnonzero(values[:, 0] < INFEASIBLE):
                joules = self.energy(self.rows.model(self.genome.tree(genes[i])))[0]
                values[i, 2] = joules * FEMTO / self.evaluation.units[2]
        return values

    def energy(self, formula: Model) -> tuple[float, str]:
        """Joules per row, and their source. A meter cannot see what the columns cost to get."""
        if self.meter is None:
            return model_energy(formula, self.costs)
        tree = formula.forest
        shape = np.maximum(tree.codes, -1).tobytes()  # a constant costs the same at any value
        if shape not in self._measured:
            self._measured[shape] = measure_formula(tree, self.rows.columns, self.meter, 1).joules
        return self._measured[shape] + self.costs.of_inputs(formula), self.meter.source

    def losses(self, values: Floats) -> Floats:
        """The losses behind these objectives, capped at that of the target's mean."""
        return np.minimum(np.round(values[..., 0] * self.evaluation.units[0], 12), BASELINE_LOSS)

    def score(self, loss: float) -> float:
        """The RMSE or the correlation that has this loss."""
        if self.metric == "rmse":
            return loss * self.evaluation.target.deviation
        return round(1 - loss, 12)

    def model(self, tree: Forest | None) -> Model:
        """The tree scaled to the target or, without one, the target's mean."""
        if tree is None:
            return self.rows.model(Forest.from_postfix([[self.rows.target_mean]]))
        outputs = evaluate(tree, self.rows.columns)[0]
        return self.rows.model(tree, *slope_and_intercept(self.rows, outputs, self.metric))

    def front(self, trees: list[Forest], losses: Any) -> pd.DataFrame:
        """Size, energy, score and `formula` are those of the tree, without slope and intercept."""
        models = [self.model(tree) for tree in trees] or [self.model(None)]
        bare = [model.terms[0][1] for model in models]
        return front_table(
            models,
            [self.score(loss) for loss in losses] or [self.score(BASELINE_LOSS)],
            [formula.size for formula in bare],
            self.metric,
            list(map(self.energy, bare)),
            formula=list(map(str, bare)),
        )

    def decoded_front(self, front: Population) -> pd.DataFrame:
        """`front` for those members that do better than the target's mean."""
        genes, values = front
        useful = (losses := self.losses(values)) < BASELINE_LOSS
        return self.front([self.genome.tree(row) for row in genes[useful]], losses[useful])


class FormulaProblem(Problem):
    """What the optimiser is given: the formulas' objectives, with duplicates eliminated."""

    is_normalised = True

    def __init__(self, formulas: Formulas, settings: ParetoSettings, rng: Rng):
        n_genes = formulas.genome.n_genes
        super().__init__(formulas.objectives, np.zeros(n_genes), np.ones(n_genes))
        self.allows_duplicates = settings.duplicates == "keep"
        seen = np.zeros(0 if self.allows_duplicates else SLOTS, np.uint32)
        self.tabu = tabu_list(formulas.evaluation, rng, seen, settings.population_size)
        self._needs_python = bool(formulas.meter) or len(formulas.rows) > MANY_ROWS

    def evaluate(self, genes: Floats) -> Floats:
        """The objectives. A row of genes that repeats a formula is first mutated, in place."""
        if not self._needs_python:
            return distinct_objectives(self.tabu, genes)
        mutate_repeats(self.tabu, genes)
        values = self.function(genes)
        record(self.tabu, genes, values)
        return values

    def run(self, step: Any, *arguments: Any) -> Any:
        """A generation is one compiled call for every optimiser, so their times can be compared."""
        return super().run(step, *arguments) if self._needs_python else step(self.tabu, *arguments)


@stored("pareto progress")
class Progress(NamedTuple):
    """An optimiser's state, and the settings without which it cannot be read."""

    state: State
    genome: tuple[Any, ...]  # the operators, the depth and the number of constants
    optimiser: tuple[str, int]  # its name and population size
    archive: Population | None = None  # the front of all that were tried, or None as in textbooks
    seen: Hashes | None = None  # the tabu list's hashes, which the run goes on to fill in place

    @property
    def front(self) -> Population:
        return self.archive or answer(self.state)


class ParetoGP(Evolver, ParetoSettings):
    """Symbolic regression for three objectives at once: accuracy, size and energy.

    Attributes
    ----------
    front_ : DataFrame
        A row per non-dominated formula. `size`, `energy` and `score` are those of the bare
        `formula`; `model` adds the slope and intercept that fit it to the target.
    model_ : Model
        The front's most accurate model. `gpcore.choose` picks another.

    Examples
    --------
    >>> import gpcore
    >>> X, y = gpcore.datasets.load("mc30")
    >>> search = gpcore.ParetoGP(random_state=0).fit(X, y)
    >>> print(search.front_["formula"].iloc[0])  # the smallest
    lin
    """

    @built_in
    def search(
        self, rows: TrainingSet, rng: Rng, resume: Checkpoint | None
    ) -> Iterator[Generation]:
        self._formulas = Formulas(rows, self)
        return pareto_gp(self._formulas, self, rng, resume)

    def _finish(self, generation: Generation, rows: TrainingSet) -> None:
        self.front_ = self._formulas.decoded_front(generation.state.front)
        self.model_ = choose(self.front_)
        del self._formulas  # it holds the training rows

    def _n_generations(self) -> int:
        return self._last_generation()

    def _upgrade(self) -> None:
        # Format 1 had no such setting, and its searches must carry on as they began.
        self.__dict__.setdefault("duplicates", "keep")
        super()._upgrade()


def pareto_gp(
    formulas: Formulas, settings: ParetoSettings, rng: Rng, resume: Checkpoint | None
) -> Iterator[Generation]:
    """Run the optimiser, and report the most accurate formula on each generation's front."""
    problem = FormulaProblem(formulas, settings, rng)
    progress = _starting_point(problem, settings, rng, resume.state if resume else None)
    states = generations(problem, settings, rng, progress.state)
    archive, best = progress.archive, None
    front: Population | None = None
    for number in generation_numbers(resume, settings._last_generation()):
        state = next(states)
        if archive is not None:
            archive = updated_archive(archive, problem.tabu)
        before, front = front, archive or state.archive or state.population
        if best is None or front is not before:
            best = _most_accurate(formulas, front, best)
        progress = Progress(state, progress.genome, progress.optimiser, archive, progress.seen)
        notes = {"evaluations": (number + 1) * settings.population_size, "score": best.score}
        size = mean_size(formulas.genome, state.population.genes)
        yield Generation(number, best.rmse, size, partial(getattr, best, "model"), progress, notes)


def _starting_point(
    problem: FormulaProblem, settings: ParetoSettings, rng: Rng, last: Progress | None
) -> Progress:
    """Where the last fit ended, if it can be carried on. Otherwise, a new population."""
    layout = (operator_codes(settings.operators), settings.max_depth, settings.max_constants)
    optimiser, seeds = (settings.optimiser, settings.population_size), None
    seen = None if problem.allows_duplicates else problem.tabu.seen
    if last:
        if last.genome != layout:
            raise InputError("A warm start cannot change operators, max_depth or max_constants.")
        genes, values = last.front
        same_search = last.optimiser == optimiser and (last.seen is None) == (seen is None)
        if same_search and np.array_equal(problem.function(genes), values):
            if last.seen is not None:
                problem.tabu.seen[:] = last.seen
            return last._replace(seen=seen)
        # The rows or the search have changed, so the old front only seeds the new population.
        seeds = genes[values[:, 0].argsort(kind="stable")]
    state = start(problem, settings, rng, seeds)
    empty = Population(state.population.genes[:0], state.population.values[:0])
    return Progress(state, layout, optimiser, None if seen is None else empty, seen)


class _MostAccurate(NamedTuple):
    objectives: bytes
    model: Model
    rmse: float
    score: float


def _most_accurate(
    formulas: Formulas, front: Population, last: _MostAccurate | None
) -> _MostAccurate:
    """The front's most accurate formula. It seldom changes, and then `last` is returned."""
    genes, values = front
    best = np.lexsort(values.T[::-1])[0]
    if last and last.objectives == values[best].tobytes():
        return last
    loss = float(formulas.losses(values[best]))
    model = formulas.model(formulas.genome.tree(genes[best]) if loss < BASELINE_LOSS else None)
    rmse = formulas.rows.errors(model.tree)[0]
    return _MostAccurate(values[best].tobytes(), model, rmse, formulas.score(loss))
