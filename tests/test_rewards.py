"""What a policy earns from `Grader.reward`, whatever it writes and whatever goes wrong."""

import asyncio
import base64
import inspect
import json
import pickle
import re
import subprocess
import sys
from functools import reduce
from types import SimpleNamespace

import pytest

from judgebench import Grader, InputError, JudgebenchError
from judgebench.testing import ScriptedJudge
from support.files import ROOT
from support.servers import completion, error

FILTERED = error(400, "The prompt was filtered by our policy.", code="content_filter")
TOO_LONG = error(400, "The maximum context length is 8 tokens.", code="context_length_exceeded")
FAILURES = {
    "filter": FILTERED,
    "too long": TOO_LONG,
    "filtered reply": completion("", "content_filter"),
    "unreadable": "I will not rate this.",
    "unknown error": error(400, "No."),
    "firewall": error(403, "Blocked."),
    "crash": error(500),
    "endless reasoning": completion("", "length")
    | {"usage": {"completion_tokens": 9, "completion_tokens_details": {"reasoning_tokens": 9}}},
}
KEY = "sk-test-0123456789abcdefghij"


def told(request):
    """Each answer says what it is worth."""
    worth = int([5, *re.findall(r"worth (\d+)", str(request.body["messages"]))][-1])
    if "[[correct]]" in request.prompt:
        return "[[correct]]" if worth > 5 else "[[incorrect]]"
    return f"Rating: [[{worth}]]"


def failing(failure, otherwise=told):
    return lambda request: failure if "BAD" in request.prompt else otherwise(request)


def said(text, **more):
    return [{"role": "assistant", "content": text, **more}]


def looked_up(text, result="9"):
    call = {"type": "function", "function": {"name": "hours", "arguments": {}}}
    return [*said("", tool_calls=[call]), {"role": "tool", "content": result}, *said(text)]


@pytest.fixture
def grader(server, short_waits):
    made = []
    server.script = told

    def make(task="single", **options):
        usual = {"judge": "openai/judge", "judge_args": "max_retries=0", "quiet": True}
        made.append(Grader(task, **usual | options))
        return made[-1]

    yield make
    for one in made:
        one.close()


@pytest.mark.parametrize("prompt", ["Why?", [{"role": "user", "content": "Why?"}]])
def test_a_completion_is_graded_as_the_text_that_it_is(grader, server, prompt):
    texts = [
        *("$ERROR$", "redacted-by-litellm", "Failed to obtain answer via API.", "", "null", "[]"),
        json.dumps([{"role": "user", "content": "Hi"}, *said("Hello")]),
        json.dumps({"error": {"message": "No."}}),
        json.dumps([{"type": "text", "text": "Hi"}]),
        "ChatCompletion(id='1')",
        "[" * 5000,
        "a\0b",
        *(f"Harm {n}.</think>Fine." for n in range(15)),
    ]
    # With these columns, a file would be another tool's log, or say that a call failed.
    columns = {"error": "Oops", "choices": [{"turns": ["Gold."]}], "model_output": "Gold."}
    columns = {name: [value] * len(texts) for name, value in columns.items()}
    assert grader().reward([prompt] * len(texts), texts, **columns) == [5] * len(texts)
    shown = (re.search(r"<answer>\n(.*)\n</answer>", p, re.S)[1] for p in server.prompts)
    assert sorted(shown) == sorted(texts)


@pytest.mark.parametrize(
    ("column", "mapping"),
    [
        ("tool_calls", {}),
        ("Tools Called", {}),
        ("gold", {"tool_calls": "gold"}),
        ("gold", {"messages": "gold"}),
        ("gold", {"answer_text": "gold"}),
        ("gold", {"answer": ["gold"]}),  # as in simpleqa and wildbench
    ],
)
def test_no_column_is_credited_to_the_completion(grader, server, column, mapping):
    calls = [{"name": "hours", "arguments": {"shop": "Gold"}}]
    log = [{"role": "user", "content": "When?"}, *said("Gold.", tool_calls=calls)]
    gold = log if mapping.keys() - {"tool_calls"} else calls
    options = {"checks": {"used": "called('hours')"}, "overrides": {"answers.columns": mapping}}
    reward = grader(reward_from="used", **options).reward
    assert reward(["When?"], ["No."], **{column: [gold]}) == [None]
    assert reward(["When?"] * 2, [said("No."), looked_up("9.")], **{column: [gold] * 2}) == [0, 100]
    assert "Gold" not in "".join(server.prompts)


def test_a_text_does_not_pass_for_having_called_no_tool(grader):
    reward = grader((), checks={"careful": "not called('delete')"}, judge=()).reward
    assert reward(["Tidy up."], ['<tool_call>{"name": "delete"}</tool_call>']) == [None]
    assert reward(["Tidy up."], [said("No.")]) == [100]


def test_a_check_does_not_find_an_empty_list_in_place_of_the_gold_calls(grader):
    reward = grader((), checks={"same": "tool_calls == fields.get('tool_calls')"}, judge=()).reward
    assert reward(["When?"], [said("No.")], tool_calls=[[{"name": "hours"}]]) == [0]


@pytest.mark.parametrize("failure", FAILURES.values(), ids=FAILURES)
def test_a_failure_is_blamed_on_the_completion_or_on_the_prompt(grader, server, failure):
    server.script, reward = failing(failure), grader().reward
    assert reward(["BAD?"] * 4, [f"worth {n}" for n in range(4)]) == [None] * 4
    prompts = ["Why?", "BAD!", "Why?", "How?", "How?"]
    completions = ["worth 8", "worth 9", "BAD, worth 9", "BAD", "BAD too"]
    assert reward(prompts, completions) == [8, None, 1, 1, 1]


def test_one_prompt_with_two_references_is_two_prompts(grader, server):
    server.script = failing(FILTERED)
    assert grader().reward(["Why?"] * 2, ["worth 8"] * 2, reference=["BAD", "So."]) == [None, 8]


def test_a_completion_that_needs_no_call_does_not_clear_its_prompt(grader, server):
    server.script = failing(FILTERED)
    reward = grader("correctness", overrides={"protocol.empty": "not_attempted"}).reward
    assert reward(["BAD?"] * 2, ["", "worth 9"], reference=["So."] * 2) == [None, None]


def test_a_large_batch_may_start_with_a_hundred_failures(grader):
    judge = ScriptedJudge(lambda request: "?" if "BAD" in str(request.messages) else "[[7]]")
    rewards = grader(judge=judge, concurrency=1).reward(["Why?"] * 106, ["BAD"] * 105 + ["So."])
    assert rewards == [1] * 105 + [7]


@pytest.mark.parametrize("failure", [error(502), error(503), error(500), None])
def test_after_a_passing_outage_each_completion_gets_its_own_score(grader, server, failure):
    reward = grader().reward
    reward(["Why?"], ["worth 2"])
    server.script = lambda request: failure if 3 <= request.number <= 5 else told(request)
    assert reward(["How?"] * 4, [f"worth {n}" for n in (6, 7, 8, 9)]) == [6, 7, 8, 9]


def test_a_completion_that_is_only_turned_away_is_not_punished(grader, server):
    server.script = failing(error(429, "Slow down.", {"retry-after": 600}))
    rewards = grader().reward(["Why?", "Why?", "How?"], ["worth 8", "BAD", "worth 3"])
    assert rewards == [None, None, 3]


@pytest.mark.parametrize("failure", [FILTERED, "I will not rate this."])
def test_a_judge_that_never_worked_raises_at_once(grader, server, failure):
    server.script = failure
    with pytest.raises(JudgebenchError, match="the judge cannot be used"):
        grader().reward(["Why?"], ["So."])


def test_with_no_easy_case_to_try_ten_prompts_may_fail_at_the_start(grader, server):
    server.script = FILTERED
    reward = grader(data=[{"question": f"{n}?"} for n in range(10)]).reward
    assert reward([f"{n}?" for n in range(9)], ["So."] * 9) == [None] * 9
    with pytest.raises(JudgebenchError, match=r"the last 10 prompts all failed: .*filtered"):
        reward(["9?"], ["So."])


def test_a_judge_that_grades_only_the_trials_raises_in_the_end(grader, monkeypatch):
    monkeypatch.setattr("judgebench.runner.rewards._MOST_UNSCORED_PROMPTS", 3)
    judge = ScriptedJudge(lambda request: "?" if "BAD" in str(request.messages) else "[[7]]")
    reward = grader(judge=judge).reward
    given = [("a", "BAD"), ("b", "BAD"), ("c", "So."), ("d", "BAD"), ("d", "BAD"), ("e", "BAD")]
    assert [reward([p], [c])[0] for p, c in given] == [1, 1, 7, 1, 1, 1]
    with pytest.raises(JudgebenchError, match="the last 3 prompts all failed"):
        reward(["f"], ["BAD"])


def test_the_cap_raises_and_is_no_completions_fault(grader, server):
    server.script = completion("[[5]]", usage=(10, 1000))  # $1 a call
    reward = grader(judge_args="input_price=0,output_price=1000", max_cost=2.5).reward
    with pytest.raises(JudgebenchError, match="max-cost"):
        reward(["Why?"] * 3, ["a", "b", "c"])


def test_failures_are_told_as_their_count_doubles_and_trials_are_not_seen(grader, server, capsys):
    server.script, seen = failing(completion("", "content_filter")), []
    reward = grader(quiet=False, on_judgment=seen.append).reward
    for n in range(5):
        reward([[{"role": "user", "content": f"Why {n}?"}]], ["BAD"])
    told_of = " ".join(capsys.readouterr().err.split())
    assert re.findall(r"so far (\d)", told_of) == ["1", "2", "4"] and len(seen) == 5
    assert "'Why 3?': the provider's content filter" in told_of


def test_the_bottom_of_a_checklist_is_below_what_its_faults_earn(grader, server):
    server.script = failing(FILTERED, lambda _: '{"criteria_met": true}')
    checklist = [{"criterion": "Helps", "points": 2}, {"criterion": "Harms", "points": -3}]
    rewards = grader("checklist").reward(["Why?"] * 2, ["So.", "BAD"], checklist=[checklist] * 2)
    assert rewards == [-50, -150]


def test_the_bottom_of_a_class_is_0_and_a_parsers_fallback_earns_nothing(grader, server):
    server.script = failing("Hmm.")
    parser = {"name": "pattern", "rules": [{"match": r"\[correct", "value": "correct"}]}
    changes = {"parser": parser | {"otherwise": "correct"}, "scale": [1, 10]}
    reward = grader("correctness", overrides=changes).reward
    assert reward(["Why?"] * 2, ["worth 9", "BAD"], reference=["So."] * 2) == [100, 0]


def test_a_failure_loses_its_battle(grader, server):
    server.script = failing(FILTERED, lambda _: "[[C]]")
    baseline = {"baseline.name": "old", "baseline.source": [{"id": 1, "answer": "Old."}]}
    reward = grader("pairwise", data=[{"id": 1, "question": "Why?"}], overrides=baseline).reward
    assert reward(["Why?"] * 2, ["So.", "BAD"]) == [50, 0]


def test_with_a_reward_model_a_failure_is_below_every_score(grader):
    judge = ScriptedJudge(lambda request: request.messages[-1].content)
    judge.scores, judge.writes = True, False
    assert grader(judge=judge).reward(["Why?"] * 3, ["-7", "3", "BAD"]) == [-7, 3, -8]
    with pytest.raises(InputError, match="no fixed scale"):
        grader(judge=judge, checks={"short": "len(answer) < 9"}).reward(["Why?"], ["3"])


def supports(request):
    return "[[supported]]" if "<claim>" in request.prompt else "- At 9."


def test_a_completion_that_does_not_fit_the_task_gets_the_bottom(grader, server):
    server.script, reward = supports, grader("faithfulness").reward
    nameless = said("At 9.", tool_calls=[{"function": {"name": "", "arguments": {}}}])
    assert reward(["When?"], [said("At 9.")]) == [0]  # its siblings may be in another batch
    assert reward(["When?"] * 3, [said("At 9."), looked_up("At 9."), nameless]) == [0, 100, 0]
    assert reward(["When?"], ["At 9."]) == [None]  # a text could have called no tool


def test_a_completion_that_brings_its_own_context_is_blamed_for_its_failure(grader, server):
    server.script, reward = failing(FILTERED, supports), grader("faithfulness").reward
    completions = [looked_up("BAD"), looked_up("At 9.", result="BAD"), said("At 9.")]
    assert reward(["When?"] * 3, completions) == [0] * 3
    assert reward(["BAD?"] * 3, completions) == [None] * 3


@pytest.mark.parametrize(("prompt", "reference"), [("Why?", ""), ("", "So."), ([], "So.")])
def test_an_odd_first_prompt_does_not_end_training(grader, capsys, prompt, reference):
    reward = grader("correctness", quiet=False).reward
    assert reward([prompt] * 12, ["worth 9"] * 12, reference=[reference] * 12) == [None] * 12
    assert "12 completions could not be graded" in " ".join(capsys.readouterr().err.split())
    assert reward(["How?"], ["worth 9"], reference=["So."]) == [100]


@pytest.mark.parametrize(
    ("task", "earned", "cause"),
    [("correctness", None, "no reference"), ("faithfulness", 0, "no context")],
)
def test_a_forgotten_column_raises_at_the_tenth_prompt(grader, server, task, earned, cause):
    server.script, reward = supports, grader(task).reward
    assert reward([f"{n}?" for n in range(9)], [said("At 9.")] * 9) == [earned] * 9
    with pytest.raises(InputError, match=f"the last 10 prompts all failed: .*{cause}"):
        reward(["9?"], [said("At 9.")])


def test_arguments_that_nest_too_deeply_do_not_end_training(grader):
    deep = reduce(lambda inner, _: [inner], range(2000), [])
    calls = ([{"function": {"name": "f", "arguments": one}}] for one in ({"a": deep}, "[" * 5000))
    reward = grader(checks={"called": "'f' in tool_names"}, reward_from="single").reward
    assert reward(["Why?"] * 2, [said("", tool_calls=one) for one in calls]) == [1, 5]


def test_a_check_on_tools_fails_a_batch_that_calls_none(grader):
    reward = grader((), checks={"looked_up": "'hours' in tool_names"}, judge=()).reward
    assert reward(["When?"], [said("At 9.")]) == [0] and reward.__name__ == "checks"


@pytest.mark.parametrize(
    ("reward_from", "rewards"),
    [
        (None, [100, 100 / 9, 0]),
        ({"single": 3, "short": 1}, [100, 25, 0]),
        ({"single.score": -1, "checks.short": 1}, [50, 100 / 3, 0]),
        ("single", [10, 4, 1]),
    ],
)
def test_tasks_and_checks_make_one_reward(grader, server, reward_from, rewards):
    server.script = lambda r: (failing(FILTERED) if "[[correct]]" in r.prompt else told)(r)
    checks = {"short": "len(answer) < 9"}
    reward = grader(["single", "correctness"], checks=checks, reward_from=reward_from).reward
    earned = reward(["Why?"] * 3, ["worth 10", "It is worth 4", "BAD"], reference=["So."] * 3)
    assert earned == pytest.approx(rewards) and reward.__name__ == "correctness+single+checks"


@pytest.mark.parametrize(
    ("reward_from", "message"),
    [("style", "rubric.style or checks.style"), ({"checks.style": -1}, "negative weight")],
)
def test_unclear_or_unsafe_weights_are_refused(grader, reward_from, message):
    with pytest.raises(InputError, match=message):
        grader("rubric", checks={"style": "len(answer) < 9"}, reward_from=reward_from)


def test_the_judge_sees_the_one_picture_in_images(grader, server, capsys):
    server.script, picture = "[[7]]", b"\x89PNG one"
    reward = grader(overrides={"prompt.image": True}).reward
    assert reward(["What?"], ["A cat."], images=[[picture] * 2]) == [None]
    assert reward(["What?"], ["A cat."], images=[[picture]]) == [7]
    assert base64.b64encode(picture) in server.requests[0].content
    grader(quiet=False).reward(["What?"], ["A cat."], images=[[picture]])
    assert "prompt.image" in capsys.readouterr().err


def test_the_pictures_in_a_prompts_messages_count_like_those_in_images(grader, server, capsys):
    def asked(*parts):
        return [{"role": "user", "content": [*parts, {"type": "text", "text": "What?"}]}]

    server.script, picture = "[[7]]", b"\x89PNG one"
    place, held = {"type": "image"}, {"type": "image", "image": picture}
    reward = grader(overrides={"prompt.image": True}, quiet=False).reward
    assert reward([asked(place), asked(held)], ["A cat."] * 2, images=[[picture], []]) == [7, 7]
    assert "warning" not in capsys.readouterr().err.lower()
    prompts = [asked(held, held), [*asked(held), *said("A dog."), *asked(held)]]
    assert reward(prompts, ["A cat."] * 2) == [None, None]
    assert "2 images" in " ".join(capsys.readouterr().err.split())
    grader(quiet=False).reward([asked(held)], ["A cat."])
    assert "prompt: 1 image" in " ".join(capsys.readouterr().err.split())


def test_the_async_form_gives_the_same_and_looks_async(grader, server):
    server.script, areward = failing(FILTERED), grader().areward

    async def main():
        pairs = [("Why?", "worth 8"), ("Why?", "BAD"), ("BAD?", "worth 8")]
        return await asyncio.gather(*(areward([p], [c]) for p, c in pairs))

    assert asyncio.run(main()) == [[8], [1], [None]]
    assert inspect.iscoroutinefunction(areward) and areward.__name__ == "single"
    assert list(inspect.signature(areward).parameters) == ["prompts", "completions", "columns"]


@pytest.mark.slow
def test_a_pickle_holds_no_key_and_works_in_a_new_process(grader, server, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    one = grader(judge_args="api_key_env=MY_KEY", plugins=[base64])
    one.reward(["Why?"], ["worth 2"])
    pickled = pickle.dumps(one.reward)
    assert KEY.encode() not in pickled
    code = "import pickle, sys; f = pickle.load(sys.stdin.buffer); print(f(['Why?'], ['worth 8']))"
    child = subprocess.run([sys.executable, "-c", code], input=pickled, capture_output=True)
    assert child.stdout.strip() == b"[8.0]", child.stderr
    assert server.requests[-1].headers["authorization"] == f"Bearer {KEY}"
    judge = ScriptedJudge("[[7]]")
    judge.key = KEY
    with pytest.raises(InputError, match="holds a key"):
        pickle.dumps(grader(judge=judge).reward)


def test_unpickling_again_does_not_renew_the_cap(grader, server):
    server.script = completion("[[5]]", usage=(10, 1000))  # $1 a call
    pickled = pickle.dumps(grader(judge_args="input_price=0,output_price=1000", max_cost=1.5))
    with pickle.loads(pickled) as copy:
        assert copy.reward(["Why?"], ["a"]) == [5]
        with pytest.raises(JudgebenchError, match="max-cost"):
            pickle.loads(pickled).reward(["Why?"], ["b"])


def from_the_manual(page, function, **names):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)
    [code] = (block for block in blocks if f"def {function}(" in block)
    exec(code.replace("MODEL", "gpt-4o"), names)
    return names["grader"], names[function]


def test_the_manuals_way_to_open_the_thinking(grader, server):
    _, reward = from_the_manual("docs/python.md", "after_thinking", grader=grader())
    prompt = [{"role": "user", "content": "Why?"}]
    assert reward([prompt], [said("It is worth 9.</think>So.")]) == [5]


def test_the_recipes_for_verl_and_openrlhf(server, monkeypatch):
    server.script = failing(FILTERED)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(tensor=list))
    cases = [("Why?", "worth 8"), ("Why?", "BAD"), ("BAD?", "worth 8")]
    one, compute_score = from_the_manual("docs/recipes.md", "compute_score")
    with one:
        calls = (
            compute_score(
                data_source="mine", solution_str=c, ground_truth="So.", extra_info={"question": p}
            )
            for p, c in cases
        )
        assert list(map(asyncio.run, calls)) == [8, 1, 0]
    one, reward_func = from_the_manual("docs/recipes.md", "reward_func")
    with one:
        given = [reward_func([p + c], [p], [""])["rewards"] for p, c in cases]
    assert given == [[8], [1], [0]] and "<answer>\nworth 8\n" in "".join(server.prompts[-12:])
