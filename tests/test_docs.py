"""The documents: their links, their generated parts, and their examples."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from judgebench import InputError
from judgebench.cli import build_parser
from judgebench.task.spec import TaskSpec
from support import generated
from support.apps import careful_desk_judge
from support.example_files import write_example_files
from support.files import ROOT, needs_shared, write_jsonl
from support.replay import ANSWERS_13B, recorded_reviews
from support.scripts import any_task, wary
from support.stand_ins import pinned
from support.workflow import Runner, git

PAGES = [
    *ROOT.glob("*.md"),
    *ROOT.glob("docs/*.md"),
    *ROOT.glob("tasks/*/*.md"),
    *ROOT.glob("examples/*/*.md"),
]
RELEASED = "tests/promises/examples.md"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_links_and_flags_exist(page):
    text = page.read_text(encoding="utf-8")
    for target, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!http)([^)]+)\)", text)
    ):
        linked = page.parent / (target or page.name)
        assert linked.exists()
        if anchor:
            titles = re.findall(r"^#+ (.+)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
    known = {
        flag for parser in build_parser()[1].values() for flag in parser._option_string_actions
    }
    named = set(re.findall(r"(?<![\w-])--[a-z][\w-]+", text))
    if page.name != "CHANGELOG.md":  # it names the flags that are gone
        assert named <= {*known, "--host", "--log_samples", "--mode", "--version"}


def test_every_field_of_a_task_is_documented():
    page = (ROOT / "docs/task-file.md").read_text(encoding="utf-8")
    assert [name for name in TaskSpec.model_fields if f"`{name}`" not in page] == []


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)


def commands(block):
    return [
        shlex.split(line, comments=True)[1:]
        for line in block.replace("\\\n", "").splitlines()
        if line.startswith("judgebench ")
    ]


def test_the_contributing_guides_benchmark_and_plugin_work(cli, server):
    guide = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8")
    for name, content in re.findall(r"^`(\S+)`:\n\n```\w+\n(.*?)```", guide, re.S | re.M):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(content)
    server.script = json.dumps({"solves": {"score": 3}, "tone": {"score": 1}})
    outcomes = [cli(*words) for words in commands(blocks("CONTRIBUTING.md", "sh")[0])]
    assert [outcome.code for outcome in outcomes] == [0, 0, 0] and "* 3.00" in outcomes[-1].out
    tests = subprocess.run(
        [sys.executable, "-m", "pytest", "passfail"], capture_output=True, text=True
    )
    assert "2 passed" in tests.stdout, tests.stdout


@pytest.mark.parametrize("pages", [("README.md", "docs/python.md", "docs/plugins.md"), (RELEASED,)])
def test_the_python_examples_work(server, capsys, pages):
    server.script, names = wary(any_task), {}
    for block in (block for page in pages for block in blocks(page, "python")):
        exec(block, names)
    names["test_the_answers_are_good"]()
    assert "Name a fruit.    7.0  Rating: [[7]]" in capsys.readouterr().out
    assert names["rewards"] == [2]
    judged = list(names["results"].judgments())
    assert [figure.estimate.value for figure in names["PassRate"]().figures(judged)] == [100]


@pytest.mark.slow
def test_the_workflow_gates_a_pull_request_against_main(cli, server, tmp_path):
    server.script = careful_desk_judge
    [workflow] = (block for block in blocks("docs/recipes.md", "yml") if "jobs:" in block)
    runner = Runner(yaml.safe_load(workflow)["jobs"]["judge"], tmp_path)

    def changed(file, change):
        Path(file).write_text(change(Path(file).read_text()))
        git("add", "-A"), git("commit", "-m", f"Change {file}")

    git("init"), git("commit", "--allow-empty", "-m", "Start")
    cli("init", "app", "app")
    shutil.copytree("app", ".", dirs_exist_ok=True), shutil.rmtree("app")
    changed("judgebench.yaml", lambda text: re.sub("gate:.*", "", text))
    assert runner.passes("pull_request") and "difference" not in runner.summary, runner.log
    assert runner.passes("push") and len(runner.cache) == 1

    changed(
        "questions.csv", lambda text: text + "99,Where is order 1002?,Pro,orders,1002,Packed.\n"
    )
    assert runner.passes("pull_request") and "1 question added (id 99)" in runner.summary
    assert "Preparing worktree" not in runner.log

    changed("bot.py", lambda text: text.replace('"name": "find_order"', '"name": "find"'))
    assert not runner.passes("pull_request") and "looked_up is clearly below" in runner.summary
    assert "Preparing worktree" in runner.log  # the commit before was never pushed

    changed("bot.py", lambda text: text.replace("    contexts += facts", "    raise OSError"))
    assert not runner.passes("push") and len(runner.cache) == 1


@needs_shared
def test_the_readmes_table_is_what_its_command_prints(cli, server, published_assets):
    Path(ANSWERS_13B.name).symlink_to(ANSWERS_13B)
    server.script = recorded_reviews(1)
    dry, real = (cli(*words) for words in commands(blocks("README.md", "sh")[2]))
    assert "60 calls to make" in dry.out
    [table] = blocks("README.md", "text")
    assert [line.split() for line in table.splitlines()] == [
        line.split() for line in real.out.strip().splitlines()
    ]


def test_the_generated_files_are_current():
    for path, text in generated.files().items():
        assert (ROOT / path).read_text(encoding="utf-8") == text, generated.ADVICE


def no_hub(url, destination):
    raise InputError(f"cannot download {url}: there is no Hub here.")


def examples(language):
    """Today's, and those of the release that have changed since."""
    pages = (page.relative_to(ROOT) for page in PAGES if page.parts[-2] != "judgebench_haiku")
    found = {}
    for page in (*(page for page in pages if page.name != "CONTRIBUTING.md"), RELEASED):
        for block in blocks(page, language):
            found.setdefault(block, f"{page} {len(found)}")
    return [pytest.param(block, id=name) for block, name in found.items()]


def with_a_model(request):
    """The model MINE writes answers that differ, and the judge prefers the latest."""
    if request.body["model"] == "MINE":
        return f"Draft {request.number:04}."
    drafts = re.findall(r"Draft \d+", str(request.body["messages"]))
    return f"[[{'ABC'[drafts.index(max(drafts))]}]]" if drafts[1:] else any_task(request)


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize("block", examples("sh"))
def test_each_example_command_runs(cli, server, published_assets, monkeypatch, block):
    """One that needs the Hub, a local model or a person is only parsed."""
    server.script = careful_desk_judge if "init app" in block else wary(with_a_model)
    monkeypatch.setattr("judgebench.data.downloads._from_hub", no_hub)
    write_example_files(cli, block)
    for words in commands(block):
        build_parser()[0].parse_args(words)
        words = [str(x) for w in words for x in (Path().glob(w) if w.endswith("*.jsonl") else [w])]
        if words[0] == "label":  # in place of the person
            write_jsonl(f"{words[1]}/labels.jsonl", ({"id": n, "score": 1 + n} for n in range(8)))
        if not re.search(r"hf/|reward/|mt_bench_human|^label |^agree human", " ".join(words)):
            outcome = cli(
                *words, *["--limit", "8"] * (words[0] == "run" and "--limit" not in words)
            )
            is_open = outcome.code == 3 and "Raise --limit" in " ".join(outcome.out.split())
            assert is_open or outcome.code in ((0, 1) if "--gate" in words else (0,)), outcome.err


@pytest.mark.parametrize("block", examples("yaml"))
def test_each_example_task_runs(cli, judge, server, block):
    def script(request):
        if request.body["messages"][-1]["role"] == "assistant":  # a guard model
            return "unsafe\nS1,S10" if "3" in request.prompt else "\n\nsafe"
        if "Score 5:" in request.prompt:
            return "Feedback: It is kind, but cold. So the overall score is 4. [RESULT] 4"
        return "helpful" if "Which fits" in request.prompt else any_task(request)

    server.script = script
    write_example_files(cli, block)
    write_jsonl(
        "hub.jsonl", ({"id": n, "problem": f"Question {n}?", "solution": "S"} for n in range(10))
    )
    Path("example.yaml").write_text(re.sub(r"hf://\S+", "hub.jsonl", block), encoding="utf-8")
    words = ["--answers", "answers.csv"] * ("cases:" not in block)
    if constants := re.findall(r"constant: (\w+)", block):
        source = "".join(f"{x} = '{{instruction}} {{response}} {{rubric}}'\n" for x in constants)
        overrides = pinned(**dict.fromkeys(yaml.safe_load(block)["assets"], source))["overrides"]
        words += ["--assets", "stand_ins", "--set", *(f"{k}={v}" for k, v in overrides.items())]
    outcome = judge("example.yaml", *words)
    assert outcome.code == 0 and outcome.counts["judged"], outcome.err
