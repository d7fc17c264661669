"""What one server has refused, and how later requests are changed to suit it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from judgebench import Message, Reply, Request
from judgebench_plugins.backends.failures import Failure
from judgebench_plugins.backends.roles import without_system

CHAT_API = "chat_completions"
"""Once this is rejected, calls go to the Responses API."""
OPENAI_MARK = {"prompt_cache_breakpoint": {"mode": "explicit"}}
CLAUDE_MARK = {"cache_control": {"type": "ephemeral"}}
_MARKS = "cache_marks"
_DROPPABLE = (
    *("top_p", "temperature", "seed", "stop", "logit_bias", "reasoning_effort"),
    *("frequency_penalty", "presence_penalty", "top_k", "min_p"),
)
_LIMITS = ("max_tokens", "max_completion_tokens")
_LEAST_LIMIT = 16
_NOTES = {
    "max_tokens": "the server rejects max_tokens, so max_completion_tokens was sent",
    "json_schema": "the server rejects json_schema, so json_object was asked for",
    "top_logprobs": "the server rejects 20 top_logprobs, so 5 were asked for",
    "small_limit": f"the server rejects so small a token limit, so {_LEAST_LIMIT} was sent",
    "system": "the server rejects system messages, so that text was sent as the user's",
    "lone_system": "the server rejects a system message alone, so it was sent as the user's",
}
_OTHER_NAMES = {  # in the Responses API and Anthropic's
    "reasoning_effort": re.compile(r"\.effort|effort parameter|thinking\.type"),
    "response_format": re.compile(r"text\.format|output(_config\.|_| )format|structured output"),
    "stop": re.compile("stop_sequences"),
}
_MARKS_REFUSED = re.compile("prompt_cache_(options|breakpoint)|cache_control")
_AT_ANY_EFFORT = ("max_tokens", "small_limit", "system", "lone_system")
_SYSTEM_REFUSED = re.compile(
    r"system\W{0,3} ?(role|message|prompt|instruction)|role[^.]{0,40}system|support\W{1,4}system"
    r"|developer instruction|roles must alternate|only user and assistant roles"
)
_USER_NEEDED = re.compile(
    r"contents|\buser (query|message|role|turn)|role[^.]{0,20}user|(at least|no) (one|1) message"
)


@dataclass(frozen=True)
class Adapted:
    """A request as it is sent, with a note on each thing that had to change."""

    messages: tuple[Message, ...]
    params: dict[str, Any]
    notes: tuple[str, ...]
    uses_responses: bool
    mark: Mapping[str, Any]
    """What goes on a start of the prompt that the provider should store. It may be empty."""


@dataclass
class Dialect:
    """What a server supports is learnt from its refusals, never from a model's name."""

    rejected: set[str] = field(default_factory=set)
    accepted: dict[str, Any] = field(default_factory=dict)
    """The parameters of the last call that worked. A later error is not blamed on them."""
    lacks: frozenset[str] = frozenset()
    """What its API is known not to have."""
    mark: Mapping[str, Any] = field(default_factory=dict)

    def adapted(self, request: Request) -> Adapted:
        messages, params = request.messages, dict(request.params)
        if request.labels and not self._refuses("logprobs", request):
            params |= {"logprobs": True, "top_logprobs": 20}
        notes = []
        for name in _adaptable(messages, params) if self.rejected or self.lacks else ():
            if not self._refuses(name, request) or name == "logprobs":
                continue
            if name in ("system", "lone_system"):
                messages = without_system(messages)
            else:
                _change(params, name)
            notes.append(_NOTES.get(name, f"the server rejects {name}, so it was left out"))
        mark = {} if _MARKS in self.rejected else self.mark
        return Adapted(messages, params, tuple(notes), CHAT_API in self.rejected, mark)

    def note_reply(self, sent: Adapted, reply: Reply) -> None:
        self.accepted = sent.params
        # A server that charges for its prompt cache reads only from where it is told to store.
        if reply.cache_write_tokens and not self.mark:
            self.mark = OPENAI_MARK

    def noted(self) -> str:
        """What was rejected, for a batch job to remember."""
        return " ".join(sorted(self.rejected))

    def learn(self, failure: Failure, request: Request, sent: Adapted) -> bool:
        """Whether the failure names something that was sent, which the next try will change."""
        if failure.about_the_prompt:
            return False
        if failure.wants_responses and not sent.uses_responses:
            self.rejected.add(CHAT_API)
            return True
        if sent.mark and _MARKS_REFUSED.search(failure.signs):
            self.rejected.add(_MARKS)
            return True
        blamed = _blamed_messages(failure, sent) or self._blamed_params(failure, sent.params)
        named = next((n for n in _adaptable(sent.messages, sent.params) if n in blamed), None)
        if named:
            self.rejected.add(_scoped(named, request.params))
        return named is not None

    def _refuses(self, name: str, request: Request) -> bool:
        return name in self.lacks or _scoped(name, request.params) in self.rejected

    def _blamed_params(self, failure: Failure, sent: Mapping[str, Any]) -> set[str]:
        if failure.status not in (400, 403, 422):
            return set()
        if re.search(r"max_\w*tokens\W{1,4}integer below minimum", failure.signs):
            return {"small_limit"}
        words = {str(failure.param)} & sent.keys() or set(re.findall(r"\w+", failure.signs))
        words |= {name for name, other in _OTHER_NAMES.items() if other.search(failure.signs)}
        words -= {"system", "lone_system"}
        if words & {"response_format", "json_schema", "json_object"}:
            words |= {"json_schema", "response_format"}
        if "max_completion_tokens" not in failure.signs and "unsupported" not in failure.signs:
            words.discard("max_tokens")  # the number is at fault, not the name
        if "top_logprobs" in words:  # if fewer will not do either, ask for none
            words.add("logprobs")
        if failure.status == 403:
            words.discard("top_logprobs")
        if re.search(r"\binvalid_value\b|supported values", failure.signs):
            words &= {"json_schema", "response_format", "top_logprobs"}  # the user can mend a value
        if self.accepted.get("reasoning_effort") != sent.get("reasoning_effort"):
            return words
        worked = {name for name, value in sent.items() if self.accepted.get(name) == value}
        worked |= {"json_schema"} if "response_format" in worked else set()
        return words - worked


def _scoped(name: str, params: Mapping[str, Any]) -> str:
    """With its reasoning turned off, a model takes parameters that it otherwise rejects."""
    is_off = params.get("reasoning_effort") == "none"
    return f"none:{name}" if is_off and name not in _AT_ANY_EFFORT else name


def _blamed_messages(failure: Failure, sent: Adapted) -> set[str]:
    roles = {message.role for message in sent.messages}
    # Some servers report an error in the chat template as their own fault.
    if failure.status not in (400, 422, 500) or "system" not in roles:
        return set()
    if roles == {"system"} and _USER_NEEDED.search(failure.signs):
        return {"lone_system"}
    return {"system"} if _SYSTEM_REFUSED.search(failure.signs) else set()


def _adaptable(messages: tuple[Message, ...], params: Mapping[str, Any]) -> list[str]:
    """What could be changed, in the order in which to try it."""
    roles = {message.role for message in messages}
    shape = params.get("response_format")
    applies = {
        "lone_system": roles == {"system"},
        "system": "system" in roles,
        "small_limit": any(params.get(name, _LEAST_LIMIT) < _LEAST_LIMIT for name in _LIMITS),
        **{name: name in params for name in ("max_tokens", *_DROPPABLE)},
        "json_schema": isinstance(shape, dict) and shape.get("type") == "json_schema",
        "response_format": isinstance(shape, dict),
        "top_logprobs": params.get("top_logprobs", 0) > 5,
        "logprobs": "top_logprobs" in params,
    }
    return [name for name, does in applies.items() if does]


def _change(params: dict[str, Any], name: str) -> None:
    if name == "small_limit":
        params.update({limit: _LEAST_LIMIT for limit in _LIMITS if limit in params})
    elif name == "max_tokens":
        params["max_completion_tokens"] = params.pop(name)
    elif name == "json_schema":
        params["response_format"] = {"type": "json_object"}
    elif name == "top_logprobs":
        params[name] = 5
    else:
        del params[name]
