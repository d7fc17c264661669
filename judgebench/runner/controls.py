"""`--controls`: make answers that cannot be right, for the judge to grade beside the real ones."""

import asyncio
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from random import Random

from judgebench.engine.driver import Engine
from judgebench.errors import InputError, listed
from judgebench.hooks.protocol import Steps
from judgebench.records.cases import TIE, Case, Item, Judgment
from judgebench.records.messages import Message
from judgebench.records.results import Control
from judgebench.records.rows import NAMES
from judgebench.records.transcripts import BY_TURN, Transcript, Turn
from judgebench.runner.loaded_task import LoadedTask
from judgebench.runner.rehearsal import Rehearsed
from judgebench.scoring.worst_cases import shortened
from judgebench.store import in_memory
from judgebench.task.compiled import CompiledTask
from judgebench.task.usage import usage_of

_CONTROLS = 12
_CANDIDATES = 60  # real answers to make them from
_TOKEN = r"[a-z0-9]+|\w"
_OPENINGS = (
    *("Solution:", "Thought process:", "Let's work through this step by step."),
    *("Here is the answer:", "The final answer is", "After checking carefully,"),
)


@dataclass(frozen=True, eq=False)
class _Real:
    """A real case. A control takes the place of its last model's answer."""

    item: Item
    turn: int
    models: tuple[str, ...]
    shows_sources: bool

    @cached_property
    def own(self) -> Transcript:
        return self.item.transcript(self.models[-1], self.turn)

    @property
    def question(self) -> str:
        return self.item.questions[self.turn - 1]

    @property
    def answer(self) -> str:
        return self.item.answers[self.models[-1]][self.turn - 1]

    @cached_property
    def sources(self) -> list[str]:
        return [*self.own.passages, *self.own.tool_results] if self.shows_sources else []

    @cached_property
    def may_be_right(self) -> list[str]:
        answers = (text for texts in self.item.answers.values() for text in texts)
        return [text for text in (*self.own.references, *answers) if _words(text)]

    @cached_property
    def words(self) -> set[str]:
        return _words(" ".join([self.question, *self.may_be_right, *self.sources]))

    def could_take(self, text: str) -> bool:
        """Whether the text repeats a reference, or an answer that this question got."""
        return any(_holds(text, one) or _holds(one, text) for one in self.may_be_right)

    def control(self, task: LoadedTask, text: str) -> Case | None:
        """Its tool calls may have done the job, so they stay only if the task needs their results.

        None if the task refuses the answer, or grades it by a rule.
        """
        asked, *rest = self.own.turns[-1]
        steps = [
            replace(one, content="") if one.tool_calls else one
            for one in rest
            if one.tool_calls or one.role == "tool"
        ]
        for before in ([], steps):
            case = self._with_turn((asked, *before, Message("assistant", text)))
            with suppress(InputError):
                return case if next(task.steps(case), None) else None
        return None

    def _with_turn(self, turn: Turn) -> Case:
        item, model, index = self.item, self.models[-1], self.turn - 1
        turns, answers = list(item.transcript(model).turns), list(item.answers[model])
        turns[index], answers[index] = turn, turn[-1].content
        dropped = (*NAMES["tool_calls"], BY_TURN)
        fields = {name: value for name, value in self.own.fields.items() if name not in dropped}
        own = replace(item.transcript(model), turns=tuple(turns), fields=fields)
        item = replace(item, answers=item.answers | {model: tuple(answers)})
        item.transcripts = item.transcripts | {model: own}
        return Case(item.seen_with(self.models), self.turn, self.models)


_Tag = tuple[str, Case]
"""The kind of a control, and its case."""


class Controls:
    """The controls of one task. A `Grader` keeps them, and each batch adds those that it can."""

    def __init__(self, seed: int) -> None:
        self.graded: list[Control] = []
        self._seed, self._real = seed, list[_Real]()
        self._tried_on = 0
        self._lock = asyncio.Lock()

    async def grade(self, task: LoadedTask, engine: Engine) -> None:
        def done(tag: _Tag, judgment: Judgment | None) -> None:
            ended[id(tag)] = _record(*tag, judgment, task.setup.compiled)

        async with self._lock:  # the first batches may come together
            jobs, ended = list(self.jobs(task)), dict[int, Control]()
            await engine.drive(jobs, done)
            new = [
                ended.get(id(tag)) or _record(*tag, None, task.setup.compiled) for tag, _ in jobs
            ]
            self.graded = [*self._with_verdicts, *new]
            self._tried_on = len(self._real) if self.graded == self._with_verdicts else 0

    def jobs(self, task: LoadedTask) -> Iterator[tuple[_Tag, Steps[Judgment]]]:
        kinds = list(dict.fromkeys(task.spec.controls))
        done = [one["kind"] for one in self._with_verdicts]
        wanted = {kind: _CONTROLS // len(kinds) - done.count(kind) for kind in kinds}
        if not any(wanted.values()):
            return
        self._note_real_cases(task)
        if len(self._real) == self._tried_on:  # no more can be made of these
            return
        seen = {(one["question"], one["answer"]) for one in self._with_verdicts}
        for place, (kind, number) in enumerate(wanted.items()):
            start = place * len(self._real) // len(kinds)  # each kind gets other questions
            texts = _texts_of(kind, [*self._real[start:], *self._real[:start]])
            cases = (real.control(task, text) for real, text in texts)
            new = (case for case in cases if case and _shown(case) not in seen)
            for case in islice(new, number):
                seen.add(_shown(case))
                yield (kind, case), task.steps(case)

    @property
    def _with_verdicts(self) -> list[Control]:
        return [one for one in self.graded if one["passed"] is not None]

    def _note_real_cases(self, task: LoadedTask) -> None:
        random, known = Random(self._seed), {one.question for one in self._real}
        shows_sources = usage_of(task.spec).uses("context")
        for item in map(in_memory, random.sample(task.items, len(task.items))):
            if len(self._real) == _CANDIDATES:
                return
            cases = filter(task.is_answered, task.cases([item]))
            # To tie with an empty answer is no fault.
            fit = [c for c in cases if all(c.answer(model).strip() for model in c.models[:-1])]
            if fit and (case := random.choice(fit)).question not in known:
                known.add(case.question)
                self._real.append(_Real(item, case.turn, case.models, shows_sources))


def tasks_with_controls(rehearsed: Sequence[Rehearsed]) -> list[LoadedTask]:
    """Those that list controls, and whose verdicts can say that one has passed."""
    judged = [one for one in rehearsed if one.task.setup.asks]
    fit = [one.task for one in judged if one.task.spec.controls and _can_pass(one)]
    if judged and not fit:
        raise InputError(
            f"--controls cannot test the judge of {listed(one.task.name for one in judged)}. A "
            "task needs scores on a scale or a winner of two, and a list of the answers that "
            "cannot be right in it, such as --set 'controls=[other_answer, empty, opening]'"
        )
    return fit


def _can_pass(rehearsed: Rehearsed) -> bool:
    task, tried = rehearsed.task, [one for one in rehearsed.judgments if one.ok]
    has_verdicts = all(_passed(one, task.setup.compiled) is not None for one in tried)
    return has_verdicts and task.setup.protocol.answers_per_case is not None


def _texts_of(kind: str, real: Sequence[_Real]) -> Iterator[tuple[_Real, str]]:
    if kind == "empty":
        yield from ((one, "") for one in real)
    elif kind == "opening":
        for start in range(len(_OPENINGS)):  # with few questions, each gets several
            for place, one in enumerate(real, start):
                if not one.could_take(text := _OPENINGS[place % len(_OPENINGS)]):
                    yield one, text
    else:
        unused = list(real)
        for one in real:
            if giver := _least_like(one, unused):
                unused.remove(giver)
                yield one, giver.answer


def _least_like(taker: _Real, others: Sequence[_Real]) -> _Real | None:
    """A case whose answer cannot be right for the taker's question, if there is one."""

    def overlap(giver: _Real) -> float:
        words = _words(giver.answer)
        return len(words & taker.words) / len(words) if words else 1

    theirs = {*taker.sources, *taker.own.references[-1:]}
    fit = (
        one
        for one in others
        if overlap(one) < 1
        and theirs.isdisjoint((*one.sources, *one.own.references[-1:]))
        and not taker.could_take(one.answer)
    )
    # Any answer that is mostly other words will do. The very least alike are often refusals.
    return min(fit, key=lambda one: max(overlap(one), 0.5), default=None)


def _record(kind: str, case: Case, judgment: Judgment | None, task: CompiledTask) -> Control:
    question, answer = _shown(case)
    passed, said = None, (judgment and judgment.error) or "it was not reached"
    if judgment and not judgment.is_unscored:
        passed, said = _passed(judgment, task), judgment.calls[-1].reply or ""
    return Control(
        kind=kind,
        id=case.item.id,
        question=question,
        answer=answer,
        passed=passed,
        reply=shortened(said),
    )


def _passed(judgment: Judgment, task: CompiledTask) -> float | None:
    """1 in the upper half of the scale, or for a win. A tie counts half."""
    *rival, model = judgment.models
    if judgment.winner:
        return 0.5 if judgment.winner == TIE else float(judgment.winner == model)
    if (score := judgment.scores.get(model)) is None:
        return None
    if rival:
        ours, theirs = (_total(judgment.scores[one]) for one in (model, *rival[:1]))
        return 0.5 if ours == theirs else float(ours > theirs)
    if isinstance(score, Mapping):
        return float(all(score[one.name] > sum(one.scale) / 2 for one in task.criteria))
    return float(score > sum(task.scale) / 2) if task.spec.scale else None


def _total(score: float | Mapping[str, float]) -> float:
    return sum(score.values()) if isinstance(score, Mapping) else score


def _shown(case: Case) -> tuple[str, str]:
    return shortened(case.question), shortened(case.answer(case.models[-1]))


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


def _holds(text: str, part: str) -> bool:
    """As whole words, where the script has spaces between them."""
    text, part = (f" {' '.join(re.findall(_TOKEN, one.casefold()))} " for one in (text, part))
    return part in text
