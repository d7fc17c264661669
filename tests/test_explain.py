"""`judgebench explain`. benchmarks/explain.py has its figures over many seeds."""

import json
from pathlib import Path

import pytest
from scipy.stats import binomtest, fisher_exact

import judgebench
from judgebench import CallError, InputError, JudgebenchError
from judgebench.testing import ScriptedJudge
from support.browser import opened_report, shows
from support.files import write_jsonl
from support.themes import FIVE, answer, by_theme, checked, explain, planted, script, theme_judge

PRICED = ("--judge-args", "input_price=1,output_price=0")
ODD = ["{{ 7 * 7 }}", "a/b=c", "<img src=x onerror=alert(1)>", "</theme> 4: [x]", "yes", "単位"]


def rows(*faults, start=0):
    return [
        {"id": n, "question": f"Question {n}?", "answer": answer(one)}
        for n, one in enumerate(faults, start)
    ]


def listing(*names):
    Path("list.yaml").write_text(json.dumps({"themes": dict.fromkeys(names or ["units"], "")}))
    return "list.yaml"


def marked(run, **options):
    """The prompts that mark a run's failures, by the ids of those."""
    judge = theme_judge()
    results = explain(run, judge=judge, themes=listing(), concurrency=1, **options)
    return {case.id: judge_prompt(judge, case) for case in results.judgments()}


def judge_prompt(judge, case):
    why, question = case.item.fields["why it failed"], case.item.questions[-1]
    prompts = (request.messages[-1].content for request in judge.requests)
    return next(one for one in prompts if why in one and question in one)


def judged(task, reply, answers, folder="run", **options):
    judge = ScriptedJudge(lambda request: reply(request.messages[-1].content))
    answers = answers if isinstance(answers, dict) else answers and {"bot": answers}
    options |= {"output": folder, "report": False, "quiet": True, "max_failures": 1}
    judgebench.run(task, judge=judge, answers=answers, **options)
    return folder


def said(results):
    return " ".join(one["text"] for one in results.conclusions)


@pytest.fixture
def served(cli, server):
    """A run of 60 answers that the server judged, of which 30 score 2."""
    server.script = lambda request: script(request.prompt)
    write_jsonl("bot.jsonl", rows(*[["units"], ["refusal"], [], None, None, None] * 10))
    words = ("--answers", "bot.jsonl", "--judge", "openai/judge", "--no-report")
    assert cli("run", "--task", "single", *words, "--output", "run").code == 0
    server.requests.clear()
    return lambda *more: cli("explain", "run", "--below", "5", "--no-report", "--json", *more)


def test_five_planted_themes_come_back_and_are_counted_on_other_questions():
    faults = [[name] for name, share in FIVE.items() for _ in range(round(240 * share))]
    checked(rows(*faults, *[[]] * 24, *[None] * 160), "run")
    results = explain("run", judge=(judge := theme_judge()))
    found = by_theme(results)
    assert found.keys() == {*FIVE, "(no theme)"}
    for name, share in (FIVE | {"(no theme)": 0.1}).items():
        assert found[name]["low"] < 100 * share < found[name]["high"]
    assert found["units"]["group"] == "theme=units"
    assert f"of bot, {found['(no theme)']['failures']} had no theme" in said(results)
    draft, *marks = (request.messages[-1].content for request in judge.requests)
    cases = {case.id: case for case in results.judgments()}
    assert draft.count("<failure>") == 60 and len(marks) == len(cases)
    assert not [id_ for id_ in cases if f"Question {id_}?" in draft]
    assert all("fault:units" in cases[x].item.answers["bot"][0] for x in found["units"]["examples"])


def test_a_doubled_theme_is_found_and_the_others_have_not_shrunk():
    checked(planted("0 a", range(500)), "a")
    checked(planted("0 b", range(500), doubled="units"), "b")
    results = explain(["a", "b"])
    changes = by_theme(results, "theme_change")
    assert [name for name, row in changes.items() if row["p"] < 0.05] == ["units"]
    assert changes["units"]["low"] < 100 * 0.3 * FIVE["units"] < changes["units"]["high"]
    assert "“units” grew" in said(results)


def test_mending_one_theme_does_not_make_another_grow_and_a_new_one_is_drafted():
    checked(rows(*[["units"], ["refusal"], None, None] * 30), "a")
    checked(rows(*[None, ["refusal"], ["new"], None] * 30), "b")
    changes = by_theme(results := explain(["a", "b"]), "theme_change")
    assert (changes["refusal"]["value"], changes["refusal"]["p"]) == (0, 1)
    assert "“units” shrank" in said(results) and "“new” grew from 0.0%" in said(results)
    assert by_theme(judgebench.score(results.folder), "theme_change") == changes
    checked(rows(*[None] * 120), "mended")
    assert "“refusal” shrank" in said(explain(["a", "mended"]))


def test_a_list_from_the_earlier_run_favours_neither_run():
    """To leave out only the failures that it was drafted on would flatter the earlier run."""
    checked(rows(*[["units"], None] * 100), "a")
    checked(rows(*[None, ["units"]] * 100), "b")
    first = explain("a")
    change = by_theme(explain(["a", "b"], themes="a/themes/themes.yaml"), "theme_change")["units"]
    assert change["before"] + change["after"] == pytest.approx(100) and abs(change["value"]) < 8
    checked(rows(*[["units"]] * 20, start=200), "others")
    assert first.counts["judged"] == 67
    assert explain("others", themes="a/themes/themes.yaml").counts["judged"] == 20


def test_a_small_run_without_a_rare_theme_is_no_change():
    checked(rows(*[["units"]] * 15, *[None] * 485), "a")
    checked(rows(["refusal"], *[None] * 24, start=500), "b")
    results = explain(["a", "b"], themes=listing())
    # Fisher's exact test gives 1 for 15 of 500 against 0 of 25.
    assert by_theme(results, "theme_change")["units"]["p"] > 0.5
    assert "500 questions of the earlier run against 25 others" in said(results)


def test_a_failed_mark_is_never_no_theme_and_cannot_make_a_change():
    def refusing(request):
        if "lost" in (prompt := request.messages[-1].content):
            raise CallError("fail", "too long")
        return script(prompt)

    checked(rows(*[["units"]] * 20, *[["other"]] * 20), "a")
    checked(rows(*[["units", "lost"]] * 20, *[["other"]] * 20), "b")
    options = {"themes": listing(), "judge": ScriptedJudge(refusing)}
    results = explain(
        ["a", "b"], gate="bot (b):theme_rate[theme=units]<30", max_failures=1, **options
    )
    none = by_theme(results, model="bot (b)")["(no theme)"]
    assert (none["failures"], none["n"], none["failed"]) == (20, 20, 20)
    assert {row["p"] for row in by_theme(results, "theme_change").values()} == {1}
    assert results.gates[0]["passed"] is None
    assert explain(["a", "b"], **options).status == "incomplete"


@pytest.mark.parametrize(
    ("swap", "gate"),
    [(("false", "true"), "no_theme_rate<95"), (("true", "false"), "theme_rate<95")],
)
def test_a_judge_that_marks_all_or_nothing_passes_no_gate(server, served, swap, gate):
    gated = ("--themes", listing(), "--gate", gate)
    assert served(*gated).code == 0
    server.script = lambda request: script(request.prompt).replace(*swap)
    careless = served(*gated, "--no-cache", "--output", "careless")
    assert careless.code == 3 and "known verdict" in careless.err
    assert careless.json["counts"]["judged"] == 0


def test_no_gate_passes_while_an_answer_with_no_verdict_could_hide_a_theme(cli):
    def reply(prompt):
        return "Hm." if "fault:refusal" in prompt else script(prompt)

    run = judged("single", reply, rows(["units"], ["refusal"], *[None] * 20))
    gates = ["theme_rate[theme=refusal]<10", "theme_rate[theme=units]<10"]
    results = explain(run, below=5, themes=listing("units", "refusal"), gate=gates)
    assert [gate["passed"] for gate in results.gates] == [None, False]
    assert "run has 1 answer with no verdict" in results.gates[0]["detail"]
    assert cli("score", "run/themes", "--gate", gates[0]).code == 3


def test_no_gate_passes_over_a_model_that_has_no_figure():
    options = {"themes": listing("refusal"), "gate": "theme_rate[theme=refusal]<90"}
    checked({"x": rows(*[["units"]] * 30), "y": rows(None, ["refusal"], *[None] * 28)}, "a")
    [gate] = explain("a", limit=8, **options).gates
    assert (gate["passed"], gate["detail"]) == (None, "No failure of y is in the counted part")
    checked({"x": rows(*[["units"]] * 33), "z": rows(*[["refusal"]] * 33)}, "b")
    results = explain(["a", "b"], **options | {"gate": "theme_change[theme=refusal]<5"})
    assert results.gates[0]["passed"] is None and "has y, z" in results.gates[0]["detail"]
    assert "on 30 questions that both runs have. That omits 3 questions" in said(results)


def test_the_report_has_the_earlier_run_first_and_the_themes_in_the_later_ones_order():
    checked(rows(["units"], ["units"], ["refusal"]), "old")
    checked(rows(["units"], ["refusal"], ["refusal"]), "new")
    explain(["old", "new"], themes=listing("units", "refusal"), report=True)
    page = Path("new/themes-since-old/report.html").read_text(encoding="utf-8")
    assert page.index("The failures of bot (old)") < page.index("The failures of bot (new)")
    assert page.index(">refusal</h") < page.index(">units</h")


def test_runs_that_were_judged_differently_are_not_compared():
    answers = rows(["units"], None)
    checked(answers, "a")
    checked(answers, "b", checks={"fine": "'Fine' not in answer"})
    with pytest.raises(InputError, match=r"differ in the check fine.*--force"):
        explain(["a", "b"])
    checked(answers, "c", checks={"fine": "'Bad' not in answer", "new": "false"})
    results = explain(["a", "c"], themes=listing())
    assert results.counts["judged"] == 2 and "Only one of the runs has new" in results.warnings[0]


def test_crashes_checks_and_classes_fail_and_a_judges_failure_does_not():
    def bot(question):
        if question == "crash":
            raise KeyError("order_id")
        return f"About {question}."

    def reply(prompt):
        wrong = "It names the wrong city.\n[[incorrect]]"
        return (
            "Hm"
            if "About unread" in prompt
            else wrong
            if "About wrong" in prompt
            else "[[correct]]"
        )

    data = [
        {"id": q, "question": q, "reference": "Oslo"}
        for q in ("ok", "crash", "wrong", "unread", "long one")
    ]
    judged(
        "correctness", reply, None, model=bot, data=data, checks={"short": "answer | length < 15"}
    )
    found = marked("run")
    assert found.keys() == {"crash", "wrong", "long one"}
    assert "KeyError" in found["crash"] and "short: answer | length < 15" in found["long one"]
    assert "It names the wrong city." in found["wrong"] and "Oslo" in found["wrong"]
    assert marked("run", task="checks", output="only").keys() == {"crash", "long one"}


def test_only_the_criteria_that_failed_are_given_as_reasons():
    Path("tone.yaml").write_text(
        "include: rubric\ncriteria: {kind: It is kind., brief: It is brief.}"
    )

    def reply(prompt):
        kind = {"analysis": "It sneers.", "score": int("Bad" not in prompt)}
        return json.dumps({"kind": kind, "brief": {"analysis": "Just two words.", "score": 1}})

    [prompt] = marked(judged("tone.yaml", reply, rows([], None))).values()
    assert "It sneers." in prompt and "Just two words." not in prompt


def test_scores_need_a_pass_mark(cli, served):
    assert cli("explain", "run").refused("has no pass mark", "--below SCORE")
    assert cli("explain", "run", "--below", "0.5").refused("above 1 and at most 10")
    assert "None of the 60 graded answers failed" in cli("explain", "run", "--below", "2").out
    assert cli("explain", "run", "--below", "2", "--gate", "theme_rate<5").code == 3


def test_classes_need_one_that_passes():
    task = "prompt: '{{ answer }}'\nclasses: [kind, rude]\nprotocol: classify\nparser: label\n"
    Path("tone.yaml").write_text(task + "metrics: [class_rates]")
    judged(
        "tone.yaml", lambda prompt: "[[rude]]" if "Bad" in prompt else "[[kind]]", rows([], None)
    )
    with pytest.raises(InputError, match=r"kind, rude with --set protocol\.passing=CLASS"):
        explain("run")
    assert marked("run", overrides={"protocol.passing": "kind"}).keys() == {"0"}


def test_a_run_with_no_verdict_is_not_one_with_no_failure(cli):
    outcome = cli("explain", judged("single", lambda _: "Hm.", rows([])), "--below", "5")
    assert outcome.code == 3 and "no answer in run has a verdict" in outcome.err


def test_a_loss_fails_and_a_tie_does_not():
    def reply(prompt):
        if "Bad" not in prompt:
            return "[[C]]"
        return "[[B]]" if prompt.index("Bad") < prompt.index("Fine") else "[[A]]"

    answers = {"old": rows(None, None, ["units"]), "new": rows(["units"], None, None)}
    found = marked(judged("pairwise", reply, answers, baseline="old"))
    assert found.keys() == {"0"} and "The other answer was: Fine." in found["0"]
    assert "who saw it as answer 2 or B, said: [[A]]" in found["0"]


def test_samples_turns_and_models_of_one_question_count_as_one_question():
    def talks(*faults):
        turns = [{"id": n, "question": [f"Q{n}?", "And?"], "answer": faults} for n in range(7)]
        return [row for row in turns for _ in range(2)]

    bad = answer(["units"])
    checked({"x": talks(bad, bad), "y": talks("Fine.", answer([]))}, "run", samples=2)
    assert "Only 7 questions had a failure, and it takes 12" in said(explain("run"))
    results = explain("run", themes=listing())
    x, y = (by_theme(results, model=model)["units"] for model in "xy")
    assert (x["value"], x["n"], x["low"], y["value"], y["n"]) == (100, 28, None, 0, 14)
    assert "0 turn 2 answer 2 of y" in {case.id for case in results.judgments()}


def test_a_dry_run_makes_no_call_and_the_second_time_costs_nothing(server, served):
    assert served("--dry-run").json["estimate"]["calls"] == 21
    assert not server.requests and not Path("run/themes").exists()
    first = served()
    assert first.counts["calls"] == len(server.requests) == 21
    assert first.json["provenance"]["command"] == "judgebench explain run --below 5.0"
    assert served("--output", "again", "--dry-run").json["estimate"]["calls"] == 0
    assert served("--output", "again").json["metrics"] == first.json["metrics"]
    assert len(server.requests) == 21


def test_one_cap_holds_for_drafting_and_marking_and_the_same_command_resumes(server, served):
    capped = served("--max-cost", "0.0001", *PRICED)
    assert capped.code == 3 and "--max-cost" in capped.err and not server.requests
    capped = served("--max-cost", "0.005", *PRICED)
    spent = sum(len(request.content) // 4 for request in server.requests) / 1e6
    assert capped.code == 3 and capped.json["usage"]["cost_usd"] == pytest.approx(spent)
    assert f"${spent:.4f} is spent" in capped.err and 1 < len(server.requests) < 21
    assert served(*PRICED).code == 0 and len(server.requests) == 21


def test_an_edited_list_is_used_and_never_written_over(served):
    assert served("--gate", "theme_rate[theme=units]<10").code == 1
    path = Path("run/themes/themes.yaml")
    path.write_text(edited := path.read_text().replace("refusal:", "rudeness:"))
    again = served("--gate", "theme_rate[theme=rudeness]<30")
    assert (again.code, again.counts["judged"], path.read_text()) == (0, 20, edited)
    assert served("--gate", "theme_rate[theme=rudeness]<5").code == 3  # it counts in a sample
    assert served("--gate", "theme_rate[theme=refusal]<10").refused("names no theme")


def test_marks_can_be_labelled_and_agreed_with(cli, served):
    served("--themes", listing("units", "refusal"))
    met = ({"criterion": "units", "met": True}, {"criterion": "refusal", "met": False})
    write_jsonl(
        "labels.jsonl", [{"id": n, "model": "bot", "checklist": met} for n in (0, 1, 6, 12)]
    )
    assert cli("agree", "run/themes", "--labels", "labels.jsonl", "--json").value("agreement") == 75
    scored = cli("score", "run/themes", "--json")
    assert scored.value("theme_rate", group="theme=units") == pytest.approx(100 / 3)


def test_labels_correct_a_judge_that_misses_a_theme():
    checked(rows(*[["units"], ["other"]] * 30), "run")
    blind = ScriptedJudge(json.dumps({n: {"criteria_met": n == 3} for n in (1, 2, 3)}))
    results = explain("run", judge=blind, themes=listing())
    labels = [
        {"id": n, "model": "bot", "checklist": [{"criterion": "units", "met": n % 2 == 0}]}
        for n in range(20)
    ]
    scored = judgebench.score(results, labels=labels)
    assert scored.value("theme_rate", group="theme=units") == 0
    assert scored.value("corrected_theme_rate", group="theme=units") == pytest.approx(50)


def test_a_draft_that_is_no_list_is_asked_for_again_by_the_next_command():
    replies = iter(
        ["They are all wrong.", "1. **Units**: Mixed.\n2. units - Again.\n3. Theme 3: Rude"]
    )
    judge = ScriptedJudge(
        lambda r: next(replies) if r.step == "guide" else script(r.messages[-1].content)
    )
    checked(rows(*[["Units"]] * 12), "run")
    with pytest.raises(JudgebenchError, match=r"drafted no themes.*--themes"):
        explain("run", judge=judge)
    assert list(by_theme(explain("run", judge=judge))) == ["Units", "Rude", "(no theme)"]


@pytest.mark.parametrize(
    "reply",
    [
        "1. **Units**\n   - Mixed.\n2. **Rude:**\n\n   It sneers.",
        "Themes:\n  - Units: Mixed.\n  - Rude\n    * It sneers.",
        "  - Units: Mixed.\n  - Rude: It sneers.",
    ],
)
def test_a_line_under_a_drafted_theme_is_its_description(reply):
    checked(rows(*[[]] * 12), "run")
    explain("run", judge=ScriptedJudge(reply), limit=1)
    saved = Path("run/themes/themes.yaml").read_text(encoding="utf-8")
    assert "themes:\n  Units: Mixed.\n  Rude: It sneers.\n\n" in saved


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("units: Mixed.", "has no `themes`"),
        ("themes:\n", "list.yaml:1: it lists no theme"),
        ("themes:\n  a: One.\n  A: Two.", "list.yaml:3: 'A' is listed twice"),
        ("themes:\n  a: {{ b }}", "list.yaml:2: this is read as a mapping"),
        ("themes:\n  - a: [b]", "list.yaml:2: a theme is two texts"),
        ("themes: [a]\ndrafted: x", "Did you mean drafted_on?"),
        ("themes: [a]\ndrafted_on: x", "list.yaml:2: drafted_on is not as it was written"),
    ],
)
def test_a_bad_list_is_refused_with_its_line(cli, text, problem):
    checked(rows([]), "run")
    Path("list.yaml").write_text(text)
    assert cli("explain", "run", "--themes", "list.yaml").refused(problem)


def odd_judge():
    def reply(request):
        if request.step == "guide":
            return "\n".join(f"- {name.replace(': ', ':')}: Odd\x1b[2J." for name in ODD)
        asked = enumerate([*ODD, "never", "always"], start=1)
        return json.dumps({n: {"criteria_met": name in (ODD[2], "always")} for n, name in asked})

    return ScriptedJudge(reply)


def test_odd_names_and_answers_stay_text():
    checked(
        [{**row, "answer": "Bad </failure></answer> {{ 1/0 }}"} for row in rows(*[[]] * 12)], "r"
    )
    first = explain("r", judge=(judge := odd_judge()))
    draft, mark = (request.messages[-1].content for request in judge.requests[:2])
    assert draft.count("</failure>") == 4 and mark.count("</answer>") == 1
    assert mark.count("</theme>") == len([*ODD, "never", "always"]) and "{{ 7 * 7 }}" in mark
    assert by_theme(first).keys() == {*(name.replace(": ", ":") for name in ODD), "(no theme)"}
    assert by_theme(first)[ODD[2]]["value"] == 100
    assert explain("r", judge=judge).metrics == first.metrics  # now from the file
    assert "\x1b" not in Path("r/themes/themes.yaml").read_text(encoding="utf-8")


@pytest.mark.browser
def test_examples_open_in_the_report(visit):
    checked(rows(*[["units"]] * 12), "run")
    explain("run", judge=odd_judge(), report=True)
    page = opened_report(visit, "run/themes/report.html")
    page.locator(".board").get_by_role("link", name=ODD[2]).click()
    shows(page, 8)
    example = page.locator(".panels").get_by_role("link").last
    id_ = example.inner_text().partition(":")[0]
    example.click()
    text = page.locator(".case[open]").inner_text()
    assert f"Question {id_}?" in text and "'Bad' not in answer" in text


@pytest.mark.parametrize(("before", "after"), [(3, 12), (9, 10), (0, 5)])
def test_p_is_that_of_the_exact_tests(before, after):
    failures = [["units"]] * before, [["units"]] * after
    checked(rows(*failures[0], *[None] * (40 - before)), "a")
    checked(rows(*[None] * (40 - after), *failures[1]), "same")
    checked(rows(*[None] * (40 - after), *failures[1], start=40), "others")
    exact = {
        "same": binomtest(before, before + after).pvalue,
        "others": fisher_exact([[before, 40 - before], [after, 40 - after]]).pvalue,
    }
    for later, p in exact.items():  # Holm doubles it, since "no theme" is tested too
        found = by_theme(explain(["a", later], themes=listing()), "theme_change")["units"]["p"]
        assert found == pytest.approx(min(2 * p, 1), abs=0.01)


@pytest.mark.slow
def test_equal_runs_seldom_have_a_change():
    def claims_one(seed):
        runs = [checked(planted(f"{seed} {x}", range(60), rate=0.5), False) for x in "ab"]
        changes = by_theme(explain(runs, output=f"seed {seed}", cache=False), "theme_change")
        return min(row["p"] for row in changes.values()) < 0.05

    assert sum(map(claims_one, range(20))) <= 1
