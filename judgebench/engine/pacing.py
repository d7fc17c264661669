"""Find the rate that a server allows, from what it accepts and refuses."""

from bisect import bisect_left
from math import inf

_MARGIN = 0.05  # how far below the last ceiling to resume
_SAMPLE = 10  # the fewest accepted calls to measure a rate from
_NOISY_CUTS = 4


class RateFinder:
    """Unlimited until the first refusal. Then it resumes just below the rate that was accepted,
    creeps back up to it, and speeds up ever faster past it, as TCP's CUBIC does.
    """

    def __init__(self) -> None:
        self._sent: list[float] = []  # when each call that was not refused was sent
        self._began = inf
        self._ceiling = inf
        self._stride = 1.0  # the number of accepted calls that takes it back to the ceiling
        self._accepted = 0  # since the last cut
        self._cut_at = -inf
        self._refused_share = 0.0
        self._futile_cuts = 0
        self._tolerated_share = 0.0

    @property
    def rate(self) -> float:
        progress = self._accepted / self._stride
        beyond = max(0.0, progress - 1)
        return self._ceiling * (1 - _MARGIN + _MARGIN * progress + 0.1 * beyond**2)

    def sent(self, now: float) -> None:
        self._began = min(self._began, now)
        self._sent.append(now)
        if len(self._sent) > 20_000:
            del self._sent[:10_000]

    def accepted(self) -> None:
        self._accepted += 1
        self._refused_share *= 0.97
        self._tolerated_share *= 0.9995

    def refused(self, sent_at: float, now: float) -> None:
        index = bisect_left(self._sent, sent_at)
        if self._sent[index : index + 1] == [sent_at]:
            del self._sent[index]
        self._refused_share = 0.97 * self._refused_share + 0.03
        if not self._sent or self._refused_share < self._tolerated_share:
            return
        measured = self._accepted_rate(now)
        if sent_at < self._cut_at:  # from the burst that caused the last cut, now better measured
            self._ceiling = min(self._ceiling, measured)
        else:
            self._cut(measured, now)

    def _cut(self, measured: float, now: float) -> None:
        # Some servers refuse a share of calls at any rate. Slowing down for that never ends.
        below_ceiling = self._accepted < max(self._stride, 2 * _SAMPLE)
        if not below_ceiling:
            self._futile_cuts = 0
        elif self._accepted >= 2:
            self._futile_cuts += 1
        if self._futile_cuts >= _NOISY_CUTS and self._refused_share < 0.4:
            self._futile_cuts = 0
            self._tolerated_share = min(0.6, 1.5 * self._refused_share + 0.1)
            self._stride, self._accepted = _SAMPLE, _SAMPLE
            return
        confirmed = 0.8 < measured / self._ceiling < 1.25
        self._stride = max(2.0 * _SAMPLE, 2 * measured) if confirmed else 2 * _SAMPLE
        self._ceiling, self._accepted, self._cut_at = measured, 0, now

    def _accepted_rate(self, now: float) -> float:
        """Over the last second, or as far back as it takes to see enough calls."""
        start = max(self._began, min(now - 1, self._sent[-_SAMPLE:][0]))
        return (len(self._sent) - bisect_left(self._sent, start)) / max(now - start, 0.01)
