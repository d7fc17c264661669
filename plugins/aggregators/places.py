"""Figures from rankings of several answers."""

from collections.abc import Iterator, Sequence

from judgebench import Aggregator, InputError, Judgment, Measure
from judgebench.analysis.grouping import by_model


class BestRate(Aggregator):
    """`best_rate` is how often a model's answer scores highest; k that are level get 1/k each.

    `mean_rank` gives level answers the mean of their places.
    """

    metrics = ("best_rate", "mean_rank")

    def measures(self, judgments: Sequence[Judgment]) -> Iterator[Measure]:
        if not all(len(judgment.scores) > 1 for judgment in judgments if judgment.ok):
            raise InputError("best_rate needs the scores of several answers in each case.")
        for model, cases in by_model(judgments).items():
            most = max(len(case.models) for case in cases)
            yield Measure(model, "best_rate", cases, _share_of_first, (0, 100), headline=True)
            yield Measure(model, "mean_rank", cases, _rank, (1, most), lower_is_better=True)


def _ahead_and_level(case: Judgment, model: str) -> tuple[int, int]:
    leads = [case.scores[other] - case.scores[model] for other in case.models]
    return sum(lead > 1e-9 for lead in leads), sum(abs(lead) <= 1e-9 for lead in leads)


def _share_of_first(case: Judgment, model: str) -> float:
    ahead, level = _ahead_and_level(case, model)
    return 0.0 if ahead else 100 / level


def _rank(case: Judgment, model: str) -> float:
    ahead, level = _ahead_and_level(case, model)
    return ahead + (level + 1) / 2
