"""The look that all figures share."""

import zlib
from collections import Counter
from collections.abc import Sequence
from itertools import cycle
from string import ascii_lowercase
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib import patheffects
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

# Okabe and Ito's colours, then Paul Tol's: both sets are safe for colour-blind readers.
PALETTE = [
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
    "#332288",
    "#999933",
    "#882255",
    "#44AA99",
]
_METHODS = {  # a label, a colour, and a marker unless any will do
    "stgp": ("Standard GP", PALETTE[0], "o"),
    "gsgp": ("GSGP", PALETTE[1], "s"),
    "align": ("Align", PALETTE[2], "D"),
    "nested_align": ("Nested_Align", PALETTE[4], "X"),
    "nested_align_50": ("Nested_Align_50", PALETTE[3], "p"),
    "esagp1": ("ESAGP-1", PALETTE[5], "o"),
    "esagp2": ("ESAGP-2", PALETTE[6], "P"),
    "pogp": ("POGP", PALETTE[7], ""),
    "nested_align_0": ("Nested_Align_0", "#661100", ""),
    "stgp_scaled": ("Standard GP, scaled", "#117733", ""),
    "lexicase": ("ε-lexicase", "#6699CC", ""),
    "lexicase_scaled": ("ε-lexicase, scaled", "#994455", ""),
    "pareto": ("ParetoGP", "#AA4499", ""),
    "multi_align": ("MultiAlign", PALETTE[8], "*"),
    "ensemble": ("PrunedEnsemble", PALETTE[9], "*"),
    "slim": ("SLIM", "#CC6677", "P"),
    "pyoperon": ("pyoperon", "#997700", "d"),
    "gplearn": ("gplearn", "#004488", "p"),
    "mean": ("Mean predictor", "#000000", ""),
    "ridge": ("Ridge", "#555555", ""),
    "forest": ("Random forest", "#888888", ""),
}
_SPARE = [PALETTE[i] for i in (2, 1, 6, 3, 5, 4, 0, 7, 8, 9)]  # neighbours differ the most
DASHES = {"mean": "dotted", "ridge": "dashed", "forest": "dashdot"}
_STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 11,
    "axes.prop_cycle": cycler(color=PALETTE),
    "grid.color": "#ececec",
    "legend.frameon": False,
}


def label(method: str) -> str:
    if method in _METHODS:
        return _METHODS[method][0]
    return str(method).replace("nested_align", "Nested_Align")


def colour(method: str) -> str:
    """The same for a method in every figure."""
    if method in _METHODS:
        return _METHODS[method][1]
    return PALETTE[6 + zlib.crc32(method.encode()) % 4]


def marker(method: str, default: str = "h") -> str:
    return (method in _METHODS and _METHODS[method][2]) or default


def colours(methods: Sequence[str]) -> dict[str, str]:
    """Our methods keep their colours. The others share out the rest, and repeat only after."""
    taken = [colour(method) for method in methods if method in _METHODS]
    free = cycle([shade for shade in _SPARE if shade not in taken] or _SPARE)
    return {method: colour(method) if method in _METHODS else next(free) for method in methods}


def literal(text: str) -> str:
    """Text that matplotlib will not read as mathematics."""
    return text.replace("$", r"\$")


def legend_label(text: str) -> str:
    """Literal text for a legend, which would leave out a label that starts with an underscore."""
    return literal(f" {text}" if text.startswith("_") else text)


def plain_log_scale(axis: Any) -> None:
    """Make an axis logarithmic, with ticks that read 0.5, 1, 2. Call it after plotting."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    low, high = sorted(axis.get_view_interval())
    if high < 4 * low:
        axis.set_major_locator(MaxNLocator(6))
    elif high < 300 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(NullLocator())


def panels(
    count: int = 1,
    columns: int = 2,
    size: tuple[float, float] = (4.8, 3.2),
    letters: bool = True,
    **options: Any,
) -> tuple[Figure, list[Any]]:
    """A figure of `count` axes, each of `size` inches. `options` go to each axes.

    Several panels are lettered (a), (b) and so on, unless `letters` is false.
    """
    columns = min(columns, count)
    rows = -(-count // columns)
    with mpl.rc_context(_STYLE):
        figure = Figure(
            figsize=(max(size[0] * columns, 6.4), size[1] * rows + 0.8), layout="constrained"
        )
        all_axes = [figure.add_subplot(rows, columns, i + 1, **options) for i in range(count)]
    if letters and 1 < count <= len(ascii_lowercase):
        for axes, letter in zip(all_axes, ascii_lowercase, strict=False):
            # Tied to the title's corner, so that no title can run into it.
            axes.annotate(
                f"({letter})",
                xy=(0, 0),
                xycoords=axes.title,
                xytext=(-4, 0),
                textcoords="offset points",
                ha="right",
                va="bottom",
                fontsize=11,
                fontweight="bold",
            )
    return figure, all_axes


def legend_below(figure: Figure, columns: int = 4) -> None:
    """One legend for all the panels, where it covers no data."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    rows = -(-len(entries) // min(columns, int(figure.get_figwidth() // 2))) or 1
    below: Any = "outside lower center"
    columns = -(-len(entries) // rows) or 1  # as few as fill those rows, so that none is left bare
    figure.legend(entries.values(), entries, loc=below, ncols=columns, frameon=False)


def quartiles(samples: Any) -> pd.DataFrame:
    """The quartiles of each column of `samples`, in which infinity is just a large value."""
    finite = np.nan_to_num(np.asarray(samples, float), nan=1e300, posinf=1e300, neginf=-1e300)
    values = np.quantile(finite, [0.25, 0.5, 0.75], axis=0).T
    return pd.DataFrame(np.where(values > 1e299, np.inf, values), columns=["q1", "median", "q3"])


def band(axes: Any, x: Any, summary: pd.DataFrame, name: str, shade: str) -> None:
    """A median line inside its quartiles."""
    axes.fill_between(x, summary["q1"], summary["q3"], color=shade, alpha=0.13, linewidth=0)
    axes.plot(x, summary["median"], color=shade, label=literal(name), linewidth=1.8)


def boxes(axes: Any, samples: Sequence[Any], names: Sequence[str], shades: Sequence[str]) -> None:
    """A horizontal box per sample, the first on top, with every value as a dot."""
    for row, (sample, shade) in enumerate(zip(samples, shades, strict=True)):
        q1, middle, q3 = quartiles(np.asarray(sample)[:, None]).iloc[0].clip(upper=1e300)
        axes.fill_betweenx([row - 0.3, row + 0.3], q1, q3, color=shade, alpha=0.25, linewidth=0)
        axes.plot([middle, middle], [row - 0.3, row + 0.3], color=shade, linewidth=2.5)
        axes.plot(sample, row + np.linspace(-0.2, 0.2, len(sample)), ".", color=shade, markersize=3)
    axes.set_yticks(range(len(names)), [literal(name) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)


def off_scale(axes: Any, values: Any, at: float, shade: str, along: str = "x") -> int:
    """Mark the values beyond either end of an axis with an arrowhead and their count.

    Call it once the limits are set. `at` is the place on the other axis, such as a box's row.
    A value that is not a number counts as too large. Returns how many values are off the scale.
    """
    low, high = sorted(axes.get_xlim() if along == "x" else axes.get_ylim())
    values = np.asarray(values, float)
    counts = int(np.sum(values < low)), int(np.sum(~(values <= high)))
    transform = axes.get_yaxis_transform() if along == "x" else axes.get_xaxis_transform()
    for end, count in enumerate(counts):
        if not count:
            continue
        inwards = 1 - 2 * end
        place: tuple[float, float]
        if along == "x":
            place, marker, shift = (end, at), "<>"[end], (6 * inwards, 0)
            alignment = {"ha": ("left", "right")[end], "va": "center"}
        else:
            place, marker, shift = (at, end), "v^"[end], (0, 6 * inwards)
            alignment = {"ha": "center", "va": ("bottom", "top")[end]}
        style = {"color": shade, "ms": 6, "clip_on": False, "scalex": False, "scaley": False}
        axes.plot(*place, marker, transform=transform, **style)
        _count(axes, str(count), place, shift, xycoords=transform, **alignment)
    return sum(counts)


def boxes_off_scale(axes: Any, samples: Sequence[Any], shades: Sequence[str]) -> int:
    """`off_scale` for each row of `boxes`."""
    rows = enumerate(zip(samples, shades, strict=True))
    return sum(off_scale(axes, sample, row, shade) for row, (sample, shade) in rows)


def count_identical(axes: Any, x: Any, y: Any, at_least: int = 2, digits: int = 6) -> None:
    """Write "×12" beside each spot that several runs share, to so many significant digits.

    Either `x` or `y` may be one number, such as a box's row.
    """
    spots = Counter(
        (float(f"{a:.{digits}g}"), float(f"{b:.{digits}g}"))
        for a, b in zip(*np.broadcast_arrays(np.ravel(x), np.ravel(y)), strict=True)
    )
    for spot, count in spots.items():
        if count >= at_least and np.isfinite(spot).all():
            _count(axes, f"×{count}", spot, (4, 3), ha="left", va="bottom")


def _count(axes: Any, text: str, place: Any, shift: tuple[int, int], **options: Any) -> None:
    halo = [patheffects.withStroke(linewidth=2.5, foreground="white")]
    options |= {"textcoords": "offset points", "fontsize": 8, "path_effects": halo}
    axes.annotate(text, place, shift, **options)
