"""What else is measured on a fitted ensemble."""

from typing import Any

import numpy as np

from gpcore.engine.reductions import rmse
from gpcore.study.task import Result

RULES = ("none", "random", "correlation", "entropy")
LEVELS = (0.5, 0.8, 0.9, 0.95)


def examine_ensemble(ensemble: Any, parts: list[Any]) -> Result:
    """Its intervals' coverage, its use of each column, and the same members under each rule."""
    X_train, X_test, y_train, y_test = parts
    intervals = [ensemble.predict_interval(X_test, level) for level in LEVELS]
    found = {
        "coverage": [np.mean((low <= y_test) & (y_test <= high)) for low, high in intervals],
        "usage": ensemble.feature_usage_[lambda shares: shares > 0].to_dict(),
        "kinds": ensemble.members_.groupby("kind")["weight"].sum().to_dict(),
    }
    for rule in RULES:  # a warm start that asks for no more members only prunes again
        ensemble.set_params(warm_start=True, pruning=rule).fit(X_train, y_train)
        found[f"{rule}_rmse"] = rmse(ensemble.predict(X_test), y_test)
        found[f"{rule}_size"] = ensemble.model_.size
    return found
