"""How the alignment notebooks lay out their results."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from IPython.display import HTML

from gpcore.study.regression_plots import full_label, title
from gpcore.study.report import html_text, show
from gpcore.study.verdicts import Verdict

_SIGNS = {"supports": "✓", "contradicts": "✗", "undecided": "?"}


def versus(dataset: str, method: str, rival: str, what: str = "test error") -> str:
    """The name of a comparison."""
    return f"{title(dataset)}, {what} of {full_label(method)} / {full_label(rival)}"


def triangle(tests: pd.DataFrame, column: str) -> pd.DataFrame:
    """A value per pair of methods, as a triangle for each data set, one below the other."""
    rows = pd.MultiIndex.from_frame(tests[["dataset", "first"]].drop_duplicates())
    grid = tests.pivot(index=["dataset", "first"], columns="second", values=column)
    grid = grid.reindex(index=rows, columns=tests["second"].unique())
    return grid.rename_axis(index=["dataset", "method"], columns="method")


def side_by_side(verdicts: Mapping[str, Verdict]) -> HTML | None:
    """One claim's comparisons, with a pair of columns for each reading of the methods."""
    if not verdicts:
        return None
    first = next(iter(verdicts.values()))
    found = "; ".join(f"{reading}: <b>{v.verdict}</b>" for reading, v in verdicts.items())
    heading = f"<p><b>{first.id}.</b> {html_text(first.claim)}<br>Verdict by {found}.</p>"
    if first.comparisons.empty:
        return HTML(f"{heading}<p>{html_text(first.reason)}</p>")
    table = first.comparisons[["comparison"]].copy()
    table["claimed"] = [_claimed(row) for row in first.comparisons.itertuples()]
    bold = pd.DataFrame(index=table.index)
    for reading, verdict in verdicts.items():
        if len(verdict.comparisons):
            table[reading] = [_finding(row) for row in verdict.comparisons.itertuples()]
            bold[reading] = verdict.comparisons["outcome"] != "undecided"
    return HTML(heading + str(show(table, bold=bold).data))


def _finding(row: Any) -> str:
    effect, low, high = (_number(value) for value in (row.effect, row.low, row.high))
    return f"{_SIGNS[row.outcome]} {effect} ({low} to {high}), p = {row.p_corrected:.2g}"


def _number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e6 else f"{value:#.3g}".replace("inf", "∞")


def _claimed(row: Any) -> str:
    if row.at_least == -float("inf"):
        return f"≤ {row.at_most:g}"
    return f"{row.at_least:g} to {row.at_most:g}" if row.at_most < 1e300 else f"≥ {row.at_least:g}"
