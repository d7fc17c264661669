"""Read stored replies again, with no calls."""

from collections.abc import Mapping
from dataclasses import replace

from judgebench.cases import Case, Item, Judgment, Verdict
from judgebench.messages import Reply
from judgebench.runs.method import Method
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
    stored = {(c.judge, c.sample, c.attempt, c.order, c.step, c.role): c for c in judgment.calls}
    variants = by_judge or {call.judge: method for call in judgment.calls}
    seats = [variant.reading_seat(name, ask_again) for name, variant in variants.items()]
    whole = method.whole_protocol(seats, repeats)
    item = judgment.item or Item(judgment.id, ())
    blank = replace(judgment, status="ok", error=None)
    blank.conclude(Verdict())
    steps = judged(blank, Case(item, judgment.turn, judgment.models), whole, seats)
    try:
        requests = next(steps)
        while True:
            calls = [
                stored.get((r.to, r.sample, r.attempt, r.order, r.step, r.role)) for r in requests
            ]
            absent = Reply("", None, error="no stored reply can be read")
            requests = steps.send([call.as_reply() if call else absent for call in calls])
    except StopIteration:
        return blank
