"""One word for a provider: its address, key, API, sign-in and price."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from genai_prices import Usage, calc_price
from openai.types.responses import Response as TypedResponse

import judgebench
from judgebench.engine.prices import listed_price
from judgebench.hooks.registry import Registry
from support.anthropic_server import AnthropicServer
from support.batch_server import BatchServer
from support.files import answers_file, write_jsonl
from support.servers import ChatServer, Response, completion, error

pytestmark = pytest.mark.usefixtures("short_waits")

GOOD = "Rating: [[7]]"


@pytest.fixture
def run(cli):
    def with_judge(judge, arguments="", *flags):
        words = ("--answers", answers_file(3), "--judge-args", arguments, "--json", "--no-report")
        return cli("run", "--task", "single", "--judge", judge, *words, *flags)

    return with_judge


@pytest.mark.parametrize("empty", ["", "null", '""', "[]"])
def test_an_empty_address_does_not_stand_for_the_default(run, server, empty):
    assert run("openai/m", f"base_url={empty}").refused("base_url in --judge-args is empty")
    assert not server.requests


@pytest.mark.parametrize(
    ("backend", "variable", "address"),
    [
        ("gemini", "GEMINI_API_KEY", "https://generativelanguage.googleapis.com/v1beta/openai"),
        ("gemini", "GOOGLE_API_KEY", "https://generativelanguage.googleapis.com/v1beta/openai"),
        ("openrouter", "OPENROUTER_API_KEY", "https://openrouter.ai/api/v1"),
        ("ollama", "OLLAMA_API_KEY", "http://localhost:11434/v1"),
        ("vllm", "VLLM_API_KEY", "http://localhost:8000/v1"),
    ],
)
def test_each_has_its_own_address_and_key(run, server, monkeypatch, backend, variable, address):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID"):
        monkeypatch.setenv(name, "not-for-them")
    monkeypatch.setenv(variable, "its-own")
    assert Registry(print).factory("backend", backend)("m").url == address
    assert run(f"{backend}/owner/m", f"base_url={server.address}/gate").value("mean_score") == 7
    request = server.requests[0]
    assert (request.path, request.body["model"]) == ("/gate/chat/completions", "owner/m")
    assert request.headers["authorization"] == "Bearer its-own"
    assert "not-for-them" not in str(request.headers)


@pytest.mark.parametrize("backend", ["anthropic", "gemini", "openrouter"])
def test_a_missing_key_is_named(run, backend):
    assert run(f"{backend}/m").refused(f"{backend.upper()}_API_KEY is not set")


def test_ollama_is_found_where_its_own_tools_look(run, server, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", server.address.removeprefix("http://"))
    assert run("ollama/m").code == 0 and server.requests[0].path == "/v1/chat/completions"


@pytest.mark.parametrize(
    ("choice", "advice"),
    [
        ("claude-sonnet-5", "--judge anthropic/claude-sonnet-5"),
        ("google/gemini-2.5-pro", "--judge gemini/gemini-2.5-pro"),
        ("together/llama-3", "base_url=URL"),
    ],
)
def test_no_suggestion_sends_another_makers_model_to_openai(run, choice, advice):
    outcome = run(choice)
    assert outcome.refused(advice) and f"openai/{choice}" not in outcome.err


@pytest.mark.parametrize(
    ("spelling", "url", "name", "provider"),
    [
        ("models/gemini-2.5-flash", "https://generativelanguage.googleapis.com/v1", "", "google"),
        ("google/gemini-2.5-flash", "https://aiplatform.googleapis.com/v1", "", "google"),
        ("vertex_ai/gemini-2.5-flash", "http://localhost:4000", "", "google"),
        ("anthropic/claude-haiku-4-5", "http://localhost:4000", "", "anthropic"),
        ("openrouter/anthropic/claude-haiku-4.5", "http://localhost:4000", "", "anthropic"),
        ("openai/gpt-4o:nitro", "https://openrouter.ai/api/v1", "openai/gpt-4o", "openrouter"),
        ("bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0", "http://localhost", "", "aws"),
    ],
)
def test_each_usual_spelling_finds_its_price(spelling, url, name, provider):
    name = name or spelling.rpartition("/")[2]
    listed = calc_price(Usage(input_tokens=900, output_tokens=50), name, provider_id=provider)
    assert listed_price(spelling, url).of(900, 50) == pytest.approx(float(listed.total_price))


def test_a_free_route_does_not_get_the_price_of_the_paid_one():
    assert listed_price("deepseek/deepseek-chat-v3.1:free", "https://openrouter.ai/api/v1") is None


@pytest.mark.parametrize(
    "model", ["openai/gpt-oss-20b", "google/gemma-3-27b-it", "me/claude-3.7-sonnet-gemma3-12B"]
)
def test_an_open_model_under_its_owners_name_has_no_price_on_a_local_server(model):
    assert listed_price(model, "http://localhost:8000/v1") is None


def response(text, status="completed", reasoning=0):
    said = {"type": "output_text", "text": text, "annotations": []}
    item = {"type": "message", "id": "m", "role": "assistant", "status": status, "content": [said]}
    body = {
        "id": "r",
        "object": "response",
        "created_at": 1,
        "model": "served",
        "status": status,
        "parallel_tool_calls": False,
        "tool_choice": "auto",
        "tools": [],
        "error": None,
        "output": [{"type": "reasoning", "id": "t", "summary": []}, *[item] * bool(text)],
        "incomplete_details": {"reason": "max_output_tokens"} if status == "incomplete" else None,
        "usage": {
            "input_tokens": 100,
            "output_tokens": reasoning + 5,
            "total_tokens": reasoning + 105,
            "input_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": reasoning},
        },
    }
    TypedResponse.model_validate(body)
    return body


def responses_only(request):
    if not request.path.endswith("/responses"):
        return error(404, "This model is only supported in v1/responses and not in v1/chat.")
    if "temperature" in request.body:
        return error(400, "Unsupported parameter: 'temperature'.", param="temperature")
    limit = request.body["max_output_tokens"]
    return response(GOOD, reasoning=2000) if limit > 2000 else response("", "incomplete", limit - 5)


@pytest.mark.parametrize("flags", [(), ("--batch",)])
def test_a_model_that_takes_only_the_responses_api_gets_it(run, serve, flags):
    server = serve(BatchServer(responses_only))
    outcome = run("openai/pro", f"base_url={server.url}", *flags)
    assert (outcome.value("mean_score"), outcome.counts["calls"]) == (7, 4)
    assert outcome.json["usage"]["cache_read_tokens"] == 4 * 60
    last = (server.lines or server.requests)[-1]
    assert last.body["store"] is False and "Question" in last.body["input"][0]["content"]
    assert [job["endpoint"] for job in server.jobs.values()] == ["/v1/responses"] * len(flags)


def test_the_responses_api_can_be_chosen_and_gets_its_own_names(run, server):
    server.script = response('{"score": 7}')
    arguments = "api=responses,reasoning_effort=low"
    assert run("openai/m", arguments, "--set", "parser=json_score").value("mean_score") == 7
    body = server.requests[0].body
    assert (body["reasoning"], body["text"]["format"]) == (
        {"effort": "low"},
        {"type": "json_object"},
    )


@pytest.mark.parametrize("refuses", [False, True])
def test_a_server_that_charges_to_store_prompts_is_told_what_is_shared(cli, server, refuses):
    def script(request):
        if refuses and "prompt_cache_options" in request.body:
            return error(400, "prompt_cache_breakpoint is not supported on this model")
        reply = completion(GOOD, usage=(2_500, 5))
        reply["usage"]["prompt_tokens_details"] = {"cache_write_tokens": 2_000}
        return reply

    server.script = script
    rules = "".join(f"Rule {n} is a long one.\n" for n in range(400))
    prompt = json.dumps(rules + "{{ question }} {{ answer }}")
    Path("mine.yaml").write_text(f"include: single\nprompt: {prompt}")
    rows = [{"question": f"{n}?", "answer": "Yes."} for n in range(4)]
    words = ("--task", "mine.yaml", "--answers", write_jsonl("m.jsonl", rows), "--no-report")
    assert cli("run", *words, "--judge", "openai/m").code == 0
    content = server.requests[-1].prompt
    if refuses:
        assert content.startswith(rules)
    else:
        shared, own = content
        assert (shared["text"] + own["text"]).startswith(rules)
        assert "prompt_cache_breakpoint" in shared and len(own["text"]) < 300


@pytest.fixture
def tokens(serve):
    """Gives a new token for each request, which expires at once."""

    def issue(request):
        token, soon = f"made-up-token-{request.number}", datetime.now(UTC) + timedelta(seconds=5)
        return {
            "access_token": token,
            "expires_in": 1,
            "expires_on": int(soon.timestamp()),
            "AccessKeyId": token,
            "SecretAccessKey": "s",
            "Token": "t",
            "Expiration": soon.isoformat(),
        }

    return serve(ChatServer(issue))


@pytest.fixture
def accounts(tokens, monkeypatch, tmp_path):
    """Each cloud's own library is pointed at `tokens`, and at nothing else."""
    google = {"type": "external_account_authorized_user", "audience": "//iam.googleapis.com/a"}
    google |= {"client_id": "a", "client_secret": "b", "refresh_token": "c"}
    (tmp_path / "google.json").write_text(json.dumps(google | {"token_url": tokens.url}))
    for name, value in {
        "AZURE_TOKEN_CREDENTIALS": "ManagedIdentityCredential",
        "IDENTITY_ENDPOINT": tokens.url,
        "IDENTITY_HEADER": "x",
        "AWS_CONTAINER_CREDENTIALS_FULL_URI": tokens.url,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_SHARED_CREDENTIALS_FILE": tmp_path / "none",
        "AWS_CONFIG_FILE": tmp_path / "none",
        "AWS_REGION": "us-east-1",
        "GOOGLE_APPLICATION_CREDENTIALS": tmp_path / "google.json",
        "GOOGLE_CLOUD_PROJECT": "mine",
        "ANTHROPIC_VERTEX_PROJECT_ID": "mine",
        "CLOUD_ML_REGION": "global",
        **dict.fromkeys(("OPENAI_API_KEY", "OPENAI_ORG_ID", "ANTHROPIC_API_KEY"), "not-for-them"),
        **dict.fromkeys(("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"), "X: not-for-them"),
    }.items():
        monkeypatch.setenv(name, str(value))


@pytest.mark.usefixtures("accounts")
@pytest.mark.parametrize(
    ("judge", "sign_in", "route"),
    [
        ("azure/m", "entra", "/openai/v1/chat/completions"),
        ("openai/m", "bedrock", "/responses"),
        ("openai/m", "vertex", "/responses"),
        ("gemini/m", "vertex", "/chat/completions"),
        ("anthropic/m", "bedrock", "/model/m/invoke"),
        ("anthropic/m", "vertex", "/publishers/anthropic/models/m:rawPredict"),
    ],
)
def test_a_clouds_credentials_are_renewed_during_a_run(run, serve, judge, sign_in, route):
    said = response(GOOD) if route == "/responses" else GOOD
    server = serve(AnthropicServer() if "anthropic" in judge else ChatServer(said))
    outcome = run(judge, f"sign_in={sign_in},base_url={server.url}", "--concurrency", 1)
    assert outcome.value("mean_score") == 7 and server.requests[0].path.endswith(route)
    sent = {request.headers["authorization"].partition("/")[0] for request in server.requests}
    assert len(sent) == 3 and all("made-up-token-" in one for one in sent)
    assert "not-for-them" not in str([request.headers for request in server.requests])


@pytest.mark.usefixtures("accounts")
def test_a_failed_sign_in_stops_the_run_at_once(run, server, tokens):
    tokens.script = Response(400, {"error": "invalid_grant"})
    outcome = run("anthropic/m", f"sign_in=vertex,base_url={server.url}")
    assert outcome.code == 3 and "sign_in=vertex failed" in outcome.json["reason"]
    assert not server.requests and not outcome.counts["retries"]


@pytest.mark.usefixtures("accounts")
def test_gemini_on_vertex_has_the_address_of_its_project(monkeypatch):
    monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", "global")
    backend = Registry(print).factory("backend", "gemini")("gemini-2.5-pro", sign_in="vertex")
    backend.prepare()
    assert backend.servers[0].url.endswith("/v1/projects/mine/locations/global/endpoints/openapi")
    assert backend.model == "google/gemini-2.5-pro"
    with pytest.raises(judgebench.InputError, match="takes vertex"):
        Registry(print).factory("backend", "gemini")("m", sign_in="bedrock")
