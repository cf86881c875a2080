"""The look that all figures share."""

import zlib
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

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
_METHODS = {
    "stgp": ("Standard GP", PALETTE[0]),
    "gsgp": ("GSGP", PALETTE[1]),
    "align": ("Align", PALETTE[2]),
    "nested_align": ("Nested_Align", PALETTE[4]),
    "nested_align_50": ("Nested_Align_50", PALETTE[3]),
    "esagp1": ("ESAGP-1", PALETTE[5]),
    "esagp2": ("ESAGP-2", PALETTE[6]),
    "pogp": ("POGP", PALETTE[7]),
    "pareto": ("ParetoGP", "#AA4499"),
    "multi_align": ("MultiAlign", PALETTE[8]),
    "ensemble": ("PrunedEnsemble", PALETTE[9]),
    "mean": ("Mean predictor", "#000000"),
    "ridge": ("Ridge", "#555555"),
    "forest": ("Random forest", "#888888"),
}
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
    return (
        _METHODS[method][0]
        if method in _METHODS
        else method.replace("nested_align", "Nested_Align")
    )


def colour(method: str) -> str:
    """The same for a method in every figure."""
    return (
        _METHODS[method][1] if method in _METHODS else PALETTE[6 + zlib.crc32(method.encode()) % 4]
    )


def literal(text: str) -> str:
    """Text that matplotlib will not read as mathematics."""
    return text.replace("$", r"\$")


def panels(
    count: int = 1, columns: int = 2, size: tuple[float, float] = (4.8, 3.2), **options: Any
) -> tuple[Figure, list[Any]]:
    """A figure of `count` axes, each of `size` inches. `options` go to each axes."""
    columns = min(columns, count)
    rows = -(-count // columns)
    with mpl.rc_context(_STYLE):
        figure = Figure(
            figsize=(max(size[0] * columns, 6.4), size[1] * rows + 0.8), layout="constrained"
        )
        return figure, [figure.add_subplot(rows, columns, i + 1, **options) for i in range(count)]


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
    finite = np.nan_to_num(np.asarray(samples, float), nan=1e300, posinf=1e300)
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
