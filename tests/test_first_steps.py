"""What a newcomer reads first: the help, the list of tasks, and a run on sample data."""

import re
from pathlib import Path

import judgebench
from judgebench.cli import build_parser
from judgebench.testing import ScriptedJudge
from support.files import write_jsonl
from support.scripts import any_task


def help_of(command=None):
    parser, commands = build_parser()
    return (commands[command] if command else parser).format_help()


def test_the_help_has_every_command_once_and_leads_with_a_few():
    listed = re.findall(r"^  ([a-z]+) +[A-Z]", help_of(), re.M)
    assert sorted(listed) == sorted(build_parser()[1]) and listed[:3] == ["run", "list", "init"]


def test_the_help_of_run_leads_with_a_few_flags():
    first = help_of("run").split("\n\n")[2]
    flags = re.findall(r"^  (--[\w-]+)", first, re.M)
    assert flags[:3] == ["--task", "--answers", "--judge"] and len(flags) < 8


def test_the_list_describes_a_few_tasks_and_names_the_rest(cli):
    short, whole, rows = cli("list").out, cli("list", "--all").out, cli("list", "--json").json
    described = [row["name"] for row in rows if row["description"] in short]
    assert {"single", "llava_bench"} <= set(described) and len(described) < 15
    for row in rows:
        assert row["description"] in whole
        assert row["name"] + "*" * row["reproduced"] in re.findall(r"[\w*]+", short)


def test_a_run_on_sample_data_says_so_once_with_the_next_command(cli, server):
    server.script = any_task
    command = ("run", "--task", "single,rubric", "--judge", "openai/judge")
    for outcome in (cli(*command, "--dry-run"), cli(*command), cli(*command, "--json")):
        assert "warning" not in outcome.err and outcome.err.count("not benchmark results") == 1
        assert outcome.err.endswith("--answers ANSWERS.jsonl --judge openai/MODEL\n")
    assert "not benchmark results" in outcome.json["warnings"][0]


def test_in_python_sample_data_is_a_warning(capsys):
    judgebench.run("single", judge=ScriptedJudge("[[7]]"), output=False)
    assert "warning: single ran on bundled sample data" in capsys.readouterr().err


def test_a_stored_warning_is_kept_but_not_printed_again(cli, judge, server):
    server.script = "[[7]]"
    rows = [{"question": f"Q{n}?", "answer": "A"} for n in range(3)]
    files = [write_jsonl(f"{name}.jsonl", rows) for name in ("judge", "other")]
    warning = "is grading its own answers"
    assert warning in judge("single", "--answers", *files, "--output", "out").err
    for words in (["score"], ["compare"], ["table"], ["report"], ["export", "--format", "csv"]):
        outcome = cli(*words, "out")
        assert outcome.code == 0 and warning not in outcome.err
    assert warning in " ".join(cli("score", "out", "--json").json["warnings"])
    assert warning in Path("out/report.html").read_text(encoding="utf-8")


def test_a_folder_with_a_tasks_name_does_not_hide_the_task(cli):
    Path("single").mkdir(), Path("empty").mkdir()
    assert cli("validate", "single", "rubric").out.split() == ["ok", "single", "ok", "rubric"]
    assert "no task file under empty" in cli("validate", "single", "empty").err
