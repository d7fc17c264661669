"""Join the spans of one trace into one conversation."""

from datetime import UTC, datetime
from typing import Any

from judgebench.data.traces.answer import answer_of
from judgebench.data.traces.calls import ModelCall
from judgebench.data.traces.cost import cost_of
from judgebench.data.traces.outline import WORK, NoAnswer, Outline
from judgebench.data.traces.request import recorded_request, request_of
from judgebench.data.traces.retrieved import retrieved
from judgebench.data.traces.spans import NOT_RECORDED, parsed
from judgebench.data.traces.steps import before_the_trace, tool_steps
from judgebench.records.messages import Message
from judgebench.records.transcripts import UNRECORDED


def columns_of(trace: Outline) -> dict[str, Any]:
    """What is known of it, whether or not it has an answer."""
    spans = list(trace.top.walk())
    # An evaluator may add its span long after the answer.
    timed = [s for s in trace.top.walk("aside") if s.id and s.kind != "aside"] or spans
    timed += trace.top.children if not trace.top.id else ()
    started = min((span.start for span in timed if span.start), default=trace.top.start)
    ended = None if trace.is_unfinished else max(span.end or 0 for span in timed)
    latency = ended - started if started and ended else trace.top.number("latency") or None
    found = {
        "name": next((span.name for span in spans if span.name), ""),
        "started": started and datetime.fromtimestamp(started, UTC).isoformat()[:19],
        "latency": latency and round(latency, 6),
        "cost": cost_of(trace.top),
        "attributes": {k: v for span in trace.outer[::-1] for k, v in span.attributes.items()},
    }
    for name in ("session_id", "user_id", "tags", "metadata"):
        found[name] = next((one for span in spans if (one := span.get(name))), None)
    return found


def is_a_case(trace: Outline) -> bool:
    """A trace of other work, such as a health check or an index being built, is no case."""
    if any(span.error for span in trace.top.walk()):
        return True
    kinds = {span.kind for span in trace.top.walk("aside")} - {""}
    if kinds & {"model", "agent"} or recorded_request(trace):
        return True
    return kinds <= {"tool"} and any(span.has_content for span in trace.top.walk())


def asked_in(trace: Outline) -> dict[str, Any]:
    """The columns of a trace that has no answer."""
    return _written(*request_of(trace, trace.own_calls[0] if trace.own_calls else None))


def conversation_in(trace: Outline) -> dict[str, Any]:
    answer, source = answer_of(trace)
    history, request = request_of(trace, source)
    if not (request and request[0].content not in NOT_RECORDED):
        raise NoAnswer("it did not record the user's request")
    calls = [call for call in trace.calls if not (source and _is_a_verdict(trace, call, source))]
    tools = trace.tools
    history = before_the_trace(history, calls)
    steps = tool_steps(calls, tools, history, trace.new_reader)
    said = [] if answer is None else [Message("assistant", answer)]
    is_written_by_it = source and answer and source.words and source.words in answer
    row = _written(history, [*request, *steps, *said]) | {
        "context": retrieved(trace, source.span.end if source and is_written_by_it else None),
        "tools": source and source.tools,
        "image": source and source.image,
    }
    # With no span of a tool, only the models' replies can show that none was called.
    shown = [call.reply or call.span.error for call in calls if call.span.kind == "model"]
    if not (all(span.shows_its_call for span in tools) if tools else all(shown or [steps])):
        row["tool_calls"] = UNRECORDED
    return row


def _is_a_verdict(trace: Outline, call: ModelCall, source: ModelCall) -> bool:
    """After the answer, a reviewer may give its result as the arguments of a call."""
    made = [parsed(one.arguments) for said in call.reply for one in said.tool_calls]
    if not made or (call.span.start or 0) <= (source.span.start or 0):
        return False
    outputs = [span.get("output") for span in trace.top.walk() if span.kind not in WORK]
    return all(arguments and arguments in outputs for arguments in made)


def _written(history: list[Message], turn: list[Message]) -> dict[str, Any]:
    """Earlier turns are history: each has been graded in its own trace."""
    return {
        "history": [message.to_json() for message in history],
        "messages": [message.to_json() for message in turn],
    }
