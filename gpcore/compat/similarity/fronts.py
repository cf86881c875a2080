"""Figures 1 to 6: fronts of accuracy, size and energy."""

from itertools import product
from typing import Any

import pandas as pd
from matplotlib.ticker import MaxNLocator

from gpcore.compat.claims import optional
from gpcore.search.front import best_front, choose
from gpcore.studies.similarity.paper import FIGURES, colour, label
from gpcore.studies.similarity.plots import drawn_column, scatter, staircase
from gpcore.studies.similarity.study import Similarity
from gpcore.study.plots import PALETTE, legend_below, panels


def three_objectives(study: Similarity) -> Any:
    """Figure 1: the best of all runs together, in space and from three sides."""
    front = best_front(study.points(metric=study.parameters.metrics[0]))
    figure, (corner, *sides) = panels(4, size=(4.8, 3.9))
    corner.remove()
    space = figure.add_subplot(2, 2, 1, projection="3d")
    (x, xlabel), (y, ylabel), (z, zlabel) = (
        drawn_column(front, c) for c in ("energy", "size", "score")
    )
    shading = {"c": z, "cmap": "viridis", "edgecolors": "white", "linewidths": 0.5, "s": 45}
    space.stem(x, y, z, bottom=z.min(), linefmt="#bbbbbb", markerfmt=" ", basefmt=" ")
    space.scatter(x, y, z, depthshade=False, **shading)
    space.set(xlabel=xlabel, ylabel=ylabel, title=f"Height: {zlabel}")
    space.set_box_aspect(None, zoom=0.8)
    space.locator_params(nbins=4)
    space.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    space.view_init(20, -55)
    views = [("size", "score"), ("energy", "score"), ("size", "energy")]
    for axes, view in zip(sides, views, strict=True):
        dots = scatter(axes, front, *view, **shading)
    figure.colorbar(dots, ax=sides[-1], label=zlabel)
    figure.suptitle("The formulas that no run of any optimiser improved on")
    return study.report.figure("fig1_front", figure, front)


@optional
def of_optimiser(study: Similarity, optimiser: str) -> Any:
    """Figures 2 to 6: a column per correlation, against size above and energy below."""
    metrics, shade = study.parameters.metrics, colour(optimiser)
    numbers = study.points(optimiser=optimiser)
    figure, all_axes = panels(2 * len(metrics), len(metrics), size=(4.8, 2.8))
    faint = {"s": 10, "color": shade, "alpha": 0.25, "linewidths": 0}
    ringed = {"s": 36, "color": shade, "edgecolors": "black", "linewidths": 0.6}
    exact_label = f"Exact: up to {study.exact_size} nodes, no constants"
    for axes, (x, metric) in zip(all_axes, product(("size", "energy"), metrics), strict=True):
        points, exact = numbers[numbers["metric"] == metric], study.points("exact", metric=metric)
        scatter(axes, points, x, "score", label="Every run's front", **faint)
        scatter(axes, best_front(points), x, "score", label="Best of all its runs", **ringed)
        staircase(axes, exact, x, color="black", linewidth=1.2, label=exact_label)
        # The same range for every optimiser. Formulas that are cheap but poor fall below it.
        everyone = study.points(metric=metric)
        low, high = exact["score"].iloc[0], max(everyone["score"].max(), exact["score"].max())
        axes.set_ylim(low - 0.25 * (high - low) - 1e-3, high + 0.08 * (high - low) + 1e-3)
        axes.set_xlim(0, 1.05 * drawn_column(everyone, x)[0].max())
    legend_below(figure, 3)
    figure.suptitle(f"{label(optimiser)}: the fronts of {study.parameters.runs} runs")
    name = f"fig{FIGURES[optimiser]}_{optimiser}" if optimiser in FIGURES else f"front_{optimiser}"
    return study.report.figure(name, figure, numbers)


def example(study: Similarity) -> pd.DataFrame:
    """The `front_` of the run that leaves the most to choose from, found again from its seed."""
    metric = study.parameters.metrics[0]
    optimiser, seed = study.points(metric=metric).groupby(["optimiser", "seed"]).size().idxmax()
    search = study.estimator(
        optimiser=optimiser, metric=metric, random_state=int(seed), energy="table"
    )
    return search.fit(study.benchmark.X, study.benchmark.y).front_


def choices(study: Similarity, front: pd.DataFrame, max_size: int, max_energy: float) -> Any:
    picks = {
        "Most accurate": choose(front),
        "Knee": choose(front, knee=True),
        f"At most {max_size} nodes": choose(front, max_size=max_size),
        f"At most {max_energy * 1e9:.3g} nJ": choose(front, max_energy=max_energy),
    }
    ring = {"s": 150, "facecolors": "none", "linewidths": 1.8}
    figure, both = panels(2)
    for axes, x in zip(both, ("size", "energy"), strict=True):
        staircase(axes, front, x, color="#bbbbbb", zorder=1)
        scatter(axes, front, x, "score", s=16, color="#555555")
        for (name, model), marker, shade in zip(picks.items(), "os^D", PALETTE, strict=False):
            picked = front[front["model"] == model]
            scatter(axes, picked, x, "score", marker=marker, edgecolors=shade, label=name, **ring)
        axes.margins(0.08)
    legend_below(figure)
    figure.suptitle("Four ways to pick from one front")
    return study.report.figure("choice", figure, front.drop(columns="model"))
