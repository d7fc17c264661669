"""Whether a count differs between two runs that share all, some or none of their questions."""

import numpy as np

_DRAWS = 20_000


def excess_and_p(counts: np.ndarray, sizes: np.ndarray) -> tuple[float, float]:
    """How far the later run's count is above what chance would give, and the p-value of that.

    Each row is a question, with a column for each run: `counts` of its `sizes` answers. A shared
    question needs the same size in both, and swaps its sides. The others are dealt out again.
    Sign flips alone would not do for those: a rare count is far from symmetric.
    """
    random, is_shared = np.random.default_rng(0), sizes.all(axis=1)
    gaps = (counts[is_shared, 1] - counts[is_shared, 0]) / 2
    steps, times = np.unique(np.abs(gaps[gaps != 0]), return_counts=True)
    excess, drawn = (
        gaps.sum(),
        (2 * random.binomial(times, 0.5, (_DRAWS, len(times))) - times) @ steps,
    )
    own, answers = counts[~is_shared].sum(axis=1), sizes[~is_shared]
    if (is_later := answers[:, 1] > 0).any():
        surplus = own - answers.sum(axis=1) * own.sum() / answers.sum()
        values, times = np.unique(surplus, return_counts=True)
        excess += surplus[is_later].sum()
        drawn += random.multivariate_hypergeometric(times, is_later.sum(), _DRAWS) @ values
    return float(excess), float((1 + np.sum(np.abs(drawn) >= abs(excess) - 1e-9)) / (1 + _DRAWS))
