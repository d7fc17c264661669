"""Time and memory of large runs, with default options and a judge that runs in the process.

Usage: python benchmarks/large_runs.py [one_model] [two_models] [generated] [images] [--size N]

It prints a Markdown table. Each of the first three takes about 15 minutes and 10 GB of disk.

Every score is different. On a shared machine, the ratios between the two sizes are only rough.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from time import perf_counter

WORDS = "the a judge reads each answer and gives it one score because".split()  # noqa: SIM905
RUN = """
import json, sys, zlib, judgebench

class Writer(judgebench.Backend):
    identity = name = "writer"
    free = True

    async def complete(self, request):
        return judgebench.Reply(request.messages[-1].content * 6)

class Judge(Writer):
    identity = name = "judge"

    async def complete(self, request):
        score = 1 + 9 * zlib.crc32(request.messages[-1].content.encode()) / 2**32  # all differ
        reasons = "The answer covers the main points. " * 16
        return judgebench.Reply(f"{reasons}\\nRating: [[{score:.9f}]]")

options = json.loads(sys.argv[1])
model = None if "answers" in options else Writer()
results = judgebench.run("single", judge=Judge(), model=model, quiet=True, **options)
assert results.status == "complete" and (results.folder / "report.html").exists()
"""

Line = tuple[str, str]
Options = dict[str, object]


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


def answers(scratch: Path, size: int, name: str = "mine", **more: str) -> str:
    """Questions of about 150 characters, and answers of about 900."""
    path, chance = scratch / f"{name}.jsonl", random.Random(0)
    texts = [" ".join(chance.choices(WORDS, k=180)) for _ in range(1000)]
    with path.open("w") as file:
        for n in range(size):
            question = " ".join(chance.choices(WORDS, k=30))
            row = {"id": n, "category": f"c{n % 5}", "question": question}
            row |= {"answer": f"{name} {n} {texts[n % 1000]}"}
            row |= {column: pattern.format(n) for column, pattern in more.items()}
            file.write(json.dumps({k: v for k, v in row.items() if v != ""}) + "\n")
    return str(path)


def costs(scratch: Path, **options: object) -> dict[str, tuple[float, float, float]]:
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        return {
            "run": measured(scratch, "-c", RUN, json.dumps({**options, "output": folder})),
            "score": measured(scratch, "-m", "judgebench", "score", folder),
        }


def growth(scratch: Path, size: int, title: str, given: Callable[[int], Options]) -> Iterator[Line]:
    """CPU time is compared, since it depends less on what else the machine is doing."""
    few, many = (costs(scratch, **given(judgments)) for judgments in (size // 10, size))
    for command in ("run", "score"):
        small, large = few[command], many[command]
        memory = f"{large[2]:.0f} MB ({small[2]:.0f} for a tenth)"
        ratios = f"{large[1] / small[1]:.1f}x the CPU time, {large[0] / small[0]:.1f}x the time"
        yield f"`{command}`, {size:,} judgments, {title}", f"{memory}; {ratios} ({large[1]:.0f} s)"


def one_model(scratch: Path, size: int) -> Iterator[Line]:
    return growth(scratch, size, "one model", lambda n: {"answers": answers(scratch, n)})


def two_models(scratch: Path, size: int) -> Iterator[Line]:
    def given(n: int) -> Options:
        return {"answers": [answers(scratch, n // 2, name) for name in ("old", "new")]}

    return growth(scratch, size, "two models", given)


def generated(scratch: Path, size: int) -> Iterator[Line]:
    return growth(scratch, size, "`--model`", lambda n: {"data": answers(scratch, n, answer="")})


def images(scratch: Path, _size: int) -> Iterator[Line]:
    from PIL import Image

    for n in range(600):  # noise, which makes a photograph's 270 KB
        Image.frombytes("RGB", (768, 576), random.Random(n).randbytes(768 * 576 * 3)).save(
            scratch / f"{n}.jpg"
        )
    shown = {"prompt.image": True}
    few, many = (
        costs(scratch, answers=answers(scratch, size, image="{}.jpg"), overrides=shown)
        for size in (60, 600)
    )
    for command in ("run", "score"):
        small, large = few[command][2], many[command][2]
        result = f"{large / small:.2f}x ({large:.0f} and {small:.0f} MB)"
        yield f"`{command}`: memory with 600 images, against 60", result


if __name__ == "__main__":
    measures = {one.__name__: one for one in (one_model, two_models, generated, images)}
    parser = argparse.ArgumentParser()
    parser.add_argument("measures", nargs="*", default=list(measures))
    parser.add_argument("--size", type=int, default=1_000_000)
    args = parser.parse_args()
    print("| Measure | Result |\n|---|---|")
    for chosen in args.measures:
        with tempfile.TemporaryDirectory() as place:
            for line in measures[chosen](Path(place), args.size):
                print(f"| {' | '.join(line)} |", flush=True)
