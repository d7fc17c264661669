"""Ratings, ranks and the win matrix."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace
from typing import Literal

import numpy as np

from judgebench import Aggregator, Figure, InputError, Judgment, Table, stats
from judgebench.analysis.battles import battles
from judgebench.analysis.grouping import by_model
from judgebench.analysis.style import FEATURES, style_of
from judgebench.analysis.win_rate import win_matrix
from judgebench.stats.ratings import bradley_terry, online_elo, shared_ranks


class Rating(Aggregator):
    """Bradley-Terry `rating` with shared ranks, and online `elo` where battles have an order."""

    metrics = ("rating", "elo")

    def __init__(
        self,
        anchor: dict[str, float] | None = None,
        control: Literal["length", "style"] | None = None,
        rounds: int | None = None,
        seed: int = 0,
    ) -> None:
        if rounds is not None and rounds < 0:
            raise InputError("the number of rounds cannot be negative.")
        self._anchor = anchor or {}
        self._control = control
        self._rounds = rounds
        self._seed = seed

    def group_figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        return iter(())

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        fought = [battle for battle in battles(judgments) if len(set(battle.models)) == 2]
        if not (decided := [battle for battle in fought if battle.ok]):
            raise InputError(
                "ranking needs battles, or the scores of two models on the same questions."
            )
        cases = by_model(fought)
        number = {model: index for index, model in enumerate(sorted(by_model(decided)))}
        first, second = ([number[b.models[side]] for b in decided] for side in (0, 1))
        points, weights = [b.points(b.models[0]) for b in decided], [b.weight for b in decided]
        questions = [(battle.task, battle.question_id) for battle in decided]
        fit = bradley_terry(
            first,
            second,
            points,
            questions=questions if len(set(questions)) < len(questions) else None,
            counts=[battle.weight * battle.strength for battle in decided],
            features=self._leads(decided),
            rounds=int(self._rounds != 0),  # nothing is resampled: 0 leaves the intervals out
            seed=self._seed,
        )
        ratings = self._anchored(dict(zip(number, fit.ratings, strict=True)))
        effects = {
            f"{name}_effect": e.value for name, e in zip(FEATURES, fit.effects, strict=False)
        }
        elo = online_elo(first, second, points) if set(weights) == {1} else None
        for (model, rating), rank in zip(ratings.items(), shared_ranks(fit.ratings), strict=True):
            yield replace(
                Figure.over(cases[model], model, "rating", rating, True),
                extra={"rank": rank, **effects},
            )
            if elo:
                yield Figure.over(cases[model], model, "elo", stats.Estimate(elo[number[model]]))

    def findings(
        self, judgments: Sequence[Judgment], figures: Sequence[Figure]
    ) -> Iterator[str | Table]:
        ratings = sorted(
            (f for f in figures if f.metric == "rating"),
            key=lambda f: -(f.estimate.value or -np.inf),
        )
        matrix = win_matrix([b for b in battles(judgments) if b.ok], [f.model for f in ratings])
        yield matrix
        rates = [row[1:] for row in matrix.rows]
        for figure, row in zip(ratings, rates, strict=True):
            if figure.estimate.value is None:
                yield f"{figure.model} has no rating: {_why_unrated(row)}."
        rated = [figure for figure in ratings if figure.estimate.value is not None]
        leaders = [figure.model for figure in rated if figure.extra["rank"] == 1]
        if rated:
            best = rated[0]
            rivals = [model for model in leaders if model != best.model]
            standing = (
                f"but shares first place with {', '.join(rivals)}"
                if rivals
                else "and is alone in first place"
            )
            effect = best.extra.get("length_effect")
            control = (
                ""
                if effect is None
                else (
                    f", once {self._control} is allowed for (a typical lead in length is "
                    f"worth {effect:.0f} points)"
                )
            )
            yield (
                f"{best.model} has the highest rating, "
                f"{standing if leaders else 'on too few questions for an interval'}{control}."
            )

    def _leads(self, decided: Sequence[Judgment]) -> np.ndarray | None:
        if not self._control:
            return None
        styles = [
            [style_of(b, model, self._control == "style") for model in b.models] for b in decided
        ]
        if not all(map(all, styles)):
            raise InputError(
                f"{self._control} control needs the answers, and this source lacks them."
            )
        first, second = np.array(styles, dtype=float).swapaxes(0, 1)
        return np.asarray((first - second) / np.maximum(first + second, 1))

    def _anchored(self, ratings: dict[str, stats.Estimate]) -> dict[str, stats.Estimate]:
        """An anchor moves all the ratings together, so it changes no interval's width or rank."""
        shift = 0.0
        for model, wanted in self._anchor.items():
            if (value := ratings.get(model, stats.Estimate(None)).value) is None:
                rated = ", ".join(
                    name for name, rating in ratings.items() if rating.value is not None
                )
                raise InputError(f"the anchor {model!r} is not among the rated models: {rated}.")
            shift = wanted - value
        return {
            m: stats.Estimate(*(x if x is None else x + shift for x in astuple(r)))
            for m, r in ratings.items()
        }


def _why_unrated(rates: Sequence[float | None]) -> str:
    met = {rate for rate in rates if rate is not None}
    if met in ({100}, {0}):
        return (
            f"it {'won' if met == {100} else 'lost'} every battle, which no finite rating explains"
        )
    return "no chain of wins or ties leads both to it and from it to the rated models"
