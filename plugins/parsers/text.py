"""What the parsers of written replies share. docs/task-file.md states the rules."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

from judgebench import Reply, Unreadable
from judgebench.records.thinking import answer_start
from judgebench_plugins.parsers.wording import ends_in_no, is_hedged, is_in_own_voice, points_on

T = TypeVar("T")

# Bounded, like every pattern here, so that no reply takes more than linear time.
_EXPONENT = r"(?:e[-+]?[0-9]{1,2}(?![0-9]))"
NUMBER = rf"-?[0-9]{{1,6}}(?:\.[0-9]{{1,24}})?{_EXPONENT}?"
_OUT_OF = rf"(?: ?(?:points?|stars?))?,? ?\(?(?:/|out of(?: a possible)?|of) ?{NUMBER}\)?"
_RANGE = r"[0-9]{1,3} ?(?:-|\u2013|to) ?"
OUT_OF = rf"(?:{_OUT_OF}| \(?on a scale (?:of|from) {_RANGE}{NUMBER}\)?)"
SCORE = rf"-?[0-9]{{1,6}}(?:\.[0-9]{{1,24}}|,[0-9]{{1,2}})?{_EXPONENT}?{OUT_OF}?+"
LABEL = r"(?:[^:\[\]]{1,40}: ?)?"
CUT = "…"

FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x3000: 0x20}
ZERO_WIDTH = dict.fromkeys([0xAD, *range(0x200B, 0x2010), *range(0x2060, 0x2065), 0xFEFF])
_PLAIN = FULL_WIDTH | ZERO_WIDTH
_MARKDOWN = {"*": "", "`": "", "__": "", "\\[": "[", "\\]": "]"}
_NOT_PLAIN = re.compile(f"[{''.join(map(chr, _PLAIN))}]+")
_TYPOGRAPHY = ("\\(", "\\)", *"*`_\\\"'“”\u2018\u2019:${}", "boxed")
_FENCE = re.compile(r"\s{0,20}(?:`{3,}+|~{3,}+)(?:json|text|txt|plaintext|markdown|md|python)?\s*+")
_SET_OFF = re.compile(r"""    |\t|\s*+(?:- |>|\**+[`"'“\u2018「«<(])""")
_OPEN_END = re.compile(r"[\w:,\u2013\u2014-]")
_BRACKETS = str.maketrans("", "", "[]")
_COPIED = 3  # characters
_END_TOKENS = re.compile(r"(?:\s{0,4}(?:<\|[\w▁]{1,20}\|>|</s>|<eos>|<end_of_turn>)){1,3}\s{0,4}\Z")
_TAG_END, _LONGEST_TAG = len("</think>"), len("assistantfinal")
_SCALE_IN_SENTENCE = re.compile(rf"scale (?:of|from) {_RANGE}([0-9]{{1,3}})\b")
_SCALE_IN_LABEL = re.compile(rf"(?:\({_RANGE}|\(/|out of )([0-9]{{1,3}})\)? ?:? ?$")
_REPORTS = (
    r"\b(?:answer|response|assistant|model|output|text|it)\b[^.,:]{0,20} "
    r"(?:says|said|writes|wrote|reads|claims|(?:ends|closes|signs off) with)"
)
_BEFORE_QUOTATION = re.compile(rf"""{_REPORTS}[ ,:"'“「(]{{0,4}}(?:\w{{1,10}}: ?)?$""")
_DRAFT = re.compile(
    r"\b(?:draft|initial|tentative|provisional|at first|first (?:thought|guess|impression|instinct)"
    r"|maybe|perhaps|if)\b[^:.]{0,30}:"
)


def is_cut(reply: Reply) -> bool:
    return reply.finish_reason == "length"


def thinking_ends(text: str, reply: Reply, quoted: Sequence[range] = ()) -> int:
    """Where the answer starts in `text`, which is the reply's.

    A tag is only text if it is copied from the graded answer, or is inside the `quoted` stretches,
    which are sorted.
    """

    def is_copied(end: int, length: int) -> bool:
        next_line = text[end:].lstrip().partition("\n")[0][:40]
        return Graded(reply).hold(text[max(0, end - length) : end] + next_line)

    start = answer_start(text, quoted)
    if start and is_copied(start, _LONGEST_TAG):
        tag = range(start - _LONGEST_TAG, start)
        start = answer_start(text, sorted([*quoted, tag], key=lambda stretch: stretch.start))
    if start is None:
        raise Unreadable("its thinking never closes")
    if start and is_copied(start, _TAG_END):
        raise Unreadable("the tag that ends its thinking may be quoted from the answer")
    return start


def after_thinking(text: str, reply: Reply) -> str:
    text = text[:-100] + _END_TOKENS.sub("", text[-100:])
    return text[thinking_ends(text, reply) :]


def plain_characters(text: str) -> str:
    """The text with full-width forms as ASCII, and without zero-width characters."""
    return text if text.isascii() else _NOT_PLAIN.sub(lambda x: x[0].translate(_PLAIN), text)


class Line(NamedTuple):
    text: str
    """In lower case, without markdown, full-width forms or extra spaces."""
    is_own: bool
    """False for a quotation, a cut-off draft, or what follows words such as "It is not:"."""
    is_set_off: bool
    """Whether it looks as a quotation would: as code, in quotation marks, or in mid-sentence."""
    is_heading: bool
    is_last: bool


def clean_lines(reply: Reply) -> list[str]:
    return [line.text for line in attributed_lines(reply)]


def attributed_lines(reply: Reply) -> list[Line]:
    """The lines of the reply after its thinking, but for empty ones and code fences."""
    text = after_thinking(plain_characters(reply.text), reply)
    written = text.lower().splitlines()
    if is_cut(reply) and written and not re.search(r"(\]\]|\n)\s?$", _unmarked(text[-12:])):
        # "Rating: 1" may be the start of "Rating: 10".
        written[-1] += f" {CUT}"
    lines: list[Line] = []
    previous, is_code = "", False
    last = max((n for n, raw in enumerate(written) if raw.strip()), default=0)
    for number, raw in enumerate(written):
        if _FENCE.fullmatch(raw):
            is_code = not is_code
            continue
        spaced = " ".join(_unmarked(raw).split())
        if line := spaced.lstrip("#> "):
            is_draft = is_cut(reply) and (names_a_draft(line) or _is_in_quotation_marks(line))
            # Some judges set their closing mark in a block quotation, to stress it.
            is_stressed = number == last and "[[" in line and not leads_on(previous)
            is_quoted = spaced[0] == ">" and (is_cut(reply) or not is_stressed)
            is_own = not (is_quoted or is_draft or disowns_next_line(previous))
            is_set_off = is_code or bool(_SET_OFF.match(raw)) or leads_on(previous)
            lines.append(Line(line, is_own, is_set_off or not is_own, spaced[0] == "#", False))
            is_ended = is_code or spaced[0] == ">" or (spaced[0] == "#" and not _is_answer(line))
            previous = f"{line}." if is_ended else line
    return [*lines[:-1], *(line._replace(is_last=True) for line in lines[-1:])]


def _is_answer(heading: str) -> bool:
    """Whether what stands under the heading may be the answer. Under "Verdict", it is not."""
    return not is_in_own_voice(f"{heading.rstrip(':')}:")


def disowns_next_line(line: str) -> bool:
    if line.endswith(":"):
        return opens_quotation(line) or is_hedged(line)
    return ends_in_no(line)


def leads_on(line: str) -> bool:
    """Whether the next line goes on with this one, and this is no heading such as "Verdict:"."""
    if not _OPEN_END.search(line[-1:]):
        return points_on(line.rstrip("。"))
    return not (line.endswith(":") and is_in_own_voice(line))


def _unmarked(text: str) -> str:
    for mark, plain in _MARKDOWN.items():
        text = text.replace(mark, plain)
    return text


class Graded:
    """The texts that the judge was grading. A result that they hold may be a quotation."""

    def __init__(self, reply: Reply) -> None:
        self._reply = reply

    @cached_property
    def _text(self) -> str:
        return _squeezed("\0".join(self._reply.graded))

    @cached_property
    def _unbracketed(self) -> str:
        return self._text.translate(_BRACKETS)

    @cached_property
    def _lines(self) -> set[str]:
        lines = plain_characters("\n".join(self._reply.graded)).splitlines()
        values = _squeezed("\0".join(line.split(": ", 1)[-1] for line in lines))
        return {value.strip("#>.!") for value in values.split("\0")}

    def hold(self, words: str, is_bare: bool = False) -> bool:
        """Whether the graded texts have these words. A bare result must be a whole line."""
        words, text = _squeezed(words).rstrip(".!"), self._text
        if not is_bare and not words.startswith("["):  # "Rating: 7" may quote "Rating: [[7]]"
            words, text = words.translate(_BRACKETS), self._unbracketed
        if words not in text:
            return False
        if is_bare:
            return words in self._lines
        return not words[-1:].isdigit() or bool(re.search(f"{re.escape(words)}(?![0-9])", text))

    def are_only(self, words: str) -> bool:
        return _squeezed(words) in (text.strip(".") for text in self._text.split("\0"))

    def lead_up_to(self, closing: str) -> bool:
        """Whether the closing words and the text before them are copied from a graded text."""
        whole, words = _squeezed(self._reply.text), _squeezed(closing)
        before = whole.rpartition(words)[0][-_COPIED:] if words else ""
        return bool(before) and before + words.rstrip(".") in self._text

    def are_quoted(self, words: str, line: Line, is_bare: bool = False, before: str = "") -> bool:
        """Whether they hold a result, and it is not on the judge's own closing line."""
        if not self.hold(words, is_bare):
            return False
        is_own = line.is_last and not line.is_set_off and is_in_own_voice(before)
        return not is_own or self.lead_up_to(words)


def _squeezed(text: str) -> str:
    """Without all that a judge may change when it quotes."""
    text = "".join(plain_characters(text).lower().split())
    for mark in _TYPOGRAPHY:
        text = text.replace(mark, "")
    return text


def _is_in_quotation_marks(line: str) -> bool:
    return line.startswith(('"', "“")) and '":' not in line  # with a colon, it is a JSON key


def names_a_draft(line: str) -> bool:
    """Whether the line has a label such as "Tentative rating:"."""
    return bool(_DRAFT.search(line[:60]))


def opens_quotation(before: str) -> bool:
    """Whether what follows these words is quoted from the answer, as after "it says:"."""
    words = before[-70:].rstrip().removesuffix("json").rstrip("`\n ")
    return bool(_BEFORE_QUOTATION.search(words))


def only(values: Sequence[T], what: str) -> T:
    if not values:
        raise Unreadable(f"it states no {what}")
    if any(value != values[0] for value in values):
        raise Unreadable(f"it states more than one {what}")
    return values[0]


def stated_score(text: str, scale: tuple[float, float], before: str = "") -> float | None:
    """The number in `8`, `7,5` or `8/10`, or None if it is out of another number than the top.

    The words `before` it may also name a scale, as in "Rating (1-5):".
    """
    value, *others = map(float, re.findall(NUMBER, text.replace(",", ".", 1)))
    sentence = before.rpartition(". ")[2]
    named = _SCALE_IN_SENTENCE.findall(sentence) + _SCALE_IN_LABEL.findall(sentence)
    tops = [*others[-1:], *map(float, named)]
    # In "a scale of 1-5", the dash is read as a sign.
    if any(abs(top) != abs(scale[1]) for top in tops):
        return None
    return int(value) if value.is_integer() else value


def on_scale(value: float | None, scale: tuple[float, float]) -> float:
    # Judges give 0 to the worst answers. Dropping those, or making them 1, would raise the mean.
    if value is not None and (scale[0] <= value <= scale[1] or (value == 0 and scale[0] == 1)):
        return value
    raise Unreadable(f"its score is not on the scale of {scale[0]:g} to {scale[1]:g}")
