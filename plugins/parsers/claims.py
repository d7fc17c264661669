"""Read the verdicts on several claims from one JSON object."""

import re
from collections.abc import Sequence
from copy import copy
from html import unescape

from judgebench import Parser, Reply, Unreadable
from judgebench.records.rubrics import Criterion
from judgebench_plugins.parsers.json_objects import Pairs
from judgebench_plugins.parsers.rubric import RubricParser, Scores
from judgebench_plugins.parsers.text import Graded, is_cut

_MEMBERS = ["claim", "reason", "supported"]
_END = re.compile(r"[\s`]*+(?:(?:<\|[\w▁]{1,20}\|>|</s>|<eos>|<end_of_turn>)\s*+)*+")
_WORD_OR_SIGN = re.compile(r"""\w+|[.,](?=\d)|[^\s.,\u3002"'`\u2018-\u201f]""")


class _Verdicts(RubricParser):
    """Stricter than for a rubric, since a claim that gets no verdict here is asked about alone."""

    reason_key, result_key, noun = "reason", "supported", "verdict"

    def _stated(
        self, text: str, objects: Sequence[tuple[range, Pairs]], reply: Reply
    ) -> list[Scores]:
        for stretch, entries in objects[:1]:
            if not _END.fullmatch(text, stretch.stop):
                raise Unreadable("what follows its verdicts may change them")
            self._check(entries)
            if Graded(reply).hold(text[stretch.start : stretch.stop]):
                raise Unreadable("its verdicts are copied from the text that it was checking")
        return super()._stated(text, objects, reply)

    def _check(self, entries: Pairs) -> None:
        claims = {one.name: one.description for one in self._criteria}
        if sorted(key for key, _ in entries) != sorted(claims):
            raise Unreadable("it does not have each claim's number once, and no other")
        for number, entry in entries:
            if not isinstance(entry, Pairs) or sorted(key for key, _ in entry) != _MEMBERS:
                raise Unreadable(f"its entry {number} is not one claim, reason and verdict")
            members = dict(entry)
            if not isinstance(members[self.reason_key], str) or self._is_blank(entry):
                raise Unreadable(f"it gives no reason for claim {number}")
            # A judge that loses its place gives a verdict on another text, under the right number.
            if _words(str(members["claim"])) != _words(claims[number]):
                raise Unreadable(f"its verdict {number} is about another claim")


class ClaimsParser(Parser):
    """`{"claim": "…", "reason": "…", "supported": true}` under the number of each claim.

    It reads all the verdicts or none.
    """

    def __init__(self) -> None:
        self._claims: Sequence[str] = ()

    def for_parts(self, claims: Sequence[str]) -> Parser:
        parser = copy(self)
        parser._claims = claims
        return parser

    def placeholder(self, text: str) -> list[bool]:
        return [True] * len(self._claims)

    def read(self, reply: Reply) -> list[bool]:
        if not self._claims:
            raise Unreadable("no claims were asked about")
        if is_cut(reply):
            raise Unreadable("its verdicts may be incomplete")
        levels = {0: "unsupported", 1: "supported"}
        asked = [Criterion(str(n), claim, levels) for n, claim in enumerate(self._claims, 1)]
        return list(map(bool, _Verdicts(asked).read(reply).values()))


def _words(text: str) -> list[str]:
    """Without the case, the prompt's escapes, quotes and stops. Any other sign may matter."""
    return _WORD_OR_SIGN.findall(unescape(text).casefold())
