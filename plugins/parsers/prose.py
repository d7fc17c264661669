"""Read what a step wrote for a later prompt."""

import re
from itertools import filterfalse

from judgebench import Parser, Reply, Unreadable
from judgebench_plugins.parsers.json_objects import Decoder
from judgebench_plugins.parsers.text import after_thinking, is_cut

_NUMBER = r"[0-9\uff10-\uff19]{1,3}|[一二三四五六七八九十]{1,3}"
_BULLET = re.compile(
    r"\s{0,8}(?:[*+]\s|[-\u2013\u2014\uff0d](?!-)"
    r"|[\u00b7\u2022\u2023\u2027\u2043\u2219\u25a0-\u25ff\u2605\u2606\u30fb\uff65\u2460-\u249b]"
    rf"|\**[(\uff08]?(?:{_NUMBER})(?:[.\uff0e](?!\d)|[)\uff09、])\**)\s*(\S.*)"
)
_OTHER_BULLET = re.compile(r"\s*+(?:[0-9]|[^\w\s*#`<]++\s*\w)")
_MARKUP = re.compile(r"\W*+|\s*+(?:```\w++|<[/|]?\w++\|?>)\s*+")
_LEAD_IN = re.compile(r".*[:\uff1a][*_\s]*+|[#* ]++(?:factual )?claims\b[^.:]*+", re.I)
_CLAIMS = r"(?:(?:factual|verifiable|checkable|specific) )?claims?"
_ANSWER = r"(?:the|this) (?:answer|response)"
_NOTHING = (
    rf"[\W_]*+(?:claims:\W*+)?(?:none|n/a|not applicable"
    rf"|(?:there (?:are|is) |{_ANSWER} (?:makes|contains|has) )?no {_CLAIMS}"
    rf"|{_ANSWER} does(?: not|n.t) (?:make|contain) any {_CLAIMS})"
    r"(?: (?:are|is|were|was))?(?: (?:found|made|present|identified|to list))?"
    rf"(?: (?:in|by) {_ANSWER})?"
)
_NONE = re.compile(rf"{_NOTHING}(?:[.*_ ]*+\([^()]*+\))?[\W_]*+", re.I)
_NONE_AND_MORE = re.compile(rf"{_NOTHING}[*_]*+(?:[.,;:]\s| [-\u2013(]|\s?\u2014)", re.I)
# Joiners stay, because Persian and emoji are spelled with them.
_INVISIBLE = dict.fromkeys([0x200B, 0x2060, 0xFEFF])
_TYPICAL_LENGTH = 5


class TextParser(Parser):
    """The whole reply, after any thinking. `otherwise` stands in for an empty one."""

    def __init__(self, otherwise: str | None = None) -> None:
        self.otherwise = otherwise

    def placeholder(self, text: str) -> str:
        return text

    def read(self, reply: Reply) -> str:
        if text := after_thinking(reply.text.translate(_INVISIBLE), reply).strip():
            return text
        if self.otherwise is None:
            raise Unreadable("it is empty")
        return str(self.otherwise)


class ListParser(Parser):
    """Bulleted or numbered lines, or a JSON list of texts. `None` by itself is an empty list.

    Only `most` sets a limit, since the answers with most claims are often the worst.
    `strict` is for a list that must be whole. It allows no other text than a lead-in.
    """

    def __init__(self, most: int | None = None, strict: bool = False) -> None:
        self._most, self._strict = most, strict

    def placeholder(self, text: str) -> list[str]:
        return [
            f"{n} {text[:80]}" for n in range(min(_TYPICAL_LENGTH, self._most or _TYPICAL_LENGTH))
        ]

    def read(self, reply: Reply) -> list[str]:
        if is_cut(reply):
            raise Unreadable("its list may be incomplete")
        listed, loose = _entries(TextParser().read(reply))
        entries = [entry for entry in dict.fromkeys(listed) if not _MARKUP.fullmatch(entry)]
        if all(map(_NONE.fullmatch, entries + loose)):
            return []
        if not entries:
            raise Unreadable("it holds no list")
        if self._strict and loose:
            raise Unreadable("it has text outside its list, which may be an entry")
        if self._strict and any(_NONE.fullmatch(x) or _NONE_AND_MORE.match(x) for x in entries):
            raise Unreadable("it says that there are none, and also says more")
        if self._most is not None and len(entries) > self._most:
            raise Unreadable(f"it lists more than {self._most} entries")
        return entries


def _entries(text: str) -> tuple[list[str], list[str]]:
    """The entries, and the lines that are neither an entry, markup nor a lead-in."""
    if (unfenced := text.strip("`").removeprefix("json").strip()).startswith("["):
        listed = Decoder().decode(unfenced)
        if isinstance(listed, list) and all(isinstance(entry, str) for entry in listed):
            return listed, []
    entries: list[str] = []
    loose: list[str] = []
    is_closed = False
    for line in filterfalse(_MARKUP.fullmatch, text.splitlines()):
        if bullet := _BULLET.match(line):
            if is_closed:  # or whatever came between would be dropped unseen
                raise Unreadable("there is other text between its entries")
            entries.append(bullet[1].strip())
        elif entries and line[0].isspace():
            entries[-1] += f" {line.strip()}"
        elif _OTHER_BULLET.match(line) and not _NONE.fullmatch(line):  # or it would be dropped
            raise Unreadable("one of its lines has no bullet or number that can be read")
        elif entries or not _LEAD_IN.fullmatch(line):
            loose.append(line)
            is_closed = bool(entries)
    if not (entries or loose):
        raise Unreadable("it holds no list")
    return entries, loose
