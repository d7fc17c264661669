"""`rank`."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from judgebench.stats.ratings import bradley_terry, shared_ranks
from support.files import DATA, MT_BENCH, expected, needs_shared, write_jsonl

ARENA = DATA / "benchmarks/chatbot-arena"
PER_LOGIT = 400 / np.log(10)


def ratings(outcome, metric="rating"):
    return {
        row["model"]: row["value"] for row in outcome.json["metrics"] if row["metric"] == metric
    }


def battles(*results):
    """Each result is two models' letters and who won, such as "ab>"."""
    winners = {">": "model_a", "<": "model_b", "=": "tie"}
    rows = [{"model_a": a, "model_b": b, "winner": winners[sign]} for a, b, sign in results]
    return write_jsonl("battles.jsonl", rows)


@needs_shared
def test_the_arena_battles_give_the_exact_ratings(cli):
    flags = ("--anchor", "mixtral-8x7b-instruct-v0.1=1114", "--json")
    outcome, golden = cli("rank", ARENA / "chatbotarena_20240814.json", *flags), expected(ARENA)
    assert outcome.counts["judged"] == golden["battles"]
    assert ratings(outcome) == pytest.approx(golden["exact_mle"], abs=0.01)
    rows = outcome.json["metrics"]
    assert all(row["rank"] == 1 + sum(other["low"] > row["high"] for other in rows) for row in rows)


@needs_shared
def test_the_mt_bench_votes_give_fastchats_ratings_and_elo(cli):
    outcome = cli("rank", MT_BENCH / "human_judgments/human.jsonl", "--json")
    golden = expected(ARENA)["on_mt_bench_human_votes"]
    assert ratings(outcome) == pytest.approx(golden["bradley_terry"], abs=0.1)
    assert ratings(outcome, "elo") == pytest.approx(golden["online_elo"])


def test_two_models_get_the_odds_of_their_record_and_share_a_rank(cli):
    outcome = cli("rank", battles(*["ab>"] * 5, *["ba>"] * 3, "ab=", "ba="), "--json")
    assert ratings(outcome)["a"] - ratings(outcome)["b"] == pytest.approx(
        400 * np.log10(6 / 4), abs=0.01
    )
    assert outcome.json["tables"][0]["rows"] == [["#1 a", None, 60], ["#2 b", 40, None]]
    assert "shares first place with b" in outcome.json["conclusions"][0]["text"]


def test_unbeaten_and_unconnected_models_get_a_message_and_no_rating(cli):
    outcome = cli("rank", battles("ab>", "bc>", "ca>", "wa>", "al>", "xy="), "--json")
    assert [model for model, value in ratings(outcome).items() if value is not None] == [
        "a",
        "b",
        "c",
    ]
    said = " ".join(conclusion["text"] for conclusion in outcome.json["conclusions"])
    assert "w has no rating: it won every" in said and "l has no rating: it lost every" in said
    assert "x has no rating: no chain" in said
    assert "a has no rating" in cli("rank", battles("ab>")).out


def test_control_takes_out_a_lead_that_comes_from_length(cli):
    rng, rows, design = np.random.default_rng(0), [], []
    for _ in range(1500):
        lengths = int(rng.integers(100, 900)), int(rng.integers(50, 400))
        lead = (lengths[0] - lengths[1]) / sum(lengths)
        won = rng.random() < 1 / (1 + np.exp(-3 * lead))
        chats = [
            [{"role": "user", "content": "Q?"}, {"role": "assistant", "content": "x" * n}]
            for n in lengths
        ]
        rows.append(
            {
                "model_a": "long",
                "model_b": "short",
                "winner": "model_a" if won else "model_b",
                "conversation_a": chats[0],
                "conversation_b": chats[1],
            }
        )
        design.append((lead, won))
    path = write_jsonl("b.jsonl", rows)
    plain, *controlled = (
        ratings(cli("rank", path, "--json", *flags))
        for flags in ((), ("--control", "length"), ("--control", "style"))
    )
    leads, wins = zip(*design, strict=True)
    theirs = (
        LogisticRegression(C=1e9, tol=1e-8).fit(np.array(leads)[:, None], wins).intercept_[0]
        * PER_LOGIT
    )
    assert plain["long"] - plain["short"] > 100 > 30 > abs(theirs)
    assert [found["long"] - found["short"] for found in controlled] == pytest.approx(
        [theirs] * 2, abs=0.3
    )
    assert cli("rank", battles("ab="), "--control", "length").refused("needs the answers")


@pytest.mark.slow
def test_intervals_cover_when_battles_share_questions():
    rng, strengths = np.random.default_rng(0), np.array([-0.5, 0, 0.5])
    first, second, question = (
        np.tile([0, 0, 1] * 2, 60),
        np.tile([1, 2, 2] * 2, 60),
        np.repeat(range(60), 6),
    )
    covered = []
    for _ in range(250):
        luck = rng.gumbel(size=(60, 3)) + strengths  # both turns of a question go the same way
        won = luck[question, first] > luck[question, second]
        found = bradley_terry(first, second, won, questions=question.tolist())
        covered += [
            r.low <= 1000 + s * PER_LOGIT <= r.high
            for r, s in zip(found.ratings, strengths, strict=True)
        ]
    assert 0.93 <= np.mean(covered) <= 0.97


@needs_shared
def test_single_scores_are_ranked_with_style_control(cli):
    outcome = cli(
        "rank",
        MT_BENCH / "runs/mamba/model_judgment/gpt-4_single.jsonl.gz",
        "--control",
        "style",
        "--json",
    )
    published, ours = expected(MT_BENCH)["published"]["average"], ratings(outcome)
    assert np.corrcoef([ours[model] for model in published], list(published.values()))[0, 1] > 0.8
    assert cli("rank", battles("ab="), "--anchor", "z=1").refused("anchor 'z'")


def test_one_win_among_ties_does_not_take_first_place():
    fit = bradley_terry([0] * 8, [1] * 8, [1] + [0.5] * 7)
    assert shared_ranks(fit.ratings) == [1, 1]
