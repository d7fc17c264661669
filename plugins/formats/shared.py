"""What several formats need."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from judgebench import InputError, Judgment, Recorded, Row, from_cell
from judgebench.records.cases import Item
from judgebench.records.cells import as_number


class BadScores:
    """One bad score fails its case. A file that has no good one is refused."""

    def __init__(self) -> None:
        self._first = ""

    def fail(self, judgment: Judgment, row: Row, field: str, wanted: str, value: Any) -> None:
        found = "it is empty" if value is None or value == "" else f"it has {value!r:.60}"
        judgment.status = "failed"
        judgment.error = f"the field {field!r} must {wanted}, but {found}"
        self._first = self._first or f"{row.where}: {judgment.error}."

    def refuse_if_all(self, judgments: Sequence[Judgment]) -> None:
        if self._first and not any(judgment.ok for judgment in judgments):
            raise InputError(f"{self._first} No row of this file has a score that can be used.")


def native_id(id_: str) -> int | str:
    """Other tools compare ids as numbers where they can."""
    return int(id_) if id_.isascii() and id_.isdigit() and str(int(id_)) == id_ else id_


def number_in(row: Row, field: str, value: Any) -> float:
    # "1,000" may be a thousand, so a caller that expects decimal commas replaces them first.
    if (number := as_number(value)) is None or "," in str(value):
        raise InputError(f"{row.where}: the field {field!r} must hold numbers, not {value!r}.")
    return number


def rater_of(row: Row) -> str:
    rater = next(
        (row.data[name] for name in ("rater", "judge", "annotator") if row.data.get(name)), ""
    )
    listed = from_cell(rater)
    return str(listed[0] if isinstance(listed, list) and listed else rater)


def note_of(row: Row) -> str | None:
    """A rater's reason."""
    note = next((row.data[name] for name in ("note", "notes", "comment") if row.data.get(name)), "")
    return note.strip() or None if isinstance(note, str) else None


def turn_of(row: Row) -> int:
    """0 if the row names none."""
    return int(number_in(row, "turn", row.data.get("turn") or 0))


def own_kind(row: Mapping[str, Any]) -> str:
    """In a row that `judgebench label` wrote, the field that holds its label. Else empty."""
    is_own = isinstance(row.get("format"), int) and "rater" in row
    kinds = ("winner", "checklist", "class", "scores", "score") if is_own else ()
    return next((kind for kind in kinds if kind in row), "")


def judges_of(judgment: Judgment) -> str:
    return "+".join(dict.fromkeys(judge.split("/", 1)[-1] for judge in judgment.judges))


def item_of(judgment: Judgment) -> Item:
    """For an export that holds the texts."""
    if not (judgment.item and judgment.item.questions):
        raise InputError("this source lacks the questions and answers. Export a run folder.")
    return judgment.item


def pairs_in(recorded: Recorded) -> Iterator[Judgment]:
    """Without the missing ones."""
    for judgment in recorded.judgments:
        if len(judgment.models) != 2 or (judgment.ok and not judgment.winner):
            raise InputError("this format holds the winner of two answers. Use --format csv.")
        if judgment.status != "missing":
            yield judgment


def task_of_label(row: Row, otherwise: str) -> str:
    """A file from `judgebench label`, which has a `format`, names its task."""
    return str(row.data.get("task") or otherwise) if "format" in row.data else otherwise
