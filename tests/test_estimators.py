"""What every estimator promises, whatever its search."""

import pickle
import random
import signal
import threading
import time
import tracemalloc
from itertools import count
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import gpcore
from gpcore.engine.forest import tree_depth
from gpcore.engine.operators import CODES
from gpcore.engine.reductions import rmse
from gpcore.search import interrupts, training_set
from gpcore.search.generation import Generation

pytestmark = pytest.mark.filterwarnings(
    "ignore::gpcore.errors.SearchWarning", "error::RuntimeWarning"
)
SMALL = {"population_size": 20, "generations": 6, "random_state": 0}
PAPER = {
    "stgp": gpcore.StandardGP(**SMALL),
    "stgp_scaled": gpcore.StandardGP(linear_scaling=True, **SMALL),
    "gsgp": gpcore.GSGP(**SMALL),
    "esagp1": gpcore.ESAGP(dimension=1, **SMALL),
    "esagp2": gpcore.ESAGP(dimension=2, **SMALL),
    "pogp": gpcore.POGP(**SMALL),
    "align": gpcore.Align(**SMALL),
    "nested_align": gpcore.NestedAlign(**SMALL),
    "nested_align_3": gpcore.NestedAlign(switch_at=3, **SMALL),
}
EVERY = PAPER | {
    "multi_align": gpcore.MultiAlign(generations=0, max_size=30, cv=2, random_state=0),
    "ensemble": gpcore.PrunedEnsemble(n_members=3, random_state=0),
}


@pytest.fixture(params=EVERY)
def estimator(request):
    return clone(EVERY[request.param])


@pytest.fixture(params=PAPER)
def paper_estimator(request):
    return clone(PAPER[request.param])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [n for n in EVERY if n not in ("esagp1", "nested_align")])
def test_scikit_learn_checks_pass(name):  # esagp2 and nested_align_3 run all of those two's code
    results = check_estimator(clone(EVERY[name]), on_fail=None)
    assert len(results) > 40
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


def test_reported_error_and_size_are_the_models(estimator, smooth):
    X, y = smooth
    model = estimator.fit(X, y).model_
    assert estimator.history_["train_rmse"].iloc[-1] == pytest.approx(rmse(model.predict(X), y))
    assert gpcore.parse(str(model)).size == model.size
    assert (estimator.history_["mean_size"] >= 1).all()


def test_a_seed_repeats_whatever_the_threads_or_row_order(estimator, monkeypatch):
    numbers, pools = np.random.default_rng(0), []

    class Watched(training_set.ThreadPoolExecutor):
        def map(self, *arguments):
            pools.append(self._max_workers)
            return super().map(*arguments)

    monkeypatch.setattr(training_set, "ThreadPoolExecutor", Watched)
    monkeypatch.setattr("gpcore.search.linear_scaling._HELD_OUTPUTS", 20_000)
    X, order = numbers.uniform(1, 3, (4500, 2)), numbers.permutation(4500)
    y = X[:, 0] / X[:, 1] + numbers.normal(size=4500)
    first = clone(estimator).fit(X, y)
    assert pools == []
    again = estimator.set_params(n_jobs=2).fit(X[order], y[order])
    assert set(pools) == {2}
    assert str(first.model_) == str(again.model_)
    pd.testing.assert_frame_equal(first.history_, again.history_, check_exact=True)


def test_a_fit_leaves_global_generators_alone(estimator, smooth):
    before = random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]
    estimator.set_params(random_state=None).fit(*smooth)
    assert before == (
        random.getstate(),
        np.random.get_state()[1].tolist(),
        np.random.get_state()[2],
    )


def test_the_targets_container_makes_no_difference(estimator, smooth):
    X, y = smooth
    forms = [y, list(y), pd.Series(y, index=range(100, 160)), pd.DataFrame({"y": y})]
    assert len({str(estimator.fit(X, form).model_) for form in forms}) == 1


@pytest.mark.parametrize("rows", [1, 2, 30])
def test_constant_targets_columns_and_few_rows_still_fit(estimator, rows, smooth):
    X, y = smooth[0][:rows], smooth[1][:rows]
    for features, target in [(X, y), (X, np.full(rows, 3.0)), (X, np.zeros(rows)), (0 * X, y)]:
        assert np.isfinite(estimator.fit(features, target).predict(features)).all()


@pytest.fixture
def demanding(smooth):
    """A target that no random tree comes near, so that only a search learns it."""
    a, b, c = smooth[0].T
    return smooth[0], (a - b) * (b - c) + a / c - b / (a + c)


LONGER = {"population_size": 60, "generations": 40}


def share_of_error_left(search):
    errors = search.history_["train_rmse"]
    assert errors.notna().all()
    return errors.iloc[-1] / errors.iloc[0]


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize("name", ["stgp", "stgp_scaled", "align", "multi_align", "ensemble"])
def test_very_large_and_small_targets_are_learnt(name, scale, demanding):
    X, y = demanding
    # With no generation after the first, how much MultiAlign learns is down to luck.
    effort = LONGER if name in PAPER else {"generations": 2} if name == "multi_align" else {}
    search = clone(EVERY[name]).set_params(**effort).fit(X, y * scale)
    assert name not in PAPER or share_of_error_left(search) < 0.8
    assert rmse(search.predict(X) / scale, y) < 0.6 * y.std()


@pytest.mark.parametrize("name", EVERY)
def test_overflow_never_stalls_a_search(name, demanding):
    X, y = demanding
    X, search = np.c_[X, X[:, 0] * 1e250], clone(EVERY[name])
    if name == "pogp":  # it does not try to lower the error
        assert search.set_params(generations=30).fit(X, y).history_["mean_size"].nunique() > 20
    elif name in PAPER:
        fits = (search.set_params(**LONGER, random_state=seed).fit(X, y) for seed in range(3))
        assert np.median(list(map(share_of_error_left, fits))) < 0.95
    else:
        fits = (search.set_params(random_state=seed).fit(X, y) for seed in range(3))
        assert np.median([rmse(fit.predict(X), y) for fit in fits]) < 0.3 * y.std()


OTHER_VALUES = {
    "random_state": 9,
    "population_size": 21,
    "tournament_size": 2,
    "elitism": False,
    "operators": ["add", "mul"],
    "constants": [2.0],
    "initial_depth": 2,
    "mutation_depth": 2,
    "max_depth": 3,
    "crossover_rate": 0.5,
    "mutation_rate": 0.0,
    "inner_point_chance": 0.9,
    "step": 0.1,
    "step_rule": "uniform",
    "blend_rate": 0.5,
    "k_estimate": "least_squares",
    "fold_angle": True,
    "delta_k": 0.0,
    "archive_size": 2,
    "expression_mutation_rate": 0.5,
    "barred_k": [1.0],
    "redraws": 2,
    "reading": "early_code",
    "layer_size": 2,
    "diversity": "within",
}
WITHOUT_EFFECT = {
    "gsgp": {"max_depth"},  # it only adds terms
    "pogp": {"delta_k"},  # until some k is barred
}


@pytest.mark.parametrize("name", ["stgp", "gsgp", "esagp1", "pogp", "align", "nested_align_3"])
def test_every_setting_changes_the_search(name, demanding):
    search = clone(PAPER[name]).set_params(generations=20, initial_depth=3)
    if hasattr(search, "delta_k"):
        search.set_params(delta_k=0.4)  # so that many pairs are rejected
    if name in ("align", "nested_align_3"):
        search.set_params(crossover="subtree", crossover_rate=0.2)  # by default pairs only mutate

    def history(seed, **change):
        return clone(search).set_params(**{"random_state": seed} | change).fit(*demanding).history_

    ignored = OTHER_VALUES.keys() & search.get_params().keys()
    for seed in range(9):  # a setting may not come into play in one short run
        usual = history(seed)
        ignored = {s for s in ignored if history(seed, **{s: OTHER_VALUES[s]}).equals(usual)}
    assert ignored == WITHOUT_EFFECT.get(name, set())


def test_columns_are_matched_by_name(estimator, smooth):
    X = pd.DataFrame(smooth[0], columns=["width", "depth (m)", "lambda"])
    predicted = estimator.fit(X, smooth[1]).predict(X)
    np.testing.assert_array_equal(estimator.predict(X.iloc[:, ::-1].assign(extra=1)), predicted)


@pytest.mark.parametrize("pause", [2, 4])
def test_a_warm_start_equals_one_longer_fit_even_after_pickling(paper_estimator, pause, smooth):
    whole = clone(paper_estimator).fit(*smooth)
    paused = pickle.loads(pickle.dumps(paper_estimator.set_params(generations=pause).fit(*smooth)))
    resumed = paused.set_params(generations=6, warm_start=True)
    assert [step.number for step in resumed.evolve(*smooth)] == list(range(pause, 7))
    assert str(resumed.model_) == str(whole.model_)
    pd.testing.assert_frame_equal(resumed.history_, whole.history_)


def population_size_of(state):
    if hasattr(state, "starts"):  # GSGP's sums
        return len(state.starts) - 1
    return (
        len(state.traits)
        if hasattr(state, "traits")
        else getattr(state, "population", state).n_trees
    )


def test_a_warm_start_takes_new_rows_and_a_new_population_size(paper_estimator, smooth):
    X, y = smooth
    paper_estimator.fit(X[:30], y[:30]).set_params(
        generations=9, population_size=25, warm_start=True
    )
    sizes = [population_size_of(step.state) for step in paper_estimator.evolve(X, y)]
    assert sizes == [20, 25, 25, 25]
    assert list(paper_estimator.history_["generation"]) == list(range(10))
    assert paper_estimator.history_["train_rmse"].iloc[-1] == pytest.approx(
        rmse(paper_estimator.predict(X), y)
    )


def test_a_warm_start_refuses_to_withdraw_an_operator_that_is_in_use(estimator, smooth):
    X = smooth[0]
    y = np.sin(X[:, 0]) + np.sin(X[:, 1] + X[:, 2])
    before = str(estimator.set_params(operators=["+", "sin"], warm_start=True).fit(X, y).model_)
    with pytest.raises(gpcore.InputError, match="withdraw 'sin'"):
        estimator.set_params(operators=["add"]).fit(X, y)
    assert str(estimator.model_) == before
    estimator.set_params(operators=["sin", "mul", "add"]).fit(X, y)  # adding one is no trouble


def test_a_warm_start_refuses_a_depth_limit_only_if_its_trees_break_it(smooth):
    search = gpcore.StandardGP(initial_depth=2, warm_start=True, **SMALL)
    *_, last = search.evolve(*smooth)
    deepest = max(map(tree_depth, last.state.trees()))
    with pytest.raises(gpcore.InputError, match="max_depth"):
        search.set_params(max_depth=deepest - 1).fit(*smooth)
    *_, last = search.set_params(max_depth=deepest, generations=20).evolve(*smooth)
    assert max(map(tree_depth, last.state.trees())) <= deepest


def test_a_warm_start_refuses_to_undo_the_switch_to_gsgp(smooth):
    search = clone(PAPER["nested_align_3"]).set_params(warm_start=True).fit(*smooth)
    with pytest.raises(gpcore.InputError, match="switch_at"):
        search.set_params(switch_at=None).fit(*smooth)


@pytest.mark.parametrize("constants", [[7.0], [1.0, 7.0, 8.0, 9.0]])
def test_a_warm_start_draws_from_its_new_constants(paper_estimator, constants, smooth):
    paper_estimator.set_params(constants=[1.0], warm_start=True).fit(*smooth)
    more = (
        {"mutation_rate": 0.5, "crossover_rate": 0.5}
        if hasattr(paper_estimator, "mutation_rate")
        else {}
    )
    seen = set()
    for step in paper_estimator.set_params(constants=constants, generations=30, **more).evolve(
        *smooth
    ):
        state = step.state
        trees = next(
            (getattr(state, n) for n in ("terms", "population") if hasattr(state, n)), None
        )
        trees = trees or (state.trees if hasattr(state, "traits") else state)
        seen |= {node for tree in trees.trees() for node in tree if isinstance(node, float)}
        assert step.train_rmse == pytest.approx(rmse(step.model.predict(smooth[0]), smooth[1]))
    assert seen == {1.0, *constants}
    assert len(trees.constants) < 200


def test_linear_scaling_fits_the_slope_and_intercept_by_least_squares(smooth):
    X, y = smooth
    model = clone(PAPER["stgp_scaled"]).fit(X, 100 * y - 4000).model_
    ((slope, tree),) = model.terms
    np.testing.assert_allclose(
        [slope, model.intercept], np.polyfit(tree.predict(X), 100 * y - 4000, 1)
    )


@pytest.mark.parametrize("name", [name for name in PAPER if name != "pogp"])
def test_elitism_never_lets_the_training_error_rise(name, smooth):
    errors = clone(PAPER[name]).set_params(generations=30).fit(*smooth).history_["train_rmse"]
    assert (errors.diff().dropna() <= 1e-12).all()
    assert errors.iloc[-1] < errors.iloc[0]


def test_only_the_chosen_operators_appear(smooth):
    X = smooth[0]
    y = np.sin(X[:, 0] + 2 * X[:, 1])  # it is far from a linear model, which uses no operator
    for name in ("stgp", "multi_align"):
        model = clone(EVERY[name]).set_params(operators=["+", "aq", "sin"]).fit(X, y).model_
        used = {op for op, code in CODES.items() if code in model.forest.codes}
        assert used - {"clip"} <= {"add", "aq", "sin"}
        assert used


def test_weights_decide_which_rows_are_fitted(smooth):
    X, _ = smooth
    weights = np.where(np.arange(60) < 30, 1.0, 1e-9)
    y = np.where(weights == 1, X[:, 0], X[:, 1])
    for search in (gpcore.StandardGP(generations=20, random_state=0), clone(EVERY["multi_align"])):
        fitted = search.fit(X, y, sample_weight=weights)
        assert rmse(fitted.predict(X[:30]), y[:30]) < 0.05


def test_a_time_limit_ends_an_endless_search(smooth, monkeypatch):
    clock = SimpleNamespace(monotonic=count().__next__)  # a second passes at each look
    monkeypatch.setattr("gpcore.search.evolver.time", clock)
    search = gpcore.StandardGP(generations=10**9, time_limit=5.5).fit(*smooth)
    assert (search.stopped_, len(search.history_)) == ("time_limit", 6)
    assert search.predict(smooth[0]).shape == (60,)


class Interrupted(gpcore.StandardGP):
    def search(self, rows, rng, resume):
        for generation in super().search(rows, rng, resume):
            if generation.number == 4:
                raise KeyboardInterrupt
            yield generation


def test_an_interrupt_keeps_the_best_model_so_far(smooth):
    with pytest.warns(gpcore.SearchWarning, match="Interrupted"):
        search = Interrupted(**SMALL).fit(*smooth)
    assert search.stopped_ == "interrupt"
    assert str(search.model_) == str(
        gpcore.StandardGP(**SMALL | {"generations": 3}).fit(*smooth).model_
    )


def test_the_progress_bar_counts_generations(smooth, capsys):
    gpcore.StandardGP(verbose=True, **SMALL).fit(*smooth)
    assert "6/6" in "".join(capsys.readouterr())


@pytest.mark.parametrize("name", ["stgp", "gsgp", "esagp1", "nested_align"])
def test_a_search_holds_no_more_memory_as_it_goes(name):
    X = np.random.default_rng(0).uniform(1, 3, (1000, 2))
    search, held = clone(PAPER[name]).set_params(generations=200, max_depth=6), {}
    search.set_params(**{"archive_size": 10} if name == "esagp1" else {})
    search.fit(X[:20], X[:20, 0])
    tracemalloc.start()
    for generation in search.evolve(X, np.sin(X).sum(axis=1)):
        assert isinstance(generation, Generation)
        held[generation.number] = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert (held[200] - held[50]) / 150 < 2000  # bytes; one tree's outputs would be 8,000


def test_pipelines_and_grid_searches_work(smooth):
    pipeline = make_pipeline(StandardScaler(), gpcore.Align(**SMALL))
    grid = GridSearchCV(
        pipeline, {"align__generations": np.array([0, 20])}, cv=2, error_score="raise"
    )
    assert grid.fit(*smooth).best_params_ == {"align__generations": 20}


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("population_size", 1),
        ("generations", 2.5),
        ("generations", True),
        ("crossover_rate", 0.95),
        ("operators", ["add", "sine"]),
        ("operators", "add"),
        ("constants", [np.nan]),
        ("initial_depth", 40),
        ("time_limit", -1),
        ("random_state", "seven"),
        ("n_jobs", 0),
    ],
)
def test_a_bad_setting_is_named(setting, value, smooth):
    with pytest.raises(gpcore.InputError, match=setting):
        gpcore.StandardGP(**{setting: value}).fit(*smooth)


def test_a_subclass_can_restart_the_search(estimator, smooth):
    n_generations, search = len(estimator.fit(*smooth).history_), estimator.search
    estimator.search = lambda *given: (each for _ in range(2) for each in search(*given))
    assert len(estimator.fit(*smooth).history_) == 2 * n_generations


@pytest.mark.parametrize("delay", [0.001, 0.007, 0.02])
def test_a_real_signal_ends_a_fit_wherever_it_lands(estimator, delay, smooth):
    search, alarm = estimator.search, threading.Timer(delay, signal.raise_signal, [signal.SIGINT])

    def endless(*arguments):
        yield next(search(*arguments))
        alarm.start()
        for _ in range(2000):
            yield from search(*arguments)

    estimator.search = endless
    assert estimator.fit(*smooth).stopped_ == "interrupt"
    assert np.isfinite(estimator.predict(smooth[0])).all()


def test_a_signal_that_waited_for_a_kernel_interrupts_only_once(monkeypatch):
    late, in_kernel = [], iter([True])
    monkeypatch.setattr(interrupts, "is_returning_from_kernel", lambda _: next(in_kernel, False))
    monkeypatch.setattr(interrupts._thread, "start_new_thread", lambda call, _: late.append(call))
    n_interrupts = 0
    with interrupts.interruptible() as check:
        signal.raise_signal(signal.SIGINT)
        for step in (check, *late):  # the thread that sends it again comes too late
            try:
                step()
                time.sleep(0.01)
            except KeyboardInterrupt:
                n_interrupts += 1
    assert (len(late), n_interrupts) == (1, 1)


REFUSING = [
    gpcore.StandardGP(population_size=10, generations=1),
    gpcore.Align(population_size=10, generations=1),
    gpcore.ParetoGP(population_size=8, evaluations=16),
    gpcore.MultiAlign(generations=0),
    gpcore.MultiAlignClassifier(generations=0),
    gpcore.PrunedEnsemble(n_members=2),
    gpcore.Formula("a * x0 + b"),
]


@pytest.mark.parametrize("estimator", REFUSING, ids=lambda each: type(each).__name__)
def test_a_refused_fit_changes_nothing(estimator):
    X = np.random.default_rng(0).normal(size=(30, 7))
    y = (X[:, 0] > 0).astype(int)
    fitted = clone(estimator).set_params(random_state=0).fit(X, y)
    before, predictions = dict(vars(fitted)), fitted.predict(X)
    with pytest.raises(ValueError, match="30"):
        fitted.fit(X[:, :3], y[:-1])
    if hasattr(fitted, "cv"):
        with pytest.raises(ValueError, match="groups"):
            next(fitted.evolve(X, y, groups=[1, 2]))
    assert vars(fitted).keys() == before.keys()
    assert all(vars(fitted)[name] is value for name, value in before.items())
    assert fitted.predict(X).tolist() == predictions.tolist()
