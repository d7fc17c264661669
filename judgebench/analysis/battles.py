"""See judgments as battles between two models, even where each answer was scored alone."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import nan
from statistics import fmean
from typing import Any, TypeVar

import numpy as np

from judgebench.analysis.label_join import TIE_MARGIN, votes_on
from judgebench.analysis.style import FEATURES, style_of
from judgebench.errors import InputError
from judgebench.hooks.case_arrays import Cases, model_hash
from judgebench.hooks.readings import ranked
from judgebench.records.cases import TIE, Judgment, points_for
from judgebench.records.outcomes import Outcome
from judgebench.stats.intervals import numbered

_LOST, _TIED, _WON = 0, 1, 2  # by a battle's first model
_T = TypeVar("_T")


class _Answers:
    """An entry for each model of each judgment. Two of them make a battle."""

    def __init__(self, judgments: Sequence[Judgment], margin: float) -> None:
        self.cases, self.margin = Cases(judgments), margin
        self.sizes = self._of_cases(lambda j: len(j.models), np.int32)
        self.case = np.repeat(np.arange(len(judgments), dtype=np.int32), self.sizes)
        numbers: dict[str, int] = {}
        named = (numbers.setdefault(m, len(numbers)) for j in judgments for m in j.models)
        self.model, self.models = np.fromiter(named, np.int32), list(numbers)
        self.status = self.cases.statuses()[self.case]
        self._known: dict[object, np.ndarray] = {}

    def fact(self, of_cases: Callable[[Cases], np.ndarray]) -> np.ndarray:
        if of_cases not in self._known:
            self._known[of_cases] = of_cases(self.cases)[self.case]
        return self._known[of_cases]

    @cached_property
    def strength(self) -> np.ndarray:
        return np.asarray(self._of_cases(lambda j: j.strength)[self.case])

    @cached_property
    def preference(self) -> np.ndarray:
        given = self._of_cases(lambda j: nan if j.preference is None else j.preference)
        return np.asarray(given[self.case])

    def battles(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The first answer of each, the second, and the outcome."""
        first, second = _pairs_within(*self._met())
        given = (j.scores.get(model) for j in self.cases for model in j.models)
        scores = np.fromiter((x if isinstance(x, int | float) else nan for x in given), float)
        is_scored = (self.status[first] == 0) & (self.status[second] == 0)
        # A ranking may name only the best. Two answers that it does not name are not tied.
        is_unnamed = (self.sizes[self.case] > 2) & (self.status == 0) & (scores == 0)
        is_kept = ~(is_unnamed[first] & is_unnamed[second])
        first, second, is_scored = first[is_kept], second[is_kept], is_scored[is_kept]
        case, lead = self.case[first], scores[first] - scores[second]
        stated = self._of_cases(_stated_outcome, np.int8)[case]
        if np.isnan(lead[is_scored & (stated < 0)]).any():
            raise InputError("this needs a winner, or one score for each answer, and not a rubric.")
        # No gap is known to be small on a scale that has no ends.
        is_exact = self._of_cases(lambda j: j.open_scale and self.margin == TIE_MARGIN, bool)
        margin = np.where(is_exact, 0, self.margin)[case] + 1e-9
        by_scores = (lead > margin).astype(np.int8) + (lead >= -margin)
        return first, second, np.where(stated < 0, by_scores, stated)

    def _met(self) -> tuple[np.ndarray, np.ndarray]:
        """The answers, and a group for each. Those of one judgment meet, as do those that were
        scored alone on one question. If a model has two such scores, the last counts.
        """
        is_alone = self.sizes[self.case] == 1
        together, alone = np.flatnonzero(~is_alone), np.flatnonzero(is_alone)
        keys = (hash((j.task, j.id, j.turn, j.sample or 1)) for j in self.cases)
        question = numbered(np.fromiter(keys, np.int64)[self.case[alone]])
        same = numbered(question * len(self.models) + self.model[alone])
        last = np.zeros(same.max(initial=-1) + 1, int)
        np.maximum.at(last, same, np.arange(len(same)))
        groups = np.append(self.case[together], len(self.cases) + question[last])
        return np.append(together, alone[last]).astype(np.int32), groups

    def _of_cases(self, fact: Callable[[Judgment], Any], kind: Any = float) -> np.ndarray:
        return np.fromiter(map(fact, self.cases), kind, len(self.cases))


def _stated_outcome(case: Judgment) -> int:
    if len(case.models) != 2 or not case.winner:
        return -1
    return _TIED if case.winner == TIE else _WON if case.winner == case.models[0] else _LOST


def _pairs_within(members: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every two members of each group, in the order of `itertools.combinations`."""
    order = np.argsort(groups, kind="stable")
    members, groups = members[order], groups[order]
    places = np.arange(len(members))
    later = np.searchsorted(groups, groups, side="right") - places - 1
    partners = np.repeat(places + 1 - (later.cumsum() - later), later) + np.arange(later.sum())
    return np.repeat(members, later), members[partners]


@dataclass(frozen=True)
class ForAll:
    """A function of one battle that gives an array when it is given `Battles`."""

    function: Callable[..., Any]

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)


class Battles(Cases):
    """Arrays, since 100 models have 4,950 battles on each question.

    A `Judgment` is made only when one is asked for. It has a winner if it is scored, and its
    labels are those that give one.
    """

    def __init__(
        self, answers: _Answers, first: np.ndarray, second: np.ndarray, outcome: np.ndarray
    ) -> None:
        self._answers, self._first, self._second, self._outcome = answers, first, second, outcome
        self.models = answers.models

    def __len__(self) -> int:
        return len(self._first)

    def __iter__(self) -> Iterator[Judgment]:
        return map(self._judgment, range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        return self._part(index) if isinstance(index, slice) else self._judgment(index)

    def where(self, is_kept: np.ndarray) -> "Battles":
        return self if is_kept.all() else self._part(is_kept)

    def decided(self) -> "Battles":
        return self.where(self.statuses() == 0)

    def by_model(self) -> dict[str, "Battles"]:
        first, second = self.sides()
        own = (self.where((first == n) | (second == n)) for n in range(len(self.models)))
        return {model: some for model, some in zip(self.models, own, strict=True) if some}

    def sides(self) -> tuple[np.ndarray, np.ndarray]:
        """The two models of each, as places in `models`."""
        return self._answers.model[self._first], self._answers.model[self._second]

    def first_points(self) -> np.ndarray:
        preference = self._answers.preference[self._first]
        return np.asarray(np.where(np.isnan(preference), self._outcome / 2, 1 - preference))

    def points(self, model: str) -> np.ndarray:
        points = self.first_points()
        return np.where(self.sides()[0] == self.models.index(model), points, 1 - points)

    @property
    def winner(self) -> np.ndarray:
        first, second = self.sides()
        winners = np.array(self.models, object)[np.where(self._outcome == _WON, first, second)]
        return np.where(self._outcome == _TIED, TIE, winners)

    @property
    def strength(self) -> np.ndarray:
        return np.asarray(self._answers.strength[self._first])

    def styles(self, markdown: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """`style_of` the first answers and the second, or NaN. Each answer is read once."""
        answers = self._answers
        found = np.full((len(answers.case), len(FEATURES) if markdown else 1), nan)
        for n in np.union1d(self._first, self._second):
            model = self.models[answers.model[n]]
            found[n] = style_of(answers.cases[answers.case[n]], model, markdown) or nan
        return found[self._first], found[self._second]

    def winners_and_losers(self, view: Callable[[Judgment, str], _T]) -> Iterator[tuple[_T, _T]]:
        """`view` of both answers of each battle that has a winner. An answer is viewed once."""
        answers, won = self._answers, self.where((self.statuses() == 0) & (self._outcome != _TIED))

        @lru_cache(4096)  # the battles of a question come together
        def seen(n: int) -> _T:
            return view(answers.cases[answers.case[n]], self.models[answers.model[n]])

        columns = (won._first.data, won._second.data, won._outcome.data)
        for first, second, outcome in zip(*columns, strict=True):
            yield (seen(first), seen(second)) if outcome == _WON else (seen(second), seen(first))

    def of_cases(self, fact: Callable[[Cases], np.ndarray]) -> np.ndarray:
        """For each battle, a fact about the judgment of its first answer."""
        return np.asarray(self._answers.fact(fact)[self._first])

    def each(self, function: Callable[..., Any], *arguments: Any) -> list[Any] | np.ndarray:
        if isinstance(function, ForAll):
            return np.asarray(function(self, *arguments))
        return super().each(function, *arguments)

    def statuses(self) -> np.ndarray:
        first, second = self._answers.status[self._first], self._answers.status[self._second]
        return np.asarray(np.where(first == 0, second, first))

    def unscored(self) -> np.ndarray:
        is_unscored = self._answers.fact(Cases.unscored)
        return np.asarray(is_unscored[self._first] | is_unscored[self._second])

    def counts(self) -> np.ndarray:
        return self.of_cases(Cases.counts)

    def samples(self) -> np.ndarray:
        return self.of_cases(Cases.samples)

    def turns(self) -> np.ndarray:
        return self.of_cases(Cases.turns)

    def questions(self) -> np.ndarray:
        return self.of_cases(Cases.questions)

    def lineups(self) -> np.ndarray:
        first, second = self.sides()
        hashes = np.array(list(map(model_hash, self.models)), np.int64)
        return np.asarray(hashes[first] + hashes[second] * (first != second))

    def has(self, model: str) -> np.ndarray:
        number = self.models.index(model) if model in self.models else -1
        first, second = self.sides()
        return np.asarray((first == number) | (second == number))

    def _part(self, rows: np.ndarray | slice) -> "Battles":
        return Battles(self._answers, self._first[rows], self._second[rows], self._outcome[rows])

    def _judgment(self, index: int) -> Judgment:
        answers, sides = self._answers, (self._first[index], self._second[index])
        battle: Judgment = answers.cases[answers.case[sides[0]]]
        other: Judgment = answers.cases[answers.case[sides[1]]]
        pair = tuple(self.models[answers.model[side]] for side in sides)
        cases = (battle,) if battle is other else (battle, other)
        if len(battle.models) == 1:
            battle = _joined(battle, other)
        elif len(battle.models) > 2:
            scores = {model: battle.scores[model] for model in pair} if battle.ok else {}
            battle = replace(battle, models=pair, scores=scores, winner=None)
        if battle.ok and not battle.winner:
            battle = replace(battle, winner=(pair[1], TIE, pair[0])[self._outcome[index]])
        if battle.labels or other.labels:
            battle = replace(battle, labels=votes_on(cases, *pair))
        return battle


def battles(judgments: Sequence[Judgment], tie_margin: float = TIE_MARGIN) -> Battles:
    """Where there are only scores, the higher one wins, unless they are within `tie_margin`."""
    answers = _Answers(judgments, tie_margin)
    return Battles(answers, *answers.battles())


def label_points(labels: Sequence[Outcome], model: str) -> float:
    """The model's mean points by the labels of one battle."""
    return fmean(points_for(model, label.winner) for label in labels)


def first_places(judgment: Judgment) -> list[str]:
    """The model that each ranking of several answers put first."""
    rankings = (c for c in judgment.calls if isinstance(c.reading, list) and len(c.order) > 1)
    return [ranked(c)[0] for c in rankings if not c.step and isinstance(c.reading[0], str)]


def has_numbers(judgments: Sequence[Judgment]) -> bool:
    """Whether each case has a winner or plain scores, and not a rubric's or only a class."""
    if any(j.ok and not (j.scores or j.winner) for j in judgments):
        return False
    return not any(isinstance(score, Mapping) for j in judgments for score in j.scores.values())


def _joined(first: Judgment, second: Judgment) -> Judgment:
    item = first.item
    if item and second.item and item is not second.item:
        item = replace(item, answers={**second.item.answers, **item.answers})
    return replace(
        first,
        models=first.models + second.models,
        status=second.status if first.ok else first.status,
        scores={**first.scores, **second.scores},
        calls=(*first.calls, *second.calls),
        item=item,
    )
