"""Play protocols against the cache, and send out what is not in it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from judgebench.engine import cut_prompts
from judgebench.engine.accounts import Account, Shared
from judgebench.engine.caller import Caller
from judgebench.hooks.protocol import Steps
from judgebench.records.messages import Reply, Request

Tag = TypeVar("Tag")
T = TypeVar("T")

Found = Reply | asyncio.Task[Reply | None] | None
Fallback = Callable[[str, Request], Reply | None]
"""Given a request that is not in the cache, and its key, perhaps a reply from elsewhere."""

_JOBS_PER_SLOT = 4  # spare jobs keep the slots busy while others wait to retry
_GRACE_SECONDS = 0.7


class Engine:
    """Does one run, or one batch of a `Grader`. The callers can be used again afterwards.

    Once stopped, it sends nothing more, but still finishes every job that the cache can.
    """

    def __init__(self, callers: Mapping[str, Caller], shared: Shared, account: Account) -> None:
        self.callers, self._shared, self.account = callers, shared, account
        self.budget = shared.budget
        self.cache, self.reporter, self.tally = account.cache, account.reporter, account.tally
        self.stopped_by: Exception | None = None
        self.interrupted = False
        self.fallbacks: list[Fallback] = []
        self.prepaid: set[str] = set()
        """Keys that a batch job of this run filled, whose first use is not a cache hit."""
        self.sends = True
        """If not, a request that is not in the cache is left to the fallbacks."""
        self.is_dry = False
        self._own_calls: set[asyncio.Task[Reply | None]] = set()
        self._other_work: set[asyncio.Task[None]] = set()
        self._stopping = account.stopping

    async def drive(
        self,
        jobs: Iterable[tuple[Tag, Steps[T]]],
        done: Callable[[Tag, T | None], None],
        counting: bool = True,
    ) -> None:
        """Run each job, and call `done` with its result, or with None if it lacked a reply."""
        size = self._shared.concurrency * _JOBS_PER_SLOT
        room, others_done = asyncio.Semaphore(size), asyncio.Event()

        async def after_the_others() -> None:
            if not others_done.is_set():
                room.release()
                await others_done.wait()
                await room.acquire()

        async def play(tag: Tag, steps: Steps[T]) -> None:
            try:
                done(tag, await self._play(steps, counting, after_the_others))
            except Exception as error:  # calls in flight must still be stored
                self.stop(error)
            finally:
                room.release()

        async with asyncio.TaskGroup() as group:
            for tag, steps in jobs:
                await room.acquire()
                if self.interrupted:
                    room.release()
                    break
                group.create_task(play(tag, steps))
            for _ in range(size):
                await room.acquire()
            others_done.set()
            for _ in range(size):
                room.release()

    async def send_now(self, request: Request, key: str) -> Reply | None:
        """One live call, even where `sends` is off. Raises what would stop the run."""
        reply = await self.callers[request.to].call(request, key, self.account, alone=True)
        self.prepaid.add(key)
        return reply

    def expect(self, cases_per_question: int) -> None:
        """One bad question fails all its cases. Do not take that many failures for an outage."""
        self.account.cases_per_question = cases_per_question

    def stop(self, error: Exception) -> None:
        self.stopped_by = self.stopped_by or error
        self._halt()

    def interrupt(self) -> None:
        """Stop now, giving the calls in flight a moment to arrive."""
        self.interrupted = True
        self._halt()
        asyncio.get_running_loop().call_later(_GRACE_SECONDS, self._cancel, True)

    @property
    def halted(self) -> bool:
        return self._stopping.is_set()

    async def sleep(self, seconds: float) -> None:
        """Wait, but no longer than the run goes on."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), seconds)

    async def wait_for(self, tasks: Sequence[asyncio.Task[None]]) -> None:
        """Work that makes no call of the engine's. Ctrl-C ends it, and a fault stops the run."""
        self._other_work.update(tasks)
        for ended in asyncio.as_completed(tasks):
            try:
                await ended
            except asyncio.CancelledError:
                if not self.interrupted:
                    raise
            except Exception as error:
                self.stop(error)
        self._other_work.difference_update(tasks)

    def _halt(self) -> None:
        if not self.halted:
            self._stopping.set()
            self._cancel(False)

    def _cancel(self, even_if_sent: bool) -> None:
        for other in self._other_work if even_if_sent else ():
            other.cancel()
        for task in self._own_calls:
            worth_waiting_for = task in self._shared.sent and not even_if_sent
            if not worth_waiting_for and task is not asyncio.current_task():
                task.cancel()

    async def _play(
        self, steps: Steps[T], counting: bool, after_the_others: Callable[[], Awaitable[None]]
    ) -> T | None:
        try:
            requests = next(steps)
            while True:
                replies = await self._replies([self._find(r, counting) for r in requests], requests)
                if replies and any(reply.finish_reason == "length" for reply in replies):
                    replies = await self._with_room(requests, replies, after_the_others)
                if replies is None:
                    return None
                for request, reply in zip(requests, replies, strict=True):
                    if counting and not reply.error:
                        self.tally.used(request, reply)
                        self._keep_answer(request, reply)
                requests = steps.send(list(map(self._at_full_price, requests, replies)))
        except StopIteration as finished:
            result: T = finished.value
            return result

    def _at_full_price(self, request: Request, reply: Reply) -> Reply:
        """A judge's reply at this run's price, so that no cache or batch changes its cost."""
        endpoint = self.callers[request.to].endpoint
        if not (endpoint.is_judge and reply.input_tokens and (price := endpoint.price)):
            return reply
        return replace(reply, cost_usd=round(price.of_reply(request, reply), 12))

    async def _replies(self, found: list[Found], requests: Sequence[Request]) -> list[Reply] | None:
        while waits := [x for x in found if isinstance(x, asyncio.Task) and not x.done()]:
            borrowed = set(waits) - self._own_calls
            await asyncio.wait(waits)
            if dropped := [task for task in borrowed if not _outcome(task)]:
                found = [  # the run that was making these calls has stopped
                    self._find(request, False) if x in dropped else x
                    for request, x in zip(requests, found, strict=True)
                ]
        replies = [reply for x in found if (reply := _outcome(x))]
        return replies if len(replies) == len(requests) else None

    async def _with_room(
        self,
        requests: Sequence[Request],
        replies: list[Reply],
        after_the_others: Callable[[], Awaitable[None]],
    ) -> list[Reply] | None:
        """Ask again for what was cut before its model was known to reason.

        A cut answer would be graded, so it first waits for what the other answers may show.
        """
        calls = [(self.callers[r.to], r, reply) for r, reply in zip(requests, replies, strict=True)]
        if any(
            not caller.endpoint.is_judge and caller.reasoning.may_have_lacked_room(request, reply)
            for caller, request, reply in calls
        ):
            await after_the_others()
        found = [
            self._find(request, False) if caller.reasoning.lacked_room(request, reply) else reply
            for caller, request, reply in calls
        ]
        return await self._replies(found, requests)

    def _find(self, request: Request, counting: bool) -> Found:
        caller = self.callers[request.to]
        key = caller.endpoint.key(request)
        stored = caller.stored(request, key, self.account)
        if not stored and caller.endpoint.reuses:
            stored = caller.stored(request, caller.endpoint.latest_key(request), self.account)
        if stored and (self.is_dry or not self._may_be_cut(request, stored)):
            if counting:
                self._count_stored(caller, request, stored)
            return stored
        task = self._shared.fetching.get(key)
        if task and not task.done():  # the same request from another case
            self.tally.cached += counting
            return task
        for fallback in () if stored else self.fallbacks:
            if reply := fallback(key, request):
                if counting and reply.cached:
                    self.tally.reused(reply)
                return reply
        if self.halted or not (self.sends or stored):
            return None
        if not self.tally.calls and not self._own_calls:
            self.cache.keep_reserve()
        # Ask again if an earlier run's prompt may have been cut: the context may be larger now.
        untested = stored if stored and not stored.cached else None
        task = self._shared.fetching[key] = asyncio.create_task(self._fetch(request, key, untested))
        self._own_calls.add(task)
        task.add_done_callback(partial(self._forget, key))  # it may be cancelled before it starts
        return task

    def _forget(self, key: str, task: asyncio.Task[Reply | None]) -> None:
        self._own_calls.remove(task)
        if self._shared.fetching.get(key) is task:
            del self._shared.fetching[key]

    def _count_stored(self, caller: Caller, request: Request, reply: Reply) -> None:
        if reply.key in self.prepaid:
            self.prepaid.remove(reply.key)
        else:
            self.tally.reused(reply)
        if reply.reasoning_tokens:
            caller.say_that_it_reasons(request, self.reporter)

    def _keep_answer(self, request: Request, reply: Reply) -> None:
        """Store a model's answer for this run, and as the latest one for `--reuse-answers`."""
        endpoint = self.callers[request.to].endpoint
        if endpoint.run_id and not self.is_dry:
            for key in {endpoint.key(request), endpoint.latest_key(request)} - {reply.key}:
                self.cache.put(replace(reply, key=key))

    async def _fetch(self, request: Request, key: str, untested: Reply | None) -> Reply | None:
        try:
            reply = untested or await self.callers[request.to].call(request, key, self.account)
            if reply and self._may_be_cut(request, reply):
                return await self._if_whole(request, reply)
        except Exception as error:
            self.stop(error)
            return None
        return reply

    def _may_be_cut(self, request: Request, reply: Reply) -> bool:
        is_suspect = not reply.error and cut_prompts.may_be_cut(request, reply)
        return is_suspect and not self.cache.memo(self._read_whole_memo(request, reply))

    async def _if_whole(self, request: Request, reply: Reply) -> Reply | None:
        """The reply if the server read all of its prompt, and otherwise an error."""
        caller = self.callers[request.to]
        if cut_prompts.may_be_cut(request, reply, caller.most_read):
            longer = cut_prompts.longer(request)
            if self.halted or not (
                to_longer := await caller.call(longer, caller.endpoint.key(longer), self.account)
            ):
                return None
            if problem := cut_prompts.why_not_whole(request, reply, to_longer):
                return Reply("", None, error=problem)
        self.cache.save_memo(self._read_whole_memo(request, reply), True)
        return reply

    def _read_whole_memo(self, request: Request, reply: Reply) -> str:
        """The name under which the cache notes that the server read all of this prompt."""
        return f"whole {self.callers[request.to].endpoint.latest_key(request)} {reply.input_tokens}"


def _outcome(found: Found) -> Reply | None:
    if isinstance(found, asyncio.Task):
        return None if found.cancelled() else found.result()
    return found
