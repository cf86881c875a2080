"""Fitting a form that the user names."""

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, FiniteFloat
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from gpcore.discover.formula.curves import CURVES, StandardCurve
from gpcore.discover.formula.diagnostics import lack_of_fit
from gpcore.discover.formula.findings import Findings, parameter_lines
from gpcore.discover.formula.fitter import Fitter, failure, second_optimum, unidentified
from gpcore.discover.formula.measurements import Measurements, labelled, rows_named
from gpcore.discover.formula.named import Named, mentions, misspellings, read_named
from gpcore.discover.formula.noise import GREATEST_MEAN, Noise
from gpcore.discover.formula.optimum import Start, choose_origins
from gpcore.discover.formula.uncertainty import Inference
from gpcore.docstrings import hide_annotations
from gpcore.engine.compiled import Flags, Floats
from gpcore.engine.rng import seeded
from gpcore.errors import InputError, SearchWarning, unknown
from gpcore.model.columns import days, kind_of, labels, numbers
from gpcore.model.own_operators import OwnOperators
from gpcore.model.schema import Schema, listed
from gpcore.model.text import to_text
from gpcore.model.variable import written
from gpcore.search.estimator import as_table, as_target, as_weights, unchanged_on_error
from gpcore.validation import checked

_Ends = Annotated[Sequence[float | None], Field(min_length=2, max_length=2)]
_LACK_OF_FIT = 0.01  # the chance that the right form is said to lack fit


@dataclass(eq=False, repr=False)
class Formula(RegressorMixin, Findings):
    """A form that you name, fitted by least squares or likelihood, with no starting values.

    Parameters
    ----------
    formula : str
        Such as "Vmax * conc / (Km + conc)". A name that is neither a column nor `pi` is a
        parameter, and an array's columns are x0, x1, … Or the name of a standard curve, such as
        "logistic", if the table has one column besides those in `by`.
    by : dict or None, default=None
        {"Vmax": "state"} gives Vmax a value for each level of the column `state`. They are named
        as in Vmax[treated], which `bounds`, `start` and `fixed` accept as well as Vmax.
    bounds : dict or None, default=None
        The least and the greatest value of a parameter, as in {"Km": (0, None)}.
    start : dict or None, default=None
        Values to start from, besides the random ones. They decide between equal optima.
    fixed : dict or None, default=None
        Values that are not fitted.
    noise : {"auto", "additive", "proportional", "poisson", "binomial"}, default="auto"
        Additive errors have one size on every row, and proportional ones grow with the target.
        "auto" is additive, unless the target spans a factor of over 100 and the likelihood clearly
        says otherwise. "poisson" is for counts, and "binomial" for shares or for 0 and 1.
    drop_outliers : bool, default=False
        Leave out the suspect rows.
    effort : float, default=1.0
        A factor on the number of starts. Raise it for a form with many peaks or periods.
    random_state : int, default=0
        The seed of the starts.

    Attributes
    ----------
    model_ : Model
        The formula with its fitted numbers. It prints, predicts, exports and saves.
    formula_ : str
        The form that was fitted.
    parameters_ : DataFrame
        By name: `value`, `std_error`, and the `low` and `high` ends of a 95% interval. They assume
        that the form is right, and are infinite for a parameter that the data cannot identify.
    covariance_ : DataFrame
        Of the parameters.
    noise_ : str
        The kind of noise that was assumed.
    n_rows_, residual_sd_, aic_ : int, float, float
        The rows fitted, the noise on a row of the median weight, and Akaike's criterion.
    lack_of_fit_ : dict
        The p-value of each test of the form that the rows allow. A small one is against the form.
    suspects_ : list
        The labels of a few rows whose errors stand far apart from all the others.
    without_suspects_ : DataFrame or None
        The parameters of a fit without those rows.
    outliers_, incomplete_ : list
        The labels of the rows that were left out: by `drop_outliers`, and for a missing cell.

    Examples
    --------
    >>> import gpcore
    >>> X, y = [[1], [2], [4], [8], [16]], [3.4, 4.9, 6.7, 8.1, 8.8]
    >>> gpcore.Formula("top * x0 / (half + x0)").fit(X, y).parameters_.round(2)
    ... # doctest: +NORMALIZE_WHITESPACE
          value  std_error   low   high
    name
    top    9.97       0.13  9.55  10.39
    half   1.98       0.09  1.70   2.26
    """

    formula: str
    _: KW_ONLY
    by: Mapping[str, str] | None = None
    bounds: Mapping[str, _Ends] | None = None
    start: Mapping[str, FiniteFloat] | None = None
    fixed: Mapping[str, FiniteFloat] | None = None
    noise: Literal["auto", "additive", "proportional", "poisson", "binomial"] = "auto"
    drop_outliers: bool = False
    effort: Annotated[float, Field(gt=0, le=1000)] = 1.0
    random_state: Annotated[int, Field(ge=0)] = 0

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, sigma: Any = None
    ) -> Self:
        """Find the parameters. A row that lacks a cell which the fit needs is left out.

        Parameters
        ----------
        X : DataFrame or array
            The formula's columns. Any others may hold anything.
        y : array of shape (n_rows,)
            The target.
        sample_weight : array of shape (n_rows,) or None, default=None
            Each row's precision: a weight of 2 halves the variance of its error, and it is still
            one measurement. Only the ratios matter. But with Poisson noise a weight is the
            exposure, and with binomial noise the number of trials, so y is the count over it.
        groups : array of shape (n_rows,) or None, default=None
            Rows of one group, such as one subject's, may err together. The error bars allow for it.
        sigma : float, array of shape (n_rows,) or None, default=None
            The known standard deviation of each row's error. It weights the rows and sets the size
            of the error bars, which otherwise comes from the residuals.
        """
        with unchanged_on_error(self):
            checked(Formula, self.get_params(deep=False))
            table = labelled(as_table(self, X, fitting=True), y)
            text, curve = self._form(table)
            data = self._measurements(text, table, y, sample_weight, groups, sigma)
            self._fit(text, curve, data)
        return self

    def predict(self, X: Any) -> Floats:
        """A prediction per row. A DataFrame's columns are matched by name."""
        check_is_fitted(self)
        return self.model_.predict(as_table(self, X, fitting=False))

    def _form(self, table: pd.DataFrame) -> tuple[str, StandardCurve | None]:
        """The formula's text, and the standard curve that it names, if any."""
        curves = {name.lower(): curve for name, curve in CURVES.items()}
        name, by = " ".join(self.formula.lower().split()), (self.by or {}).values()
        for column in by:
            if column not in table:
                raise unknown("column", column, table.columns)
        is_defined = self.formula in table or self.formula in (self.by or {})
        if is_defined or not re.fullmatch(r"[a-z]{3,}[a-z -]*[a-z]", name):
            return self.formula, None
        if name not in curves:
            if {*re.findall(r"\w+", self.formula)} & {*table.columns} and "-" in name:
                return self.formula, None  # a difference, such as "mass - tare"
            raise unknown("standard curve", self.formula, CURVES)
        if len(inputs := [column for column in table if column not in by]) != 1:
            raise InputError(
                f"A standard curve needs a table of one column, but this has {listed(inputs)}."
            )
        x, curve = written(inputs[0]), curves[name]
        x = f"days({x})" if kind_of(table[inputs[0]]) == "date" else x
        # A parameter that has a column's name gets an underscore.
        new = {column: f"{column}_" for column in table} | {"x": x}
        return re.sub(r"\b[A-Za-z]\w*\b(?!\()", lambda m: new.get(m[0], m[0]), curve.formula), curve

    def _measurements(
        self, text: str, table: pd.DataFrame, y: Any, sample_weight: Any, groups: Any, sigma: Any
    ) -> Measurements:
        """The complete rows. Only the columns that are needed are read."""
        columns, by = tuple(table.columns), sorted({*(self.by or {}).values()})
        variables = mentions(text, columns)[1]
        names, hints = {variable.column for variable in variables}, misspellings(text, columns)
        if not (read := [column for column in dict.fromkeys(columns) if column in names]) + by:
            lack = f"The formula reads none of the table's columns, which are {listed(columns)}."
            raise InputError(" ".join([lack, *hints]))
        if repeated := [column for column in read + by if columns.count(column) > 1]:
            raise InputError(f"More than one column is named {listed(repeated)}. Rename them.")
        if isinstance(name := getattr(y, "name", None), str) and name in names.difference(columns):
            hints.append(f"{name!r} is the target, but in the formula it is a parameter.")
        for hint in hints:
            warnings.warn(hint, SearchWarning, stacklevel=3)

        weights = self._weights(sample_weight, sigma, len(table))
        target, incomplete = _target_and_gaps(self, y, len(table))
        for column in {v.column for v in variables if v.column in read and not v.gaps}.union(by):
            incomplete |= _gaps(table[column], as_levels=column not in read)
        self.incomplete_ = table.index[incomplete & (weights > 0)].tolist()
        if not (weights := np.where(incomplete, 0.0, weights)).any():
            raise InputError(f"Every row has a missing cell in {listed(read + by)} or the target.")
        complete = table[weights > 0]
        schema = (Schema.learn(complete[read]) if read else Schema(())).within(complete, by)
        target = pd.Series(target, name=name)
        data = Measurements.of(self, table, target, weights, schema, groups)
        self._check_target(data)
        return data._replace(known_errors=sigma is not None)

    def _weights(self, sample_weight: Any, sigma: Any, n_rows: int) -> Floats:
        if sigma is None:
            return as_weights(sample_weight, n_rows)
        if sample_weight is not None or self.noise not in ("auto", "additive"):
            raise InputError(
                "sigma says all about each row's error, so it goes with neither sample_weight nor "
                "a noise other than additive."
            )
        errors = pd.to_numeric(np.ravel(sigma), errors="coerce").astype(float)
        if len(errors) not in (1, n_rows) or not ((errors > 0) & (errors < np.inf)).all():
            raise InputError(
                f"sigma must be one positive number, or one for each of {n_rows} rows."
            )
        return np.ones(n_rows) / errors**2

    def _check_target(self, data: Measurements) -> None:
        target = data.rows.target
        if self.noise == "proportional" and (zeros := data.labels_of(np.flatnonzero(target == 0))):
            raise InputError(
                f"Noise cannot be proportional to a target of 0, which row {zeros[0]} has. "
                'Leave such rows out, or use noise="additive".'
            )
        if top := GREATEST_MEAN.get(self.noise):
            wanted = "counts, which are not negative"
            if self.noise == "binomial":
                wanted = "shares from 0 to 1, with the numbers of trials as sample_weight"
            if wrong := data.labels_of(np.flatnonzero((target < 0) | (target > top))):
                raise InputError(f"noise={self.noise!r} needs {wanted}. See row {wrong[0]}.")

    def _named(self, text: str, curve: StandardCurve | None, schema: Schema) -> Named:
        """The form with its levels, its fixed values and its bounds."""
        pooled, by, fixed = read_named(text, schema), self.by or {}, self.fixed or {}
        every = {*pooled.names, *pooled.per_level(by, schema).names}
        for name in [*by, *fixed, *(self.bounds or ()), *(self.start or ())]:
            if name not in (pooled.names if name in by else every):
                raise unknown("parameter", name, sorted(every))
        bounds = dict.fromkeys(curve.positive if curve else (), (0.0, np.inf))
        for name, (low, high) in (self.bounds or {}).items():
            low, high = -np.inf if low is None else low, np.inf if high is None else high
            bounds[name] = low, high
            if not low < high:
                raise InputError(f"The lower bound of {name} must be less than its upper bound.")
            for setting, values in ("start", self.start or {}), ("fixed", fixed):
                if name in values and not low <= values[name] <= high:
                    raise InputError(f"{setting} gives {name} a value outside its bounds.")
        return replace(pooled, bounds=bounds).fixing(fixed).per_level(by, schema).fixing(fixed)

    def _fit(self, text: str, curve: StandardCurve | None, data: Measurements) -> None:
        rows, rng = data.rows, seeded(self.random_state)
        named, kind = self._named(text, curve, rows.schema), self.noise.replace("auto", "additive")
        origins, carried = choose_origins(named, rows, Noise(kind), rng, self.effort)
        for variable, origin in origins.items():
            named = named.counted_from(variable, origin)
        starts: list[Start] = [self.start, *carried] if self.start else carried
        if curve and not starts and np.ptp(x := rows.columns[0]):
            starts = [*curve.starts(x)]
        fitter = Fitter(named, data, rng, self.effort, starts)
        kind = fitter.likelier_noise() if self.noise == "auto" else kind
        suspects = fitter.suspects(kind)
        noise = Noise(kind, suspects if self.drop_outliers else ())
        fit = fitter.fit(noise)
        estimate = fit.estimate()

        self.model_, self.formula_ = estimate.model, _text(named, rows.schema) if origins else text
        self.n_rows_, self.aic_, self.lack_of_fit_ = len(fit.outputs), fit.aic, lack_of_fit(fit)
        self.residual_sd_, self.suspects_ = fit.residual_sd, data.labels_of(suspects)
        self.without_suspects_ = None
        if suspects:
            self.without_suspects_ = fitter.fit(Noise(kind, suspects)).estimate().parameters
        self._record_fit(data, kind, noise.outliers, [(1.0, estimate)], suspects)

        others, twins_matter = fitter.optima(noise)[1:], not (curve and curve.ordered)
        problems = [
            *failure(fit),
            *unidentified(fit, self.parameters_),
            *second_optimum(fit, self.parameters_, others, with_ties=twins_matter),
            *self._problems(fit, origins),
        ]
        self._notes = [*self._statistics(fit), *problems]
        for problem in problems:
            warnings.warn(problem, SearchWarning, stacklevel=3)

    def _statistics(self, fit: Inference) -> list[str]:
        freedom = f"on {fit.residual_dof:,} degrees of freedom"
        spread = f"{self.residual_sd_:.4g}"
        if self.noise_ == "proportional":
            spread = f"{100 * self.residual_sd_:.3g}%"
        lines = [f"n = {self.n_rows_:,}. Residual SD: {spread} {freedom}. AIC: {self.aic_:.2f}"]
        if fit.is_scale_known:
            name = "Deviance" if fit.seen.are_counts else "Chi-squared"
            lines.append(f"{name}: {fit.cost / fit.variance:.4g} {freedom}")
        if fit.data.groups is not None:
            lines.append(f"The error bars allow for {len(np.unique(fit.data.groups)):,} groups.")
        tests = [f"p = {p:.2g} against {name}" for name, p in self.lack_of_fit_.items()]
        return [*lines, f"Lack of fit: {', '.join(tests) or 'not tested'}"]

    def _problems(self, fit: Inference, origins: Mapping[int, float]) -> list[str]:
        problems, p_values = [], self.lack_of_fit_.values()
        if origins:
            problems.append(
                "A column is too far from 0 to compute the parameters of the form as it was "
                f"written. They are those of {self.formula_}."
            )
        at_bound = (fit.values == fit.objective.low) | (fit.values == fit.objective.high)
        if names := [fit.named.names[j] for j in np.flatnonzero(at_bound)]:
            problems.append(f"The fit stopped at the bound of {listed(names)}.")
        if p_values and min(p_values) * len(p_values) < _LACK_OF_FIT:
            problems.append(
                f"The form shows lack of fit (p = {min(p_values):.2g}): its errors follow a "
                "pattern, or exceed the noise. The intervals do not allow for that."
            )
        if self.without_suspects_ is not None and not self.drop_outliers:
            heading = f"Kept, though far from all the other rows: {rows_named(self.suspects_)}."
            lines = parameter_lines(self.without_suspects_)
            problems.append("\n".join([f"{heading} With drop_outliers=True the fit is:", *lines]))
        return problems

    def _closing(self) -> list[str]:
        return getattr(self, "_notes", [])  # an earlier gpcore's pickle has none

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # it is only as good as the form that it is given
        return tags


hide_annotations(Formula)


def _target_and_gaps(estimator: Formula, y: Any, n_rows: int) -> tuple[Floats, Flags]:
    """The target, with 0 in its gaps. A target that is all gaps is refused."""
    cells = np.ma.filled(y.astype(float), np.nan) if np.ma.isMaskedArray(y) else np.asarray(y)
    gaps = np.ravel(pd.isna(cells))
    if len(gaps) == n_rows and gaps.any() and not gaps.all():
        return as_target(estimator, np.where(gaps, 0.0, cells.ravel()), n_rows), gaps
    return as_target(estimator, y, n_rows), np.zeros(n_rows, bool)


def _gaps(column: pd.Series, as_levels: bool) -> Flags:
    kind = "text" if as_levels else kind_of(column)
    if kind == "text":
        return (labels(column) == "").to_numpy()
    return np.isnan(days(column) if kind == "date" else numbers(column))


def _text(named: Named, schema: Schema) -> str:
    form = named.pooled or named
    own, names = OwnOperators([form.tree]), [*schema.names, *map(written, form.names)]
    return to_text(own.renamed(form.tree), names, carets=True) + own.where
