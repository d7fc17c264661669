"""Read `Rating: [[7]]` and `[[A]]`."""

import re
from string import ascii_uppercase

from judgebench import Case, Parser, Reply, Unreadable
from judgebench_plugins.parsers.statements import Marks
from judgebench_plugins.parsers.text import NUMBER, SCORE, on_scale, only, stated_score
from judgebench_plugins.parsers.wording import (
    Kind,
    approves,
    clauses,
    has_doubt,
    has_no,
    is_hedged,
    is_negative,
    last_sentence,
)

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
    r"(?:slightly |significantly )?better\b)| (?:is (?:the )?(?:better|winner)|wins)\.?$"
)
_BETTER = re.compile(
    rf"{_SIDE}\b([ab])(?:'s answer)? (?:wins|is (?:the |\w+ly |much )?(?:better|winner))"
    rf"|better \w+ is {_SIDE}([ab])\b"
)


class RatingMarks(Marks[float]):
    kind = Kind.NUMBER

    def __init__(self, scale: tuple[float, float], bare: bool = False) -> None:
        def convert(text: str, before: str) -> float | None:
            return stated_score(text, scale, before)

        lines = ("first", "last") if bare else ()
        super().__init__(SCORE, "rating|score|評価|评分", convert, _RATING_REMARK, bare=lines)
        self._middle = sum(scale) / 2

    def _is_no(self, value: float | None) -> bool:
        return value is not None and value < self._middle

    def _fits(self, remark: str, value: float | None) -> bool:
        """Whether the remark leaves the rating valid: no other number, no doubt and no denial."""
        opening = clauses(remark)[0]
        is_denied = has_doubt(remark) or (has_no(opening) and is_negative(opening))
        return not re.search("[0-9]", remark) and (self._is_no(value) or not is_denied)


class _VerdictMarks(Marks[str]):
    def __init__(self) -> None:
        value = f"[ab] ?[<>=]{{1,2}} ?[ab]|tie|{_SIDE}[a-z]"
        super().__init__(value, "verdict|winner", _verdict, _VERDICT_REMARK, _GLOSS)

    def _is_no(self, value: str | None) -> bool:
        return value == "tie"

    def _is_announced(self, before: str, text: str, value: str | None) -> bool:
        """A comparison such as `A>B` says by itself who wins, so any label will do."""
        label = last_sentence(before).rstrip()
        is_labelled = label.endswith(":") and not (is_hedged(label) or is_negative(label))
        return (is_labelled and ">" in text) or super()._is_announced(before, text, value)

    def _contradicts(self, text: str, value: str | None) -> bool:
        return bool(value and _BETTER.fullmatch(text.rstrip(".")) and _prefers_another(text, value))

    def _fits(self, remark: str, value: str | None) -> bool:
        """The winner must be praised, or the other answer blamed."""
        if not value or _prefers_another(remark, value):
            return False
        loser = rf"{_SIDE}{'b' if value[0] == 'A' else 'a'}(?:'s| is| has| was| \w+s)\b"
        return self._is_no(value) or all(
            is_negative(one) if re.match(loser, one) else approves(one) for one in clauses(remark)
        )


class RatingParser(Parser):
    def __init__(self, scale: tuple[float, float] = (1, 10)) -> None:
        self.scale: tuple[float, float] = scale
        self._marks = RatingMarks(scale)

    def placeholder(self, text: str) -> float:
        return sum(self.scale) / 2

    def read(self, reply: Reply) -> float:
        return on_scale(only(self._marks.stated(reply), "rating"), self.scale)


class VerdictParser(Parser):
    """`[[A]]`, `[[B]]`, or `[[C]]` for a tie; or `[[A>B]]`, `[[A=B]]`, and `[[A>>B]]`."""

    def __init__(self) -> None:
        self._marks = _VerdictMarks()

    def placeholder(self, text: str) -> str:
        return "A"  # in both orders, which is a conflict

    def read(self, reply: Reply) -> str:
        if verdict := only(self._marks.stated(reply), "verdict"):
            return verdict
        raise Unreadable("its verdict is not A, B or C, or its words name another winner")


def _verdict(text: str, before: str) -> str | None:
    verdict = verdict_of(re.sub(f"^{_SIDE}", "", text).upper())
    return None if verdict and _prefers_another(last_sentence(before), verdict) else verdict


def _prefers_another(words: str, verdict: str) -> bool:
    return any("".join(side).upper() != verdict[0] for side in _BETTER.findall(words)[-1:])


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
