"""How often `history` marks a run in which nothing changed, and how often it finds a real dip.

    python benchmarks/history.py [NUMBER OF A SETTING …]

A simulated app has two pass-or-fail tasks, a task with scores from 1 to 10, some checks, and the
pass rate over them. Each question has a difficulty of its own, and each run is drawn anew.

Noise is the share of the judge's verdicts, and of two checks' results, that flip by chance. The
check that breaks has no noise, so its dip is easier to find than one that only the judge sees.
"""

import sys
from itertools import pairwise

import numpy as np

from judgebench.hooks.aggregator import Measure
from judgebench.records.cases import Judgment
from judgebench.scoring.history import mark_changes, verdict_of

HISTORIES, RUNS, BROKEN_RUN, SEED = 300, 10, 4, 2027
# Questions, checks, how often a result differs by chance, and the questions that one run breaks.
SETTINGS = [
    *((24, 3, 0.05, broken) for broken in (0, 12, 10, 8, 6)),
    *((24, 20, 0.05, broken) for broken in (0, 12, 10)),
    *((24, 3, 0.3, broken) for broken in (0, 12)),
    *((200, 3, 0.05, broken) for broken in (0, 20)),
    (200, 20, 0.3, 0),
]


def one_run(rng, usual, noise, broken):
    """The first check is of a tool call. A broken call also makes the answer wrong."""
    passes = np.where(rng.random(usual.shape) < 2 * noise, rng.random(usual.shape) < 0.5, usual)
    passes[2] = True
    passes[[0, 2], :broken] = False
    passes[5:] = usual[5:]  # most checks are as steady as the app's code
    scores = np.clip(5 + 3 * usual[0] + rng.normal(0, 1, usual.shape[1]).round(), 1, 10)
    figures = [*(100.0 * passes), 100.0 * passes.all(axis=0)]
    return [*(measure(own, (0, 100)) for own in figures), measure(scores, (1, 10))]


def measure(values, scale):
    cases = [Judgment("", str(n), 1, ("app",), "ok", {"app": x}) for n, x in enumerate(values)]
    return Measure("app", "", cases, lambda case, model: case.scores[model], scale)


def marks(old, new):
    rows = [{"change": {}} for _ in new]
    mark_changes(zip(rows, new, old, strict=True))
    doubts = {"perhaps" for row in rows if "may_be_worse" in row["change"]}
    return {*map(verdict_of, rows), *doubts} - {None}


def simulate(rng, questions, checks, noise, broken):
    steady, clean, found, told = [], 0, 0, 0
    for _ in range(HISTORIES):
        usual = rng.random((2 + checks, questions)) < 1 - 0.2 / (2 + checks)
        runs = [one_run(rng, usual, noise, broken * (n == BROKEN_RUN)) for n in range(RUNS)]
        steps = [marks(old, new) for old, new in pairwise(runs)]
        if broken:
            recovery, dip = steps.pop(BROKEN_RUN), steps.pop(BROKEN_RUN - 1)
            found += "worse" in dip and "better" in recovery
            told += bool(dip & {"worse", "perhaps"})
        steady += steps
        clean += not any(step - {"perhaps"} for step in steps)
    false = np.mean([bool(step - {"perhaps"}) for step in steady])
    doubted = np.mean(["perhaps" in step for step in steady])
    print(
        f"{questions} questions, {checks} checks, noise {noise:.0%}, {broken} broken: "
        f"dip and recovery marked {found / HISTORIES:.0%}, dip told {told / HISTORIES:.0%}; "
        f"steady runs marked {false:.2%}, doubted {doubted:.2%}; "
        f"histories with no false mark {clean / HISTORIES:.0%}",
        flush=True,
    )


if __name__ == "__main__":
    for number in map(int, sys.argv[1:] or range(len(SETTINGS))):
        simulate(np.random.default_rng([SEED, number]), *SETTINGS[number])
