"""The rows of `agree --cases`: each outcome on which some label differs from the judge."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from judgebench.analysis.case_texts import (
    answer_of,
    background_of,
    checklist_of,
    question_of,
    reasons_in,
    reference_of,
)
from judgebench.analysis.label_join import Compared, join
from judgebench.records.cases import Judgment


def disagreements(
    judgments: Sequence[Judgment], label_rows: Sequence[Judgment]
) -> Iterator[dict[str, Any]]:
    """`label_rows` are from the labels' own source, which may have texts and reasons too."""
    by_id: dict[str, list[Judgment]] = {}
    for label_row in label_rows:
        by_id.setdefault(label_row.id, []).append(label_row)
    for one in (one for one in join(judgments) if one.disagrees):
        judged, case = one.judged, one.cases[0]
        models = {"", *(one.models if one.kind == "winner" else case.models)}
        theirs = [
            x for x in by_id.get(case.id, ()) if x.turn in (0, case.turn) and {*x.models} <= models
        ]
        calls = [call for own in one.cases for call in own.calls]
        row: dict[str, Any] = {"id": case.id, "turn": case.turn, "model": judged.model}
        row |= {"sample": judged.sample} if judged.sample else {}
        row |= {"opponent": judged.opponent} if judged.opponent else {}
        if judged.opponent_sample not in (0, judged.sample):
            row["opponent_sample"] = judged.opponent_sample
        if one.kind == "criterion":
            number = int(judged.criterion)
            row["criterion"] = checklist_of(case)[number - 1].description
            calls = [call for call in calls if call.part == number] or calls
        elif judged.criterion:
            row["criterion"] = judged.criterion
        row |= _values(one) | {"labels": ", ".join(map(judged.worded, one.votes))}
        row["question"] = next(filter(None, map(question_of, (case, *theirs))), None)
        row["answer"] = _answer((case, *theirs), judged.model)
        if judged.opponent:
            row["opponent_answer"] = _answer((one.cases[-1], *theirs), judged.opponent)
        row["reasons"] = reasons_in(calls)
        noted = dict.fromkeys((x.note, x.legend) for x in one.labels if x.note)
        notes, orders = ("\n\n---\n\n".join(pair[n] for pair in noted) for n in (0, 1))
        label_reasons = notes or reasons_in(call for x in theirs for call in x.calls)
        row |= {"label_reasons": label_reasons} if label_reasons else {}
        row |= {"label_order": orders} if any(legend for _, legend in noted) else {}
        row |= {"reference": reference} if (reference := reference_of(case)) else {}
        yield row | background_of(case, judged.model)


def _values(one: Compared) -> dict[str, Any]:
    ours = one.judged.value
    if one.kind == "class":  # classes have no distance, so use the share of labels that differ
        pairs = zip(one.votes, one.matches, strict=True)
        wrong = [str(vote) for vote, is_right in pairs if not is_right]
        commonest, share = max(wrong, key=wrong.count), len(wrong) / len(one.votes)
        return {"judge_value": ours, "label_value": commonest, "difference": share}
    winner, unit = ({"winner": one.judged.winner}, 100) if one.kind == "winner" else ({}, 1)
    ours, theirs = unit * ours, unit * fmean(one.votes)
    values = {"judge_value": ours, "label_value": theirs, "difference": round(ours - theirs, 9)}
    return winner | values


def _answer(sources: Sequence[Judgment], model: str) -> str | None:
    answers = (answer_of(source, model) for source in sources)
    return next((answer for answer in answers if answer is not None), None)
