"""A mean in which each group of questions counts the same, whatever its size."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from judgebench import Aggregator, Figure, InputError, Judgment, Measure
from judgebench.analysis.scores import MeanScore
from judgebench_plugins.aggregators.class_rates import Rule, as_expected


@dataclass(frozen=True, eq=False)
class Reweighted(Measure):
    """Its weights depend on which cases have a score, so each extreme needs weights of its own."""

    weights_of: Callable[[Sequence[Judgment]], Callable[[Judgment], float]] | None = None

    @cached_property
    def at_ends(self) -> list[Measure] | None:
        if not (unscored := {id(case) for case in self.cases if case.is_unscored}):
            return []
        if not (self.scale and self.weights_of):
            return None
        cases = [replace(c, status="ok", calls=()) if id(c) in unscored else c for c in self.cases]
        filled = {id(new) for new, old in zip(cases, self.cases, strict=True) if new is not old}

        def value(end: float, case: Judgment, model: str) -> float | None:
            return end if id(case) in filled else self.value(case, model)

        values, weight = [*self.scale, *(x for _, x in self.observations)], self.weights_of(cases)
        ends = (min(values), max(values))
        return [replace(self, cases=cases, value=partial(value, x), weight=weight) for x in ends]


class MeanOfGroups(Aggregator):
    """`macro_NAME` is the mean of the groups' mean scores. `by` is a field in `group_by`.

    With several answers to each question, `macro_best_NAME` counts only the best of them.
    """

    def __init__(
        self,
        by: str = "category",
        scale: tuple[float, float] = (1, 10),
        score_name: str = "mean_score",
        is_as_expected: Rule | None = None,
    ) -> None:
        self._by, self._means, self._rule = by, MeanScore(scale, (), score_name), is_as_expected
        self._macro, self._best = f"macro_{score_name}", f"macro_best_{score_name}"
        self.metrics = [self._macro, self._best, score_name]

    def measures(self, judgments: Sequence[Judgment]) -> Iterator[Measure]:
        for plain in self._plain(judgments):
            yield self._over_groups(plain, self._macro, plain.cases)
            if any(case.sample for case in plain.cases):
                best = self._over_groups(plain, self._best, _best_samples(plain))
                yield replace(best, headline=False)
            yield replace(plain, headline=False)

    def group_figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        return (measure.figure() for measure in self.measures(judgments))

    def _plain(self, judgments: Sequence[Judgment]) -> Iterator[Measure]:
        for case in judgments:
            if any(isinstance(score, Mapping) for score in case.scores.values()):
                raise InputError("this metric needs one score for each answer, and not a rubric.")
            if self._by not in case.groups and case.status != "missing":
                raise InputError(f"id {case.id} needs a field {self._by!r} that is in `group_by`.")
        for plain in self._means.measures(judgments):
            yield replace(plain, value=partial(as_expected, self._rule)) if self._rule else plain

    def _over_groups(self, plain: Measure, metric: str, cases: Sequence[Judgment]) -> Measure:
        same = (plain.model, metric, cases, plain.value, plain.scale)
        return Reweighted(*same, True, self._weights(cases), weights_of=self._weights)

    def _weights(self, cases: Sequence[Judgment]) -> Callable[[Judgment], float]:
        """A group's weight is shared among its scored questions."""
        scored = {(case.id, case.turn): case.groups.get(self._by) for case in cases if case.ok}
        sizes = Counter(scored.values())
        return lambda case: 1 / max(sizes[case.groups.get(self._by)], 1)


def _best_samples(plain: Measure) -> list[Judgment]:
    """A sample with the top score decides a question. Otherwise an unscored one leaves it open."""
    top = plain.scale[1] if plain.scale else None

    def rank(case: Judgment) -> tuple[bool, bool, float]:
        value = None if case.is_unscored else plain.value(case, plain.model)
        return value is not None and value == top, value is None, value or 0

    best: dict[tuple[str, int], Judgment] = {}
    for case in plain.cases:
        best[case.id, case.turn] = max(best.get((case.id, case.turn), case), case, key=rank)
    return [replace(case, sample=0) for case in best.values()]
