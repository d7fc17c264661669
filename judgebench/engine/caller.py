"""The one retry layer: gets one request answered by one endpoint."""

import asyncio
import json
import random
from dataclasses import asdict, dataclass, field
from itertools import count
from math import inf

from judgebench.engine import money
from judgebench.engine.accounts import Account, Shared
from judgebench.engine.endpoint import Endpoint
from judgebench.engine.flow import Flow, backoff
from judgebench.engine.reasoning import MOST_ROOM, Allowance, Finding, Knowledge, Reasoning
from judgebench.errors import CallError, JudgebenchError, WillFailAgain
from judgebench.records.messages import Reply, Request
from judgebench.terminal import Reporter

_LONGEST_HINT = 120.0
_REJECTIONS_UNPROVEN = 3
_CRASHES_IN_OUTAGE = 20  # different questions in a row; fewer may each be at fault themselves
_MOST_STARVED = 0.1  # of the replies so far
_LONG_ANSWER = "the answer ran on into the room for reasoning, past the limit that others have"


@dataclass
class _Errand:
    """One request, over all the calls that it takes."""

    request: Request
    key: str
    account: Account
    allowance: Allowance = field(default_factory=Allowance)
    most_room: int = MOST_ROOM
    failures: float = 0


class Caller:
    def __init__(self, endpoint: Endpoint, shared: Shared) -> None:
        self.endpoint = endpoint
        self._shared = shared
        ceiling = min(shared.concurrency, endpoint.backend.most_in_flight or 10**9)
        self._flow = Flow(ceiling, endpoint.limits, opens_slowly=shared.budget is not None)
        arguments = {k: v for k, v in endpoint.params.items() if not k.endswith("_tokens")}
        self._memo = f"reasoning {endpoint.backend.identity} {json.dumps(arguments, default=str)}"
        known = shared.cache.memo(self._memo, Knowledge) or Knowledge()
        self.reasoning = Reasoning(
            known, endpoint.params, endpoint.limit_is_fixed, endpoint.is_judge
        )
        self.most_read = 0
        """The most tokens that the server has counted in one prompt."""
        self._preparing: asyncio.Future[None] | None = None
        self._rejections = self._starved = self._accepted = self._usable = 0
        self._sending = 0
        self._crashing: set[str] = set()

    def skip(self, idle_seconds: float) -> None:
        self._flow.skip(idle_seconds)

    async def prepare(self, reporter: Reporter) -> None:
        self._preparing = self._preparing or asyncio.ensure_future(self._prepare(reporter))
        await asyncio.shield(self._preparing)  # one caller's cancellation must not end it for all

    async def close(self) -> None:
        try:
            if self._accepted:
                self._shared.cache.save_memo(self._memo, asdict(self.reasoning.to_remember()))
        finally:
            await self.endpoint.backend.close()

    async def call(
        self, request: Request, key: str, account: Account, alone: bool = False
    ) -> Reply | None:
        """A stored reply, one that holds an `error`, or None if the run is stopping.

        Raises if the run has to stop. If `alone`, no other call will show whether it reasons.
        """
        errand, doubtful = _Errand(request, key, account), None
        while True:
            self._sending += 1
            try:
                await self.prepare(account.reporter)
                reply, finding = await self._retried(errand)
            finally:
                self._sending -= 1
            if doubtful and not self.reasoning.known.reasons:
                self.keep(doubtful, account)
                return doubtful
            if reply and finding is Finding.DOUBTFUL and alone:
                self.reasoning.probe_next()
                doubtful, finding = reply, Finding.SEND_AGAIN
            elif reply and finding is Finding.DOUBTFUL:
                finding = await self._resolved(reply, account)
            if finding is not Finding.SEND_AGAIN:
                return reply
            if account.stopping.is_set():
                return None

    def accept(
        self,
        request: Request,
        allowance: Allowance,
        reply: Reply,
        account: Account,
        most_room: int = MOST_ROOM,
        discount: float = 0,
    ) -> Finding:
        """Price and count a reply that has just been paid for, and store it if it is of use."""
        sent = self.reasoning.applied(request, allowance)
        if reply.params is None and sent.params is not request.params:
            reply.params = sent.params
        self.most_read = max(self.most_read, reply.input_tokens or 0)
        if reply.logprobs:  # JSON has neither NaN nor infinity
            reply.logprobs = {t: max(p, -9999.0) for t, p in reply.logprobs.items() if p < inf}
        if price := self.endpoint.price:
            reply.cost_usd = price.of_reply(sent, reply) * (1 - discount)
        finding = self.reasoning.review(request, allowance, reply, most_room)
        account.tally.paid(reply)
        self._accepted += 1
        if reply.reasoning_tokens and finding is not Finding.STARVED:
            self.say_that_it_reasons(request, account.reporter)
        if finding is Finding.USABLE:
            self._check_probabilities(request, reply)
            self._note_long_answer(request, reply)
            self.keep(reply, account)
            self._usable += 1
        elif finding is Finding.STARVED:
            self._fail_as_starved(sent, reply, account)
        return finding

    def say_that_it_reasons(self, request: Request, reporter: Reporter) -> None:
        if not self.reasoning.allowance(request).room:
            return
        reporter.warn(
            f"{self.endpoint.name} reasons before it replies, so it gets room for that on top of "
            "the task's token limit. Reasoning is billed as output."
        )

    def keep(self, reply: Reply, account: Account) -> None:
        if self.endpoint.is_judge:  # only a candidate's thinking is ever shown
            reply.thinking = ""
        account.cache.put(reply)

    async def _prepare(self, reporter: Reporter) -> None:
        try:
            with reporter.bar_hidden():
                await asyncio.to_thread(self.endpoint.backend.prepare)
        except Exception:
            self._preparing = None  # later work may try again
            raise
        # Loading the price list takes a while, which can pass while the trial call is out.
        asyncio.get_running_loop().run_in_executor(None, lambda: self.endpoint.price)

    async def _resolved(self, doubtful: Reply, account: Account) -> Finding:
        """Wait until other replies show whether the model reasons. If it does not, this stands."""
        known = self.reasoning.known
        try:
            while known.reasons is None and self._sending:
                await asyncio.sleep(0.01)
        finally:
            if not known.reasons:
                self.keep(doubtful, account)
        return Finding.SEND_AGAIN if known.reasons else Finding.USABLE

    async def _retried(self, errand: _Errand) -> tuple[Reply | None, Finding | None]:
        for attempt in count():
            try:
                return await self._attempt(errand, first_try=attempt == 0)
            except CallError as error:
                if not error.is_passing:
                    return Reply("", None, error=str(error)), None
                if errand.account.stopping.is_set():
                    return None, None
                if not self._flow.in_outage:  # which `patience` bounds
                    errand.failures += 0.25 if error.turned_away else 1
                if errand.failures > self.endpoint.limits.max_retries:
                    if error.remedy == "crashed":
                        errand.account.cache.save_memo(f"crashed {errand.key}", True)
                    problem = f"gave up after {attempt + 1} tries: {error}"
                    return Reply("", None, error=problem), None
                hinted = (error.retry_after or 0) * random.uniform(1, 1.2)
                await asyncio.sleep(max(hinted, backoff(attempt, 0.5)))
                errand.account.tally.retries += 1
        raise AssertionError("unreachable")

    async def _attempt(self, errand: _Errand, first_try: bool) -> tuple[Reply | None, Finding]:
        tokens = 0
        if self.endpoint.limits.tpm:  # providers count the token limit, not the reply
            sent = self._next_call(errand)
            tokens = money.typical_input_tokens(sent) + (money.most_output_tokens(sent) or 0)
        sent_at = await self._flow.enter(tokens)
        try:
            async with self._shared.slots:
                reply, finding = await self._within_budget(errand)
        except CallError as error:
            if self._mended(errand, error):
                return None, Finding.SEND_AGAIN
            self._stop_if_hopeless(errand, error, sent_at, first_try)
            raise
        else:
            self._crashing.clear()
            # Calls go out one by one until it is known how to make them.
            if finding is Finding.USABLE or self._flow.proven:
                self._flow.succeeded()
            return reply, finding
        finally:
            self._flow.leave()

    def _next_call(self, errand: _Errand) -> Request:
        errand.allowance = self.reasoning.allowance(errand.request, errand.most_room)
        return self.reasoning.applied(errand.request, errand.allowance)

    def _mended(self, errand: _Errand, error: CallError) -> bool:
        """Whether the server refused what was added for reasoning, which the next call changes."""
        if error.remedy not in ("rejected", "too_long", "limit_too_high"):
            return False
        most_room = self.reasoning.after_refusal(errand.allowance, error.remedy != "rejected")
        errand.most_room = most_room or errand.most_room
        return most_room is not None

    async def _within_budget(self, errand: _Errand) -> tuple[Reply, Finding]:
        budget, sent = self._shared.budget, self._next_call(errand)
        if not (budget and (price := self.endpoint.price)):
            return await self._send(errand, sent)
        cost = most = price.at_most(sent)  # what is assumed unless the server says otherwise
        await budget.hold(most)
        try:
            reply, finding = await self._send(errand, sent)
            if reply.input_tokens and reply.output_tokens is not None:
                cost = reply.cost_usd or 0.0
            if price.output:
                money.check_within_limit(self.endpoint.name, sent, reply)
            return reply, finding
        except CallError as error:
            cost = most if error.maybe_billed else 0.0
            raise
        finally:
            budget.settle(most, cost)

    async def _send(self, errand: _Errand, sent: Request) -> tuple[Reply, Finding]:
        task = asyncio.current_task()
        self._shared.on_the_wire.add(task)
        try:
            reply = await self.endpoint.backend.complete(sent)
        finally:
            self._shared.on_the_wire.discard(task)
        reply.key = errand.key
        finding = self.accept(
            errand.request, errand.allowance, reply, errand.account, errand.most_room
        )
        return reply, finding

    def _check_probabilities(self, request: Request, reply: Reply) -> None:
        """A judge that reasons may go without: its written reply is read as one sample."""
        is_needed = request.labels and not request.labels_optional
        is_lacking = not reply.logprobs and reply.finish_reason in ("stop", "length")
        if is_needed and is_lacking and not self.reasoning.known.reasons:
            raise JudgebenchError(
                f"{self.endpoint.name} returned no log-probabilities, and this task reads its "
                "scores from them. Use a judge or server that gives them, or take the mean of "
                "several replies with --set parser.samples=20"
            )

    def _note_long_answer(self, request: Request, reply: Reply) -> None:
        limit = money.most_output_tokens(request)
        if limit and reply.reasoning_tokens and not self.endpoint.is_judge:
            visible = (reply.output_tokens or 0) - reply.reasoning_tokens
            reply.notes += (_LONG_ANSWER,) if visible > 1.1 * limit else ()

    def _fail_as_starved(self, sent: Request, reply: Reply, account: Account) -> None:
        """An odd one fails its case. More would only buy the same failure, so they stop the run."""
        endpoint, limit = self.endpoint, money.most_output_tokens(sent)
        reply.error = f"reasoning used up the limit of {limit:,} tokens; raise max_tokens"
        self._starved += 1
        if self._starved <= _MOST_STARVED * self._good_replies(account):
            return
        advice = f"give it more with {endpoint.flag} max_tokens={MOST_ROOM + (limit or 0)}"
        if endpoint.limit_is_fixed:
            advice = f"leave your limit out, so that room is added for reasoning; {advice}"
        raise WillFailAgain(
            f"{endpoint.name} reasons before it replies, and that used up its limit of {limit:,} "
            f"tokens. You can {advice}; or have it reason less with {endpoint.flag} "
            "reasoning_effort=low (or none)."
        )

    def _stop_if_hopeless(
        self, errand: _Errand, error: CallError, sent_at: float, first_try: bool
    ) -> None:
        name = self.endpoint.name
        self._rejections += error.remedy in ("rejected", "limit_too_high")
        if error.remedy == "stop":
            raise JudgebenchError(f"{name}: {error}") from error
        # A rerun sends only the earlier failures, and then the cached replies are the proof.
        has_worked = self._flow.proven or self._good_replies(errand.account)
        if not has_worked and self._rejections >= _REJECTIONS_UNPROVEN:
            raise JudgebenchError(f"{name} rejects every request: {error}") from error
        if not error.is_passing:
            return
        if (wait := error.retry_after or 0) > max(_LONGEST_HINT, self.endpoint.limits.patience):
            raise JudgebenchError(f"{name} asks for a wait of {wait:,.0f} s: {error}") from error
        if error.remedy == "crashed" and self._may_be_the_prompt(errand):
            return
        if self._flow.failed(error, sent_at, first_try):
            raise JudgebenchError(f"{name} keeps failing: {error}") from error

    def _good_replies(self, account: Account) -> int:
        """Those that this work has used, also from the cache, or those that earlier work got."""
        return max(account.tally.seen[self.endpoint.address].replies, self._usable)

    def _may_be_the_prompt(self, errand: _Errand) -> bool:
        if errand.account.cache.memo(f"crashed {errand.key}"):  # it did so in an earlier run too
            return True
        self._crashing.add(errand.key)
        return len(self._crashing) < _CRASHES_IN_OUTAGE * errand.account.cases_per_question
