"""Figures from winners."""

from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from judgebench import Aggregator, Figure, InputError, Judgment, Table, stats
from judgebench_plugins.aggregators.battles import TIE_MARGIN, battles, has_numbers
from judgebench_plugins.aggregators.grouping import by_model


class WinRate(Aggregator):
    """`win_rate` counts a tie as half. It is against the baseline, or else all other models.

    Where there are only scores, the higher one wins, unless they are within `tie_margin`.
    """

    metrics = ("win_rate", "strict_win_rate", "tie_rate", "loss_rate")

    def __init__(
        self, baseline: str | None = None, tie_margin: float = TIE_MARGIN, seed: int = 0
    ) -> None:
        self._baseline = baseline
        self._margin = tie_margin
        self._seed = seed

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        fought = [
            b for b in battles(judgments, self._margin) if self._baseline in (None, *b.models)
        ]
        if any(battle.weight != 1 for battle in fought):
            raise InputError("this file holds counts of battles. Use `judgebench rank` on it.")
        for model, cases in by_model(fought, without=self._baseline).items():
            decided = [battle for battle in cases if battle.ok]
            columns = (
                [battle.points(model) for battle in decided],
                [float(battle.winner == model) for battle in decided],
                [float(battle.winner == "tie") for battle in decided],
                [float(battle.winner not in (model, "tie")) for battle in decided],
            )
            questions = [battle.id for battle in decided]
            for metric, values in zip(self.metrics, columns, strict=True):
                weights = [b.strength for b in decided] if metric == "win_rate" else None
                estimate = stats.mean(
                    values, questions, weights=weights, scale=(0, 1), seed=self._seed
                ).times(100)
                yield Figure.over(cases, model, metric, estimate, headline=metric == "win_rate")


class WinMatrix(Aggregator):
    """No figures: only the table of each model against each other, the most winning first."""

    metrics = ()

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        return iter(())

    def findings(self, judgments: Sequence[Judgment], figures: Sequence[Figure]) -> Iterator[Table]:
        decided = [b for b in battles(judgments) if b.ok] if has_numbers(judgments) else []
        shares = {
            model: fmean([b.points(model) for b in fought], [b.weight for b in fought])
            for model, fought in by_model(decided).items()
        }
        if len(shares) > 1:
            yield win_matrix(decided, sorted(shares, key=lambda model: -shares[model]))


def win_matrix(decided: Sequence[Judgment], models: Sequence[str]) -> Table:
    number = {model: index for index, model in enumerate(models)}
    won = np.zeros((len(models), len(models)))
    for battle in (battle for battle in decided if len(set(battle.models)) == 2):
        for one, other in (battle.models, battle.models[::-1]):
            won[number[one], number[other]] += battle.weight * battle.strength * battle.points(one)
    rows = [
        [f"#{place} {model}", *(100 * w / n if n else None for w, n in zip(*pair, strict=True))]
        for place, (model, *pair) in enumerate(
            zip(models, won.tolist(), (won + won.T).tolist(), strict=True), 1
        )
    ]
    columns = ["model", *(f"#{place}" for place in range(1, len(models) + 1))]
    return Table("Win rate of each row against each column", columns, rows)
