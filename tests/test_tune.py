"""`judgebench tune`."""

import json
import re
import shlex
from pathlib import Path
from random import Random

import numpy as np
import pytest
from scipy.stats import ttest_rel

import judgebench
from judgebench import InputError, JudgebenchError, Reply
from judgebench.task.yaml_file import read_yaml
from judgebench.testing import ScriptedJudge
from support import tuning
from support.files import needs_shared, read_jsonl, write_jsonl
from support.replay import run
from support.servers import error
from support.tuning import RULE, HannaRun, careless, figure, sourced_answers, tune

TUNE = ("tune", "run", "--labels", "labels.jsonl", "--output", "tuned.yaml")
PRICES = ("--judge-args", "input_price=1,output_price=1")


def texts_of(request):
    return [message["content"] for message in request.body["messages"]]


def written(path="tuned.yaml"):
    return read_yaml(Path(path)).data


def said(summary):
    return " ".join(conclusion["text"] for conclusion in summary.conclusions)


def made_run(script, task="single", **options):
    judge = ScriptedJudge(lambda request: script([m.content for m in request.messages]))
    run(task, judge, **{"answers": "answers.jsonl", "output": "run", "report": False, **options})
    judge.requests.clear()
    return judge


def numbered(count, name="answers", **fields):
    rows = (
        {"id": n, "question": f"Q{n}?", "answer": f"{name} {n}.", **fields} for n in range(count)
    )
    return write_jsonl(f"{name}.jsonl", rows)


def number_in(text):
    return int(re.search(r"Q(\d+)\?", text)[1])


@pytest.fixture
def careless_run(judge, server):
    server.script = lambda request: careless(texts_of(request))
    assert judge("single", "--answers", sourced_answers(60), "--output", "run").code == 0
    server.requests.clear()


def test_guidance_mends_a_fault_and_the_file_runs(cli, judge, server, careless_run):
    outcome = cli(*TUNE, "--json", "--gate", "held_out_gain.low>0")
    gain, facts = outcome.row("held_out_gain"), outcome.json["provenance"]["tuning"]
    assert (outcome.code, facts["changes"], facts["is_real"]) == (0, ["guidance"], True)
    assert outcome.json["conclusions"][0]["text"] == "The gain is real."
    assert written()["include"] == "single" and written()["guidance"] == RULE

    # Each held-out question is sent once, after all the others, and never teaches.
    seen = [set(re.findall(r"Question (\d+)\?", str(texts_of(r)))) for r in server.requests]
    held = set(facts["held_out"])
    assert len(held) == 30 and sorted(map(list, seen[-30:])) == sorted([id_] for id_ in held)
    assert not held & set().union(*seen[:-30])
    asked = {re.search(r"Question (\d+)", prompt)[1] for prompt in server.prompts[1:-30]}
    shown = re.findall(r"Question (\d+)\?", str([texts_of(r)[:-1] for r in server.requests]))
    assert shown and not asked & {*shown, *seen[0]}

    assert cli(*facts["command"].split()[1:], "--output", "new", "--no-report").code == 0
    labels = {str(row["id"]): row["score"] for row in read_jsonl("labels.jsonl")}
    before, after = (
        [abs(r["scores"]["answers"] - labels[r["id"]]) for r in rows if r["id"] in held]
        for rows in map(read_jsonl, ("run/judgments.jsonl", "new/judgments.jsonl"))
    )
    assert gain["value"] == pytest.approx(np.mean(before) - np.mean(after)) and max(after) <= 1
    low, high = ttest_rel(before, after).confidence_interval()
    assert (gain["low"], gain["high"]) == pytest.approx((low, high), abs=0.5) and gain["p"] < 0.001
    assert cli("compare", "run", "new", "--force").err.count("the guidance") == 1


def test_a_dry_run_counts_the_calls_and_a_cap_stops_them_until_the_next_try(
    cli, server, careless_run
):
    dry = cli(*TUNE, "--dry-run", "--json", *PRICES)
    assert (dry.code, dry.json["status"], server.requests) == (0, "dry_run", [])
    assert cli(*TUNE, "--max-cost", 1).refused("needs a price")
    capped = cli(*TUNE, "--max-cost", 0.01, *PRICES)
    assert capped.code == 3 and "resumes" in capped.err and not Path("tuned.yaml").exists()
    spent = sum(len(request.content) // 4 + 10 for request in server.requests) / 1e6
    assert 0 < spent <= 0.01
    assert cli(*TUNE).code == 0
    assert len({r.content for r in server.requests}) == len(server.requests)
    assert len(server.requests) == dry.json["estimate"]["calls"] == 1 + 3 * 15 + 30
    assert cli(*TUNE, "--dry-run", "--json").json["estimate"]["calls"] == 0


@pytest.mark.slow
def test_without_the_shared_cache_it_still_resumes(cli, server, careless_run):
    server.script = lambda r: careless(texts_of(r)) if r.number <= 20 else error(401)
    assert cli(*TUNE, "--no-cache").code in (2, 3)
    server.script = lambda request: careless(texts_of(request))
    assert cli(*TUNE, "--no-cache", "--json").counts["calls"] == 76 - 20


@pytest.mark.slow
def test_another_model_can_write_the_guidance(cli, server, careless_run):
    words = ("--try", "guidance", "--writer", "openai/big", "--writer-args", "temperature=0.5")
    assert cli(*TUNE, *words).code == 0
    first, *rest = (request.body for request in server.requests)
    assert (first["model"], first["temperature"]) == ("big", 0.5)
    assert {(body["model"], body["temperature"]) for body in rest} == {("judge", 0)}


def test_a_calibration_takes_no_calls_and_no_key(cli, judge, server, monkeypatch):
    server.script = lambda request: f"[[{6 + number_in(request.prompt) % 5}]]"
    judge("single", "--answers", numbered(60), "--output", "run")
    write_jsonl("labels.jsonl", ({"id": n, "score": 1 + 2 * (n % 5)} for n in range(60)))
    with monkeypatch.context() as patch:
        patch.delenv("OPENAI_BASE_URL")
        outcome = cli(*TUNE, "--try", "calibration", "--json")
    assert outcome.json["provenance"]["tuning"]["is_real"] and len(server.requests) == 60
    assert written()["calibration"] == {"score": {"6": 1, "7": 3, "8": 5, "9": 7, "10": 9}}
    tuned = judge("tuned.yaml", "--answers", "answers.jsonl", "--output", "new")
    assert (tuned.value("mean_score"), tuned.counts["calls"]) == (5, 0)
    other = ("tuned.yaml", "--answers", "answers.jsonl")
    assert "warning" not in tuned.err and judge(*other, model="other").refused("for openai/judge")
    assert judge(*other, "--set", "calibrated_for=[]", "--dry-run", model="other").code == 0
    assert cli("tune", "new", *TUNE[2:]).refused("calibrated already")


def test_a_file_of_judgments_can_be_calibrated():
    rows = ({"id": n, "model": "m", "score": 6 + n % 5, "judge": "j"} for n in range(40))
    write_jsonl("labels.jsonl", ({"id": n, "score": 1 + 2 * (n % 5)} for n in range(40)))
    found = tune(write_jsonl("theirs.jsonl", rows))
    assert "need a run folder" in said(found) and written()["calibration"]["score"]["6"] == 1
    answers = numbered(3)
    assert run("tuned.yaml", ScriptedJudge("[[6]]", "j"), answers=answers).value() == 1
    with pytest.raises(judgebench.InputError, match="calibrated for j"):
        run("tuned.yaml", ScriptedJudge("[[6]]", "k"), answers=answers)


def test_few_labels_are_too_few_to_tell_and_cost_nothing():
    sourced_answers(15)
    judge = made_run(careless)
    found = tune("run", judge=judge, gate="held_out_gain.low>0")
    assert "too few labels to tell" in said(found) and not judge.requests
    assert (figure(found)["value"], found.exit_code) == (None, 1)


def test_beating_the_raw_judge_is_not_enough():
    """With examples, the judge gives the usual label to every answer."""
    numbered(120)
    judge = made_run(lambda texts: "[[3]]" if len(texts) > 1 else "[[10]]")
    write_jsonl("labels.jsonl", ({"id": n, "score": Random(n).randint(2, 4)} for n in range(120)))
    found = tune("run", judge=judge, methods="examples")
    assert figure(found)["low"] > 5 and figure(found, "gain_over_constant")["value"] == 0
    assert "no better than one that reads nothing" in said(found)
    assert not found.provenance["tuning"]["is_real"] and "not shown" in written()["note"]


def test_one_question_under_several_ids_stays_in_one_part():
    rows = ({"id": n, "question": f"Q{n % 20}?", "answer": f"A{n}."} for n in range(60))
    write_jsonl("answers.jsonl", rows)
    made_run(lambda _: "[[5]]")
    write_jsonl("labels.jsonl", ({"id": n, "score": 5} for n in range(60)))
    held = tune("run", methods="calibration").provenance["tuning"]["held_out"]
    assert len(held) == 30 and len({int(id_) % 20 for id_ in held}) == 10


def test_failures_are_never_a_gain():
    """With examples, the judge is right on half of the cases, and unreadable on the rest."""
    numbered(40)

    def script(texts):
        if len(texts) == 1:
            return "[[9]]"
        return "[[2]]" if number_in(texts[-1]) in readable else "Hmm."

    judge, readable = made_run(script), set(range(0, 40, 2))
    write_jsonl("labels.jsonl", ({"id": n, "score": 2} for n in range(40)))
    found = tune("run", judge=judge, methods="examples")
    assert "So that was not chosen" in said(found) and "examples" not in written()
    readable = set(range(40)) - set(map(int, found.provenance["tuning"]["held_out"][:5]))
    Path("run/replies.sqlite").unlink()
    with pytest.raises(JudgebenchError, match=r"cannot be tested.*5 of 20 cases failed"):
        tune("run", judge=judge, methods="examples")


def test_guidance_that_is_cut_keeps_its_whole_lines_and_none_of_its_thinking():
    sourced_answers(20)
    judge = made_run(careless)
    writer = ScriptedJudge(Reply(f"<think>Hm.</think>{RULE}\nAlso, nev", "length"), "writer")
    tune("run", judge=judge, writer=writer, methods="guidance")
    assert written()["guidance"] == RULE
    found = tune(
        "run", judge=judge, writer=ScriptedJudge(Reply("No.", "refusal")), methods="guidance"
    )
    assert "No guidance was tried: the model refused" in said(found)


def learning(before, after):
    """A judge that is right once it has been shown any example."""
    return lambda texts: (after if len(texts) > 1 else before)(number_in(texts[-1]), texts[-1])


def test_examples_of_pairs_are_in_the_order_that_the_rater_saw():
    def right(n, text):
        return "[[A]]" if (text.index("one ") < text.index("two ")) == bool(n % 2) else "[[B]]"

    files = [numbered(60, "one"), numbered(60, "two")]
    judge = made_run(learning(lambda *_: "[[A]]", right), "pairwise", answers=files)
    votes = (
        {"id": n, "model_a": "two", "model_b": "one", "winner": "ab"[n % 2], "note": f"Note {n}."}
        for n in range(60)
    )
    write_jsonl("labels.jsonl", votes)
    found = tune("run", judge=judge, methods="examples")
    assert [figure(found, "agreement", m)["value"] for m in ("original", "constant", "tuned")] == [
        0,
        50,
        100,
    ]
    assert found.provenance["tuning"]["is_real"] and "tossing a coin" in said(found)
    examples = written()["examples"]
    assert sorted(example["reply"][-5:] for example in examples) == ["[[A]]"] * 2 + ["[[B]]"] * 2
    for example in examples:
        n = number_in(example["question"])
        assert example["answers"] == [f"two {n}.", f"one {n}."]
        assert example["reply"] == f"Note {n}.\n\n[[{'AB'[n % 2]}]]"


def test_examples_of_classes_keep_their_reference_and_no_unused_column():
    names = ["correct", "not_attempted"]
    numbered(40, reference="R", secret="not for the judge")
    script = learning(lambda *_: "[[incorrect]]", lambda n, _: f"[[{names[n % 2]}]]")
    judge = made_run(script, "correctness")
    write_jsonl("labels.jsonl", ({"id": n, "class": names[n % 2]} for n in range(40)))
    found = tune("run", judge=judge, methods=["examples", "calibration"])
    assert figure(found)["value"] == 100 and "No calibration was tried" in said(found)
    for example in written()["examples"]:
        assert example.keys() == {"question", "answers", "reference", "reply"}
        assert example["reply"] == f"[[{names[number_in(example['question']) % 2]}]]"


def test_a_rubric_from_the_command_line_goes_into_the_file():
    def grades(polite):
        return lambda n, _: json.dumps({"polite": {"score": polite(n)}, "kind": {"score": 1}})

    numbered(40, context="The manual.")
    script = learning(grades(lambda n: 1 - n % 2), grades(lambda n: n % 2))
    criteria = {"polite": "It is polite", "kind": "It is kind"}
    judge = made_run(script, "rubric", overrides={"criteria": criteria})
    rows = (f"{n},{['no', 'yes'][n % 2]},yes,Because {n}." for n in range(40))
    Path("labels.csv").write_text("\n".join(["id,Polite,Kind,note", *rows]))
    assert figure(tune("run", judge=judge, labels="labels.csv", methods="examples"))["value"] == 0.5
    example = written()["examples"][0]
    n = number_in(example["question"])
    assert json.loads(example["reply"])["polite"] == {"analysis": f"Because {n}.", "score": n % 2}
    assert example["fields"] == {"context": "The manual."}
    results = run("tuned.yaml", judge, answers="answers.jsonl")
    assert (results.value("polite"), results.value("kind")) == (0.5, 1)


def test_a_checklist_gets_guidance_and_no_examples():
    def script(texts):
        if "Write guidance" in texts[-1]:
            assert 'criterion "It is brief.", the judge gave: met' in texts[-1]
            return RULE
        return json.dumps({"criteria_met": RULE not in texts[0] or number_in(texts[-1]) % 2 == 1})

    numbered(40, checklist=["It is brief."])
    judge = made_run(script, "checklist")
    write_jsonl("labels.jsonl", ({"id": n, "criterion": 1, "met": n % 2} for n in range(40)))
    found = tune("run", judge=judge)
    assert figure(found, "agreement")["value"] == 100 and "No examples were tried" in said(found)


@pytest.mark.parametrize(
    "text",
    [
        "1e-5",
        "TRUE",
        "nUll",
        "007",
        "{{ 1 / 0 }}",
        "a: b #c",
        " x\n  y \n\n",
        "é\x85\u2028\x1b\r\n😀",
    ],
)
def test_users_text_stays_text_in_the_file_and_the_prompt(text):
    rows = ({"id": n, "question": f"Q{n}?", "answer": text} for n in range(16))
    write_jsonl("answers.jsonl", rows)
    judge = made_run(learning(lambda *_: "[[9]]", lambda *_: "[[2]]"))
    write_jsonl("labels.jsonl", ({"id": n, "score": 2, "note": text} for n in range(16)))
    tune("run", judge=judge, methods="examples")
    tested = {request.messages for request in judge.requests}
    judge.requests.clear()
    run("tuned.yaml", judge, answers="answers.jsonl")
    assert written()["examples"][0]["answers"] == [text]
    assert tested <= {request.messages for request in judge.requests}


def test_a_later_turn_is_an_example_with_the_turns_before_it():
    rows = ({"id": n, "question": ["Hello.", f"Q{n}?"], "answer": ["Hi.", "A."]} for n in range(16))
    write_jsonl("answers.jsonl", rows)
    judge = made_run(lambda texts: "[[2]]" if len(texts) > 1 else "[[9]]")
    write_jsonl("labels.jsonl", ({"id": n, "turn": 2, "score": 2} for n in range(16)))
    tune("run", judge=judge, methods="examples")
    history = written()["examples"][0]["fields"]["history"]
    assert [message["content"] for message in history] == ["Hello.", "Hi."]


@pytest.mark.slow
def test_the_file_includes_a_task_of_the_users_own(cli, judge, server):
    sourced_answers(20)
    server.script = lambda request: careless(texts_of(request))
    Path("tasks").mkdir()
    Path("tasks/own.yaml").write_text("include: single\nnote: Ours.\npublished_judge: judge\n")
    judge("tasks/own.yaml", "--answers", "answers.jsonl", "--output", "run")
    for output, include in (
        ("tuned.yaml", "tasks/own.yaml"),
        ("far/my task.yaml", "../tasks/own.yaml"),
    ):
        outcome = cli(*TUNE[:-1], output, "--json")
        assert written(output)["include"] == include
        command = outcome.json["provenance"]["tuning"]["command"]
        again = cli(*shlex.split(command)[1:], "--no-report")
        assert again.code == 0 and "Ours." in again.err and "with published ones" in again.err
    assert cli(*TUNE[:-1], "tasks/own.yaml").refused("did not write it")
    Path("tasks/own.yaml").rename("own.yaml")
    assert cli(*TUNE).refused("cannot find the task", "--task FILE")
    assert cli(*TUNE, "--task", "own.yaml").code == 0
    Path("own.yaml").write_text("include: single\nscale: [0, 10]\n")
    assert cli(*TUNE, "--task", "own.yaml").refused("has changed since the run, in its scale")


def test_bad_options_are_refused_before_any_call(cli, server, careless_run):
    for words, phrase in (
        (("--judge", "openai/other"), "must ask the same"),
        (("--judge-args", "temperature=1"), "must ask the same"),
        (("--try", "guidence"), "Did you mean guidance"),
        (("--output", "tuned.json"), "such as tuned.yaml"),
        (("--held-out", "100%"), "--held-out"),
        (("--task", "rubric"), "labelled tasks"),
    ):
        command = TUNE[:4] if "--output" in words else TUNE
        assert cli(*command, *words).refused(phrase) and not server.requests


@pytest.mark.slow
def test_the_judges_address_is_the_runs_and_a_folder_cannot_name_another_machine(
    cli, judge, server, monkeypatch
):
    server.script = lambda request: careless(texts_of(request))
    files = ("--answers", sourced_answers(16), "--output")
    judge("single", *files, "by_environment")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.address}/other")
    judge("single", *files, "run", "--judge-args", f"base_url={server.url},temperature=0.3")
    assert cli("tune", "by_environment", *TUNE[2:]).refused("would now be")
    assert cli(*TUNE).code == 0
    assert {(r.path, r.body["temperature"]) for r in server.requests[16:]} == {
        ("/v1/chat/completions", 0.3)
    }
    saved = Path("run/results.json")
    saved.write_text(saved.read_text().replace(server.url, "https://judge.invalid/v1"))
    assert cli(*TUNE, "--dry-run").refused("judge.invalid", "repeat it")


def test_labels_of_another_kind_are_refused():
    made_run(lambda _: "[[5]]", answers=[numbered(5, "one"), numbered(5, "two")])
    write_jsonl("labels.jsonl", [{"id": 1, "model_a": "one", "model_b": "two", "winner": "a"}])
    with pytest.raises(InputError, match="label of the judge's kind"):
        tune("run")
    with pytest.raises(InputError, match="--labels FILE"):
        tune("run", labels=None)


def test_agree_and_the_correction_leave_out_the_judges_examples():
    """The judge is right on its 40 examples, and on no other case."""
    rows = [{"id": n, "question": f"Q{n}?", "answer": f"answers {n}."} for n in range(100)]
    write_jsonl("answers.jsonl", rows)
    examples = [
        {"question": r["question"], "answers": [r["answer"]], "reply": "[[2]]"} for r in rows
    ]
    examples[40]["answers"] = ["Another answer to the same question."]
    made_run(
        lambda t: "[[2]]" if t[-1] in t[:-1] else "[[9]]", overrides={"examples": examples[:41]}
    )
    write_jsonl("labels.jsonl", ({"id": n, "score": 2} for n in range(100)))
    options = {"labels": "labels.jsonl", "quiet": True}
    agreed = judgebench.agree("run", cases="cases.jsonl", **options)
    [row] = [row for row in agreed.metrics if row["metric"] == "agreement"]
    assert (row["value"], row["n"], agreed.counts["shown_as_examples"]) == (0, 60, 40)
    assert any("40 cases are left out" in warning for warning in agreed.warnings)
    corrected = judgebench.score("run", **options)
    assert [row["labelled"] for row in corrected.metrics if "labelled" in row] == [60]
    write_jsonl("labels.jsonl", ({"id": n, "score": 2} for n in range(40)))
    with pytest.raises(InputError, match="every labelled case"):
        judgebench.agree("run", **options)


@pytest.mark.slow
def test_a_judge_that_only_copies_its_examples_gets_no_gain():
    found = [tuning.tune_copier(seed, 60, [1] * 5) for seed in range(40)]
    assert sum("examples" in one.provenance["tuning"]["changes"] for one in found) > 10
    assert sum(one.provenance["tuning"]["is_real"] for one in found) <= 2
    # At the target of 5%, more than 4 of 40 happens by chance less than one time in 20.
    assert sum(figure(one)["low"] > 0 for one in found) <= 4


@needs_shared
@pytest.mark.slow
def test_ten_prompts_of_hanna_calibrate_chatgpt():
    judged, human = tuning.hanna("ChatGPT CH 1"), tuning.hanna("Coherence")
    stories = HannaRun(judged)
    stories.label(human, range(10))
    tune(stories.folder)
    assert abs(stories.scores_of("tuned.yaml") - human)[:, 10:].mean() <= 0.55
    stories.label(human, range(96))
    found = tune(stories.folder, methods="calibration", held_out=86 / 96)
    held = list(map(int, found.provenance["tuning"]["held_out"]))
    constant = np.median(np.delete(human, held, axis=1))
    guesses = {"original": judged, "tuned": stories.scores_of("tuned.yaml"), "constant": constant}
    errors = {name: abs(guess - human)[:, held].mean() for name, guess in guesses.items()}
    assert {m: figure(found, "mean_absolute_error", m)["value"] for m in errors} == pytest.approx(
        errors
    )
    assert (
        len(held) == 86 and errors["tuned"] <= 0.55 < errors["constant"] < 1.6 < errors["original"]
    )


@pytest.mark.slow
def test_of_judges_that_each_ran_alone_one_is_tuned(cli, server):
    server.script = lambda request: careless(texts_of(request))
    judges = ("--judge", "openai/a", "openai/b", "--set", "panel=null", "--no-report")
    arguments = ("--judge-args", "temperature=0.1", "--judge-args", "temperature=0.2")
    words = ("--task", "single", "--answers", sourced_answers(16), "--output", "run")
    cli("run", *words, *judges, *arguments)
    assert cli(*TUNE).refused("single@openai/a, single@openai/b")
    outcome = cli(*TUNE, "--task", "single@openai/b", "--json")
    assert cli(*shlex.split(outcome.json["provenance"]["tuning"]["command"])[1:]).code == 0
    sent = {
        (request.body["model"], request.body["temperature"]) for request in server.requests[32:]
    }
    assert sent == {("b", 0.2)}


def test_a_judge_that_cannot_write_is_only_calibrated():
    def script(request):
        yes = 0.5 + number_in(request.messages[-1].content) % 5 / 10
        return Reply("yes", logprobs={"yes": np.log(yes), "no": np.log(1 - yes)})

    judge = ScriptedJudge(script)
    judge.writes = False
    run("single", judge, answers=numbered(40), output="run", report=False)
    write_jsonl("labels.jsonl", ({"id": n, "score": 1 + 2 * (n % 5)} for n in range(40)))
    assert "need a judge that writes" in said(tune("run", judge=judge))
    results = run("tuned.yaml", judge, answers="answers.jsonl")
    assert results.value() == pytest.approx(5)


def test_each_of_several_answers_to_a_question_keeps_its_own_label_and_note():
    rows = ({"id": n, "question": f"Q{n}?", "answer": f"A{k}."} for n in range(20) for k in (1, 2))
    write_jsonl("answers.jsonl", rows)
    script = learning(lambda *_: "[[9]]", lambda _, text: "[[2]]" if "A1." in text else "[[6]]")
    judge = made_run(script, samples=2)
    for k, score in ((1, 2), (2, 6)):
        labels = (
            {"id": n, "model": f"answers#{k}", "score": score, "note": f"On A{k}."}
            for n in range(20)
        )
        write_jsonl(f"{k}.jsonl", labels)
    found = tune("run", judge=judge, labels=["1.jsonl", "2.jsonl"], methods="examples")
    assert (figure(found)["value"], figure(found)["n"]) == (5, 20)
    assert {(*e["answers"], e["reply"]) for e in written()["examples"]} == {
        ("A1.", "On A1.\n\n[[2]]"),
        ("A2.", "On A2.\n\n[[6]]"),
    }


def test_a_reward_models_scores_are_put_on_the_labels_scale():
    judge = ScriptedJudge(lambda request: str(number_in(request.messages[0].content) % 5 - 30.5))
    judge.writes, judge.scores = False, True
    run("single", judge, answers=numbered(60), output="run", report=False)
    write_jsonl("labels.jsonl", ({"id": n, "score": 1 + 2 * (n % 5)} for n in range(60)))
    assert tune("run", judge=judge).provenance["tuning"]["is_real"]
    results = run("tuned.yaml", judge, answers="answers.jsonl")
    assert results.value() == pytest.approx(5)
