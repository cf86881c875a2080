"""Verdicts on a paper's claims, by one rule."""

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any, NamedTuple

import pandas as pd

from gpcore.study.report import plain, say

Outcome = tuple[Sequence[bool], str]  # whether each check passed, and the evidence


class NotTested(Exception):
    """The study, as it was run, lacks what a claim is about. The message says what."""


class Claim(NamedTuple):
    id: str
    claim: str
    test: Callable[[Any], Outcome]


def verdict(checks: Sequence[bool]) -> str:
    """`holds` if every check passes, `partly` if at least half do."""
    if all(checks):
        return "holds"
    return "partly" if 2 * sum(map(bool, checks)) >= len(checks) else "does not hold"


def judge(claims: Iterable[Claim], study: Any) -> pd.DataFrame:
    """The table that goes into claims.csv."""
    rows = []
    for claim in claims:
        try:
            checks, evidence = claim.test(study)
            tally = f"{sum(map(bool, checks))} of {len(checks)} checks pass."
            rows.append((claim.id, claim.claim, f"{tally} {evidence}", verdict(checks)))
        except NotTested as reason:
            rows.append((claim.id, claim.claim, str(reason), "not tested"))
    return pd.DataFrame(rows, columns=["id", "claim", "evidence", "verdict"])


def summary(claims: pd.DataFrame) -> str:
    """The verdicts in a line of Markdown."""
    groups = claims.groupby("verdict")["id"].agg(", ".join)
    order = ["holds", "partly", "does not hold", "not tested"]
    return " ".join(f"**{name.capitalize()}:** {groups[name]}." for name in order if name in groups)


def optional(show: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a table or figure say what it lacks, when a study was run without some method."""

    @wraps(show)
    def shown(*arguments: Any) -> Any:
        try:
            return show(*arguments)
        except NotTested as reason:
            return say(f"Left out. {plain(reason)}")

    return shown
