"""Make worked examples of labelled cases."""

import json
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from statistics import median_low
from typing import Any

from judgebench.errors import InputError, Unreadable
from judgebench.hooks.parser import Parser
from judgebench.records.cases import TIE, Case, Judgment
from judgebench.records.messages import Reply
from judgebench.records.rubrics import Class
from judgebench.records.transcripts import as_history
from judgebench.scoring.judged_task import JudgedTask
from judgebench.task.prompts import Prompts
from judgebench.task.spec import Example
from judgebench.tuning.label_errors import error_of, notes_on, rated

_MOST_CHARACTERS = 12_000  # of one example's prompt, which every call pays for
_LONGEST_RESULT = 60
_MARKS = {"A": ("[[A]]", "[[A>B]]"), "B": ("[[B]]", "[[B>A]]"), TIE: ("[[C]]", "[[A=B]]")}
_PROBABILITIES = {"A": 1, "B": 0, TIE: 0.5}
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")  # YAML cannot hold half a surrogate pair


class ExampleMaker:
    """An example is used only if the prompt shows it as it showed the real case, and the task's
    parser reads the raters' result in its reply.
    """

    def __init__(self, task: JudgedTask, cases: Sequence[Judgment]) -> None:
        compiled = task.compiled
        self._cases, self._parser = cases, compiled.parser()
        self._prompts = Prompts(compiled.spec, compiled.document, compiled.context, task.asset)
        replies = [call.reply or "" for case in cases for call in case.calls if not call.error]
        ends = {line.strip() for text in replies for line in _first_and_last_lines(text)}
        self._shapes = "\n".join(map(_shape, ends))
        self._own_results = sorted(
            (line for line in ends if len(line) <= _LONGEST_RESULT), key=lambda x: (len(x), x)
        )

    def chosen(self, number: int) -> list[Example]:
        """The raters' results take turns, so that the examples do not lean to one of them.

        Within a result, the judge's worst mistakes come first, and those with a note before all.
        """
        by_result: dict[str, list[Judgment]] = {}
        for case in sorted(self._cases, key=lambda c: (not notes_on(c)[1], -error_of(c))):
            result = _result(case, notes_on(case)[0])
            if result is not None and _is_one_call(case):
                by_result.setdefault(str(result), []).append(case)
        examples: dict[str, Example] = {}
        turns = deque(map(iter, by_result.values()))
        while turns and len(examples) < number:
            cases = turns.popleft()
            for case in cases:
                if case.question_id not in examples and (example := self._example(case)):
                    examples[case.question_id] = example
                    turns.append(cases)
                    break
        return list(examples.values())

    def _example(self, judgment: Judgment) -> Example | None:
        assert judgment.item
        item, turn = judgment.item, judgment.turn
        case, (order, notes) = Case(item, turn, judgment.models), notes_on(judgment)
        reply = self._reply(self._parser.for_case(case), _result(judgment, order), "\n".join(notes))
        if reply is None:
            return None
        own, fields = item.transcript(order[0], turn), dict(item.fields)
        if earlier := [*own.history, *(message for one in own.turns[:-1] for message in one)]:
            fields["history"] = as_history(earlier)
        example = Example.model_construct(
            question=case.question,
            answers=[item.transcript(model, turn).answers_with_calls[-1] for model in order],
            reference=item.references[turn - 1] if len(item.references) >= turn else None,
            fields=fields,
            reply=reply,
        )
        real = self._prompts.render(case, order, {"discussion": []})[-1]
        if real.images or len(real.content) > _MOST_CHARACTERS:
            return None
        if self._text_of(example) != real.content:
            return None
        for name in list(fields):  # the file keeps only those that the judge sees
            rest = {key: value for key, value in example.fields.items() if key != name}
            if (
                self._text_of(shorter := example.model_copy(update={"fields": rest}))
                == real.content
            ):
                example = shorter
        return None if _HALF_CHARACTER.search(real.content + reply) else example

    def _text_of(self, example: Example) -> str | None:
        with suppress(InputError):
            return self._prompts.example_text(example, 0, {"discussion": []})
        return None

    def _reply(self, parser: Parser, result: Any, note: str) -> str | None:
        """The result in a form that the judge itself uses, with the note as its reasons."""
        forms, is_right = _forms(result, note)
        forms.sort(key=lambda form: (_shape(form) not in self._shapes, -len(form)))

        def reads_right(text: str) -> bool:
            with suppress(Unreadable):
                return is_right(parser.read(Reply(text)))
            return False

        form = next(filter(reads_right, (*parser.labels, *forms, *self._own_results)), None)
        if form is None or not note or parser.labels or isinstance(result, dict):
            return form
        return next(filter(reads_right, (f"{note}\n\n{form}", f"{form}\n\n{note}")), form)


def _is_one_call(case: Judgment) -> bool:
    """An example has one reply, which would be wrong for a call about one claim or criterion."""
    calls = case.calls
    return bool(calls) and all(not c.step and len(c.order) == len(case.models) for c in calls)


def _result(case: Judgment, order: tuple[str, ...]) -> Any:
    """What the raters gave, by position. None where they are split or left something out."""
    found = rated(case)
    if found[0].kind == "score":
        scores = {(one.judged.model, one.judged.criterion): median_low(one.votes) for one in found}
        if isinstance(case.scores.get(order[0]), dict):
            return {name: value for (_, name), value in scores.items()}
        by_model = {model: value for (model, _), value in scores.items()}
        if by_model.keys() != set(order):
            return None
        return by_model[order[0]] if len(order) == 1 else [by_model[model] for model in order]
    [(vote, times)] = Counter(found[0].votes).most_common(1)
    if 2 * times <= len(found[0].votes):
        return None
    if found[0].kind == "winner" and len(order) == 2:
        return {order[0]: "A", order[1]: "B", TIE: TIE}[found[0].judged.worded(vote)]
    return Class(vote) if isinstance(vote, str) else None


def _forms(result: Any, note: str) -> tuple[list[str], Callable[[Any], bool]]:
    """The usual ways to write a result, and the test of what a parser reads in one."""
    if isinstance(result, Class):
        return [f"[[{result.name}]]", result.name], lambda read: result.is_called(str(read))
    if isinstance(result, str):
        return list(_MARKS[result]), lambda read: read in (result, _PROBABILITIES[result])
    if isinstance(result, dict):
        entries = {k: {"analysis": note, "score": json.loads(f"{v:g}")} for k, v in result.items()}
        return [json.dumps(entries, ensure_ascii=False)], lambda read: bool(read == result)
    numbers = result if isinstance(result, list) else [result]
    text = " ".join(f"{number:.3g}" for number in numbers)
    rounded = list(map(float, text.split()))
    forms = [f"Rating: [[{text}]]", f"Score: {text}", f"[[{text}]]", text]
    return forms, lambda read: (list(read) if isinstance(read, list | tuple) else [read]) == rounded


def _shape(text: str) -> str:
    return re.sub(r"[<=>]+", "=", re.sub(r"\w[\w .-]*", "w", text))


def _first_and_last_lines(text: str) -> Iterator[str]:
    lines = text.strip().splitlines()
    yield from lines[:1] + lines[-1:]
