"""Markdown, code, maths and JSON as a tree of elements, which web/texts.js builds.

A reader must see the characters that the judge saw. So a text is cut into pieces, and no piece is
rewritten. Only these marks are drawn in place of being spelled out: the stars of **bold** words,
the fences of code, the bars and rule of a table, a formula's TeX, and the punctuation of JSON.
This is why no Markdown parser is used: it reads escapes, and drops marks that may be content.
"""

import json
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from judgebench.render.formulas import drawn

if TYPE_CHECKING:
    from pygments.lexer import Lexer

Node = str | list[Any]
"""A text, or a list of a tag, its attributes and its children."""

_LONGEST = 100_000
_LONGEST_COLOURED = 10_000
_DEEPEST = 8
_JSON = re.compile(r"\s*(?:```(?:json)?\s*)?([{\[].*[}\]])\s*(?:```\s*)?", re.S)
_READS_AS_A_VALUE = re.compile(r"\s*(?:true|false|null|[-+.0-9eE]*|[{\[\"].*)\s*", re.S)

# A fence with no end is drawn only if it names a language. Otherwise it may itself be an end.
_BLOCK = re.compile(
    r"^[ \t]*+(?P<fence>`{3,9})(?P<language>[^`\n]*+)\n(?P<code>(?s:.*?))"
    r"(?:^[ \t]*+(?P=fence)[ \t\r]*+$\n?|(?P<unclosed>\Z))"
    r"|(?P<table>(?:^[ \t]*+\|.*\|[ \t\r]*+$\n?){3,})",
    re.M,
)
_BAR = re.compile(r"(?<!\\)\|")
_RULE = re.compile(r"\s*:?-+:?\s*")
_LINE_MARK = re.compile(r"[ \t]*+(?:(?P<heading>#{1,6})|[-+*>•]|[0-9]{1,3}[.)])[ \t]+")

# A pair of marks counts only around whole words, so those of 2**3**4 and s/\(a\)/b/ stay.
_WIDE = "\u2010-\u2027\u3000-\u9fff\uac00-\ud7af\uff00-\uffef"  # dashes, and unspaced scripts
_BEFORE = rf"(?:(?<![^\s{_WIDE}])|(?<=\()(?<!\S\())"
_AFTER = rf"(?=[.,;:!?)]*+(?:[\s{_WIDE}]|\Z)|-[a-z]{{2}})"
_SPAN = re.compile(
    r"(?P<code>(?<!`)(?P<ticks>`{1,2})[^`\n]++(?P=ticks)(?!`))"
    rf"|(?=[*$\\]){_BEFORE}(?:"
    r"\*\*(?P<bold>\*[^*\n]++\*|[^\s*/](?:[^*\n]|\*(?!\*))*+)(?<![\s/\\])\*\*"
    r"|(?P<italic>\*\w[^*\n]*+(?<!\s)\*)"
    r"|\$\$(?P<dollars>[^$]++)\$\$|\\\[(?P<brackets>(?:[^\\]|\\[^\[\]])++)\\\]"
    r"|\$(?P<dollar>[^\s$][^$\n]*+)(?<!\s)\$|\\\((?P<parens>(?:[^\\]|\\[^()])++)\\\)"
    rf"){_AFTER}"
)
# With none of these, `$5,$` may be a price, and `\[1\]` a citation.
_LOOKS_LIKE_MATHS = re.compile(r"[\\^_=<>]|\A\s|\A[A-Za-z](?:\(.*\))?\Z")
# Only lexers in wide use, since a rare one may take very long on odd input.
_LANGUAGES = {
    *("python", "py", "javascript", "js", "typescript", "ts", "json", "html", "css", "sql"),
    *("bash", "sh", "shell", "c", "cpp", "c++", "csharp", "java", "go", "rust", "r", "yaml"),
}


def prose(text: str) -> list[Node] | None:
    """None where the text is best shown as it is."""
    if len(text) > _LONGEST or as_data(text) is not None:
        return None
    tree = _joined(_cut(text, _BLOCK, _block, _lines))
    return tree if any(isinstance(node, list) for node in tree) else None


def data(text: str) -> list[Node] | None:
    """A JSON object or array as names and values. Any other text is prose."""
    if as_data(text) is None or not (whole := _JSON.fullmatch(text)):
        return prose(text)
    # Backslashes stay, or the "\times" that a model wrote would become a tab and "imes".
    spelled = re.sub(r'\\["u]|(\\.)', lambda m: json.dumps(m[1])[1:-1] if m[1] else m[0], whole[1])
    as_written: dict[str, Any] = dict.fromkeys(("parse_float", "parse_int"), str.encode)
    try:
        found = json.loads(spelled, strict=False, object_pairs_hook=tuple, **as_written)
        return [_laid_out(found, 0)]
    except (ValueError, RecursionError):
        return None


def as_data(text: str) -> Any:
    """The object or array that is the whole text, or None. `[[7]]` is a verdict, and not data."""
    if len(text) > _LONGEST or text.lstrip().startswith("[["):
        return None
    try:
        whole = _JSON.fullmatch(text)
        return whole and json.loads(whole[1], strict=False, parse_float=str, parse_int=str)
    except (ValueError, RecursionError):
        return None


def _laid_out(value: Any, depth: int) -> Node:
    """A number comes as bytes, and an object as a tuple of pairs, since a name may stand twice."""
    if depth > _DEEPEST:
        raise ValueError("the data is nested too deeply")
    if isinstance(value, str):
        return f'"{value}"' if _READS_AS_A_VALUE.fullmatch(value) else value
    if isinstance(value, bytes):
        return value.decode()
    if not value or not isinstance(value, tuple | list):
        return "{}" if value == () else json.dumps(value)
    if isinstance(value, list):
        entries: list[Node] = [["li", {}, _laid_out(entry, depth + 1)] for entry in value]
        return ["ul", {"class": "data"}, *entries]
    pairs: list[Any] = ["dl", {"class": "data"}]
    for name, inner in value:
        pairs += [["dt", {}, name], ["dd", {}, _laid_out(inner, depth + 1)]]
    return pairs


def _cut(
    text: str,
    pattern: re.Pattern[str],
    draw: Callable[[re.Match[str]], Node | None],
    between: Callable[[str], Iterator[Node]] = lambda text: iter([text]),
) -> Iterator[Node]:
    """A match that is not drawn stays part of the text around it."""
    start = 0
    for found in pattern.finditer(text):
        if node := draw(found):
            yield from between(text[start : found.start()])
            yield node
            start = found.end()
    yield from between(text[start:])


def _joined(nodes: Iterator[Node]) -> list[Node]:
    joined: list[Node] = []
    for node in filter(None, nodes):
        if joined and isinstance(node, str) and isinstance(joined[-1], str):
            joined[-1] += node
        else:
            joined.append(node)
    return joined


def _block(found: re.Match[str]) -> Node | None:
    if found["table"]:
        return _table(found["table"])
    language = found["language"].strip()
    if found["unclosed"] is not None and not language:
        return None
    caption = [["span", {"class": "language"}, language]] if language else []
    return ["pre", {}, *caption, ["code", {}, *_coloured(found["code"], language.lower())]]


def _table(text: str) -> Node | None:
    """If the rows differ in length, some bars are content, as in |x|."""
    head, rule, *body = (_BAR.split(line)[1:] for line in text.rstrip().split("\n"))
    rows = [head, rule, *body]
    if any(len(row) != len(head) or not row or row[-1].strip() for row in rows):
        return None
    if len(rule) < 2 or not all(map(_RULE.fullmatch, rule[:-1])):
        return None

    def row(tag: str, cells: list[str]) -> Node:
        return ["tr", {}, *([tag, {}, *_spans(cell.strip())] for cell in cells[:-1])]

    return ["table", {}, row("th", head), *(row("td", cells) for cells in body)]


def _lines(text: str) -> Iterator[Node]:
    """A `#`, `-`, `+`, `>` or number that starts a line stays, as it may be code or maths."""
    lines: list[list[Node]] = [[]]
    for node in _spans(text):  # first, since a formula may have several lines
        for piece in re.split(r"(?<=\n)", node) if isinstance(node, str) else [node]:
            lines[-1].append(piece)
            lines += [[]] if isinstance(piece, str) and piece.endswith("\n") else []
    for line in filter(None, lines):
        first, *rest = line = _joined(iter(line)) or [""]
        if isinstance(first, str) and (mark := _LINE_MARK.match(first)):
            parts = filter(None, (["span", {"class": "mark"}, mark[0]], first[mark.end() :], *rest))
            yield ["div", {"class": "heading" if mark["heading"] else "entry"}, *parts]
        else:
            yield from line


def _spans(text: str) -> list[Node]:
    return _joined(_cut(text, _SPAN, _span))


def _span(found: re.Match[str]) -> Node | None:
    kind = found.lastgroup
    inner = found[kind or 0]
    if kind in ("code", "italic"):  # their marks stay, as in `date` and ls *old*
        return ["code" if kind == "code" else "em", {}, inner]
    if kind == "bold":
        return ["strong", {}, *_spans(inner)]
    is_algebra = kind == "parens" and re.search("[A-Za-z]", inner) and "[" not in inner
    if not (is_algebra or _LOOKS_LIKE_MATHS.search(inner)):
        return None
    # One that is not drawn is kept whole, so that its lines are not taken for a list.
    return drawn(inner, is_block=kind in ("dollars", "brackets")) or ["span", {}, found[0]]


def _coloured(code: str, language: str) -> list[Node]:
    if language not in _LANGUAGES or len(code) > _LONGEST_COLOURED:
        return [code]
    from pygments.token import Comment, Keyword, Number, String

    kinds = {Comment: "comment", Keyword: "keyword", Number: "number", String: "string"}
    runs: list[list[str]] = []
    for token, text in _lexer(language).get_tokens(code):
        kind = next((name for parent, name in kinds.items() if token in parent), "")
        if runs and runs[-1][0] == kind:
            runs[-1][1] += text
        else:
            runs.append([kind, text])
    if "".join(text for _, text in runs) != code:  # a lexer tidies the ends of lines
        return [code]
    return [["span", {"class": kind}, text] if kind else text for kind, text in runs]


@lru_cache
def _lexer(language: str) -> "Lexer":
    from pygments.lexers import get_lexer_by_name

    return get_lexer_by_name(language, stripnl=False, ensurenl=False)
