"""Whether two models differ, from their results on the same questions."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, hypot, inf, isfinite, sqrt
from statistics import NormalDist

import numpy as np

from judgebench.stats.intervals import (
    FEWEST_QUESTIONS,
    Estimate,
    Numbers,
    Questions,
    around,
    clipped,
    linearised,
    question_totals,
    typical_weight,
)
from judgebench.stats.likelihood import FOR_DIFFERENCES
from judgebench.stats.resampling import student, student_p
from judgebench.stats.sign_flips import sign_flip_p


@dataclass(frozen=True)
class Difference:
    estimate: Estimate
    p: float
    """The p-value for no difference. It can be below 0.05 while the interval holds zero."""
    by_question: np.ndarray
    """Each question's share in the difference, in order of first appearance. Their mean is it.

    It is empty for a difference from draws.
    """
    spread: float | None = None
    """The standard deviation of one question, where `by_question` is empty."""
    span: float = 0.0
    """The largest difference on one question that the interval allows for."""
    questions: int = 0
    cases: int = 0
    """How many pairs of cases it rests on. `Measure.minus` fills it in."""

    def questions_needed(self, level: float = 0.05, *, by_interval: bool = False) -> int | None:
        """How many questions in all would show a true difference of this size 4 times in 5.

        It is shown by `p`, or else by an interval that leaves out zero.
        """
        spread = self.spread
        if len(self.by_question) >= 2:
            spread = float(np.std(self.by_question, ddof=1))
        if not self.estimate.value or spread is None:
            return None
        size, z = abs(self.estimate.value), -NormalDist().inv_cdf(level / 2)
        luck = NormalDist().inv_cdf(0.8) * spread
        # With its sign flipped, a gap varies around zero, and not around the mean.
        root, reach = (z * hypot(spread, size) + luck) / size, self.span + size
        if by_interval and self.span and spread * root < z * reach:
            # With so little noise, the interval must outweigh rare losses of the whole span.
            room, losses = size - spread**2 / (2 * reach), (z**2 / 2 + 1) * reach
            root = max(root, (luck + sqrt(luck**2 + 4 * room * losses)) / (2 * room))
        return max(ceil(root**2), FEWEST_QUESTIONS)


def paired_difference(
    first: Numbers,
    second: Numbers,
    questions: Questions = None,
    *,
    over: tuple[Numbers, Numbers] | None = None,
    span: float | None = None,
) -> Difference:
    """The second mean minus the first, or with denominators in `over`, the second ratio minus
    the first.

    `span` is how far either figure would move if all its scores went from one end of the scale to
    the other: 9 for scores from 1 to 10, 100 for a win rate, and for a relative score
    100 * 9 / the reference's mean. Without it, the largest difference seen stands in.
    """
    ones = np.ones(len(first))
    first_over, second_over = over or (ones, ones)
    before = question_totals(first, first_over, questions)
    after = question_totals(second, second_over, questions)
    if not before[:, 1].sum() or not after[:, 1].sum():
        return Difference(Estimate(None), 1.0, np.zeros(len(before)), questions=len(before))
    (old, old_shares), (new, new_shares) = linearised(before), linearised(after)
    value, gaps = round(new - old, 12), (new_shares - old_shares).round(12)
    reach = float(np.abs(gaps).max())
    bound = inf
    if span and isfinite(span):
        bound = max(abs(span), abs(value))
        reach = bound * max(typical_weight(t) / np.abs(t[:, 1]).mean() for t in (before, after))
    estimate = around(value, gaps, (-reach, reach), allowance=FOR_DIFFERENCES)
    p = sign_flip_p(_gaps_if_alike(before, after)) if value else 1.0
    return Difference(clipped(estimate, (-bound, bound)), p, gaps, None, float(reach), len(gaps))


def _gaps_if_alike(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Swapping a question's two sides changes only the sign of its gap, whatever their weights."""
    sums = np.array([before.sum(axis=0), after.sum(axis=0)])
    pooled = np.sign(sums[:, 1]) @ sums[:, 0] / np.abs(sums[:, 1]).sum()
    return np.asarray(((after - before) @ [1, -pooled]).round(12))


def difference_from_draws(value: float, draws: Numbers, questions: int) -> Difference:
    """A difference in any statistic, from its values on redrawn sets of `questions` questions.

    Each draw must use the same questions for both sides. Only the draws' spread is used, with
    Student's t, so the p-value has no floor. Events that were never seen are not allowed for.
    """
    if not isfinite(value):
        return Difference(Estimate(None), 1.0, np.empty(0), questions=questions)
    value, drawn = float(value), np.asarray(draws, float)
    drawn = drawn[np.isfinite(drawn)]
    if min(questions, len(drawn)) < FEWEST_QUESTIONS or np.ptp(drawn) < 1e-9:
        return Difference(Estimate(value), 1.0, np.empty(0), questions=questions)
    error = float(drawn.std(ddof=1)) * sqrt(questions / (questions - 1))
    degrees = 1 / (1 / (questions - 1) + 1 / (len(drawn) - 1))  # few draws add their own doubt
    margin = student(degrees) * error
    estimate, p = Estimate(value, value - margin, value + margin), student_p(value / error, degrees)
    return Difference(estimate, p, np.empty(0), error * sqrt(questions), questions=questions)


def holm(p_values: Sequence[float]) -> list[float]:
    """P-values corrected so that the chance of any false finding among them is the level."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    corrected = np.empty(len(order))
    corrected[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return [float(p) for p in corrected]
