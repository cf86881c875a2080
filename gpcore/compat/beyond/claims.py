"""What we set out to show for MultiAlign and the ensemble, judged as the papers' claims are."""

import numpy as np

from gpcore.compat.claims import Claim, NotTested, Outcome
from gpcore.studies.beyond.examination import LEVELS
from gpcore.studies.beyond.laws import RECOVERED
from gpcore.studies.beyond.study import Beyond
from gpcore.study.plots import label
from gpcore.study.regression import PAPER_SETS
from gpcore.study.regression_plots import title

OURS = ("multi_align", "ensemble")
_WORD_TARGET = 0.87


def _readable(study: Beyond) -> Outcome:
    runs = study.comparison
    ours, forest = (runs.median("energy", name) for name in ("multi_align", "forest"))
    largest = runs.values("energy", "multi_align", "size").max()
    evidence = f"Median test RMSE {ours:.3g} against {forest:.3g}, in {largest:.0f} nodes at most."
    return [ours <= forest, largest <= 150], evidence


def _rivals_forest(study: Beyond) -> Outcome:
    pairs = {d: [study.comparison.median(d, m) for m in ("ensemble", "forest")] for d in PAPER_SETS}
    parts = [f"{title(d)} {ours:.4g} against {forest:.4g}" for d, (ours, forest) in pairs.items()]
    return [ours <= forest for ours, forest in pairs.values()], f"{'; '.join(parts)}."


def _never_far_worse(study: Beyond) -> Outcome:
    runs, checks, parts = study.comparison, [], []
    for method in OURS:
        medians = [runs.median(d, method) / runs.median(d, "mean") for d in runs.datasets]
        worst = [(runs.values(d, method) / runs.values(d, "mean")).max() for d in runs.datasets]
        checks += [*(ratio <= 1.02 for ratio in medians), *(ratio <= 1.25 for ratio in worst)]
        parts.append(
            f"{label(method)}: worst median {max(medians):.3f} times the mean's, "
            f"worst run {max(worst):.3f}."
        )
    return checks, " ".join(parts)


def _recovers(study: Beyond) -> Outcome:
    exact = study.laws.query("method == 'multi_align' and noise == 0")
    if exact.empty:
        raise NotTested("It needs the noise level 0.")
    found = exact["outside"] < RECOVERED
    evidence = (
        f"{found.sum()} of {len(found)} runs on {exact['law'].nunique()} laws ({found.mean():.0%})."
    )
    return [found.mean() >= 0.8], evidence


def _pruning_helps(study: Beyond) -> Outcome:
    runs, checks, parts = study.comparison, [], []
    for rule in ("correlation", "entropy"):
        for rival in ("random", "none"):
            errors = [
                [runs.values(d, "ensemble", f"{r}_rmse") for d in runs.datasets]
                for r in (rule, rival)
            ]
            ratio = float(np.median(np.divide(errors[0], errors[1])))
            checks.append(ratio < 1)
            parts.append(f"{rule} over {rival} {ratio:.3f}")
    return checks, f"Median ratio of test errors: {', '.join(parts)}."


def _covers(study: Beyond) -> Outcome:
    runs = study.comparison
    shares = [
        runs.values(d, "ensemble", "coverage")[:, LEVELS.index(0.9)].mean() for d in runs.datasets
    ]
    return [
        abs(share - 0.9) <= 0.05 for share in shares
    ], f"They cover {min(shares):.1%} to {max(shares):.1%}."


def _reaches_target(study: Beyond) -> Outcome:
    """A check for each set of inputs beyond the paper's."""
    medians = study.words.finals.groupby("inputs", sort=False)["pearson"].median()
    listed = "; ".join(f"{inputs} {median:.3f}" for inputs, median in medians.items())
    checks = (medians.iloc[1:] >= _WORD_TARGET).tolist()
    return checks, f"Median Pearson correlation on MC30: {listed}."


CLAIMS = [
    Claim("B1", "MultiAlign matches a random forest on Energy within 150 nodes.", _readable),
    Claim(
        "B2", "The ensemble matches a random forest on the paper's four data sets.", _rivals_forest
    ),
    Claim(
        "B3",
        "No median is over 2% worse than predicting the mean, and no run over 25%.",
        _never_far_worse,
    ),
    Claim("B4", "MultiAlign recovers at least 80% of noise-free laws.", _recovers),
    Claim("B5", "Pruning for diversity beats random pruning, and no pruning.", _pruning_helps),
    Claim("B6", "The ensemble's 90% intervals cover 85% to 95% of test rows.", _covers),
    Claim(
        "B7", "With more measures, held-out word similarity on MC30 reaches 0.87.", _reaches_target
    ),
]
