"""Have each `--model` write its answers, whether it is a chat model or a function."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product

from judgebench.data.visible import Thinking
from judgebench.engine.driver import Engine
from judgebench.engine.endpoint import Endpoint
from judgebench.errors import counted
from judgebench.hooks.protocol import Steps
from judgebench.records.cases import Item
from judgebench.runner import generation
from judgebench.runner.app import App
from judgebench.runner.asking import Asking, spread
from judgebench.runner.generation import Answered
from judgebench.runner.loaded_task import LoadedTask
from judgebench.runner.planning import Plan
from judgebench.store import ById, Store

Work = Sequence[tuple[LoadedTask, Sequence[Item]]]
Advance = Callable[[int], None]
_FIRST_LOOK = 5


class Answering:
    def __init__(self, plan: Plan, engine: Engine) -> None:
        self._plan, self._engine, self._run = plan, engine, plan.run
        self._thinking, options = Thinking(), plan.run.options
        thinking = None if options.keep_thinking else self._thinking
        self._askings = {
            app.label: Asking(app, engine, options.concurrency, thinking) for app in plan.run.apps
        }
        self._everything: Work = [(task, task.items) for task in plan.tasks]
        self._empty: dict[str, set[object]] = {}
        self._unanswered: dict[str, dict[str, None]] = {}

    @property
    def size(self) -> int:
        """A function answers a question once, however many tasks ask it."""
        sizes = [len(items) for _, items in self._everything]
        distinct = len(
            {item.id for _, items in self._everything for item in items} if self._askings else ()
        )
        each = (distinct if isinstance(model, App) else sum(sizes) for model in self._run.models)
        return sum(each) * (self._run.options.samples or 1)

    def chat_jobs(self) -> Iterator[tuple[LoadedTask, Steps[Answered]]]:
        return (job for one in self._run.chat_models for job in _jobs(one, self._everything))

    async def answer_all(self, advance: Advance) -> None:
        checking = self._plan.checking
        if (
            checking and checking.needs_first_look
        ):  # find out early whether the answers have those columns
            first = spread(checking.task.items, _FIRST_LOOK)
            await self.answer([(checking.task, first)], self._askings.__contains__)
        for model in self._run.models:
            await self._answer(model, self._everything, advance)
            # Several checkpoints may not fit in memory together.
            uses = [getattr(one, "backend", None) for one in (*self._run.judges, *self._run.models)]
            if (
                isinstance(model, Endpoint)
                and self._run.models[1:]
                and uses.count(model.backend) == 1
            ):
                model.backend.unload()
        await self._try_checks(has_all=True)

    async def answer(self, work: Work, is_needed: Callable[[str], bool]) -> None:
        for model in self._run.models:
            if is_needed(model.label):
                await self._answer(model, work, lambda _: None)
        await self._try_checks(has_all=False)

    async def in_thread(self, work: Callable[[], None]) -> None:
        """For the user's own checks. An error stops the run, and what is paid for is kept."""

        def guarded() -> bool:
            try:
                work()
            except KeyboardInterrupt:
                return False
            return True

        async def awaited() -> None:
            if not await asyncio.to_thread(guarded):
                self._engine.interrupt()

        await self._engine.wait_for([asyncio.create_task(awaited())])

    def warn(self) -> None:
        warn = self._run.reporter.warn
        for warning in self._thinking.warnings():
            warn(warning)
        self._empty |= {name: one.empty for name, one in self._askings.items() if one.empty}
        for name, empty in self._empty.items():
            warn(f"{name} gave {counted(len(empty), 'empty answer')}, graded as empty.")
        for name, problems in self._unanswered.items():
            number = counted(len(problems), "question")
            warn(f"{name} left {number} unanswered, such as {next(iter(problems))}")

    async def _try_checks(self, has_all: bool) -> None:
        checking = self._plan.checking
        is_live = not (self._engine.halted or self._engine.is_dry)
        if checking and is_live and (has_all or checking.needs_first_look):
            await self.in_thread(partial(checking.try_on_answers, has_all))

    async def _answer(self, model: Endpoint | App, work: Work, advance: Advance) -> None:
        if isinstance(model, Endpoint):
            await self._chat(model, work, advance)
            return
        counted_ids: set[str] = set()
        for task, items in work:
            is_new = any(item.id not in counted_ids for item in items)
            await self._askings[model.label].answer(
                task, items, advance if is_new else lambda _: None
            )
            counted_ids.update(item.id for item in items)

    async def _chat(self, model: Endpoint, work: Work, advance: Advance) -> None:
        name, written, tasks = model.label, ById(Answered, Store()), list[LoadedTask]()

        def done(task: LoadedTask, answered: Answered | None) -> None:
            if answered:
                written[str(len(tasks))] = answered
                tasks.append(task)
                self._thinking.note(name, generation.as_written(answered))
            if answered and answered.problem:
                problem = f"id {answered.id}: {answered.problem}"
                self._unanswered.setdefault(model.name, {})[problem] = None
            advance(answered is not None)

        await self._engine.drive(_jobs(model, work), done)
        # Only all the answers together show whether the model's chat template opens its thinking.
        for task, answered in zip(tasks, written.values(), strict=True):
            if self._run.options.keep_thinking:
                turns = generation.as_written(answered)
            else:
                turns = generation.without_thinking(self._thinking, name, answered)
            add = partial(generation.add_answer, answered, turns, task.spec.is_checks)
            task.change(answered.id, answered.name, add)
            for turn in (n for n, text in enumerate(turns) if not text.strip()):
                self._empty.setdefault(model.name, set()).add((answered.id, answered.name, turn))


def _jobs(model: Endpoint, work: Work) -> Iterator[tuple[LoadedTask, Steps[Answered]]]:
    for task, items in work:
        # A missing case may lack even its question.
        asked = (item for item in items if any(item.questions) or item.image)
        for item, (sample, name) in product(asked, enumerate(task.names_of(model.label))):
            yield task, generation.answer(item, model, task.generation, name, sample)
