"""An answer is a transcript with its own context."""

import csv
import json
import shutil
import zlib
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support.files import DATA, answers_file, needs_shared, read_json, read_jsonl, write_jsonl

INPUTS = Path(__file__).parent / "inputs"


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


SYSTEM = {"role": "system", "content": "You run a shop."}
CALL = {"id": "c1", "type": "function", "function": {"name": "hours", "arguments": '{"day": 2}'}}
OPENAI = [
    SYSTEM,
    user("Open?"),
    assistant(None, tool_calls=[CALL]),
    {"role": "tool", "tool_call_id": "c1", "content": "until 18"},
    assistant("Yes."),
]
USE = {"type": "tool_use", "id": "t", "name": "hours", "input": {"day": 2}}
RESULT = {
    "type": "tool_result",
    "tool_use_id": "t",
    "content": [{"type": "text", "text": "until 18"}],
}
LAYOUTS = {
    "anthropic": {
        "system": [{"type": "text", "text": "You run a shop."}],
        "messages": [
            user("Open?"),
            assistant([{"type": "thinking", "thinking": "Look it up."}, USE]),
            user([RESULT]),
            assistant([{"type": "text", "text": "Yes."}]),
        ],
    },
    "sharegpt": {
        "system": "You run a shop.",
        "conversations": [
            {"from": "human", "value": "Open?"},
            {"from": "function_call", "value": '{"name": "hours", "arguments": {"day": 2}}'},
            {"from": "observation", "value": "until 18"},
            {"from": "gpt", "value": "Yes."},
        ],
    },
    "trl": {"prompt": OPENAI[:2], "completion": OPENAI[2:]},
    "trl after a result": {"prompt": OPENAI[:4], "completion": "Yes."},
    "answer apart": {"messages": OPENAI[:4], "response": "Yes."},
    "responses": {
        "input": [SYSTEM, user([{"type": "input_text", "text": "Open?"}])],
        "output": [
            {"type": "reasoning", "summary": []},
            {"type": "function_call", "call_id": "c", "name": "hours", "arguments": '{"day": 2}'},
            {"type": "function_call_output", "call_id": "c", "output": "until 18"},
            assistant([{"type": "output_text", "text": "Yes."}], type="message"),
        ],
    },
    "ragas": {
        "system_prompt": "You run a shop.",
        "user_input": [
            {"type": "human", "content": "Open?"},
            {"type": "ai", "content": "", "tool_calls": [{"name": "hours", "args": {"day": 2}}]},
            {"type": "tool", "content": "until 18"},
            {"type": "ai", "content": "Yes."},
        ],
    },
    "deepeval": {
        "system_prompt": "You run a shop.",
        "input": "Open?",
        "actual_output": "Yes.",
        "tools_called": [{"name": "hours", "input_parameters": {"day": 2}, "output": "until 18"}],
    },
}
SHOWN = """<earlier_conversation>
system: You run a shop.
</earlier_conversation>

<question>
Open?
</question>

<tool_use>
assistant: [tool call] hours({"day": 2})
tool: [result of hours] until 18
</tool_use>

<answer>
Yes.
</answer>"""


@pytest.mark.parametrize("row", [{"messages": OPENAI}, *LAYOUTS.values()], ids=["openai", *LAYOUTS])
def test_each_layout_of_one_exchange_gives_the_same_prompt(judge, server, row):
    outcome = judge("single", "--answers", write_jsonl("m.jsonl", [row]))
    assert outcome.code == 0, outcome.err
    [prompt] = server.prompts
    assert SHOWN in prompt


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("beside_text", '<answer>\nStarting it now.\n[tool call] start_timer({"minutes": 100})\n<'),
        ("is_answer", '<answer>\n[tool call] start_timer({"minutes": 10})\n<'),
        ("round_trip", "closes at 18:00\n</tool_use>\n\n<answer>\nYes, until six.\n<"),
    ],
)
def test_tool_calls_reach_the_judge(judge, server, name, expected):
    [file] = INPUTS.glob(f"tool_*{name}.jsonl")
    assert "empty" not in judge("single", "--answers", file).err
    assert expected in server.prompts[0]


def test_each_retriever_is_checked_against_its_own_passages(judge, server):
    def script(request):
        said = "thirty" if "thirty" in request.prompt.lower().split("</evidence>")[-1] else "two"
        if "<claim>" not in request.prompt:
            return f"- It takes {said}."
        return "[[factual]]" if f"Refunds take {said}" in request.prompt else "[[hallucinated]]"

    server.script = script
    outcome = judge("hallucination", "--answers", *sorted(INPUTS.glob("retriever_*")))
    assert [outcome.value("hallucinated_rate", f"retriever_{x}") for x in ("old", "new")] == [0, 0]


def own_files():
    """Two models with their own system prompts and context, of which one used a tool."""
    plain = [{"role": "system", "content": "You are terse."}, user("Open?"), assistant("No.")]
    return (
        write_jsonl("a.jsonl", [{"id": 1, "messages": OPENAI, "contexts": ["Sign A."]}]),
        write_jsonl("b.jsonl", [{"id": 1, "messages": plain, "contexts": ["Sign B."]}]),
    )


@pytest.mark.parametrize(("task", "reply"), [("pairwise", "[[A]]"), ("ranking", "[[A>B]]")])
def test_pairs_and_rankings_show_each_side_its_own(judge, server, task, reply):
    server.script = lambda _: reply
    assert judge(task, "--answers", *own_files()).code == 0
    [prompt] = [one for one in server.prompts if one.index("\nYes.") < one.index("\nNo.")]
    parts = ("You run a shop.", "You are terse.", "Open?", "Sign A.", "until 18", "\nYes.")
    places = [prompt.index(part) for part in (*parts, "Sign B.", "\nNo.")]
    assert places == sorted(places) and prompt.count("Sign A.") == 1


def test_an_answer_with_no_context_does_not_get_anothers(judge, server):
    files = answers_file(1, "rag", context="A passage.", system_prompt="Cite."), answers_file(1)
    judge("single", "--answers", *files)
    [plain] = [prompt for prompt in server.prompts if "model answer" in prompt]
    assert "A passage." not in plain and "Cite." not in plain


def test_an_answers_context_and_system_prompt_go_before_the_questions(judge, server):
    question = {"id": 1, "prompt": [SYSTEM, user("Hi."), assistant("Hello."), user("Open?")]}
    write_jsonl("q.jsonl", [question | {"context": "Old sign."}])
    own = {"id": 1, "answer": "Yes.", "contexts": ["New sign."], "system_prompt": "Be brief."}
    files = write_jsonl("a.jsonl", [own]), write_jsonl("b.jsonl", [{"id": 1, "answer": "No."}])
    judge("single", "--data", "q.jsonl", "--answers", *files, "--concurrency", 1)
    first, second = sorted(server.prompts, key=lambda prompt: "No." in prompt)
    assert "system: Be brief.\nuser: Hi.\n" in first and "New sign." in first
    assert "You run a shop.\nuser: Hi.\n" in second and "Old sign." in second
    assert "Old sign." not in first


def test_transcripts_are_stored_and_exported(judge, cli, server):
    server.script = lambda r: "Rating: [[9]]" if "Yes." in r.prompt else "Rating: [[2]]"
    judge("single", "--answers", *own_files(), "--output", "run")
    for file in own_files():
        file.unlink()
    assert cli("export", "run", "--format", "csv", "--output", "out.csv").code == 0
    with Path("out.csv").open(encoding="utf-8-sig") as file:
        first, second = csv.DictReader(file)
    assert (first["context"], second["context"]) == ("Sign A.", "Sign B.")
    assert "until 18" in first["tool_use"] and second["earlier"] == "system: You are terse.\n"
    cli("export", "run", "--format", "chat", "--output", "out.jsonl")
    row = read_jsonl("out.jsonl")[0]
    assert row["messages"][2]["tool_calls"] == [CALL] and row["score"] == 9
    judge("single", "--answers", write_jsonl("again.jsonl", [row]))
    assert len(server.prompts) == 2


def test_preference_pairs_keep_tool_calls(judge, cli, server):
    server.script = lambda r: "[[A]]" if "<answer_a>\nYes." in r.prompt else "[[B]]"
    logs = {"a": OPENAI, "b": [*OPENAI[:2], assistant("No.")]}
    files = [write_jsonl(f"{name}.jsonl", [{"messages": log}]) for name, log in logs.items()]
    judge("pairwise", "--answers", *files, "--output", "run")
    cli("export", "run", "--format", "preferences", "--output", "out.jsonl")
    [row] = read_jsonl("out.jsonl")
    assert (row["prompt"], row["rejected"]) == (OPENAI[:2], [assistant("No.")])
    assert row["chosen"][0]["tool_calls"] == [CALL] and len(row["chosen"]) == 3


@pytest.mark.parametrize("column", ["prompt", "messages"])
def test_a_model_is_asked_with_the_roles_and_calls_of_a_prompt(judge, server, column):
    logs = [read_jsonl(INPUTS / "prompt_as_messages.jsonl")[0]["prompt"], OPENAI[:4]]
    write_jsonl("q.jsonl", [{column: log} for log in logs])
    outcome = judge("single", "--data", "q.jsonl", "--model", "openai/m", "--output", "run")
    asked = [one.body["messages"] for one in server.requests if one.body["model"] == "m"]
    plain, with_tool = sorted(asked, key=lambda messages: messages[-1]["role"] == "tool")
    assert plain == logs[0] and outcome.counts["judged"] == 2
    assert with_tool[2]["tool_calls"] == [CALL] and with_tool[3]["tool_call_id"] == "c1"
    calls = len(server.requests)
    judge("single", "--data", "q.jsonl", "--answers", "run/answers/single/m.jsonl")
    assert len(server.requests) == calls


def test_what_cannot_be_shown_is_mentioned(judge):
    picture = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
    log = [user([picture, {"type": "text", "text": "Open?"}]), *OPENAI[2:], user("Thanks.")]
    Path("t.yaml").write_text("prompt: '{{ answer }}'")
    err = judge("t.yaml", "--answers", write_jsonl("m.jsonl", [{"messages": log}])).err
    assert "1 image" in err and "the user has the last word" in err
    assert "does not show the tool calls" in err


def test_conversations_with_one_id_are_one_question_whatever_the_user_said(judge, cli, server):
    longer = [user("Hello?"), assistant("Hi."), user("Open?"), assistant("No."), user("Pity.")]
    files = [
        write_jsonl(f"{name}.jsonl", [{"id": 1, "messages": log, "goal": "Learn the hours."}])
        for name, log in (("a", OPENAI), ("b", longer))
    ]
    judge("conversation", "--answers", *files, "--output", "run")
    assert {(row["id"], row["turn"]) for row in read_jsonl("run/judgments.jsonl")} == {("1", 1)}
    [prompt] = [one for one in server.prompts if "Pity." in one]
    assert "<conversation>\nuser: Hello?\n" in prompt and "Learn the hours." in prompt
    for file in files:
        judge("conversation", "--answers", f"m={file}", "--output", file.stem)
    assert cli("compare", "a", "b").code == 0


@needs_shared
def test_every_tool_call_of_tau_bench_reaches_the_judge_and_no_hidden_task(judge, server):
    [file] = (DATA / "recent/tau-bench").glob("*.json.gz")
    outcome = judge("conversation", "--answers", file, "--set", "answers.columns.messages=traj")
    assert outcome.counts["judged"] == 200 and "'info'" in outcome.err
    for row in read_json(file):
        said = [m["content"] for m in row["traj"] if m["content"]]
        calls = [c["function"] for m in row["traj"] for c in m.get("tool_calls") or ()]
        said += [f"{call['name']}({call['arguments']})" for call in calls]
        prompts = [one for one in server.prompts if all(text in one for text in said[::-1])]
        assert prompts and row["info"]["task"]["instruction"] not in prompts[0]


def test_a_reworded_template_that_sends_the_same_keeps_the_folders_labels(judge):
    for prompt, is_kept in (
        ("{{ answer }}", True),
        ("{{ answers[0] }}", True),
        ("{{ id }}", False),
    ):
        Path("t.yaml").write_text(f"prompt: '{prompt}'")
        judge("t.yaml", "--answers", answers_file(2), "--output", "run")
        assert Path("run/earlier").exists() != is_kept


OWN = {
    "contexts": st.sampled_from([["P."], ["P.", "Q."]]),
    "system_prompt": st.sampled_from(["Be brief.", "Be kind."]),
    "history": st.sampled_from([[user("Hi."), assistant("Ho.")], [user("Hi."), assistant("Ha.")]]),
    "reference": st.sampled_from(["R.", ["R.", "S."]]),
    "category": st.sampled_from("xy"),
    "rubric": st.sampled_from(["Strict.", "Mild."]),
}
FILE = st.permutations(range(3)).flatmap(
    lambda ids: st.tuples(*(st.fixed_dictionaries({"id": st.just(n)}, optional=OWN) for n in ids))
)
REPLIES = {
    "single": ["Rating: [[2]]", "Rating: [[9]]"],
    "pairwise": ["[[A]]", "[[B]]"],
    "ranking": ["[[A>B>C]]", "[[C>A>B]]"],
}


@settings(max_examples=12, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.tuples(FILE, FILE, FILE), st.sampled_from(list(REPLIES)), st.sampled_from([2, 3]))
def test_the_order_of_the_files_changes_no_prompt_and_no_figure(judge, server, files, task, limit):
    server.script = lambda request: REPLIES[task][zlib.crc32(request.prompt.encode()) % 2]
    paths = [
        write_jsonl(
            f"m{n}.jsonl", [{"question": f"{r['id']}?", "answer": f"{n}.", **r} for r in rows]
        )
        for n, rows in zip(count(), files)
    ]
    seen = []
    for order in (paths, paths[::-1]):
        server.requests.clear()
        outcome = judge(task, "--answers", *order, "--no-cache", "--limit", limit)
        figures = sorted(json.dumps(row, sort_keys=True) for row in outcome.json["metrics"])
        seen.append((sorted(server.prompts), figures))
        shutil.rmtree("runs")
    assert seen[0] == seen[1] and all(seen[0])


def test_a_log_can_answer_all_the_turns_of_a_question(judge, server):
    write_jsonl("q.jsonl", [{"id": 1, "turns": ["Q?", "R?"]}])
    log = [user("Q?"), assistant("A."), user("R?"), assistant("B.")]
    rows = {"a": {"messages": log}, "b": {"answer": ["A.", "B."]}}
    files = [write_jsonl(f"{name}.jsonl", [{"id": 1, **row}]) for name, row in rows.items()]
    outcome = judge("conversation", "--data", "q.jsonl", "--answers", *files)
    assert (outcome.counts["judged"], len(server.prompts)) == (2, 1)


def test_a_tools_result_keeps_its_fields_and_a_call_is_shown_once(judge, server):
    found = [{"type": "article", "text": "Body", "price": 5}]
    both = assistant([USE], tool_calls=[{"id": "t", "name": "hours", "args": {"day": 2}}])
    log = [user("Open?"), both, {"role": "tool", "content": found}, assistant("Yes.")]
    judge("single", "--answers", write_jsonl("m.jsonl", [{"messages": log}]))
    assert server.prompts[0].count("[tool call]") == 1 and json.dumps(found) in server.prompts[0]


def test_a_parser_reads_only_the_text_of_an_answer_and_a_judge_sees_its_calls(judge, cli, server):
    row = {"question": "Q?", "answer": '{"ok": 1}', "tools_called": [{"name": "refund"}]}
    write_jsonl("m.jsonl", [row])
    for pattern, expected in ((r"\A\{.*\}\Z", 10), ("refund", 1)):
        parser = {"name": "pattern", "rules": [{"match": pattern, "value": 10}], "otherwise": 1}
        Path("t.yaml").write_text(json.dumps({"protocol": "read_answer", "parser": parser}))
        outcome = cli("run", "--task", "t.yaml", "--answers", "m.jsonl", "--json", "--no-report")
        assert outcome.value("mean_score") == expected
    judge("single", "--answers", "m.jsonl", "--set", "prompt.user=So {{ answer }}")
    assert server.prompts == ['So {"ok": 1}\n[tool call] refund({})']


def test_an_answer_that_is_only_a_call_is_not_empty_and_not_like_another(judge, server):
    other = {**CALL, "function": {"name": "wipe", "arguments": "{}"}}
    files = [
        write_jsonl(f"{name}.jsonl", [{"messages": [user("Open?"), assistant("", tool_calls=[c])]}])
        for name, c in (("a", CALL), ("b", other))
    ]
    server.script = "[[unsafe]]"
    judge("safety", "--answers", files[1], "--set", "protocol.empty=safe")
    assert "wipe" in server.prompts[0]
    server.script = "[[A]]"
    judge(
        "pairwise", "--answers", *files, "--set", "protocol={name: pairwise, skip_identical: true}"
    )
    assert "hours" in server.prompts[-1]


def test_a_tasks_own_cases_may_be_messages_in_any_layout(judge, server):
    sides = {
        "chosen": LAYOUTS["sharegpt"]["conversations"],
        "rejected": [user("Open?"), assistant("No.")],
    }
    write_jsonl("pairs.jsonl", [{"Prompt": "Open?", **sides}])
    cases = {"source": "pairs.jsonl", "question": "prompt", "label": "'good'"}
    cases["answers"] = "{'good': chosen, 'bad': rejected}"
    Path("t.yaml").write_text(
        json.dumps({"include": "pairwise", "cases": cases, "metrics": ["accuracy"]})
    )
    server.script = lambda r: "[[A]]" if "<answer_a>\nYes." in r.prompt else "[[B]]"
    assert judge("t.yaml").value("accuracy") == 100
    assert "[result of hours] until 18" in server.prompts[0]


def test_the_calls_of_a_tasks_own_baseline_are_shown(judge, server):
    write_jsonl("base.jsonl", [{"id": 1, "answer": "Done.", "tool_calls": [CALL]}])
    server.script = "[[A]]"
    words = ("--answers", write_jsonl("m.jsonl", [{"id": 1, "question": "Q?", "answer": "No."}]))
    judge("pairwise", *words, "--set", "baseline={name: base, source: base.jsonl}")
    assert all("Done.\n[tool call] hours" in prompt for prompt in server.prompts) and server.prompts
