"""The similarity study's tables and sentences. Each is saved, and returned for display."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from gpcore.compat.claims import optional
from gpcore.compat.similarity import analysis, claims
from gpcore.studies.similarity.paper import CLAIMED, QUOTED, energy_label, label
from gpcore.studies.similarity.study import Similarity
from gpcore.study import statistics
from gpcore.study.report import plain, say, show

_RUN = ["optimiser", "metric", "protocol", "seed", "train_score", "test_score", "size", "energy"]
_SUMMARY = ["mean", "q1", "median", "q3", "best"]


def _decimals(table: pd.DataFrame) -> dict[str, str]:
    floats = table.select_dtypes(float)
    return {name: "{:.1e}" if name in ("p", "p_corrected") else "{:.3f}" for name in floats}


def benchmarks(study: Similarity) -> Any:
    table = pd.DataFrame(
        {"data set": label(data.name), "rows": len(data.y), "correlation": label(metric)}
        | analysis.baselines(study, metric, "in_sample", data).rename(label).to_dict()
        for data in study.tables
        for metric in study.parameters.metrics
    )
    return study.report.table("single_measures", table, _decimals(table))


def protocols(study: Similarity) -> Any:
    train, test = study.transfer
    return say(
        f"Under `transfer`, formulas train on {len(train.y)} rows ({plain(train.name)}) and are "
        f"scored on {len(test.y)} others ({plain(test.name)}). Under `cross_validation` each of "
        f"{study.parameters.folds} folds is predicted by a formula that has not seen it."
    )


def formulas(front: pd.DataFrame) -> Any:
    energy = energy_label(front["energy_source"].iloc[0])
    table = front[["size", "energy", "score", "formula"]].assign(energy=front["energy"] * 1e9)
    return show(table.rename(columns={"energy": energy}), {energy: "{:.2f}", "score": "{:.4f}"})


@optional
def exact_front(study: Similarity, metric: str) -> Any:
    study.report.numbers("exact_front", study.points("exact").drop(columns=["optimiser", "seed"]))
    return formulas(study.points("exact", metric=metric))


def hypervolume_tests(study: Similarity) -> Any:
    """Each optimiser's median, and how many others it beats or loses to significantly."""
    rows, every = [], []
    for metric in study.parameters.metrics:
        shares = analysis.hypervolumes(study, metric)
        runs = shares.groupby("optimiser", sort=False)["share"]
        tests = statistics.pairwise(dict(iter(runs))).assign(metric=metric)
        clear = tests[tests["significant"].astype(bool)]
        winners = clear["first"].where(clear["a12"] < 0.5, clear["second"])
        losers = clear["second"].where(clear["a12"] < 0.5, clear["first"])
        every.append(tests)
        rows += [
            (label(metric), label(name), share, sum(winners == name), sum(losers == name))
            for name, share in analysis.ranking(shares).items()
        ]
    study.report.numbers("hypervolume_tests", pd.concat(every))
    columns = ["correlation", "optimiser", "median share", "beats", "loses to"]
    table = pd.DataFrame(rows, columns=columns)
    return study.report.table("hypervolume_ranking", table, _decimals(table))


@optional
def paper_table(study: Similarity, metric: str) -> Any:
    """The paper's Table 1 or 2. `p` and the interval are those of the mean as one correlation."""
    rows = []
    for protocol in study.parameters.protocols:
        n = len((study.transfer[1] if protocol == "transfer" else study.benchmark).y)
        runs = study.runs(metric=metric, protocol=protocol).groupby("optimiser", sort=False)
        baselines = analysis.baselines(study, metric, protocol)
        found = {name: {"mean": r} for name, r in baselines.items()}
        for name, scores in runs["test_score"]:
            summary = [scores.mean(), *scores.quantile([0.25, 0.5, 0.75]), scores.max()]
            found[name] = dict(zip(_SUMMARY, summary, strict=True))
        rows += [
            {"protocol": label(protocol), "method": label(name)}
            | {"paper": CLAIMED[metric].get(name) if study.is_mc30 else None}
            | scores
            | _significance(scores["mean"], n, metric)
            for name, scores in sorted(found.items(), key=lambda item: -item[1]["mean"])
        ]
    for name, r in QUOTED[metric].items() if study.is_mc30 else ():
        rows.append(
            {"protocol": "quoted, not rerun", "method": name, "paper": r}
            | _significance(r, 30, metric)
        )
    columns = ["protocol", "method", "paper", *_SUMMARY, "p", "95% from", "to"]
    table = pd.DataFrame(rows, columns=columns).round(dict.fromkeys(["paper", *_SUMMARY], 9))
    name = f"table{1 if metric == 'pearson' else 2}_{metric}"
    return study.report.table(name, table, _decimals(table))


def _significance(r: float, n: int, metric: str) -> dict[str, float]:
    """Student's two-sided test, and Fisher's interval, widened by 6% in variance for ranks."""
    r = float(np.clip(r, -1 + 1e-12, 1 - 1e-12))
    p = 2 * stats.t.sf(abs(r) * np.sqrt((n - 2) / (1 - r * r)), n - 2)
    margin = 1.96 * np.sqrt((1.06 if metric == "spearman" else 1.0) / max(n - 3, 1e-9))
    low, high = np.tanh(np.arctanh(r) + np.array([-margin, margin])).round(4)
    return {"p": float(f"{p:.3g}"), "95% from": low, "to": high}


@optional
def headline(study: Similarity, metric: str) -> Any:
    name, given = study.champion, study.parameters
    means = {p: analysis.mean_scores(study, metric, p)[name] for p in given.protocols}
    text = f"{label(name)}'s mean {label(metric)} correlation is "
    text += ", ".join(f"**{mean:.3f}** ({label(p)})" for p, mean in means.items()) + "."
    if study.is_mc30 and (claimed := CLAIMED[metric].get(name)):
        reached = study.runs(metric=metric).groupby("protocol", sort=False)["test_score"]
        counts = ", ".join(f"{sum(s >= claimed)} of {len(s)} ({label(p)})" for p, s in reached)
        p, low, high = _significance(claimed, 30, metric).values()
        text += (
            f" The paper reports {claimed}, which on 30 pairs has p = {p:.1e} and a 95% interval "
            f"from {low:.2f} to {high:.2f}. Runs of any optimiser that reach it: {counts}."
        )
    return say(text)


@optional
def examples(study: Similarity) -> Any:
    table = analysis.example_scores(study)
    return study.report.table("example_formulas", table, _decimals(table))


def verdicts(study: Similarity) -> pd.DataFrame:
    runs = study.runs().astype({"seed": int, "size": int})
    study.report.numbers("runs", runs[[*_RUN, "formula", "energy_source"]])
    table = claims.verdicts(study)
    study.report.numbers("claims", table)
    return table
