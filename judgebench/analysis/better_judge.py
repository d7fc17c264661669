"""Whether the labels can tell two judges apart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from judgebench.analysis.label_join import join, kind_to_compare
from judgebench.analysis.shares import side, worded
from judgebench.hooks.aggregator import Aggregator
from judgebench.records.cases import Judgment
from judgebench.records.figures import Figure
from judgebench.stats.correlation import coefficients
from judgebench.stats.differences import paired_difference
from judgebench.stats.resampling import resampled

Cases = dict[tuple[str, object], tuple[float, float]]
"""By id and case: the judge's score and the labels' mean. For other kinds, both are the share of
the labels that the judge matches."""


@dataclass(frozen=True)
class _Record:
    judge: str
    cases: Cases
    is_scores: bool

    def standing(self, pairs: np.ndarray) -> float:
        if not self.is_scores:
            return 100 * float(pairs[:, 0].mean())
        return float(np.nan_to_num(coefficients(pairs)[1]))  # constant scores count as 0


class BetterJudge(Aggregator):
    """Sets the best judge against the next, on the labelled cases that all of them scored.

    Each judgment's `task` names its judge.
    """

    metrics = ()

    def __init__(self, seed: int = 0) -> None:
        self._seed = seed

    def findings(self, judgments: Sequence[Judgment], figures: Sequence[Figure]) -> Iterator[str]:
        names = dict.fromkeys(judgment.task for judgment in judgments)
        records = [_record(name, [j for j in judgments if j.task == name]) for name in names]
        shared = sorted(set.intersection(*(set(record.cases) for record in records)), key=str)
        if len(records) < 2 or not shared or len({record.is_scores for record in records}) > 1:
            return
        values = {r.judge: np.array([r.cases[key] for key in shared]) for r in records}
        best, second, *_ = sorted(records, key=lambda r: -r.standing(values[r.judge]))
        questions = {judgment.id: judgment.question_id for judgment in judgments}
        ids = [questions[id_] for id_, _ in shared]
        ours, theirs = values[best.judge], values[second.judge]
        if best.is_scores:
            gap = resampled(
                lambda rows: best.standing(ours[rows]) - second.standing(theirs[rows]),
                ids,
                draws=1_000,
                seed=self._seed,
            )
            lead, is_clear = f"{worded(gap, '', 2)} in Spearman", side(gap) > 0
        else:
            found = paired_difference(theirs[:, 0], ours[:, 0], ids, span=1)
            gap = found.estimate.times(100)
            is_clear = found.p < 0.05
            lead = f"{worded(gap, ' points')} of agreement"
            if is_clear != (side(gap) > 0):
                lead += f", p = {found.p:.3f}. Go by p, and not by the interval"
        if is_clear:
            yield f"{best.judge} follows the labels better than {second.judge}, by {lead}."
        else:
            yield (
                f"Labels on {len(set(ids)):,} questions cannot tell {best.judge} and "
                f"{second.judge} "
                f"apart: the first leads by {lead}."
            )


def _record(judge: str, judgments: Sequence[Judgment]) -> _Record:
    found = join(judgments, "class") or join(judgments, kind_to_compare(judgments))
    cases: Cases = {}
    for one in found:
        judged, share = one.judged, fmean(one.matches)
        answers = sorted(zip(one.models, (judged.sample, judged.opponent_sample), strict=False))
        key = judged.question, (judged.turn, *answers, judged.criterion)
        cases[key] = (judged.value, fmean(one.votes)) if one.kind == "score" else (share, share)
    return _Record(judge, cases, is_scores=any(one.kind == "score" for one in found))
