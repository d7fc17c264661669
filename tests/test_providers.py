"""What particular services need changed in a request, through the real SDK."""

import json
from math import log

import openai
import pytest

import judgebench
from judgebench.testing import ScriptedJudge
from judgebench_plugins.backends.openai_batch import OpenAIBackend
from support.files import answers_file, read_jsonl
from support.servers import Response, completion, error

pytestmark = pytest.mark.usefixtures("short_waits")

GOOD = "Rating: [[7]]"


def roles(request):
    return [message["role"] for message in request.body["messages"]]


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "System role not supported", type="BadRequestError"),
        error(500, "System role not supported"),
        error(
            400, "Unsupported value: 'messages[0].role' does not support 'system' with this model."
        ),
        Response(400, [{"error": {"message": "Developer instruction is not enabled for gemma"}}]),
    ],
)
def test_a_refused_system_message_is_sent_as_the_users(judge, server, refusal):
    server.script = lambda request: refusal if "system" in roles(request) else GOOD
    outcome = judge("single", "--answers", answers_file(9), "--set", "prompt.system=Be fair.")
    assert (outcome.counts["judged"], len(server.requests)) == (9, 10)
    assert server.prompts[1] == f"Be fair.\n\n{server.prompts[0]}"
    assert any("rejects system messages" in warning for warning in outcome.json["warnings"])


@pytest.mark.parametrize(
    "message",
    [
        "GenerateContentRequest.contents: contents is not specified",
        "No user query found in messages.",
    ],
)
def test_a_system_message_alone_is_sent_as_the_users(judge, server, message):
    server.script = lambda request: GOOD if "user" in roles(request) else error(400, message)
    prompt = ("--set", "prompt.system=Rate {{ answer }}", "prompt.user=")
    outcome = judge("single", "--answers", answers_file(3), *prompt)
    assert outcome.counts["judged"] == 3 and "system message alone" in outcome.err
    assert server.requests[1].body["messages"] == [{"role": "user", "content": server.prompts[0]}]


def test_openrouters_least_token_limit_is_found_in_the_providers_own_error(judge, server):
    said = "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16."
    raw = json.dumps({"error": {"message": said, "param": "max_output_tokens"}}, indent=2)
    refusal = error(400, "Provider returned error", code=400, metadata={"raw": raw})
    server.script = lambda request: refusal if request.body["max_tokens"] < 16 else GOOD
    outcome = judge("single", "--answers", answers_file(5), "--set", "judge.max_tokens=5")
    assert (outcome.counts["judged"], len(server.requests)) == (5, 6)
    assert outcome.json["provenance"]["judges"][0]["params_sent"][0]["max_tokens"] == 16


@pytest.fixture
def azure(cli, server, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key-123")

    def run(ending="", arguments=""):
        monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.address + ending)
        words = ("--answers", answers_file(3), "--judge-args", arguments, "--json")
        return cli("run", "--task", "single", "--judge", "azure/mine", *words)

    return run


@pytest.mark.parametrize(
    ("ending", "arguments", "path"),
    [
        ("", "", "/openai/v1/chat/completions"),
        ("/openai/v1/", "", "/openai/v1/chat/completions"),
        (
            "/",
            "api_version=2025-01-01",
            "/openai/deployments/mine/chat/completions?api-version=2025-01-01",
        ),
    ],
)
def test_azure_is_called_at_its_current_address_unless_a_version_is_named(
    azure, server, ending, arguments, path
):
    assert azure(ending, arguments).code == 0
    request = server.requests[0]
    assert (request.path, request.body["model"]) == (path, "mine")
    assert request.headers["content-type"] == "application/json"
    assert request.headers["api-key"] == "azure-key-123"
    assert azure("", "api_version=2024-10-21").counts["cached"] == 3


def test_azure_takes_a_token_in_place_of_a_key(azure, server, monkeypatch):
    monkeypatch.delenv("AZURE_OPENAI_API_KEY")
    monkeypatch.setenv("AZURE_OPENAI_AD_TOKEN", "a-long-token")
    assert (
        azure().code == 0 and server.requests[0].headers["authorization"] == "Bearer a-long-token"
    )


@pytest.mark.parametrize(
    ("backend", "variable", "arguments"),
    [
        ("openai", "OPENAI_API_KEY", ""),
        ("openai", "MINE", "api_key_env=MINE,base_url=ADDRESS/other"),
        ("azure", "AZURE_OPENAI_AD_TOKEN", ""),
        ("azure", "AZURE_OPENAI_AD_TOKEN", "api_version=2025-01-01"),
    ],
)
def test_a_token_that_is_renewed_during_a_run_is_used_and_never_saved(
    cli, server, monkeypatch, backend, variable, arguments
):
    def renew(request):
        monkeypatch.setenv(variable, f"made-up-token-{request.number}")
        return f"{request.headers['authorization']} {GOOD}"

    server.script = renew
    monkeypatch.setenv(variable, "made-up-token-0")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.address)
    words = ("--answers", answers_file(3), "--concurrency", 1, "--output", "out", "--judge-args")
    arguments = arguments.replace("ADDRESS", server.address)
    assert cli("run", "--task", "single", "--judge", f"{backend}/m", *words, arguments).code == 0
    sent = [request.headers["authorization"] for request in server.requests]
    assert sent == [f"Bearer made-up-token-{n}" for n in range(3)]
    assert "made-up-token" not in json.dumps(read_jsonl("out/judgments.jsonl"))


@pytest.mark.parametrize("is_azure", [False, True])
def test_the_sdk_asks_a_token_provider_for_each_call(server, is_azure):
    numbers = iter(range(9))

    async def token():
        return f"token-{next(numbers)}"

    class Renewing(OpenAIBackend):
        def make_client(self, url, key, settings):
            if not is_azure:
                return openai.AsyncOpenAI(base_url=url, api_key=token, **settings)
            return openai.AsyncAzureOpenAI(
                azure_endpoint=url, api_version="v", azure_ad_token_provider=token, **settings
            )

    judgebench.run("single", answers=answers_file(3), judge=Renewing("m", server.address))
    sent = sorted(request.headers["authorization"] for request in server.requests)
    assert sent == [f"Bearer token-{n}" for n in range(3)]


def test_an_azure_gateway_without_the_current_address_gets_a_recent_version(azure, server):
    server.script = lambda r: error(404, "Resource not found") if "/v1/" in r.path else GOOD
    assert azure().counts["judged"] == 3 and len(server.requests) == 4
    assert server.requests[-1].path.partition("api-version=")[2] >= "2024-12-01-preview"


def test_only_the_embedded_judge_is_said_to_have_its_accuracy():
    judge = ScriptedJudge(lambda _: judgebench.Reply("yes", logprobs={"yes": 0.0}))
    judge.writes = False
    answers = answers_file(1)
    assert "Spearman" not in " ".join(
        judgebench.run("single", answers=answers, judge=judge).warnings
    )
    embedded = judgebench.run("single", answers=answers, judge="embedded", dry_run=True)
    assert "Spearman 0.27" in " ".join(embedded.warnings)


def tokens(*positions, finish_reason="stop"):
    """Each position is its candidates, the one that was written first."""
    tops = [[{"token": text, "logprob": log(p)} for text, p in one] for one in positions]
    logprobs = {"content": [{**top[0], "top_logprobs": top} for top in tops]}
    return completion("".join(one[0][0] for one in positions), finish_reason, logprobs=logprobs)


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        (tokens([("4", 0.4), ("4", 0.3), ("2", 0.3)]), 3.4),
        (tokens([("1", 0.8), ("9", 0.2)], [("0", 0.75), (".", 0.25)]), 6 + 0.2 + 1.8),
        (tokens([("1", 0.8), ("2", 0.2)], [(".", 1)]), 1.2),
        (tokens([("9", 0.6), ("1", 0.4)]), 9.4),
        (tokens([("2", 0.6), ("1", 0.4)]), 1.6),
        (tokens([("1", 0.8), ("9", 0.2)], finish_reason="length"), 9.8),
        (tokens([("1", 1)], finish_reason="length"), None),
        (tokens([("1", 0.5), ("10", 0.5)], finish_reason="length"), 5.5),
    ],
)
def test_probabilities_of_one_text_add_up_and_a_ten_is_not_a_one(judge, server, reply, score):
    server.script = reply
    parser = f"parser={{name: probability, labels: {list(range(1, 11))}}}"
    judge("single", "--answers", answers_file(1), "--set", parser, "--output", "out")
    assert read_jsonl("out/judgments.jsonl")[0]["scores"].get("model") == pytest.approx(score)


def test_a_proxy_that_refuses_top_logprobs_at_any_value_gets_samples(judge, server):
    refusal = error(400, "UnsupportedParamsError: gemini does not support: ['top_logprobs']")
    server.script = lambda request: refusal if "top_logprobs" in request.body else "3"
    outcome = judge("geval_summeval", "--limit", 1, "--set", "parser.samples=2")
    assert outcome.code == 0 and not outcome.counts["failed"]
    assert "logprobs" not in server.requests[-1].body


class Plain(judgebench.Backend):
    identity = "plain"

    async def complete(self, request):
        return judgebench.Reply(self.generate(**request.params))

    def generate(self, temperature, max_tokens):
        return '{"score": 7}'


def test_a_backend_is_given_a_response_format_only_if_it_takes_one():
    words = {"answers": answers_file(1), "overrides": {"parser": "json_score"}}
    assert judgebench.run("single", judge=Plain(), **words).counts["judged"] == 1
    judgebench.run("single", judge=(able := ScriptedJudge('{"score": 7}')), **words)
    assert able.requests[0].params["response_format"] == {"type": "json_object"}
