"""Open the whole requests and responses that logs hold, as each provider's API writes them."""

from typing import Any

from judgebench.data.chats import are_objects, is_chat
from judgebench.data.paths import at, values_at
from judgebench.records.cells import from_cell

Messages = list[dict[str, Any]]

REQUEST_COLUMNS = ("contents", "request", "body", "inputs")
_MESSAGES = ("messages", "contents", "input", "turns", "prompt")
_SETTINGS = {
    "system_prompt": (
        *("system", "instructions", "system_instruction", "systemInstruction"),
        *("config.system_instruction", "config.systemInstruction"),
    ),
    "tools": ("tools", "tool_definitions", "functions", "config.tools", "toolConfig.tools"),
}
# Where a response lists its choices, and where each choice has its message or its text.
_CHOICES = {"choices": ("message", "text"), "candidates": ("content",)}
# Where a response with no choices has its messages: Responses, Converse, Ollama and LangGraph.
_REPLIES = ("output", "output.message", "message", "messages")
_FAILURES = (
    *("error.error.message", "error.message", "error"),
    *("promptFeedback.blockReason", "prompt_feedback.block_reason", "incomplete_details.reason"),
    *("candidates.0.finishReason", "candidates.0.finish_reason"),
)


def messages_of(request: Any) -> Messages | None:
    """The messages of a request, or of any object that holds a chat. Else None."""
    for key in _MESSAGES if isinstance(request, dict) else ():
        if is_chat(held := from_cell(request.get(key))):
            return list(held)
        if key in ("contents", "input", "prompt") and isinstance(held, str) and "model" in request:
            return [{"role": "user", "content": held}]
    return None


def settings_of(holder: Any) -> dict[str, Any]:
    """The `system_prompt` and `tools` of a request, or of a response that repeats them."""
    return {name: at(holder, path) for name, path in setting_paths(holder).items()}


def setting_paths(holder: Any) -> dict[str, str]:
    found = ((name, path) for name, paths in _SETTINGS.items() for path in reversed(paths))
    return {name: path for name, path in found if at(holder, path)}


def replies_of(response: Any) -> list[Messages] | None:
    """The messages of each choice. A failed call has one choice with none.

    None if this is neither a response nor a message.
    """
    if not isinstance(response, dict):
        return None
    for key, paths in _CHOICES.items():
        if are_objects(choices := from_cell(response.get(key))):
            return [_as_reply(at(choice, *paths)) for choice in choices]
    if is_chat([response]):
        return [[response]]
    for held in (one for path in _REPLIES for one in values_at(response, path)):
        if is_chat(messages := held if isinstance(held, list) else [held]):
            return [messages]
    is_response = response.get("object") in ("response", "chat.completion")
    return [[]] if is_response or failure_of(response) else None


def failure_of(response: Any) -> Any:
    """What a response says of why it has no reply."""
    return at(response, *_FAILURES)


def _as_reply(said: Any) -> Messages:
    if isinstance(said, dict):
        return [said | {"role": said.get("role") or "assistant"}]
    return [] if said is None else [{"role": "assistant", "content": said}]
