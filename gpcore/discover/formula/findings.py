"""What MultiAlign and Formula tell of a fit: error bars, bands, a summary and a picture."""

import warnings
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from gpcore.discover.formula.estimate import COLUMNS, Estimate, check_interval, mixture_interval
from gpcore.discover.formula.measurements import Measurements, labelled, rows_named
from gpcore.discover.formula.plot import PlottedRows, plot_fit
from gpcore.engine.compiled import Flags, Floats, Ints
from gpcore.errors import DataWarning, InputError, SearchWarning
from gpcore.model.model import Model
from gpcore.search.estimator import Estimator, as_table, as_target

_PLOTTED_ROWS = 1000  # more would only overprint
_CAPTIONED = 8  # parameters, at most, whose values a figure gives
_MOST_DIGITS = 12  # of a parameter. An exact fit's further digits are rounding


class Findings(Estimator):
    """For an estimator with `model_` and `formula_`, which calls `_record_fit` as it finishes."""

    model_: Model
    formula_: str
    incomplete_: Sequence[Any]
    _estimates: Sequence[tuple[float, Estimate]] = ()  # by weight. The first is the reported form
    _plotted: PlottedRows | None = None

    def predict_interval(
        self,
        X: Any,
        coverage: float = 0.95,
        of: Literal["measurement", "curve"] = "measurement",
    ) -> tuple[Floats, Floats]:
        """The lower and the upper end of an interval for each row.

        Parameters
        ----------
        X : DataFrame or array
            As for `predict`.
        coverage : float, default=0.95
            The chance that a row's interval holds the truth.
        of : {"measurement", "curve"}, default="measurement"
            A new measurement, as precise as the training row of median weight, or the curve
            without its noise.
        """
        check_interval(coverage, of)
        estimates = self._checked_estimates()
        return mixture_interval(estimates, as_table(self, X, fitting=False), coverage, of)

    def derive(self, expression: str) -> pd.Series:
        """A formula of the parameters, such as "Vmax / Km": `value`, `std_error`, `low`, `high`.

        The standard error is the delta method's, and the interval is for 95%.
        """
        return self._checked_estimates()[0][1].derive(expression)

    def plot(self, X: Any = None, y: Any = None) -> Any:
        """A matplotlib figure of the fit with its bands, its residuals and a search's front.

        It shows up to 1,000 of the training rows, or of the rows X and y. A pickle holds no rows,
        so an estimator that comes from one must be given them.
        """
        check_is_fitted(self)
        rows = self._plotted
        if X is not None or y is not None:
            table = labelled(as_table(self, X, fitting=False), y)
            target, name = as_target(self, y, len(table)), getattr(y, "name", None)
            is_marked = table.index.isin(self.outliers_ or getattr(self, "suspects_", []))
            order = np.random.default_rng(0).permutation(len(table))
            name = "y" if name is None else str(name)
            rows = _sampled(table, order, target[order], name, is_marked[order])
        if rows is None:
            raise InputError("A pickle holds no training rows. Give them: plot(X, y).")
        lines = parameter_lines(self.parameters_) if len(self.parameters_) <= _CAPTIONED else []
        values = [" ".join(line.partition(" (95%")[0].split()) for line in lines]
        return plot_fit(self, rows, "; ".join([*values, f"{self.noise_} noise"]))

    def summary(self) -> str:
        """The form, its parameters with their intervals, and the checks of the fit, as text."""
        check_is_fitted(self)
        lines = [*self._heading(), *parameter_lines(self.parameters_)]
        if len(self.parameters_):
            lines.append(
                "The standard errors and intervals assume that this form is the right one."
            )
        lines.append(f"Noise: {self.noise_}")
        return "\n".join([*lines, *self._left_out().values(), *self._closing()])

    def _heading(self) -> list[str]:
        return [f"Form: {self.formula_}"]

    def _closing(self) -> list[str]:
        return []

    def _record_fit(
        self,
        data: Measurements,
        kind: str,
        outliers: Sequence[int],
        estimates: Sequence[tuple[float, Estimate]],
        suspects: Sequence[int] = (),
    ) -> None:
        """`outliers`, which were left out, and `suspects`, which were not, are places in `data`."""
        self.noise_, self.outliers_ = kind, data.labels_of(outliers)
        self._estimates = list(estimates)
        if estimates:
            first = estimates[0][1]
            self.parameters_, self.covariance_ = first.parameters.copy(), first.covariance
        else:
            names = pd.Index([], dtype=str, name="name")
            self.parameters_ = pd.DataFrame([], names, COLUMNS, float)
            self.covariance_ = pd.DataFrame([], names, names, float)
        is_marked = np.isin(np.arange(len(data.rows)), [*outliers, *suspects])
        self._plotted = _sampled(
            data.table, data.positions, data.rows.target, data.target_name, is_marked
        )
        for category, note in self._left_out().items():
            warnings.warn(note, category, stacklevel=4)

    def _left_out(self) -> dict[type[Warning], str]:
        """A note on each kind of row that was left out."""
        kinds = (
            (DataWarning, "for a missing cell", self.incomplete_),
            (SearchWarning, "as far from all the other rows", self.outliers_),
        )
        return {
            category: f"Left out of the fit, {reason}: {rows_named(labels)}."
            for category, reason, labels in kinds
            if labels
        }

    def _checked_estimates(self) -> Sequence[tuple[float, Estimate]]:
        check_is_fitted(self)
        if not hasattr(self, "covariance_"):
            raise InputError("An earlier gpcore pickled this fit without a covariance. Fit again.")
        if not self._estimates:
            raise InputError("The model is an approximation, which has no parameters.")
        return self._estimates

    def _pickled_attributes(self) -> dict[str, Any]:
        rows = PlottedRows | Measurements
        return {k: value for k, value in vars(self).items() if not isinstance(value, rows)}

    def _upgrade(self) -> None:
        super()._upgrade()
        self.__dict__.pop("_plotted", None)
        if hasattr(self, "model_"):
            self.incomplete_ = []


def _sampled(
    table: pd.DataFrame, order: Ints, target: Floats, name: str, is_marked: Flags
) -> PlottedRows:
    """The first of the table's rows in this order, and every marked one."""
    shown = is_marked | (np.arange(len(order)) < _PLOTTED_ROWS)
    marked = tuple(np.flatnonzero(is_marked[shown]).tolist())
    return PlottedRows(table.iloc[order[shown]], target[shown], name, marked)


def parameter_lines(parameters: pd.DataFrame) -> list[str]:
    lines, width = [], max(map(len, parameters.index), default=0)
    for name, value, std_error, low, high in parameters[COLUMNS].itertuples():
        if std_error == np.inf:
            told = f"{value:.6g}, but the data cannot identify it"
        elif std_error == 0:
            told = _rounded(value, 0)
        else:
            ends = [_rounded(end, max(std_error, abs(end - value) / 10)) for end in (low, high)]
            told = f"{_rounded(value, std_error)} ± {_rounded(std_error, std_error)}"
            told += f" (95% interval: {ends[0]} to {ends[1]})"
        lines.append(f"  {name:<{width}} = {told}")
    return lines


def _rounded(number: float, std_error: float) -> str:
    """To the place of the standard error's second digit, as measurements are reported."""
    if not (number and std_error and np.isfinite(number)):
        return f"{number:.{_MOST_DIGITS}g}"
    digits = int(np.floor(np.log10(abs(number))) - np.floor(np.log10(std_error))) + 2
    return f"{float(f'{number:.{min(max(digits, 1), _MOST_DIGITS)}g}'):.{_MOST_DIGITS}g}"
