"""Each trace is one conversation: the one that a person would read from its spans."""

import csv
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.files import DATA, needs_shared, read_json, read_jsonl, write_jsonl
from support.servers import completion, error

INPUTS, TRACES = Path(__file__).parent / "inputs", DATA / "traces"
ASKED, ANSWER = "When does the ferry to Holm leave?", "It leaves at 09:40."
IDS = {"trace_id": "t", "span_id": "another"}
FAILED = {"role": "assistant", "content": "The server had an error.", "finish_reason": "error"}


def section(prompt, name):
    return "\n".join(re.findall(rf"(?s)<{name}>\n(.*?)\n</{name}>", prompt))


@pytest.fixture
def graded(judge, server):
    """The outcome of `single` on a file, or on spans."""

    def run(source, *flags):
        server.requests.clear()
        file = write_jsonl("t.jsonl", source) if isinstance(source, list) else source
        return judge("single", "--answers", file, "--no-report", "--no-cache", *flags)

    return run


def span(id_, parent, kind, start, trace="t", status="OK", **attributes):
    """As Phoenix exports it. An attribute's name has `__` for each dot."""
    return {
        "name": id_,
        "context": {"trace_id": trace, "span_id": id_},
        "parent_id": parent,
        "span_kind": kind,
        "start_time": f"2026-01-01T10:00:{start:02}Z",
        "end_time": f"2026-01-01T10:00:{start + (1 if parent else 30):02}Z",
        "status_code": status,
        "attributes": {name.replace("__", "."): value for name, value in attributes.items()},
    }


def root(given=ASKED, returned=None, **more):
    values = {"input__value": given, "output__value": returned}
    texts = {k: v if isinstance(v, str) else json.dumps(v) for k, v in values.items() if v}
    return span("app", None, "CHAIN", 0, **texts, **more)


def call(start, reply, asked=ASKED, parent="app", **more):
    said = reply if isinstance(reply, dict) else {"role": "assistant", "content": reply}
    prompt = json.dumps({"messages": [{"role": "user", "content": asked}]})
    response = json.dumps({"choices": [{"message": said}]})
    return span(
        f"llm{start}", parent, "LLM", start, input__value=prompt, output__value=response, **more
    )


def chat(start, reply, *prompt, **more):
    """A model call with a whole prompt, in which a text is the user's."""
    messages = [{"role": "user", "content": one} if isinstance(one, str) else one for one in prompt]
    made = call(start, reply, **more)
    made["attributes"]["input.value"] = json.dumps({"messages": messages})
    return made


def calling(*arguments, name="pay"):
    function = ({"name": name, "arguments": json.dumps(one)} for one in arguments)
    calls = [{"id": f"c{n}", "function": one} for n, one in enumerate(function)]
    return {"role": "assistant", "tool_calls": calls}


def tool(start, arguments, result, name="pay", parent="app"):
    given = {"input__value": json.dumps(arguments), "output__value": result}
    return span(f"tool{start}", parent, "TOOL", start, **given) | {"name": name}


SECOND_TURN = chat(3, ANSWER, "Hello there", {"role": "assistant", "content": "Hi."}, ASKED)

# What a person reads in each: the request, each call with its result, the answer, and the seconds.
REAL = {
    "langfuse/autogen": ("Say 'Hello World!'", [], "Hello World!", 0.645),
    "langfuse/crewai": ("Define the HTML for making", [], "```html\n<!DOCTYPE html>", 3.75),
    "langfuse/google": ("hi", [("say_hello", '{"greeting": "Hello')], "Hello Langfuse 👋!", 1.848),
    "langfuse/langgraph": (
        "weather in San Francisco?",
        [("get_weather", "It's always")],
        "It's always sunny in San Francisco! \n\nWould",
        5.29,
    ),
    "langfuse/openai": (
        "weather in Tokyo?",
        [("get_weather", "The weather in Tokyo is sunny.")],
        "The weather in Tokyo is currently",
        2.19,
    ),
    "langfuse/pydantic": (
        "joke about 'programming'",
        [
            ("get_pun_suggestion", "Pun"),
            ("get_dad_joke_suggestion", "Dad"),
            ("get_one_liner_suggestion", "One-liner"),
        ],
        "Why do programmers hate nature?",
        7.424,
    ),
    "langfuse/vercel": (
        "weather like today",
        [("getWeather", '{"location": "San Francisco", "temperature": 64}')],
        "[tool call] getWeather(",
        3.045,
    ),
    "langfuse/vertex": ("What is Langfuse?", [], "**Langfuse** is an", 10.722),
    "clear/langfuse/4c": (
        "What percentage of Japan's",
        [*[("knowledge_lookup", "{")] * 4, ("calculator", "45.379")],
        "Tokyo alone accounts for approximately 45.38%",
        15.387,
    ),
    "clear/mlflow/tr-00": (
        "total moons of Jupiter",
        [
            *[("knowledge_lookup", "{")] * 3,
            ("calculator", "241"),
            ("calculator", "2"),
            ("calculator", "0.8298"),
        ],
        "Mars accounts for approximately 0.83%",
        14.951,
    ),
    "clear/mlflow/tr-d6": (
        "fraction of Brazil's GDP",
        [*[("knowledge_lookup", "{")] * 4, ("calculator", "0.322")],
        "Sao Paulo contributes",
        23.41,
    ),
    "clear/mlflow/tr-f0": (
        "How many years older",
        [*[("knowledge_lookup", "{")] * 2, ("calculator", "4"), *[("knowledge_lookup", "{")] * 2],
        "Python is 4 years older",
        15.682,
    ),
}


@needs_shared
@pytest.mark.parametrize("name", REAL)
def test_a_real_trace_is_one_conversation(graded, server, name):
    request, calls, answer, seconds = REAL[name]
    [file] = TRACES.glob(f"{name}*")
    outcome = graded(file, "--check", f"timed=(latency - {seconds}) | abs < 0.002")
    [prompt] = server.prompts
    assert request in section(prompt, "question") and section(prompt, "answer").startswith(answer)
    results = re.findall(r"\[result of (\w+)(?:\(.*?\))?\] (.*)", prompt)
    assert len(results) == len(calls) == prompt.count("[tool call]")
    for (tool, result), expected in zip(results, calls, strict=True):
        assert (tool, result[: len(expected[1])]) == expected
    assert outcome.value("timed") == 100


@needs_shared
def test_a_folder_of_traces_is_one_model_and_an_unfinished_trace_is_missing(graded, server):
    folder = TRACES / "clear/langfuse"
    assert graded(folder).refused("4deb34a4", "unfinished", "answers.span=last")
    counts = graded(folder, "--allow-missing").counts
    assert (counts["judged"], counts["missing"]) == (1, 1)
    assert graded(folder, "--set", "answers.span=last").counts["judged"] == 2
    [prompt] = [one for one in server.prompts if "Rank all" in one]
    assert section(prompt, "question").endswith("their exact densities?")
    assert section(prompt, "answer").startswith("I calculated the population densities")


@needs_shared
def test_a_traces_id_and_cost_are_those_that_its_tool_recorded(graded, cli):
    [file] = TRACES.glob("clear/mlflow/tr-00*")
    info = read_json(file)["info"]
    graded(file, "--output", "run")
    cli("export", "run", "--format", "csv", "--output", "out.csv")
    [row] = csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines(keepends=True))
    cost = json.loads(info["trace_metadata"]["mlflow.trace.cost"])["total_cost"]
    assert info["trace_id"].endswith(row["id"])
    assert float(row["cost"]) == pytest.approx(cost)


@needs_shared
def test_langfuses_two_tables_give_what_its_download_gives(graded, server):
    [file] = TRACES.glob("langfuse/langgraph*")
    graded(file)
    whole, expected = read_json(file), server.prompts
    Path("export").mkdir()
    for name, rows in (("traces", [whole["trace"]]), ("spans", whole["observations"][::-1])):
        with Path(f"export/{name}.csv").open("w", newline="", encoding="utf-8") as out:
            table = csv.DictWriter(
                out, [key for key in rows[0] if key != "observations"], extrasaction="ignore"
            )
            table.writeheader()
            table.writerows(rows)
    graded("export")
    assert server.prompts == expected


def play_the_app(request):
    if request.body["model"] != "app":
        return "Rating: [[7]]"
    last = request.body["messages"][-1]
    if last["role"] == "tool":
        return completion(f"Answer after {last['content']}.", model="gpt-4o-mini")
    if "Crash" in last["content"]:
        return error(500)
    body = completion(None, "tool_calls", model="gpt-4o-mini")
    body["choices"][0]["message"]["tool_calls"] = [
        {
            "id": f"call_{n}",
            "type": "function",
            "function": {"name": "pond_depth", "arguments": json.dumps({"pond": pond})},
        }
        for n, pond in enumerate(re.findall("north|south|east", last["content"]))
    ]
    return body


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["genai", "openinference"])
def test_what_a_real_instrumentation_writes(graded, judge, server, kind):
    from genai_prices import Usage, calc_price

    server.script = play_the_app
    app = Path(__file__).parent / "support/traced_app.py"
    subprocess.run([sys.executable, app, kind, "otlp.jsonl"], check=True)
    assert graded("otlp.jsonl").refused("it failed", "--allow-missing")
    cost = 2 * calc_price(Usage(input_tokens=100, output_tokens=10), "gpt-4o-mini").total_price
    outcome = graded("otlp.jsonl", "--allow-missing", "--check", f"c=(cost - {cost}) | abs < 1e-9")
    assert "Left out 1 trace" in outcome.err and "GET /health" in outcome.err
    assert outcome.value("c") == 100
    by_question = {section(prompt, "question"): prompt for prompt in server.prompts}
    assert len(server.prompts) == len(by_question) == 3
    both = section(by_question["How deep are the north and south ponds?"], "tool_use")
    assert '"north"})] 2.4 metres' in both and '"south"})] 1.1 metres' in both
    later = by_question["And the east one?"]
    assert "2.4" in section(later, "earlier_conversation") and "2.4" not in section(
        later, "tool_use"
    )
    assert section(later, "answer") == "Answer after 3.7 metres."
    assert "1.1 metres" in section(by_question["Is the south pond shallow?"], "tool_use")
    judge("conversation", "--answers", "otlp.jsonl", "--allow-missing")
    assert "Looks in the survey." in server.prompts[-1]


def test_the_steps_of_a_trace_are_one_case(judge, server):
    assert (
        judge("conversation", "--answers", INPUTS / "trace_with_steps.json").counts["judged"] == 1
    )
    assert section(server.prompts[0], "conversation") == (
        f'user: {ASKED}\nassistant: [tool call] ferry_times({{"to": "Holm"}})\n'
        f"tool: [result of ferry_times] departs 09:40 from pier 2\nassistant: {ANSWER}"
    )


def found(start, kind, *texts, name="retrieval__documents"):
    documents = {f"{name}__{n}__document__content": text for n, text in enumerate(texts)}
    return span(f"find{start}", "app", kind, start, input__value="ferry", **documents)


PATHS = (
    "answers.columns.question=attributes.input.value",
    "answers.columns.answer=attributes.output.value",
)


@pytest.mark.parametrize("flags", [(), ("--set", *PATHS)])
def test_only_the_answer_is_graded_and_what_was_retrieved_is_its_context(graded, server, flags):
    tool = span("fares", "app", "TOOL", 3, input__value='{"to": "Holm"}', output__value="4 euros")
    kept = found(2, "RERANKER", "Holm 09:40", name="reranker__output_documents")
    spans = [
        call(5, "Draft."),
        tool,
        kept,
        found(1, "RETRIEVER", "Holm 09:40", "Dropped"),
        root(returned=ANSWER),
    ]
    assert graded(spans, *flags).counts["judged"] == 1
    [prompt] = server.prompts
    assert (section(prompt, "question"), section(prompt, "answer")) == (ASKED, ANSWER)
    assert "Holm 09:40" in prompt and "[result of fares] 4 euros" in prompt
    assert "Dropped" not in prompt and "Draft." not in prompt


@pytest.mark.parametrize(
    "spans",
    [
        [root({"args": [ASKED], "kwargs": {}}, {"answer": ANSWER, "note": "It is so."})],
        [
            root(returned={"text_out": ANSWER, "verdict": {"ok": 1}}),
            call(1, ANSWER),
            call(3, "pass"),
        ],
        [root(returned={"structured_response": ANSWER, "result": "Done."}), call(1, "Done.")],
        [root(None, {"status": 200}), call(1, ANSWER)],
        [root(returned="<generator object stream at 0x7f00>"), call(1, ANSWER)],
        [root(returned='{"answer": "It lea'), call(1, ANSWER)],
        [root(), call(1, "", status="ERROR"), call(3, ANSWER)],
        [
            root(),
            call(1, ANSWER),
            span("check", "app", "GUARDRAIL", 3),
            call(4, "safe", parent="check"),
        ],
        [
            root(),
            span("ask", "app", "TOOL", 1),
            call(2, "Inner.", "Find it.", "ask"),
            call(4, ANSWER),
        ],
        [root(), call(1, ANSWER), call(2, ANSWER, parent="llm1")],
        [call(1, ANSWER, parent="a span of another service")],
        [root("{}"), call(1, ANSWER), span("the sdk's own", "app", "LLM", 1)],
        [root(), call(1, ANSWER), call(1, ANSWER) | {"name": "sdk", "context": IDS}],
        [root(returned="Result(text='It lea..."), call(1, ANSWER)],
        [root(returned=f"Result(text={ANSWER!r})"), call(1, ANSWER)],
        [
            root(),
            span("ask", "app", "TOOL", 1) | {"end_time": "2026-01-01T10:00:04Z"},
            call(2, "Inner.", "Find it."),
            call(5, ANSWER),
        ],
        [root(), span("prepare", "app", "LLM", 1, output__value='{"tools": 1}'), call(3, ANSWER)],
    ],
)
def test_the_answer_is_found_wherever_it_is_plain(graded, server, spans):
    assert graded(spans).counts["judged"] == 1
    assert [section(server.prompts[0], name) for name in ("question", "answer")] == [ASKED, ANSWER]


@pytest.mark.parametrize(
    ("spans", "flag"),
    [
        ([root(), call(1, ANSWER), call(3, "Ferry times", "Give it a title.")], "span=first"),
        ([root(), call(1, "ferry Holm", "Make a query."), call(3, ANSWER)], "span=last"),
        ([root(), call(1, ANSWER), found(3, "RETRIEVER", "Later")], "span=last"),
        ([root(returned="done"), call(1, ANSWER)], "span=last"),
        ([root(returned="Point(x=1)"), call(1, ANSWER)], "span=last"),
        ([root(returned={"answer": None, "draft": ANSWER}), call(1, ANSWER)], "span=last"),
        ([root("Hello there", ANSWER), call(1, "Hi.", "Hello there"), SECOND_TURN], "span=last"),
        ([root(returned={"shown": ANSWER}), call(1, "Raw reply.")], "columns.answer=output.shown"),
        (
            [root(returned={"d": "A b.", "shown": ANSWER}), call(1, "A b.")],
            "columns.answer=output.shown",
        ),
        ([root(returned={"output": "a b", "answer": ANSWER})], "columns.answer=output.answer"),
    ],
)
def test_a_trace_that_can_be_read_in_two_ways_stops_the_run(graded, server, spans, flag):
    assert graded(spans, "--allow-missing").refused(
        "t.jsonl:1", flag.removeprefix("columns.answer=")
    )
    assert graded(spans, "--set", f"answers.{flag}").counts["judged"] == 1
    assert [section(server.prompts[0], name) for name in ("question", "answer")] == [ASKED, ANSWER]


@pytest.mark.parametrize(
    "spans",
    [
        [root(returned="Sorry, try again.", status="ERROR")],
        [root(returned={"error": "timed out"}), call(1, ANSWER)],
        [root(), call(1, "Draft."), call(3, "", status="ERROR")],
        [root(returned="__REDACTED__"), call(1, "__REDACTED__")],
        [root(None), span("llm", "app", "LLM", 1)],
        [root("Query(text='Why?')", "Reply(text='So.')")],
        [root(gen_ai__output__messages=json.dumps([FAILED]))],
        [root(), call(1, "", status="ERROR"), call(3, "Ferry times", "Give it a title.")],
        [root(), call(1, ANSWER), span("parse", "app", "GUARDRAIL", 3, status="ERROR")],
        [root(http__response__status_code=500), call(1, ANSWER)],
        [root(error__type="TimeoutError"), call(1, ANSWER)],
        [root() | {"end_time": None}, call(1, "Plan.")],
        [root(None), span("find", "app", "RETRIEVER", 1, status="ERROR")],
        [root(returned='""'), call(1, ANSWER)],
        [root(returned={"answer": None, "status": "blocked"}), call(1, ANSWER)],
        [call(1, "Plan.", parent="lost"), call(3, "Draft.", parent="lost")],
    ],
)
def test_a_trace_with_no_answer_is_missing_and_passes_no_gate(graded, server, spans):
    spans = [root(returned=ANSWER, trace="good"), *spans]
    assert graded(spans).refused("id t is missing", "--allow-missing")
    outcome = graded(spans, "--allow-missing", "--gate", "mean_score>=6")
    assert (outcome.counts["missing"], len(server.prompts)) == (1, 1) and outcome.code


def test_an_empty_answer_is_graded_and_not_the_reply_that_the_app_lost(graded, server):
    assert "1 empty answer" in graded([root(returned={"answer": ""}), call(1, ANSWER)]).err
    assert ANSWER not in server.prompts[0]


def test_each_span_of_a_name_can_be_a_case(graded, server):
    spans = [span("batch", None, "CHAIN", 0)]
    for n in (1, 2):
        given = {"input__value": f"Question {n}?", "output__value": f"Answer {n}."}
        spans.append(span(f"s{n}", "batch", "CHAIN", n, **given) | {"name": "answer"})
    assert graded(spans, "--set", "answers.span=answr").refused("no span named", "answer")
    assert graded(spans, "--set", "answers.span=answer").counts["judged"] == 2


def test_a_cost_that_is_known_only_in_part_passes_no_check(graded):
    spans = [root(returned=ANSWER), call(1, "Draft.", llm__cost__total=0.001), call(3, ANSWER)]
    assert graded(spans, "--check", "cheap=cost < 1").refused("cost")


def test_traces_are_matched_to_questions_and_to_each_other_by_their_request(judge, server):
    write_jsonl("q.jsonl", [{"id": "ferry", "question": ASKED, "reference": "09:40"}])
    files = [write_jsonl(f"{n}.jsonl", [root(returned=f"{ANSWER} {n}", trace=n)]) for n in "ab"]
    judge("single", "--data", "q.jsonl", "--answers", files[0], "--output", "run")
    assert (
        read_jsonl("run/judgments.jsonl")[0]["id"] == "ferry"
        and "09:40\n</ref" in server.prompts[0]
    )
    server.script = "[[A]]"
    assert judge("pairwise", "--answers", *files).counts["judged"] == 1


def test_traces_can_be_filtered_and_their_metadata_is_not_saved(graded, server):
    about = {"metadata": json.dumps({"email": "a@example.com", "plan": "free"})}
    spans = [
        root(returned=ANSWER, session__id="s1", **about),
        root(returned="No way.", trace="u", session__id="s2", **about),
    ]
    where = "session_id == 's1' and metadata.plan == 'free' and latency > 29"
    assert graded(spans, "--where", where, "--output", "run").counts["judged"] == 1
    assert not any(b"example.com" in file.read_bytes() for file in Path("run").glob("*.*"))


LOGGED = {"trace_id": "t", "id": 1, "input": ASKED, "output": ANSWER, "category": "ferries"}


@pytest.mark.parametrize(
    "more",
    [
        {"type": "chat", "timestamp": "2026-01-01T10:00:00Z"},
        {"body": "A note."},
        {"bookmarked": True},
        {"observations": ["A note."]},
        {"trace": {"spans": [root(returned="Another.")]}},
        {"attributes": {"plan": "free"}, "expected_output": "09:40"},
    ],
)
def test_a_log_that_only_names_its_traces_is_no_trace(graded, more):
    outcome = graded([LOGGED | more, LOGGED | more | {"id": 2}])
    assert outcome.counts["judged"] == 2 and "as traces" not in outcome.err


def test_reading_as_traces_can_be_turned_off(graded):
    rows = [LOGGED | {"id": n, "attributes": {"plan": "free"}} for n in (1, 2)]
    assert graded(rows, "--set", "answers.span=none").counts["judged"] == 2


@pytest.mark.parametrize("text", ["x=3 and y=4", "Point(x=1)"])
def test_an_answer_may_look_like_code(graded, server, text):
    graded([root(returned=text), call(1, text), call(3, "A title", "Give it a title.")])
    assert section(server.prompts[0], "answer") == text


UNPAID = ("--check", "unpaid='pay' not in tool_names")


@pytest.mark.parametrize(
    "spans",
    [
        [span("llm", "app", "LLM", 1)],
        [],
        [tool(1, {}, "ok", "execute_tool pay")],
        [tool(1, {}, "ok", "pay.__call__")],
        [span("tool.pay.start-12", "app", "TOOL", 1)],
        [tool(1, {}, "ok"), tool(2, {}, "ok", "check_card", "tool1")],
        [tool(1, {}, "ok"), call(2, "Inner.", "Write a receipt.", "tool1")],
        [call(1, ANSWER), call(3, calling({"to": "Holm"}))],
        [span("guard", "app", "GUARDRAIL", 1), tool(2, {}, "ok", parent="guard")],
    ],
)
def test_a_call_that_was_made_or_may_have_been_passes_no_check_against_it(graded, spans):
    clean = [root(returned=ANSWER, trace="clean"), call(1, ANSWER, trace="clean")]
    assert graded([root(returned=ANSWER), *spans, *clean], *UNPAID).value("unpaid") == 50


def test_traces_without_their_steps_are_graded_but_not_checked_for_calls(graded):
    trace = {"id": "t", "input": ASKED, "output": ANSWER, "latency": 2.5}
    trace |= {"htmlPath": "/t", "observations": ["o1"]}
    assert graded([trace], "--check", "timed=latency == 2.5").value("timed") == 100
    assert graded([trace], *UNPAID).refused("record no tool calls")
    said = [{"role": "user", "content": ASKED}, calling({}), {"role": "tool", "content": "ok"}]
    trace["output"] = {"messages": [*said, {"role": "assistant", "content": ANSWER}]}
    assert graded([trace], *UNPAID).value("unpaid") == 0


def test_each_result_goes_with_the_arguments_that_its_tool_ran_with(graded, server):
    out, back = {"from": "A", "to": "B"}, {"from": "B", "to": "A"}
    spans = [call(1, calling(out, back)), tool(3, back, "returned"), tool(4, out, "sent")]
    spans += [call(5, calling({"sum": 10})), tool(7, {"sum": 999}, "paid"), call(9, ANSWER)]
    graded([root(), *spans])
    steps = section(server.prompts[0], "tool_use")
    assert '"to": "B"})] sent' in steps and '"to": "A"})] returned' in steps
    assert 'pay({"sum": 999})' in steps and "10" not in steps


def test_the_tool_loops_of_two_users_are_not_mixed(graded, server):
    spans = []
    for n, user in enumerate(("Ann", "Bo")):
        made, result = (
            calling({"for": user}),
            {"role": "tool", "tool_call_id": "c0", "content": user},
        )
        spans.append(call(1 + n, made, parent=None, trace=f"{user}1"))
        spans.append(chat(5 + n, f"Paid {user}.", ASKED, made, result, parent=None, trace=user))
    assert graded(spans).counts["judged"] == 2
    assert not any("Ann" in prompt and "Bo" in prompt for prompt in server.prompts)


def test_a_call_that_the_sdk_recorded_again_in_a_trace_of_its_own_is_no_case(graded, server):
    def alone(trace, asked):
        return call(1, "ferry Holm", asked, trace=trace) | {"name": "sdk", "parent_id": None}

    spans = [root(returned=ANSWER), call(1, "ferry Holm", "Make a query."), call(3, ANSWER)]
    graded([*spans, alone("same", "Make a query."), alone("other", "Name a route.")])
    assert {section(one, "question") for one in server.prompts} == {ASKED, "Name a route."}


def test_openllmetrys_retriever_gives_the_context(graded, server):
    said = json.dumps({"documents": [{"page_content": "Daily at 09:40"}]})
    own = {"gen_ai__operation__name": "vector_db_retrieve", "traceloop__entity__output": said}
    graded([root(returned=ANSWER), span("find", "app", None, 1, **own), call(3, ANSWER)])
    assert section(server.prompts[0], "context") == "Daily at 09:40"


def test_what_was_retrieved_after_the_answer_is_not_its_context(graded, server):
    graded(
        [
            root(returned=ANSWER),
            found(1, "RETRIEVER", "Early"),
            call(3, ANSWER),
            found(5, "RETRIEVER", "Late"),
        ]
    )
    assert "Early" in server.prompts[0] and "Late" not in server.prompts[0]


def test_latency_runs_to_the_last_step_of_the_answer(graded):
    spans = [root(), call(40, ANSWER), span("review", "app", "EVALUATOR", 55)]
    assert graded(spans, "--check", "timed=latency == 41").value("timed") == 100


def used(model, read, written, **more):
    counts = {"gen_ai__usage__input_tokens": read, "gen_ai__usage__output_tokens": written}
    return {"gen_ai__request__model": model, **counts, **more}


def test_every_call_adds_to_the_cost(graded):
    from genai_prices import Usage, calc_price

    written = {"gen_ai__usage__cache_creation_input_tokens": 5000}
    spans = [
        root(returned=ANSWER),
        call(1, ANSWER, **used("gpt-4o-mini", 100, 10)),
        span("beside", "app", "LLM", 1, **used("claude-sonnet-4-5", 10, 20, **written)),
    ]
    cost = calc_price(Usage(input_tokens=100, output_tokens=10), "gpt-4o-mini").total_price
    usage = Usage(input_tokens=5010, cache_write_tokens=5000, output_tokens=20)
    cost += calc_price(usage, "claude-sonnet-4-5").total_price
    assert graded(spans, "--check", f"c=(cost - {cost}) | abs < 1e-9").value("c") == 100


@pytest.mark.parametrize("written", [0, "NaN", "inf"])
def test_a_reply_with_no_count_of_its_tokens_has_no_cost(graded, written):
    spans = [root(), call(1, ANSWER, **used("gpt-4o-mini", 100, written))]
    assert graded(spans, "--check", "cheap=cost < 1").refused("cost")


def test_a_key_in_an_error_is_neither_shown_nor_saved(graded, server):
    why = {"status_code": "ERROR", "status_message": "Bad key sk-proj-" + "a1" * 20}
    spans = [root(returned=ANSWER), tool(1, {}, "") | why, root(trace="u") | why]
    outcome = graded(spans, "--allow-missing", "--output", "run")
    saved = b"".join(file.read_bytes() for file in Path("run").glob("*.*")).decode(errors="ignore")
    assert "Bad key [key]" in outcome.err and "a1a1" not in outcome.err + saved + server.prompts[0]


def test_traces_with_one_request_are_matched_by_their_earlier_turns(judge, server):
    def traces(name, topics):
        offers = ([f"Book {one}.", {"role": "assistant", "content": "Now?"}] for one in topics)
        spans = [
            chat(1, f"{name} booked {topic}.", *offer, "Yes", parent=None, trace=name + topic)
            for topic, offer in zip(topics, offers, strict=True)
        ]
        return write_jsonl(f"{name}.jsonl", spans)

    server.script = "[[A]]"
    judge("pairwise", "--answers", traces("a", ["bus", "taxi"]), traces("b", ["taxi", "bus"]))
    assert len(server.prompts) == 4
    assert not any("bus" in prompt and "taxi" in prompt for prompt in server.prompts)


def test_jaegers_and_langsmiths_spans(graded, server):
    def jaeger(id_, above, **tags):
        return {
            "traceID": "t",
            "spanID": id_,
            "operationName": id_,
            "duration": 2_000_000,
            "startTime": 1_767_225_600_000_000,
            "references": [{"spanID": x} for x in above],
            "tags": [{"key": f"{key}.value", "value": value} for key, value in tags.items()],
        }

    spans = [jaeger("b", ["a"], output="Inner."), jaeger("a", [], input=ASKED, output=ANSWER)]
    assert graded([{"data": [{"spans": spans}]}], "--check", "t=latency == 2").value("t") == 100
    assert section(server.prompts[0], "answer") == ANSWER
    top = {"id": "a", "trace_id": "a", "run_type": "chain", "inputs": {"question": ASKED}}
    step = {"id": "b", "trace_id": "a", "parent_run_id": "a", "run_type": "tool", "name": "pay"}
    runs = [top | {"outputs": {"output": ANSWER}}, step]
    assert graded(runs, *UNPAID).value("unpaid") == 0
    assert graded([runs[0] | {"error": "Timeout"}, step]).refused("it failed: Timeout")
