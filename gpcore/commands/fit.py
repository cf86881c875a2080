"""`gpcore fit`: a formula for a column of a table, and its error on rows that it has not seen."""

import argparse
import os
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from gpcore.datasets.reader import options_in, read_xy
from gpcore.engine.compiled import Floats, Ints
from gpcore.engine.reductions import rmse
from gpcore.errors import InputError
from gpcore.model.names import written
from gpcore.multialign.findings import Findings, rows_named
from gpcore.multialign.formula import Formula
from gpcore.multialign.noise import wild_rows
from gpcore.study.registry import estimator

_HELD_OUT = 0.25


def run(arguments: argparse.Namespace) -> None:
    if arguments.seed < 0:
        raise InputError(f"--seed cannot be {arguments.seed}: give a whole number from 0 up.")
    search = _estimator(arguments)
    if arguments.out is not None:
        _check_destination(Path(arguments.out), Path(arguments.table))
    X, y = read_xy(arguments.table, arguments.target, numbered=True, **options_in(arguments))
    order = np.random.default_rng(arguments.seed).permutation(len(y))
    test, train = map(np.sort, np.split(order, [int(_HELD_OUT * len(y))]))
    if isinstance(search, Formula):
        # A named form is fitted for its parameters, which deserve every row. A second fit tests it.
        model, fitted = search.fit(X, y).model_, np.arange(len(y))
        with warnings.catch_warnings(action="ignore"):
            tested = clone(search).fit(X.iloc[train], y.iloc[train]).model_
    else:
        model, fitted = search.fit(X.iloc[train], y.iloc[train]).model_, train
        model = tested = model if model.members else model.simplify()

    target = y.to_numpy()
    errors = model.predict(X) - target
    test_errors = errors if tested is model else tested.predict(X) - target
    mean_errors = _errors_of_mean(target, train)
    print(f"Target: {written(str(y.name))}\nFormula: {model}\nSize: {model.size:,} nodes")
    print(_error_line("Training RMSE", errors[fitted], _errors_of_mean(target, fitted)[fitted]))
    if len(test):
        print(_error_line("Held-out RMSE", test_errors[test], mean_errors[test]))
    print(_verdict(test_errors[test], mean_errors[test]))
    if len(test) and tested is not model:
        print("The formula is fitted to every row. Its held-out error is that of a second fit.")
    if isinstance(search, Findings):
        print(search.summary())
        _report_wild_rows(search, y, test_errors, train, test)
    if arguments.out is not None:
        model.save(arguments.out)
        print(f"Saved to {arguments.out}.", file=sys.stderr)


def _estimator(arguments: argparse.Namespace) -> Any:
    if arguments.formula is None:
        limit, verbose = arguments.time_limit, sys.stderr.isatty()
        search = estimator(arguments.method)
        return search.set_params(random_state=arguments.seed, time_limit=limit, verbose=verbose)
    if arguments.method != "multi_align" or arguments.time_limit is not None:
        raise InputError("--formula runs no search, so it takes no --method or --time-limit.")
    return Formula(arguments.formula, random_state=arguments.seed)


def _errors_of_mean(target: Floats, fitted: Ints) -> Floats:
    return (target[fitted] / len(fitted)).sum() - target


def _error_line(name: str, errors: Floats, mean_errors: Floats) -> str:
    return (
        f"{name}: {rmse(errors, 0):.6g} "
        f"(predicting the mean: {rmse(mean_errors, 0):.6g}; {len(errors):,} rows)"
    )


def _report_wild_rows(fit: Findings, y: pd.Series, errors: Floats, train: Ints, test: Ints) -> None:
    """Name wild rows that were held out, and give the held-out error without any wild row."""
    target, wild = y.to_numpy(), y.index.isin(fit.outliers_)
    if getattr(fit, "is_law_", False):  # an approximation's large errors are its own fault
        others = np.flatnonzero(~wild)
        with np.errstate(all="ignore"):
            sizes = abs(errors) / (abs(errors + target) if fit.noise_ == "proportional" else 1.0)
        far = others[list(wild_rows(sizes[others], len(fit.parameters_)))]
        if len(far := np.intersect1d(far, test)):
            print(f"Held out, and far from the law: {rows_named(y.index[far].tolist())}.")
            wild[far] = True
    train, test = train[~wild[train]], test[~wild[test]]
    if wild.any() and len(train) and len(test):
        mean_errors = _errors_of_mean(target, train)[test]
        print(_error_line("Without wild rows, held-out error", errors[test], mean_errors))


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
