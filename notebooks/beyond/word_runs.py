"""Runs for word similarity with more measures. No pair of MC30 is ever trained on."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

from gpcore.engine.correlation import correlation
from gpcore.engine.forest import Forest
from gpcore.engine.operators import FIRST_VARIABLE
from gpcore.model.model import Model
from gpcore.model.schema import Schema
from gpcore.pareto.pareto_gp import ParetoGP
from gpcore.search.front import choose
from gpcore.study.holdout import seeded_copy
from gpcore.study.task import Data, Result
from gpcore.words.benchmarks import pair_keys

FOLDS = 5


def learn(learner: Any, X: pd.DataFrame, y: pd.Series, seed: int) -> Model:
    """`X` has a `benchmark` column, and each benchmark weighs the same in all."""
    sizes = X.groupby("benchmark")["benchmark"].transform("size").to_numpy()
    features = X.drop(columns="benchmark")
    fitted = seeded_copy(learner, seed).fit(features, y, sample_weight=sizes.max() / sizes)
    if isinstance(fitted, LinearRegression):
        used = np.flatnonzero(weights := fitted.coef_.round(4))
        terms = Forest.from_postfix([FIRST_VARIABLE + int(j)] for j in used)
        return Model(terms, weights[used], Schema.learn(features), round(fitted.intercept_, 4))
    return choose(fitted.front_, knee=True) if isinstance(fitted, ParetoGP) else fitted.model_


def validation_run(learner: Any, data: Data, sources: Sequence[str]) -> Result:
    """Pearson's r on each benchmark in `data`, out of fold, after training on the `sources`.

    A pair's fold follows from its words, so one that two benchmarks share is held out of both.
    """
    fold = np.array([zlib.crc32(key.encode()) % FOLDS for key in pair_keys(data.X)])
    benchmarks, predicted = data.X["benchmark"], np.empty(len(fold))
    for held in range(FOLDS):
        kept = (fold != held) & benchmarks.isin(sources).to_numpy()
        model = learn(learner, data.X[kept], data.y[kept], held)
        predicted[fold == held] = model.predict(data.X[fold == held])
    rows = {name: (benchmarks == name).to_numpy() for name in benchmarks.unique()}
    return {name: correlation("pearson", predicted[at], data.y[at]) for name, at in rows.items()}


def final_run(learner: Any, data: Data, sources: Sequence[str], test: Data, seed: int) -> Result:
    kept = data.X["benchmark"].isin(sources).to_numpy()
    model = learn(learner, data.X[kept], data.y[kept], seed)
    scores = {m: correlation(m, model.predict(test.X), test.y) for m in ("pearson", "spearman")}
    return scores | {"size": model.size, "formula": str(model)}
