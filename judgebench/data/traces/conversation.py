"""Join the spans of one trace into one conversation."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import takewhile
from math import inf
from typing import Any

from judgebench.data.chats import has_a_user
from judgebench.data.parts import as_text, first
from judgebench.data.paths import at
from judgebench.data.traces.calls import ModelCall, NewReader, model_call
from judgebench.data.traces.cost import cost_of
from judgebench.data.traces.recorded import FEWEST_WORDS, answers_in, request_in
from judgebench.data.traces.spans import NOT_RECORDED, Span, parsed
from judgebench.data.traces.steps import before_the_trace, tool_steps
from judgebench.errors import listed, one_line
from judgebench.records.messages import Message
from judgebench.records.rows import NAMES, find_column, is_empty
from judgebench.records.transcripts import UNRECORDED

_SYSTEM = ("system", "developer")
_WORK = ("model", "tool", "retriever")
_GRADE_THE_LAST = "To grade its last reply, add --set answers.span=last"
ENDS = {"first": 0, "last": -1}


class NoAnswer(ValueError):
    """Why a trace is a missing case."""


class Unclear(Exception):
    """A trace can be read in two ways. It names the flags that choose."""


@dataclass
class Conversation:
    """`top` is the span to read. `paths` and `end` are the user's choices, if it is unclear."""

    top: Span
    new_reader: NewReader
    paths: Mapping[str, str]
    end: str | None

    def columns(self) -> dict[str, Any]:
        """What is known of it, whether or not it has an answer."""
        spans = list(self.top.walk())
        # An evaluator may add its span long after the answer.
        timed = [s for s in self.top.walk("aside") if s.id and s.kind != "aside"] or spans
        timed += self.top.children if not self.top.id else ()
        started = min((span.start for span in timed if span.start), default=self.top.start)
        ended = None if self._is_unfinished else max(span.end or 0 for span in timed)
        latency = ended - started if started and ended else self.top.number("latency") or None
        found = {
            "name": next((span.name for span in spans if span.name), ""),
            "started": started and datetime.fromtimestamp(started, UTC).isoformat()[:19],
            "latency": latency and round(latency, 6),
            "cost": cost_of(self.top),
            "attributes": {k: v for span in self._outer[::-1] for k, v in span.attributes.items()},
        }
        for name in ("session_id", "user_id", "tags", "metadata"):
            found[name] = next((one for span in spans if (one := span.get(name))), None)
        return found

    def is_one(self) -> bool:
        """A trace of other work, such as a health check or an index being built, is no case."""
        if any(span.error for span in self.top.walk()):
            return True
        kinds = {span.kind for span in self.top.walk("aside")} - {""}
        if kinds & {"model", "agent"} or self._recorded_request:
            return True
        return kinds <= {"tool"} and any(span.has_content for span in self.top.walk())

    def asked(self) -> dict[str, Any]:
        """The columns of a trace that has no answer."""
        return self._written(*self._request(self._own_calls[0] if self._own_calls else None))

    def answered(self) -> dict[str, Any]:
        answer, source = self._answer()
        history, request = self._request(source)
        if not (request and request[0].content not in NOT_RECORDED):
            raise NoAnswer("it did not record the user's request")
        calls = [call for call in self._calls if not (source and self._is_a_verdict(call, source))]
        tools = [span for span in self._in_order(self.top.walk("aside")) if self._is_tool(span)]
        history = before_the_trace(history, calls)
        steps = tool_steps(calls, tools, history, self.new_reader)
        said = [] if answer is None else [Message("assistant", answer)]
        is_written_by_it = source and answer and source.words and source.words in answer
        row = self._written(history, [*request, *steps, *said]) | {
            "context": self._retrieved(source.span.end if source and is_written_by_it else None),
            "tools": source and source.tools,
            "image": source and source.image,
        }
        # With no span of a tool, only the models' replies can show that none was called.
        shown = [call.reply or call.span.error for call in calls if call.span.kind == "model"]
        if not (tools or (all(shown) if shown else steps)):
            row["tool_calls"] = UNRECORDED
        return row

    def _is_a_verdict(self, call: ModelCall, source: ModelCall) -> bool:
        """After the answer, a reviewer may give its result as the arguments of a call."""
        made = [parsed(one.arguments) for said in call.reply for one in said.tool_calls]
        if not made or (call.span.start or 0) <= (source.span.start or 0):
            return False
        outputs = [span.get("output") for span in self.top.walk() if span.kind not in _WORK]
        return all(arguments and arguments in outputs for arguments in made)

    def _written(self, history: list[Message], turn: list[Message]) -> dict[str, Any]:
        """Earlier turns are history: each has been graded in its own trace."""
        return {
            "history": [message.to_json() for message in history],
            "messages": [message.to_json() for message in turn],
        }

    def _answer(self) -> tuple[str | None, ModelCall | None]:
        """Its text, which is None if it is only tool calls, and the call that wrote it."""
        own = self._own_calls
        if error := next((span.error for span in self._outer if span.error), ""):
            raise NoAnswer(f"it failed: {_short(error)}")
        if (answer := self._recorded_answer()) is not None:
            said = answer.strip()
            same = [call for call in own if said and said in call.words]
            within = [call for call in own if call.words and call.words in said]
            by_length = sorted(within, key=lambda call: len(call.words))
            exact = [call for call in same if call.words == said]
            return answer, next(iter(exact[::-1] + same[::-1] + by_length[::-1] + own[::-1]), None)
        return self._last_reply()

    def _last_reply(self) -> tuple[str | None, ModelCall]:
        """For a trace that does not record its answer."""
        own = self._own_calls
        finals = [call for call in own if call.is_final]
        if not (finals and self.end == "first"):
            if own and own[-1].span.error:
                raise NoAnswer(f"its model call failed: {_short(own[-1].span.error)}")
            if not (own and (own[-1].words or any(one.tool_calls for one in own[-1].reply))):
                self._check_did_not_fail(0)
                raise NoAnswer("it recorded no reply, so the capture of messages may be off")
        later = (span for span in self.top.walk("aside", "tool") if span.kind in _WORK)
        is_clear = len(finals) == 1 and finals[0] is own[-1]
        is_clear = is_clear and not any(
            s.start and s.start > (own[-1].span.end or inf) for s in later
        )
        if not self.end:
            if finals:
                self._check_did_not_fail(finals[-1].span.end or inf)
            is_cut = not self.top.id and any(span.parent for span in self.top.children)
            if self._is_unfinished or (is_cut and not is_clear):
                lack = "is not in the files" if is_cut else "has no end"
                raise NoAnswer(f"its top span {lack}, so it may be unfinished. {_GRADE_THE_LAST}")
        if not finals:
            if any(name == "exception" for span in self.top.walk() for name, _ in span.events):
                raise NoAnswer("it raised an exception, and has no reply but tool calls")
            return None, own[-1]
        if not (is_clear or self.end):
            replies = listed([repr(one_line(call.words)[:40]) for call in finals], 4)
            raise Unclear(
                f"it does not record its answer, and its model calls say {replies}"
                + (", before more work. " if len(finals) == 1 else ". ")
                + "Choose with --set answers.span=last or answers.span=first, or name the span "
                f"that answers with answers.span=NAME. It has: {self._names()}"
            )
        call = finals[ENDS[self.end or "last"]]
        return "\n".join(one.content for one in call.reply[-1:]), call

    def _check_did_not_fail(self, since: float) -> None:
        """A reply is not the answer if a step failed after it, or if it is to another prompt."""
        own = self._own_calls
        asked = [_split(call.prompt)[1] for call in own]
        retries = {tuple(one) for one, call in zip(asked, own, strict=True) if call.is_final}
        failed = [
            call.span
            for one, call in zip(asked, own, strict=True)
            if one and call.span.error and tuple(one) not in retries
        ]
        failed += [span for span in self.top.walk() if span.error and (span.end or inf) > since]
        if failed:
            advice = f". {_GRADE_THE_LAST}" * bool(since)
            raise NoAnswer(f"its step {failed[0].name!r} failed: {_short(failed[0].error)}{advice}")

    def _recorded_answer(self) -> str | None:
        """What the app returned counts before what any model wrote."""
        if "answer" in self.paths:
            if (chosen := self._at(self.paths["answer"])) is None:
                raise NoAnswer(f"it has no {self.paths['answer']}")
            found = answers_in(chosen, (), self.new_reader)
            return next(iter(found)) if len(found) == 1 else as_text(chosen)
        replies = {call.words for call in self._calls if call.words}
        for call in self._calls:  # a model may give its result as the arguments of a call
            replies.update(one.arguments for said in call.reply for one in said.tool_calls)
        for span in self._outer:
            outputs = [*span.values("output"), *span.values("reply")]
            found = next(
                filter(None, (answers_in(x, replies, self.new_reader) for x in outputs)), {}
            )
            if (found or span.returned_nothing) and found.keys() <= {None}:
                if self.end:
                    continue
                raise NoAnswer(f"the output of {span.name!r} is empty. {_GRADE_THE_LAST}")
            if len(found) == 1 and self._may_be_a_status(next(iter(found)) or ""):
                found[None] = ""
            if len(found) > 1 and not self.end:
                paths = listed([path for path in found.values() if path], 6)
                raise Unclear(
                    f"it is not plain whether the answer is in the output of {span.name!r}, or "
                    f"where. Name its place with --set answers.columns.answer=PATH, such as {paths}"
                    ". Or grade a model's reply with --set answers.span=last or answers.span=first"
                )
            if len(found) == 1:
                return next(iter(found))
        return None

    def _may_be_a_status(self, output: str) -> bool:
        """A function that streams its answer may return only a word, such as `done`."""
        is_short = output.isascii() and 0 < len(output.split()) < FEWEST_WORDS
        said = [call.words.lower() for call in self._own_calls if call.is_final]
        word = re.compile(rf"(?<!\w){re.escape(output.strip().lower())}(?!\w)")
        return is_short and bool(said) and not any(map(word.search, said))

    def _request(self, source: ModelCall | None) -> tuple[list[Message], list[Message]]:
        """The messages before the user's request, and the request if there is one."""
        own, recorded = self._own_calls, self._recorded_request
        before = own[: own.index(source) + 1] if source else []
        given, prompts = _split(recorded), [call.prompt for call in before[::-1]]
        text = given[1][0].content if recorded else _first_request(before)
        if recorded and "question" not in self.paths and self._has_a_later_turn(before, text):
            if not self.end:
                raise Unclear(
                    "the model that answered was given a message from the user after the "
                    "request, and after a reply. If that is a new turn, add --set "
                    "answers.span=last. If the app wrote it, add "
                    "--set answers.columns.question=input"
                )
            given, text = ([], []), ""
        seen = next(filter(lambda one: one[1], (_split(p, text) for p in prompts)), given)
        history = max(seen[0], given[0], key=lambda messages: len(_spoken(messages)))
        systems = ([one for one in p if one.role in _SYSTEM] for p in (*prompts[:1], history))
        return [*next(filter(None, systems), []), *_spoken(history)], given[1] or seen[1]

    def _has_a_later_turn(self, calls: list[ModelCall], request: str) -> bool:
        """Agents also get results and each other's replies as if the user had said them."""
        *earlier, last = calls or [ModelCall(self.top)]
        prompt, replies = last.prompt, [call.words for call in earlier if call.is_final]
        if len(prompt) < 3 or prompt[-1].role != "user" or request in prompt[-1].content:
            return False
        is_after_a_reply = prompt[-2].role == "assistant" and prompt[-2].content.strip() in replies
        since = next((c.span.start for c in earlier[::-1] if c.words == prompt[-2].content), 0) or 0
        between = (s for s in self.top.walk() if since < (s.start or 0) < (last.span.start or 0))
        is_made = any(span.kind in _WORK for span in between)
        return is_after_a_reply and not is_made and last.words == self._recorded_answer()

    @cached_property
    def _recorded_request(self) -> list[Message]:
        if "question" in self.paths:
            chosen = self._at(self.paths["question"])
            as_it_is = [] if chosen is None else [Message("user", as_text(chosen))]
            return request_in(chosen, self.new_reader) or as_it_is
        if found := next(filter(None, map(self._request_at, self._outer)), None):
            return found
        # Failing that, the steps below them may all have been given one request.
        given = list(map(self._request_at, _busy(self._outer[-1]) if self._outer else ()))
        texts = {_split(one)[1][0].content for one in given if one}
        return given[0] if len(texts) == 1 else []

    def _request_at(self, span: Span) -> list[Message]:
        if span.kind in _WORK and not self._serves(span):
            return []
        values = (*span.values("input"), *span.values("prompt"))
        return next(filter(None, (request_in(value, self.new_reader) for value in values)), [])

    def _at(self, path: str) -> Any:
        for span in (*self._outer, *(call.span for call in self._own_calls[-1:])):
            own = {"input": span.get("input"), "output": span.get("output")}
            value = at(own, path)
            value = (
                at(span.attributes, path.removeprefix("attributes.")) if value is None else value
            )
            if not is_empty(value):
                return value
        return None

    @cached_property
    def _outer(self) -> list[Span]:
        """The spans that hold all of the work, from the top down. Only they speak for the whole."""
        spans, span = list[Span](), self.top
        while span.kind not in (*_WORK, "aside", "reranker") or self._serves(span):
            if span.kind == "tool" and any(one.has_content for one in spans):
                break
            spans.append(span)
            inner = _busy(span) or [child for child in span.children if child.kind != "aside"]
            if len(inner) != 1:
                break
            [span] = inner
        return spans

    @cached_property
    def _is_unfinished(self) -> bool:
        return any(span.id and span.start and not span.end for span in self._outer)

    def _serves(self, span: Span) -> bool:
        """An app may be a tool of another, or the span that the user chose may be one."""
        return span.kind == "tool" and any(one.kind == "model" for one in span.walk("aside"))

    def _is_tool(self, span: Span) -> bool:
        is_wrapper = any(c.kind == "tool" and c.tool_name == span.tool_name for c in span.children)
        return span.kind == "tool" and not is_wrapper and all(span is not s for s in self._outer)

    @cached_property
    def _calls(self) -> list[ModelCall]:
        spans = (span for span in self._in_order(self.top.walk("aside")) if span.kind == "model")
        calls = {id(span): model_call(span, self.new_reader) for span in spans}
        for call in [call for call in calls.values() if call.span.wraps_a_call]:
            inside = [id(child) for child in call.span.children if id(child) in calls]
            is_full = any(calls[one].reply or calls[one].span.wraps_a_call for one in inside)
            for one in [id(call.span)] if is_full else inside:
                calls.pop(one, None)
        return [call for call in calls.values() if not call.is_only_a_step] or self._logged()

    def _logged(self) -> list[ModelCall]:
        """An agent may return all of its messages. They stand in for the calls of its model."""
        for output in (span.get("output") for span in self._outer):
            if isinstance(output, dict) and has_a_user(log := output.get("messages", [])):
                *prompt, reply = self.new_reader().messages(log)
                return (
                    [ModelCall(self._outer[-1], prompt, [reply])]
                    if reply.role == "assistant"
                    else []
                )
        return []

    @cached_property
    def _own_calls(self) -> list[ModelCall]:
        """Not those inside a tool or a retriever, whose replies go to another model."""
        start = self._outer[-1] if self._outer else self.top
        own = {id(span) for span in start.walk("tool", "retriever", "reranker", "aside")}
        calls = [call for call in self._calls if id(call.span) in own]
        # An agent that is another's tool may have its span beside that tool's.
        last = (calls and calls[-1].span.start) or 0
        tools = [span for span in start.walk() if span.kind == "tool" and (span.end or inf) < last]
        return [call for call in calls if not any(call.span.is_during(tool) for tool in tools)]

    def _retrieved(self, until: float | None) -> list[Any] | None:
        """After a reranker, the model saw only what that kept."""
        spans = self._in_order(self.top.walk("aside", "retriever", "reranker"))
        spans = [span for span in spans if (span.start or 0) <= (until or inf)]
        passages: list[Any] = []
        since = 0
        for span in (span for span in spans if span.kind in ("retriever", "reranker")):
            found = list(_documents(span.get("documents") or span.get("output")))
            if span.kind == "reranker" and span.get("documents"):
                passages[since:] = found
                since = len(passages)
            elif span.kind == "retriever":
                passages += [one for one in found if one not in passages]
        if passages or any(span.kind == "retriever" for span in spans):
            return passages
        for value in (span.get(name) for span in self._outer for name in ("output", "input")):
            column = isinstance(value, dict) and find_column(map(str, value), *NAMES["context"])
            if column and isinstance(value.get(column), str | list) and value[column]:
                return list(_documents(value[column]))
        return None

    def _names(self) -> str:
        return listed(list(dict.fromkeys(repr(s.name) for s in self.top.walk() if s.name)), 8)

    @staticmethod
    def _in_order(spans: Iterator[Span]) -> list[Span]:
        return sorted(spans, key=lambda span: span.start or 0)


def _short(error: str) -> str:
    return one_line(error)[:80].rstrip(". ")


def _busy(span: Span) -> list[Span]:
    """Its children that hold a model call, a tool or a retriever."""
    inner = (child for child in span.children if child.kind != "aside")
    return [child for child in inner if any(one.kind in _WORK for one in child.walk("aside"))]


def _first_request(calls: list[ModelCall]) -> str:
    """Until someone gets a reply, any further message from the user is really the app's."""
    unanswered = list(takewhile(lambda call: not call.is_final, calls[-2::-1]))
    last = [one.content for call in calls[-1:] for one in call.prompt if one.role == "user"]
    asked = (one.content for call in unanswered[::-1] for one in _split(call.prompt)[1])
    return next((text for text in asked if text in last), "")


def _split(prompt: list[Message], text: str = "") -> tuple[list[Message], list[Message]]:
    """Cut at the user's last message that is this text, or else that holds it."""
    users = [n for n, one in enumerate(prompt) if one.role == "user" and text in one.content]
    users = [n for n in users if prompt[n].content == text] or users
    return (prompt[: users[-1]], [prompt[users[-1]]]) if users else ([], [])


def _spoken(messages: list[Message]) -> list[Message]:
    return [message for message in messages if message.role not in _SYSTEM]


def _documents(value: Any) -> Iterator[Any]:
    """The text of each, or else all of it."""
    keys = (
        "documents",
        "nodes",
        "node",
        "kwargs",
        "page_content",
        "pageContent",
        "content",
        "text",
    )
    if isinstance(value, list):
        for one in value:
            yield from _documents(one)
    elif isinstance(value, dict) and (inner := first(value, keys)) is not None:
        yield from _documents(inner)
    elif not is_empty(value):
        yield value
