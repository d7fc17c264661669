"""The bodies of chat completion requests and responses, and what a server made us change."""

import re
from base64 import b64encode
from dataclasses import dataclass, field
from typing import Any

from judgebench import CallError, Message, Reply, Request
from judgebench_plugins.backends.openai_errors import Failure

_DROPPABLE = (
    *("temperature", "top_p", "seed", "stop", "logit_bias", "reasoning_effort"),
    *("frequency_penalty", "presence_penalty", "top_k", "min_p"),
)
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_NOTES = {
    "max_tokens": "the server rejects max_tokens, so max_completion_tokens was sent",
    "json_schema": "the server rejects json_schema, so json_object was asked for",
    "top_logprobs": "the server rejects 20 top_logprobs, so 5 were asked for",
}


@dataclass
class Dialect:
    """What one server has rejected so far. Abilities are never guessed from a model's name."""

    rejected: set[str] = field(default_factory=set)
    accepted: dict[str, Any] = field(default_factory=dict)
    """The parameters of the last call that worked, which cannot be what a later error is about."""

    def params(self, request: Request) -> tuple[dict[str, Any], tuple[str, ...]]:
        """The parameters to send, and a note on each that had to change."""
        params = dict(request.params)
        if request.labels and "logprobs" not in self.rejected:
            params |= {"logprobs": True, "top_logprobs": 20}
        notes = []
        for name in sorted(self.rejected, key=lambda name: (name == "json_schema", name)):
            if name not in _adaptable(params) or name == "logprobs":
                continue
            if name == "max_tokens":
                params["max_completion_tokens"] = params.pop(name)
            elif name == "json_schema":
                params["response_format"] = {"type": "json_object"}
            elif name == "top_logprobs":
                params[name] = 5
            else:
                del params[name]
            notes.append(_NOTES.get(name, f"the server rejects {name}, so it was left out"))
        return params, tuple(notes)

    def learn(self, failure: Failure, sent: dict[str, Any]) -> bool:
        """Whether the failure names a parameter in `sent`, which the next try will do without."""
        if failure.status not in (400, 403, 422) or failure.about_the_prompt:
            return False
        words = {str(failure.param)} & sent.keys() or set(re.findall(r"\w+", failure.signs))
        if words & {"response_format", "json_schema", "json_object"}:
            words |= {"json_schema", "response_format"}
        if "max_completion_tokens" not in failure.signs and "unsupported" not in failure.signs:
            words.discard("max_tokens")  # the number is at fault, not the name
        if failure.status == 403:
            words.discard("top_logprobs")
        if '"invalid_value"' in failure.signs or "supported values" in failure.signs:
            words &= {"json_schema", "response_format", "top_logprobs"}  # the user can mend a value
        worked = {name for name, value in sent.items() if self.accepted.get(name) == value}
        worked |= {"json_schema"} if "response_format" in worked else set()
        named = next((name for name in _adaptable(sent) if name in words - worked), None)
        self.rejected.update([named] if named else [])
        return named is not None


def _adaptable(params: dict[str, Any]) -> list[str]:
    names = [name for name in ("max_tokens", *_DROPPABLE) if name in params]
    if isinstance(shape := params.get("response_format"), dict):
        names += ["json_schema"] * (shape.get("type") == "json_schema") + ["response_format"]
    names += ["top_logprobs"] * (params.get("top_logprobs", 0) > 5)
    return names + ["logprobs"] * ("top_logprobs" in params)


def request_body(model: str, request: Request, params: dict[str, Any]) -> dict[str, Any]:
    messages = [
        {"role": message.role, "content": _content(message)} for message in request.messages
    ]
    return {"model": model, "messages": messages, **params}


def _content(message: Message) -> str | list[dict[str, Any]]:
    # Half a surrogate pair, left by cutting a text, is not valid in any request.
    text = (
        message.content
        if message.content.isascii()
        else _LONE_SURROGATE.sub("\ufffd", message.content)
    )
    if not message.images:
        return text
    urls = [f"data:{i.media_type};base64,{b64encode(i.data).decode()}" for i in message.images]
    pictures = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    return [*pictures, {"type": "text", "text": text}]


def holds_error(body: Any) -> bool:
    """Whether a response with status 200 is a failure all the same."""
    return isinstance(body, dict) and bool(body.get("error")) and not body.get("choices")


def read_reply(body: Any) -> Reply:
    """Only `content` is kept as the text: hidden reasoning is never graded."""
    try:
        choice, usage = body["choices"][0], body.get("usage") or {}
        message, ending = choice["message"] or {}, choice.get("finish_reason")
        text = message.get("content") or ""
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        if not text and message.get("refusal"):
            text, ending = message["refusal"], "refusal"
        tokens = (choice.get("logprobs") or {}).get("content")
        top = (tokens[0].get("top_logprobs") or tokens[:1]) if tokens else []
        logprobs = {entry["token"]: float(entry["logprob"]) for entry in reversed(top)}
        used, written = _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
        if used and written is not None:  # some leave hidden reasoning out of completion_tokens
            written = max(written, (_count(usage, "total_tokens") or 0) - used)
    except (LookupError, TypeError, AttributeError, ValueError):
        raise CallError(
            "retry", f"the response is not a chat completion: {str(body)[:200]}"
        ) from None
    if ending == "error":
        raise CallError("retry", f"generation failed: {choice.get('error')}", maybe_billed=True)
    return Reply(str(text), ending or "stop", body.get("model"), used, written, logprobs or None)


def _count(usage: dict[str, Any], name: str) -> int | None:
    return None if usage.get(name) is None else int(usage[name])
