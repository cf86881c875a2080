"""The numbers that the figures, tables and verdicts share."""

import math
from typing import Any

import moocore
import numpy as np
import pandas as pd

from gpcore.compat.claims import NotTested
from gpcore.engine.correlation import correlation
from gpcore.model.model import parse
from gpcore.model.schema import Schema
from gpcore.search.front import best_front, losses
from gpcore.studies.similarity.paper import EXAMPLES
from gpcore.studies.similarity.runs import cross_validate
from gpcore.studies.similarity.study import Similarity
from gpcore.study.task import Data
from gpcore.words.measures import DEPTH, LARGEST_CONTENT

BLEND = "linear blend"
_MOST_SINGLES = 8


def hypervolumes(study: Similarity, metric: str, part: str = "main") -> pd.DataFrame:
    """Each run's hypervolume, as a share of that of the best front known.

    That front spans [0, 1] in each objective, and the reference point is 1.1. For the small
    formulas it is the exact front.
    """
    points = study.points(part, metric=metric)
    known = losses(best_front(pd.concat([points, study.points("exact", metric=metric)])))
    low, span = known.min(axis=0), np.where(np.ptp(known, axis=0), np.ptp(known, axis=0), 1.0)

    def volume(values: Any) -> float:
        return moocore.hypervolume((values - low) / span, ref=[1.1] * 3)

    runs = points.groupby(["optimiser", "seed"], sort=False)
    shares = [(*run, round(volume(losses(front)) / volume(known), 9)) for run, front in runs]
    return pd.DataFrame(shares, columns=["optimiser", "seed", "share"]).assign(metric=metric)


def ranking(shares: pd.DataFrame) -> pd.Series:
    """Each optimiser's median in a table from `hypervolumes`, the best first."""
    medians = shares.groupby("optimiser")["share"].median()
    return medians.sort_values(ascending=False, kind="stable")


def mean_scores(study: Similarity, metric: str, protocol: str) -> pd.Series:
    return study.runs(metric=metric, protocol=protocol).groupby("optimiser")["test_score"].mean()


def baselines(study: Similarity, metric: str, protocol: str, data: Data | None = None) -> pd.Series:
    """Each single measure, and their least-squares blend, put through the formulas' protocol."""
    data = data or study.benchmark
    train, test = study.transfer if protocol == "transfer" else (data, data)
    schema = Schema.learn(train.X)
    X, y, X_test = schema.encode(train.X).T, train.y.to_numpy(), schema.encode(test.X).T
    strength = np.array([abs(correlation(metric, column, y)) for column in X.T])
    singles = sorted(np.argsort(-strength, kind="stable")[:_MOST_SINGLES])
    methods = {schema.names[j]: [j] for j in singles} | {BLEND: list(range(X.shape[1]))}

    def score(columns: list[int], seed: int) -> float:
        if protocol != "cross_validation":
            return correlation(metric, _linear(X[:, columns], y, X_test[:, columns]), test.y)
        given, used = study.parameters, X[:, columns]
        return cross_validate(
            lambda kept: _linear(used[kept], y[kept], used),
            data,
            metric,
            given.folds,
            given.pooling,
            seed,
        )

    seeds = range(study.parameters.runs if protocol == "cross_validation" else 1)
    scores = {name: np.mean([score(c, seed) for seed in seeds]) for name, c in methods.items()}
    return pd.Series(scores).round(9)


def _linear(X: Any, y: Any, X_test: Any) -> Any:
    centre = X.mean(axis=0)
    weights = np.linalg.lstsq(X - centre, y - y.mean())[0]
    return sum((X_test - centre).T * weights[:, None]) + y.mean()  # equal rows stay tied


def example_scores(study: Similarity) -> pd.DataFrame:
    """The paper's two formulas under four ways of scaling the measures, since it gives none."""
    require_mc30(study)
    X, y = study.benchmark.X, study.benchmark.y
    scalings = {
        "fixed bounds (ours)": X,
        "raw": X * [1, math.log(2 * DEPTH), 1, LARGEST_CONTENT],
        "over the largest": X / X.max(),
        "least to largest": (X - X.min()) / (X.max() - X.min()),
    }
    return pd.DataFrame(
        {"formula": formula, "nodes": nodes, "paper": claimed, "scaling": scaling}
        | {m: correlation(m, parse(formula).predict(scaled), y) for m in ("pearson", "spearman")}
        for formula, nodes, claimed in EXAMPLES
        for scaling, scaled in scalings.items()
    )


def require_mc30(study: Similarity) -> None:
    if not study.is_mc30:
        raise NotTested("It is about MC30, which is not this study's first data set.")
