"""Judge two answers to one question."""

from collections.abc import Mapping, Sequence
from math import isinf, tanh
from random import Random
from statistics import fmean
from typing import Literal

from judgebench import Call, Case, CaseFailed, Judge, Protocol, Steps, Verdict, attempted, gather
from judgebench.hooks.readings import higher_scored, number, side, two_numbers, winner
from judgebench_plugins.protocols.combining import averaged, leader

Orders = Literal["given", "both"]
Conflict = Literal["tie", "mean"]


class ScorePair(Protocol):
    """One call scores both answers. In the given order, the baseline comes first."""

    answers_per_case = 2

    def __init__(self, orders: Orders = "given") -> None:
        self._orders = orders

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        calls = yield from gather(judge.ask(case, order) for order in _shown(case, self._orders))
        return Verdict(averaged([dict(zip(c.order, two_numbers(c), strict=True)) for c in calls]))


class Pairwise(Protocol):
    """The judge picks the better answer.

    Orders that disagree are a tie, or with `conflict: mean` each counts for itself, and a verdict
    of "much better" counts `strong` times. With `partial`, one readable order will do.
    `shuffled` shows one order, drawn with `shuffle_seed` as the seed, where `{}` is the question.
    """

    answers_per_case = 2

    def __init__(
        self,
        orders: Orders | Literal["shuffled"] = "both",
        shuffle_seed: str | None = None,
        conflict: Conflict = "tie",
        strong: float = 3,
        partial: bool = False,
        skip_identical: bool = False,
        seed: int = 0,
    ) -> None:
        self._orders, self._shuffle_seed = orders, shuffle_seed or f"{seed} {{}}"
        self._conflict, self._strong = conflict, strong
        self._partial, self._skip_identical = partial, skip_identical

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        if (
            self._skip_identical
            and len({case.item.transcript(m, case.turn).answers_with_calls for m in case.models})
            == 1
        ):
            return Verdict(winner="tie", preference=0.5, confidence=1)
        if self._orders == "shuffled":
            orders = [shuffled(case.models, self._shuffle_seed.replace("{}", case.question))]
        else:
            orders = _shown(case, self._orders)
        outcomes = yield from gather(attempted(judge.ask(case, order)) for order in orders)
        calls = [outcome for outcome in outcomes if isinstance(outcome, Call)]
        if len(calls) < (1 if self._partial else len(orders)):
            raise next(outcome for outcome in outcomes if isinstance(outcome, CaseFailed))
        return pair_verdict(case.models, calls, self._conflict, self._strong)


class Reconcile(Protocol):
    """As `pairwise`. If the two orders pick different winners, `step` asks again in both orders.

    Its prompt gets `arguments`: the reply that favoured each answer, in the order now shown, as
    `text` and `swapped`, which is true if that reply saw the answers the other way round.
    """

    answers_per_case = 2

    def __init__(self, step: str = "reconcile") -> None:
        self._step = step

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        orders = _shown(case, "both")
        calls = yield from gather(judge.ask(case, order) for order in orders)
        favouring = {winner(call): call for call in calls}
        if favouring.keys() == set(case.models):
            calls = yield from gather(
                judge.ask(case, order, step=self._step, arguments=_arguments(favouring, order))
                for order in orders
            )
        return pair_verdict(case.models, calls)


class PairByScores(Protocol):
    """Each answer is scored alone. Scores within `tie_margin` tie; with null, nobody wins."""

    answers_per_case = 2

    def __init__(
        self, tie_margin: float | None = 0.1, scale: tuple[float, float] = (1, 10)
    ) -> None:
        self._margin, self._scale = tie_margin, scale

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        calls = yield from gather(judge.ask(case, [model]) for model in case.models)
        scores = {call.order[0]: number(call) for call in calls}
        if self._margin is None:
            return Verdict(scores)
        # The confidence is 1 if the scores are at opposite ends of the scale.
        low, high = judge.parser(case).scale or self._scale
        gap = max(scores.values()) - min(scores.values())
        # A reward model is trained so that its gap is the log-odds of the preference.
        gap = tanh(gap / 2) if isinf(high) else gap / (high - low)
        return Verdict(scores, higher_scored(scores, self._margin), confidence=min(gap, 1))


class Probes(Protocol):
    """As `pairwise`, and then again for each of `steps`, whose name the prompt gets as `probe`.

    The prompt alters the answers to suit, and `swapped` tells it which order it is showing.
    With `one_by_one`, each answer is scored alone, and the prompt gets the first as `original`.
    """

    answers_per_case = 2

    def __init__(self, steps: list[str], one_by_one: bool = False) -> None:
        self._steps, self._one_by_one = ["", *steps], one_by_one

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        if self._one_by_one:
            first = case.models[0]
            calls = yield from gather(
                judge.given(probe=step, original=case.answer(first), is_second=model != first).ask(
                    case, [model], step=step
                )
                for step in self._steps
                for model in case.models
            )
            scores = {call.order[0]: number(call) for call in calls[:2]}
            return Verdict(scores, higher_scored(scores, 0))
        calls = yield from gather(
            judge.ask(case, order, step=step, probe=step, swapped=order != case.models)
            for step in self._steps
            for order in _shown(case, "both")
        )
        return pair_verdict(case.models, calls[:2])


def _shown(case: Case, orders: Orders) -> list[tuple[str, ...]]:
    return [case.models, case.models[::-1]] if orders == "both" else [case.models]


def shuffled(models: tuple[str, ...], seed: str) -> tuple[str, ...]:
    return models[::-1] if Random(seed.encode("utf-8", "replace")).random() >= 0.5 else models


def pair_verdict(
    models: tuple[str, ...], calls: Sequence[Call], conflict: Conflict = "tie", strong: float = 3
) -> Verdict:
    winners = tuple(map(winner, calls))
    by_order = winners if len(calls) == 2 else ()
    agreed = len(set(winners)) == 1
    confidence = float(agreed) if by_order else None
    is_probability = not isinstance(calls[0].reading, str)
    if conflict == "tie" and not is_probability:
        return Verdict(
            winner=winners[0] if agreed else "tie", by_order=by_order, confidence=confidence
        )
    shares = [side(call) if call.order != models else 1 - side(call) for call in calls]
    weights = [strong if ">>" in str(call.reading) else 1 for call in calls]
    share = fmean(shares, weights)
    return Verdict(
        winner=leader(models, share),
        preference=share,
        strength=1 if is_probability else sum(weights),
        by_order=by_order,
        confidence=max(share, 1 - share) if is_probability else confidence,
    )


def _arguments(favouring: Mapping[str, Call], order: tuple[str, ...]) -> list[dict[str, object]]:
    calls = (favouring[model] for model in order)
    return [{"text": str(call.reply).strip(), "swapped": call.order != order} for call in calls]
