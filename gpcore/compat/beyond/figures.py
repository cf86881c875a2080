"""The `beyond` study's figures. Each is saved, and returned for display."""

from typing import Any

import pandas as pd

from gpcore.compat.claims import optional
from gpcore.studies.beyond.laws import RECOVERED
from gpcore.studies.beyond.study import Beyond
from gpcore.study import regression_plots
from gpcore.study.plots import (
    DASHES,
    band,
    boxes,
    colour,
    label,
    legend_below,
    literal,
    panels,
    quartiles,
)
from gpcore.study.regression_plots import axis_label, title


@optional
def error_and_size(study: Beyond) -> Any:
    """Each method's median test error against its median size."""
    runs = study.comparison
    figure, all_axes = panels(len(runs.datasets), columns=3, size=(3.4, 2.6))
    points = []
    for axes, dataset in zip(all_axes, runs.datasets, strict=True):
        for method in runs.methods:
            size, error = runs.median(dataset, method, "size"), runs.median(dataset, method)
            style = (
                {"marker": "*", "ms": 14}
                if method in ("multi_align", "ensemble")
                else {"marker": "o"}
            )
            axes.plot(size, error, ls="", color=colour(method), label=label(method), **style)
            points.append((dataset, method, size, error))
        for name in runs.baselines:
            axes.axhline(
                runs.median(dataset, name),
                color=colour(name),
                ls=DASHES[name],
                lw=1,
                label=label(name),
            )
        axes.set(title=literal(title(dataset)), xscale="log", xlabel="Model size (nodes)")
        axes.set_ylabel(axis_label(dataset, "test_rmse"), fontsize=9)
        axes.margins(0.1)
    figure.suptitle("Median test error and size: lower and further left is better")
    legend_below(figure)
    table = pd.DataFrame(points, columns=["dataset", "method", "size", "test_rmse"])
    return study.report.figure("error_and_size", figure, table)


def law_errors(study: Beyond) -> Any:
    """Relative errors against the true laws, inside and outside the training range."""
    figure, all_axes = panels(2, size=(5.0, 3.0))
    groups = list(study.laws.groupby(["noise", "method"]))
    names = [f"{label(method)}, noise {noise:.0%}" for (noise, method), _ in groups]
    for axes, where in zip(all_axes, ("inside", "outside"), strict=True):
        samples = [runs[where].clip(1e-16, 1e2) for _, runs in groups]
        boxes(axes, samples, names, [colour(method) for (_, method), _ in groups])
        axes.axvline(RECOVERED, color="black", ls="dotted", lw=1)
        axes.set(
            title=f"{where.capitalize()} the training range", xscale="log", xlabel="Relative RMSE"
        )
        axes.set_xticks([10.0**power for power in range(-15, 1, 3)])
    all_axes[1].set_yticklabels([])
    figure.suptitle("Error against the true law, for every law and run")
    numbers = study.laws[["method", "law", "noise", "seed", "inside", "outside"]]
    return study.report.figure("law_errors", figure, numbers)


def sweep(study: Beyond, parameter: str) -> Any:
    """Test error against β or δk."""
    runs = study.sweeps[study.sweeps["parameter"] == parameter]
    symbol, published = {"beta": ("β, the generation of the switch", 50), "delta_k": ("δk", 0.02)}[
        parameter
    ]
    figure, all_axes = panels(runs["dataset"].nunique(), size=(4.8, 2.7))
    numbers = []
    for axes, (dataset, on_set) in zip(all_axes, runs.groupby("dataset", sort=False), strict=True):
        for method, of_method in on_set.groupby("method"):
            errors = of_method.pivot(index="seed", columns="value", values="test_rmse")
            summary = quartiles(errors).assign(dataset=dataset, method=method, value=errors.columns)
            band(axes, errors.columns, summary, label(method).replace("50", "β"), colour(method))
            axes.plot(errors.columns, summary["median"], "o", color=colour(method), ms=4)
            numbers.append(summary)
        axes.axvline(published, color="black", ls="dotted", lw=1, label="The paper's value")
        axes.set(
            title=literal(title(dataset)), xlabel=symbol, ylabel=axis_label(dataset, "test_rmse")
        )
        medians = pd.concat(numbers).query("dataset == @dataset")["median"]
        regression_plots.frame(axes.set_ylim, [0.85 * medians.min(), 1.2 * medians.max()])
    figure.suptitle("Test RMSE: median and quartiles over the runs")
    legend_below(figure)
    return study.report.figure(f"sweep_{parameter}", figure, pd.concat(numbers))
