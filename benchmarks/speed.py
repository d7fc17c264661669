"""Measure judgebench beside its peers, in one run. Usage: python benchmarks/speed.py [NAME ...]

It prints a Markdown table. The peers are installed into benchmarks/.venv-peers on first use.
About 8 minutes on 2 cores; Linux or macOS.

CPU time is the difference between a large and a small run, so start-up cancels out. Rates are
timed at the server. A token bucket starts full, so a run can beat its rate, and a shorter run has
a larger share refused, since most refusals come while the limit is being found.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import urllib.request
import venv
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import median
from time import perf_counter

from large_runs import WORDS

HERE = Path(__file__).resolve().parent
SHARED = Path(os.environ.get("JUDGEBENCH_SHARED", HERE.parents[1] / "shared"))
ARENA = SHARED / "data/benchmarks/chatbot-arena/chatbotarena_20240814.json"
JUDGEBENCH = str(Path(sys.executable).with_name("judgebench"))

Line = tuple[str, str]
"""What was measured, and the result."""


@dataclass
class Cost:
    seconds: float
    cpu: float
    output: str
    server: dict[str, float]


class Bench:
    def __init__(self, scratch: Path, port: int) -> None:
        self._scratch = scratch
        self._address = f"http://127.0.0.1:{port}"

    def url(self, latency: int = 0, limiter: str = "none", rate: int = 0, errors: int = 0) -> str:
        return f"{self._address}/{latency}/{limiter}/{rate}/{errors}/v1"

    def answers(self, rows: int) -> str:
        """Questions of about 130 characters, and answers of about 800."""
        path, chance = self._scratch / f"{rows}.jsonl", random.Random(0)
        if not path.exists():
            with path.open("w") as file:
                for number in range(rows):
                    question, answer = (" ".join(chance.choices(WORDS, k=k)) for k in (30, 180))
                    row = {
                        "id": number,
                        "category": f"c{number % 5}",
                        "question": question,
                        "answer": answer,
                    }
                    file.write(json.dumps(row) + "\n")
        return str(path)

    def home(self) -> str:
        return tempfile.mkdtemp(dir=self._scratch)

    def time(self, *command: str, home: str | None = None) -> Cost:
        """Run a command with empty caches, or with those in `home`."""
        home = home or self.home()
        settings = {"JUDGEBENCH_CACHE": home, "INSPECT_CACHE_DIR": home, "XDG_DATA_HOME": home}
        settings |= {"OPENAI_API_KEY": "none", "LOCAL_API_KEY": "none"}
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
            began = perf_counter()
            process = subprocess.Popen(
                command, cwd=home, env=os.environ | settings, stdout=output, stderr=errors
            )
            _, status, used = os.wait4(process.pid, 0)
            seconds, process.returncode = perf_counter() - began, status
            output.seek(0), errors.seek(0)
            if status:
                sys.exit(f"{' '.join(command)} failed:\n{errors.read()}")
            with urllib.request.urlopen(f"{self._address}/stats") as response:
                return Cost(
                    seconds,
                    used.ru_utime + used.ru_stime,
                    output.read(),
                    json.load(response),
                )

    def ours(self, rows: int, url: str, *flags: str, home: str | None = None) -> Cost:
        judge = ("--judge", "openai/judge", "--judge-args", f"base_url={url}")
        command = (JUDGEBENCH, "run", "--task", "single", "--answers", self.answers(rows), *judge)
        cost = self.time(*command, "--json", *flags, home=home)
        if json.loads(cost.output)["counts"]["judged"] != rows:
            sys.exit(f"judgebench lost rows at {url}")
        return cost

    def peer(self, script: str, rows: int, url: str) -> Cost:
        return self.time(peers_python(), str(HERE / "peers" / script), self.answers(rows), url)


def peers_python() -> str:
    return python_with(".venv-peers", "inspect-ai", "evalica", f"openai=={version('openai')}")


def python_with(name: str, *packages: str) -> str:
    """The Python of an environment beside this file, which is made on first use."""
    folder = HERE / name
    python = str(folder / "bin/python")
    if not (folder / "ready").exists():
        venv.create(folder, with_pip=True, clear=True)
        subprocess.run(
            [python, "-m", "pip", "install", "--quiet", *packages], check=True, stdout=sys.stderr
        )
        (folder / "ready").touch()
    return python


def cpu(bench: Bench) -> Iterator[Line]:
    def marginal(script: str | None, few: int, many: int, *flags: str) -> float:
        url = bench.url()
        costs = [
            bench.peer(script, n, url) if script else bench.ours(n, url, *flags)
            for n in (few, many)
        ]
        if [cost.server["served"] for cost in costs] != [few, many]:
            sys.exit(f"{script} did not make one call to a row")
        return 1000 * (costs[1].cpu - costs[0].cpu) / (many - few)

    sizes = ((None, 500, 5500), ("plain_sdk.py", 500, 5500), ("with_inspect.py", 100, 1100))
    sizes += ((None, 500, 5500, "--no-report"),)
    rounds = [[marginal(*size) for size in sizes] for _ in range(3)]
    ours, plain, inspect, bare = map(median, zip(*rounds, strict=True))
    yield (
        "CPU per judgment, against 32 threads on the SDK",
        f"{ours / plain:.2f}x ({ours:.2f} and {plain:.2f} ms)",
    )
    yield "The same with `--no-report`", f"{bare / plain:.2f}x ({bare:.2f} ms)"
    yield "CPU per judgment, against Inspect", f"1/{inspect / ours:.1f} ({inspect:.1f} ms)"


def latency(bench: Bench) -> Iterator[Line]:
    cost, ideal = bench.ours(2000, bench.url(latency=200), "--concurrency", "64"), 2000 * 0.2 / 64
    share = ideal / cost.server["seconds"]
    result = f"{share:.0%} of ideal ({ideal / cost.seconds:.0%} with start-up)"
    yield "2,000 calls at 200 ms, 64 in flight", result


def rate_limit(bench: Bench) -> Iterator[Line]:
    for limiter, name in (
        ("bucket", "token bucket"),
        ("fixed", "fixed window"),
        ("sliding", "sliding window"),
    ):
        server = bench.ours(1500, bench.url(50, limiter, 50)).server
        share, refused = server["served"] / server["seconds"] / 50, server["refused"] / 1500
        result = f"none lost, {share:.0%} of the limit, {refused:.0%} refused"
        yield f"50 requests/s, {name}", result


def faults(bench: Bench) -> Iterator[Line]:
    bench.ours(1500, bench.url(50, errors=10))
    yield "10% server errors", "none lost"  # `ours` exits if one is
    plain = bench.peer("plain_sdk.py", 1500, bench.url(50, "bucket", 50))
    result = (
        f"{1 - int(plain.output) / 1500:.0%} lost, {plain.server['refused'] / 1500:.0%} refused"
    )
    yield "50 requests/s, 32 threads on the SDK", result


def rerun(bench: Bench) -> Iterator[Line]:
    home = bench.home()
    first, cached = (bench.ours(10_000, bench.url(), home=home) for _ in range(2))
    if cached.server["served"]:
        sys.exit("the rerun made calls")
    gain = first.seconds / cached.seconds
    yield "Cached rerun of 10,000", f"{gain:.1f}x faster"


def ranking(bench: Bench) -> Iterator[Line]:
    if not ARENA.exists():
        sys.exit(f"ranking needs {ARENA}")
    script = str(HERE / "peers/fit_battles.py")
    pythons = {"judgebench": sys.executable, "evalica": peers_python()}
    rounds = [
        [
            float(bench.time(python, script, name, str(ARENA)).output)
            for name, python in pythons.items()
        ]
        for _ in range(3)
    ]
    ours, theirs = map(median, zip(*rounds, strict=True))
    measure = "1,670,250 battles with their intervals, against one `evalica` fit"
    yield measure, f"{ours / theirs:.2f}x ({ours:.2f} and {theirs:.2f} s)"


def start_up(bench: Bench) -> Iterator[Line]:
    commands = [
        (sys.executable, "-c", "import openai"),
        (JUDGEBENCH, "--help"),
        (JUDGEBENCH, "list"),
    ]
    rounds = [[bench.time(*command).seconds for command in commands] for _ in range(7)]
    sdk, *ours = map(median, zip(*rounds, strict=True))
    for name, seconds in zip(("--help", "list"), ours, strict=True):
        result = f"{seconds / sdk:.2f}x ({seconds:.2f} s)"
        yield f"`{name}`, against `import openai`", result


def grader(bench: Bench) -> Iterator[Line]:
    def measured(what: str, latency: int = 0) -> list[float]:
        command = (sys.executable, str(HERE / "grader.py"), what, bench.url(latency))
        return json.loads(bench.time(*command).output)

    ours, bare = measured("batch", latency=500)
    yield (
        "A warm `Grader` on 64 rows at 500 ms, against `asyncio.gather` on the SDK",
        f"{ours / bare:.2f}x ({ours:.2f} and {bare:.2f} s)",
    )
    cpu, early, late = measured("single")
    yield "CPU for `grade` on one row", f"{cpu:.1f} ms"
    yield "Memory after 100 and 1,100 calls of `grade`", f"{early:.1f} and {late:.1f} MB"


def main(names: list[str]) -> None:
    every = (cpu, latency, rate_limit, faults, rerun, ranking, start_up, grader)
    measures = {one.__name__: one for one in every}
    if not set(names) <= measures.keys():
        sys.exit(f"choose from: {', '.join(measures)}")
    server = subprocess.Popen(
        [sys.executable, HERE / "server.py"], stdout=subprocess.PIPE, text=True
    )
    try:
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(Path(scratch), int(server.stdout.readline()))
            print("| Measure | Result |\n|---|---|")
            for name in names or measures:
                for measure, result in measures[name](bench):
                    print(f"| {measure} | {result} |", flush=True)
    finally:
        server.terminate()


if __name__ == "__main__":
    main(sys.argv[1:])
