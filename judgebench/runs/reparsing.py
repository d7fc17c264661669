"""Read stored replies again, with no calls."""

from collections.abc import Mapping
from dataclasses import replace

from judgebench.cases import Case, Item, Judgment
from judgebench.judge import Seat
from judgebench.messages import Reply
from judgebench.runs.method import Method, whole_protocol
from judgebench.runs.prepared import judged


def reparsed(
    judgment: Judgment,
    method: Method,
    by_judge: Mapping[str, Method],
    repeats: int,
    ask_again: bool,
) -> Judgment:
    """Replay the task's protocol against the replies that the judgment holds."""
    if not judgment.calls:
        return judgment
    stored = {(c.judge, c.sample, c.attempt, c.order, c.step): c for c in judgment.calls}
    variants = {call.judge: by_judge.get(call.judge, method) for call in judgment.calls}
    seats = [
        Seat(name, v.protocol(), v.parser(), lambda *_: (), {}, ask_again)
        for name, v in variants.items()
    ]
    whole = whole_protocol(seats, repeats, method.registry)
    item = judgment.item or Item(judgment.id, ())
    blank = replace(judgment, status="ok", scores={}, winner=None, error=None, preference=None)
    steps = judged(blank, Case(item, judgment.turn, judgment.models), whole, seats)
    try:
        requests = next(steps)
        while True:
            calls = [stored.get((r.to, r.sample, r.attempt, *r.about)) for r in requests]
            absent = Reply("", None, error="no stored reply can be read")
            requests = steps.send([call.as_reply() if call else absent for call in calls])
    except StopIteration:
        return blank
