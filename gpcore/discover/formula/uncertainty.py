"""Standard errors, intervals and the likelihood of a form at its optimum.

They assume that the form is right, and that the errors are independent, or independent from one
group to another. A weight is a row's precision: it divides the variance of that row's error. The
row is still one measurement, whatever its weight.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, special

from gpcore.discover.formula.curves import origin_of
from gpcore.discover.formula.estimate import COLUMNS, Estimate, Spread, t_quantile
from gpcore.discover.formula.measurements import Measurements
from gpcore.discover.formula.named import Named
from gpcore.discover.formula.noise import GREATEST_MEAN, Noise, count_variance
from gpcore.discover.formula.objective import Objective
from gpcore.discover.formula.parametric import Parametric, with_powers_of_e
from gpcore.engine import operators as op
from gpcore.engine.compiled import Floats
from gpcore.engine.forest import Forest
from gpcore.model.model import Model, model_of

# Derivatives are good to about ten digits. A combination of parameters with less than this share
# of the strongest one's effect cannot be told from one that has no effect.
_NO_EFFECT = 1e-8
_EXACT = 1e-9  # errors below this, in the noise model's unit, come from arithmetic
_MISLEADING = 0.1  # of a symmetric interval's half-width: a profile's end further off replaces it
_PROFILE_TOLERANCE = 1e-7
_PROFILE_REACH = [1.0, 1.5, *4.0 ** np.arange(1, 12)]  # in half-widths. Beyond, there is no end


def infer(
    named: Named, values: Mapping[str, float], data: Measurements, kind: str, profile: bool
) -> Estimate:
    """The estimate at the optimum nearest to `values`, under this kind of noise."""
    with np.errstate(all="ignore"):
        best = Objective(named, data.rows, Noise(kind)).polish(named.ordered(values))
    return Inference(named, best.values, data, kind).estimate(profile)


class Decomposition(NamedTuple):
    """The singular value decomposition of the errors' derivatives, less what has no effect."""

    basis: Floats  # a row per measurement
    strengths: Floats
    directions: Floats  # a column per parameter
    effects: Floats  # each derivative was divided by this, so that units play no part


def decomposed(objective: Objective, values: Floats, steps: Sequence[float]) -> Decomposition:
    seen, outputs = objective.seen, objective.formula(values)[0]
    slopes = objective.formula.slopes(values, steps) * seen.precisions(outputs)
    if seen.are_counts:  # a row whose count is certain, such as a mean of 0, gives no information
        slopes[:, count_variance(seen.kind, outputs) * seen.error_scale**2 < _NO_EFFECT] = 0.0
    slopes = np.where(np.isfinite(slopes).all(axis=1, keepdims=True), slopes, 0.0)
    effects = np.where(slopes.any(axis=1), abs(slopes).max(axis=1), 1.0)
    basis, strengths, directions = np.linalg.svd(slopes.T / effects, full_matrices=False)
    kept = strengths > _NO_EFFECT * strengths.max(initial=0)
    return Decomposition(basis[:, kept], strengths[kept], directions[kept], effects)


class Inference:
    """A form at its optimum, with the rows that it was fitted to."""

    @np.errstate(all="ignore")
    def __init__(self, named: Named, values: Floats, data: Measurements, kind: str) -> None:
        self.named, self.values, self.data = named, values, data
        self.objective = Objective(named, data.rows, Noise(kind))
        self.seen = seen = self.objective.seen
        self.outputs, self.steps = self.objective.formula(values)[0], self.objective.steps(values)
        self.cost = self.objective.cost(values)
        self.svd = decomposed(self.objective, values, self.steps)
        self.residual_dof = len(data.rows) - len(self.svd.strengths)
        self.residuals = seen.errors(self.outputs)
        if seen.are_counts:  # Pearson's, whose mean is 0, as the tests and the sandwich need
            differences = seen.target - seen.means(self.outputs)
            self.residuals = differences * seen.precisions(self.outputs)
        self.is_scale_known = seen.are_counts or data.known_errors
        if self.is_scale_known:
            self.variance = seen.error_scale[0] ** 2 / data.rows.sample_weight[0]
        else:  # a fit through every row leaves nothing to measure the noise by
            self.variance = self.cost / self.residual_dof if self.residual_dof else np.inf
        self.dof = np.inf if self.is_scale_known else max(self.residual_dof, 1)
        if data.groups is not None:
            self.dof = min(self.dof, max(len(np.unique(data.groups)) - 1, 1))

    @property
    def is_exact(self) -> bool:
        return self.cost <= _EXACT**2 * len(self.outputs) and not self.is_scale_known

    @np.errstate(all="ignore")
    def estimate(self, profile: bool = True) -> Estimate:
        named, seen = self.named, self.seen
        spread = self._spread()
        std_errors = spread.std_errors(np.eye(len(self.values)))
        reach = t_quantile(self.dof) * std_errors
        ends = np.array([self.values - reach, self.values + reach])
        if profile and not self.is_exact:
            for j in np.flatnonzero((reach > 0) & (reach < np.inf)).tolist():
                ends[:, j] = self._interval(j, reach[j])
        ends = ends.clip(self.objective.low, self.objective.high)
        fixed = [(value, 0.0, value, value) for value in named.fixed.values()]
        table = [*zip(self.values, std_errors, *ends, strict=True), *fixed]
        index = pd.Index([*named.names, *named.fixed], dtype=str, name="name")
        factors: dict[str, list[int]] = {}
        for base, indicator in named.levels.values():
            factors.setdefault(base, []).append(indicator)
        return Estimate(
            self._model(),
            pd.DataFrame(table, index, COLUMNS, float),
            Forest.from_postfix([named.tree]),
            self.data.rows.schema,
            named.variables,
            list(factors.values()),
            self.steps,
            spread,
            float(self.dof),
            seen.kind,
            seen.logarithmic,
            self._deviation(self.variance),
        )

    @property
    def residual_sd(self) -> float:
        """The deviation that the residuals show, even if another was given."""
        residuals = self.residuals
        if self.seen.are_counts:  # Pearson's residuals have no unit, so the target's is used
            residuals = (self.seen.target - self.outputs) * self.seen.error_scale
        squares = float(residuals @ residuals)
        return self._deviation(squares / self.residual_dof) if self.residual_dof else np.nan

    def _deviation(self, variance: float) -> float:
        """Of the noise on a row of the median weight, if `residuals` have this variance."""
        is_relative = self.seen.kind == "proportional" and not self.seen.logarithmic
        scales = self.seen.error_scale * (abs(self.seen.target) if is_relative else 1.0)
        return float(np.sqrt(variance) / np.median(scales))

    @np.errstate(all="ignore")
    def log_likelihood(self) -> float:
        seen, weights, n = self.seen, self.data.rows.sample_weight, len(self.outputs)
        if seen.are_counts:
            counts, means = seen.target * weights, seen.means(self.outputs)
            terms = special.xlogy(counts, means) - special.gammaln(counts + 1)
            if seen.kind == "poisson":
                return float(np.sum(terms + counts * np.log(weights) - weights * means))
            terms += special.gammaln(weights + 1) - special.gammaln(weights - counts + 1)
            return float(np.sum(terms + special.xlog1py(weights - counts, -means)))
        variance = self.variance if self.is_scale_known else self.cost / n
        total = np.log(abs(seen.precisions(self.data.rows.target))).sum()
        return float(total - (n * np.log(2 * np.pi * variance) + self.cost / (variance or 1)) / 2)

    @np.errstate(all="ignore")
    def leave_one_out(self) -> Floats:
        """The log density of each row under normal noise and a fit without it, less a constant.

        It is NaN for a row that a parameter fits alone, which says nothing of the noise.
        """
        freedom = 1 - (self.svd.basis**2).sum(axis=1)
        freedom = np.where(freedom > _NO_EFFECT, freedom, np.nan)
        squares = self.residuals**2 / freedom
        variance = np.nansum(squares) / np.isfinite(squares).sum()
        precisions = abs(self.seen.precisions(self.data.rows.target))
        return np.log(precisions) + (np.log(freedom / variance) - squares / variance) / 2

    @property
    def aic(self) -> float:
        """As R has it: the noise's variance counts as a parameter, unless it is known."""
        n_parameters = len(self.svd.strengths) + (0 if self.is_scale_known else 1)
        return 2 * n_parameters - 2 * self.log_likelihood()

    @cached_property
    def _unit_root(self) -> Floats:
        """The square root of the covariance for independent residuals of variance 1."""
        return self.svd.directions.T / self.svd.strengths / self.svd.effects[:, None]

    def _spread(self) -> Spread:
        root = self._unit_root * np.sqrt(self.variance)
        if self.data.groups is not None and self.variance < np.inf and root.size:
            root = self._unit_root @ self._sandwich_root()
        return Spread(root, self.svd.effects, self.svd.directions)

    def _sandwich_root(self) -> Floats:
        """The cluster-robust covariance in `svd.basis`, with Bell and McCaffrey's correction.

        A direction that one group alone decides leaves no residual to judge it by, as when each
        group has its own parameter. It keeps the variance that independent rows would give it.
        """
        groups, basis = self.data.groups, self.svd.basis
        assert groups is not None
        covariance = np.zeros((basis.shape[1], basis.shape[1]))
        for places in pd.Series(groups).groupby(groups).indices.values():
            leverages, axes = np.linalg.eigh(basis[places].T @ basis[places])
            alone = leverages > 1 - 1e-6
            along = axes.T @ (basis[places].T @ self.residuals[places])
            score = axes[:, ~alone] @ (along[~alone] / np.sqrt(1 - leverages[~alone]))
            covariance += np.outer(score, score) + self.variance * axes[:, alone] @ axes[:, alone].T
        variances, axes = np.linalg.eigh(covariance)
        return axes * np.sqrt(variances.clip(0))

    def _interval(self, j: int, reach: float) -> Floats:
        """The symmetric interval or, where that misleads, the profile likelihood's.

        The profile holds the values at which a refit of the other parameters costs at most `rise`
        more. In a linear form those are the symmetric interval, with groups or without.
        """
        row = self._unit_root[j]
        length = np.hypot.reduce(row)
        rise, valley = (reach / length) ** 2, self._unit_root @ (row / length) / length
        symmetric = self.values[j] + np.array([-reach, reach])
        costs = [self.objective.cost(self.values + valley * step) for step in (-reach, reach)]
        is_quadratic = np.allclose((np.array(costs) - self.cost) / rise, 1, atol=_MISLEADING)
        if is_quadratic and not self.named.bounds:
            return symmetric
        held = Objective(self.named, self.data.rows, Noise(self.seen.kind), held=j)
        ends = np.array([self._profile_end(held, j, s * reach, valley, rise) for s in (-1, 1)])
        return symmetric if (abs(ends - symmetric) < _MISLEADING * reach).all() else ends

    def _profile_end(
        self, held: Objective, j: int, step: float, valley: Floats, rise: float
    ) -> float:
        inside, known = self.values, {float(self.values[j]): -1.0}

        def excess(value: float) -> float:
            """Negative within the interval, and nearly linear in the value."""
            nonlocal inside
            if value not in known:
                starts = [inside.copy(), inside + valley * (value - inside[j])]
                starts[0][j] = starts[1][j] = value
                cost, values = held.refit(min(starts, key=held.projected_cost), _PROFILE_TOLERANCE)
                known[value] = min(np.sqrt(max(cost - self.cost, 0) / rise), 3.0) - 1
                inside = values if known[value] < 0 else inside
            return known[value]

        for factor in _PROFILE_REACH:
            last = float(inside[j])
            value = float(np.clip(self.values[j] + factor * step, held.low[j], held.high[j]))
            if not np.isfinite(value):
                break
            if excess(value) >= 0:
                accuracy = 1e-4 * min(abs(step), abs(self.values[j]) or np.inf)
                return optimize.brentq(excess, last, value, xtol=accuracy, disp=False)
        return np.sign(step) * np.inf

    def _model(self) -> Model:
        """The fitted form, written so that it stays right beyond the rows."""
        nodes, schema = self.named.with_lookups(self.values, self.data.rows.schema)
        filled, columns = self.named.filled(self.values), self.seen.columns[:, :1000]
        # The engine's exp stops at ±100, which a column far from 0 may reach just past its rows.
        shifts = np.array([np.ptp(x) if origin_of(x) else 0.0 for x in columns])[:, None]
        probes = np.hstack([self.seen.columns, columns - shifts, columns + shifts])
        limited, exact = Parametric([filled, with_powers_of_e(filled)], probes, 0)(np.empty(0))
        floor = 0.0 if self.seen.logarithmic else 1e-11 * self.data.rows.unit
        if not np.allclose(limited, exact, rtol=1e-11, atol=floor, equal_nan=True):
            nodes = with_powers_of_e(nodes)
        if self.seen.are_counts:  # it is held within the range of a mean, if it could leave that
            centre, top = columns.mean(axis=1, keepdims=True), GREATEST_MEAN[self.seen.kind]
            indicators = [variable.kind == "text" for variable in self.data.rows.schema.variables]
            stretches = [np.where(indicators, 1.0, 10.0**power)[:, None] for power in range(7)]
            probes = np.hstack([centre + (columns - centre) * factor for factor in stretches])
            outputs = Parametric([filled], probes, 0)(np.empty(0))
            nodes = [*nodes, 0.0, op.MAX] if (outputs < -1e-12).any() else nodes
            nodes = [*nodes, top, op.MIN] if (outputs > top).any() else nodes
        return model_of(nodes, schema)
