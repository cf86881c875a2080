"""What an optimiser is given and what it yields. Every optimiser searches the unit cube."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from gpcore.engine.compiled import Floats
from gpcore.engine.rng import Rng
from gpcore.errors import InputError
from gpcore.pickling import stored
from gpcore.search.dominance import non_dominated
from gpcore.search.settings import Probability


@stored("pareto population")
class Population(NamedTuple):
    genes: Floats  # a row per member, in [0, 1]
    values: Floats  # a row of objectives per member, all minimised


@stored("optimiser state")
class State(NamedTuple):
    """A generation. It is never changed once yielded, so a search can carry on from it."""

    population: Population
    archive: Population | None = None  # the answer, for optimisers that keep it apart
    memory: Any = None  # whatever else the optimiser carries along


class Rates(NamedTuple):
    crossover: float  # SBX's chance per pair, and differential evolution's per gene
    mutation: float  # polynomial mutation's chance per gene


@dataclass(kw_only=True, eq=False, repr=False)
class Settings:
    """Defaults are those of the similarity paper's section 4.1.3, which gives no budget.

    Parameters
    ----------
    optimiser : str, default="nsga2"
        One of those in docs/similarity.md.
    population_size : int, default=25
        Members of the population, and of any archive.
    evaluations : int, default=7500
        The budget. It is rounded down to whole generations.
    crossover_rate : float, default=0.7
        SBX's probability per pair, and differential evolution's per gene.
    mutation_rate : float, default=0.15
        Polynomial mutation's probability per gene, where the optimiser has it.
    """

    optimiser: str = "nsga2"
    population_size: Annotated[int, Field(ge=4, le=1000)] = 25
    evaluations: Annotated[int, Field(ge=1, le=10**10)] = 7500
    crossover_rate: Probability = 0.70
    mutation_rate: Probability = 0.15

    def _rates(self) -> Rates:
        return Rates(float(self.crossover_rate), float(self.mutation_rate))

    def _last_generation(self) -> int:
        return max(self.evaluations // self.population_size - 1, 0)


class Problem:
    """Minimise `function`, which maps a row per point in the box to a row of objectives each."""

    allows_duplicates = True  # whether a point that was tried before may be tried again
    is_normalised = False  # whether the objectives are known to span about 0 to 1

    def __init__(self, function: Callable[[Floats], Any], lower: ArrayLike, upper: ArrayLike):
        self.function = function
        self.lower, self.upper = np.asarray(lower, float), np.asarray(upper, float)
        if self.lower.ndim != 1 or self.lower.shape != self.upper.shape or not self.lower.size:
            raise InputError("lower and upper must each list one bound per variable.")
        if not (np.isfinite([self.lower, self.upper]).all() and (self.lower <= self.upper).all()):
            raise InputError("Bounds must be finite, and no lower bound may exceed its upper one.")

    def points(self, genes: Floats) -> Floats:
        """Where in the box these genes lie."""
        return np.minimum(self.lower + genes * (self.upper - self.lower), self.upper)

    def evaluate(self, genes: Floats) -> Floats:
        """A row of objectives for each row of genes."""
        values = np.array(self.function(self.points(genes)), float, order="C")
        if values.ndim != 2 or len(values) != len(genes) or values.shape[1] < 2:
            raise InputError(
                f"The function must return a row of two or more objectives per point, but gave "
                f"shape {values.shape} for {len(genes)} points."
            )
        if not np.isfinite(values).all():
            raise InputError("The function returned NaN or infinity. Use a large finite penalty.")
        return values

    def normalisation(self, values: Floats) -> tuple[Floats, Floats]:
        """Each objective's origin and scale, for the optimisers that compare one with another.

        They are the least value and the range over the non-dominated rows, so neither the units nor
        a large penalty can matter. Where those rows all agree, the range is that of every row.
        """
        if self.is_normalised:
            return np.zeros(values.shape[1]), np.ones(values.shape[1])
        front = values[non_dominated(values)]
        scale = np.where(np.ptp(front, axis=0), np.ptp(front, axis=0), np.ptp(values, axis=0))
        return front.min(axis=0), np.where(scale, scale, 1.0)

    def run(self, step: Any, *arguments: Any) -> Any:
        """One generation. `step` is a kernel, run here as Python so that it can call `function`."""
        return step.py_func(self, *arguments)

    def repeat(self, step: Any, rng: Rng, state: State, rates: Rates) -> Iterator[State]:
        """The states of an optimiser that remembers nothing but its population."""
        while True:
            yield state
            state = State(self.run(step, rng, state.population, rates))
