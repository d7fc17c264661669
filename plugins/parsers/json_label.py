"""Ask for, and read, a JSON object in which one member is a label."""

import re
from collections.abc import Mapping
from typing import Any

from judgebench import InputError, Reply, Unreadable
from judgebench.records.rubrics import Class, Criterion
from judgebench_plugins.parsers.rubric import RubricParser
from judgebench_plugins.parsers.text import only


class JsonLabel(RubricParser):
    """Thinking, quotations and cut replies are treated as for a rubric, with a level per label."""

    noun = "label"

    def __init__(
        self, key: str | None, schema: Mapping[str, Any], paths: Mapping[str, str]
    ) -> None:
        members = schema.get("properties")
        if not (key and isinstance(members, dict) and isinstance(members.get(key), dict)):
            raise InputError("with `schema`, `key` must name one of its `properties`.")
        self._key, self._schema, self._paths = key, schema, paths
        self._labels = list(dict.fromkeys(paths.values()))
        self._member = re.compile(rf"""^\s*\{{|["']{re.escape(key)}["']\s*:""", re.I)
        for value in members[key].get("enum", ()):
            if self._level(value) is None:
                raise InputError(f"`schema` allows {value!r}, which is no label and no alias.")
        super().__init__([Criterion(key, "", dict(enumerate(self._labels)))])

    def request_params(self) -> Mapping[str, Any]:
        shape = {"schema": self._schema, "name": self._schema.get("title", "verdict")}
        return {"response_format": {"type": "json_schema", "json_schema": shape | {"strict": True}}}

    def is_in(self, reply: Reply) -> bool:
        """Whether the reply is, or tries to be, such an object."""
        return bool(self._member.search(reply.text))

    def label(self, reply: Reply) -> str:
        if (level := self.scores(reply)[self._key]) is None:
            raise Unreadable(f"its {self._key!r} is not one of the labels")
        return self._labels[int(level)]

    def _score(self, entries: list[Any], criterion: Criterion) -> float | None:
        return only(list(map(self._level, entries)), self.noun)

    def _level(self, value: object) -> int | None:
        found = (path for name, path in self._paths.items() if Class(name).is_called(str(value)))
        return next(map(self._labels.index, found), None)
