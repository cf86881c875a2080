"""Every written form of a model is the model."""

import ast
import pickle
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.mathtext import MathTextParser

import gpcore
from gpcore.engine.forest import Forest
from gpcore.engine.operators import ADD, CODES, DIV, FIRST_VARIABLE, OPERATORS, SUB
from gpcore.errors import InputError
from gpcore.model.grammar import MAX_LENGTH, MAX_NESTING
from gpcore.model.model import Model
from gpcore.model.schema import Schema

AWKWARD = [0.0, -0.0, 1.0, -1.0, 0.1, -0.3, 0.5, 2.0, -3.0, 1 / 3, 1e-9, -7e8]
X = np.random.default_rng(0).choice(AWKWARD, (200, 3))
TABLE = pd.DataFrame(X, columns=["x0", "x1", "x2"])
EXACT = ["add", "sub", "mul", "div", "max", "min", "abs", "neg", "square", "sqrt", "aq", "clip"]
EXACT += ["div_or_numerator"]
BY_NUMPY_IN_SYMPY = ("sin", "cos", "tanh", "atan", "erf")  # their last bits may differ from ours
NAMES = [
    *("lambda", "None", "sin", "abs", "max", "pi", "E", "I", "S", "inf", "nan", "is", "fill", "np"),
    *("X", "t1", "v0", "gp_div", "2020", "1e3", "", " a ", "a b", "a+b", "温度", "ﬁ", "x²", "a`b"),
    *("a\\", "\\u{41}", "a\nb", "'\"", '"""\nraise SystemExit', "{0}", "=1+1", "$x$ % #_^~&"),
    *("<script>alert(1)</script>", r"}\input{x}", "\ud800"),
]


def trees(operators):
    leaves = st.sampled_from([*AWKWARD, *[FIRST_VARIABLE + j for j in range(3)] * 4])

    def branches(operands):
        def of(code):
            arity = OPERATORS[code].arity
            lists = st.lists(operands, min_size=arity, max_size=arity)
            return lists.map(lambda parts: [node for part in parts for node in part] + [code])

        return st.one_of([of(CODES[name]) for name in operators])

    return st.recursive(leaves.map(lambda leaf: [leaf]), branches, max_leaves=12)


@st.composite
def models(draw, operators=tuple(CODES)):
    terms = draw(st.lists(trees(operators), max_size=3))
    weights = np.array([draw(st.sampled_from(AWKWARD)) for _ in terms], float)
    bounds = draw(st.sampled_from([None, None, (-2.5, 1e3)]))
    return Model(
        Forest.from_postfix(terms),
        weights,
        Schema(("x0", "x1", "x2")),
        draw(st.sampled_from(AWKWARD)),
        bounds,
    )


def exported(model):
    module = {}
    exec(model.to_python(), module)
    return module["predict"]


def by_sympy(model, table):
    expression = model.to_sympy()
    # A column that is named like one of the functions is a Dummy, which no Symbol equals.
    dummies = {dummy.name: dummy for dummy in expression.atoms(sympy.Dummy)}
    symbols = [dummies.get(name, sympy.Symbol(name)) for name in table]
    function = sympy.lambdify(symbols, expression, "scipy")
    with np.errstate(all="ignore"):
        return np.zeros(len(table)) + function(*table.to_numpy().T)


def assert_equal_but_for_the_order_of_summing(values, model):
    """A sum's rounding error is relative to its largest parts, and not to their total."""
    nodes, parts = model.tree.nodes(), []
    for stop in range(1, len(nodes) + 1):
        start, missing = stop, 1
        while missing:
            start -= 1
            node = nodes[start]
            is_branch = isinstance(node, int) and node < FIRST_VARIABLE
            missing += OPERATORS[node].arity - 1 if is_branch else -1
        parts.append(
            Model(Forest.from_postfix([nodes[start:stop]]), np.ones(1), model.schema).predict(X)
        )
    expected, sizes = model.predict(X), np.abs(parts)
    finite = np.isfinite(sizes).all(axis=0)
    assert (np.abs(values[finite] - expected[finite]) <= 1e-11 * sizes.max(axis=0)[finite]).all()


@settings(max_examples=80)
@given(models())
def test_the_printed_formula_reads_back_as_the_same_tree(model):
    text = str(model)
    again = gpcore.parse(text)
    assert again.size == model.size
    assert str(again) == text
    assert text[0] not in "+-=@"
    np.testing.assert_array_equal(again.predict(X), model.predict(X))


@settings(max_examples=80)
@given(models(EXACT))
def test_the_python_export_gives_the_same_bits(model):
    np.testing.assert_array_equal(exported(model)(X), model.predict(X))


@pytest.mark.parametrize("operator", OPERATORS.values(), ids=lambda operator: operator.name)
def test_each_operator_keeps_its_protection_in_every_export(operator):
    model = gpcore.parse(f"{operator.name}({', '.join(TABLE.columns[: operator.arity])})")
    expected, expression = model.predict(X), model.to_sympy()
    np.testing.assert_allclose(exported(model)(X), expected, rtol=1e-13, atol=1e-15)
    np.testing.assert_allclose(by_sympy(model, TABLE), expected, rtol=1e-13, atol=1e-15)
    substituted = [float(expression.subs(row)) for row in TABLE[:40].to_dict("records")]
    np.testing.assert_allclose(substituted, expected[:40], rtol=1e-13, atol=1e-15)
    positive = {"x0": 0.7, "x1": 0.9, "x2": 1.5}
    real = {sympy.Symbol(name, real=True): value for name, value in positive.items()}
    textbook = float(model.to_sympy(protected=False).subs(real))
    assert textbook == pytest.approx(model.predict(pd.DataFrame([positive]))[0])


@settings(max_examples=80)
@given(models([name for name in CODES if name not in BY_NUMPY_IN_SYMPY]))
def test_the_sympy_export_agrees(model):
    assert_equal_but_for_the_order_of_summing(by_sympy(model, TABLE), model)


@settings(max_examples=80)
@given(models())
def test_simplifying_keeps_the_predictions(model):
    simpler = model.simplify()
    assert simpler.size <= model.size
    assert_equal_but_for_the_order_of_summing(simpler.predict(X), model)


@pytest.mark.parametrize(
    ("formula", "simpler"),
    [
        ("a + a + 2 * 3 - b + b", "2 * a + 6"),
        ("(a * b) / (b * a) + c / (a - a)", "2"),
        ("max(a, a) * 1 + 0 * b", "a"),
        ("0 / a", "0 / a"),  # 1 where a is 0
        ("a * b / b", "a * b / b"),
        ("1 / (a + b - b - a)", "1 / (a + b - b - a)"),  # only sometimes exactly 0
    ],
)
def test_what_simplifying_does_and_leaves(formula, simpler):
    assert str(gpcore.parse(formula).simplify()) == simpler


@settings(max_examples=25)
@given(models())
def test_the_latex_typesets(model):
    MathTextParser("path").parse(f"${model.to_latex()}$")


def test_sympy_solves_and_differentiates_the_textbook_form():
    expression = gpcore.parse("3 * sqrt(area)").to_sympy(protected=False)
    (area,) = expression.free_symbols
    assert sorted(map(float, sympy.solve(expression - 6, area))) == [-4, 4]
    assert expression.diff(area).subs(area, 9) == pytest.approx(0.5)


@pytest.mark.parametrize("protected", [True, False])
@pytest.mark.parametrize(
    "formula",
    [
        "exp(`exp`)",
        "sqrt(`abs`)",
        "atan(arctan)",
        "max(`max`, reduce) / gp_div",
        'softmax("a": 0, "b": `exp`)',
    ],
)
def test_no_column_hides_a_function_from_lambdify(formula, protected):
    model = gpcore.parse(formula)
    table = pd.DataFrame(dict.fromkeys(model.schema.columns, (0.5, 2.0)))
    expression, expected = model.to_sympy(protected), model.predict(table)
    if isinstance(expression, dict):
        expression, expected = expression["b"], model.predict_proba(table)[:, 1]
    symbols = list(expression.free_symbols)
    found = sympy.lambdify(symbols, expression)(*(table[s.name].to_numpy() for s in symbols))
    np.testing.assert_allclose(found, expected)


def test_greek_and_symbols_in_names_compile_with_pdflatex(tmp_path):
    alphabet = "".join(map(chr, [*range(0x391, 0x3A2), *range(0x3A3, 0x3AA), *range(0x3B1, 0x3CA)]))
    names = ["Δp", alphabet, "CO₂ (m⁻²)", "5 k\N{OHM SIGN} ≤ x′", "a − b"]
    latex = gpcore.parse(" + ".join(f"`{name}`" for name in names)).to_latex()
    assert latex.isascii() and latex.startswith(r"{\Delta\text{p}}")
    if shutil.which("pdflatex"):
        page = rf"\documentclass{{article}}\usepackage{{amsmath}}\begin{{document}}${latex}$"
        (tmp_path / "page.tex").write_text(page + r"\end{document}", encoding="utf-8")
        command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "page.tex"]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)


def test_latex_keeps_grouping_and_constants():
    model = gpcore.parse("(a + b) * -2 - (c - 0.1234567890123) / x1 - (a - 1e-9)")
    assert model.to_latex() == (
        r"\left(a + b\right) \cdot \left(-2\right) - \frac{c - 0.1234567890123}{x_{1}}"
        r" - \left(a - 1 \times 10^{-9}\right)"
    )


def test_a_notebook_typesets_a_short_formula_and_lays_out_a_wide_one():
    short = gpcore.parse("a / 0.1234567890123")
    wide = gpcore.parse(" + ".join(f"sin(the_name_of_column_{i} * 2)" for i in range(6)))
    assert short._repr_latex_() == r"$\displaystyle \frac{a}{0.1235} \quad \text{(rounded)}$"
    assert (short._repr_html_(), wide._repr_latex_()) == (None, None)
    assert "<pre>" in wide._repr_html_()


@pytest.mark.parametrize("name", NAMES, ids=ascii)
def test_a_column_name_stays_text(name, tmp_path):
    table = TABLE.set_axis(pd.Index([name, "x1", "x2"], object), axis=1)
    tree = gpcore.parse("sin(x0) / x1 + abs(x0)").forest
    model = Model(tree, np.ones(1), Schema.learn(table))
    expected = model.predict(table)
    np.testing.assert_array_equal(gpcore.parse(str(model)).predict(table), expected)
    np.testing.assert_allclose(exported(model)(table), expected)
    np.testing.assert_allclose(by_sympy(model, table), expected)
    assert str(model).isprintable()
    latex = re.sub(r"\\[{}$%#&_]", "", model.to_latex())
    assert latex.count("{") == latex.count("}")
    assert not re.search(r"[$%#&~]|<\w|\\input", latex)
    if name != "\ud800":
        model.save(tmp_path / "model.json")
        assert str(gpcore.load(tmp_path / "model.json")) == str(model)


def test_the_python_export_needs_only_numpy_and_the_standard_library(tmp_path):
    source = gpcore.parse('is(c, "a") + days(d) / x').to_python()
    imports = [n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.Import | ast.ImportFrom)]
    expected = ["import re", "import unicodedata", "import numpy as np"]
    assert list(map(ast.unparse, imports)) == expected
    call = "\nprint(predict([['a', '1970-01-11', 4]]))"
    assert subprocess.check_output([sys.executable, "-c", source + call], text=True) == "[3.5]\n"


@pytest.mark.parametrize("shape", ["deep", "wide"])
def test_a_huge_model_prints_exports_and_saves(shape, tmp_path):
    a, b, count = FIRST_VARIABLE, FIRST_VARIABLE + 1, 4000
    if shape == "deep":
        terms = [[a, b] * count + [0.5] + [SUB, DIV] * count]
    else:
        terms = [[a, b, float(i), ADD, DIV] for i in range(count)]
    model = Model(
        Forest.from_postfix(terms), np.linspace(1, 2, len(terms)), Schema(("x0", "x1", "x2"))
    )
    model.save(tmp_path / "model.json")
    expected = model.predict(X)
    for same in gpcore.parse(str(model)), gpcore.load(tmp_path / "model.json"):
        np.testing.assert_array_equal(same.predict(X), expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), expected)
    np.testing.assert_array_equal(exported(model)(X), expected)
    np.testing.assert_allclose(model.simplify().predict(X), expected)
    assert model.to_latex().count(r"\frac") == count
    assert len(repr(model)) < 600 and len(model._repr_html_()) < 4000
    assert len(model.draw().axes[0].texts) <= 63
    if shape == "wide":
        np.testing.assert_allclose(by_sympy(model, TABLE), expected)
    else:
        assert model.to_sympy().func.__name__ == "gp_div"


def test_a_drawing_has_every_node():
    figure = gpcore.parse("`$a$` * -2 + sin(b)").draw()
    assert [text.get_text() for text in figure.axes[0].texts] == ["$a$", "-2", "×", "b", "sin", "+"]


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("-2^2", -4),
        ("2 ** 3 ^ 2", 512),
        ("2 ^ -a * 3", 0.75),
        ("-a^2 - -a", -2),
        ("+a - 3 - 4", -5),
        ("8 / a / a", 2),
        ("max(1, a, 5, 3) + min(a, 1)", 6),
        ("ln(exp(a)) * cos(pi)", -2),
        ("3 × a − .5e1 ÷ 5.", 5),
        (" `a`\n/ 0 ", 1),
    ],
)
def test_the_parser_reads_what_people_type(formula, value):
    assert gpcore.parse(formula).predict(pd.DataFrame({"a": [2.0]}))[0] == pytest.approx(value)


def test_a_parsed_model_never_guesses_the_order_of_an_array():
    row = np.array([[1.0, 10.0, 100.0]])
    assert gpcore.parse("x2 - x0").predict(row) == 99
    assert gpcore.parse("b - pi", columns=["pi", "b", "c"]).predict(row) == 9
    with pytest.raises(InputError, match="columns="):
        gpcore.parse("b - a + c").predict(row)
    with pytest.raises(InputError, match="3 columns"):
        gpcore.parse("b").predict(row)
    with pytest.raises(InputError, match="Did you mean 'width'"):
        gpcore.parse("widht", columns=["width"])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("", "at its end"),
        ("a +", "at its end"),
        ("(a", "closing parenthesis"),
        ("a)", "character 2"),
        ("2 a", "backticks"),
        ("(a, b)", "character 3"),
        ("sin(a, b)", "1 argument"),
        ("max(a)", "2 argument"),
        ("sqr(a)", "Did you mean 'sqrt'"),
        ("1e999", "below 1.8e308"),
        ("is(a, b)", "in quotes"),
        ("`a", "character 1"),
        ("__import__('os').getcwd()", "Unknown function"),
        ("a.real", "character 2"),
        (None, "must be text"),
        pytest.param("(" * (MAX_NESTING + 2) + "a", "nested deeper", id="deep"),
        pytest.param(" " * (MAX_LENGTH + 1), "longer than", id="long"),
    ],
)
def test_a_bad_formula_is_refused_with_the_cause(formula, message):
    with pytest.raises(InputError, match=message):
        gpcore.parse(formula)


PIECES = [*"()(),+-*/^`\"'\\. \n", "max(", "sin(", "is(", "fill(", "days(", "a", "x1", "2", "1e"]


@settings(max_examples=600)
@given(st.lists(st.sampled_from([*PIECES, "pi", "inf", "\\u{110000}"]) | st.text(max_size=1)))
def test_any_text_is_refused_or_reads_back(pieces):
    try:
        model = gpcore.parse("".join(pieces))
    except InputError:
        return
    assert str(gpcore.parse(str(model))) == str(model)
