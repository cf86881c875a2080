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
    rows = []
    for first, second in pairs:
        a, b = (
            np.nan_to_num(np.asarray(samples[n], float), nan=1e300, posinf=1e300)
            for n in (first, second)
        )
        test = stats.wilcoxon if paired else stats.mannwhitneyu
        p = 1.0 if np.array_equal(a, b) else float(test(a, b).pvalue)
        a12 = np.mean((a[:, None] < b) + 0.5 * (a[:, None] == b))
        rows.append((first, second, p, min(1.0, p * len(pairs)), p * len(pairs) < LEVEL, a12))
    return pd.DataFrame(rows, columns=["first", "second", "p", "p_corrected", "significant", "a12"])


def lilliefors(sample: Any) -> float:
    """The p-value for normality, which is NaN for too few values. Its table ends at 0.001."""
    from statsmodels.stats.diagnostic import lilliefors as test

    values = np.minimum(np.asarray(sample, float), 1e100)
    return float(test(values)[1]) if len(values) >= 4 and np.ptp(values) > 0 else np.nan
