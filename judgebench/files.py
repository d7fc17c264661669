"""Where files are kept, and how they are written so that a crash leaves none half-done."""

import errno
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import file_digest
from pathlib import Path

from judgebench.errors import JudgebenchError

_ENCODER = json.JSONEncoder(ensure_ascii=False, default=str)


def cache_folder(kind: str) -> Path:
    """The folder for one kind of download, such as `assets` or `models`, shared by all runs."""
    from platformdirs import user_cache_path

    home = os.environ.get("JUDGEBENCH_HOME")
    return (Path(home).expanduser() if home else user_cache_path("judgebench")) / kind


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path, which takes the place of `path` if the block ends without error."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        scratch.replace(path)
    except OSError as error:
        raise cannot_write(path, error) from error
    finally:
        if scratch.exists():
            scratch.unlink()


def write_json(path: Path, data: object) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(encoded(json.dumps(data, indent=1, ensure_ascii=False) + "\n"))


def json_line(data: object) -> bytes:
    return encoded(_ENCODER.encode(data) + "\n")


def encoded(json_text: str) -> bytes:
    # Half a surrogate pair is legal in JSON but not in UTF-8; this writes it as a JSON escape.
    return json_text.encode("utf-8", "backslashreplace")


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def cannot_write(path: Path, error: OSError) -> JudgebenchError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return JudgebenchError(f"cannot write {path}: the disk is full. Free some space.")
    return JudgebenchError(f"cannot write {path}: {error.strerror or error}.")
