"""A front of models as a table: making it, showing it, and picking one from it."""

import html
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gpcore.energy.costs import model_energy
from gpcore.engine.compiled import Flags, Floats
from gpcore.errors import InputError
from gpcore.model.model import Model
from gpcore.model.readable import one_line, without_mathjax
from gpcore.pickling import stored
from gpcore.search.estimator import table_fields, table_from

CORRELATIONS = ("pearson", "spearman")  # better when high; any other metric is an error
_METRIC_NAMES = {"rmse": "RMSE", "mae": "MAE", "pearson": "Pearson", "spearman": "Spearman"}
_HELD_OUT = "validation_"  # followed by a metric, it names the column of held-out errors
_NEEDED = {"size", "energy", "metric", "score", "model"}
_OPTIONAL = {"energy_source", "terms", "chosen", "formula"}


@stored("front", table_fields, lambda **fields: Front(table_from(**fields)))
class Front(pd.DataFrame):
    """A DataFrame of models that shows as a table of size, error and formula.

    With a column added or taken away it shows as any DataFrame does, and so does
    `pandas.DataFrame(front)`.
    """

    @property
    def _constructor(self) -> type["Front"]:
        return Front

    def __repr__(self) -> str:
        if not _is_front(self):
            return repr(pd.DataFrame(self))
        table = overview(self, width=64).rename(columns={"chosen": ""})
        columns = [[name, *cells] for name, cells in table.items()]
        columns.insert(0, ["", *map(str, self.index)])
        *numbers, formulas = columns
        aligned = [[cell.rjust(max(map(len, cells))) for cell in cells] for cells in numbers]
        lines = map("  ".join, zip(*aligned, formulas, strict=True))
        return "\n".join([*lines, *footnotes(self)])

    def _repr_html_(self) -> str | None:
        if not _is_front(self):
            return super()._repr_html_()
        table = overview(self, width=160).rename(columns={"chosen": ""})
        rows = [_html_row("th", ["", *table.columns])]
        for (index, *cells), mark in zip(table.itertuples(), table[""], strict=True):
            rows.append(_html_row("td", [str(index), *cells], bold=bool(mark)))
        head, body, notes = rows[0], "".join(rows[1:]), html.escape(" ".join(footnotes(self)))
        return without_mathjax(
            f"<table><thead>{head}</thead><tbody>{body}</tbody></table><p>{notes}</p>"
        )


def overview(front: pd.DataFrame, width: int) -> pd.DataFrame:
    """What a reader is shown of a front, as text. Only the chosen formula may exceed `width`."""
    metric, held_out = front["metric"].iloc[0], held_out_column(front)
    columns = {"chosen": np.where(is_chosen(front), "*", ""), "size": front["size"].map(str)}
    if held_out:
        columns[f"validation {metric_name(held_out)}"] = _digits(front[held_out])
    columns[f"training {metric_name(metric)}"] = _digits(front["score"])
    if "formula" in front:  # ParetoGP's, whose size and energy leave out the slope and intercept
        columns["joules per row"] = front["energy"].map("{:.2e}".format)
        columns["formula"] = [one_line(model.terms[0][1], width) for model in front["model"]]
    else:
        widths = np.where(is_chosen(front), sys.maxsize, width).tolist()
        columns["formula"] = list(map(one_line, front["model"], widths))
    return pd.DataFrame({name: list(cells) for name, cells in columns.items()}, front.index)


def footnotes(front: pd.DataFrame) -> list[str]:
    notes = []
    if is_chosen(front).any():
        marked = "search's choice" if "chosen" in front else "most accurate"
        notes.append(f"* marks the {marked}.")
    if held_out_column(front):
        notes.append("Validation errors are the search's own estimates, from its training rows.")
    return notes


def is_chosen(front: pd.DataFrame) -> Flags:
    if "chosen" in front:
        return front["chosen"].to_numpy(bool)
    best = choose(front)
    return np.array([model is best for model in front["model"]])


def held_out_column(front: pd.DataFrame) -> str | None:
    return next((name for name in front.columns if str(name).startswith(_HELD_OUT)), None)


def metric_name(metric: str) -> str:
    """How a metric, or the column of its held-out values, is written for a reader."""
    metric = metric.removeprefix(_HELD_OUT)
    return _METRIC_NAMES.get(metric, metric.replace("_", " "))


def _is_front(table: pd.DataFrame) -> bool:
    """Whether it is still as a search made it, but perhaps for the choice and order of rows."""
    others = set(table.columns) - _OPTIONAL - {held_out_column(table)}
    if others != _NEEDED or not table.columns.is_unique or table["metric"].nunique() != 1:
        return False
    are_numbers = all(table[name].dtype.kind in "fi" for name in ("size", "energy", "score"))
    return are_numbers and all(hasattr(model, "schema") for model in table["model"])


def _digits(values: pd.Series) -> list[str]:
    """Four digits of the smallest, and as many decimals of the others, so that they line up."""
    least, most = values.abs().min(), values.abs().max()
    if not 1e-3 <= least <= most < 1e9:
        return [f"{value:.4g}" for value in values]
    return [f"{value:,.{max(0, 3 - int(np.floor(np.log10(least))))}f}" for value in values]


def _html_row(tag: str, cells: Sequence[str], bold: bool = False) -> str:
    *numbers, formula = (f"<b>{html.escape(c)}</b>" if bold else html.escape(c) for c in cells)
    last = f'<{tag} style="text-align: left; max-width: none">{formula}</{tag}>'
    return "<tr>" + "".join(f"<{tag}>{cell}</{tag}>" for cell in numbers) + last + "</tr>"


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
    return Front(best_front(table))


def best_front(points: pd.DataFrame) -> pd.DataFrame:
    """The rows that no other among `points`, all of one metric, dominates, smallest first."""
    # The kernel in dominance.py does the same, but a first fit would wait for it to compile.
    values, is_kept = losses(points), np.ones(len(points), bool)
    for i, row in enumerate(values):
        if is_kept[i]:
            is_kept &= (values < row).any(axis=1)  # drops the rows that it dominates or equals
            is_kept[i] = True
    return points[is_kept].sort_values(["size", "energy"], ignore_index=True)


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
    cost = _scaled(loss) + (_scaled(size) + _scaled(energy)) / 2 if knee else loss
    return allowed["model"].iloc[np.lexsort([energy, size, loss, cost])[0]]  # the last key leads


def _scaled(values: Floats) -> Floats:
    return (values - values.min()) / (np.ptp(values) or 1.0)
