"""Run the engine's event loop on a thread of its own.

That makes one code path for scripts and for notebooks, whose own loop is already running, and it
leaves the main thread free to notice Ctrl-C at once.
"""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from typing import Any

_SECONDS_TO_WIND_DOWN = 0.9


def run_in_background(work: Coroutine[Any, Any, None], interrupt: Callable[[], None]) -> bool:
    """Run `work` to its end. On Ctrl-C, call `interrupt` in the loop and soon return False."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    ended: Future[None] = Future()
    threading.Thread(target=_run, args=(loop, task, ended), name="judgebench", daemon=True).start()
    try:
        while not ended.done():
            wait([ended], 0.2)  # an endless wait cannot be interrupted on Windows
    except KeyboardInterrupt:
        for step, seconds in ((interrupt, _SECONDS_TO_WIND_DOWN), (task.cancel, 0.2)):
            try:
                loop.call_soon_threadsafe(step)
            except RuntimeError:  # it has just ended
                break
            wait([ended], seconds)
        return False
    ended.result()
    return True


def _run(loop: asyncio.AbstractEventLoop, task: asyncio.Task[None], ended: Future[None]) -> None:
    try:
        loop.run_until_complete(task)
    except BaseException as error:
        ended.set_exception(error)
    else:
        ended.set_result(None)
    finally:
        # Unlike asyncio.run, this does not wait for a download or a model in another thread.
        for leftover in (leftovers := asyncio.all_tasks(loop)):
            leftover.cancel()
        if leftovers:
            loop.run_until_complete(asyncio.wait(leftovers, timeout=0.1))
        loop.close()
