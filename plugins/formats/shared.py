"""What several formats need."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from math import isfinite
from pathlib import Path
from typing import Any

from judgebench import InputError, Row, replacing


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
