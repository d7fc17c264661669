"""Read the rows of a file of any supported kind, which is recognised by its content."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from judgebench import terminal
from judgebench.data import tables
from judgebench.data.json_rows import json_values
from judgebench.errors import InputError
from judgebench.text_files import first_bytes, open_text

_DATA_SUFFIXES = re.compile(r"(\.(jsonl?|ndjson|csv|tsv|txt|parquet|xlsx))?(\.gz)?$", re.I)
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[{\]])')
_WHOLE_NUMBER = re.compile(r"(-?[0-9]+)[.,]0{1,2}")


class Row(NamedTuple):
    """One record, and where it came from."""

    data: dict[str, Any]
    origin: str
    line: int

    @property
    def where(self) -> str:
        return f"{self.origin}:{self.line}"

    def require(self, *names: str) -> Any:
        """The value of the first of these fields that is present."""
        for name in names:
            if name in self.data:
                return self.data[name]
        raise InputError(
            f"{self.where}: the field {names[0]!r} is missing. "
            f"This row has: {', '.join(self.data) or 'nothing'}."
        )


def read_rows(
    path: str | Path,
    *,
    columns: Collection[str] = (),
    warn: Callable[[str], None] = terminal.warn,
) -> Iterator[Row]:
    """Read JSON Lines, JSON, CSV, TSV, Excel or Parquet, gzipped or not.

    `columns` are names to expect, by which a table's header is told from a title above it.
    """
    file = Path(path).expanduser()
    origin = str(path)
    for line, data in _records(file, columns, warn):
        if not isinstance(data, dict):
            raise InputError(
                f"{origin}:{line}: each record must be an object with named fields, "
                f"but this one is {str(data)[:40]!r}."
            )
        yield Row(data, origin, line)


def _records(
    path: Path, columns: Collection[str], warn: Callable[[str], None]
) -> Iterator[tuple[int, Any]]:
    start = first_bytes(path)
    if start.startswith(b"PAR1"):
        yield from tables.parquet_records(path)
    elif start.startswith(b"PK\x03\x04"):
        yield from tables.excel_records(path, columns, warn)
    elif start.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path} is an old or encrypted Excel file. Save it as .xlsx or CSV.")
    elif start.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer, not the data. Run `git lfs pull`.")
    else:
        with open_text(path, warn) as file:
            is_json = ".json" in path.name.lower() or _JSON_START.match(file.read(1024))
            file.seek(0)
            yield from (
                json_values(file, path) if is_json else tables.csv_records(file, path, columns)
            )


def normal_id(value: object) -> str:
    """An id as text, so that `7`, `"7"` and `7.0` are one id. `007` stays as it is."""
    text = str(value).strip()
    text = text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text


def text_id(questions: Sequence[str]) -> str:
    """The id of a question that has none, from the text of its turns."""
    words = "\0".join(" ".join(question.split()) for question in questions)
    return "q" + sha256(words.encode("utf-8", "replace")).hexdigest()[:12]


def stem(path: str | Path) -> str:
    """A file's name without its data suffixes: `model-v1.5.jsonl.gz` gives `model-v1.5`."""
    return _DATA_SUFFIXES.sub("", Path(path).name) or Path(path).name
