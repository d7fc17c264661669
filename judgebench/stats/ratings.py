"""Ratings from battles. Models are numbers from 0, and `points` are the first model's, 0 to 1."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from judgebench.stats.intervals import FEWEST_QUESTIONS, Estimate, Numbers, Questions, numbered
from judgebench.stats.likelihood import LowerTail

_POINTS_PER_LOGIT = 400 / np.log(10)
_ELO_STEP = 4
_RIDGE = 0.1  # on the features only: keeps the fit finite when one of them predicts every battle


@dataclass(frozen=True)
class Ratings:
    ratings: list[Estimate]
    """By model. The mean is 1000. One outside the largest comparable group has no value."""
    effects: list[Estimate] = field(default_factory=list)
    """By feature: the rating points that a lead of typical size in it is worth."""


def bradley_terry(
    first: Numbers,
    second: Numbers,
    points: Numbers,
    *,
    questions: Questions = None,
    counts: Numbers | None = None,
    features: np.ndarray | None = None,
) -> Ratings:
    """The maximum-likelihood ratings, on a scale where 400 points mean odds of ten to one.

    `counts` says how many independent battles a row stands for. `features` has a column for each
    thing to control for, holding the first answer's lead in it.
    """
    one, two, won = np.asarray(first, int), np.asarray(second, int), np.asarray(points, float)
    size = int(max(one.max(), two.max())) + 1
    weights = None if counts is None else np.asarray(counts, float)
    halves = (2 * won).astype(int)
    if questions is None and features is None and np.array_equal(halves, 2 * won):
        merged = np.bincount((one * size + two) * 3 + halves, weights)  # alike battles as one row
        cells = np.flatnonzero(merged)
        one, two, won, weights = cells // 3 // size, cells // 3 % size, cells % 3 / 2, merged[cells]
    weights = np.ones(len(won)) if weights is None else weights
    group = _comparable(one, two, won, size)
    ratings = [Estimate(None)] * size
    if group.sum() < 2:
        return Ratings(ratings)
    kept = slice(None) if group.all() else group[one] & group[two]
    place = group.cumsum() - 1
    question = None if questions is None else numbered(numbered(questions)[kept])
    leads = None if features is None else features[kept]
    battles = _Battles(
        place[one[kept]], place[two[kept]], won[kept], weights[kept], question, leads
    )
    estimates = battles.estimates()
    for model, estimate in zip(np.flatnonzero(group), estimates, strict=False):
        ratings[model] = estimate
    return Ratings(ratings, estimates[battles.models :])


def shared_ranks(ratings: Sequence[Estimate]) -> list[int | None]:
    """1 + the number of models whose whole interval is above this one's."""
    lows = [rating.low for rating in ratings if rating.low is not None]
    return [None if r.high is None else 1 + sum(low > r.high for low in lows) for r in ratings]


def online_elo(first: Numbers, second: Numbers, points: Numbers) -> list[float]:
    """Ratings updated battle by battle from 1000. They depend on the order of the battles."""
    columns = np.array(first, np.int32), np.array(second, np.int32), np.array(points, float)
    ratings = [1000.0] * (int(max(columns[0].max(), columns[1].max())) + 1)
    # A buffer gives plain numbers one at a time, which is quick and needs no list.
    for one, two, won in zip(*(column.data for column in columns), strict=True):
        change = _ELO_STEP * (won - 1 / (1 + 10 ** ((ratings[two] - ratings[one]) / 400)))
        ratings[one] += change
        ratings[two] -= change
    return ratings


def _comparable(one: np.ndarray, two: np.ndarray, won: np.ndarray, size: int) -> np.ndarray:
    """The largest group in which a chain of wins and ties leads from each model to each other.

    Only within such a group are the ratings finite.
    """
    reaches = np.eye(size)
    reaches[one[won > 0], two[won > 0]] = reaches[two[won < 1], one[won < 1]] = 1
    for _ in range(size.bit_length()):
        reaches = np.minimum(reaches @ reaches, 1)
    together = (reaches * reaches.T).astype(bool)
    return np.asarray(together[together.sum(axis=1).argmax()])


class _Battles:
    """A cell is a pair of models, or with features a single battle.

    A fit needs only each cell's totals, and an interval only its totals on each question.
    """

    def __init__(
        self,
        one: np.ndarray,
        two: np.ndarray,
        won: np.ndarray,
        weights: np.ndarray,
        question: np.ndarray | None,
        leads: np.ndarray | None,
    ) -> None:
        self.models = size = int(max(one.max(), two.max())) + 1
        flip = one > two
        pair, won = np.where(flip, two * size + one, one * size + two), np.where(flip, 1 - won, won)
        if leads is None:
            pairs, self._cell = np.unique(pair, return_inverse=True)
            self._leads = np.empty((len(pairs), 0))
        else:
            pairs, self._cell = pair, np.arange(len(pair))
            typical = np.sqrt((leads**2).mean(axis=0))
            self._leads = np.where(flip[:, None], -leads, leads) / np.where(typical, typical, 1)
        self._pairs, self._one, self._two = pairs, pairs // size, pairs % size
        self._won, self._weights, self._question = won, weights, question
        if question is not None:
            from scipy.sparse import csr_array

            self._played_on = csr_array((weights, (self._cell, question)))
            self._won_on = csr_array((weights * won, (self._cell, question)))

    def estimates(self) -> list[Estimate]:
        start = np.zeros(self.models + self._leads.shape[1])
        played, won = self._totals(self._weights)
        best = self._fit(played, won, start)
        offsets = np.where(np.arange(len(best)) < self.models, 1000, 0)
        values = best * _POINTS_PER_LOGIT + offsets
        if self._questions_in(np.ones(len(played), bool)) < FEWEST_QUESTIONS:
            return [Estimate(float(value)) for value in values]
        chance = self._chance(best)
        inverse = np.linalg.inv(self._curvature(played * chance * (1 - chance)))
        estimates = []
        for index, value in enumerate(values):
            row = inverse[index]
            levers = row[self._one] - row[self._two] + self._leads @ row[self.models :]
            own = (self._one == index) | (self._two == index) | (index >= self.models)
            limits, questions = [value], self._questions_in(own)
            for sign in (1, -1):
                totals = self._worst_totals(sign * levers, played * own, questions, chance)
                fit = self._fit(*totals, best)
                limits.append(fit[index] * _POINTS_PER_LOGIT + offsets[index])
            estimates.append(Estimate(float(value), float(min(limits)), float(max(limits))))
        return estimates

    def _worst_totals(
        self, levers: np.ndarray, own: np.ndarray, questions: float, chance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The battles played and won, with questions reweighted to put a rating at its limit.

        `levers` is how far one more win in each cell moves the rating. The pseudo-question is an
        average one of the model's `own` battles, in which every battle goes against it.
        """
        extra_played = own / questions
        extra_won = extra_played * (levers < 0)
        end = float(levers @ (extra_won - extra_played * chance))
        questions = max(questions, FEWEST_QUESTIONS)  # fewer would widen the limit without bound
        if self._question is None:
            effects = levers[self._cell] * (self._won - chance[self._cell])
            weights = LowerTail(effects, self._weights, end, questions).weights()
            played, won = self._totals(weights[:-1])
        else:
            effects = levers @ self._won_on - (levers * chance) @ self._played_on
            weights = LowerTail(effects, np.ones(len(effects)), end, questions).weights()
            played, won = self._played_on @ weights[:-1], self._won_on @ weights[:-1]
        return played + weights[-1] * extra_played, won + weights[-1] * extra_won

    def _questions_in(self, cells: np.ndarray) -> float:
        if self._question is None:
            return float(self._weights[cells[self._cell]].sum())
        return float(np.count_nonzero(cells @ self._played_on))

    def _totals(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.bincount(self._cell, weights), np.bincount(self._cell, weights * self._won)

    def _chance(self, fit: np.ndarray) -> np.ndarray:
        lead = fit[self._one] - fit[self._two] + self._leads @ fit[self.models :]
        return np.asarray(0.5 + 0.5 * np.tanh(lead / 2))

    def _fit(self, played: np.ndarray, won: np.ndarray, start: np.ndarray) -> np.ndarray:
        """Newton's method, with its steps limited so that it cannot overshoot far."""
        size, fit = self.models, start.copy()
        for _ in range(200):
            chance = self._chance(fit)
            surprise, variance = won - played * chance, played * chance * (1 - chance)
            slope = np.append(self._net(surprise), self._leads.T @ surprise - _RIDGE * fit[size:])
            step = np.linalg.solve(self._curvature(variance), slope)
            largest = np.abs(step).max()
            fit += step / max(1, largest)
            if largest < 1e-3:  # the error left is about the square of this
                break
        return fit

    def _net(self, values: np.ndarray) -> np.ndarray:
        size = self.models
        return np.bincount(self._one, values, size) - np.bincount(self._two, values, size)

    def _curvature(self, variance: np.ndarray) -> np.ndarray:
        size, weighted = self.models, self._leads * variance[:, None]
        met = np.bincount(self._pairs, variance, size * size).reshape(size, size)
        met = met + met.T
        among_models = np.diag(met.sum(axis=1)) - met + 1  # the 1 holds the mean at zero
        across = np.array([self._net(column) for column in weighted.T]).reshape(-1, size)
        among_features = self._leads.T @ weighted + _RIDGE * np.eye(len(across))
        return np.vstack([np.hstack([among_models, across.T]), np.hstack([across, among_features])])
