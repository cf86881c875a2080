"""A model of classes: a formula for each, whose softmax is the classes' probabilities."""

import math
import os
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpcore.docstrings import hide_annotations
from gpcore.engine.compiled import Floats, Ints
from gpcore.engine.evaluator import evaluate
from gpcore.engine.forest import Node, join
from gpcore.errors import InputError
from gpcore.model import model_file
from gpcore.model.latex import classes_to_latex, to_latex
from gpcore.model.model import Exports, Model, model_of
from gpcore.model.own_operators import with_definitions
from gpcore.model.readable import Readable, describe_classes
from gpcore.model.schema import Schema
from gpcore.model.variable import Label, written_label
from gpcore.pickling import stored

_LARGEST_SCORE = 1e300  # an infinite score counts as this, so that two of them can be subtracted
_SHOWN_CLASSES = 6


@stored("classifier model")
@dataclass(frozen=True, eq=False, repr=False)
class ClassifierModel(Exports):
    """A score for each class. The classes' probabilities are the softmax of their scores.

    Of two classes the first has the constant score 0, so the probability of the second is
    `logistic(score)`. Any other first score is subtracted from both, which changes no probability.

    Parameters
    ----------
    classes : tuple of str, bool, int or float
        Two or more distinct labels.
    scores : tuple of Model
        A score for each class, all on one schema.

    Examples
    --------
    >>> import gpcore
    >>> model = gpcore.parse('softmax("stays": 0, "leaves": 2 - tenure)')
    >>> model.predict([[1], [5]]).tolist()
    ['leaves', 'stays']
    >>> model.predict_proba([[2]])
    array([[0.5, 0.5]])
    """

    classes: tuple[Label, ...]
    scores: tuple[Model, ...]

    def __post_init__(self) -> None:
        classes, scores = tuple(map(_label, self.classes)), tuple(self.scores)
        if len(classes) < 2 or len(set(classes)) < len(classes):
            raise InputError("A classifier needs two classes or more, each listed once.")
        if len(scores) != len(classes):
            raise InputError(f"{len(classes)} classes need as many scores, not {len(scores)}.")
        if any(score.schema != scores[0].schema for score in scores):
            raise InputError("A classifier's scores must all have one schema.")
        if len(scores) == 2 and not _is_zero(scores[0]):
            scores = _relative_to_first(*scores)
        object.__setattr__(self, "classes", classes)
        object.__setattr__(self, "scores", scores)

    @property
    def schema(self) -> Schema:
        """How a table's columns become the variables that the scores read."""
        return self.scores[0].schema

    @property
    def size(self) -> int:
        """The nodes of all the scores. The 0 of the first of two classes does not count."""
        counted = self.scores[1:] if len(self.classes) == 2 else self.scores
        return sum(score.size for score in counted)

    @cached_property
    def used(self) -> Ints:
        """The indices of the schema's variables that any score reads."""
        return np.unique(np.concatenate([score.used for score in self.scores]))

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row, and the first of them in a tie."""
        scores = self._scores(X)
        if (undefined := np.isnan(scores).any(axis=1)).any():
            raise InputError(
                f"The row at position {undefined.argmax()} has no class: a score overflows there."
            )
        # NumPy would turn labels of mixed types, or very large whole numbers, into something else.
        labels = np.array(self.classes)
        is_faithful = list(map(repr, labels.tolist())) == list(map(repr, self.classes))
        if labels.dtype.kind == "U" or not is_faithful:
            labels = np.array(self.classes, object)
        return labels[scores.argmax(axis=1)]

    def predict_proba(self, X: Any) -> Floats:
        """A row of probabilities for each row of X, in the order of `classes`."""
        from scipy.special import softmax  # slow to import, and no other model needs it

        scores = self._scores(X)
        return softmax(scores, axis=1) if len(scores) else scores

    def simplify(self) -> "ClassifierModel":
        """A classifier that is no larger, and gives the same probabilities up to rounding."""
        return replace(self, scores=tuple(score.simplify() for score in self.scores))

    def expanded(self) -> "ClassifierModel":
        """The same classifier, in built-in operators only."""
        return replace(self, scores=tuple(score.expanded() for score in self.scores))

    def readable(self, X: Any = None, digits: int | None = None) -> Readable:
        """Each class's score for a reader. The arguments are as in `Model.readable`."""
        return describe_classes(self.classes, self.scores, X, digits)

    def to_latex(self, digits: int | None = None) -> str:
        """LaTeX for math mode. Constants are exact, unless rounded to so many `digits`."""
        scores, definitions = to_latex(self._trees(), self.schema.variables, digits)
        return classes_to_latex(self.classes, scores) + definitions

    def to_sympy(self, protected: bool = True) -> dict[Label, Any]:
        """Each class's probability as a SymPy expression. `protected` is as in `Model.to_sympy`."""
        from gpcore.model.symbolic import probabilities, to_sympy

        scores = to_sympy(self.expanded()._trees(), self.schema, protected)
        return dict(zip(self.classes, probabilities(scores), strict=True))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON file for `gpcore.load`. If that fails, an earlier file is left as it was."""
        model_file.write(path, dict(zip(self.classes, self.scores, strict=True)))

    def __str__(self) -> str:
        """The whole formula, exactly. `gpcore.parse` reads it back."""
        scores, definitions = with_definitions(self._trees(), self.schema.names)
        entries = map("{}: {}".format, map(written_label, self.classes), scores)
        return f"softmax({', '.join(entries)}){definitions}"

    def __repr__(self) -> str:
        pairs = zip(self.classes[:_SHOWN_CLASSES], self.scores, strict=False)
        shown = [f"{written_label(label)}: {score._summary()}" for label, score in pairs]
        if len(self.classes) > _SHOWN_CLASSES:
            shown.append("…")
        return f"<ClassifierModel of size {self.size:,}: softmax({', '.join(shown)})>"

    def _repr_html_(self) -> str:
        return self.readable()._repr_html_()

    def _trees(self) -> list[list[Node]]:
        return [score.tree.nodes() for score in self.scores]

    def _scores(self, X: Any) -> Floats:
        """A column per class. The table is read once, so a warning about it is given once."""
        trees = join(*(score.tree for score in self.scores))
        scores = evaluate(trees, self.schema.encode(X, self.used)).T
        return np.clip(scores, -_LARGEST_SCORE, _LARGEST_SCORE)


hide_annotations(ClassifierModel)


def _label(given: Any) -> Label:
    """A label as one of Python's own types, which a formula and a JSON file can both hold."""
    label = given.item() if isinstance(given, np.number | np.bool_ | np.str_) else given
    if type(label) in (str, bool, int) or (type(label) is float and math.isfinite(label)):
        return label
    raise InputError(f"A class must be text, a finite number, True or False, not {given!r:.60}.")


def _is_zero(score: Model) -> bool:
    return len(score.tree.codes) == 1 and str(score) == "0"


def _relative_to_first(first: Model, second: Model) -> tuple[Model, Model]:
    zero = model_of([0.0], first.schema)
    return zero, Model(join(second.tree, first.tree), np.array([1.0, -1.0]), first.schema)
