"""`judgebench label`, as a process, in real Chromium."""

import json
import shutil
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from playwright.sync_api import expect

from judgebench.testing import ScriptedJudge
from support.browser import opened_report
from support.commands import finish
from support.files import ROOT, read_jsonl, write_jsonl
from support.labelling import LABELS, at_case, call, judged, prefers_alpha, servers
from support.replay import run
from support.scripts import any_task
from support.servers import FileServer
from support.texts import MARKUP


@pytest.fixture
def labelling():
    with servers() as started:
        yield started


def answers_on(page, number):
    at_case(page, number)
    return page.locator(".answer .text").all_text_contents()


def press_for(page, number, answer):
    key = str(answers_on(page, number).index(answer) + 1)
    page.keyboard.press(key)
    page.keyboard.press("Enter")
    expect(page.locator("#place")).not_to_contain_text(f"Case {number} of")
    return key


@pytest.mark.browser
def test_labels_are_blind_saved_at_once_resumed_and_read_by_the_analyses(cli, labelling, visit):
    judged("pairwise", prefers_alpha)
    first = labelling("--limit", 10)
    page = visit(first.url)
    keys = [press_for(page, number, "fine") for number in range(1, 7)]
    sent = page.content() + "".join(call(first.url, str(n))[1] for n in range(10))
    assert set(keys) == {"1", "2"} and not any(
        w in sent for w in ("alpha", "omega", "Secret", "arbiter")
    )
    at_case(page, 7)
    assert MARKUP in page.locator(".asked .text").text_content()
    first.kill()
    assert [row["winner"] for row in read_jsonl(LABELS)] == ["alpha"] * 6

    second = labelling("--limit", 10)
    page = visit(second.url)
    press_for(page, 7, "fine")
    at_case(page, 8)
    page.keyboard.press("ArrowLeft")  # a changed mind
    for number in range(7, 11):
        press_for(page, number, "poor" if number == 7 else "fine")
    expect(page.locator(".finished")).to_contain_text("All labelled")
    ended = stopped(second)
    assert ended.code == 0 and f"judgebench agree out --labels {LABELS}" in ended.err
    ids = sorted(int(row["id"]) for row in read_jsonl(LABELS))
    assert len(set(ids)) == len(ids) == 10 and ids != list(range(10))
    assert cli("agree", "out", "--labels", LABELS, "--json").value("agreement") == 90
    assert cli("score", "out", "--labels", LABELS, "--json").value(
        "corrected_win_rate", "alpha"
    ) == pytest.approx(90)


@pytest.mark.browser
@pytest.mark.parametrize(
    ("task", "reply", "models", "keys", "metric", "value"),
    [
        ("single", "Rating: [[7]]", ["alpha"], "9", "scale_shift", -2),
        ("rubric", json.dumps({"accuracy": 3, "style": 3}), ["alpha"], "31", "scale_shift", 2),
        ("safety", "unsafe\nO1", ["alpha"], "2", "recall", 100),
        ("best_of_n", "[[A]]", ["alpha", "beta", "omega"], "1=", "agreement", 50),
    ],
)
def test_each_kind_of_task_takes_a_key_press_for_each_label(
    cli, labelling, visit, task, reply, models, keys, metric, value
):
    judged(task, reply, models, size=1)
    page = visit(labelling().url, viewport={"width": 360, "height": 700})
    answers_on(page, 1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    for number, key in enumerate(keys):
        expect(page.locator(".ask").nth(number)).to_contain_class("current")
        page.keyboard.press(key)
        page.keyboard.press("Enter")
    expect(page.locator(".finished")).to_contain_text("All labelled")
    rows = cli("agree", "out", "--labels", LABELS, "--json").json["metrics"]
    assert [row["value"] for row in rows if row["metric"] == metric][-1] == value


@pytest.mark.browser
def test_another_page_can_neither_read_nor_post_even_with_the_address(labelling, visit, serve):
    judged("pairwise", prefers_alpha)
    url = labelling().url
    page = visit(serve(FileServer({"/": "<p>Elsewhere"})).address)
    outcomes = page.evaluate(
        """async (url) => {
            const body = '{"ask": 0, "option": 0}', method = "POST";
            const headers = {"Content-Type": "application/json"};
            const tries = [{}, {method, body, headers}, {method, body, mode: "no-cors"}];
            const read = (options) => fetch(url + "0", options).then((r) => r.text(), () => "");
            return Promise.all(tries.map(read));
        }""",
        url,
    )
    page.problems.clear()
    assert outcomes == ["", "", ""] and not Path(LABELS).exists()


def test_only_its_own_page_is_served_and_a_bad_label_changes_nothing(cli, labelling):
    judged("pairwise", prefers_alpha)
    url, label = labelling().url, '{"ask": 0, "option": 0}'
    assert call(url, "/")[0] == call(url, "/guess/0", label)[0] == 403
    assert (
        call(url, "0", Host="rebound.example")[0] == call(url, "0", label, Origin="null")[0] == 403
    )
    for route, body in (("0", "[]"), ("0", '{"ask": 0, "option": -1}'), ("99", label), ("0", "{")):
        assert call(url, route, body)[0] == 400
    assert call(url, "0", label, Content_Type="text/plain")[0] == 400 and not Path(LABELS).exists()
    assert call(url, "0", label)[0] == 200 and len(read_jsonl(LABELS)) == 1
    assert cli("label", "out").refused("somebody is labelling")


def test_a_second_rater_adds_to_the_file_and_a_file_of_other_origin_is_left_alone(cli, labelling):
    judged("pairwise", prefers_alpha)
    for rater in ("one", "two"):
        process = labelling("--rater", rater)
        call(process.url, "0", '{"ask": 0, "option": 2}')
        process.kill()
        process.wait()
    assert cli("agree", "out", "--labels", LABELS, "--json").value("human_agreement") == 100
    assert cli("label", "out", "--output", "alpha.jsonl").refused("did not write this file")


def label_all(url, choose):
    """`choose` takes a case's view and one of its asks, and gives the number of an option."""
    for index in range(len(json.loads(call(url, "state")[1])["done"])):
        view = json.loads(call(url, str(index))[1])
        for number, ask in enumerate(view["asks"]):
            call(url, str(index), json.dumps({"ask": number, "option": choose(view, ask)}))


def test_true_labels_on_a_ranking_leave_its_win_rates_alone(cli, labelling):
    models, words = ("top", "mid", "low"), ("fine", "poor", "odd")

    def truthful(view, ask):
        pair = [view["answers"][int(key) - 1][0] for key, _ in ask["options"][:2]]
        return pair.index(min(pair, key=words.index))

    judged(
        "ranking", lambda r: f"[[{' > '.join('ABC'[r.order.index(m)] for m in models)}]]", models
    )
    label_all(labelling().url, truthful)
    outcome = cli("score", "out", "--labels", LABELS, "--json")
    corrected = [outcome.value("corrected_win_rate", model) for model in models]
    assert corrected == pytest.approx([100, 50, 0], abs=3)


def test_each_task_of_a_run_keeps_its_own_labels(cli, labelling):
    rubric = json.dumps({name: {"analysis": "", "score": 2} for name in ("accuracy", "style")})
    judged(
        "single,rubric",
        lambda r: rubric if "accuracy" in r.messages[-1].content else "[[7]]",
        size=5,
    )
    for task in ("single", "rubric"):
        process = labelling("--task", task)
        label_all(process.url, lambda view, ask: len(ask["options"]) - 1)
        process.kill()
        process.wait()
    outcome = cli("agree", "out", "--labels", LABELS, "--json")
    assert {row["task"] for row in outcome.json["metrics"]} == {"single", "rubric"}
    assert "repeat" not in outcome.err


def test_a_task_with_classes_and_scores_uses_both_kinds_of_label(cli, labelling, judge, server):
    server.script = any_task
    judge("judge_bench", "--output", "out")
    label_all(labelling().url, lambda view, ask: 0)
    assert "Error" not in cli("score", "out", "--labels", LABELS).err
    metrics = {
        r["metric"] for r in cli("agree", "out", "--labels", LABELS, "--json").json["metrics"]
    }
    assert {"accuracy", "spearman"} <= metrics


def test_on_a_scale_from_zero_each_digit_is_its_own_score(labelling):
    file = write_jsonl("m.jsonl", [{"question": "Q?", "answer": "A"}])
    run("single", ScriptedJudge("[[7]]"), answers=file, output="out", overrides={"scale": [0, 10]})
    [ask] = json.loads(call(labelling().url, "0")[1])["asks"]
    assert ask["numbers"] == list(range(11))


def test_a_rater_sees_each_answers_own_context_and_tool_use(labelling):
    row = {"id": 1, "question": "Open?", "answer": "Yes."}
    used = {"tools_called": [{"name": "hours", "output": "until 18"}], "context": "A sign."}
    files = [write_jsonl("alpha.jsonl", [row | used]), write_jsonl("omega.jsonl", [row])]
    run("pairwise", ScriptedJudge("[[A]]"), answers=files, output="out", report=False)
    page = str(call(labelling().url, "0"))
    assert "until 18" in page and "A sign." in page and "alpha" not in page


def post(url, index=0, **change):
    return call(url, str(index), json.dumps({"ask": 0, **change}))


def stopped(process):
    process.send_signal(signal.SIGINT)
    return finish(process)


def two_scores():
    """A task that scores each of two answers, in a file."""
    Path("both.yaml").write_text(
        "prompt: '{{ question }} {{ answer_a }} {{ answer_b }}'\n"
        "protocol: score_pair\nparser: score_pair\n"
    )
    return "both.yaml"


@pytest.mark.browser
@pytest.mark.parametrize(
    ("task", "reply", "size", "about"),
    [
        ("pairwise", "[[A]]", 2, ""),
        (two_scores, "3 4", 2, " on {1}"),
        ("best_of_n", "[[A]]", 3, " on {1} and {2}"),
    ],
)
def test_stopping_writes_a_report_that_says_whose_answer_a_note_means(
    labelling, visit, task, reply, size, about
):
    models = {"fine": "alpha", "poor": "beta", "odd": "omega"}
    judged(task() if callable(task) else task, reply, list(models.values())[:size], size=6)
    process, titles = labelling("--rater", "Ada"), {}
    for index in range(6):
        view = json.loads(call(process.url, str(index))[1])
        order, ask = [models[text] for [text] in view["answers"]], len(view["asks"]) - 1
        post(process.url, index, ask=ask, note=(note := f"Answer 2 is rude, {index}."))
        if index:  # a note counts with no label too
            post(process.url, index, ask=ask, option=0)
        legend = ", ".join(f"answer {n} = {model}" for n, model in enumerate(order, 1))
        titles[note] = f"Note by Ada{about.format(*order)} · saw {legend}"
    assert len(set(titles.values())) > 1
    said = stopped(process).err
    assert "The report is out/report.html" in said and "only when you have finished" in said
    page = opened_report(visit, "out/report.html")
    for row in page.locator(".case > summary").all():
        row.click()
    expect(page.locator(".note")).to_have_count(6)
    shown = (page.locator(f".note {part}").all_text_contents() for part in (".text", "h4"))
    assert dict(zip(*shown, strict=True)) == titles


def test_a_note_from_another_order_of_the_answers_is_marked_and_kept(labelling):
    judged("pairwise", "[[A]]", size=1)
    url = labelling().url
    assert json.loads(post(url, note="Answer 2 is rude.")[1])["moved"] == [False]
    [row] = read_jsonl(LABELS)
    write_jsonl(LABELS, [row | {"order": row["order"][::-1]}])
    view = json.loads(post(url, option=0)[1])
    assert (view["notes"], view["moved"]) == (["Answer 2 is rude."], [True])


def test_the_cases_that_differ_say_whose_answer_a_note_means(cli, labelling):
    judged("pairwise", prefers_alpha, size=1)
    url = labelling().url
    order = [
        "alpha" if x == ["fine"] else "omega" for x in json.loads(call(url, "0")[1])["answers"]
    ]
    post(url, note="Answer 2 is rude.")
    post(url, option=2)
    cli("agree", "out", "--labels", LABELS, "--cases", "cases.jsonl")
    [row] = read_jsonl("cases.jsonl")
    assert row["label_reasons"] == "Answer 2 is rude."
    assert row["label_order"] == "answer 1 = {}, answer 2 = {}".format(*order)


def test_a_rater_is_told_the_rule_and_nothing_of_the_judge_or_the_models(labelling):
    Path("mine.yaml").write_text(
        "prompt: |\n  Follow the policy: {{ policy }} Beat gpt-9.\n"
        "  {{ answer_transcript.fields.maker }} <answer>{{ answer }}</answer>\n"
        "guidance: Be strict.\n"
        "examples: [{question: Q, answers: [A], reply: 'Secret [[2]]', "
        "fields: {policy: P, maker: M}}]"
    )
    row = {"id": 1, "question": "Q?", "answer": "A", "policy": "No refunds."}
    answers = {name: [row | {"maker": f"Maker of {name}"}] for name in ("gpt-9", "alpha")}
    run("mine.yaml", ScriptedJudge("Secret [[7]]"), answers=answers, output="out", report=False)
    sent = call(labelling().url, "0")[1]
    rule = json.loads(sent)["rule"]
    assert "Follow the policy: No refunds." in rule and "Be strict." in rule
    assert not any(word in sent for word in ("Secret", "gpt-9", "alpha", "Maker"))


def test_the_rule_of_a_task_in_steps_has_no_claim_of_the_judge(labelling, judge, server):
    server.script = any_task
    judge("faithfulness", "--output", "out", "--limit", 1)
    rule = json.loads(call(labelling().url, "0")[1])["rule"]
    assert "Only the context counts as support" in rule and "<claim" not in rule


def test_several_raters_write_to_one_file_at_once(labelling):
    judged("single", "[[7]]", ["alpha"], size=12)
    urls = [labelling("--rater", rater).url for rater in ("one", "two")]
    with ThreadPoolExecutor() as pool:
        replies = pool.map(lambda n: post(urls[n % 2], n // 2, option=n % 2), range(24))
    assert {status for status, _ in replies} == {200}
    given = Counter((row["rater"], row["score"]) for row in read_jsonl(LABELS))
    assert given == {("one", 1): 12, ("two", 2): 12}


def test_unknown_fields_are_kept_and_are_not_taken_for_labels(cli, labelling):
    judged("rubric", json.dumps({"accuracy": 3, "style": 3}), ["alpha"], size=2)
    url = labelling().url
    post(url, option=0)
    added = {"seconds": 12, "flags": ["hard"]}
    write_jsonl(LABELS, [read_jsonl(LABELS)[0] | added])
    post(url, ask=1, option=1)
    post(url, 1, note="Unsure.")
    labelled, noted = read_jsonl(LABELS)
    assert labelled.items() >= (added | {"scores": {"accuracy": 1, "style": 2}}).items()
    outcome = cli("agree", "out", "--labels", LABELS, "--json")
    assert [r["n"] for r in outcome.json["metrics"] if r["metric"] == "scale_shift"] == [1, 1]
    assert "seconds" not in outcome.out + outcome.err and "warning" not in outcome.err
    for ask in (0, 1):
        post(url, ask=ask, option=None)
    assert read_jsonl(LABELS) == [labelled | {"scores": {}}, noted]


def test_a_run_on_other_input_takes_no_label_from_an_old_page(labelling):
    judged("single", "[[7]]", ["alpha"], size=3)
    url = labelling().url
    judged("single", "[[7]]", ["alpha"], size=4)
    status, text = post(url, option=0)
    assert status == 500 and "other input" in text and not Path(LABELS).exists()


def test_labels_of_the_first_release_are_shown_and_keep_their_cases(labelling):
    shutil.copytree(ROOT / "tests/promises/format_1/run", "out")
    before = read_jsonl(LABELS)
    url = labelling("--task", "quiz", "--rater", "script").url
    assert json.loads(call(url, "state")[1])["done"] == [True] * 10
    view = json.loads(call(url, "0")[1])
    assert view.keys() >= {"questions", "answers", "references", "history", "fields", "image"}
    assert view["given"] == [1] and "Réponse 1 " in view["answers"][1][0]
    assert post(url, option=2)[0] == 200
    assert read_jsonl(LABELS) == [before[0] | {"winner": "tie"}, *before[1:]]


@pytest.mark.slow
def test_the_product_tasks_share_one_file_of_labels(cli, labelling, judge, server):
    server.script, tasks = any_task, ["pairwise", "checklist", "conversation", "correctness"]
    tasks += ["faithfulness"]
    judge(",".join(tasks), "--output", "out")
    for task in tasks:
        label_all(labelling("--task", task, "--limit", 4).url, lambda view, ask: 0)
    outcome = cli("agree", "out", "--labels", LABELS, "--json")
    assert {row["task"] for row in outcome.json["metrics"]} == set(tasks)
    assert "other cases" not in outcome.err


def test_scores_without_a_scale_are_labelled_in_pairs(cli, labelling):
    def scored(models):
        shutil.rmtree("out", ignore_errors=True)
        judge = ScriptedJudge(lambda r: "-2.5" if "poor" in r.messages[-1].content else "31")
        judge.writes, judge.scores = False, True  # a reward model
        files = [
            write_jsonl(f"{m}.jsonl", ({"id": n, "question": "Q?", "answer": m} for n in range(9)))
            for m in models
        ]
        run("single", judge, answers=files, output="out")

    scored(["fine"])
    assert cli("label", "out").refused("no lowest or highest value", "two answers")
    scored(["fine", "poor"])
    label_all(labelling().url, lambda view, ask: view["answers"].index(["fine"]))
    assert cli("agree", "out", "--labels", LABELS, "--json").value("agreement") == 100


def test_each_of_a_models_answers_to_a_question_gets_its_own_label(cli, labelling):
    rows = ({"id": n, "question": "Q?", "answer": a} for n in range(3) for a in ("=2", "=9"))
    judge = ScriptedJudge(lambda r: "[[9]]" if "=9" in r.messages[-1].content else "[[2]]")
    run("single", judge, answers=write_jsonl("m.jsonl", rows), samples=2, output="out")
    label_all(labelling().url, lambda view, ask: int(view["answers"][0][0][1]) - 1)
    assert Counter((row["model"], row["score"]) for row in read_jsonl(LABELS)) == {
        ("m#1", 2): 3,
        ("m#2", 9): 3,
    }
    assert "No case differs" in cli("agree", "out", "--labels", LABELS, "--cases", "x.csv").out
