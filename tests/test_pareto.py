import pickle
from itertools import cycle, product
from threading import get_ident

import moocore
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.utils.estimator_checks import check_estimator

import gpcore
from gpcore import InputError, ParetoGP, choose
from gpcore.energy import Costs, meters, model_energy
from gpcore.engine.forest import reduce_tree
from gpcore.engine.operators import FIRST_VARIABLE
from gpcore.engine.rng import seeded
from gpcore.model.schema import Schema
from gpcore.pareto import pareto_gp
from gpcore.pareto.genome import genome
from gpcore.pareto.objectives import INFEASIBLE, is_rounding_error, loss, objectives, target
from gpcore.pareto.optimisers import OPTIMISERS
from gpcore.pareto.pareto_gp import FormulaProblem, Formulas, ParetoSettings
from gpcore.search.front import front_table, losses
from gpcore.search.training_set import TrainingSet
from gpcore.studies.similarity.enumeration import all_trees, exact_front

X, y = gpcore.datasets.load("mc30")
SCORES = {
    "pearson": lambda outputs: stats.pearsonr(outputs, y).statistic,
    "spearman": lambda outputs: stats.spearmanr(outputs, y).statistic,
    "rmse": lambda outputs: np.std(y - np.polyval(np.polyfit(outputs, y, 1), outputs)),
}


def rows_of(table, goal):
    schema = Schema.learn(table)
    return TrainingSet.gather(
        schema.encode(table), np.array(goal, float), np.ones(len(goal)), schema
    )


def listed(estimator):
    return estimator.front_.drop(columns="model").to_dict("records")


@pytest.mark.parametrize(("name", "metric"), list(zip(OPTIMISERS, cycle(SCORES))))
def test_a_front_is_non_dominated_and_recomputes_from_its_text(name, metric):
    fitted = ParetoGP(optimiser=name, metric=metric, evaluations=1000, random_state=1).fit(X, y)
    assert moocore.is_nondominated(losses(fitted.front_)).all()
    for row in fitted.front_.itertuples():
        formula = gpcore.parse(row.formula)
        assert formula.size == row.size <= 22
        assert (
            reduce_tree(formula.tree.nodes(), lambda _: 0, lambda _, depths: 1 + max(depths)) <= 4
        )
        assert model_energy(formula) == (row.energy, row.energy_source)
        assert SCORES[metric](formula.predict(X)) == pytest.approx(row.score, abs=1e-9)
        assert SCORES[metric](row.model.predict(X)) == pytest.approx(row.score, abs=1e-9)
    error = np.sqrt(np.mean((fitted.predict(X) - y) ** 2))
    assert fitted.history_["train_rmse"].iloc[-1] == pytest.approx(error)
    assert metric != "rmse" or error == pytest.approx(fitted.front_["score"].min())


@pytest.mark.parametrize("name", OPTIMISERS)
def test_no_formula_is_tried_twice_and_the_front_is_that_of_all(name, monkeypatch):
    tried, values, real = [], [], Formulas.objectives

    def watched(self, genes):
        tried.extend(tuple(self.genome.tree(row).nodes()) for row in genes)
        values.append(real(self, genes))
        return values[-1].copy()

    monkeypatch.setattr(pareto_gp, "MANY_ROWS", 0)  # so that every evaluation passes through Python
    monkeypatch.setattr(Formulas, "objectives", watched)
    settings = {"optimiser": name, "evaluations": 400, "random_state": 0}
    front = ParetoGP(**settings).fit(X, y).front_
    assert len(tried) == 400 and len(set(tried)) >= 396  # the mutations may give up
    best = moocore.filter_dominated(np.vstack(values))
    assert sorted(np.rint(22 * best[:, 1])) == front["size"].tolist()
    tried.clear()
    ParetoGP(**settings, duplicates="keep").fit(X, y)
    assert len(tried) == 400 and len(set(tried)) < 300


def test_a_formula_that_repeats_anothers_objectives_ranks_last():
    formulas = Formulas(rows_of(X, y), ParetoSettings())
    genes = np.full((2, 34), 0.01)  # both roots add
    genes[:, 1:3] = [[0.53, 0.6], [0.6, 0.53]]
    assert [str(formulas.rows.model(formulas.genome.tree(g))) for g in genes] == [
        "jcn + lch",
        "lch + jcn",
    ]
    first, second = FormulaProblem(formulas, ParetoSettings(), seeded(0)).evaluate(genes)
    assert first.max() < 2 and second.min() == INFEASIBLE


def test_copies_of_one_variable_fill_only_the_textbooks_population():
    def mean_size(duplicates, seed):
        search = ParetoGP(
            optimiser="moead", evaluations=2500, duplicates=duplicates, random_state=seed
        )
        return search.fit(X, y).history_["mean_size"].iloc[-1]

    kept, mutated = ([mean_size(way, seed) for seed in range(5)] for way in ("keep", "mutate"))
    assert np.median(kept) < 1.5 < min(mutated)


@pytest.mark.parametrize(
    ("name", "duplicates"),
    [*product(OPTIMISERS, ["mutate"]), *product(["nsga2", "cmaes", "paes"], ["keep"])],
)
def test_warm_starts_and_threads_change_nothing(name, duplicates, monkeypatch):
    settings = {"optimiser": name, "evaluations": 500, "duplicates": duplicates, "random_state": 0}
    whole = ParetoGP(**settings).fit(X, y)
    half = ParetoGP(**settings | {"evaluations": 250, "warm_start": True}).fit(X, y)
    resumed = pickle.loads(pickle.dumps(half)).set_params(evaluations=500).fit(X, y)
    monkeypatch.setattr(pareto_gp, "MANY_ROWS", 0)  # which also runs each step as Python
    threads = set()
    monkeypatch.setattr(
        pareto_gp, "objectives", lambda *given: threads.add(get_ident()) or objectives(*given)
    )
    threaded = ParetoGP(**settings, n_jobs=2).fit(X, y)
    assert threads - {get_ident()}
    assert listed(whole) == listed(resumed) == listed(threaded)
    assert whole.history_.equals(resumed.history_)


def test_a_warm_start_scores_new_rows_afresh_and_keeps_its_genome():
    fitted = ParetoGP(evaluations=500, warm_start=True, random_state=0).fit(X[:15], y[:15])
    for row in fitted.set_params(evaluations=600).fit(X, y).front_.itertuples():
        assert SCORES["pearson"](row.model.predict(X)) == pytest.approx(row.score)
    with pytest.raises(InputError, match="max_depth"):
        fitted.set_params(max_depth=3).fit(X, y)


def test_every_symbol_is_equally_likely_at_the_papers_settings():
    layout = genome(ParetoSettings.operators, 4, 3, 4)
    roots = [layout.tree(np.full(34, (i + 0.5) / 14)).codes[-1] for i in range(14)]
    assert layout.n_genes == 34 and len(set(roots)) == 14
    assert layout.tree(np.ones(34)).nodes() == [2.0]
    assert len(layout.tree(np.zeros(34)).codes) == 31


def test_an_oversized_tree_loses_by_its_excess():
    formulas = Formulas(rows_of(X, y), ParetoSettings(max_size=5))
    genes = np.random.default_rng(0).random((300, 34))
    sizes = np.array([len(formulas.genome.tree(row).codes) for row in genes])
    values = objectives(formulas.evaluation, genes)
    assert np.array_equal(values[sizes > 5].T, [INFEASIBLE + sizes[sizes > 5] - 5] * 3)
    assert values[sizes <= 5].max() <= INFEASIBLE


def test_ranks_that_rest_on_rounding_do_not_count():
    rows = rows_of(X, y)
    goal, (_, lch, lin, _) = target(rows, "spearman"), rows.columns
    assert len(set((lch + lin) - lin)) > len(set(lch))
    assert np.isnan(loss(goal, (lch + lin) - lin)) and loss(goal, lch) > 0


@pytest.mark.parametrize("operators", [["add", "sub"], ["add", "sub", "div"]])
def test_no_formula_on_a_front_fits_by_rounding_error(operators):
    for seed in (4, 5):
        random = np.random.default_rng(seed)
        table, noise = random.random((12, 2)), random.random(12)
        search = ParetoGP(operators=operators, evaluations=2000, random_state=0).fit(table, noise)
        for formula in search.front_["formula"]:
            single = eval(formula, dict(zip(["x0", "x1"], np.float32(table).T, strict=True)))
            double = gpcore.parse(formula, ["x0", "x1"]).predict(table)
            assert np.abs(single - double).max() < 0.01 * np.ptp(double)


@pytest.mark.parametrize(
    ("text", "is_noise"),
    [
        ("lch + 1.136 - lch - 1.136", True),
        ("jcn / (lin * res / res - lin)", True),
        ("jcn / (2 / lch - 2)", False),
        ("lin / (res - res)", False),
        ("lin * 1e-30 * (res - lch)", False),
    ],
)
def test_rounding_error_is_told_from_exact_zeros_and_small_units(text, is_noise):
    tree = gpcore.parse(text, X.columns).tree
    given = Formulas(rows_of(X, y), ParetoSettings()).evaluation
    assert is_rounding_error(given, tree.codes, tree.constants) == is_noise


def test_the_exact_front_is_that_of_plain_enumeration():
    atoms = {1: list(X.columns)}
    for size in range(2, 5):
        atoms[size] = [f"exp({a})" for a in atoms[size - 1]] + [
            form.format(a, b)
            for left in range(1, size - 1)
            for a, b in product(atoms[left], atoms[size - 1 - left])
            for form in ("({}+{})", "({}-{})", "({}*{})", "({}/{})", "max({},{})", "min({},{})")
        ]
    models = [gpcore.parse(text, X.columns) for texts in atoms.values() for text in texts]
    trees = all_trees(genome(ParetoSettings.operators, 4, 0, 4).operators, 4, 4, 4)
    assert sum(map(len, trees)) == len(models)
    models = [model for model in models if np.ptp(model.predict(X)) > 0]
    scores = [round(SCORES["pearson"](model.predict(X)), 10) for model in models]
    for costs in None, Costs({"lin": 1e-3, "jcn": 2e-3}):
        energies = [model_energy(model, costs) for model in models]
        expected = front_table(models, scores, [m.size for m in models], "pearson", energies)
        found = exact_front(rows_of(X, y), ParetoSettings(max_size=4, costs=costs))
        assert np.allclose(losses(found), losses(expected), rtol=1e-8, atol=0)


def test_choosing_from_a_front():
    models = [gpcore.parse(text) for text in ("a", "a / b", "a + b + c", "a * b * c * d", "a - b")]
    front = front_table(models, [1.0, 0.2, 0.19, 0.18, 1.5], [m.size for m in models], "rmse")
    assert front["model"].tolist() == models[:4]
    assert choose(front) is models[3]
    assert choose(front, max_size=6) is models[2]
    assert choose(front, max_energy=front["energy"][0]) is models[0]
    assert choose(front, knee=True) is models[1]
    with pytest.raises(InputError, match="least on this front are 1 nodes"):
        choose(front, max_size=0)


@pytest.mark.parametrize("scale", [1e-200, 1.0, 1e200])
def test_a_law_is_recovered_at_any_scale_and_sign(scale, smooth):
    table = pd.DataFrame(smooth[0], columns=["mass", "speed", "height"])
    law = scale * (4 - 3 * table["mass"] * (table["speed"] + table["height"]))
    fitted = ParetoGP(metric="rmse", operators=["mul", "add", "pow"], random_state=0).fit(
        table, law
    )
    errors = fitted.history_["train_rmse"] / scale
    assert errors.iloc[0] > 0.1  # so the law was bred, and not among the first random formulas
    assert fitted.front_["size"].max() == 5
    assert fitted.predict(table) / law.to_numpy() == pytest.approx(1)


@pytest.mark.parametrize("metric", SCORES)
def test_with_nothing_to_learn_the_model_is_the_mean(metric):
    for table, goal in [(X, y * 0 + 7), (X * 0, y), (X[:1], y[:1])]:
        fitted = ParetoGP(metric=metric, evaluations=100, random_state=0).fit(table, goal)
        assert fitted.predict(table) == pytest.approx(goal.mean())


@pytest.mark.parametrize("metric", SCORES)
def test_a_weight_counts_as_repeated_rows(metric):
    counts = np.arange(30) % 3
    fitted = ParetoGP(metric=metric, evaluations=500, random_state=0).fit(X, y, counts)
    outputs, goal = fitted.predict(X).repeat(counts), y.to_numpy().repeat(counts)
    expected = {
        "pearson": stats.pearsonr(outputs, goal).statistic,
        "spearman": stats.spearmanr(outputs, goal).statistic,
        "rmse": np.std(outputs - goal),
    }
    assert fitted.history_["score"].iloc[-1] == pytest.approx(expected[metric])


def test_candidates_can_be_measured_one_by_one(monkeypatch):
    def metered(tree, columns, meter, rounds):  # unlike the table, it makes `lin` the dearest node
        joules = 1e-9 * (len(tree.codes) + 50 * np.sum(tree.codes == FIRST_VARIABLE + 2))
        return meters.Reading(joules, 0.0, meter.source)

    search = ParetoGP(energy="measured", evaluations=100, random_state=0)
    for row in search.fit(X, y).front_.itertuples():
        # A real reading is noisy, but no processor is a thousand times off the table.
        assert 1e-3 < row.energy / model_energy(gpcore.parse(row.formula))[0] < 1e3
        assert row.energy != model_energy(gpcore.parse(row.formula))[0]

    monkeypatch.setattr(pareto_gp, "measure_formula", metered)
    front = search.set_params(evaluations=500).fit(X, y).front_
    expected = 1e-9 * (front["size"] + 50 * front["formula"].str.count("lin"))
    assert front["energy"].tolist() == pytest.approx(expected.tolist(), rel=1e-9, abs=0)
    assert front["formula"][:2].tolist() == ["res", "lin"]  # by the table, lin dominates res


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks():
    check_estimator(ParetoGP(evaluations=500))
