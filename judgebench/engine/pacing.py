"""Find the rate that a server allows, from what it accepts and refuses."""

from bisect import bisect_left, bisect_right
from math import inf

_PROBE = 0.02  # how far above the accepted rate to send, which is also the share refused
_SAMPLE = 40  # the number of accepted calls to measure a slow rate from
_FEWEST = 3


class RateFinder:
    """Unlimited until the first refusal. From then on it sends a little faster than the server
    has been accepting, and speeds up ever more while nothing is refused.
    """

    def __init__(self) -> None:
        self._sent: list[float] = []  # when each call that was not refused was sent
        self._guessed_at = inf
        self._ceiling = inf
        self._measured = False
        self._clean = 0  # calls accepted since the last refusal
        self._refused_share = 0.0
        self._best = 0.0
        self._testing_until = -inf

    @property
    def rate(self) -> float:
        if not self._measured:  # a first guess may be far too low, so raise it quickly
            return self._ceiling * (1 + self._clean * min(0.5, 20 / self._ceiling**2))
        beyond = max(0.0, self._clean / max(_SAMPLE, self._ceiling) - 1)
        return self._ceiling * (1 + _PROBE + 0.05 * beyond**2)

    def sent(self, now: float) -> None:
        self._sent.append(now)
        if len(self._sent) > 20_000:
            del self._sent[:10_000]

    def accepted(self) -> None:
        self._clean += 1
        self._refused_share *= 0.95

    def refused(self, sent_at: float, now: float) -> None:
        index = bisect_left(self._sent, sent_at)
        if self._sent[index : index + 1] == [sent_at]:
            del self._sent[index]
        rate = self.rate
        climbed = rate > 1.3 * self._ceiling and self._clean >= 10
        self._clean = 0
        self._refused_share = 0.95 * self._refused_share + 0.05
        if not self._sent:
            return
        if rate == inf or climbed:
            # The rate so far was not steady, so it gives only a first guess.
            self._ceiling = self._accepted_rate(now, -inf) if rate == inf else 0.8 * rate
            self._guessed_at, self._measured = now, False
        elif (since := len(self._sent) - bisect_right(self._sent, self._guessed_at)) >= _FEWEST:
            accepted, self._measured = self._accepted_rate(now, self._guessed_at), True
            self._ceiling = self._next_ceiling(accepted, now) if since >= _SAMPLE else accepted

    def _accepted_rate(self, now: float, earliest: float) -> float:
        """Over the last second, or as far back as it takes to see enough calls."""
        start = max(earliest, min(now - 1, self._sent[-_SAMPLE:][0]))
        return (len(self._sent) - bisect_left(self._sent, start)) / max(now - start, 0.01)

    def _next_ceiling(self, accepted: float, now: float) -> float:
        """Try a higher rate for a while when the accepted rate has dropped.

        Some servers refuse a share of calls at any rate. We would slow down for ever for them.
        """
        if self._refused_share > 0.5:  # the limit has really come down
            self._best, self._testing_until = accepted, -inf
        elif now < self._testing_until:
            self._best = accepted
            return self._ceiling
        elif accepted < 0.7 * self._best:
            self._testing_until = now + max(1, _SAMPLE / self._best)
            return 1.6 * self._best
        self._best = max(self._best, accepted)
        return accepted
