"""People's labels: an id with a `score`, a `class`, or a column for each criterion."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from judgebench import Call, Format, InputError, Judgment, Recorded, Row
from judgebench.records.rows import normal_id
from judgebench_plugins.formats import checklist_labels, label_studio, own_labels
from judgebench_plugins.formats.shared import as_number, number_in, rater_of, task_of_label
from judgebench_plugins.formats.votes import Votes

_SCORE = ("score", "label", "rating")
_OTHER = {
    *(
        "id",
        "question_id",
        "turn",
        "model",
        "rater",
        "judge",
        "annotator",
        "task",
        "category",
        "sample",
        "format",
    ),
    *("question", "answer", "reference", "reply", "status", "error", "note", "notes", "comment"),
}
_NUMBER = re.compile(r"-?[0-9]+([.,][0-9]{1,2})?")


class ScoreLabels(Format):
    def holds_judgments(self, row: Mapping[str, Any]) -> bool:
        if own_labels.is_one(row) or (isinstance(row.get("scores"), dict) and "format" in row):
            return True
        if label_studio.is_task(row) or checklist_labels.holds_verdicts(row):
            return True
        row = label_studio.plain(row)
        is_theirs = bool(row.keys() & {"judgment", "winner", "model_a", "g1_winner", "tuple"})
        scores = [row[name] for name in _columns(row)]
        plain = bool(scores) and all(isinstance(x, str | int | float | None) for x in scores)
        return ("id" in row or "question_id" in row) and plain and not is_theirs

    def read_judgments(self, rows: Iterable[Row], name: str, upstream_rules: bool) -> Recorded:
        given = list(rows)
        if not own_labels.is_one(given[0].data):
            return self._read(given)
        by_kind, notes = own_labels.sorted_out(given)
        parts = (
            Votes().read_judgments(own, name, False) if kind == "winner" else self._read(own)
            for kind, own in by_kind.items()
        )
        labels = [label for part in parts for label in part.judgments]
        return Recorded([*labels, *notes], are_votes=True)

    def _read(self, given: list[Row]) -> Recorded:
        if checklist_labels.holds_verdicts(given[0].data):
            return checklist_labels.read_verdicts(given)
        rows = _words_as_numbers([_flat(x) for row in given for x in label_studio.plain_rows(row)])
        filled = {
            c
            for row in rows
            for c in _columns(row.data)
            if _NUMBER.fullmatch(str(row.data[c]).strip())
        }
        labels = []
        for row in rows:
            if "class" in row.data:
                labels += _classed(row)
                continue
            named = [c for c in _columns(row.data) if c in filled or c in _SCORE]
            cells = {
                c: row.data[c]
                for c in named
                if row.data[c] is not None and str(row.data[c]).strip()
            }
            scores = {
                c.removeprefix("score_"): number_in(row, c, _with_point(v))
                for c, v in cells.items()
            }
            if not scores:
                labels += _blank(row)
                continue
            model, score = (
                str(row.data.get("model", "")).strip(),
                next((scores[c] for c in _SCORE if c in scores), scores),
            )
            turn = int(number_in(row, "turn", row.data.get("turn") or 0))
            call = Call(rater_of(row), 0, (model,), own_labels.note_of(row), score)
            id_ = _id(row)
            labels.append(
                Judgment(
                    task_of_label(row, "single"),
                    id_,
                    turn,
                    (model,),
                    "ok",
                    {model: score},
                    calls=(call,),
                    sample=_sample(row),
                )
            )
        if not any(label.ok for label in labels):
            columns = ", ".join((rows or given)[0].data)
            raise InputError(
                f"{given[0].origin} holds no label. Its columns are {columns}; fill in `score` or "
                "`class`."
            )
        return Recorded(labels, are_votes=True)


def _sample(row: Row) -> int:
    """As an export of a run with `--samples` has it."""
    return int(as_number(row.data.get("sample")) or 0)


def _flat(row: Row) -> Row:
    """`scores` keeps a criterion such as `note` or `score` apart from the columns of that name."""
    scores = row.data.get("scores")
    if not isinstance(scores, dict):
        return row
    others = {name: value for name, value in row.data.items() if name != "scores"}
    return row._replace(data=others | {f"score_{name}": value for name, value in scores.items()})


def _words_as_numbers(rows: list[Row]) -> list[Row]:
    """A criterion's column that holds only words such as pass and fail becomes 1 and 0."""
    cells: dict[str, list[bool | None]] = {}
    for row in rows:
        for name in _columns(row.data):
            if name not in _SCORE and row.data[name] is not None and str(row.data[name]).strip():
                cells.setdefault(name, []).append(checklist_labels.yes_or_no(row.data[name]))
    worded = [name for name, own in cells.items() if None not in own]

    def numbers(row: Row) -> dict[str, int]:
        said = {name: checklist_labels.yes_or_no(row.data.get(name)) for name in worded}
        return {name: int(value) for name, value in said.items() if value is not None}

    return [row._replace(data=row.data | numbers(row)) for row in rows]


def _id(row: Row) -> str:
    """Beside `question_id`, `id` is the labelling tool's own number, as it is in answers files."""
    return normal_id(row.data["question_id"] if "question_id" in row.data else row.require("id"))


def _blank(row: Row) -> list[Judgment]:
    """As a label it is not given yet. In a file that is scored, it is a case with no score."""
    if all(row.data.get(name) in (None, "") for name in ("question_id", "id")):
        return []
    models = (str(row.data.get("model", "")).strip(),)
    turn = int(number_in(row, "turn", row.data.get("turn") or 0))
    case = (task_of_label(row, "single"), _id(row), turn, models)
    return [Judgment(*case, "missing", error="the row has no score", sample=_sample(row))]


def _classed(row: Row) -> list[Judgment]:
    if not (choice := str(row.data["class"] or "").strip()):
        return _blank(row)
    models = (str(row.data.get("model", "")).strip(),)
    turn = int(number_in(row, "turn", row.data.get("turn") or 0))
    calls = (Call(rater_of(row), 0, models, own_labels.note_of(row), choice),)
    id_ = _id(row)
    return [
        Judgment(task_of_label(row, "single"), id_, turn, models, "ok", calls=calls, choice=choice)
    ]


def _columns(row: Mapping[str, Any]) -> list[str]:
    return [name for name in _SCORE if name in row][:1] or [
        name for name in row if name not in _OTHER
    ]


def _with_point(value: object) -> object:
    """A decimal comma, as European spreadsheets write it."""
    return (
        value.replace(",", ".")
        if isinstance(value, str) and _NUMBER.fullmatch(value.strip())
        else value
    )
