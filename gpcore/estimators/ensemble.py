"""A pruned ensemble of mixed kinds. docs/beyond.md describes the method."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from gpcore.compiled import Floats
from gpcore.errors import InputError
from gpcore.estimators.base import Evolver
from gpcore.expression.chance import Rng
from gpcore.expression.operators import FIRST_VARIABLE
from gpcore.methods.ensemble.search import ROUND, EnsembleGeneration, EnsembleSettings, ensemble
from gpcore.methods.generation import Checkpoint, Generation
from gpcore.methods.rows import Rows


class PrunedEnsemble(Evolver, EnsembleSettings):
    """Bagged MultiAlign, standard GP and GSGP models, weighted by kind and pruned for diversity.

    Parameters
    ----------
    n_members : int
        How many members are grown.
    kinds : sequence of "multi_align", "stgp" and "gsgp"
    pruning : "correlation", "entropy", "random" or "none"
    keep : float
        The share of each kind that pruning keeps.
    operators : sequence of str

    Attributes
    ----------
    members_ : DataFrame
        The `kind`, `weight`, `size` and `model` of each member that was kept.
    feature_usage_ : Series
        Each column's share of all the variables written in those members.
    """

    def search(self, rows: Rows, rng: Rng, resume: Checkpoint | None) -> Iterator[Generation]:
        return ensemble(rows, self, rng, resume)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> tuple[Floats, Floats]:
        """Lower and upper bounds that should hold the target on `coverage` of new rows.

        Their width is a conformal quantile of the out-of-bag errors. It is infinite if there are
        too few training rows to support so high a coverage.
        """
        check_is_fitted(self)
        if not 0 < coverage < 1:
            raise InputError(f"coverage cannot be {coverage!r}: give a share between 0 and 1.")
        rank = math.ceil(coverage * (len(self._misses) + 1))
        width = self._misses[rank - 1] if rank <= len(self._misses) else np.inf
        predicted = self.predict(X)
        return predicted - width, predicted + width

    def _finish(self, generation: Generation, rows: Rows) -> None:
        assert isinstance(generation, EnsembleGeneration)
        self.model_, kinds, misses = generation.verdict
        self._misses, members = np.sort(misses), self.model_.members
        sizes = [member.size for member in members]
        self.members_ = pd.DataFrame(
            {"kind": kinds, "weight": self.model_.weights, "size": sizes, "model": members}
        )
        sources = rows.schema.sources
        codes = self.model_.forest.codes
        uses = Counter(sources[j] for j in codes[codes >= FIRST_VARIABLE] - FIRST_VARIABLE)
        shares = {column: uses[column] / (uses.total() or 1) for column in rows.schema.columns}
        self.feature_usage_ = pd.Series(shares, name="share of uses")

    def _n_generations(self) -> int:
        return (self.n_members - 1) // ROUND
