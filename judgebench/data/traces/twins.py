"""An SDK and a framework may each record one model call, with neither span inside the other."""

from collections.abc import Iterable
from contextlib import suppress

from judgebench.data.traces.calls import NewReader, model_call
from judgebench.data.traces.spans import Span, parsed


def merge_twins(spans: Iterable[Span], new_reader: NewReader) -> None:
    """Of each pair, the span that has the messages, or else the earlier, stays a model call."""
    calls = (one for one in spans if one.kind == "model" and not one.wraps_a_call)
    single: list[Span] = []
    for one in sorted(calls, key=lambda one: (not one.has_content, one.start or 0)):
        alike = (other for other in single if _coincide(other, one))
        if twin := next((other for other in alike if _repeats(other, one, new_reader)), None):
            single.remove(twin)
            twin.attributes = ({} if one.has_content else one.attributes) | twin.attributes
            one.kind, one.attributes, one.events, one.error = "", {}, [], ""
        elif one.has_content:
            single.append(one)


def _coincide(one: Span, other: Span) -> bool:
    if not (one.start and one.end and other.start and other.end):
        return False
    shared = min(one.end, other.end) - max(one.start, other.start)
    if 2 * shared < max(one.end - one.start, other.end - other.start):
        return False
    # One may have the model's name with its date.
    short, long = sorted((str(span.get("model") or "") for span in (one, other)), key=len)
    return short in long and bool(one.error) == bool(other.error)


def _repeats(kept: Span, other: Span, new_reader: NewReader) -> bool:
    """Spans of one name are from one instrumentation, so they are several samples."""
    if other.has_content and kept.name != other.name:
        with suppress(ValueError):  # reading it as a conversation gives the reason
            ours, theirs = (_reply(span, new_reader) for span in (kept, other))
            return any(ours) and ours == theirs
    return not other.has_content


def _reply(span: Span, new_reader: NewReader) -> list[object]:
    call = model_call(span, new_reader)
    made = (one for message in call.reply for one in message.tool_calls)
    return [call.words, *((one.name, parsed(one.arguments)) for one in made)]
