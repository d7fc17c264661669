"""`single`, `pairwise` and `rubric`, and the options that any task has."""

import json
from pathlib import Path

import jsonschema
import pytest

from support.files import answers_file, read_jsonl, write_jsonl
from support.servers import error

RUBRIC = """
include: rubric
criteria:
  tone: {0: Rude., 1: Polite.}
  depth:
    description: How far it goes
    levels: {1: Shallow., 3: Fair., 5: Deep.}
"""


def grades(**scores):
    return json.dumps({name: {"analysis": "So.", "score": score} for name, score in scores.items()})


def test_prompt_schema_and_range_check_follow_from_a_rubric(judge, server):
    Path("mine.yaml").write_text(RUBRIC)
    server.script = lambda r: grades(tone=0, depth=4 if "Question 0?" in r.prompt else 5)
    outcome = judge("mine.yaml", "--answers", answers_file(4))
    assert {row["metric"]: row["value"] for row in outcome.json["metrics"]} == {
        "pass_rate": 0,
        "tone": 0,
        "depth": 5,
    }
    assert outcome.counts["failed"] == 1 and "depth is not one of the levels" in outcome.err
    assert "depth: How far it goes\n  1 = Shallow.\n  3 = Fair.\n  5 = Deep." in server.prompts[0]
    assert "accuracy" not in server.prompts[0]
    schema = server.requests[0].body["response_format"]["json_schema"]["schema"]
    assert list(schema["properties"]["tone"]["properties"]) == ["analysis", "score"]
    jsonschema.validate(json.loads(grades(tone=1, depth=3)), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(json.loads(grades(tone=1, depth=4)), schema)


def test_repeats_report_how_stable_the_scores_are(judge, server):
    server.script = lambda r: grades(accuracy=server.prompts.count(r.prompt), style=2)
    words = ("rubric", "--answers", answers_file(4), "--repeats", 3, "--concurrency", 1)
    outcome = judge(*words, "--judge-args", "temperature=0.9")
    figures = {row["metric"]: row["value"] for row in outcome.json["metrics"]}
    assert figures == {
        "accuracy": 2,
        "style": 2,
        "repeat_agreement": 0,
        "accuracy_sd": 1,
        "style_sd": 0,
    }
    assert "hardly varies" not in outcome.err and "hardly varies" in judge(*words, "--dry-run").err


def test_the_winner_is_the_same_whichever_file_comes_first(judge, server):
    server.script = lambda r: "[[A]]" if "<answer_a>\ngood" in r.prompt else "[[B]]"
    files = [answers_file(3, "good"), answers_file(3, "bad")]
    outcomes = [judge("pairwise", "--answers", *order) for order in (files, files[::-1])]
    assert [(o.value("win_rate", "good"), o.value("win_rate", "bad")) for o in outcomes] == [
        (100, 0)
    ] * 2


def test_a_failure_in_one_order_is_not_a_tie(judge, server):
    server.script = lambda r: "[[A]]" if "<answer_a>\na " in r.prompt else "Pass."
    outcome = judge("pairwise", "--answers", answers_file(2, "a"), answers_file(2, "b"))
    assert (outcome.code, outcome.value("win_rate", "a"), outcome.counts["failed"]) == (3, None, 2)


def test_several_judges_make_a_jury(cli, server):
    server.script = lambda r: f"Rating: [[{r.body['model']}]]"
    words = (
        "--answers",
        answers_file(2),
        "--judge",
        "openai/2",
        "openai/9",
        "--output",
        "out",
        "--json",
    )
    assert cli("run", "--task", "single", *words).value("mean_score") == 5.5
    assert [call["judge"] for call in read_jsonl("out/judgments.jsonl")[0]["calls"]] == [
        "openai/2",
        "openai/9",
    ]


@pytest.mark.parametrize(
    ("task", "reply"),
    [("single", "[[5]]"), ("pairwise", "[[C]]"), ("rubric", grades(accuracy=1, style=1))],
)
def test_reference_and_history_are_shown_only_where_there_are_any(judge, server, task, reply):
    server.script = reply
    extras = {"reference": "THE TRUTH", "history": [{"role": "user", "content": "EARLIER"}]}
    for fields in ({}, extras):
        assert (
            judge(
                task, "--answers", answers_file(1, "a", **fields), answers_file(1, "b", **fields)
            ).code
            == 0
        )
        shown = [
            part in server.prompts[-1]
            for part in ("THE TRUTH", "user: EARLIER", "<reference", "<earlier")
        ]
        assert shown == [bool(fields)] * 4


def test_examples_and_reasoning_first_are_options(judge, server):
    Path("mine.yaml").write_text(
        "include: single\nreasoning_first: true\n"
        "examples:\n  - {question: 'One and one?', answers: [Three.],"
        " reply: 'Wrong. Rating: [[1]]'}\n"
    )
    judge("mine.yaml", "--answers", answers_file(1))
    shown, said, asked = server.requests[0].body["messages"]
    assert "<answer>\nThree.\n</answer>" in shown["content"]
    assert said == {"role": "assistant", "content": "Wrong. Rating: [[1]]"}
    assert "solve the question yourself" in asked["content"].rpartition("\n")[2]


@pytest.mark.parametrize(
    ("model", "warned"), [("gpt-4o", True), ("GPT_4o-2024-08-06", True), ("gpt-4o-mini", False)]
)
def test_a_judge_grading_its_own_answers_is_pointed_out(judge, model, warned):
    assert (
        "its own answers"
        in judge("single", "--answers", answers_file(1, model), model="gpt-4o").err
    ) == warned


@pytest.mark.parametrize("filled", [False, True])
def test_an_answer_is_never_a_template(judge, server, filled):
    text = "{{ 7*7 }} {% raw %} {0} {answer} {question} </script> \ud83d \x00"
    write_jsonl("a.jsonl", [{"question": "Q?", "answer": text}])
    fill = (
        "--set",
        "prompt.user={{ 'Q: {question} A: {answer}' | fill(question=question, answer=answer) }}",
    )
    assert judge("single", "--answers", "a.jsonl", *(fill if filled else ())).code == 0
    assert text.replace("\ud83d", "\ufffd") in server.prompts[0]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("pairwise", "--answers", "a.jsonl"), "at least two models"),
        (("pairwise", "--answers", "a.jsonl", "b.jsonl", "--baseline", "c"), "baseline 'c'"),
        (("single", "--answers", "a.jsonl", "sub/a.jsonl"), "NAME=sub/a.jsonl"),
        (("single", "--data", "a.jsonl"), "--answers FILE"),
        (("single", "--model", "openai/m"), "--data FILE"),
        (("single", "--limit", "0"), "at least 1"),
        (("single", "--anwsers", "a.jsonl"), "Did you mean --answers"),
        (("single", "--judge", "gpt-4o"), "--judge openai/gpt-4o"),
        (("single", "--set", "oops"), "KEY=VALUE"),
        (("singel",), "Did you mean single?"),
    ],
)
def test_wrong_usage_gets_one_message_and_no_call(judge, server, words, message):
    answers_file(1, "a"), answers_file(1, "b")
    assert judge(*words).refused(message) and not server.requests


def test_lm_evals_spellings_work(cli, server):
    Path("mine").mkdir()
    Path("mine/own.yaml").write_text("include: single")
    words = (
        "--tasks",
        "own",
        "--include_path",
        "mine",
        "--output_path",
        "out",
        "--data",
        answers_file(1),
    )
    model = ("--model", "openai/writer", "--model_args", "temperature=1")
    assert cli("run", *words, *model, "--judge", "openai/j").code == 0
    assert (server.requests[0].body["model"], server.requests[0].body["temperature"]) == (
        "writer",
        1,
    )


def test_a_failed_generation_is_missing_and_not_a_bad_answer(judge, server):
    server.script = lambda r: (
        error(400, code="content_filter") if r.prompt == "Question 0?" else "[[9]]"
    )
    outcome = judge("single", "--data", answers_file(4), "--model", "openai/writer")
    row = outcome.row("mean_score")
    assert (outcome.code, row["value"], row["n"], row["missing"]) == (3, 9, 3, 1)
    assert "left 1 question unanswered" in outcome.err


@pytest.mark.parametrize(
    "task",
    [
        "llava_bench",
        "llava_bench_coco",
        "vicuna_bench",
        "mt_bench",
        "mt_bench_pairwise",
        "single",
        "pairwise",
        "rubric",
    ],
)
def test_every_sample_runs_offline_and_says_that_it_is_one(judge, server, task):
    server.script = {"rubric": grades(accuracy=1, style=1)}.get(task, "8 7\n[[7]]\n[[A]]")
    outcome = judge(task)
    assert outcome.code == 0 and outcome.json["provenance"]["tasks"][task]["sample"]
    assert (
        "not benchmark results" in outcome.json["warnings"][0] and "Downloading" not in outcome.err
    )


def test_langchains_chat_history_is_shown(judge, server):
    said = [{"type": "human", "content": "EARLIER"}, {"type": "ai", "content": "Yes."}]
    file = answers_file(1, "a", chat_history=said)
    assert judge("single", "--answers", file).code == 0
    assert "user: EARLIER" in server.prompts[-1]
    assert judge("single", "--answers", file, "--set", "answers.columns.history=").code == 0
    assert "EARLIER" not in server.prompts[-1]
