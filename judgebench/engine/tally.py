"""Count what a run used, and notice what is odd about its replies."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from judgebench.errors import counted
from judgebench.records.messages import Reply, Request
from judgebench.terminal import dollars

_REPLY_CUT = "the reply was cut by the token limit; consider raising max_tokens"


@dataclass
class Seen:
    """Facts about the replies of one judge or model."""

    replies: int = 0
    reasoned: int = 0
    reasoning_tokens: int = 0
    served: Counter[str] = field(default_factory=Counter)
    notes: Counter[str] = field(default_factory=Counter)
    params: list[Mapping[str, Any]] = field(default_factory=list)


@dataclass
class Tally:
    """Calls, tokens and cost are those of this invocation alone."""

    calls: int = 0
    cached: int = 0
    retries: int = 0
    app_calls: int = 0
    """Of a function that is a model. They are not among `calls`."""
    input_tokens: int = 0
    cache_read_tokens: int = 0
    """Part of the input tokens."""
    output_tokens: int = 0
    reasoning_tokens: int = 0
    """Part of the output tokens."""
    cost_usd: float | None = 0.0
    """None once a call had no known price."""
    priced_cost_usd: float = 0.0
    """Of the calls that had one."""
    cached_cost_usd: float | None = 0.0
    """What the replies that came from the cache had cost when they were made."""
    seen: defaultdict[str, Seen] = field(default_factory=lambda: defaultdict(Seen))

    def paid(self, reply: Reply) -> None:
        self.calls += 1
        self.input_tokens += reply.input_tokens or 0
        self.cache_read_tokens += reply.cache_read_tokens
        self.output_tokens += reply.output_tokens or 0
        self.reasoning_tokens += reply.reasoning_tokens or 0
        self.spent(reply.cost_usd)

    def spent(self, cost: float | None) -> None:
        """The cost of a call, or what a function says that its answer cost."""
        self.cost_usd = _added(self.cost_usd, cost)
        self.priced_cost_usd += cost or 0

    def reused(self, reply: Reply) -> None:
        self.cached += 1
        self.cached_cost_usd = _added(self.cached_cost_usd, reply.cost_usd)

    def used(self, request: Request, reply: Reply) -> None:
        seen = self.seen[request.to]
        seen.replies += 1
        seen.reasoned += bool(reply.reasoning_tokens)
        seen.reasoning_tokens += reply.reasoning_tokens or 0
        if reply.model:
            seen.served[reply.model] += 1
        for note in reply.notes:
            seen.notes[note] += 1
        if reply.finish_reason == "length" and not (request.labels or request.labels_optional):
            seen.notes[_REPLY_CUT] += 1
        params = request.params if reply.params is None else reply.params
        if params not in seen.params:
            seen.params.append(params)

    def counts(self) -> dict[str, int]:
        counts = {"calls": self.calls, "cached": self.cached, "retries": self.retries}
        return counts | ({"app_calls": self.app_calls} if self.app_calls else {})

    def usage(self) -> dict[str, Any]:
        tokens = ("input_tokens", "cache_read_tokens", "output_tokens", "reasoning_tokens")
        costs = ("cost_usd", "priced_cost_usd", "cached_cost_usd")
        return {name: getattr(self, name) for name in (*tokens, *costs)}

    def summary(self) -> str:
        parts = [counted(self.calls, "call")] if self.calls or not self.app_calls else []
        parts += [f"{self.cached:,} cached"] if self.cached else []
        parts += [f"{self.retries:,} retried"] if self.retries else []
        parts += [dollars(self.priced_cost_usd)] if self.priced_cost_usd else []
        return ", ".join(parts)

    def warnings(self) -> Iterator[str]:
        for name, seen in self.seen.items():
            if len(seen.served) > 1:
                models = ", ".join(f"{model} ({n:,})" for model, n in seen.served.items())
                yield (
                    f"The model behind {name} changed: its replies came from {models}. "
                    "Name a dated version, and use --no-cache to have one model do it all."
                )
            for note, times in seen.notes.items():
                yield f"{name}, {counted(times, 'call')}: {note}."


def _added(total: float | None, cost: float | None) -> float | None:
    return None if total is None or cost is None else total + cost
