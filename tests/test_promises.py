"""What a release stored opens whole, and the last release's manual still runs.

Each folder in fixtures/ was written by the release that it is named after: see its make.py.
"""

import gzip
import io
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import gpcore
from gpcore import pickling
from gpcore.energy import load_costs, model_energy

pytestmark = pytest.mark.filterwarnings(
    "ignore::gpcore.errors.DataWarning", "ignore::gpcore.errors.SearchWarning"
)
FIXTURES = Path(__file__).parent / "fixtures"
FIRST, LAST = RELEASES = "fb06863", "8ab21b8"
EXPECTED = {
    f"{release}/{name}": expected
    for release in RELEASES
    for name, expected in json.loads((FIXTURES / release / "expected.json").read_bytes()).items()
}
MANUAL = json.loads(gzip.decompress((FIXTURES / LAST / "manual.json.gz").read_bytes()))


def table_of(case):
    table = pd.read_csv((FIXTURES / case).with_name("table.csv"))
    y = table.pop(EXPECTED[case].get("target", "y"))
    return table[EXPECTED[case].get("columns", table.columns)], y


def unpickled(case):
    pytest.importorskip("pandas", "3")  # it made these pickles, and pandas 2 cannot open them
    return pickle.loads(gzip.decompress((FIXTURES / f"{case}.pickle.gz").read_bytes()))


def globals_in(content):
    """Every class or function that a pickle names."""
    named = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(f"{module}.{name}")
            return super().find_class(module, name)

    Recorder(io.BytesIO(content)).load()
    return named


def assert_as_released(estimator, case):
    expected, X = EXPECTED[case], table_of(case)[0].head(8)
    assert estimator.predict(X).tolist() == expected["predictions"]
    assert str(estimator.model_) == str(gpcore.load(FIXTURES / f"{case}.json"))
    front = getattr(estimator, "front_", {"model": []})
    assert list(map(str, front["model"])) == expected["front"]
    for name in {"is_law_", "formula_", "noise_", "outliers_"} & expected.keys():
        assert getattr(estimator, name) == expected[name]
    if "parameters_" in expected:
        columns = ["value", "std_error", "low", "high"]
        assert estimator.parameters_[columns].to_dict("index") == expected["parameters_"]
        assert all(name in estimator.summary() for name in expected["parameters_"])
    if "probabilities" in expected:
        assert estimator.predict_proba(X).tolist() == expected["probabilities"]
    if "interval" in expected:
        assert np.array(estimator.predict_interval(X, 0.8)).tolist() == expected["interval"]


@pytest.mark.parametrize("case", EXPECTED)
def test_a_model_file_predicts_the_same_and_survives_being_saved_again(case, tmp_path):
    model, expected = gpcore.load(FIXTURES / f"{case}.json"), EXPECTED[case]
    model.save(tmp_path / "again.json")
    for opened in (model, gpcore.load(tmp_path / "again.json")):
        assert opened.predict(table_of(case)[0].head(8)).tolist() == expected["predictions"]
        assert (opened.size, str(opened)) == (expected["size"], str(model))
    if "joules" in expected:
        costs = load_costs(FIXTURES / FIRST / "costs.json")
        assert model_energy(model, costs)[0] == expected["joules"]


@pytest.mark.parametrize("case", EXPECTED)
def test_a_model_file_saved_again_loses_only_the_inputs_that_its_formula_does_not_read(
    case, tmp_path
):
    model, first, second = gpcore.load(FIXTURES / f"{case}.json"), tmp_path / "1", tmp_path / "2"
    model.save(first)
    gpcore.load(first).save(second)
    assert second.read_bytes() == first.read_bytes()

    released = json.loads(content := (FIXTURES / f"{case}.json").read_bytes())
    read = [released["inputs"][j] for j in model.used]
    if read == released["inputs"]:
        assert first.read_bytes() == content
    # A text column that is read says how many of its levels were dropped, which takes version 2.
    expected, saved = released | {"inputs": read}, json.loads(first.read_bytes())
    for column, reading in saved.pop("readings", {}).items():
        count = len(model.schema.levels(column) - gpcore.load(first).schema.levels(column))
        assert reading == {"unlisted_levels": count}
        expected["version"] = 2
    assert saved == expected


def test_a_model_file_may_have_a_column_that_a_later_operator_is_named_after(tmp_path):
    case = f"{FIRST}/align"
    text = (FIXTURES / f"{case}.json").read_text(encoding="utf-8")
    assert "`b c`" in text
    (tmp_path / "model.json").write_text(text.replace("`b c`", "tanh").replace("b c", "tanh"))
    model = gpcore.load(tmp_path / "model.json")
    table = table_of(case)[0].head(8).rename(columns={"b c": "tanh"})
    for same in (model, gpcore.parse(str(model))):
        assert same.predict(table).tolist() == EXPECTED[case]["predictions"]


@pytest.mark.parametrize("case", EXPECTED)
def test_a_pickled_estimator_opens_whole_and_is_pickled_again_as_plain_data(case):
    estimator = unpickled(case)
    assert_as_released(estimator, case)
    assert clone(estimator).get_params().keys() == estimator.get_params().keys()
    content = pickle.dumps(estimator)
    assert_as_released(pickle.loads(content), case)
    named = {name for name in globals_in(content) if not name.startswith(("numpy", "builtins"))}
    assert named == {"gpcore.pickling.unfitted"}


@pytest.mark.parametrize("case", [case for case in EXPECTED if "formula" not in case])
def test_a_pickled_estimator_carries_on_from_where_it_was(case):
    estimator, (X, y) = pickle.loads(pickle.dumps(unpickled(case))), table_of(case)
    before = estimator.history_
    more = {"generations": 7, "evaluations": 160, "n_members": 12}
    if hasattr(estimator, "search_rows"):  # a generation of MultiAlign's is far more work
        more["generations"] = estimator.generations + 1
    more = {setting: value for setting, value in more.items() if hasattr(estimator, setting)}
    after = estimator.set_params(warm_start=True, **more).fit(X, y).history_
    assert len(after) > len(before) or estimator.is_law_  # a search ends once it has a law
    # With pyarrow installed, pandas stores the names of new columns in another way.
    kept = after[: len(before) - 1][before.columns]
    pd.testing.assert_frame_equal(kept, before[:-1], check_column_type=False)
    if "after_warm_start" in EXPECTED[case]:
        assert estimator.predict(X.head(8)).tolist() == EXPECTED[case]["after_warm_start"]


def test_a_pickled_estimator_refuses_a_withdrawn_operator_and_keeps_its_intervals():
    X, y = table_of(f"{FIRST}/stgp")
    with pytest.raises(gpcore.InputError, match="withdraw"):
        unpickled(f"{FIRST}/stgp").set_params(warm_start=True, operators=["sin"]).fit(X, y)
    low, high = unpickled(f"{FIRST}/ensemble").predict_interval(X, 0.8)
    assert np.mean((low <= y) & (y <= high)) >= 0.8


def test_a_pickle_of_a_later_format_is_refused_by_its_number(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(pickling, "FORMAT", 99)
        content = pickle.dumps(gpcore.Align())
    with pytest.raises(gpcore.InputError, match="format 99"):
        pickle.loads(content)


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_store_loses_nothing(release, tmp_path):
    store = shutil.copytree(FIXTURES / release / "store", tmp_path / "store")
    before = {path: path.read_bytes() for path in store.iterdir()}
    methods = {"small": gpcore.Align(population_size=10, generations=4)}
    again = gpcore.compare(methods, ["slump"], runs=2, baselines=["mean"], out=tmp_path, jobs=1)
    assert len(before) == len(again.runs) == 4
    for path, content in before.items():
        assert path.read_bytes() == content
        record = json.loads(gzip.decompress(content))
        errors = again.values("slump", record["labels"]["method"])
        assert errors[record["labels"]["seed"]] == record["result"]["test_rmse"]


@pytest.mark.parametrize("page", MANUAL)
def test_the_released_manuals_examples_run(page, tmp_path, monkeypatch):
    root = FIXTURES.parent.parent
    today = "".join(p.read_text("utf-8") for p in [root / "README.md", *root.glob("docs/*.md")])
    if all(example in today for example in MANUAL[page]):
        pytest.skip("today's manual has the same examples, and test_docs.py runs them")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPCORE_JOBS", "1")
    namespace = {"__name__": "__main__"}
    exec(compile("\n".join(MANUAL[page]), page, "exec", dont_inherit=True), namespace)
    assert len(namespace) > 2
