"""A judge's figures, corrected by a few human labels."""

from collections.abc import Iterator, Sequence
from math import nan
from statistics import fmean

from judgebench import Aggregator, Criterion, Figure, Judgment, stats
from judgebench_plugins.aggregators import labelled
from judgebench_plugins.aggregators.battles import battles, label_points
from judgebench_plugins.aggregators.grouping import by_model
from judgebench_plugins.aggregators.shares import worded

_FEWEST = 8

Rows = list[tuple[str, float, float]]
"""The id, the judge's value, and the labels' mean or NaN."""


class Corrected(Aggregator):
    """`corrected_METRIC` estimates what the labellers would give to all the cases."""

    def __init__(
        self,
        scale: tuple[float, float] = (1, 10),
        criteria: Sequence[Criterion] = (),
        score_name: str = "mean_score",
        baseline: str | None = None,
        seed: int = 0,
    ) -> None:
        self._scales = {score_name: scale, "win_rate": (0, 100)} | {
            c.name: c.scale for c in criteria
        }
        self._baseline, self._score_name = baseline, score_name
        self._seed = seed

    def group_figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        return iter(())  # a few labels do not stretch to groups

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        for (model, metric), rows in self._rows(judgments).items():
            ids, judged, labels = zip(*rows, strict=True)
            scale = self._scales.get(metric)
            known = [label for label in labels if label == label]
            estimate = stats.Estimate(None)
            if len({id_ for id_, _, label in rows if label == label}) >= _FEWEST:
                estimate = stats.corrected_mean(judged, labels, ids, scale=scale, seed=self._seed)
            extra = {"labelled": len(known), "judged": fmean(judged)}
            yield Figure(
                model, f"corrected_{metric}", estimate, len(rows), headline=True, extra=extra
            )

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
        yield "This holds only if the labelled cases are a random sample, not ones picked by hand."

    def _rows(self, judgments: Sequence[Judgment]) -> dict[tuple[str, str], Rows]:
        found: dict[tuple[str, str], Rows] = {}
        if labelled.is_about_winners(judgments):
            fought = [b for b in battles(judgments) if b.ok and self._baseline in (None, *b.models)]
            for model, cases in by_model(fought, without=self._baseline).items():
                found[model, "win_rate"] = [
                    (
                        b.id,
                        100 * b.points(model),
                        100 * label_points(b.labels, model) if b.labels else nan,
                    )
                    for b in cases
                ]
            return found
        for criterion, scored in labelled.labelled_scores(judgments).items():
            for case in scored:
                row = (case.id, case.judged, fmean(case.votes) if case.votes else nan)
                found.setdefault((case.models[0], criterion or self._score_name), []).append(row)
        return found
