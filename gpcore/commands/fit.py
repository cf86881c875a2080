"""`gpcore fit`: a formula for a column of a table, and its error on rows that it has not seen."""

import argparse
import re
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from sklearn.base import is_classifier

import gpcore
from gpcore.discover.formula.estimator import Formula
from gpcore.discover.read.reader import features_and_target, opened, options_in
from gpcore.discover.report.assessment import assess
from gpcore.errors import DataWarning, InputError, unknown
from gpcore.files import refuse_to_replace
from gpcore.model.model_file import is_model_file
from gpcore.model.schema import listed
from gpcore.study import registry
from gpcore.validation import checked

_DEFAULT_METHOD = "multi_align"
_OPTIONS = ("max_size", "operators", "loss", "time_limit")  # settings with an option of their own
_ALIKE = {"max_size": ("max_depth", "max_nodes"), "loss": ("fitness", "metric")}  # in other methods
# The options that name a column, and the argument of `assess` that it becomes.
_ROLES = {"weights": "sample_weight", "sigma": "sigma", "group_by": "groups", "order_by": "order"}
_NOT_SET = {"random_state": "--seed", "formula": "--formula"}
_REPORT_START = re.compile(rb'<meta name="generator" content="gpcore|<title>A formula for ')


def run(arguments: argparse.Namespace) -> None:
    method = chosen_method(arguments)
    _check_destinations(arguments)
    X, y, columns, notes = read_for_fit(arguments)
    estimator = chosen_estimator(method, arguments, y)
    result = assess(estimator, X, y, refit=arguments.refit, random_state=arguments.seed, **columns)
    result.notes[:0] = notes
    # Files come first, since printing ends the command if the reader, such as `head`, has left.
    try:
        if arguments.out is not None:
            result.model.save(arguments.out)
            print(f"Saved to {arguments.out}.", file=sys.stderr)
        if arguments.report is not None:
            result.save(arguments.report)
            print(f"The report is in {arguments.report}.", file=sys.stderr)
    except OSError:
        print(result.text(exact=True))  # all that is left of the search
        raise
    print(result.text(exact=not sys.stdout.isatty()))


def _check_destinations(arguments: argparse.Namespace) -> None:
    """Refuse now what would otherwise fail, or lose a file, after the search."""
    kinds: dict[str, tuple[str | None, str, Callable[[bytes], object]]] = {
        "--out": (arguments.out, "a gpcore model", is_model_file),
        "--report": (arguments.report, "a gpcore report", _REPORT_START.search),
    }
    table, taken = Path(arguments.table).expanduser(), set()
    for option, (name, kind, is_kind) in kinds.items():
        if name is None:
            continue
        if (path := Path(name)).is_file() and table.exists() and path.samefile(table):
            raise InputError(f"{option} {path} would overwrite the table.")
        if path.resolve() in taken:
            raise InputError("--out and --report name the same file.")
        taken.add(path.resolve())
        refuse_to_replace(path, option, kind, is_kind)


def chosen_method(arguments: argparse.Namespace) -> Any:
    """The estimator for a target of numbers, not yet set up. It checks what needs no table."""
    if arguments.seed < 0:
        raise InputError(f"--seed cannot be {arguments.seed}: give a whole number from 0 up.")
    if arguments.sigma is not None and (arguments.formula is None or arguments.weights is not None):
        raise InputError("--sigma goes only with --formula, and takes the place of --weights.")
    if arguments.formula is None:
        return registry.estimator(arguments.method)
    given = [_option(name) for name in _OPTIONS if getattr(arguments, name) is not None]
    if arguments.method != _DEFAULT_METHOD:
        given.insert(0, "--method")
    if given:
        raise InputError(f"--formula runs no search, so it takes no {' or '.join(given)}.")
    return Formula(arguments.formula)


def chosen_estimator(method: Any, arguments: argparse.Namespace, y: pd.Series) -> Any:
    """The method with its settings or, for a target of text, the classifier with them."""
    if isinstance(y.dtype, pd.CategoricalDtype) and not is_classifier(method):
        if arguments.formula is not None or arguments.method != _DEFAULT_METHOD:
            chosen = f"--method {arguments.method}" if arguments.formula is None else "--formula"
            raise InputError(
                f"The target, column {y.name!r}, holds text, but {chosen} predicts numbers. "
                "Leave that option out to classify, or name another column with --target."
            )
        method = gpcore.MultiAlignClassifier()
    usual = {"random_state": arguments.seed, "verbose": sys.stderr.isatty()}
    known = method.get_params(deep=False)
    method.set_params(**{name: value for name, value in usual.items() if name in known})
    return method.set_params(**_settings(method, arguments))


def _settings(method: Any, arguments: argparse.Namespace) -> dict[str, Any]:
    known, kind = method.get_params(deep=False), type(method)
    settings = {name: value for name in _OPTIONS if (value := getattr(arguments, name)) is not None}
    for name in settings.keys() - known.keys():
        alike = ", ".join(other for other in _ALIKE.get(name, ()) if other in known)
        hint = f" It has {alike}: use --set." if alike else ""
        raise InputError(f"{kind.__name__} takes no {_option(name)}.{hint}")
    for typed, text in arguments.settings:
        if (name := typed.replace("-", "_")) in _NOT_SET:
            raise InputError(f"--set cannot change {name}: use {_NOT_SET[name]}.")
        if name not in known:
            raise unknown(f"setting of {kind.__name__}", typed, known.keys() - _NOT_SET.keys())
        if name in settings:
            raise InputError(f"{name} is given twice.")
        settings[name] = _value(name, text, is_list=isinstance(known[name], tuple | list))
    if isinstance(settings.get("operators"), str):
        settings["operators"] = _items(settings["operators"])
    return checked(kind, settings, from_text=True)


def _value(name: str, text: str, is_list: bool) -> Any:
    """As a parameter file would read it. A list may also be written without its brackets."""
    if is_list and not text.lstrip().startswith("["):
        return _items(text)
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError:
        raise InputError(f"--set {name} cannot read {text!r} as a value or a list.") from None


def _items(text: str) -> list[str]:
    """Split at each comma that is outside parentheses and quotes, as "add,f(a, b) = a*b" needs."""
    items, depth = [""], 0
    for token in re.findall(r"`[^`]*`|\"[^\"]*\"|.", text, re.DOTALL):
        depth += {"(": 1, ")": -1}.get(token, 0)
        if token == "," and depth <= 0:
            items.append("")
        else:
            items[-1] += token
    return [item.strip() for item in items if item.strip()]


def _option(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def read_for_fit(
    arguments: argparse.Namespace,
) -> tuple[pd.DataFrame, pd.Series, dict[str, pd.Series], list[str]]:
    """The features, the target, the columns that are arguments of `assess`, and the notes."""
    options = options_in(arguments)
    if arguments.group_by is not None:  # 7, 07 and A7 are three groups
        options["text"] = [*(options.get("text") or ()), arguments.group_by]
    with opened(arguments.table, options) as file:
        given = {role: getattr(arguments, role) for role in _ROLES}
        roles = {role: file.find(name) for role, name in given.items() if name is not None}
        ignored = list(map(file.find, arguments.ignore or ()))
        X, y = features_and_target(
            file,
            arguments.target,
            ignored=set(ignored).difference(roles.values()),
            aside=roles.values(),
            classes=True,
            keep_ids=arguments.formula is not None,  # a form names the columns that it reads
        )
    _check_roles(roles, str(y.name))
    _check_target(y)
    columns = {_ROLES[role]: X[name] for role, name in roles.items()}
    # The column of --order-by stays a feature, so that a formula can have a trend.
    left_out = list(dict.fromkeys([*ignored, *(n for r, n in roles.items() if r != "order_by")]))
    if not len((X := X.drop(columns=left_out, errors="ignore")).columns):
        raise InputError(f"No column is left to predict {y.name!r} from.")
    if left_out:
        file.notes.append(f"The search was not given {listed(left_out, len(left_out))}.")
    return X, y, columns, file.notes


def _check_roles(roles: dict[str, str], target: str) -> None:
    taken = {target: "the target"}
    for role, name in roles.items():
        if name in taken:
            raise InputError(f"Column {name!r} cannot be both {taken[name]} and {_option(role)}.")
        taken[name] = _option(role)


def _check_target(y: pd.Series) -> None:
    count = y.nunique()
    if not isinstance(y.dtype, pd.CategoricalDtype):
        if count == 2 and len(y) > 2 * count:
            hint = "has only two values. To predict classes with probabilities, name it with --text"
            warnings.warn(f"The target, {y.name!r}, {hint}.", DataWarning, stacklevel=1)
    elif count < 2 or 2 * count > len(y):
        raise InputError(
            f"The target, column {y.name!r}, is text with {count:,} value(s) in {len(y):,} rows. "
            "Classifying needs two classes or more, and on average two rows of each. "
            "Name another column with --target."
        )
