"""Every export agrees with `predict` in its own engine, and keeps users' text as text."""

import ctypes
import itertools
import sqlite3
from contextlib import closing
from dataclasses import replace
from functools import partial

import duckdb
import numpy as np
import pandas as pd
import pytest
from export_engines import (
    DATABASES,
    ENGINES,
    SHEETS,
    compiled,
    duck,
    in_a_cell,
    in_cells,
    in_duckdb,
    in_python,
    in_sqlite,
    selected,
)

import gpcore
from gpcore.discover import export as exports
from gpcore.discover.export.spellings import SPELLINGS
from gpcore.engine.forest import Forest
from gpcore.engine.operators import CODES, OPERATORS
from gpcore.errors import InputError
from gpcore.model.schema import Schema
from gpcore.model.variable import DATE_PARTS, quoted

pytestmark = pytest.mark.filterwarnings("ignore::gpcore.errors.DataWarning")
# The library that computes cells is slow, so most tests take a formula either whole or split.
everywhere = pytest.mark.parametrize("engine", [e for e in ENGINES if e is not in_cells])
but_in_one_cell = pytest.mark.parametrize("engine", [e for e in ENGINES if e is not in_a_cell])


def agrees(engine, model, table, rtol=1e-11):
    model = gpcore.parse(model, columns=table.columns) if isinstance(model, str) else model
    expected = model.predict(table)
    assert np.isfinite(expected).all()
    found = np.array(engine(model, table), float)
    np.testing.assert_allclose(found, expected, rtol=rtol, atol=1e-300, err_msg=str(model)[:200])


def lookup(column, levels, default=-1):
    entries = "".join(f"{quoted(level, chr(34))}: {i + 1}, " for i, level in enumerate(levels))
    return f"lookup({quoted(column, '`')}, {entries}else: {default})"


def nested(template, depth):
    formula = "x"
    for _ in range(depth):
        formula = template.format(formula)
    return formula


def cases(*formulas):
    """One model that computes formula k where the column `k` says so. It saves compiling each."""
    return " + ".join(f'is(k, "n{k}") * ({formula})' for k, formula in enumerate(formulas))


def for_each_case(table, count):
    return table.merge(pd.DataFrame({"k": [f"n{k}" for k in range(count)]}), how="cross")


# Operators


def test_every_operator_has_a_spelling():
    assert set(SPELLINGS) == set(CODES)


@pytest.mark.parametrize("export", [exports.to_c, exports.to_sql, exports.to_excel])
def test_an_operator_without_a_spelling_is_refused_by_name(export, monkeypatch):
    monkeypatch.delitem(SPELLINGS, "tanh")
    with pytest.raises(InputError, match=r"'tanh'.*spellings\.py"):
        export(gpcore.parse("tanh(x)"))


@everywhere
@pytest.mark.parametrize("arity", [1, 2, 3])
def test_each_operator_with_its_protection(engine, arity):
    values = [[-800, -2, -1, -0.3, 0, 0.5, 1, 101], [-3, -0.5, 0, 2], [-1, 0, 2.5]][arity - 1]
    table = pd.DataFrame(itertools.product(values, repeat=arity), columns=[*"abc"[:arity]])
    calls = [f"{o.name}({', '.join(table)})" for o in OPERATORS.values() if o.arity == arity]
    if engine is in_a_cell:  # its time is spent on the rows, and the others' on each model
        for call in calls:
            agrees(engine, call, table.astype(float))
    else:
        agrees(engine, cases(*calls), for_each_case(table.astype(float), len(calls)))


@everywhere
@pytest.mark.parametrize(
    "formulas",
    [
        ["x / 0", "x / -4", "div_or_numerator(x, 0)", "div_or_numerator(x, 2)", "1 / 2"],
        ["x^3", "x^0.5", "x^0", "x^-1", "x^-0.5", "2^x", "0^x", "(-2)^x"],
        ["clip(x, 0, 1)", "clip(x, 1, 0)", "clip(x, 0, inf)", "max(x, -inf)", "x * 1e-320 + 1"],
        ["-x^2", "(-x)^2", "-square(x)", "1 - -x", "-(-x)", "x - -2", "-(x + 1)", "2^-x"],
        ["1 - (x - 3)", "7 / 2 / (3 * 5)", "x * (x + 1)", "1e17 + (x - 1e17)", "3 * logistic(x)"],
    ],
    ids=["division", "powers", "limits", "signs", "brackets"],
)
def test_constants_signs_and_brackets(engine, formulas):
    table = for_each_case(pd.DataFrame({"x": [-2.5, 0, 3]}), len(formulas))
    if engine is in_a_cell:  # Excel itself takes a difference of nearly equal numbers for 0
        formulas = [formula.replace("1e17", "17") for formula in formulas]
    agrees(engine, cases(*formulas), table)


@everywhere
def test_whole_numbers_neither_truncate_nor_overflow(engine):
    table = pd.DataFrame({"a": [7, 2**62, 5], "b": np.array([2, 2**31 - 1, 0], "int32")})
    table["flag"], table["c"] = [True, False, True], ["u", "v", "u"]
    halves = '(1 / b) / (is(c, "u") + is(c, "u") + flag) + (a / b) / lookup(c, "u": 2, else: 3)'
    agrees(engine, f"{halves} + a * a * b * b + max(flag, 0.5)", table)


@everywhere
def test_a_constant_model(engine):
    agrees(engine, "-2.5", pd.DataFrame({"x": [1.0, np.nan]}))


@everywhere
def test_an_ensemble_with_bounds(engine):
    table = pd.DataFrame({"x": [-9, -1, 0, 0.4, 2, 50]})
    member = replace(gpcore.parse("x / (x - 2)", columns=["x"]), bounds=(-0.2, 0.9))
    members = member, replace(gpcore.parse("x * x", columns=["x"]), intercept=-3.0)
    forest = Forest.from_postfix([one.tree.nodes() for one in members])
    model = gpcore.Model(forest, np.array([0.5, -0.25]), member.schema, 1.0, (-5.0, 1.7), members)
    assert {-5, 1.7} < set(model.predict(table))
    agrees(engine, model, table)


@everywhere
def test_operators_of_ones_own(engine):
    text = "2 * gauss(ratio(x, x - 1)) where gauss(u) = exp(-u^2); ratio(a, b) = (a + 1) / b"
    agrees(engine, text, pd.DataFrame({"x": [-2, 0, 1, 2.5]}))


# Depth and size

PROTECTED = ["1 + 1 / ({})", "log(2 + {})", "div_or_numerator(3, {})", "(1 + {})^-0.5"]
DEEP = pd.DataFrame({"x": [-1, 0, 0.7]})


@but_in_one_cell
def test_deeply_nested_protections(engine):
    layers = [*PROTECTED, "max(sin({}), x)", "exp(-({}))", "pow(0.1 + x * x, {})", "acos({})"]
    formula = "x"
    for layer in layers * 5:
        formula = layer.format(formula)
    agrees(engine, formula, DEEP, rtol=1e-9)


@pytest.mark.parametrize("template", PROTECTED)
def test_nested_protections_fit_in_one_cell(template):
    agrees(in_a_cell, nested(template, 12), pd.DataFrame({"x": [-2, -1, 0, 0.7]}))


@pytest.mark.filterwarnings("ignore:overflow")
def test_a_protection_in_excel_does_not_swallow_an_overflow():
    model = gpcore.parse(nested("1 + 1 / ({})", 3).replace("x", "x^x"))
    assert np.isnan(in_a_cell(model, pd.DataFrame({"x": [999.5]}))).all()


# An operator of each shape of spelling: infix, prefix, a call, a limit, and each kind of CASE.
SHAPES = ["sub", "neg", "aq", "logistic", "div", "div_or_numerator", "max", "clip", "log", "pow"]


@pytest.mark.parametrize("name", [*SHAPES, "erf"])
def test_text_grows_in_step_with_depth_and_sqlite_parses_it(name):
    others = ["x + 1"] * (OPERATORS[CODES[name]].arity - 1)
    for operands in ["{}", *others], [*others, "1 - 2 * {}"]:
        template = f"{name}({', '.join(operands)})"
        *shallow, short, long = (gpcore.parse(nested(template, n)) for n in (2, 3, 4, 5, 10, 20))
        in_steps = partial(exports.to_sql, subquery=True)
        for export in exports.to_c, in_steps, lambda m: exports.to_excel(m, split_at="B"):
            assert len(export(long)) < 3 * len(export(short))
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.execute("CREATE TABLE sales (x)")
            for model in *shallow, short, gpcore.parse(nested(template, 40)):
                assert selected(connection, f"ROUND(({exports.to_sql(model)}), 2)") == []


@but_in_one_cell
def test_a_sum_of_more_terms_than_an_expression_may_nest(engine):
    count = 150 if engine is in_cells else 1100  # the library that computes cells is slow
    agrees(engine, " + ".join(f"{k}.5 * x" for k in range(count)), DEEP[2:])


@pytest.mark.parametrize("depth", [2, 9], ids=["plain", "in steps"])
def test_duckdb_returns_the_rows_in_order(depth):
    model = gpcore.parse(nested("1 + 1 / ({})", depth))
    x = np.random.default_rng(0).integers(1, 2000, 130_000) / 8  # enough rows for two threads
    assert ("SELECT" in model.to_sql()) == (depth == 9)
    with duckdb.connect(config={"threads": 2}) as connection:
        connection.register("given", pd.DataFrame({"x": x}))
        connection.execute("CREATE TABLE sales AS SELECT * FROM given")
        found = connection.execute(f"SELECT {model.to_sql()} AS y FROM sales").fetchnumpy()["y"]
    np.testing.assert_allclose(found, model.predict(x[:, None]))


def test_sql_with_no_subquery_can_define_a_column():
    model, x = gpcore.parse(nested("1 + 1 / ({})", 5)), np.linspace(-1, 9, 11)
    sql = exports.to_sql(model, subquery=False)
    with duckdb.connect(config={"threads": 2}) as connection:
        connection.register("given", pd.DataFrame({"x": x}))
        connection.execute(f"CREATE TABLE sales (x DOUBLE, y AS ({sql}))")
        connection.execute("INSERT INTO sales SELECT x FROM given")
        found = connection.execute("SELECT y FROM sales").fetchnumpy()["y"]
    np.testing.assert_allclose(found, model.predict(x[:, None]))
    with pytest.raises(InputError, match="too large for SQL with no subquery"):
        exports.to_sql(gpcore.parse(nested("1 + 1 / ({})", 30)), subquery=False)


def test_a_model_too_deep_for_sql_says_so():
    with pytest.raises(InputError, match=r"too large for SQL.*C or Python"):
        exports.to_sql(gpcore.parse(nested("x / (1 + {})", 1200)))


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        (" + ".join(f"{k}.123456789 * x" for k in range(600)), "8,192 characters"),
        (nested("sin({})", 70), "64 levels"),
        (nested("x^({})", 12), "8,192 characters"),
    ],
    ids=["long", "deep", "repeated"],
)
def test_a_formula_too_long_for_a_cell_says_what_to_do(formula, cause):
    model = gpcore.parse(formula)
    with pytest.raises(exports.TooLongForACell, match=f"{cause}.*split_at='C'") as caught:
        exports.to_excel(model, columns=["x", "price"])
    line = exports.to_excel(model, columns=["x", "price"], split_at=caught.value.free_column)
    assert line.count("\t") > 0 and "C2" in line and "B2" not in line


def test_the_limit_of_a_cell_is_exact():
    ones = "1" + " + 1" * 4095
    assert len(exports.to_excel(gpcore.parse(ones))) == 8192
    with pytest.raises(exports.TooLongForACell):
        exports.to_excel(gpcore.parse(ones + "0"))


# Gaps and dates


@everywhere
def test_a_gap_gets_the_training_median_even_if_training_had_none(engine):
    training = pd.DataFrame({"a": [1, 2, np.nan, 9], "b": [3, 5, 8, 8]})
    model = replace(gpcore.parse("x0 + 10 / x1"), schema=Schema.learn(training))
    agrees(engine, model, pd.DataFrame({"a": [np.nan, 0, 4], "b": [0, np.nan, 1]}))


@pytest.mark.parametrize("engine", [in_python, *DATABASES, *SHEETS])
def test_numbers_and_gaps_written_as_text(engine):
    cells = ["3", "", " ", "-", "NA", "nan", "-1e3", None, "N/A", "#N/A", "null", "?"]
    truths = [] if engine in SHEETS else ["TRUE", "false"]  # a sheet holds these as truth values
    agrees(engine, "fill(x, 7) / 2", pd.DataFrame({"x": cells + truths}))


@pytest.mark.parametrize("engine", SHEETS)
def test_a_sheet_does_not_take_an_unreadable_cell_for_a_gap(engine):
    table = pd.DataFrame({"x": ["12 kg", "1.2.3", "missing"]})
    model = gpcore.parse("fill(x, 7)", columns=["x"])
    np.testing.assert_array_equal(engine(model, table), [np.nan, np.nan, 7])


def test_sqlite_does_not_read_part_of_a_number():
    table = pd.DataFrame({"x": ["1,234.50", "$12", "12%", "(3)", "12 kg", "1.2.3", "5-", "12:30"]})
    assert np.isnan(in_sqlite(gpcore.parse("fill(x, 7)"), table)).all()


@pytest.mark.parametrize("flags", [(), ("-O2", "-march=native")], ids=str)
def test_c_rounds_each_product_even_where_the_processor_could_fuse_it(flags):
    library = compiled(gpcore.parse("x / (a * b - c)").to_c(), flags)
    library.predict.restype = ctypes.c_double
    assert library.predict(*map(ctypes.c_double, (5, 0.1, 10, 1))) == 1


def test_duckdbs_nan_is_a_gap():
    duck().execute("CREATE OR REPLACE TABLE sales AS SELECT UNNEST(['nan', '-nan']::DOUBLE[]) AS x")
    assert selected(duck(), exports.to_sql(gpcore.parse("fill(x, 7)"))) == [7, 7]


@everywhere
@pytest.mark.parametrize("formula", ["x + 1", "clip(x, 1, 5) + x / 0 + 0 * days(d)"])
def test_a_gap_that_nothing_stands_in_for_gives_no_prediction(engine, formula):
    table = pd.DataFrame({"x": [np.nan, 2], "d": pd.to_datetime(["2024-01-01"] * 2)})
    found = engine(gpcore.parse(formula, columns=table.columns), table)
    np.testing.assert_array_equal(found, [np.nan, 3])


TIMES = [
    *("1901-03-01", "1969-12-31 23:00", "1970-01-01", "2000-02-29 13:00", "2023-01-31 07:00"),
    *("2023-02-01 00:00:01", "2023-12-31 23:59:59", "2024-12-31 12:30:15.25", "2100-03-01", None),
]
DATES = pd.DataFrame({"sold": pd.to_datetime(TIMES, format="ISO8601")})
CALENDAR = (
    "lookup(weekday(sold), 1: 2, 7: 3, else: 5) + lookup(month(sold), 2: 10, 12: 20, else: 30)"
    " + lookup(hour(sold), 0: 100, 23: 200, 13: 300, else: 400)"
)


@everywhere
def test_each_part_of_a_date(engine):
    # Adding 100 allows for `predict`, which rounds the place in the year to a second.
    for formula in *(f"fill({part}(sold), -7) + 100" for part in DATE_PARTS), CALENDAR:
        agrees(engine, formula, DATES, rtol=1e-9)


@pytest.mark.parametrize("engine", [in_python, *DATABASES])
def test_dates_written_as_text(engine):
    texts = ["2024-03-03", " 2024-03-04T13:20 ", "2024-12-05T23:20:11Z", "2024-02-06 00:20+00:00"]
    year = 1682 if pd.__version__.startswith("2.") else 1582  # pandas 2 has no date before 1677
    table = pd.DataFrame({"sold": [*texts, f"{year}-01-07 13:20:11 UTC", "", "missing", None]})
    agrees(engine, f"fill(days(sold), 0) + {CALENDAR}", table)


def test_duckdbs_own_date_type():
    duck().execute("CREATE OR REPLACE TABLE sales AS SELECT DATE '1970-02-01' AS sold")
    assert selected(duck(), exports.to_sql(gpcore.parse(f"days(sold) + {CALENDAR}"))) == [144]


@pytest.mark.parametrize("engine", DATABASES)
def test_a_date_that_sql_cannot_read_is_not_taken_for_a_gap(engine):
    table = pd.DataFrame({"sold": ["31/12/2024", "2024-03-05 23:30-05:00", "2024-03-05 01:00+02"]})
    assert np.isnan(engine(gpcore.parse(CALENDAR), table)).all()


def test_python_reads_time_zones_and_times_of_day():
    zones = pd.DataFrame({"sold": ["2024-03-05 23:30-05:00", "2024-03-05T01:00:00+0530"]})
    agrees(in_python, f"days(sold) + {CALENDAR}", zones)
    clocks = ["12:30", "1:02:03.5", "12:10 am", "6:00 P.M.", "-0:30", "2 days, 1:00:00", "7:00Z"]
    agrees(in_python, "x", pd.DataFrame({"x": clocks}))
    agrees(in_python, "fill(x, 9)", pd.DataFrame({"x": pd.to_timedelta(["36h", "-1h", None])}))


# Levels, and users' text

LEVELS = ["a", "A", "a b", "a  b", "*", "?", "a%", "_", "~*", "1", "01", "1.0", "TRUE", " b", "é"]
ODD = [
    "o'ak\"; --",
    "=1+1",
    "*/",
    "/*",
    "??/",
    "two\nlines",
    "a\tb",
    "end\\",
    "{a} {0}",
    "%s",
    "😀",
]


@everywhere
def test_a_level_matches_only_itself(engine):
    others = [" a ", " a  b ", "a   b", "A B", "b", "ab", "1e0", "true", "É", "new", "", None]
    others += ["a\xa0b", "e\u0301"]
    table = pd.DataFrame({"c": [*LEVELS, *others]})
    indicators = [f'{100 * 2**i} * is(c, "{level}")' for i, level in enumerate(LEVELS)]
    agrees(engine, " + ".join([lookup("c", LEVELS), *indicators]), table)


@everywhere
def test_the_empty_level_is_the_gap(engine):
    table = pd.DataFrame({"c": ["", None, " ", "a"]})
    agrees(engine, f'{lookup("c", ["", "b"])} + 10 * is(c, "") + {lookup("c", [])}', table)


@everywhere
@pytest.mark.parametrize("codes", [[1, 10, -3, 7], [1.0, 10.0, -3.0, 1.5, 1.05, np.nan]])
def test_levels_that_are_stored_as_numbers(engine, codes):
    agrees(engine, lookup("c", ["1", "10", "-3", "1.5"]), pd.DataFrame({"c": codes}))


@but_in_one_cell
def test_a_lookup_of_very_many_and_very_long_levels(engine):
    levels = [*(f"shop number {k}" for k in range(600)), "long" * 100]
    agrees(engine, lookup("c", levels), pd.DataFrame({"c": [*levels[::150], "shop", "long"]}))


@everywhere
def test_odd_columns_and_levels_stay_text(engine):
    table = pd.DataFrame({name: [name, "2", "x"] for name in ODD}).assign(c=ODD[:3])
    tests = [
        f"{2**i} * is({quoted(name, '`')}, {quoted(name, chr(34))})" for i, name in enumerate(ODD)
    ]
    agrees(engine, " + ".join(tests), table)
    agrees(engine, lookup(ODD[0], ODD), pd.DataFrame({ODD[0]: [*ODD, "2"]}))


@everywhere
def test_columns_named_like_the_exports_own_words(engine):
    names = ["int", "NAN", "M_PI", "exp", "gp_div", "predict", "t1", "x", "x_value", "step1"]
    names += ["select", "2nd", "a-b", "a_b", "价格", "温度"]
    table = pd.DataFrame(np.arange(2.0 * len(names)).reshape(2, -1), columns=names)
    terms = [f"fill(`{name}`, 1) / (exp(x) + {k} + `{name}`)" for k, name in enumerate(names)]
    agrees(engine, " + ".join(terms), table)


def test_a_column_that_is_read_as_text_and_as_a_number_is_passed_to_c_twice():
    source = exports.to_c(gpcore.parse('x + is(x, "1")'))
    assert "double predict(double x, const char *x_2)" in source and compiled(source)


@pytest.mark.parametrize("export", [exports.to_c, exports.to_sql, exports.to_excel])
def test_text_that_a_language_cannot_hold_is_refused(export):
    with pytest.raises(InputError, match="cannot hold"):
        export(gpcore.parse(r'is(c, "a\u{0}b")'))


def test_columns_that_differ_only_by_case():
    model = gpcore.parse("T / t")
    assert "double predict(double T, double t_2)" in exports.to_c(model)
    with pytest.raises(InputError, match="cannot tell the columns 'T', 't' apart"):
        exports.to_sql(model)


# Classes


def classifier(classes):
    scores = ["0", "x", '2 * is(c, "u") - 1 - fill(x, 1) / 2'][: len(classes)]
    text = ", ".join(f"{k}: {score}" for k, score in enumerate(scores))
    return replace(gpcore.parse(f"softmax({text})", columns=["x", "c"]), classes=classes)


ROWS = pd.DataFrame({"x": [-900, -0.5, 0, 0.3, 1, 4 / 3, 900], "c": [*"vvvuuuu"]})


@everywhere
@pytest.mark.parametrize("classes", [(False, True), (7, -1, 2.5), tuple(ODD[:3])], ids=str)
def test_a_classifier_gives_its_classes_and_their_probabilities(engine, classes):
    model = classifier(classes)
    assert set(model.predict(ROWS)) == set(classes)
    assert engine(model, ROWS) == model.predict(ROWS).tolist()
    found = np.transpose([engine(model, ROWS, probability=label) for label in classes])
    np.testing.assert_allclose(found.astype(float), model.predict_proba(ROWS), 1e-12, 1e-40)


@pytest.mark.parametrize("engine", ENGINES[1:])
def test_a_gap_that_nothing_stands_in_for_gives_no_class(engine):
    model, table = gpcore.parse('softmax("a": 0, "b": x)'), pd.DataFrame({"x": [np.nan, 1]})
    assert pd.isna(engine(model, table)).tolist() == [True, False]
    assert pd.isna(engine(model, table, probability="a")).tolist() == [True, False]


def test_classes_of_mixed_types_are_text_in_sql():
    assert set(in_duckdb(classifier(("none", 1, 2.5)), ROWS)) == {"none", "1", "2.5"}


# Options


def test_small_formulas_read_as_one_would_write_them():
    model = gpcore.parse("2 * a - b^2 / 4")
    assert "double predict(double a, double b)\n{\n    return 2.0 * a - " in exports.to_c(
        gpcore.parse("2 * a - b")
    )
    guard = 'IF(OR(C7="",A7="",ISERROR(C7+A7)),NA(),'
    in_row_7 = exports.to_excel(model, columns=["b", "price", "a"], row=7)
    assert in_row_7 == f"={guard}2*C7-POWER(A7,2)/4)"
    assert "SELECT" not in exports.to_sql(model)


def test_c_takes_only_the_columns_used_and_a_name():
    source = exports.to_c(gpcore.parse("c / a", columns=["a", "b", "c"]), name="price")
    assert "double price(double a, double c)" in source and compiled(source).price


def test_sqlite_does_not_take_a_missing_column_for_text():
    model, table = gpcore.parse(nested("1 + 1 / ({})", 9)), pd.DataFrame({"x": [2.0]})
    for engine in DATABASES:
        assert engine(model, table, table_name="sales") == pytest.approx(model.predict(table))
    with pytest.raises(sqlite3.OperationalError, match=r"no such column: sales\.x"):
        in_sqlite(model, table.add_suffix("y"), table_name="sales")
    for formula in "fill(x, 1)", 'is(x, "a")':
        with pytest.raises(sqlite3.OperationalError, match="no such column: x"):
            in_sqlite(gpcore.parse(formula), table.add_prefix(" "))


@pytest.mark.parametrize(
    ("export", "options", "message"),
    [
        (exports.to_c, {"name": "f(); int g"}, "cannot be named"),
        (exports.to_c, {"name": "double"}, "cannot be named"),
        (exports.to_sql, {"probability": "a"}, "Only a classifier"),
        (exports.to_excel, {"row": 0}, "row must be"),
        (exports.to_excel, {"columns": "x"}, "list of names"),
        (exports.to_excel, {"columns": ["y"]}, "reads 'x', which the sheet lacks"),
        (exports.to_excel, {"columns": ["x", "x"]}, "More than one column"),
        (exports.to_excel, {"split_at": "A"}, "Split at B"),
        (exports.to_excel, {"split_at": "B2"}, "column's letters"),
        (exports.to_excel, {"split_at": "XFE"}, "16,384 columns"),
    ],
)
def test_a_bad_option_is_refused(export, options, message):
    with pytest.raises(InputError, match=message):
        export(gpcore.parse("x"), **options)
