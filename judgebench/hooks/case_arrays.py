"""Facts about cases as arrays, so that a million cases need no object each to be counted or paired.

Texts are stood in for by their 64-bit hashes. These differ from process to process, so nothing may
depend on their order.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from judgebench.records.cases import Judgment
from judgebench.stats.intervals import numbered

STATUSES = ("ok", "failed", "missing")


class Cases(Sequence[Judgment]):
    """Each method gives one entry for each case."""

    def __init__(self, judgments: Sequence[Judgment]) -> None:
        self._judgments = judgments

    def __len__(self) -> int:
        return len(self._judgments)

    def __iter__(self) -> Iterator[Judgment]:
        return iter(self._judgments)

    def __getitem__(self, index: Any) -> Any:
        return self._judgments[index]

    def where(self, is_kept: np.ndarray) -> "Cases":
        return self if is_kept.all() else Cases(list(compress(self, is_kept.tolist())))

    def each(self, function: Callable[..., Any], *arguments: Any) -> list[Any] | np.ndarray:
        return [function(case, *arguments) for case in self]

    def statuses(self) -> np.ndarray:
        """Places in `STATUSES`, so 0 is scored."""
        return self._array((STATUSES.index(case.status) for case in self), np.int8)

    def unscored(self) -> np.ndarray:
        return self._array((case.is_unscored for case in self), bool)

    def counts(self) -> np.ndarray:
        return self._array(case.weight for case in self)

    def samples(self) -> np.ndarray:
        return self._array((case.sample for case in self), np.int32)

    def turns(self) -> np.ndarray:
        """Equal for the cases on one turn of one row."""
        return self._array(hash((case.id, case.turn)) for case in self)

    def questions(self) -> np.ndarray:
        return self._array(hash(case.question_id) for case in self)

    def lineups(self) -> np.ndarray:
        """The sum of `model_hash` over the case's models, so that one can be taken out again."""
        return self._array(sum(map(model_hash, set(case.models))) for case in self)

    def has(self, model: str) -> np.ndarray:
        return self._array((model in case.models for case in self), bool)

    def _array(self, values: Iterable[Any], kind: Any = np.int64) -> np.ndarray:
        return np.fromiter(values, kind, len(self))


def model_hash(model: str) -> int:
    return hash(model) >> 12  # leaves room for the sum of many


@dataclass(frozen=True, eq=False)
class Scored:
    """The cases that count in a measure. Its figure is a sum of `tops` over a sum of `bottoms`."""

    cases: Cases
    values: np.ndarray
    weights: np.ndarray
    per: np.ndarray | None

    @cached_property
    def turns(self) -> np.ndarray:
        return self.cases.turns()

    @cached_property
    def questions(self) -> np.ndarray:
        return self.cases.questions()

    @property
    def tops(self) -> np.ndarray:
        return np.asarray(self.values * (self.weights if self.per is None else 100))

    @property
    def bottoms(self) -> np.ndarray:
        return self.weights if self.per is None else self.per

    def shares(self) -> np.ndarray:
        """Each case's weight: 1/N if it is one of a model's N scored samples on a turn, else 1."""
        if not (is_sample := self.cases.samples() > 0).any():
            return np.ones(len(is_sample))
        group = numbered(self.turns + self.cases.lineups())
        return np.where(is_sample, 1 / np.maximum(np.bincount(group, is_sample), 1)[group], 1)

    def opponents(self, *without: str) -> np.ndarray:
        others = self.cases.lineups()
        for model in set(without):
            others -= self.cases.has(model) * model_hash(model)
        return others


@dataclass(frozen=True, eq=False)
class Side:
    """One model's answers in a paired test, sorted by the pair that they belong to.

    With `--samples`, a pair has several answers on each side.
    """

    scored: Scored
    rows: np.ndarray
    pairs: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.pairs)

    @property
    def starts(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.pairs, prepend=-1))

    def means(self, values: np.ndarray) -> np.ndarray:
        """One for each pair."""
        return np.asarray(np.bincount(self.pairs, values[self.rows]) / self.sizes)

    def as_many_as(self, other: "Side") -> "Side":
        place = np.arange(len(self.pairs)) - self.starts[self.pairs]
        is_kept = place < other.sizes[self.pairs]
        return Side(self.scored, self.rows[is_kept], self.pairs[is_kept])

    def cases(self) -> Iterator[Judgment]:
        return (self.scored.cases[int(row)] for row in self.rows)


def paired(
    ours: Scored, our_keys: np.ndarray, theirs: Scored, their_keys: np.ndarray
) -> tuple[Side, Side]:
    """The answers whose key both sides have, in the order of ours."""
    numbers = numbered(np.concatenate([our_keys, their_keys]))
    halves = np.split(numbers, [len(our_keys)])
    is_shared = np.all([np.bincount(half, minlength=len(numbers)) for half in halves], axis=0)
    pair = is_shared.cumsum() - 1

    def side(scored: Scored, own: np.ndarray) -> Side:
        rows = np.argsort(own, kind="stable")
        rows = rows[is_shared[own[rows]]]
        return Side(scored, rows, pair[own[rows]])

    return side(ours, halves[0]), side(theirs, halves[1])


def shared_questions(ours: Side, theirs: Side) -> np.ndarray:
    """A number for each pair. Rows are one question if they are on either side.

    The sides can disagree, since two runs can give one row different contexts.
    """
    one, other = (side.scored.questions[side.rows[side.starts]] for side in (ours, theirs))
    joined: dict[int, int] = {}

    def root(question: int) -> int:
        while question in joined:
            question = joined[question]
        return question

    for row in np.flatnonzero(one != other):
        low, high = sorted((root(int(one[row])), root(int(other[row]))))
        if low != high:
            joined[high] = low
    return numbered(map(root, one.tolist()) if joined else one)
