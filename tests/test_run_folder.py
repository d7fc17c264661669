"""The run folder, the cache, `score` and `export`."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from pyarrow import parquet

from judgebench import Message, Request
from judgebench.engine.cache import request_key, shared_cache_path
from judgebench.records.messages import Image
from support.files import answers_file, read_jsonl, write_jsonl
from support.servers import error


def test_the_files_have_the_documented_shape(judge, server):
    outcome = judge("single", "--answers", answers_file(12, category="a"), "--output", "out")
    results = json.loads(Path("out/results.json").read_text())
    assert results == outcome.json and results["format"] == 1
    assert {"task", "model", "metric", "group", "value", "low", "high", "n", "failed"} <= results[
        "metrics"
    ][0].keys()
    assert [row["group"] for row in results["metrics"]] == ["all", "category=a"]
    assert {"judged": 12, "failed": 0, "missing": 0, "calls": 12, "cached": 0}.items() <= results[
        "counts"
    ].items()
    assert results["usage"]["output_tokens"] == 120
    provenance = results["provenance"]
    assert provenance["judges"][0]["served"] == {"judge-2026": 12} and provenance["seed"] == 0
    assert len(provenance["tasks"]["single"]["checksums"]["model.jsonl"]) == 64
    judgment = read_jsonl("out/judgments.jsonl")[10]
    call = {
        "judge": "openai/judge",
        "sample": 0,
        "order": ["model"],
        "reply": "Rating: [[7]]",
        "reading": 7,
    }
    assert call.items() <= judgment.pop("calls")[0].items()
    assert judgment == {
        "task": "single",
        "id": "10",
        "turn": 1,
        "models": ["model"],
        "status": "ok",
        "scores": {"model": 7},
        "winner": None,
        "error": None,
        "groups": {"category": "a"},
    }
    assert read_jsonl("out/items.jsonl")[10]["answers"] == {"model": ["model answer 10."]}


def test_a_folder_with_other_files_or_another_run_is_left_alone(judge, server):
    Path("mine").mkdir()
    Path("mine/results.json").write_text("precious")
    assert judge("single", "--output", "mine").refused("holds other files", "results.json")
    assert [path.name for path in Path("mine").iterdir()] == ["results.json"]
    assert judge("single", "--output", "mine/results.json").refused("is a file")
    judge("single", "--output", "out")
    before = Path("out/results.json").read_bytes()
    assert judge("single", "--output", "out", model="other").refused("different run", "judges")
    assert judge("pairwise", "--output", "out").refused("different run", "tasks")
    assert judge("single", "--output", "out", "--answers", answers_file(1)).refused("answers")
    assert Path("out/results.json").read_bytes() == before


def test_a_folder_resumes_even_when_the_cache_is_gone(judge, server):
    words = ("single", "--answers", answers_file(5), "--output", "out")
    first = judge(*words)
    shutil.rmtree(shared_cache_path().parent)
    second = judge(*words)
    assert second.json["metrics"] == first.json["metrics"] and len(server.requests) == 5


def test_a_rerun_that_gets_nowhere_does_not_cost_the_earlier_results(judge, server):
    judge("single", "--answers", answers_file(5), "--output", "out")
    server.script = error(401)
    assert (
        judge("single", "--answers", answers_file(5, reference="New."), "--output", "out").code == 3
    )
    assert len(read_jsonl("out/earlier/1/judgments.jsonl")) == 5


def test_no_cache_neither_reads_nor_writes_the_shared_cache(judge, server, monkeypatch):
    monkeypatch.setenv("JUDGEBENCH_CACHE", "elsewhere")
    words = ("single", "--answers", answers_file(3))
    assert [
        judge(*words, *flag).counts["calls"] for flag in (["--no-cache"], [], [], ["--no-cache"])
    ] == [3, 3, 0, 3]
    assert Path("elsewhere/replies.sqlite").exists()


def test_the_key_is_the_whole_request_and_nothing_else():
    request = Request((Message("user", "Hi"),), {"temperature": 0, "max_tokens": 5})
    others = [
        replace(request, messages=(Message("system", "Hi"),)),
        replace(request, messages=(Message("user", "Hi", (Image(b"1", "image/png"),)),)),
        replace(request, messages=(Message("user", "Hi", (Image(b"2", "image/png"),)),)),
        replace(request, params={"temperature": 0.1, "max_tokens": 5}),
        replace(request, labels=("yes", "no")),
        replace(request, sample=1),
        replace(request, attempt=1),
    ]
    keys = {request_key("a", r) for r in (request, *others)} | {request_key("b", request)}
    assert len(keys) == len(others) + 2
    same = replace(
        request, params={"max_tokens": 5, "temperature": 0.0}, to="x", order=("m",), step="step"
    )
    assert request_key("a", same) == request_key("a", request)


def test_a_damaged_or_newer_store_is_refused_clearly(cli, judge, server):
    judge("single", "--output", "out")
    with closing(sqlite3.connect(shared_cache_path())) as cache:
        cache.execute("PRAGMA user_version = 99")
    assert judge("single").refused("newer judgebench")
    shared_cache_path().write_text("not a database, by a long way" * 10)
    assert judge("single").refused("damaged", "JUDGEBENCH_CACHE")
    Path("out/run.json").write_text('{"format": 99}')
    assert cli("score", "out").refused("newer judgebench")


def test_score_repeats_a_runs_figures_with_no_calls(cli, judge, server):
    server.script = lambda r: (
        "Hmm." if "Question 3?" in r.prompt else f"Rating: [[{r.number % 9 + 1}]]"
    )
    ran = judge(
        "single", "--answers", answers_file(30), "--repeats", 2, "--seed", 5, "--output", "out"
    )
    calls = len(server.requests)
    for flags in ((), ("--reparse",)):
        assert cli("score", "out", "--json", *flags).json["metrics"] == ran.json["metrics"]
    assert len(server.requests) == calls


def test_score_can_apply_upstreams_parser_to_a_run(cli, judge, server):
    server.script = "Assistant 1: 8\nAssistant 2: 4"
    assert judge("llava_bench", "--output", "out").value("candidate_mean", "careful") == 4
    assert (
        cli("score", "out", "--upstream-rules", "--json").value("candidate_mean", "careful") == -1
    )


def test_two_sources_on_the_same_model_are_not_pooled(cli, judge, server):
    for name, rating in (("a", 2), ("b", 8)):
        server.script = f"Rating: [[{rating}]]"
        judge("single", "--answers", answers_file(3), "--output", name, model=name)
    outcome = cli("score", "a", "b", "--json")
    assert {row["model"]: row["value"] for row in outcome.json["metrics"]} == {
        "model": 2,
        "model (b)": 8,
    }
    assert "different judges" in outcome.err


@pytest.mark.parametrize(
    ("source", "message"),
    [("model.jsonl", "not a judgment file"), (".", "not a run folder"), ("absent", "no such file")],
)
def test_score_says_what_it_was_given(cli, source, message):
    answers_file(1)
    assert cli("score", source).refused(message)


def test_tables_are_exported_with_text_as_text(cli, judge, server):
    write_jsonl("a.jsonl", [{"id": 1, "question": "Sum?", "answer": "=1+1"}])
    judge("single", "--answers", "a.jsonl", "--output", "out")
    assert (
        cli("export", "out", "--format", "csv").code
        == cli("export", "out", "--format", "parquet").code
        == 0
    )
    with Path("out-csv.csv").open(encoding="utf-8-sig", newline="") as file:
        [row] = csv.DictReader(file)
    assert (row["answer"], row["score"], row["reply"]) == ("'=1+1", "7.0", "Rating: [[7]]")
    assert parquet.read_table("out-parquet.parquet").to_pylist()[0]["answer"] == "=1+1"
    assert cli("export", "out", "--format", "csv").refused("exists", "--force")
    assert cli("export", "out", "--format", "llava").refused("two scores")


def test_a_models_name_cannot_steer_a_file_or_the_terminal(cli, server, tmp_path):
    write_jsonl("q.jsonl", [{"question": "Q?", "category": "[bold]\x1b[2J"}])
    words = (
        "--data",
        "q.jsonl",
        "--model",
        "openai/../../../x",
        "--judge",
        "openai/j",
        "--output",
        "out",
    )
    outcome = cli("run", "--task", "single", *words)
    assert "\x1b" not in outcome.out + outcome.err and r"[bold]\x1b[2J" in outcome.out
    assert [path.parent for path in tmp_path.rglob("*x-*.jsonl")] == [
        Path("out/answers/single").absolute()
    ]


def test_no_cache_does_not_reuse_the_folders_cached_replies(judge, server):
    words = ("single", "--answers", answers_file(3), "--output", "out")
    judge(*words)
    server.script = "Rating: [[2]]"
    assert judge(*words, "--no-cache").value("mean_score") == 2
    assert read_jsonl("out/earlier/1/judgments.jsonl")[0]["scores"] == {"model": 7}
