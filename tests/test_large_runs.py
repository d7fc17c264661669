"""A run of any size keeps its texts in the store, and not in memory."""

import asyncio
import gc
import pickle
import re
import tracemalloc
from dataclasses import replace
from pathlib import Path

import pytest

import judgebench
from judgebench import Aggregator, Backend, Measure, Reply, terminal
from judgebench.records.cases import Item
from judgebench.records.messages import Image
from judgebench.store import Store
from judgebench.testing import ScriptedJudge
from support.files import read_jsonl, write_jsonl

PNG = b"\x89PNG"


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


class Lengths(Aggregator):
    def measures(self, judgments):
        yield Measure("model", "length", judgments, self.length, headline=True)

    def length(self, case, model):
        return len(case.calls[0].reply) + len(case.item.answers[model][0])


class Plugin:
    @judgebench.hookimpl
    def judgebench_aggregators(self):
        return {"lengths": Lengths}


def test_a_metric_reads_the_same_texts_with_a_folder_and_without():
    rows = [{"question": f"{n}?", "answer": "Six..."} for n in range(10)]
    options = {"overrides": {"metrics": ["lengths"]}, "plugins": [Plugin()]}
    for output in (False, "out"):
        judge = ScriptedJudge("Right. Rating: [[7]]")
        ran = judgebench.run("single", answers=rows, judge=judge, output=output, **options)
        assert ran.value() == 26
        assert [one.calls[0].reply for one in ran.judgments()] == ["Right. Rating: [[7]]"] * 10
    assert judgebench.score("out", plugins=[Plugin()]).value() == 26


def test_one_huge_answer_among_many_is_refused_before_any_call(judge, server):
    rows = [
        {"question": f"{n}?", "answer": "word " * (3_400_000 if n == 30 else 1)} for n in range(50)
    ]
    outcome = judge("single", "--answers", write_jsonl("m.jsonl", rows))
    assert outcome.refused("m.jsonl:31") and not server.requests


@pytest.mark.slow
@pytest.mark.parametrize("holds_first", [False, True])
def test_answers_and_replies_are_not_in_memory_even_behind_a_slow_call(
    traced, holds_first, monkeypatch
):
    monkeypatch.setattr("judgebench.store._RECENT_ITEMS", 8)
    text = "w" * 50_000  # 400 of these are 20 MB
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


def test_a_plugin_gets_items_and_images_that_behave_as_ever():
    Path("a.png").write_bytes(PNG)
    rows, seen = [{"question": "Why?", "answer": "So.", "image": "a.png"}], []
    judgebench.run("single", answers=rows, judge=ScriptedJudge("[[7]]"), on_judgment=seen.append)
    for item in (replace(seen[0].item, id="other"), pickle.loads(pickle.dumps(seen[0].item))):
        assert type(item) is Item and item.answers == {"model": ("So.",)}
        assert item.image == Image(PNG, "image/png")


def test_the_one_odd_row_of_a_large_file_is_still_found_before_any_call(judge, server):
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


def test_a_graders_batches_leave_no_store_behind():
    def stores():
        return sum(isinstance(thing, Store) for thing in gc.get_objects())

    with judgebench.Grader("single", judge=ScriptedJudge("[[7]]")) as grader:
        gc.collect()
        gc.disable()  # as good as off in a large process
        try:
            before = stores()
            for n in range(10):
                grader.reward([f"{n}?"], ["So."])
            assert stores() <= before + 2
        finally:
            gc.enable()
