"""Label Studio's exports, as plain rows of labels."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from judgebench import Row
from judgebench.records.rows import NAMES

_BOOKKEEPING = ("annotation_id", "lead_time", "created_at", "updated_at", "agreement")
_VALUES = ("rating", "number", "choices")
_KEPT_DATA = (*NAMES["id"], "turn", "model", "sample")


def is_task(row: Mapping[str, Any]) -> bool:
    """Whether it is of the full JSON export, which has a task's data and all its annotations."""
    return isinstance(row.get("data"), dict) and isinstance(row.get("annotations"), list)


def plain_rows(row: Row) -> Iterator[Row]:
    """One for each annotation. A row that is not Label Studio's is left as it is."""
    if is_task(row.data):
        yield from (row._replace(data=data) for data in _annotations(row.data))
    else:
        yield row._replace(data=plain(row.data))


def plain(row: Mapping[str, Any]) -> dict[str, Any]:
    """A row of the CSV or JSON-MIN export."""
    if "annotation_id" not in row:
        return dict(row)
    cells = {name: _value(cell) for name, cell in row.items() if name not in _BOOKKEEPING}
    return _without_own_id(cells)


def _without_own_id(row: dict[str, Any]) -> dict[str, Any]:
    """Beside another column for the question's id, `id` is Label Studio's own number."""
    others = {name: cell for name, cell in row.items() if name != "id"}
    return others if others.keys() & NAMES["id"] else row


def _annotations(task: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    known = _without_own_id(
        {"id": task.get("id")} | {k: v for k, v in task["data"].items() if k in _KEPT_DATA}
    )
    for annotation in task["annotations"]:
        if not isinstance(annotation, dict) or annotation.get("was_cancelled"):
            continue
        rater = annotation.get("completed_by")
        rater = rater.get("email") or rater.get("id") if isinstance(rater, dict) else rater
        results = (result for result in annotation.get("result") or () if isinstance(result, dict))
        values = {str(r.get("from_name")): _value([r.get("value")]) for r in results}
        yield known | {"annotator": rater} | {k: v for k, v in values.items() if _is_plain(v)}


def _value(cell: Any) -> Any:
    """A rating of 4 is exported as `[{"rating": 4}]`, which a CSV file holds as JSON."""
    found = cell
    if isinstance(cell, str) and cell.startswith("[{"):
        with suppress(ValueError, RecursionError):
            found = json.loads(cell)
    if not (isinstance(found, list) and len(found) == 1 and isinstance(found[0], dict)):
        return cell
    value = next((found[0][name] for name in _VALUES if name in found[0]), cell)
    return value[0] if value is not cell and isinstance(value, list) and len(value) == 1 else value


def _is_plain(value: object) -> bool:
    return isinstance(value, str | int | float)
