"""LLaVA's three benchmarks, against their recorded requests, reviews and figures."""

import random
import shutil
from base64 import b64encode
from collections import Counter
from pathlib import Path

import pytest

from support.files import COCO, ROOT, VICUNA, WILD, expected, needs_shared, read_jsonl, write_jsonl
from support.replay import ANSWERS_13B, digest, recorded_reviews, upstream_requests
from support.servers import error

pytestmark = [needs_shared, pytest.mark.usefixtures("published_assets")]


def assert_figures(outcome, golden):
    for name, figures in golden["categories"].items():
        group = name if name == "all" else "category=" + name.removeprefix("llava_bench_")
        # Upstream rounds its means to 3 places before it divides, and the result to 1.
        assert outcome.value("relative_score", group=group) == pytest.approx(
            figures["relative"], abs=0.06
        )
        assert 10 * outcome.value("reference_mean", group=group) == pytest.approx(
            figures["answer1_x10"], abs=0.056
        )
        assert 10 * outcome.value("candidate_mean", group=group) == pytest.approx(
            figures["answer2_x10"], abs=0.056
        )
    assert outcome.value("relative_score") == pytest.approx(golden["all_relative_unrounded"])


def assert_upstreams_requests(server, golden):
    assert sorted(map(digest, server.prompts)) == sorted(golden["user_prompt_sha256"])
    for request in server.requests:
        assert request.body == {
            "model": "judge",
            "messages": [
                {"role": "system", "content": golden["system"]},
                {"role": "user", "content": request.prompt},
            ],
            "temperature": golden["temperature"],
            "max_tokens": golden["max_tokens"],
        }


@pytest.mark.parametrize(("run", "published"), [(1, 72.8), (2, 72.7), (3, 72.1)])
def test_a_replayed_run_sends_upstreams_requests_and_gives_its_figures(
    judge, server, run, published
):
    server.script = recorded_reviews(run)
    outcome = judge("llava_bench", "--answers", ANSWERS_13B)
    assert outcome.code == 0
    assert_upstreams_requests(server, upstream_requests())
    assert round(outcome.value("relative_score", "llava-v1.5-13b"), 1) == published
    assert_figures(outcome, expected(WILD)["reviews"][f"reviews/llava-v1.5-13b-eval{run}.jsonl"])


def test_three_repeats_give_the_published_mean(judge, server):
    runs, asked = [recorded_reviews(run) for run in (1, 2, 3)], Counter()

    def next_run(request):
        with server.lock:
            asked[request.prompt] += 1
            return runs[asked[request.prompt] - 1](request)

    server.script = next_run
    outcome = judge("llava_bench", "--answers", ANSWERS_13B, "--repeats", 3)
    assert len(server.requests) == 180
    assert round(outcome.value("relative_score"), 1) == expected(WILD)["published"]["value"]
    assert outcome.row("relative_score")["n"] == 60


def test_the_table_and_the_run_folder(cli, server):
    server.script = recorded_reviews(1)
    outcome = cli(
        "run",
        "--task",
        "llava_bench",
        "--answers",
        ANSWERS_13B,
        "--judge",
        "openai/j",
        "--output",
        "out",
    )
    [line] = [line.split() for line in outcome.out.splitlines() if "llava-v1.5-13b" in line]
    assert line[:3] == ["llava-v1.5-13b", "*", "72.8"] and line[-3:] == [
        "8.65",
        "6.30",
        "60/60",
    ]
    assert float(line[3]) == pytest.approx(65, abs=1) and float(line[5]) == pytest.approx(
        80.4, abs=1
    )
    assert "judged by gpt-4-0314" in outcome.err
    judgments = read_jsonl("out/judgments.jsonl")
    assert [row["id"] for row in judgments] == [str(n) for n in range(60)]
    assert judgments[0]["scores"] == {"gpt4": 8, "llava-v1.5-13b": 10}
    assert judgments[0]["calls"][0]["order"] == judgments[0]["models"] == ["gpt4", "llava-v1.5-13b"]
    assert judgments[0]["calls"][0]["reading"] == [8, 10]
    assert round(cli("score", "out", "--json").value("relative_score"), 1) == 72.8


def test_coco_sends_upstreams_requests(judge, server):
    server.script = "8 7"
    write_jsonl("a.jsonl", [{"question_id": n, "text": "CANDIDATE"} for n in range(90)])
    assert judge("llava_bench_coco", "--answers", "a.jsonl").code == 0
    golden = expected(COCO)["requests_when_every_candidate_answer_is_the_word_CANDIDATE"]
    assert_upstreams_requests(server, golden)


def test_vicuna_bench_replayed_gives_its_figure(judge, server):
    name = "review/review_gpt35_vicuna-13b.jsonl"
    questions = {row["question_id"]: row for row in read_jsonl(VICUNA / "question.jsonl")}
    reviews = {
        questions[row["question_id"]]["text"]: row["text"] for row in read_jsonl(VICUNA / name)
    }
    server.script = lambda r: reviews[
        r.prompt.removeprefix("[Question]\n").partition("\n\n[Assistant 1]")[0]
    ]
    answers = VICUNA / "answer/answer_vicuna-13b.jsonl"
    golden = expected(VICUNA)["reviews"][name]
    assert_figures(judge("vicuna_bench", "--answers", answers), golden)
    rules = Counter(prompt.rpartition("[System]\n")[2] for prompt in server.prompts)
    assert sorted(rules.values()) == [3, 7, 70]  # maths, coding and the rest

    faithful = judge("vicuna_bench", "--answers", answers, "--upstream-rules")
    assert f"all {faithful.value('relative_score'):.1f}" in golden["stdout_if_reparsed"][0]
    assert faithful.counts["calls"] == 0


@pytest.mark.parametrize("folder", [WILD, COCO, VICUNA], ids=lambda folder: folder.name)
def test_stored_scores_give_the_golden_figures(cli, folder):
    for name, golden in expected(folder)["reviews"].items():
        assert_figures(cli("score", folder / name, "--json"), golden)
        title = Path(name).name.replace(".jsonl", "")
        outcome = cli("summarize", "-f", folder / name)
        assert (outcome.out, outcome.err) == (
            "\n".join([title, *golden["stdout"], "=" * 33, ""]),
            "",
        )


def test_the_order_of_rows_and_the_spelling_of_ids_change_nothing(judge, server):
    server.script = recorded_reviews(1)
    clean = judge("llava_bench", "--answers", ANSWERS_13B)
    rows = read_jsonl(ANSWERS_13B)
    random.Random(0).shuffle(rows)
    for row, spell in zip(rows, [str, float, int] * 20, strict=True):
        row["question_id"] = spell(row["question_id"])
    shuffled = judge("llava_bench", "--answers", write_jsonl(ANSWERS_13B.name, rows))
    assert shuffled.json["metrics"] == clean.json["metrics"]
    assert len(server.requests) == 60


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: [*rows, rows[7]], "a.jsonl:61: id 7 is a duplicate of line 8"),
        (lambda rows: [{**rows[0], "question_id": 99}, *rows], "a.jsonl:1: id 99 is unknown"),
        (lambda rows: rows[:7] + rows[8:], "a.jsonl: id 7 is missing"),
        (lambda rows: rows[:7] + rows[8:], "questions.jsonl:8"),
    ],
)
def test_wrong_ids_are_named_before_any_call(judge, server, change, message):
    write_jsonl("a.jsonl", change(read_jsonl(ANSWERS_13B)))
    assert judge("llava_bench", "--answers", "a.jsonl").refused(message)
    assert not server.requests and not Path("runs").exists()


@pytest.mark.parametrize(("absent", "code"), [(3, 0), (4, 3)])
def test_missing_answers_can_be_allowed_and_are_counted(judge, server, absent, code):
    server.script = recorded_reviews(1)
    write_jsonl("a.jsonl", read_jsonl(ANSWERS_13B)[absent:])
    outcome = judge("llava_bench", "--answers", "a.jsonl", "--allow-missing")
    row = outcome.row("relative_score")
    assert (outcome.code, row["n"], row["missing"]) == (code, 60 - absent, absent)


def test_only_what_changed_is_judged_again(judge, server):
    server.script = "8 7"
    rows = read_jsonl(ANSWERS_13B)
    command = ("--answers", write_jsonl("a.jsonl", rows), "--output", "out")
    shutil.copytree(ROOT / "tasks/llava_bench", "mine")

    def calls():
        before = len(server.requests)
        outcome = judge("mine/llava_bench.yaml", *command)
        assert outcome.code == 0 and outcome.counts["calls"] == len(server.requests) - before
        return outcome.counts["calls"]

    assert (calls(), calls()) == (60, 0)
    rows[5]["text"] += " Edited."
    write_jsonl("a.jsonl", rows)
    assert calls() == 1
    shared = Path("mine/_relative_score.yaml")
    shared.write_text(shared.read_text().replace("[System]", "[Rules]"))
    assert calls() == 60
    assert (
        len(read_jsonl("out/judgments.jsonl"))
        == len(read_jsonl("out/earlier/1/judgments.jsonl"))
        == 60
    )


@pytest.mark.usefixtures("short_waits")
@pytest.mark.parametrize("trouble", ["closed", "failing", "unreadable"])
def test_a_judge_that_is_down_or_unreadable_gives_no_score(judge, server, trouble):
    server.script = error(500) if trouble == "failing" else "Both are fine, I suppose."
    if trouble == "closed":
        server.close()
    outcome = judge("llava_bench", "--answers", ANSWERS_13B)
    assert outcome.code == 3 and outcome.counts["judged"] == 0
    assert {row["value"] for row in outcome.json["metrics"]} == {None}
    assert "Traceback" not in outcome.err


def test_a_model_answers_with_the_images_at_hand(judge, server):
    ids = [
        row["question_id"]
        for row in read_jsonl(WILD / "questions.jsonl")
        if row["image"] == "005.jpg"
    ]
    server.script = lambda request: "A picture." if request.body["model"] == "eyes" else "8 4"
    outcome = judge("llava_bench", "--model", "openai/eyes", "--ids", *ids)
    assert outcome.value("relative_score", "eyes") == 50
    urls = {r.prompt[0]["image_url"]["url"] for r in server.requests if r.body["model"] == "eyes"}
    assert urls == {
        "data:image/jpeg;base64," + b64encode((WILD / "images/005.jpg").read_bytes()).decode()
    }
