"""MultiAlign and the ensemble."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest

import gpcore
from gpcore.discover.multialign.approximate import mutations
from gpcore.discover.multialign.approximate.blend import Regression
from gpcore.discover.multialign.approximate.least_squares import least_squares
from gpcore.discover.multialign.approximate.neighbour import errors_after_swaps
from gpcore.discover.multialign.out_of_bag import prune
from gpcore.engine import operators as op
from gpcore.engine import rng as random_numbers
from gpcore.engine.evaluator import evaluate
from gpcore.engine.forest import Forest, reduce_tree
from gpcore.engine.reductions import rmse
from gpcore.model.own_operators import operator_codes
from gpcore.studies.beyond.laws import RECOVERED, law_run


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
    weights = numbers.dirichlet(np.ones(40))
    *fit, error, loo_mse = least_squares(terms, np.sqrt(weights), target, 1e-9)
    assert error == pytest.approx(squared_error(terms, target, weights)[0])
    np.testing.assert_allclose(fit[2], squared_error(terms, target, weights)[1])
    left_out = [
        squared_error(terms, target, weights * (np.arange(40) != i))[1] @ [1, *terms[:, i]]
        for i in range(40)
    ]
    assert loo_mse == pytest.approx(weights @ (left_out - target) ** 2)
    foreseen = errors_after_swaps(candidates, np.sqrt(weights), *fit, np.inf)
    for c, j in np.ndindex(5, 4):
        kept = [*terms[:j], *terms[j + 1 :], *candidates[c : c + 1]]
        expected = np.inf if (c, j) == (4, 3) else squared_error(kept, target, weights)[0]
        assert foreseen[c, j] == pytest.approx(expected)


def test_a_candidate_that_hangs_on_one_row_is_refused():
    target, root = np.arange(50.0), np.full(50, 50**-0.5)
    *fit, _, _ = least_squares(np.empty((0, 50)), root, target, 1e-9)
    errors = errors_after_swaps(np.array([target, target == 49]), root, *fit, 0.1)
    assert list(np.isfinite(errors[:2, 0])) == [True, False]


def test_constants_are_fitted():
    x = np.linspace(0, 2, 50)
    problem = Regression(x[None], np.full(50, 50**-0.5), 4 * np.sin(2.3 * x) + 1)
    blend = problem.fit(Forest.from_postfix([[2.0, op.FIRST_VARIABLE, op.MUL, op.SIN]]))
    np.testing.assert_allclose(
        [*blend.terms.constants, *blend.coefficients], [2.3, 1, 4], rtol=1e-9
    )


@pytest.mark.parametrize("law", ["gravitation", "kepler", "free_fall", "parallel_resistors"])
def test_an_exact_law_is_recovered_and_extrapolates(law):
    result = law_run(gpcore.MultiAlign(), law, noise=0.0, rows=200, seed=50)
    assert result["outside"] < RECOVERED
    assert "clip" not in result["formula"]


@pytest.fixture(scope="module")
def fitted():
    return gpcore.MultiAlign(generations=3, clip=True, random_state=0).fit(*noisy(0))


def test_a_noisy_fit_is_small_accurate_and_once_clipped_never_explodes(fitted):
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


@pytest.mark.parametrize("warm", [False, True], ids=["cold", "limit lowered at a warm start"])
def test_a_law_obeys_the_size_limit(warm):
    X = noisy(0, rows=100)[0][["a", "b"]]
    y = 2 * X["a"] + 3 + 1e-5 * X["b"] ** 2
    search = gpcore.MultiAlign(generations=3, warm_start=warm, random_state=0)
    assert search.fit(X, y).model_.size > 8
    search.set_params(max_size=8, generations=6).fit(X, y)
    assert search.front_["size"].max() <= 8
    assert rmse(search.predict(X), y) < 1e-4


def test_a_laws_validation_error_is_measured():
    X = noisy(0, rows=100)[0][["a", "b"]]
    y = 1e6 * X["a"] * X["b"] + np.random.default_rng(1).normal(0, 10, 100)
    search = gpcore.MultiAlign(generations=3, random_state=0).fit(X, y)
    assert search.model_.bounds is None
    assert search.front_.query("chosen")["validation_rmse"].item() == pytest.approx(10, rel=0.2)


def test_too_few_rows_for_folds_give_no_validation_error():
    front = gpcore.MultiAlign(generations=0, random_state=0).fit(*noisy(0, rows=4)).front_
    assert front["validation_rmse"].isna().all()


@pytest.mark.parametrize("kind", [gpcore.MultiAlign, gpcore.MultiAlignClassifier])
def test_a_warm_start_with_nothing_left_to_do_changes_nothing(kind):
    X, y = gpcore.datasets.load("slump")
    y = y > y.median() if kind is gpcore.MultiAlignClassifier else y
    search = kind(generations=1, warm_start=True, random_state=0)
    first = str(search.fit(X, y).model_)
    search = pickle.loads(pickle.dumps(search))
    assert [str(search.fit(X, y).model_) for _ in range(3)] == [first] * 3
    assert str(search.fit(X[:80], y[:80]).model_) != first
    assert list(search.set_params(generations=2).fit(X, y).history_["generation"]) == [0, 1, 2]


@pytest.mark.parametrize("change", ["two rows more", "every target edited"])
def test_no_fold_inherits_a_model_that_saw_its_validation_rows(change):
    numbers = np.random.default_rng(0)
    X, y = numbers.normal(size=(32, 50)), numbers.normal(size=32)
    search = gpcore.MultiAlign(generations=8, warm_start=True, random_state=0).fit(X[:30], y[:30])
    new = (X, y) if change == "two rows more" else (X[:30], y[:30] + 1e-6)
    search.set_params(generations=10).fit(*new)
    assert search.history_["validation_share"].iloc[-1] > 0.75


def mutants_by(mutation, parent, operators=op.REPERTOIRE):
    """The distinct mutants, as text, when only this row of the table is used."""
    model = gpcore.parse(parent, columns=["a", "b"])
    columns = np.random.default_rng(0).uniform(1, 3, (2, 20))
    parts = mutations.parts_for(operator_codes(operators), columns)
    weights = [[row[kind] * (row is mutation) for row in mutations.MUTATIONS] for kind in (1, 2, 3)]
    # At a node where it has no weight, the wheel stops at the last row instead.
    only = parts._replace(wheels=np.cumsum(weights, axis=1, dtype=float)) if mutation else parts
    trees = mutations.with_mutants(random_numbers.seeded(0), only, model.tree, 1, 400)
    assert evaluate(trees, columns).shape == (401, 20)
    return [gpcore.Model(trees.take([i]), np.ones(1), model.schema) for i in range(1, 401)]


@pytest.mark.parametrize(
    ("name", "parent", "expected"),
    [
        ("delete_operator", "sin(a) * b", {"b", "sin(a)", "a * b"}),
        ("change_operator", "sin(a) * b", {"cos(a) * b", "sin(a) / b"}),
        ("replace_by_variable", "sin(a)", {"b", "sin(b)", "sin(a * b)"}),
        ("crossover", "sin(a) * b", {"sin(b) * b", "sin(a) * sin(a)"}),
        ("apply_function", "a", {"sqrt(a)", "log(a - 1)"}),
        ("combine_with_constant", "a", {"a + 1", "a - 1"}),
        ("combine_with_variable", "sin(a)", {"sin(a) / b", "b / sin(a)", "sin(a * b)"}),
    ],
)
def test_a_mutation_makes_what_its_name_says(name, parent, expected):
    (mutation,) = (row for row in mutations.MUTATIONS if row.write.__name__ == name)
    assert expected <= set(map(str, mutants_by(mutation, parent)))


@pytest.mark.parametrize("operators", [op.REPERTOIRE, ["add"], ["sin"], ["pow"], ["exp", "pow"]])
def test_mutants_are_whole_trees_of_the_allowed_operators(operators):
    parent = "sin(sin(a))" if "sin" in operators else "a + 2" if "add" in operators else "a ^ 2"
    for mutant in mutants_by(None, parent, operators):
        nodes = mutant.tree.nodes()
        assert reduce_tree(nodes, lambda _: 1, lambda _, sizes: 1 + sum(sizes)) == len(nodes) <= 24
        assert {n for n in mutant.tree.codes if n in op.OPERATORS} <= set(operator_codes(operators))


@pytest.mark.parametrize("rule", ["correlation", "entropy"])
def test_pruning_drops_the_worse_of_two_twins(rule):
    residuals = np.random.default_rng(0).normal(size=(5, 200))
    residuals[3] = 2 * residuals[1] + 0.01 * residuals[3]
    kept = prune(rule, residuals, np.array([9, 2, 9, 1, 9.0]), 4, random_numbers.seeded(0))
    assert list(kept) == [0, 2, 3, 4]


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


def test_feature_usage_is_each_columns_share_of_the_printed_variables(ensemble):
    words = re.findall(r"\b[abcd]\b", str(ensemble.model_))
    expected = {column: words.count(column) / len(words) for column in "abcd"}
    assert ensemble.feature_usage_.to_dict() == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_a_tiny_noisy_table_is_not_interpolated(seed):
    numbers = np.random.default_rng(seed)
    X = numbers.uniform(1, 9, size=(18, 4))
    y = 3 * X[:, 0] + 5 + numbers.normal(size=18)
    search = gpcore.MultiAlign(random_state=0).fit(X, y)
    assert rmse(search.predict(X), y) > 0.2  # the noise is 1
    fresh = numbers.uniform(2, 8, size=(200, 4))
    assert rmse(search.predict(fresh), 3 * fresh[:, 0] + 5) < 1.5  # the mean would give over 5


def test_a_small_model_on_the_front_is_not_given_a_larger_ones_validation_error():
    X, y = gpcore.datasets.load("energy")
    front = gpcore.MultiAlign(generations=0, random_state=0).fit(X, y).front_.set_index("size")
    # Each fold's mean misses the whole table's a little.
    assert y.std(ddof=0) < front.loc[1, "validation_rmse"] < 1.005 * y.std(ddof=0)


def test_a_warm_start_adds_members_and_refuses_to_withdraw_their_kind():
    search = gpcore.PrunedEnsemble(n_members=10, pruning="none", warm_start=True, random_state=0)
    first = list(search.fit(*noisy(0, rows=60))._pause.checkpoint.state)
    grown = search.set_params(n_members=12).fit(*noisy(0, rows=60))._pause.checkpoint.state
    assert len(grown) == 12
    assert all(old is new for old, new in zip(first, grown, strict=False))
    with pytest.raises(gpcore.InputError, match="kinds"):
        search.set_params(kinds=["stgp"]).fit(*noisy(0, rows=60))
