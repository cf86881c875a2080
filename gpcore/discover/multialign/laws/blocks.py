"""Small expressions that a move may build into a form, and which of them would help most.

A block is a shape, such as sin(g) or 1 + g, of an argument g, such as x / y or x − y. Thousands are
ranked by the score test, which foresees a block's gain without a fit.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from enum import Enum, auto
from functools import cache, cached_property
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np

from gpcore.discover.formula.noise import logarithms
from gpcore.discover.multialign.laws.fitting import Fitting, Sample, sensitivities
from gpcore.discover.multialign.laws.form import (
    BRACKET,
    MINUS_ONE,
    ONE,
    Call,
    Form,
    Number,
    Power,
    Term,
    all_terms,
    call,
    form_length,
    power_of,
)
from gpcore.discover.multialign.laws.kernels import screened
from gpcore.discover.multialign.laws.settings import LAW
from gpcore.discover.multialign.laws.trees import TreeBuilder, outputs, plain, values_of
from gpcore.engine import operators as op
from gpcore.engine.compiled import Flags, Floats, Ints
from gpcore.engine.evaluator import evaluate
from gpcore.engine.forest import Forest
from gpcore.engine.reductions import dot
from gpcore.engine.rng import Rng, log_uniform, permutation, randint

Shape = Callable[[Form], Term]
WHOLE = -1  # in place of a term's number: a block is added to the whole form

_ALONE = 1.0, -1.0, 2.0, -2.0, 3.0, 0.5  # the exponents of a variable on its own
_FREQUENCIES = 1.0, 2.0, 0.5, math.pi, 2 * math.pi, 4 * math.pi
_LARGEST_VALUES = 0.2, 0.4, 0.7, 0.9, 1.5, 3.0, 6.0, 12.0, 25.0  # that a scaled argument reaches


class Kind(Enum):
    PRODUCT = auto()  # of powers of variables
    TERM = auto()  # a product, a difference or a wave, with plain numbers in the table's own units
    CURVE = auto()  # a function of a short argument, at each of a range of scales
    FACTOR = auto()  # a block of one sign, to be raised to a power. Its values are logarithms


def _scaled(argument: Form, factor: float) -> Form:
    return tuple(term.scaled(factor) for term in argument)


def itself(g: Form) -> Term:
    return g[0] if len(g) == 1 else call(BRACKET, *g)


def squared(g: Form) -> Term:
    return call(BRACKET, *g, exponent=2.0)


def one_plus(g: Form) -> Term:
    return call(BRACKET, *g, Term(ONE))


def one_minus(g: Form) -> Term:
    return one_plus(_scaled(g, -1.0))


def root_of_one_plus(g: Form) -> Term:
    return call(BRACKET, *g, Term(ONE), exponent=0.5)


def log_of_one_plus(g: Form) -> Term:
    return call(op.LOG, *g, Term(ONE))


def exp_less_one(g: Form) -> Term:
    return call(BRACKET, call(op.EXP, *g), Term(MINUS_ONE))


def exp_and_one(g: Form) -> Term:
    return call(BRACKET, call(op.EXP, *g), Term(ONE))


def twice_cosh(g: Form) -> Term:
    return call(BRACKET, call(op.EXP, *g), call(op.EXP, *_scaled(g, -1.0)))


@cache
def function(code: int, frequency: float = 1.0) -> Shape:
    return lambda g: call(code, *_scaled(g, frequency))


_FUNCTIONS = log_of_one_plus, *map(function, (op.EXP, op.LOG, op.SIN, op.COS, op.TANH))
_CURVE_SHAPES = *_FUNCTIONS, function(op.EXP, -1.0), root_of_one_plus
_FACTOR_SHAPES = (
    *(one_plus, one_minus, exp_less_one, exp_and_one, twice_cosh),
    *(*_FUNCTIONS, function(op.ATAN)),
)


class BlockSet(NamedTuple):
    """Blocks, each a shape and its argument."""

    blocks: list[tuple[Shape, Form]]
    lengths: Floats
    values: Floats  # a row for each

    def plus(self, other: "BlockSet") -> "BlockSet":
        lengths, values = np.r_[self.lengths, other.lengths], np.r_[self.values, other.values]
        return BlockSet(self.blocks + other.blocks, lengths, values)

    def as_factors(self) -> "BlockSet":
        """The logarithms of the blocks that keep one sign."""
        kept = np.flatnonzero((self.values.min(axis=1) > 0) | (self.values.max(axis=1) < 0))
        logs = logarithms(self.values[kept].ravel()).reshape(len(kept), self.values.shape[1])
        return BlockSet([self.blocks[i] for i in kept], self.lengths[kept], logs)


def draw_arguments(
    rng: Rng, columns: Floats, variables: Sequence[int], allowed: Collection[int]
) -> list[Form]:
    """Products of the variables, and the sum and difference of each pair."""
    arguments: list[Form] = [(t,) for t in dict.fromkeys(_products(rng, columns, variables))]
    for i, j in combinations(variables, 2):
        arguments += [(power_of(i), power_of(j).scaled(sign)) for sign in (-1.0, 1.0)]
    builder = TreeBuilder(allowed)
    return [argument for argument in arguments if builder.allows(builder.sum(argument))]


def _products(rng: Rng, columns: Floats, variables: Sequence[int]) -> Iterator[Term]:
    low, high = columns.min(axis=1), columns.max(axis=1)

    def term(chosen: Sequence[int], exponents: Sequence[float]) -> Iterator[Term]:
        pairs = sorted(zip(chosen, exponents, strict=True))
        poles = any(p < 0 and low[j] <= 0 <= high[j] for j, p in pairs)
        if not poles and not any(p % 1 and low[j] < 0 for j, p in pairs):
            yield Term(ONE, tuple(Power(j, Number(p)) for j, p in pairs))

    yield Term(ONE)
    for j, exponent in product(variables, _ALONE):
        yield from term([j], [exponent])
    for pair, size, first, second in product(
        combinations(variables, 2), (1.0, 2.0), (1, -1), (1, -1)
    ):
        yield from term(pair, [size * first, size * second])
    if len(variables) < 2:
        return
    for _ in range(LAW.longer_products):
        count = 2 + randint(rng, min(len(variables), LAW.most_factors) - 1)
        chosen = [variables[i] for i in permutation(rng, len(variables))[:count]]
        exponents = [(1.0, -1.0)[randint(rng, 2)] for _ in chosen]
        if count == 2 or randint(rng, 4) == 0:
            exponents[0] *= 2
        yield from term(chosen, exponents)


class Library:
    """The blocks that do not depend on the form, with their values on one sample of the rows."""

    @np.errstate(all="ignore")
    def __init__(self, arguments: list[Form], data: Sample, allowed: Collection[int]) -> None:
        self.data, self._builder = data, TreeBuilder(allowed)
        self._latest: dict[tuple[tuple[Term, ...], Kind], BlockSet] = {}
        given = self._block_set([(itself, g) for g in arguments])
        is_sum = np.array([len(g) > 1 for g in arguments])
        span = np.ptp(given.values, axis=1)
        size = np.sqrt([dot(row, row) / len(row) for row in given.values])
        is_sensible = (size > LAW.sensible[0]) & (size < LAW.sensible[1]) & (span > 0) & ~is_sum
        # 1 + g and 1 + 1 / g differ only by a product, which is fitted anyway.
        is_upright = np.array(
            [any(f.exponent.value > 0 for f in g[0].factors[:1]) for g in arguments]
        )
        waves = [
            (function(code, k), (k * span > LAW.radians[0]) & (k * span < LAW.radians[1]))
            for code, k in product((op.SIN, op.COS), _FREQUENCIES)
        ]
        factors: list[tuple[Shape, Flags]] = [
            *((shape, is_sensible & is_upright) for shape in (one_plus, one_minus)),
            *((shape, is_sensible) for shape in (exp_less_one, twice_cosh, function(op.TANH))),
        ]
        self.products = self._shaped(given, [(itself, ~is_sum)])
        others = self._shaped(given, [(itself, is_sum), (squared, is_sum), *waves], LAW.most_blocks)
        self.terms = self.products.plus(others)
        self.factors = others.plus(self._shaped(given, factors, LAW.most_blocks)).as_factors()

    @cached_property
    def curves(self) -> BlockSet:
        """Of the shortest products that have a numerator."""
        order = np.argsort(self.products.lengths, kind="stable")
        products = [self.products.blocks[i][1][0] for i in order]
        upright = [g for g in products if any(f.exponent.value > 0 for f in g.factors)]
        return self._at_every_scale(upright[: LAW.curve_arguments], _CURVE_SHAPES)

    def of(self, arguments: tuple[Term, ...], kind: Kind) -> BlockSet:
        """The curves, or the factors, of arguments that a form suggests."""
        if (key := (arguments, kind)) not in self._latest:
            if kind == Kind.CURVE:
                self._latest[key] = self._at_every_scale(arguments, _CURVE_SHAPES)
            else:
                self._latest[key] = self._at_every_scale(arguments, _FACTOR_SHAPES).as_factors()
            if len(self._latest) > LAW.pool_size // 4:  # each takes megabytes
                del self._latest[next(iter(self._latest))]
        return self._latest[key]

    @np.errstate(all="ignore")
    def _at_every_scale(self, arguments: Sequence[Term], shapes: Sequence[Shape]) -> BlockSet:
        """Each shape of each argument, as it is and scaled to each of `_LARGEST_VALUES`."""
        given = self._block_set([(itself, (argument,)) for argument in arguments])
        scaled, lengths, rows = list[tuple[Shape, Form]](), [], []
        for argument, length, values in zip(arguments, given.lengths, given.values, strict=True):
            if 0 < (largest := float(abs(values).max())) < np.inf:
                for scale in (1.0, *(top / largest for top in _LARGEST_VALUES)):
                    scaled.append((itself, (argument.scaled(scale, free=scale != 1),)))
                    lengths.append(length if scale == 1 else length + LAW.fitted_scale)
                    rows.append(scale * values)
        given = BlockSet(scaled, np.array(lengths), np.reshape(rows, (len(rows), len(self.data))))
        return self._shaped(given, [(shape, np.ones(len(rows), bool)) for shape in shapes])

    def _block_set(self, blocks: list[tuple[Shape, Form]]) -> BlockSet:
        forest = Forest.from_postfix(plain(self._builder.sum(g)) for _, g in blocks)
        lengths = np.array([form_length(g, self.data.n_variables) for _, g in blocks])
        return BlockSet(blocks, lengths, evaluate(forest, self.data.seen.columns))

    def _shaped(
        self, given: BlockSet, shapes: Sequence[tuple[Shape, Flags]], most: int | None = None
    ) -> BlockSet:
        """Shapes of the `given` arguments. Each has a flag for every argument that it suits."""
        alone = (power_of(0),)
        trees = [self._builder.term(shape(alone)) for shape, _ in shapes]
        extra = [form_length((shape(alone),), 1) - form_length(alone, 1) for shape, _ in shapes]
        usable = [
            suits & self._builder.allows(t) for (_, suits), t in zip(shapes, trees, strict=True)
        ]
        lengths = np.where(usable, np.add.outer(extra, given.lengths), np.inf)
        shortest = np.argsort(lengths, axis=None, kind="stable")[: np.sum(usable)]
        best = np.sort(shortest[:most])
        numbers, chosen = np.unravel_index(best, lengths.shape)
        rows = [
            outputs(plain(tree), given.values[chosen[numbers == i]].reshape(1, -1))
            for i, tree in enumerate(trees)
        ]
        blocks = [(shapes[i][0], given.blocks[g][1]) for i, g in zip(numbers, chosen, strict=True)]
        values = np.hstack(rows).reshape(len(best), len(self.data))
        return BlockSet(blocks, lengths.ravel()[best], values)


class Parent:
    """A form, with the blocks that look promising at each of its terms."""

    def __init__(self, form: Form, library: Library, fitted: bool = True) -> None:
        """A form that is not `fitted` has the right size, but perhaps not the right signs."""
        self.form, self.library, self.fitted = form, library, fitted
        self.sites = list(all_terms(form))
        self._ranked: dict[Any, list[tuple[Shape, Form, float]]] = {}
        self._draws = Counter[Any]()

    def draw(
        self, rng: Rng, site: int, kind: Kind, instead_of: tuple[Power, ...] = ()
    ) -> tuple[Shape, Form, float]:
        """A block and the amount of it that the errors ask for. Later draws reach further down."""
        key = site, kind, instead_of
        if key not in self._ranked:
            self._ranked[key] = self._best_blocks(site, kind, instead_of)
        if not (best := self._ranked[key]):
            return self.draw(rng, site, Kind.PRODUCT)
        self._draws[key] += 1
        if kind in (Kind.FACTOR, Kind.CURVE):  # the best of each shape in turn
            return best[(self._draws[key] - 1) % len(best)]
        place = int(log_uniform(rng, 1.0, min(len(best), self._draws[key]) + 1.5))
        return best[min(place, len(best)) - 1]

    def sensitivity(self, site: int) -> Floats:
        """How the scaled predictions change with a relative change of this term."""
        return self._sensitivities[0][1 + site]

    def values(self, form: Form) -> Floats:
        return values_of(form, self.library.data.seen.columns)

    @cached_property
    def _sensitivities(self) -> tuple[Floats, Floats]:
        fitting = Fitting(self.form, self.library.data, every_term=True)
        return sensitivities(fitting.problem, fitting.start)

    def _block_sets(self, kind: Kind) -> list[BlockSet]:
        library = self.library
        if kind in (Kind.PRODUCT, Kind.TERM):
            return [library.products if kind == Kind.PRODUCT else library.terms]
        own = tuple(dict.fromkeys(_arguments_in(self.form)))[: LAW.own_arguments]
        return [library.curves if kind == Kind.CURVE else library.factors, library.of(own, kind)]

    def _best_blocks(
        self, site: int, kind: Kind, instead_of: tuple[Power, ...]
    ) -> list[tuple[Shape, Form, float]]:
        """The score test allows for refitting every coefficient, and the hosts' exponents."""
        (effects, errors), data = self._sensitivities, self.library.data
        (path, own), effect = self.sites[site], effects[1 + site]
        going = [(*path, place) for place, f in enumerate(own.factors) if f in instead_of]
        is_replaced = kind == Kind.CURVE and bool(instead_of)
        staying = [
            p[: len(path) + 1] not in going and not (is_replaced and p == path)
            for p, _ in self.sites
        ]
        directions = [effects[1 : 1 + len(self.sites)][staying]]
        for number, (host, term) in enumerate(self.sites if self.fitted else ()):
            if term.factors and staying[number] and (site == WHOLE or host == path[: len(host)]):
                directions.append(effects[1 + number] * data.columns[len(data.seen.columns) :])
        if instead_of:
            old = self.values((Term(ONE, instead_of),))
            if is_replaced:  # the block has to make up for the whole term
                errors, effect = errors + effect, np.nan_to_num(effect / old)
            else:  # it has to make up for the old factors, which is linear in logarithms
                errors = errors + effect * logarithms(old)
        sets = self._block_sets(kind)
        blocks = [block for each in sets for block in each.blocks]
        tests = [screened(each.values, effect, np.vstack(directions), errors) for each in sets]
        shares, amounts = np.hstack(tests)
        lengths = len(errors) / 2 * logarithms(shares) + np.hstack([each.lengths for each in sets])
        lengths[amounts == 0] = np.inf
        if kind == Kind.FACTOR:  # then an amount is an exponent
            lengths += LAW.per_power * abs(abs(amounts) - 1)
            lengths[(abs(amounts) < LAW.exponents[0]) | (abs(amounts) > LAW.exponents[1])] = np.inf
        order = np.argsort(lengths, kind="stable")
        if kind in (Kind.FACTOR, Kind.CURVE):
            order = _varied(order[: 5 * LAW.best_blocks], blocks)
        best: list[int] = order[: LAW.best_blocks].tolist()
        return [(*blocks[i], float(amounts[i])) for i in best]


def _varied(order: Ints, blocks: list[tuple[Shape, Form]]) -> Ints:
    """The same order, but a block falls back by some places for each better one of its shape."""
    seen, places = Counter[Shape](), []
    for place, block in enumerate(order.tolist()):
        shape = blocks[block][0]
        places.append(place + LAW.places_per_repeat * seen[shape])
        seen[shape] += 1
    return order[np.argsort(places, kind="stable")]


def _arguments_in(form: Form) -> Iterator[Term]:
    """What the form suggests that another function might take as its argument.

    A wrong function of the right product often fits well, so each product that a function or a
    bracket holds is one, with small whole powers. For nested functions, so is each function.
    """
    factors = [f for _, term in all_terms(form) for f in term.factors if isinstance(f.base, Call)]
    calls = [base for base, _ in factors if isinstance(base, Call)]
    for inside, is_sum in [*((c.operands[0], c.code == BRACKET) for c in calls), (form, True)]:
        # The terms of a sum count by their ratios to the last.
        terms, divisor = (inside[:-1], inside[-1].factors) if is_sum else (inside, ())
        for term in terms:
            powers = {base: power.value for base, power in term.factors}
            for base, power in divisor:
                powers[base] = powers.get(base, 0.0) - power.value
            yield from _with_whole_powers(powers)
    for base, _ in factors:
        assert isinstance(base, Call)
        yield power_of(base, 0.5 if base.code == BRACKET else 1.0)


def _with_whole_powers(powers: dict[int | Call, float]) -> Iterator[Term]:
    """The product of these variables and brackets, rescaled to a largest exponent of ±1 or ±2."""
    powers = {b: p for b, p in powers.items() if isinstance(b, int) or b.code == BRACKET}
    if 0 < (largest := max(map(abs, powers.values()), default=0)) < np.inf:
        for top in (1, -1, 2, -2):
            whole = {base: float(round(top * p / largest)) for base, p in powers.items()}
            yield Term(ONE, tuple(Power(base, Number(p)) for base, p in whole.items() if p))
