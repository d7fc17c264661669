"""Read Inspect's `.eval` file: a zip of JSON files, with a header and one for each sample."""

import io
import re
import zlib
from collections.abc import Iterator
from copy import copy
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_STORED, BadZipFile, ZipFile

from judgebench.data.json_rows import json_values
from judgebench.errors import InputError
from judgebench.records.cases import natural_order
from judgebench.text_files import check_expansion

_HEADERS = ("header.json", "_journal/start.json")  # a log that is not finished has only the second
_SAMPLE = re.compile(r"samples/.+_epoch_\d+\.json")
_ZSTANDARD = 93


def is_eval_zip(file: IO[bytes], path: Path) -> bool:
    try:
        return not set(ZipFile(file).namelist()).isdisjoint(_HEADERS)
    except (BadZipFile, NotImplementedError, ValueError):
        return path.suffix == ".eval"


def eval_records(file: IO[bytes], path: Path) -> Iterator[tuple[int, Any]]:
    """The header as record 0, and then the samples by id and epoch."""
    try:
        archive = ZipFile(file)
        names = set(archive.namelist())  # of a sample that was logged twice, the last is read
        samples = sorted(filter(_SAMPLE.fullmatch, names), key=natural_order)
        wanted = [next(name for name in _HEADERS if name in names), *samples]
        check_expansion(path, sum(archive.getinfo(name).file_size for name in wanted))
        for number, name in enumerate(wanted):
            with io.TextIOWrapper(io.BytesIO(_unpacked(archive, name)), "utf-8") as text:
                yield from ((number, value) for _, value in json_values(text, path / name))
    except (BadZipFile, EOFError, OSError, RuntimeError, ValueError, zlib.error) as error:
        raise InputError(
            f"{path}: this log of Inspect is cut off or damaged ({error}). Copy it again."
        ) from None


def _unpacked(archive: ZipFile, name: str) -> bytes:
    """No more than its stated size. Python's zipfile reads Zstandard only from 3.14."""
    info = archive.getinfo(name)
    if info.compress_type != _ZSTANDARD:
        return archive.open(info).read(info.file_size)
    import pyarrow as pa

    raw = copy(info)
    raw.compress_type, raw.file_size = ZIP_STORED, info.compress_size
    del raw.CRC  # it is of the unpacked bytes
    packed = pa.BufferReader(archive.read(raw))
    data: bytes = pa.CompressedInputStream(packed, "zstd").read(info.file_size)
    if zlib.crc32(data) != info.CRC:
        raise BadZipFile(f"wrong checksum of {name}")
    return data
