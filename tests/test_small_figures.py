"""A figure that is not zero is never shown as zero."""

from pathlib import Path

import pytest

from judgebench.testing import ScriptedJudge
from support.replay import run


@pytest.fixture
def results():
    """By construction, the means are 2e-5, 6e-5 and 0.25."""

    def rows(*scores):
        return [
            {"question": f"{n}?", "answer": scores[n % 2], "category": "abc"[n % 3]}
            for n in range(36)
        ]

    answers = {
        "low": rows("0.00001", "0.00003"),
        "high": rows("0.00005", "0.00007"),
        "usual": rows("0.2", "0.3"),
    }
    judge = ScriptedJudge(lambda request: f"[[{request.messages[-1].content}]]")
    overrides = {"scale": [0, 1], "prompt": "{{ answer }}"}
    return run("single", judge, answers=answers, overrides=overrides, output="out")


def shows_all(text):
    return (
        all(figure in text for figure in ("0.000020", "0.000060", "0.25")) and "0.250" not in text
    )


def test_in_the_terminal_markdown_tables_a_notebook_and_the_report(cli, results):
    assert shows_all(cli("score", "out", "--markdown", "pr.md").out)
    assert shows_all(Path("pr.md").read_text()) and shows_all(results._repr_html_())
    assert shows_all(cli("table", "out").out)
    assert shows_all(cli("table", "out", "--format", "latex").out)
    assert cli("report", "out").code == 0
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert ">0.000020<" in page and ">0.000060<" in page


def test_in_a_comparison(cli, results):
    printed = " ".join(cli("compare", "out").out.split())
    assert "* 0.000040" in printed and "the difference is 0.000040" in printed
