"""Several judges' verdicts on the same labelled cases, marked so that two can be compared."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Self

import numpy as np

from judgebench.analysis.label_join import Compared, is_match, join, kind_to_compare
from judgebench.records.cases import Judgment
from judgebench.records.outcomes import AnyOf
from judgebench.stats.correlation import spearman_shares
from judgebench.stats.differences import Difference, paired_difference
from judgebench.stats.intervals import numbered

_MOST_CONSTANTS = 20


@dataclass(frozen=True)
class Marks:
    """Each array has one entry for each labelled case, criterion or battle, on its last axis."""

    values: np.ndarray
    """By judge: its score, or else the share of the labels that it matches. NaN for no verdict."""
    is_asked: np.ndarray
    """By judge: whether it should have a verdict."""
    questions: np.ndarray
    labels: np.ndarray
    """How many labels there are."""
    constant: np.ndarray
    """The values of a judge that gives the best constant answer."""
    scores: np.ndarray | None = None
    """The labels' mean, if they are scores."""
    criteria: np.ndarray | None = None
    """For scores, the number of the criterion."""

    def taken(self, rows: np.ndarray) -> Self:
        arrays = {name: x[..., rows] for name, x in vars(self).items() if x is not None}
        return replace(self, **arrays)

    def lacking(self, judge: int) -> int:
        return int(np.sum(self.is_asked[judge] & np.isnan(self.values[judge])))

    def behind(self, judge: int, rival: int | None, halfway: bool = False) -> Difference:
        """In points, the lead of the rival, or with None that of the constant answer.

        It covers the cases that the rival gave a verdict on. Where the judge gave none, the judge
        is wrong. So neither one's failures can make the judge look better.
        With `halfway`, it is the lead of a judge that is halfway between those two.
        """
        theirs = self.constant if rival is None else self.values[rival]
        rows = self.is_asked[judge] & ~np.isnan(theirs)
        own = self.taken(rows)
        (first, weights), (second, _) = own._points(own.values[judge]), own._points(theirs[rows])
        if halfway:
            second = (second + own._points(own.constant)[0]) / 2
        span, over = 100 if self.scores is None else 200, (weights, weights)
        return paired_difference(
            first * weights, second * weights, own.questions, over=over, span=span
        )

    def _points(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With their weights. The mean is the agreement, or the criteria's mean Spearman x 100."""
        if self.scores is None or self.criteria is None:
            return 100 * np.nan_to_num(values), self.labels
        points, weights = np.zeros((2, len(values)))
        for rows in (self.criteria == criterion for criterion in np.unique(self.criteria)):
            ours, theirs = values[rows], self.scores[rows]
            if np.ptp(theirs):  # labels that never vary would only hide a gap on other criteria
                worst = np.where(theirs > theirs.mean(), -np.inf, np.inf)
                points[rows] = 100 * spearman_shares(np.where(np.isnan(ours), worst, ours), theirs)
                weights[rows] = 1 / rows.sum()
        return points, weights


def marks_of(judges: Sequence[Sequence[Judgment]], are_runs: Sequence[bool]) -> Marks | None:
    """None if the judges' verdicts are of different kinds, or there are none.

    A run lists every case that it was given. Another tool's file may just leave its failures out.
    """
    records = [_by_subject(judgments) for judgments in judges]
    everything = {key: one for record in records for key, one in record.items()}
    if len({one.kind for record in records for one in record.values()}) != 1:
        return None
    keys = sorted(everything, key=str)
    found = [everything[key] for key in keys]
    is_scores = found[0].kind == "score"

    def value(one: Compared | None) -> float:
        return np.nan if one is None else one.judged.value if is_scores else fmean(one.matches)

    def asked(judgments: Sequence[Judgment], is_run: bool) -> list[bool]:
        own = {_place(j) for j in judgments if j.labels and j.status != "missing"}
        return [not is_run or own.issuperset(map(_place, one.cases)) for one in found]

    values = np.array([[value(record.get(key)) for key in keys] for record in records])
    is_asked = np.array(list(map(asked, judges, are_runs))) | ~np.isnan(values)
    questions = numbered(one.question_id for one in found)
    labels = np.array([len(one.votes) for one in found], float)
    if not is_scores:
        return Marks(values, is_asked, questions, labels, _best_constant(found, labels))
    scores = np.array([fmean(one.votes) for one in found])
    criteria = numbered(one.judged.criterion for one in found)
    return Marks(values, is_asked, questions, labels, np.zeros(len(found)), scores, criteria)


def _by_subject(judgments: Sequence[Judgment]) -> dict[Hashable, Compared]:
    scored = [judgment for judgment in judgments if not judgment.is_unscored]
    record: dict[Hashable, Compared] = {}
    for one in join(scored, "class") or join(scored, kind_to_compare(judgments)):
        judged = one.judged
        answers = sorted(zip(one.models, (judged.sample, judged.opponent_sample), strict=False))
        record[judged.question, judged.turn, *answers, judged.criterion] = one
    return record


def _place(case: Judgment) -> Hashable:
    return case.id, case.turn, case.sample, *sorted(case.models)


def _best_constant(found: Sequence[Compared], labels: np.ndarray) -> np.ndarray:
    """Always one class, verdict or winner. Among many models, a coin may do better than that."""
    votes = [
        [v if one.kind == "class" else one.judged.worded(v) for v in one.votes] for one in found
    ]
    names = Counter(x for own in votes for v in own for x in (v if isinstance(v, AnyOf) else [v]))
    is_same = is_match if found[0].kind == "class" else str.__eq__
    common = sorted(name for name, _ in names.most_common(_MOST_CONSTANTS))
    choices = [[fmean(is_same(name, v) for v in own) for own in votes] for name in common]
    if found[0].kind == "winner":
        choices.append([fmean(0.5 * (v != 0.5) for v in one.votes) for one in found])
    return np.array(max(choices, key=labels.dot))
