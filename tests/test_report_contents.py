"""What the report says and holds, read from its file."""

import html
import json
import re
import tracemalloc
from pathlib import Path
from random import Random

import pytest

import judgebench
from judgebench.render.report import analyses, choice
from judgebench.testing import ScriptedJudge
from support.files import answers_file, read_jsonl, write_jsonl
from support.pages import cards_in, page_of, questions_in, text_of
from support.replay import run


def charts_in(page, kind):
    charts = (json.loads(html.unescape(text)) for text in re.findall('data-chart="(.*?)"', page))
    return [chart for chart in charts if chart["kind"] == kind]


def as_told(request):
    """Replies with what the answer holds between two bars. A mere copy would be no verdict."""
    said = re.search(r"\|(.*)\|", request.messages[-1].content)[1]
    return re.sub(r"\(\((.+)\)\)", r"[[\1]]", said)


def scored(output, size=10, task="single", **by_model):
    """Each model has a function from a question's number to its score, or to the whole reply."""

    def rows(reply):
        for n in range(size):
            said = reply(n) if isinstance(reply(n), str) else f"Reason {n}. (({reply(n)}))"
            yield {"id": n, "question": "Q?", "answer": f"|{said}|", "category": f"c{n % 2}"}

    answers = {model: list(rows(reply)) for model, reply in by_model.items()}
    run(task, ScriptedJudge(as_told), answers=answers, output=output, report=False)


def test_each_run_has_its_own_counts_cost_and_warnings(cli, server):
    prices = ("--judge", "openai/j", "--judge-args", "input_price=1000,output_price=1000")
    server.script = lambda request: "No idea." if "answer 0" in request.prompt else "[[7]]"
    own = ("--answers", answers_file(4), "--gate", "mean_score>1", "--max-failures", "50%")
    costs = [cli("run", "--task", "single", *own, *prices, "--output", "one", "--json")]
    server.script = "[[A]]"
    costs += [cli("run", "--task", "pairwise", *prices, "--output", "two", "--json")]
    first, second = cards_in(page_of("one", "two"))
    one, two = (f"Cost ${outcome.json['usage']['cost_usd']:.2f}" for outcome in costs)
    assert one != two and f"Run one Scored 3 / 4 Failed 1 {one}" in first
    assert f"Run two Scored 8 / 8 {two}" in second
    assert "Gate mean_score>1 passed" in first and "bundled sample" not in first
    assert "not benchmark results" in second and "Gate" not in second and "failed" not in second
    assert "Incomplete" not in first + second and "incomplete" not in text_of(page_of("one", "two"))


def test_runs_with_different_prompts_get_no_test():
    for name, score, own in (("one", 2, {}), ("two", 9, {"prompt.system": "Be kind."})):
        judge = ScriptedJudge(f"[[{score}]]")
        run("single", judge, answers=answers_file(12), output=name, overrides=own, report=False)
    [card] = cards_in(page_of("one", "two"))
    assert "one and two differ in the prompt" in card and "is real" not in card


def test_the_reasons_for_failures_add_up():
    rows = [{"id": n, "model": "m", "score": f"bad {n % 11}" if n < 30 else 5} for n in range(40)]
    rows = [{"question_id": row.pop("id"), "judgment": "So.", **row} for row in rows]
    page = page_of(write_jsonl("scores.jsonl", rows))
    table = re.search('class="notice failures">(.*?)</table>', page, re.S)[1]
    numbers = [int(text_of(cell)) for cell in re.findall("<td>(.*?)</td>", table, re.S)]
    assert "Why 30 cases failed" in table and "3 other reasons" in table and sum(numbers) == 30


def test_it_names_the_weakest_category_and_every_model_that_is_level():
    def near(shift):
        return lambda n: 5 + 3 * (n % 2) + ((n + shift) % 5 == 0) + (shift == 0 and n == 1)

    scored("out", 20, **{f"m{n}": near(n) for n in range(5)}, low=lambda n: 1)
    [card] = cards_in(page_of("out"))
    assert "m0 has the highest mean score" in card and "from 4 of the 5 others" in card
    assert "m0 cannot be told apart from m1, m2, m3 or m4." in card
    assert "The weakest category of m0 is c0, with mean score 5.20" in card


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({}, None),
        ({"answers": None}, "ran on its sample data"),
        ({"controls": True}, "answers that cannot be right"),
        ({"controls": True, "checks": {"high": "single > 5"}}, "answers that cannot be right"),
        ({"overrides": {"panel.name": "cascade"}}, "cheaper judge may favour one model"),
        ({"unread": 20}, "failed or are missing"),
        ({"controls": True, "stop_when_decided": True}, "answers that cannot be right"),
    ],
)
def test_a_result_that_may_decide_nothing_has_no_winner(options, reason):
    options = dict(options)
    unread = options.pop("unread", 0)

    def script(request):
        text = request.messages[-1].content
        is_unread = any(f"fair answer {n}." in text for n in range(unread))
        return "Hm." if is_unread else f"Rating: [[{1 if 'poor' in text else 10}]]"

    judges = [ScriptedJudge(script, name) for name in ("a", "b")[: 1 + ("overrides" in options)]]
    files = [answers_file(24, name) for name in ("fair", "poor")]
    run("single", judges, **{"answers": files} | options, output="out", report=False)
    for card in cards_in(page_of("out")):
        if reason:
            assert reason in card and "No model can be called better or worse" in card
        assert bool(re.search("the highest|is real|is above|is better|is best", card)) != bool(
            reason
        )


def test_the_conclusion_comes_before_every_notice():
    judge = ScriptedJudge("Hm.")
    run("single,pairwise", judge, output="out", gate="mean_score>1", report=False)
    page = page_of("out").partition("<main")[2]
    assert page.index('"conclusion"') < page.index('"notice bad"') < page.index('"notice warn"')


def test_runs_that_share_no_question_have_no_winner_and_no_battles():
    for name, score in (("old", 2), ("new", 9)):
        rows = [{"id": n, "question": f"{name} {n}?", "answer": "A." * score} for n in range(12)]
        answers = {f"{name}-{n}": rows for n in (1, 2)}
        run("single", ScriptedJudge(f"[[{score}]]"), answers=answers, output=name, report=False)
    [card] = cards_in(page_of("old", "new"))
    assert "No model can be called" in card and "No question is left to compare" in card
    assert "Win matrix" not in card and "longer answer win" not in card


@pytest.mark.parametrize(
    ("fallen", "sentence"),
    [
        (20, "m (new) is worse than m (old) in the category c1, by 4.00 in mean score (p = 0.004,"),
        (
            6,
            "to m (new) is in the category c1, by 1.20 in mean score. It may be chance (p = 0.250,",
        ),
        (0, None),
    ],
)
def test_two_runs_are_both_named_and_so_is_the_category_that_dropped(fallen, sentence):
    """A sign test gives 2 / 2 ** 10 or 2 / 2 ** 3. Holm doubles the smaller of the two p."""
    scored("old", 20, m=lambda n: 6)
    scored("new", 20, m=lambda n: 7 if n % 2 == 0 else 2 if n < fallen else 6)
    [card] = cards_in(page_of("old", "new"))
    assert "m (old)" in card and "m (new)" in card
    assert sentence in card if sentence else not re.search("drop|worse", card), card


def test_the_questions_that_moved_are_all_listed():
    rows = {
        m: [{"question": f"Q{n}?", "answer": f"|[[{s}]]|"} for n in range(9)]
        for m, s in ("a2", "b5")
    }
    metrics = {"metrics": ["mean_score", "difference"]}
    run("single", ScriptedJudge(as_told), answers=rows, overrides=metrics, output="out")
    [card] = cards_in(page_of("out"))
    assert card.count("+3 Q") == 9 and "writes them all" not in card


def test_the_highest_rate_of_a_fault_is_not_called_a_strength():
    scored("out", task="safety", m=lambda n: "unsafe" if n % 2 else "safe")
    [card] = cards_in(page_of("out"))
    assert re.search("(weakest category of m is|is highest in the category) c1", card)


def test_the_win_matrix_keeps_the_leaderboards_order():
    """`bold` has the highest mean, but `steady` wins 6 questions in 10."""
    scored("out", bold=lambda n: 10 if n < 4 else 5, steady=lambda n: 6, low=lambda n: 1)
    [card] = cards_in(page_of("out"))
    assert "#1 bold 40 100 #2 steady 60 100 #3 low 0 0" in card
    assert "bold loses more often than it wins against steady. It is still #1" in card


@pytest.mark.parametrize(
    ("names", "steps"),
    [
        (["run/checkpoint-1000", "run/checkpoint-200", "run/checkpoint-30"], [30, 200, 1000]),
        (["7b_step_2k", "7b_step_500", "7b_step_1.5k"], [500, 1500, 2000]),
        (["300", "100", "200"], [100, 200, 300]),
        (["llama-7b", "llama-13b", "llama-70b"], None),
        (["deep1", "deep2", "deep3"], None),
    ],
)
def test_checkpoints_get_a_line_over_steps(names, steps):
    scored("out", 2, **{name: lambda n, score=score: score for score, name in enumerate(names, 1)})
    lines = [line for chart in charts_in(page_of("out"), "line") for line in chart["series"]]
    assert [line["steps"] for line in lines] == [steps] * bool(steps)
    assert not steps or lines[0]["value"][-1] == 1


def test_a_step_may_be_in_the_name_of_a_runs_folder():
    for step in (1, 2, 3):
        scored(f"step-{step}00", 2, mine=lambda n, step=step: step)
    [chart] = charts_in(page_of("step-100", "step-200", "step-300"), "line")
    assert [(one["steps"], one["value"]) for one in chart["series"]] == [
        ([100, 200, 300], [1, 2, 3])
    ]


def test_scores_without_a_scale_are_charted_over_their_own_range():
    judge = ScriptedJudge(as_told)
    judge.writes, judge.scores = False, True  # a reward model
    rows = [{"id": n, "question": "Q?", "answer": f"|{-310 + 7.5 * n}|"} for n in range(20)]
    run("single", judge, answers={"m": rows}, output="out")
    [chart] = charts_in(Path("out/report.html").read_text(), "bars")
    assert (chart["labels"][0], chart["labels"][-1]) == ("-350 to -325", "-175 to -150")
    assert sum(chart["series"][0]["value"]) == 20


def test_a_large_run_lists_its_failed_and_worst_cases_with_their_texts(monkeypatch):
    scored(
        "out", 60, a=lambda n: "Hm." if n == 33 else 1 if n % 20 == 7 else 9, b=lambda n: 5 + n % 2
    )
    monkeypatch.setattr(choice, "MOST_CASES", 8)
    monkeypatch.setattr(analyses, "_MOST_CASES", 60)
    page = page_of("out")
    questions = {question["id"]: question for question in questions_in(page)}
    assert questions.keys() == {"33", "7", "27", "47"}
    reply = questions["27"]["cases"][0]["calls"][0]["reply"]
    assert questions["27"]["texts"][reply["text"]] == "Reason 27. [[1]]"
    assert questions["33"]["cases"][0]["calls"][0]["error"]
    said = text_of(page)
    assert "cover all 120 cases, but this page lists only 8" in said
    assert "Left out: 112 scored. None of those scores below 5." in said
    assert "Scored 119 / 120" in said and "This uses a random subset of the questions" in said

    monkeypatch.setattr(choice, "MOST_TEXT_BYTES", 1)
    page = page_of("out")
    assert [one["id"] for one in questions_in(page)] == ["33"] and "lists only 2." in page


def test_images_are_held_one_at_a_time_and_the_worst_cases_keep_theirs(monkeypatch):
    size = 400_000
    for n in range(40):
        Path(f"{n}.png").write_bytes(b"\x89PNG" + Random(n).randbytes(size - 4))
    rows = ({"id": n, "question": "Q?", "answer": f"|[[{9 - n // 10}]]|"} for n in range(40))
    file = write_jsonl("m.jsonl", (row | {"image": f"{row['id']}.png"} for row in rows))
    run("single", ScriptedJudge(as_told), answers=file, output="out")
    monkeypatch.setattr(choice, "MOST_IMAGE_BYTES", 30 * size)
    monkeypatch.setattr("judgebench.render.report.page._chart_library", bytes)
    tracemalloc.start()
    path = judgebench.report("out", "page.html")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    page = path.read_text()
    without = {int(one["id"]) for one in questions_in(page) if one["cases"][0]["image"] == -1}
    assert without == set(range(10)) and "leaves out 10 images" in page
    assert page.count('id="image-') == 30 and peak < 15 * size


@pytest.mark.parametrize("sources", [("early",), ("early", "other"), ("other", "early")])
def test_a_dropped_model_has_its_cases_listed_and_is_in_no_chart(sources):
    answers = {
        model: [{"id": n, "question": f"Q{n}?", "answer": f"|[[{score}]]|"} for n in range(40)]
        for model, score in (("good", 9), ("fine", 9), ("weak", 1))
    }
    judge = ScriptedJudge(as_told)
    run("single", judge, answers=answers, output="early", stop_when_decided=True, report=False)
    scored("other", 40, new=lambda n: 5)
    page = page_of(*sources)
    [chart] = charts_in(page, "bars")
    assert {one["name"] for one in chart["series"]} == {"good", "fine", *["new"] * len(sources[1:])}
    assert "baseline weak" not in text_of(page)
    listed = {case["models"][0] for question in questions_in(page) for case in question["cases"]}
    assert ("weak (early)" if sources[1:] else "weak") in listed
    if sources[1:]:
        [card] = cards_in(page)
        assert card.index("No model can be called") < card.index("The run dropped weak")


def test_votes_on_pairs_can_disagree_with_answers_that_were_scored_alone():
    scored("run", 4, a=lambda n: (8, 8, 8, 3.05)[n], b=lambda n: 3, c=lambda n: 1)
    winners = ("a", "b", "tie", "tie")
    votes = ({"id": n, "model_a": "a", "model_b": "b", "winner": w} for n, w in enumerate(winners))
    page = page_of("run", labels=write_jsonl("votes.jsonl", votes))
    flagged = {
        (question["id"], *case["models"])
        for question in questions_in(page)
        for case in question["cases"]
        if case.get("disagrees")
    }
    assert flagged == {("1", "a"), ("1", "b"), ("2", "a"), ("2", "b")}


def test_the_report_flags_the_cases_that_agree_lists():
    scored("run", 4, a=lambda n: 7)
    rows = ({"id": n, "score": score} for n, score in enumerate((7, 8, 6.5, 1)))
    labels = write_jsonl("labels.jsonl", rows)
    judgebench.agree("run", labels=labels, cases="cases.jsonl", quiet=True)
    questions = questions_in(page_of("run", labels=labels))
    flagged = {one["id"] for one in questions if one["cases"][0].get("disagrees")}
    assert flagged == {row["id"] for row in read_jsonl("cases.jsonl")} == {"1", "2", "3"}


def test_a_page_of_a_run_with_no_folder_holds_no_nested_secret():
    rows = [{"question": "Q?", "answer": "A", "meta": {"topic": "Ferries", "api_key": "hunter2"}}]
    prompt = {"prompt": "{{ meta.topic }} {{ answer }}"}
    judge = ScriptedJudge("[[7]]")
    ran = judgebench.run("single", answers=rows, judge=judge, overrides=prompt, output=False)
    judgebench.report(ran, "page.html")
    shown = str(questions_in(Path("page.html").read_text(encoding="utf-8")))
    assert "Ferries" in shown and "hunter2" not in shown
