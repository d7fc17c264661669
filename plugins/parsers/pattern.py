"""Read a reply by regular expressions, the way a benchmark's own script does."""

from dataclasses import dataclass
from math import isfinite
from typing import Any

import regex

from judgebench import InputError, Parser, Reply, Unreadable
from judgebench_plugins.parsers.text import clean_lines

_SECONDS = 1  # a pattern is somebody else's, and may backtrack without end


@dataclass(frozen=True)
class Rule:
    """If `match` is found, the reading is `value`, or else the numbers in the match's groups."""

    match: str
    value: Any = None
    unreadable: bool = False
    """Whether a match means that the reply has no result."""


class PatternParser(Parser):
    """The first rule that matches anywhere wins. No range is checked.

    With `clean`, it sees the reply in lower case, without thinking, markdown or empty lines, and
    with `…` at the end if the token limit cut it.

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
        text = "\n".join(clean_lines(reply)) if self._clean else reply.text
        for pattern, rule in self._rules:
            try:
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
