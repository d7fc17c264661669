"""Read `Rating: [[7]]` and `[[A]]`."""

import re
from collections.abc import Callable
from typing import Generic, TypeVar

from judgebench import Parser, Reply, Unreadable
from judgebench_plugins.parsers.text import LABEL, SCORE, clean_lines, on_scale, only, stated_score

T = TypeVar("T")

_AFTER_EXAMPLE = re.compile(r"""(for example|e\.g\.|例えば|例)[ ,:"'“「(]{0,4}(\w{1,10}: ?)?$""")


class _Marks(Generic[T]):
    """Finds the values that a reply states in double brackets, or else on a labelled line."""

    def __init__(self, value: str, label: str, convert: Callable[[str], T]) -> None:
        mark = rf"\[\[ ?({value}) ?\]\]"
        self._mark = re.compile(mark)
        self._alone = re.compile(rf"""{LABEL}["']?{mark}["']?(?: ?/ ?[0-9]{{1,3}})?[.。]?""")
        self._labelled = re.compile(rf"(?:- )?(?:{label}) ?: ?\[? ?({value}) ?\]?\.?")
        self._convert = convert

    def stated(self, reply: Reply) -> list[T]:
        lines = clean_lines(reply)
        marks = [
            (self._convert(mark[1]), bool(self._alone.fullmatch(line)))
            for line in lines
            if "[[" in line
            for mark in self._mark.finditer(line)
            if not _AFTER_EXAMPLE.search(line[max(0, mark.start() - 30) : mark.start()])
        ]
        if not marks:
            return [self._convert(m[1]) for line in lines if (m := self._labelled.fullmatch(line))]
        values = [value for value, _ in marks]
        if len(set(values)) == 1:
            return values
        return [value for value, alone in marks if alone] or values


class RatingParser(Parser):
    def __init__(self, scale: tuple[float, float] = (1, 10)) -> None:
        self.scale: tuple[float, float] = scale
        label = "(?:final |overall )?rating|評価|评分"
        self._marks = _Marks(SCORE, label, lambda text: stated_score(text, scale))

    def read(self, reply: Reply) -> float:
        return on_scale(only(self._marks.stated(reply), "rating"), self.scale)


class VerdictParser(Parser):
    """`[[A]]`, `[[B]]`, or `[[C]]` for a tie."""

    def __init__(self) -> None:
        names = {"a": "A", "b": "B", "c": "tie", "tie": "tie"}
        self._marks = _Marks("tie|[a-z]", "(?:final )?verdict", names.get)

    def read(self, reply: Reply) -> str:
        if verdict := only(self._marks.stated(reply), "verdict"):
            return verdict
        raise Unreadable("its verdict is not A, B or C")
