"""Load the picture that belongs to a question."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from judgebench.data.places import Places
from judgebench.data.task_files import TaskFiles
from judgebench.errors import InputError, counted
from judgebench.records.cases import Item
from judgebench.records.cells import from_cell
from judgebench.records.image_cells import decoded, file_name, is_inline
from judgebench.records.messages import Image
from judgebench.records.rows import is_empty
from judgebench.store import Store

_SIGNATURES = {
    b"\xff\xd8\xff": "image/jpeg",
    b"\x89PNG": "image/png",
    b"GIF8": "image/gif",
    b"RIFF": "image/webp",
}
_KEYS = ("bytes", "path", "url", "image_url")
_LONGEST_NAME = 1_000


class ImageOnDisk(Image):
    """It reads its bytes when they are used, and does not hold on to them."""

    _read: Callable[[], bytes]

    def __init__(self, read: Callable[[], bytes], media_type: str) -> None:
        vars(self).update(_read=read, media_type=media_type)

    @property
    def data(self) -> bytes:
        return self._read()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Image) and self.sha256 == other.sha256

    __hash__ = Image.__hash__

    def __repr__(self) -> str:
        return repr(Image(b"", self.media_type))  # it seeds a local model's samples

    def __reduce__(self) -> tuple[Any, ...]:
        return Image, (self.data, self.media_type)


class ImageLoader:
    """Reads an item's field `image`: bytes, base64, or a name to put into `pattern`.

    Without a pattern, a name is a path beside the file of questions. The pictures stay on disk.
    """

    def __init__(self, pattern: str | None, files: TaskFiles, store: Store) -> None:
        self._pattern, self._files, self._store = pattern, files, store
        self._named: dict[tuple[str, Path], Image] = {}
        self._broken = Places()

    def attach(self, item: Item, is_needed: bool) -> None:
        """One that is not needed is still shown in the report, if it takes no download."""
        if "image" not in item.fields:
            return
        cell = item.fields["image"]
        if not (values := _images_in(cell)):
            item.fields = {**item.fields, "image": ""}  # None is one that a run folder has lost
            return
        if values[1:] and is_needed:
            raise InputError(
                f"{item.where}: the field 'image' lists {len(values)} images, and a model is shown "
                "only one. Join them into one picture."
            )
        try:
            item.image = self._load(values[0], item, download=is_needed)
        except (InputError, OSError, ValueError) as error:
            if is_needed:
                raise
            if is_inline(values[0]):
                self._broken.add(str(error))
        is_read_by_name = "image" in self._files.kept.of_code.columns and is_inline(cell)
        if any(isinstance(one, bytes) or is_inline(one) for one in values) and not is_read_by_name:
            item.fields = {**item.fields, "image": {"path": file_name(cell)}}

    def report(self) -> None:
        warn = self._files.reporter.warn
        if broken := self._broken:
            warn(f"The report will lack {counted(len(broken), 'image')}. {broken.listed(1, ' ')}")

    def _load(self, value: object, item: Item, download: bool) -> Image:
        if isinstance(value, str) and is_inline(value):
            try:
                value = decoded(value)
            except ValueError as error:
                raise InputError(f"{item.where}: the field 'image' {error}.") from None
        if isinstance(value, bytes):
            media_type = _media_type(value, item)
            return ImageOnDisk(partial(self._store.get, self._store.add(value)), media_type)
        if len(str(value)) > _LONGEST_NAME:
            raise InputError(
                f"{item.where}: the field 'image' is neither a file's name nor an image in base64. "
                f"It starts with {str(value)[:30]!r}."
            )
        # Files in two folders may each have a 1.png beside them.
        if (key := (str(value), Path() if self._pattern else _folder(item))) not in self._named:
            path = _path(str(value), item, self._pattern, self._files, download).absolute()
            with path.open("rb") as file:
                self._named[key] = ImageOnDisk(path.read_bytes, _media_type(file.read(8), item))
        return self._named[key]


def _images_in(cell: object) -> list[object]:
    """Each is bytes or a text. An image column of `datasets` has objects."""
    cell = from_cell(cell)
    if isinstance(cell, list | tuple):
        return [image for one in cell for image in _images_in(one)]
    if isinstance(cell, dict) and (keys := [key for key in _KEYS if key in cell]):
        return _images_in(next(filter(None, map(cell.get, keys)), None))
    return [] if is_empty(cell) or not cell else [cell]


def _folder(item: Item) -> Path:
    return Path(item.where.rpartition(":")[0]).parent


def _path(name: str, item: Item, pattern: str | None, files: TaskFiles, download: bool) -> Path:
    if pattern and "://" in pattern:
        url = pattern.replace("{}", quote(name))
        assets, store = (
            files.assets.values(),
            files.store if download else files.store.offline,
        )
        pinned = next((a for a in assets if not isinstance(a, str) and a.url == url), None)
        path = store.pinned(pinned) if pinned else store.unpinned(url)
    elif pattern:
        path = Path(pattern.replace("{}", name)) if "{}" in pattern else Path(pattern, name)
    else:
        path = _folder(item) / name
    if not os.path.isfile(path):  # noqa: PTH113, since Path raises on a name that is too long
        raise InputError(
            f"{item.where}: the field 'image' names {path}, which is not a file. "
            "Say where the images are with --set questions.images=FOLDER"
        )
    return path


def _media_type(data: bytes, item: Item) -> str:
    # Checking the content also keeps a row from sending some other file to a provider.
    for signature, media_type in _SIGNATURES.items():
        if data.startswith(signature):
            return media_type
    raise InputError(f"{item.where}: the field 'image' is not a JPEG, PNG, GIF or WebP image.")
