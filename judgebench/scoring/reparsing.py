"""Read stored replies again, with no calls."""

from collections.abc import Mapping
from dataclasses import replace

from judgebench.hooks.protocol import judged, played
from judgebench.records.cases import Case, Item, Judgment, Verdict
from judgebench.records.messages import Reply, Request
from judgebench.task.compiled import CompiledTask


def reparsed(
    judgment: Judgment,
    task: CompiledTask,
    by_judge: Mapping[str, CompiledTask],
    repeats: int,
    ask_again: bool,
) -> Judgment:
    """Replay the task's protocol against the replies that the judgment holds."""
    if not judgment.calls:
        return judgment
    stored = {(c.judge, c.sample, c.attempt, c.order, c.step, c.role): c for c in judgment.calls}
    variants = by_judge or {call.judge: task for call in judgment.calls}
    if task.promised_agreement:  # the last judge that was asked has decided
        variants = {name: one for name, one in variants.items() if name in judgment.judges}
    setups = [variant.reading_setup(name, ask_again) for name, variant in variants.items()]
    whole = task.whole_protocol(setups, repeats)
    item = judgment.item or Item(judgment.id, ())
    blank = replace(judgment, status="ok", error=None)
    blank.conclude(Verdict())
    steps = judged(blank, Case(item, judgment.turn, judgment.models), whole, setups)

    def stored_reply(r: Request) -> Reply:
        call = stored.get((r.to, r.sample, r.attempt, r.order, r.step, r.role))
        return call.as_reply() if call else Reply("", None, error="no stored reply can be read")

    list(played(steps, stored_reply))
    return blank
