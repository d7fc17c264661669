"""What judgebench adds to the time that an app takes: python benchmarks/app.py [ROUNDS]

It asks 1,000 questions of an app that takes 200 ms, with three checks and default options, so with
the run folder and its report. Beside it is a bare `asyncio.gather` at the same concurrency. Each
runs in a process of its own, in turn, and each figure is the median of the rounds.
"""

import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from judgebench.options import RunOptions

QUESTIONS = 1000
FILES = {
    "bot.py": """
import asyncio, time

def reply(question, plan):
    calls = [{"name": "find_order", "arguments": {"question": question}}]
    return {"answer": f"On the {plan} plan, it is on its way.", "tool_calls": calls}

async def waiting(question, plan):
    await asyncio.sleep(0.2)
    return reply(question, plan)

def blocking(question, plan):
    time.sleep(0.2)
    return reply(question, plan)

def names_the_plan(answer, plan):
    return plan in answer
""",
    "judgebench.yaml": """
data: questions.csv
checks:
  looked_up: "'find_order' in tool_names"
  quick: latency < 2
  plan_named: python/bot.py:names_the_plan
gate: [pass_rate>=100]
""",
    "bare.py": f"""
import asyncio, csv, bot

async def main():
    slots = asyncio.Semaphore({RunOptions.concurrency})
    async def ask(row):
        async with slots:
            return await bot.waiting(**row)
    await asyncio.gather(*map(ask, csv.DictReader(open("questions.csv"))))

asyncio.run(main())
""",
    "imported.py": """
import time, judgebench

run, start = judgebench.run, time.perf_counter()
run(config="judgebench.yaml", model="python/bot.py:waiting").require()
print("seconds", time.perf_counter() - start)
""",
    "questions.csv": "question,plan\n"
    + "".join(f"Where is order {number}?,Pro\n" for number in range(QUESTIONS)),
}
COMMAND = ["-m", "judgebench", "run", "--config", "judgebench.yaml", "--model"]
WAYS = {
    "bare asyncio.gather": ["bare.py"],
    "the command, async function": [*COMMAND, "python/bot.py:waiting"],
    "the command, plain function": [*COMMAND, "python/bot.py:blocking"],
    "the command, with --no-report": [*COMMAND, "python/bot.py:waiting", "--no-report"],
    "judgebench.run, once imported": ["imported.py"],
}


def seconds(words: list[str], folder: str) -> float:
    # With compiled modules, as after any install.
    own = {"JUDGEBENCH_HOME": folder, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
    environment, start = os.environ | own, perf_counter()
    ended = subprocess.run(
        [sys.executable, *words], cwd=folder, env=environment, check=True, capture_output=True
    )
    reported = ended.stdout.partition(b"seconds ")[2]
    return float(reported) if reported else perf_counter() - start


def main(rounds: int = 5) -> None:
    with TemporaryDirectory() as folder:
        for name, text in FILES.items():
            Path(folder, name).write_text(text)
        for words in WAYS.values():  # to compile them
            seconds(words, folder)
        times = [[seconds(words, folder) for words in WAYS.values()] for _ in range(rounds)]
    for place, way in enumerate(WAYS):
        ratios = [one[place] / one[0] for one in times]
        print(
            f"{way:32}{median(one[place] for one in times):6.2f} s  {median(ratios):.2f}x "
            f"({min(ratios):.2f} to {max(ratios):.2f})"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
