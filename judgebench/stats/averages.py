"""A weighted mean of several figures, with an interval made from theirs."""

from collections.abc import Sequence

import numpy as np

from judgebench.stats.intervals import Estimate, Numbers


def average(figures: Sequence[Estimate], weights: Numbers, *, independent: bool) -> Estimate:
    """Each side of the interval is made from the same side of each figure's own.

    So a lopsided interval stays lopsided (the method of variance estimates recovery). Margins of
    figures on the same questions are added up, which holds however much they move together.
    """
    table = np.array([(one.value, one.low, one.high) for one in figures], float)
    if np.isnan(table[:, 0]).any() or not np.sum(weights):
        return Estimate(None)
    shares = np.asarray(weights) / np.sum(weights)
    value = float(f"{shares @ table[:, 0]:.14g}")  # three thirds make one
    if np.isnan(table).any():
        return Estimate(value)
    margins = shares[:, None] * (table[:, 1:] - table[:, :1])
    down, up = np.linalg.norm(margins, 2 if independent else 1, axis=0)
    return Estimate(value, value - float(down), value + float(up))
