"""Finding and reading cases in the report, in real Chromium."""

import json
import re
from functools import partial

import pytest
from playwright.sync_api import expect

import judgebench
from judgebench.testing import ScriptedJudge
from support.browser import opened_report, shows
from support.files import answers_file, write_jsonl
from support.pages import cut_on_paper
from support.replay import run

pytestmark = pytest.mark.browser

PAGE = "out/report.html"


@pytest.fixture
def report(visit):
    return partial(opened_report, visit)


def graded(output, accuracy, models=("m",)):
    """30 questions of two turns. `style` is always 2, and 1 is in every text."""

    def script(request):
        n, turn = map(
            int, re.findall(r"Answer (\d+) in turn (\d)", request.messages[-1].content)[-1]
        )
        scores = {"accuracy": accuracy(n, turn), "style": 2}
        return json.dumps({k: {"analysis": f"On {k}, 1.", "score": v} for k, v in scores.items()})

    rows = [
        {
            "id": n,
            "category": f"c{n % 3}",
            "question": [f"First {n}?", f"Second {n}?"],
            "answer": [f"Answer {n} in turn {turn}" for turn in (1, 2)],
            "image": f"photo-{n}.png",
            "caption": "A red kite." if n == 4 else "A dog.",
        }
        for n in range(30)
    ]
    options = {"answers": dict.fromkeys(models, rows), "overrides": {"turns": 2}}
    run("rubric", ScriptedJudge(script), output=output, **options)


def ids_on(page):
    return page.locator(".case .id").all_text_contents()


def test_a_view_survives_a_reload_and_back_and_can_be_sent(report):
    graded("out", lambda n, turn: 1 + n % 3)
    page = report(PAGE)
    page.select_option("[name=sort]", "-score")
    page.select_option("[name='by.turn']", "2")
    page.get_by_role("button", name="Next").click()
    page.click(".case summary >> nth=1")
    page.get_by_role("link", name="Provenance").click()
    listed = ids_on(page)
    assert listed == [f"{n}, turn 2" for n in (15, 18, 21, 24, 27)]

    page.reload()
    for seen in (page, report(PAGE, "#" + page.url.partition("#")[2])):
        expect(seen.locator(".case[open] .answer")).to_contain_text("Answer 18 in turn 2")
        expect(seen.locator(".case[open] > summary")).to_be_in_viewport()
        assert ids_on(seen) == listed and seen.input_value("[name='by.turn']") == "2"

    page.goto("about:blank")
    page.go_back()
    expect(page.locator(".case[open]")).to_have_count(1)
    shows(page, 30)
    for _ in range(3):
        page.go_back()
    shows(page, 60)
    assert [page.input_value(f"[name='{name}']") for name in ("sort", "by.turn")] == ["-score", ""]
    page.goto(page.url + "&model=absent")
    shows(page, 0)
    expect(page.locator("[name=model]")).to_be_visible()


def test_filters_combine_and_find_what_the_charts_count(report):
    graded("out", lambda n, turn: 1 if n < 17 else 3)
    page = report(PAGE)
    page.locator(".barlayer .point").first.click(force=True)
    shows(page, 34)
    assert page.input_value("[name=criterion]") == "accuracy"
    page.select_option("[name='by.category']", "c1")
    page.select_option("[name='by.turn']", "1")
    assert ids_on(page) == ["1", "4", "7", "10", "13", "16"]
    page.fill("[name=id]", "1")
    shows(page, 1)
    page.click("#clear")
    searches = {"Accuracy 1": 34, "kite": 2, "accuracy=3 second": 13, "photo-21.png": 2}
    for words, number in (searches | {'"answer 2 in turn 2"': 1}).items():
        page.fill("[name=search]", words)
        shows(page, number)


def test_what_changed_between_two_runs_is_listed_by_difference(cli, report):
    graded("before", lambda n, turn: 3 if n < 20 else 1, "ab")
    graded(
        "after", lambda n, turn: {(5, 1): 2, (9, 2): 1, (25, 1): 2}.get((n, turn), 3 - n // 20 * 2)
    )
    graded("again", lambda n, turn: {(5, 1): 2, (9, 2): 1}.get((n, turn), 3 - n // 20 * 2), "ab")
    cli("report", "before", "again", "-o", "same.html")
    page = report("same.html", "#change=changed&sort=difference&criterion=accuracy")
    assert ids_on(page) == ["9, turn 2", "9, turn 2", "5", "5"]
    expect(page.locator(".case").nth(1)).to_contain_text("\u22122 against b")
    page.click(".case summary")
    assert page.locator(".answer h3").all_text_contents() == [
        "a (again), turn 2",
        "a (before), turn 2",
    ]

    cli("report", "before", "after", "-o", "other.html")
    page = report("other.html", "#model=m&against=b&change=higher")
    assert ids_on(page) == ["25"]


def test_any_answers_stand_side_by_side_rendered_or_raw(report):
    text = (
        "**Bold** and $x^2$ [a](http://a.example) ![b](http://a.example/b.png)\n```js\nlet a\n```"
    )
    answers = {m: [{"id": 1, "question": "Q?", "answer": f"{m}: {text}"}] for m in "abc"}
    run("single", ScriptedJudge("[[7]]"), answers=answers, output="out")
    page = report(PAGE)
    page.click(".case summary")
    page.get_by_role("button", name="c", exact=True).click()
    page.reload()
    expect(page.locator(".answer h3")).to_have_text(["a", "c"])
    left, right = (one.bounding_box() for one in page.locator(".answer").all())
    assert left["y"] == right["y"] and left["x"] < right["x"]
    answer = page.locator(".answer").first
    base, power = (answer.locator(f"math {tag}").bounding_box() for tag in ("mi", "mn"))
    assert power["y"] < base["y"] and answer.locator("strong").inner_text() == "Bold"
    assert answer.locator("pre .keyword").inner_text() == "let"
    assert not page.locator(".case :is(a, img)").count()
    answer.get_by_role("button", name="Raw text").click()
    assert answer.locator(".text").text_content() == f"a: {text}"
    assert all(url.startswith("file:") for url in page.requested)


def test_a_models_several_answers_are_told_apart(report):
    rows = [{"id": 1, "question": "Q?", "answer": answer} for answer in ("One.", "Two.")]
    run("single", ScriptedJudge("[[7]]"), answers={"m": rows}, samples=2, output="out")
    page = report(PAGE)
    page.click(".case summary >> nth=1")
    page.get_by_role("button", name="m, answer 1").click()
    expect(page.locator(".answer h3")).to_have_text(["m, answer 2", "m, answer 1"])
    expect(page.locator(".answer .text")).to_have_text(["Two.", "One."])


def test_tools_contexts_claims_checklists_rubrics_and_notes_are_laid_out(cli, report):
    def script(request):
        prompt = request.messages[-1].content
        if request.step == "claims":
            return "- It opens at 9.\n- It is free."
        if request.step.startswith("together/"):
            return "Hm."
        if request.step.startswith("claim/"):
            return (
                "No price is given. [[unsupported]]" if "free" in request.step else "[[supported]]"
            )
        if "criteria_met" in prompt:
            return json.dumps({"explanation": "It says 9.", "criteria_met": "hour" in request.step})
        return json.dumps({k: {"analysis": f"On {k}.", "score": 1} for k in ("accuracy", "style")})

    row = {"id": 1, "question": "Open?", "answer": "At 9, for free.", "context": ["A sign."]}
    row["tools_called"] = [{"name": "hours", "input_parameters": {"day": "Monday"}, "output": "9"}]
    row["checklist"] = [{"criterion": "Gives the hour.", "points": 2}, "Is polite."]
    run("faithfulness,checklist,rubric", ScriptedJudge(script), answers={"m": [row]}, output="out")
    label = {"format": 1, "id": "1", "turn": 1, "rater": "Ada", "model": "m"}
    labels = [
        label | {"task": "rubric", "scores": {"accuracy": 3}, "note": "The sign is *old*."},
        label | {"task": "checklist", "checklist": None, "note": "Unsure."},
    ]
    write_jsonl("out/labels.jsonl", labels)
    cli("report", "out")
    page = report(PAGE)
    page.click(".case > summary")
    shows(page, 1)

    def parts(task, selector):
        block = f".verdict:has(h3:text-is('{task}'))" if task else ".judged"
        found = page.locator(f"{block} {selector}").all_inner_texts()
        return [" ".join(text.split()) for text in found]

    assert parts("faithfulness", ".grade") == [
        "unfaithful It is free. No price is given. [[unsupported]]",
        "faithful It opens at 9. [[supported]]",
    ]
    assert parts("checklist", ".grade") == [
        "not met Is polite. +1 point It says 9.",
        "met Gives the hour. +2 points It says 9.",
    ]
    assert parts("rubric", ".grade")[0].endswith("wrong or misleading. On accuracy. Ada: 3")
    assert parts("", ".tool .text") == ["day Monday", "9"]
    assert parts("", ".context") == ["Context A sign."]
    notes = [parts(task, ".note .text") for task in ("rubric", "checklist", "faithfulness")]
    assert notes == [["The sign is *old*."], ["Unsure."], []]
    assert "{" not in page.inner_text("#cases")


def test_printing_from_the_dark_theme_keeps_everything(report):
    long = "Line.\n" * 150 + "```\n" + "wide " * 80 + "\n```"
    rows = [{"id": n, "category": f"c{n % 2}", "question": [f"{n}?", "Why?"]} for n in range(16)]
    answers = {m: [row | {"answer": [long, long]} for row in rows] for m in "ab"}
    judge = ScriptedJudge(lambda request: f"[[{1 + len(judge.requests) % 9}]]")
    run("single", judge, answers=answers, output="out", overrides={"turns": 2})
    page = report(PAGE, "#open=single~0~2~a&beside=b")
    page.get_by_role("button", name="Dark theme").click()
    page.set_viewport_size({"width": 680, "height": 900})  # A4 within its margins
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")

    def style(selector, name):
        return page.locator(selector).first.evaluate(f"(one) => getComputedStyle(one).{name}")

    for selector, name in (("body", "color"), (".chart .xtick text", "fill")):
        assert max(map(int, re.findall(r"\d+", style(selector, name)))) < 130
    assert style(".legend i", "printColorAdjust") == style(".range", "printColorAdjust") == "exact"
    expect(page.locator(".numbers table").first).to_be_visible()
    clipped = """(all) => all.filter((one) => one.scrollHeight > one.clientHeight + 1
        || one.scrollWidth > one.clientWidth + 1).map((one) => one.className)"""
    assert page.locator("div.text, div.text pre, .scrolls, .chart").evaluate_all(clipped) == []


def test_printing_cuts_no_table_formula_or_code_of_answers_side_by_side(report):
    def table(columns):
        return "".join(f"|{cell * columns}\n" for cell in ("Heading|", "-|", "1,234,567.89|"))

    formula = " + ".join(f"x_{{{n}}}^2" for n in range(70))
    code = "```\n" + "x" * 300 + "\n```"
    texts = [table(5), table(30), f"$${formula}$$", f"- So\n  - it is ${formula}$.", code]
    rows = [{"id": n, "question": f"{n}?", "answer": text} for n, text in enumerate(texts)]
    run("pairwise", ScriptedJudge("[[A]]"), answers={"a": rows, "b": rows}, output="out")
    assert list(cut_on_paper(report(PAGE))) == [(True, False)] * 4 + [(False, False)]


def test_no_label_of_a_chart_is_cut_or_overlaps_at_any_width(report):
    long = [f"cluster:emergency_referrals_conditionally-emergent_{n}_behavior" for n in range(12)]
    for name, names in (("long", long), ("radar", [f"Wide MMMMMM {n}" for n in range(8)])):
        rows = [
            {"question": f"{n}?", "answer": "A", "category": x} for n, x in enumerate(names * 2)
        ]
        run("single", ScriptedJudge("[[7]]"), answers={"m": rows}, output=name)
        page = report(f"{name}/report.html")
        chart = page.locator(".chart").first
        for width in (1280, 375):
            page.set_viewport_size({"width": width, "height": 900})
            page.wait_for_function(
                f"() => document.querySelector('.main-svg').clientWidth < {width}"
            )
            labels = chart.locator(".ytick text, .angularaxistick text")
            squeezed = ["".join(text.split()) for text in labels.all_text_contents()]
            assert sorted(squeezed) == sorted(x.replace(" ", "") for x in names)
            outer, boxes = chart.bounding_box(), [one.bounding_box() for one in labels.all()]
            for box in boxes:
                assert 0 <= box["x"] - outer["x"] <= outer["width"] - box["width"]
                assert sum(overlap(box, other) for other in boxes) == 1


def overlap(one, other):
    sides = (("x", "width"), ("y", "height"))
    return all(-other[size] < other[at] - one[at] < one[size] for at, size in sides)


def test_a_cell_of_the_win_matrix_lists_the_battles_of_its_two_models(report):
    def script(request):
        """`a` and `b` tie, and both beat `c`."""
        return f"[[{'BA'[request.order.index('c')] if 'c' in request.order else 'C'}]]"

    run(
        "pairwise", ScriptedJudge(script), answers=[answers_file(4, m) for m in "abc"], output="out"
    )
    page = report(PAGE)
    cells = page.locator(".card:has(h3:text-is('Win matrix')) td a")
    for place, said in ((0, "level with b"), (1, "wins against c"), (4, "loses against a")):
        cells.nth(place).click()
        expect(page.locator(".case .tag:last-child")).to_have_text([said] * 4)
    page.select_option("[name=model]", "a")
    expect(page.locator("[name=against]")).to_have_value("b")
    page.click("#clear")
    page.select_option("[name=model]", "a")
    page.select_option("[name=change]", "same")
    shows(page, 4)


def test_only_unchanged_questions_are_compared_between_runs(report):
    for name, score, asked in (("old", 9, "ABCD"), ("new", 2, "XABY")):
        rows = [{"id": n, "question": f"{x}?", "answer": name} for n, x in enumerate(asked)]
        run("single", ScriptedJudge(f"[[{score}]]"), answers={"m": rows}, output=name, report=False)
    page = report(judgebench.report(["old", "new"], "page.html", quiet=True), "#change=lower")
    assert page.locator(".case .question").all_text_contents() == ["A?", "B?"]
    page.goto(page.url.partition("#")[0] + "#open=single~2~1~m+(old)")  # B has that id in `new`
    expect(page.locator(".case[open] .question")).to_have_text(["C?"])


@pytest.mark.parametrize("checks", [None, {"said": "answer != ''"}])
def test_every_unsupported_claim_leads_to_its_answer(report, checks):
    def script(request):
        text = request.messages[-1].content
        if request.step == "claims":
            return "\n".join(f"- {x}" for x in re.findall(r"Fact \d+-\d\.", text)) or "None"
        return "[[unsupported]]"

    answers = (" ".join(f"Fact {n}-{k}." for k in range(n % 4)) or "Sorry." for n in range(30))
    rows = [
        {"id": n, "question": f"{n}?", "answer": x, "context": "C."} for n, x in enumerate(answers)
    ]
    options = {"overrides": {"protocol.together": False}, "checks": checks}
    run("faithfulness", ScriptedJudge(script), answers={"m": rows}, output="out", **options)
    page = report(PAGE)
    claims, silent = page.locator(".panels .wide").all()
    assert "the report has all" not in page.inner_text("main")
    assert (claims.locator("a").count(), silent.locator("a").count()) == (7 * 6 + 1, 8)
    claims.get_by_role("link", name="Fact 29-0.").click()
    expect(page.locator(".case[open] .grade").first).to_contain_text("Fact 29-0.")
    silent.locator("a").last.click()
    expect(page.locator(".case[open] > summary")).to_contain_text("makes no claim")
    page.click("#clear")
    page.select_option("[name=sort]", label="Most unsupported claims")
    assert ids_on(page)[:8] == ["3", "7", "11", "15", "19", "23", "27", "2"]
    expect(page.locator(".case").first).to_contain_text("3 unsupported claims")


def test_a_tie_for_the_weakest_category_leads_to_them_all_and_takes_the_focus(report):
    rows = [
        {"id": n, "question": f"{n}?", "answer": f"<{n}>", "category": f"c{n}"} for n in range(9)
    ]
    judge = ScriptedJudge(
        lambda r: f"[[{9 if re.search('<[01]>', r.messages[-1].content) else 1}]]"
    )
    run("single", judge, answers={"m": rows}, output="out")
    page = report(PAGE)
    assert "a tie between c2, c3, c4, c5, c6, and 2 more, with" in page.inner_text(".remark")
    page.get_by_role("link", name="Read these cases").press("Enter")
    assert ids_on(page) == list("2345678")
    page.keyboard.press("Tab")
    expect(page.locator("[name=search]")).to_be_focused()
    page.get_by_role("link", name="Provenance").press("Enter")
    expect(page.locator("#provenance")).to_be_focused()


@pytest.mark.parametrize("turns", [1, 30])
def test_the_judges_reason_is_in_view_however_long_the_conversation(report, turns):
    messages = [{"role": role, "content": "Hello."} for role in ("user", "assistant") * turns]
    judge = ScriptedJudge("Polite.\nRating: [[4]]")
    run("conversation", judge, answers={"m": [{"id": 1, "messages": messages}]}, output="out")
    page = report(PAGE)
    page.click(".case > summary")
    page.reload()
    expect(page.locator(".case > summary")).to_be_focused()
    expect(page.locator(".call")).to_be_in_viewport()
    reason, said = (page.locator(x).first.bounding_box()["y"] for x in (".call", ".asked"))
    assert (reason < said) == (turns > 1)
