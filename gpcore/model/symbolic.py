"""A model as a SymPy expression."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import sympy

from gpcore.engine.evaluator import evaluate
from gpcore.engine.forest import Forest, Node, reduce_tree
from gpcore.engine.operators import FIRST_VARIABLE, OPERATORS
from gpcore.model.schema import Schema

_add = partial(sympy.Add, evaluate=False)
_GROUP = 100  # terms in one sum: Python cannot compile a sum of thousands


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
        hidden = operator.name in taken  # in lambdify's code, a column named sin hides the function
        if not (protected and (operator.protected or hidden)):
            return operator.sympy(sympy, *operands)
        name = f"gp_{operator.name}"
        while name in taken:
            name += "_"
        return _function(name, code)(*operands)

    return _shallow(reduce_tree(nodes, leaf, branch))


@cache
def _function(name: str, code: int) -> Any:
    """A SymPy function that takes its values from the engine, under `subs` and `lambdify` alike."""
    arity = OPERATORS[code].arity
    tree = Forest.from_postfix([[*range(FIRST_VARIABLE, FIRST_VARIABLE + arity), code]])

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
