"""Figures from winners."""

from collections.abc import Iterator, Sequence

import numpy as np

from judgebench.analysis.battles import Battles, ForAll, battles, has_numbers
from judgebench.analysis.label_join import TIE_MARGIN
from judgebench.errors import InputError
from judgebench.hooks.aggregator import Aggregator, Measure
from judgebench.records.cases import TIE, Judgment
from judgebench.records.figures import Figure, Table

percent_won = ForAll(lambda battle, model: 100 * battle.points(model))
_STRENGTH = ForAll(lambda battle: battle.strength)
# Each rate's value, and whether lower is better.
_RATES = {
    "strict_win_rate": (ForAll(lambda b, model: 100.0 * (b.winner == model)), False),
    "tie_rate": (ForAll(lambda b, _: 100.0 * (b.winner == TIE)), None),
    "loss_rate": (ForAll(lambda b, model: 100.0 * (b.winner != model) * (b.winner != TIE)), True),
}


class WinRate(Aggregator):
    """`win_rate` counts a tie as half. It is against the baseline, or else all other models.

    Where there are only scores, the higher one wins, unless they are within `tie_margin`.
    """

    metrics = ("win_rate", *_RATES)

    def __init__(self, baseline: str | None = None, tie_margin: float = TIE_MARGIN) -> None:
        self._baseline = baseline
        self._margin = tie_margin

    def measures(self, judgments: Sequence[Judgment]) -> Iterator[Measure]:
        fought = battles(judgments, self._margin)
        if self._baseline is not None:
            fought = fought.where(fought.has(self._baseline))
        if (fought.counts() != 1).any():
            raise InputError("this file holds counts of battles. Use `judgebench rank` on it.")
        for model, cases in fought.by_model().items():
            if model != self._baseline:
                yield Measure(model, "win_rate", cases, percent_won, (0, 100), True, _STRENGTH)
                for name, (value, direction) in _RATES.items():
                    yield Measure(model, name, cases, value, (0, 100), lower_is_better=direction)


class WinMatrix(Aggregator):
    """No figures: only the table of each model against each other, the most winning first."""

    metrics = ()

    def findings(self, judgments: Sequence[Judgment], figures: Sequence[Figure]) -> Iterator[Table]:
        if has_numbers(judgments) and len(rates := win_rates(battles(judgments))) > 1:
            yield win_matrix(rates, list(rates))


def win_rates(fought: Battles) -> dict[str, dict[str, float]]:
    """Each model's rate against each other that it met. The most winning model comes first."""
    decided, models = fought.decided(), fought.models
    (first, second), points, size = decided.sides(), decided.first_points(), len(models)
    cell = first.astype(int) * size + second

    def won(weights: np.ndarray) -> np.ndarray:
        ours, theirs = (np.bincount(cell, weights * x, size**2) for x in (points, 1 - points))
        return np.asarray(ours.reshape(size, size) + theirs.reshape(size, size).T)

    plain, wins = won(decided.counts()), won(decided.counts() * decided.strength)
    np.fill_diagonal(wins, 0)
    met, played = wins + wins.T, (plain + plain.T).sum(axis=1)
    order = sorted(np.flatnonzero(played), key=lambda n: -round(plain[n].sum() / played[n], 12))
    return {
        models[n]: {models[k]: float(100 * wins[n, k] / met[n, k]) for k in np.flatnonzero(met[n])}
        for n in order
    }


def win_matrix(rates: dict[str, dict[str, float]], models: Sequence[str]) -> Table:
    rows = [[f"#{n} {model}", *map(rates[model].get, models)] for n, model in enumerate(models, 1)]
    columns = ["model", *(f"#{place}" for place in range(1, len(models) + 1))]
    return Table("Win rate of each row against each column", columns, rows)
