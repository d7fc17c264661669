"""Read two scores: `8 7` on a line of their own, or `Assistant 1: 8` and `Assistant 2: 7`."""

import re

from judgebench import Parser, Reply
from judgebench_plugins.parsers.text import LABEL, SCORE, clean_lines, on_scale, only, stated_score

_PAIR = re.compile(rf"{LABEL}[(\[]{{0,2}} ?({SCORE})(?: ?, ?| )({SCORE}) ?[)\]]{{0,2}}\.?")
# What follows the number tells a score from a sentence such as "Assistant 2: 3 boats are named".
_LABELLED = re.compile(
    rf"assistant ?([12])(?:'s)?(?: score)? ?: ?(?:score: ?)?\[{{0,2}}({SCORE})\]{{0,2}}"
    r"(?=\.?$| \((?![0-9])| [-\u2013\u2014] [a-z]{2}|[,;. |]{1,3}assistant)"
)


class ScorePairParser(Parser):
    def __init__(self, scale: tuple[float, float] = (1, 10)) -> None:
        self.scale: tuple[float, float] = scale

    def placeholder(self, text: str) -> list[float]:
        return [sum(self.scale) / 2] * 2

    def read(self, reply: Reply) -> list[float]:
        stated: tuple[list[str], list[str]] = ([], [])
        for line in clean_lines(reply):
            if labelled := _LABELLED.findall(line):
                for position, score in labelled:
                    stated[int(position) - 1].append(score)
            elif pair := _PAIR.fullmatch(line):
                stated[0].append(pair[1])
                stated[1].append(pair[2])
        values = ([stated_score(text, self.scale) for text in texts] for texts in stated)
        return [on_scale(only(found, "pair of scores"), self.scale) for found in values]
