"""Where keys go, and that no secret is saved."""

import gzip
import json
import re
import threading
from base64 import b64decode
from pathlib import Path

import pytest

import judgebench
from judgebench import Aggregator, Grader, InputError, Measure, hookimpl
from judgebench.testing import ScriptedJudge
from support.batch_server import BatchServer
from support.files import answers_file, read_jsonl, write_jsonl
from support.servers import ChatServer, Response, Server, completion, error

pytestmark = pytest.mark.usefixtures("short_waits")

GOOD = "Rating: [[7]]"
KEY = "sk-made-up-4fQ9xT27bLm0ZcV8"
SECRET = "hunter2xyz"
ACCOUNT = {
    "OPENAI_API_KEY": KEY,
    "OPENAI_ADMIN_KEY": "admin-made-up",
    "OPENAI_ORG_ID": "org-made-up",
    "OPENAI_PROJECT_ID": "proj-made-up",
    "OPENAI_CUSTOM_HEADERS": "X-Gateway: gate-made-up",
}


@pytest.fixture
def account(monkeypatch):
    for name, value in ACCOUNT.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def other(serve):
    return serve(BatchServer())


@pytest.fixture
def saved(tmp_path):
    """All that was written, apart from the test's own input, with the reports unpacked."""

    def read():
        files = [p for p in tmp_path.rglob("*") if p.is_file() and p.parent != Path.cwd()]
        data = b"".join(path.read_bytes() for path in files)
        packed = re.findall(rb"H4sI[A-Za-z0-9+/=]{100,}", data)
        assert packed or not any(path.name == "report.html" for path in files)
        return (data + b"".join(gzip.decompress(b64decode(one)) for one in packed)).decode("latin1")

    return read


def private_headers(server):
    assert server.requests
    return {v for request in server.requests for v in request.headers.values() if "made-up" in v}


@pytest.mark.usefixtures("account")
@pytest.mark.parametrize("flags", [(), ("--batch",)])
def test_a_base_url_gets_nothing_of_the_users_account(judge, other, flags):
    words = ("--answers", answers_file(3), "--judge-args", f"base_url={other.url}", *flags)
    assert judge("single", *words).counts["judged"] == 3 and not private_headers(other)


@pytest.mark.usefixtures("account")
def test_each_replica_and_model_gets_only_what_is_meant_for_it(judge, server, other):
    replicas = f"base_url={server.url}/,base_url={other.url}"
    model = ("--model", "openai/mine", "--model-args", f"base_url={other.url}")
    assert judge("single", "--data", answers_file(9), *model, "--judge-args", replicas).code == 0
    assert {request.body["model"] for request in other.requests} == {"mine", "judge"}
    assert not private_headers(other)
    assert private_headers(server) == {
        *(f"Bearer {KEY}", "org-made-up", "proj-made-up", "gate-made-up")
    }


@pytest.mark.usefixtures("account")
def test_a_named_key_goes_alone(judge, other, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "authorization: Basic made-up")
    monkeypatch.setenv("MINE", "mine-made-up")
    judge("single", "--judge-args", f"base_url={other.url},api_key_env=MINE", "--limit", 1)
    assert private_headers(other) == {"Bearer mine-made-up"}


@pytest.mark.usefixtures("account")
def test_a_server_that_wants_a_key_is_explained(judge, other):
    other.script = error(401, "Unauthorized")
    outcome = judge("single", "--judge-args", f"base_url={other.url}")
    assert outcome.code == 3 and f"No key was sent to {other.url}" in outcome.err
    assert "api_key_env=OPENAI_API_KEY" in outcome.err


@pytest.mark.parametrize(
    ("backend", "url", "is_providers"),
    [
        ("openai", "https://api.openai.com/v1", True),
        ("openai", "https://eu.api.openai.com/v1", True),
        ("openai", "http://api.openai.com/v1", False),
        ("openai", "https://api.openai.com.example.invalid/v1", False),
        ("azure", "https://mine.openai.azure.com", True),
        ("azure", "https://mine.azure-api.net", False),
    ],
)
def test_only_the_providers_own_address_needs_the_key(backend, url, is_providers):

    try:  # making a grader checks the key, and makes no call
        Grader("single", judge=f"{backend}/judge", judge_args=f"base_url={url}").close()
    except InputError as refusal:
        assert is_providers and "API_KEY is not set" in str(refusal)
    else:
        assert not is_providers


@pytest.mark.usefixtures("account")
@pytest.mark.parametrize("variable", ["AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"])
@pytest.mark.parametrize("version", ["", "api_version=2025-01-01"])
def test_azures_key_goes_only_to_its_endpoint(cli, serve, other, monkeypatch, variable, version):
    own = serve(ChatServer(Response(307, "", {"location": f"{other.url}/chat/completions"})))
    monkeypatch.setenv(variable, "azure-made-up")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", f"{own.address}/")
    words = ("run", "--task", "single", "--limit", 1, "--no-report", "--judge", "azure/mine")
    assert cli(*words, "--judge-args", version).code == 0
    assert cli(*words, "--judge-args", f"base_url={other.address},{version}").code == 0
    assert {text.removeprefix("Bearer ") for text in private_headers(own)} == {"azure-made-up"}
    assert not private_headers(other)


@pytest.mark.usefixtures("account")
def test_a_redirect_keeps_the_key_only_on_the_same_server(judge, server, other):
    server.script = lambda r: Response(
        307, "", {"location": f"{other.url}/chat/completions" if r.path == "/moved" else "/moved"}
    )
    assert judge("single", "--limit", 1).code == 0 and not private_headers(other)
    assert server.requests[1].headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    "words",
    [
        *(
            ("--judge-args", given)
            for given in (
                *(f"{name}={SECRET}" for name in ("api-key", "accessToken", "APIKEY", "auth")),
                *(f"{name}={SECRET}" for name in ("Ocp-Apim-Subscription-Key", "clientSecret")),
                f'extra_body={{"api_key": "{SECRET}"}}',
                f'extra_body={{"sources": [{{"authentication": {{"value": "{SECRET}"}}}}]}}',
                f'extra_headers={{"X-Mine": "{SECRET}"}}',
                f'extra_body="{{\\"x-api-key\\": \\"{SECRET}\\"}}"',
                f"user=Bearer {SECRET}",
                f"callback=http://me:{SECRET}@127.0.0.1:1/",
                f"callback=http://127.0.0.1:1/?a=1&key={SECRET}",
                f"base_url=http://127.0.0.1:1/v1?code={SECRET}",
                f"base_url=http://127.0.0.1:1/{SECRET}-0123456789/v1",
                f"api_key_env={SECRET}0123456789abcdef",
            )
        ),
        ("--judge-args", f"base_url=http://{SECRET}@127.0.0.1:1", "--judge-args", "base_url="),
        ("--model-args", f"api-key={SECRET}"),
        ("--executor-args", f"address=ray://me:{SECRET}@127.0.0.1:1"),
        ("--set", f"judge.api_key={SECRET}"),
        ("--set", f"embedded.judge.extra_body={{key: {SECRET}}}"),
        ("--set", f"embedded.parser.accessToken={SECRET}"),
        ("--set", f"prompt.system=Use {SECRET}-0123456789"),
        ("--set", f"assets.a={{url: 'http://127.0.0.1:1/a?token={SECRET}', sha256: {'a' * 64}}}"),
    ],
)
def test_a_secret_in_the_command_is_refused(judge, server, saved, monkeypatch, words):
    monkeypatch.setenv("OTHER_API_KEY", f"{SECRET}-0123456789")
    outcome = judge("single", *words)
    assert outcome.refused() and SECRET not in outcome.err + saved() and not server.requests


def test_a_secret_in_a_task_file_is_refused(judge, server):
    url = f"http://me:{SECRET}@127.0.0.1:1/a"
    Path("mine.yaml").write_text(
        f"include: single\nassets: {{a: {{url: '{url}', sha256: {'a' * 64}}}}}"
    )
    outcome = judge("mine.yaml", "--answers", answers_file(1))
    assert outcome.refused("mine.yaml", "assets.a.url") and SECRET not in outcome.err


def test_ordinary_parameters_are_sent(judge, server):
    schema = {"properties": {"password": {"type": "string"}, "key": {"type": "string"}}}
    params = {
        "max_tokens": 50,
        "stop_token_ids": [2],
        "prompt_cache_key": "judge-v1",
        "eos_token": "</s>",
        "logit_bias": {"key": -5},
        "guided_json": schema,
        "chat_template_kwargs": {"add_special_token": True, "thinking_token_budget": 9},
    }
    given = ",".join(f"{name}={json.dumps(value)}" for name, value in params.items())
    rubric = ("--set", "prompt.system=Is the api_key: 12345678 hidden?")
    assert judge("single", "--limit", 1, "--judge-args", given, *rubric).code == 0
    assert params.items() <= server.requests[0].body.items()


@pytest.mark.parametrize(
    "key",
    [
        "anything",
        "12345678",
        "token-abc123",
        "sk-no-key-required",
        "YOUR_API_KEY",
        "sk-" + "1" * 48,
    ],
)
def test_a_placeholder_key_alters_no_text(judge, server, monkeypatch, key):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    said = f"Ask me {key}."
    server.script = lambda r: said if r.body["model"] == "mine" else f"{said} {GOOD}"
    judge("single", "--data", answers_file(1), "--model", "openai/mine", "--output", "out")
    assert said in server.prompts[-1] and said in json.dumps(read_jsonl("out/judgments.jsonl"))


@pytest.mark.parametrize("key", [KEY, "made/up+0123456789==", "correct-horse-battery-staple"])
@pytest.mark.parametrize("flags", [(), ("--batch",)])
def test_a_real_key_that_is_echoed_is_not_saved(judge, other, saved, monkeypatch, key, flags):
    monkeypatch.setenv("MINE", key)
    echoes = [completion(f"{key} {GOOD}", key, model=key), {"echo": "." * 175 + key}]
    other.script = lambda r: echoes["Question 1?" in r.prompt]
    given = f"base_url={other.url},api_key_env=MINE,max_retries=0"
    outcome = judge("single", "--answers", answers_file(3), "--judge-args", given, *flags)
    assert outcome.counts["judged"] == 2 and key[:12] not in outcome.out + outcome.err + saved()


def logged(**more):
    request = {"text": "Q?", "headers": {"Authorization": SECRET}}
    return {"id": 1, "request": request, "Authorization": SECRET, "email": SECRET, **more}


@pytest.mark.parametrize(
    "words",
    [
        ("single", "--answers", "a.jsonl"),
        ("pairwise", "--answers", "a.jsonl", "b.jsonl"),
        ("single", "--data", "q.jsonl", "--answers", "a.jsonl"),
        ("single", "--data", "q.jsonl", "--model", "openai/mine"),
        ("single", "--answers", "c.jsonl", "--set", "answers.columns.question=request.text"),
    ],
)
def test_columns_that_are_not_used_are_not_saved(cli, server, saved, words):
    server.script = "[[A]]" if "pairwise" in words else GOOD
    write_jsonl("q.jsonl", [logged(question="Q?", scale=SECRET)])
    write_jsonl("a.jsonl", [logged(question="Q?", answer="A.")])
    write_jsonl("b.jsonl", [logged(question="Q?", answer="B.", email=f"{SECRET}2")])
    write_jsonl("c.jsonl", [logged(answer="A.")])
    outcome = cli("run", "--judge", "openai/judge", "--task", *words)
    assert outcome.code == 0 and "'Authorization', 'email'" in outcome.err
    assert "Q?" in saved() and SECRET not in saved()


@pytest.mark.parametrize("as_cell", [False, True])
def test_named_columns_are_saved_for_later_commands(cli, judge, saved, as_cell):
    meta = {"topic": "birds", "headers": {"x-api-key": SECRET}}
    more = {"meta": json.dumps(meta) if as_cell else meta, "user tier": "gold", "skills": "a,b"}
    write_jsonl("a.jsonl", [logged(question="Q?", answer="A.", context="Doc.", **more)])
    metrics = "metrics=[{name: mean_by_tag, field: skills}]"
    prompt = "prompt.user={{ answer }} {{ fields['user tier'] }} {{ meta is defined }}"
    ran = judge("single", "--answers", "a.jsonl", "--set", metrics, prompt, "--output", "out")
    assert "Saved, but not in the prompt: 'context'. Not used: 'request', 'Auth" in ran.err
    assert cli("score", "out", "--json").value("mean_score", group="skills=b") == 7
    assert all(text in saved() for text in ("birds", "gold", "Doc.")) and SECRET not in saved()
    later = cli("score", "out", "--set", "metrics=[{name: mean_by_tag, field: email}]")
    assert "saves only the columns that its task names" in " ".join(later.out.split())


def test_a_prompt_that_shows_the_whole_row_keeps_it(judge):
    write_jsonl("a.jsonl", [{"question": "Q?", "answer": "A.", "tone": "dry"}])
    prompt = "prompt.user={{ answer }} {% for k, v in fields.items() %}{{ v }}{% endfor %}"
    outcome = judge("single", "--answers", "a.jsonl", "--set", prompt, "--output", "out")
    assert read_jsonl("out/items.jsonl")[0]["fields"] == {"tone": "dry"}
    assert "Not used" not in outcome.err


class Latency(Aggregator):
    def measures(self, judgments):
        yield Measure("a", "ms", judgments, lambda case, _: case.item.fields["ms"], headline=True)


class Plugin:
    @hookimpl
    def judgebench_aggregators(self):
        return {"latency": Latency}


def test_a_plugin_can_read_any_column_but_a_secret_of_a_saved_run(saved):
    write_jsonl("a.jsonl", [logged(question="Q?", answer="A.", ms=40, email="")])
    settings = {"overrides": {"metrics": ["latency"]}, "plugins": [Plugin()], "output": "out"}
    judgebench.run("single", answers="a.jsonl", judge=ScriptedJudge(GOOD), **settings)
    assert judgebench.score("out", plugins=[Plugin()]).metrics[0]["value"] == 40
    assert SECRET not in saved()


class Dripping(Server):
    """Answers with a space every 50 ms. After 200 of them, it counts as waited for."""

    def __init__(self):
        super().__init__()
        self.was_waited_for = False
        owner = self

        class Handler(self._listener.RequestHandlerClass):
            def do_POST(self):
                self.rfile.read(int(self.headers["content-length"]))
                self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: 200\r\n\r\n")
                for _ in range(200):
                    self.wfile.write(b" ")
                    threading.Event().wait(0.05)
                owner.was_waited_for = True

        self._listener.RequestHandlerClass = Handler


@pytest.mark.parametrize("flags", [(), ("--batch",)])
def test_the_timeout_is_for_the_whole_call(judge, serve, flags):
    dripping = serve(Dripping())
    given = f"base_url={dripping.address}/v1,timeout=0.3,max_retries=0,patience=0.1"
    if flags:  # the live trial is refused, so it is the upload that drips
        moved = Response(307, "", {"location": dripping.address})
        front = serve(ChatServer(lambda r: error(400) if "chat" in r.path else moved))
        given = given.replace(dripping.address, front.address)
    outcome = judge("single", "--limit", 1, "--judge-args", given, *flags)
    assert "no reply within 0.3 s" in outcome.err and not dripping.was_waited_for


@pytest.mark.parametrize(
    "words",
    [
        ("--judge-args", f"api_key_2={SECRET}"),
        ("--judge-args", f'extra_body={{"secrets": {{"openai": "{SECRET}"}}}}'),
        ("--judge-args", f'extra_body={{"properties": {{"api_key": "{SECRET}"}}}}'),
        ("--judge-args", f'extra_body={{"send": [{{"name": "x-api-key", "value": "{SECRET}"}}]}}'),
        ("--set", f"assets.x=http://127.0.0.1:9/x.txt?token={SECRET}"),
    ],
)
def test_a_secret_is_refused_under_a_numbered_plural_or_indirect_name(judge, words):
    outcome = judge("single", *words)
    assert outcome.refused("secret") and SECRET not in outcome.err


@pytest.mark.parametrize("task", ["single", "safety", "correctness", "faithfulness"])
def test_a_column_is_not_saved_for_sharing_a_word_with_a_template(judge, saved, task):
    row = {"question": "Q?", "answer": "A.", "reference": "R.", "context": "C."}
    row |= dict.fromkeys(("name", "description", "level", "items"), SECRET)
    judge(task, "--answers", write_jsonl("a.jsonl", [row]))
    assert SECRET not in saved()
