"""An SDK and a framework may each record one model call, with neither span inside the other."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from judgebench.data.traces.calls import NewReader, model_call
from judgebench.data.traces.outline import split
from judgebench.data.traces.spans import Span, parsed


def merge_twins(spans: Iterable[Span], new_reader: NewReader) -> None:
    """Of each pair, the span that has the messages, or else the earlier, stays a model call."""
    calls = (one for one in spans if one.kind == "model" and not one.wraps_a_call)
    single: list[Span] = []
    for one in sorted(calls, key=lambda one: (not one.has_content, _start(one))):
        alike = (other for other in single if _coincide(other, one))
        if twin := next((other for other in alike if _repeats(other, one, new_reader)), None):
            single.remove(twin)
            twin.attributes = ({} if one.has_content else one.attributes) | twin.attributes
            one.kind, one.attributes, one.events, one.error = "", {}, [], ""
        elif one.has_content:
            single.append(one)


def repeated_by(
    root: Span, lone: Sequence[Span], whole: Callable[[Span], Span], new_reader: NewReader
) -> Iterator[Span]:
    """Which of the `lone` calls, each a trace of its own, this trace has recorded too.

    They are sorted by their start, and `whole` gives one with its messages.
    """
    for call in (span for span in root.walk() if span.kind == "model" and span.has_content):
        first = bisect_left(lone, call.start or 0, key=_start)
        during = lone[first : bisect_right(lone, call.end or 0, key=_start)]
        alike = (one for one in during if _coincide(call, one))
        if twin := next((one for one in alike if _repeats(call, whole(one), new_reader)), None):
            yield twin


def _start(span: Span) -> float:
    return span.start or 0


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
            ours, theirs = (_exchange(span, new_reader) for span in (kept, other))
            return any(ours[1:]) and ours == theirs
    return not other.has_content


def _exchange(span: Span, new_reader: NewReader) -> list[object]:
    call = model_call(span, new_reader)
    made = (one for message in call.reply for one in message.tool_calls)
    asked = [one.content for one in split(call.prompt)[1]]
    return [asked, call.words, *((one.name, parsed(one.arguments)) for one in made)]
