"""The alignment study's own figures. Each draws a table that a notebook has made."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gpcore.study.plots import band, colour, label, legend_below, literal, off_scale, panels
from gpcore.study.regression_plots import CURVES_KEY, axis_label, draw_curves, title

_BARRED = "#f4c7b0"
_OUTCOMES = {
    "supports": ("#0072B2", "o"),
    "undecided": ("#777777", "s"),
    "contradicts": ("#D55E00", "X"),
}


def targets(histograms: pd.DataFrame) -> Figure:
    groups = histograms.groupby("dataset", sort=False)
    figure, all_axes = panels(len(groups), size=(4.8, 2.2))
    for axes, (dataset, bins) in zip(all_axes, groups, strict=True):
        widths = bins["to"] - bins["from"]
        axes.bar(bins["from"], bins["rows"], widths, align="edge", color="#777777")
        unit = axis_label(str(dataset), "test_rmse").replace("Test RMSE", "Target")
        axes.set(title=literal(title(str(dataset))), xlabel=unit, ylabel="Rows")
    figure.suptitle("What is to be predicted")
    return figure


def sizes(best: pd.DataFrame, population: pd.DataFrame, datasets: Sequence[str]) -> Figure:
    """A row per data set: the best model's size, and beside it the population's mean size."""
    figure, all_axes = panels(2 * len(datasets), size=(4.8, 2.3))
    for dataset, left, right in zip(datasets, all_axes[::2], all_axes[1::2], strict=True):
        right.sharey(left)
        for axes, table, of in ((left, best, "best model"), (right, population, "population")):
            draw_curves(axes, table[table["dataset"] == dataset], {}, log=True)
            axes.axhline(50, color="black", ls="dashed", lw=1, label="The paper's 50 nodes")
            axes.set(title=f"{literal(title(dataset))}: {of}", ylabel="Size (nodes)")
    figure.suptitle(f"Figure 5. Size of the best model, and mean size of all\n{CURVES_KEY}")
    legend_below(figure, 3)
    return figure


def p_values(cells: pd.DataFrame) -> Figure:
    """Our p-value against the published one, for each cell of Table 3."""
    groups = cells.groupby("dataset", sort=False)
    figure, all_axes = panels(len(groups), size=(4.2, 3.0), xscale="log", yscale="log")
    limits = cells[["paper_p", "p"]].min().min() / 5, 3
    for axes, (dataset, on_set) in zip(all_axes, groups, strict=True):
        level = on_set["level"].iloc[0]
        axes.axvline(level, color="black", ls="dashed", lw=1, label="Bonferroni's threshold")
        axes.axhline(level, color="black", ls="dashed", lw=1)
        both = (on_set["paper_p"] < level) & (on_set["p"] < level)
        for on, symbol, shade, name in (
            (on_set["agree"], "o", "#0072B2", "Same conclusion"),
            (~on_set["agree"] & ~both, "X", "#E69F00", "Significant in only one"),
            (~on_set["agree"] & both, "s", "#882255", "The other method wins"),
        ):
            x, y = on_set["paper_p"][on], on_set["p"][on]
            axes.plot(x, y, symbol, color=shade, mec="white", ms=8, label=name)
        axes.set(title=title(str(dataset)), xlabel="Published p", ylabel="Our p")
        axes.set(xlim=limits, ylim=limits)
    figure.suptitle("Table 3 as published, and as we find it")
    legend_below(figure, 2)
    return figure


def final_pairs(ends: pd.DataFrame, near: float, huge: float) -> Figure:
    """Where each POGP run ends: |k − 1| above, and its worse expression's error below."""
    variants, datasets = ends["variant"].unique(), ends["dataset"].unique()
    figure, all_axes = panels(2 * len(variants), len(variants), size=(3.4, 2.7), yscale="log")
    ends = ends.assign(distance=(ends["k"] - 1).abs())
    for variant, above, below in zip(variants, all_axes, all_axes[len(variants) :], strict=False):
        above.axhspan(1e-9, near, color=_BARRED, alpha=0.6, lw=0, label="A failure")
        below.axhspan(huge, 1e9, color=_BARRED, alpha=0.6, lw=0)
        above.set(title=label(variant), ylim=(1e-4, 30), ylabel="|k − 1|")
        below.set(title=label(variant), ylim=(0.1, 1e5), ylabel="Worse RMSE / target's RMS")
        for axes, column in ((above, "distance"), (below, "relative_error")):
            for place, dataset in enumerate(datasets):
                values = ends.loc[
                    (ends["variant"] == variant) & (ends["dataset"] == dataset), column
                ]
                spread = place + np.linspace(-0.3, 0.3, len(values))
                axes.plot(spread, values.where(values > 0), ".", color="#444444", ms=4)
                off_scale(axes, values, place, "#444444", along="y")
            names = [literal(title(dataset)) for dataset in datasets]
            axes.set_xticks(range(len(datasets)), names, rotation=25, ha="right", fontsize=9)
            axes.set_xlim(-0.5, len(datasets) - 0.5)
    figure.suptitle(
        "The best-aligned pair at the end of each run\n"
        "Dots: runs. Arrowheads: runs off the scale, which includes k = 1 exactly"
    )
    legend_below(figure)
    return figure


def selection_pressure(summary: pd.DataFrame, plain_share: float) -> Figure:
    """The favourite's share of the selections, in per cent, under each reading."""
    groups = summary.groupby("dataset", sort=False)
    figure, all_axes = panels(len(groups), size=(4.8, 2.4), ylim=(0, 102))
    for axes, (dataset, on_set) in zip(all_axes, groups, strict=True):
        readings = on_set.groupby("reading", sort=False)
        for (reading, curve), shade in zip(readings, cycle([colour("nested_align"), "#332288"])):
            band(axes, curve["generation"], curve, f"Nested tournament, {reading}", shade)
        axes.axhline(plain_share, color=colour("align"), ls="dashed", label="Align's tournament")
        axes.set(title=literal(title(str(dataset))), xlabel="Generation")
        axes.set_ylabel("Selections won (%)")
        axes.margins(x=0)
    figure.suptitle("The favourite's share of the selections: median and quartiles")
    legend_below(figure, 3)
    return figure


def ratios(table: pd.DataFrame, heading: str) -> Figure:
    """Ratios of test errors with their intervals: a panel per claim, a row per data set."""
    groups = table.groupby("id", sort=False)
    height = 0.9 + 0.3 * table["dataset"].nunique()
    figure, all_axes = panels(len(groups), size=(5.0, height))
    for axes, (claim, rows) in zip(all_axes, groups, strict=True):
        places, shown = np.arange(len(rows)), rows[["low", "effect", "high"]].clip(0, 3)
        axes.axvline(1, color="black", lw=1)
        axes.axvline(rows["at_most"].iloc[0], color="black", ls="dotted", lw=1, label="A 1% gain")
        for outcome, (shade, symbol) in _OUTCOMES.items():
            on = (rows["outcome"] == outcome).to_numpy()
            axes.hlines(places[on], shown["low"][on], shown["high"][on], color=shade, lw=2)
            axes.plot(shown["effect"][on], places[on], symbol, color=shade, label=outcome)
        if (cut := places[rows["high"] > 3]).size:
            axes.plot([3] * len(cut), cut, ">", color="black")
        axes.set_yticks(places, [literal(title(dataset)) for dataset in rows["dataset"]])
        methods = rows["comparison"].iloc[0].rpartition(" error of ")[2]
        axes.set(title=f"{claim}: {methods}", ylim=(len(rows) - 0.5, -0.5))
        axes.set_xlabel("Ratio of test errors, with its 95% interval")
    figure.suptitle(f"{heading}: left of 1, the first method has the lower error")
    legend_below(figure)
    return figure
