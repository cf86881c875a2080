import io
import sys

import nbformat
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gpcore
from gpcore.energy import Costs, model_energy
from gpcore.engine.forest import reduce_tree
from gpcore.files import bundled
from gpcore.studies.similarity.runs import (
    correlation,
    cross_validate,
    folded_run,
    split_run,
    train_and_test,
)
from gpcore.studies.similarity.study import FIVE, Similarity, SimilarityParameters
from gpcore.studies.similarity.tree_gp import TreeControl
from gpcore.study.notebooks import run_tagged_cells
from gpcore.study.parameters import read_parameter_file
from gpcore.study.task import Data, perform

SMALL = {"runs": 2, "evaluations": 200, "side_runs": 0, "exact_size": 3, "optimisers": ["nsga2"]}
MC30 = Data("mc30", *gpcore.datasets.load("mc30"))
RELEASED = [
    ("cmaes", "in_sample", 0.841406866037, "min(lin, lch)"),
    ("gde3", "transfer", 0.786294964741, "max(lch, lin)"),
    ("nsga2", "cross_validation", 0.762878614137, None),
]


def test_the_parameter_file_holds_the_defaults():
    given = read_parameter_file(bundled("params", "similarity.yaml"))
    assert given == SimilarityParameters().as_dict()


def test_a_notebook_finds_the_runs_that_a_terminal_stored(monkeypatch):
    keys = []
    for stream in (sys.__stderr__, io.StringIO()):
        monkeypatch.setattr(sys, "stderr", stream)
        keys.append([task.key for task in Similarity(SMALL).tasks()])
    assert keys[0] == keys[1]


def test_transfer_trains_on_no_test_pair():
    tasks = [task for task in Similarity().tasks() if task.labels.get("protocol") == "transfer"]
    for train, test in {(task.arguments["train"], task.arguments["test"]) for task in tasks}:
        unseen = [*map(set, test.X.index), {"cord", "smile"}]
        assert (len(train.y), len(test.y)) == (35, 30)
        assert not any(set(pair) in unseen for pair in train.X.index)
    assert len({task.labels["optimiser"] for task in tasks}) == 12  # with the two controls


def test_a_split_scores_its_formula_on_nine_pairs_that_it_has_not_seen():
    search = gpcore.ParetoGP(evaluations=300)
    (train, test), run = train_and_test(MC30, 3), split_run(search, MC30, 3)
    assert len(test.y) == 9 and set(train.y.index) == set(MC30.y.index) - set(test.y.index)
    assert set(test.y.index) != set(train_and_test(MC30, 4)[1].y.index)
    for score, rows in ("train_score", train), ("test_score", test):
        outputs = gpcore.parse(run["formula"]).predict(rows.X)
        assert run[score] == pytest.approx(stats.pearsonr(outputs, rows.y).statistic)


@pytest.mark.filterwarnings("error")
def test_sentences_label_the_rows_and_need_measures_beside_them(tmp_path, smooth):
    sentences = {side: [f"The {side} cat ate {n} mice." for n in range(60)] for side in "ab"}
    table = pd.DataFrame(sentences).assign(bert=smooth[0][:, 0], human=smooth[1])
    table.to_csv(path := tmp_path / "pairs.csv", index=False)
    study = Similarity(SMALL | {"datasets": [str(path)]})
    assert study.tasks() and list(study.benchmark.X) == ["bert"]
    (caution,) = study.cautions()
    assert "'a' and 'b' only labels the rows" in caution
    table.drop(columns="bert").to_csv(path, index=False)
    with pytest.raises(gpcore.InputError, match="add your own measures as columns"):
        Similarity(SMALL | {"datasets": [str(path)]}).tasks()


@pytest.mark.parametrize("pooling", ["standardised", "fitted"])
def test_cross_validation_scores_each_pair_by_a_formula_that_has_not_seen_it(pooling):
    def memorise(train):
        return np.where(np.isin(np.arange(30), train), MC30.y, -MC30.y)

    assert cross_validate(memorise, MC30, "pearson", 5, pooling, 0) < -0.9


@pytest.mark.parametrize("metric", ["pearson", "spearman"])
def test_cross_validation_leaves_a_measure_that_learns_nothing_alone(metric):
    data = Data("jcn", MC30.X[["jcn"]], MC30.y)
    alone = MC30.X["jcn"].corr(MC30.y, metric)
    search = gpcore.ParetoGP(metric=metric, max_depth=0, max_constants=0, evaluations=25)
    for seed in range(3):
        assert folded_run(search, data, 5, "standardised", seed)["test_score"] == pytest.approx(
            alone
        )
        assert folded_run(search, data, 5, "fitted", seed)["test_score"] < alone - 0.001


def test_the_tree_control_keeps_the_limits_of_the_search():
    limits = {"max_size": 9, "max_depth": 3, "max_constants": 1}
    for generation in TreeControl(**limits, evaluations=1500, random_state=0).evolve(
        MC30.X, MC30.y
    ):
        nodes = generation.model.terms[0][1].tree.nodes()
        assert len(nodes) <= 9 and len({n for n in nodes if isinstance(n, float)}) <= 1
        assert reduce_tree(nodes, lambda _: 0, lambda _, depths: 1 + max(depths)) <= 3
    assert len(nodes) > 5


def test_the_notebooks_hypervolume_and_baselines_by_hand():
    corners = [(0.5, 1, 1.0), (0.9, 3, 2.0)]
    rows = [("exact", None, *point) for point in corners] + [("main", "a", *corners[0])]
    fronts = pd.DataFrame(rows, columns=["part", "optimiser", "score", "size", "energy"])
    hypervolumes = run_tagged_cells("similarity/03_optimisers.ipynb").hypervolumes
    shares = hypervolumes(fronts.assign(metric="pearson", seed=0), "pearson")
    assert shares.loc[0, "a"] == pytest.approx(0.1 * 1.1 * 1.1 / (0.1 * 1.1 * 1.1 + 0.1 * 0.1))

    baselines = run_tagged_cells("similarity/01_measures.ipynb").baselines
    for protocol in ("in_sample", "transfer", "cross_validation"):
        found = baselines(Similarity({"runs": 2}), "spearman", protocol)
        assert found["lin"] == pytest.approx(stats.spearmanr(MC30.X["lin"], MC30.y).statistic)
        assert "jcn_distance" in found


def test_the_published_optimisers_beat_random_search():
    runs = pd.read_csv(bundled("figures", "similarity", "runs.csv"))
    runs = runs.query("protocol == 'in_sample' and metric == 'pearson' and optimiser in @FIVE")
    assert runs.groupby("optimiser")["test_score"].mean().min() > 0.87 and runs["size"].min() > 1
    shares = pd.read_csv(bundled("figures", "similarity", "hypervolume.csv"))
    medians = shares.groupby(["optimiser", "metric"])["share"].median().unstack()
    assert (medians.loc[list(FIVE)] > medians.loc["random_search"]).all(axis=None)


@pytest.mark.parametrize(("optimiser", "protocol", "test_score", "formula"), RELEASED)
def test_the_textbook_options_give_the_first_releases_runs(
    optimiser, protocol, test_score, formula
):
    given = {"duplicates": "keep", "pooling": "fitted", "runs": 1, "optimisers": [optimiser]}
    task = next(t for t in Similarity(given).tasks() if t.labels.get("protocol") == protocol)
    result = perform(task.function, task.arguments)
    assert (result["test_score"], result.get("formula")) == (test_score, formula)


def test_the_published_runs_recompute_from_their_formulas_and_from_their_seeds():
    study, runs = Similarity(), pd.read_csv(bundled("figures", "similarity", "runs.csv"))
    (twin, mc30), tasks = study.transfer, [t for t in study.tasks() if t.labels["part"] == "main"]
    assert len(runs) == len(tasks) == 30 * 2 * (10 + 10 + 5)
    for row in runs.iloc[::7].itertuples():
        formula, train = gpcore.parse(row.formula), twin if row.protocol == "transfer" else mc30
        assert (formula.size, model_energy(formula)[0]) == (
            row.size,
            pytest.approx(row.energy, abs=1e-18),
        )
        assert correlation(row.metric, formula.predict(train.X), train.y) == pytest.approx(
            row.train_score
        )
        if row.protocol != "cross_validation":
            assert correlation(row.metric, formula.predict(mc30.X), mc30.y) == pytest.approx(
                row.test_score
            )
    for task, row in list(zip(tasks, runs.itertuples(), strict=True))[::167]:
        result = perform(task.function, task.arguments)
        assert result["test_score"] == pytest.approx(row.test_score)
        assert row.protocol == "cross_validation" or result["formula"] == row.formula


@pytest.mark.filterwarnings("ignore")
def test_the_notebooks_run_on_a_users_table(tmp_path, smooth, monkeypatch):
    monkeypatch.setenv("GPCORE_OUT", str(tmp_path))
    monkeypatch.setenv("GPCORE_JOBS", "1")
    table = pd.DataFrame(smooth[0], columns=["cost $a$", "=b", "c"])
    table.assign(kind=["p", "q"] * 30, y=smooth[1]).to_csv(
        path := tmp_path / "own.csv", index=False
    )
    Costs({"c": 1e-3}).save(costs := tmp_path / "costs.json")
    given = SMALL | {"datasets": [str(path)], "metrics": ["spearman"], "costs": str(costs)}
    for notebook in sorted(bundled("notebooks", "similarity").glob("*.ipynb")):
        namespace = {}
        for cell in nbformat.read(notebook, as_version=4).cells:
            if cell.cell_type == "code":
                exec(cell.source, namespace)
                namespace |= given if "parameters" in cell.metadata.get("tags", []) else {}
    claims = pd.read_csv(tmp_path / "figures" / "similarity" / "claims.csv", index_col="id")
    assert claims.index[claims["verdict"] != "not tested"].tolist() == ["S2", "S5"]
    train, test = namespace["study"].transfer
    assert len(test.y) == 18 and not set(train.X.index) & set(test.X.index)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"optimisers": ["nsga"]}, "Did you mean"),
        ({"metrics": ["rmse"]}, "metrics"),
        ({"protocols": ["transfer"]}, "in_sample"),
        ({"folds": 31}, "too few"),
        ({"costs": "nowhere.json"}, "nowhere.json"),
    ],
)
def test_bad_parameters_are_refused_before_any_run(given, cause):
    with pytest.raises(gpcore.InputError, match=cause):
        Similarity(given).tasks()
