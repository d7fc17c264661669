"""The engine's event loop, on a thread of its own.

That makes one code path for scripts and for notebooks, whose own loop is already running, and it
leaves the main thread free to notice Ctrl-C at once.
"""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from typing import Any, TypeVar

T = TypeVar("T")

_SECONDS_TO_WIND_DOWN = 0.9


class BackgroundLoop:
    """It lasts until it is closed, and so do the connections that are opened on it."""

    def __init__(self, name: str = "judgebench") -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._serve, name=name, daemon=True)
        self._thread.start()

    @property
    def is_current(self) -> bool:
        return threading.current_thread() is self._thread

    def call_soon(self, function: Callable[[], None]) -> None:
        self._loop.call_soon_threadsafe(function)

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def run(self, work: Coroutine[Any, Any, None], interrupt: Callable[[], None]) -> bool:
        """Run `work` to its end. On Ctrl-C, call `interrupt` in the loop and soon return False."""
        ended = self.submit(work)
        try:
            while not ended.done():
                wait([ended], 0.2)  # an endless wait cannot be interrupted on Windows
        except KeyboardInterrupt:
            self.call_soon(interrupt)
            wait([ended], _SECONDS_TO_WIND_DOWN)
            if ended.cancel():
                wait([self.submit(asyncio.sleep(0.05))], 0.2)  # for the cancelled work to leave off
            return False
        ended.result()
        return True

    def close(self) -> None:
        self.call_soon(self._loop.stop)
        if not self.is_current:
            self._thread.join(0.2)

    def _serve(self) -> None:
        self._loop.run_forever()
        # Unlike asyncio.run, this does not wait for a download or a model in another thread.
        for leftover in (leftovers := asyncio.all_tasks(self._loop)):
            leftover.cancel()
        if leftovers:
            self._loop.run_until_complete(asyncio.wait(leftovers, timeout=0.1))
        self._loop.close()
