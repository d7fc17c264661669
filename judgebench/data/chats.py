"""Read conversations as providers and training tools log them."""

import json
import re
from base64 import b64decode
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from judgebench.errors import InputError
from judgebench.records.cells import from_cell
from judgebench.records.messages import Message, ToolCall
from judgebench.records.rows import Row
from judgebench.records.transcripts import Turn

_ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "ai", "model", "bot", "chatgpt"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "function_response", "ipython"), "tool"),
    **{name: name for name in ("system", "developer", "function_call")},
    "tool_call": "function_call",
}
_CONTENT = ("content", "value", "parts", "text", "refusal")
_CALL_LISTS = ("tool_calls", "tools_called", "toolsCalled")
_ARGUMENTS = (
    "arguments",
    "input",
    "args",
    "input_parameters",
    "inputParameters",
    "action",
    "queries",
)
_PART_TYPE = re.compile(
    r"(input_|output_)?(text|image|image_url|audio|file)|document|search_result|refusal"
    r"|(redacted_)?thinking|reasoning|\w*tool_(use|result)"
)
_THINKING_TYPES = ("thinking", "reasoning", "redacted_thinking")


def is_chat(value: Any) -> bool:
    """Whether this is a list of messages, and not of texts or of anything else."""
    return are_objects(value) and any(_role(one) in _ROLES or _is_call(one) for one in value)


def is_parts(value: Any) -> bool:
    """Whether this is the content of one message, as a list of typed parts."""
    return are_objects(value) and all(_PART_TYPE.fullmatch(str(one.get("type"))) for one in value)


def are_calls(value: Any) -> bool:
    """Whether this is a list of tool calls, or of the names of tools."""
    if isinstance(value, list) and value and all(isinstance(one, str) and one for one in value):
        return True
    return are_objects(value) and all("name" in one or "function" in one for one in value)


def are_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(x, dict) for x in value)


@dataclass
class ChatReader:
    """Reads the messages of one row."""

    unread: Counter[str] = field(default_factory=Counter)
    """How many parts of each type had no text to read."""
    image: bytes | None = None
    """The first image that a message holds."""
    _names: dict[str, str] = field(default_factory=dict)
    _open: list[str] = field(default_factory=list)

    def messages(self, given: Sequence[dict[str, Any]]) -> list[Message]:
        """Raises `ValueError` with the reason if one is not a message."""
        messages = []
        for one in given:
            role, content = one.get("role"), one.get("content")
            if len(one) == 2 and type(content) is str and role in ("user", "assistant", "system"):
                messages.append(Message(role, content))  # the usual message, read quickly
            else:
                messages += self._read(one)
        return messages

    def _read(self, given: dict[str, Any]) -> Iterator[Message]:
        role = _role(given)
        if not role and "type" not in given:
            raise ValueError(f"the message {str(given)[:60]} has no role")
        # The Responses API lists calls, results and reasoning beside the messages.
        content = _first(given, _CONTENT) if role else [given]
        if role == "tool":
            yield self._result(given, content)
            return
        listed = from_cell(_first(given, _CALL_LISTS) or given.get("function_call") or [])
        if role == "function_call":
            listed, content = from_cell(content), None
        calls = listed if isinstance(listed, list) else [listed]
        parts = content if isinstance(content, list) else [content]
        typed = [part for part in parts if isinstance(part, dict)]
        ids = [call.get("id") for call in calls if isinstance(call, dict) and call.get("id")]
        calls = [*calls, *(part for part in typed if _is_call(part) and part.get("id") not in ids)]
        made = tuple(map(self._call, calls))
        results = [self._result(*found) for part in typed if (found := _result_in(part))]
        results += [
            self._result({"id": call.id}, output)
            for call, logged in zip(made, calls, strict=True)
            if isinstance(logged, dict)
            and (output := _first(logged, ("output", "results"))) is not None
        ]
        said = [p for p in parts if not (isinstance(p, dict) and (_is_call(p) or _result_in(p)))]
        text = self._thinking(given, typed) + self._text(said)
        if not (role or text or made or results):
            return
        role = "assistant" if role in ("function_call", "") else role
        if not results:
            yield Message(role, text, tool_calls=made)
            return
        # What a message says beside results comes after them.
        yield from [Message(role, "", tool_calls=made)] if made else []
        yield from results
        yield from [Message(role, text)] if text else []

    def _call(self, given: Any) -> ToolCall:
        if not isinstance(given, dict):
            given = {"name": str(given)}
        inner = _first(given, ("function", "custom", "functionCall", "function_call"))
        call = inner if isinstance(inner, dict) else given
        if not (name := call.get("name") or call.get("type")):  # a provider's own tool has a type
            raise ValueError(f"the tool call {str(given)[:60]} has no name")
        id_ = str(_first(given, ("call_id", "id")) or f"call_{len(self._names) + 1}")
        self._names[id_] = name = str(name)
        self._open.append(id_)
        arguments = _first(call, _ARGUMENTS)
        return ToolCall(name, "{}" if arguments is None else _as_text(arguments), id_)

    def _result(self, given: dict[str, Any], content: Any) -> Message:
        """A result that names no call answers the first that has none yet."""
        named = _first(given, ("tool_call_id", "tool_use_id", "call_id", "id"))
        id_ = str(named) if str(named) in self._names else next(iter(self._open), "")
        self._open = [other for other in self._open if other != id_]
        text = self._text(content) if is_parts(content) else _as_text(content)
        return Message(
            "tool",
            f"Error: {text}" if given.get("is_error") else text,
            tool_call_id=id_,
            tool_name=str(given.get("name") or self._names.get(id_, "")),
        )

    def _thinking(self, given: dict[str, Any], parts: Sequence[dict[str, Any]]) -> str:
        """In tags, so that it is dropped or kept like any other thinking."""
        thoughts = [_first(given, ("reasoning_content", "reasoning"))]
        thoughts += [_first(p, ("thinking", "text", "summary")) for p in parts if _is_thinking(p)]
        text = "\n".join(self._text(t if isinstance(t, list) else [t]) for t in thoughts if t)
        return f"<think>\n{text}\n</think>\n\n" if text else ""

    def _text(self, parts: Sequence[Any]) -> str:
        return "".join(map(self._part, parts))

    def _part(self, part: Any) -> str:
        if not isinstance(part, dict):
            return _as_text(part)
        if _is_thinking(part):
            return ""
        source = part.get("source") if isinstance(part.get("source"), dict) else {}
        assert source is not None
        if source.get("type") == "text":
            return str(source.get("data", ""))
        if (inner := _first(part, ("text", "refusal", "content", "answer"))) is not None:
            return self._text(inner if isinstance(inner, list) else [inner])
        if "type" not in part and not part.keys() & {"inline_data", "inlineData"}:
            return _as_text(part)
        kind = str(part.get("type", "image"))
        self.unread["image" if "image" in kind else kind] += 1
        if "image" in kind and not self.image:
            url = part.get("image_url")
            url = str(url.get("url") if isinstance(url, dict) else url)
            with suppress(ValueError):
                self.image = b64decode(source.get("data") or url.partition(";base64,")[2]) or None
        return ""


def messages_in(row: Row, column: str) -> list[Message]:
    """The messages in one column of a row, in any layout."""
    value = from_cell(row.require(column))
    try:
        if not are_objects(value):
            raise ValueError(not_messages(column))
        return ChatReader().messages(value)
    except ValueError as error:
        raise InputError(f"{row.where}: {error}.") from None


def not_messages(column: str) -> str:
    example = '[{"role": "user", "content": "Hello"}]'
    return f"the field {column!r} must be a list of messages, such as {example}"


def in_turns(messages: Sequence[Message]) -> tuple[tuple[Message, ...], tuple[Turn, ...]]:
    """The history, and the turns after it: the last, and those before it that were answered."""
    starts = [index for index, message in enumerate(messages) if message.role == "user"]
    turns: list[Turn] = []
    end = len(messages)
    for start in reversed(starts):
        roles = {message.role for message in messages[start + 1 : end]}
        if turns and ("assistant" not in roles or roles - {"assistant", "tool"}):
            break
        turns.insert(0, tuple(messages[start:end]))
        end = start
    return tuple(messages[:end]), tuple(turns)


def unanswered(turn: Turn) -> Turn:
    """A question as it was put. One that ends with a tool's result waits for its answer."""
    return turn[:1] if turn[-1].role == "assistant" else turn


def _role(given: dict[str, Any]) -> str:
    if named := _first(given, ("role", "from")):
        return _ROLES.get(str(named).lower(), str(named))
    kind = str(given.get("type"))  # as Ragas and LangChain write it
    return _ROLES[kind] if kind in ("human", "ai", "tool", "system") else ""


def _is_call(part: dict[str, Any]) -> bool:
    is_gemini = "functionCall" in part or ("function_call" in part and len(part) == 1)
    return str(part.get("type")).endswith(("tool_use", "_call")) or is_gemini


def _is_thinking(part: dict[str, Any]) -> bool:
    return part.get("type") in _THINKING_TYPES or part.get("thought") is True


def _result_in(part: dict[str, Any]) -> tuple[dict[str, Any], Any] | None:
    if isinstance(inner := _first(part, ("functionResponse", "function_response")), dict):
        return inner, inner.get("response")
    if str(part.get("type")).endswith(("tool_result", "_call_output")):
        return part, _first(part, ("content", "output"))
    return None


def _first(given: dict[str, Any], keys: Sequence[str]) -> Any:
    """Parquet and `datasets` give every message every key, with None where it had none."""
    return next((given[key] for key in keys if given.get(key) is not None), None)


def _as_text(value: Any) -> str:
    if value is None or value != value:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
