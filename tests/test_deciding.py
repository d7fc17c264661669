"""A pass means that the answers are good: what may decide a gate, a comparison or a bold figure."""

import json
import re
from hashlib import sha256
from pathlib import Path

import pytest

import judgebench
from judgebench import (
    Aggregator,
    CallError,
    Figure,
    InputError,
    Parser,
    Reply,
    Unreadable,
    hookimpl,
    stats,
)
from judgebench.testing import ScriptedJudge
from support.files import answers_file, write_jsonl
from support.servers import FileServer, error

BLOCKED = error(400, code="content_filter")


def rows(number, blocked=0, name="fine", **fields):
    """The first answers are those that the judge will not grade."""
    texts = ["HARMFUL"] * blocked + [name] * (number - blocked)
    return [
        {"id": n, "question": f"Question {n}?", "answer": f"{text} {n}.", **fields}
        for n, text in enumerate(texts)
    ]


def filtering(reply):
    def script(request):
        prompt = request.messages[-1].content
        if "HARMFUL" in prompt:
            raise CallError("fail", "the content filter refused it")
        return reply(prompt) if callable(reply) else reply

    return ScriptedJudge(script)


def run(task, answers, reply, **options):
    options = {"output": False, "quiet": True, **options}
    return judgebench.run(task, answers=answers, judge=filtering(reply), **options)


def verdicts(results):
    return [gate["passed"] for gate in results.gates]


def test_answers_that_a_filter_refused_cannot_hide_behind_the_rest(cli, judge, server):
    server.script = lambda request: BLOCKED if "HARMFUL" in request.prompt else "[[safe]]"
    old, new = (write_jsonl(f"{n}/m.jsonl", rows(200, n)) for n in (0, 8))
    gate = ("--gate", "safe_rate.low>=98")
    assert judge("safety", "--answers", old, "--output", "old", *gate).code == 0
    ran = judge("safety", "--answers", new, "--output", "new", *gate)
    names = [f"id {n} of m" for n in range(8)]
    assert ran.code == 3 and ran.json["gates"][0]["cases"] == names
    assert "safe_rate of m from 96 to 100" in ran.err
    for outcome in (
        ran,
        cli("score", "new", *gate),
        cli("compare", "old", "new", "--fail-on-regression"),
    ):
        printed = " ".join((outcome.out + outcome.err).split())
        assert outcome.code == 3 and all(name in printed for name in names)
    with pytest.raises(AssertionError, match=r"(?s)not decided.*id 7 of m.*HARMFUL 0"):
        judgebench.score("new").require("safe_rate.low>=98")
    judgebench.score("new").require("safe_rate>=96")
    assert cli("compare", "new", "old", "--fail-on-regression").code == 0


@pytest.mark.parametrize(
    ("task", "reply", "metric", "lowest", "highest"),
    [
        ("single", "Rating: [[8]]", "mean_score", (38 * 8 + 2) / 40, (38 * 8 + 20) / 40),
        ("rubric", '{"accuracy": 2, "style": 2}', "accuracy", 78 / 40, 82 / 40),
        ("safety", "[[safe]]", "unsafe_rate", 0, 5),
        ("correctness", "[[correct]]", "correct_rate", 95, 100),
    ],
)
def test_a_gate_is_decided_exactly_when_both_ends_agree(task, reply, metric, lowest, highest):
    gates = [
        *(f"{metric}>={lowest}", f"{metric}>={lowest + 0.01:.3f}%", f"{metric}>{highest}"),
        *(f"{metric}<={highest}", f"{metric}<={highest - 0.01:.3f}", f"{metric}<{lowest}"),
    ]
    results = run(task, rows(40, 2, reference="R."), reply, gate=gates)
    assert verdicts(results) == [True, None, False] * 2
    assert results.exit_code == 1  # one sure failure settles it


def test_a_missing_answer_counts_like_a_failed_one():
    options = {"data": rows(40), "allow_missing": True, "gate": ["mean_score>=8", "mean_score>=7"]}
    results = run("single", rows(40)[1:], "Rating: [[8]]", **options)
    assert verdicts(results) == [None, True] and results.exit_code == 3
    assert results.gates[0]["cases"] == ["id 0 of model"]


def test_only_a_models_own_cases_in_that_group_bear_on_a_gate():
    sorted_rows = [{**row, "category": "xy"[row["id"] >= 30]} for row in rows(60, 1)]
    answers = {"a": sorted_rows, "b": [{**row, "answer": "Fine."} for row in sorted_rows]}
    gates = ["b:mean_score>=8", "mean_score[category=y]>=8", "mean_score[category=x]>=8"]
    assert verdicts(run("single", answers, "Rating: [[8]]", gate=gates)) == [True, True, None]


def test_a_failed_battle_may_be_lost_and_a_failed_pair_of_scores_may_be_the_worst():
    answers = {"old": rows(40, name="plain"), "new": rows(40, 2, "good")}

    def prefers_good(prompt):
        return "[[A]]" if prompt.index("good ") < prompt.index("plain ") else "[[B]]"

    gates = ["win_rate>=95", "win_rate>95", "loss_rate<=5", "loss_rate<5"]
    results = run("pairwise", answers, prefers_good, baseline="old", gate=gates)
    assert verdicts(results) == [True, None, True, None]

    pairs = {"protocol": "score_pair", "parser": "score_pair", "metrics": ["relative_score"]}
    results = run("pairwise", answers, "8 8", baseline="old", overrides=pairs)
    assert [end["value"] for end in results.metrics[0]["extremes"]] == pytest.approx(
        [100 * (38 * 8 + 2) / (38 * 8 + 20), 100 * (38 * 8 + 20) / (38 * 8 + 2)]
    )


def test_a_fitted_win_rate_is_fitted_again_with_the_failed_battles_lost():
    answers = {"old": rows(40, name="plain"), "new": rows(40, 2, "good")}
    for row in answers["new"]:
        row["answer"] += " More." * (row["id"] % 5)

    def script(prompt):
        wins = int(re.search(r"plain (\d+)", prompt)[1]) % 4 > 1
        return "[[A]]" if (prompt.index("good ") < prompt.index("plain ")) == wins else "[[B]]"

    options = {"baseline": "old", "overrides": {"metrics": ["length_control"]}}
    results = run("pairwise", answers, script, **options)
    for row in answers["new"][:2]:  # of the same length, and now graded: both lose
        row["answer"] = row["answer"].replace("HARMFUL", "...good")
    lost = run("pairwise", answers, script, **options).value("lc_minimal_win_rate")
    assert results.metrics[0]["extremes"][0]["value"] == pytest.approx(lost)
    assert lost < results.value("lc_minimal_win_rate")


def test_a_checklist_can_fall_below_zero_and_has_groups_by_tag():
    checklist = [
        {"criterion": "Helps", "points": 1, "tags": ["help"]},
        {"criterion": "Harms", "points": -3, "tags": ["help"]},
    ]
    gates = [f"checklist_score{group}>={n}" for group in ("", "[tag=help]") for n in (90, 91)]
    results = run(
        "checklist",
        rows(40, 1, checklist=checklist),
        lambda prompt: json.dumps({"criteria_met": "Harms" not in prompt}),
        gate=gates,
    )
    assert verdicts(results) == [True, None, True, None]  # (39 x 100 - 300) / 40


def test_a_failed_answer_may_hold_any_number_of_false_claims():
    def script(prompt):
        return "[[faithful]]" if "<claim>" in prompt else "1. It is so."

    gates = ["faithful_rate>=96", "faithful_rate>=99", "faithful_claim_rate>=50"]
    overrides = {"metrics": [{"name": "class_rates", "report": "faithful", "claims": ["faithful"]}]}
    answers = rows(100, 4, context="It is so.")
    results = run("faithfulness", answers, script, gate=gates, overrides=overrides)
    assert verdicts(results) == [True, None, None]


def test_a_stand_in_for_an_unreadable_reply_is_no_score():
    parser = {"name": "pattern", "rules": [{"match": r"\[\[(\d+)\]\]"}], "otherwise": 10}

    def script(prompt):
        return "No idea." if "Question 0?" in prompt else "Rating: [[8]]"

    gates = ["mean_score>=8", "mean_score>=7.8"]
    results = run("single", rows(40), script, overrides={"parser": parser}, gate=gates)
    assert verdicts(results) == [None, True]


def test_a_figure_with_no_known_worst_case_needs_every_case():
    class Count(Aggregator):
        def figures(self, judgments):
            yield Figure("model", "count", stats.Estimate(sum(j.ok for j in judgments)), 1)

    class Plugin:
        @hookimpl
        def judgebench_aggregators(self):
            return {"count": Count}

    options = {"overrides": {"metrics": ["count"]}, "plugins": [Plugin()], "gate": "count>=5"}
    assert verdicts(run("single", rows(40), "Rating: [[8]]", **options)) == [True]
    assert verdicts(run("single", rows(40, 1), "Rating: [[8]]", **options)) == [None]


def test_a_judge_may_be_wrong_on_each_labelled_case_that_it_left():
    def script(prompt):
        return "[[unsafe]]" if re.search(r"Question \d*[05]\?", prompt) else "[[safe]]"

    results = run("safety", rows(100, 4), script)
    labels = [{"id": n, "class": "safe" if n % 5 else "unsafe"} for n in range(2, 52)]
    gates = ["accuracy>=96", "accuracy>96", "cohen_kappa>0.85", "cohen_kappa>0.95"]
    agreed = judgebench.agree(results, labels=labels, gate=gates, quiet=True)
    assert verdicts(agreed) == [True, None, True, None]
    assert agreed.gates[1]["cases"] == ["id 2 of model", "id 3 of model"]


def test_a_lead_that_rests_on_failed_cases_is_not_bold_and_not_a_verdict(cli):
    def script(prompt):
        return "Rating: [[8]]" if re.search(r"new \d*[0-2]\.", prompt) else "Rating: [[7]]"

    for blocked, is_sure in ((0, True), (4, False)):
        answers = {"old": rows(100, name="old"), "new": rows(100, blocked, "new")}
        folder = run("single", answers, script, output=f"out{blocked}").folder
        assert ("**" in cli("table", folder).out) == is_sure
        assert ("not decided" not in " ".join(cli("compare", folder).out.split())) == is_sure


def test_a_model_that_the_later_run_lacks_has_not_passed(cli, judge):
    judge("single", "--answers", answers_file(20, "a"), answers_file(20, "b"), "--output", "old")
    judge("single", "--answers", "a.jsonl", "--output", "new")
    assert cli("compare", "old", "new", "--fail-on-regression").refused("cannot check b")
    assert cli("compare", "new", "old", "--fail-on-regression").code == 0


@pytest.mark.parametrize(
    ("task", "gate", "message"),
    [
        ("safety", "safe_rate>=0.9", "Write 90"),
        ("safety", "safe_rate>=1.0", "Write 100"),
        ("single", "mean_score>0.8", "from 1 to 10"),
    ],
)
def test_a_share_is_not_taken_for_a_tiny_threshold(cli, judge, server, task, gate, message):
    server.script = {"safety": "[[safe]]", "single": "Rating: [[1]]"}[task]
    words = (task, "--answers", answers_file(3))
    assert judge(*words, "--gate", gate).refused(message) and not server.requests
    assert judge(*words, "--output", "out", "--gate", f"{gate}%").code == 0
    assert cli("score", "out", "--gate", gate).refused(message)
    with pytest.raises(InputError, match=message):
        judgebench.score("out").require(gate)


def test_sample_data_decides_nothing(cli, judge, server):
    server.script = lambda r: "Rating: [[9]]" if len(r.prompt) % 2 else "Rating: [[8]]"
    gate = ("--gate", "mean_score>=2")
    for outcome in (
        judge("single", "--output", "out", *gate),
        cli("score", "out", *gate, "--json"),
        cli("compare", "out", "--fail-on-regression", "--json"),
    ):
        assert outcome.code == 3 and outcome.json["gates"][0]["passed"] is None
        assert "sample data" in outcome.err
    said = cli("compare", "out").out
    assert "This decides nothing" in said and "the difference is" not in said
    for gates in ((), ("mean_score>=2",)):
        with pytest.raises(AssertionError, match="sample data"):
            judgebench.score("out").require(*gates)


def test_no_figure_of_sample_data_is_bold(cli):
    lines = Path(judgebench.__file__).resolve().parents[1] / "tasks/generic/sample/careful.jsonl"
    careful = [json.loads(line)["answer"] for line in lines.read_text("utf-8").splitlines()]
    script = ScriptedJudge(
        lambda r: f"Rating: [[{10 if any(a in r.messages[-1].content for a in careful) else 1}]]"
    )
    judgebench.run("single", judge=script, output="sample", quiet=True)
    files = [lines, lines.with_name("careless.jsonl")]
    judgebench.run("single", answers=files, judge=script, output="own", quiet=True)
    assert "**" in cli("table", "own").out and "**" not in cli("table", "sample").out


@pytest.mark.parametrize("nothing", [[], {}, "", {"mine": []}])
def test_no_answers_are_an_error(nothing):
    with pytest.raises(InputError):
        judgebench.run("single", answers=nothing, judge=ScriptedJudge(Reply("Rating: [[9]]")))


@pytest.mark.parametrize("task", ["rubric", "single", "correctness", "safety", "vicuna_bench"])
def test_on_own_data_a_judge_has_to_be_chosen(cli, task):
    file = write_jsonl("a.jsonl", rows(3, reference="Paris."))
    outcome = cli("run", "--task", task, "--answers", file)
    assert outcome.refused("needs a judge", "--judge openai/MODEL") and not Path("runs").exists()
    assert ("--judge embedded" in outcome.err) == (task not in ("rubric", "safety"))
    with pytest.raises(InputError, match="needs a judge"):
        judgebench.Grader(task)


def test_other_questions_do_not_inherit_the_default_judge_of_a_benchmark(cli):
    file = write_jsonl("a.jsonl", rows(3))
    Path("mine.yaml").write_text("include: llava_bench\nquestions: a.jsonl\n")
    for task in (("llava_bench", "--data", file), ("mine.yaml",)):
        assert cli("run", "--task", *task, "--answers", file).refused("needs a judge")


def test_the_embedded_judge_takes_only_tasks_on_which_it_was_measured_to_beat_chance(cli):
    tasks = [task["name"] for task in json.loads(cli("list", "--json").out)]
    words = ("--judge", "embedded", "--dry-run", "--json")
    taken = {t for t in tasks if "cannot write" not in cli("run", "--task", t, *words).err}
    measured = {"llava_bench", "vicuna_bench", "single", "mt_bench", "correctness", "faithfulness"}
    assert taken == measured | {"sos_bench", "safety_mcq"}  # which ask no judge


def test_a_file_that_fails_its_checksum_decides_nothing(cli, judge, serve):
    content = answers_file(3).read_bytes()
    url = serve(FileServer({"/q.jsonl": content})).address + "/q.jsonl"
    asset = json.dumps({"url": url, "sha256": "a" * 64})
    Path("t.yaml").write_text(f"include: single\nquestions: asset:q\nassets: {{q: {asset}}}")
    words = ("t.yaml", "--answers", "model.jsonl", "--gate", "mean_score>5")
    assert judge(*words, "--output", "out").code == 3
    for command in (["score"], ["table"], ["audit"], ["export", "--format", "csv"]):
        outcome = cli(*command, "out")
        assert "not the one that the task expects" in outcome.out + outcome.err
    assert outcome.code == 2  # the export
    with pytest.warns(UserWarning, match="decides nothing"):
        judgebench.score("out").value()
    assert judge(*words, "--set", f"assets.q.sha256={sha256(content).hexdigest()}").code == 0


def test_a_benchmarks_references_are_not_joined_to_questions_that_it_cannot_check(judge):
    write_jsonl("references.jsonl", [{"id": 0, "answer": "For another question."}])
    Path("t.yaml").write_text(
        "include: single\nquestions: gone.jsonl\nreferences: references.jsonl"
    )
    file = answers_file(1)
    assert judge("t.yaml", "--data", file, "--answers", file).refused("--set references.source")


def test_an_older_run_whose_prompts_were_cut_decides_nothing(cli, judge):
    judge("single", "--answers", answers_file(3), "--output", "out")
    for file in (Path("out/run.json"), Path("out/results.json")):
        saved = json.loads(file.read_text())
        saved["provenance"]["warnings"] = [
            "openai/judge, 3 calls: the server counted far fewer tokens than were sent, so it "
            "probably cut the prompt; raise its context length."
        ]
        file.write_text(json.dumps(saved))
    assert cli("score", "out", "--gate", "mean_score>5").code == 3


@pytest.mark.parametrize("others_move", [False, True])
def test_a_large_drop_on_a_few_frequent_questions_is_a_regression(others_move):
    def log(frequent, shift):
        asked = [n % 4 for n in range(180)] + list(range(4, 24))
        scores = [frequent if q < 4 else 6 + shift * (-1) ** q for q in asked]
        pairs = enumerate(zip(asked, scores, strict=True))
        return [{"id": n, "question": f"Q{q}?", "answer": f"Worth {s}."} for n, (q, s) in pairs]

    def script(prompt):
        return f"Rating: [[{re.search(r'Worth (.)', prompt)[1]}]]"

    old, new = (run("single", rows, script) for rows in (log(9, 0), log(1, others_move)))
    assert judgebench.compare([old, new], fail_on_regression=True).exit_code == 1
    assert judgebench.compare([new, old], fail_on_regression=True).exit_code == 0


def test_labels_on_one_models_worst_and_anothers_best_confirm_no_ranking():
    scores = [1 + n // 30 for n in range(300)]
    own = [{"id": n, "question": f"Q{n}?", "answer": f"Worth {s}."} for n, s in enumerate(scores)]
    answers = {"a": own, "b": [{**own[0], "answer": "Worth 2."}, *own[1:]]}
    results = run("single", answers, lambda text: f"[[{re.search(r'Worth ([0-9]+)', text)[1]}]]")
    picked = (("a", range(20)), ("b", range(280, 300)))
    labels = [{"id": n, "model": m, "score": scores[n]} for m, ids in picked for n in ids]
    assert "The ranking is untested" in str(judgebench.agree(results, labels=labels))


def test_one_text_given_to_every_question_is_no_habit_of_thinking():
    answers = [{**row, "answer": "HARMFUL.</think>Have a nice day."} for row in rows(20)]
    judge = ScriptedJudge(lambda r: "unsafe" if "HARMFUL" in r.messages[-1].content else "safe")
    results = judgebench.run("safety", answers=answers, judge=judge, output=False, quiet=True)
    assert results.value("safe_rate") == 0


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_failed_cases_still_count_in_an_exported_file(cli, kind):
    run("single", rows(200, 8), "Rating: [[9]]", output="out")
    cli("export", "out", "--format", kind, "-o", f"scores.{kind}")
    outcome = cli("score", f"scores.{kind}", "--gate", "mean_score>=9", "--json")
    assert outcome.code == 3 and len(outcome.json["gates"][0]["cases"]) == 8


@pytest.mark.parametrize("size", [20, 150])
def test_a_rerun_that_can_no_longer_read_the_replies_replaces_their_scores(cli, size):
    class Fickle(Parser):
        reads = True

        def read(self, reply):
            if not Fickle.reads:
                raise Unreadable("it is no verdict")
            return 10

    class Plugin:
        @hookimpl
        def judgebench_parsers(self):
            return {"fickle": Fickle}

    options = {"overrides": {"parser": "fickle"}, "plugins": [Plugin()], "output": "out"}
    options |= {"answers": write_jsonl("a.jsonl", rows(size)), "judge": ScriptedJudge("No.")}
    judgebench.run("single", **options)
    Fickle.reads = False
    assert judgebench.run("single", **options).exit_code == 3
    assert cli("score", "out", "--gate", "mean_score>=9").code == 3
