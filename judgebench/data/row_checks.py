"""Refuse a file whose rows can be read, but may not be one model's answers."""

import re
import shlex
from collections.abc import Collection, Sequence
from typing import Any

from judgebench.data.columns import LIKE_AN_ANSWER, Columns
from judgebench.data.opening import reply_path
from judgebench.data.paths import at
from judgebench.errors import InputError
from judgebench.records.rows import Row, column_name, find_column, is_empty

_MAY_BE_GOLD = ("answer", "answers", "output", "response", "completion")
_PARENTS = (
    *("parent_run_id", "parent_span_id", "parentSpanId", "span_parents"),
    *("parent_observation_id", "parentObservationId"),
)
_OF_A_STEP = re.compile(r"parent|span|type|kind|name", re.I)
_TRACES = ("root_span_id", "trace_id", "traceId")


class RowChecks:
    """`filtered_by` has the columns that `--where` names."""

    def __init__(self, columns: Columns, filtered_by: Collection[str]) -> None:
        self._columns = columns
        self._are_steps_chosen = any(map(_OF_A_STEP.search, filtered_by))
        self._parents: dict[tuple[str, ...], str | None] = {}
        """For each set of columns, the one that has a step's parent."""
        self._traces: dict[str, str] = {}
        self._first: tuple[str, list[Any]] | None = None

    def check(self, row: Row, has_format: bool, model_columns: Sequence[str]) -> None:
        if (key := tuple(row.data)) not in self._parents:
            if not has_format:
                self._check_is_not_gold(row)
            has_trace = find_column(key, *_TRACES)
            self._parents[key] = find_column(key, *_PARENTS, *["parent_id"] * bool(has_trace))
        if (parent := self._parents[key]) and not self._are_steps_chosen:
            self._check_is_no_step(row, parent)
        if model_columns:
            self._check_is_one_model(row, model_columns)

    def _check_is_not_gold(self, row: Row) -> None:
        """A dataset has its right answers in `answer`, and people add the model's beside them."""
        columns = self._columns
        if columns.given.keys() & {"answer", "reference"}:
            return
        found = columns.read(row)
        gold = found.paths.get("answer", "")
        if column_name(gold) not in _MAY_BE_GOLD or "reference" in found.values:
            return
        unread = (c for c in row.data if c not in found.paths.values() and not columns.is_named(c))
        alike = (c for c in unread if LIKE_AN_ANSWER.fullmatch(column_name(c)))
        if other := next(alike, reply_path(row.data) if "answer" in gold.lower() else None):
            flag = f"--set {columns.setting}"
            raise InputError(
                f"{row.where}: both {gold!r} and {other!r} could be the answer. If {gold!r} is the "
                f"one to grade, add {flag}.answer={gold}\nIf it holds the right answers, add "
                f"{flag}.answer={other} {columns.setting}.reference={gold}"
            )

    def _check_is_no_step(self, row: Row, parent: str) -> None:
        """An export of traces has rows for its tools and retrievers too."""
        ids = (row.get(*_TRACES), at(row.data, f"{parent}.0", parent), row.get("span_id", "id"))
        trace = next((str(one) for one in ids if one and not is_empty(one)), row.where)
        if (earlier := self._traces.setdefault(trace, row.where)) != row.where:
            raise InputError(
                f"{row.where}: this row and {earlier} are steps of one trace, and a step may be a "
                f"tool's work. To grade each trace's top row, add --where \"not {parent}\""
            )

    def _check_is_one_model(self, row: Row, names: Sequence[str]) -> None:
        own = list(map(row.data.get, names))
        where, first = self._first = self._first or (row.where, own)
        for name, ours, theirs in zip(names, first, own, strict=True):
            if ours != theirs:
                flags = (f"--where {_quoted(f'{name} == {one!r}')}" for one in (ours, theirs))
                raise InputError(
                    f"{row.where}: its {name} is not that of {where}, so these are not one "
                    f"model's answers. Choose with {' or '.join(flags)}"
                )


def _quoted(text: str) -> str:
    return shlex.quote(text) if re.search(r'["$`\\!]', text) else f'"{text}"'
