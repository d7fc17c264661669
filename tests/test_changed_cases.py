"""`compare --cases` and `agree --cases`."""

import csv
import json
import re
from pathlib import Path
from statistics import fmean

import pytest

import judgebench
from judgebench.testing import ScriptedJudge
from support.files import read_jsonl, write_jsonl


def echo(request):
    """Each answer says what the judge is to reply, between braces of this kind: «…»."""
    said = "".join(re.findall("«(.*?)»", request.messages[-1].content, re.S))
    return re.sub(r"\(\((\w+)\)\)", r"[[\1]]", said)  # a copy of the answer's mark is no verdict


def run(task, folder, script=echo, fields=None, settings=None, **answers):
    files = {
        model: write_jsonl(
            f"{folder}-{model}.jsonl",
            (
                {"id": n, "question": f"Question {n}?", "answer": text, **(fields or {})}
                for n, text in enumerate(texts)
            ),
        )
        for model, texts in answers.items()
    }
    judge = ScriptedJudge(script, "j")
    options = {"output": folder, "report": False, "quiet": True, "overrides": settings or {}}
    judgebench.run(task, answers=files, judge=judge, **options)
    return folder


def rated(*scores):
    return [f"Answer «Because of {n}. (({score}))»" for n, score in enumerate(scores)]


def read_csv(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_all_twelve_regressions_are_written_with_their_texts(cli):
    later = [9 - n % 6 - 1 for n in range(12)] + [9, 10, "none"]
    run("single", "old", m=rated(*[9] * 15)), run("single", "new", m=rated(*later))
    short = " ".join(cli("compare", "old", "new").out.split())
    assert "5 of 13: 12 worse, 1 better; --cases FILE" in short
    outcome = cli("compare", "old", "new", "--cases", "out/cases.jsonl", "--json")
    rows = read_jsonl("out/cases.jsonl")
    assert [row["difference"] for row in rows] == [*sorted([*range(-6, 0)] * 2), 1]
    assert sum(row["difference"] for row in rows) / 14 == pytest.approx(outcome.value("difference"))
    assert rows[0] == {
        "task": "single",
        "id": "5",
        "turn": 1,
        "metric": "mean_score",
        "first": "m (old)",
        "second": "m (new)",
        "first_value": 9,
        "second_value": 3,
        "difference": -6,
        "question": "Question 5?",
        "first_answer": "Answer «Because of 5. ((9))»",
        "second_answer": "Answer «Because of 5. ((3))»",
        "first_reasons": "Because of 5. [[9]]",
        "second_reasons": "Because of 5. [[3]]",
    }
    assert "Wrote 13 differing cases to out" in outcome.json["conclusions"][-1]["text"]
    assert "no text" not in outcome.err


def test_each_task_pair_and_criterion_has_its_own_rows():
    def script(request):
        score = int(echo(request))
        marks = {"accuracy": {"score": score}, "style": {"score": 2}}
        return json.dumps(marks) if "accuracy" in request.messages[-1].content else f"[[{score}]]"

    run(["single", "rubric"], "run", script, a=["«1»", "«2»"], b=["«3»", "«2»"], c=["«3»", "«1»"])
    judgebench.compare("run", cases=Path("cases.jsonl"), quiet=True)
    found = columns(read_jsonl("cases.jsonl"), "task", "metric", "first", "second", "difference")
    pairs = [("a", "b", 2), ("a", "c", 2), ("a", "c", -1), ("b", "c", -1)]
    kinds = [("single", "mean_score"), ("rubric", "accuracy")]
    assert sorted(found) == sorted((*kind, *pair) for kind in kinds for pair in pairs)
    assert [row[-1] for row in found] == [2] * 4 + [-1] * 4


def test_classes_are_named_and_a_gain_is_positive_where_lower_is_better(cli):
    Path("t.yaml").write_text(
        "include: single\nclasses: {rude: Rude, dull: Dull, kind: Kind}\nparser: label\n"
        "protocol: classify\nmetrics: [{name: class_rates, report: rude, lower_is_better: true}]\n"
    )
    run("t.yaml", "run", a=["«rude»", "«dull»", "«kind»"], b=["«kind»", "«kind»", "«kind»"])
    cli("compare", "run", "--cases", "cases.jsonl")
    names = ("first_class", "second_class", "first_value", "second_value", "difference")
    found = columns(read_jsonl("cases.jsonl"), *names)
    assert found == [("rude", "kind", 100, 0, 100), ("dull", "kind", 0, 0, 0)]
    labels = [{"id": n, "model": "a", "class": "dull"} for n in (0, 1)]
    cli("agree", "run", "--labels", write_jsonl("l.jsonl", labels), "--cases", "cases.jsonl")
    found = columns(read_jsonl("cases.jsonl"), "id", "judge_value", "label_value", "answer")
    assert found == [("0", "rude", "dull", "«rude»")]


def higher_wins(request):
    first, second = re.findall("«(.*?)»", request.messages[-1].content)
    return f"{first} or {second}? [[{'A' if first > second else 'B' if second > first else 'C'}]]"


def test_battles_show_the_opponent_and_the_order_of_each_reply(cli):
    answers = {"base": ["«5»"] * 3, "a": ["«9»", "«5»", "«9»"], "b": ["«1»", "«9»", "«8»"]}
    run("pairwise", "run", higher_wins, settings={"baseline": "base"}, **answers)
    cli("compare", "run", "--cases", "cases.jsonl")
    rows = read_jsonl("cases.jsonl")
    names = ("difference", "first_answer", "second_answer", "opponent", "opponent_answer")
    assert columns(rows, *names) == [
        (-100, "«9»", "«1»", "base", "«5»"),
        (50, "«5»", "«9»", "base", "«5»"),
    ]
    assert "(shown: b, then base)\n1 or 5? [[B]]" in rows[0]["second_reasons"]

    votes = [
        {"id": id_, "model_a": "a", "model_b": "base", "winner": winner, "rater": rater}
        for id_, winner, rater in ((0, "a", "x"), (1, "a", "x"), (2, "base", "x"), (0, "tie", "y"))
    ]
    flags = ("--labels", write_jsonl("votes.jsonl", votes), "--cases", "cases.jsonl")
    cli("agree", "run", *flags, "--raters", "x")
    names = ("id", "winner", "labels", "difference", "model", "answer", "opponent_answer")
    assert columns(read_jsonl("cases.jsonl"), *names) == [
        ("2", "a", "base", -100, "base", "«5»", "«9»"),
        ("1", "tie", "a", 50, "base", "«5»", "«5»"),
    ]


def test_scores_are_set_against_people_and_against_another_judge(cli):
    run("single", "run", m=rated(9, 2, 6, 5))
    Path("l.csv").write_text("id,score,rater\n0,8,x\n1,9,x\n1,7,y\n2,6,x\n")
    outcome = cli("agree", "run", "--labels", "l.csv", "--cases", "cases.csv")
    assert "Wrote 2 differing cases to cases.csv" in outcome.out
    names = ("judge_value", "label_value", "difference")
    rows = read_csv("cases.csv")
    assert [[float(row[name]) for name in names] for row in rows] == [[2, 8, -6], [9, 8, 1]]
    assert columns(rows, "labels", "question", "reasons")[0] == (
        *("9, 7", "Question 1?"),
        "Because of 1. [[2]]",
    )
    run("single", "other", lambda _: "All fine. [[9]]", m=rated(9, 2, 6, 5))
    results = judgebench.agree("run", labels="other", cases="cases.jsonl", quiet=True)
    rows = read_jsonl("cases.jsonl")
    assert {row["label_reasons"] for row in rows} == {"All fine. [[9]]"}
    assert fmean([0, *(row["difference"] for row in rows)]) == results.value("scale_shift")


def test_scores_that_meet_votes_keep_both_answers_reasons(cli):
    run("single", "run", a=rated(9), b=rated(2))
    votes = write_jsonl("v.jsonl", [{"id": 0, "model_a": "a", "model_b": "b", "winner": "b"}])
    cli("agree", "run", "--labels", votes, "--cases", "cases.jsonl")
    [row] = read_jsonl("cases.jsonl")
    assert (
        "a)\nBecause of 0. [[9]]" in row["reasons"] and "b)\nBecause of 0. [[2]]" in row["reasons"]
    )


def test_a_checklist_is_listed_by_criterion(cli):
    def script(request):
        asked = "polite" if "Is polite" in request.messages[-1].content else "short"
        met = asked in echo(request)
        return json.dumps({"explanation": f"On being {asked}.", "criteria_met": met})

    fields = {"checklist": ["Is polite", "Is short"]}
    run("checklist", "run", script, fields, a=["«polite»"], b=["«short»"])
    cli("compare", "run", "--cases", "cases.jsonl")
    assert columns(read_jsonl("cases.jsonl"), "difference", "changed_criteria") == [
        (0, "Now not met: Is polite\nNow met: Is short")
    ]
    Path("l.csv").write_text("id,model,criterion,met\n0,a,Is polite,yes\n0,a,Is short,yes\n")
    cli("agree", "run", "--labels", "l.csv", "--cases", "cases.jsonl")
    [row] = read_jsonl("cases.jsonl")
    assert (row["criterion"], row["judge_value"], row["labels"]) == ("Is short", 0, "met")
    assert "being short" in row["reasons"] and "being polite" not in row["reasons"]


def test_several_votes_on_a_case_are_one_case(cli):
    winners = {"a": ["a", "a", "base", "base"], "b": ["b", "b", "b", "base"]}
    votes = (
        {"id": 1, "model_a": "base", "model_b": model, "winner": winner}
        for model in winners
        for winner in winners[model]
    )
    flags = ("--set", "baseline=base", "--cases", "cases.jsonl", "--json")
    assert cli("compare", write_jsonl("v.jsonl", votes), *flags).value("difference") == 25
    assert columns(read_jsonl("cases.jsonl"), "first_value", "second_value") == [(50, 75)]


def test_each_answer_comes_with_its_own_context(cli):
    for name, score in (("old", 9), ("new", 2)):
        row = {"id": 1, "question": "When?", "answer": f"«[[{score}]]»", "context": f"{name} text"}
        write_jsonl(f"{name}.jsonl", [row])
    options = {"judge": ScriptedJudge(echo), "output": "run", "report": False, "quiet": True}
    judgebench.run("single", answers=["old.jsonl", "new.jsonl"], **options)
    cli("compare", "run", "--cases", "cases.jsonl")
    found = columns(read_jsonl("cases.jsonl"), "first_context", "second_context")
    assert found == [("old text", "new text")]


def test_text_stays_text_in_a_spreadsheet(cli):
    run("single", "run", a=['=HYPERLINK("x") «@SUM(1)\n((9))»'], b=["-1, é\n«[[2]]»"])
    cli("compare", "run", "--cases", "cases.CSV")
    [row] = read_csv("cases.CSV")
    assert row["first_answer"].startswith("'=HYPERLINK") and row["first_reasons"][:2] == "'@"
    assert (row["second_answer"], float(row["difference"])) == ("'-1, é\n«[[2]]»", -7)


def fastchat(**fields):
    scores = {"a": 8, "b": 3}
    rows = (
        {"question_id": 1, "model": model, "judgment": "", "score": score, **fields}
        for model, score in scores.items()
    )
    return write_jsonl("judged.jsonl", rows)


def test_a_source_without_texts_is_said_to_have_none(cli):
    outcome = cli("compare", fastchat(), "--cases", "cases.jsonl")
    assert "judged.jsonl has no text of the questions or answers or judge's" in outcome.err
    assert columns(read_jsonl("cases.jsonl"), "difference", "question") == [(-5, None)]
    answer = "[The Start of Assistant's Answer]\nSo.\n[The End of Assistant's Answer]"
    shown = fastchat(user_prompt=f"Rate.\n\n[Question]\nWhy?\n\n{answer}", judgment="Fine.")
    assert "no text" not in cli("compare", shown, "--cases", "cases.jsonl").err
    assert columns(read_jsonl("cases.jsonl"), "question", "first_answer") == [("Why?", "So.")]


def test_an_older_list_does_not_outlive_its_differences(cli):
    run("single", "run", a=rated(5), b=rated(5))
    Path("run/cases.csv").write_text("id\nstale\n")
    assert "No case differs" in cli("compare", "run", "--cases", "run/cases.csv").out
    assert read_csv("run/cases.csv") == []


def test_no_input_is_replaced(cli):
    run("single", "run", a=rated(5), b=rated(6))
    labels = write_jsonl("l.jsonl", [{"id": 0, "model": "a", "score": 1}])
    for name in ("run/judgments.jsonl", "run/../run/items.jsonl", "run-a.jsonl", "./l.jsonl"):
        before = Path(name).read_bytes()
        assert cli("agree", "run", "--labels", labels, "--cases", name).refused("is an input")
        assert Path(name).read_bytes() == before
    assert cli("compare", fastchat(), "--cases", Path("judged.jsonl").resolve()).refused("input")
    assert cli("compare", "run", "--cases", "cases.xlsx").refused(".csv or .jsonl")
