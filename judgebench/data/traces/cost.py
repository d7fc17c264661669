"""What the model calls of a trace cost."""

from functools import lru_cache

from judgebench.data.traces.spans import Span
from judgebench.engine.prices import listed_price

_price = lru_cache(64)(listed_price)


def cost_of(top: Span) -> float | None:
    """In US dollars. None if the cost of any call is not known, since a part would pass a check."""
    has_calls = any(span.kind == "model" for span in top.walk())
    cost = _cost(top) if has_calls else top.number("cost") or None
    return cost and round(cost, 10)


def _cost(span: Span) -> float | None:
    below = [_cost(child) for child in span.children]
    inside = None if None in below else sum(filter(None, below))
    if span.kind != "model":
        return None if inside is None else max(inside, span.number("cost"))
    if span.wraps_a_call:
        return inside or _own(span)
    own = _own(span)
    return None if own is None or inside is None else own + inside


def _own(call: Span) -> float | None:
    """Tools write 0 where they know no price."""
    if recorded := call.number("cost"):
        return recorded
    read = call.number("input_tokens")
    written = max(call.number("output_tokens"), call.number("all_tokens") - read)
    stored, reused = call.number("cache_writes"), call.number("cache_reads")
    if (cached := stored + reused) > read:  # Anthropic counts these apart
        read += cached
    if read and (written or call.error) and (price := _price(str(call.get("model")), None)):
        return price.of(int(read), int(written), int(stored), int(reused))
    return 0.0 if call.error and not read else None
