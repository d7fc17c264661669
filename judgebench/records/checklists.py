"""Read the criteria that a row brings, in the forms that files hold them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from math import isfinite
from typing import Any, NamedTuple

from judgebench.errors import InputError
from judgebench.records.cells import from_cell
from judgebench.records.rows import column_name, is_empty

_COLUMNS = ("checklist", "rubrics", "rubric_items", "requirements")
_TEXT = ("criterion", "criteria", "criterion_text", "text", "description")
_POINTS = ("points", "weight")
_TAGS = ("tags", "tag")
# These say nothing of what a criterion is worth. The last three are people's labels.
_NEUTRAL = re.compile(r"(?:\w+_)?id|name|title|category|prerequisites|met|criteria_met|satisfied")
_ROW_TAGS = ("example_tags", "tags")

_WRITTEN_AS_DATA = re.compile(r"""\[\s*(["'{\[]|\]$)|\{\s*["']""")
_BULLET = re.compile(r"^(?:[-*•]|[0-9]{1,3}[.)])\s+")


class Entry(NamedTuple):
    text: str
    points: float
    tags: tuple[str, ...]
    fields: Mapping[str, Any]


def entries(row: Mapping[str, Any], where: str, strict: bool) -> list[Entry]:
    """Empty if the row has no checklist. The row's own tags are put on each entry."""
    cells = {name: _as_list(row.get(name), f"{where}: the field {name!r}") for name in _COLUMNS}
    column = next((name for name, given in cells.items() if given), None)
    if column is None:
        return []
    shared = [t for name in _ROW_TAGS for t in _tags(row.get(name), f"{where}: the field {name!r}")]
    return [
        _entry(given, shared, f"{where}: criterion {number} of {column!r}", strict)
        for number, given in enumerate(cells[column], 1)
    ]


def _entry(given: object, shared_tags: list[str], what: str, strict: bool) -> Entry:
    fields = given if isinstance(given, Mapping) else {"criterion": given}
    text = next(iter(_given(fields, _TEXT)), None)
    if not isinstance(text, str) or not text.strip():
        has = f" It has: {', '.join(map(str, fields))}." if fields is given else ""
        raise InputError(f"{what} must be a text, or an object with a text in `criterion`.{has}")
    own_tags = (tag for tags in _given(fields, _TAGS) for tag in _tags(tags, f"{what}: `tags`"))
    points = [_points(value, what) for value in _given(fields, _POINTS)]
    if strict:
        _check_worth(fields, points, what)
    tags = tuple(dict.fromkeys([*own_tags, *shared_tags]))
    return Entry(text, points[0] if points else 1, tags, fields)


def _check_worth(fields: Mapping[str, Any], points: list[float], what: str) -> None:
    """Refuse unclear points. The default of 1 applies only if no field could hold the points."""
    if len(set(points)) > 1:
        raise InputError(f"{what} has both {points[0]} and {points[-1]} as its points. Keep one.")
    for name in () if points else fields:
        if (key := column_name(str(name))) in _POINTS:
            raise InputError(f"{what}: `{name}` is empty. Give it a number.")
        if key not in (*_TEXT, *_TAGS) and not _NEUTRAL.fullmatch(key):
            raise InputError(
                f"{what} has `{name}`, but no `points`. If that is what it is worth, rename it to "
                "`points`. If not, add `points`."
            )


def _points(given: object, what: str) -> float:
    points = given
    if isinstance(points, str):
        with suppress(ValueError):
            points = float(points)
    if isinstance(points, bool) or not isinstance(points, int | float) or not isfinite(points):
        raise InputError(f"{what}: `points` must be a number, not {given!r}.")
    return int(points) if points == int(points) else points


def _tags(given: object, what: str) -> list[str]:
    if isinstance(given, str) and not _WRITTEN_AS_DATA.match(given.strip()):
        given = given.replace(",", "\n")
    tags = _as_list(given, what)
    if len(tags) == 1 and isinstance(tags[0], Mapping):
        tags = [f"{name}:{value}" for name, value in tags[0].items() if value is not None]
    if any(isinstance(tag, Mapping | list) for tag in tags):
        raise InputError(f"{what} must be a list of texts.")
    return [text for tag in tags if tag is not None and (text := str(tag).strip())]


def _given(fields: Mapping[str, Any], names: tuple[str, ...]) -> list[Any]:
    """The values under these names, whatever their case, in the order of the names."""
    filled = [(column_name(str(key)), value) for key, value in fields.items() if value is not None]
    return [value for name in names for key, value in filled if key == name]


def _as_list(value: Any, what: str) -> list[Any]:
    """A table's cell holds a list as JSON, as Python prints it, or with one entry on each line."""
    if isinstance(value, str):
        if not _WRITTEN_AS_DATA.match(cell := value.strip()):
            return [_BULLET.sub("", line.strip()) for line in cell.splitlines() if line.strip()]
        if isinstance(value := from_cell(cell), str):
            raise InputError(f"{what} starts like a list, but is not valid JSON. Is it cut off?")
    if is_empty(value):
        return []
    return list(value) if isinstance(value, list | tuple) else [value]
