"""A model as a SymPy expression.

Nothing is evaluated on the way: SymPy would regroup sums, and a denominator that was exactly 0
might then be 1e-17.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import sympy

from gpcore.expression.evaluator import evaluate
from gpcore.expression.forest import Node, fold, plant
from gpcore.expression.operators import FIRST_VARIABLE, OPERATORS
from gpcore.expression.schema import Schema

_add, _mul, _pow = (partial(kind, evaluate=False) for kind in (sympy.Add, sympy.Mul, sympy.Pow))
_GROUP = 100  # terms in one sum: Python cannot compile a sum of thousands

_EXACT: dict[str, Callable[..., Any]] = {
    "sub": lambda a, b: _add(a, _mul(-1, b)),
    "neg": lambda a: _mul(-1, a),
    "square": lambda a: _pow(a, 2),
}
_TEXTBOOK: dict[str, Callable[..., Any]] = {
    "div": lambda a, b: a / b,
    "max": sympy.Max,
    "min": sympy.Min,
    "exp": sympy.exp,
    "log": lambda a: sympy.log(abs(a)),
    "sqrt": lambda a: sympy.sqrt(abs(a)),
    "aq": lambda a, b: a / sympy.sqrt(1 + b**2),
    "pow": sympy.Pow,
    "logistic": lambda a: 1 / (1 + sympy.exp(-a)),
    "clip": lambda a, b, c: sympy.Min(sympy.Max(a, b), c),
}


def to_sympy(nodes: Sequence[Node], schema: Schema, protected: bool) -> Any:
    names = [v.column if v.kind == "number" and not v.gaps else str(v) for v in schema.variables]
    names = names if len(set(names)) == len(names) else schema.names
    taken = set(names)

    def leaf(node: Node) -> Any:
        if isinstance(node, float):
            return sympy.Float(node, 17)  # with SymPy's usual 15 digits, lambdify would round it
        return sympy.Symbol(names[node - FIRST_VARIABLE])

    def branch(code: int, operands: list[Any]) -> Any:
        operator = OPERATORS[code]
        if operator.name in _EXACT:
            return _EXACT[operator.name](*operands)
        # In lambdify's code, a column named sin would hide the function.
        if operator.sympy and not (protected and operator.arity == 1 and operator.name in taken):
            return getattr(sympy, operator.sympy)(*operands, evaluate=False)
        if not protected:
            return _TEXTBOOK[operator.name](*operands)
        name = f"gp_{operator.name}"
        while name in taken:
            name += "_"
        return _function(name, code)(*operands)

    return _shallow(fold(nodes, leaf, branch))


@cache
def _function(name: str, code: int) -> Any:
    """A SymPy function that takes its values from the engine, under `subs` and `lambdify` alike."""
    arity = OPERATORS[code].arity
    tree = plant([[*range(FIRST_VARIABLE, FIRST_VARIABLE + arity), code]])

    def compute(*operands: Any) -> Any:
        columns = np.array(np.broadcast_arrays(*operands), float)
        return evaluate(tree, columns.reshape(arity, -1)).reshape(columns.shape[1:])[()]

    def at_numbers(_: Any, *operands: Any) -> Any:
        if all(operand.is_Number for operand in operands):
            return sympy.Float(float(compute(*map(float, operands))), 17)
        return None

    members = {"nargs": arity, "eval": classmethod(at_numbers), "_imp_": staticmethod(compute)}
    return type(name, (sympy.Function,), members)


def _shallow(expression: Any) -> Any:
    """The outermost sum as a few flat ones, since SymPy recurses into every nested sum."""
    terms = []
    while expression.is_Add:
        expression, *others = expression.args
        terms += reversed(others)
    terms = [expression, *reversed(terms)]
    return _add(*(_add(*terms[i : i + _GROUP]) for i in range(0, len(terms), _GROUP)))
