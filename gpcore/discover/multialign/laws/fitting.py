"""Fitting a form's free numbers under a noise model.

A fit's length is −log of its prior times its marginal likelihood, by Laplace's approximation. The
noise's size is unknown, and is integrated out under Jeffreys' prior.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpcore.discover.formula.noise import Observations, logarithms
from gpcore.discover.multialign.laws import form as prior
from gpcore.discover.multialign.laws import kernels
from gpcore.discover.multialign.laws.form import (
    BRACKET,
    Call,
    Form,
    Number,
    Power,
    Term,
    each_term,
)
from gpcore.discover.multialign.laws.settings import LAW
from gpcore.discover.multialign.laws.trees import MOST_HALVES, power_by_products
from gpcore.engine import operators as op
from gpcore.engine.compiled import Floats
from gpcore.engine.elementary import exact_log
from gpcore.engine.forest import Forest
from gpcore.engine.program import program
from gpcore.engine.reductions import dot, plain_sum

_NATS_PER_ROW = 1.419  # of a normal error, beyond the logarithm of its deviation
_CONVERGED = 0.05  # nats gained in one step
_LARGEST_SCALE = 600  # the logarithm of a coefficient that a double still holds with ease


class FormFit(NamedTuple):
    form: Form
    squared_error: float  # summed over the rows
    error_length: float  # in nats, as is the next
    form_length: float  # the prior, and Occam's factor for the free numbers
    n_free: int

    @property
    def length(self) -> float:
        return self.error_length + self.form_length


@dataclass(frozen=True, eq=False)
class Sample:
    """Observations, with the centred logarithms of their variables as further columns."""

    seen: Observations
    sign: float  # of the target, if its logarithms are fitted
    typical: float  # the target's median, or its unit if that is 0
    positive: tuple[int, ...]  # the variables that may take any exponent
    n_variables: int  # that a form may choose among

    def __len__(self) -> int:
        return len(self.seen.target)

    def logarithm_of(self, variable: int) -> int:
        """Its place among `columns`."""
        return len(self.seen.columns) + self.positive.index(variable)

    @cached_property
    def _logarithms(self) -> Floats:
        rows = [logarithms(self.seen.columns[j]) for j in self.positive]
        return np.reshape(rows, (-1, len(self)))

    @cached_property
    def centres(self) -> dict[int, float]:
        """The mean logarithm of each positive variable."""
        evenly = np.full(len(self), 1 / len(self))
        return {j: dot(row, evenly) for j, row in zip(self.positive, self._logarithms, strict=True)}

    @cached_property
    def columns(self) -> Floats:
        centred = self._logarithms - np.array([*self.centres.values()])[:, None]
        return np.vstack([self.seen.columns, centred])

    @cached_property
    def total_squares(self) -> float:
        """The squared error of the best constant."""
        target = self.seen.target * self.seen.error_scale
        constant = self.seen.error_scale / self.seen.error_scale.max()
        errors = target - constant * dot(target, constant) / dot(constant, constant)
        return dot(errors, errors)

    @property
    def floor(self) -> float:
        return len(self) * LAW.exact**2

    def error_length(self, squared_error: float) -> float:
        deviation = 0.5 * exact_log(max(squared_error, self.floor) / len(self))
        return len(self) * (deviation + self.seen.log_unit + _NATS_PER_ROW)

    def variance(self, squared_error: float, n_free: int) -> float:
        return max(squared_error, self.floor) / max(1, len(self) - n_free)

    def has_room_for(self, n_free: int) -> bool:
        return len(self) >= max(LAW.rows_per_number * n_free, n_free + 2)

    def unknown_noise_length(self, n_free: int) -> float:
        """What integrating over the noise's size adds, by Stirling's formula. Few rows add most."""
        return ((len(self) - 1) * exact_log(len(self) / (len(self) - n_free)) - n_free) / 2

    def compiled(
        self,
        tree: Sequence[int],
        constants: Floats,
        nudged: Sequence[int],
        parameters: Sequence[tuple[int, int, int]],
        extra_trees: Collection[Sequence[int]] = (),
    ) -> kernels.CompiledFit:
        """The tree, then a copy of it for each of the `nudged` constants, then `extra_trees`."""
        whole, count = np.array(tree, np.int32), len(constants)
        changed = -1 - np.array([[count], *([place] for place in nudged)])
        copies = np.where(whole == changed, whole - count, whole)
        extras = [code for extra in extra_trees for code in extra]
        sizes = [0, *[len(whole)] * len(copies), *map(len, extra_trees)]
        codes = np.concatenate([copies.ravel(), extras], dtype=np.int32, casting="unsafe")
        compiled = program(Forest(codes, np.cumsum(sizes), np.tile(constants, 2)))
        return kernels.CompiledFit(
            compiled.steps,
            compiled.n_registers,
            compiled.n_trees,
            np.array(parameters, np.int64).reshape(-1, 3),
            self.columns,
            self.seen.target,
            self.seen.error_scale,
            self.sign,
        )

    def minimised(
        self, problem: kernels.CompiledFit, start: Floats, to_beat: float = np.inf
    ) -> tuple[Floats, float, Floats]:
        """It gives up on a fit whose errors will not soon be as short as `to_beat` nats."""
        excess = min(2 * (to_beat - self.error_length(0.0)) / len(self), _LARGEST_SCALE)
        least_gain = 2 * _CONVERGED / len(self)
        return kernels.minimise(
            problem, start, least_gain, self.floor / 1e6, self.floor * _exp(excess)
        )


def sensitivities(problem: kernels.CompiledFit, constants: Floats) -> tuple[Floats, Floats]:
    """The rows that `kernels.sensitivities` fills in, and the errors."""
    n_rows = len(problem.target)
    outputs, errors = np.empty((problem.n_trees, n_rows)), np.empty(n_rows)
    kernels.sensitivities(problem, constants, outputs, errors)
    return outputs, errors


class Fitting:
    """A form, compiled for Levenberg-Marquardt.

    A free power of a variable is computed as exp(p · (log x − mean log x)), and the coefficient
    takes up the difference. Then a change of p does not rescale the term, whatever the units.
    """

    def __init__(self, form: Form, data: Sample, every_term: bool = False) -> None:
        self.form, self.data, self._every_term = form, data, every_term
        self._constants: list[float] = []
        self._nudged: list[int] = []  # the places of the coefficients whose effect is needed
        self._logarithms: dict[tuple[int, ...], int] = {}
        self._parameters: list[tuple[int, int, int]] = []
        self.owners: list[tuple[Term, Power | None]] = []  # of each parameter
        tree = self._sum(form, outermost=True)
        self.start, first_logarithm = np.array(self._constants), 1 + len(self._nudged)
        parameters = [
            (place, tree_number, kind + first_logarithm if kind >= 0 else kind)
            for place, tree_number, kind in self._parameters
        ]
        self.problem = data.compiled(tree, self.start, self._nudged, parameters, self._logarithms)
        self.parameters = self.problem.parameters
        is_coefficient = self.parameters[:, 2] < 0
        self.widths = np.where(is_coefficient, prior.COEFFICIENT_WIDTH, prior.EXPONENT_WIDTH)

    def fit(self, to_beat: float = np.inf) -> FormFit | None:
        """None if the form cannot be computed on these rows, or is too free for so few."""
        data, n_free = self.data, len(self.parameters)
        if not data.has_room_for(n_free):
            return None
        self.best, squared_error, gram = data.minimised(self.problem, self.start, to_beat)
        if not squared_error < np.inf:
            return None
        self.gram = gram / data.variance(squared_error, n_free)
        occam = kernels.posterior(self.gram, self.widths, 0)[0]
        if not occam < np.inf or (form := self.with_values(self.best)) is None:
            return None
        length = prior.form_length(form, data.n_variables) + occam
        length += data.unknown_noise_length(n_free)
        return FormFit(form, squared_error, data.error_length(squared_error), length, n_free)

    def with_values(self, constants: Floats, fixed: frozenset[int] = frozenset()) -> Form | None:
        """The form with these constants. The parameters numbered in `fixed` are no longer free."""
        values = enumerate(constants[self.parameters[:, 0]].tolist())
        in_range = True

        def following(number: Number) -> Number:
            if not number.free:
                return number
            parameter, value = next(values)
            return Number(value, parameter not in fixed)

        def change(term: Term) -> Term:
            nonlocal in_range
            value, free = following(term.coefficient)
            factors = tuple(Power(base, following(exponent)) for base, exponent in term.factors)
            if shift := self._shift(term, factors):
                in_range &= abs(shift) < _LARGEST_SCALE
                value *= _exp(-shift)
            return Term(Number(value, free), factors)

        form = each_term(self.form, change)
        return form if in_range and np.isfinite(constants).all() else None

    def _is_centred(self, term: Term, factor: Power) -> bool:
        return term.coefficient.free and factor.exponent.free and factor.base in self.data.positive

    def _shift(self, term: Term, factors: tuple[Power, ...]) -> float:
        """The logarithm of what the coefficient takes up, at the exponents of `factors`."""
        return plain_sum(
            new.exponent.value * self.data.centres[old.base]
            for old, new in zip(term.factors, factors, strict=True)
            if isinstance(old.base, int) and self._is_centred(term, old)
        )

    def _constant(self, value: float) -> int:
        self._constants.append(value)
        return -len(self._constants)

    def _sum(self, form: Form, outermost: bool = False) -> list[int]:
        codes = []
        for place, term in enumerate(form):
            codes += self._term(term, is_scale=outermost and len(form) == 1)
            if place:
                codes.append(op.ADD)
        return codes or [self._constant(0.0)]

    def _term(self, term: Term, is_scale: bool) -> list[int]:
        shift = self._shift(term, term.factors)
        codes = [self._constant(term.coefficient.value * (_exp(shift) if shift else 1.0))]
        free = [factor for factor in term.factors if factor.exponent.free]
        if term.coefficient.free or free or self._every_term:
            self._nudged.append(-1 - codes[0])
        tree = len(self._nudged)
        if term.coefficient.free:
            kind = kernels.KEEPS_SIGN if is_scale and self.data.sign else kernels.COEFFICIENT
            self._parameters.append((-1 - codes[0], tree, kind))
            self.owners.append((term, None))
        # Parameters are numbered as `each_term` meets them: a term's own before those inside it.
        first = len(self._parameters)
        self._parameters += [(0, 0, 0)] * len(free)
        self.owners += [(term, factor) for factor in free]
        centred: list[int] = []
        for factor in term.factors:
            (base, (value, is_free)), data = factor, self.data
            if is_free and self._is_centred(term, factor):
                assert isinstance(base, int)
                logarithm = [op.FIRST_VARIABLE + data.logarithm_of(base)]
                exponent = self._constant(value)
                product = [exponent, *logarithm, op.MUL]
                centred = [*centred, *product, op.ADD] if centred else product
            else:
                inner, halves = self._base(base), abs(2 * value)
                if not is_free and halves % 1 == 0 and 0 < halves <= MOST_HALVES:
                    codes += power_by_products(inner, int(halves))
                    codes.append(op.MUL if value > 0 else op.DIV)
                    continue
                logarithm, exponent = [*inner, op.LOG], self._constant(value)
                codes += [*logarithm, exponent, op.MUL, op.EXP, op.MUL]  # far quicker than `pow`
            if is_free:
                kind = self._logarithms.setdefault(tuple(logarithm), len(self._logarithms))
                self._parameters[first], first = (-1 - exponent, tree, kind), first + 1
        return [*codes, *centred, op.EXP, op.MUL] if centred else codes

    def _base(self, base: int | Call) -> list[int]:
        if not isinstance(base, Call):
            return [op.FIRST_VARIABLE + base]
        codes = [code for operand in base.operands for code in self._sum(operand)]
        return codes if base.code == BRACKET else [*codes, base.code]


def _exp(value: float) -> float:
    """Beyond the engine's limit of ±100, which a coefficient in SI units can pass."""
    eighth = kernels.exact_exp(value / 8)
    fourth = eighth * eighth
    half = fourth * fourth
    return half * half
