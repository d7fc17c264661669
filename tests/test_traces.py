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


def test_a_log_that_only_names_its_traces_is_no_trace(graded):
    row = {"trace_id": "t", "id": 1, "type": "chat", "question": ASKED, "answer": ANSWER}
    assert graded([row, row | {"id": 2}]).counts["judged"] == 2
