"""Reach inside a row by a dotted path, such as `choices.0.text`."""

from collections.abc import Iterator
from typing import Any

from judgebench.records.cells import from_cell
from judgebench.records.rows import find_column


def values_at(value: Any, path: str) -> Iterator[Any]:
    """A key may have dots in it, a text may hold JSON, and `*` stands for every member."""
    if not path:
        yield value
        return
    members, parts = members_of(value), path.split(".")
    for inner in members.values() if parts[0] == "*" else ():
        yield from values_at(inner, ".".join(parts[1:]))
    for size in range(len(parts), 0, -1):
        if (key := find_column(members, ".".join(parts[:size]))) is not None:
            yield from values_at(members[key], ".".join(parts[size:]))


def at(value: Any, *paths: str) -> Any:
    """The first value at these paths that is not empty. Failing that, an empty one, or None."""
    empty = None
    for found in (one for path in paths for one in values_at(value, path)):
        if found not in (None, "", [], {}):
            return found
        empty = found if empty is None else empty
    return empty


def members_of(value: Any) -> dict[str, Any]:
    value = from_cell(value)
    pairs = value.items() if isinstance(value, dict) else ()
    return {str(k): v for k, v in (enumerate(value) if isinstance(value, list) else pairs)}
