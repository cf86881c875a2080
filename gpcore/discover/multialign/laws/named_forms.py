"""Forms whose parameters have names: standard curves, guesses, and those with a constant per level.

Unlike a `Form`, one may use a parameter twice, as Hill's curve does. No range is known for such a
parameter, so together they get Zellner's g-prior: each may move the curve about as much as the
target varies. That does not depend on how the curve is parametrised, or on a column's origin.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from string import digits
from typing import NamedTuple

import numpy as np

from gpcore.discover.formula.curves import CURVES, StandardCurve, origin_of
from gpcore.discover.formula.named import Named, read_named
from gpcore.discover.multialign.laws import kernels
from gpcore.discover.multialign.laws.fitting import Sample, sensitivities
from gpcore.discover.multialign.laws.form import COEFFICIENT_WIDTH, Form, form_length
from gpcore.discover.multialign.laws.settings import LAW
from gpcore.discover.multialign.laws.trees import Exponent, Shift, TreeBuilder
from gpcore.discover.multialign.ordinary import with_ordinary_signs
from gpcore.engine import operators as op
from gpcore.engine.compiled import Floats
from gpcore.engine.elementary import exact_log
from gpcore.engine.forest import Node
from gpcore.engine.reductions import dot, plain_sum
from gpcore.model.schema import Schema

COMMON_CURVES = (
    *("power", "growth", "decay", "decay to a plateau", "rise to a plateau", "two exponentials"),
    *("saturation", "Hill", "logistic", "logistic with offset", "Gaussian"),
)
_POSITIONS = "midpoint", "inflection", "centre"  # the parameters that are a place on x


@dataclass(frozen=True, eq=False)
class NamedForm:
    title: str  # such as "logistic". It is empty for a form that the search made
    named: Named
    values: dict[str, float]
    prior_length: float
    x: str = ""  # what a standard curve is a function of, as text
    positive: Collection[str] = ()
    snapped: Collection[str] = ()  # these keep their simple values
    by: Mapping[str, str] = field(default_factory=dict)  # the text column that a parameter follows
    # Levenberg-Marquardt's steps are shares of a value, so a position on x, such as a date, is
    # fitted as its distance from a point near the rows.
    origins: Mapping[str, float] = field(default_factory=dict)

    @property
    def pooled(self) -> Named:
        """With one parameter in place of those for the levels of a column."""
        return self.named.pooled or self.named

    def nodes(self) -> list[Node]:
        return self.named.fixing(self.values).tree


class NamedFit(NamedTuple):
    squared_error: float
    values: dict[str, float]
    gram: Floats  # JᵀJ of the free parameters' relative changes, in units of the noise


class NamedFitting:
    """A named form, compiled for Levenberg-Marquardt. The `held` parameters keep their values."""

    def __init__(self, form: NamedForm, data: Sample, held: Collection[str] = ()) -> None:
        named, self.form, self.data = form.named, form, data
        self.names, self._literals = named.names, list[float]()
        self.origins = np.array([form.origins.get(named.base(name), 0.0) for name in named.names])
        tree: list[int] = []
        for node in named.tree:
            if isinstance(node, float):
                tree.append(self._literal(node))
            elif node < named.first:
                tree.append(node)
            else:
                tree.append(named.first - 1 - node)
                if origin := self.origins[node - named.first]:
                    tree += [self._literal(origin), op.ADD]
        self.free = [j for j, name in enumerate(self.names) if name not in {*held, *form.snapped}]
        kinds = [
            kernels.KEEPS_SIGN if named.base(name) in form.positive else kernels.COEFFICIENT
            for name in self.names
        ]
        parameters = [(j, 1 + number, kinds[j]) for number, j in enumerate(self.free)]
        self.problem = data.compiled(tree, self._constants(form.values), self.free, parameters)

    def fit(self, start: Mapping[str, float]) -> NamedFit:
        best, squared_error, gram = self.data.minimised(self.problem, self._constants(start))
        values = self.form.named.by_name(best[: len(self.names)] + self.origins)
        return NamedFit(squared_error, values, gram / self.data.variance(squared_error, len(gram)))

    def sensitivities(self) -> tuple[Floats, Floats]:
        """At the form's own values: a row for an added constant, one per parameter, the errors."""
        return sensitivities(self.problem, self._constants(self.form.values))

    def _literal(self, value: float) -> int:
        self._literals.append(value)
        return -len(self.names) - len(self._literals)

    def _constants(self, values: Mapping[str, float]) -> Floats:
        distances = np.array([values[name] for name in self.names]) - self.origins
        return np.concatenate([distances, self._literals])


def occam_length(data: Sample, squared_error: float, n_free: int) -> float:
    """The first parameter sets the target's size, and costs what a form's coefficient does."""
    if not n_free:
        return 0.0
    variance, seen = data.variance(squared_error, n_free), data.seen
    sizes = seen.error_scale if seen.logarithmic else seen.target * seen.error_scale
    length = exact_log(1 + COEFFICIENT_WIDTH**2 * dot(sizes, sizes) / variance) / 2
    if n_others := n_free - 1:
        length += n_others * exact_log(1 + data.total_squares / (n_others * variance)) / 2
    return length + data.unknown_noise_length(n_free)


def standard_curves(
    column: int, shift: Shift | None, schema: Schema, data: Sample, builder: TreeBuilder
) -> Iterator[NamedForm]:
    """Each curve that the operators allow, as a function of this column, at its best fit."""
    x, signed = data.seen.columns[column], TreeBuilder({*builder.allowed, op.NEG})
    if not np.ptp(x):
        return
    for title, curve in CURVES.items():
        if _has_position(curve):
            origins = [0.0]
        elif curve.any_origin:
            origins = [shift.value if shift else origin_of(x)]
        else:  # x = 0 means something to this curve, and may mean the column's own 0 or its start
            origins = [0.0, shift.value] if shift else [0.0]
        for origin in origins:
            form = _on_column(title, column, origin, x, schema)
            is_allowed = signed.allows(form.nodes())
            if is_allowed and data.has_room_for(len(form.values)):
                yield from _at_optimum(form, curve, x - origin, data)


def plain_names(schema: Schema) -> list[str]:
    """The variables as a law is written. It was not fitted to what fills their gaps."""
    return [str(variable._replace(gaps=False)) for variable in schema.variables]


def _prior_length(title: str) -> float:
    if title == "line":
        return LAW.likely_curve
    return LAW.common_curve if title in COMMON_CURVES else LAW.other_curve


def _has_position(curve: StandardCurve) -> bool:
    return any(name in _POSITIONS for name in curve.grids)


@cache
def _parsed(title: str) -> Named:
    return read_named(CURVES[title].formula, Schema(("x",)))


def _on_column(title: str, column: int, origin: float, x: Floats, schema: Schema) -> NamedForm:
    """A parameter that has a column's name gains an underscore."""
    parsed, first = _parsed(title), op.FIRST_VARIABLE + len(schema.variables)
    tree: list[Node] = []
    for node in parsed.tree:
        if isinstance(node, float) or node < op.FIRST_VARIABLE:
            tree.append(node)
        else:
            tree.append(node + (first - parsed.first if node in parsed.codes else column))
    names = {name: f"{name}_" if name in schema.columns else name for name in parsed.names}
    named, variable = Named(tree, tuple(names.values()), first), plain_names(schema)[column]
    return NamedForm(
        title,
        named.counted_from(column, origin) if origin else named,
        dict.fromkeys(names.values(), 1.0),
        _prior_length(title),
        f"({variable} {'-' if origin > 0 else '+'} {abs(origin):.15g})" if origin else variable,
        [names[name] for name in CURVES[title].positive if name in CURVES[title].grids],
        origins={names[name]: x.min() - np.ptp(x) for name in names if name in _POSITIONS},
    )


def _at_optimum(
    form: NamedForm, curve: StandardCurve, x: Floats, data: Sample
) -> Iterator[NamedForm]:
    """The linear parameters are fitted at each point of the grid, and then all at the best few."""
    renamed = dict(zip(_parsed(form.title).names, form.named.names, strict=True))
    on_grid = NamedFitting(form, data, held=[renamed[name] for name in curve.grids])
    linear = dict.fromkeys(form.values, data.typical)
    # A relative step could not move a parameter from 0.
    starts = [
        on_grid.fit(linear | {renamed[name]: value or 0.01 for name, value in point.items()})
        for point in curve.starts(x)
    ]
    fitting = NamedFitting(form, data)
    starts.sort(key=lambda start: start.squared_error)
    optima = [fitting.fit(start.values) for start in starts[: LAW.descents]]
    for squared_error, values, gram in sorted(optima, key=lambda optimum: optimum.squared_error):
        ordered = [values[renamed[name]] for name in curve.ordered]
        is_positive = all(values[renamed[name]] > 0 for name in curve.positive)
        if squared_error < np.inf and is_positive and ordered == sorted(ordered, reverse=True):
            # With a rate or a width that may as well be 0 or infinite, it is a line or a step.
            widths = np.full(len(values), COEFFICIENT_WIDTH)
            variances = np.diag(kernels.posterior(gram, widths, len(values))[1])
            is_loose = variances > LAW.loosest_shape**2
            if not any(is_loose[form.named.names.index(name)] for name in form.positive):
                yield replace(form, values=values)
            return


class _Parameter(float):
    """A constant that can be told by its type, wherever mending the signs has moved it."""

    free: bool


def with_names(form: Form, builder: TreeBuilder, schema: Schema, data: Sample) -> NamedForm:
    """Its numbers become c1, c2, … Whole exponents and coefficients of 1 are part of the form."""
    nodes: list[Node] = []
    for node in builder.sum(form):
        if isinstance(node, int):
            nodes.append(node)
        elif isinstance(node, Shift):
            nodes.append(node.value)
        elif node.free or (node.value % 1 if isinstance(node, Exponent) else abs(node.value) != 1):
            nodes.append(parameter := _Parameter(node.value))
            parameter.free = node.free
        else:
            nodes.append(float(node.value))
    tree, first = with_ordinary_signs(nodes, data.seen.columns), len(schema.variables)
    taken = {column.rstrip(digits) for column in schema.columns if column[-1:].isdigit()}
    letter = next(each for each in ("c", "k", "p", "c_") if each not in taken)
    values, snapped = dict[str, float](), []
    for place, each in enumerate(tree):
        if isinstance(each, _Parameter):
            tree[place] = op.FIRST_VARIABLE + first + len(values)
            values[name := f"{letter}{len(values) + 1}"] = float(each)
            if not each.free:
                snapped.append(name)
    named = Named(tree, tuple(values), op.FIRST_VARIABLE + first)
    return NamedForm("", named, values, form_length(form, data.n_variables), snapped=snapped)


def split_by_level(
    form: NamedForm, schema: Schema, data: Sample
) -> Iterator[tuple[float, NamedForm]]:
    """The form with one more parameter following a text column, and about its length then.

    The length is foreseen by the score test, in which each level's value moves alone.
    """
    fitting = NamedFitting(form, data)
    effects, errors = fitting.sensitivities()
    indicators: dict[str, list[Floats]] = {}
    for variable, values in zip(schema.variables, data.seen.columns, strict=False):
        if variable.kind == "text":
            indicators.setdefault(variable.column, []).append(values)
    for effect, name in zip(effects[1:], (fitting.names[j] for j in fitting.free), strict=True):
        if name not in form.pooled.names:  # it has a value per level already
            continue
        for column, levels in indicators.items():
            n_free = len(fitting.free) + len(levels) - 1
            if len(levels) < 2 or not data.has_room_for(n_free):
                continue
            parts = (effect * level for level in levels)
            gain = plain_sum(dot(part, errors) ** 2 / (dot(part, part) or 1.0) for part in parts)
            left = max(dot(errors, errors) - gain, 0.0)
            if left <= LAW.most_unexplained * data.total_squares:
                prior_length = form.prior_length + LAW.per_level
                named = form.pooled.per_level(by := {**form.by, name: column}, schema)
                values = named.by_name(named.ordered(form.values))
                length = data.error_length(left) + prior_length + occam_length(data, left, n_free)
                split = replace(form, named=named, values=values, prior_length=prior_length, by=by)
                yield length, split
