"""`gpcore fit`: a formula for a column of a table, and its error on rows that it has not seen."""

import argparse
import os
import sys
from pathlib import Path

import numpy as np

from gpcore.datasets.reader import options_in, read_xy
from gpcore.engine.compiled import Floats
from gpcore.engine.reductions import rmse
from gpcore.errors import InputError
from gpcore.model.names import written
from gpcore.study.registry import estimator

_HELD_OUT = 0.25


def run(arguments: argparse.Namespace) -> None:
    if arguments.seed < 0:
        raise InputError(f"--seed cannot be {arguments.seed}: give a whole number from 0 up.")
    search = estimator(arguments.method).set_params(
        random_state=arguments.seed, time_limit=arguments.time_limit, verbose=sys.stderr.isatty()
    )
    if arguments.out is not None:
        _check_destination(Path(arguments.out), Path(arguments.table))
    X, y = read_xy(arguments.table, arguments.target, **options_in(arguments))
    order = np.random.default_rng(arguments.seed).permutation(len(y))
    test, train = map(np.sort, np.split(order, [int(_HELD_OUT * len(y))]))
    model = search.fit(X.iloc[train], y.iloc[train]).model_
    model = model if model.members else model.simplify()

    target = y.to_numpy()
    errors, mean_errors = model.predict(X) - target, (target[train] / len(train)).sum() - target
    print(f"Target: {written(str(y.name))}\nFormula: {model}\nSize: {model.size:,} nodes")
    for name, rows in (("Training", train), ("Held-out", test)):
        if len(rows):
            print(
                f"{name} RMSE: {rmse(errors[rows], 0):.6g} "
                f"(predicting the mean: {rmse(mean_errors[rows], 0):.6g}; {len(rows):,} rows)"
            )
    print(_verdict(errors[test], mean_errors[test]))
    if arguments.out is not None:
        model.save(arguments.out)
        print(f"Saved to {arguments.out}.", file=sys.stderr)


def _check_destination(out: Path, table: Path) -> None:
    """Refuse now what would otherwise fail, or do harm, after the search."""
    if out.is_dir():
        raise InputError(f"--out {out} is a folder. Name a file.")
    if not out.exists() and not (out.parent.is_dir() and os.access(out.parent, os.W_OK)):
        raise InputError(f"--out {out} cannot be written: its folder is missing or read-only.")
    if out.exists() and table.exists() and out.samefile(table):
        raise InputError(f"--out {out} would overwrite the table.")


def _verdict(errors: Floats, mean_errors: Floats) -> str:
    if not len(errors):
        return "There are too few rows to hold any out, so the formula is untested."
    ours, theirs = rmse(errors, 0), rmse(mean_errors, 0)
    if not ours < theirs:
        return "On held-out rows the formula is no better than predicting the mean."
    gains = (mean_errors / theirs) ** 2 - (errors / theirs) ** 2
    if ours > theirs / 2 and (len(gains) < 2 or gains.mean() < 2 * gains.std() / len(gains) ** 0.5):
        return "The formula may be no better than predicting the mean: its lead is within chance."
    return f"The formula's held-out error is {ours / theirs:.1%} of the mean's."
