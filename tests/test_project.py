"""The shape of the project, and the examples in its documents."""

import ast
import json
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import judgebench
from judgebench.cli import build_parser
from judgebench.task.spec import TaskSpec
from support.files import ROOT, needs_shared
from support.replay import ANSWERS_13B, recorded_reviews

PAGES = [
    *ROOT.glob("*.md"),
    *ROOT.glob("docs/*.md"),
    *ROOT.glob("tasks/*/*.md"),
    *ROOT.glob("examples/*/*.md"),
]
MAY_IMPORT = {
    "stats": set(),
    "engine": set(),
    "task": {"data"},
    "data": {"task"},
    "runs": {"engine", "data", "task", "stats"},
    "testing": {"runs", "task"},
    "cli": {"runs", "data", "task"},
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_point_one_way():
    for layer, allowed in MAY_IMPORT.items():
        for path in (ROOT / "judgebench" / layer).glob("*.py"):
            used = {name.split(".")[1] for name in imports(path) if name.startswith("judgebench.")}
            assert used & MAY_IMPORT.keys() <= {layer, *allowed}, path
    for path in (ROOT / "judgebench").rglob("*.py"):
        assert not [name for name in imports(path) if name.startswith("judgebench_")], path


def test_plugins_use_only_the_public_api():
    public = {*judgebench.__all__, "stats", "testing"}
    for path in [
        *ROOT.glob("plugins/**/*.py"),
        *ROOT.glob("tasks/*.py"),
        *ROOT.glob("examples/*/*/*.py"),
    ]:
        used = {name.partition(".")[2] for name in imports(path) if name.startswith("judgebench.")}
        assert used <= public, path


def test_every_package_is_listed_for_the_wheel():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = {
        ".".join([package, *path.parent.relative_to(ROOT / folder).parts])
        for package, folder in settings["package-dir"].items()
        for path in (ROOT / folder).rglob("*.py")
    }
    assert found == set(settings["packages"])


@pytest.mark.parametrize("words", [["--help"], ["list"]])
def test_light_commands_import_nothing_heavy(words):
    command = [sys.executable, "-X", "importtime", "-m", "judgebench", *words]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "pluggy" in loaded and not loaded & {"openai", "numpy", "pydantic", "datasets", "jinja2"}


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
    assert set(re.findall(r"(?<![\w-])--[a-z][\w-]+", text)) <= {*known, "--log_samples", "--mode"}


def test_every_field_of_a_task_is_documented():
    page = (ROOT / "docs/task-file.md").read_text(encoding="utf-8")
    assert [name for name in TaskSpec.model_fields if f"`{name}`" not in page] == []


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)


def commands(block):
    return [shlex.split(line)[1:] for line in block.replace("\\\n", "").splitlines()]


def test_the_contributing_guides_benchmark_and_plugin_work(cli, server):
    guide = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8")
    for name, content in re.findall(r"^`(\S+)`:\n\n```\w+\n(.*?)```", guide, re.S | re.M):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(content)
    server.script = json.dumps({"solves": {"score": 3}, "tone": {"score": 1}})
    outcomes = [cli(*words) for words in commands(*blocks("CONTRIBUTING.md", "sh"))]
    assert [outcome.code for outcome in outcomes] == [0, 0, 0] and "* 3.00" in outcomes[-1].out
    tests = subprocess.run(
        [sys.executable, "-m", "pytest", "passfail"], capture_output=True, text=True
    )
    assert "2 passed" in tests.stdout, tests.stdout


def test_the_python_example_works(server, capsys):
    Path("answers.csv").write_text("id,question,answer\n1,Why?,Because.\n")
    exec(*blocks("docs/python.md", "python"), {})
    assert "1 {'mine': 7} Rating: [[7]]" in capsys.readouterr().out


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
