"""Which of a run's answers failed, and why."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256

from judgebench.analysis.case_texts import answer_of
from judgebench.analysis.label_join import is_checklist
from judgebench.analysis.themes import themes_of
from judgebench.data.visible import after_thinking
from judgebench.errors import InputError, listed
from judgebench.records.cases import NOT_REACHED, TIE, Judgment
from judgebench.render.report.grades import Grade, grades
from judgebench.scoring.answer_rows import Part, Row, cells, has_verdict, parts_of, passes
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.overall import AnswerRows


@dataclass(frozen=True, slots=True)
class Answer:
    run: "GradedRun"
    question: str
    """A hash of its text. It pairs two runs, and gives an order that no result bears on."""
    model: str
    fails: bool | None
    """None if the judge gave no verdict."""
    row: Row
    """Its case in each task, or each comparison that it was in."""

    @property
    def case(self) -> Judgment:
        return next(filter(None, reversed(self.row)))


class GradedRun:
    """An answer fails as it does for `pass_rate`, by a score under `below`, or by a loss."""

    def __init__(
        self, tasks: Sequence[JudgedTask], below: float | None, left_out: Collection[str] = ()
    ) -> None:
        self.tasks, self.source, self._below = tasks, tasks[0].source, below
        self.path = self.source.path
        for task in tasks:
            _check_has_answers(task)
        rows = AnswerRows.of(tasks) if tasks[1:] else AnswerRows(tasks)
        if not rows or len(rows.tasks) < len(tasks):
            raise InputError(
                f"the tasks of {self.path} do not each give a verdict on the same answers. Choose "
                f"one with --task: {listed(task.name for task in tasks)}."
            )
        self._keys = _question_keys(tasks)
        self.compares = len(tasks[0].judgments[0].models) > 1
        self._parts = [] if self.compares else self._with_rules(left_out)
        if self.compares and below is not None:
            raise InputError(f"{tasks[0].name} compares answers, so a loss fails. Drop --below.")
        self.answers = list(self._compared() if self.compares else self._graded(rows))

    @property
    def rule(self) -> str:
        if self.compares:
            return f"A failure is an answer that lost a comparison in {self.tasks[0].name}."
        parts = [part for own in self._parts for part in own]
        names = (f"the {_kind(part)} {part.name}" for part in parts if part.rule)
        text = f"A failure is an answer that fails {listed(names, 12, ' or ')}"
        text += f", where a score below {self._below:g} fails." if self._below is not None else "."
        scores = listed(part.name for part in parts if not part.rule)
        return text + f" The scores of {scores} count only with --below." * bool(scores)

    def why(self, answer: Answer) -> str:
        cases = list(filter(None, answer.row))
        found = [f"Error: {case.error}" for case in cases if _has_crashed(case, answer.model)]
        if self.compares:
            found += (_loss(case, answer.model) for case in cases if _lost(case, answer.model))
        tasks = {task.name: task for task in self.tasks}
        for part, case in () if self.compares else cells(answer.row, self._parts):
            if part.passed(case) is False:
                found += _faults(part, case, tasks[part.task])
        return "\n\n".join(dict.fromkeys(found))

    def _with_rules(self, left_out: Collection[str]) -> list[list[Part]]:
        parts, scales, below = [], set(), self._below
        for task in self.tasks:
            own = [p for p in parts_of(task.name, task.compiled) if p.name not in left_out]
            has_classes = any(case.choice for case in task.judgments)
            for place, part in enumerate(own):
                is_score = not (part.rule or has_classes) or any(map(is_checklist, task.judgments))
                if below is not None and is_score:
                    own[place] = replace(part, rule=partial(_reaches, part, below))
                    scales.add(task.compiled.scales.get(part.criterion, task.compiled.scale))
            parts.append(own)
        if below is not None:
            _check_pass_mark(below, scales)
        if not any(part.rule for own in parts for part in own):
            task = self.tasks[0]
            if classes := sorted({case.choice for case in task.judgments if case.choice}):
                raise InputError(
                    f"{task.name} does not say which class passes. Name one of {listed(classes)} "
                    "with --set protocol.passing=CLASS"
                )
            raise InputError(
                f"{task.name} gives scores, and has no pass mark. Say which answers fail with "
                "--below SCORE."
            )
        return parts

    def _graded(self, rows: AnswerRows) -> Iterator[Answer]:
        for row in rows:
            last = next(filter(None, reversed(row)))
            if has_verdict(row, self._parts):
                passed = not _has_crashed(last, last.models[0]) and passes(row, self._parts)
                fails = None if passed is None else not passed
                yield Answer(self, self._keys[last.question_id], last.models[0], fails, row)

    def _compared(self) -> Iterator[Answer]:
        [task], met = self.tasks, dict[tuple[str, int, int, str], list[Judgment]]()
        for case in task.judgments:
            for model in task.under_test(case):
                met.setdefault((case.id, case.turn, case.sample, model), []).append(case)
        for (*_, model), cases in met.items():
            found = {_has_crashed(case, model) or _lost(case, model) for case in cases}
            fails = True if True in found else None if None in found else False
            yield Answer(self, self._keys[cases[0].question_id], model, fails, tuple(cases))


def _check_has_answers(task: JudgedTask) -> None:
    if themes_of(task.judgments[0]):
        raise InputError(f"{task.run} is what `explain` wrote. Name the run that it explains.")
    if task.compiled.spec.cases and any(case.labels for case in task.judgments):
        raise InputError(
            f"{task.name} tests a judge, and no model's answers. `judgebench agree {task.run} "
            "--cases FILE` lists the judge's errors."
        )
    if not all(case.item and case.item.questions for case in task.judgments):
        raise InputError(f"{task.run} lacks the texts of its questions. Name a whole run folder.")


def _check_pass_mark(below: float, scales: Collection[tuple[float, float]]) -> None:
    if not scales:
        raise InputError("--below is for scores, and here every verdict passes or fails. Drop it.")
    if len(scales) > 1:
        raise InputError(
            "these scores have different scales, so one --below cannot fit them all. Choose a "
            "task with --task, or run again with a --check for each score."
        )
    [(low, high)] = scales
    if not low < below <= high:
        raise InputError(f"--below must be above {low:g} and at most {high:g}, as the scores are.")


def _question_keys(tasks: Sequence[JudgedTask]) -> dict[str, str]:
    """By `question_id`. That is in the key only where a text, like "Sum this up", is not enough."""
    firsts = {case.question_id: case for task in tasks for case in task.judgments}
    keys = {id_: _hashed(c.item and c.item.questions[0].strip()) for id_, c in firsts.items()}
    times = Counter(keys.values())
    return {id_: key if times[key] == 1 else _hashed((key, id_)) for id_, key in keys.items()}


def _hashed(value: object) -> str:
    return sha256(ascii(value).encode()).hexdigest()[:12]


def _kind(part: Part) -> str:
    return "check" if part.is_check else "criterion" if part.criterion else "task"


def _reaches(part: Part, mark: float, case: Judgment) -> bool:
    return bool(round(part.value(case), 9) >= mark)


def _has_crashed(case: Judgment, model: str) -> bool:
    """Only a run that has a `pass_rate` records `fails_answer`."""
    if case.status != "failed" or case.error == NOT_REACHED:
        return False
    return case.fails_answer or not (case.calls or answer_of(case, model) is not None)


def _lost(case: Judgment, model: str) -> bool | None:
    if case.is_unscored:
        return None
    if case.winner:
        return case.winner not in (model, TIE)
    if case.preference is not None:
        return case.points(model) < 0.5
    return bool(case.scores[model] < max(case.scores.values()))


def _loss(case: Judgment, model: str) -> str:
    """A judge knows the answers only by their places."""
    lines = ["It lost a comparison."]
    for other in (one for one in case.models if one != model and case.winner in (None, one)):
        lines.append(f"The other answer was: {answer_of(case, other)}")
    for call in (call for call in case.calls if call.reply and model in call.order):
        place = call.order.index(model)
        seen = f", who saw it as answer {place + 1} or {chr(65 + place)}," * (len(call.order) > 1)
        lines.append(f"The judge{seen} said: {after_thinking(str(call.reply))}")
    return "\n\n".join(lines)


def _faults(part: Part, case: Judgment, task: JudgedTask) -> Iterator[str]:
    """Where a verdict has several criteria or claims, only those that failed."""

    def is_failed(grade: Grade) -> bool:
        if not part.criterion:
            return grade.tone == "bad"
        return f"{grade.about}:".startswith(f"{part.criterion}:")

    failed = list(filter(is_failed, grades(case, list(case.calls), task.compiled)))
    for one in failed or [Grade(part.name, str(part.value(case)), "bad", "", ())]:
        is_piece = failed and not part.criterion  # a claim, or a criterion of a checklist
        name = f"{part.name}: {one.about}" if is_piece else one.about
        verdict = f" ({one.verdict})" * (not part.is_check)
        reason = "\n".join(text for _, text in one.reasons).strip()
        reason = after_thinking(reason if reason or is_piece else part.reason(case))
        yield f"It failed the {_kind(part)} {name}{verdict}\n{reason}".strip()
