"""Verdicts on each of a row's criteria: as a list in the row, or with a row for each criterion."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from judgebench import Call, InputError, Judgment, Recorded, Row
from judgebench.records.cases import Item
from judgebench.records.label_values import yes_or_no
from judgebench.records.rows import NAMES, is_empty, normal_id, text_id
from judgebench.records.rubrics import Criterion
from judgebench_plugins.formats.shared import note_of, rater_of, task_of_label, turn_of

_MET = ("met", "criteria_met", "satisfied")


def holds_verdicts(row: Mapping[str, Any]) -> bool:
    if "criterion" in row:
        return any(name in row for name in _MET)
    try:
        criteria = Criterion.listed_in(Item("", (), row))
    except InputError:
        return False
    return any(name in criterion.fields for criterion in criteria for name in _MET)


def read_verdicts(rows: Iterable[Row]) -> Recorded:
    """Each judgment is as a run of `checklist` gives it, with "" for a criterion left open."""
    given = list(rows)
    is_long = "criterion" in given[0].data
    judgments, times_asked = [], Counter[tuple[object, ...]]()
    for row in _gathered(given) if is_long else given:
        judgment = _judgment(row)
        if not row.id:  # a run numbers a repeated question in the same way
            times_asked[key := (judgment.id, judgment.models, rater_of(row))] += 1
            judgment.id += f"-{times_asked[key]}" if times_asked[key] > 1 else ""
        if any(judgment.claims):
            judgments.append(judgment)
    if not judgments:
        raise InputError(f"{given[0].origin} holds no label. Fill in `met` with yes or no.")
    return Recorded(judgments, are_votes=True)


def _gathered(rows: Iterable[Row]) -> Iterator[Row]:
    """One row for each answer and rater, from a row for each criterion."""
    by_answer: dict[tuple[object, ...], list[Row]] = {}
    for row in rows:
        _verdict(row.data, row.where)  # here, so that an error names its own line
        key = (_id(row), row.data.get("turn"), row.data.get("model"), rater_of(row))
        by_answer.setdefault(key, []).append(row)
    for own in by_answer.values():
        listed = [
            {**row.data, "criterion": normal_id(row.require("criterion") or "")}
            | {"points": row.data.get("points") if row.data.get("points") != "" else None}
            for row in own
        ]
        shared = {name: value for name, value in own[0].data.items() if name != "tags"}
        yield own[0]._replace(data={**shared, "checklist": listed})


def _judgment(row: Row) -> Judgment:
    question = _question(row)
    item = Item(_id(row), (question,) if question else (), row.data, where=row.where)
    criteria = Criterion.listed_in(item)
    verdicts = tuple(_verdict(c.fields, f"{row.where}: criterion {c.name}") for c in criteria)
    models = (str(row.data.get("model") or "").strip(),)
    score = Criterion.percent_earned(criteria, verdicts)
    calls = (Call(rater_of(row), 0, models, note_of(row), list(verdicts)),)
    task = task_of_label(row, "checklist")
    judgment = Judgment(task, item.id, turn_of(row), models, "ok", calls=calls, item=item)
    return replace(judgment, scores={} if score is None else {models[0]: score}, claims=verdicts)


def _verdict(fields: Mapping[str, Any], where: str) -> str:
    name = next((name for name in _MET if name in fields), "")
    if is_empty(cell := fields.get(name)):
        return ""
    if (is_met := yes_or_no(cell)) is None:
        raise InputError(f"{where}: {name!r} must be yes, no or empty, not {cell!r}.")
    return Criterion.MET if is_met else Criterion.NOT_MET


def _id(row: Row) -> str:
    if not row.id and (question := _question(row)):
        return text_id([question])
    return normal_id(row.require(*NAMES["id"]))


def _question(row: Row) -> str:
    return next((text for name in NAMES["question"] if isinstance(text := row.get(name), str)), "")
