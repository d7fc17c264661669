"""The real embedded model. The first run downloads it."""

import shutil

import pytest
from scipy.stats import spearmanr

from support.files import ROOT, needs_shared, read_jsonl, write_jsonl
from support.replay import ANSWERS_13B, review_file

pytestmark = pytest.mark.usefixtures("embedded_model")


@pytest.mark.slow
def test_the_bare_command_ranks_the_sample_and_shows_the_way_on(cli):
    outcome = cli("run", "--task", "llava_bench", "--json")
    assert (
        outcome.value("relative_score", "careful")
        > 70
        > 40
        > outcome.value("relative_score", "careless")
    )
    assert "quick screen" in " ".join(outcome.json["warnings"]) and "warning" not in outcome.err
    assert (
        "judgebench run --task llava_bench --answers ANSWERS.jsonl --judge openai/MODEL"
        in outcome.err
    )

    shutil.copy(ROOT / "tasks/llava_bench/sample/reference.jsonl", "same.jsonl")
    again = cli(
        "run", "--task", "llava_bench", "--set", "sample.answers.files=[same.jsonl]", "--json"
    )
    assert (again.value("relative_score"), again.counts["calls"]) == (100, 0)


@pytest.mark.parametrize(
    ("task", "metric"),
    [
        ("mt_bench", "mean_score"),
        ("single", "mean_score"),
    ],
)
@pytest.mark.slow
def test_the_other_samples_run_and_say_how_little_it_means(cli, task, metric):
    outcome = cli("run", "--task", task, "--limit", 3, "--json")
    assert outcome.value(metric, "careful") > outcome.value(metric, "careless")
    assert "chance" in " ".join(outcome.json["warnings"])


@pytest.mark.parametrize(
    ("task", "metric"), [("correctness", "correct_rate"), ("faithfulness", "faithful_rate")]
)
@pytest.mark.slow
def test_the_product_tasks_rank_their_samples_and_state_what_was_measured(cli, task, metric):
    outcome = cli("run", "--task", task, "--json")
    assert outcome.value(metric, "careful") > 80 > 50 > outcome.value(metric, "careless")
    assert "length alone" in " ".join(outcome.json["warnings"])
    careful = ROOT / f"tasks/{task}/sample/careful.jsonl"
    own = cli("run", "--task", task, "--judge", "embedded", "--dry-run", "--answers", careful)
    assert own.err.count("warning:") == 1 and "quick screen" in own.err and "HaluEval" in own.err


@pytest.mark.slow
def test_int8_gives_nearly_the_same_scores_and_has_its_own_cache(cli):
    words = ("run", "--task", "single", "--limit", 2, "--json")
    exact, fast = cli(*words), cli(*words, "--judge-args", "precision=int8")
    assert fast.counts["calls"] == 4
    assert 0 < abs(fast.value("mean_score", "careful") - exact.value("mean_score", "careful")) < 1


@pytest.mark.slow
def test_a_prompt_that_it_cannot_read_whole_is_a_failure(cli):
    answers = ("Because of this. " * 100, "因为天空散射蓝光,所以它是蓝色的。", "Because of light.")
    write_jsonl(
        "a.jsonl", ({"id": n, "question": "Why?", "answer": a} for n, a in enumerate(answers))
    )
    judge = ("--judge", "embedded", "--judge-args", "max_input_tokens=128")
    outcome = cli("run", "--task", "single", "--answers", "a.jsonl", *judge, "--json")
    assert (outcome.code, outcome.counts["failed"], outcome.counts["judged"]) == (3, 2, 1)
    assert "over 128 tokens" in outcome.err and "cannot read the script" in outcome.err


@needs_shared
@pytest.mark.slow
def test_it_decides_a_gate_only_if_it_was_named(cli, published_assets):
    two = ("--where", "question_id < 2")  # a random sample of two would decide no gate
    words = ("run", "--task", "llava_bench", "--answers", f"m={ANSWERS_13B}", *two)
    gate = ("--gate", "relative_score>10")
    unnamed = cli(*words, *gate, "--output", "out", "--json")
    assert unnamed.code == cli("score", "out", *gate).code == 3
    assert (
        "nobody chose it" in unnamed.err and "embedded" not in unnamed.json["provenance"]["command"]
    )
    assert cli(*words, *gate, "--output", "out", "--judge", "embedded").code == 0
    assert cli("score", "out", *gate).code == 0


@needs_shared
@pytest.mark.slow
def test_it_follows_gpt4_on_real_answers(cli, published_assets):
    cli("run", "--task", "llava_bench", "--answers", f"m={ANSWERS_13B}", "--output", "out")
    ours = [row["scores"]["m"] for row in read_jsonl("out/judgments.jsonl")]
    runs = [[row["tuple"][1] for row in read_jsonl(review_file(run))] for run in (1, 2, 3)]
    assert all(spearmanr(ours, recorded).statistic >= 0.65 for recorded in runs)


@pytest.mark.slow
def test_it_can_sit_on_a_jury_with_a_judge_that_writes(cli, server):
    jury = ("--judge", "embedded", "openai/j")
    ran = cli("run", "--task", "single", *jury, "--limit", 2, "--output", "out", "--json")
    assert cli("score", "out", "--reparse", "--json").json["metrics"] == ran.json["metrics"]
    assert ran.counts["judged"] == len(server.requests) == 4
