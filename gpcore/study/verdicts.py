"""Showing and filing verdicts. notebooks/evidence.ipynb has the rule that gives them."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from gpcore.study.report import Report, html_text, show

VERDICTS = ("holds", "partly", "does not hold", "inconclusive", "not tested")
_NUMBERS = ["effect", "low", "high", "p", "p_corrected"]


class Verdict(NamedTuple):
    """`comparisons` has a row for each, as `judge` in the evidence notebook makes them."""

    id: str
    claim: str
    verdict: str
    comparisons: pd.DataFrame
    reason: str = ""  # why it was not tested

    @property
    def decisive(self) -> pd.DataFrame:
        """The comparisons to quote: the clearest on each side, or the weakest if all agree."""
        if self.comparisons.empty:
            return self.comparisons
        ordered = self.comparisons.round({"p": 12}).sort_values("p", kind="stable")
        if self.verdict == "holds":
            return ordered.tail(1)
        clearest = ordered.drop_duplicates("outcome").set_index("outcome", drop=False)
        order = ["contradicts", "supports", "undecided"]
        if self.verdict == "partly":
            order = ["supports", "contradicts", "undecided"]
        elif self.verdict == "inconclusive":
            order = ["undecided", "supports"]
        return clearest.loc[[outcome for outcome in order if outcome in clearest.index][:2]]

    @property
    def evidence(self) -> str:
        """The decisive comparisons in words, each with its effect, interval and corrected test."""
        if self.comparisons.empty:
            return self.reason
        openings = {"supports": "For", "contradicts": "Against", "undecided": "Undecided"}
        sentences = [
            f"{openings[row.outcome]}: {row.comparison}, {_number(row.effect)} (95% interval "
            f"{_interval(row)}; claimed {_claimed(row)}; corrected p = {row.p_corrected:.2g})."
            for row in self.decisive.itertuples()
        ]
        if len(self.comparisons) > 1:
            counts = self.comparisons["outcome"].value_counts()
            tally = ", ".join(f"{counts.get(k, 0)} {word.lower()}" for k, word in openings.items())
            sentences.append(f"Of all {len(self.comparisons)} comparisons: {tally}.")
        return " ".join(sentences)

    def _repr_html_(self) -> str:
        heading = f"<p><b>{self.id}: {self.verdict}.</b> {html_text(self.claim)}</p>"
        if self.comparisons.empty:
            return f"{heading}<p>{html_text(self.reason)}</p>"
        rows = list(self.comparisons.itertuples())
        table = pd.DataFrame(
            {
                "comparison": [row.comparison for row in rows],
                "claimed": [_claimed(row) for row in rows],
                "effect": [_number(row.effect) for row in rows],
                "95% interval": [_interval(row) for row in rows],
                "corrected p": [f"{row.p_corrected:.2g}" for row in rows],
                "outcome": [row.outcome for row in rows],
            }
        )
        return heading + str(show(table, bold=table[["outcome"]] != "undecided").data)


def claims_table(verdicts: Iterable[Verdict]) -> pd.DataFrame:
    """A row per claim. The numbers are those of its first decisive comparison."""
    rows = [
        {"id": v.id, "claim": v.claim, "evidence": v.evidence, "verdict": v.verdict}
        | (v.decisive.iloc[0].to_dict() if len(v.comparisons) else {})
        for v in verdicts
    ]
    columns = ["id", "claim", "evidence", "verdict", "comparison", "effect", "low", "high"]
    return _rounded(pd.DataFrame(rows, columns=[*columns, "p_corrected"]))


def comparisons_table(verdicts: Iterable[Verdict]) -> pd.DataFrame:
    """A row for every comparison behind these verdicts."""
    rows = [{"id": v.id, **row} for v in verdicts for row in v.comparisons.to_dict("records")]
    columns = ["id", "comparison", "at_least", "at_most", *_NUMBERS, "outcome"]
    return _rounded(pd.DataFrame(rows, columns=columns))


def file_verdicts(report: Report, verdicts: Sequence[Verdict], suffix: str = "") -> Any:
    """Write claims.csv and comparisons.csv, and return the verdicts for display."""
    report.numbers(f"claims{suffix}", claims := claims_table(verdicts))
    report.numbers(f"comparisons{suffix}", comparisons_table(verdicts))
    return show(claims[["id", "claim", "verdict", "evidence"]], bold=claims[["verdict"]].notna())


def summary(claims: pd.DataFrame) -> str:
    """The verdicts of a `claims_table` in a line of Markdown."""
    groups = claims.groupby("verdict")["id"].agg(", ".join)
    return " ".join(f"**{v.capitalize()}:** {groups[v]}." for v in VERDICTS if v in groups)


def _rounded(table: pd.DataFrame) -> pd.DataFrame:
    """Four digits, since the last ones of a p-value depend on the processor."""
    numbers = table[[name for name in _NUMBERS if name in table]]
    return table.assign(**numbers.map(lambda value: float(f"{value:.4g}")))


def _number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e6 else f"{value:#.3g}".replace("inf", "∞")


def _interval(row: Any) -> str:
    return f"{_number(row.low)} to {_number(row.high)}"


def _claimed(row: Any) -> str:
    if math.isinf(row.at_least):
        return f"at most {row.at_most:.4g}"
    if math.isinf(row.at_most):
        return f"at least {row.at_least:.4g}"
    return f"{row.at_least:.4g} to {row.at_most:.4g}"
