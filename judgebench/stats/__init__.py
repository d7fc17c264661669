"""Statistics, as pure functions on arrays."""

from judgebench.stats.intervals import Estimate, mean, ratio

__all__ = ["Estimate", "mean", "ratio"]
