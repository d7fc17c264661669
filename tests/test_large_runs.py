"""A large run keeps its texts on disk, and gives what a small one gives."""

import asyncio
import gc
import pickle
import re
import tracemalloc
from dataclasses import replace
from pathlib import Path

import pytest

import judgebench
from judgebench import Backend, Reply, terminal
from judgebench.data import spool
from judgebench.records.cases import Item
from judgebench.records.messages import Image
from judgebench.testing import ScriptedJudge
from support.files import ROOT, read_jsonl, write_jsonl
from support.scripts import any_task

PNG = b"\x89PNG"
INPUTS = ROOT / "tests/inputs"


@pytest.fixture
def all_are_large(monkeypatch):
    monkeypatch.setattr(spool, "LARGE", 0)


class Forgetful(Backend):
    """It keeps nothing, and notes the memory in use at its last call."""

    identity = name = "forgetful"
    free = True

    def __init__(self, calls, reply="", holds_first=False):
        self.left, self.reply, self.held = calls, reply, asyncio.Event() if holds_first else None

    async def complete(self, request):
        self.left -= 1
        if not self.left:
            gc.collect()
            self.in_use = tracemalloc.get_traced_memory()[0]
            self.held and self.held.set()
        if self.held and "Question 1?" in request.messages[-1].content:
            await self.held.wait()
        return Reply(f"{self.reply}\nRating: [[7]]")


@pytest.fixture
def traced():
    judgebench.run("single", judge=ScriptedJudge("[[7]]"), output=False, quiet=True)  # imports
    tracemalloc.start()
    yield
    tracemalloc.stop()


@pytest.mark.parametrize(
    "words",
    [
        ("pairwise", "--answers", INPUTS / "retriever_old.jsonl", INPUTS / "retriever_new.jsonl"),
        ("conversation", "--answers", INPUTS / "tool_round_trip.jsonl"),
        (
            "single",
            "--answers",
            INPUTS / "several_choices.jsonl",
            "--samples",
            2,
            "--data",
            INPUTS / "questions.jsonl",
        ),
        ("llava_bench_vision",),
        ("checklist",),
        ("mt_bench_pairwise",),
    ],
    ids=lambda words: words[0],
)
def test_the_prompts_files_and_figures_are_the_same(judge, cli, server, monkeypatch, words):
    server.script, seen = any_task, []
    for folder in ("small", "large"):
        server.requests.clear()
        ran = judge(*words, "--no-cache", "--output", folder)
        assert ran.code == 0 == cli("report", folder).code, ran.err
        cli("export", folder, "--format", "csv", "-o", f"{folder}/all.csv")
        names = ("items.jsonl", "judgments.jsonl", "all.csv")
        seen.append([Path(folder, name).read_bytes() for name in names])
        seen[-1] += [sorted(request.content for request in server.requests), ran.json["metrics"]]
        seen[-1] += [
            cli("score", folder, "--json", *flag).json["metrics"] for flag in ([], ["--reparse"])
        ]
        monkeypatch.setattr(spool, "LARGE", 0)
    assert seen[0] == seen[1]


@pytest.mark.slow
@pytest.mark.parametrize("holds_first", [False, True])
def test_answers_and_replies_are_not_in_memory_even_behind_a_slow_call(
    traced, holds_first, monkeypatch
):
    monkeypatch.setattr("judgebench.data.on_disk._RECENT_ITEMS", 8)
    text = "w" * 50_000  # 400 of these are 20 MB, which is a large file
    rows = ({"id": n, "question": f"Question {n}?", "answer": f"{n} {text}"} for n in range(400))
    file, judge = write_jsonl("mine.jsonl", rows), Forgetful(400, text, holds_first)
    options = {"output": "out", "report": False, "concurrency": 2}
    assert judgebench.run("single", answers=file, judge=judge, **options).value() == 7
    assert [row["id"] for row in read_jsonl("out/judgments.jsonl")] == list(map(str, range(400)))
    before = tracemalloc.get_traced_memory()[0]
    tracemalloc.reset_peak()
    assert judgebench.score("out").value() == 7
    assert judge.in_use < 5e6 and tracemalloc.get_traced_memory()[1] - before < 5e6


@pytest.mark.parametrize("inside_rows", [False, True])
def test_images_are_not_in_memory(traced, inside_rows):
    def image(n):
        Path(f"{n}.png").write_bytes(data := PNG + bytes([n]) * 200_000)
        return {"bytes": data} if inside_rows else f"{n}.png"

    rows = [{"question": f"Question {n}?", "answer": "!", "image": image(n)} for n in range(100)]
    judge, before = Forgetful(100), tracemalloc.get_traced_memory()[0]
    options = {"overrides": {"prompt.image": True}, "output": "out", "report": False}
    judgebench.run("single", answers=rows, judge=judge, **options)
    assert judge.in_use - before < 5e6 and len(list(Path("out/images").iterdir())) == 100


def test_a_plugin_gets_items_and_images_that_behave_as_ever(all_are_large):
    Path("a.png").write_bytes(PNG)
    rows, seen = [{"question": "Why?", "answer": "So.", "image": "a.png"}], []
    judgebench.run("single", answers=rows, judge=ScriptedJudge("[[7]]"), on_judgment=seen.append)
    for item in (replace(seen[0].item, id="other"), pickle.loads(pickle.dumps(seen[0].item))):
        assert type(item) is Item and item.answers == {"model": ("So.",)}
        assert item.image == Image(PNG, "image/png")


def test_the_one_odd_row_of_a_large_file_is_still_found_before_any_call(
    all_are_large, judge, server
):
    rows = [{"question": f"{n}?", "answer": "!", "tone": "warm"} for n in range(50)]
    del rows[41]["tone"]
    outcome = judge(
        "single", "--answers", write_jsonl("m.jsonl", rows), "--set", "prompt=Be {{ tone }}"
    )
    assert outcome.refused("m.jsonl:42") and not server.requests


def test_a_long_wait_shows_progress(monkeypatch, capsys):
    ticks = iter(range(10**6))
    monkeypatch.setattr(terminal.time, "monotonic", lambda: next(ticks))
    assert sum(terminal.Reporter().counted("Checking", range(5000), "rows")) == sum(range(5000))
    monkeypatch.undo()
    assert re.fullmatch(r"Checking: 2,000/5,000 rows\n", capsys.readouterr().err)
