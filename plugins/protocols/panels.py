"""Follow another protocol several times, and combine the verdicts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from judgebench import Case, InputError, Judge, Protocol, Steps, Verdict, gather


class Repeat(Protocol):
    """Several samples from one judge. The case fails unless every sample gives a verdict."""

    def __init__(self, of: Protocol, times: int) -> None:
        if times < 1:
            raise InputError("`times` must be at least 1.")
        self.answers_per_case = of.answers_per_case
        self._inner, self._times = of, times

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        samples = judge.samples(self._times)
        return combined((yield from gather(self._inner.judge(case, one) for one in samples)))


class Jury(Protocol):
    """Every judge of the run gives a verdict."""

    def __init__(self, of: Protocol) -> None:
        self.answers_per_case = of.answers_per_case
        self._inner = of

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        return combined((yield from gather(self._inner.judge(case, one) for one in judge.panel)))


def combined(verdicts: Sequence[Verdict]) -> Verdict:
    """The mean of the scores, and the winner with most votes. A shared lead is a tie."""
    scored = [verdict.scores for verdict in verdicts if verdict.scores]
    votes = Counter(verdict.winner for verdict in verdicts if verdict.winner)
    leaders = [name for name, number in votes.items() if number == max(votes.values())]
    winner = leaders[0] if len(leaders) == 1 else "tie" if leaders else None
    return Verdict(averaged(scored) if scored else {}, winner)


def averaged(scores: Sequence[Any]) -> Any:
    """The mean of numbers, or key by key of mappings."""
    if len(scores) == 1:
        return scores[0]
    if isinstance(scores[0], Mapping):
        return {key: averaged([score[key] for score in scores]) for key in scores[0]}
    return fmean(scores)
