"""Work is never lost, and an incomplete result never passes."""

import json
import re
import signal
from hashlib import sha256
from math import inf, nan
from pathlib import Path

import pytest

import judgebench
from judgebench import Aggregator, InputError, Reply, hookimpl
from judgebench.testing import ScriptedJudge
from support.commands import finish, start, wait_until
from support.files import answers_file, read_jsonl, write_jsonl
from support.servers import completion, error

GOOD = "Rating: [[7]]"
RUN = ("run", "--task", "single", "--judge", "openai/judge", "--output", "out", "--answers")


@pytest.mark.parametrize(
    ("task", "words", "message"),
    [
        ("pairwise", ("--set", "metrics=[mean_score]"), "Use the metric win_rate"),
        ("single", ("--set", "metrics=[relative_score]"), "paired with one baseline"),
        ("mt_bench_human", ("--gate", "agrement>90"), "Did you mean agreement"),
        ("halueval", ("--gate", "acuracy>90"), "Did you mean accuracy"),
    ],
)
def test_a_metric_or_gate_that_cannot_fit_costs_nothing(judge, server, task, words, message):
    assert judge(task, *words).refused(message) and not server.requests


@pytest.mark.parametrize("fault", [InputError("too late"), ZeroDivisionError()])
def test_judgments_are_saved_before_they_are_scored(cli, fault):
    class Late(Aggregator):
        def figures(self, judgments):
            if any(7 in judgment.scores.values() for judgment in judgments):
                raise fault
            return ()

    class Plugin:
        @hookimpl
        def judgebench_aggregators(self):
            return {"late": Late}

    options = {"overrides": {"metrics": ["late"]}, "plugins": [Plugin()], "cache": False}
    try:
        results = judgebench.run("single", judge=ScriptedJudge(GOOD), output="out", **options)
        assert results.exit_code == 3 and "too late" in results.reason
    except ZeroDivisionError:
        assert not isinstance(fault, InputError)
    assert (
        cli("score", "out", "--metrics", "mean_score", "--json").value("mean_score", "careful") == 7
    )


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
@pytest.mark.slow
def test_a_run_that_was_signalled_is_saved_and_passes_no_gate(cli, server, number):
    server.script = lambda request: GOOD if request.number <= 290 else error(503)
    process = start(*RUN, answers_file(300), "--concurrency", 1)
    wait_until(lambda: len(server.requests) > 290)
    process.send_signal(number)
    assert finish(process).code == 130
    outcome = cli("score", "out", "--gate", "mean_score>5", "--json")
    assert (outcome.code, outcome.counts["judged"], outcome.counts["missing"]) == (3, 290, 10)


def test_a_folder_that_has_lost_lines_passes_no_gate_and_counts_them(cli, judge):
    judge("single", "--answers", answers_file(40), "--output", "out")
    write_jsonl("out/judgments.jsonl", read_jsonl("out/judgments.jsonl")[:20])
    outcome = cli("score", "out", "--gate", "mean_score>5", "--json")
    assert (outcome.code, outcome.row("mean_score")["missing"]) == (3, 20)
    assert "incomplete" in cli("score", "out").err
    assert cli("compare", "out", "out/judgments.jsonl", "--fail-on-regression", "--force").code != 0


def test_the_limit_on_failures_holds_for_each_model(cli, judge, server):
    files = [answers_file(20, f"m{n}") for n in range(10)]
    blocked = [f"m3 answer {n}." for n in range(9)]
    server.script = lambda r: (
        error(400, code="content_filter") if any(text in r.prompt for text in blocked) else GOOD
    )
    outcome = judge("single", "--answers", *files, "--output", "out")
    assert outcome.code == 3 and "9 of the 20 cases of m3" in outcome.json["reason"]
    assert "(m3: 9 of 20)" in outcome.err
    assert cli("score", "out", "--gate", "mean_score>5").code == 3


@pytest.mark.parametrize("closed", [("stdout",), ("stdout", "stderr")])
@pytest.mark.parametrize("flags", [(), ("--json",)])
@pytest.mark.slow
def test_a_closed_pipe_changes_neither_the_work_nor_the_verdict(server, closed, flags):
    process = start(*RUN, answers_file(30, category="A\nB"), "--gate", "mean_score>9", *flags)
    for name in closed:
        getattr(process, name).close()
    assert process.wait(120) == 1 and len(read_jsonl("out/judgments.jsonl")) == 30
    process.stderr.close()


@pytest.mark.slow
def test_a_huge_reply_can_be_read_back(cli, judge, server):
    server.script = "word " * 8_000_000 + f"\n{GOOD}"
    judge("single", "--answers", answers_file(1), "--output", "out")
    assert cli("score", "out", "--json").value("mean_score") == 7


def test_log_probabilities_that_are_not_numbers_stay_out_of_the_files(cli):
    reply = Reply("yes", logprobs={"yes": -0.1, "no": -inf, "maybe": nan})
    judgebench.run(
        "single", judge=ScriptedJudge(reply), overrides={"parser": "probability"}, output="out"
    )
    for name in ("results.json", "judgments.jsonl"):
        assert not {"NaN", "Infinity"} & set(
            Path("out", name)
            .read_text()
            .replace("-", " ")
            .replace("}", " ")
            .replace(",", " ")
            .split()
        )
    assert cli("score", "out", "--reparse", "--json").value("mean_score", "careful") == 10


@pytest.mark.parametrize("content", ["", "{}", "[]", '{"counts": '])
def test_a_damaged_results_file_is_worked_out_again(cli, judge, server, content):
    words = ("single", "--answers", answers_file(5), "--output", "out")
    judge(*words)
    Path("out/results.json").write_text(content)
    assert cli("score", "out", "--json").value("mean_score") == 7 and cli("report", "out").code == 0
    assert judge(*words).code == 0 and len(server.requests) == 5
    assert json.loads(Path("out/results.json").read_text())["status"] == "complete"


def test_a_new_address_for_the_same_file_leaves_a_folder_as_it_is(judge):
    Path("copies").mkdir()
    content = answers_file(3).read_bytes()
    Path("copies/q.jsonl").write_bytes(content)
    for url in ("https://example.com/a/q.jsonl", "https://example.com/b/q.jsonl"):
        asset = json.dumps({"url": url, "sha256": sha256(content).hexdigest()})
        Path("t.yaml").write_text(f"include: single\nquestions: asset:q\nassets: {{q: {asset}}}")
        words = ("--answers", "model.jsonl", "--assets", "copies", "--output", "out")
        assert judge("t.yaml", *words).code == 0
    assert not Path("out/earlier").exists()


def test_a_newline_in_the_data_cannot_forge_a_line_of_output(cli, server):
    forged = "Gate mean_score>9 passed"
    server.script = lambda r: completion("", "refusal") if "Question 0" in r.prompt else GOOD
    rows = (
        {
            "id": f"{n}\n{forged}",
            "question": f"Question {n}?",
            "answer": "A",
            "category": f"x\n{forged}",
        }
        for n in range(30)
    )
    outcome = cli(*RUN, f"m\n{forged}={write_jsonl('m.jsonl', rows)}", "--gate", "mean_score>9")
    lines = (outcome.out + outcome.err).splitlines()
    assert outcome.code == 1 and not [line for line in lines if line.lstrip().startswith(forged)]


def test_a_gate_on_a_group_needs_that_groups_cases(judge, server):
    rows = [
        {"id": n, "question": f"Question {n}?", "answer": "A.", "category": "xy"[n < 3]}
        for n in range(50)
    ]
    server.script = lambda r: "?" if re.search(r"Question [01]\?", r.prompt) else "Rating: [[9]]"
    words = ("single", "--answers", write_jsonl("m.jsonl", rows), "--gate")
    assert judge(*words, "mean_score[category=x]>=8").code == 0
    outcome = judge(*words, "mean_score[category=y]>=8")
    assert outcome.code == 3 and "2 of the 3 cases of m in category=y" in outcome.err


def test_a_steady_small_drop_fails_both_kinds_of_gate(judge, cli, server):
    words = ("single", "--answers", answers_file(30), "--no-cache", "--output")
    server.script = lambda _: "Rating: [[10]]"
    judge(*words, "old")
    server.script = lambda r: (
        f"Rating: [[{9 if re.search(r'Question .?[02468]', r.prompt) else 10}]]"
    )
    judge(*words, "new")
    outcome = cli("compare", "old", "new", "--fail-on-regression")
    assert outcome.code == 1 and "Go by p" in outcome.out
    assert cli("compare", "new", "old", "--fail-on-regression").code == 0
    assert cli("score", "old", "new", "--gate", "model:mean_score>9.8").code == 1
