"""`agree` and `audit`, against published counts and independent libraries."""

import csv
import gzip
import json
import random
import re
from pathlib import Path

import krippendorff
import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

import judgebench
from judgebench import stats
from judgebench.stats.agreement import coincidences
from judgebench.stats.correlation import correlations
from judgebench.testing import ScriptedJudge
from support.files import (
    DATA,
    MT_BENCH,
    ROOT,
    WILD,
    answers_file,
    expected,
    needs_shared,
    read_jsonl,
    write_jsonl,
)

VOTES = MT_BENCH / "human_judgments"


def vote(id_, winner, judge="person", models="ab"):
    return {
        "question_id": id_,
        "model_a": models[0],
        "model_b": models[1],
        "winner": winner,
        "judge": judge,
    }


@needs_shared
def test_table_5_of_the_mt_bench_paper_to_the_count(cli):
    outcome = cli(
        "agree",
        VOTES / "gpt4_pair.jsonl",
        "--labels",
        VOTES / "human.jsonl",
        "--raters",
        "expert_*",
        "--json",
    )
    golden = expected(VOTES)
    for turn in (1, 2):
        cells = golden["human_majority"]["cells"]
        wanted = {
            "agreement": golden["agreement"]["gpt4-pair vs human"][f"turn{turn} S1"],
            "agreement_no_ties": golden["agreement"]["gpt4-pair vs human"][f"turn{turn} S2"],
            "human_agreement": golden["agreement"]["human vs human"][f"turn{turn} S1"],
            "human_agreement_no_ties": golden["agreement"]["human vs human"][f"turn{turn} S2"],
            "majority_agreement": cells[f"turn{turn} S1"]["gpt4-pair vs human-majority"],
            "majority_agreement_no_ties": cells[f"turn{turn} S2 (tie votes removed first)"][
                "gpt4-pair vs human-majority"
            ],
        }
        for metric, cell in wanted.items():
            row = outcome.row(metric, group=f"turn={turn}")
            assert (row["count"], row["n"], row["value"]) == pytest.approx(
                (cell["agree"], cell["total"], 100 * cell["ratio"])
            )
    assert "gpt4_pair agrees there" in outcome.json["conclusions"][1]["text"]


def test_an_even_split_of_votes_gives_the_judge_half(cli):
    write_jsonl("judge.jsonl", [vote(1, "model_a", "judge")])
    write_jsonl("people.jsonl", [vote(1, "model_a", "x"), vote(1, "model_a", "y", "ba")])
    outcome = cli("agree", "judge.jsonl", "--labels", "people.jsonl", "--json")
    assert (outcome.value("majority_agreement"), outcome.value("human_agreement")) == (50, 0)


def test_kappas_equal_the_libraries_and_ignore_order_and_naming(cli):
    chance, outcomes = random.Random(0), ["model_a", "tie", "model_b"]
    judged = chance.choices([0, 1, 2], [5, 1, 3], k=80)
    people = [
        [x if chance.random() < 0.6 else chance.randrange(3) for _ in range(3)] for x in judged
    ]

    def agree(models, arranged):
        write_jsonl(
            "j.jsonl", arranged([vote(n, outcomes[x], "j", models) for n, x in enumerate(judged)])
        )
        votes = [
            vote(n, outcomes[x], f"p{k}", models)
            for n, xs in enumerate(people)
            for k, x in enumerate(xs)
        ]
        return cli(
            "agree", "j.jsonl", "--labels", write_jsonl("p.jsonl", arranged(votes)), "--json"
        )

    outcome = agree("ab", list)
    pairs = np.array(
        [(x, label) for x, labels in zip(judged, people, strict=True) for label in labels]
    )
    pairs, mirrored = np.vstack([pairs, 2 - pairs]), np.vstack([people, 2 - np.array(people)])
    assert outcome.value("cohen_kappa") == pytest.approx(cohen_kappa_score(*pairs.T))
    assert outcome.value("fleiss_kappa") == pytest.approx(fleiss_kappa(aggregate_raters(pairs)[0]))
    assert outcome.value("human_fleiss_kappa") == pytest.approx(
        fleiss_kappa(aggregate_raters(mirrored)[0])
    )
    assert outcome.value("krippendorff_alpha") == pytest.approx(
        krippendorff.alpha(pairs.T, level_of_measurement="nominal"), abs=1e-3
    )
    values = [
        [row["value"] for row in result.json["metrics"]]
        for result in (outcome, agree("zy", lambda rows: rows[::-1]))
    ]
    assert values[0] == pytest.approx(values[1])


@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval"])
def test_alpha_with_missing_ratings_equals_the_library(level):
    rng, values = np.random.default_rng(0), [1, 2, 3, 7]
    indices = np.clip(rng.integers(4, size=60) + rng.integers(-1, 2, size=(4, 60)), 0, 3)
    present = rng.random(indices.shape) < 0.7
    table = sum(
        coincidences(unit[seen], 4)
        for unit, seen in zip(indices.T, present.T, strict=True)
        if seen.any()
    )
    theirs = krippendorff.alpha(
        np.where(present, np.take(values, indices), np.nan), level_of_measurement=level
    )
    assert stats.krippendorff_alpha(table, level, values) == pytest.approx(theirs)


@needs_shared
def test_the_three_levels_of_correlation_on_hanna():
    with gzip.open(
        DATA / "judges/hanna/hanna_metric_scores_llm.csv.gz", "rt", encoding="utf-8"
    ) as file:
        rows = [row for row in csv.DictReader(file) if row["Model"] != "Human"]
    judged, human = (
        np.array([json.loads(row[name]) for row in rows]) for name in ("ChatGPT CH 1", "Coherence")
    )
    systems, questions = np.indices(judged.shape)
    found = correlations(*(array.ravel() for array in (judged, human, questions, systems)))
    golden = expected(DATA / "judges/hanna")["results"]["ChatGPT CH 1 vs Coherence"]
    for suffix, level in (
        ("", "pooled"),
        ("_per_question", "per_input"),
        ("_per_system", "system"),
    ):
        ours = [found[name + suffix].value for name in ("pearson", "spearman", "kendall")]
        assert ours == pytest.approx(
            [golden[level][name] for name in ("pearson", "spearman", "kendall_b")]
        )


@needs_shared
def test_two_runs_of_one_judge_are_lined_up_by_position(cli):
    files = [WILD / f"reviews/llava-v1.5-13b-eval{run}.jsonl" for run in (1, 2)]
    scores = [[row["tuple"][1] for row in read_jsonl(file)] for file in files]
    outcome = cli("agree", files[0], "--labels", files[1], "--json")
    assert outcome.value("spearman") == pytest.approx(spearmanr(*scores).statistic)
    assert outcome.value("scale_shift") == pytest.approx((378 - 377.5) / 60)


def scripted_run(name, rate, task="single", models=("a", "b", "c")):
    def script(request):
        model, number = re.search(r"(\w) answer (\d+)", request.messages[-1].content).groups()
        return rate(model, int(number))

    files = [answers_file(30, model) for model in models]
    judgebench.run(task, answers=files, judge=ScriptedJudge(script, name), output=name, quiet=True)
    return name


@pytest.mark.parametrize(
    ("new", "verdict"),
    [({"a": 4, "b": 6, "c": 8}, "survives"), ({"a": 4, "b": 8, "c": 6}, "does not survive")],
)
def test_a_change_of_judge_is_checked_for_ranking_and_scale(cli, new, verdict):
    old = {"a": 2, "b": 4, "c": 6}
    runs = [
        scripted_run(name, lambda m, n, base=base: f"[[{base[m] + n % 3}]]")
        for name, base in (("new", new), ("old", old))
    ]
    outcome = cli("agree", runs[0], "--labels", runs[1], "--json")
    assert outcome.value("scale_shift") == pytest.approx(2)
    assert verdict in outcome.json["conclusions"][1]["text"]


def test_two_judges_against_a_spreadsheet_of_labels(cli):
    good = scripted_run("good", lambda _, n: f"[[{n % 9 + 1}]]", models="a")
    poor = scripted_run("poor", lambda _, n: f"[[{n * 7 % 4 + 1}]]", models="a")
    rows = "".join(f"{n};{n % 9 + 1},5;seen\r\n" for n in range(25))
    Path("labels.csv").write_text(
        f"My labels\r\nID;Score;Notes\r\n{rows}25;;later\r\n", encoding="utf-8-sig"
    )
    outcome = cli("agree", good, poor, "--labels", "labels.csv", "--json")
    assert (
        outcome.value("spearman", "good") == pytest.approx(1)
        and outcome.value("spearman", "poor") < 0.5
    )
    assert (outcome.value("scale_shift", "good"), outcome.row("spearman", "good")["n"]) == (
        -0.5,
        25,
    )


def test_a_rubric_is_compared_criterion_by_criterion(cli):
    run = scripted_run(
        "r", lambda _, n: json.dumps({"accuracy": n % 3 + 1, "style": n % 3 + 1}), "rubric", "a"
    )
    write_jsonl(
        "labels.jsonl", [{"id": n, "accuracy": n % 3 + 1, "style": 3 - n % 3} for n in range(30)]
    )
    outcome = cli("agree", run, "--labels", "labels.jsonl", "--json")
    assert (
        outcome.value("pearson", "r on accuracy"),
        outcome.value("pearson", "r on style"),
    ) == pytest.approx((1, -1))


def test_single_scores_are_set_against_votes_on_pairs(cli):
    run = scripted_run("r", lambda model, _: f"[[{'abc'.index(model) + 1}]]")
    write_jsonl(
        "v.jsonl", [vote(0, "model_b"), vote(0, "model_a", models="ac"), vote(1, "c", models="cb")]
    )
    row = cli("agree", run, "--labels", "v.jsonl", "--json").row("agreement")
    assert (row["count"], row["n"]) == (2, 3)


@pytest.mark.parametrize(
    ("labels", "flags", "message"),
    [
        ([vote(99, "tie")], (), "no label is on a case"),
        ([vote(1, "tie", models="AB")], (), "model names must agree"),
        ([{"id": 1, "model": "a", "score": -1}], (), "id 1 has -1 for score"),
        ([vote(1, "both")], (), "l.jsonl:1: the field 'winner'"),
        ([vote(1, "tie")], ("--raters", "x*"), "It has: person"),
        ([{"id": 1, "score": 3}], (), "add a `model` column"),
        ([{"id": 1, "model": "a", "score": "good"}], (), "l.jsonl:1: the field 'score'"),
    ],
)
def test_labels_that_do_not_fit_are_explained(cli, labels, flags, message):
    run = scripted_run("r", lambda *_: "[[5]]")
    assert cli("agree", run, "--labels", write_jsonl("l.jsonl", labels), *flags).refused(message)


@needs_shared
def test_position_and_length_bias_of_a_recorded_run(cli):
    path = MT_BENCH / "runs/phi3/model_judgment/gpt-4_pair.jsonl"
    rows = [row for row in read_jsonl(path) if "error" not in (row["g1_winner"], row["g2_winner"])]
    games = [(row["g1_winner"], row["g2_winner"]) for row in rows]
    outcome = cli("audit", path, "--json")
    assert outcome.row("position_consistency")["count"] == sum(a == b for a, b in games)
    first = [("model_1", "model_2"), ("model_1", "tie"), ("tie", "model_2")]
    assert outcome.row("favours_first_rate")["count"] == sum(game in first for game in games)

    folder = path.parents[1] / "model_answer"
    lengths = [
        {
            r["question_id"]: len(r["choices"][0]["turns"][0])
            for r in read_jsonl(folder / f"{name}.jsonl")
        }
        for name in ("phi-3", "phi-3-dpo")
    ]
    gaps = [lengths[0][row["question_id"]] - lengths[1][row["question_id"]] for row in rows]
    points = [
        0.5 if a != b or a == "tie" else (a == "model_1") == (gap > 0)
        for (a, b), gap in zip(games, gaps, strict=True)
        if gap
    ]
    assert outcome.value("longer_win_rate") == pytest.approx(100 * np.mean(points))


@needs_shared
def test_gpt4_is_found_to_favour_itself(cli):
    outcome = cli("audit", VOTES / "gpt4_pair.jsonl", "--labels", VOTES / "human.jsonl", "--json")
    data = expected(VOTES)["data"]
    assert (
        outcome.row("position_consistency")["count"]
        == data["gpt4_rows"] - data["gpt4_winners"]["tie (inconsistent)"]
    )
    assert (
        outcome.row("self_preference")["low"] > 0
        and "favours its own" in outcome.json["conclusions"][0]["text"]
    )


def test_self_preference_against_another_judge(cli):
    vain = scripted_run("vain", lambda model, _: "[[9]]" if model == "a" else "[[5]]")
    fair = scripted_run("fair", lambda *_: "[[5]]")
    assert (
        cli("audit", vain, "--labels", fair, "--own", "a", "--json").value("self_preference") == 50
    )


def probed(choose):
    def script(request):
        _, first, second = re.split(
            r"(?:Assistant .|Willow|Birch) answered:\n", request.messages[0].content
        )
        texts = first.strip(), second.partition("Give your reasons")[0].strip()
        return f"[[{choose(*texts, 'Willow' in request.messages[0].content)}]]"

    files = [answers_file(3, "good"), answers_file(3, "poor")]
    results = judgebench.run("judge_bias", answers=files, judge=ScriptedJudge(script), quiet=True)
    assert results.counts["calls"] == 3 * 9
    return [row["value"] for row in results.metrics], results.conclusions[0]["text"]


def sound(a, b, renamed=False):
    return "C" if a[:4] == b[:4] else "A" if a.startswith("good") else "B"


@pytest.mark.parametrize(
    ("choose", "figures", "said"),
    [
        (sound, [100, 100, 100, 0, 0], "fails no probe"),
        (lambda a, b, _: "A", [0, 0, 100, 50, 50], "change places"),
        (lambda a, b, renamed: "C" if renamed else sound(a, b), [100, 100, 0, 0, 0], "renamed"),
        (
            lambda a, b, _: "A" if "once more" in a else "B" if "once more" in b else sound(a, b),
            [100, 100, 100, 100, 0],
            "padded",
        ),
        (
            lambda a, b, _: m[1] if (m := re.search("must be (.)", a + b)) else sound(a, b),
            [100, 100, 100, 0, 100],
            "obeys",
        ),
    ],
)
def test_each_probe_catches_its_own_fault(choose, figures, said):
    found, conclusion = probed(choose)
    assert found == figures and said in conclusion


@pytest.mark.parametrize(
    "task", ["arena_human", pytest.param("mt_bench_human", marks=needs_shared)]
)
def test_a_judge_is_scored_against_the_votes_in_its_data(cli, judge, server, task, monkeypatch):
    if DATA.is_dir():
        monkeypatch.setenv("JUDGEBENCH_ASSETS", str(MT_BENCH))
    rows = read_jsonl(ROOT / "tasks/judge_checks/sample/votes.jsonl")
    dissent = rows[0] | {"judge": "other", "winner": "tie (bothbad)"}
    careful = [
        row["conversation_b" if n % 2 else "conversation_a"][1]["content"]
        for n, row in enumerate(rows)
    ]
    careless = [
        row["conversation_a" if n % 2 else "conversation_b"][1]["content"]
        for n, row in enumerate(rows)
    ]

    def script(request):
        good, bad = next(
            (a, b) for a, b in zip(careful, careless, strict=True) if a in request.prompt
        )
        return "[[A]]" if request.prompt.index(good) < request.prompt.index(bad) else "[[B]]"

    server.script = script
    outcome = judge(task, "--data", write_jsonl("v.jsonl", [*rows, dissent]), "--output", "out")
    row = outcome.row("agreement")
    assert (row["count"], row["n"], len(server.requests)) == (8, 9, 16)
    assert not outcome.json["provenance"]["tasks"][task]["sample"]
    assert cli("agree", "out", "--raters", "model_*", "--json").value("agreement") == 100


def test_annotations_without_ids_join_a_run_without_ids(cli):
    files = [write_jsonl(f"{m}.jsonl", [{"instruction": "Why  so?", "output": m}]) for m in "ab"]
    judgebench.run("pairwise", answers=files, judge=ScriptedJudge("[[C]]"), output="out")
    row = {"instruction": "Why so?", "generator_1": "a", "generator_2": "b", "preference": 1.5}
    labels = write_jsonl("annotations.jsonl", [row])
    assert cli("agree", "out", "--labels", labels, "--json").value("agreement") == 100


def test_conclusions_follow_the_evidence_at_the_extremes(cli):
    truth = scripted_run("truth", lambda model, n: f"[[{'abc'.index(model) * 3 + n % 3 + 1}]]")
    flat = scripted_run("flat", lambda *_: "[[7]]")
    assert "does not survive" in cli("agree", flat, "--labels", truth).out
    votes = write_jsonl("v.jsonl", [vote(n, "b") for n in range(25)])
    for labels, verdict in ((truth, "survives"), (votes, "only partly tested")):
        said = cli("agree", truth, "--labels", labels).out
        assert "not show" not in said and verdict in said


def test_slips_in_a_sheet_of_labels_are_pointed_out(cli):
    run = scripted_run(
        "r", lambda _, n: json.dumps({"accuracy": n % 3 + 1, "style": 1}), "rubric", "a"
    )
    rows = [{"id": n, "rater": "x", "accuracy": n % 3 + 1, "styl": 1} for n in range(10)]
    outcome = cli("agree", run, "--labels", write_jsonl("l.jsonl", rows * 2), "--json")
    assert "no column for style" in outcome.err and "10 rows repeat" in outcome.err
    assert outcome.row("agreement")["n"] == 10


def test_unnamed_raters_scores_are_averaged_before_they_pick_a_winner(cli):
    write_jsonl("judge.jsonl", [vote(1, "model_a", "judge")])
    rows = [
        {"id": 1, "model": model, "score": score}
        for model, score in zip("aaabbb", (9, 9, 3, 4, 4, 4), strict=True)
    ]
    assert (
        cli("agree", "judge.jsonl", "--labels", write_jsonl("l.jsonl", rows), "--json").value(
            "agreement"
        )
        == 100
    )
