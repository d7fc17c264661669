"""Find where a reply states a result, and decide which of those statements count."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Generic, TypeVar

from judgebench import Reply, Unreadable
from judgebench_plugins.parsers.text import (
    LABEL,
    OUT_OF,
    Graded,
    Line,
    attributed_lines,
    is_cut,
    opens_quotation,
)
from judgebench_plugins.parsers.wording import (
    Kind,
    after_verdict,
    announces,
    approves,
    blames,
    concludes,
    denies,
    has_no,
    has_second_thoughts,
    is_aside,
    is_in_own_voice,
    is_negative,
    last_sentence,
    remark_in,
)

T = TypeVar("T")

_AFTER_EXAMPLE = re.compile(r"""(for example|e\.g\.|例えば|例)[ ,:"'“「(]{0,4}(\w{1,10}: ?)?$""")
_ANY_MARK_ALONE = re.compile(rf"{LABEL}\[\[[^\[\],]{{0,40}}\]\]\.?")
_OTHER_KIND = re.compile(
    r"\[\[(?:[a-z]|[0-9]{1,3})\]\]"
)  # a verdict after a rating, or the reverse
_BOXED = re.compile(
    r"(?:\$|\\\(|\[){0,2} ?\\boxed\{(?:\\text\{)?([^{}]{1,60})\}\}?(?:\$|\\\)|\]){0,2}"
)
_LIST_OF_TWO = re.compile(r"[0-9],[0-9]")
_LINE_START = re.compile(rf"""{LABEL}["']?""")
# "Result: 4" may be a step of a sum, so these count only as the closing words.
_RESULT = re.compile(r"(?:^(?:final )?result ?:|\[result\]:?) ?")
_FIRST_PERSON = re.compile(r"\b(?:i|my)\b.*")
_TICKS = re.compile(r" ?[✅✔✓☑👍⭐🏆👉➡]\ufe0f?")
_CROSSES = re.compile(r" ?[❌✗✘👎] ?")
_CONTEXT = 500
_SHORT = 20


class Form(Enum):
    MARK_ALONE = auto()
    LABELLED = auto()
    """A line such as `Rating: 7`."""
    SENTENCE = auto()
    """A mark in a sentence that gives it as the verdict, such as "I give it [[7]]."."""
    MENTION = auto()
    """Any other mark. Like all the forms below, it gives no result, and can only contradict."""
    DOUBTFUL = auto()
    """A line such as `Rating: N/A` or `Rating: 3, at best`. It contradicts what is above it."""
    REMARK = auto()
    """A closing sentence such as "I give it a 3"."""
    UNCLEAR = auto()
    """It may be a verdict or something else. So the verdict must agree with it, wherever it is."""


_VERDICTS = (Form.MARK_ALONE, Form.LABELLED, Form.SENTENCE)


@dataclass(frozen=True, slots=True)
class Statement(Generic[T]):
    form: Form
    value: T | None
    may_be_code: bool = False
    """`[[1,2]]` can be a number with a decimal comma, or a list."""
    is_held: bool = False
    """Whether the graded answer holds it too."""
    closes: bool = False
    """Whether it is in the judge's own closing words. It then counts even if `is_held`."""


class Marks(Generic[T]):
    """Finds the values that a reply states in double brackets, or on a labelled line.

    `value`, `label` and `remark` are patterns, and so is `gloss`, for words that may follow a mark.
    `convert` takes a value's text and the words before it, and gives None for one that is not
    valid. `bare` says on which lines a value counts by itself: `first` or `last`.
    """

    kind = Kind.WINNER

    def __init__(
        self,
        value: str,
        label: str,
        convert: Callable[[str, str], T | None],
        remark: str = "(?!)",
        gloss: str = "(?!)",
        bare: Collection[str] = (),
    ) -> None:
        single = rf"""["'\[]? ?({value}) ?["'\]]?({OUT_OF})?"""
        self._mark = re.compile(rf"\[\[ ?({value}) ?\]\]({OUT_OF})?")
        self._label = re.compile(
            rf"(?:- )?(?:(?:my|the) )?(?:(?:final|overall) )?(?:{label})"
            rf"(?: ?\([^()]{{1,30}}\))?(?: is)? ?(?:: ?|$)"
        )
        self._single = re.compile(rf"{single}[.。!]?")
        self._leading = re.compile(
            rf"{single}(?=[,.;:!?] | [(\u2013\u2014…-]| because| since| but)"
        )
        self._last_line = re.compile(rf"{LABEL}{single}[.。]?")
        self._remark, self._gloss = re.compile(remark), re.compile(gloss)
        self._convert, self._bare = convert, bare

    def stated(self, reply: Reply) -> list[T | None]:
        """The values that count. The reply can be read if they are all the same."""
        found = counted(self.statements(reply), is_cut(reply))
        if any(one.value is None and one.form not in _VERDICTS for one in found):
            raise Unreadable("what follows its result puts that in doubt")
        return [one.value for one in found]

    def statements(self, reply: Reply) -> list[Statement[T]]:
        graded = Graded(reply)
        found: list[Statement[T]] = []
        above: list[T | None] = []
        so_far: set[T | None] = set()
        for number, line in enumerate(lines := list(self._lines(reply))):
            own = list(self._in_line(line, graded, number == 0))
            found += own
            stated = [one.value for one in own if one.form in _VERDICTS]
            is_value = above and (denies(line.text) or (not stated and self._is_value(line, above)))
            is_named_again = any(one.form is Form.MENTION and one.value in so_far for one in own)
            is_denied = is_named_again and has_no(line.text)
            is_taken_back = so_far and (
                has_second_thoughts(line.text)
                or (not stated and any(self._contradicts(line.text, value) for value in so_far))
            )
            is_overruled = (
                line.is_last and line.is_own and not own and self._concludes(line, so_far)
            )
            if is_value or is_denied or is_overruled or is_taken_back:
                found.append(Statement(Form.DOUBTFUL, None))
            so_far.update(above := stated)
        if any(one.closes and not one.is_held for one in found):
            found = [one for one in found if not one.is_held]
        elif any(one.closes for one in found):  # the answer's own mark must agree with the prose
            remarks = filter(None, (self._remark.search(line.text[-300:]) for line in lines))
            found += [Statement(Form.UNCLEAR, self._convert(one[1], "")) for one in remarks]
        found = [
            replace(one, form=Form.UNCLEAR) if one.is_held and not one.closes else one
            for one in found
        ]
        return [*(one for one in found[:-1] if not one.may_be_code), *found[-1:]]

    def _lines(self, reply: Reply) -> Iterator[Line]:
        """A value that stands under its label is joined to it."""
        heading = ""
        for line in attributed_lines(reply):
            text = _BOXED.sub(r"\1", line.text) if "\\boxed" in line.text else line.text
            text = _TICKS.sub("", text).strip() if "[[" in text else text
            if heading and len(text) <= _SHORT and ":" not in text:
                text = f"{heading}: {text}"
            is_heading = self._label.fullmatch(text) or (
                text.endswith(":") and self._single.fullmatch(text[:-1])
            )
            heading = text.rstrip(": ") if is_heading else ""
            if not heading:
                yield line._replace(text=text)

    def _is_value(self, line: Line, above: Sequence[T | None]) -> bool:
        """Whether the line makes what is above it a heading, and no verdict."""
        return (
            not is_aside(line.text)
            and line.text[0].isalpha()
            and denies(line.text.partition(": ")[2])
        )

    def _is_no(self, value: T | None) -> bool:
        """Whether the value is itself a no, so that negative words after it agree with it."""
        return False

    def _is_announced(self, before: str, text: str, value: T | None) -> bool:
        """Also by a label that says what the mark says, as in "Wrong: [[incorrect]]"."""
        label, colon, rest = last_sentence(before).rpartition(":")
        agrees = label == text or (self._is_no(value) and blames(label))
        return bool(colon and agrees and not rest.strip()) or announces(before, self.kind)

    def _fits(self, remark: str, value: T | None) -> bool:
        """Whether words on the line of a mark leave it standing."""
        return self._is_no(value) or approves(remark)

    def _contradicts(self, text: str, value: T | None) -> bool:
        """Whether a later sentence speaks against the verdict."""
        return False

    def _concludes(self, line: Line, stated: Collection[T | None]) -> bool:
        """Whether the closing line gives a result of its own, in words that cannot be read."""
        text = line.text[-300:]
        return concludes(text) and not (all(map(self._is_no, stated)) and is_negative(text))

    def _in_line(self, line: Line, graded: Graded, is_first: bool) -> Iterator[Statement[T]]:
        text = line.text
        label = self._label.match(text) or (_RESULT.search(text) if line.is_last else None)
        has_marks = "[[" in text and bool(self._mark.search(text))
        if has_marks:
            yield from self._marks(line, graded, bool(label))
        if label:
            yield from self._labelled(label, line, graded, has_marks)
        elif has_marks:
            return
        elif self._bare and (whole := self._single.fullmatch(text)):
            stands = line.is_last or (is_first and "first" in self._bare and not line.is_heading)
            form = Form.LABELLED if stands else Form.UNCLEAR
            yield from attributed(Statement(form, self._value(whole, "")), text, line, graded, True)
        elif text.endswith(("]]", "]].")) and _ANY_MARK_ALONE.fullmatch(text):
            is_doubt = text[0] == "[" and not _OTHER_KIND.fullmatch(text)
            yield Statement(Form.DOUBTFUL if is_doubt else Form.REMARK, None)
        elif self._bare and is_first and (leading := self._leading.match(text)):
            yield Statement(Form.MENTION, self._value(leading, ""))
        elif line.is_last and line.is_own:
            yield from self._closing_remark(text[-300:])

    def _marks(self, line: Line, graded: Graded, has_label: bool) -> Iterator[Statement[T]]:
        text = line.text
        for mark in self._mark.finditer(text):
            before = text[max(0, mark.start() - _CONTEXT) : mark.start()]
            after = text[mark.end() : mark.end() + _CONTEXT]
            if _AFTER_EXAMPLE.search(before[-30:]) or opens_quotation(before):
                continue
            value = self._value(mark, before[-70:])
            if self._is_no(value):
                before, after = _CROSSES.sub("", before), _CROSSES.sub("", after)
            remark = remark_in(after)
            is_glossed = self._gloss.match(after) or (
                remark
                and (line.is_last or _LINE_START.fullmatch(before))
                and self._fits(remark, value)
            )
            rest = "" if is_glossed else after_verdict(after)
            ends_reply = line.is_last and rest == ""
            if (
                not line.is_own
                or rest is None
                or not self._is_announced(before, mark[1], value)
                or self._contradicts(rest, value)
            ):
                form = Form.MENTION
            elif _LINE_START.fullmatch(before) and after.lstrip("\"'") in ("", ".", "。"):
                form = Form.MARK_ALONE
            elif (
                ends_reply
                or is_glossed
                or before.endswith((":", ": "))
                or (last_sentence(before) and is_in_own_voice(before))
            ):
                form = Form.SENTENCE
            else:  # "It is [[correct]]." may be only the start of a thought
                form = Form.MENTION
            is_held = graded.hold(f"[[{mark[1]}]]") or (has_label and graded.hold(before + mark[1]))
            closes = ends_reply and form is not Form.MENTION
            if is_held:
                looks_own = form is not Form.MENTION and not line.is_set_off
                if not looks_own or not is_in_own_voice(before) or after.strip(".。"):
                    continue
                words = last_sentence(before) + mark[0]
                is_copied = (own := _FIRST_PERSON.search(words)) and graded.hold(own[0])
                closes = closes and not is_copied and not graded.lead_up_to(words)
            may_be_code = not has_label and bool(_LIST_OF_TWO.search(mark[1]))
            yield Statement(form, value, may_be_code, is_held, closes)

    def _labelled(
        self, label: re.Match[str], line: Line, graded: Graded, has_marks: bool
    ) -> Iterator[Statement[T]]:
        before, rest = line.text[: label.start()], line.text[label.end() :]
        if whole := self._single.fullmatch(rest):
            form = Form.MENTION if last_sentence(before) else Form.LABELLED
            statement = Statement(form, self._value(whole, label[0]))
            mark, words = f"[[{whole[1]}]]", label[0].removeprefix("- ") + rest
            is_reworded = line.is_set_off and graded.hold(mark)
            yield from attributed(statement, mark if is_reworded else words, line, graded)
        elif leading := self._leading.match(rest):
            yield Statement(Form.DOUBTFUL, self._value(leading, label[0]))
            if denies(rest[leading.end() :].lstrip(",.;:!? ")):
                yield Statement(Form.DOUBTFUL, None)
        elif not has_marks and not is_aside(line.text):
            yield Statement(Form.DOUBTFUL if len(rest) <= _SHORT else Form.REMARK, None)

    def _closing_remark(self, line: str) -> Iterator[Statement[T]]:
        if is_aside(line):
            return
        if whole := self._last_line.fullmatch(line):
            yield Statement(Form.REMARK, self._value(whole, ""))
        elif remark := self._remark.search(line):
            yield Statement(Form.REMARK, self._convert(remark[1], ""))

    def _value(self, found: re.Match[str], before: str) -> T | None:
        return self._convert(found[1] + (found[2] or ""), before)


def attributed(
    statement: Statement[T], words: str, line: Line, graded: Graded, is_bare: bool = False
) -> Iterator[Statement[T]]:
    """The statement of a whole line, unless that is plainly a quotation."""
    if not graded.hold(words, is_bare):
        form = statement.form if line.is_own else Form.MENTION
        yield replace(statement, form=form, closes=line.is_last and form in _VERDICTS)
    elif not line.is_set_off and statement.form is not Form.MENTION:
        yield replace(statement, is_held=True, closes=not graded.are_quoted(words, line, is_bare))


def counted(statements: Sequence[Statement[T]], is_cut_off: bool) -> list[Statement[T]]:
    """The verdict, and then all that must agree with it.

    Marks alone on a line come first, then labelled lines, and sentences last.
    """
    unclear = _of(statements, Form.UNCLEAR)
    if alone := _of(statements, Form.MARK_ALONE):
        later = _after_last(statements, Form.MARK_ALONE)
        remarks = [one for one in _of(later, Form.REMARK) if one.value is not None]
        return alone + _of(later, Form.LABELLED, Form.SENTENCE, Form.DOUBTFUL) + remarks + unclear
    labelled = _of(statements, Form.LABELLED)
    in_prose = _of(statements, Form.SENTENCE, Form.MENTION)
    if is_cut_off and in_prose and not labelled:
        raise Unreadable("the token limit cut it before a result on a line of its own")
    later = _after_last(statements, Form.SENTENCE, Form.MENTION)
    if is_cut_off or not in_prose or _of(later, Form.LABELLED):
        later = _after_last(statements, Form.LABELLED)
        remarks = [one for one in _of(later, Form.REMARK) if one.value is not None]
        return labelled and labelled + _of(later, Form.DOUBTFUL) + remarks + unclear
    if len({one.value for one in labelled}) > 1:  # scores for parts of the answer
        labelled = []
    if not labelled and in_prose[-1].form is Form.MENTION:
        raise Unreadable("it mentions a result, but does not plainly give it as its verdict")
    return labelled + in_prose + _of(later, Form.DOUBTFUL, Form.REMARK) + unclear


def _of(statements: Sequence[Statement[T]], *forms: Form) -> list[Statement[T]]:
    return [statement for statement in statements if statement.form in forms]


def _after_last(statements: Sequence[Statement[T]], *forms: Form) -> Sequence[Statement[T]]:
    last = max((n for n, one in enumerate(statements) if one.form in forms), default=-1)
    return statements[last + 1 :]
