"""The changes that are tried on a form. `MOVES`, near the end, says how often each is.

A move is given one term of the form, at any depth, and returns what replaces it, or None if it does
not apply. The result is then fitted and snapped, so a move has only to get the shape right and
the numbers near.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from gpcore.discover.formula.noise import logarithms
from gpcore.discover.multialign.approximate.least_squares import least_squares
from gpcore.discover.multialign.laws import blocks
from gpcore.discover.multialign.laws.algebra import (
    anchored,
    expanded,
    is_bracket,
    is_sum,
    oriented,
    raised,
    tidied,
)
from gpcore.discover.multialign.laws.blocks import WHOLE, Kind, Parent, Shape
from gpcore.discover.multialign.laws.form import (
    BRACKET,
    ONE,
    Call,
    Form,
    Number,
    Power,
    Term,
    all_terms,
    call,
    each_term,
    power_of,
    replaced,
    with_factor,
)
from gpcore.discover.multialign.laws.settings import LAW
from gpcore.engine import operators as op
from gpcore.engine.compiled import Floats
from gpcore.engine.reductions import dot
from gpcore.engine.rng import Rng, log_uniform, randint, uniform

Item = TypeVar("Item")

_LEAST_NOVELTY = 1e-6  # variables that are nearer to dependent get no powers of their own
_POWERS = 1.0, 1.0, -1.0, -1.0, -1.0, 0.5, 0.5, -0.5, -0.5, 2.0, -2.0  # repeats add weight
# A shape, the operator that it needs, and the powers that it is raised to.
_SHAPES = (
    (blocks.one_plus, op.ADD, _POWERS),
    (blocks.one_minus, op.ADD, _POWERS),
    (blocks.exp_less_one, op.EXP, (1.0, -1.0)),
    (blocks.exp_less_one, op.EXP, (1.0, -1.0)),
    (blocks.exp_and_one, op.EXP, (-1.0,)),
    (blocks.twice_cosh, op.EXP, (1.0, -1.0)),
    (blocks.log_of_one_plus, op.LOG, (1.0,)),
    (blocks.function(op.EXP), op.EXP, (1.0, -1.0)),
    *((blocks.function(code), code, (1.0, 1.0, 2.0)) for code in (op.SIN, op.COS)),
    *(
        (blocks.function(code), code, (1.0,))
        for code in (op.LOG, op.TANH, op.ATAN, op.ASIN, op.ACOS)
    ),
)


class Site(NamedTuple):
    """Where a move acts, and what it may draw on."""

    rng: Rng
    parent: Parent
    number: int  # among the parent's terms
    positive: Sequence[int]  # the variables that may take any exponent
    allowed: Collection[int]

    @property
    def term(self) -> Term:
        return self.parent.sites[self.number][1]

    def chance(self, probability: float) -> bool:
        return uniform(self.rng) < probability

    def one_of(self, choices: Sequence[Item]) -> Item:
        return choices[randint(self.rng, len(choices))]

    def block(self, kind: Kind, instead_of: tuple[Power, ...] = ()) -> tuple[Shape, Form, float]:
        return self.parent.draw(self.rng, self.number, kind, instead_of)

    def values(self, *terms: Term) -> Floats:
        return self.parent.values(terms)

    def size(self, *terms: Term) -> float:
        """The root mean square of their sum."""
        values = self.values(*terms)
        square = dot(values, values) / len(values)
        return float(np.sqrt(square)) if 0 < square < np.inf else 1.0

    def with_free_powers(self, term: Term, chance: float = 1.0) -> Term:
        """With a free coefficient and, by `chance`, a free exponent for every variable."""
        variables = self.positive if term.factors and self.chance(chance) else ()
        zeros = tuple(Power(variable, Number(0.0, free=True)) for variable in variables)
        return term.times(Term(Number(1.0, free=True), zeros))

    def refitted(self, new: Term) -> Term:
        """Times the powers of variables that bring it nearest to the site's term, all of them free.

        The score test took that adjustment for granted, so without it the start would be far off.
        """
        old, values, data = self.values(self.term), self.values(new), self.parent.library.data
        if self.parent.fitted and self.positive and np.ptp(np.sign(old * values)) == 0:
            logs = data.columns[[data.logarithm_of(j) for j in self.positive]]
            weights = abs(self.parent.sensitivity(self.number))
            weights /= np.sqrt(dot(weights, weights))
            fit = least_squares(logs, weights, logarithms(old / values), _LEAST_NOVELTY)
            if fit[-2] < np.inf:
                powers = zip(self.positive, fit[2][1:].tolist(), strict=True)
                new = new.times(Term(ONE, tuple(Power(j, Number(p, True)) for j, p in powers)))
        return self.with_free_powers(self.resized(new))

    def resized(self, new: Term) -> Term:
        """Scaled to have as large an effect as the site's term, and mostly of the same sign."""
        weights = self.parent.sensitivity(self.number)
        old, values = weights, weights * np.nan_to_num(self.values(new) / self.values(self.term))
        ratio = np.sqrt(np.float64(dot(old, old)) / dot(values, values))
        sign = -1.0 if dot(old, values) < 0 else 1.0
        return new.scaled(sign * float(ratio) if 0 < ratio < np.inf else 1.0, free=True)


def _times(site: Site, new: Term, host: Term | None = None) -> Form:
    """The product, at the size of the site's term. Even a constant host may gain any powers."""
    product = (host or site.term).times(new)
    return (site.refitted(product) if site.chance(LAW.free_host) else site.resized(product),)


def _beside(site: Site, new: Term) -> Form:
    """The sum of the site's term and the new one."""
    return site.with_free_powers(site.term, LAW.free_host), new


def _with_power(site: Site, term: Term, power: float) -> Term:
    """A bracket's exponent may be left free, so that one fit tries them all."""
    return raised(term, Number(power, site.chance(LAW.free_block) and _may_be_free(site, term)))


def _may_be_free(site: Site, term: Term) -> bool:
    """Whether a bracket may be raised to any power."""
    is_sum = any(is_bracket(base) for base, _ in term.factors)
    return is_sum and op.POW in site.allowed and bool(site.values(term).min() > 0)


def multiply(site: Site) -> Form:
    """a becomes a · b, a / b or a · b², for a block b."""
    shape, argument, _ = site.block(Kind.TERM)
    return _times(site, raised(shape(argument), Number(site.one_of((1.0, 1.0, 1.0, -1.0, 2.0)))))


def multiply_by_factor(site: Site) -> Form:
    """a becomes a · b^p, for a block such as 1 − g or exp(g) − 1, at a promising power."""
    return _with_promising_factor(site, ())


def swap_factor(site: Site) -> Form | None:
    """a · f becomes a · b^p, where f is one of the term's calls, or all of them."""
    calls = tuple(factor for factor in site.term.factors if isinstance(factor.base, Call))
    # A factor that changes sign cannot be made up for by one that does not.
    calls = tuple(f for f in calls if np.ptp(np.sign(site.values(Term(ONE, (f,))))) == 0)
    if not calls:
        return None
    return _with_promising_factor(site, site.one_of((calls, (site.one_of(calls),))))


def _with_promising_factor(site: Site, instead_of: tuple[Power, ...]) -> Form:
    shape, argument, power = site.block(Kind.FACTOR, instead_of)
    host = Term(ONE, tuple(factor for factor in site.term.factors if factor not in instead_of))
    if site.chance(LAW.free_block) and len(argument) == 1:
        argument = (site.with_free_powers(argument[0], LAW.free_block),)
    new = shape(argument)
    if not any(isinstance(base, Call) and base.code == op.EXP for base, _ in new.factors):
        power = float(np.copysign(max(1, round(2 * abs(power))) / 2, power))
    return _times(site, _with_power(site, new, power), host)


def multiply_by_bracket(site: Site) -> Form:
    """a becomes a · (1 + c · b)^p."""
    (shape, argument, amount), power = site.block(Kind.TERM), site.one_of(_POWERS)
    inside = shape(argument).scaled(amount / power)
    if power not in (1, 2) and (lowest := float(site.values(inside).min())) < -LAW.short_of_pole:
        inside = inside.scaled(-LAW.short_of_pole / lowest)
    bracket = blocks.one_plus((site.with_free_powers(inside, LAW.free_block),))
    return _times(site, _with_power(site, bracket, power))


def multiply_by_exponential(site: Site) -> Form:
    """a becomes a · exp(c · b)."""
    shape, argument, amount = site.block(site.one_of((Kind.PRODUCT, Kind.TERM)))
    inside = shape(argument).scaled(amount)
    inside = inside.scaled(min(1.0, LAW.arguments[1] / site.size(inside)))
    return _times(site, call(op.EXP, site.with_free_powers(inside, LAW.free_host)))


def multiply_by_function(site: Site) -> Form | None:
    """a becomes a · f(c · g)^p, for a promising product g and any of `_SHAPES`."""
    (shape, code, powers), (g,) = site.one_of(_SHAPES), site.block(Kind.PRODUCT)[1]
    if code not in site.allowed:
        return None
    size, power = site.size(g), site.one_of(powers)
    # Half of the time an argument of a sensible size stays in the table's own units.
    if not (LAW.sensible[0] < size < LAW.sensible[1] and site.chance(0.5)):
        g = g.scaled(log_uniform(site.rng, *LAW.arguments) / size)
    needs_below_one = code in (op.ASIN, op.ACOS) or (shape is blocks.one_minus and power != 1)
    if needs_below_one and (largest := float(abs(site.values(g)).max())) > 1:
        g = g.scaled(LAW.short_of_pole / largest)
    return _times(site, raised(shape((site.with_free_powers(g, LAW.free_block),)), Number(power)))


def add_beside(site: Site) -> Form:
    """a becomes a + c · a · b."""
    shape, argument, amount = site.block(Kind.TERM)
    new = site.term.times(shape(argument)).scaled(amount)
    return _beside(site, site.with_free_powers(new, LAW.free_block))


def add_block(site: Site) -> Form | None:
    """The whole form gains a term c · b."""
    if site.number:
        return None
    shape, argument, amount = site.parent.draw(site.rng, WHOLE, Kind.TERM)
    return _beside(site, site.with_free_powers(shape(argument).scaled(amount), LAW.free_block))


def swap_for_curve(site: Site) -> Form | None:
    """a · b becomes a · f(k · g), where b is one factor, the term's calls, or all of it."""
    if not (factors := site.term.factors):
        return None
    calls = tuple(factor for factor in factors if isinstance(factor.base, Call))
    old = site.one_of(((site.one_of(factors),), calls or factors, factors))
    shape, argument, amount = site.block(Kind.CURVE, old)
    host = Term(site.term.coefficient, tuple(factor for factor in factors if factor not in old))
    new = shape(argument).scaled(amount, free=True)
    return (site.with_free_powers(host.times(new), LAW.free_block),)


def add_constant(site: Site) -> Form:
    """a becomes a + c."""
    size = site.size(site.term) * log_uniform(site.rng, *LAW.offsets)
    return _beside(site, Term(Number(site.one_of((size, -size)), free=True)))


def offset_variable(site: Site) -> Form | None:
    """x^p becomes (x + c)^q, where q is p, or p rounded."""
    places = [i for i, factor in enumerate(site.term.factors) if isinstance(factor.base, int)]
    if not places:
        return None
    variable, (power, _) = site.term.factors[place := site.one_of(places)]
    values = site.values(power_of(variable))
    offset = site.size(power_of(variable)) * log_uniform(site.rng, *LAW.offsets)
    if site.chance(0.5):  # then it is negative, and keeps clear of a pole where it can
        offset = -LAW.short_of_pole * float(values.min()) if power < 0 or power % 1 else -offset
    bracket = call(BRACKET, power_of(variable), Term(Number(offset, free=True)))
    power = site.one_of((power, float(np.copysign(max(1, round(abs(power))), power))))
    return _times(site, _with_power(site, bracket, power), with_factor(site.term, place))


def change_power(site: Site) -> Form | None:
    """(a + b)^p becomes (a + b)^q, or (a^(p/q) + b^(p/q))^q, which has the same ends."""
    places = [i for i, factor in enumerate(site.term.factors) if isinstance(factor.base, Call)]
    if not places:
        return None
    (base, old), new = site.term.factors[place := site.one_of(places)], site.one_of(_POWERS)
    assert isinstance(base, Call)
    if is_bracket(base):
        ratio = Number(old.value / new if site.chance(0.5) else 1.0)
        inner = [raised(t.scaled(_sign(t)), ratio).scaled(_sign(t)) for t in base.operands[0]]
        inner[:-1] = [site.with_free_powers(term, LAW.free_host) for term in inner[:-1]]
        base = Call(BRACKET, (tuple(inner),))
    return _times(site, _with_power(site, power_of(base), new), with_factor(site.term, place))


def _sign(term: Term) -> float:
    return -1.0 if term.coefficient.value < 0 else 1.0


def expand(site: Site) -> Form | None:
    """a · (b + c) becomes a · b + a · c."""
    places = [place for place, factor in enumerate(site.term.factors) if is_sum(factor)]
    terms = expanded(site.term, site.one_of(places)) if places else ()
    return tuple(site.with_free_powers(term, LAW.free_block) for term in terms) or None


def free_exponents(site: Site) -> Form:
    """Every exponent in the term is fitted anew, those of its brackets too."""

    def change(term: Term) -> Term:
        factors = tuple(
            Power(base, Number(power.value, power.free or _may_be_free(site, power_of(base))))
            for base, power in term.factors
        )
        return site.with_free_powers(Term(term.coefficient, factors)) if factors else term

    return each_term((site.term,), change)


def with_rounded_exponents(form: Form, step: float) -> Form:
    """Each free exponent is fixed at the nearest multiple of `step`."""

    def rounded(term: Term) -> Term:
        factors = (
            Power(base, Number(step * round(power.value / step)) if power.free else power)
            for base, power in term.factors
        )
        return Term(term.coefficient, tuple(factors))

    return each_term(form, rounded)


def simplifications(form: Form) -> Iterator[Form]:
    """The form with its exponents rounded, and without each term that snapping cannot drop."""
    yield from (with_rounded_exponents(form, step) for step in (1.0, 0.5))
    for path, term in all_terms(form):
        if len(path) > 1 and not term.coefficient.free:
            yield replaced(form, path, ())


def with_the_same_series(form: Form) -> Iterator[Form]:
    """The form with one function or bracket replaced by another whose Taylor series starts alike.

    Noisy rows may show little more than that start, so the search can settle on cos(1.4 · g) where
    the law has the simpler 1 − g².
    """
    for path, term in all_terms(form):
        for place, (base, power) in enumerate(term.factors):
            if isinstance(base, Call):
                for other in _with_the_same_start(base, power):
                    yield replaced(form, path, (with_factor(term, place).times(other),))


def _with_the_same_start(base: Call, power: Number) -> Iterator[Term]:
    """(1 + h)^p starts as (1 + h · p / q)^q does, whatever q is."""
    inside, scale = base.operands[0], Term(ONE)
    if base.code in (op.SIN, op.TANH, op.ASIN, op.ATAN):
        yield raised(blocks.itself(inside), power)
        return
    if base.code == op.EXP:
        h = inside
    elif base.code == op.COS:
        h = (raised(blocks.itself(inside), Number(2.0)).scaled(-0.5),)
    elif base.code == BRACKET and not inside[-1].factors:
        h = tuple(term.scaled(1 / inside[-1].coefficient.value) for term in inside[:-1])
        scale = raised(inside[-1], power)
    else:
        return
    for q in dict.fromkeys(_POWERS):
        small = (term.scaled(power.value / q) for term in h)
        yield scale.times(call(BRACKET, *small, Term(ONE), exponent=q))


def whole_powers(form: Form) -> Iterator[Form]:
    """The form with one fractional exponent at the whole number below it, or above it."""
    for path, term in all_terms(form):
        for place, (base, (value, _)) in enumerate(term.factors):
            for whole in sorted({np.floor(value), np.ceil(value)} - {value}):
                changed = with_factor(term, place, Power(base, Number(float(whole))))
                yield replaced(form, path, (changed,))


class Move(NamedTuple):
    make: Callable[[Site], Form | None]
    weight: float
    needs: int = op.MUL  # it is left out unless this operator is allowed


MOVES = (
    Move(multiply, 6),
    Move(multiply_by_factor, 16, op.ADD),
    Move(swap_factor, 40),
    Move(multiply_by_bracket, 12, op.ADD),
    Move(multiply_by_exponential, 4, op.EXP),
    Move(multiply_by_function, 6),
    Move(add_beside, 8, op.ADD),
    Move(add_block, 12, op.ADD),
    Move(swap_for_curve, 18),
    Move(add_constant, 2, op.ADD),
    Move(offset_variable, 4, op.ADD),
    Move(change_power, 12),
    Move(expand, 4),
    Move(free_exponents, 7),
)
_MOST_DRAWS = 50  # of a move that applies


class Mover:
    """Draws a move and a term, and makes the one on the other."""

    def __init__(self, allowed: Collection[int], positive: Sequence[int]) -> None:
        self.allowed, self.positive = allowed, positive
        self.wheel = np.cumsum([move.weight if move.needs in allowed else 0 for move in MOVES])

    @np.errstate(all="ignore")
    def moved(self, rng: Rng, parent: Parent) -> Form:
        """The new form, with every coefficient free. Empty if no move applies."""
        if not self.wheel[-1]:
            return ()
        for _ in range(_MOST_DRAWS):
            move = MOVES[np.searchsorted(self.wheel, uniform(rng) * self.wheel[-1], side="right")]
            number = 0 if uniform(rng) < LAW.first_term else randint(rng, len(parent.sites))
            site = Site(rng, parent, number, self.positive, self.allowed)
            if (terms := move.make(site)) is not None:
                host = partial(site.with_free_powers, chance=LAW.free_host)
                form = tidied(replaced(parent.form, parent.sites[number][0], terms, host))
                form = oriented(form, lambda inside: parent.values(inside).max() < 0)
                return tidied(anchored(form))
        return ()
