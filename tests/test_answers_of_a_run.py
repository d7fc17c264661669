"""A model's answers belong to their run, since anything may be behind its name tomorrow."""

from pathlib import Path

import pytest

import judgebench
from support.files import read_jsonl, write_jsonl
from support.servers import error


@pytest.fixture
def app(server):
    """One server is the model `app` and the judge, which gives a broken answer 1."""

    class App:
        answer, asked, fails_on = "Good", 0, None

        def __call__(self, request):
            if self.fails_on and (failure := self.fails_on(request)):
                return failure
            if request.body["model"] == "judge":
                return "Rating: [[1]]" if "Broken" in request.prompt else "Rating: [[9]]"
            self.asked += 1
            return f"{self.answer} answer to {request.prompt}"

    server.script = App()
    write_jsonl("q.jsonl", ({"id": n, "question": f"Question {n}?"} for n in range(30)))
    return server.script


RUN = ("single", "--data", "q.jsonl", "--model", "openai/app", "--concurrency", 1)
PLACES = [(), ("--output", "out"), ("--no-cache",), ("--no-cache", "--output", "out")]


@pytest.mark.parametrize("flags", PLACES)
def test_a_finished_run_is_followed_by_new_answers(judge, app, flags):
    assert judge(*RUN, *flags).value("mean_score") == 9
    app.answer = "Broken"
    assert judge(*RUN, *flags, "--dry-run").json["estimate"]["calls"] == 60
    assert (judge(*RUN, *flags).value("mean_score"), app.asked) == (1, 60)


@pytest.mark.parametrize("flags", PLACES[:2])
def test_one_failed_case_does_not_keep_old_answers_in_use(judge, app, flags):
    blocked = error(400, code="content_filter")
    app.fails_on = lambda r: r.body["model"] == "judge" and "Question 3?" in r.prompt and blocked
    assert judge(*RUN, *flags).counts["failed"] == 1
    app.answer = "Broken"
    assert judge(*RUN, *flags).value("mean_score") == 1


@pytest.mark.parametrize("flags", PLACES)
def test_an_unfinished_run_resumes_with_its_own_answers(judge, app, flags):
    app.fails_on = lambda _: app.asked >= 20 and error(401)
    assert judge(*RUN, *flags).code == 3
    app.fails_on, app.answer = None, "Broken"
    judge(*RUN, "--output", "another")
    app.answer, app.asked = "Good", 0
    assert judge(*RUN, *flags, "--dry-run").json["estimate"]["calls"] == 10 + 30
    resumed = judge(*RUN, *flags)
    assert (resumed.value("mean_score"), app.asked) == (9, 10) and "goes on with" in resumed.err


def test_the_user_can_say_to_reuse_the_latest_answers(judge, app):
    judge(*RUN, "--output", "first")
    app.answer = "Broken"
    judge(*RUN, "--limit", 10)
    app.answer, app.asked = "Good", 0
    assert judge(*RUN, "--reuse-answers").value("mean_score") == pytest.approx((10 + 20 * 9) / 30)
    assert judge(*RUN, "--reuse-answers", "--output", "first").value("mean_score") == 9
    assert app.asked == 0 and not Path("first/earlier").exists()


def test_an_unchanged_answer_is_not_judged_again(judge, app):
    assert [judge(*RUN).counts["calls"] for _ in range(2)] == [60, 30]


def test_the_old_answers_move_away_with_their_labels(app):
    options = {"data": "q.jsonl", "model": "openai/app", "judge": "openai/judge", "quiet": True}
    first = judgebench.run("single", output="out", **options)
    write_jsonl("out/labels.jsonl", [{"id": 1, "score": 9}])
    app.answer = "Broken"
    assert judgebench.run("single", output=False, **options).value() == 1
    assert judgebench.run("single", output="out", **options).value() == 1
    assert read_jsonl("out/earlier/1/answers/single/app.jsonl")[0]["answer"].startswith("Good")
    assert Path("out/earlier/1/labels.jsonl").exists() and not Path("out/labels.jsonl").exists()
    with pytest.raises(judgebench.InputError, match="later run"):
        first.require("mean_score>=5")


def test_without_the_cache_a_finished_run_asks_the_judge_again(judge, server):
    file = write_jsonl("a.jsonl", [{"question": "Q?", "answer": "A."}])
    words = ("single", "--answers", file, "--no-cache", "--output", "out")
    judge(*words)
    server.script = "Rating: [[2]]"
    assert judge(*words).value("mean_score") == 2


def test_other_data_after_an_incomplete_run_gets_new_answers(judge, app):
    blocked = error(400, code="content_filter")
    app.fails_on = lambda r: r.body["model"] == "judge" and "Question 2" in r.prompt and blocked
    assert judge(*RUN, "--output", "out").code == 3
    write_jsonl("q.jsonl", read_jsonl("q.jsonl")[3:20])
    app.answer = "Broken"
    assert judge(*RUN, "--output", "out").value("mean_score") == 1
