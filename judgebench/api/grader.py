"""`judgebench.Grader`."""

import asyncio
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

from judgebench.api.results import Results
from judgebench.api.running import results_of_run
from judgebench.data.memory import MemoryRows, are_rows
from judgebench.errors import InputError, JudgebenchError, counted
from judgebench.options import Answers, GraderOptions, RunOptions
from judgebench.options.declaring import method_takes
from judgebench.records.cases import Judgment
from judgebench.runner.compiling import RunSetup, compile_run, compile_tasks
from judgebench.runner.planning import make_plan
from judgebench.runner.rewards import RewardBatch, weights_of
from judgebench.runner.runner import Job, Runner
from judgebench.scoring.completeness import gap_warnings
from judgebench.terminal import Reporter

_CASES = "<rows>"
_MOST_LONE_FAILURES = 2
_MOST_REMEMBERED = 200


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
        self._weights = weights_of(self._run, options.reward_from)
        self._lock, self._failed_in_a_row = threading.Lock(), 0
        self._runner = Runner(self._run, many_jobs=True)
        weakref.finalize(self, self._runner.close)

    def grade(self, rows: Answers) -> Results:
        """Grade one model's rows, or a dict of rows by model.

        Raises `JudgebenchError` if the judge cannot be used, or if `max_cost` is reached.
        """
        return self._results(self._finished(self._job(rows)))

    async def agrade(self, rows: Answers) -> Results:
        """As `grade`, without blocking the event loop."""
        job = await asyncio.to_thread(self._job, rows)
        try:
            await asyncio.shield(asyncio.wrap_future(self._runner.start(job)))
        except asyncio.CancelledError:
            self._runner.abandon(job)
            raise
        return await asyncio.to_thread(self._results, job)

    def reward(
        self, prompts: Sequence[Any], completions: Sequence[Any], **columns: Any
    ) -> list[float | None]:
        """One score for each completion, or None where its case failed. A TRL reward function.

        Prompts and completions are texts or lists of messages. Each other column is a list.
        """
        given = RewardBatch(self._run, self._weights, prompts, completions, columns)
        if not given.rows:
            return []
        job = self._finished(
            self._job(given.rows, one_model=True, samples=None, allow_missing=True)
        )
        judgments = self._checked_judgments(job)
        _, [task] = job.unscored()
        task.judgments = [judgment for judgment in judgments if judgment.status != "missing"]
        for warning in gap_warnings(task) if any(not j.ok for j in task.judgments) else ():
            job.plan.run.reporter.warn(warning)
        return given.rewards(job.plan.tasks[0], judgments)

    def close(self) -> None:
        """Wait for the batches that are under way, and release the connections and the cache."""
        self._runner.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)

    def _job(self, rows: Any, one_model: bool = False, **changes: Any) -> Job:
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
        return self._runner.job(make_plan(run, only_answered=True, one_model=one_model))

    def _finished(self, job: Job) -> Job:
        ended = self._runner.start(job)
        try:
            while not ended.done():
                wait([ended], 0.2)  # an endless wait cannot be interrupted on Windows
        except KeyboardInterrupt:
            self._runner.abandon(job)
            raise
        ended.result()
        return job

    def _results(self, job: Job) -> Results:
        self._checked_judgments(job)
        summary, tasks = job.unscored()
        job.add_scores(summary, tasks)
        return results_of_run(summary, tasks[0].source, job.plan.run.options)

    def _checked_judgments(self, job: Job) -> list[Judgment]:
        """Raises if the judge cannot be used."""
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
        return judgments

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


class _OnceReporter(Reporter):
    """Shows no progress, and prints each message once. Each batch still lists its warnings."""

    def __init__(self, quiet: bool, said: dict[str, None]) -> None:
        super().__init__(quiet)
        self._said = said

    def say(self, message: str) -> None:
        if message not in self._said:
            if len(self._said) >= _MOST_REMEMBERED:
                self._said.popitem()
            self._said[message] = None
            super().say(message)

    @contextmanager
    def progress(self, *_: Any, **__: Any) -> Iterator[Callable[[int], None]]:
        yield lambda _: None
