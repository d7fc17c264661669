"""How often the 95% intervals hold the truth, and how often the tests raise a false alarm.

    python benchmarks/coverage.py grid [--trials N] [--seed N] [--only TEXT]
    python benchmarks/coverage.py equal|power|labels [--trials N] [--seed N]

`equal` counts false findings among equal models, and `power` true ones. `labels` counts the subsets
that are refused as not random.
"""

import argparse
from collections.abc import Callable
from functools import partial
from itertools import combinations
from zlib import crc32

import numpy as np
from numpy.random import Generator

from judgebench import stats
from judgebench.stats.averages import average
from judgebench.stats.correction import corrected_mean
from judgebench.stats.correlation import correlations
from judgebench.stats.differences import holm, paired_difference
from judgebench.stats.intervals import of_totals, ratio
from judgebench.stats.logistic import sigmoid
from judgebench.stats.ratings import bradley_terry
from judgebench.stats.selection import unlike_the_rest

SIZES = (20, 30, 59, 60, 100, 300, 1000)
RATES = (0.005, 0.01, 0.02, 0.05)
SLOWER = {"rating": 2, "kappa": 2, "correlation": 20}  # these get so many times fewer trials
PER_LOGIT = 400 / np.log(10)

Trial = list[tuple[stats.Estimate, float]]
"""The estimates from one simulated run, each with its true value."""
Scenario = Callable[[Generator, int], Trial]


def ceiling(rng: Generator, size: int, rate: float) -> np.ndarray:
    """Scores of 9 or 10, and rarely 1. Their mean is 9.5 - 8.5 * rate."""
    return np.where(rng.random(size) < rate, 1, rng.integers(9, 11, size))


def mean_of_events(rng: Generator, size: int, rate: float) -> Trial:
    return [(stats.mean(rng.random(size) < rate, scale=(0, 1)), rate)]


def mean_at_ceiling(rng: Generator, size: int, rate: float) -> Trial:
    return [(stats.mean(ceiling(rng, size, rate), scale=(1, 10)), 9.5 - 8.5 * rate)]


def mean_of_ties(rng: Generator, size: int, rate: float) -> Trial:
    points = rng.choice([0, 0.5, 1], size, p=[rate, 1 - 3 * rate, 2 * rate])
    return [(stats.mean(points, scale=(0, 1)), 0.5 + rate / 2)]


def mean_of_strong_wins(rng: Generator, size: int, rate: float) -> Trial:
    """Only the rare wins count three times, so a sample with none cannot know their weight."""
    won = rng.random(size) < rate
    return [(stats.mean(won, weights=1 + 2 * won, scale=(0, 1)), 3 * rate / (1 + 2 * rate))]


def battles(rng: Generator, size: int, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """Rare wins, and their weights: half of all battles are clear, whoever wins."""
    return rng.random(size) < rate, rng.choice([1, 3], size)


def mean_of_battles(rng: Generator, size: int, rate: float) -> Trial:
    won, weights = battles(rng, size, rate)
    return [(stats.mean(won, weights=weights, scale=(0, 1)), rate)]


def mean_of_turns(rng: Generator, size: int, rate: float) -> Trial:
    """Questions have one to three turns, which fail together."""
    ids = np.repeat(range(size), rng.integers(1, 4, size))
    scores = np.where((rng.random(size) < rate)[ids], 1, rng.integers(7, 11, len(ids)))
    return [(stats.mean(scores, ids.tolist(), scale=(1, 10)), 8.5 - 7.5 * rate)]


def mean_on_open_scale(rng: Generator, size: int, skewed: bool) -> Trial:
    return [(stats.mean(rng.exponential(1, size) if skewed else rng.normal(1, 1, size)), 1)]


def ratio_at_ceiling(rng: Generator, size: int, rate: float) -> Trial:
    rare, steady, truth = ceiling(rng, size, rate), ceiling(rng, size, 0), 1 - 8.5 * rate / 9.5
    if rng.random() < 0.5:
        return [(ratio(rare, steady, scale=(1, 10)), truth)]
    return [(ratio(steady, rare, scale=(1, 10)), 1 / truth)]


def average_of_tasks(rng: Generator, size: int, rate: float, tasks: int, shared: bool) -> Trial:
    """With `shared`, the tasks grade the same answers, and a hard question fails them all."""
    chances = np.linspace(rate, 10 * rate, tasks)
    draws = rng.random((1 if shared else tasks, size))
    figures = [stats.mean(failed, scale=(0, 1)) for failed in draws < chances[:, None]]
    return [(average(figures, np.ones(tasks), independent=not shared), chances.mean())]


def difference_of_events(rng: Generator, size: int, rate: float, times: float) -> Trial:
    first, second = rng.random(size) < rate, rng.random(size) < times * rate
    return [(paired_difference(first, second, span=1).estimate, (times - 1) * rate)]


def difference_at_ceiling(rng: Generator, size: int, rate: float) -> Trial:
    found = paired_difference(ceiling(rng, size, 0), ceiling(rng, size, rate), span=9)
    return [(found.estimate, -8.5 * rate)]


def difference_of_scores(rng: Generator, size: int, rate: float) -> Trial:
    """Differences of about a point, and rarely the loss of nearly the whole scale."""
    gaps = np.where(rng.random(size) < rate, -8, rng.normal(0.5, 1, size).round())
    found = paired_difference(np.zeros(size), gaps, span=9)
    return [(found.estimate, 0.5 - 8.5 * rate)]


def difference_of_battles(rng: Generator, size: int, rate: float) -> Trial:
    (first, one), (second, two) = battles(rng, size, rate), battles(rng, size, 3 * rate)
    found = paired_difference(100 * first * one, 100 * second * two, over=(one, two), span=100)
    return [(found.estimate, 200 * rate)]


def difference_of_ratios(rng: Generator, size: int, rate: float) -> Trial:
    first, second = 100 * ceiling(rng, size, 0), 100 * ceiling(rng, size, rate)
    over = rng.integers(7, 11, size), rng.integers(7, 11, size)
    found = paired_difference(first, second, over=over, span=900 / np.mean(over))
    return [(found.estimate, -100 * rate)]


def ratings(rng: Generator, size: int, rate: float, ties: bool) -> Trial:
    """Three models meet on each question. Most battles are ties, or else one rarely scores."""
    first, second = np.tile([0, 0, 1], size), np.tile([1, 2, 2], size)
    rare = np.repeat(rng.random(size) < rate, 3) & (first == 0)
    if ties:
        points, share = np.where(rare, 1, 0.5), 0.5 + rate / 2
    else:
        points, share = np.where(first == 0, rare, rng.integers(2, size=3 * size)), rate
    lead = np.log(share / (1 - share)) * PER_LOGIT
    fit = bradley_terry(first, second, points, questions=np.repeat(range(size), 3).tolist())
    if fit.ratings[0].value is None:
        return []  # it lost every battle, so the others are rated without it
    return list(zip(fit.ratings, 1000 + lead * np.array([2, -1, -1]) / 3, strict=True))


def correction(rng: Generator, size: int, rate: float, missed: float) -> Trial:
    """`size` questions of five times as many have labels. The judge misses some failures."""
    truth = ceiling(rng, 5 * size, rate)
    judged = np.where(rng.random(5 * size) < missed, ceiling(rng, 5 * size, 0), truth)
    labels = np.where(np.arange(5 * size) < size, truth, np.nan)
    return [(corrected_mean(judged, labels, scale=(1, 10)), 9.5 - 8.5 * rate)]


def kappa(rng: Generator, size: int, rate: float, truth: float) -> Trial:
    """Two raters each flag a share `rate` of the questions."""
    apart = rate * (1 - rate) * (1 - truth)
    cells = rng.choice(4, size, p=[1 - rate - apart, apart, apart, rate - apart])
    return [(of_totals(stats.cohen_kappa, np.eye(4)[cells].reshape(-1, 2, 2)), truth)]


def correlated(rng: Generator, size: int, chances: tuple[float, ...]) -> Trial:
    """The judge gives the label's score 6 times in 10, and otherwise an unrelated one."""
    scores, shares = np.array([1, 8, 9, 10]), np.array(chances)
    labels, others = rng.choice(scores, (2, size), p=shares)
    judged: np.ndarray = np.where(rng.random(size) < 0.6, labels, others)
    found = correlations(judged, labels, range(size), [0] * size, seed=size)
    joint = 0.6 * np.diag(shares) + 0.4 * np.outer(shares, shares)
    signs = np.sign(scores[:, None] - scores)
    tau = np.sum(joint * (signs @ joint @ signs.T)) / (1 - shares @ shares)
    return [(found["pearson"], 0.6), (found["spearman"], 0.6), (found["kendall"], float(tau))]


def scenarios() -> dict[str, Scenario]:
    by_rate: dict[str, Callable[..., Trial]] = {
        "mean, events": mean_of_events,
        "mean, ceiling": mean_at_ceiling,
        "mean, ties": mean_of_ties,
        "mean, battles": mean_of_battles,
        "mean, strong wins": mean_of_strong_wins,
        "mean, turns": mean_of_turns,
        "ratio, ceiling": ratio_at_ceiling,
        "average, 2 tasks": partial(average_of_tasks, tasks=2, shared=False),
        "average, 10 tasks": partial(average_of_tasks, tasks=10, shared=False),
        "average, same questions": partial(average_of_tasks, tasks=3, shared=True),
        "difference, equal events": partial(difference_of_events, times=1),
        "difference, tripled events": partial(difference_of_events, times=3),
        "difference, ceiling": difference_at_ceiling,
        "difference, scores": difference_of_scores,
        "difference, battles": difference_of_battles,
        "difference, ratios": difference_of_ratios,
        "rating, ties": partial(ratings, ties=True),
        "rating, rare wins": partial(ratings, ties=False),
        "correction, good judge": partial(correction, missed=0.1),
        "correction, poor judge": partial(correction, missed=0.7),
    }
    found: dict[str, Scenario] = {}
    for name, scenario in by_rate.items():
        for rate in RATES:
            found[f"{name}, {rate:.1%}"] = partial(scenario, rate=rate)
    found["mean, events, 50%"] = partial(mean_of_events, rate=0.5)
    found["open scale, normal"] = partial(mean_on_open_scale, skewed=False)
    found["open scale, skewed"] = partial(mean_on_open_scale, skewed=True)
    for rate in (0.005, 0.02, 0.1, 0.5):
        for truth in (0.4, 0.9):
            found[f"kappa, {truth}, {rate:.1%}"] = partial(kappa, rate=rate, truth=truth)
    found["correlation, spread"] = partial(correlated, chances=(0.25, 0.25, 0.25, 0.25))
    found["correlation, ceiling"] = partial(correlated, chances=(0, 0.02, 0.08, 0.9))
    found["correlation, 2% ones"] = partial(correlated, chances=(0.02, 0, 0.49, 0.49))
    return found


def coverage(name: str, size: int, trials: int, seed: int) -> float:
    """Of the intervals given, the share that hold the truth. Of several figures, the lowest."""
    rng, scenario = np.random.default_rng([seed, size, crc32(name.encode())]), scenarios()[name]
    held: dict[int, list[bool]] = {}
    for _ in range(trials):
        for place, (estimate, truth) in enumerate(scenario(rng, size)):
            if estimate.low is not None and estimate.high is not None:
                held.setdefault(place, []).append(estimate.low <= truth <= estimate.high)
    return min((float(np.mean(hits)) for hits in held.values()), default=np.nan)


def print_grid(trials: int, seed: int, only: str) -> None:
    print(f"{'questions':36}" + "".join(f"{size:7}" for size in SIZES))
    for name in scenarios():
        if only in name:
            runs = trials // SLOWER.get(name.partition(",")[0], 1)
            shares = [coverage(name, size, runs, seed) for size in SIZES]
            print(f"{name:36}" + "".join(f"{100 * share:7.1f}" for share in shares), flush=True)


def equal_models(size: int, trials: int, seed: int) -> dict[str, np.ndarray]:
    """The p-values of pairs of equal models, by kind of score."""
    rng = np.random.default_rng([seed, size])

    def plain(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return scores, np.ones(size)

    def strong_wins(rate: float) -> tuple[np.ndarray, np.ndarray]:
        won = rng.random(size) < rate
        return 3 * won, 1 + 2 * won

    kinds: dict[str, Callable[[], tuple[np.ndarray, np.ndarray]]] = {
        "pass or fail": lambda: plain(rng.random(size) < 0.5),
        "1 to 10": lambda: plain(np.clip(rng.normal(7, 2, size).round(), 1, 10)),
        "open scale": lambda: plain(rng.exponential(1, size)),
    }
    by_rate: dict[str, Callable[[float], tuple[np.ndarray, np.ndarray]]] = {
        "events": lambda rate: plain(rng.random(size) < rate),
        "ceiling": lambda rate: plain(ceiling(rng, size, rate)),
        "strong wins": strong_wins,
        "ratios": lambda rate: (ceiling(rng, size, rate), rng.integers(7, 11, size)),
    }
    kinds |= {
        f"{k}, {rate:.1%}": partial(one, rate) for k, one in by_rate.items() for rate in RATES
    }

    def p(model: Callable[[], tuple[np.ndarray, np.ndarray]]) -> float:
        (first, one), (second, two) = model(), model()
        return paired_difference(first, second, over=(one, two)).p

    return {name: np.array([p(model) for _ in range(trials)]) for name, model in kinds.items()}


def print_equal(trials: int, seed: int) -> None:
    found = [equal_models(size, trials, seed) for size in SIZES]
    print(f"{'p below 0.05, by questions':28}" + "".join(f"{size:7}" for size in SIZES) + "    all")
    for name in found[0]:
        shares = [np.mean(p[name] < 0.05) for p in found]
        print(f"{name:28}" + "".join(f"{100 * x:7.1f}" for x in (*shares, np.mean(shares))))
    pooled = np.concatenate([p for by_kind in found for p in by_kind.values()])
    for level in (0.05, 0.01, 0.001, 0.0001):
        print(f"Of {len(pooled):,} runs, {np.mean(pooled < level):.4%} have p below {level}.")


def by_drawn_signs(rng: Generator, gaps: np.ndarray) -> float:
    """The sign-flip test in its textbook form, to set ours against."""
    sums = rng.choice([-1.0, 1.0], (9999, len(gaps))) @ gaps
    return float(1 + np.sum(np.abs(sums) >= abs(gaps.sum()) - 1e-9)) / 10_000


def pairs_found(rng: Generator) -> int:
    """Of the 1,128 pairs among 48 models that are a sixth of a point apart, on 30 questions."""
    scores = np.arange(48)[:, None] / 6 + rng.normal(0, 1, (48, 30))
    found = [paired_difference(*pair).p for pair in combinations(scores, 2)]
    return sum(p < 0.05 for p in holm(found))


def print_power(trials: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    gains: dict[str, Callable[[], np.ndarray]] = {
        "0.5 on 30 questions": lambda: rng.normal(0.5, 1, 30),
        "the same in whole points": lambda: rng.normal(0.5, 1, 30).round(),
        "0.8 on 12 questions": lambda: rng.normal(0.8, 1, 12),
        "0.2 on 200 questions": lambda: rng.normal(0.2, 1, 200),
        "1% to 8% fail, of 100": lambda: 1.0 * (rng.random(100) < 0.08) - (rng.random(100) < 0.01),
        "0.3 on 100, heavy tails": lambda: 0.3 + rng.standard_t(2, 100),
    }
    print(f"{'found':28}   ours  drawn signs")
    for name, gain in gains.items():
        runs = [gain() for _ in range(trials)]
        ours = np.mean([paired_difference(0 * gaps, gaps).p < 0.05 for gaps in runs])
        theirs = np.mean([by_drawn_signs(rng, gaps) < 0.05 for gaps in runs])
        print(f"{name:28}{ours:7.1%}{theirs:13.1%}", flush=True)
    counts = sorted(pairs_found(rng) for _ in range(11))
    print(f"Of 1,128 pairs: median {counts[5]}, from {counts[0]} to {counts[-1]} in 11 runs.")


def refused(kind: str, way: str, size: int, rng: Generator) -> bool:
    """Whether `size` labels on 400 cases are refused. A question has two similar cases."""
    question = np.arange(400) // 2
    level = rng.normal(0, 1, 200)[question] + rng.normal(0, 0.5, 400)
    values = {
        "1 to 10": np.clip(6 + 2 * level, 1, 10).round(),
        "pass or fail": 1.0 * (level > -0.6),
        "3% fail": 1.0 * (level > -2.1),
        "probability": sigmoid(2 * level),
    }[kind]
    category, luck = rng.integers(5, size=200)[question], rng.random(400)
    first = {
        "random cases": luck,
        "random questions": luck[question],
        "lowest": values,
        "highest": -values,
        "nearest the middle": np.abs(values - (values.min() + values.max()) / 2),
        "one category": category,
    }[way]
    chosen = np.isin(np.arange(400), np.lexsort((luck, first))[:size]).tolist()
    kinds = {"category": category.tolist()}
    return bool(unlike_the_rest(chosen, question.tolist(), {"value": values}, kinds))


def print_labels(trials: int, seed: int) -> None:
    rng, sizes = np.random.default_rng(seed), (10, 20, 50, 200)
    picked = ("lowest", "highest", "nearest the middle", "one category")
    print(f"{'refused, by labels':36}" + "".join(f"{size:7}" for size in sizes))
    for way in ("random cases", "random questions", *picked):
        for kind in ("1 to 10", "pass or fail", "3% fail", "probability"):
            runs = range(trials // 10 if way in picked else trials)
            shares = [np.mean([refused(kind, way, size, rng) for _ in runs]) for size in sizes]
            print(f"{way + ', ' + kind:36}" + "".join(f"{x:7.1%}" for x in shares), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("what", choices=["grid", "equal", "power", "labels"])
    parser.add_argument("--trials", type=int)
    parser.add_argument("--seed", type=int, default=2026)
    parser.add_argument("--only", default="")
    args = parser.parse_args()
    args.trials = args.trials or {"equal": 1000, "labels": 500}.get(args.what, 2000)
    if args.what == "grid":
        print_grid(args.trials, args.seed, args.only)
    elif args.what == "equal":
        print_equal(args.trials, args.seed)
    elif args.what == "power":
        print_power(args.trials, args.seed)
    elif args.what == "labels":
        print_labels(args.trials, args.seed)
