"""The runs and the figure of the notebook on today's baselines."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from gpcore.study.plots import colour, label, legend_below, literal, off_scale, panels
from gpcore.study.regression_plots import marker, title

from ..alignment.study import NEW, OLD

MODERN = ("stgp_scaled", "lexicase", "lexicase_scaled", "slim")
_CHEAP_BASELINES = ("mean", "ridge")
_WIDEST = 5  # the ratio at the right edge of a panel
_TICKS = {1 / 4: "1/4", 1 / 2: "1/2", 1: "1", 2: "2", 4: "4"}


def modern_contestants(main: Mapping[str, Any], estimator: Callable[[str], Any]) -> dict[str, Any]:
    """Today's baselines, beside the paper's methods among those of the `main` comparison.

    They are run only if there is an alignment method to compare them with.
    """
    if not set(NEW) & set(main):
        return {}
    shared = {name: main[name] for name in (*NEW, *OLD, *_CHEAP_BASELINES) if name in main}
    return shared | {name: main[name] if name in main else estimator(name) for name in MODERN}


def ratio_plot(ratios: pd.DataFrame, n_paper_sets: int) -> Figure:
    """A panel per rival and a row per data set, with each method's ratio on its interval."""
    sets, methods = list(ratios["dataset"].unique()), list(ratios["method"].unique())
    groups = ratios.groupby("rival", sort=False)
    figure, all_axes = panels(len(groups), size=(4.8, 0.9 + 0.36 * len(sets)), xscale="log")
    for axes, (rival, rows) in zip(all_axes, groups, strict=True):
        axes.set(xlim=(1 / _WIDEST, _WIDEST), ylim=(len(sets) - 0.5, -0.5))
        axes.axvline(1, color="black", lw=1)
        if 0 < n_paper_sets < len(sets):
            axes.axhspan(
                -0.5, n_paper_sets - 0.5, color="#f2f2f2", zorder=0, label="The paper's data"
            )
        for row in rows.to_dict("records"):
            method, shade = row["method"], colour(row["method"])
            shift = 0.26 * (methods.index(method) - (len(methods) - 1) / 2)
            at = sets.index(row["dataset"]) + shift
            axes.plot(np.clip([row["low"], row["high"]], 0.01, 100), [at, at], color=shade, lw=1.3)
            if row["low"] < 1 / _WIDEST < row["effect"]:
                axes.plot(1 / _WIDEST, at, "<", color=shade, ms=4, clip_on=False)
            if row["effect"] < _WIDEST < row["high"]:
                axes.plot(_WIDEST, at, ">", color=shade, ms=4, clip_on=False)
            style = {"marker": marker(method), "color": shade, "ms": 5, "label": label(method)}
            axes.plot(row["effect"], at, ls="", **style)
            off_scale(axes, [row["effect"]], at, shade)
        axes.set_xticks(list(_TICKS), list(_TICKS.values()))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_yticks(range(len(sets)), [literal(title(name)) for name in sets])
        axes.grid(False, axis="y")
        axes.set(title=f"Against {label(str(rival))}", xlabel="Test RMSE over the baseline's")
    figure.suptitle(
        "Left of the line, the alignment method is ahead\n"
        "Marks: the typical ratio over the splits. Bars: uncorrected 95% intervals. "
        "Arrowheads: off the scale"
    )
    legend_below(figure)
    return figure
