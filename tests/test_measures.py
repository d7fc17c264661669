"""Every command means the same by a metric."""

import json
import random
import re
from pathlib import Path
from statistics import median

import pytest

import judgebench
from judgebench import Aggregator, Figure, Measure, hookimpl, stats
from judgebench.testing import ScriptedJudge
from support.files import WILD, answers_file, needs_shared, write_jsonl
from support.replay import ANSWERS_13B
from support.servers import error


def by_model(judgments):
    models = sorted({judgment.models[0] for judgment in judgments})
    return {model: [j for j in judgments if j.models[0] == model] for model in models}


class FailRate(Aggregator):
    def measures(self, judgments):
        for model, cases in by_model(judgments).items():
            yield Measure(
                model,
                "fail_rate",
                cases,
                lambda case, model: 100.0 * (case.scores[model] < 5),
                (0, 100),
                headline=True,
                lower_is_better=True,
            )


class Median(Aggregator):
    def measures(self, judgments):
        for model, cases in by_model(judgments).items():
            yield Measure(
                model,
                "median",
                cases,
                lambda case, model: case.scores[model],
                (1, 10),
                headline=True,
                statistic=lambda cases, model: median(case.scores[model] for case in cases),
            )


class OfTheFirstRelease(Aggregator):
    def figures(self, judgments):
        for model, cases in by_model(judgments).items():
            yield Figure.over(cases, model, "top", stats.Estimate(10.0), headline=True)


class Plugin:
    @hookimpl
    def judgebench_aggregators(self):
        return {"fail_rate": FailRate, "median": Median, "old": OfTheFirstRelease}


PLUGINS = {"plugins": [Plugin()], "quiet": True}


def run(metric, size=60, **options):
    """`old` gets a 2 on every other question and else a 7. `new` always gets an 8."""

    def script(request):
        model, number = re.search(r"(old|new) answer (\d+)", request.messages[-1].content).groups()
        return f"[[{8 if model == 'new' else 2 if int(number) % 2 else 7}]]"

    files = [answers_file(size, "old"), answers_file(size, "new")]
    return judgebench.run(
        "single",
        answers=files,
        judge=ScriptedJudge(script),
        overrides={"metrics": [metric]},
        output="out",
        **PLUGINS,
        **options,
    )


def difference(results):
    [row] = [row for row in results.metrics if row["metric"] == "difference"]
    return row["model"], row["of"], row["value"]


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("fail_rate", ("old - new", "fail_rate", 50)),
        ("median", ("new - old", "median", 3.5)),
        ("win_rate", ("new - old", "win_rate", 100)),
    ],
)
def test_compare_tests_the_tasks_own_metric(metric, expected):
    run(metric)
    results = judgebench.compare("out", fail_on_regression=True, **PLUGINS)
    assert difference(results) == expected and results.exit_code == 0


def test_a_task_with_no_headline_measure_is_not_compared_in_another_metric():
    run("old")
    with pytest.raises(judgebench.InputError, match=r"no headline measure.*--set metrics="):
        judgebench.compare("out", fail_on_regression=True, **PLUGINS)


@pytest.mark.parametrize(("metric", "even", "value"), [("fail_rate", 4, 100), ("median", 6, 3.5)])
def test_a_plugins_metric_is_corrected_by_labels(metric, even, value):
    run(metric)
    rows = ({"id": n, "model": "old", "score": 1 if n % 2 else even} for n in range(20))
    results = judgebench.score("out", labels=write_jsonl("l.jsonl", rows), **PLUGINS)
    assert results.value(f"corrected_{metric}", model="old") == pytest.approx(value)


def test_a_plugins_metric_stops_early():
    results = run("fail_rate", 400, stop_when_decided=True)
    assert results.stopped_early and difference(results)[1] == "fail_rate"
    assert "new is better" in results.conclusions[0]["text"]


def test_a_ranking_is_compared_in_its_headline(cli, judge, server):
    server.script = "[[A > B > C]]"
    judge("ranking", "--output", "out")
    assert {row["of"] for row in cli("compare", "out", "--json").json["metrics"]} == {"best_rate"}


def test_compare_tests_the_length_controlled_rate_where_that_is_the_headline(cli, judge, server):
    rng, size = random.Random(0), 120
    questions = [{"instruction": f"Q{n}?", "output": "base " * 40} for n in range(size)]
    Path("baseline.json").write_text(json.dumps(questions))
    anchors = (f"{n},0,{rng.uniform(-1, 1)},0.5" for n in range(size))
    header = "index,instruction_difficulty,std_delta_len,preference"
    Path("gamed.csv").write_text("\n".join([header, *anchors]))
    for name, words in (("short", (20, 50)), ("long", (30, 90))):
        rows = ({**q, "output": f"{name[:4]} " * rng.randint(*words)} for q in questions)
        write_jsonl(f"{name}.jsonl", rows)
    Path("t.yaml").write_text(
        "include: pairwise\nassets: {b: baseline.json, c: gamed.csv}\nquestions: asset:b\n"
        "baseline: {name: base, source: 'asset:b'}\n"
        "prompt: '{{ answer_a }}|{{ answer_b }}|{{ id }}'\n"
        "metrics: [{name: length_control, calibration: c, questions: b}, win_rate]"
    )

    def longer_wins(request):
        first, second, id_ = request.prompt.split("|")
        luck = random.Random(id_).gauss(0, 60) * (1 if first.startswith("base") else -1)
        return "[[A]]" if len(first) - len(second) + luck > 0 else "[[B]]"

    server.script = longer_wins
    outcome = judge("t.yaml", "--answers", "short.jsonl", "long.jsonl", "--output", "out")
    gaps = {
        metric: outcome.value(metric, "long") - outcome.value(metric, "short")
        for metric in ("lc_win_rate", "win_rate")
    }
    row = cli("compare", "out", "--json").row("difference")
    assert (row["of"], row["value"]) == (
        "lc_win_rate",
        pytest.approx(gaps["lc_win_rate"], abs=0.01),
    )
    assert gaps["win_rate"] > gaps["lc_win_rate"] + 15


def test_labels_that_agree_with_the_judge_leave_a_weighted_win_rate_as_it_is(cli, judge, server):
    def script(request):
        is_first = request.prompt.index("x answer") < request.prompt.index("y answer")
        wins = int(re.search(r"answer (\d+)", request.prompt)[1]) % 2
        return (
            ("[[A>>B]]" if is_first else "[[B>>A]]")
            if wins
            else "[[B>A]]"
            if is_first
            else "[[A>B]]"
        )

    server.script = script
    files = ("--answers", answers_file(80, "x"), answers_file(80, "y"), "--output", "out")
    assert judge("pairwise", *files, "--set", "protocol.conflict=mean").value("win_rate", "x") == 75
    votes = ({"id": n, "model_a": "x", "model_b": "y", "winner": "yx"[n % 2]} for n in range(40))
    outcome = cli("score", "out", "--labels", write_jsonl("l.jsonl", votes), "--json")
    assert outcome.value("corrected_win_rate", "x") == pytest.approx(75)


@pytest.mark.parametrize("metric", ["coherence", "coherence_sampled"])
@needs_shared
def test_a_gate_can_pass_on_a_sampled_judge(judge, server, metric, published_assets):
    server.script = "3"
    file = answers_file(1)
    words = ("geval_summeval", "--data", file, "--answers", file, "--gate")
    assert [judge(*words, f"{metric}>={least}").code for least in (3, 4)] == [0, 1]


def test_the_report_names_no_best_model_for_lacking_the_hard_questions(cli, judge, server):
    def script(request):
        model, number = re.search(r"(\w+) answer (\d+)", request.prompt).groups()
        if int(number) >= 30:
            return "[[2]]" if model == "whole" else error(400, code="content_filter")
        return "[[9]]" if model == "whole" else "[[7]]"

    server.script = script
    judge(
        "single",
        "--answers",
        answers_file(60, "whole"),
        answers_file(60, "part"),
        "--max-failures=50%",
        "--output",
        "out",
    )
    cli("report", "out")
    [headline] = re.findall('"conclusion">(.*)</p>', Path("out/report.html").read_text("utf-8"))
    assert "whole is above part" in headline and "highest" not in headline


@needs_shared
def test_a_run_is_not_compared_with_a_file_by_another_judge(cli, judge, server, published_assets):
    server.script = "8 7"
    reviews = WILD / "reviews/llava-v1.5-13b-eval1.jsonl"
    for model in ("judge", "gpt-4-0314"):
        judge("llava_bench", "--answers", ANSWERS_13B, "--output", model, model=model)
    assert cli("compare", reviews, "judge").refused("the judge", "--force")
    assert cli("compare", reviews, "gpt-4-0314").code == 0


def test_a_reference_mean_of_zero_gives_no_difference(cli):
    for name, score in (("a", 5), ("b", 6)):
        write_jsonl(f"{name}.jsonl", ({"question_id": n, "tuple": [0, score]} for n in range(12)))
    outcome = cli("compare", "a.jsonl", "b.jsonl", "--json")
    assert outcome.value("difference") is None and "divides by zero" in outcome.out
    assert cli("compare", "a.jsonl", "b.jsonl", "--fail-on-regression").code == 1


@pytest.mark.parametrize("runs", [{"one": "a.yaml", "two": "b.yaml"}, {"both": "a.yaml,b.yaml"}])
def test_two_prompts_get_a_paired_test_whatever_their_names(cli, judge, server, runs):
    for name in "ab":
        Path(f"{name}.yaml").write_text(f"include: single\nprompt: '{name} {{{{ id }}}}'")
    server.script = lambda r: f"[[{1 + int(r.prompt[2:]) % (10 if r.prompt[0] == 'a' else 3)}]]"
    for folder, tasks in runs.items():
        judge(tasks, "--answers", answers_file(60), "--output", folder)
    labels = write_jsonl("l.jsonl", ({"id": n, "score": 1 + n % 10} for n in range(60)))
    said = cli("agree", *runs, "--labels", labels).out
    assert "it is the only judge that is shown" in said and said.count("* ") == 3


def test_a_reply_that_really_says_the_stand_in_is_readable(judge, server):
    parser = "parser={name: pattern, rules: [{match: '([0-9])'}], otherwise: 1}"
    server.script = "1"
    outcome = judge("single", "--answers", answers_file(4), "--set", parser)
    assert outcome.code == 0 and "unreadable" not in outcome.err
    server.script = lambda request: "Hmm." if "Question 0" in request.prompt else "1"
    outcome = judge("single", "--answers", answers_file(4), "--set", parser, "--no-cache")
    assert "1 of 4 cases were unreadable" in outcome.err


def test_a_column_is_not_hidden_in_silence_by_the_tasks_own_name(judge, server):
    file = answers_file(1, criteria="Be kind.", scale="1 to 3")
    outcome = judge("single", "--answers", file, "--set", "prompt={{ criteria }} {{ scale }}")
    assert server.prompts == ["Be kind. (1, 10)"]
    assert "'scale' is not used" in outcome.err and "'criteria'" not in outcome.err
    assert (
        "not used"
        not in judge("single", "--answers", file, "--set", "prompt={{ fields.scale }}").err
    )


def test_judgments_given_to_a_callback_keep_their_text():
    seen = []
    judgebench.run("single", judge=ScriptedJudge("Fine. [[7]]"), on_judgment=seen.append)
    assert {judgment.calls[0].reply for judgment in seen} == {"Fine. [[7]]"}


@pytest.mark.parametrize("models", [45, 46])
def test_many_models_lose_no_real_difference_to_a_floor_on_p(cli, models):
    rng = random.Random(0)
    rows = (
        {"id": n, "model": f"m{m}", "score": min(10, max(1, round(rng.gauss(2 + m / 8, 1))))}
        for m in range(models)
        for n in range(100)
    )
    outcome = cli("compare", write_jsonl("scores.jsonl", rows), "--json")
    assert sum(row["p"] < 0.05 for row in outcome.json["metrics"]) > 500
    assert "the interval leaves out zero though" in outcome.json["conclusions"][-1]["text"]
