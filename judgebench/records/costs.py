"""What judging some cases costs, from their stored calls."""

from collections.abc import Iterable

from judgebench.records.cases import Call, Judgment


def cost_by_judge(judgments: Iterable[Judgment]) -> dict[str, float | None]:
    """In US dollars, cached or not, with no batch discount. None if a call has no known price."""
    costs: dict[str, float | None] = {}
    for call in billed_calls(judgments):
        total, cost = costs.get(call.judge, 0.0), call.cost_usd
        costs[call.judge] = None if total is None or cost is None else round(total + cost, 12)
    return costs


def billed_calls(judgments: Iterable[Judgment]) -> Iterable[Call]:
    """A call that several cases share comes once. One that got no answer at all is left out."""
    keys: set[str] = set()
    for call in (call for judgment in judgments for call in judgment.calls):
        is_unanswered = call.reply is None and call.error and call.cost_usd is None
        if not (is_unanswered or (call.key and call.key in keys)):
            keys.add(call.key)
            yield call
