"""What a cascade with `panel.agreement=0.9` saves, and how often it keeps its promise.

Each run draws its cases, with replacement, from those on which both judges' verdicts are recorded,
and replays them through `judgebench.run`. Give a number to run only that row.

The pilot counts against the saving. A run that fell back on the last judge counts as having kept
the promise, and as in range.
"""

import re
import sys
from math import log
from pathlib import Path
from random import Random
from statistics import fmean

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from judgebench import Reply
from judgebench.testing import ScriptedJudge
from support.files import DATA, JUDGES, read_json, read_jsonl
from support.replay import run

PANEL = {"panel": {"name": "cascade", "agreement": 0.9}}


def number_of(request):
    return int(re.search(r"Question (\d+)", request.messages[-1].content)[1])


def answers(size, *models):
    rows = [{"id": n, "question": f"Question {n}", "reference": "-"} for n in range(size)]
    return {model: [{**row, "answer": f"By {model}"} for row in rows] for model in models}


class Pairs:
    """PRD: each judge saw each pair in both orders."""

    task, models = "pairwise", ("a", "b")

    def __init__(self, cheap, conflict):
        self.title = f"PRD, {cheap} before gpt4, `conflict: {conflict}`"
        self.changes = {"protocol.conflict": conflict}
        self.conflict = conflict
        recorded = [self._recorded(name) for name in (cheap, "gpt4")]
        pairs = [key for key in sorted(recorded[0]) if key[1] < key[2]]
        self.cases = [[(r[q, a, b], r[q, b, a]) for r in recorded] for q, a, b in pairs]

    @staticmethod
    def _recorded(judge):
        return {
            (row["question_id"], *re.findall(r"answer_(.*?)-(?:vs|\w+-reviewer)", file.name)): {
                1: "A",
                2: "B",
            }.get(row["score"], "C")
            for file in (JUDGES / f"prd/ratings-{judge}").iterdir()
            for row in read_jsonl(file)
        }

    def reply(self, recorded, request):
        return f"[[{recorded[request.order != self.models]}]]"

    def verdict(self, recorded):
        """The winner, and what the first model earns."""
        points = ["BCA".index(recorded[0]) / 2, "ACB".index(recorded[1]) / 2]
        share = fmean(points) if self.conflict == "mean" or points[0] == points[1] else 0.5
        return "tie" if share == 0.5 else self.models[share < 0.5], share


class Probabilities:
    """FaithBench: a detector's probability that a summary is faithful, and GPT-4o's verdict."""

    task, models = "correctness", ("a",)

    def __init__(self, cheap, last="gpt_4o"):
        self.title = f"FaithBench, {cheap} before {last}"
        labels = {"yes": "correct", "no": "incorrect"}
        self.changes = {"parser": {"name": "likeliest", "labels": labels}}
        files = sorted((DATA / "recent/faithbench").glob("batch_*"))
        rows = [row["metadata"] for file in files for row in read_json(file)["samples"]]
        self.cases = [
            [row[cheap], row[last]] for row in rows if None not in (row[cheap], row[last])
        ]

    def reply(self, share, _):
        logprobs = {"yes": log(share + 1e-9), "no": log(1 - share + 1e-9)}
        return Reply("yes" if share > 0.5 else "no", logprobs=logprobs)

    def verdict(self, share):
        return ("correct", 1) if share > 0.5 else ("incorrect", 0)


class Preferences(Pairs):
    """AlpacaEval 2's recorded probabilities. The last judge's verdict is drawn from them."""

    def __init__(self):
        self.title = "AlpacaEval 2, before a simulated judge"
        parser = {"name": "probability", "labels": {"yes": 1, "no": 0}}
        self.changes = {"parser": parser, "protocol.orders": "given"}
        table = np.loadtxt(
            DATA / "recent/many-models/preferences.csv.gz", skiprows=1, delimiter=","
        )
        shares, random = table[:, 1:].ravel().tolist(), Random(0)
        self.cases = [[share, float(random.random() < share)] for share in shares]

    reply = Probabilities.reply

    def verdict(self, share):
        return self.models[share < 0.5], share


class Guessing(Probabilities):
    """The cheap judge's probabilities have nothing to do with the case."""

    def __init__(self):
        super().__init__("hhemv1")
        self.title, random = "FaithBench, a guess before gpt_4o", Random(0)
        self.cases = [[random.random(), last] for _, last in self.cases * 20]


def one_run(data, size, seed):
    drawn, seen = Random(seed).choices(data.cases, k=size), []
    judges = [
        ScriptedJudge(lambda r, n=n: data.reply(drawn[number_of(r)][n], r), name)
        for n, name in enumerate(("cheap", "last"))
    ]
    results = run(
        data.task,
        judges,
        answers=answers(size, *data.models),
        overrides=PANEL | data.changes,
        seed=seed,
        on_judgment=seen.append,
    )
    theirs = [data.verdict(last) for _, last in drawn]
    agreement = fmean((j.winner or j.choice) == theirs[int(j.id)][0] for j in seen)
    saved = 1 - len(set(map(number_of, judges[1].requests))) / size
    row = next(row for row in results.metrics if row["headline"] and row["model"] == "a")
    own = 100 * fmean(points for _, points in theirs)
    low, high = row.get("last_judge") or (row["value"] - 1e-6, row["value"] + 1e-6)
    return saved, agreement >= 0.9, abs(row["value"] - own), low <= own <= high


def main():
    rows = [
        (Pairs("gpt35", "mean"), 5_000, 20),
        (Pairs("gpt35", "tie"), 5_000, 20),
        (Pairs("claude", "mean"), 5_000, 20),
        (Probabilities("hhem-2.1-english"), 5_000, 20),
        (Probabilities("hhemv1"), 5_000, 20),
        (Preferences(), 5_000, 20),
        (Pairs("gpt35", "tie"), 900, 200),
        (Probabilities("hhem-2.1-english"), 900, 200),
        (Guessing(), 900, 100),
    ]
    print("| Data | Cases | Runs | Saved | Kept 90% | Figure is off by | Range holds |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    for data, size, runs in [rows[int(n)] for n in sys.argv[1:]] or rows:
        found = zip(*(one_run(data, size, seed) for seed in range(runs)), strict=True)
        saved, kept, gap, holds = map(fmean, found)
        figures = f"{saved:.0%} | {kept:.0%} | {gap:.1f} | {holds:.0%}"
        print(f"| {data.title} | {size:,} | {runs} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
