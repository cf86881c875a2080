"""The one kind of result that every method gives."""

import dataclasses
import os
import warnings
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from gpcore.docstrings import hide_annotations
from gpcore.engine.compiled import Floats, Ints
from gpcore.engine.evaluator import evaluate
from gpcore.engine.forest import Forest, Node, expanded, is_own
from gpcore.engine.operators import ADD, CLIP, FIRST_VARIABLE, MUL, SUB
from gpcore.errors import ClippingWarning, InputError
from gpcore.model import model_file
from gpcore.model.latex import to_latex
from gpcore.model.own_operators import with_definitions
from gpcore.model.parser import names_classes, read_formula
from gpcore.model.readable import Readable, describe
from gpcore.model.schema import Schema
from gpcore.model.simplification import simpler_forms
from gpcore.model.text import outline, to_text
from gpcore.model.unread_levels import without_unread_levels
from gpcore.model.variable import Label
from gpcore.pickling import FORMAT_KEY, from_plain, stored

_SHOWN = 41  # nodes that can be read at a glance


class Exports:
    """How a model of numbers or of classes leaves the process: as code, or in a pickle."""

    def __getstate__(self: Any) -> dict[str, Any]:
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return without_unread_levels(fields, [self])

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(from_plain(state) if FORMAT_KEY in state else state)

    def to_python(self: Any) -> str:
        """The source of a module with `predict(X)`, which needs only NumPy."""
        from gpcore.discover import export

        return export.to_python(self)

    def to_c(self: Any, *, name: str = "predict") -> str:
        """C99 source of a function with an argument per column used. See docs/exports.md.

        `name` renames the function.
        """
        from gpcore.discover import export

        return export.to_c(self, name=name)

    def to_sql(
        self: Any,
        *,
        table: str | None = None,
        subquery: bool | None = None,
        probability: Label | None = None,
    ) -> str:
        """An expression over the table's columns, for SQLite and DuckDB. See docs/exports.md.

        `table` qualifies each column. `subquery` says whether to name repeated parts in one.
        A classifier gives the class, or else the `probability` of the class that is named.
        """
        from gpcore.discover import export

        return export.to_sql(self, table=table, subquery=subquery, probability=probability)

    def to_excel(
        self: Any,
        *,
        columns: Sequence[str] | None = None,
        row: int = 2,
        split_at: str | None = None,
        probability: Label | None = None,
    ) -> str:
        """A spreadsheet cell's formula. See docs/exports.md.

        It is for `row` of a sheet whose headers from column A are `columns`, by default the
        model's. `split_at="H"` spreads it over cells from that column on, separated by tabs.
        A classifier gives the class, or else the `probability` of the class that is named.
        """
        from gpcore.discover import export

        return export.to_excel(
            self, columns=columns, row=row, split_at=split_at, probability=probability
        )


@stored("model")
@dataclass(frozen=True, eq=False, repr=False)
class Model(Exports):
    """A weighted sum of expressions plus an intercept, clipped to `bounds` if it has any.

    Predictions, the size and every export come from the same `tree`, so they cannot disagree.
    A model comes from an estimator's `model_`, from `gpcore.parse` or from `gpcore.load`.

    Parameters
    ----------
    forest : Forest
        The expressions.
    weights : ndarray
        A weight for each expression.
    schema : Schema
        How a table's columns become the variables that the expressions read.
    intercept : float, default=0.0
        Added to the sum.
    bounds : (float, float) or None, default=None
        The least and the greatest prediction.
    members : tuple of Model, default=()
        An ensemble's members. Expression i is then member i's whole tree.

    Examples
    --------
    >>> import gpcore
    >>> model = gpcore.parse("x0 * x1 + 2 * 3")
    >>> model.predict([[1, 2], [3, 4]])
    array([ 8., 18.])
    >>> print(model.simplify())
    x0 * x1 + 6
    """

    forest: Forest
    weights: Floats
    schema: Schema
    intercept: float = 0.0
    bounds: tuple[float, float] | None = None
    members: tuple["Model", ...] = ()

    @cached_property
    def tree(self) -> Forest:
        """The whole formula as one tree: `clip(w0 * t0 ± w1 * t1 ... ± intercept, low, high)`.

        A weight of 1 and an intercept of 0 are left out.
        """
        codes, offsets, constants = self.forest
        terms = [codes[start:stop] for start, stop in pairwise(offsets.tolist())]
        pool = constants.tolist()
        pieces: list[Any] = []
        for i, number in enumerate([*self.weights.tolist(), self.intercept]):
            pool.append(abs(number) if i else number)
            if i < len(terms):
                pieces += [terms[i]] if pool[-1] == 1 else [[-len(pool)], terms[i], [MUL]]
            elif number or not terms:
                pieces.append([-len(pool)])
            else:
                continue
            if i:
                pieces.append([SUB if number < 0 else ADD])
        if self.bounds:
            pool += self.bounds
            pieces.append([1 - len(pool), -len(pool), CLIP])
        whole = np.concatenate(pieces, dtype=np.int32)
        return Forest(whole, np.array([0, len(whole)]), np.array(pool, float))

    @property
    def size(self) -> int:
        """The number of nodes in the formula as it is printed, with each constant of a lookup."""
        codes, size = self.tree.codes, len(self.tree.codes)
        for j in self.used.tolist():
            if lookup := self.schema.variables[j].lookup:
                size += len(lookup.levels) * int((codes == FIRST_VARIABLE + j).sum())
        return size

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
        return np.flatnonzero(np.bincount(codes[codes >= FIRST_VARIABLE] - FIRST_VARIABLE))

    def predict(self, X: Any) -> Floats:
        """A prediction per row. A DataFrame's columns are matched by name, an array's by order."""
        return evaluate(self.tree, self.schema.encode(X, self.used))[0]

    def simplify(self) -> "Model":
        """A model that is no larger, and predicts the same up to rounding."""
        nodes = replace(self, bounds=None).tree.nodes()
        forms = []
        for terms, weights, intercept in simpler_forms(nodes):
            forest = Forest.from_postfix(terms)
            forms.append(Model(forest, np.array(weights), self.schema, intercept, self.bounds))
        return min([self, *forms], key=lambda model: model.size)

    def expanded(self) -> "Model":
        """The same model, in built-in operators only. It predicts the same to the last bit."""
        if not any(map(is_own, np.unique(self.forest.codes).tolist())):
            return self
        forest = Forest.from_postfix(map(expanded, self.forest.trees()))
        return replace(self, forest=forest, members=tuple(m.expanded() for m in self.members))

    def readable(self, X: Any = None, digits: int | None = None) -> Readable:
        """The model for a reader, to print or to show in a notebook: a term a line, rounded.

        Given some rows X, the largest effect comes first, and numbers keep the digits that matter
        to those rows' predictions. `digits` rounds every number to so many instead.
        """
        return describe(self, X, digits)

    def to_latex(self, digits: int | None = None) -> str:
        """LaTeX for math mode. Constants are exact, unless rounded to so many `digits`.

        Names in Latin and Greek letters compile with pdfLaTeX. Other scripts need XeLaTeX.
        """
        (formula,), definitions = to_latex([self.tree.nodes()], self.schema.variables, digits)
        return formula + definitions

    def to_sympy(self, protected: bool = True) -> Any:
        """A SymPy expression, in which a protected operator is a function such as `gp_div`.

        `protected=False` gives the textbook operators, for algebra. They differ from the model
        wherever a protection applies. The symbols are then real: take them from `free_symbols`,
        or write `Symbol("x", real=True)`. A column that is named like a function in the expression,
        such as `exp`, is a `Dummy` of that name, or it would hide the function from `lambdify`.
        """
        from gpcore.model.symbolic import to_sympy

        return to_sympy([self.expanded().tree.nodes()], self.schema, protected)[0]

    def draw(self, ax: Any = None, *, limit: int = 63, marked: Collection[int] = ()) -> Any:
        """A matplotlib figure of the tree's top `limit` nodes, with constants to four digits.

        `marked` holds the places, in postfix order, of nodes to highlight.
        """
        from gpcore.model.drawing import draw

        names = [variable.brief for variable in self.schema.variables]
        return draw(self._outline(limit), [*names, "…"], ax, marked)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON file for `gpcore.load`. If that fails, an earlier file is left as it was."""
        model_file.write(path, self)

    def __str__(self) -> str:
        """The whole formula, exactly. `gpcore.parse` reads it back."""
        (formula,), definitions = with_definitions([self.tree.nodes()], self.schema.names)
        return formula + definitions

    def __repr__(self) -> str:
        return f"<Model of size {self.size:,}: {self._summary()}>"

    def _summary(self) -> str:
        """The formula if it is small, and otherwise its top, without the lookups' constants."""
        names = [str(v) if self.size <= _SHOWN else v.brief for v in self.schema.variables]
        return to_text(self._outline(_SHOWN), [*names, "…"])

    def _repr_html_(self) -> str | None:
        return None if self._is_typeset else self.readable()._repr_html_()

    def _repr_latex_(self) -> str | None:
        if not self._is_typeset:
            return None
        rounded = self.to_latex(digits=4)
        note = "" if rounded == self.to_latex() else r" \quad \text{(rounded)}"
        return rf"$\displaystyle {rounded}{note}$"

    @property
    def _is_typeset(self) -> bool:
        """A notebook typesets a short, plain formula. It shows any other as `readable` has it."""
        return self.size <= _SHOWN and self.readable().is_plain

    def _outline(self, limit: int) -> list[Node]:
        """The top of the tree. The variable after the schema's last stands for the rest."""
        return outline(self.tree.nodes(), limit, FIRST_VARIABLE + len(self.schema.variables))


hide_annotations(Model)


def warn_if_clipped(model: Model, predictions: Floats) -> None:
    """Tell the user when a model's bounds, and not its formula, gave a prediction."""
    if model.bounds and model.bounds[0] < model.bounds[1]:
        low, high = model.bounds
        if count := int(((predictions <= low) | (predictions >= high)).sum()):
            warnings.warn(
                f"{count:,} of {len(predictions):,} predictions were clipped to the range "
                f"{low:.4g} to {high:.4g}. The model does not extrapolate.",
                ClippingWarning,
                stacklevel=3,
            )


def model_of(nodes: Sequence[Node], schema: Schema) -> Model:
    """The model that is one tree, given in postfix order."""
    return Model(Forest.from_postfix([nodes]), np.ones(1), schema)


def parse(formula: str, columns: Iterable[Any] | None = None) -> Model:
    """`gpcore.parse`, for a caller that needs a model of numbers and not of classes."""
    if names_classes(formula):
        raise InputError("The formula chooses among classes, but one that gives numbers is needed.")
    return model_of(*read_formula(formula, columns))


def load(path: str | os.PathLike[str]) -> Model:
    """`gpcore.load`, for a caller that needs a model of numbers and not of classes."""
    if isinstance(model := model_file.read(path, Model), dict):
        raise InputError(f"{path} holds a classifier, but a model that gives numbers is needed.")
    return model
