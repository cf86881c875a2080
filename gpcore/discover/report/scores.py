"""Scores of predictions, baselines to set them beside, and whether a lead is more than chance."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from gpcore.engine.compiled import Floats, Ints
from gpcore.engine.reductions import power_of_two_near
from gpcore.model.columns import date_part, days, kind_of, labels, numbers
from gpcore.model.variable import CALENDAR_LEVELS, DATE_PARTS

_LEAST_PROBABILITY = 1e-15  # so that one impossible row does not make the log loss infinite
_MOST_LEVELS = 64  # of a text column. The rarer ones share an indicator


def of_numbers(predicted: Floats, target: Floats, weights: Floats, loss: str) -> dict[str, float]:
    """RMSE, MAE and R², and the `loss` that the search minimised if it is none of these."""
    unit = power_of_two_near(target)  # squares of a very large target would overflow

    def score(metric: Any, otherwise: float = np.inf) -> float:
        if not np.isfinite(predicted / unit).all():
            return otherwise
        return float(metric(target / unit, predicted / unit, sample_weight=weights))

    with np.errstate(all="ignore"):
        scores = {
            "RMSE": unit * score(metrics.root_mean_squared_error),
            "MAE": unit * score(metrics.mean_absolute_error),
            "R²": score(metrics.r2_score, -np.inf) if np.ptp(target) else np.nan,
        }
        if loss == "relative":
            scores["relative error"] = score(metrics.mean_absolute_percentage_error)
        if loss == "poisson":
            is_defined = predicted.min() > 0 and target.min() >= 0
            deviance = score(metrics.mean_poisson_deviance) if is_defined else np.nan
            scores["Poisson deviance"] = unit * deviance
    return scores


def of_classes(probabilities: Floats, classes: Ints, weights: Floats) -> dict[str, float]:
    """The AUC of several classes is the mean of each one's against all the others."""
    area = partial(metrics.roc_auc_score, sample_weight=weights)
    present, chosen = np.unique(classes), probabilities.argmax(axis=1)
    auc = np.nan
    if len(present) > 1:
        auc = np.mean([area(classes == c, np.nan_to_num(probabilities[:, c])) for c in present])
    return {
        "accuracy": metrics.accuracy_score(classes, chosen, sample_weight=weights),
        "AUC": float(auc),
        "log loss": float(np.average(_log_losses(probabilities, classes), weights=weights)),
    }


def _log_losses(probabilities: Floats, classes: Ints) -> Floats:
    return -np.log(np.fmax(probabilities[np.arange(len(classes)), classes], _LEAST_PROBABILITY))


def verdict(
    predicted: Floats, guessed: Floats, target: Any, weights: Floats, clusters: Ints
) -> str:
    """A sentence on whether the predictions beat the mean or, for probabilities, the class shares.

    The rows of one cluster count as one piece of evidence.
    """
    has_classes = predicted.ndim == 2
    with np.errstate(all="ignore"):
        if has_classes:
            ours, theirs = (_log_losses(p, target) for p in (predicted, guessed))
        else:
            unit = power_of_two_near(target)
            ours, theirs = (((p - target) / unit) ** 2 for p in (predicted, guessed))
        ratio = np.average(ours, weights=weights) / np.average(theirs, weights=weights)
    ratio = ratio if has_classes else np.sqrt(ratio)
    rival = "the class shares" if has_classes else "predicting the mean"
    if not ratio < 1:
        return f"On held-out rows the formula is no better than {rival}."
    gains = np.bincount(np.unique(clusters, return_inverse=True)[1], (theirs - ours) * weights)
    is_clear = len(gains) > 1 and gains.mean() >= 2 * gains.std() / len(gains) ** 0.5
    if ratio > 0.5 and not is_clear:  # the mean gain is under two standard errors
        return f"The formula may be no better than {rival}: its lead is within chance."
    if has_classes:
        return f"The formula's held-out log loss is {ratio:.1%} of the class shares'."
    return f"The formula's held-out error is {ratio:.1%} of the mean's."


def baselines(
    X: pd.DataFrame, target: Any, weights: Floats, train: Ints, test: Ints, loss: str
) -> dict[str, Floats]:
    """What an analyst would otherwise try, fitted to the `train` rows and predicting `test`.

    With the "log" loss, the target numbers the classes, and each class gets a probability.
    """
    # scikit-learn's 20 rows a leaf would leave a small table unsplit, and its early stopping would
    # validate on random rows, whatever their groups and order.
    leaf = int(np.clip(len(train) // 10, 1, 20))
    boosting = {"min_samples_leaf": leaf, "early_stopping": False, "random_state": 0}
    if loss == "log":
        linear = LogisticRegression(max_iter=1000)
        boosted, goal = HistGradientBoostingClassifier(**boosting), target[train]
    else:
        name = {"absolute": "absolute_error", "poisson": "poisson"}.get(loss, "squared_error")
        linear, unit = RidgeCV(alphas=np.logspace(-6, 4, 21)), power_of_two_near(target[train])
        boosted, goal = HistGradientBoostingRegressor(loss=name, **boosting), target[train] / unit
    features, found = _features(X, train), {}
    for name, model in {"linear model": linear, "gradient boosting": boosted}.items():
        with warnings.catch_warnings(action="ignore"):  # the user can do nothing about them
            model.fit(features[train], goal, sample_weight=weights[train] / weights[train].mean())
        if loss == "log":
            found[name] = np.zeros((len(test), target.max() + 1))  # training may lack a class
            found[name][:, model.classes_] = model.predict_proba(features[test])
        else:
            found[name] = model.predict(features[test]) * unit
    return found


def _features(X: pd.DataFrame, train: Ints) -> Floats:
    """All that a formula may read, so that the comparison is fair. Only `train` sets the scales."""
    blocks = [np.zeros((len(X), 1))]
    for _, column in X.items():
        if (kind := kind_of(column)) == "text":
            blocks.append(_indicators(labels(column).to_numpy(), train))
        elif kind == "number":
            blocks.append(_standardised(numbers(column), train))
        else:
            blocks.append(_standardised(days(column), train))
            parts = (date_part(column, part) for part in DATE_PARTS if part in CALENDAR_LEVELS)
            blocks += [_indicators(values, train) for values in parts]
    return np.hstack(blocks)


def _standardised(values: Floats, train: Ints) -> Floats:
    if not len(known := values[train][~np.isnan(values[train])]):
        return np.zeros((len(values), 0))
    filled = np.where(np.isnan(values), np.median(known), values) / power_of_two_near(known)
    return StandardScaler().fit(filled[train, None]).transform(filled[:, None])


def _indicators(levels: Any, train: Ints) -> Floats:
    encoder = OneHotEncoder(
        sparse_output=False,
        handle_unknown="infrequent_if_exist",
        min_frequency=2,
        max_categories=_MOST_LEVELS,
    )
    return encoder.fit(levels[train, None]).transform(levels[:, None])


def as_text(scores: pd.DataFrame) -> pd.DataFrame:
    """Four digits of each score, and a dash for one that is not defined."""
    return scores.map(lambda score: "–" if np.isnan(score) else short(score))


def short(value: float, digits: int = 4) -> str:
    """So many significant digits, with an exponent only for a very large or small number."""
    is_whole = 10 ** (digits - 1) - 0.05 <= abs(value) < 1e9
    return f"{value:,.0f}" if is_whole else f"{value:#.{digits}g}"
