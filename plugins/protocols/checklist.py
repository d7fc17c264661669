"""Check an answer against the criteria that its row brings."""

from collections.abc import Sequence
from textwrap import shorten

from judgebench import Call, Case, InputError, Judge, Protocol, Steps, Verdict, gather
from judgebench.records.rubrics import Criterion

_VERDICTS = (Criterion.MET, Criterion.NOT_MET)


class Checklist(Protocol):
    """One call for each criterion, which the prompt gets as `criterion`.

    With `together`, the step of that name is asked once about them all, as `checklist`. The score
    is the points earned, as a percentage of the positive points, and can be below 0. Unless it
    is `scored`, a case has only its verdicts.
    """

    def __init__(self, together: bool = False, scored: bool = True) -> None:
        self._together, self._is_scored = together, scored

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        criteria = _criteria_of(case, self._is_scored)
        judge = judge.given(checklist=criteria)
        if self._together:
            call = yield from judge.ask(case, step="together", criterion=None)
            verdicts = _verdicts(call, len(criteria))
        else:
            calls = yield from gather(
                judge.about(n).ask(case, step=_step(c), criterion=c)
                for n, c in enumerate(criteria, 1)
            )
            verdicts = tuple(map(_verdict, calls))
        score = Criterion.percent_earned(criteria, verdicts)
        scores = {case.models[0]: score} if self._is_scored and score is not None else {}
        return Verdict(scores, claims=verdicts)


def _criteria_of(case: Case, is_scored: bool) -> Sequence[Criterion]:
    item = case.item
    if not (criteria := Criterion.listed_in(item, strict=True)):
        raise InputError(
            f"{item.where}: id {item.id} has no criteria in `checklist` or `rubrics`. If another "
            "column has them, add --set answers.columns.checklist=COLUMN, or with --data, "
            "questions.columns.checklist=COLUMN"
        )
    if is_scored and not any(criterion.points > 0 for criterion in criteria):
        raise InputError(
            f"{item.where}: id {item.id} has no criterion with positive points, so it cannot be "
            "scored. Add one, or word a fault as something that the answer avoids."
        )
    return criteria


def _step(criterion: Criterion) -> str:
    """The title of the call in reports and exports."""
    return f"criterion/{criterion.name}: {shorten(criterion.description, 100, placeholder='…')}"


def _verdict(call: Call) -> str:
    if call.reading not in _VERDICTS:
        raise InputError(
            f"the task's protocol needs `met` or `not met`, but its parser read {call.reading!r}. "
            "Use a parser that fits, such as `checklist`."
        )
    return str(call.reading)


def _verdicts(call: Call, count: int) -> tuple[str, ...]:
    reading = call.reading if isinstance(call.reading, list) else []
    if len(reading) != count or any(verdict not in _VERDICTS for verdict in reading):
        raise InputError(
            "with `together`, the task needs a step `together` whose parser reads every "
            "criterion, such as {name: checklist, together: true}, and a judge that writes."
        )
    return tuple(reading)
