"""MultiAlign and the ensemble."""

import numpy as np
import pandas as pd
import pytest

import gpcore
from gpcore.expression import chance
from gpcore.expression import operators as op
from gpcore.expression.forest import plant
from gpcore.methods.ensemble.pruning import prune
from gpcore.methods.multi.blend import Problem
from gpcore.methods.multi.span import least_squares, swap_errors
from gpcore.study.beyond.laws import RECOVERED, law_run
from gpcore.study.holdout import rmse


def noisy(seed, rows=300):
    numbers = np.random.default_rng(seed)
    X = pd.DataFrame(numbers.uniform(1, 3, (rows, 4)), columns=list("abcd"))
    return X, X["a"] * X["b"] + np.sin(3 * X["c"]) + numbers.normal(0, 0.2, rows)


def squared_error(outputs, target, weights):
    design = np.c_[np.ones(len(target)), np.transpose(outputs)] * np.sqrt(weights)[:, None]
    solution = np.linalg.lstsq(design, target * np.sqrt(weights))[0]
    return np.sum((design @ solution - target * np.sqrt(weights)) ** 2), solution


def test_least_squares_and_foreseen_swaps_match_lapack():
    numbers = np.random.default_rng(0)
    terms, candidates, (target,) = np.split(numbers.normal(size=(8, 40)), [3, 7])
    shares = numbers.dirichlet(np.ones(40))
    *fit, error, held_out = least_squares(terms, np.sqrt(shares), target, 1e-9)
    assert error == pytest.approx(squared_error(terms, target, shares)[0])
    np.testing.assert_allclose(fit[2], squared_error(terms, target, shares)[1])
    left_out = [
        squared_error(terms, target, shares * (np.arange(40) != i))[1] @ [1, *terms[:, i]]
        for i in range(40)
    ]
    assert held_out == pytest.approx(shares @ (left_out - target) ** 2)
    foreseen = swap_errors(candidates, np.sqrt(shares), *fit, 1e-9, np.inf)
    for c, j in np.ndindex(5, 4):
        kept = [*terms[:j], *terms[j + 1 :], *candidates[c : c + 1]]
        expected = np.inf if (c, j) == (4, 3) else squared_error(kept, target, shares)[0]
        assert foreseen[c, j] == pytest.approx(expected)


def test_a_candidate_that_hangs_on_one_row_is_refused():
    target, root = np.arange(50.0), np.full(50, 50**-0.5)
    *fit, _, _ = least_squares(np.empty((0, 50)), root, target, 1e-9)
    errors = swap_errors(np.array([target, target == 49]), root, *fit, 1e-9, 0.1)
    assert list(np.isfinite(errors[:2, 0])) == [True, False]


def test_constants_are_fitted():
    x = np.linspace(0, 2, 50)
    problem = Problem(x[None], 4 * np.sin(2.3 * x) + 1, np.full(50, 1 / 50), 1e-9)
    blend = problem.tuned(plant([[2.0, op.FIRST_VARIABLE, op.MUL, op.SIN]]))
    np.testing.assert_allclose([*blend.terms.constants, *blend.weights], [2.3, 1, 4], rtol=1e-9)


@pytest.mark.parametrize("law", ["gravitation", "kepler", "free_fall", "parallel_resistors"])
def test_an_exact_law_is_recovered_and_extrapolates(law):
    result = law_run(gpcore.MultiAlign(), law, noise=0.0, rows=200, seed=50)
    assert result["outside"] < RECOVERED
    assert "clip" not in result["formula"]


@pytest.fixture(scope="module")
def fitted():
    return gpcore.MultiAlign(generations=6, random_state=0).fit(*noisy(0))


def test_a_noisy_fit_is_small_accurate_and_never_explodes(fitted):
    X, y = noisy(1)
    assert rmse(fitted.predict(X), y) < 0.25
    assert fitted.model_.size < 60
    for factor in (0, -1, 1e3, 1e200):
        assert np.abs(fitted.predict(X * factor)).max() < 2 * y.max()


def test_the_front_is_true_non_dominated_and_holds_the_pick(fitted):
    (X, y), front = noisy(0), fitted.front_
    assert list(front["size"]) == [model.size for model in front["model"]]
    np.testing.assert_allclose(
        front["score"], [rmse(model.predict(X), y) for model in front["model"]]
    )
    points = front[["score", "size", "energy"]].to_numpy()
    assert not ((points[:, None] <= points).all(2) & (points[:, None] < points).any(2)).any()
    assert list(front["model"][front["chosen"]]) == [fitted.model_]


def test_pure_noise_is_left_alone():
    numbers = np.random.default_rng(0)
    X, y = numbers.normal(size=(2200, 50)), numbers.normal(size=2200)
    search = gpcore.MultiAlign(generations=5, random_state=0).fit(X[:200], y[:200])
    assert rmse(search.predict(X[200:]), y[200:]) < 1.02 * rmse(y[:200].mean(), y[200:])


def test_limits_on_size_and_terms_hold():
    search = gpcore.MultiAlign(generations=2, max_size=20, max_terms=1, random_state=0).fit(
        *noisy(0)
    )
    assert search.front_["size"].max() <= 20
    assert search.front_["terms"].max() == 1


def test_a_warm_start_keeps_what_was_found(fitted):
    resumed = gpcore.MultiAlign(generations=1, random_state=0).fit(*noisy(0))
    resumed.set_params(generations=3, warm_start=True).fit(*noisy(0))
    assert list(resumed.history_["generation"]) == [0, 1, 2, 3]
    assert resumed.history_["train_rmse"].iloc[-1] < 0.25


@pytest.mark.parametrize("rule", ["correlation", "entropy"])
def test_pruning_drops_the_worse_of_two_twins(rule):
    residuals = np.random.default_rng(0).normal(size=(5, 200))
    residuals[3] = 2 * residuals[1] + 0.01 * residuals[3]
    assert list(prune(rule, residuals, np.array([9, 2, 9, 1, 9.0]), 4, chance.seeded(0))) == [
        0,
        2,
        3,
        4,
    ]


@pytest.fixture(scope="module")
def ensemble():
    return gpcore.PrunedEnsemble(n_members=30, random_state=0).fit(*noisy(0))


def test_intervals_cover_what_they_claim(ensemble):
    X, y = noisy(1, rows=3000)
    for level in (0.5, 0.9):
        low, high = ensemble.predict_interval(X, level)
        assert np.mean((low <= y) & (y <= high)) == pytest.approx(level, abs=0.07)


def test_the_ensemble_is_its_weighted_members_and_survives_a_file(ensemble, tmp_path):
    X, members = noisy(1)[0], ensemble.members_
    blend = sum(
        weight * model.predict(X)
        for weight, model in zip(members["weight"], members["model"], strict=True)
    )
    np.testing.assert_allclose(ensemble.predict(X), blend + ensemble.model_.intercept)
    ensemble.model_.save(tmp_path / "ensemble.json")
    loaded = gpcore.load(tmp_path / "ensemble.json")
    np.testing.assert_array_equal(loaded.predict(X), ensemble.predict(X))
    assert len(loaded.members) == len(members) < 30


def test_feature_usage_tells_the_idle_column(ensemble):
    assert ensemble.feature_usage_.idxmin() == "d"
    assert ensemble.feature_usage_.sum() == pytest.approx(1)


@pytest.mark.parametrize("seed", range(3))
def test_a_tiny_noisy_table_is_not_interpolated(seed):
    numbers = np.random.default_rng(seed)
    X = numbers.uniform(1, 9, size=(18, 4))
    y = 3 * X[:, 0] + 5 + numbers.normal(size=18)
    search = gpcore.MultiAlign(random_state=0).fit(X, y)
    assert rmse(search.predict(X), y) > 0.2  # the noise is 1


def test_a_small_model_on_the_front_is_not_given_a_larger_ones_validation_error():
    X, y = gpcore.datasets.load("energy")
    front = gpcore.MultiAlign(generations=3, random_state=0).fit(X, y).front_.set_index("size")
    assert front.loc[1, "validation_rmse"] == pytest.approx(y.std(ddof=0))
