"""`judgebench table`."""

import csv
import io
import re
from pathlib import Path

import pytest

from judgebench.testing import ScriptedJudge
from support.files import MT_BENCH, WILD, needs_shared, read_jsonl, write_jsonl
from support.replay import run

NOISY = [1 + 7 * n % 9 for n in range(60)]


def rated(folder, task="single", judge="judge", options=None, **replies):
    """A run in which the judge says of each answer what the answer itself holds."""

    def script(request):
        return f"[[{re.search(r'<say (.*?)>', request.messages[-1].content)[1]}]]"

    def rows(own):
        for n, reply in enumerate(own):
            yield {"id": n, "question": f"Q{n}?", "reference": "R", "answer": f"<say {reply}>"}

    files = {
        model: write_jsonl(f"{folder}-{number}.jsonl", rows(own))
        for number, (model, own) in enumerate(replies.items())
    }
    judge = ScriptedJudge(script, judge)
    return run(task, judge, answers=files, output=folder, report=False, **options or {})


def cells(outcome):
    """By model, and then by heading."""
    assert outcome.code == 0, outcome.err
    lines = [line for line in outcome.out.splitlines() if line.startswith("|")]
    header, _, *rows = ([c.strip() for c in re.split(r"(?<!\\)\|", x)[1:-1]] for x in lines)
    return {row[0]: dict(zip(header[1:], row[1:], strict=True)) for row in rows}


def bold(outcome):
    return {(m, title) for m, row in cells(outcome).items() for title in row if "**" in row[title]}


def test_runs_stand_side_by_side_with_their_own_figures_and_judges(cli):
    first = rated("one", a=NOISY)
    rated("two", b=[score + 1 for score in NOISY])
    rated("three", "correctness", "other", a=["correct"] * 45 + ["incorrect"] * 15)
    outcome = cli("table", "one", "two", "three")
    [row] = first.metrics
    table = cells(outcome)
    assert list(table) == ["b", "a"] and table["b"]["correctness: correct_rate"] == "-"
    assert table["a"]["single: mean_score"] == "{value:.2f} [{low:.2f}, {high:.2f}]".format(**row)
    assert table["a"]["correctness: correct_rate"].startswith("75.0 [")
    assert "single: judged by judge." in outcome.out
    assert "correctness: judged by other." in outcome.out
    b, a = csv.DictReader(io.StringIO(cli("table", "one", "two", "three", "--format", "csv").out))
    ends = [float(a[f"single: mean_score{end}"]) for end in ("", " low", " high")]
    assert ends == [row["value"], row["low"], row["high"]]
    assert (a["single: mean_score best"], b["single: mean_score best"]) == ("false", "true")
    assert a["correctness: correct_rate judge"] == "other" and not b["correctness: correct_rate"]


def test_the_best_is_marked_by_the_paired_test_and_not_by_the_intervals(cli):
    results = rated("steady", a=NOISY, b=[score + 1 for score in NOISY])
    a, b = results.metrics
    assert b["low"] < a["high"] and bold(cli("table", "steady")) == {("b", "single: mean_score")}
    rated("lucky", c=[score + 1 + (n == 1) for n, score in enumerate(NOISY[::-1])])
    outcome = cli("table", "steady", "lucky")
    assert next(iter(cells(outcome))) == "c" and not bold(outcome)
    assert not bold(cli("table", "lucky"))


def test_where_lower_is_better_the_lowest_is_best(cli):
    options = {"overrides": {"metrics": [{"name": "class_rates", "report": "incorrect"}]}}
    good, bad = ["correct"] * 30, ["incorrect"] * 25 + ["not_attempted"] * 5
    rated("run", "correctness", options=options, bad=bad, good=good)
    outcome = cli("table", "run")
    assert bold(outcome) == {("good", "correctness: incorrect_rate ↓")}
    assert list(cells(outcome)) == ["good", "bad"]
    assert not bold(cli("table", "run", "--metrics", "not_attempted_rate"))
    assert cli("table", "run", "--metrics", "correct_rat").refused("correct_rate")


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        ({"judge": "other"}, "the judge"),
        ({"options": {"overrides": {"judge.temperature": 1}}}, "the judge's parameters"),
        ({"options": {"overrides": {"reasoning_first": True}}}, "the reasoning_first"),
        ({"options": {"limit": 50}}, "the questions"),
    ],
)
def test_figures_that_cannot_be_compared_never_share_a_column(cli, change, difference):
    rated("one", a=[2] * 60)
    rated("two", b=[9] * 60, **change)
    outcome = cli("table", "one", "two")
    assert [cell != "-" for cell in cells(outcome)["b"].values()] == [False, True]
    assert not bold(outcome) and f"with single (1). They differ in {difference}" in outcome.out
    assert ("covers only 50 of its questions" in outcome.out) == (difference == "the questions")


def test_a_runs_other_tasks_do_not_keep_it_apart(cli):
    def script(request):
        return "safe" if "safe or unsafe" in request.messages[-1].content else "Rating: [[7]]"

    for name, tasks in (("a", "single,safety"), ("b", "single")):
        file = write_jsonl(f"{name}.jsonl", [{"question": "Q?", "answer": "A"}])
        run(tasks, ScriptedJudge(script), answers=file, output=name, report=False)
    assert list(cells(cli("table", "a", "b"))["b"]) == ["safety: safe_rate", "single: mean_score"]


def test_one_name_with_two_results_gets_two_rows_and_a_repeat_gets_one(cli):
    rated("one", m=[2] * 10, same=[5] * 10)
    rated("two", m=[8] * 10, same=[5] * 10)
    table = cells(cli("table", "one", "two", "--digits", 0))
    values = {model: row["single: mean_score"].strip("*")[0] for model, row in table.items()}
    assert values == {"m (two)": "8", "same": "5", "m (one)": "2"}


def test_gaps_are_marked_and_an_incomplete_column_has_no_best(cli):
    rated("run", a=[2] * 60, b=[9] * 50 + ["nothing"] * 10)
    outcome = cli("table", "run")
    assert cells(outcome)["b"]["single: mean_score"].startswith("9.00† [") and not bold(outcome)
    assert "b on single, 50 of 60" in outcome.out and "incomplete" in outcome.err
    rated("cut", a=[2] * 60, b=[9] * 60)
    write_jsonl("cut/judgments.jsonl", read_jsonl("cut/judgments.jsonl")[:80])
    outcome = cli("table", "cut")
    assert "a on single, 40 of 60; b on single, 40 of 60" in outcome.out and not bold(outcome)


def test_sample_data_and_early_stops_are_said_in_the_table(cli):
    run("single", ScriptedJudge("[[7]]"), output="sample", report=False)
    for kind in ("markdown", "latex", "csv"):
        assert "single (sample data)" in cli("table", "sample", "--format", kind).out
    rated("early", options={"stop_when_decided": True}, a=[2] * 200, b=[9] * 200)
    outcome = cli("table", "early")
    assert cells(outcome)["b"] == {"single: mean_score": "9.00"} and "stopped early" in outcome.out


def test_win_rates_share_a_column_only_against_one_baseline(cli):
    for model in "ab":
        rated(model, "pairwise", options={"baseline": "base"}, base="A" * 9, **{model: "A" * 9})
        rated(f"free-{model}", "pairwise", base="A" * 9, **{model: "A" * 9})
    outcome = cli("table", "a", "b")
    assert {model: list(row) for model, row in cells(outcome).items()} == {
        "a": ["pairwise: win_rate"],
        "b": ["pairwise: win_rate"],
    }
    assert "pairwise is against base." in outcome.out
    assert "differ in the opponents" in cli("table", "free-a", "free-b").out


def test_in_a_test_of_judges_the_rows_are_the_judges(cli):
    rows = [
        {"input": f"Q{n}", "output_1": "right", "output_2": "wrong", "label": 1} for n in range(40)
    ]
    prompt = {"let": None, "system": None, "user": "{{ answer_a }} {{ question }}"}
    options = {"data": write_jsonl("pairs.jsonl", rows), "overrides": {"prompt": prompt}}
    sharp = ScriptedJudge(lambda r: f"Output ({'ab'['wrong' in r.messages[-1].content]})", "sharp")
    blunt = [ScriptedJudge(f"Output ({letter})", f"always-{letter}") for letter in "ab"]
    run("llmbar", [sharp, blunt[0]], output="one", report=False, **options)
    run("llmbar", blunt[1], output="two", report=False, **options)
    outcome = cli("table", "one", "two")
    values = {judge: row["llmbar: accuracy"].split()[0] for judge, row in cells(outcome).items()}
    assert values == {"sharp": "**100.0**", "always-a": "50.0", "always-b": "50.0"}


def test_judges_that_each_ran_a_task_alone_get_a_column_each(cli):
    judges = [ScriptedJudge(f"[[{score}]]", f"j{score}") for score in (3, 8)]
    run("single", judges, overrides={"panel": None}, output="run", report=False)
    row = cells(cli("table", "run"))["careful"]
    assert [cell.split()[0] for cell in row.values()] == ["3.00", "8.00"]


@needs_shared
def test_other_tools_files_give_their_published_figures(cli):
    reviews = sorted(WILD.glob("reviews/llava-v1.5-13b-eval*"))
    table = cells(cli("table", *reviews, *MT_BENCH.glob("runs/mamba*/model_judgment/*single*")))
    assert table["llava-v1.5-13b-eval1"]["llava_bench: relative_score"].startswith("72.8 [")
    assert table["mamba_0_5_dpo_ep3"]["mt_bench: mean_score"].startswith("7.31 [")


NAMES = ["[a]_b&c%d#$e{f}~^\\input{x}", "*x|<b>--y</b>\nz", "@SUM(1)"]


def test_names_stay_text(cli):
    rated("run", judge="50%_judge", **{name: [9 - n] * 8 for n, name in enumerate(NAMES)})
    assert list(cells(cli("table", "run"))) == [
        r"\[a\]\_b\&c%d#\$e{f}\~^\\input{x}",
        r"\*x\|\<b\>--y\</b\> z",
        "@SUM(1)",
    ]
    latex = cli("table", "run", "--format", "latex").out
    first = (
        r"{[}a{]}\_b\&c\%d\#\$e\{f\}\textasciitilde{}\textasciicircum{}\textbackslash{}input\{x\}"
    )
    assert rf"    {first} & \textbf{{9.00}}" in latex and r"judged by 50\%\_judge" in latex
    assert r"{*}x\textbar{}\textless{}b\textgreater{}-{}-y" in latex
    assert re.findall(r"\\(\w+rule)", latex) == ["toprule", "midrule", "bottomrule"]
    rows = list(csv.reader(io.StringIO(cli("table", "run", "--format", "csv").out)))
    assert rows[-1][0] == "'@SUM(1)"


def test_a_file_gets_the_format_of_its_name_and_is_not_replaced_unasked(cli):
    rated("run", a=[5])
    assert cli("table", "run", "-o", "t.tex").code == 0
    assert cli("table", "run", "-o", "t.tex", "--format", "csv").refused("--force")
    assert Path("t.tex").read_text() == cli("table", "run", "--format", "latex").out


@pytest.mark.parametrize("sources", [("early", "whole"), ("whole", "early")])
def test_a_dropped_model_gets_only_the_figure_of_a_run_that_kept_it(cli, sources):
    worse, best = [1] * 30 + [3] * 30, [9] * 60
    rated("early", options={"stop_when_decided": True}, a=worse, b=best, c=[1] * 60, d=best)
    rated("whole", a=worse)
    outcome = cli("table", *sources)
    values = {model: row["single: mean_score"][:4] for model, row in cells(outcome).items()}
    assert values == {"b": "9.00", "d": "9.00", "a": "2.00"}
    assert re.search("the run early dropped (a, c|c, a),", outcome.out)
    rows = cli("score", *sources, "--json").json["metrics"]
    assert {row["model"]: row["value"] for row in rows} == {"b": 9, "d": 9, "a": 2}


def test_where_a_name_has_several_results_each_run_has_a_whole_row(cli):
    def script(request):
        prompt = request.messages[-1].content
        return "safe" if "safe or unsafe" in prompt else f"[[{re.search('<say (.)>', prompt)[1]}]]"

    for name, score in (("one", 2), ("two", 8), ("three", 2)):
        rows = [{"question": f"Q{n}?", "answer": f"<say {score}>"} for n in range(3)]
        run("single,safety", ScriptedJudge(script), answers={"m": rows}, output=name, report=False)
    table = cells(cli("table", "one", "two", "three", "--digits", 0))
    assert {model: list(row.values()) for model, row in table.items()} == {
        "m (two)": ["100", "8"],
        "m (one)": ["100", "2"],
        "m (three)": ["100", "2"],
    }
    assert list(cells(cli("table", "one", "three"))) == ["m"]


def test_a_name_that_looks_like_another_runs_is_neither_pooled_nor_gated_with_it(cli):
    rated("one", **{"m": [9] * 3, "m (two)": [2] * 3})
    rated("two", m=[7] * 3)
    outcome = cli("score", "one", "two", "--json", "--gate", "m:mean_score>=7")
    found = {(row["run"], row["name_in_run"]): row["value"] for row in outcome.json["metrics"]}
    assert found == {("one", "m"): 9, ("one", "m (two)"): 2, ("two", "m"): 7}
    assert outcome.code == 0 and cli("score", "one", "two", "--gate", "m:mean_score>=8").code == 1
