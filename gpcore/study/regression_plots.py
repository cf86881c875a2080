"""Figures and tables of a comparison, by method and data set."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gpcore.errors import NotTested
from gpcore.study.plots import (
    DASHES,
    boxes,
    boxes_off_scale,
    colour,
    label,
    legend_below,
    literal,
    panels,
    quartiles,
)

CURVES_KEY = "Lines: medians. Bars: quartiles at the end. Arrowheads: off the scale"
_QUANTITIES = {
    "train_rmse": "Training RMSE",
    "test_rmse": "Test RMSE",
    "size": "Model size",
    "mean_size": "Mean size",
}
_MARKERS = {
    "stgp": "o",
    "gsgp": "s",
    "esagp1": "o",
    "esagp2": "P",
    "align": "D",
    "nested_align": "X",
    "nested_align_50": "p",
    "multi_align": "*",
    "ensemble": "*",
}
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


def full_label(method: str) -> str:
    """The method's label, with a warning if we had too little to go on to call it the original."""
    return label(method) + " (reconstruction)" * (method in ("esagp1", "esagp2"))


def marker(method: str) -> str:
    return _MARKERS.get(method, "h")


def axis_label(dataset: str, column: str) -> str:
    unit = "nodes" if "size" in column else _DATASETS.get(dataset, ("", "target's units"))[1]
    return f"{_QUANTITIES[column]} ({unit})"


def labelled(table: pd.DataFrame) -> pd.DataFrame:
    """A table ready to show: its index becomes columns, and methods and data sets get labels."""
    namers = {"dataset": title, "method": full_label, "rival": full_label}
    table = table.rename(columns=namers.get(str(table.columns.name), str)).reset_index()
    named = {
        column: table[column].map(namer) for column, namer in namers.items() if column in table
    }
    return table.assign(**named).rename(columns={"dataset": "data set"}).rename_axis(columns=None)


def curves(comparison: Any, column: str, methods: Sequence[str]) -> tuple[Figure, pd.DataFrame]:
    """The median of `column` by generation, with the baselines' medians as level lines."""
    parts, levels = [], {}
    for dataset in comparison.datasets:
        for method in methods:
            try:
                summary = quartiles(comparison.curves(dataset, method, column))
            except NotTested:
                continue
            summary = summary.reset_index(names="generation")
            parts.append(summary.assign(dataset=dataset, method=method))
        for name in comparison.baselines:
            # The forest all but memorises its training rows.
            if column != "size" and (name, column) != ("forest", "train_rmse"):
                levels[dataset, name] = comparison.median(dataset, name, column)
    order = ["dataset", "method", "generation", "q1", "median", "q3"]
    numbers = pd.concat(parts)[order] if parts else pd.DataFrame(columns=order)
    heading = f"{_QUANTITIES[column]} over the generations"
    return curve_panels(numbers, comparison.datasets, column, heading, levels), numbers


def curve_panels(
    summary: pd.DataFrame,
    datasets: Sequence[str],
    column: str,
    heading: str,
    levels: Mapping[tuple[str, str], float],
    zoom: bool = False,
) -> Figure:
    """A panel of `draw_curves` per data set. `levels` has a line for each data set and baseline."""
    figure, all_axes = panels(len(datasets))
    for axes, dataset in zip(all_axes, datasets, strict=True):
        lines = {name: level for (on, name), level in levels.items() if on == dataset}
        draw_curves(axes, summary[summary["dataset"] == dataset], lines, "size" in column, zoom)
        axes.set(title=literal(title(dataset)), ylabel=axis_label(dataset, column))
    figure.suptitle(f"{heading}\n{CURVES_KEY}")
    legend_below(figure)
    return figure


def draw_curves(
    axes: Any,
    summary: pd.DataFrame,
    levels: Mapping[str, float],
    log: bool = False,
    zoom: bool = False,
) -> None:
    """Each method's median by generation, and past the last one its quartiles as a bar.

    Bands of quartiles would overlap so much that none could be followed. `zoom` keeps the scale
    within a factor of two of where the methods end, and writes out a level that is beyond it.
    """
    for name, level in levels.items():
        axes.axhline(level, color=colour(name), ls=DASHES[name], lw=1.2, label=label(name))
    axes.set_xlabel("Generation")
    if summary.empty:
        return
    last = max(summary["generation"].max(), 1)
    ends = summary.groupby("method", sort=False).tail(1)
    if log:
        axes.set_yscale("log")
    else:
        # A median far above the others' last ones would flatten them, as would a long bar.
        middle = ends["median"].median()
        ceiling = (2 if zoom else 6) * middle
        near = [level for level in levels.values() if not zoom or middle / 2 < level < 2 * middle]
        bars = [*ends["q1"], *np.minimum(ends["q3"], 1.25 * ends["median"])]
        shown = [*summary["median"].clip(upper=ceiling), *ends["median"], *bars, *near]
        frame(axes.set_ylim, shown, 0.05)
        _name_levels_off_scale(axes, levels)
    for number, (method, curve) in enumerate(summary.groupby("method", sort=False), 1):
        shade, end, at = colour(str(method)), curve.iloc[-1], last * (1.01 + 0.035 * number)
        style = {"color": shade, "marker": marker(str(method)), "ms": 5}
        # Markers at different generations keep two methods apart where their lines coincide.
        marks = (int(last * 0.04 * number) % len(curve), max(last // 4, 1))
        name = literal(full_label(str(method)))
        axes.plot(curve["generation"], curve["median"], label=name, markevery=marks, **style)
        axes.plot([at, at], [end["q1"], min(end["q3"], 1e290)], color=shade, lw=2)
        axes.plot(at, end["median"], **style)
        if not log:
            top = axes.get_ylim()[1]
            cut = list(curve.loc[curve["median"] > top, "generation"].tail(1))
            cut += [at] * int(end["q3"] > top)
            if cut:
                axes.plot(cut, [top] * len(cut), "^", color=shade, ms=6, clip_on=False)
    axes.set_xticks([t for t in MaxNLocator(4, integer=True).tick_values(0, last) if t <= last])
    axes.set_xlim(0, last * (1.04 + 0.035 * len(ends)))
    axes.axvspan(last * 1.015, axes.get_xlim()[1], color="#f3f3f3", zorder=0)


def _name_levels_off_scale(axes: Any, levels: Mapping[str, float]) -> None:
    low, high = axes.get_ylim()
    above = [f"▲ {label(name)}: {level:.3g}" for name, level in levels.items() if level > high]
    below = [f"▼ {label(name)}: {level:.3g}" for name, level in levels.items() if level < low]
    axes.text(0.8, 0.99, "\n".join(above), transform=axes.transAxes, ha="right", va="top", size=9)
    axes.text(0.02, 0.01, "\n".join(below), transform=axes.transAxes, va="bottom", size=9)


def final_errors(comparison: Any, methods: Sequence[str]) -> tuple[Figure, pd.DataFrame]:
    """Each run's test error, and the numbers behind the figure."""
    runs = comparison.runs[["dataset", "method", "seed", "test_rmse"]]
    runs = runs[runs["method"].isin(methods)]
    return run_panels(runs, methods, "test_rmse", "Test RMSE of each run"), runs


def run_panels(runs: pd.DataFrame, methods: Sequence[str], column: str, heading: str) -> Figure:
    """A dot per run, in a row per method. Runs far beyond the boxes are counted at the edge."""
    groups = runs.groupby("dataset", sort=False)
    figure, all_axes = panels(len(groups), size=(5.0, 1.0 + 0.25 * len(methods)))
    for number, (axes, (dataset, on_set)) in enumerate(zip(all_axes, groups, strict=True)):
        samples = [on_set.loc[on_set["method"] == m, column].to_numpy(float) for m in methods]
        shades = [colour(m) for m in methods]
        boxes(axes, samples, [full_label(m) for m in methods], shades)
        spread = quartiles(np.transpose(samples))
        widest = np.minimum(spread["q3"], 1.5 * spread["median"]).max()
        largest = min(on_set[column].max(), widest + 0.6 * (widest - spread["q1"].min()))
        frame(axes.set_xlim, [on_set[column].min(), largest], 0.08)
        boxes_off_scale(axes, samples, shades)
        unit = "CPU time (s)" if column == "seconds" else axis_label(str(dataset), column)
        axes.set(title=literal(title(str(dataset))), xlabel=unit)
        axes.tick_params(labelleft=number % 2 == 0)
    figure.suptitle(f"{heading}\nBoxes: median and quartiles. Arrowheads: runs off the scale")
    return figure


def frame(set_limits: Any, levels: Sequence[float], room: float = 0.15) -> None:
    if finite := [level for level in levels if level < 1e290]:
        low, high = min(finite), max(finite)
        margin = room * (high - low) or 0.1 * high or 1.0
        set_limits(max(0.0, low - margin), high + margin)
