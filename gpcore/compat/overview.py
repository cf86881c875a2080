"""The start page's summary, from the published claims tables."""

from typing import Any

import pandas as pd

from gpcore.files import bundled
from gpcore.study.report import say, show


def published_claims(study: str) -> pd.DataFrame:
    return pd.read_csv(bundled("figures", study, "claims.csv"))


def findings(*studies: str) -> Any:
    """Each claim and its verdict. Those that hold are in bold."""
    table = pd.concat(map(published_claims, studies), ignore_index=True)[["id", "claim", "verdict"]]
    return show(table, bold=table[["verdict"]] == "holds")


def tally(**studies: str) -> Any:
    """A sentence for each study, given with the words that name it."""
    sentences = []
    for study, name in studies.items():
        verdicts = list(published_claims(study)["verdict"])
        held, partly = verdicts.count("holds"), verdicts.count("partly")
        sentences.append(
            f"Of {name}'s {len(verdicts)} claims, we confirm "
            f"**{held} in full and {partly} in part**."
        )
    return say(" ".join(sentences))
