"""`compare`, gates, `score --labels` and `--stop-when-decided`."""

import json
import random
import re
from pathlib import Path

import numpy as np
import pytest
from ppi_py import ppi_mean_ci
from rich.cells import cell_len
from scipy.stats import permutation_test, ttest_rel
from statsmodels.stats.multitest import multipletests

import judgebench
from judgebench.stats.correction import corrected_mean
from judgebench.stats.differences import holm, paired_difference
from judgebench.testing import ScriptedJudge
from support.files import (
    ALPACA,
    DATA,
    MT_BENCH,
    WILD,
    answers_file,
    expected,
    needs_shared,
    read_jsonl,
    write_jsonl,
)

MAMBA = MT_BENCH / "runs/mamba/model_judgment/gpt-4_single.jsonl.gz"


@pytest.fixture
def rater(server):
    """Rates the answers of the model `mN` about N, with noise that depends only on the answer."""

    def script(request):
        found = re.findall(r"m(\d) answer \d+", request.prompt)
        noise = random.Random(request.prompt).randint(-1, 1)
        return (
            f"[[{int(found[0]) + noise}]]"
            if len(found) == 1
            else "[[A]]"
            if found[0] > found[1]
            else "[[B]]"
        )

    server.script = script
    return server


def test_p_values_equal_the_libraries():
    rng = np.random.default_rng(0)
    first, second = rng.integers(1, 10, (2, 12))
    exact = permutation_test(
        (first, second), lambda a, b: np.mean(b - a), permutation_type="samples"
    )
    assert paired_difference(first, second).p == pytest.approx(exact.pvalue)
    for size in (200, 2000):
        first, second = rng.normal(size=(2, size))
        assert paired_difference(first, second).p == pytest.approx(
            ttest_rel(first, second).pvalue, abs=0.015
        )
    p_values = [0.04, 0.001, 0.3, 0.02, 0.02]
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


def turns(rng, size, shift=0.0):
    """Two models' scores on two turns, which go together within a question."""
    level = 7 + rng.normal(0, 1.5, (1, size, 1)) + rng.normal(0, 1.5, (2, size, 1))
    scores = level + rng.normal(0, 1, (2, size, 2)) + np.array([0, shift])[:, None, None]
    return np.clip(scores.round(), 1, 10).reshape(2, -1)


@pytest.mark.slow
def test_equal_models_are_rarely_called_different_and_the_interval_covers():
    rng, ids = np.random.default_rng(0), np.repeat(range(60), 2).tolist()
    found = [paired_difference(*turns(rng, 60), ids, span=9) for n in range(1000)]
    assert np.mean([difference.p < 0.05 for difference in found]) <= 0.05
    assert 0.93 <= np.mean([d.estimate.low <= 0 <= d.estimate.high for d in found]) <= 0.97


def test_the_number_of_questions_needed_gives_four_chances_in_five():
    rng = np.random.default_rng(0)
    size = paired_difference(
        *turns(rng, 20_000, 0.8), np.repeat(range(20_000), 2).tolist()
    ).questions_needed()
    ids = np.repeat(range(size), 2).tolist()
    assert np.mean(
        [paired_difference(*turns(rng, size, 0.8), ids).p < 0.05 for _ in range(200)]
    ) == pytest.approx(0.8, abs=0.09)


@needs_shared
def test_recorded_models_and_runs_are_compared(cli):
    outcome = cli("compare", MAMBA, "--json")
    means = expected(MT_BENCH)["published"]["average"]
    rows = outcome.json["metrics"]
    for row in rows:
        second, first = row["model"].split(" - ")
        assert row["value"] == pytest.approx(means[second] - means[first])
    assert len(rows) == 15
    assert [row["p"] for row in rows] == pytest.approx(
        multipletests([row["p_uncorrected"] for row in rows], method="holm")[1]
    )

    names = [f"reviews/llava-v1.5-13b-eval{run}.jsonl" for run in (1, 3)]
    first, third = (expected(WILD)["reviews"][name]["all_relative_unrounded"] for name in names)
    outcome = cli("compare", *(WILD / name for name in names), "--json")
    assert outcome.value("difference") == pytest.approx(third - first)
    assert "more questions" in outcome.json["conclusions"][0]["text"]


@needs_shared
def test_two_models_against_one_baseline(cli):
    files = [
        ALPACA / "results" / m / "weighted_alpaca_eval_gpt4_turbo/annotations.json.gz"
        for m in ("gpt-3.5-turbo-1106", "claude-2.1")
    ]
    outcome = cli("compare", *files, "--set", "metrics=[win_rate]", "--json")
    assert outcome.value("difference") == pytest.approx(15.734 - 9.178, abs=0.001)


def test_a_regression_fails_the_build_and_noise_does_not(cli, judge, rater):
    for output, model in (("main", "m6"), ("worse", "m4"), ("again", "m6")):
        judge("single", "--answers", f"ours={answers_file(40, model)}", "--output", output)
    outcome = cli("compare", "main", "worse", "--fail-on-regression", "--markdown", "pr.md")
    assert outcome.code == 1 and "ours (worse) is worse than ours (main)" in outcome.out
    assert "Question" in outcome.out and "| model | difference |" in Path("pr.md").read_text()
    assert cli("compare", "worse", "main", "--fail-on-regression").code == 0
    assert (
        cli("compare", "main", "again", "--fail-on-regression", "--json").row("difference")["p"]
        == 1
    )


def test_the_shared_tasks_are_compared_and_no_gate_passes_over_a_lost_one(cli, judge, server):
    server.script = lambda request: "safe" if "safe or unsafe" in request.prompt else "[[7]]"
    for output, tasks in (("both", "single,safety"), ("one", "single")):
        judge(tasks, "--answers", answers_file(8), "--output", output)
    for sources in (("both", "one"), ("one", "both")):
        outcome = cli("compare", *sources, "--json")
        assert outcome.value("difference") == 0 and "not compared: safety (both)" in outcome.err
    assert cli("compare", "one", "both", "--fail-on-regression").code == 0
    for gate in (["--fail-on-regression"], ["--gate", "difference>=0"]):
        assert cli("compare", "both", "one", "--force", *gate).refused("cannot check safety")


def test_two_runs_of_pairs_are_compared_model_by_model(cli, judge, rater):
    for output, model in (("old", "m2"), ("new", "m8")):
        judge(
            "pairwise",
            "--answers",
            f"x={answers_file(12, model)}",
            answers_file(12, "m5"),
            "--output",
            output,
        )
    assert cli("compare", "old", "new", "--json").value("difference", "x (new) - x (old)") == 100
    assert cli("compare", "new", "--baseline", "m5", "--json").value("difference", "x - m5") == 100


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (("--judge-args", "temperature=1"), "the judge's parameters"),
        (("--set", "reasoning_first=true"), "the reasoning_first"),
        (("--set", "prompt.user={{ answer }}"), "the prompt"),
        (("--data", "other.jsonl"), "the text of the questions (id 0"),
        (("--set", "metrics=[{name: mean_by_tag, field: tags, times: 2}]"), "the metric"),
        ((), "the judge (judge, and other)"),
    ],
)
def test_runs_that_differ_in_more_than_answers_are_refused_unless_forced(
    cli, judge, rater, change, named
):
    write_jsonl("other.jsonl", [{"id": n, "question": f"So: Question {n}?"} for n in range(10)])
    judge("single", "--answers", answers_file(10, "m4"), "--output", "a")
    judge(
        "single",
        "--answers",
        answers_file(10, "m6"),
        "--output",
        "b",
        *change,
        model="judge" if change else "other",
    )
    assert cli("compare", "a", "b").refused(named, "--force")
    forced = cli("compare", "a", "b", "--force")
    assert forced.code == 0 and named in forced.err


@pytest.mark.parametrize(
    ("gate", "code"),
    [
        ("accuracy>=2.5", 0),
        ("accuracy>2.5", 1),
        ("accuracy.low>=2.5", 1),
        ("accuracy.high > 2.5", 0),
        ("model:style[category=a]<=1", 0),
        ("style[category=b]<=3", 1),
    ],
)
def test_gates(cli, judge, server, gate, code):
    server.script = lambda request: json.dumps({"accuracy": 2 + request.number % 2, "style": 1})
    outcome = judge(
        "rubric", "--answers", answers_file(20, category="a"), "--gate", gate, "--output", "out"
    )
    assert outcome.code == cli("score", "out", "--gate", gate).code == code
    assert ("FAILED" in outcome.err) == bool(code) and outcome.json["gates"][0]["passed"] != bool(
        code
    )


def test_a_gate_that_cannot_hold_costs_nothing_and_no_score_never_passes(judge, server):
    assert judge("rubric", "--gate", "acuracy>=2").refused("Did you mean accuracy?")
    assert judge("rubric", "--gate", "accuracy=2").refused("cannot read")
    assert not server.requests
    words = ("--answers", answers_file(3), "--max-failures", 1)
    assert judge("rubric", *words, "--gate", "accuracy<=3").code == 3


def test_markdown_keeps_names_as_text(judge):
    judge("single", "--answers", f"<b>|@all [x](y)={answers_file(1)}", "--markdown", "pr.md")
    assert "| \\<b\\>\\|@\u200ball \\[x\\](y) |" in Path("pr.md").read_text()


def prd_battles(model):
    """(question, opponent, judge's points, people's points) where `model` is shown first."""
    folder, people = DATA / "judges/prd", {}
    for path in folder.glob("ratings-human/*"):
        first, second = re.match("answer_(.+)-vs-answer_(.+)-human", path.name).groups()
        for row in read_jsonl(path):
            lean = {1: 1, 2: -1, 3: 0}[int(row["score"])]
            people.setdefault((row["question_id"], first, second), []).append(lean)
            people.setdefault((row["question_id"], second, first), []).append(-lean)
    for path in sorted(folder.glob(f"ratings-gpt4/answer_{model}-vs-*")):
        other = re.match(".+-vs-answer_(.+)-gpt4-reviewer", path.name)[1]
        for row in read_jsonl(path):
            truth = (np.sign(sum(people[row["question_id"], model, other])) + 1) / 2
            yield row["question_id"], other, {1: 1, 2: 0}.get(row["score"], 0.5), truth


@needs_shared
@pytest.mark.parametrize("index", range(3))
def test_ppi_plus_plus_equals_the_golden_figures(cli, index):
    case = expected(DATA / "judges/correction")["cases"][index]
    model, names = case["model"], {1: "model_a", 0.5: "tie", 0: "model_b"}
    battles = [
        (q, {"question_id": f"{q}-{other}", "model_a": model, "model_b": other}, j, h)
        for q, other, j, h in prd_battles(model)
    ]
    write_jsonl("judge.jsonl", [row | {"winner": names[j]} for _, row, j, _ in battles])
    write_jsonl(
        "people.jsonl", [row | {"winner": names[h]} for q, row, _, h in battles if q % 4 == 0]
    )
    outcome = cli("score", "judge.jsonl", "--labels", "people.jsonl", "--json")
    row, golden = outcome.row("corrected_win_rate", model), case["ppi_plus_plus"]
    assert row["value"] / 100 == pytest.approx(golden["estimate"])
    # The published interval is the normal one. Ours follows the skew of the labels.
    assert [row["low"] / 100, row["high"] / 100] == pytest.approx(
        golden["ci95"], abs=0.1 * np.ptp(golden["ci95"])
    )
    assert "chosen at random" in outcome.json["conclusions"][-1]["text"]


def test_ppi_plus_plus_equals_the_library():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=500)
    judged = truth + rng.normal(1, 0.7, 500)
    ours = corrected_mean(judged, np.where(np.arange(500) < 100, truth, np.nan))
    theirs = np.ravel(ppi_mean_ci(truth[:100], judged[:100], judged[100:], alpha=0.05))
    assert ours.value == pytest.approx(theirs.mean())
    assert [ours.low, ours.high] == pytest.approx(theirs, abs=0.1 * np.ptp(theirs))


@pytest.mark.parametrize(("labelled", "highest"), [(20, 1), (70, 0.985)])
def test_the_corrected_interval_covers_what_the_people_would_say(labelled, highest):
    rng, ids = np.random.default_rng(0), np.repeat(range(300), 2)
    truth, covered = turns(rng, 200_000)[0].mean(), []
    for _ in range(600):
        people = turns(rng, 300)[0]
        judged = np.clip(people + rng.integers(0, 4, 600), 1, 10)
        found = corrected_mean(
            judged, np.where(ids < labelled, people, np.nan), ids.tolist(), scale=(1, 10)
        )
        covered.append(found.low <= truth <= found.high)
    assert 0.93 <= np.mean(covered) <= highest


@pytest.mark.parametrize(("task", "calls_each"), [("single", 2), ("pairwise", 2)])
def test_a_run_stops_when_decided_and_the_saving_is_real(cli, judge, rater, task, calls_each):
    words = (
        task,
        "--answers",
        answers_file(400, "m4"),
        answers_file(400, "m7"),
        "--stop-when-decided",
    )
    outcome = judge(*words, "--output", "out")
    gap = outcome.row("difference", "m7 - m4")
    assert (outcome.code, outcome.counts["missing"], outcome.json["stopped_early"]) == (0, 0, True)
    assert len(rater.requests) == calls_each * gap["n"] <= 80
    assert 0 < gap["low"] <= (3 if task == "single" else 100) <= gap["high"]
    assert "m7 is better" in outcome.json["conclusions"][0]["text"]
    ids = [int(row["id"]) for row in read_jsonl("out/judgments.jsonl")]
    assert ids == sorted(ids) and max(ids) > 200
    assert judge(*words, "--concurrency", 1).json["metrics"] == outcome.json["metrics"]
    assert len(rater.requests) == calls_each * gap["n"]
    assert {row["low"] for row in cli("score", "out", "--json").json["metrics"]} == {None}
    assert cli("compare", "out").refused("stopped early")


def test_a_run_that_is_never_decided_judges_everything(judge, rater):
    file = answers_file(30, "m5")
    outcome = judge("single", "--answers", f"a={file}", f"b={file}", "--stop-when-decided")
    assert (outcome.counts["judged"], outcome.json["stopped_early"]) == (60, False)
    assert judge("single", "--answers", file, "--stop-when-decided").refused("two models")


def test_each_analysis_can_be_named_in_a_task(judge, rater):
    metrics = "metrics=[win_rate, difference, rating, bias]"
    outcome = judge(
        "pairwise", "--answers", answers_file(10, "m3"), answers_file(10, "m6"), "--set", metrics
    )
    assert {"win_rate", "difference", "rating", "position_consistency"} <= {
        row["metric"] for row in outcome.json["metrics"]
    }
    assert (
        judgebench.compare(next(Path("runs").iterdir())).value("difference")
        == outcome.value("difference")
        == 100
    )


def test_within_a_run_the_later_answers_are_the_new_ones(cli, judge, rater):
    files = (f"old={answers_file(40, 'm7')}", f"new={answers_file(40, 'm4')}")
    judge("single", "--answers", *files, "--output", "out")
    assert cli("compare", "out", "--fail-on-regression").code == 1
    assert (
        judge("single", "--answers", *files, "--stop-when-decided").value("difference", "new - old")
        < 0
    )


def test_a_gain_in_battles_is_not_a_regression_of_the_opponent(cli, judge, rater):
    for output, model in (("old", "m2"), ("new", "m8")):
        files = (f"x={answers_file(12, model)}", answers_file(12, "m5"))
        judge("pairwise", "--answers", *files, "--output", output)
    assert [
        cli("compare", *runs, "--fail-on-regression").code
        for runs in (("old", "new"), ("new", "old"))
    ] == [0, 1]


def test_no_gate_passes_on_a_run_that_mostly_failed(cli, judge, server):
    judge("single", "--answers", answers_file(30, "a"), "--output", "whole")
    server.script = lambda request: "[[9]]" if "Question 1" in request.prompt else "Hmm."
    judge("single", "--answers", answers_file(30, "b"), "--output", "broken")
    assert cli("score", "broken").code == 0
    for outcome in (
        cli("score", "broken", "--gate", "mean_score>5"),
        cli("compare", "whole", "broken", "--fail-on-regression"),
        cli("run", "--task", "single", "--judge", "openai/judge", "--gate", "mean_score>5"),
    ):
        assert outcome.code == 3 and "is not decided" in outcome.out


def test_a_threshold_off_the_scale_is_pointed_out(judge):
    assert "goes from 1 to 10" in judge("single", "--gate", "mean_score>=80%").err
    assert "goes from" not in judge("single", "--gate", "mean_score>=10").err


def test_a_question_moves_by_its_own_change_whatever_else_is_missing(cli):
    scores = {"old": [(2, 3), (5, 5), (4, -1)], "new": [(5, 7), (5, 5), (3, 9)]}
    rows = (
        {"question_id": id_, "model": model, "turn": turn, "score": score, "judgment": ""}
        | {"judge": ["gpt-4", "single-v1"]}
        for model, questions in scores.items()
        for id_, turns in enumerate(questions, 81)
        for turn, score in enumerate(turns, 1)
    )
    [moved] = cli("compare", write_jsonl("single.jsonl", rows), "--json").json["tables"]
    assert [[id_, abs(change)] for id_, change in moved["rows"]] == [["81", 3.5], ["83", 1]]


def test_a_name_in_two_runs_hides_nothing(cli, judge, rater):
    for output, shared, other in (("one", "m2", "m4"), ("two", "m8", "m6")):
        files = (f"x={answers_file(12, shared)}", answers_file(12, other))
        judge("single", "--answers", *files, "--output", output)
    assert "not compared: m4, m6" in cli("compare", "one", "two").err
    rated = {row["model"] for row in cli("rank", "one", "two", "--json").json["metrics"]}
    assert rated == {"x", "x (two)", "m4", "m6"}


def test_a_handful_of_labels_corrects_nothing(cli, judge):
    judge("single", "--answers", answers_file(30), "--output", "out")
    outcome = cli(
        "score", "out", "--labels", write_jsonl("l.jsonl", [{"id": 0, "score": 1}]), "--json"
    )
    assert outcome.value("corrected_mean_score") is None
    assert "at least 8" in outcome.json["conclusions"][0]["text"]


def test_many_models_are_printed_in_line_and_the_correction_is_explained(cli):
    rng = random.Random(0)
    rows = [
        {"question_id": n, "model": f"模型{m}", "judgment": "", "score": rng.randint(1, 5) + m // 4}
        for m in range(21)
        for n in range(20)
    ]
    outcome = cli("compare", write_jsonl("many.jsonl", rows))
    lines = outcome.out.splitlines()
    rule = next(n for n, line in enumerate(lines) if line.startswith("──"))
    assert {cell_len(line) for line in lines[rule - 1 : rule + 211]} == {len(lines[rule])}
    figures = cli("compare", "many.jsonl", "--json").json["metrics"]
    alone = sum(row["p"] >= 0.05 and not row["low"] <= 0 <= row["high"] for row in figures)
    assert alone and f"For {alone} of them, the interval leaves out zero" in outcome.out


def test_steady_repeats_allow_for_an_unsteady_one_that_was_not_seen(judge):
    row = judge("single", "--answers", answers_file(10), "--repeats", 2).row("repeat_sd")
    assert row["value"] == 0 < row["high"]


def test_large_juries_and_small_changes_of_points_are_told_apart():
    def ran(output, task, judge, points=-1):
        checklist = [{"criterion": "Right", "points": 5}, {"criterion": "Rude", "points": points}]
        rows = [{"question": "Q?", "answer": "A", "checklist": checklist}]
        judgebench.run(task, answers=rows, judge=judge, output=output, report=False)
        return output

    juries = [ran(x, "single", [ScriptedJudge("[[7]]", f"{x}{n}") for n in range(6)]) for x in "ab"]
    with pytest.raises(judgebench.InputError, match="differ in the judge"):
        judgebench.compare(juries)
    judge = ScriptedJudge('{"criteria_met": true}')
    with pytest.raises(judgebench.InputError, match="differ in the criteria"):
        judgebench.compare([ran(f"points{n}", "checklist", judge, n) for n in (-1, -2)])


def test_a_drop_in_a_pass_or_fail_criterion_is_shown_and_gated_in_points(cli, judge, server):
    server.script = lambda r: json.dumps({"polite": {"score": int("Go away" not in r.prompt)}})
    Path("t.yaml").write_text("include: rubric\ncriteria: {polite: It is polite.}")
    for run, texts in (("old", ["Gladly."] * 20), ("new", ["Gladly.", "Go away."] * 10)):
        rows = ({"question": f"Q{n}?", "answer": text} for n, text in enumerate(texts))
        judge("t.yaml", "--answers", write_jsonl("bot.jsonl", rows), "--output", run)
    assert "the difference is -50.00" in cli("compare", "old", "new").out
    limits = {"-0.9": 1, "-1": 1, "-5": 1, "-5%": 1, "-60": 0}
    gated = {x: cli("compare", "old", "new", "--gate", f"difference>={x}").code for x in limits}
    assert gated == limits
