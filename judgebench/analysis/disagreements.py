"""The cases on which some label differs from the judge, lined up as `agree` does it."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from judgebench.analysis import labelled
from judgebench.analysis.battles import battles, points_for
from judgebench.analysis.case_texts import (
    answer_of,
    background_of,
    checklist_of,
    question_of,
    reasons_in,
    reference_of,
)
from judgebench.analysis.classification import compared
from judgebench.records.cases import Call, Judgment
from judgebench.records.rubrics import Criterion

_Found = tuple[Judgment, dict[str, Any]]
"""A case, and what each side said of it."""


def disagreements(
    judgments: Sequence[Judgment], labels: Sequence[Judgment]
) -> Iterator[dict[str, Any]]:
    """`labels` are the rows of the labels' own source, which may have texts and reasons too."""
    by_id: dict[str, list[Judgment]] = {}
    for label in labels:
        by_id.setdefault(label.id, []).append(label)
    for case, said in _found(judgments):
        theirs = [x for x in by_id.get(case.id, ()) if _is_about(x, case)]
        sources = [case, *theirs]
        # Of a scored pair, the first is the reference.
        model, *others = case.models if case.winner and "winner" in said else case.models[::-1]
        row: dict[str, Any] = {"id": case.id, "turn": case.turn, "model": model}
        row |= {"opponent": others[0]} if len(others) == 1 else {}
        row |= {name: value for name, value in said.items() if name != "reasons"}
        row["question"] = next(filter(None, map(question_of, sources)), None)
        row["answer"] = _answer(sources, model)
        row |= {"opponent_answer": _answer(sources, others[0])} if len(others) == 1 else {}
        row["reasons"] = said.get("reasons") or reasons_in(case.calls)
        if label_reasons := reasons_in(call for x in theirs for call in x.calls):
            row["label_reasons"] = label_reasons
        if reference := reference_of(case):
            row["reference"] = reference
        yield row | background_of(case, model)


def _found(judgments: Sequence[Judgment]) -> Iterator[_Found]:
    if any(label.choice for j in judgments for label in j.labels):
        return _on_classes(judgments)
    if any(judgment.claim_labels for judgment in judgments):
        return _on_criteria(judgments)
    return (_on_winners if labelled.is_about_winners(judgments) else _on_scores)(judgments)


def _on_scores(judgments: Sequence[Judgment]) -> Iterator[_Found]:
    for case in judgments:
        for criterion, [one] in labelled.labelled_scores([case]).items():
            if any(vote != one.judged for vote in one.votes):
                said = _said(one.judged, fmean(one.votes), [f"{vote:g}" for vote in one.votes])
                yield case, ({"criterion": criterion} if criterion else {}) | said


def _on_winners(judgments: Sequence[Judgment]) -> Iterator[_Found]:
    """Each value is the first model's share of the battle, in percent."""
    for battle in battles(judgments):
        winners = [str(label.winner) for label in battle.labels]
        if battle.ok and any(winner != battle.winner for winner in winners):
            ours, *theirs = (
                100 * points_for(battle.models[0], w) for w in (battle.winner, *winners)
            )
            yield battle, {"winner": battle.winner, **_said(ours, fmean(theirs), winners)}


def _on_classes(judgments: Sequence[Judgment]) -> Iterator[_Found]:
    """Classes have no distance, so the difference is the share of the labels that differ."""
    for case in judgments:
        pairs = compared([case])
        if wrong := [pair for pair in pairs if not pair.is_right]:
            said = {"judge_value": case.choice, "label_value": _commonest([p.label for p in wrong])}
            labels = ", ".join(pair.label for pair in pairs)
            yield case, said | {"difference": len(wrong) / len(pairs), "labels": labels}


def _on_criteria(judgments: Sequence[Judgment]) -> Iterator[_Found]:
    """One for each criterion of a checklist, with 1 for met."""
    for case in (judgment for judgment in judgments if judgment.ok and judgment.claim_labels):
        lined_up = zip(checklist_of(case), labelled.labelled_criteria([case]), strict=True)
        for criterion, one in lined_up:
            if any(vote != one.judged for vote in one.votes):
                votes = [Criterion.MET if vote else Criterion.NOT_MET for vote in one.votes]
                said = _said(one.judged, fmean(one.votes), votes)
                reasons = reasons_in(call for call in case.calls if _is_on(call, criterion))
                yield case, {"criterion": criterion.description, **said, "reasons": reasons}


def _said(judged: float, mean: float, labels: Sequence[str]) -> dict[str, Any]:
    values = {"judge_value": judged, "label_value": mean, "difference": round(judged - mean, 9)}
    return {**values, "labels": ", ".join(labels)}


def _commonest(names: list[str]) -> str:
    return max(names, key=names.count)


def _is_on(call: Call, criterion: Criterion) -> bool:
    return call.step.startswith(f"criterion/{criterion.name}:")


def _is_about(label: Judgment, case: Judgment) -> bool:
    return label.turn in (0, case.turn) and set(label.models) <= set(case.models)


def _answer(sources: Sequence[Judgment], model: str) -> str | None:
    answers = (answer_of(source, model) for source in sources)
    return next((answer for answer in answers if answer is not None), None)
