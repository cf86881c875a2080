"""The three ways in which a pair degenerates: made on purpose, and found in POGP's runs."""

from itertools import cycle
from typing import Any
from warnings import catch_warnings

import numpy as np
import pandas as pd

from gpcore.compat.alignment.claims import HUGE, NEAR, failures
from gpcore.compat.claims import optional
from gpcore.engine.reductions import rmse
from gpcore.methods.pairs import degrees
from gpcore.model.model import parse
from gpcore.model.schema import Schema
from gpcore.studies.alignment.study import PATCHES, Alignment
from gpcore.study.plots import colour, label, legend_below, literal, panels
from gpcore.study.regression_plots import title
from gpcore.study.report import show


def constructed(study: Alignment) -> Any:
    """Three pairs made by hand from the first data set's most varied column, v."""
    table = study.tables[0]
    with catch_warnings(action="ignore"):
        columns, y = Schema.learn(table.X).encode(table.X), table.y.to_numpy()
    v, rows = columns[columns.std(axis=1).argmax()], []
    for failure, a, b in (
        ("k near 1", "v", "v + 0.001"),
        ("k near 0", "v", "1e9 * v"),
        ("huge outputs", "2e20 * v", "1e20 * v"),
    ):
        first, second = (parse(text).predict(v[:, None]) for text in (a, b))
        e_a, e_b = first - y, second - y
        k = np.median(e_a / e_b)
        angle = degrees(e_a @ e_b / np.linalg.norm(e_a) / np.linalg.norm(e_b))
        rows.append((failure, a, b, angle, k, rmse((first - k * second) / (1 - k), y), y.std()))
    header = ["failure", "A", "B", "angle (°)", "k", "RMSE of P", "RMSE of the mean"]
    return show(pd.DataFrame(rows, columns=header), {"angle (°)": "{:.3f}", "k": "{:.7g}"})


@optional
def counts(study: Alignment) -> Any:
    rows = []
    for method in PATCHES:
        found = pd.concat(failures(study.patched, t.name, method) for t in study.tables)
        k = np.concatenate([study.patched.curves(t.name, method, "k")[:, -1] for t in study.tables])
        edge = (abs(k - 1) > NEAR) & (abs(k - 1) < 2 * NEAR)
        tally = {**found.sum(), "k just outside the bar at 1": edge.sum()}
        rows.append({"variant": label(method), "runs": len(found), **tally})
    return study.report.table("pogp_failures_counts", pd.DataFrame(rows))


@optional
def final_pairs(study: Alignment) -> Any:
    """Where each POGP run ends: its k against its worse expression's error."""
    figure, all_axes = panels(len(PATCHES), columns=3, size=(3.4, 3.2))
    numbers, columns = [], ("k", "angle", "relative_error")
    for axes, method in zip(all_axes, PATCHES, strict=True):
        for centre in (0, 1):
            axes.axvspan(centre - NEAR, centre + NEAR, color="#f4c7b0", label="k near 0 or 1")
        axes.axhline(HUGE, color="#b0562a", ls="dashed", lw=1, label="Huge outputs, from here up")
        for table, marker in zip(study.tables, cycle("os^D")):
            ends = {c: study.patched.curves(table.name, method, c)[:, -1] for c in columns}
            at = np.minimum(abs(ends["k"]), 3), np.clip(ends["relative_error"], 0.1, 1e6)
            axes.plot(
                *at,
                marker,
                color=colour("pogp"),
                fillstyle="none",
                label=literal(title(table.name)),
            )
            numbers.append(pd.DataFrame({"variant": method, "dataset": table.name, **ends}))
        axes.set(
            title=label(method), xlabel="|k|", yscale="log", xlim=(-0.15, 3.15), ylim=(0.05, 3e6)
        )
        axes.set_xticks(range(4), ["0", "1", "2", "≥ 3"])
    all_axes[0].set_ylabel("Worse expression's RMSE\nover the target's size")
    figure.suptitle("The best-aligned pair at the end of each run")
    legend_below(figure, 3)
    return study.report.figure("pogp_failures", figure, pd.concat(numbers))
