"""The files that a folder or a pattern stands for: the same ones, in one order, on every system.

Only `*`, `?` and `**` are wildcards, since real names often have brackets.
"""

# Path's own methods raise on a text that cannot be a path.
# ruff: noqa: PTH100, PTH110, PTH111, PTH112

import json
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from judgebench.errors import InputError, listed
from judgebench.records.cases import natural_order

AS_ONE_MODEL = (
    "Each file after --answers is a model of its own. If they are one model's, name their folder, "
    'or put the pattern in quotes: --answers "traces/*.json"'
)
SAVED_DATASET, SAVED_SPLITS = ("state.json", "dataset_info.json"), "dataset_dict.json"
_OF_A_CARD = {"configs", "dataset_info", "task_categories", "size_categories", "pretty_name"}
_FRONT_MATTER = re.compile(r"\s*---\s*\n(.*?)\n---", re.S)
_WILDCARD = re.compile(r"[*?]")
HOLDS_ROWS = re.compile(r"\.(jsonl?|ndjson|csv|tsv|parquet|xlsx|eval)(\.gz)?$", re.I)
_HOLDS_NO_ROWS = re.compile(
    r"^(~\$|(thumbs\.db|desktop\.ini|_success|__macosx|(readme|licen[cs]e)(\.txt)?)$)"
    r"|\.(md|ya?ml|py|ipynb|html|pdf|png|jpe?g|gif|webp)$",
    re.I,
)


class Files(NamedTuple):
    base: Path
    """The folder that they are all under."""
    read: list[Path]
    left_out: list[Path]

    def names(self, paths: Sequence[Path]) -> str:
        return listed((path.relative_to(self.base).as_posix() for path in paths), 5)


class Dataset(NamedTuple):
    """A folder of the library `datasets`, written as FOLDER or FOLDER:PART."""

    folder: Path
    part: str
    """A split, or CONFIG/SPLIT. It may be empty."""


def dataset_in(source: str) -> Dataset | None:
    name, _, part = (source, "", "") if os.path.lexists(source) else source.rpartition(":")
    if not name:
        name, part = source, ""
    folder = Path(os.path.expanduser(name))
    is_dataset = name and "://" not in source and os.path.isdir(folder) and _is_dataset(folder)
    return Dataset(folder, part) if is_dataset else None


def card_of(folder: Path) -> dict[str, Any]:
    """The settings of a Hub repository. Empty if it has none that can be read."""
    import yaml

    card: dict[str, Any] = {}
    for name in ("README.md", ".huggingface.yaml"):
        with suppress(OSError, ValueError, TypeError, RecursionError, yaml.YAMLError):
            text = (folder / name).read_text(encoding="utf-8")
            if name == "README.md":
                text = found[1] if (found := _FRONT_MATTER.match(text)) else ""
            card |= yaml.safe_load(text)
    return card


def _is_dataset(folder: Path) -> bool:
    above = folder.resolve().parent
    return bool(
        all(os.path.exists(folder / name) for name in SAVED_DATASET)
        or os.path.exists(folder / SAVED_SPLITS)
        or os.path.isdir(folder / ".cache/huggingface")  # from `hf download --local-dir`
        or (above.name == "snapshots" and above.parent.name.startswith("datasets--"))
        or any(folder.glob("data/*-00000-of-*"))  # from `push_to_hub`
        or _is_from_the_hub(folder / ".git/config")
        or _OF_A_CARD & card_of(folder).keys()
    )


def _is_from_the_hub(git_config: Path) -> bool:
    with suppress(OSError):
        return bool(re.search(rb"(huggingface|hf)\.co[:/]datasets/", git_config.read_bytes()))
    return False


def is_several(source: str) -> bool:
    """Whether it is a folder or a pattern."""
    base, pattern = _split(source)
    is_local = source and "://" not in source
    return bool(is_local and (pattern or os.path.isdir(base) or dataset_in(source)))


def has_files(source: str) -> bool:
    """Whether it is a path that exists, or a pattern that matches."""
    base, pattern = _split(source)
    if pattern:
        return any(_matches(base, pattern, [], set()))
    return os.path.exists(source and base) or bool(dataset_in(source))


def files_in(source: str) -> Files:
    """Stops if a folder holds something that may or may not be meant. Of a dataset, all files."""
    if dataset := dataset_in(source):
        return Files(dataset.folder, _in_order(_all_files(dataset.folder, set())), [])
    base, pattern = _split(source)
    if not pattern and _is_run(base):
        raise InputError(f"{source} is a run folder. Name a file in it, such as one in answers/.")
    aside, by_target = list[Path](), dict[Path, Path]()
    found = list(_matches(base, pattern or ("**",), aside, set()))
    for path in sorted(found, key=Path.is_symlink):  # a link such as `latest` gives way to its file
        if not path.is_dir() and (pattern or path.parent == base or HOLDS_ROWS.search(path.name)):
            by_target.setdefault(path.resolve(), path)
    read = set(by_target.values())
    used = {folder for path in read for folder in (path, *path.parents)}
    files = Files(base, _in_order(read), _in_order({*found, *aside} - used))
    if not files.read:
        others = f" Left out: {files.names(files.left_out)}." if files.left_out else ""
        lack = "no file matches. The wildcards are *, ? and **" if pattern else "it has no data"
        raise InputError(f"{source}: {lack}.{others}")
    if not pattern:
        _check_folder(files)
    return files


def name_of(source: str) -> str:
    """What the pattern spells of the files' names, or else the folder's name."""
    base, pattern = _split(str(dataset.folder) if (dataset := dataset_in(source)) else source)
    parts = [*pattern[:-1], *(re.sub(r"(\.[a-z*]+)+$", "", x, flags=re.I) for x in pattern[-1:])]
    spelled = (re.sub(r"[-_. ]*[*?][-_. *?]*", "-", part).strip("-") for part in reversed(parts))
    folder = Path(os.path.abspath(base)).name
    return next((name for name in spelled if any(map(str.isalpha, name))), folder or "model")


def _check_folder(files: Files) -> None:
    here = files.base.as_posix()
    if deeper := [path for path in files.read if path.parent != files.base]:
        raise InputError(
            f"{here} has data in its subfolders: {files.names(deeper)}. To read that too, write "
            f'"{here}/**/*". To leave it out, write "{here}/*".'
        )
    if unknown := [path for path in files.read if not HOLDS_ROWS.search(path.name)]:
        kinds = (path.suffix for path in files.read if path not in unknown)
        raise InputError(
            f"{here} has files that may or may not be data: {files.names(unknown)}. To read them "
            f'too, write "{here}/*". Or choose some, as in "{here}/*{next(kinds, ".txt")}".'
        )


def _split(source: str) -> tuple[Path, tuple[str, ...]]:
    """The path before the first wildcard, and the parts from there on."""
    path = Path(os.path.expanduser(source))
    real = next((one for one in (path, *path.parents) if os.path.lexists(one)), Path(path.anchor))
    rest = path.relative_to(real).parts
    plain = list(takewhile(lambda part: not _WILDCARD.search(part), rest))
    return real.joinpath(*plain), rest[len(plain) :]


def _matches(
    path: Path, pattern: Sequence[str], left_out: list[Path], above: set[Path]
) -> Iterator[Path]:
    """`above` has the folders that led here, since a link may lead back to one."""
    if not pattern:
        yield path
        return
    if not os.path.isdir(path) or path.resolve() in above:
        return
    part, *rest = pattern
    if part == "**" and rest:
        yield from _matches(path, rest, left_out, above)
    wanted, above = _plain(part).replace("[", "[[]"), {*above, path.resolve()}
    for inner in _inside(path):
        is_deeper = part == "**" and inner.is_dir()
        if not fnmatchcase(_plain(inner.name), wanted) or (rest and not inner.is_dir()):
            continue
        is_hidden = inner.name.startswith(".") and not part.startswith(".")
        if is_hidden or _HOLDS_NO_ROWS.search(inner.name) or _is_run(inner):
            left_out.append(inner)
        else:
            yield from _matches(inner, pattern if is_deeper else rest, left_out, above)


def _all_files(folder: Path, above: set[Path]) -> Iterator[Path]:
    for inner in (one for one in _inside(folder) if not one.name.startswith(".")):
        if not inner.is_dir():
            yield inner
        elif inner.resolve() not in (seen := {*above, folder.resolve()}):
            yield from _all_files(inner, seen)


def _inside(folder: Path) -> list[Path]:
    try:
        return _in_order(folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}.") from None


def _is_run(folder: Path) -> bool:
    """Other tools have a run.json too."""
    with suppress(OSError, ValueError, AttributeError):
        keys = set(json.loads((folder / "run.json").read_bytes()).keys())
        return {"command", "fingerprint"} <= keys
    return False


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()  # macOS may store é as two characters


def _in_order(paths: Iterable[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: [(natural_order(_plain(x)), x) for x in path.parts])
