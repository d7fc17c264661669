"""What must hold for any input. The examples are drawn from a fixed seed."""

import csv
import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from judgebench import Call, InputError, Judgment, Reply, Unreadable, stats
from judgebench.data.rows import read_rows
from judgebench.hooks.registry import Registry
from judgebench.records.outcomes import Outcome
from judgebench.stats.differences import paired_difference
from judgebench.stats.ratings import bradley_terry
from judgebench_plugins.protocols.pairs import pair_verdict
from support.parsers import every_parser

quick = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
REGISTRY = Registry(pytest.fail)

PIECES = [
    *(
        "[[",
        "]]",
        "Rating: ",
        "A",
        "B",
        ">>",
        "tie",
        "7",
        "10",
        "-",
        "1e999",
        "/",
        "\n",
        " ",
        ",",
        "nan",
    ),
    *(
        "{",
        "}",
        '"accuracy"',
        '"style"',
        ":",
        '"',
        "<think>",
        "</think>",
        "unsafe",
        "O1",
        "yes",
        "²",
        "٣",
    ),
]
replies = st.builds(
    Reply,
    st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=25).map("".join),
    st.sampled_from(["stop", "length"]),
    logprobs=st.none()
    | st.dictionaries(st.sampled_from(["1", "5", "m", "yes", "x"]), st.floats(max_value=1)),
)


@settings(quick, max_examples=300)
@given(replies)
def test_a_parser_gives_json_on_its_scale_or_says_unreadable(reply):
    for name, parser in every_parser().items():
        with suppress(Unreadable):
            reading = parser.read(reply)
            assert json.loads(json.dumps(reading, allow_nan=False)) == reading, name
            if parser.scale:
                assert all(
                    0 <= x <= parser.scale[1]
                    for x in (reading if isinstance(reading, list) else [reading])
                ), name


@quick
@given(st.text(st.characters(exclude_characters="[<:\uff3b\uff1c\uff1a")), st.integers(1, 10))
def test_prose_before_a_rating_changes_nothing(prose, score):
    assert (
        REGISTRY.build("parser", "rating", {}).read(Reply(f"{prose}\nRating: [[{score}]]")) == score
    )


cells = st.sampled_from(
    ["NA", "null", "007", "1,5", "2024-01-02", "=1", 'a "b"', "a\nb", "a;b\tc", "é"]
) | st.text(st.characters(codec="utf-8", exclude_categories=["Cc"]), max_size=8)


@settings(quick, max_examples=150)
@given(
    st.lists(st.tuples(cells, cells), min_size=1, max_size=5),
    st.sampled_from([",", ";", "\t", "jsonl", "json"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_was_written_is_what_is_read(pairs, layout, encoding):
    rows = [{"id": str(n), "question": q, "answer": a} for n, (q, a) in enumerate(pairs)]
    with Path("file").open("w", encoding=encoding, newline="") as file:
        if layout.startswith("json"):
            lines = [json.dumps(row, ensure_ascii=False) for row in rows]
            file.write("\r\n".join(lines) if layout == "jsonl" else f"[{','.join(lines)}]")
        else:
            csv.writer(file, delimiter=layout).writerows([rows[0], *(row.values() for row in rows)])
    assert [row.data for row in read_rows("file", columns=rows[0])] == rows


@settings(quick, max_examples=150)
@given(
    st.sampled_from([b"", b"{", b"id,answer\n", b"PK\x03\x04", b"PAR1", b"\x1f\x8b", b"\xff\xfe"]),
    st.binary(),
)
def test_any_bytes_give_rows_or_a_message(start, rest):
    Path("file").write_bytes(start + rest)
    try:
        assert all(isinstance(row.data, dict) for row in read_rows("file", warn=lambda _: None))
    except InputError as error:
        assert str(error).startswith("file")


def battle(number, models, readings, vote):
    calls = [
        Call("judge", 0, order, "", r)
        for order, r in zip((models, models[::-1]), readings, strict=True)
    ]
    judgment = Judgment("t", str(number // 2), 1 + number % 2, models, "ok", calls=tuple(calls))
    judgment.conclude(pair_verdict(models, calls))
    judgment.labels = (Outcome.best(vote, "person"),)
    return judgment


def figures(name, judgments):
    found = REGISTRY.build("aggregator", name, {}).figures(judgments)
    return {
        (f.model, f.metric, end): getattr(f.estimate, end)
        for f in found
        for end in ("value", "low", "high")
    }


sides = st.sampled_from(["A", "B", "tie"])
games = st.lists(
    st.tuples(st.tuples(sides, sides), st.sampled_from(["x", "y", "tie"])), min_size=16, max_size=30
)


@pytest.mark.parametrize("aggregator", ["win_rate", "accuracy", "agreement", "bias"])
@settings(quick, max_examples=8)
@given(played=games, random=st.randoms())
def test_neither_row_order_nor_which_model_is_called_a_changes_a_figure(aggregator, played, random):
    given_order = [
        battle(n, ("x", "y"), readings, vote) for n, (readings, vote) in enumerate(played)
    ]
    others = [
        battle(n, ("y", "x"), readings[::-1], vote) if random.random() < 0.5 else given_order[n]
        for n, (readings, vote) in enumerate(played)
    ]
    random.shuffle(others)
    assert figures(aggregator, others) == pytest.approx(figures(aggregator, given_order))


scores = st.lists(
    st.tuples(st.integers(0, 20), st.integers(1, 10), st.integers(1, 10)), min_size=10, max_size=60
)


@quick
@given(scores, st.randoms())
def test_a_mean_and_a_difference_ignore_row_order_and_a_difference_changes_sign(rows, random):
    ids, first, second = zip(*rows, strict=True)
    other_ids, other_first, other_second = zip(*random.sample(rows, len(rows)), strict=True)
    mean = stats.mean(first, ids, scale=(1, 10))
    assert mean == stats.mean(other_first, other_ids, scale=(1, 10))
    assert mean.low is None or 1 - 1e-9 <= mean.low <= mean.value <= mean.high <= 10 + 1e-9
    forth, back = (
        paired_difference(first, second, ids),
        paired_difference(other_second, other_first, other_ids),
    )
    assert forth.estimate.value == pytest.approx(-back.estimate.value) and forth.p == pytest.approx(
        back.p
    )


@quick
@given(
    st.lists(
        st.tuples(st.permutations([0, 1, 2]), st.sampled_from([0, 0.5, 1])), min_size=3, max_size=30
    )
)
def test_ratings_ignore_row_order_and_sides(played):
    one, two, points = (
        [models[0] for models, _ in played],
        [models[1] for models, _ in played],
        [p for _, p in played],
    )
    forth = bradley_terry(one, two, points)
    back = bradley_terry(two[::-1], one[::-1], [1 - p for p in points[::-1]])
    assert [r.value for r in forth.ratings] == pytest.approx([r.value for r in back.ratings])
