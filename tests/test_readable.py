"""A model and a front, as a reader sees them."""

import io
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpcore
from gpcore.engine.forest import Forest
from gpcore.engine.operators import ADD, DIV, FIRST_VARIABLE
from gpcore.model.model import Model
from gpcore.model.readable import describe, describe_classes
from gpcore.model.schema import Schema
from gpcore.search.dominance import non_dominated
from gpcore.search.front import best_front, front_table

TABLE = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (40, 3)), columns=["a", "b", "c" * 30])
HOSTILE = '<img src=x onerror="alert(1)">$a$\x1b[31m'


def shown(formula, X=None, **options):
    return str(describe(gpcore.parse(formula), X, **options))


def read_back(readable):
    return gpcore.parse(" ".join(readable.blocks[0].lines))


def test_a_sum_has_a_term_a_line_and_its_clip_in_words():
    formula = "clip(0.123456789012345 * a + -2 * (b * square(a)) - (-3) - (a - b), 0, 80.5)"
    assert shown(formula).splitlines() == [
        "  0.1235 * a",
        "- 2 * b * a^2",
        "+ 3",
        "- a",
        "+ b",
        "",
        "The result is held between 0 and 80.5.",
        "Numbers are rounded to 4 digits here, but not in the model.",
    ]


def test_a_product_has_a_factor_a_line_and_a_table_for_each_lookup():
    formula = (
        'lookup(cut, "Fair": 0.8, "Ideal": 12.25, else: 1) '
        "* lookup(weekday(day), 7: 0.5, 1: 2, else: 1) * exp(1.9 * log(x) - 0.1 * x + 8)"
    )
    assert shown(formula).splitlines() == [
        "  lookup(cut)",
        "* lookup(weekday(day))",
        "* exp(",
        "        1.9 * log(x)",
        "      - 0.1 * x",
        "      + 8",
        "  )",
        "",
        "  cut                 lookup(cut)",
        "  Fair                 0.8",
        "  Ideal               12.25",
        "  (other or missing)   1",
        "",
        "  weekday(day)        lookup(weekday(day))",
        "  Monday              2",
        "  Sunday              0.5",
        "  (other or missing)  1",
    ]


def test_two_lookups_of_one_column_are_told_apart():
    model = gpcore.parse("lookup(month(d), 12: 1, else: 0) * x + lookup(month(d), 1: 5, else: 0)")
    readable = describe(model)
    assert readable.blocks[0].lines == ["  lookup1(month(d)) * x", "+ lookup2(month(d))"]
    assert [table.rows[0] for table in readable.tables] == [("December", "1"), ("January", "5")]


def test_a_law_stays_on_one_line_with_the_digits_that_it_was_given():
    readable = describe(gpcore.parse("6.67430e-11 * (m * n / square(r))"))
    assert (str(readable), readable.is_plain) == ("6.6743e-11 * m * n / r^2", True)
    assert shown("6.67430e-11 * m", digits=2).startswith("6.7e-11 * m\n")
    with pytest.raises(gpcore.InputError, match="digits"):
        shown("a", digits=0)


def test_an_operator_of_ones_own_is_defined_under_the_formula():
    assert shown("2 * bell(a) where bell(x) = exp(-x^2)").splitlines() == [
        "2 * bell(a)",
        "",
        "Here bell(x) = exp(-x^2).",
    ]


def test_a_notebook_typesets_a_short_law_and_lays_out_the_rest():
    assert gpcore.parse("3 * a / b")._repr_html_() is None
    assert "<td>Monday</td>" in gpcore.parse("lookup(weekday(d), 1: 2, else: 0)")._repr_html_()
    assert "log odds" in gpcore.parse('softmax("no": 0, "yes": a)')._repr_html_()


FORMULAS = st.recursive(
    st.sampled_from([*TABLE.columns, "2.5", "(-3)"]),
    lambda parts: (
        st.builds("({} {} {})".format, parts, st.sampled_from("+-*"), parts)
        | st.builds("({} / (0.5 + square({})))".format, parts, parts)
        | st.builds("{}({})".format, st.sampled_from(["-", "sin", "square"]), parts)
        | st.builds("max({}, {})".format, parts, parts)
        | st.builds("pow({}, 3)".format, parts)
        | st.builds("logistic({} - {} + a)".format, parts, parts)
    ),
    max_leaves=20,
)


@given(FORMULAS)
def test_the_lines_read_back_as_the_same_formula(formula):
    model = gpcore.parse(formula)
    expected = model.predict(TABLE)
    for readable in describe(model), describe(model, TABLE):
        found = read_back(readable).predict(TABLE)
        np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-7)


def test_rows_put_the_largest_effect_first():
    assert shown("7 + 0.1 * a - 5 * b", TABLE).splitlines() == ["- 5 * b", "+ 0.1 * a", "+ 7"]


def test_terms_that_cancel_keep_the_digits_that_they_need():
    years = pd.DataFrame({"t": np.arange(2000.0, 2025)})
    model = gpcore.parse("0.333333333333333 * t^2 - 1341.333333333333 * t + 1349381.333333333")
    found = read_back(describe(model, years)).predict(years)
    assert abs(found - model.predict(years)).max() < 0.01 * model.predict(years).std()
    assert describe(gpcore.parse("0.333333333333333 * t"), years).rounded_to < 8


def test_a_huge_model_and_an_ensemble_fit_on_a_screen():
    a, b, schema = FIRST_VARIABLE, FIRST_VARIABLE + 1, Schema(("a", "b"))
    terms = Forest.from_postfix([[a, b, float(i), ADD, DIV] for i in range(1, 2001)])
    wide = Model(terms, np.linspace(1, 2, 2000), schema)
    deep = Model(Forest.from_postfix([[a] + [b, DIV] * 3000]), np.ones(1), schema)
    ensemble = replace(wide, intercept=-7.0, members=tuple(term for _, term in wide.terms))
    texts = [str(describe(model)) for model in (wide, deep, ensemble)]
    assert all(len(text) < 1500 and "…" in text for text in texts)
    assert "1,990 more terms" in texts[0]
    assert texts[2].startswith("  2 * members[1999] (5 nodes)")
    assert "\n- 7\n" in texts[2]


def test_a_classifier_says_how_its_scores_become_classes():
    two = gpcore.parse('softmax("stays": 0, "leaves": 2 - tenure)')
    text = str(describe_classes(two.classes, two.scores))
    assert text.startswith('The score of "leaves", as log odds against "stays":\n  2\n- tenure')
    three = gpcore.parse('softmax(1: 0, 2: lookup(c, "x": 1, else: 0), 3: a)')
    readable = describe_classes(three.classes, three.scores)
    assert [block.lines for block in readable.blocks] == [["0"], ["lookup(c)"], ["a"]]
    assert len(readable.tables) == 1


def test_names_and_levels_stay_text():
    level = HOSTILE.replace('"', '\\"').replace("\x1b", "\\u{1b}")
    model = gpcore.parse(f'lookup(`{level}`, "{level}": 1, else: 0) + `<b>`')
    front = front_table([model], [1.0], [model.size], "rmse")
    for thing in describe(model), front:
        assert "\x1b" not in repr(thing)
        assert not {"<img", "<b>`"} & set(thing._repr_html_().replace("<", " <").split())
        assert "&lt;img" in thing._repr_html_()


@pytest.fixture
def front():
    models = [gpcore.parse(text) for text in ("a", "0.123456789012 * a + b", "sin(a * b) + a * b")]
    more = {"validation_rmse": [12.5, 9.25, 9.5], "chosen": [False, True, False]}
    return front_table(models, [12.0, 9.0, 8.0], [model.size for model in models], "rmse", **more)


def test_a_front_shows_as_a_table_with_the_choice_marked(front):
    assert str(front).splitlines()[:4] == [
        "      size  validation RMSE  training RMSE  formula",
        "0        1           12.500         12.000  a",
        "1  *     5            9.250          9.000  0.1235 * a + b",
        "2        8            9.500          8.000  sin(a * b) + a * b",
    ]
    assert "<b>0.1235 * a + b</b>" in front._repr_html_()
    assert "validation RMSE" in str(front[front["size"] > 1])


def test_a_front_is_still_a_data_frame(front):
    again = pickle.loads(pickle.dumps(front))
    assert str(again) == str(front)
    assert gpcore.choose(again, max_size=5).size == 5
    assert list(pd.read_csv(io.StringIO(front.to_csv(index=False)))) == list(front.columns)
    changed = front[["size", "score"]], front.assign(mine=1), front[:0], front.describe(), front.T
    for table in *changed, front.isna(), front.astype(str), front.set_index("size"):
        assert repr(table) == repr(pd.DataFrame(table))
        assert table._repr_html_() == pd.DataFrame(table)._repr_html_()


def test_the_front_of_a_classifier_and_of_pareto_gp(smooth):
    model = gpcore.parse('softmax("no": 0, "yes": a - 2)')
    more = {"validation_log_loss": [0.6], "chosen": [True]}
    text = str(front_table([model], [0.5], [3], "log_loss", [(1e-9, "estimated")], **more))
    assert "validation log loss" in text and "logistic(a - 2)" in text
    search = gpcore.ParetoGP(evaluations=200, random_state=0).fit(*smooth)
    (marked,) = (line for line in str(search.front_).splitlines()[:-1] if line.split()[1] == "*")
    assert search.front_["model"][int(marked.split()[0])] is search.model_


def test_the_best_front_keeps_the_first_of_the_rows_that_nothing_dominates():
    for values in np.random.default_rng(0).integers(5, size=(30, 25, 3)).astype(float):
        points = pd.DataFrame(values, columns=["score", "size", "energy"])
        front = best_front(points.assign(metric="rmse", row=range(25)))
        assert sorted(front["row"]) == non_dominated(values).tolist()
