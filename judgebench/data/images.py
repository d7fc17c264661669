"""Load the picture that belongs to a question."""

from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

from judgebench.cases import Item
from judgebench.data.sources import Sources
from judgebench.errors import InputError
from judgebench.messages import Image

_SIGNATURES = {
    b"\xff\xd8\xff": "image/jpeg",
    b"\x89PNG": "image/png",
    b"GIF8": "image/gif",
    b"RIFF": "image/webp",
}


def attach_images(items: Iterable[Item], pattern: str | None, sources: Sources) -> None:
    """Set `image` on each item with an `image` field: bytes, or a name to put into `pattern`.

    Without a pattern, a name is a path beside the file of questions.
    """
    loaded: dict[str, Image] = {}
    for item in items:
        value = item.fields.get("image")
        if isinstance(value, dict):  # an image column of `datasets`
            value = value.get("bytes") or value.get("path")
        if isinstance(value, bytes):
            item.image = _recognised(value, item)
        elif value:
            name = str(value)
            if name not in loaded:
                loaded[name] = _recognised(_read(name, item, pattern, sources), item)
            item.image = loaded[name]


def _read(name: str, item: Item, pattern: str | None, sources: Sources) -> bytes:
    if pattern and "://" in pattern:
        url = pattern.replace("{}", quote(name))
        assets = sources.assets.values()
        pinned = next((a for a in assets if not isinstance(a, str) and a.url == url), None)
        path = sources.store.pinned(pinned) if pinned else sources.store.unpinned(url)
    elif pattern:
        path = Path(pattern.replace("{}", name)) if "{}" in pattern else Path(pattern, name)
    else:
        path = Path(item.where.rpartition(":")[0]).parent / name
    if not path.is_file():
        raise InputError(
            f"{item.where}: the field 'image' names {path}, which is not a file. "
            "Say where the images are with --set questions.images=FOLDER"
        )
    return path.read_bytes()


def _recognised(data: bytes, item: Item) -> Image:
    # Checking the content also keeps a row from sending some other file to a provider.
    for signature, media_type in _SIGNATURES.items():
        if data.startswith(signature):
            return Image(data, media_type)
    raise InputError(f"{item.where}: the field 'image' is not a JPEG, PNG, GIF or WebP image.")
