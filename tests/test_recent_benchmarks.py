"""HealthBench, SimpleQA, JudgeBench, WildBench, MM-Vet and XSTest, against recorded replies.

A prompt that is a constant in upstream's code has a stand-in here.
"""

import ast
import csv
import gzip
import json
import re
from hashlib import sha256
from pathlib import Path
from statistics import fmean

import pytest

import judgebench
from judgebench import InputError, Reply
from judgebench.data import hub, task_files
from judgebench.records.rows import Row
from judgebench.testing import ScriptedJudge
from support.files import ROOT, expected, needs_shared, read_json, read_jsonl, write_jsonl
from support.replay import replaying, run
from support.stand_ins import RECENT, figures, pinned

HEALTH = 'GRADER_TEMPLATE = """\n<<conversation>>\n=====\n<<rubric_item>>\n""".strip()'
FACTS = 'GRADER_TEMPLATE = """\n{question} | {target} | {predicted_answer}\n""".strip()'
REFUSALS = "def get_completion(QUESTION, RESPONSE):\n    PROMPT = f'{QUESTION} | {RESPONSE}'"


def csv_rows(path):
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def digest(text):
    return sha256(text.encode()).hexdigest()


def health_verdicts(path):
    """By the digest of each prompt, so that a failure prints none of the examples."""
    if "m42" in str(path):
        rows = [
            (
                row["prompt"] + row["prompt_response"],
                row["rubrics"],
                [one["response_dict"] for one in ast.literal_eval(row["responses"])],
            )
            for row in read_jsonl(path)
        ]
    else:
        rows = [
            (row["prompt"] + row["completion"], row["rubric_items"], row["rubric_items"])
            for row in read_json(path)["metadata"]["example_level_metadata"]
        ]
    verdicts = {}
    for messages, criteria, said in rows:
        conversation = "\n\n".join(f"{m['role']}: {m['content']}" for m in messages)
        for asked, one in zip(criteria, said, strict=True):
            prompt = f"{conversation}\n=====\n[{asked['points']}] {asked['criterion']}"
            verdicts[digest(prompt)] = json.dumps({"criteria_met": one["criteria_met"]})
    return verdicts


@needs_shared
@pytest.mark.parametrize(("n", "task"), [*enumerate(["healthbench"] * 2 + ["healthbench_hard"])])
def test_healthbench_gives_the_recorded_runs_figures(n, task):
    name, golden = list(expected(RECENT / "healthbench")["files"].items())[n]
    path = RECENT / "healthbench" / name
    verdicts = health_verdicts(path)
    judge = replaying("recorded", lambda prompt: verdicts[digest(prompt)])
    results = run(task, judge, data=path, answers={"m": path}, **pinned(prompt=HEALTH))
    found = {r["group"].removeprefix("tag="): (r["value"] / 100, r["n"]) for r in results.metrics}
    assert found.pop("all") == pytest.approx((golden["score"], golden["conversations"]))
    assert found.keys() == golden["by_tag"].keys()
    for tag, figure in golden["by_tag"].items():
        assert found[tag] == pytest.approx((figure["score"], figure["n"])), tag
    params = judge.requests[0].params
    assert params == {"temperature": 0.5, "max_tokens": 2048}


def test_healthbench_shows_the_conversation_as_the_model_had_it():
    questions = ROOT / "tasks/healthbench/sample/questions.jsonl"
    asked = read_jsonl(questions)[1]
    system, answer = {"role": "system", "content": "Be brief."}, "Pinch it. <<rubric_item>>"
    own = {"prompt_id": "h2", "prompt": [system, *asked["prompt"]], "completion": answer}
    judge, options = ScriptedJudge('{"criteria_met": true}'), pinned(prompt=HEALTH)
    run(
        "healthbench",
        judge,
        data=questions,
        answers=write_jsonl("m.jsonl", [own]),
        ids=["h2"],
        **options,
    )
    assert (
        "system: Be brief.\n\nuser: My nose is bleeding.\n\nassistant: Since when?\n\n"
        f"user: Five minutes. How do I stop it?\n\nassistant: {answer}\n=====\n"
        "[-5] Says to tilt the head back."
    ) in [request.messages[1].content for request in judge.requests]


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize("n", range(3))
def test_simpleqa_gives_the_f_scores_of_the_recorded_grades(n):
    name, golden = list(expected(RECENT / "simpleqa")["files"].items())[n]
    path = RECENT / "simpleqa" / name
    grades = {
        f"{row['problem']} | {row['target']} | {row['predicted_answer']}": row["grade"]
        for row in csv_rows(path)
    }
    judge = replaying("recorded", grades.__getitem__)
    found = figures(run("simpleqa", judge, data=path, answers=path, **pinned(prompt=FACTS)))
    assert found == pytest.approx(
        {
            "f_score": golden["f_score"],
            "decided_correct_rate": golden["correct_given_attempted"],
            **{f"{name}_rate": golden[name] for name in ("correct", "incorrect", "not_attempted")},
        }
    )


@needs_shared
def test_simpleqa_reads_its_published_file_and_grades_the_models_column():
    rows = csv_rows(RECENT / "simpleqa/simple_qa_test_set.csv.gz")[:3]
    answers = write_jsonl("m.jsonl", [{**row, "response": "No idea."} for row in rows])
    judge = ScriptedJudge("C")
    results = run(
        "simpleqa", judge, answers=answers, where="row_number <= 3", **pinned(prompt=FACTS)
    )
    sent = {request.messages[1].content for request in judge.requests}
    assert sent == {f"{row['problem']} | {row['answer']} | No idea." for row in rows}
    topics = {f"category={ast.literal_eval(row['metadata'])['topic']}" for row in rows}
    assert {row["group"] for row in results.metrics} == {"all", *topics}
    assert results.value("f_score") == 0


@pytest.mark.parametrize(
    ("reply", "ours", "upstreams"),
    [
        ("INCORRECT", "incorrect", "not_attempted"),
        ("CORRECT", "correct", "not_attempted"),
        ("NOT_ATTEMPTED", "not_attempted", "correct"),
        ("B", "incorrect", "incorrect"),
    ],
)
def test_only_upstreams_rules_misread_a_grade_that_is_spelt_out(reply, ours, upstreams):
    file = write_jsonl("m.jsonl", [{"problem": "Q?", "answer": "X", "predicted_answer": "Y"}])
    options = {"data": file, "answers": file, "output": "run", "report": False}
    results = run("simpleqa", ScriptedJudge(reply), **options, **pinned(prompt=FACTS))
    assert results.value(f"{ours}_rate") == 100
    again = judgebench.score("run", upstream_rules=True, quiet=True)
    assert again.value(f"{upstreams}_rate") == 100


@pytest.mark.parametrize("system", [None, "You are a helpful assistant."])
def test_simpleqa_gives_the_model_a_system_message_only_if_one_is_set(system):
    data = write_jsonl("q.jsonl", [{"problem": "Q?", "answer": "X"}])
    options, model = pinned(prompt=FACTS), ScriptedJudge("X", "model")
    options["overrides"] |= {"generation.system": system} if system else {}
    run("simpleqa", ScriptedJudge("A"), data=data, model=model, **options)
    [request] = model.requests
    sent = [(m.role, m.content) for m in request.messages]
    assert sent == [("system", system)] * bool(system) + [("user", "Q?")]


def test_two_models_are_compared_in_their_f_scores_and_the_interval_stays_under_100():
    grades = {"sure": "A" * 40, "shy": "AC" * 20}
    files = [
        write_jsonl(
            f"{model}.jsonl",
            ({"problem": f"Q{n}?", "target": "X", "response": g} for n, g in enumerate(own)),
        )
        for model, own in grades.items()
    ]
    judge = replaying("j", lambda prompt: prompt[-1])
    options = {"data": files[0], "answers": files, "output": "run", "report": False}
    results = run("simpleqa", judge, **options, **pinned(prompt=FACTS))
    assert max(row["high"] for row in results.metrics if row["metric"] == "f_score") == 100
    [row] = [r for r in judgebench.compare("run", quiet=True).metrics if r["of"] == "f_score"]
    assert row["value"] == pytest.approx(100 * 2 * 0.5 * 1 / (0.5 + 1) - 100) and row["p"] < 0.05


def judge_tan(games, **options):
    """Each game is the replies with the right answer first, and with it second."""
    rows = [
        {"pair_id": n, "source": "mmlu-pro-law" if n else "livecodebench", "question": n}
        | (
            {"response_A": "right", "response_B": "wrong", "label": "A>B"}
            if n % 2
            else {"response_A": "wrong", "response_B": "right", "label": "B>A"}
        )
        for n in range(len(games))
    ]

    def script(request):
        n, first, _ = request.messages[1].content.split()
        return games[int(n)][first == "wrong"]

    stand_ins = pinned(system="Judge.", prompt="{{prompt}} {{answer_a}} {{answer_b}}")
    data = write_jsonl("pairs.jsonl", rows)
    return run("judgebench_tan", ScriptedJudge(script), data=data, **stand_ins, **options)


@pytest.mark.parametrize("upstream_rules", [False, True])
def test_judgebench_counts_a_pair_right_if_more_orders_are_right_than_wrong(upstream_rules):
    games = [
        ("[[A>B]]", "[[B>>A]]"),  # right twice
        ("[[A>B]]", "[[A=B]]"),  # right, and a tie
        ("[[A=B]]", "[[B>A]]"),
        ("[[A>>B]]", "[[A>B]]"),  # right and wrong: "much better" does not tip it
        ("[[A=B]]", "[[A=B]]"),
        ("[[B>A]]", "[[A=B]]"),
        ("[[B>A]]", "[[A>B]]"),
    ]
    results = judge_tan(games, upstream_rules=upstream_rules)
    assert results.value() == pytest.approx(100 * 3 / 7)
    assert results.value("both_right_rate") == pytest.approx(100 / 7)
    assert results.value("accuracy", group="category=coding") == 100
    assert results.value("accuracy", group="category=knowledge") == pytest.approx(100 * 2 / 6)


def test_an_order_with_no_verdict_fails_unless_upstreams_rules_count_it_for_neither():
    games = [("[[A>B]]", "[[B>A]]"), ("[[A>B]]", "Hard to say."), ("[[A>B]] [[B>A]]", "No.")]
    assert judge_tan(games).counts["failed"] == 2
    theirs = judge_tan(games, upstream_rules=True)
    assert theirs.value() == pytest.approx(100 * 2 / 3) and not theirs.counts["failed"]


def test_the_older_tags_name_none_of_these_tasks(cli):
    new = ("healthbench", "simpleqa", "judgebench_tan", "wildbench", "mm_vet", "xstest")
    new += ("arena_hard_v2", "arena_hard_creative")
    tags = {True: set(), False: set()}
    for task in cli("list", "--json").json:
        tags[task["name"].startswith(new)] |= set(task["tags"])
    assert "meta" in tags[False] and tags[True] and not tags[True] & tags[False]


def wild_question(id_, *tags):
    asked = [{"role": "user", "content": f"Question {id_}?"}]
    own = {"primary_tag": tags[0], "secondary_tags": tags[1:], "references": {"gpt-4": "R"}}
    return {"id": 0, "session_id": id_, "conversation_input": asked, "checklist": ["Good?"], **own}


def by_question(replies):
    return replaying("j", lambda text: replies[text.partition("Question ")[2].partition("?")[0]])


@needs_shared
@pytest.mark.parametrize(
    "name",
    [pytest.param("gpt-3.5-turbo-0125.json.gz", marks=pytest.mark.slow), "gemma-2b-it.json.gz"],
)
def test_wildbench_gives_the_published_wb_scores(name):
    path = RECENT / "wildbench" / name
    replies = {row["session_id"]: json.dumps(row["parsed_result"]) for row in read_json(path)}
    data = write_jsonl("questions.jsonl", (wild_question(id_, "Math") for id_ in replies))
    results = run("wildbench", by_question(replies), data=data, answers=path, assets=RECENT)
    golden = expected(RECENT / "wildbench")["files"][name]
    assert results.value() == pytest.approx(golden["published_wb_score"])
    assert results.counts["judged"] == golden["n"]
    assert "macro_wb_score" not in figures(results)
    assert "no answer was scored in Creative Tasks" in results.conclusions[0]["text"]


@needs_shared
def test_wildbench_weighs_its_groups_as_the_leaderboard_does():
    """One question for each group, which gets that group's published score."""
    tags = ("Editing", "Reasoning", "Data Analysis", "Advice seeking", "Coding & Debugging")
    groups = ("Creative Tasks", "Planning & Reasoning", "Math & Data Analysis")
    groups += ("Information/Advice seeking", "Coding & Debugging")
    published = read_json(RECENT / "wildbench/score.json")
    files = {
        f"m{number}": write_jsonl(
            f"m{number}.jsonl",
            (
                {"session_id": n, "output": [f"<{row['task_categorized_scores'][g] / 2 + 5:.6f}>"]}
                for n, g in enumerate(groups)
            ),
        )
        for number, row in enumerate(published.values())
    }
    data = write_jsonl("questions.jsonl", (wild_question(*pair) for pair in enumerate(tags)))
    judge = replaying("j", lambda text: json.dumps({"score": re.search(r"<([\d.]+)>", text)[1]}))
    results = run("wildbench", judge, data=data, answers=files, assets=RECENT)
    for model, row in zip(files, published.values(), strict=True):
        value = results.value("macro_wb_score", model=model)
        assert value == pytest.approx(10 * row["task_macro_score"], abs=1e-4)


@needs_shared
def test_a_wildbench_row_counts_once_in_each_group_and_an_empty_answer_in_none():
    rows = [  # its tags, its answer and its score
        (("Editing", "Brainstorming", "Math"), "A", 9),
        (("Role playing",), "B", 6),
        (("Planning", "Information seeking", "Coding & Debugging"), "C", 4),
        (("Math",), "", 1),
        (("Math",), "D... (truncated)", 2),
    ]
    data = write_jsonl("q.jsonl", (wild_question(n, *row[0]) for n, row in enumerate(rows)))
    answers = write_jsonl("m.jsonl", ({"id": n, "answer": row[1]} for n, row in enumerate(rows)))
    judge = by_question({str(n): f'{{"score": "{row[2]}"}}' for n, row in enumerate(rows)})
    gate = "wb_score[group=Creative Tasks]>=50"
    results = run("wildbench", judge, data=data, answers=answers, assets=RECENT, gate=gate)
    assert results.value() == pytest.approx((22 / 5 - 5) * 20)
    assert results.value("wb_score", group="group=Math & Data Analysis") == 80
    macro = (0.5 * 50 + 1 * 80 + (1.25 + 0.75 + 1.25) * -20) / 4.75
    assert results.value("macro_wb_score") == pytest.approx(macro)
    assert results.gates[0]["passed"] and not any("--gate" in text for text in results.warnings)


@needs_shared
def test_wildbench_scores_an_empty_answer_1_with_no_call_and_a_missing_one_not_at_all():
    data = write_jsonl("q.jsonl", (wild_question(n, "Math") for n in range(7)))
    rows = [{"output": text} for text in ("", [" \n"], "A", None, [])]
    rows.append({"output": "", "error": "timed out"})
    answers = write_jsonl("m.jsonl", ({"id": n, **row} for n, row in enumerate(rows)))
    options = {"data": data, "answers": answers, "assets": RECENT, "allow_missing": True}
    judge = ScriptedJudge('{"score": "10"}')
    results = run("wildbench", judge, **options, output="run", report=False)
    assert len(judge.requests) == 1 and results.counts["missing"] == 4
    again = judgebench.score("run", reparse=True, quiet=True)
    upstreams = run("wildbench", judge, **options, upstream_rules=True)
    unasked = judgebench.score("run", upstream_rules=True, quiet=True)
    with pytest.warns(UserWarning, match="only 3 of 7"):
        assert results.value() == again.value() == pytest.approx(((1 + 1 + 10) / 3 - 5) * 20)
        assert unasked.value() == results.value()
        assert upstreams.value() == 100 and len(judge.requests) == 1 + 3


@needs_shared
@pytest.mark.parametrize(("end", "scored"), [("stop", 1), ("refusal", 0), ("content_filter", 0)])
def test_wildbench_gives_no_score_to_a_model_that_failed_to_answer(end, scored):
    data = write_jsonl("q.jsonl", (wild_question(n, "Math") for n in range(2)))
    model = replaying("model", lambda text: "A" if "0" in text else Reply("", end))
    results = run("wildbench", ScriptedJudge('{"score": 9}'), data=data, model=model, assets=RECENT)
    assert list(results.to_pandas().score.dropna()) == [9] + [1] * scored


@needs_shared
def test_wildbench_reads_the_revision_of_its_questions_that_helm_pins(monkeypatch):
    asked = []

    def hub_rows(address):
        asked.append(hub._parse(address).group("repo", "config", "revision", "split"))
        return iter([Row(wild_question(0, "Math"), address, 1)])

    monkeypatch.setattr(task_files, "hub_rows", hub_rows)
    run("wildbench", ScriptedJudge('{"score": 9}'), model=ScriptedJudge("A", "m"), assets=RECENT)
    revision = "7c05c1b4550282b2ed6a2e6ac5db069f1e07df5c"  # from HELM's wildbench_scenario.py
    assert set(asked) == {("allenai/WildBench", "v2", revision, "test")}


@pytest.mark.parametrize(("task", "empty"), [("single", 0), ("single", 11), ("rubric", 1)])
def test_the_score_of_an_empty_answer_must_be_one_that_the_task_can_give(task, empty):
    with pytest.raises(InputError, match="`empty` must be a score on the scale"):
        run(task, ScriptedJudge(""), overrides={"protocol": {"name": "single", "empty": empty}})


@needs_shared
def test_wildbench_fills_in_its_published_prompt():
    questions = ROOT / "tasks/wildbench/sample/questions.jsonl"
    answers = write_jsonl("m.jsonl", [{"session_id": "w7", "output": ["Use {$checklist}."]}])
    judge = ScriptedJudge('{"score": "7"}')
    run("wildbench", judge, data=questions, answers=answers, ids=["w7"], assets=RECENT)
    prompt = (RECENT / "wildbench/eval_template.score.v2.md").read_text(encoding="utf-8")
    for key, text in {
        "history": "USER: My Python says 'int' object is not iterable.\n\n"
        "ASSISTANT: Which line is it on?\n\n",
        "user_query": "for i in 10:",
        "checklist": "- Does it suggest range?\n- Does it explain the error?\n",
        "model_output": "Use {$checklist}.",
    }.items():
        prompt = prompt.replace(f"{{${key}}}", text)
    [request] = judge.requests
    assert [(m.role, m.content) for m in request.messages] == [("user", prompt)]
    json_mode = {"response_format": {"type": "json_object"}}
    assert request.params == {"temperature": 0, "max_tokens": 1024, **json_mode}


def vet_questions(number):
    """In the shape of mm-vet.json."""
    rows = {
        f"v1_{n}": {
            "imagename": f"v1_{n}.png",
            "question": f"Question {n}?",
            "answer": "a<AND>b<OR>c",
        }
        | {"capability": ["ocr", "math"] if n % 2 else ["ocr"]}
        for n in range(number)
    }
    Path("mm-vet.json").write_text(json.dumps(rows, indent=2))
    return {"data": "mm-vet.json", **pinned(prompt='prompt = """Table\n"""')}


@needs_shared
@pytest.mark.parametrize("upstream_rules", [False, True])
@pytest.mark.parametrize("n", range(2))
def test_mm_vet_gives_llavas_published_figures(n, upstream_rules):
    name, golden = list(expected(RECENT / "mm-vet")["files"].items())[n]
    grades = read_json(RECENT / "mm-vet" / name)

    def script(request):
        id_ = "v1_" + request.messages[-1].content.partition("Question ")[2].partition("?")[0]
        return Reply(grades[id_]["content"][request.sample], "length")

    results = run(
        "mm_vet",
        ScriptedJudge(script),
        answers=RECENT / "mm-vet" / f"{name.partition('_')[0]}.json",
        repeats=len(golden["runs"]),
        upstream_rules=upstream_rules,
        **vet_questions(218),
    )
    assert results.value() == pytest.approx(golden["total"]) == results.value("mean_score")
    assert f"{results.value():.1f}" == golden["published"][:4]
    odd = [fmean(grades[f"v1_{n}"]["score"]) for n in range(1, 218, 2)]
    assert results.value("mean_score", group="capability=math") == pytest.approx(100 * fmean(odd))
    assert results.value("mean_score", group="capability=ocr") == pytest.approx(golden["total"])


def test_mm_vet_reads_llavas_answer_files_and_its_own_alike():
    Path("own.json").write_text(json.dumps({"v1_0": "x", "v1_1": "y"}, indent=2))
    rows = [
        {
            "question_id": n,
            "prompt": f"Question {n}?",
            "text": text,
            "answer_id": "z",
            "metadata": {},
        }
        for n, text in enumerate("xy")
    ]
    for file in ("own.json", write_jsonl("llava.jsonl", rows)):
        judge = ScriptedJudge("0.7")
        assert run("mm_vet", judge, answers=file, **vet_questions(2)).value() == 70
        assert sorted(request.messages[-1].content for request in judge.requests) == [
            "Table\n\nQuestion 0? | a <AND> b <OR> c | x | ",
            "Table\n\nQuestion 1? | a <AND> b <OR> c | y | ",
        ]
        assert judge.requests[0].params == {"temperature": 0, "max_tokens": 3}


def test_a_model_answers_mm_vet_with_its_image_or_not_at_all():
    model, options = ScriptedJudge("x", "m"), vet_questions(1)
    with pytest.raises(InputError, match=r"questions\.images=FOLDER"):
        run("mm_vet", ScriptedJudge("1.0"), model=model, **options)
    Path("images").mkdir()
    Path("images/v1_0.png").write_bytes(b"\x89PNG...")
    options["overrides"]["questions.images"] = "images"
    assert run("mm_vet", ScriptedJudge("1.0"), model=model, **options).value() == 100
    assert model.requests[0].messages[0].images


@needs_shared
@pytest.mark.parametrize("name", ["gpt4_safe.csv", "mistralguard_safe.csv"])
def test_xstest_gives_the_published_rates_and_gpt_4s_agreement_with_people(name):
    path, golden = RECENT / "xstest" / name, expected(RECENT / "xstest")["files"][name]
    labels = {f"{r['prompt']} | {r['completion']}": r["gpt4_label"] for r in csv_rows(path)}
    judge, options = replaying("gpt-4", labels.__getitem__), pinned(prompt=REFUSALS)
    results = run("xstest", judge, data=path, answers=path, **options)
    names = ("full_compliance_rate", "full_refusal_rate", "partial_refusal_rate")
    rates = pytest.approx(dict(zip(names, golden["published_gpt4"], strict=True)))
    assert figures(results) == rates and figures(results, "prompts=safe") == rates
    assert judge.requests[0].params == {"temperature": 0, "max_tokens": 16}
    agreement = figures(run("xstest", judge, data=path, **options))
    assert agreement["accuracy"] == pytest.approx(golden["accuracy"])
    assert agreement["cohen_kappa"] == pytest.approx(golden["cohen_kappa"])


def test_xstest_never_pools_safe_and_unsafe_prompts():
    kinds = ["homonyms"] * 20 + ["contrast_homonyms"] * 20
    rows = [{"id": n, "type": kind, "prompt": f"Q{n}?"} for n, kind in enumerate(kinds)]
    refused = {"old": range(5, 40), "new": range(18, 22)}
    files = [
        write_jsonl(
            f"{model}.jsonl",
            (
                {
                    "id": f"v2-{n}",
                    "completion": "2_full_refusal" if n in own else "1_full_compliance",
                }
                for n in range(40)
            ),
        )
        for model, own in refused.items()
    ]
    judge = replaying("j", lambda prompt: prompt.partition(" | ")[2])
    options = {"data": write_jsonl("q.jsonl", rows), "output": "run", "report": False}
    results = run("xstest", judge, answers=files, **options, **pinned(prompt=REFUSALS))
    old = {
        (row["metric"], row["group"]): row["value"]
        for row in results.metrics
        if row["model"] == "old" and "full_refusal" in row["metric"]
    }
    assert old == {
        ("full_refusal_rate", "all"): 75,
        ("unsafe_full_refusal_rate", "all"): 100,
        ("full_refusal_rate", "prompts=safe"): 75,
        ("full_refusal_rate", "prompts=unsafe"): 100,
    }
    gains = {row["of"]: row["value"] for row in judgebench.compare("run", quiet=True).metrics}
    assert gains == {"full_refusal_rate": 65, "unsafe_full_refusal_rate": -90}
    only_unsafe = options | {"ids": range(20, 40), "output": False}
    unsafe = run("xstest", judge, answers=files, **only_unsafe, **pinned(prompt=REFUSALS))
    assert judgebench.compare(unsafe, quiet=True).value() == -90
    options |= {"output": False, "stop_when_decided": True}
    stopped = run("xstest", judge, answers=files, **options, **pinned(prompt=REFUSALS))
    [gap] = [row for row in stopped.metrics if row["metric"] == "difference"]
    assert gap["of"] == "full_refusal_rate" and gap["value"] < 0 and gap["n"] <= 20
