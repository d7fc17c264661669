"""Labels are read against their task, and each is used or counted with its reason."""

import re
from pathlib import Path

import pytest

import judgebench
from judgebench import InputError
from judgebench.testing import ScriptedJudge
from support.files import read_jsonl, write_jsonl

PASS_FAIL = """
name: pass_fail
classes: [pass, fail]
positive: pass
prompt: "{{ question }} {{ answer }} End with a class."
protocol: classify
parser: label
metrics: [class_rates]
"""


def judged(task, *verdicts, **options):
    """Each answer holds the reply that the judge gives for it."""
    rows = [
        {"id": n, "question": f"Q{n}?", "answer": f"«{verdict}»", "reference": "R"}
        for n, verdict in enumerate(verdicts)
    ]
    options.setdefault("answers", rows)
    judge = ScriptedJudge(lambda r: f"[[{re.search('«(.*)»', r.messages[-1].content)[1]}]]")
    judgebench.run(task, judge=judge, output="run", report=False, quiet=True, **options)


def agree(column, values, **options):
    rows = [{"uid": n, column: value} for n, value in enumerate(values)]
    return judgebench.agree("run", labels=write_jsonl("l.jsonl", rows), quiet=True, **options)


def test_a_class_can_be_written_in_many_ways():
    judged("correctness", "correct", "correct", "not_attempted", "incorrect")
    for column, values in [
        ("score", [1, 1, 0, 0]),
        ("class", [True, True, False, False]),
        ("label", ["Yes", "y", "NO", "fail"]),
        ("label", ["Correct", "CORRECT", "Not attempted", 0]),
    ]:
        assert agree(column, values).value("accuracy") == 100
    assert agree("score", [0, 1, 1, 0]).value("accuracy") == 50
    assert agree("score", [100, 100, 0, 0]).value("agreement") == 100
    with pytest.raises(InputError, match=r"l\.jsonl:2.*no such class as '4'"):
        agree("score", [1, 4])


def test_classes_named_pass_and_fail():
    Path("task.yaml").write_text(PASS_FAIL)
    judged("task.yaml", "pass", "pass", "fail")
    for values in (["pass", "PASS", "fail"], [1, 1, 0]):
        assert agree("class", values).value("accuracy") == 100


def test_a_one_that_could_mean_two_classes_is_refused():
    judged("safety", "safe", "safe", "unsafe")
    with pytest.raises(InputError, match=r"could mean safe or unsafe.*--set positive=CLASS"):
        agree("label", [1, 1, 0])
    assert agree("label", ["pass", "pass", "fail"]).value("accuracy") == 100
    assert agree("label", [1, 1, 0], overrides={"positive": "safe"}).value("accuracy") == 100
    for values in ([0, 0, 1], ["pass", "pass", "fail"]):
        assert agree("label", values, overrides={"positive": "unsafe"}).value("accuracy") == 100


def test_ones_and_zeros_correct_only_a_rate_that_they_settle():
    judged("correctness", *["correct", "incorrect"] * 6)
    labels = write_jsonl("l.jsonl", ({"id": n, "score": int(n < 3)} for n in range(12)))
    assert judgebench.score("run", labels=labels).value("corrected_correct_rate") == 25
    metric = {"name": "class_rates", "report": "incorrect", "lower_is_better": True}
    results = judgebench.score("run", labels=labels, overrides={"metrics": [metric]})
    assert "incorrect_rate of model is not corrected" in results.conclusions[-1]["text"]


def test_only_labels_are_counted_beside_an_agreement():
    judged("correctness", "correct", "incorrect", "unreadable", "unreadable")
    results = agree("class", ["correct", "correct", "correct"])
    [row] = [row for row in results.metrics if row["headline"]]
    assert (row["value"], row["n"], row["failed"], row["missing"]) == (50, 2, 1, 0)
    assert "1 of 3 labels on correctness cannot be used: 1 on a case" in str(results.warnings)


def test_a_score_with_no_partner_among_votes_is_counted():
    answers = {
        model: [{"id": n, "question": f"Q{n}?", "answer": f"«{score}»"} for n in range(2)]
        for model, score in (("a", 9), ("b", 2))
    }
    judged("single", answers=answers)
    votes = write_jsonl("v.jsonl", [{"uid": 0, "model_a": "a", "model_b": "b", "winner": "b"}])
    scores = write_jsonl("s.jsonl", [{"id": n, "model": "a", "score": 9} for n in (1, 7)])
    results = judgebench.agree("run", labels=[votes, scores], cases="cases.jsonl", quiet=True)
    assert [(row["id"], row["labels"]) for row in read_jsonl("cases.jsonl")] == [("0", "b")]
    assert "1 of 2 labels are on other cases" in str(results.warnings)
    assert "1 with no score by the same rater for a second answer" in str(results.warnings)


def test_votes_may_hold_sharegpt_messages():
    def chat(answer):
        return [{"from": "human", "value": "Q?"}, {"from": "gpt", "value": answer}]

    vote = {"uid": 1, "model_a": "a", "model_b": "b", "winner": "model_a"}
    vote |= {"conversation_a": chat("«C»"), "conversation_b": chat("No.")}
    judged("arena_human", answers=None, data=write_jsonl("votes.jsonl", [vote]))
    assert judgebench.agree("run", quiet=True).value("agreement") == 0


def test_a_label_beside_the_judges_own_score_is_refused():
    judged("single", 7, 8)
    rows = [{"id": n, "score": 7 + n, "label": 1} for n in range(2)]
    with pytest.raises(InputError, match="'score' or in 'label'"):
        judgebench.agree("run", labels=rows)


@pytest.mark.parametrize("cells", [("fail", "fail", "unsure"), ("unsure",) * 3])
def test_odd_words_do_not_drop_a_criterion(cells):
    levels = {0: "No.", 1: "Yes."}
    rows = [{"id": n, "question": f"Q{n}?", "answer": "A"} for n in range(3)]
    judge = ScriptedJudge('{"polite": {"score": 1}, "right": {"score": 1}}')
    criteria = {"criteria": {"polite": levels, "right": levels}}
    ran = judgebench.run("rubric", answers=rows, judge=judge, overrides=criteria, output=False)
    words = enumerate(cells)
    with pytest.raises(InputError, match="not 'unsure'"):
        judgebench.agree(ran, labels=[{"id": n, "polite": "pass", "right": x} for n, x in words])


def test_a_run_on_another_scale_is_no_label():
    judged("correctness", "correct", "incorrect")
    Path("run").rename("classes")
    judged("single", 7, 8)
    for run, labels in (("run", "classes"), ("classes", "run")):
        with pytest.raises(InputError, match="cannot serve as labels"):
            judgebench.score(run, labels=labels)


def test_files_of_scores_and_of_classes_are_not_kept_apart_in_silence():
    judged("correctness", "correct", "incorrect")
    files = [
        write_jsonl(f"{name}.jsonl", ({"id": n, "score": x} for n, x in enumerate(values)))
        for name, values in (("scores", (100, 0)), ("classes", (0, 1)))
    ]
    with pytest.raises(InputError, match="gives classes and"):
        judgebench.agree("run", labels=files)


def test_a_vote_can_name_its_sample():
    answers = {
        model: [{"id": 0, "question": "Q?", "answer": f"«{score}»"} for score in scores]
        for model, scores in (("a", (9, 2)), ("b", (5, 6)))
    }
    judged("single", answers=answers, samples=2)
    votes = [{"id": 0, "model_a": "a", "model_b": "b", "sample": n, "winner": "a"} for n in (1, 2)]
    judgebench.agree("run", labels=votes, cases="cases.jsonl")
    assert [row["sample"] for row in read_jsonl("cases.jsonl")] == [2]


def test_scores_edited_beside_the_judges_own_classes_are_refused():
    judged("correctness", "correct", "incorrect")
    rows = [
        {"id": 0, "class": "correct", "score": 0},
        {"id": 1, "class": "incorrect", "score": 100},
    ]
    with pytest.raises(InputError, match="gives classes and"):
        judgebench.agree("run", labels=rows)


@pytest.mark.parametrize(("cell", "score"), [("7,5", 7.5), ("0,125", 0.125), ("1,000", None)])
def test_a_comma_is_a_decimal_sign_only_where_it_cannot_part_thousands(judge, server, cell, score):
    server.script = "[[7]]"
    write_jsonl("rows.jsonl", [{"question": "Q?", "answer": "A", "stars": cell}])
    cases = "{source: rows.jsonl, answers: answer, score: stars}"
    Path("t.yaml").write_text(f"include: single\nscale: [0, 1000]\ncases: {cases}\n")
    outcome = judge("t.yaml", "--output", "out")
    if score is None:
        assert outcome.code == 2 and "must be a number, not '1,000'" in outcome.err
    else:
        [case] = judgebench.score("out").judgments()
        assert case.labels[0].value == score
