"""Decide when the next call to one endpoint may go out."""

import asyncio
import random
from math import inf
from time import monotonic

from judgebench.engine.endpoint import Limits
from judgebench.engine.pacing import RateFinder
from judgebench.errors import CallError

LONGEST_BACKOFF = 30.0
_FIRST_WINDOW = 16
_TRIES_AT_START = 7
_OUTAGE = 3  # failures in a row, after which only single probes are sent
_TIMER_SLACK = 0.02  # seconds by which calls may catch up after a late timer


def backoff(failures: int, first: float) -> float:
    return min(LONGEST_BACKOFF, first * 2.0 ** min(failures, 20)) * random.uniform(0.5, 1)


class Flow:
    """One trial call goes first. After it, the window of calls in flight opens up to `ceiling`,
    narrows when the server is busy, and is paced when the server throttles.
    """

    def __init__(self, ceiling: int, limits: Limits, opens_slowly: bool = False) -> None:
        self.has_worked = False
        # Under a cost cap, start with few calls, in case the server bills past the token limit.
        self._first_window = 2 if opens_slowly else max(_FIRST_WINDOW, ceiling // 2)
        self._ceiling = ceiling
        self._limits = limits
        self._window = 1.0
        self._growth = 1.0
        self._in_flight = 0
        self._finder = RateFinder()
        self._paced_until = self._limited_until = self._paused_until = -inf
        self._failures = 0
        self._failing_since = self._last_failure = -inf
        self._idle = 0.0
        self._queue = asyncio.Lock()
        self._changed = asyncio.Event()

    @property
    def in_outage(self) -> bool:
        return self.has_worked and self._failures >= _OUTAGE

    def skip(self, idle_seconds: float) -> None:
        """Time with no work to send says nothing about the server's rate, or about an outage."""
        self._idle += idle_seconds
        self._failing_since += idle_seconds

    async def enter(self, tokens: int) -> float:
        """Wait for a turn, and return the time. Every `enter` needs a `leave`."""
        async with self._queue:
            while True:
                now = monotonic()
                due = max(self._paced_until, self._limited_until, self._paused_until)
                if self._in_flight >= (1 if self._failures >= _OUTAGE else int(self._window)):
                    self._changed.clear()
                    await self._changed.wait()
                elif due > now:
                    await asyncio.sleep(min(due - now, 0.25))
                else:
                    break
        self._in_flight += 1
        self._finder.sent(now - self._idle)
        self._paced_until = max(self._paced_until, now - _TIMER_SLACK) + 1 / self._finder.rate
        if self._limits.rpm or self._limits.tpm:
            minutes = max(1 / (self._limits.rpm or inf), tokens / (self._limits.tpm or inf))
            self._limited_until = max(self._limited_until, now - 0.002) + 60 * minutes
        return now

    def leave(self) -> None:
        self._in_flight -= 1
        self._changed.set()

    def succeeded(self) -> None:
        grown = self._window + self._growth if self.has_worked else self._first_window
        self._window = min(grown, self._ceiling)
        self.has_worked, self._failures = True, 0
        self._finder.accepted()

    def failed(self, error: CallError, sent_at: float, first_try: bool) -> bool:
        """Slow down as the error asks. Returns whether the endpoint seems to be down for good."""
        now, throttled = monotonic(), error.remedy == "throttled"
        if throttled:
            self._finder.refused(sent_at - self._idle, now - self._idle)
        # Count calls that failed together as one failure, and a bad prompt's retries as none.
        if sent_at >= self._last_failure and (first_try or error.turned_away):
            self._failures += 1
            self._failing_since = now if self._failures == 1 else self._failing_since
            self._paused_until = max(self._paused_until, now + self._pause(error))
            self._last_failure = now
        if error.remedy == "busy" and (self._failures >= 2 or error.maybe_billed):
            self._window, self._growth = max(1, min(self._window, self._in_flight - 1)), 1 / 32
        if not self.has_worked and not throttled and self._failures >= _TRIES_AT_START:
            return True
        return self._failures >= _OUTAGE and now - self._failing_since > self._limits.patience

    def _pause(self, error: CallError) -> float:
        """How long to pause all calls. The refused call always waits the full Retry-After."""
        hint = error.retry_after or 0.0
        in_outage = self._failures >= _OUTAGE
        pause = backoff(self._failures - _OUTAGE, 0.25) if in_outage else 0.0
        # Retry-After is in whole seconds, so 1 may mean far less. Do not stop everybody for it.
        if hint > 1 or not self.has_worked:
            return max(hint, pause)
        if error.remedy == "throttled":
            return backoff(self._failures, 0.02) if self._failures > 1 else 0.0
        return pause
