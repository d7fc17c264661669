"""What goes to a model and what comes back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from hashlib import sha256
from typing import Any, TypeVar

T = TypeVar("T")

IMAGINED = "imagined"
"""The `finish_reason` of a reply made up in a dry run, so that the next round can be seen."""


@dataclass(frozen=True)
class Image:
    data: bytes = field(repr=False)
    media_type: str

    @cached_property
    def sha256(self) -> str:
        return sha256(self.data).hexdigest()


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str
    arguments: str
    """As a rule, JSON."""
    id: str


@dataclass(frozen=True, slots=True)
class Message:
    role: str
    content: str
    images: tuple[Image, ...] = ()
    # Left out of the repr, which seeds a local model's samples.
    tool_calls: tuple[ToolCall, ...] = field(default=(), repr=False)
    tool_call_id: str = field(default="", repr=False)
    """In a message whose role is `tool`, the call that it answers."""
    tool_name: str = field(default="", repr=False)
    shared_until: tuple[int, ...] = field(default=(), repr=False, compare=False)
    """Places in `content` up to which other calls have the same prompt, for a prompt cache."""
    images_last: bool = field(default=False, repr=False)

    @property
    def text(self) -> str:
        """Its content, with its tool calls written out."""
        if self.tool_name:
            return f"[result of {self.tool_name}] {self.content}"
        calls = (f"[tool call] {call.name}({call.arguments})" for call in self.tool_calls)
        return "\n".join(filter(None, (self.content, *calls)))

    def in_order(self, images: list[T], texts: list[T]) -> list[T]:
        """Its parts, once a backend has written them."""
        return texts + images if self.images_last else images + texts

    def to_json(self) -> dict[str, Any]:
        """As OpenAI's chat API writes it, without its images."""
        calls = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
            for c in self.tool_calls
        ]
        tools = {"tool_calls": calls, "tool_call_id": self.tool_call_id, "name": self.tool_name}
        return {"role": self.role, "content": self.content} | {k: v for k, v in tools.items() if v}

    @classmethod
    def from_json(cls, row: Mapping[str, Any]) -> "Message":
        calls = tuple(ToolCall(**c["function"], id=c["id"]) for c in row.get("tool_calls", ()))
        return cls(
            row["role"], row["content"], (), calls, row.get("tool_call_id", ""), row.get("name", "")
        )


@dataclass(frozen=True, slots=True)
class Request:
    """One call to a model."""

    messages: tuple[Message, ...]
    params: Mapping[str, Any] = field(default_factory=dict)
    """Sampling options, named as in the chat completions API."""
    labels: tuple[str, ...] = ()
    """If given, the reply must carry log-probabilities for these as its first token."""
    sample: int = 0
    """Tells repeats of one prompt apart."""
    attempt: int = 0
    """Counts up each time an unreadable reply is asked for again."""
    to: str = ""
    """The name of the judge or model to ask. This and what follows are not in the cache key."""
    order: tuple[str, ...] = ()
    """The models whose answers are shown. With `step` and `role`, as in the record of the call."""
    step: str = ""
    role: str = ""
    labels_optional: bool = False
    """Whether a reply with no log-probabilities will do."""


@dataclass(slots=True)
class Reply:
    """A model's reply. The engine fills `cost_usd`, `key`, `cached` and `error`."""

    text: str
    finish_reason: str | None = "stop"
    """`length`, `refusal` and `content_filter` have a meaning; anything else is a normal end."""
    model: str | None = None
    """The model that the server says it used."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    logprobs: Mapping[str, float] | None = None
    """Log-probabilities of candidates for the first token."""
    params: Mapping[str, Any] | None = None
    """The parameters really sent, if they are not the request's."""
    notes: tuple[str, ...] = ()
    """Anything the user should know, such as a prompt that was cut. Counted and shown once."""
    cost_usd: float | None = None
    key: str = ""
    cached: bool = False
    """Whether the reply was stored before this run began."""
    error: str | None = None
    """Why no reply came. Such a reply is never cached."""
    reasoning_tokens: int | None = None
    """How many of the output tokens were reasoning, or None if the server does not say."""
    thinking: str = ""
    """The text of the reasoning, if the server gives it apart from the reply."""
    cache_write_tokens: int = 0
    """How many of the input tokens the provider wrote to its prompt cache, at a higher price."""
    seconds: float | None = None
    """How long the call took. The engine fills it in for the answers of `--model`."""
    graded: tuple[str, ...] = field(default=(), repr=False, compare=False)
    """For a parser: the texts that the judge was grading, and so may be quoting."""
    cache_read_tokens: int = 0
    """How many of the input tokens came from the provider's prompt cache, at a lower price."""

    def __post_init__(self) -> None:
        if self.finish_reason in ("max_tokens", "MAX_TOKENS", "model_length"):
            self.finish_reason = "length"


@dataclass(frozen=True, slots=True)
class ReadRequest(Request):
    """A request whose reply goes to a parser. Backends get it without the parser."""

    can_read: Callable[[Reply], bool] = field(default=bool, compare=False, repr=False)
    samples: int = 0
    """How many replies stand in for its probabilities, if none come."""


def can_be_read(request: Request, reply: Reply) -> bool | None:
    """None if any text will do."""
    return request.can_read(reply) if isinstance(request, ReadRequest) else None


def plain_request(request: Request, params: Mapping[str, Any]) -> Request:
    return Request(request.messages, params, *(getattr(request, name) for name in _AFTER_PARAMS))


_AFTER_PARAMS = [one.name for one in fields(Request)][2:]
