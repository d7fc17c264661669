"""Whether a tree from render/markup.py still spells its text. It shares no code with that module.

The tree is written back with the marks that the manual says are drawn, and must give the text.
"""

import re
import unicodedata
from collections import Counter

from support.files import DATA, MT_BENCH, read_json, read_jsonl

DRAWN = {
    "strong": (r"\*\*", r"\*\*"),
    "pre": (r"[ \t]*```+", r"[ \t]*```+[ \t\r]*\n?|\Z"),
    "tr": (r"[ \t]*\|", r"[ \t\r]*(\n|\Z)"),
    "th": (r"[^\S\n]*", r"[^\S\n]*\|"),
    "td": (r"[^\S\n]*", r"[^\S\n]*\|"),
}
FORMULA = re.compile(r"\$\$(.+?)\$\$|\$(.+?)\$|\\\((.+?)\\\)|\\\[(.+?)\\\]", re.S)


def elements(nodes):
    for node in (node for node in nodes if not isinstance(node, str)):
        yield node
        yield from elements(node[2:])


def characters(nodes):
    return "".join(node if isinstance(node, str) else characters(node[2:]) for node in nodes)


def patterns(nodes):
    """A pattern for each piece of the text, in order. A formula comes as its node."""
    for node in nodes:
        if isinstance(node, str):
            yield re.escape(node)
        elif node[0] == "math":
            yield node
        else:
            opening, closing = DRAWN.get(node[0], ("", ""))
            yield opening
            if node[0] == "pre":
                yield rf"[^\S\n]*{re.escape(characters(node[2:-1]))}[^\S\n]*\n"
            yield from patterns(node[-1:] if node[0] == "pre" else node[2:])
            yield closing
            if node[0] == "tr" and node[2][0] == "th":
                yield r"[-|: \t\r]+\n"


def keeps_signs(tex, math):
    """It has the same digits and operators as the TeX, and all its other letters and brackets."""
    shown = (
        unicodedata.normalize("NFKD", characters([math]))
        .replace("\u2212", "-")
        .replace("\u2217", "*")
    )
    shown = re.sub("[<=>]\u0338", "", shown)
    bare = re.sub(
        r"\\sqrt\[(.*?)\]", r" \1", unicodedata.normalize("NFKD", tex).replace("\u2212", "-")
    )
    bare = re.sub(r"\\(begin|end)\{.*?\}|\\[A-Za-z]+|\\[!,]", "", bare)
    exact, at_least = "[-0-9+=<>*%]", r"[A-Za-z()\[\]!,/]"
    written, drawn = (
        [Counter(re.findall(x, text)) for x in (exact, at_least)] for text in (bare, shown)
    )
    return bool(shown) and written[0] == drawn[0] and written[1] <= drawn[1]


def spells(tree, text):
    place = 0
    for piece in patterns(tree or [text]):
        is_formula = not isinstance(piece, str)
        found = (FORMULA if is_formula else re.compile(piece)).match(text, place)
        if not found or (is_formula and not keeps_signs(found[found.lastindex], piece)):
            return False
        place = found.end()
    return place == len(text)


PIECES = [
    *"*_`|#>-+~$\\&{}[]()^%=<\n\n \t\r",
    *("**", "```", "$$", "\\(", "\\)", "\\[", "\\]", "    ", "\n\n", "ab", "x", "2", "10", "语"),
    *("\n- ", "\n+ ", "\n> ", "\n# ", "\n1. ", "\n7) ", "\n---\n", "\n===\n", "\n```python\n"),
    *("\n|a|b|\n|-|:-:|\n", "|1|2|\n", "|1|2|3|\n", " **bold** ", " `code` ", " $x^2$ ", "~~a~~"),
    *("\\d+\\.", "C:\\_t", "&amp;", "2*3*4", "__init__", "a_b_c", "$5", "<b>", "\0", "\\\n"),
    *('[a](b "c")', "\n[1]: b\n", "\n$$\nx\n- y\n$$\n", " \\(x", "y\\) ", " $$", "$$ "),
    *("\\frac{1}{2}", "\\phantom{3}", "\\label{a}", "\\hspace{2em}", "\\sin ", "\\nosuch "),
]
"""Generated texts are made of these."""


def real_answers():
    """The distinct answers of each benchmark."""
    recent = DATA / "recent"
    mt_bench = (
        row for path in sorted(MT_BENCH.rglob("model_answer/*")) for row in read_jsonl(path)
    )
    wildbench = (row for path in sorted(recent.glob("wildbench/*.gz")) for row in read_json(path))
    arena = read_jsonl(recent / "arena-hard-v2/o3-mini-2025-01-31.jsonl.gz")
    health = read_jsonl(recent / "healthbench/m42/judge_responses.jsonl.gz")
    answers = {
        "MT-Bench": (text for row in mt_bench for text in row["choices"][0]["turns"]),
        "WildBench": (row["model_output"] for row in wildbench),
        "Arena-Hard v2": (row["messages"][-1]["content"]["answer"] for row in arena),
        "HealthBench": (row["prompt_response"][-1]["content"] for row in health),
    }
    return {name: list(dict.fromkeys(filter(None, texts))) for name, texts in answers.items()}
