"""TeX as a tree of MathML, but only if the drawing has every sign of the source, and no other."""

import re
from collections import Counter
from functools import lru_cache
from typing import Any
from unicodedata import category, normalize
from xml.etree import ElementTree

_LONGEST = 2_000
_DEEPEST = 60
# These have no sign of their own. They are drawn as a position, a line, a space or a typeface.
_LAYOUT = re.compile(
    r"\\(?:[dt]?frac|sqrt|boxed|text(?:bf|it|rm)?|math(?:bb|bf|cal|frak|it|rm|scr|sf)|boldsymbol"
    r"|operatorname|(?:left|right)\.?|[bB]igg?[lr]?|displaystyle|limits|q?quad)(?![A-Za-z])"
    r"|\\[,;:! ]|\\end\{[a-z*]+\}"
)
_TOKEN = re.compile(r"\\begin\{(?P<environment>[a-z*]+)\}|\\(?:[A-Za-z]+|.)|[^\s{}^_&]", re.S)
_ROOT = re.compile(r"\\sqrt\[(\w+)\]")
_TEXT = re.compile(r"\\(?:text[a-z]*|math[a-z]+|operatorname|begin|end)\{[^{}]*\}|\\[A-Za-z]+")
_MISREAD = re.compile(
    r"(?<![\\^_}\]\0])\{(?!,\})"  # TeX would lose the braces of {1, 2},
    r"|[a-z]{2}\s+[A-Za-z]|[A-Za-z]\s+[a-z]{3}|[0-9]\s+[0-9]"  # run words or numbers together,
    r"|[\^_]\s*(?:[0-9][0-9.]*[0-9]|[A-Za-z]{2}|[-(\[])"  # and raise only the 1 of 2^10.
    r"|\A[^\0{]*(?:[a-z]{3}[^\0]*|[^^][*+])\Z"  # This is more likely a script or a pattern.
)
_TAKES_A_GROUP = (
    r"(?:[dt]?frac|sqrt|boxed|text[a-z]*|math[a-z]+|boldsymbol|operatorname|begin|end|binom|pmod"
    r"|(?:wide)?(?:hat|tilde)|bar|vec|d?dot|(?:over|under)[a-z]+|substack)"
)
_MISGROUPED = re.compile(
    rf"\\(?!{_TAKES_A_GROUP}\b)[A-Za-z]+\s*\{{"  # TeX would lose the braces of \max{1, 2},
    r"|\\(?:sqrt|boxed)\s*(?:\(|[0-9][0-9.])"  # and put only the 1 of 16 under a root.
)
_SPACING = {"\u20d7": "→", "\u0302": "^", "\u0303": "~"}
_SAME_SIGN = str.maketrans("\u2212\u2217\u2032\u2019\u2236\u2223", "-*'':|", "\ufe00\ufe01")


def drawn(tex: str, is_block: bool) -> list[Any] | None:
    """None if it is better shown as it was written."""
    if len(tex) > _LONGEST or _MISREAD.search(_TEXT.sub("\0", tex)) or _MISGROUPED.search(tex):
        return None
    if "\n" in tex.strip() and "\\\\" not in tex:  # TeX would run its lines together
        return None
    if not any(map(str.isalnum, tex)):  # as in the price range $$ - $$
        return None
    try:
        made = _converted(tex, is_block)
        shown = _signs("".join(made.itertext()))
        return _element(made, 0) if shown and shown == _written(tex) else None
    except ValueError:
        return None


def _written(tex: str) -> Counter[str]:
    """Raises ValueError at a command that shows nothing, such as one that hides or defines."""
    signs: Counter[str] = Counter()
    # Two backslashes end a row. Where there are no rows, they would be lost.
    tex = tex.replace("\\\\", " ") if "\\begin" in tex else tex
    for token in _TOKEN.finditer(_LAYOUT.sub(" ", _ROOT.sub(r" \1", tex))):
        if name := token["environment"]:
            brackets = _shown_for(rf"{token[0]}\end{{{name}}}")
            signs += brackets - Counter("1")  # an equation's number is not in the source
        elif not token[0].startswith("\\"):
            signs += _signs(token[0])
        elif own := _shown_for(token[0] + "{}{}"):
            signs += own
        else:
            raise ValueError(f"{token[0]} shows nothing")
    return signs


@lru_cache(2048)
def _shown_for(tex: str) -> Counter[str]:
    return _signs("".join(_converted(tex, False).itertext()))


def _signs(text: str) -> Counter[str]:
    plain = normalize("NFKD", text).translate(_SAME_SIGN)
    return Counter(sign for sign in plain if not sign.isspace() and category(sign) != "Cf")


def _converted(tex: str, is_block: bool) -> ElementTree.Element:
    from math_core import LatexError, LatexToMathML

    try:
        made = LatexToMathML().convert_with_local_state(tex, displaystyle=is_block)
        return ElementTree.fromstring(made.replace("&ApplyFunction;", "\u2061"))
    except (LatexError, ElementTree.ParseError) as error:
        raise ValueError(tex) from error


def _element(element: ElementTree.Element, depth: int) -> list[Any]:
    if depth > _DEEPEST:
        raise ValueError("the formula is nested too deeply")
    if element.tag == "mtext":  # bold words come as HTML, which a formula in the page cannot hold
        return ["mtext", element.attrib, "".join(element.itertext())]
    mark = element[-1].text if element.tag in ("mover", "munder") else None
    if mark == "\u0332":  # Chromium puts a combining sign beside its letter, and not above it
        return ["mrow", {"class": element.tag}, _element(element[0], depth + 1)]
    if mark in _SPACING:
        element[-1].text = _SPACING[mark]
    children = (part for child in element for part in (_element(child, depth + 1), child.tail))
    return [element.tag, element.attrib, *filter(None, (element.text, *children))]
