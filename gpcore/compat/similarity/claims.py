"""The similarity paper's claims, and the checks that each must pass."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

from gpcore.compat.claims import Claim, NotTested, Outcome, judge
from gpcore.compat.similarity import analysis
from gpcore.energy.costs import load_costs
from gpcore.engine.correlation import correlation
from gpcore.engine.operators import OPERATORS, operator_codes
from gpcore.pareto.pareto_gp import ParetoSettings
from gpcore.search.front import best_front
from gpcore.studies.similarity.paper import CLAIMED, label
from gpcore.studies.similarity.study import FIVE, TEN, Similarity
from gpcore.study.statistics import compared

SLACK = 0.01  # a score this far under the paper's still counts as reaching it


def verdicts(study: Similarity) -> pd.DataFrame:
    return judge(CLAIMS, study)


def _blind(study: Similarity) -> list[tuple[str, str]]:
    protocols = [name for name in study.parameters.protocols if name != "in_sample"]
    if not protocols:
        raise NotTested("It needs a protocol with held-out rows.")
    return list(product(study.parameters.metrics, protocols))


def _require(study: Similarity, optimisers: Sequence[str]) -> None:
    if missing := [label(name) for name in optimisers if name not in study.parameters.optimisers]:
        raise NotTested(f"It needs runs of {', '.join(missing)}.")


def _nsga2_is_best(study: Similarity) -> Outcome:
    analysis.require_mc30(study)
    _require(study, FIVE)
    checks, parts = [], []
    for metric, protocol in _blind(study):
        means = analysis.mean_scores(study, metric, protocol)[list(FIVE)]
        checks += [means.idxmax() == "nsga2", means["nsga2"] >= CLAIMED[metric]["nsga2"] - SLACK]
        parts.append(
            f"{label(metric)}, {label(protocol)}: NSGA-II {means['nsga2']:.3f}, "
            f"best {label(means.idxmax())} {means.max():.3f}"
        )
    return checks, f"Mean held-out scores. {'; '.join(parts)}."


def _beat_single_measures(study: Similarity) -> Outcome:
    checks, parts = [], []
    for metric, protocol in _blind(study):
        singles = analysis.baselines(study, metric, protocol).drop(analysis.BLEND)
        wins = analysis.mean_scores(study, metric, protocol)[study.featured] > singles.max()
        checks += wins.tolist()
        parts.append(
            f"{label(metric)}, {label(protocol)}: {wins.sum()} of {len(wins)} beat "
            f"{label(singles.idxmax())} at {singles.max():.3f}"
        )
    return checks, f"Optimisers' mean held-out scores. {'; '.join(parts)}."


def _best_five(study: Similarity) -> Outcome:
    _require(study, TEN)
    checks, parts = [], []
    for metric in study.parameters.metrics:
        medians = analysis.ranking(analysis.hypervolumes(study, metric))
        top = [name for name in medians.index if name in TEN][:5]
        checks += [name in top for name in FIVE]
        parts.append(f"{label(metric)}: {', '.join(map(label, top))}")
    return checks, f"Best five by median hypervolume. {'; '.join(parts)}."


def _times(study: Similarity) -> Outcome:
    _require(study, FIVE)
    times = study.runs(protocol="in_sample").groupby("optimiser")["seconds"].mean()[list(FIVE)]
    checks = [times.idxmin() == "moead", times["nsga2"] >= times.median()]
    # No times here, since they differ from one run of the study to the next.
    return checks, (
        f"In our implementations MOEA/D is {'' if checks[0] else 'not '}the fastest of the five, "
        f"and NSGA-II is {'' if checks[1] else 'not '}among the slower three."
    )


def _conflict(study: Similarity) -> Outcome:
    checks, parts = [], []
    for metric in study.parameters.metrics:
        front = best_front(study.points(metric=metric))
        pairs = [("score", "size"), ("score", "energy"), ("size", "energy")]
        with_size, with_energy, between = (
            correlation("spearman", front[a], front[b]) for a, b in pairs
        )
        extra = len(front) - len(best_front(front.assign(energy=0.0)))
        checks += [with_size > 0, with_energy > 0, between < 0, extra > 0]
        parts.append(
            f"{label(metric)}: score and size {with_size:.2f}, score and energy {with_energy:.2f}, "
            f"size and energy {between:.2f}; {extra} of {len(front)} are there only for energy"
        )
    source = front["energy_source"].iloc[0]
    return checks, f"Rank correlations on the best front, energy {source}. {'; '.join(parts)}."


def _max_is_expensive(study: Similarity) -> Outcome:
    costs = load_costs(study.parameters.costs)
    names = [OPERATORS[code].name for code in operator_codes(ParetoSettings.operators)]
    ratios = pd.Series(costs.joules)[names] / costs.joules["add"]
    listed = ", ".join(f"{name} {ratios[name]:.1f}" for name in ("max", "div", "exp"))
    checks = [ratios["max"] >= 1.5, ratios["max"] > ratios.median()]
    return checks, f"Cost against an addition's, on our engine, energy {costs.source}: {listed}."


def _examples(study: Similarity) -> Outcome:
    scores = analysis.example_scores(study).groupby(["nodes", "paper"], sort=False)
    best = scores[["pearson", "spearman"]].max().max(axis=1)
    listed = ", ".join(f"{score:.3f} with {nodes} nodes" for (nodes, _), score in best.items())
    checks = [score >= claimed - SLACK for (_, claimed), score in best.items()]
    return checks, f"The best over four scalings and both correlations: {listed}."


def _larger(study: Similarity) -> Outcome:
    larger = [table.name for table in study.tables if len(table.y) > len(study.benchmark.y)]
    if not larger:
        raise NotTested("It needs a data set that is larger than the first.")
    checks, parts = [], []
    for metric in study.parameters.metrics:
        runs = study.runs("larger", metric=metric)
        means = runs.groupby("dataset", sort=False)["test_score"].mean()
        checks += (means[larger] < means[study.benchmark.name]).tolist()
        listed = "; ".join(f"{label(dataset)} {mean:.3f}" for dataset, mean in means.items())
        parts.append(f"{label(metric)}: {listed}")
    return checks, f"Mean cross-validated scores. {'. '.join(parts)}."


def _grid(study: Similarity) -> Outcome:
    analysis.require_mc30(study)
    checks, parts = [], []
    for setting, runs in study.runs("grid", protocol="in_sample").groupby("setting", sort=False):
        samples = {f"{value:g}": group["test_score"] for value, group in runs.groupby("value")}
        theirs = f"{getattr(ParetoSettings, setting):g}"
        best = max(samples, key=lambda value: (np.mean(samples[value]), value == theirs))
        tests = compared(samples, [(theirs, value) for value in samples if value != theirs], False)
        checks += [best == theirs, not (tests["significant"] & (tests["a12"] > 0.5)).any()]
        parts.append(f"{setting} {best} ({theirs})")
    listed = ", ".join(parts)
    return checks, f"Best mean in-sample score, with the paper's value in brackets: {listed}."


CLAIMS = [
    Claim(
        "S1",
        "NSGA-II is best, with Pearson 0.914 and Spearman 0.906 on blind data.",
        _nsga2_is_best,
    ),
    Claim("S2", "Evolved formulas beat each single measure.", _beat_single_measures),
    Claim(
        "S3", "CellDE, CMA-ES, GDE3, MOEA/D and NSGA-II are the best five of the ten.", _best_five
    ),
    Claim("S4", "MOEA/D is fastest, and NSGA-II among the slower.", _times),
    Claim("S5", "The three objectives conflict, and energy is not just size again.", _conflict),
    Claim("S6", "max is an expensive operator.", _max_is_expensive),
    Claim("S7", "The two example formulas score 0.87 and 0.83.", _examples),
    Claim("S8", "Accuracy falls on larger benchmarks.", _larger),
    Claim("S9", "A grid search leads to the paper's settings.", _grid),
]
