"""What a rater is asked about a case, and where each reply goes in a row of the labels file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import isfinite
from typing import Any

from judgebench.analysis.label_join import is_checklist
from judgebench.records.cases import TIE, Item, Judgment
from judgebench.records.rubrics import Criterion
from judgebench.render.answers import checklist_of
from judgebench.task.compiled import CompiledTask

_KEYS = "1234567890abcdefghijklmnopqrstuvwxyz"
_OF_A_CRITERION = {"criterion", "points", "met"}


@dataclass(frozen=True)
class Ask:
    """One choice. It fills `field` in the row about `models`, with one of `values`."""

    title: str
    field: str
    models: tuple[str, ...]
    values: Sequence[Any]
    texts: Sequence[str]
    keys: Sequence[str] = _KEYS
    criterion: Criterion | None = None
    checklist: Sequence[Criterion] = ()
    scale: tuple[float, float] | None = None
    """If given, any number in it will do."""

    @property
    def takes_numbers(self) -> bool:
        return self.field in ("score", "scores")

    def accepts(self, number: object) -> bool:
        if not self.takes_numbers or type(number) not in (int, float):
            return False
        assert isinstance(number, int | float)
        return self.scale[0] <= number <= self.scale[1] if self.scale else number in self.values

    def worded(self, value: Any) -> str | None:
        """A label as its rater sees it, without any model's name."""
        if value is None:
            return None
        if self.takes_numbers:
            return f"{value:g}" if isinstance(value, int | float) else str(value)
        if self.field != "class" and value in self.values:
            return self.texts[self.values.index(value)]
        return str(value)

    def value_in(self, row: Mapping[str, Any]) -> Any:
        given = row.get(self.field)
        if not self.criterion or not given:
            return None if self.criterion else given
        if self.checklist:
            return self._entry_in(given).get("met")
        return given.get(self.criterion.name)

    def put(self, row: dict[str, Any], value: Any) -> None:
        """None withdraws the label."""
        if self.checklist:
            entries = row[self.field] = row.get(self.field) or self._blank_checklist()
            self._entry_in(entries)["met"] = value
        elif self.criterion:
            scores = (row.get(self.field) or {}) | {self.criterion.name: value}
            row[self.field] = {name: score for name, score in scores.items() if score is not None}
        else:
            row[self.field] = value

    def is_blank(self, row: Mapping[str, Any]) -> bool:
        """Whether the row's field holds nothing that a person gave."""
        given = row.get(self.field)
        if self.checklist and given:
            return all(one.get("met") is None and one.keys() <= _OF_A_CRITERION for one in given)
        return given in (None, {})

    def _blank_checklist(self) -> list[dict[str, Any]]:
        return [
            {"criterion": c.description, "points": c.points, "met": None} for c in self.checklist
        ]

    def _entry_in(self, entries: list[dict[str, Any]]) -> dict[str, Any]:
        """By its text, since the file's list may have been put in another order."""
        assert self.criterion
        text = self.criterion.description
        twins = [one.name for one in self.checklist if one.description == text]
        while len(own := [one for one in entries if one.get("criterion") == text]) < len(twins):
            entries.append({"criterion": text, "points": self.criterion.points, "met": None})
        return own[twins.index(self.criterion.name)]


class Asker:
    """Asks for the kind of verdict that the judge gave."""

    def __init__(self, task: CompiledTask, judgments: Sequence[Judgment]) -> None:
        self._task = task
        self._has_winners = any(judgment.winner for judgment in judgments)
        self._has_classes = any(judgment.choice for judgment in judgments)
        protocol = task.spec.protocol
        name = protocol if isinstance(protocol, str) else protocol.get("name")
        # Check both: another protocol may wrap `checklist`, and every case may have failed.
        self._has_checklists = name == "checklist" or any(map(is_checklist, judgments))
        has_scale = bool(task.criteria) or all(map(isfinite, task.scale))
        self.needs_pairs = not (
            has_scale or self._has_winners or self._has_classes or self._has_checklists
        )
        """Whether the judge's scores have no scale that a person could use."""

    def asks(self, item: Item, turn: int, order: tuple[str, ...]) -> Iterator[Ask]:
        where = f" in turn {turn}" if turn > 1 else ""
        if len(order) > 1 and (self._has_winners or self.needs_pairs):
            yield from _duels(order, where)
            return
        is_whole = self._task.spec.answers.whole_conversation
        alone = "the whole conversation" if is_whole else f"the answer{where}"
        classes = [one for one in self._task.classes if not one.depth]
        names = [one.name for one in classes] or list(map(str, item.fields.get("labels") or ()))
        if self._has_classes and names:
            texts = [": ".join(filter(None, (one.name, one.description))) for one in classes]
            yield Ask(f"Which fits {alone}?", "class", order, names, texts or names)
            return
        for number, model in enumerate(order, 1):
            whose = f"answer {number}{where}" if len(order) > 1 else alone
            checklist = checklist_of(item) if self._has_checklists else ()
            for one in checklist:
                title = f"Is this true of {whose}? {one.description}"
                choices = ([True, False], ["Yes", "No"], "yn")
                yield Ask(title, "checklist", (model,), *choices, one, checklist)
            if not checklist:
                yield from self._scores(item, model, whose)

    def _scores(self, item: Item, model: str, whose: str) -> Iterator[Ask]:
        for criterion in self._task.criteria:
            title = f"Score {whose} for {criterion.name}. {criterion.description}".strip()
            values, texts = list(criterion.levels), list(criterion.levels.values())
            yield Ask(title, "scores", (model,), values, texts, criterion=criterion)
        if not self._task.criteria:
            low, high = item.fields.get("ends") or self._task.scale
            steps = _steps(low, high)
            title = f"Score {whose}, from {low:g} (worst) to {high:g} (best)"
            texts = [f"{step:g}" for step in steps]
            yield Ask(title, "score", (model,), steps, texts, scale=(low, high))


def _duels(order: tuple[str, ...], where: str) -> Iterator[Ask]:
    """Ask about neighbours in the shuffled order, so that the pairs are a random subset."""
    if len(order) == 2:
        texts = ["Answer 1", "Answer 2", "Neither"]
        yield Ask(f"Which answer is better{where}?", "winner", order, [*order, TIE], texts)
        return
    for index, pair in enumerate(pairwise(order)):
        texts = [f"Answer {index + 1}", f"Answer {index + 2}", "Neither"]
        keys = [*(_KEYS[(index + n) % len(_KEYS)] for n in (0, 1)), "="]
        title = f"Which is better{where}, answer {index + 1} or answer {index + 2}?"
        yield Ask(title, "winner", pair, [*pair, TIE], texts, keys)


def _steps(low: float, high: float) -> list[float]:
    if low % 1 == high % 1 == 0 and 0 < high - low <= 10:
        return list(range(int(low), int(high) + 1))
    return [low + (high - low) * quarter / 4 for quarter in range(5)]
