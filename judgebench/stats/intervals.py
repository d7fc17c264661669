"""Means, ratios and statistics of counts, with 95% intervals that treat a question as one unit."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from math import inf

import numpy as np

from judgebench.stats.likelihood import USUAL, Allowance, LowerTail

Numbers = Sequence[float] | np.ndarray
Questions = Sequence[Hashable] | np.ndarray | None
"""Which question each value belongs to. With None, each is a question of its own."""

FEWEST_QUESTIONS = 8  # below this no method covers 95%, so there is no interval
FEWEST_FOR_COEFFICIENTS = 30
_MOST_CELLS = 400  # of a table, to try a pseudo-question in
_PASSES = 3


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
) -> Estimate:
    """The mean of `values`. Without `scale`, the interval cannot allow for events not yet seen."""
    scores = np.asarray(values, float)
    weighed = np.ones(len(scores)) if weights is None else np.asarray(weights, float)
    totals = question_totals(weighed * scores, weighed, questions)
    totals = totals[np.lexsort(totals.T)]  # so that the order of rows changes no digit
    if not totals[:, 1].sum():
        return Estimate(None)
    ends = stretched(scale, scores)
    if np.ptp(totals[:, 1]) and np.isfinite(ends).all():  # reweighting moves the denominator too
        extremes = np.array([(end, 1) for end in ends]) * typical_weight(totals)
        return clipped(_quotient(totals, extremes), ends)
    return clipped(around(*linearised(totals), ends), ends)


def ratio(
    numerators: Numbers,
    denominators: Numbers,
    questions: Questions = None,
    *,
    scale: tuple[float, float] | None = None,
) -> Estimate:
    """The ratio of two means over the same cases. `scale` is that of the scores in both."""
    totals = question_totals(numerators, denominators, questions)
    if not totals[:, 1].sum():
        return Estimate(None)
    # A pseudo-question is an average one, with one of its two scores moved to an end.
    (top, bottom), cases = totals.mean(axis=0), len(numerators) / len(totals)
    extremes = []
    for end in stretched(scale, np.append(numerators, denominators)):
        if np.isfinite(end):
            extremes += [(end * cases, bottom), (top, end * cases)]
    if len(extremes) < 4:  # the questions seen, and their mirror images, stand in for an open end
        extremes += [*totals, *(2 * totals.mean(axis=0) - totals)]
    return _quotient(totals, np.array(extremes))


def of_totals(statistic: Callable[[np.ndarray], np.ndarray], totals: np.ndarray) -> Estimate:
    """A statistic of summed counts, such as a kappa. `totals` has one entry for each question.

    `statistic` must take a stack of sums, too. It gives NaN where it is undefined.
    """
    with np.errstate(all="ignore"):
        value = float(statistic(totals.sum(axis=0)))
        if not np.isfinite(value):
            return Estimate(None)
        if len(totals) < FEWEST_FOR_COEFFICIENTS:
            return Estimate(value)
        rows, counts = np.unique(totals, axis=0, return_counts=True)
        extremes = rows
        if totals.ndim == 3:  # in a table, a pseudo-question has all its labels in one cell
            cells = np.arange(0, rows[0].size, 1 + rows[0].size // _MOST_CELLS)
            tables = (cells[:, None] == np.arange(rows[0].size)).reshape(-1, *rows[0].shape)
            extremes = tables * totals.sum() / len(totals)
        return _of_sums(statistic, rows, counts, extremes)


def numbered(things: Iterable[Hashable]) -> np.ndarray:
    """A number for each thing, from 0 and in order of first appearance. Equal things share one."""
    if isinstance(things, np.ndarray):
        _, firsts, places = np.unique(things, return_index=True, return_inverse=True)
        return np.asarray(firsts.argsort().argsort()[places])
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(thing, len(numbers)) for thing in things], dtype=int)


def question_totals(top: Numbers, bottom: Numbers, questions: Questions) -> np.ndarray:
    """One row for each question: the sums of its numerators and denominators."""
    columns = [np.asarray(top, float), np.asarray(bottom, float)]
    if questions is not None and len(top):
        index = numbered(questions)
        columns = [np.bincount(index, weights=column) for column in columns]
    return np.column_stack(columns)


def linearised(totals: np.ndarray) -> tuple[float, np.ndarray]:
    """The ratio of two columns' sums, and each row's share in it. Their mean is the ratio."""
    tops, bottoms = totals.T
    value = float(tops.sum() / bottoms.sum())
    return value, value + (tops - value * bottoms) / bottoms.mean()


def typical_weight(totals: np.ndarray) -> float:
    """A pseudo-question's denominator. A heavy question hides more, so it counts for more here."""
    return float(np.sum(totals[:, 1] ** 2) / np.abs(totals[:, 1]).sum())


def stretched(scale: tuple[float, float] | None, values: np.ndarray) -> tuple[float, float]:
    """The scale, taking in any values outside it, such as -1 for a failure. None is open."""
    low, high = scale or (-inf, inf)
    return min(low, float(values.min())), max(high, float(values.max()))


def around(
    value: float,
    shares: np.ndarray,
    ends: tuple[float, float],
    questions: int | None = None,
    allowance: Allowance = USUAL,
) -> Estimate:
    """The interval of `value`, the mean of `shares`, where a question could lie at either end."""
    if (questions or len(shares)) < FEWEST_QUESTIONS:
        return Estimate(value)
    distinct, counts = np.unique(shares, return_counts=True)
    farthest = float(np.abs(distinct - value).max())  # stands in for an open end
    bottom = ends[0] if np.isfinite(ends[0]) else value - farthest
    top = ends[1] if np.isfinite(ends[1]) else value + farthest
    low = LowerTail(distinct, counts, bottom, questions, allowance).limit()
    high = 0.0 - LowerTail(-distinct, counts, -top, questions, allowance).limit()  # never -0.0
    return Estimate(value, min(low, value), max(high, value))


def clipped(estimate: Estimate, ends: tuple[float, float]) -> Estimate:
    parts = (estimate.value, estimate.low, estimate.high)
    return Estimate(*(x if x is None else float(min(max(x, ends[0]), ends[1])) for x in parts))


def _quotient(totals: np.ndarray, extremes: np.ndarray) -> Estimate:
    # As complex numbers, pairs sort many times faster than as rows.
    distinct, counts = np.unique(totals @ np.array([1, 1j]), return_counts=True)
    rows = np.column_stack([distinct.real, distinct.imag])
    top, bottom = counts @ rows
    if len(totals) < FEWEST_QUESTIONS:
        return Estimate(float(top / bottom))

    def quotient(sums: np.ndarray) -> np.ndarray:
        # If the denominator could be zero, the ratio has no limit.
        return np.where(sums[..., 1] * bottom > 0, sums[..., 0] / sums[..., 1], np.nan)

    with np.errstate(all="ignore"):
        return _of_sums(quotient, rows, counts, extremes)


def _of_sums(
    statistic: Callable[[np.ndarray], np.ndarray],
    rows: np.ndarray,
    counts: np.ndarray,
    extremes: np.ndarray,
) -> Estimate:
    """Reweights the rows by their effect on the statistic, with the worst of `extremes` added.

    The statistic is curved, so the effects are measured again at each limit found.
    """
    observed = np.tensordot(counts, rows, 1)
    value, nudges = float(statistic(observed)), 1e-4 * np.concatenate([rows, extremes])
    limits = [value]
    for sign in (1, -1):
        sums = observed
        for _ in range(_PASSES):
            effects = sign * (statistic(sums + nudges) - statistic(sums))
            if not np.isfinite(effects).all():
                return Estimate(value)
            worst = int(effects[len(rows) :].argmin())
            weights = LowerTail(effects[: len(rows)], counts, effects[len(rows) + worst]).weights()
            sums = np.tensordot(weights[:-1], rows, 1) + weights[-1] * extremes[worst]
            limits.append(float(statistic(sums)))
    if not np.isfinite(limits).all() or np.ptp(limits) < 1e-12:
        return Estimate(value)
    return Estimate(value, min(limits), max(limits))
