"""A judge's figures, corrected by a few human labels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import nan
from statistics import fmean
from typing import Any

import numpy as np

from judgebench import stats
from judgebench.analysis.grouping import Measures
from judgebench.analysis.label_join import by_verdict, has_labels, kind_to_compare, votes_on
from judgebench.analysis.scores import MeanScore
from judgebench.analysis.shares import worded
from judgebench.analysis.themes import by_theme, themes_of
from judgebench.analysis.win_rate import WinRate
from judgebench.hooks.aggregator import Aggregator, Measure
from judgebench.records.cases import Judgment
from judgebench.records.figures import Figure
from judgebench.records.rubrics import Criterion
from judgebench.stats.correction import corrected_mean
from judgebench.stats.resampling import resampled
from judgebench.stats.selection import unlike_the_rest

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
        self._shares = {one.name for one in criteria if one.is_share}

    def group_figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        return iter(())  # there are too few labels for groups

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        own = [m for some in self._own(judgments).values() for m in some] if self._own else []
        themes = {m: name for one in own for name, m in by_theme(one).items()}
        by_labels = {m: said for m in (*own, *themes) if not m.per and any(said := _by_labels(m))}
        taken = {(measure.model, measure.metric) for measure in by_labels}
        for measure in self._direct(judgments):
            if (measure.model, measure.metric) not in taken:
                by_labels[measure] = _by_labels(measure)
        refusals = _refusals(by_labels)
        for measure, said in by_labels.items():
            cases = zip(measure.observations, said, strict=True)
            is_enough = len({case.question_id for (case, _), own in cases if own}) >= _FEWEST
            judged, estimate = measure.figure(), stats.Estimate(None)
            extra: dict[str, Any] = {"labelled": sum(map(bool, said))}
            extra["judged"] = judged.estimate.value
            extra |= {"group": f"theme={themes[measure]}"} if measure in themes else {}
            if _needs_classes(measure):
                extra["needs_classes"] = True
            elif is_enough and measure in refusals:
                extra["not_random_in"] = refusals[measure]
            elif is_enough:
                estimate = self._estimate(measure, said)
            metric = f"corrected_{measure.metric}"
            yield replace(judged, metric=metric, estimate=estimate, extra=extra)

    def findings(self, judgments: Sequence[Judgment], figures: Sequence[Figure]) -> Iterator[str]:
        for figure in figures:
            metric, count = figure.metric.removeprefix("corrected_"), figure.extra["labelled"]
            metric += f"[{group}]" if (group := figure.extra.get("group")) else ""
            if trait := figure.extra.get("not_random_in"):
                yield (
                    f"The {metric} of {figure.model} is not corrected: its {count:,} labelled "
                    f"cases are not a random subset, since they differ from the rest in {trait}. "
                    "Use only labels on a random subset, such as `judgebench label` draws."
                )
            elif figure.extra.get("needs_classes"):
                yield (
                    f"The {metric} of {figure.model} is not corrected: it needs each label's "
                    "class, and a 0 or a no leaves several open."
                )
            elif figure.estimate.value is None:
                yield (
                    f"Correcting the {metric} of {figure.model} takes labels on at least "
                    f"{_FEWEST} questions."
                )
            else:
                # A pass rate is a percentage, as it is in the tables.
                unit, places = (100, 1) if metric in self._shares else (1, 2)
                before, after = (
                    worded(one.times(unit), "", places)
                    for one in (stats.Estimate(figure.extra["judged"]), figure.estimate)
                )
                yield (
                    f"With {count:,} labelled cases, the {metric} of {figure.model} moves from "
                    f"{before} to {after}."
                )
        if any(figure.estimate.value is not None for figure in figures):
            yield "This holds only if the labelled cases were chosen at random, and not by hand."

    def _direct(self, judgments: Sequence[Judgment]) -> list[Measure]:
        if (kind := kind_to_compare(judgments)) == "winner":
            return [m for m in self._of_winners.measures(judgments) if m.headline]
        if not has_labels(judgments, kind) or themes_of(judgments[0]):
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

            return resampled(corrected, ids, draws=200, seed=self._seed)
        return corrected_mean(
            [value for _, value in measure.observations],
            [fmean(_value(measure, case) or 0 for case in own) if own else nan for own in said],
            ids,
            weights=list(map(measure.weight, cases)) if measure.weight else None,
            scale=measure.scale,
        )


def _refusals(by_labels: Mapping[Measure, Sequence[Sequence[Judgment]]]) -> dict[Measure, str]:
    """For each measure whose labelled cases plainly are no random subset, what shows that.

    Rows that were picked by one model's score, or one criterion's, are not random for the others.
    """
    by_choice: dict[frozenset[tuple[str, int]], list[Measure]] = {}
    for measure, said in by_labels.items():
        choice = frozenset((case.id, case.turn) for own in said for case in own)
        by_choice.setdefault(choice, []).append(measure)
    refusals: dict[Measure, str] = {}
    for measures in by_choice.values():
        traits = (_trait_that_differs(m, by_labels[m], len(measures)) for m in measures)
        if trait := next(filter(None, traits), None):
            refusals |= {m: trait for m in measures if not all(by_labels[m])}
    return refusals


def _trait_that_differs(
    measure: Measure, said: Sequence[Sequence[Judgment]], among: int
) -> str | None:
    cases = [case for case, _ in measure.observations]
    names = dict.fromkeys(name for case in cases for name in case.groups)
    kinds: dict[str, list[Any]] = {f"`{n}`": [case.groups.get(n) for case in cases] for n in names}
    kinds["the turn"] = [case.turn for case in cases]
    kinds["the opponent"] = [frozenset(case.models) for case in cases]
    values = {
        f"the judge's {measure.metric} of {measure.model}": [x for _, x in measure.observations]
    }
    questions = [case.question_id for case in cases]
    return unlike_the_rest(list(map(bool, said)), questions, values, kinds, among)


def _by_labels(measure: Measure) -> list[list[Judgment]]:
    """For each scored case, the case as each label has it, where that gives the measure a value."""
    return [
        [one for one in _as_labelled(case) if _value(measure, one) is not None]
        for case, _ in measure.observations
    ]


def _needs_classes(measure: Measure) -> bool:
    """Whether it matters to the measure which class is meant by a label that leaves several."""
    return any(
        measure.statistic or len({_value(measure, _said(case, choice=c)) for c in x.classes}) > 1
        for case, _ in measure.observations
        for x in case.labels
        if len(x.classes) > 1
    )


def _value(measure: Measure, case: Judgment) -> float | None:
    try:
        return measure.value(case, measure.model)
    except LookupError:  # the label says nothing of this model or criterion
        return None


def _as_labelled(case: Judgment) -> Iterator[Judgment]:
    """The case with each rater's verdict in place of the judge's."""
    if not case.labels:
        return
    if case.winner and len(case.models) == 2:
        yield from (_said(case, winner=vote.winner) for vote in votes_on((case,), *case.models))
        return
    for verdict in by_verdict(case):
        scores: dict[str, Any] = {}
        for label in (label for label in verdict if label.kind == "score"):
            if label.criterion:
                scores.setdefault(label.model, {})[label.criterion] = label.value
            else:
                scores[label.model] = label.value
        choice = next((label.classes[0] for label in verdict if label.classes), None)
        met = tuple(label.worded(label.value) for label in verdict if label.kind == "criterion")
        yield _said(case, scores=scores, choice=choice, claims=met * (len(met) == len(case.claims)))


def _said(case: Judgment, **verdict: Any) -> Judgment:
    blank: dict[str, Any] = {"scores": {}, "winner": None, "choice": None, "preference": None}
    blank |= {"claims": (), "by_order": ()}
    return replace(case, **blank | verdict)
