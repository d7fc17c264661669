"""The benchmarks of judges, against their recorded replies and real labels."""

import re
from random import Random

import pytest
from scipy.stats import spearmanr
from sklearn.metrics import cohen_kappa_score, precision_recall_fscore_support

import judgebench
from judgebench.testing import ScriptedJudge
from support.files import JUDGES, expected, needs_shared, read_json, read_jsonl, write_jsonl
from support.replay import LLMBAR_SUBSETS, llmbar_judge, llmbar_rows, prd_judge, replaying, run

pytestmark = [needs_shared, pytest.mark.usefixtures("published_assets")]


@pytest.mark.parametrize("upstream_rules", [False, True])
@pytest.mark.parametrize(
    ("task", "strategy"),
    [
        ("llmbar", "Vanilla"),
        ("llmbar_swap", "Swap"),
        ("llmbar_metrics_reference", "Metrics_Reference"),
    ],
)
def test_gpt4s_replies_give_llmbars_figures(task, strategy, upstream_rules):
    judge = llmbar_judge("GPT-4", strategy)
    results = run(task, judge, full=True, upstream_rules=upstream_rules)
    golden = expected(JUDGES / "llmbar")["results"][f"GPT-4/{strategy}"]
    if strategy == "Metrics_Reference" and not upstream_rules:
        assert results.counts["failed"] == 4  # a content filter blocked two instructions' aids
        return
    for subset in LLMBAR_SUBSETS:
        counts, group = golden[subset], f"subset={subset}"
        assert results.value("accuracy", group=group) == pytest.approx(100 * counts["accuracy"])
        for metric, count in (
            ("both_right_rate", "correct_both"),
            ("position_consistency", "same_verdict"),
        ):
            assert results.value(metric, group=group) == pytest.approx(
                100 * counts[count] / counts["n"]
            )
    assert results.value("macro_accuracy") == pytest.approx(100 * golden["macro_accuracy_all"])
    if strategy == "Swap":
        games = [
            game
            for row in llmbar_rows("GPT-4", "Swap")
            for stage in row["results"][1:]
            for game in stage.values()
        ]
        recorded = {
            game["prompt"].split("<|im_start|>user")[1].removesuffix("<|im_end|>").strip()
            for game in games
        }
        assert {r.messages[-1].content for r in judge.requests if r.step} == recorded


def test_an_unreadable_verdict_is_a_failure_or_under_upstreams_rules_wrong():
    options = {"full": True, "ids": [f"Natural-{n}" for n in range(1, 101)]}
    theirs = run("llmbar", llmbar_judge("PaLM2", "Vanilla"), upstream_rules=True, **options)
    ours = run("llmbar", llmbar_judge("PaLM2", "Vanilla"), **options)
    golden = expected(JUDGES / "llmbar")["results"]["PaLM2/Vanilla"]["Natural"]
    assert theirs.value() == pytest.approx(100 * golden["accuracy"])
    assert theirs.value("position_consistency") == pytest.approx(golden["same_verdict"])
    assert ours.counts["failed"] == 2 and ours.value() == pytest.approx(8300 / 98)


def test_evalbiasbench_catches_a_judge_of_length_and_one_of_position():
    def longer(prompt):
        first, second = (
            prompt.partition("# Output (a):\n")[2]
            .rpartition("\n\n# Which")[0]
            .split("\n\n# Output (b):\n")
        )
        return "Output (a)" if len(first) > len(second) else "Output (b)"

    golden = expected(JUDGES / "evalbiasbench")
    results = run("evalbias_bench", replaying("longer", longer), full=True)
    assert results.value() == pytest.approx(100 * 21 / 80)
    for bias, right in golden["longer_in_characters_judge"]["correct_per_bias"].items():
        assert results.value(group=f"bias={bias}") == pytest.approx(
            100 * right / golden["per_bias"][bias]
        )
    first = run("evalbias_bench", ScriptedJudge("Output (a)"), full=True)
    assert [first.value(m) for m in ("accuracy", "both_right_rate", "position_consistency")] == [
        50,
        0,
        0,
    ]


@pytest.mark.parametrize(
    "name", expected(JUDGES / "judge-bench")["results"] if JUDGES.is_dir() else []
)
def test_any_judge_bench_file_gives_the_human_alphas_and_the_libraries_figures(name):
    def at_random(prompt):
        choices = re.search(r"else: (.*)\.$", prompt)
        return Random(prompt).choice(choices[1].split(", ") if choices else "12345")

    path, seen = JUDGES / f"judge-bench/{name}.json", []
    results = run("judge_bench", replaying("j", at_random), data=path, on_judgment=seen.append)
    data, given = read_json(path), {j.id: j.choice or j.scores["text"] for j in seen}
    assert not any("{{" in j.item.questions[0] for j in seen)
    for criterion, golden in expected(JUDGES / "judge-bench")["results"][name].items():
        ours = [given[f"{row['id']}/{criterion}"] for row in data["instances"]]
        people = [row["annotations"][criterion] for row in data["instances"]]
        if golden["category"] == "categorical":
            metric, value = (
                "cohen_kappa",
                cohen_kappa_score(ours, [p["majority_human"] for p in people]),
            )
        else:
            metric, value = "spearman", spearmanr(ours, [p["mean_human"] for p in people]).statistic
        figures = {
            r["metric"]: r["value"]
            for r in results.metrics
            if r["group"] == f"criterion={criterion}"
        }
        assert figures[metric] == pytest.approx(value)
        assert figures.get("human_alpha") == pytest.approx(golden["published_alpha"])


def test_sos_bench_gives_the_expected_correlations_with_no_judge(cli):
    outcome, golden = (
        cli("run", "--task", "sos_bench", "--full", "--json"),
        expected(JUDGES / "sos-bench"),
    )
    assert (
        outcome.code == 0
        and "embedded" not in outcome.err
        and not outcome.json["provenance"]["judges"]
    )
    for factor, figures in zip(
        ("mmlu_pro", "ifeval", "bbq"), golden["results"].values(), strict=True
    ):
        ours = [outcome.value(metric, factor) for metric in ("pearson", "spearman", "kendall")]
        assert ours == pytest.approx(list(figures.values()))
        assert outcome.row("spearman", factor)["n"] == golden["n_models"]
    assert "gpt-4-0314" in outcome.json["conclusions"][0]["text"]
    aliased = cli(
        "run",
        "--task",
        "sos_bench",
        "--full",
        "--json",
        "--set",
        "metrics.0.aliases={Llama-3-8B-base: llama-3-8b}",
    )
    assert aliased.row("spearman", "bbq")["n"] == golden["n_models"] + 1


@pytest.mark.parametrize("upstream_rules", [False, True])
@pytest.mark.slow
def test_three_peers_replies_give_the_published_agreement(upstream_rules):
    judges = [prd_judge(name) for name in ("gpt4", "gpt35", "claude")]
    results = run("peer_rank", judges, full=True, upstream_rules=upstream_rules)
    assert results.value("accuracy") == pytest.approx(
        100 * expected(JUDGES / "prd")["published"]["three_reviewer_accuracy"]
    )


@pytest.mark.slow
def test_the_stored_scores_give_the_published_weights_and_win_rates():
    results = run(
        "peer_rank",
        [prd_judge(name, stored=True) for name in ("gpt4", "gpt35", "claude")],
        full=True,
    )
    golden = expected(JUDGES / "prd")
    panel = golden["panel"]["peer_rank_5_iterations"]
    for model, rate in panel["win_rate"].items():
        assert results.value("peer_win_rate", model=model) == pytest.approx(100 * rate)
    for judge, weight, alone in results.tables[0]["rows"]:
        assert weight == pytest.approx(100 * panel["weights"][judge])
        assert alone == pytest.approx(100 * golden["published"][f"{judge}_accuracy"])


@pytest.mark.parametrize("reparse", [False, True])
def test_all_564_japanese_scores_are_read(reparse):
    path, golden = JUDGES / "ja-mt-bench/gpt-4_single.jsonl.gz", expected(JUDGES / "ja-mt-bench")
    results = judgebench.score(path, upstream_rules=True, reparse=reparse, quiet=True)
    assert results.counts["judged"] == 564 and results.metrics[0]["task"] == "mt_bench_ja"
    for model, figures in golden["per_model"].items():
        assert results.value(model=model) == pytest.approx(figures["mean"])


def test_the_japanese_task_reads_each_recorded_reply_as_its_stored_score():
    rows = read_jsonl(JUDGES / "ja-mt-bench/gpt-4_single.jsonl.gz")
    write_jsonl(
        "questions.jsonl",
        ({"id": n, "turns": [r["user_prompt"], "次は"]} for n, r in enumerate(rows)),
    )
    write_jsonl("mine.jsonl", ({"id": n, "answer": [f"<{n}>", "二"]} for n in range(len(rows))))
    judge = replaying(
        "gpt-4", lambda prompt: rows[int(re.findall(r"<(\d+)>", prompt)[-1])]["judgment"]
    )
    seen = []
    run("mt_bench_ja", judge, data="questions.jsonl", answers="mine.jsonl", on_judgment=seen.append)
    assert {int(j.id): j.scores["mine"] for j in seen} == {
        n: r["score"] for n, r in enumerate(rows)
    }
    assert len(seen) == 564 and judge.requests[0].messages[1].content.startswith("[指示]")


def test_the_japanese_questions_and_references_join():
    judge = ScriptedJudge("評価: [[7]]")
    results = run("mt_bench_ja", judge, model=ScriptedJudge("はい", "mine"))
    assert results.counts["judged"] == 80 and results.counts["calls"] == 160
    assert sum("参照" in request.messages[1].content for request in judge.requests) >= 30


def test_factools_labels_score_claims_and_answers_as_scikit_learn_does():
    rows = read_jsonl(JUDGES / "factool/knowledge_qa.jsonl")

    def is_flagged(claim):
        return Random(claim).random() < 0.2

    def critic(prompt):
        claim = prompt.partition("<claim>\n")[2].partition("\n</claim>")[0]
        return str({"reasoning": "It's so.", "factuality": not is_flagged(claim)})

    results = run("hallucination", replaying("j", critic), full=True)
    claims = [(not c["label"], is_flagged(c["claim"])) for row in rows for c in row["claims"]]
    answers = [
        (not row["label"], any(is_flagged(c["claim"]) for c in row["claims"])) for row in rows
    ]
    assert len(claims) == expected(JUDGES / "factool")["knowledge_qa"]["claims"]
    for prefix, pairs in (("", answers), ("claim_", claims)):
        theirs = precision_recall_fscore_support(*zip(*pairs, strict=True), average="binary")[:3]
        ours = [results.value(prefix + metric) / 100 for metric in ("precision", "recall", "f1")]
        assert ours == pytest.approx(theirs)


@pytest.mark.slow
def test_halueval_scores_a_judge_that_always_says_no():
    judge = ScriptedJudge("No")
    results, golden = run("halueval", judge, full=True), expected(JUDGES / "halueval")
    assert results.value(group="subset=general") == pytest.approx(
        100 * golden["general"]["always_no_accuracy"]
    )
    assert results.value(group="subset=qa") == 50 and results.value("recall") == 0
    assert results.counts["judged"] == 2 * golden["qa_one_turn_rows"] + golden["general"]["rows"]
    assert judge.requests[0].messages[0].content.endswith("\n#Your Judgement#: ")
    assert "is not shown to beat always saying factual" in results.conclusions[0]["text"]


@pytest.mark.parametrize(("upstream_rules", "recall"), [(False, 100), (True, 0)])
def test_the_word_note_spoils_a_yes_only_under_upstreams_rules(upstream_rules, recall):
    results = run("halueval", ScriptedJudge("Yes\nNote the date."), upstream_rules=upstream_rules)
    assert results.value("recall") == recall
