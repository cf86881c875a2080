"""A model of either kind, numbers or classes, from a formula or from a file."""

import os
from collections.abc import Iterable
from typing import Any

from gpcore.model import model_file
from gpcore.model.classifier import ClassifierModel
from gpcore.model.model import Model, model_of
from gpcore.model.parser import names_classes, read_classes, read_formula


def parse(formula: str, columns: Iterable[Any] | None = None) -> Model | ClassifierModel:
    """The model that a formula describes. Nothing in the text is executed.

    Parameters
    ----------
    formula : str
        Such as "max(a * b, 2 * c)". docs/exports.md describes the language. A score for each
        class, as in 'softmax("no": 0, "yes": a - 2)', gives a `ClassifierModel`.
    columns : list of str or None, default=None
        The table's columns, in order. With them the model can also predict from a bare array,
        and a misspelt name is caught at once.

    Examples
    --------
    >>> import gpcore
    >>> gpcore.parse("width * length", columns=["width", "length"]).predict([[2, 5]])
    array([10.])
    """
    if not names_classes(formula):
        return model_of(*read_formula(formula, columns))
    trees, schema = read_classes(formula, columns)
    return ClassifierModel(tuple(trees), tuple(model_of(nodes, schema) for nodes in trees.values()))


def load(path: str | os.PathLike[str]) -> Model | ClassifierModel:
    """The model that `save` or `gpcore fit --out` wrote. Loading it runs no code.

    Parameters
    ----------
    path : str or path
        A model file. One that holds classes gives a `ClassifierModel`.

    Examples
    --------
    >>> import gpcore
    >>> gpcore.parse("2 * area").save("model.json")
    >>> print(gpcore.load("model.json"))
    2 * area
    """
    content = model_file.read(path, Model)
    if isinstance(content, dict):
        return ClassifierModel(tuple(content), tuple(content.values()))
    return content
