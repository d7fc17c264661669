"""Means and ratios with 95% intervals, from resampling whole questions.

The method is the Bayesian bootstrap with two corrections for few questions: half a question is
added at each extreme, which for wins and losses gives the Jeffreys interval, and the quantiles
are widened as Student's t widens the normal.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

Numbers = Sequence[float] | np.ndarray
Questions = Sequence[Hashable] | None
"""Which question each value belongs to. With None, each is a question of its own."""

FEWEST_QUESTIONS = 8  # below this no method covers 95%, so there is no interval
MANY_QUESTIONS = 60  # from here on, the extremes seen stand in for the ends of the scale
_MOST_PATTERNS = 2_000  # past this many distinct questions, the normal limit is as good
_FEWEST_FOR_COEFFICIENTS = 30
_DRAWS = 4_000
Z = NormalDist().inv_cdf(0.975)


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
    values: Numbers,
    questions: Questions = None,
    *,
    weights: Numbers | None = None,
    scale: tuple[float, float] | None = None,
    seed: int = 0,
) -> Estimate:
    """The mean of `values`. Those of one question are resampled together."""
    weighed = np.ones(len(values)) if weights is None else np.asarray(weights, float)
    return _estimate(_totals(weighed * np.asarray(values, float), weighed, questions), scale, seed)


def ratio(
    numerators: Numbers,
    denominators: Numbers,
    questions: Questions = None,
    *,
    seed: int = 0,
) -> Estimate:
    """The ratio of two means over the same cases."""
    return _estimate(_totals(numerators, denominators, questions), None, seed)


def of_totals(
    statistic: Callable[[np.ndarray], np.ndarray], totals: np.ndarray, *, seed: int = 0
) -> Estimate:
    """A statistic of summed counts, such as a kappa. `totals` has one entry for each question.

    `statistic` must take a stack of sums, too. It gives NaN where it is undefined.
    """
    with np.errstate(all="ignore"):
        value = float(statistic(totals.sum(axis=0)))
        if len(totals) < _FEWEST_FOR_COEFFICIENTS or not np.isfinite(value):
            return from_draws(value, np.empty(0), len(totals))
        distinct, counts = np.unique(totals.round(9), axis=0, return_counts=True)
        weights = np.random.default_rng(seed).standard_gamma(counts, (1_000, len(counts)))
        return from_draws(value, statistic(np.tensordot(weights, distinct, 1)), len(totals))


def resampled(
    statistic: Callable[[np.ndarray], float],
    questions: Sequence[str],
    *,
    draws: int = 300,
    seed: int = 0,
) -> Estimate:
    """Any statistic. It is given the indices of the rows to use, with whole questions drawn."""
    members: dict[str, list[int]] = {}
    for index, question in enumerate(questions):
        members.setdefault(question, []).append(index)
    groups = [members[question] for question in sorted(members)]
    rng, size = np.random.default_rng(seed), len(groups)
    with np.errstate(all="ignore"):
        value = statistic(np.arange(len(questions)))
        values = [
            statistic(np.concatenate([groups[n] for n in rng.integers(size, size=size)]))
            for _ in range(draws if size >= _FEWEST_FOR_COEFFICIENTS else 0)
        ]
    return from_draws(float(value), np.array(values, float), size)


def from_draws(value: float, draws: np.ndarray, questions: int) -> Estimate:
    """The interval of a coefficient. It has none from few questions, or if no draw differs."""
    if not np.isfinite(value):
        return Estimate(None)
    draws = draws[np.isfinite(draws)]
    if questions < _FEWEST_FOR_COEFFICIENTS or not len(draws) or np.ptp(draws) < 1e-9:
        return Estimate(value)
    low, high = np.quantile(draws, widened_tails(questions))
    return Estimate(value, min(float(low), value), max(float(high), value))


def widened_tails(questions: int) -> list[float]:
    tail = NormalDist().cdf(-_t_quantile(questions - 1) * np.sqrt(questions / (questions - 1)))
    return [tail, 1 - tail]


def numbered(things: Iterable[Hashable]) -> np.ndarray:
    """A number for each thing, from 0, with equal things sharing one."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(thing, len(numbers)) for thing in things], dtype=int)


def _totals(top: Numbers, bottom: Numbers, questions: Questions) -> np.ndarray:
    """One row for each question: the sums of its numerators and denominators."""
    columns = [np.asarray(top, float), np.asarray(bottom, float)]
    if questions is not None and len(top):
        index = numbered(questions)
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
        return Estimate(value, float(value - Z * error), float(value + Z * error))
    patterns = np.column_stack([distinct.real, distinct.imag])
    if scale and (size < MANY_QUESTIONS or len(patterns) == 1):
        extremes = np.array([[end, 1.0] for end in scale]) * bottom / size
    else:
        residuals = (patterns[:, 0] - value * patterns[:, 1]).round(9)
        extremes = patterns[[residuals.argmin(), residuals.argmax()]]
    shapes = np.append(counts, [0.5, 0.5])
    weights = np.random.default_rng(seed).standard_gamma(shapes, (_DRAWS, len(shapes)))
    sums = weights @ np.vstack([patterns, extremes])
    low, high = np.quantile(sums[:, 0] / sums[:, 1], widened_tails(size))
    return Estimate(value, min(float(low), value), max(float(high), value))


def _t_quantile(degrees: int) -> float:
    """Student's 97.5% point, within 0.003 from 7 degrees on. Importing scipy costs 0.5 s."""
    first = (Z**3 + Z) / 4
    second = (5 * Z**5 + 16 * Z**3 + 3 * Z) / 96
    third = (3 * Z**7 + 19 * Z**5 + 17 * Z**3 - 15 * Z) / 384
    return Z + first / degrees + second / degrees**2 + third / degrees**3
