"""Read `Rating: [[7]]` and `[[A]]`."""

import re
from collections.abc import Callable
from string import ascii_uppercase
from typing import Generic, TypeVar

from judgebench import Case, Parser, Reply, Unreadable
from judgebench_plugins.parsers.text import LABEL, SCORE, clean_lines, on_scale, only, stated_score

T = TypeVar("T")

_VERDICTS = {
    **dict.fromkeys(("A", "A>B"), "A"),
    **dict.fromkeys(("B", "B>A"), "B"),
    **{strong: strong for strong in ("A>>B", "B>>A")},
    **dict.fromkeys(("C", "TIE", "A=B", "B=A"), "tie"),
}
_AFTER_EXAMPLE = re.compile(r"""(for example|e\.g\.|例えば|例)[ ,:"'“「(]{0,4}(\w{1,10}: ?)?$""")


class Marks(Generic[T]):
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
        self._marks = Marks(SCORE, label, lambda text: stated_score(text, scale))

    def placeholder(self, text: str) -> float:
        return sum(self.scale) / 2

    def read(self, reply: Reply) -> float:
        return on_scale(only(self._marks.stated(reply), "rating"), self.scale)


class VerdictParser(Parser):
    """`[[A]]`, `[[B]]`, or `[[C]]` for a tie; or `[[A>B]]`, `[[A=B]]`, and `[[A>>B]]`."""

    def __init__(self) -> None:
        value = "[ab] ?[<>=]{1,2} ?[ab]|tie|[a-z]"
        self._marks = Marks(value, "(?:final )?verdict", lambda text: verdict_of(text.upper()))

    def placeholder(self, text: str) -> str:
        return "A"  # in both orders, which is a conflict

    def read(self, reply: Reply) -> str:
        if verdict := only(self._marks.stated(reply), "verdict"):
            return verdict
        raise Unreadable("its verdict is not A, B or C")


def verdict_of(mark: str) -> str | None:
    text = mark.replace(" ", "")
    text = text[::-1].replace("<", ">") if "<" in text else text
    return _VERDICTS.get(text)


class RankingParser(Parser):
    """`[[B > A > C]]` or `[[B, A, C]]`, with every answer once. With `best_only`, `[[B]]`."""

    def __init__(self, best_only: bool = False, size: int = 2) -> None:
        self._best_only, self._letters = best_only, list(ascii_uppercase[:size])
        value = "[a-z](?: ?[>,] ?[a-z]){0,25}"
        label = "(?:final )?(?:ranking|best|verdict)"
        self._marks = Marks(value, label, lambda text: "".join(filter(str.isalpha, text.upper())))

    def for_case(self, case: Case) -> Parser:
        return RankingParser(self._best_only, len(case.models))

    def placeholder(self, text: str) -> list[str]:
        return self._letters[:1] if self._best_only else self._letters

    def read(self, reply: Reply) -> list[str]:
        named = list(
            only(self._marks.stated(reply), "best answer" if self._best_only else "ranking")
        )
        if self._best_only and (len(named) > 1 or named[0] not in self._letters):
            raise Unreadable("it does not name one of the answers")
        if not self._best_only and sorted(named) != self._letters:
            raise Unreadable("its ranking does not name each answer once")
        return named
