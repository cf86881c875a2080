"""The ensemble's loop: grow a round of members, then weigh and prune them all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from gpcore.compiled import Flags, Floats
from gpcore.expression.chance import Rng, seeded, spawn
from gpcore.expression.evaluator import evaluate
from gpcore.expression.forest import join, plant
from gpcore.expression.model import Model
from gpcore.expression.reductions import dot
from gpcore.methods.ensemble.members import Member, grow_member
from gpcore.methods.ensemble.pruning import prune
from gpcore.methods.generation import Checkpoint, Generation
from gpcore.methods.multi.search import OPERATORS
from gpcore.methods.rows import Rows
from gpcore.methods.settings import Count, Operators

Rule = Literal["correlation", "entropy", "random", "none"]
ROUND = 10  # members a generation
_TURNS = {"multi_align": ["smooth", "hinged"] * 4, "stgp": ["stgp"], "gsgp": ["gsgp"]}
_JUDGING_ROWS = 8000
_CLEAR = 3  # standard errors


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
    operators: Operators = OPERATORS


class Group(NamedTuple):
    """The members of one kind, at one size."""

    kind: str
    models: list[Model]
    departures: Floats  # from the target's mean, in `unit`s, a row per member
    unseen: Flags

    def held_out(self) -> tuple[Floats, Floats]:
        """Each row's mean departure over the members that never saw it.

        Those are few, so also the variance that the mean has over and above the whole group's.
        """
        counts = np.maximum(sum(self.unseen.astype(int)), 1)
        said = sum(self.departures * self.unseen) / counts
        scatter = sum((self.departures - said) ** 2 * self.unseen) / np.maximum(counts - 1, 1)
        return said, scatter * (1 / counts - 1 / len(self.models))


class Verdict(NamedTuple):
    model: Model
    kinds: list[str]  # of its members
    misses: Floats  # each judged row's out-of-bag error


class Panel:
    """All the members grown so far, with their predictions on the judging rows."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows.sample(_JUDGING_ROWS)
        self.mean = dot(self.rows.target, self.rows.shares)
        self.target = (self.rows.target - self.mean) / self.rows.unit
        self.members: list[Member] = []
        self._seats: dict[tuple[str, int], list[tuple[Model, Floats, Flags]]] = {}

    def add(self, member: Member) -> None:
        self.members.append(member)
        unseen = ~member.bag(self.rows)
        for level, model in enumerate(member.models):
            departures = (evaluate(model.tree, self.rows.columns)[0] - self.mean) / self.rows.unit
            self._seats.setdefault((member.kind, level), []).append(
                (model, np.nan_to_num(departures), unseen)
            )

    def _shrink(self, said: Floats, noise: Floats) -> float:
        """The factor, at most 1, that best scales the departures of all the members together."""
        weighted = said * self.rows.shares
        spread = dot(weighted, said) - dot(noise, self.rows.shares)
        return min(1.0, max(0.0, dot(weighted, self.target) / spread)) if spread > 0 else 0.0

    def _losses(self, group: Group) -> Floats:
        """Each row's squared error, as the whole group would make it without having seen it."""
        said, noise = group.held_out()
        shrink = self._shrink(said, noise)
        return (said * shrink - self.target) ** 2 - noise * shrink**2

    def _lags(self, groups: Sequence[Group]) -> list[float]:
        """By how many standard errors each group is worse than the best of them."""
        shares, losses = self.rows.shares, [self._losses(group) for group in groups]
        best = min(losses, key=lambda loss: dot(loss, shares))
        gaps = [(loss - best, dot(loss - best, shares)) for loss in losses]
        return [mean / (dot(e := (gap - mean) * shares, e) ** 0.5 or 1.0) for gap, mean in gaps]

    def _weighed(self) -> list[tuple[Group, float]]:
        """Each kind's group and weight. The best is often luck, so only clear lags count."""
        groups = []
        for kind in dict.fromkeys(member.kind for member in self.members):
            seated = [
                zip(*seats, strict=True) for key, seats in self._seats.items() if key[0] == kind
            ]
            sizes = [Group(kind, list(m), np.array(d), np.array(u)) for m, d, u in seated]
            groups.append(
                [g for g, lag in zip(sizes, self._lags(sizes), strict=True) if lag < _CLEAR][-1]
            )
        trust = [
            len(g.models) * max(0.0, 1 - lag / _CLEAR)
            for g, lag in zip(groups, self._lags(groups), strict=True)
        ]
        return [(g, weight / sum(trust)) for g, weight in zip(groups, trust, strict=True) if weight]

    def verdict(self, rule: str, keep: float) -> Verdict:
        members, kinds, shares = [], [], []
        whole, noise = np.zeros((2, len(self.target)))
        for group, weight in self._weighed():
            residuals = group.departures - self.target
            held = group.unseen * self.rows.shares
            errors = np.array(
                [
                    dot(r * r, h) / (dot(h, np.ones(len(h))) or 1.0)
                    for r, h in zip(residuals, held, strict=True)
                ]
            )
            count = max(1, round(keep * len(errors)))
            kept = prune(rule, residuals, errors, count, seeded(self.members[0].salt))
            members += [group.models[i] for i in kept]
            kinds += [group.kind] * len(kept)
            shares += [weight / len(kept)] * len(kept)
            said, variance = group.held_out()
            whole, noise = whole + said * weight, noise + variance * weight**2
        # Pruning looks at the out-of-bag errors, so only those of all the members stay honest.
        shrink = self._shrink(whole, noise)
        trees = join(plant([]), *(member.tree for member in members))
        model = self.rows.model(trees, np.array(shares) * shrink, self.mean * (1 - shrink))
        misses = np.abs(whole * shrink - self.target) * self.rows.unit
        return Verdict(replace(model, members=tuple(members)), kinds, misses)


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
        yield EnsembleGeneration(
            number,
            error,
            sum(sizes) / len(sizes),
            partial(replace, model),
            state,
            notes,
            panel=panel,
            verdict=verdict,
        )
        if len(panel.members) >= settings.n_members:
            return
        number += 1


def _grow(rows: Rows, operators: list[str], job: tuple[str, Rng]) -> Member:
    return grow_member(rows, job[0], operators, job[1])
