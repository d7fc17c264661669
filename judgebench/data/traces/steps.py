"""List a trace's tool calls in order, each once and with its own result.

One call can be in a model's reply, in a span of its own, and in every later prompt.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from judgebench.data.chats import role_of
from judgebench.data.parts import as_text, unescaped
from judgebench.data.traces.calls import ModelCall, NewReader
from judgebench.data.traces.spans import Span, parsed
from judgebench.records.messages import Message, ToolCall


@dataclass(eq=False)
class _Step:
    call: ToolCall
    source: Span
    """The model call that made it, or else the first span that shows it."""
    result: str | None = None
    words: str = ""
    """What the model said as it made the call."""


def tool_steps(
    calls: Sequence[ModelCall],
    tools: Iterable[Span],
    history: Sequence[Message],
    new_reader: NewReader,
) -> list[Message]:
    """`history` is from earlier requests. Later prompts repeat its calls, which are no steps."""
    steps: list[_Step] = []
    earlier = [_Step(call, Span("", ""), "") for one in history for call in one.tool_calls]
    for model in calls:
        _note_results(model, steps, earlier)
        made: list[_Step] = []
        for message in model.reply:
            made += [_Step(one, model.span, words=message.content) for one in message.tool_calls]
            for own in made:  # a provider's own tool gives its result in the same reply
                if own.call.id == message.tool_call_id:
                    own.result = message.content
        steps += made
    waiting = list(steps)
    for span in tools:
        ran = _step_of(span, new_reader)
        if (step := _same(ran.call, waiting) or _unproven(ran.call, waiting)) is None:
            steps.append(ran)
            continue
        waiting.remove(step)
        step.call = _as_it_ran(step.call, ran.call)
        if step.result is None:  # what the model was given counts before what the tool gave
            step.result = ran.result
            step.call = step.call if _same(ran.call, [step]) else ran.call
    return list(_messages(sorted(steps, key=lambda step: step.source.start or 0)))


def before_the_trace(history: Sequence[Message], calls: Sequence[ModelCall]) -> list[Message]:
    """The history without the calls that were made inside the trace, since those are steps."""
    given, made = set[ToolCall](), set[ToolCall]()
    for model in calls:
        given.update(call for message in model.prompt for call in message.tool_calls)
        made |= {call for message in model.reply for call in message.tool_calls} - given
    ids = {call.id for call in made}
    return [
        one for one in history if made.isdisjoint(one.tool_calls) and one.tool_call_id not in ids
    ]


def _note_results(model: ModelCall, steps: list[_Step], earlier: Sequence[_Step]) -> None:
    unseen, by_id = [*earlier, *steps], {step.call.id: step for step in steps}
    for message in model.prompt:
        for call in message.tool_calls:
            if step := _same(call, unseen):
                unseen.remove(step)
            else:
                steps.append(step := _Step(call, replace(model.span)))
            by_id[call.id] = step
        if (step := by_id.get(message.tool_call_id)) and step.result is None:
            step.result = message.content


def _same(call: ToolCall, steps: Sequence[_Step]) -> _Step | None:
    """An id alone proves little, since some servers number the calls of each reply from 0."""
    if repeated := next((step for step in steps if step.call == call), None):
        return repeated  # as in every later prompt, so this must be quick
    given = _values(call.arguments)
    named = _of_its_tool(call, steps)
    alike = [step for step in named if parsed(step.call.arguments) == parsed(call.arguments)]
    alike = alike or [
        step
        for step in named
        if _values(step.call.arguments) == given and _as_it_ran(step.call, call) == step.call
    ]
    by_id = (step for step in alike or named if call.id and step.call.id == call.id)
    return next(by_id, alike[0] if alike else None)


def _unproven(call: ToolCall, steps: Sequence[_Step]) -> _Step | None:
    """A span may have other arguments than the model gave, such as defaults, or none."""
    given = set(_values(call.arguments))
    named = _of_its_tool(call, steps)
    within = (step for step in named if given >= set(_values(step.call.arguments)))
    return next(within, named[0] if named else None)


def _as_it_ran(made: ToolCall, ran: ToolCall) -> ToolCall:
    """An app may change an argument that the model gave."""
    asked, used = parsed(made.arguments), parsed(ran.arguments)
    if not (isinstance(asked, dict) and isinstance(used, dict)):
        return made
    changed = {k: used[k] for k in asked if k in used and _values(used[k]) != _values(asked[k])}
    return replace(made, arguments=as_text(asked | changed)) if changed else made


def _of_its_tool(call: ToolCall, steps: Sequence[_Step]) -> list[_Step]:
    """A span's name may have a word before the tool's, or a number after it."""
    names = (call.name, re.sub(r".*[ :]|_\d+$", "", call.name))
    found = ([step for step in steps if step.call.name == name] for name in names)
    return next(filter(None, found), [])


def _values(arguments: Any) -> list[str]:
    """The values alone, since a span may list them without their names."""
    value = parsed(arguments)
    if isinstance(value, dict | list):
        inner = value.values() if isinstance(value, dict) else value
        return sorted(text for one in inner for text in _values(one))
    return [] if value in (None, "") else [as_text(value)]


def _step_of(span: Span, new_reader: NewReader) -> _Step:
    arguments, result = span.get("input"), span.get("output")
    if isinstance(arguments, dict) and "kwargs" in arguments and not arguments.get("args"):
        arguments = arguments["kwargs"] if arguments.keys() <= {"args", "kwargs"} else arguments
    if result is None:
        said = (body.get("message") for name, body in span.events if name == "gen_ai.choice")
        result = parsed(next(said, None))
    given = (
        result
        if isinstance(result, dict) and role_of(result) == "tool"
        else {"role": "tool", "content": result}
    )
    text = "\n".join(message.content for message in new_reader().messages([given]))
    if span.error:
        text = f"Error: {span.error}"
    written = "{}" if arguments is None else unescaped(as_text(arguments))
    call = ToolCall(span.tool_name, written, as_text(span.get("call_id")))
    return _Step(call, span, text if span.error or result is not None else None)


def _messages(steps: Sequence[_Step]) -> Iterator[Message]:
    """The calls get new ids, since those of different models in one trace may be the same."""
    ids = {step: f"step_{number}" for number, step in enumerate(steps, 1)}
    for _, group in groupby(steps, key=lambda step: id(step.source)):
        together = list(group)
        made = tuple(replace(step.call, id=ids[step]) for step in together)
        yield Message("assistant", together[0].words, tool_calls=made)
        for step in together:
            result = "(no result was recorded)" if step.result is None else step.result
            yield Message("tool", result, tool_call_id=ids[step], tool_name=step.call.name)
