"""The alignment study's tests of significance. Each table is saved, and returned for display."""

from typing import Any

import numpy as np
import pandas as pd

from gpcore.studies.alignment.study import Alignment
from gpcore.study import statistics
from gpcore.study.plots import label
from gpcore.study.regression_plots import title

# Table 3's PPB and Energy blocks, row by row. Our copy of its other two blocks is damaged.
_PAPER_ORDER = ("gsgp", "stgp", "nested_align", "nested_align_50", "align")
_PAPER_P = {
    "ppb": (0.237, 0.153, 0.043, 0.001, 0.474, 0.124, 6.98e-4, 0.359, 0.021, 0.099),
    "energy": (0.109, 1.24e-5, 1.33e-5, 0.270, 8.75e-4, 3.08e-6, 0.023, 1.26e-8, 6.03e-6, 1.01e-4),
}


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
