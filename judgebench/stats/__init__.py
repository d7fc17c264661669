"""Statistics, as pure functions on arrays. Each module's docstrings give its method."""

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
