"""What the rows of one file share: how to read them, and notes on how they were read."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from judgebench.data.columns import Columns
from judgebench.data.kept_columns import KeptColumns
from judgebench.data.places import Places
from judgebench.task.spec import Answers

_Pair = tuple[str, str]


@dataclass
class Reading:
    columns: Columns
    kept: KeptColumns
    whole_conversations: bool = False
    spec: Answers = field(default_factory=Answers)
    """It says how to read the roles and parts that are not known."""
    may_be_packed: bool = False
    """Whether the rows come from a file that may have its messages as JSON in a text."""
    read_as: dict[_Pair, None] = field(default_factory=dict)
    """Each field, with each column or path that was read as it."""
    unread: Counter[str] = field(default_factory=Counter)
    """How many parts of messages had no text, by their type."""
    row_images: int = 0
    """How many of those are the `image` of their row."""
    open_ended: Places = field(default_factory=Places)
    """The conversations that go on after their last answer."""
    _to_keep: dict[tuple[Any, ...], list[_Pair]] = field(default_factory=dict)

    def note(self, columns: Collection[str], read: Sequence[_Pair]) -> list[_Pair]:
        """Record how a row was read. Returns (name, column) for each other column to keep."""
        if (key := (*columns, *read)) not in self._to_keep:
            self.read_as |= dict.fromkeys(read)
            # Never keep the answer as a field too: the task could take it for the right answer.
            said = [path for name, path in read if name in ("answer", "messages")]
            self._to_keep[key] = [
                (name, column)
                for column in columns
                for name in self.kept.names_of(column, any(column == path for _, path in read))
                if column not in said and name != "history"  # `sharing` makes that field
            ]
        return self._to_keep[key]
