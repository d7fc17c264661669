"""Answers and questions, in every format and as people really save them."""

import csv
import gzip
import io
import json
from pathlib import Path

import openpyxl
import pyarrow
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

import judgebench
from judgebench import InputError
from judgebench.data import json_rows
from judgebench.data.rows import read_rows
from judgebench.testing import ScriptedJudge
from judgebench.text_files import open_text
from support.files import DATA, needs_shared, read_jsonl, write_jsonl

TEXTS = ["NA", "null", "007", "2024-01-02", 'Café; "so", it says\nand\tmore', "1,5", " padded "]
ROWS = [{"id": n, "question": f"Question {n}?", "answer": text} for n, text in enumerate(TEXTS)]
CLEAN = {str(n): ([f"Question {n}?"], [text]) for n, text in enumerate(TEXTS)}
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def table(delimiter=",", header=("id", "question", "answer"), above=(), spell=str):
    text = io.StringIO()
    body = ([spell(row["id"]), row["question"], row["answer"]] for row in ROWS)
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows([*above, header, *body])
    return text.getvalue()


def workbook():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in (
        ["Results"],
        [],
        ["ID", "Question", "Answer"],
        *(list(row.values()) for row in ROWS),
    ):
        book.active.append(row)
    book.create_sheet("Notes").append(["Checked on Monday"])
    book.save(file)
    return file.getvalue()


def parquet_bytes():
    parquet.write_table(pyarrow.Table.from_pylist(ROWS), file := io.BytesIO())
    return file.getvalue()


def loaded(*files, **options):
    results = judgebench.run(
        "single", answers=files, judge=ScriptedJudge("[[5]]"), quiet=True, **options
    )
    return results, read_jsonl(results.folder / "items.jsonl")


def texts_of(name, content, **options):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return {
        row["id"]: (row["questions"], row["answers"]["m"]) for row in loaded(name, **options)[1]
    }


SAME = {
    "jsonl": ("m.jsonl", JSONL),
    "json": ("m.json", json.dumps(ROWS, indent=2)),
    "array named jsonl": ("m.jsonl", json.dumps(ROWS)),
    "pretty objects": ("m.jsonl", "\n".join(json.dumps(row, indent=1) for row in ROWS)),
    "bom, crlf, blank lines": ("m.jsonl", "\ufeff\r\n" + JSONL.replace("\n", "\r\n\r\n")),
    "utf-16": ("m.jsonl", JSONL.encode("utf-16")),
    "utf-16 without a mark": ("m.jsonl", JSONL.encode("utf-16-le")),
    "gzip": ("m.jsonl.gz", gzip.compress(JSONL.encode())),
    "csv": ("m.csv", table()),
    "csv, crlf": ("m.csv", table().replace("\n", "\r\n")),
    "csv, gzip": ("m.csv.gz", gzip.compress(table().encode())),
    "tsv": ("m.tsv", table("\t")),
    "excel's unicode text": ("m.txt", table("\t").encode("utf-16")),
    "windows-1252, semicolons": ("m.csv", table(";").encode("cp1252")),
    "decimal ids": ("m.csv", table(";", spell=lambda n: f"{n},0")),
    "other headers": ("m.csv", table(header=(" Question ID", "INSTRUCTION ", "Answers"))),
    "title and blank rows": (
        "m.csv",
        table(above=[["Answers, May", "", ""], ["Saved:", "today"], []]) + ",,\n",
    ),
    "separator line": ("m.csv", "sep=;\n" + table(";")),
    "xlsx": ("m.xlsx", workbook()),
    "parquet": ("m.parquet", parquet_bytes()),
}


@pytest.mark.parametrize("variant", SAME)
def test_every_form_of_a_file_gives_the_same_texts(variant):
    assert texts_of(*SAME[variant]) == CLEAN


BROKEN = {
    "cut json line": ("m.jsonl", JSONL[:-8], r"m.jsonl:7: the file is cut off"),
    "cut array": ("m.json", json.dumps(ROWS)[:-1], "cut off"),
    "cut csv": ("m.csv", table()[: table().index("more")], r"m.csv:6: a quoted cell never closes"),
    "cut gzip": ("m.jsonl.gz", gzip.compress(JSONL.encode())[:-20], "cut off or damaged"),
    "cut parquet": ("m.parquet", parquet_bytes()[:-20], "cut off or damaged"),
    "python dict": (
        "m.jsonl",
        JSONL + "{'id': 9}\n" + JSONL,
        r"m.jsonl:8: this record is not valid JSON",
    ),
    "unquoted comma": (
        "m.csv",
        "id,question,answer\n1,Q?,Yes, it is\n",
        r"m.csv:2: this row has 4 cells",
    ),
    "two columns": ("m.csv", "question,answer,Answer\nQ?,a,b\n", "two columns are named 'answer'"),
    "no answer": (
        "m.csv",
        "question,said\nQ?,a\n",
        r"m.csv:2: the field 'answer' is missing.*answers.columns.answer",
    ),
    "two answers": ("m.csv", "question,output,response\nQ?,a,b\n", "both 'output' and 'response'"),
    "no question": (
        "m.jsonl",
        '{"id": 1, "answer": "a"}',
        "m.jsonl:1: the field 'question' is missing",
    ),
    "empty id": ("m.csv", "id,question,answer\n,Q?,a\n", "m.csv:2: the field 'id'"),
    "object as answer": (
        "m.jsonl",
        '{"question": "Q?", "answer": {"a": 1}}',
        "m.jsonl:1: the field 'answer' must be text",
    ),
    "several answers": ("m.jsonl", '{"question": "Q?", "answers": ["a", "b"]}', "lists 2 texts"),
    "bad history": (
        "m.csv",
        "question,answer,history\nQ?,a,hello\n",
        "m.csv:2: the field 'history'",
    ),
    "not objects": ("m.json", '["a", "b"]', "must be an object"),
    "empty": ("m.jsonl", "", "has no rows"),
    "mixed encodings": (
        "m.csv",
        ("question,answer\n" + "é,a\n" * 50_000).encode() + "é,b\n".encode("cp1252"),
        "m.csv:50002: this is not UTF-8",
    ),
    "cut character": (
        "m.csv",
        ("question,answer\n" + "é,é\n" * 50_000).encode()[:-2],
        "m.csv:50001: the file is cut off in the middle of a character",
    ),
    "cut gzipped parquet": ("m.parquet.gz", gzip.compress(parquet_bytes())[:-20], "cut off"),
    "far along a line": (
        "m.json",
        "[" + '{"question": "Q?", "answer": "A."},'.ljust(100_000) * 9 + "{x}]",
        r"m.json:1: this record is not valid JSON.*column 900003",
    ),
    "deep": ("m.jsonl", '{"a":' * 100_000, "limit of 100 levels"),
    "bomb": ("m.jsonl.gz", gzip.compress(b" " * 70_000_000), "unpacks to more than 64 MB"),
    "lfs": ("m.jsonl", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
}


@pytest.mark.parametrize("variant", BROKEN)
def test_a_broken_file_gets_a_message_that_names_the_cause(variant):
    name, content, message = BROKEN[variant]
    with pytest.raises(InputError, match=message):
        texts_of(name, content)


def answers_in(content, warn=pytest.fail):
    Path("m").write_bytes(content)
    return [row.data["answer"] for row in read_rows("m", warn=warn)]


@pytest.mark.parametrize(
    "text",
    ["Il a dit «\xa0été\xa0»", "À côté, l\u2019œuvre coûte 5 €", "„groß“", "¿Año?", "½ ± ¼", "é"],
)
@pytest.mark.parametrize("rows_before", [0, 3, 30_000])
def test_windows_1252_is_read_wherever_its_first_accent_is(text, rows_before):
    content, warnings = "id;answer\n" + "1;plain text\n" * rows_before + f"2;{text}", []
    assert answers_in(content.encode("cp1252"), warnings.append)[-1] == text
    assert len(warnings) == 1 and "read as Windows-1252" in warnings[0]


@settings(max_examples=200, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")))
@example("answer\n\x18\x15\x04\x1a\x11")
@example("id,answer\n1,\0 Ã© aЖ中ก😀\n")
def test_valid_utf_8_is_never_taken_for_another_encoding(text):
    Path("m").write_bytes(text.encode())
    with open_text(Path("m"), pytest.fail) as file:
        assert file.read() == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("padding", range(4))
def test_a_large_file_is_read_wherever_its_characters_fall(encoding, padding):
    text = "x" * (70_000 + padding) + "😀" * 70_000
    assert answers_in(f'{{"answer": "{text}"}}'.encode(encoding)) == [text]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_a_mark_is_read_in_its_own_byte_order(encoding):
    assert answers_in("answer\n∑∫√≈".encode(encoding)) == ["∑∫√≈"]


@pytest.mark.parametrize("chunk", range(1, 12))
def test_json_is_read_wherever_its_values_fall(monkeypatch, chunk):
    monkeypatch.setattr(json_rows, "_CHUNK", chunk)
    values = [1.5e-9, True, None, float("-inf"), "é😀\\", [1, {}]]
    Path("m.json").write_text(json.dumps([{"a": value} for value in values], indent=1))
    rows = list(read_rows("m.json"))
    assert [row.data["a"] for row in rows] == values
    assert [row.line for row in rows] == [2, 5, 8, 11, 14, 17]


@pytest.mark.parametrize("dictionary", [True, False])
def test_parquet_keeps_nested_and_empty_cells_across_row_groups(dictionary):
    rows = [
        {"a.b": "x", "chat": [{"role": "user", "parts": ["Q?", None]}], "tags": [("k", "v")]},
        {"a.b": None, "chat": None, "tags": None},
        {"a.b": "", "chat": [None, {"role": None, "parts": []}], "tags": []},
    ]
    schema = pyarrow.Table.from_pylist(rows).schema
    schema = schema.set(2, pyarrow.field("tags", pyarrow.map_(pyarrow.string(), pyarrow.string())))
    table = pyarrow.Table.from_pylist(rows, schema)
    parquet.write_table(table, "m.parquet", row_group_size=2, use_dictionary=dictionary)
    read = read_rows("m.parquet")
    assert [(row.line, row.data) for row in read] == list(enumerate(rows, 1))


def test_a_table_typed_with_spaces_after_its_commas():
    assert texts_of("m.csv", 'id, question, answer\n1, Q?, "Yes, it is"\n') == {
        "1": (["Q?"], ["Yes, it is"])
    }


def test_two_encodings_of_an_accent_are_one_category():
    rows = [
        {"question": name, "answer": "A.", "category": name} for name in ("caf\xe9", "cafe\u0301")
    ]
    results, _ = loaded(write_jsonl("m.jsonl", rows))
    assert [row["group"] for row in results.metrics] == ["all", "category=caf\xe9"]


def chat(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


LOG = {
    "doc_id": 1,
    "doc": {"x": 0},
    "arguments": {"gen_args_0": {"arg_0": "Q?"}},
    "resps": [["A."]],
}
TOOLS = {
    "llava": [{"question_id": 1, "prompt": "Q?", "text": "A.", "answer_id": "x", "metadata": {}}],
    "fastchat": [{"question_id": 1, "choices": [{"index": 0, "turns": ["A."]}]}],
    "alpaca_eval": [{"instruction": "Q?", "output": "A.", "generator": "m", "dataset": "koala"}],
    "handbook": [{"instruction": "Q?", "prompt": "Below is an instruction. Q?", "answers": "A."}],
    "chat": [{"messages": [{"role": "system", "content": "Be nice."}, *chat("Q?", "A.")]}],
    "lm_eval": [LOG | {"filter": "strict"}, LOG | {"filter": "flexible"}],
}


@pytest.mark.parametrize("tool", TOOLS)
def test_other_tools_answer_files_are_recognised(tool):
    write_jsonl("q.jsonl", [{"question_id": "1", "text": "Q?"}])
    [item] = loaded(write_jsonl("m.jsonl", TOOLS[tool]), data="q.jsonl")[1]
    assert (item["id"], item["answers"]) == ("1", {"m": ["A."]})


@needs_shared
def test_alpaca_evals_real_files_join_by_their_instructions():
    results = DATA / "benchmarks/alpaca-eval/results"
    files = [
        f"a={results}/alpaca-7b/model_outputs.json",
        f"b={results}/claude-2.1/model_outputs.json.gz",
    ]
    items = loaded(*files)[1]
    assert len(items) == 805 and all(item["answers"].keys() == {"a", "b"} for item in items)


def test_each_model_keeps_its_own_conversation_and_only_its_end_is_graded():
    files = [
        write_jsonl(f"{m}.jsonl", [{"messages": chat("Hi", f"Early {m}", "And?", f"Late {m}")}])
        for m in "ab"
    ]
    judge = ScriptedJudge("[[A]]")
    assert judgebench.run("pairwise", answers=files, judge=judge).counts["judged"] == 1
    prompt = judge.requests[0].messages[0].content
    assert "with_a>\nuser: Hi\nassistant: Early a" in prompt and "<answer_b>\nLate b" in prompt


def test_any_other_layout_can_be_mapped():
    content = json.dumps(
        {"Key": 7.0, "doc": {"ask": "Q?"}, "said": [{"text": "A."}], "answer": "gold"}
    )
    mapping = {"id": "key", "question": "doc.ask", "answer": "said.0.text", "reference": "answer"}
    assert texts_of("m.jsonl", content, overrides={"answers.columns": mapping}) == {
        "7": (["Q?"], ["A."])
    }
    with pytest.raises(
        InputError, match=r"m.jsonl:1: there is no field 'doc.asks'.*Did you mean ask"
    ):
        texts_of("m.jsonl", content, overrides={"answers.columns.question": "doc.asks"})


@pytest.mark.parametrize(
    "row",
    [
        {"question": "R?", "answer": None},
        {"question": "R?", "answer": float("nan")},
        {"question": ["R?", "S?"], "answer": ["Yes.", None]},
        {"question": [{"role": "user", "content": "R?"}], "answer": None},
    ],
)
def test_a_null_answer_is_missing_and_passes_no_gate(cli, row):
    path = write_jsonl("m.jsonl", [{"question": "Q?", "answer": "Fine."}, row])
    run = ("run", "--answers", path, "--check", "ok='Bad' not in answer", "--gate", "pass_rate>=90")
    stopped = cli(*run)
    assert stopped.code == 2 and "m.jsonl:2" in stopped.err and "is null" in stopped.err
    assert cli(*run, "--allow-missing").code == 3


def test_an_empty_answer_is_graded_with_a_warning():
    results, _ = loaded(write_jsonl("m.jsonl", [{"question": "Q?", "answer": ""}]))
    assert (
        results.counts["judged"] == 1
        and "1 empty answer, graded as empty: m.jsonl:1" in results.warnings
    )


def test_one_id_for_two_questions_is_refused():
    files = [
        write_jsonl(f"{m}.jsonl", [{"id": 1, "question": f"{m}?", "answer": "A."}]) for m in "ab"
    ]
    with pytest.raises(InputError, match=r"b.jsonl:1: id 1 has another question than at a.jsonl:1"):
        loaded(*files)


def test_an_image_field_cannot_send_another_kind_of_file():
    Path("secret.txt").write_text("hunter2")
    write_jsonl("q.jsonl", [{"question": "Q?", "image": "secret.txt"}])
    with pytest.raises(InputError, match=r"q.jsonl:1: the field 'image' is not a JPEG"):
        loaded(data="q.jsonl", model=ScriptedJudge("A."))


def test_commas_in_the_text_do_not_hide_semicolons_under_unknown_headers(judge):
    Path("m.csv").write_text("Customer message;Bot reply\nHello, where is it?;Sorry, it is late.\n")
    assert judge("single", "--answers", "m.csv").refused("has: customer_message, bot_reply")


def test_columns_that_would_be_silently_unused_are_pointed_out(judge):
    rows = [{**row, "subject": "Maths" if row["id"] else "maths"} for row in ROWS]
    file = write_jsonl("m.jsonl", rows)
    assert (
        "Did you mean subject?"
        in judge("single", "--answers", file, "--set", "group_by=[subjct]").err
    )
    outcome = judge("single", "--data", file, "--answers", file, "--set", "group_by=[subject]")
    assert (
        "'Maths' and 'maths' count as two groups" in outcome.err and "not used" not in outcome.err
    )
    generated = ("--data", file, "--model", "openai/mine")
    assert "the column 'answer' is not used" in judge("single", *generated).err
    mapped = ("--set", "questions.columns.reference=answer")
    assert "not used" not in judge("single", *generated, *mapped).err


def test_quotes_in_an_unquoted_tsv_do_not_swallow_the_rows_between_them():
    Path("m.tsv").write_text('question\tanswer\nQ1\t"Well\nQ2\tplain\nQ3\tIt is 5"\n')
    answers = [row.data["answer"] for row in read_rows("m.tsv")]
    assert answers == ['"Well', "plain", 'It is 5"']


def test_a_workbook_keeps_leading_zeros_and_says_what_else_it_cannot_keep():
    book, warnings = openpyxl.Workbook(), []
    for row in (["question", "answer"], ["Agent?", 7], ["Share?", 0.25], ["Sum?", "=1+1"]):
        book.active.append(row)
    book.active["B2"].number_format, book.active["B3"].number_format = "000", "0%"
    book.save("m.xlsx")
    rows = read_rows("m.xlsx", warn=warnings.append)
    assert [row.data["answer"] for row in rows] == ["007", "0.25", ""]
    assert "B4 is a formula with no result" in warnings[0] and "B3 is 0.25" in warnings[1]


def test_two_spellings_of_one_field_are_refused(judge):
    file = write_jsonl("m.jsonl", [{"question": "Q?", "answer": "one", "Answer": "two"}])
    assert judge("single", "--answers", file).refused("'answer' and 'Answer' name one field")


@pytest.mark.parametrize(
    ("text", "encoding", "name"),
    [("北京是中国的首都", "gbk", "GBK"), ("東京は日本の首都です。①表", "cp932", "Shift-JIS")],
)
@pytest.mark.parametrize("rows_before", [0, 30, 30_000])
def test_the_csv_files_of_chinese_and_japanese_excel_are_read(text, encoding, name, rows_before):
    content = "question,answer\r\n" + "Q?,plain text\r\n" * rows_before + f"{text}?,{text}\r\n"
    warnings = []
    assert answers_in(content.encode(encoding), warnings.append)[-1] == text
    assert len(warnings) == 1 and f"read as {name}" in warnings[0]


def test_utf_8_is_read_when_its_only_accent_comes_late():
    assert answers_in(("id,answer\n" + "1,plain text\n" * 30_000 + "2,é").encode())[-1] == "é"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Москва является столицей", "cp1251"),
        ("Η Αθήνα είναι πόλη", "cp1253"),  # noqa: RUF001
        ("Zażółć gęślą jaźń", "cp1250"),
        ("İstanbul çok güzel değil mi", "cp1254"),
        ("臺北是一個很大的城市", "cp950"),
        ("서울은 한국의 수도입니다", "cp949"),
    ],
)
def test_another_old_encoding_is_refused_and_not_graded_as_noise(judge, text, encoding):
    Path("m.csv").write_bytes(f"question,answer\n{text}?,{text}\n".encode(encoding))
    assert judge("single", "--answers", "m.csv").refused("m.csv:2", "Save the file as UTF-8")
