"""What an optimiser is given and what it yields. Every optimiser searches the unit cube."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numba
import numpy as np
from numba.extending import typeof_impl
from numpy.typing import ArrayLike
from pydantic import Field

from gpcore.compiled import Floats
from gpcore.errors import InputError
from gpcore.expression.chance import Rng
from gpcore.methods.settings import Chance

Evaluate = Callable[[Any, Floats], Floats]  # (task, a row of genes each) -> a row of values each


class Population(NamedTuple):
    genes: Floats  # a row per member, in [0, 1]
    values: Floats  # a row of objectives per member, all minimised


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
    """Defaults are those of the similarity paper's section 4.1.3, which gives no budget."""

    optimiser: str = "nsga2"
    population_size: Annotated[int, Field(ge=4, le=1000)] = 25
    evaluations: Annotated[int, Field(ge=1, le=10**10)] = 7500
    crossover_rate: Chance = 0.70
    mutation_rate: Chance = 0.15

    def _rates(self) -> Rates:
        return Rates(float(self.crossover_rate), float(self.mutation_rate))

    def _last_generation(self) -> int:
        return max(self.evaluations // self.population_size - 1, 0)


class Problem:
    """Minimise `function`, which maps a row per point in the box to a row of objectives each."""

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
        values = np.array(self.function(self.points(genes)), float, order="C")
        if values.ndim != 2 or len(values) != len(genes) or values.shape[1] < 2:
            raise InputError(
                f"The function must return a row of two or more objectives per point, but gave "
                f"shape {values.shape} for {len(genes)} points."
            )
        if not np.isfinite(values).all():
            raise InputError("The function returned NaN or infinity. Use a large finite penalty.")
        return values

    def run(self, step: Any, *arguments: Any) -> Any:
        """One generation. The step's outer loop stays in Python, to be able to call `function`."""
        return step.py_func(lambda _, genes: self.evaluate(genes), None, *arguments)

    def repeat(self, step: Any, rng: Rng, state: State, rates: Rates) -> Iterator[State]:
        """The states of an optimiser that remembers nothing but its population."""
        while True:
            yield state
            state = State(self.run(step, rng, state.population, rates))


class _Address(numba.types.CompileResultWAP):
    """A compiled function as an argument. It keeps its type, which numba asks for at every call."""

    def __init__(self, compiled: Any):
        super().__init__(compiled)
        self.type = numba.types.FunctionType(compiled.signature)


typeof_impl.register(_Address, lambda address, _: address.type)


class CompiledProblem(Problem):
    """A problem whose function is an `addressable` kernel of (task, genes).

    A generation is then one compiled call, whether its children come together or one by one, so
    the optimisers' times can be compared. A step is given only the function's address and type,
    which lets numba cache it apart from the function.
    """

    def __init__(self, function: Any, task: Any, n_genes: int):
        super().__init__(lambda genes: function(task, genes), np.zeros(n_genes), np.ones(n_genes))
        types = (numba.typeof(task), numba.float64[:, ::1])
        function.compile(types)
        self._task, self._address = task, _Address(function.overloads[types])

    def run(self, step: Any, *arguments: Any) -> Any:
        return step(self._address, self._task, *arguments)
