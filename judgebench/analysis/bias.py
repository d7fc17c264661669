"""A judge's preference for a position, for length, and for its own answers."""

from collections.abc import Iterator, Sequence
from typing import Any

from judgebench import stats
from judgebench.analysis.battles import battles, first_places, has_numbers, label_points
from judgebench.analysis.shares import as_headline, judge_of, share, side, worded
from judgebench.analysis.style import style_of
from judgebench.errors import InputError
from judgebench.hooks.aggregator import Aggregator
from judgebench.hooks.readings import SIDES
from judgebench.records.cases import Judgment, same_model
from judgebench.records.figures import Figure
from judgebench.stats.correlation import correlations


class Bias(Aggregator):
    """Gives the figures that the judgments allow. `own` is the judge's own model."""

    def __init__(self, own: str | None = None, judge: str | None = None, seed: int = 0) -> None:
        self._own = own
        self._judge = judge
        self._seed = seed

    def group_figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        return self._position(self._judge or judge_of(judgments), judgments)

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        judge = self._judge or judge_of(judgments)
        fought = [b for b in battles(judgments) if b.ok] if has_numbers(judgments) else []
        figures = [
            *self._position(judge, judgments),
            *(list(self._length(judge, fought)) or self._length_of_scores(judge, judgments)),
            *self._self_preference(judge, fought, self._own_model(judgments)),
        ]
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

    def _position(self, judge: str, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        leanings = [(j.question_id, total) for j in judgments for total in both_orders(j)]
        if leanings:
            yield share(
                judge, "position_consistency", [(q, float(x == 0)) for q, x in leanings], self._seed
            )
            yield share(
                judge, "favours_first_rate", [(q, float(x > 0)) for q, x in leanings], self._seed
            )
            yield share(
                judge, "favours_second_rate", [(q, float(x < 0)) for q, x in leanings], self._seed
            )
            return
        rotated = ((j.question_id, first_places(j)) for j in judgments)
        if steady := [(id_, float(len(set(firsts)) == 1)) for id_, firsts in rotated if firsts[1:]]:
            yield share(judge, "position_consistency", steady, self._seed)
            return
        # A file of votes may only mark the cases on which the two orders disagreed.
        marks = [
            (j.question_id, float(call.reading != "inconsistent"))
            for j in judgments
            for call in j.calls
        ]
        if not all(consistent for _, consistent in marks):
            yield share(judge, "position_consistency", marks, self._seed)

    def _length(self, judge: str, fought: Sequence[Judgment]) -> Iterator[Figure]:
        sized = ((b, [style_of(b, model) or [] for model in b.models]) for b in fought)
        longer = [
            (b, b.models[sizes[1] > sizes[0]])
            for b, sizes in sized
            if all(sizes) and sizes[0] != sizes[1]
        ]
        if longer:
            yield share(
                judge,
                "longer_win_rate",
                [(b.question_id, b.points(m)) for b, m in longer],
                self._seed,
            )
            yield from self._against_labels(judge, "length_preference", longer)

    def _length_of_scores(self, judge: str, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        rows = [
            (j.question_id, size[0], sum(score.values()) if isinstance(score, dict) else score)
            for j in judgments
            for model, score in j.scores.items()
            if (size := style_of(j, model))
        ]
        if rows:
            ids, lengths, scores = zip(*rows, strict=True)
            found = correlations(lengths, scores, ids, [0] * len(ids), seed=self._seed)
            yield Figure(judge, "length_correlation", found["spearman"], len(rows))

    def _self_preference(
        self, judge: str, fought: Sequence[Judgment], own: str | None
    ) -> Iterator[Figure]:
        if own and (its := [(b, own) for b in fought if own in b.models and b.labels]):
            yield share(
                judge, "own_win_rate", [(b.question_id, b.points(own)) for b, _ in its], self._seed
            )
            yield from self._against_labels(judge, "self_preference", its)

    def _against_labels(
        self, judge: str, metric: str, cases: Sequence[tuple[Judgment, str]]
    ) -> Iterator[Figure]:
        """How much more often these models win with the judge than with the labels."""
        gaps = [
            (b.question_id, b.points(m) - label_points(b.labels, m)) for b, m in cases if b.labels
        ]
        if gaps:
            yield share(judge, metric, gaps, self._seed, scale=(-1, 1))

    def _own_model(self, judgments: Sequence[Judgment]) -> str | None:
        models = sorted({model for judgment in judgments for model in judgment.models})
        if self._own and self._own not in models:
            raise InputError(f"{self._own!r} is not among the models: {', '.join(models)}.")
        judge = judge_of(judgments).removesuffix("_pair").removesuffix("_single")
        return self._own or next((model for model in models if same_model(judge, model)), None)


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
        if len(by_order) == 2 and judgment.models in by_order:  # not two of a larger lineup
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
