"""How far a judgment is from its labels, and what the raters wrote beside them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean, median
from typing import Any

from judgebench.analysis.label_join import Compared, is_match, join, kind_to_compare, within
from judgebench.records.cases import Judgment
from judgebench.records.outcomes import AnyOf
from judgebench.task.calibration import PLAIN

_TIE_POINTS = 0.5
_COIN_TOSS = 50.0


def rated(case: Judgment) -> list[Compared]:
    """What both the judge and the raters gave a result on. The judge also scores a reference."""
    if (kind := kind_to_compare([case])) == "winner":
        return join([case], kind)
    return join([case], "class") or [x for x in within(case) if x.votes and x.kind == kind]


def score_name(one: Compared) -> str:
    return one.judged.criterion or PLAIN


def error_of(case: Judgment) -> float:
    """A judge that names only the best answer may leave every labelled pair undecided."""
    return fmean([_error(one, one.judged.value) for one in rated(case)] or [_COIN_TOSS])


def _error(one: Compared, judged: Any) -> float:
    """For a score, the distance from the votes' mean. Else the percentage that differ."""
    if one.kind == "score":
        return float(abs(judged - fmean(one.votes)))
    if judged is None:  # a coin toss, which never gives a tie
        return fmean(100 if vote == _TIE_POINTS else _COIN_TOSS for vote in one.votes)
    return 100 * fmean(not is_match(judged, vote) for vote in one.votes)


def notes_on(case: Judgment) -> tuple[tuple[str, ...], list[str]]:
    """An order of the case's answers, and the notes of the raters who saw them in that order."""
    raters = {label.rater for label in case.labels}
    notes = [(x.note, x.order_seen) for x in case.notes if x.rater in raters]
    order = next((seen for _, seen in notes if {*seen} == {*case.models}), case.models)
    return order, list(dict.fromkeys(text for text, seen in notes if not seen or seen == order))


class Constant:
    """A judge that reads nothing, and gives whatever suits these labels best."""

    def __init__(self, judgments: Sequence[Judgment]) -> None:
        seen = [one for judgment in judgments for one in rated(judgment)]
        votes = Counter(vote for one in seen for vote in one.votes)
        self._example, self._medians = seen[0].judged, {}
        self._verdict = votes.most_common(1)[0][0]
        if self._example.kind == "score":
            self._verdict = median(fmean(one.votes) for one in seen)
            for name in dict.fromkeys(map(score_name, seen)):
                self._medians[name] = median(fmean(x.votes) for x in seen if score_name(x) == name)
        elif self._example.kind == "winner":  # a judge is not told whose answer is whose
            self._verdict = _TIE_POINTS if 3 * votes[_TIE_POINTS] > votes.total() else None
        elif isinstance(self._verdict, AnyOf):
            self._verdict = self._verdict[0]

    def error_on(self, judgment: Judgment) -> float:
        return fmean(_error(one, self._value(score_name(one))) for one in rated(judgment))

    def farthest_from(self, name: str, scores: Iterable[float]) -> float:
        return float(max(abs(score - self._value(name)) for score in scores))

    def _value(self, name: str) -> Any:
        return self._medians.get(name, self._verdict)

    def __str__(self) -> str:
        if len(self._medians) > 1:
            return "always giving each criterion's median"
        if self._example.kind == "score":
            return f"always giving {self._verdict:.3g}"
        if self._verdict is None:
            return "tossing a coin"
        return f'always saying "{self._example.worded(self._verdict)}"'
