"""Arena-Hard, against its battles and recorded judgments."""

import pytest
import yaml

from support.files import ARENA_HARD, expected, needs_shared, read_jsonl, write_jsonl
from support.replay import replaying, run

pytestmark = [needs_shared, pytest.mark.usefixtures("published_assets")]

FILES = ARENA_HARD / "2024-format"
MODELS = [f"Llama-3-Base-8B-TR_KTO-{name}-UltraFeedback" for name in ("Alpha_0.6", "Tau_256")]


def judgments(model):
    return FILES / f"model_judgment/gpt-4-1106-preview/{model}.jsonl.gz"


def golden(model):
    return expected(ARENA_HARD)["judgments"][str(judgments(model).relative_to(ARENA_HARD))]


def test_the_battles_give_the_published_scores(cli):
    outcome = cli("score", FILES / "arena_hard_battles.jsonl", "--json")
    assert round(outcome.value("win_rate", "gpt-4-0613"), 1) == 37.9
    assert round(outcome.value("win_rate", "gpt-3.5-turbo-0125"), 2) == 23.34


@pytest.mark.parametrize("model", MODELS)
def test_every_prompt_is_upstreams_and_its_replies_give_upstreams_score(model):
    rows = read_jsonl(judgments(model))
    replies = {game["user_prompt"]: game["judgment"] for row in rows for game in row["games"]}
    judge = replaying("gpt-4", replies.__getitem__)
    answers = {model: FILES / f"model_answer/{model}.jsonl.gz"}
    ids = [row["question_id"] for row in rows]
    results = run("arena_hard", judge, answers=answers, ids=ids, upstream_rules=True)
    assert {request.messages[-1].content for request in judge.requests} == replies.keys()
    system = yaml.safe_load((FILES / "judge_config.yaml").read_text())["system_prompt"]
    assert {request.messages[0].content for request in judge.requests} == {system}
    assert judge.requests[0].params == {"temperature": 0, "max_tokens": 4096}
    assert results.value() == pytest.approx(golden(model)["rule_2024"][model]["weighted_mean"])


def test_a_judgment_file_is_scored_by_either_rule_and_survives_export(cli):
    model, figures = MODELS[0], golden(MODELS[0])
    cli("export", judgments(model), "--format", "arena_hard", "-o", "out.jsonl")
    for source in (judgments(model), "out.jsonl"):
        ours, theirs = (
            cli("score", source, "--json", *flag) for flag in ([], ["--upstream-rules"])
        )
        assert ours.value("win_rate") == pytest.approx(
            figures["rule_current_on_stored_labels"]["mean"]
        )
        assert ours.counts["judged"] == figures["rule_current_on_stored_labels"]["questions_kept"]
        assert theirs.value("win_rate") == pytest.approx(
            figures["rule_2024"][model]["weighted_mean"]
        )


def test_the_later_layout_is_read(cli):
    games = [{"score": "B>>A", "judgment": {"answer": "x"}}, {"score": "A=B", "judgment": None}]
    write_jsonl("new.jsonl", [{"uid": "u", "model": "mine", "baseline": "o3", "games": games}])
    assert cli("score", "new.jsonl", "--json").value("win_rate", "mine") == 100 * 3.5 / 4


def test_answers_in_the_later_layout_give_the_same_prompts():
    prompts = []
    for file in (
        FILES / "model_answer/gpt-4-0613.jsonl",
        ARENA_HARD / "current-format/model_answer/gpt-4-0613.jsonl.gz",
    ):
        judge = replaying("j", lambda _: "[[A=B]]")
        assert run("arena_hard", judge, answers=file, where="row_number <= 20").value() == 50
        prompts.append({request.messages for request in judge.requests})
    assert prompts[0] == prompts[1]


def test_a_reply_with_no_verdict_is_followed_up():
    judge = replaying("j", lambda text: "[[B>>A]]" if text.startswith("Now give") else "Both are")
    results = run("arena_hard", judge, limit=1)
    assert [m.role for m in judge.requests[-1].messages] == ["user", "assistant", "user"]
    assert results.value() == 50 and results.counts["calls"] == 4
