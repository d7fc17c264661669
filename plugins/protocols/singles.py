"""Grade one answer by itself."""

from collections.abc import Sequence

from judgebench import Case, Criterion, InputError, Judge, Protocol, Steps, Verdict, gather
from judgebench_plugins.protocols.readings import number, score


class Single(Protocol):
    """One call gives the answer's score, or a score for each criterion."""

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        call = yield from judge.ask(case)
        return Verdict({case.models[0]: score(call)})


class ByCriterion(Protocol):
    """One call for each criterion, which the prompt gets as `criterion`.

    A reading on the parser's scale is stretched to the criterion's levels.
    """

    def __init__(self, criteria: Sequence[Criterion]) -> None:
        if not criteria:
            raise InputError("this protocol needs the task to have `criteria`.")
        self._criteria = criteria

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        calls = yield from gather(judge.ask(case, step=c.name, criterion=c) for c in self._criteria)
        scores = {}
        for criterion, call in zip(self._criteria, calls, strict=True):
            (low, high), (start, end) = criterion.scale, judge.parser.scale or criterion.scale
            scores[criterion.name] = low + (high - low) * (number(call) - start) / (end - start)
        return Verdict({case.models[0]: scores})
