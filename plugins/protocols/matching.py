"""Score an answer by how well it matches the baseline's."""

from statistics import fmean

from judgebench import Case, InputError, Judge, Protocol, Steps, Verdict, gather
from judgebench.hooks.readings import number
from judgebench_plugins.protocols.splitting import sentences


class MatchBaseline(Protocol):
    """Half of the score is one call about the whole answer. The other half is the mean of the step
    `sentence`, asked about up to `most` sentences spread evenly over the baseline's answer.

    The baseline's answer, and any that is the same, gets the top of the scale without a call.
    """

    answers_per_case = 2

    def __init__(self, most: int = 4, scale: tuple[float, float] = (1, 10)) -> None:
        if most < 1:
            raise InputError("`most` must be at least 1.")
        self._most, self._top = most, float(scale[1])

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        baseline, model = case.models
        ours, theirs = (case.item.transcript(m, case.turn).answers_with_calls for m in case.models)
        if ours[-1] == theirs[-1]:
            return Verdict(dict.fromkeys(case.models, self._top))
        found = sentences(case.answer(baseline))
        count = min(self._most, len(found))
        spread = (found[n * len(found) // count] for n in range(count))
        asked = [
            judge.ask(case, [model], step=f"sentence/{n}", sentence=sentence)
            for n, sentence in enumerate(spread, 1)
        ]
        whole, *parts = map(number, (yield from gather([judge.ask(case, [model]), *asked])))
        return Verdict({baseline: self._top, model: (whole + fmean(parts or [whole])) / 2})
