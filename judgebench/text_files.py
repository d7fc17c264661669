"""Open a file as text, however it was encoded or compressed."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

from judgebench.errors import InputError

MAX_UNPACKED_BYTES = 4 * 2**30
MAX_EXPANSION = 200  # real text packs about tenfold; only enforced past 64 MB
_CHUNK = 2**16
_LEGACY = {"cp1252": "Windows-1252", "cp932": "Shift-JIS", "gb18030": "GBK"}
_READ = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", *_LEGACY]
# Other scripts are named so that they are refused, and not taken for one of the above.
# mac-cyrillic also catches cp1251, which itself would take some short Windows-1252 files.
_OTHERS = ["cp949", "cp950", "mac-cyrillic", "cp1250", "cp1253", "cp1254", "cp1255", "cp1256"]
_KNOWN = [*_READ, "ascii", *_OTHERS]


def open_bytes(path: Path) -> IO[bytes]:
    """The file's bytes, unpacked if it is gzipped."""
    try:
        with path.open("rb") as file:
            packed = file.read(2) == b"\x1f\x8b"
    except FileNotFoundError:
        hub = "" if path.suffix else " A dataset on the Hub is written hf://OWNER/NAME."
        raise InputError(f"{path}: no such file. Check the path.{hub}") from None
    except OSError as error:
        problem = "is a folder; name a file" if path.is_dir() else error.strerror
        raise InputError(f"{path}: {problem}.") from None
    return gzip.open(path) if packed else path.open("rb")  # type: ignore[return-value]


@contextmanager
def open_checked(path: Path) -> Iterator[IO[bytes]]:
    """As `open_bytes`, but refuses a gzip file that is damaged or unpacks past the limit."""
    with open_bytes(path) as file:
        try:
            while isinstance(file, gzip.GzipFile) and file.read(2**20):
                check_expansion(path, file.tell())
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise InputError(
                f"{path}: this gzip file is cut off or damaged. Copy it again."
            ) from None
        file.seek(0)
        yield file


def check_expansion(path: Path, unpacked: int) -> None:
    limit = min(MAX_UNPACKED_BYTES, max(64 * 2**20, MAX_EXPANSION * path.stat().st_size))
    if unpacked > limit:
        raise InputError(
            f"{path} unpacks to more than {limit // 2**20:,} MB, past the limit for a packed file "
            "of its size. If that is right, unpack it first, or save it as CSV."
        )


@contextmanager
def open_text(path: Path, warn: Callable[[str], None]) -> Iterator[IO[str]]:
    with open_checked(path) as file, as_text(file, path, warn) as text:
        yield text


@contextmanager
def as_text(file: IO[bytes], path: Path, warn: Callable[[str], None]) -> Iterator[IO[str]]:
    """Every kind of line end is read as a newline. Bytes that do not decode are an error."""
    import chardet

    # chardet judges by the start of its input, where lines of ASCII would hide the rest.
    start, lines = file.read(512), iter(partial(file.readline, _CHUNK), b"")
    data = start + next(lines, b"") + b"".join(islice((x for x in lines if not x.isascii()), 200))
    found = chardet.detect(data, include_encodings=_KNOWN, compat_names=False)["encoding"]
    if found in _OTHERS and data.decode(found, "replace") == data.decode("cp1252", "replace"):
        found = "cp1252"  # some of them share letters such as é with it
    if found in _LEGACY and not data.isascii():
        warn(
            f"{path} is not UTF-8 and was read as {_LEGACY[found]}. "
            "If that is wrong, save it as UTF-8."
        )
    file.seek(0)
    with io.TextIOWrapper(file, found if found in _READ else "utf-8") as text:
        try:
            yield text
        except UnicodeDecodeError as error:
            line = _line_at(file, file.tell() - len(error.object) + error.start)
            problem = (
                "the file is cut off in the middle of a character."
                if error.reason.startswith(("unexpected end", "truncated", "incomplete"))
                else f"this is not {_LEGACY.get(found or '', text.encoding.upper())} text. The "
                "file has another encoding, or mixes two. Save the file as UTF-8."
            )
            raise InputError(f"{path}:{line}: {problem}") from None


def _line_at(file: IO[bytes], position: int) -> int:
    file.seek(0)
    sizes = (min(_CHUNK, position - start) for start in range(0, position, _CHUNK))
    return 1 + sum(file.read(size).count(b"\n") for size in sizes)
