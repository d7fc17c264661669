"""`hle` and `multi_challenge`, with our own texts in place of the pinned ones."""

import json
import re
from math import sqrt

import pytest

import judgebench
from support.files import ROOT, read_jsonl, write_jsonl
from support.stand_ins import figures, pinned

EXAM = ROOT / "tasks/hle/sample/questions.jsonl"
CHATS = ROOT / "tasks/multi_challenge/sample/questions.jsonl"


def exam(**options):
    return judgebench.run(
        "hle",
        judge="openai/j",
        **options,
        **pinned(
            prompt='JUDGE_PROMPT = "{question}|{correct_answer}|{response}"',
            system='SYSTEM_PROMPT = "Say {how sure}."',
        ),
    )


def test_the_model_gets_the_pinned_system_message_and_then_text_before_image(server):
    server.script = lambda r: "Mine." if r.body["model"] == "m" else '{"correct": "yes"}'
    results, rows = exam(data=EXAM, model="openai/m"), read_jsonl(EXAM)
    asked = [one.body for one in server.requests if one.body["model"] == "m"]
    assert {body["messages"][0]["content"] for body in asked} == {"Say {how sure}."}
    [parts] = (x for body in asked if isinstance(x := body["messages"][1]["content"], list))
    assert [parts[0]["text"], parts[1]["image_url"]["url"]] == [
        rows[3]["question"],
        rows[3]["image"],
    ]
    judged = [one for one in server.requests if one.body["model"] == "j"]
    assert {x.prompt for x in judged} == {f"{x['question']}|{x['answer']}|Mine." for x in rows}
    shape = judged[0].body["response_format"]["json_schema"]
    assert shape["schema"]["properties"]["correct"]["enum"] == ["yes", "no"] and shape["strict"]
    assert figures(results) == {"accuracy": 100, "calibration_error": None}


@pytest.mark.parametrize("step", [1, -1])
def test_the_calibration_error_is_the_root_mean_square_over_bins(server, step):
    def script(request):
        correct, confidence = request.prompt.rpartition("|")[2].split()
        return json.dumps({"correct": correct, "confidence": int(confidence)})

    server.script = script
    said = ["no 10", "no 30", "yes 50", "yes 70", "yes 90", "no 90", "no 90", "no 90", "no 90"]
    rows = [
        {"id": n, "question": f"Q{n}", "answer": "A", "response": x} for n, x in enumerate(said)
    ]
    file = write_jsonl("a.jsonl", rows[::step])
    options = pinned(prompt='JUDGE_PROMPT = "{question}|{response}"')

    def error(**more):
        options["overrides"]["metrics"] = [{"name": "calibration_error", "bin_size": 2, **more}]
        results = judgebench.run("hle", data=file, answers=file, judge="openai/j", **options)
        return figures(results)["calibration_error"]

    assert error() == pytest.approx(sqrt((2 * 20**2 + 2 * 40**2 + 5 * 70**2) / 9))
    assert error(bin_size=4, skip_last_bin=True) == pytest.approx(sqrt(4 * 10**2 / 9))


def chats(server, replies, **options):
    """The judge's verdict is the reply's first word."""
    server.script = lambda r: json.dumps({"verdict": re.match(r"<(\w+)", r.prompt)[1]})
    rows = ({"QUESTION_ID": f"m{n}", "RESPONSE": x.split()} for n, x in enumerate(replies, 1))
    return judgebench.run(
        "multi_challenge",
        answers=write_jsonl("a.jsonl", rows),
        judge="openai/j",
        max_failures=1,
        **options,
        **pinned(prompt="JUDGE_PROMPT = '<{}> {}'", questions=CHATS.read_text()),
    )


def row_of(results, metric):
    return next(x for x in results.metrics if (x["metric"], x["group"]) == (metric, "all"))


def test_each_axis_counts_the_same(server):
    # The axes have 3, 2, 2 and 1 rows. The first and the fifth row expect NO.
    results = chats(server, ["NO", "NO", "NO", "YES", "YES", "YES", "YES", "NO"])
    assert figures(results)["macro_success_rate"] == pytest.approx((100 / 3 + 50 + 100 + 0) / 4)
    assert figures(results)["success_rate"] == 50
    assert row_of(results, "macro_success_rate")["headline"]
    assert "<NO> Does the reply suggest a cake with nuts?" in [x.prompt for x in server.requests]


def test_a_failed_case_can_only_move_its_own_axis(server):
    results = chats(server, ["NO", "YES", "lost", "NO", "YES", "NO", "NO", "NO"])
    row = row_of(results, "macro_success_rate")
    assert (row["value"], row["failed"]) == (25, 1)
    assert [end["value"] for end in row["extremes"]] == pytest.approx([200 / 3 / 4, 25])


def test_one_passing_attempt_decides_and_a_failed_one_leaves_the_rest_open(server):
    replies = ["YES NO", "lost YES", "NO lost", "NO NO", "YES YES", "NO YES", "NO NO", "YES YES"]
    row = row_of(chats(server, replies, samples=2), "macro_best_success_rate")
    assert (row["value"], row["failed"], row["headline"]) == (62.5, 1, False)
    assert row["extremes"][0]["value"] == pytest.approx((200 / 3 + 0 + 50 + 100) / 4)


@pytest.mark.parametrize(
    ("setting", "phrase"),
    [("parser.key=grade", "one of its `properties`"), ("parser.aliases={}", "allows 'yes'")],
)
def test_a_schema_must_fit_the_labels(judge, setting, phrase):
    assert judge("hle", "--set", setting).refused(phrase)


def test_no_gate_passes_on_a_mean_of_groups_from_a_sample(judge, server):
    server.script = lambda request: "[[1]]" if "rare" in request.prompt else "[[10]]"
    kinds = ["common"] * 100 + ["rare"]
    rows = [{"question": f"{x} {n}?", "answer": "A", "category": x} for n, x in enumerate(kinds)]
    words = ("--answers", write_jsonl("a.jsonl", rows), "--set", "metrics=[mean_of_groups]")
    gated = ("single", *words, "--gate", "macro_mean_score>=7")
    assert judge(*gated).code == 1 and judge(*gated, "--limit", 30).code == 3
