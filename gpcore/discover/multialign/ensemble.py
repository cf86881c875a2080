"""An ensemble of bagged members: grow a round of them, then weigh and prune them all."""

import math
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field
from sklearn.utils.validation import check_is_fitted

from gpcore.discover.multialign.approximate.blend import FittedBlend
from gpcore.discover.multialign.approximate.clipping import TermLimits, bounded
from gpcore.discover.multialign.approximate.design import Expression
from gpcore.discover.multialign.approximate.local_search import LocalSearch
from gpcore.discover.multialign.approximate.mutations import parts_for
from gpcore.discover.multialign.levels import only
from gpcore.discover.multialign.out_of_bag import Member, OutOfBag, Pruned
from gpcore.engine.compiled import Floats
from gpcore.engine.evaluator import evaluate
from gpcore.engine.forest import Forest
from gpcore.engine.operators import FIRST_VARIABLE, MAX, MIN, MUL, REPERTOIRE
from gpcore.engine.rng import Rng, permutation, spawn
from gpcore.errors import InputError
from gpcore.methods.gsgp import GSGP
from gpcore.methods.standard import StandardGP
from gpcore.model.model import Model
from gpcore.model.own_operators import operator_codes
from gpcore.search.evolver import Evolver, built_in
from gpcore.search.generation import Checkpoint, Generation
from gpcore.search.settings import Count, Operators
from gpcore.search.training_set import TrainingSet

Kind = Literal["multi_align", "stgp", "gsgp"]
ROUND = 10  # members a generation
_TURNS = {"multi_align": ["smooth", "hinged"] * 4, "stgp": ["stgp"], "gsgp": ["gsgp"]}


class _Flavour(NamedTuple):
    """A kind of MultiAlign member: "smooth" has every operator, and "hinged" max, min and mul."""

    sizes: tuple[int, ...]  # it keeps its best blend within each, and out-of-bag errors pick one
    episodes: int  # at each size
    price: float  # of a node, times the rows. Averaging cancels overfitting, so nodes are cheap


_FLAVOURS = {
    "smooth": _Flavour((12, 25, 50, 100, 200), episodes=5, price=0.5),
    "hinged": _Flavour((20, 50, 100, 200, 350), episodes=4, price=0.05),
}
_MOST_TERMS = 60  # about what the largest size holds
_BAG_SHARE, _BAG_ROWS = 0.75, 1500  # the rest of the rows judge it; the cap bounds its time
# As in a random forest, hiding columns makes hinged members differ. Each sees 12, or 15% if more.
_HINGED_COLUMNS, _HINGED_PERCENT = 12, 15
# Runs that are short enough to cost what a MultiAlign member does.
_SHORT_RUNS: dict[str, tuple[Any, dict[str, Any]]] = {
    "stgp": (StandardGP, {"generations": 50, "max_depth": 8}),
    "gsgp": (GSGP, {"generations": 30, "mutation_depth": 3, "step_rule": "least_squares"}),
}


@dataclass(eq=False, kw_only=True)
class _EnsembleGeneration(Generation):
    pruned: Pruned


class PrunedEnsemble(Evolver):
    """Bagged MultiAlign, standard GP and GSGP models, weighted by kind and pruned for diversity.

    Parameters
    ----------
    n_members : int, default=200
        How many members are grown. They are judged on up to 8,000 rows.
    kinds : sequence of {"multi_align", "stgp", "gsgp"}, default=all three
        Which are grown. In ten members, eight are MultiAlign's.
    pruning : {"correlation", "entropy", "random", "none"}, default="correlation"
        How the two most alike members are found, of which the less accurate is dropped.
    keep : float, default=0.6
        The share of each kind that pruning keeps.
    operators : sequence of str, default=arithmetic and the usual functions
        The function set.

    Attributes
    ----------
    members_ : DataFrame
        The `kind`, `weight`, `size` and `model` of each member that was kept.
    feature_usage_ : Series
        Each column's share of all the variables written in those members.

    Examples
    --------
    >>> import gpcore
    >>> X, y = gpcore.datasets.load("slump")
    >>> ensemble = gpcore.PrunedEnsemble(n_members=10, random_state=0).fit(X, y)
    >>> low, high = ensemble.predict_interval(X, coverage=0.9)
    >>> print(((low <= y) & (y <= high)).mean() > 0.85)
    True
    """

    n_members: Count = 200
    kinds: Annotated[Sequence[Kind], Field(min_length=1)] = ("multi_align", "stgp", "gsgp")
    pruning: Literal["correlation", "entropy", "random", "none"] = "correlation"
    keep: Annotated[float, Field(gt=0, le=1)] = 0.6
    operators: Operators = REPERTOIRE

    @built_in
    def search(
        self, rows: TrainingSet, rng: Rng, resume: Checkpoint | None
    ) -> Iterator[Generation]:
        judged, turns = OutOfBag(rows), [turn for kind in self.kinds for turn in _TURNS[kind]]
        for member in resume.state if resume else []:
            if member.kind not in turns:
                raise InputError("A warm start cannot withdraw one of kinds that has members.")
            judged.add(member)

        def grow(job: tuple[str, Rng]) -> Member:
            return grow_member(judged.rows, job[0], list(self.operators), job[1])

        for number in count(resume.number if resume else 0):
            if not (resume and number == resume.number):
                new = range(len(judged.members), min(len(judged.members) + ROUND, self.n_members))
                for member in rows.map(grow, [(turns[i % len(turns)], spawn(rng)) for i in new]):
                    judged.add(member)
            pruned = judged.pruned(self.pruning, self.keep)
            sizes = [member.size for member in pruned.model.members]
            yield _EnsembleGeneration(
                number,
                rows.errors(pruned.model.tree)[0],
                sum(sizes) / len(sizes),
                partial(replace, pruned.model),
                list(judged.members),
                {"members": len(sizes)},
                pruned=pruned,
            )
            if len(judged.members) >= self.n_members:
                return

    def predict_interval(self, X: Any, coverage: float = 0.9) -> tuple[Floats, Floats]:
        """Lower and upper bounds that should hold the target on `coverage` of new rows.

        Their width is a conformal quantile of the out-of-bag errors. It is infinite if there are
        too few training rows to support so high a coverage.
        """
        check_is_fitted(self)
        if not 0 < coverage < 1:
            raise InputError(f"coverage cannot be {coverage!r}: give a share between 0 and 1.")
        rank = math.ceil(coverage * (len(self._misses) + 1))
        width = self._misses[rank - 1] if rank <= len(self._misses) else np.inf
        predicted = self.predict(X)
        return predicted - width, predicted + width

    def _finish(self, generation: Generation, rows: TrainingSet) -> None:
        assert isinstance(generation, _EnsembleGeneration)
        self.model_, kinds, errors = generation.pruned
        self._misses, members = np.sort(errors), self.model_.members
        sizes = [member.size for member in members]
        self.members_ = pd.DataFrame(
            {"kind": kinds, "weight": self.model_.weights, "size": sizes, "model": members}
        )
        sources = rows.schema.sources
        codes = self.model_.forest.codes
        uses = Counter(sources[j] for j in codes[codes >= FIRST_VARIABLE] - FIRST_VARIABLE)
        shares = {column: uses[column] / (uses.total() or 1) for column in rows.schema.columns}
        self.feature_usage_ = pd.Series(shares, name="share of uses")

    def _n_generations(self) -> int:
        return (self.n_members - 1) // ROUND


def grow_member(rows: TrainingSet, kind: str, operators: list[str], rng: Rng) -> Member:
    """`kind` is stgp, gsgp, or MultiAlign in its `smooth` or `hinged` flavour."""
    member = Member(kind, int(rng[0]), min(_BAG_SHARE, _BAG_ROWS / len(rows)), [])
    in_bag = member.bag(rows)
    bag = replace(rows.take(in_bag) if in_bag.any() else rows, threads=1)
    codes = operator_codes(operators)
    if kind == "hinged":
        codes = [code for code in codes if code in (MAX, MIN, MUL)] or codes
    search = LocalSearch(bag, codes, _MOST_TERMS)
    if flavour := _FLAVOURS.get(kind):
        search.price = flavour.price / len(bag)
        if kind == "hinged":
            varying = np.flatnonzero(np.ptp(bag.columns, axis=1))
            count = max(_HINGED_COLUMNS, len(varying) * _HINGED_PERCENT // 100)
            seen = varying[permutation(rng, len(varying))[:count]]
            columns = only(bag.columns, [j in seen for j in range(len(bag.columns))])
            search.parts = parts_for(codes, columns)
        for size in flavour.sizes:
            search.run(rng, flavour.episodes, size, size)
        blends = [search.best_within(size) for size in flavour.sizes]
    else:
        search.offer(search.regression.fit_coefficients(_evolve(bag, kind, operators, rng).tree))
        blends = search.front[-1:]
    limits = TermLimits(bag.columns)
    return member._replace(models=[_clipped(blend, bag, limits) for blend in blends])


def _clipped(blend: FittedBlend, rows: TrainingSet, limits: TermLimits) -> Model:
    pairs = zip(blend.terms.trees(), limits.of(blend.terms), strict=True)
    trees = Forest.from_postfix(Expression.of(nodes, ends).tree for nodes, ends in pairs)
    intercept, *weights = blend.coefficients * rows.unit
    model = rows.model(trees, weights, intercept)
    if not weights:
        return model
    return bounded(model, evaluate(model.tree, rows.columns)[0], rows.target, keeps_sign=False)


def _evolve(rows: TrainingSet, kind: str, operators: list[str], rng: Rng) -> Model:
    """A short run on the standardised target. The caller fits its scale back."""
    standardised = (rows.target - rows.target_mean) / (rows.target_deviation or 1.0)
    method, settings = _SHORT_RUNS[kind]
    run = method(operators=operators, **settings).search(
        replace(rows, target=standardised), rng, None
    )
    return deque(run, maxlen=1)[0].model
