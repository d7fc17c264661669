"""Measure the length and markdown of answers."""

import re

from judgebench.records.cases import Judgment

FEATURES = ("length", "headers", "lists", "bold")
_MARKDOWN = (
    re.compile(r"^#{1,6} ", re.M),
    re.compile(r"^[ \t]{0,20}(?:[-*+]|[0-9]{1,3}\.) ", re.M),
    re.compile(r"\*\*[^*\n]{1,200}\*\*|__[^_\n]{1,200}__"),
)


def style_of(judgment: Judgment, model: str, markdown: bool = False) -> list[float] | None:
    """The answer's length, and perhaps its other features. None if the source has no answers."""
    if not (item := judgment.item):
        return None
    if counted := item.fields.get("style", {}).get(model) if not item.answers else None:
        return list(counted[: len(FEATURES) if markdown else 1])
    if len(turns := item.answers.get(model, ())) < judgment.turn:
        return None
    text = turns[judgment.turn - 1]
    return [len(text), *(len(pattern.findall(text)) for pattern in _MARKDOWN if markdown)]
