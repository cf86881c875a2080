"""A candidate's length on all the rows: under which noise model, and without which outliers."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gpcore.discover.formula.curves import origin_of
from gpcore.discover.formula.diagnostics import Places, find_outliers
from gpcore.discover.formula.noise import Noise, observations
from gpcore.discover.multialign.laws.fitting import Fitting, Sample
from gpcore.discover.multialign.laws.form import Form, Number, Term, form_length
from gpcore.discover.multialign.laws.named_forms import (
    NamedFitting,
    NamedForm,
    occam_length,
    with_names,
)
from gpcore.discover.multialign.laws.settings import LAW
from gpcore.discover.multialign.laws.snapping import snap_constants
from gpcore.discover.multialign.laws.trees import (
    Shift,
    Shifts,
    TreeBuilder,
    outputs,
    plain,
    to_form,
)
from gpcore.discover.multialign.levels import is_days
from gpcore.discover.multialign.ordinary import count_poles, is_defined, with_ordinary_signs
from gpcore.discover.multialign.prepare import PreparedRows
from gpcore.engine.compiled import Floats, Ints
from gpcore.engine.elementary import exact_log
from gpcore.engine.forest import Forest, Node
from gpcore.engine.operators import FIRST_VARIABLE
from gpcore.engine.reductions import dot, plain_sum

_RELATIVE = 0.3  # relative errors are a noise model only while small. Predicting 0 makes them all 1
_SUSPECT = 5.0  # deviations. Among many rows, an outlier cannot drag the fit nearer than this
# A candidate with its fitted numbers, its tree, how many are free, its squared error, its length.
_Fitted = tuple[Form | NamedForm, list[Node], int, float, float]


@dataclass(frozen=True, eq=False)
class ScoredForm:
    """A candidate at its best fit to all the rows of a `Scorer`, less the noise's outliers."""

    scorer: "Scorer"
    source: Form | NamedForm
    nodes: list[Node]
    noise: Noise
    n_free: int
    squared_error: float
    form_length: float  # its prior, and Occam's factor for its free numbers
    error_length: float  # with the prior of the noise model and of its outliers

    @property
    def length(self) -> float:
        return self.form_length + self.error_length

    @property
    def data(self) -> Sample:
        return self.scorer.data(self.noise)

    @cached_property
    def form(self) -> Form:
        """What the search can go on from. A constant per level counts as one number."""
        if not isinstance(source := self.source, NamedForm):
            return source
        values = {source.named.base(name): value for name, value in source.values.items()}
        with np.errstate(all="ignore"):
            return to_form(source.pooled.fixing(values).tree, self.scorer.builder.shifts)

    @cached_property
    def named(self) -> NamedForm:
        if isinstance(self.source, NamedForm):
            return self.source
        return with_names(self.source, self.scorer.builder, self.scorer.rows.schema, self.data)

    @cached_property
    def prior_length(self) -> float:
        if isinstance(self.source, NamedForm):
            return self.source.prior_length
        return form_length(self.source, self.data.n_variables)

    @property
    def columns_read(self) -> list[int]:
        codes = {node for node in self.nodes if isinstance(node, int)}
        return sorted(code - FIRST_VARIABLE for code in codes if code >= FIRST_VARIABLE)

    @property
    def is_exact(self) -> bool:
        return self.squared_error <= self.data.floor

    @property
    def unexplained(self) -> float:
        """The share of the target's variance, as the form's own noise model measures both."""
        total = self.data.total_squares
        return self.squared_error / total if total > self.data.floor else 0.0


class Scorer:
    """Fits and snaps candidates, and refuses those that the settings or ordinary mathematics bar.

    Its `rows` gain a variable for each column that lies far from 0: see `trees.py`.
    """

    def __init__(
        self,
        rows: PreparedRows,
        operators: Collection[int],
        max_size: int,
        max_terms: int | None,
        snaps: bool = True,
        barred: Collection[int] = (),
        shifts: Shifts | None = None,
    ) -> None:
        self.max_size, self.max_terms, self.snaps = max_size, max_terms or max_size, snaps
        self.barred = barred  # the variables that no form may read
        low, high = rows.columns.min(axis=1), rows.columns.max(axis=1)
        numeric = [
            j for j, v in enumerate(rows.schema.variables) if v.kind == "number" or is_days(v)
        ]
        self.quantities = [j for j in numeric if low[j] < high[j] and j not in barred]
        self.positive = tuple(j for j in self.quantities if low[j] > 0)
        if shifts is None:
            far = [j for j in self.quantities if low[j] > LAW.far_origin * (high[j] - low[j])]
            origins = (Shift(j, origin_of(rows.columns[j])) for j in far)
            shifts = dict(enumerate(origins, len(rows.columns)))
        self.builder = TreeBuilder(operators, shifts)
        shifted = [rows.columns[j] - origin for j, origin in shifts.values()]
        self.rows = replace(rows, columns=np.vstack([rows.columns, *shifted])) if shifts else rows
        self._data: dict[Noise, Sample] = {}
        self.constant: Form = (Term(Number(self.data(Noise()).typical, free=True)),)

    def on(self, rows: PreparedRows) -> "Scorer":
        """For the same forms, on other rows of the table."""
        allowed, shifts = self.builder
        return Scorer(rows, allowed, self.max_size, self.max_terms, self.snaps, self.barred, shifts)

    def data(self, noise: Noise, places: Ints | None = None) -> Sample:
        """These rows, by default all, as the noise model sees them."""
        if places is None and noise in self._data:
            return self._data[noise]
        seen = observations(self.rows, noise, places)
        target = self.rows.target[seen.places]
        sign = float(np.sign(target[0])) if seen.logarithmic else 0.0
        typical = float(np.median(target)) or self.rows.unit
        data = Sample(seen, sign, typical, self.positive, len(self.quantities))
        if places is None:
            self._data[noise] = data
        return data

    def scored(
        self, source: Form | NamedForm, noise: Noise, snap: bool = True
    ) -> ScoredForm | None:
        """None if it is barred, or has no fit."""
        data = self.data(noise)
        found: _Fitted | None
        if isinstance(source, NamedForm):
            found = self._fitted_named(source, data)
        else:
            found = self._fitted_form(source, data, snap and self.snaps)
        if not found:
            return None
        source, nodes, n_free, squared_error, length = found
        is_relative = noise.proportional and not data.sign
        if length == np.inf or (is_relative and squared_error > _RELATIVE**2 * len(data)):
            return None
        error_length = data.error_length(squared_error) + self._noise_length(noise)
        return ScoredForm(self, source, nodes, noise, n_free, squared_error, length, error_length)

    def without_outliers(self, whole: ScoredForm | None, snap: bool = True) -> ScoredForm | None:
        """The better of this fit to every row, and one without the rows that stand apart."""
        if not whole or whole.is_exact:
            return whole
        kind, deviation = whole.noise.kind, np.sqrt(whole.squared_error / len(self.rows))
        largest = abs(self.errors(whole.nodes, kind)).max()
        if len(self.rows) > LAW.few_rows and largest < _SUSPECT * deviation:
            return whole
        fits: dict[Places, ScoredForm | None] = {(): whole}

        def errors_without(places: Places) -> Floats | None:
            if places not in fits:
                fits[places] = self.scored(whole.source, Noise(kind, places), snap=False)
                del self._data[Noise(kind, places)]  # it is a copy of the table
            fit = fits[places]
            return np.maximum(abs(self.errors(fit.nodes, kind)), LAW.exact) if fit else None

        outliers = find_outliers(errors_without, whole.data.seen.target, whole.n_free)
        if not (outliers and (rest := fits[outliers])):
            return whole
        without = self.scored(rest.source, rest.noise, snap)
        return without if without and without.length < whole.length else whole

    def errors(self, nodes: list[Node], kind: str) -> Floats:
        """On every row, outlier or not."""
        return self.data(Noise(kind)).seen.errors(outputs(nodes, self.rows.columns))

    def unfitted_length(self, nodes: list[Node], kind: str) -> float:
        """Of the errors that the tree has as it is."""
        errors = self.errors(nodes, kind)
        return self.data(Noise(kind)).error_length(dot(errors, errors))

    def penalty(self, form: Form, columns: Floats) -> float:
        """Nats for what only the rows reveal. Infinite if the form cannot be used at all."""
        written, most_nodes = self.builder.sum(form), min(self.max_size, LAW.most_nodes)
        n_terms = sum(bool(term.factors) for term in form)
        if len(written) > most_nodes or n_terms > self.max_terms:
            return np.inf
        if not self.builder.allows(written):
            return np.inf
        return self._penalty(plain(written), columns, most_nodes)

    def _penalty(self, nodes: list[Node], columns: Floats, most_nodes: float) -> float:
        tree = Forest.from_postfix([nodes])
        reads_barred = any(FIRST_VARIABLE + j in tree.codes for j in self.barred)
        if reads_barred or not is_defined(tree, columns):
            return np.inf
        if (size := len(with_ordinary_signs(nodes, columns))) > most_nodes:
            return np.inf
        return LAW.absolute_value * (size - len(nodes)) + LAW.pole * count_poles(tree, columns)

    def _fitted_form(self, form: Form, data: Sample, snap: bool) -> _Fitted | None:
        fitting = Fitting(form, data)
        if not (fit := fitting.fit()):
            return None
        fit = snap_constants(fitting, fit, thorough=True) if snap else fit
        if (penalty := self.penalty(fit.form, self.rows.columns)) == np.inf:
            return None
        nodes = with_ordinary_signs(plain(self.builder.sum(fit.form)), self.rows.columns)
        return fit.form, nodes, fit.n_free, fit.squared_error, fit.form_length + penalty

    def _fitted_named(self, form: NamedForm, data: Sample) -> _Fitted | None:
        fitting = NamedFitting(form, data)
        n_free, columns = len(fitting.free), self.rows.columns
        size = len(form.pooled.tree) + len(form.named.levels)
        if size > self.max_size or not data.has_room_for(n_free):
            return None
        squared_error, values, _ = fitting.fit(form.values)
        if not (squared_error < np.inf and np.isfinite([*values.values()]).all()):
            return None
        form = replace(form, values=values)
        nodes = form.nodes()
        # Its text is the user's or the table's, so it cannot gain an absolute value.
        length = form.prior_length + self._penalty(nodes, columns, len(nodes))
        length += occam_length(data, squared_error, n_free)
        return form, nodes, n_free, squared_error, length

    def _noise_length(self, noise: Noise) -> float:
        target, length = self.rows.target, 0.0
        if noise.proportional and len(target) > 1:
            # Such noise makes a target near 0 seem very precise, and one parameter can always fit
            # it. So the smallest target counts only as the next smallest does.
            least, second = np.partition(abs(target), 1)[:2]
            length += LAW.proportional_noise + exact_log(second / least)
        if noise.outliers:
            distances = abs(target - np.median(target))
            spread = np.median(distances) or distances.max() or 1.0
            naming = exact_log(float(len(target))) + LAW.outlier
            length += plain_sum(naming + exact_log(distances[i] + spread) for i in noise.outliers)
        return length
