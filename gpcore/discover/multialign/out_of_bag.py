"""Weighing and pruning an ensemble's members, by their errors on rows outside their bags."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from gpcore.discover.formula.noise import logarithms
from gpcore.discover.multialign.approximate.least_squares import centred_moments
from gpcore.discover.multialign.approximate.linear import lead
from gpcore.discover.multialign.approximate.objective import total_of
from gpcore.engine.compiled import Flags, Floats, Ints
from gpcore.engine.evaluator import evaluate
from gpcore.engine.forest import Forest, join
from gpcore.engine.reductions import dot, plain_sum
from gpcore.engine.rng import Rng, permutation, seeded
from gpcore.model.model import Model
from gpcore.pickling import stored
from gpcore.search.training_set import TrainingSet, hash_rows

_JUDGING_ROWS = 8000  # every member's predictions on them are held in memory
_CLEARLY_WORSE = 3  # standard errors. The best of several groups is often best only by chance
_BINS = 6  # for mutual information, so that a few hundred rows put about ten in each cell
Entry = tuple[Model, Floats, Flags]  # one member's row of a `Group`


@stored("ensemble member")
class Member(NamedTuple):
    kind: str
    salt: int  # mixed with a row's hash, it says whether the row is in the bag
    bag_share: float
    models: list[Model]  # one per size

    def bag(self, rows: TrainingSet) -> Flags:
        """Its training rows. They follow from their contents, so a warm start finds them."""
        mixed = hash_rows(rows.columns, rows.target) * np.uint64(2 * self.salt + 1)
        return mixed < np.uint64(self.bag_share * 2.0**64)


class Group(NamedTuple):
    """The members of one kind, at one size."""

    kind: str
    models: list[Model]
    predictions: Floats  # less the target's mean, in `unit`s, a row per member
    out_of_bag: Flags

    @classmethod
    def of(cls, kind: str, entries: Sequence[Entry]) -> "Group":
        models, predictions, out_of_bag = zip(*entries, strict=True)
        return cls(kind, list(models), np.array(predictions), np.array(out_of_bag))

    def out_of_bag_mean(self) -> tuple[Floats, Floats]:
        """Each row's mean prediction over the members that never saw it.

        Those are few, so also the variance that this mean has over and above the whole group's.
        """
        counts = np.maximum(sum(self.out_of_bag.astype(int)), 1)
        mean = sum(self.predictions * self.out_of_bag) / counts
        variance = sum((self.predictions - mean) ** 2 * self.out_of_bag) / np.maximum(counts - 1, 1)
        return mean, variance * (1 / counts - 1 / len(self.models))


class Pruned(NamedTuple):
    model: Model
    kinds: list[str]  # of its members
    absolute_errors: Floats  # out of bag, for each judging row


class OutOfBag:
    """All the members grown so far, with their predictions on the judging rows."""

    def __init__(self, rows: TrainingSet) -> None:
        self.rows = rows.sample(_JUDGING_ROWS)
        self.target = self._centred(self.rows.target)
        self.members: list[Member] = []
        self._entries: dict[tuple[str, int], list[Entry]] = {}

    def add(self, member: Member) -> None:
        self.members.append(member)
        out_of_bag = ~member.bag(self.rows)
        for level, model in enumerate(member.models):
            entry = model, self._centred(evaluate(model.tree, self.rows.columns)[0]), out_of_bag
            self._entries.setdefault((member.kind, level), []).append(entry)

    def pruned(self, rule: str, keep: float) -> Pruned:
        members, kinds, weights = [], [], []
        mean, excess = np.zeros((2, len(self.target)))
        for group, weight in self._weighted_groups():
            residuals = group.predictions - self.target
            errors = np.array(
                list(map(_mean_square, residuals, group.out_of_bag * self.rows.weights))
            )
            count = max(1, round(keep * len(errors)))
            kept = prune(rule, residuals, errors, count, seeded(self.members[0].salt))
            members += [group.models[i] for i in kept]
            kinds += [group.kind] * len(kept)
            weights += [weight / len(kept)] * len(kept)
            group_mean, group_excess = group.out_of_bag_mean()
            mean, excess = mean + group_mean * weight, excess + group_excess * weight**2
        # Pruning looks at the out-of-bag errors, so only the unpruned errors are unbiased.
        shrinkage = self._shrinkage(mean, excess)
        trees = join(Forest.from_postfix([]), *(member.tree for member in members))
        intercept = self.rows.target_mean * (1 - shrinkage)
        model = self.rows.model(trees, np.array(weights) * shrinkage, intercept)
        absolute_errors = np.abs(mean * shrinkage - self.target) * self.rows.unit
        return Pruned(replace(model, members=tuple(members)), kinds, absolute_errors)

    def _centred(self, values: Floats) -> Floats:
        return np.nan_to_num((values - self.rows.target_mean) / self.rows.unit)

    def _shrinkage(self, mean: Floats, excess: Floats) -> float:
        """The factor, at most 1, that best scales the predictions of all the members together."""
        weighted = mean * self.rows.weights
        square = dot(weighted, mean) - dot(excess, self.rows.weights)
        return min(1.0, max(0.0, dot(weighted, self.target) / square)) if square > 0 else 0.0

    def _losses(self, group: Group) -> Floats:
        """Each row's squared error, as the whole group would make it without having seen it."""
        mean, excess = group.out_of_bag_mean()
        shrinkage = self._shrinkage(mean, excess)
        return (mean * shrinkage - self.target) ** 2 - excess * shrinkage**2

    def _z_scores(self, groups: Sequence[Group]) -> list[float]:
        """By how many standard errors each group is worse than the best of them."""
        weights, losses = self.rows.weights, [self._losses(group) for group in groups]
        best = min(losses, key=lambda loss: dot(loss, weights))
        return [lead(best, loss, weights) for loss in losses]

    def _weighted_groups(self) -> list[tuple[Group, float]]:
        """Each kind at its largest size that is not clearly worse, with the kind's weight."""
        groups = []
        for kind in dict.fromkeys(member.kind for member in self.members):
            by_size = [
                Group.of(kind, found) for (k, _), found in self._entries.items() if k == kind
            ]
            scored = zip(by_size, self._z_scores(by_size), strict=True)
            groups.append([group for group, z in scored if z < _CLEARLY_WORSE][-1])
        votes = [
            len(group.models) * max(0.0, 1 - z / _CLEARLY_WORSE)
            for group, z in zip(groups, self._z_scores(groups), strict=True)
        ]
        return [(g, vote / plain_sum(votes)) for g, vote in zip(groups, votes, strict=True) if vote]


def _mean_square(values: Floats, weights: Floats) -> float:
    return dot(values * values, weights) / (total_of(weights) or 1.0)


def prune(rule: str, residuals: Floats, errors: Floats, count: int, rng: Rng) -> Ints:
    """The indices of the `count` members to keep, given each one's residuals and held-out error.

    Of the two most alike members the less accurate is dropped, again and again.
    """
    if rule == "none":
        return np.arange(len(errors))
    if rule == "random":
        return np.sort(permutation(rng, len(errors))[:count])
    if rule == "correlation":
        alike = _correlations(residuals)
    else:
        ranks = np.argsort(np.argsort(residuals, kind="stable"), kind="stable")
        alike = _shared_entropy(ranks * _BINS // residuals.shape[1])
    np.fill_diagonal(alike, -np.inf)
    kept = np.ones(len(errors), bool)
    for _ in range(len(errors) - count):
        worse = max(divmod(int(alike.argmax()), len(errors)), key=errors.__getitem__)
        kept[worse], alike[worse], alike[:, worse] = False, -np.inf, -np.inf
    return np.flatnonzero(kept)


def _correlations(vectors: Floats) -> Floats:
    """Pearson's r for each pair. A member whose residuals do not vary counts as like any other."""
    covariance = centred_moments(vectors, np.full(vectors.shape[1], 1 / vectors.shape[1]))[1]
    deviations = np.sqrt(np.diag(covariance))
    with np.errstate(all="ignore"):
        return np.nan_to_num(covariance / np.outer(deviations, deviations), nan=1.0)


def _shared_entropy(bins: Ints) -> Floats:
    """Minus each pair's joint entropy. Bins are equally full, so that ranks mutual information."""
    alike = np.zeros((len(bins), len(bins)))
    for a, b in combinations(range(len(bins)), 2):
        shares = np.bincount(bins[a] * _BINS + bins[b]) / bins.shape[1]
        alike[a, b] = alike[b, a] = dot(shares, logarithms(shares))
    return alike
