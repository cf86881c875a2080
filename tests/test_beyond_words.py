import pytest
from sklearn.linear_model import LinearRegression

import gpcore
from gpcore.studies.beyond.study import Beyond, word_runs, words
from gpcore.study.workspace import Workspace
from gpcore.words import embedding
from gpcore.words.benchmarks import pair_keys


@pytest.fixture
def experiment(tmp_path):
    experiment = Beyond({"runs": 1}, Workspace(tmp_path, 1)).words
    experiment.learners = {"blend": LinearRegression(positive=True)}
    return experiment


def test_choosing_and_training_never_see_mc30_or_the_pairs_they_predict(experiment, monkeypatch):
    mc30 = set(pair_keys(gpcore.datasets.load("mc30")[0]))
    learn, predict, trained, tested = word_runs.learn, gpcore.Model.predict, [], []
    monkeypatch.setattr(
        word_runs, "learn", lambda *given: trained.append(set(pair_keys(given[1]))) or learn(*given)
    )
    monkeypatch.setattr(
        gpcore.Model,
        "predict",
        lambda model, X: tested.append(set(pair_keys(X))) or predict(model, X),
    )
    for task in experiment.tasks():
        task.function(**task.arguments)
    assert len(trained) == 45
    for seen, predicted in zip(trained, tested, strict=True):
        assert not seen & predicted and not (seen | predicted) & mc30


def test_the_best_designs_are_scored_as_their_formulas_say(experiment):
    X, y = gpcore.datasets.load("mc30", all_measures=True)
    best = experiment.designs.sort_values("criterion").groupby("inputs")["sources"].last()
    assert experiment.finals.set_index("inputs")["sources"].to_dict() == best.to_dict()
    for run in experiment.finals.itertuples():
        assert y.corr(X.assign(out=gpcore.parse(run.formula).predict(X))["out"]) == pytest.approx(
            run.pearson
        )


def test_without_wordnet_or_the_extra_the_costs_are_left_out(experiment, monkeypatch):
    monkeypatch.setattr(embedding, "find_spec", lambda _: None)
    with pytest.raises(gpcore.InputError, match=r"gpcore\[embedding\]"):
        embedding.paths()
    nothing = experiment.finals.iloc[:0]
    assert "Left out" in words.cost_table(experiment, nothing).data
    assert "look-ups" not in words.cost_in_words(nothing).data
