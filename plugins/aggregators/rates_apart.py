"""The rates of classes, where a class is good on some questions and bad on the others."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from judgebench import Aggregator, Figure, InputError, Judgment, Measure
from judgebench.hooks.readings import class_named
from judgebench.records.rubrics import Class
from judgebench_plugins.aggregators.class_rates import ClassRates


class RatesApart(Aggregator):
    """As `class_rates`, but no figure pools the groups of the field `by`, which is in `group_by`.

    `lower_is_better` names each group, and says that of the class `report` in it. The first group
    gives `CLASS_rate` for each class. Each other group gives `GROUP_CLASS_rate` for `report`.
    """

    compare_by = "by_verdict"

    def __init__(
        self, by: str, report: str, lower_is_better: dict[str, bool], classes: Sequence[Class] = ()
    ) -> None:
        if len(lower_is_better) < 2:
            raise InputError("`lower_is_better` needs at least two groups.")
        self._by, self._metric = by, f"{class_named(report, classes).name}_rate"
        self._rates = {
            group: ClassRates(report, classes=classes, lower_is_better=is_lower)
            for group, is_lower in lower_is_better.items()
        }
        self._first, *others = self._rates
        own = self._rates[self._first].metrics or ()
        self.metrics = [*own, *(f"{group}_{self._metric}" for group in others)]

    def measures(self, judgments: Sequence[Judgment]) -> Iterator[Measure]:
        groups = self._apart(judgments)
        # Always stated, or early stopping would take another group's rate for the first headline.
        in_first = set(map(id, groups.pop(self._first, ())))
        for measure in self._rates[self._first].measures(judgments):
            yield replace(measure, cases=[case for case in measure.cases if id(case) in in_first])
        for group, cases in groups.items():
            for measure in self._rates[group].measures(cases):
                if measure.metric == self._metric:
                    yield replace(measure, metric=f"{group}_{self._metric}")

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        for measure in (one for one in self.measures(judgments) if one.cases):
            is_plain = measure.metric == self._metric
            note = {"note": self._coverage()} if is_plain else {}
            yield replace(measure.figure(), extra=note)

    def group_figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        if len(groups := list(self._apart(judgments))) == 1:
            return self._rates[groups[0]].figures(judgments)
        return (measure.figure() for measure in self.measures(judgments))

    def findings(self, judgments: Sequence[Judgment], figures: Sequence[Figure]) -> Iterator[str]:
        if len(self._apart(judgments)) > 1:
            yield self._coverage()

    def _coverage(self) -> str:
        first, *others = (f"{self._by}={group}" for group in self._rates)
        return f"The overall {self._metric} covers only {first}, and not {' or '.join(others)}."

    def _apart(self, judgments: Sequence[Judgment]) -> dict[str, list[Judgment]]:
        groups: dict[str, list[Judgment]] = {group: [] for group in self._rates}
        for case in judgments:
            if (group := case.groups.get(self._by, "")) not in groups:
                raise InputError(
                    f"id {case.id} needs a field {self._by!r} that is {' or '.join(groups)}, and "
                    "that field must be in `group_by`."
                )
            groups[group].append(case)
        return {group: cases for group, cases in groups.items() if cases}
