"""`gpcore predict`: a saved model's predictions for a table, as CSV."""

from __future__ import annotations

import argparse
import warnings

import numpy as np

import gpcore.lazy_pandas as pd
from gpcore.discover.read.reader import Inputs, options_in, read_inputs, shown
from gpcore.errors import DataWarning, InputError
from gpcore.escaping import csv_bytes
from gpcore.model.classifier import ClassifierModel
from gpcore.model.loading import load
from gpcore.model.model import Model, warn_if_clipped


def run(arguments: argparse.Namespace) -> None:
    model, name = load(arguments.model), shown(arguments.table)
    used, options = model.used.tolist(), options_in(arguments)
    inputs = read_inputs(arguments.table, model.schema, used, **options)
    try:
        header, lines = (
            _numbers(model, inputs) if isinstance(model, Model) else _classes(model, inputs)
        )
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if skipped := inputs.skipped:
        message = (
            f"{name}: {len(skipped):,} row(s) hold no data, starting with row {skipped[0]}. Each "
            "gets an empty prediction, so that the others stay in line with the table."
        )
        warnings.warn(message, DataWarning, stacklevel=2)
    # A lone empty cell is written "", since most readers of CSV pass over an empty line.
    empty = '""' if isinstance(model, Model) else "," * len(model.classes)
    by_row = dict(zip(inputs.rows.tolist(), lines, strict=True)) | dict.fromkeys(skipped, empty)
    print("\n".join([header, *map(by_row.__getitem__, sorted(by_row))]))


def _numbers(model: Model, inputs: Inputs) -> tuple[str, list[str]]:
    predictions = model.predict(inputs.X)
    if len(rows := inputs.rows[~np.isfinite(predictions)]):
        message = f"The formula overflows on {len(rows):,} row(s), starting with row {rows[0]}."
        warnings.warn(message, DataWarning, stacklevel=2)
    warn_if_clipped(model, predictions)
    return "prediction", list(map(repr, predictions.tolist()))


def _classes(model: ClassifierModel, inputs: Inputs) -> tuple[str, list[str]]:
    """The likeliest class of each row, and then each class's probability."""
    probabilities = model.predict_proba(inputs.X).tolist()
    with warnings.catch_warnings(action="ignore"):  # `predict_proba` gave the same warnings
        predicted = model.predict(inputs.X).tolist()
    written = {label: _csv_line([label]) for label in model.classes}
    lines = [
        ",".join([written[label], *map(repr, row)])
        for label, row in zip(predicted, probabilities, strict=True)
    ]
    return _csv_line(["prediction", *(f"probability_{label}" for label in model.classes)]), lines


def _csv_line(cells: list[object]) -> str:
    return csv_bytes(pd.DataFrame(columns=cells)).decode().removesuffix("\n")
