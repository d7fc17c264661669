"""The one retry layer: gets one request answered by one endpoint."""

import asyncio
import json
import random
import re
from dataclasses import asdict, dataclass, field
from math import inf
from time import perf_counter

from judgebench.engine import money
from judgebench.engine.accounts import Account, Shared
from judgebench.engine.endpoint import Endpoint
from judgebench.engine.flow import Flow, backoff
from judgebench.engine.limit_search import LimitSearch
from judgebench.engine.reasoning import MOST_ROOM, Allowance, Knowledge, Reasoning, Review
from judgebench.engine.shared_starts import SharedStarts
from judgebench.errors import CallError, JudgebenchError, WillFailAgain
from judgebench.records.messages import Reply, Request, plain_request
from judgebench.terminal import Reporter

_LONGEST_HINT = 120.0
_MOST_REJECTIONS_AT_START = 3
_CRASHES_IN_OUTAGE = 20  # questions in a row. With fewer, the prompts may be the cause
_MOST_OUT_OF_TOKENS = 0.1  # of the replies so far
_FORMAT = "response_format"
_LONG_ANSWER = "the answer ran on into the room for reasoning, past the limit that others have"


@dataclass
class _Pending:
    """A request that waits for its reply, and the room for reasoning in its next call."""

    request: Request
    key: str
    account: Account
    allowance: Allowance = field(default_factory=Allowance)
    search: LimitSearch = field(default_factory=LimitSearch)


class Caller:
    def __init__(self, endpoint: Endpoint, shared: Shared) -> None:
        self.endpoint = endpoint
        self._shared = shared
        ceiling = min(shared.concurrency, endpoint.backend.most_in_flight or shared.concurrency)
        self._flow = Flow(ceiling, endpoint.limits, opens_slowly=shared.budget is not None)
        arguments = {k: v for k, v in endpoint.params.items() if not k.endswith("_tokens")}
        self._memo = f"reasoning {endpoint.backend.identity} {json.dumps(arguments, default=str)}"
        known = shared.cache.memo(self._memo, Knowledge) or Knowledge()
        self.reasoning = Reasoning(
            known, endpoint.params, endpoint.limit_is_fixed, endpoint.is_judge
        )
        self.starts = SharedStarts()
        self.most_read = 0
        """The most tokens that the server has counted in one prompt."""
        self._highest_limit = 0
        self._refuses_limits = False
        self._preparing: asyncio.Future[None] | None = None
        self._rejections = self._out_of_tokens = self._accepted = self._usable = 0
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

        Raises if the run has to stop. With `alone`, no other call is under way, so a cut reply is
        followed by a probe that shows whether the model reasons.
        """
        if self.endpoint.backend.free:
            return await self._call(_Pending(request, key, account), alone)
        async with self.starts.in_turn(request) as marked:
            return await self._call(_Pending(marked, key, account), alone)

    async def _call(self, pending: _Pending, alone: bool) -> Reply | None:
        account, cut_reply = pending.account, None
        while True:
            self._sending += 1
            try:
                await self.prepare(account.reporter)
                reply, review = await self._retried(pending)
            finally:
                self._sending -= 1
            if cut_reply and not self.reasoning.known.reasons:
                self.keep(cut_reply, account)
                return cut_reply
            if reply and review is Review.MAYBE_THINKING and alone:
                self.reasoning.probe_next()
                cut_reply, review = reply, Review.SEND_AGAIN
            elif reply and review is Review.MAYBE_THINKING:
                review = await self._wait_for_evidence(reply, account)
            elif reply and review is Review.CAPPED:
                review = self._after_cap(pending, reply)
            if review is not Review.SEND_AGAIN:
                return reply
            if account.stopping.is_set():
                return None

    def stored(self, request: Request, key: str, account: Account) -> Reply | None:
        """The reply in the cache, unless it has turned out to be of no use."""
        reply = account.cache.get(key)
        return None if reply and self.reasoning.lacked_room(request, reply) else reply

    def allowance(self, request: Request, search: LimitSearch | None = None) -> Allowance:
        """Once a lower limit was needed, start from the highest that the server has taken."""
        if search and (search.cut or search.refused < inf):
            return self.reasoning.allowance(request, search.most)
        most = self._highest_limit if self._refuses_limits else inf
        return self.reasoning.allowance(request, most)

    def as_sent(self, request: Request, allowance: Allowance) -> Request:
        """The request that the backend gets."""
        sent, endpoint = self.reasoning.applied(request, allowance), self.endpoint
        is_taken = endpoint.backend.takes_response_format or _FORMAT in endpoint.params
        if is_taken or _FORMAT not in sent.params:
            return sent
        return plain_request(sent, {k: v for k, v in sent.params.items() if k != _FORMAT})

    def accept(
        self,
        request: Request,
        allowance: Allowance,
        reply: Reply,
        account: Account,
        discount: float = 0,
    ) -> Review:
        """Price and count a reply that has just been paid for, and store it if it is of use."""
        sent = self.as_sent(request, allowance)
        self._highest_limit = max(self._highest_limit, money.most_output_tokens(sent) or 0)
        self._refuses_limits |= allowance.is_capped
        if reply.params is None and sent.params is not request.params:
            reply.params = sent.params
        self.most_read = max(self.most_read, reply.input_tokens or 0)
        if reply.logprobs:  # JSON has neither NaN nor infinity
            reply.logprobs = {t: max(p, -9999.0) for t, p in reply.logprobs.items() if p < inf}
        if price := self.endpoint.price:
            reply.cost_usd = price.of_reply(sent, reply) * (1 - discount)
        review = self.reasoning.review(request, allowance, reply)
        account.tally.paid(reply)
        self._accepted += 1
        if reply.reasoning_tokens and review is not Review.OUT_OF_TOKENS:
            self.say_that_it_reasons(request, account.reporter)
        if review is Review.USABLE:
            self._check_probabilities(request, reply)
            self._note_long_answer(request, reply)
            self.keep(reply, account)
            self._usable += 1
        elif review is Review.OUT_OF_TOKENS:
            self._fail_for_lack_of_tokens(sent, reply, account)
        return review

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
        # The price list is slow to load, so load it during the first call.
        asyncio.get_running_loop().run_in_executor(None, lambda: self.endpoint.price)

    async def _wait_for_evidence(self, cut_reply: Reply, account: Account) -> Review:
        """Wait until other replies show whether the model reasons. If not, keep the cut reply."""
        known = self.reasoning.known
        try:
            while known.reasons is None and self._sending:
                await asyncio.sleep(0.01)
        finally:
            if not known.reasons:
                self.keep(cut_reply, account)
        return Review.SEND_AGAIN if known.reasons else Review.USABLE

    async def _retried(self, pending: _Pending) -> tuple[Reply | None, Review | None]:
        attempt, failures = 0, 0.0
        while True:
            try:
                return await self._attempt(pending, first_try=attempt == 0)
            except CallError as error:
                if not error.is_passing:
                    return Reply("", None, error=str(error)), None
                if pending.account.stopping.is_set():
                    return None, None
                if not self._flow.in_outage:  # in an outage, `patience` is the limit
                    failures += 0.25 if error.turned_away else 1
                if failures > self.endpoint.limits.max_retries:
                    if error.remedy == "crashed":
                        pending.account.cache.save_memo(f"crashed {pending.key}", True)
                    problem = f"gave up after {attempt + 1} tries: {error}"
                    return Reply("", None, error=problem), None
                hinted = (error.retry_after or 0) * random.uniform(1, 1.2)
                await asyncio.sleep(max(hinted, backoff(attempt, 0.5)))
                pending.account.tally.retries += 1
                attempt += 1

    async def _attempt(self, pending: _Pending, first_try: bool) -> tuple[Reply | None, Review]:
        tokens = 0
        if self.endpoint.limits.tpm:  # providers count the token limit, not the reply
            sent = self._next_call(pending)
            tokens = money.typical_input_tokens(sent) + (money.most_output_tokens(sent) or 0)
        sent_at = await self._flow.enter(tokens)
        try:
            async with self._shared.slots:
                reply, review = await self._until_taken(pending)
        except CallError as error:
            self._stop_if_fatal(pending, error, sent_at, first_try)
            raise
        else:
            self._crashing.clear()
            # Send one call at a time until a usable reply has come.
            if review is Review.USABLE or self._flow.has_worked:
                self._flow.succeeded()
            return reply, review
        finally:
            self._flow.leave()

    async def _until_taken(self, pending: _Pending) -> tuple[Reply | None, Review]:
        """It keeps its turn, so that the calls behind it are spared the same refusals."""
        while not pending.account.stopping.is_set():
            try:
                return await self._within_budget(pending)
            except CallError as error:
                if not self._retry_with_less(pending, error):
                    raise
        return None, Review.SEND_AGAIN

    def _next_call(self, pending: _Pending) -> Request:
        pending.allowance = self.allowance(pending.request, pending.search)
        return self.as_sent(pending.request, pending.allowance)

    def _retry_with_less(self, pending: _Pending, error: CallError) -> bool:
        """If the server refused a switch or a limit that can be changed, do so and return True."""
        if error.remedy == "rejected":
            return self.reasoning.drop_switch(pending.allowance)
        limit = money.most_output_tokens(pending.request)
        if not limit or error.remedy not in ("too_long", "limit_too_high"):
            return False
        sent = limit + pending.allowance.room
        # A server that counts the limit as part of the prompt's length names it, as vLLM does.
        is_named = str(sent) in re.findall(r"\d+", error.message.replace(",", ""))
        is_to_blame = error.remedy == "limit_too_high" or is_named or sent < limit
        return pending.search.lower(sent, least=0 if is_to_blame else limit)

    def _after_cap(self, pending: _Pending, cut_reply: Reply) -> Review:
        """A reply that a lowered limit has cut is not the one that the task asks for."""
        limit = (money.most_output_tokens(pending.request) or 0) + pending.allowance.room
        if pending.search.higher(limit):
            return Review.SEND_AGAIN
        cut_reply.error = (
            f"the reply needs more than {limit:,} tokens, and the server refuses a much higher "
            "limit for this prompt; raise its context length"
        )
        if cut_reply.reasoning_tokens:
            self._stop_if_frequent(limit, "raise the server's context length", pending.account)
        return Review.OUT_OF_TOKENS

    async def _within_budget(self, pending: _Pending) -> tuple[Reply, Review]:
        budget, sent = self._shared.budget, self._next_call(pending)
        if not (budget and (price := self.endpoint.price)):
            return await self._send(pending, sent)
        cost = most = price.at_most(sent)  # assume the most, unless the server reports usage
        await budget.hold(most)
        try:
            reply, review = await self._send(pending, sent)
            if reply.input_tokens and reply.output_tokens is not None:
                cost = reply.cost_usd or 0.0
            if price.output:
                money.check_within_limit(self.endpoint.name, sent, reply)
            return reply, review
        except CallError as error:
            cost = most if error.maybe_billed else 0.0
            raise
        finally:
            budget.settle(most, cost)

    async def _send(self, pending: _Pending, sent: Request) -> tuple[Reply, Review]:
        task, start = asyncio.current_task(), perf_counter()
        self._shared.sent.add(task)
        try:
            reply = await self.endpoint.backend.complete(sent)
        finally:
            self._shared.sent.discard(task)
        reply.key = pending.key
        if not self.endpoint.is_judge:
            reply.seconds = round(perf_counter() - start, 6)
        return reply, self.accept(pending.request, pending.allowance, reply, pending.account)

    def _check_probabilities(self, request: Request, reply: Reply) -> None:
        """A judge that reasons needs none: its written reply is read instead."""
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

    def _fail_for_lack_of_tokens(self, sent: Request, reply: Reply, account: Account) -> None:
        """Fail the case if reasoning used all its tokens."""
        limit = money.most_output_tokens(sent) or 0
        reply.error = f"reasoning used up the limit of {limit:,} tokens; raise max_tokens"
        advice = f"give it more with {self.endpoint.flag} max_tokens={MOST_ROOM + limit}"
        if self.endpoint.limit_is_fixed:
            advice = f"leave your limit out, so that room is added for reasoning; {advice}"
        self._stop_if_frequent(limit, advice, account)

    def _stop_if_frequent(self, limit: int, advice: str, account: Account) -> None:
        self._out_of_tokens += 1
        if self._out_of_tokens > _MOST_OUT_OF_TOKENS * self._good_replies(account):
            raise WillFailAgain(
                f"{self.endpoint.name} reasons before it replies, and that used up its limit of "
                f"{limit:,} tokens. You can {advice}; or have it reason less with "
                f"{self.endpoint.flag} reasoning_effort=low (or none)."
            )

    def _stop_if_fatal(
        self, pending: _Pending, error: CallError, sent_at: float, first_try: bool
    ) -> None:
        name = self.endpoint.name
        self._rejections += error.remedy in ("rejected", "limit_too_high")
        if error.remedy == "stop":
            raise JudgebenchError(f"{name}: {error}") from error
        # Cached replies count too, since a rerun sends only what failed before.
        has_worked = self._flow.has_worked or self._good_replies(pending.account)
        if not has_worked and self._rejections >= _MOST_REJECTIONS_AT_START:
            raise JudgebenchError(f"{name} rejects every request: {error}") from error
        if not error.is_passing:
            return
        if (wait := error.retry_after or 0) > max(_LONGEST_HINT, self.endpoint.limits.patience):
            raise JudgebenchError(f"{name} asks for a wait of {wait:,.0f} s: {error}") from error
        if error.remedy == "crashed" and self._may_be_the_prompt(pending):
            return
        if self._flow.failed(error, sent_at, first_try):
            raise JudgebenchError(f"{name} keeps failing: {error}") from error

    def _good_replies(self, account: Account) -> int:
        """How many usable replies this endpoint has given, counting those from the cache."""
        return max(account.tally.seen[self.endpoint.address].replies, self._usable)

    def _may_be_the_prompt(self, pending: _Pending) -> bool:
        if pending.account.cache.memo(f"crashed {pending.key}"):  # it crashed in an earlier run
            return True
        self._crashing.add(pending.key)
        return len(self._crashing) < _CRASHES_IN_OUTAGE * pending.account.cases_per_question
