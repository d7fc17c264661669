"""Fill the cache through a provider's batch jobs, round after round."""

import asyncio
import json
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from itertools import count
from time import monotonic
from typing import Any, TypeVar

from filelock import Timeout

from judgebench.engine import money
from judgebench.engine.cache import ANY_KEY, KEY, PendingBatch
from judgebench.engine.caller import Caller
from judgebench.engine.driver import Engine
from judgebench.engine.flow import backoff
from judgebench.engine.money import BudgetReached
from judgebench.engine.reasoning import Allowance, Review
from judgebench.errors import CallError, InputError, JudgebenchError, counted
from judgebench.hooks.backend import BatchBackend, BatchJob
from judgebench.hooks.protocol import Steps
from judgebench.records.messages import Reply, Request

T = TypeVar("T")
Wanted = Mapping[str, Request]

_MOST_SUBMISSIONS = 5  # of one request in one run; each rejected parameter takes one
_MOST_TRIALS = 4  # of one kind of request


@dataclass
class _State:
    """What one invocation leaves for the next."""

    last_earlier_row: int
    spent: float = 0.0
    failures: dict[str, str] = field(default_factory=dict)
    submissions: dict[str, int] = field(default_factory=dict)
    allowances: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By key, for the requests that were changed for a model that reasons."""
    tried: list[str] = field(default_factory=list)
    """The kinds of request that have had their live trial."""
    most_queued: dict[str, int] = field(default_factory=dict)
    """By endpoint, the tokens that may wait at once, where the account has a limit."""


class Batches:
    """Jobs are saved in the cache, so any later `--batch` run that needs them picks them up.

    While jobs are pending, the invocations of one command count as one run: they share a budget,
    and what has failed stays failed. Otherwise each would submit the failures of the one before.
    """

    def __init__(self, engine: Engine, name: str, wait_seconds: float) -> None:
        self._engine = engine
        self._name = name
        self._deadline = monotonic() + wait_seconds
        self._held: dict[str, float] = {}
        self._queued = Counter[str]()
        self._waiting = False
        cache = engine.cache
        self._state = cache.memo(name, _State) or _State(cache.last_earlier_row)
        # The saved row number may come from another cache, so take the smaller.
        cache.last_earlier_row = min(cache.last_earlier_row, self._state.last_earlier_row)
        if engine.budget:
            engine.budget.spent = self._state.spent
        engine.sends = False
        engine.fallbacks.append(self._failure)

    async def fill(self, jobs: Callable[[], Iterable[tuple[Any, Steps[Any]]]]) -> None:
        """Return when the jobs need no reply that is not stored, or the engine has stopped."""
        try:
            while (wanted := await self._uncached(jobs())) and not self._engine.halted:
                await self._round(wanted)
        except JudgebenchError as error:
            self._engine.stop(error)

    def finish(self) -> None:
        if not self._waiting and not self._engine.interrupted:
            self._engine.cache.save_memo(self._name, None)
            self._engine.cache.drop_mirror()

    def _save(self) -> None:
        cache, budget = self._engine.cache, self._engine.budget
        self._state.last_earlier_row = cache.last_earlier_row
        self._state.spent = budget.spent if budget else 0
        cache.save_memo(self._name, vars(self._state))

    def _failure(self, key: str, request: Request) -> Reply | None:
        reason = self._state.failures.get(key)
        return Reply("", None, error=reason) if reason else None

    async def _uncached(self, jobs: Iterable[tuple[Any, Steps[Any]]]) -> Wanted:
        wanted: dict[str, Request] = {}
        self._engine.fallbacks.append(wanted.__setitem__)
        await self._engine.drive(jobs, lambda *_: None, counting=False)
        self._engine.fallbacks.pop()
        return wanted

    async def _round(self, wanted: Wanted) -> None:
        pending = []
        self._save()
        for address, caller in self._engine.callers.items():
            if ours := {key: request for key, request in wanted.items() if request.to == address}:
                await caller.prepare(self._engine.reporter)
                pending += [(caller, batch) for batch in await self._submit_in_turn(caller, ours)]
        self._waiting = bool(pending)
        for polls in count():
            pending = [pair for pair in pending if not await self._collect(*pair, wanted)]
            self._waiting = bool(pending)
            if not pending or self._engine.halted:
                return
            await self._wait(polls, ", ".join(str(batch.job) for _, batch in pending))

    async def _wait(self, polls: int, what: str) -> None:
        if (left := self._deadline - monotonic()) <= 0:
            raise JudgebenchError(
                f"batch pending: {what}. The provider has up to 24 hours. "
                "To keep waiting, add --batch-wait SECONDS."
            )
        await self._engine.sleep(min(left, 0.25 * 1.5 ** min(polls, 13)))

    async def _submit_in_turn(self, caller: Caller, wanted: Wanted) -> list[PendingBatch]:
        """Runs that share a cache take turns, so that each finds the jobs of the others."""
        while True:
            with ExitStack() as held:
                try:
                    held.enter_context(self._engine.cache.batch_lock(_backend(caller).identity))
                except Timeout:
                    self._engine.reporter.say_once(
                        "Waiting for another run to submit its batch jobs."
                    )
                else:
                    return await self._submit(caller, wanted)
            if self._engine.halted:
                return []
            await self._engine.sleep(0.1)

    async def _submit(self, caller: Caller, wanted: Wanted) -> list[PendingBatch]:
        backend, cache, address = _backend(caller), self._engine.cache, caller.endpoint.address
        saved = list(cache.batches(backend.identity))
        # Another run may have collected a job by now, storing its replies before forgetting it.
        wanted = {k: r for k, r in wanted.items() if not caller.stored(r, k, self._engine.account)}
        for batch in saved:
            if ANY_KEY in batch.keys:  # its list of keys is damaged, so it may hold any
                batch.keys = list(wanted)
        batches = [batch for batch in saved if any(key in wanted for key in batch.keys)]
        self._waiting |= bool(batches)
        covered = {key: wanted[key] for batch in batches for key in batch.keys if key in wanted}
        for key, request in covered.items():  # paid for already, so they use up the cap first
            self._hold(caller, key, self._as_submitted(caller, key, request))
        new = await self._after_trials({k: r for k, r in wanted.items() if k not in covered})
        self._queued[address] = sum(map(money.typical_input_tokens, covered.values()))
        chosen = caller.starts.together(self._chosen(caller, new))
        budget = self._engine.budget
        if budget and new and not (chosen or batches or self._waiting or self._engine.halted):
            raise BudgetReached(budget.cap, budget.spent)
        self._save()
        batches = [batch for batch in batches if await self._started(caller, batch, True)]
        for keys in backend.split_batch(chosen):
            if self._engine.halted:
                break
            part = {key: chosen[key] for key in keys}
            upload = await self._retried(caller, lambda _, part=part: backend.upload_batch(part))  # type: ignore[misc]
            batch, self._waiting = PendingBatch(upload, None, keys), True
            cache.save_batch(backend.identity, batch)
            if await self._started(caller, batch, maybe_started=False):
                batches.append(batch)
        return batches

    async def _after_trials(self, new: Wanted) -> Wanted:
        """Make a live call for each kind of request, and return the requests that are left.

        A job can take a day to show a rejected parameter, or a model that needs room to reason.
        """
        kinds: dict[str, list[str]] = {}
        for key, request in new.items():
            roles = sorted({message.role for message in request.messages})
            kind = json.dumps([request.to, request.params, request.labels, roles], default=str)
            kinds.setdefault(kind, []).append(key)
        left = dict(new)
        for kind in [kind for kind in kinds if kind not in self._state.tried]:
            self._state.tried.append(kind)
            for key in kinds[kind][:_MOST_TRIALS]:
                try:
                    reply = await self._engine.send_now(new[key], key)
                except BudgetReached:  # at half the price, it may still fit in a job
                    break
                except JudgebenchError as error:
                    cause = error.__cause__
                    if not isinstance(cause, CallError) or cause.remedy != "rejected":
                        raise
                    break  # a deployment for batches takes no live calls
                if reply and not reply.error:
                    del left[key]
                    break
        return left

    def _chosen(self, caller: Caller, new: Wanted) -> dict[str, Request]:
        """The requests that fit under the cap and in the account's queue, as they are sent."""
        address, chosen, over_budget = caller.endpoint.address, {}, 0
        most = self._state.most_queued.get(address)
        for key, request in new.items():
            tokens, queued = money.typical_input_tokens(request), self._queued[address]
            if most is not None and queued and queued + tokens > most:
                break
            allowance = caller.allowance(request)
            if allowance.is_probe:  # never send the reasoning probe in a batch
                allowance = Allowance()
            sent = caller.as_sent(request, allowance)
            if not self._hold(caller, key, sent):
                over_budget += 1
                continue
            chosen[key] = sent
            self._queued[address] += tokens
            if allowance != Allowance():
                self._state.allowances[key] = asdict(allowance)
        if chosen and len(chosen) < len(new):
            limit = "--max-cost" if over_budget else "The account's limit on queued tokens"
            self._engine.reporter.say(
                f"{limit} allows {len(chosen):,} of {len(new):,} requests for now."
            )
        return chosen

    def _allowance(self, key: str) -> Allowance:
        return Allowance(**self._state.allowances.get(key, {}))

    def _as_submitted(self, caller: Caller, key: str, request: Request) -> Request:
        return caller.as_sent(request, self._allowance(key))

    async def _started(self, caller: Caller, batch: PendingBatch, maybe_started: bool) -> bool:
        backend = _backend(caller)
        try:
            batch.job = batch.job or await self._retried(
                caller,
                lambda again: backend.start_batch(batch.upload, maybe_started or again),
                batch,
            )
        except CallError as error:
            self._make_smaller(caller, batch, error)
            return False
        self._engine.cache.save_batch(backend.identity, batch)
        return True

    def _make_smaller(self, caller: Caller, batch: PendingBatch, error: CallError) -> None:
        """The account's queue is full. Such a job costs nothing, so halve until one fits."""
        address = caller.endpoint.address
        for key in batch.keys:
            self._release(key, 0.0)
        most = self._state.most_queued[address] = self._queued[address] // 2
        self._save()
        self._engine.cache.forget_batch(batch)
        if len(batch.keys) == 1 or not most:
            self._waiting = False
            raise JudgebenchError(
                f"{caller.endpoint.name}, batch: {error} Not even one request fits in the queue. "
                "Run this again when the account's other jobs have ended."
            )

    def _hold(self, caller: Caller, key: str, sent: Request) -> bool:
        budget, price = self._engine.budget, caller.endpoint.price
        if budget and price and key not in self._held:
            most = price.at_most(sent) * (1 - _backend(caller).batch_discount)
            if not budget.try_hold(most):
                return False
            self._held[key] = most
        return True

    def _release(self, key: str, cost: float | None) -> None:
        """With no known cost, all that was set aside counts as spent."""
        if self._engine.budget and (held := self._held.pop(key, None)) is not None:
            self._engine.budget.settle(held, held if cost is None else cost)

    async def _collect(self, caller: Caller, batch: PendingBatch, wanted: Wanted) -> bool:
        """Store the job's replies if it has ended, and say whether it has."""
        backend, name = _backend(caller), str(batch.job)
        sent = {k: self._as_submitted(caller, k, wanted[k]) for k in batch.keys if k in wanted}
        job = await self._retried(caller, lambda _: backend.check_batch(name, sent), batch)
        self._engine.reporter.say_once(
            f"Batch {name}: {job.status} ({counted(len(batch.keys), 'request')})"
        )
        if not job.ended:
            return False
        if job.error and job.error.remedy == "too_long":
            self._make_smaller(caller, batch, job.error)
            return True
        keys = dict.fromkeys([*batch.keys, *filter(KEY.fullmatch, map(str, job.outcomes))])
        problems = [self._settle(caller, key, job, wanted.get(key)) for key in keys]
        self._save()
        self._engine.cache.forget_batch(batch)
        if error := job.error or next(filter(None, problems), None):
            self._engine.stop(JudgebenchError(f"{caller.endpoint.name}, batch {name}: {error}"))
        return True

    def _settle(
        self, caller: Caller, key: str, job: BatchJob, request: Request | None
    ) -> Exception | None:
        """Store one outcome. A fatal error is returned, so that the rest are stored first."""
        outcome = job.outcomes.get(key) or CallError("retry", f"the batch job {job.status}")
        allowance, request = self._allowance(key), request or Request(())
        self._state.allowances.pop(key, None)
        if isinstance(outcome, CallError):
            self._release(key, 0.0)
            is_refusal = outcome.remedy == "rejected"
            can_change = is_refusal and caller.reasoning.drop_switch(allowance)
            is_final = not (outcome.is_passing or can_change or outcome.remedy == "stop")
            self._failed(key, str(outcome), is_final)
            return outcome if outcome.remedy == "stop" else None
        outcome.key, account = key, self._engine.account
        try:
            discount = _backend(caller).batch_discount
            review = caller.accept(request, allowance, outcome, account, discount=discount)
            if review is Review.MAYBE_THINKING:
                caller.keep(outcome, account)
            if review in (Review.USABLE, Review.MAYBE_THINKING):
                self._engine.prepaid.add(key)
            else:
                reason = outcome.error or "the reply was cut by the token limit"
                if review is Review.CAPPED:
                    reason += ", which was lowered to suit the server; run again without --batch"
                self._failed(key, reason, is_final=review is not Review.SEND_AGAIN)
            if self._engine.budget:
                sent = caller.as_sent(request, allowance)
                money.check_within_limit(caller.endpoint.name, sent, outcome)
        except JudgebenchError as error:
            return error
        finally:
            self._release(key, outcome.cost_usd if outcome.input_tokens else None)
        return None

    def _failed(self, key: str, reason: str, is_final: bool) -> None:
        times = self._state.submissions[key] = self._state.submissions.get(key, 0) + 1
        if is_final or times >= _MOST_SUBMISSIONS:
            self._state.failures[key] = reason

    async def _retried(
        self,
        caller: Caller,
        step: Callable[[bool], Awaitable[T]],
        batch: PendingBatch | None = None,
    ) -> T:
        """Raises `CallError` only for a job that does not fit in the account's queue."""
        for attempt in count():
            try:
                return await step(attempt > 0)
            except CallError as error:
                if batch and not batch.job and error.remedy == "too_long":
                    raise
                if batch and not batch.job and error.remedy == "busy" and not self._engine.halted:
                    await self._wait(attempt, str(error))
                    continue
                if batch and not error.is_passing and error.remedy != "stop":
                    if batch.job:  # keep it: another key or proxy may still find the paid job
                        advice = "If the job is really gone, add --abandon-batches."
                        raise JudgebenchError(f"batch {batch.job}: {error} {advice}") from error
                    self._engine.cache.forget_batch(batch)  # the next run uploads afresh
                if not error.is_passing or attempt >= caller.endpoint.limits.max_retries:
                    raise JudgebenchError(f"{caller.endpoint.name}, batch: {error}") from error
                await asyncio.sleep(max(min(error.retry_after or 0, 60), backoff(attempt, 0.5)))
        raise AssertionError("unreachable")


def pending_keys(engine: Engine, abandon: bool) -> set[str]:
    """The requests that are in unfinished jobs. With `abandon`, those jobs are forgotten."""
    keys: set[str] = set()
    for caller in engine.callers.values():
        for batch in engine.cache.batches(caller.endpoint.backend.identity):
            if abandon:
                engine.cache.forget_batch(batch)
            else:
                keys.update(batch.keys)
    return keys


def refuse_if_pending(keys: set[str], key: str, request: Request) -> None:
    advice = "Add --batch to collect it, or --abandon-batches to give it up."
    if key in keys:
        raise InputError(
            f"these requests are already in a batch job, and would be paid for twice. {advice}"
        )
    if ANY_KEY in keys:
        raise InputError(
            f"these requests may be in a batch job whose record in the cache is damaged. {advice}"
        )


def _backend(caller: Caller) -> BatchBackend:
    assert isinstance(caller.endpoint.backend, BatchBackend)  # checked when the run is planned
    return caller.endpoint.backend
