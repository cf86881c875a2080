"""The figures on word similarity. They draw what the notebooks have computed, and no more."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gpcore.study.plots import PALETTE, legend_below, panels

from ..similarity.paper import colour, label
from ..similarity.plots import quartile_bars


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
            quartile_bars(axes, table.index * nudge, table, label(search), colour(search))
        for (name, score), dashes in zip(lines.items(), ("solid", "dashed", "dotted"), strict=True):
            axes.axhline(score, color="#555555", linestyle=dashes, linewidth=1, label=name)
        axes.set(title=label(protocol).capitalize(), xscale="log", xlabel="Evaluations")
        axes.set_ylabel("Pearson on MC30")
        axes.set_xticks(table.index, [f"{budget:,}" for budget in table.index])
        axes.minorticks_off()
    legend_below(figure)
    figure.suptitle("The best training formula at each budget: median and quartiles")
    return figure
