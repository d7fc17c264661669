"""A function as `--model`, and what it is given."""

import ast
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from judgebench.data.entries import Entry
from judgebench.errors import InputError, suggest
from judgebench.records.cases import Item
from judgebench.records.messages import Message
from judgebench.records.results import FUNCTION
from judgebench.records.rows import NAMES, column_name, find_column, is_empty
from judgebench.records.transcripts import Transcript, as_history
from judgebench.runner import git
from judgebench.runner.functions import Function

# What a parameter of each of these names gets, unless the questions have a column of that name.
_GIVEN = {
    **dict.fromkeys(set(NAMES["question"]) - {"turns"} | {"text"}, "question"),
    **dict.fromkeys(NAMES["context"], "contexts"),
    **{name: name for name in ("id", "messages", "history", "context", "reference")},
}
_TIME_LIMIT = 120.0


@dataclass
class App:
    function: Function
    label: str
    params: Mapping[str, Any] = field(default_factory=dict)
    """Of `--model-args`. All but `timeout` go to the function."""
    run_id: str = ""
    reuses: bool = False
    """Whether it may take the latest answers of any run, if its code is the same."""

    def __post_init__(self) -> None:
        if (
            isinstance(self.timeout, bool)
            or not isinstance(self.timeout, int | float)
            or self.timeout <= 0
        ):
            raise InputError(f"--model-args timeout must be seconds, not {self.timeout!r}.")
        known = ["timeout", *self.function.parameters]
        for name in () if self.function.takes_any else self.params.keys() - known:
            raise InputError(
                f"--model-args: {self.label} takes no {name!r}. {suggest(name, known)}"
            )
        # Now, since the function may import more as it runs.
        self.code = self.function.code_hash()

    @property
    def name(self) -> str:
        return FUNCTION + self.label

    @property
    def timeout(self) -> float:
        seconds: float = self.params.get("timeout", _TIME_LIMIT)
        return seconds

    @property
    def folder(self) -> Path:
        return self.function.file.parent if self.function.file else Path()

    @cached_property
    def identity(self) -> str:
        """A run goes on only with the same code and the same tracked files, such as prompts."""
        return f"{self.name} {self.code[:16]} {git.state_of(self.folder)[:16]}"

    @cached_property
    def names(self) -> list[str]:
        """What it takes from each question."""
        own = [name for name in self.function.parameters if name not in self.params]
        is_unasked = self.function.takes_any and not any(_GIVEN.get(n) == "question" for n in own)
        return own + ["question"] * is_unasked

    @property
    def columns(self) -> set[str]:
        return {name for name in self.names if name not in _GIVEN or name == "text"}

    @property
    def sees_context(self) -> bool:
        return not set(self.names).isdisjoint(NAMES["context"])

    @property
    def retrieves(self) -> bool:
        """Whether it finds passages itself, so that an answer without them has none."""
        return not (self.sees_context or self.is_opaque) and self.may_return(*NAMES["context"])

    def check_names(self, items: Sequence[Item], columns: set[str]) -> None:
        """Refuse a parameter that no question can fill."""
        for name in (name for name in self.function.required if name in self.names):
            if not any(name in self._known(item, 1, []) for item in items):
                known = {"question", "id", "messages", *map(column_name, columns)}
                raise InputError(
                    f"{self.label} takes {name!r}, and the questions have no such column. "
                    + suggest(name, known)
                )

    def arguments(self, item: Item, earlier: Sequence[Entry]) -> dict[str, Any]:
        """For the turn after those in `earlier`. Where a row has no value, a default stays."""
        known = self._known(item, len(earlier) + 1, earlier)
        found = {
            name: known.get(name)
            for name in self.names
            if name in self.function.required or not is_empty(known.get(name))
        }
        own = self.params.keys() - ({"timeout"} - self.function.parameters.keys())
        return deepcopy(found | {name: self.params[name] for name in sorted(own)})

    def _known(self, item: Item, turn: int, earlier: Sequence[Entry]) -> dict[str, Any]:
        messages = conversation(item, earlier)
        before = messages[: max(n for n, one in enumerate(messages) if one.role == "user")]
        values: dict[str, Any] = {"question": item.questions[turn - 1], "id": item.id}
        values["messages"] = [message.to_json() for message in messages]
        if "context" in item.fields:
            values |= {"context": item.fields["context"]}
            values |= {"contexts": Transcript(fields=item.fields).passages}
        if references := item.references[turn - 1 : turn]:
            values["reference"] = references[0]
        given = {name: values[kind] for name, kind in _GIVEN.items() if kind in values}
        return {**given, **item.fields, "history": as_history(before)}

    def may_return(self, *names: str) -> bool:
        """False only if its source shows that it returns none of these columns."""
        return self._returned is None or bool(find_column(self._returned, *names))

    @property
    def is_opaque(self) -> bool:
        """Whether only its answers can show which columns it returns."""
        return self._returned is None

    @cached_property
    def _returned(self) -> list[str] | None:
        """The keys in its `return` statements, if each of those is a literal text or dict."""
        if not (tree := self.function.tree):
            return None
        keys: list[str] = []
        for value in (node.value for node in ast.walk(tree) if isinstance(node, ast.Return)):
            if isinstance(value, ast.Dict) and all(isinstance(k, ast.Constant) for k in value.keys):
                keys += (str(key.value) for key in value.keys if isinstance(key, ast.Constant))
            elif not isinstance(value, ast.Constant | ast.JoinedStr):
                return None
        return keys


def conversation(item: Item, earlier: Sequence[Entry]) -> list[Message]:
    """All that comes before the answer to the turn after those in `earlier`."""
    turn = len(earlier)
    supplied = item.prompt.turns[turn] if item.prompt and item.prompt.turns else ()
    before = (message for one in earlier for message in one.turns[0])
    return [*item.history, *before, *(supplied or [Message("user", item.questions[turn])])]
