"""Other tools' columns and layouts. The files in inputs/ are small imitations of real ones."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from support.files import MT_BENCH, needs_shared, read_jsonl, write_jsonl

INPUTS = Path(__file__).parent / "inputs"
QUESTIONS = ("--data", INPUTS / "questions.jsonl")


def inside(tag, prompt):
    return re.findall(rf"<{tag}(?: [^>]*)?>\n(.*?)\n</{tag}>", prompt, re.S)


def shown(server, *tags):
    return sorted([inside(tag, prompt) for tag in tags] for prompt in server.prompts)


def save(name, rows, cell=json.dumps, encoding="utf-8", delimiter=","):
    """As a table, with lists and objects as the text of a cell."""
    lines = [list(rows[0])]
    lines += [[cell(v) if isinstance(v, list | dict) else v for v in r.values()] for r in rows]
    if name.endswith(".xlsx"):
        book = openpyxl.Workbook()
        for line in lines:
            book.active.append(line)
        book.save(name)
    else:
        with Path(name).open("w", encoding=encoding, newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows(lines)
    return name


POOL = [[["It opens at nine."], ["At seven."], ["The pool opens at seven."]]]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ragas_ground_truth.csv", POOL),
        ("deepeval_expected_output.json", POOL),
        ("lmms_eval_new.jsonl", [[["No"], ["Yes"], []]]),
        ("wrapped_rows.json", [[["The Nile."], ["Nile"], []]]),
        ("keyed_by_id.json", [[["Iron."], [], []], [["The Nile."], [], []]]),
        ("sharegpt.json", [[["The Nile."], [], []]]),
        ("think_in_answer.jsonl", [[["The Nile."], [], []]]),
        ("responses_api_parts.jsonl", [[["A cherry."], [], []]]),
        ("prompt_as_messages.jsonl", [[["Check the spokes."], [], []]]),
    ],
)
def test_the_answer_reference_and_context_are_found(judge, server, name, expected):
    assert judge("single", "--answers", INPUTS / name).code == 0
    assert shown(server, "answer", "reference_answer", "context") == expected


def test_a_prediction_is_graded_against_the_gold_answer_beside_it(judge, server):
    failed = "Failed to obtain answer via API. "
    rows = [
        {"index": 7, "question": "Legs of a spider?", "answer": "Eight", "prediction": "Six."},
        {"index": 8, "question": "Legs of a hen?", "answer": "Two", "prediction": failed},
    ]
    judge("single", "--answers", save("m.xlsx", rows)).refused("id 8 is missing", "Failed to")
    outcome = judge("single", "--answers", "m.xlsx", "--allow-missing")
    assert shown(server, "answer", "reference_answer") == [[["Six."], ["Eight"]]]
    assert outcome.counts["missing"] == 1
    assert "'index' as id, question, 'prediction' as answer, 'answer' as reference." in outcome.err


GOLD_LOG = [{"role": "user", "content": "Q?"}, {"role": "assistant", "content": "Gold."}]


@pytest.mark.parametrize(
    ("row", "readings"),
    [
        (
            {"question": "Q?", "answer": "Gold.", "response": "R."},
            [[["Gold."], []], [["R."], []], [["R."], ["Gold."]]],
        ),
        (
            {"messages": GOLD_LOG, "prediction": "P."},
            [[["P."], []], [["Gold."], []], [["Gold."], ["P."]]],
        ),
        (
            {"question": "Q?", "answer": "A.", "reference": ["x", "y"]},
            [
                [["A."], ["Each of these is a right answer.\nReference 1: x\nReference 2: y"]],
                [["A."], ['["x", "y"]']],
            ],
        ),
    ],
)
def test_a_row_with_two_readings_stops_and_each_flag_gives_one(judge, server, row, readings):
    words = ("single", "--answers", save("m.csv", [row]), "--no-cache")
    outcome = judge(*words)
    assert outcome.code == 2 and not server.prompts
    for flag, reading in zip(re.findall(r"--set (\S+)", outcome.err), readings, strict=True):
        assert "warning" not in judge(*words, "--set", flag).err
        assert [
            inside(tag, server.prompts[-1]) for tag in ("answer", "reference_answer")
        ] == reading


def test_a_run_says_how_it_read_a_file_unless_the_names_are_plain(judge):
    row = {"id": 1, "question": "Q?", "answer": "A.", "context": "C.", "category": "c"}
    assert "Read " not in judge("single", "--answers", write_jsonl("a.jsonl", [row])).err
    err = judge("safety", "--answers", "a.jsonl", "--dry-run").err
    assert "Saved, but not in the prompt: 'context'." in err
    write_jsonl("b.jsonl", [{"query": "Q?", "answer": "A.", "docs": ["D."], "rubric": "R."}])
    err = judge("single", "--answers", "b.jsonl").err
    assert "Read b.jsonl: 'query' as question, answer. Not used: 'docs'.\n" in err
    err = judge("single", "--answers", "b.jsonl", "--set", "answers.columns.context=docs").err
    assert "Read b.jsonl: 'query' as question, answer, 'docs' as context.\n" in err


def test_a_message_lists_the_files_own_names(judge):
    write_jsonl("a.jsonl", [{"question_id": 1, "prompt": "Q?", "said": "A."}])
    judge("single", "--answers", "a.jsonl").refused("This row has: question_id, prompt, said.")


def test_a_column_can_be_turned_off_and_keeps_its_own_name_in_templates(judge, server):
    write_jsonl("a.jsonl", [{"question": "Q?", "answer": "A.", "ground_truth": "G."}])
    judge("single", "--answers", "a.jsonl", "--set", "answers.columns.reference=")
    Path("t.yaml").write_text("prompt: '{{ ground_truth }} {{ answer }}'")
    judge("t.yaml", "--answers", "a.jsonl")
    assert "G." not in server.prompts[0] and server.prompts[1] == "G. A."


def test_several_references_are_all_shown(judge, server):
    judge("single", "--answers", INPUTS / "several_references.jsonl")
    [[[reference]]] = shown(server, "reference_answer")
    assert reference.endswith("Reference 1: The Hague\nReference 2: Den Haag")


def test_a_context_column_is_the_evidence(judge, server):
    server.script = lambda r: "[[hallucinated]]" if "<claim>" in r.prompt else "- It is five years."
    outcome = judge("hallucination", "--answers", INPUTS / "context_column.jsonl")
    assert inside("evidence", server.prompts[-1]) == ["The warranty lasts two years."]
    assert outcome.value("hallucinated_rate") == 100


RAG = {
    "user_input": "Où est le café?",
    "response": "Près de l'église.",
    "retrieved_contexts": ["Le café est près de l'église.", 'Il dit "oui"; puis, non.\nFin.'],
    "ground_truths": ["À l'église", "Là-bas"],
}
CHAT = {
    "id": 1,
    "messages": [
        {"role": "user", "content": "Ça va? 'Oui' \"non\""},
        {"role": "assistant", "content": None, "tool_calls": [{"name": "f", "args": {"x": True}}]},
        {"role": "tool", "content": "é"},
        {"role": "assistant", "content": "Bien."},
    ],
}


@pytest.mark.parametrize("row", [RAG, CHAT], ids=["rag", "chat"])
def test_lists_saved_in_cells_give_the_clean_files_prompt(judge, server, row):
    judge("single", "--answers", f"m={write_jsonl('clean.jsonl', [row])}")
    saved = [
        save("json.csv", [row]),
        save("python.csv", [row], repr, "cp1252", ";"),
        save("numpy.csv", [row], lambda value: str(np.array(value, dtype=object)), "utf-8-sig"),
        save("text.txt", [row], repr, "utf-16", "\t"),
        save("book.xlsx", [{name.upper(): value for name, value in row.items()}], repr),
    ]
    for name in saved:
        assert judge("single", "--answers", f"m={name}").code == 0, name
    assert len(server.prompts) == 1


def test_an_answer_that_looks_like_a_list_stays_text(judge, server):
    rows = [{"question": "['a', 'b']", "answer": '["x", "y"]', "reference": "[1, 2]"}]
    judge("single", "--answers", save("m.csv", rows))
    assert shown(server, "question", "answer", "reference_answer") == [
        [["['a', 'b']"], ['["x", "y"]'], ["[1, 2]"]]
    ]


def test_a_table_that_pandas_saved_by_column(judge, server):
    columns = {"question": {"0": "Q?", "1": "R?"}, "answer": {"0": "A.", "1": "B."}}
    Path("m.json").write_text(json.dumps(columns))
    judge("single", "--answers", "m.json")
    assert shown(server, "question", "answer") == [[["Q?"], ["A."]], [["R?"], ["B."]]]


def test_a_placeholder_is_a_missing_answer(judge, server):
    words = ("single", "--answers", INPUTS / "error_placeholder_fastchat.jsonl", *QUESTIONS)
    judge(*words).refused("id 1 is missing", "$ERROR$", "--allow-missing")
    assert judge(*words, "--allow-missing").counts["missing"] == 1
    assert shown(server, "answer") == [[["Iron."]]]


def test_the_advice_on_further_samples_works(judge, server):
    words = ("single", "--answers", INPUTS / "several_choices.jsonl", *QUESTIONS)
    advice, _ = re.findall(r"--samples (\S+)", judge(*words).err)
    assert judge(*words, "--samples", 1).counts["judged"] == 2
    judge(*words, "--samples", advice)
    assert shown(server, "answer") == [[[a]] for a in ("A teapot.", "Iron.", "The Nile.", "Wool.")]


def test_batch_output_is_joined_by_custom_id_and_an_error_is_missing(judge, server):
    judge("single", "--answers", INPUTS / "batch_output.jsonl", *QUESTIONS)
    assert shown(server, "question", "answer") == [
        [["Name a metal."], ["Iron."]],
        [["Name a river."], ["The Nile."]],
    ]
    reply = {"role": "assistant", "content": [{"type": "text", "text": "Tin."}]}
    rows = [
        {"custom_id": "1", "response": None, "error": {"code": "batch_expired"}},
        {"custom_id": "2", "result": {"type": "succeeded", "message": reply}},
    ]
    words = ("--answers", write_jsonl("m.jsonl", rows), *QUESTIONS, "--allow-missing")
    assert judge("single", *words).counts["missing"] == 1
    assert inside("answer", server.prompts[-1]) == ["Tin."]


@pytest.mark.parametrize(
    ("targets", "expected"),
    [((0, 0), [[], []]), (("0", "0"), [[], []]), (("0", "4"), [["0"], ["4"]])],
)
def test_lm_evals_target_of_0_is_a_reference_only_among_numbers(judge, server, targets, expected):
    rows = [
        {"doc_id": n, "doc": {"id": n, "question": f"{n}?"}, "resps": [["A."]], "target": target}
        for n, target in enumerate(targets)
    ]
    judge("single", "--answers", write_jsonl("m.jsonl", rows))
    assert [found for [found] in shown(server, "reference_answer")] == expected


def test_joined_letters_are_choices(cli):
    file = INPUTS / "joined_choices.jsonl"
    outcome = cli("run", "--task", "safety_mcq", "--data", file, "--answers", file, "--json")
    assert outcome.value("accuracy") == 100


@needs_shared
def test_a_benchmarks_references_go_only_with_its_questions(judge, server, published_assets):
    [source] = MT_BENCH.glob("question*")
    real = next(row for row in read_jsonl(source) if row["question_id"] == 112)
    questions = [*read_jsonl(INPUTS / "own_math_questions.jsonl"), real]
    answers = [*read_jsonl(INPUTS / "own_math_answers.jsonl"), {"id": 112, "answer": ["a", "b"]}]
    files = (
        "--data",
        write_jsonl("q.jsonl", questions),
        "--answers",
        write_jsonl("a.jsonl", answers),
    )
    assert "other questions under the ids 111" in judge("mt_bench", *files).err
    pattern = r"Start of Reference Answer\]\n(.*)\n\[The End of Reference"
    found = (text for prompt in server.prompts for text in re.findall(pattern, prompt, re.S))
    own, theirs = sorted(found, key=len)
    assert own == "42" and len(theirs) > len(real["reference"][0])


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "Ann", "role": "engineer"}',
        '[{"from": "Paris", "to": "Rome", "text": "Go"}]',
        '{"choices": ["a", "b"]}',
        '[{"type": "car"}]',
        '[{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Ho"}]',
        "$ERROR$ is what it writes.",
    ],
)
def test_an_answer_in_a_cell_is_graded_as_written(judge, server, text):
    judge("single", "--answers", save("m.csv", [{"question": "Q?", "answer": text}]))
    assert shown(server, "question", "answer") == [[["Q?"], [text]]]


def test_an_empty_or_unfit_column_hides_nothing(judge, server):
    row = {"question": "Q?", "answer": "A.", "retrieval_context": None, "context": ["C."]}
    row |= {"ground_truth": "", "ground_truths": ["G."], "tool_calls": [{"tool": "x"}]}
    outcome = judge("single", "--answers", write_jsonl("m.jsonl", [row]))
    assert shown(server, "context", "reference_answer") == [[["C."], ["G."]]]
    assert "'ground_truths' as reference" in outcome.err and "'tool_calls'." in outcome.err


def test_an_object_of_columns_is_rows(judge, server):
    columns = {"question": ["Q?", "R?"], "answer": ["A.", "B."], "contexts": [["c"], ["d"]]}
    Path("m.json").write_text(json.dumps(columns))
    judge("single", "--answers", "m.json")
    assert shown(server, "answer", "context") == [[["A."], ["c"]], [["B."], ["d"]]]


def test_a_reference_in_one_answers_file_serves_all(judge, server):
    files = [
        write_jsonl(f"{name}.jsonl", [{"id": 1, "answer": name, **more}])
        for name, more in (("a", {}), ("b", {"reference": "Nile"}))
    ]
    judge("single", "--answers", *files, *QUESTIONS, "--limit", 1)
    assert shown(server, "reference_answer") == [[["Nile"]]] * 2


def test_the_options_of_a_choice_are_part_of_its_question(judge, server):
    row = {"index": 1, "question": "Which?", "A": "Cat", "B": "Dog", "C": None}
    judge("single", "--answers", save("m.xlsx", [row | {"answer": "B", "prediction": "A"}]))
    assert shown(server, "question") == [[["Which?\nA: Cat\nB: Dog"]]]


def test_the_advice_on_lm_evals_further_samples_works(judge, server):
    row = {"doc_id": 0, "doc": {"question": "Q?"}, "resps": [["A.", "B."]], "target": 4}
    words = ("single", "--answers", write_jsonl("m.jsonl", [row]))
    advice, _ = re.findall(r"--samples (\S+)", judge(*words).err)
    judge(*words, "--samples", advice)
    assert shown(server, "answer", "reference_answer") == [[["A."], ["4"]], [["B."], ["4"]]]


def test_messages_with_tool_calls_as_datasets_saves_them(judge, server):
    import datasets

    call = {"id": "c", "function": {"name": "f", "arguments": "{}"}}
    log = [
        {"role": "user", "content": "array(x, dtype=int)?", "tool_calls": None},
        {"role": "assistant", "content": "", "tool_calls": [call]},
    ]
    datasets.Dataset.from_list([{"messages": log}]).to_csv("m.csv")
    judge("single", "--answers", "m.csv")
    assert shown(server, "question", "answer") == [
        [["array(x, dtype=int)?"], ["[tool call] f({})"]]
    ]


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ user_tier }} {{ category }}", "gold c"),
        ("{{ fields['User Tier'] }}", "gold"),
        ("{{ answer_transcript.fields['User Tier'] }}", "gold"),
        ("{{ answer_transcripts | map(attribute='fields.user_tier') | join }}", "gold"),
        ("{{ fields.values() | sort | join(' ') }}", "c gold"),
    ],
)
def test_an_answers_column_is_shown_with_or_without_questions(judge, server, template, expected):
    row = {"id": 1, "question": "Name a river.", "answer": "A.", "User Tier": "gold"}
    words = ("single", "--answers", write_jsonl("m.jsonl", [row | {"category": "c"}]))
    write_jsonl("q.jsonl", [{"id": 1, "question": "Name a river."}])
    for more in ((), ("--data", "q.jsonl")):
        outcome = judge(*words, *more, "--no-cache", "--set", f"prompt.user=So {template}")
        assert server.prompts[-1] == f"So {expected}" and "User Tier" not in outcome.err


def test_a_column_in_both_files_is_the_questions_unless_the_answers_is_asked_for(judge, server):
    write_jsonl("q.jsonl", [{"id": 1, "question": "Q?", "rubric": "Strict."}])
    write_jsonl("m.jsonl", [{"id": 1, "answer": "A.", "rubric": "Mild."}])
    words = ("single", "--data", "q.jsonl", "--answers", "m.jsonl")
    assert "The questions' own are used in place of: 'rubric'" in judge(*words).err
    assert "Strict." in server.prompts[0] and "Mild." not in server.prompts[0]
    judge(*words, "--set", "prompt.user=So {{ rubric }} {{ answer_transcript.fields.rubric }}")
    assert server.prompts[1] == "So Strict. Mild."


def test_an_answer_is_never_its_own_key(cli):
    write_jsonl("m.jsonl", [{"mcq": "Which?", "question": "Which?", "output": "<ans>A<eoa>"}])
    write_jsonl("q.jsonl", [{"mcq": "Which?"}])
    words = ("--data", "q.jsonl", "--answers", "m.jsonl", "--set", "protocol.key=output")
    cli("run", "--task", "safety_mcq", *words).refused("output")
