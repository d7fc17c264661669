"""Judges and candidates that reason before they reply, through the real SDK."""

from math import exp
from pathlib import Path

import pytest

from support.files import answers_file, needs_shared, read_jsonl, write_jsonl
from support.reasoning import hosted, limit_of, open_model
from support.replay import ANSWERS_13B, recorded_reviews
from support.servers import completion, error, padded

pytestmark = pytest.mark.usefixtures("short_waits")

GOOD = "Rating: [[7]]"
PRICED = ("--judge-args", "input_price=10,output_price=30")
KINDS = {
    "hidden": hosted,
    "hidden, with a 400": lambda script, **span: hosted(script, fails_with_400=True, **span),
    **{
        style: lambda script, style=style, **span: open_model(script, style, **span)
        for style in ("tags", "template", "field")
    },
}


@needs_shared
@pytest.mark.parametrize("kind", KINDS)
def test_the_main_job_gives_the_recorded_figure(judge, server, published_assets, kind):
    server.script = KINDS[kind](recorded_reviews(1))
    outcome = judge("llava_bench", "--answers", ANSWERS_13B)
    row = outcome.row("relative_score")
    assert (outcome.code, round(row["value"], 1), row["n"]) == (0, 72.8, 60)
    assert len(server.requests) <= 60 + 6 and outcome.err.count("reasons before it replies") == 1
    record = outcome.json["provenance"]["judges"][0]["reasoning"]
    assert record["replies"] == 60 and 300 * 60 < record["tokens"] < 3100 * 60

    again = judge("llava_bench", "--answers", ANSWERS_13B)
    assert again.counts["calls"] == 0 and again.json["warnings"] == outcome.json["warnings"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_short_limit_costs_a_few_calls_once(judge, server, kind):
    server.script = KINDS[kind]("Output (a)")
    first = judge("llmbar", "--limit", 5)
    assert first.code == 0 and first.counts["calls"] <= 10 + 3
    assert judge("llmbar", "--limit", 8).counts["calls"] == 6


def test_a_judge_that_reasons_for_very_long_gets_more_room(judge, server):
    server.script = hosted(GOOD, least=9_000, most=20_000)
    outcome = judge("single", "--answers", answers_file(40))
    assert (outcome.counts["judged"], outcome.counts["calls"]) == (40, 42)


def test_a_judge_that_never_stops_reasoning_stops_the_run(judge, server):
    server.script = hosted(GOOD, least=90_000, most=99_000)
    outcome = judge("single", "--answers", answers_file(40))
    assert (outcome.code, outcome.counts["calls"]) == (3, 3)
    assert "reasoning_effort=low" in outcome.json["reason"]


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "This model's maximum context length is 4096 tokens."),
        error(400, "Invalid max_tokens value, the valid range of max_tokens is [1, 4096]"),
    ],
)
def test_the_room_shrinks_to_what_the_server_allows(judge, server, refusal):
    model = open_model(GOOD, least=1_100, most=1_500)
    server.script = lambda request: refusal if limit_of(request) > 4096 else model(request)
    outcome = judge("single", "--answers", answers_file(30))
    assert (outcome.counts["judged"], outcome.counts["calls"]) == (30, 31)


@pytest.mark.parametrize(
    "limit",
    [
        ("--judge-args", "max_tokens=200"),
        ("--judge-args", "max_completion_tokens=200"),
        ("--set", "judge.max_tokens=200"),
    ],
)
def test_the_users_limit_is_kept_and_the_trial_call_names_the_options(judge, server, limit):
    server.script = hosted(GOOD)
    outcome = judge("single", "--answers", answers_file(50), *limit)
    assert (outcome.code, outcome.counts["calls"]) == (3, 1)
    assert set(map(limit_of, server.requests)) == {200} and "same command" not in outcome.err
    assert all(x in outcome.json["reason"] for x in ("max_tokens=", "reasoning_effort=low", "out"))


def test_under_the_users_limit_an_odd_long_thought_fails_only_its_case(judge, server):
    short, long = hosted(GOOD, least=10, most=20), hosted(GOOD)
    server.script = lambda request: (long if "Question 33?" in request.prompt else short)(request)
    for _ in range(2):
        outcome = judge("single", "--answers", answers_file(40), "--judge-args", "max_tokens=200")
        assert (outcome.code, outcome.counts["failed"]) == (0, 1)


def test_an_ordinary_judge_that_is_cut_short_gets_what_the_task_asks(judge, server):
    cut = completion(padded("It is", 1024), "length", usage=(100, 1024))
    server.script = lambda request: cut if request.number <= 2 else GOOD
    outcome = judge("single", "--answers", answers_file(10))
    assert (outcome.counts["failed"], list(map(limit_of, server.requests))) == (2, [1024] * 10)
    assert "reasons" not in outcome.err


def test_an_ordinary_judge_that_is_always_cut_short_is_given_room_only_once(judge, server):
    server.script = lambda r: completion(padded("", limit_of(r)), "length", usage=(9, limit_of(r)))
    for calls in (11, 10):
        assert judge("single", "--answers", answers_file(10)).counts["calls"] == calls
    assert sum(limit_of(request) != 1024 for request in server.requests) == 1


@pytest.mark.parametrize(
    "model", [hosted("m", efforts=("none", "low")), open_model("m"), open_model("m", "field")]
)
def test_reasoning_is_turned_off_to_read_probabilities(judge, server, model):
    server.script = model
    outcome = judge("alpaca_eval", "--output", "out")
    share = exp(-0.2) / (exp(-0.2) + exp(-1.8))
    calls = [call for row in read_jsonl("out/judgments.jsonl") for call in row["calls"]]
    assert calls and all(call["reading"] == pytest.approx(share) for call in calls)
    assert outcome.code == 0 and "turned off" in outcome.err and outcome.value("win_rate")


def test_where_it_cannot_be_turned_off_the_written_reply_is_a_sample(judge, server):
    server.script = hosted(lambda r: "m" if "Answer m: good" in r.prompt else "M")
    files = ("--answers", answers_file(20, "good"), answers_file(20, "careless"))
    asked = "Answer m: {{ answer_a }}\nAnswer M: {{ answer_b }}"
    parser = "parser={name: probability, labels: {m: 1, M: 0}, exact: true}"
    outcome = judge("pairwise", *files, "--set", f"prompt={asked}", parser)
    assert outcome.code == 0 and outcome.value("win_rate_sampled", "good") == 100
    assert "parser.samples" in outcome.err


def test_an_effort_that_the_user_chose_is_not_turned_off(judge, server):
    server.script = hosted("m", efforts=("none", "high"))
    assert judge("alpaca_eval", "--judge-args", "reasoning_effort=high").code == 0
    assert {request.body["reasoning_effort"] for request in server.requests} == {"high"}


def test_the_estimate_counts_reasoning_once_it_is_known(cli, judge, server):
    server.script = hosted(GOOD, least=2_000, most=2_000)
    words = ("single", "--answers", answers_file(20), *PRICED)
    unknown = judge(*words, "--dry-run").json["estimate"]
    assert unknown["if_reasoning"]["cost_usd"] > 3 * unknown["cost_usd"]
    judge(*words, "--limit", 3)
    known = judge(*words, "--dry-run").json["estimate"]
    assert (known["reasoning_tokens"], known["if_reasoning"]) == (17 * 2_000, None)
    real = judge(*words).json["usage"]
    assert real["cost_usd"] < known["cost_usd"] < 1.2 * real["cost_usd"] < known["max_cost_usd"]


def test_the_cap_counts_reasoning(judge, server):
    server.script = hosted(GOOD, least=7_000, most=8_000)
    outcome = judge("single", "--answers", answers_file(100), *PRICED, "--max-cost", 2)
    paid = [request for request in server.requests if hasattr(request, "billed")]
    billed = sum(10 * len(r.content) // 4 + 30 * r.billed for r in paid) / 1e6
    assert outcome.code == 3 and 1.6 < billed <= 2
    assert outcome.json["usage"]["cost_usd"] == pytest.approx(billed, abs=0.001)


def test_runs_by_one_judge_compare_whatever_room_each_needed(cli, judge, server):
    server.script = hosted(GOOD, least=10, most=20)
    for name in ("old", "new"):
        judge("single", "--answers", f"m={answers_file(10, name)}", "--output", name)
    assert cli("compare", "old", "new").code == 0


def test_a_whole_reply_in_the_field_for_reasoning_is_read(judge, server):
    server.script = completion(None, message={"content": "", "reasoning_content": GOOD})
    outcome = judge("single", "--answers", answers_file(3))
    assert outcome.value("mean_score") == 7 and "field for reasoning" in outcome.err


def test_max_tokens_as_a_finish_reason_is_a_cut(judge, server):
    server.script = completion("Fine.\nRating: 1", "max_tokens")
    assert judge("single", "--answers", answers_file(3)).counts["failed"] == 3


def two_turns():
    return write_jsonl("q.jsonl", ({"id": n, "turns": [f"First {n}?", "Next?"]} for n in range(6)))


@pytest.mark.parametrize("kind", KINDS)
def test_a_candidates_thinking_is_neither_graded_nor_carried_on(judge, server, kind):
    writer = KINDS[kind]("The Nile.", least=1_100)
    server.script = lambda r: writer(r) if r.body["model"] == "writer" else GOOD
    outcome = judge("single", "--data", two_turns(), "--model", "openai/writer", "--output", "out")
    assert outcome.counts["judged"] == 12 and "writer had thinking in 12 answers" in outcome.err
    assert not [request for request in server.requests if b"Hmm" in request.content]
    saved = read_jsonl("out/answers/single/writer.jsonl")
    assert {tuple(row["answer"]) for row in saved} == {("The Nile.",) * 2}


@pytest.mark.parametrize("kind", ["tags", "field"])
def test_keep_thinking_shows_it_to_the_judge_and_writes_nothing_again(judge, server, kind):
    writer = KINDS[kind]("The Nile.", least=5, most=9)
    server.script = lambda r: writer(r) if r.body["model"] == "writer" else GOOD
    words = ("single", "--data", two_turns(), "--model", "openai/writer")
    judge(*words)
    server.requests.clear()
    assert "had thinking" not in judge(*words, "--keep-thinking", "--reuse-answers").err
    assert len(server.requests) == 12 and all("<think>" in text for text in server.prompts)


def test_thinking_in_a_file_is_left_out_and_counted(judge, server):
    answers = ["<think>Amazon?</think>\nThe Nile.", "<think>Amazon, or", "Write `<think>` first."]
    history = [{"role": "assistant", "content": "<think>Amazon.</think>Hello."}]
    rows = ({"question": f"Q{n}?", "answer": a, "history": history} for n, a in enumerate(answers))
    outcome = judge("single", "--answers", write_jsonl("m.jsonl", rows), "--output", "out")
    assert "m had thinking in 2 answers" in outcome.err
    prompts = "".join(server.prompts)
    assert "Amazon" not in prompts and all(x in prompts for x in ("Nile", "`<think>`", "Hello."))
    judge("single", "--answers", "m.jsonl", "--keep-thinking")
    assert "Amazon?" in "".join(server.prompts) and Path("out/results.json").exists()


def test_one_answer_with_thinking_does_not_lift_the_limit_of_the_others(judge, server):
    def script(request):
        if request.body["model"] != "m":
            return GOOD
        if request.prompt == "0?":
            return completion("<thinking>Hmm.</thinking>Short.", usage=(9, 9))
        length = min(3000, limit_of(request))
        ending = "length" if length < 3000 else "stop"
        return completion(padded(f"{length} tokens", length), ending, usage=(9, length))

    server.script = script
    questions = write_jsonl("q.jsonl", [{"question": f"{n}?"} for n in range(9)])
    judge("single", "--data", questions, "--model", "openai/m", "--output", "o", "--concurrency", 1)
    answers = [row["answer"].splitlines()[-1] for row in read_jsonl("o/answers/single/m.jsonl")]
    assert sorted(answers) == ["1024 tokens"] * 8 + ["Short."]


def test_an_estimate_counts_the_samples_of_a_judge_that_cannot_stop_reasoning(judge, server):
    server.script = hosted("3", most=400)
    words = ("geval_summeval", "--set", "parser.samples=4")
    judge(*words, "--limit", 1)
    expected = judge(*words, "--dry-run").json["estimate"]["calls"]
    assert judge(*words).counts["calls"] == expected > 0
