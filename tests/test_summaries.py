"""The summary tasks, on HANNA's real scores in the columns of SummEval."""

import csv
import gzip
import json
import re

import pytest

from judgebench import Reply
from judgebench.testing import ScriptedJudge
from support.files import JUDGES, answers_file, expected, needs_shared, write_jsonl
from support.replay import run

pytestmark = [needs_shared, pytest.mark.usefixtures("published_assets")]

CRITERIA = ("coherence", "consistency", "fluency", "relevance")


def test_the_published_prompts_are_sent_as_a_system_message_alone():
    judge = ScriptedJudge(Reply("3", logprobs={"3": 0}))
    run(
        "geval_summeval",
        judge,
        answers=write_jsonl("a.jsonl", [{"question": "{{Summary}}", "answer": "S"}]),
    )
    files = sorted((JUDGES / "geval/prompts/summeval").iterdir())
    filled = [
        f.read_text().replace("{{Summary}}", "S").replace("{{Document}}", "{{Summary}}")
        for f in files
    ]
    assert sorted([m.role, m.content] for r in judge.requests for m in r.messages) == sorted(
        ["system", text] for text in filled
    )


def test_upstreams_rules_draw_twenty_samples_and_count_a_bad_one_as_zero():
    judge = ScriptedJudge(lambda request: "3" if request.sample % 2 else "Good")
    results = run("geval_summeval", judge, answers=answers_file(1), upstream_rules=True)
    assert results.value("fluency") == 1.5 and len(judge.requests) == 80
    assert judge.requests[0].params == {"temperature": 2, "top_p": 1, "max_tokens": 5}


def test_the_three_levels_of_correlation_are_hannas():
    with gzip.open(JUDGES / "hanna/hanna_metric_scores_llm.csv.gz", "rt", encoding="utf-8") as file:
        systems = [row for row in csv.DictReader(file) if row["Model"] != "Human"]
    people, said = (
        [json.loads(s[name]) for s in systems] for name in ("Coherence", "ChatGPT CH 1")
    )
    rows = (
        {
            "text": f"Story {n}",
            "machine_summaries": [f"<{s} {n}>" for s in range(10)],
            "human_summaries": ["-"],
        }
        | {name: [scores[n] for scores in people] for name in CRITERIA}
        for n in range(96)
    )

    def recorded(request):
        system, story = map(int, re.search(r"<(\d+) (\d+)>", request.messages[0].content).groups())
        return repr(said[system][story])

    # HANNA's scores are means of three, so they are read as they stand.
    changes = {
        "parser": {"name": "pattern", "rules": [{"match": "(.+)"}]},
        "criteria": {"coherence": {"1": "", "5": ""}},
    }
    results = run(
        "geval_summeval",
        ScriptedJudge(recorded),
        data=write_jsonl("rows.jsonl", rows),
        overrides=changes,
    )
    golden = expected(JUDGES / "hanna")["results"]["ChatGPT CH 1 vs Coherence"]
    for level, suffix in (
        ("pooled", ""),
        ("per_input", "_per_question"),
        ("system", "_per_system"),
    ):
        for theirs, ours in (
            ("pearson", "pearson"),
            ("spearman", "spearman"),
            ("kendall_b", "kendall"),
        ):
            assert results.value(ours + suffix) == pytest.approx(golden[level][theirs])
    assert results.value() == results.value("spearman_per_question")


@pytest.mark.parametrize("task", ["summary_likert", "summary_pyramid", "summary_roleplay"])
def test_a_judge_that_follows_the_labels_correlates_with_them(task):
    row = {"machine_summaries": ["<poor>", "<fine>"], "human_summaries": ["Reference."]}
    rows = ({"text": f"Text {n}", **row, **{name: [1, 5] for name in CRITERIA}} for n in range(3))

    def script(request):
        is_fine = "<fine>" in request.messages[-1].content
        if request.step in ("units", "readers"):
            return "- One.\n- Two."
        return {
            "summary_likert": json.dumps({name: {"score": 2 + 2 * is_fine} for name in CRITERIA}),
            "summary_pyramid": "present" if is_fine else "absent",
            "summary_roleplay": Reply("", logprobs={"Yes" if is_fine else "No": 0}),
        }[task]

    results = run(task, ScriptedJudge(script), data=write_jsonl("rows.jsonl", rows))
    assert [row["value"] for row in results.metrics if row["headline"]] == pytest.approx(
        [1] * (4 if "likert" in task else 1)
    )
