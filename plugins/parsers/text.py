"""What the parsers of written replies share. docs/task-file.md states the rules."""

import re
from collections.abc import Sequence
from typing import TypeVar

from judgebench import Reply, Unreadable

T = TypeVar("T")

# Bounded, like every pattern here, so that no reply takes more than linear time.
NUMBER = r"-?[0-9]{1,6}(?:\.[0-9]{1,6})?"
SCORE = rf"{NUMBER}(?: ?(?:/|out of) ?{NUMBER})?"
LABEL = r"(?:[^:\[\]]{1,40}: ?)?"

FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x3000: 0x20}
_THINK_TAG = re.compile(r"<(/?)think>", re.I)
_MARKDOWN = {"*": "", "`": "", "__": "", "\\[": "[", "\\]": "]"}


def thinking_ends(text: str, quoted: Sequence[range] = ()) -> int:
    """Where the answer starts. Tags inside the `quoted` stretches, which are sorted, are text."""
    start, is_open, stretches = 0, False, iter(quoted)
    stretch = next(stretches, None)
    for tag in _THINK_TAG.finditer(text):
        while stretch and stretch.stop <= tag.start():
            stretch = next(stretches, None)
        if not stretch or tag.start() not in stretch:
            start, is_open = (tag.end(), False) if tag[1] else (start, True)
    if is_open:
        raise Unreadable("its <think> never closes")
    return start


def clean_lines(reply: Reply) -> list[str]:
    """The answer's lines in lower case, without markdown, full-width forms or extra spaces."""
    text = reply.text if reply.text.isascii() else reply.text.translate(FULL_WIDTH)
    if "<" in text:
        text = text[thinking_ends(text) :]
    for mark, plain in _MARKDOWN.items():
        text = text.replace(mark, plain)
    lines = text.lower().splitlines()
    if reply.finish_reason == "length" and lines and not re.search(r"(\]\]|\n)\s?$", text[-4:]):
        # "Rating: 1" may be the start of "Rating: 10".
        lines[-1] += " …"
    return [cleaned for line in lines if (cleaned := " ".join(line.split()).lstrip("#> "))]


def only(values: Sequence[T], what: str) -> T:
    if not values:
        raise Unreadable(f"it states no {what}")
    if any(value != values[0] for value in values):
        raise Unreadable(f"it states more than one {what}")
    return values[0]


def stated_score(text: str, scale: tuple[float, float]) -> float | None:
    """The number in `8` or `8/10`. None if it is out of some other number than the scale's top."""
    value, *out_of = map(float, re.findall(NUMBER, text))
    if out_of and out_of[0] != scale[1]:
        return None
    return int(value) if value.is_integer() else value


def on_scale(value: float | None, scale: tuple[float, float]) -> float:
    # Judges give 0 to the worst answers. Dropping those, or making them 1, would raise the mean.
    if value is not None and (scale[0] <= value <= scale[1] or (value == 0 and scale[0] == 1)):
        return value
    raise Unreadable(f"its score is not on the scale of {scale[0]:g} to {scale[1]:g}")
