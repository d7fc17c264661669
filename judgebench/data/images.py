"""Load the picture that belongs to a question."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from judgebench.data.task_files import TaskFiles
from judgebench.errors import InputError
from judgebench.records.cases import Item
from judgebench.records.messages import Image
from judgebench.store import Store

_SIGNATURES = {
    b"\xff\xd8\xff": "image/jpeg",
    b"\x89PNG": "image/png",
    b"GIF8": "image/gif",
    b"RIFF": "image/webp",
}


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
    """Reads an item's field `image`: bytes, or a name to put into `pattern`.

    Without a pattern, a name is a path beside the file of questions. The pictures stay on disk.
    """

    def __init__(self, pattern: str | None, files: TaskFiles, store: Store) -> None:
        self._pattern, self._files, self._store = pattern, files, store
        self._named: dict[tuple[str, Path], Image] = {}

    def attach(self, item: Item, is_needed: bool) -> None:
        """One that is not needed is still shown in the report, if it takes no download."""
        if not (value := item.fields.get("image")):
            return
        try:
            item.image = self._load(value, item, download=is_needed)
        except (InputError, OSError, ValueError):
            if is_needed:
                raise
        if item.image and isinstance(value, dict) and value.get("bytes"):
            item.fields = {**item.fields, "image": {**value, "bytes": None}}
        elif item.image and isinstance(value, bytes):
            item.fields = {**item.fields, "image": {"path": None}}

    def _load(self, value: object, item: Item, download: bool) -> Image | None:
        if isinstance(value, dict):  # an image column of `datasets`
            value = value.get("bytes") or value.get("path")
        if not value:
            return None
        if isinstance(value, bytes):
            media_type = _media_type(value, item)
            return ImageOnDisk(partial(self._store.get, self._store.add(value)), media_type)
        # Files in two folders may each have a 1.png beside them.
        if (key := (str(value), Path() if self._pattern else _folder(item))) not in self._named:
            path = _path(str(value), item, self._pattern, self._files, download).absolute()
            with path.open("rb") as file:
                self._named[key] = ImageOnDisk(path.read_bytes, _media_type(file.read(8), item))
        return self._named[key]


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
    if not path.is_file():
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
