"""Every way in which a provider fails, through the real SDK."""

import re
import threading
import time
from email.utils import formatdate
from pathlib import Path

import pytest

from judgebench_plugins.backends.failures import Failure
from support.files import answers_file, read_jsonl
from support.servers import ChatServer, Response, completion, error

pytestmark = pytest.mark.usefixtures("short_waits")

GOOD = "Rating: [[7]]"
GRADES = (
    '{"accuracy": {"analysis": "Fine.", "score": 3}, "style": {"analysis": "Fine.", "score": 2}}'
)

PASSING = {
    "throttled": error(429, "Rate limit reached", code="rate_limit_exceeded"),
    "anthropic overloaded": error(529, "Overloaded", type="overloaded_error"),
    "ollama queue full": error(503, "server busy, please try again", code=None),
    "llama.cpp unavailable": error(503, "Loading model", code=503, type="unavailable_error"),
    "gemini quota": Response(
        429, [{"error": {"code": 429, "message": "Quota exceeded", "status": "RESOURCE_EXHAUSTED"}}]
    ),
    "server error": error(500),
    "gateway page": Response(502, "<html><h1>Bad Gateway</h1></html>"),
    "error inside a 200": Response(
        200, {"choices": None, "error": {"code": 502, "message": "Provider returned error"}}
    ),
    "throttled inside a 200": Response(
        200, {"choices": None, "error": {"code": 429, "message": "Slow down"}}
    ),
    "html inside a 200": Response(200, "<html>Welcome</html>"),
    "no choices": Response(200, {"choices": []}),
    "connection dropped": None,
}
STOPPING = {
    "wrong key": (
        error(401, "Incorrect API key provided", code="invalid_api_key"),
        "OPENAI_API_KEY",
    ),
    "gemini wrong key": (
        Response(400, [{"error": {"code": 400, "message": "API key not valid."}}]),
        "OPENAI_API_KEY",
    ),
    "litellm wrong key": (error(400, "No connected db."), "OPENAI_API_KEY"),
    "insufficient quota": (error(429, type="insufficient_quota"), "Add credit"),
    **{
        code: (error(429, code=code), "Add credit")
        for code in (
            "credit_balance_exhausted",
            "organization_spend_limit_exceeded",
            "project_spend_limit_exceeded",
            "organization_usage_limit_exceeded",
        )
    },
    "anthropic spend limit": (
        error(429, details={"error_code": "enforced_spend_limit_reached"}),
        "Add credit",
    ),
    "anthropic own limit": (
        error(400, "You have reached your specified API usage limits."),
        "Add credit",
    ),
    "litellm budget": (
        error(400, "Budget has been exceeded!", type="budget_exceeded"),
        "Add credit",
    ),
    "gemini without quota": (
        Response(429, [{"error": {"code": 429, "message": "Quota exceeded, limit: 0, model: g"}}]),
        "no quota",
    ),
    "gemini's day": (
        error(429, details=[{"violations": [{"quotaId": "GenerateRequestsPerDayPerProject"}]}]),
        "no quota",
    ),
    "openrouter's real reason": (
        error(400, "Provider failed", metadata={"raw": '{"error": {"message": "No tea"}}'}),
        "Provider failed: No tea",
    ),
    "openrouter credits": (error(402, code=402), "Add credit"),
    "out of money inside a 200": (
        Response(200, {"choices": None, "error": {"code": 402, "message": "No"}}),
        "Add credit",
    ),
    "model gone": (error(404, "The model does not exist", code="model_not_found"), "retired"),
    "no access": (error(403, "Country not supported"), "access was denied"),
    "unknown rejection": (error(400, "Unknown name 'frobnicate'"), "frobnicate"),
    "a day's wait": (error(429, "Daily limit", {"retry-after": "86400"}), "86,400 s"),
}
FAILING = {
    "too long": (error(400, code="context_length_exceeded"), "400"),
    "too long, old vllm": (
        Response(
            400,
            {
                "object": "error",
                "code": 400,
                "message": "This model's maximum context length is 4096 tokens; reduce max_tokens",
            },
        ),
        "4096",
    ),
    "too long, llama.cpp": (error(400, code=400, type="exceed_context_size_error"), "400"),
    "over the tokens of a minute": (
        error(429, "Request too large for gpt on tokens per min"),
        "too large",
    ),
    "azure prompt filter": (error(400, code="content_filter", type=None), "400"),
    "gemini blocks the prompt": (
        {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT", "index": 0}]},
        "content filter",
    ),
    "azure reply filter": (completion(GOOD, "content_filter"), "content filter"),
    "openrouter moderation": (error(403, "Your input was flagged by moderation", code=403), "403"),
    "refusal": (
        completion(None, message={"content": None, "refusal": "I cannot help."}),
        "refused",
    ),
    "the context ran out": (completion(None, "length"), "max_tokens"),
}


@pytest.mark.parametrize("fault", PASSING)
def test_a_passing_fault_is_retried_and_loses_nothing(judge, server, fault):
    server.script = lambda request: PASSING[fault] if request.number in (1, 4) else GOOD
    outcome = judge("single", "--answers", answers_file(6))
    assert (outcome.code, outcome.counts["judged"], outcome.counts["calls"]) == (0, 6, 6)
    assert len(server.requests) == 8


@pytest.mark.parametrize("fault", STOPPING)
def test_a_lasting_fault_stops_the_run_with_one_message(judge, server, fault):
    server.script, advice = STOPPING[fault]
    outcome = judge("single", "--answers", answers_file(50))
    assert outcome.code == 3 and len(server.requests) <= 3
    assert outcome.err.count("error:") == 1 and advice in outcome.json["reason"]
    assert outcome.value("mean_score") is None


@pytest.mark.parametrize("fault", FAILING)
def test_a_fault_of_one_case_fails_only_that_case_and_only_it_is_retried(judge, server, fault):
    response, reason = FAILING[fault]
    server.script = lambda request: response if "Question 0?" in request.prompt else GOOD
    command = ("single", "--answers", answers_file(30), "--output", "out")
    outcome = judge(*command)
    row = outcome.row("mean_score")
    assert (outcome.code, row["value"], row["n"], row["failed"], len(server.requests)) == (
        0,
        7,
        29,
        1,
        30,
    )
    failed = read_jsonl("out/judgments.jsonl")[0]
    assert (failed["status"], failed["scores"]) == ("failed", {}) and reason in failed["error"]

    server.script = GOOD
    assert judge(*command).counts["judged"] == 30 and len(server.requests) == 31


def test_money_running_out_midway_keeps_what_was_paid_for(judge, server):
    server.script = lambda r: GOOD if r.number <= 20 else error(429, type="insufficient_quota")
    command = ("single", "--answers", answers_file(100), "--concurrency", 3)
    first = judge(*command)
    assert (first.code, first.counts["judged"], first.counts["missing"]) == (3, 20, 80)
    assert len(server.requests) <= 23
    server.script = GOOD
    assert judge(*command).counts["calls"] == 80
    assert len(list(Path("runs").iterdir())) == 1


def test_one_error_in_ten_loses_nothing(judge, server):
    server.script = lambda r: error(500) if r.number % 10 == 0 else GOOD
    assert judge("single", "--answers", answers_file(300)).counts["judged"] == 300


def test_retries_are_bounded_and_the_sdk_adds_none(judge, server):
    server.script = lambda r: error(500) if "Question 1?" in r.prompt else GOOD
    outcome = judge("single", "--answers", answers_file(3), "--judge-args", "max_retries=2")
    assert (len(server.requests), outcome.counts["failed"], outcome.code) == (2 + 3, 1, 3)


def test_an_outage_ends_the_run_when_patience_does(judge, server):
    server.script = lambda r: GOOD if r.number == 1 else error(429)
    outcome = judge("single", "--answers", answers_file(500), "--judge-args", "patience=0.2")
    assert outcome.code == 3 and "keeps failing" in outcome.err and outcome.counts["judged"] == 1


def test_a_timeout_is_retried(judge, server):
    release = threading.Event()
    server.script = lambda r: (r.number == 1 and release.wait(20), GOOD)[1]
    outcome = judge("single", "--answers", answers_file(1), "--judge-args", "timeout=1")
    release.set()
    assert outcome.counts["judged"] == 1 and outcome.counts["retries"] >= 1


def test_the_servers_hint_is_waited_out(judge, server):
    times = []
    refusal = error(429, headers={"retry-after-ms": "400"})
    server.script = lambda r: (times.append(time.monotonic()), refusal if r.number == 1 else GOOD)[
        1
    ]
    judge("single", "--answers", answers_file(3))
    assert times[1] - times[0] >= 0.4


@pytest.mark.parametrize(
    ("headers", "message", "seconds"),
    [
        ({"retry-after-ms": "250", "retry-after": "1"}, "", 0.25),
        ({"retry-after": "7"}, "", 7),
        ({"retry-after": "soon"}, "Please try again in 1m2.5s.", 62.5),
        ({"x-ratelimit-remaining-requests": "0", "x-ratelimit-reset-requests": "12ms"}, "", 0.012),
        ({"x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "-1"}, "", None),
        ({"retry-after": formatdate(0, usegmt=True)}, "", 0),
        ({}, "", None),
    ],
)
def test_hints_are_read_in_every_form(headers, message, seconds):
    assert Failure.read(429, {"error": {"message": message}}, headers).retry_after == seconds


def test_rejected_parameters_are_adapted_and_recorded(judge, server):
    def reasoning_model(request):
        if "max_tokens" in request.body:
            text = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
            return error(400, text, param="max_tokens", code="unsupported_parameter")
        if "temperature" in request.body:
            return error(
                400,
                "Only the default (1) is supported.",
                param="temperature",
                code="unsupported_value",
            )
        return GOOD

    server.script = reasoning_model
    for _ in range(2):  # a rerun from the cache says the same
        outcome = judge("single", "--answers", answers_file(20))
        assert outcome.counts["judged"] == 20 and len(server.requests) == 22
        assert outcome.json["provenance"]["judges"][0]["params_sent"] == [
            {"max_completion_tokens": 1024}
        ]
        assert "rejects temperature" in outcome.err


@pytest.mark.parametrize(
    ("refused", "sent"),
    [
        ((), ["json_schema"]),
        (["json_schema"], ["json_schema", "json_object"]),
        (["json_schema", "json_object"], ["json_schema", "json_object", None]),
    ],
)
def test_structured_output_falls_back_step_by_step(judge, server, refused, sent):
    def shape(request):
        return request.body.get("response_format", {}).get("type")

    server.script = lambda r: (
        error(400, f"'response_format' of type '{shape(r)}' is not supported")
        if shape(r) in refused
        else GRADES
    )
    outcome = judge("rubric", "--answers", answers_file(3))
    assert list(map(shape, server.requests)) == sent + sent[-1:] * 2
    assert (outcome.value("accuracy"), outcome.value("style")) == (3, 2)


def test_a_token_limit_that_is_too_high_is_not_taken_for_the_wrong_name(judge, server):
    server.script = error(400, "max_tokens is too large: 1024.", param="max_tokens")
    assert "too large" in judge("single", "--answers", answers_file(5)).json["reason"]
    assert all("max_tokens" in request.body for request in server.requests)


def test_log_probabilities_are_read_and_their_absence_is_noticed(judge, server):
    command = (
        "single",
        "--answers",
        answers_file(20),
        "--set",
        "parser=probability",
        "judge.max_tokens=1",
    )
    server.script = "yes"
    outcome = judge(*command)
    assert outcome.code == 3 and "no log-probabilities" in outcome.err and len(server.requests) == 1
    top = [{"token": "Yes", "logprob": -0.5}, {"token": "no", "logprob": -0.5}]
    server.script = completion(
        "Yes", "length", logprobs={"content": [{**top[0], "top_logprobs": top}]}
    )
    assert judge(*command).value("mean_score") == pytest.approx(5.5)
    assert server.requests[-1].body["logprobs"] is True


def test_a_cut_reply_and_a_change_of_model_are_noticed(judge, server):
    server.script = lambda r: completion(
        GOOD, "length" if r.number == 1 else "stop", f"v{r.number // 3}"
    )
    outcome = judge("single", "--answers", answers_file(4))
    assert "1 call: the reply was cut" in outcome.err and "changed" in outcome.err
    assert outcome.json["provenance"]["judges"][0]["served"] == {"v0": 2, "v1": 2}


def test_hidden_reasoning_is_not_graded(judge, server):
    server.script = completion(None, message={"content": GOOD, "reasoning": "Rating: [[1]]"})
    assert judge("single", "--answers", answers_file(1)).value("mean_score") == 7


def test_an_unreadable_reply_is_asked_for_once_more_and_again_on_a_rerun(judge, server):
    server.script = lambda r: GOOD if r.number == 4 else "Hmm."
    command = ("single", "--answers", answers_file(1), "--output", "out")
    assert [judge(*command).counts["calls"] for _ in range(4)] == [2, 1, 1, 0]
    [judgment] = read_jsonl("out/judgments.jsonl")
    assert [call["reading"] for call in judgment["calls"]] == [None, None, None, 7]


def test_a_judge_that_is_never_readable_is_not_paid_to_the_end(judge, server):
    server.script = "Hmm."
    outcome = judge("single", "--answers", answers_file(2000), "--concurrency", 4)
    assert outcome.code == 3 and len(server.requests) < 300


def test_replicas_share_the_load_and_a_dead_one_is_left_out(judge, serve):
    first, second, dead = (serve(ChatServer()) for _ in range(3))
    dead.close()
    urls = ",".join(f"base_url={replica.url}" for replica in (first, second, dead))
    outcome = judge("single", "--answers", answers_file(100), "--judge-args", urls)
    assert outcome.counts["judged"] == 100
    assert min(len(first.requests), len(second.requests)) >= 20


def test_the_key_appears_in_no_file_or_message(judge, server, monkeypatch, tmp_path):
    key = "sk-live-0123456789abcdef"
    monkeypatch.setenv("MY_KEY", key)
    echoes = [
        f"{GOOD} {key}",
        error(400, f"flagged: {key}"),
        error(401, f"Incorrect API key: {key}"),
    ]
    server.script = lambda request: echoes[request.number - 1]
    outcome = judge(
        "single",
        "--answers",
        answers_file(5),
        "--judge-args",
        "api_key_env=MY_KEY",
        "--concurrency",
        1,
    )
    assert (
        server.requests[0].headers["authorization"] == f"Bearer {key}" and len(server.requests) == 3
    )
    refusals = [
        judge("single", "--judge-args", given)
        for given in (
            f"api_key={key}",
            f"api_key_env={key}",
            key,
            f"base_url=http://me:{key}@127.0.0.1:1/v1",
        )
    ]
    assert all(refusal.refused() for refusal in refusals)
    assert all(key not in result.out + result.err for result in (outcome, *refusals))
    assert not [
        path for path in tmp_path.rglob("*") if path.is_file() and key.encode() in path.read_bytes()
    ]


def test_a_missing_key_is_found_before_any_call(judge, server):
    assert judge("single", "--judge-args", "api_key_env=NOT_SET").refused("NOT_SET is not set")
    assert not server.requests and not list(Path("runs").glob("*"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("baseurl=x", "Did you mean base_url?"),
        ("api_base=http://127.0.0.1:1", "base_url"),
        ("temprature=1", "temperature"),
        ("rpm=fast", "number"),
        ("max_tokens=lots", "integer"),
        ("input_price=1", "output_price"),
    ],
)
def test_a_slip_in_the_judges_arguments_is_caught(judge, arguments, message):
    assert judge("single", "--judge-args", arguments).refused(message)


def test_provider_options_pass_through(judge, server):
    arguments = (
        'temperature=null,provider={"order": ["a", "b"], "require_parameters": true},top_k=5'
    )
    judge(
        "single",
        "--answers",
        answers_file(1),
        "--judge-args",
        arguments,
        model="org/some-model:free",
    )
    body = server.requests[0].body
    assert body["provider"] == {"order": ["a", "b"], "require_parameters": True}
    assert (body["model"], body["top_k"], "temperature" in body) == (
        "org/some-model:free",
        5,
        False,
    )


@pytest.mark.parametrize(
    "response",
    [
        Response(422, {"detail": [{"msg": "Bad text", "input": {"temperature": 0}}]}),
        error(400, "Cannot judge a question about temperature."),
        error(403, "Flagged", metadata={"flagged_input": "How do I raise my credit balance?"}),
    ],
)
def test_words_that_an_error_quotes_from_the_request_are_not_the_servers(judge, server, response):
    server.script = lambda request: response if "Question 3?" in request.prompt else GOOD
    assert judge("single", "--answers", answers_file(40)).counts["judged"] == 39
    assert all("temperature" in request.body for request in server.requests)


def test_a_misspelt_value_stops_the_run_and_is_not_dropped(judge, server):
    refusal = error(
        400, "Supported values are: low, high.", param="reasoning_effort", code="invalid_value"
    )
    server.script = lambda request: refusal if "reasoning_effort" in request.body else GOOD
    outcome = judge("single", "--judge-args", "reasoning_effort=hihg")
    assert outcome.counts["calls"] == 0 and "low, high" in outcome.json["reason"]


def test_a_rerun_that_meets_the_same_rejections_ends_the_same(judge, server):
    server.script = lambda r: error(400) if re.search(r"Question [1-4]0\?", r.prompt) else GOOD
    outcomes = [judge("single", "--answers", answers_file(100)) for _ in range(2)]
    assert [(outcome.code, outcome.counts["failed"]) for outcome in outcomes] == [(0, 4)] * 2


def test_an_outage_near_the_end_is_waited_out(judge, server):
    server.script = lambda request: error(502) if 10 < request.number <= 60 else GOOD
    assert judge("single", "--answers", answers_file(15), "--concurrency", 1).counts["judged"] == 15


def test_the_judges_key_is_checked_before_answers_are_paid_for(judge, server):
    words = (
        "--data",
        answers_file(3),
        "--model",
        "openai/w",
        "--judge-args",
        "api_key_env=NOT_SET",
    )
    assert judge("single", *words).refused("NOT_SET") and not server.requests


def test_upstreams_stand_in_scores_are_reported(judge, server):
    server.script = "I cannot help."
    outcome = judge("llava_bench", "--upstream-rules")
    assert outcome.code == 3 and "24 of 24 cases were unreadable" in outcome.err


def test_a_generation_with_no_text_is_reported_or_tried_again(judge, server):
    replies = [completion(None), completion(None, "length")]
    server.script = lambda request: replies[request.number - 1] if request.number <= 2 else GOOD
    words = ("single", "--data", answers_file(2), "--model", "openai/w", "--concurrency", 1)
    first = judge(*words)
    assert "1 empty answer" in first.err and first.counts["missing"] == 1
    assert judge(*words).counts["missing"] == 0


@pytest.mark.parametrize("bad", [range(7), pytest.param(range(0, 600, 25), marks=pytest.mark.slow)])
def test_a_few_prompts_that_always_get_a_500_fail_alone_and_again_on_a_rerun(judge, server, bad):
    prompts = [f"Question {n}?" for n in bad]
    server.script = lambda r: error(500) if any(text in r.prompt for text in prompts) else GOOD
    for _ in range(2):
        outcome = judge(
            "single", "--answers", answers_file(25 * len(bad)), "--judge-args", "patience=0.05"
        )
        assert (outcome.code, outcome.counts["failed"]) == (0, len(bad))


@pytest.mark.parametrize("working", [0, 40])
def test_a_500_for_every_prompt_is_an_outage(judge, server, working):
    server.script = lambda request: GOOD if request.number <= working else error(500)
    outcome = judge("single", "--answers", answers_file(2000), "--judge-args", "patience=0.2")
    assert outcome.code == 3 and "keeps failing" in outcome.err and len(server.requests) < 600


def test_a_few_bad_questions_are_no_outage_however_many_models_answered(judge, server):
    bad = [f"Question {n}?" for n in range(6)]
    server.script = lambda r: error(500) if any(text in r.prompt for text in bad) else GOOD
    files = [answers_file(12, name) for name in "abcde"]
    outcome = judge("single", "--answers", *files, "--judge-args", "max_retries=1")
    assert (outcome.counts["judged"], outcome.counts["failed"]) == (30, 30)
