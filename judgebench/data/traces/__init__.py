"""Read spans, and give each trace as one row: a conversation, with its latency and cost."""

import pickle
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from judgebench.data.chats import UnknownPart
from judgebench.data.traces.answer import ENDS
from judgebench.data.traces.calls import NewReader, model_call
from judgebench.data.traces.conversation import asked_in, columns_of, conversation_in, is_a_case
from judgebench.data.traces.exports import Event, spans_in
from judgebench.data.traces.outline import Outline, Unclear, in_order
from judgebench.data.traces.spans import Span, parsed
from judgebench.data.traces.twins import merge_twins, repeated_by
from judgebench.errors import InputError, counted, suggest
from judgebench.records.messages import ToolCall
from judgebench.records.rows import Row
from judgebench.records.transcripts import MEASURES
from judgebench.store import Store

NO_SPANS = "none"
"""As `answers.span`, it has every record read as a plain row."""
TAKEN = ("question", "answer", "messages")
"""The fields that a trace's spans give. No column of its row can be named for them."""


def holds_spans(record: Mapping[str, Any]) -> bool:
    return any(spans_in(record))


def requests_in(rows: Iterable[Row]) -> Iterator[Row]:
    """As questions: what each user asked, with nothing of what the app did about it."""
    for row in rows:
        if not row.data.get("messages"):
            raise InputError(f"{row.where}: the trace {row.data['id']} recorded no request.")
        asked = {k: v for k, v in row.data.items() if k not in ("context", "tools", *MEASURES)}
        yield Row(asked | {"messages": row.data["messages"][:1]}, row.origin, row.line)


class Traces:
    """A trace's spans may be anywhere in its files, so all are stored before any is joined.

    `span` and `paths` are the task's `answers.span` and `answers.columns`.
    """

    def __init__(self, span: str | None, paths: Mapping[str, str], new_reader: NewReader) -> None:
        self._end = span if span in ENDS else None
        self._name = None if self._end else span
        self._paths = {field: path for field, path in paths.items() if path}
        self._new_reader, self._store = new_reader, Store()
        self._keys: dict[str, list[int]] = defaultdict(list)
        self._lone_calls: dict[str, Span | None] = {}
        """For a trace that is only one model call, that span without its content."""
        self._places: dict[str, tuple[str, int]] = {}

    def rows(self, records: Iterable[Row], say: Callable[[str], None]) -> Iterator[Row]:
        for record in records:
            self._add(record)
        self._join_tool_loops(self._lone_and_not_repeated())
        cases, others, names = 0, Counter[str](), set[str]()
        for trace in self._keys:
            try:
                root = self._tree(trace)
                names.update(span.name for span in root.walk() if self._name and len(names) < 999)
                rows = self._rows(trace, root)
            except (Unclear, UnknownPart, RecursionError) as error:
                origin, line = self._places[trace]
                why = "the spans nest too deeply" if isinstance(error, RecursionError) else error
                raise InputError(f"{origin}:{line}: in the trace {trace}, {why}.") from None
            cases += len(rows)
            others.update([] if rows else [next((s.name for s in root.walk() if s.name), "")])
            yield from rows
        lack = f"no span named {self._name!r}" if self._name else "no request and no model call"
        if not cases:
            origin = next(iter(self._places.values()))[0]
            advice = suggest(self._name, names) if self._name else "Export all of their spans."
            raise InputError(f"{origin}: its traces have {lack}. {advice}")
        if others:
            most = ", ".join(repr(name) for name, _ in others.most_common(3))
            say(f"Left out {counted(others.total(), 'trace')} with {lack}, such as {most}.")

    def _add(self, record: Row) -> None:
        found = list(spans_in(record.data))
        # A collector can write metrics, and logs of no span, to the same file.
        if not found and not any(str(key).startswith("resource") for key in record.data):
            raise InputError(
                f"{record.where}: this record is no span, though the first was. Keep traces and "
                "other answers in files of their own."
            )
        for one in found:
            self._keys[one.trace].append(self._store.add(pickle.dumps(one)))
            self._places.setdefault(one.trace, (record.origin, record.line))
            if isinstance(one, Span) and one.id:
                is_lone = not one.parent and one.named_kind() == "model"
                mark = replace(one, attributes={}, events=[]) if is_lone else None
                if self._lone_calls.setdefault(one.trace, mark) != mark:
                    self._lone_calls[one.trace] = None

    def _lone_and_not_repeated(self) -> list[Span]:
        """A framework's trace may have a call that the SDK also recorded, in a trace of its own."""
        lone = in_order(filter(None, self._lone_calls.values()))
        repeated = {
            twin.trace
            for trace, call in (self._lone_calls.items() if lone else ())
            if not call
            for twin in repeated_by(self._tree(trace), lone, self._whole, self._new_reader)
        }
        for trace in repeated:
            del self._keys[trace]
        return [span for span in lone if span.trace not in repeated]

    def _whole(self, lone: Span) -> Span:
        return self._tree(lone.trace).children[0]

    def _join_tool_loops(self, lone: list[Span]) -> None:
        """With no span around them, the model calls of one answer are each a trace."""
        waiting: dict[int, str] = {}
        for span in lone:
            trace = span.trace
            with suppress(ValueError):  # reading it as a conversation gives the reason
                call = model_call(self._whole(span), self._new_reader)
                asked = tuple(one.content for one in call.prompt if one.role == "user")
                given = [made for one in call.prompt for made in one.tool_calls]
                last = next((one for one in call.prompt[::-1] if one.role == "tool"), None)
                # With the Responses API, a prompt may have only the result.
                key = last and (_loop_key(asked, given[-1]) if given else last.tool_call_id)
                if (earlier := waiting.get(hash(key))) in self._keys:
                    self._keys[trace][:0] = self._keys.pop(str(earlier))
                for made in (one for message in call.reply for one in message.tool_calls):
                    waiting[hash(_loop_key(asked, made))] = waiting[hash(made.id)] = trace

    def _tree(self, trace: str) -> Span:
        """A span whose parent is not in the files goes right under the trace."""
        root, spans, events = Span(trace, ""), dict[str, Span](), []
        for one in (pickle.loads(self._store.get(key)) for key in self._keys[trace]):
            if isinstance(one, Event):
                events.append(one)
            elif one.id:
                spans[one.id] = one
            else:
                root = one
        for event in events:
            if event.span in spans:
                spans[event.span].events.append((event.name, event.body))
        for span in sorted(spans.values(), key=lambda span: span.start or 0):
            for _, body in span.events:  # an event may carry the attributes that are too long
                span.attributes = {k: v for k, v in body.items() if "." in k} | span.attributes
            span.kind = span.named_kind()
            spans.get(span.parent, root).children.append(span)
        merge_twins(spans.values(), self._new_reader)
        if events and not spans:  # its spans were not exported
            root.error = "the files have its log records, but not its spans"
        if sum(1 for _ in root.walk()) <= len(spans):
            root.error = "its spans are their own parents"
        return root

    def _rows(self, trace: str, root: Span) -> list[Row]:
        tops = list(self._named(root)) if self._name else [root]
        whole = Outline(root, self._new_reader, self._paths, self._end)
        if not tops and any(span.error for span in root.walk()):
            root.error = f"it did not get to the span {self._name!r}"
            tops = [root]
        rows, shared = [], columns_of(whole)
        for top in tops:
            one = whole if top is root else Outline(top, self._new_reader, self._paths, None)
            own = {"id": trace if len(tops) == 1 else f"{trace}/{top.id}", "trace_id": trace}
            if top is not root:
                own |= {k: v for k, v in columns_of(one).items() if v or k in MEASURES}
            if row := self._row(one, shared | own, trace):
                rows.append(row)
        return rows

    def _row(self, one: Outline, columns: dict[str, Any], trace: str) -> Row | None:
        try:
            if not (self._name or is_a_case(one)):
                return None
            return Row(columns | conversation_in(one), *self._places[trace])
        except UnknownPart:
            raise
        except ValueError as reason:
            with suppress(ValueError):
                columns |= asked_in(one)
            return Row(columns, *self._places[trace], missing=str(reason))

    def _named(self, span: Span) -> Iterator[Span]:
        for child in span.children:
            yield from [child] if child.name == self._name else self._named(child)


def _loop_key(asked: tuple[str, ...], call: ToolCall) -> tuple[object, ...]:
    return asked, call.id, call.name, repr(parsed(call.arguments))
