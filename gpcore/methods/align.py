"""Align, Nested_Align and Nested_Align_β (the alignment paper, section 3)."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from gpcore.compiled import Floats, Ints
from gpcore.errors import SearchWarning
from gpcore.expression.chance import Rng, uniforms
from gpcore.expression.forest import Forest, join
from gpcore.expression.variation import Primitives, ramped
from gpcore.methods.generation import Checkpoint, Generation, numbers
from gpcore.methods.gsgp import SemanticSettings, gsgp
from gpcore.methods.pairs import (
    COSINE,
    DIVERSITY,
    ERROR,
    ERROR_A,
    ERROR_B,
    K,
    Pairs,
    accepted,
    degrees,
    measure,
    members,
    together,
)
from gpcore.methods.pogp import PairSettings, mutate_pairs, random_pairs
from gpcore.methods.rows import Rows
from gpcore.methods.selection import draw, elite, nested_chances, tournament
from gpcore.methods.settings import Count, CountOrZero, DeltaK
from gpcore.methods.sums import Sums


@dataclass(kw_only=True, eq=False, repr=False)
class AlignSettings(PairSettings):
    delta_k: DeltaK = 0.02
    redraws: Annotated[int, Field(ge=1, le=2)] = 1  # the paper's α
    max_retries: Count = 100


@dataclass(kw_only=True, eq=False, repr=False)
class NestedSettings(AlignSettings, SemanticSettings):
    layer_size: Annotated[int, Field(ge=1, le=10**4)] = 10
    diversity: Literal["between", "within"] = "between"
    switch_at: CountOrZero | None = None


def nested_align(
    rows: Rows, settings: NestedSettings, rng: Rng, resume: Checkpoint | None
) -> Iterator[Generation]:
    """Nested_Align, which after `switch_at` generations hands its rebuilt models to GSGP."""
    if resume and isinstance(resume.state, Sums):
        yield from gsgp(rows, settings, rng, resume)
        return
    for generation in align(rows, settings, rng, resume):
        yield generation
        if settings.switch_at is not None and generation.number >= settings.switch_at:
            pairs = generation.state
            handover = Checkpoint(generation.number, Sums.of(pairs.trees, pairs.weights()))
            later = gsgp(rows, settings, rng, handover)
            next(later)  # the same generation again
            yield from later
            return


def align(
    rows: Rows, settings: AlignSettings, rng: Rng, resume: Checkpoint | None
) -> Iterator[Generation]:
    parts = settings._primitives(rows)
    diversity = settings.diversity if isinstance(settings, NestedSettings) else None
    assess = partial(
        measure, rows, settings=settings, delta_k=settings.delta_k, diversity=diversity
    )
    pairs = assess(resume.state.trees) if resume else _initialise(rng, parts, assess, settings)
    stuck, warned = int(np.count_nonzero(~accepted(pairs))), False
    for number in numbers(resume, settings.generations):
        if stuck and not warned:
            warned = True
            warnings.warn(_STUCK.format(settings.max_retries), SearchWarning, stacklevel=2)
        errors = np.ascontiguousarray(pairs.traits[:, ERROR])
        best = int(errors.argmin())
        notes = {"k": pairs.traits[best, K], "angle": degrees(pairs.traits[best, COSINE])}
        if isinstance(settings, NestedSettings):
            chances = nested_chances(criteria(pairs), settings.layer_size)
            select, notes["top_share"] = partial(draw, rng, chances), chances.max()
        else:
            select = partial(_tournaments, rng, errors, settings.tournament_size)
        model = partial(pairs.model, rows, best)
        yield Generation(number, errors[best], pairs.mean_size(), model, pairs, notes)
        children, stuck = _offspring(rng, parts, pairs, select, assess, settings)
        pairs = together(pairs.take(elite(errors, settings.elitism)), *children)


def criteria(pairs: Pairs) -> Floats:
    """The five criteria of section 3.1, a row each, signed so that lower is better."""
    trait = pairs.traits.T
    signed = [-trait[DIVERSITY], -abs(trait[K]), trait[ERROR_A] + trait[ERROR_B], -trait[COSINE]]
    return np.fmin([*signed, trait[ERROR]], np.inf)  # NaN ranks last


_STUCK = (
    "After {} tries some pairs still had k too near 0 or 1, so they were kept unchanged or stand "
    "as their better expression. A target far larger than the features does this: try scaling it."
)


def _tournaments(rng: Rng, errors: Floats, size: int, count: int) -> Ints:
    return tournament(rng, errors, count, size)


def _initialise(
    rng: Rng, parts: Primitives, assess: Callable[[Forest], Pairs], settings: AlignSettings
) -> Pairs:
    """Random pairs, repaired: a rejected pair has α of its expressions drawn again."""
    pairs, kept = assess(random_pairs(rng, parts, settings)), []
    for _ in range(settings.max_retries):
        kept.append(pairs.take(np.flatnonzero(accepted(pairs))))
        pairs = pairs.take(np.flatnonzero(~accepted(pairs)))
        if not (count := len(pairs.traits)):
            break
        chosen = np.arange(2 * count)
        redrawn = chosen if settings.redraws == 2 else chosen[::2] + (uniforms(rng, count) < 0.5)
        # Drawn from a whole ramp, so that a lone redraw is not always of depth 1.
        fresh = ramped(
            rng, parts, 2 * settings.initial_depth * len(redrawn), settings.initial_depth
        )
        chosen[redrawn] = 2 * count + (uniforms(rng, len(redrawn)) * fresh.n_trees).astype(int)
        pairs = assess(join(pairs.trees, fresh).take(chosen))
    return together(*kept, pairs)


def _offspring(
    rng: Rng,
    parts: Primitives,
    pairs: Pairs,
    select: Callable[[int], Ints],
    assess: Callable[[Forest], Pairs],
    settings: AlignSettings,
) -> tuple[list[Pairs], int]:
    """Mutants that pass the rejection rule, and how many places fell to unchanged parents.

    Each rejected mutant is replaced by a mutant of a newly selected parent.
    """
    wanted = settings._n_children()
    children, missing, tried = [], wanted, 0
    while missing and tried < settings.max_retries * wanted:
        # Ask for as many as the pass rate so far suggests, to spare many small rounds.
        count = min(4 * wanted, -(-missing * (tried + 1) // (wanted - missing + 1)))
        mutants = assess(mutate_pairs(rng, parts, pairs.trees, members(select(count)), settings))
        children.append(mutants.take(np.flatnonzero(accepted(mutants))[:missing]))
        missing, tried = missing - len(children[-1].traits), tried + count
    return [*children, pairs.take(select(missing))] if missing else children, missing
