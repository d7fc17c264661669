"""Open a file as text, however it was encoded or compressed."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from judgebench.errors import InputError

MAX_UNPACKED_BYTES = 4 * 2**30
MAX_EXPANSION = 200  # real text packs about tenfold; only enforced past 64 MB
_CHUNK = 2**20
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_UTF8_CHARACTER = re.compile(rb"[\xc2-\xc5][\x80-\xbf]|[\xe2-\xe9][\x80-\xbf]{2}|\xf0\x9f..")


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


def whole_bytes(path: Path) -> bytes:
    return b"".join(_chunks(path))


def first_bytes(path: Path) -> bytes:
    return next(_chunks(path, 512), b"")


def open_text(path: Path, warn: Callable[[str], None]) -> IO[str]:
    """The file as text, with every kind of line end read as a newline."""
    encoding = _declared_encoding(first_bytes(path))
    if (offset := _first_undecodable(path, encoding)) is not None:
        encoding = _legacy_encoding(path, encoding, offset)
        warn(f"{path} is not UTF-8 and was read as Windows-1252. If that is wrong, save as UTF-8.")
    return io.TextIOWrapper(open_bytes(path), encoding)


def check_expansion(path: Path, packed: int, unpacked: int) -> None:
    if unpacked > (limit := min(MAX_UNPACKED_BYTES, max(64 * 2**20, MAX_EXPANSION * packed))):
        raise InputError(
            f"{path} unpacks to more than {limit // 2**20:,} MB, past the limit for a packed file "
            "of its size. If that is right, unpack it first, or save it as CSV."
        )


def _declared_encoding(start: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if start.startswith(mark):
            return encoding
    for zeros, encoding in ((start[1::2], "utf-16-le"), (start[::2], "utf-16-be")):
        if zeros.count(0) > len(start) / 4:
            return encoding
    return "utf-8-sig"


def _chunks(path: Path, size: int = _CHUNK) -> Iterator[bytes]:
    with open_bytes(path) as file:
        packed = path.stat().st_size
        try:
            while chunk := file.read(size):
                if isinstance(file, gzip.GzipFile):
                    check_expansion(path, packed, file.tell())
                yield chunk
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise InputError(
                f"{path}: this gzip file is cut off or damaged. Copy it again."
            ) from None


def _first_undecodable(path: Path, encoding: str) -> int | None:
    decoder = codecs.getincrementaldecoder(encoding)()
    offset = 0
    for chunk in _chunks(path):
        try:
            decoder.decode(chunk)
        except UnicodeDecodeError as error:
            return offset + error.start
        offset += len(chunk)
    if decoder.getstate()[0]:
        return offset - 1
    return None


def _legacy_encoding(path: Path, tried: str, offset: int) -> str:
    data = whole_bytes(path)
    where = f"{path}:{data.count(10, 0, offset) + 1}"
    plain = tried == "utf-8-sig" and 0 not in data and not _UTF8_CHARACTER.search(data)
    # Other legacy encodings give themselves away by long runs of bytes above ASCII.
    western = plain and not re.search(rb"[\x80-\xff]{5}", data)
    if western and _first_undecodable(path, "cp1252") is None:
        return "cp1252"
    if offset == len(data) - 1:
        raise InputError(f"{where}: the file is cut off in the middle of a character.")
    raise InputError(
        f"{where}: this is not UTF-8, UTF-16 or Windows-1252 text, or it mixes them. "
        "Save the file as UTF-8."
    )
