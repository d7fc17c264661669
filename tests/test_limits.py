"""Past each stated limit comes a clear refusal. Without the limits, these would not end."""

import gzip
import io
import random
import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl
import pyarrow
import pytest
from pyarrow import parquet

from judgebench import InputError, Reply, Unreadable
from judgebench.data.rows import read_rows
from support.files import answers_file
from support.parsers import every_parser

MB = 2**20
DOUBLING = "{% set s = 'x' * 9999 %}" + "{% set s = s ~ s %}" * 60
LOOPS = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
RECURSION = (
    "{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(60) }}"
)


@pytest.mark.parametrize(
    "template",
    [
        *(DOUBLING, DOUBLING.replace("~", "+"), LOOPS, RECURSION),
        "{% for a in range(99999) %}{{ 'x' * 9999 }}{% endfor %}",
        "{% set s %}{% for a in range(99999) %}{{ 'x' * 9999999 }}{% endfor %}{% endset %}",
        "{% set big = 'x' * 9999999 %}{% set s %}"
        "{% for a in range(99999) %}{{ big }}{% endfor %}{% endset %}",
        *("{{ 'x' | center(99999999999) }}", "{{ 'x'.ljust(99999999999) }}", "{{ 9 ** 9 ** 9 }}"),
        *("{{ '%99999999999s' % 1 }}", "{{ '{:99999999999}'.format(1) }}"),
        "{{ ('x' * 9999999) | replace('x', 'y' * 9999999) }}",
        "{{ ('x' * 99999) | replace(new='y' * 99999, old='x') }}",
        *("{{ ['x' * 9999999] * 200 }}", "{{ (['x' * 9999999] * 200) | join }}"),
        "{% set a = 'x' * 9999999 %}{{ a" + " ~ a" * 150 + " }}",
        *("{{ ('a\\n' * 99999) | indent('y' * 99999) }}", "{{ '%*s' % (2000000000, 'a') }}"),
        "{{ range(99999) | join('y' * 9999999) }}",
        "{{ ('x' * 9999999).replace('x', 'y' * 9999999) }}",
        "{{ ('x' * 9999999).join('y' * 9999999) }}",
    ],
    ids=lambda template: template[:40],
)
def test_a_template_is_bounded(judge, template):
    outcome = judge("single", "--answers", answers_file(1), "--set", f"prompt.user={template}")
    assert outcome.refused("prompt.user", "limit")


def test_a_filter_on_the_loop_does_not_end_it(judge, server):
    template = "prompt.user=So {% for x in 'abc' %}{{ x }}/{{ loop | length }} {% endfor %}"
    judge("single", "--answers", answers_file(1), "--set", template)
    assert "a/3 b/3 c/3" in server.prompts[0]


@pytest.mark.parametrize("depth", [101, 900, 100_000])
@pytest.mark.parametrize("layout", ["%s", "[%s]"])
def test_a_record_is_bounded_in_depth(judge, depth, layout):
    Path("a.jsonl").write_text(
        layout % f'{{"question": "Q", "answer": "A", "x": {"[" * depth + "]" * depth}}}'
    )
    assert judge("single", "--answers", "a.jsonl").refused("a.jsonl:1", "limit of 100 levels")


@pytest.mark.parametrize(
    ("name", "layout"),
    [("a.json", '[{"question": "Q", "answer": "%s"}]'), ("a.csv", "question,answer\nQ,%s")],
)
def test_a_record_is_bounded_in_size(judge, name, layout):
    Path(name).write_text(layout % ("x" * 33 * 2**20))
    assert judge("single", "--answers", name).refused("limit of 32 MB")


def text_file(name, before, after, unit="x"):
    """600 MB of `unit`, which as gzip packs by less than the limit for packed files."""
    block = (unit * (MB // len(unit.encode()))).encode()
    with Path(name).open("wb") as file:
        pack = gzip.compress if name.endswith(".gz") else bytes
        file.write(pack(before.encode()))
        file.writelines([pack(random.Random(0).randbytes(8000).hex().encode() + block)] * 600)
        file.write(pack(after.encode()))


def excel_file(name, shared, megabytes=600):
    book, clean = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["question", "answer"])
    book.active.append(["Q", "HUGE"])
    book.save(clean)
    parts = {part: zipfile.ZipFile(clean).read(part) for part in zipfile.ZipFile(clean).namelist()}
    if shared:
        parts = {"xl/sharedStrings.xml": b"<sst><si><t>HUGE</t></si></sst>"}
    block = random.Random(0).randbytes(8000).hex().encode().ljust(MB, b"x")
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
        for part, content in parts.items():
            before, huge, after = content.partition(b"HUGE")
            with packed.open(part, "w") as file:
                file.writelines([before, *[block] * (megabytes if huge else 0), after])


def parquet_file(name, megabytes, repeats=1, in_list=False, rows_after=1000, **options):
    """Two ordinary rows, then the repeats of one text, then more ordinary rows."""
    indices = pyarrow.array([0, 0] + [1] * repeats + [0] * rows_after, pyarrow.int32())
    answers = pyarrow.DictionaryArray.from_arrays(indices, ["A", "x" * megabytes * MB])
    if in_list:
        answers = pyarrow.ListArray.from_arrays(
            [0, 1, 2, *range(2 + repeats, 1003 + repeats)], answers
        )
    table = pyarrow.table({"question": ["Q"] * len(answers), "answer": answers})
    parquet.write_table(table, name, store_schema=False, write_statistics=False, **options)


RECORD = '{"question": "Q", "answer": "A"}'
OPEN_RECORD = '{"question": "Q", "answer": "'
TOO_LARGE = {
    "line.jsonl": (lambda n: text_file(n, f"{RECORD}\n{OPEN_RECORD}", '"}'), ":2: this record"),
    "line.jsonl.gz": (lambda n: text_file(n, OPEN_RECORD, '"}'), ":1: this record"),
    "emoji.jsonl.gz": (lambda n: text_file(n, OPEN_RECORD, '"}', "😀" + "x" * 999), ":1: this rec"),
    "array.json": (lambda n: text_file(n, f"[{RECORD},\n{OPEN_RECORD}", '"}]'), ":2: this record"),
    "indented.json.gz": (lambda n: text_file(n, f"{{\n{OPEN_RECORD[1:]}", '"}'), ":1: this record"),
    "line.csv": (lambda n: text_file(n, "question,answer\nQ,", ""), ":2: this line"),
    "line.tsv.gz": (lambda n: text_file(n, "question\tanswer\nQ\t", ""), ":2: this line"),
    "lines.tsv.gz": (
        lambda n: text_file(n, 'question\tanswer\nQ\t"', '"', "x" * 999 + "\n"),
        ":2: a cell",
    ),
    "inline.xlsx": (lambda n: excel_file(n, shared=False), ": cell B2"),
    "shared.xlsx": (lambda n: excel_file(n, shared=True), ": the longest cell"),
    "snappy.parquet": (lambda n: parquet_file(n, 600), ": in rows 1 to 1003, a cell of 'answer'"),
    "zstd.parquet": (
        lambda n: parquet_file(n, 600, compression="zstd", use_dictionary=False),
        ": in rows 1 to 1003, a cell of 'answer'",
    ),
    "rare.parquet": (
        lambda n: parquet_file(n, 600, rows_after=100_000, compression="zstd"),
        ":1: the rows from here on",
    ),
    "plain.parquet": (
        lambda n: parquet_file(n, 33, use_dictionary=False),
        ":3: a cell of 'answer'",
    ),
    "repeated.parquet": (lambda n: parquet_file(n, 33, 1000), ":3: a cell of 'answer'"),
    "list.parquet": (lambda n: parquet_file(n, 1, 1000, in_list=True), ":3: a cell of 'answer"),
    "repeats.parquet": (lambda n: parquet_file(n, 20, 1000), ": its repeated cells"),
}
# getrusage would count the memory of the test's own process, from before the fork.
MEASURED = """
import atexit, pathlib
from judgebench.cli import entry_point
status = pathlib.Path("/proc/self/status")
atexit.register(lambda: print(status.read_text().partition("VmHWM:")[2].split()[0]))
entry_point()
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit -v and /proc")
@pytest.mark.parametrize("name", TOO_LARGE)
def test_a_huge_record_is_refused_in_little_memory(name):
    write, place = TOO_LARGE[name]
    write(name)
    capped = ["sh", "-c", 'ulimit -v 1000000 && exec "$@"', "sh", sys.executable, "-c", MEASURED]
    command = ["run", "--task", "single", "--answers", name, "--judge", "openai/m", "--dry-run"]
    done = subprocess.run(capped + command, capture_output=True, text=True, check=False)
    Path(name).unlink()
    message = " ".join(done.stderr.split())
    assert name + place in message and "limit of" in message and "Shorten" in message, message
    assert "Traceback" not in message and int(done.stdout.split()[-1]) < 500_000


@pytest.mark.slow
def test_an_excel_cell_just_over_the_limit_is_refused():
    excel_file("a.xlsx", shared=False, megabytes=33)
    with pytest.raises(InputError, match="cell B2 is over the limit of 32 MB"):
        list(read_rows("a.xlsx"))


@pytest.mark.slow
def test_files_larger_than_one_record_may_be_are_read():
    rows = ",".join([OPEN_RECORD + "x" * MB + '"}'] * 40)
    Path("array.json").write_text(f"[{rows}]")
    assert sum(1 for _ in read_rows("array.json")) == 40
    Path("object.json").write_text('{"rows": [' + rows.replace("},", "},\n") + "]}")
    assert [len(row.data["rows"]) for row in read_rows("object.json")] == [40]
    parquet_file("repeats.parquet", 1, 300)
    assert sum(len(row.data["answer"]) for row in read_rows("repeats.parquet")) == 300 * MB + 1002
    images = [random.Random(n).randbytes(MB) for n in range(140)]
    parquet.write_table(pyarrow.table({"image": images}), "images.parquet")
    assert [row.data["image"] for row in read_rows("images.parquet")] == images


def test_packed_files_are_bounded(judge):
    Path("a.jsonl.gz").write_bytes(gzip.compress(b" " * 70 * 2**20, 6))
    with zipfile.ZipFile("a.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings.xml", b" " * 70 * 2**20)
    for name in ("a.jsonl.gz", "a.xlsx"):
        assert judge("single", "--answers", name).refused("unpacks to more than 64 MB")


@pytest.mark.parametrize("unit", ["[", "[[", "[[a", '{"a":', "{", "(", "<think>", "- [", "label:"])
def test_no_parser_reads_a_result_in_a_megabyte_of_brackets(unit):
    reply = Reply(unit * (2**20 // len(unit)))
    for name, parser in every_parser().items():
        if name.split()[-1] not in ("text", "list") and parser.otherwise is None:
            with pytest.raises(Unreadable):
                parser.read(reply)
