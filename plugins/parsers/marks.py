"""Read `Rating: [[7]]` and `[[A]]`."""

import re
from string import ascii_uppercase

from judgebench import Case, Parser, Reply, Unreadable
from judgebench_plugins.parsers.statements import Marks
from judgebench_plugins.parsers.text import NUMBER, SCORE, on_scale, only, stated_score

_VERDICTS = {
    **dict.fromkeys(("A", "A>B"), "A"),
    **dict.fromkeys(("B", "B>A"), "B"),
    **{strong: strong for strong in ("A>>B", "B>>A")},
    **dict.fromkeys(("C", "TIE", "A=B", "B=A"), "tie"),
}
_RATING_REMARK = (
    r"(?:\b(?:rating|score) (?:is|of)|\bi(?:'d| would| will)? (?:rate|give|score) [a-z ]{0,25}?"
    rf"|(?=\b{NUMBER}(?:/| out of )[0-9])) ?(?<![0-9.])({SCORE})(?=[.,!]| because|$)"
)
_VERDICT_REMARK = (
    r"\b(?:assistant|answer|response) ([ab]) "
    r"(?:wins|is (?:the )?(?:better|winner))(?: overall)?\.?$"
)
_SIDE = "(?:(?:assistant|answer|response) )?"
_GLOSS = (
    r" (?:- )?(?:for |it's )?(?:a tie\b|(?:a|assistant [ab](?:'s answer)? (?:is|being)) "
    r"(?:slightly |significantly )?better\b)"
)


def rating_marks(scale: tuple[float, float], bare: bool = False) -> Marks[float]:
    def convert(text: str, before: str) -> float | None:
        return stated_score(text, scale, before)

    return Marks(
        SCORE,
        "rating|score|評価|评分",
        convert,
        _RATING_REMARK,
        bare=("first", "last") if bare else (),
    )


class RatingParser(Parser):
    def __init__(self, scale: tuple[float, float] = (1, 10)) -> None:
        self.scale: tuple[float, float] = scale
        self._marks = rating_marks(scale)

    def placeholder(self, text: str) -> float:
        return sum(self.scale) / 2

    def read(self, reply: Reply) -> float:
        return on_scale(only(self._marks.stated(reply), "rating"), self.scale)


class VerdictParser(Parser):
    """`[[A]]`, `[[B]]`, or `[[C]]` for a tie; or `[[A>B]]`, `[[A=B]]`, and `[[A>>B]]`."""

    def __init__(self) -> None:
        value = f"[ab] ?[<>=]{{1,2}} ?[ab]|tie|{_SIDE}[a-z]"
        self._marks = Marks(value, "verdict|winner", _verdict, _VERDICT_REMARK, _GLOSS)

    def placeholder(self, text: str) -> str:
        return "A"  # in both orders, which is a conflict

    def read(self, reply: Reply) -> str:
        if verdict := only(self._marks.stated(reply), "verdict"):
            return verdict
        raise Unreadable("its verdict is not A, B or C")


def _verdict(text: str, before: str) -> str | None:
    return verdict_of(re.sub(f"^{_SIDE}", "", text).upper())


def verdict_of(mark: str) -> str | None:
    text = mark.replace(" ", "")
    text = text[::-1].replace("<", ">") if "<" in text else text
    return _VERDICTS.get(text)


class RankingParser(Parser):
    """`[[B > A > C]]` or `[[B, A, C]]`, with every answer once. With `best_only`, `[[B]]`."""

    def __init__(self, best_only: bool = False, size: int = 2) -> None:
        self._best_only, self._letters = best_only, list(ascii_uppercase[:size])
        value = "[a-z](?: ?[>,] ?[a-z]){0,25}"
        self._marks = Marks(value, "ranking|best(?: answer)?|verdict", _letters)

    def for_case(self, case: Case) -> Parser:
        return RankingParser(self._best_only, len(case.models))

    def placeholder(self, text: str) -> list[str]:
        return self._letters[:1] if self._best_only else self._letters

    def read(self, reply: Reply) -> list[str]:
        what = "best answer" if self._best_only else "ranking"
        letters = only(self._marks.stated(reply), what)
        named = list(letters or "")
        if self._best_only and (len(named) != 1 or named[0] not in self._letters):
            raise Unreadable("it does not name one of the answers")
        if not self._best_only and sorted(named) != self._letters:
            raise Unreadable("its ranking does not name each answer once")
        return named


def _letters(text: str, before: str) -> str:
    return "".join(filter(str.isalpha, text.upper()))
