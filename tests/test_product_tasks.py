"""`correctness` and `faithfulness`, on files like those that products log."""

import re
from pathlib import Path

import pytest

import judgebench
from judgebench.testing import ScriptedJudge
from support.files import read_jsonl, write_jsonl
from support.scripts import claim_checker as checker

CONTEXT = ["It is red.", "It is big."]
AGENT_RUN = [
    {"role": "system", "content": "You work for Acme."},
    {"role": "user", "content": "My order is 17."},
    {"role": "assistant", "content": "Noted."},
    {"role": "user", "content": "Where is it?"},
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [
            {"id": "c", "type": "function", "function": {"name": "track", "arguments": '{"n": 17}'}}
        ],
    },
    {"role": "tool", "tool_call_id": "c", "content": "It is in Oslo. Scanned at noon."},
    {"role": "assistant", "content": "It is in Oslo."},
]


def between(tag, prompt):
    return re.findall(rf"<{tag}>\n(.*?)\n</{tag}>", prompt, re.S)


def matcher(request):
    [answer] = between("answer", request.prompt)
    if answer == "No idea.":
        return "It declines.\n[[not_attempted]]"
    is_right = answer in between("reference_answer", request.prompt)
    return "[[correct]]" if is_right else "It is not correct.\n[[incorrect]]"


def small_judge(says_yes):
    """Like the embedded judge, it gives only the probabilities of labels."""

    def script(request):
        word = "yes" if says_yes(request) else "no"
        return judgebench.Reply(word, logprobs={word: 0.0})

    judge = ScriptedJudge(script)
    judge.writes = False
    return judge


def file_of(answers, name="m", **columns):
    rows = [{"id": n, "question": f"Q{n}?", "answer": a, **columns} for n, a in enumerate(answers)]
    write_jsonl(f"{name}.jsonl", rows)
    return f"{name}.jsonl"


def choices():
    return [row.get("choice") for row in read_jsonl("o/judgments.jsonl")]


def test_any_reference_will_do_and_declining_is_not_correct(judge, server):
    server.script = matcher
    file = file_of(["six", "6", "8", "No idea."], reference=["six", "6"])
    outcome = judge("correctness", "--answers", file, "--gate", "correct_rate>=50")
    rates = [outcome.value(f"{name}_rate") for name in ("correct", "incorrect", "not_attempted")]
    assert (outcome.code, rates) == (0, [50, 25, 25])
    assert judge("correctness", "--answers", file, "--gate", "correct_rate>=90").code == 1


@pytest.mark.parametrize(
    ("task", "column", "choice"),
    [("correctness", "reference", "not_attempted"), ("faithfulness", "context", "unfaithful")],
)
def test_an_empty_answer_fails_whatever_the_judge_would_say(judge, server, task, column, choice):
    server.script = "- A claim.\n[[correct]]\n[[supported]]"
    judge(task, "--answers", file_of([" "], **{column: "A claim."}), "--output", "o")
    assert (choices(), server.requests) == ([choice], [])


@pytest.mark.parametrize("blank", [None, "", [], [" "]])
@pytest.mark.parametrize(
    ("task", "column"), [("correctness", "reference"), ("faithfulness", "context")]
)
def test_one_row_with_nothing_to_check_against_stops_the_run(judge, server, task, column, blank):
    rows = [{"id": n, "question": f"Q{n}?", "answer": "A.", column: "A."} for n in range(5)]
    rows[-1][column] = blank
    write_jsonl("m.jsonl", rows)
    assert judge(task, "--answers", "m.jsonl").refused(f"id 4 has no {column}")
    assert not server.requests


def test_one_unsupported_claim_or_no_claim_fails_an_answer(judge, server):
    server.script = checker
    file = file_of(["It is red. It is big.", "It is red. It flies.", "Hello!"], context=CONTEXT)
    gate = ("--gate", "faithful_rate>=50")
    outcome = judge("faithfulness", "--answers", file, "--output", "o", *gate)
    assert (outcome.code, choices()) == (1, ["faithful", "unfaithful", "unfaithful"])
    assert outcome.value("faithful_rate") == pytest.approx(100 / 3)
    assert outcome.value("faithful_claim_rate") == 75
    assert outcome.value("no_claim_rate") == pytest.approx(100 / 3)
    listed = [table["rows"] for table in outcome.json["tables"]]
    assert listed == [[["It flies.", "m", "1"]], [["Hello!", "m", "2"]]]


def test_unsupported_claims_are_printed_stored_and_scored_again(cli, server):
    server.script = checker
    file = file_of(["It is red. It flies."] * 12, context=CONTEXT)
    ran = cli("run", "--task", "faithfulness", "--answers", file, "--judge=openai/j", "--output=o")
    for out in (ran.out, cli("score", "o", "--reparse").out):
        assert (out.count("It flies."), out.count("It is red.")) == (10, 0)
        assert "10 of 12" in out
    assert "It flies." in Path("o/report.html").read_text(encoding="utf-8")
    last = read_jsonl("o/judgments.jsonl")[-1]["calls"][-1]
    assert (last["part_texts"][1], last["reading"][1]) == ("It flies.", "unfaithful")


def test_each_answer_is_checked_against_its_own_passages(judge, server):
    server.script = checker
    files = [file_of(["It is red."], name, contexts=[f"It is {name}."]) for name in ("red", "blue")]
    outcome = judge("faithfulness", "--answers", *files)
    assert [outcome.value("faithful_rate", model) for model in ("red", "blue")] == [100, 0]


def test_a_claim_that_could_not_be_checked_is_a_failure_and_no_score(judge, server):
    server.script = lambda r: "Hm." if "It flies.\n</claim>" in r.prompt else checker(r)
    file = file_of(["It is red.", "It is red. It flies."], context=CONTEXT)
    row = judge("faithfulness", "--answers", file).row("faithful_rate")
    assert (row["n"], row["failed"]) == (1, 1)


def test_a_claim_that_only_an_outvoted_juror_doubts_is_not_listed(judge, server):
    def script(request):
        is_harsh = request.body["model"] == "c" and "<context>" in request.prompt
        return "[[unsupported]]" if is_harsh else checker(request)

    server.script = script
    file = file_of(["It is red. It flies."], context=CONTEXT)
    jury = ("--judge", "openai/a", "openai/b", "openai/c")
    [table] = judge("faithfulness", "--answers", file, *jury).json["tables"]
    assert table["rows"] == [["It flies.", "m", "0"]]


@pytest.mark.parametrize(
    ("task", "script", "metric"),
    [("correctness", matcher, "correct_rate"), ("faithfulness", checker, "faithful_rate")],
)
def test_the_judge_sees_the_conversation_and_the_tools(judge, server, task, script, metric):
    server.script = script
    write_jsonl("m.jsonl", [{"messages": AGENT_RUN, "reference": "It is in Oslo."}])
    assert judge(task, "--answers", "m.jsonl").value(metric) == 100
    for text in ("You work for Acme.", "My order is 17.", '"n": 17', "Scanned at noon."):
        assert server.prompts[-1].count(text) == 1


def agent_runs():
    """Two turns with no text, two that invent something beside a call, and a truthful one."""
    *asked, call, result, last = AGENT_RUN
    invented = {**call, "content": "It is free."}
    ends = [
        [call, result],
        [call, result, {**last, "content": ""}],
        [invented, result, last],
        [call, result, {**invented, "tool_calls": [{**call["tool_calls"][0], "id": "d"}]}],
        [{**call, "content": last["content"]}, result],
    ]
    rows = [{"id": n, "messages": asked + end} for n, end in enumerate(ends)]
    return write_jsonl("m.jsonl", rows)


@pytest.mark.parametrize("by_sentence", ["false", "true"])
def test_an_agent_claims_all_that_it_writes_and_nothing_that_a_tool_does(
    judge, server, by_sentence
):
    server.script = checker
    option = ("--set", f"protocol.by_sentence={by_sentence}")
    ran = judge("faithfulness", "--answers", agent_runs(), *option, "--output", "o")
    assert [row.get("claims") for row in read_jsonl("o/judgments.jsonl")] == [
        *(None, None, ["unfaithful", "faithful"], ["unfaithful"], ["faithful"])
    ]
    assert (ran.value("faithful_rate"), ran.value("no_claim_rate")) == (20, 40)


def test_an_agent_can_hallucinate_beside_a_call_and_gets_no_credit_for_a_result(judge, server):
    def script(request):
        if "<answer>" in request.prompt:
            return checker(request)
        return "[[hallucinated]]" if "free" in request.prompt else "[[factual]]"

    server.script = script
    judge("hallucination", "--answers", agent_runs(), "--output", "o")
    assert [row.get("claims") for row in read_jsonl("o/judgments.jsonl")] == [
        *(None, None, ["hallucinated", "factual"], ["hallucinated"], ["factual"])
    ]


def test_a_judge_that_cannot_write_gets_every_sentence_and_all_of_a_long_context():
    prompts = []

    def script(request):
        prompts.append(request.messages[-1].content)
        context, claim = re.match(r"(.*)\n\nHypothesis: (.*)\n", prompts[-1]).groups()
        return claim in context

    filler = [f"Shelf {n} holds nothing of note." for n in range(200)]
    context = [*filler[:100], "Dr. Lee paid 3.5 euros.", *filler[100:], "It is red."]
    file = file_of(["1. Dr. Lee paid 3.5 euros. It is red.\n- Note:\n\nIt flies."], context=context)
    small = small_judge(script)
    results = judgebench.run("faithfulness", answers=file, judge=small, quiet=True, output=False)
    assert results.value("faithful_claim_rate") == pytest.approx(200 / 3)
    assert results.tables[0]["rows"] == [["Note: It flies.", "m", "0"]]
    assert max(map(len, prompts)) < 2200
    doubted = " ".join(prompt for prompt in prompts if "It flies." in prompt)
    assert all(passage in doubted for passage in context)
    assert sum("Hypothesis: Dr. Lee" in prompt for prompt in prompts) == 1


def test_the_small_judge_scores_the_whole_answer_and_four_sentences_of_the_reference():
    def script(request):
        return "Hypothesis: Fact 6." not in request.messages[-1].content

    reference = " ".join(f"Fact {n}." for n in range(8))
    small = small_judge(script)
    Path("t.yaml").write_text(
        "include: llava_bench\nquestions: null\nbaseline: {name: ref, source: ref.jsonl}"
    )
    answers = [file_of([reference], "same"), file_of(["Something else."])]
    file_of([reference], "ref")
    results = judgebench.run("t.yaml", answers=answers, judge=small, quiet=True, output=False)
    assert results.counts["calls"] == 5
    assert results.value("relative_score", model="same") == 100
    assert results.value("candidate_mean", model="m") == pytest.approx((10 + 31 / 4) / 2)


@pytest.mark.browser
def test_the_report_shows_each_claim_beside_the_answers_own_context(cli, server, visit):
    server.script = checker
    files = [file_of(["It is red."], name, context=[f"It is {name}."]) for name in ("red", "blue")]
    cli("run", "--task", "faithfulness", "--answers", *files, "--judge=openai/j", "--output=o")
    page = visit(Path("o/report.html").resolve().as_uri())
    page.wait_for_selector("body[data-ready]")
    case = page.locator(".case", has_text="unfaithful")
    case.locator("summary").click()
    shown = case.locator(".stack").first.inner_text()
    assert shown.count("It is blue.") == 1
    assert "It is red.\n\nNot supported by the passages." in shown
