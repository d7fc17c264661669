"""Time and memory of large runs, with default options and a judge that runs in the process.

Usage: python benchmarks/large_runs.py [million] [images]

It prints a Markdown table. `million` takes about 15 minutes and 6 GB of disk.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter

ROOT = Path(__file__).resolve().parents[1]
WORDS = [
    "the",
    "a",
    "judge",
    "reads",
    "each",
    "answer",
    "and",
    "gives",
    "it",
    "one",
    "score",
    "because",
]
RUN = """
import sys, judgebench

class Judge(judgebench.Backend):
    identity = name = "judge"
    free = True

    async def complete(self, request):
        score = len(request.messages[-1].content) % 10 + 1
        reasons = "The answer covers the main points. " * 16
        return judgebench.Reply(f"{reasons}\\nRating: [[{score}]]")

overrides = {"prompt.image": True} if sys.argv[3] == "images" else {}
files = {"answers": sys.argv[1], "output": sys.argv[2]}
results = judgebench.run("single", judge=Judge(), overrides=overrides, **files)
assert results.status == "complete" and (results.folder / "report.html").exists()
"""

Line = tuple[str, str]


def measured(scratch: Path, *command: object) -> tuple[float, float, float]:
    """Seconds, seconds of CPU, and the most megabytes in use. The reply cache starts empty."""
    with tempfile.TemporaryDirectory(dir=scratch) as home:
        settings = os.environ | {"JUDGEBENCH_HOME": home}
        began = perf_counter()
        words = [sys.executable, *map(str, command)]
        process = subprocess.Popen(words, cwd=home, env=settings, stdout=sys.stderr)
        _, process.returncode, used = os.wait4(process.pid, 0)
        if process.returncode:
            sys.exit(f"{words[1:2]} failed")
        megabytes = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
        return perf_counter() - began, used.ru_utime + used.ru_stime, megabytes


def answers(scratch: Path, size: int, with_images: bool = False) -> Path:
    """Questions of about 150 characters, and answers of about 900."""
    path, chance = scratch / f"{size}.jsonl", random.Random(0)
    texts = [" ".join(chance.choices(WORDS, k=180)) for _ in range(1000)]
    with path.open("w") as file:
        for n in range(size):
            question = " ".join(chance.choices(WORDS, k=30))
            row = {"id": n, "category": f"c{n % 5}", "question": question}
            row |= {"answer": f"{n} {texts[n % 1000]}"} | (
                {"image": f"{n}.jpg"} if with_images else {}
            )
            file.write(json.dumps(row) + "\n")
    return path


def million(scratch: Path) -> Iterator[Line]:
    costs: dict[str, list[tuple[float, float, float]]] = {"run": [], "score": []}
    for size in (100_000, 1_000_000):
        folder = scratch / f"run {size}"
        costs["run"].append(measured(scratch, "-c", RUN, answers(scratch, size), folder, "all"))
        costs["score"].append(measured(scratch, "-m", "judgebench", "score", folder))
    for name, (small, large) in costs.items():
        what = f"`{name}` on 1,000,000 judgments" + ", report included" * (name == "run")
        yield f"{what}: memory", f"{large[2]:.0f} MB ({small[2]:.0f} at 100,000)"
        times = f"{large[0] / small[0]:.1f}x ({large[0]:.0f} and {small[0]:.0f} s)"
        yield f"{what}: time, against 100,000", times


def images(scratch: Path) -> Iterator[Line]:
    from PIL import Image

    for n in range(600):  # noise, which makes a photograph's 270 KB
        Image.frombytes("RGB", (768, 576), random.Random(n).randbytes(768 * 576 * 3)).save(
            scratch / f"{n}.jpg"
        )
    peaks: dict[str, list[float]] = {"run": [], "score": []}
    for size in (60, 600):
        file, folder = answers(scratch, size, with_images=True), scratch / f"images {size}"
        peaks["run"].append(measured(scratch, "-c", RUN, file, folder, "images")[2])
        peaks["score"].append(measured(scratch, "-m", "judgebench", "score", folder)[2])
    for name, (few, many) in peaks.items():
        result = f"{many / few:.2f}x ({many:.0f} and {few:.0f} MB)"
        yield f"`{name}`: memory with 600 images, against 60", result


if __name__ == "__main__":
    measures = {one.__name__: one for one in (million, images)}
    print("| Measure | Result |\n|---|---|")
    for chosen in sys.argv[1:] or measures:
        with tempfile.TemporaryDirectory() as place:
            for line in measures[chosen](Path(place)):
                print(f"| {' | '.join(line)} |", flush=True)
