"""Find the runs in a folder, and put them in the order in which they were made."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from judgebench.errors import InputError
from judgebench.records.cases import natural_order
from judgebench.records.results import Provenance
from judgebench.saved import format_1
from judgebench.saved.run_files import MANIFEST, read_manifest

_DEEPEST = 4


def is_run(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def runs_in(folder: Path) -> dict[Path, Provenance]:
    """Oldest first, each with what its manifest records. That is nothing if it is damaged."""
    found: dict[Path, Provenance] = {}
    seen: set[Path] = set()
    # A link such as `latest` gives way to the folder itself.
    for path in sorted(_folders(folder, _DEEPEST), key=Path.is_symlink):
        if path.resolve() not in seen:
            seen.add(path.resolve())
            try:
                if (manifest := read_manifest(path)).keys() >= {"command", "fingerprint"}:
                    found[path] = manifest["provenance"]
            except InputError:
                found[path] = {}
    return {path: found[path] for path in sorted(found, key=lambda p: place_of(p, found[p]))}


def started(path: Path, provenance: Provenance) -> datetime | None:
    """Never the time of a file, which copying changes."""
    with suppress(KeyError, TypeError, ValueError):
        return datetime.fromisoformat(provenance["started"]).astimezone(UTC)
    return format_1.time_in_name(path)


def place_of(path: Path, provenance: Provenance) -> tuple[datetime, str]:
    """A sort key. Runs with no time come first, by name, and `x/earlier/1` comes before `x`."""
    name = path.as_posix()
    name += "" if re.search("/earlier/[0-9]+$", name) else "/later"
    return started(path, provenance) or datetime.min.replace(tzinfo=UTC), natural_order(name)


def _folders(folder: Path, depth: int) -> Iterator[Path]:
    inner = []
    with suppress(OSError):
        if is_run(folder):
            yield folder
            inner = list(folder.glob("earlier/*/"))
        elif depth:
            inner = [path for path in folder.iterdir() if path.is_dir() and path.name[0] != "."]
    for path in inner:
        yield from _folders(path, max(depth - 1, 0))
