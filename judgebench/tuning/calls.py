"""Ask a finished run's judge again about the run's own cases, with changes to its task."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from judgebench.errors import CaseFailed, JudgebenchError, listed
from judgebench.hooks.protocol import Steps, attempted, judged
from judgebench.records.cases import Case, Judgment, Verdict
from judgebench.records.results import Summary
from judgebench.runner.compiling import RunSetup, with_task
from judgebench.runner.planning import Plan
from judgebench.runner.runner import Runner
from judgebench.scoring.judged_task import JudgedTask
from judgebench.store import Store
from judgebench.task.yaml_file import Document
from judgebench.tuning.guidance import WRITING, write_guidance

T = TypeVar("T")


class TuningCalls:
    """One runner makes them all, so that one cap on the cost holds for the whole of `tune`."""

    def __init__(self, task: JudgedTask, run: RunSetup) -> None:
        self._task, self._run, options = task, run, run.options
        self._writer = (run.chat_models or run.judges)[0]
        self._compiled({})  # a cap that cannot be kept is refused before any call
        if not options.dry_run:
            for endpoint in run.endpoints:
                endpoint.backend.check()
        self._runner = Runner(run, None if options.cache else task.source.path)
        self._job = self._runner.job(Plan(run, [], Store()))

    @property
    def has_imagined(self) -> bool:
        """Whether a dry run has had to make up a reply."""
        return bool(self._job.estimator and self._job.estimator.estimate(0)["calls"])

    def judged(
        self, title: str, changes: Mapping[str, Any], cases: Sequence[Judgment]
    ) -> list[Judgment]:
        """The same cases in the same order, with their labels and new verdicts."""
        [setup] = self._compiled(changes).tasks

        def steps(old: Judgment) -> Steps[Judgment]:
            assert old.item
            blank, case = replace(old), Case(old.item, old.turn, old.models)
            blank.conclude(Verdict())
            return judged(blank, case, setup.protocol, setup.setups)

        return self._results(title, map(steps, cases), len(cases))

    def guidance(self, prompt: str) -> str | CaseFailed:
        job = attempted(write_guidance(prompt, self._writer))
        return self._results("Writing guidance", [job], 1)[0]

    def add_usage(self, summary: Summary) -> None:
        self._job.warn_of_replies()
        self._job.add_usage(summary)
        if summary.estimate:
            has_rounds = any(call.step for j in self._task.judgments for call in j.calls)
            summary.estimate["has_rounds"] = has_rounds
        seen = self._job.engine.tally.seen
        for judge in self._task.source.provenance.get("judges", ()):
            then, now = judge["served"].keys(), seen[judge["name"]].served.keys()
            if then and now - then:
                self._run.reporter.warn(
                    f"{judge['name']} was {listed(then)} in the run, and is now {listed(now)}. A "
                    "gain or loss may come from that."
                )

    def close(self) -> None:
        self._runner.close()

    def _compiled(self, changes: Mapping[str, Any]) -> RunSetup:
        data = {**self._task.facts["spec"], "generation": WRITING, **changes}
        return with_task(self._run, Document(data, {(): str(self._task.source.path)}))

    def _results(self, title: str, jobs: Iterable[Steps[T]], total: int) -> list[T]:
        engine, results = self._job.engine, dict[int, T]()
        hidden = self._run.options.dry_run
        with self._run.reporter.progress(title, total, engine.tally.summary, hidden) as advance:

            def done(place: int, result: T | None) -> None:
                if result is not None:
                    results[place] = result
                    advance(1)

            if not self._runner.finish(self._job, engine.drive(enumerate(jobs), done)):
                raise KeyboardInterrupt
        if error := engine.stopped_by:
            if isinstance(error, JudgebenchError) and engine.tally.calls:
                kept = "The replies so far are kept, and the same command resumes from them."
                raise JudgebenchError(f"{error}\n{kept}") from error
            raise error
        return [results[place] for place in range(total)]
