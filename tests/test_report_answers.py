"""The report of a run with checks, a function or several tasks: one row for each answer."""

import json
import re
import shlex
from functools import partial
from pathlib import Path

import pytest
from playwright.sync_api import expect

import judgebench
from judgebench.render.report import choice
from judgebench.testing import ScriptedJudge
from support.apps import careful_desk_judge, questions, run
from support.browser import opened_report, shows
from support.files import read_jsonl, write_jsonl
from support.pages import cards_in, page_of, questions_in, text_of
from support.tuning import careless, sourced_answers

SHORT = {"short": "answer | length < 5"}


def answers(bad=(), number=12, **columns):
    return [
        {**row, "answer": "Go away now." if row["id"] in bad else "Yes."}
        | {name: value(row["id"]) for name, value in columns.items()}
        for row in questions(number)
    ]


def polite(request):
    score = int("Go away" not in request.messages[-1].content)
    return json.dumps({"polite": {"analysis": "Noted.", "score": score}})


@pytest.fixture
def tone():
    Path("tone.yaml").write_text("include: rubric\ncriteria: {polite: It is polite.}")
    return partial(run, "tone.yaml", judge=ScriptedJudge(polite))


def ids_on(page):
    return page.locator(".case .id").all_text_contents()


def test_checks_alone_get_one_card_with_no_judge_and_no_chart_library():
    rows = answers(range(3), latency=lambda n: n + 1, cost=lambda n: 0.5, category=lambda n: n % 2)
    run(answers={"m": rows}, checks=SHORT | {"said": "answer != ''"}, output="out")
    page = page_of("out")
    [card] = cards_in(page)
    assert "The pass rate of m is 75.0" in card and not re.search("(?i)judge|bias", card)
    assert re.search(
        r"short 75.0 [\d.]+ to [\d.]+ 3 of 12 said 100.0 [\d.]+ to 100.0 0 of 12", card
    )
    assert "m 6.50 s 11.45 s $0.5000 $6.00" in card
    assert len(page) < 200_000


def test_each_turn_of_a_conversation_has_its_row_and_its_cost():
    def app(question):
        return {"answer": question, "cost": 0.5}

    rows = [{"id": n, "question": ["Hi.", "Longer."]} for n in range(3)]
    run(data=rows, model=app, checks=SHORT, overrides={"turns": 2}, output="out")
    page = page_of("out")
    assert "3 of 6" in text_of(page) and "$0.5000 $3.00" in text_of(page)
    cases = questions_in(page)[0]["cases"]
    assert [(case["scores"], case.get("columns")) for case in cases] == [([100], None), ([0], None)]


def test_one_task_has_one_card_and_its_pass_rates_are_percentages(tone):
    bad = {"a": (), "b": range(6), "c": range(9)}
    tone(answers={model: answers(own) for model, own in bad.items()}, output="out")
    labels = [{"id": n, "model": "b", "score": int(n > 2)} for n in range(12)]
    page = page_of("out", labels=write_jsonl("labels.jsonl", labels))
    [card] = cards_in(page)
    assert {question["task"] for question in questions_in(page)} == {"tone"}
    assert "a - b 50.0" in card and "b - c 25.0" in card and "moves from 50.0 to 75.0" in card


def test_no_answer_passes_in_a_run_that_has_lost_its_checks(tone):
    tone(answers={"m": answers()}, checks={"never": "false"}, output="out")
    kept = [row for row in read_jsonl("out/judgments.jsonl") if row["task"] != "checks"]
    write_jsonl("out/judgments.jsonl", kept)
    page = page_of("out")
    assert "12 cases of checks have no judgment" in text_of(page) and "pass rate" not in "".join(
        cards_in(page)
    )
    assert {question["task"] for question in questions_in(page)} == {"tone"}


def test_a_long_list_keeps_the_answers_that_fail(tone, monkeypatch):
    monkeypatch.setattr(choice, "MOST_CASES", 4)
    tone(answers={"m": answers({5, 8, 11})}, checks={"odd": "id != '7'"}, output="out")
    page = page_of("out")
    assert {question["id"] for question in questions_in(page)} == {"5", "7", "8", "11"}
    assert "Left out: 8 scored. None of those fails" in page


def test_checks_are_no_judge(cli, tone):
    tone(answers={"m": answers(range(4))}, checks=SHORT, output="both")
    run(answers={"a": answers(range(8)), "b": answers()}, checks=SHORT, output="alone")
    labels = write_jsonl("l.jsonl", ({"id": n, "score": int(n > 2)} for n in range(12)))
    for words in (("agree", "--labels", labels), ("agree", "--labels", "both"), ("audit",)):
        rows = cli(words[0], "both", *words[1:], "--json").json["metrics"]
        assert {row["task"] for row in rows} == {"tone"}
        assert cli(words[0], "alone", *words[1:]).refused("only checks")
    assert cli("label", "alone").refused("only checks")
    assert cli("label", "both", "--task", "checks").refused("Choose from: tone.")
    ranked = cli("rank", "alone", "--json")
    assert ranked.value("rating", "b") > ranked.value("rating", "a")


@pytest.mark.slow
def test_the_command_that_tune_prints_keeps_the_checks_and_the_other_tasks(cli, server):
    server.script = lambda request: careless([m["content"] for m in request.body["messages"]])
    Path("other.yaml").write_text("include: single")
    words = ("--answers", sourced_answers(80), "--judge", "openai/j", "--no-report")
    checks = ("--check", "good=single >= 5", "--check", "rated=other >= 1")
    assert cli("run", "--task", "single,other.yaml", *words, *checks, "--output", "out").code == 0
    tuning = ("--labels", "labels.jsonl", "--output", "tuned.yaml", "--task", "single", "--json")
    command = cli("tune", "out", *tuning).json["provenance"]["tuning"]["command"]
    again = cli(*shlex.split(command)[1:], "--json", "--no-report")
    sourced = sum("Source" in row["answer"] for row in read_jsonl("answers.jsonl"))
    assert again.value("good") == pytest.approx(100 * sourced / 80) and again.value("rated") == 100


@pytest.mark.browser
def test_a_failed_gate_leads_to_the_broken_tool_call_in_two_clicks(cli, server, visit):
    server.script = careful_desk_judge
    cli("init", "app", "desk")
    bot = Path("desk/bot.py")
    broken = bot.read_text().replace('{"order": order}', '{"order": order[:3]}')
    raising = '    if "gift" in question:\n        raise KeyError("<b>gift</b>")\n    said ='
    bot.write_text(broken.replace("    said =", raising).replace("Support is", "Go away. It is"))
    assert cli("run", "--config", "desk/judgebench.yaml", "--output", "out").code == 1
    page = opened_report(visit, "out/report.html")
    shows(page, 24)
    assert ids_on(page)[11:17] == ["12", "17", "19", "20", "21", "13"]

    link = page.get_by_role("link", name="Read the failing cases")
    expect(link).to_be_in_viewport()
    link.click()
    shows(page, 16)
    expect(page.locator(".case > summary").first).to_be_in_viewport()
    page.click(".case > summary")
    first = " ".join(page.locator(".case[open] .grade").first.inner_text().split())
    assert first.startswith("failed looked_up not order or called('find_order', order=order)")
    assert first.endswith('it called find_order({"order": "100"})')
    assert page.inner_text(".case[open]").count("You are on the Basic plan. Order 1001") == 1
    titles = page.locator(".case[open] .verdict h3").all_text_contents()
    assert titles == ["Checks", "correctness", "faithfulness", "tone"]
    assert "latency" in page.inner_text(".case[open] .measures")

    page.get_by_role("link", name="tone.polite").click()
    assert ids_on(page) == ["19", "20", "21"]
    page.click(".case > summary")
    assert page.locator(".case[open] .verdict h3").first.text_content() == "tone"
    page.click(".failures a")
    page.click(".case > summary")
    expect(page.locator(".case[open] .notice")).to_contain_text(["KeyError: '<b>gift</b>'"])
    for address, number in (
        ("#task=tone&criterion=polite&most=0", 3),
        ("#criterion=looked_up&most=0", 12),
        ("#task=correctness&verdict=correct&by.category=policies", 11),
        ("#fails=looked_up&search=1003", 1),
        ("#search=%22has+a+plan%22", 23),
    ):
        shows(opened_report(visit, "out/report.html", address), number)
    assert not page.problems


@pytest.mark.browser
def test_a_drop_in_pass_rate_over_time_leads_to_the_answers_that_fell(visit):
    for name, bad in enumerate(((), (), range(1, 16), (), ())):

        def app(id, bad=bad):
            if int(id) in bad and int(id) < 3:
                raise OSError("down")
            return "Go away." if int(id) in bad else "Yes."

        run(data=questions(30), model=app, checks=SHORT, output=f"runs/{name}")
    page = opened_report(visit, judgebench.report("runs", quiet=True))
    page.locator(".remark:has-text('worse') a").click()
    assert ids_on(page) == [str(n) for n in range(1, 16)]
    page.click(".case > summary >> nth=2")
    expect(page.locator(".case[open] .answer .text")).to_have_text(["Go away.", "Yes."])
    assert not page.problems
