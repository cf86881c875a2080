"""The alignment paper's methods. docs/parameters.md describes their settings."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from gpcore.errors import SearchWarning
from gpcore.estimators.base import Evolver
from gpcore.expression.chance import Rng
from gpcore.methods.align import AlignSettings, NestedSettings, align, nested_align
from gpcore.methods.esagp import EsagpSettings, esagp
from gpcore.methods.generation import Checkpoint, Generation
from gpcore.methods.gsgp import SemanticSettings, gsgp
from gpcore.methods.pogp import PogpSettings, pogp
from gpcore.methods.rows import Rows
from gpcore.methods.settings import TreeSettings
from gpcore.methods.standard import StandardSettings, standard_gp

_REACH = 1e4  # how far beyond the features' and constants' sizes a target may lie


class _TreeEvolver(Evolver, TreeSettings):
    """These methods fit no scale, so they never find a target of a very different size."""

    def _rows(self, X: Any, y: Any, sample_weight: Any, resuming: bool) -> Rows:
        rows = super()._rows(X, y, sample_weight, resuming)
        if not resuming:
            self._target_scale = _remote_scale(rows) if self.rescale_target else 1.0
        if self._target_scale == 1.0:
            return rows
        warnings.warn(
            f"The target's scale is far from the features', so the search counts it in units of "
            f"{self._target_scale:g}. The model includes that factor.",
            SearchWarning,
            stacklevel=4,
        )
        return replace(
            rows, target=rows.target / self._target_scale, target_scale=self._target_scale
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # with no fitted constants, a short run can be poor
        return tags


def _remote_scale(rows: Rows) -> float:
    """The target's power of ten if the terminals are nowhere near it, and otherwise 1."""
    sample = rows.sample(1000)
    size, sizes = np.abs(sample.target).max(), np.r_[1.0, np.abs(sample.columns).max(axis=1)]
    if size == 0 or sizes[sizes > 0].min() / _REACH <= size <= sizes.max() * _REACH:
        return 1.0
    return float(f"1e{math.floor(math.log10(size))}")


class StandardGP(_TreeEvolver, StandardSettings):
    """Standard genetic programming: tournaments, subtree crossover and subtree mutation."""

    def search(self, rows: Rows, rng: Rng, resume: Checkpoint | None) -> Iterator[Generation]:
        return standard_gp(rows, self, rng, resume)


class GSGP(_TreeEvolver, SemanticSettings):
    """Geometric semantic GP. Each generation adds a term to the model."""

    def search(self, rows: Rows, rng: Rng, resume: Checkpoint | None) -> Iterator[Generation]:
        return gsgp(rows, self, rng, resume)


class ESAGP(_TreeEvolver, EsagpSettings):
    """A reconstruction of error-space alignment GP: pairs at `dimension=1`, triples at 2."""

    def search(self, rows: Rows, rng: Rng, resume: Checkpoint | None) -> Iterator[Generation]:
        return esagp(rows, self, rng, resume)


class POGP(_TreeEvolver, PogpSettings):
    """Pairs evolved for their angle alone. It degenerates, which is what it is here to show."""

    def search(self, rows: Rows, rng: Rng, resume: Checkpoint | None) -> Iterator[Generation]:
        return pogp(rows, self, rng, resume)


class Align(_TreeEvolver, AlignSettings):
    """Pairs selected by the error of the model that they rebuild, with k kept from 0 and 1."""

    def search(self, rows: Rows, rng: Rng, resume: Checkpoint | None) -> Iterator[Generation]:
        return align(rows, self, rng, resume)


class NestedAlign(_TreeEvolver, NestedSettings):
    """Align with the nested tournament. `switch_at=β` turns to GSGP after β generations."""

    def search(self, rows: Rows, rng: Rng, resume: Checkpoint | None) -> Iterator[Generation]:
        return nested_align(rows, self, rng, resume)
