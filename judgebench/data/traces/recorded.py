"""Find the request and the answer in what an app recorded as a span's input and output."""

from collections.abc import Collection, Iterator, Mapping
from itertools import chain
from typing import Any

from judgebench.data.chats import has_a_user, is_chat
from judgebench.data.opening import why_failed
from judgebench.data.parts import as_text
from judgebench.data.traces.calls import (
    NewReader,
    is_printed,
    is_words,
    messages_in_response,
    prompt_in,
)
from judgebench.data.traces.spans import parsed
from judgebench.records.messages import Message
from judgebench.records.rows import NAMES, column_name, is_empty

_REQUESTS = {
    *NAMES["question"],
    *("message", "user_message", "user_prompt", "user_msg", "user_query", "query_str"),
    *("new_message", "task", "input_content"),
}
# The earlier group wins, since an agent's state may have a `result` beside its `final_answer`.
_ANSWERS = (
    ("final_answer", "final_output", "final_response", "structured_response"),
    (
        "answer",
        "output",
        "outputs",
        "response",
        "reply",
        "result",
        "raw",
        "completion",
        "generation",
    ),
)
_NO_ANSWERS = {*_REQUESTS, *NAMES["context"]}
FEWEST_WORDS = 3
"""A shorter text may be a name or a code, and no sentence."""


def request_in(value: Any, new_reader: NewReader, is_named: bool = True) -> list[Message]:
    """Its messages, or none if it is not plain which part is the request."""
    value = parsed(value)
    if is_words(value):
        # An argument of a word or two fills a gap in a prompt, and that prompt is the request.
        is_request = is_named or len(value.split()) >= FEWEST_WORDS or value[-1] in "?\uff1f"
        return [Message("user", value)] if is_request else []
    if isinstance(value, list) and len(value) == 1 and not is_chat(value):
        return request_in(value[0], new_reader, is_named=False)
    if not isinstance(value, dict) or is_chat([value]):
        return new_reader().messages(given) if has_a_user(given := prompt_in(value)) else []
    filled = {column_name(str(k)): v for k, v in value.items() if not _is_blank(v)}
    for keys in (_REQUESTS, ("messages", "contents"), ("args", "kwargs", "inputs")):
        found = [one for k in filled if k in keys and (one := request_in(filled[k], new_reader))]
        if found:
            return found[0] if len(found) == 1 else []
    return request_in(list(filled.values()), new_reader, False) if len(filled) == 1 else []


def answers_in(
    value: Any, replies: Collection[str], new_reader: NewReader, path: str = "output"
) -> dict[str | None, str]:
    """Each text that could be the answer, with its path. `replies` are what the models wrote.

    The key None says that the answer may also be none of them, or alone, that there is none.
    """
    value = parsed(value)
    if not isinstance(value, dict | list):
        return _in_a_text(value, replies, path)
    if any(parsed(reply) == value for reply in replies):  # the model answered in JSON
        return {as_text(value): path}
    inside = dict(value.items() if isinstance(value, dict) else enumerate(value))

    def under(keys: Collection[str]) -> dict[str | None, str]:
        named = (key for key in inside if column_name(str(key)) in keys)
        found = (answers_in(inside[key], replies, new_reader, f"{path}.{key}") for key in named)
        return {text: place for one in found for text, place in one.items()}

    if found := next(filter(None, map(under, _ANSWERS)), None):
        return found
    if isinstance(value, dict) and value.get("error"):
        raise ValueError(why_failed(value["error"]))
    empty = (f"{path}.{key}" for key in chain(*_ANSWERS) if inside.get(key) == "")
    found = dict(zip([""], empty, strict=False))
    texts = dict(_texts(value, path))
    written: dict[str | None, str] = {
        text: place for place, text in texts.items() if text.strip() in replies
    }
    if messages := messages_in_response(value):
        # Earlier messages are no rivals of the last, but a reply under a key of its own is one.
        found |= {text: at for text, at in written.items() if at.rpartition(".")[0] == path}
        for last in new_reader().messages(messages)[-1:]:
            if last.role == "assistant" and not last.tool_calls:
                found[last.content] = f"{path}.messages" if "messages" in inside else path
        return found
    if not found and any(inside.get(key, "") is None for key in chain(*_ANSWERS)):
        return {None: "", **written}
    return _with_others(found | written, texts, [f"{path}.{key}" for key in inside])


def _with_others(
    found: dict[str | None, str], texts: Mapping[str, str], top: Collection[str]
) -> dict[str | None, str]:
    """Any other sentence may have been made from a reply, and is then what the user saw."""
    others: dict[str | None, str] = {
        text: place for place, text in texts.items() if " " in text or not text.isascii()
    }
    if not found:
        return {None: "", **others} if others else {}
    beside = {place for place in top if column_name(place.rpartition(".")[2]) not in _NO_ANSWERS}
    return found | {text: place for text, place in others.items() if place in beside}


def _in_a_text(value: Any, replies: Collection[str], path: str) -> dict[str | None, str]:
    if is_words(value) or value in replies or type(value) in (int, float):
        return {as_text(value): path}
    # An object that holds no model's reply may be what the user got.
    starts = [reply.partition("\n")[0][:40] for reply in replies]
    is_whole = is_printed(value) and not value.endswith("...")
    is_new = is_whole and starts and not any(start in value for start in starts)
    return {None: "", value: path} if is_new else {}


def _texts(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str) and is_words(value):
        yield path, value
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(inner, f"{path}.{key}")


def _is_blank(value: Any) -> bool:
    return is_empty(value) or value in ([], {})
