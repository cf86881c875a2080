"""The similarity study's other figures. Each is saved, and returned for display."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from gpcore.compat.claims import optional
from gpcore.compat.similarity import analysis
from gpcore.engine.correlation import correlation
from gpcore.model.schema import Schema
from gpcore.studies.similarity.paper import CLAIMED, colour, label
from gpcore.studies.similarity.study import GRID, Similarity
from gpcore.study.plots import PALETTE, band, boxes, legend_below, literal, panels


def _by_optimiser(axes: Any, runs: pd.DataFrame, column: str, order: Any) -> None:
    samples = [runs.loc[runs["optimiser"] == name, column] for name in order]
    boxes(axes, samples, list(map(label, order)), list(map(colour, order)))


def measures(study: Similarity) -> Any:
    data, schema = study.benchmark, Schema.learn(study.benchmark.X)
    columns = dict(zip(schema.names[:8], schema.encode(data.X), strict=False))
    figure, all_axes = panels(len(columns), 4, size=(2.5, 2.4))
    for axes, (name, values) in zip(all_axes, columns.items(), strict=True):
        axes.scatter(values, data.y, s=16, color=PALETTE[0], alpha=0.7, linewidths=0)
        r = correlation("pearson", values, data.y)
        axes.set(title=f"r = {r:.3f}", xlabel=literal(label(name)))
    all_axes[0].set_ylabel(literal("Human score" if data.y.name == "human" else str(data.y.name)))
    figure.suptitle(f"Each measure alone on {literal(label(data.name))}")
    numbers = pd.DataFrame(columns).assign(target=data.y.array)
    return study.report.figure("measures", figure, numbers)


@optional
def hypervolumes(study: Similarity, part: str = "main") -> Any:
    numbers = [analysis.hypervolumes(study, metric, part) for metric in study.parameters.metrics]
    figure, all_axes = panels(len(numbers), size=(4.8, 3.6))
    if part == "main":
        name, best, limits = "hypervolume", "best known", "the study's limits"
    else:
        name, best = "hypervolume_exact", "exact"
        limits = f"{study.exact_size} nodes and no constants"
    for axes, runs in zip(all_axes, numbers, strict=True):
        _by_optimiser(axes, runs, "share", analysis.ranking(runs).index)
        axes.set(
            title=label(runs["metric"].iloc[0]),
            xlabel=f"Share of the {best} front's hypervolume",
            xlim=(-0.02, 1.02),
        )
    figure.suptitle(f"Each run's front, within {limits}")
    return study.report.figure(name, figure, pd.concat(numbers))


def times(study: Similarity) -> Any:
    runs = study.runs(protocol="in_sample").groupby("optimiser")["seconds"]
    numbers = (1000 * runs.agg(mean_ms="mean", deviation_ms="std")).fillna(0).sort_values("mean_ms")
    figure, (axes,) = panels()
    names = [label(name) + " *" * (name in study.featured) for name in numbers.index]
    shades = list(map(colour, numbers.index))
    bars = axes.barh(names, numbers["mean_ms"], xerr=numbers["deviation_ms"], color=shades)
    axes.bar_label(bars, fmt="%.0f", padding=3)
    axes.invert_yaxis()
    axes.margins(x=0.08)
    axes.set_xlabel("CPU time per run (ms): mean and standard deviation")
    figure.suptitle("Training time (* marks the paper's five)")
    return study.report.figure("fig7_time", figure, numbers.reset_index())


def protocols(study: Similarity) -> Any:
    given, names = study.parameters, study.featured
    cases = list(product(given.metrics, given.protocols))
    figure, all_axes = panels(len(cases), len(given.protocols), size=(3.4, 2.4))
    runs = study.runs()[study.runs()["optimiser"].isin(names)]
    low, high = runs["test_score"].quantile(0.02), runs["test_score"].max()
    for axes, (metric, protocol) in zip(all_axes, cases, strict=True):
        _by_optimiser(axes, study.runs(metric=metric, protocol=protocol), "test_score", names)
        single = analysis.baselines(study, metric, protocol).drop(analysis.BLEND).max()
        axes.axvline(single, color="black", linestyle="dotted", label="Best single measure")
        if study.is_mc30:
            claimed = [CLAIMED[metric].get(name, np.nan) for name in names]
            axes.plot(claimed, range(len(names)), "k*", markersize=9, label="The paper's figure")
            high = max(high, *CLAIMED[metric].values())
        axes.set(title=label(protocol).capitalize(), xlabel=label(metric))
        axes.set_xlim(low - 0.02, high + 0.02)
    legend_below(figure)
    figure.suptitle(
        "Each run's score under the three protocols (the lowest 2% may be off the scale)"
    )
    numbers = runs[["optimiser", "metric", "protocol", "test_score"]]
    return study.report.figure("protocols", figure, numbers)


@optional
def larger(study: Similarity) -> Any:
    runs, metrics = study.runs("larger"), study.parameters.metrics
    figure, all_axes = panels(len(metrics))
    names = [literal(f"{label(table.name)} ({len(table.y)})") for table in study.tables]
    for axes, metric in zip(all_axes, metrics, strict=True):
        own = study.runs("larger", metric=metric).groupby("dataset", sort=False)
        for column, protocol, shade in (
            ("train_score", "in sample", PALETTE[1]),
            ("test_score", "cross-validation", PALETTE[0]),
        ):
            means = own[column].mean().array
            axes.plot(means, names, "o", color=shade, label=f"Formula, {protocol}")
        singles = (analysis.baselines(study, metric, "cross_validation", t) for t in study.tables)
        best = [scores.drop(analysis.BLEND).max() for scores in singles]
        axes.plot(best, names, "k|", markersize=14, label="Best single measure, cross-validation")
        axes.set(xlabel=f"Mean {label(metric)} correlation", ylim=(len(names) - 0.5, -0.5))
        axes.tick_params(labelleft=axes is all_axes[0])
    legend_below(figure)
    figure.suptitle(f"{label(study.champion)} on each benchmark (its rows in brackets)")
    columns = ["dataset", "metric", "seed", "train_score", "test_score", "size", "formula"]
    numbers = runs[columns].astype({"seed": int, "size": int})
    return study.report.figure("larger_benchmarks", figure, numbers)


@optional
def parameter_search(study: Similarity) -> Any:
    runs, metric = study.runs("grid"), label(study.parameters.metrics[0])
    figure, all_axes = panels(len(GRID), 3, size=(3.3, 2.4))
    for axes, setting in zip(all_axes, GRID, strict=True):
        for protocol, shade in (("in_sample", PALETTE[1]), ("transfer", PALETTE[0])):
            by_value = study.runs("grid", setting=setting, protocol=protocol).groupby("value")
            summary = by_value["test_score"].quantile([0.25, 0.5, 0.75]).unstack()
            summary.columns = ["q1", "median", "q3"]
            band(axes, summary.index, summary, label(protocol).capitalize(), shade)
        chosen = getattr(study.parameters, setting)
        axes.axvline(chosen, color="black", linestyle="dotted", label="The study's value")
        axes.set(xlabel=setting, ylabel=metric)
        axes.set_xticks(summary.index, [f"{value:g}" for value in summary.index], fontsize=9)
        if axes is not all_axes[0]:
            axes.sharey(all_axes[0])
    all_axes[0].autoscale()
    legend_below(figure)
    figure.suptitle(f"{label(study.champion)}, one setting varied at a time: median and quartiles")
    columns = ["setting", "value", "protocol", "seed", "train_score", "test_score", "size"]
    numbers = runs[columns].astype({"seed": int, "size": int})
    return study.report.figure("parameter_search", figure, numbers)
