"""Read what one call to a model was given, and what it replied."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from judgebench.data.api_objects import replies_of, settings_of
from judgebench.data.chats import ChatReader, are_objects, is_chat, is_parts
from judgebench.data.parts import as_text, first
from judgebench.data.paths import at
from judgebench.data.traces.spans import NOT_RECORDED, Span, parsed
from judgebench.records.messages import Message

NewReader = Callable[[], ChatReader]
_Read = tuple[list[Message], bytes | str | None]
"""Messages, and the first image in them."""

_PROMPTS = ("messages", "contents", "input", "prompt", "prompts", "new_message", "kwargs", "args")
# Where LangChain, Google's ADK and Haystack keep a model's message.
_REPLIES = ("generations.0.0.message", "content", "replies.0")
# An object with one of these keys is a provider's response, and not what the model wrote.
_OF_A_RESPONSE = frozenset(
    (
        "usage",
        "usage_metadata",
        "usageMetadata",
        "finish_reason",
        "stop_reason",
        "choices",
        "object",
    )
)
_ADDRESS = re.compile(r"<[\w. <>]+ at 0x\w+>\Z")
_PRINTED = re.compile(r"""[A-Z]\w+\((\w+=|\)\Z)|(?=.*\w=(['"\[{<]|None))[a-z_]+=\S.*? [a-z_]+=""")
_CUT_JSON = re.compile(r'(\[\s*)?\{\s*"\w+":(?s:.*)[^]}\s]\Z')
_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")


@dataclass
class ModelCall:
    span: Span
    prompt: list[Message] = field(default_factory=list)
    reply: list[Message] = field(default_factory=list)
    tools: Any = None
    image: bytes | str | None = None

    @property
    def words(self) -> str:
        """Its reply's text, without its thinking."""
        said = "\n".join(one.content for one in self.reply if one.role == "assistant")
        said = re.sub(r"(?s)\A\s*<think>.*?</think>", "", said).strip()
        return "" if said in NOT_RECORDED else said

    @property
    def is_final(self) -> bool:
        """Whether it ends with words, and so waits for no tool."""
        return bool(self.words) and not self.reply[-1].tool_calls and not self.span.error

    @property
    def is_only_a_step(self) -> bool:
        """Some frameworks mark the preparing of a call as a call too. It uses no tokens."""
        is_a_call = self.prompt or self.reply or self.span.error or self.span.number("input_tokens")
        return self.span.has_content and not is_a_call


def model_call(span: Span, new_reader: NewReader) -> ModelCall:
    """A span may have its messages in several forms, of which some lose parts of the prompt."""
    given, returned = span.get("input"), span.get("output")
    asked, replied = _in_events(span)
    prompts = [*map(prompt_in, span.values("prompt")), asked, prompt_in(given)]
    tools = [one["content"] for p in prompts for one in p if _is_definition(one)]
    prompts = [[one for one in prompt if not _is_definition(one)] for prompt in prompts]
    replies = [*map(reply_in, span.values("reply")), replied, reply_in(returned)]
    settings = settings_of(returned) | settings_of(given)
    call = ModelCall(span, tools=span.get("tools") or settings.get("tools") or tools)
    call.prompt, call.image = max(_read(prompts, new_reader), key=_size, default=([], None))
    if not call.prompt and not messages_in_response(returned):
        replies.pop()  # with no prompt, its output may be anything
    call.reply = next(filter(_size, _read(replies, new_reader)), ([], None))[0]
    system = span.get("system") or settings.get("system_prompt")
    if system and not any(one.role in ("system", "developer") for one in call.prompt):
        call.prompt[:0] = new_reader().messages([{"role": "system", "content": system}])
    return call


def prompt_in(value: Any) -> list[dict[str, Any]]:
    """The messages of a request. A text is the user's."""
    value = parsed(value)
    while isinstance(value, list) and len(value) == 1 and not isinstance(value[0], dict):
        value = parsed(value[0])
    if is_words(value):
        return [{"role": "user", "content": value}]
    if isinstance(value, dict) and not is_chat([value]):
        return next(filter(None, (prompt_in(value.get(key)) for key in _PROMPTS)), [])
    if is_parts(value) and not is_chat(value) and not any("call_id" in one for one in value):
        return [{"role": "user", "content": value}]
    listed = [parsed(one) for one in (value if isinstance(value, list) else [value])]
    is_results = is_parts(listed)  # the Responses API can be sent only these
    return list(map(_joined, listed)) if is_chat(listed) or is_results else []


def reply_in(value: Any) -> list[dict[str, Any]]:
    """The messages of a response. What is no response is what the model wrote."""
    if found := messages_in_response(value := parsed(value)):
        return found
    if isinstance(value, dict) and not _OF_A_RESPONSE.isdisjoint(value):
        return []
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], str):
        value = value[0]
    is_said = value not in (None, [], {}) and (not isinstance(value, str) or is_words(value))
    return [{"role": "assistant", "content": as_text(value)}] if is_said else []


def messages_in_response(value: Any) -> list[dict[str, Any]]:
    if isinstance(value, dict):
        inner = (at(value, path) for path in _REPLIES)
        said = next((one[0] for one in map(replies_of, (value, *inner)) if one), [])
        if not said and isinstance(text := at(value, "generations.0.0.text"), str):
            return [{"role": "assistant", "content": text}]
        return list(map(_joined, said))
    if not are_objects(value):
        return []
    if is_chat(value):
        # With several choices, each is a whole message with its own reason to finish.
        are_choices = all("finish_reason" in one for one in value)
        return list(map(_joined, value[:1] if are_choices and len(value) > 1 else value))
    if all("tool.name" in one for one in value):
        value = [{"function": one["tool.name"], "args": one.get("tool.args")} for one in value]
    if all(first(one, ("toolCallId", "function")) for one in value):
        return [{"role": "assistant", "tool_calls": value}]
    return [{"role": "assistant", "content": value}] if is_parts(value) else []


def is_words(value: Any) -> bool:
    """Whether this is a text that someone wrote."""
    if not isinstance(value, str) or not value.strip() or value in NOT_RECORDED:
        return False
    return not (_ADDRESS.match(value) or _CUT_JSON.match(value) or is_printed(value))


def is_printed(value: Any) -> bool:
    """Whether it looks like the fields of an object, as Python prints them."""
    return isinstance(value, str) and bool(_PRINTED.match(value))


def _joined(message: dict[str, Any]) -> dict[str, Any]:
    """Put a message's parts and calls under their usual names."""
    calls = message.get("finish_reason") == "tool_calls" and parsed(message.get("content"))
    if isinstance(calls, list) and are_objects(calls) and all("function" in one for one in calls):
        return message | {"content": None, "tool_calls": calls}
    if name := message.get("function_call_name"):
        arguments = message.get("function_call_arguments_json")
        message = message | {"function_call": {"name": name, "arguments": arguments}}
    if not are_objects(message.get("contents")):
        return message
    # Its calls are also in `tool_calls`.
    parts = [part for part in message["contents"] if part.get("type") != "tool_use"]
    return message | {"content": parts or message.get("content")}


def _is_definition(message: dict[str, Any]) -> bool:
    """Langfuse lists the tools that a model may call as if they were results."""
    content = message.get("content")
    is_described = at(content, "function.parameters") or at(content, "input_schema")
    return message.get("role") == "tool" and bool(is_described)


def _in_events(span: Span) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Before the conventions had attributes for messages, each message was an event."""
    prompt, replies = [], []
    for name, body in span.events:
        keys = ("content", "tool_calls", "id", "role")
        if named := _EVENT.fullmatch(name):
            said = {key: body[key] for key in keys if key in body}
            prompt += [_event_message(named[1], said)] if said.keys() - {"role", "id"} else []
        elif name == "gen_ai.choice":
            said = parsed(body.get("message"))
            said = said if isinstance(said, dict) else {"content": body.get("message")}
            if first(said, keys[:2]):
                replies.append(_event_message("assistant", said))
    return prompt, replies[:1]


def _event_message(role: str, said: dict[str, Any]) -> dict[str, Any]:
    parts = parsed(said.get("content"))
    return {"role": role, **said, **({"content": parts} if is_parts(parts) else {})}


def _read(forms: Iterable[list[dict[str, Any]]], new_reader: NewReader) -> list[_Read]:
    """A form that cannot be read is an error only if no other can."""
    read, errors = [], []
    for form in filter(None, forms):
        try:
            read.append(((reader := new_reader()).messages(form), reader.image))
        except ValueError as error:
            errors.append(error)
    if errors and not read:
        raise errors[0]
    return read


def _size(read: _Read) -> int:
    said = (message for message in read[0] if message.role not in ("system", "developer"))
    return sum(bool(message.content) + len(message.tool_calls) for message in said)
