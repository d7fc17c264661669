"""Judge two answers to one question."""

from collections.abc import Mapping, Sequence
from typing import Literal

from judgebench import Call, Case, Judge, Protocol, Steps, Verdict, gather
from judgebench_plugins.protocols.panels import averaged
from judgebench_plugins.protocols.readings import number, two_numbers, winner

Orders = Literal["given", "both"]


class ScorePair(Protocol):
    """One call scores both answers. In the given order, the baseline comes first."""

    answers_per_case = 2

    def __init__(self, orders: Orders = "given") -> None:
        self._orders = orders

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        calls = yield from gather(judge.ask(case, order) for order in _shown(case, self._orders))
        return Verdict(averaged([dict(zip(c.order, two_numbers(c), strict=True)) for c in calls]))


class Pairwise(Protocol):
    """The judge picks the better answer. If the two orders disagree, it is a tie."""

    answers_per_case = 2

    def __init__(self, orders: Orders = "both") -> None:
        self._orders = orders

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        calls = yield from gather(judge.ask(case, order) for order in _shown(case, self._orders))
        return _agreed(calls)


class PairByScores(Protocol):
    """Each answer is scored alone. Scores within `tie_margin` tie; with null, nobody wins."""

    answers_per_case = 2

    def __init__(self, tie_margin: float | None = 0.1) -> None:
        self._margin = tie_margin

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        calls = yield from gather(judge.ask(case, [model]) for model in case.models)
        scores = {call.order[0]: number(call) for call in calls}
        return Verdict(
            scores, None if self._margin is None else higher_scored(scores, self._margin)
        )


class Probes(Protocol):
    """As `pairwise`, and then again for each of `steps`, whose name the prompt gets as `probe`.

    The prompt alters the answers to suit, and `swapped` tells it which order it is showing.
    """

    answers_per_case = 2

    def __init__(self, steps: list[str]) -> None:
        self._steps = ["", *steps]

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        calls = yield from gather(
            judge.ask(case, order, step=step, probe=step, swapped=order != case.models)
            for step in self._steps
            for order in _shown(case, "both")
        )
        return _agreed(calls[:2])


def higher_scored(scores: Mapping[str, float], tie_margin: float) -> str:
    first, second = scores.values()
    return (
        "tie" if abs(first - second) <= tie_margin + 1e-9 else max(scores, key=scores.__getitem__)
    )


def _shown(case: Case, orders: Orders) -> list[tuple[str, ...]]:
    return [case.models, case.models[::-1]] if orders == "both" else [case.models]


def _agreed(calls: Sequence[Call]) -> Verdict:
    winners = set(map(winner, calls))
    return Verdict(winner=winners.pop() if len(winners) == 1 else "tie")
