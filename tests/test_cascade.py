"""A cascade with `panel.agreement`: its pilot, its promise, and what it says of its figure."""

import re
from math import log
from random import Random
from statistics import fmean

import numpy as np
import pytest
from scipy.stats import binomtest, hypergeom

import judgebench
from judgebench import Reply
from judgebench.stats.acceptance import beats_chance, most_errors, pilot_size
from judgebench.testing import ScriptedJudge
from support.batch_server import BatchServer
from support.files import answers_file

PANEL = {"panel.name": "cascade", "panel.agreement": 0.9}
SET = ("--judge", "openai/last", "--set", "panel.name=cascade", "panel.agreement=0.9")
BY_PROBABILITY = {"parser": {"name": "likeliest", "labels": {"yes": "correct", "no": "incorrect"}}}


def number_of(request):
    prompt = getattr(request, "prompt", None) or request.messages[-1].content
    return int(re.search(r"Question (\d+)", prompt)[1])


def chance(n):
    return Random(n).betavariate(0.5, 0.5)


def truth(n):
    return Random(f"last {n}").random() < chance(n)


def saying(share):
    def script(request):
        yes = min(max(share(number_of(request)), 1e-6), 1 - 1e-6)
        return Reply("yes" if yes > 0.5 else "no", logprobs={"yes": log(yes), "no": log(1 - yes)})

    return script


def run(*cheap, size=900, last=truth, **options):
    seen = []
    judges = [ScriptedJudge(saying(one), f"judge{n}") for n, one in enumerate((*cheap, last))]
    results = judgebench.run(
        "correctness",
        answers=answers_file(size, reference="-"),
        judge=judges,
        overrides=PANEL | BY_PROBABILITY,
        on_judgment=seen.append,
        **{"quiet": True, "report": False, "output": False, "cache": False} | options,
    )
    results.agreement = fmean((j.choice == "correct") == last(int(j.id)) for j in seen)
    results.asked = [len(one.requests) for one in judges]
    results.said = " ".join(one["text"] for one in results.conclusions)
    return results


def headline(results, metric="correct_rate"):
    return next(row for row in results.metrics if row["metric"] == metric)


@pytest.mark.parametrize(("total", "agreement"), [(300, 0.9), (5000, 0.9), (9000, 0.99), (90, 0.5)])
def test_the_limit_is_the_largest_that_the_hypergeometric_test_allows(total, agreement):
    pilot, most = pilot_size(total, agreement), round((1 - agreement) * total)
    limit = most_errors(total, pilot, agreement)
    risks = [hypergeom.cdf(k, total, most + k + 1, pilot) for k in (limit, limit + 1)]
    assert risks[0] <= 0.05 < risks[1]


def test_the_promise_holds_in_simulation_for_a_judge_that_is_often_wrong():
    random, limit, broken = np.random.default_rng(0), most_errors(2000, 300, 0.9), 0
    for _ in range(2000):
        is_wrong = random.random(2000) < np.linspace(0, 0.6, 2000)  # from the surest down
        in_pilot = random.permutation(2000) < 300
        is_taken = np.cumsum(is_wrong & in_pilot) <= limit
        broken += np.sum(is_wrong & is_taken & ~in_pilot) > 200
    assert 0.02 < broken / 2000 < 0.065


@pytest.mark.parametrize("right", [25, 30, 31, 32, 45])
def test_beating_chance_is_the_binomial_test(right):
    p = binomtest(right, 45, 0.5, alternative="greater").pvalue
    assert beats_chance(right, 45, 0.5) == (p <= 0.01)


def test_it_keeps_its_promise_and_says_what_it_saved_and_what_that_may_cost():
    results = run(chance, output="o")
    saved = 900 - results.asked[1]
    assert 0.9 <= results.agreement < 1 and saved > 300 and results.asked[0] == 900
    assert f"saved judge1 {saved} of 900 cases" in results.said
    low, high = headline(results)["last_judge"]
    assert low < 100 * fmean(map(truth, range(900))) < high < low + 10
    for reparse in (False, True):
        again = judgebench.score("o", reparse=reparse, quiet=True)
        assert again.metrics == results.metrics and again.conclusions == results.conclusions


@pytest.mark.parametrize("useless", [lambda n: Random(-n - 1).random(), lambda n: 0.99])
def test_a_judge_that_guesses_is_not_used_after_the_pilot(useless):
    results = run(useless)
    assert (results.agreement, results.asked) == (1, [300, 900])
    assert "was not shown to keep 90% agreement" in results.said


def test_a_small_run_goes_to_the_last_judge():
    results = run(chance, size=299)
    assert (results.agreement, results.asked) == (1, [0, 299]) and "too small" in results.said


def test_a_second_cheap_judge_cannot_break_the_promise():
    results = run(lambda n: 0.5 + (chance(n) - 0.5) / 2, chance)
    assert results.agreement >= 0.9 and results.asked[2] < 700


@pytest.mark.parametrize("metric", ["correct_rate", "pass_rate"])
def test_a_gate_that_the_last_judge_would_fail_is_not_passed(metric):
    gates = [f"{metric}>={limit}" for limit in (62, 50, 70)]
    results = run(lenient, last=strict, gate=gates, checks={"said": "len(answer) > 0"})
    assert headline(results, metric)["value"] > 62
    assert [gate["passed"] for gate in results.gates] == [None, True, False]


def lenient(n):
    return float(n % 100 < 66)


def strict(n):
    return n % 100 < 60


def test_no_difference_is_decided_through_a_cascade(cli):
    run(lambda n: float(strict(n)), last=strict, output="old")
    run(lenient, last=lambda n: n % 100 < 55, output="new")
    outcome = cli("compare", "old", "new", "--force", "--fail-on-regression")
    assert outcome.code == 3 and outcome.out.count("The order decides nothing") == 1
    assert "judged by a cascade" in cli("table", "new").out
    assert "may favour one model" in " ".join(cli("history", ".").out.split())


def test_on_a_sample_the_last_judges_whole_interval_must_pass():
    results = run(lenient, last=strict, limit=600, output="o")
    row = headline(results)
    limit = min(row["low"], row["last_judge"][0]) - 0.1
    gates = [f"correct_rate>={limit:.1f}", "correct_rate>=45"]
    assert [one["passed"] for one in judgebench.score("o", gate=gates).gates] == [None, True]


def test_cases_that_the_last_judge_cannot_grade_are_not_passed_by_the_cheap_one(judge, server):
    def script(request):
        n = number_of(request)
        if request.body["model"] == "last" and n % 100 in range(60, 66):
            return "I cannot tell."
        return "[[correct]]" if lenient(n) else "[[incorrect]]"

    server.script = script
    file = answers_file(400, reference="-")
    outcome = judge("correctness", "--answers", file, *SET, "--gate", "correct_rate>=61", model="c")
    assert outcome.row("correct_rate")["extremes"][0]["value"] > 61
    assert "last judge alone" in outcome.json["gates"][0]["detail"] and outcome.code == 3


def test_the_controls_reach_the_last_judge(judge, server):
    def script(request):
        is_real = f"model answer {number_of(request)}." in request.prompt
        return "[[correct]]" if is_real or request.body["model"] == "last" else "[[incorrect]]"

    server.script = script
    gate = ("--controls", "--gate", "correct_rate>=50")
    file = answers_file(300, reference="-")
    outcome = judge("correctness", "--answers", file, *SET, *gate, model="cheap")
    assert "cannot be right" in outcome.json["gates"][0]["detail"] and outcome.code == 3


def two_judges(request):
    n = number_of(request)
    if request.body["model"] == "last":
        return f"Rating: [[{1 if n % 3 else 10}]]"
    return f"Rating: [[{5 if n % 5 == 0 else 1 if n % 3 else 10}]]"


def test_a_cascade_with_no_pilot_passes_no_gate(cli, judge, server):
    server.script = lambda r: f"Rating: [[{2 if r.body['model'] == 'last' else 10}]]"
    command = ("single", "--answers", answers_file(10), *SET[:4], "--gate", "mean_score>=7")
    outcome = judge(*command, "--output", "o", model="cheap")
    assert outcome.value("mean_score") == 10 and outcome.code == 3
    assert "passes no gate" in cli("score", "o").out


def test_a_batch_sends_the_pilot_first_and_a_rerun_costs_nothing(judge, serve):
    provider = serve(BatchServer(two_judges))
    command = ("single", "--answers", answers_file(300), *SET)
    command += ("--judge-args", f"base_url={provider.url}")
    assert judge(*command, "--dry-run", model="cheap").json["estimate"]["calls"] == 600
    batch = judge(*command, "--batch", model="cheap")
    assert 400 < batch.counts["calls"] == len(provider.lines) + provider.live_calls < 460
    assert judge(*command, "--dry-run", model="cheap").json["estimate"]["calls"] == 0
    again = judge(*command, model="cheap")
    assert again.counts["calls"] == 0 and again.json["metrics"] == batch.json["metrics"]


def test_a_pilot_that_was_cut_short_sets_no_threshold(judge, server):
    server.script = two_judges
    command = ("single", "--answers", answers_file(300), *SET, "--output", "o")
    command += ("--judge-args", "input_price=1,output_price=1")
    stopped = judge(*command, "--max-cost", "0.01", model="cheap")
    assert stopped.code == 3
    assert stopped.json["provenance"]["tasks"]["single"]["cascade"]["threshold"] is None
    whole = judge(*command, model="cheap")
    assert whole.code == 0 and len(server.requests) < 460
    spent, alone = map(float, re.findall(r"\$([\d.]*\d)", str(whole.json["conclusions"])))
    assert spent / alone == pytest.approx(len(server.requests) / 300, rel=0.15)


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        (SET[2:], "needs two judges"),
        ((*SET, "panel.sure=0.7"), "drop `sure`"),
        ((*SET[:-1], "panel.agreement=90"), "such as 0.9"),
        ((*SET[:3], "protocol={name: cascade, of: single, agreement: 0.9}"), "task's `panel`"),
        ((*SET, "--stop-when-decided"), "drop --stop-when-decided"),
    ],
)
def test_a_promise_that_cannot_be_made_is_refused(judge, server, words, phrase):
    files = answers_file(9), answers_file(9, "other")
    assert judge("single", "--answers", *files, *words).refused(phrase) and not server.requests
