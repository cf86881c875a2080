"""Formulas as LaTeX mathematics, which both TeX and MathJax typeset."""

import re
from collections.abc import Sequence

from gpcore.engine.forest import Node, reduce_tree
from gpcore.engine.operators import (
    ATOM,
    DIV,
    FIRST_VARIABLE,
    OPERATORS,
    OWN,
    PRODUCT,
    operator_body,
)
from gpcore.escaping import latex_text_in_math
from gpcore.model.own_operators import OwnOperators
from gpcore.model.text import SIGNED, Phrase, number
from gpcore.model.variable import Label, Lookup, Variable

_BRACKETS = r"\left(", r"\right)"
_OPERAND = re.compile(r"#(\d)")


def to_latex(
    trees: Sequence[Sequence[Node]], variables: Sequence[Variable], digits: int | None
) -> tuple[list[str], str]:
    """Each tree, and what must follow them to define any operators of one's own."""
    own, names = OwnOperators(trees), [_name(variable, digits) for variable in variables]
    formulas = [_formula(own.renamed(nodes), names, digits) for nodes in trees]
    definitions = r", \; ".join(map(_definition, own.codes))
    return formulas, definitions and r" \quad \text{where } " + definitions


def _formula(nodes: Sequence[Node], names: Sequence[str], digits: int | None = None) -> str:
    def leaf(node: Node) -> Phrase:
        if isinstance(node, float):
            return _number(node, digits)
        return Phrase(names[node - FIRST_VARIABLE])

    def branch(code: int, operands: list[Phrase]) -> Phrase:
        # Every template but those of +, - and · already encloses its operands.
        precedence = ATOM if code == DIV else OPERATORS[code].precedence
        needs = (SIGNED,) * 3 if precedence == ATOM else (precedence, precedence + 1)
        pieces = _OPERAND.split(OPERATORS[code].latex)
        pieces[1::2] = [operands[i].at_least(needs[i], *_BRACKETS) for i in map(int, pieces[1::2])]
        return Phrase(pieces, precedence)

    return str(reduce_tree(nodes, leaf, branch))


def classes_to_latex(classes: Sequence[Label], scores: Sequence[str]) -> str:
    """A classifier, given its scores in LaTeX. Of two classes, the first has the score 0."""
    labels = [latex_text_in_math(str(label)) for label in classes]
    if len(classes) == 2:
        return rf"P\left({labels[1]}\right) = \sigma\left({scores[1]}\right)"
    rows = r" \\ ".join(map("{} &: {}".format, labels, scores))
    return rf"\operatorname{{softmax}}\left(\begin{{aligned}} {rows} \end{{aligned}}\right)"


def _definition(code: int) -> str:
    names = [_name(Variable(argument)) for argument in OWN.definitions[code].arguments]
    call = [*range(FIRST_VARIABLE, FIRST_VARIABLE + len(names)), code]
    return f"{_formula(call, names)} = {_formula(operator_body(code), names)}"


def _name(variable: Variable, digits: int | None = None) -> str:
    """A variable. A lookup is a table of cases, with its constants to so many `digits`."""
    if numbered := re.fullmatch(r"([A-Za-z])([0-9]*)", variable.column):
        name = f"{numbered[1]}_{{{numbered[2]}}}" if numbered[2] else numbered[1]
    else:
        name = latex_text_in_math(variable.column)
    if variable.kind == "date":
        name = _call(variable.part, name)
    if variable.lookup:
        return _cases(name, variable.lookup, digits)
    if variable.kind == "text":
        return rf"\left[{name} = {latex_text_in_math(variable.level)}\right]"
    if variable.gaps and variable.fill is not None:
        name = _call("fill", f"{name}, {_number(variable.fill, None).pieces}")
    return name


def _call(function: str, arguments: str) -> str:
    name = function.replace("_", r"\_")
    return rf"\operatorname{{{name}}}\left({arguments}\right)"


def _cases(name: str, lookup: Lookup, digits: int | None) -> str:
    conditions = [f"{name} = {latex_text_in_math(level)}" for level in lookup.levels]
    values = [_number(float(value), digits).pieces for value in (*lookup.values, lookup.default)]
    rows = r" \\ ".join(map("{} & {}".format, values, [*conditions, r"\text{otherwise}"]))
    # The closing brace shows where the table ends, since more of the formula may follow.
    return rf"\left.\begin{{cases}} {rows} \end{{cases}}\right\}}"


def _number(value: float, digits: int | None) -> Phrase:
    text = number(value, digits).replace("inf", r"\infty").replace("nan", r"\mathrm{NaN}")
    mantissa, _, exponent = text.partition("e")
    precedence = SIGNED if text.startswith("-") else PRODUCT if exponent else ATOM
    return Phrase(rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else text, precedence)
