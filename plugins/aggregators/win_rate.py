"""Figures from winners."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from judgebench import Aggregator, Figure, InputError, Judgment, stats
from judgebench_plugins.aggregators.grouping import by_model
from judgebench_plugins.protocols.pairs import higher_scored


class WinRate(Aggregator):
    """`win_rate` counts a tie as half. It is against the baseline, or else all other models.

    Where there are only scores, the higher one wins, unless they are within `tie_margin`.
    """

    def __init__(self, baseline: str | None = None, tie_margin: float = 0.1, seed: int = 0) -> None:
        self._baseline = baseline
        self._margin = tie_margin
        self._seed = seed

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        battles = [self._decided(battle) for battle in _paired(judgments)]
        if self._baseline:
            battles = [battle for battle in battles if self._baseline in battle.models]
        for model, cases in by_model(battles, without=self._baseline).items():
            decided = [battle for battle in cases if battle.ok]
            points = [{model: 1.0, "tie": 0.5}.get(str(battle.winner), 0.0) for battle in decided]
            questions = [battle.id for battle in decided]
            for metric, values in (
                ("win_rate", points),
                ("strict_win_rate", [float(point == 1) for point in points]),
                ("tie_rate", [float(point == 0.5) for point in points]),
                ("loss_rate", [float(point == 0) for point in points]),
            ):
                estimate = stats.mean(values, questions, scale=(0, 1), seed=self._seed).times(100)
                yield Figure.over(cases, model, metric, estimate, headline=metric == "win_rate")

    def _decided(self, battle: Judgment) -> Judgment:
        if battle.winner or not battle.ok:
            return battle
        if not all(isinstance(battle.scores.get(model), int | float) for model in battle.models):
            raise InputError("win_rate needs a winner, or one score for each answer.")
        return replace(battle, winner=higher_scored(battle.scores, self._margin))


def _paired(judgments: Sequence[Judgment]) -> Iterator[Judgment]:
    """The judgments of two models, and those of single models joined two by two."""
    singles: dict[tuple[str, int], dict[str, Judgment]] = {}
    for judgment in judgments:
        if len(judgment.models) == 1:
            singles.setdefault((judgment.id, judgment.turn), {})[judgment.models[0]] = judgment
        else:
            yield judgment
    for same_question in singles.values():
        for first, second in combinations(same_question.values(), 2):
            status = second.status if first.ok else first.status
            scores = {**first.scores, **second.scores}
            yield replace(first, models=first.models + second.models, status=status, scores=scores)
