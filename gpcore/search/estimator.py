"""What every estimator shares: the inputs that it accepts, its refusals, and its pickles."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.validation import validate_data

import gpcore
from gpcore.engine.compiled import Floats
from gpcore.errors import InputError
from gpcore.model.columns import as_frame, has_names, unmasked
from gpcore.model.model import Model
from gpcore.model.unread_levels import without_unread_levels
from gpcore.pickling import FORMAT_KEY, from_plain, records_in, stored, unfitted


class Estimator(BaseEstimator):
    """A scikit-learn estimator whose result is `model_`, and which pickles as plain data."""

    def __reduce__(self) -> tuple[Any, ...]:
        kind = type(self)
        is_public = getattr(gpcore, kind.__name__, None) is kind
        return unfitted, (kind.__name__ if is_public else kind,), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        # Levels are named if a result reads them, but not if only the paused search does.
        attributes = self._pickled_attributes()
        results = {name: value for name, value in attributes.items() if name != "_pause"}
        return without_unread_levels(attributes, records_in(results, Model))

    def _pickled_attributes(self) -> dict[str, Any]:
        return self.__dict__

    def __setstate__(self, state: dict[str, Any]) -> None:
        if FORMAT_KEY in state:
            self.__dict__.update(from_plain(state))
        else:
            self.__dict__.update(state)
            self._upgrade()

    def _upgrade(self) -> None:
        """Bring the attributes from a pickle of format 1 or 2 up to date."""

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@contextmanager
def unchanged_on_error(estimator: Any) -> Iterator[None]:
    """Put the estimator's attributes back if the block raises, so that a refusal loses no fit."""
    before = dict(vars(estimator))
    try:
        yield
    except Exception:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise


def table_fields(table: pd.DataFrame) -> dict[str, Any]:
    """A DataFrame as lists, because pandas' own pickles do not open in its other versions."""
    return {"content": table.to_dict("tight"), "dtypes": list(map(str, table.dtypes))}


def table_from(content: dict[str, Any], dtypes: list[str]) -> pd.DataFrame:
    table = pd.DataFrame.from_dict(content, orient="tight")
    return table.astype(dict(zip(table.columns, dtypes, strict=True)))


stored("table", table_fields, table_from)(pd.DataFrame)
stored("series", lambda s: {"data": s.to_numpy(), "index": list(s.index), "name": s.name})(
    pd.Series
)


def as_table(estimator: Any, X: Any, fitting: bool) -> Any:
    """Named columns as a DataFrame, since the schema reads it by name; else a 2-D array."""
    if has_names(X):
        X = as_frame(X)
        if fitting:
            if 0 in X.shape:
                raise InputError(f"The table has {len(X)} rows and {X.shape[1]} feature columns.")
            estimator.n_features_in_ = X.shape[1]
            estimator.__dict__.pop("feature_names_in_", None)
            if all(isinstance(name, str) for name in X.columns):
                estimator.feature_names_in_ = np.array(X.columns, object)
        return X
    X = unmasked(X)
    return validate_data(estimator, X, reset=fitting, dtype=np.float64, ensure_all_finite=False)


def as_target(estimator: Any, y: Any, n_rows: int) -> Floats:
    if y is None:
        name = type(estimator).__name__
        raise InputError(f"{name} requires y to be passed, but the target y is None.")
    values = column_or_1d(unmasked(y), warn=not isinstance(y, pd.DataFrame))
    return _numbers("The target y", values, n_rows)


def as_weights(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = _numbers("sample_weight", np.asarray(unmasked(sample_weight)), n_rows)
    if weights.min() < 0 or not weights.any():
        raise InputError("sample_weight must not be negative, and not every weight may be zero.")
    return weights


def _numbers(name: str, values: Any, n_rows: int) -> Floats:
    if values.shape != (n_rows,):
        raise InputError(f"{name} has shape {values.shape}, but X has {n_rows} rows.")
    if values.dtype.kind in "mM":
        raise InputError(f"{name} must hold numbers, not dates or durations.")
    try:
        numbers = check_array(values, ensure_2d=False, dtype=np.float64, ensure_all_finite=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}") from None
    if len(bad := np.flatnonzero(~np.isfinite(numbers))):
        raise InputError(f"{name} contains NaN or infinity, first at position {bad[0]}.")
    return np.array(numbers, order="C")
