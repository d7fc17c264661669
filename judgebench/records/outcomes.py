"""One thing that one rater said about one answer. A rater is a judge, a person or a program."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

Kind = Literal["score", "class", "winner", "criterion"]


class AnyOf(tuple[str, ...]):
    """The value of a label that leaves several classes open, such as a 0 for "not correct"."""

    __slots__ = ()

    def __str__(self) -> str:
        return " or ".join(self)


@dataclass(frozen=True, slots=True)
class Outcome:
    """What `value` holds depends on `kind`:

    - `score`: a number. On a rubric, `criterion` is the name of what was scored.
    - `class`: the path of a class, or `AnyOf` several.
    - `winner`: the points of `model`, which are 1, 0.5 or 0. With no `opponent`, they are against
      every other answer of the case.
    - `criterion`: 1 if it is met, and 0 if not. `criterion` is its number in the checklist, from 1.

    A label's value is as its file has it, until `scoring/labels.py` reads it against the task.
    """

    kind: Kind
    value: Any
    model: str = ""
    opponent: str = ""
    criterion: str = ""
    rater: str = ""
    task: str = ""
    question: str = ""
    """The id of the question."""
    turn: int = 0
    """0 in a label that names none."""
    sample: int = 0
    """Which of the model's answers it is about, from 1, if there are several."""
    opponent_sample: int = 0
    status: Literal["ok", "failed", "missing"] = "ok"
    """Only one that is `ok` has a value."""
    note: str = ""
    """A person's reason, or why it failed."""
    order: tuple[str, ...] = ()
    """The models in the order in which the note's writer saw them, if that was recorded."""
    where: str = ""
    """The line and field that it was read from, for errors."""
    run: str = ""
    """For a label, the run or file that it came from."""

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @property
    def winner(self) -> str | None:
        return self.worded(self.value) if self.kind == "winner" else None

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes that it allows."""
        if self.kind != "class":
            return ()
        return self.value if isinstance(self.value, AnyOf) else (self.value,)

    @property
    def order_seen(self) -> tuple[str, ...]:
        """Whose answers a note means by "answer 1" and "answer 2". A vote has them as its sides."""
        is_vote = self.kind == "winner" and self.opponent
        return self.order or ((self.model, self.opponent) if is_vote else ())

    @property
    def legend(self) -> str:
        return ", ".join(f"answer {n} = {model}" for n, model in enumerate(self.order_seen, 1))

    def worded(self, value: Any) -> str:
        """A value of this kind, for people to read."""
        if self.kind == "winner":
            sides = {1: self.model, 0: self.opponent}
            if self.model == self.opponent:
                sides = {1: f"sample {self.sample}", 0: f"sample {self.opponent_sample}"}
            return sides.get(value, "tie")
        if self.kind == "criterion":
            return "met" if value else "not met"
        return f"{value:g}" if self.kind == "score" else str(value)

    def renamed(self, names: Mapping[str, str]) -> "Outcome":
        opponent = self.opponent and names.get(self.opponent, self.opponent)
        model, *order = (names.get(name, name) for name in (self.model, *self.order))
        return replace(self, model=model, opponent=opponent, order=tuple(order))

    @classmethod
    def best(cls, winner: str, rater: str = "") -> "Outcome":
        """A label that names the best answer of its case, or `tie`."""
        if winner == "tie":
            return cls("winner", 0.5, rater=rater)
        return cls("winner", 1.0, winner, rater=rater)

    def stored(self) -> dict[str, Any]:
        """A label that came with the data, as a run folder has it."""
        score = {self.criterion: self.value} if self.criterion else self.value
        return {
            "rater": self.rater,
            "scores": {self.model: score} if self.kind == "score" else {},
            "winner": self.winner,
            "choice": self.value if self.kind == "class" else None,
        }

    @classmethod
    def from_stored(cls, row: Mapping[str, Any]) -> "list[Outcome]":
        rater = row["rater"]
        if row.get("winner"):
            return [cls.best(row["winner"], rater)]
        if row.get("choice"):
            return [cls("class", row["choice"], rater=rater)]
        return [
            cls("score", value, model, criterion=criterion, rater=rater)
            for model, score in row.get("scores", {}).items()
            for criterion, value in by_criterion(score).items()
        ]


def by_criterion(score: Any) -> Mapping[str, Any]:
    """A plain score is under the empty name."""
    return score if isinstance(score, Mapping) else {"": score}
