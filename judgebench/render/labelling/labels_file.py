"""The file of labels, which several raters write to at once."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from judgebench.data.rows import read_rows
from judgebench.errors import InputError, JudgebenchError
from judgebench.files import cannot_write, json_line, replacing
from judgebench.records.results import FORMAT, refuse_if_newer

Rows = list[dict[str, Any]]

_LOCK_SECONDS = 10


def rows_in(path: Path) -> Rows:
    rows = list(read_rows(path)) if path.exists() and path.stat().st_size else []
    for row in rows:
        refuse_if_newer(row.data, row.where)
        if row.data.get("format") != FORMAT:
            raise InputError(
                f"{row.where}: `judgebench label` did not write this file. Choose another --output."
            )
    return [row.data for row in rows]


@contextmanager
def changing(path: Path) -> Iterator[Rows]:
    """Give the rows as they are now, to be changed in place.

    The whole file is replaced, so that a changed label does not count twice.
    """
    try:
        with FileLock(path.with_name(f".{path.name}.lock"), timeout=_LOCK_SECONDS):
            rows = rows_in(path)
            yield rows
            if not rows:
                path.unlink(missing_ok=True)
                return
            with replacing(path) as scratch, scratch.open("wb") as file:
                file.writelines(map(json_line, rows))
                file.flush()
                os.fsync(file.fileno())
    except Timeout:
        raise JudgebenchError(f"another program keeps {path} locked.") from None
    except OSError as error:
        raise cannot_write(path, error) from error
