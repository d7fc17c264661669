"""The one retry layer: gets one request answered by one endpoint."""

import asyncio
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from judgebench.engine import money
from judgebench.engine.endpoint import Endpoint
from judgebench.engine.flow import Flow, backoff
from judgebench.engine.money import Budget
from judgebench.engine.tally import Tally, note_cut_prompt
from judgebench.errors import CallError, JudgebenchError
from judgebench.messages import Reply, Request
from judgebench.terminal import Reporter

_LONGEST_HINT = 120.0
_REJECTIONS_UNPROVEN = 3


@dataclass
class Shared:
    """What the callers of one run have in common."""

    concurrency: int
    budget: Budget | None
    reporter: Reporter
    keep: Callable[[Reply], None]
    tally: Tally = field(default_factory=Tally)
    on_the_wire: set[asyncio.Task[Any] | None] = field(default_factory=set)
    """Tasks whose call may already be costing money, and so is worth waiting for."""

    def __post_init__(self) -> None:
        self.slots = asyncio.Semaphore(self.concurrency)


class Caller:
    def __init__(self, endpoint: Endpoint, shared: Shared) -> None:
        self.endpoint = endpoint
        self._shared = shared
        self._flow = Flow(
            min(shared.concurrency, endpoint.backend.most_in_flight or 10**9), endpoint.limits
        )
        self._preparing: asyncio.Future[None] | None = None
        self._rejections = 0

    async def prepare(self) -> None:
        self._preparing = self._preparing or asyncio.ensure_future(self._prepare())
        await asyncio.shield(self._preparing)  # one caller's cancellation must not end it for all

    async def call(self, request: Request, key: str, stopping: asyncio.Event) -> Reply | None:
        """A stored reply, one that holds an `error`, or None if the run is stopping.

        Raises if the run has to stop.
        """
        await self.prepare()
        failures = 0.0
        for attempt in count():
            try:
                return await self._attempt(request, key, first_try=attempt == 0)
            except CallError as error:
                if error.remedy in ("fail", "rejected"):
                    return Reply("", None, error=str(error))
                if stopping.is_set():
                    return None
                if not self._flow.in_outage:  # which `patience` bounds
                    failures += 0.25 if error.turned_away else 1
                if failures > self.endpoint.limits.max_retries:
                    return Reply("", None, error=f"gave up after {attempt + 1} tries: {error}")
                hinted = (error.retry_after or 0) * random.uniform(1, 1.2)
                await asyncio.sleep(max(hinted, backoff(attempt, 0.5)))
                self._shared.tally.retries += 1
        raise AssertionError("unreachable")

    def accept(self, request: Request | None, reply: Reply, key: str, discount: float = 0) -> None:
        """Price, count and store a reply that has just been paid for."""
        reply.key = key
        if request:
            note_cut_prompt(request, reply)
        if price := self.endpoint.price:
            guessed = (
                money.typical_input_tokens(request) if request and not reply.input_tokens else 0
            )
            output = len(reply.text) // 4 if reply.output_tokens is None else reply.output_tokens
            reply.cost_usd = price.of(reply.input_tokens or guessed, output) * (1 - discount)
        self._shared.tally.paid(reply)
        if (
            request
            and request.labels
            and not request.labels_optional
            and not reply.logprobs
            and reply.finish_reason in ("stop", "length")
        ):
            raise JudgebenchError(
                f"{self.endpoint.name} returned no log-probabilities, and this task reads its "
                "scores from them. Use a judge or server that gives them, or take the mean of "
                "several replies with --set parser.samples=20"
            )
        self._shared.keep(reply)

    async def _prepare(self) -> None:
        with self._shared.reporter.bar_hidden():
            await asyncio.to_thread(self.endpoint.backend.prepare)
        # Loading the price list takes a while, which can pass while the trial call is out.
        asyncio.get_running_loop().run_in_executor(None, lambda: self.endpoint.price)

    async def _attempt(self, request: Request, key: str, first_try: bool) -> Reply:
        tokens = 0
        if self.endpoint.limits.tpm:  # providers count the token limit, not the reply
            tokens = money.typical_input_tokens(request) + (money.most_output_tokens(request) or 0)
        sent_at = await self._flow.enter(tokens)
        try:
            async with self._shared.slots:
                reply = await self._within_budget(request, key)
        except CallError as error:
            self._stop_if_hopeless(error, sent_at, first_try)
            raise
        else:
            self._flow.succeeded()
            return reply
        finally:
            self._flow.leave()

    async def _within_budget(self, request: Request, key: str) -> Reply:
        budget, price = self._shared.budget, self.endpoint.price
        if not (budget and price):
            return await self._send(request, key)
        cost = most = price.at_most(request)  # what is assumed unless the server says otherwise
        await budget.hold(most)
        try:
            reply = await self._send(request, key)
            if reply.input_tokens and reply.output_tokens is not None:
                cost = reply.cost_usd or 0.0
            return reply
        except CallError as error:
            cost = most if error.maybe_billed else 0.0
            raise
        finally:
            budget.settle(most, cost)

    async def _send(self, request: Request, key: str) -> Reply:
        task = asyncio.current_task()
        self._shared.on_the_wire.add(task)
        try:
            reply = await self.endpoint.backend.complete(request)
        finally:
            self._shared.on_the_wire.discard(task)
        self.accept(request, reply, key)
        return reply

    def _stop_if_hopeless(self, error: CallError, sent_at: float, first_try: bool) -> None:
        name = self.endpoint.name
        self._rejections += error.remedy == "rejected"
        if error.remedy == "stop":
            raise JudgebenchError(f"{name}: {error}") from error
        # A rerun sends only the earlier failures, and then the cached replies are the proof.
        has_worked = self._flow.proven or self._shared.tally.seen[self.endpoint.address].params
        if not has_worked and self._rejections >= _REJECTIONS_UNPROVEN:
            raise JudgebenchError(f"{name} rejects every request: {error}") from error
        if error.remedy in ("fail", "rejected"):
            return
        if (wait := error.retry_after or 0) > max(_LONGEST_HINT, self.endpoint.limits.patience):
            raise JudgebenchError(f"{name} asks for a wait of {wait:,.0f} s: {error}") from error
        if self._flow.failed(error, sent_at, first_try):
            raise JudgebenchError(f"{name} keeps failing: {error}") from error
