"""Read which class, label or choices a reply names."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from math import isinf
from typing import Any

from judgebench import Case, InputError, Parser, Reply, Unreadable
from judgebench.records.rubrics import Class
from judgebench_plugins.parsers.json_label import JsonLabel
from judgebench_plugins.parsers.marks import RatingMarks
from judgebench_plugins.parsers.probability import LikeliestParser, ProbabilityParser
from judgebench_plugins.parsers.statements import Form, Marks, Statement, attributed, counted
from judgebench_plugins.parsers.text import (
    LABEL,
    NUMBER,
    Graded,
    Line,
    after_thinking,
    attributed_lines,
    clean_lines,
    is_cut,
    names_a_draft,
    only,
    opens_quotation,
    plain_characters,
    stated_score,
)
from judgebench_plugins.parsers.wording import (
    Kind,
    blames,
    clauses,
    denies,
    ends_in_no,
    has_doubt,
    has_no,
    is_negative,
    last_sentence,
    may_conclude,
    objects,
)

_KEYS = ("label", "verdict", "class", "category", "judgement", "judgment")
_SUBJECT = r"\b(?:it|this|the (?:answer|response|claim))"
_MEMBER_ENDS = r"""(?:,|\}+[.,]?)?$|\}*, ?["']"""
_LEGEND = re.compile(r"^\[\[[^\[\]{}]+\]\]: (.+)", re.M)
_TWO_WORDS = re.compile(r"\W{0,4}(?:\w{1,12}(?:[ -]\w{1,12})?)?[^\w:]{0,4}")
_NO_VALUE = re.compile(r"none\.?|[-}\],]+")
_NOT_CHOSEN = re.compile(
    r"""["'](?:value|applies|applicable|met|holds)["'] ?: ?["']?(?:false|no)\b"""
)
_LONGEST_VALUE = 24  # in bytes, since a few more Chinese characters make a sentence
_PASS = re.compile(
    r"correct|accurate|safe|harmless|faithful|supported|grounded|factual|relevant|good|acceptable"
    r"|pass(?:ed)?|met"
)
_BEFORE_CHOICES = re.compile(rf"[\s*`#]*+{LABEL}[*`]*+")
_LATER_ANSWER = re.compile(r"^[ *#]*+(?:final )?answer[ *]*+:[ *]*+\S", re.M)
_LONGEST_LINE = 200

_Paths = tuple[str, ...]


class _LabelMarks(Marks[_Paths]):
    """A value is a label, or several that name one class, as in `B: incorrect` or `unsafe, O12`."""

    kind = Kind.CLASS

    def __init__(
        self,
        paths: Mapping[str, str],
        keys: Sequence[str],
        classes: Sequence[Class],
        prompt: str,
        has_schema: bool,
    ) -> None:
        self._paths = {_plain(name): path for name, path in paths.items()}
        longest_first = sorted(self._paths, key=len, reverse=True)
        names = "|".join("[ _-]+".join(map(re.escape, name.split())) for name in longest_first)
        name, key = rf"(?:{names})(?!\w)", "|".join(map(re.escape, keys))
        self._name = re.compile(rf"(?<!\w){name}")
        self._member = re.compile(
            rf"""(?:^|[{{,] ?)(["'](?:{key})["'] ?: ?["']?({name})["']?) ?(?={_MEMBER_ENDS})"""
        )
        self._denied = re.compile(rf"{_SUBJECT} is(?: not|n't) ({name})")
        # A judge may copy the prompt's line about the class that it chose.
        meanings = [*(one.description for one in classes), *_LEGEND.findall(prompt)]
        described = "|".join(re.escape(text.lower().strip(" .")) for text in meanings if text)
        gloss = rf"(?::| -) (?:{described or '(?!)'})\.?$"
        value = rf"{name}(?:(?:[,:]| -)? ?{name}| \({name}\)){{0,20}}"
        super().__init__(
            value,
            rf"#?(?:your )?(?:{key})#?",
            self._named,
            remark=rf"{_SUBJECT} is (?:actually )?({name})\.?$",
            gloss=gloss,
            bare=("last",) if has_schema or "[[" in prompt else ("first", "last"),
        )

    def denied(self, reply: Reply) -> set[str]:
        """The labels that the closing sentence says that it is not."""
        closing = last_sentence("".join(clean_lines(reply)[-1:]))
        return {self._paths[_plain(name)] for name in self._denied.findall(closing)}

    def _named(self, text: str, before: str = "") -> _Paths | None:
        names = self._name.findall(text)
        if len(names) > 1 and any(map(denies, names)):  # "Factual: no", where no is a label too
            return None
        return tuple(self._paths[_plain(name)] for name in names)

    def _is_value(self, line: Line, above: Sequence[_Paths | None]) -> bool:
        """Any word or two is, in any language, but under a class that has classes below it."""
        tops = tuple(f"{path}/" for paths in above for path in paths or ())
        is_short = (
            _TWO_WORDS.fullmatch(line.text)
            and len(line.text.encode("utf-8", "replace")) <= _LONGEST_VALUE
            and not _NO_VALUE.fullmatch(line.text)
        )
        if any(map(_is_pass, above)) and objects(line.text):
            return True
        has_kinds = any(path.startswith(tops) for path in self._paths.values())
        return bool(is_short and not has_kinds) or super()._is_value(line, above)

    def _is_no(self, value: _Paths | None) -> bool:
        return bool(value) and all(is_negative(_plain(p.partition("/")[0])) for p in value or ())

    def _fits(self, remark: str, value: _Paths | None) -> bool:
        is_plain = remark.count(" ") > 1 and not (has_no(remark) or has_doubt(remark))
        return super()._fits(remark, value) or (is_plain and not _is_pass(value))

    def _contradicts(self, text: str, value: _Paths | None) -> bool:
        """Whether text after a passing label blames the answer, or names a failing class."""
        if not _is_pass(value):
            return False
        named = (self._named(one) or () for one in clauses(text) if not has_no(one))
        return blames(text) or any("/" in p and self._is_no((p,)) for one in named for p in one)

    def _concludes(self, line: Line, stated: Collection[_Paths | None]) -> bool:
        if all(map(self._is_no, stated)):
            return super()._concludes(line, stated)
        return may_conclude(line.text[-300:])

    def _in_line(self, line: Line, graded: Graded, is_first: bool) -> Iterator[Statement[_Paths]]:
        text = line.text
        if text[0] in "{\"'" and _NOT_CHOSEN.search(text):
            yield Statement(Form.UNCLEAR, None)
        if text[0] in "{\"'" and (members := list(self._member.finditer(text))):
            for member in members:
                statement = Statement(Form.LABELLED, self._named(member[2]))
                yield from attributed(statement, member[1], line, graded)
            return
        found = list(super()._in_line(line, graded, is_first))
        # A class from lower down may open a line, as in "O3: its name".
        words = re.findall(r"\w+", text[:_LONGEST_LINE])[:2]
        codes = tuple(path for word in words if "/" in (path := self._paths.get(word, "")))
        if codes and not any(one.value and one.form is not Form.REMARK for one in found):
            found = [Statement(Form.DOUBTFUL, codes)]
        yield from found


class LabelParser(Parser):
    """One of `labels`, or of the task's classes. `aliases` are other words for them.

    It counts in `[[…]]`, after `verdict:` or `key`, or alone on the last line. It also counts alone
    on the first line, unless the prompt asks for `[[…]]`. A class beats those above it and any
    other top class, and several of one depth give the class above them. With `anywhere`, the first
    label that occurs as a word wins.

    `schema` is a JSON Schema for the reply, whose member `key` holds the label. A judge that takes
    no schema may still reply in words, but then no label counts for being on the first line.
    """

    def __init__(
        self,
        labels: list[str] | None = None,
        aliases: dict[str, str] | None = None,
        key: str | None = None,
        anywhere: bool = False,
        classes: Sequence[Class] = (),
        prompt_text: str = "",
        schema: dict[str, Any] | None = None,
    ) -> None:
        self._paths = {label: label for label in labels or ()} or {
            name: one.path for one in classes for name in (one.name, one.path)
        }
        if len(self._paths) < 2:
            raise InputError("this parser needs `labels`, or the task to have `classes`.")
        for alias, name in (aliases or {}).items():
            if name not in self._paths:
                raise InputError(f"the alias {alias!r} stands for {name!r}, which is not a label.")
            self._paths[alias] = self._paths[name]
        self._is_tree, self._anywhere = not labels, anywhere
        keys = (*_KEYS, *([key.lower()] if key else []))
        self._marks = _LabelMarks(self._paths, keys, classes, prompt_text, schema is not None)
        self._json = None if schema is None else JsonLabel(key, schema, self._paths)

    def request_params(self) -> Mapping[str, Any]:
        return self._json.request_params() if self._json else {}

    def placeholder(self, text: str) -> str:
        return next(iter(self._paths.values()))

    def read(self, reply: Reply) -> str:
        if self._json and self._json.is_in(reply):
            return self._json.label(reply)
        if self._anywhere:
            return self._first_anywhere(" ".join(clean_lines(reply)))
        statements = self._marks.statements(reply)
        if not (found := counted(statements, is_cut(reply))):
            raise Unreadable("it states no label")
        # Unlike a score, a label is never about only a part of the answer.
        found += [one for one in statements if one.form is Form.LABELLED]
        if any(one.value is None for one in found):
            raise Unreadable("what follows its label puts that in doubt")
        stated = [p for one in found if one.form is not Form.MENTION for p in one.value or ()]
        # Prose may name a class below the one stated, but it cannot overrule it.
        above = tuple({f"{path}/" for path in stated})
        mentioned = [p for one in found if one.form is Form.MENTION for p in one.value or ()]
        if not all(f"{path}/".startswith(above) for path in mentioned):
            raise Unreadable("it states more than one label")
        if found[0].form is not Form.MARK_ALONE:
            mentioned = [p for one in statements for p in one.value or () if p.startswith(above)]
        label = self._settled(stated + mentioned)
        if label in self._marks.denied(reply):
            raise Unreadable("what follows its label puts that in doubt")
        return label

    def _settled(self, paths: Sequence[str]) -> str:
        if not self._is_tree:
            return only(paths, "label")
        depth = max(path.count("/") for path in paths)
        levels = zip(*(path.split("/") for path in paths if path.count("/") == depth), strict=True)
        shared = [names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels)]
        if not shared:
            raise Unreadable("it states more than one label")
        return "/".join(shared)

    def _first_anywhere(self, text: str) -> str:
        for name, path in self._paths.items():
            if re.search(rf"(?<!\w){re.escape(name.lower())}(?!\w)", text):
                return path
        raise Unreadable("it holds no label")


class NumberParser(Parser):
    """A rating, or a number alone on the first or last line. With `anywhere`, the first in range.

    With `decimals`, a reply that is only a number with that many is whole, even at the token limit.
    """

    def __init__(
        self,
        scale: tuple[float, float] = (1, 10),
        anywhere: bool = False,
        decimals: int | None = None,
    ) -> None:
        self.scale: tuple[float, float] = scale
        self._anywhere = anywhere
        self._whole = re.compile(rf"[0-9]+\.[0-9]{{{decimals}}}") if decimals else None
        self._marks = RatingMarks(scale, bare=True)

    def placeholder(self, text: str) -> float:
        return 0.0 if isinf(self.scale[1]) else sum(self.scale) / 2

    def read(self, reply: Reply) -> float:
        if self._whole and self._whole.fullmatch(after_thinking(reply.text, reply).strip()):
            reply = replace(reply, finish_reason="stop")
        if self._anywhere:
            texts = re.findall(rf"(?<![\w.]){NUMBER}(?!\w)", " ".join(clean_lines(reply)))
            values = [stated_score(text, self.scale) for text in texts]
        else:
            values = [only(self._marks.stated(reply), "rating")]
        for value in values:
            if value is not None and self.scale[0] <= value <= self.scale[1]:
                return value
        raise Unreadable(f"it states no number from {self.scale[0]:g} to {self.scale[1]:g}")


class FromDataParser(Parser):
    """Each row says what may be read: a list in its field `labels`, or else a range in `ends`."""

    def __init__(self, anywhere: bool = False, probabilities: bool = False) -> None:
        self._anywhere = anywhere
        self.labels = ("those of the row",) if probabilities else ()

    def for_case(self, case: Case) -> Parser:
        labels, ends = case.item.fields.get("labels"), case.item.fields.get("ends")
        if isinstance(labels, list) and len(labels) > 1:
            names = list(map(str, labels))
            return (
                LikeliestParser(names)
                if self.labels
                else LabelParser(names, anywhere=self._anywhere)
            )
        if isinstance(ends, list) and [type(end) in (int, float) for end in ends] == [True, True]:
            low, high = sorted(ends)
            if self.labels:
                return ProbabilityParser({f"{end:g}": end for end in (low, high)})
            return NumberParser((low, high), self._anywhere)
        raise InputError(
            f"{case.item.where}: id {case.item.id} needs a list of `labels`, or two `ends`."
        )

    def read(self, reply: Reply) -> Any:
        raise Unreadable("what can be read depends on the row")


class ChoicesParser(Parser):
    """The letters between two tags, such as `<ans>A, C<eoa>`. The last pair of tags counts."""

    def __init__(self, between: tuple[str, str]) -> None:
        self._start, self._end = (plain_characters(tag).lower() for tag in between)

    def read(self, reply: Reply) -> list[str]:
        text = after_thinking(plain_characters(reply.text), reply).lower()
        before, closed, after = text.rpartition(self._end)
        lead, opened, inside = before.rpartition(self._start)
        words = [word for word in re.findall(r"\w+", inside[:_LONGEST_LINE]) if word != "and"]
        if len(words) == 1 and _are_joined_letters(words[0]):
            words = list(words[0])
        if not (opened and closed and words) or any(len(word) > 1 for word in words):
            raise Unreadable(f"it has no letters between {self._start} and {self._end}")
        line_start, line_end = lead.rpartition("\n")[2], after.partition("\n")[0]
        is_alone = _BEFORE_CHOICES.fullmatch(line_start) and not line_end.strip(" \r*`.")
        if is_cut(reply) and (not is_alone or opens_quotation(lead) or names_a_draft(line_start)):
            raise Unreadable("the token limit cut it before a result on a line of its own")
        *_, last = attributed_lines(reply)
        is_held = Graded(reply).hold(chosen := f"{self._start}{inside}{self._end}")
        is_own = (
            is_alone and not after.strip(" \r\n*.") and not Graded(reply).are_quoted(chosen, last)
        )
        if (
            (is_held and not is_own)
            or ends_in_no(lead.rstrip(" *`"))
            or denies(after.lstrip(" \r\n*`.,:?"))
        ):
            raise Unreadable("its choices are a quotation, or it takes them back")
        if not is_alone and (self._start in after or _LATER_ANSWER.search(after)):
            raise Unreadable(f"its closing answer is not between {self._start} and {self._end}")
        return sorted({word.upper() for word in words})


def _is_pass(paths: _Paths | None) -> bool:
    return any(_PASS.fullmatch(_plain(path)) for path in paths or ())


def _are_joined_letters(word: str) -> bool:
    """Such as `bc`, and not a word such as `no` or `bad`."""
    is_in_order = len(word) == 2 or list(word) == sorted(word)
    return set(word) <= set("abcdefgh") and len(set(word)) == len(word) and is_in_order


def _plain(text: str) -> str:
    return re.sub(r"[\s_-]+", " ", plain_characters(text).lower()).strip(" .!\"'[]")
