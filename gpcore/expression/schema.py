"""How the columns of a table become the numbers that a formula reads."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpcore.compiled import Floats


@dataclass(frozen=True)
class Schema:
    """The columns of the training table, and the variables made from them."""

    columns: tuple[str, ...]

    @classmethod
    def positional(cls, count: int) -> "Schema":
        """Plain numeric columns named x0, x1, ..."""
        return cls(tuple(f"x{j}" for j in range(count)))

    @classmethod
    def learn(cls, X: Any) -> "Schema":
        """The schema of a DataFrame or a 2-D array."""
        if hasattr(X, "columns"):
            return cls(tuple(map(str, X.columns)))
        return cls.positional(X.shape[1])

    @property
    def names(self) -> list[str]:
        """Variable j as a formula prints it."""
        return list(self.columns)

    def encode(self, X: Any, used: Any = None) -> Floats:
        """A C-contiguous float row per variable. Only the variables in `used` need be present."""
        return np.ascontiguousarray(np.asarray(X, float).T)
