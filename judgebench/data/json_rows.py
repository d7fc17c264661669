"""Read JSON Lines, a JSON array, or JSON objects one after another, with line numbers."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from judgebench.errors import InputError

MAX_RECORD_CHARACTERS = 32 * 2**20
MAX_DEPTH = 100
_TOO_DEEP = f"this record is nested deeper than the limit of {MAX_DEPTH} levels."
_CHUNK = 2**18
_DECODER = json.JSONDecoder(strict=False)  # forgives a raw tab inside a string
_VALUE_START = re.compile(r"[^\s,\ufeff]|\Z")


def json_values(file: IO[str], path: Path) -> Iterator[tuple[int, Any]]:
    """Each top-level value, or each element of a top-level array."""
    text, start, end, in_array = "", 0, 0, False
    line, column = 1, 0  # the line of `start`, and the column in which `text` begins
    while True:
        previous, start = start, _VALUE_START.search(text, end).start()  # type: ignore[union-attr]
        line += text.count("\n", previous, start)
        if text.startswith("]" if in_array else "[", start):
            end, in_array = start + 1, not in_array
            continue
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            # A value that stops where `text` does may go on in the file.
            unfinished = error.msg.startswith("Unterminated") or len(text) - error.pos < 12
            _check_size(text, start, len(text) if unfinished else 0, in_array, path, line)
            if unfinished and (more := file.read(_next_read(len(text) - start))):
                newline = text.rfind("\n", 0, start)
                column = start - newline - 1 if newline >= 0 else column + start
                text, start, end = text[start:] + more, 0, 0
                continue
            if start == len(text) and not in_array:
                return
            raise InputError(f"{path}:{line}: {_problem(error, start, column)}") from None
        except RecursionError:
            raise InputError(f"{path}:{line}: {_TOO_DEEP}") from None
        except MemoryError:  # millions of tiny values
            raise too_large(f"{path}:{line}") from None
        except ValueError as error:  # a number of thousands of digits
            raise InputError(f"{path}:{line}: {error}") from None
        _check_size(text, start, end, in_array, path, line)
        brackets = text.count("[", start, end) + text.count("{", start, end)
        if brackets > MAX_DEPTH and _is_too_deep(value):
            raise InputError(f"{path}:{line}: {_TOO_DEEP}")
        yield line, value


def too_large(where: str, what: str = "this record") -> InputError:
    return InputError(f"{where}: {what} is over the limit of 32 MB. Shorten it, or delete its row.")


def _next_read(so_far: int) -> int:
    """How much to read next. It doubles the record, but stops once just past the size limit."""
    room = MAX_RECORD_CHARACTERS - so_far
    return _CHUNK + (min(so_far, room) if room >= 0 else so_far)


def _check_size(text: str, start: int, end: int, in_array: bool, path: Path, line: int) -> None:
    # One object over many lines may be a whole dataset, so the limit is for each of its lines.
    while end - start > MAX_RECORD_CHARACTERS:
        start = text.rfind("\n", start, start + MAX_RECORD_CHARACTERS + 1) + 1
        if in_array or start == 0:
            raise too_large(f"{path}:{line}")


def _is_too_deep(value: Any) -> bool:
    level: list[Any] = [[value]]
    for _ in range(MAX_DEPTH + 1):
        members = (x.values() if isinstance(x, dict) else x for x in level)
        level = [inner for each in members for inner in each if isinstance(inner, dict | list)]
    return bool(level)


def _problem(error: json.JSONDecodeError, start: int, column: int) -> str:
    if start == len(error.doc):
        return "the file is cut off: its list never closes."
    rest = error.doc[error.pos :].strip()
    if error.msg.startswith("Unterminated") or re.fullmatch(r"\\?[\w.-]{0,5}", rest):
        return (
            "the file is cut off in the middle of its last record. "
            "Finish writing or copying it, or delete that record."
        )
    lines_in = error.doc.count("\n", start, error.pos)
    spot = f"{lines_in} line(s) further, " if lines_in else ""
    column = error.colno + (column if error.lineno == 1 else 0)
    return f"this record is not valid JSON: {error.msg} ({spot}column {column})."
