"""`anthropic/`, through Anthropic's own SDK."""

import json
import time

import pytest
from anthropic.types import ContentBlockParam
from genai_prices import Usage, calc_price
from pydantic import TypeAdapter

from judgebench import Message, Request
from judgebench.records.messages import Image, ToolCall
from judgebench_plugins.backends.anthropic import AnthropicBackend
from support.anthropic_server import AnthropicServer, blocks_of, message, refusal, text_of
from support.files import answers_file, read_jsonl, write_jsonl
from support.servers import ChatServer

pytestmark = pytest.mark.usefixtures("short_waits")

GOOD = "Rating: [[7]]"
MODEL = "claude-haiku-4-5"
KEY = "sk-ant-made-up-4fQ9xT27bLm0"


@pytest.fixture
def server(serve, monkeypatch):
    server = serve(AnthropicServer())
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.address)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    return server


@pytest.fixture
def judge(cli, server):
    def run(task, *words):
        claude = ("--judge", f"anthropic/{MODEL}", "--json", "--no-report")
        return cli("run", "--task", task, *claude, *words)

    return run


def listed_cost(usages):
    def cost(usage):
        written, read = usage["cache_creation_input_tokens"], usage["cache_read_input_tokens"]
        tokens = Usage(
            input_tokens=usage["input_tokens"] + written + read,
            cache_write_tokens=written,
            cache_read_tokens=read,
            output_tokens=usage["output_tokens"],
        )
        return float(calc_price(tokens, MODEL, provider_id="anthropic").total_price)

    return sum(map(cost, usages))


def test_a_key_is_all_that_it_needs(judge, server):
    outcome = judge("single", "--answers", answers_file(3), "--set", "prompt.system=Be fair.")
    request = server.requests[0]
    assert (outcome.value("mean_score"), len(server.requests)) == (7, 3)
    assert (request.path, request.body["system"][0]["text"]) == ("/v1/messages", "Be fair.")
    assert KEY in request.headers["authorization"] and request.headers["anthropic-version"]
    assert not [name for name in request.headers if "stainless" in name and "raw" not in name]
    assert outcome.json["usage"]["cost_usd"] == pytest.approx(listed_cost(server.usages))


def test_another_service_with_this_api_gets_nothing_of_the_account(judge, serve, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Gateway: gate-made-up")
    other = serve(AnthropicServer())
    assert judge("single", "--limit", 1, "--judge-args", f"base_url={other.url}").code == 0
    assert other.requests[0].path == "/v1/messages"
    assert "made-up" not in str(other.requests[0].headers)


def test_thinking_gets_room_and_a_refused_temperature_is_left_out(judge, server):
    def thinks(request):
        if "temperature" in request.body:
            return refusal(400, "invalid_request_error", "`temperature` is deprecated.")
        if request.body["max_tokens"] < 2_000:
            return message("", "max_tokens", thinking=request.body["max_tokens"])
        return message(GOOD, thinking=2_000)

    server.script = thinks
    outcome = judge("single", "--answers", answers_file(5))
    assert (outcome.counts["judged"], outcome.counts["calls"]) == (5, 6)
    assert outcome.json["usage"]["reasoning_tokens"] == 1024 + 5 * 2_000
    assert "rejects temperature" in outcome.err


@pytest.mark.parametrize(
    ("said", "code", "failed"),
    [
        (message("", "refusal"), 0, 1),
        (message("Rating: [[9]] or", "model_context_window_exceeded"), 0, 1),
        (refusal(400, "invalid_request_error", "prompt is too long: 250000 > 200000"), 0, 1),
        (refusal(400, "invalid_request_error", "Your credit balance is too low."), 3, 0),
    ],
)
def test_a_failure_is_never_a_score(judge, server, said, code, failed):
    server.script = lambda request: said if "Question 3?" in text_of(request.body) else GOOD
    outcome = judge("single", "--answers", answers_file(40))
    assert (outcome.code, outcome.counts["failed"]) == (code, failed)


def test_a_task_that_reads_probabilities_takes_samples(judge, server):
    server.script = "3"
    words = ("geval_summeval", "--limit", 1, "--set", "parser.samples=2")
    expected = judge(*words, "--dry-run").json["estimate"]["calls"]
    outcome = judge(*words)
    assert outcome.code == 0 and len(server.requests) == outcome.counts["calls"] == expected


def test_a_budget_for_thinking_is_added_to_the_limit(judge, server):
    low = refusal(400, "invalid_request_error", "`max_tokens` must be greater than `thinking.b…`")
    server.script = lambda r: message(GOOD, thinking=50) if r.body["max_tokens"] > 9_000 else low
    arguments = 'thinking={"type": "enabled", "budget_tokens": 9000}'
    assert judge("single", "--answers", answers_file(5), "--judge-args", arguments).code == 0
    assert [request.body["max_tokens"] for request in server.requests] == [9_000 + 1_024] * 5


def test_a_request_has_the_shape_that_the_sdk_declares():
    schema = {"type": "object", "properties": {"n": {"type": "integer", "maximum": 5}}}
    shape = {"type": "json_schema", "json_schema": {"name": "x", "schema": schema}}
    messages = (
        Message("user", "Look.", (Image(b"png", "image/png"),)),
        Message("assistant", "", tool_calls=(ToolCall("find", '{"id": 3}', "call_1"),)),
        Message("tool", "Found.", tool_call_id="call_1"),
    )
    params = {"stop": "END", "top_p": 1, "reasoning_effort": "low", "response_format": shape}
    body = json.loads(AnthropicBackend("m").line("k", Request(messages, params)))["params"]
    declared = TypeAdapter(ContentBlockParam)
    assert [declared.validate_python(block) for block in blocks_of(body)] == blocks_of(body)
    assert [b["type"] for b in blocks_of(body)] == ["image", "text", "tool_use", "tool_result"]
    assert body["stop_sequences"] == ["END"] and "top_p" not in body
    sent = body["output_config"]["format"]["schema"]
    assert body["output_config"]["effort"] == "low" and "maximum" not in sent["properties"]["n"]


def with_long_contexts(questions, criteria):
    rows = [
        {"question": f"Case {n}. " + "A long line of the question.\n" * 300, "answer": "Yes."}
        for n in range(questions)
    ]
    rubric = [f"Criterion {n}" for n in range(criteria)]
    return (
        "checklist",
        "--answers",
        write_jsonl("m.jsonl", [r | {"checklist": rubric} for r in rows]),
    )


@pytest.mark.parametrize("flags", [(), ("--batch",)])
def test_a_shared_start_is_stored_once_and_its_discount_is_counted(judge, server, flags):
    server.script = lambda _: time.sleep(0.01) or '{"explanation": "", "criteria_met": true}'
    outcome = judge(*with_long_contexts(3, 5), *flags)
    usage = outcome.json["usage"]
    assert outcome.counts["judged"] == 3
    assert sum(u["cache_creation_input_tokens"] > 0 for u in server.usages) == 3
    assert usage["cache_read_tokens"] > 0.6 * usage["input_tokens"]
    live, rest = server.usages[:1], server.usages[1:]
    cost = listed_cost(live) + listed_cost(rest) * (0.5 if flags else 1)
    assert usage["cost_usd"] == pytest.approx(cost)


@pytest.mark.parametrize(("model", "marked"), [("anthropic/claude-haiku-4.5", 5), ("qwen/q", 0)])
def test_a_shared_start_is_marked_for_claude_behind_a_proxy(cli, serve, model, marked):
    proxy = serve(ChatServer('{"explanation": "", "criteria_met": true}'))
    choice = ("--judge", f"openrouter/{model}", "--judge-args", f"base_url={proxy.url}")
    assert cli("run", "--task", *with_long_contexts(1, 5), *choice, "--no-report").code == 0
    assert sum(b'"cache_control"' in request.content for request in proxy.requests) == marked
    assert not any(b"prompt_cache" in request.content for request in proxy.requests)


def test_a_long_prompt_that_no_other_shares_is_not_stored(judge, server):
    server.script = '{"explanation": "", "criteria_met": true}'
    assert judge(*with_long_contexts(4, 1)).counts["judged"] == 4 and not server.stored


def test_a_batch_is_collected_by_a_later_run_with_what_was_sent(judge, server):
    refused = refusal(400, "invalid_request_error", "`temperature` is deprecated.")
    server.script = lambda request: refused if "temperature" in request.body else GOOD
    words = ("single", "--answers", answers_file(6), "--batch", "--batch-wait", 0, "--output", "o")
    server.jobs_end = False
    assert "batch pending" in judge(*words).json["reason"]
    server.jobs_end = True
    outcome = judge(*words)
    assert (outcome.counts["judged"], len(server.jobs), len(server.lines)) == (6, 1, 5)
    assert "6 calls: the server rejects temperature" in outcome.err
    assert len(read_jsonl("o/judgments.jsonl")) == 6


def test_a_job_whose_creation_got_no_answer_is_found_and_not_paid_for_twice(judge, server):
    assert judge("single", "--answers", answers_file(4, "earlier"), "--batch").code == 0
    server.on_create = lambda job: None
    assert judge("single", "--answers", answers_file(4), "--batch").counts["judged"] == 4
    assert (len(server.jobs), len(server.lines)) == (2, 6)
