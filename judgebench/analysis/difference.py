"""Paired differences between models. `compare`, `table` and the report all test them here."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations
from typing import Any

from judgebench.analysis.case_texts import question_in_short
from judgebench.analysis.changed_cases import changed_cases
from judgebench.analysis.grouping import Measures
from judgebench.analysis.shares import side, worded
from judgebench.errors import InputError
from judgebench.hooks.aggregator import Aggregator, Measure
from judgebench.records.cases import Judgment
from judgebench.records.figures import Figure, Restatement, Table
from judgebench.stats.differences import Difference, holm

LEVEL = 0.05
_NEGLIGIBLE = 1e-9
_MOST_SHOWN = 5
_MOVED_MOST = "The questions that moved most"


@dataclass(frozen=True, eq=False)
class PairedTest:
    """One measure minus another, as one of several tests."""

    minuend: Measure
    subtrahend: Measure
    difference: Difference
    p: float
    """Allowing for all the tests, by Holm's method."""
    family: Sequence[Difference]

    @property
    def side(self) -> int:
        return real_side(self.difference.estimate.value, self.p)

    @cached_property
    def at_ends(self) -> "list[PairedTest] | None":
        """The test at its lowest and its highest, as `Measure.at_ends`."""
        if (ends := self.minuend.minus_at_ends(self.subtrahend)) is None:
            return None
        others = [one.p for one in self.family if one is not self.difference] if ends else []
        return [replace(self, difference=end, p=holm([end.p, *others])[0]) for end in ends]

    @property
    def has_too_few_questions(self) -> bool:
        """Whether `p` is high for lack of questions, so that it does not rule out a drop."""

        def are_too_few(questions: int) -> bool:  # to be significant, even if all were losses
            return bool(len(self.family) * 0.5 ** (questions - 1) >= LEVEL)

        found = self.difference
        # A few large drops can put the interval below zero, and still be too few for p.
        moved = int((abs(found.by_question) > _NEGLIGIBLE).sum())
        cannot_tell = found.p >= LEVEL or (moved > 0 and are_too_few(moved))
        is_a_drop = side(found.estimate) < 0 and cannot_tell
        return self.p >= LEVEL and (are_too_few(found.questions) or is_a_drop)


def real_side(difference: float | None, p: float) -> int:
    """1 or -1 if a difference is really above or below zero, and otherwise 0."""
    return 0 if p >= LEVEL or not difference else 1 if difference > 0 else -1


def paired_tests(pairs: Iterable[tuple[Measure, Measure]]) -> list[PairedTest | None]:
    """The first of each pair minus the second. None if they have no scored case in common."""
    found = [(one, other, one.minus(other)) for one, other in pairs]
    family = [difference for _, _, difference in found if difference.cases]
    corrected = iter(holm([difference.p for difference in family]))
    return [PairedTest(*own, next(corrected), family) if own[2].cases else None for own in found]


def tests_of_one_change(pairs: Iterable[tuple[Measure, Measure]]) -> list[PairedTest | None]:
    """As `paired_tests`, but a figure that moved on too few questions to be real is not counted.

    So checks that hold steady cost the others no power. The test flips only signs, so it stays
    valid when tests are chosen by how many questions moved (Tarone's method).
    """
    found = [(one, other, one.minus(other)) for one, other in pairs]

    def could_be_real(difference: Difference) -> bool:
        moved = int((abs(difference.by_question) > _NEGLIGIBLE).sum())
        return not len(difference.by_question) or 0.5 ** (moved - 1) < LEVEL

    family = [own for _, _, own in found if own.cases and could_be_real(own)]
    corrected = dict(zip(map(id, family), holm([own.p for own in family]), strict=True))
    return [
        PairedTest(one, other, own, corrected.get(id(own), 1.0), family) if own.cases else None
        for one, other, own in found
    ]


@dataclass(frozen=True)
class _Comparison:
    first: str
    second: str
    old: Measure
    new: Measure
    names_metric: bool

    @property
    def order(self) -> int:
        """1 to take second minus first, or -1 for the reverse, so that a gain is positive."""
        return -1 if self.new.lower_is_better else 1

    @property
    def name(self) -> str:
        name = " - ".join((self.second, self.first)[:: self.order])
        return f"{name}: {self.new.metric}" if self.names_metric else name


class Differences(Aggregator):
    """The second model of each pair minus the first, on the cases that both have a score for.

    Where lower is better it is the first minus the second, so that a gain is always positive.
    By default, each model against the baseline if that was graded too, or else all pairs.
    """

    metrics = ("difference",)

    def __init__(
        self,
        measures: Measures,
        pairs: list[tuple[str, str]] | None = None,
        baseline: str | None = None,
        models: Sequence[str] = (),
        shares: Collection[str] = (),
    ) -> None:
        """`shares` are the metrics that go from 0 to 1, and are shown as percentages."""
        self._shares = shares
        self._measures, self._pairs, self._baseline = measures, pairs, baseline
        self._places = {model: place for place, model in enumerate(models)}
        self._made: dict[str, tuple[_Comparison, PairedTest]] = {}

    def group_figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        return iter(())  # a test for each group would multiply the false findings

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        comparisons = list(self._comparisons(self._measures(judgments)))
        tests = paired_tests((c.new, c.old) if c.order > 0 else (c.old, c.new) for c in comparisons)
        self._made = {}
        for comparison, test in zip(comparisons, tests, strict=True):
            first, second = comparison.first, comparison.second
            if not test:
                raise InputError(f"{first} and {second} have no scored case in common.")
            self._made[comparison.name] = comparison, test
            found = test.difference
            needed = found.questions_needed(LEVEL / len(tests))
            more = 0 if test.p < LEVEL else needed and max(needed - found.questions, 1)
            extra = {"of": test.minuend.metric, "first": first, "second": second, "p": test.p}
            extra |= {"p_uncorrected": found.p, "questions_needed": more}
            if test.minuend.metric in self._shares:
                extra["is_share"] = True
            if test.has_too_few_questions:
                extra["too_few_questions"] = True
            left_out = max(len(test.minuend.cases), len(test.subtrahend.cases)) - found.cases
            figure = Figure(comparison.name, "difference", found.estimate, found.cases, left_out)
            extremes = partial(_extremes, figure, test)
            yield replace(figure, headline=True, extra=extra, extremes=extremes)

    def findings(
        self, judgments: Sequence[Judgment], figures: Sequence[Figure]
    ) -> Iterator[str | Table]:
        if not (figure := _clearest(figures)):
            return
        _, top = self._made[figure.model]
        yield from _moved_most(figure.model, top)
        if len(figures) == 1:
            yield Restatement(_conclusion(top, figure))
        else:
            real = sum(f.extra["p"] < LEVEL for f in figures)
            clearest = f" The clearest: {_conclusion(top, figure)}" if real else ""
            yield Restatement(
                f"{real} of the {len(figures)} differences {'is' if real == 1 else 'are'} real, "
                f"allowing for that many tests.{clearest}"
            )
        yield from _which_to_go_by(figures)

    def listings(self, judgments: Sequence[Judgment]) -> Iterator[Table]:
        if figure := _clearest(self.figures(judgments)):
            moved = _moved(self._made[figure.model][1])
            rows = [(f"{by:+.3g} {question_in_short(case)}", case) for case, by in moved]
            yield Table(f"{_MOVED_MOST}: {figure.model}", ["change and question"], rows)

    def changed_cases(self) -> Iterator[dict[str, Any]]:
        """The cases that differ, in the comparisons that `figures` last made."""
        for c, _ in self._made.values():
            yield from changed_cases(c.first, c.second, c.old, c.new)

    def _comparisons(self, measures: Mapping[str, Sequence[Measure]]) -> Iterator[_Comparison]:
        for first, second in self._pairs or self._default_pairs(measures):
            for model, other in ((first, second), (second, first)):
                if model not in measures and (model != self._baseline or other not in measures):
                    raise InputError(f"{model} has no figure to compare with that of {other}.")
            # A baseline has no measure of its own. Take it from the other model's cases.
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
                if not (new := later.get(old.metric)) or not (old.cases or new.cases):
                    continue
                if new.lower_is_better is None:
                    raise InputError(
                        f"it is not known whether a higher {new.metric} is better. Set the "
                        "protocol's `passing`, or the metric's `lower_is_better`."
                    )
                yield _Comparison(first, second, old, new, len(before) > 1)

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


def _extremes(figure: Figure, test: PairedTest) -> list[Figure] | None:
    if test.at_ends is None:
        return None
    return [
        replace(
            figure,
            estimate=end.difference.estimate,
            extra={"p": end.p, "too_few_questions": end.has_too_few_questions},
        )
        for end in test.at_ends
    ]


def _clearest(figures: Iterable[Figure]) -> Figure | None:
    return min(figures, key=lambda figure: figure.extra["p_uncorrected"], default=None)


def _moved(test: PairedTest) -> list[tuple[Judgment, float]]:
    """The largest change comes first."""
    changes = test.minuend.changes_by_question(test.subtrahend)
    moved = [(case, change) for case, change in changes if abs(change) > _NEGLIGIBLE]
    return sorted(moved, key=lambda pair: -round(abs(pair[1]), 9))


def _moved_most(name: str, test: PairedTest) -> Iterator[Table]:
    moved = _moved(test)
    rows = [[case.question_id, by, question_in_short(case)] for case, by in moved[:_MOST_SHOWN]]
    if rows:
        worse = sum(change < 0 for _, change in moved)
        columns = ["id", "change", "question"][: 3 if any(row[2] for row in rows) else 2]
        title = (
            f"{_MOVED_MOST}: {name} ({len(rows)} of {len(moved):,}: "
            f"{worse:,} worse, {len(moved) - worse:,} better; --cases FILE writes them all)"
        )
        yield Table(title, columns, [row[: len(columns)] for row in rows])


def _conclusion(test: PairedTest, figure: Figure) -> str:
    estimate, p, more = figure.estimate, figure.extra["p"], figure.extra["questions_needed"]
    first, second, metric = (figure.extra[name] for name in ("first", "second", "of"))
    if estimate.value is None:
        return f"{second} and {first} cannot be compared: a {metric} divides by zero."
    chance = "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
    direction = ", where lower is better" if test.minuend.lower_is_better else ""
    shown = estimate.times(100) if figure.extra.get("is_share") else estimate
    facts = f"{worded(shown, '', 2)} in {metric}{direction}, {chance}"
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
    """Say which to trust where an interval and its p disagree."""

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
