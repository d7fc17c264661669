"""Ask a finished run's judge again about the run's own cases, with changes to its task."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from judgebench.data.store import Store
from judgebench.errors import CaseFailed, JudgebenchError, listed
from judgebench.hooks.protocol import Steps, attempted, judged
from judgebench.records.cases import Case, Judgment, Verdict
from judgebench.records.messages import IMAGINED, Reply, Request
from judgebench.records.results import Summary
from judgebench.runner.compiling import RunSetup, with_task
from judgebench.runner.estimate import Estimator
from judgebench.runner.lasting_engine import LastingEngine
from judgebench.runner.planning import Plan
from judgebench.scoring.judged_task import JudgedTask
from judgebench.task.yaml_file import Document
from judgebench.tuning.guidance import WRITING, write_guidance

T = TypeVar("T")


class TuningCalls:
    """One engine makes them all, so that one cap on the cost holds for the whole of `tune`."""

    def __init__(self, task: JudgedTask, run: RunSetup) -> None:
        self._task, self._run, options = task, run, run.options
        self._writer = run.model or run.judges[0]
        self._compiled({})  # a cap that cannot be kept is refused before any call
        if not options.dry_run:
            for endpoint in self._run.endpoints:
                endpoint.backend.check()
        self._lasting = LastingEngine(self._run, None if options.cache else task.source.path)
        self._engine, self._estimator = self._lasting.engine(run.reporter), None
        if options.dry_run:
            self._estimator = Estimator(Plan(self._run, [], Store()), self._engine, set())
            self._engine.sends, self._engine.is_dry = False, True
            self._engine.fallbacks.append(self._imagined)

    @property
    def has_imagined(self) -> bool:
        """Whether a dry run has had to make up a reply."""
        return bool(self._estimator and self._estimator.estimate(0)["calls"])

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
        tally, warn = self._engine.tally, self._run.reporter.warn
        summary.counts |= tally.counts()
        summary.usage = tally.usage()
        if self._estimator:
            has_rounds = any(call.step for j in self._task.judgments for call in j.calls)
            summary.estimate = self._estimator.estimate(tally.cached) | {"has_rounds": has_rounds}
            return
        for warning in tally.warnings():
            warn(warning)
        for judge in self._task.source.provenance.get("judges", ()):
            then, now = judge["served"].keys(), tally.seen[judge["name"]].served.keys()
            if then and now - then:
                warn(
                    f"{judge['name']} was {listed(then)} in the run, and is now {listed(now)}. A "
                    "gain or loss may come from that."
                )

    def close(self) -> None:
        self._lasting.close()

    def _compiled(self, changes: Mapping[str, Any]) -> RunSetup:
        data = {**self._task.facts["spec"], "generation": WRITING, **changes}
        return with_task(self._run, Document(data, {(): str(self._task.source.path)}))

    def _results(self, title: str, jobs: Iterable[Steps[T]], total: int) -> list[T]:
        engine, results = self._engine, dict[int, T]()
        hidden = self._run.options.dry_run
        with self._run.reporter.progress(title, total, engine.tally.summary, hidden) as advance:

            def done(place: int, result: T | None) -> None:
                if result is not None:
                    results[place] = result
                    advance(1)

            if not self._lasting.run(engine, engine.drive(enumerate(jobs), done)):
                raise KeyboardInterrupt
        if error := engine.stopped_by:
            if isinstance(error, JudgebenchError) and engine.tally.calls:
                kept = "The replies so far are kept, and the same command resumes from them."
                raise JudgebenchError(f"{error}\n{kept}") from error
            raise error
        return [results[place] for place in range(total)]

    def _imagined(self, key: str, request: Request) -> Reply:
        assert self._estimator
        return self._estimator(key, request) or Reply(key.ljust(1_000, "."), IMAGINED)
