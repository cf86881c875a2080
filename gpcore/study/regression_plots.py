"""Figures of a comparison, a panel per data set. Each comes with the numbers behind it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gpcore.study.claims import NotTested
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

_QUANTITIES = {"train_rmse": "Training RMSE", "test_rmse": "Test RMSE", "size": "Model size"}
_DATASETS = {
    "bioavailability": ("Bioavailability", "%"),
    "toxicity": ("Toxicity", "mg/kg"),
    "ppb": ("PPB", "%"),
    "energy": ("Energy", "kWh/m²"),
    "energy_cooling": ("Energy, cooling", "kWh/m²"),
    "concrete": ("Concrete", "MPa"),
    "slump": ("Slump", "cm"),
    "airfoil": ("Airfoil", "dB"),
    "diabetes": ("Diabetes", "progression score"),
    "bikes": ("Bikes", "rentals a day"),
}


def title(dataset: str) -> str:
    return _DATASETS.get(dataset, (dataset,))[0]


def axis_label(dataset: str, column: str) -> str:
    unit = "nodes" if column == "size" else _DATASETS.get(dataset, ("", "target's units"))[1]
    return f"{_QUANTITIES[column]} ({unit})"


def curves(comparison: Any, column: str, methods: Sequence[str]) -> tuple[Figure, pd.DataFrame]:
    """The median and quartiles of `column` by generation, with the baselines' medians as lines."""
    figure, all_axes = panels(len(comparison.datasets))
    numbers = []
    for axes, dataset in zip(all_axes, comparison.datasets, strict=True):
        levels = []
        for method in methods:
            try:
                summary = quartiles(comparison.curves(dataset, method, column))
            except NotTested:
                continue
            band(axes, summary.index, summary, label(method), colour(method))
            # The first generations' errors are so large that they would flatten all the rest.
            levels += list(summary["median"].iloc[len(summary) // 12 :])
            numbers.append(
                summary.reset_index(names="generation").assign(dataset=dataset, method=method)
            )
        if column == "size":
            axes.set_yscale("log")
        else:
            for name in comparison.baselines:
                if (name, column) == ("forest", "train_rmse"):  # it all but memorises its rows
                    continue
                levels.append(level := comparison.median(dataset, name, column))
                axes.axhline(level, color=colour(name), ls=DASHES[name], lw=1.2, label=label(name))
            frame(axes.set_ylim, levels)
        axes.set(
            title=literal(title(dataset)), xlabel="Generation", ylabel=axis_label(dataset, column)
        )
        axes.margins(x=0)
    figure.suptitle(f"{_QUANTITIES[column]}: median and quartiles over the runs")
    legend_below(figure)
    order = ["dataset", "method", "generation", "q1", "median", "q3"]
    return figure, pd.concat(numbers)[order] if numbers else pd.DataFrame(columns=order)


def final_errors(comparison: Any, methods: Sequence[str]) -> tuple[Figure, pd.DataFrame]:
    """Each run's test error. Runs far beyond the boxes are off the scale."""
    size = 4.8, 1.0 + 0.24 * len(methods)
    figure, all_axes = panels(len(comparison.datasets), size=size)
    for axes, dataset in zip(all_axes, comparison.datasets, strict=True):
        samples = [comparison.values(dataset, method) for method in methods]
        boxes(axes, samples, [label(m) for m in methods], [colour(m) for m in methods])
        spread = quartiles(np.transpose(samples))
        frame(axes.set_xlim, [*spread["q1"], *np.minimum(spread["q3"], 1.5 * spread["median"])])
        axes.set(title=literal(title(dataset)), xlabel=axis_label(dataset, "test_rmse"))
    figure.suptitle("Test RMSE of each run, with the median and quartiles")
    runs = comparison.runs
    return figure, runs.loc[
        runs["method"].isin(methods), ["dataset", "method", "seed", "test_rmse"]
    ]


def frame(set_limits: Any, levels: Sequence[float]) -> None:
    if finite := [level for level in levels if level < 1e290]:
        low, high = min(finite), max(finite)
        margin = 0.15 * (high - low) or 0.1 * high or 1.0
        set_limits(max(0.0, low - margin), high + margin)
