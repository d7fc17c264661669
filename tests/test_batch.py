"""`--batch`, through the real SDK."""

from pathlib import Path

import pytest

from judgebench_plugins.backends.openai_batch import OpenAIBackend
from support.batch_server import BatchServer
from support.commands import start, wait_until
from support.files import answers_file, read_jsonl, write_jsonl
from support.reasoning import hosted, limit_of, open_model
from support.servers import Response, completion, error, padded

pytestmark = pytest.mark.usefixtures("short_waits")

GOOD = "Rating: [[7]]"
PRICED = ("--judge-args", "input_price=10,output_price=30")


@pytest.fixture
def server(serve, monkeypatch):
    """As a deployment for batches alone, it refuses the live trial, unless `live` is unset."""
    server = serve(BatchServer())
    server.live = error(400, "This operation is not supported.", code="OperationNotSupported")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    return server


def sizes(server):
    return [server.size(job) for job in server.jobs.values()]


def test_a_batch_gives_the_live_results_at_half_the_price(judge, server):
    server.script = lambda r: completion(
        f"Rating: [[{int(r.prompt.split('Question ')[1][0]) + 1}]]"
    )
    words = ("single", "--answers", answers_file(10), *PRICED)
    batched = judge(*words, "--batch", "--output", "out")
    assert (sizes(server), batched.counts["calls"], batched.counts["cached"]) == ([10], 10, 0)
    assert [row["scores"]["model"] for row in read_jsonl("out/judgments.jsonl")] == list(
        range(1, 11)
    )
    assert judge(*words).counts["calls"] == 0
    server.live = None
    live = judge(*words, "--no-cache")
    assert batched.json["metrics"] == live.json["metrics"]
    assert batched.json["usage"]["cost_usd"] == pytest.approx(live.json["usage"]["cost_usd"] / 2)
    stored = sum(row["calls"][0]["cost_usd"] for row in read_jsonl("out/judgments.jsonl"))
    assert stored == pytest.approx(live.json["usage"]["cost_usd"])


@pytest.mark.parametrize(("limit", "value"), [("most_requests", 4), ("most_bytes", 3000)])
def test_jobs_are_split_at_the_limits(judge, server, monkeypatch, limit, value):
    monkeypatch.setattr(OpenAIBackend, limit, value)
    assert judge("single", "--answers", answers_file(10), "--batch").counts["judged"] == 10
    assert sizes(server) == [4, 4, 2]


@pytest.mark.parametrize("flags", [(), ("--no-cache",)])
def test_a_pending_job_is_resumed_by_the_same_command(judge, server, flags):
    server.fate = lambda job: ("in_progress", None)
    words = ("single", "--answers", answers_file(5), "--batch", "--batch-wait", 0, *flags)
    for _ in range(2):
        outcome = judge(*words)
        assert outcome.code == 3 and "batch pending: batch_0" in outcome.err
    server.fate = lambda job: ("completed", None)
    assert judge(*words).counts["judged"] == 5 and len(server.jobs) == 1


def test_a_kill_as_the_job_is_created_does_not_create_it_twice(judge, server):
    words = ("--answers", answers_file(5), "--batch")
    process = start("run", "--task", "single", "--judge", "openai/judge", *words)
    server.on_create = lambda job: process.kill()
    wait_until(lambda: process.poll() is not None)
    process.communicate()
    assert judge("single", *words).counts["judged"] == 5 and len(server.jobs) == 1


def test_a_lost_answer_to_the_creation_does_not_create_it_twice(judge, server):
    server.on_create = lambda job: Response(502, "Bad gateway")
    assert (
        judge("single", "--answers", answers_file(5), "--batch").code == 0 and len(server.jobs) == 1
    )


def test_an_expired_job_keeps_its_replies_and_the_rest_are_resubmitted(judge, server):
    server.fate = lambda job: ("expired", 3) if job["id"] == "batch_0" else ("completed", None)
    assert judge("single", "--answers", answers_file(10), "--batch").counts["judged"] == 10
    assert (sizes(server), len(server.lines)) == ([10, 7], 10)


@pytest.mark.parametrize(
    ("status", "message", "kept"),
    [("failed", "Bad line", 0), ("cancelled", "cancelled", 2)],
)
def test_a_job_that_ends_badly_stops_the_run_and_a_rerun_submits_the_rest(
    judge, server, status, message, kept
):
    server.fate = lambda job: (status, 2) if job["id"] == "batch_0" else ("completed", None)
    words = ("single", "--answers", answers_file(5), "--batch")
    outcome = judge(*words)
    assert (outcome.code, outcome.counts["judged"]) == (3, kept) and message in outcome.err
    assert judge(*words).code == 0 and sizes(server) == [5, 5 - kept]


def test_single_requests_fail_are_retried_or_are_asked_again(judge, server):
    def script(request):
        first_job = len(server.jobs) == 1
        if "Question 0?" in request.prompt:
            return error(400, code="context_length_exceeded")
        if first_job and "Question 1?" in request.prompt:
            return error(500)
        return "Hmm." if first_job and "Question 2?" in request.prompt else GOOD

    server.script = script
    outcome = judge("single", "--answers", answers_file(5), "--batch")
    assert (outcome.counts["judged"], outcome.counts["failed"], sizes(server)) == (4, 1, [5, 2])


def test_requests_that_always_fail_or_are_never_readable_come_to_an_end(judge, server):
    server.script = lambda request: error(500) if "Question 0?" in request.prompt else "Hmm."
    assert judge("single", "--answers", answers_file(2), "--batch").counts["failed"] == 2
    assert sizes(server) == [2, 2, 1, 1, 1]


def test_a_rejected_parameter_is_adapted_across_runs(judge, server):
    server.script = lambda r: (
        error(400, "No.", param="temperature") if "temperature" in r.body else GOOD
    )
    server.fate = lambda job: ("completed" if job["id"] == "batch_0" else "in_progress", None)
    words = ("single", "--answers", answers_file(3), "--batch", "--batch-wait", 0)
    assert judge(*words).code == 3
    server.fate = lambda job: ("completed", None)
    assert judge(*words).json["provenance"]["judges"][0]["params_sent"] == [{"max_tokens": 1024}]


def test_work_of_several_rounds_takes_one_job_a_round(judge, server):
    write_jsonl("q.jsonl", [{"id": n, "turns": [f"First {n}?", "Second?"]} for n in range(3)])
    outcome = judge("single", "--data", "q.jsonl", "--model", "openai/writer", "--batch")
    assert (outcome.counts["judged"], sizes(server)) == (6, [3, 3, 6])


def test_the_cap_holds_for_batches(judge, server):
    server.script = lambda request: completion(GOOD, usage=(len(request.prompt), 1024))
    outcome = judge("single", "--answers", answers_file(100), "--batch", *PRICED, "--max-cost", 0.5)
    billed = sum(10 * len(line.prompt) + 30 * 1024 for line in server.lines) / 2e6
    assert outcome.code == 3 and 0.45 < billed <= 0.5


def test_a_job_is_neither_forgotten_nor_paid_for_twice_unless_abandoned(judge, server):
    server.fate = lambda job: ("in_progress", None)
    live = ("single", "--answers", answers_file(2))
    words = (*live, "--batch", "--batch-wait", 0)
    judge(*words)
    server.live_calls = 0
    assert judge(*live).refused("paid for twice") and not server.live_calls
    estimate = judge(*words, "--dry-run").json["estimate"]
    assert (estimate["calls"], estimate["in_batches"]) == (0, 2)
    server.jobs.clear()
    server.fate = lambda job: ("completed", None)
    assert all("--abandon-batches" in judge(*words).json["reason"] for _ in range(2))
    assert not server.jobs and judge(*words, "--abandon-batches").code == 0


def test_an_upload_that_cannot_be_started_is_made_again(judge, server):
    server.on_create = lambda job: server.jobs.clear() or error(400, "The file has been deleted")
    words = ("single", "--answers", answers_file(2), "--batch")
    assert judge(*words).code == 3
    server.on_create = lambda job: Response(200, job)
    assert judge(*words).code == 0 and server.jobs["batch_0"]["input_file_id"] == "file-1"


def until_nothing_is_pending(judge, server, *words):
    """As with real jobs, each ends only after the invocation that submitted it."""
    for _ in range(40):
        earlier = set(server.jobs)
        server.fate = lambda job: ("completed" if job["id"] in earlier else "in_progress", None)  # noqa: B023
        outcome = judge(
            "single", "--answers", answers_file(100), "--batch", "--batch-wait", 0, *words
        )
        if "batch pending" not in outcome.err:
            return outcome
    raise AssertionError("it never ended")


def test_failures_are_not_submitted_afresh_by_each_invocation(judge, server):
    faults = {"Question 1?": "Hmm.", "Question 2?": error(400, code="context_length_exceeded")}
    server.script = lambda r: next(
        (fault for text, fault in faults.items() if text in r.prompt), GOOD
    )
    outcome = until_nothing_is_pending(judge, server)
    assert (outcome.code, outcome.counts["failed"], sizes(server)) == (0, 2, [100, 1])


def test_the_cap_spans_the_invocations_of_one_batch_run(judge, server):
    server.script = completion(padded(GOOD, 500), usage=(150, 500))
    outcome = until_nothing_is_pending(judge, server, *PRICED, "--max-cost", 0.3)
    assert "--max-cost" in outcome.json["reason"]
    assert 0.25 < len(server.lines) * (10 * 150 + 30 * 500) / 2e6 <= 0.3


def test_a_backend_without_batches_is_refused(cli):
    assert cli("run", "--task", "single", "--batch").refused("embedded has no batch jobs")


def test_a_live_trial_teaches_the_first_job_what_the_judge_needs(judge, server):
    server.script, server.live = hosted(GOOD, least=1_100), None
    outcome = judge("single", "--answers", answers_file(30), "--batch")
    assert (outcome.counts["judged"], sizes(server), server.live_calls) == (30, [29], 4)
    assert (outcome.counts["calls"], outcome.counts["cached"]) == (31, 0)


def test_a_judge_that_takes_no_live_calls_gets_room_in_the_next_job(judge, server):
    server.script = hosted(GOOD, least=1_100)
    assert until_nothing_is_pending(judge, server).counts["judged"] == 100


def test_a_wrong_key_is_found_before_a_job_is_submitted(judge, server):
    server.live = error(401)
    assert judge("single", "--batch").code == 3 and not server.jobs


def test_a_job_past_the_accounts_queue_is_split(judge, server):
    server.most_queued = 30
    outcome = until_nothing_is_pending(judge, server)
    assert (outcome.counts["judged"], len(server.lines)) == (100, 100) and len(server.jobs) < 9


def test_a_queue_that_takes_nothing_stops_the_run(judge, server):
    server.most_queued = 0
    outcome = judge("single", "--answers", answers_file(8), "--batch")
    assert outcome.code == 3 and "other jobs" in outcome.json["reason"]


@pytest.mark.parametrize("wait", [0, 60])
def test_azures_file_is_waited_for(cli, server, monkeypatch, wait):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.address)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key-123")
    server.looks_until_processed = 3
    words = ("run", "--task", "single", "--judge", "azure/mine", "--batch", "--batch-wait", wait)
    codes = [cli(*words).code for _ in range(3)]
    assert codes == ([0, 0, 0] if wait else [3, 3, 0])
    assert [job["input_file_id"] for job in server.jobs.values()] == ["file-0"]


@pytest.mark.parametrize("last", [(), ("--no-cache",)])
def test_a_folder_resumed_with_another_cache_submits_nothing_twice(
    judge, server, monkeypatch, last
):
    write_jsonl("q.jsonl", [{"id": n, "question": f"First {n}?"} for n in range(3)])
    words = ("single", "--data", "q.jsonl", "--model", "openai/w", "--output", "out", "--batch")
    for number, flags in enumerate([(), (), last]):
        monkeypatch.setenv("JUDGEBENCH_CACHE", f"cache{number}")
        earlier = set(server.jobs)
        server.fate = lambda job: ("completed" if job["id"] in earlier else "in_progress", None)  # noqa: B023
        outcome = judge(*words, "--batch-wait", 0, *flags)
    assert (outcome.counts["judged"], sizes(server)) == (3, [3, 3])
    assert not Path("out/batch.sqlite").exists()


@pytest.mark.parametrize("is_live", [True, False])
def test_answers_that_run_to_their_limit_are_paid_for_once_and_stay_cut(judge, server, is_live):
    def script(request):
        if request.body["model"] != "base":
            return GOOD
        limit = limit_of(request)
        return completion(padded(f"{limit} tokens", limit), "length", usage=(9, limit))

    server.script, server.live = script, None if is_live else server.live
    questions = write_jsonl("q.jsonl", [{"question": f"{n}?"} for n in range(9)])
    outcome = judge(
        "single", "--data", questions, "--model", "openai/base", "--batch", "--output", "o"
    )
    answers = [row["answer"] for row in read_jsonl("o/answers/single/base.jsonl")]
    assert {answer.splitlines()[-1] for answer in answers} == {"1024 tokens"}
    assert outcome.counts["calls"] == 2 * 9 + is_live


def test_thinking_that_the_template_opened_is_found_before_the_job(judge, server):
    server.script, server.live = open_model(GOOD, "template", least=2000), None
    outcome = judge("single", "--answers", answers_file(10), "--batch")
    assert (outcome.counts["judged"], outcome.counts["calls"], sizes(server)) == (10, 11, [9])
