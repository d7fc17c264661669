"""The bodies of Anthropic's Messages API."""

import json
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any

from judgebench import CallError, Message, Reply
from judgebench_plugins.backends.chat_bodies import text_parts
from judgebench_plugins.backends.dialect import Adapted

_DEFAULT_LIMIT = 32_000  # the API needs one, and every model since Claude 4 takes this
_ENDINGS = {"end_turn": "stop", "stop_sequence": "stop", "max_tokens": "length"}


def request_body(model: str, sent: Adapted) -> dict[str, Any]:
    opening = list(takewhile(lambda message: message.role == "system", sent.messages))
    messages = [
        {
            "role": "assistant" if message.role == "assistant" else "user",
            "content": list(_blocks(message, sent.mark)),
        }
        for message in sent.messages[len(opening) :]
    ]
    body = {"model": model, "messages": messages, "max_tokens": _DEFAULT_LIMIT}
    if system := [block for message in opening for block in _blocks(message, sent.mark)]:
        body["system"] = system
    return _with_own_names(body | sent.params)


def _with_own_names(body: dict[str, Any]) -> dict[str, Any]:
    from anthropic import transform_schema

    body["max_tokens"] = body.pop("max_completion_tokens", body["max_tokens"])
    if stop := body.pop("stop", None):
        body["stop_sequences"] = [stop] if isinstance(stop, str) else stop
    if body.get("top_p") == 1:  # it changes nothing, and is refused beside a temperature
        del body["top_p"]
    output = dict(body.pop("output_config", {}))
    if (effort := body.pop("reasoning_effort", None)) == "none":
        body.setdefault("thinking", {"type": "disabled"})
    elif effort:
        output["effort"] = effort
    # There is no mode for JSON of any shape. The parser still checks what the schema loses here.
    if schema := body.pop("response_format", {}).get("json_schema", {}).get("schema"):
        output["format"] = {"type": "json_schema", "schema": transform_schema(schema)}
    return body | ({"output_config": output} if output else {})


def _blocks(message: Message, mark: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    if message.role == "tool":
        result = {"tool_use_id": message.tool_call_id, "content": message.content}
        yield {"type": "tool_result", **result}
        return
    images: list[dict[str, Any]] = []
    for image in message.images:
        source = {"media_type": image.media_type, "data": b64encode(image.data).decode()}
        images.append({"type": "image", "source": {"type": "base64", **source}})
    yield from message.in_order(images, [x for x in text_parts(message, mark) if x["text"]])
    for call in message.tool_calls:
        yield {
            "type": "tool_use",
            "id": call.id,
            "name": call.name,
            "input": _input(call.arguments),
        }


def _input(arguments: str) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(parsed := json.loads(arguments or "{}"), dict):
            return parsed
    return {"input": arguments}


def read_reply(body: Any, labels: Sequence[str] = ()) -> Reply:
    try:
        text, thinking = (
            "".join(block[kind] for block in body["content"] if block["type"] == kind)
            for kind in ("text", "thinking")
        )
        ending = body["stop_reason"]
        reply = Reply(text, _ENDINGS.get(ending, ending), body.get("model"), thinking=thinking)
        _add_usage(reply, body.get("usage") or {})
    except (LookupError, TypeError, AttributeError):
        problem = f"the response is not one of Anthropic's messages: {str(body)[:200]}"
        raise CallError("retry", problem, maybe_billed=True) from None
    if ending == "model_context_window_exceeded":
        raise CallError("fail", "the reply filled the model's context", maybe_billed=True)
    return reply


def _add_usage(reply: Reply, usage: dict[str, Any]) -> None:
    reply.cache_write_tokens = usage.get("cache_creation_input_tokens") or 0
    reply.cache_read_tokens = usage.get("cache_read_input_tokens") or 0
    if (uncached := usage.get("input_tokens")) is not None:
        reply.input_tokens = uncached + reply.cache_write_tokens + reply.cache_read_tokens
    reply.output_tokens = usage.get("output_tokens")
    reply.reasoning_tokens = (usage.get("output_tokens_details") or {}).get("thinking_tokens")
