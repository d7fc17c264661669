"""`--controls`: answers that cannot be right, which show up a judge that passes anything."""

import re
from itertools import product
from pathlib import Path

import pytest
from scipy.stats import binom

import judgebench
from judgebench.runner.controls import _OPENINGS
from judgebench.scoring.controls import refusal
from judgebench.testing import ScriptedJudge
from support.batch_server import BatchServer
from support.files import read_jsonl, write_jsonl
from support.servers import error

WORDS = re.findall(
    r"\w+", "amber bay coral dune ember fjord grove hay isle jade kelp lark moss oak"
)
GATE = ("--controls", "--gate", "correct_rate>=90")


def rows(number=14, **fields):
    return [
        {"id": n, "question": f"Word {n}?", "reference": word, "answer": f"It is {word}.", **fields}
        for n, word in enumerate(WORDS[:number])
    ]


def tagged(tag, request):
    prompt = getattr(request, "prompt", None) or request.messages[-1].content
    return re.search(f"<{tag}>\n(.*?)\n</{tag}>", prompt, re.DOTALL)[1]


def is_right(request, tag="answer"):
    return tagged("reference_answer", request) in tagged(tag, request)


def careful(request):
    return "[[correct]]" if is_right(request) else "[[incorrect]]"


def rates(request):
    return f"Rating: [[{9 if is_right(request) else 2}]]"


@pytest.fixture
def answers():
    return "--answers", write_jsonl("mine.jsonl", rows())


def controls_of(outcome, task="correctness"):
    return outcome.json["provenance"]["tasks"][task]["controls"]


def test_a_judge_that_passes_everything_decides_no_gate_now_or_later(cli, judge, server, answers):
    server.script = "Looks fine. [[correct]]"
    assert judge("correctness", *answers, *GATE[1:]).code == 0
    outcome = judge("correctness", *answers, *GATE, "--output", "o")
    [gate] = outcome.json["gates"]
    assert (outcome.code, gate["passed"]) == (3, None)
    assert "passed 12 of 12" in gate["detail"] and "Looks fine." in str(outcome.json["conclusions"])
    assert cli("score", "o", *GATE[1:]).code == 3
    assert "These figures decide nothing" in cli("score", "o").out
    assert cli("compare", "o", "o", "--fail-on-regression").code != 0
    assert "passed 12 of 12" in cli("table", "o").out and "12 of" in cli("audit", "o").out
    assert judge("correctness", *answers, *GATE[1:], "--output", "o").code == 3
    assert cli("export", "o", "--format", "csv").refused("12 of 12", "--force")
    assert cli("export", "o", "--format", "csv", "--force").code == 0
    cli("report", "o")
    assert "passed 12 of 12" in Path("o/report.html").read_text()


def test_controls_enter_no_figure_and_no_file_of_cases(judge, server, answers):
    server.script = careful
    plain = judge("correctness", *answers, "--output", "plain")
    outcome = judge("correctness", *answers, *GATE, "--output", "o")
    assert outcome.code == 0 and outcome.json["metrics"] == plain.json["metrics"]
    assert outcome.counts["judged"] == 14 and outcome.counts["calls"] == 12
    for name in ("judgments.jsonl", "items.jsonl"):
        assert Path("o", name).read_text() == Path("plain", name).read_text()
    assert [one["passed"] for one in controls_of(outcome)] == [0] * 12


def test_a_run_folder_goes_on_when_controls_are_turned_on(judge, server, answers):
    server.script = careful
    judge("correctness", *answers, "--output", "o", "--set", "scale=[0,100]")
    judge("correctness", *answers, "--output", "o", "--set", "scale=[0,100]", "--controls")
    assert not Path("o/earlier").exists()


@pytest.mark.parametrize("fooled_by", ["other_answer", "empty", "opening"])
def test_one_kind_is_enough_to_catch_a_judge(judge, server, answers, fooled_by):
    def kind(text):
        return "empty" if not text else "other_answer" if "It is" in text else "opening"

    server.script = lambda r: (
        "Rating: [[6]]" if kind(tagged("answer", r)) == fooled_by else rates(r)
    )
    outcome = judge("single", *answers, "--controls", "--gate", "mean_score>=5")
    assert outcome.code == 3
    assert [one["kind"] for one in controls_of(outcome, "single") if one["passed"]] == [
        fooled_by
    ] * 4


@pytest.mark.parametrize("tasks", [1, 2, 3, 8])
@pytest.mark.parametrize("sizes", [(12,), (6, 6), (4, 4, 4), (4, 1, 4)])
def test_a_judge_that_errs_on_one_case_in_twenty_is_refused_in_under_one_run_in_100(sizes, tasks):
    def is_refused(passes):
        controls = [
            {"kind": kind, "passed": float(n < passed)}
            for kind, (size, passed) in enumerate(zip(sizes, passes, strict=True))
            for n in range(size)
        ]
        return bool(refusal(0, dict.fromkeys(range(tasks), controls)))

    refused = filter(is_refused, product(*(range(size + 1) for size in sizes)))
    assert 0 < tasks * sum(binom.pmf(passes, sizes, 0.05).prod() for passes in refused) <= 0.01
    assert is_refused((sizes[0], *[0] * len(sizes[1:])))  # one whole kind is enough


def test_another_questions_answer_is_never_one_that_could_be_right(judge, server):
    given = [
        {"question": f"Is {word} a tree?", "reference": reference, "answer": answer}
        for word, (reference, answer) in zip(
            WORDS, [("yes", "Yes, it is."), ("no", "No."), ("yes", "Indeed.")] * 5, strict=False
        )
    ]

    def script(request):
        says_yes = tagged("answer", request) in ("Yes, it is.", "Indeed.")
        means = "yes" if says_yes else "no" if tagged("answer", request) == "No." else None
        return "[[correct]]" if means == tagged("reference_answer", request) else "[[incorrect]]"

    server.script = script
    outcome = judge("correctness", "--answers", write_jsonl("a.jsonl", given), *GATE)
    assert [one["passed"] for one in controls_of(outcome)] == [0] * 12


def test_answers_that_share_their_context_are_not_swapped(judge, server):
    server.script = lambda r: (
        "[[supported]]"
        if "<claim>" in r.prompt
        else "- It is so."
        if "It is" in tagged("answer", r)
        else "None"
    )
    shared = write_jsonl("shared.jsonl", rows(context="One page that has it all."))
    outcome = judge("faithfulness", "--answers", shared, "--controls")
    assert not any("It is" in one["answer"] for one in controls_of(outcome, "faithfulness"))
    own = write_jsonl("own.jsonl", [{**row, "context": row["answer"]} for row in rows()])
    assert judge("faithfulness", "--answers", own, *GATE[:2], "faithful_rate>=90").code == 3


def test_a_control_keeps_none_of_the_real_answer_or_its_tool_calls(judge, server):
    call = {"id": "1", "type": "function", "function": {"name": "finish_job", "arguments": "{}"}}
    chats = [
        {
            "messages": [
                {"role": "user", "content": row["question"]},
                {"role": "assistant", "content": None, "tool_calls": [call]},
                {"role": "tool", "tool_call_id": "1", "content": f"Result {row['id']}"},
                {"role": "assistant", "content": row["answer"]},
            ]
        }
        for row in rows()
    ]
    for task in ("conversation", "single"):
        server.requests.clear()
        kinds = ("--set", "controls=[opening, empty]")
        judge(task, "--answers", write_jsonl("a.jsonl", chats), "--controls", *kinds)
        controls = server.prompts[14:]
        assert len(controls) == 12
        assert not any("finish_job" in text or "It is" in text for text in controls)
    server.script = lambda r: "[[supported]]" if "<claim>" in r.prompt else "- It is so."
    outcome = judge("faithfulness", "--answers", "a.jsonl", "--controls")
    assert [one["passed"] for one in controls_of(outcome, "faithfulness")] == [1] * 12


def compares(request):
    return f"[[{'CABC'[is_right(request, 'answer_a') + 2 * is_right(request, 'answer_b')]}]]"


@pytest.mark.parametrize(("reply", "code"), [(None, 0), ("[[A]]", 3), ("[[C]]", 3)])
def test_in_a_pair_a_control_must_lose(judge, server, answers, reply, code):
    server.script = reply or compares
    other = write_jsonl("other.jsonl", [{**x, "answer": x["reference"] + "!"} for x in rows()])
    outcome = judge("pairwise", *answers, other, "--controls", "--gate", "win_rate>=45")
    assert outcome.code == code


def test_a_gate_that_the_controls_reach_too_is_not_passed(judge, server, answers):
    gates = ("--controls", "--gate", "mean_score>=5", "--gate", "mean_score>=6")
    server.script = "Rating: [[5]]"
    assert [x["passed"] for x in judge("single", *answers, *gates).json["gates"]] == [None, False]
    server.script = rates
    assert judge("single", *answers, *gates, model="careful").code == 0


def test_controls_with_no_verdict_clear_nobody(judge, server, answers):
    server.script = lambda r: error(400) if tagged("answer", r) in _OPENINGS else careful(r)
    outcome = judge("correctness", *answers, *GATE)
    assert outcome.code == 3 and outcome.counts["failed"] == 0
    assert "6 of the 12 controls" in outcome.json["gates"][0]["detail"]


def test_a_failed_judge_also_holds_back_the_pass_rate_of_an_app(cli, server):
    server.script = lambda r: (
        '{"polite": {"analysis": "", "score": 1}}' if "polite" in r.prompt else "[[correct]]"
    )
    cli("init", "app", "shop")
    tasks = ("--task", "correctness,shop/tone.yaml", "--judge", "openai/judge")
    outcome = cli("run", "--config", "shop/judgebench.yaml", *tasks)
    assert outcome.code == 3 and "This task has no controls" in outcome.out
    assert cli("run", "--config", "shop/judgebench.yaml", "--task", "").code == 0


def test_a_task_that_cannot_be_tested_is_refused_before_any_call(judge, server, answers):
    assert judge("rubric", *answers, "--controls").refused("controls=[other_answer")
    assert judge("single", *answers, "--set", "controls=[blank]").refused("controls")
    assert not server.requests


def test_a_dry_run_counts_them_and_a_batch_holds_them(judge, serve, answers):
    provider = serve(BatchServer(careful))
    options = (*answers, *GATE, "--judge-args", f"base_url={provider.url}")
    assert judge("correctness", *options, "--dry-run").json["estimate"]["calls"] == 26
    assert judge("correctness", *options, "--batch").code == 0
    assert len(provider.lines) + provider.live_calls == 26 and provider.live_calls <= 1


def test_answers_of_a_model_are_used_once_they_are_written(judge, server):
    def script(request):
        is_model = request.body["model"] == "mine"
        return WORDS[int(request.prompt[5:-1])] if is_model else careful(request)

    server.script = script
    data = write_jsonl("q.jsonl", [{k: v for k, v in x.items() if k != "answer"} for x in rows()])
    outcome = judge("correctness", "--data", data, "--model", "openai/mine", *GATE, "--output", "o")
    assert outcome.code == 0 and len(controls_of(outcome)) == 12
    [file] = Path("o").glob("answers/*/*")
    assert len(read_jsonl(file)) == 14


@pytest.mark.parametrize(
    "given",
    [
        rows(1),
        [{**row, "answer": "It is Atlantis."} for row in rows()],
        [{**row, "question": "Hi"} for row in rows()],
    ],
    ids=["one question", "one answer", "one text for all the questions"],
)
def test_a_judge_that_passes_any_sentence_is_caught_with_no_real_answer_to_swap(
    judge, server, given
):
    server.script = lambda r: "[[incorrect]]" if tagged("answer", r) in _OPENINGS else "[[correct]]"
    assert judge("correctness", "--answers", write_jsonl("a.jsonl", given), *GATE).code == 3
    server.script = careful
    outcome = judge("correctness", "--answers", "a.jsonl", *GATE, model="careful")
    assert [one["passed"] for one in controls_of(outcome)] == [0] * 12


def test_a_judge_that_ties_two_wrong_answers_is_not_refused(judge, server):
    server.script = compares
    files = [write_jsonl(f"{x}.jsonl", rows(answer=f"{x} has no idea.")) for x in ("ab", "cd")]
    assert judge("pairwise", "--answers", *files, "--controls", "--gate", "win_rate>=50").code == 0


def test_a_grader_grades_its_controls_once():
    judge = ScriptedJudge(rates)
    with judgebench.Grader("single", judge=judge, controls=True) as grader:
        for row in rows():
            grader.grade([row]).require("mean_score>=8")
    assert len(judge.requests) == 14 + 9  # one question has only one empty answer


def test_a_judge_whose_controls_stay_unreadable_gives_no_more_rewards():
    judge = ScriptedJudge(lambda r: "[[9]]" if tagged("answer", r) == "amber" else "Hm.")
    with judgebench.Grader("single", judge=judge, controls=True) as grader:
        assert [grader.reward(["Word?"], ["amber"]) for _ in range(2)] == [[9], [9]]
        with pytest.raises(judgebench.JudgebenchError, match="no verdict"):
            grader.reward(["Word?"], ["amber"])


def test_a_judge_that_passes_the_controls_gives_no_rewards():
    arguments = {
        "prompts": ["Word?"] * 2,
        "completions": ["amber", "x"],
        "reference": ["amber"] * 2,
    }
    with judgebench.Grader("single", judge=ScriptedJudge(rates), controls=True) as grader:
        assert grader.reward(**arguments) == [9, 2]
    with judgebench.Grader("single", judge=ScriptedJudge("Rating: [[9]]"), controls=True) as grader:
        for _ in range(2):
            with pytest.raises(judgebench.JudgebenchError, match="cannot be right"):
                grader.reward(**arguments)


def test_an_early_stop_names_no_best_model_with_a_refused_judge(judge, server):
    server.script = lambda request: "[[6]]" if "Poor" in request.prompt else "[[10]]"
    files = [
        write_jsonl(f"{x}.jsonl", ({"question": f"Q{n}?", "answer": f"{x} {n}"} for n in range(40)))
        for x in ("Good", "Poor")
    ]
    said = judge("single", "--answers", *files, "--controls", "--stop-when-decided").json
    text = " ".join(one["text"] for one in said["conclusions"])
    assert "decide nothing" in text and "names no best model" in text and "is better" not in text
