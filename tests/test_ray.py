"""A real local Ray cluster, which each run starts on loopback."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from support.commands import finish, in_subprocess, start, wait_until
from support.files import answers_file
from support.servers import error

pytestmark = pytest.mark.extras

ON_RAY = ("--executor", "ray", "--executor-args", "workers=2,cpus=0.5")


def connected_to(server, process):
    port = int(server.address.rpartition(":")[2])
    children = psutil.Process(process.pid).children(recursive=True)
    return [
        c
        for c in children
        if any(link.raddr and link.raddr.port == port for link in c.net_connections())
    ]


def assert_on_loopback(process):
    family = psutil.Process(process.pid).children(recursive=True)
    listening = {
        link.laddr.ip for c in family for link in c.net_connections() if link.status == "LISTEN"
    }
    assert listening and listening <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert not [c for c in family if "dashboard.py" in " ".join(c.cmdline())]


def rating(request):
    return f"Rating: [[{sum(request.prompt.encode()) % 10 + 1}]]"


def test_a_worker_killed_midway_loses_nothing(cli, server):
    resume = threading.Event()

    def script(request):
        if request.number > 40:
            resume.wait(120)
        return rating(request)

    server.script = script
    words = (
        "run",
        "--task",
        "single",
        "--answers",
        answers_file(200),
        "--judge",
        "openai/j",
        "--json",
        "--no-cache",
        "--concurrency",
        8,
    )
    process = start(*words, *ON_RAY, "--output", "ray")
    try:
        wait_until(lambda: len(server.requests) == 48 or process.poll() is not None, 180)
        assert_on_loopback(process)
        os.kill(connected_to(server, process)[0].pid, signal.SIGKILL)
    finally:
        resume.set()
        on_ray = finish(process)
    assert (on_ray.code, on_ray.counts["judged"]) == (0, 200), on_ray.err
    assert on_ray.counts["retries"] >= 1 and len(server.requests) <= 200 + 8
    assert cli(*words, "--output", "here").json["metrics"] == on_ray.json["metrics"]
    assert Path("ray/judgments.jsonl").read_text() == Path("here/judgments.jsonl").read_text()


@pytest.fixture
def two_nodes(server, monkeypatch):
    """Starts them, with this many CPUs on the first and one on the second."""
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps Ray on loopback
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", os.urandom(32).hex())
    script = Path(__file__).with_name("support") / "ray_cluster.py"
    with ExitStack() as stack:
        monkeypatch.setenv("RAY_TMPDIR", stack.enter_context(tempfile.TemporaryDirectory()))

        def started(cpus):
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            command = [sys.executable, "-P", script, str(cpus)]
            cluster = stack.enter_context(subprocess.Popen(command, **pipes))
            monkeypatch.setenv("RAY_ADDRESS", cluster.stdout.readline().strip())
            return cluster

        yield started


def stop_second_node(cluster):
    print(file=cluster.stdin, flush=True)
    assert cluster.stdout.readline() == "stopped\n"


def test_a_node_stopped_midway_loses_nothing(cli, server, two_nodes):
    """The first node has no room for the second's worker, so that one never comes back."""
    cluster, flowing = two_nodes(1), threading.Event()

    def script(request):
        flowing.wait(1)
        return rating(request)

    server.script = script
    words = ("run", "--task", "single", "--answers", answers_file(600), "--judge", "openai/j")
    words += ("--json", "--no-cache", "--concurrency", 8)
    process = start(*words, "--executor", "ray", "--output", "ray")
    try:
        wait_until(lambda: len(connected_to(server, cluster)) == 2 or process.poll(), 180)
        assert_on_loopback(cluster)
        stop_second_node(cluster)
    finally:
        flowing.set()
        on_ray = finish(process)
    assert (on_ray.code, on_ray.counts["judged"]) == (0, 600), on_ray.err
    assert 1 <= on_ray.counts["retries"] <= 8 and len(server.requests) <= 600 + 8
    assert cli(*words, "--output", "here").json["metrics"] == on_ray.json["metrics"]
    assert Path("ray/judgments.jsonl").read_text() == Path("here/judgments.jsonl").read_text()


def test_with_no_worker_left_the_run_stops_and_can_be_resumed(cli, server, two_nodes):
    cluster, flowing = two_nodes(0), threading.Event()
    server.script = lambda r: (r.number <= 20 or flowing.wait(120)) and rating(r)
    words = ("run", "--task", "single", "--answers", answers_file(40), "--judge", "openai/j")
    words += ("--json", "--judge-args", "patience=1", "--concurrency", 4)
    process = start(*words, "--executor", "ray", "--executor-args", "workers=1")
    try:
        wait_until(lambda: len(server.requests) == 24 or process.poll(), 180)
        stop_second_node(cluster)
    finally:
        stopped = finish(process)
        flowing.set()
    assert stopped.code == 3 and "Ray worker" in stopped.err and "Traceback" not in stopped.err
    resumed = cli(*words)
    assert (resumed.counts["judged"], resumed.counts["calls"]) == (40, 20)


def test_a_wrong_key_on_a_worker_stops_the_run(server):
    server.script = error(401)
    outcome = in_subprocess("run", "--task", "single", "--judge", "openai/j", *ON_RAY)
    assert outcome.code == 3 and "OPENAI_API_KEY" in outcome.err and len(server.requests) == 1


@pytest.mark.usefixtures("embedded_model")
def test_each_worker_can_hold_a_model_of_its_own(cli):
    words = ("run", "--task", "single", "--json", "--no-cache")
    assert in_subprocess(*words, *ON_RAY).value("mean_score", "careful") == pytest.approx(
        cli(*words).value("mean_score", "careful")
    )


def test_one_program_can_run_twice_and_with_a_jury(server):
    run = (
        "judgebench.run('single', judge=judges, executor='ray', executor_args='workers=1,cpus=0.5')"
    )
    program = f"import judgebench\nfor judges in (['openai/a', 'openai/b'], 'openai/c'): {run}"
    subprocess.run([sys.executable, "-c", program], check=True, timeout=200)
    assert len(server.requests) == 3 * 16


def test_a_cluster_without_the_gpus_is_refused():
    words = ("run", "--task", "single", "--executor", "ray", "--executor-args", "gpus=64")
    assert in_subprocess(*words).refused("too few GPUs")
