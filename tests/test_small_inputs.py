"""Small files of labels and answers that were once misread. They are in inputs/."""

from pathlib import Path

import pytest

INPUTS = Path(__file__).parent / "inputs"


@pytest.mark.parametrize(
    ("labels", "task", "verdicts"),
    [
        ("labels_one_and_zero.csv", "correctness", ("correct", "incorrect")),
        ("labels_in_label_column.csv", "correctness", ("correct", "incorrect")),
        ("labels_pass_fail.csv", INPUTS / "pass_fail.yaml", ("pass", "fail")),
    ],
)
def test_a_table_of_labels_agrees_with_a_judge_that_is_right(
    cli, judge, server, labels, task, verdicts
):
    server.script = lambda request: f"[[{verdicts['Pier 5' in request.prompt]}]]"
    judge(task, "--answers", INPUTS / "labelled_answers.jsonl", "--output", "out")
    found = cli("agree", "out", "--labels", INPUTS / labels, "--json").row("accuracy")
    assert (found["value"], found["n"]) == (100, 4)


def test_an_answer_cannot_end_its_section_or_add_a_reference(judge, server):
    assert judge("single", "--answers", INPUTS / "answer_closes_its_tag.jsonl").code == 0
    counts = [(one.count("</answer>"), one.count("</reference_answer>")) for one in server.prompts]
    assert counts == [(1, 1)] * 3
