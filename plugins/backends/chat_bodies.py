"""The bodies of chat completion requests and responses."""

import re
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from math import exp, log
from typing import Any

from judgebench import CallError, Message, Reply
from judgebench_plugins.backends.dialect import OPENAI_MARK, Adapted

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_IMPOSSIBLE = -9999.0  # as OpenAI writes it, since JSON has no infinity
_MISPLACED = "the server put the whole reply in its field for reasoning, so that was read"


def request_body(model: str, sent: Adapted) -> dict[str, Any]:
    messages = [m.to_json() | {"content": content_of(m, sent.mark)} for m in sent.messages]
    return {"model": model, "messages": messages, **cache_options(sent), **sent.params}


def cache_options(sent: Adapted) -> dict[str, Any]:
    """Left to itself, OpenAI charges to store each whole prompt, which no other call can use."""
    return {"prompt_cache_options": {"mode": "explicit"}} if sent.mark == OPENAI_MARK else {}


def content_of(message: Message, mark: Mapping[str, Any]) -> str | list[dict[str, Any]]:
    parts = text_parts(message, mark)
    if not message.images and not mark.keys() & parts[0].keys():
        return str(parts[0]["text"])
    urls = [f"data:{i.media_type};base64,{b64encode(i.data).decode()}" for i in message.images]
    return message.in_order([{"type": "image_url", "image_url": {"url": x}} for x in urls], parts)


def text_parts(message: Message, mark: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Its text, with the mark on each part after which a prompt cache should store it."""
    text, start, parts = message.content, 0, []
    if not text.isascii():  # half a surrogate pair, left by cutting a text, is never valid
        text = _LONE_SURROGATE.sub("\ufffd", text)
    for end in message.shared_until if mark else ():
        if text[start:end].strip() and not text[end:].isspace():  # a blank part is refused
            parts.append({"type": "text", "text": text[start:end], **mark})
            start = end
    return [*parts, {"type": "text", "text": text[start:]}] if text[start:] or not parts else parts


def read_reply(body: Any, labels: Sequence[str] = ()) -> Reply:
    try:
        choice = body["choices"][0]
        reply = _said(choice)
        reply.model, reply.logprobs = body.get("model"), _logprobs(choice, labels) or None
        _add_usage(reply, body.get("usage") or {})
    except (LookupError, TypeError, AttributeError, ValueError):
        problem = f"the response is not a chat completion: {str(body)[:200]}"
        raise CallError("retry", problem, maybe_billed=True) from None
    if reply.finish_reason == "error":
        raise CallError("crashed", f"generation failed: {choice.get('error')}", maybe_billed=True)
    return reply


def _said(choice: Any) -> Reply:
    ending = choice.get("finish_reason") or "stop"
    if ending.startswith("content_filter"):  # Gemini adds its reason, and sends no message
        return Reply(_text((choice.get("message") or {}).get("content")), "content_filter")
    message = choice["message"] or {}
    text = _text(message.get("content"))
    thinking = message.get("reasoning") or message.get("reasoning_content")
    thinking = thinking if isinstance(thinking, str) else ""
    if not text and message.get("refusal"):
        return Reply(str(message["refusal"]), "refusal")
    if thinking.strip() and not text.strip() and ending == "stop":
        return Reply(thinking, notes=(_MISPLACED,))
    return Reply(text, ending, thinking=thinking)


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return str(content or "")


def _add_usage(reply: Reply, usage: dict[str, Any]) -> None:
    read, written = _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
    reasoning = _count(usage.get("completion_tokens_details") or usage, "reasoning_tokens")
    if read and written is not None:  # some leave hidden reasoning out of completion_tokens
        hidden = (_count(usage, "total_tokens") or 0) - read - written
        if hidden > 0:
            written, reasoning = written + hidden, reasoning or hidden
    reply.input_tokens, reply.output_tokens, reply.reasoning_tokens = read, written, reasoning
    details = usage.get("prompt_tokens_details") or {}
    stored = _count(details, "cache_write_tokens") or _count(usage, "cache_creation_input_tokens")
    reply.cache_write_tokens = stored or 0
    reply.cache_read_tokens = _count(details, "cached_tokens") or 0


def _logprobs(choice: Any, labels: Sequence[str]) -> dict[str, float]:
    """Of the first token. If it starts a longer label, as "1" does "10", use the second too."""
    tokens = (choice.get("logprobs") or {}).get("content")
    if not tokens:
        return {}
    found, first = _candidates(tokens[0]), tokens[0]["token"]
    start = first.strip()
    longer = [label for label in labels if start and label != start and label.startswith(start)]
    if longer and len(tokens) > 1 and first in found:
        following = _candidates(tokens[1])
        shares = {label: following.get(label[len(start) :], _IMPOSSIBLE) for label in longer}
        whole, rest = found[first], 1 - sum(map(exp, shares.values()))
        found[first] = whole + log(rest) if rest > 0 else _IMPOSSIBLE
        found = _added([*found.items(), *((label, whole + p) for label, p in shares.items())])
    return found


def _candidates(token: Any) -> dict[str, float]:
    entries = token.get("top_logprobs") or [token]
    pairs = [(e["token"], float(e["logprob"])) for e in entries if e["logprob"] is not None]
    return _added((text, min(max(p, _IMPOSSIBLE), 0.0)) for text, p in pairs if p == p)


def _added(pairs: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Different tokens can have the same text."""
    sums: dict[str, float] = {}
    for text, logprob in pairs:
        if text in sums:
            low, high = sorted((sums[text], logprob))
            logprob = high + log(1 + exp(low - high))
        sums[text] = logprob
    return sums


def _count(usage: dict[str, Any], name: str) -> int | None:
    return None if usage.get(name) is None else int(usage[name])
