"""MultiAlign on levels, dates, classes, other losses, groups and order."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss
from sklearn.model_selection import TimeSeriesSplit
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils.estimator_checks import check_estimator

import gpcore
from gpcore.discover.multialign.prepare import prepare
from gpcore.engine.reductions import rmse
from gpcore.search.training_set import TrainingSet

pytestmark = pytest.mark.filterwarnings(
    "ignore::gpcore.errors.DataWarning",
    "ignore::gpcore.errors.SearchWarning",
    "error::RuntimeWarning",
)
BRIEF = {"generations": 1, "random_state": 0}


def shops(seed, rows=400):
    numbers = np.random.default_rng(seed)
    town = numbers.choice(["Aix", "Bern", "Cork", "Delft"], rows)
    effect = pd.Series(town).map({"Aix": 0.5, "Bern": 1.0, "Cork": 1.6, "Delft": 3.0})
    return pd.DataFrame({"town": town, "area": numbers.uniform(1, 9, rows)}), effect, numbers


def lookups(model):
    return [model.schema.variables[j] for j in model.used if model.schema.variables[j].lookup]


def calls_around(part, text):
    """The functions whose brackets are still open where `part` begins."""
    opened = []
    for name, bracket in re.findall(r"(\w*)([()])", text[: text.index(part)]):
        opened = [*opened, name] if bracket == "(" else opened[:-1]
    return [name for name in opened if name]


def test_levels_multiply_a_positive_target_and_stay_outside_functions(tmp_path):
    X, effect, numbers = shops(0)
    truth = effect * X["area"] ** 1.7
    search = gpcore.MultiAlign(**BRIEF).fit(X, truth * np.exp(numbers.normal(0, 0.1, 400)))
    model, text = search.model_, str(search.model_)
    assert rmse(model.predict(X) / truth, 1.0) < 0.04
    assert calls_around("lookup(town", text) in ([], ["clip"])
    aix, delft = (model.predict({"town": [name] * 2, "area": [2, 6]}) for name in ("Aix", "Delft"))
    assert delft[0] / aix[0] == pytest.approx(delft[1] / aix[1])
    (town,) = lookups(model)
    assert model.size == len(model.tree.codes) + len(town.lookup.levels)
    strange = pd.DataFrame({"town": ["Zagreb", "Aix", None], "area": [5, 1e-9, 1e9]})
    assert (model.predict(strange) > 0).all()
    model.save(tmp_path / "model.json")
    for copy in (gpcore.parse(text), gpcore.load(tmp_path / "model.json")):
        np.testing.assert_array_equal(copy.predict(strange), model.predict(strange))
    front = search.front_
    assert front["size"].tolist() == [each.size for each in front["model"]]
    assert len(search.plot().axes) == 3


def test_each_level_can_have_its_own_slope():
    X, effect, numbers = shops(1)
    truth = (effect - 1.3) * X["area"]
    search = gpcore.MultiAlign(**BRIEF).fit(X, truth + numbers.normal(0, 0.3, 400))
    assert rmse(search.predict(X), truth) < 0.1


def test_a_rare_level_is_shrunk_toward_the_default():
    numbers = np.random.default_rng(2)
    X = pd.DataFrame({"shop": [*np.repeat(list("abcdefgh"), 60), "rare", "rare"]})
    y = np.r_[np.repeat(numbers.normal(0, 1, 8), 60) + numbers.normal(0, 2, 480), 7, 7]
    rare, new = gpcore.MultiAlign(**BRIEF).fit(X, y).predict({"shop": ["rare", "new"]})
    assert new <= rare < 5.5
    assert abs(new - y.mean()) < 1


def test_a_date_gives_a_weekly_rhythm_that_lasts():
    days = pd.Series(pd.date_range("2019-01-01", periods=1100))
    truth = 50 - 20 * (days.dt.day_of_week > 4) + 6 * np.sin(2 * np.pi * days.dt.day_of_year / 365)
    X, y = pd.DataFrame({"day": days}), truth + np.random.default_rng(3).normal(0, 2, 1100)
    search = gpcore.MultiAlign(**BRIEF).fit(X[:900], y[:900])
    assert rmse(search.predict(X[900:]), truth[900:]) < 0.7
    assert "weekday(day)" in str(search.model_)
    assert np.isfinite(search.predict(pd.DataFrame({"day": [pd.NaT, days[0]]}))).all()


def test_each_loss_is_least_for_the_model_that_was_fitted_to_it():
    numbers = np.random.default_rng(4)
    X = pd.DataFrame({"x": numbers.uniform(1, 5, 1500)})
    y = (X["x"] * np.exp(numbers.normal(0, 0.8, 1500))).to_numpy()
    fits = {
        loss: gpcore.MultiAlign(loss=loss, generations=0, random_state=0).fit(X, y).predict(X)
        for loss in ("squared", "absolute", "relative")
    }
    for loss, of_errors in {
        "squared": np.square,
        "absolute": np.abs,
        "relative": lambda errors: abs(errors / y),
    }.items():
        assert min(fits, key=lambda name: of_errors(fits[name] - y).mean()) == loss


def test_poissons_loss_fits_counts_with_zeros():
    X, effect, numbers = shops(5)
    rate = effect * np.exp(0.3 * X["area"] - 2)
    predicted = gpcore.MultiAlign(loss="poisson", **BRIEF).fit(X, numbers.poisson(rate)).predict(X)
    assert predicted.min() > 0
    assert rmse(np.log(predicted), np.log(rate)) < 0.3


@pytest.mark.parametrize(
    ("settings", "y", "groups", "message"),
    [
        ({"loss": "poisson"}, [1, -1, 2], None, "negative"),
        ({"loss": "relative"}, [1, 0, 2], None, "cannot be 0"),
        ({"loss": "huber"}, [1, 2, 3], None, "loss"),
        ({"cv": 1}, [1, 2, 3], None, "cv cannot be 1"),
        ({"cv": TimeSeriesSplit(9)}, [1, 2, 3], None, "cv cannot split"),
        ({}, [1, 2, 3], ["a", "a", "a"], "one group"),
        ({}, [1, 2, 3], ["a", None, "b"], "gap"),
        ({}, [1, 2, 3], ["a", "b"], "shape"),
    ],
)
def test_bad_losses_and_folds_are_refused(settings, y, groups, message):
    with pytest.raises(gpcore.InputError, match=message):
        gpcore.MultiAlign(**settings).fit([[1], [2], [3]], y, groups=groups)


def test_groups_and_order_survive_the_shuffling_of_rows():
    time = np.arange(60.0)
    table = TrainingSet(np.array([time, time // 7]), time, np.ones(60), None)
    rows = prepare(table, None, time // 7)
    splits = rows.folds.splits(len(rows))
    assert len(splits) == 5
    assert not any(set(rows.columns[1, a]) & set(rows.columns[1, b]) for a, b in splits)
    rows = prepare(table, TimeSeriesSplit(3), None)
    ends = [(rows.target[a].max(), rows.target[b].min()) for a, b in rows.folds.splits(len(rows))]
    assert ends == [(14, 15), (29, 30), (44, 45)]


def test_the_validation_error_is_that_of_the_held_out_rows_however_the_mean_drifts():
    time = np.arange(80.0)
    y, cv = 3 * time + np.random.default_rng(0).normal(0, 1, 80), TimeSeriesSplit(3)
    front = gpcore.MultiAlign(cv=cv, **BRIEF).fit(time[:, None], y).front_.set_index("size")
    errors = np.concatenate([y[later] - y[earlier].mean() for earlier, later in cv.split(y)])
    assert front.loc[1, "validation_rmse"] == pytest.approx(rmse(errors, 0.0))


def test_groups_keep_repeated_measurements_from_flattering_the_search():
    numbers = np.random.default_rng(6)
    patient = np.repeat(np.arange(15), 20)
    X = numbers.normal(size=(15, 6))[patient] + numbers.normal(0, 0.01, (300, 6))
    y = numbers.normal(size=15)[patient] + numbers.normal(0, 0.1, 300)
    fits = [gpcore.MultiAlign(**BRIEF).fit(X, y, groups=groups) for groups in (None, patient)]
    shares = [fit.history_["validation_share"].iloc[-1] for fit in fits]
    assert shares[0] < 0.2 < 0.6 < shares[1]
    assert not fits[1].is_law_


def test_the_held_out_error_of_a_product_is_near_its_error_on_new_rows():
    numbers = np.random.default_rng(4)
    X = pd.DataFrame({"width": numbers.uniform(1, 6, 2000), "kind": ["a", "b"] * 1000})
    y = np.exp(X["width"]) * np.where(X["kind"] == "a", 1, 2) * numbers.lognormal(0, 0.2, 2000)
    search = gpcore.MultiAlign(loss="squared", **BRIEF).fit(X[:1000], y[:1000])
    (expected,) = search.front_.query("chosen")["validation_rmse"]
    assert expected == pytest.approx(rmse(search.predict(X[1000:]), y[1000:]), rel=0.2)


def test_mistyped_cells_that_the_search_never_met_do_not_wreck_the_last_fit():
    numbers = np.random.default_rng(3)
    X = pd.DataFrame({"width": numbers.uniform(1, 6, 4000), "kind": ["a", "b"] * 2000})
    true = np.exp(0.6 * X["width"]) * np.where(X["kind"] == "a", 1, 2)
    y, typed = true * numbers.lognormal(0, 0.05, 4000), X.copy()
    typed.loc[[5, 900, 2500], "width"] *= 10
    search = gpcore.MultiAlign(search_rows=40, **BRIEF).fit(typed, y)
    assert rmse(search.predict(X), true) < 0.05 * true.std()


def test_several_targets_go_through_scikit_learns_wrapper():
    X = np.random.default_rng(7).uniform(1, 3, (30, 2))
    Y = np.c_[X[:, 0] * X[:, 1], X[:, 0] / X[:, 1]]
    np.testing.assert_allclose(MultiOutputRegressor(gpcore.MultiAlign()).fit(X, Y).predict(X), Y)


def test_probabilities_are_near_the_true_ones_and_the_file_keeps_the_classes(tmp_path):
    X, effect, numbers = shops(8, rows=2000)
    chance = 1 / (1 + np.exp(4 - effect - 0.5 * X["area"]))
    labels = np.where(numbers.random(2000) < chance, "won", "lost")
    search = gpcore.MultiAlignClassifier(**BRIEF).fit(X, labels)
    assert search.classes_.tolist() == ["lost", "won"]
    assert rmse(search.predict_proba(X)[:, 1], chance) < 0.04
    chosen = search.front_.query("chosen").iloc[0]
    assert chosen["model"] is search.model_ and chosen["size"] < 30
    assert chosen["score"] == pytest.approx(log_loss(labels, search.predict_proba(X)))
    search.model_.save(tmp_path / "model.json")
    assert list(gpcore.load(tmp_path / "model.json").predict(X)) == list(search.predict(X))


def test_three_classes_are_calibrated_within_the_size_limit():
    numbers = np.random.default_rng(9)
    X = numbers.normal(size=(1500, 2))
    powers = np.exp(1.5 * np.c_[X, np.zeros(1500)])
    chances = powers / powers.sum(axis=1, keepdims=True)
    labels = np.array([10, 20, 30])[
        (numbers.random((1500, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    ]
    search = gpcore.MultiAlignClassifier(max_size=45, **BRIEF).fit(X, labels)
    assert search.front_["size"].max() <= 45
    assert rmse(search.predict_proba(X).ravel(), chances.ravel()) < 0.05


@pytest.mark.parametrize("as_counts", [False, True])
def test_a_table_of_levels_alone_gives_each_level_its_frequency(as_counts):
    cells = pd.DataFrame({"plan": list("aabbcc"), "left": [True, False] * 3})
    counts = np.array([180, 20, 100, 100, 40, 160])
    table = cells if as_counts else cells.loc[cells.index.repeat(counts)]
    search = gpcore.MultiAlignClassifier(**BRIEF)
    search.fit(table[["plan"]], table["left"], counts if as_counts else None)
    found = search.predict_proba({"plan": list("abc")})[:, 1]
    np.testing.assert_allclose(found, [0.9, 0.5, 0.2], atol=0.03)


@pytest.mark.filterwarnings("ignore")
def test_the_classifier_passes_scikit_learns_checks():
    results = check_estimator(gpcore.MultiAlignClassifier(generations=0, cv=2), on_fail=None)
    assert len(results) > 40
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
