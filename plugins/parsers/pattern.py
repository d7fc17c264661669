"""Read a reply by regular expressions, the way a benchmark's own script does."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from math import isfinite
from typing import Any

import regex

from judgebench import InputError, Parser, Reply, Unreadable
from judgebench_plugins.parsers.text import (
    CUT,
    LABEL,
    Graded,
    Line,
    attributed_lines,
    is_cut,
    opens_quotation,
)
from judgebench_plugins.parsers.wording import denies, has_no, is_hedged

_SECONDS = 1  # a pattern is somebody else's, and may backtrack without end
_LINE_START = re.compile(rf"(?:{LABEL}|\w{{1,15}}, )(?:final |overall )?[^\w]{{0,4}}")
_LINE_END = re.compile(rf"(?:/[0-9]{{1,3}})?[^\w{CUT}\n]{{0,4}}\n")
_ONLY_NUMBER = re.compile(r"([^0-9]*)([0-9]+)[^0-9]*")
_CLAUSE = re.compile(r"[^.,;\n]+")
_CONTEXT = 200
_MOST_MATCHES = 100


@dataclass(frozen=True)
class Rule:
    """If `match` is found, the reading is `value`, or else the numbers in the match's groups."""

    match: str
    value: Any = None
    unreadable: bool = False
    """Whether a match means that the reply has no result."""


class PatternParser(Parser):
    """The first rule that matches anywhere wins. No range is checked.

    With `clean`, it sees the reply in lower case, without thinking, markdown or empty lines. A
    match that is quoted or denied does not count. If the token limit cut the reply, it ends in `…`,
    and a result must be on a line of its own.

    `otherwise` is the reading when none matches. It exists to reproduce scripts that score their
    failures; without it, such a reply is a failure.
    """

    def __init__(self, rules: list[Rule], otherwise: Any = None, clean: bool = False) -> None:
        self._clean = clean
        if all(rule.unreadable for rule in rules):
            raise InputError("`rules` needs one that gives a result.")
        self._rules = [(_compiled(rule), rule) for rule in rules]
        self.otherwise = otherwise

    def placeholder(self, text: str) -> Any:
        pattern, rule = next(pair for pair in self._rules if not pair[1].unreadable)
        numbers = [1.0] * pattern.groups
        return rule.value if rule.value is not None else numbers if numbers[1:] else 1.0

    def read(self, reply: Reply) -> Any:
        graded = Graded(reply)
        lines = _lines(reply, graded) if self._clean else []
        text = "\n".join(line.text for line in lines) if self._clean else reply.text
        for pattern, rule in self._rules:
            try:
                if self._clean and not rule.unreadable:
                    matches = islice(pattern.finditer(text, timeout=_SECONDS), _MOST_MATCHES)
                    found = next(
                        (x for x in matches if _counts(x, lines, graded, is_cut(reply))), None
                    )
                else:
                    found = pattern.search(text, timeout=_SECONDS)
            except TimeoutError:
                raise Unreadable(f"the pattern {rule.match!r} took over a second") from None
            if found and rule.unreadable:
                break
            if found and rule.value is not None:
                return rule.value
            if found and (numbers := _numbers(found.groups())):
                return numbers if len(numbers) > 1 else numbers[0]
        if self.otherwise is None:
            raise Unreadable("the patterns find no result in it")
        return self.otherwise


def _lines(reply: Reply, graded: Graded) -> list[Line]:
    """Quotations of the answer are blanked."""
    lines = [line for line in attributed_lines(reply) if line.is_own or not is_cut(reply)]
    for number, line in enumerate(lines):
        if line.is_set_off and graded.hold(line.text.split(": ", 1)[-1], is_bare=True):
            lines[number] = line._replace(text=CUT)
    if is_cut(reply) and not (lines and lines[-1].text.endswith(CUT)):
        # Or a rule for the last line would read whatever came before the cut.
        lines.append(Line(CUT, True, False, False, True))
    return lines


def _counts(
    found: "regex.Match[str]", lines: Sequence[Line], graded: Graded, is_cut_off: bool
) -> bool:
    """Whether a match is the judge's own, and has no doubt in it or around it."""
    text, words = found.string, found[0].strip("\n")
    start = found.start() + len(found[0]) - len(found[0].lstrip("\n"))
    end = start + len(words)
    if is_cut_off and not _is_alone(text, start, end):
        return False
    if not words:
        return True
    line = lines[text.count("\n", 0, end - 1)]
    before = text[max(0, start - _CONTEXT) : start].rpartition("\n")[2]
    after = text[end : end + _CONTEXT].lstrip("\n .,:?")
    if not line.is_own or opens_quotation(before) or is_hedged(before) or denies(after):
        return False
    # A rule may match a whole line, and then the clause with the number says what is meant.
    if any(re.search(r"[0-9]", clause) and has_no(clause) for clause in _CLAUSE.findall(words)):
        return False
    if (number := _ONLY_NUMBER.fullmatch(words)) and graded.are_only(number[2]):
        before, words = before + number[1], number[2]
    if after and graded.hold(words, words.isalnum()):
        return False
    return not graded.are_quoted(words, line, words.isalnum(), before)


def _is_alone(text: str, start: int, end: int) -> bool:
    """Whether a match has its lines to itself, but for a short label and punctuation."""
    before = text[max(0, start - _CONTEXT) : start].rpartition("\n")[2]
    return bool(_LINE_START.fullmatch(before) and _LINE_END.match(text, end))


def _compiled(rule: Rule) -> "regex.Pattern[str]":
    try:
        pattern = regex.compile(rule.match)
    except regex.error as error:
        raise InputError(f"{rule.match!r} is not a regular expression: {error}.") from None
    if rule.value is None and not pattern.groups and not rule.unreadable:
        raise InputError(f"the rule {rule.match!r} needs a `value`, or a group around the number.")
    return pattern


def _numbers(groups: tuple[str | None, ...]) -> list[float]:
    try:
        numbers = [float(group) for group in groups if group is not None]
    except ValueError:
        return []
    return numbers if all(map(isfinite, numbers)) else []
