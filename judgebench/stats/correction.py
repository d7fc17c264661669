"""Correct a judge's mean with a few human labels: prediction-powered inference, as PPI++."""

import numpy as np

from judgebench.stats.intervals import (
    MANY_QUESTIONS,
    Estimate,
    Numbers,
    Questions,
    Z,
    mean,
    numbered,
)


def corrected_mean(
    judged: Numbers,
    labels: Numbers,
    questions: Questions = None,
    *,
    scale: tuple[float, float] | None = None,
    seed: int = 0,
) -> Estimate:
    """The mean that the labellers would give to all cases. `labels` is NaN where there is none.

    The labelled cases must be a random sample.
    """
    scores, truths = np.asarray(judged, float), np.asarray(labels, float)
    known = np.isfinite(truths)
    question = np.arange(len(scores)) if questions is None else numbered(questions)
    if known.all() or known.sum() < 2:
        return mean(truths[known], question[known].tolist(), scale=scale, seed=seed)
    weight = _weight(scores, truths, known)
    errors, guesses = truths[known] - weight * scores[known], weight * scores[~known]
    value = float(errors.mean() + guesses.mean())
    influence = np.empty(len(scores))
    influence[known] = (errors - errors.mean()) / len(errors)
    influence[~known] = (guesses - guesses.mean()) / len(guesses)
    if len(set(question[known])) >= MANY_QUESTIONS and np.ptp(errors) > 1e-9:
        below = above = Z * _standard_error(influence, question)
    else:  # a few labels may all miss the judge's rare mistakes, so allow for one
        bounds = scale and (scale[0] - weight * scale[1], scale[1] - weight * scale[0])
        error = mean(errors, question[known].tolist(), scale=bounds, seed=seed)
        if error.low is None or error.high is None:
            return Estimate(value)
        rest = Z * _standard_error(influence[~known], question[~known])
        below, above = (
            float(np.hypot(end - errors.mean(), rest)) for end in (error.low, error.high)
        )
    low, high = scale or (-np.inf, np.inf)
    return Estimate(*(min(high, max(low, end)) for end in (value, value - below, value + above)))


def _weight(scores: np.ndarray, truths: np.ndarray, known: np.ndarray) -> float:
    """How far to lean on the judge: 0 uses the labels alone."""
    if np.ptp(scores) == 0:
        return 0.0
    covariance = np.cov(truths[known], scores[known], ddof=0)[0, 1]
    spread = (1 + known.sum() / (~known).sum()) * scores.var(ddof=1)
    return float(np.clip(covariance / spread, 0, 1))


def _standard_error(influence: np.ndarray, question: np.ndarray) -> float:
    return float(np.sqrt((np.bincount(question, influence) ** 2).sum()))
