"""The sign-flip test: if two models are alike, each gap between them could have had either sign."""

from math import ceil, erfc, sqrt

import numpy as np

_WHOLE = 2520 * 11 * 13  # has every divisor up to 15, so gaps in whole steps stay whole
_STEPS = 300  # in the standard deviation of the sum, if the gaps have no coarser step
_MOST_COUNTED = 60


def sign_flip_p(gaps: np.ndarray) -> float:
    """The share of all choices of signs whose sum is as far from zero as that of `gaps`.

    The choices are counted and not drawn, so `p` is repeatable and has no floor. Only the largest
    gaps are counted. The sum of the rest is taken as normal, which overstates a small `p`.
    """
    gaps = gaps[gaps != 0] * np.sign(gaps.sum())
    if not gaps.any():
        return 1.0
    gaps = gaps[np.lexsort((gaps, -np.abs(gaps)))]
    whole = np.rint(gaps * (_WHOLE / abs(gaps[0])))
    unit = int(np.gcd.reduce(whole.astype(int)))
    step = unit * ceil(np.linalg.norm(whole) / unit / _STEPS)
    signs = np.sign(gaps[:_MOST_COUNTED])
    sizes = np.maximum(np.rint(np.abs(whole[:_MOST_COUNTED]) / step), 1).astype(int)
    chances, against = _chances_of_sums(sizes), int(sizes[signs < 0].sum())
    rest = whole[_MOST_COUNTED:] / step
    if not rest.any():
        return min(2 * float(chances[: against + 1].sum()), 1.0)
    # What the rest must add up to, less half the distance between two sums that they can have.
    needed = rest.sum() + 2 * (np.arange(len(chances)) - against) - unit / step
    tails = list(map(erfc, (needed / (sqrt(2) * np.linalg.norm(rest))).tolist()))
    return min(float(chances @ tails), 1.0)


def _chances_of_sums(sizes: np.ndarray) -> np.ndarray:
    """The chance of each sum from 0 up, if a coin decides whether each size is in it."""
    ways = np.zeros(sizes.sum() + 1)
    ways[0] = 1
    for size in sizes.tolist():
        ways[size:] += ways[:-size]
    return np.asarray(ways / ways.sum())
