"""`--stop-when-decided`."""

import random
import re
from itertools import combinations
from pathlib import Path
from statistics import fmean, median

import numpy as np
import pytest

from judgebench import Aggregator, Measure, hookimpl
from judgebench.stats.sequential import Elimination, stopped_mean
from judgebench.testing import ScriptedJudge
from support.files import ALPACA, answers_file, needs_shared, read_json, read_jsonl
from support.preferences import Replay, dropped, many_models
from support.replay import run
from support.servers import error

STOP = "--stop-when-decided"


def rated(prompt):
    """The model `mN` gets about N, and the higher of two wins."""
    found = [int(n) for n in re.findall(r"m(\d)\w? answer \d+", prompt)]
    if len(found) == 1:
        return f"[[{found[0] + random.Random(prompt).randint(-1, 1)}]]"
    lead = found[0] - found[1] + random.Random(prompt).randint(-2, 2)
    return "[[A]]" if lead > 0 else "[[B]]" if lead < 0 else "[[C]]"


def scripted():
    return ScriptedJudge(lambda request: rated(request.messages[-1].content))


def files(*models, number=120):
    return [answers_file(number, model) for model in models]


def facts(results):
    [own] = results["provenance"]["tasks"].values()
    return own


@pytest.fixture
def rater(server):
    server.script = lambda request: rated(request.prompt)
    return server


def test_a_few_good_answers_pass_no_gate_that_their_interval_does_not(judge, rater):
    words = ("single", "--answers", *files("m2", "m8", "m5", "m3"), STOP)
    outcome = judge(*words, "--gate", "mean_score>7")
    best = outcome.row("mean_score", "m8")
    assert best["low"] < 7 < best["value"] and outcome.code == 3


def test_the_best_wins_and_the_others_cost_nothing_once_dropped(cli, judge, rater):
    words = ("single", "--answers", *files("m2", "m8", "m5", "m3"), STOP, "--output", "out")
    outcome = judge(*words, "--gate", "mean_score>2")
    points = facts(outcome.json)["dropped"]
    assert (outcome.code, outcome.counts["missing"], list(points)[-1]) == (0, 0, "m5")
    asked = {m: [p for p in rater.prompts if f"{m} answer" in p] for m in (*points, "m8")}
    assert {m: len(asked[m]) for m in points} == points and len(asked["m8"]) == points["m5"] < 60
    ids = {m: {int(re.search(r"answer (\d+)", p)[1]) for p in own} for m, own in asked.items()}
    assert ids["m2"] <= ids["m3"] <= ids["m5"] == ids["m8"] and max(ids["m2"]) > 60
    text, calls = outcome.json["conclusions"][0]["text"], len(rater.requests)
    assert "m8 is the best of 4 models" in text
    assert f"{calls} of the 480 cases, and saved {100 - calls / 4.8:.0f}%" in text
    winner = outcome.row("mean_score")  # the only one
    assert winner["model"] == "m8" and winner["low"] < 8 < winner["high"]
    scores = {
        (m, r["id"]): s for r in read_jsonl("out/judgments.jsonl") for m, s in r["scores"].items()
    }
    for model, point, gap in outcome.json["tables"][0]["rows"]:
        assert point == points[model]
        assert gap == pytest.approx(
            fmean(scores[model, str(n)] - scores["m8", str(n)] for n in ids[model])
        )

    again = judge(*words, "--gate", "mean_score>2", "--concurrency", 1)
    assert (again.json["metrics"], again.counts["calls"]) == (outcome.json["metrics"], 0)
    scored = cli("score", "out", "--json", "--gate", "mean_score>2")
    assert (scored.code, scored.counts["missing"]) == (3, 0)  # it has no interval here
    assert scored.value("mean_score") == winner["value"]
    assert f"m5 after {points['m5']} questions" in scored.json["conclusions"][0]["text"]
    assert cli("score", "out", "--gate", "m5:mean_score>1").code == 1
    assert cli("rank", "out").refused("dropped models") and cli("compare", "out").refused("early")
    assert cli("report", "out", "--output", "page.html").code == 0
    page = Path("page.html").read_text(encoding="utf-8")
    assert "m8 is the best of 4" in page and "never judged" not in page

    lines = Path("out/judgments.jsonl").read_text().splitlines(keepends=True)
    Path("out/judgments.jsonl").write_text("".join(lines[1:]))
    assert cli("score", "out", "--gate", "mean_score>7").code == 3


def test_models_that_cannot_be_told_apart_end_as_a_group():
    results = run("single", scripted(), answers=files("m7a", "m2", "m7b"), stop_when_decided=True)
    assert results.status == "complete" and list(facts(vars(results))["dropped"]) == ["m2"]
    assert {(row["model"], row["n"]) for row in results.metrics} == {("m7a", 120), ("m7b", 120)}
    assert re.search(
        "After all 120 .* among m7. and m7., which cannot be told", results.conclusions[0]["text"]
    )


@pytest.mark.parametrize("task", ["pairwise", "single"])
def test_win_rates_against_a_baseline(task):
    options = {"baseline": "m5", "overrides": {"metrics": ["win_rate", "win_matrix"]}}
    answers = files("m2", "m5", "m9", "m4")
    results = run(task, scripted(), answers=answers, stop_when_decided=True, **options)
    assert (results.status, results.stopped_early) == ("complete", True)
    assert "m9 is the best of 3 models in win rate" in results.conclusions[-1]["text"]
    assert {row["model"] for row in results.metrics} == {"m9"}
    assert {row[0] for row in results.tables[0]["rows"]} == {"#1 m9", "#2 m5"}


@pytest.mark.parametrize("task", ["pairwise", "single"])
def test_win_rates_against_each_other_are_refused_before_any_call(judge, rater, task):
    outcome = judge(
        task, "--answers", *files("m2", "m5", "m9"), STOP, "--set", "metrics=[win_rate]"
    )
    assert outcome.refused("--baseline NAME") and not rater.requests


def test_where_lower_is_better_the_lowest_wins():
    class Faults(Aggregator):
        def measures(self, judgments):
            for model in {judgment.models[0] for judgment in judgments}:
                own = [j for j in judgments if j.models == (model,)]
                value = lambda j, m: j.scores[m]  # noqa: E731
                yield Measure(model, "faults", own, value, (1, 10), True, lower_is_better=True)

    class Plugin:
        @hookimpl
        def judgebench_aggregators(self):
            return {"faults": Faults}

    options = {"plugins": [Plugin()], "overrides": {"metrics": ["faults"]}}
    answers = files("m6", "m2", "m9")
    results = run("single", scripted(), answers=answers, stop_when_decided=True, **options)
    assert "m2 is the best" in results.conclusions[0]["text"]


@pytest.mark.parametrize(
    ("written", "others"), [("m2", ["m7a", "m7b"]), ("m8", ["m2", "m3"]), ("m8", ["m2"])]
)
def test_answers_are_generated_only_as_needed(written, others):
    model = ScriptedJudge(
        lambda request: f"{written} answer {request.messages[-1].content[9:-1]}.", "mine"
    )
    judge, options = scripted(), {"model": model, "stop_when_decided": True, "output": "out"}
    results = run("single", judge, answers=files(*others), **options)
    judged = sum(f"{written} answer" in request.messages[-1].content for request in judge.requests)
    assert results.status == "complete" and Path("out/report.html").exists()
    assert len(model.requests) == judged == len(read_jsonl("out/answers/single/mine.jsonl")) < 40


@pytest.mark.slow
def test_a_run_that_was_cut_short_is_incomplete_and_resumes_to_the_same_end(cli, judge, rater):
    words = ("single", "--answers", *files("m2", "m8", "m6"), STOP)
    whole = judge(*words, "--no-cache")
    calls, rater.requests = len(rater.requests), []
    rater.script = lambda r: rated(r.prompt) if r.number < calls - 20 else error(401)
    cut = judge(*words, "--output", "out")
    assert cut.code == 3 and "stopped before it was decided" in cut.json["conclusions"][0]["text"]
    assert cli("score", "out", "--gate", "mean_score>1").code == 3
    rater.script = lambda request: rated(request.prompt)
    resumed = judge(*words, "--output", "out")
    assert resumed.code == 0 and resumed.counts["calls"] == 21
    for part in ("metrics", "tables", "conclusions"):
        assert resumed.json[part] == whole.json[part]


@pytest.mark.parametrize("unlucky", ["m2", "m9"])
def test_early_failures_do_not_make_the_run_incomplete(unlucky):
    first = [f"{unlucky} answer {n}." for n in random.Random(0).sample(range(120), 120)[:3]]

    def script(request):
        prompt = request.messages[-1].content
        return "No idea." if any(text in prompt for text in first) else rated(prompt)

    answers = files("m2", "m9", "m3")
    results = run("single", ScriptedJudge(script), answers=answers, stop_when_decided=True)
    assert (results.status, results.counts["failed"], results.stopped_early) == (
        "complete",
        3,
        True,
    )
    assert "m9 is the best" in results.conclusions[0]["text"]


def test_a_question_on_which_the_baseline_failed_is_passed_over():
    first = f"m5 answer {random.Random(0).sample(range(120), 120)[0]}."

    def script(request):
        prompt = request.messages[-1].content
        return "No idea." if first in prompt else rated(prompt)

    options = {"baseline": "m5", "overrides": {"metrics": ["win_rate"]}, "stop_when_decided": True}
    results = run("single", ScriptedJudge(script), answers=files("m2", "m5", "m9"), **options)
    assert (
        results.counts["failed"] == 1 and "m9 is the best of 2" in results.conclusions[-1]["text"]
    )


def test_a_model_that_mostly_fails_is_not_dropped_on_the_rest():
    def script(request):
        prompt = request.messages[-1].content
        return "No idea." if re.search(r"m2 answer \d*[02468]\.", prompt) else rated(prompt)

    answers = files("m2", "m9", "m3")
    results = run("single", ScriptedJudge(script), answers=answers, stop_when_decided=True)
    assert results.status == "incomplete" and list(facts(vars(results))["dropped"]) == ["m3"]


@pytest.mark.parametrize("models", [3, 20])
@pytest.mark.slow
def test_the_best_is_rarely_dropped_even_if_it_loses_most_questions(models):
    rng, lost = np.random.default_rng(models), 0
    for _ in range(100):
        elimination = Elimination(models)
        for wins in rng.random(100) < 0.1:
            elimination.add([float(wins), *[0.1] * (models - 1)])
        lost += elimination.beaten[0]
    assert lost <= 5


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize(("highest_rate", "most_calls"), [(1, 0.1), (0.2, 0.35)])
def test_ten_recorded_models_take_a_small_share_of_the_calls(highest_rate, most_calls):
    preferences = many_models()
    rates = {model: fmean(own.values()) for model, own in preferences.items()}
    replay, pool = Replay(preferences, "."), [m for m in rates if rates[m] < highest_rate]
    shares = []
    for seed in range(11):
        models = random.Random(seed).sample(pool, 10)
        results = replay(models, seed)
        assert max(models, key=rates.get) not in dropped(results)
        shares.append(results.counts["calls"] / 7970)
    assert median(shares) <= most_calls


@pytest.mark.slow
def test_beside_another_run_dropped_models_still_have_no_figure(cli):
    run("single", scripted(), answers=files("m4"), output="whole", report=False)
    options = {"output": "stopped", "report": False, "stop_when_decided": True}
    run("single", scripted(), answers=files("m2", "m9", "m3"), **options)
    for order in (("whole", "stopped"), ("stopped", "whole")):
        rows = cli("score", *order, "--json").json["metrics"]
        assert {(row["model"], row["missing"]) for row in rows} == {("m4", 0), ("m9", 0)}
    table = cli("table", "stopped").out
    assert "| m9" in table and "| m2" not in table


def test_of_two_models_neither_loses_while_too_many_of_its_cases_fail():
    def script(request):
        prompt = request.messages[-1].content
        return "No idea." if re.search(r"m2 answer \d*[02468]\.", prompt) else rated(prompt)

    results = run(
        "single", ScriptedJudge(script), answers=files("m2", "m9"), stop_when_decided=True
    )
    assert "After all 120 questions, neither is shown" in results.conclusions[0]["text"]


def questions_to_decide(gaps):
    elimination = Elimination(2)
    for count, gap in enumerate(gaps, 1):
        elimination.add([0, gap])
        if elimination.beaten.any():
            return count
    return None


@needs_shared
@pytest.mark.slow
def test_alpaca_evals_models_are_told_apart_within_a_quarter_of_the_questions():
    preferences = []
    for path in sorted(
        ALPACA.glob("results/*/weighted_alpaca_eval_gpt4_turbo/annotations.json.gz")
    ):
        rows = sorted(read_json(path), key=lambda row: row["instruction"])
        preferences.append(np.array([row["preference"] for row in rows]))
    assert len(preferences) == 3
    for first, second in combinations(preferences, 2):
        # With a few dozen orders, the median itself is uncertain by some 25 questions.
        orders = (np.random.default_rng(seed).permutation(second - first) for seed in range(301))
        assert median(questions_to_decide(gaps) or 805 for gaps in orders) <= 805 / 4


@pytest.mark.slow
def test_looking_after_every_question_rarely_separates_equal_models():
    rng = np.random.default_rng(0)
    runs = [
        questions_to_decide(rng.choice([-1, 0, 0.25], 250, p=[0.1, 0.5, 0.4])) for _ in range(200)
    ]
    assert np.mean([count is not None for count in runs]) <= 0.05


@pytest.mark.slow
def test_an_interval_that_is_looked_at_after_every_question_rarely_misses():
    def ever_misses(scores):
        estimate = stopped_mean(scores, 1, 10)  # it only narrows, so the last look stands for all
        assert estimate.high - estimate.low < 2
        return not estimate.low <= 8.3 <= estimate.high

    rng = np.random.default_rng(0)
    draws = rng.choice([1, 8, 10], (200, 150), p=[0.1, 0.4, 0.5])
    assert np.mean([ever_misses(scores) for scores in draws]) <= 0.05
