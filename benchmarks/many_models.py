"""CPU time and peak memory of the commands that set every model against every other.

Usage: python benchmarks/many_models.py [MODELS [QUESTIONS [COMMAND...]]]

Each answer is scored alone, so 100 models on 300 questions make 1,485,000 battles. It prints a
Markdown table.
"""

import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import judgebench
from judgebench.testing import ScriptedJudge

COMMANDS = {
    "score": "score run",
    "rank": "rank run",
    "win_rate": "score run --metrics win_rate,win_matrix",
    "audit": "audit run",
    "report": "report run",
    "report_of_win_rates": "report run --set metrics=[win_rate]",
    "preferences": "export run --format preferences --output pairs.jsonl",
}


def make_run(folder: Path, models: int, questions: int) -> None:
    """Each answer holds the score that the judge will give it."""
    rng = random.Random(0)

    def answer(model: int) -> str:
        score = min(max(round(rng.gauss(4 + 3 * model / models, 2)), 1), 10)
        return f"|[[{score}]]| {model} " + "word " * rng.randrange(20)

    answers = {
        f"m{model}": [
            {"id": n, "question": f"Question {n}?", "answer": answer(model)}
            for n in range(questions)
        ]
        for model in range(models)
    }
    judge = ScriptedJudge(lambda request: request.messages[-1].content.split("|")[1])
    options = {"report": False, "quiet": True, "cache": False}
    judgebench.run("single", answers=answers, judge=judge, output=folder / "run", **options)


def measured(command: str, folder: Path) -> tuple[float, float]:
    """Seconds of CPU, and the peak in MB."""
    words = [sys.executable, "-m", "judgebench", *command.split()]
    process = subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"judgebench {command} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def main(models: str = "100", questions: str = "300", *names: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        # In a process of its own, since a child starts with its parent's peak.
        if not os.fork():
            make_run(Path(name), int(models), int(questions))
            os._exit(0)
        os.wait()
        print("| Command | CPU | Peak memory |\n|---|---|---|")
        for command in (COMMANDS[one] for one in names or COMMANDS):
            seconds, peak = measured(command, Path(name))
            print(f"| `{command}` | {seconds:.1f} s | {peak:,.0f} MB |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
