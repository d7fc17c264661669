"""A run against an earlier one: `compare` when the questions changed, `history`, and its report."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from PIL import Image

import judgebench
from judgebench.testing import ScriptedJudge
from support.browser import opened_report, shows
from support.files import ROOT


def as_told(request):
    return "[[{}]]".format(re.search(r"Worth (\d+)", str(request.messages))[1])


JUDGE = ScriptedJudge(as_told)


def rows(numbers=range(20), bad=(), **columns):
    """Each question has a score of its own, so that a wrong pairing shows."""
    return [
        {"question": f"Question {n}?", "answer": f"Worth {1 if n in bad else 3 + n % 7}."}
        | {name: value(n) for name, value in columns.items()}
        for n in numbers
    ]


def numbered(rows):
    return [{"id": place, **row} for place, row in enumerate(rows, 1)]


def ran(output, answers, task="single", model="bot", judge=JUDGE, **options):
    judgebench.run(
        task,
        answers={model: answers},
        judge=judge,
        output=output,
        report=False,
        quiet=True,
        **options,
    )
    return output


def gated(cli, old, new, *words, **options):
    ran("old", old), ran("new", new, **options)
    return cli("compare", "old", "new", "--fail-on-regression", *words)


def test_a_row_that_is_put_in_shifts_the_ids_and_nothing_else(cli):
    new = rows([0, 1, 50, *range(2, 18), 19])
    new[5]["question"] = "Question 4, in other words?"
    words = ("--json", "--markdown", "pr.md", "--cases", "cases.jsonl")
    outcome = gated(cli, numbered(rows()), numbered(new), *words)
    row = outcome.row("difference")
    assert (outcome.code, row["value"], row["n"], row["failed"]) == (0, 0, 18, 0)
    [found] = outcome.json["questions"]
    assert (found["added"], found["removed"], found["unchanged"]) == (["3", "6"], ["5", "19"], 18)
    assert "Not tested: 2 questions removed (id 5, 19)" in outcome.json["gates"][0]["detail"]
    assert "| 19 | removed | Question 18? |" in Path("pr.md").read_text()
    assert not Path("cases.jsonl").read_text()


def test_a_drop_fails_though_questions_without_ids_were_added(cli):
    outcome = gated(cli, rows(), rows(range(22), bad=range(10)), "--cases", "cases.jsonl")
    assert outcome.code == 1 and "2 questions added" in outcome.out
    assert len(Path("cases.jsonl").read_text().splitlines()) == 10


def said(role):
    return lambda text: [{"role": role, "content": text}]


@pytest.mark.parametrize(
    ("column", "value", "part"),
    [
        ("question", "{}?".format, "text"),
        ("reference", str, "references"),
        ("history", lambda text: [*said("user")("Hi"), *said("assistant")(text)], "history"),
        ("history", said("system"), None),
        ("context", str, None),
        ("latency", len, None),
        ("tool_calls", lambda text: [{"name": text, "arguments": {}}], None),
    ],
)
def test_a_question_is_changed_by_what_is_asked_and_not_by_how_it_is_answered(
    cli, column, value, part
):
    old, new = numbered(rows()), numbered(rows())
    old[2][column], new[2][column] = value("one"), value("another")
    outcome = gated(cli, old, new, "--json")
    assert outcome.code == 0 and outcome.row("difference")["n"] == 20 - bool(part)
    assert outcome.json["questions"][0]["changed"] == ["3"] * bool(part)
    assert not part or ["3", f"changed: {part}"] == outcome.json["tables"][-1]["rows"][0][:2]


def test_no_gate_passes_on_a_part_of_the_questions(cli):
    outcome = gated(cli, rows(), rows(range(15)), "--force")
    assert outcome.code == 3 and "5 of the 20 questions" in outcome.out
    assert cli("compare", "old", "new", "--gate", "difference>=0").code == 3
    with pytest.raises(AssertionError, match="not decided: 5 of the 20"):
        judgebench.compare(["old", "new"]).require("difference>=0")
    assert cli("compare", "old", "new").code == 0
    assert cli("compare", "new", "old", "--fail-on-regression").code == 0
    ran("cut", rows(), limit=19), ran("other", rows(range(30, 50)))
    assert cli("compare", "old", "cut", "--fail-on-regression").code == 3
    assert cli("compare", "old", "other", "--force").refused("No question is left")
    lines = Path("old/judgments.jsonl").read_text().splitlines(keepends=True)
    Path(shutil.copytree("old", "lost"), "judgments.jsonl").write_text("".join(lines[1:]))
    assert cli("compare", "old", "lost", "--fail-on-regression").code == 3
    assert "single (2) is not comparable" in cli("table", "old", "new").out


def test_an_added_question_waives_no_check_and_its_failure_decides_nothing(cli):
    other = {"overrides": {"prompt.system": "Be kind."}}
    assert gated(cli, rows(), rows(range(21)), **other).refused("differ in the prompt")
    failing = ScriptedJudge(lambda r: "?" if "Question 20" in str(r.messages) else as_told(r))
    ran("failed", rows(range(21)), judge=failing)
    assert cli("compare", "old", "failed", "--fail-on-regression").code == 0


def test_the_baselines_answers_are_part_of_the_method(cli):
    def battles(output, numbers, changed=()):
        answers = {"bot": numbered(rows(numbers)), "base": numbered(rows(numbers, changed))}
        options = {"baseline": "base", "output": output, "report": False}
        judgebench.run("pairwise", answers=answers, judge=ScriptedJudge("[[A]]"), **options)

    battles("old", range(1, 21)), battles("more", range(21)), battles("other", range(21), [5])
    assert cli("compare", "old", "more", "--fail-on-regression").code == 0
    assert cli("compare", "old", "other").refused("the baseline's answers (id 6)")


def commit(subject):
    git = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    Path("bot.txt").write_text(subject)
    subprocess.run([*git, "add", "bot.txt"], check=True)
    subprocess.run([*git, "commit", "-q", "--no-gpg-sign", "-m", subject], check=True)


def verdicts(cli, *words):
    """By run, the verdict on its first figure, or "-" if that was not tested."""
    runs = cli("history", "--json", *words).json["runs"]
    changes = {run["run"]: (run["metrics"] or [{}])[0].get("change") for run in runs}
    return {run: change["verdict"] if change else "-" for run, change in changes.items()}


def test_history_lists_whatever_a_folder_holds(cli):
    shutil.copytree(ROOT / "tests/promises/format_1/run", "runs/released")
    ran("runs/z", rows())
    commit("Break <b>it</b> \x1b[31m")
    ran("runs/z", rows(bad=range(12)))
    ran("runs/cut", rows(bad=range(12)), limit=3)
    ran("runs/failed", rows(), judge=ScriptedJudge("?"))
    ran("runs/other/model", rows(bad=range(20)), model="rival")
    Path(ran("runs/damaged", rows()), "judgments.jsonl").write_text("{")
    Path(ran("runs/unfinished", rows()), "judgments.jsonl").unlink()
    Path("bot.txt").write_text("Not committed")
    ran("runs/mended", rows(range(21)))
    ran("runs/judge", rows(bad=range(20)), judge=ScriptedJudge(as_told, "another"))
    Path("runs/notes").mkdir()
    Path("runs/notes/run.json").write_text('{"of": "another tool"}')
    Path("runs/latest").symlink_to("judge")
    assert list(verdicts(cli).items()) == [
        *(("runs/released", "-"), ("runs/z/earlier/1", "-"), ("runs/z", "worse")),
        *(("runs/cut", None), ("runs/failed", "-"), ("runs/other/model", "worse")),
        *(("runs/damaged", "-"), ("runs/unfinished", "-"), ("runs/mended", "better")),
        ("runs/judge", "-"),
    ]
    shown = cli("history", "--markdown", "history.md").out
    assert re.search(r"mended +[0-9a-f]{7}\* +bot +▲ 6\.00", shown) and "\x1b" not in shown
    assert "Not tested across a change of the judge (scripted, and another)" in shown
    assert "is damaged" in shown and "has not ended" in shown and "1 question added" in shown
    assert r"Break \<b\>it" in Path("history.md").read_text()
    assert cli("history", "runs/notes").refused("there is no run")
    assert "Left out" not in cli("report", "runs/z", "runs/cut").err
    outcome = cli("report", *Path("runs").iterdir())
    assert outcome.code == cli("report", "runs").code == 0 and "is damaged" in outcome.err


@pytest.mark.browser
def test_the_report_of_two_runs_pairs_the_cases_as_compare_does(cli, visit):
    new = numbered(rows([50, *range(20)], bad=range(10)))
    new[1]["reference"] = "Changed."
    assert gated(cli, numbered(rows()), new, "--json").row("difference")["n"] == 19
    cli("report", "old", "new")
    page = opened_report(visit, "report.html", "#change=changed&against=the+run+before")
    shows(page, 9)
    text = page.inner_text("main")
    assert "its lead over bot (new) is real" in text and "1 question changed (id 2)" in text


ORDERS = [{"id": n, "question": f"Order {n}?", "plan": "Pro"} for n in range(24)]
CHECKS = {"looked_up": "'find' in tool_names", "named": "plan in answer", "quick": "latency < 9"}
BOT = """
def answer(id, plan):
    if int(id) in RAISES:
        raise OSError("no connection")
    calls = [{"name": "find", "arguments": {}}] * (int(id) not in BROKEN)
    return {"answer": f"Worth 7 on {plan}.", "tool_calls": calls}
"""


def app(output, broken=(), raises=(), data=ORDERS, checks=CHECKS, task="single", **options):
    Path("bot.py").write_text(f"BROKEN, RAISES = {broken}, {raises}{BOT}")
    bot = "python/bot.py:answer"
    options |= {"output": output, "report": False, "quiet": True}
    judgebench.run(task, data=data, model=bot, checks=checks, judge=JUDGE, **options)
    return output


def difference(outcome, metric):
    [row] = (row for row in outcome.json["metrics"] if row["of"] == metric)
    return row


def test_pass_rate_is_compared_on_the_checks_and_questions_that_both_runs_have(cli):
    def against_main(output, *words, **options):
        return cli("compare", "main", app(output, **options), "--fail-on-regression", *words)

    app("main")
    outcome = against_main("broken", "--json", broken=range(12))
    assert outcome.code == 1 and difference(outcome, "pass_rate")["value"] == -50
    data = [{**ORDERS[0], "plan": "Basic"}, *ORDERS[1:]]
    outcome = against_main("more", "--json", data=data, checks={**CHECKS, "never": "false"})
    row = difference(outcome, "pass_rate")
    assert (outcome.code, row["value"], row["n"], "implied" in row) == (0, 0, 23, False)
    assert "not every run has: never" in outcome.out and "1 question changed (id 0)" in outcome.out
    assert against_main("lax", checks={**CHECKS, "quick": "true"}).refused("the check quick")
    assert against_main("fewer", checks={"quick": "latency < 9"}).refused("looked_up, named")
    assert cli("compare", "main", "fewer").code == 0
    assert "all tasks (2) is not comparable" in cli("table", "main", "fewer").out
    assert re.search(r"\b50\.0.*\n", cli("table", "main", "broken").out)


def test_an_app_that_starts_to_raise_fails_and_one_that_raised_before_passes(cli):
    app("main", raises=range(1, 8))
    for output, raises, code in (("same", range(1, 8), 0), ("more", range(1, 20), 1)):
        new = app(output, raises=raises)
        outcome = cli("compare", "main", new, "--fail-on-regression")
        assert outcome.code == code and "no connection" in outcome.err
        assert ("pass_rate is clearly below zero" in outcome.out) == bool(code)
    rest = app("rest", raises=[0, *range(8, 24)])  # no question has an answer in both
    outcome = cli("compare", "main", rest, "--fail-on-regression", "--json")
    assert difference(outcome, "pass_rate")["n"] == 24


@pytest.mark.parametrize(("broken", "code"), [((), 0), ((0, 1), 1)])
def test_a_change_that_mends_most_crashes_passes_unless_the_rest_got_worse(cli, broken, code):
    app("main", raises=range(4, 24)), app("mended", broken=broken)
    outcome = cli("compare", "main", "mended", "--fail-on-regression")
    assert outcome.code == code and "in every run to test mean_score" in outcome.out


def test_a_failing_answer_that_turns_into_a_crash_is_a_drop(cli):
    app("runs/1", broken=range(12)), app("runs/2", raises=range(12)), app("runs/3", range(12))
    outcome = cli("compare", "runs/1", "runs/2", "--fail-on-regression", "--json")
    assert outcome.code == 1 and difference(outcome, "pass_rate")["value"] == 0
    assert difference(outcome, "error_rate")["value"] == -50
    assert "error_rate" not in cli("compare", "runs/1", "runs/3").out
    listing = cli("history", "runs").out
    assert "worse than #1: error_rate +50.0" in listing
    assert "better than #2: error_rate -50.0" in listing


SHORT = """
import functools, numpy, re, limits, pydantic
DEEP = functools.reduce(lambda inner, _: [inner], range(5000), numpy.array([7]))
from os import environ
class Order(pydantic.BaseModel):
    total: int
LIMIT, BANNED, PATTERN, API_KEY = 10, {"x", "y", "z"}, re.compile("a+"), "one"
HERE = __file__
class Rule:
    most = 20
    def __init__(self, least):
        self.least = least
    def allows(self, answer):
        return self.least < len(answer) < self.most
@functools.cache
def size(answer, extra=1):
    return len(answer) + extra
def made(word):
    rule = Rule(0)
    def short(answer):
        "Short."
        is_known = all(w not in (BANNED, PATTERN, Order, DEEP) for w in (environ, HERE, API_KEY))
        return is_known and size(answer) < LIMIT + limits.SPARE and rule.allows(word)
    return short
short = made("ok")
"""


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ('"Short."', '"Brief."  # and kind', True),
        ("SPARE = 3", "SPARE = 3; UNUSED = 1", True),
        ('"one"', '"two"', True),
        ('"x", "y"', '"y", "x"', True),
        ("= 10,", "= 99,", False),
        ('"z"', '"w"', False),
        ("a+", "a*", False),
        ("[7]", "[8]", False),
        ("total: int", "total: int | None", False),
        ("most = 20", "most = 21", False),
        ("Rule(0)", "Rule(1)", False),
        ("self.least <", "self.least <=", False),
        ("extra=1", "extra=0", False),
        ("+ extra", "- extra", False),
        ('made("ok")', 'made("no")', False),
        ("SPARE = 3", "SPARE = 4", False),
    ],
)
def test_a_check_is_changed_by_whatever_of_the_users_it_names(cli, old, new, is_same):
    for folder, edit in ((Path("main"), (old, old)), (Path("branch"), (old, new))):
        folder.mkdir()
        (folder / "rules.py").write_text(SHORT.replace(*edit))
        (folder / "limits.py").write_text("SPARE = 3".replace(*edit))
        ran(folder / "run", rows(), task=(), checks={"short": f"python/{folder}/rules.py:short"})
    outcome = cli("compare", "main/run", "branch/run", "--fail-on-regression")
    assert outcome.code == 0 if is_same else outcome.refused("the check short")


@pytest.mark.parametrize(
    ("column", "task", "check"),
    [
        ("category", (), "category != 'hard' or answer == ''"),
        ("contexts", (), "answer in contexts"),
        ("want", (), "answer in fields.values()"),
        ("policy", "own.yaml", "true"),
    ],
)
def test_a_question_is_changed_by_any_column_that_decides_its_verdict(cli, column, task, check):
    Path("own.yaml").write_text('include: single\nprompt: "{{ policy }} {{ answer }}"')
    for output, eased in (("main", ()), ("branch", range(12))):
        data = [{**row, column: "easy" if n in eased else "hard"} for n, row in enumerate(ORDERS)]
        app(output, data=data, task=task, checks={"own": check})
    outcome = cli("compare", "main", "branch", "--fail-on-regression")
    assert outcome.code == 3 and "12 questions changed" in outcome.out


def test_a_checked_column_that_changes_is_refused_until_it_is_known_whose_it_is(cli):
    def against_main(**options):
        for output, eased in (("main", ()), ("branch", range(8))):
            answers = rows(range(40), topic=lambda n, eased=eased: "x" * (n in eased) or "tax")
            ran(output, numbered(answers), task=(), checks={"it": "topic == 'tax'"}, **options)
        return cli("compare", "main", "branch", "--fail-on-regression")

    assert against_main().refused("column topic", "--data")
    asked = [{"id": row["id"], "question": row["question"]} for row in numbered(rows(range(40)))]
    shutil.rmtree("main"), shutil.rmtree("branch")
    assert against_main(data=asked).code == 1


def test_history_finds_a_drop_across_a_new_name_and_a_trial_on_other_questions(cli):
    ran("runs/1", rows(), model="v1")
    ran("runs/2", rows(range(50, 60)), model="v1")
    ran("runs/3", rows(bad=range(20)), model="v2")
    assert "#3 is worse than #1" in cli("history", "runs").out


def test_all_pass_rate_is_compared_only_on_as_many_samples(cli):
    for output, samples in (("two", 2), ("again", 2), ("three", 3)):
        app(output, samples=samples, data=ORDERS[:8], task=())
    assert difference(cli("compare", "two", "again", "--json"), "all_pass_rate")["n"] == 8
    outcome = cli("compare", "two", "three", "--json")
    assert "all_pass_rate" not in [row["of"] for row in outcome.json["metrics"]]
    assert difference(outcome, "pass_rate") and "differ in --samples" in outcome.err


def test_the_pass_rate_of_saved_answers_is_implied(cli):
    overrides = {"criteria": {"kind": "It is kind.", "true": "It is true."}}
    for output, score in (("old", 1), ("new", 0)):
        judge = ScriptedJudge(f'{{"kind": 1, "true": {score}}}')
        ran(output, rows(), "rubric", judge=judge, overrides=overrides)
    row = difference(cli("compare", "old", "new", "--json"), "pass_rate")
    assert (row["value"], row["implied"]) == (-100, True)
    assert "pass" not in cli("table", "old").out
    assert "100.0" in cli("table", "old", "--metrics", "pass_rate").out


@pytest.mark.browser
def test_of_ten_commits_only_the_dip_and_the_recovery_are_marked(cli, visit, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    for number in range(10):
        commit(f"Change <i>{number}</i>")
        data = ORDERS + [{"id": 24, "question": "New?", "plan": "Pro"}] * (number > 6)
        broken = range(12) if number == 3 else [number]
        app(f"runs/{'jihgfedcba'[number]}", broken, data=data)
    assert list(verdicts(cli).values()) == ["-", None, None, "worse", "better", *[None] * 5]
    tables = cli("history").out.partition("▼ is")[0]
    assert max(map(len, tables.splitlines())) <= 80 and tables.index("pass") < tables.index("named")
    cli("report", *sorted(Path("runs").iterdir()))
    page = opened_report(visit, "report.html")
    assert page.inner_text(".conclusion >> nth=0").startswith("2 runs made a real change: worse at")
    assert "Change <i>3</i>" in page.inner_text("main")
    assert "(runs/" not in page.inner_text(".board")
    page.click("text=Read these cases")
    shows(page, 11)


def test_a_question_with_another_image_is_changed(cli):
    for output, colour in (("old", "red"), ("new", "blue")):
        Image.new("RGB", (2, 2), colour).save("0.png")
        Image.new("RGB", (2, 2)).save("1.png")
        answers = numbered(rows(range(8), image=lambda n: f"{min(n, 1)}.png"))
        ran(output, answers, overrides={"questions.images": "."}, data=answers)
    assert cli("compare", "old", "new", "--json").json["questions"][0]["changed"] == ["1"]
