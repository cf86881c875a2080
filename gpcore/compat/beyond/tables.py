"""The `beyond` study's tables. Each is saved, and returned for display."""

import re
from typing import Any

import numpy as np
import pandas as pd

from gpcore.compat.alignment import claims as alignment_claims
from gpcore.compat.beyond.claims import CLAIMS
from gpcore.compat.claims import judge, optional
from gpcore.studies.beyond.examination import LEVELS, RULES
from gpcore.studies.beyond.laws import LAWS, RECOVERED
from gpcore.studies.beyond.study import Beyond
from gpcore.study import statistics
from gpcore.study.plots import label
from gpcore.study.regression_plots import title
from gpcore.study.report import plain, say


@optional
def paired_tests(study: Beyond, method: str) -> Any:
    """The method's test error over each rival's, split by split, corrected within a data set."""
    runs, found = study.comparison, []
    rivals = [name for name in runs.names if name != method]
    for dataset in runs.datasets:
        errors = {name: runs.values(dataset, name) for name in (method, *rivals)}
        tests = statistics.compared(errors, [(method, rival) for rival in rivals], paired=True)
        ratios = [np.median(errors[method] / errors[rival]) for rival in rivals]
        found.append(tests.assign(dataset=dataset, ratio=ratios))
    tests = pd.concat(found, ignore_index=True)

    def grid(column: str) -> pd.DataFrame:
        cells = tests.pivot(index="second", columns="dataset", values=column).loc[
            rivals, runs.datasets
        ]
        return cells.rename(index=label, columns=title).reset_index(names="over")

    formats = dict.fromkeys(map(title, runs.datasets), "{:.2f}")
    return study.report.table(
        f"paired_{method}", grid("ratio"), formats, grid("significant"), tests
    )


@optional
def pruning(study: Beyond) -> Any:
    runs = study.comparison
    errors = pd.DataFrame(
        {r: [runs.median(d, "ensemble", f"{r}_rmse") for d in runs.datasets] for r in RULES}
    )
    sizes = {
        f"nodes, {r}": [round(runs.median(d, "ensemble", f"{r}_size")) for d in runs.datasets]
        for r in RULES[::2]
    }
    table = pd.DataFrame({"data set": map(title, runs.datasets), **errors, **sizes})
    return study.report.table("pruning", table, bold=errors.eq(errors.min(axis=1), axis=0))


@optional
def coverage(study: Beyond) -> Any:
    runs, levels = study.comparison, [f"asked for {level:.0%}" for level in LEVELS]
    table = pd.DataFrame(
        [runs.values(d, "ensemble", "coverage").mean(axis=0) for d in runs.datasets], columns=levels
    )
    table.insert(0, "data set", [title(dataset) for dataset in runs.datasets])
    return study.report.table("coverage", table, dict.fromkeys(levels, "{:.1%}"))


@optional
def make_up(study: Beyond) -> Any:
    """Each kind's mean weight, and the columns that members read most."""
    runs, rows = study.comparison, []
    kinds = {
        "smooth": "MultiAlign, smooth",
        "hinged": "MultiAlign, hinged",
        "stgp": "standard GP",
        "gsgp": "GSGP",
    }
    for dataset in runs.datasets:
        records = runs.records(dataset, "ensemble")
        weights, usage = (
            pd.DataFrame([r[key] for r in records]).fillna(0).mean() for key in ("kinds", "usage")
        )
        most = ", ".join(f"{name} ({share:.1%})" for name, share in usage.nlargest(3).items())
        shares = {
            text: weights.get(kind, 0.0) / (weights.sum() or 1.0) for kind, text in kinds.items()
        }
        rows.append({"data set": title(dataset), **shares, "columns used most": most})
    return study.report.table(
        "ensemble_make_up", pd.DataFrame(rows), dict.fromkeys(kinds.values(), "{:.0%}")
    )


def recovery(study: Beyond) -> Any:
    """Each law at the lowest noise level: how many runs recover it, and the first run's formula."""
    study.report.numbers("law_runs", study.laws.drop(columns="seconds"))
    clean, rows = study.laws[study.laws["noise"] == study.laws["noise"].min()], []
    for law, runs in clean.groupby("law", sort=False):
        found = (runs["outside"] < RECOVERED).groupby(runs["method"]).sum()
        first = runs[runs["method"] == "multi_align"].iloc[0]
        shown = (
            _short_numbers(first["formula"]) if first["size"] <= 30 else f"({first['size']} nodes)"
        )
        rows.append(
            (
                str(law).replace("_", " "),
                LAWS[str(law)].formula,
                found["multi_align"],
                found["stgp"],
                shown,
            )
        )
    columns = [
        "law",
        "true formula",
        "MultiAlign",
        "standard GP",
        "MultiAlign's first run, to four digits",
    ]
    return study.report.table("law_recovery", pd.DataFrame(rows, columns=columns))


def _short_numbers(formula: str) -> str:
    return re.sub(r"\d+\.\d{4,}(e[-+]\d+)?", lambda number: f"{float(number[0]):.4g}", formula)


def choices(study: Beyond) -> pd.DataFrame:
    """The alignment verdicts, a row per choice."""
    judged = {
        name: alignment_claims.verdicts(study.under(name)) for name in study.parameters.choices
    }
    study.report.numbers("choices_evidence", pd.concat(judged, names=["choice"]).reset_index(0))
    return pd.DataFrame({name: t.set_index("id")["verdict"] for name, t in judged.items()}).T


def choices_table(study: Beyond, verdicts: pd.DataFrame) -> Any:
    words = {"holds": "yes", "does not hold": "no", "not tested": "untested"}
    table = verdicts.replace(words).reset_index(names="choice")
    return study.report.table(
        "choices", table, bold=(verdicts != verdicts.iloc[0]).reset_index(drop=True)
    )


def choices_summary(verdicts: pd.DataFrame) -> Any:
    changed = verdicts != verdicts.iloc[0]
    lines = [f"- **Never change:** {', '.join(changed.columns[~changed.any()]) or 'none'}."]
    for claim in changed.columns[changed.any()]:
        others = verdicts.loc[changed[claim], claim]
        listed = "; ".join(f"{plain(choice)} ({verdict})" for choice, verdict in others.items())
        lines.append(f"- **{claim}** ({verdicts[claim].iloc[0]}) changes with: {listed}.")
    return say("\n".join(lines))


def verdicts(study: Beyond) -> pd.DataFrame:
    """Writes claims.csv, and the runs behind it."""
    study.write_runs()
    study.report.numbers("claims", table := judge(CLAIMS, study))
    return table
