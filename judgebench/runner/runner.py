"""The one way to make calls. `run`, a `Grader` and `tune` each give jobs to a `Runner`."""

import asyncio
import os
import threading
from collections.abc import Coroutine, Sequence
from concurrent.futures import Future, wait
from functools import cache, partial
from pathlib import Path
from time import monotonic
from typing import Any

from judgebench.engine.accounts import Account, Shared
from judgebench.engine.background import BackgroundLoop
from judgebench.engine.batch import pending_keys
from judgebench.engine.cache import FILE_NAME, MIRROR_NAME, ReplyCache, shared_cache_path
from judgebench.engine.caller import Caller
from judgebench.engine.driver import Engine
from judgebench.engine.money import Budget
from judgebench.errors import InputError, JudgebenchError
from judgebench.records.cases import Judgment
from judgebench.records.results import Summary
from judgebench.records.samples import by_model
from judgebench.runner.compiling import RunSetup
from judgebench.runner.estimate import Estimator
from judgebench.runner.judging import Judging
from judgebench.runner.planning import Plan
from judgebench.runner.provenance import provenance_of
from judgebench.saved.judgment_files import of_a_run
from judgebench.saved.judgment_log import JudgmentLog
from judgebench.saved.run_folder import saved_replies
from judgebench.scoring.completeness import counts_of
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.results import Rules, add_own_figures, complete
from judgebench.scoring.same_questions import mark_same_questions

Work = Coroutine[Any, Any, None]


class Job:
    """The calls of one plan. It has its own counts and warnings, and can be stopped by itself."""

    def __init__(self, plan: Plan, engine: Engine, folder: Path | None) -> None:
        self.plan, self.engine, self._folder = plan, engine, folder
        self.log = JudgmentLog(plan.store)
        self.estimator: Estimator | None = None
        self.uncached: set[str] = set()
        """With `many_jobs`, the keys of the requests that were not in the cache."""
        if folder:  # so that a run resumes even if its cache is gone
            saved = cache(partial(saved_replies, folder))
            engine.fallbacks.append(lambda key, _: saved().get(key))
        if plan.run.options.dry_run:
            self.estimator = Estimator(plan, engine, pending_keys(engine, abandon=False))
            engine.sends, engine.is_dry = False, True
            engine.fallbacks.append(self.estimator)

    def judging(self) -> Work:
        return Judging(self.plan, self.engine, self.log).run()

    def add_usage(self, summary: Summary) -> None:
        """The calls and their cost. In a dry run, also the estimate."""
        tally = self.engine.tally
        summary.counts |= tally.counts()
        summary.usage = tally.usage()
        if self.estimator:
            summary.status, summary.estimate = (
                "dry_run",
                self.estimator.estimate(tally.cached, summary.counts.pop("app_calls", 0)),
            )

    def warn_of_replies(self) -> None:
        if self.estimator:
            self.engine.tally.seen.clear()  # made-up replies say nothing about the judge
        for warning in self.engine.tally.warnings():
            self.plan.run.reporter.warn(warning)

    def unscored(self) -> tuple[Summary, list[JudgedTask]]:
        """The results so far, without figures, and the tasks to score."""
        self.warn_of_replies()
        plan, judgments = self.plan, self.log.judgments()
        provenance = provenance_of(plan, self.engine.tally)
        source = of_a_run(self._folder or Path("results"), judgments, provenance)
        by_task: dict[str, list[Judgment]] = {task.name: [] for task in plan.tasks}
        for judgment in by_model(judgments, source.recorded.samples):
            by_task[judgment.task].append(judgment)
        tasks = []
        for one in plan.tasks:
            mark_same_questions(own := by_task[one.name], one.spec, one.input_columns)
            tasks.append(
                JudgedTask(one.name, source, one.setup.compiled, one.setup.files.content, own)
            )
        summary = Summary([], counts_of(tasks), {}, provenance, plan.run.reporter.warnings)
        self.add_usage(summary)
        return summary, tasks

    def add_scores(self, summary: Summary, tasks: Sequence[JudgedTask]) -> None:
        def add(summary: Summary) -> None:
            try:
                add_own_figures(summary, tasks, self.plan.run.gates)
            except (
                InputError
            ) as error:  # the calls are paid for, so this is no longer just bad input
                summary.reason = summary.reason or (
                    f"the judgments are kept, but cannot be scored: {error} "
                    "`judgebench score FOLDER --metrics NAME` makes no calls."
                )
            for stopping in self.plan.early_stops:
                stopping.add_figures(summary)

        run = self.plan.run
        complete(summary, tasks, add, Rules(run.gates, run.options.max_failures), run.reporter)


class Runner:
    """Keeps the connections, the rates that it has learnt, the cache and one cost cap.

    They last for any number of jobs. The calls are made on a thread of its own, and any thread of
    the same process may use it.
    """

    def __init__(self, run: RunSetup, folder: Path | None = None, many_jobs: bool = False) -> None:
        """With `many_jobs`, replies that earlier jobs stored count as cached in each new job."""
        options = run.options
        own = folder / FILE_NAME if folder else None  # so that --no-cache runs can resume
        replies = ReplyCache(shared_cache_path() if options.cache else own)
        if folder and ((folder / MIRROR_NAME).exists() or (options.batch and not options.dry_run)):
            replies.mirror_in(folder / MIRROR_NAME)
        budget = None if options.max_cost is None else Budget(options.max_cost, run.spent)
        self._shared = Shared(options.concurrency, budget, replies)
        self._callers = {one.address: Caller(one, self._shared) for one in run.endpoints}
        self._folder, self._has_many_jobs = folder, many_jobs
        self._working: set[asyncio.Task[Any] | None] = set()
        self._idle_since = monotonic()
        self._lock, self._process = threading.Lock(), os.getpid()
        self._is_closed = self._was_interrupted = False
        self._loop = BackgroundLoop()

    def job(self, plan: Plan, cached: bool = True) -> Job:
        """With `many_jobs`, a job that is not `cached` neither reads nor writes the cache."""
        self.check_open()
        replies = self._shared.cache
        if self._has_many_jobs:  # with no cache on disk, a job's replies go when it ends
            replies = replies.from_now_on() if replies.path and cached else ReplyCache(None)
        account = Account(replies, plan.run.reporter)
        job = Job(plan, Engine(self._callers, self._shared, account), self._folder)
        if self._has_many_jobs:
            uncached = job.uncached
            job.engine.fallbacks.append(lambda key, _: uncached.add(key))
        return job

    def finish(self, job: Job, work: Work | None = None) -> bool:
        """Judge the job's plan, or do other `work` with its engine. Returns False after Ctrl-C."""
        if not self._loop.run(self._tracked(job, work), job.engine.interrupt):
            job.engine.interrupted = self._was_interrupted = True
        return not job.engine.interrupted

    def start(self, job: Job) -> Future[None]:
        """As `finish`, but without waiting."""
        with self._lock:
            self.check_open()
            return self._loop.submit(self._tracked(job, None))

    def abandon(self, job: Job) -> None:
        """Send nothing more for it. Calls already sent are paid for, so their replies are kept."""
        with self._lock:
            if not self._is_closed:
                self._loop.call_soon(lambda: job.engine.stop(JudgebenchError("abandoned")))

    def check_open(self) -> None:
        if self._process != os.getpid():  # a fork copies no threads, so it would wait for ever
            raise JudgebenchError("this Grader is from another process. Make one in each process.")
        if self._is_closed:
            raise JudgebenchError("this Grader is closed. Make a new one.")

    def close(self) -> None:
        """Work that is under way is finished first."""
        if self._process != os.getpid():
            return
        with self._lock:
            was_closed, self._is_closed = self._is_closed, True
        if was_closed:
            return
        closed = self._loop.submit(self._close())
        if self._loop.is_current:  # the garbage collector may call this on any thread
            closed.add_done_callback(lambda _: self._release())
        else:
            wait([closed], 0.3 if self._was_interrupted else None)
            self._release()

    async def _tracked(self, job: Job, work: Work | None) -> None:
        if not self._working:  # idle time must not count as time without a reply
            for caller in self._callers.values():
                caller.skip(monotonic() - self._idle_since)
        self._working.add(asyncio.current_task())
        try:
            await (work or job.judging())
        finally:
            self._working.remove(asyncio.current_task())
            self._idle_since = monotonic()
            if self._has_many_jobs and not job.engine.cache.path:
                job.engine.cache.close()

    async def _close(self) -> None:
        if self._working and not self._was_interrupted:
            await asyncio.wait(filter(None, self._working))
        for caller in self._callers.values():
            await caller.close()

    def _release(self) -> None:
        self._loop.close()
        self._shared.cache.close()
