"""The alignment study's tables. Each is saved, and returned for display."""

from typing import Any

import pandas as pd

from gpcore.compat.alignment import claims
from gpcore.studies.alignment.study import Alignment
from gpcore.study.plots import label
from gpcore.study.regression import ComparisonStudy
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


def medians(study: ComparisonStudy[Any], column: str = "test_rmse") -> Any:
    """Each method's median, with each data set's lowest in bold."""
    table = study.comparison.summary(column).rename(columns=title)
    best = table.iloc[:, 1:] == table.iloc[:, 1:].min()
    return study.report.table(f"medians_{column}", table, bold=best)


def verdicts(study: Alignment) -> pd.DataFrame:
    """Writes claims.csv, and the runs behind it."""
    study.write_runs()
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
