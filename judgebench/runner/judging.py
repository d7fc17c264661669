"""Feed a plan's work to the engine: first the answers to generate, then the cases to judge."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from pathlib import Path
from random import Random
from typing import Any

from judgebench.data.visible import Thinking
from judgebench.engine.batch import Batches, pending_keys, refuse_if_pending
from judgebench.engine.driver import Engine
from judgebench.engine.endpoint import Endpoint
from judgebench.errors import JudgebenchError, counted
from judgebench.hooks.protocol import Steps
from judgebench.records.cases import NOT_REACHED, Case, Item, Judgment
from judgebench.records.messages import IMAGINED
from judgebench.runner import generation
from judgebench.runner.loaded_task import LoadedTask
from judgebench.runner.planning import Plan
from judgebench.runner.provenance import command_of, fingerprint_of
from judgebench.saved.judgment_log import JudgmentLog
from judgebench.store import ById, Store

Tag = tuple[int, LoadedTask, Case]

_HOPELESS_FAILURES = 100


@dataclass
class Judging:
    plan: Plan
    engine: Engine
    log: JudgmentLog
    _failed_before_any_worked: int | None = field(default=0, init=False)
    _thinking: Thinking = field(default_factory=Thinking, init=False)
    _empty_answers: int = field(default=0, init=False)
    _unanswered: list[str] = field(default_factory=list, init=False)

    async def run(self) -> None:
        options = self.plan.run.options
        sizes = (task.size_of(item) for task in self.plan.tasks for item in task.items)
        self.engine.expect(cases_per_question=max(sizes, default=1))
        batches = None
        if not options.dry_run:
            pending = pending_keys(self.engine, options.abandon_batches)
            if options.batch:
                name = f"{fingerprint_of(self.plan, {})} {command_of(self.plan, Path())}"
                batches = Batches(self.engine, name, options.batch_wait)
            elif pending:
                self.engine.fallbacks.append(partial(refuse_if_pending, pending))
        model = self.plan.run.model
        if model and not self._stops_early:
            if batches:
                await batches.fill(partial(self._answer_jobs, model))
            await self._generate(model)
        if batches:
            await batches.fill(self._case_jobs)
            batches.finish()
        await self._judge()
        if model and self._stops_early:
            self._warn_of_answers(model)

    @property
    def _stops_early(self) -> bool:
        return bool(self.plan.early_stops) and not self.plan.run.options.dry_run

    def _answer_jobs(
        self, model: Endpoint, only: tuple[LoadedTask, list[Item]] | None = None
    ) -> Iterator[tuple[LoadedTask, Steps[generation.Answered]]]:
        for task, items in [only] if only else ((task, task.items) for task in self.plan.tasks):
            settings, names = task.spec.generation, task.names_of(generation.model_name(model))
            for item, (sample, name) in product(items, enumerate(names)):
                yield task, generation.answer(item, model, settings, name, sample)

    def _case_jobs(self) -> Iterator[tuple[Tag, Steps[Judgment]]]:
        places: Iterable[tuple[int, LoadedTask, Item]] = self._places()
        if self.plan.run.options.max_cost is not None:
            # Shuffle, so that the cases judged before the money runs out are a random sample.
            Random(self.plan.run.options.seed).shuffle(places := list(places))
        for start, task, item in places:
            for position, case in enumerate(task.cases([item]), start):
                yield (position, task, case), task.steps(case)

    def _places(self) -> Iterator[tuple[int, LoadedTask, Item]]:
        """Each item with the position of its first case in judgments.jsonl."""
        start = 0
        for task in self.plan.tasks:
            for item in task.items:
                yield start, task, item
                start += task.size_of(item)

    async def _generate(self, model: Endpoint) -> None:
        total = sum(len(task.items) for task in self.plan.tasks)
        total *= self.plan.run.options.samples or 1
        with self._progress("Answering", total) as advance:
            await self._answer(model, None, advance)
        self._warn_of_answers(model)

    async def _answer(
        self,
        model: Endpoint,
        only: tuple[LoadedTask, list[Item]] | None,
        advance: Callable[[int], None] = lambda _: None,
    ) -> None:
        name, written = generation.model_name(model), ById(generation.Answered, Store())
        tasks: list[LoadedTask] = []

        def done(task: LoadedTask, answered: generation.Answered | None) -> None:
            if answered:
                written[str(len(tasks))] = answered
                tasks.append(task)
                self._thinking.note(name, generation.as_written(answered))
            if answered and answered.problem:
                self._unanswered.append(f"id {answered.id}: {answered.problem}")
            advance(answered is not None)

        await self.engine.drive(self._answer_jobs(model, only), done)
        # Only all the answers together show whether the model's chat template opens its thinking.
        for task, answered in zip(tasks, written.values(), strict=True):
            if self.plan.run.options.keep_thinking:
                turns = generation.as_written(answered)
            else:
                turns = generation.without_thinking(self._thinking, name, answered)
            task.stored.set_answer(answered.id, answered.name, turns)
            self._empty_answers += sum(not text.strip() for text in turns)

    def _warn_of_answers(self, model: Endpoint) -> None:
        problems = self._unanswered
        for warning in self._thinking.warnings():
            self.plan.run.reporter.warn(warning)
        if empty := self._empty_answers:
            self.plan.run.reporter.warn(
                f"{model.name} gave {counted(empty, 'empty answer')}, graded as empty."
            )
        if problems:
            number = counted(len(problems), "question")
            self.plan.run.reporter.warn(
                f"{model.name} left {number} unanswered, such as {problems[0]}"
            )

    async def _judge(self) -> None:
        with self._progress("Judging", sum(task.size for task in self.plan.tasks)) as advance:

            def done(tag: Tag, judgment: Judgment | None) -> None:
                position, task, case = tag
                if judgment and any(call.finish_reason == IMAGINED for call in judgment.calls):
                    judgment = None
                if judgment and judgment.status != "missing":
                    self._notice(judgment)
                advance(judgment is not None)
                self.log.add(position, judgment or task.judgment(case, "missing", NOT_REACHED))

            if self._stops_early:
                await self._until_decided(done)
            else:
                await self.engine.drive(self._case_jobs(), done)

    async def _until_decided(self, done: Callable[[Tag, Judgment | None], None]) -> None:
        """Judge a few questions at a time. Test them in the drawn order, not as they finish."""
        starts = {(task.name, item.id): start for start, task, item in self._places()}
        ended: defaultdict[str, list[Judgment]] = defaultdict(list)

        def note(tag: Tag, judgment: Judgment | None) -> None:
            _, task, case = tag
            if judgment and self.engine.halted and judgment.status == "missing":
                judgment = None  # its answer may not have been generated yet
            ended[case.item.id].append(judgment or task.judgment(case, "missing", NOT_REACHED))
            done(tag, judgment)

        model = self.plan.run.model
        for stopping in self.plan.early_stops:
            task = stopping.task
            for wave in stopping.waves():
                if model and stopping.needs(generation.model_name(model)):
                    await self._answer(model, (task, wave))
                tags = [
                    (position, task, case)
                    for item in wave
                    for position, case in enumerate(task.cases([item]), starts[task.name, item.id])
                    if stopping.wants(case)
                ]
                await self.engine.drive(((tag, task.steps(tag[2])) for tag in tags), note)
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
        if judgment.ok:
            self._failed_before_any_worked = None
        elif self._failed_before_any_worked is not None:
            self._failed_before_any_worked += 1
            if self._failed_before_any_worked == _HOPELESS_FAILURES:
                reason = f"the first {_HOPELESS_FAILURES} cases all failed: {judgment.error}."
                self.engine.stop(JudgebenchError(f"{reason} Try another judge or prompt."))
