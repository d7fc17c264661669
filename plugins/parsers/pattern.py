"""Read a reply by regular expressions, the way a benchmark's own script does."""

import re
from dataclasses import dataclass
from math import isfinite
from typing import Any

from judgebench import InputError, Parser, Reply, Unreadable


@dataclass(frozen=True)
class Rule:
    """If `match` is found, the reading is `value`, or else the numbers in the match's groups."""

    match: str
    value: Any = None


class PatternParser(Parser):
    """The first rule that matches anywhere wins. Nothing is cleaned, and no range is checked.

    `otherwise` is the reading when none matches. It exists to reproduce scripts that score their
    failures; without it, such a reply is a failure.
    """

    def __init__(self, rules: list[Rule], otherwise: Any = None) -> None:
        self._rules = [(_compiled(rule), rule.value) for rule in rules]
        self.otherwise = otherwise

    def read(self, reply: Reply) -> Any:
        for pattern, value in self._rules:
            if found := pattern.search(reply.text):
                if value is not None:
                    return value
                if numbers := _numbers(found.groups()):
                    return numbers if len(numbers) > 1 else numbers[0]
        if self.otherwise is None:
            raise Unreadable("it matches none of the patterns")
        return self.otherwise


def _compiled(rule: Rule) -> re.Pattern[str]:
    try:
        pattern = re.compile(rule.match)
    except re.error as error:
        raise InputError(f"{rule.match!r} is not a regular expression: {error}.") from None
    if rule.value is None and not pattern.groups:
        raise InputError(f"the rule {rule.match!r} needs a `value`, or a group around the number.")
    return pattern


def _numbers(groups: tuple[str | None, ...]) -> list[float]:
    try:
        numbers = [float(group) for group in groups if group is not None]
    except ValueError:
        return []
    return numbers if all(map(isfinite, numbers)) else []
