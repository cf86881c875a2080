"""Checks of a fit: rows that are outliers, and errors that show the form to be wrong."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import legendre
from scipy import linalg, special, stats

from gpcore.discover.formula.noise import count_variance
from gpcore.discover.formula.uncertainty import Inference
from gpcore.engine.compiled import Floats
from gpcore.engine.reductions import dot

Places = tuple[int, ...]
_FALSE_ALARMS = 1e-4  # the chance that a table of normal errors has a row called an outlier
_GAP = 3.0  # an outlier's error is this many times any other. A long tail has no such gap
_ROWS_PER_OUTLIER, _MOST_OUTLIERS = 20, 20  # more of them are a pattern, not an accident
_FEWEST_DOF = 3  # degrees of freedom from which to estimate the noise
# Of the polynomial that makes a form flexible: the first that adds something, and leaves rows over.
_DEGREES = 3, 2, 1, 5, 7


def find_outliers(
    errors_without: Callable[[Places], Floats | None], target: Floats, n_parameters: int
) -> Places:
    """The places of a few rows that a form cannot fit along with the rest.

    `errors_without` fits the form without some rows, and gives its errors on every row, or None if
    it cannot be fitted. An outlier drags a fit toward itself, so suspects are judged by a fit
    without them. They are the extreme targets, which can wreck a fit, or the rows fitted worst.
    """
    n_suspects = most_outliers(len(target))
    if len(target) - n_suspects <= n_parameters or (errors := errors_without(())) is None:
        return ()
    worst = tuple(sorted(np.argsort(-abs(errors), kind="stable")[:n_suspects].tolist()))
    for suspects in filter(None, dict.fromkeys([outlying(target - np.median(target), 1), worst])):
        trimmed = errors_without(suspects)
        found = () if trimmed is None else outlying(trimmed, n_parameters)
        if found and _are_confirmed(found, errors_without, n_parameters):
            return found
    return ()


def _are_confirmed(
    found: Places, errors_without: Callable[[Places], Floats | None], n_parameters: int
) -> bool:
    """A distant row may be predicted badly, and yet be easy to fit along with the others.

    So each row is judged by what it adds to the sum of squares.
    """

    def squares(errors: Floats | None, left_out: Places) -> float:
        return np.inf if errors is None else dot(kept := np.delete(errors, left_out), kept)

    if (clean := errors_without(found)) is None:
        return False
    added = clean.copy()
    for place in found:
        others = tuple(other for other in found if other != place)
        with_it = min(squares(errors_without(left_out), others) for left_out in (others, ()))
        added[place] = np.sqrt(max(with_it - squares(clean, found), 0.0))
    return outlying(added, n_parameters) == found


def most_outliers(n_rows: int) -> int:
    return min(1 + n_rows // _ROWS_PER_OUTLIER, _MOST_OUTLIERS)


def outlying(errors: Floats, n_parameters: int, gap: float = _GAP) -> Places:
    """The places of a few errors that stand far apart from all the rest."""
    sizes = np.nan_to_num(abs(errors), nan=1e150).clip(max=1e150)
    order = np.argsort(-sizes, kind="stable")
    for count in range(most_outliers(len(sizes)), 0, -1):
        rest, dof = sizes[order[count:]], len(sizes) - count - n_parameters
        if dof >= _FEWEST_DOF and (least := sizes[order[count - 1]]) > gap * rest[0]:
            deviations = -special.stdtrit(dof, _FALSE_ALARMS / (2 * len(sizes)))
            if least > deviations * np.sqrt(dot(rest, rest) / dof):
                return tuple(sorted(order[:count].tolist()))
    return ()


@np.errstate(all="ignore")
def lack_of_fit(fit: Inference) -> dict[str, float]:
    """The p-value of each test that the rows allow, by what the errors are compared with.

    The tests need independent errors, so there are none with groups.
    """
    if fit.is_exact or fit.residual_dof < 1 or fit.data.groups is not None:
        return {}
    seen, residuals, tests = fit.seen, fit.residuals, {}
    total, scale = dot(residuals, residuals), seen.error_scale

    def p_value(unexplained: float, dof: int) -> float:
        """For a wider model that leaves this sum of squares and these degrees of freedom."""
        gain, n_added = max(total - unexplained, 0.0), fit.residual_dof - dof
        if fit.is_scale_known:
            return float(special.chdtrc(n_added, gain / fit.variance))
        return float(special.fdtrc(n_added, dof, gain / n_added / (unexplained / dof)))

    columns = seen.columns[fit.named.variables]
    if seen.are_counts:
        scale = scale * np.sqrt(count_variance(seen.kind, seen.means(fit.outputs)))
    if fit.is_scale_known:
        if not seen.are_counts or np.median(scale) >= 1:  # χ² fails where most counts are 0 or 1
            statistic = fit.cost / fit.variance
            tests["the known noise"] = float(special.chdtrc(fit.residual_dof, statistic))
    else:
        cells = np.unique(columns, axis=1, return_inverse=True)[1].ravel()
        means = np.bincount(cells, residuals * scale) / np.bincount(cells, scale**2)
        pure, dof = residuals - means[cells] * scale, len(cells) - len(means)
        are_copies = dot(pure, pure) <= 1e-12 * total  # and so are no replicates
        if 0 < dof < fit.residual_dof and not are_copies:
            tests["replicates"] = p_value(dot(pure, pure), dof)
    # Ranks spread the rows evenly, whether they were measured on a linear or a logarithmic grid.
    inputs = [x for x in columns if len(np.unique(x)) > 2]
    inputs += [fit.outputs] if len(columns) > 1 else []
    ranks = [2 * stats.rankdata(x) / len(x) - 1 for x in inputs]
    for degree in _DEGREES:
        added = [legendre.legvander(x, degree) * (scale / scale.max())[:, None] for x in ranks]
        basis = linalg.orth(np.hstack([fit.svd.basis, *added]), rcond=1e-7)
        if _FEWEST_DOF <= (dof := len(residuals) - basis.shape[1]) < fit.residual_dof:
            rest = residuals - basis @ (basis.T @ residuals)
            tests["a flexible curve"] = p_value(dot(rest, rest), dof)
            break
    return tests
