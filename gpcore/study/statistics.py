"""Significance tests and effect sizes."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

LEVEL = 0.05


def pairwise(samples: Mapping[str, Any], paired: bool = False) -> pd.DataFrame:
    """A row per pair of samples, with Bonferroni's correction over all the pairs."""
    return compared(samples, list(combinations(samples, 2)), paired)


def compared(
    samples: Mapping[str, Any], pairs: list[tuple[str, str]], paired: bool
) -> pd.DataFrame:
    """Wilcoxon's rank-sum test, or his signed-rank test if `paired`, for each of these pairs.

    `a12` is Vargha and Delaney's effect size: the chance that `first` gives the lower value.
    """
    from statsmodels.stats.multitest import multipletests  # slow to import, and seldom needed

    rows = []
    for first, second in pairs:
        a, b = (
            np.nan_to_num(np.asarray(samples[n], float), nan=1e300, posinf=1e300)
            for n in (first, second)
        )
        rank_sum = stats.mannwhitneyu(b, a)
        p = 1.0 if np.array_equal(a, b) else (stats.wilcoxon(a, b) if paired else rank_sum).pvalue
        rows.append((first, second, float(p), rank_sum.statistic / (len(a) * len(b))))
    tests = pd.DataFrame(rows, columns=["first", "second", "p", "a12"])
    tests.insert(
        3, "p_corrected", multipletests(tests["p"], method="bonferroni")[1] if rows else []
    )
    tests.insert(4, "significant", tests["p_corrected"] < LEVEL)
    return tests


def lilliefors(sample: Any) -> float:
    """The p-value for normality, which is NaN for too few values. Its table ends at 0.001."""
    from statsmodels.stats.diagnostic import lilliefors as test

    values = np.minimum(np.asarray(sample, float), 1e100)
    return float(test(values)[1]) if len(values) >= 4 and np.ptp(values) > 0 else np.nan
