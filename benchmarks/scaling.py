"""How the parsers and the report grow with their input. The report's part needs Chromium."""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from random import Random
from statistics import median
from time import perf_counter

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import judgebench
from judgebench import Reply, Unreadable
from judgebench.testing import ScriptedJudge
from support.browser import launched, watched_page
from support.files import write_jsonl
from support.parsers import every_parser

UNITS = (
    "[",
    "[[",
    "[[A]]",
    "[[A>B]] ",
    "[[1",
    '{"a":',
    "{",
    "(",
    "<think>",
    "- [\n",
    "label:",
    "\n",
)
WORDS = [f"{Random(n).getrandbits(24):x}" for n in range(5_000)]


def timed(work, *arguments):
    start = perf_counter()
    work(*arguments)
    return perf_counter() - start


def read(parser, reply):
    with suppress(Unreadable):
        parser.read(reply)


def parsers():
    rows = []
    for name, parser in every_parser().items():
        for unit in UNITS:
            replies = (Reply(unit * (size // len(unit))) for size in (2**17, 2**20))
            small, large = (min(timed(read, parser, r) for _ in range(2)) for r in replies)
            rows.append((large, large / small, name, unit))
    for title, column in (("slowest", 0), ("steepest", 1)):
        large, ratio, name, unit = max((r for r in rows if r[0] > 0.02), key=lambda r: r[column])
        print(f"Parsers, {title}: {large:.2f} s on 1 MB of {unit!r}, {ratio:.1f}x 1/8 MB ({name})")


def text(words, seed):
    return " ".join(Random(seed).choices(WORDS, k=words))


def search(page, word):
    before = page.inner_text("#count")
    page.fill("[name=search]", word)
    page.wait_for_function(
        "(old) => document.getElementById('count').textContent !== old", arg=before
    )


def report(browser, folder, size):
    answers = [
        write_jsonl(
            folder / f"{model}.jsonl",
            (
                {"id": n, "question": text(20, n), "answer": text(130, f"{model}{n}")}
                for n in range(size // 2)
            ),
        )
        for model in "ab"
    ]
    judge = ScriptedJudge(
        lambda r: f"{text(85, r.messages[0].content)} [[{1 + len(judge.requests) % 10}]]"
    )
    run, path = folder / f"run-{size}", folder / f"{size}.html"
    judgebench.run(
        "single", answers=answers, judge=judge, output=run, cache=False, report=False, quiet=True
    )
    writing, start = timed(judgebench.report, run, path), perf_counter()
    page = watched_page(browser, path.as_uri())
    page.wait_for_selector(".case")
    opening = perf_counter() - start
    page.wait_for_selector("body[data-ready]")
    searches = [timed(search, page, word) for word in ("zz", "", "ab c", "", "zz", "", "ab c")][::2]
    print(
        f"Report of {size:,}: {path.stat().st_size / 1e6:.0f} MB, written in {writing:.1f} s, "
        f"open in {opening:.1f} s, first search {searches[0]:.2f} s, then "
        f"{median(searches[1:]):.2f} s"
    )


if __name__ == "__main__":
    parsers()
    with launched() as chromium, tempfile.TemporaryDirectory() as scratch:
        for judgments in (2_000, 20_000):
            report(chromium, Path(scratch), judgments)
