"""Rows that a Python program hands over: dicts, a DataFrame or a `datasets.Dataset`."""

import io
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from numbers import Number
from typing import Any

from judgebench.data.hub import undecoded
from judgebench.errors import InputError, listed
from judgebench.records.rows import Row

_PLAIN_TYPES = (str, int, bool, bytes, type(None))


class _ListRow(Row):
    @property
    def where(self) -> str:
        counted_by = "iloc" if self.origin.startswith("<DataFrame") else "index"
        return f"row {self.line} ({counted_by} {self.line - 1}) of {self.origin}"


def are_rows(value: object) -> bool:
    """Whether an argument holds rows, and not the names of files."""
    if isinstance(value, str | bytes | os.PathLike) or not isinstance(value, Iterable):
        return False
    if isinstance(value, Mapping):
        return _is_a(value, "datasets", "DatasetDict")
    if isinstance(value, list | tuple):
        return any(isinstance(one, Mapping) for one in value[:1])
    return not isinstance(value, Sequence)


class MemoryRows:
    """It copies each row as it is read, so the caller's objects are never changed."""

    def __init__(self, rows: Any, name: str) -> None:
        kind = "list"
        if _is_a(rows, "datasets", "DatasetDict"):
            raise InputError(f"{name} has the splits {listed(rows)}. Pass one of them.")
        if isinstance(rows, Mapping):
            raise InputError(
                f"{name} is one dict. Pass a list of dicts, one for each row. For a dict of "
                "columns, pass pandas.DataFrame(columns)."
            )
        if _is_a(rows, "pandas", "DataFrame"):
            kind, rows = "DataFrame", _with_named_index(rows, name)
        elif _is_a(rows, "datasets", "Dataset"):
            kind, rows = "Dataset", undecoded(rows)
        else:
            rows = list(rows)  # a generator can be read only once
        self.name, self.source = name, f"<{kind} {name}>"
        self._rows = rows

    def __iter__(self) -> Iterator[Row]:
        rows = self._rows
        if _is_a(rows, "pandas", "DataFrame"):
            cells = rows.itertuples(index=False, name=None)
            rows = (dict(zip(self._rows.columns, values, strict=True)) for values in cells)
        for number, data in enumerate(rows, 1):
            row = _ListRow(plain(data), self.source, number)
            if not isinstance(row.data, dict):
                raise InputError(
                    f"{row.where} is {data!r:.40}. Each row must be a dict, such as "
                    '{"question": "…", "answer": "…"}. For columns, pass pandas.DataFrame(columns).'
                )
            yield row


def _is_a(value: object, library: str, kind: str) -> bool:
    """`isinstance` without importing the library, which would take seconds."""
    return isinstance(value, getattr(sys.modules.get(library), kind, ()))


def _with_named_index(frame: Any, name: str) -> Any:
    if twice := list(frame.columns[frame.columns.duplicated()]):
        raise InputError(f"{name} has several columns named {twice[0]!r}. Rename or drop one.")
    levels = [level for level in frame.index.names if level and level not in frame.columns]
    return frame.reset_index(levels) if levels else frame


def plain(value: Any) -> Any:
    """The value as a JSON file would hold it."""
    if type(value) in _PLAIN_TYPES:
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [plain(inner) for inner in value]
    if isinstance(value, float):
        return float(value) if value == value else None
    if hasattr(value, "tolist"):  # NumPy's and torch's arrays and numbers
        return plain(value.tolist())
    if hasattr(value, "model_dump"):  # the messages of the providers' SDKs
        return plain(value.model_dump())
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if _is_a(value, "PIL.Image", "Image"):
        value.convert("RGB").save(png := io.BytesIO(), "PNG")
        return png.getvalue()
    pandas = sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    return value if isinstance(value, date | Number) else str(value)
