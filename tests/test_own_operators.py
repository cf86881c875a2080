"""Operators of one's own, which are written as a formula."""

import json
import pickle
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from numba.core import event

import gpcore
from gpcore import InputError
from gpcore.energy import model_energy
from gpcore.engine.forest import Forest, join
from gpcore.engine.operators import FIRST_OWN, FIRST_VARIABLE, OWN
from gpcore.model.own_operators import operator_codes
from gpcore.study.base import study_type
from gpcore.study.parameters import load_yaml
from gpcore.study.task import Task

GAUSS, HYPOT = "gauss(x) = exp(-x^2)", "hypot(a, b) = sqrt(a^2 + b^2)"
OPERATORS = ["add", "mul", GAUSS, "bump(x) = 1 / (1 + x^2)", HYPOT]
X = np.random.default_rng(0).uniform(-2, 2, (60, 2))
Y = np.exp(-(X[:, 0] ** 2)) + X[:, 1]


@contextmanager
def another_process(*defined):
    """The registry as it is in a process that has defined only these."""
    kept = OWN.definitions, OWN.codes, OWN.bodies
    OWN.definitions, OWN.codes, OWN.bodies = {}, {}, np.zeros_like(OWN.bodies)
    try:
        operator_codes(defined)
        yield
    finally:
        OWN.definitions, OWN.codes, OWN.bodies = kept


@pytest.fixture(autouse=True)
def nothing_defined():
    with another_process():
        yield


def test_it_is_one_node_and_reads_back_from_its_text_alone():
    text = f"2 * gauss(x0) + hypot(x0, x1) where {GAUSS}; {HYPOT}"
    model = gpcore.parse(text)
    assert (str(model), model.size) == (text, 8)
    np.testing.assert_allclose(model.predict(X), 2 * np.exp(-(X[:, 0] ** 2)) + np.hypot(*X.T))
    with pytest.raises(InputError, match="Unknown function 'gauss'"):
        gpcore.parse("gauss(x0)")


def test_columns_may_be_named_like_the_operator_or_like_where():
    model = gpcore.parse(f"gauss(gauss) + `where f(x) = 1` * where where {GAUSS}")
    table = pd.DataFrame({"gauss": [0], "where": [2], "where f(x) = 1": [3]})
    assert gpcore.parse(str(model)).predict(table).tolist() == [7]


def expressions(leaves, functions):
    def deeper(inner):
        return st.one_of([st.builds(text.format, inner, inner) for text in functions])

    return st.recursive(st.sampled_from(leaves), deeper, max_leaves=6)


BUILT_IN = ["({} + {})", "({} / {})", "({})^({})", "-({})", "({})^2", "sin({})", "clip({}, -1, {})"]


@settings(max_examples=60)
@given(
    expressions(["x", "x", "1", "-0.1", "2", "1e-300"], BUILT_IN),
    expressions(["a", "b", "1", "pi"], [*BUILT_IN, "f({})"]),
    expressions(["x0", "x1", "0.5", "40", "256"], [*BUILT_IN, *["f({})", "g({}, {})"] * 3]),
)
def test_it_gives_the_same_bits_as_its_body_written_out(f, g, formula):
    with another_process():
        text = f"{formula} where f(x) = {f} - x; g(a, b) = b * {g} - a"
        model = gpcore.parse(text, columns=["x0", "x1"])
        written_out, again = model.expanded(), gpcore.parse(str(model), columns=["x0", "x1"])
        assert "where" not in str(written_out)
        assert str(again) == str(model)
        for other in written_out, again:
            np.testing.assert_array_equal(other.predict(X), model.predict(X))


def test_a_body_may_be_its_argument_or_an_earlier_operator():
    model = gpcore.parse("same(x0) + less(x0, x1) where same(x) = x; less(a, b) = same(b) - 1 * a")
    np.testing.assert_allclose(model.predict(X), X[:, 1])


def test_a_new_operator_compiles_nothing():
    gpcore.parse("x0 + 1").predict(X)
    with event.install_recorder("numba:compile") as compilations:
        gpcore.parse(f"gauss(x0) where {GAUSS}").predict(X)
    assert compilations.buffer == []


def test_one_name_may_have_two_definitions_even_in_one_model(tmp_path):
    double, triple = (gpcore.parse(f"f(x0) where f(x) = {k} * x") for k in (2, 3))
    assert (double.predict([[1]]), triple.predict([[1]])) == (2, 3)
    both = gpcore.Model(join(double.tree, triple.tree), np.ones(2), double.schema)
    assert str(both) == "f(x0) + f_2(x0) where f(x) = 2 * x; f_2(x) = 3 * x"
    both.save(tmp_path / "model.json")
    assert gpcore.load(tmp_path / "model.json").predict([[1]]) == 5
    classifier = gpcore.ClassifierModel(("a", "b", "c"), (triple, double, both))
    assert (
        gpcore.parse(str(classifier)).predict_proba([[1]]) == classifier.predict_proba([[1]])
    ).all()


def test_an_argument_is_not_taken_for_the_constant_of_its_number():
    first, second = (gpcore.parse(f"f(x0, x1) where f(a, b) = a * b + {c}") for c in ("b", "1"))
    assert (first.predict([[2, 5]]), second.predict([[2, 5]])) == (15, 11)


def test_it_is_saved_pickled_and_exported(tmp_path):
    model = gpcore.parse(f"hypot(gauss(x0), x1) where {GAUSS}; {HYPOT}")
    expected, pickled = model.predict(X), pickle.dumps(model)
    model.save(tmp_path / "model.json")
    document = json.loads((tmp_path / "model.json").read_text(encoding="utf-8"))
    assert (document["version"], document["operators"]) == (2, [GAUSS, HYPOT])
    exec(model.to_python(), exported := {})
    np.testing.assert_allclose(exported["predict"](X), expected)
    np.testing.assert_allclose(sympy.lambdify(["x0", "x1"], model.to_sympy())(*X.T), expected)
    with another_process("gauss(x) = x + 1", "hypot(a, b) = a * b"):
        for copy in pickle.loads(pickled), gpcore.load(tmp_path / "model.json"):
            np.testing.assert_array_equal(copy.predict(X), expected)


def test_latex_gives_the_definition():
    assert gpcore.parse("my_f(a) where my_f(x) = x + 1").to_latex() == (
        r"\operatorname{my\_f}\left(a\right) \quad \text{where } "
        r"\operatorname{my\_f}\left(x\right) = x + 1"
    )


def test_it_costs_the_energy_of_its_body():
    model = gpcore.parse("f(x0) where f(x) = exp(-x^2) + 1")
    assert model_energy(model) == model_energy(gpcore.parse("exp(-square(x0)) + 1"))


BUDGETS = "generations", "evaluations", "n_members"
SMALL = {"population_size": 40, "generations": 4}
ESTIMATORS = {
    **dict.fromkeys(["StandardGP", "GSGP", "SLIM", "ESAGP", "POGP", "Align", "NestedAlign"], SMALL),
    "ParetoGP": {"population_size": 40, "evaluations": 400},
    "MultiAlign": {"generations": 2},
    "PrunedEnsemble": {"n_members": 6},
}


@pytest.mark.filterwarnings("ignore::gpcore.SearchWarning")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_fit_uses_it_and_does_not_depend_on_what_was_defined_before(name):
    def outcome(search):
        return str(search.fit(X, Y).model_), search.history_.to_csv()

    options = ESTIMATORS[name] | {"operators": OPERATORS, "random_state": 0}
    longer = {key: 2 * options[key] for key in BUDGETS if key in options} | {"warm_start": True}
    search = getattr(gpcore, name)(**options)
    first, pickled = outcome(search), pickle.dumps(search)
    assert " where " in first[0] or name == "POGP"  # whose models degenerate to a leaf or two
    np.testing.assert_array_equal(gpcore.parse(first[0]).predict(X), search.predict(X))
    carried_on = outcome(search.set_params(**longer))
    with another_process("f(x) = x + 1", "g(a, b) = a - b", *reversed(OPERATORS)):
        assert outcome(getattr(gpcore, name)(**options)) == first
        assert outcome(pickle.loads(pickled).set_params(**longer)) == carried_on


def test_a_parameter_file_may_define_one():
    given = load_yaml(f'operators: [add, {GAUSS}, "{HYPOT}"]', "parameters.yaml")
    parameters = study_type("alignment").parameter_type.resolve(given)
    assert list(parameters.operators) == ["add", GAUSS, HYPOT]


def score(estimator):
    return {"score": estimator.fit(X, Y).score(X, Y)}


def test_a_store_key_follows_the_definition_and_nothing_else_in_the_process():
    def key(definition):
        return Task(score, {"estimator": gpcore.ParetoGP(operators=["add", definition])}).key

    first = key(GAUSS)
    with another_process(*reversed(OPERATORS)):
        assert key(GAUSS) == first != key("gauss(x) = exp(-x^2 / 2)")


@pytest.mark.parametrize(
    ("definitions", "message"),
    [
        (["f(x) = f(x - 1)"], "uses itself"),
        (["f(x) = g(x)", "g(x) = f(x)"], "uses g, which comes later"),
        (["f(x) = x * area"], "'area', which is not one of its arguments"),
        (["f(x) = days(x)"], "'days', which is not one of its arguments"),
        (["f(x) = expp(x)"], "Did you mean 'exp'"),
        (["f(x) = __import__('os')"], "Unknown function"),
        (["exp(x) = x"], "'exp' is built in"),
        (["lookup(x) = x"], "'lookup' is built in"),
        (["f(pi) = pi"], "'pi' is built in"),
        (["f(a, b, c) = a + b + c"], "one argument, or two"),
        (["f(a, a) = a"], "different names"),
        (["f(a, b) = a + 1"], "never uses its argument 'b'"),
        (["f(x) = x + inf"], "inf or nan"),
        (["f(x) = x +"], "at its end"),
        (["f(x) = x $ 2"], "at character 10"),
        (["f = exp(x)"], "Write its name, its arguments"),
        (["gauss(x)"], "Write its name, its arguments"),
        (["f(x) = x", "f(x) = 2 * x"], "already has another definition"),
        (["f(x) = x * x * x", "g(x) = f(f(f(f(f(x)))))"], "limit of 200 nodes"),
    ],
)
def test_a_bad_definition_is_refused_with_the_cause(definitions, message):
    with pytest.raises(InputError, match=message):
        gpcore.StandardGP(operators=["add", *definitions]).fit(X, Y)
    assert not OWN.definitions


def test_deep_nesting_predicts_and_prints_but_is_not_written_out():
    model = gpcore.parse("f(" * 60 + "x0" + ")" * 60 + " where f(x) = (x + x) / 2")
    np.testing.assert_array_equal(gpcore.parse(str(model)).predict(X), X[:, 0])
    with pytest.raises(InputError, match="too deeply to be written out"):
        model.to_python()


def test_running_out_of_codes_is_explained():
    codes = operator_codes([f"f{k}(x) = x + {k}" for k in range(128)])
    with pytest.raises(InputError, match="at most 128 different operators of 1 argument"):
        operator_codes([GAUSS])
    assert operator_codes(["f5(x)=x+5"]) == [codes[5]]


def test_a_code_without_an_operator_is_refused():
    tree = Forest.from_postfix([[FIRST_VARIABLE, FIRST_OWN]])
    with pytest.raises(ValueError, match="no operator has"):
        gpcore.Model(tree, np.ones(1), gpcore.parse("x0").schema).predict(X)


def test_an_own_erf_and_a_column_named_erf_mean_what_they_did_before_erf_was_built_in(tmp_path):
    model = gpcore.parse("erf(erf) + 1 where erf(x) = tanh(1.2 * x)")
    table = pd.DataFrame({"erf": [0.5, -2.0]})
    model.save(path := tmp_path / "model.json")
    as_then = path.read_text("utf-8").replace("erf_2", "erf").replace("`erf`", "erf")
    path.write_text(as_then, "utf-8")
    for same in model, gpcore.load(path), gpcore.parse(str(model)):
        np.testing.assert_allclose(same.predict(table), np.tanh(1.2 * table["erf"]) + 1)
