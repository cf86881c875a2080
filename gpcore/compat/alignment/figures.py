"""The alignment study's figures. Each is saved, and returned for display."""

from typing import Any

import numpy as np
import pandas as pd

from gpcore.compat.claims import optional
from gpcore.studies.alignment.study import ESAGP, OLD, Alignment
from gpcore.study import regression_plots
from gpcore.study.plots import band, boxes, colour, label, legend_below, literal, panels, quartiles
from gpcore.study.regression_plots import axis_label, title

_FIGURES = {
    1: ("fig1_training", "train_rmse", ESAGP),
    2: ("fig2_training_esagp", "train_rmse", OLD),
    3: ("fig3_test", "test_rmse", ESAGP),
    4: ("fig4_test_esagp", "test_rmse", OLD),
    5: ("fig5_size", "size", ESAGP),
}


def paper_figure(study: Alignment, number: int) -> Any:
    """The paper's figure of this number."""
    name, column, left_out = _FIGURES[number]
    drawn = regression_plots.curves(study.comparison, column, study.without("pogp", *left_out))
    return study.report.figure(name, *drawn)


def targets(study: Alignment) -> Any:
    figure, all_axes = panels(len(study.tables), size=(4.8, 2.2))
    numbers = []
    for axes, table in zip(all_axes, study.tables, strict=True):
        counts, edges, _ = axes.hist(table.y, bins=25, color="#777777")
        unit = axis_label(table.name, "test_rmse").replace("Test RMSE", "Target")
        axes.set(title=literal(title(table.name)), xlabel=unit, ylabel="Rows")
        numbers.append(pd.DataFrame({"dataset": table.name, "from": edges[:-1], "rows": counts}))
    figure.suptitle("What is to be predicted")
    return study.report.figure("targets", figure, pd.concat(numbers))


def final_errors(study: Alignment) -> Any:
    shown = study.without("pogp") + study.comparison.baselines or study.comparison.names
    return study.report.figure(
        "test_errors", *regression_plots.final_errors(study.comparison, shown)
    )


def times(study: Alignment) -> Any:
    runs = study.comparison
    figure, all_axes = panels(len(runs.datasets), size=(4.8, 0.8 + 0.24 * len(runs.methods)))
    for axes, dataset in zip(all_axes, runs.datasets, strict=True):
        samples = [runs.values(dataset, method, "seconds") for method in runs.methods]
        boxes(axes, samples, [*map(label, runs.methods)], [*map(colour, runs.methods)])
        longest = np.quantile(samples, 0.75, axis=1).max()
        axes.set(
            title=literal(title(dataset)), xlabel="CPU time of a run (s)", xlim=(0, 1.4 * longest)
        )
    figure.suptitle("Time per run")
    return study.report.figure("times", figure, runs.runs[["dataset", "method", "seed", "seconds"]])


@optional
def selection_pressure(study: Alignment) -> Any:
    """The share of all selections that goes to the nested tournament's favourite."""
    runs = study.comparison
    given = study.parameters
    plain_share = 1 - (1 - 1 / given.population_size) ** given.tournament_size
    figure, all_axes = panels(len(runs.datasets), size=(4.8, 2.4))
    numbers = []
    for axes, dataset in zip(all_axes, runs.datasets, strict=True):
        summary = quartiles(100 * runs.curves(dataset, "nested_align", "top_share"))
        band(axes, summary.index, summary, "Nested tournament", colour("nested_align"))
        axes.axhline(100 * plain_share, color=colour("align"), label="Align's plain tournament")
        axes.set(
            title=literal(title(dataset)),
            xlabel="Generation",
            ylabel="Selections won (%)",
            ylim=(0, 102),
        )
        numbers.append(summary.reset_index(names="generation").assign(dataset=dataset))
    figure.suptitle("The favourite's share of the selections: median and quartiles")
    legend_below(figure)
    return study.report.figure("selection_pressure", figure, pd.concat(numbers))
