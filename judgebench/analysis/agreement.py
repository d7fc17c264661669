"""How well a judge agrees with labels."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from math import isinf
from typing import Any

import numpy as np

from judgebench import stats
from judgebench.analysis import standings
from judgebench.analysis.against_labels import with_extremes
from judgebench.analysis.label_join import (
    Compared,
    by_raters,
    join,
    kind_to_compare,
    once_per_label,
)
from judgebench.analysis.shares import as_headline, judge_of, share, side, worded
from judgebench.errors import InputError
from judgebench.hooks.aggregator import Aggregator
from judgebench.records.cases import Judgment
from judgebench.records.figures import Figure, Restatement, Table
from judgebench.stats.agreement import coincidences, f1_by_class, majority_credit
from judgebench.stats.correlation import correlations
from judgebench.stats.intervals import of_totals

_TIE = 0.5
_MOST_LEVELS = 21  # with more distinct scores than this, exact agreement means nothing
_SIDES = {1.0: "one wins", _TIE: "tie", 0.0: "the other wins"}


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
        for name, cases in self._by_name(judgments).items():
            if _levels(cases):
                yield from _rates(name, cases)

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        return with_extremes(self._figures, by_raters(judgments, self._raters))

    def _figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        by_name = self._by_name(judgments)
        if not by_name and any(judgment.ok for judgment in judgments):
            raise InputError(
                "no scored case has a label to agree with. Check --raters and the labels."
            )
        for name, cases in by_name.items():
            first = cases[0].judged
            figures = [*_rates(name, cases), *_coefficients(name, cases)] if _levels(cases) else []
            on_criteria = first.kind == "criterion"
            figures += _on_criteria(name, cases) if on_criteria else self._correlations(name, cases)
            headline = "spearman" if first.kind == "score" else "agreement"
            headline = next((f.metric for f in figures if f.metric == self._headline), headline)
            labelled = once_per_label(judgments, first.criterion if first.kind == "score" else "")
            yield from (as_headline(f, labelled) if f.metric == headline else f for f in figures)

    def findings(
        self, judgments: Sequence[Judgment], figures: Sequence[Figure]
    ) -> Iterator[str | Table]:
        has_ranking = len({model for case in judgments for model in case.models}) > 1
        for name, everything in self._by_name(judgments, with_unlabelled=has_ranking).items():
            cases = [case for case in everything if case.votes]
            first = cases[0].judged
            if levels := _levels(cases):
                titles = [_SIDES[x] if first.kind == "winner" else first.worded(x) for x in levels]
                counts = _tables(cases, levels).sum(axis=0)
                rows = [
                    [title, *map(_count, row)] for title, row in zip(titles, counts, strict=True)
                ]
                yield Table(f"{name} (rows) against the labels (columns)", ["", *titles], rows)
            yield Restatement(_conclusion(name, {f.metric: f for f in figures if f.model == name}))
            if first.kind != "criterion":
                yield from standings.findings(name, everything)

    def _by_name(
        self, judgments: Sequence[Judgment], with_unlabelled: bool = False
    ) -> dict[str, list[Compared]]:
        """Each criterion of a rubric has figures of its own, under a name of its own."""
        judge, judgments = self._judge or judge_of(judgments), by_raters(judgments, self._raters)
        found: dict[str, list[Compared]] = {}
        for one in join(judgments, kind_to_compare(judgments), with_unlabelled):
            criterion = one.judged.criterion if one.kind == "score" else ""
            found.setdefault(f"{judge} on {criterion}" if criterion else judge, []).append(one)
        return {name: cases for name, cases in found.items() if any(one.votes for one in cases)}

    def _correlations(self, name: str, cases: Sequence[Compared]) -> Iterator[Figure]:
        if not (values := standings.model_values(cases)):
            return
        ids, models, ours, theirs = zip(*values, strict=True)
        for metric, estimate in correlations(ours, theirs, ids, models, seed=self._seed).items():
            yield Figure(name, metric, estimate, len(ids))
        low, high = self._scale
        if cases[0].kind == "score" and not isinf(high):  # an open scale has no shift
            is_on_scale = low <= min(*ours, *theirs) and max(*ours, *theirs) <= high
            scale = (low - high, high - low) if is_on_scale else None
            shift = stats.mean(np.subtract(ours, theirs), ids, scale=scale)
            yield Figure(name, "scale_shift", shift, len(ids))


def _rates(name: str, cases: Sequence[Compared]) -> Iterator[Figure]:
    for suffix in ("", "_no_ties") if cases[0].kind == "winner" else ("",):
        kept = [(case, [v for v in case.votes if not suffix or v != _TIE]) for case in cases]
        decided = [
            (c, votes) for c, votes in kept if votes and (not suffix or c.judged.value != _TIE)
        ]
        observed = {
            "agreement": [
                (c.question_id, float(c.judged.value == v)) for c, votes in decided for v in votes
            ],
            "majority_agreement": [
                (c.question_id, majority_credit(c.judged.value, v)) for c, v in decided
            ],
            "human_agreement": [
                (c.question_id, float(a == b)) for c, v in kept for a, b in combinations(v, 2)
            ],
        }
        yield from (share(name, m + suffix, seen) for m, seen in observed.items() if seen)


def _coefficients(name: str, cases: Sequence[Compared]) -> Iterator[Figure]:
    levels, pairs = _levels(cases), cases[0].kind == "winner"
    tables, labels = _tables(cases, levels), sum(len(case.votes) for case in cases)

    def alpha(table: np.ndarray) -> np.ndarray:
        return stats.krippendorff_alpha(table, "nominal" if pairs else "interval", levels)

    def figure(metric: str, statistic: Any, totals: np.ndarray, n: int = labels) -> Figure:
        return Figure(name, metric, of_totals(statistic, totals), n)

    yield figure("chance_agreement", lambda table: 100 * stats.chance_agreement(table), tables)
    yield figure("cohen_kappa", stats.cohen_kappa, tables)
    yield figure("fleiss_kappa", stats.fleiss_kappa, tables)
    yield figure("krippendorff_alpha", alpha, tables + tables.swapaxes(1, 2))
    if several := [case for case in cases if len(case.votes) > 1]:
        among = [coincidences(list(map(levels.index, c.votes)), len(levels)) for c in several]
        totals = _by_question(several, among)
        yield figure("human_fleiss_kappa", stats.fleiss_kappa, totals, len(several))
        yield figure("human_krippendorff_alpha", alpha, totals, len(several))


def _on_criteria(name: str, cases: Sequence[Compared]) -> Iterator[Figure]:
    """Most criteria may go one way, and then plain agreement flatters a judge."""
    pairs = [(case.question_id, case.judged.value, vote) for case in cases for vote in case.votes]
    tables = _tables(cases, [0.0, 1.0])
    yield Figure(name, "macro_f1", of_totals(_macro_f1, tables), len(pairs))
    yield share(name, "judge_met_rate", [(id_, ours) for id_, ours, _ in pairs])
    yield share(name, "human_met_rate", [(id_, vote) for id_, _, vote in pairs])


def _macro_f1(table: np.ndarray) -> np.ndarray:
    """The mean of the F1 of each verdict, in percent."""
    return np.asarray(100 * f1_by_class(table).mean(axis=-1))


def _levels(cases: Sequence[Compared]) -> list[float]:
    if cases[0].kind == "winner":
        return list(_SIDES)
    values = {value for case in cases for value in (case.judged.value, *case.votes)}
    is_stepped = len(values) <= _MOST_LEVELS and all(2 * value % 1 == 0 for value in values)
    return sorted(values) if is_stepped else []


def _tables(cases: Sequence[Compared], levels: list[float]) -> np.ndarray:
    tables = np.zeros((len(cases), len(levels), len(levels)))
    for table, case in zip(tables, cases, strict=True):
        for vote in case.votes:
            table[levels.index(case.judged.value), levels.index(vote)] += 1
    return _by_question(cases, tables)


def _by_question(cases: Sequence[Compared], tables: Any) -> np.ndarray:
    """A battle counts half in each order, so that which model is called first changes nothing."""
    sums: dict[str, np.ndarray] = {}
    for case, table in zip(cases, tables, strict=True):
        counted = (table + table[::-1, ::-1]) / 2 if case.kind == "winner" else table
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
