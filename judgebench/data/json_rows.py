"""Read JSON Lines, a JSON array, or JSON objects one after another, with line numbers."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from judgebench.errors import InputError

MAX_RECORD_CHARACTERS = 32 * 2**20
MAX_DEPTH = 100
_DECODER = json.JSONDecoder(strict=False)  # forgives a raw tab inside a string
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")


def json_values(file: IO[str], path: Path) -> Iterator[tuple[int, Any]]:
    """Each top-level value, or each element of a top-level array."""
    number = 0
    while line := file.readline(MAX_RECORD_CHARACTERS):
        number += 1
        if line.isspace():
            continue
        try:
            value = _DECODER.decode(line) if line.startswith("{") else None
        except (ValueError, RecursionError):
            value = None
        if value is None:  # not one object to a line: take the slow way for the rest
            yield from _values_in(line + file.read(), number, path)
            return
        yield number, _shallow(value, line, path, number)


def _values_in(text: str, line: int, path: Path) -> Iterator[tuple[int, Any]]:
    position, counted_to, in_array = 0, 0, False
    while (position := _skip(text, position)) < len(text):
        line, counted_to = line + text.count("\n", counted_to, position), position
        if text[position] == ("]" if in_array else "["):
            position, in_array = position + 1, not in_array
            continue
        value, end = _decode(text, position, f"{path}:{line}")
        # One object over many lines may be a whole dataset, and is only bounded by its file.
        record = text[position:end]
        if len(record) > MAX_RECORD_CHARACTERS and (in_array or "\n" not in record):
            raise InputError(f"{path}:{line}: this record is over the limit of 32 MB.")
        yield line, _shallow(value, record, path, line)
        position = end
    if in_array:
        raise InputError(f"{path}:{line}: the file is cut off: its list never closes.")


def _shallow(value: Any, text: str, path: Path, line: int) -> Any:
    could_be = isinstance(value, dict | list) and text.count("[") + text.count("{") > MAX_DEPTH
    level = [value] if could_be else []
    for _ in range(MAX_DEPTH):
        if not level:
            return value
        members = (x.values() if isinstance(x, dict) else x for x in level)
        level = [inner for each in members for inner in each if isinstance(inner, dict | list)]
    if level:
        raise _too_deep(f"{path}:{line}")
    return value


def _too_deep(where: str) -> InputError:
    return InputError(
        f"{where}: this record is nested deeper than the limit of {MAX_DEPTH} levels."
    )


def _skip(text: str, position: int) -> int:
    found = _BETWEEN_VALUES.match(text, position)
    return found.end() if found else position


def _decode(text: str, position: int, where: str) -> tuple[Any, int]:
    try:
        return _DECODER.raw_decode(text, position)
    except RecursionError:
        raise _too_deep(where) from None
    except json.JSONDecodeError as error:
        rest = text[error.pos :].strip()
        if error.msg.startswith("Unterminated") or re.fullmatch(r"\\?[\w.-]{0,5}", rest):
            raise InputError(
                f"{where}: the file is cut off in the middle of its last record. "
                "Finish writing or copying it, or delete that record."
            ) from None
        lines_in = text.count("\n", position, error.pos)
        spot = f"{lines_in} line(s) further, " if lines_in else ""
        raise InputError(
            f"{where}: this record is not valid JSON: {error.msg} ({spot}column {error.colno})."
        ) from None
    except ValueError as error:  # a number of thousands of digits
        raise InputError(f"{where}: {error}") from None
