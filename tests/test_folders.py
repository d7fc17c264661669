"""A folder or a pattern of files is one model's answers."""

import json
import re
import shutil
from pathlib import Path

import pytest

import judgebench
from support.files import write_jsonl


def save(path, *numbers, **fields):
    rows = ({"id": n, "question": f"Q{n}?", "answer": f"A{n}.", **fields} for n in numbers)
    return write_jsonl(path, rows)


@pytest.fixture
def graded(cli):
    """The model and the ids that a source gives, in the order in which they were read."""

    def run(*words):
        outcome = cli("run", "--check", "any=true", "--output", "out", "--no-report", *words)
        assert outcome.code == 0, outcome.err
        items = [json.loads(line) for line in Path("out/items.jsonl").read_text().splitlines()]
        shutil.rmtree("out")
        items.sort(key=lambda item: item["position"])
        [model] = {model for item in items for model in item["answers"]}
        return model, [int(item["id"]) for item in items], outcome.err

    return run


def test_a_folder_is_one_model_and_says_what_it_leaves_out(graded):
    save("bot [old]/day10.jsonl", 1)
    save("bot [old]/Day2.JSONL", 2, 3)
    Path("bot [old]/day1.csv").write_text("id,question,answer\n4,Q4?,A4.\n")
    Path("bot [old]/latest.jsonl").symlink_to("day10.jsonl")
    Path("bot [old]/day3.jsonl").write_text("[]")
    for name in ("._day1.csv", "Thumbs.db", "desktop.ini", "~$day1.xlsx"):
        save(f"bot [old]/{name}", 9)
    model, ids, said = graded("--answers", "bot [old]/")
    assert (model, ids) == ("bot [old]", [4, 2, 3, 1])
    assert "4 files. Left out: ._day1.csv, desktop.ini, latest.jsonl, Thumbs.db, ~$day1" in said
    assert "there are no rows in day3.jsonl" in said


@pytest.mark.parametrize(
    ("source", "model", "ids"),
    [
        ("logs [1]/*.jsonl", "logs [1]", [1, 2]),
        ("logs [1]/**/*.jsonl", "logs [1]", [4, 3, 1, 2]),
        ("logs [1]/**", "logs [1]", [4, 3, 1, 2]),
        (r".\logs [1]\**\new-*.jsonl", "new", [3, 1]),
        ("logs [1]/day=?/new-b.jsonl", "new-b", [3]),
        (r"mine=logs [1]\day=1", "mine", [3]),
        ("logs*/old[2]*", "old[2]", [2]),
    ],
)
def test_patterns_need_no_shell(graded, source, model, ids):
    save("logs [1]/new-a.jsonl", 1)
    save("logs [1]/old[2].jsonl", 2)
    save("logs [1]/day=1/new-b.jsonl", 3)
    save("logs [1]/day=1/deep/c.jsonl", 4).parent.rename("logs [1]/a")
    Path("logs [1]/a/loop").symlink_to("..")
    Path("logs [1]/README.md").write_text("Our logs.")
    assert graded("--answers", source)[:2] == (model, ids)


def test_a_config_file_and_python_take_them_too(graded):
    save("app/traces/1.jsonl", 1), save("app/traces/2.jsonl", 2)
    Path("app/c.yaml").write_text("answers: traces\\*.jsonl\ndata: traces\n")
    assert graded("--config", "app/c.yaml")[:2] == ("traces", [1, 2])
    results = judgebench.run(answers=Path("app/traces"), checks={"one": "'1' in answer"})
    assert [(row["model"], row["value"]) for row in results.metrics[:1]] == [("traces", 50)]


@pytest.mark.parametrize(
    ("other", "source", "message"),
    [
        ("t/old/2.jsonl", "t", 'subfolders: old/2.jsonl. To read that too, write "t/**/*"'),
        ("t/1.jsonl.2", "t", 'may not be data: 1.jsonl.2. To read them too, write "t/*"'),
        ("u/.hidden.jsonl", "u", "u: it has no data. Left out: .hidden.jsonl"),
        ("t/2.jsonl", "t/*.csv", "t/*.csv: no file matches"),
        ("t/2.jsonl", "t", "2.jsonl:1: id 1 is a duplicate"),
    ],
)
def test_what_may_or_may_not_be_meant_stops_the_run(judge, other, source, message):
    save("t/1.jsonl", 1), save(other, 1, 2)
    judge("single", "--answers", source).refused(message)


def test_a_copy_of_a_file_does_not_count_twice(judge):
    save("t/1.jsonl", 1), save("t/1 (1).jsonl", 1)
    judge("single", "--answers", "t").refused("is a copy of")


def test_an_empty_file_may_have_lost_its_answers(judge):
    save("t/1.jsonl", 1), save("t/2.jsonl")
    judge("single", "--answers", "t").refused("2.jsonl is empty")


def test_a_pattern_that_the_shell_expanded_is_told_from_several_models(judge):
    files = [save(f"traces/{n}.jsonl", n) for n in range(3)]
    fix = 'put the pattern in quotes: --answers "traces/*.json"'
    judge("single", "--answers", *files).refused("answer different questions", fix)
    assert fix in judge("single", "--answers", *files, "--allow-missing").err
    judge("single", "--answers", files[0], save("more/0.jsonl", 5)).refused(fix)
    judge("single", "--data", *files).refused("name their folder")


def test_a_run_inside_the_folder_resumes_and_sees_each_file(judge, cli, server):
    save("app/t/1.jsonl", 1), save("app/t/2.jsonl", 2)
    first = judge("single", "--answers", "app/t", "--output", "app/t/run")
    Path("app").rename("moved")
    again = judge("single", "--answers", "moved/t", "--output", "moved/t/run")
    assert "Left out: run" in again.err and not Path("moved/t/run/earlier").exists()
    assert first.counts["judged"] == again.counts["judged"] == len(server.requests) == 2
    save("moved/t/2.jsonl", 2, answer="Other.")
    assert "has changed" in judge("single", "--answers", "moved/t", "--output", "moved/t/run").err
    judge("single", "--answers", "moved/t/run").refused("is a run folder")


def test_each_file_has_the_images_beside_it(judge, server):
    for n in (1, 2):
        save(f"t/{n}/q.jsonl", n, image="a.png")
        Path(f"t/{n}/a.png").write_bytes(b"\x89PNG" + bytes([n]))
    assert judge("single", "--data", "t/*/*", "--model", "openai/m").code == 0
    sent = {url for one in server.requests for url in re.findall(rb"base64,[^\"]+", one.content)}
    assert len(sent) == 2


def test_a_task_file_cannot_read_outside_its_folder_through_a_link(judge):
    save("task/answers/1.jsonl", 1)
    Path("task/t.yaml").write_text("include: single\nanswers: {files: [answers]}\n")
    assert judge("task/t.yaml").counts["judged"] == 1
    Path("task/answers/2.jsonl").symlink_to(save("private.jsonl", 2).absolute())
    judge("task/t.yaml").refused("outside the task's folder")
