"""The `beyond` study's figures of regression. Each draws a table that a notebook has made."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from gpcore.study.plots import (
    DASHES,
    boxes,
    boxes_off_scale,
    colour,
    label,
    legend_below,
    literal,
    panels,
)
from gpcore.study.regression_plots import axis_label, frame, full_label, marker, title

_KEY = "Marks: medians. Bars: quartiles. Arrowheads: off the scale"


def error_and_size(points: pd.DataFrame, levels: pd.Series) -> Figure:
    """A cross per method. `levels` has a baseline's error for each data set and baseline."""
    groups = points.groupby("dataset", sort=False)
    figure, all_axes = panels(len(groups), columns=3, size=(3.6, 2.9), xscale="log")
    for axes, (dataset, rows) in zip(all_axes, groups, strict=True):
        lines = {name: level for (on, name), level in levels.to_dict().items() if on == dataset}
        for name, level in lines.items():
            axes.axhline(level, color=colour(name), ls=DASHES[name], lw=1, label=label(name))
        tops = np.minimum(rows["test_rmse_q3"], 1.3 * rows["test_rmse"])
        shown = [*rows["test_rmse_q1"], *tops, *lines.values()]
        if 0 < 3 * min(shown) < max(shown) < np.inf:
            axes.set(yscale="log", ylim=(min(shown) / 1.15, max(shown) * 1.15))
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
            axes.yaxis.set_minor_formatter(NullFormatter())
        else:
            frame(axes.set_ylim, shown, 0.06)
        for row in rows.to_dict("records"):
            method, size, error = row["method"], row["size"], row["test_rmse"]
            axes.plot([row["size_q1"], row["size_q3"]], [error] * 2, color=colour(method), lw=1.2)
            spread = row["test_rmse_q1"], error, row["test_rmse_q3"]
            _mark(axes, size, spread, method, full_label(method))
        axes.set(title=literal(title(str(dataset))), xlabel="Model size (nodes)")
        axes.set_ylabel(axis_label(str(dataset), "test_rmse"), fontsize=9)
    figure.suptitle(f"Test error and size: lower and further left is better\n{_KEY}")
    legend_below(figure)
    return figure


def law_errors(attempts: pd.DataFrame, recovered: float) -> Figure:
    """Relative errors against the true laws, inside and outside the training range."""
    groups = list(attempts.groupby(["noise", "method"]))
    figure, all_axes = panels(2, size=(5.0, 0.9 + 0.4 * len(groups)), xscale="log")
    names = [f"{label(str(method))}, noise {noise:.0%}" for (noise, method), _ in groups]
    shades = [colour(str(method)) for (_, method), _ in groups]
    for axes, where in zip(all_axes, ("inside", "outside"), strict=True):
        samples = [runs[where].clip(1e-30, 1e30) for _, runs in groups]
        boxes(axes, samples, names, shades)
        axes.axvline(recovered, color="black", ls="dotted", lw=1, label="Threshold of recovery")
        axes.set_xticks([10.0**power for power in range(-15, 4, 3)])
        axes.set(title=f"{where.capitalize()} the training range", xlim=(1e-18, 1e4))
        axes.set_xlabel("RMSE over the target's root mean square")
        boxes_off_scale(axes, samples, shades)
    all_axes[1].tick_params(labelleft=False)
    figure.suptitle(
        "Error against the true law, for every law and run\n"
        "Boxes: median and quartiles. Arrowheads: runs off the scale, such as errors of exactly 0"
    )
    legend_below(figure)
    return figure


def sweep(summary: pd.DataFrame, name: str, published: float) -> Figure:
    """Test error at each value of a parameter. The values are evenly spaced, whatever they are."""
    groups, values = summary.groupby("dataset", sort=False), sorted(summary["value"].unique())
    methods = list(summary["method"].unique())
    figure, all_axes = panels(len(groups), size=(4.8, 2.6))
    for axes, (dataset, rows) in zip(all_axes, groups, strict=True):
        frame(axes.set_ylim, [*rows["q1"], *np.minimum(rows["q3"], 1.4 * rows["median"])], 0.08)
        if published in values:
            place = values.index(published)
            axes.axvspan(place - 0.3, place + 0.3, color="#eeeeee", label="The paper's value")
        for row in rows.to_dict("records"):
            method = row["method"]
            at = values.index(row["value"]) + 0.2 * (methods.index(method) - (len(methods) - 1) / 2)
            spread = row["q1"], row["median"], row["q3"]
            _mark(axes, at, spread, method, label(method).replace("50", "β"))
        axes.set_xticks(range(len(values)), [f"{value:g}" for value in values])
        axes.set(title=literal(title(str(dataset))), xlabel=name, xlim=(-0.5, len(values) - 0.5))
        axes.set_ylabel(axis_label(str(dataset), "test_rmse"))
    figure.suptitle(f"Test error against {name}\n{_KEY}")
    legend_below(figure)
    return figure


def _mark(axes: Any, at: float, spread: tuple[float, ...], method: str, name: str) -> None:
    """A median on its bar of quartiles. The vertical limits must be set."""
    (q1, median, q3), top, shade = spread, axes.get_ylim()[1], colour(method)
    axes.plot([at, at], [q1, min(q3, top)], color=shade, lw=1.2)
    style = {"marker": marker(method), "ms": 13 if marker(method) == "*" else 7, "mec": "white"}
    axes.plot(at, median, ls="", color=shade, label=literal(name), zorder=3, mew=0.5, **style)
    if q3 > top:
        axes.plot(at, top, "^", color=shade, ms=6, clip_on=False)
