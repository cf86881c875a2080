"""Significance tests and effect sizes on one data set, and ranks over several."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, count
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy import stats

from gpcore.study.plots import literal, panels

LEVEL = 0.05


def pairwise(samples: Mapping[str, Any], paired: bool = False) -> pd.DataFrame:
    """Wilcoxon's rank-sum test, or his signed-rank test if `paired`, for each pair of samples.

    `p_corrected` is Bonferroni's, over all the pairs. `a12` is Vargha and Delaney's effect size:
    the chance that `first` gives the lower value.
    """
    rows = []
    for first, second in combinations(samples, 2):
        a, b = (
            np.nan_to_num(np.asarray(samples[n], float), nan=1e300, posinf=1e300)
            for n in (first, second)
        )
        rank_sum = stats.mannwhitneyu(b, a)
        p = 1.0 if np.array_equal(a, b) else (stats.wilcoxon(a, b) if paired else rank_sum).pvalue
        rows.append((first, second, float(p), rank_sum.statistic / (len(a) * len(b))))
    tests = pd.DataFrame(rows, columns=["first", "second", "p", "a12"])
    tests.insert(3, "p_corrected", np.minimum(tests["p"] * len(tests), 1.0))
    tests.insert(4, "significant", tests["p_corrected"] < LEVEL)
    return tests


def too_few_runs(n_runs: int, n_tests: int, paired: bool) -> str:
    """A sentence if no result of so few runs could be significant in `pairwise`, and else ""."""

    def least_p(n: int) -> float:
        """The chance of the most extreme outcome, in either direction, after the correction."""
        return n_tests * 2 / (2**n if paired else math.comb(2 * n, n))

    needed = next(n for n in count(1) if least_p(n) < LEVEL)
    if n_runs >= needed:
        return ""
    return (
        f"With {n_runs} run(s) and {n_tests} comparison(s), no difference can be significant, "
        f"however large it is. That takes at least {needed} runs."
    )


@dataclass(frozen=True)
class Ranking:
    """Methods ranked over data sets, by Friedman's test and then Nemenyi's (Demšar, 2006).

    `losses` has a row per data set and a column per method. Lower is better.
    """

    losses: pd.DataFrame

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """1 is the best on a data set, and tied methods share their places."""
        return self.losses.rank(axis=1, na_option="bottom")

    @cached_property
    def mean_ranks(self) -> pd.Series:
        return self.ranks.mean().sort_values(kind="stable")

    @property
    def is_testable(self) -> bool:
        return min(self.losses.shape) >= 2

    @cached_property
    def friedman_p(self) -> float:
        """The p-value for the hypothesis that all the methods rank alike."""
        if not self.is_testable:
            return np.nan
        if (self.ranks.nunique(axis=1) == 1).all():
            return 1.0
        if self.ranks.shape[1] == 2:  # SciPy wants three methods. For two, the tests are one.
            return float(self.nemenyi_p.iloc[0, 1])
        return float(stats.friedmanchisquare(*self.ranks.to_numpy().T).pvalue)

    @cached_property
    def nemenyi_p(self) -> pd.DataFrame:
        """A p-value for each pair of methods, which allows for the number of pairs."""
        from scikit_posthocs import posthoc_nemenyi_friedman  # slow to import, and seldom needed

        methods = self.ranks.columns
        p = posthoc_nemenyi_friedman(self.ranks.to_numpy()).to_numpy() if self.is_testable else None
        return pd.DataFrame(p, methods, methods, dtype=float)

    @cached_property
    def differ(self) -> pd.DataFrame:
        """Pairs are only told apart once Friedman's test has found some difference."""
        return (self.nemenyi_p < LEVEL) & (self.friedman_p < LEVEL)

    @property
    def critical_difference(self) -> float:
        """The least gap between two mean ranks that Nemenyi's test calls significant."""
        if not self.is_testable:
            return np.nan
        n, k = self.ranks.shape
        return float(stats.studentized_range.isf(LEVEL, k, np.inf) * np.sqrt(k * (k + 1) / 12 / n))

    def by_method(self) -> pd.DataFrame:
        order = self.mean_ranks.index
        against_best = self.nemenyi_p[order[0]].drop(order[0])
        table = pd.DataFrame(
            {
                "mean_rank": self.mean_ranks,
                "wins": self.ranks.eq(self.ranks.min(axis=1), axis=0).sum(),
                "p_against_best": against_best,
                "worse_than_best": self.differ[order[0]],
            },
            index=order,
        )
        table = table.assign(friedman_p=self.friedman_p)
        return table.reset_index(names="method")

    def by_pair(self) -> pd.DataFrame:
        means = self.mean_ranks
        rows = [
            (a, b, means[b] - means[a], self.nemenyi_p.loc[a, b], self.differ.loc[a, b])
            for a, b in combinations(means.index, 2)
        ]
        columns = ["first", "second", "rank_difference", "p_corrected", "significant"]
        return pd.DataFrame(rows, columns=columns)

    def diagram(self, quantity: str, looks: Mapping[str, Mapping[str, Any]]) -> Figure:
        """The critical-difference diagram. A bar joins methods that the tests cannot tell apart."""
        from scikit_posthocs import critical_difference_diagram

        n, k = self.ranks.shape
        figure, (axes,) = panels(size=(8.0, 1.0 + 0.25 * k))
        drawn = critical_difference_diagram(
            self.mean_ranks,
            self.nemenyi_p.where(self.differ, 1.0),
            ax=axes,
            label_fmt_left="{label}",
            label_fmt_right="{label}",
            color_palette={method: looks[method]["color"] for method in self.ranks},
            crossbar_props={"linewidth": 3, "marker": "|"},
            text_h_margin=0.08 * k,
        )
        for text in drawn["labels"]:
            method = text.get_text()
            name = literal(looks[method]["label"])
            text.set(text=f" {name} ({self.mean_ranks[method]:.2f}) ", color="black")
        axes.grid(False)
        axes.spines["top"].set_visible(True)
        axes.set_xlim(1 - 0.1 * k, k + 0.1 * k)
        axes.set_xticks([t for t in MaxNLocator(integer=True).tick_values(1, k) if 1 <= t <= k])
        if self.is_testable:
            verdict = (
                f"Friedman's p = {self.friedman_p:.2g}. Critical difference: "
                f"{self.critical_difference:.2f}. Bars: no significant difference"
            )
        else:
            verdict = "Nothing is tested, since that takes two data sets and two methods"
        sets = "1 data set" if n == 1 else f"{n} data sets"
        figure.suptitle(f"{literal(quantity)}: mean rank over {sets}, where 1 is best\n{verdict}")
        return figure
