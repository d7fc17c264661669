"""Figures from scores."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from judgebench.analysis.grouping import by_model
from judgebench.analysis.win_rate import WinRate
from judgebench.errors import InputError
from judgebench.hooks.aggregator import Aggregator, Measure
from judgebench.records.cases import Judgment
from judgebench.records.figures import Figure, Restatement
from judgebench.records.rubrics import Criterion


class MeanScore(Aggregator):
    """`mean_score`, or for a rubric the mean of each criterion under its name."""

    def __init__(
        self,
        scale: tuple[float, float] = (1, 10),
        criteria: Sequence[Criterion] = (),
        score_name: str = "mean_score",
    ) -> None:
        self._scale = scale
        self._scales = {criterion.name: criterion.scale for criterion in criteria}
        self.metrics = list(self._scales) or [score_name]
        self._metric = score_name

    def measures(self, judgments: Sequence[Judgment]) -> Iterator[Measure]:
        _check_scored(judgments)
        for model, cases in by_model(judgments).items():
            first = next((case.scores[model] for case in cases if case.ok), self._scales or None)
            if not isinstance(first, Mapping):
                yield Measure(model, self._metric, cases, _score, self._scale, headline=True)
                continue
            for name in first:
                scale = self._scales.get(name, self._scale)
                yield Measure(model, name, cases, partial(_criterion, name), scale, headline=True)


class RelativeScore(Aggregator):
    """100 times the candidate's mean over that of the reference, which is a case's first model."""

    metrics = ("relative_score", "reference_mean", "candidate_mean")

    def __init__(self, scale: tuple[float, float] = (1, 10)) -> None:
        self._scale = scale

    def measures(self, judgments: Sequence[Judgment]) -> Iterator[Measure]:
        _check_scored(judgments)
        by_pair: dict[tuple[str, ...], list[Judgment]] = {}
        for judgment in judgments:
            by_pair.setdefault(judgment.models, []).append(judgment)
        if any(len(pair) != 2 for pair in by_pair) or len({p[-1] for p in by_pair}) < len(by_pair):
            raise InputError(
                "relative_score needs each model paired with one baseline: see --baseline."
            )
        for (_, model), cases in by_pair.items():
            own = Measure(model, "candidate_mean", cases, _score, self._scale)
            yield replace(
                own, metric="relative_score", headline=True, per=_reference, plain_metric=own.metric
            )
            yield replace(
                own,
                metric="reference_mean",
                value=lambda case, _: _reference(case),
                lower_is_better=None,
            )
            yield own

    def findings(self, judgments: Sequence[Judgment], figures: Sequence[Figure]) -> Iterator[str]:
        yield Restatement("At a relative score of 100, answers are rated as high as the reference.")


class ByVerdict(Aggregator):
    """`win_rate` for winners, `relative_score` for scored pairs, or else `mean_score`."""

    def __init__(
        self,
        scale: tuple[float, float] = (1, 10),
        criteria: Sequence[Criterion] = (),
        score_name: str = "mean_score",
        baseline: str | None = None,
    ) -> None:
        self._of_singles = MeanScore(scale, criteria, score_name)
        self._of_pairs, self._of_winners = RelativeScore(scale), WinRate(baseline)

    def measures(self, judgments: Sequence[Judgment]) -> Iterator[Measure]:
        if any(len(judgment.models) != 2 for judgment in judgments):
            return self._of_singles.measures(judgments)
        has_winners = any(judgment.winner for judgment in judgments)
        return (self._of_winners if has_winners else self._of_pairs).measures(judgments)


def _score(case: Judgment, model: str) -> float:
    return float(case.scores[model])


def _criterion(name: str, case: Judgment, model: str) -> float:
    return float(case.scores[model][name])


def _reference(case: Judgment) -> float:
    return _score(case, case.models[0])


def _check_scored(judgments: Sequence[Judgment]) -> None:
    for judgment in judgments:
        if judgment.ok and judgment.choice and not judgment.scores:
            raise InputError(
                "these judgments have classes, and no scores. Name the class that counts: give "
                "the metric class_rates a `report`, or the protocol a `passing`."
            )
        if judgment.ok and not judgment.scores:
            raise InputError("these judgments have winners, not scores. Use the metric win_rate.")
