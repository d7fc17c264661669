"""Read YAML strictly, and remember the line of every field.

Unlike PyYAML's own loader, this keeps `yes`, `0314` and dates as text, and refuses duplicate
keys and tags such as `!function`.
"""

import re
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from judgebench.errors import InputError
from judgebench.terminal import warn
from judgebench.text_files import open_text

FieldPath = tuple[Any, ...]

MAX_DEPTH = 40
MAX_VALUES = 100_000  # counted with aliases expanded
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,17})")
_DECIMAL = re.compile(r"[-+]?([0-9]*\.[0-9]+([eE][-+]?[0-9]+)?|[0-9][eE]-[0-9]+)")
_NOT_SPACES = {
    "\t": "Indent with spaces, not tabs.",
    "\xa0": "This line or the one before has a no-break space. Type a plain space in its place.",
}
_QUOTING = "Text that starts with [ or {, or holds ': ', needs quotes or a `|` block."


@dataclass
class Document:
    data: dict[str, Any]
    origins: dict[FieldPath, str] = field(default_factory=dict)
    """By the path of a field, what gave it its value: `file:line`, or `--set PATH`."""
    includes: tuple[str, ...] = ()
    """The names of the tasks that it includes, the nearest first."""

    def where(self, *path: Any) -> str:
        """The place of a field, or of the nearest one around it."""
        while path and path not in self.origins:
            path = path[:-1]
        return self.origins.get(path, "task")

    def all_places(self, *path: Any) -> str:
        """As `where`, and also each other file or `--set` that gave a part of the field."""
        inside = (at for inner, at in self.origins.items() if inner[: len(path)] == path)
        by_source: dict[str, str] = {}
        for place in (self.where(*path), *inside):
            by_source.setdefault(re.sub(r":\d+$", "", place), place)
        return " and ".join(sorted(by_source.values(), key=lambda at: not at.startswith("--set")))


def field_paths(value: Any, at: FieldPath = ()) -> Iterator[FieldPath]:
    """The path of the value, and of everything in it."""
    yield at
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from field_paths(value[key], (*at, key))


def read_yaml(path: Path) -> Document:
    with open_text(path, warn) as file:
        data, origins = parse_yaml(file.read(), str(path))
    if not isinstance(data, dict):
        raise InputError(f"{path}:1: a task file holds fields, such as `name: my_task`.")
    return Document(data, {**origins, (): str(path)})


def parse_yaml(text: str, name: str) -> tuple[Any, dict[FieldPath, str]]:
    builder = _Builder(name, yaml.parse(text, Loader=_LOADER))
    try:
        starts = (event for event in builder.events if isinstance(event, yaml.NodeEvent))
        documents = [builder.value(event, ()) for event in starts]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        near = "".join(text.split("\n")[max(line - 2, 0) : line])
        hints = (hint for space, hint in _NOT_SPACES.items() if space in near)
        hint = next(hints, f"Check the indentation. {_QUOTING}")
        raise InputError(f"{name}:{line}: not valid YAML: {error.problem}. {hint}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{name}: not valid YAML: {str(error).splitlines()[0]}.") from None
    if len(documents := [document for document in documents if document is not None]) > 1:
        raise InputError(f"{name} holds several YAML documents. Give each task its own file.")
    return (documents[0] if documents else None), builder.origins


def plain_scalar(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else text


@dataclass
class _Builder:
    name: str
    events: Iterator[Any]
    origins: dict[FieldPath, str] = field(default_factory=dict)
    anchors: dict[str, tuple[Any, int]] = field(default_factory=dict)
    values: int = 0

    def value(self, event: Any, path: FieldPath) -> Any:
        where = f"{self.name}:{event.start_mark.line + 1}"
        self.origins.setdefault(path, where)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor or "", where)
        if event.tag:
            raise InputError(
                f"{where}: the tag {event.tag} is not allowed. A task file holds no code: "
                "name a plugin's protocol, parser or aggregator instead."
            )
        if len(path) > MAX_DEPTH:
            raise InputError(f"{where}: nested deeper than the limit of {MAX_DEPTH} levels.")
        before = self.values
        self.values += 1
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style else plain_scalar(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(e, (*path, index)) for index, e in enumerate(self._children())]
        else:
            value = self._mapping(path)
        if event.anchor:
            self.anchors[event.anchor] = value, self.values - before
        return value

    def _alias(self, anchor: str, where: str) -> Any:
        if anchor not in self.anchors:
            raise InputError(f"{where}: there is no anchor &{anchor}. Text with * needs quotes.")
        value, size = self.anchors[anchor]
        self.values += size
        if self.values > MAX_VALUES:
            raise InputError(f"{where}: aliases expand past the limit of {MAX_VALUES:,} values.")
        return deepcopy(value)

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, path: FieldPath) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for event in self._children():
            where = f"{self.name}:{event.start_mark.line + 1}"
            if not isinstance(event, yaml.ScalarEvent):
                raise InputError(f"{where}: this is read as a mapping, not as text. {_QUOTING}")
            key = event.value
            if key in mapping:
                first = self.origins[(*path, key)].rpartition(":")[2]
                raise InputError(f"{where}: {key!r} is already set on line {first}. Remove one.")
            self.origins[(*path, key)] = where
            mapping[key] = self.value(next(self.events), (*path, key))
        if isinstance(mapping.get("<<"), dict):
            return {**mapping.pop("<<"), **mapping}
        return mapping
