"""Betting tests. They may be looked at after every question, and stay valid wherever one stops."""

import numpy as np

from judgebench.stats.intervals import Estimate, Numbers

_LEVEL = 0.05
_STAKE = 0.9  # the most of its capital that one bet may lose
_EFFECTS = np.array([0.1, 0.2, 0.4, 0.8])  # in standard deviations


class _Gamblers:
    """Each bets that values from 0 to 1 are on average higher than its own one of `means`.

    If they are not, the chance that its capital ever grows N times is at most 1/N. It splits its
    capital over bets that suit a few sizes of effect, since betting on the size seen so far loses
    much to early noise.
    """

    def __init__(self, means: np.ndarray) -> None:
        self._means = means
        self._logs = np.zeros((len(_EFFECTS), *means.shape))
        self._squares = 0.02 + (0.5 - means) ** 2  # a first guess, which counts as one value
        self.counts = np.zeros(means.shape)

    def add(self, values: np.ndarray) -> None:
        """A gambler whose value is NaN does not bet."""
        leads = np.nan_to_num(values.clip(0, 1) - self._means)
        bets = np.divide.outer(_EFFECTS, np.sqrt(self._squares / (self.counts + 1)))
        self._logs += np.log1p(np.minimum(bets, _STAKE / self._means) * leads)
        self._squares += leads**2
        self.counts += ~np.isnan(values)

    @property
    def capital(self) -> np.ndarray:
        return np.asarray(np.exp(self._logs.clip(-50, 50)).mean(axis=0))


class Elimination:
    """Which of several models are shown not to be the best.

    For each model and each rival, a gambler bets that the rival has the higher mean. A model is
    beaten once the mean capital of the gamblers against it has grown 20 times. For the best model
    that happens in at most 5% of all runs, however many rivals it has. A lone rival's gambler needs
    40 times, so that two equal models are called different in at most 5% of all runs.
    """

    def __init__(self, models: int) -> None:
        self.beaten = np.zeros(models, dtype=bool)
        self._gamblers = _Gamblers(np.full((models, models), 0.5))  # by model, and then rival

    def add(self, values: Numbers) -> None:
        """One question's values, on a scale of length 1. A model with NaN has no value here."""
        self._gamblers.add(0.5 - np.subtract.outer(values, values) / 2)
        # The gambler on a model against itself always has 1.
        against = (self._gamblers.capital.sum(axis=1) - 1) / max(len(self.beaten) - 1, 2)
        can_win = ~self.beaten & self._gamblers.counts.any(axis=1)
        safest = np.where(can_win, against, np.inf).argmin()
        self.beaten |= against >= 1 / _LEVEL
        self.beaten[safest] = False  # one model always stays


def stopped_mean(values: Numbers, low: float, high: float, among: int = 1) -> Estimate:
    """The mean of values between `low` and `high`, with an interval that allows for stopping.

    Against each possible mean, one gambler bets that the truth is higher and one that it is lower.
    That mean is ruled out for good once either's capital has grown 40 times. If this mean was
    picked as the best `among` several, the interval allows for that too.
    """
    shares = ((np.asarray(values, dtype=float) - low) / (high - low)).clip(0, 1)
    if not len(shares):
        return Estimate(None)
    means, step = np.linspace(0, 1, 2001)[1:-1], 0.0005
    gamblers = _Gamblers(np.array([means, 1 - means]))
    ruled_out = np.zeros((2, len(means)), dtype=bool)
    for share in shares:
        gamblers.add(np.array([[share], [1 - share]]))
        ruled_out |= gamblers.capital >= 2 * among / _LEVEL
    # Each end is one step beyond the outermost mean that is not ruled out.
    lowest = means[~ruled_out[0]].min(initial=1) - step
    highest = means[~ruled_out[1]].max(initial=0) + step
    value = shares.mean()
    ends = (value, min(lowest, value), max(highest, value))
    return Estimate(*(round(low + (high - low) * float(end), 12) for end in ends))
