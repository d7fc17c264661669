"""Which cases `label` shows, and in which order."""

import signal
from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import chisquare

from judgebench.cli.label import _sheet
from judgebench.options import LabelOptions
from judgebench.records.cases import Judgment
from judgebench.render.labelling.order import labelling_order
from judgebench.testing import ScriptedJudge
from support.commands import finish
from support.files import answers_file, read_jsonl, write_jsonl
from support.labelling import LABELS, call, servers
from support.replay import run


def scored(size, models="a", turns=(1,)):
    """A question's score is its id."""
    return [
        Judgment("t", str(n), turn, (model,), "ok", {model: n})
        for n in range(size)
        for turn in turns
        for model in models
    ]


def ids(cases, seed):
    return [int(case.id) for case in labelling_order(cases, seed, {})]


def test_every_question_has_the_same_chance_at_every_place():
    cases = [*scored(10), Judgment("t", "10", 1, ("a",), "failed")]
    orders = np.array([ids(cases, seed) for seed in range(3000)])
    assert (np.sort(orders) == np.arange(11)).all()
    assert min(chisquare(np.bincount(place, minlength=11)).pvalue for place in orders.T) > 0.001


@pytest.mark.parametrize(
    "verdict",
    [
        lambda high: {"models": ("a",), "scores": {"a": 9 if high else 2}},
        lambda high: {"models": ("a",), "scores": {"a": {"style": 3, "truth": 1 + high}}},
        lambda high: {"models": ("a",), "choice": "right" if high else "wrong"},
        lambda high: {"models": ("base", "a"), "winner": "a" if high else "base"},
        lambda high: {"models": ("base", "a"), "scores": {"base": 5, "a": 4 + high}},
    ],
)
def test_every_start_has_its_share_of_each_verdict(verdict):
    cases = [Judgment("t", str(n), 1, status="ok", **verdict(n % 4 == 0)) for n in range(128)]
    for seed in range(10):
        highs = np.cumsum(np.array(ids(cases, seed)) % 4 == 0)
        assert np.abs(highs - np.arange(1, 129) / 4).max() <= 1.5


def test_one_verdict_says_little_about_the_next():
    is_high = np.array([ids(scored(100), seed) for seed in range(100)]) >= 50
    for lag in (1, 2, 4, 8):
        assert 0.42 < np.mean(is_high[:, lag:] != is_high[:, :-lag]) < 0.58


def test_each_model_gets_the_same_turns_in_a_shuffled_order_whatever_the_order_of_the_rows():
    cases = scored(30, "abc", turns=(1, 2))
    order = labelling_order(cases, 0, {})
    rounds = [order[n : n + 3] for n in range(0, len(order), 3)]
    assert all(len({(case.id, case.turn) for case in one}) == 1 for one in rounds)
    assert len({tuple(case.models for case in one) for one in rounds}) == 6
    assert labelling_order(cases[::-1], 0, {}) == order != labelling_order(cases, 1, {})


def test_further_samples_and_pairs_wait_for_further_questions():
    names = {f"{model}#{n}": model for model in "ab" for n in range(4)}
    first = labelling_order(scored(100, names), 0, names)[:20]
    assert Counter(names[case.models[0]] for case in first) == {"a": 10, "b": 10}
    assert len({case.id for case in first}) == 10

    def battles(pairs):
        return [Judgment("t", str(n), 1, p, "ok", winner=p[0]) for p in pairs for n in range(80)]

    first = labelling_order(battles(combinations("abcde", 2)), 0, {})[:50]
    assert len({case.id for case in first}) >= 18
    first = labelling_order(battles(("base", model) for model in "abcde"), 0, {})[:50]
    assert set(Counter(case.id for case in first).values()) == {5}


def judge_all(models, size, score=lambda text: len(text) % 10 + 1):
    judge = ScriptedJudge(lambda request: f"[[{score(request.messages[-1].content)}]]")
    files = [answers_file(size, f"m{n}") for n in range(models)]
    run("single", judge, answers=files, output="out", report=False)


def sheet(**options):
    return _sheet(Path("out"), Path(LABELS), LabelOptions(folder="out", **options))


def shown(**options):
    one = sheet(**options)
    return [one.view(n)["answers"] for n in range(len(one.done))]


def label(one, cases):
    for index in range(cases):
        ask = one.ask(index, 0)
        one.save(index, ask, ask.values[0], lambda _: True)


def test_labelled_cases_stay_first_for_every_rater_when_the_verdicts_change():
    judge_all(2, 40)
    before = shown(rater="Ada", limit=9)
    label(sheet(rater="Ada"), 5)
    assert shown(rater="Ben", limit=12)[:9] == before
    assert shown(rater="Ben", limit=5, seed=1) != before[:5]
    labels = read_jsonl(LABELS)
    Path("out").rename("old")
    judge_all(2, 40, lambda text: 1 + sum(map(ord, text)) % 10)
    assert shown(limit=5) != before[:5]
    write_jsonl(LABELS, labels)
    after = shown(rater="Ben", limit=80)
    assert after[:5] == before[:5] and len(set(map(str, after))) == 80


def test_labels_of_an_earlier_release_stay_first_and_the_limit_counts_them():
    judge_all(3, 40)
    row = {"format": 1, "task": "single", "turn": 1, "rater": "me", "score": 3}
    write_jsonl(LABELS, [row | {"id": str(n), "model": f"m{n % 3}"} for n in (31, 2, 18)])
    assert sheet(limit=5, seed=7).done == [True, True, True, False, False]
    assert shown(limit=3) == [[(f"m{n % 3} answer {n}.",)] for n in (31, 2, 18)]


def test_a_reward_models_pairs_give_every_model_the_same_questions():
    judge = ScriptedJudge(lambda request: str(len(request.messages[-1].content)))
    judge.writes, judge.scores = False, True
    files = [answers_file(20, f"m{n}") for n in range(4)]
    run("single", judge, answers=files, output="out", report=False)
    label(sheet(), 10)
    seen = {(row["id"], row[side]) for row in read_jsonl(LABELS) for side in ("model_a", "model_b")}
    assert list(Counter(id_ for id_, _ in seen).values()) == [4] * 5


def test_many_models_get_enough_questions_or_are_told_the_limit():
    judge_all(7, 31)
    assert len(sheet().done) == 56
    with servers() as started:
        process = started("--limit", 50)
        call(process.url, "0", '{"ask": 0, "option": 0}')
        process.send_signal(signal.SIGINT)
        said = finish(process).err
    assert "50 cases, on 8 questions" in said and "8 questions: use --limit 56" in said
    assert "30 questions: use --limit 210" in said
