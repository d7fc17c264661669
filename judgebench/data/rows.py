"""Read the rows of a file of any supported kind, which is recognised by its content."""

import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from judgebench import terminal
from judgebench.data import eval_zip, parquet, tables
from judgebench.data.json_rows import json_values
from judgebench.errors import InputError
from judgebench.records.rows import Row
from judgebench.text_files import as_text, open_checked

_DATA_SUFFIXES = re.compile(r"(\.(jsonl?|ndjson|csv|tsv|txt|parquet|xlsx|eval))?(\.gz)?$", re.I)
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[{\]])')


def read_rows(
    path: str | Path,
    *,
    columns: Collection[str] = (),
    warn: Callable[[str], None] = terminal.warn,
) -> Iterator[Row]:
    """Read JSON Lines, JSON, CSV, TSV, Excel, Parquet or Inspect's .eval, gzipped or not.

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
    with open_checked(path) as file:
        start = file.read(32)
        file.seek(0)
        if start.startswith(b"PAR1"):
            yield from parquet.parquet_records(file, path)
        elif start.startswith(b"PK\x03\x04"):
            if eval_zip.is_eval_zip(file, path):
                yield from eval_zip.eval_records(file, path)
            else:
                yield from tables.excel_records(file, path, columns, warn)
        elif start.startswith(b"\xd0\xcf\x11\xe0"):
            raise InputError(f"{path} is an old or encrypted Excel file. Save it as .xlsx or CSV.")
        elif start.startswith(b"version https://git-lfs"):
            raise InputError(f"{path} is a Git LFS pointer, not the data. Run `git lfs pull`.")
        else:
            with as_text(file, path, warn) as text:
                is_json = ".json" in path.name.lower() or _JSON_START.match(text.read(1024))
                text.seek(0)
                yield from (
                    json_values(text, path) if is_json else tables.csv_records(text, path, columns)
                )


def stem(path: str | Path) -> str:
    """A file's name without its data suffixes: `model-v1.5.jsonl.gz` gives `model-v1.5`."""
    return _DATA_SUFFIXES.sub("", Path(path).name) or Path(path).name
