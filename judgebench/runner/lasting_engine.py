"""The engine's thread, connections and cache, which last for any amount of work."""

import asyncio
import functools
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

from judgebench.engine.accounts import Account, Shared
from judgebench.engine.background import BackgroundLoop
from judgebench.engine.cache import FILE_NAME, MIRROR_NAME, ReplyCache, shared_cache_path
from judgebench.engine.caller import Caller
from judgebench.engine.driver import Engine
from judgebench.engine.money import Budget
from judgebench.runner.compiling import RunSetup
from judgebench.runner.provenance import tests_of_judges
from judgebench.store.run_files import read_replies
from judgebench.terminal import Reporter

Work = Coroutine[Any, Any, None]


class LastingEngine:
    """It keeps its connections, the rate that it has learnt, and one cost cap."""

    def __init__(self, run: RunSetup, folder: Path | None, has_batches: bool = False) -> None:
        """With `has_batches`, each engine that it gives does one piece of work, like a new run."""
        options = run.options
        own = folder / FILE_NAME if folder else None  # so that even such a run can resume
        cache = ReplyCache(shared_cache_path() if options.cache else own)
        if folder and ((folder / MIRROR_NAME).exists() or (options.batch and not options.dry_run)):
            cache.mirror_in(folder / MIRROR_NAME)
        budget = None if options.max_cost is None else Budget(options.max_cost)
        self._shared = Shared(options.concurrency, budget, cache)
        self._callers = {one.address: Caller(one, self._shared) for one in run.endpoints}
        self._has_batches = has_batches
        self._folder, self._is_itemised = folder, bool(tests_of_judges(run.tasks))
        self._working: set[asyncio.Task[Any] | None] = set()
        self._idle_since = monotonic()
        self._was_interrupted = False
        self._loop = BackgroundLoop()

    def engine(self, reporter: Reporter) -> Engine:
        cache = self._shared.cache
        if self._has_batches:  # with no cache on disk, a batch's replies go when it ends
            cache = cache.from_now_on() if cache.path else ReplyCache(None)
        account = Account(cache, reporter)
        account.tally.itemised = self._is_itemised
        engine = Engine(self._callers, self._shared, account)
        if self._folder:  # so that a run resumes even if its cache is gone
            saved = functools.cache(partial(read_replies, self._folder))
            engine.fallbacks.append(lambda key, _: saved().get(key))
        return engine

    def run(self, engine: Engine, work: Work) -> bool:
        """Wait for the work. Returns False after Ctrl-C."""
        if not self._loop.run(self._timed(engine, work), engine.interrupt):
            engine.interrupted = self._was_interrupted = True
        return not engine.interrupted

    def submit(self, engine: Engine, work: Work) -> Future[None]:
        return self._loop.submit(self._timed(engine, work))

    def call_soon(self, function: Callable[[], None]) -> None:
        self._loop.call_soon(function)

    def close(self) -> None:
        """Work that is under way is finished first."""
        closed = self._loop.submit(self._close())
        if not self._loop.is_current:  # where the garbage collector may happen to call this
            wait([closed], 0.3 if self._was_interrupted else None)
            self._release()
        else:
            closed.add_done_callback(lambda _: self._release())

    async def _timed(self, engine: Engine, work: Work) -> None:
        if not self._working:
            for caller in self._callers.values():
                caller.skip(monotonic() - self._idle_since)
        self._working.add(asyncio.current_task())
        try:
            await work
        finally:
            self._working.remove(asyncio.current_task())
            self._idle_since = monotonic()
            if self._has_batches and not engine.cache.path:
                engine.cache.close()

    async def _close(self) -> None:
        if self._working and not self._was_interrupted:
            await asyncio.wait(filter(None, self._working))
        for caller in self._callers.values():
            await caller.close()

    def _release(self) -> None:
        self._loop.close()
        self._shared.cache.close()
