"""Pearson, Spearman and Kendall, at the three levels that the literature reports."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from judgebench.stats.intervals import FEWEST_QUESTIONS, Estimate, Numbers, mean, numbered
from judgebench.stats.likelihood import Z
from judgebench.stats.resampling import from_draws

NAMES = ("pearson", "spearman", "kendall")
_DRAWS = 500
_MOST_FOR_DRAWS = 20_000


def correlations(
    first: Numbers,
    second: Numbers,
    questions: Sequence[Hashable],
    systems: Sequence[Hashable],
    *,
    seed: int = 0,
) -> dict[str, Estimate]:
    """`NAME` pools all values. `NAME_per_question` is the mean over the questions where neither
    side is constant. `NAME_per_system` correlates the systems' means, given three or more.
    """
    pairs = np.column_stack([first, second]).astype(float)
    question, system = numbered(questions), numbered(systems)
    question = _in_order_of_values(pairs, question)
    order = np.lexsort((pairs[:, 1], pairs[:, 0], question))
    members = np.split(order, np.flatnonzero(np.diff(question[order])) + 1)
    size = len(members)
    draws = [np.concatenate([members[n] for n in draw]) for draw in _draws(question, seed)]

    def system_means(rows: np.ndarray) -> np.ndarray:
        counts = np.bincount(system[rows])
        sums = np.column_stack([np.bincount(system[rows], side) for side in pairs[rows].T])
        return np.asarray((sums[counts > 0] / counts[counts > 0, None]).round(10))

    found = _named("", coefficients(pairs), [coefficients(pairs[rows]) for rows in draws], size)
    if system.max() >= 1:
        within = np.array([coefficients(pairs[rows]) for rows in members])
        for name, values in zip(NAMES, within.T, strict=True):
            found[f"{name}_per_question"] = mean(values[np.isfinite(values)], scale=(-1, 1))
    if system.max() >= 2:
        resampled = [coefficients(system_means(rows)) for rows in draws]
        found |= _named("_per_system", coefficients(system_means(order)), resampled, size)
    return found


def spearman(first: Numbers, second: Numbers, questions: np.ndarray, seed: int = 0) -> Estimate:
    """The `spearman` of `correlations`. A draw only reweights the rows, so none is sorted."""
    pairs = np.column_stack([first, second]).astype(float)
    question = _in_order_of_values(pairs, numbered(questions))
    levels = [np.unique(side, return_inverse=True)[1] for side in pairs.T]
    size = int(question.max()) + 1

    def weighted(weights: np.ndarray) -> float:
        centred = []
        for level in levels:
            counts = np.bincount(level, weights)
            centred.append((counts.cumsum() - counts / 2 - counts.sum() / 2)[level])
        x, y = centred
        spread = np.sqrt((weights @ x**2) * (weights @ y**2))
        return float(np.clip(weights @ (x * y) / spread, -1, 1)) if spread else np.nan

    drawn = (np.bincount(draw, minlength=size)[question] for draw in _draws(question, seed))
    return from_draws(weighted(np.ones(len(pairs))), np.fromiter(map(weighted, drawn), float), size)


def _in_order_of_values(pairs: np.ndarray, question: np.ndarray) -> np.ndarray:
    """Number the questions by what they hold, so that the order of the rows changes no draw."""
    codes = np.unique(pairs @ np.array([1, 1j]), return_inverse=True)[1]
    packed = codes[np.lexsort((codes, question))].astype(">u4").tobytes()
    ends = 4 * np.bincount(question).cumsum()
    keys = np.array([packed[a:b] for a, b in pairwise(np.append(0, ends))], object)
    return np.asarray(keys.argsort(kind="stable").argsort()[question])


def _draws(question: np.ndarray, seed: int) -> Iterator[np.ndarray]:
    rng, size = np.random.default_rng(seed), question.max() + 1
    number = _DRAWS if len(question) <= _MOST_FOR_DRAWS else _DRAWS // 5
    return (rng.integers(size, size=size) for _ in range(number))


def few_correlations(first: Numbers, second: Numbers) -> dict[str, Estimate]:
    """For too few pairs to resample: Fisher's intervals, with Bonett and Wright's variances."""
    size, found = len(first), {}
    for name, r in zip(
        NAMES, coefficients(np.column_stack([first, second]).astype(float)), strict=True
    ):
        found[name] = Estimate(r if np.isfinite(r) else None)
        if size >= FEWEST_QUESTIONS and abs(r) < 1 - 1e-12:
            variances = {"pearson": 1 / (size - 3), "spearman": (1 + r * r / 2) / (size - 3)}
            margin = Z * np.sqrt(variances.get(name, 0.437 / (size - 4)))
            found[name] = Estimate(
                r, *(float(np.tanh(np.arctanh(r) + m)) for m in (-margin, margin))
            )
    return found


def _named(
    suffix: str, values: list[float], draws: list[list[float]], size: int
) -> dict[str, Estimate]:
    columns = zip(NAMES, values, np.array(draws).T, strict=True)
    return {name + suffix: from_draws(value, column, size) for name, value, column in columns}


def coefficients(pairs: np.ndarray) -> list[float]:
    """Pearson, Spearman and Kendall's tau-b of two columns, or NaN where one is constant."""
    from scipy.stats import kendalltau

    if len(pairs) < 2 or not np.ptp(pairs, axis=0).all():
        return [np.nan] * 3
    x, y = pairs.T
    pearson, spearman = np.corrcoef(x, y)[0, 1], np.corrcoef(ranks(x), ranks(y))[0, 1]
    if len(pairs) > 100:
        return [float(pearson), float(spearman), float(kendalltau(x, y).statistic)]
    # For a few values this is tau-b at a tenth of SciPy's overhead.
    across, down = np.sign(x[:, None] - x), np.sign(y[:, None] - y)
    kendall = (across * down).sum() / np.sqrt(np.abs(across).sum() * np.abs(down).sum())
    return [float(pearson), float(spearman), float(kendall)]


def ranks(values: np.ndarray) -> np.ndarray:
    _, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts / 2)[index])


def spearman_shares(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Each pair's share in Spearman's correlation, which is their mean. A constant side gives 0.

    These are influence values, so their spread gives the correlation's standard error.
    """
    levels = [np.unique(side, return_inverse=True)[1] for side in (first, second)]
    if not all(level.any() for level in levels):
        return np.zeros(len(first))
    places = [ranks(level) / len(level) - 0.5 for level in levels]

    def lift(side: int, weights: np.ndarray) -> np.ndarray:
        """A pair also raises the ranks of those above it."""
        sums = np.bincount(levels[side], weights) / len(weights)
        above = (sums[::-1].cumsum()[::-1] - sums / 2)[levels[side]]
        return np.asarray(above - above.mean())

    x, y = places
    spreads = [own**2 + 2 * lift(side, own) for side, own in enumerate(places)]
    shares = (x * y + lift(0, y) + lift(1, x)) / np.sqrt(spreads[0].mean() * spreads[1].mean())
    return np.asarray(shares - shares.mean() * sum(s / s.mean() - 1 for s in spreads) / 2)
