"""Write a list of cases for people to read: as CSV, or else as JSON Lines."""

import csv
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from judgebench.storage import replacing

_FORMULA_STARTS = ("=", "+", "-", "@")
_USUAL = ("task", "id", "turn", "difference")


def write_cases(rows: Sequence[Mapping[str, Any]], path: Path) -> None:
    names = _columns(rows)
    if path.suffix.lower() != ".csv":
        write_json_lines(path, ({name: row.get(name) for name in names} for row in rows))
        return
    # The byte order mark makes Excel read the file as UTF-8.
    with replacing(path) as new, new.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(names)
        writer.writerows([inert(encodable(row.get(name))) for name in names] for row in rows)


def _columns(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """A column that only some rows have stays after the one that it follows there."""
    names: list[str] = []
    for own in dict.fromkeys(map(tuple, rows)):
        for place, name in enumerate(own):
            if name not in names:
                names.insert(names.index(own[place - 1]) + 1 if place else 0, name)
    return names or list(_USUAL)


def inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return (
        f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS) else cell
    )


def encodable(cell: object) -> object:
    return cell.encode("utf-8", "replace").decode() if isinstance(cell, str) else cell


def write_json_lines(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="ascii", newline="\n") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
