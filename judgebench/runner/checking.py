"""Apply a run's checks to its answers, and find their mistakes before any call."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from itertools import chain, product
from typing import Any

from judgebench.engine.endpoint import Endpoint
from judgebench.errors import InputError, counted, listed, suggest
from judgebench.records.cases import Call, Case, Item, Judgment
from judgebench.records.rows import NAMES, column_name, find_column, is_empty
from judgebench.records.transcripts import (
    BY_TURN,
    MEASURES,
    OF_AN_ANSWER,
    UNREAD_CALLS,
    Transcript,
    Turn,
)
from judgebench.runner.app import App
from judgebench.runner.check import Check, Expression
from judgebench.runner.check_task import BUILT_IN
from judgebench.runner.loaded_task import LoadedTask
from judgebench.scoring.answer_rows import grades_each_answer, parts_of
from judgebench.store import in_memory
from judgebench.task.expression_values import Cell, Choice, References, Scores

_Score = tuple[LoadedTask, str | None]
"""A task, and one of its criteria. With "" it is the task's score, and with None its class."""


class Checking:
    def __init__(
        self,
        checks: Sequence[Check],
        task: LoadedTask,
        others: Sequence[LoadedTask],
        models: Sequence[Endpoint | App],
    ) -> None:
        self.task, self._checks = task, checks
        task.on_answer = self.observe
        self._models = models
        self._apps = {n: m for m in models if isinstance(m, App) for n in task.names_of(m.label)}
        self._offered = _scores_of(others)
        self._scores: dict[str, _Score] = {}
        for check in checks:
            for name in filter(self._offered.__contains__, check.names):
                if len(tasks := self._offered[name]) > 1:
                    ways = (
                        f"{_variable(one.name)}.{name}".removesuffix(f".{one.spec.score_name}")
                        for one, _ in tasks
                    )
                    either = listed(ways, separator=" or ")
                    raise InputError(f"{check.where}: several tasks have {name}. Write {either}.")
                self._scores[name] = tasks[0]
        self._judged: dict[tuple[Any, ...], Judgment] = {}
        self._raised: dict[str, Counter[str]] = {}
        self._seen: set[str] = set()
        self._shows_calls = False
        self._made_up: dict[str, Any] = {}
        self._unseen: list[tuple[Check, str]] = []
        """Columns that only the answers which `--model` is to write can have."""
        self.needs_first_look = False
        """Whether only some real answers can show that they have those columns."""

    @property
    def uses_scores(self) -> bool:
        return bool(self._scores)

    def rehearse(self, made_up: Iterable[Judgment], is_batch: bool) -> None:
        """Raise `InputError` for a name that nothing has, and for a check that can only raise.

        `made_up` are the judgments of the other tasks' rehearsals. A `Grader`'s batch may be one
        odd answer, which says nothing about the checks.
        """
        task, seen = self.task, self._seen
        for item, (name,) in product(task.items, task.lineups):
            self.observe(in_memory(item), name)
        examples = {judgment.task: judgment for judgment in made_up if judgment.ok}
        self._made_up = {
            name: _value(other, examples[other.name], criterion) if other.name in examples else None
            for name, (other, criterion) in self._scores.items()
        }
        for check in self._checks:
            for name in check.names:
                if name in seen and (name in self._scores or name == "tool_names"):
                    raise InputError(
                        f"{check.where}: {name} is also a column of the data. Rename that column, "
                        f"or read it as fields.{name}"
                    )
            for name in self._lacking(check, seen):
                if not any(self._may_give(model, name) for model in self._models):
                    raise self._unknown(check, name)
                self._unseen.append((check, name))
                is_opaque = any(app.is_opaque for app in self._apps.values())
                self.needs_first_look |= is_opaque and name != "latency"
            self._check_tools_are_known(check, seen)
        checks = [one for one in self._checks if isinstance(one, Expression) or not task.unwritten]
        self._try([] if is_batch else checks, task.cases_to_try)

    def try_on_answers(self, has_all: bool) -> None:
        """Once `--model` has written some or all of its answers, and before the judge is paid."""
        if not any(map(self.task.is_answered, self.task.cases())):
            return
        self.needs_first_look = False
        for check, name in self._unseen:
            if name in self._lacking(check, self._seen):
                raise self._unknown(check, name)
        if has_all:
            self._try(self._checks, self.task.cases)

    def note(self, task: LoadedTask, judgment: Judgment) -> None:
        """Keep a task's verdict, if a check tests it."""
        if any(task is own for own, _ in self._scores.values()):
            self._judged[_key(task, judgment)] = replace(judgment, calls=())
            if judgment.ok and judgment.is_unscored:
                self._judged[_key(task, judgment)].status = "failed"

    def judgment(self, case: Case) -> Judgment:
        task = self.task
        if unanswered := task.unanswered(case):
            return unanswered
        judgment, values = task.judgment(case, "ok"), self._values(case)
        lacking: dict[str, Judgment] = {}
        for name, (other, criterion) in self._scores.items():
            scored = self._judged.get(_key(other, judgment))
            values[name] = _value(other, scored, criterion) if scored and scored.ok else None
            lacking |= {name: scored} if scored and not scored.ok else {}
        results, calls = {}, []
        for check in (one for one in self._checks if lacking.keys().isdisjoint(one.names)):
            found = check.apply(values)
            results[check.name] = 100 * found.passed
            if found.reason or (lacking and not found.passed):
                calls.append(Call("", 0, case.models, found.reason, found.passed, check.name))
            if found.raised:
                self._raised.setdefault(check.name, Counter())[found.reason] += 1
        # If a score is lacking, the case fails, but its calls still show the checks that it failed.
        for scored in lacking.values():
            error = scored.error or "it has no score"
            judgment = replace(judgment, status=scored.status, error=error)
            judgment.fails_answer |= scored.fails_answer
        judgment.scores, judgment.calls = {} if lacking else {case.models[0]: results}, tuple(calls)
        return judgment

    def warnings(self) -> Iterator[str]:
        for name, reasons in self._raised.items():
            yield (
                f"The check {name} raised an error on {counted(reasons.total(), 'answer')}, and "
                f"each of those fails it. The commonest: {reasons.most_common(1)[0][0]}"
            )

    def _try(self, checks: Sequence[Check], cases: Callable[[], Iterable[Case]]) -> None:
        """One answer on which a check makes no mistake is enough."""
        made_up = self._made_up
        for check in checks:
            if not isinstance(check, Expression) and made_up.keys() & check.names:
                continue  # a user's function gets only real values
            mistake = None
            for case in filter(self.task.is_answered, cases()):
                values = self._values(case) | made_up
                found = check.apply(values)
                if not found.is_mistake:
                    break
                if all(values.get(name) is not None for name in check.required):
                    mistake = mistake or f"For id {case.item.id}, {found.reason.rstrip('.')}"
            else:
                if mistake:
                    raise InputError(f"{check.where}: it fails on every answer. {mistake}.")

    def _values(self, case: Case) -> dict[str, Any]:
        item, [model] = in_memory(case.item), case.models
        said = item.transcript(model, case.turn)
        whole, own = item.whole or item, _own(item, model).at_turn(case.turn)
        given = own.fields_beside(whole.fields) if model in self._apps else item.fields
        fields = {name: _cell(value) for name, value in given.items()}
        # A log's earlier turns are no cases of their own, so their calls count here.
        calls = _tool_calls(said.turns if case.turn == item.first_turn else said.turns[-1:])
        several = fields.get("reference_texts") if case.turn == len(item.questions) else None
        reference = "".join(said.references[case.turn - 1 :]) or None
        # A function has the question's passages only if it takes them.
        app = self._apps.get(model)
        passages = (own if app and not app.sees_context else said).passages
        measures = own.measures
        values: dict[str, Any] = {
            "question": case.question,
            "answer": case.answer(model),
            "reference": References(several) if several else reference,
        }
        values |= {"contexts": passages, "messages": said.chat(), "fields": fields}
        values |= {"tool_calls": calls, "tool_names": [call["name"] for call in calls]}
        if own.may_lack_calls:
            values["tool_calls"] = None
        return (
            fields
            | values
            | {"id": Cell(item.id)}
            | {name: measures.get(name) for name in MEASURES}
        )

    def observe(self, item: Item, name: str) -> None:
        """Note which columns an answer and its question have."""
        said, own = item.transcript(name), _own(item, name)
        self._check_is_clear(item, own, self._apps.get(name))
        for each in own.fields.get(BY_TURN, ()) if name in self._apps else ():
            self._seen.update(each.keys() - MEASURES.keys(), Transcript(fields=each).measures)
        self._seen.update(said.fields.keys() - MEASURES.keys(), own.measures)
        self._seen.update(["reference"] * any(said.references))
        self._shows_calls |= not own.may_lack_calls
        self._seen.update(["tool_calls"] * any(one.tool_calls for one in said.messages))

    def _check_is_clear(self, question: Item, answer: Transcript, app: App | None) -> None:
        shared = answer.fields.keys() & question.fields.keys() - OF_AN_ANSWER - MEASURES.keys()
        for check in self._checks:
            for name in shared.intersection(check.names):
                asked, is_echo = question.fields[name], not app or name in app.names
                if not is_empty(asked) and not (is_echo and answer.fields[name] == asked):
                    raise InputError(
                        f"{check.where}: for id {question.id}, both the question and the answer "
                        f"have a value in {name!r}. Rename one of the two columns."
                    )
            for name in MEASURES.keys() & check.names:
                if not (is_empty(value := answer.fields.get(name)) or name in answer.measures):
                    raise InputError(
                        f"{question.where}: the {name} of id {question.id} is {value!r:.40}. Write "
                        "a plain number, such as 1.5, or leave the cell empty."
                    )
            if check.uses_tools and answer.has_unread_calls:
                raise InputError(f"{question.where}: for id {question.id}, {UNREAD_CALLS}.")

    def _lacking(self, check: Check, seen: set[str]) -> list[str]:
        always = set(BUILT_IN) - {"reference", *MEASURES}
        return [name for name in check.required if name not in {*always, *seen, *self._scores}]

    def _may_give(self, model: Endpoint | App, name: str) -> bool:
        if name in ("latency", "reference"):
            return name == "latency"
        if isinstance(model, Endpoint):
            return name == "cost" and model.price is not None
        if model.is_opaque:  # so a name is refused only if it looks misspelt
            return name in BUILT_IN or not get_close_matches(name, self._known(), 1, 0.85)
        return model.may_return(
            *NAMES["context"] if name == "context" else MEASURES.get(name, (name,))
        )

    def _known(self) -> set[str]:
        columns = map(column_name, self.task.setup.files.columns_seen)
        return {*BUILT_IN, *self._offered, *columns}

    def _unknown(self, check: Check, name: str) -> InputError:
        if name in BUILT_IN:
            source, fix = "question" if name == "reference" else "answer", f"Give it as `{name}`."
            if name == "cost" and self._models and not self._apps:
                fix = "Add --model-args input_price=…,output_price=…"
            return InputError(f"{check.where}: no {source} has a {name}. {fix}")
        problem = f"{check.where}: there is no {name!r}. {suggest(name, self._known() - {name})}"
        if self.task.unwritten:
            way = f"fields.get('{name}')" if isinstance(check, Expression) else f"{name}=None"
            problem += f" If only some of the answers have it, write {way}."
        return InputError(problem)

    def _check_tools_are_known(self, check: Check, seen: set[str]) -> None:
        """A file that records no tool calls does not show that none were made."""
        columns = self.task.setup.files.columns_seen
        is_recorded = "tool_calls" in seen or find_column(
            columns, *NAMES["tool_calls"], *NAMES["messages"]
        )
        if check.uses_tools and not ((is_recorded and self._shows_calls) or self.task.unwritten):
            raise InputError(
                f"{check.where}: the answers record no tool calls. Give them in a column "
                "`tool_calls`, as `messages`, or as the spans of a trace."
            )


def _scores_of(tasks: Iterable[LoadedTask]) -> dict[str, list[_Score]]:
    """By each name that a check can give it: its task's, or its figure's."""
    found: dict[str, list[_Score]] = {}
    for task in (task for task in tasks if grades_each_answer(task.setup.compiled)):
        spec, [first, *_] = task.spec, parts_of(task.name, task.setup.compiled)
        figures = {_variable(name): name for name in spec.criteria} or {spec.score_name: ""}
        has_class = bool(spec.classes) and not first.criterion
        for name, criterion in (
            {_variable(task.name): None if has_class else ""} | figures
        ).items():
            if name not in BUILT_IN:
                found.setdefault(name, []).append((task, criterion))
    return found


def _own(item: Item, name: str) -> Transcript:
    """With only the answer's own columns. A `cost` of the questions is not among them."""
    return item.transcripts.get(name) or Transcript()


def _variable(name: str) -> str:
    return re.sub(r"\W", "_", name)


def _key(task: LoadedTask, case: Judgment) -> tuple[Any, ...]:
    return task.name, case.id, 0 if task.spec.answers.whole_conversation else case.turn, case.models


def _value(task: LoadedTask, case: Judgment, criterion: str | None) -> Any:
    score = case.scores.get(case.models[0])
    if criterion is None and case.choice:
        return Choice(case.choice, task.setup.compiled.classes)
    if not isinstance(score, Mapping):
        return score
    return score[criterion] if criterion else Scores(score)


def _cell(value: Any) -> Any:
    """An empty cell is None, so that it is not found in every text."""
    return None if is_empty(value) else Cell(value) if isinstance(value, str) else value


def _tool_calls(turns: Sequence[Turn]) -> list[dict[str, Any]]:
    turn = list(chain(*turns))
    outputs = {one.tool_call_id: one.content for one in turn if one.role == "tool"}
    calls = []
    for call in (call for message in turn for call in message.tool_calls):
        arguments: Any = call.arguments
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
        calls.append({"name": call.name, "arguments": arguments, "output": outputs.get(call.id)})
    return calls
