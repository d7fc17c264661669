"""Rows that ask the same thing are one question."""

import random
import re
from pathlib import Path

import pytest
from PIL import Image

import judgebench
from judgebench.testing import ScriptedJudge
from support.files import write_jsonl

SCORES = [random.Random(n).randint(2, 9) for n in range(20)]
OTHERS = [random.Random(-n - 100).randint(2, 9) for n in range(20)]


def reader():
    """Gives each answer the score that it asks for."""

    def script(request):
        return "[[" + re.findall(r"worth (\d+)", request.messages[-1].content)[-1] + "]]"

    return ScriptedJudge(script)


def log(scores=SCORES, times=10, **columns):
    """A column's value is a function of the row's number. Repeats differ in what is not asked."""
    size = len(scores)
    return [
        {
            "id": n,
            "question": f"Question {n % size}?",
            "answer": f"Try {n}, worth {scores[n % size]}.",
            "index": n,
            **{name: value(n) for name, value in columns.items()},
        }
        for n in range(size * times)
    ]


def run(answers, task="single", output=False, **options):
    options = {"judge": reader(), "report": False, "quiet": True, **options}
    return judgebench.run(task, answers=answers, output=output, **options)


def figure(results, metric="mean_score", model=None):
    rows = (r for r in results.metrics if (r["metric"], r["group"]) == (metric, "all"))
    row = next(r for r in rows if model in (None, r["model"]))
    return pytest.approx([row["value"], row["low"], row["high"], row.get("p")])


def width(results):
    row = next(row for row in results.metrics if row["headline"])
    return row["high"] - row["low"]


def test_repeats_do_not_narrow_an_interval():
    once = figure(run(log(times=1))).expected
    rows = write_jsonl("log.jsonl", log(category=lambda n: "ab"[n // 100]))
    results = run(rows, output="out")
    assert once == figure(results) and once == figure(judgebench.score("out"))
    assert "The 200 rows ask 20 questions" in results.conclusions[-1]["text"]


def test_a_grader_counts_repeats_as_one():
    with judgebench.Grader("single", judge=reader()) as grader:
        assert figure(run(log(times=1))).expected == figure(grader.grade(log()))


def earlier(n):
    return [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": f"Hello {n}."}]


def picture(n):
    Image.new("L", (1, 1), n).save(f"{n}.png")
    return str(Path(f"{n}.png").absolute())


@pytest.mark.parametrize(
    ("column", "value"),
    [("context", "Passage {}.".format), ("system_prompt", "Be {}.".format), ("image", picture)],
)
def test_one_text_with_another_context_is_another_question(column, value):
    distinct = figure(run(log(SCORES * 10, times=1))).expected
    assert distinct == figure(run(log(**{column: value}), output="out"))
    assert distinct == figure(judgebench.score("out"))
    once = figure(run(log(times=1))).expected
    assert once == figure(run(log(**{column: lambda n: value(n % 20)})))


@pytest.mark.parametrize(("differing", "like"), [(200, SCORES * 10), (20, SCORES)])
def test_earlier_messages_are_part_of_the_question(differing, like):
    rows = [
        {
            "id": row["id"],
            "messages": [
                *earlier(row["id"] % differing),
                {"role": "user", "content": row["question"]},
                {"role": "assistant", "content": row["answer"]},
            ],
        }
        for row in log()
    ]
    expected = figure(run(log(like, times=1))).expected
    assert expected == figure(run(rows, output="out"))
    assert expected == figure(judgebench.score("out"))


@pytest.mark.parametrize(
    "shown",
    [
        "{{ document }}",
        "{{ fields['document'] }}",
        "{% set document = document | trim %}{{ document }}",
    ],
)
def test_a_column_that_the_prompt_shows_is_part_of_the_question(shown):
    prompt = {"prompt.user": shown + " {{ question }} {{ answer }}"}
    results = run(log(document="Text {}.".format), overrides=prompt, output="out")
    distinct = figure(run(log(SCORES * 10, times=1))).expected
    assert distinct == figure(results) and distinct == figure(judgebench.score("out"))


def test_under_one_instruction_for_all_rows_the_answers_are_what_differs():
    poems = log(times=1, question=lambda _: "Write a poem.")
    expected = figure(run(log(times=1))).expected
    assert expected == figure(run(poems))
    assert expected == figure(run([row | {"id": n} for n, row in enumerate(poems * 10)]))


def test_differences_ratings_and_labels_count_repeats_as_one():
    found = []
    for times in (1, 10):
        out = f"out{times}"
        run({"a": log(SCORES * 2, times), "b": log(OTHERS * 2, times)}, output=out)
        labels = [
            {"id": n, "model": "a", "score": min(SCORES[n % 20] + n % 40 % 3, 10)}
            for n in range(40 * times)
        ]
        labels = write_jsonl("labels.jsonl", labels)
        agreed = judgebench.agree(out, labels=labels)
        found.append(
            [
                figure(judgebench.compare(out), "difference"),
                figure(judgebench.rank(out), "rating"),
                figure(judgebench.score(out, labels=labels), "corrected_mean_score"),
                *(figure(agreed, name) for name in ("agreement", "cohen_kappa", "scale_shift")),
            ]
        )
    assert [one.expected for one in found[0]] == found[1]


def test_rows_that_repeat_in_either_run_are_one_question():
    run({"mine": log()}, output="old")
    run({"mine": log(OTHERS, context="Retrieved {}.".format)}, output="new")
    run({"old": log(times=1), "new": log(OTHERS, times=1)}, output="once")
    once = width(judgebench.compare("once"))
    for sources in (["old", "new"], ["new", "old"]):
        assert width(judgebench.compare(sources)) == pytest.approx(once)


@pytest.mark.parametrize("models", [2, 3])
def test_repeats_of_a_few_questions_do_not_stop_a_run(models):
    answers = {f"m{m}": log([9 if m else 2] * 3, times=60) for m in range(models)}
    results = run(answers, stop_when_decided=True)
    assert results.counts["judged"] == 180 * models
    assert any("After all 3 questions" in found["text"] for found in results.conclusions)


def test_a_run_with_repeats_stops_after_whole_questions():
    answers = {"a": log([2] * 60, times=3), "b": log([9] * 60, times=3)}
    results = run(answers, stop_when_decided=True)
    asked = int(re.search(r"after (\d+) of 60 questions", str(results.conclusions))[1])
    assert results.status == "complete" and results.counts["judged"] == asked * 3 * 2
