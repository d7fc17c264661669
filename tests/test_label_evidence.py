"""Labels correct a figure, or confirm a ranking, only where they can."""

import random

import pytest

import judgebench
from judgebench.testing import ScriptedJudge
from support.files import write_jsonl

_RANDOM = random.Random(0)
TRUTH = [_RANDOM.randint(2, 9) for _ in range(300)]
JUDGED = [score + _RANDOM.randint(-1, 1) for score in TRUTH]
LOWEST_FIRST = sorted(range(300), key=JUDGED.__getitem__)


def judged(output="out", **scores):
    answers = {
        model: [
            {"id": n, "question": f"Q{n}?", "answer": f"<{score}>", "category": "abc"[n % 3]}
            for n, score in enumerate(own)
        ]
        for model, own in scores.items()
    }

    def script(request):
        text = request.messages[-1].content
        return next(f"[[{score}]]" for score in range(1, 11) if f"<{score}>" in text)

    judge = ScriptedJudge(script)
    judgebench.run("single", answers=answers, judge=judge, output=output, report=False, quiet=True)
    return output


def labels(cases):
    return write_jsonl("labels.jsonl", [{"id": n, "model": m, "score": s} for n, m, s in cases])


def test_labels_that_plainly_are_not_random_correct_nothing_and_pass_no_gate(cli):
    out = judged(mine=JUDGED)
    for chosen, trait in [
        (LOWEST_FIRST[:50], "the judge's mean_score"),
        (LOWEST_FIRST[-50:], "the judge's mean_score"),
        (LOWEST_FIRST[125:175], "the judge's mean_score"),
        (LOWEST_FIRST[:25] + LOWEST_FIRST[-25:], "the judge's mean_score"),
        (range(0, 150, 3), "`category`"),
    ]:
        file = labels((n, "mine", TRUTH[n]) for n in chosen)
        words = ("score", out, "--labels", file, "--json", "--gate", "corrected_mean_score>=1")
        outcome = cli(*words)
        assert outcome.code and outcome.value("corrected_mean_score") is None
        assert "not a random subset" in outcome.out and f"the rest in {trait}" in outcome.out


def test_random_labels_are_not_refused():
    out = judged(mine=JUDGED)
    for seed, size in enumerate([8, 10, 20, 50, 50, 100, 200, 299, 300]):
        file = labels((n, "mine", TRUTH[n]) for n in random.Random(seed).sample(range(300), size))
        rows = judgebench.score(out, labels=file, quiet=True).metrics
        [row] = [row for row in rows if row["metric"] == "corrected_mean_score"]
        assert row["value"] == pytest.approx(sum(TRUTH) / 300, abs=1)


def test_questions_picked_by_one_models_scores_are_not_random_for_another(cli):
    out = judged(mine=JUDGED, flat=[7] * 300)
    file = labels((n, model, TRUTH[n]) for n in LOWEST_FIRST[:50] for model in ("mine", "flat"))
    outcome = cli("score", out, "--labels", file, "--json")
    assert outcome.value("corrected_mean_score", "flat") is None


def ranking(by_judge, cases):
    noise = random.Random(1)
    scores = {
        f"m{m}": [s + noise.randint(-1, 1) for _ in range(100)] for m, s in enumerate(by_judge)
    }
    said = judgebench.agree(judged(**scores), labels=labels(cases), quiet=True).conclusions
    [text] = [found["text"] for found in said if found["text"].startswith("The ranking")]
    return text


def unshared(size, models=5):
    """No two labels are on one question. Each model is a point better than the one before."""
    noise = random.Random(2)
    return [(n, f"m{n % models}", 3 + n % models + noise.randint(-1, 1)) for n in range(size)]


@pytest.mark.parametrize(
    ("by_judge", "cases", "verdict"),
    [
        ([7, 6, 5, 4, 3], unshared(100), "does not survive"),
        ([7, 6, 5, 4, 3], unshared(10), "is untested"),
        ([3, 4, 5, 6, 7], unshared(10), "is untested"),
        ([3, 4, 5, 6, 7], unshared(50), "only partly tested"),
        ([3, 4, 5], unshared(100, models=3), "models survives"),
        ([3, 4, 5, 2], unshared(100, models=3), "only partly tested"),
        ([3, 4], unshared(100, models=1), "is untested"),
    ],
)
def test_a_ranking_survives_only_if_the_labels_show_it(by_judge, cases, verdict):
    text = ranking(by_judge, cases)
    assert verdict in text and ("survives" in text) == ("survives" in verdict)


def test_a_judge_that_is_right_only_on_the_labelled_cases_does_not_keep_the_ranking():
    out = judged(a=[4] * 20 + [9] * 80, b=[6] * 100)
    file = labels((n, model, score) for n in range(20) for model, score in (("a", 4), ("b", 6)))
    assert "does not survive" in str(judgebench.agree(out, labels=file, quiet=True).conclusions)
