"""MultiAlign on tables with no law: it is never worse than a simple model, and keeps no rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import log_loss, r2_score, root_mean_squared_error

import gpcore
from gpcore.discover.multialign.approximate.design import Column, Expression, Score, Table
from gpcore.discover.multialign.approximate.objective import GlmObjective
from gpcore.discover.multialign.approximate.writing import ScoreWriter
from gpcore.discover.multialign.prepare import prepare
from gpcore.engine.operators import FIRST_VARIABLE, LOG
from gpcore.model.schema import Schema
from gpcore.search.training_set import TrainingSet, hash_rows

pytestmark = pytest.mark.filterwarnings(
    "ignore::gpcore.errors.DataWarning",
    "ignore::gpcore.errors.SearchWarning",
    "ignore::gpcore.errors.ClippingWarning",
    "error::RuntimeWarning",
)
BRIEF = {"generations": 0, "random_state": 0}


def prepared(X, y, weights=None):
    weights = np.ones(len(y)) if weights is None else weights * 1.0
    return prepare(TrainingSet(X.T.copy(), y * 1.0, weights, Schema.learn(X)), None, None)


def test_rare_huge_values_in_one_region_are_an_effect_and_no_outliers():
    numbers = np.random.default_rng(0)
    X = np.array(list(np.ndindex(5, 5, 10)), float)
    y, is_hot = numbers.integers(0, 9, 250) * 1.0, (X[:, 0] == 4) & (X[:, 1] == 0)
    y[is_hot] = numbers.uniform(6000, 9000, 10)
    search = gpcore.MultiAlign(generations=1, random_state=0).fit(X, y)
    assert search.outliers_ == []
    assert search.score(X, y) > 0.8
    assert len(prepared(X, numbers.permutation(y)).outliers) == 10


def test_repeated_rows_of_flags_count_as_evidence():
    numbers = np.random.default_rng(1)
    X = numbers.integers(0, 2, (1500, 3)) * 1.0
    y = (numbers.random(1500) < 0.1 + 0.4 * X[:, 0] + 0.15 * X[:, 2]) * 1.0
    design = np.c_[X, np.ones(1500)]
    least_squares = design @ np.linalg.lstsq(design, y)[0]
    assert (
        root_mean_squared_error(gpcore.MultiAlign(**BRIEF).fit(X, y).predict(X), least_squares)
        < 0.02
    )


def test_repeated_doses_give_the_slope_of_logistic_regression():
    numbers = np.random.default_rng(2)
    dose = np.repeat(np.linspace(1, 9, 24), 60)[:, None]
    responded = numbers.random(len(dose)) < 1 / (1 + np.exp(9 - 1.8 * dose[:, 0]))
    chances = gpcore.MultiAlignClassifier(**BRIEF).fit(dose, responded).predict_proba([[4], [6]])
    slope = np.diff(np.log(chances[:, 1] / chances[:, 0])).item() / 2
    expected = LogisticRegression(C=1e6).fit(dose, responded).coef_.item()
    assert slope == pytest.approx(expected, rel=0.05)


def test_copies_of_measured_rows_are_no_new_evidence():
    numbers = np.random.default_rng(3)
    X, y, weights = numbers.normal(size=(40, 2)), numbers.normal(size=40), np.arange(40) % 5 + 1
    for target in (y, y > 0):
        assert len(prepared(X, target, weights).as_observations(1000)) == 40
    assert len(prepared(np.sign(X), y > 0, weights).as_observations(1000)) == weights.sum()


def survey(seed):
    numbers = np.random.default_rng(seed)
    X = numbers.integers(1, 6, (2120, 8)) * 1.0
    return X, X.sum(axis=1) + numbers.normal(0, 6, len(X))


def test_a_weak_signal_is_fitted_about_as_well_as_by_ridge_regression():
    r2 = []
    for X, y in map(survey, range(3)):
        fits = gpcore.MultiAlign(**BRIEF), RidgeCV(np.logspace(-1, 4))
        r2.append([each.fit(X[:120], y[:120]).score(X[120:], y[120:]) for each in fits])
    ours, linear = np.mean(r2, axis=0)
    assert ours > linear - 0.03


def test_weakly_told_classes_are_fitted_about_as_well_as_by_logistic_regression():
    log_losses = []
    for X, y in map(survey, range(3)):
        fits = gpcore.MultiAlignClassifier(**BRIEF), LogisticRegression()
        chances = (each.fit(X[:200], y[:200] > 24).predict_proba(X[200:]) for each in fits)
        log_losses.append([log_loss(y[200:] > 24, each) for each in chances])
    ours, linear = np.mean(log_losses, axis=0)
    assert ours < linear + 0.01


def test_each_of_sixty_levels_gets_its_constant():
    numbers = np.random.default_rng(4)
    level = numbers.permutation(np.arange(900) % 60)
    X, truth = pd.DataFrame({"shop": [f"shop {n}" for n in level]}), numbers.normal(0, 2, 60)[level]
    search = gpcore.MultiAlign(**BRIEF).fit(X, truth + numbers.normal(0, 0.3, 900))
    assert root_mean_squared_error(search.predict(X), truth) < 0.15


@pytest.mark.parametrize("clip", ["auto", False])
def test_no_poisson_model_on_the_front_predicts_below_zero(clip):
    x = np.repeat(np.arange(8.0), 4)[:, None]
    counts = np.random.default_rng(5).poisson(80 - 10 * x[:, 0])
    search = gpcore.MultiAlign(loss="poisson", clip=clip, **BRIEF).fit(x, counts)
    assert min(model.predict([[9], [30]]).min() for model in search.front_["model"]) >= 0


@pytest.mark.parametrize("cell", ["input", "target"])
def test_a_mistyped_row_of_numbers_does_not_bend_the_last_refit(cell):
    numbers = np.random.default_rng(6)
    X = numbers.uniform(1, 5, (1500, 3))
    truth = np.floor(X[:, 0]) + 2 * X[:, 1] - X[:, 2]
    typed, y = X.copy(), truth + numbers.normal(0, 0.1, 1500)
    if cell == "input":
        typed[11, 1] *= 1000
    else:
        y[11] += 300
    search = gpcore.MultiAlign(search_rows=60, operators=["add", "sub", "mul"], **BRIEF)
    errors = search.fit(typed, y).predict(X) - truth
    assert np.sqrt(np.mean(errors**2)) < 0.31  # a plane leaves 0.28 of the steps


def test_a_power_too_large_for_exp_to_undo_stays_in_the_exponent():
    x = np.linspace(100, 200, 30)[:, None]
    table = Table(prepared(x, np.ones(30)), 1.0, 30)
    columns = Column(Expression.of([FIRST_VARIABLE, LOG])), Column(Expression.of([FIRST_VARIABLE]))
    model = ScoreWriter(table, GlmObjective("poisson", "log")).model(
        Score(columns, np.array([30.0, -0.2]), -120.0)
    )
    np.testing.assert_allclose(model.predict(x), np.exp(30 * np.log(x) - 0.2 * x - 120)[:, 0])


def test_the_front_shows_its_clips_and_the_whole_chosen_formula():
    X, y = gpcore.datasets.load("concrete")
    front = gpcore.MultiAlign(search_rows=200, **BRIEF).fit(X, y).front_
    lines = repr(front).splitlines()[1 : 1 + len(front)]
    assert ["clip(" in line for line in lines] == [m.bounds is not None for m in front["model"]]
    chosen = lines[front["chosen"].argmax()]
    assert len(chosen) > 150 and "…" not in chosen


@pytest.mark.parametrize(
    "search",
    [
        gpcore.MultiAlign(**BRIEF),
        gpcore.MultiAlignClassifier(**BRIEF),
        gpcore.PrunedEnsemble(n_members=2, random_state=0),
    ],
    ids=lambda search: type(search).__name__,
)
def test_a_pickle_holds_no_rows_no_hashes_and_no_unread_levels(search):
    numbers = np.random.default_rng(7)
    X = numbers.uniform(20, 60, (120, 2))
    y = np.floor(X[:, 0] / 8) * X[:, 1] + numbers.normal(0, 20, 120)
    y = (y > 180) * 1.0 if isinstance(search, gpcore.MultiAlignClassifier) else y
    wards = [f"ward {n:02}" for n in range(30)]
    table = pd.DataFrame(X, columns=["age", "dose"]).assign(ward=wards * 4)
    content = pickle.dumps(search.fit(table, y, np.ones(120)))
    formulas = " ".join(map(str, [search.model_, *getattr(search, "front_", {}).get("model", [])]))
    unread = [ward for ward in wards if ward not in formulas]
    assert unread and not any(ward.encode() in content for ward in unread)
    # A limit of a clip, or the median that fills a gap, may equal a cell.
    cells = np.unique(np.c_[X, y])
    assert sum(c.tobytes() in content or c.byteswap().tobytes() in content for c in cells) < 12
    hashes = hash_rows(Schema.learn(table).read(table), y)
    assert not any(each.tobytes() in content for each in hashes)


def test_a_zero_that_the_search_never_met_does_not_cost_the_formula_its_main_term():
    numbers = np.random.default_rng(8)
    X = numbers.uniform(0.2, 4, (3000, 2))
    y = 4 / X[:, 0] + np.floor(X[:, 1]) + numbers.normal(0, 0.05, 3000)
    X[17, 0] = 0.0
    search = gpcore.MultiAlign(search_rows=100, operators=["mul", "div", "max"], **BRIEF)
    (generation,) = search.evolve(X, y)
    model, expected_share = generation.approximation.chosen
    assert 1 - r2_score(y[18:], model.predict(X[18:])) < 1.5 * expected_share
