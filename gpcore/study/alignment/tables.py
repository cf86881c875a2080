"""The alignment study's tables. Each is saved, and returned for display."""

from typing import Any
from warnings import catch_warnings

import numpy as np
import pandas as pd

from gpcore.expression.parser import parse
from gpcore.expression.schema import Schema
from gpcore.methods.pairs import degrees
from gpcore.study import statistics
from gpcore.study.alignment import claims
from gpcore.study.alignment.study import PATCHES, Alignment
from gpcore.study.claims import optional
from gpcore.study.holdout import rmse
from gpcore.study.plots import label
from gpcore.study.regression_plots import title
from gpcore.study.report import plain, say, show

# Quoted from the paper's Tables 1 and 2 and section 4.1.
_PAPER_SETTINGS = {
    "population_size": ("Population size", 100),
    "generations": ("Generations", 200),
    "max_depth": ("Greatest depth in evolution", 17),
    "initial_depth": ("Greatest depth at initialisation (ramped half-and-half)", 6),
    "delta_k": ("δk, the rejection radius", 0.02),
    "redraws": ("α, expressions redrawn in a repair", 1),
    "tournament_size": ("Tournament size", 5),
    "layer_size": ("Tournament size in each nested layer", 10),
    "crossover_rate": ("Crossover rate of standard GP", 0.9),
    "mutation_rate": ("Mutation rate of standard GP", 0.1),
    "runs": ("Runs", 30),
    "test_size": ("Share of rows held out", 0.3),
}
_PAPER_SHAPES = {
    "bioavailability": (206, 241),
    "ppb": (131, 626),
    "toxicity": (234, 626),
    "energy": (768, 8),
}
# Table 3's PPB and Energy blocks, row by row. Our copy of its other two blocks is damaged.
_PAPER_ORDER = ("gsgp", "stgp", "nested_align", "nested_align_50", "align")
_PAPER_P = {
    "ppb": (0.237, 0.153, 0.043, 0.001, 0.474, 0.124, 6.98e-4, 0.359, 0.021, 0.099),
    "energy": (0.109, 1.24e-5, 1.33e-5, 0.270, 8.75e-4, 3.08e-6, 0.023, 1.26e-8, 6.03e-6, 1.01e-4),
}


def settings(study: Alignment) -> Any:
    ours = study.parameters.as_dict()
    rows = [(text, name, paper, ours[name]) for name, (text, paper) in _PAPER_SETTINGS.items()]
    return study.report.table(
        "table1_settings", pd.DataFrame(rows, columns=["setting", "parameter", "paper", "here"])
    )


def datasets(study: Alignment) -> Any:
    rows = [
        (
            title(t.name),
            *t.X.shape,
            *_PAPER_SHAPES.get(t.name, (None, None)),
            int((t.X.nunique() <= 1).sum()),
            t.y.mean(),
            t.y.std(),
        )
        for t in study.tables
    ]
    columns = [
        "data set",
        "rows",
        "features",
        "paper's rows",
        "paper's features",
        "constant features",
        "target mean",
        "target sd",
    ]
    table = pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(columns[3:5], "Int64"))
    return study.report.table("table2_datasets", table, dict.fromkeys(columns[-2:], "{:.4g}"))


def medians(study: Any, column: str = "test_rmse") -> Any:
    """Each method's median, with each data set's lowest in bold."""
    table = study.comparison.summary(column).rename(columns=title)
    best = table.iloc[:, 1:] == table.iloc[:, 1:].min()
    return study.report.table(f"medians_{column}", table, bold=best)


def normality(study: Alignment) -> Any:
    runs = study.comparison
    p = pd.DataFrame(
        {
            title(d): [statistics.lilliefors(runs.values(d, m)) for m in runs.methods]
            for d in runs.datasets
        }
    )
    table = pd.concat([pd.Series(map(label, runs.methods), name="method"), p], axis=1)
    return study.report.table(
        "table3_lilliefors", table.round(6), dict.fromkeys(p, "{:.3f}"), p < statistics.LEVEL
    )


def _tests(study: Alignment) -> pd.DataFrame:
    """POGP is left out, as in the paper: it would only stiffen the correction."""
    methods = study.without("pogp")
    return study.comparison.tests(methods if len(methods) > 1 else study.comparison.names)


def _grid(tests: pd.DataFrame, column: str) -> pd.DataFrame:
    """The upper triangle for each data set, one below the other."""
    grid = tests.set_index(["dataset", "first", "second"])[column].unstack(sort=False)
    grid = grid.reindex(pd.MultiIndex.from_frame(tests[["dataset", "first"]].drop_duplicates()))
    grid = (
        grid[tests["second"].unique()]
        .rename(columns=label)
        .rename_axis(["data set", "method"])
        .reset_index()
    )
    return grid.assign(
        **{"data set": grid["data set"].map(title), "method": grid["method"].map(label)}
    )


def wilcoxon(study: Alignment) -> Any:
    tests = _tests(study)
    quoted = {
        (dataset, frozenset((_PAPER_ORDER[i], _PAPER_ORDER[j]))): p
        for dataset, values in _PAPER_P.items()
        for i, j, p in zip(*np.triu_indices(len(_PAPER_ORDER), 1), values, strict=True)
    }
    keys = zip(
        tests["dataset"],
        map(frozenset, zip(tests["first"], tests["second"], strict=True)),
        strict=True,
    )
    # Six digits, since the last ones of a p-value depend on the processor.
    numbers = tests.assign(paper_p=[quoted.get(key) for key in keys])
    numbers[["p", "p_corrected"]] = numbers[["p", "p_corrected"]].map(lambda p: float(f"{p:.6g}"))
    grid = _grid(tests, "p")
    formats = dict.fromkeys(grid.columns[2:], "{:.2g}")
    return study.report.table(
        "table3_wilcoxon", grid, formats, _grid(tests, "significant"), numbers
    )


def effect_sizes(study: Alignment) -> Any:
    tests = _tests(study)
    grid = _grid(tests, "a12")
    large = _grid(tests.assign(large=(tests["a12"] - 0.5).abs() >= 0.21), "large")
    return study.report.table(
        "effect_sizes", grid, dict.fromkeys(grid.columns[2:], "{:.2f}"), large
    )


def against_baselines(study: Alignment) -> Any:
    """A line per data set: which methods differ significantly from each baseline, run for run."""
    runs, lines = study.comparison, []
    for dataset in runs.datasets:
        samples = {name: runs.values(dataset, name) for name in runs.names}
        for baseline in runs.baselines:
            tests = statistics.compared(samples, [(m, baseline) for m in runs.methods], paired=True)
            lower = [np.median(samples[m] - samples[baseline]) < 0 for m in runs.methods]
            winners = ", ".join(map(label, tests["first"][tests["significant"] & np.array(lower)]))
            lines.append(
                (title(dataset), label(baseline), runs.median(dataset, baseline), winners or "none")
            )
    columns = ["data set", "baseline", "its median test RMSE", "methods significantly better"]
    return study.report.table("against_baselines", pd.DataFrame(lines, columns=columns))


def constructed_failures(study: Alignment) -> Any:
    """Three pairs made by hand from the first data set's most varied column, v."""
    table = study.tables[0]
    with catch_warnings(action="ignore"):
        columns, y = Schema.learn(table.X).encode(table.X), table.y.to_numpy()
    v, rows = columns[columns.std(axis=1).argmax()], []
    for failure, a, b in (
        ("k near 1", "v", "v + 0.001"),
        ("k near 0", "v", "1e9 * v"),
        ("huge outputs", "2e20 * v", "1e20 * v"),
    ):
        first, second = (parse(text).predict(v[:, None]) for text in (a, b))
        e_a, e_b = first - y, second - y
        k = np.median(e_a / e_b)
        angle = degrees(e_a @ e_b / np.linalg.norm(e_a) / np.linalg.norm(e_b))
        rows.append((failure, a, b, angle, k, rmse((first - k * second) / (1 - k), y), y.std()))
    header = ["failure", "A", "B", "angle (°)", "k", "RMSE of P", "RMSE of the mean"]
    return show(pd.DataFrame(rows, columns=header), {"angle (°)": "{:.3f}", "k": "{:.7g}"})


@optional
def pogp_failures(study: Alignment) -> Any:
    rows = []
    for method in PATCHES:
        found = pd.concat(claims.failures(study.patched, t.name, method) for t in study.tables)
        k = np.concatenate([study.patched.curves(t.name, method, "k")[:, -1] for t in study.tables])
        edge = (abs(k - 1) > claims.NEAR) & (abs(k - 1) < 2 * claims.NEAR)
        counts = {**found.sum(), "k just outside the bar at 1": edge.sum()}
        rows.append({"variant": label(method), "runs": len(found), **counts})
    return study.report.table("pogp_failures_counts", pd.DataFrame(rows))


def verdicts(study: Alignment) -> pd.DataFrame:
    """Writes claims.csv, and the runs behind it."""
    runs = study.comparison.runs
    ours = runs["method"].isin(study.comparison.methods)
    study.report.numbers("runs", runs[ours].drop(columns="seconds"))
    study.report.numbers("baselines", runs[~ours].drop(columns=["seconds", "size", "formula"]))
    study.report.numbers("claims", table := claims.verdicts(study.comparison))
    return table


def warnings(study: Alignment) -> Any:
    table = study.comparison.warnings()
    return show(table) if len(table) else say("No run gave a warning.")


def leaders(study: Alignment, column: str) -> Any:
    """A line per data set on which method has the lowest median."""
    runs, lines = study.comparison, []
    for dataset in runs.datasets:
        values = {name: runs.median(dataset, name, column) for name in runs.names}
        first, *rest = sorted(runs.methods, key=values.__getitem__)
        line = f"- **{plain(title(dataset))}:** {plain(label(first))} ends lowest"
        line += f", at {values[first]:.4g}"
        line += f", ahead of {plain(label(rest[0]))} at {values[rest[0]]:.4g}." if rest else "."
        if "mean" in values and column != "size":
            line += f" Predicting the mean gives {values['mean']:.4g}."
        lines.append(line)
    return say("\n".join(lines))
