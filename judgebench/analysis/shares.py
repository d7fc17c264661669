"""What the analyses of a judge have in common."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from judgebench import stats
from judgebench.records.cases import Judgment
from judgebench.records.figures import Figure, decimal_places

Observations = Sequence[tuple[str, float]]
"""Values, each with its `Judgment.question_id`."""


def judge_of(judgments: Iterable[Judgment]) -> str:
    return "+".join(dict.fromkeys(name for j in judgments for name in j.judges)) or "the judge"


def share(judge: str, metric: str, seen: Observations) -> Figure:
    """A percentage. `n` counts the observations, and `count` is their sum."""
    values = [value for _, value in seen]
    estimate = stats.mean(values, [id_ for id_, _ in seen], scale=(0, 1)).times(100)
    return Figure(judge, metric, estimate, len(seen), extra={"count": sum(values)})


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
