"""Weighing the kinds of member against each other, by their out-of-bag errors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpcore.compiled import Flags, Floats
from gpcore.expression.chance import seeded
from gpcore.expression.evaluator import evaluate
from gpcore.expression.forest import join, plant
from gpcore.expression.model import Model
from gpcore.expression.reductions import dot
from gpcore.methods.ensemble.members import Member
from gpcore.methods.ensemble.pruning import prune
from gpcore.methods.rows import Rows

_JUDGING_ROWS = 8000
_CLEAR = 3  # standard errors
Seat = tuple[Model, Floats, Flags]  # one member's row of a `Group`


class Group(NamedTuple):
    """The members of one kind, at one size."""

    kind: str
    models: list[Model]
    departures: Floats  # from the target's mean, in `unit`s, a row per member
    unseen: Flags

    @classmethod
    def of(cls, kind: str, seats: Sequence[Seat]) -> "Group":
        models, departures, unseen = zip(*seats, strict=True)
        return cls(kind, list(models), np.array(departures), np.array(unseen))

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
        self._seats: dict[tuple[str, int], list[Seat]] = {}

    def add(self, member: Member) -> None:
        self.members.append(member)
        unseen = ~member.bag(self.rows)
        for level, model in enumerate(member.models):
            departures = (evaluate(model.tree, self.rows.columns)[0] - self.mean) / self.rows.unit
            seat = model, np.nan_to_num(departures), unseen
            self._seats.setdefault((member.kind, level), []).append(seat)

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
            seated = [seats for key, seats in self._seats.items() if key[0] == kind]
            sizes = [Group.of(kind, seats) for seats in seated]
            lags = zip(sizes, self._lags(sizes), strict=True)
            groups.append([group for group, lag in lags if lag < _CLEAR][-1])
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
            errors = np.array(list(map(_mean_square, residuals, held)))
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


def _mean_square(values: Floats, weights: Floats) -> float:
    return dot(values * values, weights) / (dot(weights, np.ones(len(weights))) or 1.0)
