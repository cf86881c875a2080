"""The kinds of value that settings take, and the settings that all tree searches share.

The annotations are the checks: estimators and parameter files are validated against them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, Field, FiniteFloat

from gpcore.errors import InputError
from gpcore.expression.operators import ARITHMETIC, operator_codes
from gpcore.expression.variation import DEEPEST_RANDOM, Primitives, primitives
from gpcore.methods.rows import Rows


def _known_operators(names: Sequence[str]) -> Sequence[str]:
    operator_codes(names)
    return names


Count = Annotated[int, Field(ge=1, le=10**7)]
CountOrZero = Annotated[int, Field(ge=0, le=10**9)]
Chance = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[FiniteFloat, Field(gt=0)]
DeltaK = Annotated[float, Field(ge=0, lt=0.5)]
Depth = Annotated[int, Field(ge=1, le=DEEPEST_RANDOM)]
Operators = Annotated[Sequence[str], Field(min_length=1), AfterValidator(_known_operators)]


@dataclass(kw_only=True, eq=False, repr=False)
class TreeSettings:
    """Defaults are those of the alignment paper's section 4.1."""

    population_size: Annotated[int, Field(ge=2, le=10**6)] = 100
    generations: CountOrZero = 200
    tournament_size: Annotated[int, Field(ge=1, le=10**4)] = 5
    elitism: bool = True
    operators: Operators = ARITHMETIC
    constants: Sequence[FiniteFloat] = (-1.0, -0.75, -0.5, -0.25, 0.25, 0.5, 0.75, 1.0)
    initial_depth: Depth = 6
    mutation_depth: Depth = 6
    max_depth: Annotated[int, Field(ge=1, le=100)] = 17
    rescale_target: bool = True

    def _check(self) -> None:
        """Refuse values that are each allowed, but not together."""
        if self.initial_depth > self.max_depth:
            raise InputError(
                f"initial_depth ({self.initial_depth}) cannot exceed max_depth ({self.max_depth})."
            )

    def _primitives(self, rows: Rows) -> Primitives:
        return primitives(self.operators, len(rows.columns), self.constants)

    def _n_children(self) -> int:
        return self.population_size - self.elitism
