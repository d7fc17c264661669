"""`judgebench.Grader`."""

import asyncio
import weakref
from collections.abc import Sequence
from concurrent.futures import wait
from typing import Any, Self

from judgebench.api.results import Results
from judgebench.api.running import results_of_run
from judgebench.options import Answers, GraderOptions, RunOptions
from judgebench.options.declaring import method_takes
from judgebench.runner.execution import add_scores, unscored
from judgebench.runner.grading import Batch, Grading
from judgebench.runner.planning import Plan
from judgebench.runner.rewards import RewardBatch, weights_of
from judgebench.scoring.completeness import gap_warnings


class Grader:
    """Grades batch after batch of rows, on one task and one set of connections.

    `max_cost` and `concurrency` hold over all of its batches. Several threads and coroutines may
    use one Grader at once.
    """

    @method_takes(GraderOptions)
    def __init__(self, options: GraderOptions) -> None:
        """Compile the task, and check that the judge can be used."""
        self._grading = Grading(RunOptions(**options.shared_with(RunOptions), output=False))
        weakref.finalize(self, self._grading.close)
        self._weights = weights_of(self._grading.run, options.reward_from)

    def grade(self, rows: Answers) -> Results:
        """Grade one model's rows, or a dict of rows by model.

        Raises `JudgebenchError` if the judge cannot be used, or if `max_cost` is reached.
        """
        return self._results(self._waited_for(self._grading.plan(rows)))

    async def agrade(self, rows: Answers) -> Results:
        """As `grade`, without blocking the event loop."""
        batch = self._grading.start(await asyncio.to_thread(self._grading.plan, rows))
        try:
            await asyncio.shield(asyncio.wrap_future(batch.ended))
        except asyncio.CancelledError:
            self._grading.abandon(batch)
            raise
        return await asyncio.to_thread(self._results, batch)

    def reward(
        self, prompts: Sequence[Any], completions: Sequence[Any], **columns: Any
    ) -> list[float | None]:
        """One score for each completion, or None where its case failed. A TRL reward function.

        Prompts and completions are texts or lists of messages. Each other column is a list.
        """
        given = RewardBatch(self._grading.run, self._weights, prompts, completions, columns)
        if not given.rows:
            return []
        plan = self._grading.plan(given.rows, samples=None, allow_missing=True)
        batch = self._waited_for(plan)
        judgments = self._grading.judgments(batch)
        _, [task] = unscored(plan, batch.engine.tally, judgments)
        task.judgments = [judgment for judgment in judgments if judgment.status != "missing"]
        for warning in gap_warnings(task) if any(not j.ok for j in task.judgments) else ():
            plan.run.reporter.warn(warning)
        return given.rewards(plan.tasks[0], judgments)

    def close(self) -> None:
        """Wait for the batches that are under way, and release the connections and the cache."""
        self._grading.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)

    def _waited_for(self, plan: Plan) -> Batch:
        batch = self._grading.start(plan)
        try:
            while not batch.ended.done():
                wait([batch.ended], 0.2)  # an endless wait cannot be interrupted on Windows
        except KeyboardInterrupt:
            self._grading.abandon(batch)
            raise
        return batch

    def _results(self, batch: Batch) -> Results:
        plan = batch.plan
        summary, tasks = unscored(plan, batch.engine.tally, self._grading.judgments(batch))
        add_scores(summary, plan, tasks)
        return results_of_run(summary, tasks[0].source, plan.run.options)
