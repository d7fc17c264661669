"""Judge batch after batch of rows on one compiled task and one engine."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from judgebench.data.memory import MemoryRows, are_rows
from judgebench.engine.driver import Engine
from judgebench.errors import InputError, JudgebenchError, counted
from judgebench.hooks.registry import Registry
from judgebench.options import RunOptions
from judgebench.records.cases import Judgment
from judgebench.runner.compiling import RunSetup, compile_run, compile_tasks
from judgebench.runner.judging import Judging
from judgebench.runner.lasting_engine import LastingEngine
from judgebench.runner.planning import Plan, make_plan
from judgebench.store.judgment_log import JudgmentLog
from judgebench.terminal import Reporter

_CASES = "<rows>"
_MOST_LONE_FAILURES = 2
_MOST_REMEMBERED = 200


class _SparingReporter(Reporter):
    """A loop shows no progress, and says each thing once. Each batch still lists its warnings."""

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


@dataclass(frozen=True)
class Batch:
    plan: Plan
    engine: Engine
    log: JudgmentLog
    ended: Future[None]
    uncached: set[str]
    """The keys of its requests that went to the judge."""


class Grading:
    """Any thread may call it."""

    def __init__(self, options: RunOptions) -> None:
        self._said: dict[str, None] = {}
        reporter = _SparingReporter(options.quiet, self._said)
        registry = Registry(reporter.warn, options.plugins)
        self.run = compile_run(options, registry, reporter, may_sample=False)
        for judge in self.run.judges:
            judge.backend.check()
        self._lasting = LastingEngine(self.run, None, has_batches=True)
        self._lock = threading.Lock()
        self._is_closed, self._process = False, os.getpid()
        self._failed_in_a_row = 0

    def plan(self, rows: Any, **changes: Any) -> Plan:
        """Read the rows and try the prompts. This makes no call."""
        self._check_open()
        if isinstance(rows, list | tuple | dict) and not rows:
            raise InputError("there are no rows to grade.")
        if are_rows(rows) and self._rows_are_cases:
            run, memory = self._run_on_cases, {_CASES: MemoryRows(rows, "rows")}
        else:
            run, memory, changes["answers"] = self.run, {}, rows
        options = replace(run.options, **changes)
        reporter = _SparingReporter(options.quiet, self._said)
        reporter.warnings = list(run.reporter.warnings)
        memory |= options.memory
        tasks = [replace(t, files=t.files.with_rows(memory, reporter)) for t in run.tasks]
        run = replace(run, options=options, reporter=reporter, tasks=tasks)
        return make_plan(run, only_answered=True)

    def start(self, plan: Plan) -> Batch:
        with self._lock:
            self._check_open()
            engine, log = self._lasting.engine(plan.run.reporter), JudgmentLog(plan.store)
            uncached: set[str] = set()
            engine.fallbacks.append(lambda key, _: uncached.add(key))
            ended = self._lasting.submit(engine, Judging(plan, engine, log).run())
        return Batch(plan, engine, log, ended, uncached)

    def abandon(self, batch: Batch) -> None:
        """Send nothing more for it. The calls that are out are paid for, and so are still kept."""
        with self._lock:
            if not self._is_closed:
                self._lasting.call_soon(lambda: batch.engine.stop(JudgebenchError("abandoned")))

    def judgments(self, batch: Batch) -> list[Judgment]:
        """Of a batch that has ended. Raises if the judge cannot be used."""
        batch.ended.result()
        if batch.engine.stopped_by:
            raise batch.engine.stopped_by
        judgments = batch.log.judgments()
        failed = [judgment for judgment in judgments if judgment.status == "failed"]
        # A cached reply says nothing about whether the judge still works.
        has_worked = any(c.key in batch.uncached for j in judgments if j.ok for c in j.calls)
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

    def close(self) -> None:
        if self._process != os.getpid():
            return
        with self._lock:
            was_closed, self._is_closed = self._is_closed, True
        if not was_closed:
            self._lasting.close()

    def _check_open(self) -> None:
        if self._process != os.getpid():  # a fork copies no threads, so it would wait for ever
            raise JudgebenchError("this Grader is from another process. Make one in each process.")
        if self._is_closed:
            raise JudgebenchError("this Grader is closed. Make a new one.")

    @cached_property
    def _rows_are_cases(self) -> bool:
        """Whether each row brings all the answers that are compared, as with `--data`."""
        task = self.run.tasks[0]
        spec, compares = task.compiled.spec, task.protocol.answers_per_case != 1
        has_rivals = spec.baseline or self.run.options.samples
        return bool(spec.cases or ((spec.full or {}).get("cases") and compares and not has_rivals))

    @cached_property
    def _run_on_cases(self) -> RunSetup:
        run = replace(self.run, options=replace(self.run.options, data=_CASES))
        return replace(run, tasks=compile_tasks(run))
