"""The registry, and what a task file can and cannot do."""

import json
from pathlib import Path

import jsonschema
import pytest

from judgebench.task.yaml_file import read_yaml
from support.files import ROOT, answers_file, needs_shared, write_jsonl


def task(text, name="mine/t.yaml", encoding="utf-8"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode(encoding))
    return name


MISTAKES = {
    "unknown field": ("include: single\n\npromt: x", "t.yaml:3", "Did you mean prompt"),
    "unknown inner field": ("include: single\njudge:\n  temprature: 1", "t.yaml:3", "temperature"),
    "duplicate key": ("prompt: a\nversion: 1\nprompt: b", "t.yaml:3", "already set on line 1"),
    "bare marks": ("include: single\nprompt:\n  user: [[A]]", "t.yaml:3", "Put it in quotes"),
    "bare template": ("prompt: {{ answer }}", "t.yaml:1", "needs quotes"),
    "no-break space": ("judge:\n  seed:\xa01\n  temperature: 1", "t.yaml:3", "no-break space"),
    "tabs": ("judge:\n\ttemperature: 1", "t.yaml:2", "spaces"),
    "wrong type": ("prompt: x\njudge: {max_tokens: many}", "t.yaml:2", "judge.max_tokens"),
    "no prompt": ("version: 1", "t.yaml", "'prompt' is missing"),
    "bad template": ("prompt: |\n  ok\n  {% if %}", "t.yaml:1", "line 2 of prompt.user"),
    "unknown parser": ("prompt: x\nparser: ratings", "t.yaml:2", "Did you mean rating"),
    "unknown option": ("prompt: x\nprotocol: {name: pairwise, order: both}", "t.yaml:2", "orders"),
    "bad option": (
        "prompt: x\nprotocol: {name: pairwise, orders: 3}",
        "t.yaml:2",
        "'given' or 'both'",
    ),
    "unknown metric": ("prompt: x\nmetrics:\n  - mean_score\n  - wins", "t.yaml:4", "aggregator"),
    "unknown include": ("include: singel", "t.yaml:1", "Did you mean single?"),
    "include loop": ("include: t.yaml", "t.yaml:1", "leads back"),
    "mistake in a variant": ("include: single\nembedded:\n  parsr: x", "t.yaml:3", "parser"),
    "bad asset": (
        "prompt: x\nassets:\n  a:\n    url: https://x\n    size: 1\n    sha256: abc",
        "t.yaml:6",
        "sha256",
    ),
    "one level": ("include: rubric\ncriteria:\n  tone: {1: Only.}", "t.yaml:3", "at least 2"),
    "alias bomb": (
        "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
        "t.yaml:",
        "aliases expand",
    ),
    "deep": ("a: " + "[" * 50 + "]" * 50, "t.yaml:1", "nested deeper"),
    # A task is somebody else's data.
    "function": ("prompt: x\nparser: !function utils.parse", "t.yaml:2", "holds no code"),
    "python tag": ("prompt: !!python/object/apply:os.getcwd []", "t.yaml:1", "holds no code"),
    "address": (
        "prompt: x\njudge: {base_url: 'http://127.0.0.1:1'}",
        "t.yaml:2",
        "cannot choose where calls go",
    ),
    "key": (
        "prompt: x\ngeneration: {api_key_env: HF_TOKEN}",
        "t.yaml:2",
        "cannot choose where calls go",
    ),
    "file outside": (
        "prompt: x\nquestions: ../secret.jsonl",
        "t.yaml:2",
        "outside the task's folder",
    ),
    "asset outside": (
        "prompt: x\nassets: {a: ../secret.jsonl}",
        "t.yaml:2",
        "outside the task's folder",
    ),
    "sample outside": (
        "prompt: x\nsample: {answers: {files: [../secret.jsonl]}}",
        "t.yaml:2",
        "outside",
    ),
    "hidden file": ("prompt: x\nassets: {a: .env}", "t.yaml:2", "hidden"),
    "file address": (
        f"prompt: x\nassets: {{a: {{url: 'file:///x', size: 1, sha256: {'a' * 64}}}}}",
        "t.yaml:2",
        "url",
    ),
    "include outside": ("include: ../other.yaml", "t.yaml:1", "outside"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_explained_by_file_and_line(cli, mistake):
    text, *phrases = MISTAKES[mistake]
    assert cli("validate", task(text)).refused(*phrases)


def test_a_link_is_no_way_out_but_the_user_can_allow_a_folder(cli):
    write_jsonl("private/q.jsonl", [{"question": "Q?"}])
    task("prompt: x\nquestions: link.jsonl")
    Path("mine/link.jsonl").symlink_to("../private/q.jsonl")
    assert cli("validate", "mine/t.yaml").refused("outside the task's folder", "--assets")
    assert cli("validate", "mine/t.yaml", "--assets", "private").code == 0


@pytest.mark.parametrize(
    "template",
    [
        "{{ asset.__globals__ }}",
        "{{ answer.__class__.__mro__ }}",
        "{{ '{0.__globals__}'.format(asset) }}",
        "{{ cycler.__init__.__globals__.os.environ }}",
        "{{ env.OPENAI_API_KEY }}",
        "{% include 't.yaml' %}",
        "{{ answers.append(1) }}",
        "{{ 'x' * 10**10 }}",
        "{% for a in range(99999) %}{% for b in range(99999) %}"
        "{{ answer }}{% endfor %}{% endfor %}",
    ],
)
def test_a_template_reaches_nothing_but_its_case(judge, server, template):
    outcome = judge(task(f"prompt: {json.dumps(template)}"), "--answers", answers_file(1))
    assert outcome.refused("t.yaml:1", "cannot be filled in") and not server.requests


def test_a_field_that_one_row_lacks_is_found_before_any_call(judge, server):
    write_jsonl(
        "a.jsonl",
        [{"question": "1?", "answer": "A", "topic": "x"}, {"question": "2?", "answer": "B"}],
    )
    assert judge(task("prompt: '{{ topic }}'"), "--answers", "a.jsonl").refused(
        "a.jsonl:2", "'topic'"
    )
    assert not server.requests


def test_yaml_keeps_text_that_pyyaml_would_convert():
    data = read_yaml(
        Path(task("a: [yes, no, 0314, 2024-01-02, 1:30, 12e5, 7, 0.5, true, null, '7']"))
    ).data
    assert data["a"] == ["yes", "no", "0314", "2024-01-02", "1:30", "12e5", 7, 0.5, True, None, "7"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_task_saved_on_windows_gives_the_same_prompt(judge, server, encoding):
    judge(
        task("prompt: |\r\n  Café\r\n  {{ answer }}\r\n", encoding=encoding),
        "--answers",
        answers_file(1),
    )
    assert server.prompts == ["Café\nmodel answer 0.\n"]


def test_include_tags_versions_and_overrides(cli, judge, server):
    task("include: single\njudge: {top_p: 0.5}", "mine/_base.yaml")
    task(
        "include: ../_base.yaml\nversion: 3\ntags: [ours]\njudge: {max_tokens: 9}",
        "mine/sub/one.yaml",
    )
    task("include: one\nname: two\ntags: [ours]", "mine/other.yml")
    listing = cli("list", "ours", "--include-path", "mine", "--json").json
    assert [(row["name"], row["version"]) for row in listing] == [("one", 3), ("two", 1)]
    outcome = judge(
        "ours",
        "--include-path",
        "mine",
        "--answers",
        answers_file(1),
        "--set",
        "judge.temperature=1",
    )
    assert [row["task"] for row in outcome.json["metrics"]] == ["one", "two"]
    [request] = server.requests  # the name of a task is not part of the cache key
    assert {"top_p": 0.5, "max_tokens": 9, "temperature": 1}.items() <= request.body.items()
    assert judge("one", "--include-path", "mine", "--set", "judge.top_q=1").refused(
        "--set judge.top_q", "top_p"
    )


def test_a_broken_or_doubled_task_is_named_and_spares_the_rest(cli, judge):
    task("prompt: [", "mine/broken.yaml")
    task("name: rubric\nprompt: x", "mine/double.yaml")
    listing = cli("list", "--include-path", "mine")
    assert "broken.yaml" in listing.err and "llava_bench" in listing.out
    assert judge("rubric", "--include-path", "mine").refused("double.yaml", "rubric.yaml")
    assert judge("single", "--include-path", "mine").code == 0


def test_a_task_with_its_own_questions_does_not_inherit_a_sample(judge):
    write_jsonl("mine/q.jsonl", [{"question": "Q?"}])
    assert judge(task("include: single\nquestions: q.jsonl")).refused("no answers to grade")


def test_a_task_without_a_variant_for_the_embedded_judge_says_so(cli):
    words = ("--answers", answers_file(1), "--judge", "embedded")
    assert cli("run", "--task", task("prompt: x"), *words).refused("cannot write", "--judge")


@needs_shared
def test_show_prints_the_prompt_that_a_run_sends(cli, judge, server, published_assets):
    write_jsonl("a.jsonl", [{"question_id": 101, "answer": ["One.", "Two."]}])
    shown = cli("show", "mt_bench", "--answers", "a.jsonl", "--id", 101)
    judge("mt_bench", "--answers", "a.jsonl", "--ids", 101)
    assert server.prompts[0] in shown.out and "temperature=0" in shown.out
    assert "[Assistant 2]\n<the answer of model 1>" in cli("show", "llava_bench").out


@pytest.mark.slow
def test_the_built_in_tasks_are_valid_and_fit_the_shipped_schema(cli):
    outcome = cli("validate")
    assert outcome.code == 0 and outcome.err == ""
    schema = json.loads((ROOT / "tasks/task.schema.json").read_text())
    assert schema == cli("validate", "--schema").json, (
        "run: judgebench validate --schema > tasks/task.schema.json"
    )
    for path in (ROOT / "tasks").glob("*/**/*.yaml"):
        jsonschema.validate(read_yaml(path).data, schema)
    first = read_yaml(ROOT / "tasks/_first.yaml").data.values()
    assert {name for names in first for name in names} <= set(outcome.out.split())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"sample": {"judge": {"base_url": "x"}}}, schema)


@pytest.mark.parametrize(
    ("lines", "setting", "place"),
    [
        ("prompt: '{{ anser }}'", "prompt.system=Hello", "mine.yaml:2: prompt.user"),
        ("", "prompt={{ anser }}", "--set prompt: prompt.user"),
        ("upstream:\n  prompt: '{{ anser }}'", "version=2", "mine.yaml:3: prompt.user"),
        ("steps:\n  claims:\n    prompt: '{{ x }'", "version=2", "mine.yaml:4: line 1 of steps"),
        ("prompt:\n  let:\n    x: anser | upper", "version=2", "mine.yaml:4: prompt.let.x"),
        ("parser: ratng", "parser.scale=[1,5]", "mine.yaml:2: there is no parser"),
        ("", "steps.claims.parser.mots=1", "--set steps.claims.parser.mots: the parser"),
        ("", "metrics.0=meen", "--set metrics.0: there is no aggregator"),
        ("", "protocol.passing=faithfull", "--set protocol.passing and "),
    ],
)
def test_a_mistake_is_blamed_on_the_layer_that_made_it(judge, lines, setting, place):
    Path("mine.yaml").write_text(f"include: faithfulness\n{lines}")
    outcome = judge("mine.yaml", "--set", setting, "--upstream-rules")
    assert outcome.refused(f"error: {place}")
