"""Figures from scores."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from judgebench import Aggregator, Criterion, Figure, InputError, Judgment, stats
from judgebench_plugins.aggregators.grouping import by_model


class MeanScore(Aggregator):
    """`mean_score`, or for a rubric the mean of each criterion under its name."""

    def __init__(
        self,
        scale: tuple[float, float] = (1, 10),
        criteria: Sequence[Criterion] = (),
        score_name: str = "mean_score",
        seed: int = 0,
    ) -> None:
        self._scale = scale
        self._scales = {criterion.name: criterion.scale for criterion in criteria}
        self.metrics = list(self._scales) or [score_name]
        self._metric = score_name
        self._seed = seed

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        for model, cases in by_model(judgments).items():
            scores = _scores(cases, model)
            questions = [judgment.id for judgment in cases if judgment.ok]
            by_criterion = isinstance(scores[0], Mapping) if scores else bool(self._scales)
            for metric in (
                (scores[0] if scores else self._scales) if by_criterion else [self._metric]
            ):
                values = [score[metric] for score in scores] if by_criterion else scores
                scale = self._scales.get(metric, self._scale)
                estimate = stats.mean(values, questions, scale=scale, seed=self._seed)
                yield Figure.over(cases, model, metric, estimate, headline=True)


class RelativeScore(Aggregator):
    """100 times the candidate's mean over that of the reference, which is a case's first model."""

    metrics = ("relative_score", "reference_mean", "candidate_mean")

    def __init__(self, scale: tuple[float, float] = (1, 10), seed: int = 0) -> None:
        self._scale = scale
        self._seed = seed

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        by_pair: dict[tuple[str, ...], list[Judgment]] = {}
        for judgment in judgments:
            by_pair.setdefault(judgment.models, []).append(judgment)
        if any(len(pair) != 2 for pair in by_pair) or len({p[-1] for p in by_pair}) < len(by_pair):
            raise InputError(
                "relative_score needs each model paired with one baseline: see --baseline."
            )
        for (reference, model), cases in by_pair.items():
            questions = [judgment.id for judgment in cases if judgment.ok]
            theirs, ours = _scores(cases, reference), _scores(cases, model)
            relative = stats.ratio(ours, theirs, questions, seed=self._seed).times(100)
            yield Figure.over(cases, model, "relative_score", relative, headline=True)
            for metric, scores in (("reference_mean", theirs), ("candidate_mean", ours)):
                estimate = stats.mean(scores, questions, scale=self._scale, seed=self._seed)
                yield Figure.over(cases, model, metric, estimate)


def _scores(cases: Sequence[Judgment], model: str) -> list[Any]:
    try:
        return [judgment.scores[model] for judgment in cases if judgment.ok]
    except KeyError:
        raise InputError(
            "these judgments have winners, not scores. Use the metric win_rate."
        ) from None
