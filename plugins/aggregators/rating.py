"""Ratings, ranks and the win matrix."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple
from typing import Literal

import numpy as np

from judgebench import Aggregator, Figure, InputError, Judgment, Table, stats
from judgebench.analysis.battles import Battles, battles
from judgebench.analysis.style import FEATURES
from judgebench.analysis.win_rate import win_matrix, win_rates
from judgebench.hooks.case_arrays import Cases
from judgebench.records.figures import Restatement
from judgebench.stats.intervals import numbered
from judgebench.stats.ratings import bradley_terry, online_elo, shared_ranks


class Rating(Aggregator):
    """Bradley-Terry `rating` with shared ranks, and online `elo` where battles have an order."""

    metrics = ("rating", "elo")

    def __init__(
        self,
        anchor: dict[str, float] | None = None,
        control: Literal["length", "style"] | None = None,
    ) -> None:
        self._anchor = anchor or {}
        self._control = control

    def group_figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        return iter(())

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        fought = battles(judgments)
        fought = fought.where(np.not_equal(*fought.sides()))
        if not (decided := fought.decided()):
            raise InputError(
                "ranking needs battles, or the scores of two models on the same questions."
            )
        cases = _cases_by_status(fought)
        models = sorted(model for model in cases if cases[model][0])
        place = np.array([models.index(m) if m in models else -1 for m in fought.models], np.int32)
        first, second = (place[side] for side in decided.sides())
        points, counts = decided.first_points(), decided.counts()
        questions = decided.of_cases(_questions_by_task)
        fit = bradley_terry(
            first,
            second,
            points,
            questions=questions if np.bincount(questions).max() > 1 else None,
            counts=counts * decided.strength,
            features=self._leads(decided),
        )
        ratings = self._anchored(dict(zip(models, fit.ratings, strict=True)))
        effects = {
            f"{name}_effect": e.value for name, e in zip(FEATURES, fit.effects, strict=False)
        }
        elo = online_elo(first, second, points) if (counts == 1).all() else None
        for n, (model, rank) in enumerate(zip(models, shared_ranks(fit.ratings), strict=True)):
            ok, failed, missing = cases[model]
            extra = {"rank": rank, **effects}
            yield Figure(model, "rating", ratings[model], ok, failed, missing, True, extra)
            if elo:
                yield Figure(model, "elo", stats.Estimate(elo[n]), ok, failed, missing)

    def findings(
        self, judgments: Sequence[Judgment], figures: Sequence[Figure]
    ) -> Iterator[str | Table]:
        ratings = sorted(
            (f for f in figures if f.metric == "rating"),
            key=lambda f: -(f.estimate.value or -np.inf),
        )
        rates = win_rates(battles(judgments))
        yield win_matrix(rates, [figure.model for figure in ratings])
        for figure in ratings:
            if figure.estimate.value is None:
                yield f"{figure.model} has no rating: {_why_unrated(rates[figure.model])}."
        rated = [figure for figure in ratings if figure.estimate.value is not None]
        leaders = [figure.model for figure in rated if figure.extra["rank"] == 1]
        if not rated:
            return
        best, standing, control = rated[0], "on too few questions for an interval", ""
        if rivals := [model for model in leaders if model != best.model]:
            standing = f"but shares first place with {', '.join(rivals)}"
        elif leaders:
            standing = "and is alone in first place"
        if (effect := best.extra.get("length_effect")) is not None:
            worth = f"a typical lead in length is worth {effect:.0f} points"
            control = f", once {self._control} is allowed for ({worth})"
        yield Restatement(f"{best.model} has the highest rating, {standing}{control}.")

    def _leads(self, decided: Battles) -> np.ndarray | None:
        if not self._control:
            return None
        first, second = decided.styles(markdown=self._control == "style")
        if np.isnan(first + second).any():
            raise InputError(
                f"{self._control} control needs the answers, and this source lacks them."
            )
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


def _questions_by_task(cases: Cases) -> np.ndarray:
    return numbered((case.task, case.question_id) for case in cases)


def _cases_by_status(fought: Battles) -> dict[str, list[int]]:
    """By model, how many of its battles are scored, failed and missing."""
    size, statuses, counts = len(fought.models), fought.statuses(), fought.counts()
    first, second = (np.bincount(3 * side + statuses, counts, 3 * size) for side in fought.sides())
    totals = (first + second).astype(int).reshape(size, 3).tolist()
    return dict(zip(fought.models, totals, strict=True))


def _why_unrated(rates: dict[str, float]) -> str:
    met = set(rates.values())
    if met in ({100}, {0}):
        return (
            f"it {'won' if met == {100} else 'lost'} every battle, which no finite rating explains"
        )
    return "no chain of wins or ties leads both to it and from it to the rated models"
