"""`review` and `summarize` as stand-ins for LLaVA's scripts."""

import json
from pathlib import Path

import pytest

from support.files import COCO, VICUNA, WILD, expected, needs_shared, read_jsonl, write_jsonl
from support.replay import ANSWERS_13B, digest, recorded_reviews, review_file

REVIEW = (
    *("review", "--question", WILD / "questions.jsonl", "--context", WILD / "context.jsonl"),
    *("--rule", WILD / "rule.json", "--output", "reviews/out.jsonl"),
    *("--answer-list", WILD / "answers_gpt4.jsonl", ANSWERS_13B),
)
OUT = Path("reviews/out.jsonl")


def review_with(flag, value):
    place = REVIEW.index(flag) + 1
    return (*REVIEW[:place], value, *REVIEW[place + 1 :])


@pytest.fixture
def reviewer(server, monkeypatch):
    monkeypatch.setenv("JUDGEBENCH_JUDGE", "openai/judge")
    server.script = recorded_reviews(1)
    return server


@needs_shared
def test_review_rewrites_upstreams_file_byte_for_byte(cli, reviewer):
    assert cli(*REVIEW).code == 0
    assert OUT.read_bytes() == review_file(1).read_bytes()
    assert not Path("runs").exists()


@needs_shared
def test_review_resumes_and_retries_the_unreadable(cli, reviewer):
    rows = read_jsonl(review_file(1))[:20]
    rows[3] |= {"content": "No idea.", "tuple": [-1, -1]}
    write_jsonl(OUT, rows[::-1])
    OUT.write_text(OUT.read_text().rstrip())
    assert cli(*REVIEW).code == 0
    assert len(reviewer.requests) == 41 and OUT.read_bytes() == review_file(1).read_bytes()
    assert "already complete" in cli(*REVIEW, "--no-cache").err and len(reviewer.requests) == 41


@needs_shared
def test_review_refuses_to_resume_into_another_models_file(cli, reviewer):
    before = write_jsonl(OUT, read_jsonl(review_file(1))[:5]).read_bytes()
    assert cli(*REVIEW[:-1], WILD / "answers/llava-v1.5-7b.jsonl").refused(
        "out.jsonl:1", "answer2_id"
    )
    assert OUT.read_bytes() == before and not reviewer.requests


@needs_shared
def test_a_second_judge_run_is_not_silently_a_copy_of_the_first(cli, reviewer):
    cli(*REVIEW)
    assert "--no-cache" in cli(*review_with("--output", "second.jsonl")).err
    cli(*review_with("--output", "third.jsonl"), "--no-cache")
    assert len(reviewer.requests) == 120


@needs_shared
def test_review_uses_the_users_rules_and_token_limit(cli, reviewer, published_assets):
    reviewer.script = "No scores here."
    kinds = ("conv", "detail", "complex")
    rules = {f"llava_bench_{kind}": {"role": "Robot", "prompt": "Be brief."} for kind in kinds}
    Path("rule.json").write_text(json.dumps(rules))
    assert cli(*review_with("--rule", "rule.json"), "--max-tokens", 77).code == 3
    assert reviewer.prompts[0].endswith("[End of Robot 2]\n\n[System]\nBe brief.\n\n")
    assert reviewer.requests[0].body["max_tokens"] == 77
    assert [row["tuple"] for row in read_jsonl(OUT)] == [[-1, -1]] * 60


@needs_shared
def test_review_also_stands_in_for_the_coco_and_text_scripts(cli, reviewer):
    reviewer.script = "8 7"
    write_jsonl("a.jsonl", [{"question_id": n, "text": "CANDIDATE"} for n in range(90)])
    common = ("review", "-r", WILD / "rule.json", "-o")
    context = ("-c", COCO / "caps_boxes_coco2014_val_80.jsonl")
    cli(
        *common,
        "coco.jsonl",
        "-q",
        COCO / "qa90_questions.jsonl",
        *context,
        "-a",
        COCO / "qa90_gpt4_answer.jsonl",
        "a.jsonl",
    )
    golden = expected(COCO)["requests_when_every_candidate_answer_is_the_word_CANDIDATE"]
    assert set(map(digest, reviewer.prompts)) == set(golden["user_prompt_sha256"])
    assert read_jsonl("coco.jsonl")[0]["category"] == "conv"
    pair = (VICUNA / "answer/answer_bard.jsonl", VICUNA / "answer/answer_vicuna-13b.jsonl")
    cli(*common, "text.jsonl", "-q", VICUNA / "question.jsonl", "-a", *pair)
    assert len(read_jsonl("text.jsonl")) == 80 and reviewer.prompts[-1].startswith("[Question]")


@pytest.mark.parametrize("judge_flag", [(), ("--judge", "embedded")])
def test_review_needs_a_judge_that_writes(cli, judge_flag):
    assert cli(*REVIEW, *judge_flag).refused("retired", "--judge", "JUDGEBENCH_JUDGE")


@needs_shared
def test_unreadable_rows_are_left_out_unless_asked_for(cli):
    golden, rows = expected(WILD)["minus_one_effect"], read_jsonl(review_file(1))
    write_jsonl("r.jsonl", [row | {"tuple": [-1, -1]} for row in rows[:6]] + rows[6:])
    ours, theirs = (
        cli("summarize", "-f", "r.jsonl"),
        cli("summarize", "-f", "r.jsonl", "--upstream-rules"),
    )
    assert ours.out.splitlines()[1:-1] == golden["if_those_rows_are_dropped"]
    assert "6 of 60" in ours.err
    assert theirs.out.splitlines()[1:-1] == golden["upstream"]
    row = cli("score", "r.jsonl", "--json").row("relative_score")
    assert (row["value"], row["n"], row["failed"]) == (pytest.approx(73.5, abs=0.06), 54, 6)
    assert (
        round(cli("score", "r.jsonl", "--json", "--upstream-rules").value("relative_score"), 1)
        == 73.1
    )


@pytest.mark.parametrize(
    ("flags", "titles"),
    [
        (["-d", "out"], ["a-0613", "review_b", "reviews_ab"]),
        (["-d", "my_reviews"], ["a-0613", "other", "review_b", "reviews_ab"]),
        (["-d", "out", "-v", "0613"], ["a-0613"]),
        (["--dir", "out", "--version", "0314"], ["review_b", "reviews_ab"]),
        (["-d", "out", "-s", "review", "ab"], ["reviews_ab"]),
        (["-d", "out", "-f", "review_b.jsonl", "other.jsonl"], ["other", "review_b"]),
    ],
)
def test_summarize_finds_the_files_that_upstream_does(cli, flags, titles):
    for folder in ("out", "my_reviews"):
        for name in (
            "gpt4_text_a-0613.jsonl",
            "review_b.jsonl",
            "reviews_ab.jsonl",
            "other.jsonl",
            "review_c.json",
        ):
            write_jsonl(f"{folder}/{name}", [{"question_id": 1, "score": [8, 6]}])
    assert cli("summarize", *flags).out == "".join(
        f"{t}\nall 75.0 80.0 60.0\n{'=' * 33}\n" for t in titles
    )


def test_summarize_ignores_ids_and_counts_a_repeated_row_once(cli):
    rows = [(1, [10, 1]), ("2", [5, 5]), (3, [8, 2]), (3, [8, 4])]
    write_jsonl("r.jsonl", [{"question_id": id_, "tuple": pair} for id_, pair in rows])
    outcome = cli("summarize", "-f", "r.jsonl", "-i", 1, 2)
    assert "all 50.0 80.0 40.0" in outcome.out and "repeat" in outcome.err


def test_summarize_names_a_bad_row(cli):
    write_jsonl("r.jsonl", [{"question_id": 1, "tuple": [8, 6]}, {"question_id": 2, "tuple": [8]}])
    assert cli("summarize", "-f", "r.jsonl").refused("r.jsonl:2", "'tuple'")
    assert cli("summarize").refused("-f", "-d")


@needs_shared
def test_export_writes_a_review_file_that_summarizes_the_same(
    cli, judge, reviewer, published_assets
):
    judge("llava_bench", "--answers", ANSWERS_13B, "--output", "out")
    assert cli("export", "out", "--format", "llava", "-o", "r.jsonl").code == 0
    golden = expected(WILD)["reviews"]["reviews/llava-v1.5-13b-eval1.jsonl"]["stdout"]
    assert cli("summarize", "-f", "r.jsonl").out.splitlines()[1:-1] == golden


@needs_shared
def test_review_tells_apart_answers_that_have_no_ids(cli, reviewer):
    reviewer.script = "8 7"
    for name in "xy":
        write_jsonl(f"{name}.jsonl", [{"question_id": n, "text": name} for n in range(60)])
    assert [cli(*REVIEW[:-1], f"{name}.jsonl").code for name in "xxy"] == [0, 0, 2]


@needs_shared
def test_review_never_mixes_two_judges_unawares(cli, reviewer):
    assert "60 calls to make" in cli(*REVIEW, "--dry-run").out and not OUT.exists()
    write_jsonl(OUT, read_jsonl(review_file(1))[:20])
    assert "20 reviews by an unknown judge" in cli(*REVIEW).err
    assert "unknown judge" not in cli(*REVIEW).err
    assert cli(*REVIEW, "--judge", "openai/other").refused("written by openai/judge")
    OUT.unlink()
    assert cli(*REVIEW, "--judge", "openai/other").code == 0
