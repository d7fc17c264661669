"""Read two scores: `8 7` on a line of their own, or `Assistant 1: 8` and `Assistant 2: 7`."""

import re
from collections.abc import Iterator

from judgebench import Parser, Reply, Unreadable
from judgebench_plugins.parsers.text import (
    LABEL,
    SCORE,
    Graded,
    Line,
    attributed_lines,
    is_cut,
    on_scale,
    only,
    opens_quotation,
    stated_score,
)
from judgebench_plugins.parsers.wording import announces, denies, has_second_thoughts

# `7,5` is two scores, and `7,5 8` has a decimal comma. `8,7,6` could be either, so it is neither.
_PAIR = re.compile(
    rf"({LABEL})[(\[]{{0,2}} ?(?![0-9.]{{1,13}},[0-9.]{{1,13}},[0-9])"
    rf"({SCORE})(?: ?, ?| )({SCORE}) ?[)\]]{{0,2}}\.?"
)
_LINE_START = re.compile(rf"(?:[-|] |[0-9]\. )?{LABEL}")
_CLOSING = re.compile(r"(?:final )?(?:scores|ratings) ?: ?\S|(?:- )?assistant ?[12] ?: ?n/a")
# What follows the number tells a score from a sentence such as "Assistant 2: 3 boats are named".
_LABELLED = re.compile(
    rf"assistant ?([12])(?:'s)?(?: score)? ?: ?(?:score: ?)?\[{{0,2}}({SCORE})\]{{0,2}}"
    r"(?=\.?$| \((?![0-9])| [-\u2013\u2014] [a-z]{2}|[,;. |]{1,3}assistant)"
)

_Scores = list[tuple[int, float | None]]


class ScorePairParser(Parser):
    def __init__(self, scale: tuple[float, float] = (1, 10)) -> None:
        self.scale: tuple[float, float] = scale

    def placeholder(self, text: str) -> list[float]:
        return [sum(self.scale) / 2] * 2

    def read(self, reply: Reply) -> list[float]:
        stated: tuple[list[float | None], list[float | None]] = ([], [])
        in_prose: tuple[list[float | None], list[float | None]] = ([], [])
        is_stated, is_withdrawn, follows_scores = [False, False], False, False
        for line, scores, before in self._lines(reply):
            if not scores:
                if (follows_scores and denies(line.text)) or (
                    any(is_stated) and has_second_thoughts(line.text)
                ):
                    raise Unreadable("it takes its scores back")
                is_withdrawn = is_withdrawn or (any(in_prose) and bool(_CLOSING.match(line.text)))
            is_verdict = bool(scores) and line.is_own and _stands(before)
            for position, score in scores:
                if is_verdict and _LINE_START.fullmatch(before):
                    stated[position].append(score)
                    in_prose[position].clear()  # a line outranks the prose above it
                elif is_cut(reply):
                    continue
                else:
                    in_prose[position].append(score)
                is_stated[position] |= is_verdict
            follows_scores = is_verdict
        if not all(is_stated) or (is_withdrawn and any(in_prose)):
            raise Unreadable("it states no pair of scores")
        both = (stated[position] + in_prose[position] for position in (0, 1))
        return [on_scale(only(found, "pair of scores"), self.scale) for found in both]

    def _lines(self, reply: Reply) -> Iterator[tuple[Line, _Scores, str]]:
        """Each line that is no quotation, with its scores and the words before the first."""
        graded, lines = Graded(reply), attributed_lines(reply)
        for line in lines:
            scores, before = self._scores(line.text)
            words = line.text[len(before) :]
            if not scores or not graded.are_quoted(words, line, "assistant" not in words, before):
                yield line, scores, before
            elif not (line.is_set_off or before or self._scores(lines[-1].text)[0]):
                # It may be the judge's verdict after all, so no other can take its place.
                raise Unreadable("its scores may be quoted from an answer")

    def _scores(self, line: str) -> tuple[_Scores, str]:
        """Each score in the line with its position in the pair, and the words before the first."""
        if labelled := list(_LABELLED.finditer(line)):
            before = line[: labelled[0].start()]
            texts = [(int(found[1]) - 1, found[2]) for found in labelled]
            if denies(line[labelled[-1].end() :]):
                raise Unreadable("it takes its scores back")
        elif pair := _PAIR.fullmatch(line):
            before, texts = pair[1], [(0, pair[2]), (1, pair[3])]
        else:
            return [], ""
        label = before[-70:]
        return [(n, stated_score(text, self.scale, label)) for n, text in texts], before


def _stands(before: str) -> bool:
    return not opens_quotation(before) and announces(before.removeprefix("| "))
