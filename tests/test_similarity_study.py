import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gpcore
from gpcore.energy import model_energy
from gpcore.files import bundled
from gpcore.studies.similarity.runs import correlation, folded_run
from gpcore.studies.similarity.study import (
    Similarity,
    SimilarityParameters,
    analysis,
    costing,
    figures,
    fronts,
    tables,
)
from gpcore.study.parameters import read_parameter_file
from gpcore.study.task import Data, perform
from gpcore.study.workspace import Workspace

SMALL = {"runs": 2, "evaluations": 200, "side_runs": 0, "exact_size": 3, "optimisers": ["nsga2"]}


def test_the_parameter_file_holds_the_defaults():
    given = read_parameter_file(bundled("params", "similarity.yaml"))
    assert given == SimilarityParameters().as_dict()


def test_transfer_trains_on_no_test_pair():
    tasks = [task for task in Similarity().tasks() if task.labels.get("protocol") == "transfer"]
    for train, test in {(task.arguments["train"], task.arguments["test"]) for task in tasks}:
        unseen = [*map(set, test.X.index), {"cord", "smile"}]
        assert (len(train.y), len(test.y)) == (35, 30)
        assert not any(set(pair) in unseen for pair in train.X.index)
    assert len({task.labels["optimiser"] for task in tasks}) == 10


def test_cross_validation_predicts_each_pair_once_and_unseen(monkeypatch):
    fit, predict, predicted = gpcore.ParetoGP.fit, gpcore.ParetoGP.predict, []

    def watched_fit(self, X, y):
        self.seen = set(X.index)
        return fit(self, X, y)

    def watched_predict(self, X):
        assert not self.seen & set(X.index)
        predicted.append(pd.Series(predict(self, X), X.index))
        return predicted[-1]

    monkeypatch.setattr(gpcore.ParetoGP, "fit", watched_fit)
    monkeypatch.setattr(gpcore.ParetoGP, "predict", watched_predict)
    data = Data("mc30", *gpcore.datasets.load("mc30"))
    result = folded_run(gpcore.ParetoGP(evaluations=200), data, 5, 0)
    assert sorted(pd.concat(predicted).index) == sorted(data.X.index)
    assert result["test_score"] == pytest.approx(pd.concat(predicted).corr(data.y))


def test_statistics_agree_with_scipy():
    a, b = np.random.default_rng(0).integers(0, 6, (2, 30)).cumsum(axis=0)
    reference = stats.pearsonr(a, b)
    assert correlation("pearson", a, b) == pytest.approx(reference.statistic)
    assert correlation("spearman", a, b) == pytest.approx(stats.spearmanr(a, b).statistic)
    p, *interval = tables._significance(reference.statistic, 30, "pearson").values()
    assert p == pytest.approx(reference.pvalue, rel=0.01, abs=0)
    assert interval == pytest.approx(list(reference.confidence_interval()), abs=1e-4)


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
    for task, row in list(zip(tasks, runs.itertuples(), strict=True))[::67]:
        result = perform(task.function, task.arguments)
        assert (result["formula"], result["test_score"]) == (
            row.formula,
            pytest.approx(row.test_score),
        )


@pytest.mark.filterwarnings("ignore::gpcore.DataWarning")
def test_the_study_runs_on_a_users_table(tmp_path, smooth):
    table = pd.DataFrame(smooth[0], columns=["cost $a$", "=b", "c"])
    table.assign(kind=["p", "q"] * 30, y=smooth[1]).to_csv(
        path := tmp_path / "own.csv", index=False
    )
    with pytest.warns(gpcore.DataWarning):
        study = Similarity(
            SMALL | {"datasets": [str(path)], "metrics": ["spearman"]}, Workspace(tmp_path, 1)
        )
        verdicts = tables.verdicts(study).set_index("id")["verdict"]
    assert verdicts[verdicts != "not tested"].index.tolist() == ["S2", "S5", "S6"]
    assert not set(study.transfer[0].X.index) & set(study.transfer[1].X.index)
    assert analysis.hypervolumes(study, "spearman")["share"].between(0, 1).all()
    assert (costing.measured_again(study, costing.Meter())["measured_joules"] > 0).all()
    assert "linear blend" in tables.paper_table(study, "spearman").data
    for left_out in (
        fronts.of_optimiser(study, "gde3"),
        figures.larger(study),
        tables.examples(study),
    ):
        assert "Left out" in left_out.data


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
