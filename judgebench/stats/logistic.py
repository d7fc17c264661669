"""Logistic regression with soft targets and a lasso penalty, with no intercept of its own.

Published fits were made with liblinear, which stops early. The exact optimum is up to 0.06 of a
win rate away from them, so that solver is kept although scikit-learn has deprecated it.
"""

import warnings

import numpy as np

_PENALTIES = np.logspace(4, -4, 10)
_FOLDS = 5
_SOLVER_SEED = 123


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(-np.logaddexp(0, -logits)))


def lasso_logistic(
    features: np.ndarray, targets: np.ndarray, weights: np.ndarray, penalty: float
) -> np.ndarray:
    """The coefficients that minimise the weighted log loss plus `penalty` times their sizes."""
    from sklearn.linear_model import LogisticRegression

    if not targets.any() or (targets == 1).all():  # the solver needs both outcomes
        targets = np.clip(targets, 1e-9, 1 - 1e-9)
    model = LogisticRegression(
        C=1 / penalty,
        l1_ratio=1,
        solver="liblinear",
        fit_intercept=False,
        random_state=_SOLVER_SEED,
    )
    # A soft target is a win and a loss, each with its share of the weight.
    shares = np.append(targets * weights, (1 - targets) * weights)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        model.fit(np.vstack([features, features]), np.repeat([1, 0], len(targets)), shares)
    return np.asarray(model.coef_[0])


def best_penalty(features: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
    """The one of ten, from 10,000 to 0.0001, that predicts best when row n is in fold n mod 5."""
    folds = np.arange(len(targets)) % _FOLDS

    def held_out_loss(penalty: float, out: np.ndarray) -> float:
        fit = lasso_logistic(features[~out], targets[~out], weights[~out], penalty)
        logits = features[out] @ fit
        return float(np.mean((np.logaddexp(0, logits) - targets[out] * logits) * weights[out]))

    losses = [sum(held_out_loss(p, folds == n) for n in range(_FOLDS)) for p in _PENALTIES]
    return float(_PENALTIES[np.argmin(losses)])
