"""The share of answers that reach a score."""

from collections.abc import Iterator, Sequence

from judgebench import Aggregator, Figure, Judgment, stats


class PassRate(Aggregator):
    def __init__(self, at_least: float, seed: int = 0) -> None:
        self._at_least = at_least
        self._seed = seed

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        for model in sorted({judgment.models[0] for judgment in judgments}):
            cases = [judgment for judgment in judgments if judgment.models[0] == model]
            scored = [case for case in cases if case.ok]  # a failure is neither a pass nor a fail
            passed = [float(case.scores[model] >= self._at_least) for case in scored]
            rate = stats.mean(passed, [case.id for case in scored], scale=(0, 1), seed=self._seed)
            yield Figure.over(cases, model, "pass_rate", rate.times(100), headline=True)
