"""Checks, and the verdict on each answer."""

import csv
import json
import re
from pathlib import Path

import numpy
import pandas
import pytest
from statsmodels.stats.proportion import proportion_confint

import judgebench
from judgebench import InputError
from support.apps import help_desk_judge, questions, run
from support.files import write_jsonl
from support.servers import error

CALLS = [{"name": "find", "arguments": {"id": 7, "all": True}}, {"name": "log"}, {"name": "pay"}]
SCHEMA = {"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}}


def verdicts(test, *rows):
    rows = [{"question": f"Q{n}?", "answer": "A.", **row} for n, row in enumerate(rows)]
    table = run(answers=rows, checks={"it": test}).to_pandas()
    return table["it"].tolist(), table["it_reason"].tolist()


def said(*answers):
    return [{"answer": answer} for answer in answers]


@pytest.mark.parametrize(
    ("test", "passing", "failing"),
    [
        ("is_json(answer)", said('{"n": 1}'), said("{'n': 1}", "NaN", "", "```json\n{}\n```")),
        (
            "from_json(answer).n > 0",
            said('{"n": 1}'),
            said('{"n": 0}', "{}", "no", "[]", '{"n": "1"}'),
        ),
        ("matches_schema(answer, 'schema.json')", said('{"n": 1}'), said('{"n": "1"}', "{}", "no")),
        (f"matches_schema(answer, {json.dumps(SCHEMA)})", said('{"n": 1}'), said("{}")),
        ("contains_all(answer, 'red', 'big  cat')", said("A Big cat, RED."), said("A red cat.")),
        (
            "contains(answer, word)",
            [{"word": "a"}],
            [{"word": "z"}, {"word": ""}, {"word": None}, {}],
        ),
        ("contains(answer, '10.00')", said("$10.00"), said("$100")),
        ("not contains_any(answer, 'x', ['y', 'z'])", said("A."), said("X.", "Z.")),
        ("from_json(answer).n is not None", said('{"n": 1}'), said("{}", "42", '{"n": null}')),
        ("from_json(answer).items != []", said('{"items": [1]}'), said('{"items": []}', "{}")),
        ("n != 1", [{"n": "2"}, {"n": 2}], [{"n": "1"}, {"n": "1.0"}, {"n": 1}]),
        ("n > 9", [{"n": "10"}], [{"n": "8"}, {"n": "many"}]),
        ("n < most", [{"n": "9", "most": "10"}], [{"n": "100", "most": "9"}]),
        ("n == 9007199254740993", [{"n": "9007199254740993"}], [{"n": "9007199254740992"}]),
        (lambda n: n not in {1, 2}, [{"n": "a"}, {"n": 3}], [{"n": "1"}, {"n": 1}]),
        (lambda n: str(n) in {"1"}, [{"n": "1"}], [{"n": "2"}]),
        ("matches(answer, n)", [{"answer": "In 12.", "n": "12"}], [{"n": "12"}]),
        ("not flag", [{"flag": "FALSE"}, {"flag": "0"}], [{"flag": "true"}, {"flag": "1"}]),
        ("tool_names == want", [{"tool_calls": ["a"], "want": '["a"]'}], [{"want": '["a"]'}]),
        ("answer == reference", [{"reference": ["B.", "A."]}], [{"reference": ["B.", "C."]}]),
        ("word in answer", [{"word": "A"}], [{"word": "a"}, {"word": ""}, {}]),
        ("not word or word in answer", [{"word": "A"}, {"word": ""}, {}], [{"word": "z"}]),
        (r"matches(answer, '\b\d{3}\b')", said("It is 123."), said("It is 1234.")),
        ("answer == reference", [{"reference": "A."}], [{"reference": "a."}, {"answer": ""}]),
        (
            "equals(answer, reference)",
            [{"reference": " a."}, {"reference": ["B", "A."]}],
            [{"reference": "B"}, {"answer": ""}],
        ),
        ("called('find', id='7')", [{"tool_calls": CALLS}], [{"tool_calls": CALLS[1:]}, {}]),
        (
            "called('find', want)",
            [{"tool_calls": CALLS, "want": '{"all": true}'}],
            [{"tool_calls": CALLS, "want": {"id": 8}}],
        ),
        ("called_in_order('find', 'pay')", [{"tool_calls": CALLS}], [{"tool_calls": CALLS[::-1]}]),
        (
            "'pay' not in tool_names",
            [{"tool_calls": []}],
            [{"tool_calls": CALLS}, {"tool_calls": ["pay"]}],
        ),
        ("tool_calls[0].arguments.id == 7", [{"tool_calls": CALLS}], [{"tool_calls": []}]),
        (
            "latency < 2",
            [{"latency": 1}, {"latency": "1.5"}],
            [{"latency": "10"}, {"latency": ""}, {}],
        ),
        ("cost < 0.01", [{"cost": 0}, {"cost_usd": 0.001}], [{"cost": 1}, {}]),
        ("len(contexts) > 1", [{"contexts": ["a", "b"]}], [{"contexts": ["a"]}, {}]),
        (lambda answer: re.search("A", answer), said("A."), said("B.")),
        (lambda answer: numpy.bool_(answer == "A."), said("A."), said("B.")),
        (lambda answer: {"pass": answer == "A.", "reason": "Why."}, said("A."), said("B.")),
        (lambda answer: answer == "A." or "It is not A.", said("A."), said("B.")),
        (lambda answer: answer == "A." or 0.1, said("A."), said("B.")),
        (lambda answer: (answer == "A.", "Why."), said("A."), said("B.")),
        (lambda answer: 1 / len(answer) > 0, said("A."), said("")),
    ],
)
def test_what_passes_and_what_fails(test, passing, failing):
    Path("schema.json").write_text(json.dumps(SCHEMA))
    found, _ = verdicts(test, *passing, *failing)
    assert found == [True] * len(passing) + [False] * len(failing)


def test_a_failure_has_a_reason():
    async def waiting(answer):
        return False, f"{answer} will not do"

    def asserting(answer):
        assert answer == "B", "it is not B"

    row = {"latency": 2.5, "tool_calls": CALLS[:1]}
    assert verdicts("latency < 2", row)[1] == ["latency is 2.5"]
    assert verdicts("called('pay')", row)[1] == ['it called find({"id": 7, "all": true})']
    assert verdicts("(false, 'My own.')", row)[1] == ["My own."]
    assert verdicts(waiting, row) == ([False], ["A. will not do"])
    assert verdicts(asserting, {"answer": "B"})[0] == [True]
    assert "it is not B" in verdicts(asserting, row)[1][0]


@pytest.mark.parametrize(
    ("test", "problem"),
    [
        ("latency <", "not a valid"),
        ("latncy < 2", "Did you mean latency"),
        ("nonsense > 1", "there is no 'nonsense'"),
        ("false and is_jsno(answer)", "Did you mean is_json"),
        ("false and contains()", "missing a required argument"),
        ("answer.lowr() == 'a'", "no attribute 'lowr'"),
        ("answer | lowr", "lowr"),
        ("latency < '2'", "TypeError"),
        ("answer.lower", "gives true or false"),
        ("'find_order'", "gives true or false"),
        ("false and matches(answer, '(')", "not a valid pattern"),
        ("matches_schema(answer, 'none.json')", "none.json"),
        ("matches_schema(answer, {'type': 'objet'})", "no JSON Schema"),
        ("matches_schema(answer, {'n': 'integer'})", "would allow any answer"),
        ("answer.__class__ == 1", "unsafe"),
        ("cost < 1", "no answer has a cost"),
        ("correctness != 'wrong'", "has none named 'wrong'"),
        ("correctness != 0", "gives a class"),
        ("contains(answer, 'a', 'b')", "too many"),
        ("matches_schema(answer, {'$ref': 'other.json'})", "names another file"),
        ("corectness == 'correct'", "Did you mean correctness"),
        (lambda answer, plna: True, "Did you mean plan"),
    ],
)
@pytest.mark.parametrize("is_saved", [False, True])
def test_a_mistake_is_found_before_any_call(server, test, problem, is_saved):
    asked = []

    def app(question):
        asked.append(question)
        return {"answer": "A."}

    answers = [{"id": n, "answer": "A.", "latency": 1} for n in range(10)]
    source = {"answers": answers} if is_saved else {"model": app}
    with pytest.raises(InputError, match=re.escape(problem)):
        run(
            "correctness",
            data=questions(plan="Pro"),
            **source,
            checks={"it": test},
            judge="openai/judge",
        )
    assert not asked and not server.requests


def test_a_column_that_only_the_app_can_show_is_looked_for_in_its_first_answers(server):
    asked = []

    def app(question):
        asked.append(question)
        return json.loads('{"answer": "A.", "intent": "refund"}')

    options = {"data": questions(50), "model": app, "judge": "openai/judge"}
    assert run(**options, checks={"it": lambda intent: intent == "refund"}).value() == 100
    assert len(asked) == 50
    with pytest.raises(InputError, match="there is no 'mood'"):
        run("single", **options, checks={"it": "mood != 'angry'"})
    assert len(asked) == 55 and not server.requests
    with pytest.raises(InputError, match=r"(?s)NameError.*The answers so far are in"):
        run("single", **options, checks={"it": lambda answer: nothing}, output="out")  # noqa: F821
    assert len(list(Path("out/answers").glob("*/*"))) == 1 and not server.requests


def test_the_question_cannot_stand_in_for_the_answer_nor_the_answer_for_it():
    rows = questions(2, latency=0, cost=0, intent="refund")
    assert run(data=rows, model=lambda: "A.", checks={"it": "latency == 0"}).value() == 0
    with pytest.raises(InputError, match="no answer has a cost"):
        run(data=rows, model=lambda: "A.", checks={"it": "cost < 1"})
    with pytest.raises(InputError, match="have a value in 'intent'"):
        run(
            data=rows,
            model=lambda: {"answer": "A.", "intent": "sale"},
            checks={"it": "intent == 'refund'"},
        )
    assert (
        run(
            data=questions(context="P."), model=lambda: "A.", checks={"it": "contexts != []"}
        ).value()
        == 0
    )
    both = {
        "fast": [{"id": 0, "answer": "A.", "latency": 1}],
        "untimed": [{"id": 0, "answer": "A."}],
    }
    results = run(data=questions(1), answers=both, checks={"quick": "latency < 2"})
    assert [results.value(model=name) for name in both] == [100, 0]
    with pytest.raises(InputError, match="record no tool calls"):
        verdicts("'delete' not in tool_names", {})


def test_a_csv_file_is_checked_with_no_judge_and_no_call(cli):
    Path("a.csv").write_text("Question,Answer,Must Say,Latency\nA?,yes,yes,0.5\nB?,no,yes,10\n")
    words = ["run", "--answers", "a.csv", "--check", "says=must_say in answer", "--check"]
    outcome = cli(*words, "quick=latency < 2", "--json", "--gate", "says>=50")
    assert outcome.code == 0 and outcome.counts["calls"] == 0
    assert [outcome.value(name) for name in ("says", "quick", "pass_rate")] == [50, 50, 50]
    table = judgebench.score(next(Path("runs").iterdir())).to_pandas()
    assert table["latency"].tolist() == [0.5, 10]
    assert cli(*words, "quick=true", "--gate", "says>=1").refused("Write 100")
    assert cli(*words, "quick=true", "--gate", "pass_rate>=0.9").refused("Write 90")
    assert cli(*words, "quick=true", "--gate", "all_pass_rate>=90").refused("needs --samples")
    assert cli(*words, "pass_rate=true").refused("Rename the check")
    assert cli(*words, "latency<=2").refused("cannot be the name")


@pytest.fixture
def graded(cli, server):
    """Of 20 answers, 0 and 1 are incorrect, 1 and 2 are impolite, and 3 is too long."""
    server.script = help_desk_judge
    texts = ["I do not know.", "Go away. I do not know.", "Go away.", "A." * 50, *["A."] * 16]
    write_jsonl(
        "mine.jsonl", ({**q, "answer": a} for q, a in zip(questions(20), texts, strict=True))
    )
    Path("tone.yaml").write_text("include: rubric\ncriteria: {polite: It is polite.}")

    def run_them(tasks, *more):
        words = ["--answers", "mine.jsonl", "--judge", "openai/judge", "--no-report"]
        return cli("run", "--task", tasks, *words, *more)

    return run_them


SHORT = ("--check", "short=len(answer) < 50")


def test_pass_rate_needs_every_check_criterion_and_passing_class(graded, cli):
    outcome = graded("correctness,tone.yaml,single", *SHORT, "--json", "--output", "out")
    figures = [outcome.value(name) for name in ("correct_rate", "polite", "short", "pass_rate")]
    assert figures == [90, 0.9, 95, 80]
    row, exact = outcome.row("pass_rate"), proportion_confint(16, 20, method="beta")
    assert (row["low"] / 100, row["high"] / 100) == pytest.approx(exact, abs=0.03)
    assert cli("score", "out", "--json").row("pass_rate") == row
    assert graded("correctness,tone.yaml", "--json").value("pass_rate") == 85
    assert graded("correctness", "--json").value("pass_rate") == 90
    assert graded("single", "--gate", "pass_rate>=90").refused("needs a check")


def test_a_check_can_test_a_score(graded, server):
    checks = {
        "by_task": "single >= 7", "by_figure": "mean_score > 7", "by_criterion": "polite == 1",
        "by_both": "tone.polite == 1", "by_class": "correctness == 'correct'",
    }  # fmt: skip
    words = [word for pair in checks.items() for word in ("--check", "=".join(pair))]
    outcome = graded("correctness,tone.yaml,single", *words, "--json")
    assert list(map(outcome.value, checks)) == [100, 0, 90, 90, 90]
    assert graded("tone.yaml", "--check", "it=tone.polit == 1").refused("Did you mean polite")


def test_a_case_that_the_judge_failed_on_is_no_pass(graded, server):
    server.script = lambda r: (
        error(400) if re.search(r"Question [34]\?", r.prompt) else help_desk_judge(r)
    )
    for task, check, passes in (
        ("correctness", SHORT, 16),
        ("single", ("--check", "good=single > 5"), 18),
    ):
        gate = f"pass_rate>={5 * passes + 1}"
        outcome = graded(task, *check, "--json", "--max-failures", "20%", "--gate", gate)
        row = outcome.row("pass_rate")  # answer 3 fails a check, whatever the judge would say
        assert row["n"] * row["value"] / 100 == pytest.approx(passes)
        assert row["failed"] == (1 if check is SHORT else 2) and outcome.code == 3


def test_a_check_that_lacks_its_score_does_not_hide_another_that_fails(graded, server):
    server.script = lambda r: error(400) if "Question 3?" in r.prompt else help_desk_judge(r)
    row = graded("single", *SHORT, "--check", "good=single > 5", "--json").row("pass_rate")
    assert (row["value"], row["n"]) == (95, 20)


def test_a_latency_that_is_no_number_is_named():
    with pytest.raises(InputError, match=r"is '0,5'\. Write a plain number"):
        verdicts("latency < 2", {"latency": 1}, {"latency": "0,5"})


def test_a_checklist_passes_only_with_every_criterion(server):
    server.script = lambda r: json.dumps({"criteria_met": "Is long" not in r.prompt})
    lists = [
        ["Is kind"],
        ["Is kind", "Is long"],
        [{"criterion": "Is kind", "points": 5}, {"criterion": "Is long", "points": -1}],
    ]
    rows = [{"question": f"Q{n}", "answer": "A.", "checklist": one} for n, one in enumerate(lists)]
    results = run("checklist", answers=rows, judge="openai/judge", gate="pass_rate>=60")
    assert results.value("pass_rate") == pytest.approx(200 / 3) and results.exit_code == 0


def test_all_pass_rate_needs_every_sample():
    answers = [("A.", "A.", "A."), ("A.", "B.", "A."), ("B.", "B.", "B."), ("A.", "A.", "A.")]
    rows = [{"question": f"Q{n}", "answer": one} for n, own in enumerate(answers) for one in own]
    results = run(answers=rows, samples=3, checks={"a": "answer == 'A.'"}, gate="all_pass_rate>50")
    assert (
        results.value("pass_rate") == pytest.approx(200 / 3)
        and results.value("all_pass_rate") == 50
    )
    assert results.exit_code == 1 and results.to_pandas()["sample"].tolist() == [1, 2, 3] * 4


def test_tasks_on_other_questions_have_no_verdict_in_common(judge, server):
    server.script = help_desk_judge
    for name, first in (("one", 0), ("two", 5)):
        write_jsonl(f"{name}.jsonl", questions()[first:])
        Path(f"{name}.yaml").write_text(f"include: correctness\nquestions: {name}.jsonl")
    words = ("one.yaml,two.yaml", "--model", "openai/mine")
    assert "pass_rate" not in judge(*words).out
    assert judge(*words, *SHORT).refused("have different questions")
    assert judge(*words, "--gate", "pass_rate>=90").refused("have different questions")


def test_a_task_that_takes_some_questions_counts_only_for_those(graded):
    Path("few.yaml").write_text(
        "include: correctness\nquestions: {source: q.jsonl, only: id == '0'}"
    )
    write_jsonl("q.jsonl", questions(20))
    assert graded("few.yaml", *SHORT, "--data", "q.jsonl", "--json").value("pass_rate") == 90


def test_a_table_and_an_export_have_one_row_for_each_answer(graded, cli):
    assert graded("correctness,tone.yaml,single", *SHORT, "--output", "out").code == 0
    results = judgebench.score("out")
    table = results.to_pandas()
    assert table[["id", "passed", "correctness", "tone.polite", "single", "short"]][
        :5
    ].to_numpy().tolist() == [
        ["0", False, "incorrect", 1, 7, True],
        ["1", False, "incorrect", 0, 7, True],
        ["2", False, "correct", 0, 7, True],
        ["3", False, "correct", 1, 7, False],
        ["4", True, "correct", 1, 7, True],
    ]
    assert len(table) == 20 and "gives no answer" in table["correctness_reason"][0]
    assert results.to_pandas(task="single")["score"].tolist() == [7] * 20
    for kind in ("csv", "parquet"):
        assert "Wrote 20 rows" in cli("export", "out", "--format", kind).err
    with Path("out-csv.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [list(row) for row in csv.DictReader(file)] == [list(table)] * 20
    assert pandas.read_parquet("out-parquet.parquet")["passed"].sum() == 16


def test_a_failed_gate_names_its_task_once_and_shows_the_failing_cases(graded):
    outcome = graded(
        "correctness,tone.yaml",
        *SHORT,
        "--gate",
        "short>=100",
        "--gate",
        "pass_rate>=90",
        "--markdown",
        "out.md",
    )
    first, second = outcome.out.split("Gate ")[1:]
    assert first.startswith("short>=100 FAILED: mine has 95 in checks.")
    assert re.findall(r"- id (\d+)", first) == ["3"]
    assert re.findall(r"- id (\d+)", second) == ["0", "1", "2", "3"]
    assert "correctness: It gives no answer." in second and "tone.polite: " in second
    assert outcome.code == 1 and "It gives no answer" in Path("out.md").read_text()


def test_a_criterion_is_shown_as_a_percentage_and_its_gate_keeps_its_meaning(graded):
    outcome = graded("correctness,tone.yaml")
    assert outcome.out.count("* 90.0") == 2 and "0.9" not in outcome.out
    gates = {
        "polite>=0.9": 0,
        "polite>=0.91": 1,
        "polite>=1": 1,
        "polite>=90": 0,
        "polite>=91%": 1,
        "polite<=10": 1,
        "polite<=1": 2,
    }
    assert {gate: graded("tone.yaml", "--gate", gate).code for gate in gates} == gates


def test_a_grader_takes_checks():
    with judgebench.Grader(checks={"short": "len(answer) < 3"}) as grader:
        rows = [{"question": "Q?", "answer": "A."}, {"question": "R?", "answer": "Long."}]
        assert grader.grade(rows).value() == 50
