"""`gpcore.assess`, which is what `gpcore fit` does: fit a formula, and test it on held-out rows."""

import os
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from gpcore.discover.formula.estimator import Formula
from gpcore.discover.report.outcome import Fit, Outcome
from gpcore.engine.compiled import Flags, Floats, Ints
from gpcore.errors import InputError
from gpcore.files import write_atomically
from gpcore.model.columns import as_frame, labels, numbers, refuse
from gpcore.model.schema import column_names
from gpcore.search import splits
from gpcore.search.estimator import as_target, as_weights

# Under this many rows, too few are held out to vouch for one formula, so it is better to use all.
_SMALL_TABLE = 100


class Assessment(Outcome):
    """What `gpcore.assess` returns. A notebook shows it as the report, and it prints as text.

    Attributes
    ----------
    scores : DataFrame
        On the held-out rows: a row for the formula, and one for each baseline.
    """

    @property
    def model(self) -> Any:
        """The `Model` or `ClassifierModel` to keep."""
        return self.final.model

    @property
    def estimator(self) -> Any:
        """The fitted copy of the estimator that found `model`."""
        return self.final.estimator

    @property
    def held_out(self) -> pd.Index:
        """The labels of the held-out rows, or an array's positions. A refitted model saw them."""
        return self.X.index[self.split.test]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report as one HTML page, which needs no network."""
        from gpcore.discover.report.page import rendered  # matplotlib is slow to import

        write_atomically(path, rendered(self, whole=True).encode(errors="backslashreplace"))

    def _repr_html_(self) -> str:
        from gpcore.discover.report.page import rendered

        return rendered(self, whole=False)


def assess(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    order: Any = None,
    sigma: Any = None,
    refit: bool | None = None,
    random_state: int = 0,
) -> Assessment:
    """Fit a formula to three quarters of the rows, and score it on the rest beside baselines.

    Parameters
    ----------
    estimator : one of gpcore's estimators
        A copy of it is fitted.
    X : DataFrame or array of shape (n_rows, n_features)
        The columns to predict from.
    y : array of shape (n_rows,)
        The target: numbers or, for a classifier, labels.
    sample_weight : array of shape (n_rows,) or None, default=None
        Each row's weight, in the fit and in the scores.
    groups : array of shape (n_rows,) or None, default=None
        Each row's group. Whole groups are held out, here and in the search's own folds.
    order : array of shape (n_rows,) or None, default=None
        Each row's date or number. The latest rows are held out, here and in the search's own folds.
    sigma : array of shape (n_rows,) or None, default=None
        For a `Formula`, each row's known standard error, in place of its weight.
    refit : bool or None, default=None
        Keep a second fit, to all the rows. By default this is done for a law, whose parameters
        deserve every row, and for a table of under 100 rows. For a `Formula` it is always done.
    random_state : int, default=0
        The seed of the split. The estimator keeps its own.

    Returns
    -------
    Assessment
        The `model`, the fitted `estimator`, the `scores`, the `held_out` rows, and the report.

    Examples
    --------
    >>> import gpcore
    >>> X, y = gpcore.datasets.load("slump")
    >>> result = gpcore.assess(gpcore.StandardGP(generations=5, random_state=0), X, y)
    >>> result.scores.index.tolist()
    ['formula', 'mean', 'linear model', 'gradient boosting']
    """
    if not (isinstance(random_state, int | np.integer) and random_state >= 0):
        raise InputError(f"random_state cannot be {random_state!r}: give a whole number from 0 up.")
    if groups is not None and order is not None:
        raise InputError("Rows are held out by group or by order, not both.")
    if sigma is not None and (sample_weight is not None or not isinstance(estimator, Formula)):
        raise InputError("sigma goes only with a Formula, and takes the place of sample_weight.")
    table = _Rows.checked(estimator, X, y, sample_weight, sigma, groups, order)
    notes = []
    if table.sigma is not None:
        notes.append(f"The fit and the scores weigh each row by 1 / {table.sigma.name}².")
    elif table.sample_weight is not None:
        notes.append(f"The fit and the scores weigh each row by {table.sample_weight.name!r}.")
    if n_unweighted := (table.weights == 0).sum():
        notes.append(f"{n_unweighted:,} row(s) have the weight 0, and are left out.")
        table = table.only(table.weights > 0)
    split, rule = table.split(is_classifier(estimator), random_state)
    # A search that validates on later rows needs them in their order.
    every_row = np.r_[split.train, split.test] if split.is_ordered else np.arange(len(table.y))

    if isinstance(estimator, Formula):
        final = table.fit(estimator, every_row, split)
        if final.estimator.incomplete_:  # `predict` would fill their gaps, and spoil the scores
            table = table.only(~_has_gap(table.X, final.estimator))
            split, rule = table.split(False, random_state)
            final = Fit(final.estimator, np.arange(len(table.y)))
        with warnings.catch_warnings(action="ignore"):  # the first fit has given them
            tested = table.fit(estimator, split.train, split) if len(split.test) else final
    else:
        with warnings.catch_warnings(record=True) as caught:
            tested = final = table.fit(estimator, split.train, split)
        if refit is None:
            refit = len(table.y) < _SMALL_TABLE or getattr(tested.estimator, "is_law_", False)
        is_interrupted = getattr(tested.estimator, "stopped_", None) == "interrupt"
        if refit and len(split.test) and not is_interrupted:
            final = table.fit(estimator, every_row, split)
        else:  # only the fit that is kept gives its warnings
            for warning in caught:
                warnings.warn(warning.message, stacklevel=2)
    return Assessment(table.X, table.y, table.weights, split, rule, tested, final, notes)


class _Rows(NamedTuple):
    """All that was given for each row."""

    X: pd.DataFrame
    y: pd.Series
    sample_weight: pd.Series | None
    sigma: pd.Series | None
    groups: pd.Series | None
    order: pd.Series | None

    @classmethod
    def checked(cls, estimator: Any, X: Any, y: Any, *others: Any) -> "_Rows":
        if (X := as_frame(X)).empty:
            raise InputError(f"The table has {len(X)} rows and {X.shape[1]} feature columns.")
        X = X.set_axis(list(column_names(X.columns)), axis=1)
        roles = zip(others, cls._fields[2:], strict=True)
        columns = [None if values is None else _series(values, X, role) for values, role in roles]
        return cls(X, _target(estimator, y, X), *columns)

    @property
    def weights(self) -> Floats:
        if self.sigma is not None:
            errors = numbers(self.sigma)
            refuse(self.sigma, ~(errors > 0), "is not a standard error: give a number above 0")
            return errors**-2.0
        if self.sample_weight is not None:
            is_weight = numbers(self.sample_weight) >= 0
            refuse(self.sample_weight, ~is_weight, "is not a weight: give a number from 0 up")
        return as_weights(self.sample_weight, len(self.y))

    def only(self, kept: Flags) -> "_Rows":
        parts: list[Any] = [None if part is None else part[kept] for part in self]
        return _Rows(*parts)

    def split(self, has_classes: bool, seed: int) -> tuple[splits.Split, str]:
        """About a quarter of the rows are held out. The words say which."""
        n_test = len(self.y) // 4
        if self.groups is not None:
            split = splits.by_group(self.groups, n_test, seed)
            count, total = self.groups.iloc[split.test].nunique(), self.groups.nunique()
            return split, f"in {count:,} of the {total:,} groups of {self.groups.name!r}"
        if self.order is not None:
            split = splits.by_order(self.order, n_test)
            first = str(self.order.iloc[split.test[0]]).removesuffix(" 00:00:00").removesuffix(".0")
            return split, f"the last by {self.order.name!r}, from {first} on"
        if has_classes:
            split, words = splits.by_class(self.y, n_test, seed), "drawn at random from each class"
        else:
            split, words = splits.at_random(len(self.y), n_test, seed), "drawn at random"
        return splits.Split(np.sort(split.train), np.sort(split.test)), words

    def fit(self, estimator: Any, rows: Ints, split: splits.Split) -> Fit:
        """A copy of the estimator fitted to these rows, with its own folds made as the split is."""
        if is_classifier(estimator) and self.y.iloc[rows].nunique() < 2:
            raise InputError(
                f"The rows to fit on all have one class of {self.y.name!r}, but two are needed."
            )
        copy, extras = clone(estimator), dict[str, Any]()
        if self.sigma is not None:
            extras["sigma"] = numbers(self.sigma)[rows]
        elif self.sample_weight is not None:
            extras["sample_weight"] = self.weights[rows]
        if split.groups is not None and has_fit_parameter(copy, "groups"):
            extras["groups"] = pd.factorize(split.groups[rows])[0]
        else:
            copy.set_params(**split.folds(copy, rows))
        if not hasattr(copy.fit(self.X.iloc[rows], self.y.iloc[rows], **extras), "model_"):
            raise InputError(f"{type(copy).__name__} gives no formula: it has no `model_`.")
        return Fit(copy, rows)


def _has_gap(X: pd.DataFrame, formula: Formula) -> Any:
    """The rows that a `Formula` left out. It names them by labels, which other rows may share."""
    cells = X[[name for name in X if name in formula.model_.schema.sources]]
    is_blank = (cells.apply(labels) == "").any(axis=1)
    return X.index.isin(formula.incomplete_) & (X.index.is_unique or is_blank.to_numpy())


def _target(estimator: Any, y: Any, X: pd.DataFrame) -> pd.Series:
    y = y.iloc[:, 0] if isinstance(y, pd.DataFrame) and y.shape[1] == 1 else y
    name = "y" if getattr(y, "name", None) is None else str(y.name)
    if not is_classifier(estimator) or y is None:
        return pd.Series(as_target(estimator, y, len(X)), X.index, name=name)
    classes = _series(y, X, "y").rename(name)
    refuse(classes, classes.isna().to_numpy(), "is missing, but every row needs a class")
    return pd.Series(np.asarray(classes), X.index, name=name)


def _series(values: Any, X: pd.DataFrame, role: str) -> pd.Series:
    """Matched to the rows of X by position, as scikit-learn does."""
    if np.shape(values) != (len(X),):
        raise InputError(f"{role} has shape {np.shape(values)}, but X has {len(X)} rows.")
    series = pd.Series(values).set_axis(X.index)
    return series.rename(role) if series.name is None else series
