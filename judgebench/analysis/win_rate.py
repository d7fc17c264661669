"""Figures from winners."""

from collections.abc import Callable, Iterator, Sequence
from statistics import fmean

import numpy as np

from judgebench.analysis.battles import TIE_MARGIN, battles, has_numbers
from judgebench.analysis.grouping import by_model
from judgebench.errors import InputError
from judgebench.hooks.aggregator import Aggregator, Measure
from judgebench.records.cases import Judgment
from judgebench.records.figures import Figure, Table

_LOWER_IS_BETTER = {"strict_win_rate": False, "tie_rate": None, "loss_rate": True}
_OUTCOMES: dict[str, Callable[[Judgment, str], float]] = {
    "strict_win_rate": lambda battle, model: 100.0 * (battle.winner == model),
    "tie_rate": lambda battle, _: 100.0 * (battle.winner == "tie"),
    "loss_rate": lambda battle, model: 100.0 * (battle.winner not in (model, "tie")),
}


def percent_won(battle: Judgment, model: str) -> float:
    return 100 * battle.points(model)


class WinRate(Aggregator):
    """`win_rate` counts a tie as half. It is against the baseline, or else all other models.

    Where there are only scores, the higher one wins, unless they are within `tie_margin`.
    """

    metrics = ("win_rate", *_OUTCOMES)

    def __init__(
        self, baseline: str | None = None, tie_margin: float = TIE_MARGIN, seed: int = 0
    ) -> None:
        self._baseline = baseline
        self._margin = tie_margin

    def measures(self, judgments: Sequence[Judgment]) -> Iterator[Measure]:
        fought = [
            b for b in battles(judgments, self._margin) if self._baseline in (None, *b.models)
        ]
        if any(battle.weight != 1 for battle in fought):
            raise InputError("this file holds counts of battles. Use `judgebench rank` on it.")
        for model, cases in by_model(fought, without=self._baseline).items():
            yield Measure(
                model, "win_rate", cases, percent_won, (0, 100), True, lambda b: b.strength
            )
            for name, value in _OUTCOMES.items():
                direction = _LOWER_IS_BETTER[name]
                yield Measure(model, name, cases, value, (0, 100), lower_is_better=direction)


class WinMatrix(Aggregator):
    """No figures: only the table of each model against each other, the most winning first."""

    metrics = ()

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
