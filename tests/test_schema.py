"""How columns become a formula's inputs."""

import csv
import datetime
import io
import pickle
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import gpcore
from gpcore.errors import DataWarning, InputError
from gpcore.escaping import csv_bytes, latex_text
from gpcore.model import columns
from gpcore.model.schema import MAX_LEVELS, Schema
from gpcore.model.variable import Lookup, Variable
from gpcore.search.estimator import as_table, as_target, as_weights

pytestmark = pytest.mark.filterwarnings("ignore::gpcore.errors.DataWarning")

RAW = pd.DataFrame(
    {
        "size": [1.0, np.nan, 3.0, 8.0],
        "colour": ["red", 'say "hi"', None, "red"],
        "sold": pd.to_datetime(
            ["1970-01-02", "1970-01-04 12:00", None, "1970-01-11"], format="ISO8601"
        ),
        "new": [True, False, True, True],
    }
)


def test_text_dates_and_gaps_follow_the_rules_and_are_reported():
    with pytest.warns(DataWarning) as caught:
        schema = Schema.learn(RAW)
    assert all(repr(name) in str(caught[0].message) for name in ("size", "colour", "sold"))
    assert schema.names == [
        "fill(size, 3.0)",
        'is(colour, "red")',
        r'is(colour, "say \"hi\"")',
        "fill(days(sold), 3.5)",
        "new",
    ]
    assert schema.sources == ["size", "colour", "colour", "sold", "new"]
    rows = [[1, 3, 3, 8], [1, 0, 0, 1], [0, 1, 0, 0], [1, 3.5, 3.5, 10], [1, 0, 1, 1]]
    assert schema.encode(RAW).tolist() == rows


@pytest.mark.parametrize(
    "table",
    [
        RAW,
        RAW.convert_dtypes(),
        RAW.astype(object),
        RAW.astype({"colour": "category"}),
        pd.read_csv(io.StringIO(RAW.to_csv(index=False)), dtype=str),
    ],
    ids=["plain", "nullable", "object", "category", "text"],
)
def test_every_form_applies_the_schema_to_a_raw_table(table, tmp_path):
    schema = Schema.learn(table)
    assert schema == Schema.learn(RAW)
    tree = gpcore.parse("x0 + 10 * x1 + 100 * x2 + 1000 * x3 + x4 / 2").forest
    model, module = gpcore.Model(tree, np.ones(1), schema), {}
    model.save(tmp_path / "model.json")
    exec(model.to_python(), module)
    expected = [1011.5, 3603, 3503.5, 10018.5]
    for same in model, gpcore.parse(str(model)), gpcore.load(tmp_path / "model.json"):
        assert same.predict(table.iloc[:, ::-1]).tolist() == expected
    assert module["predict"](table.to_numpy()).tolist() == expected
    assert module["predict"](table.iloc[:, ::-1]).tolist() == expected
    assert gpcore.parse(str(model)).size == model.size


@pytest.mark.parametrize(
    "table",
    [
        pd.read_csv(io.StringIO(RAW.to_csv(index=False)), dtype_backend="pyarrow"),
        pa.table(RAW).to_pandas(types_mapper=pd.ArrowDtype),
        pa.table(RAW.astype({"colour": "category"})).to_pandas(types_mapper=pd.ArrowDtype),
        pa.table(RAW),
        RAW.to_dict("list"),
        RAW.to_records(index=False),
    ],
    ids=["read by pyarrow", "pyarrow types", "dictionary", "Table", "dict", "records"],
)
def test_other_containers_are_read_as_a_dataframe_is(table):
    schema, estimator = Schema.learn(RAW), gpcore.StandardGP()
    assert Schema.learn(table) == Schema.learn(as_table(estimator, table, fitting=True)) == schema
    assert schema.encode(table).tolist() == schema.encode(RAW).tolist()
    assert list(estimator.feature_names_in_) == list(RAW)


@pytest.mark.parametrize("table", [{"a": 1}, {"a": [1], "b": [1, 2]}])
def test_a_dict_that_is_no_table_is_refused(table):
    with pytest.raises(InputError, match="columns of equal length"):
        Schema.learn(table)


def test_a_masked_cell_is_missing():
    X, estimator = np.ma.masked_equal([[1], [-999], [3]], -999), gpcore.StandardGP()
    records = np.genfromtxt(
        ["a,b", "1,1", ",1", "3,1"], int, delimiter=",", names=True, usemask=True
    )
    assert Schema.learn(records).names == ["fill(a, 2.0)", "b"]
    for table in X, {"a": X[:, 0]}, as_table(estimator, X, fitting=True):
        assert Schema.learn(table).encode(table).tolist() == [[1, 2, 3]]
    with pytest.raises(InputError, match=r"target y contains NaN.*position 1"):
        as_target(estimator, X[:, 0], 3)
    with pytest.raises(InputError, match=r"sample_weight contains NaN.*position 1"):
        as_weights(X[:, 0], 3)


def test_a_fitted_level_matches_in_any_case_but_a_code_does_not():
    table = {"town": ["Bath", "Bath", "BATH", "Bath."], "unit": ["mW", "MW"] * 2}
    with pytest.warns(DataWarning, match="(?s)'Bath.' are different.*'BATH' is 'Bath'"):
        schema = Schema.learn(table)
    assert [v.level for v in schema.variables] == ["Bath", "Bath.", "MW", "mW"]
    new = {"town": ["bath\xa0", "Ely"], "unit": ["mW", "mw"]}
    assert schema.encode(new).tolist() == [[1, 0], [0, 0], [0, 0], [1, 0]]
    with pytest.warns(DataWarning, match="'BATH'.*another letter case"):
        assert gpcore.parse('is(town, "Bath")').predict(table).tolist() == [1, 1, 0, 0]


def test_the_text_na_is_a_level_like_any_other():
    table = pd.DataFrame({"a": ["NA", "NA", "none", "none", "p", None]})
    assert Schema.learn(table).names == ['is(a, "NA")', 'is(a, "none")', 'is(a, "p")']


@pytest.mark.parametrize(
    "cells",
    [
        pd.to_timedelta(["6h", "18h"]),
        [datetime.time(6), datetime.time(18)],
        ["6:00", "6:00 pm"],
    ],
)
def test_times_count_in_days(cells):
    table = pd.DataFrame({"a": cells})
    with pytest.warns(DataWarning, match="count in days"):
        assert Schema.learn(table).encode(table).tolist() == [[0.25, 0.75]]


def test_a_lookup_reports_only_the_levels_that_training_never_saw():
    learnt = Schema.learn(pd.DataFrame({"a": [*"ppqq"]}))
    lookup = Variable("a", "text", lookup=Lookup(("p",), (1.0,), 7.5))
    schema = replace(learnt, variables=(*learnt.variables, lookup))
    with warnings.catch_warnings(action="error"):
        assert schema.encode({"a": ["p", "q", None]}, [2])[2].tolist() == [1, 7.5, 7.5]
        assert Schema(("a",), (lookup,)).encode({"a": ["r"]}, [0]).tolist() == [[7.5]]
    with pytest.warns(DataWarning, match=r"holds 'r', which training.*default there: 7\.5"):
        assert schema.encode({"a": ["q", "r"]}, [2])[2].tolist() == [7.5, 7.5]


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_text_is_read_by_its_distinct_values(dtype, monkeypatch):
    seen = []
    monkeypatch.setattr(columns, "_label", lambda cell: seen.append(cell) or cell)
    table = pd.DataFrame({"a": ["p", "q", None] * 1000}, dtype=dtype)
    assert Schema.learn(table).encode(table).sum() == 2000
    assert 0 < len(seen) < 10


def test_columns_are_matched_by_name_and_arrays_by_count():
    table = pd.DataFrame({"a": [1.0], "b": [2.0], "c": [3.0]})
    schema = Schema.learn(table)
    shuffled = table[["c", "a"]].assign(note="anything", b=np.inf)
    assert schema.encode(shuffled, [0, 2])[[0, 2]].tolist() == [[1], [3]]
    with pytest.raises(InputError, match="reads 'b'"):
        schema.encode(table[["a", "c"]])
    with pytest.raises(InputError, match="2 columns, but the model expects 3"):
        schema.encode(np.ones((1, 2)))
    with pytest.raises(InputError, match="More than one column is named 'a'"):
        Schema.learn(table.set_axis(["a", "a", "b"], axis=1))
    assert Schema(("x0", "x1")).encode(pd.DataFrame({1: [5], 0: [4]})).tolist() == [[4], [5]]


def test_a_new_gap_or_label_is_reported_and_the_input_is_untouched():
    schema = Schema.learn(pd.DataFrame({"a": [1, 2, 9], "b": ["p", "p", "q"]}))
    table = pd.DataFrame({"a": [np.nan], "b": ["r"]})
    with pytest.warns(DataWarning, match=r"(?s)median, 2\..*no indicator for 'r'"):
        assert schema.encode(table, [0, 1, 2]).tolist() == [[2], [0], [0]]
    assert table["a"].isna().all()
    with pytest.raises(InputError, match=r"row 0, column 'a'.*fill\(a, value\)"):
        gpcore.parse("a").predict(table)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([1, 2, "oops", 4], "row 2, column 'a', 'oops' is not a number"),
        ([1, -np.inf, 3], "row 1, column 'a', '-inf'"),
        (
            [datetime.date(2020, 1, 1), "2020-02-30"],
            "row 1, column 'a', '2020-02-30' is not a date",
        ),
        ([1j, 2j], "complex"),
        (["ann", "bob"], "only names the rows"),
    ],
)
def test_a_bad_cell_is_named(cells, message):
    with pytest.raises(InputError, match=message):
        Schema.learn(pd.DataFrame({"a": cells}))


def test_text_cannot_flood_the_inputs():
    table = pd.DataFrame(
        {"id": [f"r{i}" for i in range(200)], "town": [f"t{i}" for i in range(100)] * 2}
    )
    with pytest.warns(DataWarning, match=r"(?s)'id'.*left out.*136 missing or rarer"):
        assert Schema.learn(table).sources == ["town"] * MAX_LEVELS


def test_text_stays_text_in_csv_and_latex():
    table = pd.DataFrame({"=a": ["=1+1", " @x", "-a", "-1.5", "a\r=b", None], "n": -0.1})
    rows = list(csv.reader(io.StringIO(csv_bytes(table).decode(), newline="")))
    assert [row[0] for row in rows] == ["'=a", "'=1+1", "' @x", "'-a", "-1.5", "a\r=b", ""]
    assert rows[1][1] == "-0.1"
    assert latex_text("5% \\x_{}\n") == r"5\% ${\backslash}$x\_\{\} "


def test_a_level_is_found_where_another_reader_made_a_number_of_it():
    model = gpcore.parse('lookup(zip, "0120": 1, "1.50": 2, "007": 3, "7": 4, else: 0)')
    table = pd.read_csv(io.StringIO("zip,other\n0120,a\n1.50,a\n7,a\n9,a\n,a"))
    assert model.predict(table).tolist() == [1, 2, 4, 0, 0]
    assert model.predict(pd.DataFrame({"zip": ["120"]})).tolist() == [0]  # text is as it is written


def patients():
    """The target follows the age and the ward. The names are of no use."""
    random = np.random.default_rng(0)
    X = pd.DataFrame({"age": random.uniform(20, 70, 120), "ward": ["east", "west"] * 60})
    X["patient"] = random.permutation([f"Patient {letter}" for letter in "ABCDEFGHIJKL"] * 10)
    return X, X["age"] * np.where(X["ward"] == "east", 2, 1) + random.normal(0, 0.1, 120)


def named_in(content, X):
    return {name for name in X["patient"] if name.encode() in content}


@pytest.mark.parametrize(
    ("name", "settings", "longer"),
    [
        ("StandardGP", {"generations": 3}, {"generations": 8}),
        ("ParetoGP", {"evaluations": 200}, {"evaluations": 400}),
        ("MultiAlign", {"generations": 1, "max_size": 12}, {"generations": 2}),
    ],
)
def test_a_pickle_names_only_the_levels_that_its_formulas_read_and_still_carries_on(
    name, settings, longer
):
    X, y = patients()
    search = getattr(gpcore, name)(random_state=0, **settings).fit(X, y)
    formulas = [search.model_, *getattr(search, "front_", {"model": []})["model"]]
    content = pickle.dumps(search)
    assert named_in(content, X) == named_in(str(list(map(str, formulas))).encode(), X)
    assert len(named_in(content, X)) < 6
    assert named_in(pickle.dumps(search.model_), X) == named_in(str(search.model_).encode(), X)

    opened = pickle.loads(pickle.dumps(pickle.loads(content)))
    with warnings.catch_warnings(action="error", category=DataWarning):  # no level counts as new
        np.testing.assert_array_equal(opened.predict(X), search.predict(X))
    for each in (search, opened):
        each.set_params(warm_start=True, **longer).fit(X, y)
    assert str(opened.model_) == str(search.model_)
    assert opened.model_.schema == search.model_.schema
    pd.testing.assert_frame_equal(opened.history_, search.history_)


def test_a_pickle_keeps_the_levels_that_intervals_and_other_classes_read():
    X, y = patients()
    fit = gpcore.Formula("a * age", by={"a": "ward"}).fit(X, y)
    opened = pickle.loads(pickle.dumps(fit))
    np.testing.assert_array_equal(opened.predict_interval(X), fit.predict_interval(X))
    model = gpcore.parse('softmax(1: is(ward, "east"), 2: is(ward, "west"), 3: 0)')
    assert pickle.loads(pickle.dumps(model)).predict(X).tolist() == [1, 2] * 60
