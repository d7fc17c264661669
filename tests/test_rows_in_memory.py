"""Rows in, results out: lists, DataFrames and Datasets, and what `Results` offers."""

import copy
import dataclasses
import inspect
import pickle
import re
import warnings

import numpy as np
import pandas as pd
import pytest

import judgebench
from judgebench import InputError
from judgebench.testing import ScriptedJudge
from support.files import ROOT, read_jsonl, write_jsonl


def told(request):
    """A judge that gives the score which the answer asks for."""
    wish = re.search(r"worth (\d+)", request.messages[-1].content)
    return f"It is worth that.\nRating: [[{wish[1]}]]" if wish else "No idea."


def rows_worth(*scores):
    return [
        {"question": f"Question {n}?", "answer": f"worth {score}" if score else "unreadable"}
        for n, score in enumerate(scores)
    ]


def run(answers, task="single", **options):
    options = {"judge": ScriptedJudge(told), "output": False, "quiet": True, **options}
    return judgebench.run(task, answers=answers, **options)


def as_dataset(rows):
    from datasets import Dataset

    return Dataset.from_list(rows)


@pytest.mark.parametrize("kind", [list, pd.DataFrame, as_dataset, iter])
def test_each_kind_of_rows_gives_its_scores_and_reasons_in_order(kind, tmp_path):
    scores = [3, 9, 1, 7, 5, 10, 2, 8, 4, 6, 6, 1]
    results = run({"mine": kind(rows_worth(*scores))})
    table = results.to_pandas()
    assert list(table.score) == scores and set(table.model) == {"mine"}
    assert (
        table.reasons[1] == "It is worth that.\nRating: [[9]]"
        and table.question[1] == "Question 1?"
    )
    assert results.value() == pytest.approx(np.mean(scores))
    assert [j.scores["mine"] for j in results.judgments()] == scores
    assert not list((tmp_path / "work").iterdir())


@pytest.mark.parametrize(
    "name",
    [
        *("context_column", "lmms_eval_new", "prompt_as_messages"),
        *("several_references", "tool_round_trip", "tool_call_is_answer", "batch_output"),
    ],
)
@pytest.mark.parametrize("kind", [list, pd.DataFrame])
def test_rows_give_the_prompts_that_their_file_gives(name, kind):
    path, prompts = ROOT / f"tests/inputs/{name}.jsonl", []
    rows = read_jsonl(path)
    before = copy.deepcopy(rows)
    data = ROOT / "tests/inputs/questions.jsonl" if name == "batch_output" else None
    for source in (path, kind(rows)):
        judge = ScriptedJudge("[[5]]")
        run({"mine": source}, judge=judge, data=data, allow_missing=True)
        prompts.append([request.messages for request in judge.requests])
    assert prompts[0] == prompts[1] != [] and rows == before


def test_a_frame_read_from_a_csv_file_is_read_as_that_file():
    path, prompts = ROOT / "tests/inputs/ragas_ground_truth.csv", []
    for source in (path, pd.read_csv(path)):
        run({"mine": source}, judge=(judge := ScriptedJudge("[[5]]")))
        prompts.append([request.messages for request in judge.requests])
    assert prompts[0] == prompts[1] != []


def test_what_pandas_and_numpy_put_in_cells_never_reaches_the_judge():
    frame = pd.DataFrame(
        {
            "question": ["One?", "Two?"],
            "answer": ["worth 4", "worth 6"],
            "reference": pd.array(["Yes", pd.NA], dtype="string"),
            "contexts": [np.array(["first", "second"]), np.nan],
        },
        index=pd.Index([np.int64(7), np.int64(9)], name="id"),
    )
    table = run(frame, judge=(judge := ScriptedJudge(told))).to_pandas()
    first, second = (request.messages[-1].content for request in judge.requests)
    assert list(table.id) == ["7", "9"] and first.count("<context>") == 2
    assert not re.search("<NA>|nan|array|<reference_answer>|<context>", second)


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ([*rows_worth(1, 2), {"question": "?"}], r"row 3 \(index 2\) of <list model>.*'answer'"),
        (pd.DataFrame({"question": ["?", ""], "answer": "!"}), r"row 2 \(iloc 1\).* is empty"),
        ([{"id": 1, **row} for row in rows_worth(1, 2)], "row 2 .* duplicate of row 1"),
        ({"mine": ["an answer"]}, "row 1 .* must be a dict"),
        ({"mine": {"question": ["?"], "answer": ["!"]}}, r"pandas.DataFrame\(columns\)"),
        ({"question": "?", "answer": "!"}, "list of dicts"),
        ({"mine": []}, "has no rows"),
        (pd.DataFrame({"question": [], "answer": []}), "has no rows"),
        ([pd.DataFrame(rows_worth(1))] * 2, "name each model's rows"),
        (["a long answer " * 50], "Pass rows"),
        (pd.DataFrame([["?", "a", "b"]], columns=["question", "answer", "answer"]), "several col"),
    ],
)
def test_bad_rows_are_named_before_any_call(answers, message):
    with pytest.raises(InputError, match=message):
        run(answers, judge=(judge := ScriptedJudge(told)))
    assert not judge.requests


def test_a_dataset_with_splits_says_to_choose_one():
    from datasets import DatasetDict

    with pytest.raises(InputError, match="has the splits train"):
        run(DatasetDict(train=as_dataset(rows_worth(1))))


def test_questions_references_and_labels_can_be_rows():
    questions = pd.DataFrame({"id": range(10), "question": [f"Q{n}?" for n in range(10)]})
    references = [{"id": n, "answer": f"Truth {n}"} for n in range(10)]
    answers = [{"id": n, "answer": f"worth {n + 1}"} for n in reversed(range(10))]
    judge = ScriptedJudge(told)
    results = run(answers, data=questions, overrides={"references": references}, judge=judge)
    assert all(re.search(r"Q(\d)\?.*Truth \1", r.messages[0].content, re.S) for r in judge.requests)
    labels = pd.DataFrame({"id": range(10), "score": [min(n + 3, 10) for n in range(10)]})
    agreement = judgebench.agree(results, labels=labels, quiet=True)
    assert agreement.value("scale_shift") == pytest.approx(5.5 - labels.score.mean())


def test_several_sets_of_labels_all_count():
    results = run([{"id": n, **row} for n, row in enumerate(rows_worth(*range(1, 11)))])
    first = [{"id": n, "score": n + 1} for n in range(6)]
    second = write_jsonl("b.jsonl", [{"id": n, "score": n} for n in range(4, 10)])
    [row] = [
        row
        for row in judgebench.agree(results, labels=[first, second], quiet=True).metrics
        if row["metric"] == "scale_shift"
    ]
    # Ids 4 and 5 have two labels each, whose mean is half a point under the judge's.
    assert row["n"] == 10 and row["value"] == pytest.approx((2 * 0.5 + 4 * 1) / 10)


@pytest.mark.parametrize("folders", [False, True])
def test_results_are_a_source(folders, tmp_path):
    judge = ScriptedJudge(told)
    old, new = (
        run({"mine": rows_worth(*[low, low + 1] * 6)}, judge=judge, output=folders and f"run{low}")
        for low in (3, 6)
    )
    assert judgebench.compare([old, new], quiet=True).value() == 3
    scored = judgebench.score(new, quiet=True)
    assert scored.value() == 6.5 and list(scored.to_pandas().score) == [6, 7] * 6
    assert judgebench.report([old, new], "page.html", quiet=True).stat().st_size > 10_000


def test_results_whose_folder_was_taken_over_say_so():
    judge = ScriptedJudge(told)
    old, new = (run(rows_worth(n, n), judge=judge, output="out", report=False) for n in (3, 6))
    assert list(new.to_pandas().score) == [6, 6]
    with pytest.raises(InputError, match="holds a later run"):
        judgebench.compare([old, new])


def test_results_can_be_pickled_and_turned_into_a_dict():
    results = run(rows_worth(3, 4), plugins=[re])
    assert list(pickle.loads(pickle.dumps(results)).to_pandas().score) == [3, 4]
    assert dataclasses.asdict(results).keys() == {f.name for f in dataclasses.fields(results)}


def test_require_passes_or_shows_the_figure_and_the_worst_cases():
    results = run(rows_worth(9, 2, 8, 9, 9, 7, 9, 1, 9, 9))
    results.require("mean_score>=7", "mean_score.high>7")
    with pytest.raises(AssertionError) as caught:
        results.require("mean_score>=8")
    text = str(caught.value)
    assert "mean_score of model is 7.2 (95% interval" in text and "It is worth that." in text
    assert re.findall(r"answer: worth (\d)", text) == ["1", "2", "7", "8", "9"]
    with pytest.raises(AssertionError, match=r"(?s)worst cases:\n[^\n]*: 9\n"):
        results.require("mean_score<5")
    with pytest.raises(AssertionError, match="Did you mean mean_score"):
        results.require("mean_scor>=1")


def test_a_figure_from_2_of_20_cases_warns_and_fails_require():
    results = run(rows_worth(10, 10, *[None] * 18))
    for one in (results, judgebench.score(results, quiet=True)):
        with pytest.warns(UserWarning, match="only 2 of 20 cases"):
            assert one.value() == 10
        with pytest.raises(AssertionError, match=r"(?s)incomplete: 18 of the 20.*No idea"):
            one.require("mean_score>=9")
    with warnings.catch_warnings(action="error"):
        assert run(rows_worth(*[5] * 20, None)).value() == 5
    with pytest.raises(AssertionError, match="dry run"):
        run(rows_worth(5), dry_run=True).require()


def test_a_notebook_gets_a_table_in_which_names_stay_text():
    html = run({"<img src=x>": rows_worth(3, 4, None)})._repr_html_()
    assert "<table>" in html and "3.50" in html and "Incomplete" in html
    assert "&lt;img src=x&gt;" in html and "<img" not in html


def test_every_option_has_a_keyword_with_its_help_and_a_misspelt_one_is_named():
    assert inspect.signature(judgebench.run).parameters["concurrency"].default == 32
    assert "limit: judge a random sample of N questions" in judgebench.run.__doc__
    with pytest.raises(TypeError, match=r"Grader\(\) has no option 'jugde'. Did you mean judge"):
        judgebench.Grader("single", jugde="openai/x")
    with pytest.raises(judgebench.InputError, match="--limit must be a whole number"):
        judgebench.run("single", limit="3")
    for name in ("run", "score", "agree", "audit", "compare", "rank", "report", "Grader"):
        for one in inspect.signature(getattr(judgebench, name)).parameters.values():
            assert one.kind is not one.VAR_KEYWORD and one.annotation is not one.empty


def test_require_fails_on_the_runs_own_gate():
    with pytest.raises(AssertionError, match="Gate mean_score>=7 FAILED"):
        run(rows_worth(3, 3), gate="mean_score>=7").require(["mean_score>=1"])


def test_models_may_have_the_names_of_columns_and_results_outlast_a_change_of_folder(monkeypatch):
    files = {name: write_jsonl(f"{name}.jsonl", rows_worth(4)) for name in ("prompt", "completion")}
    results = run(files, output="out", report=False)
    monkeypatch.chdir("..")
    assert len(list(results.judgments())) == 2
