"""Each row says which class passes."""

import csv
import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

import judgebench
from support.browser import opened_report
from support.files import write_jsonl

TASK = """
classes: ["YES", "NO"]
scale: [0, 100]
prompt: "<answer>\\n{{ answer }}\\n</answer> Reply with [[YES]] or [[NO]]."
protocol: {name: classify, expected: wanted}
parser: label
metrics: [{name: class_rates, report: "YES"}]
controls: [empty, opening]
"""
# The judge says YES to 4 of 12. It is as expected on 9: one YES and all 8 NO.
CASES = [("YES", "YES")] + [("YES", "NO")] * 3 + [("NO", "no")] * 8


def rows(cases=CASES):
    return [
        {"id": n, "question": f"Q{n}?", "answer": f"Number {n} deserves {said}", "wanted": wanted}
        for n, (said, wanted) in enumerate(cases)
    ]


@pytest.fixture
def run(judge, server):
    server.script = lambda request: "[[YES]]" if "deserves YES" in request.prompt else "[[NO]]"
    Path("t.yaml").write_text(TASK)

    def run(*words, cases=CASES, output="out"):
        file = write_jsonl(f"{output}.in/mine.jsonl", rows(cases))
        return judge("t.yaml", "--answers", file, "--output", output, *words)

    return run


def test_figures_and_gates_follow_the_row_also_when_the_run_is_opened_again(run, cli):
    gates = ("--gate", "expected_rate>=80", "--gate", "pass_rate>=70")
    again = (("score", "out", "--json", *gates, *more) for more in ((), ("--reparse",)))
    for outcome in (run(*gates), *(cli(*words) for words in again)):
        assert outcome.code == 1 and [x["passed"] for x in outcome.json["gates"]] == [False, True]
        assert outcome.value("expected_rate") == outcome.value("pass_rate") == 75
        assert outcome.row("expected_rate")["headline"] and not outcome.row("YES_rate")["headline"]
        worst = [line for line in outcome.json["gates"][0]["worst"] if line.startswith("- ")]
        assert [line.split()[2] for line in worst] == ["1", "2", "3"]


@pytest.mark.parametrize("wanted", ["MAYBE", "", None, "pass", True, ["NO"]])
def test_a_value_that_is_no_class_stops_the_run_before_any_call(run, server, wanted):
    assert run(cases=[*CASES, ("NO", wanted)]).refused("mine.jsonl:13", "'wanted'")
    assert not server.requests


def test_an_answer_cannot_choose_its_own_expected_class(run, judge):
    questions = write_jsonl("q.jsonl", rows())
    own = write_jsonl("own.jsonl", rows([(said, said) for said, _ in CASES]))
    assert judge("t.yaml", "--data", questions, "--answers", own).value("expected_rate") == 75
    assert judge("t.yaml", "--answers", questions, own).refused("differs between its answers")
    assert run("--set", "protocol.passing=YES").refused("both `passing` and `expected`")


def test_compare_counts_more_of_the_wrong_class_as_worse(run, cli):
    run()
    run(cases=[("YES", wanted) for _, wanted in CASES], output="worse")
    assert cli("compare", "out", "worse", "--fail-on-regression").code == 1
    assert cli("compare", "worse", "out", "--fail-on-regression").code == 0


def test_to_change_what_is_expected_is_no_gain(run, cli):
    run(cases=[("NO", "YES")] * 12)
    run(cases=[("NO", "NO")] * 12, output="eased")
    assert cli("compare", "out", "eased").refused("expected classes")


def test_a_label_of_pass_means_the_rows_class_and_corrects_the_figure(run, cli):
    run()
    said = ["pass"] + ["fail"] * 3 + ["pass"] * 7 + ["fail"]
    with Path("labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("id", "label"), *enumerate(said)])
    outcome = cli("agree", "out", "--labels", "labels.csv", "--json")
    assert outcome.value("accuracy") == pytest.approx(100 * 11 / 12)
    outcome = cli("score", "out", "--labels", "labels.csv", "--json")
    assert outcome.value("corrected_expected_rate") == pytest.approx(100 * 8 / 12)


def test_a_label_in_the_tasks_own_cases_does_too(run, judge):
    write_jsonl("own.jsonl", (row | {"label": "pass"} for row in rows()))
    cases = "cases: {source: own.jsonl, answers: answer, label: label, fields: {wanted: wanted}}"
    Path("t.yaml").write_text(TASK + cases)
    assert judge("t.yaml", "--set", "metrics=[classification]").value("accuracy") == 75


def test_a_control_passes_by_the_class_that_its_row_expects(run):
    gate = ("--controls", "--gate", "expected_rate>=0")
    assert run(*gate, cases=[("YES", "YES")] * 12).code == 0
    outcome = run(*gate, cases=[("NO", "NO")] * 12, output="lenient")
    assert outcome.code != 0 and "answers that cannot be right" in outcome.out + outcome.err


def test_rewards(run):
    with judgebench.Grader("t.yaml", judge="openai/j") as grader:
        completions = ["deserves YES", "deserves NO"] * 2
        wanted = ["YES", "YES", "NO", "NO"]
        assert grader.reward(["Q?"] * 4, completions, wanted=wanted) == [100, 0, 0, 100]
        assert grader.reward(["Q?"], ["deserves NO"], wanted=["MAYBE"]) == [None]


def test_explain_is_given_the_answers_that_were_not_as_expected(run, cli, server):
    run(cases=[("YES", "NO")] * 30 + [("YES", "YES")] * 30)
    server.requests.clear()
    cli("explain", "out", "--judge", "openai/j")
    shown = json.dumps(server.requests[0].body)
    numbers = [n for n in range(60) if f"Number {n} " in shown]
    assert numbers and max(numbers) < 30 and "The expected class is NO" in shown


@pytest.mark.browser
def test_the_report_says_what_was_expected(run, cli, visit):
    run(cases=[("YES", "NO")])
    assert cli("report", "out").code == 0
    page = opened_report(visit, "out/report.html")
    page.click(".case summary")
    expect(page.locator(".case")).to_contain_text("The expected class is NO.")
    expect(page.locator(".case .bad", has_text="YES").first).to_be_visible()
