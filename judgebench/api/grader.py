"""`judgebench.Grader`."""

import asyncio
import os
import pickle
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from pickletools import genops
from types import ModuleType
from typing import Any, Self
from uuid import uuid4

from judgebench.api.results import Results
from judgebench.api.reward_functions import AsyncReward, Reward
from judgebench.api.running import results_of_run
from judgebench.data.memory import MemoryRows, are_rows
from judgebench.errors import InputError, JudgebenchError, counted
from judgebench.options import Answers, GraderOptions, RunOptions
from judgebench.options.declaring import method_takes
from judgebench.records.secrets import without_own_keys
from judgebench.runner.compiling import RunSetup, compile_run, compile_tasks
from judgebench.runner.controls import Controls
from judgebench.runner.planning import Plan, make_plan
from judgebench.runner.rewards import Rewards, Scores
from judgebench.runner.runner import Job, Runner
from judgebench.terminal import Reporter

_CASES = "<rows>"
_MOST_LONE_FAILURES = 2
_MOST_REMEMBERED = 200
_COPIES: dict[tuple[int, str], "Grader"] = {}
_COPYING = threading.Lock()


class Grader:
    """Grades batch after batch of rows, on one task and one set of connections.

    `max_cost` and `concurrency` hold over all of its batches. Several threads and coroutines may
    use one Grader at once.
    """

    @method_takes(GraderOptions)
    def __init__(self, options: GraderOptions) -> None:
        """Compile the task, and check that the judge can be used."""
        self._said: dict[str, None] = {}
        reporter = _OnceReporter(options.quiet, self._said)
        as_a_run = RunOptions(**options.shared_with(RunOptions, output=False))
        self._run = compile_run(as_a_run, reporter, may_sample=False)
        for judge in self._run.judges:
            judge.backend.check()
        self._rewards = Rewards(self._run, options.reward_from)
        self._options = replace(options, judge=as_a_run.named_judges)
        self._identity = uuid4().hex
        self._controls: dict[str, Controls] = {}
        self._lock, self._failed_in_a_row = threading.Lock(), 0
        self._runner = Runner(self._run, many_jobs=True)
        weakref.finalize(self, self._runner.close)

    def grade(self, rows: Answers) -> Results:
        """Grade one model's rows, or a dict of rows by model.

        Raises `JudgebenchError` if the judge cannot be used, or if `max_cost` is reached.
        """
        self._finish([job := self._job(rows)])
        return self._results(job)

    async def agrade(self, rows: Answers) -> Results:
        """As `grade`, without blocking the event loop."""
        job = await asyncio.to_thread(self._job, rows)
        await self._afinish([job])
        return await asyncio.to_thread(self._results, job)

    @property
    def reward(self) -> Reward:
        """A TRL reward function: `reward(prompts, completions, **columns)`.

        It gives one score for each completion. One that makes the judge fail gets the bottom of
        the scale. If a prompt cannot be graded, all of its completions get None.
        """
        return Reward(self._rewards.name, self._reward)

    @property
    def areward(self) -> AsyncReward:
        """As `reward`, without blocking the event loop."""
        return AsyncReward(self._rewards.name, self._areward)

    def close(self) -> None:
        """Wait for the batches that are under way, and release the connections and the cache."""
        if _COPIES.get(key := (os.getpid(), self._identity)) is self:
            _COPIES.pop(key, None)
        self._runner.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)

    def __reduce__(self) -> tuple[Any, ...]:
        """Only its options travel. The copy reads the keys from its own environment."""
        return _copy, (self._identity, _portable(self._options))

    def _reward(self, prompts: Sequence[Any], completions: Sequence[Any], columns: Any) -> Scores:
        scores: Scores = []
        for jobs in self._rewards.rounds(prompts, completions, columns, self._reward_job, scores):
            self._finish(jobs)
        return scores

    async def _areward(
        self, prompts: Sequence[Any], completions: Sequence[Any], columns: Any
    ) -> Scores:
        scores: Scores = []
        rounds = self._rewards.rounds(prompts, completions, columns, self._reward_job, scores)
        while (jobs := await asyncio.to_thread(next, rounds, None)) is not None:
            await self._afinish(jobs)
        return scores

    def _reward_job(self, rows: Any, is_trial: bool) -> Job:
        unseen = {"on_judgment": None, "quiet": True, "controls": False} if is_trial else {}
        plan = self._plan(rows, for_rewards=True, samples=None, allow_missing=True, **unseen)
        return self._runner.job(plan, cached=not is_trial)

    def _job(self, rows: Any) -> Job:
        return self._runner.job(self._plan(rows))

    def _plan(self, rows: Any, for_rewards: bool = False, **changes: Any) -> Plan:
        """Read the rows and try the prompts. This makes no call."""
        self._runner.check_open()
        if isinstance(rows, list | tuple | dict) and not rows:
            raise InputError("there are no rows to grade.")
        if are_rows(rows) and self._rows_are_cases:
            run, memory = self._run_on_cases, {_CASES: MemoryRows(rows, "rows")}
        else:
            run, memory, changes["answers"] = self._run, {}, rows
        options = replace(run.options, **changes)
        reporter = _OnceReporter(options.quiet, self._said)
        reporter.warnings = list(run.reporter.warnings)
        memory |= options.memory
        tasks = [replace(t, files=t.files.with_rows(memory, reporter)) for t in run.tasks]
        run = replace(run, options=options, reporter=reporter, tasks=tasks)
        plan = make_plan(run, only_answered=True, for_rewards=for_rewards)
        kept = {name: self._controls.setdefault(name, new) for name, new in plan.controls.items()}
        return replace(plan, controls=kept)

    def _finish(self, jobs: Sequence[Job]) -> None:
        started = list(map(self._runner.start, jobs))
        with self._abandoned_on(KeyboardInterrupt, jobs):
            while wait(started, 0.2).not_done:  # an endless wait cannot be interrupted on Windows
                pass
        for ended in started:
            ended.result()

    async def _afinish(self, jobs: Sequence[Job]) -> None:
        started = [asyncio.wrap_future(self._runner.start(job)) for job in jobs]
        with self._abandoned_on(asyncio.CancelledError, jobs):
            await asyncio.shield(asyncio.gather(*started))

    @contextmanager
    def _abandoned_on(self, stop: type[BaseException], jobs: Sequence[Job]) -> Iterator[None]:
        try:
            yield
        except stop:
            for job in jobs:
                self._runner.abandon(job)
            raise

    def _results(self, job: Job) -> Results:
        self._check_judge_works(job)
        summary, tasks = job.unscored()
        job.add_scores(summary, tasks)
        return results_of_run(summary, tasks[0].source, job.plan.run.options)

    def _check_judge_works(self, job: Job) -> None:
        if job.engine.stopped_by:
            raise job.engine.stopped_by
        judgments = job.log.judgments()
        failed = [judgment for judgment in judgments if judgment.status == "failed"]
        # A cached reply says nothing about whether the judge still works.
        has_worked = any(c.key in job.uncached for j in judgments if j.ok for c in j.calls)
        is_suspect = not has_worked and len(failed) > sum(judgment.ok for judgment in judgments)
        with self._lock:
            in_a_row = 0 if has_worked else self._failed_in_a_row + is_suspect * len(failed)
            self._failed_in_a_row = in_a_row
        # One case may be at fault itself, but several in a row point to the judge.
        if is_suspect and (len(failed) > 1 or in_a_row > _MOST_LONE_FAILURES):
            raise JudgebenchError(
                f"the last {counted(in_a_row, 'new case')} all failed: {failed[0].error}. "
                "Try another judge or prompt."
            )

    @cached_property
    def _rows_are_cases(self) -> bool:
        """Whether each row brings all the answers that are compared, as with `--data`."""
        task = self._run.tasks[0]
        spec, compares = task.compiled.spec, task.protocol.answers_per_case != 1
        has_rivals = spec.baseline or self._run.options.samples
        return bool(spec.cases or ((spec.full or {}).get("cases") and compares and not has_rivals))

    @cached_property
    def _run_on_cases(self) -> RunSetup:
        run = replace(self._run, options=replace(self._run.options, data=_CASES))
        return replace(run, tasks=compile_tasks(run))


def _copy(identity: str, options: dict[str, Any]) -> Grader:
    """One copy for each process. A pool unpickles for every call, which must not renew the cap."""
    with _COPYING:
        if (key := (os.getpid(), identity)) not in _COPIES:
            _COPIES[key] = Grader(**options)
            _COPIES[key]._identity = identity
        return _COPIES[key]


def _portable(options: GraderOptions) -> dict[str, Any]:
    # Secrets in the other options are refused when they are given.
    text = "\n".join(str(value) for _, value, _ in genops(pickle.dumps(options.judge)))
    if without_own_keys(text) != text:
        raise InputError(
            "this Grader cannot be pickled, since its judge holds a key. Name the judge as "
            "BACKEND/NAME, or have the Backend read its key from the environment when it is used."
        )
    plugins = [_Module(x.__name__) if isinstance(x, ModuleType) else x for x in options.plugins]
    return options.shared_with(GraderOptions, plugins=plugins)


class _Module(str):
    """A module's name, which is unpickled as the module."""

    def __reduce__(self) -> tuple[Any, ...]:
        return import_module, (str(self),)


class _OnceReporter(Reporter):
    """Shows no progress, and prints each message once. Each batch still lists its warnings."""

    def __init__(self, quiet: bool, said: dict[str, None]) -> None:
        super().__init__(quiet)
        self._said = said

    def say(self, message: str) -> None:
        if not self._quiet and message not in self._said:
            if len(self._said) >= _MOST_REMEMBERED:
                self._said.popitem()
            self._said[message] = None
            super().say(message)

    @contextmanager
    def progress(self, *_: Any, **__: Any) -> Iterator[Callable[[int], None]]:
        yield lambda _: None
