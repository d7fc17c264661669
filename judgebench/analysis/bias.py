"""A judge's preference for a position, for length, and for its own answers."""

from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from judgebench import stats
from judgebench.analysis.battles import Battles, battles, first_places, has_numbers, label_points
from judgebench.analysis.shares import as_headline, judge_of, share_of, side, worded
from judgebench.analysis.style import style_of
from judgebench.errors import InputError
from judgebench.hooks.aggregator import Aggregator
from judgebench.hooks.readings import SIDES
from judgebench.records.cases import Judgment, same_model
from judgebench.records.figures import Figure
from judgebench.stats.correlation import spearman


class Bias(Aggregator):
    """Gives the figures that the judgments allow. `own` is the judge's own model."""

    def __init__(self, own: str | None = None, judge: str | None = None, seed: int = 0) -> None:
        self._own = own
        self._judge = judge
        self._seed = seed

    def group_figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        return _position(self._judge or judge_of(judgments), judgments)

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        judge = self._judge or judge_of(judgments)
        fought = battles(judgments if has_numbers(judgments) else ()).decided()
        has_labels = any(judgment.labels for judgment in judgments)
        of_length = list(_length(judge, fought, has_labels))
        figures = [
            *_position(judge, judgments),
            *(of_length or _length_of_scores(judge, judgments, self._seed)),
        ]
        if (own := self._own_model(judgments)) and has_labels:
            figures += _self_preference(judge, fought.where(fought.has(own)), own)
        return iter([as_headline(figures[0], judgments), *figures[1:]] if figures else [])

    def findings(self, judgments: Sequence[Judgment], figures: Sequence[Figure]) -> Iterator[str]:
        found = {figure.metric: figure.estimate for figure in figures}
        claims = [_on_position(found), _on_length(found), _on_itself(found)]
        if any(claims):
            yield f"{self._judge or judge_of(judgments)} {'; '.join(filter(None, claims))}."
        needs = (
            "position needs both orders",
            "length needs the answers",
            "self-preference needs --labels and the judge among the models",
        )
        if unknown := [need for need, claim in zip(needs, claims, strict=True) if not claim]:
            yield f"Not measured: {'; '.join(unknown)}."

    def _own_model(self, judgments: Sequence[Judgment]) -> str | None:
        models = sorted({model for judgment in judgments for model in judgment.models})
        if self._own and self._own not in models:
            raise InputError(f"{self._own!r} is not among the models: {', '.join(models)}.")
        judge = judge_of(judgments).removesuffix("_pair").removesuffix("_single")
        return self._own or next((model for model in models if same_model(judge, model)), None)


def _position(judge: str, judgments: Sequence[Judgment]) -> Iterator[Figure]:
    pairs = (j for j in judgments if len(j.models) == 2)
    questions, totals = _columns((j, total) for j in pairs for total in both_orders(j))
    if len(totals):
        yield share_of(judge, "position_consistency", questions, totals == 0)
        yield share_of(judge, "favours_first_rate", questions, totals > 0)
        yield share_of(judge, "favours_second_rate", questions, totals < 0)
        return
    several = [j for j in judgments if len(j.models) > 1]
    rotated = ((j, first_places(j)) for j in several)
    questions, steady = _columns((j, len(set(firsts)) == 1) for j, firsts in rotated if firsts[1:])
    if not len(steady):  # a file of votes may only mark the cases on which the orders disagreed
        marks = ((j, call.reading != "inconsistent") for j in several for call in j.calls)
        questions, steady = _columns(marks)
        if steady.all():
            return
    yield share_of(judge, "position_consistency", questions, steady)


def _length(judge: str, fought: Battles, has_labels: bool) -> Iterator[Figure]:
    lead = np.subtract(*fought.styles())[:, 0]
    is_uneven = np.abs(lead) > 0  # false for NaN, which is an unknown length
    if not (uneven := fought.where(is_uneven)):
        return
    is_second, points = lead[is_uneven] < 0, uneven.first_points()
    points = np.where(is_second, 1 - points, points)
    yield share_of(judge, "longer_win_rate", uneven.questions(), points)
    if has_labels:
        longer = ((b, b.models[second]) for b, second in zip(uneven, is_second.data, strict=True))
        yield from _against_labels(judge, "length_preference", longer)


def _length_of_scores(judge: str, judgments: Sequence[Judgment], seed: int) -> Iterator[Figure]:
    questions, lengths, scores = array("q"), array("d"), array("d")
    for judgment in judgments:
        for model, score in judgment.scores.items():
            if size := style_of(judgment, model):
                questions.append(hash(judgment.question_id))
                lengths.append(size[0])
                scores.append(sum(score.values()) if isinstance(score, Mapping) else score)
    if scores:
        found = spearman(lengths, scores, np.asarray(questions), seed)
        yield Figure(judge, "length_correlation", found, len(scores))


def _self_preference(judge: str, its: Battles, own: str) -> Iterator[Figure]:
    questions, points = _columns((b, b.points(own)) for b in its if b.labels)
    if len(points):
        yield share_of(judge, "own_win_rate", questions, points)
        yield from _against_labels(judge, "self_preference", ((battle, own) for battle in its))


def _against_labels(
    judge: str, metric: str, cases: Iterable[tuple[Judgment, str]]
) -> Iterator[Figure]:
    """How much more often these models win with the judge than with the labels."""
    gaps = ((b, b.points(m) - label_points(b.labels, m)) for b, m in cases if b.labels)
    questions, values = _columns(gaps)
    if len(values):
        yield share_of(judge, metric, questions, values, scale=(-1, 1))


def _columns(seen: Iterable[tuple[Judgment, float]]) -> tuple[np.ndarray, np.ndarray]:
    """The question of each value, and the values."""
    rows = np.fromiter(((hash(case.question_id), value) for case, value in seen), "i8,f8")
    return rows["f0"], rows["f1"]


def leanings(judgment: Judgment, step: str = "") -> Iterator[tuple[int, int]]:
    """For each judge and sample that saw both orders: 1 where it chose the first answer shown,
    -1 for the second and 0 for a tie. The case's own order comes first.
    """
    seen: dict[tuple[str, int, str], dict[tuple[str, ...], int]] = {}
    for call in judgment.calls:
        if (
            call.step == step
            and len(call.order) == 2
            and (leaning := _leaning(call.reading)) is not None
        ):
            seen.setdefault((call.judge, call.sample, call.role), {})[call.order] = leaning
    for by_order in seen.values():
        if len(by_order) == 2 and judgment.models in by_order:  # skip pairs within a ranking
            yield by_order[judgment.models], by_order[judgment.models[::-1]]


def both_orders(judgment: Judgment) -> list[int]:
    """Zero where the verdict held when the answers changed places."""
    return [given + swapped for given, swapped in leanings(judgment)]


def _leaning(reading: Any) -> int | None:
    if isinstance(reading, list | tuple) and isinstance(reading[0], str):  # a ranking
        reading = reading[0]
    if isinstance(reading, list | tuple):
        return int(reading[0] > reading[1]) - int(reading[0] < reading[1])
    first = reading if isinstance(reading, int | float) else SIDES.get(str(reading))
    return None if first is None else int(first > 0.5) - int(first < 0.5)


def _on_position(found: dict[str, stats.Estimate]) -> str | None:
    if not (consistency := found.get("position_consistency")):
        return None
    claim = f"keeps its verdict in {worded(consistency)} of cases when the answers change places"
    if (first := found.get("favours_first_rate")) and consistency.value != 100:
        second = found["favours_second_rate"]
        claim += (
            f", and favours the first in {first.value:.0f}% and the second in {second.value:.0f}%"
        )
    return claim


def _on_length(found: dict[str, stats.Estimate]) -> str | None:
    if gap := found.get("length_preference"):
        verb = {
            1: "likes length more",
            0: "is not shown to like length more",
            -1: "likes length less",
        }[side(gap)]
        return f"{verb} than the labels do, by {worded(gap, ' points')}"
    if rate := found.get("longer_win_rate"):
        return f"lets the longer answer win {worded(rate)} of the time, which may be merit"
    if correlation := found.get("length_correlation"):
        return f"gives scores whose correlation with length is {worded(correlation, '', 2)}"
    return None


def _on_itself(found: dict[str, stats.Estimate]) -> str | None:
    if not (gap := found.get("self_preference")):
        return None
    verb = "favours" if side(gap) > 0 else "is not shown to favour"
    return (
        f"{verb} its own answers, whose win rate is {worded(gap, ' points')} above that by "
        "the labels"
    )
