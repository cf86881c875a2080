"""The one kind of result that every method gives."""

import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpcore.compiled import Floats, Ints
from gpcore.expression.assembly import assemble
from gpcore.expression.evaluator import evaluate
from gpcore.expression.forest import Forest, Node, plant
from gpcore.expression.latex import latex_name, to_latex, to_lines
from gpcore.expression.operators import FIRST_VARIABLE
from gpcore.expression.outline import outline
from gpcore.expression.python_source import to_python
from gpcore.expression.schema import Schema
from gpcore.expression.simplification import simpler_forms
from gpcore.expression.text import to_text

_SHOWN = 41  # nodes that can be read at a glance


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A weighted sum of expressions plus an intercept, clipped to `bounds` if it has any.

    Predictions, the size and every export come from the same `tree`, so they cannot disagree.
    """

    forest: Forest
    weights: Floats
    schema: Schema
    intercept: float = 0.0
    bounds: tuple[float, float] | None = None
    members: tuple["Model", ...] = ()  # an ensemble's; term i is member i's whole tree

    @cached_property
    def tree(self) -> Forest:
        """The whole formula as one tree."""
        numbers = np.array([self.intercept, *(self.bounds or ())], float)
        codes, constants = assemble(*self.forest, np.ascontiguousarray(self.weights), numbers)
        return Forest(codes, np.array([0, len(codes)]), constants)

    @property
    def size(self) -> int:
        """The number of nodes in the formula as it is printed."""
        return len(self.tree.codes)

    @property
    def terms(self) -> list[tuple[float, "Model"]]:
        """Each weight, with the expression that it multiplies."""
        return [
            (float(weight), Model(self.forest.take([i]), np.ones(1), self.schema))
            for i, weight in enumerate(self.weights)
        ]

    @cached_property
    def used(self) -> Ints:
        """The indices of the schema's variables that the formula reads."""
        codes = self.forest.codes
        return np.unique(codes[codes >= FIRST_VARIABLE]).astype(np.int64) - FIRST_VARIABLE

    def predict(self, X: Any) -> Floats:
        """A prediction per row. A DataFrame's columns are matched by name, an array's by order."""
        return evaluate(self.tree, self.schema.encode(X, self.used))[0]

    def simplify(self) -> "Model":
        """A model that is no larger, and predicts the same up to rounding."""
        nodes = replace(self, bounds=None).tree.nodes()
        forms = [
            Model(plant(terms), np.array(weights, float), self.schema, intercept, self.bounds)
            for terms, weights, intercept in simpler_forms(nodes)
        ]
        return min([self, *forms], key=lambda model: model.size)

    def to_latex(self, digits: int | None = None) -> str:
        """LaTeX for math mode. Constants are exact, unless rounded to so many `digits`."""
        return to_latex(self.tree.nodes(), list(map(latex_name, self.schema.variables)), digits)

    def to_python(self) -> str:
        """The source of a module with `predict(X)`, which needs only NumPy."""
        return to_python(self.tree.nodes(), self.schema)

    def to_sympy(self, protected: bool = True) -> Any:
        """A SymPy expression, in which a protected operator is a function such as `gp_div`.

        `protected=False` gives the textbook operators, for algebra. They differ from the model
        wherever a protection applies.
        """
        from gpcore.expression.symbolic import to_sympy

        return to_sympy(self.tree.nodes(), self.schema, protected)

    def draw(self, ax: Any = None, *, limit: int = 63, marked: Collection[int] = ()) -> Any:
        """A matplotlib figure of the tree's top `limit` nodes, with constants to four digits.

        `marked` holds the places, in postfix order, of nodes to highlight.
        """
        from gpcore.expression.drawing import draw

        return draw(self._outline(limit), [*self.schema.names, "…"], ax, marked)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON file for `gpcore.load`. If that fails, an earlier file is left as it was."""
        from gpcore.expression.model_file import save

        save(self, path)

    def __str__(self) -> str:
        """The whole formula, exactly. `gpcore.parse` reads it back."""
        return to_text(self.tree.nodes(), self.schema.names)

    def __repr__(self) -> str:
        top = to_text(self._outline(_SHOWN), [*self.schema.names, "…"])
        return f"<Model of size {self.size:,}: {top}>"

    def _repr_latex_(self) -> str:
        nodes, names = self._outline(_SHOWN), [*map(latex_name, self.schema.variables), r"\cdots"]
        top, *parts = to_lines(nodes, names, digits=4)
        notes = [f"top of {self.size:,} nodes"] * (self.size > _SHOWN)
        notes += ["rounded"] * (to_latex(nodes, names, digits=4) != to_latex(nodes, names))
        top += rf" \quad \text{{({', '.join(notes)})}}" if notes else ""
        if parts:
            top = r"\begin{aligned} &" + r" \\ &".join([top, *parts]) + r" \end{aligned}"
        return rf"$\displaystyle {top}$"

    def _outline(self, limit: int) -> list[Node]:
        """The top of the tree. The variable after the schema's last stands for the rest."""
        return outline(self.tree.nodes(), limit, FIRST_VARIABLE + len(self.schema.variables))
