"""One row for each answer, with its case in each task of a run. The checks are one such task."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from judgebench.records.cases import Judgment
from judgebench.records.rubrics import Criterion
from judgebench.task.compiled import CompiledTask
from judgebench.task.spec import TaskSpec

Row = tuple[Judgment | None, ...]
"""An answer's case in each task. None where a task leaves its question out."""


@dataclass(frozen=True)
class Part:
    """One thing that is said of each answer: a check, a criterion, or a task's class or score."""

    task: str
    criterion: str
    rule: Callable[[Judgment], bool] | None
    """Whether a scored case passes. None for a score, which neither passes nor fails."""
    is_check: bool = False

    @property
    def name(self) -> str:
        if self.is_check:
            return self.criterion
        return f"{self.task}.{self.criterion}" if self.criterion else self.task

    def value(self, case: Judgment) -> Any:
        """Its class or its score, or for a check True or False. None if the case has none."""
        if self.is_check:
            return self.passed(case)
        if not case.ok:
            return None
        return _score(case, self.criterion) if self.criterion else case.choice or _score(case)

    def passed(self, case: Judgment) -> bool | None:
        if self.is_check and not case.ok:  # another check lacked a score
            return next((bool(c.reading) for c in case.calls if c.step == self.criterion), None)
        return self.rule(case) if self.rule and not case.is_unscored else None

    def reason(self, case: Judgment) -> str:
        calls = (call for call in case.calls if not self.is_check or call.step == self.criterion)
        return "\n\n---\n\n".join(call.reply for call in calls if call.reply)


def parts_of(name: str, task: CompiledTask) -> list[Part]:
    if task.criteria:
        is_check = task.spec.is_checks
        return [
            Part(name, one.name, partial(_meets, one) if len(one.levels) == 2 else None, is_check)
            for one in task.criteria
        ]
    if task.spec.expected:
        return [Part(name, "", task.is_as_expected)]
    options = task.spec.protocol_options
    if passing := options.get("passing"):
        return [Part(name, "", partial(_is_passing, task, passing))]
    if options.get("name") == "read_answer" and options.get("key"):
        return [Part(name, "", lambda case: case.choice == "correct")]
    return [Part(name, "", _has_full_marks if options.get("name") == "checklist" else None)]


def lowest_score(part: Part, case: Judgment) -> float | None:
    """For a checklist, the score of an answer with every fault and no merit. It may be below 0."""
    if part.rule is not _has_full_marks or not case.item:
        return None
    criteria = Criterion.listed_in(case.item)
    worst = [Criterion.MET if one.points < 0 else Criterion.NOT_MET for one in criteria]
    return Criterion.percent_earned(criteria, worst)


def grades_each_answer(task: CompiledTask) -> bool:
    """False if it compares answers, or tests a judge on rows that bring their own."""
    return not task.spec.cases and task.protocol().answers_per_case == 1


class Asked(NamedTuple):
    """What one task of a run asked, and who answered."""

    spec: TaskSpec
    ids: Collection[str]
    answers: Mapping[str, str]


def why_apart(tasks: Sequence[Asked], model_arguments: Sequence[Mapping[str, Any]]) -> str | None:
    """Why these tasks do not grade the same answers. None if they do.

    `model_arguments` are those of each chat model that wrote answers.
    """

    def source(task: Asked) -> str | None:
        return task.spec.questions.source if task.spec.questions else None

    def settings(task: Asked) -> list[dict[str, Any]]:
        return [{**task.spec.generation.model_dump(), **own} for own in model_arguments]

    unfiltered = [one for one in tasks if not (one.spec.questions and one.spec.questions.only)]
    first = (unfiltered or tasks)[0]
    for other in (one for one in tasks if one is not first):
        names = f"{first.spec.name} and {other.spec.name}"
        has_other_ids = other in unfiltered and set(other.ids) != set(first.ids)
        if source(other) != source(first) or has_other_ids:
            return f"{names} have different questions. Name one file, with ids, in --data"
        if any(other.answers.get(model, file) != file for model, file in first.answers.items()):
            return f"{names} have different answers. Name them with --answers"
        if settings(other) != settings(first):
            return f"{names} ask --model in different ways. Give them the same `generation`"
    return None


def rows_of(
    tasks: Sequence[tuple[TaskSpec, Sequence[Judgment]]],
) -> list[Sequence[Judgment | None]]:
    """For each task, its cases in the order of the rows. `zip` gives the rows."""
    if len(tasks) == 1:
        return [tasks[0][1]]
    last_turns: dict[str, int] = {}
    if any(spec.answers.whole_conversation for spec, _ in tasks):
        for case in (case for _, cases in tasks for case in cases):
            last_turns[case.id] = max(case.turn, last_turns.get(case.id, 0))
    places: dict[object, int] = {}
    columns: list[dict[int, Judgment]] = []
    for spec, cases in tasks:
        columns.append({})
        for case in cases:  # a verdict on a whole conversation goes with its last answer
            turn = last_turns[case.id] if spec.answers.whole_conversation else case.turn
            key = (case.id, turn, case.models, case.sample)
            columns[-1][places.setdefault(key, len(places))] = case
    return [list(map(column.get, range(len(places)))) for column in columns]


def passes(row: Row, parts: Sequence[Sequence[Part]]) -> bool | None:
    """Whether the answer passes everything. None if that depends on a case with no score."""
    if any(case and case.fails_answer for case in row):
        return False
    found = {part.passed(case) for part, case in cells(row, parts) if part.rule}
    return False if False in found else None if None in found else True


def has_verdict(row: Row, parts: Sequence[Sequence[Part]]) -> bool:
    """False for an answer that had nothing to pass or fail."""
    return any(part.rule or case.fails_answer for part, case in cells(row, parts))


def cells(row: Row, parts: Sequence[Sequence[Part]]) -> Iterator[tuple[Part, Judgment]]:
    for case, own in zip(row, parts, strict=True):
        yield from ((part, case) for part in own) if case else ()


def _score(case: Judgment, criterion: str = "") -> Any:
    score = case.scores.get(case.models[0])
    return score[criterion] if criterion and isinstance(score, Mapping) else score


def _meets(criterion: Criterion, case: Judgment) -> bool:
    """Several judges give a mean. A tie between them does not pass."""
    return bool(_score(case, criterion.name) > sum(criterion.scale) / 2)


def _is_passing(task: CompiledTask, passing: str, case: Judgment) -> bool:
    if not case.choice:  # its score is the percentage of its claims that pass
        return bool(_score(case) == 100)
    return any(one.is_called(passing) and one.covers(case.choice) for one in task.classes)


def _has_full_marks(case: Judgment) -> bool:
    criteria = Criterion.listed_in(case.item) if case.item else ()
    wanted = [Criterion.NOT_MET if one.points < 0 else Criterion.MET for one in criteria]
    return bool(wanted) and list(case.claims) == wanted
