"""A front of models as a table, and picking one from it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gpcore.energy.costs import model_energy
from gpcore.engine.compiled import Floats
from gpcore.errors import InputError
from gpcore.model.model import Model
from gpcore.search.dominance import non_dominated

CORRELATIONS = ("pearson", "spearman")  # better when high; any other metric is an error


def front_table(
    models: Sequence[Model],
    scores: Any,
    sizes: Any,
    metric: str,
    energies: Sequence[tuple[float, str]] | None = None,
    **columns: Any,
) -> pd.DataFrame:
    """The models that no other beats on score, size and energy together, smallest first.

    `energies` are (joules per row, source), by default each whole model's from the shipped table.
    """
    joules, sources = zip(*(energies or map(model_energy, models)), strict=True)
    costs = {"size": sizes, "energy": joules, "energy_source": sources}
    table = pd.DataFrame({**costs, "metric": metric, "score": scores, **columns, "model": models})
    return best_front(table)


def best_front(points: pd.DataFrame) -> pd.DataFrame:
    """The rows that no other among `points`, all of one metric, dominates, smallest first."""
    front = points.iloc[non_dominated(losses(points))]
    return front.sort_values(["size", "energy"], ignore_index=True)


def losses(front: pd.DataFrame) -> Floats:
    """A row per model of score, size and energy, with signs such that lower is better."""
    signs = np.where([metric in CORRELATIONS for metric in front["metric"]], -1.0, 1.0)
    return np.column_stack([signs * front["score"].to_numpy(), front["size"], front["energy"]])


def choose(
    front: pd.DataFrame, *, max_size: float = np.inf, max_energy: float = np.inf, knee: bool = False
) -> Model:
    """The most accurate model of a front within a budget, or the front's knee.

    Parameters
    ----------
    front : DataFrame
        An estimator's `front_`.
    max_size : float, default=inf
        The most nodes.
    max_energy : float, default=inf
        The most joules per row.
    knee : bool, default=False
        Take the model past which accuracy stops paying for itself: with each objective scaled to
        [0, 1], the least sum of the loss and the mean of size and energy.

    Examples
    --------
    >>> import gpcore
    >>> X, y = gpcore.datasets.load("slump")
    >>> front = gpcore.MultiAlign(generations=1, random_state=0).fit(X, y).front_
    >>> gpcore.choose(front, max_size=15).size <= 15
    True
    """
    if not isinstance(front, pd.DataFrame) or front.empty or "model" not in front:
        raise InputError(
            "choose needs a front with a `model` column, such as an estimator's front_."
        )
    allowed = front[(front["size"] <= max_size) & (front["energy"] <= max_energy)]
    if allowed.empty:
        raise InputError(
            f"No model has at most {max_size:g} nodes and {max_energy:g} J per row. The least on "
            f"this front are {front['size'].min()} nodes and {front['energy'].min():.3g} J."
        )
    loss, size, energy = losses(allowed).T
    bend = _scaled(loss) + (_scaled(size) + _scaled(energy)) / 2 if knee else loss
    return allowed["model"].iloc[np.lexsort([energy, size, loss, bend])[0]]


def _scaled(values: Floats) -> Floats:
    return (values - values.min()) / (np.ptp(values) or 1.0)
