"""Whether two models differ, from their results on the same questions."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from statistics import NormalDist

import numpy as np

from judgebench.stats.intervals import Estimate, Numbers, Questions, mean, numbered

_FLIPS = 19_999
_MOST_TO_FLIP = 400  # past this many questions, the sum of random signs is as good as normal


@dataclass(frozen=True)
class Difference:
    estimate: Estimate
    p: float
    by_question: np.ndarray
    """Each question's share in the difference, in order of first appearance. Their mean is it."""

    def questions_needed(self, level: float = 0.05) -> int | None:
        """How many questions in all would show a true difference of this size 4 times in 5."""
        if not self.estimate.value or len(self.by_question) < 2:
            return None
        spread = float(np.std(self.by_question, ddof=1))
        z = NormalDist().inv_cdf(1 - level / 2) + NormalDist().inv_cdf(0.8)
        fewest_for_signs = ceil(1 - np.log2(level)) + 1
        return max(ceil((z * spread / self.estimate.value) ** 2), fewest_for_signs)


def paired_difference(
    first: Numbers,
    second: Numbers,
    questions: Questions = None,
    *,
    over: tuple[Numbers, Numbers] | None = None,
    span: float | None = None,
    seed: int = 0,
) -> Difference:
    """The second mean minus the first, or with denominators in `over`, the second ratio minus
    the first. `span` is the width of the scale. The p-value is from flipping each question's sign.
    """
    ones = np.ones(len(first))
    shares = []
    for top, bottom in zip((first, second), over or (ones, ones), strict=True):
        tops, bottoms = np.asarray(top, float), np.asarray(bottom, float)
        whole = tops.sum() / bottoms.sum()
        shares.append(whole + (tops - whole * bottoms) / bottoms.mean())  # the ratio, linearised
    gaps = (shares[1] - shares[0]).round(12)
    sums = gaps if questions is None else np.bincount(numbered(questions), gaps)
    estimate = mean(gaps, questions, scale=(-span, span) if span else None, seed=seed)
    return Difference(estimate, _sign_flip_p(sums, seed), sums * len(sums) / len(gaps))


def holm(p_values: Sequence[float]) -> list[float]:
    """P-values corrected so that the chance of any false finding among them is the level."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    corrected = np.empty(len(order))
    corrected[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return [float(p) for p in corrected]


def _sign_flip_p(sums: np.ndarray, seed: int) -> float:
    observed, sizes = abs(sums.sum()), np.sort(np.abs(sums[sums != 0]))
    if observed < 1e-9:
        return 1.0
    if len(sizes) > _MOST_TO_FLIP:
        return 2 * NormalDist().cdf(-observed / np.sqrt((sizes**2).sum()))
    if len(sizes) <= 14:  # few enough to try every way
        signs = (np.arange(2 ** len(sizes))[:, None] >> np.arange(len(sizes))) & 1
        return float(np.mean(np.abs(2 * signs @ sizes - sizes.sum()) >= observed - 1e-9))
    signs = np.random.default_rng(seed).integers(2, size=(_FLIPS, len(sizes)), dtype=np.int8)
    as_large = np.abs(2 * (signs @ sizes) - sizes.sum()) >= observed - 1e-9
    return float(as_large.sum() + 1) / (_FLIPS + 1)
