"""`gpcore predict`: a saved model's predictions for a table, as CSV."""

import argparse
import warnings

import numpy as np

from gpcore.datasets.reader import options_in, read_inputs
from gpcore.errors import DataWarning, InputError
from gpcore.model.model import load


def run(arguments: argparse.Namespace) -> None:
    model = load(arguments.model)
    X = read_inputs(arguments.table, model.schema, model.used.tolist(), **options_in(arguments))
    try:
        predictions = model.predict(X)
    except InputError as error:
        raise InputError(f"{arguments.table}: {error}") from None
    if len(rows := X.index[~np.isfinite(predictions)]):
        message = f"The formula overflows on {len(rows):,} row(s), starting with row {rows[0]}."
        warnings.warn(message, DataWarning, stacklevel=2)
    print("prediction\n" + "\n".join(map(repr, predictions.tolist())))
