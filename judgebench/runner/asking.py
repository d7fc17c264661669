"""Ask a function for its answers: several at a time, each once, and each within a time limit."""

import asyncio
import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from hashlib import sha256
from itertools import chain
from typing import Any

from judgebench.data import sharing
from judgebench.data.entries import Entry
from judgebench.data.visible import Thinking
from judgebench.engine.driver import Engine
from judgebench.engine.money import BudgetReached
from judgebench.errors import JudgebenchError, counted
from judgebench.records.cases import Item
from judgebench.records.messages import Reply
from judgebench.records.thinking import may_hold_thinking
from judgebench.records.transcripts import BY_TURN, Transcript
from judgebench.runner.app import App, conversation
from judgebench.runner.functions import Raised
from judgebench.runner.loaded_task import LoadedTask
from judgebench.runner.returned import AnswerReader, as_row
from judgebench.store import in_memory

_FAILED = "failed"  # the finish_reason of a stored failure, whose text says why
TRIAL = 20
"""If the function fails on this many questions, and answers none, the run stops."""


@dataclass
class _Answered:
    id: str
    name: str
    turns: list[Entry] = field(default_factory=list)


class Asking:
    """One function in one run. Its answers go through the cache, so every task gets the same."""

    def __init__(
        self, app: App, engine: Engine, concurrency: int, thinking: Thinking | None
    ) -> None:
        """Without `thinking`, answers keep theirs."""
        self._app, self._engine, self._concurrency = app, engine, concurrency
        self._thinking = thinking
        self._unstored: dict[str, Reply] = {}
        """By key. Failures wait here until it has answered, since it may be set up wrongly."""
        self._has_worked, self._may_think, self._failed_trials = False, False, 0
        self.empty: set[object] = set()
        self._imagined: set[str] = set()

    async def answer(
        self, task: LoadedTask, items: Sequence[Item], advance: Callable[[int], None]
    ) -> None:
        names = task.names_of(self._app.label)
        reader, ids = (
            AnswerReader(task.spec, task.setup.files.kept, self._app.retrieves),
            list[tuple[str, str]](),
        )
        first = spread(items, TRIAL)
        chosen = {item.id for item in first}
        rest = (item for item in items if item.id not in chosen)
        jobs = ((item, sample) for item in chain(first, rest) for sample in range(len(names)))
        # A failure comes back sooner than an answer, so only these first questions are counted.
        self._failed_trials, size = 0, len(first) * len(names)

        async def work() -> None:
            for item, sample in jobs:
                answered = _Answered(item.id, names[sample])
                failure = await self._converse(task, in_memory(item), sample, reader, answered)
                if answered.turns:
                    task.change(item.id, answered.name, partial(_add, answered))
                    ids.append((item.id, answered.name))
                    self._note(answered)
                if failure:
                    task.failures[item.id, answered.name] = f"{self._app.label} failed: {failure}"
                    self._failed_trials += item.id in chosen
                    is_all = len(first) == min(TRIAL, len(task.items))
                    if is_all and self._failed_trials == size and not self._has_worked:
                        self._give_up(size, failure)
                if self._engine.halted:
                    return
                advance(1)

        workers = [asyncio.create_task(work()) for _ in range(self._concurrency)]
        await self._engine.wait_for(workers)
        # Only all the answers together show whether its chat template opens its thinking.
        for id_, name in ids if self._may_think else ():
            task.stored.change(id_, partial(self._drop_thinking, name))

    async def _converse(
        self, task: LoadedTask, item: Item, sample: int, reader: AnswerReader, answered: _Answered
    ) -> str | None:
        """Add each turn's answer. Returns why one is lacking, if that is the function's fault."""
        app = self._app
        for turn in range(1, len(item.questions) + 1):
            arguments = app.arguments(item, answered.turns)
            asked = [item.id, item.questions[:turn], sample, arguments]
            keys = (
                _key(app.identity, app.run_id, asked),
                _key(app.label, app.code, asked),
            )
            reply = self._stored(task, *keys) or await self._called(task, arguments)
            if not reply:
                return None
            try:
                if reply.finish_reason == _FAILED:
                    raise ValueError(reply.text)
                row = json.loads(reply.text)
                answered.turns.append(reader.entry(row, conversation(item, answered.turns)))
            except ValueError as error:
                self._keep(reply if reply.key else Reply(str(error), _FAILED), keys)
                return str(error)
            self._has_worked = True
            self._keep(reply, keys)
        return None

    def _stored(self, task: LoadedTask, key: str, latest: str) -> Reply | None:
        """A failure that `pass_rate` counts is final. Asking again would only drop failures."""
        cache = self._engine.cache
        if reply := self._unstored.get(key):
            return reply
        reply = cache.get(key) or (cache.get(latest) if self._app.reuses else None)
        if reply and reply.finish_reason == _FAILED and reply.cached and not task.blames_answers:
            return None
        self._has_worked |= bool(reply)
        if not reply and self._engine.is_dry:
            self._engine.tally.app_calls += key not in self._imagined
            self._imagined.add(key)
            columns = task.stand_ins[task.names_of(self._app.label)[0]]
            return Reply(json.dumps({**columns, "answer": f"<answer {key}>", "latency": 1}))
        return reply

    def _keep(self, reply: Reply, keys: tuple[str, str]) -> None:
        """For this run, and as the latest for `--reuse-answers`."""
        if reply.key != keys[0] and not self._engine.is_dry:
            self._unstored |= {key: replace(reply, key=key) for key in keys}
        while self._has_worked and self._unstored:
            self._engine.cache.put(self._unstored.popitem()[1])

    async def _called(self, task: LoadedTask, arguments: Mapping[str, Any]) -> Reply | None:
        """Its row is the reply's text. None if the run is stopping."""
        app, engine, budget = self._app, self._engine, self._engine.budget
        if budget and budget.spent and budget.spent >= budget.cap:
            engine.stop(BudgetReached(budget.cap, budget.spent))
        if engine.halted:
            return None
        engine.tally.app_calls += 1
        try:
            async with asyncio.timeout(app.timeout):
                result, seconds = await asyncio.wrap_future(app.function.start(arguments))
        except TimeoutError:
            advice = "--model-args timeout=SECONDS allows more"
            if inspect.iscoroutinefunction(app.function.call):
                advice += ". If it blocks, as a client that is not async does, drop its `async`"
            return Reply(f"no answer in {app.timeout:g} s; {advice}", _FAILED)
        if isinstance(result, Raised):
            if isinstance(result.error, KeyboardInterrupt):
                engine.interrupt()
            if engine.interrupted:  # Ctrl-C also reaches the processes that it started
                return None
            return Reply(app.function.described(result.error), _FAILED)
        try:
            row = as_row(result, task.setup.files.kept) | {"latency": round(seconds, 6)}
        except ValueError as error:
            return Reply(str(error), _FAILED)
        cost = Transcript(fields=row).measures.get("cost", 0)
        engine.tally.spent(cost)
        if budget:
            budget.spent += cost
        return Reply(json.dumps(row, default=str))

    def _give_up(self, tries: int, failure: str) -> None:
        start = f"{self._app.label} failed on each of its first {counted(tries, 'call')}"
        self._engine.stop(JudgebenchError(f"{start}: {failure}"))

    def _note(self, answered: _Answered) -> None:
        for turn, entry in enumerate(answered.turns):
            if not entry.answers_with_calls[0].strip():
                self.empty.add((answered.id, answered.name, turn))
        if self._thinking:
            self._thinking.note(self._app.label, answered.turns[-1].answers or ())
            texts = (message.content for one in answered.turns for message in one.turns[0])
            self._may_think |= any(map(may_hold_thinking, texts))

    def _drop_thinking(self, name: str, item: Item) -> None:
        assert self._thinking
        own = {name: item.transcripts[name]}
        alone = replace(item, answers={name: item.answers[name]}, transcripts=own)
        self._thinking.model_of[name] = self._app.label
        self._thinking.drop(alone)
        item.answers |= alone.answers
        item.transcripts |= alone.transcripts


def _add(answered: _Answered, item: Item) -> None:
    turns, supplied = answered.turns, item.prompt.turns if item.prompt else ()
    entry = Entry(item.where, 0, questions=item.questions, history=turns[-1].history)
    entry.answers = tuple(text for one in turns for text in one.answers or ())
    entry.turns = tuple(
        (*(supplied[n] if supplied else one.turns[0][:1]), *one.turns[0][1:])
        for n, one in enumerate(turns)
    )
    each = {BY_TURN: [one.fields for one in turns]} if item.questions[1:] else {}
    sharing.add_answer(item, answered.name, entry, turns[-1].fields | each, ())


def spread(items: Sequence[Item], number: int) -> list[Item]:
    """Evenly over the file, since questions of one kind often stand together."""
    return list(items[:: max(len(items) // number, 1)][:number])


def _key(*parts: Any) -> str:
    return sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()
