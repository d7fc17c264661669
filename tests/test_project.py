"""The shape of the project."""

import ast
import re
import subprocess
import sys
import tomllib

import pytest

import judgebench
from support.files import ROOT

MAY_IMPORT = {
    "stats": set(),
    "engine": set(),
    "task": set(),
    "data": {"task"},
    "output": {"data"},
    "runs": {"engine", "data", "task", "stats", "output"},
    "analysis": {"runs", "data", "task", "output"},
    "pages": {"analysis", "runs", "data", "output"},
    "running": {"pages", "runs", "output"},
    "testing": {"runs", "task"},
    "cli": {"running", "pages", "analysis", "runs", "data", "task", "output"},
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
    for path in (ROOT / "judgebench").glob("[!_]*.py"):  # the types, which all layers share
        text = path.read_text(encoding="utf-8")
        used = set(re.findall(r"^from judgebench\.(\w+)", text, re.M))
        assert used & MAY_IMPORT.keys() <= MAY_IMPORT.get(path.stem, set()), path
    for path in (ROOT / "judgebench").rglob("*.py"):
        assert not [name for name in imports(path) if name.startswith("judgebench_")], path


def test_no_benchmark_is_named_in_the_core():
    folders = {path.parent.name for path in ROOT.glob("tasks/*/README.md")}
    general = {"generic", "judge_checks", "summaries", "safety", "hallucination", "judge_bench"}
    names = [
        *(folders - general),
        "llava",
        "alpaca",
        "arena",
        "vicuna",
        "geval",
        "halueval",
        "salad",
    ]
    pattern = "|".join(name.replace("_", "[-_ ]?") for name in names)
    for path in (ROOT / "judgebench").rglob("*.*"):
        if path.suffix != ".pyc":
            assert not re.findall(pattern, path.read_text(encoding="utf-8"), re.I), path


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
