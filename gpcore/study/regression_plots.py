"""Figures and tables of a comparison, by method and data set."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.cbook import normalize_kwargs
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator

from gpcore.errors import NotTested
from gpcore.study.plots import (
    DASHES,
    boxes,
    boxes_off_scale,
    colours,
    label,
    legend_below,
    legend_label,
    literal,
    marker,
    panels,
    quartiles,
)

CURVES_KEY = "Lines: medians. Bars: quartiles at the end. Arrowheads: off the scale"
_QUANTITIES = {
    "train_rmse": "Training RMSE",
    "test_rmse": "Test RMSE",
    "size": "Model size",
    "mean_size": "Mean size",
    "train_mae": "Training MAE",
    "test_mae": "Test MAE",
    "train_r2": "Training R²",
    "test_r2": "Test R²",
    "test_score": "Test score",
    "seconds": "CPU time",
    "evaluations": "Evaluations",
}
# What a curve can be drawn against: the axis's label, and the words for it in a heading.
ALONG = {
    "generation": ("Generation", "over the generations"),
    "evaluations": ("Fitness evaluations", "by fitness evaluations"),
    "seconds": ("CPU time (s)", "by CPU time"),
}
_SIZES = ("size", "mean_size")
_MOST_POINTS = 1000  # of a curve
Looks = Mapping[str, Mapping[str, Any]]  # by method, the properties of its line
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
    """The method's label. ESAGP is marked, since it was rebuilt from an abstract alone."""
    return f"{label(method)} (reconstruction)" if method in ("esagp1", "esagp2") else label(method)


def looks(methods: Sequence[str], changes: Looks | None = None) -> dict[str, dict[str, Any]]:
    """A colour, marker, dash and label for each method, with no two methods alike."""
    markers, dashes, found = cycle("sDXh*Ppod"), ["-", "--", "-.", ":"], {}
    shades = colours(methods)
    for position, (method, shade) in enumerate(shades.items()):
        repeats = list(shades.values())[:position].count(shade)
        found[method] = {
            "color": shade,
            "marker": marker(method, "") or next(markers),
            "linestyle": DASHES.get(method, dashes[repeats % len(dashes)]),
            "markersize": 5,
            "label": full_label(method),
        } | normalize_kwargs(dict((changes or {}).get(method, {})), Line2D)
    return found


def quantity(column: str) -> str:
    return _QUANTITIES.get(column, column)


def axis_label(dataset: str, column: str) -> str:
    if _is_error(column):
        unit = _DATASETS.get(dataset, ("", "target's units"))[1]
    else:
        unit = {"size": "nodes", "mean_size": "nodes", "seconds": "s"}.get(column, "")
    return literal(f"{quantity(column)} ({unit})" if unit else quantity(column))


def _is_error(column: str) -> bool:
    return column.endswith(("_rmse", "_mae"))


def labelled(table: pd.DataFrame) -> pd.DataFrame:
    """A table ready to show: its index becomes columns, and methods and data sets get labels."""
    namers = {"dataset": title, "method": full_label, "rival": full_label}
    table = table.rename(columns=namers.get(str(table.columns.name), str)).reset_index()
    named = {
        column: table[column].map(namer) for column, namer in namers.items() if column in table
    }
    return table.assign(**named).rename(columns={"dataset": "data set"}).rename_axis(columns=None)


def curves(
    comparison: Any,
    column: str,
    methods: Sequence[str],
    against: str,
    look: Looks,
) -> tuple[Figure, pd.DataFrame]:
    """The median of `column` in each generation, drawn at that generation's median of `against`.

    A method with no curve is a point. One with no place on that axis is a level line, as the
    baselines are.
    """
    parts, levels = [], {}
    for dataset in comparison.datasets:
        for method in [*methods, *comparison.baselines]:
            summary = _progress(comparison, dataset, method, column, against)
            if method in methods and summary is not None:
                parts.append(summary.assign(dataset=dataset, method=method))
            # A forest all but memorises its training rows, so that error would only mislead.
            elif not (method == "forest" and column.startswith("train_")):
                levels[dataset, method] = comparison.median(dataset, method, column)
    levels = {key: level for key, level in levels.items() if np.isfinite(level)}
    order = ["dataset", "method", against, "q1", "median", "q3"]
    numbers = pd.concat(parts)[order] if parts else pd.DataFrame(columns=order)
    heading = f"{literal(quantity(column))} {ALONG[against][1]}"
    drawn = curve_panels(numbers, comparison.datasets, column, heading, levels, look=look)
    return drawn, numbers


def _progress(
    comparison: Any, dataset: str, method: str, column: str, against: str
) -> pd.DataFrame | None:
    try:
        values, places = (comparison.curves(dataset, method, name) for name in (column, against))
    except NotTested:
        if against not in comparison.columns:
            return None
        values, places = (comparison.values(dataset, method, n)[:, None] for n in (column, against))
        if np.isnan(values).all() or np.isnan(places).any():
            return None
    kept = np.flatnonzero(~np.isnan(values).all(axis=0))  # a note may skip generations
    if not len(kept):
        return None
    kept = kept[np.linspace(0, len(kept) - 1, min(len(kept), _MOST_POINTS)).round().astype(int)]
    # A run that ended early stays at its last generation, which must not hold the axis back.
    along = places.max(axis=0).astype(int) if against == "generation" else np.median(places, axis=0)
    return quartiles(values[:, kept]).assign(**{against: along[kept]})


def curve_panels(
    summary: pd.DataFrame,
    datasets: Sequence[str],
    column: str,
    heading: str,
    levels: Mapping[tuple[str, str], float],
    zoom: bool = False,
    look: Looks | None = None,
) -> Figure:
    """A panel of curves per data set. `levels` has a line for each data set and baseline."""
    figure, all_axes = panels(len(datasets))
    look = look or looks(list(dict.fromkeys([*summary["method"], *(m for _, m in levels)])))
    for axes, dataset in zip(all_axes, datasets, strict=True):
        lines = {name: level for (on, name), level in levels.items() if on == dataset}
        on_set = summary[summary["dataset"] == dataset]
        _draw_curves(axes, on_set, lines, zoom, look, column)
        axes.set(title=literal(title(dataset)), ylabel=axis_label(dataset, column))
    figure.suptitle(f"{heading}\n{CURVES_KEY}")
    legend_below(figure)
    return figure


def _draw_curves(
    axes: Any,
    summary: pd.DataFrame,
    levels: Mapping[str, float],
    zoom: bool,
    look: Looks,
    column: str,
) -> None:
    """Each method's median by generation, and past the last one its quartiles as a bar.

    Bands of quartiles would overlap so much that none could be followed. `zoom` keeps the scale
    within a factor of two of where the methods end, and writes out a level that is beyond it.
    """
    against = next(name for name in ALONG if name in summary)
    for name, level in levels.items():
        style = {
            "linewidth": 1.2,
            **look[name],
            "marker": "",
            "label": legend_label(look[name]["label"]),
        }
        axes.axhline(level, **style)
    axes.set_xlabel(ALONG[against][0])
    if summary.empty:
        return
    first, last = summary[against].min(), summary[against].max() or 1
    ends = summary.groupby("method", sort=False).tail(1)
    is_log_time = against == "seconds" and first > 0 and last > 10 * ends[against].min()

    def past(share: float) -> float:
        """The place that is this share of the axis beyond the last point."""
        return float(last * (last / first) ** share if is_log_time else last * (1 + share))

    if is_log_time:  # or the quicker methods would be squeezed against the axis
        axes.set_xscale("log")
    if column in _SIZES:
        axes.set_yscale("log")
    elif _is_error(column):
        _frame_errors(axes, summary, ends, levels, zoom)
    elif column.endswith("_r2"):
        _frame_r2(axes, summary, ends, levels)
    is_framed = not axes.get_autoscaley_on()
    if is_framed:
        _name_levels_off_scale(axes, {look[name]["label"]: at for name, at in levels.items()})
    for number, (method, curve) in enumerate(summary.groupby("method", sort=False), 1):
        style, end = dict(look[str(method)]), curve.iloc[-1]
        shade, at = style["color"], past(0.01 + 0.035 * number)
        # Markers at different generations keep two methods apart where their lines coincide.
        steps = len(curve) - 1
        marks = (int(steps * 0.04 * number) % len(curve), max(steps // 4, 1))
        line = {"markevery": marks, **style, "label": legend_label(style["label"])}
        axes.plot(curve[against], curve["median"], **line)
        axes.plot([at, at], np.clip([end["q1"], end["q3"]], -1e290, 1e290), color=shade, lw=2)
        axes.plot(at, end["median"], **style | {"label": None})
        if is_framed:
            _mark_off_scale(axes, curve.set_index(against), at, shade)
    start = first / 1.2 if is_log_time else 0
    locator = LogLocator() if is_log_time else MaxNLocator(4, integer=against != "seconds")
    axes.set_xticks([tick for tick in locator.tick_values(start, last) if start <= tick <= last])
    axes.set_xticks([], minor=True)
    axes.set_xlim(start, past(0.04 + 0.035 * len(ends)))
    axes.axvspan(past(0.015), axes.get_xlim()[1], color="#f3f3f3", zorder=0)


def _frame_errors(
    axes: Any, summary: pd.DataFrame, ends: pd.DataFrame, levels: Mapping[str, float], zoom: bool
) -> None:
    """A median far above the others' last ones would flatten them, as would a long bar."""
    middle = ends["median"].median()
    ceiling = (2 if zoom else 6) * middle
    near = [level for level in levels.values() if not zoom or middle / 2 < level < 2 * middle]
    bars = [*ends["q1"], *np.minimum(ends["q3"], 1.25 * ends["median"])]
    shown = [*summary["median"].clip(upper=ceiling), *ends["median"], *bars, *near]
    frame(axes.set_ylim, shown, 0.05)


def _frame_r2(
    axes: Any, summary: pd.DataFrame, ends: pd.DataFrame, levels: Mapping[str, float]
) -> None:
    """R² has no lower limit, so the scale follows where the methods end, not where they start."""
    finals = [value for value in (*ends["median"], *levels.values()) if value > -1e290]
    floor = max(min([*finals, 0]) - 0.2, 3 * min(np.median(finals or [0]), 0) - 1.5)
    axes.set_ylim(max(floor, min([*summary["median"], *ends["q1"], *finals]) - 0.05), 1.02)


def _mark_off_scale(axes: Any, curve: pd.DataFrame, bar_at: float, shade: str) -> None:
    """An arrowhead where the median is last off the scale, and where the final bar leaves it."""
    (bottom, top), end = axes.get_ylim(), curve.iloc[-1]
    for edge, arrow, is_off, is_bar_off in (
        (top, "^", curve["median"] > top, end["q3"] > top),
        (bottom, "v", curve["median"] < bottom, end["q1"] < bottom),
    ):
        places = list(curve.index[is_off][-1:]) + ([bar_at] if is_bar_off else [])
        if places:
            axes.plot(places, [edge] * len(places), arrow, color=shade, ms=6, clip_on=False)


def _name_levels_off_scale(axes: Any, levels: Mapping[str, float]) -> None:
    low, high = axes.get_ylim()
    above = [f"▲ {literal(name)}: {level:.3g}" for name, level in levels.items() if level > high]
    below = [f"▼ {literal(name)}: {level:.3g}" for name, level in levels.items() if level < low]
    # On white, so that no line strikes through the words.
    style = {"transform": axes.transAxes, "size": 9, "bbox": {"color": "white", "pad": 1}}
    axes.text(0.8, 0.99, "\n".join(above), ha="right", va="top", **style)
    axes.text(0.02, 0.01, "\n".join(below), va="bottom", **style)


def run_panels(
    runs: pd.DataFrame, methods: Sequence[str], column: str, heading: str, look: Looks | None = None
) -> Figure:
    """A dot per run, in a row per method. Runs far beyond the boxes are counted at the edge."""
    groups, look = runs.groupby("dataset", sort=False), look or looks(methods)
    figure, all_axes = panels(len(groups), size=(5.0, 1.0 + 0.25 * len(methods)))
    shades = [look[method]["color"] for method in methods]
    for number, (axes, (dataset, on_set)) in enumerate(zip(all_axes, groups, strict=True)):
        samples = [on_set.loc[on_set["method"] == m, column].to_numpy(float) for m in methods]
        boxes(axes, samples, [look[method]["label"] for method in methods], shades)
        if samples and (_is_error(column) or column == "seconds"):
            spread = quartiles(np.transpose(samples))
            widest = np.minimum(spread["q3"], 1.5 * spread["median"]).max()
            largest = min(on_set[column].max(), widest + 0.6 * (widest - spread["q1"].min()))
            frame(axes.set_xlim, [on_set[column].min(), largest], 0.08)
        elif column.endswith("_r2"):
            axes.set_xlim(max(on_set[column].min(), -1) - 0.05, 1.02)
        elif column in _SIZES:
            axes.set_xscale("log")
        boxes_off_scale(axes, samples, shades)
        axes.set(title=literal(title(str(dataset))), xlabel=axis_label(str(dataset), column))
        axes.tick_params(labelleft=number % 2 == 0)
    figure.suptitle(f"{heading}\nBoxes: median and quartiles. Arrowheads: runs off the scale")
    return figure


def frame(set_limits: Any, levels: Sequence[float], room: float = 0.15) -> None:
    """Set an axis to show these values, with `room` at each end as a share of their range."""
    if finite := [level for level in levels if level < 1e290]:
        low, high = min(finite), max(finite)
        margin = room * (high - low) or 0.1 * high or 1.0
        set_limits(max(0.0, low - margin), high + margin)
