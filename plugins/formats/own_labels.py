"""The rows that `judgebench label` writes. One file can hold several tasks and kinds of label."""

from collections.abc import Iterable, Mapping
from typing import Any

from judgebench import Call, Judgment, Row
from judgebench.records.rows import normal_id
from judgebench_plugins.formats.shared import number_in, rater_of, task_of_label

_KINDS = ("winner", "checklist", "class", "scores", "score")
_MODELS = ("model", "model_a", "model_b")
_ABOUT = ("format", "task", "id", "turn", "rater", "note", *_MODELS)


def is_one(row: Mapping[str, Any]) -> bool:
    return isinstance(row.get("format"), int) and "rater" in row and bool(_kind(row))


def note_of(row: Row) -> str | None:
    """A rater's reason. It takes the place of a judge's reply."""
    note = next((row.data[name] for name in ("note", "notes", "comment") if row.data.get(name)), "")
    return note.strip() or None if isinstance(note, str) else None


def sorted_out(rows: Iterable[Row]) -> tuple[dict[str, list[Row]], list[Judgment]]:
    """The rows by their kind of label; and as missing cases, the notes that have no label.

    Fields that somebody else has added to a row are not labels.
    """
    by_kind: dict[str, list[Row]] = {}
    notes = []
    for row in rows:
        kind = _kind(row.data)
        if not is_one(row.data):
            by_kind.setdefault(kind if kind == "winner" else "", []).append(row)
        elif _is_filled(row.data[kind]):
            known = {name: row.data[name] for name in (*_ABOUT, kind) if name in row.data}
            by_kind.setdefault(kind, []).append(row._replace(data=known))
        elif note_of(row):
            notes.append(_unlabelled(row))
    return by_kind, notes


def _kind(row: Mapping[str, Any]) -> str:
    return next((kind for kind in _KINDS if kind in row), "")


def _is_filled(label: Any) -> bool:
    if isinstance(label, list):
        return any(not isinstance(one, dict) or one.get("met") is not None for one in label)
    return label not in (None, "", {})


def _unlabelled(row: Row) -> Judgment:
    models = tuple(str(row.data[name]) for name in _MODELS if name in row.data)
    turn = int(number_in(row, "turn", row.data.get("turn") or 0))
    calls = (Call(rater_of(row), 0, models, note_of(row), None),)
    case = (task_of_label(row, "single"), normal_id(row.require("id")), turn, models)
    return Judgment(*case, "missing", error="it has a note, but no label", calls=calls)
