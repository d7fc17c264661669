"""The cache is private, survives damaged rows, and keeps two runs from paying twice."""

import os
import sqlite3
import threading
from contextlib import closing, suppress
from pathlib import Path

import pytest

from support.batch_server import BatchServer
from support.commands import finish, start
from support.files import answers_file
from support.servers import error

pytestmark = pytest.mark.usefixtures("short_waits")

DAMAGE = ['\'{"text": "Rat\'', "'null'", "'[1]'", "'{\"text\": 5}'", "CAST(x'22ff22' AS TEXT)"]
PENDING = ("--batch", "--batch-wait", 0)


@pytest.fixture
def server(serve, monkeypatch):
    server = serve(BatchServer())
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    return server


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "home/replies/replies.sqlite"


def change(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        assert db.execute(statement).rowcount


def open_to_others(*paths):
    assert paths
    return [path.name for path in paths if path.stat().st_mode & 0o077]


@pytest.fixture
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.mark.usefixtures("usual_umask")
def test_a_new_or_older_cache_is_private_with_its_side_files(judge, server, cache):
    seen = {}

    def look(request):
        seen.update({path.name: open_to_others(path) for path in cache.parent.iterdir()})
        return "Rating: [[7]]"

    server.script = look
    judge("single", "--answers", answers_file(1))
    assert "replies.sqlite-wal" in seen and not any(seen.values())
    with closing(sqlite3.connect(cache)) as older_run:
        older_run.execute("SELECT * FROM replies").fetchall()
        for path in (cache.parent, *cache.parent.iterdir()):
            path.chmod(0o755)
        assert judge("single", "--answers", answers_file(1)).counts["cached"] == 1
        assert not open_to_others(cache.parent, *cache.parent.iterdir())


@pytest.mark.usefixtures("usual_umask")
def test_a_run_folders_caches_are_private_and_the_folder_is_left_alone(judge, server):
    server.fate = lambda job: ("in_progress", None)
    judge("single", "--answers", answers_file(3), *PENDING, "--no-cache", "--output", "out")
    assert not open_to_others(Path("out/replies.sqlite"), Path("out/batch.sqlite"))
    assert open_to_others(Path("out"))


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_reply_is_asked_for_once_more(judge, cache, damage):
    words = ("single", "--answers", answers_file(3))
    judge(*words)
    change(cache, f"UPDATE replies SET reply = {damage} WHERE rowid = 2")
    change(cache, f"UPDATE batch_runs SET state = {damage}")
    counts = judge(*words).counts
    assert (counts["judged"], counts["calls"], counts["cached"]) == (3, 1, 2)
    assert judge(*words).counts["cached"] == 3


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_job_whose_record_is_damaged_is_still_collected(judge, server, cache, damage):
    server.fate = lambda job: ("in_progress", None)
    words = ("single", "--answers", answers_file(5))
    judge(*words, *PENDING, "--output", "first")
    change(cache, f"UPDATE batches SET keys = {damage}")
    change(cache, f"UPDATE batch_runs SET state = {damage}")
    assert judge(*words, "--output", "live").refused("damaged", "--abandon-batches")
    server.fate = lambda job: ("completed", None)
    assert judge(*words, "--limit", 3, "--batch").counts["judged"] == 3
    assert judge(*words).counts["cached"] == 5 and len(server.jobs) == 1


def test_two_batch_runs_started_together_submit_each_request_once(server):
    server.live = error(400, "This operation is not supported.")
    both_uploading, store = threading.Barrier(2), server._store

    def slow_upload(content):
        if not server.jobs:  # gives the other run time to get here too
            with suppress(threading.BrokenBarrierError):
                both_uploading.wait(3)
        return store(content)

    server._store = slow_upload
    words = ("--judge", "openai/judge", "--answers", answers_file(6), "--batch", "--no-report")
    runs = [start("run", "--task", "single", *words, "--json") for _ in range(2)]
    assert [finish(run).counts["judged"] for run in runs] == [6, 6]
    assert [server.size(job) for job in server.jobs.values()] == [6]
