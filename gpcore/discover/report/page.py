"""The report as HTML. page.html lays it out, and escapes every value that it is given."""

import inspect
import re
from collections.abc import Callable
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from gpcore import __version__
from gpcore.discover.export import TooLongForACell, excel_instructions
from gpcore.discover.formula.estimator import Formula
from gpcore.discover.report import figures, scores
from gpcore.discover.report.effects import effects
from gpcore.discover.report.outcome import Outcome
from gpcore.errors import InputError
from gpcore.model.classifier import ClassifierModel
from gpcore.model.columns import dates, kind_of, labels, numbers
from gpcore.model.readable import printable
from gpcore.model.variable import Label, written_label
from gpcore.search.front import footnotes, overview

_LARGEST_EXPORT = 20_000  # nodes. The page would be slow to open, and nobody pastes so much
_LISTED_COLUMNS = 100
_CONFUSED_CLASSES = 20


def rendered(outcome: Outcome, whole: bool) -> str:
    """A whole page or else, for a notebook, one element whose style reaches nothing outside it."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gpcore.discover.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["grouped"] = "{:,}".format
    final = outcome.final
    training = pd.DataFrame([outcome.scores_of(outcome.fitted, final.rows)])
    with figures.style():
        return environment.get_template("page.html").render(
            outcome=outcome,
            whole=whole,
            version=__version__,
            target=printable(str(outcome.y.name)),
            method=type(final.estimator).__name__,
            settings=_settings(final.estimator),
            is_named=isinstance(final.estimator, Formula),
            scores=scores.as_text(outcome.scores),
            training=scores.as_text(training).iloc[0],
            law=figures.address(final.estimator.plot()) if _is_law(outcome) else None,
            fit=None if _is_law(outcome) else _fit(outcome),  # a law's own plot shows it
            effects=_effects(outcome),
            front=_front(outcome),
            columns=_columns(outcome),
            exports=_exports(outcome),
        )


def _is_law(outcome: Outcome) -> bool:
    fit = outcome.final.estimator
    return isinstance(fit, Formula) or (not outcome.has_classes and getattr(fit, "is_law_", False))


def _settings(estimator: Any) -> str:
    """Those that differ from the defaults, so that the fit can be repeated."""
    defaults = inspect.signature(type(estimator)).parameters
    changed = [
        f"{name}={' '.join(repr(value).split())}"
        for name, value in estimator.get_params(deep=False).items()
        if name != "verbose" and repr(value) != repr(defaults[name].default)
    ]
    # A function's address would differ from run to run.
    return re.sub(r" at 0x\w+>", ">", f"{type(estimator).__name__}({', '.join(changed)})")


def _fit(outcome: Outcome) -> dict[str, Any]:
    """On the held-out rows, or on the training rows if there are none."""
    is_tested = len(outcome.split.test) > 0
    rows = outcome.split.test if is_tested else outcome.final.rows
    predicted, actual = outcome.predicted if is_tested else outcome.fitted, outcome.target[rows]
    if not outcome.has_classes:
        name = printable(str(outcome.y.name))
        return {
            "actual": figures.agreement(predicted, actual, name),
            "residuals": figures.residuals(predicted, actual, name),
            "n_undefined": int((~np.isfinite(predicted)).sum()),
        }
    names, confusion = [printable(str(label)) for label in outcome.classes], None
    if len(names) <= _CONFUSED_CLASSES:
        counts = np.zeros((len(names), len(names)), int)
        np.add.at(counts, (actual, predicted.argmax(axis=1)), 1)
        confusion = pd.DataFrame(counts, names, names).map("{:,}".format)
    drawn = _classes_to_draw(outcome, outcome.classes)
    return {
        "actual": figures.calibration(predicted, actual, outcome.weights[rows], drawn),
        "residuals": figures.class_residuals(predicted, actual),
        "confusion": confusion,
        "n_undefined": 0,
    }


def _classes_to_draw(outcome: Outcome, classes: Any) -> dict[int, str]:
    """By their places among `classes`: the second of two, or else the commonest."""
    counts = outcome.y.value_counts().reindex(classes).to_numpy()
    commonest = np.sort(np.argsort(-counts, kind="stable")[: len(figures.PALETTE)]).tolist()
    return {j: printable(str(classes[j])) for j in ([1] if len(classes) == 2 else commonest)}


def _effects(outcome: Outcome) -> list[dict[str, Any]]:
    found = effects(outcome.final.model, outcome.X.iloc[outcome.final.rows])
    names, label = {0: ""}, printable(str(outcome.y.name))
    if outcome.has_classes:
        names = _classes_to_draw(outcome, outcome.final.estimator.classes_)
        label = "probability" if len(names) > 1 else f"probability of {names[1]}"
    means = [effect.curve.means[:, list(names)].ravel() for effect in found if effect.curve]
    finite = (values := np.concatenate([[np.nan], *means]))[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 1.0)
    margin = 0.06 * (high - low) or 1.0
    limits = low - margin, high + margin
    return [
        {
            "name": name,
            "strength": scores.short(float(f"{strength:.2g}"), digits=2),
            "figure": figures.effect(curve, names, label, limits) if curve else None,
        }
        for name, strength, curve in found
    ]


def _front(outcome: Outcome) -> dict[str, Any] | None:
    if (front := getattr(outcome.final.estimator, "front_", None)) is None:
        return None
    return {
        "table": overview(front, width=20).drop(columns="formula"),
        "formulas": [outcome.readable(model) for model in front["model"]],
        "notes": footnotes(front),
        "figure": None if _is_law(outcome) else figures.front(front),  # a law's own plot has it
    }


def _columns(outcome: Outcome) -> dict[str, Any]:
    """How each column was read. A wide table's unused columns are only counted."""
    model = outcome.final.model
    used = {model.schema.variables[j].column for j in model.used.tolist()}
    names = sorted(outcome.X.columns, key=lambda name: name not in used)
    if isinstance(outcome.final.estimator, Formula):  # it never reads the others
        names = names[: len(used)]
    shown = names[: max(len(used), _LISTED_COLUMNS)]
    rows = [(printable(name), *_reading(outcome.X[name]), name in used) for name in shown]
    return {"rows": rows, "n_more": outcome.X.shape[1] - len(shown)}


def _reading(column: pd.Series) -> tuple[str, str]:
    """What the column holds, and how many of its cells are missing."""
    if (kind := kind_of(column)) == "text":
        known = (cells := labels(column))[cells != ""]
        held = f"text, {known.nunique():,} level(s)"
    elif kind == "date":
        known = dates(column).dropna()
        held = f"dates, {known.min():%Y-%m-%d} to {known.max():%Y-%m-%d}" if len(known) else ""
    else:
        known = pd.Series(numbers(column)).dropna()
        held = f"numbers, {known.min():,.6g} to {known.max():,.6g}"
    return held if len(known) else "nothing", f"{len(column) - len(known):,}"


def _exports(outcome: Outcome) -> dict[str, tuple[str, str]]:
    """By title, a hint and the code. If there is no code, the hint says why."""
    model = outcome.final.model
    if model.size > _LARGEST_EXPORT:
        hint = "It is too long for this page. Save the model, and run gpcore export on that file."
        return {"The formula": (hint, "")}
    gives = "the class" if outcome.has_classes else "the prediction"
    writers: dict[str, Callable[[], tuple[str, str]]] = {
        "SQL": lambda: (f"An expression for {gives}, over the table's columns.", model.to_sql()),
        "Excel": lambda: _excel(model, gives),
        "Python": lambda: ("A module that needs only NumPy.", model.to_python()),
        "C": lambda: ("C99, with an argument for each column.", model.to_c()),
        "LaTeX": lambda: ("For math mode, with amsmath.", model.to_latex()),
        "Exact formula": lambda: ("gpcore.parse reads it back.", str(model)),
    }
    if isinstance(model, ClassifierModel) and len(model.classes) == 2:
        second = model.classes[1]
        chance = f"the probability of {written_label(second)}"
        hint = f"An expression for {chance}."
        writers["SQL, probability"] = lambda: (hint, model.to_sql(probability=second))
        writers["Excel, probability"] = lambda: _excel(model, chance, second)
    exports = {}
    for title, write in writers.items():
        try:
            exports[title] = write()
        except InputError as error:
            exports[title] = str(error), ""
    return exports


def _excel(model: Any, gives: str, probability: Label | None = None) -> tuple[str, str]:
    try:
        code, split_at = model.to_excel(probability=probability), None
    except TooLongForACell as error:
        split_at = error.free_column
        code = model.to_excel(probability=probability, split_at=split_at)
    return f"It gives {gives}. {excel_instructions(model, None, split_at)}", code
