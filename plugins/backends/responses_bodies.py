"""The bodies of OpenAI's Responses API, as translations of chat completions."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from judgebench import CallError, Message, Reply
from judgebench_plugins.backends import chat_bodies
from judgebench_plugins.backends.dialect import Adapted

_ENDINGS = {"max_output_tokens": "length", "content_filter": "content_filter"}


def request_body(model: str, sent: Adapted) -> dict[str, Any]:
    items = [item for message in sent.messages for item in _items(message, sent.mark)]
    # This API keeps every prompt and reply, unless it is told not to.
    body = {"model": model, "input": items, "store": False, **chat_bodies.cache_options(sent)}
    body |= sent.params
    for name in ("max_tokens", "max_completion_tokens"):
        if name in body:
            body["max_output_tokens"] = body.pop(name)
    if body.pop("logprobs", None):
        body["include"] = ["message.output_text.logprobs"]
    if shape := body.pop("response_format", None):
        body["text"] = {"format": {"type": shape["type"], **shape.get("json_schema", {})}}
    if verbosity := body.pop("verbosity", None):
        body["text"] = {**body.get("text", {}), "verbosity": verbosity}
    if effort := body.pop("reasoning_effort", None):
        body["reasoning"] = {**body.get("reasoning", {}), "effort": effort}
    return body


def _items(message: Message, mark: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    content = chat_bodies.content_of(message, {} if message.role == "assistant" else mark)
    if not isinstance(content, str):
        content = [
            {"type": "input_image", "image_url": part["image_url"]["url"], "detail": "auto"}
            if "image_url" in part
            else part | {"type": "input_text"}
            for part in content
        ]
    if message.role == "tool":
        yield {"type": "function_call_output", "call_id": message.tool_call_id, "output": content}
    elif content or not message.tool_calls:
        yield {"role": message.role, "content": content}
    for call in message.tool_calls:
        called = {"name": call.name, "arguments": call.arguments}
        yield {"type": "function_call", "call_id": call.id, **called}


def read_reply(body: Any, labels: Sequence[str] = ()) -> Reply:
    try:
        completion = _as_completion(body)
    except (LookupError, TypeError, AttributeError):
        problem = f"the response is not one of the Responses API: {str(body)[:200]}"
        raise CallError("retry", problem, maybe_billed=True) from None
    return chat_bodies.read_reply(completion, labels)


def _as_completion(body: Any) -> dict[str, Any]:
    said = [
        part
        for item in body["output"]
        if item["type"] == "message" and item.get("phase") != "commentary"
        for part in item["content"]
    ]
    message = {
        "content": "".join(part.get("text", "") for part in said),
        "refusal": "".join(part.get("refusal", "") for part in said),
    }
    status = body.get("status") or "completed"
    reason = (body.get("incomplete_details") or {}).get("reason")
    has_calls = any(item["type"].endswith("_call") for item in body["output"])
    whole = "tool_calls" if has_calls else "stop"
    choice = {
        "message": message,
        "finish_reason": whole if status == "completed" else _ENDINGS.get(str(reason), "error"),
        "error": reason or status,
        "logprobs": {"content": [token for part in said for token in part.get("logprobs") or ()]},
    }
    usage = {
        name.replace("input", "prompt").replace("output", "completion"): value
        for name, value in (body.get("usage") or {}).items()
    }
    return {"model": body.get("model"), "choices": [choice], "usage": usage}
