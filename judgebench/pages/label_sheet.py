"""A blind random sample of a run's cases, and the file that holds its labels."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from judgebench.cases import TIE, Judgment
from judgebench.data.rows import normal_id, read_rows
from judgebench.errors import InputError
from judgebench.output.results import FORMAT, refuse_if_newer
from judgebench.pages.browser import data_url, shown_fields
from judgebench.storage import json_line, replacing

_KEYS = "1234567890abcdefghijklmnopqrstuvwxyz"


@dataclass(frozen=True)
class Ask:
    """One key press. It fills `field` in the label of `models`, with one of `values`."""

    title: str
    field: str
    models: tuple[str, ...]
    values: Sequence[Any]
    texts: Sequence[str]
    criterion: str | None = None

    @property
    def keys(self) -> Sequence[str]:
        """A score of one digit is its own key, and 0 stands for 10."""
        digits = [str(value % 10) if value in range(11) else "" for value in self.values]
        return digits if all(digits) and len(set(digits)) == len(digits) else _KEYS


class LabelSheet:
    """The sample is a prefix of one order that the seed fixes, so a larger one extends it."""

    def __init__(
        self,
        judgments: Sequence[Judgment],
        context: Mapping[str, Any],
        path: Path,
        rater: str,
        size: int,
        seed: int,
    ) -> None:
        self.path, self._rater, self._context = path, rater, context
        draws = {id(j): Random(ascii((seed, j.id, j.turn, j.models))) for j in judgments}
        judged = (j for j in judgments if j.status != "missing" and j.item and j.item.questions)
        self._cases = sorted(judged, key=lambda j: draws[id(j)].random())[:size]
        if not self._cases:
            raise InputError("this run has no judged case with its question and answers.")
        self._orders = [tuple(draws[id(j)].sample(j.models, len(j.models))) for j in self._cases]
        self._has_winners = any(judgment.winner for judgment in judgments)
        self._has_classes = any(judgment.choice for judgment in judgments)
        self._asks = [
            list(self._asks_of(*pair)) for pair in zip(self._cases, self._orders, strict=True)
        ]
        self._rows = _rows_in(path)

    @property
    def done(self) -> list[bool]:
        return [None not in self._given(index) for index in range(len(self._cases))]

    def view(self, index: int) -> dict[str, Any]:
        """What the page gets: no model's name, and nothing that the judge said."""
        judgment, order = self._cases[index], self._orders[index]
        item, turn = judgment.item, judgment.turn
        assert item
        return {
            "questions": item.questions[:turn],
            "answers": [item.answers[model][:turn] for model in order],
            "references": item.references[:turn],
            "history": item.fields.get("history") or [],
            "fields": list(shown_fields(item).items()),
            "image": item.image and data_url(item.image),
            "asks": [
                {"title": ask.title, "options": list(zip(ask.keys, ask.texts, strict=False))}
                for ask in self._asks[index]
            ],
            "given": self._given(index),
        }

    def save(self, index: int, number: int, option: int) -> None:
        """The whole file is replaced, so that a changed mind leaves no second vote."""
        ask = self._asks[index][number]
        earlier, value = self._rows_of(index, ask), ask.values[option]
        facts = self._identity(index)
        if ask.field == "winner":
            others = ask.models if len(ask.models) == 2 else [m for m in ask.models if m != value]
            pairs = [ask.models] if len(ask.models) == 2 else [(value, other) for other in others]
            # By name, which beats the position if a model is called "model_a".
            rows = [facts | {"model_a": a, "model_b": b, "winner": value} for a, b in pairs]
        elif ask.criterion:
            scores = (earlier[0].get("scores", {}) if earlier else {}) | {ask.criterion: value}
            rows = [facts | {"model": ask.models[0], "scores": scores}]
        else:
            rows = [facts | {"model": ask.models[0], ask.field: value}]
        kept = [row for row in self._rows if not any(row is old for old in earlier)] + rows
        with replacing(self.path) as scratch, scratch.open("wb") as file:
            file.writelines(map(json_line, kept))
            file.flush()
            os.fsync(file.fileno())
        self._rows = kept

    def _identity(self, index: int) -> dict[str, Any]:
        case = self._cases[index]
        task = case.task.partition("@")[0]
        return {
            "format": FORMAT,
            "task": task,
            "id": case.id,
            "turn": case.turn,
            "rater": self._rater,
        }

    def _rows_of(self, index: int, ask: Ask) -> list[dict[str, Any]]:
        facts = self._identity(index).items()
        return [
            row
            for row in self._rows
            if all(normal_id(row.get(name)) == str(value) for name, value in facts)
            and {row.get(name) for name in ("model", "model_a", "model_b")} - {None}
            <= set(ask.models)
        ]

    def _given(self, index: int) -> list[int | None]:
        given = []
        for ask in self._asks[index]:
            row = next(iter(self._rows_of(index, ask)), {})
            value = (
                row.get("scores", {}).get(ask.criterion) if ask.criterion else row.get(ask.field)
            )
            given.append(ask.values.index(value) if value in ask.values else None)
        return given

    def _asks_of(self, judgment: Judgment, order: tuple[str, ...]) -> Iterator[Ask]:
        assert judgment.item
        fields = judgment.item.fields
        if len(order) > 1 and self._has_winners:
            texts = [f"Answer {number}" for number in range(1, len(order) + 1)]
            if len(order) == 2:
                yield Ask("Which is better?", "winner", order, [*order, TIE], [*texts, "Neither"])
            else:
                yield Ask("Which is best?", "winner", order, order, texts)
            return
        classes = [one for one in self._context["classes"] if not one.depth]
        names = [one.name for one in classes] or list(map(str, fields.get("labels") or ()))
        if self._has_classes and names:
            texts = [": ".join(filter(None, (one.name, one.description))) for one in classes]
            yield Ask("Which fits the answer?", "class", order, names, texts or names)
            return
        for number, model in enumerate(order, 1):
            whose = f"answer {number}" if len(order) > 1 else "the answer"
            for criterion in self._context["criteria"]:
                title = f"{criterion.name} of {whose}. {criterion.description}".strip()
                levels = criterion.levels
                yield Ask(
                    title, "scores", (model,), list(levels), list(levels.values()), criterion.name
                )
            if not self._context["criteria"]:
                steps = _steps(*(fields.get("ends") or self._context["scale"]))
                title = f"Score {whose}, from {steps[0]:g} (worst) to {steps[-1]:g} (best)"
                yield Ask(title, "score", (model,), steps, [f"{step:g}" for step in steps])


def _steps(low: float, high: float) -> list[float]:
    if low % 1 == high % 1 == 0 and 0 < high - low <= 10:
        return list(range(int(low), int(high) + 1))
    return [low + (high - low) * quarter / 4 for quarter in range(5)]


def _rows_in(path: Path) -> list[dict[str, Any]]:
    rows = list(read_rows(path)) if path.exists() else []
    for row in rows:
        refuse_if_newer(row.data, row.where)
        if row.data.get("format") != FORMAT:
            raise InputError(
                f"{row.where}: `judgebench label` did not write this file. Choose another --output."
            )
    return [row.data for row in rows]
