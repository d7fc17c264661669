"""Find a trace's answer: what the app returned, or else its model's one reply."""

import re
from math import inf

from judgebench.data.parts import as_text
from judgebench.data.traces.calls import ModelCall
from judgebench.data.traces.outline import WORK, NoAnswer, Outline, Unclear, split
from judgebench.data.traces.recorded import FEWEST_WORDS, answers_in
from judgebench.errors import listed, one_line

ENDS = {"first": 0, "last": -1}
_GRADE_THE_LAST = "To grade its last reply, add --set answers.span=last"


def answer_of(trace: Outline) -> tuple[str | None, ModelCall | None]:
    """Its text, which is None if it is only tool calls, and the call that wrote it."""
    own = trace.own_calls
    if error := next((span.error for span in trace.outer[::-1] if span.error), ""):
        raise NoAnswer(f"it failed: {_short(error)}")
    if (answer := recorded_answer(trace)) is not None:
        said = answer.strip()
        same = [call for call in own if said and said in call.words]
        within = [call for call in own if call.words and call.words in said]
        by_length = sorted(within, key=lambda call: len(call.words))
        exact = [call for call in same if call.words == said]
        return answer, next(iter(exact[::-1] + same[::-1] + by_length[::-1] + own[::-1]), None)
    return _last_reply(trace)


def recorded_answer(trace: Outline) -> str | None:
    """What the app returned counts before what any model wrote."""
    if "answer" in trace.paths:
        if (chosen := trace.at(trace.paths["answer"])) is None:
            raise NoAnswer(f"it has no {trace.paths['answer']}")
        found = answers_in(chosen, (), trace.new_reader)
        return next(iter(found)) if len(found) == 1 else as_text(chosen)
    replies = {call.words for call in trace.calls if call.words}
    for call in trace.calls:  # a model may give its result as the arguments of a call
        replies.update(one.arguments for said in call.reply for one in said.tool_calls)
    for span in trace.outer:
        outputs = [*span.values("output"), *span.values("reply")]
        found = next(filter(None, (answers_in(x, replies, trace.new_reader) for x in outputs)), {})
        if (found or span.returned_nothing) and found.keys() <= {None}:
            if trace.end:
                continue
            raise NoAnswer(f"the output of {span.name!r} is empty. {_GRADE_THE_LAST}")
        if len(found) == 1 and _may_be_a_status(trace, next(iter(found)) or ""):
            found[None] = ""
        if len(found) > 1 and not trace.end:
            paths = listed([path for path in found.values() if path], 6)
            raise Unclear(
                f"it is not plain whether the answer is in the output of {span.name!r}, or "
                f"where. Name its place with --set answers.columns.answer=PATH, such as {paths}"
                ". Or grade a model's reply with --set answers.span=last or answers.span=first"
            )
        if len(found) == 1:
            return next(iter(found))
    return None


def _may_be_a_status(trace: Outline, output: str) -> bool:
    """A function that streams its answer may return only a word, such as `done`."""
    is_short = output.isascii() and 0 < len(output.split()) < FEWEST_WORDS
    said = [call.words.lower() for call in trace.own_calls if call.is_final]
    word = re.compile(rf"(?<!\w){re.escape(output.strip().lower())}(?!\w)")
    return is_short and bool(said) and not any(map(word.search, said))


def _last_reply(trace: Outline) -> tuple[str | None, ModelCall]:
    """For a trace that does not record its answer."""
    own = trace.own_calls
    finals = [call for call in own if call.is_final]
    if not (finals and trace.end == "first"):
        if own and own[-1].span.error:
            raise NoAnswer(f"its model call failed: {_short(own[-1].span.error)}")
        if not (own and (own[-1].words or any(one.tool_calls for one in own[-1].reply))):
            _check_did_not_fail(trace, 0)
            raise NoAnswer("it recorded no reply, so the capture of messages may be off")
    later = (span for span in trace.top.walk("aside", "tool") if span.kind in WORK)
    is_clear = len(finals) == 1 and finals[0] is own[-1]
    is_clear = is_clear and not any(s.start and s.start > (own[-1].span.end or inf) for s in later)
    if not trace.end:
        if finals:
            _check_did_not_fail(trace, finals[-1].span.end or inf)
        is_cut = not trace.top.id and any(span.parent for span in trace.top.children)
        if trace.is_unfinished or (is_cut and not is_clear):
            lack = "is not in the files" if is_cut else "has no end"
            raise NoAnswer(f"its top span {lack}, so it may be unfinished. {_GRADE_THE_LAST}")
    if not finals:
        if any(name == "exception" for span in trace.top.walk() for name, _ in span.events):
            raise NoAnswer("it raised an exception, and has no reply but tool calls")
        return None, own[-1]
    if not (is_clear or trace.end):
        replies = listed([repr(one_line(call.words)[:40]) for call in finals], 4)
        raise Unclear(
            f"it does not record its answer, and its model calls say {replies}"
            + (", before more work. " if len(finals) == 1 else ". ")
            + "Choose with --set answers.span=last or answers.span=first, or name the span "
            f"that answers with answers.span=NAME. It has: {_names(trace)}"
        )
    call = finals[ENDS[trace.end or "last"]]
    return "\n".join(one.content for one in call.reply[-1:]), call


def _check_did_not_fail(trace: Outline, since: float) -> None:
    """A reply is not the answer if a step failed after it, or if it is to another prompt."""
    own = trace.own_calls
    asked = [split(call.prompt)[1] for call in own]
    retries = {tuple(one) for one, call in zip(asked, own, strict=True) if call.is_final}
    failed = [
        call.span
        for one, call in zip(asked, own, strict=True)
        if one and call.span.error and tuple(one) not in retries
    ]
    failed += [span for span in trace.top.walk() if span.error and (span.end or inf) > since]
    if failed:
        advice = f". {_GRADE_THE_LAST}" * bool(since)
        raise NoAnswer(f"its step {failed[0].name!r} failed: {_short(failed[0].error)}{advice}")


def _names(trace: Outline) -> str:
    return listed(list(dict.fromkeys(repr(s.name) for s in trace.top.walk() if s.name)), 8)


def _short(error: str) -> str:
    return one_line(error)[:80].rstrip(". ")
