"""What several formats need."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from math import isfinite
from pathlib import Path
from typing import Any

from judgebench import InputError, Item, Judgment, Recorded, Row, replacing


def native_id(id_: str) -> int | str:
    """Other tools compare ids as numbers where they can."""
    return int(id_) if id_.isascii() and id_.isdigit() and str(int(id_)) == id_ else id_


def number_in(row: Row, field: str, value: Any) -> float:
    if isinstance(value, str):
        with suppress(ValueError):
            value = float(value)
    if isinstance(value, bool) or not isinstance(value, int | float) or not isfinite(value):
        raise InputError(f"{row.where}: the field {field!r} must hold numbers, not {value!r}.")
    return value


def write_json_lines(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="ascii", newline="\n") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def rater_of(row: Row) -> str:
    rater = next(
        (row.data[name] for name in ("rater", "judge", "annotator") if row.data.get(name)), ""
    )
    return str(rater[0] if isinstance(rater, list) else rater)


def judges_of(judgment: Judgment) -> str:
    return "+".join(dict.fromkeys(call.judge.split("/", 1)[-1] for call in judgment.calls))


def pairs_with_answers(
    recorded: Recorded, need_answers: bool = True
) -> Iterator[tuple[Judgment, Item]]:
    for judgment in recorded.judgments:
        if len(judgment.models) != 2 or (judgment.ok and not judgment.winner):
            raise InputError("this format holds the winner of two answers. Use --format csv.")
        if need_answers and not (judgment.item and judgment.item.questions):
            raise InputError("this source lacks the questions and answers. Export a run folder.")
        if judgment.status != "missing":
            yield judgment, judgment.item or Item(judgment.id, ())


def task_of_label(row: Row, otherwise: str) -> str:
    """A file from `judgebench label`, which has a `format`, names its task."""
    return str(row.data.get("task") or otherwise) if "format" in row.data else otherwise
