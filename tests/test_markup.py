"""Markdown, maths and JSON, as the two pages get them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from judgebench.render import markup
from support.files import needs_shared
from support.spelling import PIECES, characters, elements, real_answers, spells
from support.texts import MARKUP


def written(nodes):
    """The tree in brief, with texts as they are."""
    return "".join(
        node if isinstance(node, str) else f"<{node[0]}>{written(node[2:])}</{node[0]}>"
        for node in nodes
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("**a** `b`\nc", "<strong>a</strong> <code>`b`</code>\nc"),
        ("是**重点**的", "是<strong>重点</strong>的"),
        ("1. a\n5. *b*", "<div><span>1. </span>a\n</div><div><span>5. </span><em>*b*</em></div>"),
        ("|a|\n|-|\n|1|", "<td>1</td>"),
        ("$x^2$", "<math><msup><mi>x</mi><mn>2</mn></msup></math>"),
        (r"So \(\frac{1}{2}\).", "So <math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>."),
        ("So:\n\\[\nx_1 - 2\n\\]\nok", "</msub><mo>\u2212</mo><mn>2</mn></math>\nok"),
        ("$$\\sqrt{2}$$", "<math><msqrt><mn>2</mn></msqrt></math>"),
        (r"\(\sin x\)", "<mi>sin</mi>"),
        (r"\[\begin{pmatrix}1 & 2\\3 & 4\end{pmatrix}\]", "<mtd><mn>4</mn></mtd>"),
        ("```python\nif a: 1\n```", "<code><span>if</span> a: <span>1</span>\n</code>"),
    ],
)
def test_it_is_rendered(text, expected):
    assert expected in written(markup.prose(text))


@pytest.mark.parametrize(
    "text",
    [
        r"\d+\.\d+ in C:\Users\_temp and \\host\share, \*not\* \# \$5",
        "x = a\n- b\n+ c\n> 0\n# d\n* e\n---\nf\n===\n~~g~~ h\\\ni",
        "It costs $5, or $10 for two. From $5-$10, 5$ or 10$, $5,$ and US$5/US$.",
        "2*3*4 and 2**3 + 4**2 and (a+b)*c*d and f(**a) + 2**-1 and src/**/x/**",
        "call __init__ or a_b_c or *nix, ls *old* `date` `` a ``",
        'cp "$a" "$b"; x$size <- y$size',
        r"sed 's/\(a\)/b/' and \([0-9]+\) and \(abc\) as in \[1\]",
        "def f(a):\n    return a * 2\n\n\n\tb\r\n\0",
        "|a|\n|-|\n|1|lost|",
        "|a|b|\n|-|-|\n|$|x|$|2|",
        "text\n```\nmore",
        "\\[\n2x = 6\nx = 3\n\\] and $$\nx = 2\n-3 = y\n$$",
        r"write \(555\) or \([A-Z]\) in the pattern",
        r"$\max{3, 5} = 5$, $x \in{1,2}$, $3 \times{4+1}$, $\sqrt(x+1)$, $\sqrt 16$, $\boxed 42$",
        "Prices: $$ - $$ or $$ $$",
        pytest.param("*" * 3000 + "a" + "*" * 3000, id="deep"),
        pytest.param("$" + "x^{" * 400 + "1" + "}" * 400 + "$", id="deep formula"),
        pytest.param("$x=\ud800$", id="half a character"),
        r"$\nosuchcommand{x}$ and \(x^\)",
        r"$x=50% + 1$ $\phantom{1}$ $\color{white}x$ $x\hspace{-1em}y$ $\newcommand{\a}{1}\a$",
        r"$S={1,2}$ $2^10$ $x=1 000$ $O(n log n)=1$ $a\\b$",
        r"$$\begin{align}a&=1\end{align}$$",
        '[a](http://a.example "b") ![b](http://b.example/x.png) <http://c.example> &amp; &#45; *',
        "[1]: http://a.example *",
        MARKUP,
    ],
)
def test_what_only_looks_like_markup_keeps_every_character(text):
    assert characters(markup.prose(text) or [text]) == text


def test_json_is_laid_out_unless_it_is_the_answer():
    text = '```json\n{"city": "Oslo", "days": [1.50, null]}\n```'
    expected = "<dl><dt>city</dt><dd>Oslo</dd><dt>days</dt><dd><ul><li>1.50</li><li>null</li></ul>"
    assert written(markup.data(text)).startswith(expected)
    assert markup.prose('{"a": "*b*"}') is None and markup.data("[[7]]") is None


def test_json_keeps_its_backslashes_its_repeated_names_and_the_quotes_of_a_number():
    [tree] = markup.data(r'{"a": "2 \times \"\u00e9\" C:\\new", "a": "5", "b": 5, "c": {}}')
    expected = ["a", r'2 \times "é" C:\\new', "a", '"5"', "b", "5", "c", "{}"]
    assert [node[2] for node in tree[2:]] == expected
    assert markup.data('{"a":' * 12 + "1" + "}" * 12) is None


@pytest.mark.parametrize(
    ("tree", "text"),
    [
        (["a.b"], r"a\.b"),
        (["a", ["strong", {}, "b"]], "a*b*"),
        ([["div", {}, "b"]], "- b"),
        ([["math", {}, ["mi", {}, "a"], ["mi", {}, "b"]]], "$a-b$"),
        ([["math", {}, ["mi", {}, "a"], ["mtext", {}, "(1)"]]], "$a$"),
        (
            [["table", {}, ["tr", {}, ["th", {}, "a"]], ["tr", {}, ["td", {}, "1"]]]],
            "|a|\n|-|\n|1|2|",
        ),
    ],
)
def test_the_check_of_spelling_finds_a_change(tree, text):
    assert not spells(tree, text)


@settings(max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=3, max_size=30))
def test_any_text_is_spelled_as_written_and_no_tag_comes_from_it(pieces):
    tree = markup.prose(text := "".join(pieces))
    assert spells(tree, text)
    assert "b" not in {node[0] for node in elements(tree or ())}


@needs_shared
def test_real_answers_are_spelled_as_written():
    texts = [text for answers in real_answers().values() for text in answers[::8]]
    trees = {text: tree for text in texts if (tree := markup.prose(text))}
    drawn = {node[0] for tree in trees.values() for node in elements(tree)}
    assert drawn >= {"strong", "pre", "table", "math"}
    assert [text for text, tree in trees.items() if not spells(tree, text)] == []
