"""`--samples` and `--seed`."""

import json
import re
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from judgebench import stats
from judgebench.stats.differences import paired_difference
from support.files import read_jsonl, write_jsonl

SCORES = [[1 + (3 * q + 5 * k) % 10 for k in range(3)] for q in range(12)]


def told(request):
    wishes = list(map(int, re.findall(r"worth (\d+)", request.prompt)))
    if len(wishes) > 1:
        return f"[[{'ABCDEFGH'[wishes.index(max(wishes))]}]]"
    return f"Rating: [[{wishes[0]}]]" if wishes else "No idea."


def said(score):
    return f"worth {score}" if score else "mumble"


def rows(scores):
    return [
        {"id": q, "question": f"Q{q}?", "answer": said(score)}
        for q, own in enumerate(scores)
        for score in own
    ]


def chat(role, text):
    return [{"role": role, "content": text}]


LAYOUTS = {
    "repeated ids": rows(SCORES),
    "repeated questions": [{k: v for k, v in row.items() if k != "id"} for row in rows(SCORES)],
    "a list": [{"question": f"Q{q}?", "answers": list(map(said, s))} for q, s in enumerate(SCORES)],
    "lists of messages": [
        {"prompt": chat("user", f"Q{q}?"), "completion": [chat("assistant", said(x)) for x in s]}
        for q, s in enumerate(SCORES)
    ],
    "lm-eval": [
        {"doc_id": q, "doc": {"question": f"Q{q}?"}, "resps": [list(map(said, s))]}
        for q, s in enumerate(SCORES)
    ],
    "FastChat": [
        {"question_id": q, "question": f"Q{q}?", "choices": [{"turns": [said(x)]} for x in s]}
        for q, s in enumerate(SCORES)
    ],
}


@pytest.fixture(autouse=True)
def scripted(server):
    server.script = told


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("number", [1, 2, 3])
def test_the_first_n_are_read_and_the_question_is_the_unit(judge, layout, number):
    file = write_jsonl("mine.jsonl", LAYOUTS[layout])
    row = judge("single", "--answers", file, "--samples", number).row("mean_score", "mine")
    expected = stats.mean([np.mean(own[:number]) for own in SCORES], scale=(1, 10))
    assert (row["value"], row["low"], row["high"]) == pytest.approx(tuple(vars(expected).values()))


def test_a_question_counts_the_same_when_some_of_its_answers_fail(judge, cli):
    file = write_jsonl("mine.jsonl", rows([[10, None, None], [1, 2, 3]]))
    ran = judge("single", "--answers", file, "--samples", 3, "--max-failures", 1, "--output", "out")
    assert ran.value("mean_score") == cli("score", "out", "--json").value("mean_score") == 6
    assert ran.row("mean_score")["failed"] == 2 and cli("report", "out").code == 0
    cli("export", "out", "--format", "csv", "--model", "mine", "-o", "all.csv")
    table = pd.read_csv("all.csv")
    agreement = cli("agree", "out", "--labels", "all.csv", "--json").row("scale_shift")
    assert (agreement["value"], agreement["n"]) == (0, 4)
    assert list(table["sample"]) == [1, 2, 3] * 2 and set(table.model) == {"mine"}


def test_several_answers_with_no_flag_or_too_few_with_it_say_what_to_do(judge, server):
    def asked(layout, *flags):
        return judge("single", "--answers", write_jsonl("mine.jsonl", LAYOUTS[layout]), *flags)

    assert asked("repeated ids").refused("--samples N") and asked("a list").refused("--samples 3")
    assert asked("a list", "--samples", 4).refused("answer 4 of id")
    one_each = write_jsonl("one.jsonl", rows([[5], [6]]))
    assert judge("single", "--answers", one_each, "--samples", 2).refused("only one answer")
    assert not server.requests and "--samples 3" in asked("lm-eval").err


def test_turns_are_not_taken_for_samples(judge, server):
    both = [["worth 1", "worth 2"], ["worth 3", "worth 4"]]
    server.script = lambda request: "[[" + re.findall(r"worth (\d+)", request.prompt)[-1] + "]]"
    nested = [{"id": 1, "turns": ["A?", "B?"], "answer": both}]
    repeated = [{"id": 1, "turns": ["A?", "B?"], "answer": turns} for turns in both]
    for given in (nested, repeated):
        outcome = judge("single", "--answers", write_jsonl("mine.jsonl", given), "--samples", 2)
        assert outcome.value("mean_score") == 2.5 and outcome.counts["judged"] == 4


def test_compare_sets_means_of_questions_against_each_other(judge, cli):
    old = write_jsonl("old/mine.jsonl", rows([[5]] * 12))
    new = write_jsonl("new/mine.jsonl", rows(SCORES))
    judge("single", "--answers", old, "--output", "a")
    judge("single", "--answers", new, "--samples", 3, "--output", "b")
    [row] = [r for r in cli("compare", "a", "b", "--json").json["metrics"] if r["headline"]]
    expected = paired_difference([5] * 12, np.mean(SCORES, axis=1), span=9)
    assert (row["value"], row["p"]) == pytest.approx((np.mean(SCORES) - 5, expected.p))


def test_pairs_cost_n_and_a_baseline_may_have_one_answer(judge, server):
    mine = write_jsonl("mine.jsonl", rows([[9, 8, 1, 2]] * 3))
    for scores, rate in (([5], 50), ([7, 3, 4, 1], 75)):
        other = write_jsonl("other.jsonl", rows([scores] * 3))
        outcome = judge("pairwise", "--answers", mine, other, "--baseline", "other", "--samples", 4)
        assert outcome.value("win_rate", "mine") == rate and outcome.counts["calls"] == 3 * 4 * 2


@pytest.mark.parametrize("number", [3, 8, 33])
def test_best_of_n_chooses_among_the_answers_at_a_linear_cost(judge, cli, server, number):
    scores = [np.random.default_rng(q).permutation(number) + 1 for q in range(2)]
    file = write_jsonl("mine.jsonl", rows(scores))
    assert judge("best_of_n", "--answers", file, "--samples", number, "--output", "out").code == 0
    winners = [row["winner"] for row in read_jsonl("out/judgments.jsonl")]
    assert winners == [f"mine#{own.argmax() + 1}" for own in scores]
    assert sum(prompt.count("worth") for prompt in server.prompts) <= 2 * 6 * number
    cli("export", "out", "--format", "preferences", "-o", "pairs.jsonl")
    assert [row["chosen"][0]["content"] for row in read_jsonl("pairs.jsonl")] == [said(number)] * 2
    assert cli("score", "out", "--reparse", "--gate", "best_rate>=0").code == 0
    assert cli("report", "out").code == cli("audit", "out").code == 0


def test_preferences_set_the_best_against_the_worst(judge, cli):
    file = write_jsonl("mine.jsonl", rows([[4, 9, 2], [5, 5, 5], [None, 3, 7]]))
    judge("single", "--answers", file, "--samples", 3, "--output", "out")
    cli("export", "out", "--format", "preferences", "-o", "pairs.jsonl")
    pairs = [
        [row[k][0]["content"] for k in ("chosen", "rejected")] for row in read_jsonl("pairs.jsonl")
    ]
    assert pairs == [["worth 9", "worth 2"], ["worth 7", "worth 3"]]


@pytest.fixture
def generate(judge, server):
    numbers = count()

    def script(request):
        return (
            f"worth {next(numbers) % 10 + 1}" if request.body["model"] == "mine" else told(request)
        )

    server.script = script
    data = write_jsonl("questions.jsonl", [{"id": q, "question": f"Q{q}?"} for q in range(2)])

    def run(*flags, temperature=0.8):
        before = len(server.requests)
        model = ("--model", "openai/mine", "--model-args", f"temperature={temperature}")
        outcome = judge("single", "--data", data, *model, "--reuse-answers", *flags)
        return outcome, sum(r.body["model"] == "mine" for r in server.requests[before:])

    return run


def test_generated_answers_are_distinct_are_kept_and_can_be_read_again(generate, judge):
    assert generate()[1] == 2
    outcome, calls = generate("--samples", 4, "--output", "out")
    assert calls == 6 and outcome.value("mean_score", "mine") == 4.5
    [file] = Path("out/answers").glob("*/*")
    again = judge("single", "--answers", file, "--samples", 4)
    assert again.value("mean_score") == 4.5 and again.counts["calls"] == 0
    assert "temperature 0" in generate("--samples", 2, temperature=0)[0].err


def test_a_seed_draws_new_replies_only_where_they_vary(generate, judge):
    assert [generate("--seed", seed)[1] for seed in (0, 1, 2, 1, 0)] == [2, 2, 2, 0, 0]
    assert [generate("--seed", seed, temperature=0)[1] for seed in (0, 1)] == [2, 0]
    flags = ("--answers", write_jsonl("mine.jsonl", rows([[5]])), "--judge-args", "temperature=1")
    assert [judge("single", *flags, "--seed", n).counts["calls"] for n in (0, 1, 1)] == [1, 1, 0]


def test_a_folder_from_before_seeds_were_in_the_cache_resumes_for_nothing(generate):
    assert generate("--output", "old")[1] == 2
    manifest = json.loads(Path("old/run.json").read_text())
    manifest["command"]["seed"] = 1
    del manifest["provenance"]["seed_in_keys"]
    Path("old/run.json").write_text(json.dumps(manifest))
    assert [generate("--seed", 1, "--output", name)[1] for name in ("old", "old", "new")] == [
        0,
        0,
        2,
    ]


def test_copies_of_each_answer_change_no_length_controlled_rate(judge, server):
    chance = np.random.default_rng(0)
    texts = {
        name: [f"worth {chance.integers(1, 10)} " + "x" * chance.integers(200) for _ in range(40)]
        for name in ("mine", "base")
    }
    figures = []
    for copies in (1, 3):
        files = [
            write_jsonl(
                f"{name}.jsonl",
                [
                    {"id": q, "question": f"Q{q}?", "answer": [t] * copies}
                    for q, t in enumerate(own)
                ],
            )
            for name, own in texts.items()
        ]
        flags = ("--baseline", "base", "--samples", copies, "--set", "metrics=[length_control]")
        figures.append(judge("pairwise", "--answers", *files, *flags).value("lc_minimal_win_rate"))
    assert figures[0] == pytest.approx(figures[1], abs=0.05)
