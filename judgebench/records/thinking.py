"""Find where a model's thinking ends and its visible reply starts."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

_TAG = re.compile(
    r"<(?P<slash>/?)(?P<name>think|thinking|thought)>"
    r"|(?-i:\[/?THINK\])"
    r"|<\|channel\|>(?P<channel>analysis|commentary|final)[^\n]{0,60}?<\|message\|>"
    r"|(?P<gemma><\|channel>thought|<channel\|>)"
    r"|(?-i:assistantfinal)",
    re.I,
)
_OPENINGS = {
    **{name: f"<{name}>" for name in ("think", "thinking", "thought")},
    "THINK": "[THINK]",
    "channel": "<|channel|>analysis<|message|>",
    "gemma": "<|channel>thought",
}
_HINTS = ("</th", "<th", "think]", "<|channel", "<channel|>", "assistantfinal")
_BLANK = re.compile(r"[\s\u200b-\u200d\u2060\ufeff]*+(?:<\|start\|>assistant)?")
# Without its special tokens, gpt-oss joins the name of the channel to the first word.
_BARE_ANALYSIS = re.compile(r"analysis(?:We|The|I|User|Need|Let|Okay|Ok|First|This|They)\b")
_FENCE = re.compile(r"^[ \t]{0,8}(`{3,}+|~{3,}+)([^`\n]*+)$", re.M)
_QUOTES = ("``", '""', "''", "“”", "\u2018\u2019", "「」", "()")
_QUOTE_ENDS = re.compile(r"""(?:[A-Za-z0-9.!?]|``)[`"']\Z""")
_SPOKEN_OF = re.compile(r"[,.;)](?:\s|$)| (?:tags?|tokens?|blocks?|markers?|is|are|and|or)\b")
_WORD_BEFORE = re.compile(r"""(?:[^\W\d_]|,) [*`"'(]{0,2}\Z|[^\W\x00-\x7f]\Z""")
_PAIR_BEFORE = re.compile(r"(?:[a-z,] |`)<th[a-z]{3,6}>[^\n<]*\Z")
_WORD_AFTER = re.compile(r" [a-z]|[^\W\x00-\x7f]")
_CONTEXT = 40
_MOST_TAGS = 1_000  # a model that writes more is stuck in a loop


@dataclass(frozen=True, slots=True)
class _Tag:
    name: str
    closes: bool
    start: int
    end: int
    before: str
    after: str

    @property
    def is_named(self) -> bool:
        """Whether the text speaks of the tag, as in "the </think> token" or in quotation marks."""
        if self.before[-1:] + self.after[:1] in _QUOTES:
            return not _QUOTE_ENDS.search(self.before)
        return bool(_SPOKEN_OF.match(self.after))

    @property
    def is_mentioned(self) -> bool:
        """Whether the tag is named, or stands inside a sentence."""
        if self.is_named:
            return True
        follows_word = bool(_WORD_BEFORE.search(self.before))
        if not self.closes:
            return follows_word or self.before.endswith("`")
        if _PAIR_BEFORE.search(self.before):
            return self.after.startswith("`") or bool(_WORD_AFTER.match(self.after))
        return follows_word and bool(_WORD_AFTER.match(self.after))


def answer_start(text: str, quoted: Sequence[range] = (), *, careful: bool = False) -> int | None:
    """Where the visible reply starts: 0 with no thinking, and None if the thinking never closes.

    Thinking is in `<think>`, `<thinking>`, `<thought>`, `[THINK]` or the channels of gpt-oss and
    Gemma, or comes before a lone closing tag. A tag is only text in a sentence, in quotation
    marks, in a code fence, or in one of the `quoted` stretches, which are sorted.

    By default everything up to the last closing tag is thinking, so that a judge's draft is never
    read. Use `careful=True` for the answers of models under test, which must lose no text: then
    only thinking at the very start counts, and it ends at its first closing tag.
    """
    first = _skip_blank(text, 0)
    is_bare = text.startswith("analysis", first)
    if not may_hold_thinking(text):
        return 0
    found = list(islice(_tags(text), _MOST_TAGS + 1))
    if len(found) > _MOST_TAGS and not careful:
        return None
    tags = [tag for tag in found if not is_inside(tag.start, quoted)]
    if is_bare:
        is_closed = any(tag.name == "channel" and not tag.is_mentioned for tag in tags)
        if is_closed or _BARE_ANALYSIS.match(text, first):
            tags.insert(0, _Tag("channel", False, first, first, "", ""))
    if not tags:
        return 0
    if not careful:
        # A fence that opens a judge's reply wraps the reply, and quotes nothing.
        return _after_last_block(tags, [one for one in code_blocks(text) if one.start > first])
    if tags[0].closes:
        return _after_lone_tag(text, tags)
    return _after_leading_blocks(text, tags)


def may_hold_thinking(text: str) -> bool:
    """A quick look, which is False for most texts."""
    lowered, hints = text.lower(), _HINTS if "<" in text or "]" in text else _HINTS[-1:]
    is_bare = text.startswith("analysis", _skip_blank(text, 0))
    return is_bare or any(hint in lowered for hint in hints)


def missing_opening(text: str) -> str:
    """The opening tag of thinking that the text only closes, or "" if there is none."""
    start = answer_start(text, careful=True)
    if not start or _opens_thinking(text):
        return ""
    return next(_OPENINGS[tag.name] for tag in _tags(text) if tag.end == start)


def opening_at_end(prompt: str) -> str:
    """The tag with which a prompt starts the thinking of its reply, or "" if there is none."""
    end = prompt.rstrip()[-2 * _CONTEXT :]
    last = (tag for tag in _tags(end) if tag.end == len(end))
    return next((_OPENINGS[tag.name] for tag in last if not (tag.closes or tag.is_mentioned)), "")


def reopened(opening: str, text: str) -> str:
    """A reply with the tag that came before it, unless it opens its thinking itself."""
    return text if _opens_thinking(text) else f"{opening}\n{text}"


def starts_with_tag(text: str) -> bool:
    """Whether nothing comes before the tag that ends its thinking."""
    first = _TAG.match(text, _skip_blank(text, 0))
    return first is not None and first.end() == answer_start(text, careful=True)


def _opens_thinking(text: str) -> bool:
    first = _skip_blank(text, 0)
    if re.match(r"analysis\w", text[first:]):
        is_closed = any(tag.name == "channel" and not tag.is_mentioned for tag in _tags(text))
        return is_closed or bool(_BARE_ANALYSIS.match(text, first))
    tag = next(_tags(text), None)
    return tag is not None and tag.start == first and not tag.closes


def _after_last_block(tags: Sequence[_Tag], fences: Sequence[range]) -> int | None:
    start = 0
    opened: str | None = None
    for tag in tags:
        if opened:
            if tag.closes and tag.name == opened and not tag.is_named:
                start, opened = tag.end, None
        elif tag.is_mentioned or is_inside(tag.start, fences):
            continue
        elif tag.closes:
            start = tag.end
        else:
            opened = tag.name
    return None if opened else start


def _after_leading_blocks(text: str, tags: Sequence[_Tag]) -> int | None:
    start, expected = 0, _skip_blank(text, 0)
    opening: _Tag | None = None
    doubtful_end: int | None = None
    for tag in tags:
        if opening is None:
            if tag.start != expected or tag.closes or tag.is_named:
                break
            opening, doubtful_end = tag, None
        elif tag.closes and tag.name == opening.name:
            if not tag.is_mentioned:
                start, expected, opening = tag.end, _skip_blank(text, tag.end), None
            elif not tag.is_named:
                doubtful_end = doubtful_end or tag.end
            elif tag.start - opening.end <= len(" ... "):  # "<think>...</think> is the format"
                return start
    return doubtful_end if opening else start


def _after_lone_tag(text: str, tags: Sequence[_Tag]) -> int:
    """Some chat templates open the tag in the prompt, so the reply only closes it."""
    fences = list(code_blocks(text))
    for index, tag in enumerate(tags):
        if tag.is_mentioned or is_inside(tag.start, fences):
            continue
        if any(not earlier.closes for earlier in tags[:index]):  # a pair, as in an XML example
            return 0
        if tag.closes and tag.before.endswith("\n") and tag.after.startswith("\n\n"):
            return tag.end  # exactly as the chat templates write it
        is_introduced = tag.before.rstrip().endswith(":")
        is_set_off = tag.before.endswith((" ", "\t")) and not tag.before.endswith(". ")
        is_last = _skip_blank(text, tag.end) == len(text)
        return 0 if is_introduced or is_set_off or is_last or not tag.closes else tag.end
    return 0


def _tags(text: str) -> Iterator[_Tag]:
    for found in _TAG.finditer(text):
        if found["name"]:
            name, closes = found["name"].lower(), bool(found["slash"])
        elif found["channel"]:
            name, closes = "channel", found["channel"].lower() == "final"
        elif found["gemma"]:
            name, closes = "gemma", found[0].endswith(">")
        elif found[0].startswith("["):
            name, closes = "THINK", "/" in found[0]
        else:
            name, closes = "channel", True
        start, end = found.span()
        before = text[max(0, start - _CONTEXT) : start]
        yield _Tag(name, closes, start, end, before, text[end : end + _CONTEXT])


def code_blocks(text: str) -> Iterator[range]:
    """The code blocks that close. One that does not could hide a real tag."""
    opening: re.Match[str] | None = None
    for fence in _FENCE.finditer(text):
        if opening and not fence[1].startswith(opening[1]):  # a shorter fence, inside the block
            continue
        if opening and not fence[2].strip():
            yield range(opening.start(), fence.end())
            opening = None
        else:
            opening = fence


def is_inside(position: int, stretches: Sequence[range]) -> bool:
    index = bisect_right(stretches, position, key=lambda stretch: stretch.start)
    return index > 0 and position in stretches[index - 1]


def _skip_blank(text: str, position: int) -> int:
    blank = _BLANK.match(text, position)
    return blank.end() if blank else position
