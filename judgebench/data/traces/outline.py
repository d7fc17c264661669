"""Sort a trace's spans: those around all of the work, the model calls, and the tools."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any

from judgebench.data.chats import has_a_user
from judgebench.data.paths import at
from judgebench.data.traces.calls import ModelCall, NewReader, model_call
from judgebench.data.traces.spans import Span
from judgebench.records.messages import Message
from judgebench.records.rows import is_empty

WORK = ("model", "tool", "retriever")


class NoAnswer(ValueError):
    """Why a trace is a missing case."""


class Unclear(Exception):
    """A trace can be read in two ways. It names the flags that choose."""


@dataclass
class Outline:
    """`top` is the span to read. `paths` and `end` are the user's choices, if it is unclear."""

    top: Span
    new_reader: NewReader
    paths: Mapping[str, str]
    end: str | None

    @cached_property
    def outer(self) -> list[Span]:
        """The spans that hold all of the work, from the top down. Only they speak for the whole."""
        spans, span = list[Span](), self.top
        while span.kind not in (*WORK, "aside", "reranker") or self.serves(span):
            if span.kind == "tool" and any(one.has_content for one in spans):
                break
            spans.append(span)
            inner = busy(span) or [child for child in span.children if child.kind != "aside"]
            if len(inner) != 1:
                break
            [span] = inner
        return spans

    @cached_property
    def is_unfinished(self) -> bool:
        return any(span.id and span.start and not span.end for span in self.outer)

    @cached_property
    def calls(self) -> list[ModelCall]:
        spans = (span for span in in_order(self.top.walk("aside")) if span.kind == "model")
        calls = {id(span): model_call(span, self.new_reader) for span in spans}
        for call in [call for call in calls.values() if call.span.wraps_a_call]:
            inside = [id(child) for child in call.span.children if id(child) in calls]
            is_full = any(calls[one].reply or calls[one].span.wraps_a_call for one in inside)
            for one in [id(call.span)] if is_full else inside:
                calls.pop(one, None)
        return [call for call in calls.values() if not call.is_only_a_step] or self._logged()

    def _logged(self) -> list[ModelCall]:
        """An agent may return all of its messages. They stand in for the calls of its model."""
        for output in (span.get("output") for span in self.outer):
            if isinstance(output, dict) and has_a_user(log := output.get("messages", [])):
                *prompt, reply = self.new_reader().messages(log)
                if reply.role == "assistant":
                    return [ModelCall(self.outer[-1], prompt, [reply])]
        return []

    @cached_property
    def own_calls(self) -> list[ModelCall]:
        """Not those inside a tool or a retriever, whose replies go to another model."""
        start = self.outer[-1] if self.outer else self.top
        own = {id(span) for span in start.walk("tool", "retriever", "reranker", "aside")}
        calls = [call for call in self.calls if id(call.span) in own]
        # An agent that is another's tool may have its span beside that tool's.
        last = (calls and calls[-1].span.start) or 0
        tools = [span for span in start.walk() if span.kind == "tool" and (span.end or inf) < last]
        return [call for call in calls if not any(call.span.is_during(tool) for tool in tools)]

    @property
    def tools(self) -> list[Span]:
        """Two instrumentations may record one call, and then the inner span counts."""
        outer = set(map(id, self.outer))
        return [
            span
            for span in in_order(self.top.walk("aside"))
            if span.kind == "tool" and id(span) not in outer
            if not any(c.kind == "tool" and c.tool_name == span.tool_name for c in span.children)
        ]

    def serves(self, span: Span) -> bool:
        """An app may be a tool of another, or the span that the user chose may be one."""
        return span.kind == "tool" and any(one.kind == "model" for one in span.walk("aside"))

    def at(self, path: str) -> Any:
        """What a path from `answers.columns` leads to."""
        for span in (*self.outer, *(call.span for call in self.own_calls[-1:])):
            own = {"input": span.get("input"), "output": span.get("output")}
            value = at(own, path)
            value = (
                at(span.attributes, path.removeprefix("attributes.")) if value is None else value
            )
            if not is_empty(value):
                return value
        return None


def busy(span: Span) -> list[Span]:
    """Its children that hold a model call, a tool or a retriever."""
    inner = (child for child in span.children if child.kind != "aside")
    return [child for child in inner if any(one.kind in WORK for one in child.walk("aside"))]


def in_order(spans: Iterable[Span]) -> list[Span]:
    return sorted(spans, key=lambda span: span.start or 0)


def split(prompt: list[Message], text: str = "") -> tuple[list[Message], list[Message]]:
    """Cut at the user's last message that is this text, or else that holds it."""
    users = [n for n, one in enumerate(prompt) if one.role == "user" and text in one.content]
    users = [n for n in users if prompt[n].content == text] or users
    return (prompt[: users[-1]], [prompt[users[-1]]]) if users else ([], [])
