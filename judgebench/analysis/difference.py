"""Paired differences between models."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

from judgebench.analysis.case_texts import question_of
from judgebench.analysis.case_writer import write_cases
from judgebench.analysis.changed_cases import NEGLIGIBLE, changed_cases, value_on
from judgebench.analysis.disagreements import disagreements
from judgebench.analysis.grouping import Measures
from judgebench.analysis.scores import ByVerdict
from judgebench.analysis.shares import side, worded
from judgebench.errors import InputError
from judgebench.hooks.aggregator import Aggregator, Measure
from judgebench.records.cases import Judgment
from judgebench.records.figures import Figure, Table
from judgebench.records.rubrics import Criterion
from judgebench.stats.differences import Difference, holm

LEVEL = 0.05
_MOST_SHOWN = 5


@dataclass(frozen=True)
class _Comparison:
    """`difference` is positive where `second` is the better."""

    first: str
    second: str
    name: str
    minuend: Measure
    subtrahend: Measure
    difference: Difference
    pairs: Sequence[tuple[Judgment, Judgment]]


class Differences(Aggregator):
    """The second model of each pair minus the first, on the cases that both have a score for.

    Where lower is better it is the first minus the second, so that a gain is always positive.
    By default, each model against the baseline if that was graded too, or else all pairs.

    It also lists and writes the cases behind a difference, for `--cases`.
    """

    metrics = ("difference",)

    def __init__(
        self,
        pairs: list[tuple[str, str]] | None = None,
        baseline: str | None = None,
        models: Sequence[str] = (),
        scale: tuple[float, float] = (1, 10),
        criteria: Sequence[Criterion] = (),
        score_name: str = "mean_score",
        seed: int = 0,
        measures: Measures | None = None,
    ) -> None:
        self._pairs, self._baseline = pairs, baseline
        self._places = {model: place for place, model in enumerate(models)}
        self._usual = ByVerdict(scale, criteria, score_name, baseline)
        self._measures = measures or self._usual_measures
        self._made: dict[str, _Comparison] = {}

    def group_figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        return iter(())  # a test for each group would multiply the false findings

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        comparisons = list(self._comparisons(self._measures(judgments)))
        self._made = {comparison.name: comparison for comparison in comparisons}
        corrected = holm([c.difference.p for c in comparisons])
        for c, p in zip(comparisons, corrected, strict=True):
            pairs = c.pairs
            needed = c.difference.questions_needed(LEVEL / len(comparisons))
            asked = min(len({pair[n].question_id for pair in pairs}) for n in (0, 1))
            more = 0 if p < LEVEL else needed and max(needed - asked, 1)
            extra = {
                "of": c.minuend.metric,
                "first": c.first,
                "second": c.second,
                "p": p,
                "p_uncorrected": c.difference.p,
                "questions_needed": more,
            }
            if _has_too_few_questions(c.difference, p, asked, len(comparisons)):
                extra["too_few_questions"] = True
            left_out = max(len(c.minuend.cases), len(c.subtrahend.cases)) - len(pairs)
            estimate = c.difference.estimate
            figure = Figure(c.name, "difference", estimate, len(pairs), left_out, 0, True, extra)
            yield replace(figure, extremes=partial(_extremes, c, comparisons))

    def findings(
        self, judgments: Sequence[Judgment], figures: Sequence[Figure]
    ) -> Iterator[str | Table]:
        if not figures:
            return
        figure = min(figures, key=lambda figure: figure.extra["p_uncorrected"])
        top = self._made[figure.model]
        if moved := _moved_most(top):
            shown, worse = moved[:_MOST_SHOWN], sum(row[1] < 0 for row in moved)
            columns = ["id", "change", "question"][: 3 if any(row[2] for row in shown) else 2]
            title = (
                f"The questions that moved most: {top.name} ({len(shown)} of {len(moved):,}: "
                f"{worse:,} worse, {len(moved) - worse:,} better; --cases FILE writes them all)"
            )
            yield Table(title, columns, [list(row[: len(columns)]) for row in shown])
        if len(figures) == 1:
            yield _conclusion(top, figure)
        else:
            real = sum(f.extra["p"] < LEVEL for f in figures)
            clearest = f" The clearest: {_conclusion(top, figure)}" if real else ""
            yield (
                f"{real} of the {len(figures)} differences {'is' if real == 1 else 'are'} real, "
                f"allowing for that many tests.{clearest}"
            )
        yield from _which_to_go_by(figures)

    def changed_cases(self) -> Iterator[dict[str, Any]]:
        """The cases that differ, in the comparisons that `figures` last made."""
        for c in self._made.values():
            is_swapped = c.minuend.lower_is_better
            old, new = (c.minuend, c.subtrahend) if is_swapped else (c.subtrahend, c.minuend)
            yield from changed_cases(c.first, c.second, old, new)

    def disagreements(
        self, judgments: Sequence[Judgment], labels: Sequence[Judgment]
    ) -> Iterator[dict[str, Any]]:
        return disagreements(judgments, labels)

    def write_cases(self, rows: Sequence[Mapping[str, Any]], path: Path) -> None:
        write_cases(rows, path)

    def _usual_measures(self, judgments: Sequence[Judgment]) -> dict[str, list[Measure]]:
        found: dict[str, list[Measure]] = {}
        for measure in self._usual.measures(judgments):
            if measure.headline:
                found.setdefault(measure.model, []).append(measure)
        return found

    def _comparisons(self, measures: Mapping[str, Sequence[Measure]]) -> Iterator[_Comparison]:
        for first, second in self._pairs or self._default_pairs(measures):
            for model, other in ((first, second), (second, first)):
                if model not in measures and (model != self._baseline or other not in measures):
                    raise InputError(f"{model} has no figure to compare with that of {other}.")
            # A baseline has no figure of its own, but it stands in the other model's cases.
            before, after = (
                measures.get(model) or [replace(m, model=model) for m in measures[other]]
                for model, other in ((first, second), (second, first))
            )
            later = {measure.metric: measure for measure in after}
            if not later.keys() & {measure.metric for measure in before}:
                raise InputError(
                    f"{first} has a {before[0].metric} and {second} a {after[0].metric}. "
                    "Choose one for both with --set metrics=[NAME]"
                )
            for old in before:
                if old.metric in later and (old.cases or later[old.metric].cases):
                    yield _compared(first, second, old, later[old.metric], len(before) > 1)

    def _default_pairs(self, measures: Mapping[str, Sequence[Measure]]) -> list[tuple[str, str]]:
        baseline = self._baseline or ""
        others = [model for model in measures if model != baseline]
        others.sort(key=lambda model: self._places.get(model, 0))
        # A baseline of battles is everybody's opponent, so the others are compared through it.
        if baseline in measures:
            return [(baseline, model) for model in others]
        if len(others) != 1:
            return list(combinations(others, 2))
        if any(baseline in case.models for case in measures[others[0]][0].cases):
            return [(baseline, others[0])]
        raise InputError(
            f"there is only {others[0]} here. Name two sources, or one with several models."
        )


def _compared(first: str, second: str, old: Measure, new: Measure, is_named: bool) -> _Comparison:
    name, minuend, subtrahend = f"{second} - {first}", new, old
    if new.lower_is_better:
        name, minuend, subtrahend = f"{first} - {second}", old, new
    if not (pairs := minuend.paired_with(subtrahend)):
        raise InputError(f"{first} and {second} have no scored case in common.")
    if new.lower_is_better is None:
        raise InputError(
            f"it is not known whether a higher {new.metric} is better. Set the protocol's "
            "`passing`, or the metric's `lower_is_better`."
        )
    name += f": {new.metric}" if is_named else ""
    return _Comparison(first, second, name, minuend, subtrahend, minuend.minus(subtrahend), pairs)


def _extremes(own: _Comparison, comparisons: Sequence[_Comparison]) -> list[Figure] | None:
    if (ends := own.minuend.minus_at_ends(own.subtrahend)) is None:
        return None
    others = [c.difference.p for c in comparisons if c is not own]
    asked, figures = len({case.question_id for case, _ in own.pairs}), []
    for end in ends:
        p = holm([end.p, *others])[0]
        too_few = _has_too_few_questions(end, p, asked, len(comparisons))
        extra = {"p": p, "too_few_questions": too_few}
        figures.append(Figure(own.name, "difference", end.estimate, 0, extra=extra))
    return figures


def _has_too_few_questions(found: Difference, p: float, asked: int, tests: int) -> bool:
    """Whether `p` is high for lack of questions, so that it does not rule out a drop."""

    def are_too_few(questions: int) -> bool:  # to count, even if each of them were a loss
        return bool(tests * 0.5 ** (questions - 1) >= LEVEL)

    # The interval shows a few large drops, which flipping signs cannot tell from chance.
    moved = int((abs(found.by_question) > NEGLIGIBLE).sum())
    cannot_tell = found.p >= LEVEL or (moved > 0 and are_too_few(moved))
    is_a_drop = side(found.estimate) < 0 and cannot_tell
    return p >= LEVEL and (are_too_few(asked) or is_a_drop)


def _moved_most(comparison: _Comparison) -> list[tuple[str, float, str]]:
    by_question: dict[str, list[tuple[Judgment, Judgment]]] = {}
    for pair in comparison.pairs:
        by_question.setdefault(pair[0].question_id, []).append(pair)
    rows = []
    for id_, pairs in by_question.items():
        after = value_on(comparison.minuend, [pair[0] for pair in pairs])
        before = value_on(comparison.subtrahend, [pair[1] for pair in pairs])
        case = pairs[0][0]
        text = " ".join((question_of(replace(case, turn=1)) or "").split())
        if after is not None and before is not None and abs(after - before) > NEGLIGIBLE:
            rows.append((id_, after - before, text if len(text) <= 50 else text[:49] + "…"))
    return sorted(rows, key=lambda row: -round(abs(row[1]), 9))


def _conclusion(comparison: _Comparison, figure: Figure) -> str:
    estimate, p, more = figure.estimate, figure.extra["p"], figure.extra["questions_needed"]
    first, second, metric = comparison.first, comparison.second, figure.extra["of"]
    if estimate.value is None:
        return f"{second} and {first} cannot be compared: a {metric} divides by zero."
    chance = "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
    direction = ", where lower is better" if comparison.minuend.lower_is_better else ""
    facts = f"{worded(estimate, '', 2)} in {metric}{direction}, {chance}"
    if p < LEVEL:
        verb = "better" if estimate.value > 0 else "worse"
        return f"{second} is {verb} than {first}: the difference is {facts}."
    settle = (
        f"; if that is the true size, about {more:,} more question{'s' * (more > 1)} would show it"
        if more
        else ""
    )
    return f"{second} and {first} cannot be told apart: the difference is {facts}{settle}."


def _which_to_go_by(figures: Sequence[Figure]) -> Iterator[str]:
    """Where an interval and its p disagree."""

    def opening(number: int) -> str:
        return f"For {number} of them, the" if len(figures) > 1 else "The"

    limited = [f for f in figures if f.estimate.low is not None]
    if number := sum(not side(f.estimate) and f.extra["p"] < LEVEL for f in limited):
        yield (
            f"{opening(number)} interval holds zero though p is below {LEVEL}. Go by p for which "
            "is better. The interval also allows for a rare large change that these questions "
            "missed, so go by it for how large the difference may be."
        )
    if number := sum(bool(side(f.estimate)) and f.extra["p"] >= LEVEL for f in limited):
        reason = (
            f"each interval stands alone, while p allows for all {len(figures)} tests, by Holm's "
            "method"
            if len(figures) > 1
            else "the interval is approximate"
        )
        yield (
            f"{opening(number)} interval leaves out zero though p is not below {LEVEL}: {reason}. "
            "Go by p."
        )
