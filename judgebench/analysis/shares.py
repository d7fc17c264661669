"""What the analyses of a judge have in common."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from judgebench import stats
from judgebench.records.cases import Judgment
from judgebench.records.figures import Figure, decimal_places
from judgebench.stats.intervals import Numbers, Questions

Observations = Sequence[tuple[str, float]]
"""Values, each with its `Judgment.question_id`."""


def judge_of(judgments: Iterable[Judgment]) -> str:
    return "+".join(dict.fromkeys(name for j in judgments for name in j.judges)) or "the judge"


def share(judge: str, metric: str, seen: Observations) -> Figure:
    return share_of(judge, metric, [id_ for id_, _ in seen], [value for _, value in seen])


def share_of(
    judge: str,
    metric: str,
    questions: Questions,
    values: Numbers,
    scale: tuple[float, float] = (0, 1),
) -> Figure:
    """A percentage. `n` counts the values, and `count` is their sum."""
    estimate = stats.mean(values, questions, scale=scale).times(100)
    return Figure(judge, metric, estimate, len(values), extra={"count": float(np.sum(values))})


def as_headline(figure: Figure, judgments: Sequence[Judgment]) -> Figure:
    """It also carries the count of the cases that could not be used."""
    counted = Figure.over(judgments, figure.model, figure.metric, figure.estimate)
    return replace(figure, headline=True, failed=counted.failed, missing=counted.missing)


def worded(estimate: stats.Estimate, unit: str = "%", places: int = 0) -> str:
    if estimate.value is None:
        return "unknown"
    places = decimal_places(places, estimate.value, estimate.low, estimate.high)
    ends = (
        ""
        if estimate.low is None
        else f" ({estimate.low:.{places}f} to {estimate.high:.{places}f})"
    )
    return f"{estimate.value:.{places}f}{unit}{ends}"


def side(estimate: stats.Estimate, middle: float = 0) -> int:
    """1 or -1 if the whole interval is above or below `middle`, and otherwise 0."""
    if estimate.low is None or estimate.high is None:
        return 0
    return (estimate.low > middle) - (estimate.high < middle)
