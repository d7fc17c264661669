"""How many errors a random pilot may show, if the rest of a run is to keep a promise."""

from itertools import count, takewhile
from math import exp, floor, lgamma, log

# The promise is for 90% of runs. The other half of the risk is left for cases that fail.
_RISK = 0.05
_ERRORS_EXPECTED, _FEWEST_EXPECTED = 30, 10  # in a pilot, if a run only just kept the promise
_CHANCE_LEVEL = 0.01


def pilot_size(total: int, agreement: float) -> int:
    """At most a third of the cases. It is 0 if so few could show little."""
    if total < fewest_cases(agreement):
        return 0
    return min(round(_ERRORS_EXPECTED / (1 - agreement)), total // 3)


def fewest_cases(agreement: float) -> int:
    return 3 * round(_FEWEST_EXPECTED / (1 - agreement))


def most_errors(total: int, pilot: int, agreement: float) -> int | None:
    """Cases are taken from the surest down, until the pilot's would have more errors than this.

    With `most` errors allowed outside the pilot, a limit of k fails only if the pilot holds at most
    k of the first most + k + 1 errors. That chance is hypergeometric, whatever the judges do.
    """
    most = floor((1 - agreement) * total + 1e-9)

    def is_safe(limit: int) -> bool:
        errors = most + limit + 1
        seen = range(max(0, pilot + errors - total), limit + 1)
        ways = (_log_ways(errors, k) + _log_ways(total - errors, pilot - k) for k in seen)
        return limit < pilot and sum(exp(x - _log_ways(total, pilot)) for x in ways) <= _RISK

    if most >= total - pilot:
        return pilot
    return max(takewhile(is_safe, count()), default=None)


def beats_chance(right: int, size: int, chance: float) -> bool:
    """A one-sided binomial test."""
    if not 0 < chance < 1:
        return right > chance * size
    terms = (
        _log_ways(size, k) + k * log(chance) + (size - k) * log(1 - chance)
        for k in range(right, size + 1)
    )
    return sum(map(exp, terms)) <= _CHANCE_LEVEL


def _log_ways(size: int, chosen: int) -> float:
    return lgamma(size + 1) - lgamma(chosen + 1) - lgamma(size - chosen + 1)
