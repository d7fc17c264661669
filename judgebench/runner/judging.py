"""Feed a plan's work to the engine: first the answers to generate, then the cases to judge."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, takewhile
from pathlib import Path
from random import Random
from typing import Any

from judgebench.engine.batch import Batches, pending_keys, refuse_if_pending
from judgebench.engine.driver import Engine
from judgebench.errors import JudgebenchError
from judgebench.hooks.protocol import Steps
from judgebench.records.cases import CHECKS, NOT_REACHED, Case, Item, Judgment
from judgebench.records.messages import IMAGINED
from judgebench.runner.answering import Answering
from judgebench.runner.checking import Checking
from judgebench.runner.loaded_task import LoadedTask
from judgebench.runner.pilot import Pilot, key_of
from judgebench.runner.planning import Plan
from judgebench.runner.provenance import command_of, fingerprint_of
from judgebench.saved.judgment_log import JudgmentLog

Tag = tuple[int, LoadedTask, Case]

Place = tuple[int, LoadedTask, Item]
Done = Callable[[Tag, Judgment | None], None]
_HOPELESS_FAILURES = 100


@dataclass
class Judging:
    plan: Plan
    engine: Engine
    log: JudgmentLog
    _failed_before_any_worked: int | None = field(default=0, init=False)
    _answering: Answering = field(init=False)

    async def run(self) -> None:
        sizes = (task.size_of(item) for task in self.plan.tasks for item in task.items)
        self.engine.expect(cases_per_question=max(sizes, default=1))
        batches = None if self.plan.run.options.dry_run else self._batches()
        self._answering = answering = Answering(self.plan, self.engine)
        if self.plan.run.models and not self._stops_early:
            if batches:
                await batches.fill(answering.chat_jobs)
            with self._progress("Answering", answering.size) as advance:
                await answering.answer_all(advance)
            answering.warn()
        await self._run_pilots(batches)
        if batches:
            await batches.fill(lambda: chain(self._case_jobs(), self._control_jobs()))
            batches.finish()
        await self._judge()
        for task in self.plan.tasks:
            if controls := self.plan.controls.get(task.name):
                await controls.grade(task, self.engine)
        if self._stops_early:
            answering.warn()
        for warning in self.plan.checking.warnings() if self.plan.checking else ():
            self.plan.run.reporter.warn(warning)

    def _batches(self) -> Batches | None:
        options = self.plan.run.options
        pending = pending_keys(self.engine, options.abandon_batches)
        if options.batch:
            name = f"{fingerprint_of(self.plan, {})} {command_of(self.plan, Path())}"
            return Batches(self.engine, name, options.batch_wait)
        if pending:
            self.engine.fallbacks.append(partial(refuse_if_pending, pending))
        return None

    @property
    def _stops_early(self) -> bool:
        return bool(self.plan.early_stops) and not self.plan.run.options.dry_run

    def _case_jobs(self) -> Iterator[tuple[Tag, Steps[Judgment]]]:
        places: Iterable[Place] = (one for one in self._places() if not one[1].spec.is_checks)
        if self.plan.run.options.max_cost is not None:
            # Shuffle, so that the cases judged before the money runs out are a random sample.
            Random(self.plan.run.options.seed).shuffle(places := list(places))
        return ((tag, self._steps(*tag[1:])) for tag in _tags(places))

    def _steps(self, task: LoadedTask, case: Case) -> Steps[Judgment]:
        pilot = self.plan.pilots.get(task.name)
        if pilot and (judgment := pilot.judgments.get(key_of(case))):
            return judgment
        return (yield from task.steps_of_run(case))

    async def _run_pilots(self, batches: Batches | None) -> None:
        pilots = self.plan.pilots.values()

        def jobs() -> Iterator[tuple[tuple[Pilot, Case], Steps[list[Judgment]]]]:
            return (((pilot, case), steps) for pilot in pilots for case, steps in pilot.jobs())

        def done(tag: tuple[Pilot, Case], judgments: list[Judgment] | None) -> None:
            is_real = judgments and not any(map(_is_imagined, judgments))
            tag[0].add(tag[1], judgments if is_real else None)
            advance(bool(is_real))

        if size := sum(pilot.draw() for pilot in pilots):
            if batches:
                await batches.fill(jobs)
            with self._progress("Pilot", size) as advance:
                await self.engine.drive(jobs(), done)
        for pilot in pilots:
            pilot.settle()

    def _control_jobs(self) -> Iterator[tuple[object, Steps[Judgment]]]:
        for task in self.plan.tasks:
            if controls := self.plan.controls.get(task.name):
                yield from controls.jobs(task)

    def _places(self) -> Iterator[Place]:
        """Each item with the position of its first case in judgments.jsonl."""
        start = 0
        for task in self.plan.tasks:
            for item in task.items:
                yield start, task, item
                start += task.size_of(item)

    async def _judge(self) -> None:
        checking = self.plan.checking
        title = "Checking" if checking and len(self.plan.tasks) == 1 else "Judging"
        with self._progress(title, sum(task.size for task in self.plan.tasks)) as advance:

            def done(tag: Tag, judgment: Judgment | None) -> None:
                position, task, case = tag
                if judgment and _is_imagined(judgment):
                    judgment = None
                if judgment and judgment.status != "missing":
                    self._notice(judgment)
                if checking:
                    checking.note(task, judgment or task.judgment(case, "missing", NOT_REACHED))
                advance(judgment is not None)
                self.log.add(position, judgment or task.judgment(case, "missing", NOT_REACHED))

            if self._stops_early:
                await self._until_decided(done)
            else:
                await self.engine.drive(self._case_jobs(), done)
                await self._check(_tags(x for x in self._places() if x[1].spec.is_checks), done)

    async def _check(self, tags: Iterable[Tag], done: Done) -> None:
        """After the other tasks, whose scores a check may test. A user's function may block."""

        def check(checking: Checking) -> None:
            for tag in takewhile(lambda _: not self.engine.interrupted, tags):
                done(tag, None if self.engine.is_dry else checking.judgment(tag[2]))

        if self.plan.checking:
            await self._answering.in_thread(partial(check, self.plan.checking))

    async def _until_decided(self, done: Done) -> None:
        """Judge a few questions at a time. Test them in the drawn order, not as they finish."""
        places = {(task.name, item.id): (n, task, item) for n, task, item in self._places()}
        ended: defaultdict[str, list[Judgment]] = defaultdict(list)

        def note(tag: Tag, judgment: Judgment | None) -> None:
            _, task, case = tag
            if judgment and self.engine.halted and judgment.status == "missing":
                judgment = None  # its answer may not have been generated yet
            ended[case.item.id].append(judgment or task.judgment(case, "missing", NOT_REACHED))
            done(tag, judgment)

        for stopping in self.plan.early_stops:
            for wave in stopping.waves():
                own = [
                    [places[key] for item in wave if (key := (task.name, item.id)) in places]
                    for task in stopping.tasks
                ]
                work = [(some[0][1], [item for *_, item in some]) for some in own if some]
                await self._answering.answer(work, stopping.needs)
                tags = [tag for tag in _tags(chain(*own)) if stopping.wants(tag[2])]
                judged = (tag for tag in tags if not tag[1].spec.is_checks)
                await self.engine.drive(
                    ((tag, tag[1].steps_of_run(tag[2])) for tag in judged), note
                )
                await self._check((tag for tag in tags if tag[1].spec.is_checks), note)
                if self.engine.interrupted:
                    return
                for item in wave:
                    stopping.add(ended.pop(item.id, []))

    def _progress(self, title: str, total: int) -> Any:
        hidden = self.plan.run.options.dry_run
        return self.plan.run.reporter.progress(title, total, self.engine.tally.summary, hidden)

    def _notice(self, judgment: Judgment) -> None:
        if self.plan.run.options.on_judgment:
            self.plan.run.options.on_judgment(judgment)
        if sampled := next((call for call in judgment.calls if call.sampled), None):
            self.plan.run.reporter.warn(
                f"{sampled.judge} gives no probabilities, so its written replies stand in for "
                "them, and the figures' names end in _sampled. --set parser.samples=N takes the "
                "mean of N replies for each score."
            )
        if judgment.fails_answer or judgment.task == CHECKS:  # it says nothing about the judge
            return
        if judgment.ok:
            self._failed_before_any_worked = None
        elif self._failed_before_any_worked is not None and not self.plan.for_rewards:
            self._failed_before_any_worked += 1
            if self._failed_before_any_worked == _HOPELESS_FAILURES:
                reason = f"the first {_HOPELESS_FAILURES} cases all failed: {judgment.error}."
                self.engine.stop(JudgebenchError(f"{reason} Try another judge or prompt."))


def _is_imagined(judgment: Judgment) -> bool:
    return any(call.finish_reason == IMAGINED for call in judgment.calls)


def _tags(places: Iterable[Place]) -> Iterator[Tag]:
    for start, task, item in places:
        for position, case in enumerate(task.cases([item]), start):
            yield position, task, case
