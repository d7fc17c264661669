"""Other people's files: found by checksum on this machine, or else downloaded once."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from judgebench.errors import InputError
from judgebench.files import cache_folder, replacing, sha256_of
from judgebench.task.spec import Asset
from judgebench.terminal import Reporter
from judgebench.text_files import open_bytes

MISMATCH = "CHECKSUM MISMATCH"
DIFFERING = "differing-"
"""Starts the name of a download whose checksum was not the expected one."""

_COMMIT = re.compile(r"[/@][0-9a-f]{40}/")
_HUB_REVISION = re.compile(r"^(hf://\w+/[^/]+/[^/@]+)@[^/]+")


class AssetStore:
    def __init__(self, folders: Sequence[Path], reporter: Reporter, downloads: bool = True) -> None:
        self._folders, self._reporter, self._downloads = folders, reporter, downloads

    @cached_property
    def offline(self) -> "AssetStore":
        return AssetStore(self._folders, self._reporter, downloads=False)

    def pinned(self, asset: Asset) -> Path:
        """A file with the asset's bytes, perhaps gzipped."""
        kept = self._kept_path(asset)
        if _matches(kept, asset):
            return kept
        if found := next((path for path in self._candidates(asset) if _matches(path, asset)), None):
            return found
        if _COMMIT.search(asset.url):
            with replacing(kept) as scratch:
                self._download(asset.url, scratch, asset)
                if not _matches(scratch, asset):
                    raise InputError(_mismatch(asset, scratch) + " Try again, or use --assets.")
            return kept
        differing = kept.with_name(DIFFERING + kept.name)
        self._download_once(asset.url, differing, asset)
        if _matches(differing, asset):
            return differing.replace(kept)
        self._reporter.warn(
            f"{MISMATCH}. {_mismatch(asset, differing)} It is used all the same, so these results "
            "are not comparable with others, and decide no gate. "
            f"To fetch it again, delete {differing}."
        )
        return differing

    def keep(self, asset: Asset) -> Path:
        """As `pinned`, but copy a file found elsewhere, so that later runs need no `--assets`."""
        found, kept = self.pinned(asset), self._kept_path(asset)
        if found.parent == kept.parent:
            return found
        with replacing(kept) as scratch, open_bytes(found) as source, scratch.open("wb") as copy:
            shutil.copyfileobj(source, copy)
        return kept

    def unpinned(self, url: str) -> Path:
        """A file that has no checksum. A local copy is known by its last three path parts."""
        tail = _tail(url)
        if found := next((path for path in self._files if path.parts[-3:] == tail), None):
            return found
        kept = cache_folder("assets") / "unpinned" / hashlib.sha256(url.encode()).hexdigest()
        self._download_once(url, kept, None)
        return kept

    def _candidates(self, asset: Asset) -> Sequence[Path]:
        if asset.size is None:
            return [path for path in self._files if asset.url.endswith(f"/{path.name}")]
        return self._by_size.get(asset.size, ())

    def _kept_path(self, asset: Asset) -> Path:
        name = re.sub(r"[^\w.-]", "_", asset.url.rsplit("/", 1)[-1]).lstrip(".")[-100:]
        return cache_folder("assets") / asset.sha256 / (name or "file")

    def _download_once(self, url: str, path: Path, asset: Asset | None) -> None:
        """For a file that no checksum confirms. Only a whole download reaches `path`."""
        if not path.exists():
            with replacing(path) as scratch:
                self._download(url, scratch, asset)

    def _download(self, url: str, destination: Path, asset: Asset | None) -> None:
        if not self._downloads:
            raise InputError(f"{url} has not been downloaded.")
        from judgebench.data.downloads import download  # its HTTP client is slow to import

        self._reporter.say(f"Downloading {url}")
        try:
            download(url, destination, asset.size if asset else None, self._reporter.say)
        except Exception as error:
            wanted = f"SHA-256 {asset.sha256}" if asset else "as " + "/".join(_tail(url))
            reason = str(error).strip().partition("\n")[0] or type(error).__name__
            raise InputError(
                f"cannot download {url}: {reason}\n"
                f"Without a network, put a copy ({wanted}) "
                "anywhere under a folder, and name the folder with --assets or JUDGEBENCH_ASSETS."
            ) from error

    @cached_property
    def _files(self) -> list[Path]:
        return [path for folder in self._folders for path in _walk(folder)]

    @cached_property
    def _by_size(self) -> dict[int, list[Path]]:
        index: dict[int, list[Path]] = {}
        for path in self._files:
            try:
                index.setdefault(_unpacked_size(path), []).append(path)
            except OSError:  # unreadable, so it cannot be the file
                continue
        return index


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name != ".git")
        yield from filter(Path.is_file, (Path(parent, name) for name in sorted(names)))


def _unpacked_size(path: Path) -> int:
    if path.suffix != ".gz":
        return path.stat().st_size
    with path.open("rb") as file:  # gzip ends with the size of what it holds
        file.seek(-4, os.SEEK_END)
        return int.from_bytes(file.read(), "little")


def _matches(path: Path, asset: Asset) -> bool:
    if not path.exists():
        return False
    if sha256_of(path) == asset.sha256:
        return True
    if asset.size is None:
        return False
    try:
        with open_bytes(path) as file:
            return hashlib.sha256(file.read(asset.size + 1)).hexdigest() == asset.sha256
    except (OSError, EOFError):
        return False


def _mismatch(asset: Asset, path: Path) -> str:
    return f"{asset.url} has SHA-256 {sha256_of(path)}, but the task expects {asset.sha256}."


def _tail(url: str) -> tuple[str, ...]:
    """The last three parts of the path. A local copy has no revision in its folder's name."""
    return tuple(_HUB_REVISION.sub(r"\1", url).split("/")[-3:])
