"""Past each stated limit comes a clear refusal. Without the limits, these would not end."""

import gzip
import zipfile
from pathlib import Path

import pytest

from judgebench import Reply, Unreadable
from support.files import answers_file
from support.parsers import every_parser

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
        "{{ range(99999) | join('y' * 9999999) }}",
    ],
    ids=lambda template: template[:40],
)
def test_a_template_is_bounded(judge, template):
    outcome = judge("single", "--answers", answers_file(1), "--set", f"prompt.user={template}")
    assert outcome.refused("prompt.user", "limit")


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
