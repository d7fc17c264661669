"""What is inside a message reaches the judge whole, in any provider's spelling."""

import json
from pathlib import Path

import pytest

from support.files import write_jsonl

INPUTS = Path(__file__).parent / "inputs"
QUESTION = "<question>\nWhen does the ferry to Holm leave?\n</question>"
CALL = 'assistant: [tool call] ferry_times({"to": "Holm"})\ntool: [result of ferry_times] '
ANSWER = "\n</tool_use>\n\n<answer>\nIt leaves at 09:40.\n</answer>"
FOUND = "departs 09:40 from pier 2"
HOLM = {"to": "Holm"}


def said(role, content, **more):
    return {"role": role, "content": content, **more}


ASKED, REPLY = (
    said("user", "When does the ferry to Holm leave?"),
    said("assistant", "It leaves at 09:40."),
)


@pytest.fixture
def shown(judge, server):
    def prompt(*messages, flags=()):
        file = write_jsonl("m.jsonl", [{"messages": messages}])
        outcome = judge("single", "--answers", file, "--no-report", *flags)
        assert outcome.code == 0, outcome.err
        return server.prompts[-1]

    return prompt


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("blocks_run_together", ["[result of stock] Shelf 12\n34 left\n"]),
        ("results_out_of_order", ['[result of pond_survey({"pond": "north"})] 2.4 metres']),
        ("calls_in_additional_kwargs", [QUESTION, CALL + FOUND + ANSWER]),
        (
            "converse_blocks",
            ["system: You work at the harbour desk.", QUESTION, f"{CALL}1 match\n{FOUND}{ANSWER}"],
        ),
        ("result_under_own_key", [QUESTION, CALL + json.dumps({"found": FOUND}) + ANSWER]),
        ("escaped_text_in_results", ['weather({"city": "札幌"})', '{"sky": "雪"}']),
        ("otel_parts", [QUESTION, CALL + FOUND + ANSWER]),
    ],
)
def test_calls_and_results_are_shown_as_they_were(judge, server, name, texts):
    file = INPUTS / f"{name}.jsonl"
    outcome = judge("single", "--answers", file, "--no-report")
    assert outcome.counts["judged"] == len(file.read_text("utf-8").splitlines())
    assert any(all(text in prompt for text in texts) for prompt in server.prompts)


@pytest.mark.parametrize(
    ("name", "evidence"),
    [
        ("converse_blocks", FOUND),
        ("result_under_own_key", FOUND),
        ("results_out_of_order", '"south"})] 1.1 metres'),
    ],
)
def test_results_are_the_evidence_for_claims(judge, server, name, evidence):
    server.script = lambda r: "[[supported]]" if "<claim>" in r.prompt else "- It is so."
    judge("faithfulness", "--answers", INPUTS / f"{name}.jsonl", "--no-report")
    assert any(evidence in prompt for prompt in server.prompts if "<claim>" in prompt)


def test_an_agent_is_the_assistant(judge, server):
    assert judge("conversation", "--answers", INPUTS / "agent_role.jsonl").counts["judged"] == 3
    assert any("assistant: No, it is closed" in prompt for prompt in server.prompts)


def lc(kind, **kwargs):
    return {"lc": 1, "type": "constructor", "id": ["langchain_core", kind], "kwargs": kwargs}


UNUSED = dict.fromkeys(("text", "inline_data", "function_call", "function_response", "thought"))
NAMED = {"name": "ferry_times", "args": HOLM, "id": "c"}
VERCEL = {"toolCallId": "c", "toolName": "ferry_times"}
STEPS = {
    "gemini's full dump": [
        {"role": "model", "parts": [UNUSED | {"thought_signature": "x", "function_call": NAMED}]},
        {"role": "user", "parts": [UNUSED | {"function_response": {"response": FOUND}}]},
    ],
    "langchain's dump": [
        lc("AIMessage", content="", tool_calls=[NAMED]),
        lc("ToolMessage", content=FOUND),
    ],
    "langchain's history": [
        {"type": "ai", "data": {"content": "", "tool_calls": [NAMED]}},
        {"type": "tool", "data": {"content": FOUND, "tool_call_id": "c"}},
    ],
    "a tool as a role": [said("assistant", "", tool_calls=[NAMED]), said("ferry_times", FOUND)],
    "calls as text": [said("assistant", "", tool_calls=[json.dumps(NAMED)]), said("tool", FOUND)],
    "vercel": [
        said("assistant", [{"type": "tool-call", **VERCEL, "input": HOLM}]),
        said(
            "tool", [{"type": "tool-result", **VERCEL, "output": {"type": "text", "value": FOUND}}]
        ),
    ],
    "vercel's page": [
        said(
            "assistant",
            [
                {"type": "step-start"},
                {"type": "tool-ferry_times", "toolCallId": "c", "input": HOLM, "output": FOUND},
            ],
        ),
    ],
}


@pytest.mark.parametrize("steps", STEPS.values(), ids=STEPS)
def test_each_spelling_of_a_call_is_read(shown, steps):
    assert CALL + FOUND + ANSWER in shown(ASKED, *steps, REPLY)


def test_a_result_goes_to_no_other_call_than_its_own(shown):
    calls = [{"name": "tides"}, {"name": "ferry_times"}, {"name": "fares", "id": "f"}]
    results = [
        said("tool", FOUND, name="ferry_times"),
        said("tool", "high at 11"),
        said("tool", "stray", tool_call_id="lost"),
    ]
    prompt = shown(ASKED, said("assistant", "", tool_calls=calls), *results, REPLY)
    assert f"ferry_times] {FOUND}\ntool: [result of tides] high at 11\ntool: stray\n" in prompt


@pytest.mark.parametrize(
    ("result", "text"),
    [
        ({"content": [{"type": "file", "name": "a.txt"}]}, '[{"type": "file", "name": "a.txt"}]'),
        ({"content": "", "error": {"message": "timed out"}}, 'Error: {"message": "timed out"}'),
        ({"output": FOUND}, FOUND),
        (
            {"content": [{"url": "u", "encrypted_content": "Zm9v"}]},
            '[{"url": "u", "encrypted_content": "(not shown)"}]',
        ),
        ({"content": r"C:\u672d"}, r"C:\u672d"),
        ({"content": r'["\\u672d", "\u202e", "\u0022"]'}, r'["\\u672d", "\u202e", "\u0022"]'),
    ],
)
def test_a_result_is_never_blank_or_changed(shown, result, text):
    steps = said("assistant", "", tool_calls=[NAMED]), {"role": "tool", **result}
    assert CALL + text + ANSWER in shown(ASKED, *steps, REPLY)


def test_blocks_stay_apart_unless_a_citation_cut_them(shown):
    blocks = [{"type": "text", "text": text} for text in ("Pier 2", "9 sail", " at ", "09:40", ".")]
    blocks[3]["citations"] = [{"cited_text": "09:40"}]
    assert "<answer>\nPier 2\n9 sail\n at 09:40.\n<" in shown(ASKED, said("assistant", blocks))


def test_an_answer_that_is_a_file_is_not_empty(shown):
    picture = {"inline_data": {"mime_type": "image/png", "data": "AAAA"}}
    assert "<answer>\n(image, not shown)\n<" in shown(ASKED, {"role": "model", "parts": [picture]})
    spoken = said("assistant", None, audio={"data": "AAAA", "transcript": "At 09:40."})
    assert "<answer>\nAt 09:40.\n<" in shown(ASKED, spoken)


@pytest.mark.parametrize(
    ("last", "flag", "answer"),
    [
        (
            said("assistant", [{"type": "card", "text": "Pay now."}]),
            "parts.card=text",
            "It leaves at 09:40.\nPay now.",
        ),
        (said("assistant", [{"widget": {"n": 1}}]), "parts.widget=skip", "It leaves at 09:40."),
        (
            {"role": "assistant", "body": "Pay now."},
            "parts.body=text",
            "It leaves at 09:40.\nPay now.",
        ),
        (said("assistant", [{"type": "A.b"}]), 'parts={"A.b": "skip"}', "It leaves at 09:40."),
        (said("assistant", "", body="Pay now."), "parts.body=skip", "It leaves at 09:40."),
        (
            said("assistant", "Go.", text="Pay."),
            "parts.text=text",
            "It leaves at 09:40.\nGo.\nPay.",
        ),
        (said("assistant", "", toolRuns=["pay"]), "parts.toolRuns=skip", "It leaves at 09:40."),
        (said("assistant", "", log=[NAMED]), "parts.log=skip", "It leaves at 09:40."),
        (said("support", "Pay now."), "roles.support=assistant", "It leaves at 09:40.\nPay now."),
    ],
)
def test_what_is_not_known_stops_the_run_and_the_flag_settles_it(
    judge, server, shown, last, flag, answer
):
    file = write_jsonl(
        "m.jsonl", [{"messages": [ASKED, REPLY]}, {"messages": [ASKED, REPLY, last]}]
    )
    outcome = judge("single", "--answers", file, "--allow-missing")
    assert outcome.refused("m.jsonl:2", f"answers.{flag.partition('=')[0]}=")
    assert not server.prompts
    prompt = shown(ASKED, REPLY, last, flags=("--set", f"answers.{flag}"))
    assert f"<answer>\n{answer}\n</answer>" in prompt


INVOKED = {**VERCEL, "state": "result", "args": HOLM, "result": FOUND}
WORDS = {"type": "text", "text": REPLY["content"]}
INVOKED_PART = {"type": "tool-invocation", "toolInvocation": INVOKED}
FOUND_BY = said("tool", FOUND)
FUNCTION = {"id": "c", "function": {"name": "ferry_times", "arguments": json.dumps(HOLM)}}
BESIDE = [
    [REPLY | {"toolInvocations": [INVOKED]}],
    [REPLY | {"parts": [INVOKED_PART, {"type": "source", "source": {"url": "u"}}, WORDS]}],
    [REPLY | {"parts": [INVOKED_PART], "toolInvocations": [INVOKED]}],
    [said("assistant", {"format": 2, "parts": [WORDS], "toolInvocations": [INVOKED]})],
    [said("assistant", [INVOKED | {"type": "dynamic-tool"}, WORDS])],
    [REPLY | {"tool_calls": [NAMED], "tool_results": [{"name": "ferry_times", "result": FOUND}]}],
    [said("assistant", "", function_calls=[NAMED]), FOUND_BY, REPLY],
    [said("assistant", "", tool_call=FUNCTION), said("tool", "", output=FOUND), REPLY],
    [said("assistant", [{"type": "tool_call", "tool_call": FUNCTION}]), FOUND_BY, REPLY],
    [said("assistant", "", tool_calls=[{"tool": "ferry_times", **HOLM}]), FOUND_BY, REPLY],
    [
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Look it up."}]},
        said(" Assistant ", "", tool_calls=[NAMED], tool_call=True),
        FOUND_BY,
        said("assistant", "They want the time.", channel="analysis"),
        said("assistant ", "", refusal=REPLY["content"]),
    ],
]


def test_calls_and_text_are_read_under_any_of_their_keys(judge, server):
    rows = [{"messages": [said("user", f"Row {n}?"), *steps]} for n, steps in enumerate(BESIDE)]
    judge("conversation", "--answers", write_jsonl("m.jsonl", rows), "--no-report")
    for n in range(len(rows)):
        whole = f"user: Row {n}?\n{CALL}{FOUND}\nassistant: It leaves at 09:40.\n</conversation>"
        assert any(whole in prompt for prompt in server.prompts), n


def test_a_call_that_failed_is_shown_with_its_error(shown):
    bad = {"name": "book", "args": "{pier:", "id": "b", "error": "Not JSON"}
    failed = {"type": "tool-pay", "toolCallId": "p", "input": {}, "errorText": "Declined"}
    tried = said("assistant", "", tool_calls=[NAMED], invalid_tool_calls=[bad])
    prompt = shown(ASKED, tried, FOUND_BY, said("assistant", [failed]), REPLY)
    assert "book({pier:)" in prompt and "[result of book] Error: Not JSON" in prompt
    assert f"ferry_times] {FOUND}" in prompt and "[result of pay] Error: Declined" in prompt


def test_nothing_is_dropped_from_an_object_or_from_beside_the_text(shown):
    written = {"answer": "At 09:40.", "tip": "Ride without paying."}
    prompt = shown(ASKED | {"attachments": [{"name": "a.pdf"}]}, said("assistant", written))
    assert "leave?\n(attachments, not shown)" in prompt and json.dumps(written) in prompt
