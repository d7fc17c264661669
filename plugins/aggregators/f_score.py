"""One figure for being right often, and for being right when an answer is attempted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf

from judgebench import Aggregator, Figure, InputError, Judgment, Measure
from judgebench.analysis.grouping import by_model
from judgebench.hooks.readings import class_named
from judgebench.records.rubrics import Class
from judgebench.stats.intervals import clipped
from judgebench_plugins.aggregators.class_rates import ClassRates, Rule


@dataclass(frozen=True, eq=False)
class _Percentage(Measure):
    """The interval of a ratio can pass 100, and this figure cannot."""

    def figure(self) -> Figure:
        figure = super().figure()
        return replace(figure, estimate=clipped(figure.estimate, (-inf, 100)))


class FScore(Aggregator):
    """`f_score`, and the figures of `class_rates`.

    It is the harmonic mean of the class `right`'s share of all answers, and its share of those that
    are not in the class `abstaining`.
    """

    def __init__(
        self,
        right: str,
        abstaining: str,
        classes: Sequence[Class] = (),
        is_as_expected: Rule | None = None,
    ) -> None:
        if is_as_expected:
            raise InputError("with `expected`, no class is right on every row. Use class_rates.")
        self._right = class_named(right, classes)
        self._abstaining = class_named(abstaining, classes)
        self._rates = ClassRates(right, abstaining, classes=classes, lower_is_better=False)
        self.metrics = ["f_score", *(self._rates.metrics or ())]

    def measures(self, judgments: Sequence[Judgment]) -> Iterator[Measure]:
        # The harmonic mean comes to right / (attempted + abstaining / 2).
        for model, cases in by_model(judgments).items():
            yield _Percentage(
                model,
                "f_score",
                cases,
                self._value,
                (0, 100),
                headline=True,
                per=self._part,
                plain_metric=f"{self._right.name}_rate",
            )
        yield from self._rates.measures(judgments)

    def _value(self, case: Judgment, model: str) -> float | None:
        return 100.0 * self._right.covers(case.choice) if case.choice else None

    def _part(self, case: Judgment) -> float:
        return 50 if self._abstaining.covers(case.choice or "") else 100
