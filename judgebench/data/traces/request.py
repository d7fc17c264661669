"""Find a trace's request, and the messages that came before it."""

from itertools import takewhile

from judgebench.data.parts import as_text
from judgebench.data.traces.answer import recorded_answer
from judgebench.data.traces.calls import ModelCall
from judgebench.data.traces.outline import WORK, Outline, Unclear, busy, split
from judgebench.data.traces.recorded import request_in
from judgebench.data.traces.spans import Span
from judgebench.records.messages import Message

_SYSTEM = ("system", "developer")


def request_of(trace: Outline, source: ModelCall | None) -> tuple[list[Message], list[Message]]:
    """The messages before the user's request, and the request if there is one."""
    own, recorded = trace.own_calls, recorded_request(trace)
    before = own[: own.index(source) + 1] if source else []
    given, prompts = split(recorded), [call.prompt for call in before[::-1]]
    text = given[1][0].content if recorded else _first_request(before)
    if recorded and "question" not in trace.paths and _has_a_later_turn(trace, before, text):
        if not trace.end:
            raise Unclear(
                "the model that answered was given a message from the user after the "
                "request, and after a reply. If that is a new turn, add --set "
                "answers.span=last. If the app wrote it, add "
                "--set answers.columns.question=input"
            )
        given, text = ([], []), ""
    seen = next(filter(lambda one: one[1], (split(p, text) for p in prompts)), given)
    history = max(seen[0], given[0], key=lambda messages: len(_spoken(messages)))
    systems = ([one for one in p if one.role in _SYSTEM] for p in (*prompts[:1], history))
    return [*next(filter(None, systems), []), *_spoken(history)], given[1] or seen[1]


def recorded_request(trace: Outline) -> list[Message]:
    if "question" in trace.paths:
        chosen = trace.at(trace.paths["question"])
        as_it_is = [] if chosen is None else [Message("user", as_text(chosen))]
        return request_in(chosen, trace.new_reader) or as_it_is
    if found := next(filter(None, (_request_at(trace, span) for span in trace.outer)), None):
        return found
    # Failing that, the steps below them may all have been given one request.
    given = [_request_at(trace, span) for last in trace.outer[-1:] for span in busy(last)]
    texts = {split(one)[1][0].content for one in given if one}
    return given[0] if len(texts) == 1 else []


def _request_at(trace: Outline, span: Span) -> list[Message]:
    if span.kind in WORK and not trace.serves(span):
        return []
    values = (*span.values("input"), *span.values("prompt"))
    return next(filter(None, (request_in(value, trace.new_reader) for value in values)), [])


def _has_a_later_turn(trace: Outline, calls: list[ModelCall], request: str) -> bool:
    """Agents also get results and each other's replies as if the user had said them."""
    *earlier, last = calls or [ModelCall(trace.top)]
    prompt, replies = last.prompt, [call.words for call in earlier if call.is_final]
    if len(prompt) < 3 or prompt[-1].role != "user" or request in prompt[-1].content:
        return False
    is_after_a_reply = prompt[-2].role == "assistant" and prompt[-2].content.strip() in replies
    since = next((c.span.start for c in earlier[::-1] if c.words == prompt[-2].content), 0) or 0
    between = (s for s in trace.top.walk() if since < (s.start or 0) < (last.span.start or 0))
    is_made = any(span.kind in WORK for span in between)
    return is_after_a_reply and not is_made and last.words == recorded_answer(trace)


def _first_request(calls: list[ModelCall]) -> str:
    """Until someone gets a reply, any further message from the user is really the app's."""
    unanswered = list(takewhile(lambda call: not call.is_final, calls[-2::-1]))
    last = [one.content for call in calls[-1:] for one in call.prompt if one.role == "user"]
    asked = (one.content for call in unanswered[::-1] for one in split(call.prompt)[1])
    return next((text for text in asked if text in last), "")


def _spoken(messages: list[Message]) -> list[Message]:
    return [message for message in messages if message.role not in _SYSTEM]
