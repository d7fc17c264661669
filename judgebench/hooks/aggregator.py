"""The contract of an aggregator, and the definition of a figure."""

from abc import ABC
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from math import isinf
from random import Random
from typing import TYPE_CHECKING, NamedTuple

from judgebench.records.cases import Judgment
from judgebench.records.figures import Figure, Table

if TYPE_CHECKING:  # NumPy is imported late, which keeps `--help` quick
    import numpy as np

    from judgebench.hooks.case_arrays import Cases, Scored, Side
    from judgebench.stats import Estimate
    from judgebench.stats.differences import Difference

_DRAWS = 200


class _Filling(NamedTuple):
    """What the cases with no score count as, at one end of the scale."""

    value: float
    weight: float
    per: float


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
    """Makes the figure a ratio: 100 times the mean of `value` over the mean of this."""
    statistic: Callable[[Sequence[Judgment], str], float] | None = None
    """In place of a mean: the figure of a model on some scored cases, which may repeat."""
    plain_metric: str | None = None
    """What to call the plain mean of the values, where the figure is something else."""
    lower_is_better: bool | None = False
    """None if that is not known."""
    seed: int = 0
    refit: "Callable[[Sequence[Judgment]], Iterable[Measure]] | None" = None
    """For a `statistic` on battles: states the measures again, with other verdicts on `cases`."""
    filling: _Filling | None = None
    """Set by `at_ends`."""
    _draws: dict[Hashable, list[float]] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.scale and isinf(self.scale[0]) and isinf(self.scale[1]):  # a reward model's scale
            object.__setattr__(self, "scale", None)

    @cached_property
    def observations(self) -> list[tuple[Judgment, float]]:
        """Each scored case with its value."""
        valued = ((case, self.value(case, self.model)) for case in self.cases if case.ok)
        return [(case, value) for case, value in valued if value is not None]

    def value_on(self, cases: Sequence[Judgment]) -> float | None:
        """The mean or ratio on a few of the scored cases. None where it would divide by zero."""
        scored = self._score(_as_arrays(cases))
        whole = scored.bottoms.sum()
        return float(scored.tops.sum() / whole) if whole else None

    def figure(self) -> Figure:
        cases = _as_arrays(self.cases)
        scored, failed, missing = self._score(cases), 0, 0
        if not self.filling:
            statuses, counts = cases.statuses(), cases.counts()
            failed, missing = (int(counts[statuses == status].sum()) for status in (1, 2))
        size = int(scored.cases.counts().sum())
        figure = Figure(self.model, self.metric, self._estimate(scored), size, failed, missing)
        return replace(figure, headline=self.headline, extremes=self._extreme_figures)

    @cached_property
    def at_ends(self) -> "list[Measure] | None":
        """This measure with every unscored case at the bottom of the scale, and at the top.

        Empty if all cases are scored. None if there is no limit to what the others could do.
        """
        if not _as_arrays(self.cases).unscored().any():
            return []
        if not self.statistic:
            return self._filled()
        low, high = self._refitted(wins=False), self._refitted(wins=True)
        return [low, high] if low and high else None

    def minus_at_ends(self, other: "Measure") -> "list[Difference] | None":
        """The lowest and the highest difference that the unscored cases allow, as `at_ends`."""
        if self.at_ends is None or other.at_ends is None:
            return None
        if not (self.at_ends or other.at_ends):
            return []
        ours, theirs = self.at_ends or [self, self], other.at_ends or [other, other]
        return [ours[0].minus(theirs[1]), ours[1].minus(theirs[0])]

    def paired_with(self, other: "Measure") -> Iterator[tuple[Judgment, Judgment]]:
        """The cases that both have scored: on one question, and against the same opponents.

        Several answers to one question are paired in order.
        """
        ours, theirs = self._sides(other)
        return zip(ours.as_many_as(theirs).cases(), theirs.as_many_as(ours).cases(), strict=True)

    def minus(self, other: "Measure") -> "Difference":
        """The paired difference from another model's measure of the same metric."""
        ours, theirs = self._sides(other)
        found = self._minus(other, ours, theirs)
        even = ours.as_many_as(theirs), theirs.as_many_as(ours)
        found = replace(found, cases=len(even[0].rows))
        if self.statistic or found.p >= 0.05 or found.cases == len(ours.rows) == len(theirs.rows):
            return found
        # A mean of many answers and a single answer are not alike, even from one model. So the
        # finding must also hold with as many answers on each side.
        return replace(found, p=max(found.p, self._minus(other, *even).p))

    def changes_by_question(self, other: "Measure") -> Iterator[tuple[Judgment, float]]:
        """The first case of each question, with this measure minus the other on that question."""
        import numpy as np

        from judgebench.stats.intervals import numbered

        ours, theirs = self._sides(other)
        ours, theirs = ours.as_many_as(theirs), theirs.as_many_as(ours)
        question = numbered(ours.scored.questions[ours.rows])
        with np.errstate(all="ignore"):
            after, before = (
                np.bincount(question, side.scored.tops[side.rows])
                / np.bincount(question, side.scored.bottoms[side.rows])
                for side in (ours, theirs)
            )
            changes = after - before
        firsts = ours.rows[np.unique(question, return_index=True)[1]]
        for place in np.flatnonzero(np.isfinite(changes) & (changes != 0)):
            yield ours.scored.cases[int(firsts[place])], float(changes[place])

    def _score(self, cases: "Cases") -> "Scored":
        import numpy as np

        from judgebench.hooks.case_arrays import Scored

        is_filled = cases.unscored() if self.filling else np.zeros(len(cases), bool)
        is_read = (cases.statuses() == 0) & ~is_filled
        read = cases.where(is_read)
        values = read.each(self.value, self.model)
        if isinstance(values, list) and None in values:
            has_value = np.array([value is not None for value in values])
            is_read[is_read] = has_value
            read, values = read.where(has_value), [x for x in values if x is not None]
        is_kept, filling = is_read | is_filled, self.filling or _Filling(0, 0, 0)

        def column(own: "Sequence[float] | np.ndarray | float", filled: float) -> np.ndarray:
            whole = np.full(is_kept.sum(), float(filled))
            whole[is_read[is_kept]] = own
            return whole

        return Scored(
            cases.where(is_kept) if self.filling else read,
            column(values, filling.value),
            column(read.each(self.weight) if self.weight else 1, filling.weight),
            column(read.each(self.per), filling.per) if self.per else None,
        )

    @cached_property
    def _scored(self) -> "Scored":
        """Kept only for comparisons, where one model meets many others."""
        return self._score(_as_arrays(self.cases))

    def _estimate(self, scored: "Scored") -> "Estimate":
        from judgebench.stats.intervals import mean, ratio
        from judgebench.stats.resampling import resampled

        if (statistic := self.statistic) and (cases := list(scored.cases)):
            return resampled(
                lambda rows: statistic([cases[row] for row in rows], self.model),
                [case.question_id for case in cases],
                draws=_DRAWS,
                seed=self.seed,
            )
        values, shares, questions = scored.values, scored.shares(), scored.questions
        if scored.per is None:
            found = mean(values, questions, weights=scored.weights * shares, scale=self.scale)
            if found.value is None or (shares == 1).all():
                return found
            return replace(found, value=float(f"{found.value:.14g}"))  # three thirds make one
        return ratio(values * shares, scored.per * shares, questions, scale=self.scale).times(100)

    def _extreme_figures(self) -> list[Figure] | None:
        return None if self.at_ends is None else [end.figure() for end in self.at_ends]

    def _filled(self) -> "list[Measure] | None":
        cases = _as_arrays(self.cases)
        is_unscored = cases.unscored()
        weights = cases.where(is_unscored).each(self.weight) if self.weight else [1]
        if not self.scale or not all(weights):
            return None  # no scale, or a failed case has no known weight, as with claims
        known = self._score(cases.where(~is_unscored))
        low = known.values.min(initial=self.scale[0])
        high = known.values.max(initial=self.scale[1])
        heaviest = known.weights.max(initial=max(weights))
        ends = (_Filling(low, heaviest, high), _Filling(high, heaviest, low))
        return [replace(self, filling=end) for end in ends]

    def _refitted(self, wins: bool) -> "Measure | None":
        if not self.refit:
            return None
        strength = max(case.strength for case in self.cases)

        def decided(case: Judgment) -> Judgment:
            winner = next(model for model in case.models if (model == self.model) == wins)
            return replace(
                case, status="ok", calls=(), winner=winner, preference=None, strength=strength
            )

        cases = [decided(case) if case.is_unscored else case for case in self.cases]
        same = (m for m in self.refit(cases) if m.metric == self.metric)
        found = next((m for m in same if len(m.cases) == len(cases)), None)
        return found and replace(found, model=self.model)

    @cached_property
    def _has_several_opponents(self) -> bool:
        import numpy as np

        cases = _as_arrays(self.cases)
        return not np.diff(np.sort(cases.turns() * 1_000_003 + cases.samples())).all()

    def _sides(self, other: "Measure") -> "tuple[Side, Side]":
        from judgebench.hooks.case_arrays import paired

        ours, theirs = self._scored, other._scored
        our_keys, their_keys = ours.turns, theirs.turns
        if self._has_several_opponents or other._has_several_opponents:
            our_keys = our_keys + ours.opponents(self.model, other.model)
            their_keys = their_keys + theirs.opponents(self.model, other.model)
        return paired(ours, our_keys, theirs, their_keys)

    def _minus(self, other: "Measure", ours: "Side", theirs: "Side") -> "Difference":
        from judgebench.hooks.case_arrays import shared_questions
        from judgebench.stats.differences import difference_from_draws, paired_difference

        questions = shared_questions(ours, theirs)
        if self.statistic and len(questions):
            sides = self._redrawn(ours, questions), other._redrawn(theirs, questions, ours)
            value, *draws = (a - b for a, b in zip(*sides, strict=True))
            return difference_from_draws(value, draws, int(questions.max()) + 1)
        before, after = (side.means(side.scored.tops) for side in (theirs, ours))
        over = theirs.means(theirs.scored.bottoms), ours.means(ours.scored.bottoms)
        span = self.scale and self.scale[1] - self.scale[0]
        if span and self.per:
            least = min(abs(bottoms.sum()) for bottoms in over)
            span = 100 * span * len(questions) / least if least else None
        return paired_difference(before, after, questions, over=over, span=span)

    def _redrawn(
        self, side: "Side", questions: "np.ndarray", named_by: "Side | None" = None
    ) -> list[float]:
        """The statistic, and then its value on each draw. Both sides get the same draws."""
        assert self.statistic
        named_by, names = named_by or side, dict[int, str]()
        for number, case in zip(questions[named_by.pairs].tolist(), named_by.cases(), strict=True):
            names[number] = min(names.get(number, case.question_id), case.question_id)
        ids = [names[number] for number in questions[side.pairs].tolist()]
        key = frozenset(zip(side.rows.tolist(), ids, strict=True))
        if key not in self._draws:
            cases, by_question = list(side.cases()), dict[str, list[Judgment]]()
            for id_, case in zip(ids, cases, strict=True):
                by_question.setdefault(id_, []).append(case)
            ids, random = sorted(by_question), Random(self.seed)
            draws = (random.choices(ids, k=len(ids)) for _ in range(_DRAWS))
            samples = chain([cases], ([c for id_ in d for c in by_question[id_]] for d in draws))
            self._draws[key] = [self.statistic(sample, self.model) for sample in samples]
        return self._draws[key]


def _as_arrays(cases: Sequence[Judgment]) -> "Cases":
    from judgebench.hooks.case_arrays import Cases

    return cases if isinstance(cases, Cases) else Cases(cases)


class Aggregator(ABC):  # noqa: B024
    """Turns judgments into figures. Implement `measures`, or else `figures`.

    `judgments` includes the failed and missing ones: count them, and never score them.
    """

    metrics: Sequence[str] | None = None
    """The names of its figures, if known beforehand, to refuse a misspelt gate before any call."""
    compare_by: str | None = None
    """The aggregator that models are compared in, if no measure of the task is a headline."""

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

    def listings(self, judgments: Sequence[Judgment]) -> Iterable[Table]:
        """For the report, the whole of each table that `findings` shortens.

        Each row is a text and its case. It replaces the table whose title starts with its own.
        """
        return ()
