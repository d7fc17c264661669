"""`--where` filters the rows, and `--limit` takes a random sample of the questions."""

import json
from collections import Counter
from pathlib import Path

import pytest

import judgebench
from support.files import MT_BENCH, needs_shared, write_jsonl

ANY = {"any": "true"}


def row(n, **columns):
    return {"id": n, "question": f"Q{n}?", "answer": f"A{n}.", **columns}


def taken(answers, **options):
    results = judgebench.run(answers=answers, checks=ANY, output=False, quiet=True, **options)
    return sorted({int(case.id) for case in results.judgments()})


TRACES = [
    row(1, latency=0.5, name="chat", user_id=7, tags=["beta"], metadata={"env": "prod"}),
    row(2, latency=12, name="chat", user_id=8, tags=[], metadata={"env": "test", "n": {"a": 2}}),
    row(3, latency=None, name="search", started="2026-03-02T10:00:00Z"),
    row(4, latency=3, name="chat", started="2026-02-27T09:00:00Z", **{"User Tier": "gold"}),
]


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        ("latency > 2", [2, 4]),
        ("latency * 1000 < 900 or name == 'search'", [1, 3]),
        ("latency is none or row_number == 1", [1, 3]),
        ("not user_id", [3, 4]),
        ("id != '3' and user_id != 8", [1, 4]),
        ("'beta' not in tags", [2, 3, 4]),
        ("metadata.env != 'test' and id < 4", [1, 3]),
        ("metadata.n.a == 2 or tags[0] == 'beta'", [1, 2]),
        ("started >= '2026-03'", [3]),
        ("started >= '2026-03-02T11:00+02:00'", [3]),
        ("started < '2026-02-27T05:00-05:00'", [4]),
        ("started <= '2026-02-27' or started > '2026-03-02'", [4]),
        ("started == '2026-03-02' or (started and started != '2026-02-27')", [3]),
        ("user_tier == 'gold' and fields['User Tier'].startswith('g')", [4]),
        (r"matches(question, '\bQ[12]') or contains(answer, 'a3')", [1, 2, 3]),
    ],
)
@pytest.mark.parametrize("kind", ["rows", "csv"])
def test_a_filter_sees_every_column_however_it_is_saved(where, ids, kind):
    import pandas as pd

    pd.json_normalize(TRACES).to_csv("flat.csv", index=False)
    assert taken(TRACES if kind == "rows" else "flat.csv", where=where) == ids


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("latncy != 3", "no row has the column 'latncy'. Did you mean latency?"),
        ("name == chat", "A text needs quotes"),
        ("metadata.evn != 'test'", "no cell has the key 'evn'. Did you mean env?"),
        ("latency > 99", "keeps none of the 4 questions"),
        ("name = 'chat'", "not a valid expression"),
        ("name == 'a' or 'chat'", "name in ['a', 'b']"),
        ("user_id == 7 or 8", "compared with nothing"),
        ("name > 3", "t.jsonl:1: --where fails where name is 'chat'"),
        ("started > '31/03/2026'", "both dates must be written like 2026-03-31"),
    ],
)
def test_a_mistaken_filter_is_refused(judge, server, where, message):
    judge("single", "--answers", write_jsonl("t.jsonl", TRACES), "--where", where).refused(message)
    assert not server.requests


def test_a_spreadsheets_numbers_and_times_are_compared_by_value():
    rows = ["id;question;answer;cost;at", "1;A?;A;0,5;2026-03-01 12:00", "2;B?;B;10,25;1.3.2026"]
    Path("m.csv").write_text("\n".join(rows))
    assert taken("m.csv", where="cost > 2") == [2]
    assert taken("m.csv", where="cost == 0.5 and at > '2026-03-01T09:00'") == [1]
    with pytest.raises(judgebench.InputError, match=r"m\.csv:3.*both dates"):
        taken("m.csv", where="at > '2026-03'")
    with pytest.raises(judgebench.InputError, match=r"m\.csv:2.*no time zone"):
        taken("m.csv", where="at > '2026-03-01T09:00Z'")


def test_rows_that_are_left_out_may_repeat_an_id_or_hold_no_answer():
    rows = [row(n, by=by, answer=by) for n in (1, 2) for by in "ab"] + [{"by": "embedder"}]
    results = judgebench.run(answers=rows, checks={"b": "answer == 'b'"}, where="by == 'b'")
    assert (results.value("b"), results.counts["judged"]) == (100, 2)


def test_models_are_graded_on_the_same_questions_and_a_gap_is_still_a_gap():
    data = [{"id": n, "question": f"Q{n}?", "topic": "xy"[n > 3]} for n in range(1, 6)]
    answers = {
        "old": [row(n, latency=n) for n in (1, 2, 3)],
        "new": [row(n, latency=4 - n) for n in (1, 2, 3)],
    }
    assert taken(answers, where="latency < 3") == [2]
    assert taken(answers, data=data[:3], where="topic == 'x' and latency < 3") == [2]
    assert taken(answers, data=data, where="topic == 'x'") == [1, 2, 3]
    with pytest.raises(judgebench.InputError, match="id 4 is missing"):
        taken(answers, data=data, where="latency < 3")
    del answers["new"][1]
    with pytest.raises(judgebench.InputError, match="id 2 is missing"):
        taken(answers, where="latency < 3")


def test_a_filter_chooses_the_questions_for_a_model_and_the_rows_of_a_judges_test(judge, server):
    asked = []
    data = [{"question": "Kept?", "kind": "chat"}, {"kind": "embedding"}]
    judgebench.run(
        data=data,
        model=lambda question: asked.append(question) or "A",
        checks=ANY,
        where="kind == 'chat'",
    )
    assert asked == ["Kept?"]
    server.script = "Output (a)"
    assert judge("llmbar", "--where", "id in [1, 2]").counts["judged"] == 2


def test_a_sample_depends_only_on_the_seed_and_holds_each_smaller_one():
    rows = [row(n, category="aaaaaabbbc"[n // 10], odd=n % 2) for n in range(100)]
    ten, thirty = taken(rows, limit=10), taken(rows, limit=30)
    assert ten == taken(rows[::-1], limit=10) != taken(rows, limit=10, seed=1)
    assert set(ten) < set(thirty)
    assert Counter(rows[n]["category"] for n in thirty) == {"a": 18, "b": 9, "c": 3}
    assert [n % 2 for n in taken(rows, where="odd", limit=20)] == [1] * 20


@needs_shared
def test_a_sample_of_a_benchmark_has_each_category_and_is_not_its_figure(
    cli, judge, published_assets
):
    answers = next(MT_BENCH.rglob("model_answer/gpt-4.jsonl*"))
    outcome = judge("mt_bench", "--answers", answers, "--limit", 20, "--output", "out")
    sizes = [r["n"] for r in outcome.json["metrics"] if r["group"].startswith("category=")]
    assert sorted(sizes) == [4] * 4 + [6] * 4
    shown = cli("score", "out").out
    assert "a random 20 of the 80 questions" in shown and "figure to report" not in shown


def test_a_gate_passes_on_a_sample_only_if_its_whole_interval_does(cli):
    file = write_jsonl("m.jsonl", (row(n, ok=n >= 20) for n in range(100)))
    words = ("run", "--answers", file, "--check", "fine=ok", "--no-report", "--output")
    assert cli(*words, "all", "--gate", "fine>=79", "--limit", 100).code == 0
    part = cli(*words, "part", "--gate", "fine>=30", "--limit", 30, "--json")
    assert part.code == 0 and "a random 30 of the 100" in part.json["gates"][0]["detail"]
    assert "figure to report" in cli("score", "all").out
    assert (
        "figure to report"
        not in cli("compare", "part", "all").out + cli("score", "part", "all").out
    )
    value = part.value("fine")
    for metric, bar, code in (("fine", value - 1, 3), ("pass_rate", value - 1, 3), ("fine", 99, 1)):
        assert cli("score", "part", "--gate", f"{metric}>={bar:.1f}").code == code


def test_a_task_for_some_questions_judges_each_of_them_that_the_checks_drew(judge, server):
    write_jsonl("m.jsonl", (row(n, reference="R", odd=n % 2) for n in range(40)))
    Path("some.yaml").write_text("include: correctness\nquestions: {source: m.jsonl, only: odd}\n")
    server.script = "[[incorrect]]"
    words = ("--data", "m.jsonl", "--answers", "m.jsonl", "--check", "even=not odd", "--limit", 10)
    outcome = judge("some.yaml", *words)
    assert outcome.row("pass_rate")["n"] == 10
    assert outcome.value("even") == 100 - 10 * len(server.requests)


def test_a_new_filter_cannot_hide_a_drop(cli):
    def run(name, bad, where):
        file = write_jsonl("m.jsonl", (row(n, answer="no" * (n < bad) + ".") for n in range(100)))
        check = ("--check", "fine='no' not in answer", "--no-report")
        assert cli("run", "--answers", file, *check, "--where", where, "--output", name).code == 0

    run("runs/1", 0, "id < 90"), run("runs/2", 15, "15 <= id < 90"), run("runs/3", 15, "id < 90")
    assert cli("compare", "runs/1", "runs/2", "--fail-on-regression").code == 3
    last = cli("history", "runs", "--json").json
    assert '"from": "runs/1"' in json.dumps(last) and '"worse"' in json.dumps(last)


def test_another_choice_of_the_same_size_is_another_run(judge):
    words = ("single", "--answers", write_jsonl("t.jsonl", TRACES), "--output", "out", "--where")
    judge(*words, "id < 3"), judge(*words, "id < 3")
    assert not Path("out/earlier").exists()
    assert judge(*words, "id > 2").counts["calls"] == 2 and Path("out/earlier/1").exists()
