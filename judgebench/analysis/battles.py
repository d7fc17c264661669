"""See judgments as battles between two models, even where each answer was scored alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from statistics import fmean
from typing import Any

from judgebench.errors import InputError
from judgebench.hooks.readings import higher_scored, ranked
from judgebench.records.cases import Judgment, Label

TIE_MARGIN = 0.1


def battles(judgments: Sequence[Judgment], tie_margin: float = TIE_MARGIN) -> list[Judgment]:
    """Each has a winner if it is scored, and its labels are those that give one."""
    return [_decided(battle, tie_margin) for battle in _paired(judgments)]


def points_for(model: str, winner: str | None) -> float:
    return 0.5 if winner == "tie" else float(winner == model)


def label_points(labels: Sequence[Label], model: str) -> float:
    """The model's mean points by the labels of one battle."""
    return fmean(points_for(model, label.winner) for label in labels)


def first_places(judgment: Judgment) -> list[str]:
    """The model that each ranking of several answers put first."""
    rankings = (c for c in judgment.calls if isinstance(c.reading, list) and len(c.order) > 1)
    return [ranked(c)[0] for c in rankings if not c.step and isinstance(c.reading[0], str)]


def has_numbers(judgments: Sequence[Judgment]) -> bool:
    """Whether each case has a winner or plain scores, and not a rubric's or only a class."""
    if any(j.ok and not (j.scores or j.winner) for j in judgments):
        return False
    return not any(isinstance(score, Mapping) for j in judgments for score in j.scores.values())


def _paired(judgments: Sequence[Judgment]) -> Iterator[Judgment]:
    singles: dict[tuple[str, str, int, int], dict[str, Judgment]] = {}
    for j in judgments:
        if len(j.models) == 1:
            singles.setdefault((j.task, j.id, j.turn, j.sample or 1), {})[j.models[0]] = j
        elif len(j.models) == 2:
            yield j
        else:
            yield from _within(j)
    for same_question in singles.values():
        for first, second in combinations(same_question.values(), 2):
            item = first.item
            if item and second.item and item is not second.item:
                item = replace(item, answers={**second.item.answers, **item.answers})
            yield replace(
                first,
                models=first.models + second.models,
                status=second.status if first.ok else first.status,
                scores={**first.scores, **second.scores},
                calls=(*first.calls, *second.calls),
                labels=first.labels + tuple(x for x in second.labels if len(x.scores) == 1),
                item=item,
            )


def _within(lineup: Judgment) -> Iterator[Judgment]:
    for pair in combinations(lineup.models, 2):
        scores = {model: lineup.scores[model] for model in pair} if lineup.ok else {}
        if lineup.ok and not any(scores.values()):  # neither was named, which is not a tie
            continue
        labels = tuple(x for x in lineup.labels if x.winner in (None, "tie", *pair))
        yield replace(lineup, models=pair, scores=scores, winner=None, labels=labels)


def _decided(battle: Judgment, margin: float) -> Judgment:
    changes: dict[str, Any] = {"labels": tuple(_votes(battle, margin))} if battle.labels else {}
    if battle.ok and not battle.winner:
        if not all(isinstance(battle.scores.get(model), int | float) for model in battle.models):
            raise InputError("this needs a winner, or one score for each answer, and not a rubric.")
        is_exact = battle.open_scale and margin == TIE_MARGIN  # no gap is known to be small there
        changes["winner"] = higher_scored(battle.scores, 0 if is_exact else margin)
    return replace(battle, **changes) if changes else battle


def _votes(battle: Judgment, margin: float) -> Iterator[Label]:
    by_rater: dict[str, dict[str, list[float]]] = {}
    for label in battle.labels:
        if label.winner and label.scores.keys() <= set(battle.models):
            yield label
        for model, score in label.scores.items() if not label.winner else ():
            if isinstance(score, int | float):
                by_rater.setdefault(label.rater, {}).setdefault(model, []).append(score)
    for rater, given in by_rater.items():  # scores that name no rater are those of one panel
        if given.keys() == set(battle.models):
            scores = {model: fmean(values) for model, values in given.items()}
            yield Label(rater, scores, higher_scored(scores, margin))
