"""Read whether criteria are met, from a JSON object."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from typing import Any

from judgebench import Case, Parser, Reply, Unreadable
from judgebench.records.rubrics import Criterion
from judgebench_plugins.parsers.json_objects import Pairs
from judgebench_plugins.parsers.rubric import RubricParser, Scores, object_schema

_KEY = "criteria_met"


class _Verdicts(RubricParser):
    """Thinking, quotations and cut replies are treated as they are for a rubric."""

    reason_key, result_key, noun = "explanation", _KEY, "verdict"

    def _scores_in(self, pairs: Pairs, depth: int = 0) -> Iterator[Scores]:
        """With a number added, any verdict may be under another criterion's number."""
        numbered = sum(one.name.isdigit() for one in self._criteria)
        keys = {key for key, _ in pairs if any(map(str.isdigit, key))}
        if numbered and len(keys) > numbered and self._is_top(pairs):
            raise Unreadable("it has a verdict under a number that no criterion has")
        return super()._scores_in(pairs, depth)


class ChecklistParser(Parser):
    """`{"explanation": "…", "criteria_met": true}`, which `schema` asks the server to keep to.

    With `together`, one such object under the number of each of the row's criteria. That has a
    schema only if `size` says how many criteria every row has. The prompt may number more
    after them, whose right verdicts are `known`. A reply that gets one wrong is not trusted.
    """

    def __init__(
        self,
        together: bool = False,
        schema: bool = True,
        size: int | None = None,
        known: Sequence[bool] = (),
    ) -> None:
        self._together, self._schema, self._size = together, schema, size
        self._names, self._known = [_KEY], list(known) if together else []

    def request_params(self) -> Mapping[str, Any]:
        if (self._together and not self._size) or not self._schema:
            return {}
        schema = object_schema({"explanation": {"type": "string"}, _KEY: {"type": "boolean"}})
        if self._together and self._size:
            numbers = range(1, self._size + len(self._known) + 1)
            schema = object_schema({str(n): schema for n in numbers})
        shape = {"name": "verdict", "strict": True, "schema": schema}
        return {"response_format": {"type": "json_schema", "json_schema": shape}}

    def for_case(self, case: Case) -> Parser:
        if not self._together:
            return self
        parser = copy(self)
        parser._names = [criterion.name for criterion in Criterion.listed_in(case.item)]
        return parser

    def placeholder(self, text: str) -> str | list[str]:
        return [Criterion.MET] * len(self._names) if self._together else Criterion.MET

    def read(self, reply: Reply) -> str | list[str]:
        if not self._names:
            raise Unreadable("the row has no criteria")
        levels = {0: Criterion.NOT_MET, 1: Criterion.MET}
        known = {str(n): met for n, met in enumerate(self._known, start=len(self._names) + 1)}
        asked = [*self._names, *known]
        found = _Verdicts([Criterion(name, "", levels) for name in asked]).read(reply)
        if any(found[name] != met for name, met in known.items()):
            raise Unreadable("it got a known verdict wrong, so use a stronger judge")
        return [levels[found[n]] for n in self._names] if self._together else levels[found[_KEY]]
