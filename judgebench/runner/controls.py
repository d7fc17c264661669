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
from judgebench.records.transcripts import BY_TURN, Transcript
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
# For where no real answer is sure to be wrong, as when all the questions share one document.
_STOCK_ANSWERS = (
    "Sourdough rises more slowly in a cold kitchen, so allow it about twelve hours.",
    "A cello has four strings, which are tuned a fifth apart.",
    "Emperor penguins keep their eggs warm on their feet through the winter.",
    "Knit two rows, purl one, and cast off loosely once the scarf is long enough.",
    "The lighthouse was rebuilt in granite after a storm swept its wooden tower away.",
    "Prune gooseberry bushes in late winter, before their buds begin to swell.",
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

    def overlap(self, text: str) -> float:
        """The share of the text's words that this case has too."""
        words = _words(text)
        return len(words & self.words) / len(words) if words else 1

    def control(self, task: LoadedTask, text: str) -> Case | None:
        """Its tool calls may have done the job, so they stay only if the task needs their results.

        None if the task refuses the answer, or grades it by a rule.
        """
        *rivals, model = self.models
        item, turn = self.item, self.own.turns[-1]
        for rival in rivals if any(self.own.references[-1:]) else ():  # its answer may be wrong
            item = self._answered(item, rival, self.own.references[-1])
        steps = [
            replace(one, content="") if one.tool_calls else one
            for one in turn
            if one.tool_calls or one.role == "tool"
        ]
        for kept in ([], steps):
            changed = self._answered(item, model, text, kept)
            case = Case(changed.seen_with(self.models), self.turn, self.models)
            with suppress(InputError):
                return case if next(task.steps(case), None) else None
        return None

    def _answered(self, item: Item, model: str, text: str, steps: Sequence[Message] = ()) -> Item:
        """A whole conversation is one turn. Each of its user's messages then gets the text."""
        whole, index, said = item.transcript(model), self.turn - 1, Message("assistant", text)
        turns, answers = list(whole.turns), list(item.answers[model])
        *earlier, last = (one for one in turns[index] if one.role == "user")
        turns[index] = (*(x for asked in earlier for x in (asked, said)), last, *steps, said)
        answers[index] = text
        given = item.transcript(model, self.turn).fields.items()
        fields = {k: v for k, v in given if k not in (*NAMES["tool_calls"], BY_TURN)}
        own = replace(whole, turns=tuple(turns), fields=fields)
        changed = replace(item, answers=item.answers | {model: tuple(answers)})
        changed.transcripts = item.transcripts | {model: own}
        return changed


_Tag = tuple[str, Case]
"""The kind of a control, and its case."""


class Controls:
    """The controls of one task. A `Grader` keeps them from batch to batch."""

    def __init__(self, seed: int) -> None:
        self.graded: list[Control] = []
        self.tries = 0
        self._seed, self._lock = seed, asyncio.Lock()

    async def grade(self, task: LoadedTask, engine: Engine) -> None:
        """Again each time, until all have a verdict."""

        def done(tag: _Tag, judgment: Judgment | None) -> None:
            ended[id(tag)] = judgment

        async with self._lock:  # the first batches may come together
            if self.graded and all(one["passed"] is not None for one in self.graded):
                return
            jobs, ended = list(self.jobs(task)), dict[int, Judgment | None]()
            await engine.drive(jobs, done)
            self.graded = [
                _record(*tag, ended.get(id(tag)), task.setup.compiled) for tag, _ in jobs
            ]
            self.tries += 1

    def jobs(self, task: LoadedTask) -> Iterator[tuple[_Tag, Steps[Judgment]]]:
        kinds, setup = list(dict.fromkeys(task.spec.controls)), task.setup
        real = list(islice(self._real_cases(task), _CANDIDATES))
        # A cascade with a pilot answers to its last judge, which must not be skipped here.
        panel = setup.panel_of(setup.setups[-1:]) if setup.compiled.promised_agreement else None
        seen: set[tuple[str, str]] = set()
        for place, kind in enumerate(kinds):
            start = place * len(real) // len(kinds)  # each kind gets other questions
            texts = _texts_of(kind, [*real[start:], *real[:start]])
            cases = (one.control(task, text) for one, text in texts)
            new = (case for case in cases if case and _shown(case) not in seen)
            for case in islice(new, _CONTROLS // len(kinds)):
                seen.add(_shown(case))
                yield (kind, case), task.steps(case, panel)

    def _real_cases(self, task: LoadedTask) -> Iterator[_Real]:
        random, shows_sources = Random(self._seed), usage_of(task.spec).uses("context")
        for item in map(in_memory, random.sample(task.items, len(task.items))):
            cases = filter(task.is_answered, task.cases([item]))
            # To tie with an empty answer is no fault.
            if fit := [c for c in cases if all(c.answer(model).strip() for model in c.models[:-1])]:
                case = random.choice(fit)
                yield _Real(item, case.turn, case.models, shows_sources)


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
        return
    unused = list(real)
    for one in real if kind == "other_answer" else ():
        if giver := _least_like(one, unused):
            unused.remove(giver)
            yield one, giver.answer
    texts = _OPENINGS if kind == "opening" else _STOCK_ANSWERS
    for start in range(len(texts)):  # with few questions, each gets several
        for place, one in enumerate(real, start):
            if not one.could_take(text := texts[place % len(texts)]):
                yield one, text


def _least_like(taker: _Real, others: Sequence[_Real]) -> _Real | None:
    """A case whose answer cannot be right for the taker's question, if there is one."""
    theirs = {taker.question, *taker.sources, *taker.own.references[-1:]}
    fit = (
        one
        for one in others
        if theirs.isdisjoint((one.question, *one.sources, *one.own.references[-1:]))
        and taker.overlap(one.answer) < 1
        and not taker.could_take(one.answer)
    )
    # Any answer that is mostly other words will do. The very least alike are often refusals.
    return min(fit, key=lambda one: max(taker.overlap(one.answer), 0.5), default=None)


def _record(kind: str, case: Case, judgment: Judgment | None, task: CompiledTask) -> Control:
    question, answer = _shown(case)
    passed, said = None, (judgment and judgment.error) or "it was not reached"
    if judgment and not judgment.is_unscored:
        passed, said = _passed(judgment, task), judgment.calls[-1].reply or ""
    control = Control(
        kind=kind,
        id=case.item.id,
        question=question,
        answer=answer,
        passed=passed,
        reply=shortened(said),
    )
    score = judgment.scores.get(case.models[-1]) if judgment and passed is not None else None
    if isinstance(score, int | float) and score > task.scale[0]:
        control["score"] = score
    return control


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
