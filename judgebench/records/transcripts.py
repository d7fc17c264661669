"""An answer with its messages, tool calls and fields, and the ways to write them as text."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from math import isfinite
from typing import Any

from judgebench.records.cells import from_cell
from judgebench.records.messages import Message, ToolCall
from judgebench.records.rows import NAMES, is_empty

Turn = tuple[Message, ...]
"""A user's message, and all that follows it up to the next."""

OF_AN_ANSWER = frozenset((*NAMES["context"], *NAMES["system_prompt"], *NAMES["tool_calls"]))
"""The fields that say how one answer came about. No other answer gets them."""

MEASURES = {"latency": ("latency",), "cost": ("cost", "cost_usd")}
"""The columns that say how many seconds and US dollars an answer took."""

BY_TURN = "columns_by_turn"
"""The field that has the columns of each turn, where a function answered several."""
UNRECORDED = "(not recorded)"
"""In the field `tool_calls`, it says that more calls may have been made than the messages show."""

UNREAD_CALLS = (
    'its tool calls cannot be read. Give `tool_calls` as [{"name": "find", "arguments": {"id": 7}}]'
)

_PASSAGE_KEYS = ("text", "content", "page_content")


@dataclass(frozen=True, slots=True)
class Transcript:
    """One model's side of a question. `Item.transcript` gives it whole, up to a turn."""

    history: tuple[Message, ...] = ()
    """The system prompt, and any other message before the first turn."""
    turns: tuple[Turn, ...] = ()
    fields: Mapping[str, Any] = field(default_factory=dict)
    """The other columns of the answer's row."""
    references: tuple[str, ...] = ()

    @property
    def messages(self) -> tuple[Message, ...]:
        return (*self.history, *(message for turn in self.turns for message in turn))

    @property
    def passages(self) -> list[str]:
        """What was retrieved for the answer."""
        given = from_cell(self.fields.get("context", self.fields.get("evidence")))
        texts = map(_passage, given if isinstance(given, list | tuple) else [given])
        return [text for text in texts if text.strip()]

    @property
    def measures(self) -> dict[str, float]:
        found = {}
        for name, columns in MEASURES.items():
            for column in filter(self.fields.__contains__, reversed(columns)):
                with suppress(TypeError, ValueError):
                    found[name] = float(self.fields[column])
        return {name: value for name, value in found.items() if isfinite(value)}

    @property
    def may_lack_calls(self) -> bool:
        return self.fields.get("tool_calls") == UNRECORDED

    @property
    def has_unread_calls(self) -> bool:
        """Whether its column of tool calls holds something that did not become a call."""
        given = (from_cell(self.fields.get(name)) for name in NAMES["tool_calls"])
        has_calls = self.may_lack_calls or any(message.tool_calls for message in self.messages)
        return not has_calls and any(value and not is_empty(value) for value in given)

    @property
    def tool_results(self) -> list[str]:
        return [one.text for one in tied(self.messages, calls_shown=False) if one.role == "tool"]

    @property
    def conversation(self) -> str:
        return lines_of(self.messages)

    @property
    def earlier(self) -> str:
        """All that came before the last question."""
        return lines_of(self.history) + self.earlier_turns

    @property
    def earlier_turns(self) -> str:
        return "".join(map(lines_of, self.turns[:-1]))

    @property
    def tool_use(self) -> str:
        """All that came between the last question and its answer."""
        turn = self.turns[-1] if self.turns else ()
        return lines_of(turn[1 : _answer_span(turn)[0]])

    @property
    def answers_with_calls(self) -> tuple[str, ...]:
        """Each turn's answer as a judge reads it: its text, with its tool calls written out."""
        return tuple(map(answer_with_calls, self.turns))

    @property
    def all_tool_use(self) -> str:
        """`tool_use`, and then the calls that the answer itself makes, with their results."""
        turn = self.turns[-1] if self.turns else ()
        rest = turn[slice(*_answer_span(turn))]
        calls = (replace(one, content="") for one in rest if one.tool_calls)
        return self.tool_use + lines_of((*calls, *(one for one in rest if one.role == "tool")))

    @property
    def before_answer(self) -> tuple[Message, ...]:
        """The messages that led to the last answer."""
        *earlier, last = self.turns or ((),)
        return (*self.history, *chain(*earlier), *last[: _answer_span(last)[0]])

    def at_turn(self, turn: int | None) -> "Transcript":
        """With that turn's own columns."""
        each = self.fields.get(BY_TURN) if turn else None
        if not (turn and isinstance(each, list)):
            return self
        return replace(self, fields=each[turn - 1] if turn <= len(each) else {})

    def fields_beside(self, question: Mapping[str, Any]) -> dict[str, Any]:
        """The fields of a question and of this answer. In a conflict, the question's win.

        So an answers file cannot change a benchmark's rubric. Only its own context wins.
        """
        return {**question, **{k: v for k, v in self.fields.items() if not wins(question, k)}}

    def chat(self) -> list[dict[str, Any]]:
        """The messages, as OpenAI's chat API writes them."""
        return [message.to_json() for message in self.messages]

    def to_json(self) -> dict[str, Any]:
        parts = {
            "history": [message.to_json() for message in self.history],
            "turns": [[message.to_json() for message in turn] for turn in self.turns],
            "fields": self.fields,
            "references": self.references,
        }
        return {name: value for name, value in parts.items() if value}

    @classmethod
    def from_json(cls, row: Mapping[str, Any]) -> "Transcript":
        return cls(
            tuple(map(Message.from_json, row.get("history", ()))),
            tuple(tuple(map(Message.from_json, turn)) for turn in row.get("turns", ())),
            row.get("fields", {}),
            tuple(row.get("references", ())),
        )


def wins(question: Mapping[str, Any], name: str) -> bool:
    """Whether the question's field is used, and not an answer's field of the same name."""
    return name not in OF_AN_ANSWER and not is_empty(question.get(name))


def tied(messages: Iterable[Message], calls_shown: bool = True) -> list[Message]:
    """Where a result could be taken for another call's, its tool's name gets the arguments.

    Results may come in any order. If the calls are shown, only those made together can be confused.
    """
    listed = list(messages)
    every = [call for message in listed for call in message.tool_calls]
    latest: dict[str, ToolCall] = {}
    together: list[ToolCall] = []
    for place, message in enumerate(listed if len(every) > 1 else ()):
        if message.tool_calls:
            together = [*(together if listed[place - 1].tool_calls else ()), *message.tool_calls]
            latest |= {call.id: call for call in message.tool_calls}
        elif own := latest.get(message.tool_call_id):
            rivals = together if calls_shown else every
            if any(one.name == own.name and one.arguments != own.arguments for one in rivals):
                listed[place] = replace(message, tool_name=f"{own.name}({own.arguments})")
    return listed


def lines_of(messages: Iterable[Message]) -> str:
    return "".join(f"{message.role}: {message.text}\n" for message in tied(messages))


def as_history(messages: Iterable[Message]) -> list[dict[str, str]]:
    """The field `history`, as templates and plugins get it."""
    return [{"role": message.role, "content": message.text} for message in tied(messages)]


def answer_in(turn: Turn) -> str:
    """The answer's text: the assistant's last words, without its tool calls."""
    said = (one.content for one in turn[slice(*_answer_span(turn))] if one.role == "assistant")
    return "\n".join(filter(None, said))


def answer_with_calls(turn: Turn) -> str:
    """The same words, with the calls among them and the results of those, for a judge."""
    start, end = _answer_span(turn)
    return "\n".join(message.text for message in tied(turn[start:end]) if message.text)


def one_reference(texts: Sequence[str]) -> str:
    """Several references as one text, for prompts that show one."""
    if len(texts) < 2:
        return "".join(texts)
    numbered = (f"Reference {number}: {text}" for number, text in enumerate(texts, 1))
    return "\n".join(("Each of these is a right answer.", *numbered))


def _answer_span(turn: Turn) -> tuple[int, int]:
    roles = [message.role for message in turn]
    if "assistant" not in roles:
        return len(turn), len(turn)
    start = end = len(roles) - roles[::-1].index("assistant")
    while start and roles[start - 1] == "assistant":
        start -= 1
    while end < len(roles) and roles[end] == "tool":
        end += 1
    return start, end


def _passage(value: object) -> str:
    if isinstance(value, dict):
        texts = [value[key] for key in _PASSAGE_KEYS if isinstance(value.get(key), str)]
        if not texts:
            return json.dumps(value, ensure_ascii=False, default=str)
        return "\n".join(map(str, filter(None, (value.get("title"), texts[0]))))
    return "" if is_empty(value) else str(value)
