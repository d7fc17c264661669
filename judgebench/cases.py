"""What is judged, and the record of judging it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from judgebench.messages import Image, Reply

TIE = "tie"

Score = float | Mapping[str, float]
"""A number, or for a rubric a number per criterion."""


@dataclass(slots=True)
class Item:
    """One question, with everything joined to it. Each tuple of texts has one per turn."""

    id: str
    questions: tuple[str, ...]
    fields: Mapping[str, Any] = field(default_factory=dict)
    """The other columns of the question's row."""
    answers: dict[str, tuple[str, ...]] = field(default_factory=dict)
    references: tuple[str, ...] = ()
    image: Image | None = None
    first_turn: int = 1
    """Turns before this one are context, and are not judged."""
    where: str = ""


@dataclass(frozen=True, slots=True)
class Case:
    """One turn of one question, and the models whose answers are judged together."""

    item: Item
    turn: int
    models: tuple[str, ...]

    @property
    def question(self) -> str:
        return self.item.questions[self.turn - 1]

    def answer(self, model: str) -> str:
        return self.item.answers[model][self.turn - 1]


@dataclass(frozen=True, slots=True)
class Verdict:
    """What a protocol concludes, by model name."""

    scores: Mapping[str, Score] = field(default_factory=dict)
    winner: str | None = None
    """A model's name, or `tie`."""


@dataclass(slots=True)
class Call:
    """One reply from a judge, and what the parser read in it, by position."""

    judge: str
    sample: int
    order: tuple[str, ...]
    reply: str | None
    reading: Any
    step: str = ""
    attempt: int = 0
    error: str | None = None
    finish_reason: str | None = None
    served: str | None = None
    logprobs: Mapping[str, float] | None = None
    key: str = ""

    def as_reply(self) -> Reply:
        if self.reply is None:
            return Reply("", None, error=self.error or "no reply")
        ending = self.finish_reason or "stop"
        return Reply(
            self.reply, ending, self.served, logprobs=self.logprobs, key=self.key, cached=True
        )

    def without_text(self) -> "Call":
        return Call(
            self.judge, self.sample, self.order, None, self.reading, self.step, self.attempt
        )

    def to_json(self) -> dict[str, Any]:
        row = {name: getattr(self, name) for name in _CALL_ALWAYS}
        row.update({name: value for name in _CALL_IF_SET if (value := getattr(self, name))})
        return row

    @classmethod
    def from_json(cls, row: Mapping[str, Any]) -> "Call":
        known = {name: row[name] for name in (*_CALL_ALWAYS, *_CALL_IF_SET) if name in row}
        return cls(**{**known, "order": tuple(row["order"])})


_CALL_ALWAYS = ("judge", "sample", "order", "reply", "reading")
_CALL_IF_SET = ("step", "attempt", "error", "finish_reason", "served", "logprobs", "key")


@dataclass(slots=True)
class Judgment:
    """The outcome of one case. Only one whose status is `ok` has scores or a winner."""

    task: str
    id: str
    turn: int
    models: tuple[str, ...]
    status: Literal["ok", "failed", "missing"]
    scores: Mapping[str, Any] = field(default_factory=dict)
    winner: str | None = None
    error: str | None = None
    calls: tuple[Call, ...] = ()
    groups: Mapping[str, str] = field(default_factory=dict)
    """The fields by which figures are broken down, such as the category."""

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    def to_json(self) -> dict[str, Any]:
        return {
            "task": self.task,
            "id": self.id,
            "turn": self.turn,
            "models": self.models,
            "status": self.status,
            "scores": self.scores,
            "winner": self.winner,
            "error": self.error,
            "calls": [call.to_json() for call in self.calls],
            "groups": self.groups,
        }

    @classmethod
    def from_json(cls, row: Mapping[str, Any]) -> "Judgment":
        return cls(
            task=row["task"],
            id=row["id"],
            turn=row["turn"],
            models=tuple(row["models"]),
            status=row["status"],
            scores=row["scores"] or {},
            winner=row["winner"],
            error=row["error"],
            calls=tuple(map(Call.from_json, row["calls"])),
            groups=row.get("groups", {}),
        )


def natural_order(text: str) -> str:
    """A sort key under which `q2` comes before `q10`."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(20), text) + "\0" + text


_DIGITS = re.compile(r"[0-9]+")
