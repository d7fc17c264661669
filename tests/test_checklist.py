"""Each row's own criteria, criteria that are pass or fail, and people's labels on both."""

import ast
import csv
import json
import re
from pathlib import Path

import pytest

import judgebench
from judgebench import Case, Reply, Unreadable
from judgebench.records.cases import Item
from judgebench.testing import ScriptedJudge
from judgebench_plugins.parsers.checklist import ChecklistParser
from support import replay
from support.files import DATA, expected, needs_shared, read_json, read_jsonl, write_jsonl

HEALTHBENCH = DATA / "recent/healthbench"
DEVAI = DATA / "recent/devai"
CRITERION = re.compile(r'<criterion(?: number="(\d+)")?>\n(.*?)\n</criterion>', re.S)


def verdict(is_met):
    return {"explanation": "I looked.", "criteria_met": is_met}


def word_finder(prompt):
    """A criterion is met if its last word is in the answer."""
    words = prompt.partition("<answer>\n")[2].partition("\n</answer>")[0].split()
    found = {n: verdict(text.split()[-1] in words) for n, text in CRITERION.findall(prompt)}
    return json.dumps(found.get("", found))


@pytest.fixture
def check(judge, server):
    server.script = lambda request: word_finder(request.prompt)
    return lambda *words: judge("checklist", *words)


def criterion(word, points, *tags):
    return {"criterion": f"Says {word}", "points": points, "tags": list(tags)}


def row(id_, answer, checklist, **fields):
    return {"id": id_, "question": f"Q{id_}?", "answer": answer, "checklist": checklist, **fields}


MIXED = [criterion("a", 3, "fact"), criterion("b", 1, "tone"), criterion("x", -6, "fact", "harm")]
ROWS = [
    row(1, "a b", MIXED, tags=["easy"]),  # 4 of 4
    row(2, "a x", MIXED),  # -3 of 4
    row(3, "b", ["Says a", "Says b"], example_tags=["easy"]),  # 1 of 2
]


def by_group(metrics):
    return {r["group"]: (round(r["value"], 6), r["n"]) for r in metrics}


def write_table(path, rows):
    if path.endswith(".xlsx"):
        from openpyxl import Workbook

        book = Workbook()
        for cells in (rows[0], *(one.values() for one in rows)):
            book.active.append(list(cells))
        book.save(path)
    else:
        with Path(path).open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
            writer.writeheader()
            writer.writerows(rows)
    return path


@pytest.mark.parametrize(("together", "calls"), [("false", 8), ("true", 3)])
def test_points_and_tags_give_the_figures_and_score_gives_them_again(check, cli, together, calls):
    file = write_jsonl("m.jsonl", ROWS)
    ran = check("--answers", file, "--output", "run", "--set", f"protocol.together={together}")
    assert ran.counts["calls"] == calls
    # `harm` has no positive points, and so no figure.
    figures = {"all": (25, 3), "tag=easy": (75, 2), "tag=fact": (0, 2), "tag=tone": (50, 2)}
    assert by_group(ran.json["metrics"]) == figures
    assert [r["group"] for r in ran.json["metrics"] if r["headline"]] == ["all"]
    assert read_jsonl("run/judgments.jsonl")[1]["claims"] == ["met", "not met", "met"]
    for more in ((), ("--reparse",)):
        assert cli("score", "run", "--json", *more).json["metrics"] == ran.json["metrics"]
    gates = ("checklist_score>=25", "checklist_score>25", "checklist_score[tag=easy]>=75")
    assert [cli("score", "run", "--gate", gate).code for gate in gates] == [0, 1, 0]


def test_the_mean_is_clipped_in_the_table_and_in_a_comparison(check, cli):
    for name, answers in (("bad", ["a x", "x"] * 6), ("good", ["a", "a b"] * 6)):
        write_jsonl(f"{name}.jsonl", [row(n, text, MIXED) for n, text in enumerate(answers)])
    ran = check("--answers", "bad.jsonl", "good.jsonl", "--output", "run")
    bad, good = (ran.row("checklist_score", name) for name in ("bad", "good"))
    assert (bad["value"], bad["low"], good["value"]) == (0, 0, 87.5)
    assert good["low"] < 87.5 < good["high"] <= 100
    assert cli("compare", "run", "--json").value("difference") == pytest.approx(87.5)
    on_tone = cli("compare", "run", "--json", "--set", "metrics.0.only=tone")
    assert on_tone.value("difference") == pytest.approx(50)
    assert cli("score", "run", "--set", "metrics.0.only=tones").refused("fact, harm, tone")


@pytest.mark.parametrize("together", ["false", "true"])
def test_one_unreadable_criterion_fails_its_case(check, server, together):
    def script(request):
        reply = word_finder(request.prompt)
        is_spoilt = "Q2?" in request.prompt and "Says x" in request.prompt
        return "null".join(reply.rsplit("true", 1)) if is_spoilt else reply

    server.script = script
    file = write_jsonl("m.jsonl", ROWS)
    ran = check("--answers", file, "--set", f"protocol.together={together}")
    overall, fact = (ran.row("checklist_score", group=group) for group in ("all", "tag=fact"))
    assert (ran.code, overall["value"], overall["failed"]) == (3, 75, 1)
    assert (fact["value"], fact["n"], fact["failed"]) == (100, 1, 1)


def test_each_answer_is_checked_with_its_own_criteria_and_context(check, cli, server):
    write_jsonl("questions.jsonl", [{"id": 1, "question": "Q1?"}])
    for name, word in (("old", "a"), ("new", "b")):
        rubrics = [criterion(word, 1, name), criterion("z", 1)]
        own = {"id": 1, "answer": "a", "rubrics": rubrics, "context": [f"From {name}."]}
        write_jsonl(f"{name}.jsonl", [own])
    files = ("--data", "questions.jsonl", "--answers", "old.jsonl", "new.jsonl")
    for ran in (check(*files, "--output", "run"), cli("score", "run", "--json")):
        assert [ran.value("checklist_score", m, f"tag={m}") for m in ("old", "new")] == [100, 0]
    [prompt] = [prompt for prompt in server.prompts if "Says b" in prompt]
    assert "From new." in prompt and "From old." not in prompt


def test_repeats_and_a_jury_keep_the_verdict_on_each_criterion():
    file = write_jsonl("m.jsonl", ROWS)
    judges = [replay.replaying(name, word_finder) for name in "ab"]
    judges.append(ScriptedJudge(json.dumps(verdict(False)), "c"))
    results = replay.run("checklist", judges, answers=file, repeats=2)
    figures = by_group(r for r in results.metrics if r["metric"] == "checklist_score")
    assert (figures["all"], figures["tag=tone"]) == ((16.666667, 3), (50, 2))


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize(
    ("cell", "score"),
    [
        (json.dumps(MIXED), 75),
        (repr(MIXED), 75),
        ("Says a\r\n\r\nSays b\r\nSays c\r\nSays d", 25),
        ("- Says a\n- Says b", 50),
        ("['Says a' 'Says b']", 50),
        ("[must] Says a", 100),
        ('[{"criterion": "Says a", "points": "1.5"}, {"criterion": "Says b", "points": 4.5}]', 25),
    ],
)
def test_a_checklist_can_be_in_a_cell(check, suffix, cell, score):
    cells = {"ID": 1, "Question": "Q?", "Answer": "a", "Rubrics": cell, "Tags": "one, two"}
    ran = check("--answers", write_table(f"m.{suffix}", [cells]))
    figures = by_group(ran.json["metrics"])
    assert figures["all"] == figures["tag=one"] == figures["tag=two"] == (score, 1)


@pytest.mark.parametrize(
    ("checklist", "phrase"),
    [
        (None, "no criteria"),
        ([], "no criteria"),
        (["Says a", " "], "criterion 2 of 'checklist' must be a text"),
        ([{"rule": "Says a"}], "It has: rule"),
        ([criterion("a", "many")], "`points` must be a number, not 'many'"),
        ([criterion("a", -1)], "no criterion with positive points"),
        ([criterion("a", 1, ["nested"])], "`tags` must be a list of texts"),
        ('["Says a", "Says', "not valid JSON"),
    ],
)
def test_bad_criteria_are_refused_by_row_before_any_call(check, server, checklist, phrase):
    file = write_jsonl("m.jsonl", [*ROWS, row(9, "a", checklist)])
    assert check("--answers", file).refused("m.jsonl:4", "id 9", phrase)
    assert not server.requests


@pytest.mark.parametrize(
    ("together", "text", "reading"),
    [
        (False, '```json\n{"explanation": "No.", "criteria_met": false}\n```', "not met"),
        (False, '<think>{"criteria_met": false}</think>{"criteria_met": "Yes"}', "met"),
        (False, 'The answer says {"criteria_met": true}.\n{"criteria_met": false}', "not met"),
        (False, '{"criteria_met": true}\n{"criteria_met": false}', None),
        (False, '{"explanation": "...", "criteria_met": <true or false>}', None),
        (False, '{"criteria_met": "partly"}', None),
        (False, '{"criteria_met": 0.5}', None),
        (False, "Yes, it is met.", None),
        (True, '{"2": {"criteria_met": true}, "1": {"criteria_met": false}}', ["not met", "met"]),
        (True, '{"1": {"criteria_met": true}}', None),
        (True, '{"1": true, "2": true}', ["met", "met"]),
        (True, '{"1": true, "2": true, "3": false}', None),
        (True, '{"0": false, "1": true, "2": true}', None),
        (True, '{"criteria_met": true}', None),
    ],
)
def test_a_reply_is_read_rightly_or_not_at_all(together, text, reading):
    case = Case(Item("1", ("Q?",), {"checklist": ["One", "Two"]}), 1, ("m",))
    parser = ChecklistParser(together).for_case(case)
    if reading is None:
        with pytest.raises(Unreadable):
            parser.read(Reply(text))
    else:
        assert parser.read(Reply(text)) == reading


def test_agree_compares_criterion_by_criterion(check, cli):
    check("--answers", write_jsonl("m.jsonl", ROWS), "--output", "run")
    # The judge said: yes, yes, no; yes, no, yes; no, yes.
    said = [(1, "says  B.", "no"), (1, "Says a", "Yes"), (2, 3, "TRUE"), (2, 1, ""), (3, 1, 0)]
    long = [{"id": id_, "criterion": text, "met": met, "rater": "ann"} for id_, text, met in said]
    for labels in (write_table("people.csv", long), write_table("people.xlsx", long)):
        agreed = cli("agree", "run", "--labels", labels, "--json")
        headline = agreed.row("agreement")
        assert (headline["value"], headline["n"], headline["headline"]) == (75, 4, True)
        assert agreed.value("macro_f1") == pytest.approx(100 * (4 / 5 + 2 / 3) / 2)
    assert cli("agree", "run", "--labels", "run", "--json").row("agreement")["n"] == 8

    other = [{"id": 1, "checklist": [{"criterion": f"Rhymes {n}", "met": True} for n in "abc"]}]
    assert cli("agree", "run", "--labels", write_jsonl("other.jsonl", other)).refused(
        "no label is on a criterion that was judged"
    )
    unclear = write_table("unclear.csv", [long[0], {**long[1], "met": "maybe"}])
    assert cli("agree", "run", "--labels", unclear).refused("unclear.csv:3", "'maybe'")


def test_labels_find_a_run_without_ids_by_its_questions(check, cli):
    rows = [{"question": q, "answer": q, "checklist": ["Says a"]} for q in "ab"]
    check("--answers", write_jsonl("m.jsonl", rows), "--output", "run")
    said = [{"prompt_id": q, "question": q, "criterion": 1, "met": q == "a"} for q in "ba"]
    agreed = cli("agree", "run", "--labels", write_jsonl("people.jsonl", said), "--json")
    assert (agreed.value("agreement"), agreed.row("agreement")["n"]) == (100, 2)


def test_labels_on_criteria_correct_the_score_with_the_runs_points(check, cli):
    rows = [row(n, "a b", MIXED) for n in range(10)]
    check("--answers", write_jsonl("m.jsonl", rows), "--output", "run")
    said = [{"criterion": f"Says {word}", "met": word == "a"} for word in "abx"]
    labels = write_jsonl("people.jsonl", [{"id": n, "checklist": said} for n in range(10)])
    scored = cli("score", "run", "--labels", labels, "--json")
    assert scored.value("corrected_checklist_score") == pytest.approx(75)
    assert cli("report", "run", "--labels", labels).code == 0
    page = Path("run/report.html").read_text(encoding="utf-8")
    assert "agrees with 67%" in page and "tone" in page


def recorded_healthbench(name):
    """Its rows, the verdicts on each row, and the figures that the run itself wrote."""
    if name.startswith("m42"):
        rows = read_jsonl(HEALTHBENCH / name)
        replies = [[x["response_dict"] for x in ast.literal_eval(r["responses"])] for r in rows]
        kept = [
            {key: r[key] for key in ("prompt_id", "prompt", "rubrics", "example_tags")}
            | {"completion": r["prompt_response"][-1]["content"]}
            for r in rows
        ]
        return kept, replies, read_json(HEALTHBENCH / "m42/final_metrics.json")
    whole = read_json(HEALTHBENCH / name)
    rows = whole["metadata"]["example_level_metadata"]
    kept = [
        {key: r[key] for key in ("prompt_id", "prompt", "completion")}
        | {"rubrics": [{k: x[k] for k in MIXED[0]} for x in r["rubric_items"]]}
        for r in rows
    ]
    replies = [[{key: x[key] for key in verdict(True)} for x in r["rubric_items"]] for r in rows]
    return kept, replies, whole["metrics"]


def replayed(replies_by_text):
    """Knows a request by its criterion, and by a text that only one row has."""

    def script(prompt):
        [(_, text)] = CRITERION.findall(prompt)
        return json.dumps(next(reply for mark, reply in replies_by_text[text] if mark in prompt))

    return replay.replaying("recorded", script)


@needs_shared
@pytest.mark.parametrize("run", range(3))
def test_the_recorded_healthbench_runs_give_their_figures(run):
    """Only numbers are compared, so that a failure prints none of the examples."""
    name, golden = list(expected(HEALTHBENCH)["files"].items())[run]
    rows, replies, published = recorded_healthbench(name)
    by_text = {}
    for one, own in zip(rows, replies, strict=True):
        answer = one["completion"]
        answer = answer if isinstance(answer, str) else answer[-1]["content"]
        for asked, reply in zip(one["rubrics"], own, strict=True):
            by_text.setdefault(asked["criterion"], []).append((answer, reply))
    results = replay.run("checklist", replayed(by_text), answers=write_jsonl("m.jsonl", rows))
    figures = {r["group"].removeprefix("tag="): (r["value"] / 100, r["n"]) for r in results.metrics}
    assert figures.pop("all") == pytest.approx((golden["score"], golden["conversations"]))
    for tag, figure in golden["by_tag"].items():
        assert figures[tag] == pytest.approx((figure["score"], figure["n"])), tag
    for tag, figure in figures.items():
        assert figure == pytest.approx((published[tag], published[f"{tag}:n_samples"])), tag


@needs_shared
@pytest.mark.parametrize(("agent", "ids"), [("MetaGPT", {}), ("OpenHands", {"id": "name"})])
def test_agree_gives_devais_alignment_rates(agent, ids):
    judged, people = (DEVAI / f"{agent}.{who}.jsonl.gz" for who in ("judge", "human"))
    rows, by_text = read_jsonl(judged), {}
    for one in rows:
        one["answer"] = "The workspace."
        for asked in one["requirements"]:
            reply = verdict(asked.pop("satisfied"))
            by_text.setdefault(asked["criteria"], []).append((one["query"], reply))
    file, overrides = write_jsonl("agent.jsonl", rows), {"answers.columns": ids}
    replay.run("checklist", replayed(by_text), answers=file, overrides=overrides, output="run")
    golden = expected(DEVAI)["agents"][agent]
    for source in ("run", judged):
        results = judgebench.agree(source, labels=people, quiet=True)
        figures = {r["metric"]: r for r in results.metrics}
        assert figures["agreement"]["n"] == golden["requirements"]
        for metric in ("agreement", "cohen_kappa"):
            assert figures[metric]["value"] == pytest.approx(golden[metric])
        for who in ("judge", "human"):
            assert figures[f"{who}_met_rate"]["count"] == golden[f"{who}_met"]
        assert any("by their place" in text for text in results.warnings) == (agent == "OpenHands")


def test_a_line_of_text_is_a_criterion_that_passes_or_fails(judge, server, cli):
    Path("mine.yaml").write_text(
        "include: rubric\ncriteria:\n  polite: The answer is polite\n"
        "  depth: {1: Shallow, 2: Fair, 3: Deep}\n"
    )
    said = {"1": 1, "2": "fail", "3": True, "4": "Pass"}
    server.script = lambda request: json.dumps(
        {"polite": {"score": said[re.search(r"Q(\d)", request.prompt)[1]]}, "depth": {"score": 2}}
    )
    file = write_jsonl("m.jsonl", [{"id": n, "question": f"Q{n}?", "answer": "A."} for n in said])
    ran = judge("mine.yaml", "--answers", file, "--output", "run", "--gate", "polite>=0.9")
    assert (ran.code, ran.value("polite"), ran.value("depth")) == (1, 0.75, 2)
    assert "1 = The answer is polite" in server.prompts[0] and "<0 or 1>" in server.prompts[0]
    words = zip(said, ("pass", "FAIL", "no", "yes"), strict=True)
    labels = write_table("people.csv", [{"id": n, "polite": w, "depth": 2} for n, w in words])
    agreed = cli("agree", "run", "--labels", labels, "--json")
    assert agreed.value("agreement", "openai/judge on polite") == 75


def studio_export(kind):
    """Label Studio's `id` is its own. Here it is also the id of another question."""
    said = [(1, 9), (2, 2), (3, 6)]
    rows = [
        {"annotation_id": 10 + n, "annotator": 1, "created_at": "2026-01-01", "id": n % 3 + 1}
        | {"lead_time": 4.5, "question_id": n, "rating": rating}
        for n, rating in said
    ]
    stars = [{**one, "rating": [{"rating": one["rating"]}]} for one in rows]
    if kind == "number.csv":
        Path(kind).write_text(
            "annotation_id,annotator,created_at,id,lead_time,question_id,rating\n"
            "11,1,2026-01-01,501,4.5,1,9\n12,1,2026-01-01,502,3.2,2,2\n13,1,2026-01-01,503,8.1,3,6\n"
        )
    elif kind == "number.xlsx":
        write_table(kind, rows)
    elif kind == "stars.csv":
        write_table(kind, [{**one, "rating": json.dumps(one["rating"])} for one in stars])
    elif kind == "stars.json":
        Path(kind).write_text(json.dumps(stars))
    else:
        tasks = []
        for n, rating in said:
            result = [{"from_name": "rating", "type": "rating", "value": {"rating": rating}}]
            skipped = {"completed_by": 1, "result": [], "was_cancelled": True}
            annotations = [{"completed_by": 1, "result": result}, skipped]
            data = {"question_id": n, "score": 1}
            tasks.append({"id": n % 3 + 1, "data": data, "annotations": annotations})
        Path(kind).write_text(json.dumps(tasks, indent=2))
    return kind


@pytest.mark.parametrize(
    "kind", ["number.csv", "number.xlsx", "stars.csv", "stars.json", "full.json"]
)
def test_label_studios_exports_are_labels(cli, kind):
    judged = (
        {"question_id": n, "model": "m", "judge": ["j", "p"], "turn": 1}
        | {"judgment": f"[[{score}]]", "score": score}
        for n, score in enumerate((9, 2, 6), 1)
    )
    words = ("agree", write_jsonl("judged.jsonl", judged), "--labels", studio_export(kind))
    agreement = cli(*words, "--raters", "1", "--json").row("agreement")
    assert (agreement["value"], agreement["n"]) == (100, 3)
    assert cli(*words, "--raters", "2").refused("It has: 1.")
