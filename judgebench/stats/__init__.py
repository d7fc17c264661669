"""Statistics, as pure functions on arrays. docs/statistics.md gives the methods."""

from judgebench.stats.agreement import (
    chance_agreement,
    cohen_kappa,
    fleiss_kappa,
    krippendorff_alpha,
)
from judgebench.stats.intervals import Estimate, mean

__all__ = [
    "Estimate",
    "chance_agreement",
    "cohen_kappa",
    "fleiss_kappa",
    "krippendorff_alpha",
    "mean",
]
