"""People's labels: an id with a `score`, a `class`, or a column for each criterion.

It also reads the file of `judgebench label`, which can hold several tasks and kinds of label.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from judgebench import Call, Format, InputError, Judgment, Recorded, Row
from judgebench.analysis.label_join import as_labels
from judgebench.records.cells import as_number
from judgebench.records.label_values import yes_or_no
from judgebench.records.outcomes import Outcome
from judgebench.records.rows import NAMES, column_name, find_column, is_empty, normal_id
from judgebench_plugins.formats import checklist_labels, label_studio
from judgebench_plugins.formats.shared import (
    note_of,
    own_kind,
    rater_of,
    task_of_label,
    turn_of,
)
from judgebench_plugins.formats.votes import Votes

_SCORE = ("score", "label", "rating")
_ABOUT = ("format", "task", "id", "turn", "rater", "note", "model", "model_a", "model_b")
_NO_CRITERIA = {
    *(*_ABOUT, *NAMES["id"], "judge", "annotator", "category", "sample", "notes", "comment"),
    *("question", "answer", "reference", "reply", "status", "error"),
}
_OF_OTHER_FORMATS = {"judgment", "winner", "model_a", "g1_winner", "tuple"}


class ScoreLabels(Format):
    def holds_judgments(self, row: Mapping[str, Any]) -> bool:
        if own_kind(row) or (isinstance(row.get("scores"), dict) and "format" in row):
            return True
        if label_studio.is_task(row) or checklist_labels.holds_verdicts(row):
            return True
        row = label_studio.plain(row)
        cells = [row[name] for name in _columns(row)]
        is_plain = bool(cells) and all(isinstance(x, str | int | float | None) for x in cells)
        has_id = find_column(row, *NAMES["id"]) is not None
        return has_id and is_plain and _OF_OTHER_FORMATS.isdisjoint(row)

    def read_judgments(self, rows: Iterable[Row], name: str, upstream_rules: bool) -> Recorded:
        given = list(rows)
        by_kind, labels = _by_kind(given)
        judgments = []
        if "winner" in by_kind:
            judgments += Votes().read_judgments(by_kind["winner"], name, False).judgments
        if "checklist" in by_kind:
            judgments += checklist_labels.read_verdicts(by_kind["checklist"]).judgments
        labels += as_labels(judgments, are_by_people=True)
        plain = [_flat(x) for row in by_kind.get("", ()) for x in label_studio.plain_rows(row)]
        criteria = _criteria(plain)
        for row in plain:
            cells = list(_labels(row, criteria))
            if (said := [label for label in cells if label.ok]) or row.id:
                judgments.append(_judgment(row, said))
                labels += [*cells, _about(row)] if note_of(row) and not said else cells
        if not any(label.ok for label in labels):
            columns = ", ".join((plain or given)[0].data)
            raise InputError(
                f"{given[0].origin} holds no label. Its columns are {columns}; fill in `score` or "
                "`class`."
            )
        return Recorded(judgments, are_votes=True, labels=_with_orders(labels, given))


def _with_orders(labels: list[Outcome], rows: list[Row]) -> list[Outcome]:
    """Beside a note, `judgebench label` writes the order in which it showed the answers."""

    def key(x: Outcome) -> tuple[object, ...]:
        return x.rater, x.task, x.question, x.turn, frozenset((x.model, x.opponent))

    orders = {
        key(_about(row)): tuple(map(str, order))
        for row in rows
        if own_kind(row.data) and isinstance(order := row.data.get("order"), list)
    }
    return [replace(x, order=orders.get(key(x), ())) if x.note else x for x in labels]


def _by_kind(rows: list[Row]) -> tuple[dict[str, list[Row]], list[Outcome]]:
    """The rows of votes, of checklists, and (under "") the rest. Also the notes with no label."""
    if not own_kind(rows[0].data):
        return {"checklist" if checklist_labels.holds_verdicts(rows[0].data) else "": rows}, []
    by_kind: dict[str, list[Row]] = {}
    notes = []
    for row in rows:
        if kind := own_kind(row.data):
            if not _is_filled(row.data[kind]):
                notes += [_about(row)] if note_of(row) else []
                continue
            # Fields that somebody else has added to the row are not labels.
            row = row._replace(data={k: v for k, v in row.data.items() if k in (*_ABOUT, kind)})
        apart = next((name for name in ("winner", "checklist") if name in row.data), "")
        by_kind.setdefault(apart, []).append(row)
    return by_kind, notes


def _is_filled(label: Any) -> bool:
    if isinstance(label, list):
        return any(not isinstance(one, dict) or one.get("met") is not None for one in label)
    return label not in (None, "", {})


def _flat(row: Row) -> Row:
    """`scores` keeps a criterion such as `note` or `score` apart from the columns of that name."""
    scores = row.data.get("scores")
    if not isinstance(scores, dict):
        return row
    others = {name: value for name, value in row.data.items() if name != "scores"}
    return row._replace(data=others | {f"score_{name}": value for name, value in scores.items()})


def _columns(row: Mapping[str, Any]) -> list[str]:
    """Those that may hold a label."""
    named = [find_column(row, name) for name in ("class", *_SCORE)]
    return list(filter(None, named)) or [name for name in row if name not in _NO_CRITERIA]


def _criteria(rows: list[Row]) -> set[str]:
    """The columns that have a number, or a word such as yes or no. The rest are remarks."""
    cells = ((name, row.data[name]) for row in rows for name in _columns(row.data))
    return {name for name, x in cells if as_number(x) is not None or yes_or_no(x) is not None}


def _about(row: Row) -> Outcome:
    """What the row is about, with no value yet."""
    return Outcome(
        kind="winner" if "model_b" in row.data else "score",
        value=None,
        status="missing",
        model=str(row.get("model", "model_a") or "").strip(),
        opponent=str(row.data.get("model_b") or "").strip(),
        rater=rater_of(row),
        task=task_of_label(row, "single"),
        question=normal_id(row.require(*NAMES["id"])),
        turn=turn_of(row),
        sample=int(as_number(row.data.get("sample")) or 0),
        note=note_of(row) or "",
    )


def _labels(row: Row, criteria: set[str]) -> Iterator[Outcome]:
    """Each has its cell as its value. Only a task can say what a word, a 1 or a 0 means."""
    filled = [name for name in _columns(row.data) if not is_empty(row.data[name])]
    named = [name for name in map(column_name, filled) if name in ("class", *_SCORE)]
    if named[1:] and named != ["class", "score"]:  # an export has both, and can be scored
        raise InputError(
            f"{row.where}: the label could be in {' or in '.join(map(repr, filled))}. Keep the "
            "column with the labels, and delete or rename the others."
        )
    for column in filled:
        cell, where = row.data[column], f"{row.where}: the field {column!r}"
        label = replace(_about(row), status="ok", value=cell, where=where)
        if column_name(column) == "class":
            yield replace(label, kind="class")
            continue
        if (number := as_number(cell)) is not None:
            label = replace(label, value=number)
        if column_name(column) in _SCORE:
            yield label
        else:  # a column of other words is a remark, unless the task has such a criterion
            label = replace(label, criterion=column.removeprefix("score_"))
            yield label if column in criteria else replace(label, status="missing", note="")


def _judgment(row: Row, said: list[Outcome]) -> Judgment:
    """The row as a case of its own, for when the file is scored or set against other labels."""
    about = _about(row)
    models = (about.model,)
    case = Judgment(about.task, about.question, about.turn, models, "ok", sample=about.sample)
    if not said:
        return replace(case, status="missing", error="the row has no score")
    first = said[0]
    words = {x.criterion: yes_or_no(x.value) for x in said if x.criterion}
    numbers = words | {x.criterion: n for x in said if (n := as_number(x.value)) is not None}
    scores = {name: float(number) for name, number in numbers.items() if number is not None}
    reading: Any = scores.get("", scores)
    if first.kind == "class" or (not scores and not is_empty(row.get("label"))):
        reading = case.choice = normal_id(first.value)
    elif bad := next((x for x in said if x.criterion not in scores), None):
        case.status, case.error = "failed", f"{bad.where} must hold numbers, not {bad.value!r}"
        reading = None
    else:
        case.scores = {about.model: reading}
    return replace(case, calls=(Call(about.rater, 0, models, about.note or None, reading),))
