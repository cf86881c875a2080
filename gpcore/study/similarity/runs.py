"""The similarity study's runs. A run's formula is the one with the best training score."""

import math
import time
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.model_selection import KFold

from gpcore.compiled import Floats
from gpcore.estimators.pareto import ParetoGP
from gpcore.expression.schema import Schema
from gpcore.methods.rows import Rows
from gpcore.pareto.enumeration import exact_front
from gpcore.study.holdout import seeded_copy
from gpcore.study.task import Data, Result

_warm: set[str] = set()


def correlation(metric: str, predicted: Any, target: Any) -> float:
    """Summed exactly, so that it is the same everywhere. Constant or infinite outputs score 0."""
    pair = [np.asarray(values, float) for values in (predicted, target)]
    if not all(np.isfinite(values).all() and values.min() < values.max() for values in pair):
        return 0.0
    pair = [rankdata(v) if metric == "spearman" else v / np.abs(v).max() for v in pair]
    a, b = (values - math.fsum(values) / len(values) for values in pair)
    return round(math.fsum(a * b) / math.sqrt(math.fsum(a * a) * math.fsum(b * b)), 12)


def splits(data: Data, folds: int, seed: int) -> Any:
    """The training and test positions of each fold. Every method meets the same for a seed."""
    return KFold(folds, shuffle=True, random_state=seed).split(data.X)


def front_run(estimator: ParetoGP, train: Data, test: Data, seed: int) -> Result:
    """One search, its whole front, and its formula's score on `test`."""
    if estimator.optimiser not in _warm:  # loading kernels must not count as training time
        _warm.add(estimator.optimiser)
        short = {"evaluations": 2 * estimator.population_size, "energy": "table"}
        seeded_copy(estimator, seed).set_params(**short).fit(train.X, train.y)
    started = time.thread_time()
    fitted = seeded_copy(estimator, seed).fit(train.X, train.y)
    seconds, front = time.thread_time() - started, fitted.front_
    best = front[front["model"] == fitted.model_].iloc[0]
    outputs = fitted.model_.terms[0][1].predict(test.X)
    held_out = correlation(estimator.metric, outputs, test.y)
    return {
        **_points(best.to_frame().T.rename(columns={"score": "train_score"}))[0],
        "test_score": best["score"] if train.digest == test.digest else held_out,
        "front": _points(front),
        "seconds": seconds,
    }


def folded_run(estimator: ParetoGP, data: Data, folds: int, seed: int) -> Result:
    """The search on all rows, with a test score from pooling searches that each miss a fold."""
    pooled: Floats = np.empty(len(data.y))
    for train, test in splits(data, folds, seed):
        fitted = seeded_copy(estimator, seed).fit(data.X.iloc[train], data.y.iloc[train])
        pooled[test] = fitted.predict(data.X.iloc[test])
    held_out = correlation(estimator.metric, pooled, data.y)
    return front_run(estimator, data, data, seed) | {"test_score": held_out}


def exact_run(estimator: ParetoGP, data: Data) -> Result:
    schema, ones = Schema.learn(data.X), np.ones(len(data.y))
    rows = Rows.gather(schema.encode(data.X), np.array(data.y, float), ones, schema)
    return {"front": _points(exact_front(rows, estimator))}


def _points(front: pd.DataFrame) -> list[Result]:
    return front.drop(columns=["metric", "model"]).to_dict("records")
