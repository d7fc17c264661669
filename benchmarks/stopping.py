"""What `--stop-when-decided` saves, and how often it drops the best model.

    python benchmarks/stopping.py [many] [two] [equal] [equal_pair]

`many` and `two` replay a recorded judge through `judgebench.run`. The others simulate the rule.
"""

import sys
from itertools import combinations
from pathlib import Path
from random import Random
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from judgebench.records.rows import text_id
from judgebench.stats.sequential import Elimination
from support.files import ALPACA, read_json
from support.preferences import Replay, dropped, many_models

SETS, SEEDS, TRIALS, QUESTIONS = 101, 201, 1_000, 400
DRAWS = {
    "scores from 1 to 10": lambda rng, size: rng.integers(0, 10, size) / 9,
    "wins and losses": lambda rng, size: rng.integers(0, 2, size),
    "rare wins (2%)": lambda rng, size: rng.random(size) < 0.02,
    "mostly ties": lambda rng, size: rng.choice([0, 0.5, 1], size, p=[0.05, 0.9, 0.05]),
    "at the ceiling": lambda rng, size: rng.choice([0, 8 / 9, 1], size, p=[0.03, 0.17, 0.8]),
    # The first model has rare wins, and between them it loses to the others on every question.
    "erratic against steady": lambda rng, size: np.where(
        np.arange(size[1]) == 0, rng.random(size) < 0.1, 0.1
    ),
}


def many(folder):
    preferences = many_models()
    replay, rates = (
        Replay(preferences, folder),
        {m: fmean(p.values()) for m, p in preferences.items()},
    )
    pools = {"all": list(rates), "under a 20% win rate": [m for m in rates if rates[m] < 0.2]}
    for title, pool in pools.items():
        shares, lost, alone = [], 0, 0
        for seed in range(SETS):
            models = Random(seed).sample(pool, 10)
            results = replay(models, seed)
            shares.append(100 * results.counts["calls"] / (10 * len(preferences[pool[0]])))
            lost += max(models, key=rates.get) in dropped(results)
            alone += len(dropped(results)) == 9
        low, middle, high = np.percentile(shares, [10, 50, 90])
        print(
            f"{SETS} sets of ten from {title} ({len(pool)} models): a median of {middle:.1f}% of "
            f"the calls (mean {fmean(shares):.1f}%, 8 in 10 from {low:.1f}% to {high:.1f}%); "
            f"one winner in {alone}; the best dropped in {lost}",
            flush=True,
        )


def two(folder):
    preferences = {}
    for model in ("gpt-3.5-turbo-1106", "claude-2.1", "alpaca-7b"):
        file = ALPACA / f"results/{model}/weighted_alpaca_eval_gpt4_turbo/annotations.json.gz"
        rows = read_json(file)
        preferences[model] = {text_id([r["instruction"]]): r["preference"] - 1 for r in rows}
    replay = Replay(preferences, folder)
    for pair in combinations(preferences, 2):
        asked = [replay(pair, seed).counts["judged"] / 2 for seed in range(SEEDS)]
        print(
            f"{' and '.join(pair)}: a median of {np.median(asked):.0f} of {len(rows)} questions "
            f"over {SEEDS} seeds, and at most {max(asked):.0f}",
            flush=True,
        )


def equal(_folder, sizes=(3, 10, 30)):
    rng = np.random.default_rng(0)
    for title, draw in DRAWS.items():
        for models in sizes:
            first = some = all_but_one = 0
            for _ in range(TRIALS):
                elimination = Elimination(models)
                for values in draw(rng, (QUESTIONS, models)).astype(float):
                    elimination.add(np.where(elimination.beaten, np.nan, values))
                first += elimination.beaten[0]
                some += elimination.beaten.any()
                all_but_one += elimination.beaten.sum() == models - 1
            print(
                f"{title}, {models} equal models: the first dropped in {first / TRIALS:.1%}, "
                f"any in {some / TRIALS:.1%}, a winner named in {all_but_one / TRIALS:.1%}",
                flush=True,
            )


def equal_pair(folder):
    equal(folder, [2])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (many, two, equal, equal_pair)}
    for name in sys.argv[1:] or parts:
        with TemporaryDirectory() as scratch:
            parts[name](scratch)
