"""Read stored replies again, with no calls."""

from dataclasses import replace

from judgebench.cases import Case, Item, Judgment
from judgebench.judge import Seat
from judgebench.messages import Reply
from judgebench.runs.method import Method, whole_protocol
from judgebench.runs.prepared import judged


def reparsed(judgment: Judgment, method: Method, repeats: int, ask_again: bool) -> Judgment:
    """Replay the task's protocol against the replies that the judgment holds."""
    if not judgment.calls:
        return judgment
    stored = {(c.judge, c.sample, c.attempt, c.order, c.step): c for c in judgment.calls}
    protocol, parser = method.protocol(), method.parser()
    names = dict.fromkeys(call.judge for call in judgment.calls)
    seats = [Seat(name, protocol, parser, lambda *_: (), {}, ask_again) for name in names]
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
