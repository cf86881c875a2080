"""Pruning for diversity: of the two most alike members, the less accurate goes, again and again."""

import numpy as np

from gpcore.compiled import Floats, Ints, kernel
from gpcore.expression.chance import Rng, shuffled
from gpcore.expression.elementary import log
from gpcore.expression.reductions import dot

_BINS = 6


def prune(rule: str, residuals: Floats, errors: Floats, count: int, rng: Rng) -> Ints:
    """The indices of the `count` members to keep, given each one's residuals and held-out error."""
    if rule == "none":
        return np.arange(len(errors))
    if rule == "random":
        return np.sort(shuffled(rng, len(errors))[:count])
    if rule == "correlation":
        alike = _correlations(residuals.copy())
    else:
        ranks = np.argsort(np.argsort(residuals, kind="stable"), kind="stable")
        alike = _shared_entropy(ranks * _BINS // residuals.shape[1])
    np.fill_diagonal(alike, -np.inf)
    kept = np.ones(len(errors), bool)
    for _ in range(len(errors) - count):
        worse = max(divmod(int(alike.argmax()), len(errors)), key=errors.__getitem__)
        kept[worse], alike[worse], alike[:, worse] = False, -np.inf, -np.inf
    return np.flatnonzero(kept)


@kernel
def _correlations(vectors: Floats) -> Floats:
    count, n = vectors.shape
    alike, ones = np.empty((count, count)), np.ones(n)
    for a in range(count):
        mean = dot(vectors[a], ones) / n
        for i in range(n):
            vectors[a, i] -= mean
        for b in range(a + 1):
            lengths = np.sqrt(dot(vectors[a], vectors[a]) * dot(vectors[b], vectors[b]))
            alike[a, b] = alike[b, a] = dot(vectors[a], vectors[b]) / lengths if lengths else 1.0
    return alike


@kernel
def _shared_entropy(bins: Ints) -> Floats:
    """Minus each pair's joint entropy. Bins are equally full, so that ranks mutual information."""
    count, n = bins.shape
    alike = np.zeros((count, count))
    for a in range(count):
        for b in range(a):
            tally = np.zeros(_BINS * _BINS)
            for i in range(n):
                tally[bins[a, i] * _BINS + bins[b, i]] += 1.0 / n
            for share in tally:
                alike[a, b] += share * log(share)
            alike[b, a] = alike[a, b]
    return alike
