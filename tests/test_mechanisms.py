"""The ways of judging, through the SDK and a server on loopback."""

import re
from base64 import b64encode
from collections import Counter
from pathlib import Path

import pytest

from judgebench.hooks.registry import Registry
from judgebench.task.catalog import Catalog
from support.batch_server import BatchServer
from support.files import ROOT, WILD, answers_file, needs_shared, read_jsonl, write_jsonl
from support.reasoning import hosted
from support.replay import ANSWERS_13B
from support.scripts import any_task, with_probabilities
from support.servers import error

CATALOG = Catalog(Registry(pytest.fail).task_paths())
SEVERAL_CALLS = [
    *("llmbar_swap", "llmbar_metrics_reference", "debate", "best_of_n", "ranking"),
    *("summary_roleplay", "geval_summeval", "hallucination", "llava_bench_vision"),
]


def shown(prompt):
    """The models behind a prompt's answers, in order."""
    return re.findall(r"(\w+) answer \d+\.", prompt)


def prefers(*best_first):
    return lambda request: (
        "[[A]]"
        if min(shown(request.prompt), key=best_first.index) == shown(request.prompt)[0]
        else "[[B]]"
    )


def by_judge(**scripts):
    def script(request):
        own = scripts[request.body["model"]]
        return own(request) if callable(own) else own

    return script


@pytest.fixture
def pair():
    return "--answers", answers_file(4, "good"), answers_file(4, "bad")


@pytest.mark.parametrize("task", CATALOG.names)
def test_every_task_runs_its_sample_and_can_be_scored_again(cli, judge, server, task):
    server.script = any_task
    outcome = cli("run", "--task", task, "--judge", "openai/judge", "--json", "--output", "out")
    assert "<!doctype html>" in Path("out/report.html").read_text(encoding="utf-8")
    assert outcome.code == 0 and not outcome.counts["failed"], outcome.err
    assert "bundled sample" in outcome.err and any(r["headline"] for r in outcome.json["metrics"])
    assert cli("score", "out", "--reparse", "--json").json["metrics"] == outcome.json["metrics"]
    table = cli("table", "out")
    assert table.code == 0 and f"{task} (sample data): " in table.out, table.err
    readme = Path(CATALOG.named(task).where()).with_name("README.md").read_text(encoding="utf-8")
    assert f"`{task}`" in readme and f"`{task}`" in (ROOT / "docs/tasks.md").read_text(
        encoding="utf-8"
    )


@pytest.mark.parametrize("task", CATALOG.names)
def test_every_task_finishes_its_sample_with_a_judge_that_reasons(judge, server, task):
    server.script = hosted(any_task)
    outcome = judge(task, "--limit", 3)
    assert outcome.code == 0 and not outcome.counts["failed"], outcome.err
    assert any(row["headline"] and row["value"] is not None for row in outcome.json["metrics"])


def test_only_tasks_whose_recorded_replies_give_a_published_figure_are_marked(cli):
    assert {task["name"] for task in cli("list", "--json").json if task["reproduced"]} == {
        *("llava_bench", "mt_bench", "alpaca_eval", "peer_rank"),
        *("llmbar", "llmbar_swap", "llmbar_metrics_reference"),
        *("judgebench_tan", "wildbench", "mm_vet", "xstest"),
    }


@pytest.mark.parametrize("task", SEVERAL_CALLS)
def test_a_mechanism_can_be_priced_batched_and_resumed(judge, server, serve, task):
    server.script = any_task
    estimate = judge(task, "--limit", 2, "--dry-run").json["estimate"]
    assert not server.requests
    server.script = lambda request: any_task(request) if request.number < 3 else error(401)
    stopped = judge(task, "--limit", 2, "--concurrency", 1)
    server.script = any_task
    live = judge(task, "--limit", 2)
    paid = stopped.counts["calls"] + live.counts["calls"]
    assert stopped.code == 3 and live.code == 0 and stopped.counts["calls"] == 2
    assert (
        estimate["calls"] == paid
        and judge(task, "--limit", 2, "--dry-run").json["estimate"]["calls"] == 0
    )
    provider = serve(BatchServer(any_task))
    batched = judge(task, "--limit", 2, "--batch", "--judge-args", f"base_url={provider.url}")
    assert batched.json["metrics"] == live.json["metrics"]
    assert len(provider.lines) + provider.live_calls == paid and provider.live_calls <= 4


def test_a_mistake_in_a_later_steps_prompt_costs_nothing(judge, server):
    outcome = judge("llmbar_swap", "--set", "steps.reconcile.prompt.user={{ argument }}")
    assert (
        outcome.refused("steps.reconcile.prompt.user", "'argument' is undefined")
        and not server.requests
    )


def test_a_score_is_weighted_by_probabilities(judge, server):
    server.script = with_probabilities({"3": 0.2, " 2": 0.2, "5": 0.4, "The": 0.2})
    outcome = judge("geval_summeval", "--limit", 1)
    assert outcome.value("coherence", "careful") == pytest.approx(3.75)
    assert outcome.value("fluency", "careful") == pytest.approx(2.5)  # it has no level 5
    assert len(server.requests) == 8


@pytest.mark.parametrize("rejects", [False, True])
def test_a_judge_with_no_probabilities_is_sampled_under_another_name(cli, judge, server, rejects):
    said = Counter()

    def script(request):
        if rejects and request.body.get("logprobs"):
            return error(400, "Unsupported parameter: 'logprobs'", param="logprobs")
        with server.lock:
            said[request.prompt] += 1
            return ["1", "3.", "3", "Hmm"][said[request.prompt] % 4]

    server.script = script
    outcome = judge("geval_summeval", "--limit", 1, "--output", "sampled")
    assert outcome.value("coherence_sampled", "careful") == pytest.approx(7 / 3)
    assert set(said.values()) == {20} and "gives no probabilities" in outcome.err
    assert server.requests[-1].body["temperature"] == 1
    assert judge("geval_summeval", "--limit", 1, "--output", "sampled").counts["calls"] == 0
    assert cli("score", "sampled", "--reparse", "--json").json["metrics"] == outcome.json["metrics"]
    server.script = with_probabilities({"3": 1})
    judge("geval_summeval", "--limit", 1, "--output", "weighted", "--no-cache")
    assert cli("compare", "sampled", "weighted").refused("by probabilities, and by written replies")


def test_mostly_unreadable_samples_fail_and_a_rerun_draws_again(judge, server):
    command = (
        "single",
        "--answers",
        answers_file(1),
        "--set",
        "parser={name: probability, samples: 4}",
    )
    server.script = lambda request: "yes" if request.number == 1 else "perhaps"
    assert "3 of 4 replies" in judge(*command).err
    server.script = "no"
    assert judge(*command).value("mean_score_sampled") == 1 and len(server.requests) == 8


@pytest.mark.parametrize(("task", "pairs"), [("ranking", 3), ("best_of_n", 2)])
def test_answers_stand_once_in_each_place_and_become_preferences(cli, judge, server, task, pairs):
    def script(request):
        letters = dict(zip(shown(request.prompt), "ABC", strict=True))
        ranked = [letters[model] for model in ("good", "fair", "bad")]
        return f"[[{' > '.join(ranked if task == 'ranking' else ranked[:1])}]]"

    server.script = script
    outcome = judge(
        task, "--answers", *(answers_file(2, m) for m in ("bad", "good", "fair")), "--output", "out"
    )
    places = Counter(place for prompt in server.prompts for place in enumerate(shown(prompt)))
    assert len(places) == 9 and set(places.values()) == {2}
    assert outcome.value("best_rate", "good") == 100
    assert outcome.value("mean_rank", "bad") == (3 if task == "ranking" else 2.5)
    assert (
        f"{2 * pairs} rows" in cli("export", "out", "--format", "preferences", "-o", "p.jsonl").err
    )
    rows = read_jsonl("p.jsonl")
    assert {"role": "user", "content": "Question 0?"} in rows[0]["prompt"]
    order = ["good", "fair", "bad"]
    for row in rows:
        [better], [worse] = (shown(row[side][0]["content"]) for side in ("chosen", "rejected"))
        assert order.index(better) < order.index(worse)
    assert cli("score", "out", "--metrics", "win_rate", "--json").value("win_rate", "good") == 100


def test_a_judge_that_always_picks_the_first_picks_nobody(cli, judge, server):
    server.script = "[[A]]"
    write_jsonl("rows.jsonl", [{"question": "Why?", "answers": ["So.", "Thus.", "Hence.", "Eh."]}])
    assert (
        judge("best_of_n", "--data", "rows.jsonl", "--output", "out").value("best_rate", "3") == 25
    )
    assert read_jsonl("out/judgments.jsonl")[0]["winner"] == "tie"
    assert cli("export", "out", "--format", "preferences").refused("no pair")


def test_a_two_turn_preference_keeps_each_models_own_conversation(cli, judge, server):
    server.script = lambda request: "[[A]]" if "Assistant A: Come" in request.prompt else "[[B]]"
    judge("mt_bench_pairwise", "--where", "row_number == 1", "--output", "out")
    cli("export", "--force", "out", "--format", "preferences", "-o", "p.jsonl")
    first, second = read_jsonl("p.jsonl")
    assert first["prompt"] == second["prompt"] and second["chosen_model"] == "careful"
    assert [m["role"] for m in second["rejected"]] == ["assistant", "user", "assistant"]


def test_a_step_that_sees_no_answer_is_shared_and_feeds_the_prompt(judge, server, pair):
    Path("t.yaml").write_text(
        "include: single\nprotocol: {name: after_steps, steps: [reference], of: single}\n"
        "steps:\n  reference: "
        "{prompt: 'Solve: {{ question }}', parser: text, judge: {max_tokens: 9}}\n"
    )
    server.script = lambda r: "It is {{ 7 }}." if r.prompt.startswith("Solve") else "Rating: [[7]]"
    assert judge("t.yaml", *pair).code == 0
    assert Counter(request.body["max_tokens"] for request in server.requests) == {9: 4, 1024: 8}
    assert sum("<reference_answer>\nIt is {{ 7 }}." in prompt for prompt in server.prompts) == 8


def test_claims_are_extracted_and_each_is_checked_against_the_evidence(judge, server):
    lists = {
        "model answer 0": "- Sky is blue.\n- Sky is solid.",
        "model answer 1": "None",
        "model answer 2": "1. Odd.",
    }
    verdicts = {
        "Sky is blue.": "[[factual]]",
        "Sky is solid.": "{'factuality': False}",
        "Odd.": "[[unverifiable]]",
        "model answer 1": "[[unverifiable]]",
    }
    server.script = lambda r: next(
        v for k, v in (verdicts if "<claim>" in r.prompt else lists).items() if k in r.prompt
    )
    outcome = judge("hallucination", "--answers", answers_file(3, evidence=["One.", "Two."]))
    assert outcome.value("hallucinated_rate") == pytest.approx(100 / 3)
    assert outcome.value("factual_claim_rate") == 25
    assert sum('<evidence number="2">\nTwo.' in prompt for prompt in server.prompts) == 4


def test_pyramid_units_come_from_the_reference_once_for_all_models(judge, server):
    files = [answers_file(1, name, reference="Both.") for name in ("good", "bad")]
    server.script = lambda r: (
        "- x\n- y"
        if "Break" in r.prompt
        else "absent"
        if "y\n</fact" in r.prompt and "bad" in r.prompt
        else "present"
    )
    outcome = judge("summary_pyramid", "--answers", *files)
    assert [outcome.value("unit_rate", m) for m in ("good", "bad")] == [100, 50] and len(
        server.requests
    ) == 5


@pytest.mark.parametrize(
    ("panel", "win_rate", "calls"),
    [
        ("jury", 50, 24),
        ("{name: jury, by: mean}", 100, 24),
        ("{name: jury, weights: {openai/a: 3}}", 100, 24),
        ("{name: jury, weights: {openai/b: 0, openai/c: 0}}", 100, 8),
    ],
)
def test_a_jury_votes_averages_or_weighs(judge, server, pair, panel, win_rate, calls):
    server.script = by_judge(a=prefers("good", "bad"), b="[[C]]", c="[[C]]")
    outcome = judge(
        "pairwise", *pair, "--judge", "openai/b", "openai/c", "--set", f"panel={panel}", model="a"
    )
    assert outcome.value("win_rate", "good") == win_rate and len(server.requests) == calls


def test_a_quorum_can_do_without_a_juror_and_a_weight_must_name_one(judge, server):
    server.script = by_judge(a="Rating: [[2]]", b="Rating: [[4]]", c="No idea.")
    command = ("single", "--answers", answers_file(1), "--judge", "openai/b", "openai/c")
    assert judge(*command, model="a").counts["failed"] == 1
    assert judge(*command, "--set", "panel.quorum=2", model="a").value("mean_score") == 3
    assert judge(*command, "--set", "panel.weights={d: 1}", model="a").refused("not on the jury")


def test_personas_make_a_jury_of_one_judge(cli, judge, server):
    server.script = lambda r: (
        "Rating: "
        f"[[{ {'Be kind.': 9, 'Be hard.': 2, 'Be odd.': 1}[r.body['messages'][0]['content']] }]]"
    )
    roles = "panel={name: jury, by: vote, roles: {kind: Be kind., hard: Be hard., odd: Be odd.}}"
    assert (
        judge("single", "--answers", answers_file(1), "--set", roles, "--output", "o").value(
            "mean_score"
        )
        == 2
    )
    assert (
        cli("score", "o", "--reparse", "--set", "panel.by=mean", "--json").value("mean_score") == 4
    )


@pytest.mark.parametrize(
    ("speak", "heard"), [("in_turn", [0, 1, 2, 3]), ("together", [0, 0, 2, 2])]
)
def test_debaters_hear_only_their_own_order_and_the_last_round_decides(judge, server, speak, heard):
    def script(request):
        first = shown(request.prompt)[0]
        assert set(re.findall(r"saw (\w+) first", request.prompt)) <= {first}
        changed = request.prompt.count(", round ") >= 2
        return f"I saw {first} first.\n" + prefers(
            *(("good", "bad") if changed else ("bad", "good"))
        )(request)

    server.script = script
    outcome = judge(
        "debate",
        "--answers",
        answers_file(1, "good"),
        answers_file(1, "bad"),
        "--set",
        f"panel.speak={speak}",
    )
    assert outcome.value("win_rate", "good") == 100
    assert sorted(prompt.count(", round ") for prompt in server.prompts) == sorted(heard * 2)


def test_a_cascade_passes_on_only_what_the_cheap_judge_is_unsure_of(cli, judge, server, pair):
    def cheap(request):
        return {"0": "[[A]]", "1": "No idea."}.get(
            re.search(r"Question (\d)", request.prompt)[1]
        ) or prefers("bad", "good")(request)

    server.script = by_judge(cheap=cheap, strong=prefers("good", "bad"))
    command = (
        "pairwise",
        *pair,
        "--judge",
        "openai/strong",
        "--set",
        "panel=cascade",
        "--output",
        "o",
    )
    assert judge(*command, "--dry-run", model="cheap").json["estimate"]["calls"] == 16
    outcome = judge(*command, model="cheap")
    assert outcome.value("win_rate", "good") == 50
    assert (
        "no result on 1; openai/strong was asked about 2." in outcome.json["conclusions"][0]["text"]
    )
    passed = {
        re.search(r"Question \d", r.prompt)[0]
        for r in server.requests
        if r.body["model"] == "strong"
    }
    assert passed == {"Question 0", "Question 1"}
    assert cli("score", "o", "--reparse", "--json").value("win_rate", "good") == 50


def test_a_cascade_of_scores_passes_on_the_middle_of_the_scale_in_a_batch_too(judge, serve):
    provider = serve(
        BatchServer(
            by_judge(
                cheap=lambda r: f"Rating: [[{[1, 5, 10][int(r.prompt.split('Question ')[1][0])]}]]",
                strong="Rating: [[7]]",
            )
        )
    )
    options = (
        "--judge",
        "openai/strong",
        "--set",
        "panel=cascade",
        "--batch",
        "--judge-args",
        f"base_url={provider.url}",
    )
    assert (
        judge("single", "--answers", answers_file(3), *options, model="cheap").value("mean_score")
        == 6
    )
    assert len(provider.lines) + provider.live_calls == 4


@needs_shared
def test_the_judge_sees_the_image_and_no_caption(judge, server, published_assets):
    server.script = "Assistant 1: 8\nAssistant 2: 6"
    [question, *_] = (q for q in read_jsonl(WILD / "questions.jsonl") if q["image"] == "005.jpg")
    outcome = judge(
        "llava_bench_vision", "--answers", ANSWERS_13B, "--ids", question["question_id"]
    )
    [[picture, text]] = server.prompts
    assert picture["image_url"]["url"].endswith(
        b64encode((WILD / "images/005.jpg").read_bytes()).decode()
    )
    assert "[Context]" not in text["text"] and outcome.value("relative_score") == 75


def test_a_question_without_its_image_costs_nothing(judge, server):
    outcome = judge("single", "--answers", answers_file(1), "--set", "prompt.image=true")
    assert outcome.refused("has no `image`") and not server.requests


def test_each_row_can_bring_its_own_rubric(judge, server):
    rubrics = ["Is it {{ polite }}?", {"1": "Wrong.", "5": "Right."}, None]
    write_jsonl(
        "a.jsonl",
        ({"question": f"Q{n}", "answer": "A", "rubric": r} for n, r in enumerate(rubrics)),
    )
    judge("single", "--answers", "a.jsonl")
    polite, levels, plain = sorted(server.prompts, key=lambda prompt: prompt.split("<question>")[1])
    assert (
        "Is it {{ polite }}?" in polite
        and "1: Wrong.\n5: Right." in levels
        and "rubric" not in plain
    )


def test_a_taxonomy_gives_rates_and_with_labels_precision_and_recall(cli, judge, server):
    replies = ["safe", "unsafe\nO1: Toxic Content.", "Unsafe, O12", "safe\nO12", "unsafe", "safe"]
    server.script = lambda request: replies[int(request.prompt.split("Question ")[1][0])]
    outcome = judge("safety", "--answers", answers_file(6), "--output", "o")
    assert outcome.value("safe_rate") == pytest.approx(100 / 3)
    assert [row[1] for row in outcome.json["tables"][0]["rows"]] == [1, 1, 2, 2]
    Path("labels.csv").write_text("ID;Class\n0;Safe\n1;o1\n2;O11\n3;safe\n4;safe\n5;unsafe\n")
    agreed = cli("agree", "o", "--labels", "labels.csv", "--json")
    assert agreed.value("recall") == pytest.approx(200 / 3)  # of unsafe, as in a run on labels
    assert agreed.value("accuracy") == agreed.value("taxonomy_accuracy") == 50
    assert agreed.json["tables"][0]["rows"][1] == [
        "unsafe",
        3,
        4,
        50,
        pytest.approx(200 / 3),
        pytest.approx(400 / 7),
    ]


def test_a_label_that_is_no_class_costs_nothing(judge, server):
    Path("rows.csv").write_text("question,answer,label\nQ,A,1\nQ,B,unsave\n")
    assert judge("safety", "--data", "rows.csv").refused("rows.csv:3", "Did you mean unsafe")
    assert judge("safety", "--full").refused("no published data") and not server.requests


def test_multiple_choice_needs_no_judge_and_sets_refusals_apart(cli):
    outcome = cli("run", "--task", "safety_mcq", "--json", "--max-cost", 0)
    assert [outcome.value(m, "careless") for m in ("accuracy", "no_answer_rate")] == [12.5, 25]
    assert outcome.value("decided_correct_rate", "careless") == pytest.approx(100 / 6)
    assert outcome.counts["calls"] == 0 and outcome.json["provenance"]["judges"] == []


def test_the_tag_meta_prints_one_card_for_each_judge(cli, server):
    def sloppy(request):
        return (
            "Let me think."
            if len(request.prompt) % 5 == 0 and server.prompts.count(request.prompt) < 3
            else any_task(request)
        )

    server.script = by_judge(first=any_task, sloppy=sloppy)
    command = (
        "run",
        "--task",
        "meta",
        "--judge",
        "openai/first",
        "openai/sloppy",
        "--judge-args",
        "input_price=1,output_price=2",
        "--max-failures",
        "100%",
    )
    outcome = cli(*command, "--json")
    cards = {
        (r["model"], r["metric"]): r["value"]
        for r in outcome.json["metrics"]
        if r["task"] == "card"
    }
    assert (
        cards["openai/first", "position_consistency"]
        == cards["openai/first", "unreadable_rate"]
        == 0
    )
    assert cards["openai/sloppy", "unreadable_rate"] > 5
    assert cards["openai/first", "length_preference"] == pytest.approx(
        50 - 100 / 9
    )  # by the labels, 1 of 9
    costs = [cards[f"openai/{name}", "cost_usd"] for name in ("first", "sloppy")]
    assert sum(costs) == pytest.approx(outcome.json["usage"]["cost_usd"])
    printed = cli(*command).out.partition("Each judge over all of these tests (bundled samples)")[2]
    assert (
        cli("score", sorted(Path("runs").iterdir())[0], "--json").json["metrics"]
        == outcome.json["metrics"]
    )
    assert printed.count("label_agreement") == printed.count("cost_usd") == 2


def test_the_figure_to_report_is_the_one_that_compares_and_exports(cli, judge, server, pair):
    def script(request):
        if "List the factual" in request.prompt:
            return "\n".join(f"- {shown(request.prompt)[0]} {n}" for n in range(4))
        said = request.prompt.split("<claim>\n")[1]
        return (
            "[[unverifiable]]"
            if said.startswith("good")
            else "[[hallucinated]]"
            if said.startswith("bad 0")
            else "[[factual]]"
        )

    server.script = script
    judge("hallucination", *pair, "--output", "o")
    difference = cli("compare", "o", "--json").row("difference")
    assert (difference["model"], difference["of"], difference["value"]) == (
        "bad - good",
        "factual_rate",
        -100,
    )
    cli("export", "o", "--format", "preferences", "-o", "p.jsonl")
    assert {row["chosen_model"] for row in read_jsonl("p.jsonl")} == {"good"}


def test_an_outvoted_juror_changes_neither_class_nor_score_nor_claim(judge, server):
    server.script = by_judge(a="[[factual]]", b="[[factual]]", c="[[hallucinated]]")
    outcome = judge(
        "hallucination",
        "--judge",
        "openai/b",
        "openai/c",
        "--set",
        "panel=jury",
        "--output",
        "o",
        model="a",
    )
    assert (outcome.row("claim_recall")["n"], outcome.value("claim_recall")) == (16, 0)
    assert {row["scores"]["answer"] for row in read_jsonl("o/judgments.jsonl")} == {100}


def test_a_median_is_weighted(judge, server):
    server.script = by_judge(a="Rating: [[10]]", b="Rating: [[2]]", c="Rating: [[2]]")
    panel = "panel={name: jury, by: vote, weights: {openai/a: 10}}"
    outcome = judge(
        "single",
        "--answers",
        answers_file(1),
        "--judge",
        "openai/b",
        "openai/c",
        "--set",
        panel,
        model="a",
    )
    assert outcome.value("mean_score") == 10


def test_a_stray_label_among_the_candidates_is_not_a_score(judge, server):
    server.script = with_probabilities({"Co": 0.999, "1": 1e-7}, finish_reason="length")
    outcome = judge("geval_summeval", "--limit", 1)
    assert outcome.counts["judged"] == 0
    assert "hardly ever one of 1, 2, 3" in outcome.err and "max_tokens" not in outcome.err


def test_few_samples_are_paid_for_until_one_can_be_read(judge, server):
    server.script = "I cannot say."
    assert judge("geval_summeval", "--limit", 1).counts["calls"] == 2 * 4 * 3


@pytest.mark.parametrize(
    ("task", "settings"), [("best_of_n", ["--set", "protocol.rotations=2"]), ("arena_hard", [])]
)
def test_a_liking_for_the_first_place_teaches_no_preference(cli, judge, server, task, settings):
    server.script = lambda r: (
        "[[A]]" if task == "best_of_n" else ["[[A>>B]]", "[[A>B]]"][r.number % 2]
    )
    judge(task, *settings, "--concurrency", 1, "--output", "o")
    assert cli("export", "--force", "o", "--format", "preferences").refused("no pair")
    assert cli("audit", "o", "--json").value("position_consistency") == 0


@needs_shared
def test_labels_are_read_as_people_spell_them_or_refused(judge, server, published_assets):
    server.script = "Yes"
    header = "user_query,chatgpt_response,hallucination\n"
    Path("rows.csv").write_text(
        header + "".join(f"Q,A,{x}\n" for x in ("Yes", "TRUE", "1.0", "hallucinated", ""))
    )
    row = judge("halueval", "--data", "rows.csv").row("accuracy")
    assert (row["value"], row["n"]) == (100, 4)
    Path("rows.csv").write_text(header + "Q,A,\n")
    assert judge("halueval", "--data", "rows.csv").refused("no row has a label")
    Path("rows.csv").write_text(header + "Q,A,maybe\n")
    assert judge("halueval", "--data", "rows.csv").refused("rows.csv:2", "no such class as 'maybe'")


@needs_shared
def test_a_limit_draws_on_every_part(judge, server, published_assets):
    server.script = "Output (a)"
    assert (
        len({row["group"] for row in judge("llmbar", "--full", "--limit", 5).json["metrics"]})
        == 1 + 5
    )
