"""How well a judge agrees with labels."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from math import isinf
from typing import Any

import numpy as np

from judgebench import stats
from judgebench.analysis import labelled, standings
from judgebench.analysis.against_labels import with_extremes
from judgebench.analysis.labelled import Labelled
from judgebench.analysis.shares import as_headline, judge_of, share, side, worded
from judgebench.errors import InputError
from judgebench.hooks.aggregator import Aggregator
from judgebench.records.cases import Judgment
from judgebench.records.figures import Figure, Table
from judgebench.records.rubrics import Criterion
from judgebench.stats.agreement import coincidences, majority_credit
from judgebench.stats.correlation import correlations
from judgebench.stats.intervals import of_totals

_TIE = 0.5
_MOST_LEVELS = 21  # with more distinct scores than this, exact agreement means nothing
_OUTCOMES = {1.0: "one wins", _TIE: "tie", 0.0: "the other wins"}
_VERDICTS = {0.0: Criterion.NOT_MET, 1.0: Criterion.MET}


class Agreement(Aggregator):
    """The judge is set against each label in turn, so `n` counts labels.

    Where the labels are on the criteria of a checklist, each criterion is compared by itself.
    """

    compare_by = "by_verdict"

    def __init__(
        self,
        raters: str | None = None,
        judge: str | None = None,
        headline: str | None = None,
        seed: int = 0,
        scale: tuple[float, float] = (1, 10),
    ) -> None:
        self._scale = scale
        self._headline = headline
        self._raters = raters
        self._judge = judge
        self._seed = seed

    def group_figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        for name, cases in self._cases(judgments).items():
            if _levels(cases):
                yield from self._rates(name, cases)

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        return with_extremes(self._figures, judgments)

    def _figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        by_name = self._cases(judgments)
        if not by_name and any(judgment.ok for judgment in judgments):
            raise InputError(
                "no scored case has a label to agree with. Check --raters and the labels."
            )
        for name, cases in by_name.items():
            figures = (
                [*self._rates(name, cases), *self._coefficients(name, cases)]
                if _levels(cases)
                else []
            )
            if _is_by_criterion(judgments):
                figures += self._on_criteria(name, cases)
                headline = "agreement"
            else:
                figures += self._correlations(name, cases)
                headline = "agreement" if len(cases[0].models) == 2 else "spearman"
            headline = next((f.metric for f in figures if f.metric == self._headline), headline)
            yield from (as_headline(f, judgments) if f.metric == headline else f for f in figures)

    def findings(
        self, judgments: Sequence[Judgment], figures: Sequence[Figure]
    ) -> Iterator[str | Table]:
        for name, everything in self._cases(judgments, with_unlabelled=True).items():
            cases = [case for case in everything if case.votes]
            found = {figure.metric: figure for figure in figures if figure.model == name}
            if levels := _levels(cases):
                titles = [_OUTCOMES[x] if len(cases[0].models) == 2 else f"{x:g}" for x in levels]
                titles = [_VERDICTS[x] for x in levels] if _is_by_criterion(judgments) else titles
                counts = _tables(cases, levels).sum(axis=0)
                rows = [
                    [title, *map(_count, row)] for title, row in zip(titles, counts, strict=True)
                ]
                yield Table(f"{name} (rows) against the labels (columns)", ["", *titles], rows)
            yield _conclusion(name, found)
            if not _is_by_criterion(judgments):
                yield from standings.findings(name, everything)

    def _cases(
        self, judgments: Sequence[Judgment], with_unlabelled: bool = False
    ) -> dict[str, list[Labelled]]:
        judge, judgments = (
            self._judge or judge_of(judgments),
            labelled.by_raters(judgments, self._raters),
        )
        if _is_by_criterion(judgments):
            found = {"": labelled.labelled_criteria(judgments)}
        elif labelled.is_about_winners(judgments):
            found = {"": labelled.labelled_battles(judgments, with_unlabelled)}
        else:
            found = labelled.labelled_scores(judgments)
        kept = {
            name: [c for c in cases if c.votes or with_unlabelled] for name, cases in found.items()
        }
        return {
            f"{judge} on {name}" if name else judge: cases
            for name, cases in kept.items()
            if any(case.votes for case in cases)
        }

    def _rates(self, name: str, cases: Sequence[Labelled]) -> Iterator[Figure]:
        for suffix in ("", "_no_ties") if len(cases[0].models) == 2 else ("",):
            kept = [(case, [v for v in case.votes if not suffix or v != _TIE]) for case in cases]
            decided = [
                (c, votes) for c, votes in kept if votes and (not suffix or c.judged != _TIE)
            ]
            observed = {
                "agreement": [
                    (c.question_id, float(c.judged == v)) for c, votes in decided for v in votes
                ],
                "majority_agreement": [
                    (c.question_id, majority_credit(c.judged, v)) for c, v in decided
                ],
                "human_agreement": [
                    (c.question_id, float(a == b)) for c, v in kept for a, b in combinations(v, 2)
                ],
            }
            yield from (
                share(name, m + suffix, seen, self._seed) for m, seen in observed.items() if seen
            )

    def _coefficients(self, name: str, cases: Sequence[Labelled]) -> Iterator[Figure]:
        levels, pairs = _levels(cases), len(cases[0].models) == 2
        tables, labels = _tables(cases, levels), sum(len(case.votes) for case in cases)

        def alpha(table: np.ndarray) -> np.ndarray:
            return stats.krippendorff_alpha(table, "nominal" if pairs else "interval", levels)

        def figure(metric: str, statistic: Any, totals: np.ndarray, n: int = labels) -> Figure:
            return Figure(name, metric, of_totals(statistic, totals, seed=self._seed), n)

        yield figure("chance_agreement", lambda table: 100 * stats.chance_agreement(table), tables)
        yield figure("cohen_kappa", stats.cohen_kappa, tables)
        yield figure("fleiss_kappa", stats.fleiss_kappa, tables)
        yield figure("krippendorff_alpha", alpha, tables + tables.swapaxes(1, 2))
        if several := [case for case in cases if len(case.votes) > 1]:
            among = [coincidences(list(map(levels.index, c.votes)), len(levels)) for c in several]
            totals = _by_question(several, among)
            yield figure("human_fleiss_kappa", stats.fleiss_kappa, totals, len(several))
            yield figure("human_krippendorff_alpha", alpha, totals, len(several))

    def _on_criteria(self, name: str, cases: Sequence[Labelled]) -> Iterator[Figure]:
        """Most criteria may go one way, and then plain agreement flatters a judge."""
        pairs = [(case.question_id, case.judged, vote) for case in cases for vote in case.votes]
        tables = _tables(cases, list(_VERDICTS))
        yield Figure(name, "macro_f1", of_totals(_macro_f1, tables), len(pairs))
        yield share(name, "judge_met_rate", [(id_, ours) for id_, ours, _ in pairs], self._seed)
        yield share(name, "human_met_rate", [(id_, vote) for id_, _, vote in pairs], self._seed)

    def _correlations(self, name: str, cases: Sequence[Labelled]) -> Iterator[Figure]:
        ids, models, ours, theirs = zip(*labelled.system_values(cases), strict=True)
        for metric, estimate in correlations(ours, theirs, ids, models, seed=self._seed).items():
            yield Figure(name, metric, estimate, len(ids))
        low, high = self._scale
        if len(cases[0].models) == 1 and not isinf(high):  # an open scale has no shift
            is_on_scale = low <= min(*ours, *theirs) and max(*ours, *theirs) <= high
            scale = (low - high, high - low) if is_on_scale else None
            shift = stats.mean(np.subtract(ours, theirs), ids, scale=scale, seed=self._seed)
            yield Figure(name, "scale_shift", shift, len(ids))


def _is_by_criterion(judgments: Sequence[Judgment]) -> bool:
    return any(judgment.claim_labels for judgment in judgments)


def _macro_f1(table: np.ndarray) -> np.ndarray:
    """The mean of the F1 of each verdict, in percent."""
    hits = np.diagonal(table, axis1=-2, axis2=-1)
    return np.asarray(100 * (2 * hits / (table.sum(axis=-1) + table.sum(axis=-2))).mean(axis=-1))


def _levels(cases: Sequence[Labelled]) -> list[float]:
    if len(cases[0].models) == 2:
        return list(_OUTCOMES)
    values = {value for case in cases for value in (case.judged, *case.votes)}
    is_stepped = len(values) <= _MOST_LEVELS and all(2 * value % 1 == 0 for value in values)
    return sorted(values) if is_stepped else []


def _tables(cases: Sequence[Labelled], levels: list[float]) -> np.ndarray:
    tables = np.zeros((len(cases), len(levels), len(levels)))
    for table, case in zip(tables, cases, strict=True):
        for vote in case.votes:
            table[levels.index(case.judged), levels.index(vote)] += 1
    return _by_question(cases, tables)


def _by_question(cases: Sequence[Labelled], tables: Any) -> np.ndarray:
    """A battle counts half in each order, so that which model is called first changes nothing."""
    sums: dict[str, np.ndarray] = {}
    for case, table in zip(cases, tables, strict=True):
        counted = (table + table[::-1, ::-1]) / 2 if len(case.models) == 2 else table
        sums[case.question_id] = sums.get(case.question_id, 0) + counted
    return np.array(list(sums.values()))


def _count(value: float) -> int | float:
    return int(value) if value == int(value) else float(value)


def _conclusion(name: str, found: dict[str, Figure]) -> str:
    if "scale_shift" in found or ("spearman" in found and "agreement" not in found):
        following, shift = found["spearman"].estimate, found.get("scale_shift")
        spearman = worded(following, "", 2)
        doubt = "" if side(following) > 0 else ", which does not show that it follows them"
        if following.low is None:
            doubt = (
                ", with no interval"
                if following.value is not None
                else ", since one side never varies"
            )
        shifted = f"; its scores are shifted by {worded(shift.estimate, '', 2)}" if shift else ""
        return f"The Spearman correlation of {name} with the labels is {spearman}{doubt}{shifted}."
    agreement = found["agreement"]
    people = (
        f"labellers agree with each other {worded(found['human_agreement'].estimate)} of "
        "the time, and "
        if "human_agreement" in found
        else ""
    )
    kappa, chance = found["cohen_kappa"].estimate, found["chance_agreement"].estimate.value or 0
    beats_chance = side(agreement.estimate, chance) > 0 if kappa.low is None else side(kappa) > 0
    verdict = "" if beats_chance else ", so it is not shown to beat chance"
    return (
        f"{name} agrees with {worded(agreement.estimate)} of {agreement.n:,} labels, where {people}"
        f"chance gives {chance:.0f}%{verdict}."
    )
