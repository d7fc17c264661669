"""Statistics, as pure functions on arrays. docs/statistics.md gives the methods."""

from judgebench.stats.agreement import (
    chance_agreement,
    cohen_kappa,
    coincidences,
    fleiss_kappa,
    krippendorff_alpha,
    majority_credit,
)
from judgebench.stats.correction import corrected_mean
from judgebench.stats.correlation import correlations
from judgebench.stats.differences import Difference, holm, paired_difference
from judgebench.stats.intervals import Estimate, mean, of_totals, ratio
from judgebench.stats.ratings import Ratings, bradley_terry, online_elo, shared_ranks
from judgebench.stats.sequential import ConfidenceSequence

__all__ = [
    "ConfidenceSequence",
    "Difference",
    "Estimate",
    "Ratings",
    "bradley_terry",
    "chance_agreement",
    "cohen_kappa",
    "coincidences",
    "corrected_mean",
    "correlations",
    "fleiss_kappa",
    "holm",
    "krippendorff_alpha",
    "majority_credit",
    "mean",
    "of_totals",
    "online_elo",
    "paired_difference",
    "ratio",
    "shared_ranks",
]
