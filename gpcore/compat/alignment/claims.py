"""The alignment paper's claims, and the checks that each must pass."""

from collections.abc import Iterable
from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy import stats

from gpcore.compat.claims import Claim, NotTested, Outcome, judge
from gpcore.studies.alignment.study import ESAGP, NEW, OLD
from gpcore.study.plots import label
from gpcore.study.regression import PAPER_SETS, Comparison
from gpcore.study.regression_plots import title
from gpcore.study.statistics import LEVEL, lilliefors

BIO, TOXICITY, PPB, ENERGY = PAPER_SETS
BETA, WINDOW = 50, 10  # the paper's switch, and the generations on either side that show a step
NEAR, HUGE = 0.02, 1000  # how near k is to 0 or 1, and how many times the target's size is huge


def verdicts(runs: Comparison) -> pd.DataFrame:
    return judge(CLAIMS, runs)


def _beats(runs: Comparison, contests: Iterable[tuple[str, str, str]]) -> Outcome:
    """A check per (data set, winner, loser): the winner's median test error is lower."""
    won = {(d, a, b): runs.median(d, a) < runs.median(d, b) for d, a, b in contests}
    tally = pd.Series(won).groupby(level=1, sort=False).agg(["sum", "count"])
    parts = [f"{label(m)} in {wins} of {n}" for m, wins, n in tally.itertuples()]
    return list(won.values()), f"Lower median test error: {', '.join(parts)}."


def _is_best(runs: Comparison, method: str, cases: Iterable[tuple[str, str]]) -> Outcome:
    """A check per (data set, error): this method has the lowest median of the paper's five."""
    checks, parts = [], []
    for dataset, column in cases:
        medians = {m: runs.median(dataset, m, column) for m in (*OLD, *NEW)}
        best = min(medians, key=medians.__getitem__)
        checks.append(best == method)
        other = "" if best == method else f", against {medians[method]:.4g} for {label(method)}"
        part = "training" if column == "train_rmse" else "test"
        parts.append(
            f"{title(dataset)}, {part}: {label(best)} is best at {medians[best]:.4g}{other}."
        )
    return checks, " ".join(parts)


def _step(runs: Comparison) -> Outcome:
    checks, parts = [], []
    for dataset, column in product((BIO, ENERGY), ("train_rmse", "test_rmse")):
        curve = np.median(runs.curves(dataset, "nested_align_50", column), axis=0)
        if len(curve) <= BETA + WINDOW:
            raise NotTested(f"It needs {BETA + WINDOW} generations.")
        before, after = (
            1 - curve[start + WINDOW] / curve[start] for start in (BETA - WINDOW, BETA)
        )
        checks.append(after > max(0.01, 2 * before))
        parts.append(f"{title(dataset)} {column.split('_')[0]} {before:.1%} then {after:.1%}")
    return checks, f"Fall in the {WINDOW} generations before and after: {'; '.join(parts)}."


def _small(runs: Comparison) -> Outcome:
    checks, parts = [], []
    for method in ("align", "nested_align"):
        sizes, growths = [], []
        for dataset in PAPER_SETS:
            curve = np.median(runs.curves(dataset, method, "size"), axis=0)
            sizes.append(curve[-1])
            growths.append(curve[-1] / curve[len(curve) // 2] - 1)
            smaller = curve[-1] < runs.median(dataset, "stgp", "size")
            checks += [growths[-1] < 0.2, 25 <= curve[-1] <= 100, smaller]
        parts.append(
            f"{label(method)} ends at {min(sizes):.0f} to {max(sizes):.0f} nodes, and grows by "
            f"{min(growths):.0%} to {max(growths):.0%} in the second half."
        )
    standard = [runs.median(dataset, "stgp", "size") for dataset in PAPER_SETS]
    return (
        checks,
        f"{' '.join(parts)} Standard GP ends at {min(standard):.0f} to {max(standard):.0f}.",
    )


def _large(runs: Comparison) -> Outcome:
    ratios = [
        runs.median(d, big, "size")
        / max(runs.median(d, m, "size") for m in ("stgp", "align", "nested_align"))
        for d, big in product(PAPER_SETS, ("gsgp", "nested_align_50"))
    ]
    return [
        r >= 3 for r in ratios
    ], f"They are {min(ratios):.0f} to {max(ratios):.0f} times the next largest."


def stated_differences() -> dict[tuple[str, str, str], bool]:
    """Whether the paper's last paragraph of results calls each pair's difference significant."""
    stated = {}
    for dataset in PAPER_SETS:
        rivals = (*OLD, "esagp1") if dataset in (BIO, TOXICITY) else OLD
        for new, old in product(NEW, rivals):
            stated[dataset, new, old] = {ENERGY: new != "align", PPB: new == "align"}.get(
                dataset, True
            )
    return stated | {(d, a, b): False for d in (BIO, TOXICITY) for a, b in combinations(NEW, 2)}


def _significance(runs: Comparison) -> Outcome:
    methods = (*OLD, *NEW, *ESAGP)
    normality = np.array([[lilliefors(runs.values(d, m)) for m in methods] for d in PAPER_SETS])
    if np.isnan(normality).all():
        raise NotTested("Lilliefors' test needs four runs.")
    tests = runs.tests(methods).set_index(["dataset", "first", "second"])
    agreed, found = [], []
    for (dataset, a, b), significant in stated_differences().items():
        test = tests.loc[(dataset, a, b) if (dataset, a, b) in tests.index else (dataset, b, a)]
        better = runs.median(dataset, a) < runs.median(dataset, b)
        agreed.append(test["significant"] == significant and (better or not significant))
        found += agreed[-1:] * significant
    rejected = normality < LEVEL
    return [*(rejected.mean(axis=1) > 0.5), *agreed], (
        f"Normality is rejected for {rejected.sum()} of {rejected.size} samples. Of the "
        f"{len(found)} significant wins that the paper reports, {sum(found)} recur."
    )


def failures(runs: Comparison, dataset: str, method: str = "pogp") -> pd.DataFrame:
    """For each run's final pair, which of the three failures it shows."""
    k, error = (runs.curves(dataset, method, c)[:, -1] for c in ("k", "relative_error"))
    flags = abs(k - 1) <= NEAR, abs(k) <= NEAR, error > HUGE
    return pd.DataFrame(dict(zip(("k near 1", "k near 0", "huge outputs"), flags, strict=True)))


def _degenerates(runs: Comparison) -> Outcome:
    tables = [failures(runs, dataset) for dataset in PAPER_SETS]
    every = pd.concat(tables)
    counts = ", ".join(f"{name} in {count}" for name, count in every.sum().items())
    evidence = f"{every.any(axis=1).sum()} of {len(every)} runs degenerate: {counts}."
    return [table.any(axis=1).mean() > 0.5 for table in tables], evidence


def _overfits(runs: Comparison) -> Outcome:
    curves = runs.curves(TOXICITY, "align")
    if curves.shape[1] <= BETA + 1:
        raise NotTested(f"It needs more than {BETA} generations.")
    early, late = np.minimum(curves[:, [BETA, -1]], 1e300).T
    p = stats.wilcoxon(late, early, alternative="greater").pvalue if (late != early).any() else 1.0
    return [np.median(late) > np.median(early), p < LEVEL], (
        f"Median test error goes from {np.median(early):.0f} at generation {BETA} to "
        f"{np.median(late):.0f} at the end (signed-rank p = {p:.2g})."
    )


CLAIMS = [
    Claim(
        "A1",
        "On test data the three new methods beat GSGP and standard GP on the three drug data sets.",
        lambda runs: _beats(runs, product((BIO, PPB, TOXICITY), NEW, OLD)),
    ),
    Claim(
        "A2",
        "Nested_Align_50 is best on Energy, in training and in testing.",
        lambda runs: _is_best(
            runs, "nested_align_50", [(ENERGY, "train_rmse"), (ENERGY, "test_rmse")]
        ),
    ),
    Claim(
        "A3",
        "GSGP fits the training rows best on Bioavailability and Toxicity.",
        lambda runs: _is_best(runs, "gsgp", [(BIO, "train_rmse"), (TOXICITY, "train_rmse")]),
    ),
    Claim(
        "A4",
        "Nested_Align_50's error steps down at the switch on Bioavailability and Energy.",
        _step,
    ),
    Claim("A5", "Align and Nested_Align stop growing near 50 nodes, below standard GP.", _small),
    Claim("A6", "GSGP and Nested_Align_50 make far larger models than the others.", _large),
    Claim(
        "A7",
        "Nested_Align_50 beats both ESAGPs on Bioavailability and Toxicity, and "
        "Nested_Align beats them on Toxicity.",
        lambda runs: _beats(
            runs, [*product((BIO, TOXICITY), NEW[2:], ESAGP), *product([TOXICITY], NEW[1:2], ESAGP)]
        ),
    ),
    Claim(
        "A8",
        "Test errors are not normal, and differ significantly where Table 3 says so.",
        _significance,
    ),
    Claim("A9", "POGP degenerates: k goes to 1 or to 0, or the outputs become huge.", _degenerates),
    Claim("A10", "Align overfits Toxicity late in the run.", _overfits),
]
