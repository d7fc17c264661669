"""A judge's figures, corrected by a few human labels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import nan
from statistics import fmean
from typing import Any

import numpy as np

from judgebench import Aggregator, Criterion, Figure, Judgment, Label, Measure, stats
from judgebench_plugins.aggregators import labelled
from judgebench_plugins.aggregators.grouping import Measures
from judgebench_plugins.aggregators.scores import MeanScore
from judgebench_plugins.aggregators.shares import worded
from judgebench_plugins.aggregators.win_rate import WinRate

_FEWEST = 8


class Corrected(Aggregator):
    """`corrected_METRIC` estimates what the labellers would give to all the cases.

    It corrects the task's headline where the labels can give that, and also the mean score or win
    rate that the labels give directly.
    """

    def __init__(
        self,
        scale: tuple[float, float] = (1, 10),
        criteria: Sequence[Criterion] = (),
        score_name: str = "mean_score",
        baseline: str | None = None,
        seed: int = 0,
        measures: Measures | None = None,
    ) -> None:
        self._of_scores, self._of_winners = (
            MeanScore(scale, criteria, score_name),
            WinRate(baseline),
        )
        self._own, self._seed = measures, seed

    def group_figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        return iter(())  # a few labels do not stretch to groups

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        own = [m for some in self._own(judgments).values() for m in some] if self._own else []
        chosen = {(m.model, m.metric): m for m in own if not m.per and any(_by_labels(m))}
        for measure in self._direct(judgments):
            chosen.setdefault((measure.model, measure.metric), measure)
        for measure in chosen.values():
            said = _by_labels(measure)
            ids = {
                case.question_id
                for (case, _), own in zip(measure.observations, said, strict=True)
                if own
            }
            estimate = (
                self._estimate(measure, said) if len(ids) >= _FEWEST else stats.Estimate(None)
            )
            judged = measure.figure()
            extra = {"labelled": sum(map(bool, said)), "judged": judged.estimate.value}
            metric = f"corrected_{measure.metric}"
            yield replace(judged, metric=metric, estimate=estimate, extra=extra)

    def findings(self, judgments: Sequence[Judgment], figures: Sequence[Figure]) -> Iterator[str]:
        for figure in figures:
            metric, count = figure.metric.removeprefix("corrected_"), figure.extra["labelled"]
            if figure.estimate.value is None:
                yield (
                    f"Correcting the {metric} of {figure.model} takes labels on at least "
                    f"{_FEWEST} questions."
                )
            else:
                yield (
                    f"With {count:,} labelled cases, the {metric} of {figure.model} moves from "
                    f"{figure.extra['judged']:.2f} to {worded(figure.estimate, '', 2)}."
                )
        yield "This holds only if the labelled cases were chosen at random, and not by hand."

    def _direct(self, judgments: Sequence[Judgment]) -> list[Measure]:
        if labelled.is_about_winners(judgments):
            return [m for m in self._of_winners.measures(judgments) if m.headline]
        if not any(s is not None for j in judgments for x in j.labels for s in x.scores.values()):
            return []
        references = {j.models[0] for j in judgments if len(j.models) == 2}
        return [m for m in self._of_scores.measures(judgments) if m.model not in references]

    def _estimate(self, measure: Measure, said: Sequence[Sequence[Judgment]]) -> stats.Estimate:
        cases = [case for case, _ in measure.observations]
        ids = [case.question_id for case in cases]
        if statistic := measure.statistic:

            def corrected(rows: np.ndarray) -> float:
                """The judge's figure, plus how far the labels move it on the labelled cases."""
                by_labels = [case for row in rows for case in said[row]]
                by_judge = [cases[row] for row in rows for _ in said[row]]
                if not by_labels:
                    return nan
                shift = statistic(by_labels, measure.model) - statistic(by_judge, measure.model)
                return statistic([cases[row] for row in rows], measure.model) + shift

            return stats.resampled(corrected, ids, draws=200, seed=self._seed)
        return stats.corrected_mean(
            [value for _, value in measure.observations],
            [fmean(_value(measure, case) or 0 for case in own) if own else nan for own in said],
            ids,
            weights=list(map(measure.weight, cases)) if measure.weight else None,
            scale=measure.scale,
        )


def _by_labels(measure: Measure) -> list[list[Judgment]]:
    """For each scored case, the case as each label has it, where that gives the measure a value."""
    found = []
    for case, _ in measure.observations:
        needs_winner = case.winner and len(case.models) == 2
        said = (_as_labelled(case, x) for x in case.labels if x.winner or not needs_winner)
        found.append([one for one in said if _value(measure, one) is not None])
    return found


def _value(measure: Measure, case: Judgment) -> float | None:
    try:
        return measure.value(case, measure.model)
    except LookupError:  # the label says nothing of this model or criterion
        return None


def _as_labelled(case: Judgment, label: Label) -> Judgment:
    scores: dict[str, Any] = {}
    for model, said in label.scores.items():
        if said is None or (judged := case.scores.get(model)) is None:
            continue
        names = list(judged) if isinstance(judged, Mapping) else [""]
        votes = {name: vote for name in names for vote in labelled.votes_on(name, said, judged)}
        scores[model] = votes.get("", votes)
    verdict = {"scores": scores, "winner": label.winner, "choice": label.choice}
    return replace(case, **verdict, preference=None, by_order=(), claims=())  # type: ignore[arg-type]
