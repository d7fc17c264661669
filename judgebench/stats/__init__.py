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
from judgebench.stats.correlation import coefficients, correlations, few_correlations
from judgebench.stats.differences import Difference, difference_from_draws, holm, paired_difference
from judgebench.stats.intervals import Estimate, mean, of_totals, ratio
from judgebench.stats.logistic import best_penalty, lasso_logistic, sigmoid
from judgebench.stats.ratings import Ratings, bradley_terry, online_elo, shared_ranks
from judgebench.stats.resampling import resampled
from judgebench.stats.selection import unlike_the_rest
from judgebench.stats.sequential import ConfidenceSequence

__all__ = [
    "ConfidenceSequence",
    "Difference",
    "Estimate",
    "Ratings",
    "best_penalty",
    "bradley_terry",
    "chance_agreement",
    "coefficients",
    "cohen_kappa",
    "coincidences",
    "corrected_mean",
    "correlations",
    "difference_from_draws",
    "few_correlations",
    "fleiss_kappa",
    "holm",
    "krippendorff_alpha",
    "lasso_logistic",
    "majority_credit",
    "mean",
    "of_totals",
    "online_elo",
    "paired_difference",
    "ratio",
    "resampled",
    "shared_ranks",
    "sigmoid",
    "unlike_the_rest",
]
