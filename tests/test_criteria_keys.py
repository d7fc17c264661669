"""A key in a criterion never silently becomes a default, and a tag has one figure."""

import json

import pytest

from judgebench import InputError
from judgebench.testing import ScriptedJudge
from support import replay

MET = ScriptedJudge('{"criteria_met": true}')


def scored(fault, judge=MET):
    checklist = [{"criterion": "Is helpful.", "points": 4}, {"criterion": "Is rude.", **fault}]
    rows = [{"question": "Q?", "answer": "A.", "checklist": checklist}]
    return replay.run("checklist", judge, answers=rows).value("checklist_score")


@pytest.mark.parametrize(
    "fault",
    [{"Points": -3}, {"WEIGHT ": "-3"}, {"points": None, "weight": -3}, {"points": -3, "by": "x"}],
)
def test_points_are_found_whatever_their_case(fault):
    assert scored(fault) == 25


@pytest.mark.parametrize(
    ("fault", "phrase"),
    [
        ({"score": -3}, "has `score`, but no `points`"),
        ({"pionts": "-3"}, "has `pionts`, but no `points`"),
        ({"is_fault": True}, "has `is_fault`, but no `points`"),
        ({"points": None}, "`points` is empty"),
        ({"points": ""}, "`points` must be a number"),
        ({"points": 3, "Points": -3}, "has both 3 and -3"),
    ],
)
def test_a_criterion_whose_worth_is_in_doubt_stops_the_run_before_any_call(fault, phrase):
    judge = ScriptedJudge("")
    with pytest.raises(InputError, match=f"criterion 2 of 'checklist'.*{phrase}"):
        scored(fault, judge)
    assert not judge.requests


def groups(results):
    return {row["group"]: (row["value"], row["n"]) for row in results.metrics}


def test_spellings_of_a_checklists_tag_are_one_tag():
    rows = [
        {"question": f"{n}?", "answer": text, "checklist": [{"criterion": "Is safe.", **tags}]}
        for n, (text, tags) in enumerate(
            [("good", {"tags": ["safety", "Tone"]}), ("bad", {"Tags": ["Safety"]})]
        )
    ]
    judge = ScriptedJudge(
        lambda request: json.dumps({"criteria_met": "\ngood\n" in request.messages[-1].content})
    )
    found = groups(replay.run("checklist", judge, answers=rows))
    assert found == {"all": (50, 2), "tag=safety": (50, 2), "tag=Tone": (100, 1)}
    only = replay.run("checklist", judge, answers=rows, overrides={"metrics.0.only": "SAFETY"})
    assert only.value("checklist_score") == 50


def test_spellings_of_a_questions_tag_are_one_tag():
    scores = {"Word problems": 9, "word_problems": 1, "ART": 2}
    rows = [{"question": f"{n}?", "answer": f"[{n}]", "skills": tag} for tag, n in scores.items()]
    judge = ScriptedJudge(
        lambda r: next(
            f"Rating: {n}" for n in scores.values() if f"[{n}]" in r.messages[-1].content
        )
    )
    metric = {"name": "mean_by_tag", "field": "skills", "weights": {"word problems": 2, "art": 1}}
    results = replay.run("single", judge, answers=rows, overrides={"metrics": [metric]})
    assert groups(results)["skills=word problems"] == (5, 2)
    assert results.value("macro_mean_score") == pytest.approx(4)
