"""The hunt for a short formula that fits almost exactly.

Laws are often products, roots of sums or reciprocals of sums. Each of those is a plain sum once
the target is transformed, so the same search runs on the target's logarithm, square and inverse.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce

import numpy as np

from gpcore.compiled import Floats
from gpcore.expression import operators as op
from gpcore.expression.chance import Rng, below
from gpcore.expression.evaluator import evaluate
from gpcore.expression.forest import Forest, Node, is_operator, plant
from gpcore.expression.model import Model
from gpcore.methods.multi.blend import Blend, Problem, rearranged
from gpcore.methods.multi.explorer import EXACT, Explorer, ln, log_uniform
from gpcore.methods.multi.proposals import Vocabulary
from gpcore.methods.rows import Rows

LAW_ROWS = 128  # without noise, few rows tell as much as many
_LONGEST = 48  # nodes
_MOST_FACTORS = 16  # variables whose exponents are all fitted at once
_ROUNDING = 1e-9  # the share of the variance left by a table saved to five or six digits
_Y = op.FIRST_VARIABLE
Tree = list[Node]


class Hunt:
    """One search per form of the target."""

    def __init__(self, whole: Problem, words: Vocabulary) -> None:
        rows = slice(LAW_ROWS)
        columns, target = whole.columns[:, rows].copy(), whole.target[rows].copy()
        self.words = words
        self.forms: list[tuple[Explorer, Callable[[Blend], Iterator[list[Tree]]]]] = []
        shares = np.full(len(target), 1 / len(target))
        positive = [int(v) for v in words.variables if columns[v - _Y].all()]
        factors = positive if len(positive) <= min(_MOST_FACTORS, len(target) // 4) else []

        def add(
            form: Tree, back: Callable[[Blend], Iterator[list[Tree]]], fixed: list[Tree]
        ) -> None:
            problem = Problem(columns, evaluate(plant([form]), target[None])[0], shares, 1e-9)
            if not problem.blend(plant(fixed)).error < np.inf:
                fixed = []
            if problem.blend(plant([])).error < np.inf:
                self.forms.append((Explorer(problem, words, plant(fixed), 5), back))

        add([_Y], lambda blend: iter([list(blend.terms.trees())]), [])
        if target.all():
            add([_Y, op.LOG], _products, [[variable, op.LOG] for variable in factors])
            add([1.0, _Y, op.DIV], lambda blend: iter([[[1.0, *_sum(blend), op.DIV]]]), [])
        if target.min() >= 0 or target.max() <= 0:
            add([_Y, op.SQUARE], lambda blend: iter([[[*_sum(blend), op.SQRT]]]), [])

    def unexplained(self) -> float:
        """The least share of its target's variance that any form leaves."""
        return min(explorer.unexplained() for explorer, _ in self.forms)

    def advance(self, rng: Rng, episodes: int) -> Iterator[Forest]:
        """Search on, and yield each new best blend as terms for the untransformed target."""
        for explorer, back in self.forms:
            before, base = {id(blend): blend for blend in explorer.front}, explorer.front[0].size
            for _ in range(episodes * (3 if back is _products else 1)):
                donors = self.forms[below(rng, len(self.forms))][0].front
                limit = base + int(log_uniform(rng, 12, _LONGEST))
                explorer.episode(rng, limit, donors[below(rng, len(donors))].terms, restart=0.4)
            for blend in explorer.front:
                if id(blend) not in before or blend.size == base:
                    for trees in back(blend):
                        codes = [int(n) for tree in trees for n in tree if is_operator(n)]
                        if trees and self.words.allowed[codes].all():
                            yield rearranged(plant(trees), np.arange(len(trees)))


def _sum(blend: Blend) -> Tree:
    """The blend as a tree, over its largest weight. Negligible terms are left out."""
    terms = [[], *blend.terms.trees()]
    # On this scale a term's share of the sum shows, whatever its own units.
    reach = np.r_[1.0, np.abs(np.diag(blend.inverse))[1:]]
    parts = np.abs(blend.weights) / reach
    lead, *rest = [i for i in np.argsort(-parts, kind="stable") if parts[i] >= 1e-7 * parts.max()]
    total = terms[lead] or [1.0]
    for i in rest:
        ratio = float(blend.weights[i] / (blend.weights[lead] or 1.0))
        term: Tree = [abs(ratio), *terms[i], op.MUL] if i else [abs(ratio)]
        term = terms[i] if i and abs(abs(ratio) - 1) < 1e-9 else term
        total = [*total, *term, op.ADD if ratio > 0 else op.SUB]
    return total


def _products(blend: Blend) -> Iterator[list[Tree]]:
    """exp of the blend, twice: with exponents near a half rounded to it strictly, and loosely."""
    for tolerance in (1e-7, 0.06):
        above: list[Tree] = []
        beneath: list[Tree] = []
        for weight, term in zip(blend.weights[1:].tolist(), blend.terms.trees(), strict=True):
            if term[-1] != op.LOG or not is_operator(term[-1]):
                whole = abs(abs(weight) - 1) < 1e-9
                exponent = term if whole else [abs(weight), *term, op.MUL]
                (above if weight > 0 else beneath).append([*exponent, op.EXP])
            elif abs(weight - (halves := round(2 * weight)) / 2) > tolerance or abs(halves) > 12:
                above.append([*term[:-1], weight, op.POW])
            elif halves:
                (above if halves > 0 else beneath).append(_power(term[:-1], abs(halves)))
        top = _product(above)
        yield [[*top, *_product(beneath), op.DIV] if beneath else top]


def _product(factors: list[Tree]) -> Tree:
    return reduce(lambda left, right: [*left, *right, op.MUL], factors) if factors else [1.0]


def _power(base: Tree, halves: int) -> Tree:
    if halves <= 2:
        return base if halves == 2 else [*base, op.SQRT]
    if halves % 4 == 0:
        return [*_power(base, halves // 2), op.SQUARE]
    odd = 1 if halves % 2 else 2
    return [*_power(base, halves - odd), *_power(base, odd), op.MUL]


def exact_model(rows: Rows, explorer: Explorer, refit: Callable[[Blend], Blend]) -> Model | None:
    """The search's law, if it has one: a short blend that leaves no more than rounding would.

    It is not clipped, so it extrapolates. Its numbers are cut to the digits that matter.
    """
    laws = [
        blend
        for blend in explorer.front
        if blend.held_out <= _ROUNDING * explorer.variance
        and blend.size <= _LONGEST + 12
        and blend.spare_rows >= 0
    ]
    if not laws:
        return None
    # A longer form must be better by far more than its extra constants could make it.
    blend = refit(
        min(laws, key=lambda law: ln(max(law.held_out, EXACT * explorer.variance)) + law.size / 3)
    )
    count = len(blend.weights)

    def model(numbers: Floats) -> Model:
        kept = np.flatnonzero(numbers[1:count])
        return rows.model(
            blend.terms._replace(constants=numbers[count:]).take(kept),
            numbers[1 + kept],
            numbers[0],
        )

    numbers = np.r_[blend.weights * rows.unit, blend.terms.constants]
    least = rows.errors(model(numbers).tree)[0] / rows.unit
    if least * least > _ROUNDING * explorer.variance:
        return None
    sample = rows.sample(4 * LAW_ROWS)
    tolerated = (
        1.05 * sample.errors(model(numbers).tree)[0] + 1e-12 * explorer.variance**0.5 * rows.unit
    )
    for digits in (0, 1, 2, 3, 4, 6, 9):
        for i in range(len(numbers)):
            trial = numbers.copy()
            trial[i] = float(f"{numbers[i]:.{digits}g}") if digits else 0.0
            if trial[i] != numbers[i] and sample.errors(model(trial).tree)[0] <= tolerated:
                numbers = trial
    return _weights_on_top(model(numbers)).simplify()


def _weights_on_top(model: Model) -> Model:
    """w · (c / x) becomes wc / x."""
    trees, weights = list(model.forest.trees()), model.weights.copy()
    for i, tree in enumerate(trees):
        # The first node is the whole numerator if the rest, less the root, is one tree.
        if (
            tree[-1] == op.DIV
            and is_operator(tree[-1])
            and isinstance(tree[0], float)
            and _is_tree(tree[1:-1])
        ):
            sign = 1.0 if weights[i] > 0 or i == 0 else -1.0
            trees[i], weights[i] = [float(tree[0] * weights[i] * sign), *tree[1:]], sign
    return replace(model, forest=plant(trees), weights=weights)


def _is_tree(nodes: Tree) -> bool:
    heights = np.cumsum([1 - op.ARITIES[int(node)] if is_operator(node) else 1 for node in nodes])
    return bool(heights.min() == heights[-1] == 1)
