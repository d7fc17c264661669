"""What one row says: a question and its answer, as texts or as messages."""

from dataclasses import dataclass, field
from typing import Any

from judgebench.errors import InputError
from judgebench.records.messages import Message
from judgebench.records.transcripts import (
    Turn,
    answer_with_calls,
)


@dataclass(slots=True)
class Entry:
    """What one row says. Each tuple of texts has one for each turn."""

    where: str
    line: int
    id: str | None = None
    questions: tuple[str, ...] | None = None
    answers: tuple[str, ...] | None = None
    references: tuple[str, ...] = ()
    history: tuple[Message, ...] = ()
    turns: tuple[Turn, ...] = ()
    """The messages of each turn, if the row has more than a text for each side."""
    first_turn: int = 1
    fields: dict[str, Any] = field(default_factory=dict)
    text_key: str = ""
    """Stands in for the id if the question is a list of messages."""
    missing: str = ""
    """Why the row has no answer. It may then lack its question too."""
    cells: dict[str, Any] | None = None
    """With `--where`, the columns that it names."""
    is_left_out: bool = False

    @property
    def answers_with_calls(self) -> tuple[str, ...]:
        answers = self.answers or ()
        return tuple(map(answer_with_calls, self.turns[: len(answers)])) or answers

    @property
    def has_empty_question(self) -> bool:
        asked = (self.questions or ())[self.first_turn - 1 :]
        is_picture = self.turns and self.fields.get("image")
        return not asked or not (all(map(str.strip, asked)) or is_picture)

    def keep_last_turns(self, number: int) -> None:
        """The turns before them become history."""
        cut = len(self.turns) - number
        self.history += tuple(message for turn in self.turns[:cut] for message in turn)
        self.turns, self.first_turn = self.turns[cut:], number
        self.questions = tuple(turn[0].content for turn in self.turns)
        self.answers = self.answers and self.answers[cut:]
        self.references = self.references[cut:]


class OddRow(InputError):
    """A conversation that has no answer to grade. In a file of answers, it is a missing case."""

    def __init__(self, message: str, entry: Entry) -> None:
        super().__init__(message)
        self.entry = entry
