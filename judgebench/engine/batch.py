"""Fill the cache through a provider's batch jobs, round after round."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping
from itertools import count
from time import monotonic
from typing import Any, TypeVar

from judgebench.contracts import BatchBackend, BatchJob
from judgebench.engine.cache import PendingBatch
from judgebench.engine.caller import Caller
from judgebench.engine.driver import Engine
from judgebench.engine.flow import backoff
from judgebench.engine.money import BudgetReached
from judgebench.errors import CallError, InputError, JudgebenchError, counted
from judgebench.judge import Steps
from judgebench.messages import Reply, Request

T = TypeVar("T")
Wanted = Mapping[str, Request]

_MOST_SUBMISSIONS = 5  # of one request in one run; each rejected parameter takes one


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
        self._announced: set[str] = set()
        self._waiting = False
        saved = engine.cache.batch_run(name) or {}
        self._failures: dict[str, str] = saved.get("failures", {})
        self._submissions = Counter[str](saved.get("submissions", {}))
        engine.cache.last_earlier_row = saved.get("last_earlier_row", engine.cache.last_earlier_row)
        if engine.budget:
            engine.budget.spent = saved.get("spent", 0.0)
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
            self._engine.cache.save_batch_run(self._name, None)

    def _save(self) -> None:
        cache, budget = self._engine.cache, self._engine.budget
        state = {"failures": self._failures, "submissions": self._submissions}
        position = {
            "last_earlier_row": cache.last_earlier_row,
            "spent": budget.spent if budget else 0,
        }
        cache.save_batch_run(self._name, {**state, **position})

    def _failure(self, key: str, request: Request) -> Reply | None:
        return Reply("", None, error=self._failures[key]) if key in self._failures else None

    async def _uncached(self, jobs: Iterable[tuple[Any, Steps[Any]]]) -> Wanted:
        wanted: dict[str, Request] = {}
        self._engine.fallbacks.append(wanted.__setitem__)
        await self._engine.drive(jobs, lambda *_: None, counting=False)
        self._engine.fallbacks.pop()
        return wanted

    async def _round(self, wanted: Wanted) -> None:
        pending = []
        self._waiting = True
        self._save()
        for address, caller in self._engine.callers.items():
            if ours := {key: request for key, request in wanted.items() if request.to == address}:
                await caller.prepare()
                pending += [(caller, batch) for batch in await self._submit(caller, ours)]
        self._waiting = bool(pending)
        if not pending and (budget := self._engine.budget):
            raise BudgetReached(budget.cap, budget.spent)
        for polls in count():
            pending = [pair for pair in pending if not await self._collect(*pair, wanted)]
            self._waiting = bool(pending)
            if not pending or self._engine.halted:
                return
            if (left := self._deadline - monotonic()) <= 0:
                jobs = ", ".join(str(batch.job) for _, batch in pending)
                raise JudgebenchError(
                    f"batch pending: {jobs}. The provider has up to 24 hours. "
                    "To keep waiting, add --batch-wait SECONDS."
                )
            await self._engine.sleep(min(left, 0.25 * 1.5 ** min(polls, 13)))

    async def _submit(self, caller: Caller, wanted: Wanted) -> list[PendingBatch]:
        backend, cache = _backend(caller), self._engine.cache
        batches = [b for b in cache.batches(backend.identity) if any(k in wanted for k in b.keys)]
        covered = {key for batch in batches for key in batch.keys}
        for batch in batches:
            if batch.job is None:
                await self._start(caller, batch, maybe_started=True)
        # Jobs from earlier runs are paid for already, and they use up the cap first.
        affordable = {
            key: wanted[key]
            for key in sorted(wanted, key=lambda key: key not in covered)
            if self._hold(caller, key, wanted[key]) and key not in covered
        }
        if affordable and len(affordable) < len(new := wanted.keys() - covered):
            self._engine.reporter.say(
                f"--max-cost allows {len(affordable):,} of {len(new):,} requests for now."
            )
        for keys in backend.split_batch(affordable):
            if self._engine.halted:
                break
            part = {key: affordable[key] for key in keys}
            upload = await self._retried(caller, lambda _, part=part: backend.upload_batch(part))  # type: ignore[misc]
            batches.append(PendingBatch(upload, None, keys))
            cache.save_batch(backend.identity, batches[-1])
            await self._start(caller, batches[-1], maybe_started=False)
        return batches

    async def _start(self, caller: Caller, batch: PendingBatch, maybe_started: bool) -> None:
        backend = _backend(caller)
        batch.job = await self._retried(
            caller, lambda again: backend.start_batch(batch.upload, maybe_started or again), batch
        )
        self._engine.cache.save_batch(backend.identity, batch)

    def _hold(self, caller: Caller, key: str, request: Request) -> bool:
        budget, price = self._engine.budget, caller.endpoint.price
        if budget and price:
            most = price.at_most(request) * (1 - _backend(caller).batch_discount)
            if not budget.try_hold(most):
                return False
            self._held[key] = most
        return True

    async def _collect(self, caller: Caller, batch: PendingBatch, wanted: Wanted) -> bool:
        """Store the job's replies if it has ended, and say whether it has."""
        backend, name = _backend(caller), str(batch.job)
        job = await self._retried(caller, lambda _: backend.check_batch(name, wanted), batch)
        if (line := f"Batch {name}: {job.status}") not in self._announced:
            self._announced.add(line)
            self._engine.reporter.say(f"{line} ({counted(len(batch.keys), 'request')})")
        if not job.ended:
            return False
        problems = [self._settle(caller, key, job, wanted.get(key)) for key in batch.keys]
        self._save()
        self._engine.cache.forget_batch(batch)
        if error := job.error or next(filter(None, problems), None):
            self._engine.stop(JudgebenchError(f"{caller.endpoint.name}, batch {name}: {error}"))
        return True

    def _settle(
        self, caller: Caller, key: str, job: BatchJob, request: Request | None
    ) -> CallError | None:
        """Store one outcome. Returns it if it is an error that stops the run."""
        outcome = job.outcomes.get(key) or CallError("retry", f"the batch job {job.status}")
        held = self._held.pop(key, None)
        cost = 0.0
        if isinstance(outcome, Reply):
            caller.accept(request, outcome, key, _backend(caller).batch_discount)
            self._engine.prepaid.add(key)
            cost = (outcome.cost_usd if outcome.input_tokens else held) or 0.0
        if self._engine.budget and held is not None:
            self._engine.budget.settle(held, cost)
        if isinstance(outcome, Reply):
            return None
        self._submissions[key] += 1
        if outcome.remedy in ("fail", "rejected") or self._submissions[key] >= _MOST_SUBMISSIONS:
            self._failures[key] = str(outcome)
        return outcome if outcome.remedy == "stop" else None

    async def _retried(
        self,
        caller: Caller,
        step: Callable[[bool], Awaitable[T]],
        batch: PendingBatch | None = None,
    ) -> T:
        for attempt in count():
            try:
                return await step(attempt > 0)
            except CallError as error:
                if batch and error.remedy in ("fail", "rejected"):
                    if batch.job:  # it may be paid for, and only out of sight of this key or proxy
                        advice = "If the job is really gone, add --abandon-batches."
                        raise JudgebenchError(f"batch {batch.job}: {error} {advice}") from error
                    self._engine.cache.forget_batch(batch)  # the next run uploads afresh
                passing = error.remedy in ("retry", "busy", "throttled")
                if not passing or attempt >= caller.endpoint.limits.max_retries:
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
    if key in keys:
        raise InputError(
            "these requests are already in a batch job, and would be paid for twice. "
            "Add --batch to collect it, or --abandon-batches to give it up."
        )


def _backend(caller: Caller) -> BatchBackend:
    assert isinstance(caller.endpoint.backend, BatchBackend)  # checked when the run is planned
    return caller.endpoint.backend
