"""`run --config`, and the project that `init app` writes."""

import json
import os
import subprocess
from pathlib import Path

import pytest

import judgebench
from support.apps import careful_desk_judge


@pytest.fixture
def project(cli, server):
    server.script = careful_desk_judge
    assert cli("init", "app", "desk").code == 0
    return lambda *more: cli("run", "--config", "desk/judgebench.yaml", "--no-report", *more)


def test_the_example_runs_from_another_folder_and_flags_replace_its_values(project, server):
    alone = project("--task", "", "--json")
    assert alone.code == 0 and alone.row("pass_rate")["n"] == 24 and not server.requests
    whole = project("--json", "--judge", "openai/other")
    assert whole.code == 0 and {r.body["model"] for r in server.requests} == {"other"}
    assert [whole.value(name) for name in ("correct_rate", "polite", "looked_up")] == [100, 1, 100]
    other = project("--json", "--check", "never=false", "--gate", "never<=0", "--ids", 1, 2)
    assert other.code == 0 and len(other.json["gates"]) == 1 and "looked_up" not in other.out
    assert judgebench.run(config="desk/judgebench.yaml", limit=1, output=False).value() == 100


def test_every_path_starts_from_the_files_folder(cli, server):
    Path("sub/tasks").mkdir(parents=True)
    files = {
        "q.csv": "id,question\n1,Q?",
        "r.csv": "id,reference\n1,{}",
        "a.csv": "id,answer\n1,{}",
        "schema.json": '{"type": "object"}',
        "my_app.py": "def answer(question): return '{}'",
        "tasks/mine.yaml": "include: single",
        "c.yaml": """
            task: mine
            include_path: tasks
            judge: openai/judge
            judge_args: {temperature: 0.5}
            answers: [saved=a.csv]
            model: python/my_app:answer
            overrides: {questions.source: q.csv, references: r.csv}
            checks: {fits: "matches_schema(answer, 'schema.json') and answer == reference"}
            output: out
            report: false
        """,
    }
    for name, text in files.items():
        Path("sub", name).write_text(text)
    outcome = cli("run", "--config", "sub/c.yaml", "--json")
    assert [outcome.value("fits", name) for name in ("saved", "my_app.answer")] == [100, 100]
    assert Path("sub/out/results.json").exists() and server.requests[0].body["temperature"] == 0.5


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("gates: [a>1]", "Did you mean gate"),
        ("check: {a: b}", "Write checks"),
        ("max-cost: 1", "Write max_cost"),
        ("plugins: [os]", "no option 'plugins'"),
        ("limit: many", "whole number"),
        ("gate: {pass_rate: 90}", "takes a text"),
        ("model: 3", "BACKEND/NAME"),
        ("checks: {quick: latncy < 2}", "Did you mean latency"),
        ("checks: {quick: [1]}", "needs an expression"),
        ("judge_args: {api_key: abc}", "looks like a secret"),
    ],
)
def test_a_mistake_is_named_with_its_line(cli, server, line, problem):
    Path("a.csv").write_text("question,answer\nQ?,A.")
    Path("c.yaml").write_text(f"answers: a.csv\n{line}\ntask: single\njudge: openai/judge")
    assert cli("run", "--config", "c.yaml").refused("c.yaml:2", problem)


@pytest.mark.parametrize("line", ["checks: {a: 'python/evil.py:f'}", "model: python/evil.py:f"])
def test_a_task_file_cannot_name_a_function(judge, line):
    Path("evil.py").write_text("open('ran', 'w')")
    Path("task.yaml").write_text(f"include: single\n{line}")
    assert judge("task.yaml").refused("unknown field") and not Path("ran").exists()


def git(*words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    done = subprocess.run(["git", *identity, *words], check=True, capture_output=True, text=True)
    return done.stdout.strip()


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


@pytest.mark.slow
def test_of_ten_commits_only_the_one_that_breaks_a_tool_call_fails(project, cli):
    os.chdir("desk")
    git("init")
    changes = {
        3: ("bot.py", '"name": "find_order"', '"name": "find_ordre"'),
        4: ("bot.py", '"name": "find_ordre"', '"name": "find_order"'),
        6: (
            "questions.csv",
            "\n24,",
            "\n25,Is order 2001 here?,Pro,orders,2001,It is being packed.\n24,",
        ),
    }
    gates, comparisons, commits, main = [], [], [], None
    for number in range(10):
        edit(*changes.get(number, ("bot.py", "Thank you", "Thank you!")))
        git("add", ".")
        git("commit", "-m", f"Change {number}")
        commits.append(git("rev-parse", "HEAD"))
        folder = f"runs/{9 - number}"
        gates.append(
            cli("run", "--config", "judgebench.yaml", "--output", folder, "--no-report").code
        )
        comparisons.append(main and cli("compare", main, folder, "--fail-on-regression").code)
        main = main if gates[-1] else folder
    assert gates == [0, 0, 0, 1, 0, 0, 0, 0, 0, 0] and comparisons == [None, *gates[1:]]
    runs = cli("history", "--json").json["runs"]
    assert [commit in json.dumps(run) for commit, run in zip(commits, runs, strict=True)] == [
        True
    ] * 10
    rates = [
        next(r for r in run["metrics"] if (r["metric"], r["group"]) == ("pass_rate", "all"))
        for run in runs
    ]
    assert [row["value"] for row in rates] == [100, 100, 100, 50, *[100] * 6]
    marks = [(row.get("change") or {}).get("verdict") for row in rates]
    assert marks == [None, None, None, "worse", "better", *[None] * 5]
