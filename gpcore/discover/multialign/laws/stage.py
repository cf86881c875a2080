"""What stage 3 does in a generation: which seeds it tries, and how long it goes on searching."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from gpcore.discover.formula.measurements import Measurements, is_among
from gpcore.discover.formula.named import read_named
from gpcore.discover.formula.noise import Noise
from gpcore.discover.formula.optimum import find_optima
from gpcore.discover.multialign.approximate.clipping import CLIP_NODES
from gpcore.discover.multialign.approximate.linear import lead
from gpcore.discover.multialign.approximate.stage import Approximation
from gpcore.discover.multialign.laws.algebra import tidied
from gpcore.discover.multialign.laws.form import Form, skeleton
from gpcore.discover.multialign.laws.moves import with_rounded_exponents
from gpcore.discover.multialign.laws.named_forms import NamedForm, split_by_level, standard_curves
from gpcore.discover.multialign.laws.scoring import ScoredForm, Scorer
from gpcore.discover.multialign.laws.search import LawSearch
from gpcore.discover.multialign.laws.settings import LAW, Parts
from gpcore.discover.multialign.laws.trees import outputs, to_form
from gpcore.discover.multialign.laws.weights import LawVerdict, Weigher
from gpcore.discover.multialign.levels import is_days
from gpcore.discover.multialign.prepare import Limits, PreparedRows
from gpcore.engine.compiled import Ints
from gpcore.engine.forest import Forest
from gpcore.engine.operators import COS, SIN
from gpcore.engine.rng import Rng, spawn


class Forms(NamedTuple):
    """Where the search stands after a generation."""

    verdict: LawVerdict
    best: ScoredForm | None  # the verdict's first form, refitted as it is to be returned
    candidates: list[ScoredForm]
    weigher: Weigher
    rows: PreparedRows  # that the forms are fitted to
    incomplete: Ints  # the places, among the measurements, of the rows left out for a gap


class LawFinder:
    """`find_law` runs a generation. `noise_kinds` are those to try, or "poisson" alone.

    A filled gap would bias a law. So the rows that had one are left out or, if those are most of
    the rows, the columns with gaps are.
    """

    def __init__(
        self,
        rows: PreparedRows,
        data: Measurements,
        limits: Limits,
        noise_kinds: Sequence[str],
        clips_laws: bool,
        parts: Parts,
    ) -> None:
        self.parts, self.has_counts = parts, "poisson" in noise_kinds
        incomplete, barred = data.incomplete(), []
        if 0 < len(incomplete) <= len(data.rows) / 2:
            rows = rows.take(~is_among(rows, data.rows.take(incomplete)))
        else:
            incomplete = incomplete[:0]
            barred = [j for j, variable in enumerate(rows.schema.variables) if variable.gaps]
        self.rows = rows
        # Waves of the days since 1970 can imitate any calendar, and nobody could read them.
        has_dates = any(map(is_days, rows.schema.variables))
        operators = frozenset(limits.operators) - ({SIN, COS} if has_dates else set())
        size = limits.max_size - (CLIP_NODES if clips_laws or self.has_counts else 0)
        scored_rows = self.rows.sample(LAW.scored_rows)
        self.scorer = Scorer(scored_rows, operators, size, limits.max_terms, parts.snapping, barred)
        self.search = LawSearch(self.scorer, ["additive"] if self.has_counts else noise_kinds)
        self.forms = Forms(LawVerdict([]), None, [], Weigher(self.scorer), rows, incomplete)
        self._by_level: dict[object, ScoredForm] = {}
        self._tried = set[object]()  # suggestions, columns for curves, and forms to split by level
        self._n_stood = 0  # generations since the best form changed
        self._refitted = cache(self._refit)

    def start(self, rng: Rng, guesses: Sequence[str], inherited: list[Forest]) -> None:
        """From the user's guesses, and the forms that the last fit had found."""
        shifts = self.scorer.builder.shifts
        self.search.start_from(to_form(tree.nodes(), shifts) for tree in inherited)
        self.search.start_from([self._fitted_guess(guess, spawn(rng)) for guess in guesses])
        self._weigh()

    def find_law(self, rng: Rng, approximation: Approximation, n_done: int) -> Forms:
        seeks = self._seeks_law(approximation, n_done)
        self._n_stood += 1
        suggested = self._suggestions(approximation, seeks) if self.parts.suggestions else []
        if seeks or suggested:
            best, has_misfit = self.forms.best, self.forms.verdict.has_misfit
            only_noise = bool(best and not best.is_exact and not has_misfit)
            n_moves = LAW.moves if seeks and self.parts.moves else 0
            self.search.advance(rng, n_moves, suggested, only_noise)
            self._weigh()
        return self.forms

    def is_settled(self) -> bool:
        """Whether the best form has stood for long enough."""
        if not (best := self.forms.best):
            return False
        least, nats = LAW.exact_patience if best.is_exact else LAW.noisy_patience
        return self._n_stood >= least + best.prior_length // nats

    def saved(self) -> list[Forest]:
        best = self.search.best
        return [Forest.from_postfix([best.nodes])] if best else []

    def _fitted_guess(self, guess: str, rng: Rng) -> NamedForm:
        noise = Noise(self.search.best.noise.kind if self.search.best else "additive")
        named = read_named(guess, self.rows.schema)
        values = find_optima(named, self.rows.sample(LAW.tested_rows), noise, rng)[0].values
        # A relative step could not move a parameter from 0.
        return NamedForm("guess", named, named.by_name(v or 1e-9 for v in values), LAW.likely_curve)

    def _suggestions(self, approximation: Approximation, seeks: bool) -> list[Form]:
        """The best new short approximations. Once the search rests, they must beat its best."""
        best, chosen = self.forms.best, []
        for longest in (LAW.most_nodes // 2, LAW.most_nodes) if seeks else (LAW.most_nodes // 2,):
            for nodes, error in reversed(approximation.seeds(longest)[-LAW.suggestions :]):
                key = tuple(node if isinstance(node, int) else None for node in nodes)
                if (seeks or not best or error < best.unexplained) and self._is_new(key):
                    chosen.append(nodes)
        with np.errstate(all="ignore"):
            return [to_form(nodes) for nodes in chosen]

    def _is_new(self, key: object) -> bool:
        is_new = key not in self._tried
        self._tried.add(key)
        return is_new

    def _weigh(self) -> None:
        """Add the candidates that the search's best suggest, and bring `forms` up to date."""
        self._try_standard_curves()
        self._try_levels(self.search.scored.values())
        if self._by_level:  # with the levels' effect taken out, exponents may prove to be simple
            split = min(self._by_level.values(), key=lambda each: each.length)
            simple = tidied(with_rounded_exponents(split.form, step=0.5))
            if self._is_new(skeleton(simple)):
                self._try_levels(filter(None, [self.scorer.scored(simple, split.noise, False)]))
        self._try_levels(each for each in self._by_level.values() if len(each.named.by) == 1)
        before = self.forms.best
        candidates = [*self.search.scored.values(), *self._by_level.values()]
        verdict = self.forms.weigher.verdict(candidates)
        best = self._refitted(verdict.forms[0].scored) if verdict.forms else None
        if not (best and before and skeleton(best.form) == skeleton(before.form)):
            self._n_stood = 0
        self.forms = self.forms._replace(verdict=verdict, best=best, candidates=candidates)

    def _try_standard_curves(self) -> None:
        """On the table's only quantity, or on the only one that the best form reads."""
        scorer, best = self.scorer, self.search.best
        if not best:
            return
        columns = scorer.quantities if len(scorer.quantities) == 1 else best.columns_read
        if len(columns) != 1:
            return
        shift = next((s for s in scorer.builder.shifts.values() if s.column == columns[0]), None)
        for outliers, kind in product(((), best.noise.outliers), self.search.noise_kinds):
            if self._is_new((columns[0], noise := Noise(kind, outliers))):
                data = scorer.data(noise, np.arange(min(len(scorer.rows), LAW.few_rows)))
                curves = standard_curves(
                    columns[0], shift, scorer.rows.schema, data, scorer.builder
                )
                scored = filter(None, (scorer.scored(curve, noise) for curve in curves))
                for rank, each in enumerate(sorted(scored, key=lambda each: each.length)):
                    self.search.record(each)
                    if rank < LAW.checked_for_outliers and not outliers:
                        self.search.record(scorer.without_outliers(each))
        if self.search.best and self.search.best.noise != best.noise:  # it may have new outliers
            self._try_standard_curves()

    def _try_levels(self, candidates: Iterable[ScoredForm]) -> None:
        """Of the ways to give one of their parameters a value per level, fit the most promising."""
        scorer, schema = self.scorer, self.rows.schema
        if not any(variable.kind == "text" for variable in schema.variables):
            return
        ranked = sorted(candidates, key=lambda each: each.length)
        plausible = [each for each in ranked if each.length < ranked[0].length + LAW.worth_scoring]
        splits = [
            split
            for each in plausible[: LAW.pool_size]
            if each.columns_read and self._is_new(each)
            for split in split_by_level(each.named, schema, each.data)
        ]
        splits.sort(key=lambda split: split[0])
        for length, form in splits[: LAW.splits]:
            if length < ranked[0].length + LAW.rival:
                wholes = (scorer.scored(form, Noise(kind)) for kind in self.search.noise_kinds)
                for each in filter(None, map(scorer.without_outliers, wholes)):
                    self._by_level[repr(form.named.tree), each.noise.kind] = each

    def _refit(self, scored: ScoredForm) -> ScoredForm | None:
        """On more rows than rank the forms and, for counts, by Poisson's likelihood."""
        rows, kind = self.rows.sample(LAW.refit_rows), scored.noise.kind
        refitted: ScoredForm | None = scored
        if len(rows) > len(self.scorer.rows):
            scorer = self.scorer.on(rows)
            refitted = scorer.without_outliers(
                scorer.scored(scored.source, Noise(kind), snap=False), snap=False
            )
        if not self.has_counts:
            return refitted
        # Iteratively reweighted least squares: a count's variance is its mean.
        for _ in range(LAW.reweightings):
            if not (refitted and (means := outputs(refitted.nodes, rows.columns)).min() > 0):
                return None
            scorer = self.scorer.on(replace(rows, sample_weight=rows.sample_weight / means))
            refitted = scorer.scored(refitted.source, refitted.noise, snap=False)
        return refitted

    def _seeks_law(self, approximation: Approximation, n_done: int) -> bool:
        """In the first generation, and then while there seems to be a law to find."""
        best, left = self.forms.best, approximation.training_share
        if not best or not n_done or left < LAW.noiseless:
            return True
        is_near = not approximation_leads(approximation, best, 1 / LAW.within_reach)
        if self.forms.verdict.fits and is_near:
            return True
        if best.n_free > LAW.most_numbers and best.unexplained > approximation.share:
            return False
        if left < LAW.nearly_noiseless and n_done < LAW.patience:
            return True
        return is_near and best.unexplained < LAW.close and self._n_stood < LAW.patience


@np.errstate(all="ignore")
def approximation_leads(
    approximation: Approximation,
    scored: ScoredForm,
    factor: float,
    standard_errors: float = 1.0,
    relative: bool = False,
    measured: bool = True,
) -> bool:
    """Whether its held-out losses are below `factor` times the form's, by a paired test.

    With `relative`, each squared error is divided by the square of the form's prediction. Unless
    only `measured` losses count, it is credited with what averaging its folds is expected to gain.
    """
    rows, theirs = approximation.rows, approximation.held_out_losses
    if theirs is None:
        return False
    predictions, tested = outputs(scored.nodes, rows.columns), ~np.isnan(theirs)
    for j in scored.columns_read:  # a filled gap is no test of a form
        if (variable := rows.schema.variables[j]).gaps:
            tested &= rows.columns[j] != variable.fill
    if measured:
        theirs = approximation.losses(approximation.held_out_predictions)
    ours = approximation.losses(predictions) * factor
    if relative:
        squares = (predictions / rows.unit) ** 2
        ours, theirs = ours / squares, theirs / squares
    # A form that has no value on some row gives NaN, and so counts as behind.
    return not lead(theirs[tested], ours[tested], rows.weights[tested]) <= standard_errors
