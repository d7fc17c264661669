"""How far the cases with no score could move a figure that sets a judge against labels."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from judgebench.records.cases import Judgment
from judgebench.records.figures import Figure

Figures = Callable[[Sequence[Judgment]], Iterable[Figure]]


def with_extremes(figures_of: Figures, judgments: Sequence[Judgment]) -> Iterator[Figure]:
    """At one end, the judge is wrong on every labelled case with no score. At the other, right."""

    @cache
    def at_end(is_right: bool) -> dict[tuple[str, str], Figure]:
        given = {j.choice for j in judgments} | {c for j in judgments for c in _classes(j)}
        classes = sorted(filter(None, given))
        decide = partial(_decided, is_right=is_right, classes=classes)
        cases = [decide(j) if j.labels and j.is_unscored else j for j in judgments]
        if any(case.labels and case.is_unscored for case in cases):
            return {}
        return {(figure.model, figure.metric): figure for figure in figures_of(cases)}

    def extremes(figure: Figure) -> list[Figure] | None:
        if not any(case.labels and case.is_unscored for case in judgments):
            return []
        ends = [at_end(is_right).get((figure.model, figure.metric)) for is_right in (False, True)]
        # If a figure's count did not grow, it ignores those cases, so its ends are not known.
        known = [replace(end, extra={}) for end in ends if end and end.n > figure.n]
        return known if len(known) == 2 else None

    return (replace(figure, extremes=partial(extremes, figure)) for figure in figures_of(judgments))


def _decided(case: Judgment, is_right: bool, classes: Sequence[str]) -> Judgment:
    """Fill in a right or wrong verdict. A case with only score labels is left unchanged."""
    pick = max if is_right else min
    calls = tuple(replace(call, stand_in=False) for call in case.calls)
    blank = replace(case, status="ok", scores={}, by_order=(), preference=None, calls=calls)
    winners = [label.winner for label in case.labels if label.winner]
    if winners and len(case.models) == 2:
        return replace(blank, winner=pick((*case.models, "tie"), key=winners.count))
    choices = _classes(case)
    tops = [_top(choice) for choice in choices]
    if choices and len(set(map(_top, classes))) > 1:
        best = pick(classes, key=lambda one: (tops.count(_top(one)), choices.count(one)))
        return replace(blank, choice=best)
    return case


def _classes(case: Judgment) -> list[str]:
    return [path for label in case.labels for path in label.classes]


def _top(path: str) -> str:
    return path.partition("/")[0]
