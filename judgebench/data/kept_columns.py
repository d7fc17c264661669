"""Which of a row's other columns a run keeps. A log may hold anything in the rest."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from typing import Any

from judgebench.records.cases import Item
from judgebench.records.cells import from_cell
from judgebench.records.messages import Message
from judgebench.records.rows import NAMES, column_name
from judgebench.records.secrets import is_secret_name
from judgebench.records.transcripts import Turn
from judgebench.task.compiled import CompiledTask
from judgebench.task.usage import Usage, usage_of

# The report and the labelling page show these, whatever the prompt does.
_FOR_READERS = ("caption", "goal", "rubric")
_OF_ANY_ANSWER = {name for names in NAMES.values() for name in names}


@dataclass(frozen=True)
class KeptColumns:
    """The columns to keep. Others are dropped on reading, so a run and its folder agree."""

    usage: Usage
    has_plugin: bool = False
    """A plugin can read any column, without naming it in the task."""
    of_code: Usage = Usage()  # noqa: RUF009
    """The part of `usage` that is the run's checks' and functions', and not the task's."""

    @classmethod
    def of(cls, variants: Sequence[CompiledTask], of_code: Usage) -> "KeptColumns":
        usage = reduce(or_, (usage_of(variant.spec) for variant in variants), of_code)
        kinds = map(variants[0].registry.providers, ("protocol", "parser", "aggregator"))
        foreign = (n for kind in kinds for n, by in kind.items() if by != ["judgebench_plugins"])
        return cls(usage, not usage.components.isdisjoint(foreign), of_code)

    def is_named(self, column: str) -> bool:
        """Whether it is part of an answer, or the run asks for it by name."""
        plain = column_name(column)
        return not self.usage.columns.isdisjoint((column, plain)) or plain in _OF_ANY_ANSWER

    def names_of(self, column: str, is_read: bool = False) -> Sequence[str]:
        """The names under which it is kept. A task may write `User Tier` as `user_tier`.

        One that `is_read` as a field, such as the reference, is kept only if the task names it.
        """
        plain = column_name(column)
        names = [name for name in dict.fromkeys((column, plain)) if name in self.usage.columns]
        if is_read:
            return names
        if plain in _FOR_READERS:
            return [*names, plain]
        takes_any = self.has_plugin or self.usage.shows_all
        return names or ([column] if takes_any and not is_secret_name(column) else [])

    def to_save(self, item: Item) -> Item:
        """Remove nested secrets, such as `meta.headers.Authorization`, before the item is saved."""
        if not (item.fields or item.transcripts) or item.cases:  # the task chose a case's fields
            return item
        transcripts = {
            model: replace(own, fields=self._to_save(own.fields), turns=_turns_to_save(own.turns))
            for model, own in item.transcripts.items()
        }
        return replace(item, fields=self._to_save(item.fields), transcripts=transcripts)

    def _to_save(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """A function may take a key from a column. No later command needs it."""
        named = self.of_code.columns
        return without_secrets(
            {k: v for k, v in fields.items() if not (k in named and is_secret_name(k))}
        )


def _turns_to_save(turns: tuple[Turn, ...]) -> tuple[Turn, ...]:
    """What a tool takes and gives is data like a column's, and may hold a key."""

    def cleaned(message: Message) -> Message:
        if message.role == "tool":
            return replace(message, content=_cleaned(message.content))
        calls = tuple(replace(one, arguments=_cleaned(one.arguments)) for one in message.tool_calls)
        return replace(message, tool_calls=calls) if calls else message

    return tuple(tuple(map(cleaned, turn)) for turn in turns)


def without_secrets(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {k: v if k == "history" else _cleaned(v) for k, v in fields.items()}


def _cleaned(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {k: _cleaned(v) for k, v in value.items() if not is_secret_name(str(k))}
    if isinstance(value, list):
        return list(map(_cleaned, value))
    if (cell := from_cell(value)) is not value:
        cleaned = _cleaned(cell)
        return value if cleaned == cell else json.dumps(cleaned, ensure_ascii=False)
    return value
