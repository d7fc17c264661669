"""`--dry-run`, prices and `--max-cost`."""

import time
from pathlib import Path

import pytest
from genai_prices import Usage, calc_price

from judgebench.records.cases import Judgment
from judgebench.records.costs import cost_by_judge
from support.files import answers_file, read_jsonl, write_jsonl
from support.servers import completion, padded

GOOD = "Rating: [[7]]"
LONGEST = padded(GOOD, 1024)
PRICED = ("--judge-args", "input_price=10,output_price=30")


def test_a_dry_run_counts_only_what_is_not_cached_and_makes_no_call(cli, judge, server):
    words = ("--answers", answers_file(10), *PRICED)
    judge("single", *words, "--limit", 4, "--output", "out")
    estimate = judge("single", *words, "--dry-run").json["estimate"]
    text = cli("run", "--task", "single", "--judge", "openai/judge", *words, "--dry-run").out
    assert (estimate["calls"], estimate["cached"], len(server.requests)) == (6, 4, 4)
    assert estimate["max_output_tokens"] == 6 * 1024
    assert estimate["cost_usd"] == pytest.approx(
        (10 * estimate["input_tokens"] + 30 * estimate["output_tokens"]) / 1e6
    )
    assert not Path("runs").exists()
    judge("single", *words)
    assert server.prompts[4] in text and "6 calls to make, 4 cached" in text
    assert estimate["input_tokens"] == pytest.approx(sum(map(len, server.prompts[4:])) / 4, rel=0.1)


def test_a_dry_run_counts_generation_orders_and_repeats(judge, server):
    write_jsonl("q.jsonl", [{"id": n, "turns": [f"First {n}?", "Second?"]} for n in range(3)])
    write_jsonl("old.jsonl", [{"id": n, "answer": ["One.", "Two."]} for n in range(3)])
    words = (
        "pairwise",
        "--data",
        "q.jsonl",
        "--answers",
        "old.jsonl",
        "--model",
        "openai/new",
        "--repeats",
        2,
    )
    estimate = judge(*words, "--dry-run").json["estimate"]
    assert not server.requests and estimate["cost_usd"] is None
    server.script = "[[A]]"
    assert judge(*words).counts["calls"] == estimate["calls"] == 6 + 6 * 2 * 2


def test_cost_follows_the_listed_price(judge, server):
    server.script = completion(GOOD, usage=(1200, 300))
    words = ("single", "--answers", answers_file(5))
    listed = calc_price(
        Usage(input_tokens=6000, output_tokens=1500), "gpt-4o-mini", provider_id="openai"
    )
    outcome = judge(*words, model="gpt-4o-mini")
    assert outcome.json["usage"]["cost_usd"] == pytest.approx(float(listed.total_price))
    assert "5/5  5 calls, $0.00" in outcome.err
    again = judge(*words, model="gpt-4o-mini").json["usage"]
    assert (again["cost_usd"], again["cached_cost_usd"]) == (
        0,
        pytest.approx(float(listed.total_price)),
    )
    assert judge(*words, model="my-own-judge").json["usage"]["cost_usd"] is None


@pytest.mark.parametrize("reports_usage", [True, False])
def test_the_cap_holds_with_calls_in_flight_at_their_dearest(judge, server, reports_usage):
    def dearest(request):
        time.sleep(0.02)
        return completion(LONGEST, usage=(len(request.prompt), 1024) if reports_usage else None)

    server.script = dearest
    words = ("single", "--answers", answers_file(100), *PRICED, "--concurrency", 64)
    outcome = judge(*words, "--max-cost", 1)
    billed = sum(10 * len(prompt) + 30 * 1024 for prompt in server.prompts) / 1e6
    assert 0.9 < billed <= 1
    assert outcome.code == 3 and "--max-cost" in outcome.json["reason"]
    assert outcome.counts["judged"] == len(server.requests)
    assert judge(*words).code == 0 and len(server.requests) == 100


def test_a_cap_that_the_real_cost_fits_under_lets_the_run_finish(judge, server):
    outcome = judge("single", "--answers", answers_file(100), *PRICED, "--max-cost", 0.25)
    assert outcome.code == 0 and outcome.json["usage"]["cost_usd"] < 0.25


def test_a_cap_that_cannot_be_kept_refuses_to_start(judge, server):
    assert judge("single", "--max-cost", 5).refused("price", "input_price")
    assert judge("single", "--max-cost", 5, *PRICED, "--set", "judge.max_tokens=null").refused(
        "max_tokens"
    )
    assert judge("single", "--max-cost", 0, *PRICED).code == 3
    assert not server.requests


def test_an_error_after_generation_began_counts_against_the_cap(judge, server):
    midway = {"choices": None, "error": {"code": 400, "message": "Provider returned error"}}
    server.script = lambda r: completion(LONGEST, usage=(150, 1024)) if r.number % 2 else midway
    judge("single", "--answers", answers_file(100), *PRICED, "--max-cost", 0.5)
    assert 0 < len(server.requests) * (10 * 150 + 30 * 1024) / 1e6 <= 0.5


def test_a_run_that_reaches_its_cap_has_judged_a_sample_and_says_what_it_lacks(cli, judge, server):
    rows = (
        {"id": n, "question": f"Q{n}?", "answer": "A", "category": "early" if n < 100 else "late"}
        for n in range(200)
    )
    prices = ("--judge-args", "input_price=0,output_price=1000,max_tokens=10")
    words = ("--answers", write_jsonl("m.jsonl", rows), *prices, "--output", "out")
    outcome = judge("single", *words, "--max-cost", 0.405)
    assert (outcome.code, outcome.counts["judged"]) == (3, 40)
    assert all(10 < row["n"] < 30 for row in outcome.json["metrics"] if row["group"] != "all")
    assert "160 of 200 cases were never judged" in cli("score", "out").err
    outcome = judge("single", *words[:-1], "tiny", "--max-cost", 0.015, "--no-cache")
    assert "Nothing is scored in category=" in outcome.err


def test_an_unpriced_model_does_not_hide_what_the_judge_cost(judge):
    words = ("--data", answers_file(2), "--model", "openai/mine")
    outcome = judge("single", *words, model="gpt-4o")
    usage = outcome.json["usage"]
    assert usage["cost_usd"] is None and usage["priced_cost_usd"] > 0
    assert "and some calls of unknown price" in outcome.err and "mine.jsonl" in outcome.err


def test_a_connection_dropped_after_sending_counts_against_the_cap(judge, server, short_waits):
    server.script = lambda r: None if r.number % 3 == 0 else completion(LONGEST, usage=(150, 1024))
    judge("single", "--answers", answers_file(200), *PRICED, "--max-cost", 2)
    assert 1.7 < len(server.requests) * (10 * 150 + 30 * 1024) / 1e6 <= 2


def test_a_connection_that_was_never_made_costs_nothing(judge, server, short_waits):
    server.close()
    outcome = judge("single", "--answers", answers_file(50), *PRICED, "--max-cost", 0.05)
    assert "cannot reach" in outcome.json["reason"]


def test_the_cap_and_the_cost_count_writes_to_the_prompt_cache(judge, server):
    def writing(request):
        reply = completion(GOOD, usage=(len(request.prompt), 10))
        reply["usage"]["prompt_tokens_details"] = {"cache_write_tokens": len(request.prompt)}
        return reply

    server.script = writing
    words = ("--answers", answers_file(60, reference="word " * 4_000), "--max-cost", 2)
    outcome = judge("single", *words, model="gpt-5.6")
    usages = (
        Usage(input_tokens=n, cache_write_tokens=n, output_tokens=10)
        for n in map(len, server.prompts)
    )
    billed = sum(float(calc_price(usage, "gpt-5.6").total_price) for usage in usages)
    assert 1.7 < billed <= 2 and outcome.json["usage"]["cost_usd"] == pytest.approx(billed)


def test_a_server_that_bills_past_the_limit_stops_a_capped_run_at_once(judge, server):
    server.script = completion(GOOD, usage=(150, 4_000))
    words = ("single", "--answers", answers_file(100), *PRICED)
    outcome = judge(*words, "--max-cost", 2)
    assert (outcome.code, len(server.requests)) == (3, 1) and "4,000" in outcome.json["reason"]
    assert judge(*words).counts["calls"] == 99


@pytest.mark.parametrize("model", ["gpt-oss-20b", "deepseek-r1", "mistral-7b"])
def test_an_open_model_on_a_local_server_does_not_get_its_makers_price(judge, model):
    assert calc_price(Usage(input_tokens=1000), model).total_price > 0
    assert judge("single", model=model).json["usage"]["cost_usd"] is None


def cost_in(folder):
    return cost_by_judge(map(Judgment.from_json, read_jsonl(f"{folder}/judgments.jsonl")))


def test_a_judges_cost_is_the_same_from_the_cache_and_has_no_answers_in_it(judge, server):
    server.script = completion(GOOD, usage=(1200, 300))
    server.script["usage"]["prompt_tokens_details"] = {"cached_tokens": 1024}
    write_jsonl("q.jsonl", [{"id": n, "question": f"Why {n % 4}?"} for n in range(5)])
    words = ("single", "--data", "q.jsonl", "--model", "openai/gpt-4o")
    usage = Usage(input_tokens=1200, cache_read_tokens=1024, output_tokens=300)
    each = float(calc_price(usage, "gpt-4o-mini", provider_id="openai").total_price)
    for folder in ("paid", "cached"):
        judge(*words, "--output", folder, model="gpt-4o-mini")
        # Two cases are the same, and share a call.
        assert cost_in(folder) == {"openai/gpt-4o-mini": pytest.approx(4 * each)}


def test_a_price_that_is_given_later_applies_to_cached_replies(judge, server):
    server.script = completion(GOOD, usage=(1000, 100))
    words = ("single", "--answers", answers_file(5), "--output", "out")
    judge(*words)
    assert cost_in("out") == {"openai/judge": None}
    assert judge(*words, *PRICED).counts["calls"] == 0
    assert cost_in("out") == {"openai/judge": pytest.approx(5 * 0.013)}
