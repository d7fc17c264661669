"""The shape of the project."""

import ast
import re
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter

import pytest

import judgebench
from support.files import ROOT

# From the bottom up. A part may import those before it, but not its neighbours in one set.
LAYERS = [
    {"errors"},
    {"terminal", "files", "text_files"},
    {"stats"},
    {"records"},
    {"hooks", "store", "table_writers", "folders"},
    {"task", "engine"},
    {"data"},
    {"analysis", "options"},
    {"saved"},
    {"scoring"},
    {"render"},
    {"runner"},
    {"tuning"},
    {"explaining"},
    {"api"},
    {"cli", "testing"},
    {"__main__"},
]
HEIGHT = {name: height for height, layer in enumerate(LAYERS) for name in layer}


def imports(path):
    """Every import: at the top, inside functions, and those only for type checkers."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def import_graph(folder, package):
    paths = {
        ".".join((package, *path.relative_to(folder).with_suffix("").parts)): path
        for path in folder.rglob("*.py")
    }
    modules = {name.removesuffix(".__init__"): path for name, path in paths.items()}
    graph = {}
    for name, path in modules.items():
        used = [one for one in imports(path) if one.partition(".")[0] == package]
        used = [one for one in used if one != "judgebench.__version__"]
        graph[name] = {one if one in modules else one.rpartition(".")[0] for one in used}
    return graph


def test_imports_point_one_way():
    graph = import_graph(ROOT / "judgebench", "judgebench")
    del graph["judgebench"]  # it offers the public names, so it is above them all
    for module, used in graph.items():
        ours = module.split(".")[1]
        for other in used:
            assert other != "judgebench", f"{module} imports through the public API"
            theirs = other.split(".")[1]
            assert theirs == ours or HEIGHT[theirs] < HEIGHT[ours], f"{module} imports {other}"
    for path in (ROOT / "judgebench").rglob("*.py"):
        assert not [name for name in imports(path) if name.startswith("judgebench_")], path


@pytest.mark.parametrize(
    ("folder", "package"), [("judgebench", "judgebench"), ("plugins", "judgebench_plugins")]
)
def test_there_is_no_import_cycle(folder, package):
    graph = import_graph(ROOT / folder, package)
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph) > 50


def test_no_benchmark_is_named_in_the_core():
    folders = {path.parent.name for path in ROOT.glob("tasks/*/README.md")}
    general = {"generic", "judge_checks", "summaries", "safety", "hallucination", "judge_bench"}
    general |= {"checklist", "conversation", "correctness", "faithfulness"}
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
    pattern = "|".join("(?<![a-z])" + name.replace("_", "[-_ ]?") for name in names)  # not shlex
    for path in (ROOT / "judgebench").rglob("*.*"):
        if path.suffix != ".pyc":
            assert not re.findall(pattern, path.read_text(encoding="utf-8"), re.I), path


def test_built_in_plugins_know_nothing_of_how_a_run_is_kept_or_carried_out():
    for path in ROOT.glob("plugins/**/*.py"):
        used = {name.split(".")[1] for name in imports(path) if name.startswith("judgebench.")}
        assert not used & {
            "engine",
            "store",
            "saved",
            "scoring",
            "render",
            "runner",
            "tuning",
            "cli",
        }, path


def test_examples_use_only_the_public_api():
    public = {*judgebench.__all__, "stats", "testing"}
    for path in [*ROOT.glob("tasks/*.py"), *ROOT.glob("examples/*/*/*.py")]:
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
