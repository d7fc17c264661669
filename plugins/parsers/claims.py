"""Read the verdicts on several claims from one JSON object."""

import re
from collections.abc import Sequence
from copy import copy

from judgebench import Parser, Reply, Unreadable
from judgebench.records.rubrics import Criterion
from judgebench_plugins.parsers.json_objects import Pairs
from judgebench_plugins.parsers.rubric import RubricParser, Scores
from judgebench_plugins.parsers.text import Graded, is_cut

_END = re.compile(r"[\s`]*+(?:(?:<\|[\w▁]{1,20}\|>|</s>|<eos>|<end_of_turn>)\s*+)*+")


class _Verdicts(RubricParser):
    """Stricter than for a rubric, since a claim that gets no verdict here is asked about alone."""

    reason_key, result_key, noun = "reason", "supported", "verdict"

    def _stated(
        self, text: str, objects: Sequence[tuple[range, Pairs]], reply: Reply
    ) -> list[Scores]:
        for stretch, entries in objects[:1]:
            if not _END.fullmatch(text, stretch.stop):
                raise Unreadable("what follows its verdicts may change them")
            # With a number missing or added, any verdict may be under another claim's number.
            if sorted(key for key, _ in entries) != sorted(one.name for one in self._criteria):
                raise Unreadable("it does not have each claim's number once, and no other")
            if not all(self._is_whole(entry) for _, entry in entries):
                raise Unreadable("it does not give each claim one reason and one verdict")
            if Graded(reply).hold(text[stretch.start : stretch.stop]):
                raise Unreadable("its verdicts are copied from the text that it was checking")
        return super()._stated(text, objects, reply)

    def _is_whole(self, entry: object) -> bool:
        if not isinstance(entry, Pairs) or self._is_blank(entry):
            return False
        has_both = sorted(key for key, _ in entry) == [self.reason_key, self.result_key]
        return has_both and isinstance(dict(entry)[self.reason_key], str)


class ClaimsParser(Parser):
    """`{"reason": "…", "supported": true}` under the number of each claim. It reads all or none."""

    def __init__(self) -> None:
        self._count = 1

    def for_parts(self, count: int) -> Parser:
        parser = copy(self)
        parser._count = count
        return parser

    def placeholder(self, text: str) -> list[bool]:
        return [True] * self._count

    def read(self, reply: Reply) -> list[bool]:
        if is_cut(reply):
            raise Unreadable("its verdicts may be incomplete")
        levels = {0: "unsupported", 1: "supported"}
        asked = [Criterion(str(number), "", levels) for number in range(1, self._count + 1)]
        return list(map(bool, _Verdicts(asked).read(reply).values()))
