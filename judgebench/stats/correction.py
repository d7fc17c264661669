"""Correct a judge's mean with a few human labels: prediction-powered inference, as PPI++."""

import numpy as np

from judgebench.stats.intervals import (
    Estimate,
    Numbers,
    Questions,
    around,
    clipped,
    linearised,
    mean,
    numbered,
    stretched,
)


def corrected_mean(
    judged: Numbers,
    labels: Numbers,
    questions: Questions = None,
    *,
    weights: Numbers | None = None,
    scale: tuple[float, float] | None = None,
) -> Estimate:
    """The mean that the labellers would give to all cases. `labels` is NaN where there is none.

    The labelled cases must be a random sample. `weights` has one entry for every case.
    """
    scores, truths = np.asarray(judged, float), np.asarray(labels, float)
    known = np.isfinite(truths)
    question = np.arange(len(scores)) if questions is None else numbered(questions)
    weights = np.ones(len(scores)) if weights is None else np.asarray(weights, float)
    if known.sum() < 2 or not (weights[known].sum() and weights[~known].sum()):
        return mean(truths[known], question[known].tolist(), weights=weights[known], scale=scale)
    by_labels, label_errors = _deviations(truths[known], weights[known])
    on_labelled, labelled_errors = _deviations(scores[known], weights[known])
    on_rest, rest_errors = _deviations(scores[~known], weights[~known])
    trust = 0.0  # how far to lean on the judge: 0 uses the labels alone
    if np.ptp(scores):
        spread = (1 + known.sum() / (~known).sum()) * _deviations(scores, weights)[1].var(ddof=1)
        trust = float(np.clip(np.mean(label_errors * labelled_errors) / (spread or 1), 0, 1))
    value = by_labels + trust * (on_rest - on_labelled)

    influence = np.empty(len(scores))
    influence[known] = (label_errors - trust * labelled_errors) / known.sum()
    influence[~known] = trust * rest_errors / (~known).sum()
    effects = np.bincount(question, influence)
    # A pseudo-question is a labelled one, on which the judge is as wrong as it can be.
    low, high = stretched(scale, truths[known])
    under = low - by_labels - trust * (scores.max() - on_labelled)
    over = high - by_labels - trust * (scores.min() - on_labelled)
    size, labelled = len(effects), len(np.unique(question[known]))
    ends = (value + under * size / labelled, value + over * size / labelled)
    return clipped(around(value, value + size * effects, ends, labelled), (low, high))


def _deviations(values: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """The weighted mean, and how far each value pulls it."""
    centre, shares = linearised(np.column_stack([values * weights, weights]))
    return centre, shares - centre
