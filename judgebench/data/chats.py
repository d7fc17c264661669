"""Read conversations as providers and training tools log them."""

import json
import re
import shlex
from base64 import b64decode
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from judgebench.data.parts import (
    Part,
    as_text,
    first,
    is_only_a_part,
    part_of,
    unescaped,
    without_bytes,
)
from judgebench.errors import InputError
from judgebench.records.cells import from_cell
from judgebench.records.messages import Message, ToolCall
from judgebench.records.rows import Row
from judgebench.records.transcripts import Turn

_ROLES = {
    **dict.fromkeys(("user", "human", "customer"), "user"),
    **dict.fromkeys(("assistant", "gpt", "ai", "model", "bot", "chatbot", "chatgpt"), "assistant"),
    "agent": "assistant",
    **dict.fromkeys(("tool", "function", "observation", "function_response", "ipython"), "tool"),
    "tool_response": "tool",
    **{name: name for name in ("system", "developer", "function_call")},
    "tool_call": "function_call",
}
_CONTENT = ("content", "value", "parts", "text", "refusal", "blocks", "message")
_CALL_LISTS = ("tool_calls", "toolCalls", "tools_called", "toolsCalled", "function_call")
_TOOL_NAMES = ("name", "toolName", "tool_name", "function")
_CALL_IDS = ("tool_call_id", "tool_use_id", "call_id", "toolUseId", "toolCallId")
_ARGUMENTS = (
    *("arguments", "input", "args", "input_parameters", "inputParameters"),
    *("action", "queries", "parameters"),
)
_RESULTS = ("content", "output", "result", "response", "results", "outputs")
_ABOUT_IT = {
    *("role", "from", "type", "id", "status", "is_error", "finish_reason", "index"),
    *(*_TOOL_NAMES, *_CALL_IDS, "cache_control"),
}


class UnknownPart(ValueError):
    """A role or a part that the user must explain. To pass over it could change what is graded."""


def is_chat(value: Any) -> bool:
    """Whether this is a list of messages, and not of texts or of anything else."""
    return are_objects(value) and any(
        role_of(one) in _ROLES or (is_only_a_part(one) and part_of(one).kind == "call")
        for one in value
    )


def has_a_user(value: Any) -> bool:
    return is_chat(value) and any(role_of(one) == "user" for one in value)


def is_parts(value: Any) -> bool:
    """Whether this is the content of one message, as a list of parts."""
    return are_objects(value) and all(map(is_only_a_part, value))


def are_calls(value: Any) -> bool:
    """Whether this is a list of tool calls, or of the names of tools."""
    if isinstance(value, list) and value and all(isinstance(one, str) and one for one in value):
        return True
    return are_objects(value) and all("name" in one or "function" in one for one in value)


def are_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(x, dict) for x in value)


@dataclass
class ChatReader:
    """Reads the messages of one row. `roles` and `parts` are the task's, for names of its own."""

    roles: Mapping[str, str] = field(default_factory=dict)
    parts: Mapping[str, str] = field(default_factory=dict)
    unread: Counter[str] = field(default_factory=Counter)
    """How many parts of each type had no text to read."""
    image: bytes | None = None
    """The first image that a message holds."""
    _names: dict[str, str] = field(default_factory=dict)
    """By the id of each call, its tool."""
    _open: list[str] = field(default_factory=list)
    _made_up: set[str] = field(default_factory=set)

    def messages(self, given: Sequence[dict[str, Any]]) -> list[Message]:
        """Raises `ValueError` with the reason if one is not a message."""
        messages = []
        for one in given:
            role, content = one.get("role"), one.get("content")
            is_usual = role in ("user", "assistant", "system") and not self.roles
            if is_usual and len(one) == 2 and type(content) is str:
                messages.append(Message(str(role), content))  # read quickly
            else:
                messages += self._read(_unwrapped(one))
        return messages

    def _read(self, given: dict[str, Any]) -> Iterator[Message]:
        role = self._role(given)
        # The Responses API lists calls, results and reasoning beside the messages.
        content = first(given, _CONTENT) if role else [given]
        if role == "tool":
            yield from self._results(given, content)
            return
        listed = from_cell(next(filter(None, map(given.get, _CALL_LISTS)), []))
        if role == "function_call" and not is_parts(content):
            listed, content = from_cell(content), None
        parts = self._parts(content)
        calls = [from_cell(one) for one in (listed if isinstance(listed, list) else [listed])]
        ids = [call.get("id") for call in calls if isinstance(call, dict) and call.get("id")]
        calls = [one if isinstance(one, dict) else {"name": str(one)} for one in calls]
        calls += [
            {"type": part.name, **part.body}
            for part in parts
            if part.kind == "call" and part.body.get("id") not in ids
        ]
        made = tuple(map(self._call, calls))
        results = [self._result(part.body) for part in parts if part.kind == "result"]
        results += [
            self._result({**logged, "tool_call_id": call.id, "name": call.name})
            for call, logged in zip(made, calls, strict=True)
            if first(logged, (*_RESULTS[1:], "error")) is not None
        ]
        text = self._thinking(given, parts) + self._text(parts, role)
        if not (text or made or results):
            if not role:
                return
            text = self._under_another_key(given)
        role = "assistant" if role in ("function_call", "") else role
        if not results:
            yield Message(role, text, tool_calls=made)
            return
        # What a message says beside results comes after them.
        yield from [Message(role, "", tool_calls=made)] if made else []
        yield from results
        yield from [Message(role, text)] if text else []

    def _role(self, given: dict[str, Any]) -> str:
        named = str(first(given, ("role", "from")))
        if named in self.roles:
            return self.roles[named]
        if not (role := _role(given)) and not ("type" in given or is_only_a_part(given)):
            raise ValueError(f"the message {str(given)[:60]} has no role")
        if not role or role in _ROLES:
            return role
        if role in self._names.values():  # some logs name the tool as the speaker of its result
            given["name"] = role
            return "tool"
        raise UnknownPart(
            f"a message has the role {role!r}, and it is not known who that is. Add "
            f"{_setting('roles', role, 'assistant')}, or the same with user, system or tool. If "
            "it is someone else, give the name that the judge should see"
        )

    def _parts(self, content: Any) -> list[Part]:
        if isinstance(content, dict):
            inner = first(content, ("parts", "answer", "text", "content"))
            if not is_only_a_part(content):
                content = as_text(content) if inner is None else inner
        parts = map(part_of, content if isinstance(content, list) else [content])
        return [self._known(part) for part in parts]

    def _known(self, part: Part) -> Part:
        if (choice := self.parts.get(part.name)) == "skip":
            return part._replace(kind="mark")
        if choice:
            return part._replace(kind="text", body=_words(part.body) or as_text(part.body))
        if part.kind in ("text", "media") and (words := _words(part.body, part.kind)) is not None:
            is_cited = isinstance(part.body, dict) and part.body.get("citations")
            return Part("text", "cited" if is_cited and part.kind == "text" else part.name, words)
        if part.kind and part.kind != "text":
            return part
        raise UnknownPart(
            f"a message has a part {part.name!r}, and it is not known how to read that. Add "
            f"{_setting('parts', part.name, 'text')} to show it to the judge, or the same with "
            "skip to leave it out"
        )

    def _under_another_key(self, given: dict[str, Any]) -> str:
        """A message with no content must not be graded as empty while it holds something else."""
        if not given.keys().isdisjoint(_CONTENT) and not given.get("audio"):
            return ""
        others = {key: value for key, value in given.items() if value and key not in _ABOUT_IT}
        parts = (Part(part_of({key: value}).kind, key, value) for key, value in others.items())
        return self._text([self._known(part) for part in parts], "")

    def _call(self, given: dict[str, Any]) -> ToolCall:
        inner = first(given, ("function", "custom", "functionCall", "function_call"))
        call = inner if isinstance(inner, dict) else given
        # A provider's own tool has only a type.
        if not (
            name := first(call, _TOOL_NAMES) or str(call.get("type", "")).removeprefix("tool-")
        ):
            raise ValueError(f"the tool call {str(given)[:60]} has no name")
        if not (id_ := as_text(first(given, (*_CALL_IDS, "id")))):
            self._made_up.add(id_ := f"call_{len(self._names) + 1}")
        self._names[id_] = name = str(name)
        self._open.append(id_)
        if (arguments := first(call, _ARGUMENTS)) is None:
            arguments = {key: call[key] for key in ("code", "operation") if call.get(key)}
        return ToolCall(name, unescaped(as_text(arguments)), id_)

    def _results(self, given: dict[str, Any], content: Any) -> list[Message]:
        """A tool's message is one result, or else has a part for each."""
        parts = list(map(part_of, content)) if is_parts(content) else []
        if not parts or any(part.kind != "result" for part in parts):
            return [self._result(given if content is None else given | {"content": content})]
        outer = {key: given.get(key) for key in (*_CALL_IDS, *_TOOL_NAMES)}
        return [self._result((outer if len(parts) == 1 else {}) | part.body) for part in parts]

    def _result(self, given: dict[str, Any]) -> Message:
        name = as_text(first(given, _TOOL_NAMES))
        id_ = self._call_answered(given, name)
        self._open = [other for other in self._open if other != id_]
        if (content := first(given, _RESULTS)) is None:
            rest = {k: v for k, v in given.items() if v is not None and k not in _ABOUT_IT}
            content = next(iter(rest.values())) if len(rest) == 1 else rest or None
        text, error = self._data(content), given.get("error")
        if error and content != error:
            text = f"{as_text(error)}\n{text}".strip()
        if error or first(given, ("is_error", "isError")) or given.get("status") == "error":
            text = f"Error: {text}"
        return Message("tool", text, tool_call_id=id_, tool_name=self._names.get(id_, name))

    def _call_answered(self, given: dict[str, Any], name: str) -> str:
        """A result with no id answers the first call of its tool that has none yet."""
        named = as_text(first(given, _CALL_IDS))
        if (id_ := named or as_text(given.get("id"))) in self._names:
            return id_
        waiting = [one for one in self._open if one in self._made_up or not named]
        return next((one for one in waiting if name in ("", self._names[one])), id_)

    def _data(self, content: Any) -> str:
        """A tool may return anything. What is not plain text is shown as JSON, with its keys."""
        if isinstance(content, dict) and content.keys() == {"type", "value"}:
            content = content["value"] if content["type"] in ("text", "json") else content
        listed = content if isinstance(content, list) else []
        if not any(is_only_a_part(one) and part_of(one).name.endswith("text") for one in listed):
            return unescaped(as_text(without_bytes(content)))
        words = (
            is_only_a_part(one) and part_of(one).name.endswith("text") and _words(one)
            for one in listed
        )
        return "\n".join(self._data(w or one) for w, one in zip(words, listed, strict=True))

    def _thinking(self, given: dict[str, Any], parts: Sequence[Part]) -> str:
        """In tags, so that it is dropped or kept like any other thinking."""
        thoughts = [first(given, ("reasoning_content", "reasoning"))]
        keys = ("thinking", "text", "summary", "reasoning", "reasoningText", "content")
        thoughts += [first(part.body, keys) for part in parts if part.kind == "thinking"]
        text = "\n".join(filter(None, map(_words, thoughts)))
        return f"<think>\n{text}\n</think>\n\n" if text else ""

    def _text(self, parts: Sequence[Part], role: str) -> str:
        """Each block has its own line. Only a citation cuts a sentence into blocks."""
        shown = (self._in_words(part, role) for part in parts if part.kind in ("text", "media"))
        said = [part for part in shown if part.body]
        seams = ("" if "cited" in (a.name, b.name) else "\n" for a, b in pairwise(said))
        return "".join(part.body + next(seams, "") for part in said)

    def _in_words(self, part: Part, role: str) -> Part:
        """The judge is told of a file that it does not get. A user's image goes with the row."""
        if part.kind == "text":
            return part
        body = part.body if isinstance(part.body, dict) else {}
        about = first(body, ("mime_type", "mimeType", "modality"))
        is_image = "image" in f"{part.name}{about}"
        self.unread[name := "image" if is_image else part.name] += 1
        if not (is_image and role == "user"):
            return part._replace(body=f"({name}, not shown)")
        self.image = self.image or _bytes_in(body)
        return part._replace(body="")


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


def _setting(field: str, name: str, value: str) -> str:
    if re.fullmatch(r"[\w-]+", name):
        return f"--set answers.{field}.{name}={value}"
    return "--set " + shlex.quote(f"answers.{field}={json.dumps({name: value})}")


def role_of(message: dict[str, Any]) -> str:
    return _role(_unwrapped(message))


def _role(given: dict[str, Any]) -> str:
    if named := first(given, ("role", "from")):
        return _ROLES.get(str(named).lower().replace("-", "_"), str(named))
    if "parts" in given and "type" not in given and "kind" not in given:
        return "user"  # Gemini's default
    # As Ragas and LangChain write it.
    kind = str(given.get("type")).removesuffix("Chunk").removesuffix("Message").lower()
    return _ROLES[kind] if kind in ("human", "ai", "tool", "system") else ""


def _unwrapped(given: dict[str, Any]) -> dict[str, Any]:
    """A copy, without the layers that LangChain saves around a message and its calls."""
    if given.get("lc") and isinstance(given.get("kwargs"), dict) and given.get("id"):
        given = {"type": given["id"][-1], **given["kwargs"]}
    elif isinstance(given.get("data"), dict) and "content" in given["data"] and _role(given):
        given = {**given, **given["data"]}
    extra = given.get("additional_kwargs")
    inner = {k: v for k, v in extra.items() if v} if isinstance(extra, dict) else {}
    return given | {key: value for key, value in inner.items() if not given.get(key)}


def _words(value: Any, kind: str = "text") -> str | None:
    """The text in a part, or None if it has none."""
    if isinstance(value, list):
        texts = [text for one in value if (text := _words(one)) is not None]
        return "\n".join(texts) if texts or not value else None
    if not isinstance(value, dict):
        return None if kind == "media" else as_text(value)
    if isinstance(source := value.get("source"), dict) and source.get("type") == "text":
        return as_text(source.get("data"))
    keys = ("text", "transcript") if kind == "media" else ("text", "refusal", "content", "value")
    if (inner := first(value, keys)) is not None:
        return _words(inner)
    is_empty = not value.keys().isdisjoint(keys) or value.keys() <= {"type"}
    return "" if kind == "text" and is_empty else None


def _bytes_in(image: dict[str, Any]) -> bytes | None:
    value: Any = image
    while isinstance(value, dict):
        value = first(value, ("source", "image_url", "image", "url", "data", "bytes", "content"))
    if isinstance(value, str) and ("." not in value or value.startswith("data:")):
        with suppress(ValueError):
            value = b64decode(value.rpartition(";base64,")[2].replace("-", "+").replace("_", "/"))
    return value if isinstance(value, bytes) and value else None
