"""The score on each row's own criteria, overall and by tag."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf

from judgebench import Aggregator, Figure, InputError, Judgment, Measure
from judgebench.analysis.grouping import by_model
from judgebench.records.rubrics import Criterion
from judgebench.stats.differences import Difference
from judgebench.stats.intervals import clipped
from judgebench_plugins.aggregators.tags import tag_key, tag_names

_METRIC = "checklist_score"

_Checklists = Mapping[int, Sequence[Criterion]]
"""By the `id()` of each judgment. Two models can have different criteria for one question."""


@dataclass(frozen=True, eq=False)
class _ClippedMean(Measure):
    """A mean that is raised to 0 if it is below. Single cases keep their negative values.

    As a `statistic` it would be resampled, which gives no interval under 30 questions.
    """

    def figure(self) -> Figure:
        figure = super().figure()
        return replace(figure, estimate=clipped(figure.estimate, (0, inf)))

    def minus(self, other: Measure) -> Difference:
        sides = zip((self, other), zip(*self.paired_with(other), strict=True), strict=False)
        if all(_mean(measure, cases) >= 0 for measure, cases in sides):
            return super().minus(other)
        return Measure.minus(_resampled(self), _resampled(other))


class ChecklistScore(Aggregator):
    """`checklist_score`, in percent, with a group `tag=NAME` for each tag.

    A tag's figure scores each row on the criteria with that tag, and leaves out rows where none of
    them has positive points. `tags` keeps only the groups whose tags start with one of its texts.
    With `only`, the headline is itself that tag's figure, so that `compare` tests it.
    """

    metrics = (_METRIC,)

    def __init__(
        self, tags: list[str] | None = None, only: str | None = None, seed: int = 0
    ) -> None:
        self._starts = ("",) if tags is None else tuple(map(tag_key, tags))
        self._only, self._seed = only, seed

    def measures(self, judgments: Sequence[Judgment]) -> Iterator[Measure]:
        for model, cases in by_model(judgments).items():
            yield self._measure(model, cases, _checklists(cases), self._only)

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        checklists = _checklists(judgments)
        names = tag_names(tag for listed in checklists.values() for c in listed for tag in c.tags)
        if self._only and tag_key(self._only) not in names:
            known = ", ".join(sorted(names.values())[:25]) or "none"
            raise InputError(f"no criterion has the tag {self._only!r}. The tags are: {known}.")
        for model, cases in by_model(judgments).items():
            yield self._measure(model, cases, checklists, self._only).figure()
            by_tag = {} if self._only else _by_tag(cases, checklists)
            for tag in sorted(names[key] for key in by_tag if key.startswith(self._starts)):
                if (part := self._measure(model, by_tag[tag_key(tag)], checklists, tag)).cases:
                    # `group_by` cannot make this group, which takes only a part of each case.
                    yield replace(part.figure(), headline=False, extra={"group": f"tag={tag}"})

    def group_figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        return (measure.figure() for measure in self.measures(judgments))

    def _measure(
        self, model: str, cases: Sequence[Judgment], checklists: _Checklists, tag: str | None
    ) -> Measure:
        floors = {id(case): _lowest(checklists[id(case)], tag) for case in cases}
        kept = [case for case in cases if not tag or floors[id(case)] is not None]
        scale = (min((floor for floor in floors.values() if floor), default=0.0), 100.0)
        value = _on_tag(tag, checklists) if tag else _score
        return _ClippedMean(model, _METRIC, kept, value, scale, headline=True, seed=self._seed)


def _checklists(cases: Sequence[Judgment]) -> _Checklists:
    found = {}
    for case in cases:
        try:
            found[id(case)] = Criterion.listed_in(case.item) if case.item else ()
        except InputError:
            if case.ok:
                raise
            found[id(case)] = ()  # a row with no answer was never checked
        if case.ok and (not case.claims or len(case.claims) != len(found[id(case)])):
            raise InputError(
                f"id {case.id} has no verdict for each criterion. {_METRIC} needs the protocol "
                "`checklist`, and the rows that were judged."
            )
    return found


def _by_tag(cases: Sequence[Judgment], checklists: _Checklists) -> dict[str, list[Judgment]]:
    found: dict[str, list[Judgment]] = {}
    for case in cases:
        for tag in {tag_key(tag) for criterion in checklists[id(case)] for tag in criterion.tags}:
            found.setdefault(tag, []).append(case)
    return found


def _has(criterion: Criterion, tag: str) -> bool:
    return tag_key(tag) in map(tag_key, criterion.tags)


def _score(case: Judgment, model: str) -> float | None:
    score = case.scores.get(model)
    return None if score is None else float(score)


def _on_tag(tag: str, checklists: _Checklists) -> Callable[[Judgment, str], float | None]:
    def value(case: Judgment, model: str) -> float | None:
        criteria = checklists.get(id(case), ())
        # The score of a jury is a mean, which its votes on single criteria would not give.
        if criteria and all(_has(criterion, tag) for criterion in criteria):
            return _score(case, model)
        pairs = [pair for pair in zip(criteria, case.claims, strict=False) if _has(pair[0], tag)]
        return Criterion.percent_earned([c for c, _ in pairs], [verdict for _, verdict in pairs])

    return value


def _lowest(criteria: Sequence[Criterion], tag: str | None) -> float | None:
    """The score of an answer with every fault and no merit."""
    kept = [criterion for criterion in criteria if not tag or _has(criterion, tag)]
    worst = [Criterion.MET if one.points < 0 else Criterion.NOT_MET for one in kept]
    return Criterion.percent_earned(kept, worst)


def _mean(measure: Measure, cases: Sequence[Judgment]) -> float:
    return measure.value_on(cases) or 0.0


def _resampled(measure: Measure) -> Measure:
    return replace(measure, statistic=lambda cases, _: max(_mean(measure, cases), 0.0))
