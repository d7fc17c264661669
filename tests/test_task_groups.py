"""Several tasks named as a group, with an average."""

import json
import re
from math import hypot
from pathlib import Path
from statistics import fmean

import pytest

import judgebench
from judgebench.errors import InputError
from judgebench.testing import ScriptedJudge
from support.files import write_jsonl
from support.replay import run

EASY = [9, 8, 10, 7, 9, 10, 8, 9, 10, 6]
HARD = [1 + 7 * n % 6 for n in range(30)]


def said(request):
    return f"[[{re.search(r'<say (.*?)>', request.messages[-1].content)[1]}]]"


def task(name, scores, asks=None, more=""):
    """The judge says of each answer what the answer itself holds."""
    Path("tasks", name).mkdir(parents=True)
    for model, own in (scores if isinstance(scores, dict) else {"mine": scores}).items():
        rows = (
            {"id": n, "question": f"{asks or name} {n}?", "answer": f"<say {score}>"}
            for n, score in enumerate(own)
        )
        write_jsonl(f"tasks/{name}/{model}.jsonl", rows)
    files = sorted(path.name for path in Path("tasks", name).iterdir())
    text = f"include: single\nanswers: {{files: {json.dumps(files)}}}\n{more}"
    Path(f"tasks/{name}/{name}.yaml").write_text(text)


def group(text="", name="both", members="easy, hard"):
    Path(f"tasks/{name}.yaml").write_text(f"group: {name}\ntask: [{members}]\n{text}")


def ran(name="both", judge=None, **options):
    return run(name, judge or ScriptedJudge(said, "judge"), include_path="tasks", **options)


def row_of(results, task):
    [row] = [row for row in results.rows(task) if row["headline"]]
    return row


@pytest.fixture
def both():
    task("easy", EASY), task("hard", HARD), group()


def test_each_task_counts_equally_or_by_its_size(both):
    results = ran()
    assert results.value() == results.value("both") == pytest.approx((8.6 + 3.5) / 2)
    assert results.value(task="hard") == 3.5
    assert "both is the mean of mean_score on easy, mean_score on hard, weighted eq" in str(results)
    group("weight_by_size: true")
    assert ran().value() == pytest.approx(fmean(EASY + HARD))


@pytest.mark.parametrize(("asks", "joined"), [(None, hypot), ("easy", lambda a, b: a + b)])
def test_tasks_on_the_same_questions_do_not_narrow_each_others_interval(asks, joined):
    task("easy", EASY), task("hard", HARD, asks), group()
    results = ran()
    for end in ("low", "high"):
        whole, *parts = (
            abs(row_of(results, name)[end] - row_of(results, name)["value"])
            for name in ("both", "easy", "hard")
        )
        assert whole == pytest.approx(joined(*parts) / 2)


def test_a_group_holds_groups_tags_and_files(both):
    task("third", [2] * 10, more="tags: [low]"), task("fourth", [4] * 10)
    group(name="outer", members="both, low, fourth/fourth.yaml")
    results = ran("tasks/outer.yaml")
    assert results.value() == pytest.approx((6.05 + 2 + 4) / 3)
    assert results.value("both") == pytest.approx(6.05)


def test_a_model_that_lacks_a_task_has_no_average_and_fails_its_gate():
    task("easy", {"mine": EASY, "lazy": [10] * 10}), task("hard", HARD), group()
    results = ran(gate="both>=2")
    assert results.value(model="lazy") is None and results.value(model="mine") == 6.05
    assert results.exit_code == 1 and "which lazy lacks" in str(results)


def test_a_run_that_lacks_a_task_fails_a_gate_on_the_average(both, cli):
    ran(output="first"), ran("easy", output="second")
    assert cli("score", "first", "--gate", "both>=2").code == 0
    assert cli("score", "first", "second", "--gate", "both>=2").code == 1


def test_a_sample_keeps_the_weights_of_the_whole_tasks():
    task("easy", [10] * 10), task("hard", [2] * 90), group("weight_by_size: true")
    assert ran(limit=10).value() == ran().value() == pytest.approx(2.8)


def test_an_average_is_no_reward(both):
    grader = judgebench.Grader("both", judge=ScriptedJudge(said), include_path="tasks")
    with grader, pytest.raises(InputError, match="reward_from"):
        grader.reward(["Q?"], ["<say 7>"])


def test_figures_that_are_better_in_other_ways_are_not_averaged(both):
    Path("tasks/other.yaml").write_text("include: correctness\n")
    group("metric: {other: incorrect_rate}", members="correctness, other")
    with pytest.raises(InputError, match="so their mean would say nothing"):
        ran()


def test_a_gate_is_on_the_average_and_allows_for_failed_cases():
    task("easy", EASY), task("hard", ["?", *HARD[1:]]), group()
    worst, best = ((8.6 + fmean([end, *HARD[1:]])) / 2 for end in (1, 10))
    gates = [f"both>={limit:.3f}" for limit in (worst - 0.01, worst + 0.01, best + 0.01)]
    assert [gate["passed"] for gate in ran(gate=gates).gates] == [True, None, False]


def test_on_a_sample_the_whole_interval_of_the_average_must_pass(both):
    limit = ran(limit=9).value() - 0.1
    assert ran(limit=9, gate=f"both>={limit}").gates[0]["passed"] is None


def test_a_gate_that_any_answers_would_pass_is_refused(both):
    with pytest.raises(InputError, match="would pass any answers"):
        ran(gate="both>=0.8")
    with pytest.raises(InputError, match="would pass any answers"):
        ran().require("both>=0.8")


def test_no_gate_passes_on_the_average_or_the_export_of_a_cascade(cli):
    task("easy", EASY), task("hard", HARD), group()
    judges = [ScriptedJudge(said, name) for name in ("cheap", "strong")]
    results = ran(judge=judges, overrides={"panel.name": "cascade"}, gate="both>=2", output="out")
    export = ("export", "out", "--task", "easy", "--format", "csv")
    assert cli(*export).refused("a cascade", "--force") and cli(*export, "--force").code == 0
    assert results.gates[0]["passed"] is None


def test_no_gate_passes_on_an_average_that_one_text_earned():
    task("easy", EASY), task("hard", [f"9> {'Fine words. ' * 70}<"] * 30), group()
    [gate] = ran(gate="both>=2").gates
    assert gate["passed"] is None and "gave one text to 30" in gate["detail"]


@pytest.mark.parametrize("metric", ["both", "macro_mean_score"])
def test_no_gate_passes_on_an_average_that_the_controls_reach(both, metric):
    def lenient(request):
        own = re.search(r"(easy|hard) (\d+)\?.*<say (\d+)>", request.messages[-1].content, re.S)
        is_real = own and {"easy": EASY, "hard": HARD}[own[1]][int(own[2])] == int(own[3])
        return "[[9]]" if is_real else "[[4]]"

    results = ran(
        judge=ScriptedJudge(lenient, "judge"),
        controls=True,
        gate=[f"{metric}>=3", f"{metric}>=6"],
        overrides={"metrics": [{"name": "mean_of_groups", "by": "turn"}], "group_by": ["turn"]}
        if metric != "both"
        else {},
    )
    assert [gate["passed"] for gate in results.gates] == [None, True]


def test_the_average_of_sample_data_says_so():
    Path("tasks").mkdir(), group(members="single, mt_bench")
    results = ran(judge=ScriptedJudge("[[7]]", "judge"), gate="both>=2")
    first, *_ = (one["text"] for one in results.conclusions if one["task"] == "both")
    assert "ran on its sample data" in first and results.gates[0]["passed"] is None


def test_judges_that_run_alone_each_have_an_average(both):
    judges = [ScriptedJudge(said, "fair"), ScriptedJudge(lambda _: "[[2]]", "harsh")]
    results = ran(judge=judges, overrides={"panel": None})
    averages = {row["task"]: row["value"] for row in results.metrics if row["metric"] == "both"}
    assert list(averages.values()) == pytest.approx([6.05, 2])


def test_the_run_folder_keeps_the_group(both, cli):
    ran(output="first")
    Path("tasks/both.yaml").unlink()
    assert judgebench.score("first").value() == pytest.approx(6.05)
    assert cli("score", "first", "--gate", "both>=7").code == 1
    header, _, line = cli("table", "first").out.splitlines()[:3]
    assert "both" in header.split("|")[2] and line.split("|")[2].split()[0] == "6.05"
    assert "both is the mean of" in Path("first/report.html").read_text()


def test_two_runs_are_not_mixed(both):
    ran(output="first"), ran(output="second", judge=ScriptedJudge(lambda _: "[[2]]", "harsh"))
    rows = judgebench.score(["first", "second"], quiet=True).rows("both")
    assert {row["run"]: row["value"] for row in rows} == pytest.approx({"first": 6.05, "second": 2})


@pytest.mark.parametrize(
    ("text", "members", "message"),
    [
        ("", "easy, five", "on easy goes up to 10, but mean_score on five goes up to 5"),
        ("", "easy, others", "no model is in both easy and others"),
        ("", "easy, rubric", "Choose among accuracy, style"),
        ("", "easy, both", "the group both holds itself"),
        ("", "easy, hardd", r"both.yaml:2: there is no task or tag named 'hardd'"),
        ("", "easy, ../../elsewhere.yaml", "outside the task's folder"),
        ("metric: mean_scor", "easy, hard", "easy has no metric 'mean_scor'"),
        ("metric: {esy: mean_score}", "easy, hard", "names 'esy', which is not in it"),
        ("aggregate_metric_list: []", "easy, hard", "both.yaml:3: write its `metric`"),
        ("weigh_by_size: true", "easy, hard", "no field 'weigh_by_size'.*weight_by_size"),
        ("", "", "both.yaml:2: task: "),
    ],
)
def test_a_group_that_has_no_average_is_refused_before_any_call(both, text, members, message):
    task("five", [3] * 10, more="scale: [1, 5]"), task("others", {"theirs": EASY})
    group(text, members=members)
    with pytest.raises(InputError, match=message):
        ran(judge=ScriptedJudge(lambda _: pytest.fail("a call was made"), "judge"))


def test_a_group_is_listed_and_validated(both, cli):
    assert re.search(r"both +A group of tasks", cli("list", "--include-path", "tasks").out)
    assert cli("validate", "tasks").code == 0
    assert "one of easy, hard" in cli("show", "both", "--include-path", "tasks").err
