"""Read which class, label or choices a reply names."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

from judgebench import Case, Class, InputError, Parser, Reply, Unreadable
from judgebench_plugins.parsers.marks import RatingParser
from judgebench_plugins.parsers.probability import LikeliestParser, ProbabilityParser
from judgebench_plugins.parsers.text import NUMBER, SCORE, clean_lines, only, stated_score

_MARK = re.compile(r"(?<!not )(?<!n't )\[\[([^\[\]]{1,200})\]\]")
_KEYS = ("label", "verdict", "class", "category", "judgement", "judgment")
_OPENING = re.compile(r"[^:,.;!(]{1,200}?(?=$|[:,.;!]| [(\u2013\u2014-])")
_LONGEST_LINE = 200


class LabelParser(Parser):
    """One of `labels`, or of the task's classes. `aliases` are other words for them.

    It counts in `[[…]]`, after `verdict:` or `key`, or alone on a line; or failing those, where
    it opens the reply. A class beats those above it and any other top class, and several of one
    depth give the class above them. With `anywhere`, the first label that occurs as a word wins.
    """

    def __init__(
        self,
        labels: list[str] | None = None,
        aliases: dict[str, str] | None = None,
        key: str | None = None,
        anywhere: bool = False,
        classes: Sequence[Class] = (),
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
        self._plain = {_plain(name): path for name, path in self._paths.items()}
        self._is_tree, self._anywhere = not labels, anywhere
        keys = "|".join(map(re.escape, (*_KEYS, *([key.lower()] if key else []))))
        self._keyed = re.compile(rf"""\b(?:{keys})["'#]? ?: ?([^,;}}]{{1,200}}+)(?=$|[,;}}])""")

    def placeholder(self, text: str) -> str:
        return next(iter(self._paths.values()))

    def read(self, reply: Reply) -> str:
        lines = clean_lines(reply)
        if self._anywhere:
            return self._first_anywhere(" ".join(lines))
        marked = [(text, line) for line in lines if "[[" in line for text in _MARK.findall(line)]
        alone = [text for text, line in marked if len(line) <= len(text) + 6]
        keyed = [text for line in lines for text in self._keyed.findall(line)]
        stated = [*(alone or (text for text, _ in marked)), *keyed, *lines]
        paths = [path for text in stated for path in self._named(text)] or self._opening(
            reply, lines
        )
        if not paths:
            raise Unreadable("it states no label")
        return self._settled([*paths, *self._codes(lines)])

    def _opening(self, reply: Reply, lines: Sequence[str]) -> list[str]:
        """The label that opens a whole reply, with any that a later sentence opens or ends with."""
        first = _OPENING.match(lines[0]) if lines and reply.finish_reason != "length" else None
        if not first or not self._named(first[0]):
            return []
        sentences = (text.strip() for line in lines for text in re.split(r"[.!?] ", line))
        edges = (
            edge
            for text in sentences
            for edge in (text.partition(",")[0], text.rpartition(" is ")[2])
        )
        return [path for text in (first[0], *edges) for path in self._named(text)]

    def _codes(self, lines: Sequence[str]) -> Iterator[str]:
        """A class from lower down may open the second line, as in "O3: its name"."""
        for line in lines[1:2] if self._is_tree else ():
            for word in re.findall(r"\w+", line[:_LONGEST_LINE])[:2]:
                if "/" in (path := self._plain.get(word, "")):
                    yield path

    def _named(self, text: str) -> list[str]:
        if len(text) > _LONGEST_LINE:
            return []
        if (whole := _plain(text)) in self._plain:
            return [self._plain[whole]]
        words = [_plain(word) for word in re.split(r"[\s,:]+", text) if word]
        return [self._plain[word] for word in words] if set(words) <= self._plain.keys() else []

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
    """A rating, or a reply that opens with a number. With `anywhere`, the first on the scale."""

    def __init__(self, scale: tuple[float, float] = (1, 10), anywhere: bool = False) -> None:
        self.scale: tuple[float, float] = scale
        self._anywhere = anywhere

    def placeholder(self, text: str) -> float:
        return sum(self.scale) / 2

    def read(self, reply: Reply) -> float:
        lines = clean_lines(reply)
        if self._anywhere:
            texts = re.findall(rf"(?<![\w.]){NUMBER}(?!\w)", " ".join(lines))
        elif lines and (opening := re.match(rf"({SCORE})(?=\.?$|[:,] | [(\u2013-])", lines[0])):
            texts = [opening[1]]
        else:
            texts = [str(RatingParser(self.scale).read(reply))]
        for text in texts:
            value = stated_score(text, self.scale)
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
        self._start, self._end = (tag.lower() for tag in between)

    def read(self, reply: Reply) -> list[str]:
        before, closed, _ = reply.text.lower().rpartition(self._end)
        _, opened, inside = before.rpartition(self._start)
        words = [word for word in re.findall(r"\w+", inside[:_LONGEST_LINE]) if word != "and"]
        if not (opened and closed and words) or any(len(word) > 1 for word in words):
            raise Unreadable(f"it has no letters between {self._start} and {self._end}")
        return sorted({word.upper() for word in words})


def _plain(text: str) -> str:
    return re.sub(r"[\s_-]+", " ", text.lower()).strip(" .!\"'[]")
