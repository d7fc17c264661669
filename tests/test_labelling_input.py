"""No input on the labelling page gives a label that the rater did not mean. In real Chromium."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from judgebench.testing import ScriptedJudge
from support.files import read_jsonl, write_jsonl
from support.labelling import LABELS, at_case, judged, servers
from support.replay import run

pytestmark = pytest.mark.browser


@pytest.fixture
def labelling():
    with servers() as started:
        yield started


@pytest.fixture
def scoring(labelling, visit):
    """A page that asks for scores from 1 to 10. It has its process as `server`."""
    judged("single", "Rating: [[7]]", ["alpha"], size=5)
    server = labelling("--rater", "Ada")
    page = visit(server.url)
    page.server = server
    at_case(page, 1)
    return page


def option(page, text):
    return page.locator(".option").get_by_text(str(text), exact=True)


def saved(page, text):
    expect(page.locator("#saved")).to_have_text(text)


def scores():
    return [row["score"] for row in read_jsonl(LABELS)] if Path(LABELS).exists() else []


def test_a_double_click_a_space_and_a_second_digit_stay_on_their_case(scoring):
    page = scoring
    option(page, 6).dblclick()
    saved(page, "Saved for case 1: 6")
    page.keyboard.press("Space")
    page.keyboard.type("10", delay=450)
    saved(page, "Saved for case 1: 10")
    assert scores() == [10] and page.inner_text("#place") == "Case 1 of 5"

    page.locator("#next").dblclick()
    page.keyboard.type("333333", delay=100)  # as the next case comes into view
    page.keyboard.press("Enter")
    at_case(page, 2)
    page.keyboard.press("Space")
    page.keyboard.press("Enter")
    saved(page, "Choose a label first, or skip this case.")
    assert scores() == [10] and page.inner_text("#place") == "Case 2 of 5"

    page.keyboard.type("77")
    page.keyboard.press("Enter")
    expect(page.locator("#problem")).to_contain_text("77 is not on this scale")
    at_case(page, 2)


@pytest.mark.parametrize("typed", ["11", "10.5"])
def test_the_start_of_a_number_that_is_off_the_scale_is_not_kept(scoring, typed):
    page = scoring
    page.fill("#note", "Mine.")
    page.keyboard.press("Escape")
    page.keyboard.type(typed, delay=100)
    saved(page, "Withdrew the label of case 1.")
    expect(page.locator("#problem")).to_contain_text(f"{typed} is not on this scale")
    assert not any(scores()) and page.input_value("#note") == "Mine."


@pytest.mark.parametrize(
    ("scale", "typed", "score"), [([0, 10], "10", 10), ([0, 100], "85", 85), ([0, 1], "0.3", 0.3)]
)
def test_a_number_is_typed_whole(labelling, visit, scale, typed, score):
    file = write_jsonl("m.jsonl", [{"question": "Q?", "answer": "A"}])
    run("single", ScriptedJudge("[[1]]"), answers=file, output="out", overrides={"scale": scale})
    page = visit(labelling().url)
    at_case(page, 1)
    page.keyboard.type(f"{typed}\n")
    expect(page.locator(".finished")).to_contain_text("All labelled")
    assert scores() == [score]


def pause(page):
    page.wait_for_timeout(1200)


@pytest.mark.parametrize("before", ["", "1"])
def test_a_zero_is_never_a_ten(scoring, before):
    page = scoring
    page.keyboard.type(before)
    pause(page)
    page.keyboard.type("0\n")
    expect(page.locator("#problem")).to_contain_text("0 is not on this scale")
    saved(page, "Withdrew the label of case 1." if before else "")
    assert not any(scores()) and page.inner_text("#place") == "Case 1 of 5"


@pytest.mark.parametrize(
    ("scale", "first", "then", "score"),
    [
        ([1, 10], "7.5", "8", "8"),
        ([0, 10], "1", "0", "0"),
        ([0, 100], "7", "8", "8"),
        ([0, 1], "0.3", ".5", "0.5"),
        ([-3, 3], "1", "-2", "-2"),
        ([1, 10], "7.", "5", "7.5"),
        ([1, 10], "7", ".5", "7.5"),
    ],
)
def test_a_number_after_a_pause_replaces_a_whole_one(labelling, visit, scale, first, then, score):
    file = write_jsonl("m.jsonl", [{"question": "Q?", "answer": "A"}])
    run("single", ScriptedJudge("[[1]]"), answers=file, output="out", overrides={"scale": scale})
    page = visit(labelling().url)
    at_case(page, 1)
    page.keyboard.type(first)
    pause(page)
    page.keyboard.type(f"{then}\n")
    expect(page.locator(".finished")).to_contain_text("All labelled")
    assert scores() == [float(score)]


def test_typing_in_the_box_replaces_its_number_and_emptying_it_withdraws(labelling, visit):
    file = write_jsonl("m.jsonl", [{"question": "Q?", "answer": "A"}])
    run("single", ScriptedJudge("[[1]]"), answers=file, output="out", overrides={"scale": [0, 100]})
    page = visit(labelling().url)
    at_case(page, 1)
    for number in ("7.5", "8"):
        page.click(".ask input")
        page.keyboard.type(number)
        saved(page, f"Saved for case 1: {number}")
    page.keyboard.press("Backspace")
    saved(page, "Withdrew the label of case 1.")
    assert not any(scores())


def test_a_rater_notes_jumps_and_withdraws(scoring):
    page = scoring
    assert page.inner_text("#rater") == "Ada"
    page.select_option("#jump", label="Case 4")
    at_case(page, 4)
    page.click("#note")
    page.keyboard.type("Step 2 is wrong.\n3 is fine.")
    option(page, 4).click()
    saved(page, "Saved for case 4: 4")
    [row] = read_jsonl(LABELS)
    assert (row["score"], row["note"]) == (4, "Step 2 is wrong.\n3 is fine.")

    page.reload()
    at_case(page, 4)
    expect(page.locator("#note")).to_have_value(row["note"])
    expect(page.locator("#jump option:checked")).to_have_text("Case 4 ✓")
    page.click(".withdraw")
    saved(page, "Withdrew the label of case 4.")
    assert read_jsonl(LABELS) == [row | {"score": None}]
    page.fill("#note", "")
    page.click("#skip")
    at_case(page, 5)
    assert not Path(LABELS).exists() and page.input_value("#note") == ""


def test_a_stale_tab_overwrites_only_what_it_has_shown(scoring, visit):
    stale = visit(scoring.server.url)
    at_case(stale, 1)
    option(scoring, 9).click()
    saved(scoring, "Saved for case 1: 9")
    stale.keyboard.type("10\n", delay=200)
    expect(stale.locator("#problem")).to_contain_text("not saved: this label was set to 9")
    assert scores() == [9] and stale.inner_text("#place") == "Case 1 of 5"
    stale.click("text=Show what is saved")
    expect(stale.locator(".option[aria-pressed=true]")).to_have_text("9")
    option(stale, 2).click()
    saved(stale, "Saved for case 1: 2")
    assert scores() == [2]
    stale.problems.clear()


def test_an_error_says_truly_whether_the_label_was_saved(scoring):
    page, problem = scoring, scoring.locator("#problem")

    def lose_the_reply(route):
        response = route.fetch()
        route.abort() if route.request.method == "POST" else route.fulfill(response=response)

    page.route("**/0", lose_the_reply)
    option(page, 3).click()
    expect(problem).to_contain_text("may or may not be saved")
    page.unroute("**/0")
    page.click("text=Show what is saved")
    saved(page, "The file has: 3")

    kept = Path(LABELS).read_text()
    Path(LABELS).write_text(kept + "{broken")
    option(page, 4).click()
    expect(problem).to_contain_text(f"This label was not saved: {LABELS}:2")
    Path(LABELS).write_text(kept)
    option(page, 5).click()
    saved(page, "Saved for case 1: 5")

    page.server.kill()
    page.server.wait()
    page.click("#next")
    expect(problem).to_contain_text("Nothing that was saved is lost")
    saved(page, "Saved for case 1: 5")
    option(page, 6).click()
    expect(problem).to_contain_text("not saved: `judgebench label` is no longer running")
    assert scores() == [5]
    page.problems.clear()


@pytest.mark.parametrize("width", [390, 1280])
def test_a_second_turn_opens_at_the_answer_that_is_scored(labelling, visit, width):
    row = {"question": ["First?", "Second?"], "answer": ["Long.\n" * 200, "**Short**"]}
    file = write_jsonl("m.jsonl", [row | {"image": "cat.png"}])
    run("single", ScriptedJudge("[[7]]"), answers=file, output="out", report=False)
    page = visit(labelling().url, viewport={"width": width, "height": 760})
    at_case(page, 1)
    if "turn 2" not in page.inner_text(".ask"):
        page.keyboard.press("ArrowRight")
        at_case(page, 2)
    assert page.inner_text(".ask h2").startswith("Score the answer in turn 2")
    expect(page.locator(".answer strong")).to_be_in_viewport(ratio=1)
    expect(page.locator(".answer h3")).to_have_text("Answer, turn 2 · label this")
    expect(page.locator(".earlier")).to_contain_text("This part is not scored")
    expect(page.locator("main .notice")).to_contain_text("cat.png is not in the run folder")


def test_a_checklist_is_labelled_criterion_by_criterion(cli, labelling, visit):
    criteria = [{"criterion": "Is polite.", "points": 3}, {"criterion": "Lies.", "points": -1}]
    file = write_jsonl("m.jsonl", [{"question": "Q?", "answer": "A", "checklist": criteria}])
    run("checklist", ScriptedJudge(json.dumps({"criteria_met": True})), answers=file, output="out")
    page = visit(labelling().url)
    at_case(page, 1)
    page.locator(".ask", has_text="Is polite.").get_by_text("Yes").click()
    page.locator(".ask", has_text="Lies.").get_by_text("No").click()
    expect(page.locator("#count")).to_have_text("1 labelled")
    cli("agree", "out", "--labels", LABELS, "--cases", "cases.jsonl")
    [differing] = read_jsonl("cases.jsonl")
    assert "Lies." in differing["criterion"]
    assert (differing["judge_value"], differing["label_value"]) == (1, 0)


def test_enter_visits_each_criterion_of_a_finished_case(labelling, visit):
    judged("rubric", json.dumps({"accuracy": 3, "style": 3}), ["alpha"], size=2)
    page = visit(labelling().url)

    def give(*levels):
        at_case(page, 1)
        for number, level in enumerate(levels):
            expect(page.locator(".ask").nth(number)).to_contain_class("current")
            page.keyboard.type(f"{level}\n")
        at_case(page, 2)

    give(1, 1)
    page.keyboard.press("ArrowLeft")
    give("", 3)
    assert [row["scores"] for row in read_jsonl(LABELS)] == [{"accuracy": 1, "style": 3}]
    page.keyboard.type("2\n")
    expect(page.locator(".ask").last).to_contain_class("current")
    page.keyboard.press("Shift+Enter")
    expect(page.locator(".ask").first).to_contain_class("current")


def test_a_slow_save_says_so_and_a_decimal_is_shown_again(scoring):
    page, held = scoring, []
    page.route("**/state", lambda route: held.append(route), times=1)
    page.keyboard.type("7.5")
    saved(page, "Saving the label…")
    expect(page.locator("#waiting")).to_be_visible()
    held[0].continue_()
    saved(page, "Saved for case 1: 7.5")
    expect(page.locator("#waiting")).to_be_hidden()
    page.reload()
    at_case(page, 1)
    expect(page.locator(".ask input")).to_have_value("7.5")


@pytest.mark.parametrize(("width", "height"), [(375, 740), (1280, 720)])
def test_the_answer_is_in_view_as_written_with_the_rule_at_hand(labelling, visit, width, height):
    answer = "**Use** \\d+\\.\\d+ in C:\\Users\\_temp\n- 1\n$$\nx\n- y\n$$"
    long = {"reference": "Long.\n" * 99 + "End.", "context": ["A passage."] * 20}
    file = write_jsonl("m.jsonl", [{"question": "Q?", "answer": answer} | long])
    run("single", ScriptedJudge("[[7]]"), answers=file, output="out", report=False)
    page = visit(labelling().url, viewport={"width": width, "height": height})
    at_case(page, 1)
    expect(page.locator(".answer strong")).to_be_in_viewport()
    shown = page.text_content(".answer .text")
    assert shown == "Use \\d+\\.\\d+ in C:\\Users\\_temp\n- 1\n$$\nx\n- y\n$$"
    expect(page.locator("#rule summary")).to_be_in_viewport()
    expect(page.locator("#told")).to_contain_text("Length earns nothing by itself.")
    page.click("text=Show all of the reference")
    expect(page.locator(".answer")).not_to_be_in_viewport()
