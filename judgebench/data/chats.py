"""Read conversations as providers and training tools log them."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from judgebench.data.parts import (
    Part,
    as_text,
    filled,
    first,
    in_snake_case,
    is_only_a_part,
    part_of,
    unescaped,
    without_bytes,
)
from judgebench.errors import InputError
from judgebench.records.cells import from_cell
from judgebench.records.image_cells import decoded, is_inline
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
_CONTENT = ("parts", "blocks", "content", "value", "text", "message", "refusal")
_THOUGHTS = ("reasoning_content", "reasoning", "thinking", "thought")
# A log may have the same calls under several of these, so only the first that is filled is read.
_CALL_LISTS = (
    *("tool_calls", "toolCalls", "tools_called", "toolsCalled", "toolInvocations"),
    *("function_calls", "functionCalls", "tool_call", "function_call", "tool_call_chunks"),
    "tools_used",
)
_BAD_CALLS = "invalid_tool_calls"
_RESULT_LISTS = ("tool_results", "toolResults", "tool_responses")
_FILES = ("images", "audio", "files", "attachments", "experimental_attachments")
_READ = {*_CONTENT, *_CALL_LISTS, _BAD_CALLS, *_RESULT_LISTS, *_FILES, "additional_kwargs"}
_LIKE_STEPS = re.compile(r"(?!_)(\w+_)?(tools?|functions?|calls?|steps|actions)(_\w+)?")
_LIKE_CONTENT = re.compile(r"(\w+_)?(answer|output|response|reply|completion|body|parsed|data)")
_INNER_CALLS = (
    *("function", "custom", "functionCall", "function_call", "tool_call", "toolInvocation"),
)
_TOOL_NAMES = ("name", "toolName", "tool_name", "function", "tool")
_CALL_IDS = ("tool_call_id", "tool_use_id", "call_id", "toolUseId", "toolCallId")
_ARGUMENTS = (
    *("arguments", "input", "args", "input_parameters", "inputParameters"),
    *("action", "queries", "parameters", "rawInput"),
)
_RESULTS = ("content", "output", "result", "response", "results", "outputs")
_THOUGHT_ENDS = "\n</think>\n\n"
_ERRORS = ("error", "errorText")
_ABOUT_IT = {
    *("role", "from", "type", "id", "status", "is_error", "finish_reason", "index"),
    *(*_TOOL_NAMES, *_CALL_IDS, "cache_control", "state"),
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
    image: bytes | str | None = None
    """The first image that a message holds. A text is base64 that cannot be read."""
    has_user_image: bool = False
    """Whether a user's message has an image, or only marks the place of the row's."""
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
            if len(messages) > 1 and _is_only_thought(messages[-2], messages[-1]):
                thought = messages.pop(-2).content  # alone, it would be shown as an empty turn
                messages[-1] = replace(messages[-1], content=thought + messages[-1].content)
        return messages

    def _read(self, given: dict[str, Any]) -> Iterator[Message]:
        role = self._role(given)
        content = _best(given, _CONTENT)
        if role == "tool":
            yield from self._results(given, content)
            return
        if role == "function_call" and content and not is_parts(content):
            given = {"tool_calls": content}
        # The Responses API lists calls, results and reasoning beside the messages.
        parts = self._content(given) + self._beside(given, role) if role else self._parts([given])
        calls = _calls_in(given if role else {}, parts)
        made = tuple(map(self._call, calls))
        results = [self._result(part.body) for part in parts if part.kind == "result"]
        results += [
            self._result({**logged, "tool_call_id": call.id, "name": call.name})
            for call, logged in zip(made, calls, strict=True)
            if first(logged, (*_RESULTS[1:], *_ERRORS)) is not None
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
        named = str(first(given, ("role", "from"))).strip()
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

    def _content(self, given: dict[str, Any]) -> list[Part]:
        """A second key may repeat the text. If it says something else, either may be the answer."""
        parts: list[Part] = []
        for key in filled(given, _CONTENT):
            own = self._parts(given[key])
            said, more = _letters(parts), _letters(own)
            if said and (more in said or said in more):
                own = [part for part in own if part.kind != "text" or more not in said]
                parts = [part for part in parts if part.kind != "text" or more in said]
            elif said and key != "refusal":
                own = [self._known(Part("", key, given[key]))]
            parts += own
        if given.get("channel") == "analysis":  # as gpt-oss marks its thinking
            return [Part("thinking", p.name, {"text": p.body}) for p in parts if p.kind == "text"]
        return parts

    def _beside(self, given: dict[str, Any], role: str) -> list[Part]:
        """Results and files beside the content. Any other key that may hold steps stops the run."""
        parts = [
            Part("result", key, one if isinstance(one, dict) else {"content": one})
            for key in filled(given, _RESULT_LISTS)
            for one in _listed(given[key])
        ]
        parts += [
            Part("media", key, one if isinstance(one, dict) else {"data": one})
            for key in filled(given, _FILES if role == "user" else _FILES[:2])
            for one in _listed(given[key])
        ]
        parts += [
            Part("", key, given[key])
            for key in filled(given, given)
            if role == "assistant" and key not in _READ and _may_be_steps(key, given[key])
        ]
        return list(map(self._known, parts))

    def _parts(self, content: Any) -> list[Part]:
        if isinstance(content, dict) and not is_only_a_part(content):
            content = as_text(content)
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
        others = {key: value for key, value in given.items() if value and key not in _ABOUT_IT}
        if not given.keys().isdisjoint(_CONTENT):  # then most others are times, counts and ids
            others = {k: v for k, v in others.items() if _LIKE_CONTENT.fullmatch(in_snake_case(k))}
        parts = (Part(part_of({key: value}).kind, key, value) for key, value in others.items())
        return self._text([self._known(part) for part in parts], "")

    def _call(self, call: dict[str, Any]) -> ToolCall:
        # A provider's own tool has only a type.
        if not (
            name := first(call, _TOOL_NAMES) or str(call.get("type", "")).removeprefix("tool-")
        ):
            raise ValueError(f"the tool call {str(call)[:60]} has no name")
        if not (id_ := _id_of(call)):
            self._made_up.add(id_ := f"call_{len(self._names) + 1}")
        self._names[id_] = name = str(name)
        self._open.append(id_)
        if (arguments := first(call, _ARGUMENTS)) is None:
            others = (key for key in call if key not in (*_ABOUT_IT, *_RESULTS[1:], *_ERRORS))
            arguments = without_bytes({key: call[key] for key in filled(call, others)})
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
        if (content := _best(given, _RESULTS)) is None:
            rest = {k: v for k, v in given.items() if v is not None and k not in _ABOUT_IT}
            content = next(iter(rest.values())) if len(rest) == 1 else rest or None
        text, error = self._data(content), first(given, _ERRORS)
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
        thoughts = [first(given, _THOUGHTS[:2])]
        keys = ("thinking", "text", "summary", "reasoning", "reasoningText", "content")
        thoughts += [first(part.body, keys) for part in parts if part.kind == "thinking"]
        text = "\n".join(filter(None, map(_words, thoughts)))
        return f"<think>\n{text}{_THOUGHT_ENDS}" if text else ""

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
        about = first(body, ("mime_type", "mimeType", "mediaType", "contentType", "modality"))
        is_image = "image" in f"{part.name}{about}"
        self.unread[name := "image" if is_image else part.name] += 1
        if not (is_image and role == "user"):
            return part._replace(body=f"({name}, not shown)")
        self.image, self.has_user_image = self.image or _image_in(part.body), True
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
        return _ROLES.get(str(named).strip().lower().replace("-", "_"), str(named).strip())
    if "parts" in given and "type" not in given and "kind" not in given:
        return "user"  # Gemini's default
    # As Ragas and LangChain write it.
    kind = str(given.get("type")).removesuffix("Chunk").removesuffix("Message").lower()
    return _ROLES[kind] if kind in ("human", "ai", "tool", "system") else ""


def _unwrapped(given: dict[str, Any]) -> dict[str, Any]:
    """A copy, without the layers that tools save around a message, its content and its calls."""
    if given.get("lc") and isinstance(given.get("kwargs"), dict) and given.get("id"):
        given = {"type": given["id"][-1], **given["kwargs"]}
    elif isinstance(given.get("data"), dict) and "content" in given["data"] and _role(given):
        given = {**given, "data": None, **given["data"]}
    held: Any = given.get("content")
    if _is_a_layer(held) and _role(given) not in ("", "tool"):
        given = held | given | {"content": first(held, ("content", "answer"))}
    extra = given.get("additional_kwargs")
    inner = {k: v for k, v in extra.items() if v} if isinstance(extra, dict) else {}
    return given | {key: value for key, value in inner.items() if not given.get(key)}


def _is_a_layer(content: Any) -> bool:
    """An object with any other key may be JSON that the model wrote, and is then shown whole."""
    if not isinstance(content, dict) or is_only_a_part(content):
        return False
    keys = set(filled(content, content)) - {*_THOUGHTS, *_CALL_LISTS}
    return isinstance(content.get("parts"), list) or keys in ({"answer"}, {"content"}, {"text"})


def _best(given: dict[str, Any], keys: Sequence[str]) -> Any:
    return first(given, filled(given, keys) or keys)


def _listed(value: Any) -> list[Any]:
    value = from_cell(value)
    members = map(from_cell, value if isinstance(value, list) else [value])
    return [one for one in members if one and not isinstance(one, int | float)]  # a flag or count


def _calls_in(given: dict[str, Any], parts: Sequence[Part]) -> list[dict[str, Any]]:
    """A call that is both in a list and among the parts is read once."""
    main = next(filter(None, (_listed(given.get(key)) for key in _CALL_LISTS)), [])
    as_parts = [{"type": part.name, **part.body} for part in parts if part.kind == "call"]
    calls: list[dict[str, Any]] = []
    for listed in (_listed(given.get(_BAD_CALLS)), main, as_parts):
        earlier = set(map(_id_of, calls)) - {""}
        calls += [call for call in map(_flat, listed) if _id_of(call) not in earlier]
    return calls


def _flat(call: Any) -> dict[str, Any]:
    if not isinstance(call, dict):
        return {"name": str(call)}
    key = next((key for key in _INNER_CALLS if isinstance(call.get(key), dict)), None)
    if key is None:
        return call
    inner = {name: value for name, value in call[key].items() if value is not None}
    return _flat({name: value for name, value in call.items() if name != key} | inner)


def _id_of(call: dict[str, Any]) -> str:
    return as_text(first(call, (*_CALL_IDS, "id")))


def _may_be_steps(key: str, value: Any) -> bool:
    """By its name, or because it holds something with a tool's name and arguments."""
    if not isinstance(value := from_cell(value), list | dict) or not value:
        return False
    objects = (one for one in _listed(value) if isinstance(one, dict))
    is_call = any(filled(one, _TOOL_NAMES) and filled(one, _ARGUMENTS) for one in objects)
    return is_call or bool(_LIKE_STEPS.fullmatch(in_snake_case(key)))


def _letters(parts: Sequence[Part]) -> str:
    return "".join("".join(part.body.split()) for part in parts if part.kind == "text")


def _is_only_thought(message: Message, following: Message) -> bool:
    is_thought = message.content.startswith("<think>\n") and message.content.endswith(_THOUGHT_ENDS)
    is_alone = not message.tool_calls and not following.content.startswith("<think>")
    return is_thought and is_alone and message.role == following.role == "assistant"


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


def _image_in(value: Any) -> bytes | str | None:
    while isinstance(value, dict):
        value = first(value, ("source", "image_url", "image", "url", "data", "bytes", "content"))
    if isinstance(value, str) and ("." not in value or value.startswith("data:")):
        with suppress(ValueError):
            return decoded(value) or None
    return value if (isinstance(value, bytes) and value) or is_inline(value) else None
