"""Join rows that each hold one message into conversations."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from judgebench.data.chats import has_a_user, is_chat
from judgebench.data.columns import Columns
from judgebench.data.parts import first
from judgebench.data.paths import at
from judgebench.errors import InputError
from judgebench.records.rows import NAMES, Row, column_name, find_column, is_empty, normal_id

_IDS = tuple(
    f"{name}{ending}"
    for name in ("conversation", "session", "thread", "chat", "dialogue", "dialog")
    for ending in ("_id", "Id")
)
_TIMES = ("created_at", "createdAt", "timestamp")
_ORDER = ("message_index", "turn_index", "turn", "position", *_TIMES)
_SAID = ("role", "from", "type", "content", "value", "text", "message")
_OF_A_MESSAGE = (*_SAID, "name", *map(column_name, _ORDER))


def are_messages(start: Sequence[Row], columns: Columns) -> bool:
    """`start` is the first few rows of a file."""
    own = columns.expected("question", "answer", "messages") - {"text", "conversation"}
    own -= {column_name(columns.mapped.get("id", ""))}
    is_case = "answer" in columns.mapped or not own.isdisjoint(map(column_name, start[0].data))
    messages = list(map(_message, start)) if columns.has_answers and not is_case else []
    return has_a_user(messages) and is_chat(messages[:1])


def conversations(given: Iterable[Row], columns: Columns) -> Iterator[Row]:
    """Each has the other columns that are the same in all its rows."""
    rows = list(given)
    column = columns.mapped.get("id") or find_column(rows[0].data, *_IDS)
    if column:
        groups = _grouped(rows, [_id(row, column) for row in rows])
    elif 1 < len({row.line for row in rows}) < len(rows):  # each line is a list of messages
        groups = _grouped(rows, [row.line for row in rows])
    else:
        groups = {"": rows}
        if "id" not in columns.turned_off:
            _check_is_one(rows, columns)
    for id_, own in groups.items():
        start, own = own[0], _in_order(own)
        shared = {
            name: value
            for name, value in start.data.items()
            if column_name(name) not in (*_OF_A_MESSAGE, *NAMES["id"], *NAMES["tool_calls"])
            if all(row.data.get(name) == value for row in own)
        }
        named = {"id": id_, column: id_} if column else {}
        yield start._replace(data=shared | named | {"messages": list(map(_message, own))})


def _message(row: Row) -> dict[str, Any]:
    """A table has every column in every row, and may spell them in another case."""
    cells = {name: value for name, value in row.data.items() if value != ""}
    known = {column_name(name): value for name, value in row.data.items()}
    if isinstance(known.get("role"), str):
        known["role"] = known["role"].strip()
    return cells | {name: known[name] for name in _SAID if name in known}


def _id(row: Row, column: str) -> str:
    if is_empty(value := at(row.data, column)):
        raise InputError(
            f"{row.where}: {column!r} is empty, so this message is in no conversation."
        )
    return normal_id(value)


def _grouped(rows: Sequence[Row], keys: Sequence[Any]) -> dict[Any, list[Row]]:
    groups = defaultdict[Any, list[Row]](list)
    for row, key in zip(rows, keys, strict=True):
        groups[key].append(row)
    return groups


def _in_order(rows: list[Row]) -> list[Row]:
    """An export may put the newest first. If so, that goes for messages with one time too."""
    times = [_comparable(row.get(*_ORDER)) for row in rows]
    if None in times:
        starts, ends = (has_a_user([_message(row)]) for row in (rows[0], rows[-1]))
        if ends and not starts and not is_empty(written := rows[0].get(*_ORDER)) and rows[2:]:
            raise InputError(
                f"{rows[0].where}: these messages may be newest first, and {written!r} cannot be "
                "sorted. Write the times as 2026-01-31T09:00:00, or sort the rows and drop them."
            )
        return rows
    pairs = list(zip(times, rows, strict=True))
    is_reversed = _go_back(times)
    return [row for _, row in sorted(pairs[:: -1 if is_reversed else 1], key=lambda x: x[0])]


def oldest_first(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Some APIs list a conversation from its end."""
    if first(messages[0], _TIMES) is None:
        return messages
    times = [_comparable(first(one, _TIMES)) for one in messages]
    return messages[::-1] if None not in times and _go_back(times) else messages


def _go_back(times: list[Any]) -> bool:
    return bool(times == sorted(times, reverse=True) and times[0] != times[-1])


def _comparable(value: Any) -> Any:
    """A number, or a time in ISO 8601 as one. Else None."""
    with suppress(ValueError, TypeError):
        return float(value)
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromisoformat(str(value)).timestamp()
    return None


def _check_is_one(rows: Sequence[Row], columns: Columns) -> None:
    """Refuse if some column divides the rows into what look like conversations."""
    for name in rows[0].data:
        groups = _grouped(rows, [str(row.data.get(name)) for row in rows])
        sides = ({has_a_user([_message(row)]) for row in own} for own in groups.values())
        exchanges = sum(len(one) == 2 for one in sides)
        if exchanges > 1 and column_name(name) not in _OF_A_MESSAGE:
            flag = f"--set {columns.setting}.id="
            raise InputError(
                f"{rows[0].origin} has one message in each row. If {name!r} says which "
                f"conversation each is in, add {flag}{name}\nIf they are all one, add {flag}"
            )
