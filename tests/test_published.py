"""`--with-published`."""

import csv
import re
from pathlib import Path

import pytest

from judgebench.hooks.registry import Registry
from judgebench.task.catalog import Catalog
from support.files import ALPACA, DATA, answers_file, needs_shared
from support.replay import ANSWERS_13B, recorded_reviews
from support.scripts import any_task

CATALOG = Catalog(Registry(pytest.fail).task_paths())


@pytest.fixture
def task(server):
    """The sets `m8`, `m6` and `m3` were published at 9, 7 and 5. Today, `mN` is rated N."""
    for name in ("m8", "m6", "m3"):
        answers_file(20, name)
    sets = (
        f"  {m}: {{answers: {m}.jsonl, figures: {{mean_score: {n}}}}}" for m, n in FIGURES.items()
    )
    Path("t.yaml").write_text(
        "\n".join(["include: single", "questions: m8.jsonl", "published:", *sets])
    )
    server.script = lambda request: f"[[{re.search(r'm([0-9]) answer', request.prompt)[1]}]]"
    return "t.yaml"


FIGURES = {"m8": 9, "m6": 7, "m3": 5}


def said(outcome):
    return " ".join(found["text"] for found in outcome.json["conclusions"])


def test_a_model_is_placed_among_the_published_sets(cli, judge, task):
    words = ("--answers", f"mine={answers_file(20, 'm5')}", "--with-published", "--output", "out")
    outcome = judge(task, *words, "--gate", "mean_score>=4")
    rows = {row["model"]: (row["value"], row.get("published")) for row in outcome.json["metrics"]}
    assert rows == {"m8": (8, 9), "m6": (6, 7), "mine": (5, None), "m3": (3, 5)}
    assert "mine is between m6 (published 7) and m3 (published 5)" in said(outcome)
    assert "keeps the published order" in said(outcome) and outcome.code == 0
    assert cli("score", "out", "--json").json["conclusions"] == outcome.json["conclusions"]
    assert re.search(r"m6 +\* 6\.00 .* 7\.00 ", cli("score", "out").out)
    cli("report", "out")
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert '"conclusion">By this judge, mine is between' in page and "<td>7.00</td>" in page


def test_a_judge_that_reverses_them_is_named_for_it(judge, server, task):
    server.script = lambda request: "[[2]]" if "m8 answer" in request.prompt else "[[9]]"
    outcome = judge(task, "--with-published")
    assert "does not keep the published order" in said(outcome) and "m3 above m8" in said(outcome)


def test_a_name_is_not_taken_from_the_user_and_a_part_is_called_a_part(judge, task):
    outcome = judge(task, "--answers", "m6=m8.jsonl", "--with-published", "--limit", 10)
    assert (outcome.value("mean_score", "m6"), outcome.value("mean_score", "m6 (published)")) == (
        8,
        6,
    )
    assert "on all the questions" in said(outcome) and "(published 7)" not in said(outcome)
    assert not any("published" in row for row in outcome.json["metrics"])


def test_it_is_refused_where_the_figures_cannot_apply(judge, server, task):
    assert judge("single", "--with-published").refused("no published answer sets")
    assert judge(task, "--with-published", "--data", "m3.jsonl").refused("its own questions")
    assert not server.requests


@needs_shared
def test_llava_benchs_sets_are_judged_beside_the_real_answers(judge, server, published_assets):
    recorded = recorded_reviews(1)

    def script(request):
        try:
            return recorded(request)
        except KeyError:
            return "9 5"

    server.script = script
    outcome = judge("llava_bench", "--answers", ANSWERS_13B, "--with-published")
    own, theirs = (outcome.row("relative_score", m) for m in ("llava-v1.5-13b", "LLaVA-1.5-13B"))
    assert round(own["value"], 1) == round(theirs["value"], 1) == 72.8
    assert theirs["published"] == 72.5 and "level with LLaVA-1.5-13B" in said(outcome)
    assert outcome.counts["judged"] == 300 and len(server.requests) <= 240


@needs_shared
@pytest.mark.parametrize(("name", "sets"), [("mt_bench", 5), ("alpaca_eval", 4)])
def test_the_other_benchmarks_sets_join_their_questions(
    judge, server, published_assets, name, sets
):
    server.script = any_task
    outcome = judge(name, "--with-published", "--limit", 3)
    [facts] = outcome.json["provenance"]["tasks"].values()
    assert outcome.code == 0 and len(facts["published"]) == sets
    assert facts["published"].keys() <= {row["model"] for row in outcome.json["metrics"]}


@needs_shared
def test_the_figures_and_checksums_are_the_published_ones():
    sources = (DATA / "benchmarks/SOURCES.md").read_text(encoding="utf-8")
    [board] = ALPACA.glob("leaderboards/data_AlpacaEval_2/*.csv")
    rows = {row[""]: row for row in csv.DictReader(board.read_text(encoding="utf-8").splitlines())}
    for name, one in CATALOG.named("alpaca_eval").data["published"].items():
        columns = {"lc_win_rate": "length_controlled_winrate", "win_rate": "win_rate"}
        assert one["figures"] == {k: round(float(rows[name][v]), 2) for k, v in columns.items()}
    for task in ("llava_bench", "mt_bench", "alpaca_eval"):
        for one in CATALOG.named(task).data["published"].values():
            [line] = [line for line in sources.splitlines() if one["answers"]["sha256"] in line]
            assert "/".join(one["answers"]["url"].split("/")[-1:]) in line
