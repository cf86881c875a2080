"""The operator table: what each operator is called, and how each export writes it.

A node is an integer. Operators come first, variable j is `FIRST_VARIABLE + j`, and constant j of
a forest is `-1 - j`. Protected operators return a finite number for any finite input that does
not overflow; docs/own-data.md lists their rules.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gpcore.errors import unknown

SUM, PRODUCT, ATOM = 1, 2, 3
EXP_LIMIT = 100.0


class Operator(NamedTuple):
    name: str
    arity: int
    latex: str
    numpy: str  # an expression in a, b and c
    sympy: str | None = None  # SymPy's own function, where it means exactly the same
    symbol: str | None = None  # written between its operands
    precedence: int = ATOM


_EXP = f"np.exp(np.clip({{}}, -{EXP_LIMIT}, {EXP_LIMIT}))"
OPERATORS = (
    Operator("add", 2, "#0 + #1", "a + b", "Add", "+", SUM),
    Operator("sub", 2, "#0 - #1", "a - b", None, "-", SUM),
    Operator("mul", 2, r"#0 \cdot #1", "a * b", "Mul", "*", PRODUCT),
    Operator(
        "div", 2, r"\frac{#0}{#1}", "np.where(b == 0, 1.0, np.divide(a, b))", None, "/", PRODUCT
    ),
    Operator("max", 2, r"\max\left(#0, #1\right)", "np.maximum(a, b)"),
    Operator("min", 2, r"\min\left(#0, #1\right)", "np.minimum(a, b)"),
    Operator("exp", 1, r"\exp\left(#0\right)", _EXP.format("a")),
    Operator("log", 1, r"\ln\left|#0\right|", "np.log(np.where(a == 0, 1.0, np.abs(a)))"),
    Operator("sqrt", 1, r"\sqrt{\left|#0\right|}", "np.sqrt(np.abs(a))"),
    Operator("abs", 1, r"\left|#0\right|", "np.abs(a)", "Abs"),
    Operator("sin", 1, r"\sin\left(#0\right)", "np.sin(a)", "sin"),
    Operator("cos", 1, r"\cos\left(#0\right)", "np.cos(a)", "cos"),
    Operator("square", 1, r"\left(#0\right)^{2}", "a * a"),
    Operator("aq", 2, r"\frac{#0}{\sqrt{1 + \left(#1\right)^{2}}}", "a / np.sqrt(1.0 + b * b)"),
    Operator(
        "pow",
        2,
        r"\left(#0\right)^{#1}",
        "np.where((a == 0) & (b < 0), 1.0, np.float_power(np.where(b % 1 == 0, a, np.abs(a)), b))",
    ),
    Operator("logistic", 1, r"\sigma\left(#0\right)", f"1.0 / (1.0 + {_EXP.format('-a')})"),
    Operator("neg", 1, r"\left(-\left(#0\right)\right)", "-a"),
    Operator(
        "clip",
        3,
        r"\operatorname{clip}\left(#0, #1, #2\right)",
        "np.minimum(np.where(a > b, a, b), c)",
    ),
)
CODES = {operator.name: code for code, operator in enumerate(OPERATORS)}
ADD, SUB, MUL, DIV, MAX, MIN, EXP, LOG, SQRT, ABS = range(10)
SIN, COS, SQUARE, AQ, POW, LOGISTIC, NEG, CLIP = range(10, len(OPERATORS))
FIRST_VARIABLE = len(OPERATORS)
ARITIES = np.array([*(operator.arity for operator in OPERATORS), 0])

ARITHMETIC = ("add", "sub", "mul", "div")
REPERTOIRE = (*ARITHMETIC, "max", "min", "exp", "log", "sqrt", "sin", "cos", "square", "pow")
_SEARCHABLE = {name: code for name, code in CODES.items() if name != "clip"}
_SYMBOLS = {operator.symbol: operator.name for operator in OPERATORS if operator.symbol}


def operator_codes(names: Iterable[str]) -> list[int]:
    """The codes of operators that a search may use, given by name or symbol."""
    names = [_SYMBOLS.get(name, name) for name in names]
    for name in names:
        if name not in _SEARCHABLE:
            raise unknown("operator", name, _SEARCHABLE)
    return [_SEARCHABLE[name] for name in dict.fromkeys(names)]
