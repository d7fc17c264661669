"""The method behind the intervals: empirical likelihood with a pseudo-question.

A mean is plausible if reweighting the questions reaches it without much loss of likelihood. A
sample can miss a rare event altogether, so each limit also gets up to half a question at its own
end of the scale. Nothing is drawn at random, and nothing switches at any number of questions.
"""

from collections.abc import Callable
from math import exp, sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

Z = NormalDist().inv_cdf(0.975)


class Allowance(NamedTuple):
    """The weight of a pseudo-question for unseen events, and the noise at which it is halved."""

    question: float
    halving_noise: float


# These three were chosen by simulation. After a change, run benchmarks/coverage.py.
USUAL = Allowance(0.5, 0.1)
FOR_DIFFERENCES = Allowance(0.35, 0.05)
_WIDENING = 2.0

_STEEPEST = 60.0  # a tilt of this size leaves all the weight on the lowest value


class LowerTail:
    """How low the mean of `values` could be. Negate them and `end` to ask how high.

    Each value stands for `counts` questions, and the pseudo-question has the value `end`.
    `questions` is how many of them show the spread, if not all do.
    """

    def __init__(
        self,
        values: np.ndarray,
        counts: np.ndarray,
        end: float,
        questions: float | None = None,
        allowance: Allowance = USUAL,
    ) -> None:
        self._counts = np.append(counts, _pseudo_count(values, counts, end, allowance))
        self._total = float(self._counts.sum())
        # Few questions give an uncertain spread. This does the job of Student's t.
        self._widening = 1 + _WIDENING / (questions or float(counts.sum()))
        values = np.append(values, end)
        self._lowest, self._range = float(values.min()), float(np.ptp(values))
        self._heights = (values - self._lowest) / (self._range or 1)

    def weights(self) -> np.ndarray:
        """The counts, and last the pseudo-question's, reweighted to give the 95% limit."""
        if not self._range:
            return self._counts
        return self._reweighted(_root(lambda tilt: self._deviate(tilt) - Z))

    def limit(self) -> float:
        return self._lowest + self._range * self._mean_height(self.weights())

    def _reweighted(self, tilt: float) -> np.ndarray:
        """The likeliest weights for any lower mean have this form."""
        weights = self._counts / (1 + exp(tilt) * self._heights)
        return np.asarray(weights * (self._total / weights.sum()))

    def _mean_height(self, weights: np.ndarray) -> float:
        return float(weights @ self._heights) / self._total

    def _deviate(self, tilt: float) -> float:
        """The square root of twice the log likelihood ratio, which is about standard normal."""
        divisors = 1 + exp(tilt) * self._heights
        kept = float(self._counts @ (1 / divisors)) / self._total
        loss = float(self._counts @ np.log(divisors * kept))
        return sqrt(max(2 * loss, 0)) / self._widening


def _pseudo_count(
    values: np.ndarray, counts: np.ndarray, end: float, allowance: Allowance
) -> float:
    """It fades as the ordinary noise of the sum outgrows one question at `end`.

    Rare events come in whole numbers, and the likelihood alone covers them only 85% of the time.
    Noise smooths those jumps. It is measured by absolute deviations, which rare events hardly move.
    """
    size = float(counts.sum())
    centre = float(counts @ values) / size
    noise = float(counts @ np.abs(values - centre)) ** 2 / size
    halving = allowance.halving_noise * (centre - end) ** 2
    if not halving:
        return allowance.question
    return allowance.question * halving / (halving + noise)


def _root(rising: Callable[[float], float]) -> float:
    """The tilt at which a rising function crosses zero, by the Illinois method."""
    older, at_older = 0.0, rising(0.0)
    step = 1.0 if at_older < 0 else -1.0
    newer, at_newer = step, rising(step)
    while at_older * at_newer > 0:
        if abs(newer) > _STEEPEST:
            return newer
        older, at_older = newer, at_newer
        newer = 2 * newer + step
        at_newer = rising(newer)
    while abs(at_newer) > 1e-9 and abs(newer - older) > 1e-9:
        guess = newer - at_newer * (newer - older) / (at_newer - at_older)
        at_guess = rising(guess)
        if at_guess * at_newer < 0:
            older, at_older = newer, at_newer
        else:
            at_older /= 2
        newer, at_newer = guess, at_guess
    return newer
