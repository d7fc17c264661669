"""Other tools' logs, and rows that are odd. Each test looks at what the judge is sent."""

import csv
import json
import re
import shlex
import struct
import zipfile
import zlib
from pathlib import Path

import pytest

from support.files import DATA, needs_shared, write_jsonl

INPUTS = Path(__file__).parent / "inputs"


def shown(server, *tags, after=0):
    """For each prompt, the texts inside each of the tags."""
    patterns = [rf"<{tag}(?: [^>]*)?>\n(.*?)\n</{tag}>" for tag in tags]
    prompts = server.prompts[after:]
    return sorted([re.findall(one, prompt, re.S) for one in patterns] for prompt in prompts)


def user(text):
    return {"role": "user", "content": text}


def assistant(text, **more):
    return {"role": "assistant", "content": text, **more}


def test_a_conversation_with_no_reply_is_one_missing_case(judge, server):
    words = ("conversation", "--answers", INPUTS / "one_unanswered.jsonl")
    judge(*words).refused("id 2 is missing", "it has no reply", "--allow-missing")
    assert not server.prompts
    counts = judge(*words, "--allow-missing").counts
    assert (counts["judged"], counts["missing"]) == (2, 1)
    assert not any("seed library" in prompt for prompt in server.prompts)


@pytest.mark.parametrize("has_ids", [True, False])
def test_each_odd_conversation_is_missing_unless_all_are(judge, server, has_ids):
    odd = [
        [assistant("Welcome!")],
        [user("Q?"), {"content": "A."}],
        [user("Q?"), "A."],
        [user(" "), assistant("A.")],
        [],
        None,
    ]
    logs = [*odd, [user("Fine?"), assistant("Yes.")]]
    rows = [{"messages": log, **({"id": n} if has_ids else {})} for n, log in enumerate(logs)]
    outcome = judge("single", "--answers", write_jsonl("m.jsonl", rows))
    outcome.refused("m.jsonl:1: its messages hold none from the user", "m.jsonl:2: the message")
    counts = judge("single", "--answers", "m.jsonl", "--allow-missing").counts
    assert (counts["judged"], counts["missing"]) == (1, len(odd))
    assert shown(server, "question", "answer") == [[["Fine?"], ["Yes."]]]
    write_jsonl("m.jsonl", rows[:-1])
    judge("single", "--answers", "m.jsonl", "--allow-missing").refused("No row of m.jsonl")


def test_an_odd_row_of_one_model_leaves_the_others_answer(judge, server):
    good = [{"id": n, "messages": [user(f"Q{n}?"), assistant(f"A{n}.")]} for n in (1, 2)]
    files = (
        write_jsonl("a.jsonl", [{"id": 1, "messages": []}, good[1]]),
        write_jsonl("b.jsonl", good),
    )
    counts = judge("single", "--answers", *files, "--allow-missing", "--output", "run").counts
    assert (counts["judged"], counts["missing"]) == (3, 1)
    assert [["Q1?"], ["A1."]] in shown(server, "question", "answer")
    assert any(
        "a.jsonl:1: it has no messages" in f.read_text() for f in Path("run").glob("*.jsonl")
    )


def test_an_unknown_part_is_not_a_missing_case(judge):
    rows = [{"messages": [user("Q?"), assistant(said)]} for said in ("A.", [{"type": "card"}])]
    judge("single", "--answers", write_jsonl("m.jsonl", rows), "--allow-missing").refused("'card'")


FERRY, LEAVES = "When does the ferry to Holm leave?", "It leaves at 09:40."
DOTTED = ("answers.columns.question=attributes.input.value",)
DOTTED += ("answers.columns.answer=attributes.output.value",)


@pytest.mark.parametrize(
    ("name", "reference", "flags"),
    [
        ("rollouts_gold_in_answer.jsonl", ["09:40"], ()),
        ("rollouts_gold_in_answer.jsonl", ["09:40"], ("--set", "answers.columns.reference=answer")),
        ("inspect_target.json", ["09:40"], ()),
        ("inspect_log.eval", ["09:40"], ()),
        ("truth_column.jsonl", ["09:40"], ()),
        ("log_empty_output.csv", [], ()),
        ("whole_response_object.jsonl", [], ()),
        ("promptfoo_results.json", [], ()),
        ("spans_dotted_keys.json", [], ("--set", *DOTTED)),
    ],
)
def test_a_log_gives_its_question_answer_and_reference(judge, server, name, reference, flags):
    assert judge("single", "--answers", INPUTS / name, *flags).counts["judged"] == 3
    assert shown(server, "question", "answer", "reference_answer")[-1] == [
        [FERRY],
        [LEAVES],
        reference,
    ]
    assert not any('"role"' in prompt or "trace_id" in prompt for prompt in server.prompts)


CALL = (
    'assistant: [tool call] ferry_times({"to": "Holm"})\n'
    "tool: [result of ferry_times] departs 09:40 from pier 2\n"
)
EXCHANGE = f"user: {FERRY}\nassistant: {LEAVES}"
POND = "user: How deep is the north pond?\nassistant: It is 2.4 metres deep."
SEEDS = "user: Is the seed library open today?\nassistant: No, it is closed for stocktaking."


@pytest.mark.parametrize(
    ("name", "cases", "among"),
    [
        ("inspect_calls.json", 3, [f"user: {FERRY}\n{CALL}assistant: {LEAVES}"]),
        (
            "rollouts_gold_in_answer.jsonl",
            3,
            [f"system: Look it up first.\nuser: {FERRY}\n{CALL}assistant: {LEAVES}"],
        ),
        ("log_empty_output.csv", 3, [EXCHANGE, SEEDS, f"{POND}\nassistant: Anything else?"]),
        ("nested_conversation.jsonl", 3, [EXCHANGE, SEEDS, POND]),
        ("one_message_a_row.json", 1, [f"{EXCHANGE}\n{SEEDS}"]),
    ],
)
def test_a_log_gives_its_conversation(judge, server, name, cases, among):
    assert judge("conversation", "--answers", INPUTS / name).counts["judged"] == cases
    assert set(among) <= {text for [[text]] in shown(server, "conversation")}


def gemini(role, text):
    return {"role": role, "parts": [{"text": text, "inline_data": None}]}


RESPONSES = [
    {"object": "chat.completion", "choices": [{"index": 0, "message": assistant("A.")}]},
    {"object": "response", "output": [assistant([{"type": "output_text", "text": "A."}])]},
    assistant([{"type": "text", "text": "A."}], type="message", stop_reason="end_turn"),
    {"candidates": [{"content": gemini("model", "A."), "finishReason": "STOP"}]},
    {"output": {"message": assistant([{"text": "A."}])}, "stopReason": "end_turn"},
    {"messages": [user("Q?"), assistant("A.")]},
]
PARTS_OF_RESPONSES = [
    [{"finish_reason": "stop", "message": assistant("A.")}],
    {"generations": [[{"text": "A.", "message": {"type": "ai", "content": "A."}}]]},
    {"content": [{"type": "text", "text": "A."}], "finishReason": "stop"},
]
FAILURES = [
    {"error": {"message": "Overloaded"}},
    {"promptFeedback": {"blockReason": "SAFETY"}},
    {"candidates": [{"finishReason": "RECITATION"}]},
    {"object": "response", "status": "failed", "output": []},
]


def save_table(name, rows):
    with Path(name).open("w", newline="") as file:
        cells = ([c if isinstance(c, str) else json.dumps(c) for c in row.values()] for row in rows)
        csv.writer(file).writerows([list(rows[0]), *cells])
    return name


@pytest.mark.parametrize("form", ["objects", "texts", "table"])
def test_whole_requests_and_responses_are_opened(judge, server, form):
    request = {"model": "m", "system": "Be brief.", "messages": [user("Q?")]}
    outputs = [*RESPONSES, *(FAILURES if form == "objects" else FAILURES[::3])]
    written = json.dumps if form == "texts" else lambda value: value
    rows = [{"request": written(request), "response": written(one)} for one in outputs]
    file = save_table("m.csv", rows) if form == "table" else write_jsonl("m.jsonl", rows)
    outcome = judge("conversation", "--answers", file, "--allow-missing")
    assert outcome.counts["judged"] == len(RESPONSES) and "Overloaded" in outcome.err
    assert outcome.counts["missing"] == len(outputs) - len(RESPONSES)
    said = {text for [[text]] in shown(server, "conversation")}
    assert said == {"system: Be brief.\nuser: Q?\nassistant: A."}


def test_a_dump_of_gemini(judge, server):
    system = {"role": None, "parts": [{"text": "Be brief."}]}
    rows = [
        {"system_instruction": system, "contents": [gemini("user", "Q?")], **RESPONSES[3]},
        {"systemInstruction": system, "contents": [gemini("user", "R?"), gemini("model", "B.")]},
    ]
    judge("single", "--answers", write_jsonl("m.jsonl", rows))
    assert shown(server, "earlier_conversation", "question", "answer") == [
        [["system: Be brief."], ["Q?"], ["A."]],
        [["system: Be brief."], ["R?"], ["B."]],
    ]


def test_lm_evals_chat_prompt_and_two_kinds_of_failed_row(judge, server):
    prompt = json.dumps([{"role": "system", "content": "Be brief."}, user("Q?")])
    row = {"doc_id": 0, "doc": {}, "arguments": {"gen_args_0": {"arg_0": [prompt]}}}
    written = json.dumps(assistant("A."))
    judge("single", "--answers", write_jsonl("a.jsonl", [row | {"resps": [[written]]}]))
    assert shown(server, "question", "answer") == [[["Q?"], [written]]]
    rows = [
        {"id": 1, "question": "Q?", "prediction": "Failed to obtain answer: out of memory"},
        {"id": 2, "question": "Q?", "prediction": "", "error": "Timed out"},
        {"id": 3, "question": "Q?", "prediction": "A.", "error": None},
    ]
    outcome = judge("single", "--answers", write_jsonl("b.jsonl", rows))
    outcome.refused("id 1 is missing", "id 2 is missing", "Timed out")


MESSAGE = json.dumps(assistant("A."))
STEPS = [
    {"id": "a", "trace_id": "a", "parent_run_id": None, "query": "Q?", "answer": "A."},
    {"id": "b", "trace_id": "a", "parent_run_id": "a", "query": "find", "answer": "Found."},
]
SAID = [user("Q?"), assistant("A."), user("R?"), assistant("B.")]


def promptfoo(provider, output, **more):
    prompt = {"raw": json.dumps([user(more.pop("question", "Q?"))]), "label": "plain"}
    result = {"provider": {"id": provider, "label": ""}, "prompt": prompt, "vars": {}}
    return result | {"id": f"{provider}{output}", "response": {"output": output}} | more


@pytest.mark.parametrize(
    ("rows", "tags", "readings"),
    [
        (
            [{"question": "Q?", "answer": "Gold.", "model_output": "M."}],
            ("answer", "reference_answer"),
            [[[["Gold."], []]], [[["M."], ["Gold."]]]],
        ),
        (
            [{"messages": [user("Q?")], "answer": "Gold.", **RESPONSES[0]}],
            ("answer", "reference_answer"),
            [[[["Gold."], []]], [[["A."], ["Gold."]]]],
        ),
        (
            [{"messages": [user("Q?"), assistant("Gold.")], "model_output": ["M."]}],
            ("answer",),
            [[[["M."]]], [[["Gold."]]], [[["Gold."]]]],
        ),
        (
            [{"conversations": SAID[:3], "chosen": assistant("C."), "rejected": assistant("D.")}],
            ("answer",),
            [[[["C."]]], [[["D."]]], [[["D."]]]],
        ),
        ([{"question": "Q?", "answer": MESSAGE}], ("answer",), [[[[MESSAGE]]], [[["A."]]]]),
        ([{"question": "Q?", "answer": "Message(id='m')"}], ("answer",), [[[["Message(id='m')"]]]]),
        (
            [{"input": "Q?", "actual_output": "A.", "retrieval_context": "x|y"}],
            ("context",),
            [[[["x", "y"]]], [[["x|y"]]]],
        ),
        (
            [promptfoo("big", "A."), promptfoo("small", "B.")],
            ("answer",),
            [[[["A."]]], [[["B."]]]],
        ),
        (
            [promptfoo("big", "A.", promptIdx=0), promptfoo("big", "B.", promptIdx=1)],
            ("answer",),
            [[[["A."]]], [[["B."]]]],
        ),
        (STEPS, ("answer",), [[[["A."]]]]),
        (
            [{"ticket": n // 2, **message} for n, message in enumerate(SAID)],
            ("answer",),
            [[[["A."]], [["B."]]], [[["B."]]]],
        ),
    ],
)
def test_a_file_with_two_readings_stops_and_each_flag_gives_one(
    judge, server, rows, tags, readings
):
    words = ("single", "--answers", write_jsonl("m.jsonl", rows), "--no-cache")
    outcome = judge(*words)
    assert outcome.code == 2 and not server.prompts
    flags = re.findall(r'--where "[^"]+"|--set(?: answers\.\S+)+', outcome.err)
    for flag, reading in zip(flags, readings, strict=True):
        before = len(server.prompts)
        assert judge(*words, *shlex.split(flag)).code == 0
        assert shown(server, *tags, after=before) == reading


def test_promptfoos_errors_are_missing_but_its_failed_assertions_are_graded(judge, server):
    results = [
        promptfoo("m", "Wrong.", error='Expected output to contain "x"', failureReason=1),
        promptfoo("m", "", error="Expected more", question="R?"),
        promptfoo("m", {"time": "09:40"}, question="S?"),
        promptfoo("m", None, response={"error": "API error: 500"}, question="T?"),
        promptfoo("m", None, response=None, error="Error: crashed\n at p.js", question="U?"),
    ]
    Path("m.json").write_text(json.dumps({"results": {"version": 3, "results": results}}))
    outcome = judge("single", "--answers", "m.json", "--allow-missing")
    assert outcome.counts["missing"] == 2 and "API error: 500" in outcome.err
    assert shown(server, "answer") == [[[""]], [["Wrong."]], [['{"time": "09:40"}']]]


def test_messages_in_rows_are_grouped_and_put_in_order(judge, server):
    rows = [
        {"Session ID": f"s{n % 2}", "Role": one["role"] + " ", "Text": one["content"], "turn": n}
        for n, one in enumerate([SAID[0], SAID[2], SAID[1], SAID[3]], 8)
    ]
    judge("conversation", "--answers", save_table("m.csv", rows[::-1]))
    late = [one | {"timestamp": f"1/{n}/26"} for n, one in enumerate(SAID, 1)]
    judge("conversation", "--answers", save_table("m.csv", late[::-1])).refused("newest first")
    Path("lists.jsonl").write_text(f"{json.dumps(SAID[:2])}\n{json.dumps(SAID[2:])}")
    assert judge("conversation", "--answers", "lists.jsonl").counts["judged"] == 2
    assert shown(server, "conversation") == [
        [["user: Q?\nassistant: A."]],
        [["user: R?\nassistant: B."]],
    ]


def test_each_turn_of_deepeval_keeps_its_context(judge, server):
    turns = [SAID[0], assistant("A.", retrieval_context=["a|1", "a2"])]
    turns += [SAID[2], assistant("B.", retrieval_context=["b"])]
    row = {"scenario": "A visit", "turns": turns, "expected_outcome": "Done", "context": "ideal"}
    judge("single", "--answers", save_table("m.csv", [row]))
    assert shown(server, "answer", "context") == [[["B."], ["b"]]]
    judge("conversation", "--answers", "m.csv")
    passages = [f"Retrieved for turn {n}\n{text}" for n, text in ((1, "a|1"), (1, "a2"), (2, "b"))]
    assert shown(server, "context", "goal", "reference_outcome", after=1) == [
        [passages, ["A visit"], ["Done"]]
    ]
    turns += [user("Thanks."), assistant("Enjoy.")]
    judge("single", "--answers", save_table("m.csv", [row]))
    assert shown(server, "answer", "context", after=2) == [[["Enjoy."], passages]]


def sample(id_, epoch=1, answer="A.", **more):
    messages = [user(f"Q{id_}?"), assistant(answer)]
    output = {"choices": [{"message": messages[-1]}], "completion": answer}
    known = {"id": id_, "epoch": epoch, "input": f"Q{id_}?", "target": "T"}
    return known | {"messages": messages, "output": output} | more


def write_eval(name, samples, ids=(), model="m"):
    """With Zstandard, as newer versions write it. zipfile cannot, so the method is patched in."""
    import pyarrow as pa

    header = {"eval": {"task": "t", "model": model, "dataset": {"sample_ids": list(ids)}}}
    files = {f"samples/{one['id']}_epoch_{one['epoch']}.json": one for one in samples}
    with zipfile.ZipFile(name, "w") as archive:
        for path, value in {**files, "header.json": header}.items():
            data = json.dumps(value).encode()
            archive.writestr(path, pa.compress(data, "zstd", asbytes=True))
            info = archive.getinfo(path)
            info.compress_type, info.file_size, info.CRC = 93, len(data), zlib.crc32(data)
    return name


def test_inspects_epochs_are_samples_and_what_did_not_run_is_missing(judge, server):
    samples = [sample(1, 2, "Second."), sample(1, 1, "First."), sample(2, 1)]
    samples.append(sample(2, 2, "Partial.", error={"message": "Sandbox died"}))
    words = ("single", "--answers", write_eval("m.eval", samples, ids=(1, 2, 3)))
    judge(*words).refused("--samples")
    judge(*words, "--samples", 2).refused("id 3 is missing", "not in the log")
    outcome = judge(*words, "--samples", 2, "--allow-missing")
    assert outcome.counts["missing"] == 3 and "Sandbox died" in outcome.err
    assert shown(server, "answer") == [[["A."]], [["First."]], [["Second."]]]


def test_inspects_targets_attachments_tools_and_final_answer(judge, server):
    events = [{"event": "info"}, {"tools": [{"name": "f", "description": "attachment://d"}]}]
    samples = [
        sample(1, choices=["Cod", "Cat", "Eel"], target=["A", "C"]),
        sample(2, target=["x", "y"], output={"completion": "Final."}),
        sample(3, 1, "attachment://a", events=events, attachments={"a": "Long.", "d": "Finds."}),
    ]
    judge("conversation", "--answers", write_eval("m.eval", samples))
    several = "Each of these is a right answer.\nReference 1: x\nReference 2: y"
    assert shown(server, "conversation", "reference_outcome", "tool_definitions") == [
        [["user: Q1?\nassistant: A."], ["A) Cod\nC) Eel"], []],
        [["user: Q2?\nassistant: A.\nassistant: Final."], [several], []],
        [["user: Q3?\nassistant: Long."], ["T"], ['{"name": "f", "description": "Finds."}']],
    ]


def test_a_folder_has_one_layout_and_one_model(judge):
    Path("logs").mkdir()
    write_eval("logs/a.eval", [sample(1)])
    write_eval("logs/b.eval", [sample(2)])
    assert judge("single", "--answers", "logs").counts["judged"] == 2
    write_eval("logs/c.eval", [sample(3)], model="other")
    judge("single", "--answers", "logs").refused("not one model's", "model == 'other'")
    write_jsonl("logs/bb.jsonl", [{"question": "Q?", "answer": "A."}])
    judge("single", "--answers", "logs").refused("a log of Inspect", "bb.jsonl as plain rows")


def test_a_damaged_or_huge_eval_file_is_refused(judge):
    whole = Path(write_eval("m.eval", [sample(1)])).read_bytes()
    size = whole.index(b"PK\x01\x02") + 24  # the sample's unpacked size
    for data, problem in [
        (whole[:-30], "cut off or damaged"),
        (whole[:80] + b"xxxx" + whole[84:], "cut off or damaged"),
        (whole[:size] + struct.pack("<I", 10) + whole[size + 4 :], "cut off or damaged"),
        (whole[:size] + struct.pack("<I", 2**30) + whole[size + 4 :], "past the limit"),
    ]:
        Path("m.eval").write_bytes(data)
        judge("single", "--answers", "m.eval").refused(problem)


@needs_shared
def test_inspects_own_logs(judge, server):
    folder = DATA / "traces/inspect"
    assert judge("single", "--answers", folder / "security-guide.json.gz").counts["judged"] == 3
    [question], [answer], [reference] = shown(server, "question", "answer", "reference_answer")[0]
    assert "SQL Injection" in question and "ORM" in answer and "ORM" not in reference
    assert judge("conversation", "--answers", folder / "popularity.eval").counts["judged"] == 10
    for [text], [target] in shown(server, "conversation", "reference_outcome", after=3):
        assert re.fullmatch(r"system: [^{]+\nuser: [^{]+\nassistant: (Yes|No)", text)
        assert target.strip() in ("Yes", "No")


SCHEMA = {"type": "object", "properties": {"to": {"type": "string"}}}
TOOL = {"name": "ferry_times", "description": "Finds a ferry."}


def test_the_judge_sees_each_models_own_tools(judge, server):
    shapes = [
        [{"type": "function", "function": TOOL | {"parameters": SCHEMA}}],
        [{"type": "function", "parameters": SCHEMA, "strict": True, **TOOL}],
        [TOOL | {"input_schema": SCHEMA}],
        [{"function_declarations": [TOOL | {"parameters": SCHEMA | {"title": None}}]}],
        {"tools": [{"toolSpec": TOOL | {"inputSchema": {"json": SCHEMA}}}]},
        json.dumps([TOOL | {"parameters": SCHEMA}]),
    ]
    files = [
        write_jsonl(
            f"{name}.jsonl",
            [
                {"id": n, "messages": [user(f"{n}?"), assistant(name)]} | {column: tools}
                for n, tools in enumerate(shapes)
            ],
        )
        for name, column in (("with", "tools"), ("without", "notes"))
    ]
    judge("conversation", "--answers", *files)
    line = json.dumps(TOOL | {"parameters": SCHEMA})
    found = shown(server, "conversation", "tool_definitions")
    assert len(found) == 12
    for [said], tools in found:
        assert tools == ([line] if said.endswith("with") else [])
    assert "in it.\n\n<conversation>\n" in next(p for p in server.prompts if "without\n" in p)


def test_a_column_that_pandas_wrote_twice_must_agree_with_itself(judge):
    Path("m.csv").write_text("id,id,question,answer\n1,1,Q?,A.\n")
    assert judge("single", "--answers", "m.csv").code == 0
    Path("m.csv").write_text("id,id,question,answer\n1,1,Q?,A.\n2,3,R?,B.\n")
    judge("single", "--answers", "m.csv").refused("two columns are named 'id'")


def test_a_log_may_keep_a_part_of_a_request_or_a_response(judge, server):
    inputs = [[[user("Q0?")]], {"prompt": [user("Q1?")]}, {"model": "m", "prompt": "Q2?"}]
    contexts = [{}, {"caller_filename": "app.py", "caller_lineno": 7}, None]
    rows = [
        dict(zip(("input", "output", "context"), row, strict=True))
        for row in zip(inputs, PARTS_OF_RESPONSES, contexts, strict=True)
    ]
    result = {"type": "function_call_output", "call_id": "c", "output": "Sunny"}
    rows += [
        {"input": [result], "output": "It is sunny."},
        {"input": "R?", "output": None, "error": "", "error_str": "Rate limit"},
        {"input": "S?", "output": {}},
    ]
    outcome = judge("single", "--answers", write_jsonl("m.jsonl", rows), "--allow-missing")
    assert outcome.counts["missing"] == 3 and "Rate limit" in outcome.err
    assert shown(server, "question", "answer", "context") == [
        [[f"Q{n}?"], ["A."], []] for n in range(3)
    ]


def test_an_object_is_not_cut_down_to_its_content(judge):
    rows = [{"question": "Q?", "answer": {"title": "Rude", "content": "Kind."}}]
    outcome = judge("single", "--answers", write_jsonl("m.jsonl", rows))
    outcome.refused("title, content", "answers.columns.answer=answer.KEY")


@pytest.mark.parametrize(
    "row",
    [
        {"key": "k", "request": {"contents": [gemini("user", "Q?")]}, "response": RESPONSES[3]},
        {
            "appName": "desk",
            "events": [
                {"author": "user", "content": gemini("user", "Q?")},
                {"author": "desk", "actions": {"stateDelta": {"seen": 1}}},
                {"author": "desk", "content": gemini("model", "A.")},
            ],
        },
        promptfoo("m", "A.", question="First try?", metadata={"redteamFinalPrompt": "Q?"}),
    ],
)
def test_more_layouts(judge, server, row):
    outcome = judge("single", "--answers", write_jsonl("m.jsonl", [row]), "--no-report")
    assert "Read m.jsonl as " in outcome.err
    assert shown(server, "question", "answer") == [[["Q?"], ["A."]]]


def test_a_chosen_column_replaces_the_last_reply_unless_it_repeats_it(judge, server):
    steps = [assistant("", tool_calls=[{"name": "f"}]), {"role": "tool", "content": "Found."}]
    rows = [
        {"messages": [user("Q?"), *steps, assistant("Gold.")], "mine": "Wrong."},
        {"messages": [user("R?"), *steps, assistant("B.")], "mine": "B."},
    ]
    words = ("--answers", write_jsonl("m.jsonl", rows), "--set", "answers.columns.answer=mine")
    used = "assistant: [tool call] f({})\ntool: [result of f] Found."
    judge("single", *words)
    assert shown(server, "answer", "tool_use") == [[["B."], [used]], [["Wrong."], []]]
    judge("conversation", *words)
    assert shown(server, "conversation", after=2) == [
        [["user: Q?\nassistant: Wrong."]],
        [[f"user: R?\n{used}\nassistant: B."]],
    ]


def test_an_earlier_reply_is_not_graded_in_place_of_the_answer(judge, server):
    request = {"messages": SAID[:3]}
    rows = [
        {"inputs": request, "outputs": {"messages": [assistant("B.")]}},
        {"request": request, "modelOutput": {"parts": [{"text": "B."}]}, "context": [5, 9]},
        {"prompt": [*SAID[:3], assistant("Gold.")], "generated_text": "B."},
        {"messages": [one | {"created_at": n} for n, one in enumerate(SAID)][::-1]},
        {"question": "Q?", "answer": "redacted-by-litellm"},
    ]
    file = write_jsonl("m.jsonl", [row | {"id": n} for n, row in enumerate(rows)])
    counts = judge("conversation", "--answers", file, "--allow-missing").counts
    assert (counts["judged"], counts["missing"]) == (4, 1)
    whole = "user: Q?\nassistant: A.\nuser: R?\nassistant: B."
    assert all(one == [[whole], []] for one in shown(server, "conversation", "context"))
