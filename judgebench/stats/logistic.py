"""Logistic regression with soft targets and a lasso penalty, with no intercept of its own.

Published length-controlled win rates were fitted with liblinear, which stops early: the exact
optimum is up to 0.06 points away from them. So this follows the same algorithm (newGLMNET, by Yuan,
Ho and Lin) with the same tolerances and order of coordinates, and stops at the same place.
"""

import numpy as np

_PENALTIES = np.logspace(4, -4, 10)
_FOLDS = 5
_TOLERANCE = 5e-5  # of the first distance from the optimum
_ORDER_SEED = 843_828_734  # what scikit-learn gives liblinear for a random_state of 123


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(-np.logaddexp(0, -logits)))


def lasso_logistic(
    features: np.ndarray, targets: np.ndarray, weights: np.ndarray, penalty: float
) -> np.ndarray:
    """The coefficients that minimise the weighted log loss plus `penalty` times their sizes."""
    columns, costs = np.ascontiguousarray(features.T, float), weights / penalty

    def objective(fit: np.ndarray) -> float:
        logits = fit @ columns
        losses = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits))) - targets * logits
        return float(costs @ losses + np.abs(fit).sum())

    fit, descent = np.zeros(len(columns)), _CoordinateDescent(len(columns))
    loss, first_distance = objective(fit), 0.0
    for iteration in range(100):
        chance = 0.5 + 0.5 * np.tanh(fit @ columns / 2)
        slope = columns @ (costs * (chance - targets))
        distance = sum(map(_violation, fit, slope))
        if iteration == 0:
            first_distance = descent.tolerance = distance
        if distance <= _TOLERANCE * first_distance:
            break
        step = descent.step(fit, slope, (columns * (costs * chance * (1 - chance))) @ columns.T)
        promised = slope @ step + np.abs(fit + step).sum() - np.abs(fit).sum()
        for _ in range(20):  # halve the step until it gives a hundredth of what it promises
            if (trial := objective(fit + step)) <= loss + 0.01 * promised:
                fit, loss = fit + step, trial
                break
            step, promised = step / 2, promised / 2
    return fit


def best_penalty(
    features: np.ndarray, targets: np.ndarray, weights: np.ndarray, units: np.ndarray
) -> float:
    """The one of ten, from 10,000 to 0.0001, that predicts best when unit n is in fold n mod 5.

    `units` has a number for each row, so that those of one question stay in one fold.
    """
    folds = units % _FOLDS

    def held_out_loss(penalty: float, out: np.ndarray) -> float:
        fit = lasso_logistic(features[~out], targets[~out], weights[~out], penalty)
        logits = features[out] @ fit
        losses = (np.logaddexp(0, logits) - targets[out] * logits) * weights[out]
        return float(losses.sum() / max(len(set(units[out])), 1))

    losses = [sum(held_out_loss(p, folds == n) for n in range(_FOLDS)) for p in _PENALTIES]
    return float(_PENALTIES[np.argmin(losses)])


class _CoordinateDescent:
    """Finds Newton steps under the penalty, one coefficient at a time."""

    def __init__(self, size: int) -> None:
        self.tolerance = 0.0
        self._order = list(range(size))
        self._random = np.random.RandomState(_ORDER_SEED)  # NumPy never changes this stream

    def step(self, fit: np.ndarray, slope: np.ndarray, curvature: np.ndarray) -> np.ndarray:
        goal, slope = fit.copy(), slope.copy()
        for sweep in range(1_000):
            distance = 0.0
            for index in self._shuffled():
                distance += _violation(goal[index], slope[index])
                bend = curvature[index, index] + 1e-12
                free = goal[index] - slope[index] / bend
                shrunk = free - min(max(free, -1 / bend), 1 / bend)
                change = min(max(shrunk - goal[index], -10), 10)
                goal[index] += change
                slope += change * curvature[index]
            if distance <= self.tolerance:
                if sweep == 0:  # met in the first sweep, so tighten it
                    self.tolerance /= 4
                break
        return np.asarray(goal - fit)

    def _shuffled(self) -> list[int]:
        order = self._order
        words = self._random.randint(2**32, size=len(order), dtype=np.uint32).tolist()
        for place, word in enumerate(words):
            other = place + (word * (len(order) - place) >> 32)
            order[place], order[other] = order[other], order[place]
        return order


def _violation(coefficient: float, slope: float) -> float:
    """How far a coefficient's slope is from balancing the penalty's, which is 1."""
    if coefficient == 0:
        return max(abs(slope) - 1, 0)
    return abs(slope + 1) if coefficient > 0 else abs(slope - 1)
