"""Read what a step wrote for a later prompt."""

import json
import re
from contextlib import suppress

from judgebench import Parser, Reply, Unreadable
from judgebench_plugins.parsers.text import thinking_ends

_BULLET = re.compile(r"\s{0,8}(?:\*\s|[-\u2013\u2014\u2022](?!-)|\**[0-9]{1,3}[.)]\**\s)\s*(\S.*)")
_NONE = re.compile(r"[-* ]*none[.* ]*(\([^()]*\))?[. ]*", re.I)
_TYPICAL_LENGTH = 5


class TextParser(Parser):
    """The whole reply, after any thinking. `otherwise` stands in for an empty one."""

    def __init__(self, otherwise: str | None = None) -> None:
        self.otherwise = otherwise

    def placeholder(self, text: str) -> str:
        return text

    def read(self, reply: Reply) -> str:
        if text := reply.text[thinking_ends(reply.text) :].strip():
            return text
        if self.otherwise is None:
            raise Unreadable("it is empty")
        return str(self.otherwise)


class ListParser(Parser):
    """Bulleted or numbered lines, or a JSON list of texts. `None` by itself is an empty list."""

    def __init__(self, most: int = 50) -> None:
        self._most = most

    def placeholder(self, text: str) -> list[str]:
        return [f"{n} {text[:80]}" for n in range(min(_TYPICAL_LENGTH, self._most))]

    def read(self, reply: Reply) -> list[str]:
        if reply.finish_reason == "length":
            raise Unreadable("its list may be incomplete")
        entries = _entries(TextParser().read(reply))
        if len(entries) > self._most:  # each entry costs a call
            raise Unreadable(f"it lists more than {self._most} entries")
        return entries


def _entries(text: str) -> list[str]:
    with suppress(ValueError, RecursionError):
        listed = json.loads(text.strip("`").removeprefix("json"))
        if isinstance(listed, list) and all(isinstance(entry, str) for entry in listed):
            return list(dict.fromkeys(listed))
    if _NONE.fullmatch(text[:300]):
        return []
    entries: list[str] = []
    is_closed = False
    for line in filter(str.strip, text.splitlines()):
        if bullet := _BULLET.match(line):
            if is_closed:  # or whatever came between would be dropped unseen
                raise Unreadable("there is other text between its entries")
            entries.append(bullet[1].strip())
        elif entries and line[0].isspace():
            entries[-1] += f" {line.strip()}"
        else:
            is_closed = bool(entries)
    if not entries:
        raise Unreadable("it holds no list")
    return list(dict.fromkeys(entries))
