"""What every later release must keep. See promises/README.md."""

import json
import shutil
import sqlite3
from inspect import get_annotations, signature
from pathlib import Path
from pkgutil import resolve_name

import pytest
import yaml

from judgebench.cli import build_parser
from judgebench.hooks import specs
from judgebench.hooks.registry import KINDS, Registry
from judgebench.task.catalog import Catalog
from judgebench.task.schema import task_schema
from support.files import ROOT, read_jsonl, write_jsonl
from support.scripts import any_task

COMMAND = (
    *("run", "--task", "quiz.yaml,single", "--answers", "good.csv", "bad.csv", "--json"),
    *("--judge", "openai/judge", "--judge-args", "cache_as=stand-in,input_price=1,output_price=2"),
)
# By construction: `good` wins 8 of 10 and ties 2, and is rated 9 where `bad` is rated 3 or 4.
FIGURES = {("win_rate", "good"): 90, ("mean_score", "good"): 9, ("mean_score", "bad"): 3.5}


@pytest.fixture
def stored(monkeypatch):
    shutil.copytree(ROOT / "tests/promises/format_1", ".", dirs_exist_ok=True)
    monkeypatch.setenv("JUDGEBENCH_CACHE", "cache")


def figures(outcome):
    return {key: outcome.value(*key) for key in FIGURES}


def names_in(owner):
    """What there is today of one entry of documented.yaml."""
    registry = Registry(print)
    match owner.split():
        case ["judgebench", command]:
            return build_parser()[1][command]._option_string_actions
        case ["task"]:
            return Catalog(registry.task_paths()).names
        case ["task", "field", part]:
            parts = {"task": task_schema(), **task_schema()["$defs"]}
            return {name.lower(): one for name, one in parts.items()}[part]["properties"]
        case ["hook"]:
            return vars(specs)
        case ["hook", name]:
            return signature(getattr(specs, name)).parameters
        case [kind, name]:
            return signature(registry.factory(kind, name)).parameters
        case [kind] if kind in KINDS:
            return registry.providers(kind)
    thing = resolve_name(owner)
    kinds = getattr(thing, "__mro__", ())
    return [*dir(thing), *(name for kind in kinds for name in get_annotations(kind))]


def test_every_name_that_a_released_manual_shows_is_still_there():
    documented = yaml.safe_load((ROOT / "tests/promises/documented.yaml").read_text())
    gone = {owner: set(names.split()) - set(names_in(owner)) for owner, names in documented.items()}
    assert {owner: names for owner, names in gone.items() if names} == {}


@pytest.mark.parametrize("flags", [[], ["--reparse"]])
def test_a_run_folder_of_format_1_is_scored(cli, stored, flags):
    assert figures(cli("score", "run", "--json", *flags)) == FIGURES


def test_a_run_folder_of_format_1_opens_whole(cli, stored):
    assert cli("report", "run").code == cli("rank", "run").code == cli("audit", "run").code == 0
    cli("export", "run", "--task", "quiz", "--format", "preferences", "-o", "pairs.jsonl")
    rows = read_jsonl("pairs.jsonl")
    assert len(rows) == 8 and rows[0]["chosen"][0]["content"] == "Réponse 2 is right."


@pytest.mark.parametrize("lost", ["cache", "run"])
def test_a_folder_or_a_cache_of_format_1_is_enough_to_pay_for_nothing(cli, server, stored, lost):
    shutil.rmtree(lost)
    outcome = cli(*COMMAND, "--output", "run")
    assert figures(outcome) == FIGURES and not server.requests
    assert not Path("run/earlier").exists() and (lost == "run" or Path("run/labels.jsonl").exists())


def test_labels_of_format_1_are_read(cli, stored):
    rows = cli("agree", "run", "--labels", "run/labels.jsonl", "--json").json["metrics"]
    [row] = [row for row in rows if (row["metric"], row["group"]) == ("agreement", "all")]
    assert (row["task"], row["value"], row["n"]) == ("quiz", 80, 10)
    shift = cli("agree", "run", "--labels", "scores.jsonl", "--json").row("scale_shift")
    assert (shift["task"], shift["value"], shift["n"]) == ("single", 6.25 - 5, 20)


def test_the_fields_that_format_1_has_gained_are_read(cli):
    shutil.copytree(ROOT / "tests/promises/format_1_added", ".", dirs_exist_ok=True)
    assert [cli("report", name).code for name in ("samples", "reward", "dropped")] == [0, 0, 0]
    # By construction: each question has an answer that is rated 4, and one that is rated 8.
    assert cli("score", "samples", "--json").value("mean_score", "mine") == 6
    agreement = cli("agree", "samples", "--labels", "samples/labels.jsonl", "--json")
    assert agreement.value("scale_shift") == (8 - 5 + 4 - 3) / 2
    cli("export", "samples", "--format", "csv", "-o", "all.csv")
    assert all(text in Path("all.csv").read_text("utf-8") for text in ("Passage 8", "look_up"))
    assert cli("score", "reward", "--metrics", "win_rate", "--json").value("win_rate", "a") == 100
    assert {row["model"] for row in cli("score", "dropped", "--json").json["metrics"]} == {"a", "c"}


JUDGE = ("--judge", "openai/judge", "--judge-args", "cache_as=stand-in", "--json", "--no-report")
# By construction: ferry 4's answer is wrong about its colour, and the labels call all four right.
SECOND_FIGURES = {
    "correct_rate": 75,
    "faithful_rate": 75,
    "faithful_claim_rate": 87.5,
    "checklist_score": 87.5,
    "accuracy": 2.5,
}


@pytest.fixture
def second_release(monkeypatch):
    shutil.copytree(ROOT / "tests/promises/release_2", ".", dirs_exist_ok=True)
    monkeypatch.setenv("JUDGEBENCH_CACHE", "cache")


@pytest.mark.parametrize("flags", [[], ["--reparse"]])
def test_a_run_of_the_second_release_is_scored(cli, second_release, flags):
    outcome = cli("score", "product", "--json", *flags)
    assert {name: outcome.value(name) for name in SECOND_FIGURES} == SECOND_FIGURES
    assert "Ferry 4 is RED!" in str(outcome.json["tables"])


def test_a_run_of_the_second_release_opens_with_its_labels(cli, second_release):
    labels = ("--labels", "product/labels.jsonl")
    assert cli("agree", "product", *labels, "--cases", "cases.jsonl").code == 0
    assert {(row["task"], row["id"]) for row in read_jsonl("cases.jsonl")} == {
        (task, "4") for task in ("checklist", "correctness", "faithfulness", "rubric")
    }
    assert cli("report", "product", *labels).code == 0
    cli("export", "product", "--task", "correctness", "--format", "csv", "-o", "all.csv")
    assert all(text in Path("all.csv").read_text("utf-8") for text in ("is RED.", "ferry_times"))


@pytest.mark.parametrize("lost", ["cache", "product"])
def test_the_second_releases_replies_are_not_paid_for_again(cli, server, second_release, lost):
    shutil.rmtree(lost)
    tasks = ("--task", "correctness,faithfulness,checklist,rubric", "--answers", "bot.jsonl")
    server.script = any_task
    assert cli("run", *tasks, *JUDGE, "--output", "product").value("correct_rate") == 75
    # Version 2 of `faithfulness` has one new kind of call.
    assert ["<claim number=" in prompt for prompt in server.prompts] == [True] * 4
    assert Path("product/earlier/1/labels.jsonl").exists() == (lost == "cache")


def test_the_second_releases_replies_on_single_claims_still_serve(cli, server, second_release):
    words = ("--task", "faithfulness", "--answers", "bot.jsonl", "--set", "protocol.together=false")
    assert cli("run", *words, *JUDGE).value("faithful_claim_rate") == 87.5
    assert not server.requests


def test_the_second_releases_runs_resume(cli, server, second_release):
    run = ("run", "--task", "single", *JUDGE)
    server.script = "Rating: [[8]]"
    assert cli(*run, "--answers", "bot.jsonl", "--output", "unfinished").value("mean_score") == 5
    model = ("--model", "openai/writer", "--model-args", "cache_as=stand-in", "--reuse-answers")
    again = cli(*run, *model, "--data", "questions.jsonl", "--seed", 3, "--output", "generated")
    assert again.value("mean_score") == 5 and len(server.requests) == 1
    assert not list(Path().glob("*/earlier"))


@pytest.mark.parametrize("name", ["run.json", "results.json", "labels.jsonl", "cache"])
def test_a_newer_format_is_refused_and_left_alone(cli, server, stored, name):
    path = Path("run", name)
    commands = [
        ("agree", "run", "--labels", "run/labels.jsonl"),
        ("label", "run", "--task", "quiz"),
    ]
    if name == "cache":
        [path] = Path("cache").glob("*.sqlite*")
        with sqlite3.connect(path) as database:
            database.execute("PRAGMA user_version = 2")
        database.close()
        commands = [(*COMMAND, "--output", "run")]
    elif name == "labels.jsonl":
        write_jsonl(path, ({"format": 2, "verdict": "in some new shape"} for _ in range(2)))
    else:
        path.write_text(json.dumps({**json.loads(path.read_text(encoding="utf-8")), "format": 2}))
        commands.append((*COMMAND, "--output", "run"))
    before = path.read_bytes()
    for command in commands:
        assert cli(*command).refused("newer judgebench")
    assert path.read_bytes() == before
