"""The first release's verdicts, which counted the checks that a claim passed."""

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any, NamedTuple

import pandas as pd

from gpcore.errors import NotTested
from gpcore.study.report import plain, say
from gpcore.study.verdicts import summary

__all__ = ["Claim", "NotTested", "Outcome", "judge", "optional", "summary", "verdict"]

Outcome = tuple[Sequence[bool], str]  # whether each check passed, and the evidence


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


def optional(show: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a table or figure say what it lacks, when a study was run without some method."""

    @wraps(show)
    def shown(*arguments: Any) -> Any:
        try:
            return show(*arguments)
        except NotTested as reason:
            return say(f"Left out. {plain(reason)}")

    return shown
