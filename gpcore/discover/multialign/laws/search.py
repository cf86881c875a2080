"""The loop that seeks the form of least length.

Forms are explored on a sample of the rows, where a fit is quick. Each generation, the most
promising are scored on all the rows. The best sets the noise model and the sample for the next.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gpcore.discover.formula.noise import Noise, logarithms, observations
from gpcore.discover.multialign.laws.algebra import freed, in_one_bracket, oriented, tidied
from gpcore.discover.multialign.laws.blocks import Library, Parent, draw_arguments
from gpcore.discover.multialign.laws.fitting import Fitting, FormFit
from gpcore.discover.multialign.laws.form import (
    Form,
    Number,
    Power,
    Term,
    all_terms,
    call,
    power_of,
    skeleton,
    variables_of,
)
from gpcore.discover.multialign.laws.moves import (
    Mover,
    simplifications,
    whole_powers,
    with_the_same_series,
)
from gpcore.discover.multialign.laws.named_forms import NamedForm
from gpcore.discover.multialign.laws.scoring import ScoredForm, Scorer
from gpcore.discover.multialign.laws.settings import LAW
from gpcore.discover.multialign.laws.snapping import snap_constants
from gpcore.discover.multialign.laws.trees import outputs, values_of
from gpcore.engine.compiled import Floats, Ints
from gpcore.engine.operators import EXP
from gpcore.engine.reductions import dot
from gpcore.engine.rng import Rng, log_uniform, randint, uniform, uniforms


@dataclass(eq=False)
class PoolEntry:
    fit: FormFit
    form_length: float  # with the scorer's penalty
    n_moves: int = 0
    is_simplified: bool = False
    parents: list[Parent] = field(default_factory=list)  # the form, and it in one bracket


class Pool:
    """The parents: the forms that the fewest others beat on both their errors and their length."""

    def __init__(self) -> None:
        self.entries: dict[Any, PoolEntry] = {}  # by skeleton
        self.errors = self.lengths = np.empty(0)

    def add(self, key: Any, entry: PoolEntry) -> None:
        # A longer form with the very same errors is only another spelling of one in the pool.
        has_same_errors = abs(self.errors - entry.fit.error_length) < 1e-3
        is_respelt = has_same_errors & (self.lengths < entry.form_length + 0.5)
        if key not in self.entries and is_respelt.any():
            return
        self.entries[key] = entry
        self._measure()
        if len(self.entries) > 2 * LAW.pool_size:
            beaten = (self.errors[:, None] > self.errors) & (self.lengths[:, None] > self.lengths)
            items, order = list(self.entries.items()), np.lexsort([self.lengths, beaten.sum(1)])
            self.entries = dict(items[i] for i in order[: LAW.pool_size])
            self._measure()

    def least_error(self, length: float) -> float:
        return float(self.errors[self.lengths <= length].min(initial=np.inf))

    def select(self, rng: Rng) -> PoolEntry:
        """One of the best within a random length. Short forms, and fresh ones, get most turns."""
        entries, totals = list(self.entries.values()), self.errors + self.lengths
        aged: Floats = self.lengths + LAW.ageing * np.array([entry.n_moves for entry in entries])
        longest = min(aged[np.argmin(totals)], LAW.parent_lengths[1]) + LAW.ageing
        limit = log_uniform(rng, min(0.8 * longest, LAW.parent_lengths[0]), 1.2 * longest)
        within = np.flatnonzero(aged <= max(aged.min(), limit))
        order = within[np.argsort(totals[within], kind="stable")]
        return entries[order[int(log_uniform(rng, 1.0, 1.0 + min(LAW.runners_up, len(order)))) - 1]]

    def _measure(self) -> None:
        self.errors = np.array([entry.fit.error_length for entry in self.entries.values()])
        self.lengths = np.array([entry.form_length for entry in self.entries.values()])


class LawSearch:
    """`scored` holds the candidates that were fitted to all the rows, and `best` the shortest."""

    def __init__(self, scorer: Scorer, noise_kinds: Sequence[str]) -> None:
        self.scorer, self.rows, self.noise_kinds = scorer, scorer.rows, noise_kinds
        self.scored: dict[Any, ScoredForm] = {}
        self.best: ScoredForm | None = None
        self._variables: list[int] | None = None  # that moves may bring in
        self._pool, self._n_generations, self._n_rows = Pool(), 0, LAW.few_rows
        self._sampled_for: ScoredForm | None = None
        self._offered: set[Any] = set()  # the skeletons that were scored, under this noise model
        self._power_law = self._power_law_of_sizes()
        self.start_from([self.scorer.constant, *self._planes(), *filter(None, [self._power_law])])

    def start_from(self, candidates: Iterable[Form | NamedForm]) -> None:
        """Score these under every noise model, with their outliers if they have any."""
        for candidate in candidates:
            for kind in self.noise_kinds:
                whole = self.scorer.scored(candidate, Noise(kind))
                self.record(self.scorer.without_outliers(whole))

    def record(self, scored: ScoredForm | None) -> None:
        if not scored:
            return
        title = scored.source.title if isinstance(scored.source, NamedForm) else ""
        key = title, skeleton(scored.form), scored.noise.kind
        if key not in self.scored or scored.length < self.scored[key].length:
            self.scored[key] = scored
        if not self.best or scored.length < self.best.length:
            self.best = self.scored[key]

    def advance(self, rng: Rng, n_moves: int, suggested: Sequence[Form], only_noise: bool) -> None:
        """A generation: try the `suggested` forms and some moves, and score the most promising.

        `only_noise` says that the best form shows no lack of fit.
        """
        if not self.best:
            return
        self._n_rows = LAW.more_rows if only_noise else self._n_rows
        self._prepare(rng, suggested)
        self._n_generations += 1
        columns, exact = self._data.seen.columns, self._data.error_length(0.0)
        was_exact = self._pool.errors.min(initial=np.inf) <= exact
        for form in suggested:
            self._explore(freed(oriented(form, lambda sum_: values_of(sum_, columns).max() < 0)))
        if self._pool.entries:
            self._try_moves(rng, n_moves, until=-np.inf if was_exact else exact)
        self._simplify_the_best()
        self._score_the_best()

    def _try_moves(self, rng: Rng, count: int, until: float) -> None:
        """It stops early if the length of some form's errors falls to `until`."""
        for _ in range(count):
            if uniform(rng) < LAW.from_power_law / self._n_generations:
                self._explore(self._mover.moved(rng, self._roots[randint(rng, len(self._roots))]))
                continue
            entry = self._pool.select(rng)
            entry.n_moves += 1
            entry.parents = entry.parents or self._parents(entry.fit.form)
            parent = entry.parents[randint(rng, len(entry.parents))]
            moved = self._mover.moved(rng, parent)
            if len(list(all_terms(moved))) <= LAW.most_terms:
                self._explore(moved, entry)
            if self._pool.errors.min() <= until:
                break

    def _planes(self) -> Iterator[Form]:
        """Of the columns as they are, and with those far from 0 counted from their start."""
        own, typical = self.scorer.quantities, self.scorer.constant[0].coefficient.value
        if not 0 < len(own) <= min(len(self.rows) // LAW.rows_per_number, 2 * LAW.most_variables):
            return
        shifted = {shift.column: j for j, shift in self.scorer.builder.shifts.items()}
        sizes = abs(self.rows.columns).max(axis=1) * len(own)
        for variables in dict.fromkeys([tuple(own), tuple(shifted.get(j, j) for j in own)]):
            slopes = (power_of(j).scaled(typical / sizes[j], free=True) for j in variables)
            yield tidied((*slopes, *self.scorer.constant))

    def _power_law_of_sizes(self) -> Form:
        """The product of powers that best gives the target's size, whatever its sign.

        Small values may be mostly noise. So if any has the other sign, only the larger half count.
        """
        target, positive = self.rows.target, self.scorer.positive
        sizes = abs(target)
        least = 0.0 if self._has_one_sign() else np.median(sizes)
        large = np.flatnonzero(sizes > least)[: LAW.more_rows]
        if not (len(large) and 0 < len(positive) <= 2 * LAW.most_variables):
            return ()
        seen = observations(replace(self.rows, target=sizes), Noise("proportional"), large)
        data = replace(self.scorer.data(Noise()), seen=seen, sign=1.0)
        scale = Number(float(np.median(sizes[large])), free=True)
        powers = tuple(Power(j, Number(0.0, free=True)) for j in positive)
        fit, shifts = Fitting((Term(scale, powers),), data).fit(), self.scorer.builder.shifts
        if shifts and not fit:  # year^600 overflows, and is exp(k · (year − start)) in effect
            far = {shift.column for shift in shifts.values()}
            rates = (power_of(j).scaled(0.1 / np.ptp(self.rows.columns[j]), True) for j in shifts)
            near = Term(scale, tuple(power for power in powers if power.base not in far))
            fit = Fitting((near.times(call(EXP, *rates)),), data).fit()
        return (fit.form[0].scaled(-1.0 if np.median(target[large]) < 0 else 1.0),) if fit else ()

    def _has_one_sign(self) -> bool:
        return bool(self.rows.target.min() > 0 or self.rows.target.max() < 0)

    def _prepare(self, rng: Rng, suggested: Sequence[Form]) -> None:
        """Bring the variables, the sample and the blocks up to date."""
        assert self.best
        before, best, allowed = self._sampled_for, self.best, self.scorer.builder.allowed
        variables = [*self.scorer.quantities, *self.scorer.builder.shifts]
        if len(variables) > LAW.most_variables:
            used = (j for form in (best.form, *suggested) for j in sorted(variables_of(form)))
            variables = sorted([*dict.fromkeys(used)][: LAW.most_variables])
        has_new_variables = self._variables is None or not set(variables) <= set(self._variables)
        if has_new_variables:
            self._variables = variables
            self._arguments = draw_arguments(rng, self.rows.columns, variables, allowed)
            self._mover = Mover(allowed, [j for j in variables if j in self.scorer.positive])
        needs_sample = not before or before.noise != best.noise
        if before and not needs_sample and len(self._data) < len(best.data):
            has_improved = best.squared_error * LAW.resample < before.squared_error
            needs_sample = has_improved or len(self._data) < self._n_rows
        if needs_sample:
            self._draw_sample(rng, best)
        if needs_sample or has_new_variables:
            self._library = Library(self._arguments, self._data, allowed)
            self._roots = [Parent(self.scorer.constant, self._library)]
            if self._power_law:  # it gets two turns for each of the constant's
                self._roots += 2 * [Parent(self._power_law, self._library, self._has_one_sign())]
            for entry in self._pool.entries.values():
                entry.parents = []
        for scored in sorted(self.scored.values(), key=lambda each: each.length)[: LAW.pool_size]:
            if (key := skeleton(scored.form)) not in self._tried:
                self._tried[key] = np.inf
                self._admit(Fitting(scored.form, self._data).fit())

    def _draw_sample(self, rng: Rng, best: ScoredForm) -> None:
        if self._sampled_for and self._sampled_for.noise != best.noise:
            self._offered.clear()
        self._data, self._sampled_for = self.scorer.data(best.noise, self._places(rng, best)), best
        entries, self._pool, self._tried = self._pool.entries, Pool(), dict[Any, float]()
        for entry in entries.values():
            self._admit(Fitting(entry.fit.form, self._data).fit(), entry.n_moves)

    def _places(self, rng: Rng, best: ScoredForm) -> Ints:
        """Under additive noise the large predictions say most, so their rows are favoured.

        The choice looks at the columns and not at the target, so it does not bias a fit.
        """
        seen, count = best.data.seen, self._n_rows
        if count >= len(seen.places) or best.noise.proportional:
            return seen.places[:count]
        squares = (outputs(best.nodes, seen.columns) * seen.error_scale) ** 2
        mean = dot(squares, np.full(len(squares), 1 / len(squares))) or 1.0
        chances = LAW.even_share + (1 - LAW.even_share) * squares / mean
        draws = -logarithms(uniforms(rng, len(chances))) / chances
        return np.sort(seen.places[np.argsort(draws, kind="stable")[:count]])

    def _parents(self, form: Form) -> list[Parent]:
        forms = [form]
        if len(form) > 1:
            forms.append(in_one_bracket(form, self.scorer.positive, self._data.n_variables))
        return [Parent(freed(each), self._library) for each in forms if each]

    def _explore(self, form: Form, parent: PoolEntry | None = None) -> None:
        """Fit a form on the sample. If it looks promising, snap it and add it to the pool."""
        data, to_beat = self._data, np.inf
        if parent:
            own = parent.fit.error_length
            least = min(own, self._pool.least_error(parent.form_length + LAW.move_length))
            to_beat = least + LAW.share_of_gain * (own - least) + LAW.chance_length
        if not (form and (fit := (fitting := Fitting(form, data)).fit(to_beat))):
            return
        # The same optimum again would only be snapped in the same way.
        key = skeleton(form)
        if fit.error_length > self._tried.get(key, np.inf) - 1:
            return
        self._tried[key] = fit.error_length
        if fit.error_length > to_beat and parent and fit.form_length > parent.form_length:
            return
        if not self.scorer.snaps:
            self._admit(fit)
            return
        behind = fit.error_length - self._pool.errors.min(initial=np.inf)
        if behind < len(data) / 2 * (LAW.wrong_ratio - 1):
            self._admit(snapped := snap_constants(fitting, fit))
            if snapped.n_free <= 2:
                return
        inflation = max(1.0, len(data) / LAW.rows_if_wrong)
        self._admit(snap_constants(fitting, fit, variance_inflation=inflation))

    def _admit(self, fit: FormFit | None, n_moves: int = 0) -> None:
        """Add it to the pool, unless that has as good a fit of the same form."""
        if not (fit and fit.form):
            return
        key = skeleton(fit.form)
        self._tried[key] = min(fit.error_length, self._tried.get(key, np.inf))
        if (twin := self._pool.entries.get(key)) and twin.fit.error_length < fit.error_length + 1:
            return
        if (penalty := self.scorer.penalty(fit.form, self._data.seen.columns)) < np.inf:
            self._pool.add(key, PoolEntry(fit, fit.form_length + penalty, n_moves))
            if twin:
                self._offered.discard(key)

    def _simplify_the_best(self) -> None:
        """Few rows leave many forms plausible, so then more of them get more tries."""
        pool, is_small = self._pool, len(self.rows) <= LAW.few_rows
        entries = list(pool.entries.values())
        for i in np.argsort(pool.errors + pool.lengths, kind="stable")[: 8 if is_small else 2]:
            if (entry := entries[i]).is_simplified:
                continue
            entry.is_simplified, form = True, entry.fit.form
            for other in (*simplifications(form), *with_the_same_series(form)):
                if other != form:
                    self._explore(freed(tidied(other)), entry)
            if is_small:
                for other in whole_powers(form):
                    self._explore(freed(tidied(other)))

    def _score_the_best(self) -> None:
        """A new best form is also tried under the other noise model, unless that is far behind."""
        assert self.best
        before, pool, keys = self.best, self._pool, list(self._pool.entries)
        budget = LAW.scored_per_generation * (3 if len(self.rows) <= LAW.few_rows else 1)
        # On all the rows, a difference between errors counts for more than on the sample.
        ratio = len(self.rows) / len(self._data)
        for weight in (1.0, np.sqrt(ratio), ratio):
            lengths = weight * pool.errors + pool.lengths
            near = lengths < lengths.min(initial=np.inf) + LAW.worth_scoring
            order = [keys[i] for i in np.argsort(lengths, kind="stable") if near[i]]
            for key in [key for key in order if key not in self._offered][:budget]:
                self._offered.add(key)
                self.record(self.scorer.scored(pool.entries[key].fit.form, before.noise))
            budget = 1
        if (best := self.best) is before:
            return
        hopeless = LAW.hopeless_per_row * len(self.rows) + LAW.hopeless_in_all
        for kind in self.noise_kinds:
            behind = self.scorer.unfitted_length(best.nodes, kind) - best.error_length
            if best.noise == Noise(kind):
                self.record(self.scorer.without_outliers(best))
            elif kind == best.noise.kind or behind < hopeless:
                whole = self.scorer.scored(best.source, Noise(kind))
                self.record(self.scorer.without_outliers(whole))
