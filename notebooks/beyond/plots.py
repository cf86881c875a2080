"""The `beyond` study's figures. Each draws a table that a notebook has made."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gpcore.study.plots import (
    DASHES,
    PALETTE,
    boxes,
    boxes_off_scale,
    colour,
    label,
    legend_below,
    literal,
    marker,
    panels,
    plain_log_scale,
)
from gpcore.study.regression_plots import axis_label, frame, full_label, title

from ..similarity import paper
from ..similarity.plots import quartile_bars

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
            plain_log_scale(axes.yaxis)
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


def _mark(axes: Any, at: float, spread: tuple[float, ...], method: str, name: str) -> None:
    """A median on its bar of quartiles. The vertical limits must be set."""
    (q1, median, q3), top, shade = spread, axes.get_ylim()[1], colour(method)
    axes.plot([at, at], [q1, min(q3, top)], color=shade, lw=1.2)
    style = {"marker": marker(method), "ms": 13 if marker(method) == "*" else 7, "mec": "white"}
    axes.plot(at, median, ls="", color=shade, label=literal(name), zorder=3, mew=0.5, **style)
    if q3 > top:
        axes.plot(at, top, "^", color=shade, ms=6, clip_on=False)


def trained_on(sources: int) -> str:
    return " + ".join(("RG65", "WordSim", "SimLex")[:sources])


def designs(table: pd.DataFrame) -> Figure:
    learners, groups = list(table["learner"].unique()), table.groupby("inputs", sort=False)
    figure, all_axes = panels(len(groups), 3, size=(3.3, 2.4))
    for axes, (inputs, own) in zip(all_axes, groups, strict=True):
        for count, rows in own.groupby("sources"):
            heights = rows["learner"].map(learners.index) + 0.2 * (count - 2)
            style = {"marker": "os^"[count - 1], "color": PALETTE[count - 1], "linestyle": ""}
            axes.plot(rows["criterion"], heights, label=f"Trained on {trained_on(count)}", **style)
            chosen = rows["chosen"]
            axes.plot(rows["criterion"][chosen], heights[chosen], "ko", ms=13, fillstyle="none")
        axes.set_yticks(
            range(len(learners)), learners if axes is all_axes[0] else [""] * len(learners)
        )
        axes.set(title=inputs[0].upper() + inputs[1:], xlabel="Held-out Pearson")
        axes.set_ylim(len(learners) - 0.5, -0.5)
        axes.set_xlim(table["criterion"].min() - 0.01, table["criterion"].max() + 0.01)
    legend_below(figure)
    figure.suptitle("Every design, judged without MC30. The chosen ones are ringed")
    return figure


def budgets(quartiles: pd.DataFrame, lines: Mapping[str, float]) -> Figure:
    """`quartiles` has a row per protocol, search and budget."""
    protocols, searches = quartiles.index.unique("protocol"), quartiles.index.unique("search")
    figure, all_axes = panels(len(protocols), size=(4.8, 3.8))
    for axes, protocol in zip(all_axes, protocols, strict=True):
        # Each search is nudged sideways, so that no bar hides another.
        for search, nudge in zip(searches, np.geomspace(0.87, 1.15, len(searches)), strict=True):
            table = quartiles.loc[protocol].loc[search]
            quartile_bars(
                axes, table.index * nudge, table, paper.label(search), paper.colour(search)
            )
        for (name, score), dashes in zip(lines.items(), ("solid", "dashed", "dotted"), strict=True):
            axes.axhline(score, color="#555555", linestyle=dashes, linewidth=1, label=name)
        axes.set(title=paper.label(protocol).capitalize(), xscale="log", xlabel="Evaluations")
        axes.set_ylabel("Pearson on MC30")
        axes.set_xticks(table.index, [f"{budget:,}" for budget in table.index])
        axes.minorticks_off()
    legend_below(figure)
    figure.suptitle("The best training formula at each budget: median and quartiles")
    return figure
