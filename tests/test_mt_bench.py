"""MT-Bench, against FastChat's recorded prompts, judgments and figures."""

from collections import Counter

import pytest

from support.files import MT_BENCH, expected, needs_shared, read_jsonl, write_jsonl

pytestmark = [needs_shared, pytest.mark.usefixtures("published_assets")]

MAMBA = "runs/mamba/model_judgment/gpt-4_single.jsonl.gz"
LLAMA = "runs/llama3/model_judgment/gpt-4_single-origin.jsonl.gz"
PHI = "runs/phi3/model_judgment/gpt-4_pair.jsonl"
PYTHIA = "runs/pythia-dpo/model_judgment/gpt-4-turbo_pair.jsonl.gz"
ANSWERS = MT_BENCH / "model_answer"


def answers_of(run):
    return sorted((MT_BENCH / run).parents[1].glob("model_answer/*.jsonl"))


def golden(run):
    return expected(MT_BENCH)["runs"][run]


def replay(server, run):
    """Returns the recorded (system, user) prompts. Any other prompt gets an unreadable reply."""
    systems = {
        row["name"]: row["system_prompt"] for row in read_jsonl(MT_BENCH / "judge_prompts.jsonl")
    }
    replies = {
        (systems[row["judge"][1]], row[f"{game}user_prompt"]): row[f"{game}judgment"]
        for row in read_jsonl(MT_BENCH / run)
        for game in (("g1_", "g2_") if "g1_winner" in row else ("",))
    }
    server.script = lambda request: replies.get(messages(request), "Not recorded. [[C]]")
    return set(replies)


def messages(request):
    return tuple(message["content"] for message in request.body["messages"])


def assert_single_figures(outcome, run):
    for model, figures in golden(run)["models"].items():
        groups = {"all": figures["average"], "turn=1": figures["turn1"], "turn=2": figures["turn2"]}
        groups |= {
            f"category={name}": value for name, value in golden(run)["per_category"][model].items()
        }
        assert {g: outcome.value("mean_score", model, g) for g in groups} == pytest.approx(groups)


def assert_pair_figures(outcome, run):
    for model, figures in golden(run)["pairwise_all"].items():
        assert outcome.value("win_rate", model) == pytest.approx(100 * figures["win_rate_adjusted"])
        assert outcome.value("strict_win_rate", model) == pytest.approx(100 * figures["win_rate"])
        assert outcome.value("loss_rate", model) == pytest.approx(100 * figures["loss_rate"])


def test_the_mamba_run_is_reproduced_prompt_for_prompt(cli, judge, server):
    recorded = replay(server, MAMBA)
    outcome = judge("mt_bench", "--answers", *answers_of(MAMBA), "--output", "out")
    assert set(map(messages, server.requests)) == recorded
    assert {(r.body["temperature"], r.body["max_tokens"]) for r in server.requests} == {(0, 2048)}
    assert outcome.value("mean_score", "mamba_0_5_dpo_ep3") == 7.3125
    assert_single_figures(outcome, MAMBA)

    cli("export", "out", "--format", "fastchat", "-o", "exported.jsonl")
    assert_single_figures(cli("score", "exported.jsonl", "--json"), MAMBA)
    fields = ("model", "question_id", "turn", "score", "judgment")
    ours, theirs = (
        {(*(r[f] for f in fields[:4]), r["judge"][1]) for r in read_jsonl(p)}
        for p in ("exported.jsonl", MT_BENCH / MAMBA)
    )
    assert ours == theirs


@pytest.mark.parametrize("run", [LLAMA, PHI, PYTHIA])
def test_every_prompt_of_the_other_runs_is_sent(judge, server, run):
    recorded = replay(server, run)
    task = "mt_bench" if run == LLAMA else "mt_bench_pairwise"
    judge(task, "--answers", *answers_of(run), "--upstream-rules", "--allow-missing")
    assert recorded <= set(map(messages, server.requests))


def test_a_replayed_pairwise_run_agrees_with_its_file(cli, judge, server):
    replay(server, PHI)
    rows = read_jsonl(MT_BENCH / PHI)
    ids = [row["question_id"] for row in rows]
    flags = ("--ids", *ids, "--upstream-rules", "--allow-missing", "--output", "out")
    outcome = judge("mt_bench_pairwise", "--answers", *answers_of(PHI), *flags)
    figures = golden(PHI)["pairwise_all"]["phi-3-dpo"]
    assert outcome.value("win_rate", "phi-3-dpo", "turn=1") == pytest.approx(
        100 * figures["win_rate_adjusted"]
    )
    cli("export", "out", "--format", "fastchat", "-o", "exported.jsonl")
    fields = ("question_id", "turn", "model_1", "model_2", "g1_winner", "g2_winner", "g1_judgment")
    exported = {tuple(row[field] for field in fields) for row in read_jsonl("exported.jsonl")}
    assert {tuple(row[field] for field in fields) for row in rows} <= exported


@pytest.mark.parametrize("run", [MAMBA, LLAMA, PHI, PYTHIA])
def test_upstream_rules_give_upstreams_figures(cli, run):
    outcome = cli("score", MT_BENCH / run, "--upstream-rules", "--json")
    (assert_single_figures if "single" in run else assert_pair_figures)(outcome, run)
    assert outcome.counts["failed"] == golden(run).get(
        "minus_one_rows", golden(run).get("error_rows")
    )


@pytest.mark.parametrize("run", [LLAMA, PYTHIA])
def test_duplicates_count_once_and_are_reported(cli, run):
    outcome = cli("score", MT_BENCH / run, "--json")
    duplicates = golden(run)["duplicate_rows"]
    assert outcome.counts["judged"] + outcome.counts["failed"] == golden(run)["rows"] - duplicates
    assert f"{duplicates} duplicate rows" in outcome.err


def test_a_partial_file_says_so(cli):
    assert "75 of MT-Bench's 160 cases" in cli("score", MT_BENCH / PHI).err


def test_win_rates_can_be_derived_from_single_scores(cli):
    model, baseline = "mamba_0_5_dpo_ep3", "mamba_0_875_dpo_ep3"
    scores = {
        (r["model"], r["question_id"], r["turn"]): r["score"] for r in read_jsonl(MT_BENCH / MAMBA)
    }
    gaps = [
        score - scores[baseline, *case[1:]] for case, score in scores.items() if case[0] == model
    ]
    points = sum(0.5 if abs(gap) <= 0.1 else gap > 0 for gap in gaps)
    outcome = cli(
        "score", MT_BENCH / MAMBA, "--metrics", "win_rate", "--baseline", baseline, "--json"
    )
    assert outcome.value("win_rate", model) == pytest.approx(100 * points / 160)
    assert baseline not in {row["model"] for row in outcome.json["metrics"]}


@pytest.mark.parametrize(("baseline", "pairs"), [((), 3), (("--baseline", "gpt-4"), 2)])
def test_pairs_are_judged_in_both_orders_and_a_conflict_is_a_tie(judge, server, baseline, pairs):
    server.script = "[[A]]"
    files = [ANSWERS / f"{name}.jsonl" for name in ("gpt-4", "llama-13b", "claude-v1")]
    outcome = judge("mt_bench_pairwise", "--answers", *files, "--limit", 2, *baseline)
    assert len(server.requests) == pairs * 2 * 2 * 2
    assert (
        outcome.value("tie_rate", "claude-v1") == 100
        and outcome.value("win_rate", "claude-v1") == 50
    )


def test_references_can_be_replaced(judge, server):
    write_jsonl("mine.jsonl", [{"question_id": 101, "answer": ["MY FIRST", "MY SECOND"]}])
    command = ("mt_bench", "--answers", ANSWERS / "gpt-4.jsonl", "--set", "references=mine.jsonl")
    assert judge(*command, "--ids", 101, 81).code == 0
    assert Counter(("MY FIRST" in p, "MY SECOND" in p) for p in server.prompts) == {
        (False, False): 2,
        (True, False): 1,
        (True, True): 1,
    }
    assert judge(*command).refused("question.jsonl:22", "id 102 has no reference answer")


def test_answers_are_generated_turn_by_turn_at_each_categorys_temperature(judge, server):
    def script(request):
        turn = (len(request.body["messages"]) + 1) // 2
        return f"Reply {turn}." if request.body["model"] == "writer" else "Rating: [[6]]"

    server.script = script
    outcome = judge("mt_bench", "--model", "openai/writer", "--output", "out")
    assert outcome.value("mean_score", "writer") == 6
    protocol = expected(MT_BENCH)["protocol"]
    sent = {messages(r): r.body for r in server.requests if r.body["model"] == "writer"}
    assert len(sent) == 160
    for question in read_jsonl(MT_BENCH / "question.jsonl"):
        first, second = question["turns"]
        for body in (sent[(first,)], sent[first, "Reply 1.", second]):
            assert body["temperature"] == protocol["answer_temperature"][question["category"]]
            assert body["max_tokens"] == protocol["answer_max_tokens"]
    assert judge("mt_bench", "--answers", "out/answers/mt_bench/writer.jsonl").counts["calls"] == 0


def test_examples_go_through_the_published_prompt(judge, server):
    example = "examples=[{question: 'One and one?', answers: [Three.], reply: 'Rating: [[1]]'}]"
    assert (
        judge("mt_bench", "--answers", ANSWERS / "gpt-4.jsonl", "--limit", 1, "--set", example).code
        == 0
    )
    _, shown, said, asked = messages(server.requests[0])
    assert shown.partition("[Question]")[0] == asked.partition("[Question]")[0]
    assert "Three." in shown and said == "Rating: [[1]]"
