"""Weigh each judge by how well its own answers do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from judgebench import Aggregator, Figure, Judgment, Table
from judgebench.analysis.battles import label_points
from judgebench.analysis.grouping import by_model
from judgebench.analysis.shares import share
from judgebench.hooks.readings import SIDES
from judgebench.records.cases import same_model
from judgebench.stats.resampling import resampled

_TIE_WITHIN = 0.01


@dataclass(frozen=True)
class _Reviews:
    """A row for each pair in each order. `votes` has a column for each judge: 1 for the answer
    shown first, -1 for the second, 0 for a tie, and NaN for none.
    """

    games: list[tuple[Judgment, tuple[str, ...]]]
    judges: list[str]
    models: list[str]
    sides: np.ndarray
    votes: np.ndarray

    def win_rates(self, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
        stakes = np.isfinite(self.votes[rows]) @ weights
        leads = np.nan_to_num(self.votes[rows]) @ weights
        sides, size = self.sides[rows].T.ravel(), len(self.models)
        points = np.bincount(sides, np.concatenate([stakes + leads, stakes - leads]) / 2, size)
        return np.asarray(points / np.bincount(sides, np.tile(stakes, 2), size))


class PeerRank(Aggregator):
    """A judge's weight is its own model's win rate, scaled so that the worst has none; the win
    rates are then worked out again with those weights, `rounds` times in all.

    `own` names each judge's own model, where the judge's name does not show it.
    """

    def __init__(self, own: dict[str, str] | None = None, rounds: int = 5, seed: int = 0) -> None:
        self._own, self._rounds, self._seed = own or {}, rounds, seed

    def group_figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        return iter(())

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        if not (reviews := _reviews(judgments)).games or self._strangers(reviews):
            return
        ids = [j.question_id for j, _ in reviews.games]
        cases = by_model(judgments)
        for index, model in enumerate(reviews.models):

            def rate(rows: np.ndarray, index: int = index) -> float:
                return float(100 * self._settled(reviews, rows)[0][index])

            estimate = resampled(rate, ids, draws=200, seed=self._seed)
            yield Figure.over(cases[model], model, "peer_win_rate", estimate, headline=True)
        weights = self._settled(reviews, np.arange(len(ids)))[1]
        if seen := _matches(reviews, weights):
            yield share("the weighted panel", "accuracy", seen)

    def findings(
        self, judgments: Sequence[Judgment], figures: Sequence[Figure]
    ) -> Iterator[str | Table]:
        reviews = _reviews(judgments)
        if strangers := self._strangers(reviews):
            yield (
                f"Peer rank needs each judge's own answers, and {strangers[0]} has none here. Name "
                "its model under the metric's `own`; `judgebench score` then needs no new calls."
            )
        elif reviews.games:
            weights = self._settled(reviews, np.arange(len(reviews.games)))[1]
            rows = []
            for alone, judge, weight in zip(
                np.eye(len(weights)), reviews.judges, weights, strict=True
            ):
                seen = [value for _, value in _matches(reviews, alone)]
                rows.append(
                    [judge, 100 * float(weight), 100 * float(np.mean(seen)) if seen else None]
                )
            yield Table("The judges", ["judge", "weight", "accuracy_alone"], rows)

    def _own_model(self, judge: str, models: Sequence[str]) -> str | None:
        named = self._own.get(judge) or self._own.get(judge.partition("/")[2])
        return next((m for m in models if m == named or (not named and same_model(judge, m))), None)

    def _strangers(self, reviews: _Reviews) -> list[str]:
        return [judge for judge in reviews.judges if not self._own_model(judge, reviews.models)]

    def _settled(self, reviews: _Reviews, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The last round's win rates, and the weights that follow from them."""
        own = [
            reviews.models.index(str(self._own_model(j, reviews.models))) for j in reviews.judges
        ]
        weights = np.ones(len(own)) / len(own)
        for _ in range(max(self._rounds, 1)):
            with np.errstate(all="ignore"):
                rates = reviews.win_rates(weights, rows)
            leads = rates[own] - rates[own].min()
            weights = leads / leads.sum() if leads.sum() > 0 else weights
        return rates, weights


def _reviews(judgments: Sequence[Judgment]) -> _Reviews:
    scored = [j for j in judgments if j.ok and len(j.models) == 2]
    judges = list(dict.fromkeys(call.judge for j in scored for call in j.calls))
    models = sorted({model for j in scored for model in j.models})
    games, votes = [], []
    for j in scored:
        for order in (j.models, j.models[::-1]):
            calls = [c for c in j.calls if c.order == order and str(c.reading) in SIDES]
            said = [[2 * SIDES[c.reading] - 1 for c in calls if c.judge == name] for name in judges]
            if calls:
                games.append((j, order))
                votes.append([sum(own) / len(own) if own else np.nan for own in said])
    sides = np.array([list(map(models.index, order)) for _, order in games])
    return _Reviews(games, judges, models, sides, np.array(votes))


def _matches(reviews: _Reviews, weights: np.ndarray) -> list[tuple[str, float]]:
    """Whether the weighted vote has the sign of the labels' mean vote, for each labelled game."""
    stakes, leads = np.isfinite(reviews.votes) @ weights, np.nan_to_num(reviews.votes) @ weights
    return [
        (
            j.question_id,
            float(_sign(lead / stake) == _sign(2 * label_points(j.labels, order[0]) - 1)),
        )
        for (j, order), lead, stake in zip(reviews.games, leads, stakes, strict=True)
        if j.labels and stake
    ]


def _sign(lead: float) -> int:
    return int(lead > _TIE_WITHIN) - int(lead < -_TIE_WITHIN)
