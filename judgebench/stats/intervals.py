"""Means and ratios with 95% intervals, from resampling whole questions.

The method is the Bayesian bootstrap with two corrections for few questions: half a question is
added at each extreme, which for wins and losses gives the Jeffreys interval, and the quantiles
are widened as Student's t widens the normal.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

FEWEST_QUESTIONS = 8  # below this no method covers 95%, so there is no interval
_MANY_QUESTIONS = 60  # from here on, the extremes seen stand in for the ends of the scale
_MOST_PATTERNS = 2_000  # past this many distinct questions, the normal limit is as good
_DRAWS = 4_000
_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval. Each is None where the data cannot give one."""

    value: float | None
    low: float | None = None
    high: float | None = None

    def times(self, factor: float) -> "Estimate":
        parts = (self.value, self.low, self.high)
        return Estimate(*(None if part is None else part * factor for part in parts))


def mean(
    values: Sequence[float],
    questions: Sequence[Hashable] | None = None,
    *,
    scale: tuple[float, float] | None = None,
    seed: int = 0,
) -> Estimate:
    """The mean of `values`. Those of one question are resampled together."""
    return _estimate(_totals(values, np.ones(len(values)), questions), scale, seed)


def ratio(
    numerators: Sequence[float],
    denominators: Sequence[float],
    questions: Sequence[Hashable] | None = None,
    *,
    seed: int = 0,
) -> Estimate:
    """The ratio of two means over the same cases."""
    return _estimate(_totals(numerators, denominators, questions), None, seed)


def _totals(
    top: Sequence[float],
    bottom: Sequence[float] | np.ndarray,
    questions: Sequence[Hashable] | None,
) -> np.ndarray:
    """One row for each question: the sums of its numerators and denominators."""
    columns = [np.asarray(top, float), np.asarray(bottom, float)]
    if questions is not None and len(top):
        numbers: dict[Hashable, int] = {}
        index = [numbers.setdefault(question, len(numbers)) for question in questions]
        columns = [np.bincount(index, weights=column) for column in columns]
    return np.column_stack(columns)


def _estimate(totals: np.ndarray, scale: tuple[float, float] | None, seed: int) -> Estimate:
    top, bottom = totals.sum(axis=0)
    if bottom == 0:
        return Estimate(None)
    value, size = float(top / bottom), len(totals)
    if size < FEWEST_QUESTIONS:
        return Estimate(value)
    # Equal questions share one weight. Sorting them also makes the order of rows irrelevant.
    distinct, counts = np.unique(totals.round(9) @ np.array([1, 1j]), return_counts=True)
    if len(distinct) > _MOST_PATTERNS:
        error = np.std(totals[:, 0] - value * totals[:, 1], ddof=1) * np.sqrt(size) / abs(bottom)
        return Estimate(value, float(value - _Z * error), float(value + _Z * error))
    patterns = np.column_stack([distinct.real, distinct.imag])
    if scale and (size < _MANY_QUESTIONS or len(patterns) == 1):
        extremes = np.array([[end, 1.0] for end in scale]) * bottom / size
    else:
        residuals = (patterns[:, 0] - value * patterns[:, 1]).round(9)
        extremes = patterns[[residuals.argmin(), residuals.argmax()]]
    shapes = np.append(counts, [0.5, 0.5])
    weights = np.random.default_rng(seed).standard_gamma(shapes, (_DRAWS, len(shapes)))
    sums = weights @ np.vstack([patterns, extremes])
    tail = NormalDist().cdf(-_t_quantile(size - 1) * np.sqrt(size / (size - 1)))
    low, high = np.quantile(sums[:, 0] / sums[:, 1], [tail, 1 - tail])
    return Estimate(value, min(float(low), value), max(float(high), value))


def _t_quantile(degrees: int) -> float:
    """Student's 97.5% point, within 0.003 from 7 degrees on. Importing scipy costs 0.5 s."""
    first = (_Z**3 + _Z) / 4
    second = (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96
    third = (3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / 384
    return _Z + first / degrees + second / degrees**2 + third / degrees**3
