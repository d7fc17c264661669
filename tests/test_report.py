"""The report, in real Chromium."""

import re
import shlex
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import fmean

import pytest
from playwright.sync_api import expect

import judgebench
from judgebench.testing import ScriptedJudge
from support.browser import opened_report, shows
from support.files import (
    DATA,
    MT_BENCH,
    VICUNA,
    answers_file,
    needs_shared,
    read_jsonl,
    write_jsonl,
)
from support.replay import run
from support.scripts import any_task
from support.texts import MARKUP, MODEL

pytestmark = pytest.mark.browser


@pytest.fixture
def report(visit):
    return partial(opened_report, visit)


@pytest.fixture
def pairs():
    """`good` wins 0 to 5, the order decides 6 to 8, and 9 fails. The labels prefer `bad` on 0."""

    def script(request):
        number = int(request.messages[0].content.split("Question ")[1][0])
        verdict = "AB"[request.order.index("good")] if number < 6 else "A"
        return "No idea." if number == 9 else f"Reason {number}.\n[[{verdict}]]"

    def rows(name):
        for n in range(10):
            yield {
                "id": n,
                "question": f"Question {n}?",
                "answer": f"{name} {n}",
                "category": f"c{n % 2}",
            }

    files = [write_jsonl(f"{name}.jsonl", rows(name)) for name in ("good", "bad")]
    run("pairwise", ScriptedJudge(script), answers=files, output="out")
    run("pairwise", ScriptedJudge(script), answers=files, output="lax", max_failures=0.1)
    votes = (
        {"id": n, "model_a": "good", "model_b": "bad", "winner": "good" if n else "bad"}
        for n in range(6)
    )
    return write_jsonl("votes.jsonl", votes)


def test_the_top_says_what_was_found_and_what_is_wrong(report, pairs):
    page = report("out/report.html")
    assert page.inner_text(".conclusion") == "No model can be called better or worse in win rate."
    conclusion, _ = conclusion_of("lax")
    assert conclusion.startswith("good has the highest win rate, 83.3 (")
    assert "over bad depends on the cases with no score" in conclusion
    assert page.inner_text(".facts").split() == [
        "Scored",
        "9",
        "/",
        "10",
        "Failed",
        "1",
        "Cost",
        "$0.00",
        "Judge",
        "scripted",
    ]
    assert "Incomplete: 1 of the 10 cases" in page.inner_text(".notices")
    good, bad = (box.bounding_box() for box in page.locator(".board .range").all())
    point = page.locator(".board .point").first.bounding_box()
    assert bad["x"] < good["x"] < point["x"] < good["x"] + good["width"]
    assert "keeps its verdict in 67%" in page.inner_text(".panels")


def test_each_filter_keeps_its_cases(cli, report, pairs):
    cli("report", "out", "--labels", pairs, "--output", "page.html")
    page = report("page.html")
    assert "agrees with 83%" in page.inner_text(".panels")
    for name, number in (("failed", 1), ("flipped", 3), ("disagrees", 1)):
        page.check(f"[name={name}]")
        shows(page, number)
        page.uncheck(f"[name={name}]")
    page.select_option("[name='by.category']", "c1")
    shows(page, 5)
    page.select_option("[name=verdict]", "good wins")
    shows(page, 3)
    page.fill("[name=search]", "REASON 3.")
    shows(page, 1)


def test_a_case_is_read_by_keyboard_alone_and_shows_who_was_a(report, pairs):
    page = report("out/report.html")
    page.keyboard.press("/")
    page.keyboard.type("reason 7")
    shows(page, 1)
    for _ in range(20):
        if page.evaluate("document.activeElement.matches('.case summary')"):
            break
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".call").first).to_contain_text("saw A = bad, B = good")
    expect(page.locator(".call").last).to_contain_text("Read as A, which favours good")
    left, right = (
        page.get_by_text(f"{name} 7", exact=True).bounding_box() for name in ("bad", "good")
    )
    assert left["y"] == right["y"] and left["x"] < right["x"]


def test_it_fits_a_phone_and_follows_the_theme(report, pairs):
    page = report("out/report.html", viewport={"width": 360, "height": 700}, color_scheme="dark")
    page.click(".case summary")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    def brightness():
        return int(
            page.evaluate("getComputedStyle(document.body).backgroundColor")[4:].split(",")[0]
        )

    assert brightness() < 50
    page.get_by_role("button", name="Light theme").click()
    assert brightness() > 200


def test_users_text_stays_text(report):
    rows = (
        {"id": f"<i>{n}", "question": MARKUP, "answer": MARKUP, "category": f"<u>{n % 6}"}
        for n in range(12)
    )
    path = write_jsonl("a.jsonl", rows)
    answers = dict.fromkeys((MODEL.replace("=", ""), "__proto__", "</title><s>"), path)
    run(
        "single",
        ScriptedJudge(f"{MARKUP}\nRating: [[7]]", "<s>judge"),
        answers=answers,
        output="out",
    )
    page = report("out/report.html")
    for row in page.locator(".case summary").all()[:3]:
        row.click()
    expect(page.locator(".call")).to_have_count(3)
    for raw in page.locator(".case .raw").all():
        raw.click()
    assert (
        page.locator(".case .text").all_text_contents()
        == [MARKUP, MARKUP, f"{MARKUP}\nRating: [[7]]"] * 3
    )
    assert page.locator("main :is(a:not([href^='#']), b, s, u, img, script)").count() == 0
    assert "<u>3" in page.locator(".chart text").all_text_contents()


def test_the_image_is_in_the_page(cli, report, server):
    server.script = any_task
    cli("run", "--task", "llava_bench_vision", "--judge", "openai/judge", "--output", "out")
    Path("out/report.html").replace("sent.html")
    page = report("sent.html")
    assert "bundled sample" in page.inner_text(".notices") and page.inner_text(".facts").count(
        "unknown"
    )
    page.click(".case summary")
    expect(page.locator("img.picture")).to_have_js_property("naturalWidth", 192)


def test_the_command_in_the_page_reproduces_the_run(cli, report, server):
    settings = (
        "--set",
        "judge.temperature=0.5",
        "scale=[1, 8]",
        "--limit",
        2,
        "--judge-args",
        "top_p=0.9",
    )
    first = cli(
        "run",
        "--task",
        "single",
        "--answers",
        answers_file(3, "my model"),
        "--judge",
        "openai/j",
        *settings,
        "--output",
        "out",
        "--json",
    )
    command = report("out/report.html").locator("#provenance pre").first.inner_text()
    again = cli(*shlex.split(command)[1:], "--json")
    assert again.json["metrics"] == first.json["metrics"] and again.counts["calls"] == 0


@needs_shared
def test_fastchats_file_has_one_first_place_and_names_what_is_weak_or_level(cli, report):
    file = MT_BENCH / "runs/mamba/model_judgment/gpt-4_single.jsonl.gz"
    cli("report", file)
    page = report("report.html")
    board = page.locator(".board tbody th").all_text_contents()
    matrix = page.locator(".card:has(h3:text-is('Win matrix')) tbody th").all_text_contents()
    assert matrix == [f"#{place} {model}" for place, model in enumerate(board, 1)]
    assert f"cannot be told apart from {board[1]} or {board[2]}" in page.inner_text(".conclusion")
    categories = {
        row["question_id"]: row["category"] for row in read_jsonl(MT_BENCH / "question.jsonl")
    }
    scores = defaultdict(list)
    for row in (row for row in read_jsonl(file) if row["model"] == board[0]):
        scores[categories[row["question_id"]]].append(row["score"])
    mean, weakest = min((fmean(own), name) for name, own in scores.items())
    assert f"category of {board[0]} is {weakest}, with mean score {mean:.2f}" in page.inner_text(
        ".remark"
    )
    assert not page.locator(".polarlayer .trace").count()
    assert page.locator(".card:has(h3:text-is('Mean score by category')) .shaded").count() == 6 * 8
    assert page.locator(".barlayer .trace").count() == 6
    page.click("text=Read these cases")
    shows(page, 20)
    page.click("#clear")
    page.select_option("[name=model]", index=1)
    shows(page, 160)


@needs_shared
@pytest.mark.parametrize(
    "pattern",
    [
        "llava-bench-wild/reviews/llava-v1.5-13b-eval1.jsonl",
        "arena-hard/2024-format/model_judgment/*/*Tau*",
        "alpaca-eval/results/vicuna-13b/*/annotations*",
        "mt-bench/human_judgments/*human*",
    ],
)
def test_another_tools_file_gets_a_page(cli, report, pattern):
    assert cli("report", next((DATA / "benchmarks").glob(pattern))).code == 0
    page = report("report.html")
    page.click(".case summary")
    expect(page.locator(".call").first).to_contain_text("saw A = ")


def test_twenty_thousand_judgments_are_searched_and_only_a_page_is_drawn(cli, report):
    rows = (
        {
            "question_id": f"q{n // 2}",
            "model": f"m{n % 2}",
            "score": 1 + n % 10,
            "judgment": f"word{n}. " * 60,
        }
        for n in range(20_000)
    )
    cli("report", write_jsonl("many.jsonl", rows))
    page = report("report.html")
    shows(page, 20_000)
    page.get_by_role("button", name="Next").click()
    expect(page.locator("#place")).to_have_text("Page 2 of 800")
    assert page.locator(".case").count() == 25
    page.fill("[name=least]", "9")
    shows(page, 4_000)
    page.fill("[name=search]", "word19999.")
    shows(page, 1)


def conclusion_of(*sources):
    page = judgebench.report(sources, "page.html").read_text()
    return re.search('class="conclusion">(.*?)<', page, re.S)[1].strip(), page


def test_two_runs_of_the_same_pair_are_never_pooled(pairs):
    loser = ScriptedJudge(lambda r: f"[[{'AB'[r.order.index('bad')]}]]", "other")
    run("pairwise", loser, answers=["good.jsonl", "bad.jsonl"], output="again")
    rates = {
        row["model"]: round(row["value"])
        for row in judgebench.score(["out", "again"]).metrics
        if row["headline"]
    }
    assert rates == {"good": 83, "bad": 17, "good (again)": 0, "bad (again)": 100}
    assert "is real" not in conclusion_of("out", "again")[0]


def test_the_conclusion_names_the_baseline_and_everyone_who_is_level():
    files = [answers_file(9, name) for name in "abc"]
    run("pairwise", ScriptedJudge("[[C]]"), answers=files[:2], baseline="a", output="duel")
    assert conclusion_of("duel")[0].startswith("The win rate of b against a is 50.0")
    run("single", ScriptedJudge("[[7]]"), answers=files, output="level")
    conclusion, page = conclusion_of("level")
    assert (
        conclusion.startswith("a, b and c share the highest") and "0 of the 3 differences" in page
    )


@needs_shared
def test_reviews_against_different_opponents_are_not_ranked():
    conclusion, page = conclusion_of(*sorted((VICUNA / "review").iterdir()))
    assert "different reference answers" in page and "is real" not in conclusion


def test_a_ranking_that_follows_the_order_is_flagged(report):
    files = [answers_file(4, name) for name in "abc"]
    run("ranking", ScriptedJudge("[[A > B > C]]"), answers=files, output="out")
    page = report("out/report.html")
    page.check("[name=flipped]")
    shows(page, 4)


def test_counts_of_battles_list_no_judgments(report):
    counts = {"models": ["a", "b"], "X": [[0, 1]], "Y": [[30, 10, 1, 0]]}
    page = report(judgebench.report(write_jsonl("counts.jsonl", [counts]), "page.html"))
    assert "none are listed" in page.inner_text(".notices") and not page.locator(".case").count()
