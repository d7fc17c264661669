"""Line up what a judge said with what the labels say."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from statistics import fmean
from typing import Any

from judgebench.analysis.battles import battles, points_for
from judgebench.errors import InputError
from judgebench.records.cases import Judgment
from judgebench.records.rubrics import Criterion


@dataclass(frozen=True)
class Labelled:
    """One case. For a battle, each value is the points of the first model."""

    id: str
    question_id: str
    turn: int
    models: tuple[str, ...]
    judged: float
    votes: Sequence[float]


def by_raters(judgments: Sequence[Judgment], pattern: str | None) -> Sequence[Judgment]:
    if not pattern:
        return judgments
    return [
        replace(j, labels=tuple(x for x in j.labels if fnmatchcase(x.rater, pattern)))
        for j in judgments
    ]


def is_about_winners(judgments: Sequence[Judgment]) -> bool:
    """If either side gives only winners, the other's scores are turned into winners."""
    return any(j.winner or any(label.winner for label in j.labels) for j in judgments)


def labelled_battles(
    judgments: Sequence[Judgment], with_unlabelled: bool = False
) -> list[Labelled]:
    return [
        Labelled(
            b.id,
            b.question_id,
            b.turn,
            b.models,
            points_for(b.models[0], b.winner),
            [points_for(b.models[0], label.winner) for label in b.labels],
        )
        for b in battles(judgments)
        if b.ok and (b.labels or with_unlabelled)
    ]


def labelled_scores(judgments: Sequence[Judgment]) -> dict[str, list[Labelled]]:
    """By criterion, which is empty for plain scores. Cases without labels have no votes."""
    found: dict[str, list[Labelled]] = {}
    for j in (judgment for judgment in judgments if judgment.ok and judgment.scores):
        model = j.models[-1]  # of a scored pair, the first is the reference
        said = [label.scores[model] for label in j.labels if label.scores.get(model) is not None]
        for criterion, judged in _by_criterion(j.scores[model]):
            votes = [vote for score in said for vote in votes_on(criterion, score, j.scores[model])]
            found.setdefault(criterion, []).append(
                Labelled(j.id, j.question_id, j.turn, (model,), judged, votes)
            )
    return found


def labelled_criteria(judgments: Sequence[Judgment]) -> list[Labelled]:
    """One for each criterion of each checklist, with 1 for met."""
    found = []
    for j in (judgment for judgment in judgments if judgment.ok and judgment.claim_labels):
        for judged, *said in zip(j.claims, *j.claim_labels, strict=True):
            votes = [float(verdict == Criterion.MET) for verdict in said if verdict and judged]
            found.append(
                Labelled(
                    j.id, j.question_id, j.turn, j.models, float(judged == Criterion.MET), votes
                )
            )
    return found


def system_values(cases: Sequence[Labelled]) -> list[tuple[str, str, float, float]]:
    """(question id, model, by the judge, by the labels) for each model on each row."""
    values: dict[tuple[str, str, str], list[tuple[float, float]]] = {}
    for case in cases:
        pair = (case.judged, fmean(case.votes))
        for model, both in zip(case.models, (pair, (1 - pair[0], 1 - pair[1])), strict=False):
            values.setdefault((case.question_id, model, case.id), []).append(both)
    if len(cases[0].models) == 1:  # each turn's score is an observation of its own
        return [(*key[:2], *pair) for key, pairs in values.items() for pair in pairs]
    return [
        (*key[:2], fmean(p[0] for p in pairs), fmean(p[1] for p in pairs))
        for key, pairs in values.items()
    ]


def _by_criterion(score: Any) -> list[tuple[str, float]]:
    return list(score.items()) if isinstance(score, Mapping) else [("", score)]


def votes_on(criterion: str, label: Any, judged: Any) -> Iterator[float]:
    if isinstance(label, Mapping) != isinstance(judged, Mapping) and len(_by_criterion(judged)) > 1:
        raise InputError(f"the labels need a column for each criterion: {', '.join(judged)}.")
    if isinstance(label, Mapping) and not criterion:
        raise InputError(f"the labels need a `score` column. They have: {', '.join(label)}.")
    for name, value in _by_criterion(label):
        if name.lower() in ("", criterion.lower(), re.sub(r"[\s-]+", "_", criterion.lower())):
            yield value
