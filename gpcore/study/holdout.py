"""One run of a regression method: fit on one part of a table, and score on the rest."""

import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from sklearn.base import clone
from sklearn.model_selection import train_test_split

from gpcore.engine.evaluator import evaluate
from gpcore.engine.reductions import rmse
from gpcore.model.schema import Schema
from gpcore.search.evolver import Evolver
from gpcore.study.task import Data, Result

_LONGEST_FORMULA = 200  # nodes; a longer one is not stored


def split(data: Data, seed: int, test_size: float) -> list[Any]:
    """X and y, for training and for testing. Every method meets the same split for a seed."""
    return train_test_split(data.X, data.y, test_size=test_size, random_state=seed)


def seeded_copy(estimator: Any, seed: int) -> Any:
    seeds = [name for name in estimator.get_params() if name.split("__")[-1] == "random_state"]
    return clone(estimator).set_params(**dict.fromkeys(seeds, seed))


def holdout_run(
    estimator: Any,
    data: Data,
    seed: int,
    test_size: float,
    examine: Callable[[Any, list[Any]], Result] | None = None,
) -> Result:
    """Any regressor's errors and CPU time, and for one of ours its curves and formula too.

    `examine` adds what it finds, given the fitted estimator and the split.
    """
    X_train, X_test, y_train, y_test = parts = split(data, seed, test_size)
    estimator = seeded_copy(estimator, seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if isinstance(estimator, Evolver):
            result = _follow(estimator, X_train, X_test, y_train, y_test)
        else:
            schema = Schema.learn(X_train)
            X_train, X_test = schema.encode(X_train).T, schema.encode(X_test).T
            started = time.thread_time()
            estimator.fit(X_train, y_train)
            result = {"seconds": time.thread_time() - started, "size": None}
        result["train_rmse"] = rmse(estimator.predict(X_train), y_train)
        result["test_rmse"] = rmse(estimator.predict(X_test), y_test)
        result |= examine(estimator, parts) if examine else {}
    return result | {"warnings": sorted({str(warning.message) for warning in caught})}


def _follow(estimator: Evolver, X_train: Any, X_test: Any, y_train: Any, y_test: Any) -> Result:
    """Fit, scoring each generation's model from outside: the search never sees the test rows."""
    curves, columns, y_test = defaultdict(list), None, y_test.to_numpy()
    seconds, scored = -time.thread_time(), None
    for generation in estimator.evolve(X_train, y_train):
        seconds += time.thread_time()
        model = generation.model
        columns = model.schema.encode(X_test) if columns is None else columns
        formula = model.tree.codes.tobytes(), model.tree.constants.tobytes()
        if formula != scored:  # the best model often stays for many generations
            scored, error = formula, rmse(evaluate(model.tree, columns)[0], y_test)
        curves["test_rmse"].append(error)
        curves["size"].append(model.size)
        seconds -= time.thread_time()
    model = estimator.model_
    return {
        "seconds": seconds + time.thread_time(),
        "size": model.size,
        "terms": len(model.weights),
        "formula": str(model) if model.size <= _LONGEST_FORMULA else None,
        "curves": estimator.history_.to_dict("list") | curves,
    }
