"""The functions that the expression of a check can call. docs/apps.md lists them."""

import json
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NoReturn

import regex

from judgebench.data.kept_columns import without_secrets
from judgebench.errors import InputError
from judgebench.records.cells import from_cell
from judgebench.records.rows import normal_id
from judgebench.table_writers import squeezed

_SECONDS_FOR_A_PATTERN = 1
_PYTHONS = (len, int, float, abs, min, max, any, all)


class Helpers:
    """For one answer. One that gives False says why in `notes`."""

    NAMES = (
        *("is_json", "from_json", "matches_schema", "matches", "equals"),
        *("contains", "contains_all", "contains_any"),
        *("called", "called_in_order"),
    )

    def __init__(self, calls: Sequence[Mapping[str, Any]], schemas: Mapping[str, str]) -> None:
        """`schemas` has the text of each file that the check names."""
        self._calls, self._schemas = calls, schemas
        self.notes: list[str] = []

    def functions(self) -> dict[str, Callable[..., Any]]:
        return {one.__name__: one for one in _PYTHONS} | {n: getattr(self, n) for n in self.NAMES}

    def from_json(self, text: str) -> Any:
        try:
            return json.loads(text, parse_constant=_not_a_number)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"it is not JSON: {error}") from None

    def is_json(self, text: str) -> bool:
        try:
            self.from_json(text)
        except ValueError as error:
            return self._no(str(error))
        return True

    def matches_schema(self, value: Any, schema: str | Mapping[str, Any]) -> bool:
        from jsonschema.exceptions import best_match

        text = self._schemas.get(schema, schema) if isinstance(schema, str) else json.dumps(schema)
        validator = schema_validator(text)
        if isinstance(value, str) and not self.is_json(value):
            return False
        data = self.from_json(value) if isinstance(value, str) else value
        if error := best_match(validator.iter_errors(data)):
            return self._no(f"at {error.json_path}, {error.message}")
        return True

    def contains(self, text: str, part: Any) -> bool:
        """In any letter case. An empty part is never found."""
        if isinstance(from_cell(part), list | tuple):
            raise TypeError("for several texts, use contains_all or contains_any")
        if not _plain(part):
            return self._no("there is no text to find")
        return _plain(part) in _plain(text) or self._no(f"it lacks {part!r}")

    def contains_all(self, text: str, part: Any, *parts: Any) -> bool:
        return all(self.contains(text, one) for one in _each((part, *parts)) or [None])

    def contains_any(self, text: str, part: Any, *parts: Any) -> bool:
        return any(self.contains(text, one) for one in _each((part, *parts)))

    def matches(self, text: str, pattern: str) -> bool:
        pattern = str(pattern) if isinstance(pattern, str) else pattern  # a cell may have no hash
        found = compiled_pattern(pattern).search(text, timeout=_SECONDS_FOR_A_PATTERN)
        return bool(found) or self._no(f"nothing matches {pattern}")

    def equals(self, text: str, expected: Any) -> bool:
        """But for letter case and spaces. With a list, any one of its entries will do."""
        entries = [expected, *_each([expected])]
        return any(_plain(one) and _plain(one) == _plain(text) for one in entries)

    def called(self, name: str, arguments: Any = None, /, **more: Any) -> bool:
        """With at least these arguments."""
        wanted = {**(from_cell(arguments) or {}), **more}
        if any(one["name"] == name and _has(one["arguments"], wanted) for one in self._calls):
            return True
        return self._no(self._made())

    def called_in_order(self, *names: Any) -> bool:
        """Other calls may come between them."""
        made, wanted = (
            iter(one["name"] for one in self._calls),
            _each(names),
        )
        return (bool(wanted) and all(name in made for name in wanted)) or self._no(self._made())

    def _made(self) -> str:
        shown = map(without_secrets, self._calls)
        calls = (f"{c['name']}({json.dumps(c['arguments'], ensure_ascii=False)})" for c in shown)
        return f"it called {', '.join(calls) or 'no tool'}"

    def _no(self, note: str) -> bool:
        self.notes.append(note)
        return False


@lru_cache(256)
def compiled_pattern(pattern: str) -> "regex.Pattern[str]":
    if isinstance(pattern, str) and not pattern:
        raise InputError("the pattern is empty, so it would match any text.")
    try:
        return regex.compile(pattern)
    except regex.error as error:
        raise InputError(f"{pattern!r} is not a valid pattern: {error}.") from None


@lru_cache(256)
def schema_validator(text: str) -> Any:
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry

    try:
        schema = json.loads(text)
        kind = validators.validator_for(schema, Draft202012Validator)
        kind.check_schema(schema)
    except (ValueError, TypeError, SchemaError) as error:
        raise InputError(f"this is no JSON Schema: {getattr(error, 'message', error)}.") from None
    if not (isinstance(schema, dict) and schema.keys() & kind.VALIDATORS.keys()):
        raise InputError("this schema would allow any answer. Give it a `type`, or `properties`.")
    if re.search(r'"\$ref"\s*:\s*"[^#]', text) and '"$id"' not in text:
        raise InputError("a $ref in this schema names another file. Put that under $defs.")
    # With a registry of its own, it fetches no address that a `$ref` names.
    return kind(schema, registry=Registry(), format_checker=kind.FORMAT_CHECKER)


def _each(values: Sequence[Any]) -> list[Any]:
    """Any of them may be a list, also as the text of a table's cell."""
    cells = ((value, from_cell(value)) for value in values)
    return [
        one
        for value, cell in cells
        for one in (cell if isinstance(cell, list | tuple) else [value])
    ]


def _plain(value: Any) -> str:
    text = value if isinstance(value, str) else "" if value is None else normal_id(value)
    return squeezed(unicodedata.normalize("NFC", text)).casefold()


def _has(arguments: Any, wanted: Mapping[str, Any]) -> bool:
    """A number equals its text, since a CSV file cannot tell them apart."""

    def is_same(given: Any, value: Any) -> bool:
        are_plain = all(isinstance(one, str | int | float) for one in (given, value))
        return (
            normal_id(given) == normal_id(value) if are_plain else bool(given == from_cell(value))
        )

    given = arguments if isinstance(arguments, dict) else {}
    return all(name in given and is_same(given[name], value) for name, value in wanted.items())


def _not_a_number(word: str) -> NoReturn:
    raise ValueError(f"{word} is not allowed")
