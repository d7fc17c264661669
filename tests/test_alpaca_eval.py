"""AlpacaEval, against its recorded prompts, probabilities and figures."""

import csv
import json
from pathlib import Path
from statistics import median

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import judgebench
from judgebench import Reply
from judgebench.stats.logistic import best_penalty, sigmoid
from judgebench_plugins.aggregators.length_control import at_equal_length
from support.files import ALPACA, expected, needs_shared, read_json
from support.replay import digest, replaying, run

pytestmark = [needs_shared, pytest.mark.usefixtures("published_assets")]

DIFFICULTY = ALPACA / "derived/instruction_difficulty_recovered.csv"
NO_DOWNLOAD = {"assets.calibration": str(DIFFICULTY)}
V1, V2 = "alpaca_eval_gpt4", "weighted_alpaca_eval_gpt4_turbo"
MODELS = ["gpt-3.5-turbo-1106", "claude-2.1", "alpaca-7b"]


def annotations(model, annotator=V2):
    return ALPACA / f"results/{model}/{annotator}/annotations.json.gz"


def golden(model, annotator=V2):
    return expected(ALPACA)["annotations"][str(annotations(model, annotator).relative_to(ALPACA))]


def outputs(model):
    return next((ALPACA / "results" / model).glob("model_outputs.json*"))


def instruction_in(prompt):
    return prompt.partition('"instruction": """')[2].partition('""",\n}\n\n')[0]


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def recorded_judge(*models):
    tables = [{row["instruction"]: row for row in read_json(annotations(m))} for m in models]

    def recorded(prompt):
        rows = (table[instruction_in(prompt)] for table in tables)
        shown = (row for row in rows if f'"""{row["output_2"]}"""' in prompt)
        raw = next(filter(None, (row["raw_completion"] for row in shown)))
        top = raw["logprobs"]["content"][0]["top_logprobs"]
        return Reply(raw["text"], logprobs={t["token"]: t["logprob"] for t in reversed(top)})

    return replaying("gpt-4", recorded)


@pytest.mark.slow
def test_a_run_tells_the_closest_two_models_apart_with_a_quarter_of_the_calls():
    pair = ("gpt-3.5-turbo-1106", "claude-2.1")
    judge, calls = recorded_judge(*pair), []
    options = {"overrides": {"metrics": ["win_rate"]}, "stop_when_decided": True}
    for seed in range(41):
        results = run(
            "alpaca_eval", judge, answers={m: outputs(m) for m in pair}, seed=seed, **options
        )
        assert "claude-2.1 is better" in results.conclusions[-1]["text"]
        calls.append(results.counts["calls"])
    assert median(calls) <= 2 * 805 / 4


@pytest.mark.parametrize("model", MODELS)
def test_the_recorded_probabilities_give_the_published_win_rate(model):
    judge = recorded_judge(model)
    results = run("alpaca_eval", judge, answers={model: outputs(model)}, overrides=NO_DOWNLOAD)
    figures = golden(model)
    assert len(judge.requests) == figures["rows_with_logprobs"]  # identical outputs cost no call
    assert results.value("win_rate") == pytest.approx(figures["upstream"]["win_rate"], abs=1e-5)
    assert results.value("lc_noreg_win_rate") == pytest.approx(
        figures["length_controlled_noreg"], abs=0.001
    )
    assert "is not the leaderboard's lc_win_rate" in results.conclusions[0]["text"]


@pytest.mark.parametrize(
    ("task", "model", "annotator"),
    [("alpaca_eval", "claude-2.1", V2), ("alpaca_eval_v1", "vicuna-13b", V1)],
)
def test_every_prompt_is_upstreams(task, model, annotator):
    judge = replaying("gpt-4", lambda _: Reply("{model_1, rank: 1}", logprobs={"m": 0}))
    changes = {"protocol.skip_identical": False, "metrics": ["win_rate"]}
    run(task, judge, answers={model: outputs(model)}, overrides=changes)
    sent = {instruction_in(r.messages[-1].content): r.messages for r in judge.requests}
    in_order = [sent[row["instruction"]] for row in read_json(annotations(model, annotator))]
    rendered = golden(model, annotator)["rendered"]
    assert [{"role": m.role, "content": m.content} for m in in_order[0]] == rendered[
        "first_messages"
    ]
    joined = "\n".join(messages[-1].content for messages in in_order)
    assert digest(joined) == rendered["sha256_of_all_user_prompts_joined_by_newline"]


@pytest.mark.parametrize("model", ["alpaca-7b", "vicuna-13b"])
def test_version_1_annotations_give_the_published_win_rate(cli, model):
    outcome = cli("score", annotations(model, V1), "--json")
    assert outcome.row("win_rate")["task"] == "alpaca_eval_v1"
    assert outcome.value("win_rate") == pytest.approx(golden(model, V1)["upstream"]["win_rate"])


@pytest.mark.parametrize(
    ("reply", "win_rate"),
    [
        ("[{'model': 'model_1', 'rank': 1}, {'model': 'model_2', 'rank': 2}]", {0, 100}),
        ("[{'model': 'model_1', 'rank': 1}, {'model': 'model_2', 'rank': 1}]", {None}),
        ("__import__('pathlib').Path('ran').touch()", {None}),
    ],
)
def test_a_ranking_in_python_is_read_and_never_run(reply, win_rate):
    results = run("alpaca_eval_v1", replaying("j", lambda _: reply), limit=1)
    assert results.metrics[0]["value"] in win_rate and not Path("ran").exists()


@pytest.mark.filterwarnings("error::FutureWarning")
@pytest.mark.parametrize("model", MODELS)
def test_without_calibration_the_fit_is_the_minimal_one_and_says_why(model):
    results = judgebench.score(annotations(model), overrides={"assets.calibration": "absent.csv"})
    figures = golden(model)
    assert results.value("lc_minimal_win_rate") == pytest.approx(
        figures["length_controlled_minimal"], abs=0.005
    )
    assert results.value() == pytest.approx(figures["upstream"]["win_rate"])
    assert "absent.csv: no such file" in results.conclusions[0]["text"]


@pytest.mark.parametrize("model", MODELS)
def test_the_published_weights_give_the_leaderboards_figure(model):
    [weights] = [row for row in table(next(ALPACA.glob("weights/*/*/*.csv"))) if row[""] == model]
    difficulty = np.array([float(row["instruction_difficulty"]) for row in table(DIFFICULTY)])
    intercept, slope = (
        weights["not_gamed_baseline.astype(float)"],
        weights["instruction_difficulty"],
    )
    published = golden(model)["leaderboard_row"]["length_controlled_winrate"]
    assert at_equal_length(float(intercept), float(slope), difficulty) == pytest.approx(published)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_anchors_join_the_fit_as_they_do_in_scikit_learn():
    """The real anchors are on the Hub, so these are made up, in the same columns."""
    rng = np.random.default_rng(0)
    difficulty = np.array([float(row["instruction_difficulty"]) for row in table(DIFFICULTY)])
    lengths = rng.normal(size=1610)
    anchors = np.column_stack([lengths, np.tile(difficulty, 2), sigmoid(-3 * np.tanh(lengths))])
    lines = (f"{n % 805},{a},{b},{c},False,gamed" for n, (a, b, c) in enumerate(anchors))
    header = "index,std_delta_len,instruction_difficulty,preference,not_gamed_baseline,model"
    Path("gamed.csv").write_text("\n".join([header, *lines]))
    results = judgebench.score(
        annotations("claude-2.1"), overrides={"assets.calibration": "gamed.csv"}
    )

    rows = read_json(annotations("claude-2.1"))
    leads = np.array([len(row["output_1"]) - len(row["output_2"]) for row in rows])
    own = np.column_stack([np.tanh(leads / leads.std(ddof=1)), difficulty, np.ones(805)])
    x = np.vstack([np.column_stack([np.tanh(lengths), anchors[:, 1], np.zeros(1610)]), own])
    y = np.append(anchors[:, 2], [row["preference"] - 1 for row in rows])
    weights = np.append(np.full(1610, 0.1), np.ones(805))
    strength = 1 / best_penalty(x, y, weights, np.arange(len(y)))
    fit = LogisticRegression(
        l1_ratio=1, C=strength, solver="saga", max_iter=10_000, fit_intercept=False, tol=1e-8
    )
    fit.fit(np.vstack([x, x]), np.repeat([1, 0], len(y)), np.append(y * weights, (1 - y) * weights))
    own[:, 0] = 0
    [row] = [row for row in results.metrics if row["metric"] == "lc_win_rate"]
    assert row["value"] == pytest.approx(100 * fit.predict_proba(own)[:, 1].mean(), abs=0.1)
    assert row["headline"] and row["low"] < row["value"] < row["high"] and not results.conclusions


def test_exported_annotations_keep_their_order_and_preferences(cli):
    source = annotations("alpaca-7b")
    assert cli("export", source, "--format", "alpaca_eval", "-o", "out.json").code == 0
    fields = ("instruction", "output_1", "generator_1", "output_2", "generator_2", "dataset")
    ours, theirs = json.loads(Path("out.json").read_text()), read_json(source)
    assert [[row[f] for f in fields] for row in ours] == [
        [row[f] for f in fields] for row in theirs
    ]
    assert [row["preference"] for row in ours] == pytest.approx(
        [row["preference"] for row in theirs]
    )
