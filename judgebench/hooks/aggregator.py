"""The contract of an aggregator, and the definition of a figure."""

from abc import ABC
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from math import isinf
from random import Random
from typing import TYPE_CHECKING

from judgebench.records.cases import Judgment
from judgebench.records.figures import Figure, Table

if TYPE_CHECKING:
    from judgebench.stats import Estimate
    from judgebench.stats.differences import Difference

_DRAWS = 200
_Answers = tuple[Judgment, ...]
"""The cases of a model's answers to one question. Without `--samples`, there is one."""


@dataclass(frozen=True, eq=False)
class Measure:
    """One metric of one model, stated once: what each case is worth, and how they add up.

    The table, `compare`, label correction, early stopping and the report all work from this.
    """

    model: str
    metric: str
    cases: Sequence[Judgment]
    """With the failed and missing ones, which are counted and never scored."""
    value: Callable[[Judgment, str], float | None]
    """What a scored case is worth to a model. None leaves the case out."""
    scale: tuple[float, float] | None = None
    """The range of the values. Without it, an interval cannot allow for values not yet seen."""
    headline: bool = False
    weight: Callable[[Judgment], float] | None = None
    per: Callable[[Judgment], float] | None = None
    """If given, the figure is the mean of the values as a percentage of the mean of this."""
    statistic: Callable[[Sequence[Judgment], str], float] | None = None
    """In place of a mean: the figure of a model on some scored cases, which may repeat."""
    plain_metric: str | None = None
    """What to call the plain mean of the values, where the figure is something else."""
    lower_is_better: bool | None = False
    """None if that is not known."""
    seed: int = 0
    refit: "Callable[[Sequence[Judgment]], Iterable[Measure]] | None" = None
    """For a `statistic` on battles: states the measures again, with other verdicts on `cases`."""
    _draws: dict[Hashable, list[float]] = field(default_factory=dict, init=False, repr=False)
    _by_question: dict[Hashable, _Answers] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.scale and isinf(self.scale[0]) and isinf(self.scale[1]):  # as a reward model's is
            object.__setattr__(self, "scale", None)

    @cached_property
    def observations(self) -> list[tuple[Judgment, float]]:
        """Each scored case with its value."""
        valued = ((case, self.value(case, self.model)) for case in self.cases if case.ok)
        return [(case, value) for case, value in valued if value is not None]

    def figure(self) -> Figure:
        counted = [case for case in self.cases if not case.ok]
        counted += [case for case, _ in self.observations]
        figure = Figure.over(counted, self.model, self.metric, self._estimate(), self.headline)
        return replace(figure, extremes=self._extreme_figures)

    @cached_property
    def at_ends(self) -> "list[Measure] | None":
        """This measure with every unscored case at the bottom of the scale, and at the top.

        Empty if all cases are scored. None if there is no limit to what the others could do.
        """
        if not any(case.is_unscored for case in self.cases):
            return []
        ends = [self._refitted(top) if self.statistic else self._filled(top) for top in (0, 1)]
        return [end for end in ends if end] if all(ends) else None

    def minus_at_ends(self, other: "Measure") -> "list[Difference] | None":
        """The lowest and the highest difference that the unscored cases allow, as `at_ends`."""
        if self.at_ends is None or other.at_ends is None:
            return None
        if not (self.at_ends or other.at_ends):
            return []
        ours, theirs = self.at_ends or [self, self], other.at_ends or [other, other]
        return [ours[0].minus(theirs[1]), ours[1].minus(theirs[0])]

    def paired_with(self, other: "Measure") -> list[tuple[Judgment, Judgment]]:
        """The cases that both have scored: on one question, and against the same opponents.

        Several answers to one question are paired in order.
        """
        groups = self._paired_groups(other)
        return [pair for ours, theirs in groups for pair in zip(ours, theirs, strict=False)]

    def minus(self, other: "Measure") -> "Difference":
        """The paired difference from another model's measure of the same metric."""
        pairs = self._paired_groups(other)
        found = self._minus(other, pairs)
        if self.statistic or found.p >= 0.05 or all(len(a) == len(b) for a, b in pairs):
            return found
        # A mean of many answers and a single answer are not alike, even from one model. So the
        # finding must also hold with as many answers on each side.
        even = self._minus(other, [(a[: len(b)], b[: len(a)]) for a, b in pairs])
        return replace(found, p=max(found.p, even.p))

    def _minus(self, other: "Measure", pairs: Sequence[tuple[_Answers, _Answers]]) -> "Difference":
        from judgebench.stats.differences import difference_from_draws, paired_difference

        ours, theirs = ([pair[side] for pair in pairs] for side in (0, 1))
        ids = _shared_questions(pairs)
        if self.statistic and pairs:
            sides = self._redrawn(ours, ids), other._redrawn(theirs, ids)
            value, *draws = (a - b for a, b in zip(*sides, strict=True))
            return difference_from_draws(value, draws, len(set(ids)))
        (after, after_over), (before, before_over) = self._fraction(ours), other._fraction(theirs)
        span = self.scale and self.scale[1] - self.scale[0]
        if span and self.per:
            least = min(abs(sum(over)) for over in (before_over, after_over))
            span = 100 * span * len(ids) / least if least else None
        return paired_difference(before, after, ids, over=(before_over, after_over), span=span)

    def _extreme_figures(self) -> list[Figure] | None:
        return None if self.at_ends is None else [end.figure() for end in self.at_ends]

    def _filled(self, top: int) -> "Measure | None":
        weight, per = self.weight, self.per
        scored = [pair for pair in self.observations if not pair[0].is_unscored]
        unscored = [case for case in self.cases if case.is_unscored]
        if not self.scale or (weight and not all(map(weight, unscored))):
            return None  # such as a rate of claims, where a failed case may have any number
        known = [*self.scale, *(value for _, value in scored)]
        ends = min(known), max(known)
        weighed = [*unscored, *(case for case, _ in scored)]
        heaviest = max(map(weight, weighed)) if weight else 1
        made_up = [replace(case, status="ok", calls=()) for case in unscored]
        ids = set(map(id, made_up))
        return replace(
            self,
            cases=[*(case for case, _ in scored), *made_up],
            value=lambda case, model: ends[top] if id(case) in ids else self.value(case, model),
            weight=weight and (lambda case: heaviest if id(case) in ids else weight(case)),
            per=per and (lambda case: ends[1 - top] if id(case) in ids else per(case)),
        )

    def _refitted(self, top: int) -> "Measure | None":
        if not self.refit:
            return None
        strength = max(case.strength for case in self.cases)

        def decided(case: Judgment) -> Judgment:
            winner = next(model for model in case.models if (model == self.model) == top)
            return replace(
                case, status="ok", calls=(), winner=winner, preference=None, strength=strength
            )

        cases = [decided(case) if case.is_unscored else case for case in self.cases]
        same = (m for m in self.refit(cases) if m.metric == self.metric)
        found = next((m for m in same if len(m.cases) == len(cases)), None)
        return found and replace(found, model=self.model)

    @cached_property
    def _has_several_opponents(self) -> bool:
        return len({(case.id, case.turn, case.sample) for case in self.cases}) < len(self.cases)

    def _paired_groups(self, other: "Measure") -> list[tuple[_Answers, _Answers]]:
        has_several = self._has_several_opponents or other._has_several_opponents
        pair = frozenset((self.model, other.model)) if has_several else None
        theirs = other._grouped(pair)
        return [(cases, theirs[key]) for key, cases in self._grouped(pair).items() if key in theirs]

    def _grouped(self, pair: frozenset[str] | None) -> dict[Hashable, _Answers]:
        """The scored cases by question and turn; with `pair`, also by the opponents outside it."""
        if pair is None and self._by_question:
            return self._by_question
        groups = self._by_question if pair is None else {}
        for case, _ in self.observations:
            key: Hashable = case.id  # as small as it can be, since there may be a million
            if pair or case.turn > 1:
                key = case.id, case.turn, pair and frozenset(case.models) - pair
            groups[key] = (*groups.get(key, ()), case)
        return groups

    def _estimate(self) -> "Estimate":
        from judgebench import stats
        from judgebench.stats.intervals import ratio
        from judgebench.stats.resampling import resampled

        cases = [case for case, _ in self.observations]
        values, ids = (
            [value for _, value in self.observations],
            [case.question_id for case in cases],
        )
        if (statistic := self.statistic) and cases:
            return resampled(
                lambda rows: statistic([cases[row] for row in rows], self.model),
                ids,
                draws=_DRAWS,
                seed=self.seed,
            )
        shares = _shares_of_question(cases)
        if self.per:
            tops = [value * share for value, share in zip(values, shares, strict=True)]
            bottoms = [self.per(case) * share for case, share in zip(cases, shares, strict=True)]
            return ratio(tops, bottoms, ids, scale=self.scale).times(100)
        if self.weight:
            shares = [self.weight(case) * share for case, share in zip(cases, shares, strict=True)]
        return stats.mean(values, ids, weights=shares, scale=self.scale)

    def _fraction(self, groups: Sequence[_Answers]) -> tuple[list[float], list[float]]:
        """Each group's part in the numerator and the denominator of the figure."""
        tops, bottoms = [], []
        for cases in groups:
            top = bottom = 0.0
            for case in cases:
                weight = self.weight(case) if self.weight else 1.0
                top += (self.value(case, self.model) or 0.0) * (100 if self.per else weight)
                bottom += self.per(case) if self.per else weight
            tops.append(top / len(cases))
            bottoms.append(bottom / len(cases))
        return tops, bottoms

    def _redrawn(self, groups: Sequence[_Answers], questions: Sequence[str]) -> list[float]:
        """The statistic, and then its value on each draw. One set of ids has one set of draws."""
        assert self.statistic
        cases = list(chain(*groups))
        key = frozenset(zip((id(group[0]) for group in groups), questions, strict=True))
        if key not in self._draws:
            by_question: dict[str, list[Judgment]] = {}
            for question, group in zip(questions, groups, strict=True):
                by_question.setdefault(question, []).extend(group)
            ids, random = sorted(by_question), Random(self.seed)
            draws = (random.choices(ids, k=len(ids)) for _ in range(_DRAWS))
            samples = [cases, *([c for id_ in draw for c in by_question[id_]] for draw in draws)]
            self._draws[key] = [self.statistic(sample, self.model) for sample in samples]
        return self._draws[key]


def _shared_questions(pairs: Sequence[tuple[_Answers, _Answers]]) -> list[str]:
    """Rows are one question if they are on either side. Two runs can differ in their contexts."""
    joined: dict[str, str] = {}

    def first(question: str) -> str:
        while question in joined:
            question = joined[question]
        return question

    for ours, theirs in pairs:
        if ours[0].same_as != theirs[0].same_as:
            one, other = sorted(first(side[0].question_id) for side in (ours, theirs))
            if one != other:
                joined[other] = one
    return [first(ours[0].question_id) for ours, _ in pairs]


def _shares_of_question(cases: Sequence[Judgment]) -> list[float]:
    """A model's answers to one question count as one, however many of them were scored."""
    sizes = Counter((case.id, case.turn, case.models) for case in cases if case.sample)
    return [1 / sizes[case.id, case.turn, case.models] if case.sample else 1.0 for case in cases]


class Aggregator(ABC):  # noqa: B024
    """Turns judgments into figures. Implement `measures`, or else `figures`.

    `judgments` includes the failed and missing ones: count them, and never score them.
    """

    metrics: Sequence[str] | None = None
    """The names of its figures, if known beforehand, so that a misspelt gate costs nothing."""

    def measures(self, judgments: Sequence[Judgment]) -> Iterable[Measure]:
        """Its metrics. Those that are headlines are what models are compared in."""
        return ()

    def figures(self, judgments: Sequence[Judgment]) -> Iterable[Figure]:
        """Implement this for figures that are only ever shown, such as a judge's kappa."""
        return (measure.figure() for measure in self.measures(judgments))

    def group_figures(self, judgments: Sequence[Judgment]) -> Iterable[Figure]:
        """The figures of one group, such as a category."""
        return self.figures(judgments)

    def findings(
        self, judgments: Sequence[Judgment], figures: Sequence[Figure]
    ) -> Iterable[str | Table]:
        """A plain sentence of conclusion, and any tables, given its figures for all cases."""
        return ()
