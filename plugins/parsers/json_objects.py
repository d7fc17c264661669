"""Find the JSON objects in a text, forgiving the slips that models make."""

import json
import re
from collections.abc import Iterator
from typing import Any

_START = re.compile(r'\{\s{0,200}"')
_STRING = r'"(?:[^"\\]|\\.)*+"'
_TOKEN = re.compile(rf'{_STRING}|[{{}}"]', re.S)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s{{0,200}}[}}\]])", re.S)
_ESCAPE = re.compile(r'(\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4}))|\\')
_PASSES = 2  # a false start is rescanned from its next brace; this keeps that linear


class Pairs(list[tuple[str, Any]]):
    """An object's members. A dict would hide a key that is given twice."""


_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=Pairs)


def json_objects(text: str) -> Iterator[tuple[range, Pairs]]:
    """Each complete, outermost object, and the stretch of text that it covers."""
    position, allowance = 0, _PASSES * len(text) + 200_000
    while allowance > 0 and (start := _START.search(text, position)):
        end = _closing(text, start.start())
        found = _parsed(text[start.start() : end]) if end else None
        if end and found is not None:
            yield range(start.start(), end), found
            position = end
        else:
            position = start.start() + 1
            allowance -= (end or len(text)) - start.start()


def _closing(text: str, start: int) -> int | None:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        if token[0] == '"':  # a string that never ends
            break
        depth += (token[0] == "{") - (token[0] == "}")
        if depth == 0:
            return token.end()
    return None


def _parsed(text: str) -> Pairs | None:
    for repair in (False, True):
        if repair:
            text = _ESCAPE.sub(lambda escape: escape[1] or "\\\\", text)
            text = _TRAILING_COMMA.sub(lambda found: found[1] or "", text)
        try:
            pairs: Pairs = _DECODER.decode(text)
        except (ValueError, RecursionError):
            continue
        return pairs
    return None
