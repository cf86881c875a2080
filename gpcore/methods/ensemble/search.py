"""The ensemble's loop: grow a round of members, then weigh and prune them all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from gpcore.expression.chance import Rng, spawn
from gpcore.expression.operators import REPERTOIRE
from gpcore.methods.ensemble.members import Member, grow_member
from gpcore.methods.ensemble.panel import Panel, Verdict
from gpcore.methods.generation import Checkpoint, Generation
from gpcore.methods.rows import Rows
from gpcore.methods.settings import Count, Operators

Rule = Literal["correlation", "entropy", "random", "none"]
ROUND = 10  # members a generation
_TURNS = {"multi_align": ["smooth", "hinged"] * 4, "stgp": ["stgp"], "gsgp": ["gsgp"]}


@dataclass(kw_only=True, eq=False, repr=False)
class EnsembleSettings:
    n_members: Count = 200
    kinds: Annotated[Sequence[Literal["multi_align", "stgp", "gsgp"]], Field(min_length=1)] = (
        "multi_align",
        "stgp",
        "gsgp",
    )
    pruning: Rule = "correlation"
    keep: Annotated[float, Field(gt=0, le=1)] = 0.6
    operators: Operators = REPERTOIRE


@dataclass(eq=False, kw_only=True)
class EnsembleGeneration(Generation):
    panel: Panel
    verdict: Verdict


def ensemble(
    rows: Rows, settings: EnsembleSettings, rng: Rng, resume: Checkpoint | None
) -> Iterator[Generation]:
    panel, turns = Panel(rows), [turn for kind in settings.kinds for turn in _TURNS[kind]]
    grow = partial(_grow, panel.rows, list(settings.operators))
    for member in resume.state if resume else []:
        panel.add(member)
    number = resume.number if resume else 0
    while True:
        if not (resume and number == resume.number):
            places = range(len(panel.members), min(len(panel.members) + ROUND, settings.n_members))
            for member in rows.map(grow, [(turns[i % len(turns)], spawn(rng)) for i in places]):
                panel.add(member)
        verdict = panel.verdict(settings.pruning, settings.keep)
        model = verdict.model
        sizes, notes = [member.size for member in model.members], {"members": len(model.members)}
        error, state = rows.errors(model.tree)[0], list(panel.members)
        step = number, error, sum(sizes) / len(sizes), partial(replace, model), state, notes
        yield EnsembleGeneration(*step, panel=panel, verdict=verdict)
        if len(panel.members) >= settings.n_members:
            return
        number += 1


def _grow(rows: Rows, operators: list[str], job: tuple[str, Rng]) -> Member:
    return grow_member(rows, job[0], operators, job[1])
