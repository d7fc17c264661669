"""A function as the model."""

import asyncio
import json
import signal
import threading
import time
from functools import partial
from pathlib import Path

import pytest

import judgebench
from judgebench import InputError
from support.apps import help_desk_judge, questions, run
from support.commands import finish, start, wait_until
from support.files import ROOT, read_jsonl, write_jsonl
from support.servers import ChatServer, Response, completion

ANY = {"said": "answer != ''"}


def test_it_gets_only_the_columns_that_it_names():
    seen = []

    def plain(question, plan, tier="free", **rest):
        seen.append((question, plan, tier, rest))
        return "A."

    def with_reference(query, /, reference, id):
        return f"{query} {reference} {id}"

    rows = questions(1, plan="Pro", secret="s", expected_output="gold")
    run(data=rows, model=plain, checks={"equal": "answer != reference"})
    assert seen == [("Question 0?", "Pro", "free", {})]
    results = run(data=rows, model=with_reference, checks=ANY)
    assert results.to_pandas()["answer"].tolist() == ["Question 0? R0 0"]


def test_a_parameter_that_no_column_fills_is_refused_before_any_call():
    def app(question, plna):
        pytest.fail("it was called")

    with pytest.raises(InputError, match=r"app takes 'plna'.* Did you mean plan"):
        run(data=questions(plan="Pro"), model=app, checks=ANY)


def test_it_answers_once_for_all_tasks_and_its_passages_reach_the_judge(server):
    server.script, asked = help_desk_judge, []

    def app(question):
        asked.append(question)
        return {"answer": f"Call {len(asked)}.", "contexts": [f"About {question}"], "cost": 0.01}

    results = run(
        ["correctness", "faithfulness"], data=questions(), model=app, checks=ANY, samples=2,
        judge="openai/judge", judge_args="input_price=0,output_price=0", cache=False,
    )  # fmt: skip
    assert len(asked) == results.counts["app_calls"] == 20
    assert any("About Question 3?" in prompt for prompt in server.prompts)
    assert results.usage["cost_usd"] == pytest.approx(0.2)
    table = results.to_pandas()
    assert len(table) == 20 and set(table["cost"]) == {0.01} and table["passed"].all()


@pytest.mark.parametrize("is_async", [False, True])
def test_calls_overlap_up_to_the_concurrency_and_waiting_is_not_latency(is_async):
    barrier, running, most = threading.Barrier(4, timeout=30), [], []

    def plain(question):
        running.append(question)
        most.append(len(running))
        barrier.wait()
        time.sleep(0.02)
        running.remove(question)
        return "A."

    async def waiting(question):
        return await asyncio.to_thread(plain, question)

    app = waiting if is_async else plain
    results = run(data=questions(12), model=app, checks={"took": "latency >= 0.02"}, concurrency=4)
    assert max(most) == 4 and results.value("took") == 100


@pytest.mark.parametrize("is_async", [False, True])
def test_a_call_that_hangs_fails_its_case(is_async):
    release = threading.Event()

    def plain(id):
        return release.wait(60) if id == "3" else "A."

    async def waiting(id):
        return await asyncio.sleep(60 if id == "3" else 0, "A.")

    results = run(
        data=questions(), model=waiting if is_async else plain, checks=ANY, model_args="timeout=1"
    )
    release.set()
    assert results.value("pass_rate") == 90
    assert "no answer in 1 s" in results.to_pandas()["error"][3]


def test_an_exception_counts_against_pass_rate_and_is_no_score(server, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", key := "k3y-" + "abcdefghij" * 3)

    def app(id):
        if id in ("1", "2"):
            raise SystemExit(f"no route with {key}")
        return "A."

    options = {"data": questions(), "model": app, "judge": "openai/judge", "checks": ANY}
    results = run("single", **options, gate=["pass_rate>=80", "mean_score>=7"], output="out")
    assert results.status == "complete" and results.value("pass_rate") == 80
    assert [gate["passed"] for gate in results.gates] == [True, None]
    [score] = [row for row in results.metrics if row["metric"] == "mean_score"]
    assert (score["value"], score["n"], score["failed"]) == (7, 8, 2)
    assert "SystemExit: no route with [key] (test_apps.py:" in results.to_pandas()["error"][1]
    assert not any(key in file.read_text() for file in Path("out").glob("*.json*"))
    assert judgebench.score("out", gate="pass_rate>=81", quiet=True).exit_code == 1
    assert run("single", **options | {"checks": None}).status == "incomplete"  # nothing counts it


def test_an_app_that_always_fails_stops_the_run_early(server):
    asked = []

    def app(question):
        asked.append(question)
        raise ConnectionError("the database is down")

    results = run("correctness", data=questions(500), model=app, judge="openai/judge")
    assert results.exit_code == 3 and "ConnectionError: the database is down" in results.reason
    assert len(asked) < 100 and not server.requests


def test_quick_failures_on_the_first_questions_do_not_stop_an_app_that_works():
    async def app(id):
        if int(id) < 150:
            raise ValueError("not this kind")
        return await asyncio.sleep(0.05, "A.")

    assert run(data=questions(200), model=app, checks=ANY).value("pass_rate") == 25


CALL = {"id": "c", "type": "function", "function": {"name": "find", "arguments": '{"n": 7}'}}
STEPS = [
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c", "content": "Found."},
    {"role": "assistant", "content": "<think>Hm.</think>Done."},
]
LOG = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "Reworded"}, *STEPS]


@pytest.mark.parametrize(
    "returned",
    [
        STEPS,
        LOG,
        {"content": "Done.", "tool_calls": [{"name": "find", "args": {"n": 7}}], "query": "q"},
        {
            "object": "response",
            "text": {},
            "output": [{"type": "function_call", **CALL["function"]}, STEPS[2]],
        },
        {"messages": STEPS},
        {"messages": LOG},
        {"answer": "Done.", "tool_calls": [{"name": "find", "arguments": {"n": 7}}]},
        {"output": "Done.", "tool_calls": [CALL], "id": 99, "reference": "Done.", "latency": 99},
        {"choices": [{"message": {"role": "assistant", "content": "Done.", "tool_calls": [CALL]}}]},
    ],
)
def test_every_form_of_answer_gives_its_text_and_its_calls_also_when_saved(returned):
    checks = {
        "text": "answer == 'Done.' and question == 'Question 0?' and reference == 'R0'",
        "tool": "called('find', n=7) and tool_names == ['find'] and latency < 99",
    }
    results = run(data=questions(1), model=lambda: returned, checks=checks, output="out")
    assert results.value("pass_rate") == 100, results.to_pandas().T
    [saved] = Path("out/answers").glob("*/*")
    assert run(data=questions(1), answers=saved, checks=checks).value("pass_rate") == 100


@pytest.mark.parametrize(
    ("returned", "problem"),
    [
        (None, "returned None"),
        ({"answer": None}, "returned None"),
        (iter(["a"]), "list_iterator"),
        (["a", "b"], "2 texts"),
        ([], "0 texts"),
        ({"answer": "A.", "tools": ["delete"]}, "tool calls"),
        ({"reply": "A.", "tool_calls": [CALL]}, "no `answer`"),
        ({"answer": "", "error": "HTTP 500"}, "HTTP 500"),
        ({"answer": object()}, "of the type object"),
        ({"total": 3}, "no `answer`"),
        ({"answer": "A.", "tool_calls": [{"tool": "delete"}]}, "tool calls"),
    ],
)
def test_what_is_no_answer_never_passes(returned, problem):
    def app(id):
        return returned if id == "0" else "A."

    results = run(data=questions(2), model=app, checks={"safe": "'delete' not in tool_names"})
    assert results.value("pass_rate") == 50 and problem in results.to_pandas()["error"][0]


def test_an_answer_with_no_passages_fails_its_case_and_not_the_run(server):
    server.script = help_desk_judge

    def app(id):
        return {"answer": "A.", "contexts": [] if id in "01" else ["Mine."]}

    rows = questions(context="The right passage.")
    results = run("faithfulness", data=rows, model=app, judge="openai/judge")
    assert results.status == "complete" and results.value() == 80
    assert not any("The right passage." in prompt for prompt in server.prompts)
    with pytest.raises(InputError, match="has no context"):

        def only_text(question):
            return f"About {question}"

        run("faithfulness", data=questions(), model=only_text, judge="openai/judge")


def test_each_turn_gets_the_conversation_so_far():
    def app(messages):
        return " / ".join(message["content"] for message in messages)

    results = run(data=[{"turns": ["One", "Two"]}], model=app, checks=ANY)
    assert results.to_pandas()["answer"].tolist() == ["One", "One / One / Two"]


BOT = """
import pathlib, time
from words import WORD

def answer(id):
    with open("asked.log", "a") as log:
        print(id, file=log)
    print("noise")
    while int(id) >= 5 and not pathlib.Path("go").exists():
        time.sleep(0.01)
    return WORD
"""


@pytest.mark.slow
@pytest.mark.parametrize("is_edited", [False, True])
def test_an_interrupted_run_resumes_unless_the_code_has_changed(is_edited):
    Path("bot.py").write_text(BOT)
    Path("words.py").write_text("WORD = 'old'")
    write_jsonl("q.jsonl", questions())
    words = "run --data q.jsonl --model python/bot.py:answer --concurrency 1 --json --output out"
    words = [*words.split(), "--check", "old=answer == 'old'"]
    process, log = start(*words), Path("asked.log")
    wait_until(lambda: log.exists() and "5" in log.read_text())
    process.send_signal(signal.SIGINT)
    assert finish(process).code == 130
    log.unlink()
    Path("go").touch()
    if is_edited:
        Path("words.py").write_text("WORD = 'new'")
    outcome = finish(start(*words))
    assert outcome.value("pass_rate") == (0 if is_edited else 100)
    assert log.read_text().split() == [str(n) for n in range(0 if is_edited else 5, 10)]


def test_a_finished_run_asks_again_unless_told_to_reuse(cli):
    Path("bot.py").write_text(BOT)
    Path("words.py").write_text("WORD = 'old'")
    write_jsonl("q.jsonl", questions(3))

    def asked(*more):
        Path("asked.log").write_text("")
        words = ["run", "--data", "q.jsonl", "--model", "python/bot:answer", "--json", "--check"]
        outcome = cli(*words, "old=answer == 'old'", "--no-report", *more)
        return len(Path("asked.log").read_text().split()), outcome.json["metrics"][:1]

    assert [asked(*more)[0] for more in ([], [], ["--reuse-answers"], ["--dry-run"])] == [
        3,
        3,
        0,
        0,
    ]
    Path("words.py").write_text("WORD = 'new'")
    calls, [row] = asked("--reuse-answers")
    assert (calls, row["value"]) == (3, 0)


@pytest.mark.parametrize(
    ("model", "problem"),
    [
        ("python/bot.py", "python/FILE.py:FUNCTION"),
        ("python/none.py:answer", "there is no file none.py"),
        ("python/bot.py:anwser", "Did you mean answer"),
        ("python/broken.py:answer", "ZeroDivisionError: division by zero (broken.py:2)"),
        ("python/no_such_module:answer", "ModuleNotFoundError"),
    ],
)
def test_a_function_that_cannot_be_loaded_is_refused(cli, model, problem):
    Path("bot.py").write_text("def answer(question): return 'A.'")
    Path("broken.py").write_text("\n1 / 0")
    write_jsonl("q.jsonl", questions())
    assert cli("run", "--data", "q.jsonl", "--model", model, "--check", "a=true").refused(problem)


def test_two_apps_do_not_silently_share_a_module(cli):
    for name in ("old", "new"):
        Path(name).mkdir()
        Path(name, "bot.py").write_text("def answer(): return __import__('words').WORD")
        Path(name, "words.py").write_text(f"WORD = {name!r}")
    models = [f"{name}=python/{name}/bot.py:answer" for name in ("old", "new")]
    write_jsonl("q.jsonl", questions())
    outcome = cli("run", "--data", "q.jsonl", "--model", *models, "--check", "a=true")
    assert outcome.refused("have their own words.py")


def checkpoints(request):
    if (model := request.body["model"]) != "judge":
        return completion(f"Worth {model[-1]}.")
    return f"Rating: [[{2 * int(request.prompt.partition('Worth ')[2][0])}]]"


def test_several_models_take_one_command(judge, server):
    server.script = checkpoints
    write_jsonl("q.jsonl", questions(200))
    models = [word for n in range(1, 6) for word in ("--model", f"openai/step{n}")]
    outcome = judge("single", "--data", "q.jsonl", *models, "--limit", 3, "--output", "out")
    assert [outcome.value("mean_score", f"step{n}") for n in range(1, 6)] == [2, 4, 6, 8, 10]
    assert read_jsonl("out/answers/single/step2.jsonl")[0]["answer"] == "Worth 2."
    server.requests.clear()
    outcome = judge("single", "--data", "q.jsonl", *models, "--stop-when-decided")
    assert "step5 is the best of 5 models" in outcome.json["conclusions"][-1]["text"]
    asked = [request.body["model"] for request in server.requests]
    assert asked.count("step1") < asked.count("step5") < 200


def test_one_model_can_run_with_two_settings_under_two_names(judge, server):
    server.script = lambda r: (
        checkpoints(r) if r.body["model"] == "judge" else f"Worth {r.body['temperature']}."
    )
    write_jsonl("q.jsonl", questions(2))
    words = ["--data", "q.jsonl", "--model-args", "temperature=1", "--model-args", "temperature=2"]
    assert judge("single", *words, "--model", "openai/m", "openai/m").refused(
        "--model NAME=openai/m"
    )
    outcome = judge(
        "single", *words, "--model", "cool=openai/m", "hot=openai/m", "--check", "timed=latency > 0"
    )
    assert [outcome.value("mean_score", name) for name in ("cool", "hot")] == [2, 4]
    assert outcome.value("timed", "hot") == 100
    unpriced = judge("single", "--data", "q.jsonl", "--model", "openai/m", "--check", "it=cost < 1")
    assert unpriced.refused("no answer has a cost")


def test_with_checks_the_tasks_stop_together_by_pass_rate(server):
    server.script, asked = help_desk_judge, []

    def app(question, says):
        asked.append(says)
        return says

    answers = {"wrong": "I do not know.", "long": "A." * 50, "good": "A."}
    results = run(
        "correctness", data=questions(300), judge="openai/judge", stop_when_decided=True,
        model={name: partial(app, says=text) for name, text in answers.items()},
        checks={"short": "len(answer) < 20"}, output="out", gate="pass_rate>=99",
    )  # fmt: skip
    assert results.gates[0]["passed"] is None
    assert "good is the best of 3 models in pass rate" in json.dumps(results.conclusions)
    assert results.status == "complete" and len(asked) < 300
    assert (
        results.value("pass_rate") == judgebench.score("out", quiet=True).value("pass_rate") == 100
    )


def test_neither_resuming_nor_reusing_nor_the_saved_answers_drop_the_failures(server):
    down, server.script = set(), help_desk_judge

    def app(id):
        return 1 / 0 if id in down else f"Answer {id} of {len(down)}."

    options = {"data": questions(), "model": app, "judge": "openai/judge"}
    assert run("correctness", **options).value() == 100
    down.update("01234")
    server.script = "Unreadable."
    assert run("correctness", **options, output="out").status == "incomplete"
    down.clear()
    server.script = help_desk_judge
    assert run("correctness", **options, output="out").value() == 50
    assert run("correctness", **options, reuse_answers=True).value() == 50
    with pytest.raises(InputError, match="id 0 is missing"):
        run(answers=next(Path("out/answers").glob("*/*")), checks=ANY)


def test_an_unfinished_run_asks_again_if_a_prompt_that_git_does_not_track_has_changed(server):
    Path("bot.py").write_text("PROMPT = open('prompt.txt').read()\ndef answer(): return PROMPT")
    options = {"data": questions(), "model": "python/bot.py:answer", "judge": "openai/judge"}
    Path("prompt.txt").write_text("Right.")
    server.script = "Unreadable."
    assert run("correctness", **options, output="out").status == "incomplete"
    Path("prompt.txt").write_text("I do not know")
    server.script = help_desk_judge
    assert run("correctness", **options, output="out").value() == 0


def test_a_key_in_a_tools_arguments_or_result_is_checked_and_not_saved():
    def app():
        call = {"name": "pay", "arguments": {"sum": 7, "api_key": "hunter2"}}
        return {"answer": "Paid.", "tool_calls": [call | {"output": {"password": "hunter3"}}]}

    checks = {"seen": "tool_calls[0].arguments.api_key != ''", "other": "called('find')"}
    results = judgebench.run(data=questions(2), model=app, checks=checks, output="out", quiet=True)
    assert results.value("seen") == 100
    saved = "".join(path.read_text() for path in Path("out").rglob("*.json*"))
    assert "sum" in saved and "hunter" not in saved


def test_reusing_answers_tells_two_objects_of_one_class_apart():
    class Bot:
        def __init__(self, word):
            self.word = word

        def answer(self):
            return self.word

    options = {"data": questions(2), "checks": {"ok": "answer == 'ok'"}, "reuse_answers": True}
    assert [run(**options, model=Bot(word).answer).value() for word in ("ok", "bad")] == [100, 0]


def test_each_turn_is_checked_on_its_own_columns_also_beside_a_whole_conversation(server):
    def app(question):
        is_last = question == "Two"
        return {"answer": question, "sure": is_last, "contexts": ["P."] * is_last, "cost": 1}

    checks = {"is_sure": "sure", "found": "len(contexts) > 0", "clean": "answer != 'One'"}
    options = {"data": [{"turns": ["One", "Two"]}], "model": app, "judge": "openai/judge"}
    table = run("conversation", **options, checks=checks).to_pandas()
    assert table[[*checks, "cost"]].to_numpy().tolist() == [[False] * 3 + [1], [True] * 3 + [1]]


def test_only_the_echo_of_the_question_is_cut_from_a_log():
    nudge = {"role": "user", "content": "Now answer."}
    history = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Hi."}]
    options = {"data": questions(2, history=history), "checks": {"it": "not called('find')"}}
    for app in (
        lambda messages: [*messages, *STEPS[:2], nudge, STEPS[2]],
        lambda: [*STEPS[:2], nudge, STEPS[2]],
    ):
        table = run(**options, model=app).to_pandas()
        assert table[["answer", "it"]].to_numpy().tolist() == [["Done.", False]] * 2
    assert "no reply to the question" in run(**options, model=lambda messages: messages).reason


def test_a_key_in_a_column_or_a_returned_header_is_not_saved():
    def app(api_key):
        return {"answer": "A.", "role": "x", "meta": {"status": 500, "Authorization": api_key}}

    checks = {"ok": "meta.status == 200"}
    results = run(data=questions(api_key="hunter2"), model=app, checks=checks, output="out")
    assert results.to_pandas()[["answer", "ok_reason"]].iloc[0].tolist() == [
        "A.",
        "meta is {'status': 500}",
    ]
    assert not [file for file in Path("out").rglob("*.json*") if "hunter2" in file.read_text()]


def test_the_recipe_for_an_app_over_http_works(cli, serve):
    def reply(request):
        asked = request.body["message"]
        return Response(500) if "3" in asked else {"text": f"On {asked}", "sources": ["P."]}

    recipes = (ROOT / "docs/recipes.md").read_text(encoding="utf-8")
    code = recipes.partition("over HTTP")[2].partition("```python")[2].partition("```")[0]
    Path("app.py").write_text(
        code.replace("http://localhost:8000", serve(ChatServer(reply)).address)
    )
    checks = {"it": "question in answer and contexts == ['P.']"}
    results = run(data=questions(), model="python/app.py:answer", checks=checks)
    assert results.value() == 90 and "HTTP Error 500" in results.to_pandas()["error"][3]


def test_the_python_example_of_the_manual_works():
    page, names = (ROOT / "docs/apps.md").read_text(encoding="utf-8"), {}
    exec(page.partition("```python")[2].partition("```")[0], names)
    assert names["results"].value("plan_named") == 100
