"""Losses and links, as in a generalised linear model.

A model computes a score, and the link turns that into a prediction. Near the present scores any of
these losses is a weighted squared error against a working target, so each is fitted by iteratively
reweighted least squares.
"""

from typing import Literal, NamedTuple

import numpy as np

from gpcore.discover.formula.noise import exponentials, logarithms
from gpcore.engine.compiled import Floats
from gpcore.engine.reductions import dot

Loss = Literal["squared", "absolute", "relative", "poisson", "log_loss"]
Link = Literal["identity", "log", "logit"]

_LONGEST_STEP = 5.0  # of a score under a link, beyond which the linear approximation is worthless
_TINY = 1e-15
# An absolute error is smoothed into a square near 0, and less so at each of Newton's steps.
_SMOOTHINGS = (1.0, 0.3, 0.1, *[0.03] * 12)
_NEWTON_STEPS = 8


class GlmObjective(NamedTuple):
    loss: Loss
    link: Link

    @property
    def is_least_squares(self) -> bool:
        return self == ("squared", "identity")

    @property
    def smoothings(self) -> tuple[float, ...]:
        """The argument of `working` at each step of a fit from start to end."""
        if self.loss in ("absolute", "relative"):
            return _SMOOTHINGS
        return (1.0,) * (1 if self.is_least_squares else _NEWTON_STEPS)

    def mean(self, scores: Floats) -> Floats:
        """The predictions."""
        if self.link == "identity":
            return scores
        return exponentials(scores) if self.link == "log" else 1 / (1 + exponentials(-scores))

    def score_of(self, mean: float) -> float:
        if self.link == "identity":
            return mean
        odds = (mean + _TINY) / (1 - mean + _TINY if self.link == "logit" else 1.0)
        return float(logarithms(np.array([odds]))[0])

    @np.errstate(all="ignore")
    def losses(self, target: Floats, mean: Floats) -> Floats:
        """For each row. Poisson's is the deviance, and so 0 for a perfect prediction."""
        if self.loss == "squared":
            return (target - mean) ** 2
        if self.loss in ("absolute", "relative"):
            return abs(target - mean) / (abs(target) if self.loss == "relative" else 1.0)
        if self.loss == "poisson":
            deviance = 2 * (target * logarithms(target / mean) - target + mean)
            return np.where(mean > 0, deviance, np.inf)
        safe = mean.clip(_TINY, 1 - _TINY)
        return -target * logarithms(safe) - (1 - target) * logarithms(1 - safe)

    def total(self, target: Floats, scores: Floats, weights: Floats) -> float:
        return dot(self.losses(target, self.mean(scores)), weights)

    @np.errstate(all="ignore")
    def working(
        self, target: Floats, scores: Floats, smoothing: float = 1.0
    ) -> tuple[Floats, Floats]:
        """The working target, and each row's weight.

        An absolute error is treated as a square below `smoothing` times the median error. Otherwise
        the rows that happen to fit would get all the weight, and hold the model where it is.
        """
        if self.is_least_squares:
            return target, np.ones(len(target))
        mean = self.mean(scores)
        slope = {"identity": np.ones(len(mean)), "log": mean, "logit": mean * (1 - mean)}[self.link]
        slope, errors = np.maximum(slope, _TINY), target - mean
        if self.loss in ("absolute", "relative"):
            unit = abs(target) if self.loss == "relative" else 1.0
            sizes = abs(errors) / unit
            least = smoothing * (np.median(sizes) or sizes.max()) + _TINY
            variance = np.maximum(sizes, least) * unit * unit / least
        else:
            variance = np.ones(len(mean)) if self.loss == "squared" else slope
        steps, weights = errors / slope, slope * slope / variance
        if self.link != "identity":  # a shortened step keeps its pull, through a larger weight
            excess = np.maximum(abs(steps) / _LONGEST_STEP, 1.0)
            steps, weights = steps / excess, weights * excess
        return scores + steps, weights

    def best_shift(self, target: Floats, scores: Floats, weights: Floats) -> float:
        """The number to add to these scores that makes the loss least."""
        shift = 0.0
        for smoothing in self.smoothings:
            working, factors = self.working(target, scores + shift, smoothing)
            shift = weighted_mean(working - scores, factors * weights)
        return shift


def weighted_mean(values: Floats, weights: Floats) -> float:
    return dot(values, weights) / total_of(weights)


def total_of(values: Floats) -> float:
    """Their sum, with the same bits on every processor."""
    return dot(values, np.ones(len(values)))
