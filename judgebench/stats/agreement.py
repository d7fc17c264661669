"""Agreement between raters. Tables are square counts of label against label, or stacks of them."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Literal

import numpy as np

from judgebench.stats.intervals import Numbers


def chance_agreement(table: np.ndarray) -> np.ndarray:
    """How often two raters would agree who each gave their labels at random."""
    return np.asarray((table.sum(-1) * table.sum(-2)).sum(-1) / table.sum((-1, -2)) ** 2)


def cohen_kappa(table: np.ndarray) -> np.ndarray:
    observed, chance = np.trace(table, 0, -1, -2) / table.sum((-1, -2)), chance_agreement(table)
    return np.asarray((observed - chance) / (1 - chance))


def fleiss_kappa(table: np.ndarray) -> np.ndarray:
    """From `coincidences`, or from a table of two raters."""
    return cohen_kappa(table + np.swapaxes(table, -1, -2))


def _hits(table: np.ndarray) -> np.ndarray:
    return np.diagonal(table, 0, -1, -2)


def precision_by_class(table: np.ndarray) -> np.ndarray:
    return np.asarray(_hits(table) / table.sum(-1))


def recall_by_class(table: np.ndarray) -> np.ndarray:
    return np.asarray(_hits(table) / table.sum(-2))


def f1_by_class(table: np.ndarray) -> np.ndarray:
    return np.asarray(2 * _hits(table) / (table.sum(-1) + table.sum(-2)))


def coincidences(labels: Sequence[int], kinds: int) -> np.ndarray:
    """The table of one item's labels, each paired with every other and counting once in all."""
    counts = np.bincount(labels, minlength=kinds)
    return np.asarray((np.outer(counts, counts) - np.diag(counts)) / max(len(labels) - 1, 1))


def krippendorff_alpha(
    table: np.ndarray,
    level: Literal["nominal", "ordinal", "interval"] = "nominal",
    values: Numbers | None = None,
) -> np.ndarray:
    """From summed `coincidences`. For the interval level, `values` are those of the labels."""
    margins = table.sum(-1)
    if level == "nominal":
        distance = 1 - np.eye(table.shape[-1])
    else:
        places = margins.cumsum(-1) - margins / 2 if level == "ordinal" else np.asarray(values)
        distance = (places[..., :, None] - places[..., None, :]) ** 2
    expected = (margins[..., :, None] * margins[..., None, :] * distance).sum((-1, -2))
    return np.asarray(1 - (margins.sum(-1) - 1) * (table * distance).sum((-1, -2)) / expected)


def majority_credit(label: Hashable, votes: Sequence[Hashable]) -> float:
    """1 if the label has the most votes, 1/k if it shares the lead with k - 1 others, else 0."""
    counts = Counter(votes)
    leaders = [vote for vote, number in counts.items() if number == max(counts.values())]
    return (label in leaders) / len(leaders)
