"""Find tasks by name, tag, group or path, and resolve their includes and relative paths."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from judgebench.errors import InputError, suggest
from judgebench.folders import files_in, is_several
from judgebench.hooks.registry import Registry
from judgebench.records.arguments import many
from judgebench.task.layers import VARIANTS, expand_shorthands, laid_over
from judgebench.task.yaml_file import Document, FieldPath, read_yaml

if TYPE_CHECKING:  # pydantic is imported late, which keeps `list` quick
    from judgebench.task.group_file import GroupSpec

_SUFFIXES = (".yaml", ".yml")
# These describe the included task, and are not true of the one that includes it.
_NOT_INHERITED = (
    *("tags", "description", "version", "reproduced", "published", "embedded_by_default"),
)
_PLAIN_NAME = re.compile(rb"^(?:name|group): ([A-Za-z][\w.-]*)\r?$", re.M)
_SECTIONS_WITH_PATHS = (
    *("questions", "cases", "references", "baseline", "answers", "assets"),
    "published",
)


@dataclass(frozen=True)
class Group:
    spec: "GroupSpec"
    where: str
    members: list[str]
    """The names of its tasks and groups."""


class Catalog:
    """The task files under some folders. Those whose names start with `_` are only for `include`.

    A task file can name files only beside itself, or under these folders or `readable`, so that
    somebody else's task cannot put the user's private files into a prompt.
    """

    def __init__(self, folders: Sequence[Path], readable: Sequence[Path] = ()) -> None:
        self._readable = [folder.resolve() for folder in (*folders, *readable)]
        self._paths: dict[str, list[Path]] = {}
        self._included_files: dict[Path, Document] = {}
        self.groups: dict[str, Group] = {}
        """Those that `select` has met. A group comes after the groups in it."""
        for folder in folders:
            if not folder.is_dir():
                raise InputError(f"{folder} is not a folder. Check --include-path.")
        for path in dict.fromkeys(p.resolve() for folder in folders for p in _task_files(folder)):
            self._paths.setdefault(_declared_name(path), []).append(path)

    @classmethod
    def of(cls, registry: Registry, include_path: object = (), assets: object = ()) -> "Catalog":
        """The installed tasks, and those under `--include-path`."""
        return cls([*registry.task_paths(), *map(Path, many(include_path))], asset_folders(assets))

    @property
    def names(self) -> list[str]:
        return sorted(self._paths)

    def select(self, wanted: Sequence[str]) -> list[Document]:
        """The tasks for a list of names, tags, groups and paths."""
        tasks: dict[str, Document] = {}
        for document in (found for word in wanted for found in self._tasks(word)):
            earlier = tasks.setdefault(document.data["name"], document)
            if earlier.data != document.data:
                raise _same_name(document.data["name"], earlier.where(), document.where())
        return list(tasks.values())

    def named(self, name: str) -> Document:
        return self._load(self._path_of(name), ())

    def _path_of(self, name: str) -> Path:
        if name not in self._paths:
            raise InputError(f"there is no task named {name!r}. {suggest(name, self._paths)}")
        first, *others = self._paths[name]
        if others:
            raise _same_name(name, first, others[0])
        return first

    def _tasks(self, word: str) -> Iterator[Document]:
        for document in self._matching(word):
            yield from self._unfolded(document, ())

    def _unfolded(self, document: Document, within: tuple[str, ...]) -> Iterator[Document]:
        from judgebench.task.group_file import checked_group

        if not is_group(document):
            yield document
            return
        spec, where = checked_group(document), document.where("task")
        members: dict[str, Document] = {}
        if spec.group in within:
            raise InputError(f"{where}: the group {spec.group} holds itself.")
        for word in spec.task:
            is_file = word.lower().endswith(_SUFFIXES)
            word = str(self._confined(word, Path(document.where()), where)) if is_file else word
            try:
                members |= {one.data["name"]: one for one in self._matching(word)}
            except InputError as error:
                raise InputError(f"{where}: {error}") from None
        for member in members.values():
            yield from self._unfolded(member, (*within, spec.group))
        group = Group(spec, document.where(), list(members))
        if (earlier := self.groups.setdefault(spec.group, group)).spec != spec:
            raise _same_name(spec.group, earlier.where, group.where)

    def _matching(self, word: str) -> list[Document]:
        if word.lower().endswith(_SUFFIXES):
            return [self._load(Path(word).expanduser(), ())]
        if word in self._paths:
            return [self.named(word)]
        tagged: dict[str, list[Document]] = {}
        for name in self.names:
            try:
                document = self.named(name)
            except InputError:  # `list` and `validate` report it; it has no tags to match
                continue
            for tag in document.data.get("tags") or ():
                tagged.setdefault(str(tag), []).append(document)
        if word not in tagged:
            files = (word + suffix for suffix in _SUFFIXES if Path(word + suffix).is_file())
            hint = suggest(word, list(files) or [*self._paths, *tagged])
            raise InputError(f"there is no task or tag named {word!r}. {hint}")
        return tagged[word]

    def _load(self, path: Path, included_by: tuple[Path, ...]) -> Document:
        document = read_yaml(path)
        data = document.data
        data["name"] = str(data.get("group") or data.get("name") or path.stem)
        if is_group(document):
            return document
        if data.get("description", "") is None:
            del data["description"]
        expand_shorthands(data)
        for field, holder, key in path_fields(data):
            holder[key] = str(self._confined(holder[key], path, where := document.where(*field)))
            for file in _files_of(holder[key]) if key != "images" else ():
                self._confined(str(file), path, where)  # a link in a folder may lead out of it
        if (include := data.pop("include", None)) is None:
            return document
        where = document.where("include")
        parent_path = self._included(include, path, where)
        if parent_path.resolve() in (chain := (*included_by, path.resolve())):
            raise InputError(f"{where}: including {include} leads back to this file.")
        if parent_path not in self._included_files:
            self._included_files[parent_path] = self._load(parent_path, chain)
        if is_group(whole := self._included_files[parent_path]):
            raise InputError(f"{where}: {include} is a group. Include one of its tasks.")
        kept = {key: value for key, value in whole.data.items() if key not in _NOT_INHERITED}
        parent = Document(kept, whole.origins, (whole.data["name"], *whole.includes))
        if data.keys() & {"questions", "cases"} and not parent_path.name.startswith("_"):
            parent.data.pop("sample", None)
            parent.data.pop("full", None)
        return laid_over(parent, document)

    def _included(self, include: object, path: Path, where: str) -> Path:
        if not isinstance(include, str):
            raise InputError(f"{where}: `include` takes one task's name, or one YAML file.")
        if include.lower().endswith(_SUFFIXES):
            if (file := self._confined(include, path, where)).is_file():
                return file
            raise InputError(f"{where}: there is no file {file} to include.")
        try:
            return self._path_of(include)
        except InputError as error:
            raise InputError(f"{where}: {error}") from None

    def _confined(self, written: str, task_file: Path, where: str) -> Path:
        home = task_file.resolve().parent
        target = (home / written).resolve()
        for root in (home, *self._readable):
            if target.is_relative_to(root):
                inside = target.relative_to(root).parts
                if not any(part.startswith(".") for part in inside):
                    return target
        raise InputError(
            f"{where}: {written} is hidden, or outside the task's folder, so a task file may not "
            "read it. Move it beside the task, or allow its folder with --assets FOLDER."
        )


def is_group(document: Document) -> bool:
    return "group" in document.data


def _files_of(source: str) -> list[Path]:
    """Of a folder or a pattern. Any error is left to the run that reads them."""
    with suppress(InputError):
        return files_in(source).read if is_several(source) else []
    return []


def _task_files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__")))
        for name in sorted(names):
            if name.lower().endswith(_SUFFIXES) and not name.startswith(("_", ".")):
                yield Path(parent, name)


def _declared_name(path: Path) -> str:
    try:
        if plain := _PLAIN_NAME.search(path.read_bytes()):  # so that a run parses only its own task
            return plain[1].decode()
        data = read_yaml(path).data
        return str(data.get("group") or data.get("name") or path.stem)
    except (InputError, OSError):  # listed under its stem, so that asking for it shows the mistake
        return path.stem


def _same_name(name: str, first: object, second: object) -> InputError:
    return InputError(f"two tasks are named {name!r}: {first} and {second}. Rename one.")


def path_fields(data: Any, at: FieldPath = ()) -> Iterator[tuple[FieldPath, Any, Any]]:
    """Each field that names a local file: its path, the dict or list that holds it, its key."""
    keys = range(len(data)) if isinstance(data, list) else data if isinstance(data, dict) else ()
    for key in keys:
        field = (*at, key)
        section = next((part for part in field if part not in VARIANTS), None)
        if section is not None and section not in _SECTIONS_WITH_PATHS:
            continue
        value = data[key]
        is_path = key in ("source", "images") or at[-1:] in (("files",), ("assets",), ("source",))
        is_path |= section == "published" and key == "answers"
        if is_path and isinstance(value, str):
            remote = value.startswith(("asset:", "hf://")) or (
                key == "images" and value.startswith(("http://", "https://"))
            )
            if not remote:
                yield field, data, key
        elif key not in ("columns", "each", "fields"):
            yield from path_fields(value, field)


def asset_folders(given: object) -> list[Path]:
    """The folders named by `--assets` and by `JUDGEBENCH_ASSETS`."""
    named = [*many(given), *os.environ.get("JUDGEBENCH_ASSETS", "").split(os.pathsep)]
    folders = [Path(name).expanduser() for name in named if name]
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Check --assets and JUDGEBENCH_ASSETS.")
    return folders
